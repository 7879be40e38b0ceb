//! ChatGPT's `conversations.json`. Each conversation is a tree, of which the branch that the user
//! kept is read.

use std::collections::HashMap;

use serde::de::{MapAccess, SeqAccess};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::Role;
use crate::conversation::Format;
use crate::conversation::citations::{Reference, as_shown};
use crate::conversation::json::{
    Flag, Lenient, List, Map, Object, Sample, Text, Time, deserialize_leniently, parse,
};
use crate::conversation::tools::unpack;
use crate::conversation::transcript::{Id, Setting, Transcript};

#[derive(Default, Serialize, Deserialize)]
pub struct ChatGpt;

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Chat {
    conversation_id: Text,
    id: Text,
    title: Text,
    create_time: Time,
    current_node: Text,
    mapping: Map<Node>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Node {
    parent: Text,
    children: Texts,
    message: Object<Message>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Message {
    id: Text,
    author: Object<Author>,
    recipient: Text,
    create_time: Time,
    content: Object<Body>,
    metadata: Object<Metadata>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Author {
    role: Text,
    name: Text,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Body {
    content_type: Text,
    parts: Texts,
    text: Text,
    result: Text,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Metadata {
    is_visually_hidden_from_conversation: Flag,
    content_references: List<Reference>,
    citations: List<Reference>,
    chatgpt_sdk: Object<App>,
}

/// An app that runs within the conversation, as deep research does.
#[derive(Default, Deserialize)]
#[serde(default)]
struct App {
    widget_state: Widget,
}

/// The state of an app, as an object or as a string of JSON.
#[derive(Default)]
struct Widget(Option<Box<Message>>);

#[derive(Default, Deserialize)]
#[serde(default)]
struct WidgetState {
    report_message: Object<Box<Message>>,
}

impl Lenient for Widget {
    fn from_text(text: &str) -> Self {
        let state = parse::<Object<WidgetState>>(text.as_bytes()).unwrap_or_default();
        Self(state.or_empty().report_message.0)
    }

    fn from_object<'de, A: MapAccess<'de>>(object: A) -> Result<Self, A::Error> {
        Object::<WidgetState>::from_object(object)
            .map(|state| Self(state.or_empty().report_message.0))
    }
}
deserialize_leniently!(Widget);

/// The strings in a list, and the `text` of its objects, which is where the words of a spoken turn
/// are.
#[derive(Default)]
struct Texts(Vec<String>);

impl Lenient for Texts {
    fn from_text(text: &str) -> Self {
        Self(if text.is_empty() {
            Vec::new()
        } else {
            vec![text.to_owned()]
        })
    }

    fn from_list<'de, A: SeqAccess<'de>>(mut list: A) -> Result<Self, A::Error> {
        let mut texts = Vec::new();
        while let Some(Self(item)) = list.next_element()? {
            texts.extend(item);
        }
        Ok(Self(texts))
    }

    fn from_object<'de, A: MapAccess<'de>>(object: A) -> Result<Self, A::Error> {
        Object::<Body>::from_object(object).map(|part| Self::from_text(&part.or_empty().text))
    }
}
deserialize_leniently!(Texts);

impl Format for ChatGpt {
    const NAME: &'static str = "chatgpt";
    const HOST: &'static str = "ChatGPT";
    const SETTING: Setting = Setting::Export;

    type Record = Chat;

    fn recognises(sample: &Sample) -> bool {
        sample.any(|chat| {
            chat.has_all(&["mapping", "current_node"])
                || chat
                    .object("mapping")
                    .members()
                    .any(|node| node.object("message").has("author"))
        })
    }

    fn read(&mut self, mut chat: Chat, out: &mut Transcript) {
        out.begin(chat.conversation_id.or(&chat.id));
        out.set_title(&chat.title);
        let mut time = chat.create_time;
        for at in kept_branch(&chat.mapping.0, &chat.current_node) {
            let (id, node) = &mut chat.mapping.0[at];
            if let Some(mut message) = node.message.0.take() {
                time = message.create_time.or(time);
                out.message(Id::Host(std::mem::take(id)), time);
                let report = message.take_report();
                write_message(message, out);
                if let Some(mut report) = report {
                    // Several messages may carry one report.
                    if !report.id.is_empty() {
                        out.message(Id::host(&report.id), report.create_time.or(time));
                    }
                    report.author.0.get_or_insert_default().role = Text::from_text("assistant");
                    write_message(*report, out);
                }
            }
        }
    }
}

impl Message {
    /// Takes the research report that the message's app shows, if it has one.
    fn take_report(&mut self) -> Option<Box<Self>> {
        let app = self.metadata.0.as_mut()?.chatgpt_sdk.0.take()?;
        app.widget_state.0
    }
}

/// Returns the nodes from the root to the current one, or else to the newest leaf.
fn kept_branch(nodes: &[(String, Node)], current: &str) -> Vec<usize> {
    let index: HashMap<&str, usize> = nodes
        .iter()
        .enumerate()
        .map(|(at, (id, _))| (id.as_str(), at))
        .collect();
    let mut parents: Vec<Option<usize>> = nodes
        .iter()
        .map(|(_, node)| index.get(&*node.parent).copied())
        .collect();
    for (at, (_, node)) in nodes.iter().enumerate() {
        for &child in node
            .children
            .0
            .iter()
            .filter_map(|child| index.get(child.as_str()))
        {
            parents[child].get_or_insert(at);
        }
    }
    let time = |&at: &usize| {
        nodes[at]
            .1
            .message
            .0
            .as_ref()
            .and_then(|message| message.create_time.0)
    };
    let newest_leaf = || {
        let mut is_leaf = vec![true; nodes.len()];
        parents
            .iter()
            .flatten()
            .for_each(|&parent| is_leaf[parent] = false);
        (0..nodes.len()).filter(|&at| is_leaf[at]).max_by_key(time)
    };
    let leaf = index.get(current).copied().or_else(newest_leaf);
    let mut branch: Vec<usize> = std::iter::successors(leaf, |&at| parents[at])
        .take(nodes.len() + 1)
        .collect();
    let is_tree = branch.len() <= nodes.len()
        && parents.iter().filter(|parent| parent.is_none()).count() == 1;
    if is_tree {
        branch.reverse();
    } else {
        // With links missing, the kept branch cannot be told, and an abandoned turn is better than
        // a lost one.
        branch = (0..nodes.len()).collect();
        branch.sort_by_key(time);
    }
    branch
}

fn write_message(message: Message, out: &mut Transcript) {
    let author = message.author.or_empty();
    let mut body = message.content.or_empty();
    let is_reasoning = matches!(&*body.content_type, "thoughts" | "reasoning_recap");
    let metadata = message.metadata.or_empty();
    if is_reasoning || metadata.is_visually_hidden_from_conversation.0 {
        return;
    }
    let text = match body.parts.0.len() {
        0 => body.text.or(&body.result).to_owned(),
        1 => body.parts.0.swap_remove(0),
        _ => body.parts.0.join("\n"),
    };
    let shown = |text: &str| as_shown(text, &metadata.content_references.0, &metadata.citations.0);
    match (&*author.role, message.recipient.or("all")) {
        ("user", _) => out.say(Role::User, text),
        ("assistant", "all") => out.say(Role::Assistant, shown(&text)),
        ("assistant", tool) => {
            let input = unpack(Value::String(text));
            match input["content"]
                .as_str()
                .filter(|_| tool == "canmore.create_textdoc")
            {
                Some(canvas) => out.say(Role::Assistant, shown(canvas)),
                None => out.call("", tool, &input),
            }
        }
        // A page that was browsed has its links in the older brackets, and they are its text.
        ("tool", _) if text.contains('†') => out.result("", &author.name, text, false),
        ("tool", _) => out.result("", &author.name, shown(&text), false),
        ("system", _) => {}
        _ => out.bad_messages += u64::from(!text.is_empty()),
    }
}
