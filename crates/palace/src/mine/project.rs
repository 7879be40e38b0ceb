//! The projects that a mine files documents into: that of the mined path, and those nested in it.

use std::cell::{Cell, OnceCell, RefCell};
use std::collections::{HashMap, HashSet};
use std::ops::ControlFlow;
use std::path::{Path, PathBuf};

use model::{Error, Job, MinePlan, Result, ids};
use sources::{Document, Entry, Found, Mode, ProjectFile, ReadOptions};
use store::disk::{self, path_text};

use super::vanished::is_gone;
use super::{MineRequest, Miner, sql};
use crate::engine::Engine;
use crate::placement::sql::Project;
use crate::placement::{
    self, Checkout, Extent, Folder, Identity, ProjectRef, Recorded, Registry, Stated,
};

/// How many files are compared to decide whether a new folder is a copy of a vanished one.
const COPY_SAMPLE: u32 = 64;

/// One checkout that is being mined.
pub(super) struct Site {
    folder: Folder,
    pub checkout: Checkout,
    settings: ProjectFile,
    /// The wing that the user gave its project.
    named: Option<String>,
    /// The wing that this mine alone was told to file its documents into.
    borrowed_wing: Option<String>,
    /// Its project as it would be stored.
    expected: Project,
    stored: OnceCell<Project>,
}

/// The checkouts under the mined path.
pub(super) struct Sites {
    registry: RefCell<Registry>,
    /// The checkout that the mined path lies in.
    pub top: Site,
    /// The projects of their own that lie deeper, by their top folders.
    nested: HashMap<PathBuf, Site>,
    /// Whether the mined path is the top folder itself, to which the settings' patterns are relative.
    is_whole: bool,
    /// Whether a project or a root has been stored that was not known.
    pub has_news: Cell<bool>,
}

impl Sites {
    /// Works out the project and wing of `path`. Nothing is stored.
    pub fn find(
        engine: &Engine,
        path: &Path,
        request: &MineRequest,
        job: &Job<'_>,
    ) -> Result<Self> {
        let registry = Registry::load(engine)?;
        let mut folder = registry.folder_to_mine(path, request.wing.is_some());
        if folder.extent == Extent::Mined && registry.known(&folder).is_none() {
            folder.original = copied_from(engine, &registry, &folder)?.map(Box::new);
        }
        let settings = settings_in(&folder.path, request, job)?;
        let named = request.wing.clone().or_else(|| settings.wing.clone());
        let top = Site::new(engine, &registry, folder, settings, named);
        if let Some(meant) = top.named.as_ref().filter(|it| *it != top.wing()) {
            job.notice(&format!(
                "Filing in {}, since {meant} was renamed or split.",
                top.wing()
            ));
        }
        Ok(Self {
            registry: RefCell::new(registry),
            is_whole: top.root() == path,
            top,
            nested: HashMap::new(),
            has_news: Cell::new(false),
        })
    }

    /// Makes the site of a folder in which an agent keeps files for the project that has `wing`.
    pub fn beside(engine: &Engine, path: &Path, wing: &str) -> Result<Self> {
        let registry = Registry::load(engine)?;
        let mut folder = Folder::plain(path, Extent::Visited);
        // It must not use up a name, such as `memory`, that a real project may want.
        if !folder.name.starts_with('.') {
            folder.name = "agent memory".into();
        }
        let mut top = Site::new(engine, &registry, folder, ProjectFile::default(), None);
        top.borrowed_wing = Some(registry.routes.follow(wing, None));
        Ok(Self {
            registry: RefCell::new(registry),
            is_whole: true,
            top,
            nested: HashMap::new(),
            has_news: Cell::new(false),
        })
    }

    /// Lists the checkouts that the mine reads all of.
    pub fn whole(&self) -> impl Iterator<Item = &Site> {
        let top = self.is_whole.then_some(&self.top);
        top.into_iter().chain(self.nested.values())
    }

    /// Finds the projects of their own that hold some of these files. A folder whose wing the user
    /// named keeps those that have not been mined by themselves.
    pub fn find_nested(
        &mut self,
        engine: &Engine,
        files: &[Entry],
        request: &MineRequest,
        job: &Job<'_>,
    ) -> Result<()> {
        if request.mode == Mode::Conversations {
            return Ok(());
        }
        let registry = self.registry.get_mut();
        let top = &self.top;
        let is_named = top.expected.is_named || registry.routes.leads_to(top.wing());
        let mut seen = HashSet::new();
        for file in files {
            let folders = file.path.ancestors().skip(1);
            let folders = folders.take_while(|it| *it != top.root() && it.starts_with(top.root()));
            for path in folders.take_while(|it| seen.insert(*it)) {
                let Some(folder) = registry.nested_folder(path, &top.folder) else {
                    continue;
                };
                if is_named && !registry.known(&folder).is_some_and(|it| it.has_documents) {
                    continue;
                }
                let settings = settings_in(path, request, job)?;
                let named = settings.wing.clone();
                let mut site = Site::new(engine, registry, folder, settings, named);
                site.borrowed_wing = request.wing.as_ref().map(|_| top.wing().to_owned());
                self.nested.insert(path.to_owned(), site);
            }
        }
        Ok(())
    }

    /// Returns the innermost checkout that holds a file.
    pub fn of(&self, file: &Path) -> &Site {
        if self.nested.is_empty() {
            return &self.top;
        }
        let nested = file.ancestors().find_map(|it| self.nested.get(it));
        nested.unwrap_or(&self.top)
    }

    /// Describes the mine that is about to start.
    pub fn plan(&self, path: &Path, files: usize) -> MinePlan {
        let rooms = self.top.settings.rooms.iter();
        let mut rooms = Vec::from_iter(rooms.map(|room| room.name.clone()));
        if rooms.is_empty() {
            rooms.push("general".to_owned());
        }
        MinePlan {
            path: path.to_owned(),
            wing: self.top.wing().to_owned(),
            rooms,
            files,
        }
    }

    /// Returns the project's patterns of exclusion that hold for the mined path.
    pub fn exclude_patterns(&self) -> Vec<String> {
        let holds_at_any_depth =
            |pattern: &&String| self.is_whole || !pattern.trim_end_matches('/').contains('/');
        let patterns = self.top.settings.exclude_patterns.iter();
        patterns.filter(holds_at_any_depth).cloned().collect()
    }

    /// Returns the wing for a conversation that the mined folder, and not its own, decides.
    pub fn wing_for_conversation(&self, directory: Option<&str>) -> String {
        let routes = &self.registry.borrow().routes;
        routes.follow(self.top.wing(), directory)
    }

    /// Returns a checkout's project, and stores it when the first document needs it: a folder of
    /// transcripts is no project.
    pub fn project<'s>(
        &self,
        engine: &Engine,
        site: &'s Site,
        job: &Job<'_>,
    ) -> Result<&'s Project> {
        if let Some(project) = site.stored.get() {
            return Ok(project);
        }
        let place = |registry: &Registry| registry.place(&site.folder, site.named.as_deref());
        let mut registry = self.registry.borrow_mut();
        self.has_news
            .update(|had| had || !place(&registry).is_stored());
        let project = registry.store(engine, place)?;
        if site.folder.extent == Extent::Repository {
            // A clone that was renamed to make room for this one keeps its own text.
            let displaced =
                sql::other_checkouts_at(&engine.store.snapshot()?, site.root(), &site.checkout)?;
            for key in displaced {
                if let Some(renamed) = placement::neighbour_with_stamp(site.root(), &key) {
                    sql::follow_checkout(&engine.store, &key, &renamed)?;
                }
            }
        }
        if let Some(old) = sql::follow_checkout(&engine.store, &site.checkout.key, site.root())? {
            job.notice(&format!(
                "The project {} has moved here from {old}.",
                project.wing
            ));
        }
        Ok(site.stored.get_or_init(|| project))
    }
}

impl Site {
    fn new(
        engine: &Engine,
        registry: &Registry,
        folder: Folder,
        settings: ProjectFile,
        named: Option<String>,
    ) -> Self {
        Self {
            checkout: Checkout::on(Checkout::machine_of(engine), &folder.path),
            expected: registry.place(&folder, named.as_deref()).project,
            folder,
            settings,
            named,
            borrowed_wing: None,
            stored: OnceCell::new(),
        }
    }

    /// Returns the checkout's top folder.
    pub fn root(&self) -> &Path {
        &self.folder.path
    }

    /// Returns its project as it is stored, or else as it would be.
    pub fn expected(&self) -> &Project {
        self.stored.get().unwrap_or(&self.expected)
    }

    /// Tells whether its project has documents, from this mine or an earlier one.
    pub fn has_documents(&self) -> bool {
        self.stored.get().is_some() || self.expected.has_documents
    }

    /// Returns the wing that its documents go to.
    pub fn wing(&self) -> &str {
        self.borrowed_wing.as_ref().unwrap_or(&self.expected().wing)
    }

    /// Returns a digest of the options. It changes when a file's project, wing or room might, so
    /// that unchanged files are looked at again.
    pub fn recipe(&self, request: &MineRequest) -> String {
        let MineRequest {
            mode,
            include_subagents,
            most_sections,
            ..
        } = request;
        let rooms = self.settings.rooms.iter();
        let rooms = Vec::from_iter(rooms.map(|room| (&room.name, &room.keywords)));
        let place = (self.wing(), &self.expected().key, &self.checkout.key);
        let options = format!("{mode:?} {include_subagents} {most_sections:?} {place:?} {rooms:?}");
        let digest = ids::sha256_hex(options);
        format!("{}:{}", sources::READER_VERSION, &digest[..8])
    }

    /// Chooses a document's room from its path and its opening.
    pub fn room_for(&self, relative: &str, opening: &str) -> String {
        self.settings.room_for(relative.as_ref(), opening)
    }

    /// Returns `path` relative to the root, with `/` between its parts on every system, so that it
    /// is the same place everywhere.
    pub fn relative(&self, path: &Path) -> String {
        let parts = path.strip_prefix(self.root()).unwrap_or(path).iter();
        Vec::from_iter(parts.map(|part| path_text(part.as_ref()))).join("/")
    }
}

impl Miner<'_> {
    /// Returns the wing that mining `folder` would file into.
    pub fn wing_for_mining(&self, folder: &Path) -> Result<String> {
        let request = MineRequest::new(folder);
        let path = disk::resolve(folder);
        let sites = Sites::find(self.engine, &path, &request, &Job::unattended())?;
        Ok(sites.top.wing().to_owned())
    }

    /// Returns the wing of the project that somebody working in `directory` is working on. Nothing is
    /// stored.
    pub fn wing_at(&self, directory: &Path) -> Result<String> {
        Ok(Registry::load(self.engine)?.wing_at(&path_text(directory)))
    }

    /// Stores the project at `directory` if it is new, so that no other gets the wing in which text
    /// has just been filed for it.
    pub fn register(&self, directory: &Path) -> Result<()> {
        let mut registry = Registry::load(self.engine)?;
        let directory = placement::path_of(&path_text(directory));
        let folder = registry.folder_of_work(&directory, &Recorded::default());
        if !registry.is_no_project(&folder.path) {
            registry.store(self.engine, |it| it.place_work(&folder))?;
        }
        Ok(())
    }

    /// Returns the project that somebody working in `directory` is working on, or `None` for the home
    /// folder and other places that are no project. Nothing is stored.
    pub fn project_at(&self, directory: &Path) -> Result<Option<ProjectRef>> {
        let registry = Registry::load(self.engine)?;
        let text = path_text(directory);
        let folder = registry.folder_of_work(&placement::path_of(&text), &Recorded::default());
        if registry.is_no_project(&folder.path) {
            return Ok(None);
        }
        let project = registry.place_work(&folder).project;
        Ok(Some(ProjectRef {
            wing: registry.wing_for(&project, &text),
            key: project.key,
            root: folder.path,
        }))
    }

    /// Returns what to tell a team's server of the project that has `wing` at `directory`.
    pub fn identity_of(&self, wing: &str, directory: &Path) -> Result<Identity> {
        Ok(Registry::load(self.engine)?.identity_of(wing, Some(&path_text(directory))))
    }

    /// Returns the wing that another machine's project has here, or would get. Nothing is stored.
    pub fn wing_of_stated(&self, stated: Stated<'_>) -> Result<String> {
        if stated.identity.is_empty() {
            // Every local hook comes this way, and needs only the routes.
            let routes = placement::sql::routes(&self.engine.store.snapshot()?)?;
            return Ok(routes.follow(stated.wing, stated.directory));
        }
        Registry::load(self.engine)?.wing_of_stated(stated)
    }

    /// Returns the wing in which to file text of another machine's project, and stores the project
    /// if it is new.
    pub fn admit(&self, stated: Stated<'_>) -> Result<String> {
        Registry::load(self.engine)?.admit(self.engine, stated)
    }
}

/// Reads a folder's `mempalace.yaml`, and passes on what it has to say.
fn settings_in(folder: &Path, request: &MineRequest, job: &Job<'_>) -> Result<ProjectFile> {
    if request.mode == Mode::Conversations {
        return Ok(ProjectFile::default());
    }
    let settings = ProjectFile::load_within(folder, &request.fence).map_err(Error::Invalid)?;
    let settings = settings.unwrap_or_default();
    settings.notices.iter().for_each(|it| job.notice(it));
    Ok(settings)
}

/// Returns a digest of a document's text, which is the same wherever the file is.
pub(super) fn digest(document: &Document) -> String {
    let sections = document.sections.iter();
    ids::digest(sections.map(|section| section.text.as_str()))
}

/// Tells whether a [recipe](Site::recipe) was made with readers older than today's.
pub(super) fn is_of_older_reader(recipe: &str) -> bool {
    let version = recipe
        .split(':')
        .next()
        .and_then(|it| it.parse::<u32>().ok());
    version.is_some_and(|version| version < sources::READER_VERSION)
}

/// Returns the vanished folder that a new one is a copy of, as on another disk or machine. It must
/// have the same name and nearly all the same files, which boilerplate alone does not give.
fn copied_from(engine: &Engine, registry: &Registry, new: &Folder) -> Result<Option<Folder>> {
    for (root, project) in registry.seen_roots() {
        let path = Path::new(&root.path);
        if path.file_name() == new.path.file_name()
            && is_gone(&root.path)
            && has_same_files(engine, &new.path, project)?
        {
            return Ok(Some(Folder::gone(path, root.extent)));
        }
    }
    Ok(None)
}

/// Returns whether nine in ten of a sample of the project's files are under `root`, unchanged.
fn has_same_files(engine: &Engine, root: &Path, project: &Project) -> Result<bool> {
    let sample = sql::sample_documents(&engine.store.snapshot()?, project.row_id, COPY_SAMPLE)?;
    let options = ReadOptions {
        mode: Mode::Projects,
        named_by_user: true,
        extractor: engine.settings.extractor.clone(),
        ..ReadOptions::default()
    };
    let same = sample.iter().filter(|known| {
        let path = root.join(&known.relative);
        let mut found = None;
        let mut keep_digest = |item, _| {
            if let Found::Document(document) = item {
                found = Some(digest(&document));
            }
            ControlFlow::Break(())
        };
        path.is_file()
            && sources::read(&path, &options, None, &mut keep_digest).is_ok()
            && found == known.digest
    });
    Ok(!sample.is_empty() && 10 * same.count() >= 9 * sample.len())
}
