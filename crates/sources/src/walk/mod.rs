//! Which files under a folder are mined. Only ignore files are opened, because mining an unchanged
//! folder is this walk.

mod folders;
mod ignoring;
mod rules;

use std::ffi::OsString;
use std::fs::{self, DirEntry, Metadata};
use std::io;
use std::path::{Component, Path, PathBuf};

pub use self::ignoring::IgnoreRules;
use self::rules::{GIT_IGNORE, OWN_IGNORE, Rules};
use crate::{Fence, Mode, Skip};

/// The names of a project's settings file, in order of preference. A walk leaves that file out.
pub(crate) const PROJECT_FILE_NAMES: [&str; 4] = [
    "mempalace.yaml",
    "mempalace.yml",
    "mempal.yaml",
    "mempal.yml",
];

/// What a walk takes and leaves out.
#[derive(Debug, Clone)]
pub struct WalkOptions {
    pub mode: Mode,
    pub use_gitignore: bool,
    /// Files and folders, relative to the root, that are taken whatever the rules say.
    pub include_ignored: Vec<PathBuf>,
    /// Rules in the syntax of `.gitignore`, relative to the root.
    pub exclude_patterns: Vec<String>,
    pub include_subagents: bool,
    /// Folders that are never entered, such as the palace's own. They are spelt as the root is.
    pub avoid: Vec<PathBuf>,
    pub fence: Fence,
}

impl Default for WalkOptions {
    fn default() -> Self {
        Self {
            mode: Mode::Auto,
            use_gitignore: true,
            include_ignored: Vec::new(),
            exclude_patterns: Vec::new(),
            include_subagents: false,
            avoid: Vec::new(),
            fence: Fence::default(),
        }
    }
}

/// A file that the walk found to mine.
#[derive(Debug, Clone)]
pub struct Entry {
    pub path: PathBuf,
    /// The path below the root, or the file's name if it is the root.
    pub relative: PathBuf,
    pub metadata: Metadata,
    /// The user asked for this very file, so what is skipped by default is read.
    pub named_by_user: bool,
}

/// What a walk found. Every entry that it met is in one of these lists, each sorted by path.
#[derive(Debug, Default)]
pub struct Walked {
    pub files: Vec<Entry>,
    /// A folder that was not entered counts once.
    pub skipped: Vec<(PathBuf, Skip)>,
    pub failed: Vec<(PathBuf, String)>,
    /// Ignore rules that could not be understood. The others still apply.
    pub warnings: Vec<String>,
}

/// Lists what there is to mine at `root`, a canonical path to a folder or one file.
pub fn walk(root: &Path, options: &WalkOptions) -> io::Result<Walked> {
    let metadata = fs::metadata(root)?;
    let mut walked = Walked::default();
    if metadata.is_file() {
        let relative = root.file_name().unwrap_or_default().into();
        walked.files.push(Entry {
            path: root.into(),
            relative,
            metadata,
            named_by_user: true,
        });
    } else if metadata.is_dir() {
        walked = Walker::new(root, options).run()?;
    } else {
        walked.skipped.push((root.into(), Skip::NotRegular));
    }
    Ok(walked)
}

struct Walker<'a> {
    root: &'a Path,
    options: &'a WalkOptions,
    included: Vec<PathBuf>,
    pending: Vec<Folder>,
    walked: Walked,
}

struct Folder {
    path: PathBuf,
    rules: Rules,
    /// The folder is left out for this reason, and entered only on the way to an included path.
    left_out: Option<Skip>,
}

impl<'a> Walker<'a> {
    fn new(root: &'a Path, options: &'a WalkOptions) -> Self {
        let mut walked = Walked::default();
        let mut included = Vec::new();
        for given in &options.include_ignored {
            let path: PathBuf = root
                .join(given)
                .components()
                .filter(|part| *part != Component::CurDir)
                .collect();
            if path.starts_with(root) && path.symlink_metadata().is_ok() {
                included.push(path);
            } else {
                walked.warnings.push(format!(
                    "cannot include {}: it is not in {}",
                    given.display(),
                    root.display()
                ));
            }
        }
        Self {
            root,
            options,
            included,
            pending: Vec::new(),
            walked,
        }
    }

    fn run(mut self) -> io::Result<Walked> {
        let use_gitignore = self.options.use_gitignore && self.options.mode != Mode::Conversations;
        let rules = Rules::above(
            self.root,
            use_gitignore,
            self.options,
            &mut self.walked.warnings,
        );
        if self
            .options
            .avoid
            .iter()
            .any(|avoided| avoided == self.root)
        {
            self.walked.skipped.push((self.root.into(), Skip::Palace));
        } else {
            self.enter(&Folder {
                path: self.root.into(),
                rules,
                left_out: None,
            })?;
        }
        while let Some(folder) = self.pending.pop() {
            if let Err(error) = self.enter(&folder) {
                self.walked.failed.push((folder.path, error.to_string()));
            }
        }
        self.walked
            .files
            .sort_unstable_by(|a, b| a.relative.cmp(&b.relative));
        self.walked.skipped.sort_unstable();
        self.walked.failed.sort_unstable();
        Ok(self.walked)
    }

    fn enter(&mut self, folder: &Folder) -> io::Result<()> {
        let entries = fs::read_dir(&folder.path)?.collect::<io::Result<Vec<_>>>()?;
        let names: Vec<OsString> = entries.iter().map(DirEntry::file_name).collect();
        let mut left_out = folder.left_out;
        if left_out.is_none()
            && folder.path != self.root
            && !self.is_wanted(&folder.path, &folder.rules)
        {
            left_out = folders::by_content(&folder.path, &names);
            if let Some(reason) = left_out.filter(|_| !self.leads_to_included(&folder.path)) {
                self.walked.skipped.push((folder.path.clone(), reason));
                return Ok(());
            }
        }
        let rules = folder
            .rules
            .within(&folder.path, &names, &mut self.walked.warnings);
        for (entry, name) in entries.iter().zip(&names) {
            match self.visit(entry, &name.to_string_lossy(), &rules, left_out) {
                // It was deleted while we looked.
                Err(error) if error.kind() == io::ErrorKind::NotFound => {}
                Err(error) => self.walked.failed.push((entry.path(), error.to_string())),
                Ok(Some(reason)) => self.walked.skipped.push((entry.path(), reason)),
                Ok(None) => {}
            }
        }
        Ok(())
    }

    /// Takes a file or queues a folder, or says why not.
    fn visit(
        &mut self,
        entry: &DirEntry,
        name: &str,
        rules: &Rules,
        left_out: Option<Skip>,
    ) -> io::Result<Option<Skip>> {
        let path = entry.path();
        let kind = entry.file_type()?;
        if kind.is_dir() && self.options.avoid.contains(&path) {
            return Ok(Some(Skip::Palace));
        }
        let named_by_user = self.included.contains(&path);
        let reason = if named_by_user {
            None
        } else if folders::is_version_control(name) {
            Some(Skip::VersionControl)
        } else if self.is_included(&path) {
            None
        } else {
            left_out.or_else(|| match rules.ignores(&path, kind.is_dir()) {
                Some(true) => Some(Skip::Ignored),
                Some(false) => None,
                None if kind.is_dir() => folders::by_name(&path, name, self.options),
                None => is_our_setting(&path, name, self.root).then_some(Skip::Settings),
            })
        };
        if kind.is_dir() && (reason.is_none() || self.leads_to_included(&path)) {
            self.pending.push(Folder {
                path,
                rules: rules.clone(),
                left_out: reason,
            });
        } else if reason.is_some() {
            return Ok(reason);
        } else if crate::cloud::name_behind_placeholder(name).is_some() {
            return Ok(Some(Skip::InCloud));
        } else if kind.is_file() {
            let relative = path.strip_prefix(self.root).unwrap_or(&path).into();
            self.walked.files.push(Entry {
                path,
                relative,
                metadata: entry.metadata()?,
                named_by_user,
            });
        } else {
            return Ok(Some(if kind.is_symlink() {
                Skip::Symlink
            } else {
                Skip::NotRegular
            }));
        }
        Ok(None)
    }

    fn is_wanted(&self, folder: &Path, rules: &Rules) -> bool {
        self.is_included(folder) || rules.ignores(folder, true) == Some(false)
    }

    fn is_included(&self, path: &Path) -> bool {
        self.included
            .iter()
            .any(|included| path.starts_with(included))
    }

    fn leads_to_included(&self, folder: &Path) -> bool {
        self.included
            .iter()
            .any(|included| included.starts_with(folder))
    }
}

fn is_our_setting(path: &Path, name: &str, root: &Path) -> bool {
    // Other programs have an `entities.json` too. Ours lies at the top of a project.
    let is_at_top =
        || path.parent() == Some(root) || path.with_file_name(PROJECT_FILE_NAMES[0]).exists();
    PROJECT_FILE_NAMES.contains(&name)
        || [GIT_IGNORE, OWN_IGNORE].contains(&name)
        || (name == "entities.json" && is_at_top())
}
