//! The event log over HTTP: a stream for watchers, and the read-only routes from which other
//! replicas pull.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use axum::extract::State;
use axum::http::{HeaderMap, StatusCode};
use axum::response::IntoResponse;
use axum::response::sse::{self, KeepAlive, Sse};
use axum::routing::{MethodRouter, get};
use axum::{Extension, Json};
use model::event::{Event, EventFilter};
use model::redact::secrets;
use model::{Error, Job, Result};
use palace::events::{MAX_EVENTS, Watch, WatchFrom};
use serde_json::{Value, json};
use tokio::sync::mpsc;

use super::auth::Client;
use super::extract::Parameters;
use super::reply::{Failure, blocking};
use super::router::Routes;
use super::state::HttpState;
use crate::app::net::peers;
use crate::mcp::ToolContext;
use crate::render::events;
use crate::render::json::merged;

/// The longest that a stream stays silent, since proxies close a connection that does.
const HEARTBEAT: Duration = Duration::from_secs(15);

/// How soon a stream's thread notices that its client has gone.
const TIMEOUT: Duration = Duration::from_secs(1);

const EVENTS_AT_ONCE: u64 = 64;

/// Returns the routes of the event log.
pub fn routes() -> Routes {
    Routes::new()
        .route("/logstream/stream", get(stream))
        .route("/sync/version_vector", pulled(version_vector))
        .route("/sync/ops", pulled(events_of_origin))
        .route("/sync/artifact", pulled(artifact))
        .route("/sync/peers", pulled(known_peers))
}

/// Makes a `GET` route that runs `answer` on the query's parameters.
fn pulled(answer: fn(&ToolContext, &Parameters) -> Result<Value>) -> MethodRouter<Arc<HttpState>> {
    get(move |Extension(client): Client, parameters: Parameters| {
        blocking(move || Ok(Json(answer(&client, &parameters)?)))
    })
}

fn version_vector(client: &ToolContext, _: &Parameters) -> Result<Value> {
    peers::advertisement(&client.palace, &client.config)
}

fn known_peers(client: &ToolContext, _: &Parameters) -> Result<Value> {
    peers::overview(&client.palace, &client.config)
}

fn events_of_origin(client: &ToolContext, parameters: &Parameters) -> Result<Value> {
    let origin = parameters.text("origin")?;
    let after = parameters.number("after", 0)?;
    let limit = parameters.number("limit", MAX_EVENTS)?;
    let found = client
        .palace
        .events()
        .written_by_replica(origin, after, limit)?;
    Ok(merged(json!({"origin": origin}), events::events(&found)))
}

fn artifact(client: &ToolContext, parameters: &Parameters) -> Result<Value> {
    let artifact = client.palace.events().artifact(parameters.text("id")?)?;
    Ok(json!({"artifact": events::artifact(&artifact)}))
}

/// Streams the events that match the query, from now or from after a given one.
async fn stream(
    State(state): State<Arc<HttpState>>,
    Extension(client): Client,
    headers: HeaderMap,
    parameters: Parameters,
) -> Result<impl IntoResponse, Failure> {
    let permit = state.limits.streams.clone().try_acquire_owned();
    let permit = permit.map_err(|_| Failure::busy())?;
    let watcher = client.clone();
    let watch = blocking(move || start_watch(&watcher, &headers, &parameters)).await?;
    let (sender, mut receiver) = mpsc::channel(1);
    tokio::task::spawn_blocking(move || relay(&client, watch, &sender));
    let events = futures_util::stream::poll_fn(move |context| {
        let _held_by_the_stream = &permit;
        receiver
            .poll_recv(context)
            .map(|event| event.map(Ok::<_, Infallible>))
    });
    Ok(Sse::new(events).keep_alive(KeepAlive::new().interval(HEARTBEAT).text("still here")))
}

fn start_watch(
    client: &ToolContext,
    headers: &HeaderMap,
    parameters: &Parameters,
) -> Result<Watch, Failure> {
    // A client that reconnects repeats its first address, so the header is the later cursor.
    let from = headers
        .get("last-event-id")
        .and_then(|id| id.to_str().ok())
        .filter(|id| !id.trim().is_empty())
        .or(parameters.get("since_event_id"))
        .map_or(WatchFrom::Now, WatchFrom::After);
    let one = |name| {
        parameters
            .get(name)
            .map(str::to_owned)
            .into_iter()
            .collect()
    };
    let filter = EventFilter {
        streams: one("stream"),
        rooms: one("room"),
        topics: one("topic"),
        kinds: one("type"),
        to_agents: one("to_agent"),
        writers: one("from_agent"),
        correlation_ids: one("correlation_id"),
        statuses: one("status"),
        ..EventFilter::default()
    };
    client
        .palace
        .events()
        .watch(&filter, from)
        .map_err(|error| match error {
            Error::NotFound(why) => Failure::new(StatusCode::BAD_REQUEST, why),
            error => error.into(),
        })
}

/// Sends a watch's events until its client leaves or the server stops. A slow client holds up only
/// its own thread, and misses nothing.
fn relay(client: &ToolContext, mut watch: Watch, sender: &mpsc::Sender<sse::Event>) {
    let job = Job {
        cancelled: &client.stopping,
        ..Job::unattended()
    };
    while !sender.is_closed()
        && let Ok(found) = watch.next(client.palace.engine(), EVENTS_AT_ONCE, TIMEOUT, &job)
    {
        for event in &found {
            if sender.blocking_send(frame(event)).is_err() {
                return;
            }
        }
    }
}

fn frame(event: &Event) -> sse::Event {
    let mut frame = sse::Event::default();
    // An id may come from another replica, and the format cannot carry one with these characters.
    if !event.id.contains(['\n', '\r', '\0']) {
        frame = frame.id(&event.id);
    }
    // Agents read this stream, as they do the tools that list events.
    let mut data = events::event(event);
    secrets::mask_json(&mut data);
    frame.event("logstream").data(data.to_string())
}
