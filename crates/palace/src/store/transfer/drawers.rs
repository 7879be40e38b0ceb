//! Merging drawers.
//!
//! Of two edits the later wins. The other is dropped only if some edit was made on top of it; otherwise it becomes a
//! *rival*: a drawer of its own, marked as replaced by the winner, with an id that every machine gives it alike.

use std::collections::HashSet;

use super::merge::{Fate, is_later};
use crate::drawer::{DrawerNo, Kind};
use crate::error::Result;
use crate::forget::Gate;
use crate::ids;
use crate::store::forget::Buried;
use crate::store::rows::NewRow;
use crate::store::{Transaction, first, params};
use crate::transfer::Tally;
use crate::transfer::record::{Clock, Drawer, SharedTurn, Time};

/// The date of a section as an earlier version of its document had it, which yields to the current version's.
const OUTDATED: Time = Time(0);

/// Without what is merged apart.
fn bare(drawer: Drawer) -> Drawer {
    Drawer { source_digest: None, supersedes: Vec::new(), ..drawer }
}

fn rank(drawer: &Drawer) -> impl Ord + '_ {
    // A turn grows while it is being said.
    let length = if drawer.kind.is_turn() { drawer.text.len() } else { 0 };
    (&drawer.revives, &drawer.edit, length, &drawer.clock, &drawer.placed, drawer.revised_at.unwrap_or(drawer.filed_at))
}

/// The drawer that keeps the text of `loser`, if that of `winner` does not take its place.
fn rival_of(loser: &Drawer, winner: &Drawer) -> Option<Drawer> {
    if loser.revives != winner.revives {
        return None;
    }
    if loser.edit == winner.edit {
        // Two wordings under one id, as when mining meets a reworded turn. A section's differ only by what was forgotten.
        let is_other = loser.kind != Kind::Section && !winner.text.starts_with(&loser.text);
        return is_other.then(|| Drawer { id: ids::variant(&loser.id, &loser.text), ..loser.clone() });
    }
    let id = ids::variant(&loser.id, &loser.edit.as_ref()?.0);
    Some(Drawer { id, kind: Kind::Note, replaced_by: Some(loser.id.clone()), ..loser.clone() })
}

impl Transaction<'_> {
    pub(super) fn merge_drawer(&mut self, record: &Drawer, gate: &Gate, tally: &mut Tally) -> Result<Fate> {
        let mut new = bare(record.clone());
        if self.is_deleted(&new.id, new.revives.as_ref())? || !self.leave_out_buried(&mut new)? {
            return Ok(Fate::Deleted);
        }
        let source = record.source.as_ref().map(|key| self.number_of("sources", key)).transpose()?;
        let known = self.one("SELECT no FROM drawers WHERE id = ?1", [&record.id], first)?;
        let is_spent = |winner| self.is_spent_rival(&record.id, winner, record.edit.as_ref(), record.revives.as_ref());
        let is_outdated = self.is_outdated(record)?;
        if record.replaced_by.as_deref().map_or(Ok(false), is_spent)?
            || (known.is_none() && (is_outdated || self.has_given_way(record, source)?))
        {
            return Ok(Fate::Present);
        }
        if let Some(clock) = [&record.clock, &record.placed, &record.revives, &record.edit].into_iter().flatten().max()
        {
            self.observe(&clock.0)?;
        }
        new.revised_at = if is_outdated { Some(OUTDATED) } else { new.revised_at };
        let old = known.map(|no| self.drawer_record(no).map(|old| (no, bare(old)))).transpose()?;
        let (fate, winner, loser) = match &old {
            None => (Fate::Added, &new, None),
            Some((_, old)) => {
                if new.text != old.text && new.text == gate.text(&old.text) {
                    // The same text, stored before secrets were masked.
                    (new.text, new.passages) = (old.text.clone(), old.passages.clone());
                }
                if new.kind == Kind::Task && self.has_task(&new.id)? {
                    // How a task stands follows from the events here.
                    new.metadata.clone_from(&old.metadata);
                }
                if is_later(&new, old, rank) {
                    (Fate::Updated, &new, Some(old))
                } else {
                    (Fate::Present, old, Some(&new))
                }
            }
        };
        if fate != Fate::Present {
            self.write_drawer(&new, source, old.as_ref())?;
        }
        if record.revives == winner.revives && winner.edit.is_some() {
            for edit in &record.supersedes {
                self.run(
                    "INSERT OR IGNORE INTO superseded_edits (id, edit) VALUES (?1, ?2)",
                    params![record.id, edit],
                )?;
            }
        }
        if winner.edit.is_some() || winner.revives.is_some() {
            self.drop_spent_rivals(&record.id, tally)?;
        }
        let Some(loser) = loser else { return Ok(fate) };
        if let Some(source) = loser.source.clone().filter(|_| loser.kind.is_turn() && loser.source != winner.source) {
            self.merge_shared_turn(&SharedTurn { drawer: record.id.clone(), source, position: loser.position })?;
        }
        if let Some(rival) = rival_of(loser, winner) {
            tally.rivals += u64::from(self.merge_drawer(&rival, gate, tally)? == Fate::Added);
        }
        Ok(fate)
    }

    /// One that was deleted, or that the conversation itself filed, is nothing to share.
    pub(super) fn merge_shared_turn(&self, turn: &SharedTurn) -> Result<Fate> {
        if self.is_part_buried(Buried::Source, &turn.source)? {
            return Ok(Fate::Deleted);
        }
        let source = self.number_of("sources", &turn.source)?;
        let shared = self.run(
            "INSERT INTO shared_turns (drawer, source, position) SELECT no, ?2, ?3 FROM drawers
             WHERE id = ?1 AND source IS DISTINCT FROM ?2
             ON CONFLICT (drawer, source) DO UPDATE SET position = ?3 WHERE shared_turns.position > ?3",
            params![turn.drawer, source, turn.position],
        )?;
        self.extend_to(source, turn.position, 0)?;
        Ok(if shared > 0 { Fate::Added } else { Fate::Present })
    }

    /// A document has a new version. What people edited stays, as it does when a file is mined again.
    pub(super) fn keep_only_sections(&mut self, source: i64, sections: &[String], tally: &mut Tally) -> Result<()> {
        let sections: HashSet<_> = sections.iter().collect();
        let sql = "SELECT no, id FROM drawers WHERE source = ?1 AND clock IS NULL";
        for (no, id) in self.all(sql, [source], |row| Ok((row.get(0)?, row.get::<String>(1)?)))? {
            if sections.contains(&id) {
                self.run("UPDATE drawers SET revised_at = ?2 WHERE no = ?1", params![no, OUTDATED])?;
            } else {
                self.remove_drawer(no)?;
                tally.removed += 1;
            }
        }
        Ok(())
    }

    /// Whether it is a section of a version of its document that has since been replaced.
    fn is_outdated(&self, drawer: &Drawer) -> Result<bool> {
        let sql = "SELECT 1 FROM sources WHERE key = ?1 AND digest <> ?2";
        Ok(self.one(sql, [&drawer.source, &drawer.source_digest], first::<i64>)?.is_some())
    }

    /// Whether mining has replaced it with a better copy: a hook's early turn, or a chunk of the Python program's.
    fn has_given_way(&self, drawer: &Drawer, source: Option<i64>) -> Result<bool> {
        let Drawer { id, kind, position, clock, text, .. } = drawer;
        Ok(clock.is_none()
            && (self.was_imported(id)? || self.is_replaced_early_turn(id, source, (*kind, *position), text)?))
    }

    fn has_task(&self, drawer: &str) -> Result<bool> {
        let sql = "SELECT 1 FROM drawers d JOIN tasks t ON t.id = d.metadata ->> 'task_id' WHERE d.id = ?1";
        Ok(self.one(sql, [drawer], first::<i64>)?.is_some())
    }

    /// Whether it is a rival that nobody has touched, whose edit has turned out to be superseded or deleted.
    fn is_spent_rival(&self, id: &str, winner: &str, edit: Option<&Clock>, revives: Option<&Clock>) -> Result<bool> {
        if edit.is_none_or(|edit| ids::variant(winner, &edit.0) != id) {
            return Ok(false);
        }
        let sql = "SELECT 1 FROM superseded_edits WHERE id = ?1 AND edit = ?2
                   UNION ALL SELECT 1 FROM drawers WHERE id = ?1 AND revives > coalesce(?3, '')";
        Ok(self.one(sql, params![winner, edit, revives], first::<i64>)?.is_some()
            || self.is_deleted(winner, revives)?)
    }

    pub(super) fn drop_spent_rivals(&mut self, winner: &str, tally: &mut Tally) -> Result<()> {
        let replaced: Vec<(DrawerNo, String, Option<Clock>, Option<Clock>)> =
            self.all("SELECT no, id, edit, revives FROM drawers WHERE replaced_by = ?1", [winner], |row| {
                Ok((row.get(0)?, row.get(1)?, row.get(2)?, row.get(3)?))
            })?;
        for (no, id, edit, revives) in replaced {
            if self.is_spent_rival(&id, winner, edit.as_ref(), revives.as_ref())? {
                self.take_away(no, self.is_forgotten(winner)?, tally)?;
            }
        }
        Ok(())
    }

    fn write_drawer(&mut self, new: &Drawer, source: Option<i64>, old: Option<&(DrawerNo, Drawer)>) -> Result<()> {
        let (room, passages) = (self.room_no(&new.wing, &new.room)?, new.ranges());
        let Drawer {
            id, kind, position, slot, place, heading, speaker, said_at, added_by, clock, metadata, text, ..
        } = new;
        let no = match old {
            None => self.insert_drawer(&NewRow {
                id,
                kind: *kind,
                room,
                source,
                position: *position,
                slot: *slot,
                place: place.clone(),
                heading: heading.as_deref(),
                speaker: speaker.as_deref(),
                said_at: said_at.0,
                added_by: added_by.as_deref(),
                clock: clock.clone().map(|clock| clock.0),
                metadata: metadata.clone().map(|metadata| metadata.0),
                text,
                passages: &passages,
            })?,
            Some(&(no, ref old)) => {
                self.run(
                    "UPDATE drawers SET (kind, room, source, position, slot, place, heading, speaker, said_at, added_by,
                                         clock, metadata) = (?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10, ?11, ?12, ?13)
                     WHERE no = ?1",
                    params![no, *kind as u8, room, source, position, slot, place, heading, speaker, said_at, added_by, clock, metadata],
                )?;
                if (&old.text, &old.passages, &old.speaker, old.kind) != (text, &new.passages, speaker, *kind)
                    && let Some(stored) = self.drawer_by_no(no)?
                {
                    self.rewrite_drawer(&stored, text, &passages)?;
                }
                if old.revives != new.revives {
                    self.run("DELETE FROM superseded_edits WHERE id = ?1", [id])?;
                }
                self.run("DELETE FROM shared_turns WHERE drawer = ?1 AND source = ?2", params![no, source])?;
                self.changed.insert(no);
                no
            }
        };
        let sql = "UPDATE drawers SET replaced_by = ?2 WHERE no = ?1 AND replaced_by IS DISTINCT FROM ?2";
        self.run(sql, params![no, new.replaced_by])?;
        // Last, because triggers have dated the changes above as ours.
        self.run(
            "UPDATE drawers SET (filed_at, modified_at, revised_at, placed, revives, edit) = (?2, ?3, ?4, ?5, ?6, ?7) WHERE no = ?1",
            params![no, new.filed_at, new.modified_at, new.revised_at, new.placed, new.revives, new.edit],
        )?;
        if new.revives.is_some() {
            self.run("DELETE FROM tombstones WHERE id = ?1", [id])?;
        }
        let threaded = if kind.is_threaded() { passages.len() as u32 } else { 0 };
        source.map_or(Ok(()), |source| self.extend_to(source, *position, slot + threaded))
    }

    /// The conversation's next turn goes after this one.
    fn extend_to(&self, source: i64, position: u32, next_slot: u32) -> Result<()> {
        let sql = "UPDATE sources SET next_position = CASE WHEN next_position > ?2 THEN next_position ELSE ?2 + 1 END,
                                      next_slot = CASE WHEN next_slot > ?3 THEN next_slot ELSE ?3 END
                   WHERE no = ?1 AND kind IN ('conversation', 'imported') AND (next_position <= ?2 OR next_slot < ?3)";
        self.run(sql, params![source, position, next_slot]).map(drop)
    }
}
