//! Which wing each turn of a conversation goes to. Hooks and mines both ask here, so they agree.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::path::Path;

use model::{Result, ids};
use sources::{Conversation, Role};

use super::finding::{Recorded, path_of};
use super::folder::Extent;
use super::registry::Registry;
use super::sql;
use crate::engine::Engine;

/// The wings of a conversation's turns.
#[derive(Debug, Clone, PartialEq)]
pub(crate) struct Wings {
    /// The wing of the folder in which it began.
    pub home: String,
    /// For each turn, the wing of another project that it was said in.
    pub elsewhere: Vec<Option<String>>,
}

impl From<String> for Wings {
    /// Puts a whole conversation in one wing.
    fn from(home: String) -> Self {
        Self {
            home,
            elsewhere: Vec::new(),
        }
    }
}

/// Places conversations, and stores the projects that they show.
pub(crate) struct Placer<'e> {
    engine: &'e Engine,
    registry: Registry,
    is_dry_run: bool,
    /// The key of the project, and the wing, of each directory in which a conversation began.
    starts: HashMap<(String, Recorded), (String, String)>,
    /// Whether it has seen anything that could change what a vanished folder is taken for.
    pub has_news: bool,
}

impl<'e> Placer<'e> {
    /// Makes a placer, which stores nothing in a dry run.
    pub fn new(engine: &'e Engine, is_dry_run: bool) -> Result<Self> {
        Ok(Self {
            engine,
            registry: Registry::load(engine)?,
            is_dry_run,
            starts: HashMap::new(),
            has_news: false,
        })
    }

    /// Returns the wings of a conversation's turns, or `None` if it names no folder.
    pub fn wings(&mut self, conversation: &Conversation) -> Result<Option<Wings>> {
        let key = ids::digest(["conversation", &conversation.key]);
        let stored = sql::directory_of(&self.engine.store.snapshot()?, &key)?;
        let Some(start) = stored.as_deref().or_else(|| first_directory(conversation)) else {
            return Ok(None);
        };
        let mut recorded = Recorded::new(
            conversation.remote.as_deref(),
            conversation.branch.as_deref(),
        );
        if recorded.remote.is_some() {
            recorded.remote_at = conversation.turns.iter().find_map(|turn| turn.said_at);
        }
        let (project, home) = self.start(start, recorded, conversation.turns.is_empty())?;
        let mut seen = HashMap::<_, Option<String>>::new();
        let mut elsewhere = Vec::new();
        for turn in &conversation.turns {
            let Some(directory) = turn.directory.as_deref().filter(|it| *it != start) else {
                elsewhere.push(None);
                continue;
            };
            let is_prompt = turn.role == Role::User;
            // A prompt can make a project of its folder, and so change the answer for the replies.
            if is_prompt && !seen.contains_key(&(directory, true)) {
                seen.clear();
            }
            let wing = match seen.entry((directory, is_prompt)) {
                Entry::Occupied(known) => known.into_mut(),
                Entry::Vacant(unknown) => {
                    let visited = self.visit(directory, &path_of(start), is_prompt)?;
                    let other = visited.filter(|(other, wing)| *other != project && *wing != home);
                    unknown.insert(other.map(|(_, wing)| wing))
                }
            };
            elsewhere.push(wing.clone());
        }
        Ok(Some(Wings { home, elsewhere }))
    }

    /// Returns the project's key and the wing of the directory in which a conversation began.
    fn start(
        &mut self,
        directory: &str,
        recorded: Recorded,
        is_empty: bool,
    ) -> Result<(String, String)> {
        let question = (directory.to_owned(), recorded);
        if let Some(answer) = self.starts.get(&question) {
            return Ok(answer.clone());
        }
        let answer = self.enter(directory, &question.1, self.is_dry_run || is_empty)?;
        if !is_empty {
            self.starts.insert(question, answer.clone());
        }
        Ok(answer)
    }

    /// Returns the project's key and the wing of a directory that a conversation went on to, unless
    /// it is no project of its own. A folder that nothing marks as one becomes one only when the
    /// user speaks there, since agents look into all sorts of folders.
    fn visit(
        &mut self,
        directory: &str,
        start: &Path,
        is_prompt: bool,
    ) -> Result<Option<(String, String)>> {
        let recorded = Recorded::default();
        let registry = &self.registry;
        let folder = registry.folder_of_work(&path_of(directory), &recorded);
        let began_in = registry.folder_of_work(start, &recorded).path;
        let is_akin = !registry.is_no_project(&began_in)
            && (folder.path.starts_with(&began_in) || began_in.starts_with(&folder.path));
        let is_sure = match registry.root_at(&folder.path) {
            _ if folder.extent == Extent::Repository && !folder.is_gone => true,
            Some(root) => root.extent > Extent::Visited || !is_akin,
            None => !is_akin && (is_prompt || folder.stated_wing().is_some()),
        };
        if !is_sure || folder.path == began_in || registry.is_no_project(&folder.path) {
            return Ok(None);
        }
        self.enter(directory, &recorded, self.is_dry_run).map(Some)
    }

    /// Returns the project's key and the wing of a directory, and stores the project unless this is
    /// only a look.
    fn enter(
        &mut self,
        directory: &str,
        recorded: &Recorded,
        is_look: bool,
    ) -> Result<(String, String)> {
        let folder = self.registry.folder_of_work(&path_of(directory), recorded);
        let placement = self.registry.place_recorded(&folder, recorded);
        let is_look = is_look || self.registry.is_no_project(&folder.path);
        let project = if is_look || placement.is_stored() {
            placement.project
        } else {
            self.has_news = true;
            let place = |registry: &Registry| registry.place_recorded(&folder, recorded);
            self.registry.store(self.engine, place)?
        };
        let root = self.registry.root_at(&folder.path);
        self.has_news |= !is_look && root.is_some_and(|root| root.is_guess);
        let wing = self.registry.wing_for(&project, directory);
        Ok((project.key, wing))
    }
}

/// Returns the directory in which a conversation began.
fn first_directory(conversation: &Conversation) -> Option<&str> {
    let first = || conversation.turns.first()?.directory.as_deref();
    conversation.working_directory.as_deref().or_else(first)
}
