//! Putting a command line, and what it needs of this machine, into a request.

use std::io::IsTerminal;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use model::Artifact;
use model::redact::secrets;
use model::redact::spans::{self, Span};
use palace::Palace;
use palace::forget::Target;
use store::disk::{self, path_text};

use super::reach::Line;
use crate::app::config::Config;
use crate::app::relay::Request;
use crate::render;

/// Makes the request for this process's command line. It reads the command's input.
pub fn of(line: &Line<'_>, config: &Config) -> Result<Request> {
    let words = std::env::args_os()
        .skip(1)
        .map(|word| word.into_string().ok());
    let mut request = Request {
        words: words
            .collect::<Option<_>>()
            .context("a team's server takes only Unicode arguments")?,
        columns: render::columns(),
        ..Request::default()
    };
    for name in line.inputs() {
        let text = read(line, &name, config)?;
        request.inputs.insert(name, text);
    }
    Ok(request)
}

/// Reads a file that the command names, or its standard input.
fn read(line: &Line<'_>, name: &str, config: &Config) -> Result<String> {
    let largest = Artifact::MAX_CONTENT_BYTES;
    if name == "-" && std::io::stdin().is_terminal() {
        render::warn("type the text, then Ctrl-D on a line of its own");
    }
    let bytes = config.read_input(name.as_ref(), largest as u64 + 1)?;
    ensure!(
        bytes.len() <= largest,
        "the input is larger than {} MiB",
        largest >> 20
    );
    // Events and artifacts keep every byte.
    let text = match line.name.as_str() {
        "add" | "forget" => sources::decode::decode(&bytes).map(String::from),
        _ => String::from_utf8(bytes).ok(),
    };
    text.context("the input is not UTF-8 text")
}

/// Adds what a server must be told of this machine's project and paths. `bookkeeping` names projects
/// as hooks do.
pub fn locate(
    request: &mut Request,
    line: &Line<'_>,
    config: &Config,
    bookkeeping: &Palace,
) -> Result<()> {
    let miner = bookkeeping.miner();
    let here = config.directory().unwrap_or_default();
    let project = miner.project_at(&here)?;
    for typed in line.sources() {
        let path = config.expand(typed.as_ref());
        // Anything else may be the name that a note gives its source.
        if path.exists() || path.components().count() > 1 {
            request
                .paths
                .insert(typed, path_text(&disk::resolve(&path)));
        }
    }
    for typed in line.files() {
        let path = disk::resolve(&config.expand(typed.as_ref()));
        let root = project.as_ref().map(|project| &project.root);
        let within = root.and_then(|root| path.strip_prefix(root).ok());
        if let Some(within) = within.filter(|_| path.exists() || Path::new(&typed).is_absolute()) {
            request.paths.insert(typed, path_text(within));
        }
    }
    if let Some(project) = project {
        request.project = miner.identity_of(&project.wing, &here)?;
        request.wing = Some(project.wing);
    }
    Ok(())
}

/// Puts hashes in the place of the string of `forget --text`. The team may never have heard it.
pub fn hash_text(request: &mut Request, line: &Line<'_>) -> Result<()> {
    let texts = line.texts_to_forget();
    let Some(typed) = texts.first() else {
        return Ok(());
    };
    ensure!(
        texts.iter().all(|it| it == typed),
        "give one --text at a time"
    );
    let text = request.inputs.remove("-").unwrap_or_else(|| typed.clone());
    request.hashed_text = match line.has("inside_words") {
        true => Target::Substring(text).hashes()?,
        false => Target::Text(text).hashes()?,
    };
    let mut follows_flag = false;
    for word in &mut request.words {
        if std::mem::replace(&mut follows_flag, word.starts_with("--tex")) && word == typed {
            *word = "-".into();
        } else if follows_flag && word.split_once('=').is_some_and(|(_, it)| it == typed) {
            *word = "--text=-".into();
        }
    }
    Ok(())
}

/// Masks the secrets in a request's words and inputs. Returns whether it had any.
pub fn mask(request: &mut Request, line: &Line<'_>) -> bool {
    let mut is_masked = false;
    for (claim, object) in line.claims() {
        if let Some(masked) = spans::changed(secrets::mask_named(&claim, &object)) {
            is_masked = true;
            for word in &mut request.words {
                *word = word.replace(&object, &masked);
            }
        }
    }
    // A sentence may have been typed without quotes, as many words.
    let found = secrets::spans_in(&request.words.join(" "));
    is_masked |= !found.is_empty();
    let mut start = 0;
    for word in &mut request.words {
        let end = start + word.len();
        let overlapping = found
            .iter()
            .filter(|it| it.range.start < end && it.range.end > start);
        let own = Vec::from_iter(overlapping.map(|Span { range, mark }| Span {
            range: range.start.max(start) - start..range.end.min(end) - start,
            mark: *mark,
        }));
        spans::update(word, |word| spans::replace(word, &own));
        start = end + 1;
    }
    for text in request.inputs.values_mut() {
        is_masked |= spans::update(text, secrets::mask);
    }
    is_masked
}
