//! Clears deleted passages from the index's files. Until its segment is merged, a deleted passage
//! keeps its terms in the dictionary and its vector in the vectors file.

use std::fs;
use std::time::{Duration, Instant};

use model::{During, Error, Job, Result, failpoint};
use store::{Store, disk};
use tantivy::IndexWriter;
use tantivy::indexer::NoMergePolicy;

use super::catch_up::{CatchUp, WRITER_MEMORY, tidy};
use super::{FOLDER, Index};
use crate::error::explain;
use crate::segment::{Checked, IndexDirectory, Published, Row, Segment};

/// How long servers on Windows are given to notice the new index, and to unmap the old.
const RELEASE_TIMEOUT: Duration = Duration::from_secs(15);

/// Returns the name of a file in the index's folder that belongs to none of its segments.
fn old_file(published: &Published) -> Result<Option<String>> {
    let folder = &published.folder;
    let segments = Vec::from_iter(published.segments.iter().map(|it| it.id().uuid_string()));
    let files = fs::read_dir(folder).during("list", folder)?.flatten();
    let mut names = files.map(|file| file.file_name().to_string_lossy().into_owned());
    Ok(names
        .find(|name| !name.ends_with(".json") && !segments.iter().any(|it| name.starts_with(it))))
}

impl Index {
    /// Brings the index up to date, then rewrites the segments that have a deleted row of which
    /// `is_forgotten` holds.
    pub fn purge(
        &self,
        store: &Store,
        is_forgotten: impl Fn(&Row) -> bool,
        job: &Job<'_>,
    ) -> Result<()> {
        let _lock = self.lock_for_long()?;
        let folder = self.folder();
        self.catch_up_locked(store, &CatchUp::beyond(0, *job))?;
        let open = || {
            Published::open(&folder, None, Checked::IfChanged)?
                .ok_or(Error::Index("it is gone".into()))
        };
        let has_forgotten = |segment: &Segment| {
            (0..segment.len()).any(|doc| !segment.is_live(doc) && is_forgotten(&segment.row(doc)))
        };
        let tainted = Vec::from_iter(
            open()?
                .segments
                .iter()
                .filter(|each| has_forgotten(each))
                .map(|each| each.id()),
        );
        for &segment in &tainted {
            job.proceed()?;
            let index =
                tantivy::Index::open(IndexDirectory::open(&folder, None)?).map_err(explain)?;
            let mut writer: IndexWriter = index
                .writer_with_num_threads(1, WRITER_MEMORY)
                .map_err(explain)?;
            writer.set_merge_policy(Box::new(NoMergePolicy));
            writer.merge(&[segment]).wait().map_err(explain)?;
            writer.wait_merging_threads().map_err(explain)?;

            failpoint::step("forget.after_merge")?;
        }
        self.remove_other_formats()?;
        let published = open()?;
        let began = Instant::now();
        loop {
            self.release_replaced();
            tidy(store, &published)?;
            match old_file(&published)? {
                None => break,
                Some(_) if cfg!(windows) && began.elapsed() < RELEASE_TIMEOUT => job.proceed()?,
                Some(name) => {
                    return Err(Error::Busy(format!(
                        "another process keeps the old index file {name} open"
                    )));
                }
            }
            std::thread::sleep(Duration::from_millis(50));
        }
        // Otherwise a power cut could bring the removed files back.
        disk::sync_folder(&folder)?;
        disk::sync_folder(&self.root())
    }

    /// Returns every term of each published segment, including those that only deleted passages
    /// have.
    pub fn dictionaries(&self) -> Result<Vec<Vec<String>>> {
        let published = Published::open(&self.folder(), None, Checked::Always)?;
        published
            .iter()
            .flat_map(|index| &index.segments)
            .map(|each| each.terms_starting("", usize::MAX))
            .collect()
    }

    fn remove_other_formats(&self) -> Result<()> {
        let root = self.root();
        for other in fs::read_dir(&root)
            .during("list", &root)?
            .flatten()
            .filter(|other| other.file_name() != FOLDER)
        {
            let path = other.path();
            fs::remove_dir_all(&path)
                .or_else(|_| fs::remove_file(&path))
                .during("remove", &path)?;
        }
        Ok(())
    }
}
