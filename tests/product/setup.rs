//! `setup`, and what `doctor` says of the hosts. The real hosts are tried by hand, with `tests/hosts/check.py`.

mod assistants;
mod connection;
mod editing;
mod plugins;
mod projects;

use std::collections::BTreeMap;
use std::fs::Permissions;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use serde_json::{Value, json};

use crate::world::{BILLING, CLI, MCP, Output, Server, World, strings, transcript_line};

const ALL: &str = "claude-code,claude-desktop,codex,gemini,cursor,opencode,copilot,vscode";

const CLAUDE: &str = ".claude/settings.json";

const TRANSCRIPT: &str = ".claude/projects/-home-ines-billing/one.jsonl";

/// The folder in which desktop programs keep their settings.
const APPLICATIONS: &str = if cfg!(windows) {
    "AppData/Roaming"
} else if cfg!(target_os = "macos") {
    "Library/Application Support"
} else {
    ".config"
};

/// A program's path, as `setup` writes it in a host's files.
fn written(program: &str) -> String {
    sources::with_slashes(&store::disk::path_text(&store::disk::resolve(
        program.as_ref(),
    )))
}

/// A message, with the separators of its paths as on Unix.
fn with_slashes(message: &str) -> String {
    message.replace(std::path::MAIN_SEPARATOR, "/")
}

/// The words with which a host runs a hook's line. Wine has neither bash nor PowerShell, so on
/// Windows the line is split here.
fn words_of_line(line: &Value) -> Vec<String> {
    let line = line.as_str().unwrap();
    match cfg!(windows) {
        true => shlex::split(line.trim_start_matches("& ")).unwrap(),
        false => ["/bin/sh", "-c", line].map(String::from).into(),
    }
}

/// The words with which Claude Code runs its hook for the end of a turn.
fn words_of_stop(world: &World) -> Vec<String> {
    let handler = parsed(world, CLAUDE)["hooks"]["Stop"][0]["hooks"][0].take();
    match handler["args"].is_array() {
        true => words_of_entry(&handler),
        false => words_of_line(&handler["command"]),
    }
}

/// The `command` and the `args` of an entry that needs no shell.
fn words_of_entry(entry: &Value) -> Vec<String> {
    let words = [&entry["command"]].into_iter();
    let words = words.chain(entry["args"].as_array().unwrap());
    words.map(|word| word.as_str().unwrap().into()).collect()
}

fn command_of(world: &World, words: &[String]) -> Command {
    let mut command = world.command(&words[0], &[]);
    command.args(&words[1..]);
    command
}

/// With nothing on its `PATH`, so that this machine's agents are not found.
fn bare_world() -> World {
    World::without_model().with("PATH", "")
}

/// The mode and the content, or the link's target, of everything in the home that is not mempalace's own.
fn snapshot(world: &World) -> BTreeMap<PathBuf, (Permissions, String)> {
    let mut found = BTreeMap::new();
    let mut pending = vec![world.home.clone()];
    while let Some(folder) = pending.pop() {
        for path in folder
            .read_dir()
            .unwrap()
            .map(|entry| entry.unwrap().path())
        {
            let name = path.strip_prefix(&world.home).unwrap().to_owned();
            let about = path.symlink_metadata().unwrap();
            let content = match path.read_link() {
                _ if name.ends_with(".mempalace") || name == Path::new(".config/mempalace") => {
                    continue;
                }
                Ok(target) => format!("-> {target:?}"),
                Err(_) if about.is_dir() => {
                    pending.push(path);
                    String::new()
                }
                Err(_) => std::fs::read(path).unwrap().escape_ascii().to_string(),
            };
            found.insert(name, (about.permissions(), content));
        }
    }
    found.remove(Path::new(".config"));
    found
}

fn read(world: &World, path: &str) -> String {
    std::fs::read_to_string(world.home.join(path)).unwrap()
}

fn parsed(world: &World, path: &str) -> Value {
    serde_json::from_str(&read(world, path)).unwrap()
}

fn verdict_on_agents(world: &World) -> String {
    let report: Value = serde_json::from_str(&world.run(&["doctor", "--json"]).out).unwrap();
    let of_agents = report["findings"]
        .as_array()
        .unwrap()
        .iter()
        .filter(|finding| finding["subject"] == "agent");
    of_agents
        .map(|finding| {
            let [level, text] = ["level", "text"].map(|key| finding[key].as_str().unwrap());
            format!("{level} {}\n", with_slashes(text))
        })
        .collect()
}

fn typed(mut command: Command, input: &str) -> Output {
    let mut child = command
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    child
        .stdin
        .take()
        .unwrap()
        .write_all(input.as_bytes())
        .unwrap();
    child.wait_with_output().unwrap().into()
}

fn say(world: &World, text: &str) -> PathBuf {
    world.write(
        TRANSCRIPT,
        transcript_line("one", 1, "user", "2026-09-15T10:00:00Z", text),
    )
}

/// Fires the hook that is in Claude Code's settings, as Claude Code does.
fn fire_stop(world: &World, transcript: &Path) {
    let payload = json!({"session_id": "one", "transcript_path": transcript, "cwd": BILLING});
    let output = typed(
        command_of(world, &words_of_stop(world)),
        &payload.to_string(),
    );
    assert_eq!((output.code, output.out.trim()), (0, "{}"), "{output:?}");
}

#[test]
fn it_finds_the_hosts_imports_their_history_and_proves_the_way() {
    let world = World::new().with("PATH", "");
    say(&world, "Rip Redis out. The job queue moves to Postgres.");
    world.write(
        ".claude/projects/-home-ines-billing/notes.md",
        "No conversation.",
    );
    world.write(
        ".gemini/tmp/billing/logs.json",
        r#"[{"role": "user", "content": "No transcript."}]"#,
    );
    let out = world.ok(&["setup", "--yes"]);
    assert!(
        out.starts_with("Found Claude Code (1 file of history) and Gemini CLI.\n"),
        "{out}"
    );
    for expected in [
        "add 6 hooks",
        "Checked:",
        "1 new turn of 1 conversation",
        "Meaning is searchable",
    ] {
        assert!(out.contains(expected), "{expected}: {out}");
    }
    assert_eq!(
        world.texts(),
        ["Rip Redis out. The job queue moves to Postgres."]
    );
    assert!(!world.home.join(".codex").exists());

    let entry = &parsed(&world, ".claude.json")["mcpServers"]["mempalace"];
    assert_eq!(
        (&entry["command"], &entry["args"]),
        (&json!(written(MCP)), &json!(["--tools", "core"]))
    );
    let mut server = Server::start(world.command(MCP, &["--tools", "core"]));
    assert!(
        server
            .attempt("search", json!({"query": "background workers"}))
            .to_string()
            .contains("Postgres")
    );
}

#[test]
fn a_second_run_changes_nothing_and_removal_leaves_no_trace() {
    let world = bare_world();
    let before = snapshot(&world);
    let out = world.ok(&["setup", "--yes", "--only", ALL]);
    assert!(out.contains("Codex: open /hooks and trust"), "{out}");
    let wired = snapshot(&world);
    assert_eq!(
        wired
            .values()
            .filter(|(_, content)| content.contains("mempalace"))
            .count(),
        14
    );
    assert!(
        wired
            .values()
            .all(|(_, content)| !content.contains("trust"))
    );
    assert_eq!(
        world.ok(&["setup", "--yes"]).matches("no change").count(),
        14
    );
    assert_eq!(snapshot(&world), wired);

    world.ok(&["setup", "--yes", "--remove", "--only", "copilot"]);
    assert!(!world.home.join(".copilot/mcp-config.json").exists());
    assert!(
        !world.ok(&["setup", "--dry-run"]).contains("Copilot CLI"),
        "VS Code's hooks are no sign of it"
    );
    world.ok(&["setup", "--yes", "--remove"]);
    assert_eq!(snapshot(&world), before);
    assert!(
        world
            .ok(&["setup", "--remove"])
            .contains("No agent has anything of ours")
    );
}

#[test]
fn nothing_is_changed_without_a_yes() {
    let world = bare_world();
    let nobody = world.run(&["setup", "--yes"]);
    assert!(
        nobody.code == 1 && nobody.err.contains("--only"),
        "{nobody:?}"
    );
    say(&world, "Not to be imported.");
    let before = snapshot(&world);
    assert!(
        with_slashes(&world.ok(&["setup", "--dry-run"])).contains("+++ ~/.claude/settings.json\n")
    );
    for input in ["", "n\n", "diff\nwhat\nno\n"] {
        let output = typed(world.command(CLI, &["setup"]), input);
        assert_eq!(
            (output.code, output.out.contains("--hook stop")),
            (1, input.contains("diff")),
            "{output:?}"
        );
    }
    assert_eq!(snapshot(&world), before);
    assert!(!world.palace.exists() && !world.home.join(".mempalace").exists());
    assert_eq!(typed(world.command(CLI, &["setup"]), "\n").code, 0);
    assert_eq!(world.texts(), ["Not to be imported."]);
}

#[test]
fn a_project_that_opted_out_is_not_imported_until_it_opts_in() {
    let world = bare_world();
    say(&world, "A private matter.");
    world.write(
        ".config/mempalace/config.json",
        json!({"hooks": {"ignore": [BILLING]}}).to_string(),
    );
    assert!(world.ok(&["setup", "--yes"]).contains("capture is off (1)"));
    assert_eq!(world.texts(), [""; 0]);
    world.write(".config/mempalace/config.json", "{}");
    world.ok(&["setup", "--yes"]);
    assert_eq!(world.texts(), ["A private matter."]);
}

#[test]
fn the_hosts_own_variables_move_their_files() {
    let mut world = bare_world();
    for (variable, folder) in [
        ("CLAUDE_CONFIG_DIR", "a"),
        ("CODEX_HOME", "b"),
        ("GEMINI_CLI_HOME", "c"),
    ] {
        let path = world.home.join(folder);
        world = world.with(variable, path.to_str().unwrap());
    }
    world.ok(&["setup", "--yes", "--only", "claude-code,codex,gemini"]);
    let files: Vec<_> = snapshot(&world)
        .into_keys()
        .filter(|path| path.extension().is_some())
        .collect();
    let expected = [
        "a/.claude.json",
        "a/settings.json",
        "b/config.toml",
        "b/hooks.json",
        "c/.gemini/settings.json",
    ];
    assert_eq!(files, expected.map(PathBuf::from));
}

#[test]
fn a_chosen_palace_is_named_in_the_hooks_and_never_left_by_accident() {
    let world = bare_world();
    let palace = "it's my $palace";
    world.ok(&[
        "--palace",
        palace,
        "setup",
        "--yes",
        "--only",
        "claude-code",
    ]);
    fire_stop(&world, &say(&world, "The ferry leaves at nine."));
    assert_eq!(
        strings(
            &world.json(&["--palace", palace, "list"])["drawers"],
            "text"
        ),
        ["The ferry leaves at nine."]
    );

    let wired = snapshot(&world);
    let refused = world.run(&["setup", "--yes"]);
    assert!(
        refused.code == 1 && refused.err.contains("it uses the palace"),
        "{refused:?}"
    );
    assert_eq!(snapshot(&world), wired);
    world.ok(&["--palace", world.palace.to_str().unwrap(), "setup", "--yes"]);
    assert!(
        !read(&world, CLAUDE).contains("--palace")
            && !read(&world, ".claude.json").contains("--palace")
    );
    world.ok(&["setup", "--yes", "--remove"]);
    assert!(!world.home.join(CLAUDE).exists() && !world.home.join(".claude.json").exists());
}

#[test]
#[cfg(unix)]
fn the_check_fails_when_the_server_does_not_work() {
    use std::os::unix::fs::PermissionsExt;

    let world = bare_world();
    let server = world.write("bin/mempalace-mcp", "#!/bin/sh\necho broken >&2; exit 3\n");
    std::fs::set_permissions(&server, Permissions::from_mode(0o755)).unwrap();
    let program = server.with_file_name("mempalace");
    // Copied by another process, since a file that this one had open for writing may be too busy to run.
    assert!(
        Command::new("cp")
            .arg(CLI)
            .arg(&program)
            .status()
            .unwrap()
            .success()
    );
    let output = typed(
        world.command(
            program.to_str().unwrap(),
            &["setup", "--yes", "--only", "codex"],
        ),
        "",
    );
    assert!(
        output.code == 1 && output.err.contains("broken") && !output.out.contains("Checked"),
        "{output:?}"
    );
}

#[test]
fn doctor_follows_a_host_from_unwired_to_saving_to_broken() {
    let world = bare_world();
    let expect = |level: &str, words: &str| {
        let verdict = verdict_on_agents(&world);
        assert!(
            verdict.starts_with(level) && verdict.contains(words),
            "{verdict}"
        );
    };
    assert_eq!(verdict_on_agents(&world), "");
    world.write(CLAUDE, "{}");
    expect(
        "warning",
        "`mempalace setup --only claude-code` would add 6 hooks",
    );
    world.ok(&["setup", "--yes"]);
    expect("warning", "saved nothing yet");
    fire_stop(&world, &say(&world, "The ferry leaves at nine."));
    expect("ok", "Claude Code: last saved at 2");

    let wired = read(&world, CLAUDE);
    world.write(
        CLAUDE,
        wired.replacen('{', r#"{"disableAllHooks": true,"#, 1),
    );
    expect("warning", "turns all hooks off");
    world.write(
        CLAUDE,
        wired.replacen('{', r#"{"enabledPlugins": {"mempalace@x": true},"#, 1),
    );
    expect("warning", "a second set of tools");
    let gone = written("/gone/mempalace");
    world.write(CLAUDE, wired.replace(&written(CLI), &gone));
    expect("fault", &format!("runs {gone}, which is gone"));
    assert!(world.ok(&["setup", "--yes"]).contains("update 6 hooks"));
    assert_eq!(read(&world, CLAUDE), wired);
    world.write(
        ".gemini/config/plugins/mempalace/hooks.json",
        r#"{"command": "/x/mempal_save_hook_antigravity.sh"}"#,
    );
    expect("ok", "hooks.json has hooks of the Python package");

    let payload = json!({"session_id": "two", "transcript_path": world.write("two.jsonl", "{\"novel\": 1}\n")});
    typed(
        world.command(
            CLI,
            &["hook", "run", "--hook", "stop", "--harness", "claude-code"],
        ),
        &payload.to_string(),
    );
    expect("fault", "1 conversation could not be saved (~/two.jsonl: ");
}

#[test]
fn a_transcript_that_copilot_writes_after_its_last_hook_is_not_lost() {
    let world = bare_world();
    world.ok(&["setup", "--yes", "--only", "copilot"]);
    let hooks = parsed(&world, ".copilot/hooks/mempalace.json");
    let fire = |event: &str, session: &str| {
        let now = std::time::UNIX_EPOCH.elapsed().unwrap().as_millis() as u64;
        let payload = json!({"sessionId": session, "timestamp": now, "cwd": world.home});
        let shell = if cfg!(windows) { "powershell" } else { "bash" };
        let words = words_of_line(&hooks["hooks"][event][0][shell]);
        assert_eq!(
            typed(command_of(&world, &words), &payload.to_string()).code,
            0
        );
    };
    fire("agentStop", "one");
    fire("sessionEnd", "one");
    let start = json!({"type": "session.start", "id": "1", "data": {"sessionId": "one"}});
    let turn = json!({"type": "user.message", "id": "2", "data": {"content": "Written late."}});
    world.write(
        ".copilot/session-state/one/events.jsonl",
        format!("{start}\n{turn}\n"),
    );
    fire("sessionStart", "two");
    assert_eq!(world.texts(), ["Written late."]);
}

#[test]
fn the_chats_of_cursors_command_line_are_found_wherever_it_keeps_them() {
    let world = bare_world().with("CURSOR_CONFIG_DIR", "~/chosen");
    for folder in [".cursor", ".config/cursor", "chosen"] {
        world.write(format!("{folder}/chats/hash/id/store.db"), "");
    }
    let out = world.ok(&["setup", "--dry-run"]);
    assert!(
        out.starts_with("Found Cursor (3 files of history)"),
        "{out}"
    );
}
