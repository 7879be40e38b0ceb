//! The palace graph: halls and entities, rooms and their neighbours, hallways, tunnels and closets.
//!
//! Mining does none of this work. A drawer's labels are derived when the graph is first asked about and kept until the
//! drawer changes; hallways and derived tunnels are counted from the labels, so they cannot drift from the text.

mod aaak;
mod closets;
mod common;
mod entities;
mod hallways;
mod labels;
mod lexicon;
mod links;
mod rooms;
mod tunnels;

pub use aaak::Codes;
pub use closets::Compression;
pub use hallways::Hallway;
pub use lexicon::{Labels, Lexicon, LexiconSettings};
pub(crate) use links::is_generic;
pub use links::{Flaw, Proposal};
pub use rooms::{GraphStats, Reached, RoomNode};
pub(crate) use tunnels::TunnelState;
pub use tunnels::{Followed, Relabel, Tunnel, TunnelEnd, TunnelKind};

/// Whether two names of wings differ only in case, or in spaces, hyphens and underscores.
fn same_wing(a: &str, b: &str) -> bool {
    a == b || sources::wing_name(a) == sources::wing_name(b)
}
