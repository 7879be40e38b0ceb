//! What a mine is about to do, and what it did. Every file is counted exactly once.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use model::{FileOutcome, MinePlan};
use sources::{Skip, Walked};

/// What one mine did.
#[derive(Debug, Clone, PartialEq)]
pub struct MineReport {
    pub plan: MinePlan,
    /// Files that changed the palace.
    pub filed: u64,
    pub unchanged: u64,
    /// How many files were skipped, by reason. A folder that was not entered counts once.
    pub skipped: BTreeMap<String, u64>,
    /// The files that could not be mined, each with the cause.
    pub failed: Vec<(PathBuf, String)>,
    /// The documents that were filed without some page or part, each with what it lacks and why.
    pub incomplete: Vec<(PathBuf, String)>,
    /// The files that are no Unicode, each with the encoding that it was taken to have.
    pub guessed_encodings: Vec<(PathBuf, sources::decode::Guess)>,
    /// How many of the pages that documents lack might be read by recognition.
    pub unread_pictures: u64,
    /// Whether scans or pictures were left unread because `tesseract` is not installed.
    pub suggests_tesseract: bool,
    /// Members of archives that were left out, by reason.
    pub skipped_members: BTreeMap<String, u64>,
    /// Files that a limit or an interruption left for the next run.
    pub not_reached: u64,
    pub conversations: u64,
    /// Commits whose messages were filed. They are not counted among the files or the drawers.
    pub commits: u64,
    pub drawers_added: u64,
    pub drawers_present: u64,
    pub drawers_removed: u64,
    /// Lines and records of transcripts that could not be understood.
    pub bad_lines: u64,
    /// Pictures, drawings and other data that were cut from the text, since they are not language.
    pub payloads: u64,
    /// Likely secrets in the text that was read, each counted once.
    pub secrets: u64,
    /// How many files were filed in each wing.
    pub wings: BTreeMap<String, u64>,
    /// How many files were filed in each room.
    pub rooms: BTreeMap<String, u64>,
    /// Documents under the path whose files are gone.
    pub missing: u64,
    /// Passages that the model was run on.
    pub embedded: u64,
    pub waiting_for_vectors: u64,
    /// Why vectors could not be made.
    pub words_only: Option<String>,
    /// Whether much of the text is not English, and the model knows only English.
    pub suggests_multilingual: bool,
    pub interrupted: bool,
}

impl MineReport {
    /// Starts a report with what the walk has skipped or failed to read.
    pub(super) fn new(plan: MinePlan, walked: &Walked) -> Self {
        let mut skipped = BTreeMap::new();
        walked
            .skipped
            .iter()
            .for_each(|(_, reason)| count(&mut skipped, reason.label()));
        Self {
            not_reached: plan.files as u64,
            plan,
            filed: 0,
            unchanged: 0,
            skipped,
            failed: walked.failed.clone(),
            incomplete: Vec::new(),
            guessed_encodings: Vec::new(),
            unread_pictures: 0,
            suggests_tesseract: false,
            skipped_members: BTreeMap::new(),
            conversations: 0,
            commits: 0,
            drawers_added: 0,
            drawers_present: 0,
            drawers_removed: 0,
            bad_lines: 0,
            payloads: 0,
            secrets: 0,
            wings: BTreeMap::new(),
            rooms: BTreeMap::new(),
            missing: 0,
            embedded: 0,
            waiting_for_vectors: 0,
            words_only: None,
            suggests_multilingual: false,
            interrupted: false,
        }
    }

    /// Tells whether a page or a file was left out that recognition might read.
    pub(super) fn has_unread_pictures(&self) -> bool {
        let reasons = self.skipped.keys().chain(self.skipped_members.keys());
        let mut reasons = reasons.filter_map(|label| Skip::from_label(label));
        self.unread_pictures > 0
            || reasons.any(|it| matches!(it, Skip::Scanned | Skip::Picture | Skip::Illegible))
    }

    /// Counts one file's outcome.
    pub(super) fn record(&mut self, path: &Path, outcome: &FileOutcome) {
        self.not_reached -= 1;
        match outcome {
            FileOutcome::Filed { wing, room, .. } => {
                self.filed += 1;
                count(&mut self.wings, wing);
                count(&mut self.rooms, room);
            }
            FileOutcome::Unchanged => self.unchanged += 1,
            FileOutcome::Skipped(reason) => count(&mut self.skipped, reason.label()),
            FileOutcome::Failed(cause) => self.failed.push((path.to_owned(), cause.clone())),
        }
    }
}

/// Adds one to the count for `name`.
pub(super) fn count(counts: &mut BTreeMap<String, u64>, name: &str) {
    *counts.entry(name.to_owned()).or_default() += 1;
}
