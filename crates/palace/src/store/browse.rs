//! The store's side of `browse`.

use std::collections::HashSet;

use super::sql::Read;
use super::{Row, Snapshot, Store, count_in, first, params};
use crate::browse::Conversation;
use crate::drawer::{Drawer, DrawerNo, Filter, Kind, Page, RoomCount, Source};
use crate::error::{Error, Result};

/// `SELECT` the columns that [`read_source`] expects, then `$rest`.
macro_rules! select_sources {
    ($rest:literal) => {
        concat!("SELECT key, no, path, relative, host, title, branch, directory, missing FROM sources ", $rest)
    };
}

fn read_source(row: &Row<'_>) -> Read<(String, Source)> {
    let source = Source {
        no: row.get(1)?,
        path: row.get(2)?,
        relative: row.get(3)?,
        host: row.get(4)?,
        title: row.get(5)?,
        branch: row.get(6)?,
        directory: row.get(7)?,
        missing: row.get(8)?,
    };
    Ok((row.get(0)?, source))
}

fn read_tally(row: &Row<'_>) -> Read<(String, u64)> {
    Ok((row.get(0)?, count_in(row, 1)?))
}

/// A filter's kinds and speaker as conditions on `drawers`, each after an `AND`. They are written out, not bound,
/// because only then can a partial index be seen to apply. `speaker` is the parameter that has the speaker's name.
pub(super) fn kind_and_speaker(filter: &Filter, speaker: &str) -> String {
    let mut conditions = String::new();
    match filter.admitted_kinds().as_deref() {
        None => {}
        Some([]) => conditions += " AND FALSE",
        Some([only]) => conditions += &format!(" AND kind = {}", *only as u8),
        Some(kinds) => {
            let numbers: Vec<_> = kinds.iter().map(|kind| (*kind as u8).to_string()).collect();
            conditions += &format!(" AND kind IN ({})", numbers.join(", "));
        }
    }
    if filter.named_speaker().is_some() {
        conditions += &format!(" AND speaker = {speaker} AND kind NOT IN (5, 6)");
    }
    conditions
}

impl Snapshot<'_> {
    /// In microseconds, oldest first.
    pub fn times_said_in(&self, room: &RoomCount) -> Result<Vec<i64>> {
        self.all("SELECT said_at FROM drawers WHERE room = ?1 ORDER BY said_at", [room.no], first)
    }

    pub fn source_by_key(&self, key: &str) -> Result<Option<(String, Source)>> {
        self.one(select_sources!("WHERE key = ?1"), [key], read_source)
    }

    /// `None` for a note's source, which is only a name.
    pub fn with_key(&self, source: Option<&Source>) -> Result<Option<(String, Source)>> {
        let no = source.map(|source| source.no);
        self.one(select_sources!("WHERE no = ?1 AND kind <> 'label'"), [no], read_source)
    }

    /// In order, with the turns that it shares. This reads indexes only.
    pub fn drawers_in_order(&self, source: &Source) -> Result<Vec<DrawerNo>> {
        let sql = "SELECT position, no FROM drawers WHERE source = ?1 UNION ALL
                   SELECT position, drawer FROM shared_turns WHERE source = ?1 ORDER BY 1, 2";
        self.all(sql, [source.no], |row| row.get(1))
    }

    /// Without the turns that it only shares.
    pub fn drawer_ids_in(&self, source: &Source) -> Result<Vec<String>> {
        self.all("SELECT id FROM drawers WHERE source = ?1", [source.no], first)
    }

    pub fn conversations(&self, filter: &Filter, limit: usize, offset: usize) -> Result<Page<Conversation>> {
        let said = filter.said.micros();
        let read = |row: &Row<'_>| Ok((row.get::<DrawerNo>(0)?, row.get::<i64>(1)?));
        // Each conversation's last turn. Without a period, that costs one row for each and not one for each turn.
        let mut last = if filter.said.is_unbounded() {
            self.all(
                "SELECT d.no, d.said_at FROM sources s
                 JOIN drawers d ON d.no = (SELECT no FROM drawers WHERE source = s.no ORDER BY position DESC LIMIT 1)
                 JOIN rooms r ON r.no = d.room
                 WHERE s.kind = 'conversation' AND r.wing = coalesce(?1, r.wing) AND r.room = coalesce(?2, r.room)",
                [&filter.wing, &filter.room],
                read,
            )?
        } else {
            self.all(
                "SELECT no, said_at FROM (
                     SELECT d.no, d.said_at, row_number() OVER (PARTITION BY +d.source ORDER BY d.said_at DESC, d.no DESC) AS age
                     FROM drawers d JOIN sources s ON s.no = d.source
                     WHERE d.room IN (SELECT no FROM rooms WHERE wing = coalesce(?1, wing) AND room = coalesce(?2, room))
                       AND d.said_at >= ?3 AND d.said_at < ?4 AND s.kind = 'conversation'
                 ) AS turns WHERE age = 1",
                params![filter.wing, filter.room, said.start, said.end],
                read,
            )?
        };
        last.sort_unstable_by_key(|&(no, said_at)| std::cmp::Reverse((said_at, no)));
        let page = last.iter().skip(offset).take(limit);
        let items = page.filter_map(|&(no, _)| self.conversation_ending_in(no).transpose()).collect::<Result<_>>()?;
        Ok(Page { items, total: last.len() as u64 })
    }

    fn conversation_ending_in(&self, no: DrawerNo) -> Result<Option<Conversation>> {
        /// A host may put a few turns of its own before the first prompt.
        const OPENING_TURNS: usize = 8;
        let Some(last) = self.drawer_by_no(no)? else { return Ok(None) };
        let Some((key, source)) = self.with_key(last.source.as_ref())? else { return Ok(None) };
        let order = self.drawers_in_order(&source)?;
        let mut opening: Option<Drawer> = None;
        for no in order.iter().take(OPENING_TURNS) {
            let turn = self.drawer_by_no(*no)?;
            if turn.as_ref().is_some_and(|turn| turn.kind == Kind::User) {
                opening = turn;
                break;
            }
            opening = opening.or(turn);
        }
        let last_said_at = last.said_at;
        let turns = order.len() as u64;
        Ok(Some(Conversation { key, source, wing: last.wing, room: last.room, opening, last_said_at, turns }))
    }

    pub fn speakers(&self, most: usize) -> Result<Vec<(String, u64)>> {
        let sql = "SELECT speaker, count(*) FROM drawers WHERE speaker IS NOT NULL AND kind NOT IN (5, 6)
                   GROUP BY speaker ORDER BY 2 DESC, 1 LIMIT ?1";
        self.all(sql, [most as i64], read_tally)
    }

    pub fn drawers_said_by(&self, name: &str) -> Result<Vec<DrawerNo>> {
        self.all("SELECT no FROM drawers WHERE speaker = ?1 AND kind NOT IN (5, 6)", [name], first)
    }

    pub fn diarists(&self) -> Result<Vec<(String, u64)>> {
        let sql = "SELECT speaker, count(*) FROM drawers WHERE kind = 1 AND speaker IS NOT NULL
                   GROUP BY speaker ORDER BY max(said_at) DESC";
        self.all(sql, [], read_tally)
    }

    pub fn entities_with_facts(&self, part_of_key: &str, most: usize) -> Result<Vec<(String, u64)>> {
        self.all(
            "SELECT name, uses FROM (
                 SELECT key, name, (SELECT count(*) FROM facts WHERE subject = key)
                                 + (SELECT count(*) FROM facts WHERE object = key AND subject <> key) AS uses
                 FROM entities WHERE instr(key, ?1) > 0
             ) AS named WHERE uses > 0 ORDER BY uses DESC, key LIMIT ?2",
            params![part_of_key, most as i64],
            read_tally,
        )
    }
}

impl Store {
    /// Both are full ids.
    pub fn mark_replaced(&self, id: &str, by: Option<&str>) -> Result<Drawer> {
        let tx = self.begin_within_limits()?;
        let drawer = |id: &str| tx.seen_drawer(id)?.ok_or_else(|| Error::NotFound(format!("Drawer not found: {id}")));
        let (mut next, mut seen) = (by.map(drawer).transpose()?, HashSet::new());
        while let Some(later) = next.filter(|later| seen.insert(later.no)) {
            if later.id == id {
                return Err(Error::invalid("a drawer cannot be replaced by itself, or by one that it replaces"));
            }
            next = later.replaced_by.map(|id| tx.drawer(&id)).transpose()?.flatten();
        }
        tx.set_replacement(drawer(id)?.no, by)?;
        tx.record_write("replace_drawer", id)?;
        let marked = drawer(id)?;
        tx.commit()?;
        Ok(marked)
    }
}
