//! The projects of a team's members, which its server knows only by what their machines say.
//!
//! A member's folders are not on the server, so such a project has no root. It counts as named,
//! which keeps it apart from what is left of a project that was joined to another.
//!
//! A remote *draws* a project's text to its wing, whatever the folder is called. A *claim* only keeps
//! namesakes out of a wing. Projects without a remote leave claims, and so do limited tokens, which
//! could otherwise draw the text of a project that is not theirs into a wing that they read.

use std::path::Path;

use model::{Error, Result, ids, names};
use serde::{Deserialize, Serialize};

use super::finding::{Recorded, path_of};
use super::folder::{self, remote_key};
use super::registry::Registry;
use super::sql::{self, Project};
use crate::engine::Engine;

/// How the key of a claim begins that a limited token left for a remote.
const HOSTED_CLAIM: &str = "claim_hosted_";

/// How the key of a claim begins that a project without a remote left.
pub(crate) const UNHOSTED_CLAIM: &str = "claim_unhosted_";

/// What tells a member's project from its namesakes. It is empty if the user named the wing, whose
/// name is then all that counts. It is sent over HTTP, so its fields are a format.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Identity {
    /// Its remote as `host/path`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub remote: Option<String>,
    /// Its key on the member's machine, which it keeps when it is given a remote.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub key: Option<String>,
}

impl Identity {
    /// Returns whether it tells nothing.
    pub fn is_empty(&self) -> bool {
        self.remote.is_none() && self.key.is_none()
    }
}

/// What a member's machine says of a project.
#[derive(Debug, Clone, Copy)]
pub struct Stated<'a> {
    /// The wing that it has on that machine.
    pub wing: &'a str,
    pub identity: &'a Identity,
    /// The folder that the text came from, which a split may have sent apart.
    pub directory: Option<&'a str>,
}

impl Stated<'_> {
    /// Lists the keys of the claims that it may have left. The first is the one that it would leave now.
    fn claims(&self) -> impl Iterator<Item = String> {
        let Identity { remote, key } = self.identity;
        let marks = [(HOSTED_CLAIM, remote), (UNHOSTED_CLAIM, key)].into_iter();
        marks.filter_map(|(kind, mark)| {
            Some(kind.to_owned() + &ids::digest([self.wing, mark.as_ref()?]))
        })
    }
}

impl Registry {
    /// Returns what a team's server is to know the project by that has `wing` here. The checkout at
    /// `directory` speaks for its project.
    pub fn identity_of(&self, wing: &str, directory: Option<&str>) -> Identity {
        let here = directory.map(|directory| {
            let folder = self.folder_of_work(&path_of(directory), &Recorded::default());
            (self.place_work(&folder).project, folder.remote)
        });
        let found = (here.filter(|(project, _)| project.wing == wing))
            .or_else(|| Some((self.projects_in(wing).next()?.clone(), None)));
        let Some((project, remote)) = found.filter(|(project, _)| !project.is_named) else {
            return Identity::default();
        };
        let mut roots = self.roots_of(project.row_id);
        Identity {
            remote: remote.or_else(|| roots.find_map(|it| it.remote.clone())),
            key: Some(project.key),
        }
    }

    /// Returns the wing for a member's project, without storing anything. One that is new gets the
    /// wing that [`Self::admit`] would give it.
    pub fn wing_of_stated(&self, stated: Stated<'_>) -> Result<String> {
        if stated.identity.is_empty() {
            return Ok(self.routes.follow(stated.wing, stated.directory));
        }
        let is_malformed = |remote: &String| remote.contains('@') || !remote.contains('/');
        if stated.identity.remote.as_ref().is_some_and(is_malformed) {
            return Err(Error::invalid("a remote must be HOST/PATH, with no login"));
        }
        let project = self.project_of_stated(stated);
        let wing = self.wing_for(&project, stated.directory.unwrap_or_default());
        Ok(names::entity("wing", &wing)?.to_owned())
    }

    /// Returns the wing for a member's text, and stores its project or its claim if that is new.
    pub fn admit(&mut self, engine: &Engine, stated: Stated<'_>) -> Result<String> {
        let wing = self.wing_of_stated(stated)?;
        let Some(claim) = stated.claims().next() else {
            return Ok(wing);
        };
        let Some(token) = engine.store.limit() else {
            self.store(engine, |it| it.placement_of(it.project_of_stated(stated)))?;
            return self.wing_of_stated(stated);
        };
        let project = self.project_of_stated(stated);
        let is_claimed = self.projects.iter().any(|it| it.key == claim);
        if project.row_id == 0 && !is_claimed && token.has_wing(&project.wing) {
            engine.store.prepare_to_write()?;
            let store = engine.store.as_owner();
            let tx = store.begin()?;
            let claim = Project {
                key: claim,
                ..project
            };
            sql::put_project(&tx, &tx.redactor()?, &claim)?;
            tx.commit()?;
        }
        Ok(wing)
    }

    /// Returns the stored project or claim of a member's project, or else a new one. That takes the
    /// stated wing unless a namesake has it, so a wing that no project is known to have stays in use.
    fn project_of_stated(&self, stated: Stated<'_>) -> Project {
        let remote = stated.identity.remote.as_deref();
        // A project keeps its key when a part of its remote is forgotten.
        let redacted = remote.map(|remote| self.redactor.path(remote));
        let known = remote.and_then(|remote| self.with_remote(remote));
        if let Some(known) = known.or_else(|| self.with_remote(redacted.as_ref()?)) {
            return known.clone();
        }
        let mut claims = stated.claims();
        let claim = claims.find_map(|key| self.projects.iter().find(|it| it.key == key));
        if let Some(claim) = claim.filter(|_| remote.is_none()) {
            return claim.clone();
        }
        let mut wing = self.routes.follow(stated.wing, stated.directory);
        wing = claim.map_or_else(
            || self.redactor.name(&wing).to_string(),
            |it| it.wing.clone(),
        );
        // Projects without a remote have nothing but their names by which to meet.
        let is_newcomer = remote.is_some() && claim.is_none();
        let is_namesake = |other: &Project| {
            Some(other) != claim
                && (self.is_hosted(other) || is_newcomer && self.is_unhosted(other))
        };
        if self.projects_in(&wing).any(is_namesake) {
            let names = folder::wing_names(stated.wing, Path::new(""), remote);
            wing = self.free_wing(names.skip(1));
        }
        Project {
            row_id: 0,
            key: match redacted {
                Some(remote) => remote_key(&remote),
                None => stated.claims().next().unwrap_or_default(),
            },
            wing,
            is_named: true,
            has_documents: false,
        }
    }

    fn projects_in(&self, wing: &str) -> impl Iterator<Item = &Project> {
        self.projects.iter().filter(move |it| it.wing == wing)
    }

    /// Returns whether a project is known to have a remote: a root's, or one that a member sent.
    fn is_hosted(&self, project: &Project) -> bool {
        let mut roots = self.roots_of(project.row_id).peekable();
        match roots.peek() {
            Some(_) => roots.any(|root| root.remote.is_some()),
            None => project.is_named && !project.key.starts_with(UNHOSTED_CLAIM),
        }
    }

    /// Returns whether a project is known to have no remote, and has its wing by its folder's name.
    fn is_unhosted(&self, project: &Project) -> bool {
        let is_seen = self.roots_of(project.row_id).any(|root| !root.is_guess);
        project.key.starts_with(UNHOSTED_CLAIM)
            || (is_seen && !project.is_named && !self.is_hosted(project))
    }
}
