//! What mining writes. A document mirrors its file; `turns` adds to conversations.

use std::borrow::Cow;
use std::collections::HashMap;
use std::ops::Range;
use std::time::{Duration, Instant};

use jiff::Timestamp;
use sources::{Section, Turn};

use super::rows::{NewRow, place_text};
use super::{Project, Store, Transaction, first, params};
use crate::drawer::{DrawerNo, Kind};
use crate::error::Result;
use crate::{embed, ids};

/// Long enough for a writer that retries every millisecond to get its turn.
pub(super) const PAUSE_FOR_OTHERS: Duration = Duration::from_millis(2);

const MANY_DRAWERS: u64 = 2_000;
/// How often a mine looks for waiting writers.
const BETWEEN_LOOKS: Duration = Duration::from_millis(10);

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
    pub host: Cow<'static, str>,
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
        self.file_mined_until(batch, agent, |_, _| Ok(false))
    }

    /// The same, but it commits early for a writer who is waiting. Also returns whether one was.
    pub fn file_mined_giving_way(&self, batch: &[Mined], agent: &str) -> Result<(Vec<Tally>, bool)> {
        let (mut looked, mut is_awaited) = (None, false);
        let tallies = self.file_mined_until(batch, agent, |tx, done| {
            let is_due = match batch.get(done) {
                // A file's record goes with its text.
                Some(Mined::Finished { .. }) => false,
                Some(_) => looked.get_or_insert_with(Instant::now).elapsed() >= BETWEEN_LOOKS,
                None => true,
            };
            if is_due {
                (is_awaited, looked) = (tx.is_awaited()?, Some(Instant::now()));
            }
            Ok(is_awaited)
        })?;
        Ok((tallies, is_awaited))
    }

    /// `is_enough` is asked after each item, with how many are done.
    fn file_mined_until(
        &self,
        batch: &[Mined],
        agent: &str,
        mut is_enough: impl FnMut(&Transaction<'_>, usize) -> Result<bool>,
    ) -> Result<Vec<Tally>> {
        let gate = self.gate()?;
        let passed: Vec<_> = batch.iter().map(|item| item.passed(&gate)).collect();
        let is_conversation = |item: &Mined| matches!(item, Mined::Conversation(_));
        let mut tx = if batch.iter().all(is_conversation) { self.begin_within_limits() } else { self.begin() }?;
        if batch.iter().map(|item| item.most_added().added).sum::<u64>() > MANY_DRAWERS {
            tx.expect_many_rows()?;
        }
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
            if is_enough(&tx, tallies.len())? {
                break;
            }
        }
        tx.commit()?;
        std::thread::sleep(PAUSE_FOR_OTHERS);
        Ok(tallies)
    }
}

fn section_ids(key: &str, sections: &[NewSection]) -> Vec<String> {
    let mut repeats = HashMap::new();
    let texts = sections.iter().map(|new| &new.section.text);
    texts
        .map(|text| ids::section(key, text, *repeats.entry(text).and_modify(|count| *count += 1).or_insert(0)))
        .collect()
}

impl Transaction<'_> {
    /// Ids come from the sections `as_read`, so forgetting a string changes none.
    fn replace_document(&mut self, document: &MinedDocument, as_read: &[NewSection], agent: &str) -> Result<Tally> {
        let (source, key) = self.document_source(document)?;
        if self.is_source_buried(&key, &document.path)? {
            return Ok(Tally::default());
        }
        let room = self.room_no(&document.wing, &document.room)?;
        let old = self.all("SELECT id, no, clock IS NOT NULL FROM drawers WHERE source = ?1", [source], |row| {
            Ok((row.get::<String>(0)?, (row.get::<DrawerNo>(1)?, row.get::<bool>(2)?)))
        })?;
        let mut old: HashMap<_, _> = old.into_iter().collect();
        let placed = self.placed_drawers(source, &document.wing)?;
        let chosen_rooms: HashMap<_, _> = placed.iter().map(|placed| (placed.no, placed.room)).collect();
        let ids = section_ids(&key, as_read);
        let taken = self.taken_ids(ids.iter().map(String::as_str).filter(|&id| !old.contains_key(id)))?;
        let sections = self.unburied_sections(document, &key)?;
        let (mut tally, mut slot, mut rows) = (Tally::default(), 0, Vec::new());
        for ((position, new), id) in (0..).zip(&sections).zip(&ids) {
            let NewSection { section, passages } = &**new;
            let place = place_text(&section.place);
            let known = if taken.contains(id) { self.adopt(id, source)? } else { old.remove(id) };
            if let Some((no, is_edited)) = known {
                tally.present += 1;
                let room = chosen_rooms.get(&no).copied().unwrap_or(room);
                let moved = self.run(
                    "UPDATE drawers SET position = ?2, slot = ?3, place = ?4, heading = ?5, room = coalesce(?6, room)
                     WHERE no = ?1 AND (position, slot, place, heading, room)
                         IS DISTINCT FROM (?2, ?3, ?4, ?5, coalesce(?6, room))",
                    params![no, position, slot, place, section.heading, (!is_edited).then_some(room)],
                )?;
                self.changed.extend((moved > 0).then_some(no));
            } else if !passages.is_empty() && !taken.contains(id) {
                tally.added += 1;
                rows.push(NewRow {
                    id,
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
                    text: &section.text,
                    passages,
                });
            }
            slot += passages.len() as u32;
        }
        for (no, &NewRow { position, .. }) in self.insert_drawers(&rows)?.into_iter().zip(&rows) {
            // New text goes to the room that was chosen for the text at its place, or just before it.
            let before = placed[..placed.partition_point(|placed| placed.position <= position)].last();
            if let Some(before) = before.filter(|before| before.position + 1 >= position) {
                self.place_like(no, before)?;
            }
        }
        for (no, _) in old.into_values().filter(|(_, is_edited)| !is_edited) {
            tally.removed += 1;
            self.remove_drawer(no)?;
        }
        Ok(tally)
    }

    fn unburied_sections<'d>(&self, document: &'d MinedDocument, key: &str) -> Result<Vec<Cow<'d, NewSection>>> {
        let buried = self.with_buried_lines(key, &document.path)?;
        let unburied = |new: &'d NewSection| {
            Ok(self.without_lines_buried_under(&buried, &new.section.text)?.map_or(Cow::Borrowed(new), |text| {
                let passages = embed::cut(&text, None);
                Cow::Owned(NewSection { section: Section { text, ..new.section.clone() }, passages })
            }))
        };
        document.sections.iter().map(unburied).collect()
    }

    /// Finds the document by its path, else by its place in the project, else under its former name; or makes it.
    fn document_source(&mut self, document: &MinedDocument) -> Result<(i64, String)> {
        let MinedDocument { project, path, relative, member, digest, renamed_from, .. } = document;
        let known = self.one(
            "SELECT no, key, path, missing OR relative <> ?3, 1 FROM sources
             WHERE path = ?1 AND member IS NOT DISTINCT FROM ?4 AND kind = 'document'
             UNION ALL SELECT no, key, path, missing, 2 FROM sources WHERE project = ?2 AND relative = ?3
             UNION ALL SELECT no, key, path, TRUE, 3 FROM sources WHERE no = ?5 AND digest = ?6
             ORDER BY 5 LIMIT 1",
            params![path, project.no, relative, member, renamed_from, digest],
            |row| Ok((row.get(0)?, row.get(1)?, row.get::<String>(2)?, row.get::<bool>(3)?)),
        )?;
        if let Some((no, key, old_path, index_is_stale)) = known {
            self.run(
                "UPDATE sources SET path = ?2, project = ?3, relative = ?4, digest = ?5, missing = FALSE WHERE no = ?1",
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

    /// Gives a source back to a drawer that lost its own in a salvage. Returns its number, and whether it was edited.
    pub(super) fn adopt(&mut self, id: &str, source: i64) -> Result<Option<(DrawerNo, bool)>> {
        let sql = "SELECT no, clock IS NOT NULL FROM drawers WHERE id = ?1";
        let orphan = self.one(sql, [id], |row| Ok((row.get(0)?, row.get(1)?)))?;
        if let Some((no, _)) = orphan {
            self.run("UPDATE drawers SET source = ?2 WHERE no = ?1", [no, source])?;
            self.changed.insert(no);
        }
        Ok(orphan)
    }

    fn finish_file(&mut self, path: &str, record: &FileRecord, documents: Option<&[Option<String>]>) -> Result<Tally> {
        self.run(
            "INSERT INTO files (path, fingerprint, recipe, bookmark, skipped) VALUES (?1, ?2, ?3, ?4, ?5)
             ON CONFLICT (path) DO UPDATE SET fingerprint = ?2, recipe = ?3, bookmark = ?4, skipped = ?5",
            params![path, record.fingerprint, record.recipe, record.bookmark, record.skipped],
        )?;
        let mut tally = Tally::default();
        let Some(current) = documents else { return Ok(tally) };
        let known =
            self.all("SELECT no, member FROM sources WHERE path = ?1 AND kind = 'document'", [path], |row| {
                Ok((row.get::<i64>(0)?, row.get::<Option<String>>(1)?))
            })?;
        for (source, _) in known.into_iter().filter(|(_, member)| !current.contains(member)) {
            for no in self.all("SELECT no FROM drawers WHERE source = ?1 AND clock IS NULL", [source], first)? {
                tally.removed += 1;
                self.remove_drawer(no)?;
            }
            self.retire_document_if_empty(source)?;
        }
        Ok(tally)
    }

    /// It stays as a version with no sections, by which another palace learns in a merge that they are gone.
    pub(super) fn retire_document_if_empty(&self, source: i64) -> Result<()> {
        let sql = "UPDATE sources SET digest = '' WHERE no = ?1
                   AND NOT EXISTS (SELECT 1 FROM drawers WHERE source = ?1 AND clock IS NULL)";
        self.run(sql, [source]).map(drop)
    }

    pub(super) fn drop_source_if_empty(&self, source: i64) -> Result<()> {
        let sql = "DELETE FROM sources WHERE no = ?1 AND NOT EXISTS (SELECT 1 FROM drawers WHERE source = ?1)";
        self.run(sql, [source]).map(drop)
    }
}
