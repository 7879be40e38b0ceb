//! Choosing the projects to import, and the advice that a new user gets.

use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use super::{bare_world, parsed, typed, with_slashes};
use crate::hooks::{hook, stored};
use crate::world::{CLI, World, said_in, transcript_line};

const SETTINGS: &str = ".config/mempalace/config.json";

/// Writes a conversation of one turn in a folder, and returns the payload of its hook.
fn converse(world: &World, number: u32, folder: &str, text: &str) -> Value {
    let folder = world.home.join(folder).components().collect::<PathBuf>();
    std::fs::create_dir_all(&folder).unwrap();
    let session = format!("s{number}");
    let line = transcript_line(&session, number, "user", "2026-09-15T10:00:00Z", text);
    let line = said_in(&folder, &line);
    let path = world.write(format!(".claude/projects/p/{session}.jsonl"), line);
    json!({"session_id": session, "transcript_path": path, "cwd": folder})
}

fn with_history() -> World {
    let world = bare_world();
    world.write("code/shop/.git/HEAD", "");
    world.write("merger/mempalace.yaml", "capture: false");
    converse(&world, 1, "code/shop", "Shop.");
    converse(&world, 2, "code/shop/src", "Shop, inside.");
    converse(
        &world,
        3,
        "diary",
        "Diary, at some length, so that it comes second in the list.",
    );
    converse(&world, 4, "", "Home.");
    converse(&world, 5, "code", "Code.");
    converse(&world, 6, "merger", "Merger.");
    world
}

#[test]
fn a_dry_run_lists_the_projects_with_their_sizes_and_writes_nothing() {
    let world = with_history();
    for (number, folder) in [(7, "trial/shop"), (8, ".codex/worktrees/3f2a/shop")] {
        converse(&world, number, folder, "Removed.");
        std::fs::remove_dir(world.home.join(folder)).unwrap();
    }
    let out = with_slashes(&world.ok(&["setup", "--dry-run", "--leave-out", "diary"]));
    let row = |folder: &str| {
        out.lines()
            .find(|line| line.contains(folder))
            .unwrap_or_else(|| panic!("{out}"))
    };
    assert!(
        row("~/code/shop").contains("4 conversations, 1 kB"),
        "{out}"
    );
    assert!(row("~/diary").ends_with("(left out)") && row("~/merger").ends_with("(opted out)"));
    assert!(!world.home.join(".config").exists() && !world.home.join(".mempalace").exists());

    let slip = world.run(&["setup", "--yes", "--leave-out", "dairy"]);
    assert!(slip.code != 0 && slip.err.contains("dairy") && !world.palace.exists());
}

#[test]
fn what_is_left_out_stays_out_and_takes_no_other_project_along() {
    let world = with_history();
    world.write(SETTINGS, r#"{"hooks": {"ignore": "~/old"}}"#);
    let command = world.command(CLI, &["setup", "--leave-out", "~", "--leave-out", "code"]);
    let output = typed(command, "99\n1, 2\n1\ny\n");
    assert_eq!(output.code, 0, "{output:?}");
    assert_eq!(
        parsed(&world, SETTINGS)["hooks"]["ignore"],
        json!(["~/old", Path::new("~").join("diary")])
    );

    for (number, folder) in (7..).zip(["diary/june", "", "code", "code/new"]) {
        let payload = converse(&world, number, folder, &format!("Later in {folder}."));
        hook(&world, "claude-code", "stop", &payload);
    }
    world.ok(&["setup", "--yes"]);
    assert_eq!(
        stored(&world),
        ["Later in code/new.", "Shop, inside.", "Shop."]
    );
}

#[test]
fn the_advice_is_setup_before_the_first_import_and_no_repair_during_it() {
    let world = with_history();
    for line in [&["status"][..], &["doctor"], &["search", "shop"], &["list"]] {
        let out = world.run(line).out;
        assert!(out.contains("mempalace setup"), "{line:?}: {out}");
    }
    world.ok(&["setup", "--yes"]);
    assert!(world.ok(&["doctor"]).contains("mempalace repair"));
    let palace = world.open();
    let store = &palace.engine().store;
    let embedding = store.lock(
        palace::embed::EMBED_LOCK,
        store::locks::Access::Shared,
        std::time::Duration::ZERO,
    );
    assert!(matches!(embedding, Ok(Some(_))));
    assert!(!world.ok(&["doctor"]).contains("mempalace repair"));
}
