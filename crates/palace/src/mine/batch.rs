//! Gathering the writes of many small files into one transaction. A file is reported only once it is safe.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::time::Instant;

use super::pace::Pace;
use super::{FileOutcome, MineReport, MineRequest};
use crate::error::Result;
use crate::failpoint;
use crate::job::{Job, Progress};
use crate::locks::SourceLock;
use crate::store::{Everywhere, Mined, Store, Tally};

/// Each holds a descriptor for its lock, and macOS allows 256 by default.
const MOST_FILES: usize = 100;

pub(super) struct OpenFile {
    number: usize,
    path: PathBuf,
    _lock: Option<(Everywhere, SourceLock)>,
    tally: Tally,
    /// Where its first text went.
    place: Option<(String, String)>,
    is_closed: bool,
    /// Set if it was skipped or failed.
    verdict: Option<FileOutcome>,
}

impl OpenFile {
    pub fn new(number: usize, path: &Path, lock: Option<(Everywhere, SourceLock)>) -> Self {
        Self {
            number,
            path: path.to_owned(),
            _lock: lock,
            tally: Tally::default(),
            place: None,
            is_closed: false,
            verdict: None,
        }
    }

    fn outcome(&mut self) -> FileOutcome {
        match (self.verdict.take(), self.place.take()) {
            (Some(verdict), _) => verdict,
            (None, Some((wing, room))) if self.tally.added + self.tally.removed + self.tally.updated > 0 => {
                FileOutcome::Filed { wing, room, added: self.tally.added }
            }
            _ => FileOutcome::Unchanged,
        }
    }
}

pub(super) struct Batch<'a> {
    store: &'a Store,
    request: &'a MineRequest,
    pub report: &'a mut MineReport,
    job: &'a Job<'a>,
    /// All but the last are closed.
    files: Vec<OpenFile>,
    writes: Vec<Mined>,
    /// For each write, its file's index.
    owners: Vec<usize>,
    bytes: usize,
    pace: Pace,
    /// The checksums of the secrets seen.
    secrets: HashSet<u32>,
}

impl<'a> Batch<'a> {
    pub fn new(store: &'a Store, request: &'a MineRequest, report: &'a mut MineReport, job: &'a Job<'a>) -> Self {
        Self {
            store,
            request,
            report,
            job,
            files: Vec::new(),
            writes: Vec::new(),
            owners: Vec::new(),
            bytes: 0,
            pace: Pace::new(),
            secrets: HashSet::new(),
        }
    }

    pub fn open(&mut self, file: OpenFile) {
        self.files.push(file);
    }

    pub fn push(&mut self, write: Mined, bytes: usize) {
        let owner = self.files.len() - 1;
        if let Mined::Document(crate::store::MinedDocument { wing, room, .. })
        | Mined::Conversation(crate::store::ConversationPart { wing, room, .. }) = &write
        {
            self.files[owner].place.get_or_insert_with(|| (wing.clone(), room.clone()));
        }
        self.notice_secrets(&write);
        self.owners.push(owner);
        self.writes.push(write);
        self.bytes += bytes;
    }

    fn notice_secrets(&mut self, write: &Mined) {
        let mut notice = |text: &str| {
            let found = crate::secrets::spans_in(text).into_iter();
            self.secrets.extend(found.map(|span| crc32fast::hash(text[span.range].as_bytes())));
        };
        match write {
            Mined::Document(document) => document.sections.iter().for_each(|new| notice(&new.section.text)),
            Mined::Conversation(part) => part.turns.iter().for_each(|new| notice(&new.turn.text)),
            Mined::Finished { .. } => {}
        }
        self.report.secrets = self.secrets.len() as u64;
    }

    pub fn close(&mut self, verdict: Option<FileOutcome>) {
        if let Some(file) = self.files.last_mut() {
            (file.is_closed, file.verdict) = (true, verdict);
        }
    }

    pub fn is_full(&self) -> bool {
        self.bytes >= self.pace.bytes || self.files.len() >= MOST_FILES
    }

    /// Stores what has been gathered, then releases and reports the files that are complete.
    pub fn commit(&mut self) -> Result<()> {
        let tallies = if self.request.dry_run || self.writes.is_empty() {
            self.writes.iter().map(Mined::most_added).collect()
        } else {
            failpoint::step("mine.before_batch")?;
            self.store_writes()?
        };
        for (owner, tally) in self.owners.drain(..).zip(tallies) {
            self.files[owner].tally += tally;
            self.report.drawers_added += tally.added;
            self.report.drawers_present += tally.present;
            self.report.drawers_removed += tally.removed;
        }
        self.writes.clear();
        self.bytes = 0;
        let closed = self.files.iter().take_while(|file| file.is_closed).count();
        for mut file in self.files.drain(..closed).collect::<Vec<_>>() {
            let outcome = file.outcome();
            self.conclude(file.number, &file.path, &outcome);
        }
        Ok(())
    }

    fn store_writes(&mut self) -> Result<Vec<Tally>> {
        let (began, is_full) = (Instant::now(), self.is_full());
        let tallies = self.store.file_mined(&self.writes, &self.request.agent)?;
        if is_full {
            let (took, own) = (began.elapsed(), tallies.iter().map(|it| it.added + it.removed + it.updated).sum());
            let last_change = self.store.snapshot()?.last_change()?.number;
            self.pace.after(self.bytes, took, own, last_change);
        }
        Ok(tallies)
    }

    pub fn conclude(&mut self, number: usize, path: &Path, outcome: &FileOutcome) {
        self.report.record(path, outcome);
        self.job.report(Progress::File { number, path, outcome });
    }
}
