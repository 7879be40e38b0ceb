//! Bytes to text, turns and passages. Knows formats; knows neither the store nor the model.
//!
//! This crate is internal to mempalace and is not a public API.

pub mod cloud;
mod commits;
mod conversation;
pub mod cut;
pub mod decode;
pub mod document;
mod fence;
mod found;
pub mod metered;
mod payload;
mod project;
mod read;
mod reading;
mod real_path;
mod remote;
mod repository;
mod split;
mod walk;

pub use commits::{Blamed, Commit};
pub use conversation::{
    Actions, Change, CommitMention, FileEdit, RECALL_CLOSING, RECALL_OPENING, conversation_key,
    gives_no_ids, is_absolute_path, joined_path, with_slashes, without_recalled,
};
pub use document::{Extractor, serve_extraction};
pub use fence::Fence;
pub use found::{Conversation, Document, Found, Origin, Place, Role, Section, Skip, Turn};
pub use project::{
    OPENING_CHARACTERS, OPENING_TURNS, ProjectFile, Room, Survey, conversation_room, survey,
    wing_name, write_project_file,
};
pub use read::{Outcome, companions, read};
pub use reading::{Bookmark, Mode, READER_VERSION, ReadError, ReadOptions};
pub use real_path::real_path;
pub use remote::{Remote, hosted_remote};
pub use repository::{Repository, repository_of};
pub use split::{SplitFile, SplitOptions, split};
pub use walk::{Entry, IgnoreRules, WalkOptions, Walked, walk};
