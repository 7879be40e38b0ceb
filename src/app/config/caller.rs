//! What a command knows of whoever typed it: their folder, their project and their input.
//!
//! A command that a team's server runs was typed on another machine. It learns these from the
//! member's request, and never from the server's own folders.

use std::io::Read;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use palace::placement::Stated;
use palace::{Palace, Settings};

use super::{Config, PalaceFlags};
use crate::app::relay::{Client, Order, Request};

impl Config {
    /// Reads the configuration for a command that another process has relayed.
    pub fn for_order(order: Order) -> Result<Self> {
        let (palace, backend) = order.flags.clone();
        let mut config = Self::load(&PalaceFlags {
            palace,
            backend,
            folder: None,
        })?;
        if order.client.is_some() {
            // Nothing is mined from here, so no relative path that a member gives can name a source.
            let folder = Some(config.palace.clone()).filter(|folder| folder.is_dir());
            std::env::set_current_dir(folder.unwrap_or_else(std::env::temp_dir))?;
        }
        config.order = Some(order.into());
        Ok(config)
    }

    /// Makes the order by which another process runs `request` on this palace.
    pub fn order(&self, request: Request, client: Option<Client>) -> Order {
        let flags = (self.flags.palace.clone(), self.flags.backend.clone());
        Order {
            request,
            flags,
            client,
        }
    }

    /// Returns whether another process relayed the command, and will show what it prints.
    pub fn is_relayed(&self) -> bool {
        self.order.is_some()
    }

    /// Returns the request of the member for whom a server runs the command, if one does.
    pub fn member(&self) -> Option<&Request> {
        let order = self.order.as_deref()?;
        order.client.as_ref().and(Some(&order.request))
    }

    /// Returns the palace as a server's client may use it, or `None` if the command is the user's
    /// own.
    pub(super) fn open_for_client(&self) -> Result<Option<Palace>> {
        let Some(client) = self.order.as_ref().and_then(|order| order.client.as_ref()) else {
            return Ok(None);
        };
        let palace = Palace::new(Settings {
            read_only: client.is_read_only,
            ..self.settings_with(self.model_choice()?)
        });
        match &client.secret {
            Some(secret) => palace
                .for_bearer(secret)?
                .context("the token has been revoked")
                .map(Some),
            None => Ok(Some(palace)),
        }
    }

    /// Returns the folder that the command was typed in, if that is on this machine.
    pub fn directory(&self) -> Option<PathBuf> {
        std::env::current_dir()
            .ok()
            .filter(|_| self.member().is_none())
    }

    /// Returns the project that a member's command was typed in, as their machine names it.
    fn stated_project(&self) -> Option<Stated<'_>> {
        let member = self.member()?;
        Some(Stated {
            wing: member.wing.as_deref()?,
            identity: &member.project,
            directory: None,
        })
    }

    /// Returns the wing of the project that the command was typed in, if it was typed in one.
    pub fn project_here(&self, palace: &Palace) -> Result<Option<String>> {
        let miner = palace.miner();
        Ok(match (self.stated_project(), self.directory()) {
            (Some(stated), _) => Some(miner.wing_of_stated(stated)?),
            (None, Some(here)) => miner.project_at(&here)?.map(|project| project.wing),
            (None, None) => None,
        })
    }

    /// Returns the wing that text from the command's folder goes to, even if that is no project.
    pub fn wing_here(&self, palace: &Palace) -> Result<Option<String>> {
        match self.directory() {
            Some(here) => Ok(Some(palace.miner().wing_at(&here)?)),
            None => self.project_here(palace),
        }
    }

    /// Stores the command's project if it is new, so that no other gets the wing in which text has
    /// just been filed for it.
    pub fn register_project(&self, palace: &Palace) -> Result<()> {
        if let Some(stated) = self.stated_project() {
            palace.miner().admit(stated)?;
        } else if let Some(here) = self.directory() {
            palace.miner().register(&here)?;
        }
        Ok(())
    }

    /// Reads up to `limit` bytes of a file that the command names, or of standard input for `-`.
    pub fn read_input(&self, path: &Path, limit: u64) -> Result<Vec<u8>> {
        let is_standard = path == Path::new("-");
        let name = if is_standard {
            "standard input".into()
        } else {
            path.to_string_lossy()
        };
        let failed = || format!("cannot read {name}");
        let source: Box<dyn Read> = match &self.order {
            Some(order) => {
                let sent = order.request.inputs.get(&*path.to_string_lossy());
                Box::new(sent.with_context(failed)?.as_bytes())
            }
            None if is_standard => Box::new(std::io::stdin()),
            None => Box::new(std::fs::File::open(path).with_context(failed)?),
        };
        let mut bytes = Vec::new();
        source
            .take(limit)
            .read_to_end(&mut bytes)
            .with_context(failed)?;
        Ok(bytes)
    }
}
