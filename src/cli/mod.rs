//! The command line. Each command is a struct of its flags with a `run` method.

mod doctor;
mod init;
mod kg;
mod mine;
mod read;
mod search;
mod tidy;

use std::process::ExitCode;
use std::sync::LazyLock;

use anyhow::Result;
use clap::{CommandFactory, Parser, Subcommand};

use crate::config::{Config, PalaceFlags};
use crate::render;

/// Scripts probe for an installation by the first two words.
pub static VERSION: LazyLock<String> = LazyLock::new(|| {
    format!(
        "{} (compatible; mempalace {}, an independent implementation)",
        crate::COMPATIBLE_WITH,
        env!("CARGO_PKG_VERSION")
    )
});

/// Local-first, verbatim memory for people who work with AI agents.
#[derive(Debug, Parser)]
#[command(name = "mempalace", display_name = "MemPalace", version = VERSION.as_str())]
#[command(infer_long_args = true, args_override_self = true)]
struct Cli {
    #[command(flatten)]
    flags: PalaceFlags,
    #[command(subcommand)]
    command: Option<Command>,
}

#[derive(Debug, Subcommand)]
enum Command {
    /// File a project, an agent's history, a chat export or documents
    Mine(mine::Mine),
    /// Find the passages that answer a question
    Search(search::Search),
    /// Print a drawer, with what was said around it
    Show(read::Show),
    /// Count what the palace holds
    Status(read::Status),
    /// Print a short text for an agent to start from
    WakeUp(read::WakeUp),
    /// Record and look up facts that hold for a span of time
    #[command(subcommand)]
    Kg(kg::Kg),
    /// Check the palace, and say what to do about anything wrong
    Doctor(doctor::Doctor),
    /// Rebuild what is derived, and salvage a damaged database
    Repair(doctor::Repair),
    /// Remove the drawers of project files that are gone or now ignored
    Sync(tidy::Sync),
    /// Serve the palace to agents over HTTP
    Serve(crate::mcp::Serve),
    /// Propose rooms for a project and write its mempalace.yaml (optional)
    Init(init::Init),
    /// File every message of the transcripts in a file or folder
    Sweep(mine::Sweep),
    /// Split terminal logs that hold several Claude Code sessions
    Split(tidy::Split),
}

/// 3.11.0 needed a daemon to queue writers. Here any process writes directly, so these change nothing.
#[derive(Debug, Default, clap::Args)]
struct Routing {
    #[arg(long, hide = true, conflicts_with = "direct")]
    daemon: bool,
    #[arg(long, hide = true)]
    direct: bool,
}

pub fn run() -> Result<ExitCode> {
    let Cli { flags, command } = Cli::parse();
    let Some(command) = command else {
        Cli::command().print_help()?;
        return Ok(ExitCode::SUCCESS);
    };
    let config = Config::load(&flags)?;
    match command {
        Command::Mine(command) => command.run(&config),
        Command::Search(command) => command.run(&config),
        Command::Show(command) => command.run(&config),
        Command::Status(command) => command.run(&config),
        Command::WakeUp(command) => command.run(&config),
        Command::Kg(command) => command.run(&config),
        Command::Doctor(command) => command.run(&config),
        Command::Repair(command) => command.run(&config),
        Command::Sync(command) => command.run(&config),
        Command::Serve(command) => command.run(&config),
        Command::Init(command) => command.run(&config),
        Command::Sweep(command) => command.run(&config),
        Command::Split(command) => command.run(),
    }
}

/// Says that there is no palace, and gives `status` back.
fn no_palace(config: &Config, json: bool, status: ExitCode) -> Result<ExitCode> {
    if json {
        render::print_json(&serde_json::json!({"error": format!("No palace found at {}", config.palace.display())}))?;
    } else {
        render::print(&render::classic::no_palace(&config.palace))?;
    }
    if ["chroma.sqlite3", "sqlite_exact.sqlite3"].iter().any(|name| config.palace.join(name).exists()) {
        render::complain(
            "that folder holds a palace of the Python program, which this version leaves untouched and does not read",
        );
    }
    Ok(status)
}

fn status_if(is_success: bool) -> ExitCode {
    if is_success { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}

/// Tells of a wing or room that does not exist, and names the one that was probably meant.
fn suggest_names(palace: &palace::Palace, wing: Option<&str>, room: Option<&str>) -> Result<()> {
    let status = palace.status()?;
    let wings: Vec<_> = status.wings().map(|(name, _)| name).collect();
    let rooms: Vec<_> = status.rooms.iter().map(|each| each.room.as_str()).collect();
    for (noun, typed, known) in [("wing", wing, wings), ("room", room, rooms)] {
        if let Some(typed) = typed.filter(|typed| !known.contains(typed)) {
            let hint = palace::nearest_name(typed, known).map(|name| format!("Did you mean {name:?}?"));
            render::complain(format_args!(
                "there is no {noun} {typed:?}. {}",
                hint.as_deref().unwrap_or("`mempalace status` lists them.")
            ));
        }
    }
    Ok(())
}
