//! What can be forgotten, and looking up what that means in a palace.

use std::collections::BTreeSet;

use jiff::Timestamp;
use model::redact::{Forgotten, MARK, Redactor};
use model::{Error, Hint, Kind, Result, fact};
use store::disk;

use super::Forget;
use super::sql::{self, Selection};
use crate::placement;

/// The shortest string that can be forgotten. Two Chinese characters are long enough.
const MIN_STRING_BYTES: usize = 4;

const MAX_STRING_BYTES: usize = 100_000;

/// How many forms [`spellings`] gives at most.
const MAX_SPELLINGS: usize = 5;

/// The key of the hashes that members send a team's server. Each key costs a pass over every text that
/// is stored, so all members use this one.
pub(super) const SHARED_KEY: [u8; 16] = *b"sent by a member";

/// What to forget.
#[derive(Debug, Clone, PartialEq)]
pub enum Target {
    /// Drawers, by their ids or short ids.
    Drawers(Vec<String>),
    /// All that came from these files, folders, or names that notes gave as their source.
    Sources(Vec<String>),
    /// Single conversations or files, and none of the others that their export or archive holds.
    /// Each is named by its key, or by the id of one of its drawers.
    SourcesOf(Vec<String>),
    /// All the drawers, events and tasks of these wings.
    Wings(Vec<String>),
    /// The drawers that were said or written before a time.
    Aged {
        before: Timestamp,
        /// Only those of these wings, unless it is empty.
        wings: Vec<String>,
        /// Only those of these kinds, unless it is empty.
        kinds: Vec<Kind>,
    },
    /// A string, wherever it is not part of a longer word, in any letter case. The text around it
    /// stays.
    Text(String),
    /// The same, inside longer words too.
    Substring(String),
    /// A string of which only the [hashes](Self::hashes) are known, as when a team's member names one.
    Hashed(Vec<Forgotten>),
}

impl Target {
    /// Returns whether the target is a string.
    pub fn is_string(&self) -> bool {
        matches!(self, Self::Text(_) | Self::Substring(_) | Self::Hashed(_))
    }

    /// Returns the records by which another palace can forget the target's string without being told it.
    pub fn hashes(&self) -> Result<Vec<Forgotten>> {
        Ok((self.strings()?).map_or_else(Vec::new, |it| it.records(SHARED_KEY)))
    }

    /// Returns a redactor that takes the target's string out, and nothing else.
    pub fn redactor(&self) -> Result<Redactor> {
        Ok(Redactor::new(self.hashes()?, false))
    }

    /// Returns the forms of the target's string, if it is one.
    pub(super) fn strings(&self) -> Result<Option<Strings>> {
        Ok(match self {
            Self::Text(text) | Self::Substring(text) => Some(Strings::Plain {
                spellings: spellings(text)?,
                whole_words: matches!(self, Self::Text(_)),
            }),
            Self::Hashed(records) => {
                let is_sound = |it: &Forgotten| it.key == SHARED_KEY && it.lifted_at.is_none();
                if !(1..=MAX_SPELLINGS).contains(&records.len()) || !records.iter().all(is_sound) {
                    return Err(Error::invalid("these are not the hashes of one string"));
                }
                Some(Strings::Hashed(records.clone()))
            }
            _ => None,
        })
    }
}

/// The forms of one string.
pub(super) enum Strings {
    Plain {
        spellings: Vec<String>,
        whole_words: bool,
    },
    Hashed(Vec<Forgotten>),
}

impl Strings {
    /// Returns their records, under `key` unless they have been hashed already.
    pub fn records(&self, key: [u8; 16]) -> Vec<Forgotten> {
        match self {
            Self::Plain {
                spellings,
                whole_words,
            } => Vec::from_iter(spellings.iter().map(|spelling| Forgotten {
                whole_words: *whole_words,
                ..Forgotten::of(spelling, key)
            })),
            Self::Hashed(records) => records.clone(),
        }
    }

    /// Returns a redactor that takes them out.
    pub fn redactor(&self) -> Redactor {
        Redactor::new(self.records(SHARED_KEY), false)
    }

    /// Returns one that takes them out of longer words too, unless [`Self::redactor`] does.
    pub fn wider_redactor(&self) -> Option<Redactor> {
        let mut records = self.records(SHARED_KEY);
        let is_wider = records.iter().any(|it| it.whole_words);
        records.iter_mut().for_each(|it| it.whole_words = false);
        is_wider.then(|| Redactor::new(records, false))
    }
}

/// A target, looked up.
pub(super) enum Plan {
    Drawers(Selection),
    Strings(Strings),
}

impl Forget<'_> {
    /// Looks up the drawers or strings that a target means.
    pub(super) fn plan(&self, target: &Target) -> Result<Plan> {
        self.engine
            .require_all_wings("forget, which reaches every wing")?;
        let store = &self.engine.store;
        let mut selection = Selection::default();
        match target {
            Target::Text(_) | Target::Substring(_) | Target::Hashed(_) => {
                return Ok(Plan::Strings(target.strings()?.expect("it is a string")));
            }
            Target::Drawers(ids) | Target::SourcesOf(ids) if ids.is_empty() => {
                return Err(Error::invalid("give the id of at least one drawer"));
            }
            Target::Drawers(ids) => {
                for id in ids {
                    selection.drawers.insert(self.engine.drawer(id)?.row_id);
                }
            }
            Target::Sources(paths) => {
                for path in paths {
                    self.select_path(path, &mut selection)?;
                }
                selection.add_drawers_of_sources(&store.snapshot()?, self.takes_shared_turns)?;
            }
            Target::SourcesOf(names) => {
                for name in names {
                    let source = self.source_named(name)?;
                    selection.add_file_of(&store.snapshot()?, source)?;
                }
                selection.add_drawers_of_sources(&store.snapshot()?, self.takes_shared_turns)?;
            }
            Target::Wings(wings) => {
                for wing in wings {
                    if !selection.add_events_of(&store.snapshot()?, wing)? {
                        placement::members_of(self.engine, wing)?;
                    }
                }
                selection.add_wings(&store.snapshot()?, wings)?;
            }
            Target::Aged {
                before,
                wings,
                kinds,
            } => {
                for wing in wings {
                    placement::members_of(self.engine, wing)?;
                }
                selection.add_aged(&store.snapshot()?, *before, wings, kinds)?;
                return Ok(Plan::Drawers(selection));
            }
        }
        selection.add_own_calls(&store.snapshot()?)?;
        Ok(Plan::Drawers(selection))
    }

    /// Adds the sources at or under a path, and the path itself if it is a folder.
    fn select_path(&self, typed: &str, selection: &mut Selection) -> Result<()> {
        if typed.trim().is_empty() {
            return Err(Error::invalid("the source must be a non-empty string"));
        }
        let redactor = self.engine.redactor()?;
        let snapshot = self.engine.store.snapshot()?;
        let resolved = disk::resolve(typed.as_ref());
        let mut is_known = false;
        for path in [typed, &disk::path_text(&resolved)] {
            for source in sql::sources_under(&snapshot, &redactor.path(path))? {
                selection.add_file_of(&snapshot, source)?;
                is_known = true;
            }
        }
        if !is_known {
            return Err(
                Error::NotFound(format!("nothing in the palace came from {typed}"))
                    .with_hint(Hint::ShowSource),
            );
        }
        if resolved.is_dir() {
            selection.folders.push(resolved);
        }
        Ok(())
    }

    fn source_named(&self, name: &str) -> Result<i64> {
        if let Some(source) = sql::source_with_key(&self.engine.store.snapshot()?, name)? {
            return Ok(source);
        }
        let source = self.engine.drawer(name)?.source;
        source
            .map(|source| source.row_id)
            .ok_or_else(|| Error::invalid(format!("{name} is part of no conversation or file")))
    }
}

/// Returns the string, and the forms that it takes inside JSON, a wing's name, a task's id and an
/// entity's key.
fn spellings(text: &str) -> Result<Vec<String>> {
    let text = text.trim();
    if !(MIN_STRING_BYTES..=MAX_STRING_BYTES).contains(&text.len()) {
        return Err(Error::invalid(format!(
            "the text to forget must have from {MIN_STRING_BYTES} to {MAX_STRING_BYTES} bytes, \
             and this has {}",
            text.len()
        )));
    }
    if MARK.contains(&text.to_lowercase()) {
        return Err(Error::invalid(format!(
            "that text is part of {MARK}, which would take its place. Give more of it"
        )));
    }
    let quoted = serde_json::Value::from(text).to_string();
    let mut all = BTreeSet::from([text.to_owned(), quoted[1..quoted.len() - 1].to_owned()]);
    if text.starts_with(char::is_alphanumeric) && text.ends_with(char::is_alphanumeric) {
        let words = Vec::from_iter(
            text.split(|c: char| !c.is_alphanumeric())
                .filter(|word| !word.is_empty()),
        );
        // Only those as long as the string, but for its punctuation: a shorter one could be any
        // word.
        let letters = |form: &str| form.chars().filter(|c| c.is_alphanumeric()).count();
        let forms = [
            words.join("_"),
            sources::wing_name(text),
            fact::entity_key(text),
        ];
        all.extend(
            forms
                .into_iter()
                .filter(|form| letters(form) >= letters(text) && form.len() >= MIN_STRING_BYTES),
        );
    }
    Ok(all.into_iter().collect())
}
