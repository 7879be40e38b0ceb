//! What hooks read and write. Every read here is a bounded walk of an index.

mod early;
mod injections;

pub(crate) use early::early_id;
pub(super) use early::is_early;
pub(crate) use injections::Context;

use super::rows::{read_drawer, select_drawers};
use super::{Snapshot, Transaction, first, pair, params};
use crate::drawer::{Drawer, DrawerNo, Kind, RoomCount};
use crate::error::Result;
use crate::recall::cues::{self, Cue};

impl Transaction<'_> {
    /// Runs whenever a drawer gets its text.
    pub(super) fn note_statements(&self, no: DrawerNo, kind: Kind, text: &str) -> Result<()> {
        for (cue, _) in cues::find(kind, text) {
            self.run(
                "INSERT OR IGNORE INTO statements (drawer, kind, room, said_at)
                 SELECT no, ?2, room, said_at FROM drawers WHERE no = ?1",
                params![no, cue as u8],
            )?;
        }
        Ok(())
    }
}

impl Snapshot<'_> {
    /// The latest drawers of these rooms that had such a statement when they were written, newest first.
    pub fn stating(&self, rooms: &[RoomCount], cue: Cue, most: usize) -> Result<Vec<Drawer>> {
        let sql = "SELECT said_at, drawer FROM statements WHERE room = ?1 AND kind = ?2 ORDER BY 1 DESC LIMIT ?3";
        let mut found = Vec::new();
        for room in rooms {
            found.extend(self.all(sql, params![room.no, cue as u8, most as i64], pair::<i64, DrawerNo>)?);
        }
        found.sort_unstable_by(|a, b| b.cmp(a));
        self.drawers_by_no(found.iter().take(most).map(|&(_, no)| no))
    }

    /// The same for the rules that hold in every project, wherever they were said.
    pub fn stating_universal_rules(&self, most: usize) -> Result<Vec<Drawer>> {
        let sql = "SELECT drawer FROM statements WHERE kind = 1 AND +room IN (SELECT no FROM rooms) ORDER BY said_at DESC LIMIT ?1";
        self.drawers_by_no(self.all(sql, [most as i64], first)?)
    }

    /// The conversations that the latest prompts of these rooms are in, newest first.
    pub fn latest_conversations(&self, rooms: &[RoomCount], prompts: usize) -> Result<Vec<i64>> {
        let sql = "SELECT said_at, source FROM drawers INDEXED BY prompts_by_room
                   WHERE room = ?1 AND kind = 3 AND source IS NOT NULL ORDER BY said_at DESC LIMIT ?2";
        let mut found = Vec::new();
        for room in rooms {
            found.extend(self.all(sql, [room.no, prompts as i64], pair::<i64, i64>)?);
        }
        found.sort_unstable_by(|a, b| b.cmp(a));
        let mut seen = std::collections::HashSet::new();
        Ok(found.into_iter().map(|(_, source)| source).filter(|source| seen.insert(*source)).collect())
    }

    /// Up to `most` turns of one kind that a conversation has before a position, the nearest first.
    pub fn turns_before(&self, source: i64, kind: Kind, position: u32, most: usize) -> Result<Vec<Drawer>> {
        self.all(
            select_drawers!(
                "WHERE d.source = ?1 AND +d.kind = ?2 AND d.position < ?3 ORDER BY d.position DESC LIMIT ?4"
            ),
            params![source, kind as u8, position, most as i64],
            read_drawer,
        )
    }

    /// The same after a position.
    pub fn turns_after(&self, source: i64, kind: Kind, position: Option<u32>, most: usize) -> Result<Vec<Drawer>> {
        self.all(
            select_drawers!("WHERE d.source = ?1 AND +d.kind = ?2 AND d.position > ?3 ORDER BY d.position LIMIT ?4"),
            params![source, kind as u8, position.map_or(-1, i64::from), most as i64],
            read_drawer,
        )
    }

    pub fn prompt_count(&self, source: i64) -> Result<u64> {
        self.count("SELECT count(*) FROM drawers WHERE source = ?1 AND +kind = 3", [source])
    }

    /// The conversation with this key, and the wing that it is filed in.
    pub fn conversation_by_key(&self, key: &str) -> Result<Option<(i64, String)>> {
        self.one("SELECT s.no, r.wing FROM sources s JOIN rooms r ON r.no = s.room WHERE s.key = ?1", [key], pair)
    }

    pub fn shares_turn(&self, source: i64, drawer: DrawerNo) -> Result<bool> {
        let sql = "SELECT 1 FROM shared_turns WHERE drawer = ?1 AND source = ?2";
        Ok(self.one(sql, [drawer, source], first::<i64>)?.is_some())
    }

    /// Whether a folder was mined into the wing, or an agent worked for it anywhere but in `home`.
    pub fn is_project_wing(&self, wing: &str, home: &str) -> Result<bool> {
        self.the(
            "SELECT EXISTS (SELECT 1 FROM projects WHERE wing = ?1)
                 OR EXISTS (SELECT 1 FROM rooms r CROSS JOIN sources s ON s.room = r.no
                            WHERE r.wing = ?1 AND s.directory IS NOT NULL AND s.directory <> ?2)",
            [wing, home],
            first,
        )
    }
}
