//! Keeping drawers' labels in the store, and reading them whether or not it can be written.

use std::collections::BTreeSet;

use rustc_hash::FxHashMap;

use super::Lexicon;
use crate::error::{Error, Result};
use crate::job::Job;
use crate::palace::Palace;
use crate::store::{NewLabels, Snapshot};

/// Drawers labelled for each transaction.
pub(super) const BATCH: usize = 4096;
const WORTH_A_NOTICE: i64 = 50_000;

/// The labels of every drawer, as of one snapshot.
pub(super) struct Labelled<'p> {
    pub snapshot: Snapshot<'p>,
    /// Whether the stored labels came from this lexicon.
    uses_store: bool,
    /// By room: the halls, and the lists of entities, of the drawers whose labels are not stored.
    unstored: FxHashMap<i64, (BTreeSet<String>, Vec<String>)>,
}

impl Palace {
    /// Stores the labels of the drawers that are new or changed since the last call. A stopped call keeps its work.
    pub fn label_drawers(&self, lexicon: &Lexicon, job: &Job<'_>) -> Result<()> {
        let snapshot = self.store.snapshot()?;
        let (last, mut cursor) = (snapshot.last_drawer_no()?, snapshot.labelled_up_to(&lexicon.recipe)?);
        drop(snapshot);
        if last - cursor.unwrap_or(0) > WORTH_A_NOTICE {
            job.notice("Reading the new drawers for their halls and entities. This is done once.");
        }
        loop {
            job.proceed()?;
            let after = cursor.unwrap_or(0);
            let snapshot = self.store.snapshot()?;
            let mut nos = if cursor.is_some() { snapshot.edited_since_labelled(BATCH)? } else { Vec::new() };
            // A mine that is running must not keep us here.
            nos.extend(snapshot.drawer_nos_after(after, BATCH)?.into_iter().filter(|no| *no <= last));
            let Some(&highest) = nos.iter().max() else { return Ok(()) };
            let mut batch = Vec::new();
            snapshot.read_drawers_ahead(&nos)?;
            for no in nos {
                batch.extend(snapshot.drawer_by_no(no)?.map(|drawer| NewLabels::new(&drawer, lexicon.label(&drawer))));
            }
            drop(snapshot);
            if !self.store.add_labels(&lexicon.recipe, after, &batch)? {
                return Ok(());
            }
            cursor = Some(after.max(highest));
        }
    }

    /// Labels every drawer anew, and brings back the hallways that were deleted.
    pub fn rebuild_hallways(&self, lexicon: &Lexicon, job: &Job<'_>) -> Result<()> {
        if self.exists() {
            self.store.drop_labels()?;
            self.store.restore_hallways()?;
        }
        self.label_drawers(lexicon, job)
    }

    /// What cannot be stored is labelled in memory, so a read-only or full palace gives the same answers.
    pub(super) fn labelled(&self, lexicon: &Lexicon, job: &Job<'_>) -> Result<Labelled<'_>> {
        let owner = self.as_owner();
        if owner.store.is_writable() {
            match owner.label_drawers(lexicon, job) {
                Err(error @ (Error::NoSpace(_) | Error::Busy(_))) => tracing::warn!("cannot keep labels: {error}"),
                other => other?,
            }
        }
        let snapshot = self.store.snapshot()?;
        let cursor = snapshot.labelled_up_to(&lexicon.recipe)?;
        let mut nos = if cursor.is_some() { snapshot.edited_since_labelled(i64::MAX as usize)? } else { Vec::new() };
        nos.extend(snapshot.drawer_nos_after(cursor.unwrap_or(0), i64::MAX as usize)?);
        let mut unstored = FxHashMap::<_, (BTreeSet<_>, Vec<_>)>::default();
        for batch in nos.chunks(BATCH) {
            job.proceed()?;
            for drawer in snapshot.drawers_by_no(batch.iter().copied())? {
                let labels = NewLabels::new(&drawer, lexicon.label(&drawer));
                let (halls, entities) = unstored.entry(drawer.room_no).or_default();
                halls.insert(labels.hall);
                entities.extend(labels.entities);
            }
        }
        Ok(Labelled { snapshot, uses_store: cursor.is_some(), unstored })
    }
}

impl Labelled<'_> {
    pub fn halls(&self, room: i64) -> Result<Vec<String>> {
        let mut halls = if self.uses_store { self.snapshot.halls_in(room)? } else { Vec::new() };
        halls.extend(self.unstored.get(&room).into_iter().flat_map(|(halls, _)| halls).cloned());
        Ok(halls)
    }

    /// For each drawer of the room that has several entities, their names, a line each.
    pub fn entity_lists(&self, room: i64) -> Result<Vec<String>> {
        let mut lists = if self.uses_store { self.snapshot.entity_lists_in(room)? } else { Vec::new() };
        lists.extend(self.unstored.get(&room).into_iter().flat_map(|(_, lists)| lists).cloned());
        Ok(lists)
    }
}
