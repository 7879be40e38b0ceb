//! Which columns can hold a user's text. They are read from the schema, so that a new one is swept without being listed.

use std::borrow::Cow;

use crate::error::Result;
use crate::forget::Gate;
use crate::store::Snapshot;

/// These hold only our own words, hashes, clocks and dates, where a forgotten string can be only by chance.
const OURS: &str = "clock placed hlc replica origin_replica kind status host digest sha256 recipe fingerprint skipped \
    created_at updated_at valid_from valid_to edit revives occasion reason \
    import_passes.part models.name projects.key sources.key tunnels.id";

pub(super) fn is_ours(table: &str, column: &str) -> bool {
    OURS.split_whitespace().any(|name| name == column || name.split_once('.') == Some((table, column)))
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Holds {
    Text,
    Json,
    Path,
    Name,
    Id,
    /// Only a sheet's name is a user's.
    Place,
    /// A reader's state. It cannot be edited, and can be done without.
    Bookmark,
}

impl Holds {
    /// `None` if the column is not swept.
    fn of(table: &str, column: &str) -> Option<Self> {
        // Drawers' texts are swept a file at a time.
        if is_ours(table, column) || (table, column) == ("drawers", "text") {
            return None;
        }
        Some(match column.rsplit('_').next().unwrap_or(column) {
            "id" | "drawer" | "closet" | "session" | "conversation" => Self::Id,
            _ if column == "replaced_by" => Self::Id,
            "wing" | "room" | "target" | "type" | "predicate" => Self::Name,
            "path" | "relative" | "member" | "directory" | "project" | "file" => Self::Path,
            "text" | "body" | "content" => Self::Text,
            "place" => Self::Place,
            "bookmark" => Self::Bookmark,
            _ => Self::Json,
        })
    }

    pub fn passed<'t>(self, gate: &Gate, value: &'t str) -> Cow<'t, str> {
        match self {
            Self::Text => gate.text(value),
            Self::Json | Self::Bookmark => gate.json(value),
            Self::Path => gate.path(value),
            Self::Name => gate.name(value),
            Self::Id => gate.id(value),
            Self::Place if value.starts_with("sheet ") => gate.text(value),
            Self::Place => Cow::Borrowed(value),
        }
    }
}

pub(super) struct Table {
    pub name: String,
    /// The columns that find one row, quoted.
    pub key: Vec<String>,
    pub columns: Vec<(String, Holds)>,
}

impl Snapshot<'_> {
    pub(super) fn tables_with_text(&self) -> Result<Vec<Table>> {
        let sql = "SELECT name, wr FROM pragma_table_list
                   WHERE schema = 'main' AND type = 'table' AND name NOT LIKE 'sqlite%' ORDER BY name";
        let mut tables = Vec::new();
        for (name, lacks_rowid) in self.all(sql, [], |row| <(String, bool)>::try_from(row))? {
            let sql = "SELECT name, pk > 0, type NOT IN ('INTEGER', 'REAL', 'BLOB') FROM pragma_table_info(?1)";
            let (mut key, mut columns) = (Vec::from_iter((!lacks_rowid).then(|| "rowid".to_owned())), Vec::new());
            for (column, is_key, is_text) in self.all(sql, [&name], |row| <(String, bool, bool)>::try_from(row))? {
                let quoted = format!("\"{column}\"");
                key.extend((is_key && lacks_rowid).then(|| quoted.clone()));
                columns.extend(Holds::of(&name, &column).filter(|_| is_text).map(|holds| (quoted, holds)));
            }
            tables.extend((!columns.is_empty()).then_some(Table { name, key, columns }));
        }
        Ok(tables)
    }
}
