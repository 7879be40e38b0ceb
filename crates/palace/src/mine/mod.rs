//! Mining: text first, vectors after. Every file is stored, and findable by its words, before anything is embedded.

mod batch;
mod language;
mod pace;
mod project;
mod reader;
mod report;
mod sync;
mod transcripts;

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::{Duration, Instant};

pub(crate) use project::wing_of_directory;
pub(crate) use reader::conversation_part;
pub use report::{FileOutcome, MinePlan, MineReport};
use sources::{Entry, Fence, Mode, ReadOptions, WalkOptions};
pub use sync::{SyncReport, SyncRequest};

use self::project::Site;
use self::reader::Reader;
use self::transcripts::Selection;
use crate::embed::{Drain, EMBED_LOCK, Embedder};
use crate::error::{During, Error, Result};
use crate::index::Fold;
use crate::job::{Job, Progress};
use crate::locks::Access;
use crate::palace::Palace;
use crate::store::{FileRecord, Models, StoreLock};
use crate::{disk, failpoint};

/// A tail this short costs a search less than publishing it would cost the mine.
pub(crate) const SHORT_TAIL: u64 = 64;
/// While a mine runs, the index is kept within this many drawers of the store.
const TAIL_DURING_MINE: u64 = 1024;
/// After its own text, a mine gives this long to a backlog that others left, so that a small mine stays small.
const TIME_FOR_OTHERS: Duration = Duration::from_secs(1);

#[derive(Debug, Clone)]
pub struct MineRequest {
    /// A folder or one file.
    pub path: PathBuf,
    pub mode: Mode,
    /// Used as written.
    pub wing: Option<String>,
    /// Recorded as the drawers' `added_by`.
    pub agent: String,
    /// Stop after this many files that gave new drawers.
    pub limit: Option<usize>,
    pub dry_run: bool,
    pub use_gitignore: bool,
    pub include_ignored: Vec<PathBuf>,
    pub include_subagents: bool,
    /// A document with more sections than this is skipped.
    pub most_sections: Option<usize>,
    /// Without it the mine stops at words, and leaves the vectors in the backlog.
    pub embed: bool,
    /// For a caller who may read only one folder, in which `path` lies.
    pub fence: Fence,
}

impl MineRequest {
    pub fn new(path: impl Into<PathBuf>) -> Self {
        Self {
            path: path.into(),
            mode: Mode::Auto,
            wing: None,
            agent: "mempalace".into(),
            limit: None,
            dry_run: false,
            use_gitignore: true,
            include_ignored: Vec::new(),
            include_subagents: false,
            most_sections: Some(50_000),
            embed: true,
            fence: Fence::default(),
        }
    }
}

impl Palace {
    /// Files what changed under a path. Once the files are planned, an interruption is reported, not returned.
    pub fn mine(&self, request: &MineRequest, job: &Job<'_>) -> Result<MineReport> {
        self.mine_selection(request, None, job)
    }

    fn mine_selection(&self, request: &MineRequest, only: Option<Selection<'_>>, job: &Job<'_>) -> Result<MineReport> {
        self.require_all_wings("mine")?;
        let path = disk::resolve(&request.path);
        path.metadata().map_err(|cause| match cause.kind() {
            std::io::ErrorKind::NotFound => {
                Error::NotFound(format!("{} does not exist. Give a folder or a file to mine", request.path.display()))
            }
            _ => Error::io("read", &path, cause),
        })?;
        if request.wing.as_ref().is_some_and(|wing| wing.trim().is_empty()) {
            return Err(Error::invalid("wing must be a non-empty string"));
        }
        let _lock = (!request.dry_run).then(|| self.lock_to_write(Access::Shared, job)).transpose()?;
        let site = Site::find(self, &path, request, job)?;
        let walked = match only {
            Some(selection) => selection.walked(&path),
            None => sources::walk(&path, &self.walk_options(request, &site)).during("read", &path)?,
        };
        walked.warnings.iter().for_each(|warning| job.notice(warning));
        let mut report = MineReport::new(site.plan(&path, walked.files.len()), &walked);
        job.report(Progress::Planned(&report.plan));
        let skipped = walked.skipped.iter().map(|(path, reason)| (path, FileOutcome::Skipped(reason.label().into())));
        for (path, outcome) in
            skipped.chain(walked.failed.iter().map(|(path, cause)| (path, FileOutcome::Failed(cause.clone()))))
        {
            job.report(Progress::File { number: 0, path, outcome: &outcome });
        }

        let outcome = self.while_indexing(request, job, || {
            let models = self.models_for_mining(request, job)?;
            let embedder = self.embedder_for_mining(request, &models, &mut report, job);
            let _embedding = self.hold_off_other_embedders(request)?;
            let mut reader = Reader::new(self, request, &site, embedder.as_deref(), &mut report, job);
            reader.admits = only.map(|selection| selection.admits);
            reader.read(&path, &walked.files)?;
            if request.dry_run {
                return Ok(());
            }
            self.retire_chunks_of(walked.files.iter().map(|file| file.path.as_path()), job)?;
            self.mark_vanished_files(&path, &walked.files, &mut report)?;
            failpoint::step("mine.before_embedding")?;
            if request.embed && self.store.snapshot()?.models()?.searched.waiting > SHORT_TAIL {
                // Embedding may take long, and meanwhile searches should be quick.
                self.index.fold(&self.store, &Fold::beyond(SHORT_TAIL, *job))?;
            }
            self.embed_mined(request, &path, &mut report, job)
        });
        match outcome {
            Err(Error::Interrupted) => report.interrupted = true,
            other => other?,
        }
        if !request.dry_run && !report.interrupted {
            self.resume_forgetting(job)?;
        }
        if !request.dry_run {
            report.waiting_for_vectors = self.store.snapshot()?.models()?.searched.waiting;
        }
        Ok(report)
    }

    fn walk_options(&self, request: &MineRequest, site: &Site) -> WalkOptions {
        WalkOptions {
            mode: request.mode,
            use_gitignore: request.use_gitignore,
            include_ignored: request.include_ignored.clone(),
            exclude_patterns: site.exclude_patterns(),
            include_subagents: request.include_subagents,
            avoid: vec![disk::resolve(&self.settings.folder)],
            fence: request.fence.clone(),
        }
    }

    /// Runs `work` while another thread keeps the index close behind it.
    fn while_indexing(&self, request: &MineRequest, job: &Job<'_>, work: impl FnOnce() -> Result<()>) -> Result<()> {
        if request.dry_run {
            return work();
        }
        self.indexing_beside(job, work)
    }

    pub(crate) fn indexing_beside<T>(&self, job: &Job<'_>, work: impl FnOnce() -> Result<T>) -> Result<T> {
        let done = std::thread::scope(|scope| {
            let (finished, wait) = mpsc::channel::<()>();
            scope.spawn(move || {
                let fold = Fold { trims: false, ..Fold::beyond(TAIL_DURING_MINE, *job) };
                while wait.recv_timeout(Duration::from_millis(200)) == Err(RecvTimeoutError::Timeout) {
                    if let Err(error) = self.index.fold(&self.store, &fold) {
                        // The fold at the end meets it again, and reports it.
                        return tracing::debug!("cannot index during the mine: {error}");
                    }
                }
            });
            let _finished = finished;
            work()
        })?;
        failpoint::step("mine.before_last_fold")?;
        self.index.fold(&self.store, &Fold::beyond(SHORT_TAIL, *job))?;
        Ok(done)
    }

    fn models_for_mining(&self, request: &MineRequest, job: &Job<'_>) -> Result<Models> {
        if request.embed && !request.dry_run {
            self.follow_configured_model(job)?;
        }
        self.store.snapshot()?.models()
    }

    /// The model whose window passages are cut to fit. Being without it stops nothing.
    fn embedder_for_mining(
        &self,
        request: &MineRequest,
        models: &Models,
        report: &mut MineReport,
        job: &Job<'_>,
    ) -> Option<std::sync::Arc<Embedder>> {
        let name = &models.next.as_ref().unwrap_or(&models.searched).name;
        if !request.embed || request.dry_run {
            return self.embedders.load(name).ok();
        }
        self.embedders.obtain(name, job).inspect_err(|error| report.words_only = Some(error.to_string())).ok()
    }

    /// Keeps servers from embedding the same text at the same time. Not getting the lock only risks double work.
    fn hold_off_other_embedders(&self, request: &MineRequest) -> Result<Option<StoreLock>> {
        if !request.embed || request.dry_run {
            return Ok(None);
        }
        self.store.lock(EMBED_LOCK, Access::Shared, Duration::from_millis(500))
    }

    fn mark_vanished_files(&self, path: &Path, walked: &[Entry], report: &mut MineReport) -> Result<()> {
        let seen: HashSet<_> = walked.iter().map(|entry| path_text(&entry.path)).collect();
        let mut vanished = self.store.snapshot()?.documents_under(&path_text(path))?;
        vanished.retain(|document| !seen.contains(&document.path) && is_gone(&document.path));
        report.missing = vanished.len() as u64;
        vanished.retain(|document| !document.missing);
        if vanished.is_empty() { Ok(()) } else { self.store.mark_missing(&vanished) }
    }

    fn embed_mined(&self, request: &MineRequest, path: &Path, report: &mut MineReport, job: &Job<'_>) -> Result<()> {
        if !request.embed || report.words_only.is_some() {
            return Ok(());
        }
        let Models { searched, next } = self.store.snapshot()?.models()?;
        let mut embed = || -> Result<()> {
            // During a switch the old model may be gone for good; then only the new one's vectors matter.
            if searched.waiting > 0 && (next.is_none() || self.embedders.load(&searched.name).is_ok()) {
                let embedder = &self.embedders.obtain_verified(&searched.name, job)?;
                let threads = self.embedders.settings.threads;
                let drain = Drain { store: &self.store, embedder, model: searched.no, threads, deadline: None, job };
                let under = self.gate()?.path(&path_text(path)).into_owned();
                let own = self.store.snapshot()?.backlog(searched.no, Some(&under))?;
                report.embedded += drain.run(&own)?;
                let others = self.store.snapshot()?.backlog(searched.no, None)?;
                let quiet = Job { observer: &|_| (), cancelled: job.cancelled };
                report.embedded +=
                    Drain { deadline: Some(Instant::now() + TIME_FOR_OTHERS), job: &quiet, ..drain }.run(&others)?;
            }
            if let Some(next) = &next {
                report.embedded += self.embed_all_for(next, job)?;
            }
            Ok(())
        };
        match embed() {
            Err(Error::Model(cause)) => report.words_only = Some(cause),
            other => other?,
        }
        failpoint::step("mine.after_embedding")?;
        self.store.settle_vectors()
    }
}

/// A path as the store keeps it. Bytes that are not UTF-8 are spelled out, so that two such names stay apart.
pub(crate) fn path_text(path: &Path) -> String {
    let mut text = String::new();
    for chunk in path.as_os_str().as_encoded_bytes().utf8_chunks() {
        text.push_str(chunk.valid());
        text.extend(chunk.invalid().iter().map(|byte| format!("\u{fffd}{byte:02x}")));
    }
    text
}

/// Only a definite "no such file" counts; and a name that is spelled out or partly forgotten cannot be asked about.
fn is_gone(path: &str) -> bool {
    use std::io::ErrorKind::{NotADirectory, NotFound};
    !path.contains('\u{fffd}')
        && !path.contains(crate::forget::MARK_IN_PATHS)
        && Path::new(path).symlink_metadata().is_err_and(|error| matches!(error.kind(), NotFound | NotADirectory))
}

fn read_options(palace: &Palace, request: &MineRequest, entry: &Entry) -> ReadOptions {
    ReadOptions {
        mode: request.mode,
        include_subagents: request.include_subagents,
        named_by_user: entry.named_by_user,
        extractor: palace.settings.extractor.clone(),
        fence: request.fence.clone(),
    }
}

/// What the file looks like now, with those that it depends on. Empty, and so never equal, if it is still being written.
pub(crate) fn fingerprint(path: &Path, metadata: &std::fs::Metadata) -> String {
    let companions: Vec<_> = sources::companions(path).iter().filter_map(|other| other.metadata().ok()).collect();
    let files = || std::iter::once(metadata).chain(&companions);
    if files().any(disk::is_unsettled) {
        String::new()
    } else {
        files().map(disk::fingerprint).collect::<Vec<_>>().join(" ")
    }
}

impl FileRecord {
    pub(crate) fn is_current(&self, fingerprint: &str, recipe: &str) -> bool {
        !fingerprint.is_empty() && self.fingerprint == fingerprint && self.recipe == recipe
    }
}
