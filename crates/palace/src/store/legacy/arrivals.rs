//! Filing the Python program's drawers. What was changed or removed here always wins over what is read again.

use std::borrow::Cow;
use std::ops::Range;

use jiff::Timestamp;
use serde_json::{Map, Value};

use super::ledger::Seen;
use super::twins::name_digest;
use crate::drawer::{Drawer, DrawerNo, Kind, Place};
use crate::error::Result;
use crate::forget::Gate;
use crate::store::forget::Buried;
use crate::store::mined::PAUSE_FOR_OTHERS;
use crate::store::rows::{NewRow, checksum, place_text};
use crate::store::{Snapshot, Store, Transaction, first, params};
use crate::{embed, ids, spans};

/// How a text came into the old palace.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Provenance {
    /// By a person or an agent.
    Written,
    Document,
    Conversation,
    Swept,
}

#[derive(Clone)]
pub(crate) struct Arrival {
    pub id: String,
    /// The ids of the rows that it was joined from.
    pub pieces: Vec<String>,
    pub provenance: Provenance,
    pub kind: Kind,
    pub wing: String,
    pub room: String,
    pub source: Option<String>,
    pub position: Option<u32>,
    pub place: Place,
    pub speaker: Option<String>,
    pub said_at: Timestamp,
    pub filed_at: Timestamp,
    /// Set if it was edited or moved after it was filed.
    pub modified_at: Option<Timestamp>,
    pub added_by: Option<String>,
    pub metadata: Map<String, Value>,
    pub text: String,
    pub passages: Vec<Range<usize>>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Fate {
    New,
    /// It was imported before, and has since been edited or moved in the old palace.
    Changed,
    /// It is here already, or was removed here.
    Known,
}

impl Arrival {
    fn seen(&self) -> Seen {
        Seen { text: Some(checksum(&self.text)), place: Some(place_sum(&self.wing, &self.room)) }
    }

    /// As it will be stored. The ledger still knows it as it was read, so its old vector is not taken for new text.
    fn passed(&self, gate: &Gate) -> Cow<'_, Self> {
        let is_prompt =
            self.kind == Kind::User || (self.provenance == Provenance::Conversation && self.text.starts_with('>'));
        let text = spans::changed(if is_prompt { gate.prompt(&self.text) } else { gate.text(&self.text) });
        if text.is_none() && gate.is_open() {
            return Cow::Borrowed(self);
        }
        let mut new = self.clone();
        if let Some(text) = text {
            (new.passages, new.text) = (embed::cut(&text, None), text);
        }
        spans::update(&mut new.id, |id| gate.id(id));
        for name in [&mut new.wing, &mut new.room] {
            spans::update(name, |name| gate.name(name));
        }
        if let Some(path) = &mut new.source {
            spans::update(path, |path| gate.path(path));
        }
        for label in new.speaker.iter_mut().chain(&mut new.added_by) {
            spans::update(label, |label| gate.text(label));
        }
        gate.metadata(&mut new.metadata);
        Cow::Owned(new)
    }

    fn metadata_text(&self) -> Option<String> {
        (!self.metadata.is_empty()).then(|| serde_json::to_string(&self.metadata).expect("JSON values"))
    }
}

fn place_sum(wing: &str, room: &str) -> u32 {
    checksum(&format!("{wing}\0{room}"))
}

impl Snapshot<'_> {
    pub fn fate_of(&self, new: &Arrival) -> Result<Fate> {
        Ok(match self.seen(&new.id)? {
            Some(seen) if seen != new.seen() && self.has_drawer(&new.id)? => Fate::Changed,
            None if !self.has_drawer(&new.id)? && !self.is_deleted(&new.id)? => Fate::New,
            _ => Fate::Known,
        })
    }

    fn has_drawer(&self, id: &str) -> Result<bool> {
        Ok(self.one("SELECT 1 FROM drawers WHERE id = ?1", [id], first::<i64>)?.is_some())
    }

    fn is_deleted(&self, id: &str) -> Result<bool> {
        Ok(self.one("SELECT 1 FROM tombstones WHERE id = ?1", [id], first::<i64>)?.is_some())
    }
}

impl Store {
    pub fn import_drawers(&self, arrivals: &[Arrival]) -> Result<Vec<Fate>> {
        let gate = self.gate()?;
        let passed = Vec::from_iter(arrivals.iter().map(|old| old.passed(&gate)));
        let (mut tx, mut fates) = (self.begin()?, Vec::new());
        let routes = tx.routes()?;
        for (old, new) in arrivals.iter().zip(&passed) {
            let wing = routes.follow(&new.wing, None);
            let (fate, no) = match tx.fate_of(old)? {
                Fate::New if new.id != old.id && tx.fate_of(new)? != Fate::New => (Fate::Known, None),
                Fate::New => match tx.unforgotten(new)? {
                    Some(rest) => (Fate::New, Some(tx.insert_arrival(&new.id, &wing, &rest)?)),
                    None => (Fate::Known, None),
                },
                Fate::Changed => tx.follow_change(&wing, new, old.seen())?,
                Fate::Known => (Fate::Known, None),
            };
            tx.enter(&old.id, old.seen(), no.filter(|_| new.id != old.id))?;
            if no.is_some() {
                new.pieces.iter().try_for_each(|piece| tx.enter(piece, Seen::default(), no))?;
            }
            fates.push(fate);
        }
        tx.commit()?;
        std::thread::sleep(PAUSE_FOR_OTHERS);
        Ok(fates)
    }
}

impl Transaction<'_> {
    /// What is left of a chunk that the Python program mined from a file which was forgotten here, whole or in part.
    fn unforgotten<'a>(&self, new: &'a Arrival) -> Result<Option<Cow<'a, Arrival>>> {
        let Some(path) = new.source.as_deref().filter(|_| new.provenance != Provenance::Written) else {
            return Ok(Some(Cow::Borrowed(new)));
        };
        if self.is_part_buried(Buried::Source, path)? {
            return Ok(None);
        }
        let has_buried_lines = self.is_part_buried(Buried::Lines, path)?;
        Ok(match has_buried_lines.then(|| self.without_buried_lines(path, &new.text)).transpose()?.flatten() {
            Some(text) if text.is_empty() => None,
            Some(text) => Some(Cow::Owned(Arrival { passages: embed::cut(&text, None), text, ..new.clone() })),
            None => Some(Cow::Borrowed(new)),
        })
    }

    fn insert_arrival(&mut self, id: &str, wing: &str, new: &Arrival) -> Result<DrawerNo> {
        let (source, position, slot) = match &new.source {
            Some(path) if new.provenance == Provenance::Written => (Some(self.label(path)?), 0, 0),
            Some(path) => self.extend_imported_source(path, new)?,
            None => (None, 0, 0),
        };
        let is_by_hand = new.provenance == Provenance::Written || new.modified_at.is_some();
        let no = self.insert_drawer(&NewRow {
            id,
            kind: new.kind,
            room: self.room_no(wing, &new.room)?,
            source,
            position: new.position.unwrap_or(position),
            slot,
            place: place_text(&new.place),
            heading: None,
            speaker: new.speaker.as_deref(),
            said_at: new.said_at.as_microsecond(),
            added_by: new.added_by.as_deref(),
            clock: is_by_hand.then(|| self.tick()).transpose()?,
            metadata: new.metadata_text(),
            text: &new.text,
            passages: &new.passages,
        })?;
        self.run(
            "UPDATE drawers SET filed_at = ?2, modified_at = ?3 WHERE no = ?1",
            params![no, new.filed_at.as_microsecond(), new.modified_at.map(|time| time.as_microsecond())],
        )?;
        Ok(no)
    }

    /// Returns the source, and the position and slot that its next drawer takes.
    fn extend_imported_source(&self, path: &str, new: &Arrival) -> Result<(Option<i64>, u32, u32)> {
        let key = ids::digest(["imported", path, &format!("{:?}", new.provenance)]);
        let sql = "SELECT no, next_position, next_slot FROM sources WHERE key = ?1";
        let (no, position, slot) = match self.one(sql, [&key], |row| Ok((row.get(0)?, row.get(1)?, row.get(2)?)))? {
            Some(known) => known,
            None => {
                let sql = "INSERT INTO sources (key, kind, path, digest) VALUES (?1, 'imported', ?2, ?3)";
                (self.insert(sql, [&key, path, &name_digest(path)])?, 0u32, 0u32)
            }
        };
        let sql = "UPDATE sources SET next_position = ?2, next_slot = ?3 WHERE no = ?1";
        self.run(sql, params![no, position + 1, slot + new.passages.len() as u32])?;
        self.run("DELETE FROM compared_sources WHERE source = ?1", [no])?;
        Ok((Some(no), position, slot))
    }

    /// Takes the old palace's new text, and its new room, each unless that was changed here too.
    fn follow_change(&mut self, wing: &str, new: &Arrival, now: Seen) -> Result<(Fate, Option<DrawerNo>)> {
        let (Some(old), Some(seen)) = (self.drawer(&new.id)?, self.seen(&new.id)?) else {
            return Ok((Fate::Known, None));
        };
        let mut fate = Fate::Known;
        let is_reworded = new.provenance == Provenance::Conversation && !new.text.starts_with(&old.text);
        if seen.text != now.text && is_reworded && new.modified_at.is_none() {
            return self.keep_both(wing, new);
        }
        if seen.text != now.text && seen.text == Some(checksum(&old.text)) {
            self.take_text(&old, new)?;
            fate = Fate::Changed;
        }
        if seen.place != now.place && seen.place == Some(place_sum(&old.wing, &old.room)) {
            self.run("UPDATE drawers SET room = ?2 WHERE no = ?1", [old.no, self.room_no(wing, &new.room)?])?;
            self.changed.insert(old.no);
            fate = Fate::Changed;
        }
        if fate == Fate::Changed && (new.provenance == Provenance::Written || new.modified_at.is_some()) {
            self.run("UPDATE drawers SET clock = ?2 WHERE no = ?1", params![old.no, self.tick()?])?;
        }
        Ok((fate, Some(old.no)))
    }

    fn take_text(&mut self, old: &Drawer, new: &Arrival) -> Result<()> {
        self.rewrite_drawer(old, &new.text, &new.passages)?;
        let sql = "UPDATE drawers SET metadata = ?2, place = ?3 WHERE no = ?1";
        self.run(sql, params![old.no, new.metadata_text(), place_text(&new.place)])?;
        let source = old.source.as_ref().map(|source| source.no);
        self.run("DELETE FROM compared_sources WHERE source = ?1", [source]).map(drop)
    }

    /// The Python program numbers a transcript's chunks, so after one is rewritten an id holds other words.
    fn keep_both(&mut self, wing: &str, new: &Arrival) -> Result<(Fate, Option<DrawerNo>)> {
        let id = ids::variant(&new.id, &new.text);
        if self.was_imported(&id)? {
            return Ok((Fate::Known, None));
        }
        self.enter(&id, Seen::default(), None)?;
        let Some(rest) = self.unforgotten(new)? else { return Ok((Fate::Known, None)) };
        Ok((Fate::New, Some(self.insert_arrival(&id, wing, &rest)?)))
    }
}
