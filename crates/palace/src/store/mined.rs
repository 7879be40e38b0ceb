//! What mining writes. A document mirrors its file; a conversation only ever grows.

use std::borrow::Cow;
use std::collections::HashMap;
use std::ops::Range;
use std::time::Duration;

use jiff::Timestamp;
use rusqlite::params;
use sources::{Section, Turn};

use super::forget::Buried;
use super::rows::{NewRow, place_text};
use super::{Project, Store, Transaction, first};
use crate::drawer::{Drawer, DrawerNo, Kind};
use crate::error::Result;
use crate::{embed, ids, secrets};

/// Long enough for a writer that retries every millisecond to get its turn.
pub(super) const PAUSE_FOR_OTHERS: Duration = Duration::from_millis(2);

#[derive(Debug, Clone, PartialEq)]
pub(crate) struct FileRecord {
    pub fingerprint: String,
    pub recipe: String,
    pub bookmark: Option<String>,
    pub skipped: Option<String>,
}

#[derive(Clone)]
pub(crate) enum Mined {
    Document(MinedDocument),
    Conversation(ConversationPart),
    /// The file has been read to its end. If `documents` is given, those members are all that it now holds.
    Finished {
        path: String,
        record: FileRecord,
        documents: Option<Vec<Option<String>>>,
    },
}

#[derive(Clone)]
pub(crate) struct MinedDocument {
    pub project: Project,
    pub path: String,
    pub relative: String,
    pub member: Option<String>,
    pub digest: String,
    /// The source of a vanished file that had the same text.
    pub renamed_from: Option<i64>,
    pub wing: String,
    pub room: String,
    pub said_at: Timestamp,
    pub sections: Vec<NewSection>,
}

#[derive(Clone)]
pub(crate) struct NewSection {
    pub section: Section,
    pub passages: Vec<Range<usize>>,
}

#[derive(Clone)]
pub(crate) struct ConversationPart {
    pub key: String,
    pub path: String,
    pub host: &'static str,
    pub title: Option<String>,
    pub branch: Option<String>,
    pub directory: Option<String>,
    pub wing: String,
    /// The user named the wing, so turns already filed move there too.
    pub wing_is_chosen: bool,
    pub room: String,
    pub turns: Vec<NewTurn>,
}

#[derive(Clone)]
pub(crate) struct NewTurn {
    pub id: String,
    pub turn: Turn,
    pub said_at: Timestamp,
    pub passages: Vec<Range<usize>>,
}

/// What one write did, in drawers.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub(crate) struct Tally {
    pub added: u64,
    pub present: u64,
    /// Of those present, how many grew, moved or were relabelled.
    pub updated: u64,
    pub removed: u64,
}

impl std::ops::AddAssign for Tally {
    fn add_assign(&mut self, other: Self) {
        self.added += other.added;
        self.present += other.present;
        self.updated += other.updated;
        self.removed += other.removed;
    }
}

impl Mined {
    fn sections(&self) -> &[NewSection] {
        if let Self::Document(document) = self { &document.sections } else { &[] }
    }

    /// What it would do to an empty palace.
    pub fn most_added(&self) -> Tally {
        let added = match self {
            Self::Document(document) => document.sections.len(),
            Self::Conversation(part) => part.turns.len(),
            Self::Finished { .. } => 0,
        };
        Tally { added: added as u64, ..Tally::default() }
    }
}

impl Store {
    /// Applies a batch whole, or not at all. Returns a tally for each item.
    pub fn file_mined(&self, batch: &[Mined], agent: &str) -> Result<Vec<Tally>> {
        let gate = self.gate()?;
        let passed: Vec<_> = batch.iter().map(|item| item.passed(&gate)).collect();
        let mut tx = self.begin()?;
        let mut tallies = Vec::new();
        for (item, as_read) in passed.iter().zip(batch) {
            let changed_before = tx.changed.len();
            let tally = match &**item {
                Mined::Document(document) => tx.replace_document(document, as_read.sections(), agent),
                Mined::Conversation(part) => tx.extend_conversation(part, agent),
                Mined::Finished { path, record, documents } => tx.finish_file(path, record, documents.as_deref()),
            }?;
            let updated = ((tx.changed.len() - changed_before) as u64).saturating_sub(tally.added + tally.removed);
            tallies.push(Tally { updated, ..tally });
        }
        tx.commit()?;
        std::thread::sleep(PAUSE_FOR_OTHERS);
        Ok(tallies)
    }
}

struct ConversationEnd {
    source: i64,
    room: i64,
    position: u32,
    slot: u32,
}

impl Transaction<'_> {
    /// Ids come from the sections `as_read`, so forgetting a string changes none.
    fn replace_document(&mut self, document: &MinedDocument, as_read: &[NewSection], agent: &str) -> Result<Tally> {
        let (source, key) = self.document_source(document)?;
        if self.is_source_buried(&key, &document.path)? {
            return Ok(Tally::default());
        }
        let buried = self.with_buried_lines(&key, &document.path)?;
        let room = self.room_no(&document.wing, &document.room)?;
        let old = self.all("SELECT id, no, clock IS NOT NULL FROM drawers WHERE source = ?1", [source], |row| {
            Ok((row.get::<_, String>(0)?, (row.get::<_, DrawerNo>(1)?, row.get::<_, bool>(2)?)))
        })?;
        let mut old: HashMap<_, _> = old.into_iter().collect();
        let placed = self.placed_drawers(source, &document.wing)?;
        let chosen_rooms: HashMap<_, _> = placed.iter().map(|placed| (placed.no, placed.room)).collect();
        let (mut tally, mut slot, mut repeats) = (Tally::default(), 0, HashMap::new());
        for ((position, NewSection { section, passages }), read) in (0..).zip(&document.sections).zip(as_read) {
            let repeat = repeats.entry(&read.section.text).and_modify(|count| *count += 1).or_insert(0);
            let (id, place) = (ids::section(&key, &read.section.text, *repeat), place_text(&section.place));
            let rest = self.without_lines_buried_under(&buried, &section.text)?;
            let passages = &rest.as_ref().map_or(Cow::Borrowed(passages), |rest| Cow::Owned(embed::cut(rest, None)));
            if let Some((no, is_edited)) =
                old.remove(&id).map_or_else(|| self.adopt(&id, source), |own| Ok(Some(own)))?
            {
                tally.present += 1;
                let room = chosen_rooms.get(&no).copied().unwrap_or(room);
                let moved = self.run(
                    "UPDATE drawers SET position = ?2, slot = ?3, place = ?4, heading = ?5, room = coalesce(?6, room)
                     WHERE no = ?1 AND (position, slot, place, heading, room) IS NOT (?2, ?3, ?4, ?5, coalesce(?6, room))",
                    params![no, position, slot, place, section.heading, (!is_edited).then_some(room)],
                )?;
                self.changed.extend((moved > 0).then_some(no));
            } else if !passages.is_empty() && !self.is_buried(&id)? {
                tally.added += 1;
                let no = self.insert_drawer(&NewRow {
                    id: &id,
                    kind: Kind::Section,
                    room,
                    source: Some(source),
                    position,
                    slot,
                    place,
                    heading: section.heading.as_deref(),
                    speaker: None,
                    said_at: document.said_at.as_microsecond(),
                    added_by: Some(agent),
                    clock: None,
                    metadata: None,
                    text: rest.as_ref().unwrap_or(&section.text),
                    passages,
                })?;
                // New text goes to the room that was chosen for the text at its place, or just before it.
                let before = placed[..placed.partition_point(|placed| placed.position <= position)].last();
                if let Some(before) = before.filter(|before| before.position + 1 >= position) {
                    self.place_like(no, before)?;
                }
            }
            slot += passages.len() as u32;
        }
        for (no, _) in old.into_values().filter(|(_, is_edited)| !is_edited) {
            tally.removed += 1;
            self.remove_drawer(no)?;
        }
        Ok(tally)
    }

    /// Finds the document by its path, else by its place in the project, else under its former name; or makes it.
    fn document_source(&mut self, document: &MinedDocument) -> Result<(i64, String)> {
        let MinedDocument { project, path, relative, member, digest, renamed_from, .. } = document;
        let known = self.one(
            "SELECT no, key, path, missing OR relative <> ?3, 1 FROM sources WHERE path = ?1 AND member IS ?4 AND kind = 'document'
             UNION ALL SELECT no, key, path, missing, 2 FROM sources WHERE project = ?2 AND relative = ?3
             UNION ALL SELECT no, key, path, 1, 3 FROM sources WHERE no = ?5 AND digest = ?6
             ORDER BY 5 LIMIT 1",
            params![path, project.no, relative, member, renamed_from, digest],
            |row| Ok((row.get(0)?, row.get(1)?, row.get::<_, String>(2)?, row.get::<_, bool>(3)?)),
        )?;
        if let Some((no, key, old_path, index_is_stale)) = known {
            self.run(
                "UPDATE sources SET path = ?2, project = ?3, relative = ?4, digest = ?5, missing = 0 WHERE no = ?1",
                params![no, path, project.no, relative, digest],
            )?;
            if old_path != *path {
                // Another checkout of the project: its record must not claim that the palace holds its version.
                self.run("DELETE FROM files WHERE path = ?1", [old_path])?;
            }
            if index_is_stale {
                self.touch_source(no)?;
            }
            return Ok((no, key));
        }
        // A renamed file keeps its key, and so its drawers' ids; a new file in its old place needs another.
        let mut key = ids::digest(["document", &project.key, relative]);
        while self.one("SELECT no FROM sources WHERE key = ?1", [&key], first::<i64>)?.is_some() {
            key = ids::digest([key.as_str()]);
        }
        let no = self.insert(
            "INSERT INTO sources (key, kind, path, project, relative, member, digest)
             VALUES (?1, 'document', ?2, ?3, ?4, ?5, ?6)",
            params![key, path, project.no, relative, member, digest],
        )?;
        Ok((no, key))
    }

    fn extend_conversation(&mut self, part: &ConversationPart, agent: &str) -> Result<Tally> {
        let key = ids::digest(["conversation", &part.key]);
        if self.is_source_buried(&key, &part.path)? {
            return Ok(Tally::default());
        }
        let mut end = self.conversation_end(part, &key)?;
        let mut tally = Tally::default();
        self.retire_early_turns(part, (&mut end.position, &mut end.slot))?;
        let buried = self.with_buried_lines(&key, &part.path)?;
        for new in &part.turns {
            let rest = self.without_lines_buried_under(&buried, &new.turn.text)?.map(|text| new.with_text(text));
            if rest.as_ref().is_some_and(|rest| rest.passages.is_empty()) {
                continue;
            }
            let new = rest.as_ref().unwrap_or(new);
            let (mut id, text) = (new.id.clone(), new.turn.text.as_str());
            let mut stored = self.drawer(&id)?;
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
                    self.share_turn(&old, &mut end)?;
                }
                None if self.is_buried(&id)? || (id != new.id && self.is_buried(&new.id)?) => {}
                None if self.is_overtaken(new, end.source)? => {}
                None => {
                    tally.added += 1;
                    self.append_turn(&id, new, agent, &mut end)?;
                }
            }
        }
        let sql = "UPDATE sources SET next_position = ?2, next_slot = ?3 WHERE no = ?1";
        self.run(sql, params![end.source, end.position, end.slot])?;
        Ok(tally)
    }

    fn append_turn(&mut self, id: &str, new: &NewTurn, agent: &str, end: &mut ConversationEnd) -> Result<()> {
        let kind = Kind::from(new.turn.role);
        self.insert_drawer(&NewRow {
            id,
            kind,
            room: end.room,
            source: Some(end.source),
            position: end.position,
            slot: end.slot,
            place: None,
            heading: None,
            speaker: new.turn.speaker.as_deref(),
            said_at: new.said_at.as_microsecond(),
            added_by: Some(agent),
            clock: None,
            metadata: None,
            text: &new.turn.text,
            passages: &new.passages,
        })?;
        end.position += 1;
        end.slot += if kind.is_threaded() { new.passages.len() as u32 } else { 0 };
        Ok(())
    }

    /// Gives a source back to a drawer that lost its own in a salvage. Returns its number, and whether it was edited.
    fn adopt(&mut self, id: &str, source: i64) -> Result<Option<(DrawerNo, bool)>> {
        let sql = "SELECT no, clock IS NOT NULL FROM drawers WHERE id = ?1";
        let orphan = self.one(sql, [id], |row| Ok((row.get(0)?, row.get(1)?)))?;
        if let Some((no, _)) = orphan {
            self.run("UPDATE drawers SET source = ?2 WHERE no = ?1", [no, source])?;
            self.changed.insert(no);
        }
        Ok(orphan)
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
                Ok((end, row.get::<_, String>(4)?, row.get::<_, String>(5)?, row.get::<_, Option<String>>(6)?))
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

    fn finish_file(&mut self, path: &str, record: &FileRecord, documents: Option<&[Option<String>]>) -> Result<Tally> {
        self.run(
            "INSERT OR REPLACE INTO files (path, fingerprint, recipe, bookmark, skipped) VALUES (?1, ?2, ?3, ?4, ?5)",
            params![path, record.fingerprint, record.recipe, record.bookmark, record.skipped],
        )?;
        let mut tally = Tally::default();
        let Some(current) = documents else { return Ok(tally) };
        let known =
            self.all("SELECT no, member FROM sources WHERE path = ?1 AND kind = 'document'", [path], |row| {
                Ok((row.get::<_, i64>(0)?, row.get::<_, Option<String>>(1)?))
            })?;
        for (source, _) in known.into_iter().filter(|(_, member)| !current.contains(member)) {
            for no in self.all("SELECT no FROM drawers WHERE source = ?1 AND clock IS NULL", [source], first)? {
                tally.removed += 1;
                self.remove_drawer(no)?;
            }
            self.drop_source_if_empty(source)?;
        }
        Ok(tally)
    }

    pub(super) fn drop_source_if_empty(&self, source: i64) -> Result<()> {
        let sql = "DELETE FROM sources WHERE no = ?1 AND NOT EXISTS (SELECT 1 FROM drawers WHERE source = ?1)";
        self.run(sql, [source]).map(drop)
    }

    fn is_edited(&self, no: DrawerNo) -> Result<bool> {
        self.the("SELECT clock IS NOT NULL FROM drawers WHERE no = ?1", [no], first)
    }
}
