//! The store: one database that holds everything which cannot be cheaply remade. All SQL is in here.
//!
//! A method of [`Store`] that writes is one whole transaction, synced before it returns. Reads go through a
//! [`Snapshot`]. No caller ever sees a connection, and nothing slow happens inside a transaction.
//!
//! The database is a file of [`sqlite`]'s or a schema of [`postgres`]'s. Each has its own tables, connections and
//! locks. Both let one writer in at a time, so the operations are written once, in SQL that both understand.

pub(crate) mod browse;
mod bulk;
mod changes;
mod drawers;
mod events;
mod facts;
pub(crate) mod forget;
mod health;
mod labels;
pub(crate) mod legacy;
mod limits;
mod locks;
mod mined;
mod models;
mod notes;
mod openings;
mod pool;
mod postgres;
mod projects;
mod queue;
pub(crate) mod recall;
mod relabel;
mod rows;
mod snapshot;
mod sql;
mod sqlite;
mod tasks;
mod tokens;
mod transaction;
pub(crate) mod transfer;
mod tunnels;
mod turns;
mod vectors;

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

pub(crate) use self::changes::ChangeMark;
pub(crate) use self::events::{EventRange, Insist, NewEvent};
pub(crate) use self::labels::NewLabels;
pub(crate) use self::locks::{Everywhere, StoreLock};
pub(crate) use self::mined::{ConversationPart, FileRecord, Mined, MinedDocument, NewSection, NewTurn, Tally};
pub(crate) use self::models::{ModelRecord, Models};
pub(crate) use self::notes::{DrawerEdit, NewNote};
use self::pool::Pool;
pub use self::postgres::Address;
pub(crate) use self::postgres::News;
use self::postgres::Server;
pub(crate) use self::projects::{KnownDocument, Project};
pub(crate) use self::relabel::{Member, Move, Routes};
pub(crate) use self::snapshot::Snapshot;
use self::sql::{Row, count_in, first, pair, params};
pub use self::sqlite::Salvaged;
use self::sqlite::{Connection, connection, format};
pub(crate) use self::tasks::ProjectNames;
use self::transaction::Transaction;
pub(crate) use self::vectors::{EmbeddedDrawer, Waiting};
use crate::error::{Error, Result};
use crate::tokens::Token;
use crate::{Settings, disk};

const FILE_NAME: &str = "palace.sqlite3";
/// In the palace's folder: what this machine keeps of each palace on a server.
pub(crate) const SERVERS_FOLDER: &str = "postgres";
const MOST_IDLE_CONNECTIONS: usize = 4;

#[derive(Clone)]
pub(crate) struct Store {
    /// Holds the index and the lock files, and the database if it is SQLite's.
    folder: PathBuf,
    read_only: bool,
    /// The model that a new palace records.
    first_model: String,
    backend: Backend,
    gates: Arc<forget::Gates>,
    /// Whose requests these are, if not the owner's.
    token: Option<Arc<Token>>,
}

#[derive(Clone)]
enum Backend {
    Sqlite(Arc<Pool<Connection>>),
    Postgres(Arc<Server>),
}

impl Store {
    /// Touches nothing: the database is opened at the first read and made at the first write.
    pub fn new(settings: &Settings, first_model: String) -> Self {
        let (folder, backend) = match &settings.postgres {
            None => (settings.folder.clone(), Backend::Sqlite(Pool::new(MOST_IDLE_CONNECTIONS).into())),
            Some(address) => (
                settings.folder.join(SERVERS_FOLDER).join(address.digest()),
                Backend::Postgres(Server::new(address.clone(), &settings.command).into()),
            ),
        };
        let gates = forget::Gates::new(settings.masks_stored_secrets).into();
        Self { folder, read_only: settings.read_only, first_model, backend, gates, token: None }
    }

    pub fn folder(&self) -> &Path {
        &self.folder
    }

    /// Of SQLite's file.
    pub fn path(&self) -> PathBuf {
        self.folder.join(FILE_NAME)
    }

    /// Whether other machines use it too, each with an index of its own.
    pub fn is_shared(&self) -> bool {
        matches!(self.backend, Backend::Postgres(_))
    }

    /// One that cannot be looked at is not known to be empty: opening it will say what is wrong.
    pub fn exists(&self) -> bool {
        self.is_made().unwrap_or(true)
    }

    fn is_made(&self) -> Result<bool> {
        match &self.backend {
            Backend::Sqlite(_) => {
                Ok(!matches!(self.path().metadata(), Err(error) if error.kind() == std::io::ErrorKind::NotFound))
            }
            Backend::Postgres(server) => server.has_palace(),
        }
    }

    /// Makes the database if there is none, and fails if it cannot be written.
    pub fn prepare_to_write(&self) -> Result<()> {
        if self.read_only {
            return Err(Error::ReadOnly("this process was started in read-only mode".into()));
        }
        if let Some(token) = self.token.as_ref().filter(|token| token.is_read_only) {
            return Err(Error::Forbidden(format!("the token {} may only read", token.name)));
        }
        match &self.backend {
            _ if self.is_made()? => {}
            Backend::Sqlite(_) => format::create(&self.folder, &self.first_model)?,
            Backend::Postgres(server) => server.make_palace(&self.first_model)?,
        }
        match &self.backend {
            Backend::Postgres(_) => disk::create_private_folder(&self.folder),
            Backend::Sqlite(_) if connection::may_write(&self.folder) => Ok(()),
            Backend::Sqlite(_) => Err(Error::ReadOnly(format!("no permission to write in {}", self.folder.display()))),
        }
    }

    /// False for one that has not been made yet.
    pub fn is_writable(&self) -> bool {
        let is_allowed = !self.read_only && self.token.as_ref().is_none_or(|token| !token.is_read_only);
        is_allowed && if self.is_shared() { self.exists() } else { connection::may_write(&self.folder) }
    }

    /// Nobody else keeps the index of a node, so even a read-only one does.
    pub fn may_index(&self) -> bool {
        if self.is_shared() { self.exists() } else { !self.read_only && connection::may_write(&self.folder) }
    }

    /// Lets go of SQLite's file if it has not been used for a while, so that an idle server never blocks a repair.
    pub fn close_if_idle_for(&self, span: Duration) {
        match &self.backend {
            Backend::Sqlite(pool) => pool.close_if_idle_for(span),
            Backend::Postgres(server) => server.close_old_sessions(),
        }
    }

    /// Changes whenever any process commits, and costs no query.
    pub fn activity(&self) -> String {
        let of = |path: PathBuf| path.metadata().map(|file| disk::fingerprint(&file)).unwrap_or_default();
        match self.news() {
            Some(news) => news.commits().to_string(),
            None => of(self.path()) + &of(connection::log_path(&self.path())),
        }
    }

    /// What the server announces. `None` for SQLite, which announces nothing.
    pub fn news(&self) -> Option<&News> {
        match &self.backend {
            Backend::Sqlite(_) => None,
            Backend::Postgres(server) => Some(server.news()),
        }
    }
}

/// The bounds between which all paths inside `folder` sort.
fn inside(folder: &str) -> (String, String) {
    let (folder, separator) = (folder.trim_end_matches(std::path::MAIN_SEPARATOR), std::path::MAIN_SEPARATOR);
    (format!("{folder}{separator}"), format!("{folder}{}", char::from(separator as u8 + 1)))
}
