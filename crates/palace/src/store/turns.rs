//! Adding mined turns to a conversation, which only ever grows.

use std::borrow::Cow;

use super::forget::Buried;
use super::recall::is_early;
use super::rows::NewRow;
use super::{ConversationPart, NewTurn, Tally, Transaction, first, params};
use crate::drawer::{Drawer, DrawerNo, Kind};
use crate::error::Result;
use crate::{ids, secrets};

struct ConversationEnd {
    source: i64,
    room: i64,
    position: u32,
    slot: u32,
}

impl ConversationEnd {
    /// The row that comes next.
    fn append<'a>(&mut self, id: &'a str, new: &'a NewTurn, agent: &'a str) -> NewRow<'a> {
        let row = NewRow {
            id,
            kind: Kind::from(new.turn.role),
            room: self.room,
            source: Some(self.source),
            position: self.position,
            slot: self.slot,
            place: None,
            heading: None,
            speaker: new.turn.speaker.as_deref(),
            said_at: new.said_at.as_microsecond(),
            added_by: Some(agent),
            clock: None,
            metadata: None,
            text: &new.turn.text,
            passages: &new.passages,
        };
        self.position += 1;
        self.slot += if row.kind.is_threaded() { new.passages.len() as u32 } else { 0 };
        row
    }
}

impl Transaction<'_> {
    pub(super) fn extend_conversation(&mut self, part: &ConversationPart, agent: &str) -> Result<Tally> {
        let key = ids::digest(["conversation", &part.key]);
        if self.is_source_buried(&key, &part.path)? {
            return Ok(Tally::default());
        }
        let mut end = self.conversation_end(part, &key)?;
        let (mut tally, changed_before) = (Tally::default(), self.changed.len());
        let opening = self.unsettled_opening(end.source, end.position, end.slot)?;
        self.retire_early_turns(part, (&mut end.position, &mut end.slot))?;
        let turns = self.unburied_turns(part, &key)?;
        let (mut taken, mut rows) = (self.taken_ids(turns.iter().map(|new| new.id.as_str()))?, Vec::new());
        for new in &turns {
            if !is_early(&new.id) && taken.insert(new.id.clone()) {
                tally.added += 1;
                rows.push(end.append(&new.id, new, agent));
            } else {
                // What it is compared with may be among these.
                self.insert_drawers(&std::mem::take(&mut rows))?;
                tally += self.reconcile_turn(new, agent, &mut end)?;
            }
        }
        self.insert_drawers(&rows)?;
        let sql = "UPDATE sources SET next_position = ?2, next_slot = ?3 WHERE no = ?1";
        self.run(sql, params![end.source, end.position, end.slot])?;
        if let Some(opening) = opening.filter(|it| self.changed.len() > changed_before || end.position > it.turns) {
            self.follow_opening(&opening)?;
        }
        Ok(tally)
    }

    fn unburied_turns<'p>(&self, part: &'p ConversationPart, key: &str) -> Result<Vec<Cow<'p, NewTurn>>> {
        let (buried, mut turns) = (self.with_buried_lines(key, &part.path)?, Vec::new());
        for new in &part.turns {
            match self.without_lines_buried_under(&buried, &new.turn.text)?.map(|text| new.with_text(text)) {
                Some(rest) => turns.extend((!rest.passages.is_empty()).then_some(Cow::Owned(rest))),
                None => turns.push(Cow::Borrowed(new)),
            }
        }
        Ok(turns)
    }

    /// For a turn that may be stored already, or have been deleted.
    fn reconcile_turn(&mut self, new: &NewTurn, agent: &str, end: &mut ConversationEnd) -> Result<Tally> {
        let (mut id, text, mut tally) = (new.id.clone(), new.turn.text.as_str(), Tally::default());
        let mut stored = self.drawer(&id)?;
        stored.iter().try_for_each(|old| self.admit_room(old.room_no))?;
        if let Some(old) = stored.as_ref().filter(|old| !old.text.starts_with(text))
            && !self.is_edited(old.no)?
            // The setting that masks secrets before they are stored may have changed.
            && secrets::mask(&old.text) != text
            && secrets::mask(text) != old.text
        {
            if text.starts_with(&old.text) {
                self.rewrite_drawer(old, text, &new.passages)?;
            } else {
                // Reworded under the same id: both wordings were said, so both are kept.
                id = ids::variant(&id, text);
                stored = self.drawer(&id)?;
            }
        }
        match stored {
            Some(old) => {
                tally.present += 1;
                self.share_turn(&old, end)?;
            }
            None if self.is_buried(&id)? || (id != new.id && self.is_buried(&new.id)?) => {}
            None if self.is_overtaken(new, end.source)? => {}
            None => {
                tally.added += 1;
                self.insert_drawer(&end.append(&id, new, agent))?;
            }
        }
        Ok(tally)
    }

    fn share_turn(&mut self, turn: &Drawer, end: &mut ConversationEnd) -> Result<()> {
        if turn.source.is_none() {
            self.adopt(&turn.id, end.source)?;
            self.run("UPDATE drawers SET room = ?2 WHERE no = ?1 AND clock IS NULL", [turn.no, end.room])?;
            end.position = end.position.max(turn.position + 1);
            end.slot = end.slot.max(turn.slot + turn.passages.len() as u32);
        } else if turn.source.as_ref().is_some_and(|home| home.no != end.source) {
            let sql = "INSERT OR IGNORE INTO shared_turns (drawer, source, position) VALUES (?1, ?2, ?3)";
            end.position += self.run(sql, params![turn.no, end.source, end.position])? as u32;
        }
        Ok(())
    }

    fn conversation_end(&mut self, part: &ConversationPart, key: &str) -> Result<ConversationEnd> {
        let has_title = part.title.is_some() && !self.is_part_buried(Buried::Title, key)?;
        let new_title = part.title.as_ref().filter(|_| has_title);
        let known = self.one(
            "SELECT s.no, s.room, next_position, next_slot, r.wing, r.room, s.title
             FROM sources s JOIN rooms r ON r.no = s.room WHERE key = ?1",
            [key],
            |row| {
                let end = ConversationEnd {
                    source: row.get(0)?,
                    room: row.get(1)?,
                    position: row.get(2)?,
                    slot: row.get(3)?,
                };
                Ok((end, row.get::<String>(4)?, row.get::<String>(5)?, row.get::<Option<String>>(6)?))
            },
        )?;
        let Some((mut end, wing, room, title)) = known else {
            let room = self.room_no(&part.wing, &part.room)?;
            let source = self.insert(
                "INSERT INTO sources (key, kind, path, room, host, title, branch, directory)
                 VALUES (?1, 'conversation', ?2, ?3, ?4, ?5, ?6, ?7)",
                params![key, part.path, room, part.host, new_title, part.branch, part.directory],
            )?;
            return Ok(ConversationEnd { source, room, position: 0, slot: 0 });
        };
        self.admit_room(end.room)?;
        if part.wing_is_chosen && wing != part.wing {
            end.room = self.room_no(&part.wing, &room)?;
            let placed = self.placed_drawers(end.source, &part.wing)?;
            let sql = "UPDATE drawers SET room = ?2 WHERE source = ?1 AND clock IS NULL RETURNING no";
            let moved: Vec<DrawerNo> = self.all(sql, [end.source, end.room], first)?;
            self.changed.extend(moved);
            placed.iter().try_for_each(|placed| self.place_like(placed.no, placed))?;
        }
        if has_title && part.title != title {
            // The title's words are indexed with the opening turn.
            let opening = self.one("SELECT no FROM drawers WHERE source = ?1 AND position = 0", [end.source], first)?;
            self.changed.extend::<Option<DrawerNo>>(opening);
        }
        self.run(
            "UPDATE sources SET path = ?2, room = ?3, title = coalesce(?4, title), branch = coalesce(?5, branch),
                                directory = coalesce(directory, ?6) WHERE no = ?1",
            params![end.source, part.path, end.room, new_title, part.branch, part.directory],
        )?;
        Ok(end)
    }

    fn is_edited(&self, no: DrawerNo) -> Result<bool> {
        self.the("SELECT clock IS NOT NULL FROM drawers WHERE no = ?1", [no], first)
    }
}
