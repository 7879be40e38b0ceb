//! What people and agents write: notes, diary entries, edits and deletions.

use std::ops::Range;

use serde_json::{Map, Value};

use super::rows::NewRow;
use super::{Store, Transaction, first, params};
use crate::drawer::{Drawer, DrawerNo, Kind};
use crate::embed::Embedded;
use crate::error::{Error, Result};
use crate::ids;
use crate::tokens::EDITED_BY;

pub(crate) struct NewNote<'a> {
    pub id: String,
    pub kind: Kind,
    pub wing: &'a str,
    pub room: &'a str,
    pub text: &'a str,
    pub source: Option<&'a str>,
    pub speaker: Option<&'a str>,
    pub added_by: Option<&'a str>,
    pub metadata: Map<String, Value>,
    /// The ids of the drawers that it supersedes.
    pub replaces: Vec<String>,
    pub passages: Vec<Range<usize>>,
    pub vectors: Option<Embedded>,
}

#[derive(Default)]
pub(crate) struct DrawerEdit<'a> {
    pub wing: Option<&'a str>,
    pub room: Option<&'a str>,
    pub text: Option<(&'a str, Vec<Range<usize>>)>,
    pub vectors: Option<Embedded>,
}

impl Store {
    /// The stored drawer, and whether it is new.
    pub fn add_note(&self, note: &NewNote<'_>) -> Result<(Drawer, bool)> {
        let mut tx = self.begin_within_limits()?;
        let added = tx.add_note(note)?;
        tx.commit()?;
        Ok(added)
    }

    /// `None` if there is no such drawer. From now on mining leaves it alone.
    pub fn edit_drawer(&self, id: &str, edit: &DrawerEdit<'_>) -> Result<Option<Drawer>> {
        let mut tx = self.begin_within_limits()?;
        let Some(old) = tx.seen_drawer(id)? else { return Ok(None) };
        let room = tx.room_no(edit.wing.unwrap_or(&old.wing), edit.room.unwrap_or(&old.room))?;
        tx.run(
            "UPDATE drawers SET room = ?2, clock = ?3, modified_at = ?4, metadata = coalesce(?5, metadata) WHERE no = ?1",
            params![old.no, room, tx.tick()?, tx.now, tx.signed(old.metadata.clone(), EDITED_BY)],
        )?;
        tx.record_write("edit_drawer", id)?;
        tx.changed.insert(old.no);
        if let Some((text, passages)) = edit.text.as_ref().filter(|(text, _)| *text != old.text) {
            let before = tx.vectors_of(old.no)?;
            tx.rewrite_drawer(&old, text, passages)?;
            let sql =
                "INSERT OR IGNORE INTO superseded_edits SELECT id, edit FROM drawers WHERE no = ?1 AND edit NOTNULL";
            tx.run(sql, [old.no])?;
            tx.run("UPDATE drawers SET edit = clock WHERE no = ?1", [old.no])?;
            if let Some(vectors) = &edit.vectors {
                tx.attach_vectors(old.no, vectors)?;
            }
            tx.drop_vectors_if_unused(&before)?;
        }
        let edited = tx.drawer(id)?;
        tx.commit()?;
        Ok(edited)
    }

    /// Deletes for good: mining will not bring these back. Returns, in order, what each id named.
    pub fn delete_drawers(&self, ids: &[&str]) -> Result<Vec<Option<Drawer>>> {
        let mut tx = self.begin_within_limits()?;
        let mut deleted = Vec::new();
        for id in ids {
            let drawer = tx.seen_drawer(id)?;
            if let Some(drawer) = &drawer {
                tx.record_write("delete_drawer", id)?;
                tx.bury(drawer.no, id)?;
            }
            deleted.push(drawer);
        }
        tx.commit()?;
        Ok(deleted)
    }
}

impl Transaction<'_> {
    pub(super) fn add_note(&mut self, note: &NewNote<'_>) -> Result<(Drawer, bool)> {
        self.admit_wing(note.wing)?;
        let mut id = note.id.clone();
        let existing = loop {
            match self.drawer(&id)? {
                Some(same) if (&*same.text, &*same.wing, &*same.room) == (note.text, note.wing, note.room) => {
                    break Some(same.no);
                }
                // The drawer that once held this text has been edited or moved, so the text needs another.
                Some(_) => id = ids::variant(&id, note.text),
                None => break None,
            }
        };
        match existing {
            // Saying it again makes it current again.
            Some(no) => self.set_replacement(no, None)?,
            None => self.insert_note(&id, note)?,
        }
        for replaced in note.replaces.iter().filter(|replaced| **replaced != id) {
            let old = self.seen_drawer(replaced)?;
            let old = old.ok_or_else(|| Error::NotFound(format!("Drawer not found: {replaced}")))?;
            self.set_replacement(old.no, Some(&id))?;
            self.record_write("replace_drawer", replaced)?;
        }
        let stored = self.drawer(&id)?.ok_or_else(|| Error::Damaged("a drawer just written is gone".into()))?;
        Ok((stored, existing.is_none()))
    }

    fn insert_note(&mut self, id: &str, note: &NewNote<'_>) -> Result<()> {
        let tombstone = self.one("DELETE FROM tombstones WHERE id = ?1 RETURNING clock", [id], first::<String>)?;
        let row = NewRow {
            id,
            kind: note.kind,
            room: self.room_no(note.wing, note.room)?,
            source: note.source.map(|path| self.label(path)).transpose()?,
            position: 0,
            slot: 0,
            place: None,
            heading: None,
            speaker: note.speaker,
            said_at: self.now,
            added_by: note.added_by,
            clock: Some(self.tick()?),
            metadata: (!note.metadata.is_empty()).then(|| Value::Object(note.metadata.clone()).to_string()),
            text: note.text,
            passages: &note.passages,
        };
        let no = self.insert_drawer(&row)?;
        self.run("UPDATE drawers SET revives = ?2 WHERE no = ?1 AND ?2 NOTNULL", params![no, tombstone])?;
        note.vectors.as_ref().map_or(Ok(()), |vectors| self.attach_vectors(no, vectors))
    }

    pub(super) fn set_replacement(&self, no: DrawerNo, by: Option<&str>) -> Result<()> {
        let sql = "UPDATE drawers SET replaced_by = ?2, clock = ?3 WHERE no = ?1 AND replaced_by IS DISTINCT FROM ?2";
        self.run(sql, params![no, by, self.tick()?]).map(drop)
    }

    /// The source that a note's writer named. It is apart from a mined file of that path, so mining never touches it.
    pub(super) fn label(&self, path: &str) -> Result<i64> {
        let key = ids::digest(["label", path]);
        match self.one("SELECT no FROM sources WHERE key = ?1", [&key], first)? {
            Some(no) => Ok(no),
            None => self.insert("INSERT INTO sources (key, kind, path) VALUES (?1, 'label', ?2)", [&key, path]),
        }
    }

    fn bury(&mut self, no: DrawerNo, id: &str) -> Result<()> {
        let vectors = self.vectors_of(no)?;
        self.remove_drawer(no)?;
        self.drop_vectors_if_unused(&vectors)?;
        let sql = "INSERT INTO tombstones (id, clock) VALUES (?1, ?2) ON CONFLICT (id) DO UPDATE SET clock = ?2";
        self.run(sql, [id, &self.tick()?])?;
        // What it replaced is current again.
        self.run("UPDATE drawers SET replaced_by = NULL WHERE replaced_by = ?1", [id]).map(drop)
    }
}
