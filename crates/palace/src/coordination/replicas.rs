//! Exchanging events with other palaces. Each replica numbers what it writes, so the highest number held from each
//! origin says all that a palace has.

use std::collections::BTreeMap;

use super::artifacts::Artifact;
use super::bell;
use super::events::{Event, Message, checked_limit, route, sized};
use crate::error::{Error, Result};
use crate::palace::Palace;

/// Peers ask for events above a number, so a log with holes in it would never be filled.
const REPLICATING: &str = "take part in replication";

#[derive(Debug, Clone, PartialEq)]
pub struct Replica {
    /// `None` until the palace has been made.
    pub id: Option<String>,
    /// The highest `origin_seq` of each origin in the log.
    pub version_vector: BTreeMap<String, u64>,
}

impl Palace {
    pub fn replica(&self) -> Result<Replica> {
        self.require_all_wings(REPLICATING)?;
        let (exists, snapshot) = (self.exists(), self.store.snapshot()?);
        Ok(Replica { id: Some(snapshot.replica()?).filter(|_| exists), version_vector: snapshot.version_vector()? })
    }

    /// A palace that was copied takes an id of its own at its first write. This makes it do so now.
    pub fn settle_identity(&self) -> Result<()> {
        if self.exists() { self.store.settle_identity() } else { Ok(()) }
    }

    /// One origin's events whose `origin_seq` is above `after`, in that order.
    pub fn events_from(&self, origin: &str, after: u64, limit: u64) -> Result<Vec<Event>> {
        self.require_all_wings(REPLICATING)?;
        self.store.snapshot()?.events_from(origin, after, checked_limit(limit)?)
    }

    /// Stores another replica's artifact, unless its id is known. Only the gate changes it.
    pub fn receive_artifact(&self, artifact: &Artifact) -> Result<()> {
        route("an artifact's id", &artifact.id)?;
        sized("an artifact", &artifact.content, Artifact::LARGEST)?;
        if !artifact.is_intact() {
            return Err(Error::invalid(format!("artifact {} does not match its SHA-256", artifact.id)));
        }
        let (mut artifact, gate) = (artifact.clone(), self.gate()?);
        gate.pass_artifact(&mut artifact);
        self.store.put_artifact(&artifact, Some(&artifact.origin_replica)).map(drop)
    }

    /// Appends other replicas' events, all or none, changed only by the gate and in `seq`. Their artifacts must be here already.
    /// One whose id, or origin and number, is known is passed over. Returns how many were new.
    pub fn receive_events(&self, events: &[Event]) -> Result<u64> {
        let (mut events, mut arrivals, gate) = (events.to_vec(), Vec::new(), self.gate()?);
        for event in &mut events {
            check_foreign(event).map_err(|error| Error::invalid(format!("event {:?}: {error}", event.id)))?;
            gate.pass_message(&mut event.message);
            arrivals.push((&*event, self.drawer_for(&event.id, &event.message)?));
        }
        if arrivals.is_empty() {
            return Ok(0);
        }
        let received = self.store.receive_events(&arrivals)?;
        bell::ring(&self.settings);
        Ok(received)
    }
}

fn check_foreign(event: &Event) -> Result<()> {
    let ids = [("id", &event.id), ("origin_replica", &event.origin_replica), ("created_at", &event.created_at)];
    for (field, value) in ids.into_iter().chain([("hlc", &event.hlc)]) {
        route(field, value)?;
    }
    if !(1..=i64::MAX as u64).contains(&event.origin_seq) {
        return Err(Error::invalid("origin_seq is out of range"));
    }
    // A status that only a later release knows must not stop all that follows it.
    Message { status: None, ..event.message.clone() }.checked().map(drop)
}
