//! A forget takes all that its preview tells, from every file of ours, and nothing else.

use std::fs;

use serde_json::json;

use super::{add, assert_sound, holding, id_with, mine_afresh, prompts, texts};
use crate::hooks::{hook, set_up};
use crate::transfer;
use crate::world::{BILLING, World, strings, transcript_line};

#[test]
fn a_string_goes_as_a_whole_word_unless_told_otherwise() {
    const LATER: &str = "Run the benchmark and write Markdown for Denmark.";
    let world = World::without_model();
    add(&world, "Mark's bookmark is Mark.");
    let said = world.ok(&["forget", "--text", "Mark", "--yes"]);
    assert!(said.contains("longer word, in 1 drawer"), "{said}");
    add(&world, LATER);
    assert_eq!(
        texts(&world),
        [LATER, "[forgotten]'s bookmark is [forgotten]."]
    );

    world.ok(&["forget", "--text", "Mark", "--inside-words", "--yes"]);
    world.ok(&["forget", "--text", "Mark", "--yes"]);
    add(&world, "A landmark.");
    assert!(!texts(&world).concat().to_lowercase().contains("mark"));
}

#[test]
fn a_string_goes_where_a_tool_printed_it_escaped() {
    let world = World::without_model();
    let copies = "GET /?pw=p%40ss%26Xk29%2Ffjq8 <input value=\"p@ss&amp;Xk29/fjq8\">";
    add(&world, copies);
    world.ok(&["forget", "--text", "p@ss&Xk29/fjq8", "--yes"]);
    add(&world, "Later: p%40ss&amp;Xk29&#x2F;fjq8");
    assert_eq!(
        texts(&world),
        [
            "GET /?pw=[forgotten] <input value=\"[forgotten]\">",
            "Later: [forgotten]"
        ]
    );
    assert!(holding(&world, "Xk29").is_empty());
}

#[test]
fn a_lifted_string_is_stored_in_later_text_and_stays_out_of_earlier() {
    let world = World::without_model();
    let other = World::without_model();
    world.write("chats/a.jsonl", prompts("s1", 0, ["Mark is leaving."]));
    world.ok(&["mine", "chats"]);
    let before = world.write("before.jsonl", world.ok(&["export"]));
    other.ok(&["import", before.to_str().unwrap()]);
    assert_eq!(world.run(&["forget", "--lift", "--text", "Mark"]).code, 1);
    world.ok(&["forget", "--text", "Mark", "--yes"]);
    world.ok(&["forget", "--lift", "--text", "mark"]);

    add(&world, "Mark the page.");
    mine_afresh(&world, "chats");
    world.ok(&["import", "before.jsonl"]);
    world.ok(&["forget", "--text", "something else", "--yes"]);
    other.write("after.jsonl", world.ok(&["export"]));
    other.ok(&["import", "after.jsonl"]);
    for world in [&world, &other] {
        assert_eq!(texts(world), ["Mark the page.", "[forgotten] is leaving."]);
    }
    world.ok(&["forget", "--text", "Mark", "--yes"]);
    assert_eq!(texts(&world)[1], "[forgotten] the page.");
}

#[test]
fn a_wing_takes_its_events_tasks_and_artifacts_here_and_where_it_is_merged() {
    let world = World::without_model();
    let mut server = world.server();
    let mut artifact = |content: &str| {
        let new = json!({"kind": "log", "content": content, "created_by": "ines"});
        server.call("artifact_put", new)["artifact"]["id"].take()
    };
    let [own, common] = ["quillon terms", "common terms"].map(&mut artifact);
    for (stream, body, artifacts) in [
        ("project/acme", "quillon merger", json!([own, common])),
        ("project/boat", "paint it", json!([common])),
    ] {
        let event = json!({
            "type": "note.posted", "stream": stream, "room": "talk", "from_agent": "ines", "body": body,
            "artifact_ids": artifacts,
        });
        server.call("event_append", event);
    }
    assert_eq!(world.json(&["forget", "--wing", "acme"])["drawers"], 0);
    let task = json!({
        "project": "acme", "from_agent": "a", "to_agent": "b", "goal": "Sign quillon", "branch": "quillon",
        "base_commit": "9f3c2ab", "done": "Signed",
    });
    server.call("task_create", task);
    let before = world.write("before.jsonl", world.ok(&["export"]));
    let other = World::without_model();
    other.ok(&["import", before.to_str().unwrap()]);

    let said = world.ok(&["forget", "--wing", "acme", "--yes"]);
    assert!(said.contains("artifacts (1), events (2)"), "{said}");
    world.ok(&["import", "before.jsonl"]);
    other.write("after.jsonl", world.ok(&["export"]));
    other.ok(&["import", "after.jsonl"]);
    assert_eq!(other.ok(&["export"]), world.ok(&["export"]));
    for world in [&world, &other] {
        let events = world.json(&["logstream", "list"])["events"].take();
        assert_eq!(strings(&events, "body"), ["paint it"]);
        assert_eq!(world.json(&["task", "list"])["tasks"], json!([]));
        assert!(holding(world, "quillon").is_empty() && world.ok(&["export"]).contains("common"));
    }
}

#[test]
fn a_conversation_leaves_the_turns_that_another_holds_unless_asked() {
    let opening = ["The start.", "Its sequel."];
    for (forgotten, stays) in [("a", "Only in b."), ("b", "Only in a.")] {
        let [world, other] = [(); 2].map(|()| World::without_model());
        for (name, number) in [("a", 10), ("b", 20)] {
            let own = prompts(name, number, [format!("Only in {name}.")]);
            let path = format!("chats/{name}.jsonl");
            world.write(&path, prompts(name, 0, opening) + &own);
            world.ok(&["mine", &path]);
        }
        let carry = || {
            other.write("all.jsonl", world.ok(&["export"]));
            other.ok(&["import", "all.jsonl"]);
        };
        carry();
        let source = format!("chats/{forgotten}.jsonl");
        assert_eq!(
            world.json(&["forget", "--source", &source, "--shared"])["drawers"],
            3
        );
        let said = world.ok(&["forget", "--source", &source, "--yes"]);
        assert!(said.contains("Kept: 2 turns"), "{said}");
        mine_afresh(&world, "chats");
        carry();
        for world in [&world, &other] {
            assert_eq!(texts(world), ["Its sequel.", stays, "The start."]);
            let palace = world.open();
            let around = palace.browser().surroundings(&id_with(world, stays), 9, 9);
            let before = around.unwrap().before;
            assert!(before.len() == 2 && !world.ok(&["export"]).contains(&source));
            assert_sound(world);
        }
    }
}

/// Two days of a conversation in `billing`, long ago and today, each a prompt and a tool's output.
fn old_and_new_turns(world: &World) {
    let mut lines = String::new();
    let now = jiff::Timestamp::now().to_string();
    for (number, age, time) in [(0, "old", "2020-03-01T09:00:00Z"), (10, "new", &now)] {
        lines += &transcript_line("s1", number, "user", time, &format!("{age} prompt"));
        let result = json!([{"type": "tool_result", "tool_use_id": "t", "content": format!("{age} output")}]);
        lines += &transcript_line("s1", number + 1, "user", time, "@")
            .replace("\"@\"", &result.to_string());
    }
    world.write("chats/a.jsonl", lines);
    world.ok(&["mine", "chats"]);
}

#[test]
fn old_text_is_forgotten_by_wing_and_by_kind() {
    let world = World::without_model();
    old_and_new_turns(&world);
    world.ok(&["add", "A note.", "--wing", "notes"]);
    let before =
        |more: &[&str]| world.json(&[&["forget", "--before", "2021-01-01"], more].concat());
    assert_eq!(before(&[])["kinds"], json!({"tool_result": 1, "user": 1}));
    assert_eq!(before(&["--wing", "notes", "--yes"])["drawers"], 0);
    before(&["--wing", "billing", "--kind", "tool_result", "--yes"]);
    mine_afresh(&world, "chats");
    assert_eq!(
        texts(&world),
        ["A note.", "new output", "new prompt", "old prompt"]
    );
    assert!(holding(&world, "old output").is_empty());
    for bad in [
        &["--before", ""][..],
        &["--before", "soon"],
        &["--kind", "user"],
        &["--shared"],
    ] {
        assert_ne!(
            world.run(&[&["forget", "--yes"], bad].concat()).code,
            0,
            "{bad:?}"
        );
    }
    assert_eq!(texts(&world).len(), 4);
}

#[test]
fn tool_output_expires_only_by_the_setting() {
    let world = World::without_model();
    old_and_new_turns(&world);
    assert_eq!(texts(&world).len(), 4);
    world.write(
        ".config/mempalace/config.json",
        r#"{"tool_output_days": 30}"#,
    );
    for _ in 0..2 {
        mine_afresh(&world, "chats");
        assert_eq!(texts(&world), ["new output", "new prompt", "old prompt"]);
    }
    assert_eq!(
        world.json(&["forget", "--text", "prompt"])["out_of_reach"]["foreign_files"],
        json!([])
    );
}

#[test]
fn a_previous_palace_loses_what_is_forgotten_and_nothing_else() {
    let world = World::without_model().on_sqlite();
    add(&world, "Of quillon.");
    world.ok(&["backup", "old.db"]);
    add(&world, "Only Marisa knows marlspike.");
    let previous = world.json(&["restore", "old.db", "--force"])["previous"].take();
    let bytes = || fs::read(previous.as_str().unwrap()).unwrap();
    let before = bytes();
    add(&world, "A throwaway.");
    world.ok(&["forget", &id_with(&world, "throwaway"), "--yes"]);
    assert!(bytes() == before);

    let stage = world.write(world.palace.join("restoring/palace.sqlite3"), "quillon");
    let packed = world.write(format!("{}.gz", previous.as_str().unwrap()), "packed");
    let done = world.json(&["forget", &id_with(&world, "quillon"), "--yes"]);
    assert_eq!(done["scrubbed_files"], json!([previous]));
    assert_eq!(done["out_of_reach"]["foreign_files"], json!([packed]));
    assert_eq!(done["deleted_files"], json!([stage.parent()]));
    world.ok(&["forget", "--text", "marlspike", "--yes"]);
    assert!(holding(&world, "quillon").is_empty() && holding(&world, "marlspike").is_empty());
    let other = World::without_model().on_sqlite();
    other.ok(&["restore", previous.as_str().unwrap()]);
    assert_eq!(texts(&other), ["Only Marisa knows [forgotten]."]);
}

#[test]
fn a_damaged_palace_loses_what_is_forgotten_and_nothing_else() {
    let world = World::without_model().on_sqlite();
    // It runs over several pages, so that some copies of the word are cut in two.
    add(&world, &"quillon9 ".repeat(3000));
    add(&world, "The marlspike is in the shed by the gate.");
    add(&world, "Marisa has the aquillon9s.");
    let mut bytes = world.contents();
    let whole = world.write(world.palace.join("palace.damaged-1.sqlite3"), &bytes);
    let note = bytes.windows(9).position(|it| it == b"marlspike").unwrap();
    bytes[note / 4096 * 4096..][..8].fill(0xff);
    let broken = world.write(world.palace.join("palace.damaged-2.sqlite3"), &bytes);

    world.ok(&["forget", &id_with(&world, "marlspike"), "--yes"]);
    world.ok(&["forget", "--text", "quillon9", "--yes"]);
    assert!(holding(&world, "marlspike").is_empty() && holding(&world, "9 q").is_empty());
    let [whole, broken] = [whole, broken].map(|path| fs::read(path).unwrap());
    assert!(whole.len() == bytes.len() && broken.len() == bytes.len());
    let whole = String::from_utf8_lossy(&whole);
    assert!(whole.contains("Marisa has the aquillon9s.") && whole.matches("llon9").count() == 1);
    assert!(String::from_utf8_lossy(&broken).contains("Marisa has the a"));
}

#[test]
fn a_forget_reaches_the_turns_that_wait_for_a_team() {
    let world = set_up(World::without_model());
    // A port of our own, on which nobody listens once it is closed.
    let closed = std::net::TcpListener::bind("127.0.0.1:0")
        .unwrap()
        .local_addr()
        .unwrap();
    let team = json!({"server_url": format!("http://{closed}"), "team_projects": [BILLING]});
    let save = |session: &str, first, said: &[&str]| {
        world.write(".config/mempalace/config.json", team.to_string());
        let path = world.write(format!("{session}.jsonl"), prompts(session, first, said));
        let payload = json!({"session_id": session, "transcript_path": path, "cwd": BILLING});
        hook(&world, "claude-code", "stop", &payload);
        world.write(".config/mempalace/config.json", "{}");
    };
    let has =
        |word| !transfer::holding(&world.home.join(".config/mempalace/teams"), word).is_empty();
    save("a", 0, &["The code is quillon9 today."]);
    save("b", 10, &["Of marlspike."]);
    assert_eq!(
        world.json(&["forget", "--text", "quillon9"])["unsent_files"],
        1
    );
    assert!(has("quillon9") && has("marlspike"));

    world.ok(&["forget", "--text", "quillon9", "--yes"]);
    world.ok(&["forget", "--source", "b.jsonl", "--yes"]);
    save("a", 0, &["The code is quillon9 today.", "Again, quillon9."]);
    assert!(!has("quillon9") && !has("marlspike"));
    assert!(has("is [forgotten] today") && has("again, [forgotten]"));
}
