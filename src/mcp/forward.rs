//! Having a team's server carry out a stdio client's calls.

use std::time::Duration;

use model::redact::secrets;
use palace::Palace;
use palace::placement::Identity;
use serde_json::{Map, Value, json};

use super::Tools;
use super::tool::{Failure, Tool};
use crate::app::net::team::Team;
use crate::render::json::merged;

/// The tools that are never forwarded, since they are about this machine's hooks.
const LOCAL_TOOLS: [&str; 2] = ["mempalace_hook_settings", "mempalace_memories_filed_away"];

/// The tools that remove drawers by what is the same in every palace.
const REMOVING_TOOLS: [&str; 4] = [
    "mempalace_forget",
    "mempalace_delete_drawer",
    "mempalace_delete_drawers",
    "mempalace_delete_by_source",
];

/// What an agent is told when its words did not reach the team as it wrote them.
const MASKED: &str = "Likely secrets were masked before this went to the team's server.";

const INVALID_PARAMS: i64 = -32602;

/// How long a forwarded call may take, which is longer than the longest wait for an event.
const TIMEOUT: Duration = Duration::from_secs(900);

/// Sends tool calls to a team's server.
#[derive(Clone)]
pub struct Forwarder {
    pub team: Team,
    pub tools: Tools,
    /// This machine's own palace, which serves the projects that are not the team's.
    pub own_palace: Palace,
}

impl Forwarder {
    /// Returns whether calls of this tool are forwarded.
    pub fn takes(&self, tool: &Tool) -> bool {
        !LOCAL_TOOLS.contains(&tool.name)
    }

    /// Returns whether this machine's own palace runs the tool too. It may have the same turns, since
    /// `setup` files the agents' histories there.
    pub fn leaves_a_share(&self, tool: &Tool) -> bool {
        REMOVING_TOOLS.contains(&tool.name) && self.own_palace.exists()
    }

    /// Has the server run a tool, and returns its payload. `project` is the wing of the folder that
    /// the client works in, and `identity` is that project's.
    pub fn call(
        &self,
        tool: &Tool,
        arguments: &Map<String, Value>,
        project: Option<&str>,
        identity: &Identity,
    ) -> Result<Value, Failure> {
        let mut arguments = Value::from(arguments.clone());
        let was_masked = secrets::mask_json(&mut arguments) && !tool.effect.is_read_only();
        let params = json!({"name": tool.name, "arguments": arguments});
        let request = json!({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params})
            .to_string();
        let query = [
            ("tools", self.tools.name()),
            ("project", project.unwrap_or_default()),
            ("remote", identity.remote.as_deref().unwrap_or_default()),
            ("key", identity.key.as_deref().unwrap_or_default()),
        ];
        let answer = self.team.post("/mcp", &query, request.as_bytes(), TIMEOUT);
        let answer = answer.map_err(|error| Failure::refused(error.to_string()))?;
        let Some(text) = answer
            .pointer("/result/content/0/text")
            .and_then(Value::as_str)
        else {
            let message = answer["error"]["message"]
                .as_str()
                .unwrap_or("the team's server gave no result")
                .to_owned();
            let is_misuse = answer["error"]["code"] == INVALID_PARAMS;
            return Err(if is_misuse {
                Failure::Arguments(message)
            } else {
                Failure::refused(message)
            });
        };
        let payload = serde_json::from_str(text).unwrap_or_else(|_| Value::from(text));
        match self.tools {
            _ if answer["result"]["isError"] == true => Err(Failure::Refused {
                message: payload["error"].as_str().unwrap_or(text).to_owned(),
                details: payload,
            }),
            Tools::Core if was_masked => Ok(format!("{text}\n{MASKED}").into()),
            Tools::Core => Ok(text.into()),
            Tools::Full if was_masked => Ok(merged(payload, json!({"notice": MASKED}))),
            Tools::Full => Ok(payload),
        }
    }
}
