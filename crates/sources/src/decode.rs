//! The one step from bytes to text.

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::io::{BufRead, BufReader, Read};

use chardetng::{EncodingDetector, Iso2022JpDetection, Utf8Detection};
use encoding_rs::{Encoding, UTF_8};
use encoding_rs_io::DecodeReaderBytesBuilder;

/// How much the detector is shown after the first byte that is not ASCII. It is slow, and browsers
/// show it as much.
const SAMPLE_BYTES: usize = 1024;
/// The detector's prior, which it takes as a top-level domain. This one favours Windows-1252.
const WESTERN_DOMAIN: &[u8] = b"uk";
/// How many different bytes outside ASCII the detector needs to do without that prior.
const TELLING_BYTES: usize = 5;
const BUFFER_BYTES: usize = 64 << 10;

/// The code page that a file was taken to have, which nothing in it confirms.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Guess {
    pub encoding: &'static str,
    /// The first line that is not UTF-8.
    pub line: usize,
}

/// Decodes a file's bytes, in the encoding that its byte-order mark names or that `chardetng`
/// detects.
///
/// Returns `None` if the text has a NUL, which is what makes a file binary. The mark is dropped,
/// whatever cannot be decoded becomes U+FFFD, and line endings are kept.
pub fn decode(bytes: &[u8]) -> Option<Cow<'_, str>> {
    Some(decode_and_tell(bytes)?.0)
}

/// Does what [`decode`] does, and tells if that took a guess.
pub(crate) fn decode_and_tell(bytes: &[u8]) -> Option<(Cow<'_, str>, Option<Guess>)> {
    let sampled = bytes
        .len()
        .min(Encoding::ascii_valid_up_to(bytes) + SAMPLE_BYTES);
    let mut detector = EncodingDetector::new(Iso2022JpDetection::Deny);
    detector.feed(&bytes[..sampled], false);
    let sample = &bytes[sampled.saturating_sub(SAMPLE_BYTES)..sampled];
    let telling = BTreeSet::from_iter(sample.iter().filter(|byte| !byte.is_ascii()));
    let prior = (telling.len() < TELLING_BYTES).then_some(WESTERN_DOMAIN);
    let (text, encoding, _) = detector.guess(prior, Utf8Detection::Allow).decode(bytes);
    let guess = (encoding.output_encoding() != UTF_8).then(|| Guess {
        encoding: encoding.name(),
        line: memchr::memchr_iter(b'\n', &bytes[..Encoding::utf8_valid_up_to(bytes)]).count() + 1,
    });
    (!text.contains('\0')).then_some((text, guess))
}

/// Streams `reader` without its byte-order mark. Marked UTF-16 becomes UTF-8, and all other bytes
/// pass unchanged.
pub fn utf8_reader<'a>(reader: impl Read + 'a) -> Box<dyn BufRead + 'a> {
    let decoded = DecodeReaderBytesBuilder::new()
        .utf8_passthru(true)
        .strip_bom(true)
        .build(reader);
    Box::new(BufReader::with_capacity(BUFFER_BYTES, decoded))
}

/// Tells whether [`utf8_reader`] changes a stream that starts with `head`, so that its offsets are
/// not the file's.
pub(crate) fn is_transcoded(head: &[u8]) -> bool {
    Encoding::for_bom(head).is_some_and(|(encoding, _)| encoding != UTF_8)
}

/// Replaces each escape for half a surrogate pair in JSON text with the escape for U+FFFD.
///
/// JavaScript hosts cut strings inside an emoji, and `serde_json` refuses what they then write.
pub fn without_lone_surrogates(json: &str) -> Cow<'_, str> {
    replace_escapes(json, |unit| matches!(unit, 0xD800..=0xDFFF))
}

/// Replaces each `\u` escape whose code unit is unwanted with the escape for U+FFFD. Whole pairs
/// are kept.
pub(crate) fn replace_escapes(json: &str, is_unwanted: fn(u16) -> bool) -> Cow<'_, str> {
    const ESCAPE: usize = r"\u0000".len();
    let unit_at = |at: usize| {
        let digits = json.get(at..at + ESCAPE)?.strip_prefix(r"\u")?;
        u16::from_str_radix(digits, 16).ok()
    };
    let mut replaced = Cow::Borrowed(json);
    let mut next = 0;
    for at in memchr::memchr_iter(b'\\', json.as_bytes()) {
        if at < next {
            continue;
        }
        next = match (unit_at(at), unit_at(at + ESCAPE)) {
            (Some(0xD800..=0xDBFF), Some(0xDC00..=0xDFFF)) => at + 2 * ESCAPE,
            (Some(unit), _) if is_unwanted(unit) => {
                replaced.to_mut().replace_range(at..at + ESCAPE, r"\ufffd");
                at + ESCAPE
            }
            _ => at + 2,
        };
    }
    replaced
}
