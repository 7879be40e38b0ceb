//! What stays within one project: its memory, and its wish not to be saved.

use std::fs;
use std::path::Path;

use serde_json::json;

use super::{Chat, append, hook, set_up, stored};
use crate::world::{CLI, MCP, Server, World};

fn world() -> World {
    set_up(World::without_model())
}

/// Calls a core tool of a server that was started in `folder`.
pub fn core_tool(world: &World, folder: &Path, tool: &str, arguments: serde_json::Value) -> String {
    let mut command = world.command(MCP, &["--tools", "core"]);
    command.current_dir(folder);
    Server::start(command).attempt(tool, arguments).to_string()
}

/// The brief of a folder, by the hook, the tool and `wake-up`.
fn briefs(world: &World, project: &str) -> [String; 3] {
    let chat = Chat::new(world, project);
    let mut wake_up = world.command(CLI, &["wake-up"]);
    let woken = wake_up.current_dir(&chat.folder).output().unwrap();
    [
        chat.start("startup"),
        core_tool(world, &chat.folder, "brief", json!({})),
        String::from_utf8(woken.stdout).unwrap(),
    ]
}

/// Imports Claude Code's history, as `setup` and `watch` do.
fn import(world: &World) {
    world.ok(&["setup", "--yes", "--only", "claude-code"]);
}

#[test]
fn a_prompt_recalls_its_own_project_and_what_is_no_projects() {
    let world = world();
    let api = Chat::new(&world, "api");
    api.say("user", "The api key QX-4471 belongs to Acme.")
        .stop();
    Chat::new(&world, "~")
        .say("user", "My locker ZT-9930 is by the door.")
        .stop();
    let notes = Chat::new(&world, "lawsuit").folder;
    core_tool(
        &world,
        &notes,
        "remember",
        json!({"text": "Case LW-2207 settles for 80000."}),
    );
    core_tool(
        &world,
        &world.home,
        "remember",
        json!({"text": "My locker BK-5512 is by the stairs."}),
    );

    let recalls = |project, prompt| !Chat::new(&world, project).prompt(prompt).is_empty();
    for (prompt, own) in [
        ("Whose is the api key QX-4471?", "api"),
        ("What about lawsuit case LW-2207?", "lawsuit"),
    ] {
        assert!(recalls(own, prompt) && !recalls("shop", prompt), "{prompt}");
    }
    assert!(recalls("shop", "Where is locker ZT-9930?"));
    assert!(recalls("shop", "Where is locker BK-5512?"));
}

#[test]
fn a_new_folder_is_briefed_only_with_rules_for_all_from_projects_that_have_not_opted_out() {
    let world = world();
    Chat::new(&world, "acme")
        .say("user", "Always force push here.")
        .say("user", "In all my projects, write short comments.")
        .stop();
    Chat::new(&world, "merger")
        .say("user", "In all my projects, never mention Initech.")
        .stop();
    assert!(
        briefs(&world, "fresh")
            .iter()
            .all(|it| it.contains("Initech"))
    );

    world.write("merger/mempalace.yaml", "capture: false");
    world.write("lawsuit/mempalace.yaml", "capture: false");
    let note = json!({"text": "In all my projects, never name the plaintiff."});
    core_tool(&world, &world.home.join("lawsuit"), "remember", note);
    for (folder, hidden) in [
        ("fresh", &["Initech", "plaintiff", "force"][..]),
        ("~", &["Initech", "plaintiff"]),
    ] {
        for brief in briefs(&world, folder) {
            assert!(brief.contains("short comments"), "{brief}");
            assert!(!hidden.iter().any(|word| brief.contains(word)), "{brief}");
        }
    }
    assert!(
        briefs(&world, "merger")
            .iter()
            .all(|it| it.contains("Initech"))
    );
}

#[test]
fn an_opt_out_holds_for_each_turn_in_hooks_and_imports() {
    for by_hook in [true, false] {
        let world = world();
        world.write("merger/mempalace.yaml", "capture: false");
        let mut chat = Chat::new(&world, "merger");
        append(
            &chat.path,
            json!({"type": "ai-title", "sessionId": chat.id, "aiTitle": "Buying Initech"}),
        );
        for (project, text) in [
            ("merger", "Offer Initech four."),
            ("shop", "Look at the basket."),
            ("merger/deep", "Offer Initech five."),
            ("shop", "Back to the basket."),
        ] {
            chat.folder = Chat::new(&world, project).folder;
            chat.say("user", text);
            if by_hook {
                chat.stop();
            }
        }
        import(&world);
        assert_eq!(
            stored(&world),
            ["Back to the basket.", "Look at the basket."]
        );
        let everything = world.ok(&["export"]);
        assert!(
            !everything.contains("Initech") && !everything.contains("merger"),
            "{everything}"
        );
    }
}

#[test]
fn an_agent_that_strays_is_still_at_work_for_the_project_that_opted_out() {
    let world = world();
    world.write("deals/merger/mempalace.yaml", "capture: false");
    let mut chat = Chat::new(&world, "deals/merger");
    for (project, role, text) in [
        ("deals/merger", "user", "Value Initech."),
        ("shop", "assistant", "Initech is worth four."),
        ("~", "user", "Raise it for Initech."),
        ("deals", "user", "File it under Initech."),
        ("shop", "user", "Now the basket."),
        ("shop", "assistant", "The basket is done."),
    ] {
        chat.folder = Chat::new(&world, project).folder;
        chat.say(role, text);
    }
    chat.stop();
    assert_eq!(stored(&world), ["Now the basket.", "The basket is done."]);
}

#[test]
fn a_linked_work_tree_follows_the_opt_out_of_its_repository() {
    let world = world();
    world.write(
        ".config/mempalace/config.json",
        r#"{"hooks": {"ignore": ["~/merger"]}}"#,
    );
    for (project, tree, text) in [
        ("merger", "trial", "Offer Initech four."),
        ("shop", "basket", "Look at the basket."),
    ] {
        let common = world.write(format!("{project}/.git/worktrees/one/commondir"), "../..\n");
        // Git writes forward slashes on Windows too.
        let own = common
            .parent()
            .unwrap()
            .to_str()
            .unwrap()
            .replace('\\', "/");
        world.write(format!("{tree}/.git"), format!("gitdir: {own}\n"));
        Chat::new(&world, tree).say("user", text).stop();
    }
    assert_eq!(stored(&world), ["Look at the basket."]);
}

#[test]
fn a_turn_that_names_no_folder_is_judged_by_where_its_hook_ran() {
    let world = world();
    world.write("merger/mempalace.yaml", "capture: false");
    let path = world
        .home
        .join(".cursor/projects/p/agent-transcripts/one.jsonl");
    for (project, text) in [
        ("merger", "Offer Initech four."),
        ("shop", "Look at the basket."),
    ] {
        append(
            &path,
            json!({"role": "user", "message": {"content": [{"type": "text", "text": text}]}}),
        );
        let roots = [Chat::new(&world, project).folder];
        let payload =
            json!({"conversation_id": "one", "transcript_path": path, "workspace_roots": roots});
        hook(&world, "cursor", "stop", &payload);
    }
    assert_eq!(stored(&world), ["Look at the basket."]);
}

#[test]
fn an_opt_out_outlives_its_folder_and_ends_when_it_is_lifted() {
    let world = world();
    let settings = world.write(
        ".config/mempalace/config.json",
        r#"{"hooks": {"ignore": ["~/diary"]}}"#,
    );
    world.write("merger/mempalace.yaml", "capture: false");
    for project in ["merger", "diary"] {
        Chat::new(&world, project)
            .say("user", "A secret, before.")
            .stop();
        let pool = Chat::new(&world, &format!(".codex/worktrees/3f2a/{project}"));
        fs::remove_dir(&pool.say("user", "A secret, in a work tree.").folder).unwrap();
        let renamed = format!("{project}2");
        fs::rename(world.home.join(project), world.home.join(&renamed)).unwrap();
        // Only its time of creation tells that a folder is the same under another name.
        if world.home.metadata().unwrap().created().is_ok() {
            Chat::new(&world, &renamed)
                .say("user", "A secret, after.")
                .stop();
        }
    }
    Chat::new(&world, "shop").say("user", "Price the vases.");
    import(&world);
    assert_eq!(stored(&world), ["Price the vases."]);

    if world.home.metadata().unwrap().created().is_ok() {
        let successor = Chat {
            day: (jiff::Timestamp::now() + jiff::SignedDuration::from_hours(48)).to_string()[..10]
                .into(),
            ..Chat::new(&world, "merger")
        };
        successor.say("user", "Another project.").stop();
        import(&world);
        assert_eq!(stored(&world), ["Another project.", "Price the vases."]);
    }

    fs::write(settings, "{}").unwrap();
    fs::remove_file(world.home.join("merger2/mempalace.yaml")).unwrap();
    for project in ["merger2", "diary2"] {
        Chat::new(&world, project)
            .say("user", "In the open.")
            .stop();
    }
    assert_eq!(stored(&world).concat().matches("In the open.").count(), 2);
}
