//! Work that nobody is waiting for: importing, the embedding backlog, a change of model, and keeping the index close.

use std::time::{Duration, Instant};

use crate::embed::{Drain, EMBED_LOCK};
use crate::error::{Error, Result};
use crate::index::Fold;
use crate::job::Job;
use crate::legacy::Pending;
use crate::locks::Access;
use crate::mine::SHORT_TAIL;
use crate::palace::Palace;
use crate::store::{ModelRecord, Waiting};

/// A mine that starts meanwhile waits for no more than this.
const EMBEDDING_TURN: Duration = Duration::from_millis(300);
const DRAWERS_PER_TURN: usize = 256;
/// A drawer's place in the queue is looked up again after this many others.
const QUEUE_LENGTH: usize = 8192;
const PAUSE_AFTER_FAILURE: Duration = Duration::from_secs(300);
/// The Python program may be writing all the time, or the old vectors may be waiting for the model.
const PAUSE_BETWEEN_IMPORTS: Duration = Duration::from_secs(10);
const IDLE_CONNECTION: Duration = Duration::from_secs(3);

impl Palace {
    /// Starts a switch if the settings name another model than the palace's. Search goes on with the old one meanwhile.
    pub(crate) fn follow_configured_model(&self, job: &Job<'_>) -> Result<()> {
        let Some(wanted) = self.settings.model.choice.as_ref().map(crate::ModelChoice::name) else { return Ok(()) };
        let models = self.store.snapshot()?.models()?;
        if models.next.as_ref().unwrap_or(&models.searched).name == wanted {
            return Ok(());
        }
        let old = models.searched.name;
        if old != wanted && models.searched.vectors > 0 {
            job.notice(&format!("Changing the palace's model from {old} to {wanted}. Search uses the old one until all is embedded again."));
        }
        self.store.switch_model(&wanted)
    }

    /// Fetches the palace's model if its vectors are here and it is not, as after copying a palace to a new machine.
    pub fn fetch_model_if_needed(&self, job: &Job<'_>) -> Result<()> {
        let model = self.store.snapshot()?.models()?.searched;
        if model.vectors > 0 { self.embedders.obtain(&model.name, job).map(drop) } else { Ok(()) }
    }

    pub fn fetch_reranker(&self, job: &Job<'_>) -> Result<()> {
        self.embedders.obtain(encoder::RERANKER.name, job).map(drop)
    }

    /// Brings this node's index up to date with what others wrote and forgot.
    fn follow_other_nodes(&self, job: &Job<'_>) -> Result<()> {
        if !self.store.is_shared() {
            return Ok(());
        }
        self.purge_what_others_forgot(job)?;
        self.index.fold(&self.store, &Fold::beyond(SHORT_TAIL, *job))
    }

    /// Works through one model's whole backlog on all threads. Returns how many passages the model was run on.
    pub(crate) fn embed_all_for(&self, model: &ModelRecord, job: &Job<'_>) -> Result<u64> {
        let waiting = self.store.snapshot()?.backlog(model.no, None)?;
        if waiting.is_empty() {
            return Ok(0);
        }
        let (embedder, threads) = (self.embedders.obtain_verified(&model.name, job)?, self.embedders.settings.threads);
        Drain { store: &self.store, embedder: &embedder, model: model.no, threads, deadline: None, job }.run(&waiting)
    }
}

/// A long-lived process's share of the upkeep, done a little at a time on one thread.
#[derive(Default)]
pub struct Upkeep {
    /// The store's activity when there was last nothing to do.
    settled: Option<String>,
    queue: Vec<Waiting>,
    queue_model: i64,
    no_embedding_until: Option<Instant>,
    no_import_until: Option<Instant>,
}

impl Upkeep {
    /// Does one short piece of work. Returns whether there is more to do at once.
    pub fn step(&mut self, palace: &Palace, job: &Job<'_>) -> Result<bool> {
        let store = &palace.store;
        store.close_if_idle_for(IDLE_CONNECTION);
        self.import(palace, job)?;
        if self.no_embedding_until.take_if(|until| *until <= Instant::now()).is_some() {
            self.settled = None;
        }
        let activity = store.activity();
        if self.settled.as_ref() == Some(&activity) || !store.may_index() {
            return Ok(false);
        }
        // Set first, so that a fault is met once for each write and not once a second.
        self.settled = Some(activity);
        if !store.is_writable() {
            return palace.follow_other_nodes(job).map(|()| false);
        }
        if !palace.resume_forgetting(job)? {
            // The process that is at it may yet be killed.
            self.settled = None;
        }
        let Some(_alone) = store.lock(EMBED_LOCK, Access::Exclusive, Duration::ZERO)? else {
            // Whoever has it also indexes, if they are on this machine. If they are killed nothing more is written, so
            // we must keep looking.
            self.settled = None;
            return palace.follow_other_nodes(job).map(|()| false);
        };
        let embedded = match self.embed_some(palace, job) {
            Err(Error::Model(cause)) => {
                tracing::warn!("new text is found by its words only, for now: {cause}");
                self.no_embedding_until = Some(Instant::now() + PAUSE_AFTER_FAILURE);
                false
            }
            embedded => embedded?,
        };
        drop(_alone);
        if embedded {
            self.settled = None;
        }
        palace.index.fold(store, &Fold::beyond(if embedded { 3 * SHORT_TAIL } else { SHORT_TAIL }, *job))?;
        Ok(embedded)
    }

    /// Before any embedding, since the old vectors may make that needless.
    fn import(&mut self, palace: &Palace, job: &Job<'_>) -> Result<()> {
        let is_due = !palace.settings.read_only && self.no_import_until.is_none_or(|until| until <= Instant::now());
        if !is_due || palace.legacy_pending() == Pending::Nothing {
            return Ok(());
        }
        let outcome = palace.import_legacy(None, job);
        let pause = if outcome.is_ok() { PAUSE_BETWEEN_IMPORTS } else { PAUSE_AFTER_FAILURE };
        self.no_import_until = Some(Instant::now() + pause);
        for problem in outcome?.iter().flat_map(|report| &report.problems) {
            job.notice(problem);
        }
        Ok(())
    }

    fn embed_some(&mut self, palace: &Palace, job: &Job<'_>) -> Result<bool> {
        let models = palace.store.snapshot()?.models()?;
        let is_served = |model: &ModelRecord| models.next.is_none() || palace.embedders.load(&model.name).is_ok();
        let searched = Some(&models.searched).filter(|model| model.waiting > 0 && is_served(model));
        let Some(model) = searched.or(models.next.as_ref().filter(|model| model.waiting > 0)) else {
            return palace.store.settle_vectors().map(|()| false);
        };
        if self.no_embedding_until.is_some() {
            return Ok(false);
        }
        let embedder = palace.embedders.obtain_verified(&model.name, job)?;
        let snapshot = palace.store.snapshot()?;
        while !self.queue.is_empty() {
            let next = Vec::from_iter(self.queue.iter().take(DRAWERS_PER_TURN).map(|waiting| waiting.drawer));
            let waiting = snapshot.still_waiting(&next, model.no)?;
            self.queue.drain(..next.iter().take_while(|no| !waiting.contains(no)).count());
            if !waiting.is_empty() {
                break;
            }
        }
        if self.queue.is_empty() || self.queue_model != model.no {
            (self.queue, self.queue_model) = (snapshot.backlog(model.no, None)?, model.no);
            self.queue.truncate(QUEUE_LENGTH);
            self.queue.shrink_to_fit();
        }
        drop(snapshot);
        let deadline = Some(Instant::now() + EMBEDDING_TURN);
        let drain = Drain { store: &palace.store, embedder: &embedder, model: model.no, threads: 1, deadline, job };
        drain.run(&self.queue[..self.queue.len().min(DRAWERS_PER_TURN)])?;
        Ok(!self.queue.is_empty())
    }
}
