//! Events, artifacts and tasks in the shapes that tools, commands and other replicas all use.

use palace::{Artifact, Event, Task};
use serde_json::{Value, json};

use super::json::merged;

pub fn event(event: &Event) -> Value {
    let message = &event.message;
    json!({
        "id": event.id,
        "seq": event.seq,
        "origin_replica": event.origin_replica,
        "origin_seq": event.origin_seq,
        "hlc": event.hlc,
        "type": message.kind,
        "stream": message.stream,
        "room": message.room,
        "topic": message.topic,
        "from_agent": message.from_agent,
        "to_agent": message.to_agent,
        "correlation_id": message.correlation_id,
        "branch": message.branch,
        "base_commit": message.base_commit,
        "status": message.status,
        "artifact_ids": message.artifact_ids,
        "body": message.body,
        "created_at": event.created_at,
        "metadata": message.metadata,
    })
}

/// `{events, count}`.
pub fn events(events: &[Event]) -> Value {
    json!({"events": events.iter().map(event).collect::<Value>(), "count": events.len()})
}

/// What a wait found.
pub fn waited(found: &[Event]) -> Value {
    merged(json!({"timed_out": found.is_empty()}), events(found))
}

fn artifact_head(artifact: &Artifact) -> Value {
    json!({
        "id": artifact.id,
        "kind": artifact.kind,
        "sha256": artifact.sha256,
        "size_bytes": artifact.content.len(),
        "created_by": artifact.created_by,
        "created_at": artifact.created_at,
        "origin_replica": artifact.origin_replica,
    })
}

/// With its content.
pub fn artifact(artifact: &Artifact) -> Value {
    merged(artifact_head(artifact), json!({"content": artifact.content, "metadata": artifact.metadata}))
}

/// Without its content, for whoever has just stored it.
pub fn receipt(artifact: &Artifact) -> Value {
    let warnings = artifact.warnings();
    merged(artifact_head(artifact), if warnings.is_empty() { Value::Null } else { json!({"warnings": warnings}) })
}

pub fn task(task: &Task) -> Value {
    let request = &task.request.message;
    json!({
        "id": task.id(),
        "status": task.status.name(),
        "owner": task.owner,
        "goal": task.goal(),
        "stream": request.stream,
        "from_agent": request.from_agent,
        "to_agent": request.to_agent,
        "branch": request.branch,
        "base_commit": request.base_commit,
        "event_id": task.request.id,
        "created_at": task.request.created_at,
        "updated_at": task.updated_at,
    })
}

/// `{task, handoff}`, where `task` is the request.
pub fn created_task(task: &Task) -> Value {
    json!({"task": event(&task.request), "handoff": handoff(&task.request, None)})
}

/// One line that sets an agent to work on a request. `agent` stands in for the addressee.
pub fn handoff(request: &Event, agent: Option<&str>) -> String {
    let role = match agent.or(request.message.to_agent.as_deref()) {
        None | Some("*") => "which is open to any agent (*)".to_owned(),
        Some(agent) => format!("as the agent {agent}"),
    };
    format!(
        "Take up the MemPalace task {}, {role}: read its request ({}), claim it, meet its definition of done, and \
         deliver through the event log.",
        request.thread(),
        request.id
    )
}
