//! `watch`, as a process beside the one that changes files.

use std::fs;
use std::io::Write;
use std::path::{MAIN_SEPARATOR, Path};
use std::process::{Child, Stdio};
use std::time::{Duration, Instant};

use serde_json::json;

use crate::world::{BILLING, CLI, World, strings, transcript_line};

/// Far shorter than the time between surveys, so only a notice can explain a change that is seen within it.
const TIMEOUT: Duration = Duration::from_secs(120);

struct Watcher(Child);

impl Watcher {
    fn start(world: &World, arguments: &[&str]) -> Self {
        let log = || {
            fs::File::options()
                .create(true)
                .append(true)
                .open(world.home.join("watch.log"))
                .unwrap()
        };
        Self(
            world
                .command(CLI, &[&["watch"], arguments].concat())
                .stdout(log())
                .stderr(Stdio::from(log()))
                .spawn()
                .unwrap(),
        )
    }

    /// Checks that it still runs, and that it ends well when it is asked to. On Windows, which has
    /// no signal for that, it is killed.
    fn stop(mut self) {
        assert_eq!(self.0.try_wait().unwrap(), None);
        #[cfg(unix)]
        {
            use rustix::process::{Pid, Signal, kill_process};
            kill_process(Pid::from_child(&self.0), Signal::TERM).unwrap();
            assert!(self.0.wait().unwrap().success());
        }
    }
}

impl Drop for Watcher {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

fn log(world: &World) -> String {
    fs::read_to_string(world.home.join("watch.log")).unwrap()
}

#[track_caller]
fn eventually(world: &World, is_so: impl Fn() -> bool) {
    let began = Instant::now();
    while !is_so() {
        assert!(
            began.elapsed() < TIMEOUT,
            "it holds {:?}, and said: {}",
            world.texts(),
            log(world)
        );
        std::thread::sleep(Duration::from_millis(150));
    }
}

#[track_caller]
fn comes_to_hold(world: &World, expected: &[&str]) {
    eventually(world, || {
        let mut texts = if world.palace.exists() {
            strings(&world.json(&["list"])["drawers"], "text")
        } else {
            vec![]
        };
        texts.sort();
        texts == expected
    });
}

#[test]
fn a_folder_is_mirrored_as_it_changes() {
    let world = World::new();
    world.write("notes/a.md", "Apples keep until March.");
    world.write("notes/.gitignore", "drafts/\n");
    world.write("notes/drafts/d.md", "Damsons are a draft.");
    world.write(
        ".claude/projects/p/one.jsonl",
        transcript_line("one", 1, "user", "2026-09-15T10:00:00Z", "Unasked."),
    );
    let watcher = Watcher::start(&world, &["notes"]);
    comes_to_hold(&world, &["Apples keep until March."]);
    eventually(&world, || {
        world.json(&["status"])["waiting_for_vectors"] == 0
    });

    world.write("notes/a.md", "Apples keep until April.");
    world.write("notes/new/deep/b.md", "Beets like frost.");
    comes_to_hold(&world, &["Apples keep until April.", "Beets like frost."]);

    fs::remove_dir_all(world.home.join("notes/new")).unwrap();
    world.write("notes/new/deep/b.md", "Beets hate frost.");
    comes_to_hold(&world, &["Apples keep until April.", "Beets hate frost."]);
    world.write("notes/new/deep/b.md", "Beets ignore frost.");
    comes_to_hold(&world, &["Apples keep until April.", "Beets ignore frost."]);

    world.write("notes/.gitignore", "");
    comes_to_hold(
        &world,
        &[
            "Apples keep until April.",
            "Beets ignore frost.",
            "Damsons are a draft.",
        ],
    );
    #[cfg(target_os = "linux")]
    {
        let niceness = |process| rustix::process::getpriority_process(process).unwrap();
        assert_eq!(
            niceness(Some(rustix::process::Pid::from_child(&watcher.0))),
            (niceness(None) + 10).min(19)
        );
    }
    watcher.stop();
    assert!(
        log(&world).contains(&format!("~{MAIN_SEPARATOR}notes: 1 drawer from 1 file")),
        "{}",
        log(&world)
    );
}

#[test]
fn histories_are_followed_from_before_they_exist() {
    let world = World::without_model();
    world.write("notes/a.md", "A note.");
    let watcher = Watcher::start(&world, &["--agents", "notes"]);
    comes_to_hold(&world, &["A note."]);

    let turn = |number, text| transcript_line("one", number, "user", "2026-09-15T10:00:00Z", text);
    world.write(".claude/projects/p/m.md", "No conversation.");
    let transcript = world.write(".claude/projects/p/one.jsonl", turn(1, "First."));
    comes_to_hold(&world, &["A note.", "First."]);
    fs::File::options()
        .append(true)
        .open(&transcript)
        .unwrap()
        .write_all(turn(2, "Second.").as_bytes())
        .unwrap();
    comes_to_hold(&world, &["A note.", "First.", "Second."]);

    // Under Wine a folder that is watched cannot be removed.
    let gone = match cfg!(windows) {
        true => ".claude/projects/p",
        false => ".claude",
    };
    fs::remove_dir_all(world.home.join(gone)).unwrap();
    world.write(".claude/projects/q/two.jsonl", turn(3, "Third."));
    comes_to_hold(&world, &["A note.", "First.", "Second.", "Third."]);
    watcher.stop();
}

#[test]
fn an_agents_memory_is_followed_with_its_history() {
    let world = World::without_model();
    let turn = |number, text| transcript_line("one", number, "user", "2026-09-15T10:00:00Z", text);
    world.write(".claude/projects/p/memory/MEMORY.md", "Noted.");
    world.write(".claude/projects/p/one.jsonl", turn(1, "First."));
    let watcher = Watcher::start(&world, &[]);
    comes_to_hold(&world, &["First.", "Noted."]);
    world.write(".claude/projects/p/memory/MEMORY.md", "Noted anew.");
    world.write(
        ".claude/projects/p/one.jsonl",
        turn(1, "First.") + &turn(2, "More."),
    );
    comes_to_hold(&world, &["First.", "More.", "Noted anew."]);
    watcher.stop();
}

#[test]
fn a_conversation_of_no_known_folder_stays_out_once_a_project_has_opted_out() {
    let world = World::without_model();
    let line = json!({
        "type": "user", "uuid": "u1", "sessionId": "nowhere", "timestamp": "2026-03-01T09:00:00Z",
        "message": {"role": "user", "content": "Said in some folder."},
    });
    world.write(".claude/projects/p/a.jsonl", format!("{line}\n"));
    world.write(
        ".claude/projects/p/b.jsonl",
        transcript_line("b", 1, "user", "2026-09-15T10:00:00Z", "Placed."),
    );
    world.write(
        ".config/mempalace/config.json",
        r#"{"hooks": {"ignore": ["~/diary"]}}"#,
    );
    let watcher = Watcher::start(&world, &[]);
    eventually(&world, || log(&world).contains("name no folder"));
    comes_to_hold(&world, &["Placed."]);
    watcher.stop();
    world.ok(&["mine", ".claude/projects"]);
    assert_eq!(world.texts(), ["Placed.", "Said in some folder."]);
}

#[test]
fn a_folder_that_goes_is_told_of_and_awaited() {
    let world = World::without_model();
    let typo = world.run(&["watch", "ntoes"]);
    assert!(
        typo.code == 1 && typo.err.contains("ntoes is not a folder"),
        "{typo:?}"
    );

    world.write("notes/a.md", "Here.");
    let watcher = Watcher::start(&world, &["notes"]);
    comes_to_hold(&world, &["Here."]);
    fs::rename(world.home.join("notes"), world.home.join("away")).unwrap();
    let complaint = format!("cannot mine ~{MAIN_SEPARATOR}notes");
    eventually(&world, || log(&world).contains(&complaint));
    world.write("notes/a.md", "Back.");
    comes_to_hold(&world, &["Back."]);
    watcher.stop();
    assert_eq!(log(&world).matches("cannot mine").count(), 1);
}

#[test]
fn it_pauses_while_the_settings_are_faulty_and_then_obeys_them() {
    let world = World::without_model();
    world.write("notes/a.md", "Apples keep.");
    world.write(".claude/projects/p/empty", "");
    let watcher = Watcher::start(&world, &["notes", "--agents"]);
    comes_to_hold(&world, &["Apples keep."]);

    let settings = json!({"hooks": {"ignore": [Path::new(BILLING).parent()]}}).to_string();
    world.write(".config/mempalace/config.json", format!("{settings},"));
    eventually(&world, || {
        log(&world).contains("trailing characters at line 1")
    });
    world.write(
        ".claude/projects/p/one.jsonl",
        transcript_line("one", 1, "user", "2026-09-15T10:00:00Z", "Private."),
    );
    world.write("notes/b.md", "Beets like frost.");

    world.write(".config/mempalace/config.json", settings);
    comes_to_hold(&world, &["Apples keep.", "Beets like frost."]);
    world.write("notes/c.md", "Corn is late.");
    comes_to_hold(
        &world,
        &["Apples keep.", "Beets like frost.", "Corn is late."],
    );
    watcher.stop();
}
