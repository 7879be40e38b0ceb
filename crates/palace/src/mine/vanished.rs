//! Whether a mined file is still there, also if a forgotten string has been cut out of its path.

use std::io::ErrorKind::{NotADirectory, NotFound};
use std::path::{Path, PathBuf};

use model::redact::{MARK_IN_PATHS, Redactor};
use store::disk::path_text;

/// How many files and folders are looked at before one is taken to be gone.
const MAX_ENTRIES: usize = 20_000;

/// Returns whether a file no longer exists. Only a definite "no such file" counts, and a name that
/// is spelled out or partly forgotten cannot be asked about. A file that a cloud drive has only taken
/// off the disk still exists.
pub(super) fn is_gone(path: &str) -> bool {
    !path.contains('\u{fffd}')
        && !path.contains(MARK_IN_PATHS)
        && Path::new(path)
            .symlink_metadata()
            .is_err_and(|error| matches!(error.kind(), NotFound | NotADirectory))
        && !sources::cloud::placeholder_of(path.as_ref()).exists()
}

/// Returns a stored path as it is on the disk. A part that has a mark and fits nothing there keeps it.
pub(super) fn on_disk(stored: &Path, redactor: &Redactor) -> PathBuf {
    let mut path = PathBuf::new();
    for part in stored.components() {
        path.push(part);
        if path_text(part.as_ref()).contains(MARK_IN_PATHS) {
            let wanted = path_text(&path);
            let is_it =
                |other: &PathBuf| *redactor.path(&path_text(other)) == *redactor.path(&wanted);
            path = path
                .parent()
                .and_then(|it| entries_of(it).find(is_it))
                .unwrap_or(path);
        }
    }
    path
}

/// Does what [`is_gone`] does, for a path from [`on_disk`]. The string behind a mark may span several
/// folders, so all that lies where the path was lost is looked at.
pub(super) fn is_gone_from_disk(path: &Path, redactor: &Redactor) -> bool {
    let text = path_text(path);
    if !text.contains(MARK_IN_PATHS) {
        return is_gone(&text);
    }
    let wanted = redactor.path(&text);
    let unmarked = path
        .ancestors()
        .find(|it| !path_text(it).contains(MARK_IN_PATHS));
    let mut waiting = Vec::from_iter(unmarked.map(Path::to_owned));
    for _ in 0..MAX_ENTRIES {
        let Some(next) = waiting.pop() else {
            return true;
        };
        if *redactor.path(&path_text(&next)) == *wanted {
            return false;
        }
        if next.symlink_metadata().is_ok_and(|it| it.is_dir()) {
            if next.read_dir().is_err() {
                return false;
            }
            waiting.extend(entries_of(&next));
        }
    }
    false
}

fn entries_of(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    let entries = folder.read_dir().into_iter().flatten().flatten();
    entries.map(|entry| entry.path())
}
