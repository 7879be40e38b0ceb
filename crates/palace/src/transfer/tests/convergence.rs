//! Three machines work apart, and now and then take in an export of another's.

use std::path::Path;

use fastrand::Rng;
use model::event::EventStatus;
use model::fact::{NewFact, Triple};
use model::{Filter, Job, Kind, ids};
use serde_json::Value;
use store::disk;

use super::{add, assert_same_lines, edit, export, import, mine_file, open, paragraph, transcript};
use crate::events::{NewTask, TaskQuery};
use crate::lessons::{NewLesson, State, Verdict};
use crate::links::TunnelEnd;
use crate::notes::{Edit, Note};
use crate::palace::Palace;

const STEPS: u32 = 60;

/// Makes one random change to a palace. Few names are used, so that the machines often touch the
/// same thing.
pub(crate) fn act(palace: &Palace, home: &Path, step: u32, random: &mut Rng) {
    let drawers = palace
        .browser()
        .list(&Filter::default(), 1000, 0)
        .unwrap()
        .items;
    let is_wanted = |kind| kind == Kind::Note || step.is_multiple_of(4);
    let some = Vec::from_iter(drawers.iter().filter(|drawer| is_wanted(drawer.kind)));
    let drawer = random.choice(some);
    let name = ["ada", "bo"][random.usize(..2)];
    match (random.u32(..17), drawer) {
        (0..=4, Some(drawer)) => edit(palace, &drawer.id, &format!("edit {step}")),
        (5, Some(drawer)) => drop(
            palace
                .notes()
                .edit(
                    &drawer.id,
                    &Edit {
                        room: Some(name),
                        ..Edit::default()
                    },
                )
                .unwrap(),
        ),
        (6, Some(drawer)) => drop(palace.notes().delete(&[&drawer.id]).unwrap()),
        (7, Some(drawer)) => {
            palace
                .notes()
                .add(&Note {
                    wing: "home",
                    room: "news",
                    text: name,
                    replaces: &[&drawer.id],
                    ..Note::default()
                })
                .unwrap();
        }
        (8, _) => {
            let mut sections = [paragraph("always"), paragraph(&format!("version {step}"))];
            random.shuffle(&mut sections);
            mine_file(palace, &home.join("farm/plan.md"), &sections.join("\n\n"));
        }
        (9, _) => mine_file(
            palace,
            &home.join(format!("{name}/chat.jsonl")),
            &transcript(name, 0..random.u32(2..6)),
        ),
        (10, _) => {
            let triple = Triple {
                subject: ["Ada", "ADA"][random.usize(..2)],
                predicate: "knows",
                object: name,
            };
            let Triple {
                subject,
                predicate,
                object,
            } = triple;
            if palace
                .facts()
                .invalidate(triple, Some("2026-01-01"))
                .is_err()
            {
                palace
                    .facts()
                    .add(&NewFact {
                        subject,
                        predicate,
                        object,
                        ..NewFact::default()
                    })
                    .unwrap();
            }
        }
        (11, Some(drawer)) => match palace.links().stored_tunnels().unwrap() {
            tunnels if tunnels.is_empty() => {
                let ends =
                    [drawer, &drawers[0]].map(|drawer| TunnelEnd::new(&drawer.wing, &drawer.room));
                let _ = palace
                    .links()
                    .create_tunnel(ends[0].clone(), ends[1].clone(), name);
            }
            tunnels => palace.links().delete_tunnels(&tunnels).unwrap(),
        },
        (12, _) => match palace
            .events()
            .tasks(&TaskQuery {
                limit: 1,
                ..TaskQuery::default()
            })
            .unwrap()
            .items
            .first()
        {
            Some(task) => drop(palace.events().move_task(
                task.id(),
                name,
                EventStatus::Claimed,
                "",
            )),
            None => {
                let task = NewTask {
                    project: "farm",
                    from_agent: "lead",
                    to_agent: "*",
                    goal: "Mow",
                    ..NewTask::default()
                };
                palace.events().create_task(&task).unwrap();
            }
        },
        (13, Some(drawer)) => palace
            .organiser()
            .rename_wing(&drawer.wing, &format!("wing{step}"), &Job::unattended())
            .map(drop)
            .unwrap(),
        (14, _) => learn(palace, step),
        _ => drop(add(palace, name)),
    }
}

/// Returns an export without the rooms of the texts that lost to other edits in `exports`. Such a text
/// is filed where its drawer was at the time, which depends on the order of the imports.
fn without_rooms_of_copies(export: &str, exports: &[String]) -> String {
    let parse = |line: &str| serde_json::from_str::<Value>(line).unwrap();
    let copy_id = |record: Value| {
        let drawer = &record["drawer"];
        Some(ids::variant(
            drawer["id"].as_str()?,
            drawer["edit"].as_str()?,
        ))
    };
    let records = exports.iter().flat_map(|it| it.lines()).map(parse);
    let copies = Vec::from_iter(records.filter_map(copy_id));
    let lines = export.lines().map(parse).map(|mut record| {
        if copies.iter().any(|id| record["drawer"]["id"] == *id) {
            let fields = record["drawer"].as_object_mut().unwrap();
            fields.retain(|name, _| !["wing", "room", "placed"].contains(&name.as_str()));
        }
        format!("{record}\n")
    });
    lines.collect()
}

fn run(seed: u64) {
    let home = tempfile::tempdir().unwrap();
    let mut random = Rng::with_seed(seed);
    let home = &disk::resolve(home.path());
    let machines = ["a", "b", "c"].map(|name| open(home, name));
    let mut exports = Vec::<String>::new();
    for step in 0..STEPS {
        let machine = &machines[random.usize(..3)];
        act(machine, home, step, &mut random);
        match random.u32(..8) {
            0 => exports.push(export(machine)),
            1 | 2 => drop(import(machine, &export(&machines[random.usize(..3)]))),
            _ => {}
        }
    }
    exports.extend(machines.iter().map(export));

    let merged = ["x", "y", "z"].map(|name| {
        let palace = open(home, name);
        random.shuffle(&mut exports);
        exports
            .iter()
            .for_each(|export| drop(import(&palace, export)));
        palace
    });
    let expected = export(&merged[0]);
    for palace in &merged[1..] {
        assert_same_lines(
            &without_rooms_of_copies(&export(palace), &exports),
            &without_rooms_of_copies(&expected, &exports),
            &format!("seed {seed}: another order"),
        );
    }
    for export in &exports {
        let tally = import(&merged[0], export).tally;
        assert_eq!(
            (
                tally.added,
                tally.updated,
                tally.removed,
                tally.conflict_copies
            ),
            (0, 0, 0, 0),
            "seed {seed}: again"
        );
    }
    assert_same_lines(
        &export(&merged[0]),
        &expected,
        &format!("seed {seed}: again"),
    );
    for machine in machines.iter().chain([&open(home, "empty")]) {
        import(machine, &expected);
        assert_same_lines(
            &export(machine),
            &expected,
            &format!("seed {seed}: back to a machine"),
        );
        machine.engine().store.snapshot().unwrap().verify().unwrap();
    }
}

#[test]
fn exports_merge_alike_in_any_order_and_twice() {
    let seeds = std::env::var("MERGE_SEEDS").map_or(4, |seeds| seeds.parse().unwrap());
    (0..seeds).for_each(run);
}

/// Rewords and judges the best lesson, and then adds one.
fn learn(palace: &Palace, step: u32) {
    let lessons = palace.lessons();
    let text = format!("lesson {step}");
    if let Some(best) = lessons.list(None).unwrap().first() {
        let verdict = Verdict {
            state: [None, Some(State::Retired), Some(State::Accepted)][step as usize % 3],
            text: Some(&text),
            ..Verdict::default()
        };
        lessons.judge(&[&best.id], &verdict).unwrap();
    }
    let new = NewLesson {
        text: &format!("new {text}"),
        wing: "home",
        ..NewLesson::default()
    };
    lessons.add(&new).unwrap();
}
