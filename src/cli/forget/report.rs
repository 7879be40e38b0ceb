//! What `forget` and `secrets` print. Neither ever prints a secret, since an agent's transcript may
//! be recording.

use std::path::PathBuf;

use model::ids::short_id;
use model::redact::MARK;
use model::{Drawer, Masked};
use palace::forget::{Forgetting, Secret, Target};
use serde_json::{Value, json};

use crate::render::terminal::{DIM, heading};
use crate::render::{self, Safe, counted, json, line, one_line};

const EXCERPT: usize = 100;

const BYTES_BEFORE_MARK: usize = 40;

const MAX_PATHS: usize = 10;

const MAX_PLACES: usize = 3;

/// What a forget did or would do, and what it cannot reach.
pub struct Outcome<'a> {
    pub target: &'a Target,
    pub done: &'a Forgetting,
    pub is_applied: bool,
    /// Whether the turns that other conversations hold were asked for.
    pub takes_shared_turns: bool,
    /// How many files of turns that wait for a team's server have it.
    pub unsent: u64,
}

impl Outcome<'_> {
    /// Renders it for a person.
    pub fn text(&self) -> String {
        let mut out = String::new();
        self.write_sample(&mut out);
        self.write_what_goes(&mut out);
        self.write_what_stays(&mut out);
        self.write_out_of_reach(&mut out);
        if !self.is_applied {
            line!(
                out,
                "\nNothing has changed. To do it, which cannot be undone, add --yes."
            );
        }
        out
    }

    fn verb(&self, done: &'static str, previewed: &'static str) -> &'static str {
        if self.is_applied { done } else { previewed }
    }

    fn write_sample(&self, out: &mut String) {
        let is_text = self.target.is_string();
        for drawer in &self.done.sample {
            // A terminal's log or a transcript would keep what has just been forgotten.
            if self.is_applied && !is_text {
                line!(out, "{}", whereabouts(drawer));
            } else {
                let excerpt = Safe(excerpt(drawer, is_text));
                line!(out, "{}\n    {excerpt}", place(drawer));
            }
        }
        if let more @ 1.. = self.done.drawers - self.done.sample.len() as u64 {
            line!(out, "{DIM}and {more} more{DIM:#}");
        }
    }

    fn write_what_goes(&self, out: &mut String) {
        let done = self.done;
        let verb = self.verb("Forgot", "Would forget");
        let drawers = counted(done.drawers, "drawer");
        let others = render::reasons(&done.other_rows);
        if self.target.is_string() {
            let and = if others.is_empty() { "" } else { " and in " };
            let is = self.verb("is", "would be");
            line!(
                out,
                "{verb} the text in {drawers}{and}{others}. It {is} kept out from now on."
            );
        } else {
            line!(out, "{verb} {drawers}.");
            if done.kinds.len() > 1 {
                line!(out, "By kind: {}.", render::reasons(&done.kinds));
            }
        }
        let mut besides = Vec::new();
        if !self.target.is_string() && !others.is_empty() {
            besides.push(others);
        }
        if done.titles > 0 {
            besides.push(format!(
                "the title of {}",
                counted(done.titles, "conversation")
            ));
        }
        if done.other_versions > 0 {
            let drawers = counted(done.other_versions, "drawer");
            besides.push(format!(
                "the same lines in {drawers} of the file's other versions"
            ));
        }
        if self.takes_shared_turns && done.shared_turns > 0 {
            let turns = counted(done.shared_turns, "turn");
            besides.push(format!(
                "{turns} of other conversations, which are among them"
            ));
        }
        if self.unsent > 0 {
            let files = counted(self.unsent, "file");
            besides.push(format!("what waits for a team's server in {files}"));
        }
        if !besides.is_empty() {
            line!(out, "With that: {}.", besides.join("; "));
        }
        list(
            out,
            "New files are not mined in these folders, until `mempalace forget --lift --source`:",
            &done.closed_folders,
        );
        let verb = self.verb("Took", "Would take");
        list(
            out,
            &format!("{verb} it out of these earlier palaces too, and nothing else:"),
            &done.scrubbed_files,
        );
        list(
            out,
            &format!("{verb} the lessons that have it out of these files:"),
            &done.instruction_files,
        );
        let verb = self.verb("Deleted", "Would delete");
        list(
            out,
            &format!("{verb} what a killed process left half made:"),
            &done.deleted_files,
        );
    }

    fn write_what_stays(&self, out: &mut String) {
        let done = self.done;
        if done.inside_words > 0 {
            line!(
                out,
                "Kept: where it is part of a longer word, in {}. --inside-words takes that too.",
                counted(done.inside_words, "drawer")
            );
        }
        if !self.takes_shared_turns && done.shared_turns > 0 {
            line!(
                out,
                "Kept: {} that other conversations hold. --shared takes those too.",
                counted(done.shared_turns, "turn")
            );
        }
        if done.citing_facts > 0 {
            line!(
                out,
                "Kept: {} citing them. --text reaches facts too.",
                counted(done.citing_facts, "fact")
            );
        }
    }

    fn write_out_of_reach(&self, out: &mut String) {
        let done = self.done;
        line!(out, "\nOut of reach:");
        list(out, "  The original files:", &done.originals);
        list(
            out,
            "  The Python program's files, and others that are not the palace's own:",
            &done.foreign_files,
        );
        list(
            out,
            "  These shared folders until `mempalace replicate` runs, and their history:",
            &done.replicated,
        );
        if let Some(server) = &done.server {
            line!(
                out,
                "  The write-ahead log, free pages and backups of {}.",
                Safe(server)
            );
        }
        line!(
            out,
            "  Any backup or export, and any other machine's palace."
        );
    }

    /// Renders it as JSON.
    pub fn json(&self) -> Value {
        let done = self.done;
        let paths = |paths: &[PathBuf]| {
            paths
                .iter()
                .map(|path| path.to_string_lossy())
                .collect::<Value>()
        };
        json!({
            "applied": self.is_applied,
            "drawers": done.drawers,
            "kinds": done.kinds,
            "sample": json::drawers(&done.sample),
            "other_rows": done.other_rows,
            "titles": done.titles,
            "other_versions": done.other_versions,
            "shared_turns": done.shared_turns,
            "inside_words": done.inside_words,
            "unsent_files": self.unsent,
            "closed_folders": paths(&done.closed_folders),
            "scrubbed_files": paths(&done.scrubbed_files),
            "instruction_files": paths(&done.instruction_files),
            "deleted_files": paths(&done.deleted_files),
            "citing_facts": done.citing_facts,
            "out_of_reach": {
                "originals": paths(&done.originals),
                "foreign_files": paths(&done.foreign_files),
                "replicated": paths(&done.replicated),
                "server": done.server,
            },
        })
    }
}

fn list(out: &mut String, title: &str, paths: &[PathBuf]) {
    if !paths.is_empty() {
        line!(out, "{title}");
    }
    paths
        .iter()
        .take(MAX_PATHS)
        .for_each(|path| line!(out, "    {}", Safe(path.display())));
    if paths.len() > MAX_PATHS {
        line!(
            out,
            "    and {} more, which --json lists",
            paths.len() - MAX_PATHS
        );
    }
}

fn place(drawer: &Drawer) -> String {
    format!("{DIM}{}{DIM:#}  {}", short_id(&drawer.id), heading(drawer))
}

/// Says where a drawer was, without its text or the title that may have been made of that.
pub fn whereabouts(drawer: &Drawer) -> String {
    let id = short_id(&drawer.id);
    format!(
        "{DIM}{id}{DIM:#}  {} / {}",
        Safe(&drawer.wing),
        Safe(&drawer.room)
    )
}

fn excerpt(drawer: &Masked<Drawer>, around_mark: bool) -> String {
    let mark = drawer.text.find(MARK).filter(|_| around_mark).unwrap_or(0);
    let start = drawer
        .text
        .floor_char_boundary(mark.saturating_sub(BYTES_BEFORE_MARK));
    format!(
        "{}{}",
        if start > 0 { "..." } else { "" },
        one_line(&drawer.text[start..], EXCERPT)
    )
}

/// Lists the likely secrets by kind, each with a few of its places.
pub fn secrets(secrets: &[Secret]) -> String {
    if secrets.is_empty() {
        return "No likely secrets.\n".into();
    }
    let mut out = String::new();
    for Secret {
        kind,
        start,
        drawers,
        facts,
        ..
    } in secrets
    {
        let start = if start.is_empty() {
            String::new()
        } else {
            format!(" {}...", Safe(start))
        };
        let holders = [(drawers.len(), "drawer"), (facts.len(), "fact")]
            .into_iter()
            .filter(|(count, _)| *count > 0);
        let holders = Vec::from_iter(holders.map(|(count, noun)| counted(count as u64, noun)));
        line!(out, "{kind}{start} in {}", holders.join(" and "));
        for fact in facts.iter().take(MAX_PLACES) {
            line!(out, "    {}", Safe(&**fact));
        }
        drawers
            .iter()
            .take(MAX_PLACES)
            .for_each(|drawer| line!(out, "    {}", place(drawer)));
    }
    line!(
        out,
        "\n{}, masked in results. `mempalace show ID` prints one.",
        counted(secrets.len() as u64, "likely secret")
    );
    line!(
        out,
        "To remove one, revoke it, then paste it into `mempalace forget --text - --yes`."
    );
    out
}

/// Renders the likely secrets as JSON, without their values or their drawers' text.
pub fn secrets_json(secrets: &[Secret]) -> Value {
    let each = |secret: &Secret| {
        let drawers: Value = secret
            .drawers
            .iter()
            .map(|drawer| json::about_drawer(drawer))
            .collect();
        let facts = crate::render::facts::related_json(&secret.facts);
        json!({"kind": secret.kind, "start": secret.start, "drawers": drawers, "facts": facts})
    };
    json!({"secrets": secrets.iter().map(each).collect::<Value>()})
}
