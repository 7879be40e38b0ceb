//! What the tools that were run in a folder show of its project: where it pushed, and which files it
//! had.

use std::collections::{BTreeMap, BTreeSet};

use sources::{is_absolute_path, with_slashes};

/// The most files that are kept of one folder.
const MAX_FILES: usize = 400;

/// The names, less their endings, that a template or a convention gives to files in any project.
const STOCK_NAMES: &str = "__init__ __main__ admin agents api app application apps base build \
                           cargo changelog ci claude cli client common config conftest \
                           constants contributing db docker-compose dockerfile error errors \
                           global globals go helpers index layout lib license main makefile \
                           manage middleware mod models package page pyproject readme release \
                           requirements route router routes schema server settings setup skill \
                           style styles test tests tsconfig types urls util utils views vite";

/// What introduces a file's path, relative to the working directory, in a tool's call.
const PATH_LABELS: [&str; 3] = ["*** Update File: ", "*** Add File: ", "file_path: "];

/// The traces of the work in one folder.
#[derive(Debug, Default)]
pub(super) struct Traces {
    /// For each remote that git named, how often it did, and the other names that the server gave it.
    remotes: BTreeMap<String, (u32, BTreeSet<String>)>,
    /// The files in the folder that were touched, apart from those that any project has.
    pub files: BTreeSet<String>,
    /// The absolute paths outside the folder that were touched.
    pub outside: BTreeSet<String>,
    /// Whether the last command may have run git in another folder.
    has_strayed: bool,
}

impl Traces {
    /// Notes a call of a tool that was made in the work tree `top`, which is written with `/`.
    pub fn note_call(&mut self, text: &str, top: &str) {
        let leaves = |command: &str| {
            text.match_indices(command).any(|(at, _)| {
                let target = text[at + command.len()..].trim_start_matches(['"', '\'']);
                // The rest of the call follows it. Only as much is respelt as `top` or a drive takes.
                let target = with_slashes(&target[..target.floor_char_boundary(top.len().max(3))]);
                (is_absolute_path(&target) || target.starts_with('$')) && !target.starts_with(top)
                    || target.starts_with("..")
            })
        };
        self.has_strayed = leaves("cd ") || leaves("git -C ") || leaves("workdir: ");
        self.has_strayed |= text.contains("git clone");
        for (number, line) in text.lines().enumerate() {
            let labelled = PATH_LABELS.iter().find_map(|it| line.strip_prefix(it));
            let is_bare = number == 0 && is_absolute_path(line) && text.trim_end() == line;
            if let Some(path) = labelled.or(is_bare.then_some(line)) {
                self.note_file(&with_slashes(path.trim()), top);
            }
        }
    }

    fn note_file(&mut self, path: &str, top: &str) {
        let inside = path.strip_prefix(top).and_then(|it| it.strip_prefix('/'));
        let (files, path) = match inside {
            Some(relative) => (&mut self.files, relative),
            None if is_absolute_path(path) => (&mut self.outside, path),
            None => (&mut self.files, path),
        };
        let name = path.rsplit('/').next().unwrap_or(path).to_lowercase();
        let stem = name.split('.').next().unwrap_or_default();
        let is_stock = stem.is_empty() || STOCK_NAMES.split(' ').any(|stock| stock == stem);
        if !is_stock && !path.contains("..") && files.len() < MAX_FILES {
            files.insert(path.to_owned());
        }
    }

    /// Notes what a tool printed, if it is git's report of a push or a fetch, or a list of remotes.
    pub fn note_result(&mut self, text: &str) {
        if self.has_strayed {
            return;
        }
        let mut aliases = BTreeSet::new();
        let mut lines = text.lines().peekable();
        while let Some(line) = lines.next() {
            let has_refs = lines.peek().is_some_and(|next| next.contains(" -> "));
            let named = match Vec::from_iter(line.split_whitespace().take(4))[..] {
                // A server gives its repository's present name in a link, or says that it has moved.
                ["remote:", url] => {
                    let url = url.split("/pull/").next().unwrap_or(url);
                    let url = url.split("/-/").next().unwrap_or(url);
                    aliases.extend(sources::hosted_remote(url));
                    None
                }
                ["To" | "From", url] if has_refs => sources::hosted_remote(url),
                ["origin", url, "(fetch)"] => sources::hosted_remote(url),
                _ => None,
            };
            if let Some(remote) = named {
                let (count, names) = self.remotes.entry(remote).or_default();
                *count += 1;
                names.append(&mut aliases);
            }
        }
    }

    /// Returns the names of the repository that most of git's reports were about, the newest first.
    pub fn remotes(&self) -> Vec<String> {
        let total: u32 = self.remotes.values().map(|(count, _)| count).sum();
        let Some((remote, (_, aliases))) = self.remotes.iter().max_by_key(|(_, (count, _))| *count)
        else {
            return Vec::new();
        };
        let mut names = Vec::from_iter(aliases.iter().filter(|it| *it != remote).cloned());
        names.push(remote.clone());
        let counts = names.iter().filter_map(|name| self.remotes.get(name));
        let votes: u32 = counts.map(|(count, _)| count).sum();
        if 2 * votes > total { names } else { Vec::new() }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const PUSH: &str = "remote: This repository moved. Please use the new location:\n\
        remote:   git@example.org:acme/tides.git\n\
        To https://ines:hunter2@example.org/acme/tide.git\n   1a2b3c4..5d6e7f8  main -> main";

    #[test]
    fn a_push_names_the_repository_unless_it_was_made_elsewhere() {
        let mut traces = Traces::default();
        traces.note_call("command: cd ../other && git push", "/c/tide");
        traces.note_result(PUSH);
        traces.note_call("command: cat notes", "/c/tide");
        traces.note_result("To example.org:acme/other\nwe owe thanks.");
        assert_eq!(traces.remotes(), [""; 0]);
        traces.note_call("command: cd /c/tide/src && git push", "/c/tide");
        traces.note_result(PUSH);
        assert_eq!(
            traces.remotes(),
            ["example.org/acme/tides", "example.org/acme/tide"]
        );
    }

    #[test]
    fn paths_with_a_drive_are_read_like_any_other() {
        let mut traces = Traces::default();
        for call in [
            r"c:\code\tide\src\moon.rs",
            r"file_path: C:\code\tide\docs\gauges.md",
            r"file_path: D:\other\ebb.rs",
            r#"command: cd "D:\other" && git push"#,
        ] {
            traces.note_call(call, "C:/code/tide");
        }
        traces.note_result(PUSH);
        assert_eq!(traces.remotes(), [""; 0]);
        traces.note_call(r"command: cd c:\code\tide\src && git push", "C:/code/tide");
        traces.note_result(PUSH);
        assert_eq!(traces.remotes().len(), 2);
        assert_eq!(
            Vec::from_iter(traces.files),
            ["docs/gauges.md", "src/moon.rs"]
        );
        assert_eq!(Vec::from_iter(traces.outside), ["D:/other/ebb.rs"]);
    }

    #[test]
    fn only_files_that_tell_projects_apart_are_kept() {
        let mut traces = Traces::default();
        for call in [
            "/c/tide/src/moon.rs",
            "file_path: /c/tide/src/main.rs\nold_string: a",
            "file_path: /c/tide/.gitignore",
            "*** Begin Patch\n*** Update File: docs/gauges.md\n@@",
            "file_path: /c/tidewater/ebb.rs",
        ] {
            traces.note_call(call, "/c/tide");
        }
        assert_eq!(
            Vec::from_iter(traces.files),
            ["docs/gauges.md", "src/moon.rs"]
        );
        assert_eq!(Vec::from_iter(traces.outside), ["/c/tidewater/ebb.rs"]);
    }
}
