//! The projects that a palace knows, and which of them a checkout belongs to.
//!
//! The same git directory or the same remote is the same project. A name decides only for a folder
//! that is gone, when its host named it after a project and one project alone has that name.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use model::redact::Redactor;
use model::{Result, ids};
use store::Snapshot;
use store::disk::{self, path_text};

use super::finding::Recorded;
use super::folder::{self, Extent, Folder, is_same_name, name_of, remote_key, repository_name};
use super::sql::{self, Project, Root, Routes};
use crate::engine::Engine;

/// A copy of the palace's projects, roots and wing routes.
pub(crate) struct Registry {
    pub(super) projects: Vec<Project>,
    pub(super) roots: Vec<Root>,
    roots_by_path: HashMap<String, usize>,
    pub routes: Routes,
    pub(super) home: Option<PathBuf>,
    pub(super) redactor: Arc<Redactor>,
}

/// The project of a checkout, and what would have to be stored for it.
#[derive(Debug, Clone)]
pub(crate) struct Placement {
    /// The project, whose row id is 0 if it is not stored yet.
    pub project: Project,
    /// The root to store, unless it is stored as it is.
    root: Option<Root>,
    is_relabelled: bool,
}

impl Placement {
    /// Returns whether the palace knows all this already.
    pub fn is_stored(&self) -> bool {
        self.project.row_id != 0 && self.root.is_none() && !self.is_relabelled
    }
}

impl Registry {
    /// Reads the registry as it is now.
    pub fn load(engine: &Engine) -> Result<Self> {
        let redactor = engine.redactor()?;
        Self::read(engine, &engine.store.snapshot()?, redactor)
    }

    /// Reads the registry as a snapshot has it.
    pub fn within(engine: &Engine, snapshot: &Snapshot<'_>) -> Result<Self> {
        Self::read(engine, snapshot, engine.redactor()?)
    }

    fn read(engine: &Engine, snapshot: &Snapshot<'_>, redactor: Arc<Redactor>) -> Result<Self> {
        let roots = sql::roots(snapshot)?;
        let paths = roots.iter().map(|root| root.path.clone());
        Ok(Self {
            projects: sql::projects(snapshot)?,
            roots_by_path: paths.zip(0..).collect(),
            roots,
            routes: sql::routes(snapshot)?,
            home: engine.settings.home.as_deref().map(disk::resolve),
            redactor,
        })
    }

    /// Returns the root that is stored for a folder, which has no forgotten strings in its path.
    pub fn root_at(&self, folder: &Path) -> Option<&Root> {
        let path = path_text(folder);
        let at = self.roots_by_path.get(&**self.redactor.path(&path))?;
        Some(&self.roots[*at])
    }

    /// Returns the project with this row id.
    pub(super) fn project(&self, row_id: i64) -> Option<&Project> {
        let at = self.projects.binary_search_by_key(&row_id, |it| it.row_id);
        Some(&self.projects[at.ok()?])
    }

    /// Lists a project's roots.
    pub(super) fn roots_of(&self, project: i64) -> impl Iterator<Item = &Root> {
        let roots = self.roots.iter();
        roots.filter(move |root| root.project == project)
    }

    /// Lists the roots that were seen on a disk, with their projects.
    pub fn seen_roots(&self) -> impl Iterator<Item = (&Root, &Project)> {
        let seen = self.roots.iter().filter(|root| !root.is_guess);
        seen.filter_map(|root| Some((root, self.project(root.project)?)))
    }

    /// Returns a folder with its remote as it would be stored.
    pub(super) fn redacted(&self, mut folder: Folder) -> Folder {
        if let Some(remote) = &mut folder.remote {
            self.redactor.update(remote, Redactor::path);
        }
        folder
    }

    /// Returns the stored project that a checkout belongs to, if there is one.
    pub fn known(&self, folder: &Folder) -> Option<&Project> {
        if let Some(root) = self.own_root(folder) {
            return self.project(root.project);
        }
        let by_remote = folder
            .remote
            .as_deref()
            .and_then(|remote| match folder.is_gone {
                true => self
                    .with_former(remote)
                    .or_else(|| self.with_remote(remote)),
                false => self
                    .with_remote(remote)
                    .filter(|it| !self.has_left(it, remote)),
            });
        by_remote
            .or_else(|| self.known(folder.original.as_deref()?))
            .or_else(|| self.with_key(folder))
            .or_else(|| self.before_move(folder))
            .or_else(|| self.with_name(folder))
    }

    /// Returns the root under which this very checkout, or its git directory, was seen before.
    fn own_root(&self, folder: &Folder) -> Option<&Root> {
        let has_stamp = |root: &&Root| root.stamp.is_some() && root.stamp == folder.stamp;
        let here = self.root_at(&folder.path);
        let root = (here.filter(has_stamp))
            .or_else(|| self.roots.iter().find(has_stamp))
            .or_else(|| here.filter(|root| self.is_successor(folder, root)))?;
        (!self.has_branched_off(folder, root)).then_some(root)
    }

    /// Returns whether a folder holds the project that another one at the same path held.
    fn is_successor(&self, folder: &Folder, root: &Root) -> bool {
        if let Some(remote) = folder.remote.as_deref().filter(|_| folder.is_gone) {
            let name = name_of(&folder.path);
            // A repository that is there now has been found to be another.
            let is_replaced =
                root.remote.as_deref() != Some(remote) && folder.path.join(".git").exists();
            return !is_replaced && self.may_be_renamed(&name, root.remote.as_deref(), remote);
        }
        if root.is_guess {
            let remote = folder.remote.as_deref();
            let former = root.remote.as_deref();
            let is_known = remote.is_some_and(|it| self.seen_with_remote(it).is_some());
            // It came after the one that was recorded had gone, and so has not changed owners.
            let is_renamed = |former: &str| {
                self.may_be_renamed(&folder.name, remote, former)
                    && remote.is_none_or(|remote| folder::have_one_owner(remote, former))
            };
            return !is_known && former.is_none_or(is_renamed);
        }
        let Some(stamp) = root.stamp.as_deref().filter(|_| folder.stamp.is_some()) else {
            let remotes = root.remote.as_ref().zip(folder.remote.as_ref());
            return remotes.is_none_or(|(old, new)| old == new) || root.birth == folder.birth;
        };
        if root.remote.is_some() && root.remote == folder.remote {
            return true;
        }
        let mut others = self.roots.iter().filter(|other| other.path != root.path);
        let is_seen_elsewhere = others.any(|other| other.stamp == root.stamp);
        match (root.extent, folder.extent) {
            // A restored copy has another stamp, and began in the same way.
            (Extent::Repository, Extent::Repository) => {
                root.birth == folder.birth && (root.birth.is_some() || folder.remote.is_none())
            }
            (_, Extent::Repository) => {
                !is_seen_elsewhere && folder::neighbour_with_stamp(&folder.path, stamp).is_none()
            }
            // A plain folder has nothing but its path, and tools often replace one with a new copy.
            _ => !is_seen_elsewhere,
        }
    }

    /// Returns whether a clone was given another repository's remote while other clones keep the
    /// old one, as when a template becomes a project. A fork or a transfer keeps the name.
    fn has_branched_off(&self, folder: &Folder, root: &Root) -> bool {
        let (Some(old), Some(new)) = (&root.remote, &folder.remote) else {
            return false;
        };
        let is_other_clone = |other: &Root| {
            !other.is_guess
                && other.stamp != root.stamp
                && other.remote == root.remote
                && Path::new(&other.path).exists()
        };
        !folder.is_gone
            && repository_name(old) != repository_name(new)
            && self.roots_of(root.project).any(is_other_clone)
    }

    /// Returns whether the remote `former`, which was recorded in a folder of this name, may be what
    /// its `present` remote used to be called.
    pub(super) fn may_be_renamed(&self, name: &str, present: Option<&str>, former: &str) -> bool {
        if present == Some(former) {
            return true;
        }
        let has_name = |remote: &str| is_same_name(name, repository_name(remote));
        self.seen_with_remote(former).is_none()
            && present.is_none_or(|present| has_name(present) || has_name(former))
    }

    /// Returns the oldest project that was seen on a disk with this remote.
    pub(super) fn seen_with_remote(&self, remote: &str) -> Option<&Project> {
        let seen = self.seen_roots();
        seen.filter(|(root, _)| root.remote.as_deref() == Some(remote))
            .map(|(_, project)| project)
            .min_by_key(|project| project.row_id)
    }

    /// Returns the project that has this remote, or once had it.
    pub(super) fn with_remote(&self, remote: &str) -> Option<&Project> {
        let has_it = |root: &&Root| root.remote.as_deref() == Some(remote);
        self.seen_with_remote(remote)
            .or_else(|| self.project(self.roots.iter().find(has_it)?.project))
            .or_else(|| self.heir_of(&remote_key(remote)))
    }

    /// Returns the one project whose remote used to be this, unless another has it now.
    pub(super) fn with_former(&self, remote: &str) -> Option<&Project> {
        let had_it = |root: &&Root| root.former.as_deref() == Some(remote);
        let mut projects = self.roots.iter().filter(had_it).map(|root| root.project);
        let first = projects.next()?;
        let is_sure = projects.all(|it| it == first) && self.seen_with_remote(remote).is_none();
        self.project(first).filter(|_| is_sure)
    }

    /// Returns whether a project has checkouts, and none of them has this remote any more.
    fn has_left(&self, project: &Project, remote: &str) -> bool {
        let present = |root: &Root| {
            let path = Path::new(&root.path);
            match self.repository_of(path).filter(|it| it.work_tree == path) {
                Some(repository) => Some(Folder::of_repository(&repository))
                    .filter(|folder| folder.stamp == root.stamp)
                    .map_or_else(|| root.remote.clone(), |it| self.redacted(it).remote),
                None => root.remote.clone(),
            }
        };
        let seen = self.roots_of(project.row_id).filter(|root| !root.is_guess);
        let remotes = Vec::from_iter(seen.map(present));
        !remotes.is_empty() && remotes.iter().all(|it| it.as_deref() != Some(remote))
    }

    /// Returns the project that was made for another checkout of a repository without a remote.
    fn with_key(&self, folder: &Folder) -> Option<&Project> {
        let is_own_key = folder.is_gone || folder.extent == Extent::Repository;
        let project = self.heir_of(&folder.key())?;
        (is_own_key && folder.remote.is_none()).then_some(project)
    }

    /// Returns the project with this key, or the one that it has been joined to.
    fn heir_of(&self, key: &str) -> Option<&Project> {
        let project = self.projects.iter().find(|project| project.key == key)?;
        let has_roots = |it: &&Project| self.roots_of(it.row_id).next().is_some();
        let in_wing = self.projects.iter().filter(|it| it.wing == project.wing);
        let heir = [project].into_iter().chain(in_wing).find(has_roots);
        Some(heir.unwrap_or(project))
    }

    /// Returns the project of a repository that was moved here from another disk, under its name.
    fn before_move(&self, folder: &Folder) -> Option<&Project> {
        let was_it = |(root, _): &(&Root, &Project)| {
            let path = Path::new(&root.path);
            root.birth.is_some()
                && (&root.birth, &root.remote) == (&folder.birth, &folder.remote)
                && path.file_name() == folder.path.file_name()
                && !path.exists()
        };
        Some(self.seen_roots().find(was_it)?.1)
    }

    /// Returns the project that a pooled work tree is named after, or the one that was made for such
    /// work trees before their repository was seen.
    fn with_name(&self, folder: &Folder) -> Option<&Project> {
        if folder.extent != Extent::Repository {
            return None;
        }
        if !folder.is_pooled {
            let key = ids::digest(["pooled", &folder.name]);
            let project = self.heir_of(&key)?;
            let fits = |root: &Root| root.is_guess && root.remote.is_none();
            return self.roots_of(project.row_id).all(fits).then_some(project);
        }
        match self.namesakes(&folder.name, folder.remote.as_slice())[..] {
            [only] => self.project(only),
            _ => None,
        }
    }

    /// Lists the projects that were seen in a folder or with a remote of this name, but not those
    /// whose remote is none of `remotes`, if there are any.
    pub(super) fn namesakes(&self, name: &str, remotes: &[String]) -> Vec<i64> {
        let wing = sources::wing_name(name);
        let fits = |root: &Root| {
            let remote = root.remote.as_ref();
            let mut names = [name_of(root.path.as_ref())]
                .into_iter()
                .chain(remote.map(|remote| repository_name(remote).to_owned()));
            names.any(|other| sources::wing_name(&other) == wing)
                && remote.is_none_or(|remote| remotes.is_empty() || remotes.contains(remote))
                && !self.is_no_project(root.path.as_ref())
        };
        let seen = self.seen_roots().filter(|(root, _)| fits(root));
        let mut projects = Vec::from_iter(seen.map(|(root, _)| root.project));
        projects.sort_unstable();
        projects.dedup();
        projects
    }

    /// Works out a checkout's project, which is a new one if it has none. `named` is the wing that
    /// the user gave it.
    pub fn place(&self, folder: &Folder, named: Option<&str>) -> Placement {
        let stored_root = self.root_at(&folder.path);
        let mut known = self.known(folder);
        let named = named.map(|wing| {
            let first_root = known.and_then(|project| self.roots_of(project.row_id).next());
            let path = first_root.map(|root| root.path.as_str());
            let wing = self.routes.follow(wing, path);
            self.redactor.name(&wing).to_string()
        });
        // A second checkout that is given a wing of its own takes nothing out of the first one's.
        known.take_if(|project| {
            let is_elsewhere = |root: &Root| {
                root.path != path_text(&folder.path) && Path::new(&root.path).exists()
            };
            project.has_documents
                && named.as_ref().is_some_and(|wing| *wing != project.wing)
                && stored_root.is_none_or(|root| root.project != project.row_id)
                && self.roots_of(project.row_id).any(is_elsewhere)
        });
        let mut project = known.cloned().unwrap_or_else(|| self.new_project(folder));
        if let Some(wing) = named {
            project.wing = wing;
            project.is_named = true;
        }
        Placement {
            is_relabelled: known.is_some_and(|known| *known != project),
            root: self.root_to_store(folder, project.row_id),
            project,
        }
    }

    /// Works out the project of a checkout in which a conversation is held. Its `mempalace.yaml`
    /// names the wing until files have been mined into another.
    pub fn place_work(&self, folder: &Folder) -> Placement {
        let is_mined = self.known(folder).is_some_and(|it| it.has_documents);
        let named = (!is_mined && !folder.is_gone).then(|| folder.stated_wing());
        self.place(folder, named.flatten().as_deref())
    }

    /// Works out the project of a checkout as [`Self::place_work`] does. A remote that a conversation
    /// `recorded` there, and that the checkout does not have, is kept as its former one.
    pub(super) fn place_recorded(&self, folder: &Folder, recorded: &Recorded) -> Placement {
        let mut placement = self.place_work(folder);
        let root = placement.root.as_ref().or(self.root_at(&folder.path));
        let former = recorded
            .remote
            .as_deref()
            .map(|it| self.redactor.path(it).to_string());
        if let Some(root) = root.filter(|root| root.project == placement.project.row_id)
            && former.is_some()
            && root.former.is_none()
            && root.remote != former
            && !root
                .remote
                .as_deref()
                .is_some_and(|remote| remote.contains('#'))
        {
            placement.root = Some(Root {
                former,
                ..root.clone()
            });
        }
        placement
    }

    /// Returns the wing that text from `directory` goes to, without storing anything.
    pub fn wing_at(&self, directory: &str) -> String {
        let path = super::finding::path_of(directory);
        let folder = self.folder_of_work(&path, &Recorded::default());
        self.wing_for(&self.place_work(&folder).project, directory)
    }

    /// Returns the wing that text from `directory` would have if it were not in `wing`.
    pub fn wing_apart_from(&self, directory: &str, wing: &str) -> String {
        let path = super::finding::path_of(directory);
        let folder = self.folder_of_work(&path, &Recorded::default());
        let present = self.place_work(&folder).project.wing;
        if present != wing || is_same_name(&folder.name, wing) {
            return present;
        }
        self.free_wing(folder.wing_names())
    }

    /// Returns the wing for a project's text from one directory, which a split may have sent apart.
    pub fn wing_for(&self, project: &Project, directory: &str) -> String {
        let wing = self.routes.follow(&project.wing, Some(directory));
        self.redactor.name(&wing).to_string()
    }

    /// Makes a project that is not stored yet, with a key and a wing that no other has.
    pub(super) fn new_project(&self, folder: &Folder) -> Project {
        let mut key = folder.key();
        while self.projects.iter().any(|project| project.key == key) {
            key = ids::digest([key.as_str()]);
        }
        // Conversations that are held in the home folder have a wing of its name, and no project.
        let home = self.home.as_ref().filter(|home| **home != folder.path);
        let home = home.map(|home| sources::wing_name(&name_of(home)));
        let names = folder.wing_names();
        Project {
            row_id: 0,
            key,
            wing: self.free_wing(names.filter(|name| Some(name) != home.as_ref())),
            is_named: false,
            has_documents: false,
        }
    }

    /// Returns the wing that the first of `names` leads to which is no project's.
    pub(super) fn free_wing(&self, names: impl Iterator<Item = String>) -> String {
        let as_stored = |name: String| {
            let wing = self.routes.follow(&name, None);
            self.redactor.name(&wing).to_string()
        };
        names
            .map(as_stored)
            .find(|wing| self.projects.iter().all(|project| project.wing != *wing))
            .expect("the names have no end")
    }

    /// Returns the root that a checkout should have, or `None` if the stored one will do.
    pub(super) fn root_to_store(&self, folder: &Folder, project: i64) -> Option<Root> {
        let mut root = Root {
            path: self.redactor.path(&path_text(&folder.path)).to_string(),
            project,
            extent: folder.extent,
            is_guess: folder.is_gone,
            remote: folder.remote.clone(),
            former: None,
            stamp: folder.stamp.clone(),
            birth: folder.birth.clone(),
        };
        let Some(old) = self.root_at(&folder.path) else {
            // A folder that is there speaks for itself, whatever was recorded in it.
            let is_outdated = folder.is_gone && Path::new(&root.path).join(".git").exists();
            return (!is_outdated).then_some(root);
        };
        if old.project != project {
            return (!folder.is_gone).then_some(root);
        }
        if folder.is_gone && !old.is_guess {
            return None;
        }
        root.extent = root.extent.max(old.extent);
        if folder.extent != Extent::Repository || folder.is_gone {
            root.remote = old.remote.clone().or(root.remote);
        }
        let replaced = old.remote.clone().filter(|_| old.remote != root.remote);
        root.former = replaced.or_else(|| old.former.clone());
        if root.remote.is_some() && root.remote == old.remote && old.stamp.is_some() {
            // Machines that share a palace may have the project at one path. Its remote is enough.
            return None;
        }
        // A work tree whose link is broken still has the repository that it had.
        root.stamp = root.stamp.or_else(|| old.stamp.clone());
        (root != *old).then_some(root)
    }

    /// Stores the placement that `place` works out, and returns its project. It is worked out again
    /// under the write lock, so that two processes never give one wing to two projects.
    pub fn store(
        &mut self,
        engine: &Engine,
        place: impl Fn(&Self) -> Placement,
    ) -> Result<Project> {
        let placement = place(self);
        if placement.is_stored() {
            return Ok(placement.project);
        }
        let tx = engine.store.begin()?;
        let redactor = Arc::new(tx.redactor()?);
        let present = Self::read(engine, &tx, redactor.clone())?;
        let placement = place(&present);
        let project = sql::put_project(&tx, &redactor, &placement.project)?;
        if let Some(root) = &placement.root {
            if let Some(old) = present.displaced_by(root) {
                sql::put_root(&tx, &redactor, &old, old.project)?;
            }
            sql::put_root(&tx, &redactor, root, project.row_id)?;
        }
        *self = Self::read(engine, &tx, redactor)?;
        tx.commit()?;
        Ok(project)
    }

    /// Returns the root of another project that `new` takes the path of, under a path of its own, so
    /// that its folder is still known wherever it has gone.
    fn displaced_by(&self, new: &Root) -> Option<Root> {
        let path = Path::new(&new.path);
        let old = self.root_at(path)?;
        let stamp = old.stamp.as_deref().filter(|_| old.stamp != new.stamp)?;
        let mut others = self.roots.iter().filter(|other| other.path != old.path);
        if old.project == new.project || others.any(|other| other.stamp == old.stamp) {
            return None;
        }
        let renamed = folder::neighbour_with_stamp(path, stamp);
        let renamed = renamed.filter(|renamed| self.root_at(renamed).is_none());
        Some(Root {
            path: renamed.map_or_else(|| format!("{}#{stamp}", old.path), |it| path_text(&it)),
            ..old.clone()
        })
    }

    /// Makes the placement that puts a checkout in a project that the caller has chosen.
    pub(super) fn placement_in(&self, folder: &Folder, project: Project) -> Placement {
        Placement {
            root: self.root_to_store(folder, project.row_id),
            ..self.placement_of(project)
        }
    }

    /// Makes the placement that stores a project alone.
    pub(super) fn placement_of(&self, project: Project) -> Placement {
        Placement {
            root: None,
            is_relabelled: self.project(project.row_id) != Some(&project),
            project,
        }
    }
}
