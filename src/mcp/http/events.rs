//! The event log over HTTP: a stream for watchers, and the read-only routes from which other replicas pull.

use std::collections::HashMap;
use std::convert::Infallible;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::{Duration, Instant};

use http_body_util::BodyExt;
use hyper::body::{Body, Bytes, Frame};
use hyper::{Response, StatusCode, header};
use palace::{Error, EventFilter, Job, MOST_EVENTS, Watch, WatchFrom};
use percent_encoding::percent_decode_str;
use serde_json::{Value, json};
use tokio::sync::{OwnedSemaphorePermit, mpsc};

use super::routes::{Hub, Reply, busy, failure, outcome, with};
use crate::mcp::Shared;
use crate::mesh;
use crate::render::events;
use crate::render::json::merged;

/// Proxies close a connection that stays silent.
const HEARTBEAT: Duration = Duration::from_secs(15);
/// How soon a stream's thread notices that its client has gone.
const PATIENCE: Duration = Duration::from_secs(1);
const EVENTS_AT_ONCE: u64 = 64;

/// A request's query parameters, without the blank ones.
pub struct Parameters(HashMap<String, String>);

impl Parameters {
    pub fn of<B>(request: &hyper::Request<B>) -> Self {
        let decoded = |text: &str| percent_decode_str(&text.replace('+', " ")).decode_utf8_lossy().into_owned();
        let pairs = request.uri().query().unwrap_or_default().split('&').filter_map(|pair| pair.split_once('='));
        // A client that reconnects repeats its first address, so the header is the later cursor.
        let resumed = request.headers().get("last-event-id").and_then(|id| id.to_str().ok());
        let resumed = resumed.map(|id| ("since_event_id".to_owned(), id.to_owned()));
        let all = pairs.map(|(name, value)| (decoded(name), decoded(value))).chain(resumed);
        Self(all.filter(|(_, value)| !value.trim().is_empty()).collect())
    }

    pub fn get(&self, name: &str) -> Option<&str> {
        self.0.get(name).map(String::as_str)
    }

    pub fn text(&self, name: &str) -> palace::Result<&str> {
        self.get(name).ok_or_else(|| Error::Invalid(format!("{name} is required")))
    }

    pub fn number(&self, name: &str, default: u64) -> palace::Result<u64> {
        let parsed = self.0.get(name).map(|text| text.parse::<i64>().ok().and_then(|number| number.try_into().ok()));
        parsed.unwrap_or(Some(default)).ok_or_else(|| Error::Invalid(format!("{name} must be a whole number")))
    }

    fn filter(&self) -> EventFilter {
        let one = |name: &str| self.0.get(name).cloned().into_iter().collect();
        EventFilter {
            streams: one("stream"),
            rooms: one("room"),
            topics: one("topic"),
            kinds: one("type"),
            to_agents: one("to_agent"),
            writers: one("from_agent"),
            correlation_ids: one("correlation_id"),
            statuses: one("status"),
            ..EventFilter::default()
        }
    }
}

pub type Route = fn(&Hub, Arc<Shared>, &Parameters) -> Reply;

pub fn route(path: &str) -> Option<Route> {
    Some(match path {
        "/logstream/stream" => stream,
        "/sync/version_vector" => |_, shared, _| outcome(mesh::advertisement(&shared.palace, &shared.config)),
        "/sync/ops" => |_, shared, parameters| outcome(events_of_origin(&shared, parameters)),
        "/sync/artifact" => |_, shared, parameters| outcome(artifact(&shared, parameters)),
        "/sync/peers" => |_, shared, _| outcome(mesh::overview(&shared.palace, &shared.config)),
        _ => return None,
    })
}

fn events_of_origin(shared: &Shared, parameters: &Parameters) -> palace::Result<Value> {
    let (origin, after) = (parameters.text("origin")?, parameters.number("after", 0)?);
    let found = shared.palace.events_from(origin, after, parameters.number("limit", MOST_EVENTS)?)?;
    Ok(merged(json!({"origin": origin}), events::events(&found)))
}

fn artifact(shared: &Shared, parameters: &Parameters) -> palace::Result<Value> {
    Ok(json!({"artifact": events::artifact(&shared.palace.artifact(parameters.text("id")?)?)}))
}

fn stream(hub: &Hub, shared: Arc<Shared>, parameters: &Parameters) -> Reply {
    let Ok(place) = hub.streams.clone().try_acquire_owned() else { return busy() };
    let from = parameters.text("since_event_id").map_or(WatchFrom::Now, WatchFrom::After);
    let watch = match shared.palace.watch_events(&parameters.filter(), from) {
        Ok(watch) => watch,
        Err(Error::NotFound(why)) => return failure(StatusCode::BAD_REQUEST, &why),
        Err(error) => return outcome(Err(error)),
    };
    let (sender, frames) = mpsc::channel(1);
    tokio::task::spawn_blocking(move || relay(&shared, watch, &sender));
    let reply = Response::new(Stream { frames, _place: place }.boxed());
    with(with(reply, header::CONTENT_TYPE, "text/event-stream"), header::CACHE_CONTROL, "no-cache")
}

/// A slow client holds up only its own thread, and misses nothing.
fn relay(shared: &Shared, mut watch: Watch, frames: &mpsc::Sender<String>) -> Option<()> {
    let (job, mut last_sent) = (Job { cancelled: &shared.stopping, ..Job::unattended() }, Instant::now());
    while !frames.is_closed() {
        let found = watch.next(&shared.palace, EVENTS_AT_ONCE, PATIENCE, &job).ok()?;
        let frame =
            |event: &palace::Event| format!("id: {}\nevent: logstream\ndata: {}\n\n", event.id, events::event(event));
        let heartbeat = (found.is_empty() && last_sent.elapsed() >= HEARTBEAT).then(|| ": still here\n\n".to_owned());
        for frame in found.iter().map(frame).chain(heartbeat) {
            frames.blocking_send(frame).ok()?;
            last_sent = Instant::now();
        }
    }
    None
}

struct Stream {
    frames: mpsc::Receiver<String>,
    _place: OwnedSemaphorePermit,
}

impl Body for Stream {
    type Data = Bytes;
    type Error = Infallible;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, Infallible>>> {
        self.frames.poll_recv(context).map(|frame| frame.map(|text| Ok(Frame::data(text.into()))))
    }
}
