//! Conversations, from every host that we know.
//!
//! A format is one file in `formats`: it says how to recognise itself, and writes each typed record
//! to a [`Transcript`](transcript::Transcript). Framing, ids, parts and bookmarks are done here for
//! all of them.

pub(crate) mod account;
mod actions;
mod answers;
mod bookmark;
mod citations;
mod content;
pub(crate) mod database;
mod directory;
mod formats;
mod host_text;
mod identity;
mod json;
mod markup;
mod pastes;
mod recalled;
mod shell;
pub(crate) mod sidecar;
mod slack_markup;
pub(crate) mod stream;
pub(crate) mod text;
mod tools;
mod transcript;
mod unknown;

pub use actions::{
    Actions, Change, CommitMention, FileEdit, is_absolute_path, joined_path, with_slashes,
};
pub(crate) use bookmark::Checkpoint;
pub use formats::gives_no_ids;
pub(crate) use identity::is_uuid;
use json::Sample;
pub use recalled::{RECALL_CLOSING, RECALL_OPENING, without_recalled};
use serde::Serialize;
use serde::de::DeserializeOwned;
pub use transcript::conversation_key;
use transcript::{Setting, Transcript};

use crate::reading::Input;

/// A format made of JSON records: lines, the elements of an array, or one object.
///
/// The value is the reader's state between records. What it serialises goes into the bookmark, so
/// that must be small and hold no text of a message.
trait Format: Default + Serialize + DeserializeOwned {
    /// Names the format in bookmarks.
    const NAME: &'static str;
    const HOST: &'static str;
    /// Says who writes in the user's role, unless a record names another.
    const SETTING: Setting;
    /// Whether the host only ever appends lines, so that reading can go on from where it stopped.
    const APPENDS: bool = false;

    type Record: DeserializeOwned;

    fn recognises(sample: &Sample) -> bool;

    /// Takes what the format keeps outside the file: in its path, or in files beside it. Not called
    /// on resuming.
    fn start(&mut self, _input: &mut dyn Input, _out: &mut Transcript) {}

    fn read(&mut self, record: Self::Record, out: &mut Transcript);

    fn finish(&mut self, _out: &mut Transcript) {}

    /// Tells whether a bookmark may be made. It may not while the reader holds text that a later
    /// line will decide about.
    fn is_settled(&self) -> bool {
        true
    }
}
