//! Serving a toolset through rmcp. Each call runs on a thread of its own, so `ping` answers during
//! a mine.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use model::{Job, Progress};
use rmcp::model::{
    CallToolRequestParams, CallToolResponse, CallToolResult, ContentBlock, ErrorCode,
    GetPromptRequestMethod, GetPromptRequestParams, GetPromptResponse, GetPromptResult,
    Implementation, ListPromptsRequestMethod, ListPromptsResult, ListToolsResult,
    PaginatedRequestParams, ProgressNotificationParam, PromptMessage, ProtocolVersion, Role,
    ServerCapabilities, ServerConfig, ToolAnnotations,
};
use rmcp::service::{NotificationContext, RequestContext};
use rmcp::{ErrorData, RoleServer, ServerHandler};
use serde_json::{Map, Value, json};
use tokio::sync::{OwnedSemaphorePermit, Semaphore, mpsc};

use super::ToolContext;
use super::tool::{Effect, Failure, Prompt, Tool, Toolset};
use super::workspace::RootsCache;
use crate::app::import;
use crate::render::json::merged;
use crate::render::{progress, warn};

const MAX_LONG_JOBS: usize = 2;

const READ_ONLY: ErrorCode = ErrorCode(-32003);

const PROGRESS_INTERVAL: Duration = Duration::from_millis(250);

type Arguments = Map<String, Value>;

/// An MCP server for one set of tools. It is cheap to clone.
#[derive(Clone)]
pub struct Server {
    tool_context: Arc<ToolContext>,
    tools: Arc<Toolset>,
    /// The lock that keeps calls in order. A quick write holds it, and every call after that waits
    /// for it. It is fair.
    order: Option<Arc<tokio::sync::Mutex<()>>>,
    /// The roots of the client, where there is only one.
    roots: Option<Arc<RootsCache>>,
    limits: Option<ConcurrencyLimits>,
    dispatch: Dispatch,
}

/// How a call of a listed tool is carried out.
#[derive(Clone, Copy)]
pub struct Dispatch {
    /// The tool that will really run, whose effect decides whether and when it may.
    pub target: fn(&'static Tool, &Arguments) -> &'static Tool,
    /// Runs the call.
    pub call: fn(&Tool, &ToolContext, Arguments, &Job<'_>) -> Result<Value, Failure>,
}

/// The semaphores that limit how many calls run at once. Calls beyond what the cores can serve wait
/// in line, which bounds memory and keeps the slowest reply near the mean.
#[derive(Clone)]
struct ConcurrencyLimits {
    reads: Arc<Semaphore>,
    writes: Arc<Semaphore>,
    long_jobs: Arc<Semaphore>,
}

impl ConcurrencyLimits {
    /// Waits for a permit to run `tool`, unless it needs none.
    async fn take(&self, tool: &Tool) -> Option<OwnedSemaphorePermit> {
        let line = match tool.effect {
            // It sleeps, and must not keep out the write that it waits for.
            Effect::Waits => return None,
            Effect::Reads => &self.reads,
            Effect::Writes | Effect::Destroys => &self.writes,
            Effect::Works => &self.long_jobs,
        };
        line.clone().acquire_owned().await.ok()
    }
}

/// Tells a call's thread to stop when its request is cancelled or dropped.
struct CancelOnDrop(Arc<AtomicBool>);

impl Drop for CancelOnDrop {
    fn drop(&mut self) {
        self.0.store(true, Ordering::Relaxed);
    }
}

impl Server {
    /// Makes a server that runs each call at once, in any order.
    pub fn new(tool_context: Arc<ToolContext>, tools: Toolset) -> Self {
        let dispatch = Dispatch {
            target: |tool, _| tool,
            call: Tool::call,
        };
        Self {
            tool_context,
            tools: Arc::new(tools),
            order: None,
            roots: None,
            limits: None,
            dispatch,
        }
    }

    /// Returns the same server, and the same waiting lines, for one request of one client.
    pub fn for_client(&self, tool_context: Arc<ToolContext>, tools: Option<Toolset>) -> Self {
        Self {
            tool_context,
            tools: tools.map_or_else(|| self.tools.clone(), Arc::new),
            ..self.clone()
        }
    }

    /// Makes the server carry out its calls through `dispatch`.
    pub fn dispatching(self, dispatch: Dispatch) -> Self {
        Self { dispatch, ..self }
    }

    /// Limits how many calls run at once, for a server with many clients.
    pub fn with_concurrency_limits(self) -> Self {
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        let [reads, writes, long_jobs] =
            [2 * cores, 2 * cores, MAX_LONG_JOBS].map(|most| Semaphore::new(most).into());
        Self {
            limits: Some(ConcurrencyLimits {
                reads,
                writes,
                long_jobs,
            }),
            ..self
        }
    }

    /// Serves one client: asks it where it is working, and keeps its calls in order, since it may
    /// send a write and a read without waiting.
    pub fn for_one_client(self) -> Self {
        Self {
            order: Some(Arc::default()),
            roots: Some(Arc::default()),
            ..self
        }
    }

    /// Lists the prompts whose tools are offered.
    fn prompts(&self) -> impl Iterator<Item = &'static Prompt> {
        self.tools.prompts.iter().filter(|prompt| {
            let mut tools = self.tools.tools.iter();
            tools.any(|tool| tool.name == prompt.tool && self.offers(tool))
        })
    }

    fn offers(&self, tool: &Tool) -> bool {
        tool.effect.is_read_only() || !self.tool_context.palace.settings().read_only
    }
}

impl ServerHandler for Server {
    fn get_info(&self) -> ServerConfig {
        let capabilities = ServerCapabilities::builder().enable_tools();
        let capabilities = match self.tools.prompts {
            [] => capabilities.build(),
            _ => capabilities.enable_prompts().build(),
        };
        let mut info = ServerConfig::new(capabilities)
            .with_server_info(Implementation::new(
                self.tools.server,
                env!("CARGO_PKG_VERSION"),
            ))
            .with_protocol_version(ProtocolVersion::LATEST_WITH_INITIALIZE);
        info.instructions = self.tools.instructions.map(str::to_owned);
        info
    }

    async fn on_roots_list_changed(&self, _: NotificationContext<RoleServer>) {
        if let Some(roots) = &self.roots {
            roots.clear();
        }
    }

    async fn list_prompts(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListPromptsResult, ErrorData> {
        if self.tools.prompts.is_empty() {
            return Err(ErrorData::method_not_found::<ListPromptsRequestMethod>());
        }
        let listed = |it: &Prompt| rmcp::model::Prompt::new(it.name, Some(it.description), None);
        Ok(ListPromptsResult::with_all_items(
            self.prompts().map(listed).collect(),
        ))
    }

    async fn get_prompt(
        &self,
        request: GetPromptRequestParams,
        _: RequestContext<RoleServer>,
    ) -> Result<GetPromptResponse, ErrorData> {
        if self.tools.prompts.is_empty() {
            return Err(ErrorData::method_not_found::<GetPromptRequestMethod>());
        }
        let Some(prompt) = self.prompts().find(|it| it.name == request.name) else {
            let message = format!("Unknown prompt: {}", request.name);
            return Err(ErrorData::invalid_params(message, None));
        };
        let message = PromptMessage::new_text(Role::User, prompt.text);
        Ok(GetPromptResult::new(vec![message]).into())
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        let listed = self
            .tools
            .tools
            .iter()
            .filter(|tool| self.offers(tool))
            .map(|tool| {
                let listed = rmcp::model::Tool::new(
                    tool.name,
                    tool.description,
                    Arc::new(tool.input_schema()),
                );
                match tool.effect {
                    Effect::Reads | Effect::Waits => {
                        listed.with_annotations(ToolAnnotations::new().read_only(true))
                    }
                    Effect::Writes => {
                        listed.with_annotations(ToolAnnotations::new().destructive(false))
                    }
                    Effect::Destroys => {
                        listed.with_annotations(ToolAnnotations::new().destructive(true))
                    }
                    Effect::Works => listed,
                }
            });
        Ok(ListToolsResult::with_all_items(listed.collect()))
    }

    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        context: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        let name = &request.name;
        let Some(&tool) = self.tools.tools.iter().find(|tool| tool.name == name) else {
            return Err(ErrorData::invalid_params(
                format!("Unknown tool: {name}"),
                None,
            ));
        };
        let arguments = request.arguments.unwrap_or_default();
        let target = (self.dispatch.target)(tool, &arguments);
        if !self.offers(tool) || !self.offers(target) {
            return Err(ErrorData::new(
                READ_ONLY,
                self.tool_context.why_read_only(),
                Some(json!({"tool": name})),
            ));
        }
        let turn = match &self.order {
            Some(order) => Some(order.clone().lock_owned().await),
            None => None,
        };
        // Calls wait for the roots in their turn, so that they stay in order.
        let mut tool_context = self.tool_context.clone();
        if let Some(roots) = &self.roots {
            let roots = roots.get(&context.peer).await;
            Arc::make_mut(&mut tool_context).roots = roots;
        }
        let turn = turn.filter(|_| matches!(target.effect, Effect::Writes | Effect::Destroys));
        let place = match &self.limits {
            Some(limits) => limits.take(target).await,
            None => None,
        };
        if context.ct.is_cancelled() {
            return Err(ErrorData::internal_error("cancelled", None));
        }

        let run = self.dispatch.call;
        let cancelled = Arc::new(AtomicBool::new(false));
        let _cancel = CancelOnDrop(cancelled.clone());
        let (steps, mut reported) = mpsc::unbounded_channel();
        let mut call = tokio::task::spawn_blocking(move || {
            let _turn = turn;
            let _place = place;
            let last_step = Mutex::new(None);
            let observer = |progress: Progress<'_>| observe(&progress, &last_step, &steps);
            let job = Job {
                observer: &observer,
                cancelled: &cancelled,
            };
            let ready = tool_context
                .for_call()
                .map_err(|error| format!("{error:#}"));
            let ready = ready.and_then(|it| Ok((import::before_tool(&it.palace, &job)?, it)));
            match ready {
                Ok((note, tool_context)) => (run(tool, &tool_context, arguments, &job), note),
                Err(advice) => (
                    Err(Failure::Refused {
                        message: advice,
                        details: json!({}),
                    }),
                    None,
                ),
            }
        });
        let mut count = 0.0;
        let outcome = loop {
            tokio::select! {
                outcome = &mut call => break outcome,
                () = context.ct.cancelled() => return Err(ErrorData::internal_error("cancelled", None)),
                Some(message) = reported.recv() => if let Some(token) = context.meta.get_progress_token() {
                    // Phases each count from zero and progress may only rise, so the share goes in
                    // the message.
                    count += 1.0;
                    let _ = context.peer.notify_progress(ProgressNotificationParam::new(token, count).with_message(message)).await;
                },
            }
        };
        match outcome {
            Ok((Ok(payload), note)) => Ok(CallToolResult::success(content(payload, note)).into()),
            Ok((Err(Failure::Refused { message, details }), note)) => Ok(CallToolResult::error(
                content(merged(details, json!({"error": message})), note),
            )
            .into()),
            Ok((Err(Failure::Arguments(message)), note)) if takes_misuse_as_result(&context) => {
                Ok(CallToolResult::error(content(json!({"error": message}), note)).into())
            }
            Ok((Err(Failure::Arguments(message)), _)) => {
                Err(ErrorData::invalid_params(message, None))
            }
            Err(panic) => Err(ErrorData::internal_error(
                format!(
                    "{} hit a bug, and the server carries on: {panic}",
                    tool.name
                ),
                None,
            )),
        }
    }
}

/// Tells whether the client's version of the protocol has faulty arguments answered with a result,
/// which the model is shown and can learn from. In earlier ones they are an error of the protocol.
fn takes_misuse_as_result(context: &RequestContext<RoleServer>) -> bool {
    let version = context.protocol_version();
    version.is_some_and(|version| version.as_str() >= ProtocolVersion::V_2025_11_25.as_str())
}

fn observe(
    progress: &Progress<'_>,
    last_step: &Mutex<Option<Instant>>,
    steps: &mpsc::UnboundedSender<String>,
) {
    if let Some(message) = progress::message(progress) {
        warn(&message);
        let _ = steps.send(message);
    } else if let Some((label, done, total)) = progress::measure(progress) {
        let mut last = last_step.lock().unwrap_or_else(PoisonError::into_inner);
        if last.is_none_or(|last| last.elapsed() >= PROGRESS_INTERVAL) {
            *last = Some(Instant::now());
            let _ = steps.send(format!("{label}: {}%", 100 * done / total.max(1)));
        }
    }
}

/// Turns a payload and a note into a result's blocks. A note is a block of its own, since clients
/// parse the first.
fn content(payload: Value, note: Option<String>) -> Vec<ContentBlock> {
    let answer = match payload {
        Value::String(text) => text,
        other => format!("{other:#}"),
    };
    [answer]
        .into_iter()
        .chain(note)
        .map(ContentBlock::text)
        .collect()
}

#[cfg(test)]
mod tests {
    use palace::{Palace, Settings};
    use std::io::{BufRead, BufReader};

    use super::super::stdio::Lines;
    use super::*;
    use crate::app::config::Config;

    static PANICS: Tool = Tool {
        name: "panics",
        description: "",
        params: &[],
        effect: Effect::Writes,
        tells_success: false,
        run: |_| panic!("on purpose"),
    };
    static ANSWERS: Tool = Tool {
        name: "answers",
        run: |_| Ok("still here".into()),
        ..PANICS
    };

    #[tokio::test]
    async fn a_panic_costs_one_request() {
        let home = tempfile::tempdir().unwrap();
        let palace = Palace::new(Settings::isolated(
            home.path().join("palace"),
            home.path().into(),
        ));
        let tool_context = Arc::new(ToolContext {
            palace,
            config: Config::in_home(home.path()),
            path_policy: Default::default(),
            project: None,
            identity: Default::default(),
            roots: Default::default(),
            forwarder: None,
            stopping: Arc::default(),
            save_open_turns: None,
        });
        let server = Server::new(
            tool_context,
            Toolset {
                server: "test",
                instructions: None,
                tools: vec![&PANICS, &ANSWERS],
                prompts: &[],
            },
        );
        let call = |name| {
            format!(
                "{}\n",
                json!({"id": name, "method": "tools/call", "params": {"name": name}})
            )
        };
        let (replies, output) = std::io::pipe().unwrap();

        let transport = Lines::new(
            std::io::Cursor::new(call("panics") + &call("answers")),
            output,
            None,
        );
        rmcp::service::serve_directly(server.for_one_client(), transport, None)
            .waiting()
            .await
            .unwrap();

        let replies: Vec<Value> = BufReader::new(replies)
            .lines()
            .take(2)
            .map(|line| serde_json::from_str(&line.unwrap()).unwrap())
            .collect();
        let reply = |id| replies.iter().find(|reply| reply["id"] == id).unwrap();
        assert_eq!(reply("panics")["error"]["code"], -32603);
        assert_eq!(
            reply("answers")["result"]["content"][0]["text"],
            "still here"
        );
    }
}
