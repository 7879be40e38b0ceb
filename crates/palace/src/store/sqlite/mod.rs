//! The store in one SQLite file.

pub(super) mod connection;
pub(super) mod format;
mod pages;
mod salvage;
mod statements;

use rusqlite::Row;
use rusqlite::types::FromSql;

pub(super) use self::connection::Connection;
pub use self::salvage::Salvaged;

/// As [`super::first`], for files that are opened without a snapshot.
pub(super) fn first<T: FromSql>(row: &Row<'_>) -> rusqlite::Result<T> {
    row.get(0)
}

pub(super) fn count_in(row: &Row<'_>, column: usize) -> rusqlite::Result<u64> {
    super::count_in(&super::Row::Sqlite(row), column)
}
