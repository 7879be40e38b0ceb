//! `migrate`, and the import that any other command or a tool call begins with when it meets a palace of the Python program.

use std::process::ExitCode;
use std::time::Duration;

use anyhow::Result;
use clap::Args;
use palace::legacy::{ImportReport, Pending};
use palace::{Job, Palace};
use serde_json::{Value, json};

use super::status_if;
use crate::config::Config;
use crate::render::progress::{Meter, watched};
use crate::render::{self, Safe, complain, counted, line};

/// How long a tool call gives to the first import, and to what the Python program has written since.
const FIRST_SLICE: Duration = Duration::from_secs(3);
const LATER_SLICE: Duration = Duration::from_millis(500);

#[derive(Debug, Args)]
pub struct Migrate {
    /// Count what would be imported, and write nothing
    #[arg(long)]
    dry_run: bool,
    /// Print the counts as JSON
    #[arg(long)]
    json: bool,
    // The Python program asks first, since it rewrites the palace. We change none of its files.
    #[arg(long, hide = true)]
    yes: bool,
}

impl Migrate {
    pub fn run(&self, config: &Config) -> Result<ExitCode> {
        let (palace, folder) = (config.open()?, Safe(config.palace.display()));
        let report = watched(|job| palace.migrate(self.dry_run, job))?;
        match &report {
            _ if self.json => render::print_json(&self.as_json(report.as_ref()))?,
            None => render::print(&format!("  {folder} holds no palace of the Python program; nothing to migrate.\n"))?,
            Some(report) => render::print(&self.account(report))?,
        }
        let problems = report.map(|report| report.problems).unwrap_or_default();
        problems.iter().for_each(complain);
        Ok(status_if(problems.is_empty()))
    }

    fn account(&self, report: &ImportReport) -> String {
        let mut out = match (brought(report), self.dry_run) {
            (None, _) => "  Nothing new to import.\n".to_owned(),
            (Some(things), true) => format!("  Would import {things}.\n"),
            (Some(things), false) => format!("  Imported {things}.\n"),
        };
        let details = [
            (report.pieces, "piece", "of long texts rejoined"),
            (report.known, "drawer", "already here, or removed here"),
            (report.bookkeeping, "bookkeeping row", "dropped"),
            (report.derived, "closet", "left behind; `mempalace compress` makes them again"),
            (report.vectors_reused, "vector", "reused"),
            (report.embedded, "passage", "embedded"),
        ];
        for (count, noun, what) in details.into_iter().filter(|(count, ..)| *count > 0) {
            line!(out, "    {} {what}", counted(count, noun));
        }
        waiting(report).inspect(|note| line!(out, "  {}", Safe(note)));
        line!(out, "  The Python program's files are unchanged.");
        out
    }

    fn as_json(&self, report: Option<&ImportReport>) -> Value {
        let counts = report.cloned().unwrap_or_default();
        json!({
            "found": report.is_some(),
            "dry_run": self.dry_run,
            "drawers": counts.drawers,
            "facts": counts.facts,
            "tunnels": counts.tunnels,
            "events": counts.events,
            "artifacts": counts.artifacts,
            "changed": counts.changed,
            "known": counts.known,
            "pieces": counts.pieces,
            "bookkeeping": counts.bookkeeping,
            "closets": counts.derived,
            "vectors_reused": counts.vectors_reused,
            "embedded": counts.embedded,
            "waiting_for_vectors": counts.waiting_for_vectors,
            "words_only": counts.words_only,
            "problems": counts.problems,
        })
    }
}

/// `28 drawers, 7 facts`.
fn brought(report: &ImportReport) -> Option<String> {
    let ImportReport { drawers, facts, tunnels, events, artifacts, changed, .. } = *report;
    let counts = [
        (drawers, "drawer"),
        (facts, "fact"),
        (tunnels, "tunnel"),
        (events, "event"),
        (artifacts, "artifact"),
        (changed, "later edit"),
    ];
    let things = counts.into_iter().filter(|(count, _)| *count > 0).map(|(count, noun)| counted(count, noun));
    Some(things.collect::<Vec<_>>().join(", ")).filter(|things| !things.is_empty())
}

fn waiting(report: &ImportReport) -> Option<String> {
    let drawers = counted(Some(report.waiting_for_vectors).filter(|count| *count > 0)?, "drawer");
    Some(match &report.words_only {
        Some(cause) => format!("Only words find {drawers} so far: {cause}."),
        None => format!("Only words find {drawers} so far. A server, or `mempalace migrate`, embeds the rest."),
    })
}

/// Says on standard error what an import that nobody asked for has done.
fn tell(report: &ImportReport) {
    match brought(report) {
        Some(things) if report.is_complete => {
            complain(format_args!("Imported {things} from the Python program's palace."));
            waiting(report).inspect(|note| complain(note));
        }
        Some(things) => complain(format_args!("Imported {things} so far.")),
        None => {}
    }
}

/// Imports for a short while, so that no client times out; the server's upkeep does the rest. Returns what the agent
/// should know beside the tool's answer, or as an error, why there can be none.
pub fn before_tool(palace: &Palace, job: &Job<'_>) -> Result<Option<String>, String> {
    let budget = match palace.legacy_pending() {
        Pending::Everything => FIRST_SLICE,
        Pending::News if !palace.settings().read_only => LATER_SLICE,
        _ => return Ok(None),
    };
    let folder = palace.settings().folder.to_string_lossy();
    match palace.import_legacy(Some(budget), job) {
        Ok(None) => Ok(None),
        Ok(Some(report)) => {
            tell(&report);
            Ok(match report.is_complete {
                true => (budget == FIRST_SLICE && !report.problems.is_empty()).then(|| report.problems.join("\n")),
                false => Some("The Python program's palace is still being imported, so this may be incomplete.".into()),
            })
        }
        Err(palace::Error::ReadOnly(_)) => {
            let advice = format!(
                "{folder} holds a palace of the Python program, which a read-only server cannot import. \
                 Run `mempalace migrate --palace {}` once, as a user who may write there",
                render::shell_word(&folder)
            );
            if palace.exists() { Ok(Some(advice)) } else { Err(advice) }
        }
        Err(error) => Ok(Some(format!("The Python program's palace was not imported: {error}"))),
    }
}

/// Imports what is pending. Whatever goes wrong is told, and the command goes on with what there is.
///
/// What an import could not read is told once, and afterwards only if `recalls_problems`.
pub fn before_command(config: &Config, recalls_problems: bool) {
    let files = config.open_without_model();
    let (pending, mut told) = (files.legacy_pending(), Vec::new());
    if pending == Pending::Nothing && !recalls_problems {
        return;
    }
    if pending != Pending::Everything && !recalls_problems {
        told = files.legacy_problems();
    }
    // The command itself reports a setting that cannot be used.
    if let Some(Ok(palace)) = (pending != Pending::Nothing).then(|| config.open()) {
        let meter = Meter::default();
        // Ctrl-C keeps its plain meaning for the command's sake. An import may be killed at any moment.
        let outcome =
            palace.import_legacy(None, &Job { observer: &|progress| meter.observe(&progress), ..Job::unattended() });
        drop(meter);
        match outcome {
            Ok(report) => report.iter().for_each(tell),
            Err(palace::Error::ReadOnly(_)) if pending != Pending::Everything => {}
            Err(palace::Error::Invalid(refusal)) => complain(refusal),
            Err(error) => complain(format_args!("cannot import the Python program's palace: {error}")),
        }
    }
    files.legacy_problems().iter().filter(|problem| !told.contains(problem)).for_each(complain);
}
