//! Making a backup's states the latest, so that a merge does not undo its restore.
//!
//! Other machines, exports and the replica folder still hold what the palace was. Each thing that
//! was deleted or changed since the backup is therefore given a state that comes after that. What was
//! added since is left to come back, which loses nothing.

use model::redact::Clean;
use model::{Kind, Result};
use store::schema::{Role, TABLES};
use store::sql::{Lookup, Read, Row, first, pair};
use store::{Snapshot, Store, Transaction, values};

use super::tables::{Table, put_row};
use crate::removal;
use crate::transfer::record::{Tombstone, WingRoute};

/// Has each transcript that goes on be read from its start. A backup lacks the hashes of private words,
/// which are then learnt again before any later turn is stored.
pub(crate) fn drop_bookmarks(stage: &Store) -> Result<()> {
    let tx = stage.begin()?;
    tx.execute(
        "UPDATE files SET bookmark = NULL WHERE bookmark NOTNULL",
        [],
    )?;
    tx.commit()
}

/// Gives the rows of `stage` the clocks by which they beat those of `live`.
pub(crate) fn overrule(stage: &Store, live: &Snapshot<'_>) -> Result<()> {
    let tx = stage.begin()?;
    let sql = "SELECT clock_millis, clock_count FROM palace";
    tx.observe_clock(live.query_one(sql, [], pair)?)?;
    overrule_deletions(&tx, live)?;
    overrule_drawers(&tx, live)?;
    renew_sections(&tx, live)?;
    overrule_places(&tx, live)?;
    overrule_clocked_rows(&tx, live)?;
    tx.commit()
}

/// Revives the backup's drawers that were deleted since, and lifts the tombstones of their words.
/// What the backup does not hold stays deleted.
fn overrule_deletions(tx: &Transaction<'_>, live: &Snapshot<'_>) -> Result<()> {
    let held = removal::parts_held(tx, &live.part_tombstones()?)?;
    let sql = Tombstone::select("WHERE NOT forgotten");
    live.each_row(&sql, [], Tombstone::read, |tombstone| {
        let id = Clean::stored(tombstone.id.as_str());
        let holds_in_backup = tx.has_tombstone(&id)?;
        let sql = "UPDATE drawers SET revives = max(coalesce(revives, ''), ?2) WHERE id = ?1";
        if tombstone.lifted && holds_in_backup {
            // An earlier restore lifted it, and this one undoes that.
            tx.mark_deleted(id)
        } else if held.contains(*id) && !holds_in_backup {
            tx.lift_tombstone(id)
        } else if tx.execute(sql, (id, &tombstone.clock))? == 0 && !holds_in_backup {
            put_row(tx, Clean::stored(&tombstone))
        } else {
            Ok(())
        }
    })
}

/// What orders the states of a drawer in a merge.
#[derive(PartialEq)]
struct State {
    id: String,
    revives: Option<String>,
    edit: Option<String>,
    clock: Option<String>,
    placed: Option<String>,
    /// The checksum of a section, which differs if lines were deleted from it.
    section: Option<i64>,
    /// Its wing and room, which a wing's renaming changes without any clock.
    room: (String, String),
}

fn select_states(rest: &str) -> String {
    format!(
        "SELECT id, revives, edit, clock, placed, CASE kind WHEN {} THEN checksum END,
             r.wing, r.room
         FROM drawers d JOIN rooms r ON r.no = d.room {rest}",
        Kind::Section as u8
    )
}

fn read_state(row: &Row<'_>) -> Read<State> {
    Ok(State {
        id: row.get(0)?,
        revives: row.get(1)?,
        edit: row.get(2)?,
        clock: row.get(3)?,
        placed: row.get(4)?,
        section: row.get(5)?,
        room: (row.get(6)?, row.get(7)?),
    })
}

/// Puts each drawer's state in the backup on top of the one that it has now.
fn overrule_drawers(tx: &Transaction<'_>, live: &Snapshot<'_>) -> Result<()> {
    let by_id = select_states("WHERE id = ?1");
    live.each_row(&select_states(""), [], read_state, |now| {
        match tx.query_opt(&by_id, [&now.id], read_state)? {
            Some(then) if then != now => overrule_drawer(tx, live, &then, &now),
            // An earlier restore brought it back, and this one undoes that.
            None if now.clock < now.revives && tx.has_tombstone(&now.id)? => {
                tx.mark_deleted(Clean::stored(&now.id))
            }
            _ => Ok(()),
        }
    })
}

fn overrule_drawer(
    tx: &Transaction<'_>,
    live: &Snapshot<'_>,
    then: &State,
    now: &State,
) -> Result<()> {
    let id = Clean::stored(&then.id);
    let tick = tx.tick()?;
    let stamp = |column: &str| {
        let sql = format!("UPDATE drawers SET {column} = ?2 WHERE id = ?1");
        tx.execute(&sql, (id, &tick))
    };
    let mut revives = then.revives.as_ref().max(now.revives.as_ref());
    if then.clock.is_none() {
        // With a clock of its own it would no longer follow its file.
        revives = revives.max(now.clock.as_ref());
    } else if then.clock != now.clock {
        stamp("clock")?;
        if then.edit != now.edit {
            stamp("edit")?;
            let sql = "SELECT edit FROM superseded_edits WHERE id = ?1";
            let earlier = live.query_all(sql, [&now.id], first::<String>)?;
            for edit in earlier.iter().chain(&now.edit).chain(&then.edit) {
                let sql = "INSERT OR IGNORE INTO superseded_edits (id, edit) VALUES (?1, ?2)";
                tx.execute(sql, (id, Clean::stored(edit)))?;
            }
        }
    }
    if then.placed != now.placed {
        stamp("placed")?;
    }
    let sql = "UPDATE drawers SET revives = ?2, revised_at = ?3 WHERE id = ?1";
    tx.execute(sql, values![id, Clean::stored(revives), tx.now])?;
    Ok(())
}

/// Dates anew the sections of each file that has had another version since. Other machines have dropped
/// them, and replication does not send a record twice.
fn renew_sections(tx: &Transaction<'_>, live: &Snapshot<'_>) -> Result<()> {
    let sql = "SELECT key, digest FROM sources WHERE kind = 'document' AND digest NOTNULL";
    live.each_row(sql, [], pair, |(key, digest): (String, String)| {
        let sql = "SELECT no FROM sources WHERE key = ?1 AND digest <> ?2";
        if let Some(source) = tx.query_opt(sql, [&key, &digest], first::<i64>)? {
            let sql = "UPDATE drawers SET revised_at = ?2 WHERE no IN (
                       SELECT no FROM drawers WHERE source = ?1
                       UNION SELECT drawer FROM shared_turns WHERE source = ?1)";
            tx.execute(sql, [source, tx.now])?;
        }
        Ok(())
    })
}

/// Puts the backup's versions of files, its titles and its wings on top of those of now.
fn overrule_places(tx: &Transaction<'_>, live: &Snapshot<'_>) -> Result<()> {
    for (table, state) in [
        (
            "sources",
            "coalesce(digest, '') || (title IS NULL) || coalesce((SELECT wing FROM rooms WHERE no = t.room), '')",
        ),
        ("projects", "wing"),
    ] {
        let read = |row: &Row<'_>| Ok((row.get(0)?, row.get(1)?, row.get(2)?));
        let update =
            format!("UPDATE {table} AS t SET revised_at = ?3 WHERE key = ?1 AND {state} <> ?2");
        let sql = format!("SELECT key, {state}, revised_at FROM {table} t");
        live.each_row(&sql, [], read, |(key, state, at): (String, String, i64)| {
            tx.execute(&update, (Lookup(key), Lookup(state), tx.now.max(at + 1)))?;
            Ok(())
        })?;
    }
    // A route cannot be removed in a merge, so one that the backup lacks leads a wing to itself.
    live.each_row(&WingRoute::select(""), [], WingRoute::read, |route| {
        let sql = "INSERT INTO wing_routes (wing, project, target, clock) VALUES (?1, ?2, ?1, ?4)
                   ON CONFLICT (wing, project) DO UPDATE SET clock = ?4 WHERE target <> ?3";
        let names = [&route.wing, &route.project, &route.target].map(Clean::stored);
        tx.execute(sql, values![names[0], names[1], names[2], tx.tick()?])?;
        Ok(())
    })
}

/// Gives a new clock to each fact, tunnel or other row with an id and a clock that has changed.
fn overrule_clocked_rows(tx: &Transaction<'_>, live: &Snapshot<'_>) -> Result<()> {
    let tables = TABLES.iter().filter(|table| {
        let has = |wanted| table.columns().any(|(name, _)| name == wanted);
        table.role == Role::Exported
            && !["drawers", "tombstones"].contains(&table.name)
            && has("id")
            && has("clock")
    });
    for name in tables.map(|table| table.name) {
        let differs = format!("SELECT 1 FROM {name} WHERE id = ?1 AND clock <> ?2");
        let update = format!("UPDATE {name} SET clock = ?2 WHERE id = ?1");
        let sql = format!("SELECT id, clock FROM {name}");
        live.each_row(&sql, [], pair, |(id, clock): (String, String)| {
            if tx
                .query_opt(&differs, [&id, &clock], first::<i64>)?
                .is_some()
            {
                tx.execute(&update, (Lookup(id), tx.tick()?))?;
            }
            Ok(())
        })?;
    }
    Ok(())
}
