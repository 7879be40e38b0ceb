//! JSON as hosts really write it: huge, torn, and with fields that change type between releases.

mod lazy;
mod lenient;
mod records;
mod shape;

pub(super) use lazy::LazyList;
pub(super) use lenient::{Flag, Lenient, List, Map, Object, Text, Time, deserialize_leniently};
pub(super) use records::{Framing, Record, Records, last_object};
use serde::de::DeserializeOwned;
pub(super) use shape::{Sample, Shape};

use crate::decode::replace_escapes;
use crate::metered;

/// Parses one value. Bytes that are not UTF-8, lone surrogates and NUL become U+FFFD. A value
/// that would take many times its length in memory gives `None`.
pub(super) fn parse<T: DeserializeOwned>(bytes: &[u8]) -> Option<T> {
    let text = String::from_utf8_lossy(bytes);
    let text = replace_escapes(&text, |unit| matches!(unit, 0 | 0xD800..=0xDFFF));
    // The files beside a transcript come here without passing through a decoder.
    metered::from_str_folding(text.trim_start_matches('\u{feff}')).ok()
}
