//! Moving many drawers to other wings and rooms, in ways that the next mine respects.

use std::collections::HashSet;

use model::Result;
use model::redact::Clean;
use store::sql::first;
use store::{PAUSE_FOR_OTHERS, Snapshot, Store, Transaction, values};

use crate::placement::UNHOSTED_CLAIM;
use crate::placement::sql::Member;

/// A drawer, and the wing and room that it is to move to.
pub(crate) struct Move<'a> {
    pub drawer: &'a Member,
    pub wing: &'a str,
    pub room: &'a str,
}

/// Routes what mining would file in `wing` to `target` from now on: one project's text, or all of
/// it.
pub(super) fn route_wing(
    store: &Store,
    wing: &str,
    project: Option<&str>,
    target: &str,
) -> Result<()> {
    let tx = store.begin()?;
    let redactor = tx.redactor()?;
    let wing = redactor.name(wing);
    let target = redactor.name(target);
    let project = project.map(|project| redactor.path(project));
    tx.execute(
        "DELETE FROM wing_routes WHERE wing = ?1 AND project IN (?2, '')",
        values![target, project],
    )?;
    tx.execute(
        "INSERT INTO wing_routes (wing, project, target, clock)
         VALUES (?1, coalesce(?2, ''), ?3, ?4)
         ON CONFLICT (wing, project) DO UPDATE SET target = ?3, clock = ?4",
        values![wing, project, target, tx.tick()?],
    )?;
    tx.execute(
        "UPDATE projects SET wing = ?3
         WHERE wing = ?1 AND (?2 IS NULL OR no IN (SELECT project FROM roots WHERE path = ?2))",
        values![wing, project, target],
    )?;
    if project.is_none() {
        hand_over(&tx, wing.as_deref(), target.as_deref())?;
    }
    let rooms = tx.query_all(
        "SELECT no, room FROM rooms WHERE wing = ?1",
        [&wing],
        |row| Ok((row.get::<i64>(0)?, row.get::<String>(1)?)),
    )?;
    for (old, room) in rooms {
        tx.execute(
            "UPDATE sources SET room = ?3 WHERE room = ?1 AND (?2 IS NULL OR directory = ?2)",
            values![
                old,
                project,
                tx.room_row_id(target.as_deref(), Clean::stored(&room))?
            ],
        )?;
    }
    tx.commit()
}

/// Makes the earlier choices about `wing` hold for `target`: the routes that lead to it, the
/// folders that were split off it, and its deleted hallways.
fn hand_over(tx: &Transaction<'_>, wing: Clean<&str>, target: Clean<&str>) -> Result<()> {
    for sql in [
        "UPDATE wing_routes SET target = ?2, clock = ?3 WHERE target = ?1 AND wing <> ?2",
        "INSERT OR IGNORE INTO wing_routes (wing, project, target, clock)
         SELECT ?2, project, target, ?3 FROM wing_routes
         WHERE wing = ?1 AND project <> '' AND target <> ?2",
    ] {
        tx.execute(sql, values![wing, target, tx.tick()?])?;
    }
    let sql = "INSERT OR IGNORE INTO deleted_hallways (wing, a, b, clock)
               SELECT ?2, a, b, clock FROM deleted_hallways WHERE wing = ?1";
    tx.execute(sql, [wing, target])?;
    Ok(())
}

/// Returns some of the folders that each wing's text came from, as pairs of a wing and a folder:
/// its projects' roots, and two for each room of conversations. No drawer or source is scanned.
pub(super) fn sample_folders(snapshot: &Snapshot<'_>) -> Result<Vec<(String, Option<String>)>> {
    snapshot.query_all(
        "SELECT wing, (SELECT min(directory) FROM sources s
                       WHERE s.room = r.no AND directory IS NOT NULL) FROM rooms r
         UNION
         SELECT wing, (SELECT max(directory) FROM sources s
                       WHERE s.room = r.no AND directory IS NOT NULL) FROM rooms r
         UNION
         SELECT wing, path FROM roots JOIN projects ON no = project",
        [],
        |row| Ok((row.get(0)?, row.get(1)?)),
    )
}

/// Returns the wings of the projects that have a remote: a root's, or one that a team's member sent.
pub(super) fn wings_with_remotes(snapshot: &Snapshot<'_>) -> Result<HashSet<String>> {
    let sql = "SELECT wing FROM roots JOIN projects ON no = project WHERE remote IS NOT NULL
               UNION SELECT wing FROM projects WHERE named AND key NOT LIKE ?1
                   AND no NOT IN (SELECT project FROM roots)";
    let wings = snapshot.query_all(sql, [&format!("{UNHOSTED_CLAIM}%")], first)?;
    Ok(wings.into_iter().collect())
}

/// Moves drawers in one transaction, and returns how many moved. A drawer that somebody has moved
/// or deleted meanwhile is left alone.
pub(super) fn move_drawers(store: &Store, moves: &[Move<'_>]) -> Result<u64> {
    let mut tx = store.begin()?;
    let redactor = tx.redactor()?;
    let clock = tx.tick()?;
    for Move { drawer, wing, room } in moves {
        let wing = redactor.name(wing);
        let room = redactor.name(room);
        let moved = tx.execute(
            "UPDATE drawers SET room = ?3, clock = CASE WHEN clock IS NOT NULL THEN ?4 END,
                                placed = CASE WHEN ?5 OR clock IS NOT NULL THEN ?4 ELSE placed END
             WHERE no = ?1 AND room = ?2",
            values![
                drawer.row_id,
                drawer.room_row_id,
                tx.room_row_id(wing.as_deref(), room.as_deref())?,
                clock,
                *room != drawer.room
            ],
        )?;
        tx.changed.extend((moved > 0).then_some(drawer.row_id));
    }
    let moved = tx.changed.len() as u64;
    tx.commit()?;
    std::thread::sleep(PAUSE_FOR_OTHERS);
    Ok(moved)
}
