//! Bringing projects into line with all that is known now, so that the order in which text arrived
//! does not matter.
//!
//! Only drawers that mining filed and nobody has touched are moved, and never out of a wing that the
//! user named. Drawers move before the row that says so, so a regrouping that is killed is finished
//! by the next.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::path::{Path, PathBuf};

use model::{Job, Result};
use store::disk::path_text;

use super::finding::{Recorded, path_of};
use super::folder::{self, Extent, Folder, is_same_name, name_of};
use super::layouts::{self, Layout};
use super::registry::Registry;
use super::sql::{self, HeldIn, Project, Root};
use super::traces::Traces;
use crate::engine::Engine;

/// How many of a folder's conversations are searched for traces.
const MAX_CONVERSATIONS: usize = 60;

/// How many telling files two folders must share to be one project.
const MIN_SHARED_FILES: usize = 3;

/// A root that was never seen on a disk, with what is known of it.
struct Vanished {
    root: Root,
    is_pooled: bool,
    /// The names of its remote.
    remotes: Vec<String>,
    traces: Traces,
}

impl Vanished {
    fn path(&self) -> &Path {
        Path::new(&self.root.path)
    }

    fn name(&self) -> String {
        name_of(self.path())
    }

    fn folder(&self) -> Folder {
        Folder {
            is_pooled: self.is_pooled,
            remote: self.remotes.first().cloned(),
            ..Folder::gone(self.path(), self.root.extent)
        }
    }

    /// Returns whether its remote is known to be another than `remote`.
    fn contradicts(&self, remote: Option<&String>) -> bool {
        !self.remotes.is_empty() && remote.is_some_and(|remote| !self.remotes.contains(remote))
    }

    /// Returns whether `shared` of its files, out of `most`, show it to be the folder at `other`.
    /// Fewer will do if its name is the other's with something added.
    fn shares_enough(&self, shared: usize, most: usize, other: &Path) -> bool {
        let names = [self.path(), other].map(|path| sources::wing_name(&name_of(path)) + "_");
        let is_akin = names[0] != names[1]
            && (names[0].starts_with(&names[1]) || names[1].starts_with(&names[0]));
        shared >= MIN_SHARED_FILES - usize::from(is_akin) && 2 * shared >= most
    }
}

/// One regrouping of a palace's projects.
pub(super) struct Regrouping<'a> {
    pub engine: &'a Engine,
    pub registry: Registry,
    /// The conversations, by the path of the root that they began in.
    pub held: BTreeMap<String, Vec<HeldIn>>,
    pub job: &'a Job<'a>,
}

/// Joins what has turned out to be one project, and parts projects that share a wing by accident.
pub(crate) fn regroup(engine: &Engine, job: &Job<'_>) -> Result<()> {
    let mut regrouping = Regrouping::new(engine, job)?;
    regrouping.join_twins()?;
    regrouping.place_vanished()?;
    regrouping.part_namesakes()
}

/// Regroups after another machine's records have arrived. That machine may have filed text in a wing
/// before it learnt that the name is another project's, and such text follows its own project.
pub(crate) fn regroup_after_merge(engine: &Engine, job: &Job<'_>) -> Result<()> {
    regroup(engine, job)?;
    let regrouping = Regrouping::new(engine, job)?;
    let registry = &regrouping.registry;
    for (root, project) in registry.seen_roots() {
        let plain = sources::wing_name(&name_of(root.path.as_ref()));
        let is_anothers = |other: &Project| other.wing == plain && !regrouping.is_named(other);
        if plain != project.wing
            && !regrouping.is_named(project)
            && registry.projects.iter().any(is_anothers)
        {
            let mut sources = sql::documents_of(&engine.store.snapshot()?, project.row_id)?;
            sources.extend(regrouping.conversations_in(root));
            sql::move_sources(&engine.store, &sources, &plain, &project.wing)?;
        }
    }
    Ok(())
}

impl<'a> Regrouping<'a> {
    /// Reads the registry, and sorts the conversations by root.
    pub fn new(engine: &'a Engine, job: &'a Job<'a>) -> Result<Self> {
        let registry = Registry::load(engine)?;
        let mut tops = HashMap::new();
        let mut held = BTreeMap::<_, Vec<_>>::new();
        for conversation in sql::conversations(&engine.store.snapshot()?)? {
            let recorded = Recorded::new(None, conversation.branch.as_deref());
            let top = tops
                .entry((conversation.directory.clone(), recorded))
                .or_insert_with_key(|(directory, recorded)| {
                    let top = registry.folder_of_work(&path_of(directory), recorded).path;
                    let root = registry.root_at(&top);
                    root.map_or_else(|| path_text(&top), |root| root.path.clone())
                });
            held.entry(top.clone()).or_default().push(conversation);
        }
        Ok(Self {
            engine,
            registry,
            held,
            job,
        })
    }

    /// Returns whether the user gave a project its wing, by naming, renaming or merging.
    pub fn is_named(&self, project: &Project) -> bool {
        project.is_named || self.registry.routes.leads_to(&project.wing)
    }

    /// Joins the projects that have one remote or one git directory, as those that two machines made
    /// before they met do.
    fn join_twins(&mut self) -> Result<()> {
        let mut marks = BTreeMap::<_, BTreeSet<_>>::new();
        for (root, project) in self.registry.seen_roots() {
            for mark in root.remote.iter().chain(&root.stamp) {
                let twins = marks.entry(mark.clone()).or_default();
                twins.insert((!self.is_named(project), project.key.clone(), project.row_id));
            }
        }
        for twins in marks.into_values().filter(|twins| twins.len() > 1) {
            let has_roots = |it: &&Project| self.registry.roots_of(it.row_id).next().is_some();
            let projects = twins.iter().filter_map(|it| self.registry.project(it.2));
            let projects = Vec::from_iter(projects.filter(has_roots).cloned());
            let Some((heir, others)) = projects.split_first() else {
                continue;
            };
            for other in others {
                if other.wing == heir.wing || !self.is_named(other) {
                    self.move_project(other, heir)?;
                }
            }
        }
        Ok(())
    }

    /// Gives a wing of its own to each project that has another's only because its folder has the
    /// same name. The one with most checkouts keeps the wing.
    fn part_namesakes(&mut self) -> Result<()> {
        let mut by_wing = BTreeMap::<_, Vec<_>>::new();
        for project in &self.registry.projects {
            let names = |root: &Root| {
                let name = name_of(root.path.as_ref());
                folder::wing_names(&name, root.path.as_ref(), root.remote.as_deref())
            };
            let mut roots = self.registry.roots_of(project.row_id);
            let namesake = roots.find(|root| names(root).take(3).any(|it| it == project.wing));
            if let Some(root) = namesake.filter(|_| !self.is_named(project)) {
                let count = self.registry.roots_of(project.row_id).count();
                let rank = (root.is_guess, usize::MAX - count, project.key.clone());
                let sharers = by_wing.entry(project.wing.clone()).or_default();
                sharers.push((rank, project.clone(), names(root)));
            }
        }
        for mut sharers in by_wing.into_values() {
            sharers.sort_by(|one, other| one.0.cmp(&other.0));
            for (_, project, names) in sharers.into_iter().skip(1) {
                let renamed = Project {
                    wing: self.registry.free_wing(names),
                    ..project.clone()
                };
                self.move_project(&project, &renamed)?;
            }
        }
        Ok(())
    }

    /// Decides anew which project each vanished folder was a checkout of.
    fn place_vanished(&mut self) -> Result<()> {
        let mut unplaced = Vec::new();
        let mut touched = HashMap::new();
        for root in self.registry.roots.clone() {
            let project = self.registry.project(root.project).cloned();
            let Some(project) = project.filter(|_| root.is_guess) else {
                continue;
            };
            let by_remote = root.remote.as_deref();
            let by_remote = by_remote.and_then(|remote| self.registry.seen_with_remote(remote));
            if by_remote == Some(&project)
                || self.is_named(&project)
                || self.registry.is_no_project(root.path.as_ref())
            {
                continue;
            }
            self.job.proceed()?;
            let vanished = self.examine(root)?;
            let is_seen = |it: &Project| self.registry.roots_of(it.row_id).any(|it| !it.is_guess);
            match self.seen_project_of(&vanished, &mut touched)? {
                Some(heir) => self.move_root(&vanished, &heir)?,
                None if is_seen(&project) && !self.is_in_doubt(&vanished, &project) => {}
                None => unplaced.push(vanished),
            }
        }
        for group in groups(unplaced) {
            self.gather(&group)?;
        }
        Ok(())
    }

    /// Gathers what is known of a root that was never seen.
    fn examine(&self, root: Root) -> Result<Vanished> {
        let traces = self.traces_in(&root)?;
        let mut remotes = traces.remotes();
        if let Some(recorded) = root.remote.as_ref().filter(|it| !remotes.contains(it)) {
            remotes = vec![recorded.clone()];
        }
        remotes.extend(root.former.clone());
        let pool = self.layout_of(&Path::new(&root.path).join("tree"));
        Ok(Vanished {
            is_pooled: pool == Some(Layout::Named(root.path.clone().into())),
            root,
            remotes,
            traces,
        })
    }

    fn layout_of(&self, path: &Path) -> Option<Layout> {
        layouts::layout_of(path, |folder| self.registry.is_no_project(folder))
    }

    /// Reads the traces that the latest conversations in a root have left.
    fn traces_in(&self, root: &Root) -> Result<Traces> {
        let mut traces = Traces::default();
        let snapshot = self.engine.store.snapshot()?;
        let conversations = self.held.get(&root.path).into_iter().flatten();
        for conversation in conversations.rev().take(MAX_CONVERSATIONS) {
            let directory = path_of(&conversation.directory);
            // In a pool or another layout, each conversation had a work tree of its own.
            let is_own_tree = self.layout_of(&directory).is_some();
            let top = match is_own_tree {
                true => sources::with_slashes(&path_text(&directory)),
                false => sources::with_slashes(&root.path),
            };
            sql::each_tool_turn(
                &snapshot,
                conversation.source,
                |is_call, text| match is_call {
                    true => traces.note_call(text, &top),
                    false => traces.note_result(text),
                },
            )?;
        }
        Ok(traces)
    }

    /// Returns the project, among those that were seen on a disk, that a vanished folder belonged
    /// to. `touched` remembers the traces in those projects' roots.
    fn seen_project_of(
        &self,
        vanished: &Vanished,
        touched: &mut HashMap<String, Traces>,
    ) -> Result<Option<Project>> {
        let registry = &self.registry;
        let mut remotes = vanished.remotes.iter();
        if let Some(project) = remotes.find_map(|remote| registry.seen_with_remote(remote)) {
            return Ok(Some(project.clone()));
        }
        let mut remotes = vanished.remotes.iter();
        if let Some(project) = remotes.find_map(|remote| registry.with_former(remote))
            && registry.roots_of(project.row_id).any(|root| !root.is_guess)
        {
            return Ok(Some(project.clone()));
        }
        if vanished.is_pooled
            && let [only] = registry.namesakes(&vanished.name(), &vanished.remotes)[..]
        {
            return Ok(registry.project(only).cloned());
        }
        let mut found = BTreeSet::new();
        for (root, project) in registry.seen_roots() {
            let path = Path::new(&root.path);
            if root.extent != Extent::Repository || found.contains(&project.row_id) {
                continue;
            }
            let is_inside = vanished.path().starts_with(path) && !vanished.is_pooled;
            let has_clues = !vanished.remotes.is_empty()
                || vanished.traces.files.len() + vanished.traces.outside.len() > 1;
            if has_clues && !touched.contains_key(&root.path) {
                touched.insert(root.path.clone(), self.traces_in(root)?);
            }
            let theirs = touched.get(&root.path).filter(|_| has_clues);
            // What it pushed to may be what this project's remote was called then.
            let former = theirs.map(Traces::remotes).unwrap_or_default();
            let has_remote = root.remote.as_ref().is_none_or(|it| former.contains(it))
                && former.iter().any(|it| vanished.remotes.contains(it));
            let has_files = || theirs.is_some_and(|theirs| has_files_of(vanished, path, theirs));
            if has_remote
                || (!vanished.contradicts(root.remote.as_ref()) && (is_inside || has_files()))
            {
                found.insert(project.row_id);
            }
        }
        let only = found.first().filter(|_| found.len() == 1);
        Ok(only.and_then(|only| registry.project(*only)).cloned())
    }

    /// Returns whether a pooled work tree went to `project` by a name that no longer tells.
    fn is_in_doubt(&self, vanished: &Vanished, project: &Project) -> bool {
        let fitting = self.registry.namesakes(&vanished.name(), &vanished.remotes);
        let all = self.registry.namesakes(&vanished.name(), &[]);
        vanished.is_pooled && all.contains(&project.row_id) && fitting != [project.row_id]
    }

    /// Makes one project of vanished folders that belong together. The first gives its name.
    fn gather(&mut self, group: &[Vanished]) -> Result<()> {
        let is_own = |project: &&Project| {
            let mut roots = self.registry.roots_of(project.row_id);
            roots.all(|root| group.iter().any(|member| member.root.path == root.path))
        };
        let leader = group[0].folder();
        let own = group.iter().map(|member| member.root.project);
        let own = Vec::from_iter(
            own.filter_map(|it| self.registry.project(it))
                .filter(is_own),
        );
        let best = own.iter().find(|it| is_same_name(&it.wing, &leader.name));
        let heir = match best.or(own.first()) {
            Some(&project) => project.clone(),
            None => {
                let project = self.registry.new_project(&leader);
                let place = |registry: &Registry| registry.placement_of(project.clone());
                self.registry.store(self.engine, place)?
            }
        };
        group
            .iter()
            .try_for_each(|member| self.move_root(member, &heir))
    }

    /// Moves a vanished folder's conversations to another project.
    fn move_root(&mut self, vanished: &Vanished, heir: &Project) -> Result<()> {
        let root = &vanished.root;
        let old = self.registry.project(root.project).cloned();
        let heir = self.registry.project(heir.row_id).cloned();
        let Some((old, heir)) = old.zip(heir).filter(|(old, heir)| old != heir) else {
            return Ok(());
        };
        if self.registry.roots_of(old.row_id).count() == 1 {
            self.move_project(&old, &heir)?;
            return self.reclaim(&heir, old.wing);
        }
        let sources = self.conversations_in(root);
        sql::move_sources(&self.engine.store, &sources, &old.wing, &heir.wing)?;
        sql::move_root(&self.engine.store, &root.path, heir.row_id)?;
        self.registry = Registry::load(self.engine)?;
        Ok(())
    }

    /// Gives a project its folder's plain name, which a piece of itself has just given up.
    fn reclaim(&mut self, project: &Project, freed: String) -> Result<()> {
        let has_name = |name: &str| {
            let mut roots = self.registry.roots_of(project.row_id);
            roots.any(|root| is_same_name(&name_of(root.path.as_ref()), name))
        };
        let is_due = has_name(&freed) && !has_name(&project.wing) && !self.is_named(project);
        let is_free = self.registry.projects.iter().all(|it| it.wing != freed);
        let snapshot = self.engine.store.snapshot()?;
        if !is_due || !is_free || sql::has_own_writing(&snapshot, &project.wing)? {
            return Ok(());
        }
        drop(snapshot);
        let renamed = Project {
            wing: freed,
            ..project.clone()
        };
        self.move_project(project, &renamed)
    }

    fn conversations_in(&self, root: &Root) -> Vec<i64> {
        let conversations = self.held.get(&root.path).into_iter().flatten();
        conversations.map(|it| it.source).collect()
    }

    /// Moves all that a project has to `heir`, which may be the same project with another wing.
    fn move_project(&mut self, old: &Project, heir: &Project) -> Result<()> {
        self.job.proceed()?;
        let store = &self.engine.store;
        let mut sources = sql::documents_of(&store.snapshot()?, old.row_id)?;
        for root in self.registry.roots_of(old.row_id) {
            sources.extend(self.conversations_in(root));
        }
        let mut others = self.registry.projects.iter();
        let is_shared = others.any(|other| {
            let has_roots = || self.registry.roots_of(other.row_id).next().is_some();
            other.wing == old.wing && other.row_id != old.row_id && has_roots()
        });
        if !is_shared {
            sources.extend(sql::visitors_of(&store.snapshot()?, &old.wing)?);
        }
        sql::move_sources(store, &sources, &old.wing, &heir.wing)?;
        sql::join_projects(store, old, heir, !is_shared)?;
        self.registry = Registry::load(self.engine)?;
        Ok(())
    }
}

/// Returns whether the files that were touched in a vanished folder are those of the root at `path`,
/// in which the work left `theirs`.
fn has_files_of(vanished: &Vanished, path: &Path, theirs: &Traces) -> bool {
    let Traces { files, outside, .. } = &vanished.traces;
    let is_theirs = |file: &&String| theirs.files.contains(*file) || path.join(file).is_file();
    let reached = outside.iter().filter(|it| Path::new(it).starts_with(path));
    let reached = reached.count();
    let shared = files.iter().filter(is_theirs).count();
    vanished.shares_enough(shared, files.len(), path)
        || (reached > 1 && 2 * reached > files.len() + outside.len())
}

/// Sorts vanished folders into groups that are one project each, with the best name first.
fn groups(mut vanished: Vec<Vanished>) -> Vec<Vec<Vanished>> {
    let rank = |it: &Vanished| {
        let name = it.remotes.first().map(|it| folder::repository_name(it));
        let has_its_name = name.is_some_and(|name| is_same_name(name, &it.name()));
        let path = PathBuf::from(&it.root.path);
        (name.is_none(), !has_its_name, it.is_pooled, path)
    };
    vanished.sort_by_cached_key(rank);
    let mut groups: Vec<Vec<Vanished>> = Vec::new();
    for next in vanished {
        let has_remote = |it: &Vanished| it.remotes.iter().any(|it| next.remotes.contains(it));
        let (same, mut others): (Vec<_>, Vec<_>) =
            (groups.into_iter()).partition(|group| group.iter().any(has_remote));
        let mut group = Vec::from_iter(same.into_iter().flatten());
        if next.remotes.is_empty() {
            let is_alike = |at: &usize| others[*at].iter().any(|it| are_alike(it, &next));
            if let [only] = Vec::from_iter((0..others.len()).filter(is_alike))[..] {
                group = others.remove(only);
            }
        }
        group.push(next);
        group.sort_by_cached_key(rank);
        others.push(group);
        groups = others;
    }
    groups
}

/// Returns whether two vanished folders, of which `other` shows no remote, were one project.
fn are_alike(one: &Vanished, other: &Vanished) -> bool {
    let holds = |outer: &Vanished, inner: &Vanished| {
        outer.root.extent == Extent::Repository && inner.path().starts_with(outer.path())
    };
    let files = [&one.traces.files, &other.traces.files];
    let shared = files[0].intersection(files[1]).count();
    let fewer = files[0].len().min(files[1].len());
    holds(one, other)
        || ((one.is_pooled || other.is_pooled) && is_same_name(&one.name(), &other.name()))
        || other.shares_enough(shared, fewer, one.path())
}
