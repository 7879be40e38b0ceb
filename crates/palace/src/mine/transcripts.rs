//! Mining chosen transcripts out of a folder that holds other things too, as an agent's does.

use std::path::{Path, PathBuf};

use sources::{Entry, Mode, Walked};

use super::{MineReport, MineRequest};
use crate::error::Result;
use crate::job::Job;
use crate::palace::Palace;

#[derive(Clone, Copy)]
pub(super) struct Selection<'a> {
    files: &'a [PathBuf],
    pub admits: &'a dyn Fn(&Path) -> bool,
}

impl Selection<'_> {
    pub fn walked(&self, root: &Path) -> Walked {
        let entry = |path: &PathBuf| {
            let relative = path.strip_prefix(root).ok()?.to_owned();
            Some(Entry { path: path.clone(), relative, metadata: path.metadata().ok()?, named_by_user: false })
        };
        Walked { files: self.files.iter().filter_map(entry).collect(), ..Walked::default() }
    }
}

impl Palace {
    /// Files the words of `files`, which lie under the resolved path `root`, and leaves their vectors in the backlog.
    /// A conversation is left out unless `admits` accepts the folder that it was held in.
    pub fn mine_transcripts(
        &self,
        root: &Path,
        files: &[PathBuf],
        admits: &dyn Fn(&Path) -> bool,
        job: &Job<'_>,
    ) -> Result<MineReport> {
        let request = MineRequest { mode: Mode::Conversations, embed: false, ..MineRequest::new(root) };
        self.mine_selection(&request, Some(Selection { files, admits }), job)
    }

    /// Fetches the model that new text is embedded with, for the sake of hooks, which never do.
    pub fn fetch_model(&self, job: &Job<'_>) -> Result<()> {
        let models = self.store.snapshot()?.models()?;
        self.embedders.obtain(&models.next.unwrap_or(models.searched).name, job).map(drop)
    }
}
