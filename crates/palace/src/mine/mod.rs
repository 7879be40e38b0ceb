//! Mining: text first, vectors after. Every file is stored, and findable by its words, before
//! anything is embedded.

mod agent_files;
mod batch;
mod commits;
mod consent;
mod currency;
pub(crate) mod ownership;
mod pace;
mod private;
mod project;
mod reader;
mod recognition;
mod redact;
mod renames;
mod report;
pub mod sql;
mod sync;
mod transcripts;
pub(crate) mod upgrade;
mod vanished;

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use index::{CatchUp, SHORT_TAIL};
use model::{During, Error, FileOutcome, Job, Progress, Result, SkipReason, failpoint};
use sources::{Entry, Fence, Mode, ReadOptions, WalkOptions};
use store::disk::{self, path_text};
use store::locks::Access;
use store::{Models, StoreLock};

pub use self::agent_files::{AgentFiles, Workplace};
pub(crate) use self::consent::withhold;
pub use self::consent::{Consent, SaidIn};
pub(crate) use self::private::cut_echoes;
use self::project::Sites;
use self::reader::Reader;
pub(crate) use self::reader::conversation_part;
pub use self::report::MineReport;
use self::sql::FileRecord;
pub use self::sync::{SyncReport, SyncRequest};
use self::transcripts::Selection;
use crate::embed::{Drain, EMBED_LOCK, Embedder};
use crate::engine::Engine;
use crate::forget::Forget;
use crate::proposals::Proposals;
use crate::{placement, removal};

/// After its own text, a mine gives this long to a backlog that others left, so that a small mine
/// stays small.
const TIME_FOR_OTHERS: Duration = Duration::from_secs(1);

/// A mine that stops at words gives this long to an unfinished upgrade, since somebody may be
/// waiting for it. Any other finishes the upgrade.
const TIME_FOR_UPGRADE: Duration = Duration::from_secs(3);

/// What to mine, and how.
#[derive(Debug, Clone)]
pub struct MineRequest {
    /// A folder or one file.
    pub path: PathBuf,
    /// Whether to read projects, conversations or both.
    pub mode: Mode,
    /// The wing to file into, used as written. Without it, the project decides.
    pub wing: Option<String>,
    /// The name that is recorded as the drawers' `added_by`.
    pub agent: String,
    /// The number of files that give new drawers after which the mine stops.
    pub limit: Option<usize>,
    /// Whether to report only, and store nothing.
    pub dry_run: bool,
    pub use_gitignore: bool,
    /// Paths to mine although ignore rules exclude them.
    pub include_ignored: Vec<PathBuf>,
    /// Whether to mine the transcripts of an agent's subagents too.
    pub include_subagents: bool,
    /// Whether the conversations are known to be the owner's own. Otherwise the place where each is
    /// found decides.
    pub is_own_history: bool,
    /// Whether a repository that is mined whole has its commit messages filed too.
    pub include_commits: bool,
    /// A document with more sections than this is skipped.
    pub most_sections: Option<usize>,
    /// Whether to make vectors. Without them the mine stops at words, and leaves the text in the
    /// backlog.
    pub embed: bool,
    /// The limit for a caller who may read only one folder, in which `path` lies.
    pub fence: Fence,
}

impl MineRequest {
    /// Makes a request for `path` with the default options.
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
            is_own_history: false,
            include_commits: false,
            most_sections: Some(50_000),
            embed: true,
            fence: Fence::default(),
        }
    }
}

/// Files projects, documents and conversations. [`Palace::miner`](crate::Palace::miner) gives one
/// out.
#[derive(Clone, Copy)]
pub struct Miner<'e> {
    engine: &'e Engine,
}

impl<'e> Miner<'e> {
    /// Makes the feature for the palace that `engine` runs.
    pub fn new(engine: &'e Engine) -> Self {
        Self { engine }
    }

    /// Files what changed under a path. Once the files are planned, an interruption is reported,
    /// not returned.
    pub fn mine(&self, request: &MineRequest, job: &Job<'_>) -> Result<MineReport> {
        self.mine_selection(request, None, job)
    }

    /// Mines everything under the request's path, or `only` the files that were chosen.
    fn mine_selection(
        &self,
        request: &MineRequest,
        only: Option<Selection<'_>>,
        job: &Job<'_>,
    ) -> Result<MineReport> {
        self.engine.require_all_wings("mine")?;
        let path = disk::resolve(&request.path);
        path.metadata().map_err(|cause| match cause.kind() {
            std::io::ErrorKind::NotFound => Error::NotFound(format!(
                "{} does not exist. Give a folder or a file to mine",
                request.path.display()
            )),
            _ => Error::io("read", &path, cause),
        })?;
        if request
            .wing
            .as_ref()
            .is_some_and(|wing| wing.trim().is_empty())
        {
            return Err(Error::invalid("wing must be a non-empty string"));
        }
        let _lock = (!request.dry_run)
            .then(|| self.engine.lock_to_write(Access::Shared, job))
            .transpose()?;
        if !request.dry_run {
            self.upgrade((!request.embed).then_some(TIME_FOR_UPGRADE), job)?;
        }
        let mut sites = match only.and_then(|selection| selection.wing) {
            Some(wing) => Sites::beside(self.engine, &path, wing)?,
            None => Sites::find(self.engine, &path, request, job)?,
        };
        let mut walked = match only {
            Some(selection) => selection.walked(&path),
            None => {
                sources::walk(&path, &self.walk_options(request, &sites)).during("read", &path)?
            }
        };
        walked
            .warnings
            .iter()
            .for_each(|warning| job.notice(warning));
        currency::leave_out_forgotten_folders(&self.engine.store.snapshot()?, &mut walked, job)?;
        sites.find_nested(self.engine, &walked.files, request, job)?;
        let mut report = MineReport::new(sites.plan(&path, walked.files.len()), &walked);
        job.report(Progress::Planned(&report.plan));
        let skipped = walked
            .skipped
            .iter()
            .map(|(path, reason)| (path, FileOutcome::Skipped(SkipReason::Found(*reason))));
        for (path, outcome) in skipped.chain(
            walked
                .failed
                .iter()
                .map(|(path, cause)| (path, FileOutcome::Failed(cause.clone()))),
        ) {
            job.report(Progress::File {
                number: 0,
                path,
                outcome: &outcome,
            });
        }

        let outcome = self.while_indexing(request, job, || {
            let models = self.models_for_mining(request, job)?;
            let chooses_model = request.embed && self.engine.is_model_open()?;
            let embedder = self.embedder_for_mining(request, &models, &mut report, job);
            let _embedding = self.hold_off_other_embedders(request)?;
            let mut reader = Reader::new(
                self.engine,
                request,
                &sites,
                embedder.as_deref(),
                &mut report,
                job,
            );
            reader.allows_folder = only.map(|selection| selection.allows_folder);
            let has_news = reader.read(&path, &walked.files)?;
            if request.include_commits
                && request.mode != Mode::Conversations
                && request.limit.is_none()
            {
                report.commits =
                    commits::file_new(self.engine, request, &sites, embedder.as_deref(), job)?;
            }
            if request.dry_run {
                return Ok(());
            }
            if has_news || sites.has_news.get() {
                placement::regroup(self.engine, job)?;
            }
            self.engine.after_filing(
                &Vec::from_iter(walked.files.iter().map(|file| file.path.as_path())),
                job,
            )?;
            self.settle_documents(&path, &walked, request, &mut report, job)?;
            removal::expire(self.engine, u64::MAX, job)?;

            let budget = (!request.embed).then_some(TIME_FOR_UPGRADE);
            Proposals::new(self.engine).catch_up(budget, job)?;
            if chooses_model && self.engine.choose_model_by_language(job)? {
                report.suggests_multilingual = false;
                report.words_only = None;
            }
            failpoint::step("mine.before_embedding")?;
            if request.embed
                && self.engine.store.snapshot()?.models()?.searched.waiting > SHORT_TAIL
            {
                // Embedding may take long, and meanwhile searches should be quick.
                self.engine
                    .index
                    .catch_up(&self.engine.store, &CatchUp::beyond(SHORT_TAIL, *job))?;
            }
            self.embed_mined(request, &path, &mut report, job)
        });
        match outcome {
            Err(Error::Interrupted) => report.interrupted = true,
            other => other?,
        }
        if !request.dry_run && !report.interrupted {
            Forget::new(self.engine).resume(job)?;
        }
        if !request.dry_run {
            report.waiting_for_vectors = self.engine.store.snapshot()?.models()?.searched.waiting;
        }
        Ok(report)
    }

    fn walk_options(&self, request: &MineRequest, sites: &Sites) -> WalkOptions {
        WalkOptions {
            mode: request.mode,
            use_gitignore: request.use_gitignore,
            include_ignored: request.include_ignored.clone(),
            exclude_patterns: sites.exclude_patterns(),
            include_subagents: request.include_subagents,
            avoid: vec![disk::resolve(&self.engine.settings.folder)],
            fence: request.fence.clone(),
        }
    }

    /// Runs `work` while another thread keeps the index close behind it.
    fn while_indexing(
        &self,
        request: &MineRequest,
        job: &Job<'_>,
        work: impl FnOnce() -> Result<()>,
    ) -> Result<()> {
        if request.dry_run {
            return work();
        }
        self.engine.indexing_beside(job, work)
    }

    fn models_for_mining(&self, request: &MineRequest, job: &Job<'_>) -> Result<Models> {
        if request.embed && !request.dry_run {
            self.engine.follow_configured_model(job)?;
        }
        self.engine.store.snapshot()?.models()
    }

    /// Returns the model whose window passages are cut to fit. Being without it stops nothing.
    fn embedder_for_mining(
        &self,
        request: &MineRequest,
        models: &Models,
        report: &mut MineReport,
        job: &Job<'_>,
    ) -> Option<std::sync::Arc<Embedder>> {
        let name = &models.next.as_ref().unwrap_or(&models.searched).name;
        if !request.embed || request.dry_run {
            return self.engine.embedders.load(name).ok();
        }
        self.engine
            .embedders
            .obtain(name, job)
            .inspect_err(|error| report.words_only = Some(error.to_string()))
            .ok()
    }

    /// Keeps servers from embedding the same text at the same time. Not getting the lock only risks
    /// double work.
    fn hold_off_other_embedders(&self, request: &MineRequest) -> Result<Option<StoreLock>> {
        if !request.embed || request.dry_run {
            return Ok(None);
        }
        self.engine
            .store
            .lock(EMBED_LOCK, Access::Shared, Duration::from_millis(500))
    }

    /// Embeds this mine's text, then a little of others' backlog, and then all that a new model
    /// lacks.
    fn embed_mined(
        &self,
        request: &MineRequest,
        path: &Path,
        report: &mut MineReport,
        job: &Job<'_>,
    ) -> Result<()> {
        if !request.embed || report.words_only.is_some() {
            return Ok(());
        }
        let Models { searched, next } = self.engine.store.snapshot()?.models()?;
        let mut embed = || -> Result<()> {
            // During a switch the old model may be gone for good; then only the new one's vectors
            // matter.
            if searched.waiting > 0
                && (next.is_none() || self.engine.embedders.load(&searched.name).is_ok())
            {
                let embedder = &self.engine.embedders.obtain_verified(&searched.name, job)?;
                let threads = self.engine.embedders.settings.threads;
                let drain = Drain {
                    store: &self.engine.store,
                    embedder,
                    model: searched.row_id,
                    threads,
                    deadline: None,
                    job,
                };
                let under = self.engine.redactor()?.path(&path_text(path)).to_string();
                let own = self
                    .engine
                    .store
                    .snapshot()?
                    .backlog(searched.row_id, Some(&under))?;
                report.embedded += drain.run(&own)?;
                let others = self
                    .engine
                    .store
                    .snapshot()?
                    .backlog(searched.row_id, None)?;
                let quiet = Job {
                    observer: &|_| (),
                    cancelled: job.cancelled,
                };
                report.embedded += Drain {
                    deadline: Some(Instant::now() + TIME_FOR_OTHERS),
                    job: &quiet,
                    ..drain
                }
                .run(&others)?;
            }
            if let Some(next) = &next {
                report.embedded += self.engine.embed_all_for(next, job)?;
            }
            Ok(())
        };
        match embed() {
            Err(Error::Model(cause)) => report.words_only = Some(cause),
            other => other?,
        }
        failpoint::step("mine.after_embedding")?;
        self.engine.store.settle_vectors()
    }
}

fn read_options(engine: &Engine, request: &MineRequest, entry: &Entry) -> ReadOptions {
    ReadOptions {
        mode: request.mode,
        include_subagents: request.include_subagents,
        named_by_user: entry.named_by_user,
        extractor: engine.settings.extractor.clone(),
        fence: request.fence.clone(),
    }
}

/// Returns what the file looks like now, with those that it depends on. It is empty, and so never
/// equal, if the file is still being written.
pub(crate) fn fingerprint(path: &Path, metadata: &std::fs::Metadata) -> String {
    let companions = sources::companions(path);
    let of_companions = companions
        .iter()
        .filter_map(|other| Some(disk::settled_fingerprint(other, &other.metadata().ok()?)));
    let all = std::iter::once(disk::settled_fingerprint(path, metadata)).chain(of_companions);
    Option::<Vec<_>>::from_iter(all).map_or_else(String::new, |all| all.join(" "))
}

impl FileRecord {
    /// Returns whether the file is unchanged since it was mined with these options.
    pub(crate) fn is_current(&self, fingerprint: &str, recipe: &str) -> bool {
        !fingerprint.is_empty() && self.fingerprint == fingerprint && self.recipe == recipe
    }
}
