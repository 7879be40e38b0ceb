//! From a request to its reply.

use std::convert::Infallible;
use std::net::{IpAddr, SocketAddr};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use http_body_util::combinators::BoxBody;
use http_body_util::{BodyExt, Full};
use hyper::body::{Bytes, Incoming};
use hyper::header::{self, HeaderName, HeaderValue};
use hyper::{Method, Request, Response, StatusCode};
use jiff::Timestamp;
use palace::Error;
use rmcp::transport::streamable_http_server::session::never::NeverSessionManager;
use rmcp::transport::{StreamableHttpServerConfig, StreamableHttpService};
use serde_json::{Value, json};
use tokio::sync::{Semaphore, SemaphorePermit, watch};

use super::events::{self, Parameters};
use super::guard::{Guard, Refusal};
use super::traffic::Traffic;
use super::{page, token};
use crate::mcp::Shared;
use crate::mcp::framing::{self, Frame, LONGEST_MESSAGE};
use crate::mcp::server::Server;

const MOST_CONNECTIONS: u32 = 512;
/// Fewer than the connections, so that a full server can still say so, and answer `/healthz`.
const MOST_REQUESTS: usize = 256;
const DEFAULT_STREAMS: u16 = 8;
/// Each has a thread, and requests need theirs from the same pool of 512.
const MOST_STREAMS: u16 = 200;
const PAGE_TURNS: [usize; 2] = [4, 2];
const LARGE_BODY: usize = 1 << 20;
const MOST_LARGE_BODIES: usize = 8;
pub const BODY_LIMIT: Duration = Duration::from_secs(60);

pub type Reply = Response<BoxBody<Bytes, Infallible>>;

type Mcp = StreamableHttpService<Server, NeverSessionManager>;

pub struct Hub {
    pub shared: Arc<Shared>,
    pub connections: Arc<Semaphore>,
    pub streams: Arc<Semaphore>,
    pub requests: Semaphore,
    /// The viewer's requests that are being worked on: the quick, and those that read the whole palace.
    pub page_turns: [Arc<Semaphore>; 2],
    pub page_guard: Guard,
    large_bodies: Semaphore,
    is_closing: watch::Sender<bool>,
    /// `None` if only the viewer is served.
    mcp: Option<Mcp>,
    guard: Guard,
    traffic: Mutex<Traffic>,
    scheme: &'static str,
    address: SocketAddr,
    started: (Timestamp, Instant),
}

impl Hub {
    pub fn new(
        shared: Arc<Shared>,
        server: Option<Server>,
        guard: Guard,
        page_guard: Guard,
        scheme: &'static str,
        address: SocketAddr,
    ) -> Self {
        // The guard and `read_body` have done their checks, for every route, before rmcp sees a request.
        let config = StreamableHttpServerConfig::default()
            .with_legacy_session_mode(false)
            .with_json_response(true)
            .disable_allowed_hosts()
            .disable_allowed_origins()
            .with_max_request_body_bytes(usize::MAX);
        let streams = shared.config.number("sse_max_clients").unwrap_or(DEFAULT_STREAMS).min(MOST_STREAMS);
        Self {
            connections: Arc::new(Semaphore::new(MOST_CONNECTIONS as usize)),
            streams: Arc::new(Semaphore::new(streams.into())),
            requests: Semaphore::new(MOST_REQUESTS),
            large_bodies: Semaphore::new(MOST_LARGE_BODIES),
            is_closing: watch::Sender::new(false),
            mcp: server.map(|server| StreamableHttpService::new(move || Ok(server.clone()), Arc::default(), config)),
            page_turns: PAGE_TURNS.map(|most| Semaphore::new(most).into()),
            page_guard,
            traffic: Mutex::default(),
            started: (Timestamp::now(), Instant::now()),
            shared,
            guard,
            scheme,
            address,
        }
    }

    pub async fn closing(&self) {
        let _ = self.is_closing.subscribe().wait_for(|is_closing| *is_closing).await;
    }

    /// Ends when every request that has begun is answered.
    pub async fn finish(&self) {
        self.is_closing.send_replace(true);
        let _ = self.connections.acquire_many(MOST_CONNECTIONS).await;
    }

    pub async fn answer(self: &Arc<Self>, request: Request<Incoming>, peer: IpAddr) -> Reply {
        let reply = self.route(request).await;
        self.traffic.lock().unwrap_or_else(PoisonError::into_inner).count(peer, reply.status());
        with(reply, header::X_CONTENT_TYPE_OPTIONS, "nosniff")
    }

    async fn route(self: &Arc<Self>, request: Request<Incoming>) -> Reply {
        let (path, headers) = (request.uri().path(), request.headers());
        if let Some(name) = path.strip_prefix("/ui/").map(str::to_owned) {
            return page::answer(self, &name, request).await;
        }
        let mcp = match (path, &self.mcp) {
            ("/ui", _) | ("/", None) => return page::redirect(),
            (_, None) => return failure(StatusCode::NOT_FOUND, "no such route; the page is at /ui/"),
            (_, Some(mcp)) => mcp,
        };
        let is_open = path == "/healthz";
        let has_token = |()| if is_open { Ok(()) } else { self.guard.check_token(headers) };
        if let Err(refusal) = self.guard.check_site(headers).and_then(has_token) {
            return refused(refusal);
        }
        let of_events = events::route(path);
        let (allowed, is_allowed) = match path {
            "/mcp" => ("POST", request.method() == Method::POST),
            "/healthz" | "/statusz" => ("GET, HEAD", matches!(*request.method(), Method::GET | Method::HEAD)),
            _ if of_events.is_some() => ("GET", request.method() == Method::GET),
            _ => return failure(StatusCode::NOT_FOUND, "no such route; MCP is at /mcp and the page at /ui/"),
        };
        if !is_allowed {
            return wrong_method(path, allowed);
        }
        if is_open {
            return reply(StatusCode::OK, "text/plain; charset=utf-8", "ok\n");
        }
        let Ok(_place) = self.requests.try_acquire() else { return busy() };
        if path == "/mcp" {
            return self.mcp(mcp, request).await;
        }
        let parameters = Parameters::of(&request);
        self.blocking(move |hub| of_events.map_or_else(|| hub.status(), |route| route(hub, &parameters))).await
    }

    /// Answers on a thread that may wait for the store.
    pub async fn blocking(self: &Arc<Self>, answer: impl FnOnce(&Self) -> Reply + Send + 'static) -> Reply {
        let hub = self.clone();
        let answered = tokio::task::spawn_blocking(move || answer(&hub)).await;
        answered.unwrap_or_else(|_| failure(StatusCode::INTERNAL_SERVER_ERROR, "hit a bug; the server carries on"))
    }

    async fn mcp(&self, mcp: &Mcp, request: Request<Incoming>) -> Reply {
        let (mut head, body) = request.into_parts();
        let (bytes, _room) = match tokio::time::timeout(BODY_LIMIT, self.read_body(body)).await {
            Ok(Ok(read)) => read,
            Ok(Err(refusal)) => return refusal,
            Err(_) => return failure(StatusCode::REQUEST_TIMEOUT, "the body did not arrive in time"),
        };
        let mut message = match framing::whole_frame(&bytes) {
            Frame::Message(message) => json!(message),
            Frame::Fault(fault) if framing::is_parse_error(&fault) => {
                return json_reply(StatusCode::BAD_REQUEST, &fault);
            }
            Frame::Fault(fault) => return json_reply(StatusCode::OK, &fault),
            Frame::Nothing => return reply(StatusCode::ACCEPTED, "text/plain", ""),
        };
        drop(bytes);
        // Progress makes the reply a stream, which only some clients can read.
        let mut accepted = head.headers.get_all(header::ACCEPT).iter().filter_map(|value| value.to_str().ok());
        if !accepted.any(|types| types.contains("text/event-stream"))
            && let Some(Value::Object(meta)) = message.pointer_mut("/params/_meta")
        {
            meta.remove("progressToken");
        }
        // Scripts written for 3.11.0 send neither header, and rmcp demands both.
        head.headers.insert(header::ACCEPT, HeaderValue::from_static("application/json, text/event-stream"));
        head.headers.insert(header::CONTENT_TYPE, HeaderValue::from_static("application/json"));
        mcp.handle(Request::from_parts(head, Full::new(Bytes::from(message.to_string())))).await
    }

    /// A large body comes with the right to hold it in memory.
    async fn read_body(&self, mut body: Incoming) -> Result<(Vec<u8>, Option<SemaphorePermit<'_>>), Reply> {
        let (mut bytes, mut length, mut room) = (Vec::new(), 0, None);
        // Some excess is read and dropped: a client that is still sending would never see the refusal.
        while length <= 2 * LONGEST_MESSAGE
            && let Some(frame) = body.frame().await
        {
            let frame = frame.map_err(|error| failure(StatusCode::BAD_REQUEST, &error.to_string()))?;
            let data = frame.into_data().unwrap_or_default();
            length += data.len();
            if length > LARGE_BODY && room.is_none() {
                room = self.large_bodies.acquire().await.ok();
            }
            if length <= LONGEST_MESSAGE {
                bytes.extend_from_slice(&data);
            }
        }
        if length > LONGEST_MESSAGE {
            return Err(json_reply(StatusCode::PAYLOAD_TOO_LARGE, &framing::too_long()));
        }
        Ok((bytes, room))
    }

    fn status(&self) -> Reply {
        let Shared { palace, config, .. } = &*self.shared;
        let status = palace.status();
        let traffic = self.traffic.lock().unwrap_or_else(PoisonError::into_inner);
        let page = json!({
            "ok": status.is_ok(),
            "server": {
                "name": "mempalace",
                "version": env!("CARGO_PKG_VERSION"),
                "transport": "http",
                "scheme": self.scheme,
                "bind_host": self.address.ip(),
                "port": self.address.port(),
                "started_at": crate::time::zoned(self.started.0),
                "uptime_seconds": self.started.1.elapsed().as_secs(),
            },
            "palace": {
                "path_hash": token::palace_key(config),
                "backend": "sqlite",
                "drawers": status.as_ref().ok().map(palace::Status::drawers),
                "waiting_for_vectors": status.as_ref().ok().map(|status| status.waiting_for_vectors),
                "error": status.as_ref().err().map(ToString::to_string),
            },
            "writer": {"read_only": palace.settings().read_only},
            "requests": traffic.requests(),
            "clients": traffic.clients(),
        });
        json_reply(StatusCode::OK, &page)
    }
}

pub fn with(mut reply: Reply, name: HeaderName, value: &'static str) -> Reply {
    reply.headers_mut().insert(name, HeaderValue::from_static(value));
    reply
}

pub fn reply(status: StatusCode, media_type: &'static str, body: impl Into<Bytes>) -> Reply {
    let mut reply = Response::new(Full::new(body.into()).boxed());
    *reply.status_mut() = status;
    with(reply, header::CONTENT_TYPE, media_type)
}

pub fn json_reply(status: StatusCode, body: &Value) -> Reply {
    reply(status, "application/json", body.to_string())
}

pub fn failure(status: StatusCode, why: &str) -> Reply {
    json_reply(status, &json!({"error": why}))
}

pub fn refused((status, why): Refusal) -> Reply {
    match status {
        StatusCode::UNAUTHORIZED => with(failure(status, why), header::WWW_AUTHENTICATE, "Bearer"),
        _ => failure(status, why),
    }
}

pub fn wrong_method(path: &str, allowed: &'static str) -> Reply {
    with(failure(StatusCode::METHOD_NOT_ALLOWED, &format!("{path} takes only {allowed}")), header::ALLOW, allowed)
}

pub fn status_of(error: &Error) -> StatusCode {
    match error {
        Error::Invalid(_) => StatusCode::BAD_REQUEST,
        Error::NotFound(_) => StatusCode::NOT_FOUND,
        Error::ReadOnly(_) => StatusCode::FORBIDDEN,
        Error::Busy(_) | Error::Locked { .. } => StatusCode::SERVICE_UNAVAILABLE,
        _ => StatusCode::INTERNAL_SERVER_ERROR,
    }
}

pub fn busy() -> Reply {
    with(failure(StatusCode::SERVICE_UNAVAILABLE, "the server is full; try again shortly"), header::RETRY_AFTER, "5")
}
