//! `task launch`: starting a headless agent in a checkout that is exactly where the task begins.

use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode, Stdio};

use anyhow::{Context, Result, bail, ensure};
use clap::{Args, ValueEnum};
use model::Error;
use model::event::{Event, EventStatus, Message};
use serde_json::Value;
use store::disk;

use super::Run;
use crate::hosts::on_path;
use crate::render::{self, Safe, events};

#[derive(Debug, Clone, Copy, ValueEnum)]
enum Runner {
    Codex,
    Claude,
}

#[derive(Debug, Args)]
pub struct Launch {
    /// The task's id
    #[arg(required_unless_present = "task_file")]
    correlation_id: Option<String>,
    /// Read the task's request, as JSON, from a file; - is standard input
    #[arg(long, value_name = "FILE", conflicts_with = "correlation_id")]
    task_file: Option<PathBuf>,
    /// The agent's program
    #[arg(long)]
    runner: Runner,
    /// A clean checkout at the task's branch and commit
    #[arg(long, value_name = "DIR")]
    workspace: PathBuf,
    /// The name to work under [default: the one that the task is addressed to]
    #[arg(long)]
    agent: Option<String>,
}

impl Launch {
    /// Checks the task and the workspace, runs the agent, and returns its exit code.
    pub(super) fn run(self, run: &Run<'_>) -> Result<ExitCode> {
        let (request, task) = match &self.task_file {
            Some(file) => (read_request(file, run)?, None),
            None => {
                let task = run
                    .palace
                    .events()
                    .task(self.correlation_id.as_deref().unwrap_or_default())?;
                (task.request.clone(), Some(task))
            }
        };
        let id = request.thread();
        let agent = self.worker(&request.message)?;
        if let Some(task) = task {
            ensure!(
                !task.status.is_final(),
                "{id} is already {}",
                task.status.name()
            );
            if let Some(holder) = task
                .owner
                .filter(|owner| owner != agent && task.status != EventStatus::Failed)
            {
                let status = task.status.name();
                let since = task.updated_at;
                bail!(Error::Held {
                    task: id.to_owned(),
                    holder,
                    status,
                    since
                });
            }
        }
        let workspace = disk::resolve(&run.config.expand(&self.workspace));
        check_workspace(&workspace, &request.message)?;

        let (program, options) = match self.runner {
            Runner::Codex => (
                "codex",
                vec!["exec".as_ref(), "--cd".as_ref(), workspace.as_os_str()],
            ),
            Runner::Claude => ("claude", vec!["--print".as_ref()]),
        };
        // On Windows npm installs a `.cmd`, which `Command` does not look for.
        let Some(path) = on_path(program).next() else {
            bail!("{program} is not on the PATH");
        };
        if !run.json {
            render::print(&format!(
                "Launching {} with {program} as {}\n",
                Safe(id),
                Safe(agent)
            ))?;
        }
        let prompt = events::handoff(&request, Some(agent));
        let ended = Command::new(path)
            .args(options)
            .arg(prompt)
            .current_dir(&workspace)
            .status()
            .with_context(|| format!("cannot start {program}"))?;
        Ok(exit_code(ended))
    }

    fn worker<'a>(&'a self, request: &'a Message) -> Result<&'a str> {
        let given = self
            .agent
            .as_deref()
            .map(str::trim)
            .filter(|agent| !matches!(*agent, "" | "*"));
        match (request.to_agent.as_deref().filter(|to| *to != "*"), given) {
            (Some(to), Some(agent)) if to != agent => {
                bail!("the task is addressed to {to}, not to {agent}")
            }
            (to, agent) => to
                .or(agent)
                .context("the task is open to any agent, so name one with --agent"),
        }
    }
}

/// Reads a request from a file that holds the event itself, or the payload of `task create` or
/// `event_list` around it.
fn read_request(file: &Path, run: &Run<'_>) -> Result<Event> {
    let not_a_request = || format!("{} does not hold a task.request event", file.display());
    let json: Value = serde_json::from_str(&run.read_exactly(file)?).with_context(not_a_request)?;
    let only = json["events"]
        .as_array()
        .filter(|events| events.len() == 1)
        .map(|events| &events[0]);
    let request = events::read_event(json.get("task").or(only).unwrap_or(&json))
        .with_context(not_a_request)?;
    ensure!(request.message.kind == "task.request", not_a_request());
    Ok(request)
}

/// Checks that the workspace is a clean checkout of the task's branch at its base commit.
fn check_workspace(workspace: &Path, request: &Message) -> Result<()> {
    let (Some(branch), Some(commit)) = (&request.branch, &request.base_commit) else {
        bail!("the task names no branch and base commit to check the workspace against");
    };
    let git = |arguments: &[&str]| {
        let mut git = Command::new("git");
        git.arg("-C")
            .arg(workspace)
            .args(arguments)
            .stdin(Stdio::null());
        let output = git
            .env_remove("GIT_DIR")
            .env_remove("GIT_WORK_TREE")
            .output()
            .context("cannot run git")?;
        let text = |bytes| String::from_utf8_lossy(bytes).trim().to_owned();
        ensure!(
            output.status.success(),
            "{} is not a git checkout: {}",
            workspace.display(),
            text(&output.stderr)
        );
        Ok(text(&output.stdout))
    };
    let head = git(&["rev-parse", "HEAD"])?;
    let current = git(&["branch", "--show-current"])?;
    ensure!(
        current == *branch,
        "the workspace is on the branch {current:?}, and the task needs {branch:?}"
    );
    ensure!(
        commit.len() >= 7 && head.starts_with(&commit.to_lowercase()),
        "the workspace is at the commit {head}, and the task begins at {commit}"
    );
    let changes = git(&["status", "--porcelain", "--untracked-files=normal"])?;
    ensure!(
        changes.is_empty(),
        "the workspace has changes that are not committed. Commit or remove them first"
    );
    Ok(())
}

/// Returns a child's exit code as a shell would report it.
fn exit_code(status: std::process::ExitStatus) -> ExitCode {
    let code = status.code();
    #[cfg(unix)]
    let code =
        code.or(std::os::unix::process::ExitStatusExt::signal(&status).map(|signal| 128 + signal));
    code.and_then(|code| u8::try_from(code).ok())
        .map_or(ExitCode::FAILURE, ExitCode::from)
}
