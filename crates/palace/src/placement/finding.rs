//! From any path to the top of the checkout that it lies in.

use std::path::{Path, PathBuf};

use jiff::Timestamp;
use sources::{ProjectFile, Repository};
use store::disk::{self, path_text};

use super::folder::{self, Extent, Folder, have_one_owner, is_same_name, name_of, repository_name};
use super::layouts::{self, Layout};
use super::registry::Registry;

/// What a conversation recorded of the folder that it was held in.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash)]
pub(crate) struct Recorded {
    /// Its remote, without the login.
    pub remote: Option<String>,
    /// Whether it named a branch, and so was in a repository.
    pub has_branch: bool,
    /// When the folder had that remote.
    pub remote_at: Option<Timestamp>,
}

impl Recorded {
    /// Reads what a transcript gives. Claude Code writes `HEAD` for the branch outside a repository.
    pub fn new(remote: Option<&str>, branch: Option<&str>) -> Self {
        Self {
            remote: remote.and_then(sources::hosted_remote),
            has_branch: branch.is_some_and(|branch| !matches!(branch, "" | "HEAD")),
            remote_at: None,
        }
    }

    fn is_repository(&self) -> bool {
        self.has_branch || self.remote.is_some()
    }
}

/// Returns a recorded directory as a path. It may be another machine's, written that system's way.
pub(crate) fn path_of(directory: &str) -> PathBuf {
    match Path::new(directory).is_absolute() {
        true => disk::resolve(directory.as_ref()),
        false => sources::with_slashes(directory).into(),
    }
}

impl Registry {
    /// Returns whether a folder is the home folder, or another in which unrelated things lie.
    pub fn is_no_project(&self, folder: &Path) -> bool {
        let is_home = self.home.as_ref().map(|home| home.starts_with(folder));
        // Only a repository makes a project of something like `/home/site`.
        let is_repository = || folder.is_absolute() && folder.join(".git").exists();
        is_home == Some(true) || (layouts::is_common_ground(&path_text(folder)) && !is_repository())
    }

    /// Returns the repository around a path. One that keeps a home folder's settings does not count.
    pub fn repository_of(&self, path: &Path) -> Option<Repository> {
        let repository = sources::repository_of(path).filter(|_| path.is_absolute())?;
        (!self.is_no_project(&repository.work_tree)).then_some(repository)
    }

    /// Returns the checkout that somebody working in `directory` is working on.
    pub fn folder_of_work(&self, directory: &Path, recorded: &Recorded) -> Folder {
        if let Some(repository) = self.repository_of(directory) {
            let whole = self.redacted(Folder::of_repository(&repository));
            return match self.removed_repository(directory, &repository, &whole, recorded) {
                Some(removed) => removed,
                None => self.innermost_part(whole, directory, |folder| {
                    folder::stated_wing(folder).is_some()
                }),
            };
        }
        let in_repository = Recorded {
            has_branch: true,
            ..recorded.clone()
        };
        match layouts::layout_of(directory, |folder| self.is_no_project(folder)) {
            Some(Layout::Of(main)) => return self.folder_of_work(&main, &in_repository),
            Some(Layout::Named(pool)) if !directory.is_dir() || recorded.is_repository() => {
                let around = self.root_around(&pool, Extent::Repository);
                return Folder {
                    is_pooled: around.is_none(),
                    ..self.gone_folder(around.unwrap_or(&pool), &in_repository)
                };
            }
            _ => {}
        }
        let is_here = directory.is_absolute() && directory.is_dir();
        let least = match !is_here && recorded.is_repository() {
            true => Extent::Repository,
            false => Extent::Mined,
        };
        let top = self.root_around(directory, least).unwrap_or(directory);
        if top.is_absolute() && top.is_dir() && recorded.remote.is_none() {
            Folder::plain(top, Extent::Visited)
        } else {
            self.gone_folder(top, recorded)
        }
    }

    /// Returns the checkout that mining `path` reads from. `is_named` says that the user gave a wing.
    pub fn folder_to_mine(&self, path: &Path, is_named: bool) -> Folder {
        let is_whole = path.is_dir();
        let start = path.parent().filter(|_| !is_whole).unwrap_or(path);
        let Some(repository) = self.repository_of(start) else {
            return match self.root_around(start, Extent::Mined) {
                _ if is_whole => Folder::plain(path, Extent::Mined),
                Some(top) => Folder::plain(top, Extent::Mined),
                None => Folder::plain(start, Extent::Visited),
            };
        };
        let whole = self.redacted(Folder::of_repository(&repository));
        let is_unmined = || !self.known(&whole).is_some_and(|it| it.has_documents);
        let stands_alone =
            is_whole && (!matches!(ProjectFile::load(path), Ok(None)) || is_named && is_unmined());
        self.innermost_part(whole, start, |folder| stands_alone && folder == path)
    }

    /// Returns the project of its own that `folder` is, if it is one, for a mine of a folder above.
    pub fn nested_folder(&self, folder: &Path, outer: &Folder) -> Option<Folder> {
        if self.is_no_project(folder) {
            return None;
        }
        if let Some(repository) = Repository::with_work_tree(folder) {
            return Some(self.redacted(Folder::of_repository(&repository)));
        }
        if outer.extent == Extent::Repository {
            let part = outer.part(folder.strip_prefix(&outer.path).ok()?);
            return self.is_known_part(&part).then_some(part);
        }
        let is_mined = self.root_at(folder)?.extent == Extent::Mined;
        is_mined.then(|| Folder::plain(folder, Extent::Mined))
    }

    /// Returns the innermost folder around `directory` that is a project of its own within `whole`,
    /// or else `whole`.
    fn innermost_part(
        &self,
        whole: Folder,
        directory: &Path,
        stands_alone: impl Fn(&Path) -> bool,
    ) -> Folder {
        let within = directory.strip_prefix(&whole.path).unwrap_or("".as_ref());
        let folders = within.ancestors().filter(|it| !it.as_os_str().is_empty());
        let found = folders
            .map(|within| whole.part(within))
            .find(|part| self.is_known_part(part) || stands_alone(&part.path));
        found.unwrap_or(whole)
    }

    fn is_known_part(&self, part: &Folder) -> bool {
        self.root_at(&part.path).is_some_and(|root| !root.is_guess)
            || self.roots.iter().any(|root| {
                (root.stamp.is_some() && root.stamp == part.stamp)
                    || (root.remote.is_some() && root.remote == part.remote)
            })
    }

    /// Returns the repository that a conversation recorded, if that is not the one around its
    /// directory now: the path has been used again, or a clone inside another has been removed.
    fn removed_repository(
        &self,
        directory: &Path,
        repository: &Repository,
        present: &Folder,
        recorded: &Recorded,
    ) -> Option<Folder> {
        let remote = recorded.remote.as_deref()?;
        let has_its_name = is_same_name(&name_of(directory), repository_name(remote));
        if has_its_name && !directory.exists() && !is_same_name(&present.name, &name_of(directory))
        {
            return Some(self.gone_folder(directory, recorded));
        }
        // A checkout that was not there at the time, and has files of its own, has not changed owners.
        let came_later = || {
            let times = recorded.remote_at.zip(repository.oldest_trace());
            times.is_some_and(|(then, since)| then < since) && repository.has_files()
        };
        let present_remote = present.remote.as_deref();
        let is_same = self.may_be_renamed(&present.name, present_remote, remote)
            && (present_remote.is_none_or(|it| have_one_owner(it, remote)) || !came_later());
        (!is_same).then(|| self.gone_folder(&present.path, recorded))
    }

    /// Returns the nearest folder at or above `directory` that is a root of at least this extent, or
    /// that names a wing. A root at `directory` itself always counts.
    fn root_around<'d>(&self, directory: &'d Path, least: Extent) -> Option<&'d Path> {
        let folders = directory.ancestors();
        folders
            .take_while(|folder| !self.is_no_project(folder))
            .find(|folder| {
                let root = self.root_at(folder);
                root.is_some_and(|root| root.extent >= least || *folder == directory)
                    || (folder.is_absolute() && folder::stated_wing(folder).is_some())
            })
    }

    fn gone_folder(&self, path: &Path, recorded: &Recorded) -> Folder {
        let extent = match recorded.is_repository() {
            true => Extent::Repository,
            false => Extent::Visited,
        };
        let mut folder = Folder::gone(path, extent);
        folder.remote.clone_from(&recorded.remote);
        // `shop-trial` was a work tree or a second clone of `shop`.
        if let Some(name) = recorded.remote.as_deref().map(repository_name)
            && sources::wing_name(&folder.name)
                .starts_with(&format!("{}_", sources::wing_name(name)))
        {
            folder.name = name.to_owned();
        }
        self.redacted(folder)
    }
}
