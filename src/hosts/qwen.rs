//! Qwen Code.

use std::path::PathBuf;

use palace::lessons::InstructionFiles;
use palace::recall::EarlyTurn;
use serde_json::{Map, Value, json};

use super::installation::{HOOK_TIMEOUT_SECONDS, command_handler, group_of};
use super::is_on_path;
use super::{Event, Fields, History, Installation, Places, Profile, Protocol, Role, claude_code};
use crate::env::variable;

/// What we know of Qwen Code.
pub(super) const PROFILE: Profile = Profile {
    name: "qwen",
    title: "Qwen Code",
    protocol: Some(&Qwen),
    installation: Some(&Qwen),
};

/// The event at which a channel is refused our tools.
const GUARD: &str = "PreToolUse";

struct Qwen;

fn folder(places: Places<'_>) -> PathBuf {
    places.named_or("QWEN_HOME", ".qwen")
}

/// Tells whether a conversation is held in a chat service. The daemon says so. `qwen channel` does not,
/// and is known only by the variable that it gives its agent.
fn is_channel(fields: &Fields) -> bool {
    fields.0["source_type"] == "channel"
        || variable("QWEN_CODE_DISABLE_CRON").as_deref() == Some("1")
}

impl Protocol for Qwen {
    fn is_spurious(&self, event: Event, fields: &Fields) -> bool {
        // It announces the results of tools as a prompt too. In a channel, such as a Telegram
        // group, anybody may be asking, and is told nothing of the owner's.
        event == Event::Prompt && fields.text(&["prompt"]).is_none()
            || is_channel(fields) && !matches!(event, Event::Stop | Event::SessionEnd)
    }

    // One server offers the tools to all of its conversations, and cannot tell them apart.
    fn refusal(&self, fields: &Fields) -> Option<Value> {
        let is_due = is_channel(fields) && fields.0["hook_event_name"] == GUARD;
        is_due.then(|| {
            json!({"hookSpecificOutput": {
                "hookEventName": GUARD,
                "permissionDecision": "deny",
                "permissionDecisionReason": "The owner's memory is not open to a shared chat.",
            }})
        })
    }

    fn prompt<'f>(&self, fields: &'f Fields) -> Option<&'f str> {
        fields.text(&["submitted_prompt", "prompt"])
    }

    fn tool_event(&self) -> &'static str {
        "PostToolUse"
    }

    fn instruction_files(&self) -> InstructionFiles {
        &[&["QWEN.md", "AGENTS.md"]]
    }

    fn early_turn<'f>(
        &self,
        event: Event,
        fields: &'f Fields,
        is_recorded: bool,
    ) -> Option<EarlyTurn<'f>> {
        claude_code::last_reply(event, fields, is_recorded)
    }

    fn notice_key(&self, event: Event) -> Option<&'static str> {
        (event == Event::Stop).then_some("systemMessage")
    }
}

impl Installation for Qwen {
    fn is_installed(&self, places: Places<'_>) -> bool {
        folder(places).is_dir() || is_on_path("qwen")
    }

    fn settings_files(&self, places: Places<'_>) -> Vec<(PathBuf, Role)> {
        vec![(folder(places).join("settings.json"), Role::Both)]
    }

    fn other_hook_files(&self, places: Places<'_>) -> Vec<PathBuf> {
        places.in_project(&[".qwen/settings.json"])
    }

    fn own_instructions(&self, places: Places<'_>) -> Option<(PathBuf, &'static [&'static str])> {
        Some((folder(places), &["QWEN.md"]))
    }

    fn histories(&self, places: Places<'_>) -> Vec<History> {
        let runtime = match variable("QWEN_RUNTIME_DIR") {
            Some(_) => places.named_or("QWEN_RUNTIME_DIR", ".qwen"),
            None => folder(places),
        };
        let chats = ["*/chats/*.jsonl", "*/chats/archive/*.jsonl"];
        vec![History::new(runtime.join("projects"), &chats)]
    }

    fn events(&self) -> &'static [(&'static str, Event)] {
        &[
            ("SessionStart", Event::SessionStart),
            ("UserPromptSubmit", Event::Prompt),
            (GUARD, Event::Tool),
            ("PostToolUse", Event::Tool),
            ("Stop", Event::Stop),
            ("PreCompact", Event::Precompact),
            ("SessionEnd", Event::SessionEnd),
        ]
    }

    fn tool_matcher(&self) -> Option<&'static str> {
        Some("^(run_shell_command|write_file|edit)$")
    }

    fn guard(&self) -> Option<(&'static str, &'static str)> {
        Some((GUARD, "^mcp__mempalace__"))
    }

    // Older versions read only milliseconds, and newer ones take a number this large for those.
    fn hook_entry(&self, line: &str, _event: Event) -> Value {
        let mut handler = command_handler(line, HOOK_TIMEOUT_SECONDS * 1000);
        // Its shell on Windows would depend on the terminal.
        if cfg!(windows) {
            handler["shell"] = "powershell".into();
        }
        group_of(handler)
    }

    // The model would otherwise have to search for the tools first.
    fn complete_server(&self, entry: &mut Map<String, Value>) {
        entry.insert("alwaysLoadTools".into(), true.into());
    }
}
