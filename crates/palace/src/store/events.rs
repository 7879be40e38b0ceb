//! The event log and its artifacts.

use std::collections::BTreeMap;

use rusqlite::types::{Type, Value as Sql};
use serde_json::json;

use super::sql::Read;
use super::{NewNote, Row, Snapshot, Store, Transaction, count_in, first, params};
use crate::coordination::{Artifact, Event, EventFilter, EventStatus, Message};
use crate::error::{Error, Result};

/// The columns that [`read_event`] expects, of the event `e`.
pub(super) const EVENT_COLUMNS: &str =
    "e.id, e.seq, e.origin_replica, e.origin_seq, e.hlc, e.created_at, e.type, e.stream, e.room, e.topic, e.from_agent,
     e.to_agent, e.correlation_id, e.branch, e.base_commit, e.status, e.artifact_ids, e.metadata, e.body";

pub(crate) struct NewEvent<'a> {
    pub id: String,
    pub created_at: String,
    pub message: &'a Message,
    /// Stored with it.
    pub artifact: Option<&'a Artifact>,
    pub drawer: Option<NewNote<'a>>,
    pub insist: Insist,
}

/// Which events are refused, and not merely stored without effect, when they may not move their task.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Insist {
    OnClaims,
    Always,
}

/// Both ends are exclusive.
pub(crate) struct EventRange {
    pub after: u64,
    pub before: Option<u64>,
    pub newest_first: bool,
    pub limit: u64,
}

pub(super) fn read_event(row: &Row<'_>) -> Read<Event> {
    Ok(Event {
        id: row.get(0)?,
        seq: count_in(row, 1)?,
        origin_replica: row.get(2)?,
        origin_seq: count_in(row, 3)?,
        hlc: row.get(4)?,
        created_at: row.get(5)?,
        message: Message {
            kind: row.get(6)?,
            stream: row.get(7)?,
            room: row.get(8)?,
            topic: row.get(9)?,
            from_agent: row.get(10)?,
            to_agent: row.get(11)?,
            correlation_id: row.get(12)?,
            branch: row.get(13)?,
            base_commit: row.get(14)?,
            status: row.get(15)?,
            artifact_ids: json_in(row, 16)?,
            metadata: json_in(row, 17)?,
            body: row.get(18)?,
        },
    })
}

fn json_in<T: serde::de::DeserializeOwned>(row: &Row<'_>, column: usize) -> Read<T> {
    serde_json::from_str(row.get_ref(column)?.as_str()?)
        .map_err(|error| rusqlite::Error::FromSqlConversionFailure(column, Type::Text, error.into()))
}

/// The milliseconds and the counter of a clock reading.
pub(crate) fn parse_clock(hlc: &str) -> Option<(i64, i64)> {
    let (millis, rest) = hlc.split_once('-')?;
    let (count, _) = rest.split_once('-').filter(|(count, _)| millis.len() == 13 && count.len() == 6)?;
    Some((millis.parse().ok()?, i64::from_str_radix(count, 16).ok()?))
}

impl Store {
    /// A claim is judged here, with the write lock held, so it has one winner.
    pub fn append_event(&self, new: NewEvent<'_>) -> Result<Event> {
        let mut tx = self.begin_within_limits()?;
        let (origin_replica, seq) = (tx.replica()?, tx.next_seq()?);
        if let Some(artifact) = new.artifact {
            tx.insert_artifact(artifact, &origin_replica)?;
        }
        let (id, created_at, message) = (new.id, new.created_at, new.message.clone());
        let event = Event { id, seq, origin_replica, origin_seq: seq, hlc: tx.tick()?, created_at, message };
        let is_claim = event.message.status.as_deref() == Some(EventStatus::Claimed.name());
        // Before, since the event could make others of its thread seen; and after, for its own sake.
        tx.admit_thread(event.thread())?;
        let refusal = tx.insert_event(seq, &event, new.drawer.as_ref())?;
        tx.admit_thread(event.thread())?;
        tx.record_write("append_event", &event.id)?;
        match refusal {
            Some(refusal) if is_claim || new.insist == Insist::Always => Err(refusal),
            _ => tx.commit().map(|()| event),
        }
    }

    /// How many were new. Rival claims are all kept: the earliest by its clock holds the task.
    pub fn receive_events(&self, events: &[(&Event, Option<NewNote<'_>>)]) -> Result<u64> {
        let (mut tx, mut received) = (self.begin()?, 0);
        for (event, drawer) in events {
            let known = "SELECT 1 FROM events WHERE id = ?1 OR (origin_replica = ?2 AND origin_seq = ?3)";
            if tx.one(known, params![event.id, event.origin_replica, event.origin_seq as i64], first::<i64>)?.is_some()
            {
                continue;
            }
            if event.origin_replica == tx.replica()? {
                return Err(Error::invalid(format!("event {} says that it was written here, and was not", event.id)));
            }
            let clock = parse_clock(&event.hlc);
            tx.observe_clock(clock.ok_or_else(|| Error::invalid(format!("event {} has a malformed hlc", event.id)))?)?;
            let seq = tx.next_seq()?;
            tx.insert_event(seq, event, drawer.as_ref())?;
            received += 1;
        }
        tx.commit().map(|()| received)
    }

    /// Returns its origin, which by default is this replica. A known id is left as it is.
    pub fn put_artifact(&self, artifact: &Artifact, origin: Option<&str>) -> Result<String> {
        let tx = if origin.is_some() { self.begin() } else { self.begin_within_limits() }?;
        let origin = origin.map_or_else(|| tx.replica(), |origin| Ok(origin.to_owned()))?;
        tx.insert_artifact(artifact, &origin)?;
        tx.commit().map(|()| origin)
    }
}

impl Transaction<'_> {
    /// The counter's row stays locked until the commit, so numbers are in commit order and have no gaps.
    pub(super) fn next_seq(&self) -> Result<u64> {
        self.has_events.set(true);
        self.count("UPDATE palace SET last_event = last_event + 1 RETURNING last_event", [])
    }

    /// Returns why the event could not move its task, if it could not.
    fn insert_event(&mut self, seq: u64, event: &Event, drawer: Option<&NewNote<'_>>) -> Result<Option<Error>> {
        let message = &event.message;
        for id in &message.artifact_ids {
            if !self.as_seen(|| self.has_artifact(id))? {
                return Err(Error::NotFound(format!("Artifact not found: {id}. Store it before citing it")));
            }
        }
        self.run(
            "INSERT INTO events (id, seq, origin_replica, origin_seq, hlc, created_at, type, stream, room, topic,
                                 from_agent, to_agent, correlation_id, branch, base_commit, status, artifact_ids,
                                 metadata, body)
             VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10, ?11, ?12, ?13, ?14, ?15, ?16, ?17, ?18, ?19)",
            params![
                event.id,
                seq as i64,
                event.origin_replica,
                event.origin_seq as i64,
                event.hlc,
                event.created_at,
                message.kind,
                message.stream,
                message.room,
                message.topic,
                message.from_agent,
                message.to_agent,
                message.correlation_id,
                message.branch,
                message.base_commit,
                message.status,
                json!(message.artifact_ids).to_string(),
                json!(message.metadata).to_string(),
                message.body
            ],
        )?;
        if let Some(drawer) = drawer
            && !self.is_buried(&drawer.id)?
        {
            self.add_note(drawer)?;
        }
        self.settle_tasks(seq, event)
    }

    fn insert_artifact(&self, artifact: &Artifact, origin: &str) -> Result<()> {
        let Artifact { id, kind, sha256, created_by, created_at, metadata, content, .. } = artifact;
        self.run(
            "INSERT OR IGNORE INTO artifacts (id, kind, sha256, created_by, created_at, origin_replica, metadata, content)
             VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8)",
            params![id, kind, sha256, created_by, created_at, origin, json!(metadata).to_string(), content],
        )?;
        self.record_write("put_artifact", id)
    }
}

impl Snapshot<'_> {
    pub fn replica(&self) -> Result<String> {
        self.the("SELECT replica FROM palace", [], first)
    }

    pub fn event(&self, id: &str) -> Result<Option<Event>> {
        self.one(&format!("SELECT {EVENT_COLUMNS} FROM events e WHERE id = ?1"), [id], read_event)
    }

    pub fn event_seq(&self, id: &str) -> Result<Option<u64>> {
        self.one("SELECT seq FROM events WHERE id = ?1", [id], |row| count_in(row, 0))
    }

    /// Its number and id.
    pub fn newest_event(&self) -> Result<Option<(u64, String)>> {
        self.one("SELECT seq, id FROM events ORDER BY seq DESC LIMIT 1", [], |row| Ok((count_in(row, 0)?, row.get(1)?)))
    }

    /// `filter` has been checked.
    pub fn events(&self, filter: &EventFilter, range: &EventRange) -> Result<Vec<Event>> {
        let mut sql = format!("SELECT {EVENT_COLUMNS} FROM events e WHERE seq > ? AND seq < ? AND created_at >= ?");
        let before = range.before.map_or(i64::MAX, |seq| seq as i64);
        let since = filter.since.clone().unwrap_or_default();
        let mut values = vec![Sql::from(range.after as i64), before.into(), since.into()];
        let conditions = [
            ("stream", &filter.streams),
            ("room", &filter.rooms),
            ("topic", &filter.topics),
            ("type", &filter.kinds),
            ("to_agent", &filter.to_agents),
            ("from_agent", &filter.writers),
            ("from_agent NOT", &filter.except_writers),
            ("correlation_id", &filter.correlation_ids),
            ("status", &filter.statuses),
        ];
        for (column, wanted) in conditions.into_iter().filter(|(_, wanted)| !wanted.is_empty()) {
            sql += &format!(" AND {column} IN ({})", vec!["?"; wanted.len()].join(", "));
            values.extend(wanted.iter().cloned().map(Sql::from));
        }
        sql += if range.newest_first { " ORDER BY seq DESC LIMIT ?" } else { " ORDER BY seq LIMIT ?" };
        values.push((range.limit as i64).into());
        self.all(&sql, &values[..], read_event)
    }

    pub fn events_from(&self, origin: &str, after: u64, limit: u64) -> Result<Vec<Event>> {
        let sql = format!(
            "SELECT {EVENT_COLUMNS} FROM events e WHERE origin_replica = ?1 AND origin_seq > ?2
             ORDER BY origin_seq LIMIT ?3"
        );
        self.all(&sql, params![origin, i64::try_from(after).unwrap_or(i64::MAX), limit as i64], read_event)
    }

    /// One step in the index for each origin, however long the log.
    pub fn version_vector(&self) -> Result<BTreeMap<String, u64>> {
        let sql = "SELECT origin_replica, (SELECT max(origin_seq) FROM events WHERE origin_replica = e.origin_replica)
                   FROM events e WHERE origin_replica > ?1 ORDER BY origin_replica LIMIT 1";
        let (mut vector, mut bound) = (BTreeMap::new(), String::new());
        while let Some((origin, seq)) = self.one(sql, [&bound], |row| Ok((first::<String>(row)?, count_in(row, 1)?)))? {
            bound.clone_from(&origin);
            vector.insert(origin, seq);
        }
        Ok(vector)
    }

    pub fn has_artifact(&self, id: &str) -> Result<bool> {
        Ok(self.one("SELECT 1 FROM artifacts WHERE id = ?1", [id], first::<i64>)?.is_some())
    }

    pub fn artifact(&self, id: &str) -> Result<Option<Artifact>> {
        let sql = "SELECT kind, sha256, created_by, created_at, origin_replica, metadata, content FROM artifacts
                   WHERE id = ?1";
        self.one(sql, [id], |row| {
            Ok(Artifact {
                id: id.to_owned(),
                kind: row.get(0)?,
                sha256: row.get(1)?,
                created_by: row.get(2)?,
                created_at: row.get(3)?,
                origin_replica: row.get(4)?,
                metadata: json_in(row, 5)?,
                content: row.get(6)?,
            })
        })
    }
}
