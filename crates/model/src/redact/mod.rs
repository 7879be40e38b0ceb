//! The redactor, which takes forgotten strings, private spans and secrets out of text on its way
//! into the store.

mod clean;
mod encoded;
mod escapes;
mod forgotten;
mod private;
mod records;
pub mod secrets;
pub mod spans;

use std::borrow::Cow;
use std::ops::Range;
use std::sync::Arc;

use jiff::Timestamp;
use serde_json::{Map, Value};

pub use self::clean::{Clean, CleanText};
use self::forgotten::Finder;
pub use self::forgotten::Forgotten;
pub use self::private::{Echoes, PrivateWords};
pub use self::records::Redact;
use self::spans::Span;
use crate::ids;

/// What stands where a forgotten string stood.
pub const MARK: &str = "[forgotten]";

/// How the mark in a path begins.
pub const MARK_IN_PATHS: &str = "[forgotten-";

/// The fewest hex digits that an id ends in.
const MIN_HASH_DIGITS: usize = 12;

const ID_PREFIXES: [&str; 6] = ["drawer_", "diary_", "task_", "evt_", "art_", "buried_"];

/// One of the redactor's ways to treat a text, such as [`Redactor::name`].
pub type Rule = for<'t> fn(&Redactor, &'t str) -> CleanText<'t>;

/// Takes forgotten strings and, if the settings say so, secrets out of text, and returns it as
/// [`Clean`]. Text that has none is given back borrowed.
///
/// Get one for each transaction, and keep it until that has been committed: the store then notices
/// if a forget came in between, and has the text swept again.
#[derive(Clone)]
pub struct Redactor {
    finder: Arc<Finder>,
    /// The times at which strings were lifted.
    lifts: Arc<[Timestamp]>,
    /// When the text that it is given was written.
    written_at: Timestamp,
    masks_secrets: bool,
    /// How many records of forgotten strings it knows, and revisions of them. That only ever grows.
    pub known: u64,
}

impl Redactor {
    /// Creates a redactor for these forgotten strings, which also masks secrets if asked to.
    pub fn new(records: Vec<Forgotten>, masks_secrets: bool) -> Self {
        Self {
            known: records.iter().map(|it| 1 + u64::from(it.revision)).sum(),
            lifts: records.iter().filter_map(|it| it.lifted_at).collect(),
            written_at: Timestamp::MAX,
            finder: Finder::new(records).into(),
            masks_secrets,
        }
    }

    /// Returns the redactor for text that was written at an earlier time. It also takes out the
    /// strings that have been lifted since.
    pub fn at(&self, written_at: Timestamp) -> Self {
        Self {
            written_at,
            ..self.clone()
        }
    }

    /// Returns whether the same strings are taken out of text of these two times.
    pub fn is_alike_at(&self, one: Timestamp, other: Timestamp) -> bool {
        self.lifts.iter().all(|&at| (one < at) == (other < at))
    }

    /// Returns where forgotten strings occur in a text, in no order.
    pub fn forgotten_in(&self, text: &str) -> Vec<Range<usize>> {
        self.find(text).map(|found| found.range).collect()
    }

    fn find(&self, text: &str) -> impl Iterator<Item = Span<&Forgotten>> {
        let found = self.finder.find(text).into_iter();
        found.filter(|found| found.mark.holds_at(self.written_at))
    }

    /// Returns whether it changes nothing but the `<private>` spans of prompts.
    pub fn is_noop(&self) -> bool {
        self.finder.is_empty() && !self.masks_secrets
    }

    /// Redacts any free text: a drawer's, a title, a label, a body, the subject of a fact.
    pub fn text<'t>(&self, text: &'t str) -> CleanText<'t> {
        let text = if self.masks_secrets {
            secrets::mask(text)
        } else {
            Cow::Borrowed(text)
        };
        Clean(spans::then(text, |text| {
            self.without_forgotten(text, in_text, |_, _| true)
        }))
    }

    /// Redacts what a person typed to an agent, or a title made from that. `<private>` spans go
    /// too.
    pub fn prompt<'t>(&self, text: &'t str) -> CleanText<'t> {
        let public = spans::replace(text, &private::find(text));
        Clean(spans::then(public, |text| self.text(text).0))
    }

    /// Returns whether a title is a piece of a turn that ends inside something which was taken out of
    /// that turn. No search finds such a stump, so the title must go.
    pub fn is_cut_short(&self, title: &str, turn: &str, redacted_turn: &str) -> bool {
        let quoted = title.trim_end_matches(['.', '…']);
        turn.contains(quoted) && !redacted_turn.contains(&**self.prompt(quoted))
    }

    /// Redacts a tool's call or output. Nobody chose to say what is in those, so their secrets are
    /// masked whatever the settings say.
    pub fn tool_traffic<'t>(&self, text: &'t str) -> CleanText<'t> {
        Clean(spans::then(secrets::mask(text), |text| self.text(text).0))
    }

    /// Redacts a path, with a mark that keeps two files apart. A lifted string goes too, or a file
    /// that is stored under the mark would be filed a second time.
    pub fn path<'t>(&self, path: &'t str) -> CleanText<'t> {
        Clean(self.at(Timestamp::MIN).without_forgotten(
            path,
            |record| format!("{MARK_IN_PATHS}{}]", tag(record)),
            |_, _| true,
        ))
    }

    /// Redacts a wing, a room, a predicate or an event's type, which stays a valid one.
    pub fn name<'t>(&self, name: &'t str) -> CleanText<'t> {
        Clean(self.without_forgotten(name, in_name, |_, _| true))
    }

    /// Redacts the names in an id. Its hash stays, since a PIN may be part of any hash by chance.
    pub fn id<'t>(&self, id: &'t str) -> CleanText<'t> {
        Clean(self.without_forgotten(id, in_name, |id, range| {
            let start = id[..range.start].rfind('_').map_or(0, |at| at + 1);
            let end = id[range.end..]
                .find('_')
                .map_or(id.len(), |at| range.end + at);
            let is_hash = end - start >= MIN_HASH_DIGITS
                && id[start..end]
                    .bytes()
                    .all(|b| b.is_ascii_hexdigit() || b == b'T');
            let is_prefix = ID_PREFIXES
                .iter()
                .any(|prefix| id.starts_with(prefix) && range.start < prefix.len() - 1);
            !((is_hash || is_prefix) && range.len() < MIN_HASH_DIGITS)
        }))
    }

    /// Redacts every key and value in place. Returns whether any changed.
    pub fn metadata(&self, metadata: &mut Map<String, Value>) -> bool {
        !self.is_noop() && spans::update_object(metadata, &|text| self.text(text).0)
    }

    /// Redacts JSON. An object or an array stays one, and its escapes hide nothing. Anything else
    /// is taken as text.
    pub fn json<'t>(&self, text: &'t str) -> CleanText<'t> {
        let is_worth_parsing = !self.is_noop() && text.starts_with(['{', '[']);
        match is_worth_parsing.then(|| serde_json::from_str::<Value>(text)) {
            Some(Ok(mut value)) => {
                match spans::update_json(&mut value, &|text| self.text(text).0) {
                    true => Clean(Cow::Owned(value.to_string())),
                    false => Clean(Cow::Borrowed(text)),
                }
            }
            _ => self.text(text),
        }
    }

    /// Redacts a JSON array of ids, each as [`id`](Self::id) does, so that they go on naming their rows.
    pub fn ids<'t>(&self, list: &'t str) -> CleanText<'t> {
        let Ok(mut ids) = serde_json::from_str::<Value>(list) else {
            return self.text(list);
        };
        if spans::update_json(&mut ids, &|id| self.id(id).0) {
            Clean(Cow::Owned(ids.to_string()))
        } else {
            Clean(Cow::Borrowed(list))
        }
    }

    /// Redacts one field of a record in place. Returns whether it changed.
    pub fn update(&self, field: &mut String, rule: Rule) -> bool {
        spans::update(field, |text| rule(self, text).0)
    }

    /// Redacts consecutive sections of one file, between which a string or a key may have been cut.
    pub fn sections<'t>(&self, sections: &[&'t str]) -> Vec<CleanText<'t>> {
        if self.is_noop() {
            return sections
                .iter()
                .copied()
                .map(Cow::Borrowed)
                .map(Clean)
                .collect();
        }
        let found = spans::across(sections, |text| {
            let forgotten = self.find(text);
            let mut spans = Vec::from_iter(forgotten.map(|found| Span {
                range: found.range,
                mark: MARK,
            }));
            if self.masks_secrets {
                spans.extend(secrets::spans_in(text));
            }
            spans::tidy(spans)
        });
        let pass = |(text, found): (&&'t str, Vec<Span>)| match found.is_empty() {
            true => Cow::Borrowed(*text),
            false => spans::then(spans::replace(text, &found), |text| {
                self.without_forgotten(text, in_text, |_, _| true)
            }),
        };
        sections.iter().zip(found).map(pass).map(Clean).collect()
    }

    fn without_forgotten<'t>(
        &self,
        text: &'t str,
        mut mark: fn(&Forgotten) -> String,
        is_meant: impl Fn(&str, &Range<usize>) -> bool,
    ) -> Cow<'t, str> {
        let mut text = Cow::Borrowed(text);
        loop {
            let found = self
                .find(&text)
                .filter(|found| is_meant(&text, &found.range));
            let found = Vec::from_iter(found.map(|found| Span {
                range: found.range,
                mark: mark(found.mark),
            }));
            if found.is_empty() {
                return text;
            }
            text = Cow::Owned(spans::replace(&text, &spans::tidy(found)).into_owned());
            // A mark may spell the string anew with what is beside it. Later rounds only shorten,
            // and so they end.
            mark = |_| String::new();
        }
    }
}

/// Returns whether two texts are one, but for what the marks of secrets and private words hide in
/// either. A turn that is read again may be masked in other places than when it was stored.
pub fn are_alike_but_for_marks(one: &str, other: &str) -> bool {
    let either_hides =
        |one: &str, other: &str| hides_parts_of(one, other) || hides_parts_of(other, one);
    either_hides(one, other) || either_hides(&secrets::mask(one), &secrets::mask(other))
}

/// Returns whether `marked` is `text` with marks in place of any parts of it.
fn hides_parts_of(marked: &str, text: &str) -> bool {
    let marked = marked.replace(private::MARK, "[masked ]");
    let mut pieces = marked.split("[masked ");
    let Some(mut rest) = text.strip_prefix(pieces.next().unwrap_or_default()) else {
        return false;
    };
    let mut kept =
        Vec::from_iter(pieces.map(|piece| piece.split_once(']').map_or(piece, |(_, kept)| kept)));
    let Some(last) = kept.pop() else {
        return rest.is_empty();
    };
    for piece in kept {
        match rest.split_once(piece) {
            Some((_, after)) => rest = after,
            None => return false,
        }
    }
    rest.ends_with(last)
}

fn in_text(_: &Forgotten) -> String {
    MARK.to_owned()
}

fn in_name(record: &Forgotten) -> String {
    format!("forgotten{}", tag(record))
}

/// Returns four hex digits of a record's digest. They keep two files, or two wings, apart when both
/// their names are forgotten.
fn tag(record: &Forgotten) -> String {
    ids::hex(&record.digest[..2])
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::names;

    fn redactor(forgotten: &[&str]) -> Redactor {
        let keyed =
            |(number, text): (u8, &&str)| Forgotten::of(text, [number.wrapping_mul(37) + 91; 16]);
        Redactor::new((0..).zip(forgotten).map(keyed).collect(), false)
    }

    #[test]
    fn a_list_of_ids_keeps_the_ids_that_their_rows_keep() {
        let redactor = redactor(&["2026", "acme"]);
        let ids = ["art_20260301T090000_0123456789ab", "art_acme"];
        let expected = serde_json::json!(ids.map(|id| redactor.id(id).to_string()));
        assert_eq!(
            *redactor.ids(&serde_json::json!(ids).to_string()),
            expected.to_string()
        );
        assert!(expected[0] == ids[0] && expected[1] != ids[1]);
    }

    #[test]
    fn the_text_around_it_stays() {
        let redactor = redactor(&["acme", "me too"]);
        assert_eq!(
            *redactor.text("ACME too, and Acme."),
            "[forgotten], and [forgotten]."
        );
        assert!(
            redactor.name("acme_billing").starts_with("forgotten")
                && names::is_valid_name(&redactor.name("acme"))
        );
        assert_ne!(redactor.path("/acme.md"), redactor.path("/me too.md"));
        assert_eq!(
            *redactor.json(r#"{"\u0061cme": ["x acme"], "n": 1}"#),
            r#"{"[forgotten]":["x [forgotten]"],"n":1}"#
        );
        assert!(matches!(
            *redactor.text("nothing of the kind"),
            Cow::Borrowed(_)
        ));
    }

    #[test]
    fn a_lifted_string_goes_only_from_earlier_text_and_from_paths() {
        let [before, lifted_at] = [1, 2].map(|second| Timestamp::from_second(second).unwrap());
        let lifted = Forgotten {
            lifted_at: Some(lifted_at),
            ..Forgotten::of("acme", [7; 16])
        };
        let redactor = Redactor::new(vec![lifted], false);
        assert_eq!(redactor.text("Acme"), "Acme");
        assert_eq!(redactor.at(lifted_at).name("acme"), "acme");
        assert_eq!(redactor.at(before).text("Acme"), MARK);
        assert!(redactor.path("/acme.md").contains(MARK_IN_PATHS));
    }

    #[test]
    fn texts_are_alike_only_where_a_mark_hides_the_difference() {
        let marked = "use [private] and [masked password] now";
        assert!(are_alike_but_for_marks(marked, "use it and that now"));
        assert!(are_alike_but_for_marks("use it and that now", marked));
        for other in [
            "use it and that",
            "use it or that now",
            "so use it and that now",
        ] {
            assert!(!are_alike_but_for_marks(marked, other), "{other}");
        }
    }

    #[test]
    fn a_mark_never_spells_the_string_anew() {
        assert_eq!(*redactor(&["n]abc"]).text("n]abcabc"), "[forgotte");
    }

    #[test]
    fn an_id_loses_names_and_keeps_its_hash() {
        let redactor = redactor(&["4921", "draw"]);
        assert_eq!(
            *redactor.id("drawer_00aa4921bb00aa4921bb0000"),
            "drawer_00aa4921bb00aa4921bb0000"
        );
        assert_eq!(
            *redactor.id("drawer_pin4921_r_00aa4921bb00"),
            format!("drawer_{}_r_00aa4921bb00", redactor.name("pin4921"))
        );
    }
}
