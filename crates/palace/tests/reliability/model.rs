//! Random operations, kills and reopenings, against a plain model of what should be stored and found.

use std::collections::{BTreeMap, BTreeSet};

use fastrand::Rng;
use model::Filter;
use palace::Palace;

use crate::child::{Child, Part};
use crate::scene::{Action, Scene, assert_sound, found, paragraph, texts};

const WORDS: usize = 40;

const STEPS: usize = 60;

/// The whole of what a palace should hold.
#[derive(Debug, Clone, Default)]
pub struct Model {
    /// By file: the texts that mining has filed and that are still its to remove.
    mined: BTreeMap<String, BTreeSet<String>>,
    /// Notes, and drawers that were edited.
    written: BTreeSet<String>,
    /// Mined texts that were deleted or edited, which mining must not bring back.
    withdrawn: BTreeSet<String>,
}

impl Model {
    fn texts(&self) -> BTreeSet<String> {
        self.mined
            .values()
            .flatten()
            .chain(&self.written)
            .cloned()
            .collect()
    }

    fn mine(&mut self, name: &str, on_disk: &[String]) {
        let filed = self.mined.entry(name.to_owned()).or_default();
        if !name.ends_with(".jsonl") {
            filed.clear();
        }
        filed.extend(
            on_disk
                .iter()
                .filter(|text| !self.withdrawn.contains(*text))
                .cloned(),
        );
    }

    fn withdraw(&mut self, text: &str) {
        self.mined
            .values_mut()
            .for_each(|filed| _ = filed.remove(text));
        self.written.remove(text);
        self.withdrawn.insert(text.to_owned());
    }
}

/// One seeded sequence of operations, with the model that the palace must agree with.
pub struct Run {
    pub scene: Scene,
    pub palace: Palace,
    pub random: Rng,
    pub model: Model,
    disk: BTreeMap<String, Vec<String>>,
    serial: usize,
    kills: usize,
}

impl Run {
    pub fn new(scene: Scene, seed: u64) -> Self {
        Self {
            palace: scene.open(),
            scene,
            random: Rng::with_seed(seed),
            model: Model::default(),
            disk: BTreeMap::new(),
            serial: 0,
            kills: 0,
        }
    }

    /// Makes a text that shares no sentence with any other. A deleted sentence stays out of its file,
    /// and the model knows only whole texts.
    fn text(&mut self) -> String {
        self.serial += 1;
        let name = format!("text{}", self.serial);
        let topic = format!("topic{}", self.random.usize(..WORDS));
        paragraph(&name, &topic).replace("The ledger", &format!("Ledger {}", self.serial))
    }

    fn change_a_file(&mut self) {
        let name = ["a.md", "b.md", "c.md", "d.jsonl", "e.jsonl"][self.random.usize(..5)];
        let mut texts = self.disk.remove(name).unwrap_or_default();
        let share_kept = [0.0, 0.7, 1.0][self.random.usize(..3)];
        texts.retain(|_| self.random.f32() < share_kept);
        // Sometimes enough to make the index fold, and merge.
        for _ in 0..[1, 3, 90][self.random.usize(..3)] {
            let at = if name.ends_with(".md") {
                self.random.usize(..=texts.len())
            } else {
                texts.len()
            };
            texts.insert(at, self.text());
        }
        if name.ends_with(".md") {
            self.scene.write(name, &texts)
        } else {
            self.scene.write_transcript(name, &texts)
        }
        self.disk.insert(name.into(), texts);
    }

    /// An action, and the model as it will be if the action runs to its end.
    pub fn choose(&mut self) -> (Action, Model) {
        let mut after = self.model.clone();
        let total = self.palace.status().unwrap().drawers();
        let some = self
            .palace
            .browser()
            .list(&Filter::default(), 1, self.random.u64(..total.max(1)))
            .unwrap()
            .items
            .pop();
        let action = match (self.random.u8(..10), some) {
            (0, Some(drawer)) => {
                after.withdraw(&drawer.text);
                Action::Delete(drawer.id.clone())
            }
            (1, Some(drawer)) => {
                let text = self.text();
                after.withdraw(&drawer.text);
                after.written.insert(text.clone());
                Action::Edit {
                    id: drawer.id.clone(),
                    text,
                }
            }
            (2, Some(_)) => Action::Repair,
            (3, _) => Action::Search("ledger".into()),
            (4, _) => {
                let text = self.text();
                after.written.insert(text.clone());
                Action::Add(text)
            }
            _ => {
                (0..self.random.usize(..3)).for_each(|_| self.change_a_file());
                self.disk
                    .iter()
                    .for_each(|(name, texts)| after.mine(name, texts));
                Action::Mine { embed: false }
            }
        };
        (action, after)
    }

    /// Runs one action to its end.
    pub fn whole_step(&mut self) {
        let (action, after) = self.choose();
        self.scene.perform(&self.palace, &action).unwrap();
        self.model = after;
    }

    fn step(&mut self, when: &str) {
        if self.random.u8(..3) > 0 {
            return self.whole_step();
        }
        let (action, after) = self.choose();
        let most_steps = if matches!(action, Action::Mine { .. } | Action::Repair) {
            14
        } else {
            2
        };
        let part = Part::Act {
            scene: self.scene.clone(),
            action,
            at: self.random.usize(..most_steps),
            kill: true,
        };
        if Child::start(&part).finish().contains(&"done".into()) {
            self.model = after;
            return;
        }
        self.kills += 1;
        self.accept_part_of(after);
        assert_sound(&self.palace, when);
    }

    /// Follows an action that was cut off. It happened whole or not at all: for a mine, file by file.
    pub fn accept_part_of(&mut self, after: Model) {
        let stored = texts(&self.palace);
        if stored == after.texts() {
            self.model = after;
            return;
        }
        for (name, filed) in after
            .mined
            .iter()
            .filter(|_| after.withdrawn == self.model.withdrawn)
        {
            let before = self.model.mined.get(name).cloned().unwrap_or_default();
            if filed.is_subset(&stored)
                && before.difference(filed).all(|text| !stored.contains(text))
            {
                self.model.mined.insert(name.clone(), filed.clone());
            }
        }
    }

    fn disturb(&mut self) {
        let files = self.scene.index_files();
        match self.random.u8(..10) {
            0 | 1 => self.palace = self.scene.open(),
            2 => drop(std::fs::remove_dir_all(self.scene.folder().join("index"))),
            3 if !files.is_empty() => {
                crate::damage::spoil(&files[self.random.usize(..files.len())], &mut self.random)
            }
            _ => {}
        }
    }

    pub fn compare(&mut self, when: &str) {
        let stored = texts(&self.palace);
        let expected = self.model.texts();
        let names = |texts: Vec<&String>| {
            texts
                .iter()
                .map(|text| String::from_iter(text.chars().take(60)))
                .collect::<Vec<_>>()
        };
        assert!(
            stored == expected,
            "{when}: {:?}",
            names(stored.symmetric_difference(&expected).collect())
        );
        for _ in 0..3 {
            let word = format!("topic{}", self.random.usize(..WORDS));
            let holding = BTreeSet::from_iter(
                expected
                    .iter()
                    .filter(|text| text.contains(&format!("{word}.")))
                    .cloned(),
            );
            let found = found(&self.palace, &word);
            assert!(
                found == holding,
                "{when}, {word}: {:?}",
                names(found.symmetric_difference(&holding).collect())
            );
        }
    }
}

#[test]
fn the_palace_and_its_search_agree_with_a_plain_model() {
    let mut kills = 0;
    for seed in 0..std::env::var("MODEL_SEEDS").map_or(3, |seeds| seeds.parse().unwrap()) {
        let (scene, _guard) = Scene::new();
        let mut run = Run::new(scene, seed);
        for step in 0..STEPS {
            let when = format!("seed {seed}, step {step}");
            run.step(&when);
            run.disturb();
            run.compare(&when);
        }
        kills += run.kills;
    }
    assert!(kills >= 10, "only {kills} kills landed");
}
