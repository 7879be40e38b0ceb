//! Moving many drawers to other wings and rooms, in ways that the next mine respects.

use super::mined::PAUSE_FOR_OTHERS;
use super::{Snapshot, Store, Transaction, first, params};
use crate::drawer::{Drawer, DrawerNo, Filter, Kind};
use crate::error::Result;

/// A wing may be renamed, then split, then renamed again.
const LONGEST_ROUTE: usize = 8;

/// A drawer of some wing, without its text.
pub(crate) struct Member {
    pub no: DrawerNo,
    pub kind: Kind,
    pub room_no: i64,
    pub room: String,
    pub source: Option<i64>,
    /// The folder of the project that it came from.
    pub project: Option<String>,
}

pub(crate) struct Move<'a> {
    pub drawer: &'a Member,
    pub wing: &'a str,
    pub room: &'a str,
}

/// Where mining files what was meant for a wing that has been renamed or split.
pub(crate) struct Routes(Vec<(String, String, String)>);

impl Routes {
    pub fn follow(&self, wing: &str, project: Option<&str>) -> String {
        let step = |wing: &&str| {
            let route = |project: &str| self.0.iter().find(|route| route.0 == *wing && route.1 == project);
            project.and_then(route).or_else(|| route("")).map(|route| route.2.as_str())
        };
        std::iter::successors(Some(wing), step).take(LONGEST_ROUTE).last().unwrap_or(wing).to_owned()
    }
}

impl Snapshot<'_> {
    pub fn routes(&self) -> Result<Routes> {
        let sql = "SELECT wing, project, target FROM wing_routes";
        self.all(sql, [], |row| Ok((row.get(0)?, row.get(1)?, row.get(2)?))).map(Routes)
    }

    /// Each source's drawers are together and in order.
    pub fn members(&self, wing: &str) -> Result<Vec<Member>> {
        self.all(
            "SELECT d.no, d.kind, r.no, r.room, d.source,
                    coalesce(s.directory, (SELECT min(path) FROM roots WHERE project = s.project))
             FROM rooms r JOIN drawers d ON d.room = r.no LEFT JOIN sources s ON s.no = d.source
             WHERE r.wing = ?1 ORDER BY d.source NULLS FIRST, d.position, d.no",
            [wing],
            |row| {
                Ok(Member {
                    no: row.get(0)?,
                    kind: Kind::ALL.get(usize::from(row.get::<u8>(1)?)).copied().unwrap_or(Kind::Note),
                    room_no: row.get(2)?,
                    room: row.get(3)?,
                    source: row.get(4)?,
                    project: row.get(5)?,
                })
            },
        )
    }

    /// A page of the matching drawers, the last said first.
    pub fn latest(&self, filter: &Filter, limit: u32, offset: u32) -> Result<Vec<Drawer>> {
        let (said, filed) = (filter.said.micros(), filter.filed.micros());
        let kind_and_speaker = super::browse::kind_and_speaker(filter, "?11");
        let sql = format!(
            "SELECT no FROM drawers
             WHERE room IN (SELECT no FROM rooms WHERE wing = coalesce(?1, wing) AND room = coalesce(?2, room))
             AND said_at >= ?3 AND said_at < ?4 AND (?5 OR (filed_at >= ?6 AND filed_at < ?7))
             AND (?8 IS NULL OR source IN (SELECT no FROM sources WHERE path = ?8)) {kind_and_speaker}
             ORDER BY said_at DESC, no DESC LIMIT ?9 OFFSET ?10"
        );
        let nos = self.all(
            &sql,
            params![
                filter.wing,
                filter.room,
                said.start,
                said.end,
                filter.filed.is_unbounded(),
                filed.start,
                filed.end,
                filter.source,
                limit,
                offset,
                filter.speaker
            ],
            first,
        )?;
        self.drawers_by_no(nos)
    }
}

impl Store {
    /// From now on, what mining would file in `wing` goes to `target`: one project's text, or all of it.
    pub fn route_wing(&self, wing: &str, project: Option<&str>, target: &str) -> Result<()> {
        let tx = self.begin()?;
        tx.run("DELETE FROM wing_routes WHERE wing = ?1 AND project IN (?2, '')", params![target, project])?;
        tx.run(
            "INSERT INTO wing_routes (wing, project, target, clock) VALUES (?1, coalesce(?2, ''), ?3, ?4)
             ON CONFLICT (wing, project) DO UPDATE SET target = ?3, clock = ?4",
            params![wing, project, target, tx.tick()?],
        )?;
        tx.run(
            "UPDATE projects SET wing = ?3
             WHERE wing = ?1 AND (?2 IS NULL OR no IN (SELECT project FROM roots WHERE path = ?2))",
            params![wing, project, target],
        )?;
        let rooms = tx.all("SELECT no, room FROM rooms WHERE wing = ?1", [wing], |row| {
            Ok((row.get::<i64>(0)?, row.get::<String>(1)?))
        })?;
        for (old, room) in rooms {
            tx.run(
                "UPDATE sources SET room = ?3 WHERE room = ?1 AND (?2 IS NULL OR directory = ?2)",
                params![old, project, tx.room_no(target, &room)?],
            )?;
        }
        tx.commit()
    }

    /// Returns how many moved: a drawer that somebody has moved or deleted meanwhile is left alone.
    pub fn move_drawers(&self, moves: &[Move<'_>]) -> Result<u64> {
        let mut tx = self.begin()?;
        let clock = tx.tick()?;
        for Move { drawer, wing, room } in moves {
            let moved = tx.run(
                "UPDATE drawers SET room = ?3, clock = CASE WHEN clock IS NOT NULL THEN ?4 END,
                                    placed = CASE WHEN ?5 THEN ?4 ELSE placed END
                 WHERE no = ?1 AND room = ?2",
                params![drawer.no, drawer.room_no, tx.room_no(wing, room)?, clock, *room != drawer.room],
            )?;
            tx.changed.extend((moved > 0).then_some(drawer.no));
        }
        let moved = tx.changed.len() as u64;
        tx.commit()?;
        std::thread::sleep(PAUSE_FOR_OTHERS);
        Ok(moved)
    }
}

/// A mined drawer whose room was chosen afterwards.
pub(super) struct Placed {
    pub no: DrawerNo,
    pub position: u32,
    /// The room of that name in the wing that its source is now filed in.
    pub room: i64,
    clock: String,
}

impl Transaction<'_> {
    /// In order of position.
    pub(super) fn placed_drawers(&self, source: i64, wing: &str) -> Result<Vec<Placed>> {
        let placed: Vec<(DrawerNo, u32, String, String)> = self.all(
            "SELECT d.no, d.position, r.room, d.placed FROM drawers d JOIN rooms r ON r.no = d.room
             WHERE d.source = ?1 AND d.placed IS NOT NULL AND d.clock IS NULL ORDER BY d.position",
            [source],
            |row| Ok((row.get(0)?, row.get(1)?, row.get(2)?, row.get(3)?)),
        )?;
        let in_wing = |(no, position, room, clock): (_, _, String, _)| {
            Ok(Placed { no, position, room: self.room_no(wing, &room)?, clock })
        };
        placed.into_iter().map(in_wing).collect()
    }

    pub(super) fn place_like(&self, drawer: DrawerNo, model: &Placed) -> Result<()> {
        let sql = "UPDATE drawers SET room = ?2, placed = ?3 WHERE no = ?1";
        self.run(sql, params![drawer, model.room, model.clock]).map(drop)
    }
}
