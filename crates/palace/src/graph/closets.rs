//! Closets: a drawer's summary in AAAK, kept beside it until it is rewritten, moved or deleted.

use super::Codes;
use super::labels::BATCH;
use crate::drawer::{Drawer, Filter};
use crate::error::Result;
use crate::job::Job;
use crate::palace::Palace;

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Compression {
    pub drawers: u64,
    /// In the drawers, and in their closets.
    pub characters: u64,
    pub closet_characters: u64,
    /// The first few closets.
    pub sample: Vec<String>,
}

impl Palace {
    /// Gives each drawer of one wing, or of all, a closet. The drawers are untouched.
    pub fn compress(&self, codes: &Codes, wing: Option<&str>, dry_run: bool, job: &Job<'_>) -> Result<Compression> {
        const SAMPLE: usize = 5;
        let (snapshot, mut nos, mut report) = (self.store.snapshot()?, Vec::new(), Compression::default());
        for room in snapshot.rooms_matching(&Filter { wing: wing.map(str::to_owned), ..Filter::default() })? {
            nos.extend(snapshot.drawer_nos_in(room.no)?);
        }
        drop(snapshot);
        for batch in nos.chunks(BATCH) {
            job.proceed()?;
            let (snapshot, mut closets) = (self.store.snapshot()?, Vec::new());
            for drawer in snapshot.drawers_by_no(batch.iter().copied())? {
                let mut masked = drawer.clone();
                snapshot.mask([&mut masked])?;
                let closet = codes.closet(&masked, self.settings.zone.to_datetime(drawer.said_at).date());
                report.drawers += 1;
                report.characters += drawer.text.chars().count() as u64;
                report.closet_characters += closet.chars().count() as u64;
                report.sample.extend((report.sample.len() < SAMPLE).then(|| closet.clone()));
                closets.push((drawer, closet));
            }
            drop(snapshot);
            if !dry_run {
                self.store.put_closets(&closets)?;
            }
        }
        Ok(report)
    }

    pub fn closet(&self, drawer: &Drawer) -> Result<Option<String>> {
        self.store.snapshot()?.closet(drawer.no)
    }
}
