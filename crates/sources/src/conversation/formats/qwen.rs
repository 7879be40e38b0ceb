//! Qwen Code's chats. A row has an envelope like Claude Code's, and a message of Gemini's parts.

use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};

use crate::conversation::Format;
use crate::conversation::content::Content;
use crate::conversation::json::{Flag, Object, Sample, Text, Time};
use crate::conversation::markup::strip_leading;
use crate::conversation::transcript::{Id, Setting, Transcript};
use crate::{Origin, Role};

const ELEMENTS: &[&str] = &["system-reminder", "qwen:user-prompt-submit-context"];

/// The line in a prompt after which comes the text of the files that it names with `@`.
const REFERENCED_FILES: &str = "--- Content from referenced files ---";

#[derive(Default, Serialize, Deserialize)]
pub struct Qwen {
    /// Whether the prompts come from a chat service, in which anybody may write.
    is_channel: bool,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Row {
    uuid: Text,
    session_id: Text,
    timestamp: Time,
    #[serde(rename = "type")]
    kind: Text,
    subtype: Text,
    provenance: Text,
    is_sidechain: Flag,
    daemon_prompt_id: Text,
    cwd: Text,
    git_branch: Text,
    message: Object<Message>,
    system_payload: Object<Payload>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Message {
    parts: Content,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Payload {
    display_text: Text,
    custom_title: Text,
    source_type: Text,
    hook_context: Text,
    resource_links: Option<IgnoredAny>,
}

impl Row {
    /// Tells whether it shows the conversation to be a channel's. The daemon says so. `qwen channel`
    /// does not, but it alone has a prompt shown in other words for no reason that the row gives.
    fn is_of_channel(&self) -> bool {
        let is_plain_prompt =
            &*self.kind == "user" && self.subtype.is_empty() && self.daemon_prompt_id.is_empty();
        self.system_payload.0.as_ref().is_some_and(|payload| {
            let has_reason = !payload.hook_context.is_empty() || payload.resource_links.is_some();
            &*payload.source_type == "channel"
                || is_plain_prompt && !payload.display_text.is_empty() && !has_reason
        })
    }
}

impl Format for Qwen {
    const NAME: &'static str = "qwen";
    const HOST: &'static str = "Qwen Code";
    const SETTING: Setting = Setting::Agent;
    const APPENDS: bool = true;

    type Record = Row;

    fn recognises(sample: &Sample) -> bool {
        sample.any(|row| {
            row.has_all(&["uuid", "sessionId", "type"])
                && (row.object("message").has("parts") || row.has("systemPayload"))
        })
    }

    fn read(&mut self, row: Row, out: &mut Transcript) {
        out.continue_in(&row.session_id);
        self.is_channel |= row.is_of_channel();
        let payload = row.system_payload.or_empty();
        if !out.admits(row.is_sidechain.0) {
            return;
        }
        out.set_title(&payload.custom_title);
        out.set_directory(&row.cwd);
        out.set_branch(&row.git_branch);
        out.message(Id::host(&row.uuid), row.timestamp);
        let parts = row.message.or_empty().parts;
        let is_typed = matches!(&*row.provenance, "" | "real_user")
            && matches!(
                &*row.subtype,
                "" | "mid_turn_user_message" | "realtime_message"
            );
        match &*row.kind {
            "user" if is_typed => {
                if self.is_channel {
                    out.set_author(Origin::Person);
                }
                let shown = payload.display_text.get().map(str::to_owned);
                out.say(Role::User, shown.unwrap_or_else(|| typed(&parts)));
            }
            "assistant" => parts.write(Role::Assistant, out),
            "tool_result" => (parts.0.iter())
                .filter(|part| part.is_tool_traffic())
                .for_each(|part| part.write_tool_traffic(out)),
            _ => {}
        }
    }
}

/// Returns a prompt without what the host has put around it.
fn typed(parts: &Content) -> String {
    let words = (parts.0.iter().filter_map(|part| part.words()))
        .take_while(|part| part.trim() != REFERENCED_FILES)
        .map(|part| strip_leading(part, ELEMENTS))
        .filter(|part| !part.trim().is_empty());
    Vec::from_iter(words).join("\n")
}
