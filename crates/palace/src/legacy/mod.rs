//! Importing a palace of the Python program, whose files lie in the same folder as ours and are never changed.
//!
//! Each part of the old palace is read in a pass whose place is saved after every batch, so an import can stop at any
//! moment and any process can take it up. Text comes first; the old vectors are adopted afterwards.

mod cover;
mod drawers;
mod hnsw;
mod inventory;
mod passes;
mod pickle;
mod records;
mod report;
mod retire;
mod rows;
mod run;
mod vectors;

use std::path::PathBuf;
use std::time::Duration;

use self::inventory::{Inventory, Receipt};
pub use self::report::ImportReport;
use self::run::{Mode, Run};
use crate::error::{Error, Result};
use crate::job::Job;
use crate::palace::Palace;

/// What the Python program would be told by the same user.
#[derive(Debug, Clone, Default)]
pub struct PythonSettings {
    /// `~/.mempalace`, which may hold a knowledge graph and tunnels.
    pub state_folder: Option<PathBuf>,
    /// Whether the graph in that folder belongs to this palace even if nothing else of the Python program's does.
    pub owns_shared_graph: bool,
    /// `collection_name`.
    pub collection: Option<String>,
    /// `embedding_model`, as written.
    pub model: Option<String>,
    /// `pgvector_dsn`.
    pub server: Option<crate::Address>,
}

/// What there is to import.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Pending {
    Nothing,
    /// No import has been completed yet.
    Everything,
    /// The Python program has written since the last one.
    News,
    /// All the text is here. Its old vectors have not been looked at.
    Vectors,
}

impl Palace {
    /// Costs a few `stat` calls and at most one small file, and opens no database.
    pub fn legacy_pending(&self) -> Pending {
        let inventory = Inventory::unasked(&self.settings);
        if inventory.is_empty() {
            return if inventory.refusal.is_some() && !self.exists() { Pending::Everything } else { Pending::Nothing };
        }
        match Receipt::read(&self.settings).filter(|_| self.exists()) {
            None => Pending::Everything,
            Some(receipt) if receipt.fingerprint != inventory.fingerprint(&self.store.path()) => Pending::News,
            Some(receipt) if !receipt.has_vectors => Pending::Vectors,
            Some(_) => Pending::Nothing,
        }
    }

    /// Imports what is pending, if anything is. With a budget it stops after the batch in which that runs out, never
    /// downloads, and leaves indexing to whoever searches. `None` if there was nothing to do.
    pub fn import_legacy(&self, budget: Option<Duration>, job: &Job<'_>) -> Result<Option<ImportReport>> {
        match self.legacy_pending() {
            Pending::Nothing => Ok(None),
            _ => Run::new(self, budget.map_or(Mode::Automatic, Mode::Slice), job).import().map(Some),
        }
    }

    /// Reads the whole old palace again, brings what is new, and embeds what has no vector. `None` if there is none.
    pub fn migrate(&self, dry_run: bool, job: &Job<'_>) -> Result<Option<ImportReport>> {
        let inventory = Inventory::of(&self.settings);
        if inventory.is_empty() {
            return inventory.refusal.map_or(Ok(None), |reason| Err(Error::Invalid(reason)));
        }
        Run::new(self, if dry_run { Mode::DryRun } else { Mode::Thorough }, job).import().map(Some)
    }

    /// What the last import could not read, a sentence each.
    pub fn legacy_problems(&self) -> Vec<String> {
        Receipt::read(&self.settings).map(|receipt| receipt.problems).unwrap_or_default()
    }
}
