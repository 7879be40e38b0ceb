//! Full disks, little memory, permissions and signals, which only Unix lets a test impose.

use std::fs;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::os::unix::process::CommandExt;
use std::process::Command;

use serde_json::json;

use super::{NOTE, assert_plain_failure, filler, stocked};
use crate::hooks::{hook, set_up, stored};
use crate::world::{CLI, MCP, Output, Server, World, transcript_line};

/// No file may grow past 400 kB, which to the program is a full disk.
fn on_a_full_disk(world: &World, program: &str, arguments: &[&str]) -> Command {
    limited(world, "-f 400", program, arguments)
}

/// Files can be made, but not one byte can be written to them.
fn with_no_room(world: &World, arguments: &[&str]) -> Command {
    limited(world, "-f 0", CLI, arguments)
}

fn limited(world: &World, limit: &str, program: &str, arguments: &[&str]) -> Command {
    let script = format!("ulimit {limit} && exec \"$@\"");
    world.command(
        "bash",
        &[&["-c", &script, "-", program], arguments].concat(),
    )
}

fn run(mut command: Command) -> Output {
    command.output().unwrap().into()
}

#[test]
fn a_full_disk_is_named_and_the_old_version_stays() {
    let world = stocked(World::without_model().on_sqlite());
    world.write("house/log.md", filler("new", 2000));
    assert_plain_failure(
        &on_a_full_disk(&world, CLI, &["mine", "house"])
            .output()
            .unwrap()
            .into(),
        "disk is full",
    );
    assert_eq!(world.json(&["status"])["drawers"], 101);

    let mut server = Server::start(on_a_full_disk(&world, MCP, &[]));
    let note =
        |n| json!({"wing": "w", "room": "r", "content": format!("{n} {}", filler("note", 100))});
    let acknowledged = (0..100)
        .take_while(|n| server.attempt("add_drawer", note(*n))["result"]["isError"] != true)
        .count();
    assert!(
        server.refusal("add_drawer", note(100))["error"]
            .as_str()
            .unwrap()
            .contains("disk is full")
    );
    drop(server);
    world.ok(&["mine", "house"]);
    assert_eq!(world.json(&["status"])["drawers"], 2001 + acknowledged);
}

#[test]
fn a_full_disk_stops_no_read_and_hides_nothing_that_the_log_holds() {
    let world = stocked(World::without_model().on_sqlite());
    let reads_all = |texts: &[&str]| {
        for command in [
            &["search", "spare key"][..],
            &["list", "--limit", "500"],
            &["export"],
        ] {
            let output = run(with_no_room(&world, command));
            assert_eq!(output.code, 0, "{output:?}");
            assert!(texts.iter().all(|text| output.out.contains(text)));
        }
        for command in ["status", "wake-up", "audit", "doctor", "secrets"] {
            let output = run(with_no_room(&world, &[command]));
            assert_eq!(output.code, 0, "{output:?}");
        }
        assert_plain_failure(
            &run(with_no_room(&world, &["add", "more", "--wing", "house"])),
            "Free some space",
        );
    };
    reads_all(&[NOTE]);
    // The server is killed, and leaves its note in the log.
    let logged = "Another spare key is under the mat.";
    world.server().add(logged);
    reads_all(&[NOTE, logged]);
    world.ok(&["add", "There is room again.", "--wing", "house"]);
    assert_eq!(world.json(&["status"])["drawers"], 103);
}

#[test]
fn a_save_that_a_full_disk_refused_is_caught_up_by_another_conversation() {
    let world = set_up(World::without_model().on_sqlite());
    world.ok(&["add", NOTE, "--wing", "house"]);
    let said = "We decided to bill monthly.";
    let line = transcript_line("a", 1, "user", "2026-03-01T09:00:00Z", said);
    let event = json!({"session_id": "a", "transcript_path": world.write("a.jsonl", line)});
    let mut stop = with_no_room(
        &world,
        &["hook", "run", "--hook", "stop", "--harness", "claude-code"],
    );
    stop.stdin(fs::File::open(world.write("event.json", event.to_string())).unwrap());
    let output = run(stop);
    assert!(
        output.code == 0 && output.out.contains("could not save"),
        "{output:?}"
    );

    hook(
        &world,
        "claude-code",
        "session-start",
        &json!({"session_id": "b"}),
    );
    assert_eq!(stored(&world), [NOTE, said]);
    let mut left = fs::read_dir(world.home.join(".mempalace")).unwrap();
    assert!(!left.any(|file| file.unwrap().path().to_str().unwrap().contains("unsaved")));
}

#[test]
#[cfg(target_os = "linux")]
fn dense_json_takes_a_small_multiple_of_its_size_and_keeps_its_words() {
    let repeat = |item: &str| vec![item; (2 << 20) / (item.len() + 1)].join(",");
    let call = |input| format!(r#"[{{"type":"tool_use","name":"plot","input":{input}}}]"#);
    for content in [
        format!("[{}]", repeat("0")),
        format!("[{}]", repeat("{}")),
        call(format!("[{}]", repeat("0"))),
        call(format!(
            r#"{{"command":"{}"}}"#,
            repeat("0;").replace(',', "")
        )),
        call(format!("[{}]", repeat("[[]]"))),
    ] {
        let world = World::without_model();
        let reply = format!(r#"{{"role":"assistant","content":{content}}}"#);
        let log = format!(r#"{{"messages":[{{"role":"user","content":"Hello."}},{reply}]}}"#);
        world.write("log.json", log);
        let mine = ["mine", "log.json", "--no-embed", "--json"];
        let output = run(limited(&world, "-d 200000", CLI, &mine));
        let report: serde_json::Value = serde_json::from_str(&output.out).expect(&output.err);
        let has_words = content.contains('0');
        assert_eq!(report["drawers"]["added"], 1 + u8::from(has_words));
        assert_eq!(report["bad_lines"], u8::from(!has_words));
    }
}

#[test]
fn with_many_wings_an_audit_and_a_status_stay_small() {
    const WINGS: usize = 240;
    let world = World::without_model();
    let mut export = String::from("{\"mempalace_export\":{\"version\":1}}\n");
    for number in 0..2 * WINGS {
        // Forty wings have each pair of names, which would be 780 proposals for each.
        let group = number % 6;
        let drawer = json!({
            "id": format!("drawer_{number}"), "kind": "note", "room": "work",
            "wing": format!("client_{}", number % WINGS), "position": 0, "slot": 0,
            "said_at": "2026-03-01T09:00:00Z", "filed_at": "2026-03-01T09:00:00Z",
            "text": format!("We changed `billing_{group}.rs` and `ledger_{group}.rs`."),
        });
        export += &format!("{}\n", json!({"drawer": drawer}));
    }
    world.write("all.jsonl", export + "{\"end\":{}}\n");
    world.ok(&["import", "all.jsonl", "--no-embed"]);
    let audit = world.json(&["audit"]);
    assert!(audit["hallways"]["total"].as_u64().unwrap() >= WINGS as u64);
    assert_eq!(audit["tunnels"]["linkable_wings"], 0);
    let status = world.server().call("status", json!({}));
    assert_eq!(status["wings"].as_object().unwrap().len(), 200);
    assert_eq!(status["not_shown"]["wings"], 40);
}

#[test]
fn a_read_only_palace_can_be_searched_and_says_why_it_takes_nothing() {
    let world = stocked(World::without_model().on_sqlite());
    // Root ignores permissions, so then the commands run as nobody, from a copy that nobody can reach.
    let is_root = world.home.metadata().unwrap().uid() == 0;
    let program = world.home.join("mempalace");
    assert!(
        world
            .command("cp", &[CLI, program.to_str().unwrap()])
            .status()
            .unwrap()
            .success()
    );
    let chmod = |mode, path: &std::path::Path| {
        assert!(
            world
                .command("chmod", &["-R", mode, path.to_str().unwrap()])
                .status()
                .unwrap()
                .success()
        )
    };
    chmod("a+rwX", &world.home);
    chmod("a-w", &world.palace);
    let run = |arguments: &[&str]| -> Output {
        let mut command = world.command(program.to_str().unwrap(), arguments);
        if is_root {
            command.uid(65_534)
        } else {
            &mut command
        }
        .output()
        .unwrap()
        .into()
    };
    assert!(run(&["search", "spare key"]).out.contains(NOTE));
    assert!(run(&["doctor"]).out.contains("read-only"));
    assert_plain_failure(&run(&["mine", "house"]), "read-only");
    chmod("u+w", &world.palace);
}

#[test]
fn the_palace_is_private() {
    let world = stocked(World::without_model().on_sqlite());
    let _open = world.server().add("keeps the log files there");
    let mode = |path: &std::path::Path| path.metadata().unwrap().permissions().mode() & 0o777;
    for folder in [world.palace.clone(), world.palace.join("index/v1")] {
        assert_eq!(mode(&folder), 0o700);
        for file in fs::read_dir(folder)
            .unwrap()
            .map(|file| file.unwrap().path())
            .filter(|path| path.is_file())
        {
            assert_eq!(mode(&file), 0o600, "{file:?}");
        }
    }
}

#[test]
fn the_server_answers_in_order_and_exits_cleanly_at_end_of_input_and_on_sigterm() {
    let world = World::new();
    let mut server = world.server();
    server.begin(
        "tools/call",
        json!({"name": "mempalace_add_drawer", "arguments": {"wing": "w", "room": "r", "content": NOTE}}),
    );
    server.begin(
        "tools/call",
        json!({"name": "mempalace_search", "arguments": {"query": "key"}}),
    );
    drop(server.child.stdin.take());
    let replies = [server.receive(), server.receive()];
    assert!(
        replies
            .iter()
            .any(|reply| reply["id"] == 2 && reply.to_string().contains(NOTE)),
        "{replies:?}"
    );
    assert_eq!(server.child.wait().unwrap().code(), Some(0));

    let mut server = world.server();
    server.add("Acknowledged before the signal.");
    let _input = server.child.stdin.take();
    world
        .command("kill", &["-TERM", &server.child.id().to_string()])
        .status()
        .unwrap();
    assert_eq!(server.child.wait().unwrap().code(), Some(0));
    assert!(
        !world.palace.join("palace.sqlite3-wal").exists(),
        "the database was closed in order"
    );
}
