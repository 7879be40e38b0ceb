//! Relabelling in bulk: renaming and splitting wings, and sorting a wing into rooms.
//!
//! Drawers move in short transactions, so others keep writing, and a run that is stopped is finished by running it
//! again. Text, ids and vectors never change.

mod clusters;
mod naming;
mod rooms;
mod wings;

use std::collections::BTreeMap;

pub use rooms::{Arrangement, ArrangementReport, RoomIdea};
pub use wings::{WingOrigins, WingProject};

use crate::drawer::{Drawer, Filter, Page};
use crate::error::{Error, Result};
use crate::failpoint;
use crate::graph::{Relabel, Tunnel};
use crate::job::Job;
use crate::palace::Palace;
use crate::store::{Member, Move};

const DRAWERS_PER_COMMIT: usize = 500;

impl Palace {
    /// The last said first, and masked.
    pub fn latest(&self, filter: &Filter, limit: u32, offset: u32) -> Result<Page<Drawer>> {
        let snapshot = self.store.snapshot()?;
        let mut items = snapshot.latest(filter, limit, offset)?;
        snapshot.mask(&mut items)?;
        Ok(Page { items, total: snapshot.list(filter, 0, 0)?.total })
    }

    pub(crate) fn members(&self, wing: &str) -> Result<Vec<Member>> {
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
    fn relabel(&self, wing: &str, moves: &[Move<'_>], job: &Job<'_>) -> Result<u64> {
        self.reroute_tunnels(wing, moves)?;
        self.indexing_beside(job, || {
            let commit = |batch| {
                job.proceed()?;
                failpoint::step("organise.before_batch")?;
                self.store.move_drawers(batch)
            };
            moves.chunks(DRAWERS_PER_COMMIT).map(commit).sum()
        })
    }

    /// A tunnel to a room that is about to be emptied goes where most of its drawers do.
    fn reroute_tunnels(&self, wing: &str, moves: &[Move<'_>]) -> Result<()> {
        let (tunnels, rooms) = (self.stored_tunnels()?, self.store.snapshot()?.rooms()?);
        let ends: Vec<_> = tunnels.iter().flat_map(Tunnel::ends).filter(|end| end.wing == wing).collect();
        for room in rooms.iter().filter(|room| room.wing == wing && ends.iter().any(|end| end.room == room.room)) {
            let mut targets = BTreeMap::<_, u64>::new();
            let leaving = moves.iter().filter(|each| each.drawer.room_no == room.no);
            leaving.for_each(|each| *targets.entry((each.wing, each.room)).or_default() += 1);
            if targets.values().sum::<u64>() >= room.drawers
                && let Some(((new_wing, new_room), _)) = targets.into_iter().max_by_key(|(_, count)| *count)
            {
                self.relabel_tunnels(Relabel { wing, room: Some(&room.room), new_wing, new_room: Some(new_room) })?;
            }
        }
        Ok(())
    }
}
