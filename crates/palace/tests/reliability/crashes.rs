//! A SIGKILL, and then an error, at each step of an operation in turn.

use std::collections::BTreeSet;

use model::Job;
use palace::Palace;
use palace::search::Query;

use crate::child::{Child, Part};
use crate::scene::{Action, Scene, assert_sound, copy_folder, found, paragraph, paragraphs, texts};

/// Runs `action` from the same palace until every fail point has had its turn. `check` gets the palace that is left,
/// and whether the action claimed success. Returns the steps' names.
fn at_every_step(
    scene: &Scene,
    action: &Action,
    check: impl Fn(&Palace, bool, &str),
) -> BTreeSet<String> {
    let saved = scene.root.join("saved");
    let mut steps = BTreeSet::new();
    copy_folder(&scene.folder(), &saved);
    for kill in [true, false] {
        for at in 0.. {
            copy_folder(&saved, &scene.folder());
            let said = Child::start(&Part::Act {
                scene: scene.clone(),
                action: action.clone(),
                at,
                kill,
            })
            .finish();
            let step = said.iter().find(|word| *word != "done");
            check(
                &scene.open(),
                said.contains(&"done".into()),
                &format!("step {at}, {step:?}, kill: {kill}"),
            );
            let Some(step) = step else { break };
            steps.insert(step.clone());
        }
    }
    steps
}

#[track_caller]
fn assert_reached(steps: &BTreeSet<String>, expected: &str) {
    assert!(
        expected.split_whitespace().all(|name| steps.contains(name)),
        "only {steps:?}"
    );
}

#[test]
fn making_a_palace_leaves_none_or_a_whole_one() {
    let (scene, _guard) = Scene::new();
    let action = Action::Add("the first note".into());
    let steps = at_every_step(&scene, &action, |palace, is_acknowledged, when| {
        assert_sound(palace, when);
        assert!(!is_acknowledged || texts(palace).len() == 1, "{when}");
        scene.perform(palace, &action).unwrap();
        assert_eq!(found(palace, "first").len(), 1, "{when}");
    });
    assert_reached(
        &steps,
        "migration.before_step migration.before_commit migration.after_commit store.before_link store.after_commit",
    );
}

#[test]
fn a_mine_leaves_each_file_old_or_new_and_the_index_in_step() {
    let (scene, _guard) = Scene::new();
    // Large enough to be indexed, with a file of vectors.
    let old = paragraphs("old", 80);
    let new = paragraphs("new", 80);
    let bulk = paragraphs("bulk", 520);
    let turns = paragraphs("turn", 6);
    scene.write("changing.md", &old);
    scene.write_transcript("chat.jsonl", &turns[..3]);
    scene.mine();
    scene.write("changing.md", &new);
    scene.write("bulk.md", &bulk);
    scene.write_transcript("chat.jsonl", &turns);

    let everything = BTreeSet::from_iter([&new[..], &bulk, &turns].concat());
    let steps = at_every_step(
        &scene,
        &Action::Mine { embed: false },
        |palace, is_acknowledged, when| {
            assert_sound(palace, when);
            let stored = texts(palace);
            let version = (
                found(palace, "about old").len(),
                found(palace, "about new").len(),
            );
            assert!(matches!(version, (80, 0) | (0, 80)), "{when}: {version:?}");
            assert_eq!(
                version.0 == 80,
                stored.contains(&old[0]),
                "{when}: search and the store disagree"
            );
            assert!(
                turns[..3].iter().all(|turn| stored.contains(turn))
                    && (!is_acknowledged || stored == everything),
                "{when}"
            );

            scene.mine();
            assert!(
                texts(palace) == everything && found(palace, "bulk519").len() == 1,
                "{when}"
            );
            assert_eq!(
                palace.maintenance().index_health(true).unwrap().fault,
                None,
                "{when}"
            );
        },
    );
    assert_reached(
        &steps,
        "mine.before_file mine.before_batch store.before_commit store.after_commit mine.before_last_fold index.before_commit
         index.before_manifest index.after_manifest index.before_tidy index.before_codes index.before_trim",
    );
}

#[test]
fn embedding_goes_on_from_where_it_was_stopped() {
    let (scene, _guard) = Scene::with_model();
    scene.write(
        "pets.md",
        &["The vet said that our cat must lose weight.".into()],
    );
    scene.write("bread.md", &["Sourdough needs a long cold proof.".into()]);
    let steps = at_every_step(&scene, &Action::Mine { embed: true }, |palace, _, when| {
        scene.mine();
        let status = palace.status().unwrap();
        assert_eq!(
            (status.vectors, status.waiting_for_vectors),
            (2, 0),
            "{when}"
        );
        assert!(
            palace
                .search()
                .find(&Query::new("kitten diet", 1))
                .unwrap()
                .hits[0]
                .text()
                .contains("vet"),
            "{when}"
        );
    });
    assert_reached(&steps, "mine.before_embedding mine.after_embedding");
}

#[test]
fn a_forget_has_either_not_begun_or_is_finished_by_the_next_run() {
    let (scene, _guard) = Scene::new();
    scene.write("a.md", &paragraphs("kept", 4));
    scene.mine();
    scene
        .perform(&scene.open(), &Action::Add(paragraph("victim", "quillon")))
        .unwrap();
    scene.perform(&scene.open(), &Action::Repair).unwrap();
    let start = scene.root.join("start");
    copy_folder(&scene.folder(), &start);
    for action in [
        Action::ForgetText("quillon".into()),
        Action::ForgetWing("notes".into()),
    ] {
        copy_folder(&start, &scene.folder());
        let steps = at_every_step(&scene, &action, |palace, is_acknowledged, when| {
            let was_unfinished = palace.forget().finish(&Job::unattended()).unwrap();
            assert_sound(palace, when);
            assert_eq!(found(palace, "about kept").len(), 4, "{when}");
            if found(palace, "quillon").is_empty() {
                // Another process reads them, since closing the database here would drop this one's locks.
                let holders = Child::start(&Part::NameFilesWith {
                    folder: scene.folder(),
                    word: "quillon".into(),
                });
                assert_eq!(holders.finish(), [""; 0], "{when}");
            } else {
                assert!(
                    !is_acknowledged && !was_unfinished && when.starts_with("step 0,"),
                    "{when}"
                );
            }
        });
        assert_reached(
            &steps,
            "forget.before_index forget.after_merge forget.before_log",
        );
    }
}

#[test]
fn a_salvage_can_always_be_run_again() {
    let (scene, _guard) = Scene::new();
    scene.write("a.md", &paragraphs("kept", 40));
    scene.mine();
    scene
        .perform(&scene.open(), &Action::Add(paragraph("victim", "nothing")))
        .unwrap();
    crate::damage::garble(&scene, "victim");
    let steps = at_every_step(&scene, &Action::Repair, |palace, _, when| {
        scene.perform(palace, &Action::Repair).unwrap();
        assert_sound(palace, when);
        assert_eq!(
            texts(palace),
            BTreeSet::from_iter(paragraphs("kept", 40)),
            "{when}"
        );
    });
    assert_reached(&steps, "salvage.before_swap");
}

#[test]
fn a_restore_leaves_one_palace_or_the_other_and_keeps_the_previous() {
    let (scene, _guard) = Scene::new();
    let backup = scene.root.join("backup");
    let [early, late] = ["early", "late"].map(String::from);
    scene
        .perform(&scene.open(), &Action::Add(early.clone()))
        .unwrap();
    scene
        .open()
        .transfer()
        .back_up(&backup, false, &Job::unattended())
        .unwrap();
    scene
        .perform(&scene.open(), &Action::Add(late.clone()))
        .unwrap();
    let steps = at_every_step(
        &scene,
        &Action::Restore(backup),
        |palace, is_acknowledged, when| {
            assert_sound(palace, when);
            let is_restored = !texts(palace).contains(&late);
            let mut files = std::fs::read_dir(scene.folder())
                .unwrap()
                .map(|file| file.unwrap().file_name());
            let has_previous = files.any(|name| {
                name.to_str().is_some_and(|name| {
                    name.starts_with("palace.previous") && !name.contains(".part")
                })
            });
            assert!(
                texts(palace).contains(&early)
                    && is_restored >= is_acknowledged
                    && has_previous >= is_restored,
                "{when}"
            );
            assert_eq!(found(palace, "late").is_empty(), is_restored, "{when}");
        },
    );
    assert_reached(&steps, "restore.before_copy restore.after_copy");
}

/// Puts the kept palace of format 1 in the scene's folder.
pub fn copy_format_1(scene: &Scene) {
    let kept = std::path::Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/formats/1");
    std::fs::create_dir(scene.folder()).unwrap();
    std::fs::copy(kept.join("palace.sqlite3"), scene.database()).unwrap();
}

#[test]
fn an_upgrade_goes_on_from_where_it_was_stopped() {
    let (scene, _guard) = Scene::new();
    copy_format_1(&scene);
    let before = texts(&Palace::new(palace::Settings {
        read_only: true,
        ..scene.settings()
    }));
    let steps = at_every_step(&scene, &Action::Upgrade, |palace, is_acknowledged, when| {
        assert_sound(palace, when);
        assert_eq!(texts(palace), before, "{when}");
        let left = || palace.miner().upgrades_left().unwrap();
        assert!(!is_acknowledged || left() == 0, "{when}");
        scene.perform(palace, &Action::Upgrade).unwrap();
        assert_eq!((left(), texts(palace)), (0, before.clone()), "{when}");
    });
    assert_reached(
        &steps,
        "migration.before_step migration.before_commit migration.after_commit upgrade.before_item store.before_commit",
    );
}

#[test]
fn a_transcript_is_read_again_once_however_that_is_stopped() {
    let (scene, _guard) = Scene::new();
    let turns = paragraphs("turn", 3);
    scene.write_transcript("chat.jsonl", &[turns[0].clone(), turns[2].clone()]);
    scene.mine();
    // As if earlier readers had missed the turn in the middle.
    scene.write_transcript("chat.jsonl", &turns);
    let palace = scene.open();
    let tx = palace.engine().store.begin().unwrap();
    tx.owe_upgrade(store::ORIGINS_PASS, 1).unwrap();
    tx.commit().unwrap();
    drop(palace);
    at_every_step(&scene, &Action::Upgrade, |palace, _, when| {
        scene.mine();
        let mut stored = palace
            .browser()
            .list(&model::Filter::default(), 9, 0)
            .unwrap()
            .items;
        stored.sort_by_key(|turn| turn.position);
        assert!(stored.iter().map(|turn| &turn.text).eq(&turns), "{when}");
    });
}
