//! Events, artifacts and tasks. All of it must work without the model.

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, Stdio};

use serde_json::{Value, json};

use crate::world::{CLI, Output, World, payload, strings};

fn words(line: &str) -> Vec<&str> {
    line.split(' ').collect()
}

pub fn append(world: &World, more: &str) -> Value {
    world.json(&words(&format!(
        "logstream append --type note --stream s --room r {more}"
    )))
}

pub fn id(event: &Value) -> &str {
    event["id"].as_str().unwrap()
}

/// Returns the task's id.
pub fn create_task(world: &World, to: &str, commit: &str) -> String {
    let line = format!(
        "task create --project Shop --from-agent lead --to-agent {to} --branch main --base-commit {commit}"
    );
    let texts = [
        "--goal",
        "Round the basket totals",
        "--done",
        "The tests pass",
    ];
    world.json(&[&words(&line)[..], &texts].concat())["task"]["correlation_id"]
        .as_str()
        .unwrap()
        .to_owned()
}

/// Each task's status and owner.
pub fn standing(world: &World) -> Value {
    let listed = world.json(&words("task list --all"));
    listed["tasks"]
        .as_array()
        .unwrap()
        .iter()
        .map(|task| json!([task["status"], task["owner"]]))
        .collect()
}

fn spawn(world: &World, line: &str) -> Child {
    let mut command = world.command(CLI, &words(line));
    command
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap()
}

fn finished(child: Child) -> (i32, Value) {
    let output = Output::from(child.wait_with_output().unwrap());
    (
        output.code,
        serde_json::from_str(&output.out).unwrap_or_else(|_| panic!("{output:?}")),
    )
}

#[test]
fn reading_a_palace_that_does_not_exist_makes_none() {
    let world = World::without_model();
    assert_eq!(
        world.json(&words("logstream list")),
        json!({"events": [], "count": 0})
    );
    assert_eq!(world.ok(&words("task list")), "No matching tasks.\n");
    let waited = world.run(&words("logstream wait --timeout-ms 20"));
    assert_eq!(
        (waited.code, waited.out.as_str()),
        (2, "Timed out; no matching events.\n")
    );
    assert_eq!(
        world.server().call("mesh_peers", json!({}))["self"]["version_vector"],
        json!({})
    );
    assert!(world.ok(&["task"]).contains("launch"));
    assert!(!world.palace.exists());
}

#[test]
fn events_keep_their_layouts() {
    let world = World::without_model();
    world.write("body.txt", format!("\x1b[2Jone\r\n{}", "x".repeat(90)));
    let event = append(
        &world,
        "--from-agent a --status open --topic t --correlation-id c --body-file body.txt",
    );
    let keys: Vec<_> = event
        .as_object()
        .unwrap()
        .keys()
        .map(String::as_str)
        .collect();
    let expected = "id seq origin_replica origin_seq hlc type stream room topic from_agent \
                    to_agent correlation_id branch base_commit status artifact_ids body \
                    created_at metadata";
    assert_eq!(keys, words(expected));
    assert_eq!(
        event["body"],
        std::fs::read_to_string(world.home.join("body.txt")).unwrap()
    );
    let id = id(&event);
    let time = event["created_at"].as_str().unwrap();
    let rest = "x".repeat(68);
    assert_eq!(
        world.ok(&words("logstream list")),
        format!(
            "1 event(s):\n  {id}  {time}  note  s/r  a->* [open] topic=t corr=c :: \\u{{1b}}[2Jone  {rest}...\n"
        )
    );
}

#[test]
fn filters_and_cursors_combine() {
    let world = World::without_model();
    let events = ["a --to-agent b", "b --to-agent *", "a", "c --to-agent b"]
        .map(|route| append(&world, &format!("--from-agent {route}")));
    let seqs = |flags: &str| -> Value {
        let listed = world.json(&words(&format!("logstream list {flags}")));
        listed["events"]
            .as_array()
            .unwrap()
            .iter()
            .map(|event| event["seq"].clone())
            .collect()
    };
    assert_eq!(seqs("--to-agent b"), json!([1, 2, 4]));
    assert_eq!(seqs("--to-agent b --from-agent a"), json!([1]));
    assert_eq!(seqs("--order desc --limit 2"), json!([4, 3]));
    assert_eq!(
        seqs(&format!(
            "--since-event-id {} --before-event-id {}",
            id(&events[0]),
            id(&events[3])
        )),
        json!([2, 3])
    );
    assert_eq!(
        seqs(&format!(
            "--since-created-at {}",
            events[0]["created_at"].as_str().unwrap()
        )),
        json!([1, 2, 3, 4])
    );
    assert_eq!(seqs("--since-created-at 2999-01-01"), json!([]));
}

#[test]
fn bad_input_is_named_and_stores_nothing() {
    let world = World::without_model();
    world.write("large", "x".repeat((256 << 10) + 1));
    world.write("binary", b"\xff\xfe");
    let append_with =
        |flags| format!("logstream append --stream s --room r --from-agent a --type {flags}");
    for (line, cause) in [
        (append_with("Note"), "lower-case"),
        (append_with("n --status done"), "status must be one of"),
        (append_with("n --topic a\tb"), "control characters"),
        (append_with("n --metadata [1]"), "JSON object"),
        (append_with("n --body-file large"), "256 KiB"),
        (append_with("n --body-file binary"), "not UTF-8"),
        (append_with("n --body x --body-file large"), "not both"),
        (append_with("n --artifact-id art_none"), "art_none"),
        ("logstream list --limit 0".into(), "at least 1"),
        (
            "logstream list --since-event-id evt_none".into(),
            "evt_none",
        ),
        ("logstream wait --timeout-ms -1".into(), "negative"),
        (
            "logstream watch --status done".into(),
            "status must be one of",
        ),
        ("logstream sync".into(), "no peers"),
        (
            "artifact put --kind zip --created-by a --content x".into(),
            "kind must be",
        ),
        ("task claim task_none --agent a".into(), "task_none"),
    ] {
        let plain = world.run(&words(&line));
        let (code, json) = finished(spawn(&world, &format!("{line} --json")));
        assert!(
            plain.code == 1 && plain.out.is_empty() && plain.err.starts_with("Error: "),
            "{line}: {plain:?}"
        );
        assert!(
            code == 1 && json["error"].as_str().unwrap().contains(cause),
            "{line}: {json}"
        );
    }
    assert_eq!(append(&world, "--from-agent a")["seq"], 1);
}

#[test]
fn racing_writers_leave_no_gap_and_a_follower_sees_each_event_once() {
    let world = World::without_model();
    let mut follower = spawn(
        &world,
        "logstream watch --from-start --follow --limit 3 --idle-exit-ms 60000 --json",
    );
    std::thread::scope(|scope| {
        for writer in ["a", "b", "c", "d"] {
            let mut server = world.server();
            let event = json!({"type": "n", "stream": "s", "room": "r", "from_agent": writer});
            scope.spawn(move || {
                (0..10).for_each(|_| drop(server.call("event_append", event.clone())))
            });
        }
    });
    let batches = BufReader::new(follower.stdout.take().unwrap()).lines();
    let batches = batches.map(|line| serde_json::from_str::<Value>(&line.unwrap()).unwrap());
    let seen: Value = batches
        .flat_map(|batch| batch["events"].as_array().unwrap().clone())
        .take(40)
        .collect();
    follower.kill().unwrap();
    follower.wait().unwrap();
    assert_eq!(seen, world.json(&words("logstream list"))["events"]);
    assert!(
        seen.as_array()
            .unwrap()
            .iter()
            .map(|event| event["seq"].as_u64().unwrap())
            .eq(1..=40)
    );
    assert!(strings(&seen, "hlc").is_sorted_by(|a, b| a < b));
}

#[test]
fn a_wait_sees_a_writer_that_cannot_ring_it() {
    let world = World::without_model().on_sqlite();
    let elsewhere = World::without_model().on_sqlite();
    let mut server = world.server();
    let wait = server.begin(
        "tools/call",
        json!({"name": "mempalace_event_wait", "arguments": {"writer": "far"}}),
    );
    server.request("ping", json!({}));
    append(&world, "--from-agent near");
    let event = append(
        &elsewhere,
        &format!("--from-agent far --palace {}", world.palace.display()),
    );
    let reply = server.receive();
    assert_eq!(
        (&reply["id"], &payload(&reply)["events"]),
        (&json!(wait), &json!([event]))
    );
}

#[test]
fn a_wait_blocks_nothing_and_can_be_cancelled() {
    let world = World::without_model();
    let mut server = world.server();
    let waiting = |kind| json!({"name": "mempalace_event_wait", "arguments": {"type": kind, "timeout_ms": 300_000}});
    let [cancelled, kept] = ["never", "n"].map(|kind| server.begin("tools/call", waiting(kind)));
    let ping = server.begin("ping", json!({}));
    assert_eq!(server.receive()["id"], ping);

    let event = json!({"type": "n", "stream": "s", "room": "r", "from_agent": "a"});
    let write = server.begin(
        "tools/call",
        json!({"name": "mempalace_event_append", "arguments": event}),
    );
    let mut replies = [server.receive(), server.receive()];
    replies.sort_by_key(|reply| reply["id"].as_u64());
    assert_eq!(
        replies.each_ref().map(|reply| reply["id"].as_u64()),
        [Some(kept), Some(write)]
    );
    assert_eq!(
        payload(&replies[0])["events"][0],
        payload(&replies[1])["event"]
    );

    // A waiter has a bell for as long as it sleeps.
    let await_sleepers = |count: usize| {
        let bells = || {
            std::fs::read_dir(world.home.join(".mempalace/locks/bells")).map_or(0, Iterator::count)
        };
        let pause = |_: &u32| std::thread::sleep(std::time::Duration::from_millis(10));
        assert!(
            !cfg!(target_os = "linux")
                || world.is_on_postgres()
                || (0..3000).inspect(pause).any(|_| bells() == count)
        );
    };
    await_sleepers(1);
    server.send(
        json!({"method": "notifications/cancelled", "params": {"requestId": cancelled}})
            .to_string(),
    );
    await_sleepers(0);
    drop(server.child.stdin.take());
    assert_eq!(server.receive(), Value::Null);
    assert!(server.child.wait().unwrap().success());
}

#[test]
fn a_message_without_an_id_gets_no_reply() {
    let world = World::without_model();
    let mut server = world.server();
    for method in ["ping", "tools/list", "tools/call"] {
        server.send(
            json!({"jsonrpc": "2.0", "method": method, "params": {"name": "mempalace_event_list"}})
                .to_string(),
        );
    }
    let ping = server.begin("ping", json!({}));
    drop(server.child.stdin.take());
    assert_eq!(
        [server.receive()["id"].clone(), server.receive()],
        [json!(ping), Value::Null]
    );
}

#[test]
fn an_inbox_watch_loses_nothing_between_runs() {
    let world = World::without_model();
    let watch = || {
        finished(spawn(
            &world,
            "logstream watch --agent box:my_app/x --idle-exit-ms 30 --json",
        ))
    };
    let bodies =
        |(code, report): (i32, Value)| (code, strings(&report["events"], "body").join(" "));
    append(&world, "--from-agent b --to-agent * --body old");
    assert_eq!(bodies(watch()), (2, String::new()));
    append(&world, "--from-agent box:my_app/x --to-agent * --body own");
    append(&world, "--from-agent b --to-agent c --body other");
    let last = append(&world, "--from-agent b --to-agent box:my_app/x --body new");
    assert_eq!(bodies(watch()), (0, "new".into()));
    assert_eq!(
        watch(),
        (
            2,
            json!({"events": [], "count": 0, "cursor": last["id"], "timed_out": true})
        )
    );
    for spoilt in ["{", r#"{"cursor": "evt_none"}"#] {
        world.write(".mempalace/watch/box_my__app%2Fx.json", spoilt);
        assert_eq!(bodies(watch()), (0, "old new".into()));
    }
}

#[test]
fn an_artifact_comes_back_byte_for_byte() {
    let world = World::without_model();
    let content = "\u{feff}--- a\r\n+\x1b[0m é";
    let mut put = spawn(&world, "artifact put --kind patch --created-by a --json");
    put.stdin
        .take()
        .unwrap()
        .write_all(content.as_bytes())
        .unwrap();
    let (_, stored) = finished(put);
    assert_eq!(
        (
            &stored["size_bytes"],
            stored["warnings"].as_array().unwrap().len()
        ),
        (&json!(content.len()), 2)
    );
    assert_eq!(world.ok(&["artifact", "get", id(&stored)]), content);
    let written = world.json(&["artifact", "get", id(&stored), "--out", "copy"]);
    assert_eq!(
        (written.get("content"), &written["content_written_to"]),
        (None, &json!("copy"))
    );
    assert_eq!(
        std::fs::read_to_string(world.home.join("copy")).unwrap(),
        content
    );
}

#[test]
fn a_claim_has_one_winner_among_racing_processes() {
    let world = World::without_model();
    for _ in 0..3 {
        let task = create_task(&world, "*", "abcdef1");
        let request =
            world.json(&["logstream", "list", "--correlation-id", &task])["events"][0].take();
        let ways = [
            format!("task claim {task} --agent"),
            format!(
                "logstream ack {} --status claimed --from-agent",
                id(&request)
            ),
            format!(
                "logstream append --type r --stream s --room r --correlation-id {task} --status claimed --from-agent"
            ),
        ];
        let rivals: Vec<_> = (0..9)
            .map(|n| spawn(&world, &format!("{} agent{n} --json", ways[n % 3])))
            .collect();
        let outcomes: Vec<_> = rivals.into_iter().map(finished).collect();
        let winner = format!(
            "agent{}",
            outcomes.iter().position(|(code, _)| *code == 0).unwrap()
        );
        assert_eq!(
            outcomes
                .iter()
                .filter(|(code, told)| *code == 1 && told["held_by"] == *winner)
                .count(),
            8
        );
        assert_eq!(standing(&world)[0], json!(["claimed", winner]));
        assert_eq!(
            world.json(&["logstream", "list", "--correlation-id", &task])["count"],
            2
        );
    }
}

#[test]
fn a_task_follows_its_events_and_is_found_by_search() {
    let world = World::without_model();
    let task = create_task(&world, "*", "abcdef1");
    let mut server = world.server();
    let request = server.call("event_list", json!({}))["events"][0]["id"].take();
    let ack = |event: &Value, agent, status| json!({"event_id": event, "from_agent": agent, "status": status});
    server.call("event_ack", ack(&request, "a", "claimed"));
    assert_eq!(
        server.refusal("event_ack", ack(&request, "b", "claimed"))["held_by"],
        "a"
    );
    assert!(
        world
            .run(&["task", "finish", &task, "--agent", "b"])
            .err
            .contains("held by a")
    );
    let listed = |flags: &str| world.json(&words(&format!("task list {flags}")))["count"].take();
    assert_eq!(
        [
            "--agent a",
            "--agent b",
            "--project shop",
            "--project x",
            "--status open"
        ]
        .map(listed),
        [1, 0, 1, 0, 0]
    );

    world.ok(&["task", "release", &task, "--agent", "lead"]);
    assert_eq!(
        world.json(&["task", "claim", &task, "--agent", "b"])["goal"],
        "Round the basket totals"
    );
    let patch = json!({"content": "+x\n", "from_agent": "b", "stream": "project/shop", "correlation_id": task});
    let patch = server.call("patch_submit", patch)["event"]["id"].take();
    server.call("event_ack", ack(&patch, "reviewer", "claimed"));
    assert_eq!(
        server.refusal("event_ack", ack(&patch, "a", "claimed"))["held_by"],
        "reviewer"
    );
    assert_eq!(standing(&world), json!([["ready", "b"]]));
    server.call("event_ack", ack(&patch, "reviewer", "applied"));
    assert_eq!(
        (standing(&world), listed("--limit 5")),
        (json!([["applied", "b"]]), json!(0))
    );
    assert!(
        world
            .run(&["task", "claim", &task, "--agent", "a"])
            .err
            .contains("is applied")
    );

    let hit = server.call("search", json!({"query": "basket totals"}))["results"][0].take();
    assert_eq!(
        [&hit["wing"], &hit["room"], &hit["source_file"]],
        ["shop", "tasks", &task]
    );
    assert_eq!(
        server.call("get_drawer", json!({"drawer_id": hit["drawer_id"]}))["metadata"]["status"],
        "applied"
    );
}

#[test]
fn a_task_is_in_its_projects_wing_and_found_by_meaning_until_done() {
    let world = World::new();
    let [task, _] = [
        ("庭", "Repair the leaking tap"),
        ("店", "Round the basket totals"),
    ]
    .map(|(project, goal)| {
        let line = "task create --from-agent lead --to-agent a --branch main --base-commit abcdef1 --done ok --project";
        world.json(&[&words(line)[..], &[project, "--goal", goal]].concat())["task"].take()
    });
    assert_eq!(task["stream"], "project/project");
    assert_eq!(
        strings(
            &world.json(&words("task list --project 庭"))["tasks"],
            "event_id"
        ),
        [id(&task)]
    );
    assert!(world.search("plumbing")[0].contains("leaking tap"));
    assert!(
        world
            .ok(&words("wake-up --wing 庭"))
            .contains("leaking tap")
    );
    world.ok(&["task", "finish", id(&task), "--agent", "a"]);
    assert!(
        !world
            .ok(&words("wake-up --wing 庭"))
            .contains("leaking tap")
    );
}

#[test]
fn a_salvaged_palace_goes_on_counting() {
    let world = World::without_model().on_sqlite();
    let task = create_task(&world, "*", "abcdef1");
    let database = world.palace.join("palace.sqlite3");
    let mut bytes = std::fs::read(&database).unwrap();
    let at = bytes
        .windows(4)
        .position(|window| window == b"MPal")
        .unwrap();
    bytes[at] = 0;
    std::fs::write(&database, bytes).unwrap();
    world.run(&["repair", "--yes"]);
    world.ok(&["task", "claim", &task, "--agent", "a"]);
    assert_eq!(append(&world, "--from-agent a")["seq"], 3);
    assert_eq!(standing(&world), json!([["claimed", "a"]]));
}

#[cfg(windows)]
#[test]
fn launch_starts_a_runner_that_npm_installed() {
    let world = World::without_model();
    world.write("bin/codex.cmd", "@echo ran %1\r\n@exit /b 7\r\n");
    let others = std::env::var("PATH").unwrap();
    let path = format!("{};{others}", world.home.join("bin").display());
    let world = world.with("PATH", &path);
    let git = |line: &str| Output::from(world.command("git", &words(line)).output().unwrap()).out;
    git("init -b main shop");
    git("-C shop -c user.name=t -c user.email=t@example.com commit --allow-empty -m first");
    let task = create_task(&world, "a", &git("-C shop rev-parse HEAD")[..10]);
    let line = format!("task launch --workspace shop --runner codex {task}");
    let launched = world.run(&words(&line));
    assert!(
        launched.code == 7 && launched.out.contains("ran exec"),
        "{launched:?}"
    );
}

#[cfg(unix)]
#[test]
fn launch_starts_a_runner_only_in_the_right_checkout() {
    use std::os::unix::fs::{PermissionsExt, symlink};

    let world = World::without_model();
    let runner = world.write("bin/codex", "#!/bin/sh\nprintf '%s\\n' \"$@\"\nexit 7\n");
    std::fs::set_permissions(runner, PermissionsExt::from_mode(0o755)).unwrap();
    let path = std::env::var_os("PATH").unwrap();
    let git = std::env::split_paths(&path)
        .map(|folder| folder.join("git"))
        .find(|git| git.exists())
        .unwrap();
    symlink(git, world.home.join("bin/git")).unwrap();
    let bin = world.home.join("bin");
    let workspace = world.home.join("shop");
    let world = world.with("PATH", bin.to_str().unwrap());
    let git = |line: &str| Output::from(world.command("git", &words(line)).output().unwrap()).out;
    git("init -b main shop");
    git("-C shop -c user.name=t -c user.email=t@example.com commit --allow-empty -m first");
    let head = git("-C shop rev-parse HEAD");
    let task = create_task(&world, "*", &head[..10]);
    let stale = create_task(&world, "a", "0000000");
    let launch = |flags: &str| {
        let runner = if flags.contains("--runner") {
            ""
        } else {
            "--runner codex "
        };
        world.run(&words(&format!(
            "task launch --workspace shop {runner}{flags}"
        )))
    };
    let refusal = |flags: &str, cause: &str| {
        let output = launch(flags);
        assert!(
            output.code == 1 && output.err.contains(cause) && !output.out.contains("exec"),
            "{flags}: {output:?}"
        );
    };

    let as_a = format!("{task} --agent a");
    world.write(
        "request.json",
        world
            .json(&["logstream", "list", "--correlation-id", &task])
            .to_string(),
    );
    for launched in [launch(&as_a), launch("--task-file request.json --agent a")] {
        let lines: Vec<_> = launched.out.lines().collect();
        assert_eq!(
            (launched.code, &lines[1..4]),
            (7, &["exec", "--cd", workspace.to_str().unwrap()][..])
        );
        assert!(lines[4].contains(&task) && lines.len() == 5);
    }
    refusal(&task, "--agent");
    refusal(&stale, "begins at 0000000");
    refusal(&format!("{stale} --agent b"), "addressed to a");
    refusal(&format!("{as_a} --runner claude"), "not on the PATH");
    world.write("shop/draft", "");
    refusal(&as_a, "not committed");
    git("-C shop switch -c other");
    refusal(&as_a, "on the branch \"other\"");
    world.ok(&["task", "claim", &task, "--agent", "b"]);
    refusal(&as_a, "held by b");
}

#[test]
fn rules_name_the_agent_and_tools_that_exist() {
    let world = World::without_model();
    let rules = world.ok(&words("rules --host box --harness codex --project shop"));
    assert!(
        rules.starts_with("<!-- mempalace-shared-brain:start")
            && rules.ends_with("shared-brain:end -->\n")
    );
    assert!(rules.contains("`box:codex:shop`") && !rules.contains('{'));
    let tools = strings(
        &world.server().request("tools/list", json!({}))["result"]["tools"],
        "name",
    );
    let named: Vec<_> = rules
        .split('`')
        .filter(|word| word.starts_with("mempalace_"))
        .collect();
    assert!(
        !named.is_empty()
            && named
                .iter()
                .all(|name| tools.iter().any(|tool| tool == name))
    );
    assert!(
        !world
            .ok(&words(
                "rules --host box --harness codex --project shop --mcp light"
            ))
            .contains("mempalace_")
    );
    assert_eq!(
        world
            .run(&words("rules --host Box:1 --harness codex --project shop"))
            .code,
        1
    );
}
