//! What a palace does: storing, indexing, mining and finding verbatim memory.
//!
//! It knows no terminal, home folder, environment variable or wire format; the front ends pass in [`Settings`].
//! This crate is internal to mempalace and is not a public API.

pub mod audit;
mod batches;
#[doc(hidden)]
pub mod bench;
pub mod browse;
mod chat;
mod coordination;
mod disk;
mod doctor;
mod drawer;
mod embed;
mod error;
#[doc(hidden)]
pub mod failpoint;
pub mod forget;
mod graph;
mod ids;
mod index;
mod job;
mod knowledge;
pub mod legacy;
pub mod locks;
mod mine;
mod names;
mod notes;
mod organise;
mod palace;
pub mod recall;
pub mod replicate;
mod search;
pub mod secrets;
mod spans;
mod store;
mod tokens;
pub mod transfer;
mod upkeep;
mod words;

pub use batches::{ALIKE, Filing, SourceDrawers};
pub use chat::{Chat, ChatProtocol};
pub use coordination::{
    Ack, Artifact, Event, EventFilter, EventQuery, EventStatus, MOST_EVENTS, Message, NewArtifact, NewTask, Replica,
    Task, TaskQuery, Watch, WatchFrom,
};
pub use disk::{create_private_folder, replace_file, resolve, sync_folder};
pub use doctor::{Finding, RepairReport, Severity};
pub use drawer::{Drawer, Filter, Kind, Page, Period, Place, RoomCount, Source};
pub use embed::{Endpoint, ModelChoice, ModelSettings, is_on_this_machine, without_login};
pub use error::{Error, Result};
pub use graph::{
    Codes, Compression, Flaw, Followed, GraphStats, Hallway, Labels, Lexicon, LexiconSettings, Proposal, Reached,
    Relabel, RoomNode, Tunnel, TunnelEnd, TunnelKind,
};
pub use ids::short_id;
pub use index::IndexHealth;
pub use job::{Job, Progress};
pub use knowledge::{Direction, Fact, FactQuery, FactStats, FactsAbout, NewFact, Restatement, Tense, Triple};
pub use mine::{FileOutcome, MinePlan, MineReport, MineRequest, SyncReport, SyncRequest};
pub use names::{is_valid_name, nearest_name};
pub use notes::{DiaryEntry, Edit, Note};
pub use organise::{Arrangement, ArrangementReport, RoomIdea, WingOrigins, WingProject};
pub use palace::{Palace, Settings, Status, Surroundings};
pub use search::{Answer, Hit, LONGEST_QUERY, MOST_HITS, Query, Scores, Stage, matches};
pub use store::{Address, Salvaged};
pub use tokens::{NewToken, Token, Write};
pub use upkeep::Upkeep;
