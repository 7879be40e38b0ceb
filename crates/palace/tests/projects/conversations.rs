//! Placing conversations, and their turns, by where they were held.

use jiff::{SignedDuration, Timestamp};
use model::Job;
use palace::recall::{Capture, Session};
use serde_json::json;

use crate::scene::{Scene, mine, wing_names, wings};

fn push(scene: &Scene, session: &str, folder: &str, remote: &str) {
    let output = format!("To example.org:{remote}.git\n   1a2b3c4..5d6e7f8  fix -> fix");
    scene.run(
        session,
        folder,
        "Bash",
        json!({"command": "git push"}),
        &output,
    );
}

fn edit(scene: &Scene, session: &str, folder: &str, files: &[&str]) {
    for file in files {
        let path = scene.home.join(folder).join(file);
        let input = json!({"file_path": path, "old_string": "a", "new_string": "b"});
        scene.run(session, folder, "Edit", input, "Done.");
    }
}

/// Writes a Codex conversation whose one prompt is the name of its session.
fn rollout(scene: &Scene, session: &str, folder: &str, remote: &str, time: Timestamp) {
    let git = json!({"branch": "main", "repository_url": format!("git@example.org:{remote}.git")});
    let meta = json!({"id": session, "cwd": scene.home.join(folder), "git": git});
    let said = json!({"type": "user_message", "message": session});
    let lines = [("session_meta", meta), ("event_msg", said)].map(|(kind, payload)| {
        json!({"timestamp": time, "type": kind, "payload": payload}).to_string() + "\n"
    });
    scene.write(&format!("chats/{session}.jsonl"), &lines.concat());
}

#[test]
fn removed_work_trees_join_their_project_in_any_order() {
    let own_files = ["src/moon.rs", "src/gauges.rs", "docs/ebb.md"];
    let folders = [
        "code/tide",
        "code/tide/.claude/worktrees/otter",
        "code/tide.worktrees/seal",
        ".codex/worktrees/04ef/tide",
        "conductor/workspaces/tide/oslo",
        "old/tidal",
        "scratch/trial",
        "code/other",
    ];
    for seed in 0..6 {
        let scene = Scene::new();
        for file in own_files {
            scene.write(&format!("code/tide/{file}"), "Text.");
        }
        scene.write("code/tide/src/main.rs", "Text.");
        scene.repository("code/tide", Some("example.org:acme/tide"), "Tides.");
        for (session, folder) in folders.iter().enumerate() {
            scene.say(&session.to_string(), folder, &format!("In {folder}."));
        }
        push(&scene, "5", folders[5], "acme/tide");
        edit(&scene, "6", folders[6], &own_files);
        edit(
            &scene,
            "7",
            folders[7],
            &["src/main.rs", "README.md", "Cargo.toml"],
        );
        let mut order = Vec::from_iter(0..folders.len());
        fastrand::Rng::with_seed(seed).shuffle(&mut order);
        for session in &order {
            scene.mine(&format!("chats/{session}.jsonl"));
        }
        for folder in folders {
            let expected = if folder == "code/other" {
                "other"
            } else {
                "tide"
            };
            assert_eq!(
                scene.wing_of(&format!("In {folder}.")),
                expected,
                "{order:?}"
            );
        }
        assert_eq!(wing_names(&scene.palace).len(), 2, "{order:?}");
    }
}

#[test]
fn a_remote_that_was_recorded_before_a_transfer_still_names_the_project() {
    for order in [["main", "gone"], ["gone", "main"]] {
        let scene = Scene::new();
        scene.repository("tide", Some("example.org:new/tide"), "Tides.");
        for (session, folder) in [("main", "tide"), ("gone", "trial")] {
            rollout(&scene, session, folder, "old/tide", Timestamp::now());
        }
        for session in order {
            scene.mine(&format!("chats/{session}.jsonl"));
        }
        assert_eq!(order.map(|text| scene.wing_of(text)), ["tide"; 2]);
    }
}

#[test]
fn a_namesake_that_came_to_a_path_later_does_not_inherit_its_conversations() {
    for order in [
        ["chats/old.jsonl", "clone", "api", "chats/new.jsonl"],
        ["clone", "chats/old.jsonl", "chats/new.jsonl", "api"],
        ["clone", "api", "chats/new.jsonl", "chats/old.jsonl"],
    ] {
        let scene = Scene::new();
        let last_year = Timestamp::now() - SignedDuration::from_hours(9000);
        rollout(&scene, "old", "api", "acme/api", last_year);
        for step in order {
            if step == "clone" {
                scene.repository("api", Some("example.org:globex/api"), "Globex's.");
                rollout(&scene, "new", "api", "globex/api", Timestamp::now());
            } else {
                scene.mine(step);
            }
        }
        assert_eq!(
            scene.wing_of("new"),
            scene.wing_of("Globex's."),
            "{order:?}"
        );
        assert_ne!(scene.wing_of("old"), scene.wing_of("new"), "{order:?}");
    }
}

#[test]
fn a_name_that_two_projects_have_places_nothing() {
    for order in [["a", "pool", "b"], ["a", "b", "pool"], ["b", "pool", "a"]] {
        let scene = Scene::new();
        scene.repository("acme/api", None, "Acme's.");
        scene.repository("globex/api", None, "Globex's.");
        scene.say("a", "acme/api", "At Acme.");
        scene.say("b", "globex/api", "At Globex.");
        scene.say("pool", "conductor/workspaces/api/oslo", "Somewhere.");
        for session in order {
            scene.mine(&format!("chats/{session}.jsonl"));
        }
        assert_eq!(wing_names(&scene.palace).len(), 3, "{order:?}");
    }
}

#[test]
fn vanished_folders_are_joined_by_their_remote_and_never_by_their_name() {
    let scene = Scene::new();
    for (session, folder, remote) in [
        ("a", "one/api", "acme/api"),
        ("b", "two/api", "globex/api"),
        ("c", "trial", "acme/api"),
    ] {
        scene.say(session, folder, folder);
        push(&scene, session, folder, remote);
    }
    scene.mine("chats");
    assert_eq!(scene.wing_of("trial"), scene.wing_of("one/api"));
    assert_ne!(scene.wing_of("two/api"), scene.wing_of("one/api"));
}

#[test]
fn each_turn_goes_where_it_was_said_whether_a_hook_or_a_mine_files_it() {
    let scene = Scene::new();
    scene.repository("shop", None, "Baskets.");
    scene.repository("blog", None, "Posts.");
    let transcript = scene.home.join("chats/a.jsonl");
    let turns = [
        ("shop", "user", "shop"),
        ("shop/src", "assistant", "shop"),
        ("blog", "assistant", "blog"),
        ("blog/docs", "user", "blog"),
        ("", "user", "shop"),
        ("looked-into", "assistant", "shop"),
        ("garden", "user", "garden"),
        ("garden", "assistant", "garden"),
    ];
    for (number, (folder, role, _)) in turns.into_iter().enumerate() {
        let text = json!([{"type": "text", "text": format!("Turn {number}.")}]);
        scene.record("a", folder, role, text);
        let capture = Capture {
            session: Session {
                host: "claude-code",
                recorder: "Claude Code",
                id: "a",
                transcript: Some(&transcript),
            },
            transcript: Some(&transcript),
            directory: None,
            early: None,
            allows_folder: &|_| Ok(true),
            outbox: None,
        };
        scene.palace.recall().capture(&capture).unwrap();
    }
    for (number, (.., wing)) in turns.into_iter().enumerate() {
        assert_eq!(scene.wing_of(&format!("Turn {number}.")), wing, "{number}");
    }
    let mined = scene.other("mined");
    mine(&mined, &transcript, None);
    assert_eq!(wings(&mined), wings(&scene.palace));
}

#[test]
fn a_wing_that_the_user_chose_is_not_joined_to_another() {
    let scene = Scene::new();
    scene.say("a", "trial", "A trial.");
    push(&scene, "a", "trial", "acme/tide");
    scene.mine("chats/a.jsonl");
    let organiser = scene.palace.organiser();
    organiser
        .rename_wing("trial", "mine", &Job::unattended())
        .unwrap();
    scene.repository("tide", Some("example.org:acme/tide"), "Tides.");
    scene.mine("tide");
    assert_eq!(scene.wing_of("A trial."), "mine");
}

#[test]
fn an_editor_and_a_terminal_on_windows_name_one_folder() {
    let scene = Scene::new();
    for (session, folder) in [("editor", r"q:\code\shop"), ("terminal", r"Q:\code\shop")] {
        let line = json!({
            "type": "user", "uuid": session, "sessionId": session, "cwd": folder,
            "timestamp": "2026-03-01T09:00:00Z",
            "message": {"role": "user", "content": format!("Said in the {session}.")},
        });
        scene.write(&format!("chats/{session}.jsonl"), &format!("{line}\n"));
    }
    scene.mine("chats");
    assert!(wings(&scene.palace).values().eq([&["shop"]; 2]));
}
