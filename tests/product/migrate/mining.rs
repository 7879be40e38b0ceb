//! Mining what the Python program had mined: no double hits, and no loss.

use std::fs;
use std::path::{Path, PathBuf};

use serde_json::json;

use super::old::{self, Chroma};
use crate::world::{CLI, World};

#[track_caller]
fn assert_once(texts: &[String], phrases: &[&str]) {
    for phrase in phrases {
        let holders = Vec::from_iter(texts.iter().filter(|text| text.contains(phrase)));
        assert_eq!(holders.len(), 1, "{phrase}: {holders:#?}");
    }
}

#[test]
fn the_same_files_in_the_same_place_or_in_a_moved_home_give_each_text_once() {
    for is_moved in [false, true] {
        let world = old::unpack(World::without_model().on_sqlite(), "3.11.0");
        if !is_moved {
            Chroma::of(&world).settle_in(&world, "3.11.0");
        }
        fs::remove_file(world.home.join("chats/gemini_api.json")).unwrap();
        for folder in ["chats", "swept", "projects/tide-table", "projects/Kiln Log"] {
            world.ok(&["mine", folder]);
        }
        let texts = world.texts();
        let mined = [
            "one hour off since",
            "reads the offset once",
            "teh tests pass",
            "How many bricks",
            "slipway usable",
        ];
        assert_once(&texts, &mined);
        assert_once(
            &texts,
            &[
                "Harbour meeting",
                "March clock change once",
                "Marisa loaded the kiln",
                "def height",
            ],
        );
        // Its transcript has expired; ChatGPT's abandoned branch; and what was written by hand.
        assert_once(
            &texts,
            &["Buchenholz", "Five kilometres", "We print on Fridays"],
        );
        assert!(
            !texts
                .iter()
                .any(|text| text.starts_with("> The tide chart"))
        );

        let old_id = json!({"drawer_id": "drawer_chats_technical_ebb23a90b7a8f657f4242f2c"});
        assert!(
            world.server().call("get_drawer", old_id)["content"]
                .as_str()
                .unwrap()
                .contains("stored in UTC")
        );
        assert_eq!(world.json(&["migrate"])["drawers"], 0);
    }
}

#[test]
fn joined_lines_tool_output_and_raw_json_are_recognised() {
    let world = old::unpack(World::without_model().on_sqlite(), "3.1.0");
    world.ok(&["mine", "chats", "--mode", "convos"]);
    world.ok(&["mine", "choir"]);
    assert_once(
        &world.texts(),
        &[
            "Hotter than",
            "cracked cello",
            "Week 9:",
            "Week 1:",
            "chapel seats",
        ],
    );

    let world = old::unpack(World::without_model().on_sqlite(), "exact");
    world.ok(&["mine", "chats"]);
    assert_once(
        &world.texts(),
        &["crosses midnight", "show twice", "winter boats", "Manila"],
    );
}

#[test]
fn a_transcript_that_has_lost_its_beginning_middle_or_end_loses_nothing() {
    for lost in [0..4, 4..6, 6..8, 7..8, 1..8, 3..4, 5..6] {
        let world = old::unpack(World::without_model().on_sqlite(), "exact");
        let whole = fs::read_to_string(world.home.join("chats/ferry.jsonl")).unwrap();
        let kept = whole
            .split_inclusive('\n')
            .enumerate()
            .filter(|(number, _)| !lost.contains(number));
        world.write(
            "chats/ferry.jsonl",
            kept.map(|(_, line)| line).collect::<String>(),
        );
        world.ok(&["mine", "chats"]);
        let texts = world.texts().concat();
        for phrase in [
            "show twice",
            "crosses midnight",
            "day on which",
            "Departures now",
            "winter boats",
            "travel free",
        ] {
            assert!(
                texts.contains(phrase),
                "{phrase} went with the lines {lost:?}"
            );
        }
    }
}

#[test]
fn a_changed_file_is_mirrored_but_edits_and_notes_about_it_stay() {
    let world = old::unpack(World::without_model().on_sqlite(), "3.11.0");
    let chroma = Chroma::of(&world);
    let firings = world.home.join("projects/Kiln Log/notes/firings.md");
    chroma.settle_in(&world, "3.11.0");
    let edit = json!({"chroma:document": "Celadon needs reduction.", "last_modified": "2026-12-26T10:00:00.000001"});
    chroma.upsert(
        "drawer_kiln_log_documentation_c5da4e4c94d06b952157d5df",
        &edit,
    );
    chroma.upsert(
        "by hand",
        &json!({"chroma:document": "Ask Teodor.", "wing": "kiln_log", "room": "x", "source_file": firings}),
    );
    world.write(firings, "The kiln is cold.");
    world.ok(&["mine", "projects/Kiln Log"]);
    let texts = world.texts();
    assert_once(
        &texts,
        &[
            "The kiln is cold.",
            "Celadon needs reduction.",
            "Ask Teodor.",
        ],
    );
    assert!(!texts.concat().contains("Marisa loaded"));
}

#[test]
fn chunks_that_arrive_after_our_mine_do_not_double_it() {
    let world = old::unpack(World::without_model().on_sqlite(), "3.4.1");
    Chroma::of(&world).settle_in(&world, "3.4.1");
    let store = world.palace.join("chroma.sqlite3");
    let aside = world.home.join("aside");
    fs::rename(&store, &aside).unwrap();
    world.ok(&["mine", "chats", "--mode", "convos"]);
    fs::rename(&aside, &store).unwrap();
    world.ok(&["migrate"]);
    assert_once(
        &world.texts(),
        &["Hotter than", "cracked cello", "Subscriptions"],
    );
}

#[test]
fn another_projects_file_of_the_same_name_takes_nothing() {
    let world = old::unpack(World::without_model().on_sqlite(), "3.4.1");
    world.write(
        "hall/venue.txt",
        fs::read(world.home.join("choir/venue.txt")).unwrap(),
    );
    world.ok(&["mine", "hall"]);
    assert_eq!(world.json(&["status"])["wings"]["choir"]["general"], 3);
}

#[test]
fn a_hook_imports_and_its_turns_take_the_place_of_the_old_chunks() {
    let world = old::unpack(World::without_model().on_sqlite(), "exact");
    let payload = json!({"session_id": "s-1", "transcript_path": world.home.join("chats/ferry.jsonl"), "cwd": world.home});
    let payload = world.write("payload.json", payload.to_string());
    let hook = || {
        let mut command = world.command(
            CLI,
            &["hook", "run", "--hook", "stop", "--harness", "claude-code"],
        );
        assert!(
            command
                .stdin(fs::File::open(&payload).unwrap())
                .output()
                .unwrap()
                .status
                .success()
        );
    };
    let is_imported = || world.palace.join("imported.json").exists();
    assert!((0..50).any(|_| {
        hook();
        is_imported()
    }));
    let grown = fs::read_to_string(world.home.join("chats/ferry.jsonl")).unwrap()
        + &crate::world::transcript_line("s-1", 9, "user", "2026-03-02T09:09:00Z", "And dogs?");
    world.write("chats/ferry.jsonl", grown);
    hook();
    assert_once(
        &world.texts(),
        &["crosses midnight", "winter boats", "And dogs?", "14 euros"],
    );
}

#[test]
fn sync_removes_the_chunks_of_a_project_file_that_is_gone_and_no_others() {
    let world = old::unpack(World::without_model().on_sqlite(), "3.11.0");
    Chroma::of(&world).settle_in(&world, "3.11.0");
    world.ok(&["migrate"]);
    let before = world.texts();
    let project = world.home.join("projects/tide-table");
    let has_height =
        |path: &PathBuf| fs::read_to_string(path).is_ok_and(|it| it.contains("def height"));
    let entries = |folder: &Path| {
        Vec::from_iter(
            folder
                .read_dir()
                .into_iter()
                .flatten()
                .map(|it| it.unwrap().path()),
        )
    };
    let mut files = entries(&project)
        .into_iter()
        .flat_map(|it| [entries(&it), vec![it]].concat());
    fs::remove_file(files.find(has_height).unwrap()).unwrap();
    // A transcript may expire, and a whole project may be on a disk that is not mounted.
    fs::remove_file(world.home.join("chats/gemini_api.json")).unwrap();
    fs::remove_dir_all(world.home.join("projects/Kiln Log")).unwrap();
    for folder in ["projects/tide-table", "chats", "."] {
        world.ok(&["sync", folder, "--apply"]);
    }
    world.ok(&["migrate"]);
    let after = world.texts();
    let gone = Vec::from_iter(before.iter().filter(|text| !after.contains(text)));
    assert!(
        gone.len() == 1 && gone[0].contains("def height"),
        "{gone:#?}"
    );
}
