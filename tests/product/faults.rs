//! Damage, held locks, shared folders and bad lines, as a user meets them.

#[cfg(unix)]
mod limits;

use std::fs;
use std::path::Path;

use serde_json::json;

use crate::hooks::{hook, set_up, stored};
use crate::world::{Output, World, strings, transcript_line};

const NOTE: &str = "The spare key hangs on the third hook.";

fn stocked(world: World) -> World {
    world.write("house/key.md", NOTE);
    world.write("house/log.md", filler("old", 100));
    world.ok(&["mine", "house"]);
    world
}

fn filler(word: &str, paragraphs: usize) -> String {
    (0..paragraphs)
        .map(|n| format!("Entry {n}: {}\n\n", format!("{word} ").repeat(150)))
        .collect()
}

#[track_caller]
fn assert_plain_failure(output: &Output, cause: &str) {
    assert!(
        output.code == 1 && output.err.contains(cause) && !output.err.contains("panicked"),
        "{output:?}"
    );
}

#[test]
fn an_event_past_the_limit_is_saved_from_its_transcript() {
    let world = set_up(World::without_model());
    let line = transcript_line("a", 1, "user", "2026-03-01T09:00:00Z", NOTE);
    let event = json!({
        "last_assistant_message": "long ".repeat(4 << 20),
        "session_id": "a",
        "transcript_path": world.write("a.jsonl", line),
    });
    let answer = hook(&world, "claude-code", "stop", &event);
    assert!(answer["systemMessage"].as_str().unwrap().contains("16 MiB"));
    assert_eq!(stored(&world), [NOTE]);
}

#[test]
fn a_mine_clears_what_killed_commands_left_and_nothing_else() {
    let world = stocked(World::without_model().on_sqlite());
    let left = [
        "palace.previous-20260301T090000000.sqlite3.a1B2c3.part",
        "salvage.copy",
        "salvage.new-wal",
        "restoring/palace.sqlite3",
    ];
    let kept = ["palace.previous-20260301T090000000.sqlite3", "film.part"];
    for name in left.iter().chain(&kept) {
        world.write(world.palace.join(name), "bytes");
    }
    world.ok(&["mine", "house"]);
    let exists = |name: &&str| world.palace.join(name).exists();
    assert!(!left.iter().any(exists) && kept.iter().all(exists));
}

#[test]
fn a_palace_in_a_synced_folder_opens_only_on_its_own_machine() {
    let in_box = |world: World| {
        world.write("box/.stfolder/marker", "");
        let palace = world.home.join("box/palace");
        world.with("MEMPALACE_PALACE_PATH", palace.to_str().unwrap())
    };
    let [desk, laptop] = [(); 2].map(|()| in_box(World::without_model().on_sqlite()));
    let copy = |to: &str| {
        for entry in desk.home.join("box/palace").read_dir().unwrap() {
            let entry = entry.unwrap();
            if entry.path().is_file() {
                let path = Path::new(to).join(entry.file_name());
                laptop.write(path, fs::read(entry.path()).unwrap());
            }
        }
    };
    desk.ok(&["add", NOTE, "--wing", "house"]);
    assert!(desk.ok(&["doctor"]).contains("synced by Syncthing"));
    copy("box/palace");
    let database = laptop.home.join("box/palace/palace.sqlite3");
    let before = fs::read(&database).unwrap();
    for command in [
        &["add", "more", "--wing", "house"][..],
        &["search", "key"],
        &["repair"],
        &["mine", "box"],
    ] {
        let output = laptop.run(command);
        assert_plain_failure(
            &output,
            "synced by Syncthing and belongs to another machine",
        );
        assert!(output.err.contains("mempalace replicate"), "{output:?}");
    }
    assert!(fs::read(&database).unwrap() == before);
    desk.ok(&["add", "The owner goes on.", "--wing", "house"]);

    // A copy outside the folder is the laptop's own, and so is a palace that it takes over.
    copy("moved");
    laptop.ok(&["--palace", "moved", "add", "more", "--wing", "house"]);
    fs::remove_file(laptop.home.join("box/palace/owner.json")).unwrap();
    laptop.ok(&["add", "more", "--wing", "house"]);
}

#[test]
fn damage_is_told_by_every_reader_and_repair_mends_it_under_a_running_server() {
    let world = stocked(World::without_model().on_sqlite());
    let database = world.palace.join("palace.sqlite3");
    let file = fs::File::options().write(true).open(&database).unwrap();
    file.set_len(file.metadata().unwrap().len() - 8192).unwrap();
    drop(file);
    for command in [
        &["status"][..],
        &["search", "key"],
        &["wake-up"],
        &["mine", "house"],
    ] {
        assert_plain_failure(&world.run(command), "damaged");
    }
    let doctor = world.run(&["doctor"]);
    assert!(
        doctor.code == 1 && doctor.out.contains("mempalace repair"),
        "{doctor:?}"
    );
    let mut server = world.server();
    assert!(
        server.refusal("search", json!({"query": "key"}))["error"]
            .as_str()
            .unwrap()
            .contains("damaged")
    );

    assert!(
        world
            .ok(&["repair"])
            .contains("The damaged file is kept as")
    );
    server.add("Written to the new file.");
    world.ok(&["mine", "house"]);
    world.ok(&["doctor"]);
    assert_eq!(world.json(&["status"])["drawers"], 102);
}

/// The lock is taken as the Python program takes it on Unix.
#[test]
#[cfg(unix)]
fn a_held_palace_lock_is_announced_and_then_fails_by_name() {
    let world = stocked(World::without_model()).with("MEMPALACE_LOCK_WAIT_SECONDS", "1");
    let locks = fs::read_dir(world.home.join(".mempalace/locks"))
        .unwrap()
        .map(|file| file.unwrap().path());
    let path = locks
        .into_iter()
        .find(|path| path.to_string_lossy().contains("mine_palace_"))
        .unwrap();
    fs::write(&path, "\x004242 python mine").unwrap();
    let lock = fs::File::open(path).unwrap();
    lock.lock().unwrap();
    let output = world.run(&["mine", "house"]);
    assert_plain_failure(
        &output,
        "is held by PID 4242 (python mine); waiting up to 1 s",
    );
    assert_plain_failure(&output, "is held by PID 4242 (python mine); gave up");
    assert!(world.ok(&["doctor"]).contains("PID 4242"));
}

#[test]
fn servers_and_mines_write_at_once_from_the_very_first_write() {
    let world = World::without_model();
    world.write("house/log.md", filler("new", 400));
    std::thread::scope(|scope| {
        for writer in 0..4 {
            let world = &world;
            scope.spawn(move || {
                let mut server = world.server();
                for text in (0..25).map(|n| format!("note w{writer}n{n}x")) {
                    server.add(&text);
                    assert_eq!(
                        strings(
                            &server.call("search", json!({"query": text}))["results"],
                            "text"
                        )[0],
                        text
                    );
                }
            });
            scope.spawn(|| world.ok(&["mine", "house"]));
        }
    });
    assert_eq!(world.json(&["status"])["drawers"], 500);
}

#[test]
fn a_bad_line_gets_an_error_and_the_server_carries_on() {
    let world = World::without_model();
    let mut server = world.server();
    for (line, code) in [
        (b"hello".to_vec(), -32700),
        (b"\xff\xfe{".to_vec(), -32700),
        (b"[1]".to_vec(), -32600),
        (br#"{"id":1}"#.to_vec(), -32600),
        (
            br#"{"id":1,"method":"tools/call","params":7}"#.to_vec(),
            -32602,
        ),
        (br#"{"id":1,"method":"no/such"}"#.to_vec(), -32601),
        (b"[".repeat(200_000), -32700),
        (b"x".repeat(17 << 20), -32600),
    ] {
        server.send(line);
        assert_eq!(server.receive()["error"]["code"], code);
    }
    server.send(br#"{"id":1,"method":"tools/call","params":{"name":"mempalace_add_drawer","arguments":{"wing":"w","room":"r","content":"half \ud83d"}}}"#);
    server.receive();
    assert_eq!(world.texts(), ["half \u{fffd}"]);
    assert_plain_failure(
        &world.run(&["search", &"word ".repeat(500)]),
        "longer than 2000 characters",
    );
}
