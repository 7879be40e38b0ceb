//! What an entry in a host's settings needs to reach the palace that the shell reaches. Hosts pass
//! on little of the environment, and a desktop program has none of the shell's.

use std::path::PathBuf;

use anyhow::{Result, ensure};
use serde_json::{Map, Value};

use super::{Config, Options, PalaceFlags, read_object};
use crate::env::variable;

const POSTGRES_KEYS: [&str; 3] = [
    "pgvector_dsn",
    "pgvector_namespace",
    "pgvector_shared_namespace",
];

const TEAM_KEYS: [&str; 5] = [
    "server_url",
    "server_token",
    "allow_plain_http",
    "team_projects",
    "mcp_team_without_project",
];

const ENDPOINT_KEYS: [&str; 6] = [
    "embedding_model",
    "embedding_api_url",
    "embedding_api_model",
    "embedding_api_key",
    "embedding_api_query_prefix",
    "embedding_api_passage_prefix",
];

/// The flags that a hook and a stdio server take beside [`PalaceFlags`].
#[derive(Debug, Clone, Default, clap::Args)]
pub struct EntryFlags {
    /// The settings folder, in place of MEMPALACE_CONFIG_DIR
    #[arg(long, global = true, value_name = "PATH")]
    config_dir: Option<PathBuf>,
    /// Say which palace would be used, and do nothing else
    #[arg(long = "where", global = true, hide = true)]
    pub asks_where: bool,
}

impl EntryFlags {
    /// Adds the settings folder to the flags that choose a palace.
    pub fn with(&self, flags: PalaceFlags) -> PalaceFlags {
        PalaceFlags {
            folder: self.config_dir.clone(),
            ..flags
        }
    }
}

impl Config {
    /// Tells whether the palace is in PostgreSQL.
    pub fn is_on_postgres(&self) -> bool {
        self.postgres.is_some()
    }

    /// Returns the value of `--backend`, if it was given.
    pub fn named_backend(&self) -> Option<&str> {
        self.flags.backend.as_deref()
    }

    /// Returns the address of the team's server, unless `--palace` beats it.
    pub fn team_server(&self) -> Option<&str> {
        let url = self.options.server_url.as_deref();
        url.filter(|_| !self.is_named)
    }

    /// Tells whether `--palace` keeps this process from a team's server or a palace in PostgreSQL
    /// that the settings choose.
    pub fn overrides_connection(&self) -> bool {
        let backend = self.options.backend.as_deref();
        let chooses_postgres =
            backend.is_some_and(|name| super::is_postgres(name).unwrap_or(false));
        self.is_named
            && (self.options.server_url.is_some() || chooses_postgres && !self.is_on_postgres())
    }

    /// Says where text goes, without any secret. Fails if a palace in PostgreSQL cannot be reached.
    pub fn destination(&self) -> Result<String> {
        let palace = match self.postgres {
            Some(_) => {
                self.open_without_model().engine().store.snapshot()?;
                self.place()
            }
            None => store::disk::resolve(&self.palace),
        };
        let team = self.team_server().map(|url| format!(" and {}", url.trim()));
        Ok(format!("{}{}", palace.display(), team.unwrap_or_default()))
    }

    /// Returns the keys that `config.json` lacks for a process to reach the same palace, server and
    /// embeddings endpoint without this one's variables. Fails if the file has another value for one of them.
    pub fn unsaved_connection(&self) -> Result<Map<String, Value>> {
        let file = read_object(&self.file_path())?;
        let in_file = serde_json::to_value(serde_json::from_value::<Options>(file.into())?)?;
        let unset = serde_json::to_value(Options::default())?;
        let in_use = serde_json::to_value(&self.options)?;
        let of_postgres = POSTGRES_KEYS.iter().filter(|_| self.is_on_postgres());
        let of_team = TEAM_KEYS.iter().filter(|_| self.team_server().is_some());
        let uses_endpoint = self.options.embedding_model.as_deref() == Some("openai-compat");
        let of_endpoint = ENDPOINT_KEYS.iter().filter(|_| uses_endpoint);
        let mut unsaved = Map::new();
        for &key in of_postgres.chain(of_team).chain(of_endpoint) {
            if in_use[key] != in_file[key] {
                ensure!(
                    in_file[key] == unset[key],
                    "MEMPALACE_{} differs from {key} in {}, and agents can follow only the file. \
                     Unset the variable or change the file, and run this again",
                    key.to_uppercase(),
                    self.file_path().display()
                );
                unsaved.insert(key.into(), in_use[key].clone());
            }
        }
        let is_by_variable = !self.is_named
            && self.flags.backend.is_none()
            && self.options.backend.is_none()
            && variable("MEMPALACE_BACKEND").is_some();
        if is_by_variable && self.is_on_postgres() {
            unsaved.insert("backend".into(), "pgvector".into());
        }
        // An entry that named this palace would not use the team's server.
        if self.team_server().is_some() && self.palace != self.usual_palace() {
            ensure!(
                self.options.palace_path.is_none(),
                "a variable names another palace than palace_path in {}, and agents on a team can \
                 follow only the file. Unset the variable or change the file, and run this again",
                self.file_path().display()
            );
            unsaved.insert("palace_path".into(), self.palace.to_string_lossy().into());
        }
        Ok(unsaved)
    }
}
