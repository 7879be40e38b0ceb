//! A Slack export's messages: one file for each channel and day.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError};

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::conversation::Format;
use crate::conversation::directory::name_at;
use crate::conversation::identity::{digest, uuid};
use crate::conversation::json::{Lenient, List, Object, Sample, Text, Time, parse};
use crate::conversation::slack_markup::Markup;
use crate::conversation::transcript::{Id, Setting, Transcript};
use crate::reading::Input;
use crate::{Origin, Role};

const USERS_FILE_BYTES: u64 = 64 << 20;

/// The most blocks that Slack allows in a message. Looking for more in its text would take quadratic
/// time.
const MAX_BLOCKS: usize = 100;

/// Display names by user id.
type Names = Arc<HashMap<String, String>>;

/// The last `users.json` and its names: every day of every channel asks for the same one.
static LAST_USERS: Mutex<Option<(Vec<u8>, Names)>> = Mutex::new(None);

#[derive(Default, Serialize, Deserialize)]
pub struct Slack {
    #[serde(skip)]
    names: Names,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Message {
    #[serde(rename = "type")]
    kind: Text,
    subtype: Text,
    ts: Text,
    user: Text,
    username: Text,
    bot_id: Text,
    user_profile: Object<Person>,
    bot_profile: Object<Person>,
    text: Text,
    blocks: Value,
    attachments: Value,
    files: List<File>,
    /// Set on a page of the API's history, which holds the messages.
    messages: List<Message>,
}

/// A user, or a user's profile.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Person {
    id: Text,
    display_name: Text,
    real_name: Text,
    name: Text,
    profile: Object<Box<Person>>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct File {
    plain_text: Text,
    preview: Text,
}

impl Format for Slack {
    const NAME: &'static str = "slack";
    const HOST: &'static str = "Slack";
    const SETTING: Setting = Setting::Unknown;

    type Record = Message;

    fn recognises(sample: &Sample) -> bool {
        sample.any(|record| {
            record
                .items("messages")
                .iter()
                .chain([record])
                .any(|message| {
                    message.is("type", &["message"])
                        && (message.has("ts") || !sample.strict && message.has("text"))
                        && message.has_any(&["user", "username", "bot_id", "subtype"])
                })
        })
    }

    fn start(&mut self, input: &mut dyn Input, out: &mut Transcript) {
        if let Some(users) = input.beside("../users.json", USERS_FILE_BYTES) {
            self.names = names_in(&users);
        }
        let is_day = name_at(input.path(), 0)
            .strip_suffix(".json")
            .is_some_and(|day| day.parse::<jiff::civil::Date>().is_ok());
        if is_day && !name_at(input.path(), 1).is_empty() {
            out.set_title(&format!("#{}", name_at(input.path(), 1)));
        }
    }

    fn read(&mut self, mut message: Message, out: &mut Transcript) {
        for message in message.messages.0.drain(..).rev() {
            self.read(message, out);
        }
        let is_notice = [
            "channel_",
            "group_",
            "bot_add",
            "bot_remove",
            "pinned_",
            "unpinned_",
            "tombstone",
        ]
        .iter()
        .any(|notice| message.subtype.starts_with(notice));
        if &*message.kind != "message" || is_notice {
            out.bad_messages += u64::from(!is_notice && !message.text.is_empty());
            return;
        }
        // Exports overlap and a day can begin at another message, so a message is the same turn
        // everywhere.
        let id = uuid(digest(&[
            message.ts.as_bytes(),
            message.user.as_bytes(),
            message.text.as_bytes(),
        ]));
        out.message(
            if message.ts.is_empty() {
                Id::Content
            } else {
                Id::Host(id)
            },
            Time::from_text(&message.ts),
        );
        let profile = message
            .user_profile
            .0
            .as_ref()
            .or(message.bot_profile.0.as_ref())
            .and_then(Person::shown_name);
        let known = self.names.get(&*message.user).map(String::as_str);
        out.set_speaker(
            known
                .or(profile)
                .unwrap_or(message.username.or(&message.user)),
        );
        let is_bot = &*message.subtype == "bot_message"
            || !message.bot_id.is_empty() && message.user.is_empty();
        let role = if is_bot { Role::Assistant } else { Role::User };
        // An export is a workspace's, and does not tell who made it.
        let is_app = is_bot || !message.bot_id.is_empty();
        out.set_author(if is_app {
            Origin::OtherAgent
        } else {
            Origin::Person
        });
        let markup = Markup(&self.names);
        out.say(role, words(&message, &markup));
        // An attachment with an address is the preview of a link, or a message that was forwarded.
        let attachments = message.attachments.as_array().into_iter().flatten();
        let (linked, own): (Vec<_>, Vec<_>) = attachments
            .filter(|attachment| attachment.is_object())
            .partition(|it| it["from_url"].as_str().is_some_and(|url| !url.is_empty()));
        for attachment in own {
            out.say(role, markup.attachment(attachment));
        }
        for file in &message.files.0 {
            out.say(role, file.plain_text.or(&file.preview));
        }
        for forwarded in linked {
            if forwarded["is_share"] == true || forwarded["is_msg_unfurl"] == true {
                let author = forwarded["author_name"]
                    .as_str()
                    .or(forwarded["author_subname"].as_str());
                out.set_speaker(author.unwrap_or_default());
                out.set_author(Origin::Person);
                out.say(Role::User, markup.attachment(forwarded));
            }
        }
    }
}

/// Returns a message's words. People's are in `text`, which their blocks repeat. An app's are in its
/// blocks, and `text` is at most a summary for notifications.
fn words(message: &Message, markup: &Markup<'_>) -> String {
    let text = markup.text(&message.text);
    let mut blocks = message.blocks.as_array().into_iter().flatten();
    if !text.is_empty() && blocks.all(|block| block["type"] == "rich_text") {
        return text;
    }
    let mut blocks = markup.blocks(&message.blocks);
    if !blocks.iter().any(|block| block.contains(&text)) {
        if blocks.len() <= MAX_BLOCKS {
            blocks.retain(|block| !text.contains(block));
        }
        blocks.insert(0, text);
    }
    blocks.join("\n")
}

impl Person {
    fn shown_name(&self) -> Option<&str> {
        let profile = self.profile.0.as_deref().and_then(Self::shown_name);
        profile
            .or(self.display_name.get())
            .or(self.real_name.get())
            .or(self.name.get())
    }
}

fn names_in(users: &[u8]) -> Names {
    let mut last = LAST_USERS.lock().unwrap_or_else(PoisonError::into_inner);
    if let Some((_, names)) = last.as_ref().filter(|(bytes, _)| bytes == users) {
        return names.clone();
    }
    let people = parse::<List<Person>>(users).unwrap_or_default().0;
    let names = people
        .iter()
        .filter_map(|person| Some((person.id.get()?.to_owned(), person.shown_name()?.to_owned())));
    last.insert((users.to_vec(), Arc::new(names.collect())))
        .1
        .clone()
}
