//! The MCP servers. A [`Tool`] translates JSON to and from the library; [`server`] is the only place that knows rmcp's
//! handler, and [`stdio`] and [`http`] are its transports. There are three sets of tools: [`tools`], [`compact`] and
//! [`light`].

mod compact;
mod forward;
mod framing;
mod http;
mod light;
mod reach;
mod server;
mod stdio;
mod tool;
mod tools;

use std::process::ExitCode;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

use anyhow::Result;
use clap::Parser;
use palace::{Job, Palace, Progress, Upkeep};

use self::forward::Forwarder;
pub use self::http::{Parameters, Serve, named_secret, serve_page};
use self::reach::Reach;
use self::server::Server;
use self::tool::Toolset;
use crate::config::{self, Config, PalaceFlags};
use crate::render::{complain, progress};
use crate::team::Team;

const UPKEEP_INTERVAL: Duration = Duration::from_secs(1);
const SENDING_INTERVAL: Duration = Duration::from_secs(5);
/// How long work in progress may delay an exit. Whatever is cut off is safe, as after a kill.
const GRACE: Duration = Duration::from_millis(700);

/// Serves a palace to an agent over MCP.
#[derive(Debug, Parser)]
#[command(name = "mempalace-mcp", display_name = "MemPalace", version = crate::cli::VERSION.as_str())]
#[command(args_override_self = true)]
struct Flags {
    #[command(flatten)]
    palace: PalaceFlags,
    #[command(flatten)]
    offer: Offer,
    #[arg(long, value_enum, default_value_t = Transport::Stdio)]
    transport: Transport,
    #[command(flatten, next_help_heading = "With --transport http")]
    http: http::HttpFlags,
}

/// Serves a palace to an agent over MCP, as three tools that take commands.
#[derive(Debug, Parser)]
#[command(name = "mempalace-light-mcp", display_name = "MemPalace", version = crate::cli::VERSION.as_str())]
#[command(args_override_self = true)]
struct LightFlags {
    #[command(flatten)]
    palace: PalaceFlags,
    /// Offer palace_query only
    #[arg(long)]
    read_only: bool,
    /// A palace has one collection, so this changes nothing.
    #[arg(long, hide = true)]
    collection: Option<String>,
}

#[derive(Debug, clap::Args)]
struct Offer {
    /// Which tools to offer
    #[arg(long, value_enum, value_name = "SET", default_value_t = Tools::Full)]
    tools: Tools,
    /// Hide and refuse the tools that change anything
    #[arg(long)]
    read_only: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum Tools {
    /// All of MemPalace 3.11.0's, which answer in JSON
    Full,
    /// Eight, which answer in compact text
    Core,
}

impl Tools {
    fn name(self) -> &'static str {
        match self {
            Self::Full => "full",
            Self::Core => "core",
        }
    }

    fn toolset(self) -> Toolset {
        match self {
            Self::Full => tools::full(),
            Self::Core => compact::toolset(),
        }
    }
}

#[derive(Debug, Clone, Copy, clap::ValueEnum)]
enum Transport {
    Stdio,
    Http,
}

/// What every tool call works on.
#[derive(Clone)]
pub struct Shared {
    /// As this client may use it.
    pub palace: Palace,
    pub config: Config,
    pub reach: Reach,
    /// The wing that a remote client says it is working in.
    pub project: Option<String>,
    /// With one, `palace` holds no text.
    pub forwarder: Option<Forwarder>,
    /// Set when the server is ending.
    pub stopping: Arc<AtomicBool>,
}

impl Shared {
    fn new(config: Config, read_only: bool, reach: Reach) -> Result<Arc<Self>> {
        Self::through(None, config, read_only, reach)
    }

    fn for_stdio(config: Config, read_only: bool, tools: Tools) -> Result<Arc<Self>> {
        Self::through(Team::of(&config)?.map(|team| Forwarder { team, tools }), config, read_only, Reach::Local)
    }

    fn through(forwarder: Option<Forwarder>, config: Config, read_only: bool, reach: Reach) -> Result<Arc<Self>> {
        let read_only = read_only || config::is_on("MEMPALACE_MCP_READ_ONLY");
        let settings = palace::Settings { read_only, ..config.settings()? };
        let palace = Palace::new(forwarder.iter().fold(settings, |settings, to| to.team.bookkeeping(settings)));
        palace.network_warning().inspect(|warning| complain(warning));
        Ok(Arc::new(Self { palace, config, reach, project: None, forwarder, stopping: Arc::default() }))
    }

    fn why_read_only(&self) -> String {
        let token = self.palace.token().filter(|token| token.is_read_only);
        token.map_or_else(
            || "the server is in read-only mode".into(),
            |token| format!("the token {} is read-only", token.name),
        )
    }
}

pub fn run() -> Result<ExitCode> {
    let Flags { palace, offer, transport, http } = parse_known();
    let config = Config::load(&palace)?;
    match transport {
        Transport::Http => http.run(&config, &offer),
        Transport::Stdio => {
            let shared = Shared::for_stdio(config, offer.read_only, offer.tools)?;
            serve_stdio(Server::new(shared.clone(), offer.tools.toolset()), shared)
        }
    }
}

pub fn run_light() -> Result<ExitCode> {
    let flags: LightFlags = parse_known();
    let shared = Shared::for_stdio(Config::load(&flags.palace)?, flags.read_only, Tools::Full)?;
    serve_stdio(Server::new(shared.clone(), light::toolset()).dispatching(light::DISPATCH), shared)
}

/// Hosts' configurations hold flags of other versions, and a server that will not start helps nobody.
fn parse_known<T: Parser>() -> T {
    let mut arguments: Vec<_> = std::env::args_os().collect();
    loop {
        let error = match T::try_parse_from(&arguments) {
            Ok(flags) => return flags,
            Err(error) => error,
        };
        let unknown = error.get(clap::error::ContextKind::InvalidArg).map(ToString::to_string).unwrap_or_default();
        let is_it = |argument: &std::ffi::OsString| argument.to_string_lossy().split('=').next() == Some(&unknown);
        match arguments
            .iter()
            .skip(1)
            .position(is_it)
            .filter(|_| error.kind() == clap::error::ErrorKind::UnknownArgument)
        {
            Some(at) => drop(arguments.remove(at + 1)),
            None => error.exit(),
        }
        complain(format_args!("ignoring the unknown argument {unknown}"));
    }
}

fn serve_stdio(server: Server, shared: Arc<Shared>) -> Result<ExitCode> {
    let idle_hours = shared.config.number::<f64>("mcp_idle_hours").filter(|hours| *hours > 0.0);
    let idle_limit = idle_hours.and_then(|hours| Duration::try_from_secs_f64(hours * 3600.0).ok());
    let serving = async move {
        let transport = stdio::Lines::new(std::io::stdin(), std::io::stdout(), idle_limit);
        rmcp::service::serve_directly(server.in_order(), transport, None).waiting().await?;
        Ok(())
    };
    run_until_stopped(shared, serving, async {})
}

/// Runs a server, with upkeep beside it, until it ends or the process is told to. Then `finish` gets a moment.
fn run_until_stopped(
    shared: Arc<Shared>,
    server: impl Future<Output = Result<()>>,
    finish: impl Future<Output = ()>,
) -> Result<ExitCode> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let ((stop, stopped), (alive, ended)) = (mpsc::channel::<()>(), mpsc::channel::<()>());
    let kept = shared.clone();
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
    shared.stopping.store(true, Ordering::Relaxed);
    drop(stop);
    let _ = runtime.block_on(async { tokio::time::timeout(GRACE, finish).await });
    runtime.shutdown_timeout(GRACE);
    let _ = ended.recv_timeout(GRACE);
    outcome.map(|()| ExitCode::SUCCESS)
}

fn keep_up(shared: &Shared, stopped: &mpsc::Receiver<()>) {
    crate::process::yield_processor();
    if let Some(Forwarder { team, .. }) = &shared.forwarder {
        return keep_sending(team, stopped);
    }
    let tell = |progress: Progress<'_>| progress::message(&progress).into_iter().for_each(complain);
    let job = Job { observer: &tell, cancelled: &shared.stopping };
    let (mut upkeep, mut pause) = (Upkeep::default(), UPKEEP_INTERVAL);
    while stopped.recv_timeout(pause) == Err(RecvTimeoutError::Timeout) {
        let has_more = upkeep.step(&shared.palace, &job).unwrap_or_else(|error| {
            if !matches!(error, palace::Error::Interrupted) {
                tracing::warn!("upkeep: {error}");
            }
            false
        });
        // Even the shortest pause lets a mine that is waiting take the embedding lock.
        pause = if has_more { Duration::from_millis(5) } else { UPKEEP_INTERVAL };
    }
}

/// Sends the turns that hooks captured while the team's server was away.
fn keep_sending(team: &Team, stopped: &mpsc::Receiver<()>) {
    let mut pause = UPKEEP_INTERVAL;
    while stopped.recv_timeout(std::mem::replace(&mut pause, SENDING_INTERVAL)) == Err(RecvTimeoutError::Timeout) {
        if let Err(error) = team.outbox().send(12 * SENDING_INTERVAL) {
            tracing::debug!("{error:#}");
        }
    }
}

#[cfg(unix)]
async fn termination() -> std::io::Result<()> {
    use tokio::signal::unix::{SignalKind, signal};
    let (mut terminate, mut hang_up) = (signal(SignalKind::terminate())?, signal(SignalKind::hangup())?);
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
