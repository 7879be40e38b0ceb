//! What people and agents write themselves. These take no lock and are never refused for another's sake.

use std::ops::Range;

use jiff::Timestamp;
use serde_json::Map;

use crate::drawer::{Drawer, Kind, Page, embedded_texts};
use crate::embed::{self, Embedded};
use crate::error::{Error, Result};
use crate::palace::Palace;
use crate::store::{DrawerEdit, NewNote};
use crate::{ids, names};

#[derive(Debug, Clone, Default)]
pub struct Note<'a> {
    pub wing: &'a str,
    pub room: &'a str,
    pub text: &'a str,
    /// Any name for where it came from.
    pub source: Option<&'a str>,
    pub added_by: &'a str,
    /// The ids, long or short, of drawers that this supersedes.
    pub replaces: &'a [&'a str],
}

#[derive(Debug, Clone, Default)]
pub struct DiaryEntry<'a> {
    pub agent: &'a str,
    pub text: &'a str,
    pub topic: &'a str,
    /// By default the agent's own.
    pub wing: Option<&'a str>,
}

#[derive(Debug, Clone, Default)]
pub struct Edit<'a> {
    pub text: Option<&'a str>,
    pub wing: Option<&'a str>,
    pub room: Option<&'a str>,
}

impl Palace {
    /// The stored drawer, and whether it is new: filing the same text in the same room again changes nothing.
    pub fn add(&self, note: &Note<'_>) -> Result<(Drawer, bool)> {
        let gate = self.gate()?;
        let (wing, room) = (&gate.name(names::name("wing", note.wing)?), &gate.name(names::name("room", note.room)?));
        let text = &gate.text(names::text("content", note.text)?);
        let replaces = note.replaces.iter().map(|id| Ok(self.drawer(id)?.id)).collect::<Result<_>>()?;
        let (passages, vectors) = self.prepare(text, None)?;
        self.store.add_note(&NewNote {
            id: ids::note(wing, room, text),
            kind: Kind::Note,
            wing,
            room,
            text,
            source: note.source.filter(|source| !source.is_empty()).map(|source| gate.path(source)).as_deref(),
            speaker: None,
            added_by: Some(&gate.text(note.added_by)),
            metadata: Map::new(),
            replaces,
            passages,
            vectors,
        })
    }

    /// Always a new entry, even if the words are the same.
    pub fn write_diary(&self, entry: &DiaryEntry<'_>) -> Result<Drawer> {
        let gate = self.gate()?;
        let agent = gate.name(names::name("agent_name", entry.agent)?).to_lowercase();
        let (text, topic) =
            (&*gate.text(names::text("entry", entry.text)?), gate.text(names::name("topic", entry.topic)?));
        let wing = match entry.wing {
            Some(wing) => names::name("wing", wing)?.to_owned(),
            None => format!("wing_{}", agent.replace(' ', "_")),
        };
        let wing = gate.name(&wing);
        let (passages, vectors) = self.prepare(text, None)?;
        let now = self.settings.zone.to_datetime(Timestamp::now());
        let (drawer, _) = self.store.add_note(&NewNote {
            id: format!("diary_{wing}_{}_{}", now.strftime("%Y%m%d_%H%M%S%6f"), &ids::sha256_hex(text)[..12]),
            kind: Kind::Diary,
            wing: &wing,
            room: "diary",
            text,
            source: None,
            speaker: Some(&agent),
            added_by: None,
            metadata: Map::from_iter([("topic".into(), topic.into())]),
            replaces: Vec::new(),
            passages,
            vectors,
        })?;
        Ok(drawer)
    }

    /// An agent's last entries, newest first, from one wing or all. The name's case does not matter. Masked.
    pub fn diary(&self, agent: &str, wing: Option<&str>, most: u32) -> Result<Page<Drawer>> {
        let snapshot = self.store.snapshot()?;
        let mut page = snapshot.diary(&names::name("agent_name", agent)?.to_lowercase(), wing, most)?;
        snapshot.mask(&mut page.items).map(|()| page)
    }

    /// The id stays. One bad field refuses the whole edit.
    pub fn edit(&self, id: &str, edit: &Edit<'_>) -> Result<Drawer> {
        let (old, gate) = (self.drawer(id)?, self.gate()?);
        let [wing, room] = [edit.wing, edit.room].map(|name| name.map(|name| gate.name(name)));
        let text = edit.text.map(|text| gate.text(text));
        let mut change = DrawerEdit {
            wing: wing.as_deref().map(|wing| names::name("wing", wing)).transpose()?,
            room: room.as_deref().map(|room| names::name("room", room)).transpose()?,
            ..DrawerEdit::default()
        };
        if let Some(text) = text.as_deref() {
            let (passages, vectors) =
                self.prepare(names::text("content", text)?, old.speaker.as_deref().filter(|_| old.kind.is_speech()))?;
            (change.text, change.vectors) = (Some((text, passages)), vectors);
        }
        self.store.edit_drawer(&old.id, &change)?.ok_or_else(|| Error::NotFound(format!("Drawer not found: {id}")))
    }

    /// Deletes for good, in one step: mining does not bring these back. Returns what each id named, in order.
    pub fn delete(&self, ids: &[&str]) -> Result<Vec<Option<Drawer>>> {
        let full = ids.iter().map(|id| match self.drawer(id) {
            Err(Error::NotFound(_)) => Ok((*id).to_owned()),
            found => found.map(|drawer| drawer.id),
        });
        let full = full.collect::<Result<Vec<_>>>()?;
        if !self.exists() {
            return Ok(vec![None; ids.len()]);
        }
        self.store.delete_drawers(&full.iter().map(String::as_str).collect::<Vec<_>>())
    }

    /// Cuts and embeds a text before its transaction begins. Without a model it is stored all the same, to wait.
    pub(crate) fn prepare(&self, text: &str, speaker: Option<&str>) -> Result<(Vec<Range<usize>>, Option<Embedded>)> {
        self.store.prepare_to_write()?;
        let snapshot = self.store.snapshot()?;
        let model = snapshot.models()?.searched;
        let embedder = self.embedders.load(&model.name).ok();
        let passages = embed::cut(text, embedder.as_deref());
        let texts = [embedded_texts(speaker, text, &passages)];
        match embedder.map(|embedder| embedder.embed_drawers(snapshot, model.no, &texts)).transpose() {
            Err(Error::Model(cause)) => {
                tracing::warn!("storing a note without its vector for now: {cause}");
                Ok((passages, None))
            }
            embedded => Ok((passages, embedded?.and_then(|(mut vectors, _)| vectors.pop()))),
        }
    }
}
