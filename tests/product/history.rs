//! `log`, `why`, questions about a time, filed commits, and the agents' own files.

use std::path::PathBuf;
use std::process::Command;

use serde_json::{Value, json};

use crate::world::{CLI, MCP, Server, World, strings};

const TIDE: &str = "fn height(gauge: &Gauge) -> f64 {\n    let reading = gauge.read(NORTH_PIER);\n    \
                    reading - DATUM_OFFSET\n}\n";

/// A Claude Code transcript that is being written.
struct Chat {
    session: u32,
    day: &'static str,
    cwd: String,
    branch: &'static str,
    lines: Vec<String>,
}

impl Chat {
    fn new(session: u32, day: &'static str, cwd: impl Into<PathBuf>) -> Self {
        Self {
            session,
            day,
            cwd: cwd.into().to_str().unwrap().to_owned(),
            branch: "main",
            lines: Vec::new(),
        }
    }

    fn id(&self) -> String {
        format!("5e551011-0000-4000-8000-{:012}", self.session)
    }

    fn say(mut self, role: &str, content: impl Into<Value>) -> Self {
        let number = self.lines.len();
        let line = json!({
            "type": role, "uuid": format!("{:08}-0000-4000-8000-{number:012}", self.session),
            "sessionId": self.id(), "timestamp": format!("{}T12:00:{number:02}Z", self.day),
            "cwd": self.cwd, "gitBranch": self.branch,
            "message": {"role": role, "content": content.into()},
        });
        self.lines.push(format!("{line}\n"));
        self
    }

    fn tool(self, name: &str, input: Value, result: &str) -> Self {
        let id = format!("call{}", self.lines.len());
        let call = json!([{"type": "tool_use", "id": id, "name": name, "input": input}]);
        let result = json!([{"type": "tool_result", "tool_use_id": id, "content": result}]);
        self.say("assistant", call).say("user", result)
    }

    fn write(self, path: &str, content: &str) -> Self {
        let input = json!({"file_path": format!("{}/{path}", self.cwd), "content": content});
        self.tool("Write", input, "File created successfully.")
    }

    fn edit(self, path: &str, old: &str, new: &str, result: &str) -> Self {
        let path = format!("{}/{path}", self.cwd);
        let input = json!({"file_path": path, "old_string": old, "new_string": new});
        self.tool("Edit", input, result)
    }

    fn save(self, world: &World) {
        let path = format!(".claude/projects/harbour/{}.jsonl", self.id());
        world.write(path, self.lines.concat());
    }
}

fn git(world: &World, day: &str, arguments: &[&str]) {
    let time = format!("{day}T12:00:30Z");
    let status = Command::new("git")
        .args(["-c", "user.name=Ines", "-c", "user.email=ines@example.org"])
        .args(arguments)
        .current_dir(world.home.join("harbour"))
        .env_clear()
        .env("PATH", std::env::var_os("PATH").unwrap())
        .envs([("GIT_AUTHOR_DATE", &time), ("GIT_COMMITTER_DATE", &time)])
        .output()
        .unwrap();
    assert!(status.status.success(), "{status:?}");
}

fn commit(world: &World, day: &str, message: &str) {
    git(world, day, &["add", "."]);
    git(world, day, &["commit", "-m", message]);
}

/// Runs a command in the project's folder.
fn in_project(world: &World, arguments: &[&str]) -> String {
    let mut command = world.command(CLI, arguments);
    let output = command.current_dir(world.home.join("harbour")).output();
    let output = output.unwrap();
    assert!(output.status.success(), "{output:?}");
    String::from_utf8(output.stdout).unwrap()
}

fn ask(world: &World, arguments: &[&str]) -> Value {
    serde_json::from_str(&in_project(world, &[arguments, &["--json"]].concat())).unwrap()
}

fn texts(list: &Value, key: &str) -> Vec<String> {
    let text = |item: &Value| item[key]["text"].as_str().unwrap().to_owned();
    list.as_array().unwrap().iter().map(text).collect()
}

fn why(world: &World, place: &str) -> Vec<String> {
    texts(&ask(world, &["why", place])["exchanges"], "prompt")
}

fn log(world: &World, flags: &[&str]) -> Vec<String> {
    let found = ask(world, &[&["log"], flags].concat());
    texts(&found["conversations"], "asked")
}

const FIRST: &str = "Work out the height of the tide from the gauge";
const SECOND: &str = "The south gauge has silted up, so read the other one";
const THIRD: &str = "Try metres of swell instead";

/// A project in which one conversation wrote a file and committed it, a second changed a line in a work
/// tree that is gone, and a third was refused an edit and stopped.
fn harbour() -> World {
    let world = World::without_model();
    let root = world.home.join("harbour");
    let first = TIDE.replace("NORTH", "SOUTH");
    world.write("harbour/src/tide.rs", &first);
    git(&world, "2026-03-02", &["init"]);
    commit(
        &world,
        "2026-03-02",
        "Add heights\n\nPilots need them before dawn.",
    );
    world.write("harbour/src/tide.rs", TIDE);
    let committing = json!({"command": "git commit -qam 'Add heights'"});
    Chat::new(1, "2026-03-02", &root)
        .say("user", FIRST)
        .say(
            "assistant",
            "Charts count from the datum, so I subtract it.",
        )
        .write("src/tide.rs", &first)
        .tool("Bash", committing, "done")
        .say("assistant", "The height is the reading less the datum.")
        .save(&world);
    let mut second = Chat::new(2, "2026-03-04", root.join(".claude/worktrees/otter"));
    second.branch = "silt";
    second
        .say("user", SECOND)
        .edit(
            "src/tide.rs",
            "read(SOUTH_PIER)",
            "read(NORTH_PIER)",
            "Updated.",
        )
        .write("docs/src/tide.rs", TIDE)
        .say("assistant", "It reads the north pier now.")
        .save(&world);
    let refusal = "<tool_use_error>File has not been read yet.</tool_use_error>";
    Chat::new(3, "2026-03-10", &root)
        .say("user", THIRD)
        .edit(
            "src/tide.rs",
            "swell",
            "    reading - DATUM_OFFSET\n}",
            refusal,
        )
        .save(&world);
    world.ok(&["mine", ".claude/projects"]);
    world
}

#[test]
fn the_log_tells_what_each_conversation_asked_changed_and_left() {
    let world = harbour();
    let found = ask(&world, &["log"])["conversations"].take();
    assert_eq!(texts(&found, "asked"), [THIRD, SECOND, FIRST]);
    assert_eq!(
        strings(&found, "ending"),
        ["interrupted", "finished", "finished"]
    );
    assert_eq!(found[0]["files"], json!([]));
    assert_eq!(
        found[1]["files"],
        json!(["src/tide.rs", "docs/src/tide.rs"])
    );
    assert_eq!(found[2]["commits"][0]["subject"], "Add heights");
    let resume = "claude --resume 5e551011-0000-4000-8000-000000000002";
    assert_eq!(found[1]["resume"], resume);
    assert!(found[2]["resume"].as_str().unwrap().starts_with("cd "));
    assert!(in_project(&world, &["log"]).contains("It reads the north pier now."));

    assert_eq!(log(&world, &["--unfinished"]), [THIRD]);
    assert_eq!(log(&world, &["--branch", "silt"]), [SECOND]);
    assert_eq!(log(&world, &["--file", "src/tide.rs"]), [SECOND, FIRST]);
    assert_eq!(
        log(&world, &["--since", "2026-03-03", "--before", "2026-03-05"]),
        [SECOND]
    );
    assert_eq!(log(&world, &["2", "March", "2026"]), [FIRST]);
    assert!(world.run(&["log", "gauges"]).err.contains("is no period"));
}

#[test]
fn a_conversation_is_told_as_far_as_it_lies_in_the_period() {
    let world = harbour();
    let mut chat = Chat::new(4, "2026-04-01", world.home.join("harbour"))
        .say("user", "Sound the channel")
        .say("assistant", "It is four fathoms.");
    chat.day = "2026-04-03";
    chat.say("user", "And the bar?").save(&world);
    Chat::new(5, "2026-04-01", "/srv/lighthouse")
        .say("user", "Trim the wick")
        .save(&world);
    world.ok(&["mine", ".claude/projects"]);

    let first = ask(&world, &["log", "2026-04-01"]);
    assert_eq!(
        texts(&first["conversations"], "last_words"),
        ["It is four fathoms."]
    );
    assert_eq!(first["conversations"][0]["ending"], "continued later");
    assert_eq!(first["elsewhere"], 1);
    assert_eq!(
        log(&world, &["2026-04-01", "--all", "--unfinished"]),
        ["Trim the wick"]
    );
    assert_eq!(log(&world, &["2026-04-02"]), [""; 0]);
    assert_eq!(
        log(&world, &["2026-04-03", "--unfinished"]),
        ["And the bar?"]
    );
}

#[test]
fn a_question_about_a_time_is_answered_from_the_log_in_every_face() {
    let world = harbour();
    let root = world.home.join("harbour");
    for session in 10..30 {
        Chat::new(session, "2026-05-06", &root)
            .say(
                "user",
                format!("Buoy {session} is adrift. {}", "Why? ".repeat(90)),
            )
            .say(
                "assistant",
                format!("Moored {session}. {}", "Run on 2026-03-04. ".repeat(40)),
            )
            .save(&world);
    }
    world.ok(&["mine", ".claude/projects"]);

    let question = "what did we do on 2026-03-04?";
    let found = ask(&world, &["search", question]);
    assert_eq!(
        strings(&found["results"], "text"),
        ["It reads the north pier now."]
    );
    assert_eq!(texts(&found["results"], "partner"), [SECOND]);
    assert_eq!(
        (&found["weak"], &found["log"]["total"]),
        (&json!(false), &json!(1))
    );
    let full = world.server().call("search", json!({"query": question}));
    assert!(full["log"].as_str().unwrap().contains(SECOND));
    let quiet = ask(&world, &["search", "what happened on 2026-03-05"]);
    assert_eq!(
        (&quiet["weak"], &quiet["results"]),
        (&json!(true), &json!([]))
    );

    let question = "What did I work on in May 2026?";
    let mut core = Server::start(world.command(MCP, &["--tools", "core"]));
    let reply = core.attempt("search", json!({"query": question}));
    let for_agents = reply["result"]["content"][0]["text"].as_str().unwrap();
    for answer in [for_agents, &in_project(&world, &["search", question])] {
        assert!(answer.len() <= 2_400);
        for session in 10..30 {
            let told = [format!("Buoy {session}"), format!("Moored {session}")];
            assert!(told.iter().all(|it| answer.contains(it)), "{answer}");
        }
    }
}

#[test]
fn why_finds_the_exchange_that_last_wrote_a_line() {
    let world = harbour();
    assert_eq!(why(&world, "src/tide.rs:2"), [SECOND]);
    assert_eq!(why(&world, "src/tide.rs:3"), [FIRST]);
    assert_eq!(why(&world, "src/tide.rs"), [SECOND, FIRST]);
    let found = ask(&world, &["why", "src/tide.rs:1-4"]);
    assert_eq!(found["exchanges"][1]["lines"], json!([[1, 1], [3, 4]]));
    assert_eq!(found["commits"][0]["lines"], json!([[1, 1], [3, 4]]));
    assert!(found["commits"][0]["made_in"].is_string());
    let told = in_project(&world, &["why", "src/tide.rs:3"]);
    assert!(told.contains("Charts count from the datum") && told.contains("Add heights"));

    world.write(
        "harbour/src/tide.rs",
        format!("{TIDE}const BY_HAND: u8 = 12;\n"),
    );
    let found = ask(&world, &["why", "src/tide.rs:5"]);
    assert_eq!(
        (&found["total"], &found["unknown_lines"]),
        (&json!(0), &json!([[5, 5]]))
    );
    assert!(in_project(&world, &["why", "src/tide.rs:5"]).contains("Not known"));
    assert!(in_project(&world, &["why", "src/moon.rs"]).contains("Not known"));
    for (place, cause) in [
        ("harbour/src/tide.rs:9", "ends at line 5"),
        ("harbour/src", "is no file"),
        ("tide.rs", "may be any of 2 files"),
    ] {
        let refused = world.run(&["why", place]);
        assert!(
            refused.code != 0 && refused.err.contains(cause),
            "{}",
            refused.err
        );
    }
}

#[test]
fn why_follows_renames_by_agents_and_by_git() {
    let world = harbour();
    commit(&world, "2026-03-05", "Read the north pier");
    git(
        &world,
        "2026-03-11",
        &["mv", "src/tide.rs", "src/height.rs"],
    );
    commit(&world, "2026-03-11", "Name it for what it gives");
    assert_eq!(why(&world, "src/height.rs:2"), [SECOND]);

    let objects = world.home.join("harbour/.git/objects");
    std::fs::rename(&objects, objects.with_extension("lost")).unwrap();
    assert_eq!(why(&world, "src/height.rs:2"), [""; 0]);
    let moving = json!({"command": "git mv src/tide.rs src/level.rs && git mv src lib"});
    Chat::new(4, "2026-03-12", world.home.join("harbour"))
        .say("user", "Tidy up")
        .tool("Bash", moving, "done")
        .save(&world);
    world.ok(&["mine", ".claude/projects"]);
    world.write("harbour/lib/level.rs", TIDE);
    assert_eq!(why(&world, "lib/level.rs:3"), [FIRST]);
}

#[test]
fn search_is_limited_by_file_and_by_branch() {
    let world = harbour();
    world.write("harbour/NOTES.md", "The gauge is on the pier.");
    in_project(&world, &["mine", "."]);
    let found = |flags: &[&str]| {
        let answer = ask(
            &world,
            &[
                &["search", "gauge pier swell dawn", "--results", "30"],
                flags,
            ]
            .concat(),
        );
        answer["results"].to_string()
    };
    let of_file = found(&["--file", "src/tide.rs"]);
    for wanted in [FIRST, SECOND, "DATUM_OFFSET", "before dawn"] {
        assert!(of_file.contains(wanted), "{wanted}");
    }
    assert!(!of_file.contains("The gauge is on the pier."));
    let of_branch = found(&["--branch", "silt"]);
    assert!(of_branch.contains(SECOND) && !of_branch.contains(FIRST));
    assert_eq!(found(&["--branch", "silt", "--file", "NOTES.md"]), "[]");

    let arguments = json!({"query": "gauge", "branch": "silt", "file": "src/tide.rs"});
    for flags in [&[][..], &["--tools", "core"]] {
        let mut server = Server::start(world.command(MCP, flags));
        let reply = server.attempt("search", arguments.clone()).to_string();
        assert!(reply.contains(SECOND) && !reply.contains(FIRST), "{reply}");
    }
}

#[test]
fn no_commit_is_filed_from_a_forgotten_folder() {
    let world = harbour();
    in_project(&world, &["mine", "."]);
    world.ok(&["forget", "--source", "harbour", "--yes"]);
    world.write("harbour/NOTES.md", "The gauge is on the pier.");
    commit(&world, "2026-03-05", "Say where the gauge is");
    assert_eq!(ask(&world, &["mine", "."])["commits"], 0);
    world.ok(&["forget", "--lift", "--source", "harbour"]);
    assert_eq!(ask(&world, &["mine", "."])["commits"], 1);
}

#[test]
fn commits_are_filed_once_and_stay_deleted() {
    let world = harbour();
    let mine = || ask(&world, &["mine", "."])["commits"].take();
    world.write(".config/mempalace/config.json", r#"{"skip_commits": true}"#);
    assert_eq!(mine(), 0);
    world.write(".config/mempalace/config.json", "{}");
    assert_eq!((mine(), mine()), (json!(1), json!(0)));
    let hit = ask(&world, &["search", "pilots before dawn"])["results"][0].take();
    assert!(hit["citation"].as_str().unwrap().starts_with("commit "));
    assert_eq!(hit["source"]["other_checkout"], Value::Null);
    let made = ask(&world, &["log", "2026-03-02"])["conversations"][0]["commits"].take();
    assert_eq!(made[0]["id"], hit["id"]);
    assert_eq!(
        ask(&world, &["why", "src/tide.rs"])["commits"][0]["id"],
        hit["id"]
    );

    git(
        &world,
        "2026-03-02",
        &["commit", "--amend", "-a", "--no-edit"],
    );
    world.write("harbour/src/moon.rs", "const MONTH: f64 = 29.53;\n");
    commit(&world, "2026-03-06", "Add the moon");
    assert_eq!(mine(), 1);
    in_project(&world, &["sync", ".", "--apply"]);
    assert!(
        world
            .texts()
            .iter()
            .any(|text| text.contains("before dawn"))
    );

    world.ok(&["forget", hit["id"].as_str().unwrap(), "--yes"]);
    assert_eq!(mine(), 0);
    let blamed = ask(&world, &["why", "src/tide.rs:3"])["commits"].take();
    assert_eq!(blamed[0]["message"], "");
}

#[test]
fn history_follows_an_import_and_a_forget() {
    let world = harbour();
    in_project(&world, &["mine", "."]);
    let other = World::without_model();
    let export = world.home.join("all.jsonl");
    world.ok(&["export", export.to_str().unwrap()]);
    other.ok(&["import", export.to_str().unwrap()]);
    let found = other.json(&["why", "src/tide.rs:2"]);
    assert_eq!(found["lines_from"], "palace");
    assert_eq!(texts(&found["exchanges"], "prompt"), [SECOND]);
    let found = other.json(&["why", "src/tide.rs"]);
    assert_eq!(strings(&found["commits"], "subject"), ["Add heights"]);

    world.ok(&["forget", "--text", "Add heights", "--yes"]);
    world.ok(&["forget", "--text", "docs/src/tide.rs", "--yes"]);
    let told =
        ask(&world, &["log"]).to_string() + &ask(&world, &["why", "src/tide.rs:3"]).to_string();
    assert!(told.contains(FIRST) && !told.contains("Add heights") && !told.contains("docs/src"));
}

#[test]
fn a_limited_token_is_told_only_of_its_wings() {
    use palace::history::{FileName, LogQuery};
    let world = harbour();
    let counts = |wing: &str| {
        let token = world.json(&["token", "create", wing, "--wing", wing])["secret"].take();
        let palace = world.open().for_bearer(token.as_str().unwrap());
        let palace = palace.unwrap().unwrap();
        let query = LogQuery {
            limit: 9,
            ..LogQuery::default()
        };
        let log = palace.history().log(&query).unwrap();
        assert!(log.entries.iter().all(|entry| entry.session.is_none()));
        let file = FileName {
            path: "src/tide.rs".into(),
            ..FileName::default()
        };
        let found = palace.history().why(&file, None, 9).unwrap();
        [log.total + log.elsewhere, found.total, found.edits]
    };
    assert_eq!(
        (counts("harbour"), counts("lighthouse")),
        ([3, 2, 3], [0; 3])
    );
}

#[test]
fn agents_have_log_and_why_in_a_short_list_of_tools() {
    let world = harbour();
    let mut command = world.command(MCP, &["--tools", "core"]);
    command.current_dir(world.home.join("harbour"));
    let mut core = Server::start(command);
    let tools = core.request("tools/list", json!({}))["result"]["tools"].to_string();
    assert!(tools.chars().count() < 6_000, "{}", tools.chars().count());
    for (tool, arguments, wanted) in [
        ("log", json!({"unfinished": true}), THIRD),
        ("log", json!({"branch": "silt"}), "changed> src/tide.rs"),
        ("why", json!({"file": "src/tide.rs:2"}), "wrote line 2"),
    ] {
        let reply = core.attempt(tool, arguments).to_string();
        assert!(reply.contains(wanted) && !reply.contains(FIRST), "{reply}");
    }
}

#[test]
fn setup_files_the_agents_own_files_with_their_project() {
    let world = harbour();
    for (path, text) in [
        ("harbour/CLAUDE.md", "Heights are in metres."),
        ("harbour/.cursor/rules/charts.mdc", "Charts are north up."),
        ("harbour/.gitignore", "CLAUDE.md"),
        ("harbour/.cursor/rules/mine.mdc", "Ignored by the project."),
        ("harbour/.mempalaceignore", "mine.mdc"),
        ("harbour/GEMINI.md", "Excluded by the project."),
        ("harbour/mempalace.yaml", "exclude_patterns: [GEMINI.md]"),
        (
            ".claude/projects/harbour/memory/MEMORY.md",
            "The south gauge is silted.",
        ),
        (".claude/CLAUDE.md", "Answer briefly."),
        (
            ".claude/projects/unknown/memory/MEMORY.md",
            "Of no project.",
        ),
        ("private.md", "Behind a link."),
    ] {
        world.write(path, text);
    }
    #[cfg(unix)]
    std::os::unix::fs::symlink("../private.md", world.home.join("harbour/AGENTS.md")).unwrap();
    for _ in 0..2 {
        world.ok(&["setup", "--yes", "--only", "claude-code"]);
        world.ok(&["sync", "harbour", "--apply"]);
        let listed = world.json(&["list", "--limit", "100"])["drawers"].take();
        let files = listed
            .as_array()
            .unwrap()
            .iter()
            .filter(|it| it["kind"] == "file");
        let mut files = Vec::from_iter(files.map(|it| format!("{} {}", it["wing"], it["text"])));
        files.sort();
        assert_eq!(
            files,
            [
                r#""general" "Answer briefly.""#,
                r#""harbour" "Charts are north up.""#,
                r#""harbour" "Heights are in metres.""#,
                r#""harbour" "The south gauge is silted.""#,
            ]
        );
    }
}
