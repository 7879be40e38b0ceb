//! Damaged indexes heal; damaged databases are reported, and then salvaged.

use std::collections::BTreeSet;
use std::fs;
use std::io::Write;
use std::path::Path;

use fastrand::Rng;
use model::fact::NewFact;
use model::{Error, Hint, Job};
use palace::Palace;
use palace::facts::FactQuery;
use palace::maintenance::Severity;
use palace::search::Query;
use store::Salvaged;

use crate::child::{Child, Part};
use crate::scene::{Action, Scene, assert_sound, copy_folder, found, paragraph, paragraphs, texts};

const PAGE: usize = 4096;

/// Flips a bit, overwrites a stretch, cuts the file short or removes it.
pub fn spoil(path: &Path, random: &mut Rng) {
    let mut bytes = fs::read(path).unwrap();
    let at = random.usize(..bytes.len().max(1));
    match random.u8(..4) {
        0 if !bytes.is_empty() => bytes[at] ^= 1 << random.u8(..8),
        1 => bytes
            .iter_mut()
            .skip(at)
            .take(64)
            .for_each(|byte| *byte = random.u8(..)),
        2 => bytes.truncate(at),
        _ => return fs::remove_file(path).unwrap(),
    }
    // File times are coarse, and damage within the same tick as the writing would look like none.
    std::thread::sleep(std::time::Duration::from_millis(12));
    let mut file = fs::File::options().write(true).open(path).unwrap();
    file.write_all(&bytes).unwrap();
    // Windows lets nobody cut short a file that is mapped, which then stays whole.
    let cut = file.set_len(bytes.len() as u64);
    assert!(cut.is_ok() || cfg!(windows), "{cut:?}");
}

fn change_database(scene: &Scene, change: impl FnOnce(&mut Vec<u8>)) {
    let mut bytes = fs::read(scene.database()).unwrap();
    change(&mut bytes);
    fs::write(scene.database(), bytes).unwrap();
}

/// Changes one letter of a stored word, which leaves every page valid as far as SQLite knows.
pub fn garble(scene: &Scene, word: &str) {
    change_database(scene, |bytes| {
        let at = bytes
            .windows(word.len())
            .position(|window| window == word.as_bytes())
            .unwrap();
        bytes[at] = b'X';
    });
}

fn stocked() -> (Scene, tempfile::TempDir, BTreeSet<String>) {
    let (scene, guard) = Scene::new();
    scene.write("a.md", &paragraphs("kept", 600));
    scene.write_transcript(
        "long.jsonl",
        &[format!("long {}", "turn of many pages ".repeat(900).trim())],
    );
    scene.mine();
    let stored = texts(&scene.open());
    (scene, guard, stored)
}

fn salvage(scene: &Scene) -> Salvaged {
    let damaged = fs::read(scene.database()).unwrap();
    let palace = scene.open();
    assert!(
        palace
            .maintenance()
            .examine()
            .iter()
            .any(|finding| finding.severity == Severity::Fault
                && finding.text.contains(&Hint::Salvage.to_string()))
    );
    let salvaged = palace
        .maintenance()
        .repair(false, &Job::unattended())
        .unwrap()
        .salvaged
        .unwrap();
    assert!(
        fs::read(&salvaged.kept_as).unwrap() == damaged,
        "the old file is kept as it was"
    );
    assert_sound(&palace, "after the salvage");
    assert_eq!(texts(&palace).len() as u64, salvaged.drawers);
    salvaged
}

#[test]
fn damage_to_any_index_file_heals_itself_even_under_a_running_reader() {
    let (scene, _guard, _) = stocked();
    let running = scene.open();
    let mut random = Rng::with_seed(3);
    let ranking = |palace: &Palace| {
        let hits = palace
            .search()
            .find(&Query::new("kept77 ledger", 5))
            .unwrap()
            .hits;
        hits.into_iter()
            .map(|hit| (hit.drawer.id.clone(), hit.score.to_bits()))
            .collect::<Vec<_>>()
    };
    let expected = ranking(&running);
    for round in 0..27 {
        let files = scene.index_files();
        let file = &files[round % files.len()];
        spoil(file, &mut random);
        let fresh = scene.open();
        assert_eq!(
            ranking(if round % 2 == 0 { &running } else { &fresh }),
            expected,
            "{file:?}"
        );
        let health = fresh.maintenance().index_health(true).unwrap();
        assert_eq!((health.fault, health.behind), (None, 0), "{file:?}");
    }
}

#[test]
fn an_index_from_another_history_is_not_believed() {
    let (scene, _guard) = Scene::new();
    scene
        .perform(&scene.open(), &Action::Add("common past".into()))
        .unwrap();
    copy_folder(&scene.folder(), &scene.root.join("backup"));
    scene.write("a.md", &paragraphs("first", 100));
    scene.mine();
    copy_folder(&scene.folder().join("index"), &scene.root.join("foreign"));

    // The same change numbers, for other text.
    copy_folder(&scene.root.join("backup"), &scene.folder());
    scene.write("a.md", &paragraphs("other", 100));
    scene.mine();
    copy_folder(&scene.root.join("foreign"), &scene.folder().join("index"));
    assert_eq!(found(&scene.open(), "about other").len(), 100);
}

#[test]
fn garbled_text_is_never_shown_and_is_the_only_loss() {
    let (scene, _guard, mut stored) = stocked();
    scene
        .open()
        .facts()
        .add(&NewFact {
            subject: "Ada",
            predicate: "likes",
            object: "tea",
            ..NewFact::default()
        })
        .unwrap();
    let deleted = scene
        .open()
        .search()
        .find(&Query::new("kept5", 1))
        .unwrap()
        .hits
        .remove(0)
        .drawer;
    scene.open().notes().delete(&[&deleted.id]).unwrap();
    stored.remove(&deleted.text);
    let id = scene
        .open()
        .search()
        .find(&Query::new("kept300", 1))
        .unwrap()
        .hits
        .remove(0)
        .drawer
        .id
        .clone();
    garble(&scene, "kept300 is");
    assert!(matches!(scene.open().drawer(&id), Err(Error::Damaged(_))));

    let salvaged = salvage(&scene);
    assert_eq!(
        (salvaged.drawers_lost, salvaged.lost_ids),
        (Some(1), vec![id])
    );
    assert_eq!(
        scene
            .open()
            .facts()
            .about(&FactQuery {
                entity: "Ada",
                ..Default::default()
            })
            .unwrap()
            .facts
            .len(),
        1
    );
    scene.mine();
    assert!(
        texts(&scene.open()) == stored,
        "mining again restores what was lost, and not what was deleted"
    );
}

#[test]
fn a_truncated_database_gives_up_all_that_is_left_in_it() {
    let (scene, _guard, stored) = stocked();
    change_database(&scene, |bytes| {
        bytes.truncate(bytes.len() * 3 / 4 / PAGE * PAGE)
    });
    assert!(matches!(scene.open().status(), Err(Error::Damaged(_))));
    let left = String::from_utf8_lossy(&fs::read(scene.database()).unwrap()).into_owned();
    let readable = BTreeSet::from_iter(stored.into_iter().filter(|text| left.contains(text)));
    assert!((100..600).contains(&readable.len()));
    assert_eq!(
        salvage(&scene).drawers_lost,
        Some(601 - readable.len() as u64)
    );
    assert!(texts(&scene.open()) == readable);
}

#[test]
fn every_text_survives_the_loss_of_the_first_page() {
    let (scene, _guard, stored) = stocked();
    change_database(&scene, |bytes| bytes[..PAGE].fill(0x5a));
    assert_eq!(salvage(&scene).drawers_lost, Some(0));
    assert!(texts(&scene.open()) == stored);
    scene.mine();
    assert!(
        texts(&scene.open()) == stored,
        "mining again doubles nothing"
    );
}

#[test]
fn any_page_can_be_lost() {
    let (scene, _guard) = Scene::new();
    scene.write("a.md", &paragraphs("kept", 30));
    scene.mine();
    copy_folder(&scene.folder(), &scene.root.join("sound"));
    let stored = texts(&scene.open());
    let mut random = Rng::with_seed(1);
    for page in 0..fs::read(scene.database()).unwrap().len() / PAGE {
        copy_folder(&scene.root.join("sound"), &scene.folder());
        change_database(&scene, |bytes| {
            random.fill(&mut bytes[page * PAGE..][..PAGE])
        });
        let palace = scene.open();
        palace
            .maintenance()
            .repair(false, &Job::unattended())
            .unwrap_or_else(|error| panic!("page {page}: {error}"));
        assert!(texts(&palace).len() >= 22, "page {page}");
        scene
            .perform(&palace, &Action::Mine { embed: false })
            .unwrap_or_else(|error| panic!("page {page}: {error}"));
        assert!(texts(&palace) == stored, "page {page}");
        assert_sound(&palace, &format!("page {page}"));
    }
}

#[test]
fn an_emptied_database_is_damage_and_not_an_empty_palace() {
    let (scene, _guard, _) = stocked();
    change_database(&scene, Vec::clear);
    assert!(matches!(
        scene.open().search().find(&Query::new("ledger", 1)),
        Err(Error::Damaged(_))
    ));
    assert!(matches!(
        scene.perform(&scene.open(), &Action::Add("a note".into())),
        Err(Error::Damaged(_))
    ));
    assert_eq!(salvage(&scene).drawers, 0);
}

#[test]
fn salvage_waits_for_every_process_that_could_write_to_the_old_file() {
    let (scene, _guard) = Scene::new();
    scene
        .perform(&scene.open(), &Action::Add(paragraph("victim", "nothing")))
        .unwrap();
    garble(&scene, "victim");
    let writer = Child::holding(&Part::KeepOpen {
        scene: scene.clone(),
    });
    assert!(matches!(
        scene.perform(&scene.open(), &Action::Repair),
        Err(Error::Busy(_))
    ));
    drop(writer);
    assert_eq!(salvage(&scene).drawers_lost, Some(1));
}

#[test]
fn a_newer_format_is_refused_by_name_and_never_salvaged() {
    let (scene, _guard, _) = stocked();
    // SQLite keeps `user_version` in bytes 60 to 63.
    change_database(&scene, |bytes| bytes[63] = 99);
    assert!(matches!(
        scene.perform(&scene.open(), &Action::Repair),
        Err(Error::NewerFormat { found: 99, .. })
    ));
}

#[test]
fn a_damaged_palace_of_format_1_gives_up_its_texts() {
    for is_migrated_first in [false, true] {
        let (scene, _guard) = Scene::new();
        crate::crashes::copy_format_1(&scene);
        let before = texts(&palace::Palace::new(palace::Settings {
            read_only: !is_migrated_first,
            ..scene.settings()
        }));
        // Its rows are then found only in the raw pages, and lack the columns of later formats.
        change_database(&scene, |bytes| bytes[..4096].fill(0));
        scene.perform(&scene.open(), &Action::Repair).unwrap();
        assert!(texts(&scene.open()).is_superset(&before));
    }
}
