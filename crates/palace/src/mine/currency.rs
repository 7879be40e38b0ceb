//! Keeping the palace from showing a file's old text as current once mining no longer reads the
//! file: because it is gone, or ignored, or has become something that is skipped.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};

use jiff::Timestamp;
use model::{Job, Result};
use sources::{Fence, IgnoreRules, Mode, ProjectFile, Skip, WalkOptions, Walked};
use store::disk::{self, path_text};
use store::{Snapshot, SourcePart};

use super::sql::{self, KnownDocument};
use super::vanished::{is_gone_from_disk, on_disk};
use super::{MineReport, MineRequest, Miner};
use crate::placement::Checkout;

const DOCUMENTS_PER_COMMIT: usize = 100;

/// Which rules leave a file out, weakest first. The numbers are stored.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Exclusion {
    None = 0,
    /// Git's rules, or the built-in lists.
    Defaults = 1,
    /// `.mempalaceignore` or `exclude_patterns`.
    Own = 2,
}

impl Exclusion {
    /// Returns the exclusion that is stored as this number.
    pub fn from_stored(number: u8) -> Self {
        match number {
            0 => Self::None,
            1 => Self::Defaults,
            _ => Self::Own,
        }
    }
}

/// The ignore rules of each checkout that has been asked about.
#[derive(Default)]
pub(super) struct Exclusions {
    fence: Fence,
    /// By top folder: the project's own rules, and those together with git's.
    rules: HashMap<PathBuf, [IgnoreRules; 2]>,
}

impl Exclusions {
    /// Returns which ignore rules leave a document out now. They are those of its own checkout, so
    /// a project is not affected by the folder that holds it.
    pub fn of(&mut self, document: &KnownDocument) -> Exclusion {
        let root = document.root();
        let [own, all] = self.rules.entry(root.to_owned()).or_insert_with(|| {
            let settings = ProjectFile::load_within(root, &self.fence).ok().flatten();
            let exclude_patterns = settings.unwrap_or_default().exclude_patterns;
            [false, true].map(|use_gitignore| {
                let options = WalkOptions {
                    use_gitignore,
                    exclude_patterns: exclude_patterns.clone(),
                    fence: self.fence.clone(),
                    ..WalkOptions::default()
                };
                IgnoreRules::new(root, &options)
            })
        });
        let path = Path::new(&document.path);
        if own.ignores(path) {
            Exclusion::Own
        } else if all.ignores(path) {
            Exclusion::Defaults
        } else {
            Exclusion::None
        }
    }

    /// Returns whether rules leave a document out that the user did not overrule when mining it.
    pub fn is_now_ignored(&mut self, document: &KnownDocument) -> bool {
        self.of(document) > document.despite.unwrap_or(Exclusion::None)
    }
}

impl Miner<'_> {
    /// Settles the stored documents under `path` after a mine: marks those whose files are gone,
    /// takes out those that are now left out, and records which were mined despite the rules.
    pub(super) fn settle_documents(
        &self,
        path: &Path,
        walked: &Walked,
        request: &MineRequest,
        report: &mut MineReport,
        job: &Job<'_>,
    ) -> Result<()> {
        let store = &self.engine.store;
        let seen = HashSet::<String>::from_iter(walked.files.iter().map(|it| path_text(&it.path)));
        let skipped = walked.skipped.iter().map(|(path, why)| (&**path, *why));
        let skipped = HashMap::<&Path, Skip>::from_iter(skipped);
        let named = Vec::from_iter(request.include_ignored.iter().map(|it| path.join(it)));
        let mut exclusions = Exclusions {
            fence: request.fence.clone(),
            ..Exclusions::default()
        };
        let machine = Checkout::machine_of(self.engine);
        let redactor = self.engine.redactor()?;
        let mut documents =
            sql::documents_under(&store.snapshot()?, &redactor.path(&path_text(path)))?;
        documents.retain(|document| document.is_on(&machine));
        let mut inclusions = Vec::new();
        let mut doubtful = Vec::new();
        let mut left_out = Vec::new();
        for document in documents {
            let file = Path::new(&document.path);
            if seen.contains(&document.path) {
                let mut despite = Exclusion::None;
                if named.iter().any(|named| file.starts_with(named)) {
                    despite = exclusions.of(&document).max(Exclusion::Defaults);
                } else if !request.use_gitignore
                    || request.mode == Mode::Conversations
                    || document.root() != path
                {
                    despite = exclusions.of(&document);
                }
                if document.despite != Some(despite) {
                    inclusions.push((document.row_id, despite));
                }
                if is_outgrown(&document, document.skipped) {
                    left_out.push(document);
                }
            } else if is_gone_from_disk(&on_disk(file, &redactor), &redactor) {
                report.missing += 1;
                doubtful.push(document);
            } else if exclusions.is_now_ignored(&document) {
                // A palace of format 1 does not say whether it was included on purpose.
                match document.despite {
                    Some(_) => left_out.push(document),
                    None => doubtful.push(document),
                }
            } else if document.despite == Some(Exclusion::None) {
                let reason = file.ancestors().find_map(|it| skipped.get(it).copied());
                if is_outgrown(&document, reason) {
                    left_out.push(document);
                }
            }
        }
        sql::record_inclusions(store, &inclusions)?;
        doubtful.retain(|document| !document.missing);
        if !doubtful.is_empty() {
            sql::mark_missing(store, &doubtful)?;
        }
        for documents in left_out.chunks(DOCUMENTS_PER_COMMIT) {
            report.drawers_removed += sql::remove_documents(store, documents, None)?;
        }
        if let [first, others @ ..] = &left_out[..] {
            let others = match others.len() {
                0 => String::new(),
                count => format!(" and {count} more"),
            };
            job.notice(&format!(
                "Took out the text of {}{others}, which mining now leaves out.",
                first.path
            ));
        }
        Ok(())
    }
}

/// Returns whether a document's file has changed since its text was stored, into something that is
/// skipped for what it is. A file that only these options skip has not thereby lost its text.
fn is_outgrown(document: &KnownDocument, skipped: Option<Skip>) -> bool {
    use Skip::{
        BuildOutput, Dependencies, Encrypted, Generated, LockFile, Minified, Scanned, Secret,
        Symlink, TooLarge, UnknownJson,
    };
    let has_changed = || {
        let path = Path::new(&document.path);
        let file = path.symlink_metadata().ok();
        let touched = file.and_then(|file| disk::last_touched(path, &file));
        let touched = touched.and_then(|time| Timestamp::try_from(time).ok());
        touched.is_some_and(|time| time.as_microsecond() > document.revised_at)
    };
    matches!(
        skipped,
        Some(
            BuildOutput
                | Dependencies
                | Encrypted
                | Generated
                | LockFile
                | Minified
                | Scanned
                | Secret
                | Symlink
                | TooLarge
                | UnknownJson
        )
    ) && has_changed()
}

/// Returns whether a folder has been forgotten, by itself or with one that holds it.
pub(super) fn is_forgotten_folder(snapshot: &Snapshot<'_>, folder: &Path) -> Result<bool> {
    let ids = Vec::from_iter(
        folder
            .ancestors()
            .map(|it| SourcePart::Folder.id(&path_text(it))),
    );
    Ok(!snapshot
        .tombstones_among(ids.iter().map(String::as_str))?
        .is_empty())
}

/// Leaves out of a walk the files that lie in a forgotten folder.
pub(super) fn leave_out_forgotten_folders(
    snapshot: &Snapshot<'_>,
    walked: &mut Walked,
    job: &Job<'_>,
) -> Result<()> {
    let mut folders = HashSet::new();
    for file in &walked.files {
        for folder in file.path.ancestors().skip(1) {
            if !folders.insert(folder) {
                break;
            }
        }
    }
    let ids = Vec::from_iter(folders.into_iter().map(|folder| {
        let id = SourcePart::Folder.id(&path_text(folder));
        (id, folder.to_owned())
    }));
    let marked = snapshot.tombstones_among(ids.iter().map(|(id, _)| id.as_str()))?;
    for (_, folder) in ids.into_iter().filter(|(id, _)| marked.contains(id)) {
        job.notice(&format!(
            "Left out {}, which was forgotten. {}.",
            folder.display(),
            model::Hint::LiftFolder
        ));
        walked.files.retain(|file| !file.path.starts_with(&folder));
        walked.skipped.push((folder, Skip::Ignored));
    }
    Ok(())
}
