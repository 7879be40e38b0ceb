//! Forgetting in what this machine keeps for teams' servers: the outboxes, and the redactor that
//! later turns pass before they leave.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result};
use model::Job;
use palace::forget::Target;
use palace::recall::Delivery;
use palace::{Palace, Settings};
use store::disk;
use store::locks::{Access, FileLock};

use super::Team;
use super::outbox::deliveries_in;
use crate::app::config::Config;

/// How long to wait for a process that is sending, which is longer than any one request of its takes.
const TIMEOUT: Duration = Duration::from_secs(60);

/// Takes the target out of the turns that wait for any team's server or were refused by one, or
/// without `apply` only looks. A string is also kept out of later turns. Returns how many files had
/// any of it.
pub fn forget_in_outboxes(config: &Config, target: &Target, apply: bool) -> Result<u64> {
    let mut changed = 0;
    for folder in team_folders(config) {
        if apply && target.is_string() {
            let palace = bookkeeping(config, &folder)?;
            palace.forget().apply(target, &Job::unattended())?;
        }
        let outbox = folder.join("outbox");
        if outbox.is_dir() {
            changed += forget_in(&outbox, target, apply)?;
        }
    }
    Ok(changed)
}

/// Lets a forgotten string into the turns that are sent from now on. Returns whether it had been kept
/// out of any.
pub fn lift_in_outboxes(config: &Config, target: &Target) -> Result<bool> {
    let mut is_lifted = false;
    for folder in team_folders(config) {
        let palace = bookkeeping(config, &folder)?;
        if palace.exists() {
            is_lifted |= palace.forget().lift(target, &Job::unattended())?;
        }
    }
    Ok(is_lifted)
}

/// Returns the folder of the present team and of every earlier one, unless the user named a palace
/// or is a client of this machine's server.
fn team_folders(config: &Config) -> BTreeSet<PathBuf> {
    if config.is_named || config.member().is_some() {
        return BTreeSet::new();
    }
    let entries = fs::read_dir(config.folder.join("teams")).into_iter();
    let folders = entries.flatten().flatten().map(|entry| entry.path());
    let present = Team::of(config).ok().flatten().map(|team| team.folder);
    folders.filter(|it| it.is_dir()).chain(present).collect()
}

fn bookkeeping(config: &Config, folder: &Path) -> Result<Palace> {
    Ok(Palace::new(Settings {
        folder: folder.to_owned(),
        postgres: None,
        python: Default::default(),
        ..config.settings()?
    }))
}

fn forget_in(outbox: &Path, target: &Target, apply: bool) -> Result<u64> {
    let redactor = target.redactor()?;
    let _alone = FileLock::acquire(&outbox.join("lock"), Access::Exclusive, TIMEOUT)?
        .context("another process is still sending the outbox. Try again")?;
    let mut changed = 0;
    for path in [
        deliveries_in(outbox),
        deliveries_in(&outbox.join("refused")),
    ]
    .concat()
    {
        let failed = |action: &str| format!("cannot {action} {}", path.display());
        let bytes = fs::read(&path).with_context(|| failed("read"))?;
        let rest = match serde_json::from_slice::<Delivery>(&bytes) {
            Ok(old) => {
                let mut new = old.clone();
                let is_left = new.forget(target, &redactor);
                if is_left && new == old {
                    continue;
                }
                is_left.then(|| serde_json::to_vec(&new).expect("plain fields"))
            }
            // No server will take it, but it may still hold a string.
            Err(_) => match redactor.text(&String::from_utf8_lossy(&bytes)).changed() {
                Some(text) => Some(text.into_inner().into_bytes()),
                None => continue,
            },
        };
        changed += 1;
        match rest {
            _ if !apply => {}
            Some(rest) => disk::replace_file(&path, &[&rest]).with_context(|| failed("write"))?,
            None => fs::remove_file(&path).with_context(|| failed("remove"))?,
        }
    }
    Ok(changed)
}
