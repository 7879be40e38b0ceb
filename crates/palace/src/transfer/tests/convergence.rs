//! Three machines work apart, and now and then take in an export of another's.

use std::path::Path;

use fastrand::Rng;

use super::{add, assert_same_lines, edit, export, import, mine_file, open, paragraph, transcript};
use crate::{Edit, EventStatus, Filter, Job, Kind, NewFact, NewTask, Note, Palace, TaskQuery, Triple, TunnelEnd};

const STEPS: u32 = 60;

/// Few names are used, so that the machines often touch the same thing.
pub(crate) fn act(palace: &Palace, home: &Path, step: u32, random: &mut Rng) {
    let drawers = palace.list(&Filter::default(), 1000, 0).unwrap().items;
    let is_wanted = |kind| kind == Kind::Note || step.is_multiple_of(4);
    let some = Vec::from_iter(drawers.iter().filter(|drawer| is_wanted(drawer.kind)));
    let (drawer, name) = (random.choice(some), ["ada", "bo"][random.usize(..2)]);
    match (random.u32(..17), drawer) {
        (0..=4, Some(drawer)) => edit(palace, &drawer.id, &format!("edit {step}")),
        (5, Some(drawer)) => drop(palace.edit(&drawer.id, &Edit { room: Some(name), ..Edit::default() }).unwrap()),
        (6, Some(drawer)) => drop(palace.delete(&[&drawer.id]).unwrap()),
        (7, Some(drawer)) => {
            palace
                .add(&Note { wing: "home", room: "news", text: name, replaces: &[&drawer.id], ..Note::default() })
                .unwrap();
        }
        (8, _) => {
            let mut sections = [paragraph("always"), paragraph(&format!("version {step}"))];
            random.shuffle(&mut sections);
            mine_file(palace, &home.join("farm/plan.md"), &sections.join("\n\n"));
        }
        (9, _) => mine_file(palace, &home.join(format!("{name}/chat.jsonl")), &transcript(name, 0..random.u32(2..6))),
        (10, _) => {
            let triple = Triple { subject: ["Ada", "ADA"][random.usize(..2)], predicate: "knows", object: name };
            let Triple { subject, predicate, object } = triple;
            if palace.invalidate_fact(triple, Some("2026-01-01")).is_err() {
                palace.add_fact(&NewFact { subject, predicate, object, ..NewFact::default() }).unwrap();
            }
        }
        (11, Some(drawer)) => match palace.stored_tunnels().unwrap() {
            tunnels if tunnels.is_empty() => {
                let ends = [drawer, &drawers[0]].map(|drawer| TunnelEnd::new(&drawer.wing, &drawer.room));
                let _ = palace.create_tunnel(ends[0].clone(), ends[1].clone(), name);
            }
            tunnels => palace.delete_tunnels(&tunnels).unwrap(),
        },
        (12, _) => match palace.tasks(&TaskQuery { limit: 1, ..TaskQuery::default() }).unwrap().items.first() {
            Some(task) => drop(palace.move_task(task.id(), name, EventStatus::Claimed, "")),
            None => {
                let task =
                    NewTask { project: "farm", from_agent: "lead", to_agent: "*", goal: "Mow", ..NewTask::default() };
                palace.create_task(&task).unwrap();
            }
        },
        (13, Some(drawer)) => {
            palace.rename_wing(&drawer.wing, &format!("wing{step}"), &Job::unattended()).map(drop).unwrap()
        }
        _ => drop(add(palace, name)),
    }
}

fn run(seed: u64) {
    let (home, mut random) = (tempfile::tempdir().unwrap(), Rng::with_seed(seed));
    let home = &crate::resolve(home.path());
    let (machines, mut exports) = (["a", "b", "c"].map(|name| open(home, name)), Vec::<String>::new());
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
        exports.iter().for_each(|export| drop(import(&palace, export)));
        palace
    });
    let expected = export(&merged[0]);
    for palace in &merged[1..] {
        assert_same_lines(&export(palace), &expected, &format!("seed {seed}: another order"));
    }
    for export in &exports {
        let tally = import(&merged[0], export).tally;
        assert_eq!((tally.added, tally.updated, tally.removed, tally.rivals), (0, 0, 0, 0), "seed {seed}: again");
    }
    assert_same_lines(&export(&merged[0]), &expected, &format!("seed {seed}: again"));
    for machine in machines.iter().chain([&open(home, "empty")]) {
        import(machine, &expected);
        assert_same_lines(&export(machine), &expected, &format!("seed {seed}: back to a machine"));
        machine.store.snapshot().unwrap().verify().unwrap();
    }
}

#[test]
fn exports_merge_alike_in_any_order_and_twice() {
    let seeds = std::env::var("MERGE_SEEDS").map_or(4, |seeds| seeds.parse().unwrap());
    (0..seeds).for_each(run);
}
