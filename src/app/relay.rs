//! Running a command line in another process, which is how a member's command reaches the team's
//! palace.
//!
//! The server starts a copy of itself for each [`Request`]. That parses the words as any command
//! line, and opens the palace as the member's token may use it. So a command prints the same here and
//! there, and has no second implementation.

use std::collections::BTreeMap;
use std::io::Write;
use std::process::{Command, Stdio};

use anyhow::{Context, Result};
use model::redact::Forgotten;
use palace::placement::Identity;
use serde::{Deserialize, Serialize};

use crate::process;

/// The only argument of a process that is to read an [`Order`] from its standard input.
const FLAG: &str = "--internal-run-command";

/// The exit code by which such a process says that the palace has nothing of what was named.
pub const NOT_FOUND: u8 = 66;

/// A command line, with all that it needs of the machine that it was typed on. It is sent over HTTP,
/// so its fields are a format.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Request {
    /// The arguments, without the program's name.
    pub words: Vec<String>,
    /// The width of the terminal, if a person is reading.
    pub columns: Option<usize>,
    /// The server's address, as the member knows it.
    pub server: String,
    /// The wing of the project that it was typed in, if any.
    pub wing: Option<String>,
    /// What tells that project from its namesakes.
    pub project: Identity,
    /// The text of each file that it reads, by the name that was typed. Standard input is `-`.
    pub inputs: BTreeMap<String, String>,
    /// What each path that was typed stands for.
    pub paths: BTreeMap<String, String>,
    /// What recognises the string of `forget --text`, which is itself never sent.
    pub hashed_text: Vec<Forgotten>,
    /// Whether a `forget` is only to list the ids of the drawers that it would take, one to a line.
    pub wants_ids: bool,
}

/// What a relayed command printed, and how it ended. It is a format too.
#[derive(Default, Serialize, Deserialize)]
pub struct Outcome {
    pub code: u8,
    pub out: String,
    pub err: String,
}

/// What the new process is told.
#[derive(Serialize, Deserialize)]
pub struct Order {
    pub request: Request,
    /// The `--palace` and `--backend` of the process that started it.
    pub flags: (Option<std::path::PathBuf>, Option<String>),
    /// The client for whom a server runs it. Without one, it runs as the user's own command.
    pub client: Option<Client>,
}

/// What a server's client may do.
#[derive(Serialize, Deserialize)]
pub struct Client {
    /// The secret of its named token, unless it gave the server's own.
    pub secret: Option<String>,
    pub is_read_only: bool,
}

impl Order {
    /// Returns this process's order, if it was started to carry one out.
    pub fn received() -> Option<Result<Self>> {
        std::env::args_os().nth(1).filter(|first| first == FLAG)?;
        Some(serde_json::from_reader(std::io::stdin().lock()).context("no order was given"))
    }

    /// Has a new process carry it out, and waits for that.
    pub fn carry_out(&self) -> Result<Outcome> {
        let program = process::own_program().context("cannot tell where this program is")?;
        let mut child = Command::new(program)
            .arg(FLAG)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()
            .context("cannot start the command")?;
        // It prints nothing until it has read all of this.
        let mut input = child.stdin.take().expect("it is piped");
        let sent = input.write_all(&serde_json::to_vec(self)?);
        drop(input);
        let output = child.wait_with_output()?;
        sent?;
        Ok(Outcome {
            code: output.status.code().map_or(1, |code| code as u8),
            out: String::from_utf8_lossy(&output.stdout).into(),
            err: String::from_utf8_lossy(&output.stderr).into(),
        })
    }
}
