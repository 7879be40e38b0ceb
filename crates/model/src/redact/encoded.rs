//! The short texts that a longer one holds in base 64, as a header or a cluster's secret does.

use std::ops::Range;

use base64::Engine;
use base64::engine::GeneralPurpose;
use base64::engine::general_purpose::{STANDARD_NO_PAD, URL_SAFE_NO_PAD};

/// How many digits the shortest string takes that can be forgotten.
const MIN_DIGITS: usize = 6;

/// The two alphabets, each with its digits that are no letter or number.
const ALPHABETS: [(GeneralPurpose, &[u8; 2]); 2] =
    [(STANDARD_NO_PAD, b"+/"), (URL_SAFE_NO_PAD, b"-_")];

/// Calls `visit` for each run of base 64 that stands for text, with where it lies and with that text.
/// A run that both alphabets can spell is visited twice.
pub(super) fn each_text_in(text: &str, mut visit: impl FnMut(Range<usize>, &str)) {
    let mut decoded = Vec::new();
    for (alphabet, marks) in &ALPHABETS {
        let mut start = 0;
        let is_digit = |byte: &u8| byte.is_ascii_alphanumeric() || marks.contains(byte);
        for run in text.as_bytes().split(|byte| !is_digit(byte)) {
            let end = start + run.len();
            decoded.clear();
            if run.len() >= MIN_DIGITS
                && alphabet.decode_vec(run, &mut decoded).is_ok()
                && let Ok(plain) = str::from_utf8(&decoded)
            {
                let padding = text[end..].bytes().take(2).take_while(|&it| it == b'=');
                visit(start..end + padding.count(), plain);
            }
            start = end + 1;
        }
    }
}
