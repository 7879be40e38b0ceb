//! Relabelling in bulk: renaming and splitting wings, and sorting a wing into rooms.
//!
//! Drawers move in short transactions, so others keep writing, and a run that is stopped is finished by running it
//! again. Text, ids and vectors never change.

mod clusters;
mod naming;
mod rooms;
mod wings;

pub use rooms::{Arrangement, ArrangementReport, RoomIdea};
pub use wings::{WingOrigins, WingProject};

use crate::drawer::{Drawer, Filter, Page};
use crate::error::{Error, Result};
use crate::failpoint;
use crate::job::Job;
use crate::palace::Palace;
use crate::store::{Member, Move};

const DRAWERS_PER_COMMIT: usize = 500;

impl Palace {
    /// The last said first.
    pub fn latest(&self, filter: &Filter, limit: u32, offset: u32) -> Result<Page<Drawer>> {
        let snapshot = self.store.snapshot()?;
        Ok(Page { items: snapshot.latest(filter, limit, offset)?, total: snapshot.list(filter, 0, 0)?.total })
    }

    fn members(&self, wing: &str) -> Result<Vec<Member>> {
        let members = self.store.snapshot()?.members(wing)?;
        if !members.is_empty() {
            return Ok(members);
        }
        let status = self.status()?;
        let hint = crate::nearest_name(wing, status.wings().map(|(name, _)| name))
            .map_or("`mempalace status` lists them".to_owned(), |name| format!("Did you mean {name:?}?"));
        Err(Error::NotFound(format!("there is no wing {wing:?}. {hint}")))
    }

    /// The caller holds the palace lock.
    fn relabel(&self, moves: &[Move<'_>], job: &Job<'_>) -> Result<u64> {
        self.indexing_beside(job, || {
            let commit = |batch| {
                job.proceed()?;
                failpoint::step("organise.before_batch")?;
                self.store.move_drawers(batch)
            };
            moves.chunks(DRAWERS_PER_COMMIT).map(commit).sum()
        })
    }
}
