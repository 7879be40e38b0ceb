//! Where a stdio client is working.
//!
//! Several hosts start a server in the home folder, so its own working directory is the last
//! resort. The client's roots come first, and then the variables that hosts set.

use std::path::PathBuf;
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use model::Result;
use palace::Palace;
use palace::placement::ProjectRef;
use rmcp::{Peer, RoleServer};
use store::disk;
use tokio::sync::watch;
use tokio::time::Instant;
use url::Url;

use crate::env::{path_variable, variable};

/// How long calls wait for a client's roots, counted from when it was asked. An answer that comes
/// later serves the calls after it.
const ROOTS_TIMEOUT: Duration = Duration::from_secs(1);

/// The folders that a client has open.
#[derive(Debug, Clone, Default)]
pub enum Roots {
    /// It has no such feature, or it is remote.
    #[default]
    NotOffered,
    /// It has not answered yet, so it may be at work on any project.
    Awaited,
    /// Its answer.
    Listed(Vec<PathBuf>),
}

/// Asks one client for its roots, and keeps the answer until the client says that they changed.
#[derive(Default)]
pub struct RootsCache {
    /// The answer to the latest request, and until when it is waited for.
    request: Mutex<Option<(watch::Receiver<Roots>, Instant)>>,
}

impl RootsCache {
    /// Returns the client's roots. However many calls there are, a client that does not answer
    /// delays them by one [`ROOTS_TIMEOUT`] in all.
    pub async fn get(&self, peer: &Peer<RoleServer>) -> Roots {
        let info = peer.peer_info();
        if info.is_none_or(|info| info.capabilities.roots.is_none()) {
            return Roots::NotOffered;
        }
        let (mut answer, deadline) = (self.request.lock())
            .unwrap_or_else(PoisonError::into_inner)
            .get_or_insert_with(|| (ask(peer.clone()), Instant::now() + ROOTS_TIMEOUT))
            .clone();
        let answered = answer.wait_for(|roots| !matches!(roots, Roots::Awaited));
        let _ = tokio::time::timeout_at(deadline, answered).await;
        answer.borrow().clone()
    }

    /// Has the next call ask again.
    pub fn clear(&self) {
        *self.request.lock().unwrap_or_else(PoisonError::into_inner) = None;
    }
}

/// Sends the request, and returns where its answer will appear. A refusal counts as no folders.
#[expect(
    deprecated,
    reason = "the hosts in use give their folders in no other way"
)]
fn ask(peer: Peer<RoleServer>) -> watch::Receiver<Roots> {
    let (sender, receiver) = watch::channel(Roots::Awaited);
    tokio::spawn(async move {
        let roots = peer.list_roots().await.map(|listed| listed.roots);
        let uris = roots.into_iter().flatten().map(|root| root.uri);
        let folders = uris.filter_map(|uri| Url::parse(&uri).ok()?.to_file_path().ok());
        sender.send_replace(Roots::Listed(folders.collect()));
    });
    receiver
}

/// The project that a client on this machine is working on.
pub struct OpenProject {
    /// The folder that is open, which may lie below the project's root.
    pub folder: PathBuf,
    pub wing: String,
}

impl Roots {
    /// Returns the project that the client is working on, or `None` if it has only places such as
    /// the home folder open.
    pub fn open_project(&self, palace: &Palace) -> Result<Option<OpenProject>> {
        let named = match self {
            Self::Listed(folders) if !folders.is_empty() => folders.clone(),
            _ => folders_in_variables(),
        };
        let named = named.iter().filter(|folder| folder.is_absolute());
        let mut folders = Vec::from_iter(named.map(|folder| disk::resolve(folder)));
        // Within an open folder, the server's own says which one, and which part of it, is meant.
        if let Ok(here) = std::env::current_dir()
            && (folders.is_empty() || folders.iter().any(|open| here.starts_with(open)))
        {
            folders.insert(0, here);
        }
        for folder in folders {
            if let Some(ProjectRef { wing, .. }) = palace.miner().project_at(&folder)? {
                return Ok(Some(OpenProject { folder, wing }));
            }
        }
        Ok(None)
    }
}

/// Returns the open folders as Cursor names them, or else Claude Code's project.
fn folders_in_variables() -> Vec<PathBuf> {
    match variable("WORKSPACE_FOLDER_PATHS") {
        // A comma parts the folders, and may also be in the name of one.
        Some(one) if PathBuf::from(&one).is_dir() => vec![one.into()],
        Some(list) => list.split(',').map(|path| path.trim().into()).collect(),
        None => Vec::from_iter(path_variable("CLAUDE_PROJECT_DIR")),
    }
}
