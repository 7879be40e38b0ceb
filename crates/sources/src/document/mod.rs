//! Any text file or office document, as sections.

mod child;
mod date;
mod drawing;
mod extraction;
mod extractor;
mod flow;
mod formula;
mod html;
mod links;
pub(crate) mod mail;
mod notebook;
mod office;
mod part;
mod picture;
mod recognition;
mod scripts;
mod stylesheet;
mod symbols;
mod unwanted;

use std::path::Path;

pub use extractor::{Extractor, serve_extraction};
pub use office::is_office;
pub use picture::is_picture;
pub use recognition::Recogniser;

use self::extraction::{Extracted, Extraction};
use self::part::{Location, Part};
use crate::cut::outline::{Syntax, outline};
use crate::decode::decode_and_tell;
pub use crate::found::{Omission, Omitted};
use crate::payload::{Remainder, Scope, without_colour};
use crate::{Document, Section, Skip};

/// What was read, or why there is nothing to read, or the cause of a failure.
type Outcome<T> = Result<Result<T, Skip>, String>;

/// Reads a file that was met in a folder or an archive. Lock files, secrets and the like are
/// skipped.
///
/// Office documents are extracted by `extractor`, or else in this process, where only a panic can
/// be contained. Scans and pictures are read only by an extractor that has a recogniser.
pub fn read(name: &Path, bytes: &[u8], extractor: Option<&Extractor>) -> Outcome<Document> {
    read_file(name, bytes, extractor, false)
}

/// Reads a file that the user asked for by name. Unlike [`read`], it takes whatever text the file
/// has.
pub fn read_named(name: &Path, bytes: &[u8], extractor: Option<&Extractor>) -> Outcome<Document> {
    read_file(name, bytes, extractor, true)
}

fn read_file(
    name: &Path,
    bytes: &[u8],
    extractor: Option<&Extractor>,
    is_wanted: bool,
) -> Outcome<Document> {
    let date = date::in_name(name);
    if let Some(reason) = unwanted::by_name(name).filter(|_| !is_wanted) {
        return Ok(Err(reason));
    }
    if is_picture(bytes) {
        let reads_pictures = extractor.is_some_and(|it| it.recogniser.is_some());
        match picture::reason_to_skip(bytes) {
            Some(reason) => return Ok(Err(reason)),
            None if !reads_pictures => return Ok(Err(Skip::Picture)),
            None => return extract(bytes, extractor, date),
        }
    }
    if is_office(name, bytes) {
        return extract(bytes, extractor, date);
    }
    let Some((text, guess)) = decode_and_tell(bytes) else {
        return Ok(Err(Skip::Binary));
    };
    if text.trim_start().is_empty() {
        return Ok(Err(Skip::Empty));
    }
    let extension = extension(name);
    if let Some(reason) = unwanted::by_content(&extension, &text).filter(|_| !is_wanted) {
        return Ok(Err(reason));
    }
    let date = date.or_else(|| date::in_front_matter(&text));
    if let Some(labels) = drawing::labels(&extension, &text) {
        let drawing = document(sections_of(&[labels]), date);
        return Ok(drawing.map(|it| Document {
            payloads: 1,
            guess,
            ..it
        }));
    }
    let read = match extension.as_str() {
        "ipynb" => without_payloads(notebook::cells(&text)?, &extension, date),
        "html" | "htm" | "xhtml" => document(sections_of(&[html::text_of(&text)]), date),
        _ => {
            let part = Part {
                outline: outline(&text, Syntax::of(&extension)),
                text: text.into_owned(),
                location: Location::Text,
            };
            without_payloads(vec![part], &extension, date)
        }
    };
    Ok(read.map(|it| Document { guess, ..it }))
}

/// Reads an office document or a picture.
fn extract(
    bytes: &[u8],
    extractor: Option<&Extractor>,
    date: Option<jiff::civil::Date>,
) -> Outcome<Document> {
    let outcome = match extractor {
        Some(extractor) => extractor.extract(bytes)?,
        None => {
            let mut extracted = Extracted::default();
            let mut sink = |event| extracted.add(event);
            office::extract(bytes, &mut Extraction::new(1, None, &mut sink))?.map(|()| extracted)
        }
    };
    let Extracted {
        mut parts, omitted, ..
    } = match outcome {
        Ok(extracted) => extracted,
        Err(reason) => return Ok(Err(reason)),
    };
    office::join_broken_words(&mut parts);
    let has = |cause| omitted.iter().any(|it| it.cause == cause);
    match document(sections_of(&parts), date) {
        Ok(document) => Ok(Ok(Document {
            omitted,
            ..document
        })),
        Err(_)
            if omitted.is_empty()
                && parts
                    .iter()
                    .any(|it| matches!(it.location, Location::Recognised(_))) =>
        {
            Ok(Err(Skip::PictureWithoutText))
        }
        Err(reason) if omitted.is_empty() => Ok(Err(reason)),
        Err(_) if omitted.iter().any(|it| it.cause.may_pass()) => Err(Omitted::describe(&omitted)),
        Err(_) if has(Omission::Garbled) || has(Omission::Illegible) => Ok(Err(Skip::Illegible)),
        Err(_) if has(Omission::Scanned) => Ok(Err(Skip::Scanned)),
        Err(_) => Err(format!(
            "{}; {}",
            Omitted::describe(&omitted),
            office::ADVICE
        )),
    }
}

/// Makes a document of parts that are source text, which may hold data that is not language.
fn without_payloads(
    mut parts: Vec<Part>,
    extension: &str,
    date: Option<jiff::civil::Date>,
) -> Result<Document, Skip> {
    let mut payloads = 0;
    for part in &mut parts {
        let plain = without_colour(&part.text);
        let rest = Remainder::of(&plain, Scope::All);
        if rest.text.len() == part.text.len() {
            continue;
        }
        payloads += rest.cuts.len() + usize::from(plain.len() < part.text.len());
        if matches!(part.location, Location::Text) {
            part.location = Location::Markup(rest.line_numbers(&plain));
            part.outline = outline(&rest.text, Syntax::of(extension));
        } else {
            // A cell keeps the name of its first heading.
            part.outline.truncate(1);
            part.outline.iter_mut().for_each(|it| it.title = 0..0);
        }
        part.text = rest.text.into_owned();
    }
    Ok(Document {
        payloads,
        ..document(sections_of(&parts), date)?
    })
}

/// Returns the file's extension in lower case, which is empty if there is none.
fn extension(name: &Path) -> String {
    name.extension()
        .unwrap_or_default()
        .to_string_lossy()
        .to_lowercase()
}

fn sections_of(parts: &[Part]) -> Vec<Section> {
    parts
        .iter()
        .flat_map(|part| part::cut(&part.text, &part.outline, &part.location))
        .collect()
}

fn document(sections: Vec<Section>, date: Option<jiff::civil::Date>) -> Result<Document, Skip> {
    if sections.is_empty() {
        Err(Skip::NoText)
    } else {
        Ok(Document {
            member: None,
            date,
            sections,
            payloads: 0,
            omitted: Vec::new(),
            guess: None,
        })
    }
}
