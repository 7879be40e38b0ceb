//! Each rule of the merge, between two machines.

use model::Job;
use model::event::EventStatus;
use tempfile::TempDir;

use super::{
    add, assert_same_lines, edit, export, import, mine_file, open, paragraph, texts, transcript,
};
use crate::events::NewTask;
use crate::forget::Target;
use crate::links::TunnelEnd;
use crate::notes::Edit;
use crate::palace::Palace;
use crate::recall::{Capture, EarlyTurn, Session};
use crate::search::Query;

/// Two machines that both have the note "first", and its id.
fn pair() -> (TempDir, Palace, Palace, String) {
    let home = tempfile::tempdir().unwrap();
    let a = open(home.path(), "a");
    let b = open(home.path(), "b");
    let id = add(&a, "first");
    import(&b, &export(&a));
    (home, a, b, id)
}

#[track_caller]
fn exchange(a: &Palace, b: &Palace) {
    let from_a = export(a);
    let from_b = export(b);
    import(a, &from_b);
    import(b, &from_a);
    assert_same_lines(&export(a), &export(b), "after an exchange");
}

#[test]
fn an_edit_on_top_of_another_leaves_no_rival() {
    let (_home, a, b, id) = pair();
    edit(&a, &id, "second");
    let old = export(&a);
    exchange(&a, &b);
    edit(&b, &id, "third");
    exchange(&a, &b);
    import(&a, &old);
    assert_eq!(texts(&a), ["third"]);
    assert_eq!(
        a.search()
            .find(&Query::new("second third", 5))
            .unwrap()
            .hits
            .len(),
        1
    );
}

#[test]
fn the_loser_of_two_edits_is_kept_and_can_be_chosen() {
    let (_home, a, b, id) = pair();
    edit(&a, &id, "a draft");
    import(&b, &export(&a));
    edit(&a, &id, "from a");
    edit(&b, &id, "from b");
    exchange(&a, &b);
    assert_eq!(
        (texts(&a), a.drawer(&id).unwrap().text),
        (vec!["from a".into(), "from b".into()], "from b".into())
    );
    let rival = |palace: &Palace| {
        palace
            .search()
            .find(&Query::new("from a", 5))
            .unwrap()
            .hits
            .into_iter()
            .find(|hit| hit.drawer.id != id)
    };
    assert_eq!(rival(&b).unwrap().drawer.replaced_by.as_ref(), Some(&id));

    a.notes().delete(&[&id]).unwrap();
    exchange(&a, &b);
    assert_eq!(
        (texts(&b), rival(&b).unwrap().drawer.replaced_by.clone()),
        (vec!["from a".into()], None)
    );
}

#[test]
fn a_deletion_beats_a_later_edit_and_yields_to_adding_again() {
    let (_home, a, b, id) = pair();
    a.notes().delete(&[&id]).unwrap();
    let deletion = export(&a);
    edit(&b, &id, "edited meanwhile");
    let edited = export(&b);
    exchange(&a, &b);
    assert!(texts(&b).is_empty());

    add(&b, "first");
    exchange(&a, &b);
    import(&a, &(deletion + &edited));
    assert_eq!(texts(&a), ["first"]);
}

#[test]
fn a_file_is_one_of_its_versions_and_a_mine_restores_the_local_one() {
    let (home, a, b, _) = pair();
    let path = home.path().join("farm/plan.md");
    let [kept, old, new] = ["kept", "old", "new"].map(paragraph);
    mine_file(&b, &path, &format!("{kept}\n\n{old}"));
    let earlier = export(&b);
    mine_file(&a, &path, &format!("{new}\n\n{kept}"));
    exchange(&a, &b);
    import(&b, &earlier);
    assert_eq!(texts(&b), ["first", &kept, &new]);

    mine_file(&b, &path, &format!("{kept}\n\n{old}"));
    assert_eq!(texts(&b), ["first", &kept, &old]);
}

#[test]
fn a_conversation_goes_on_after_an_import_and_shares_its_turns() {
    let (home, a, b, _) = pair();
    mine_file(
        &a,
        &home.path().join("a chats/one.jsonl"),
        &transcript("one", 0..2),
    );
    mine_file(
        &b,
        &home.path().join("b chats/fork.jsonl"),
        &transcript("fork", [0, 1, 12].into_iter()),
    );
    exchange(&a, &b);
    assert_eq!(export(&a).matches("shared_turn").count(), 2);

    mine_file(
        &b,
        &home.path().join("b chats/one.jsonl"),
        &transcript("one", 0..4),
    );
    let last = b
        .search()
        .find(&Query::new("Turn 3", 1))
        .unwrap()
        .hits
        .remove(0)
        .drawer;
    let before = b.browser().surroundings(&last.id, 9, 9).unwrap().before;
    assert_eq!((last.position, before.len(), texts(&b).len()), (3, 3, 6));
}

#[test]
fn a_turn_that_a_hook_saved_early_gives_way_in_either_order() {
    let (home, a, b, _) = pair();
    let session = Session {
        host: "claude-code",
        recorder: "Claude Code",
        id: "one",
        transcript: None,
    };
    let early = Some(EarlyTurn {
        is_reply: false,
        text: "Turn 0 is about invoices.",
        exchange: None,
    });
    a.recall()
        .capture(&Capture {
            session,
            transcript: None,
            directory: None,
            early,
            allows_folder: &|_| Ok(true),
            outbox: None,
        })
        .unwrap();
    let earlier = export(&a);
    assert_eq!(import(&b, &earlier).tally.added, 2);
    mine_file(
        &a,
        &home.path().join("chats/one.jsonl"),
        &transcript("one", 0..2),
    );
    import(&b, &export(&a));
    assert_eq!(import(&a, &earlier).tally.added, 0);
    assert_eq!((texts(&a).len(), texts(&b).len()), (3, 3));
}

#[test]
fn a_forgotten_source_takes_with_it_what_only_the_other_machine_had() {
    let (home, a, b, _) = pair();
    let path = home.path().join("chats/one.jsonl");
    mine_file(&a, &path, &transcript("one", 0..2));
    mine_file(&b, &path, &transcript("one", 0..4));
    a.forget()
        .apply(
            &Target::Sources(vec![path.to_str().unwrap().into()]),
            &Job::unattended(),
        )
        .unwrap();
    exchange(&a, &b);
    assert!(texts(&b) == ["first"] && !export(&b).contains("one.jsonl"));
}

#[test]
fn a_string_that_was_cut_between_two_sections_is_kept_out() {
    let (home, a, b, _) = pair();
    let sections = [
        paragraph("one") + " the opening",
        format!("words are secret {}", paragraph("two")),
    ];
    mine_file(
        &a,
        &home.path().join("farm/plan.md"),
        &sections.join("\n\n"),
    );
    assert!(texts(&a).contains(&sections[0]));
    b.forget()
        .apply(&Target::Text("opening words".into()), &Job::unattended())
        .unwrap();
    assert_eq!(import(&b, &export(&a)).scrubbed, 2);
    assert!(!export(&b).contains("opening") && export(&b).contains("are secret"));
}

#[test]
fn an_old_export_does_not_undo_a_rename() {
    let (home, a, b, _) = pair();
    mine_file(&a, &home.path().join("farm/plan.md"), "Sow in May.");
    a.links()
        .create_tunnel(
            TunnelEnd::new("farm", "general"),
            TunnelEnd::new("home", "notes"),
            "seasons",
        )
        .unwrap();
    let mut exports = export(&a);
    for (wing, target) in [("farm", "acre"), ("acre", "zone"), ("zone", "acre")] {
        a.organiser()
            .rename_wing(wing, target, &Job::unattended())
            .unwrap();
        exports += &export(&a);
    }
    let expected = export(&a);
    for palace in [a, b] {
        import(&palace, &exports);
        assert_same_lines(&export(&palace), &expected, "after the renames");
    }
}

#[test]
fn of_two_claims_the_earlier_holds_the_task_everywhere() {
    let (_home, a, b, _) = pair();
    let task = NewTask {
        project: "farm",
        from_agent: "lead",
        to_agent: "*",
        goal: "Mow",
        ..NewTask::default()
    };
    let id = a.events().create_task(&task).unwrap().id().to_owned();
    exchange(&a, &b);
    for (palace, agent) in [(&b, "early"), (&a, "late")] {
        std::thread::sleep(std::time::Duration::from_millis(2));
        palace
            .events()
            .move_task(&id, agent, EventStatus::Claimed, "")
            .unwrap();
    }
    exchange(&a, &b);
    assert_eq!(
        [a, b].map(|palace| palace.events().task(&id).unwrap().owner.unwrap()),
        ["early", "early"]
    );
}

#[test]
fn numbers_and_odd_text_come_back_to_the_last_bit() {
    let (_home, a, b, _) = pair();
    add(
        &a,
        &format!(" \u{2028}\r\n\"\\ \u{1b} 𝄞 {}\n", "long words ".repeat(400)),
    );
    let mut random = fastrand::Rng::with_seed(1);
    let fact = |number| {
        let fields = r#""subject":"a","predicate":"b","object":"c""#;
        let times =
            r#""filed_at":"2026-01-01T00:00:00.000001Z","clock":"1767225600000-000000-rep_x""#;
        format!(
            "{{\"fact\":{{\"id\":\"f{number:03}\",{fields},\"confidence\":{},{times}}}}}\n",
            random.f64() / 3.0 + 0.1
        )
    };
    let lines = export(&a).replace(
        "{\"end\"",
        &((0..200).map(fact).collect::<String>() + "{\"end\""),
    );
    import(&b, &lines);
    assert_same_lines(&export(&b), &lines, "after a round trip");
}

#[test]
fn a_move_and_an_edit_that_meet_both_hold() {
    for moves_first in [true, false] {
        let (_home, a, b, id) = pair();
        let elsewhere = Edit {
            wing: Some("attic"),
            ..Edit::default()
        };
        if !moves_first {
            edit(&b, &id, "second");
        }
        std::thread::sleep(std::time::Duration::from_millis(2));
        a.notes().edit(&id, &elsewhere).unwrap();
        if moves_first {
            edit(&b, &id, "second");
        }
        exchange(&a, &b);
        let drawer = a.drawer(&id).unwrap();
        assert_eq!((&*drawer.text, &*drawer.wing), ("second", "attic"));
    }
}
