//! Conversations that are kept as plain text.

use std::path::Path;

use super::formats::TEXT_FORMATS;
use super::transcript::{Setting, Transcript};
use crate::decode::decode_and_tell;
use crate::reading::{Mode, Output, ReadOptions};

pub(super) struct TextFormat {
    pub host: &'static str,
    pub setting: Setting,
    /// Takes the path, the text, and whether a shape that ordinary prose may have is too little.
    pub recognises: fn(&Path, &str, bool) -> bool,
    pub read: fn(&Path, &str, &mut Transcript),
}

/// Reads the file if it is a conversation, and says whether it was.
pub fn read(path: &Path, bytes: &[u8], options: &ReadOptions, output: &mut Output) -> bool {
    let extension = path.extension().unwrap_or_default().to_ascii_lowercase();
    let is_prose = ["", "txt", "text", "md", "markdown", "log"]
        .iter()
        .any(|prose| extension == *prose);
    let Some((text, guess)) = is_prose.then(|| decode_and_tell(bytes)).flatten() else {
        return false;
    };
    let is_old_mac = text.contains('\r') && !text.contains('\n');
    let text = if is_old_mac {
        text.replace('\r', "\n").into()
    } else {
        text
    };
    let strict = options.mode == Mode::Auto;
    let Some(format) = TEXT_FORMATS
        .iter()
        .find(|format| (format.recognises)(path, &text, strict))
    else {
        return false;
    };
    output.guess = output.guess.or(guess);
    let mut out = Transcript::new(format.host, format.setting, options.include_subagents);
    (format.read)(path, &text, &mut out);
    if let Some(reason) = out.finish(output) {
        output.skip(reason);
    }
    true
}

/// Cuts the text before each line that `opens_run` accepts.
pub(super) fn runs(text: &str, mut opens_run: impl FnMut(&str) -> bool) -> Vec<&str> {
    let mut runs = Vec::new();
    let mut start = 0;
    let mut end = 0;
    for line in text.split_inclusive('\n') {
        if opens_run(line) && end > start {
            runs.push(&text[start..end]);
            start = end;
        }
        end += line.len();
    }
    runs.push(&text[start..]);
    runs
}

/// Removes the blank lines around the text. The first line keeps its indentation.
pub(super) fn trim_lines(text: &str) -> &str {
    let blank = &text[..text.len() - text.trim_start().len()];
    text[blank.rfind('\n').map_or(0, |end| end + 1)..].trim_end()
}

/// Follows Markdown code fences, inside which no line is a marker.
#[derive(Default)]
pub(super) struct Fences {
    left: usize,
    inside: bool,
}

impl Fences {
    pub fn of(text: &str) -> Self {
        Self {
            left: text.lines().filter(|line| Self::is_fence(line)).count(),
            inside: false,
        }
    }

    /// Tells whether this line, the next of the text, is in a fence. A fence that is never closed
    /// does not count.
    pub fn cover(&mut self, line: &str) -> bool {
        if Self::is_fence(line) {
            self.left = self.left.saturating_sub(1);
            self.inside = !self.inside && self.left > 0;
            return true;
        }
        self.inside
    }

    pub fn is_fence(line: &str) -> bool {
        line.strip_prefix("```")
            .is_some_and(|rest| !rest.trim_start_matches('`').contains('`'))
    }
}
