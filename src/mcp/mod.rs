//! The MCP servers.
//!
//! A [`tool::Tool`] translates JSON to and from the library. [`server`] is the only place that
//! knows rmcp's handler, and [`stdio`] and [`crate::http`] are its transports. There are three sets
//! of tools: [`tools`], [`compact`] and [`crate::compat::light`].

mod compact;
mod files;
mod forward;
pub mod framing;
mod in_process;
mod path_policy;
mod server;
mod stdio;
pub mod tool;
pub mod tools;
mod workspace;

use std::process::ExitCode;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::{Duration, Instant};

use anyhow::Result;
use model::{Error, Job, Progress};
use palace::mine::SaidIn;
use palace::placement::Identity;
use palace::{Palace, Settings};

use self::forward::Forwarder;
pub use self::in_process::{answer, call_tool};
pub use self::path_policy::{AllowedFolder, PathPolicy};
pub use self::server::{Dispatch, Server};
use self::tool::Toolset;
use self::workspace::Roots;
use crate::app::background::BackgroundWork;
use crate::app::config::Config;
use crate::app::net::team::{Team, TeamProjects};
use crate::render::{progress, warn};
use crate::{env, process};

const MAINTENANCE_INTERVAL: Duration = Duration::from_secs(1);

const SENDING_INTERVAL: Duration = Duration::from_secs(5);

/// How long work in progress may delay an exit. Whatever is cut off is safe, as after a kill.
const GRACE: Duration = Duration::from_millis(700);

#[derive(Debug, clap::Args)]
pub struct Offer {
    /// Which tools to offer
    #[arg(long, value_enum, value_name = "SET", default_value_t = Tools::Full)]
    pub tools: Tools,
    /// Hide and refuse the tools that change anything
    #[arg(long)]
    pub read_only: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum Tools {
    /// All of MemPalace 3.11.0's, which answer in JSON
    Full,
    /// A few, which answer in compact text
    Core,
}

impl Tools {
    /// Returns the set's name, as `--tools` takes it.
    pub fn name(self) -> &'static str {
        match self {
            Self::Full => "full",
            Self::Core => "core",
        }
    }

    /// Returns the tools of this set.
    pub fn toolset(self) -> Toolset {
        match self {
            Self::Full => tools::full(),
            Self::Core => compact::toolset(),
        }
    }
}

/// What every tool call works on.
#[derive(Clone)]
pub struct ToolContext {
    /// The palace as this client may use it.
    pub palace: Palace,
    pub config: Config,
    pub path_policy: PathPolicy,
    /// The wing that a remote client says it is working in.
    pub project: Option<String>,
    /// What such a client says to tell its project from namesakes.
    pub identity: Identity,
    /// The folders that a stdio client has open.
    pub roots: Roots,
    /// The way to a team's server. With one, `palace` holds no text.
    pub forwarder: Option<Forwarder>,
    /// Set when the server is ending.
    pub stopping: Arc<AtomicBool>,
    /// Saves the prompts that agents on this machine are still answering, so that they can be cited.
    /// Only a stdio server has it: a remote client's transcripts are elsewhere.
    pub save_open_turns: Option<fn(&Config)>,
}

impl ToolContext {
    /// Opens the configured palace for a server's clients.
    pub fn new(config: Config, read_only: bool, path_policy: PathPolicy) -> Result<Arc<Self>> {
        Self::through(None, config, read_only, path_policy).map(Arc::new)
    }

    /// Opens the palace for a stdio client, and forwards its calls if a team's server is
    /// configured.
    pub fn for_stdio(
        config: Config,
        read_only: bool,
        tools: Tools,
        save_open_turns: fn(&Config),
    ) -> Result<Arc<Self>> {
        let team = Team::of(&config)?.map(|team| (team, tools));
        Ok(Arc::new(Self {
            save_open_turns: Some(save_open_turns),
            ..Self::through(team, config, read_only, PathPolicy::Local)?
        }))
    }

    fn through(
        team: Option<(Team, Tools)>,
        config: Config,
        read_only: bool,
        path_policy: PathPolicy,
    ) -> Result<Self> {
        let read_only = read_only || env::is_on("MEMPALACE_MCP_READ_ONLY");
        let settings = Settings {
            read_only,
            ..config.settings()?
        };
        let forwarder = team.map(|(team, tools)| Forwarder {
            team,
            tools,
            own_palace: Palace::new(settings.clone()),
        });
        let palace = Palace::new(
            forwarder
                .iter()
                .fold(settings, |settings, to| to.team.bookkeeping(settings)),
        );
        palace
            .engine()
            .network_warning()
            .inspect(|warning| warn(warning));
        Ok(Self {
            palace,
            config,
            path_policy,
            project: None,
            identity: Identity::default(),
            roots: Roots::NotOffered,
            forwarder,
            stopping: Arc::default(),
            save_open_turns: None,
        })
    }

    /// Returns the context for a call, unless the settings forbid any now. Outside the team's
    /// projects, a member's client is served by this machine's own palace, as its hooks are.
    fn for_call(self: Arc<Self>) -> Result<Arc<Self>> {
        self.config.ensure_current()?;
        let Some(Forwarder { own_palace, .. }) = &self.forwarder else {
            return Ok(self);
        };
        let reloaded = self.config.reloaded()?;
        let config = reloaded.as_ref().unwrap_or(&self.config);
        let is_teams = match self.roots.open_project(&self.palace)? {
            Some(open) => TeamProjects::of(config).include(SaidIn::now(&open.folder)),
            None => config.options.mcp_team_without_project,
        };
        if is_teams {
            return Ok(self);
        }
        Ok(Arc::new(Self {
            palace: own_palace.clone(),
            forwarder: None,
            ..(*self).clone()
        }))
    }

    /// Says why a write is refused: the token or the server is read-only.
    pub fn why_read_only(&self) -> String {
        let token = self
            .palace
            .engine()
            .token()
            .filter(|token| token.is_read_only);
        token.map_or_else(
            || "the server is in read-only mode".into(),
            |token| format!("the token {} is read-only", token.name),
        )
    }
}

/// Serves one client on standard input and output, until the input ends or stays idle too long.
pub fn serve_stdio(server: Server, tool_context: Arc<ToolContext>) -> Result<ExitCode> {
    let idle_hours = tool_context
        .config
        .options
        .mcp_idle_hours
        .filter(|hours| *hours > 0.0);
    let idle_limit = idle_hours.and_then(|hours| Duration::try_from_secs_f64(hours * 3600.0).ok());
    let serving = async move {
        let transport = stdio::Lines::new(std::io::stdin(), std::io::stdout(), idle_limit);
        rmcp::service::serve_directly(server.for_one_client(), transport, None)
            .waiting()
            .await?;
        Ok(())
    };
    run_until_stopped(tool_context, serving, async {})
}

/// Runs a server, with maintenance beside it, until it ends or the process is told to. Then
/// `finish` gets a moment.
pub fn run_until_stopped(
    tool_context: Arc<ToolContext>,
    server: impl Future<Output = Result<()>>,
    finish: impl Future<Output = ()>,
) -> Result<ExitCode> {
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build()?;
    let (stop, stopped) = mpsc::channel::<()>();
    let (alive, ended) = mpsc::channel::<()>();
    let kept = tool_context.clone();
    std::thread::spawn(move || {
        keep_up(&kept, &stopped);
        drop((kept, alive));
    });
    let outcome = runtime.block_on(async {
        tokio::select! {
            biased;
            signal = termination() => signal.map_err(Into::into),
            outcome = server => outcome,
        }
    });
    tool_context.stopping.store(true, Ordering::Relaxed);
    drop(stop);
    let _ = runtime.block_on(async { tokio::time::timeout(GRACE, finish).await });
    runtime.shutdown_timeout(GRACE);
    let _ = ended.recv_timeout(GRACE);
    outcome.map(|()| ExitCode::SUCCESS)
}

/// Maintains this machine's palace in the background, and sends a team's server the turns that
/// hooks captured while it was away, until this server stops.
fn keep_up(tool_context: &ToolContext, stopped: &mpsc::Receiver<()>) {
    process::yield_processor();
    let forwarder = tool_context.forwarder.as_ref();
    let palace = forwarder.map_or(&tool_context.palace, |it| &it.own_palace);
    let mut next_sending = Instant::now();
    let tell = |progress: Progress<'_>| progress::message(&progress).into_iter().for_each(warn);
    let job = Job {
        observer: &tell,
        cancelled: &tool_context.stopping,
    };
    let mut maintenance = BackgroundWork::default();
    let mut pause = MAINTENANCE_INTERVAL;
    while stopped.recv_timeout(pause) == Err(RecvTimeoutError::Timeout) {
        // Upkeep imports and embeds, which writes and may send.
        if tool_context.config.ensure_current().is_err() {
            pause = MAINTENANCE_INTERVAL;
            continue;
        }
        if let Some(Forwarder { team, .. }) = forwarder
            && Instant::now() >= next_sending
        {
            if let Err(error) = team.outbox().send(12 * SENDING_INTERVAL) {
                tracing::debug!("{error:#}");
            }
            next_sending = Instant::now() + SENDING_INTERVAL;
        }
        let has_more = maintenance.step(palace, &job).unwrap_or_else(|error| {
            if !matches!(error, Error::Interrupted) {
                tracing::warn!("maintenance: {error}");
            }
            false
        });
        // Even the shortest pause lets a mine that is waiting take the embedding lock.
        pause = if has_more {
            Duration::from_millis(5)
        } else {
            MAINTENANCE_INTERVAL
        };
    }
}

#[cfg(unix)]
async fn termination() -> std::io::Result<()> {
    use tokio::signal::unix::{SignalKind, signal};
    let mut terminate = signal(SignalKind::terminate())?;
    let mut hang_up = signal(SignalKind::hangup())?;
    let mut interrupt = signal(SignalKind::interrupt())?;
    tokio::select! {
        _ = terminate.recv() => Ok(()),
        _ = hang_up.recv() => Ok(()),
        _ = interrupt.recv() => Ok(()),
    }
}

#[cfg(not(unix))]
async fn termination() -> std::io::Result<()> {
    tokio::signal::ctrl_c().await
}
