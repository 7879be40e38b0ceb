//! Reading what a host writes to a hook's standard input.

use std::path::{Path, PathBuf};
use std::time::Duration;

use palace::recall::{EarlyTurn, Session};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::tool_call::ToolCall;
use crate::app::config::Config;
use crate::hosts::{Event, Fields, Host, Places};
use crate::render::warn;

const TRANSCRIPT_EXTENSIONS: [&str; 5] = ["jsonl", "json", "txt", "db", "sqlite"];

const MAX_ID_CHARS: usize = 200;

const MAX_LAG: Duration = Duration::from_secs(1);

/// What a host sent to a hook.
pub struct Payload {
    /// The host that sent it, which need not be the one that the hook was set up for.
    pub host: Host,
    fields: Fields,
}

/// Which conversation an event is about, and where it is recorded.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Subject {
    pub host: Host,
    pub session: String,
    pub transcript: Option<PathBuf>,
    pub directory: Option<PathBuf>,
}

impl Subject {
    /// Describes the conversation as the palace knows it.
    pub fn session(&self) -> Session<'_> {
        Session {
            host: self.host.name(),
            recorder: self.host.recorder(),
            id: &self.session,
            transcript: self
                .transcript
                .as_deref()
                .filter(|_| !self.host.protocol().shares_transcript()),
        }
    }
}

impl Payload {
    /// Parses the input of a hook that was set up for `named`. Input that is not JSON has no
    /// fields.
    pub fn parse(bytes: &[u8], named: Host) -> Self {
        let text = sources::decode::decode(bytes).unwrap_or_default();
        // Cursor on Windows may send two byte-order marks.
        let text = text.trim_start_matches('\u{feff}');
        let fields: Result<Value, _> =
            sources::metered::from_str(&sources::decode::without_lone_surrogates(text));
        if let Some(error) = fields
            .as_ref()
            .err()
            .filter(|_| !bytes.trim_ascii().is_empty())
        {
            warn(format_args!(
                "ignoring the hook's input, which is not JSON: {error}"
            ));
        }
        let fields = Fields(fields.unwrap_or_default());
        Self {
            host: named.sender(&fields),
            fields,
        }
    }

    /// Waits for a host that writes its transcript only after the event. Returns false if it has
    /// not done so in time.
    pub fn await_transcript(&self, event: Event, subject: &Subject) -> bool {
        let Some(fired) = self
            .host
            .protocol()
            .transcript_due_after(event, &self.fields)
        else {
            return true;
        };
        let Some(path) = &subject.transcript else {
            return true;
        };
        while !path
            .metadata()
            .and_then(|found| found.modified())
            .is_ok_and(|written| written > fired)
        {
            if !fired.elapsed().is_ok_and(|waited| waited < MAX_LAG) {
                return false;
            }
            std::thread::sleep(Duration::from_millis(10));
        }
        true
    }

    /// Tells whether the host writes its transcript only after this event.
    pub fn precedes_transcript(&self, event: Event) -> bool {
        let protocol = self.host.protocol();
        protocol.transcript_due_after(event, &self.fields).is_some()
    }

    /// Works out which conversation the event is about, and where it is recorded.
    pub fn subject(&self, config: &Config) -> Subject {
        let protocol = self.host.protocol();
        let id = protocol.session_id(&self.fields).unwrap_or_default();
        let is_plain = |c: &char| c.is_ascii_alphanumeric() || matches!(c, '_' | '-');
        let session: String = id.chars().filter(is_plain).take(MAX_ID_CHARS).collect();
        let named = self
            .fields
            .transcript()
            .map(|path| config.expand(path.as_ref()))
            .map(|path| protocol.better_transcript(&path).unwrap_or(path))
            .map(|path| {
                if path.exists() || session.is_empty() {
                    return path;
                }
                protocol
                    .misplaced_transcript(Places(config), &session)
                    .unwrap_or(path)
            });
        let transcript = named
            .or_else(|| protocol.usual_transcript(Places(config), &session))
            .filter(|path| {
                path.extension().is_some_and(|extension| {
                    TRANSCRIPT_EXTENSIONS
                        .iter()
                        .any(|known| extension == *known)
                })
            });
        let absolute = |path: PathBuf| std::path::absolute(path).ok();
        let directory = self.directory().map(|directory| config.expand(&directory));
        Subject {
            host: self.host,
            session,
            transcript: transcript.and_then(absolute),
            directory: directory.and_then(absolute),
        }
    }

    fn directory(&self) -> Option<PathBuf> {
        let directory = self.host.protocol().directory(&self.fields)?;
        // Editors on Windows write `/c:/Users`.
        let has_drive = cfg!(windows) && matches!(directory.as_bytes(), [b'/', _, b':', ..]);
        Some(Path::new(&directory[usize::from(has_drive)..]).to_owned())
    }

    /// Returns what the user typed, or nothing if the event is no prompt.
    pub fn prompt(&self) -> &str {
        self.host
            .protocol()
            .prompt(&self.fields)
            .unwrap_or_default()
    }

    /// Returns what the agent's tool does, if the event is about one that runs or writes something.
    pub fn tool_call(&self) -> Option<ToolCall> {
        ToolCall::of(&self.fields)
    }

    /// Returns the id of the subagent that the event is about. It holds nothing that its conversation
    /// was told.
    pub fn subagent(&self) -> Option<String> {
        let id = self.fields.text(&["agent_id"])?.chars();
        Some(
            id.filter(char::is_ascii_alphanumeric)
                .take(MAX_ID_CHARS)
                .collect(),
        )
    }

    /// Tells whether a conversation is starting over with none of what it held.
    pub fn follows_compaction(&self) -> bool {
        matches!(self.fields.text(&["source"]), Some("compact" | "clear"))
    }

    /// Returns the answer that refuses the call of a tool, if that is due.
    pub fn refusal(&self) -> Option<Value> {
        self.host.protocol().refusal(&self.fields)
    }

    /// Tells whether the event only looks like one that we act on.
    pub fn is_spurious(&self, event: Event) -> bool {
        let protocol = self.host.protocol();
        // A host that runs another's hooks may call ours at an event that takes no text from it.
        let named = self.fields.text(&["hook_event_name"]);
        let is_deaf = named.is_some_and(|name| !name.eq_ignore_ascii_case(protocol.tool_event()));
        protocol.is_spurious(event, &self.fields)
            || event == Event::Tool && (is_deaf || self.tool_call().is_none())
    }

    /// Tells whether the agent is running only because a hook asked it to go on.
    pub fn is_continuation(&self) -> bool {
        let flag = &self.fields.0["stop_hook_active"];
        let flag = flag
            .as_str()
            .map_or_else(|| flag.to_string(), str::to_lowercase);
        matches!(flag.as_str(), "true" | "1" | "yes")
    }

    /// Returns what has just been said, from the hosts whose transcripts can lag.
    pub fn early_turn(&self, event: Event, subject: &Subject) -> Option<EarlyTurn<'_>> {
        let is_recorded = subject.transcript.as_deref().is_some_and(Path::exists);
        self.host
            .protocol()
            .early_turn(event, &self.fields, is_recorded)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn byte_order_marks_and_half_characters_lose_nothing_else() {
        let bytes = [
            "\u{feff}\u{feff}",
            r#"{"prompt": "a\ud83d b\ud83d\ude80 \\ud83d é\n"}"#,
        ]
        .concat();
        assert_eq!(
            Payload::parse(bytes.as_bytes(), Host::Cursor).prompt(),
            "a\u{fffd} b🚀 \\ud83d é\n"
        );
    }
}
