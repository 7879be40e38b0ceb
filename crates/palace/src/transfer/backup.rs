//! Backing a palace up, and putting a backup in its place.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use model::redact::Clean;
use model::{During, Error, Hint, Job, Result};
use store::Snapshot;
use store::backend::sqlite::format::is_palace_header;
use store::disk::{self, Draft};
use store::locks::Access;
use store::{Contents, Replacement, SourcePart};

use super::Transfer;
use super::import::Tally;
use super::record::Record;
use super::sql::{self, Forgetting};

use crate::forget::{self, Forget, RESTORING, Stage};

/// What a restore did.
#[derive(Debug, Clone, PartialEq)]
pub struct Restored {
    pub contents: Contents,
    /// Where the palace that was here now is, unless it held nothing.
    pub previous: Option<PathBuf>,
    /// Whether the backup lacked some of what has been forgotten here, which has been applied to
    /// it.
    pub forgot_again: bool,
    /// Whether the palace is replicated, so that what was added since the backup will come back.
    pub is_replicated: bool,
}

/// Applies what the live palace has forgotten to a stage. Returns whether any of it was new there.
fn forget_again(stage: &Stage, forgetting: &Forgetting, job: &Job<'_>) -> Result<bool> {
    let engine = &stage.engine;
    let mut tally = Tally::default();
    let mut merge = |of_parts: bool| {
        let tombstones = forgetting.tombstones.iter().cloned();
        let some = tombstones.filter(|it| SourcePart::is_named_by(&it.id) == of_parts);
        let records = Vec::from_iter(some.map(Record::Tombstone).map(Clean::stored));
        let redactor = engine.redactor()?;
        let mut tx = engine.store.begin()?;
        sql::merge_within(&mut tx, &records, &redactor, &mut tally)?;
        tx.commit()
    };
    // A string may change the hash of a line, and the id that a drawer's tombstone names.
    merge(true)?;
    let strings = Forget::new(engine).adopt(&forgetting.strings, job)?;
    merge(false)?;
    let had_more = Forget::new(engine).finish(job)?;
    Ok(had_more || strings + tally.removed > 0)
}

impl Transfer<'_> {
    /// Copies one moment of the palace, while others go on writing. The file appears once it has
    /// been read back whole.
    pub fn back_up(&self, file: &Path, replace: bool, job: &Job<'_>) -> Result<Contents> {
        self.require_file()?;
        let mut draft = self.draft(file, replace)?;
        Forget::new(self.engine).finish(job)?;
        self.engine.store.copy_to(draft.path(), job)?;
        let contents = self.engine.store.verify_copy(draft.path())?;
        draft.publish().map(|()| contents)
    }

    /// Makes the palace what it was at the backup, but for what has been forgotten since. Servers
    /// may be running. A palace that holds anything is replaced only with `force`, and is kept.
    pub fn restore(&self, file: &Path, force: bool, job: &Job<'_>) -> Result<Restored> {
        self.require_file()?;
        self.check_backup(file)?;
        let _lock = self.engine.lock_request().acquire(Access::Exclusive, job)?;
        let is_blank = self
            .engine
            .store
            .snapshot()
            .and_then(|old| sql::is_blank(&old));
        if !force && matches!(is_blank, Ok(false) | Err(Error::Damaged(_))) {
            return Err(Error::invalid(format!(
                "there is already a palace at {}",
                self.engine.settings.folder.display()
            ))
            .with_hint(Hint::ReplacePalace));
        }
        let stage = Stage::new(self.engine, RESTORING)?;
        stage
            .engine
            .store
            .fill_from(file, job)
            .map_err(|error| match error {
                Error::Damaged(cause) => Error::invalid(format!(
                    "{} is not a sound backup ({cause}), so nothing was changed",
                    file.display()
                )),
                other => other,
            })?;
        sql::drop_bookmarks(&stage.engine.store)?;
        let restored = match self.engine.store.snapshot().and_then(|old| old.verify()) {
            Err(Error::Damaged(_)) => self.restore_over_damage(&stage, job),
            verdict => verdict.and_then(|()| self.restore_in_place(&stage, job)),
        }?;
        drop(stage);
        // The restore is done whatever happens here: searches rebuild an index that does not fit.
        if let Err(error) = self.engine.index.rebuild(&self.engine.store, job) {
            job.notice(&format!(
                "The search index is not complete yet ({error}). {}.",
                Hint::CompleteIndex
            ));
        }
        Ok(restored)
    }

    /// Replaces a sound palace with the stage, trying again if something is forgotten meanwhile.
    fn restore_in_place(&self, stage: &Stage, job: &Job<'_>) -> Result<Restored> {
        let time = jiff::Timestamp::now().strftime("%Y%m%dT%H%M%S%3f");
        let previous = self
            .engine
            .settings
            .folder
            .join(format!("palace.previous-{time}.sqlite3"));
        let mut forgot_again = false;
        loop {
            Forget::new(self.engine).finish(job)?;
            let forgetting = sql::forgetting(&self.engine.store.snapshot()?)?;
            forgot_again |= forget_again(stage, &forgetting, job)?;
            sql::overrule(&stage.engine.store, &self.engine.store.snapshot()?)?;
            let contents = stage.engine.store.snapshot()?.contents()?;
            let decide = |live: &Snapshot<'_>| {
                // If something was forgotten since the stage was made ready, the stage must forget
                // it first.
                Ok(
                    if sql::forgetting(live)? != forgetting
                        || forget::sql::unfinished_forgetting(live)?.is_some()
                    {
                        Replacement::Cancel
                    } else if sql::is_blank(live)? {
                        Replacement::Discard
                    } else {
                        Replacement::KeepCopy
                    },
                )
            };
            let previous = match self.engine.store.replace_with(
                &stage.engine.store,
                decide,
                &mut Draft::new(&previous)?,
                job,
            )? {
                Replacement::Cancel => continue,
                Replacement::Discard => None,
                Replacement::KeepCopy => Some(previous),
            };
            return Ok(Restored {
                contents,
                previous,
                forgot_again,
                is_replicated: !forget::replicated_folders(self.engine).is_empty(),
            });
        }
    }

    /// Replaces a damaged palace with the stage, and keeps the damaged file.
    fn restore_over_damage(&self, stage: &Stage, job: &Job<'_>) -> Result<Restored> {
        let store = &self.engine.store;
        let forgetting = match store.snapshot().and_then(|old| sql::forgetting(&old)) {
            Ok(forgetting) => forgetting,
            Err(_) => {
                let salvaged = Stage::new(&stage.engine, "salvaging")?;
                store.salvage_into(&salvaged.engine.store)?;
                job.notice(
                    "What the damaged palace had forgotten was salvaged from its pages. If those \
                     were lost, it is back: forget it again.",
                );
                sql::forgetting(&salvaged.engine.store.snapshot()?)?
            }
        };
        let forgot_again = forget_again(stage, &forgetting, job)?;
        let contents = stage.engine.store.snapshot()?.contents()?;
        Ok(Restored {
            contents,
            previous: Some(
                self.engine
                    .store
                    .replace_damaged_with(&stage.engine.store)?,
            ),
            forgot_again,
            is_replicated: !forget::replicated_folders(self.engine).is_empty(),
        })
    }

    /// Refuses a palace in PostgreSQL, which has no file to copy.
    fn require_file(&self) -> Result<()> {
        if !self.engine.store.is_shared() {
            return Ok(());
        }
        Err(
            Error::invalid("a backup is a copy of SQLite's file, and this palace is in PostgreSQL")
                .with_hint(Hint::ExportInstead),
        )
    }

    /// Refuses a file that is no backup, and says what it is instead.
    fn check_backup(&self, file: &Path) -> Result<()> {
        let refuse = |fault: &str, hint: Hint| {
            Err(Error::invalid(format!("{} {fault}", file.display())).with_hint(hint))
        };
        // Before it is opened: closing it would drop this process's locks.
        if disk::resolve(file) == disk::resolve(&self.engine.store.path()) {
            return refuse("is this palace's own database", Hint::GiveBackup);
        }
        let mut start = Vec::new();
        if file.metadata().during("read", file)?.is_file() {
            File::open(file)
                .and_then(|file| file.take(100).read_to_end(&mut start))
                .during("read", file)?;
        }
        match start.as_slice() {
            start if is_palace_header(start) => Ok(()),
            [b'{', ..] => refuse("is not a backup", Hint::ImportInstead),
            _ => refuse("is not a backup", Hint::GiveBackup),
        }
    }
}
