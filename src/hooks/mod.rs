//! What agent hosts run at each turn.
//!
//! A host reads a failing status as "block the user's prompt", so a hook has its own way in,
//! [`main`], which ends with status 0 and one JSON object whatever happens.

mod event;
mod input;
mod missing;
mod payload;
mod pending;
mod recalled;
mod request;
mod tool_call;

use std::ffi::OsString;

use std::process::ExitCode;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

use anyhow::{Result, anyhow};
use clap::{Args, CommandFactory, Parser, Subcommand};
use serde_json::{Value, json};

pub use self::event::save_open_turns;
pub use self::missing::missing_transcripts;
use self::payload::Payload;
pub use self::pending::unsaved;
pub use self::request::RecallRequest;
use crate::app::arguments;
use crate::app::config::{Config, EntryFlags, PalaceFlags};
use crate::hosts::{Event, Host, Reply};
use crate::render;

#[derive(Debug, Subcommand)]
#[command(defer = true)]
pub enum Command {
    /// Save a turn or recall memory; agent hosts run this
    #[command(subcommand)]
    Hook(Hook),
    /// Show what hooks gave to agents, and why
    Recalled(recalled::Recalled),
}

#[derive(Debug, Subcommand)]
pub enum Hook {
    /// Read a host's event from standard input, and print its answer as JSON. Always exits with 0
    Run(Run),
}

#[derive(Debug, Clone, Copy, Args)]
pub struct Run {
    /// What has happened
    #[arg(long, value_name = "EVENT")]
    hook: Event,
    /// The host that is calling
    #[arg(long, value_name = "HOST", value_parser = Host::parser(Host::with_hooks()))]
    harness: Host,
}

/// The part of the command line that [`main`] needs.
#[derive(Debug, Parser)]
#[command(name = "mempalace", infer_long_args = true)]
struct Line {
    #[command(flatten)]
    flags: PalaceFlags,
    #[command(flatten)]
    entry: EntryFlags,
    #[command(subcommand)]
    command: Command,
}

impl Command {
    /// Runs a hook, or lists what hooks have recalled.
    pub fn run(&self, config: &Config) -> Result<ExitCode> {
        match self {
            Self::Hook(_) => Ok(main()),
            Self::Recalled(command) => command.run(config),
        }
    }
}

/// Returns whether this process was started as a hook, however wrongly. Asking for help is not
/// that.
pub fn is_invoked() -> bool {
    let arguments: Vec<OsString> = std::env::args_os().skip(1).collect();
    let is_flag = |word: &OsString| word.as_encoded_bytes().starts_with(b"-");
    let takes_value = |word: &OsString| is_flag(word) && !word.as_encoded_bytes().contains(&b'=');
    let command = (0..arguments.len()).find(|&at| {
        let is_value = at > 0 && takes_value(&arguments[at - 1]);
        !is_flag(&arguments[at]) && !is_value
    });
    let asks_for_help = arguments
        .iter()
        .any(|word| ["-h", "--help", "help"].iter().any(|help| word == help));
    command.is_some_and(|at| arguments[at] == "hook") && !asks_for_help
}

/// Runs as a hook. It always prints one JSON object and returns success.
pub fn main() -> ExitCode {
    crate::process::share_one_heap();
    let answer = match arguments::parse(Line::command()) {
        Ok(Line { flags, entry, .. }) if entry.asks_where => {
            match Config::load(&entry.with(flags)).and_then(|config| config.destination()) {
                Ok(palace) => json!({"palace": palace}),
                Err(error) => json!({"error": format!("{error:#}")}),
            }
        }
        Ok(Line {
            flags,
            entry,
            command: Command::Hook(Hook::Run(run)),
        }) => run.answer(entry.with(flags)),
        Ok(_) => json!({}),
        Err(error) => {
            let message = error.to_string();
            let cause = message
                .split("\n\n")
                .next()
                .unwrap_or_default()
                .trim_start_matches("error: ");
            let notice = format!(
                "MemPalace's hook is set up wrongly, and did nothing: {}. Run `mempalace setup`.",
                render::one_line(cause, 200)
            );
            render::warn(&notice);
            json!({"systemMessage": notice})
        }
    };
    let _ = render::print_json(&answer);
    ExitCode::SUCCESS
}

impl Run {
    fn answer(self, flags: PalaceFlags) -> Value {
        let Self {
            hook: event,
            harness: named,
        } = self;
        let timeout = named.protocol().timeout(event);
        let input = guarded(timeout, || Ok(input::read())).unwrap_or_default();
        let is_cut = input.is_cut;
        let payload = guarded(timeout, move || Ok(Payload::parse(&input.bytes, named)));
        let payload = payload.unwrap_or_else(|_| Payload::parse(b"", named));
        if let Some(refusal) = payload.refusal() {
            return refusal;
        }
        let host = payload.host;
        let reply = guarded(timeout, move || event::handle(&flags, event, &payload));
        let mut reply = reply.unwrap_or_else(|error| Reply {
            notice: Some(event::failure("save or recall", &error)),
            ..Reply::default()
        });
        if is_cut {
            reply.notice.get_or_insert(format!(
                "MemPalace reads at most {} MiB of an event, and left out the longest part of this \
                 one. What the transcript holds is saved from there.",
                input::MAX_INPUT_BYTES >> 20
            ));
        }
        reply.notice.iter().for_each(render::warn);
        reply.into_json(host, event)
    }
}

/// Turns a panic, or a wait that is too long, into an error. Work that is left behind ends with the
/// process, which the store takes as it takes a kill.
fn guarded<T: Send + 'static>(
    timeout: Duration,
    work: impl FnOnce() -> Result<T> + Send + 'static,
) -> Result<T> {
    const STACK: usize = 8 << 20;
    let (sender, receiver) = mpsc::channel();
    std::thread::Builder::new()
        .stack_size(STACK)
        .spawn(move || sender.send(work()).is_ok())?;
    receiver.recv_timeout(timeout).unwrap_or_else(|error| {
        Err(match error {
            RecvTimeoutError::Timeout => anyhow!("it took more than {} s", timeout.as_secs_f32()),
            RecvTimeoutError::Disconnected => {
                anyhow!("it met a bug in mempalace; please report it")
            }
        })
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_panic_and_an_endless_wait_become_errors() {
        let panicked = guarded::<()>(Duration::MAX, || panic!("on purpose"));
        assert!(panicked.unwrap_err().to_string().contains("a bug"));
        let (_never, wait) = mpsc::channel::<()>();
        let stuck = guarded(Duration::from_millis(1), move || Ok(wait.recv()?));
        assert!(stuck.unwrap_err().to_string().contains("took more than"));
    }
}
