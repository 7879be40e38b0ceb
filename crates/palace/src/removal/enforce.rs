//! Making the rows obey tombstones that were not made here: those that a merge, a salvage or a
//! forget in the live palace brings.
//!
//! Nothing here leaves a tombstone of its own, so every palace ends with the same ones.

use model::redact::Clean;
use model::{DrawerRowId, Kind, Result};
use store::sql::{Lookup, first, pair};
use store::{EARLY_TURNS, Removal, SourcePart, Transaction, read_drawer, select_drawers, values};

use super::{SourceNames, empty_request, pass_on_shared_turns};
use crate::embed;

/// The type of an event of which only its place in the log is left.
pub(crate) const ERASED_EVENT: &str = "mempalace.forgotten";

/// The condition that the tombstone `t` beats the drawer `d`.
///
/// A drawer that was added again, or restored, names the tombstone that it `revives`. Only the first
/// has a later clock too, and so only the first beats a forget that its machine had not heard of.
const OUTLASTS_DRAWER: &str =
    "(t.clock > coalesce(d.revives, '') OR (t.forgotten AND t.clock > coalesce(d.clock, '')))";

/// Applies every tombstone to every row. Returns whether that changed any.
pub(crate) fn enforce_all(tx: &mut Transaction<'_>) -> Result<bool> {
    let sql = format!(
        "SELECT d.no, t.forgotten FROM tombstones t JOIN drawers d ON d.id = t.id
         WHERE {OUTLASTS_DRAWER}"
    );
    for (row_id, is_forgotten) in tx.query_all(&sql, [], pair)? {
        take_away(tx, row_id, is_forgotten)?;
    }
    let sql = "SELECT id FROM tombstones t WHERE forgotten
               AND (EXISTS (SELECT 1 FROM events WHERE id = t.id)
                    OR EXISTS (SELECT 1 FROM artifacts WHERE id = t.id))";
    let mut has_erased = false;
    for id in tx.query_all(sql, [], first::<String>)? {
        has_erased |= erase_logged(tx, &id)?;
    }
    enforce_parts(tx)?;
    Ok(has_erased || !tx.changed.is_empty())
}

/// Applies the tombstones of sources, titles, lines and early turns. Each names its source by a
/// hash, so every source is asked. Returns how many drawers went.
pub(crate) fn enforce_parts(tx: &mut Transaction<'_>) -> Result<u64> {
    let known = tx.part_tombstones()?;
    if known.is_empty() {
        return Ok(0);
    }
    let mut removed = 0;
    for names in SourceNames::all(tx)? {
        let may_have = |part: SourcePart<'_>| {
            names
                .every()
                .iter()
                .any(|name| known.contains(&part.id(name)))
        };
        if may_have(SourcePart::Source) && names.is_forgotten(tx)? {
            removed += take_source_away(tx, &names)?;
            continue;
        }
        if may_have(SourcePart::Title)
            && let Some(how) = tx.removal_of(&SourcePart::Title.id(&names.key))?
            && drop_title(tx, names.row_id)?
        {
            owe_clearing(tx, names.row_id, how)?;
        }
        if may_have(SourcePart::Lines) {
            removed += cut_lines(tx, &names)?;
        }
    }
    let sql = select_drawers!("WHERE d.id > ?1 AND d.id < ?1 || '~' AND d.clock IS NULL");
    for turn in tx.query_all(sql, [EARLY_TURNS], read_drawer)? {
        if let Some(source) = &turn.source
            && let Some(names) = SourceNames::of(tx, source.row_id)?
            && let Some(how) = tx.removal_of_early_turn(
                &names.key,
                &turn.text,
                turn.position,
                turn.filed_at.as_microsecond(),
            )?
        {
            take_away(tx, turn.row_id, how == Removal::Forgotten)?;
            removed += 1;
        }
    }
    Ok(removed)
}

/// Removes a drawer and its unused vectors. For one that is forgotten, clearing its bytes from
/// every file is then owed.
pub(crate) fn take_away(
    tx: &mut Transaction<'_>,
    row_id: DrawerRowId,
    is_forgotten: bool,
) -> Result<()> {
    if is_forgotten {
        let sql = "INSERT INTO forgetting (drawer, source)
                   VALUES (?1, (SELECT source FROM drawers WHERE no = ?1))";
        tx.execute(sql, [row_id])?;
    }
    if let Some(task) = tx.drawer_by_row_id(row_id)?
        && task.kind == Kind::Task
    {
        empty_request(tx, &task)?;
    }
    let vectors = tx.vectors_of(row_id)?;
    tx.remove_drawer(row_id)?;
    tx.drop_vectors_if_unused(&vectors)
}

/// Erases the event or the artifact that has this id. Returns whether there was one.
///
/// An event's row stays, with nothing that its writer chose. Peers and watchers go by its number and
/// its id, and would otherwise ask for it again.
pub(crate) fn erase_logged(tx: &Transaction<'_>, id: &str) -> Result<bool> {
    let id = Lookup(id);
    let sql = "DELETE FROM tasks WHERE request = (SELECT seq FROM events WHERE id = ?1)";
    tx.execute(sql, [id])?;
    let events = tx.execute(
        "UPDATE events SET type = ?2, stream = 'forgotten', room = 'forgotten', topic = NULL,
             from_agent = 'forgotten', to_agent = NULL, correlation_id = NULL, branch = NULL,
             base_commit = NULL, status = NULL, artifact_ids = '[]', metadata = '{}', body = ''
         WHERE id = ?1 AND type <> ?2",
        (id, Clean::literal(ERASED_EVENT)),
    )?;
    let erased = events + tx.execute("DELETE FROM artifacts WHERE id = ?1", [id])?;
    if erased > 0 {
        // No drawer has the number 0.
        tx.execute("INSERT INTO forgetting (drawer) VALUES (0)", [])?;
    }
    Ok(erased > 0)
}

/// Removes a source's title. Returns whether it had one.
pub(super) fn drop_title(tx: &mut Transaction<'_>, source: i64) -> Result<bool> {
    let sql = "UPDATE sources SET title = NULL WHERE no = ?1 AND title NOTNULL";
    let had_one = tx.execute(sql, [source])? > 0;
    if had_one {
        tx.touch_source(source)?;
    }
    Ok(had_one)
}

/// Takes the lines that have tombstones out of a source's drawers. Returns how many had nothing
/// else, and went.
pub(super) fn cut_lines(tx: &mut Transaction<'_>, names: &SourceNames) -> Result<u64> {
    cut_headings(tx, names)?;
    let marked = tx.with_line_tombstones(&names.key, &names.path)?;
    let mut removed = 0;
    for (row_id, text) in names.mined_texts(tx)? {
        let Some(rest) = tx.without_lines_tombstoned_under(&marked, Clean::stored(&text))? else {
            continue;
        };
        for (_, how) in tx.tombstoned_lines(&marked, &text)? {
            owe_clearing(tx, names.row_id, how)?;
        }
        if rest.is_empty() {
            take_away(tx, row_id, false)?;
            removed += 1;
        } else if let Some(old) = tx.drawer_by_row_id(row_id)? {
            // Its dates stay, so that it is what a merge makes of its record.
            let sql = "SELECT modified_at, revised_at FROM drawers WHERE no = ?1";
            let dates: (Option<i64>, Option<i64>) = tx.query_one(sql, [row_id], pair)?;
            tx.rewrite_drawer(&old, rest.as_deref(), &embed::cut(&rest, None))?;
            let sql = "UPDATE drawers SET modified_at = ?2, revised_at = ?3 WHERE no = ?1";
            tx.execute(sql, values![row_id, dates.0, dates.1])?;
        }
    }
    Ok(removed)
}

/// Removes the headings of a source's sections that were made from lines which have tombstones.
pub(super) fn cut_headings(tx: &mut Transaction<'_>, names: &SourceNames) -> Result<()> {
    let marked = tx.with_line_tombstones(&names.key, &names.path)?;
    let sql = "SELECT DISTINCT heading FROM drawers WHERE source = ?1 AND heading NOTNULL";
    for heading in tx.query_all(sql, [names.row_id], first::<String>)? {
        let Some(how) = tx.removal_of_heading(&marked, Some(&heading))? else {
            continue;
        };
        let sql =
            "UPDATE drawers SET heading = NULL WHERE source = ?1 AND heading = ?2 RETURNING no";
        let changed: Vec<DrawerRowId> =
            tx.execute_returning(sql, values![names.row_id, Lookup(&heading)], first)?;
        tx.changed.extend(changed);
        owe_clearing(tx, names.row_id, how)?;
    }
    Ok(())
}

/// Removes all that a forgotten source has, but the turns that another conversation holds. Returns
/// how many drawers went.
fn take_source_away(tx: &mut Transaction<'_>, names: &SourceNames) -> Result<u64> {
    let source = names.row_id;
    pass_on_shared_turns(tx, source, |_| false)?;
    let drawers = tx.query_all("SELECT no FROM drawers WHERE source = ?1", [source], first)?;
    for &row_id in &drawers {
        take_away(tx, row_id, true)?;
    }
    // A document's row stays, so that it is known when it is renamed.
    let sql = "DELETE FROM sources WHERE no = ?1 AND kind <> 'document'";
    if tx.execute(sql, [source])? > 0 {
        owe_clearing(tx, source, Removal::Forgotten)?;
    }
    Ok(drawers.len() as u64)
}

/// Records, for what was forgotten, that a source's earlier words must leave every file.
fn owe_clearing(tx: &Transaction<'_>, source: i64, how: Removal) -> Result<()> {
    if how == Removal::Forgotten {
        let sql = "INSERT INTO forgetting (drawer, source) VALUES (0, ?1)";
        tx.execute(sql, [source])?;
    }
    Ok(())
}
