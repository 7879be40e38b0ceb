//! The git repository that a path lies in.

use std::fs;
use std::io::{BufRead, BufReader, Read};
use std::path::{Path, PathBuf};

use jiff::Timestamp;
use url::Url;

use crate::real_path::real_path;
use crate::remote::{self, Remote, hosted_remote};

/// A git repository, as seen from one of its work trees.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Repository {
    /// The main work tree, which all linked ones share.
    pub root: PathBuf,
    /// The work tree that holds the path asked about.
    pub work_tree: PathBuf,
    /// The git directory, which all its work trees share.
    pub git_folder: PathBuf,
}

/// Returns the innermost repository around `path`, which need not exist any more. Git is not run.
pub fn repository_of(path: &Path) -> Option<Repository> {
    path.ancestors()
        .filter(|folder| !folder.as_os_str().is_empty())
        .find_map(Repository::with_work_tree)
}

/// Finds the git directory that a linked work tree shares with the others. A submodule has no
/// `commondir`, and is a project of its own.
fn common_folder(own: &Path) -> Option<PathBuf> {
    match first_line(&own.join("commondir")) {
        Some(common) => real_path(&own.join(common)).ok(),
        // The main work tree has been renamed or removed, and this one still says where it was.
        None => {
            let trees = own.parent().filter(|it| it.ends_with("worktrees"))?;
            trees.parent().filter(|_| !own.exists()).map(Path::to_owned)
        }
    }
}

/// Returns the folder of the project that has this git directory. `.git` and `.bare` lie in it. Any
/// other bare repository stands for the project itself.
fn project_folder(git_folder: &Path) -> PathBuf {
    let name = git_folder.file_name().unwrap_or_default();
    let is_hidden = name.as_encoded_bytes().starts_with(b".");
    let parent = git_folder.parent().filter(|_| is_hidden);
    parent.unwrap_or(git_folder).to_owned()
}

fn first_line(file: &Path) -> Option<String> {
    let file = file.is_file().then(|| fs::File::open(file).ok())??;
    BufReader::new(file).lines().next()?.ok()
}

impl Repository {
    /// Returns the repository that has a work tree whose top is `folder`.
    pub fn with_work_tree(folder: &Path) -> Option<Self> {
        let git = folder.join(".git");
        let own = match git.is_dir() {
            true => git,
            false => folder.join(first_line(&git)?.strip_prefix("gitdir:")?.trim()),
        };
        let common = common_folder(&own);
        Some(Self {
            root: common.as_deref().map_or(folder.into(), project_folder),
            work_tree: folder.to_owned(),
            git_folder: common.unwrap_or(own),
        })
    }

    /// Returns the repository that a remote's path names: a work tree, or a git directory.
    pub fn at(path: &Path) -> Option<Self> {
        Self::with_work_tree(path).or_else(|| {
            path.join("HEAD").is_file().then(|| Self {
                root: project_folder(path),
                work_tree: project_folder(path),
                git_folder: path.to_owned(),
            })
        })
    }

    /// Returns its remote `origin`, or else its first. Git is not run.
    pub fn remote(&self) -> Option<Remote> {
        let config = self.git_folder.join("config");
        let config = config.is_file().then(|| fs::read(config).ok())??;
        let address = remote::address_in(&String::from_utf8_lossy(&config))?;
        if let Some(name) = hosted_remote(&address) {
            return Some(Remote::Hosted(name));
        }
        if address.starts_with("file://") {
            let path = Url::parse(&address).ok()?.to_file_path();
            return path.ok().map(Remote::Folder);
        }
        let is_path = Path::new(&address).is_absolute() || address.starts_with('.');
        is_path.then(|| Remote::Folder(self.root.join(address)))
    }

    /// Returns the first entry of its reflog, which says when and how it was begun or cloned. A copy
    /// of the folder has the same, and another clone does not. Git is not run.
    pub fn birth(&self) -> Option<String> {
        first_line(&self.git_folder.join("logs/HEAD"))
    }

    /// Returns whether it tracks any file. One that does not may be waiting for its first fetch.
    pub fn has_files(&self) -> bool {
        // The index's header ends with the number of its entries.
        let mut header = [0; 12];
        let index = fs::File::open(self.git_folder.join("index"));
        index.is_ok_and(|mut it| it.read_exact(&mut header).is_ok()) && header[8..] != [0; 4]
    }

    /// Returns the earliest time at which it is known to have existed. Git expires a reflog's oldest
    /// entries, and a copy has a new git directory, so either may tell of an earlier time.
    pub fn oldest_trace(&self) -> Option<Timestamp> {
        // An entry is `OLD NEW AUTHOR SECONDS ZONE`, then a tab and a message.
        let logged = self.birth().and_then(|entry| {
            let seconds = entry.split('\t').next()?.rsplit(' ').nth(1)?;
            Timestamp::from_second(seconds.parse().ok()?).ok()
        });
        let created = self.git_folder.metadata().and_then(|it| it.created());
        let created = created.ok().and_then(|it| Timestamp::try_from(it).ok());
        logged.into_iter().chain(created).min()
    }
}
