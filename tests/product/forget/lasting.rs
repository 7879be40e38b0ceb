//! What was deleted or forgotten stays out, whichever way it could come back.

use std::fs;

use serde_json::{Value, json};

use super::{add, assert_sound, holding, id_with, mine_afresh, paragraph, prompts, texts};
use crate::hooks::{hook, set_up};
use crate::world::World;

#[test]
fn a_deleted_section_stays_out_when_its_file_is_edited_or_wrapped_anew() {
    let world = World::without_model();
    let pay = world.write("hr/pay.md", "The salary of Wen is 91000.\n");
    let more = world.write("hr/more.md", "The salary of Oskar\nis 78000.\n");
    world.ok(&["mine", "hr"]);
    let said = world.ok(&["delete", &id_with(&world, "Wen")]);
    assert!(
        said.contains("Deleted 1") && !said.contains("Wen"),
        "{said}"
    );
    let source = json!({"source_file": more, "dry_run": false});
    world.server().call("delete_by_source", source);
    world.ok(&["forget", "--text", "91000", "--yes"]);

    world.write(pay, "The salary of Wen is 91000. Reviewed in May.\n");
    world.write(more, "New terms.\n\nThe salary\nof Oskar is 78000.\n");
    world.ok(&["mine", "hr"]);
    assert_eq!(
        texts(&world),
        ["New terms.\n\n[forgotten]", "[forgotten] Reviewed in May."]
    );
}

#[test]
fn a_forgotten_heading_leaves_the_sections_below_it() {
    let [world, other] = [(); 2].map(|()| World::without_model());
    let chapter = |title: &str| {
        let paragraphs = [1, 2].map(|number| paragraph(&format!("Part {}.", title.len() + number)));
        format!("# {title}\n\n{}", paragraphs.concat())
    };
    let text = chapter("Of quillon") + &chapter("Boats");
    world.write("notes/a.md", &text);
    world.ok(&["mine", "notes"]);
    let before = world.write("before.jsonl", world.ok(&["export"]));
    other.ok(&["import", before.to_str().unwrap()]);
    world.ok(&["forget", &id_with(&world, "quillon"), "--yes"]);
    assert!(holding(&world, "quillon").is_empty());

    world.ok(&["import", "before.jsonl"]);
    world.write(
        "notes/a.md",
        text.replace("# Boats", "More words.\n\n# Boats"),
    );
    world.ok(&["mine", "notes"]);
    other.write("after.jsonl", world.ok(&["export"]));
    other.ok(&["import", "after.jsonl"]);
    for world in [&world, &other] {
        assert!(holding(world, "quillon").is_empty());
        assert!(world.ok(&["export"]).contains(r#""heading":"Boats""#));
    }
}

#[test]
fn the_same_lines_leave_the_file_in_another_checkout_as_the_preview_says() {
    let world = World::without_model();
    for (checkout, own) in [("hr", "One way."), ("trial", "Another way.")] {
        let remote = "[remote \"origin\"]\nurl = example.org:ines/hr\n";
        world.write(format!("{checkout}/.git/config"), remote);
        world.write(format!("{checkout}/a.md"), format!("Of quillon.\n{own}"));
        world.ok(&["mine", checkout]);
    }
    let id = id_with(&world, "One way");
    assert_eq!(world.json(&["forget", &id])["other_versions"], 1);
    world.ok(&["forget", &id, "--yes"]);
    assert_eq!(texts(&world), ["[forgotten]\nAnother way."]);
    assert!(holding(&world, "quillon").is_empty());
}

#[test]
fn a_forgotten_folder_takes_no_new_file_until_it_is_lifted() {
    let world = World::without_model();
    world.write("notes/health/a.md", "Of quillon.");
    world.write("notes/boat.md", "The boat is red.");
    world.ok(&["mine", "notes"]);
    let said = world.ok(&["forget", "--source", "notes/health", "--yes"]);
    assert!(said.contains("New files are not mined"), "{said}");
    world.write("notes/health/later/b.md", "Of marlspike.");
    assert!(world.run(&["mine", "notes"]).err.contains("was forgotten"));
    assert_eq!(texts(&world), ["The boat is red."]);

    world.ok(&["forget", "--lift", "--source", "notes/health"]);
    world.ok(&["mine", "notes"]);
    assert_eq!(texts(&world), ["Of marlspike.", "The boat is red."]);
}

#[cfg(target_os = "linux")]
#[test]
fn a_file_whose_name_is_not_utf8_can_be_forgotten() {
    use std::ffi::OsStr;
    use std::os::unix::ffi::OsStrExt;

    let world = World::without_model();
    let name = OsStr::from_bytes(b"letters/caf\xe9.md");
    world.write(name, "Of quillon.");
    world.write(OsStr::from_bytes(b"letters/caf\xe8.md"), "This stays.");
    world.ok(&["mine", "letters"]);
    let mut command = world.command(crate::world::CLI, &["forget", "--yes", "--source"]);
    assert!(command.arg(name).output().unwrap().status.success());
    assert_eq!(texts(&world), ["This stays."]);
}

#[test]
fn one_conversation_of_an_export_stays_out_of_a_later_export() {
    let conversation = |number: u32, said: &[&str]| {
        let message = |(at, text): (u32, _)| {
            let uuid = format!("00000000-0000-4000-8000-{number:06}{at:06}");
            json!({"uuid": uuid, "sender": "human", "text": text, "created_at": "2026-03-01T09:00:00Z"})
        };
        let messages = Value::from_iter((0..).zip(said).map(message));
        let uuid = format!("00000000-0000-4000-9000-{number:012}");
        json!({"uuid": uuid, "name": said[0], "chat_messages": messages})
    };
    let world = World::without_model();
    let export = |folder: &str, private: &[&str]| {
        let all = json!([conversation(1, private), conversation(2, &["The boat."])]);
        world.write(format!("{folder}/conversations.json"), all.to_string());
        world.ok(&["mine", folder, "--mode", "convos"]);
    };
    export("march", &["Of quillon."]);
    let id = id_with(&world, "quillon");
    world.ok(&["forget", "--conversation", &id, "--yes"]);
    export("april", &["Of quillon.", "More of quillon."]);
    export("march", &["Of quillon.", "Yet more quillon."]);
    assert_eq!(texts(&world), ["The boat."]);
    assert!(holding(&world, "quillon").is_empty());
}

#[test]
fn a_turn_without_an_id_stays_out_when_its_file_is_edited() {
    let plain = |said: &[&str]| {
        let exchanges = said
            .chunks(2)
            .map(|it| format!("> {}\n{}\n\n", it[0], it[1]));
        String::from_iter(exchanges)
    };
    let listed = |said: &[&str]| {
        let roles = ["user", "assistant"].iter().cycle();
        let messages = roles
            .zip(said)
            .map(|(role, text)| json!({"role": role, "content": text}));
        Value::from_iter(messages).to_string()
    };
    for path in ["chats/a.txt", "chats/a.json"] {
        let spell = if path.ends_with("txt") { plain } else { listed };
        let world = World::without_model();
        let mine = |said: &[&str]| {
            world.write(path, spell(said));
            world.ok(&["mine", "chats", "--mode", "convos"]);
            texts(&world).join("|")
        };
        mine(&[
            "And Wen?",
            "Wen has quillon.",
            "And Ida?",
            "Ida has marlspike.",
        ]);
        world.ok(&["delete", &id_with(&world, "quillon")]);
        world.ok(&["forget", &id_with(&world, "marlspike"), "--yes"]);
        for more in ["", " Still."] {
            let last = format!("Ida has marlspike. She is well.{more}");
            let all = mine(&["What of Wen?", "Wen has quillon.", "And Ida?", &last]);
            assert!(
                !all.contains("quillon") && all.contains("[forgotten] She is well."),
                "{all}"
            );
            assert!(holding(&world, "marlspike").is_empty());
        }
        world.ok(&["forget", "--source", path, "--yes"]);
        assert_eq!(
            mine(&["Hello", "Hello to you", "And Ida?", "She is well."]),
            ""
        );
    }
}

#[test]
fn our_own_exports_are_not_mined() {
    let world = World::without_model();
    add(&world, "Of quillon.");
    world.write("papers/boat.md", "The boat is red.");
    world.ok(&["export", "papers/all.jsonl"]);
    world.ok(&["export", "papers/vault", "--format", "markdown"]);
    world.ok(&["delete", &id_with(&world, "quillon")]);
    world.ok(&["mine", "papers"]);
    assert_eq!(texts(&world), ["The boat is red."]);
}

#[test]
fn a_deleted_piece_of_the_python_programs_is_not_mined_anew() {
    for is_moved in [false, true] {
        let world = crate::migrate::old::unpack(World::without_model().on_sqlite(), "3.11.0");
        if !is_moved {
            crate::migrate::old::Chroma::of(&world).settle_in(&world, "3.11.0");
        }
        world.ok(&["migrate"]);
        let phrases = ["one hour off since", "Harbour meeting"];
        for phrase in phrases {
            world.ok(&["delete", &id_with(&world, phrase)]);
        }
        for folder in ["chats", "projects/tide-table"] {
            world.run(&["mine", folder]);
        }
        let all = texts(&world).concat();
        assert!(all.contains("def height") && all.contains("slipway usable"));
        assert!(phrases.iter().all(|it| !all.contains(it)), "{is_moved}");
    }
}

#[test]
fn a_forgotten_note_is_not_found_in_the_call_that_stored_it() {
    const NOTE: &str = "Wen is on a performance plan.";
    let world = set_up(World::without_model());
    let call = |number: u32, tool: &str| {
        let content =
            json!([{"type": "tool_use", "id": "t", "name": tool, "input": {"text": NOTE}}]);
        let uuid = format!("00000000-0000-4000-8000-{number:012}");
        let line = json!({
            "type": "assistant", "uuid": uuid, "sessionId": "s1", "timestamp": jiff::Timestamp::now(),
            "message": {"role": "assistant", "content": content},
        });
        format!("{line}\n")
    };
    let lines = prompts("s1", 0, ["Note this."])
        + &call(1, "mcp__mempalace__mempalace_remember")
        + &call(2, "placeholder");
    let path = world.write("s1.jsonl", lines);
    let payload = json!({"session_id": "s1", "transcript_path": path});
    hook(&world, "claude-code", "stop", &payload);
    assert_eq!(texts(&world), ["Note this.", NOTE]);

    // Format 1 stored such calls, and its transcripts may be gone.
    let export = world.ok(&["export"]);
    let earlier = World::without_model();
    earlier.write(
        "old.jsonl",
        export.replace("placeholder", "mempalace_remember"),
    );
    earlier.ok(&["import", "old.jsonl"]);
    let id = add(&earlier, NOTE);
    earlier.ok(&["forget", &id, "--yes"]);
    assert_eq!(texts(&earlier), ["Note this."]);
}

#[test]
fn a_deleted_prompt_takes_the_title_that_quotes_it() {
    let world = World::without_model();
    let title = json!({"type": "ai-title", "aiTitle": "I have quillon", "sessionId": "s1"});
    let said = prompts("s1", 0, ["I have quillon today", "and a boat"]);
    world.write("chats/a.jsonl", format!("{said}{title}\n"));
    world.ok(&["mine", "chats"]);
    let id = id_with(&world, "quillon");
    assert_eq!(world.json(&["forget", &id])["titles"], 1);
    world.ok(&["delete", &id]);
    mine_afresh(&world, "chats");
    assert!(!world.ok(&["export"]).contains("quillon"));
}

#[test]
fn what_was_removed_stays_out_when_its_record_is_lost_to_damage() {
    for table in ["tombstones", "forgotten"] {
        let world = World::without_model().on_sqlite();
        let text = ["Of quillon.", "Of marlspike.", "Of boats."].map(paragraph);
        world.write("shop/a.md", text.concat());
        world.ok(&["mine", "shop"]);
        world.ok(&["backup", "old.db"]);
        world.ok(&["forget", &id_with(&world, "quillon"), "--yes"]);
        world.ok(&["forget", "--text", "marlspike", "--yes"]);
        let kept = texts(&world);

        let path = world.palace.join("palace.sqlite3");
        let spoil = || {
            let sql = "SELECT rootpage FROM sqlite_schema WHERE name = ?1";
            let db = rusqlite::Connection::open(&path).unwrap();
            let page: u32 = db.query_row(sql, [table], |row| row.get(0)).unwrap();
            drop(db);
            let mut bytes = fs::read(&path).unwrap();
            bytes[(page as usize - 1) * 4096..][..4096].fill(0);
            fs::write(&path, bytes).unwrap();
        };
        for mend in [&["repair"][..], &["restore", "old.db", "--force"]] {
            spoil();
            world.run(mend);
            mine_afresh(&world, "shop");
            assert_eq!(texts(&world), kept, "{table} {mend:?}");
            assert!(
                holding(&world, "quillon").is_empty() && holding(&world, "marlspike").is_empty()
            );
        }
        assert_sound(&world);
    }
}

#[test]
fn what_was_removed_stays_out_of_a_file_that_is_both_renamed_and_edited() {
    let world = World::without_model();
    let long = |name: &str| String::from_iter((1..5).map(|it| paragraph(&format!("{name} {it}."))));
    let files = [
        ("pay", "Wen earns 91000.\n".to_owned()),
        ("plan", paragraph("Of quillon.") + &long("Plan")),
        ("health", long("Marlspike")),
    ];
    for (name, text) in &files {
        world.write(format!("hr/{name}.md"), text);
    }
    world.ok(&["mine", "hr"]);
    world.ok(&[
        "delete",
        &id_with(&world, "Wen"),
        &id_with(&world, "quillon"),
    ]);
    world.ok(&["forget", "--source", "hr/health.md", "--yes"]);

    for (name, text) in &files {
        fs::remove_file(world.home.join(format!("hr/{name}.md"))).unwrap();
        world.write(format!("hr/old/{name}-2026.md"), format!("{text}Seen.\n"));
    }
    world.write("hr/boat.md", "The boat is red, and was seen in May.\n");
    world.ok(&["mine", "hr"]);
    let texts = texts(&world).concat();
    for gone in ["Wen", "quillon", "Marlspike"] {
        assert!(!texts.contains(gone), "{texts}");
    }
    assert_eq!(texts.matches("Plan 3.").count(), 1);
    assert!(texts.contains("The boat is red"));
}

#[test]
fn a_title_that_ends_inside_a_forgotten_string_goes() {
    let title = json!({"type": "summary", "summary": "The door code is walrus-tea…"});
    let transcript = format!("{title}\n") + &prompts("a", 1, ["The door code is walrus-teapot."]);
    for is_mined_first in [true, false] {
        let world = World::without_model();
        add(&world, "A note.");
        world.write("chats/a.jsonl", &transcript);
        if is_mined_first {
            world.ok(&["mine", "chats"]);
            assert!(world.ok(&["export"]).contains("walrus-tea…"));
        }
        world.ok(&["forget", "--text", "walrus-teapot", "--yes"]);
        mine_afresh(&world, "chats");
        assert!(texts(&world).contains(&"The door code is [forgotten].".into()));
        assert!(holding(&world, "walrus").is_empty());
    }
}

#[test]
fn a_deleted_task_leaves_no_words_in_its_event_on_any_machine() {
    let [world, other] = [(); 2].map(|()| World::without_model());
    let create = "task create --project shop --from-agent ada --to-agent bo --branch main \
                  --base-commit 0123abc --done tested --goal";
    let words = Vec::from_iter(create.split(' '));
    world.ok(&[
        &words[..],
        &["Look at the ledger, the till, the safe and the books of quillon."],
    ]
    .concat());
    other.write("before.jsonl", world.ok(&["export"]));
    other.ok(&["import", "before.jsonl"]);
    world.ok(&["delete", &id_with(&world, "quillon")]);
    other.write("after.jsonl", world.ok(&["export"]));
    other.ok(&["import", "after.jsonl"]);
    for world in [&world, &other] {
        assert!(!world.ok(&["export"]).contains("quillon"));
    }
}

#[test]
fn sync_tells_whether_a_file_with_a_forgotten_word_in_its_path_is_gone() {
    let world = World::without_model();
    let files = [
        "quillon/a.md",
        "quillon/b.md",
        "of quillon.md",
        "to quillon.md",
        "x/ray.md",
    ];
    for (number, file) in files.iter().enumerate() {
        world.write(format!("notes/{file}"), format!("Text {number}."));
    }
    world.ok(&["mine", "notes"]);
    for text in ["quillon", &format!("x{}ray", std::path::MAIN_SEPARATOR)] {
        world.ok(&["forget", "--text", text, "--yes"]);
    }
    for file in [files[0], files[2]] {
        fs::remove_file(world.home.join("notes").join(file)).unwrap();
    }
    world.ok(&["sync", "notes", "--apply"]);
    assert_eq!(texts(&world), ["Text 1.", "Text 3.", "Text 4."]);
}
