//! The SQL of exports and imports.

mod deletions;
mod drawers;
mod export;
mod merge;
mod restoring;
mod sections;
mod tables;
#[cfg(test)]
mod tests;

use model::Result;
use store::Snapshot;
use store::schema::{self, Role};
use store::sql::first;

pub use self::deletions::{
    Forgetting, cut_removed_lines, forgetting, is_forgotten_source, is_removed_early_turn,
    removals_digest,
};
pub(crate) use self::export::{each_record, record_named, write_mark};
pub(crate) use self::merge::{merge, merge_within};
pub(super) use self::restoring::{drop_bookmarks, overrule};

/// Returns whether the palace holds nothing that an export would.
pub fn is_blank(snapshot: &Snapshot<'_>) -> Result<bool> {
    for table in schema::tables_that_are(Role::Exported) {
        if snapshot
            .query_opt(&format!("SELECT 1 FROM {table} LIMIT 1"), [], first::<i64>)?
            .is_some()
        {
            return Ok(false);
        }
    }
    Ok(true)
}
