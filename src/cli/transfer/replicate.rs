//! `replicate`, and the passphrase that it and `watch --replicate` need.

use std::io::IsTerminal;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Result, ensure};
use clap::Args;
use palace::replicate::{Replicator, Round};
use serde_json::{Value, json};

use crate::cli::status_if;
use crate::config::{Config, variable};
use crate::render::progress::watched;
use crate::render::{self, Safe, complain, counted, line};

const PASSPHRASE: &str = "MEMPALACE_REPLICATE_PASSPHRASE";

#[derive(Debug, Args)]
pub struct Replicate {
    /// A folder that Syncthing, Dropbox, git or the like carries between your machines
    folder: PathBuf,
    /// Stop once new text is searchable by its words, and leave the vectors to a server or the next mine
    #[arg(long)]
    no_embed: bool,
    /// Print the report as JSON
    #[arg(long)]
    json: bool,
}

impl Replicate {
    /// Fails if a file could not be used, after doing all the rest. One that has not fully arrived is no failure.
    pub fn run(&self, config: &Config) -> Result<ExitCode> {
        let (palace, mut replicator) = (config.open()?, replicator(config, &self.folder)?);
        let (round, words_only) = watched(|job| -> palace::Result<_> {
            let round = replicator.round(&palace, job)?;
            Ok((round, if self.no_embed { None } else { palace.embed_arrivals(job)? }))
        })?;
        round.problems.iter().for_each(complain);
        if self.json {
            render::print_json(&as_json(&round, words_only.as_deref()))?;
        } else {
            render::print(&as_text(&round, words_only.as_deref()))?;
        }
        Ok(status_if(round.problems.is_empty()))
    }
}

pub fn replicator(config: &Config, folder: &Path) -> Result<Replicator> {
    let folder = config.expand(folder);
    ensure!(!folder.is_file(), "{} is a file. Name a folder that your machines share", folder.display());
    let passphrase = variable(PASSPHRASE).map_or_else(|| ask(&folder), Ok)?;
    Ok(Replicator::new(&folder, passphrase))
}

fn ask(folder: &Path) -> Result<String> {
    let terminal = console::Term::stderr();
    let can_ask = terminal.is_term() && std::io::stdin().is_terminal();
    ensure!(can_ask, "there is no terminal to ask for the passphrase. Set {PASSPHRASE}");
    let read = |prompt: &str| terminal.write_str(prompt).and_then(|()| terminal.read_secure_line());
    if !Replicator::is_unused(folder)? {
        return Ok(read("Passphrase: ")?);
    }
    let passphrase = read("Choose a passphrase for all your machines. It cannot be recovered: ")?;
    ensure!(passphrase == read("Once more: ")?, "the two differ; nothing was written");
    Ok(passphrase)
}

/// One sentence.
pub fn summary(round: &Round) -> String {
    let merged = &round.merged;
    format!(
        "Received {} from {}, and sent {}.",
        counted(merged.added + merged.updated + merged.removed, "change"),
        counted(round.other_machines, "other machine"),
        counted(round.records_written, "record")
    )
}

fn as_text(round: &Round, words_only: Option<&str>) -> String {
    let mut out = summary(round) + "\n";
    let remarks = [
        (round.merged.rivals, "Kept", "text", "that lost to another edit, each as a drawer of its own"),
        (round.files_removed, "Removed", "older file", "from the folder, having written again what still holds"),
        (round.files_waiting, "Waiting for", "file", "to finish arriving. Run this again later"),
    ];
    for (count, action, noun, why) in remarks.into_iter().filter(|(count, ..)| *count > 0) {
        line!(out, "{action} {} {why}.", counted(count, noun));
    }
    if let Some(cause) = words_only {
        line!(out, "New text is found by its words only, for now: {}.", Safe(cause.trim_end_matches('.')));
    }
    out
}

fn as_json(round: &Round, words_only: Option<&str>) -> Value {
    json!({
        "machine": round.machine,
        "other_machines": round.other_machines,
        "files_read": round.files_read,
        "added": round.merged.added,
        "updated": round.merged.updated,
        "removed": round.merged.removed,
        "rivals": round.merged.rivals,
        "files_written": round.files_written,
        "records_written": round.records_written,
        "files_removed": round.files_removed,
        "files_waiting": round.files_waiting,
        "problems": round.problems,
        "words_only": words_only,
    })
}
