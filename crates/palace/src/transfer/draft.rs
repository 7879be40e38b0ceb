//! A file that gets its name only once it is whole.

use std::fs::{self, File};
use std::path::{Path, PathBuf};

use crate::error::{During, Error, Result};
use crate::palace::Palace;
use crate::{disk, ids};

/// Private, and removed if it is dropped unpublished.
pub(crate) struct Draft {
    path: PathBuf,
    target: PathBuf,
}

impl Draft {
    pub fn new(target: &Path) -> Result<Self> {
        let path = target.with_added_extension(format!("{}.part", ids::random_hex(8)));
        disk::private(File::options().write(true).create_new(true)).open(&path).during("create", target)?;
        Ok(Self { path, target: target.to_owned() })
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn open(&self) -> Result<File> {
        File::options().write(true).open(&self.path).during("write", &self.target)
    }

    pub fn publish(&mut self) -> Result<()> {
        self.open()?.sync_all().during("write", &self.target)?;
        fs::rename(&self.path, &self.target).during("write", &self.target)?;
        self.target.parent().map_or(Ok(()), disk::sync_folder)
    }
}

impl Drop for Draft {
    fn drop(&mut self) {
        let _ = fs::remove_file(&self.path);
    }
}

impl Palace {
    /// Refuses a place for a backup or an export that the palace owns.
    pub fn check_outside(&self, target: &Path) -> Result<()> {
        if disk::resolve(target).starts_with(disk::resolve(&self.settings.folder)) {
            return Err(Error::invalid(format!(
                "{} is in the palace's folder. Name a place outside it",
                target.display()
            )));
        }
        Ok(())
    }

    pub(super) fn draft(&self, target: &Path, replace: bool) -> Result<Draft> {
        self.check_outside(target)?;
        let fault = match target.metadata() {
            Ok(found) if !found.is_file() => "is not a plain file. Give the name of a file to write",
            Ok(_) if !replace => "already exists. Give another name, or --force to replace it",
            _ => return Draft::new(&disk::resolve(target)),
        };
        Err(Error::invalid(format!("{} {fault}", target.display())))
    }
}
