//! Turns that a hook read on one machine, on their way to a palace on another.

use std::collections::BTreeMap;
use std::path::Path;

use jiff::Timestamp;
use model::redact::{Redact, Redactor, secrets};
use model::{Error, Kind, Origin, Result, ids, names, pasted};
use serde::{Deserialize, Serialize};
use sources::{Role, Turn};
use store::disk;

use super::Recall;
use super::capture::Saving;
use crate::embed;
use crate::forget::Target;
use crate::mine::sql::{ConversationPart, Mined, NewTurn};
use crate::placement::{Identity, Registry, Stated};

/// The most text in one delivery, unless one turn alone is longer.
const MAX_BYTES: usize = 1 << 20;

const ROLES: [Role; 4] = [
    Role::User,
    Role::Assistant,
    Role::ToolCall,
    Role::ToolResult,
];

/// Some turns of one conversation, for a palace on another machine. Accepting it twice changes
/// nothing. It is kept in files and sent over HTTP, so its fields are a format.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Delivery {
    /// The host, as hooks name it.
    host: String,
    /// The host, as its transcripts' reader names it.
    recorder: String,
    key: String,
    path: String,
    title: Option<String>,
    branch: Option<String>,
    directory: Option<String>,
    wing: String,
    /// The projects whose wings are named here and in the turns, by wing.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    projects: BTreeMap<String, Identity>,
    room: String,
    /// Present for a turn that its transcript may not have yet: the host's id for the exchange, or
    /// empty.
    early: Option<String>,
    turns: Vec<SentTurn>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
struct SentTurn {
    id: String,
    kind: Kind,
    /// An older client sends none, and its prompts are taken for typed. Whose typing that is, is
    /// never sent: the token says it.
    origin: Option<Origin>,
    /// The byte ranges of a prompt that were not typed.
    #[serde(default)]
    pasted: Vec<[usize; 2]>,
    speaker: Option<String>,
    said_at: Timestamp,
    /// The wing of the project that it was said in, if that is not its conversation's.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    elsewhere: Option<String>,
    text: String,
}

impl SentTurn {
    fn of(
        NewTurn {
            id,
            turn,
            said_at,
            elsewhere,
            ..
        }: NewTurn,
    ) -> Self {
        Self {
            id,
            kind: turn.role.into(),
            origin: Some(turn.origin.into()),
            pasted: turn
                .pasted
                .iter()
                .map(|span| [span.start, span.end])
                .collect(),
            speaker: turn.speaker,
            said_at,
            elsewhere,
            text: turn.text,
        }
    }
}

impl Delivery {
    /// Takes out what a forget names. For a string, that is all that `redactor` knows. Returns
    /// whether any turn is left to send.
    pub fn forget(&mut self, target: &Target, redactor: &Redactor) -> bool {
        let is_named = |turn: &SentTurn, names: &[String]| {
            names.contains(&turn.id) || names.contains(&ids::short_id(&turn.id))
        };
        let has_wing = |turn: &SentTurn, wings: &[String]| {
            wings.contains(turn.elsewhere.as_ref().unwrap_or(&self.wing))
        };
        let had_turns = self.turns.len();
        match target {
            Target::Text(_) | Target::Substring(_) | Target::Hashed(_) => self.redact(redactor),
            Target::Drawers(names) => self.turns.retain(|turn| !is_named(turn, names)),
            Target::SourcesOf(names) => {
                if self.turns.iter().any(|turn| is_named(turn, names)) {
                    return false;
                }
            }
            Target::Sources(paths) => {
                let holds =
                    |path: &String| Path::new(&self.path).starts_with(disk::resolve(path.as_ref()));
                return !paths.iter().any(holds);
            }
            Target::Wings(wings) => self.turns.retain(|turn| !has_wing(turn, wings)),
            Target::Aged {
                before,
                wings,
                kinds,
            } => self.turns.retain(|turn| {
                !(turn.said_at < *before
                    && (wings.is_empty() || has_wing(turn, wings))
                    && (kinds.is_empty() || kinds.contains(&turn.kind)))
            }),
        }
        if self.turns.len() < had_turns {
            self.title = None;
        }
        !self.turns.is_empty() || had_turns == 0
    }

    fn redact(&mut self, redactor: &Redactor) {
        for path in self.directory.iter_mut().chain([&mut self.path]) {
            redactor.update(path, Redactor::path);
        }
        for name in [&mut self.wing, &mut self.room] {
            redactor.update(name, Redactor::name);
        }
        for (mut wing, mut project) in std::mem::take(&mut self.projects) {
            redactor.update(&mut wing, Redactor::name);
            if let Some(remote) = &mut project.remote {
                redactor.update(remote, Redactor::path);
            }
            self.projects.insert(wing, project);
        }
        for turn in &mut self.turns {
            if let Some(text) = redactor.text(&turn.text).changed() {
                (self.title).take_if(|title| redactor.is_cut_short(title, &turn.text, &text));
                let spans = Vec::from_iter(turn.pasted.iter().map(|&[start, end]| start..end));
                let spans = pasted::carry(&spans, &turn.text, &text);
                turn.pasted = spans.iter().map(|span| [span.start, span.end]).collect();
                turn.text = text.into_inner();
            }
            if let Some(speaker) = &mut turn.speaker {
                redactor.update(speaker, Redactor::text);
            }
            if let Some(wing) = &mut turn.elsewhere {
                redactor.update(wing, Redactor::name);
            }
        }
        // Last, since a title with a mark in it is no longer found in the turn that it quotes.
        for label in self.title.iter_mut().chain(&mut self.branch) {
            redactor.update(label, Redactor::text);
        }
    }
}

impl Recall<'_> {
    /// Divides a part into deliveries. The redactor comes first, so that neither what is marked
    /// private nor a secret leaves the machine.
    pub(super) fn deliveries(
        &self,
        host: &str,
        mut part: ConversationPart,
        early: Option<&str>,
    ) -> Result<Vec<Delivery>> {
        part.redact(&*self.engine.redactor()?);
        part.redact(&Redactor::new(Vec::new(), true));
        let projects = self.projects_in(&part)?;
        let ConversationPart {
            key,
            path,
            host: recorder,
            title,
            branch,
            directory,
            wing,
            room,
            turns,
            ..
        } = part;
        let host = host.to_owned();
        let recorder = recorder.into_owned();
        let early = early.map(str::to_owned);
        let empty = Delivery {
            host,
            recorder,
            key,
            path,
            title,
            branch,
            directory,
            wing,
            projects,
            room,
            early,
            turns: Vec::new(),
        };
        let mut deliveries = Vec::new();
        let mut last = empty.clone();
        let mut bytes = 0;
        for turn in turns.into_iter().map(SentTurn::of) {
            if bytes > 0 && bytes + turn.text.len() > MAX_BYTES {
                deliveries.push(std::mem::replace(&mut last, empty.clone()));
                bytes = 0;
            }
            bytes += turn.text.len() + 200;
            last.turns.push(turn);
        }
        deliveries.push(last);
        Ok(deliveries)
    }

    /// Returns the projects that a part's turns were said in, by wing.
    fn projects_in(&self, part: &ConversationPart) -> Result<BTreeMap<String, Identity>> {
        let mut directories = BTreeMap::from([(&part.wing, part.directory.as_deref())]);
        for new in &part.turns {
            if let Some(wing) = &new.elsewhere {
                directories.insert(wing, new.turn.directory.as_deref());
            }
        }
        let registry = Registry::load(self.engine)?;
        let projects = (directories.into_iter())
            .map(|(wing, directory)| (wing.clone(), registry.identity_of(wing, directory)));
        Ok(projects.filter(|(_, it)| !it.is_empty()).collect())
    }

    /// Returns a prompt without its secrets and what is marked private, before it leaves the machine.
    pub fn as_stored(&self, prompt: &str) -> Result<String> {
        Ok(secrets::mask(&self.engine.redactor()?.prompt(prompt)).into_owned())
    }

    /// Stores the turns that are new, and returns how many those were.
    pub fn accept(&self, delivery: Delivery) -> Result<u64> {
        let Delivery {
            host,
            recorder,
            key,
            path,
            title,
            branch,
            directory,
            wing,
            projects,
            room,
            early,
            turns,
        } = delivery;
        let embedder = self.local_embedder()?;
        let new_turn = |SentTurn {
                            id,
                            kind,
                            origin,
                            pasted,
                            speaker,
                            said_at,
                            elsewhere,
                            text,
                        }| {
            let role = ROLES
                .into_iter()
                .find(|role| Kind::from(*role) == kind)
                .filter(|_| ids::is_mined(&id));
            let role = role.ok_or_else(|| {
                Error::invalid("a turn has an id or a kind that no transcript gives")
            })?;
            let passages = match kind.is_tool() {
                true => sources::cut::passages(&text, &|_| true),
                false => embed::cut(&text, embedder.as_deref()),
            };
            let origin = origin
                .or(Origin::usual_for(kind))
                .unwrap_or(Origin::Unknown);
            let spans = pasted.into_iter().map(|[start, end]| start..end);
            Ok(NewTurn {
                id,
                turn: Turn {
                    speaker,
                    origin: origin.into(),
                    pasted: pasted::tidy(spans, &text),
                    ..Turn::new(role, text)
                },
                said_at,
                passages,
                elsewhere,
            })
        };
        let mut turns: Vec<NewTurn> = turns.into_iter().map(new_turn).collect::<Result<_>>()?;
        let room = names::entity("room", &room)?.to_owned();
        let has_turns = !turns.is_empty();
        let mut registry = Registry::load(self.engine)?;
        let mut wing_here = |wing: &str, directory: Option<&str>| {
            let stated = Stated {
                wing: names::entity("wing", wing)?,
                identity: &projects.get(wing).cloned().unwrap_or_default(),
                directory,
            };
            match has_turns {
                true => registry.admit(self.engine, stated),
                false => registry.wing_of_stated(stated),
            }
        };
        let wing = wing_here(&wing, directory.as_deref())?;
        for elsewhere in turns.iter_mut().filter_map(|new| new.elsewhere.as_mut()) {
            *elsewhere = wing_here(elsewhere, None)?;
        }
        if let Some(token) = self.engine.store.limit() {
            // What was said in a project that the token does not have is not this palace's to keep.
            turns.retain(|new| new.elsewhere.as_ref().is_none_or(|it| token.has_wing(it)));
        }
        let part = ConversationPart {
            room,
            turns,
            host: recorder.into(),
            wing_is_chosen: false,
            key,
            path,
            title,
            branch,
            directory,
            wing,
        };
        let saving = &mut Saving {
            host: names::entity("host", &host)?,
            added: 0,
        };
        match early {
            Some(exchange) => self.store_early(part, &exchange, saving)?,
            None => self.store_all(&[Mined::Conversation(part)], saving)?,
        }
        // A machine that was away sends many deliveries in a row.
        std::thread::sleep(store::PAUSE_FOR_OTHERS);
        Ok(saving.added)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_title_goes_that_has_a_forgotten_string_whole_and_then_cut_short() {
        let turn = json!({"id": "a", "kind": Kind::User, "said_at": "2026-03-01T09:00:00Z",
                          "text": "Try walrus-teapot, yes walrus-teapot."});
        let mut delivery: Delivery = serde_json::from_value(json!({
            "host": "claude-code", "recorder": "", "key": "a", "path": "a.jsonl", "wing": "shop",
            "room": "general", "title": "Try walrus-teapot, yes walrus-tea…", "turns": [turn],
        }))
        .unwrap();
        delivery.redact(&Target::Text("walrus-teapot".into()).redactor().unwrap());
        assert_eq!(delivery.title, None);
        assert_eq!(delivery.turns[0].text, "Try [forgotten], yes [forgotten].");
    }
}
