//! Choosing the palace that a member's command acts on, and having the team's server run it there.
//!
//! A command follows the hooks: to the server in one of the team's projects, and to the machine's own
//! palace in any other. One that cannot follow them says so.

mod reach;
mod request;

use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use clap::Args;
use palace::Palace;
use palace::mine::SaidIn;
use serde_json::Value;

pub use self::reach::{Line, Reach};
use crate::app::config::Config;
use crate::app::net::team::{COMMANDS_ROUTE, Team, TeamProjects};
use crate::app::relay::{NOT_FOUND, Outcome, Request};
use crate::render::terminal::BOLD;
use crate::render::{self, Safe, warn};

/// How long a command may take on the server. A forget may rewrite its whole index.
const TIMEOUT: Duration = Duration::from_secs(3600);

/// How long is spent first on sending the turns that wait.
const SENDING: Duration = Duration::from_secs(10);

// The flags by which a member chooses a palace. A doc comment here would become the program's help.
#[derive(Debug, Args)]
pub struct Choice {
    /// With a team's server, act on its palace, whatever the folder
    #[arg(long, global = true, conflicts_with = "local")]
    team: bool,
    /// With a team's server, act on this machine's own palace, whatever the folder
    #[arg(long, global = true)]
    local: bool,
}

/// Whose project a command was typed in, or pointed at.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Project {
    Teams,
    Own,
    None,
}

/// A command on a machine that belongs to a team.
struct Routing<'a> {
    line: &'a Line<'a>,
    config: &'a Config,
    team: Team,
    /// The palace that knows the team's projects as hooks do.
    bookkeeping: Palace,
}

/// Runs a command on the team's server if that is where it belongs. Returns `None` if it is for this
/// process to run, on the machine's own palace.
pub fn route(line: &Line<'_>, choice: &Choice, config: &Config) -> Result<Option<ExitCode>> {
    let reach = line.reach();
    if choice.local || (reach == Reach::Machine && !choice.team) {
        return Ok(None);
    }
    let Some(team) = Team::of(config)? else {
        ensure!(
            !choice.team,
            "--team needs server_url in {}, and no --palace",
            config.file_path().display()
        );
        return Ok(None);
    };
    let bookkeeping = Palace::new(team.bookkeeping(config.settings()?));
    let routing = Routing {
        line,
        config,
        team,
        bookkeeping,
    };
    let project = if choice.team {
        Project::Teams
    } else {
        routing.project()?
    };
    let has_own_palace = config.open_without_model().exists();
    let has_own_share = match (project, reach) {
        // What is forgotten must also leave this machine, and the turns that it has yet to send.
        (Project::Teams | Project::None, Reach::Both) if line.is_forget() => !choice.team,
        (Project::None, Reach::Both) => has_own_palace,
        // `setup` files the agents' histories here, so this machine may have the team's turns too.
        (Project::Teams, Reach::Both | Reach::One) if line.is_forget() || line.name == "delete" => {
            has_own_palace && !choice.team
        }
        (Project::Teams, Reach::Both | Reach::One) => false,
        (Project::Teams, _) if line.name == "ui" => bail!(
            "the team's palace has its viewer at {}/ui/. For this machine's own, add --local",
            routing.team.url()
        ),
        (Project::Teams, Reach::Machine | Reach::Unrelayed) => bail!(
            "the team's palace is at {}, and `{}` cannot act on it from here. Run it on that \
             server, or add --local for this machine's own palace",
            routing.team.url(),
            line.name
        ),
        (Project::Own | Project::None, _) => {
            routing.explain_own_palace(project, has_own_palace);
            return Ok(None);
        }
    };
    routing.run(has_own_share).map(Some)
}

impl Routing<'_> {
    /// Tells whose project the command's folders are, or else the one that it was typed in.
    fn project(&self) -> Result<Project> {
        let folders = match self.line.folders() {
            Some(typed) => {
                let named =
                    |typed: &String| std::path::absolute(self.config.expand(Path::new(typed)));
                typed
                    .iter()
                    .map(named)
                    .collect::<Result<Vec<PathBuf>, _>>()?
            }
            None => Vec::from_iter(self.config.directory()),
        };
        let projects = TeamProjects::of(self.config);
        if folders
            .iter()
            .any(|folder| projects.include(SaidIn::now(folder)))
        {
            return Ok(Project::Teams);
        }
        let known = folders
            .first()
            .map(|folder| self.bookkeeping.miner().project_at(folder));
        Ok(match known.transpose()?.flatten() {
            Some(_) => Project::Own,
            None => Project::None,
        })
    }

    /// Says that the command acts on the machine's own palace, where the user may expect otherwise.
    fn explain_own_palace(&self, project: Project, has_own_palace: bool) {
        let url = self.team.url();
        if self.config.options.team_projects.is_empty() {
            warn(format_args!(
                "using this machine's own palace, since no project is shared with {url}. To share \
                 one, run `mempalace setup --share FOLDER`"
            ));
        } else if project == Project::None || self.line.is_forget() || !has_own_palace {
            let advice = match self.line.reach() {
                Reach::Both | Reach::One => ". For that, add --team",
                Reach::Machine | Reach::Unrelayed => "",
            };
            warn(format_args!(
                "using this machine's own palace, and not the team's at {url}{advice}"
            ));
        }
    }

    /// Runs the command on the server, and first on this machine if that has a share in it. A server
    /// that is away fails the command, but not that share.
    fn run(&self, has_own_share: bool) -> Result<ExitCode> {
        let request = request::of(self.line, self.config)?;
        // The same forget on this machine deals with the turns that wait. Any other command should
        // find them on the server. `doctor` reports those that cannot be sent.
        let is_alike_here = self.line.reach() == Reach::Both;
        if !(has_own_share && is_alike_here && self.line.is_forget())
            && let Err(error) = self.team.outbox().send(SENDING)
        {
            tracing::debug!("{error:#}");
        }
        let own = match has_own_share {
            true if is_alike_here => Some(request.clone()),
            true => self.forget_of_copies(&request)?,
            false => None,
        };
        let own = own.map(|request| self.config.order(request, None).carry_out());
        let own = own.transpose()?;
        let teams = self.relay(request).unwrap_or_else(|error| Outcome {
            code: 1,
            err: format!("mempalace: {error:#}\n"),
            ..Outcome::default()
        });
        self.show(own, teams)
    }

    /// Makes the request that forgets this machine's copies of the drawers which the team's palace is
    /// to forget, if it has any. A wing's name or a date would select other text here.
    fn forget_of_copies(&self, request: &Request) -> Result<Option<Request>> {
        let listed = self.relay(Request {
            wants_ids: true,
            ..request.clone()
        })?;
        let own_palace = self.config.open_without_model();
        let ids = own_palace.forget().held_among(listed.out.lines())?;
        let flags = ["yes", "json"].into_iter().filter(|it| self.line.has(it));
        let words = ["forget".into()]
            .into_iter()
            .chain(flags.map(|it| format!("--{it}")));
        Ok((!ids.is_empty()).then(|| Request {
            words: words.chain(ids).collect(),
            ..request.clone()
        }))
    }

    /// Has the server run the command.
    fn relay(&self, mut request: Request) -> Result<Outcome> {
        request.server = self.team.url().to_owned();
        request::locate(&mut request, self.line, self.config, &self.bookkeeping)?;
        request::hash_text(&mut request, self.line)?;
        if request::mask(&mut request, self.line) {
            warn("likely secrets were masked before this went to the team's server");
        }
        let answer = self
            .team
            .post(COMMANDS_ROUTE, &[], &serde_json::to_vec(&request)?, TIMEOUT);
        let answer = answer.context(match self.line.is_forget() {
            true => "the team's palace may still have it, so run this again",
            false => "the team's palace was not reached",
        })?;
        serde_json::from_value(answer).context("the team's server gave no outcome")
    }

    /// Prints what came of the command. A palace that has nothing of what was named is passed over if
    /// the other has more to say.
    fn show(&self, own: Option<Outcome>, teams: Outcome) -> Result<ExitCode> {
        let own = match own.filter(|own| own.code != NOT_FOUND) {
            None => return print(&teams),
            Some(own) if teams.code == NOT_FOUND => return print(&own),
            Some(own) => own,
        };
        let out = if self.line.wants_json() {
            let parsed = |outcome: &Outcome| serde_json::from_str::<Value>(&outcome.out).ok();
            let both = render::json::merged(
                parsed(&own).unwrap_or_else(|| serde_json::json!({})),
                serde_json::json!({"team": parsed(&teams)}),
            );
            format!("{both:#}\n")
        } else {
            let section = |title: &str, outcome: &Outcome| match render::is_terminal() {
                _ if outcome.out.is_empty() => String::new(),
                true => format!("{BOLD}{title}:{BOLD:#}\n{}", outcome.out),
                false => format!("{title}:\n{}", outcome.out),
            };
            section("On this machine", &own) + &section("On the team's server", &teams)
        };
        print(&Outcome {
            code: own.code.max(teams.code),
            out,
            err: attributed(&own.err, "on this machine") + &attributed(&teams.err, "for the team"),
        })
    }
}

/// Says of which palace each message speaks.
fn attributed(messages: &str, palace: &str) -> String {
    let line = |line: &str| match line.strip_prefix("mempalace: ") {
        Some(message) => format!("mempalace, {palace}: {message}\n"),
        None => format!("{line}\n"),
    };
    messages.lines().map(line).collect()
}

/// Prints an outcome as if this process had run the command.
fn print(outcome: &Outcome) -> Result<ExitCode> {
    write!(std::io::stderr(), "{}", Safe(&outcome.err))?;
    if render::is_terminal() {
        render::print(&with_styles_only(&outcome.out))?;
    } else {
        std::io::stdout().write_all(outcome.out.as_bytes())?;
    }
    Ok(if outcome.code == NOT_FOUND {
        ExitCode::FAILURE
    } else {
        outcome.code.into()
    })
}

/// Makes another machine's output harmless to a terminal, and keeps its colours.
fn with_styles_only(text: &str) -> String {
    let mut pieces = text.split("\x1b[");
    let mut safe = Safe(pieces.next().unwrap_or_default()).to_string();
    for piece in pieces {
        let is_style = piece
            .trim_start_matches(|c: char| c.is_ascii_digit() || c == ';')
            .starts_with('m');
        safe += &format!("{}[{}", if is_style { "\x1b" } else { "^[" }, Safe(piece));
    }
    safe
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_server_can_colour_text_but_not_drive_the_terminal() {
        assert_eq!(
            super::with_styles_only("\x1b[1;32ma\x1b[0m \x1b[2J\x1b]0;b\x07"),
            "\x1b[1;32ma\x1b[0m ^[[2J\\u{1b}]0;b\\u{7}"
        );
    }
}
