//! Telling a file or a folder from its copies, and from whatever takes its name later.

use std::io;
use std::path::Path;
use std::time::{Duration, UNIX_EPOCH};

/// Returns what a folder keeps when it is renamed and no other has, not even a copy: its number in the
/// file system and the time since 1970 at which it was made. It is `None` where the file system keeps
/// no such time, since an inode alone is soon used again.
pub fn identity(folder: &Path) -> Option<(u64, Duration)> {
    let found = number_and_birth(folder).ok();
    found.filter(|(_, created)| !created.is_zero())
}

/// Writes an [`identity`] as a text. On Windows the time is left out, since programs may set it and a
/// new file may inherit it, while the number is not used again.
pub fn stamp((number, created): (u64, Duration)) -> String {
    match cfg!(windows) && number != 0 {
        true => number.to_string(),
        false => format!("{number} {}", created.as_nanos()),
    }
}

/// Returns the parts of an [`identity`]. One that the file system does not keep is zero.
#[cfg_attr(windows, allow(unsafe_code))]
pub(crate) fn number_and_birth(path: &Path) -> io::Result<(u64, Duration)> {
    let metadata = path.metadata()?;
    let created = metadata.created().ok();
    let created = created.and_then(|time| time.duration_since(UNIX_EPOCH).ok());
    #[cfg(unix)]
    let number = std::os::unix::fs::MetadataExt::ino(&metadata);
    #[cfg(windows)]
    let number = {
        use std::os::windows::io::AsRawHandle;

        use windows_sys::Win32::Storage::FileSystem::{
            BY_HANDLE_FILE_INFORMATION, GetFileInformationByHandle,
        };

        let file = super::open_to_ask(path, true)?;
        let mut about = BY_HANDLE_FILE_INFORMATION::default();
        // SAFETY: the handle is open, and `about` outlives the call. If that fails it stays zero.
        unsafe { GetFileInformationByHandle(file.as_raw_handle(), &mut about) };
        match u64::from(about.nFileIndexHigh) << 32 | u64::from(about.nFileIndexLow) {
            0 => 0,
            index => index ^ (u64::from(about.dwVolumeSerialNumber) << 32),
        }
    };
    Ok((number, created.unwrap_or_default()))
}
