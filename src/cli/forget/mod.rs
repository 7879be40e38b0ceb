//! `forget` and `secrets`.

mod report;

use std::io::IsTerminal;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result, bail};
use clap::Args;
use clap::builder::{PossibleValuesParser, TypedValueParser};
use model::{ErrorKind, Kind};
use palace::Palace;
use palace::forget::{Forgetting, Target};
use serde_json::json;
use store::disk::path_text;

use self::report::Outcome;
pub(super) use self::report::whereabouts;
use crate::app::config::Config;
use crate::app::hints::{no_palace, suggest_names};
use crate::app::net::team;
use crate::render::progress::watched;
use crate::{render, time};

/// How much of standard input is read. It is more than can be forgotten at once, so that endless
/// input ends in the library's refusal.
const MAX_INPUT_BYTES: u64 = 1 << 20;

#[derive(Debug, clap::Subcommand)]
#[command(defer = true)]
pub enum Command {
    /// Remove drawers, a source, a wing, old text or a string from every file of the palace
    Forget(Forget),
    /// List the likely keys, tokens and passwords in the palace
    Secrets(Secrets),
}

impl Command {
    /// Runs `forget` or `secrets`.
    pub fn run(&self, config: &Config) -> Result<ExitCode> {
        match self {
            Self::Forget(command) => command.run(config),
            Self::Secrets(command) => command.run(config),
        }
    }
}

#[derive(Debug, Args)]
pub struct Forget {
    /// Drawers' ids, or their short ids. With nothing named, an interrupted forget is finished
    #[arg(value_name = "ID", group = "target")]
    ids: Vec<String>,
    /// All that came from this file or folder, or has this source name. May be repeated
    #[arg(long, value_name = "PATH", group = "target")]
    source: Vec<PathBuf>,
    /// The conversation that has this drawer, and no other of its export. May be repeated
    #[arg(long, value_name = "ID", group = "target")]
    conversation: Vec<String>,
    /// All the drawers, events and tasks of this wing; with --before, its old drawers. May be repeated
    #[arg(long, group = "target")]
    wing: Vec<String>,
    /// The drawers that were said or written before this ISO date or time
    #[arg(long, value_name = "DATE", conflicts_with_all = ["ids", "source", "conversation", "text"])]
    before: Option<String>,
    /// With --before, only drawers of this kind. May be repeated
    #[arg(long, requires = "before", value_parser = kinds())]
    kind: Vec<Kind>,
    /// These words, in any letter case, wherever they occur; the text around them stays. `-` reads them from standard input
    #[arg(
        long,
        value_name = "STRING",
        group = "target",
        allow_hyphen_values = true
    )]
    text: Vec<String>,
    /// With --text, take the string out of longer words too
    #[arg(long)]
    inside_words: bool,
    /// With --source or --conversation, take the turns that other conversations hold too
    #[arg(long)]
    shared: bool,
    /// Let a forgotten --text into later text, or new files into a forgotten --source folder
    #[arg(long, conflicts_with_all = ["ids", "conversation", "wing", "before", "shared"])]
    lift: bool,
    /// Do it. Without this, only show what would go
    #[arg(long)]
    yes: bool,
    /// Print the result as JSON
    #[arg(long)]
    json: bool,
}

fn kinds() -> impl TypedValueParser<Value = Kind> {
    PossibleValuesParser::new(Kind::ALL.map(Kind::name)).map(|name| {
        let named = Kind::ALL.into_iter().find(|kind| kind.name() == name);
        named.expect("the parser takes no other name")
    })
}

impl Forget {
    fn run(&self, config: &Config) -> Result<ExitCode> {
        let palace = config.open()?;
        let target = self.target(config)?;
        if self.lift {
            return self.lift(config, &palace, target);
        }
        if let Some(target) = &target
            && config.member().is_some_and(|it| it.wants_ids)
        {
            render::print(&palace.forget().ids_of(target)?.join("\n"))?;
            return Ok(ExitCode::SUCCESS);
        }
        let unsent = match &target {
            Some(target) => team::forget_in_outboxes(config, target, self.yes)?,
            None => 0,
        };
        if !palace.exists() && unsent == 0 {
            return no_palace(config, self.json, ExitCode::FAILURE);
        }
        let forget = palace.forget().taking_shared_turns(self.shared);
        let has_finished = watched(|job| forget.finish(job))?;
        if has_finished {
            render::warn("finished an earlier forget, which had been interrupted");
        }
        let Some(target) = target else {
            if !has_finished {
                bail!(
                    "say what to forget: give drawers' ids, --source, --wing, --before or --text"
                );
            }
            return Ok(ExitCode::SUCCESS);
        };
        let done = watched(|job| {
            if self.yes {
                forget.apply(&target, job)
            } else {
                forget.preview(&target, job)
            }
        });
        let done = match done {
            Err(error) if error.kind() == ErrorKind::NotFound && unsent > 0 => {
                Forgetting::default()
            }
            done => done.map_err(|error| match forget.is_unfinished() {
                Ok(true) => anyhow::Error::from(error)
                    .context("the forget is not finished; `mempalace forget` finishes it"),
                _ => anyhow::Error::from(error).context("nothing was forgotten"),
            })?,
        };
        let outcome = Outcome {
            target: &target,
            done: &done,
            is_applied: self.yes,
            takes_shared_turns: self.shared,
            unsent,
        };
        if self.json {
            render::print_json(&outcome.json())?;
        } else {
            render::print(&outcome.text())?;
        }
        Ok(ExitCode::SUCCESS)
    }

    /// Lifts a forgotten string or folder. That removes nothing, so it needs no preview.
    fn lift(&self, config: &Config, palace: &Palace, target: Option<Target>) -> Result<ExitCode> {
        let target = target.context("say what to lift: give --text or --source")?;
        let mut is_lifted = team::lift_in_outboxes(config, &target)?;
        if palace.exists() {
            is_lifted |= watched(|job| palace.forget().lift(&target, job))?;
        }
        if !is_lifted {
            bail!("nothing was lifted, since that is not kept out. Give it as it was forgotten");
        }
        if self.json {
            render::print_json(&json!({"lifted": true}))?;
        } else if target.is_string() {
            render::print("Later text may have it again. What was cut out stays out.\n")?;
        } else {
            render::print(
                "New files there are mined again. Those that were forgotten stay out.\n",
            )?;
        }
        Ok(ExitCode::SUCCESS)
    }

    /// Returns what the flags name, or `None` if they name nothing.
    fn target(&self, config: &Config) -> Result<Option<Target>> {
        if self.inside_words && self.text.is_empty() {
            bail!("--inside-words needs --text");
        }
        if self.shared && self.source.is_empty() && self.conversation.is_empty() {
            bail!("--shared needs --source or --conversation");
        }
        let period = time::period(("", None), ("--before", self.before.as_deref()))?;
        let target = if let Some(before) = period.before {
            Target::Aged {
                before,
                wings: self.wing.clone(),
                kinds: self.kind.clone(),
            }
        } else if self.before.is_some() {
            bail!("--before needs a date, such as 2026-03-01");
        } else if let Some(member) = config.member().filter(|it| !it.hashed_text.is_empty()) {
            Target::Hashed(member.hashed_text.clone())
        } else if let Some(text) = self.text.first() {
            if self.text.iter().any(|other| other != text) {
                bail!("give one --text at a time");
            }
            let text = match text.as_str() {
                "-" => from_standard_input(config)?,
                _ => text.clone(),
            };
            if self.inside_words {
                Target::Substring(text)
            } else {
                Target::Text(text)
            }
        } else if !self.conversation.is_empty() {
            Target::SourcesOf(self.conversation.clone())
        } else if !self.source.is_empty() {
            let expanded = |path: &PathBuf| path_text(&config.expand(path));
            Target::Sources(self.source.iter().map(expanded).collect())
        } else if !self.wing.is_empty() {
            Target::Wings(self.wing.clone())
        } else if !self.ids.is_empty() {
            Target::Drawers(self.ids.clone())
        } else {
            return Ok(None);
        };
        Ok(Some(target))
    }
}

fn from_standard_input(config: &Config) -> Result<String> {
    if std::io::stdin().is_terminal() {
        render::warn("paste the text to forget, then Ctrl-D on a line of its own");
    }
    let bytes = config.read_input("-".as_ref(), MAX_INPUT_BYTES)?;
    Ok(sources::decode::decode(&bytes)
        .context("standard input is not text")?
        .into())
}

#[derive(Debug, Args)]
pub struct Secrets {
    /// Only in this wing
    #[arg(long)]
    wing: Option<String>,
    /// Print the list as JSON
    #[arg(long)]
    json: bool,
}

impl Secrets {
    fn run(&self, config: &Config) -> Result<ExitCode> {
        let palace = config.open()?;
        if !palace.exists() && !self.json {
            return no_palace(config, false, ExitCode::SUCCESS);
        }
        suggest_names(&palace, self.wing.as_deref(), None)?;
        let secrets = watched(|job| palace.forget().secrets(self.wing.as_deref(), job))?;
        if self.json {
            render::print_json(&report::secrets_json(&secrets))?;
        } else {
            render::print(&report::secrets(&secrets))?;
        }
        Ok(ExitCode::SUCCESS)
    }
}
