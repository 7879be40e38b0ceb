//! The names under which the parts of a source get tombstones.

use model::{DrawerRowId, Result};
use store::sql::{Read, Row};
use store::{DRAWER_TEXT, Snapshot, SourcePart, params, read_numbered_text};

/// A file or a conversation, as tombstones know it. The name that a note gave as its source is
/// none: nothing is mined from it, and later notes may give it again.
pub(crate) struct SourceNames {
    pub row_id: i64,
    /// What is the same in every checkout and on every machine.
    pub key: String,
    /// What is the same when the file is taken for another project's, or read by the Python program.
    pub path: String,
    kind: String,
    is_in_archive: bool,
    /// Whether it is a conversation whose key and ids change when its file is edited.
    pub(super) has_no_ids: bool,
}

macro_rules! select_names {
    ($condition:literal) => {
        concat!(
            "SELECT no, coalesce(family, key), path, kind, member NOTNULL, host FROM sources
             WHERE kind <> 'label' AND ",
            $condition
        )
    };
}

fn read(row: &Row<'_>) -> Read<SourceNames> {
    Ok(SourceNames {
        row_id: row.get(0)?,
        key: row.get(1)?,
        path: row.get(2)?,
        kind: row.get(3)?,
        is_in_archive: row.get(4)?,
        has_no_ids: row.get_ref(5)?.as_str().is_ok_and(sources::gives_no_ids),
    })
}

impl SourceNames {
    /// Reads the names of the source with this row id.
    pub fn of(snapshot: &Snapshot<'_>, source: i64) -> Result<Option<Self>> {
        snapshot.query_opt(select_names!("no = ?1"), [source], read)
    }

    /// Reads the names of the source whose own key this is.
    pub fn by_key(snapshot: &Snapshot<'_>, key: &str) -> Result<Option<Self>> {
        snapshot.query_opt(select_names!("key = ?1"), [key], read)
    }

    /// Reads the names of every source.
    pub(super) fn all(snapshot: &Snapshot<'_>) -> Result<Vec<Self>> {
        snapshot.query_all(select_names!("TRUE"), [], read)
    }

    /// Returns whether the Python program mined it.
    pub(super) fn is_imported(&self) -> bool {
        self.kind == "imported"
    }

    fn is_conversation(&self) -> bool {
        self.kind == "conversation"
    }

    /// Returns whether it is all that its file will hold. An archive, an export or a database has
    /// others too.
    pub fn is_whole_file(&self) -> bool {
        !self.is_in_archive
            && (!self.is_conversation() || self.has_no_ids || self.path.ends_with(".jsonl"))
    }

    /// Returns every name that a tombstone of one of its parts may have been made with.
    pub(super) fn every(&self) -> [&str; 3] {
        [&self.key, &self.path, SourcePart::end_of_path(&self.path)]
    }

    /// Returns whether all of it has been forgotten.
    pub fn is_forgotten(&self, snapshot: &Snapshot<'_>) -> Result<bool> {
        snapshot.has_source_tombstone(&self.key, &self.path)
    }

    /// Returns the names under which its lines get tombstones. A path that may hold other sources
    /// too is not one of them.
    pub(super) fn for_lines(&self) -> Vec<&str> {
        if self.is_imported() {
            vec![&self.path, SourcePart::end_of_path(&self.path)]
        } else if self.is_conversation() || self.is_in_archive {
            vec![&self.key]
        } else {
            vec![&self.key, &self.path]
        }
    }

    /// Reads the other sources that these names cover: the file in other checkouts, and as the other
    /// program mined it.
    pub(super) fn others_of_the_file(&self, snapshot: &Snapshot<'_>) -> Result<Vec<Self>> {
        let path = Some(&self.path).filter(|path| self.for_lines().contains(&path.as_str()));
        let sql = select_names!(
            "no <> ?1 AND no IN (SELECT no FROM sources WHERE key = ?2
                                 UNION SELECT no FROM sources WHERE family = ?2
                                 UNION SELECT no FROM sources WHERE path = ?3)"
        );
        snapshot.query_all(sql, params![self.row_id, self.key, path], read)
    }

    /// Reads the texts of its own drawers that nobody has edited.
    pub fn mined_texts(&self, snapshot: &Snapshot<'_>) -> Result<Vec<(DrawerRowId, String)>> {
        let sql =
            format!("SELECT no, {DRAWER_TEXT} FROM drawers d WHERE source = ?1 AND edit IS NULL");
        snapshot.query_all(&sql, [self.row_id], read_numbered_text)
    }
}
