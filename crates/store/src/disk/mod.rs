//! File-system quirks, solved once.

mod changes;
mod drafts;
mod identity;
pub(crate) mod machine;
mod quirks;
mod rewriting;
mod sharing;

use std::fs::{self, DirBuilder, File, OpenOptions};
use std::io;
use std::path::{Component, Path, PathBuf, Prefix};

use model::{During, Result};
use sources::real_path;

pub use self::changes::{fingerprint, last_touched, settled_fingerprint};
pub use self::drafts::{Draft, draft_beside, remove_abandoned_drafts, replace_file};
pub(crate) use self::identity::number_and_birth;
pub use self::identity::{identity, stamp};
pub use self::machine::host_name;
pub use self::quirks::{patiently, rename, sync};
pub use self::rewriting::rewrite;
pub use self::sharing::sharing;

/// Makes a new file readable by its owner alone.
pub fn private(options: &mut OpenOptions) -> &mut OpenOptions {
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(options, 0o600);
    options
}

/// Opens a file or a folder only to ask about it, which keeps nobody else out and makes no cloud
/// drive fetch it.
#[cfg(windows)]
fn open_to_ask(path: &Path, follows_links: bool) -> io::Result<File> {
    use std::os::windows::fs::OpenOptionsExt;

    use windows_sys::Win32::Storage::FileSystem::{
        FILE_FLAG_BACKUP_SEMANTICS, FILE_FLAG_OPEN_REPARSE_POINT,
    };

    let link = match follows_links {
        true => 0,
        false => FILE_FLAG_OPEN_REPARSE_POINT,
    };
    File::options()
        .access_mode(0)
        .custom_flags(FILE_FLAG_BACKUP_SEMANTICS | link)
        .open(path)
}

/// Creates a folder and its missing parents, open to their owner alone. Their names are synced, since
/// a power cut that took one would take all that is later synced inside it.
pub fn create_private_folder(path: &Path) -> Result<()> {
    let missing = path.ancestors().take_while(|it| !it.exists()).count();
    let mut builder = DirBuilder::new();
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
    builder
        .recursive(true)
        .create(path)
        .during("create the folder", path)?;
    let mut parents = path.ancestors().skip(1).take(missing);
    parents.try_for_each(sync_folder)
}

/// Makes durable the names in a folder: what was made, renamed or removed there.
pub fn sync_folder(path: &Path) -> Result<()> {
    sync_names(path).during("sync", path)
}

/// Syncs a folder, where that can be done. Windows has no such call, and needs none. A folder that
/// may only be written cannot be opened for it.
fn sync_names(folder: &Path) -> io::Result<()> {
    use io::ErrorKind::{PermissionDenied, Unsupported};
    if !cfg!(unix) {
        return Ok(());
    }
    // The parent of a bare name is empty.
    match File::open(Path::new(".").join(folder)).and_then(|folder| sync(&folder)) {
        Err(error) if matches!(error.kind(), PermissionDenied | Unsupported) => Ok(()),
        synced => synced,
    }
}

/// Returns the absolute path, with symbolic links resolved as far as it exists.
pub fn resolve(path: &Path) -> PathBuf {
    let absolute = std::path::absolute(path).unwrap_or_else(|_| path.to_owned());
    real_path(&absolute).unwrap_or_else(|_| {
        let mut resolved = PathBuf::new();
        for part in absolute.components() {
            match part {
                Component::ParentDir => drop(resolved.pop()),
                Component::Normal(name) => {
                    resolved.push(name);
                    resolved = real_path(&resolved).unwrap_or(resolved);
                }
                // A drive that is not there cannot tell how its letter is written.
                Component::Prefix(prefix) if matches!(prefix.kind(), Prefix::Disk(_)) => {
                    resolved.push(prefix.as_os_str().to_ascii_uppercase());
                }
                _ => resolved.push(part),
            }
        }
        resolved
    })
}

/// Returns whether this process may write to the file, or create files in the folder.
pub(crate) fn is_writable(path: &Path) -> bool {
    #[cfg(unix)]
    return rustix::fs::access(path, rustix::fs::Access::WRITE_OK).is_ok();
    #[cfg(not(unix))]
    return path
        .metadata()
        .is_ok_and(|found| found.is_dir() || !found.permissions().readonly());
}

/// Returns the total size in bytes of all files under a folder.
pub fn size_of(path: &Path) -> u64 {
    let size = |entry: fs::DirEntry| match entry.metadata() {
        Ok(found) if found.is_dir() => size_of(&entry.path()),
        found => found.map_or(0, |found| found.len()),
    };
    fs::read_dir(path)
        .into_iter()
        .flatten()
        .flatten()
        .map(size)
        .sum()
}

/// Returns a path as the store keeps it. Bytes that are not UTF-8 are spelled out, so that two such
/// names stay apart.
pub fn path_text(path: &Path) -> String {
    let mut text = String::new();
    for chunk in path.as_os_str().as_encoded_bytes().utf8_chunks() {
        text.push_str(chunk.valid());
        text.extend(
            chunk
                .invalid()
                .iter()
                .map(|byte| format!("\u{fffd}{byte:02x}")),
        );
    }
    text
}

/// Returns a source's name or path as the palace spells it. On Windows one path has many spellings,
/// and agents and scripts often write it with forward slashes.
pub fn source_text(given: &str) -> String {
    match cfg!(windows) && Path::new(given).is_absolute() {
        true => path_text(&resolve(given.as_ref())),
        false => given.to_owned(),
    }
}
