//! What a stored turn did: the files that it changed, and the commits that it made.
//!
//! This reads a turn's text as the readers write it, and not the host's record. So it works alike on
//! turns that were imported, or whose transcript is gone.

mod arguments;
mod commands;
mod patches;
#[cfg(test)]
mod tests;

use super::shell::reports_failure;
use crate::Role;

/// What hosts answer to a call that was not carried out, in lower case.
const REFUSALS: [&str; 10] = [
    "<tool_use_error>",
    "apply_patch verification failed",
    "the user doesn't want to",
    "the user denied",
    "the user rejected",
    "rejected by user",
    "aborted by user",
    "permission to use",
    "[operation cancelled]",
    "the tool execution failed",
];

/// How many bytes of a result's opening tell whether its call failed.
const VERDICT_BYTES: usize = 240;

/// What one turn did.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Actions {
    pub edits: Vec<FileEdit>,
    pub commits: Vec<CommitMention>,
    /// Whether it ran other commands too, so that its failure need not be that of its edits.
    pub is_script: bool,
}

/// One change to one file.
#[derive(Debug, Clone, PartialEq)]
pub struct FileEdit {
    /// The file's path with `/` between its parts. Unless the call names a folder to work in, it may
    /// be relative to the conversation's.
    pub path: String,
    pub change: Change,
}

/// What was done to a file.
#[derive(Debug, Clone, PartialEq)]
pub enum Change {
    /// These whole lines were written, as all of the file or at its end.
    Written(String),
    /// One text took the place of another. Either may begin and end inside a line.
    Replaced {
        old: String,
        new: String,
        is_everywhere: bool,
    },
    /// One hunk of a patch was applied. These are its lines afterwards, each with whether it is new.
    Patched(Vec<(String, bool)>),
    /// A program changed it in a way that only running this script would tell.
    Scripted(String),
    /// The file, or a folder, had this path until then.
    MovedFrom(String),
    Deleted,
}

/// A commit as a command asks for it, or as git reports it.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct CommitMention {
    /// The first line of its message.
    pub subject: String,
    /// Its abbreviated hash, which only git's report has.
    pub hash: Option<String>,
    pub branch: Option<String>,
}

impl Actions {
    /// Reads a turn. `tool` is the name of the tool that it calls or answers for.
    pub fn of(role: Role, tool: &str, text: &str) -> Self {
        let mut actions = Self::default();
        match role {
            Role::ToolCall => actions.read_call(&tool.to_ascii_lowercase(), text),
            Role::ToolResult => actions.commits = commands::reported_commits(tool, text),
            Role::Assistant => actions.edits = patches::in_prose(text),
            Role::User => {}
        }
        for edit in &mut actions.edits {
            edit.path = joined_path("", &edit.path);
            if let Change::MovedFrom(path) = &mut edit.change {
                *path = joined_path("", path);
            }
        }
        actions.edits.retain(|edit| !edit.path.is_empty());
        actions
    }

    fn read_call(&mut self, tool: &str, text: &str) {
        let has = |words: &[&str]| words.iter().any(|word| tool.contains(word));
        if tool == "exec" && text.contains("tools.") {
            self.is_script = true;
            commands::read_javascript(text, self);
        } else if has(&["bash", "shell", "terminal", "command"]) || tool == "exec" {
            self.is_script = true;
            commands::read_call(text, self);
        } else if has(&["patch"]) && text.contains(patches::OPENING) {
            self.edits = patches::in_envelope(text);
        } else if has(&["edit", "write", "replace", "create", "insert", "diff"]) {
            self.edits = arguments::edits(text);
        } else if has(&["delete_file", "deletefile"]) || tool == "delete" {
            self.edits = Vec::from_iter(arguments::deletion(text));
        }
    }

    /// Tells whether this result of the call shows that its edits were not made.
    pub fn is_refused_by(&self, result: &str) -> bool {
        let verdict = result[..result.floor_char_boundary(VERDICT_BYTES)].to_lowercase();
        let is_error = ["error", "failed", "could not", "no match", "script failed"]
            .iter()
            .any(|word| verdict.starts_with(word));
        REFUSALS.iter().any(|words| verdict.contains(words))
            || !self.is_script && (is_error || reports_failure(result))
    }

    /// Tells whether this result of the call leaves no reason to think that its commits were made.
    pub fn commits_failed_by(&self, result: &str) -> bool {
        self.is_refused_by(result)
            || reports_failure(result)
            || result.starts_with("Exit code ")
            || result.contains("nothing to commit")
    }
}

/// Resolves `path` against `folder` by their text alone, and writes it with `/`. Either may be from
/// another system.
pub fn joined_path(folder: &str, path: &str) -> String {
    let whole = match is_absolute_path(path) || folder.is_empty() {
        true => with_slashes(path),
        false => with_slashes(&format!("{folder}/{path}")),
    };
    let mut names = Vec::new();
    for name in whole.split('/').filter(|name| !matches!(*name, "" | ".")) {
        if name == ".." && names.last().is_some_and(|last| *last != "..") {
            names.pop();
        } else {
            names.push(name);
        }
    }
    let root = if whole.starts_with('/') { "/" } else { "" };
    format!("{root}{}", names.join("/"))
}

/// Writes a path of any system with `/`, and with a capital for its drive, since editors on Windows
/// write `c:` where terminals write `C:`.
pub fn with_slashes(path: &str) -> String {
    let mut path = path.replace('\\', "/");
    if path.get(1..3) == Some(":/") {
        path[..1].make_ascii_uppercase();
    }
    path
}

/// Tells whether a path is absolute on any system, or starts from a home folder.
pub fn is_absolute_path(path: &str) -> bool {
    path.starts_with(['/', '\\', '~']) || path.as_bytes().get(1) == Some(&b':')
}
