//! Claude.ai's export: its conversations and design chats, and the instructions and documents of its
//! projects, whether in one file or in a file each.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::messages::role_of;
use crate::conversation::Format;
use crate::conversation::content::Content;
use crate::conversation::json::{Flag, List, Sample, Text, Time};
use crate::conversation::transcript::{Id, Setting, Transcript};
use crate::{Origin, Role};

const PLACEHOLDER: &str = "This block is not supported on your current device";

#[derive(Default, Serialize, Deserialize)]
pub struct ClaudeAi;

/// A conversation or a project.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Chat {
    uuid: Text,
    name: Text,
    title: Text,
    created_at: Time,
    chat_messages: List<Message>,
    messages: List<Message>,
    description: Text,
    prompt_template: Text,
    /// Set on the example project that every account is given.
    is_starter_project: Flag,
    docs: List<Document>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Message {
    uuid: Text,
    sender: Text,
    role: Text,
    created_at: Time,
    content: Content,
    text: Text,
    attachments: List<Document>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Document {
    created_at: Time,
    content: Text,
    extracted_content: Text,
}

impl Format for ClaudeAi {
    const NAME: &'static str = "claude-ai";
    const HOST: &'static str = "Claude.ai";
    const SETTING: Setting = Setting::Export;

    type Record = Chat;

    fn recognises(sample: &Sample) -> bool {
        sample.any(|chat| {
            let speaks = |key| {
                chat.items(key).iter().any(|m| {
                    m.text("sender")
                        .or(m.text("role"))
                        .and_then(role_of)
                        .is_some()
                })
            };
            chat.has_all(&["uuid", "chat_messages"])
                || speaks("chat_messages")
                || chat.has_all(&["uuid", "title", "project"]) && speaks("messages")
                || chat.has_all(&["uuid", "name"])
                    && (speaks("messages") || chat.has_all(&["prompt_template", "docs"]))
        })
    }

    fn read(&mut self, chat: Chat, out: &mut Transcript) {
        out.begin(&chat.uuid);
        out.set_title(chat.name.or(&chat.title));
        for message in chat.chat_messages.0.into_iter().chain(chat.messages.0) {
            out.message(
                Id::host(&message.uuid),
                message.created_at.or(chat.created_at),
            );
            write_message(message, out);
        }
        out.message(Id::Content, chat.created_at);
        if chat.is_starter_project.0 {
            out.set_author(Origin::Host);
        }
        out.say(Role::User, chat.description.0);
        out.say(Role::User, chat.prompt_template.0);
        for document in chat.docs.0 {
            out.message(Id::Content, document.created_at.or(chat.created_at));
            out.set_author(if chat.is_starter_project.0 {
                Origin::Host
            } else {
                Origin::Pasted
            });
            out.say(Role::User, document.content.0);
        }
    }
}

fn write_message(mut message: Message, out: &mut Transcript) {
    let author = message.sender.or(&message.role);
    let Some(role) = role_of(author) else {
        let has_words = !message.text.is_empty() || !message.content.is_empty();
        out.bad_messages += u64::from(has_words && author != "system");
        return;
    };
    // An artifact is something that Claude wrote for the user, although a tool call carries it.
    let artifacts = message
        .content
        .0
        .iter_mut()
        .filter(|block| &*block.name == "artifacts");
    let artifacts: Vec<Value> = artifacts
        .filter_map(|block| block.input.get_mut("content").map(Value::take))
        .collect();
    // Newer artifacts are files that Claude makes.
    let files = (message.content.0.iter_mut()).filter(|block| &*block.name == "create_file");
    let files: Vec<Value> = files
        .filter_map(|block| block.input.get_mut("file_text").map(Value::take))
        .collect();
    // A design chat wraps its words in one more object.
    for block in message.content.0.iter_mut() {
        if block.kind.is_empty() && block.text.is_empty() {
            block.text = Text(block.content.text());
        }
    }
    // `text` repeats the blocks, with reasoning and placeholders among them.
    let stands_in = message.content.text().trim().is_empty() && !message.text.contains(PLACEHOLDER);
    out.say(role, if stands_in { &message.text } else { "" });
    message.content.write(role, out);
    for artifact in artifacts.iter().filter_map(Value::as_str) {
        out.say(role, artifact);
    }
    if role == Role::User {
        out.set_author(Origin::Pasted);
    }
    for attachment in message.attachments.0 {
        out.say(role, attachment.extracted_content.0);
    }
    for file in files.iter().filter_map(Value::as_str) {
        out.say(role, file);
    }
}
