//! `init`: proposes names and rooms for a project, and writes down those that the user accepts.

use std::io::BufRead;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result, anyhow, ensure};
use clap::Args;
use serde_json::{Value, json};
use sources::{Room, Survey};

use super::Routing;
use super::mine::Mine;
use crate::config::{Config, update_object};
use crate::render::{self, Safe};

#[derive(Debug, Args)]
pub struct Init {
    /// The project's folder
    folder: PathBuf,
    /// Accept the names and rooms that are found. This does not start a mine
    #[arg(long)]
    yes: bool,
    /// Mine afterwards without asking
    #[arg(long)]
    auto_mine: bool,
    /// Languages of the project's text, saved as entity_languages
    #[arg(long, value_name = "CODE[,CODE]", value_delimiter = ',')]
    lang: Vec<String>,
    /// Ask no language model, which is also the default
    #[arg(long, hide = true)]
    no_llm: bool,
    #[command(flatten)]
    routing: Routing,
}

impl Init {
    pub fn run(&self, config: &Config) -> Result<ExitCode> {
        let root = palace::resolve(&config.expand(&self.folder));
        ensure!(root.is_dir(), "{} is not a folder. Give the project's folder", self.folder.display());
        let mut survey = sources::survey(&root).with_context(|| format!("cannot read {}", root.display()))?;
        let wing = config.open()?.wing_for_mining(&root)?;
        render::print(&format!("  Wing: {}\n", Safe(&wing)))?;
        survey.people = self.confirm("People", survey.people)?;
        survey.projects = self.confirm("Projects", survey.projects)?;
        let names = self.confirm("Rooms", survey.rooms.iter().map(|room| room.name.clone()).collect())?;
        let room = |name: String| {
            let proposed = survey.rooms.iter().find(|room| room.name == name).cloned();
            proposed.unwrap_or_else(|| Room { keywords: vec![name.clone()], description: String::new(), name })
        };
        let rooms: Vec<_> = names.into_iter().map(room).collect();

        let (path, is_written) = sources::write_project_file(&root, &wing, &rooms).map_err(|cause| anyhow!(cause))?;
        render::print(&format!("  {} {}\n", if is_written { "Wrote" } else { "Kept your" }, Safe(path.display())))?;
        record_names(config, &root, &survey)?;
        if !config.file_path().exists() || !self.lang.is_empty() {
            update_object(&config.file_path(), |file| {
                file.extend((!self.lang.is_empty()).then(|| ("entity_languages".to_owned(), json!(self.lang))));
                file.entry("palace_path").or_insert_with(|| config.palace.to_string_lossy().into());
            })?;
        }
        let agrees = |answer: String| matches!(answer.to_lowercase().as_str(), "" | "y" | "yes");
        if self.auto_mine || ask("  Mine this directory now? [Y/n] ")?.is_some_and(agrees) {
            return Mine::of(root).run(config);
        }
        render::print(&format!("  To mine it later: mempalace mine {}\n", Safe(self.folder.display())))?;
        Ok(ExitCode::SUCCESS)
    }

    /// Enter, or the end of input, accepts.
    fn confirm(&self, title: &str, mut names: Vec<String>) -> Result<Vec<String>> {
        loop {
            let listed = if names.is_empty() { "none found".to_owned() } else { names.join(", ") };
            render::print(&format!("  {title}: {}\n", Safe(listed)))?;
            let answer =
                if self.yes || names.is_empty() { None } else { ask("  Enter accepts; or `edit`, or `add`: ")? };
            let typed = |prompt| -> Result<Vec<String>> {
                let names = ask(prompt)?.unwrap_or_default();
                Ok(names.split(',').map(str::trim).filter(|name| !name.is_empty()).map(str::to_owned).collect())
            };
            match answer.unwrap_or_default().to_lowercase().as_str() {
                "" | "y" | "yes" => return Ok(names),
                "add" => names.extend(typed("  Names to add, with commas between: ")?),
                "edit" => {
                    let dropped = typed("  Names to remove, with commas between: ")?;
                    names.retain(|name| !dropped.contains(name));
                }
                _ => {}
            }
        }
    }
}

/// `None` at the end of input.
fn ask(prompt: &str) -> Result<Option<String>> {
    render::print(prompt)?;
    let answer = std::io::stdin().lock().lines().next().transpose()?;
    if answer.is_none() {
        render::print("\n")?;
    }
    Ok(answer.map(|answer| answer.trim().to_owned()))
}

/// Adds the names to the project's own list and to the one that all palaces share, without regard to case.
fn record_names(config: &Config, root: &Path, survey: &Survey) -> Result<()> {
    if survey.people.is_empty() && survey.projects.is_empty() {
        return Ok(());
    }
    for path in [root.join("entities.json"), config.state_folder().join("known_entities.json")] {
        update_object(&path, |file| {
            for (category, names) in [("people", &survey.people), ("projects", &survey.projects)] {
                let is_same = |known: &str, name: &str| known.to_lowercase() == name.to_lowercase();
                for name in names {
                    match file.entry(category).or_insert_with(|| json!([])) {
                        Value::Array(known)
                            if !known.iter().filter_map(Value::as_str).any(|known| is_same(known, name)) =>
                        {
                            known.push(name.as_str().into());
                        }
                        Value::Object(known) if !known.keys().any(|known| is_same(known, name)) => {
                            known.insert(name.clone(), Value::Null);
                        }
                        _ => {}
                    }
                }
            }
        })?;
    }
    Ok(())
}
