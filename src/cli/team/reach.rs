//! Which commands a team's server can run, and what each needs of the member's machine.

use clap::ArgMatches;

/// The palaces that a command may act on.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Reach {
    /// It is about this machine, and so never the team's.
    Machine,
    /// It works on what is stored already. Outside any project, that may be in either palace.
    Both,
    /// It acts on one palace. Outside any project that is the machine's own, as it is for hooks.
    One,
    /// It needs the palace's own files, or this machine's, so no server runs it.
    Unrelayed,
}

/// The commands, and groups of them, that have the reach [`Reach::Machine`].
const MACHINE: &str = "setup, hook, recalled, doctor, repair, repair-status, migrate, serve, token, \
                       mcp, rules, instructions, completions, man, split, palace, update, daemon";

/// The commands that have the reach [`Reach::Both`].
const BOTH: &str = "search, log, why, show, list, status, wake-up, delete, forget, secrets, hallways, \
                    kg query, kg timeline, lessons, lessons show, lessons accept, lessons reject, \
                    lessons retire, lessons edit";

/// The commands that have the reach [`Reach::One`].
const ONE: &str = "add, kg add, kg invalidate, lessons add, wings merge, wings rename, task create, \
                   task list, task claim, task finish, task release, logstream append, \
                   logstream list, logstream ack, artifact put, artifact get";

/// The commands that work on the folders that they are given, wherever they are typed.
const ON_FOLDERS: &str = "mine, sweep, sync, watch, init";

/// A parsed command line.
pub struct Line<'m> {
    /// The command's words, such as `kg add`.
    pub name: String,
    arguments: &'m ArgMatches,
}

impl<'m> Line<'m> {
    /// Finds the innermost command of a line.
    pub fn of(mut arguments: &'m ArgMatches) -> Self {
        let mut names = Vec::new();
        while let Some((name, inner)) = arguments.subcommand() {
            names.push(name);
            arguments = inner;
        }
        Self {
            name: names.join(" "),
            arguments,
        }
    }

    fn is_among(&self, list: &str) -> bool {
        list.split(", ").any(|name| name == self.name)
    }

    /// Returns its reach. A command that is listed nowhere is run by no server.
    pub fn reach(&self) -> Reach {
        let group = self.name.split(' ').next();
        // By themselves, these groups only print their help.
        let is_help = self.is_among("task, logstream, artifact");
        if is_help || MACHINE.split(", ").any(|name| Some(name) == group) {
            Reach::Machine
        } else if self.is_forget() && !self.values(&["wing", "before"]).is_empty() {
            // A wing's name or a date selects other text in each palace.
            Reach::One
        } else if self.is_among(BOTH) {
            Reach::Both
        } else if self.is_among(ONE) && self.values(&["out"]).iter().all(|file| file == "-") {
            Reach::One
        } else {
            Reach::Unrelayed
        }
    }

    /// Returns whether it is `forget`.
    pub fn is_forget(&self) -> bool {
        self.name == "forget"
    }

    /// Returns whether it has `--json`.
    pub fn wants_json(&self) -> bool {
        self.has("json")
    }

    /// Returns whether it has the flag of this id.
    pub fn has(&self, flag: &str) -> bool {
        matches!(self.arguments.try_get_one(flag), Ok(Some(true)))
    }

    /// Returns what was typed for `forget --text`.
    pub fn texts_to_forget(&self) -> Vec<String> {
        match self.is_forget() {
            true => self.values(&["text"]),
            false => Vec::new(),
        }
    }

    /// Returns the folders and files that it files or prunes, or `None` if the folder that it was
    /// typed in is what counts.
    pub fn folders(&self) -> Option<Vec<String>> {
        if !self.is_among(ON_FOLDERS) {
            return None;
        }
        let typed = self.values(&["path", "target", "folder", "folders", "root"]);
        // Without folders, `watch` follows the agents' histories.
        (!typed.is_empty() || self.name == "watch").then_some(typed)
    }

    /// Returns the objects of the fact that it states, each with what is said to have it.
    pub fn claims(&self) -> Vec<(String, String)> {
        if !self.is_among("kg add, kg invalidate") {
            return Vec::new();
        }
        let claim = self.values(&["subject", "predicate"]).join(" ");
        let objects = self.values(&["object", "replaces"]).into_iter();
        objects.map(|object| (claim.clone(), object)).collect()
    }

    /// Returns the files that it reads, with `-` for standard input.
    pub fn inputs(&self) -> Vec<String> {
        let text = self.values(&["text"]);
        let reads_standard_input = match self.name.as_str() {
            "add" => text.is_empty() || text == ["-"],
            "forget" => text.first().is_some_and(|text| text == "-"),
            "artifact put" if self.values(&["content", "file"]).is_empty() => true,
            "artifact put" => return self.values(&["file"]),
            _ => return self.values(&["body_file", "goal_file", "done_file"]),
        };
        if reads_standard_input {
            vec!["-".into()]
        } else {
            Vec::new()
        }
    }

    /// Returns the paths by which it names sources.
    pub fn sources(&self) -> Vec<String> {
        match self.is_among("list, forget") {
            true => self.values(&["source"]),
            false => Vec::new(),
        }
    }

    /// Returns the project's files that it asks about.
    pub fn files(&self) -> Vec<String> {
        let mut files = match self.is_among("search, log, why") {
            true => self.values(&["file", "place"]),
            false => Vec::new(),
        };
        for file in &mut files {
            if let Ok((path, _)) = palace::history::split_lines(file) {
                *file = path.to_owned();
            }
        }
        files
    }

    /// Returns what was given for any of these arguments.
    fn values(&self, ids: &[&str]) -> Vec<String> {
        let given = ids
            .iter()
            .filter_map(|id| self.arguments.try_get_raw(id).ok()?);
        given
            .flatten()
            .map(|value| value.to_string_lossy().into_owned())
            .collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_listed_command_exists() {
        let mut program = crate::cli::definition();
        program.build();
        for name in [MACHINE, BOTH, ONE, ON_FOLDERS].join(", ").split(", ") {
            let found = name
                .split(' ')
                .try_fold(&program, |outer, word| outer.find_subcommand(word));
            assert!(found.is_some(), "{name}");
        }
    }
}
