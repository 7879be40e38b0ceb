//! Reading drawers.

mod compression;
mod imported;
mod lines;
mod masking;
mod row;
mod sources;
mod tombstones;
mod touches;

use model::{Drawer, DrawerRowId, Filter, Kind, Origin, Page, Result, RoomCount, ids};

pub(crate) use self::compression::decompress;
pub use self::compression::{DRAWER_TEXT, read_numbered_text, read_text};
pub use self::imported::Seen;
pub(crate) use self::lines::lines_of_heading;
pub use self::lines::{Piece, pieces_of};
pub use self::masking::may_be_cut_short;
pub use self::row::{NewRow, checksum, parse_place, place_text, read_drawer};
pub use self::tombstones::{EARLY_TURNS, Removal, SourcePart};
pub use self::touches::{TOUCHES_PASS, Touch, actions_in, without_request_number};
use crate::db::Snapshot;
use crate::sql::{Param, count_in, first};
use crate::{params, select_drawers};

impl Snapshot<'_> {
    /// Reads the drawer with this id, if there is one.
    pub fn drawer(&self, id: &str) -> Result<Option<Drawer>> {
        self.query_opt(select_drawers!("WHERE d.id = ?1"), [id], read_drawer)
    }

    /// Returns those of these full ids that a drawer has.
    pub fn drawer_ids_among(&self, ids: &[&str]) -> Result<Vec<String>> {
        let sql = "SELECT id FROM drawers WHERE id IN (SELECT value FROM json_each(?1))";
        self.query_all(sql, [ids], first)
    }

    /// Reads the drawer with this row id, if there is one.
    pub fn drawer_by_row_id(&self, row_id: DrawerRowId) -> Result<Option<Drawer>> {
        if let Some(drawer) = self.ahead.borrow().drawers.get(&row_id) {
            return Ok(drawer.clone());
        }
        self.query_opt(select_drawers!("WHERE d.no = ?1"), [row_id], read_drawer)
    }

    /// Reads drawers in the order given, leaving out those that are gone.
    pub fn drawers_by_row_id(
        &self,
        row_ids: impl IntoIterator<Item = DrawerRowId>,
    ) -> Result<Vec<Drawer>> {
        let row_ids = Vec::from_iter(row_ids);
        self.read_drawers_ahead(&row_ids)?;
        row_ids
            .into_iter()
            .filter_map(|row_id| self.drawer_by_row_id(row_id).transpose())
            .collect()
    }

    /// Fetches drawers that are about to be read by row id, in one round trip if the database is
    /// remote. It is for snapshots: a transaction would not see its own changes.
    pub fn read_drawers_ahead(&self, row_ids: &[DrawerRowId]) -> Result<()> {
        if self.is_remote()
            && !row_ids
                .iter()
                .all(|row_id| self.ahead.borrow().drawers.contains_key(row_id))
        {
            let found = self.query_all(
                select_drawers!("WHERE d.no IN (SELECT value FROM json_each(?1))"),
                [row_ids],
                read_drawer,
            )?;
            let absent = row_ids.iter().map(|&row_id| (row_id, None));
            self.ahead.borrow_mut().drawers = absent
                .chain(found.into_iter().map(|it| (it.row_id, Some(it))))
                .collect();
        }
        Ok(())
    }

    /// Reads the drawers whose short id spells `handle`. There may be more than one.
    pub fn drawers_by_handle(&self, handle: i64) -> Result<Vec<Drawer>> {
        let (low, high) = ids::ids_beginning(handle);
        let mut found = self.query_all(
            select_drawers!("WHERE d.handle = ?1"),
            [handle],
            read_drawer,
        )?;
        let spelled = select_drawers!("WHERE d.id >= ?1 AND d.id < ?2 AND d.handle IS NULL");
        found.extend(self.query_all(spelled, [low, high], read_drawer)?);
        Ok(found)
    }

    /// Returns up to `most` row ids that follow `row_id`, in the order of filing.
    pub fn drawer_row_ids_after(
        &self,
        row_id: DrawerRowId,
        most: usize,
    ) -> Result<Vec<DrawerRowId>> {
        self.query_all(
            "SELECT no FROM drawers WHERE no > ?1 ORDER BY no LIMIT ?2",
            [row_id, most as i64],
            first,
        )
    }

    /// Returns the highest row id of a drawer, or 0 if there is none.
    pub fn last_drawer_row_id(&self) -> Result<DrawerRowId> {
        self.query_one("SELECT coalesce(max(no), 0) FROM drawers", [], first)
    }

    /// Reads up to `most` drawers on one side of `drawer` in its source, nearest first. Only turns
    /// and sections have neighbours.
    pub fn beside(&self, drawer: &Drawer, after: bool, most: usize) -> Result<Vec<Drawer>> {
        let Some(source) = drawer
            .source
            .as_ref()
            .filter(|_| drawer.kind.is_turn() || drawer.kind == Kind::Section)
        else {
            return Ok(Vec::new());
        };
        let sql = if after {
            "SELECT position, no FROM drawers WHERE source = ?1 AND position > ?2 UNION ALL
             SELECT position, drawer FROM shared_turns WHERE source = ?1 AND position > ?2
             ORDER BY 1 LIMIT ?3"
        } else {
            "SELECT position, no FROM drawers WHERE source = ?1 AND position < ?2 UNION ALL
             SELECT position, drawer FROM shared_turns WHERE source = ?1 AND position < ?2
             ORDER BY 1 DESC LIMIT ?3"
        };
        let most = i64::try_from(most).unwrap_or(i64::MAX);
        let row_ids: Vec<DrawerRowId> =
            self.query_all(sql, params![source.row_id, drawer.position, most], |row| {
                row.get(1)
            })?;
        row_ids
            .into_iter()
            .filter_map(|row_id| self.drawer_by_row_id(row_id).transpose())
            .collect()
    }

    /// Lists the rooms that have drawers, by wing and name. The counts are kept, not scanned for.
    pub fn rooms(&self) -> Result<Vec<RoomCount>> {
        self.query_all(
            "SELECT no, wing, room, drawers FROM rooms WHERE drawers > 0 ORDER BY wing, room",
            [],
            |row| {
                Ok(RoomCount {
                    row_id: row.get(0)?,
                    wing: row.get(1)?,
                    room: row.get(2)?,
                    drawers: count_in(row, 3)?,
                })
            },
        )
    }

    /// Lists the rooms that a filter's wing and room select.
    pub fn rooms_matching(&self, filter: &Filter) -> Result<Vec<RoomCount>> {
        let fits = |wanted: &Option<String>, name: &str| {
            wanted.as_ref().is_none_or(|wanted| wanted == name)
        };
        let mut rooms = self.rooms()?;
        rooms.retain(|room| fits(&filter.wing, &room.wing) && fits(&filter.room, &room.room));
        Ok(rooms)
    }

    /// Returns the row ids of the sources that have this path.
    pub fn sources_at(&self, path: &str) -> Result<Vec<i64>> {
        self.query_all("SELECT no FROM sources WHERE path = ?1", [path], first)
    }

    /// Reads a page of the matching drawers, ordered by id.
    pub fn list(&self, filter: &Filter, limit: u64, offset: u64) -> Result<Page<Drawer>> {
        let said = filter.said.micros();
        let filed = filter.filed.micros();
        let mut conditions: String = "TRUE".into();
        let mut values: Vec<&dyn Param> = Vec::new();
        if filter.wing.is_some() || filter.room.is_some() {
            conditions += " AND room IN (SELECT no FROM rooms WHERE wing = coalesce(?, wing) \
                           AND room = coalesce(?, room))";
            values.extend([&filter.wing as &dyn Param, &filter.room]);
        }
        let by_name_only = conditions.len();
        conditions += &kind_and_speaker(filter, "?");
        values.extend(
            filter
                .named_speaker()
                .map(|_| &filter.speaker as &dyn Param),
        );
        let asker = self.store.member();
        if !filter.origins.is_empty() {
            conditions += &origin_condition(filter, "?");
            values.push(&asker);
        }
        if let Some(source) = &filter.source {
            conditions += " AND source IN (SELECT no FROM sources WHERE path = ?)";
            values.push(source);
        }
        for (period, column, range) in [
            (filter.said, "said_at", &said),
            (filter.filed, "filed_at", &filed),
        ] {
            if !period.is_unbounded() {
                conditions += &format!(" AND {column} >= ? AND {column} < ?");
                values.extend([&range.start as &dyn Param, &range.end]);
            }
        }
        let total = if conditions.len() == by_name_only {
            self.rooms_matching(filter)?
                .iter()
                .map(|room| room.drawers)
                .sum()
        } else {
            self.count(
                &format!("SELECT count(*) FROM drawers WHERE {conditions}"),
                &values[..],
            )?
        };
        // Counting from the nearer end makes the last page as cheap as the first.
        let limit = limit.min(total.saturating_sub(offset));
        let from_end = total.saturating_sub(offset).saturating_sub(limit);
        let (order, skip) = if from_end < offset {
            ("DESC", from_end)
        } else {
            ("ASC", offset)
        };
        let window = [limit as i64, skip as i64];
        values.extend([&window[0] as &dyn Param, &window[1]]);
        let sql = format!(
            "SELECT no FROM drawers WHERE {conditions} ORDER BY id {order} LIMIT ? OFFSET ?"
        );
        let mut items = self.drawers_by_row_id(self.query_all(&sql, &values[..], first)?)?;
        if order == "DESC" {
            items.reverse();
        }
        Ok(Page { items, total })
    }

    /// Reads the `most` drawers of these rooms that were said last, newest first.
    pub fn newest(&self, rooms: &[RoomCount], most: usize) -> Result<Vec<Drawer>> {
        let mut found: Vec<(i64, DrawerRowId)> = Vec::new();
        for room in rooms {
            found.extend(self.query_all(
                "SELECT said_at, no FROM drawers WHERE room = ?1
                 ORDER BY said_at DESC, no DESC LIMIT ?2",
                [room.row_id, most as i64],
                |row| Ok((row.get::<i64>(0)?, row.get::<DrawerRowId>(1)?)),
            )?);
        }
        found.sort_unstable_by(|a, b| b.cmp(a));
        self.drawers_by_row_id(found.iter().take(most).map(|&(_, row_id)| row_id))
    }

    /// Returns the row ids of the drawers that have this speaker, apart from tool traffic.
    pub fn drawers_said_by(&self, name: &str) -> Result<Vec<DrawerRowId>> {
        self.query_all(
            "SELECT no FROM drawers WHERE speaker = ?1 AND kind NOT IN (5, 6)",
            [name],
            first,
        )
    }

    /// Returns the row ids of the prompts that anybody but this snapshot's member saved. It reads nothing
    /// in a palace that has no members.
    pub fn prompts_of_others(&self) -> Result<Vec<DrawerRowId>> {
        let member = self.store.member();
        if member.is_none() && !self.has_tokens()? {
            return Ok(Vec::new());
        }
        let sql = "SELECT no FROM drawers INDEXED BY prompts_by_room
                   WHERE kind = 3 AND (metadata ->> 'written_by') IS DISTINCT FROM ?1";
        self.query_all(sql, [member], first)
    }

    /// Reads up to `most` turns of one kind that a conversation has before a position, the nearest
    /// first.
    pub fn turns_before(
        &self,
        source: i64,
        kind: Kind,
        position: u32,
        most: usize,
    ) -> Result<Vec<Drawer>> {
        self.query_all(
            select_drawers!(
                "WHERE d.source = ?1 AND +d.kind = ?2 AND d.position < ?3
                             ORDER BY d.position DESC LIMIT ?4"
            ),
            params![source, kind as u8, position, most as i64],
            read_drawer,
        )
    }

    /// Reads up to `most` turns of one kind that a conversation has after a position, or from its
    /// start, in order.
    pub fn turns_after(
        &self,
        source: i64,
        kind: Kind,
        position: Option<u32>,
        most: usize,
    ) -> Result<Vec<Drawer>> {
        self.query_all(
            select_drawers!(
                "WHERE d.source = ?1 AND +d.kind = ?2 AND d.position > ?3
                             ORDER BY d.position LIMIT ?4"
            ),
            params![
                source,
                kind as u8,
                position.map_or(-1, i64::from),
                most as i64
            ],
            read_drawer,
        )
    }
}

/// Returns a filter's kinds and speaker as conditions on `drawers`, each after an `AND`.
///
/// They are written out, not bound, because only then can a partial index be seen to apply.
/// `speaker` is the parameter that has the speaker's name.
pub fn kind_and_speaker(filter: &Filter, speaker: &str) -> String {
    let mut conditions = String::new();
    match filter.matching_kinds().as_deref() {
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

/// Returns a filter's origins as a condition on `drawers` after an `AND`, or nothing if it has none.
/// `asker` is the parameter that has the asking member's name.
///
/// A prompt that the upgrade has not reached counts as the owner's only if a hook saved it.
pub fn origin_condition(filter: &Filter, asker: &str) -> String {
    if filter.origins.is_empty() {
        return String::new();
    }
    let wanted = Origin::ALL
        .into_iter()
        .filter(|origin| filter.origins.has(*origin));
    let wanted = Vec::from_iter(wanted.map(|origin| (origin as u8).to_string())).join(", ");
    let stored =
        "coalesce(origin, CASE WHEN kind = 3 AND added_by = 'hook' THEN 1 WHEN kind = 3 THEN 0
                                        WHEN kind IN (4, 5) THEN 4 WHEN kind = 6 THEN 7 END)";
    let or_pasted = if filter.origins.has(Origin::Pasted) {
        "OR pasted IS NOT NULL"
    } else {
        ""
    };
    format!(" AND (CASE WHEN {stored} = 1 AND (metadata ->> 'written_by') IS DISTINCT FROM {asker} THEN 3
                    ELSE {stored} END IN ({wanted}) {or_pasted})")
}
