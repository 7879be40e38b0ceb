//! Which of the Python program's files there are, and whether they have changed since they were imported.

use std::path::{Path, PathBuf};
use std::time::SystemTime;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::disk;
use crate::error::{During, Result};
use crate::palace::Settings;

const GRAPH: &str = "knowledge_graph.sqlite3";
const TUNNELS: &str = "tunnels.json";
const RECEIPT: &str = "imported.json";
const REMOTE_MARKS: [(&str, &str); 2] = [("qdrant_backend.json", "Qdrant"), ("pgvector_backend.json", "PostgreSQL")];

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Content {
    Chroma,
    Exact,
    Facts,
    Log,
    Tunnels,
    /// In a file that all the user's palaces wrote to.
    SharedTunnels,
}

pub(super) struct Part {
    /// Stays the same when the palace is moved.
    pub name: String,
    pub content: Content,
    pub path: PathBuf,
    pub fingerprint: String,
}

impl Part {
    pub fn holds_drawers(&self) -> bool {
        matches!(self.content, Content::Chroma | Content::Exact)
    }
}

pub(super) struct Inventory {
    folder: PathBuf,
    /// In the order in which they are imported: the small ones first, but tunnels after the wings that they join.
    pub parts: Vec<Part>,
    remote: Option<&'static str>,
}

impl Inventory {
    pub fn of(settings: &Settings) -> Self {
        let (folder, python) = (&settings.folder, &settings.python);
        let find = |name: &str, content, path: PathBuf| {
            Some(Part { name: name.to_owned(), content, fingerprint: fingerprint(&path)?, path })
        };
        let stores = [(Content::Chroma, "chroma.sqlite3"), (Content::Exact, "sqlite_exact.sqlite3")];
        let stores = stores.into_iter().filter_map(|(content, file)| {
            find(&format!("{file}:{}", collection(settings)), content, folder.join(file))
        });
        let stores = Vec::from_iter(stores);
        let marked = || REMOTE_MARKS.into_iter().find(|(file, _)| folder.join(file).exists()).map(|(_, name)| name);
        if let Some(remote) = stores.is_empty().then(marked).flatten() {
            return Self { folder: folder.clone(), parts: Vec::new(), remote: Some(remote) };
        }
        let shared = |name, content, file| find(name, content, python.state_folder.as_ref()?.join(file));
        let mut parts = Vec::from_iter(find("facts", Content::Facts, folder.join(GRAPH)));
        parts.extend(find("log", Content::Log, folder.join("logstream.sqlite3")));
        if python.owns_shared_graph || !stores.is_empty() {
            parts.extend(shared("shared facts", Content::Facts, GRAPH));
        }
        if !stores.is_empty() {
            parts.extend(stores);
            parts.extend(folder.parent().and_then(|parent| find("tunnels", Content::Tunnels, parent.join(TUNNELS))));
            let other = shared("shared tunnels", Content::SharedTunnels, TUNNELS);
            parts.extend(other.filter(|other| other.path.parent() != folder.parent()));
        }
        Self { folder: folder.clone(), parts, remote: None }
    }

    pub fn is_empty(&self) -> bool {
        self.parts.is_empty()
    }

    /// Why the palace cannot be imported, if it cannot.
    pub fn refusal(&self) -> Option<String> {
        let (folder, server) = (self.folder.display(), self.remote?);
        Some(format!(
            "the Python program keeps the drawers of {folder} on a {server} server, and only files on this machine \
             can be imported. Its data is untouched. Mine your projects and conversations to fill a palace here"
        ))
    }

    /// It includes when our `database` was made, so that a receipt never speaks for a later one.
    pub fn fingerprint(&self, database: &Path) -> String {
        let made = database.metadata().and_then(|file| file.created()).map_or(0, nanoseconds);
        let parts = self.parts.iter().map(|part| format!("{} {}; ", part.name, part.fingerprint));
        parts.chain([made.to_string()]).collect()
    }
}

pub(super) fn collection(settings: &Settings) -> &str {
    settings.python.collection.as_deref().unwrap_or("mempalace_drawers")
}

/// Of a file and its write-ahead log. It leaves out the time of the inode's last change, which a reader can move.
fn fingerprint(path: &Path) -> Option<String> {
    let of = |path: &Path| {
        let file = path.metadata().ok().filter(|file| file.is_file())?;
        Some(format!("{}:{}", file.len(), file.modified().map_or(0, nanoseconds)))
    };
    let main = of(path)?;
    Some(format!("{main}+{}", of(&path.with_extension("sqlite3-wal")).unwrap_or_default()))
}

fn nanoseconds(time: SystemTime) -> u128 {
    time.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default().as_nanos()
}

/// A JSON file of the Python program's, in whatever encoding an editor left it.
pub(super) fn read_json<T: DeserializeOwned>(path: &Path) -> std::result::Result<T, String> {
    let bytes = std::fs::read(path).map_err(|error| error.to_string())?;
    serde_json::from_str(&sources::decode::decode(&bytes).unwrap_or_default()).map_err(|error| error.to_string())
}

/// Says, without the database, that there is nothing to import. Removing it only makes the next command look.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Receipt {
    pub fingerprint: String,
    /// Whether the old vectors have been adopted, or found to be of no use.
    pub has_vectors: bool,
    pub problems: Vec<String>,
}

impl Receipt {
    pub fn read(settings: &Settings) -> Option<Self> {
        read_json(&settings.folder.join(RECEIPT)).ok()
    }

    pub fn write(&self, settings: &Settings) -> Result<()> {
        let (path, json) = (settings.folder.join(RECEIPT), serde_json::to_vec(self).expect("plain text"));
        disk::replace_file(&path, &[&json, b"\n"]).during("write", &path)
    }

    /// For when the database that it spoke for has been deleted.
    pub fn discard(settings: &Settings) {
        let _ = std::fs::remove_file(settings.folder.join(RECEIPT));
    }
}
