//! Telling whether a file has changed, without reading it.

use std::fs::Metadata;
use std::path::Path;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

/// Returns a text that changes whenever one of mempalace's own files does.
pub fn fingerprint(file: &Metadata) -> String {
    describe(file, last_touched_as_listed(file))
}

/// Returns a text that changes whenever a user's file does, even if its time of modification is put
/// back. It is `None` if the file was written so recently that another write could leave its times
/// as they are.
pub fn settled_fingerprint(path: &Path, file: &Metadata) -> Option<String> {
    let touched = last_touched(path, file);
    (!touched.is_some_and(is_within_a_tick)).then(|| describe(file, touched))
}

fn describe(file: &Metadata, touched: Option<SystemTime>) -> String {
    let nanos = |time: Option<SystemTime>| {
        let since = time.and_then(|time| time.duration_since(UNIX_EPOCH).ok());
        since.unwrap_or_default().as_nanos()
    };
    let modified = nanos(file.modified().ok());
    format!("{}:{modified}:{}", file.len(), nanos(touched))
}

/// Returns whether the clock of the file system that gave this time may still show it.
fn is_within_a_tick(time: SystemTime) -> bool {
    let is_coarse = time
        .duration_since(UNIX_EPOCH)
        .is_ok_and(|time| time.subsec_nanos() == 0);
    let tick = match is_coarse {
        true => Duration::from_secs(2),
        false => Duration::from_millis(20),
    };
    time.elapsed().is_ok_and(|age| age < tick)
}

/// Returns when the file or its attributes last changed.
#[cfg(not(windows))]
pub fn last_touched(_path: &Path, file: &Metadata) -> Option<SystemTime> {
    last_touched_as_listed(file)
}

/// Returns when the file or its attributes last changed.
#[cfg(windows)]
pub fn last_touched(path: &Path, file: &Metadata) -> Option<SystemTime> {
    change_time(path, !file.is_symlink()).or_else(|| last_touched_as_listed(file))
}

/// Returns the latest change that the metadata alone tells of.
fn last_touched_as_listed(file: &Metadata) -> Option<SystemTime> {
    #[cfg(unix)]
    {
        use std::os::unix::fs::MetadataExt;
        let (seconds, nanos) = (file.ctime().try_into(), file.ctime_nsec().try_into());
        Some(UNIX_EPOCH + Duration::new(seconds.ok()?, nanos.ok()?))
    }
    #[cfg(not(unix))]
    file.modified().ok()
}

/// Returns the time of change that NTFS and ReFS keep, which Windows tells only of an open file.
/// FAT keeps none.
#[cfg(windows)]
#[allow(unsafe_code)]
fn change_time(path: &Path, follows_links: bool) -> Option<SystemTime> {
    use std::os::windows::io::AsRawHandle;

    use windows_sys::Win32::Storage::FileSystem::{
        FILE_BASIC_INFO, FileBasicInfo, GetFileInformationByHandleEx,
    };

    // Windows counts in ticks of 100 ns from 1601.
    const TICKS_BEFORE_1970: i64 = 116_444_736_000_000_000;

    let file = super::open_to_ask(path, follows_links).ok()?;
    let mut about = FILE_BASIC_INFO::default();
    // SAFETY: the handle is open, and `about` has the type and size that this class of information
    // needs. If the call fails it stays zero, which is before 1970.
    unsafe {
        GetFileInformationByHandleEx(
            file.as_raw_handle(),
            FileBasicInfo,
            (&raw mut about).cast(),
            size_of::<FILE_BASIC_INFO>() as u32,
        )
    };
    let ticks = u64::try_from(about.ChangeTime.checked_sub(TICKS_BEFORE_1970)?).ok()?;
    Some(UNIX_EPOCH + Duration::from_nanos(ticks.checked_mul(100)?))
}
