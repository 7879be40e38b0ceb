//! How a host talks to a hook: the events, the payload that it sends and the reply that it reads.

use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use clap::ValueEnum;
use palace::lessons::InstructionFiles;
use palace::recall::EarlyTurn;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use sources::{RECALL_CLOSING, RECALL_OPENING};

use super::{Host, Places};

/// A moment at which a host runs a hook.
#[derive(Debug, Clone, Copy, PartialEq, Eq, ValueEnum, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Event {
    SessionStart,
    Prompt,
    // The agent runs a command or edits a file.
    Tool,
    Stop,
    Precompact,
    SessionEnd,
}

impl Event {
    /// Returns its name as `--hook` takes it.
    pub fn name(self) -> &'static str {
        match self {
            Self::SessionStart => "session-start",
            Self::Prompt => "prompt",
            Self::Tool => "tool",
            Self::Stop => "stop",
            Self::Precompact => "precompact",
            Self::SessionEnd => "session-end",
        }
    }

    /// Returns how long a hook may work in most hosts. It is less than they allow, so that it is we
    /// who tell the user, and less again while the user waits.
    pub(super) fn usual_timeout(self) -> Duration {
        Duration::from_secs(match self {
            Self::Tool => 3,
            Self::SessionStart | Self::Prompt => 10,
            Self::Stop | Self::Precompact | Self::SessionEnd => 25,
        })
    }
}

/// Returns how long a hook may work if its host ends it after `limit`. It needs the rest to start,
/// and to answer.
pub(super) fn within(limit: Duration) -> Duration {
    limit.saturating_sub(Duration::from_millis(250))
}

/// The JSON that a host sends to a hook. A field that is missing, or of another type, is absent.
#[derive(Debug, Default)]
pub struct Fields(pub Value);

impl Fields {
    /// Returns the text under the first of `keys` that holds more than white space.
    pub fn text(&self, keys: &[&str]) -> Option<&str> {
        keys.iter()
            .find_map(|key| self.0[key].as_str().filter(|text| !text.trim().is_empty()))
    }

    /// Returns the path of the transcript, as the host wrote it.
    pub fn transcript(&self) -> Option<&str> {
        self.text(&["transcript_path", "transcriptPath"])
    }

    /// Tells whether the transcript lies under a folder of this lower-case name.
    pub(super) fn has_transcript_under(&self, folder: &str) -> bool {
        let path = self.transcript().unwrap_or_default().to_lowercase();
        path.split(['/', '\\']).any(|part| part == folder)
    }

    /// Returns the first folder in the list under `key`, or else the working directory.
    pub(super) fn first_folder(&self, key: &str) -> Option<&str> {
        let first = self.0[key][0].as_str().filter(|root| !root.is_empty());
        first.or(self.text(&["cwd"]))
    }
}

/// What a hook has to say.
#[derive(Debug, Default)]
pub struct Reply {
    /// Text for the agent.
    pub context: Option<String>,
    /// Text for the user.
    pub notice: Option<String>,
    /// The reason why the agent should go on instead of stopping.
    pub block: Option<String>,
}

/// How a host talks to a hook. The defaults are the conventions that most hosts share.
pub trait Protocol {
    /// Returns how long a hook may work before it gives up and says so.
    fn timeout(&self, event: Event) -> Duration {
        event.usual_timeout()
    }

    /// Tells whether this host sent the payload, although the hook was set up for `named`.
    fn has_sent(&self, _fields: &Fields, _named: Host) -> bool {
        false
    }

    /// Tells whether the event only looks like one that we act on.
    fn is_spurious(&self, _event: Event, _fields: &Fields) -> bool {
        false
    }

    /// Returns the answer that refuses a call of our tools, if somebody other than the owner may be
    /// asking. It is given whatever the settings say.
    fn refusal(&self, _fields: &Fields) -> Option<Value> {
        None
    }

    /// Returns its name for the event at which it takes text about a tool's call. That is the one
    /// before the call, unless the host takes no text there or refuses the call when a hook fails.
    fn tool_event(&self) -> &'static str {
        "PreToolUse"
    }

    /// Returns the instruction files that it reads by itself.
    fn instruction_files(&self) -> InstructionFiles {
        &[&["AGENTS.md"]]
    }

    /// Reads the id of the conversation.
    fn session_id<'f>(&self, fields: &'f Fields) -> Option<&'f str> {
        fields.text(&["session_id", "sessionId"])
    }

    /// Reads what the user has typed.
    fn prompt<'f>(&self, fields: &'f Fields) -> Option<&'f str> {
        fields.text(&["prompt"])
    }

    /// Reads the folder that the agent works in.
    fn directory(&self, fields: &Fields) -> Option<String> {
        fields.text(&["cwd"]).map(str::to_owned)
    }

    /// Tells whether hooks run in the folder that the agent works in.
    fn runs_hooks_in_project(&self) -> bool {
        true
    }

    /// Returns where a conversation is recorded when the payload does not say.
    fn usual_transcript(&self, _places: Places<'_>, _session: &str) -> Option<PathBuf> {
        None
    }

    /// Looks for a transcript that is not where the payload says.
    fn misplaced_transcript(&self, _places: Places<'_>, _session: &str) -> Option<PathBuf> {
        None
    }

    /// Returns a fuller transcript than the one that the payload names, if there is one.
    fn better_transcript(&self, _named: &Path) -> Option<PathBuf> {
        None
    }

    /// Tells whether the user has asked the host to keep no transcripts.
    fn keeps_no_transcript(&self) -> bool {
        false
    }

    /// Names the other host in whose format this one writes its transcripts.
    fn writes_format_of(&self) -> Option<Host> {
        None
    }

    /// Tells whether one file holds all its conversations, of every project.
    fn shares_transcript(&self) -> bool {
        false
    }

    /// Returns when the event happened, if the host writes the transcript only afterwards.
    fn transcript_due_after(&self, _event: Event, _fields: &Fields) -> Option<SystemTime> {
        None
    }

    /// Reads what has just been said, for a host whose transcript can lag. `is_recorded` says
    /// whether the transcript exists.
    fn early_turn<'f>(
        &self,
        _event: Event,
        _fields: &'f Fields,
        _is_recorded: bool,
    ) -> Option<EarlyTurn<'f>> {
        None
    }

    /// Tells whether the hook gives the brief when a conversation starts.
    fn takes_brief_at_start(&self) -> bool {
        true
    }

    /// Tells whether the host keeps a brief once it has been given.
    fn keeps_brief(&self) -> bool {
        true
    }

    /// Tells whether the brief is lost in a compaction, with no event after it to give it again.
    fn needs_brief_with_prompt(&self) -> bool {
        false
    }

    /// Tells whether the host has no event for a start, and keeps nothing that it is given.
    fn needs_brief_with_every_prompt(&self) -> bool {
        false
    }

    /// Tells whether a hook can make the agent go on instead of stopping.
    fn can_block_stop(&self) -> bool {
        false
    }

    /// Returns the key of a reply whose text the user is shown, if the event has one.
    fn notice_key(&self, _event: Event) -> Option<&'static str> {
        Some("systemMessage")
    }

    /// Returns the reply of a hook that has nothing to say.
    fn empty_answer(&self, _event: Event) -> Value {
        json!({})
    }

    /// Returns the key and value of a reply that give `text` to the agent.
    fn context(&self, event: Event, text: String) -> (&'static str, Value) {
        nested_context(event, "UserPromptSubmit", self.tool_event(), text)
    }
}

/// Wraps context with the name of its event. The host's names for two events are given.
pub(super) fn nested_context(
    event: Event,
    prompt_event: &str,
    tool_event: &str,
    text: String,
) -> (&'static str, Value) {
    let name = match event {
        Event::SessionStart => "SessionStart",
        Event::Tool => tool_event,
        _ => prompt_event,
    };
    let output = json!({"hookEventName": name, "additionalContext": text});
    ("hookSpecificOutput", output)
}

impl Reply {
    /// Turns the reply into the JSON that `host` reads. It has no key that the host does not know,
    /// since some refuse such an answer whole.
    pub fn into_json(self, host: Host, event: Event) -> Value {
        let protocol = host.protocol();
        let mut answer = protocol.empty_answer(event);
        let mut context = self.context;
        // A fault would be told at every command. The next prompt tells of it once.
        if let Some(notice) = self.notice.filter(|_| event != Event::Tool) {
            if let Some(key) = protocol.notice_key(event) {
                answer[key] = notice.into();
            } else if matches!(event, Event::SessionStart | Event::Prompt) {
                // The agent is the only way to the user.
                let before = context.map(|text| text + "\n").unwrap_or_default();
                context = Some(format!(
                    "{before}{RECALL_OPENING}. The user has not seen this warning.]\n{notice}\n{RECALL_CLOSING}"
                ));
            }
        }
        if let Some(reason) = self.block {
            answer["decision"] = "block".into();
            answer["reason"] = reason.into();
        }
        if let Some(text) = context {
            let (key, value) = protocol.context(event, text);
            answer[key] = value;
        }
        answer
    }
}
