//! Giving another program's file a new text without changing anything else about it.

use std::fs::{File, Metadata};
use std::io::{self, Write};
use std::path::Path;

use super::{draft_beside, rename, sync};

/// Gives an existing file a new text. It keeps its mode, and on Unix its owner and its other names.
pub fn rewrite(path: &Path, text: &str) -> io::Result<()> {
    replace(path, &path.metadata()?, text).or_else(|_| overwrite(path, text))
}

/// Replaces a file in one step, so that a host which is running never reads a part.
fn replace(path: &Path, old: &Metadata, text: &str) -> io::Result<()> {
    let draft = draft_beside(path)?;
    let mut file = draft.as_file();
    file.write_all(text.as_bytes())?;
    #[cfg(unix)]
    {
        use std::os::unix::fs::MetadataExt;
        if old.nlink() > 1 {
            return Err(io::ErrorKind::TooManyLinks.into());
        }
        std::os::unix::fs::fchown(file, Some(old.uid()), Some(old.gid()))?;
    }
    file.set_permissions(old.permissions())?;
    sync(file)?;
    rename(&draft.into_temp_path(), path)
}

/// Writes in place, for a file with several names, or one mounted into a container. It grows first,
/// so a full disk costs nothing.
fn overwrite(path: &Path, text: &str) -> io::Result<()> {
    let old_length = path.metadata()?.len();
    let growth = text
        .as_bytes()
        .get(old_length as usize..)
        .unwrap_or_default();
    let mut file = File::options().write(true).open(path)?;
    File::options()
        .append(true)
        .open(path)?
        .write_all(growth)
        .inspect_err(|_| drop(file.set_len(old_length)))?;
    file.write_all(text.as_bytes())?;
    file.set_len(text.len() as u64)?;
    sync(&file)
}
