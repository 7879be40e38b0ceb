//! Taking forgotten lessons out of the blocks that `lessons write` put in projects' instruction files,
//! from which agents would go on reading them.

use std::collections::{BTreeSet, HashSet};
use std::io;
use std::path::{Path, PathBuf};

use model::redact::Redactor;
use model::{DrawerRowId, Result};
use store::disk;

use crate::engine::Engine;
use crate::lessons::{self, USUAL_FILES};
use crate::placement::Registry;

/// An instruction file that has a lesson which is to go.
pub(super) struct Outdated {
    pub path: PathBuf,
    /// Its text without that lesson.
    rest: String,
}

impl Outdated {
    /// Finds the files with a lesson that was worded from these drawers.
    pub fn by_drawers(engine: &Engine, drawers: &BTreeSet<DrawerRowId>) -> Result<Vec<Self>> {
        let wordings = lessons::wordings_from(&engine.store.snapshot()?, drawers)?;
        let wordings = HashSet::<String>::from_iter(wordings);
        if wordings.is_empty() {
            return Ok(Vec::new());
        }
        Self::find(engine, |lesson| wordings.contains(lesson))
    }

    /// Finds the files with a lesson that has one of the redactor's strings.
    pub fn by_strings(engine: &Engine, redactor: &Redactor) -> Result<Vec<Self>> {
        Self::find(engine, |lesson| !redactor.forgotten_in(lesson).is_empty())
    }

    fn find(engine: &Engine, is_forgotten: impl Fn(&str) -> bool) -> Result<Vec<Self>> {
        let registry = Registry::load(engine)?;
        let mut found = Vec::new();
        for (root, _) in registry.seen_roots() {
            for name in USUAL_FILES.concat() {
                let path = Path::new(&root.path).join(name);
                // A link may lead anywhere.
                if path.symlink_metadata().is_ok_and(|it| it.is_file())
                    && let Ok(text) = std::fs::read_to_string(&path)
                    && let Some(rest) = lessons::without_lessons(&text, &is_forgotten)
                {
                    found.push(Self { path, rest });
                }
            }
        }
        Ok(found)
    }

    /// Writes the file without that lesson.
    pub fn rewrite(&self) -> io::Result<()> {
        disk::rewrite(&self.path, &self.rest)
    }
}
