//! What the disk says of a folder that may hold a project. Git is never run.

use std::path::{Path, PathBuf};

use model::ids;
use sources::{ProjectFile, Remote, Repository};
use store::disk::{self, path_text};

/// How many clones of clones are followed to the repository that they all came from.
const MAX_CLONE_DEPTH: u8 = 4;

/// How many of a folder's neighbours are looked at to find one that was renamed.
const MAX_NEIGHBOURS: usize = 2_000;

/// How much of what lies under a root belongs to its project.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Extent {
    /// Only the folder itself: a conversation was held there, or one of its files was mined.
    Visited,
    /// Everything but repositories: it was mined whole.
    Mined,
    /// Everything but other repositories: it is one, or a part of one.
    Repository,
}

impl Extent {
    /// Returns the name under which it is stored.
    pub fn name(self) -> &'static str {
        match self {
            Self::Visited => "visited",
            Self::Mined => "mined",
            Self::Repository => "repository",
        }
    }

    /// Reads a stored name. A root without one was mined.
    pub fn named(name: Option<&str>) -> Self {
        [Self::Visited, Self::Repository]
            .into_iter()
            .find(|extent| Some(extent.name()) == name)
            .unwrap_or(Self::Mined)
    }
}

/// The top of a project's checkout, with whatever tells which project that is.
#[derive(Debug, Clone, PartialEq)]
pub(crate) struct Folder {
    pub path: PathBuf,
    pub extent: Extent,
    /// Whether it is not on this machine, so that all that is known of it was recorded.
    pub is_gone: bool,
    /// Whether its name is that of a project elsewhere, as in a host's pool of work trees.
    pub is_pooled: bool,
    /// Its repository's remote, without the login. A part of a repository adds `#` and its path.
    pub remote: Option<String>,
    /// The [`stamp`] of its git directory, or else of itself.
    pub stamp: Option<String>,
    /// A digest of how its repository began, which a copy of the folder has too.
    pub birth: Option<String>,
    /// The folder that it is a linked work tree, a clone or a copy of.
    pub original: Option<Box<Folder>>,
    /// The name that its wing would be made from.
    pub name: String,
}

impl Folder {
    /// Describes a folder that is in no repository.
    pub fn plain(path: &Path, extent: Extent) -> Self {
        Self {
            is_gone: false,
            stamp: stamp(path),
            ..Self::gone(path, extent)
        }
    }

    /// Describes a folder that cannot be looked at.
    pub fn gone(path: &Path, extent: Extent) -> Self {
        Self {
            path: path.to_owned(),
            extent,
            is_gone: true,
            is_pooled: false,
            remote: None,
            stamp: None,
            birth: None,
            original: None,
            name: name_of(path),
        }
    }

    /// Describes a whole work tree.
    pub fn of_repository(repository: &Repository) -> Self {
        Self::of_clone(repository, MAX_CLONE_DEPTH)
    }

    fn of_clone(repository: &Repository, depth: u8) -> Self {
        let mut main = Self {
            is_gone: false,
            stamp: stamp(&repository.git_folder),
            birth: repository.birth().map(|line| ids::digest([line.as_str()])),
            ..Self::gone(&repository.root, Extent::Repository)
        };
        match repository.remote() {
            Some(Remote::Hosted(remote)) => main.remote = Some(remote),
            Some(Remote::Folder(path)) if depth > 0 => {
                let path = disk::resolve(&path);
                let original = match Repository::at(&path) {
                    Some(original) => Self::of_clone(&original, depth - 1),
                    None => Self::gone(&path, Extent::Repository),
                };
                main.remote.clone_from(&original.remote);
                main.original = Some(original.into());
            }
            _ => {}
        }
        if repository.work_tree == repository.root {
            return main;
        }
        Self {
            path: repository.work_tree.clone(),
            original: Some(main.clone().into()),
            ..main
        }
    }

    /// Describes a folder inside this one as a project of its own, such as a package in a monorepo.
    pub fn part(&self, within: &Path) -> Self {
        let suffix = path_text(within).replace('\\', "/");
        let narrowed = |mark: &Option<String>| Some(format!("{}#{suffix}", mark.as_ref()?));
        Self {
            path: self.path.join(within),
            remote: narrowed(&self.remote),
            stamp: narrowed(&self.stamp),
            birth: self.birth.clone(),
            original: self.original.as_ref().map(|it| it.part(within).into()),
            name: name_of(within),
            ..*self
        }
    }

    /// Returns the key that a new project here gets. It is the same from any of its checkouts.
    pub fn key(&self) -> String {
        match (&self.remote, &self.original, &self.stamp) {
            (Some(remote), ..) => remote_key(remote),
            (_, Some(original), _) => original.key(),
            (.., Some(stamp)) if self.extent == Extent::Repository => ids::digest(["git", stamp]),
            _ if self.is_pooled => ids::digest(["pooled", &self.name]),
            _ => ids::digest(["root", &path_text(&self.path)]),
        }
    }

    /// Lists the names that its wing could have, best first. The list has no end.
    pub fn wing_names(&self) -> impl Iterator<Item = String> {
        wing_names(&self.name, &self.path, self.remote.as_deref())
    }

    /// Returns the wing that its `mempalace.yaml` names, or else that of its main work tree.
    pub fn stated_wing(&self) -> Option<String> {
        let main = self.original.as_ref().filter(|it| it.stamp == self.stamp);
        stated_wing(&self.path).or_else(|| stated_wing(&main?.path))
    }
}

/// Lists the names that a wing could have: the folder's own, then with its owner's, then numbered.
pub(super) fn wing_names(
    name: &str,
    path: &Path,
    remote: Option<&str>,
) -> impl Iterator<Item = String> + use<> {
    let plain = sources::wing_name(name);
    let owner = remote.and_then(|remote| remote.split('#').next()?.rsplit('/').nth(1));
    let owner = owner.map_or_else(|| name_of(path.parent().unwrap_or(path)), str::to_owned);
    let owner = owner.trim_start_matches('.');
    let qualified = sources::wing_name(&format!("{owner}_{plain}"));
    let first = [plain.clone(), qualified].into_iter();
    first.chain((2u32..).map(move |number| format!("{plain}_{number}")))
}

/// Returns the key of the project that was first seen with this remote.
pub(super) fn remote_key(remote: &str) -> String {
    ids::digest(["remote", remote])
}

/// Returns the last part of a remote, which is the repository's name.
pub(super) fn repository_name(remote: &str) -> &str {
    remote.rsplit('/').next().unwrap_or(remote)
}

/// Returns whether two remotes are on one server, and belong to one account there.
pub(super) fn have_one_owner(one: &str, other: &str) -> bool {
    one.strip_suffix(repository_name(one)) == other.strip_suffix(repository_name(other))
}

/// Returns whether two names make the same wing's name.
pub(super) fn is_same_name(one: &str, other: &str) -> bool {
    sources::wing_name(one) == sources::wing_name(other)
}

/// Returns the wing that the folder's `mempalace.yaml` names.
pub(super) fn stated_wing(folder: &Path) -> Option<String> {
    ProjectFile::load(folder).ok()??.wing
}

/// Returns a folder's own name.
pub(super) fn name_of(path: &Path) -> String {
    path_text(path.file_name().unwrap_or_default().as_ref())
}

/// Returns a digest of a folder's [identity](disk::identity), which it keeps when it is renamed.
pub(crate) fn stamp(folder: &Path) -> Option<String> {
    Some(ids::digest([disk::stamp(disk::identity(folder)?).as_str()]))
}

/// Finds the folder beside `path` that has this stamp, as one that was renamed to make room has.
pub(crate) fn neighbour_with_stamp(path: &Path, wanted: &str) -> Option<PathBuf> {
    let entries = path.parent()?.read_dir().ok()?.flatten();
    entries
        .take(MAX_NEIGHBOURS)
        .map(|entry| entry.path())
        .find(|other| stamp(other).as_deref() == Some(wanted))
}
