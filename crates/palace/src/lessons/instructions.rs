//! Instruction files such as `AGENTS.md`: what they say already, and the block of lessons in one.

use std::ops::Range;
use std::path::{Path, PathBuf};

use model::{Error, Result};

use super::support;
use crate::change;

const BEGIN: &str = "<!-- mempalace lessons: begin";

const END: &str = "<!-- mempalace lessons: end -->";

/// A larger file is not read, and so takes nothing out of a brief.
const MAX_FILE_BYTES: u64 = 256 << 10;

/// The names of the files that an agent reads. It reads the first group of which any file exists.
pub type InstructionFiles = &'static [&'static [&'static str]];

/// The files that stand for those of an agent which has not said what it is.
pub const USUAL_FILES: InstructionFiles = &[&["CLAUDE.md", "AGENTS.md"]];

/// What an agent is told by its instruction files.
#[derive(Debug, Clone, Default)]
pub struct Instructions {
    text: String,
}

impl Instructions {
    /// Reads the files in a folder and above it, up to its repository's top, with the files in there
    /// that they import by a line such as `@AGENTS.md`. What cannot be read says nothing.
    pub fn read(folder: &Path, files: InstructionFiles) -> Self {
        let top = sources::repository_of(folder).map_or(folder.to_owned(), |found| found.root);
        let folders = Vec::from_iter(folder.ancestors().filter(|it| it.starts_with(&top)));
        let read_group = |names: &&[&str]| {
            let paths = folders
                .iter()
                .flat_map(|it| names.iter().map(|name| it.join(name)));
            let found = Vec::from_iter(paths.filter_map(|path| Some((read(&path)?, path))));
            (!found.is_empty()).then_some(found)
        };
        let mut text = String::new();
        for (own, path) in files.iter().find_map(read_group).unwrap_or_default() {
            for imported in imports(&own, &path).filter_map(|it| read(&it)) {
                text.extend([&imported, "\n"]);
            }
            text.extend([&own, "\n"]);
        }
        Self { text }
    }

    /// Takes the text of one file, without its block of lessons.
    pub fn apart_from_block(text: &str) -> Result<Self> {
        let mut text = text.to_owned();
        if let Some(block) = block_in(&text)? {
            text.replace_range(block, "");
        }
        Ok(Self { text })
    }

    /// Returns whether one line has a lesson's words, or says the same with few others.
    ///
    /// Whatever is in doubt counts as not said, since the lesson is then merely told twice.
    pub fn say(&self, lesson: &str) -> bool {
        let words = change::plain_words(lesson);
        let subject = support::subject(lesson);
        // Only lines that have the longest word of its subject are read closely.
        let telling = words
            .iter()
            .filter(|word| !support::subject(word).is_empty());
        let Some(longest) = telling.max_by_key(|word| word.len()) else {
            return false;
        };
        let start = &longest[..longest.floor_char_boundary(4)];
        let says = |line: &str| {
            let said = support::subject(line);
            let in_order = said.iter().filter(|term| subject.contains(term));
            change::plain_words(line) == words
                || subject.len() >= 2
                    && in_order.eq(&subject)
                    && said.len() <= 2 * subject.len()
                    && support::stance(line) == support::stance(lesson)
        };
        let lines = self.text.lines();
        let mut lines = lines.filter(|line| line.to_lowercase().contains(start));
        lines.any(|line| says(line) || line.split(". ").any(says))
    }
}

fn read(path: &Path) -> Option<String> {
    let found = path.metadata().ok()?;
    if !found.is_file() || found.len() > MAX_FILE_BYTES {
        return None;
    }
    Some(sources::decode::decode(&std::fs::read(path).ok()?)?.into_owned())
}

/// Lists the Markdown files that a file imports from its own folder or below.
fn imports(text: &str, path: &Path) -> impl Iterator<Item = PathBuf> {
    let names = text
        .lines()
        .filter_map(|line| line.trim().strip_prefix('@'));
    let is_below = |name: &&str| {
        name.ends_with(".md") && !name.contains("..") && Path::new(name).is_relative()
    };
    names.filter(is_below).map(|name| path.with_file_name(name))
}

/// Returns whether a file's text has a block of lessons, or a mark of one.
pub fn has_block(text: &str) -> bool {
    !matches!(block_in(text), Ok(None))
}

/// Returns a file's text with these lessons as its block. All else in it stays byte for byte, and
/// the block takes its line endings. With no lessons, it has no block.
pub fn with_block(text: &str, lessons: &[&str]) -> Result<String> {
    let newline = if text.contains("\r\n") { "\r\n" } else { "\n" };
    let mut block = String::new();
    if !lessons.is_empty() {
        let opening = format!("{BEGIN}. `mempalace lessons write` replaces what is in here. -->");
        // An open comment would hide the lessons after it.
        let items = lessons
            .iter()
            .map(|it| format!("- {}", it.replace("<!--", "&lt;!--")));
        let heading = [opening, "## Lessons".into(), String::new()];
        for line in heading.into_iter().chain(items).chain([END.into()]) {
            block.extend([&line, newline]);
        }
    }
    let mut text = text.to_owned();
    match block_in(&text)? {
        Some(mut old) => {
            let gap = newline.repeat(2);
            if block.is_empty() && old.end == text.len() && text[..old.start].ends_with(&gap) {
                old.start -= newline.len();
            }
            text.replace_range(old, &block);
        }
        None if block.is_empty() => {}
        None => {
            if !text.is_empty() {
                text += &newline.repeat(if text.ends_with('\n') { 1 } else { 2 });
            }
            text += &block;
        }
    }
    Ok(text)
}

/// Returns a file's text without some lessons of its block, or `None` if it has none of those.
pub(crate) fn without_lessons(text: &str, is_unwanted: impl Fn(&str) -> bool) -> Option<String> {
    let block = block_in(text).ok()??;
    let is_kept = |line: &&str| {
        let lesson = line.trim_end().strip_prefix("- ");
        lesson.is_none_or(|it| !is_unwanted(&it.replace("&lt;!--", "<!--")))
    };
    let kept = String::from_iter(text[block.clone()].split_inclusive('\n').filter(is_kept));
    (kept.len() < block.len()).then(|| [&text[..block.start], &kept, &text[block.end..]].concat())
}

/// Finds the lines of the block. Marks that do not pair up are an error, since nobody can then tell
/// which lines are ours.
fn block_in(text: &str) -> Result<Option<Range<usize>>> {
    let mut marks = Vec::new();
    let mut at = text.len() - text.trim_start_matches('\u{feff}').len();
    for line in text[at..].split_inclusive('\n') {
        if line.starts_with(BEGIN) || line.starts_with(END) {
            marks.push((line.starts_with(BEGIN), at..at + line.len()));
        }
        at += line.len();
    }
    match &marks[..] {
        [] => Ok(None),
        [(true, first), (false, last)] => Ok(Some(first.start..last.end)),
        _ => Err(Error::invalid(
            "its marks `mempalace lessons: begin` and `end` are not one pair. Mend or remove them",
        )),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_block_comes_and_goes_without_touching_the_rest() {
        for text in ["", "# Shop\n", "\u{feff}# Shop\r\n\r\nBe brief.\r\n"] {
            let first =
                with_block(text, &["Sign commits.", "<!-- mempalace lessons: end -->"]).unwrap();
            let second = with_block(&(first.clone() + "More.\n"), &["Use pnpm."]).unwrap();
            assert!(second.starts_with(text) && second.ends_with("More.\n"));
            assert!(second.contains("- Use pnpm.") && !second.contains("Sign"));
            assert_eq!(first.contains("commits.\r\n"), text.contains('\r'));
            assert_eq!(with_block(&first, &[]).unwrap(), text);
        }
        assert!(with_block(&format!("{BEGIN} -->\nMine.\n"), &["Use pnpm."]).is_err());
    }

    #[test]
    fn only_the_same_rule_counts_as_said() {
        let text = "# Shop\n\n* **Never push to main.** Ask first.\n- Use pnpm instead of npm\n\
                    - Run the slow linter before each commit.";
        let instructions = Instructions::apart_from_block(text).unwrap();
        for (lesson, is_said) in [
            ("Use pnpm instead of npm.", true),
            ("don't push to main", true),
            ("Always run the linter before a commit.", true),
            ("Always push to main.", false),
            ("Use npm instead of pnpm.", false),
            ("Run the linter after a commit.", false),
            ("Never push tags to main.", false),
        ] {
            assert_eq!(instructions.say(lesson), is_said, "{lesson}");
        }
    }
}
