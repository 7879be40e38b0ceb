//! Finding out what is wrong with a palace, and putting it right.

use std::time::Duration;

use encoder::Model;

use crate::embed::{self, EMBED_LOCK};
use crate::error::{Error, Result};
use crate::index::IndexHealth;
use crate::job::Job;
use crate::locks::Access;
use crate::palace::{Palace, Status};
use crate::store::Salvaged;
use crate::{ModelChoice, disk};

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Severity {
    Fine,
    /// It works, but not as well as it could.
    Warning,
    Fault,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Finding {
    pub subject: &'static str,
    pub severity: Severity,
    /// What was found and, unless it is fine, what to do.
    pub text: String,
}

#[derive(Debug, Clone, PartialEq)]
pub struct RepairReport {
    /// Present if the database was damaged.
    pub salvaged: Option<Salvaged>,
    pub drawers: u64,
    pub passages: u64,
    /// Passages that the model was run on.
    pub embedded: u64,
    /// Why vectors could not be made.
    pub words_only: Option<String>,
}

impl Palace {
    /// Reads everything and changes nothing.
    pub fn examine(&self) -> Vec<Finding> {
        let mut findings = Vec::new();
        let mut found = |subject, (severity, text)| findings.push(Finding { subject, severity, text });
        let status = self.store.snapshot().and_then(|snapshot| snapshot.verify()).and_then(|()| self.status());
        found("store", self.judge_store(&status));
        if let Some(warning) = self.network_warning() {
            found("disk", (Severity::Warning, warning));
        }
        if let Ok(status) = &status {
            if self.exists() {
                found("index", judge_index(self.index_health(true)));
            }
            if matches!(self.is_forgetting(), Ok(true)) {
                let text = "a forget is not finished, so its text may still be in the files. Run `mempalace forget`";
                found("forget", (Severity::Warning, text.into()));
            }
            found("model", self.judge_model(status));
            found("backlog", judge_backlog(status));
        }
        found("locks", self.judge_locks());
        findings
    }

    pub fn index_health(&self, thorough: bool) -> Result<IndexHealth> {
        self.index.health(&self.store, thorough)
    }

    /// Salvages the database if it is damaged, then remakes all that is derived. `afresh` discards the vectors too.
    pub fn repair(&self, afresh: bool, job: &Job<'_>) -> Result<RepairReport> {
        let _lock = self.lock_to_write(Access::Exclusive, job)?;
        let salvaged = match self.store.snapshot().and_then(|snapshot| snapshot.verify()) {
            Err(Error::Damaged(cause)) if self.store.is_shared() => {
                return Err(Error::Database(format!("it is damaged ({cause}). Restore it from the server's backups")));
            }
            Err(Error::Damaged(cause)) => {
                job.notice(&format!("The database is damaged ({cause}). Salvaging what is readable into a new one."));
                Some(self.store.salvage()?)
            }
            verdict => verdict.map(|()| None)?,
        };
        self.store.drop_labels()?;
        self.index.rebuild(&self.store, job)?;
        let _embedding = self.store.lock(EMBED_LOCK, Access::Shared, Duration::from_secs(1))?;
        let (embedded, words_only) = match self.indexing_beside(job, || self.embed_everything(afresh, job)) {
            Err(Error::Model(cause)) => (0, Some(cause)),
            embedded => (embedded?, None),
        };
        self.index.fold(&self.store, &crate::index::Fold::beyond(0, *job))?;
        let (drawers, passages) = (self.status()?.drawers(), self.index_health(false)?.passages);
        Ok(RepairReport { salvaged, drawers, passages, embedded, words_only })
    }

    /// Heads for the model that the settings name, once it is sure that this model works.
    pub fn begin_model_change(&self, job: &Job<'_>) -> Result<()> {
        if let Some(choice) = &self.settings.model.choice {
            self.embedders.obtain_verified(&choice.name(), job)?.embed(&["a trial"])?;
        }
        self.follow_configured_model(job)
    }

    /// Works through the backlog and completes a change of model, as any mine or server would in time.
    /// Returns how many passages the model was run on.
    pub fn finish_embedding(&self, job: &Job<'_>) -> Result<u64> {
        let _embedding = self.store.lock(EMBED_LOCK, Access::Shared, Duration::from_secs(1))?;
        self.indexing_beside(job, || self.embed_everything(false, job))
    }

    fn embed_everything(&self, afresh: bool, job: &Job<'_>) -> Result<u64> {
        self.follow_configured_model(job)?;
        let models = self.store.snapshot()?.models()?;
        let name = &models.next.as_ref().unwrap_or(&models.searched).name;
        if self.store.snapshot()?.last_drawer_no()? > 0 {
            self.embedders.obtain_verified(name, job)?;
        }
        if afresh && models.next.is_none() {
            // Only once it is sure that they can be made again.
            self.embedders.obtain(name, job)?.embed(&["a trial"])?;
            self.store.discard_vectors()?;
        }
        let models = self.store.snapshot()?.models()?;
        let embedded = self.embed_all_for(models.next.as_ref().unwrap_or(&models.searched), job)?;
        self.store.settle_vectors()?;
        Ok(embedded)
    }

    fn judge_store(&self, status: &Result<Status>) -> (Severity, String) {
        let folder = &self.settings.folder;
        match status {
            Err(error) => (Severity::Fault, error.to_string()),
            Ok(_) if !self.exists() => {
                (Severity::Warning, format!("no palace yet at {}. Run `mempalace mine FOLDER`", self.place()))
            }
            Ok(status) if self.store.is_shared() => {
                (Severity::Fine, format!("{} drawers, all sound, in {}", status.drawers(), self.place()))
            }
            Ok(status) => {
                let megabytes = disk::size_of(folder) as f64 / 1e6;
                let sound =
                    format!("{} drawers, all sound; {megabytes:.1} MB in {}", status.drawers(), folder.display());
                match self.store.is_writable() || self.settings.read_only {
                    true => (Severity::Fine, sound),
                    false => (Severity::Warning, format!("{sound}. It is read-only: fix its permissions to add to it")),
                }
            }
        }
    }

    fn judge_model(&self, status: &Status) -> (Severity, String) {
        let name = &status.model;
        let heading_for = status.next_model.as_ref().map_or(name, |(next, _)| next);
        if let Some(wanted) =
            self.settings.model.choice.as_ref().map(ModelChoice::name).filter(|wanted| wanted != heading_for)
        {
            return (
                Severity::Warning,
                format!("the palace uses {name} and the settings name {wanted}. Run `mempalace repair` to change over"),
            );
        }
        match embed::builtin(name).map(|spec| Model::verify(spec, &self.settings.model.cache)) {
            Some(Ok(true)) => (Severity::Fine, format!("{name}, on {}", encoder::backend_name())),
            Some(Ok(false)) => (
                Severity::Warning,
                format!("{name} is not downloaded, so search uses words only. The next `mempalace mine` fetches it"),
            ),
            Some(Err(error)) => (Severity::Fault, format!("{error}. Run `mempalace repair`")),
            None => match self.embedders.load(name).and_then(|embedder| embedder.embed_query("a trial")) {
                Ok(_) => (Severity::Fine, format!("{name} answers")),
                Err(error) => (Severity::Fault, error.to_string()),
            },
        }
    }

    fn judge_locks(&self) -> (Severity, String) {
        match self.lock_holder() {
            None => (Severity::Fine, "nobody holds the palace lock".into()),
            Some((holder, Access::Shared)) => {
                (Severity::Fine, format!("a mine is running, last started by {holder}; it blocks no writer"))
            }
            Some((holder, Access::Exclusive)) => (
                Severity::Warning,
                format!(
                    "{holder} has the palace to itself, so mines wait. Let it finish or stop it; never delete the lock file"
                ),
            ),
        }
    }
}

fn judge_index(health: Result<IndexHealth>) -> (Severity, String) {
    const FAR_BEHIND: u64 = 4096;
    match health {
        Err(error) => (Severity::Fault, error.to_string()),
        Ok(IndexHealth { fault: Some(fault), .. }) => {
            (Severity::Warning, format!("{fault}. Nothing is lost: run `mempalace repair` to rebuild it"))
        }
        Ok(IndexHealth { behind, .. }) if behind > FAR_BEHIND => {
            (Severity::Warning, format!("{behind} drawers behind, so searches may be partial. Run `mempalace repair`"))
        }
        Ok(IndexHealth { passages, segments, behind, .. }) => (
            Severity::Fine,
            format!("{passages} passages in {segments} segments, and {behind} recent changes read from the store"),
        ),
    }
}

fn judge_backlog(status: &Status) -> (Severity, String) {
    const ADVICE: &str = "A running server works through them; `mempalace repair` does it now";
    match (&status.next_model, status.waiting_for_vectors) {
        (Some((next, waiting)), _) => {
            (Severity::Warning, format!("{waiting} drawers are waiting for {next}. {ADVICE}"))
        }
        (None, 0) => (Severity::Fine, "no drawer is waiting for its vector".into()),
        (None, waiting) => (Severity::Warning, format!("{waiting} drawers are found by their words only. {ADVICE}")),
    }
}
