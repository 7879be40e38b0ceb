//! Reading drawers.

use super::rows::{read_drawer, select_drawers};
use super::sql::Param;
use super::{Snapshot, count_in, first, params};
use crate::drawer::{Drawer, DrawerNo, Filter, Kind, Page, RoomCount};
use crate::error::Result;

pub(crate) struct SourceRow {
    pub id: String,
    /// With its wing first.
    pub room: (String, String),
    pub has_closet: bool,
}

impl Snapshot<'_> {
    pub fn drawer(&self, id: &str) -> Result<Option<Drawer>> {
        self.one(select_drawers!("WHERE d.id = ?1"), [id], read_drawer)
    }

    pub fn drawer_by_no(&self, no: DrawerNo) -> Result<Option<Drawer>> {
        if let Some(drawer) = self.ahead.borrow().drawers.get(&no) {
            return Ok(drawer.clone());
        }
        self.one(select_drawers!("WHERE d.no = ?1"), [no], read_drawer)
    }

    /// In the order given, without those that are gone.
    pub fn drawers_by_no(&self, nos: impl IntoIterator<Item = DrawerNo>) -> Result<Vec<Drawer>> {
        let nos = Vec::from_iter(nos);
        self.read_drawers_ahead(&nos)?;
        nos.into_iter().filter_map(|no| self.drawer_by_no(no).transpose()).collect()
    }

    /// Says that these are about to be read by number. It is for snapshots: a transaction would not see its own changes.
    pub fn read_drawers_ahead(&self, nos: &[DrawerNo]) -> Result<()> {
        if self.is_remote() && !nos.iter().all(|no| self.ahead.borrow().drawers.contains_key(no)) {
            let found =
                self.all(select_drawers!("WHERE d.no IN (SELECT value FROM json_each(?1))"), [nos], read_drawer)?;
            let absent = nos.iter().map(|&no| (no, None));
            self.ahead.borrow_mut().drawers = absent.chain(found.into_iter().map(|it| (it.no, Some(it)))).collect();
        }
        Ok(())
    }

    pub fn drawers_by_handle(&self, handle: i64) -> Result<Vec<Drawer>> {
        let (low, high) = crate::ids::ids_beginning(handle);
        let mut found = self.all(select_drawers!("WHERE d.handle = ?1"), [handle], read_drawer)?;
        let spelled = select_drawers!("WHERE d.id >= ?1 AND d.id < ?2 AND d.handle IS NULL");
        found.extend(self.all(spelled, [low, high], read_drawer)?);
        Ok(found)
    }

    /// The next drawers in the order of filing.
    pub fn drawer_nos_after(&self, no: DrawerNo, most: usize) -> Result<Vec<DrawerNo>> {
        self.all("SELECT no FROM drawers WHERE no > ?1 ORDER BY no LIMIT ?2", [no, most as i64], first)
    }

    pub fn last_drawer_no(&self) -> Result<DrawerNo> {
        self.the("SELECT coalesce(max(no), 0) FROM drawers", [], first)
    }

    /// Up to `most` drawers on one side of `drawer` in its source, nearest first.
    pub fn beside(&self, drawer: &Drawer, after: bool, most: usize) -> Result<Vec<Drawer>> {
        let Some(source) = drawer.source.as_ref().filter(|_| drawer.kind.is_turn() || drawer.kind == Kind::Section)
        else {
            return Ok(Vec::new());
        };
        let sql = if after {
            "SELECT position, no FROM drawers WHERE source = ?1 AND position > ?2 UNION ALL
             SELECT position, drawer FROM shared_turns WHERE source = ?1 AND position > ?2 ORDER BY 1 LIMIT ?3"
        } else {
            "SELECT position, no FROM drawers WHERE source = ?1 AND position < ?2 UNION ALL
             SELECT position, drawer FROM shared_turns WHERE source = ?1 AND position < ?2 ORDER BY 1 DESC LIMIT ?3"
        };
        let most = i64::try_from(most).unwrap_or(i64::MAX);
        let nos: Vec<DrawerNo> = self.all(sql, params![source.no, drawer.position, most], |row| row.get(1))?;
        nos.into_iter().filter_map(|no| self.drawer_by_no(no).transpose()).collect()
    }

    /// The rooms that have drawers, by wing and name. The counts are kept, not scanned for.
    pub fn rooms(&self) -> Result<Vec<RoomCount>> {
        self.all("SELECT no, wing, room, drawers FROM rooms WHERE drawers > 0 ORDER BY wing, room", [], |row| {
            Ok(RoomCount { no: row.get(0)?, wing: row.get(1)?, room: row.get(2)?, drawers: count_in(row, 3)? })
        })
    }

    /// The rooms that a filter's wing and room select.
    pub fn rooms_matching(&self, filter: &Filter) -> Result<Vec<RoomCount>> {
        let fits = |wanted: &Option<String>, name: &str| wanted.as_ref().is_none_or(|wanted| wanted == name);
        let mut rooms = self.rooms()?;
        rooms.retain(|room| fits(&filter.wing, &room.wing) && fits(&filter.room, &room.room));
        Ok(rooms)
    }

    pub fn sources_at(&self, path: &str) -> Result<Vec<i64>> {
        self.all("SELECT no FROM sources WHERE path = ?1", [path], first)
    }

    /// The drawers of every source that has this path, without their text.
    pub fn drawers_from(&self, path: &str) -> Result<Vec<SourceRow>> {
        self.all(
            "SELECT d.id, r.wing, r.room, d.no IN (SELECT drawer FROM closets)
             FROM sources s JOIN drawers d ON d.source = s.no JOIN rooms r ON r.no = d.room WHERE s.path = ?1",
            [path],
            |row| Ok(SourceRow { id: row.get(0)?, room: (row.get(1)?, row.get(2)?), has_closet: row.get(3)? }),
        )
    }

    /// A page of the matching drawers, ordered by id.
    pub fn list(&self, filter: &Filter, limit: u64, offset: u64) -> Result<Page<Drawer>> {
        let (said, filed) = (filter.said.micros(), filter.filed.micros());
        let (mut conditions, mut values): (String, Vec<&dyn Param>) = ("TRUE".into(), Vec::new());
        if filter.wing.is_some() || filter.room.is_some() {
            conditions +=
                " AND room IN (SELECT no FROM rooms WHERE wing = coalesce(?, wing) AND room = coalesce(?, room))";
            values.extend([&filter.wing as &dyn Param, &filter.room]);
        }
        let by_name_only = conditions.len();
        conditions += &super::browse::kind_and_speaker(filter, "?");
        values.extend(filter.named_speaker().map(|_| &filter.speaker as &dyn Param));
        if let Some(source) = &filter.source {
            conditions += " AND source IN (SELECT no FROM sources WHERE path = ?)";
            values.push(source);
        }
        for (period, column, range) in [(filter.said, "said_at", &said), (filter.filed, "filed_at", &filed)] {
            if !period.is_unbounded() {
                conditions += &format!(" AND {column} >= ? AND {column} < ?");
                values.extend([&range.start as &dyn Param, &range.end]);
            }
        }
        let total = if conditions.len() == by_name_only {
            self.rooms_matching(filter)?.iter().map(|room| room.drawers).sum()
        } else {
            self.count(&format!("SELECT count(*) FROM drawers WHERE {conditions}"), &values[..])?
        };
        // Counting from the nearer end makes the last page as cheap as the first.
        let limit = limit.min(total.saturating_sub(offset));
        let from_end = total.saturating_sub(offset).saturating_sub(limit);
        let (order, skip) = if from_end < offset { ("DESC", from_end) } else { ("ASC", offset) };
        let window = [limit as i64, skip as i64];
        values.extend([&window[0] as &dyn Param, &window[1]]);
        let sql = format!("SELECT no FROM drawers WHERE {conditions} ORDER BY id {order} LIMIT ? OFFSET ?");
        let mut items = self.drawers_by_no(self.all(&sql, &values[..], first)?)?;
        if order == "DESC" {
            items.reverse();
        }
        Ok(Page { items, total })
    }

    /// The drawers of these rooms that were said last, newest first.
    pub fn newest(&self, rooms: &[RoomCount], most: usize) -> Result<Vec<Drawer>> {
        let mut found: Vec<(i64, DrawerNo)> = Vec::new();
        for room in rooms {
            found.extend(self.all(
                "SELECT said_at, no FROM drawers WHERE room = ?1 ORDER BY said_at DESC, no DESC LIMIT ?2",
                [room.no, most as i64],
                |row| Ok((row.get::<i64>(0)?, row.get::<DrawerNo>(1)?)),
            )?);
        }
        found.sort_unstable_by(|a, b| b.cmp(a));
        self.drawers_by_no(found.iter().take(most).map(|&(_, no)| no))
    }

    /// An agent's last entries, newest first.
    pub fn diary(&self, agent: &str, wing: Option<&str>, most: u32) -> Result<Page<Drawer>> {
        let items = self.all(
            select_drawers!(
                "WHERE d.kind = 1 AND d.speaker = ?1 AND r.wing = coalesce(?2, r.wing)
                 ORDER BY d.said_at DESC, d.no DESC LIMIT ?3"
            ),
            params![agent, wing, most],
            read_drawer,
        )?;
        let total = self.count(
            "SELECT count(*) FROM drawers d JOIN rooms r ON r.no = d.room
             WHERE d.kind = 1 AND d.speaker = ?1 AND r.wing = coalesce(?2, r.wing)",
            params![agent, wing],
        )?;
        Ok(Page { items, total })
    }
}
