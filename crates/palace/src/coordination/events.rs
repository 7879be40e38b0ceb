//! Events: what one says, the rules for it, and appending and listing them.

use jiff::Timestamp;
use serde_json::{Map, Value};

use super::artifacts::{Artifact, NewArtifact};
use super::bell;
use crate::error::{Error, Result};
use crate::palace::Palace;
use crate::store::{EventRange, Insist, NewEvent};
use crate::{ids, knowledge};

/// No list is longer.
pub const MOST_EVENTS: u64 = 500;
const LONGEST_ROUTE: usize = 256;
const LONGEST_TYPE: usize = 64;
const LARGEST_BODY: usize = 256 << 10;
const LARGEST_METADATA: usize = 64 << 10;

pub(crate) const TASK_REQUEST: &str = "task.request";
const EVERYBODY: &str = "*";

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum EventStatus {
    Open,
    Claimed,
    /// Delivered, and waiting to be accepted.
    Ready,
    Applied,
    Blocked,
    Failed,
    Superseded,
}

impl EventStatus {
    pub const ALL: [Self; 7] =
        [Self::Open, Self::Claimed, Self::Ready, Self::Applied, Self::Blocked, Self::Failed, Self::Superseded];

    pub fn name(self) -> &'static str {
        match self {
            Self::Open => "open",
            Self::Claimed => "claimed",
            Self::Ready => "ready",
            Self::Applied => "applied",
            Self::Blocked => "blocked",
            Self::Failed => "failed",
            Self::Superseded => "superseded",
        }
    }

    /// Whether a task in this state needs nothing more from anybody.
    pub fn is_final(self) -> bool {
        matches!(self, Self::Applied | Self::Superseded)
    }
}

impl std::str::FromStr for EventStatus {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        Self::ALL.into_iter().find(|status| status.name() == name.trim()).ok_or_else(|| {
            Error::invalid(format!("status must be one of {}, not {name:?}", Self::ALL.map(Self::name).join(", ")))
        })
    }
}

/// What the writer of an event says.
#[derive(Debug, Clone, PartialEq, Default)]
pub struct Message {
    /// The event's type, such as `task.request`.
    pub kind: String,
    pub stream: String,
    pub room: String,
    pub topic: Option<String>,
    pub from_agent: String,
    /// `*` is everybody.
    pub to_agent: Option<String>,
    pub correlation_id: Option<String>,
    pub branch: Option<String>,
    pub base_commit: Option<String>,
    /// An [`EventStatus`]'s name, unless a replica that knows more of them wrote it.
    pub status: Option<String>,
    pub artifact_ids: Vec<String>,
    pub body: String,
    pub metadata: Map<String, Value>,
}

/// A message in the log. Only `seq` differs from one replica to another.
#[derive(Debug, Clone, PartialEq)]
pub struct Event {
    pub id: String,
    /// Its place in this replica's log, from 1, in commit order.
    pub seq: u64,
    pub origin_replica: String,
    /// Its `seq` where it was written.
    pub origin_seq: u64,
    /// The hybrid clock when it was written.
    pub hlc: String,
    /// `YYYY-MM-DDTHH:MM:SSZ`.
    pub created_at: String,
    pub message: Message,
}

impl Event {
    /// What its replies carry as their correlation id.
    pub fn thread(&self) -> &str {
        self.message.correlation_id.as_deref().unwrap_or(&self.id)
    }
}

/// An event must have one of the values of each list that is not empty. Blank values are passed over.
#[derive(Debug, Clone, PartialEq, Default)]
pub struct EventFilter {
    pub streams: Vec<String>,
    pub rooms: Vec<String>,
    pub topics: Vec<String>,
    pub kinds: Vec<String>,
    /// Events sent to everybody match too.
    pub to_agents: Vec<String>,
    pub writers: Vec<String>,
    pub except_writers: Vec<String>,
    pub correlation_ids: Vec<String>,
    pub statuses: Vec<String>,
    /// The earliest `created_at`, as a date or a UTC date-time.
    pub since: Option<String>,
}

#[derive(Debug, Clone, Default)]
pub struct EventQuery<'a> {
    pub filter: EventFilter,
    /// An event's id; exclusive.
    pub after: Option<&'a str>,
    pub before: Option<&'a str>,
    pub newest_first: bool,
    /// At least 1. More than [`MOST_EVENTS`] means that many.
    pub limit: u64,
}

#[derive(Debug, Clone, Default)]
pub struct Ack<'a> {
    pub event_id: &'a str,
    pub from_agent: &'a str,
    pub status: Option<&'a str>,
    /// By default that of the acknowledged event.
    pub topic: Option<&'a str>,
    pub body: &'a str,
}

impl Palace {
    /// Always a new event. A claim of something that another agent holds fails with [`Error::Held`].
    pub fn append_event(&self, message: Message) -> Result<Event> {
        self.append(message.checked()?, None, Insist::OnClaims)
    }

    /// Answers an event's writer with an `event.ack`, in the event's stream, room and thread.
    pub fn acknowledge(&self, ack: &Ack<'_>) -> Result<Event> {
        self.append_event(self.event(ack.event_id)?.answer(ack))
    }

    /// Stores a diff and announces it with a `patch.ready` event, both or neither. The diff is never parsed.
    pub fn submit_patch(&self, content: &str, message: Message) -> Result<(Artifact, Event)> {
        let status = Some(EventStatus::Ready.name().to_owned());
        let mut message = Message { kind: "patch.ready".into(), status, ..message }.checked()?;
        let (created_by, metadata) = (&message.from_agent, message.metadata.clone());
        let mut artifact = NewArtifact { kind: "patch", content, created_by, metadata }.checked()?;
        let gate = self.gate()?;
        gate.pass_artifact(&mut artifact);
        self.sign(&mut artifact.metadata);
        message.artifact_ids.push(artifact.id.clone());
        message.artifact_ids.sort();
        let event = self.append(message, Some(&artifact), Insist::OnClaims)?;
        artifact.origin_replica.clone_from(&event.origin_replica);
        Ok((artifact, event))
    }

    pub fn event(&self, id: &str) -> Result<Event> {
        self.store.snapshot()?.event(id.trim())?.ok_or_else(|| no_such_event(id))
    }

    pub fn events(&self, query: &EventQuery<'_>) -> Result<Vec<Event>> {
        let (filter, limit) = (query.filter.checked()?, checked_limit(query.limit)?);
        let snapshot = self.store.snapshot()?;
        let seq = |id: Option<&str>| {
            let seq = |id| snapshot.event_seq(id)?.ok_or_else(|| no_such_event(id));
            id.map(str::trim).filter(|id| !id.is_empty()).map(seq).transpose()
        };
        let (after, before) = (seq(query.after)?.unwrap_or(0), seq(query.before)?);
        snapshot.events(&filter, &EventRange { after, before, newest_first: query.newest_first, limit })
    }

    /// `message` has been checked.
    pub(super) fn append(&self, mut message: Message, artifact: Option<&Artifact>, insist: Insist) -> Result<Event> {
        let gate = self.gate()?;
        self.admit_stream(&message.stream)?;
        gate.pass_message(&mut message);
        self.sign(&mut message.metadata);
        let (id, created_at) = stamp("evt");
        let drawer = self.drawer_for(&id, &message)?;
        let event =
            self.store.append_event(NewEvent { id, created_at, message: &message, artifact, drawer, insist })?;
        bell::ring(&self.settings);
        Ok(event)
    }
}

impl Event {
    pub(super) fn answer(&self, ack: &Ack<'_>) -> Message {
        let topic = ack.topic.filter(|topic| !topic.trim().is_empty()).or(self.message.topic.as_deref());
        Message {
            kind: "event.ack".into(),
            stream: self.message.stream.clone(),
            room: self.message.room.clone(),
            topic: topic.map(str::to_owned),
            from_agent: ack.from_agent.to_owned(),
            to_agent: Some(self.message.from_agent.clone()),
            correlation_id: Some(self.thread().to_owned()),
            status: ack.status.map(str::to_owned),
            body: ack.body.to_owned(),
            metadata: Map::from_iter([("ack_of".into(), self.id.as_str().into())]),
            ..Message::default()
        }
    }
}

impl Message {
    /// With its routes trimmed, blank ones unset, and each artifact cited once.
    pub(super) fn checked(mut self) -> Result<Self> {
        let optional = |field, value: Option<String>| given(value).map(|value| route(field, &value)).transpose();
        sized("body", &self.body, LARGEST_BODY)?;
        check_metadata(&self.metadata)?;
        self.artifact_ids = self.artifact_ids.iter().map(|id| route("an artifact id", id)).collect::<Result<_>>()?;
        self.artifact_ids.sort();
        self.artifact_ids.dedup();
        Ok(Self {
            kind: kind(&self.kind)?,
            stream: route("stream", &self.stream)?,
            room: route("room", &self.room)?,
            topic: optional("topic", self.topic)?,
            from_agent: route("from_agent", &self.from_agent)?,
            to_agent: optional("to_agent", self.to_agent)?,
            correlation_id: optional("correlation_id", self.correlation_id)?,
            branch: optional("branch", self.branch)?,
            base_commit: optional("base_commit", self.base_commit)?,
            status: given(self.status).map(|name| status(&name)).transpose()?,
            ..self
        })
    }
}

impl EventFilter {
    /// A value that no event could have is an error, since a wait for it would never end.
    pub(super) fn checked(&self) -> Result<Self> {
        fn each(values: &[String], check: impl Fn(&str) -> Result<String>) -> Result<Vec<String>> {
            values.iter().filter(|value| !value.trim().is_empty()).map(|value| check(value)).collect()
        }
        let routes = |field, values| each(values, |value| route(field, value));
        let mut to_agents = routes("to_agent", &self.to_agents)?;
        if !to_agents.is_empty() {
            to_agents.push(EVERYBODY.into());
        }
        Ok(Self {
            streams: routes("stream", &self.streams)?,
            rooms: routes("room", &self.rooms)?,
            topics: routes("topic", &self.topics)?,
            kinds: each(&self.kinds, kind)?,
            to_agents,
            writers: routes("the writer", &self.writers)?,
            except_writers: routes("the writer", &self.except_writers)?,
            correlation_ids: routes("correlation_id", &self.correlation_ids)?,
            statuses: each(&self.statuses, status)?,
            since: knowledge::instant("since_created_at", self.since.as_deref())?,
        })
    }
}

pub(super) fn no_such_event(id: &str) -> Error {
    Error::NotFound(format!("Event not found: {id}"))
}

pub(super) fn checked_limit(limit: u64) -> Result<u64> {
    if limit == 0 { Err(Error::invalid("limit must be at least 1")) } else { Ok(limit.min(MOST_EVENTS)) }
}

/// A new id with this prefix, and the present time as events and artifacts record it.
pub(super) fn stamp(prefix: &str) -> (String, String) {
    let now = Timestamp::now();
    let id = format!("{prefix}_{}_{}", now.strftime("%Y%m%dT%H%M%S"), ids::random_hex(12));
    (id, now.strftime("%Y-%m-%dT%H:%M:%SZ").to_string())
}

/// A stream, room, topic, agent, correlation id, branch or commit, trimmed.
pub(super) fn route(field: &str, value: &str) -> Result<String> {
    let value = value.trim();
    let fault = if value.is_empty() {
        "must be a non-empty string".to_owned()
    } else if value.chars().nth(LONGEST_ROUTE).is_some() {
        format!("exceeds maximum length of {LONGEST_ROUTE} characters")
    } else if value.contains(char::is_control) {
        "contains control characters".to_owned()
    } else {
        return Ok(value.to_owned());
    };
    Err(Error::invalid(format!("{field} {fault}")))
}

pub(super) fn sized(field: &str, text: &str, largest: usize) -> Result<()> {
    if text.len() > largest {
        let (size, limit) = (text.len(), largest >> 10);
        return Err(Error::invalid(format!("{field} has {size} bytes, and at most {limit} KiB are allowed")));
    }
    if text.contains('\0') { Err(Error::invalid(format!("{field} contains null bytes"))) } else { Ok(()) }
}

pub(super) fn check_metadata(metadata: &Map<String, Value>) -> Result<()> {
    sized("metadata", &Value::Object(metadata.clone()).to_string(), LARGEST_METADATA)
}

fn given(value: Option<String>) -> Option<String> {
    value.filter(|value| !value.trim().is_empty())
}

fn status(name: &str) -> Result<String> {
    Ok(name.parse::<EventStatus>()?.name().to_owned())
}

fn kind(name: &str) -> Result<String> {
    let name = name.trim();
    let plain = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit();
    if name.len() <= LONGEST_TYPE && name.starts_with(plain) && name.chars().all(|c| plain(c) || "_.-".contains(c)) {
        return Ok(name.to_owned());
    }
    Err(Error::invalid(format!(
        "type must be up to {LONGEST_TYPE} lower-case letters, digits, _ . and -, such as task.request, not {name:?}"
    )))
}
