//! The one spelling of a path that exists.

use std::io;
use std::path::{Path, PathBuf};

/// Returns the absolute path with no symbolic link in it. Use this, and not `canonicalize`, for a
/// path that is compared or stored: on Windows that puts `\\?\` before it, and it then equals no
/// path that a user, an agent or git has written.
pub fn real_path(path: &Path) -> io::Result<PathBuf> {
    let real = path.canonicalize()?;
    let rest = real.to_str().and_then(|it| it.strip_prefix(r"\\?\"));
    Ok(match rest.filter(|_| cfg!(windows)) {
        Some(rest) => match rest.strip_prefix(r"UNC\") {
            Some(share) => format!(r"\\{share}").into(),
            None => rest.into(),
        },
        None => real,
    })
}
