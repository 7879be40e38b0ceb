//! A palace, and the plain ways to read it.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use jiff::tz::TimeZone;

use crate::drawer::{Drawer, Filter, Page, RoomCount};
use crate::embed::{Embedders, ModelChoice, ModelSettings};
use crate::error::{Error, Result};
use crate::index::Index;
use crate::job::{Job, Progress};
use crate::legacy::PythonSettings;
use crate::locks::{Access, Holder, PalaceLock, PalaceLockRequest};
use crate::store::{Address, Everywhere, Store};
use crate::{disk, ids};

const PALACE_LOCK: &str = "palace";

#[derive(Debug, Clone)]
pub struct Settings {
    pub folder: PathBuf,
    /// Keeps the palace there, and only this machine's index of it in the folder.
    pub postgres: Option<Address>,
    pub lock_folder: PathBuf,
    /// How long a long job waits for another.
    pub lock_patience: Duration,
    /// This program and its first arguments, for other processes' messages.
    pub command: String,
    pub model: ModelSettings,
    /// Where the user is, for dates in questions and in file names.
    pub zone: TimeZone,
    pub read_only: bool,
    /// Mask likely secrets before they are stored, and not only when they are shown.
    pub masks_stored_secrets: bool,
    /// How to start the process that reads office documents. `None` reads them in this one.
    pub extractor: Option<sources::Extractor>,
    pub python: PythonSettings,
}

impl Settings {
    /// A palace with its locks beside it, in UTC, that uses the models in `cache` and never fetches one.
    pub fn isolated(folder: PathBuf, cache: PathBuf) -> Self {
        Self {
            lock_folder: folder.with_extension("locks"),
            folder,
            postgres: None,
            lock_patience: Duration::from_secs(30),
            command: "mempalace".into(),
            model: ModelSettings { choice: None, cache, origin: None, threads: 1 },
            zone: TimeZone::UTC,
            read_only: false,
            masks_stored_secrets: false,
            extractor: None,
            python: PythonSettings::default(),
        }
    }
}

/// Any number of threads, and of processes, may use one palace at once.
#[derive(Clone)]
pub struct Palace {
    pub(crate) settings: Settings,
    pub(crate) store: Store,
    pub(crate) index: Arc<Index>,
    pub(crate) embedders: Arc<Embedders>,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Status {
    /// By wing and name.
    pub rooms: Vec<RoomCount>,
    /// The model whose vectors are searched.
    pub model: String,
    pub vectors: u64,
    pub waiting_for_vectors: u64,
    /// The model that is taking over, and how many drawers it has yet to embed.
    pub next_model: Option<(String, u64)>,
}

impl Status {
    pub fn drawers(&self) -> u64 {
        self.rooms.iter().map(|room| room.drawers).sum()
    }

    /// Each wing with its rooms.
    pub fn wings(&self) -> impl Iterator<Item = (&str, &[RoomCount])> {
        self.rooms.chunk_by(|a, b| a.wing == b.wing).map(|rooms| (rooms[0].wing.as_str(), rooms))
    }
}

/// A drawer among its neighbours, all in order.
#[derive(Debug, Clone, PartialEq)]
pub struct Surroundings {
    pub before: Vec<Drawer>,
    pub drawer: Drawer,
    pub after: Vec<Drawer>,
}

impl Palace {
    /// Touches nothing. Until its first write, a palace that does not exist reads as an empty one.
    pub fn new(settings: Settings) -> Self {
        let model = settings.model.choice.as_ref().map_or_else(|| encoder::MINILM.name.to_owned(), ModelChoice::name);
        let store = Store::new(&settings, model);
        let (index, embedders) = (Index::new(store.folder()).into(), Embedders::new(settings.model.clone()).into());
        Self { settings, store, index, embedders }
    }

    pub fn settings(&self) -> &Settings {
        &self.settings
    }

    /// Where it is, for people.
    pub fn place(&self) -> String {
        self.settings.postgres.as_ref().map_or_else(|| self.settings.folder.display().to_string(), Address::to_string)
    }

    pub fn backend(&self) -> &'static str {
        if self.store.is_shared() { "pgvector" } else { "sqlite" }
    }

    pub fn exists(&self) -> bool {
        self.store.exists()
    }

    /// What to tell the user if the palace is on a network file system.
    pub fn network_warning(&self) -> Option<String> {
        let kind = disk::network_file_system(&self.settings.folder).filter(|_| !self.store.is_shared())?;
        let folder = self.settings.folder.display();
        Some(format!(
            "{folder} is on {kind}. Using a palace there from two machines at once can damage it: \
             keep it on a local disk, or use it from one machine only."
        ))
    }

    pub fn status(&self) -> Result<Status> {
        let snapshot = self.store.snapshot()?;
        let models = snapshot.models()?;
        Ok(Status {
            rooms: snapshot.rooms()?,
            vectors: snapshot.seen_vectors(&models.searched)?,
            waiting_for_vectors: snapshot.seen_backlog(&models.searched)?,
            next_model: models
                .next
                .map(|next| snapshot.seen_backlog(&next).map(|count| (next.name, count)))
                .transpose()?,
            model: models.searched.name,
        })
    }

    /// By its id, its short id, or the id that the Python program gave to a part of it.
    pub fn drawer(&self, id: &str) -> Result<Drawer> {
        let snapshot = self.store.snapshot()?;
        if let Some(drawer) = snapshot.drawer(id)? {
            return Ok(drawer);
        }
        let mut found =
            ids::parse_short(id).map(|handle| snapshot.drawers_by_handle(handle)).transpose()?.unwrap_or_default();
        if found.len() > 1 {
            let ids: Vec<_> = found.iter().map(|drawer| drawer.id.as_str()).collect();
            return Err(Error::invalid(format!("{id} is short for several drawers. Use one of: {}", ids.join(", "))));
        }
        let found = found.pop().map_or_else(|| snapshot.successor_of(id), |drawer| Ok(Some(drawer)))?;
        found.ok_or_else(|| Error::NotFound(format!("Drawer not found: {id}")))
    }

    /// A drawer with up to so many turns or sections on either side of it. Those are masked.
    pub fn surroundings(&self, id: &str, before: usize, after: usize) -> Result<Surroundings> {
        let drawer = self.drawer(id)?;
        let snapshot = self.store.snapshot()?;
        let (mut before, mut after) =
            (snapshot.beside(&drawer, false, before)?, snapshot.beside(&drawer, true, after)?);
        before.reverse();
        snapshot.mask(before.iter_mut().chain(&mut after))?;
        Ok(Surroundings { before, drawer, after })
    }

    /// Ordered by id, and masked.
    pub fn list(&self, filter: &Filter, limit: u64, offset: u64) -> Result<Page<Drawer>> {
        let snapshot = self.store.snapshot()?;
        let mut page = snapshot.list(filter, limit, offset)?;
        snapshot.mask(&mut page.items).map(|()| page)
    }

    /// How many drawers came from the file at `path`, or from files under it.
    pub fn drawers_under(&self, path: &std::path::Path) -> Result<u64> {
        self.store.snapshot()?.drawer_count_under(&crate::mine::path_text(&disk::resolve(path)))
    }

    /// What is worth knowing on waking: the latest things that people and agents said or chose to keep, newest
    /// first, made up with the latest files if there are few.
    pub fn essentials(&self, wing: Option<&str>, most: usize) -> Result<Vec<Drawer>> {
        /// "Continue" and "yes, do that" tell nothing.
        const SHORTEST_TURN: usize = 30;
        let snapshot = self.store.snapshot()?;
        let rooms = snapshot.rooms_matching(&Filter { wing: wing.map(str::to_owned), ..Filter::default() })?;
        let mut drawers = snapshot.newest(&rooms, 8 * most)?;
        drawers.retain(|drawer| {
            let is_stale = drawer.replaced_by.is_some() || drawer.source.as_ref().is_some_and(|source| source.missing);
            !(is_stale || drawer.kind.is_tool() || (drawer.kind.is_speech() && drawer.text.len() < SHORTEST_TURN))
        });
        drawers.retain(|drawer| !drawer.task_status().is_some_and(crate::EventStatus::is_final));
        drawers.sort_by_key(|drawer| (drawer.kind.is_threaded(), drawer.kind == crate::Kind::Section));
        drawers.truncate(most);
        drawers.sort_by_key(|drawer| std::cmp::Reverse(drawer.said_at));
        snapshot.mask(&mut drawers).map(|()| drawers)
    }

    pub(crate) fn lock_request(&self) -> PalaceLockRequest<'_> {
        let Settings { lock_folder, folder, command, lock_patience, .. } = &self.settings;
        PalaceLockRequest { lock_folder, palace: folder, command, patience: *lock_patience }
    }

    /// Which other process holds the palace lock now, on any machine, and how.
    pub(crate) fn lock_holder(&self) -> Option<(Holder, Access)> {
        self.lock_request().holder().or_else(|| self.store.holder_elsewhere(PALACE_LOCK))
    }

    /// Takes the palace lock for a long job, and only then makes the palace if there is none.
    pub(crate) fn lock_to_write(&self, access: Access, job: &Job<'_>) -> Result<(Everywhere, PalaceLock)> {
        self.require_all_wings("run jobs on the whole palace")?;
        let here = self.lock_request().acquire(access, job)?;
        let everywhere = self.lock_everywhere(access, job)?;
        self.network_warning().inspect(|warning| job.notice(warning));
        self.store.prepare_to_write()?;
        Ok((everywhere, here))
    }

    fn lock_everywhere(&self, access: Access, job: &Job<'_>) -> Result<Everywhere> {
        let (began, limit, mut announced) = (Instant::now(), self.settings.lock_patience, false);
        loop {
            if let Some(lock) = self.store.try_lock_everywhere(PALACE_LOCK, access)? {
                return Ok(lock);
            }
            let holder = self.store.holder_elsewhere(PALACE_LOCK).map_or(Holder::Unknown, |(holder, _)| holder);
            if began.elapsed() >= limit {
                return Err(Error::Locked { palace: self.place().into(), holder, waited: limit });
            }
            if !std::mem::replace(&mut announced, true) {
                job.report(Progress::Waiting { palace: self.place().as_ref(), holder: &holder, limit });
            }
            job.proceed()?;
            std::thread::sleep(Duration::from_millis(100));
        }
    }
}
