//! The MCP route. Each message gets a service of its own, so that it can reach only its client's
//! view of the palace.

use std::sync::Arc;

use axum::body::Body;
use axum::extract::Request;
use axum::http::request::Parts;
use axum::http::{HeaderValue, StatusCode, header};
use axum::response::{IntoResponse, Response};
use axum::routing::post;
use axum::{Extension, Json};
use palace::placement::Identity;
use rmcp::transport::streamable_http_server::session::never::NeverSessionManager;
use rmcp::transport::{StreamableHttpServerConfig, StreamableHttpService};
use serde_json::{Value, json};

use super::auth::Client;
use super::extract::{MessageBody, Parameters};
use super::reply::Failure;
use super::router::Routes;
use crate::mcp::framing::{self, Frame, VERSION_WITH_BATCHES};
use crate::mcp::{Server, ToolContext, Tools};

/// The MCP server, and the tools that it offers.
pub struct Offered {
    pub server: Server,
    pub tools: Tools,
}

/// Returns the route `/mcp`.
pub fn routes(offered: Offered) -> Routes {
    Routes::new().route("/mcp", post(receive).layer(Extension(Arc::new(offered))))
}

async fn receive(
    Extension(offered): Extension<Arc<Offered>>,
    Extension(client): Client,
    parameters: Parameters,
    head: Parts,
    body: MessageBody,
) -> Result<Response, Failure> {
    let server = server_for(&offered, client, &parameters)?;
    let _permit = body.permit;
    let frame = framing::whole_frame(&body.bytes);
    drop(body.bytes);
    // The protocol says which version to assume where the client names none.
    let version = head.headers.get("mcp-protocol-version");
    Ok(match frame {
        Frame::Batch(frames) if version.is_none_or(|it| it == VERSION_WITH_BATCHES) => {
            answer_batch(server, head, frames).await
        }
        frame => answer(server, head, frame).await,
    })
}

/// Answers the messages of a batch one after another, in one list and with no progress.
async fn answer_batch(server: Server, mut head: Parts, frames: Vec<Frame>) -> Response {
    head.headers.remove(header::ACCEPT);
    let mut replies: Vec<Value> = Vec::new();
    for frame in frames {
        let body = answer(server.clone(), head.clone(), frame)
            .await
            .into_body();
        let bytes = axum::body::to_bytes(body, usize::MAX)
            .await
            .unwrap_or_default();
        replies.extend(serde_json::from_slice::<Value>(&bytes));
    }
    if replies.is_empty() {
        return (StatusCode::ACCEPTED, "").into_response();
    }
    Json(replies).into_response()
}

/// Makes the server for one client. The address may ask for the core tools, and say which project
/// the client is working in.
fn server_for(
    offered: &Offered,
    mut tool_context: Arc<ToolContext>,
    parameters: &Parameters,
) -> Result<Server, Failure> {
    let tools = match parameters.get("tools") {
        Some(name) if name == offered.tools.name() => None,
        Some("core") => Some(Tools::Core.toolset()),
        Some(_) => {
            return Err(Failure::new(
                StatusCode::BAD_REQUEST,
                "this server does not offer those tools. Use core",
            ));
        }
        None => None,
    };
    if let Some(project) = parameters.get("project") {
        let tool_context = Arc::make_mut(&mut tool_context);
        tool_context.project = Some(project.to_owned());
        tool_context.identity = Identity {
            remote: parameters.get("remote").map(str::to_owned),
            key: parameters.get("key").map(str::to_owned),
        };
    }
    Ok(offered.server.for_client(tool_context, tools))
}

async fn answer(server: Server, mut head: Parts, frame: Frame) -> Response {
    let mut message = match frame {
        Frame::Message(message) => json!(message),
        Frame::Batch(_) => return Json(framing::unexpected_batch()).into_response(),
        Frame::Fault(fault) if framing::is_parse_error(&fault) => {
            return (StatusCode::BAD_REQUEST, Json(fault)).into_response();
        }
        Frame::Fault(fault) => return (StatusCode::OK, Json(fault)).into_response(),
        Frame::Reply(_) | Frame::Nothing => return (StatusCode::ACCEPTED, "").into_response(),
    };
    // Progress makes the reply a stream, which only some clients can read.
    let mut accepted = head
        .headers
        .get_all(header::ACCEPT)
        .iter()
        .filter_map(|value| value.to_str().ok());
    if !accepted.any(|types| types.contains("text/event-stream"))
        && let Some(Value::Object(meta)) = message.pointer_mut("/params/_meta")
    {
        meta.remove("progressToken");
    }
    // Scripts written for 3.11.0 send neither header, and rmcp demands both.
    head.headers.insert(
        header::ACCEPT,
        HeaderValue::from_static("application/json, text/event-stream"),
    );
    head.headers.insert(
        header::CONTENT_TYPE,
        HeaderValue::from_static("application/json"),
    );
    // The guard and `MessageBody` have done their checks, for every route, before rmcp sees a
    // request.
    let config = StreamableHttpServerConfig::default()
        .with_legacy_session_mode(false)
        .with_json_response(true)
        .disable_allowed_hosts()
        .disable_allowed_origins()
        .with_max_request_body_bytes(usize::MAX);
    let service = StreamableHttpService::new(
        move || Ok(server.clone()),
        Arc::<NeverSessionManager>::default(),
        config,
    );
    let request = Request::from_parts(head, Body::from(message.to_string()));
    service.handle(request).await.into_response()
}
