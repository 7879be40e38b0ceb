//! The store's side of backups, exports and imports.

mod backup;
mod deletions;
mod drawers;
mod export;
mod merge;
mod tables;
#[cfg(test)]
mod tests;

pub(crate) use backup::Replacement;
pub(crate) use deletions::Forgetting;

pub(crate) use super::events::parse_clock;
pub(crate) use super::format::is_palace_header;

/// The tables whose rows an export carries. A test requires every other to be listed as local or derived.
const EXPORTED: &[&str] = &[
    "artifacts",
    "deleted_hallways",
    "drawers",
    "entities",
    "events",
    "facts",
    "forgotten",
    "projects",
    "rooms",
    "roots",
    "shared_turns",
    "sources",
    "superseded_edits",
    "tombstones",
    "tunnels",
    "wing_routes",
];
