//! `mine` on projects and conversations.

use std::fs;

use serde_json::json;

use crate::world::{World, said_in, strings, transcript_line};

const PRESS: &str = "The cider press is cleaned with hot water after every batch.";

const FROST: &str = "Frost damaged the apricot blossom, so fleece covers were ordered.";

const NOON: &str = "2026-03-10T12:00:00Z";

fn orchard() -> World {
    let world = World::new();
    world.write("orchard/press.md", PRESS);
    world.write("orchard/notes/frost.md", FROST);
    world
}

fn paragraphs(count: usize) -> String {
    (0..count)
        .map(|n| {
            format!(
                "Paragraph {n} tells of row {} of the orchard. {}\n\n",
                n * 7,
                "The trees stand well. ".repeat(12)
            )
        })
        .collect()
}

#[test]
fn a_vague_question_finds_what_was_mined_and_cites_it() {
    let world = orchard();
    world.ok(&["mine", "orchard"]);
    let hit = &world.json(&["search", "cold weather harm to fruit trees"])["results"][0];
    assert_eq!(
        (&hit["text"], &hit["wing"], &hit["citation"]),
        (&json!(FROST), &json!("orchard"), &json!("notes/frost.md:1"))
    );
    assert!(
        world
            .ok(&["show", hit["short_id"].as_str().unwrap()])
            .contains(FROST)
    );
}

#[test]
fn the_summary_accounts_for_every_file() {
    let world = orchard();
    world.write(
        "orchard/photo.bin",
        [0, 159, 146, 150, 0, 0, 1, 2, 3, 0xff, 0],
    );
    world.write("orchard/.mempalaceignore", "scratch.md");
    world.write("orchard/scratch.md", "Left out on purpose.");
    world.write("orchard/broken.pdf", "%PDF-1.7\nnot really");
    let output = world.run(&["mine", "orchard", "--json"]);
    let files = &serde_json::from_str::<serde_json::Value>(&output.out).unwrap()["files"];
    assert_eq!(
        (output.code, &files["filed"], &files["not_reached"]),
        (1, &json!(2), &json!(0))
    );
    assert_eq!(
        files["skipped"],
        json!({"binary": 1, "ignored": 1, "mempalace settings": 1})
    );
    assert!(
        strings(&files["failed"], "path")[0].ends_with("broken.pdf")
            && output.err.contains("broken.pdf")
    );
    assert_eq!(
        world.run(&["mine", "orchard"]).code,
        1,
        "a failed file is tried again"
    );
}

#[test]
fn a_palace_inside_the_folder_is_not_mined() {
    let world = World::without_model().with("MEMPALACE_PALACE_PATH", "~/orchard/memory");
    world.write("orchard/pears.md", "Pears ripen off the tree.");
    world.ok(&["mine", "orchard"]);
    world.write(
        "orchard/memory/rooms/plan.md",
        "A plan of the palace's own.",
    );
    world.ok(&["mine", "orchard"]);
    assert_eq!(world.texts(), ["Pears ripen off the tree."]);
}

#[test]
fn a_path_that_does_not_exist_is_an_error_and_makes_no_palace() {
    let world = World::without_model();
    let output = world.run(&["mine", "nowhere"]);
    assert!(
        output.code == 1 && output.err.contains("nowhere does not exist"),
        "{output:?}"
    );
    assert!(!world.palace.exists());
}

#[test]
fn a_dry_run_changes_nothing() {
    let world = orchard();
    assert!(
        world
            .ok(&["mine", "orchard", "--dry"])
            .contains("[DRY RUN] press.md -> room:general (1 drawers)")
    );
    assert!(!world.palace.exists());
}

#[test]
fn mining_again_embeds_only_what_changed() {
    let world = orchard();
    let text = paragraphs(30);
    let path = world.write("orchard/rows.md", &text);
    assert!(
        world.json(&["mine", "orchard"])["embedded"]
            .as_u64()
            .unwrap()
            > 10
    );
    let again = world.json(&["mine", "orchard"]);
    assert_eq!(
        (&again["files"]["unchanged"], &again["embedded"]),
        (&json!(3), &json!(0))
    );

    // The same length and the same modification time.
    let modified = path.metadata().unwrap().modified().unwrap();
    fs::write(
        &path,
        text.replace("Paragraph 12 tells", "Paragraph 12 sings"),
    )
    .unwrap();
    fs::File::options()
        .write(true)
        .open(&path)
        .unwrap()
        .set_modified(modified)
        .unwrap();
    let edited = world.json(&["mine", "orchard"]);
    assert!(
        matches!(edited["embedded"].as_u64(), Some(1..=3)),
        "{edited}"
    );
    assert!(world.search("sings")[0].contains("Paragraph 12 sings"));
    assert!(!world.texts().concat().contains("Paragraph 12 tells"));
}

#[test]
fn a_rename_and_a_move_embed_nothing_and_duplicate_nothing() {
    let world = orchard();
    world.ok(&["mine", "orchard"]);
    fs::rename(
        world.home.join("orchard/press.md"),
        world.home.join("orchard/cider.md"),
    )
    .unwrap();
    assert_eq!(world.json(&["mine", "orchard"])["embedded"], 0);
    fs::rename(world.home.join("orchard"), world.home.join("farm")).unwrap();
    assert_eq!(world.json(&["mine", "farm"])["embedded"], 0);

    assert_eq!(world.texts(), [FROST, PRESS]);
    let hit = &world.json(&["search", "cider"])["results"][0];
    assert_eq!(
        (&hit["wing"], &hit["source"]["path"]),
        (
            &json!("orchard"),
            &json!(world.home.join("farm").join("cider.md"))
        )
    );
}

#[test]
fn unrelated_folders_of_one_name_do_not_overwrite_each_other() {
    let world = World::without_model();
    world.write("a/app/README.md", PRESS);
    world.write("b/app/README.md", FROST);
    for path in ["a/app", "b/app", "a", "b/app/README.md"] {
        world.ok(&["mine", path]);
        assert!(world.texts().len() <= 2);
    }
    assert_eq!(world.texts(), [FROST, PRESS]);
}

#[test]
fn settings_and_flags_relabel_unchanged_files() {
    let world = orchard();
    world.ok(&["mine", "orchard", "--wing", "farm"]);
    world.ok(&["mine", "orchard"]);
    assert_eq!(
        world.json(&["status"])["wings"],
        json!({"farm": {"general": 2}})
    );
    world.write(
        "orchard/mempalace.yaml",
        "wing: estate\nrooms:\n- name: weather\n  keywords: [notes]\n",
    );
    assert_eq!(world.json(&["mine", "orchard"])["embedded"], 0);
    assert_eq!(
        world.json(&["status"])["wings"],
        json!({"estate": {"general": 1, "weather": 1}})
    );
    assert_eq!(
        strings(
            &world.json(&["search", "cider press", "--room", "weather"])["results"],
            "text"
        ),
        [FROST]
    );
}

#[test]
fn without_the_model_words_work_and_vectors_fill_in_later() {
    let with_model = World::new().on_sqlite();
    let world = World::without_model()
        .on_sqlite()
        .with("MEMPALACE_PALACE_PATH", with_model.palace.to_str().unwrap());
    let folder = world
        .write("orchard/frost.md", FROST)
        .parent()
        .unwrap()
        .to_str()
        .unwrap()
        .to_owned();
    assert!(world.ok(&["mine", &folder]).contains("by words only"));
    let found = world.run(&["search", "apricots"]);
    assert!(
        found.out.contains(FROST) && found.err.contains("words only"),
        "{found:?}"
    );

    assert!(with_model.search("cold weather").is_empty());
    assert_eq!(with_model.json(&["mine", &folder])["embedded"], 1);
    assert_eq!(with_model.search("cold weather"), [FROST]);
}

#[test]
fn a_deleted_file_ranks_last_until_sync_removes_it() {
    let world = orchard();
    world.write(
        "chats/a.jsonl",
        transcript_line("a", 1, "user", NOON, "Order more barrels."),
    );
    world.ok(&["mine", "orchard"]);
    world.ok(&["mine", "chats", "--wing", "orchard"]);
    fs::remove_file(world.home.join("orchard/press.md")).unwrap();
    fs::remove_file(world.home.join("chats/a.jsonl")).unwrap();
    assert_eq!(world.json(&["mine", "orchard"])["files"]["missing"], 1);
    assert_eq!(
        world.search("cleaning the cider press").last().unwrap(),
        PRESS
    );

    assert_eq!(world.run(&["sync", "--apply"]).code, 2);
    assert!(
        world
            .ok(&["sync", "--wing", "orchard"])
            .contains("Nothing was removed")
    );
    assert!(
        world
            .ok(&["sync", "--wing", "orchard", "--apply"])
            .contains("Removed 1 drawers")
    );
    assert_eq!(world.texts(), [FROST, "Order more barrels."]);
}

#[test]
fn sync_keeps_a_project_whose_disk_is_not_mounted() {
    let world = orchard();
    world.ok(&["mine", "orchard", "--no-embed"]);
    fs::remove_dir_all(world.home.join("orchard")).unwrap();
    fs::create_dir(world.home.join("orchard")).unwrap();
    assert!(
        world
            .ok(&["sync", "orchard", "--apply"])
            .contains("Removed 0 drawers")
    );
    assert_eq!(world.texts().len(), 2);
}

#[test]
fn mining_respects_what_an_agent_added_or_deleted() {
    let world = orchard();
    world.ok(&["mine", "orchard"]);
    let mut server = world.server();
    let path = world.home.join("orchard/press.md");
    server.call(
        "add_drawer",
        json!({"wing": "orchard", "room": "general", "content": "A note on the press.", "source_file": path}),
    );
    server.call(
        "delete_drawer",
        json!({"drawer_id": world.json(&["search", "apricot"])["results"][0]["id"]}),
    );
    world.write("orchard/press.md", "");
    world.write("orchard/notes/frost.md", FROST);
    world.ok(&["mine", "orchard"]);
    assert_eq!(world.texts(), ["A note on the press."]);
}

#[test]
fn a_conversation_stores_each_turn_once_however_it_grows_forks_or_shrinks() {
    let world = World::new();
    let said = [
        "Which queue should we use?",
        "Postgres, with SKIP LOCKED.",
        "And for retries?",
        "Try Redis instead.",
    ];
    let line = |session, at: usize| {
        transcript_line(
            session,
            at as u32,
            ["user", "assistant"][at % 2],
            NOON,
            said[at],
        )
    };
    world.write("chats/a.jsonl", line("a", 0) + &line("a", 1));
    world.ok(&["mine", "chats"]);
    world.write(
        "chats/a.jsonl",
        line("a", 0) + &line("a", 1) + &line("a", 2),
    );
    assert_eq!(world.json(&["mine", "chats"])["embedded"], 1);
    world.write("chats/a.jsonl", line("a", 2));
    world.write(
        "chats/fork.jsonl",
        line("fork", 0) + &line("fork", 1) + &line("fork", 3),
    );
    assert!(world.ok(&["sweep", "chats"]).contains("+1 new"));

    assert_eq!(world.texts(), [said[2], said[1], said[3], said[0]]);
    let hit = &world.json(&["search", "Redis"])["results"][0];
    assert_eq!(
        (&hit["wing"], &hit["said_at"]),
        (&json!("billing"), &json!("2026-03-10T12:00:00+00:00"))
    );
    let shown = world.json(&["show", hit["id"].as_str().unwrap(), "-C", "5"]);
    assert_eq!(
        strings(&shown["before"], "text"),
        said[..2],
        "the fork opens into the history that it shares"
    );
}

#[test]
fn a_conversation_ends_in_the_same_room_whenever_it_was_mined() {
    let filler = "And so on. ".repeat(300);
    let late = "The crash is a problem: broken, stuck, no fix.";
    let planning = "The roadmap has a deadline.";
    let said = ["Hello.", "One bug.", planning, &filler, late];
    let lines = |session, turns: usize| {
        let line = |at: usize| {
            transcript_line(
                session,
                at as u32,
                ["user", "assistant"][at % 2],
                NOON,
                said[at],
            )
        };
        String::from_iter((0..turns).map(line))
    };
    for steps in [&[5][..], &[1, 2, 3, 4, 5], &[2, 5]] {
        let world = World::without_model();
        for &turns in steps {
            world.write("chats/a.jsonl", lines("a", turns));
            world.ok(&["mine", "chats"]);
        }
        // A fork's opening includes the turns that it shares.
        let mut fork = lines("fork", 2);
        for (number, text) in [(10, "Go on."), (11, "A milestone.")] {
            fork += &transcript_line("fork", number, "user", NOON, text);
            world.write("chats/fork.jsonl", &fork);
            world.ok(&["mine", "chats"]);
        }
        let rooms = json!({"billing": {"planning": 5, "technical": 2}});
        assert_eq!(world.json(&["status"])["wings"], rooms, "{steps:?}");
        assert_eq!(
            world.json(&["search", "hello", "--room", "planning"])["results"][0]["text"],
            "Hello."
        );
    }
}

#[test]
fn turns_that_were_put_in_a_room_stay_when_their_conversation_moves() {
    let world = World::new();
    let mut transcript = String::new();
    let mut say = |number, text| {
        transcript += &transcript_line("a", number, "user", NOON, text);
        world.write("chats/a.jsonl", &transcript);
        world.ok(&["mine", "chats"]);
    };
    say(1, PRESS);
    let plan = json!({"wing": "billing", "rooms": [{"name": "cider"}]});
    world.write(world.palace.join("rooms/billing.json"), plan.to_string());
    world.ok(&[
        "rooms",
        "apply",
        "--wing",
        "billing",
        "--yes",
        "--threshold",
        "0",
    ]);
    say(2, FROST);
    let id = world.json(&["search", "apricot"])["results"][0]["id"].clone();
    world.server().call(
        "update_drawer",
        json!({"drawer_id": id, "content": "Frost did no harm."}),
    );
    say(3, "Hello.");
    say(4, "The roadmap has a deadline.");
    assert_eq!(
        world.json(&["status"])["wings"],
        json!({"billing": {"cider": 1, "general": 1, "planning": 2}})
    );
}

#[test]
fn a_conversation_goes_to_the_wing_of_its_repository() {
    let world = World::without_model();
    world.write("Tide-Table/.git/HEAD", "ref: refs/heads/main\n");
    world.write("Tide-Table/src/main.rs", "fn main() {}");
    let line = transcript_line("a", 1, "user", NOON, "Keep UTC.");
    world.write(
        "chats/a.jsonl",
        said_in(world.home.join("Tide-Table/src"), &line),
    );
    world.ok(&["mine", "chats"]);
    world.ok(&["mine", "Tide-Table"]);
    assert_eq!(
        world.json(&["status"])["wings"],
        json!({"tide_table": {"general": 2}})
    );
}

#[test]
fn a_limit_leaves_the_rest_for_the_next_run() {
    let world = orchard();
    assert_eq!(
        world.json(&["mine", "orchard", "--limit", "1"])["files"]["not_reached"],
        1
    );
    assert_eq!(
        world.json(&["mine", "orchard", "--limit", "1"])["files"]["not_reached"],
        0
    );
    assert_eq!(world.texts(), [FROST, PRESS]);
}

#[cfg(unix)]
#[test]
fn ctrl_c_loses_nothing_and_the_next_run_resumes() {
    use std::io::{BufRead, BufReader};
    let world = World::new().with("MEMPALACE_EMBEDDING_THREADS", "1");
    world.write("orchard/rows.md", paragraphs(250));
    let mut mine = world
        .command(crate::world::CLI, &["mine", "orchard"])
        .stdout(std::process::Stdio::piped())
        .spawn()
        .unwrap();
    let mut lines = BufReader::new(mine.stdout.take().unwrap())
        .lines()
        .map(Result::unwrap);
    lines.find(|line| line.contains("rows.md")).unwrap();
    world
        .command("kill", &["-INT", &mine.id().to_string()])
        .status()
        .unwrap();
    assert!(lines.any(|line| line.contains("Interrupted")));
    assert_eq!(mine.wait().unwrap().code(), Some(130));

    assert!(world.search("\"Paragraph 249\"")[0].contains("Paragraph 249"));
    let waiting = world.json(&["status"])["waiting_for_vectors"].clone();
    let resumed = world.json(&["mine", "orchard"]);
    assert_eq!(
        (
            &resumed["drawers"]["added"],
            &resumed["embedded"],
            &resumed["waiting_for_vectors"]
        ),
        (&json!(0), &waiting, &json!(0))
    );
}

#[test]
fn init_writes_settings_and_leaves_the_repository_alone() {
    let world = World::without_model();
    world.write("app/.git/HEAD", "ref: refs/heads/main\n");
    world.write("app/docs/guide.md", PRESS);
    let ignore = world.write("app/.gitignore", "target\n");
    world.ok(&["init", "app"]);
    assert!(!world.palace.exists(), "the end of input declines the mine");
    world.ok(&["init", "app", "--yes", "--no-llm", "--auto-mine"]);
    assert_eq!(
        world.json(&["status"])["wings"],
        json!({"app": {"documentation": 1}})
    );
    assert_eq!(fs::read_to_string(ignore).unwrap(), "target\n");
}
