//! Removing text from every file of a palace, for good.
//!
//! A forget first commits what it owes: the record of a string, or a list of drawers. The rest
//! needs nothing else, can be repeated, and so can be finished by any later process.

mod copies;
mod files;
mod instructions;
mod secrets;
pub(crate) mod sql;
mod survey;
mod target;
#[cfg(test)]
mod tests;
mod traces;

use std::time::Duration;

use index::Row;
use model::redact::{Forgotten, Redactor};
use model::{During, Error, Job, Result, failpoint};
use store::locks::Access;
use store::{Fragments, SourcePart, disk};

pub(crate) use self::copies::{RESTORING, Stage};
use self::files::OtherFiles;
pub(crate) use self::files::{PRIVATE_FOLDER, STATE_FOLDER, replicated_folders};
pub use self::secrets::Secret;
use self::sql::Unfinished;
pub use self::survey::Forgetting;
use self::target::Plan;
pub use self::target::Target;
use crate::embed::Drain;
use crate::engine::Engine;
use crate::{lessons, removal};

const LOCK: &str = "forget.lock";

/// The name of the file in a node's folder that says how many forgets its index has been cleared
/// of.
const PURGED: &str = "purged";

const TIMEOUT: Duration = Duration::from_secs(600);

/// The longest backlog, in drawers, that a forget embeds itself.
const MAX_EMBEDDED_DRAWERS: u64 = 256;

/// Removes text from every file of a palace, for good. [`Palace::forget`](crate::Palace::forget)
/// gives one out.
#[derive(Clone, Copy)]
pub struct Forget<'e> {
    engine: &'e Engine,
    /// Whether a conversation takes with it the turns that another holds too.
    takes_shared_turns: bool,
}

impl<'e> Forget<'e> {
    /// Makes the feature for the palace that `engine` runs.
    pub fn new(engine: &'e Engine) -> Self {
        Self {
            engine,
            takes_shared_turns: false,
        }
    }

    /// Says whether a forgotten conversation takes with it the turns that another holds too, as a
    /// resumed or forked one does. By default they stay.
    pub fn taking_shared_turns(self, takes_shared_turns: bool) -> Self {
        Self {
            takes_shared_turns,
            ..self
        }
    }

    /// Reports what forgetting `target` would do, and changes nothing.
    pub fn preview(&self, target: &Target, job: &Job<'_>) -> Result<Forgetting> {
        self.survey(&self.plan(target)?, job)
    }

    /// Returns the ids of the drawers that forgetting `target` would remove whole.
    pub fn ids_of(&self, target: &Target) -> Result<Vec<String>> {
        match self.plan(target)? {
            Plan::Drawers(selection) => {
                sql::ids_of(&self.engine.store.snapshot()?, &selection.drawers)
            }
            Plan::Strings(_) => Ok(Vec::new()),
        }
    }

    /// Returns those of another palace's full ids that name a drawer here.
    pub fn held_among<'i>(&self, ids: impl Iterator<Item = &'i str>) -> Result<Vec<String>> {
        let snapshot = self.engine.store.snapshot()?;
        snapshot.drawer_ids_among(&Vec::from_iter(ids))
    }

    /// Forgets `target`. When it returns, the text is in no file of the palace but those that the
    /// result names.
    pub fn apply(&self, target: &Target, job: &Job<'_>) -> Result<Forgetting> {
        let plan = self.plan(target)?;
        let forgetting = self.survey(&plan, job)?;
        // First, since nothing tells afterwards which lessons have gone.
        for file in self.outdated_instructions(&plan)? {
            file.rewrite().during("write", &file.path)?;
        }
        match &plan {
            Plan::Drawers(selection) => sql::forget_drawers(&self.engine.store, selection)?,
            Plan::Strings(strings) => sql::forget_strings(&self.engine.store, strings)?,
        }
        self.finish(job)?;
        if target.is_string() {
            self.embed_few(job).unwrap_or_else(|error| {
                tracing::debug!("the changed text waits for vectors: {error}")
            });
        }
        Ok(forgetting)
    }

    /// Lets a forgotten string into the text that is written from now on, or new files into a
    /// forgotten folder. What has gone stays out. Returns whether anything had kept it out.
    pub fn lift(&self, target: &Target, job: &Job<'_>) -> Result<bool> {
        self.engine.require_all_wings("lift a forget")?;
        // A sweep that is owed must not take the string for lifted.
        self.finish(job)?;
        let store = &self.engine.store;
        if let Some(strings) = target.strings()? {
            return sql::lift_strings(store, &strings);
        }
        match target {
            Target::Sources(folders) => {
                let resolved = |folder: &String| disk::path_text(&disk::resolve(folder.as_ref()));
                let ids = folders
                    .iter()
                    .map(|it| SourcePart::Folder.id(&resolved(it)));
                sql::lift_tombstones(store, &Vec::from_iter(ids))
            }
            _ => Err(Error::invalid("only a string or a folder can be lifted")),
        }
    }

    /// Gives the changed drawers new vectors, unless the backlog is long enough to be a server's or
    /// a mine's job.
    fn embed_few(&self, job: &Job<'_>) -> Result<()> {
        let store = &self.engine.store;
        let model = self.engine.store.snapshot()?.models()?.searched;
        if !(1..=MAX_EMBEDDED_DRAWERS).contains(&model.waiting) {
            return Ok(());
        }
        let embedder = &self.engine.embedders.load(&model.name)?;
        let threads = self.engine.embedders.settings.threads;
        let waiting = store.snapshot()?.backlog(model.row_id, None)?;
        Drain {
            store,
            embedder,
            model: model.row_id,
            threads,
            deadline: None,
            job,
        }
        .run(&waiting)
        .map(drop)
    }

    /// Returns whether a forget was begun and has not been finished.
    pub fn is_unfinished(&self) -> Result<bool> {
        Ok(self.unfinished()?.is_some())
    }

    /// Finishes any forget that was stopped, or waits for the process that is doing so. Says
    /// whether there was one.
    pub fn finish(&self, job: &Job<'_>) -> Result<bool> {
        let is_due = self.is_unfinished()?;
        if is_due && !self.finish_if_free_within(TIMEOUT, job)? {
            return Err(Error::Busy("another process is still forgetting".into()));
        }
        self.purge_what_others_forgot(job)?;
        Ok(is_due)
    }

    /// Finishes a stopped forget without waiting, for long jobs and servers. Returns `false` if it
    /// left that to a process that is at it already.
    pub(crate) fn resume(&self, job: &Job<'_>) -> Result<bool> {
        let is_finished =
            !self.is_unfinished()? || self.finish_if_free_within(Duration::ZERO, job)?;
        self.purge_what_others_forgot(job).map(|()| is_finished)
    }

    /// Clears this node's index and plans of what other nodes forgot. Searches never show what
    /// another node forgot, but its words stay in this node's files until this has run.
    pub(crate) fn purge_what_others_forgot(&self, job: &Job<'_>) -> Result<()> {
        if !self.engine.store.is_shared() || !self.engine.store.folder().exists() {
            return Ok(());
        }
        let path = self.engine.store.folder().join(PURGED);
        let forgets = sql::forgets(&self.engine.store.snapshot()?)?.to_string();
        if std::fs::read_to_string(&path).unwrap_or_else(|_| "0".into()) == forgets {
            return Ok(());
        }
        OtherFiles::of(&self.engine.settings)?
            .sweep_plans(&Redactor::new(self.forgotten()?, false))?;
        self.engine
            .index
            .purge(&self.engine.store.as_owner(), |_| true, job)?;
        disk::replace_file(&path, &[forgets.as_bytes()]).during("write", &path)
    }

    /// Returns the record of every forgotten string, to be carried to another palace. Drawers leave
    /// tombstones instead.
    pub fn forgotten(&self) -> Result<Vec<Forgotten>> {
        self.engine.store.snapshot()?.forgotten()
    }

    /// Forgets here what another palace forgot. Returns how many strings were new. Hold no redactor
    /// while calling it.
    pub fn adopt(&self, records: &[Forgotten], job: &Job<'_>) -> Result<u64> {
        if records.is_empty() {
            return Ok(0);
        }
        let new = sql::adopt_forgotten(&self.engine.store, records)?;
        self.finish(job).map(|_| new)
    }

    fn unfinished(&self) -> Result<Option<Unfinished>> {
        if self.engine.exists() {
            sql::unfinished_forgetting(&self.engine.store.snapshot()?)
        } else {
            Ok(None)
        }
    }

    /// Takes the forget lock and clears all that is owed. Returns `false` if the lock was not free
    /// in time.
    fn finish_if_free_within(&self, timeout: Duration, job: &Job<'_>) -> Result<bool> {
        /// A writer of this process that keeps an old redactor makes every round owe another.
        const MAX_ROUNDS: usize = 3;
        self.engine.store.prepare_to_write()?;
        let lock = self.engine.store.lock(LOCK, Access::Exclusive, timeout)?;
        for _ in (0..MAX_ROUNDS).filter(|_| lock.is_some()) {
            let Some(unfinished) = self.unfinished()? else {
                break;
            };
            self.clear(&unfinished, job)?;
        }
        Ok(lock.is_some())
    }

    /// Removes what is owed from the database, the plans, the index, the copies and the log, and
    /// then marks it finished.
    fn clear(&self, unfinished: &Unfinished, job: &Job<'_>) -> Result<()> {
        let files = OtherFiles::of(&self.engine.settings)?;
        let mut fragments = Fragments::default();
        sql::remove_forgotten_drawers(&self.engine.store, unfinished, job, |drawer| {
            if !files.kept.is_empty() {
                fragments.add(&drawer.text);
            }
        })?;
        let strings = self.forgotten()?;
        if unfinished.has_strings && !strings.is_empty() {
            let redactor = Redactor::new(strings, false);
            sql::sweep(&self.engine.store, &redactor, None, true, job)?;
            files.sweep_plans(&redactor)?;
        }
        let mut tx = self.engine.store.begin()?;
        if unfinished.has_strings {
            // Another palace may have removed a line after it had cut the string out of it.
            removal::enforce_parts(&mut tx)?;
        }
        lessons::sql::settle(&tx)?;
        tx.commit()?;
        self.engine.store.gc_vectors()?;
        failpoint::step("forget.before_index")?;
        // Nobody can tell what a deleted passage said, so for a string all of them go.
        let is_forgotten = |row: &Row| {
            unfinished.has_strings
                || unfinished.drawers.contains(&row.drawer)
                || unfinished.sources.contains(&row.source)
        };
        self.engine
            .index
            .purge(&self.engine.store, is_forgotten, job)?;
        files.remove_half_made()?;
        for kept in &files.kept {
            self.scrub(kept, &fragments, job)?;
        }
        failpoint::step("forget.before_log")?;
        self.engine.store.empty_log(job)?;
        sql::conclude_forgetting(&self.engine.store, unfinished)
    }
}
