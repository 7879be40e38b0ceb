//! PDF, interpreted by `hayro`: the text layer of each page, and what `tesseract` sees where that
//! is missing or garbled.

mod annotations;
mod direction;
mod drawing;
mod fonts;
mod fractions;
mod hyphens;
mod layout;
mod streams;

use std::collections::HashSet;
use std::panic::{self, AssertUnwindSafe};

use hayro::hayro_interpret::InterpreterSettings;
use hayro::hayro_syntax::object::Dict;
use hayro::hayro_syntax::page::Page;
use hayro::hayro_syntax::{LoadPdfError, Pdf};
use hayro::vello_cpu::color::palette::css::WHITE;
use hayro::{PixmapSettings, RenderCache, RenderSettings};

use self::drawing::{Drawing, Interpreter};
pub(in crate::document) use self::hyphens::join_broken_words;
use crate::document::Outcome;
use crate::document::extraction::{Event, Extraction};
use crate::document::part::{Location, Part};
use crate::found::{Omission, Skip};

/// The resolution at which a page is shown to the recogniser, in dots per inch.
const RESOLUTION: f32 = 300.0;
/// The most pixels on a side of that picture.
const MAX_SIDE: f32 = 5000.0;

/// Reads the pages, from the first that the extraction asks for. A page that cannot be read is
/// reported, and costs no other.
pub(super) fn pages(bytes: &[u8], extraction: &mut Extraction<'_>) -> Outcome<()> {
    // Loading opens a file whose password only restricts printing or editing.
    let pdf = match Pdf::new(bytes.to_vec()) {
        Ok(pdf) if !pdf.pages().is_empty() => pdf,
        Err(LoadPdfError::Decryption(_)) => return Ok(Err(Skip::Encrypted)),
        _ => return Err("it is damaged (no page was found)".into()),
    };
    streams::check_sizes(&pdf)?;
    let count = pdf.pages().len() as u32;
    let mut interpreter = Interpreter::new();
    let numbered = pdf.pages().iter().zip(1..);
    for (page, number) in numbered.skip(extraction.first_page as usize - 1) {
        extraction.send(Event::Page { number, count })?;
        let reading = panic::catch_unwind(AssertUnwindSafe(|| {
            read_page(page, number, &interpreter, extraction)
        }));
        match reading {
            Ok(outcome) => outcome?,
            Err(_) => {
                // The panic may have left its caches half written.
                interpreter = Interpreter::new();
                extraction.omit(Some(number), Omission::Stopped)?;
            }
        }
    }
    if declared_pages(&pdf).is_some_and(|declared| declared > count) {
        extraction.omit(None, Omission::Damaged)?;
    }
    Ok(Ok(()))
}

/// Returns how many pages the file says that it has.
fn declared_pages(pdf: &Pdf) -> Option<u32> {
    let catalog = pdf.xref().get::<Dict<'_>>(pdf.xref().root_id())?;
    catalog.get::<Dict<'_>>("Pages")?.get("Count")
}

fn read_page<'a>(
    page: &'a Page<'a>,
    number: u32,
    interpreter: &Interpreter<'a>,
    extraction: &mut Extraction<'_>,
) -> Result<(), String> {
    let drawing = interpreter.page(page);
    let is_picture = drawing.may_be_picture_of_text();
    let location = match drawing.is_recognised() {
        true => Location::Recognised(Some(number)),
        false => Location::Page(number),
    };
    let Drawing {
        mut glyphs,
        rules,
        has_unreadable_font,
        ..
    } = drawing;
    fractions::write_on_one_line(&mut glyphs, rules);
    let notes = annotations::add(page, interpreter, &mut glyphs);
    let (mut flow, is_garbled) = layout::text(&glyphs);
    notes.write(&mut flow);
    let own = flow.into_part(location);

    let mut omission = if is_garbled || has_unreadable_font {
        Some(Omission::Garbled)
    } else if is_picture {
        Some(Omission::Scanned)
    } else {
        None
    };
    let mut seen = None;
    if omission.is_some()
        && let Some(tesseract) = extraction.tesseract()
    {
        match tesseract.read(&picture_of(page), &mut || ()) {
            Ok(pages) => {
                let recognised = pages.into_iter().next().unwrap_or_default();
                let is_blank = recognised.text.is_empty();
                if recognised.is_partial {
                    omission = Some(Omission::Illegible);
                } else if !is_blank || omission == Some(Omission::Scanned) {
                    omission = None;
                }
                seen = Some(without_lines_of(&own.text, &recognised.text));
            }
            Err(_) => omission = Some(Omission::Unrecognised),
        }
    }
    if has_unreadable_content(page) {
        omission = Some(Omission::Damaged);
    }
    extraction.send(Event::Part(own))?;
    if let Some(text) = seen {
        extraction.send(Event::Part(Part::plain(
            text,
            Location::Recognised(Some(number)),
        )))?;
    }
    match omission {
        Some(omission) => extraction.omit(Some(number), omission),
        None => Ok(()),
    }
}

/// Tells whether the page names content that is missing or cannot be unpacked.
fn has_unreadable_content(page: &Page<'_>) -> bool {
    page.raw().contains_key("Contents") && page.page_stream().is_none()
}

/// Renders a page as a grey picture in the PGM format.
fn picture_of<'a>(page: &'a Page<'a>) -> Vec<u8> {
    let (width, height) = page.render_dimensions();
    let scale = (RESOLUTION / 72.0).min(MAX_SIDE / width.max(height));
    let pixels = hayro::render(
        page,
        &RenderCache::new(),
        &InterpreterSettings::default(),
        &RenderSettings::default(),
        &PixmapSettings {
            x_scale: scale,
            y_scale: scale,
            bg_color: WHITE,
        },
    );
    let mut picture = format!("P5 {} {} 255\n", pixels.width(), pixels.height()).into_bytes();
    picture.extend(pixels.data().iter().map(|pixel| {
        ((77 * u32::from(pixel.r) + 150 * u32::from(pixel.g) + 29 * u32::from(pixel.b)) >> 8) as u8
    }));
    picture
}

/// Returns the recognised text without the lines that the text layer has given already.
fn without_lines_of(layer: &str, recognised: &str) -> String {
    fn words(text: &str) -> impl Iterator<Item = &str> {
        let words = text.split(|character: char| !character.is_alphanumeric());
        words.filter(|word| !word.is_empty())
    }
    let known: HashSet<_> = words(layer).collect();
    let is_new = |line: &&str| {
        let shared = words(line).filter(|word| known.contains(word)).count();
        shared * 4 <= words(line).count() * 3
    };
    recognised.split_inclusive('\n').filter(is_new).collect()
}
