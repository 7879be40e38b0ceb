//! The word and vector indexes. Both are disposable: anything here can be remade from the store without the model.
//!
//! A search sees the published index plus the *tail*, the drawers that changed after it, so a write is visible to
//! every process at once. One process at a time folds the tail in.

mod admitted;
mod best;
mod bits;
mod codes;
mod directory;
mod entry;
mod fold;
mod nearest;
mod postings;
mod published;
mod purge;
mod segment;
mod signs;
mod tail;
mod view;

use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};

pub(crate) use admitted::Admitted;
pub(crate) use best::Best;
pub(crate) use bits::set_bits;
pub(crate) use entry::Row;
pub(crate) use fold::Fold;
pub(crate) use postings::{Postings, skip_to};
use published::{Checked, Published};
pub(crate) use view::{RowId, View};

use crate::drawer::DrawerNo;
use crate::error::{Error, Result};
use crate::store::{Snapshot, Store};

/// Changes with the index's layout, the analyser or the stemmer.
const FOLDER: &str = "v1";
/// A search folds one slice when the tail is longer than this.
const LONG_TAIL: u64 = 256;
/// How many drawers are asked of the store at once.
const DRAWERS_PER_READ: usize = 512;
/// A merge can remove a file between our reading the manifest and opening the file.
const OPEN_TRIES: usize = 4;

pub(crate) struct Index {
    palace: PathBuf,
    latest: Mutex<Option<Arc<View>>>,
}

#[derive(Debug, Clone, PartialEq)]
pub struct IndexHealth {
    pub passages: u64,
    pub segments: usize,
    /// Drawers that searches have to read from the store.
    pub behind: u64,
    /// Why the files on disk cannot be used.
    pub fault: Option<String>,
}

/// The published index, if there is a usable one, with a snapshot of the store that continues from it.
struct Opened<'s> {
    published: Option<Arc<Published>>,
    fault: Option<String>,
    snapshot: Snapshot<'s>,
}

impl Opened<'_> {
    fn behind(&self) -> Result<u64> {
        let last_drawer = self.snapshot.last_drawer_no()?;
        let Some(manifest) = self.published.as_ref().map(|published| published.manifest) else {
            return Ok(last_drawer as u64);
        };
        let unbuilt = manifest.built_to.map_or(0, |no| (last_drawer - no).max(1));
        Ok((self.snapshot.last_change()?.number - manifest.mark.number + unbuilt) as u64)
    }
}

impl Index {
    pub fn new(palace: &Path) -> Self {
        Self { palace: palace.to_owned(), latest: Mutex::default() }
    }

    pub fn root(&self) -> PathBuf {
        self.palace.join("index")
    }

    fn folder(&self) -> PathBuf {
        self.root().join(FOLDER)
    }

    /// Everything that the store's token can search now, and the snapshot to read the hits from.
    pub fn view<'s>(&self, store: &'s Store) -> Result<(Arc<View>, Snapshot<'s>)> {
        self.view_with(store, |_, _| Ok(Vec::new()))
    }

    /// If the index is too far behind for all that it lacks to be read, `wanted` names the drawers that must be.
    pub fn view_with<'s>(
        &self,
        store: &'s Store,
        wanted: impl FnOnce(&View, &Snapshot<'_>) -> Result<Vec<DrawerNo>>,
    ) -> Result<(Arc<View>, Snapshot<'s>)> {
        let (mut view, snapshot) = self.whole_view(store)?;
        let wanted = if view.is_partial { wanted(&view, &snapshot)? } else { Vec::new() };
        if !wanted.is_empty() {
            view = View::refresh(Some(&view), view.published.clone(), &snapshot, &wanted)?;
        }
        if store.limit().is_some() {
            snapshot.set_limited(true);
            view = view.within_rooms(snapshot.rooms()?.iter().map(|room| room.no).collect())?.into();
        }
        Ok((view, snapshot))
    }

    fn whole_view<'s>(&self, store: &'s Store) -> Result<(Arc<View>, Snapshot<'s>)> {
        // Held while the snapshot is taken, so that no thread gets a view newer than its snapshot.
        let mut latest = self.latest.lock().unwrap_or_else(PoisonError::into_inner);
        let earlier = latest.as_ref().and_then(|view| view.published.clone());
        let mut opened = self.open(store, earlier.as_ref(), Checked::IfChanged)?;
        if (opened.fault.is_some() || opened.behind()? > LONG_TAIL) && store.may_index() {
            drop(opened);
            if let Err(error) = self.fold(store, &Fold::slice()) {
                tracing::warn!("cannot bring the index up to date: {error}");
            }
            opened = self.open(store, earlier.as_ref(), Checked::IfChanged)?;
        }
        let view = View::refresh(latest.as_ref(), opened.published, &opened.snapshot, &[])?;
        *latest = Some(view.clone());
        Ok((view, opened.snapshot))
    }

    /// With `thorough`, reads every byte of the index.
    pub fn health(&self, store: &Store, thorough: bool) -> Result<IndexHealth> {
        let opened = self.open(store, None, if thorough { Checked::Always } else { Checked::IfChanged })?;
        let segments = opened.published.as_ref().map_or(&[][..], |published| &published.segments);
        Ok(IndexHealth {
            passages: segments.iter().map(|segment| u64::from(segment.live_count())).sum(),
            segments: segments.len(),
            behind: opened.behind()?,
            fault: opened.fault.clone(),
        })
    }

    /// The manifest is read before the snapshot is taken, so the snapshot is never the older of the two.
    fn open<'s>(&self, store: &'s Store, earlier: Option<&Arc<Published>>, checked: Checked) -> Result<Opened<'s>> {
        // One index serves every token.
        let whole = || store.snapshot().inspect(|snapshot| snapshot.set_limited(false));
        let mut fault = None;
        for _ in 0..OPEN_TRIES {
            let published = Published::open(&self.folder(), earlier, checked);
            let snapshot = whole()?;
            match published {
                Ok(Some(found)) if !snapshot.continues_from(found.manifest.mark)? => {
                    fault = Some("it was made from another palace, or another version of this one".into());
                }
                Ok(published) => return Ok(Opened { published, fault: None, snapshot }),
                Err(Error::Index(cause)) => fault = Some(cause),
                Err(error) => fault = Some(error.to_string()),
            }
        }
        Ok(Opened { published: None, fault, snapshot: whole()? })
    }
}

impl From<tantivy::TantivyError> for Error {
    fn from(error: tantivy::TantivyError) -> Self {
        let cause = error.to_string();
        // tantivy passes some errors between threads as text, so their kind is lost.
        let is_full = ["No space left", "File too large", "quota exceeded", "StorageFull", "FileTooLarge"];
        if is_full.iter().any(|sign| cause.contains(sign)) {
            Self::NoSpace("the disk is full, or a size limit was reached, while writing the index".into())
        } else {
            Self::Index(cause)
        }
    }
}

fn unreadable(error: impl std::fmt::Display) -> Error {
    Error::Index(error.to_string())
}
