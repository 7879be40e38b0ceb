//! Removing text from every file of a palace, for good.
//!
//! A forget first commits what it owes: the record of a string, or a list of drawers. The rest needs nothing else, can
//! be repeated, and so can be finished by any later process.

mod files;
mod gate;
mod passing;
mod private;
mod record;
mod traces;

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use self::files::OtherFiles;
pub(crate) use self::gate::MARK_IN_PATHS;
pub use self::gate::{Gate, MARK};
pub use self::record::Forgotten;
use crate::drawer::{Drawer, DrawerNo};
use crate::embed::{self, Drain};
use crate::error::{During, Error, Result};
use crate::index::Row;
use crate::job::Job;
use crate::locks::Access;
use crate::palace::Palace;
use crate::store::forget::{Selection, Unfinished};
use crate::{disk, failpoint, knowledge, mine, spans};

const LOCK: &str = "forget.lock";
/// In a node's folder: how many forgets its index has been cleared of.
const PURGED: &str = "purged";
const PATIENCE: Duration = Duration::from_secs(600);
/// In bytes, which two Chinese characters exceed.
const SHORTEST_STRING: usize = 4;
const LONGEST_STRING: usize = 100_000;
const SAMPLE: usize = 10;
const MOST_EMBEDDED: u64 = 256;

#[derive(Debug, Clone, PartialEq)]
pub enum Target {
    /// By their ids or short ids.
    Drawers(Vec<String>),
    /// A file, a folder, or the name that a note gave as its source.
    Source(String),
    Wing(String),
    /// Wherever it occurs, in any letter case. The text around it stays.
    Text(String),
}

/// What a forget would do, or did.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Forgetting {
    /// How many go or, for a string, how many have it.
    pub drawers: u64,
    /// The first few, masked. In their texts, headings and titles a string is shown as [`MARK`].
    pub sample: Vec<Drawer>,
    /// How many other rows have the string, by table.
    pub other_rows: BTreeMap<String, u64>,
    /// Copies of the database that a repair or a restore left, which are deleted.
    pub deleted_files: Vec<PathBuf>,
    /// Out of reach: the files that the text was mined from, as far as they still exist.
    pub originals: Vec<PathBuf>,
    /// Out of reach: the Python program's files, and whatever else is in or beside the palace's folder and not ours.
    pub foreign_files: Vec<PathBuf>,
    /// Out of reach until the next `replicate`: the folders that the palace is replicated through.
    pub replicated: Vec<PathBuf>,
    /// Out of reach: the PostgreSQL server's own files.
    pub server: Option<String>,
    /// Facts that cite the drawers. They are somebody's own words, and stay.
    pub citing_facts: u64,
}

/// A target, looked up.
enum Plan {
    Drawers(Selection),
    Strings(Vec<String>),
}

impl Palace {
    /// The gate as it is now. See [`Gate`] for how long to keep it.
    pub fn gate(&self) -> Result<Arc<Gate>> {
        self.store.gate()
    }

    /// Changes nothing.
    pub fn preview_forget(&self, target: &Target, job: &Job<'_>) -> Result<Forgetting> {
        self.survey(&self.plan(target)?, job)
    }

    /// When it returns, the text is in no file of the palace but those that the result names.
    pub fn forget(&self, target: &Target, job: &Job<'_>) -> Result<Forgetting> {
        let plan = self.plan(target)?;
        let forgetting = self.survey(&plan, job)?;
        match &plan {
            Plan::Drawers(selection) => self.store.forget_drawers(selection)?,
            Plan::Strings(strings) => self.store.forget_strings(strings)?,
        }
        self.finish_forgetting(job)?;
        if matches!(plan, Plan::Strings(_)) {
            self.embed_few(job).unwrap_or_else(|error| tracing::debug!("the changed text waits for vectors: {error}"));
        }
        Ok(forgetting)
    }

    /// Gives the changed drawers new vectors, unless the backlog is long enough to be a server's or a mine's job.
    fn embed_few(&self, job: &Job<'_>) -> Result<()> {
        let (store, model) = (&self.store, self.store.snapshot()?.models()?.searched);
        if !(1..=MOST_EMBEDDED).contains(&model.waiting) {
            return Ok(());
        }
        let (embedder, threads) = (&self.embedders.load(&model.name)?, self.embedders.settings.threads);
        let waiting = store.snapshot()?.backlog(model.no, None)?;
        Drain { store, embedder, model: model.no, threads, deadline: None, job }.run(&waiting).map(drop)
    }

    /// Whether a forget was begun and has not been finished.
    pub fn is_forgetting(&self) -> Result<bool> {
        Ok(self.unfinished()?.is_some())
    }

    /// Finishes any forget that was stopped, or waits for the process that is doing so. Says whether there was one.
    pub fn finish_forgetting(&self, job: &Job<'_>) -> Result<bool> {
        let is_due = self.is_forgetting()?;
        if is_due && !self.finish_if_free_within(PATIENCE, job)? {
            return Err(Error::Busy("another process is still forgetting".into()));
        }
        self.purge_what_others_forgot(job)?;
        Ok(is_due)
    }

    /// For long jobs and servers, which leave it to a process that is at it already. False if they did so.
    pub(crate) fn resume_forgetting(&self, job: &Job<'_>) -> Result<bool> {
        let is_finished = !self.is_forgetting()? || self.finish_if_free_within(Duration::ZERO, job)?;
        self.purge_what_others_forgot(job).map(|()| is_finished)
    }

    /// Searches never show what another node forgot, but its words stay in this node's files until this has run.
    pub(crate) fn purge_what_others_forgot(&self, job: &Job<'_>) -> Result<()> {
        if !self.store.is_shared() || !self.store.folder().exists() {
            return Ok(());
        }
        let (path, forgets) = (self.store.folder().join(PURGED), self.store.snapshot()?.forgets()?.to_string());
        if std::fs::read_to_string(&path).unwrap_or_else(|_| "0".into()) == forgets {
            return Ok(());
        }
        OtherFiles::of(&self.settings)?.sweep_plans(&Gate::new(self.forgotten()?, false))?;
        self.index.purge(&self.store.as_owner(), |_| true, job)?;
        disk::replace_file(&path, &[forgets.as_bytes()]).during("write", &path)
    }

    /// The record of every forgotten string, to be carried to another palace. Drawers leave tombstones instead.
    pub fn forgotten(&self) -> Result<Vec<Forgotten>> {
        self.store.snapshot()?.forgotten()
    }

    /// Forgets here what another palace forgot. Returns how many strings were new. Hold no gate while calling it.
    pub fn adopt_forgotten(&self, records: &[Forgotten], job: &Job<'_>) -> Result<u64> {
        if records.is_empty() {
            return Ok(0);
        }
        let new = self.store.adopt_forgotten(records)?;
        self.finish_forgetting(job).map(|_| new)
    }

    fn unfinished(&self) -> Result<Option<Unfinished>> {
        if self.exists() { self.store.snapshot()?.unfinished_forgetting() } else { Ok(None) }
    }

    fn finish_if_free_within(&self, patience: Duration, job: &Job<'_>) -> Result<bool> {
        /// A writer of this process that keeps an old gate makes every round owe another.
        const MOST_ROUNDS: usize = 3;
        self.store.prepare_to_write()?;
        let lock = self.store.lock(LOCK, Access::Exclusive, patience)?;
        for _ in (0..MOST_ROUNDS).filter(|_| lock.is_some()) {
            let Some(unfinished) = self.unfinished()? else { break };
            self.clear(&unfinished, job)?;
        }
        Ok(lock.is_some())
    }

    fn clear(&self, unfinished: &Unfinished, job: &Job<'_>) -> Result<()> {
        let files = OtherFiles::of(&self.settings)?;
        self.store.remove_forgotten_drawers(unfinished, job)?;
        if unfinished.has_strings {
            let gate = Gate::new(self.forgotten()?, false);
            self.store.sweep(&gate, true, job)?;
            files.sweep_plans(&gate)?;
        }
        self.store.drop_loose_vectors()?;
        failpoint::step("forget.before_index")?;
        // Nobody can tell what a deleted passage said, so for a string all of them go.
        let is_forgotten = |row: &Row| {
            unfinished.has_strings
                || unfinished.drawers.contains(&row.drawer)
                || unfinished.sources.contains(&row.source)
        };
        self.index.purge(&self.store, is_forgotten, job)?;
        files.remove_copies()?;
        failpoint::step("forget.before_log")?;
        self.store.empty_log(job)?;
        self.store.conclude_forgetting(unfinished)
    }

    fn plan(&self, target: &Target) -> Result<Plan> {
        self.require_all_wings("forget, which reaches every wing")?;
        let selection = match target {
            Target::Text(text) => return spellings(text).map(Plan::Strings),
            Target::Drawers(ids) if ids.is_empty() => return Err(Error::invalid("give the id of at least one drawer")),
            Target::Drawers(ids) => Selection {
                drawers: ids.iter().map(|id| Ok(self.drawer(id)?.no)).collect::<Result<_>>()?,
                ..Selection::default()
            },
            Target::Source(path) => self.select_source(path)?,
            Target::Wing(wing) => {
                self.members(wing)?;
                self.store.snapshot()?.select_wing(wing)?
            }
        };
        Ok(Plan::Drawers(selection))
    }

    fn select_source(&self, typed: &str) -> Result<Selection> {
        if typed.trim().is_empty() {
            return Err(Error::invalid("the source must be a non-empty string"));
        }
        let (snapshot, mut all) = (self.store.snapshot()?, Selection::default());
        for path in [typed, &mine::path_text(&disk::resolve(typed.as_ref()))] {
            let Selection { drawers, sources } = snapshot.select_sources(path)?;
            all.drawers.extend(drawers);
            all.sources.extend(sources);
        }
        if all.sources.is_empty() {
            return Err(Error::NotFound(format!(
                "nothing in the palace came from {typed}. `mempalace show ID` gives a drawer's source"
            )));
        }
        Ok(all)
    }

    fn survey(&self, plan: &Plan, job: &Job<'_>) -> Result<Forgetting> {
        let (mut forgetting, mut gate) = (Forgetting::default(), None);
        let drawers = match plan {
            Plan::Drawers(selection) => {
                forgetting.citing_facts = self.store.snapshot()?.facts_citing(&selection.drawers)?;
                selection.drawers.clone()
            }
            Plan::Strings(strings) => {
                let records = strings.iter().map(|string| Forgotten::of(string, *b"only for looking")).collect();
                let swept = self.store.sweep(gate.insert(Gate::new(records, false)), false, job)?;
                forgetting.other_rows = swept.rows;
                swept.drawers
            }
        };
        if self.exists() {
            let files = OtherFiles::of(&self.settings)?;
            (forgetting.foreign_files, forgetting.deleted_files) = (files.out_of_reach(gate.as_ref()), files.copies);
        }
        forgetting.replicated = self.replicated_folders();
        forgetting.server = self.settings.postgres.as_ref().map(crate::Address::server);
        let originals = self.store.snapshot()?.originals(&drawers)?.into_iter().map(PathBuf::from);
        forgetting.originals = originals.filter(|path| path.is_absolute() && Path::exists(path)).collect();
        Ok(Forgetting { drawers: drawers.len() as u64, sample: self.sample_of(&drawers, gate.as_ref())?, ..forgetting })
    }

    fn sample_of(&self, drawers: &BTreeSet<DrawerNo>, gate: Option<&Gate>) -> Result<Vec<Drawer>> {
        let snapshot = self.store.snapshot()?;
        let sample = drawers.iter().take(SAMPLE).filter_map(|&no| snapshot.drawer_by_no(no).transpose());
        let mut sample = sample.collect::<Result<Vec<_>>>()?;
        if let Some(gate) = gate {
            for drawer in &mut sample {
                let title = drawer.source.iter_mut().flat_map(|source| &mut source.title);
                for text in title.chain(&mut drawer.heading).chain([&mut drawer.text]) {
                    spans::update(text, |text| gate.text(text));
                }
                drawer.passages = embed::cut(&drawer.text, None);
            }
        }
        snapshot.mask(&mut sample).map(|()| sample)
    }
}

/// The string, and the forms that it takes inside JSON, a wing's name, a task's id and an entity's key.
fn spellings(text: &str) -> Result<Vec<String>> {
    let text = text.trim();
    if !(SHORTEST_STRING..=LONGEST_STRING).contains(&text.len()) {
        return Err(Error::invalid(format!(
            "the text to forget must have from {SHORTEST_STRING} to {LONGEST_STRING} bytes, and this has {}",
            text.len()
        )));
    }
    if MARK.contains(&text.to_lowercase()) {
        return Err(Error::invalid(format!(
            "that text is part of {MARK}, which would take its place. Give more of it"
        )));
    }
    let quoted = serde_json::Value::from(text).to_string();
    let mut all = BTreeSet::from([text.to_owned(), quoted[1..quoted.len() - 1].to_owned()]);
    if text.starts_with(char::is_alphanumeric) && text.ends_with(char::is_alphanumeric) {
        let words = Vec::from_iter(text.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty()));
        // Only those as long as the string, but for its punctuation: a shorter one could be any word.
        let letters = |form: &str| form.chars().filter(|c| c.is_alphanumeric()).count();
        let forms = [words.join("_"), sources::wing_name(text), knowledge::entity_key(text)];
        all.extend(forms.into_iter().filter(|form| letters(form) >= letters(text) && form.len() >= SHORTEST_STRING));
    }
    Ok(all.into_iter().collect())
}
