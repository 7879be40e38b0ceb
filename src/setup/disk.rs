//! Reading and writing another program's file without changing anything else about it.

use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use store::disk;

const MAX_LINKS: usize = 40;

/// Reads a UTF-8 file, or returns `None` if there is no such file.
pub fn read(path: &Path) -> Result<Option<String>> {
    match path.metadata() {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
        found => ensure!(
            found.context("it cannot be read")?.is_file(),
            "it is not a plain file"
        ),
    }
    let text = String::from_utf8(fs::read(path).context("it cannot be read")?).ok();
    text.filter(|text| !text.contains('\0'))
        .map(Some)
        .context("it is not UTF-8. Save it as UTF-8")
}

/// Returns where a chain of links ends, even if nothing is there yet.
pub fn target(path: &Path) -> PathBuf {
    let follow = |link: &PathBuf| Some(link.parent()?.join(link.read_link().ok()?));
    disk::resolve(
        &std::iter::successors(Some(path.to_owned()), follow)
            .take(MAX_LINKS)
            .last()
            .unwrap_or_default(),
    )
}

/// Returns the folders that writing the file would make.
pub fn missing_folders(path: &Path) -> Vec<PathBuf> {
    target(path)
        .ancestors()
        .skip(1)
        .take_while(|folder| !folder.exists())
        .map(Path::to_owned)
        .collect()
}

/// Refuses a file that is read-only.
pub fn check_writable(path: &Path) -> Result<()> {
    // Renaming over it would work, but a tool that manages it, or its owner, has said no.
    ensure!(
        !path
            .metadata()
            .is_ok_and(|found| found.permissions().readonly()),
        "it is read-only"
    );
    Ok(())
}

/// Writes a file, or removes it for `None`. A link stays a link, and the file keeps its mode, its
/// owner and its other names.
pub fn write(path: &Path, text: Option<&str>) -> Result<()> {
    let path = target(path);
    let Some(text) = text else {
        return fs::remove_file(&path).context("it cannot be removed");
    };
    let written = match path.metadata() {
        Ok(_) => disk::rewrite(&path, text),
        Err(_) => {
            path.parent().map(disk::create_private_folder).transpose()?;
            disk::replace_file(&path, &[text.as_bytes()])
        }
    };
    written.context("it cannot be written")
}
