//! `hallways`, `tunnels` and `compress`.

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result, ensure};
use clap::{Args, Subcommand};
use palace::{Flaw, Job, Palace, Progress, TunnelEnd};
use serde_json::{Value, json};

use super::{no_palace, status_if, suggest_names};
use crate::config::{Config, read_object, update_object};
use crate::render::{self, Safe, counted, graph, line, progress};

/// 3.11.0's estimate, which its reports use.
const CHARACTERS_PER_TOKEN: u64 = 4;

fn telling_job() -> Job<'static> {
    Job {
        observer: &|step: Progress<'_>| progress::message(&step).into_iter().for_each(render::complain),
        ..Job::unattended()
    }
}

#[derive(Debug, Args)]
pub struct Hallways {
    /// Only in this wing
    #[arg(long)]
    wing: Option<String>,
    /// How many to print
    #[arg(long, value_name = "N", default_value_t = 50)]
    limit: u64,
    /// Read every drawer again first, and bring back deleted hallways
    #[arg(long)]
    rebuild: bool,
    /// Print the hallways as JSON
    #[arg(long)]
    json: bool,
    /// Spellings of one path always count as one entity, so there is nothing to prune.
    #[arg(long, hide = true)]
    prune_spellings: bool,
    #[arg(long, hide = true)]
    yes: bool,
}

impl Hallways {
    pub fn run(&self, config: &Config) -> Result<ExitCode> {
        let (palace, lexicon, job) = (config.open()?, config.lexicon(), telling_job());
        if self.prune_spellings {
            render::print("  Nothing to prune: spellings of one path already count as one entity.\n")?;
            return Ok(ExitCode::SUCCESS);
        }
        if self.rebuild {
            palace.rebuild_hallways(&lexicon, &job)?;
        }
        let page = palace.hallways(&lexicon, self.wing.as_deref(), self.limit, 0, &job)?;
        if self.json {
            let hallways: Value = page.items.iter().map(graph::hallway).collect();
            render::print_json(&json!({"hallways": hallways, "total": page.total}))?;
            return Ok(ExitCode::SUCCESS);
        }
        if page.total == 0 && palace.exists() {
            suggest_names(&palace, self.wing.as_deref(), None)?;
        }
        let mut out = format!("  {} hallway(s):\n", page.total);
        page.items.iter().for_each(|hallway| line!(out, "    [{}] {}", Safe(&hallway.wing), Safe(hallway.label())));
        render::print(&out)?;
        Ok(ExitCode::SUCCESS)
    }
}

#[derive(Debug, Subcommand)]
pub enum Tunnels {
    /// Plan tunnels between rooms of different wings that name the same things
    Propose {
        /// The most to propose
        #[arg(long, value_name = "N", default_value_t = 60)]
        max: usize,
        /// Create the tunnels that the saved plan lists
        #[arg(long)]
        yes: bool,
    },
    /// List tunnels to empty rooms, on everyday words, or made twice
    Prune {
        /// Delete them
        #[arg(long)]
        yes: bool,
    },
}

impl Tunnels {
    pub fn run(&self, config: &Config) -> Result<ExitCode> {
        let (palace, plan) = (config.open()?, config.palace.join("tunnels/proposal.json"));
        match *self {
            _ if !palace.exists() => no_palace(config, false, ExitCode::FAILURE),
            Self::Propose { yes: true, .. } => create_planned(&palace, &plan),
            Self::Propose { max, .. } => propose(config, &palace, max, &plan),
            Self::Prune { yes } => prune(&palace, yes),
        }
    }
}

fn route(source: &TunnelEnd, target: &TunnelEnd) -> Safe<String> {
    Safe(format!("{}/{} ↔ {}/{}", source.wing, source.room, target.wing, target.room))
}

fn propose(config: &Config, palace: &Palace, most: usize, plan: &Path) -> Result<ExitCode> {
    let (proposals, mut out) = (palace.propose_tunnels(&config.lexicon(), most, &telling_job())?, String::new());
    let rows = proposals
        .iter()
        .map(|new| json!({"source": graph::end(&new.source), "target": graph::end(&new.target), "label": new.label}));
    update_object(plan, |file| drop(file.insert("tunnels".into(), rows.collect())))?;
    proposals.iter().for_each(|new| line!(out, "    {}  {}", route(&new.source, &new.target), Safe(&new.label)));
    line!(out, "  Proposed {} in {}", counted(proposals.len() as u64, "tunnel"), Safe(plan.display()));
    if !proposals.is_empty() {
        line!(out, "  Remove any you do not want, then run: mempalace tunnels propose --yes");
    }
    render::print(&out)?;
    Ok(ExitCode::SUCCESS)
}

fn create_planned(palace: &Palace, plan: &Path) -> Result<ExitCode> {
    ensure!(plan.is_file(), "there is no saved plan. Run `mempalace tunnels propose` first");
    let file = Value::from(read_object(plan)?);
    let end = |end: &Value| Some(TunnelEnd::new(end["wing"].as_str()?, end["room"].as_str()?));
    let read = |row: &Value| {
        Some((end(&row["source"])?, end(&row["target"])?, row["label"].as_str().unwrap_or("").to_owned()))
    };
    let rows: Option<Vec<_>> = file["tunnels"].as_array().and_then(|rows| rows.iter().map(read).collect());
    let rows = rows.with_context(|| {
        format!("{} must list tunnels, each with a source and a target that have a wing and a room", plan.display())
    })?;
    let (planned, mut created) = (rows.len() as u64, 0);
    for (source, target, label) in rows {
        match palace.create_tunnel(source, target, &label) {
            Err(palace::Error::NotFound(cause) | palace::Error::Invalid(cause)) => render::complain(cause),
            other => created += other.map(|_| 1)?,
        }
    }
    render::print(&format!("  Created {}.\n", counted(created, "tunnel")))?;
    Ok(status_if(created == planned))
}

fn prune(palace: &Palace, apply: bool) -> Result<ExitCode> {
    let (mut tunnels, mut out) = (Vec::new(), String::new());
    for (tunnel, flaw) in palace.flawed_tunnels()? {
        let reason = match flaw {
            Flaw::Dangling => "an end has no drawers",
            Flaw::Generic => "an everyday word",
            Flaw::Duplicate => "a duplicate",
        };
        line!(out, "    {}  {reason}", route(&tunnel.source, &tunnel.target));
        tunnels.push(tunnel);
    }
    let count = counted(tunnels.len() as u64, "tunnel");
    if tunnels.is_empty() {
        line!(out, "  Nothing to prune.");
    } else if apply {
        palace.delete_tunnels(&tunnels)?;
        line!(out, "  Deleted {count}.");
    } else {
        line!(out, "  To delete {count}, run: mempalace tunnels prune --yes");
    }
    render::print(&out)?;
    Ok(ExitCode::SUCCESS)
}

#[derive(Debug, Args)]
pub struct Compress {
    /// Only this wing
    #[arg(long)]
    wing: Option<String>,
    /// Print some summaries and store none
    #[arg(long)]
    dry_run: bool,
    /// A JSON file of codes for names [default: entities.json, here or in the palace]
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
}

impl Compress {
    pub fn run(&self, config: &Config) -> Result<ExitCode> {
        let palace = config.open()?;
        if !palace.exists() {
            return no_palace(config, false, ExitCode::FAILURE);
        }
        let codes = config.codes(self.config.as_deref())?;
        let report = palace.compress(&codes, self.wing.as_deref(), self.dry_run, &telling_job())?;
        if report.drawers == 0 {
            suggest_names(&palace, self.wing.as_deref(), None)?;
        }
        let (mut out, closets) = (String::new(), counted(report.drawers, "closet"));
        if self.dry_run {
            report.sample.iter().for_each(|closet| line!(out, "    {}\n", Safe(closet.replace('\n', "\n    "))));
        }
        line!(out, "  {} {closets}. The drawers are untouched.", if self.dry_run { "Would store" } else { "Stored" });
        let [before, after] = [report.characters, report.closet_characters].map(|count| count / CHARACTERS_PER_TOKEN);
        line!(out, "  Total: {before}t -> {after}t ({:.1}x compression)", before as f64 / after.max(1) as f64);
        render::print(&out)?;
        Ok(ExitCode::SUCCESS)
    }
}
