//! The store: one SQLite database that holds everything which cannot be cheaply remade. All SQL is in here.
//!
//! A method of [`Store`] that writes is one whole transaction, synced before it returns. Reads go through a
//! [`Snapshot`]. No caller ever sees a connection, and nothing slow happens inside a transaction.

pub(crate) mod browse;
mod changes;
mod connection;
mod drawers;
mod events;
mod facts;
pub(crate) mod forget;
mod format;
mod health;
mod labels;
pub(crate) mod legacy;
mod mined;
mod notes;
mod pages;
mod projects;
pub(crate) mod recall;
mod relabel;
mod rows;
mod salvage;
mod tasks;
pub(crate) mod transfer;
mod tunnels;
mod turns;
mod vectors;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use jiff::Timestamp;
use rusqlite::{OptionalExtension, Params, Row};

pub(crate) use changes::ChangeMark;
use connection::Connection;
pub(crate) use events::{EventRange, Insist, NewEvent};
pub(crate) use labels::NewLabels;
pub(crate) use mined::{ConversationPart, FileRecord, Mined, MinedDocument, NewSection, NewTurn, Tally};
pub(crate) use notes::{DrawerEdit, NewNote};
pub(crate) use projects::{KnownDocument, Project};
pub(crate) use relabel::{Member, Move, Routes};
pub use salvage::Salvaged;
pub(crate) use tasks::ProjectNames;
pub(crate) use vectors::{EmbeddedDrawer, ModelRecord, Models, Waiting};

use crate::drawer::DrawerNo;
use crate::error::{Error, Result};
use crate::failpoint;

const FILE_NAME: &str = "palace.sqlite3";
const MOST_IDLE_CONNECTIONS: usize = 4;

pub(crate) struct Store {
    folder: PathBuf,
    read_only: bool,
    /// The model that a new palace records.
    first_model: String,
    idle: Mutex<Vec<(Connection, Instant)>>,
    gates: forget::Gates,
}

impl Store {
    /// Touches nothing: the database is opened at the first read and made at the first write.
    pub fn new(folder: &Path, read_only: bool, first_model: String) -> Self {
        Self { folder: folder.to_owned(), read_only, first_model, idle: Mutex::default(), gates: Default::default() }
    }

    pub fn path(&self) -> PathBuf {
        self.folder.join(FILE_NAME)
    }

    pub fn exists(&self) -> bool {
        // A folder that may not be looked into is not known to be empty: opening it will say what is wrong.
        !matches!(self.path().metadata(), Err(error) if error.kind() == std::io::ErrorKind::NotFound)
    }

    /// One consistent view. A palace that has not been made yet reads as an empty one.
    pub fn snapshot(&self) -> Result<Snapshot<'_>> {
        let connection = if self.exists() { self.connection()? } else { Connection::empty(&self.first_model)? };
        Snapshot::begin(self, connection, "BEGIN")
    }

    /// Makes the database if there is none, and fails if it cannot be written.
    pub fn prepare_to_write(&self) -> Result<()> {
        if self.read_only {
            return Err(Error::ReadOnly("this process was started in read-only mode".into()));
        }
        if !self.exists() {
            format::create(&self.folder, &self.first_model)?;
        }
        if !self.is_writable() {
            return Err(Error::ReadOnly(format!("no permission to write in {}", self.folder.display())));
        }
        Ok(())
    }

    pub fn is_writable(&self) -> bool {
        !self.read_only && connection::may_write(&self.folder)
    }

    fn begin(&self) -> Result<Transaction<'_>> {
        self.prepare_to_write()?;
        let snapshot = Snapshot::begin(self, self.connection()?, "BEGIN IMMEDIATE")?;
        Ok(Transaction { snapshot, changed: BTreeSet::new(), now: Timestamp::now().as_microsecond() })
    }

    fn connection(&self) -> Result<Connection> {
        let idle = self.idle().pop();
        idle.map_or_else(|| Connection::open(&self.folder), |(connection, _)| Ok(connection))
    }

    /// Lets go of the database if it has not been used for a while, so that an idle server never blocks a repair.
    pub fn close_if_idle_for(&self, span: Duration) {
        self.idle().retain(|(_, since)| since.elapsed() < span);
    }

    /// Changes whenever any process commits, and costs no connection.
    pub fn activity(&self) -> String {
        let of = |path: PathBuf| path.metadata().map(|file| crate::disk::fingerprint(&file)).unwrap_or_default();
        of(self.path()) + &of(connection::log_path(&self.path()))
    }

    fn idle(&self) -> MutexGuard<'_, Vec<(Connection, Instant)>> {
        self.idle.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// The store as it was at this snapshot's first read. Keep it short: the write-ahead log cannot restart under it.
pub(crate) struct Snapshot<'s> {
    store: &'s Store,
    /// Present until dropped.
    connection: Option<Connection>,
}

impl<'s> Snapshot<'s> {
    fn begin(store: &'s Store, connection: Connection, statement: &str) -> Result<Self> {
        let snapshot = Self { store, connection: Some(connection) };
        snapshot.run(statement, [])?;
        Ok(snapshot)
    }

    fn db(&self) -> &rusqlite::Connection {
        &self.connection.as_ref().expect("present until dropped").db
    }

    fn run(&self, sql: &str, params: impl Params) -> Result<usize> {
        Ok(self.db().prepare_cached(sql)?.execute(params)?)
    }

    fn one<T>(&self, sql: &str, params: impl Params, read: impl RowReader<T>) -> Result<Option<T>> {
        Ok(self.db().prepare_cached(sql)?.query_row(params, read).optional()?)
    }

    /// For a row that every sound palace has.
    fn the<T>(&self, sql: &str, params: impl Params, read: impl RowReader<T>) -> Result<T> {
        self.one(sql, params, read)?.ok_or_else(|| Error::Damaged("a row that must exist is gone".into()))
    }

    fn all<T>(&self, sql: &str, params: impl Params, read: impl RowReader<T>) -> Result<Vec<T>> {
        Ok(self.db().prepare_cached(sql)?.query_map(params, read)?.collect::<Result<_, _>>()?)
    }

    fn count(&self, sql: &str, params: impl Params) -> Result<u64> {
        self.the(sql, params, |row| count_in(row, 0))
    }
}

impl Drop for Snapshot<'_> {
    fn drop(&mut self) {
        let ended = self.db().is_autocommit() || self.run("ROLLBACK", []).is_ok();
        let mut idle = self.store.idle();
        if let Some(connection) = self.connection.take()
            && ended
            && connection.is_reusable()
            && idle.len() < MOST_IDLE_CONNECTIONS
        {
            idle.push((connection, Instant::now()));
        }
    }
}

/// A write in progress. Dropping it without `commit` undoes it.
struct Transaction<'s> {
    snapshot: Snapshot<'s>,
    /// The drawers that the index must look at again.
    changed: BTreeSet<DrawerNo>,
    now: i64,
}

impl<'s> std::ops::Deref for Transaction<'s> {
    type Target = Snapshot<'s>;

    fn deref(&self) -> &Snapshot<'s> {
        &self.snapshot
    }
}

impl Transaction<'_> {
    fn insert(&self, sql: &str, params: impl Params) -> Result<i64> {
        self.run(sql, params)?;
        Ok(self.db().last_insert_rowid())
    }

    /// The next reading of the hybrid clock. It never goes back, whatever the wall clock does.
    fn tick(&self) -> Result<String> {
        self.the(
            "UPDATE palace SET clock_count = CASE WHEN ?1 > clock_millis THEN 0 ELSE clock_count + 1 END,
                               clock_millis = max(?1, clock_millis)
             RETURNING printf('%013d-%06x-%s', clock_millis, clock_count, replica)",
            [self.now / 1000],
            first,
        )
    }

    fn commit(self) -> Result<()> {
        self.check_gates()?;
        self.log_changes()?;
        failpoint::step("store.before_commit")?;
        self.run("COMMIT", [])?;
        failpoint::step("store.after_commit")?;
        connection::keep_log_short(self.db(), &self.store.path());
        Ok(())
    }
}

trait RowReader<T>: FnMut(&Row<'_>) -> rusqlite::Result<T> {}
impl<T, F: FnMut(&Row<'_>) -> rusqlite::Result<T>> RowReader<T> for F {}

fn first<T: rusqlite::types::FromSql>(row: &Row<'_>) -> rusqlite::Result<T> {
    row.get(0)
}

fn count_in(row: &Row<'_>, column: usize) -> rusqlite::Result<u64> {
    Ok(row.get::<_, i64>(column)?.max(0) as u64)
}

/// The bounds between which all paths inside `folder` sort.
fn inside(folder: &str) -> (String, String) {
    let (folder, separator) = (folder.trim_end_matches(std::path::MAIN_SEPARATOR), std::path::MAIN_SEPARATOR);
    (format!("{folder}{separator}"), format!("{folder}{}", char::from(separator as u8 + 1)))
}
