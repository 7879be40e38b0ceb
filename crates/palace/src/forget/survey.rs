//! Working out all that a forget would remove, and what it cannot reach.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use model::redact::Redactor;
use model::{Drawer, DrawerRowId, Job, Masked, Result};
use store::backend::Address;

use super::Forget;
use super::files::{self, OtherFiles};
use super::instructions::Outdated;
use super::sql::{self, Selection};
use super::target::Plan;
use crate::embed;
use crate::removal::Consequences;

/// How many drawers a report shows.
const SAMPLE: usize = 10;

const DRAWERS_PER_SNAPSHOT: usize = 2000;

/// What a forget would do, or did.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Forgetting {
    /// How many drawers go or, for a string, how many have it.
    pub drawers: u64,
    /// How many of the drawers that go are of each kind.
    pub kinds: BTreeMap<String, u64>,
    /// The first few drawers, masked. In their texts, headings and titles a string is shown as
    /// [`MARK`](model::redact::MARK).
    pub sample: Vec<Masked<Drawer>>,
    /// How many other rows have the string, or go with the drawers, by table.
    pub other_rows: BTreeMap<String, u64>,
    /// How many conversations lose their titles, which may have been made of the drawers.
    pub titles: u64,
    /// How many drawers of the same files in other checkouts lose the same lines.
    pub other_versions: u64,
    /// How many turns other conversations hold too. They stay, unless they were asked for.
    pub shared_turns: u64,
    /// How many drawers have the string inside longer words, where it stays.
    pub inside_words: u64,
    /// The folders in which no new file is mined from now on.
    pub closed_folders: Vec<PathBuf>,
    /// The palaces that a restore or a salvage set aside. They lose the same text, and nothing else.
    pub scrubbed_files: Vec<PathBuf>,
    /// The projects' instruction files that lose a lesson from the block of `lessons write`.
    pub instruction_files: Vec<PathBuf>,
    /// What a killed restore, salvage or import left half made, which is deleted.
    pub deleted_files: Vec<PathBuf>,
    /// Out of reach: the files that the text was mined from, as far as they still exist.
    pub originals: Vec<PathBuf>,
    /// Out of reach: the Python program's files, and whatever else is in or beside the palace's
    /// folder and not ours.
    pub foreign_files: Vec<PathBuf>,
    /// Out of reach until the next `replicate`: the folders that the palace is replicated through.
    pub replicated: Vec<PathBuf>,
    /// Out of reach: the PostgreSQL server's own files.
    pub server: Option<String>,
    /// How many facts cite the drawers. They are somebody's own words, and stay.
    pub citing_facts: u64,
}

impl Forget<'_> {
    /// Works out what a plan would remove and what it cannot reach, without changing anything.
    pub(super) fn survey(&self, plan: &Plan, job: &Job<'_>) -> Result<Forgetting> {
        let mut forgetting = Forgetting::default();
        let mut redactor = None;
        let drawers = match plan {
            Plan::Drawers(selection) => {
                self.survey_drawers(selection, &mut forgetting, job)?;
                selection.drawers.clone()
            }
            Plan::Strings(strings) => {
                let wider = strings.wider_redactor();
                let redactor = redactor.insert(strings.redactor());
                let swept = sql::sweep(&self.engine.store, redactor, wider.as_ref(), false, job)?;
                forgetting.other_rows = swept.rows;
                forgetting.inside_words = swept.only_wider;
                swept.drawers
            }
        };
        if self.engine.exists() {
            let files = OtherFiles::of(&self.engine.settings)?;
            forgetting.foreign_files = files.out_of_reach(redactor.as_ref());
            forgetting.scrubbed_files = files.kept.into_iter().map(|kept| kept.path).collect();
            forgetting.deleted_files = files.half_made;
        }
        let outdated = self.outdated_instructions(plan)?.into_iter();
        forgetting.instruction_files = outdated.map(|file| file.path).collect();
        forgetting.replicated = files::replicated_folders(self.engine);
        forgetting.server = self.engine.settings.postgres.as_ref().map(Address::server);
        let originals = sql::originals(&self.engine.store.snapshot()?, &drawers)?
            .into_iter()
            .map(PathBuf::from);
        forgetting.originals = originals
            .filter(|path| path.is_absolute() && Path::exists(path))
            .collect();
        Ok(Forgetting {
            drawers: drawers.len() as u64,
            sample: self.sample_of(&drawers, redactor.as_ref())?,
            ..forgetting
        })
    }

    /// Finds the instruction files that have a lesson which goes with a plan.
    pub(super) fn outdated_instructions(&self, plan: &Plan) -> Result<Vec<Outdated>> {
        match plan {
            Plan::Drawers(selection) => Outdated::by_drawers(self.engine, &selection.drawers),
            Plan::Strings(strings) => Outdated::by_strings(self.engine, &strings.redactor()),
        }
    }

    /// Counts a selection's drawers by kind, and all that goes or stays with them.
    fn survey_drawers(
        &self,
        selection: &Selection,
        forgetting: &mut Forgetting,
        job: &Job<'_>,
    ) -> Result<()> {
        let store = &self.engine.store;
        let mut consequences = Consequences::default();
        let row_ids = Vec::from_iter(selection.drawers.iter().copied());
        for row_ids in row_ids.chunks(DRAWERS_PER_SNAPSHOT) {
            job.proceed()?;
            let snapshot = store.snapshot()?;
            let mut drawers = snapshot.drawers_by_row_id(row_ids.iter().copied())?;
            for drawer in &drawers {
                *forgetting
                    .kinds
                    .entry(drawer.kind.name().into())
                    .or_default() += 1;
            }
            // What goes whole takes its title and its other versions as a matter of course.
            drawers.retain(|drawer| {
                (drawer.source.as_ref()).is_none_or(|it| !selection.sources.contains(&it.row_id))
            });
            consequences.add(&snapshot, &drawers, &selection.drawers)?;
        }
        for (table, rows) in [
            ("events", &selection.events),
            ("artifacts", &selection.artifacts),
        ] {
            if !rows.is_empty() {
                forgetting
                    .other_rows
                    .insert(table.into(), rows.len() as u64);
            }
        }
        forgetting.titles = consequences.titles.len() as u64;
        forgetting.other_versions = consequences.other_versions.len() as u64;
        forgetting.shared_turns = selection.shared_turns;
        forgetting.closed_folders.clone_from(&selection.folders);
        forgetting.citing_facts = sql::facts_citing(&store.snapshot()?, &selection.drawers)?;
        Ok(())
    }

    fn sample_of(
        &self,
        drawers: &BTreeSet<DrawerRowId>,
        redactor: Option<&Redactor>,
    ) -> Result<Vec<Masked<Drawer>>> {
        let snapshot = self.engine.store.snapshot()?;
        let sample = drawers
            .iter()
            .take(SAMPLE)
            .filter_map(|&row_id| snapshot.drawer_by_row_id(row_id).transpose());
        let mut sample = sample.collect::<Result<Vec<_>>>()?;
        if let Some(redactor) = redactor {
            for drawer in &mut sample {
                let title = drawer
                    .source
                    .iter_mut()
                    .flat_map(|source| &mut source.title);
                for text in title.chain(&mut drawer.heading).chain([&mut drawer.text]) {
                    redactor.update(text, Redactor::text);
                }
                drawer.passages = embed::cut(&drawer.text, None);
            }
        }
        snapshot.mask_all(sample)
    }
}
