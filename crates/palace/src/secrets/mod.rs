//! Noticing keys, tokens and passwords, and masking them in whatever a palace shows without being asked for it by id.

mod shapes;

use std::borrow::Cow;

pub(crate) use self::shapes::spans_in;
use crate::drawer::{Drawer, Kind};
use crate::error::Result;
use crate::job::Job;
use crate::knowledge::{Fact, entity_key};
use crate::palace::Palace;
use crate::search::Hit;
use crate::spans::{self, Span};
use crate::store::Snapshot;

/// The largest private keys fill about ten sections.
const MOST_NEIGHBOURS: usize = 16;
const DRAWERS_PER_SNAPSHOT: usize = 2000;
/// Of a secret with a prefix, enough to tell whose it is.
const SHOWN_CHARACTERS: usize = 4;

/// The text with `[masked GitHub token]` or the like in place of each likely secret.
///
/// Mask a text before shortening it: half a secret cannot be recognised. For a drawer, use [`Palace::masked`].
pub fn mask(text: &str) -> Cow<'_, str> {
    spans::replace(text, &spans_in(text))
}

/// One likely secret, and the drawers that hold it.
#[derive(Clone, PartialEq)]
pub struct Secret {
    /// Such as `GitHub token`.
    pub kind: &'static str,
    /// Its first characters, if it is long enough to spare them.
    pub start: String,
    /// Masked, in the order of filing.
    pub drawers: Vec<Drawer>,
    /// For forgetting it. Never to be shown.
    pub value: String,
}

impl Palace {
    /// For showing a drawer that was not asked for by its id. Searches and lists give theirs masked already.
    pub fn masked(&self, mut drawer: Drawer) -> Result<Drawer> {
        self.store.snapshot()?.mask([&mut drawer])?;
        Ok(drawer)
    }

    /// Reads every drawer, so that what was stored before a shape was known is found too.
    pub fn secrets(&self, wing: Option<&str>, job: &Job<'_>) -> Result<Vec<Secret>> {
        let (mut secrets, mut places, mut last) = (Vec::new(), std::collections::HashMap::new(), 0);
        loop {
            job.proceed()?;
            let snapshot = self.store.snapshot()?;
            let texts = snapshot.texts_after(last, DRAWERS_PER_SNAPSHOT)?;
            let Some(&(end, _)) = texts.last() else { return Ok(secrets) };
            last = end;
            for (no, _) in texts.iter().filter(|(_, text)| may_be_cut_short(text) || !spans_in(text).is_empty()) {
                let drawer = snapshot.drawer_by_no(*no)?.filter(|drawer| wing.is_none_or(|wing| wing == drawer.wing));
                let Some(mut drawer) = drawer else { continue };
                let found = snapshot.secrets_beginning_in(&drawer)?;
                snapshot.mask((!found.is_empty()).then_some(&mut drawer))?;
                for secret in found {
                    let place = *places.entry(secret.value.clone()).or_insert(secrets.len());
                    secrets.extend((place == secrets.len()).then_some(secret));
                    let holders = &mut secrets[place].drawers;
                    holders.extend(holders.last().is_none_or(|last| last.no != drawer.no).then(|| drawer.clone()));
                }
            }
        }
    }
}

impl Fact {
    pub(crate) fn mask(&mut self) {
        self.change_names(mask);
    }

    pub(crate) fn change_names(&mut self, change: impl Fn(&str) -> Cow<'_, str>) {
        for name in [&mut self.subject, &mut self.object] {
            let key = entity_key(name);
            if spans::update(name, &change) {
                // The id has the name without its capitals, and then a secret is no longer recognised.
                self.id = self.id.replace(&key, "masked");
            }
        }
    }
}

impl Secret {
    fn new(mark: &'static str, value: String) -> Self {
        let kind = mark.trim_start_matches("[masked ").trim_end_matches(']');
        let can_spare = value.len() >= 5 * SHOWN_CHARACTERS && !matches!(kind, "password" | "private key");
        let start = value.chars().take(if can_spare { SHOWN_CHARACTERS } else { 0 }).collect();
        Self { kind, start, drawers: Vec::new(), value }
    }
}

/// Whether a secret may go on in the next section.
fn may_be_cut_short(text: &str) -> bool {
    let line = text.rsplit('\n').next().unwrap_or(text);
    let mut words = line.split_ascii_whitespace().rev().take(3);
    words.any(|word| word.len() >= 32 || word.contains("-----")) || line.ends_with('=') || line.ends_with("Bearer")
}

impl Snapshot<'_> {
    pub(crate) fn mask<'d>(&self, drawers: impl IntoIterator<Item = &'d mut Drawer>) -> Result<()> {
        drawers.into_iter().try_for_each(|drawer| self.mask_drawer(drawer).map(drop))
    }

    pub(crate) fn mask_hit(&self, hit: &mut Hit) -> Result<()> {
        hit.passage = spans::moved(&hit.passage, &self.mask_drawer(&mut hit.drawer)?);
        self.mask(hit.partner.iter_mut().chain(&mut hit.repeats))
    }

    /// Returns what was replaced in its text.
    fn mask_drawer(&self, drawer: &mut Drawer) -> Result<Vec<Span>> {
        let (texts, own) = self.with_neighbours(drawer)?;
        let found = spans::across(&Vec::from_iter(texts.iter().map(AsRef::as_ref)), spans_in).swap_remove(own);
        if spans::update(&mut drawer.text, |text| spans::replace(text, &found)) {
            drawer.passages.iter_mut().for_each(|passage| *passage = spans::moved(passage, &found));
        }
        for label in drawer.heading.iter_mut().chain(drawer.source.iter_mut().flat_map(|source| &mut source.title)) {
            spans::update(label, mask);
        }
        spans::update_object(&mut drawer.metadata, &mask);
        Ok(found)
    }

    /// Each whole, though it goes on in later sections.
    fn secrets_beginning_in(&self, drawer: &Drawer) -> Result<Vec<Secret>> {
        let (texts, own) = self.with_neighbours(drawer)?;
        let found = spans::across(&Vec::from_iter(texts.iter().map(AsRef::as_ref)), spans_in);
        let (mut secrets, mut is_open) = (Vec::<(usize, &str, String)>::new(), false);
        for (section, (text, spans)) in texts.iter().zip(&found).enumerate() {
            for Span { range, mark } in spans {
                match secrets.last_mut().filter(|(_, open, _)| is_open && range.start == 0 && open == mark) {
                    // Only a private key has lines.
                    Some((_, _, value)) => {
                        value.extend([if value.contains(' ') { "\n" } else { "" }, &text[range.clone()]])
                    }
                    None => secrets.push((section, mark, text[range.clone()].to_owned())),
                }
            }
            is_open = spans.last().is_some_and(|span| span.range.end == text.len());
        }
        let own = secrets.into_iter().filter(|(section, ..)| *section == own);
        Ok(own.map(|(_, mark, value)| Secret::new(mark, value)).collect())
    }

    /// The texts of the sections that may share a secret with a drawer, in order, and the place of its own.
    fn with_neighbours<'d>(&self, drawer: &'d Drawer) -> Result<(Vec<Cow<'d, str>>, usize)> {
        let mut sides = [Vec::<Drawer>::new(), Vec::new()];
        for (side, is_after) in sides.iter_mut().zip([false, true]).filter(|_| drawer.kind == Kind::Section) {
            while side.len() < MOST_NEIGHBOURS {
                let edge = side.last().unwrap_or(drawer);
                if is_after && !may_be_cut_short(&edge.text) {
                    break;
                }
                let next = self.beside(edge, is_after, 1)?.pop();
                let Some(next) = next.filter(|next| is_after || may_be_cut_short(&next.text)) else { break };
                side.push(next);
            }
        }
        let [before, after] = sides.map(|side| side.into_iter().map(|drawer| Cow::Owned(drawer.text)));
        let own = before.len();
        Ok((before.rev().chain([Cow::Borrowed(drawer.text.as_str())]).chain(after).collect(), own))
    }
}
