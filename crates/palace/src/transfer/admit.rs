//! What a record goes through before it is merged: checks of what the store relies on, and the gate.

use std::borrow::Cow;
use std::ops::Range;
use std::sync::Arc;

use super::record::{Artifact, Drawer, Event, Record, Source, SourceKind, Tunnel};
use crate::drawer::Kind;
use crate::embed::{self, Embedder};
use crate::error::Result;
use crate::forget::Gate;
use crate::graph::{self, TunnelEnd, TunnelKind};
use crate::palace::Palace;
use crate::{ids, spans};

/// The index has 28 bits for a passage's place in its source.
const LAST_SLOT: u32 = 1 << 27;

pub(super) struct Admission {
    pub gate: Arc<Gate>,
    embedder: Option<Arc<Embedder>>,
}

/// Passes fields through the gate, and notes whether any changed.
struct Passage<'g> {
    gate: &'g Gate,
    has_changed: bool,
}

type Rule = for<'t> fn(&Gate, &'t str) -> Cow<'t, str>;

impl Passage<'_> {
    fn pass<'f>(
        &mut self,
        rule: Rule,
        fields: impl IntoIterator<Item = impl Into<Option<&'f mut String>>>,
    ) -> &mut Self {
        for field in fields.into_iter().filter_map(Into::into) {
            self.has_changed |= spans::update(field, |field| rule(self.gate, field));
        }
        self
    }
}

impl Admission {
    pub fn new(palace: &Palace) -> Result<Self> {
        let model = palace.store.snapshot()?.models()?.searched;
        Ok(Self { gate: palace.gate()?, embedder: palace.embedders.load(&model.name).ok() })
    }

    /// A string may have been cut in two between sections. Returns the lines that this changed.
    pub fn scrub_sections(&self, records: &mut [(u64, Record)]) -> Vec<u64> {
        let mut sections = Vec::from_iter(records.iter_mut().filter_map(|(line, record)| match record {
            Record::Drawer(drawer) if drawer.kind == Kind::Section && !self.gate.is_open() => Some((*line, drawer)),
            _ => None,
        }));
        let mut scrubbed = Vec::new();
        for file in sections.chunk_by_mut(|a, b| a.1.source == b.1.source) {
            let passed = self.gate.sections(&Vec::from_iter(file.iter().map(|(_, section)| section.text.as_str())));
            let passed = Vec::from_iter(passed.into_iter().map(spans::changed));
            for ((line, section), text) in
                file.iter_mut().zip(passed).filter_map(|(section, text)| Some((section, text?)))
            {
                (section.text, section.passages) = (text, Vec::new());
                scrubbed.push(*line);
            }
        }
        scrubbed
    }

    /// Makes the record fit to merge, or says what is wrong with it. Returns whether the gate changed it.
    pub fn admit(&self, record: &mut Record) -> Result<bool, String> {
        match record {
            Record::Source(source) => check_source(source),
            Record::Drawer(drawer) => check_drawer(drawer),
            Record::Artifact(artifact) => {
                require(ids::sha256_hex(&artifact.content) == artifact.sha256, "its content does not match its sha256")
            }
            Record::Event(event) => {
                require(event.origin_seq > 0 && event.origin_seq < 1 << 53, "origin_seq is out of range")
            }
            Record::SharedTurn(turn) => require(turn.position < LAST_SLOT, "position is out of range"),
            _ => Ok(()),
        }?;
        let is_scrubbed = !self.gate.is_open() && self.scrub(record);
        match record {
            Record::Drawer(drawer) if !covers(&drawer.ranges(), &drawer.text) => {
                let passages = match drawer.kind.is_tool() {
                    true => sources::cut::passages(&drawer.text, &|_| true),
                    false => embed::cut(&drawer.text, self.embedder.as_deref()),
                };
                drawer.set_ranges(&passages);
            }
            Record::Artifact(artifact) if is_scrubbed => artifact.sha256 = ids::sha256_hex(&artifact.content),
            Record::Tunnel(tunnel) => tunnel.id = id_of(tunnel),
            _ => {}
        }
        Ok(is_scrubbed)
    }

    /// Each field gets the rule that `forget` applies to its column, so that a swept row equals its scrubbed record.
    fn scrub(&self, record: &mut Record) -> bool {
        let mut gate = Passage { gate: &self.gate, has_changed: false };
        match record {
            Record::Forgotten(_) => &mut gate,
            Record::Tombstone(tombstone) => gate.pass(Gate::id, [&mut tombstone.id]),
            Record::WingRoute(route) => {
                gate.pass(Gate::name, [&mut route.wing, &mut route.target]).pass(Gate::path, [&mut route.project])
            }
            Record::Project(project) => gate.pass(Gate::name, [&mut project.wing]),
            Record::Root(root) => gate.pass(Gate::path, [&mut root.path]),
            Record::Source(source) => {
                let Source { path, relative, member, wing, room, title, branch, directory, sections, .. } =
                    &mut **source;
                gate.pass(Gate::path, [Some(path), relative.as_mut(), member.as_mut(), directory.as_mut()])
                    .pass(Gate::name, [wing, room])
                    .pass(Gate::json, [title, branch])
                    .pass(Gate::id, sections)
            }
            Record::Drawer(drawer) => {
                let Drawer {
                    id,
                    wing,
                    room,
                    place,
                    heading,
                    speaker,
                    added_by,
                    replaced_by,
                    metadata,
                    passages,
                    text,
                    ..
                } = &mut **drawer;
                gate.pass(Gate::text, [text]);
                if gate.has_changed {
                    // Unless it is still one short passage, it is cut anew.
                    passages.clear();
                }
                gate.pass(Gate::id, [Some(id), replaced_by.as_mut()])
                    .pass(Gate::name, [wing, room])
                    .pass(Gate::text, [place.as_mut().filter(|place| place.starts_with("sheet "))])
                    .pass(Gate::json, [heading, speaker, added_by])
                    .pass(Gate::json, [metadata.as_mut().map(|metadata| &mut metadata.0)])
            }
            Record::SharedTurn(turn) => gate.pass(Gate::id, [&mut turn.drawer]),
            Record::Tunnel(tunnel) => gate
                .pass(Gate::name, [&mut tunnel.source_wing, &mut tunnel.source_room])
                .pass(Gate::name, [&mut tunnel.target_wing, &mut tunnel.target_room])
                .pass(Gate::id, [&mut tunnel.source_drawer, &mut tunnel.target_drawer])
                .pass(Gate::json, [&mut tunnel.label]),
            Record::DeletedHallway(hallway) => {
                gate.pass(Gate::name, [&mut hallway.wing]).pass(Gate::json, [&mut hallway.a, &mut hallway.b])
            }
            Record::Entity(entity) => gate.pass(Gate::json, [&mut entity.key, &mut entity.name]),
            Record::Fact(fact) => gate
                .pass(Gate::id, [Some(&mut fact.id), fact.source_drawer.as_mut(), fact.source_closet.as_mut()])
                .pass(Gate::name, [&mut fact.predicate])
                .pass(Gate::json, [&mut fact.subject, &mut fact.object])
                .pass(Gate::path, [&mut fact.source_file]),
            Record::Artifact(Artifact { id, created_by, metadata, content, .. }) => {
                gate.pass(Gate::id, [id]).pass(Gate::json, [created_by, &mut metadata.0]).pass(Gate::text, [content])
            }
            Record::Event(event) => {
                let Event {
                    id, correlation_id, r#type, room, stream, from_agent, artifact_ids, metadata, body, ..
                } = &mut **event;
                gate.pass(Gate::id, [Some(id), correlation_id.as_mut()])
                    .pass(Gate::name, [r#type, room])
                    .pass(Gate::json, [stream, from_agent, &mut metadata.0])
                    .pass(Gate::json, &mut artifact_ids.0)
                    .pass(Gate::text, [body])
                    .pass(
                        Gate::json,
                        [&mut event.topic, &mut event.to_agent, &mut event.branch, &mut event.base_commit],
                    )
            }
        }
        .has_changed
    }
}

fn require(holds: bool, fault: &str) -> Result<(), String> {
    if holds { Ok(()) } else { Err(fault.to_owned()) }
}

fn check_source(source: &Source) -> Result<(), String> {
    match source.kind {
        SourceKind::Document => require(source.relative.is_some(), "a document needs `relative`"),
        SourceKind::Conversation => {
            require(source.wing.is_some() && source.room.is_some(), "a conversation needs a wing and a room")
        }
        SourceKind::Label | SourceKind::Imported => Ok(()),
    }
}

fn check_drawer(drawer: &Drawer) -> Result<(), String> {
    require(
        [&drawer.id, &drawer.wing, &drawer.room].iter().all(|name| !name.is_empty()),
        "a drawer needs an id, a wing and a room",
    )?;
    require(drawer.position.max(drawer.slot) < LAST_SLOT, "position or slot is out of range")
}

/// Whether the passages are in order, short enough, and leave out only blank space.
fn covers(passages: &[Range<usize>], text: &str) -> bool {
    let is_blank = |gap: Option<&str>| gap.is_some_and(|gap| gap.trim().is_empty());
    let is_passage = |text: &str| !text.is_empty() && text.chars().nth(sources::cut::MAX_CHARACTERS).is_none();
    let end = passages.iter().try_fold(0, |end, passage| {
        (is_blank(text.get(end..passage.start)) && text.get(passage.clone()).is_some_and(is_passage))
            .then_some(passage.end)
    });
    is_blank(end.and_then(|end| text.get(end..)))
}

fn id_of(tunnel: &Tunnel) -> String {
    let source = TunnelEnd::new(&tunnel.source_wing, &tunnel.source_room);
    let target = TunnelEnd::new(&tunnel.target_wing, &tunnel.target_room);
    graph::Tunnel::new(source, target, String::new(), TunnelKind::Explicit, tunnel.created_at.into()).id()
}
