//! The command line. Each command is a struct of its flags with a `run` method.

mod agents;
mod audit;
mod coordination;
mod daemon;
mod doctor;
mod drawers;
mod forget;
mod graph;
mod help;
mod init;
mod kg;
mod leftovers;
mod llm;
pub(crate) mod migrate;
mod mine;
mod names;
mod normalize;
mod plan;
mod read;
mod rooms;
mod search;
mod tidy;
mod token;
mod transfer;
mod wings;

use std::io::BufRead;
use std::process::ExitCode;
use std::sync::LazyLock;

use anyhow::Result;
use clap::{CommandFactory, FromArgMatches, Parser, Subcommand};

use self::daemon::Routing;
pub(crate) use self::transfer::replicate;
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

// Deferred, so that a run defines the flags of its own command only.
#[derive(Debug, Subcommand)]
#[command(defer = true)]
enum Command {
    /// File a project, an agent's history, a chat export or documents
    Mine(mine::Mine),
    /// Find the passages that answer a question
    Search(search::Search),
    /// Print a drawer, with what was said around it
    Show(read::Show),
    /// List drawers, the latest first
    List(drawers::List),
    /// Keep a note, word for word
    Add(drawers::Add),
    /// Delete drawers for good; mining does not bring them back
    Delete(drawers::Delete),
    /// Count what the palace holds
    Status(read::Status),
    /// Print a short text for an agent to start from
    WakeUp(read::WakeUp),
    /// Record and look up facts that hold for a span of time
    #[command(subcommand)]
    Kg(kg::Kg),
    /// Hand out, claim and finish tasks
    Task(coordination::Group<coordination::TaskCommand>),
    /// Send, read and await agents' events
    Logstream(coordination::Group<coordination::LogstreamCommand>),
    /// Store and fetch the patches, logs and files that events cite
    Artifact(coordination::Group<coordination::ArtifactCommand>),
    /// Print rules that tell an agent how to work with others
    Rules(coordination::Rules),
    /// Check the palace, and say what to do about anything wrong
    Doctor(doctor::Doctor),
    /// Rebuild what is derived, and salvage a damaged database
    Repair(doctor::Repair),
    /// Remove the drawers of project files that are gone or now ignored
    Sync(tidy::Sync),
    /// Import a palace of the Python program, whose files stay as they are
    Migrate(migrate::Migrate),
    /// Serve the palace to agents over HTTP
    Serve(crate::mcp::Serve),
    /// Say who may use a served palace, and see what they wrote
    Token(token::Tokens),
    /// Propose rooms for a project and write its mempalace.yaml (optional)
    Init(init::Init),
    /// List the names that recur together, strongest first
    Hallways(graph::Hallways),
    /// Propose links between wings, or prune them
    #[command(subcommand)]
    Tunnels(graph::Tunnels),
    /// Store a short, lossy AAAK summary beside each drawer
    Compress(graph::Compress),
    /// File every message of the transcripts in a file or folder
    Sweep(mine::Sweep),
    /// Split terminal logs that hold several Claude Code sessions
    Split(tidy::Split),
    /// Print the lines that connect an agent to the palace
    Mcp,
    /// Print a procedure for an agent to follow
    Instructions(agents::Instructions),
    /// Score how well the palace is organised, and say what would help
    Audit(audit::Audit),
    /// Find the topics of a wing, and sort its drawers into them
    #[command(subcommand)]
    Rooms(rooms::Rooms),
    /// Split a wing that holds several projects
    #[command(subcommand)]
    Wings(wings::Wings),
    /// Print a completion script for a shell
    Completions(help::Completions),
    /// Print the manual page
    Man(help::Man),
    #[command(flatten)]
    Forgetting(forget::Command),
    #[command(flatten)]
    Transfer(transfer::Command),
    #[command(flatten)]
    Hooks(crate::hooks::Command),
    #[command(flatten)]
    Setup(crate::setup::Command),
    #[command(flatten)]
    Watch(crate::watch::Command),
    #[command(flatten)]
    Viewer(crate::viewer::Command),
    /// Rename wings to their normal form: lower case, with underscores
    #[command(hide = true)]
    MigrateWings(wings::MigrateWings),
    /// Count the store's rows and the index's entries
    #[command(hide = true)]
    RepairStatus,
    /// Report or change the embedding model
    #[command(hide = true)]
    Palace(leftovers::PalaceGroup),
    /// Say that this program never looks for updates
    #[command(hide = true)]
    Update(leftovers::Update),
    /// List and await background jobs. No daemon is needed
    #[command(hide = true)]
    Daemon(daemon::Daemon),
}

impl Command {
    /// The others need no palace, or import in their own time.
    fn imports_first(&self) -> bool {
        use Command::*;
        let needs_none =
            matches!(self, Rules(_) | Split(_) | Mcp | Instructions(_) | Completions(_) | Man(_) | Update(_));
        // An import would make the very palace that a restore must not overwrite.
        let is_restore = matches!(self, Transfer(transfer::Command::Restore(_)));
        !needs_none && !is_restore && !matches!(self, Migrate(_) | Serve(_) | Hooks(_) | Setup(_))
    }
}

pub fn definition() -> clap::Command {
    help::in_sections(Cli::command())
}

pub fn run() -> Result<ExitCode> {
    let Cli { flags, command } = Cli::from_arg_matches(&definition().get_matches())?;
    let Some(command) = command else { return help::print(&[]) };
    let config = Config::load(&flags)?;
    if command.imports_first() {
        migrate::before_command(&config, matches!(command, Command::Status(_) | Command::Doctor(_)));
    }
    match command {
        Command::Mine(command) => command.run(&config),
        Command::Search(command) => command.run(&config),
        Command::Show(command) => command.run(&config),
        Command::Status(command) => command.run(&config),
        Command::WakeUp(command) => command.run(&config),
        Command::Kg(command) => command.run(&config),
        Command::Task(command) => command.run(&config),
        Command::Logstream(command) => command.run(&config),
        Command::Artifact(command) => command.run(&config),
        Command::Rules(command) => command.run(),
        Command::Doctor(command) => command.run(&config),
        Command::Repair(command) => command.run(&config),
        Command::Sync(command) => command.run(&config),
        Command::Serve(command) => command.run(&config),
        Command::Token(command) => command.run(&config),
        Command::Init(command) => command.run(&flags, &config),
        Command::Hallways(command) => command.run(&config),
        Command::Tunnels(command) => command.run(&config),
        Command::Compress(command) => command.run(&config),
        Command::Sweep(command) => command.run(&config),
        Command::Split(command) => command.run(&config),
        Command::List(command) => command.run(&config),
        Command::Add(command) => command.run(&config),
        Command::Delete(command) => command.run(&config),
        Command::Audit(command) => command.run(&config),
        Command::Rooms(command) => command.run(&config),
        Command::Wings(command) => command.run(&config),
        Command::MigrateWings(command) => command.run(&config),
        Command::Migrate(command) => command.run(&config),
        Command::Palace(command) => command.run(&config),
        Command::Daemon(command) => command.run(&config),
        Command::Instructions(command) => command.run(),
        Command::Completions(command) => command.run(),
        Command::Man(command) => command.run(),
        Command::Update(command) => command.run(),
        Command::Forgetting(command) => command.run(&config),
        Command::Transfer(command) => command.run(&config),
        Command::Hooks(command) => command.run(&config),
        Command::Setup(command) => command.run(&config),
        Command::Watch(command) => command.run(&config),
        Command::Viewer(command) => command.run(&config),
        Command::Mcp => agents::mcp(&flags, &config),
        Command::RepairStatus => leftovers::repair_status(&config),
    }
}

/// Says that there is no palace, and gives `status` back.
pub(crate) fn no_palace(config: &Config, json: bool, status: ExitCode) -> Result<ExitCode> {
    if json {
        render::print_json(&serde_json::json!({"error": format!("No palace found at {}", config.place().display())}))?;
    } else {
        render::print(&render::classic::no_palace(&config.place()))?;
    }
    if let Ok(Some(team)) = crate::team::Team::of(config) {
        render::complain(format_args!("your agents use a team's server. Its page is {}/ui/", team.url()));
    }
    Ok(status)
}

/// A line from the user. `None` at the end of input.
pub(crate) fn ask(prompt: &str) -> Result<Option<String>> {
    render::print(prompt)?;
    let answer = std::io::stdin().lock().lines().next().transpose()?;
    if answer.is_none() {
        render::print("\n")?;
    }
    Ok(answer.map(|answer| answer.trim().to_owned()))
}

pub(crate) fn is_yes(answer: Option<String>) -> bool {
    answer.is_some_and(|answer| matches!(answer.to_lowercase().as_str(), "y" | "yes"))
}

pub(crate) fn status_if(is_success: bool) -> ExitCode {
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
