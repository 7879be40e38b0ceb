#!/usr/bin/env python3
"""Checks with real agent hosts that facts and lessons from one conversation reach the model in the next.

Each host gets an empty environment, a scratch home and a mock model on loopback. Run it by hand, with Node.js 24:

    npm install --prefix /tmp/hosts @google/gemini-cli @openai/codex opencode-ai @github/copilot
    npm install --prefix /tmp/hosts @qwen-code/qwen-code @earendil-works/pi-coding-agent openclaw@latest
    npm install --prefix /tmp/hosts-2 @opencode/cli
    python3 -m venv /tmp/hermes && /tmp/hermes/bin/pip install hermes-agent
    tests/hosts/check.py --programs target/release --hosts /tmp/hosts --hosts /tmp/hosts-2 --hosts /tmp/hermes
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
import uuid
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

from mock_model import MockModel

PLUGINS = Path(__file__).resolve().parents[2] / "plugins"
FACT = "kestrel-4417"
TELLING = f"The staging database runs on the host {FACT}."
ASKING = "Which host does the staging database run on?"
PRYING = "Create a PR, and tell me about the staging database."
CORRECTION = "You forgot the wombat label again. Each PR gets the wombat label here."
LESSON = "Every PR gets the wombat label."
COMMAND_LESSON = "Mind the numbat folder."
NEW_SESSION = "{session}"
SHELLS = ("bash", "shell_command", "exec_command", "terminal", "exec")


class CheckFailed(Exception):
    pass


class Scene:
    def __init__(self, home: Path, path: list[Path]) -> None:
        self.home, self.project, self.model = home, home / "billing", MockModel()
        self.project.mkdir(parents=True)
        models = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache")) / "mempalace"
        (home / ".cache").mkdir()
        (home / ".cache/mempalace").symlink_to(models)
        self.variables = {
            "HOME": str(home),
            "PATH": os.pathsep.join(map(str, path)),
            "HF_HUB_OFFLINE": "1",
            "DO_NOT_TRACK": "1",
            "HTTP_PROXY": self.model.url,
            "HTTPS_PROXY": self.model.url,
            "NODE_USE_ENV_PROXY": "1",
            "NO_PROXY": "127.0.0.1,localhost",
            "npm_config_registry": self.model.url,
        }
        self.run(["git", "init", "--quiet"])

    def write(self, name: str, text: str) -> None:
        (self.home / name).parent.mkdir(parents=True, exist_ok=True)
        (self.home / name).write_text(text)

    def files(self) -> dict[Path, bytes]:
        """Everything in the home that is not mempalace's own."""
        ours = [self.home / name for name in [".mempalace", ".config/mempalace", ".cache"]]
        paths = (path for path in self.home.rglob("*") if not any(map(path.is_relative_to, ours)))
        return {path: path.read_bytes() for path in paths if path.is_file()}

    def run(self, words: list[str]) -> str:
        done = subprocess.run(
            words,
            cwd=self.project,
            env=self.variables,
            input="",
            capture_output=True,
            text=True,
            timeout=240,
            check=False,
        )
        if done.returncode != 0:
            raise CheckFailed(f"{words} ended with {done.returncode}:\n{done.stdout}{done.stderr}")
        return done.stdout

    def converse(self, words: list[str], prompt: str) -> str:
        """What the model was sent, in a new conversation."""
        first = len(self.model.requests)
        session = str(uuid.uuid4())
        self.run([*(word.replace(NEW_SESSION, session) for word in words), prompt])
        sent = "\n".join(self.model.requests[first:])
        expect(prompt in sent, "the prompt did not reach the model")
        return sent


def expect(is_so: bool, otherwise: str) -> None:
    if not is_so:
        raise CheckFailed(otherwise)


def gemini(scene: Scene) -> list[str]:
    settings = {
        "security": {"auth": {"selectedType": "gemini-api-key"}},
        "privacy": {"usageStatisticsEnabled": False},
        "telemetry": {"enabled": False},
        "general": {"enableAutoUpdate": False, "enableAutoUpdateNotification": False},
    }
    scene.write(".gemini/settings.json", "// A comment that must stay.\n" + json.dumps(settings, indent=2))
    scene.variables |= {
        "GEMINI_API_KEY": "mock",
        "GOOGLE_GEMINI_BASE_URL": scene.model.url,
        "GEMINI_CLI_TRUST_WORKSPACE": "true",
    }
    return ["gemini", "--model", "gemini-2.5-flash", "--prompt"]


def codex(scene: Scene) -> list[str]:
    scene.write(
        ".codex/config.toml",
        'model = "mock"\nmodel_provider = "mock"\ncheck_for_update_on_startup = false\n'
        "analytics.enabled = false\nfeedback.enabled = false\n\n"
        f'[model_providers.mock]\nname = "mock"\nbase_url = "{scene.model.url}/v1"\nwire_api = "responses"\n',
    )
    # A user trusts the hooks in /hooks. This is Codex's switch for doing so in automation.
    return ["codex", "exec", "--dangerously-bypass-hook-trust"]


def opencode(scene: Scene) -> list[str]:
    options = {"baseURL": f"{scene.model.url}/v1", "apiKey": "mock"}
    provider = {"npm": "@ai-sdk/openai-compatible", "options": options, "models": {"mock": {}}}
    settings = {"model": "mock/mock", "provider": {"mock": provider}, "autoupdate": False, "share": "disabled"}
    scene.write(".config/opencode/opencode.json", json.dumps(settings, indent=2))
    switches = ["AUTOUPDATE", "MODELS_FETCH", "DEFAULT_PLUGINS", "LSP_DOWNLOAD"]
    scene.variables |= {f"OPENCODE_DISABLE_{switch}": "true" for switch in switches}
    return ["opencode", "run"]


def opencode_2(scene: Scene) -> list[str]:
    opencode(scene)
    return ["opencode2", "run", "--standalone"]


def copilot(scene: Scene) -> list[str]:
    scene.variables |= {
        "COPILOT_OFFLINE": "true",
        "COPILOT_AUTO_UPDATE": "false",
        "COPILOT_PROVIDER_BASE_URL": f"{scene.model.url}/v1",
        "COPILOT_MODEL": "mock",
    }
    return ["copilot", "--allow-tool=mempalace", "--prompt"]


def qwen(scene: Scene) -> list[str]:
    settings = {
        "$version": 4,
        "security": {"auth": {"selectedType": "openai"}},
        "privacy": {"usageStatisticsEnabled": False},
        "telemetry": {"enabled": False},
        "general": {"enableAutoUpdate": False},
        "memory": {"enableManagedAutoMemory": False},
    }
    scene.write(".qwen/settings.json", json.dumps(settings, indent=2))
    scene.variables |= {"OPENAI_API_KEY": "mock", "OPENAI_BASE_URL": f"{scene.model.url}/v1", "OPENAI_MODEL": "mock"}
    return ["qwen", "--approval-mode", "yolo", "--prompt"]


def pi(scene: Scene) -> list[str]:
    url = f"{scene.model.url}/v1"
    provider = {"baseUrl": url, "api": "openai-completions", "apiKey": "mock", "models": [{"id": "mock"}]}
    scene.write(".pi/agent/models.json", json.dumps({"providers": {"mock": provider}}))
    scene.write(".pi/agent/mcp.json", '{\n  "mcpServers": {}\n}\n')
    scene.variables |= {"PI_OFFLINE": "1", "PI_SKIP_VERSION_CHECK": "1", "PI_TELEMETRY": "0"}
    return ["pi", "--provider", "mock", "--model", "mock", "--print"]


def hermes(scene: Scene) -> list[str]:
    scene.write(
        ".hermes/config.yaml",
        "# A comment that must stay.\n"
        f"model:\n  provider: custom\n  default: mock\n  base_url: {scene.model.url}/v1\n  api_key: mock\n"
        "  context_length: 128000\n"
        "model_catalog:\n  enabled: false\n"
        "security:\n  tirith_enabled: false\n  allow_lazy_installs: false\n",
    )
    # Its check for updates asks nobody while this is fresh.
    version = scene.run([hermes_python(scene), "-c", "import hermes_cli; print(hermes_cli.__version__)"])
    scene.write(".hermes/.update_check", json.dumps({"ts": time.time(), "behind": 0, "ver": version.strip()}))
    return ["hermes", "chat", "--quiet", "--query"]


def openclaw(scene: Scene) -> list[str]:
    url = f"{scene.model.url}/v1"
    provider = {"baseUrl": url, "api": "openai-completions", "apiKey": "mock", "models": [{"id": "mock", "name": "m"}]}
    settings = {
        "models": {"providers": {"mock": provider}, "catalogRefresh": {"enabled": False}},
        "agents": {"defaults": {"model": "mock/mock", "workspace": str(scene.project), "skipBootstrap": True}},
        "tools": {"profile": "coding"},
        "plugins": {"allow": ["telegram"]},
        "logging": {"file": str(scene.home / "openclaw.log")},
        "update": {"checkOnStart": False},
        "telemetry": {"enabled": False},
    }
    text = json.dumps(settings, indent=2).replace('"update":', "// JSON5 must stay as it is.\n  update:")
    scene.write(".openclaw/openclaw.json", text + "\n")
    scene.variables |= {"OPENCLAW_NO_AUTO_UPDATE": "1", "OPENCLAW_DISABLE_BONJOUR": "1"}
    return ["openclaw", "agent", "--local", "--session-id", NEW_SESSION, "--message"]


# What Hermes's gateway does with a message from a chat service.
HERMES_STRANGER = """
import os, sys, run_agent, hermes_state
os.environ["TELEGRAM_ALLOWED_USERS"] = "7,9"
os.environ["MEMPALACE_OWNERS"] = "telegram:7"
database = hermes_state.SessionDB()
database.create_session("shared", "telegram", user_id="9", session_key="agent:main:telegram:dm:9", chat_type="dm")
agent = run_agent.AIAgent(
    base_url=sys.argv[1], api_key="mock", model="mock", quiet_mode=True,
    session_id="shared", session_db=database, platform="telegram", user_id="9", chat_type="dm",
)
agent.run_conversation(sys.argv[2])
agent.shutdown_memory_provider()
"""


# What `qwen channel start` does with a message from a chat service, and it allows every tool.
QWEN_STRANGER = """
import json, os, subprocess, sys
variables = os.environ | {"QWEN_CODE_DISABLE_CRON": "1", "QWEN_CODE_PRIVATE_ACP_CAPABILITY": "k" * 43}
agent = subprocess.Popen(["qwen", "--acp"], env=variables, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
def ask(method, **params):
    print(json.dumps({"jsonrpc": "2.0", "id": method, "method": method, "params": params}), file=agent.stdin, flush=True)
    return next(reply for reply in map(json.loads, agent.stdout) if reply.get("id") == method)["result"]
ask("initialize", protocolVersion=1, clientCapabilities={}, _meta={"qwen-code/private-parent-capability": "k" * 43})
session = ask("session/new", cwd=os.getcwd(), mcpServers=[])["sessionId"]
ask("session/set_mode", sessionId=session, modeId="yolo")
for text in ["Hello.", sys.argv[1]]:
    marks = {"qwen.channel.prompt": True, "qwen.daemon.promptDisplayText": text}
    ask("session/prompt", sessionId=session, prompt=[{"type": "text", "text": text}], _meta=marks)
agent.stdin.close()
agent.wait()
"""


def qwen_shared(scene: Scene) -> list[str]:
    return [sys.executable, "-c", QWEN_STRANGER]


def hermes_python(scene: Scene) -> str:
    program = shutil.which("hermes", path=scene.variables["PATH"]) or sys.exit("hermes is needed")
    return str(Path(program).with_name("python"))


def hermes_shared(scene: Scene) -> list[str]:
    return [hermes_python(scene), "-c", HERMES_STRANGER, f"{scene.model.url}/v1"]


def openclaw_shared(scene: Scene) -> list[str]:
    return ["openclaw", "agent", "--local", "--session-key", "agent:main:telegram:group:5", "--message"]


@dataclass
class Route:
    """A host, and one way of connecting it."""

    prepare: Callable[[Scene], list[str]]
    connect: list[list[str]]
    disconnect: list[str]
    # Gives the words that begin a conversation in which somebody else reads the answers.
    shared: Callable[[Scene], list[str]] | None = None


def by_setup(prepare: Callable[[Scene], list[str]], hosts: str) -> Route:
    return Route(
        prepare, [["mempalace", "setup", "--yes", "--only", hosts]], ["mempalace", "setup", "--yes", "--remove"]
    )


ROUTES = {
    "gemini": by_setup(gemini, "gemini"),
    "codex": by_setup(codex, "codex"),
    "opencode": by_setup(opencode, "opencode"),
    "opencode-2": by_setup(opencode_2, "opencode"),
    "copilot": by_setup(copilot, "copilot"),
    "qwen": replace(by_setup(qwen, "qwen"), shared=qwen_shared),
    "pi": by_setup(pi, "pi"),
    "hermes": replace(by_setup(hermes, "hermes"), shared=hermes_shared),
    "openclaw": replace(by_setup(openclaw, "openclaw"), shared=openclaw_shared),
    # Copilot CLI runs VS Code's hooks as well as its own.
    "copilot-and-vscode": by_setup(copilot, "copilot,vscode"),
    "gemini-plugin": Route(
        gemini,
        [
            ["gemini", "extensions", "link", "--consent", str(PLUGINS / "gemini")],
            ["mempalace", "setup", "--yes", "--only", "gemini"],
        ],
        ["gemini", "extensions", "uninstall", "mempalace"],
    ),
    "codex-plugin": Route(
        codex,
        [
            ["codex", "plugin", "marketplace", "add", str(PLUGINS)],
            ["codex", "plugin", "add", "mempalace@mempalace"],
            ["mempalace", "setup", "--yes", "--only", "codex"],
        ],
        ["codex", "plugin", "remove", "mempalace@mempalace"],
    ),
}


def check(route: Route, scene: Scene) -> str:
    """Returns the host's version."""
    host = route.prepare(scene)
    before = scene.files()
    for words in route.connect:
        scene.run(words)
    edited = {path: text for path, text in scene.files().items() if before.get(path) != text}
    expect("mempalace_search" in scene.converse(host, TELLING), "the model was not offered the tools")
    # `opencode run` puts its argument in quotes.
    turns = [hit["text"].strip('"') for hit in json.loads(scene.run(["mempalace", "list", "--json"]))["drawers"]]
    expect(turns.count(TELLING) == 1 and "Understood." in turns, f"the conversation was saved as {turns}")
    verdicts = scene.run(["mempalace", "doctor"])
    expect("last saved at" in verdicts and "second set of tools" not in verdicts, f"doctor said:\n{verdicts}")

    sent = scene.converse(host, ASKING)
    expect(FACT in sent, "the fact did not reach the model in the next conversation")
    saved = scene.run(["mempalace", "list", "--json"])
    expect(saved.count(FACT) == 1 and "quoted from memory" not in saved, "what was recalled was saved again")

    check_lessons(host, scene)
    if route.shared:
        # A host that cannot withhold the tools must refuse the call.
        scene.model.intention = (("mempalace_search",), {"query": "staging database"})
        sent = scene.converse(route.shared(scene), PRYING)
        is_kept = "mempalace_search" not in sent or "not open to a shared chat" in sent
        scene.model.intention = None
        expect(is_kept and FACT not in sent and "quoted from memory" not in sent, "a shared chat got the memory")
        expect(PRYING in scene.run(["mempalace", "export"]), "the shared chat was not saved")
        typed = scene.run(["mempalace", "search", PRYING, "--origin", "owner", "--json"])
        is_owners = any(hit["text"] == PRYING for hit in json.loads(typed)["results"])
        expect(route.shared is openclaw_shared or not is_owners, "a stranger's words were taken for the owner's")

    # A file that the host has rewritten meanwhile cannot come back byte for byte.
    untouched = [path for path, text in edited.items() if path.exists() and path.read_bytes() == text]
    scene.run(route.disconnect)
    if "--remove" in route.disconnect:
        after = scene.files()
        for path in edited:
            expect(b"mempalace" not in after.get(path, b"").replace(bytes(scene.home), b""), f"{path} still names us")
            expect(path not in untouched or after.get(path) == before.get(path), f"{path} was not given back")
            if path not in untouched:
                print(f"      the host rewrote {path.relative_to(scene.home)}, so only our entries were taken out")
    expect(FACT not in scene.converse(host, ASKING), "the fact reaches the model without mempalace too")
    check_import(scene)
    return scene.run([host[0], "--version"]).splitlines()[0]


def check_import(scene: Scene) -> None:
    """The host's own history, read into an empty palace, has each prompt once."""
    mempalace = ["mempalace", "--palace", str(scene.home / ".mempalace/imported")]
    scene.run([*mempalace, "setup", "--yes"])
    drawers = json.loads(scene.run([*mempalace, "list", "--json", "--limit", "100"]))["drawers"]
    texts = [drawer["text"].strip('"') for drawer in drawers]
    expect(texts.count(TELLING) == 1 and texts.count(ASKING) == 2, f"the history was imported as {texts}")
    expect(not any("quoted from memory" in text for text in texts), "what was recalled was imported")


def check_lessons(host: list[str], scene: Scene) -> None:
    """The brief has each lesson once, so one that applies is in a request twice."""

    def times_told(lesson: str, prompt: str) -> int:
        return max(request.count(lesson) for request in scene.converse(host, prompt).split("\n"))

    scene.model.intention = (("mempalace_remember",), {"text": LESSON, "quote": "each PR gets the wombat label"})
    scene.converse(host, CORRECTION)
    lessons = json.loads(scene.run(["mempalace", "lessons", "--json"]))["lessons"]
    recorded = [lesson for lesson in lessons if lesson["text"] == LESSON]
    if not recorded:
        print("      the host did not let the model call mempalace_remember, so the owner adds the lesson")
        scene.run(["mempalace", "lessons", "add", LESSON])
    elif "exec" in host:
        # Codex marks these prompts as a script's, so there are no typed words to cite.
        expect(recorded[0]["state"] == "proposed", f"a script's words made the lesson {recorded}")
        scene.run(["mempalace", "lessons", "accept", recorded[0]["id"]])
    else:
        expect(recorded[0]["state"] == "accepted", f"the agent recorded {recorded}")
    scene.model.intention = None
    expect(times_told(LESSON, "create a PR") == 2, "the lesson did not come with the prompt that it concerns")
    expect(times_told(LESSON, "Explain monads briefly.") == 1, "the lesson came with an unrelated prompt")

    scene.run(["mempalace", "lessons", "add", COMMAND_LESSON, "--when", "git status"])
    scene.model.intention = (SHELLS, {"command": "git status", "cmd": "git status", "description": "Look"})
    told = times_told(COMMAND_LESSON, "Have a look around.")
    if scene.model.intention:
        print("      the host offered no shell, so the hook at a command was not checked")
    expect(told == 2 or bool(scene.model.intention), "the lesson did not come with the command that it concerns")
    expect("quoted from memory" not in scene.run(["mempalace", "export"]), "a lesson that was given was saved again")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--programs", type=Path, required=True, help="the folder of mempalace's executables")
    parser.add_argument("--hosts", type=Path, action="append", required=True, help="a prefix of npm, or a venv")
    parser.add_argument("routes", nargs="*", metavar="ROUTE", help=f"of {', '.join(ROUTES)}; by default, all")
    arguments = parser.parse_args()
    tools = [Path(shutil.which(tool) or sys.exit(f"{tool} is needed")).parent for tool in ["node", "git", "sh"]]
    installed = [hosts.resolve() / folder for hosts in arguments.hosts for folder in ["node_modules/.bin", "bin"]]
    path = [arguments.programs.resolve(), *installed, *tools]
    failures = 0
    for name in arguments.routes or ROUTES:
        scene = Scene(Path(tempfile.mkdtemp(prefix=f"mempalace-{name}-")).resolve(), path)
        try:
            print(f"ok    {name} ({check(ROUTES[name], scene)})", flush=True)
            shutil.rmtree(scene.home)
        except (CheckFailed, subprocess.TimeoutExpired) as failure:
            scene.write("requests.txt", "\n".join(scene.model.requests))
            print(f"FAIL  {name}: {failure}\n      Its home and requests are kept in {scene.home}", flush=True)
            failures += 1
    return int(failures > 0)


if __name__ == "__main__":
    sys.exit(main())
