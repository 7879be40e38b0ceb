//! Clearing deleted passages from the index's files. Until its segment is merged, a deleted passage keeps its terms
//! in the dictionary and its vector in the codes file.

use std::fs;

use tantivy::IndexWriter;
use tantivy::indexer::NoMergePolicy;

use super::directory::IndexDirectory;
use super::entry::Row;
use super::fold::{Fold, WRITER_MEMORY, tidy};
use super::published::{Checked, Published};
use super::segment::Segment;
use super::{FOLDER, Index};
use crate::error::{During, Error, Result};
use crate::job::Job;
use crate::store::Store;
use crate::{disk, failpoint};

impl Index {
    /// Brings the index up to date, then rewrites the segments that have a deleted row of which `is_forgotten` holds.
    pub fn purge(&self, store: &Store, is_forgotten: impl Fn(&Row) -> bool, job: &Job<'_>) -> Result<()> {
        let (_lock, folder) = (self.lock_for_long()?, self.folder());
        self.fold_locked(store, &Fold::beyond(0, *job))?;
        let open = || Published::open(&folder, None, Checked::IfChanged)?.ok_or(Error::Index("it is gone".into()));
        let has_forgotten =
            |segment: &Segment| (0..segment.len()).any(|doc| !segment.is_live(doc) && is_forgotten(&segment.row(doc)));
        let tainted = Vec::from_iter(open()?.segments.iter().filter(|each| has_forgotten(each)).map(|each| each.id()));
        for &segment in &tainted {
            job.proceed()?;
            let index = tantivy::Index::open(IndexDirectory::open(&folder, None)?)?;
            let mut writer: IndexWriter = index.writer_with_num_threads(1, WRITER_MEMORY)?;
            writer.set_merge_policy(Box::new(NoMergePolicy));
            writer.merge(&[segment]).wait()?;
            writer.wait_merging_threads()?;
            disk::sync_folder(&folder)?;
            failpoint::step("forget.after_merge")?;
        }
        let published = open()?;
        tidy(store, &published)?;
        self.remove_other_formats()?;

        let names = Vec::from_iter(published.segments.iter().map(|segment| segment.id().uuid_string()));
        for file in fs::read_dir(&folder).during("list", &folder)?.flatten() {
            let name = file.file_name().to_string_lossy().into_owned();
            if !name.ends_with(".json") && !names.iter().any(|segment| name.starts_with(segment)) {
                return Err(Error::Busy(format!("another process keeps the old index file {name} open")));
            }
        }
        Ok(())
    }

    pub fn dictionaries(&self) -> Result<Vec<Vec<String>>> {
        let published = Published::open(&self.folder(), None, Checked::Always)?;
        published.iter().flat_map(|index| &index.segments).map(|each| each.terms_starting("", usize::MAX)).collect()
    }

    fn remove_other_formats(&self) -> Result<()> {
        let root = self.root();
        for other in fs::read_dir(&root).during("list", &root)?.flatten().filter(|other| other.file_name() != FOLDER) {
            let path = other.path();
            fs::remove_dir_all(&path).or_else(|_| fs::remove_file(&path)).during("remove", &path)?;
        }
        Ok(())
    }
}
