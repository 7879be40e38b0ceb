//! Removing the drawers of project files that are gone or now ignored. Conversations are never
//! touched.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use index::{CatchUp, SHORT_TAIL};
use model::{DrawerRowId, Error, Job, Result};

use store::disk;
use store::locks::Access;

use super::currency::Exclusions;
use super::vanished::{is_gone_from_disk, on_disk};
use super::{Miner, sql};
use crate::placement::{Checkout, Registry};

/// Which drawers to check against the disk.
#[derive(Debug, Clone, Default)]
pub struct SyncRequest {
    /// The folders to check. Empty means everywhere.
    pub folders: Vec<PathBuf>,
    pub wing: Option<String>,
    /// Whether to remove the drawers, and not only report them.
    pub apply: bool,
}

/// What a sync found, counted in drawers.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct SyncReport {
    pub kept: u64,
    pub ignored: u64,
    pub missing: u64,
    /// Drawers whose whole project is out of reach, as on a disk that is not mounted. They stay.
    pub unresolved: u64,
    pub no_source: u64,
    /// Drawers outside the folders, or that are not a file's to take with it.
    pub out_of_scope: u64,
    pub removed: u64,
    /// The ignored and the missing drawers, by path.
    pub by_source: BTreeMap<String, u64>,
    pub unresolved_by_source: BTreeMap<String, u64>,
}

impl SyncReport {
    /// Returns how many drawers were looked at.
    pub fn scanned(&self) -> u64 {
        self.kept
            + self.ignored
            + self.missing
            + self.unresolved
            + self.no_source
            + self.out_of_scope
    }
}

/// Returns whether a project's root has anything in it. An empty folder is what a mount point looks
/// like without its disk.
fn is_reachable(root: &Path) -> bool {
    root.read_dir()
        .is_ok_and(|mut entries| entries.next().is_some())
}

/// Returns whether a file that is not found may be on a disk that is not mounted. One that is mounted
/// deeper in the project than its `root` leaves an empty folder too.
fn is_out_of_reach(path: &Path, root: &Path) -> bool {
    let nearest = path
        .ancestors()
        .find_map(|folder| folder.read_dir().ok().map(|entries| (folder, entries)));
    !is_reachable(root)
        || nearest.is_some_and(|(folder, mut entries)| {
            Some(folder) != path.parent() && entries.next().is_none()
        })
}

impl Miner<'_> {
    /// Finds the drawers whose files are gone or now ignored, and removes them if the request
    /// applies. A file that was mined despite the rules that ignore it stays.
    pub fn sync(&self, request: &SyncRequest, job: &Job<'_>) -> Result<SyncReport> {
        self.engine.require_all_wings("sync")?;
        if request.apply && request.folders.is_empty() && request.wing.is_none() {
            return Err(Error::invalid(
                "applying a sync needs a wing or a folder, so that it cannot sweep the whole \
                 palace",
            ));
        }
        let _lock = (request.apply && self.engine.exists())
            .then(|| self.engine.lock_to_write(Access::Shared, job))
            .transpose()?;
        let wing = request.wing.as_deref();
        let folders = Vec::from_iter(request.folders.iter().map(|folder| disk::resolve(folder)));
        let mut report = SyncReport::default();
        let mut stale = Vec::new();
        let mut exclusions = Exclusions::default();
        let documents = sql::all_documents(&self.engine.store.snapshot()?)?;
        let machine = Checkout::machine_of(self.engine);
        let redactor = self.engine.redactor()?;
        for document in documents {
            job.proceed()?;
            let path = &on_disk(document.path.as_ref(), &redactor);
            let is_asked = folders.is_empty() || folders.iter().any(|it| path.starts_with(it));
            if !is_asked || !document.is_on(&machine) {
                report.out_of_scope +=
                    sql::mined_drawer_count(&self.engine.store.snapshot()?, document.row_id, wing)?;
                continue;
            }
            let drawers =
                sql::mined_drawer_count(&self.engine.store.snapshot()?, document.row_id, wing)?;
            if drawers == 0 && !document.shares {
                continue;
            }
            let count = match is_gone_from_disk(path, &redactor) {
                true if is_out_of_reach(path, &on_disk(document.root(), &redactor)) => {
                    report.unresolved += drawers;
                    *report
                        .unresolved_by_source
                        .entry(document.path)
                        .or_default() += drawers;
                    continue;
                }
                true => &mut report.missing,
                false if exclusions.is_now_ignored(&document) => &mut report.ignored,
                false => {
                    report.kept += drawers;
                    continue;
                }
            };
            *count += drawers;
            *report.by_source.entry(document.path.clone()).or_default() += drawers;
            stale.push(document);
        }
        let chunks = self.chunks_of_gone_files(&folders, wing, &mut report)?;
        let snapshot = self.engine.store.snapshot()?;
        report.no_source = sql::sourceless_drawer_count(&snapshot, wing)?;
        // Conversations, notes and edited drawers are not a file's to take with it.
        let in_wing = snapshot
            .rooms()?
            .into_iter()
            .filter(|room| wing.is_none_or(|wing| room.wing == wing));
        report.out_of_scope += in_wing
            .map(|room| room.drawers)
            .sum::<u64>()
            .saturating_sub(report.scanned());
        drop(snapshot);
        if request.apply && !(stale.is_empty() && chunks.is_empty()) {
            report.removed += sql::remove_chunks(&self.engine.store, &chunks)?;
            for documents in stale.chunks(100) {
                report.removed += sql::remove_documents(&self.engine.store, documents, wing)?;
            }
            self.engine.store.settle_vectors()?;
            self.engine
                .index
                .catch_up(&self.engine.store, &CatchUp::beyond(SHORT_TAIL, *job))?;
        }
        Ok(report)
    }

    /// Returns the Python program's chunks of project files that are gone, and counts them as missing.
    /// They do not say where their project was, and may come from another machine. So the file must
    /// have been in one of `folders`, or else in a repository, and that must be there.
    fn chunks_of_gone_files(
        &self,
        folders: &[PathBuf],
        wing: Option<&str>,
        report: &mut SyncReport,
    ) -> Result<Vec<DrawerRowId>> {
        let redactor = self.engine.redactor()?;
        let registry = Registry::load(self.engine)?;
        let mut gone = Vec::new();
        for (stored, chunks) in sql::imported_files(&self.engine.store.snapshot()?, wing)? {
            let path = on_disk(stored.as_ref(), &redactor);
            let root = match folders {
                [] => registry.repository_of(&path).map(|it| it.work_tree),
                _ => folders.iter().find(|it| path.starts_with(it)).cloned(),
            };
            if root.is_some_and(|it| !registry.is_no_project(&it) && !is_out_of_reach(&path, &it))
                && is_gone_from_disk(&path, &redactor)
            {
                report.missing += chunks.len() as u64;
                *report.by_source.entry(stored).or_default() += chunks.len() as u64;
                gone.extend(chunks);
            }
        }
        Ok(gone)
    }
}
