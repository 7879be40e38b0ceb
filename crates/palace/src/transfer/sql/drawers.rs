//! Merging drawers.
//!
//! Of two edits the later wins. The other is dropped only if some edit was made on top of it;
//! otherwise it becomes a *conflict copy*: a drawer of its own, marked as replaced by the winner,
//! with an id that every machine gives it alike.

use std::collections::HashSet;

use model::field;
use model::redact::{Clean, Redactor};
use model::{DrawerRowId, Kind, Origin, Result, ids};
use store::sql::{Lookup, first};
use store::{NewRow, ORIGINS_PASS, SourcePart, Transaction, params, values};

use super::deletions::{is_deleted, leave_out_tombstoned, take_away};
use super::export::drawer_record;
use super::merge::{Fate, is_later, number_of, observe};
use crate::mine;
use crate::transfer::fields::{Clock, Time};
use crate::transfer::import::Tally;
use crate::transfer::record::{Drawer, SharedTurn};

/// The date of a section as an earlier version of its document had it, which yields to the current
/// version's.
const OUTDATED: Time = Time(0);

/// Returns the drawer without the fields that are merged separately.
fn bare(drawer: Drawer) -> Drawer {
    Drawer {
        source_digest: None,
        also_in: Vec::new(),
        supersedes: Vec::new(),
        ..drawer
    }
}

/// Returns the key that orders two states of one drawer. The greater wins.
fn rank(drawer: &Drawer) -> impl Ord + '_ {
    // A turn grows while it is being said.
    let length = if drawer.kind.is_turn() {
        drawer.text.len()
    } else {
        0
    };
    (
        &drawer.revives,
        &drawer.edit,
        length,
        &drawer.clock,
        &drawer.placed,
        drawer.revised_at.unwrap_or(drawer.filed_at),
    )
}

/// Returns the drawer that keeps the text of `loser`, if that of `winner` does not take its place.
fn conflict_copy_of(loser: &Drawer, winner: &Drawer) -> Option<Drawer> {
    if loser.revives != winner.revives {
        return None;
    }
    if loser.edit == winner.edit {
        // Two wordings under one id, as when mining meets a reworded turn. A section's differ only
        // by what was forgotten.
        let is_other = loser.kind != Kind::Section && !winner.text.starts_with(&loser.text);
        return is_other.then(|| Drawer {
            id: ids::variant(&loser.id, &loser.text),
            ..loser.clone()
        });
    }
    let id = ids::variant(&loser.id, &loser.edit.as_ref()?.0);
    Some(Drawer {
        id,
        kind: Kind::Note,
        origin: None,
        pasted: Vec::new(),
        replaced_by: Some(loser.id.clone()),
        ..loser.clone()
    })
}

/// Gives a turn the origin of another state of it, if that is better informed. Returns whether it
/// was. Origins merge apart from the rest, so that learning one neither undoes an edit or a move,
/// nor is undone by one.
fn learn_origin(turn: &mut Drawer, other: &Drawer) -> bool {
    // The spans of two texts cannot be compared, since an edit may have taken one out.
    let is_same_text = turn.text == other.text;
    let knowledge = |state: &Drawer| {
        let spans = if is_same_text {
            state.pasted.clone()
        } else {
            Vec::new()
        };
        let bytes: usize = spans.iter().map(|[start, end]| end - start).sum();
        (state.origin.map(Origin::certainty), bytes, spans)
    };
    let is_better = turn.kind == other.kind && knowledge(other) > knowledge(turn);
    if is_better {
        turn.origin = other.origin;
        turn.set_pasted(&other.pasted_spans(), &other.text);
    }
    is_better
}

/// Returns whether somebody moved one state of a drawer to its room after the other got its own. Rooms
/// merge apart from texts, so that an edit on one machine undoes no move on another.
fn was_moved_later(one: &Drawer, other: &Drawer) -> bool {
    one.clock.is_some() && one.revives == other.revives && one.placed > other.placed
}

fn take_room(drawer: &mut Drawer, other: &Drawer) {
    drawer.wing.clone_from(&other.wing);
    drawer.room.clone_from(&other.room);
    drawer.placed.clone_from(&other.placed);
}

/// Gives a stored turn the origin of a record that has the same text.
fn write_origin(tx: &mut Transaction<'_>, row_id: DrawerRowId, record: &Drawer) -> Result<()> {
    if let Some(origin) = record.origin
        && let Some(stored) = tx.drawer_by_row_id(row_id)?
    {
        tx.set_origin(&stored, origin, &record.pasted_spans())?;
    }
    Ok(())
}

/// Merges a drawer, and keeps the text that loses as a conflict copy where that is needed.
pub(super) fn merge_drawer(
    tx: &mut Transaction<'_>,
    record: Clean<&Drawer>,
    redactor: &Redactor,
    tally: &mut Tally,
) -> Result<Fate> {
    let mut new = record.map(|record| bare(record.clone()));
    if is_deleted(tx, &new.id, new.revives.as_ref(), new.clock.as_ref())?
        || !leave_out_tombstoned(tx, &mut new)?
    {
        return Ok(Fate::Deleted);
    }
    let source = match &record.source {
        // It names a forgotten task as its source, and is stored without that.
        Some(key) if record.clock.is_some() && tx.has_part_tombstone(SourcePart::Label, key)? => {
            None
        }
        key => key
            .as_ref()
            .map(|key| number_of(tx, "sources", key))
            .transpose()?,
    };
    let known = tx.query_opt("SELECT no FROM drawers WHERE id = ?1", [&record.id], first)?;
    let is_spent = |winner| {
        is_spent_conflict_copy(
            tx,
            &record.id,
            winner,
            record.edit.as_ref(),
            record.revives.as_ref(),
        )
    };
    let is_outdated = is_outdated(tx, &record)?;
    if record.replaced_by.as_deref().map_or(Ok(false), is_spent)?
        || (known.is_none() && (is_outdated || has_given_way(tx, &record, source)?))
    {
        return Ok(Fate::Present);
    }
    if let Some(clock) = [&record.clock, &record.placed, &record.revives, &record.edit]
        .into_iter()
        .flatten()
        .max()
    {
        observe(tx, &clock.0)?;
    }
    if is_outdated {
        new = new.map(|new| Drawer {
            revised_at: Some(OUTDATED),
            ..new
        });
    }
    let mut old = known
        .map(|row_id| drawer_record(tx, row_id).map(|old| (row_id, bare(old))))
        .transpose()?;
    let mut has_learnt = false;
    let mut before_move = None;
    if let Some((row_id, old)) = &mut old {
        has_learnt = learn_origin(old, &new);
        if has_learnt {
            write_origin(tx, *row_id, old)?;
        }
        if was_moved_later(&new, old) {
            has_learnt = true;
            before_move = Some(old.clone());
            take_room(old, &new);
            let new = new.as_ref();
            let room = tx.room_row_id(field!(new.wing).as_str(), field!(new.room).as_str())?;
            tx.execute(
                "UPDATE drawers SET room = ?2 WHERE no = ?1",
                [*row_id, room],
            )?;
            // Apart, because a trigger has just dated the change as ours.
            let sql = "UPDATE drawers SET placed = ?2, revised_at = ?3 WHERE no = ?1";
            tx.execute(sql, values![*row_id, new.placed, old.revised_at])?;
            tx.changed.insert(*row_id);
        }
        new.update(Clean::stored(&*old), |new, old| {
            learn_origin(new, old);
            if was_moved_later(old, new) {
                take_room(new, old);
            }
        });
    }
    let (fate, winner, loser) = match &old {
        None => (Fate::Added, new.as_ref(), None),
        Some((_, old)) => {
            let old = Clean::stored(old);
            if new.text != old.text && new.text == *redactor.text(&old.text) {
                // The same text, stored before secrets were masked.
                new.update(old, |new, old| {
                    new.text = old.text.clone();
                    new.passages = old.passages.clone();
                    new.pasted = old.pasted.clone();
                });
            }
            if new.kind == Kind::Task && has_task(tx, &new.id)? {
                // How a task stands follows from the events here.
                new.update(old, |new, old| new.metadata.clone_from(&old.metadata));
            }
            if is_later(&*new, *old, rank) {
                (Fate::Updated, new.as_ref(), Some(old))
            } else {
                (Fate::Present, old, Some(new.as_ref()))
            }
        }
    };
    if fate != Fate::Present {
        write_drawer(tx, new.as_ref(), source, old.as_ref())?;
    }
    let fate = if has_learnt { Fate::Updated } else { fate };
    if record.revives == winner.revives && winner.edit.is_some() {
        for edit in &record.supersedes {
            tx.execute(
                "INSERT OR IGNORE INTO superseded_edits (id, edit) VALUES (?1, ?2)",
                values![field!(record.id), edit],
            )?;
        }
    }
    if winner.edit.is_some() || winner.revives.is_some() {
        drop_spent_conflict_copies(tx, &record.id, tally)?;
    }
    let Some(loser) = loser else { return Ok(fate) };
    if let Some(source) = loser
        .source
        .clone()
        .filter(|_| loser.kind.is_turn() && loser.source != winner.source)
    {
        merge_shared_turn(
            tx,
            &SharedTurn {
                drawer: record.id.clone(),
                source,
                position: loser.position,
            },
        )?;
    }
    // In a room that it has only just learnt, the same state would give another copy each time.
    let unmoved = match &before_move {
        Some(before) if before.edit == loser.edit => Clean::stored(before),
        _ if record.edit == loser.edit && record.edit != winner.edit => record,
        _ => loser,
    };
    let conflict_copy = (loser.zip(winner).zip(unmoved)).map(|((loser, winner), unmoved)| {
        let mut copy = conflict_copy_of(loser, winner)?;
        take_room(&mut copy, unmoved);
        Some(copy)
    });
    if let Some(conflict_copy) = conflict_copy.transpose() {
        tally.conflict_copies +=
            u64::from(merge_drawer(tx, conflict_copy.as_ref(), redactor, tally)? == Fate::Added);
    }
    Ok(fate)
}

/// Records that a conversation shares a turn. One that was deleted, or that the conversation itself
/// filed, is nothing to share.
pub(super) fn merge_shared_turn(tx: &Transaction<'_>, turn: &SharedTurn) -> Result<Fate> {
    if tx.has_part_tombstone(SourcePart::Source, &turn.source)? {
        return Ok(Fate::Deleted);
    }
    let source = number_of(tx, "sources", &turn.source)?;
    let shared = tx.execute(
        "INSERT INTO shared_turns (drawer, source, position) SELECT no, ?2, ?3 FROM drawers
         WHERE id = ?1 AND source IS DISTINCT FROM ?2
         ON CONFLICT (drawer, source) DO UPDATE SET position = ?3
         WHERE shared_turns.position > ?3",
        values![Lookup(&turn.drawer), source, turn.position],
    )?;
    extend_to(tx, source, turn.position, 0)?;
    Ok(if shared > 0 {
        Fate::Added
    } else {
        Fate::Present
    })
}

/// Removes the mined sections that a document's new version lacks. What people edited stays, as it
/// does when a file is mined again.
pub(super) fn keep_only_sections(
    tx: &mut Transaction<'_>,
    source: i64,
    sections: &[String],
    tally: &mut Tally,
) -> Result<()> {
    let sections: HashSet<_> = sections.iter().collect();
    let sql = "SELECT no, id FROM drawers WHERE source = ?1 AND clock IS NULL";
    for (row_id, id) in tx.query_all(sql, [source], |row| {
        Ok((row.get(0)?, row.get::<String>(1)?))
    })? {
        if sections.contains(&id) {
            tx.execute(
                "UPDATE drawers SET revised_at = ?2 WHERE no = ?1",
                values![row_id, OUTDATED],
            )?;
        } else {
            tally.removed += u64::from(mine::sql::sharing::release(tx, row_id)?);
        }
    }
    mine::sql::sharing::unshare_others(tx, source, |id| sections.contains(id))
}

/// Returns whether the drawer is a section of a version of its document that has since been
/// replaced.
fn is_outdated(tx: &Transaction<'_>, drawer: &Drawer) -> Result<bool> {
    let sql = "SELECT 1 FROM sources WHERE key = ?1 AND digest <> ?2";
    Ok(tx
        .query_opt(sql, [&drawer.source, &drawer.source_digest], first::<i64>)?
        .is_some())
}

/// Returns whether mining has replaced the drawer with a better copy, as it does a hook's early
/// turn or a chunk of the Python program's.
fn has_given_way(tx: &Transaction<'_>, drawer: &Drawer, source: Option<i64>) -> Result<bool> {
    let Drawer {
        id,
        kind,
        position,
        clock,
        text,
        ..
    } = drawer;
    Ok(clock.is_none()
        && (tx.was_imported(id)?
            || mine::sql::is_replaced_early_turn(tx, id, source, (*kind, *position), text)?))
}

fn has_task(tx: &Transaction<'_>, drawer: &str) -> Result<bool> {
    let sql =
        "SELECT 1 FROM drawers d JOIN tasks t ON t.id = d.metadata ->> 'task_id' WHERE d.id = ?1";
    Ok(tx.query_opt(sql, [drawer], first::<i64>)?.is_some())
}

/// Returns whether this is a conflict copy that nobody has touched, whose edit has turned out to be
/// superseded or deleted.
fn is_spent_conflict_copy(
    tx: &Transaction<'_>,
    id: &str,
    winner: &str,
    edit: Option<&Clock>,
    revives: Option<&Clock>,
) -> Result<bool> {
    if edit.is_none_or(|edit| ids::variant(winner, &edit.0) != id) {
        return Ok(false);
    }
    let sql = "SELECT 1 FROM superseded_edits WHERE id = ?1 AND edit = ?2
               UNION ALL SELECT 1 FROM drawers WHERE id = ?1 AND revives > coalesce(?3, '')";
    Ok(tx
        .query_opt(sql, params![winner, edit, revives], first::<i64>)?
        .is_some()
        || is_deleted(tx, winner, revives, edit)?)
}

/// Removes the conflict copies of `winner` that are no longer needed.
pub(super) fn drop_spent_conflict_copies(
    tx: &mut Transaction<'_>,
    winner: &str,
    tally: &mut Tally,
) -> Result<()> {
    let replaced: Vec<(DrawerRowId, String, Option<Clock>, Option<Clock>)> = tx.query_all(
        "SELECT no, id, edit, revives FROM drawers WHERE replaced_by = ?1",
        [winner],
        |row| Ok((row.get(0)?, row.get(1)?, row.get(2)?, row.get(3)?)),
    )?;
    for (row_id, id, edit, revives) in replaced {
        if is_spent_conflict_copy(tx, &id, winner, edit.as_ref(), revives.as_ref())? {
            take_away(tx, row_id, tx.is_forgotten(winner)?, tally)?;
        }
    }
    Ok(())
}

/// Inserts a drawer's record, or writes it over the `old` row.
fn write_drawer(
    tx: &mut Transaction<'_>,
    new: Clean<&Drawer>,
    source: Option<i64>,
    old: Option<&(DrawerRowId, Drawer)>,
) -> Result<()> {
    let room = tx.room_row_id(field!(new.wing).as_str(), field!(new.room).as_str())?;
    let passages = new.ranges();
    let Drawer {
        kind,
        position,
        slot,
        said_at,
        ..
    } = *new;
    let id = field!(new.id).as_str();
    let place = new.map(|new| new.place.clone()).transpose();
    let heading = field!(new.heading).as_str();
    let speaker = field!(new.speaker).as_str();
    let added_by = field!(new.added_by).as_str();
    let clock = new.map(|new| Some(new.clock.clone()?.0)).transpose();
    let metadata = new.map(|new| Some(new.metadata.clone()?.0)).transpose();
    let text = field!(new.text).as_str();
    let row_id = match old {
        None => tx.insert_drawer(&NewRow {
            id,
            kind: *kind,
            room,
            source,
            position: *position,
            slot: *slot,
            place,
            heading,
            speaker,
            said_at: said_at.0,
            added_by,
            clock,
            metadata,
            text,
            passages: &passages,
            origin: new.origin,
            pasted: &new.pasted_spans(),
        })?,
        Some(&(row_id, ref old)) => {
            tx.execute(
                "UPDATE drawers SET (kind, room, source, position, slot, place, heading,
                     speaker, said_at, added_by,
                                     clock, metadata) = (?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10,
                                         ?11, ?12, ?13)
                 WHERE no = ?1",
                values![
                    row_id,
                    *kind as u8,
                    room,
                    source,
                    position,
                    slot,
                    place,
                    heading,
                    speaker,
                    said_at,
                    added_by,
                    clock,
                    metadata
                ],
            )?;
            if (&old.text, &old.passages, &old.speaker, old.kind)
                != (&new.text, &new.passages, &new.speaker, *kind)
                && let Some(stored) = tx.drawer_by_row_id(row_id)?
            {
                tx.rewrite_drawer(&stored, text, &passages)?;
            }
            if (&old.text, old.origin, &old.pasted) != (&new.text, new.origin, &new.pasted) {
                write_origin(tx, row_id, &new)?;
            }
            if old.revives != new.revives {
                tx.execute("DELETE FROM superseded_edits WHERE id = ?1", [id])?;
            }
            tx.execute(
                "DELETE FROM shared_turns WHERE drawer = ?1 AND source = ?2",
                values![row_id, source],
            )?;
            tx.changed.insert(row_id);
            row_id
        }
    };
    let sql =
        "UPDATE drawers SET replaced_by = ?2 WHERE no = ?1 AND replaced_by IS DISTINCT FROM ?2";
    tx.execute(sql, values![row_id, field!(new.replaced_by)])?;
    // Last, because triggers have dated the changes above as ours.
    tx.execute(
        "UPDATE drawers SET (filed_at, modified_at, revised_at, placed, revives, edit) = (?2,
         ?3, ?4, ?5, ?6, ?7) WHERE no = ?1",
        values![
            row_id,
            new.filed_at,
            new.modified_at,
            new.revised_at,
            new.placed,
            new.revives,
            new.edit
        ],
    )?;
    if let Some(source) = source.filter(|_| kind.is_turn() && new.origin.is_none()) {
        tx.owe_upgrade(ORIGINS_PASS, source)?;
    }
    if new.revives.is_some() {
        tx.execute("DELETE FROM tombstones WHERE id = ?1", [id])?;
    }
    let threaded = if kind.is_threaded() {
        passages.len() as u32
    } else {
        0
    };
    source.map_or(Ok(()), |source| {
        extend_to(tx, source, *position, slot + threaded)
    })
}

/// Moves a conversation's end forward, so that its next turn goes after this one.
fn extend_to(tx: &Transaction<'_>, source: i64, position: u32, next_slot: u32) -> Result<()> {
    let sql = "UPDATE sources SET next_position = CASE WHEN next_position > ?2 THEN next_position ELSE ?2 + 1 END,
                                  next_slot = CASE WHEN next_slot > ?3 THEN next_slot ELSE ?3 END
               WHERE no = ?1 AND kind IN ('conversation', 'imported')
                 AND (next_position <= ?2 OR next_slot < ?3)";
    tx.execute(sql, values![source, position, next_slot])
        .map(drop)
}
