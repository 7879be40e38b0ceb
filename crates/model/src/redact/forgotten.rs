//! The record of a forgotten string, and finding that string in a text with nothing but its record.
//!
//! Text is compared folded: without letter case, in one Unicode form, and with each run of blanks
//! made one space. Records are stored and exported, so neither the folding nor the hashes may ever
//! change. It is also compared with its escapes and its base 64 undone, up to two deep.

use std::collections::BTreeMap;
use std::ops::Range;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::encoded;
use super::escapes::Escaping;
use super::spans::Span;

const MAX_WINDOW_BYTES: usize = 32;

/// How many layers of escapes are undone. A URL in a page or in JSON has two.
const MAX_ESCAPE_DEPTH: u32 = 2;

/// All that a palace keeps of a forgotten string. It carries its own key, so it works in any
/// palace.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Forgotten {
    /// The key of the hashes, which is random and shared by the records that one palace makes.
    #[serde(with = "hex")]
    pub key: [u8; 16],
    /// The length of the folded string, in bytes.
    pub length: u32,
    /// 16 bits of a keyed rolling hash of its start, which spare nearly every place in a text the
    /// SHA-256.
    pub hint: u16,
    /// The SHA-256 of the key and the folded string.
    #[serde(with = "hex")]
    pub digest: [u8; 32],
    /// Whether it is left alone where it is only part of a longer word.
    #[serde(default, skip_serializing_if = "is_default")]
    pub whole_words: bool,
    /// When it was lifted. Text that was written since then may have the string.
    #[serde(default, skip_serializing_if = "is_default")]
    pub lifted_at: Option<Timestamp>,
    /// How often it has been forgotten again or lifted, which orders its states in a merge.
    #[serde(default, skip_serializing_if = "is_default")]
    pub revision: u32,
}

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

impl Forgotten {
    /// Makes the record of a string, which is trimmed and folded first. It matches inside words too.
    pub fn of(text: &str, key: [u8; 16]) -> Self {
        let folded = fold(text.trim(), |_, _| ());
        let base = base_of(&key);
        let hash = folded
            .iter()
            .take(window_of(folded.len()))
            .fold(0, |hash, &byte| roll(hash, base, byte));
        Self {
            key,
            length: folded.len() as u32,
            hint: hint_of(hash),
            digest: digest_of(&key, &folded),
            whole_words: false,
            lifted_at: None,
            revision: 0,
        }
    }

    /// Returns whether this state of a record takes the place of another. Of two that were made
    /// without knowing of each other, the one that keeps more out does.
    pub fn supersedes(&self, other: &Self) -> bool {
        let rank = |it: &Self| {
            let until = it.lifted_at.unwrap_or(Timestamp::MAX);
            (it.revision, until, !it.whole_words)
        };
        rank(self) > rank(other)
    }

    /// Returns whether it holds for text that was written at this time.
    pub(super) fn holds_at(&self, time: Timestamp) -> bool {
        self.lifted_at.is_none_or(|lifted| time < lifted)
    }
}

/// Returns how many bytes of a string its hint covers. There are few sizes of window, so that a
/// text is read a few times however many strings are forgotten.
fn window_of(length: usize) -> usize {
    1 << length.clamp(1, MAX_WINDOW_BYTES).ilog2()
}

fn base_of(key: &[u8; 16]) -> u64 {
    u64::from_le_bytes(key.as_chunks().0[0]) | 1
}

#[inline]
fn roll(hash: u64, base: u64, byte: u8) -> u64 {
    hash.wrapping_mul(base).wrapping_add(byte.into())
}

#[inline]
fn hint_of(hash: u64) -> u16 {
    (hash.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 48) as u16
}

fn digest_of(key: &[u8; 16], folded: &[u8]) -> [u8; 32] {
    Sha256::new()
        .chain_update(key)
        .chain_update(folded)
        .finalize()
        .into()
}

/// Returns the text as it is compared. `begins(folded offset, offset in text)` is told of each
/// character that leaves something.
fn fold(text: &str, mut begins: impl FnMut(usize, usize)) -> Vec<u8> {
    let mut folded = Vec::with_capacity(text.len());
    for (at, c) in text.char_indices() {
        let start = folded.len();
        if c.is_ascii_graphic() {
            folded.push((c as u8).to_ascii_lowercase());
        } else if !c.is_whitespace() {
            fold_character(c, &mut folded);
        } else if folded.last() != Some(&b' ') {
            folded.push(b' ');
        }
        if folded.len() > start {
            begins(start, at);
        }
    }
    folded
}

fn fold_character(c: char, folded: &mut Vec<u8>) {
    let mut push = |c: char| {
        // The dot that a Turkish capital I leaves behind.
        if c != '\u{307}' || folded.last() != Some(&b'i') {
            folded.extend(c.encode_utf8(&mut [0; 4]).as_bytes());
        }
    };
    if ('\u{4e00}'..='\u{9fff}').contains(&c) {
        return push(c);
    }
    // By way of capitals, so that ß meets SS and ς meets σ.
    unicode_normalization::char::decompose_canonical(c, |part| {
        part.to_lowercase()
            .flat_map(char::to_uppercase)
            .flat_map(char::to_lowercase)
            .for_each(&mut push);
    });
}

/// Returns whether a range of a text neither begins nor ends inside a word.
fn is_whole(text: &str, range: &Range<usize>) -> bool {
    let is_inside_word = |at: usize| {
        text[..at].ends_with(is_in_spaced_word) && text[at..].starts_with(is_in_spaced_word)
    };
    let before = &text[..range.start];
    (!is_inside_word(range.start) || ends_with_prefix(before)) && !is_inside_word(range.end)
}

/// Returns whether a character is a letter or digit of a script that sets its words apart. In the
/// others a name runs on into the next word or particle.
fn is_in_spaced_word(c: char) -> bool {
    c.is_alphanumeric()
        && !matches!(c,
            '\u{e00}'..='\u{109f}' // Thai, Lao, Tibetan and Burmese
            | '\u{1100}'..='\u{11ff}' // Hangul's letters
            | '\u{1780}'..='\u{17ff}' // Khmer
            | '\u{2e80}'..='\u{9fff}' // Chinese and Japanese
            | '\u{ac00}'..='\u{faff}' // Hangul's syllables, and more Chinese
            | '\u{ff66}'..='\u{ff9f}' // Narrow katakana
            | '\u{20000}'..)
}

/// Returns whether a text ends in a letter that belongs to no word: that of a short option, as in
/// `mysql -pSECRET`, or of a terminal's colour code.
fn ends_with_prefix(text: &str) -> bool {
    let Some(rest) = text.strip_suffix(|c: char| c.is_ascii_alphabetic()) else {
        return false;
    };
    let is_option = rest
        .strip_suffix('-')
        .is_some_and(|rest| !rest.ends_with(|c: char| c.is_alphanumeric() || c == '-'));
    let code = rest.trim_end_matches(|c: char| c.is_ascii_digit() || c == ';');
    is_option || code.ends_with("\u{1b}[")
}

/// Finds forgotten strings in a text, from their records alone.
#[derive(Default)]
pub(crate) struct Finder(Vec<Pass>);

/// The records that share a key and a size of window.
struct Pass {
    base: u64,
    window: usize,
    /// A bit for each hint.
    hints: Box<[u64; 1024]>,
    /// The records, sorted by hint.
    records: Vec<Forgotten>,
}

impl Finder {
    /// Groups the records into passes over a text.
    pub fn new(records: Vec<Forgotten>) -> Self {
        let mut groups = BTreeMap::<_, Vec<_>>::new();
        for record in records {
            groups
                .entry((record.key, window_of(record.length as usize)))
                .or_default()
                .push(record);
        }
        let pass = |((key, window), mut records): (_, Vec<Forgotten>)| {
            let mut hints = Box::new([0; 1024]);
            records
                .iter()
                .for_each(|record| hints[usize::from(record.hint >> 6)] |= 1 << (record.hint & 63));
            records.sort_by_key(|record| record.hint);
            Pass {
                base: base_of(&key),
                window,
                hints,
                records,
            }
        };
        Self(groups.into_iter().map(pass).collect())
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Returns where forgotten strings occur in a text, plainly or escaped. The spans are in no
    /// order, and may overlap.
    pub fn find(&self, text: &str) -> Vec<Span<&Forgotten>> {
        if self.is_empty() {
            return Vec::new();
        }
        self.find_under(text, MAX_ESCAPE_DEPTH)
    }

    /// Finds the strings in a text, and under up to `depth` layers of escapes.
    fn find_under(&self, text: &str, depth: u32) -> Vec<Span<&Forgotten>> {
        let mut found = self.find_plain(text);
        found.retain(|span| !span.mark.whole_words || is_whole(text, &span.range));
        if depth == 0 {
            return found;
        }
        for plain in Escaping::ALL.iter().filter_map(|kind| kind.undo(text)) {
            for span in self.find_under(&plain.text, depth - 1) {
                found.push(Span {
                    range: plain.as_written(&span.range),
                    ..span
                });
            }
        }
        // Its digits do not part where its letters do, so a run goes whole.
        encoded::each_text_in(text, |range, plain| {
            let inside = self.find_under(plain, depth - 1).into_iter();
            found.extend(inside.map(|span| Span {
                range: range.clone(),
                ..span
            }));
        });
        found
    }

    fn find_plain(&self, text: &str) -> Vec<Span<&Forgotten>> {
        let mut found = Vec::new();
        let folded = fold(text, |_, _| ());
        for pass in &self.0 {
            pass.find(&folded, &mut found);
        }
        if found.is_empty() {
            return found;
        }
        let mut starts = Vec::new();
        let end = fold(text, |folded, at| starts.push((folded, at))).len();
        starts.push((end, text.len()));
        // A match that ends inside a character, as "cafe" does in "café", is none.
        let unfold = |at| {
            starts
                .binary_search_by_key(&at, |start| start.0)
                .ok()
                .map(|index| starts[index].1)
        };
        let unfolded = |Span { range, mark }| {
            Some(Span {
                range: unfold(range.start)?..unfold(range.end)?,
                mark,
            })
        };
        found.into_iter().filter_map(unfolded).collect()
    }
}

impl Pass {
    fn find<'r>(&'r self, folded: &[u8], found: &mut Vec<Span<&'r Forgotten>>) {
        let Some((head, rest)) = folded.split_at_checked(self.window - 1) else {
            return;
        };
        let leaving_weight = self.base.wrapping_pow(self.window as u32 - 1);
        let mut hash = head
            .iter()
            .fold(0, |hash, &byte| roll(hash, self.base, byte));
        for (start, (&entering, &leaving)) in rest.iter().zip(folded).enumerate() {
            hash = roll(hash, self.base, entering);
            let hint = hint_of(hash);
            if self.hints[usize::from(hint >> 6)] >> (hint & 63) & 1 == 1 {
                self.confirm(hint, folded, start, found);
            }
            hash = hash.wrapping_sub(leaving_weight.wrapping_mul(leaving.into()));
        }
    }

    #[cold]
    fn confirm<'r>(
        &'r self,
        hint: u16,
        folded: &[u8],
        start: usize,
        found: &mut Vec<Span<&'r Forgotten>>,
    ) {
        let from = self.records.partition_point(|record| record.hint < hint);
        for record in self.records[from..]
            .iter()
            .take_while(|record| record.hint == hint)
        {
            let range = start..start.saturating_add(record.length as usize);
            let is_it =
                |bytes: &[u8]| !bytes.is_empty() && digest_of(&record.key, bytes) == record.digest;
            found.extend(
                folded
                    .get(range.clone())
                    .is_some_and(is_it)
                    .then_some(Span {
                        range,
                        mark: record,
                    }),
            );
        }
    }
}

mod hex {
    use serde::de::Error;
    use serde::{Deserialize, Deserializer, Serializer};

    pub fn serialize<S: Serializer>(bytes: &[u8], out: S) -> Result<S::Ok, S::Error> {
        out.serialize_str(&crate::ids::hex(bytes))
    }

    pub fn deserialize<'de, D: Deserializer<'de>, const N: usize>(
        input: D,
    ) -> Result<[u8; N], D::Error> {
        let digits: Option<Vec<_>> = String::deserialize(input)?
            .chars()
            .map(|digit| digit.to_digit(16))
            .collect();
        let digits = digits.filter(|digits| digits.len() == 2 * N);
        let digits =
            digits.ok_or_else(|| D::Error::custom(format!("expected {} hex digits", 2 * N)))?;
        Ok(std::array::from_fn(|at| {
            (digits[2 * at] << 4 | digits[2 * at + 1]) as u8
        }))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const KEY: [u8; 16] = *b"sixteen bytes ok";

    fn found<'t>(forgotten: &str, text: &'t str) -> Vec<&'t str> {
        Finder::new(vec![Forgotten::of(forgotten, KEY)])
            .find(text)
            .into_iter()
            .map(|span| &text[span.range])
            .collect()
    }

    #[test]
    fn case_form_and_line_breaks_hide_nothing() {
        for (forgotten, written) in [
            ("hunter2", "HuNtEr2"),
            ("Straße 7", "STRASSE\r\n    7"),
            ("ΟΔΥΣΣΕΥΣ", "οδυσσευς"),
            ("istanbul", "İSTANBUL"),
            ("José", "JOSE\u{301}"),
            ("пароль", "ПАРОЛЬ"),
            ("李雷", "李雷"),
        ] {
            assert_eq!(found(forgotten, &format!("é {written}, é")), [written]);
        }
        assert!(found("cafe", "café").is_empty() && found("therapist", "the rapist").is_empty());
    }

    fn found_whole<'t>(forgotten: &str, text: &'t str) -> Vec<&'t str> {
        let finder = Finder::new(vec![Forgotten {
            whole_words: true,
            ..Forgotten::of(forgotten, KEY)
        }]);
        let spans = crate::redact::spans::tidy(finder.find(text));
        spans.into_iter().map(|span| &text[span.range]).collect()
    }

    #[test]
    fn a_whole_word_is_not_found_inside_another() {
        for text in [
            "benchmark",
            "Markdown",
            "Denmark's market",
            "mark2",
            "Émark",
        ] {
            assert_eq!(found_whole("Mark", text), [""; 0], "{text}");
            assert!(!found("Mark", text).is_empty(), "{text}");
        }
        for text in [
            "Mark's",
            "about_Mark_2",
            "to%20Mark",
            r"one\nMark",
            "mysql -pMark -e",
            "\u{1b}[1;31mMark",
            "我和Mark说",
        ] {
            assert_eq!(found_whole("Mark", text), ["Mark"], "{text}");
        }
        assert_eq!(found_whole("李雷", "我和李雷说"), ["李雷"]);
        assert_eq!(found_whole("김민수", "김민수는"), ["김민수"]);
        assert_eq!(found_whole("@home!", "me@home!x"), ["@home!"]);
    }

    #[test]
    fn everyday_escapes_hide_nothing() {
        for written in [
            "p%40ss%26%C3%A9%2F%F0%9F%94%91%20%3C8",
            "p@ss%26%c3%a9/%f0%9f%94%91+%3c8",
            "p%2540ss%2526%25C3%25A9%252F🔑%2520%253C8",
            "p@ss&amp;é/🔑 &lt;8",
            "p&#64;ss&#x26;&eacute;&#x2F;&#128273;&nbsp;&LT;8",
            "p@ss&amp;amp;é/🔑 &amp;lt;8",
            r"p@ss\u0026\u00e9\/\ud83d\udd11\n\u003c8",
            r"p@ss\&é/🔑\ \<8",
            r"p%40ss%26é\/🔑%20%3C8",
        ] {
            let text = format!("é%20&gt; 100% a&b=\\{{{written}%0A&#;%e9\\");
            assert_eq!(found_whole("p@ss&é/🔑 <8", &text), [written]);
        }
        // What looks like an escape may be part of the string.
        assert_eq!(found_whole("a+%41&b", "a+%41&amp;b"), ["a+%41&amp;b"]);
    }

    #[test]
    fn base_64_hides_nothing() {
        for written in [
            // The string alone, after a user's name, and in the alphabet of URLs.
            "d2FscnVzPz4+",
            "YWRhOndhbHJ1cz8+Pg==",
            "YWRhOndhbHJ1cz8-Pg",
            "YWRhOndhbHJ1cz8%2BPg%3D%3D",
        ] {
            let text = format!("Basic={written}; YWRhOm90dGVy walrus");
            assert_eq!(found_whole("walrus?>>", &text), [written]);
        }
    }

    #[test]
    fn it_finds_what_a_plain_search_finds() {
        let mut random = fastrand::Rng::with_seed(7);
        for _ in 0..300 {
            let text: String = (0..random.usize(1..120))
                .map(|_| random.choice(['a', 'A', 'b']).unwrap())
                .collect();
            let start = random.usize(..text.len());
            let wanted = &text[start..random.usize(start + 1..=text.len())];
            let is_at = |at: &usize| {
                text.get(*at..at + wanted.len())
                    .is_some_and(|t| t.eq_ignore_ascii_case(wanted))
            };
            assert_eq!(
                found(wanted, &text).len(),
                (0..text.len()).filter(is_at).count(),
                "{wanted} in {text}"
            );
        }
    }

    #[test]
    fn a_record_keeps_its_meaning_from_release_to_release() {
        let json = serde_json::to_string(&Forgotten::of("Straße  É", KEY)).unwrap();
        let recorded = concat!(
            r#"{"key":"7369787465656e206279746573206f6b","length":11,"hint":31334,"#,
            r#""digest":"0ad854c16b5b1b00a93764ed849a03356eb19a62ac9df76d29bdd271054b17f2"}"#
        );
        assert_eq!(json, recorded);
        assert_eq!(
            serde_json::from_str::<Forgotten>(&json).unwrap(),
            Forgotten::of("strasse é", KEY)
        );
    }
}
