//! Ways to look through a palace without a question.

mod typing;

use std::collections::BTreeMap;
use std::ops::Range;

use jiff::Timestamp;
use jiff::civil::Date;
use jiff::tz::TimeZone;

use crate::drawer::{Drawer, Filter, Page, Source};
use crate::error::{Error, Result};
use crate::forget::Target;
use crate::knowledge::entity_key;
use crate::palace::Palace;
use crate::secrets;

#[derive(Debug, Clone, PartialEq)]
pub struct Conversation {
    /// Names it on every machine.
    pub key: String,
    pub source: Source,
    pub wing: String,
    pub room: String,
    /// Its first prompt, or else its first turn.
    pub opening: Option<Drawer>,
    pub last_said_at: Timestamp,
    pub turns: u64,
}

/// Which part of which file or conversation to read.
#[derive(Debug, Clone, Default)]
pub struct Reading<'a> {
    /// A source's key. Without it, the source of `at`.
    pub source: Option<&'a str>,
    /// A drawer's id, long or short.
    pub at: Option<&'a str>,
    /// Without it, the multiple of `limit` whose stretch holds `at`.
    pub offset: Option<usize>,
    pub limit: usize,
}

/// Consecutive drawers of one source. A note is a source of its own.
#[derive(Debug, Clone, PartialEq)]
pub struct Stretch {
    pub key: Option<String>,
    pub source: Option<Source>,
    pub total: usize,
    pub offset: usize,
    /// Where [`Reading::at`] is, counting from the start of the source.
    pub at: Option<usize>,
    pub drawers: Vec<Drawer>,
}

impl Palace {
    /// How many drawers were said or written on each day that has any, in the user's zone, oldest first.
    pub fn activity(&self, wing: Option<&str>) -> Result<Vec<(Date, u64)>> {
        let snapshot = self.store.snapshot()?;
        let mut days = BTreeMap::new();
        for room in snapshot.rooms_matching(&Filter { wing: wing.map(str::to_owned), ..Filter::default() })? {
            let mut times = &snapshot.times_said_in(&room)?[..];
            while let Some((&first, rest)) = times.split_first() {
                let day = day_of(first, &self.settings.zone);
                let count = 1 + day.as_ref().map_or(0, |(_, span)| rest.partition_point(|time| span.contains(time)));
                if let Some((date, _)) = day {
                    *days.entry(date).or_default() += count as u64;
                }
                times = &times[count..];
            }
        }
        Ok(days.into_iter().collect())
    }

    /// Those with a turn in the filter's wing, room and period, by the last such turn, newest first.
    pub fn conversations(&self, filter: &Filter, limit: usize, offset: usize) -> Result<Page<Conversation>> {
        let snapshot = self.store.snapshot()?;
        let mut page = snapshot.conversations(filter, limit, offset)?;
        snapshot.mask(page.items.iter_mut().flat_map(|conversation| &mut conversation.opening))?;
        page.items.iter_mut().for_each(|conversation| mask_title(&mut conversation.source));
        Ok(page)
    }

    /// Likely secrets are masked, as in every list.
    pub fn read(&self, reading: &Reading<'_>) -> Result<Stretch> {
        let at = reading.at.map(|id| self.drawer(id)).transpose()?;
        let snapshot = self.store.snapshot()?;
        let found = match (reading.source, &at) {
            (Some(key), _) => Some(snapshot.source_by_key(key)?.ok_or_else(no_such_source)?),
            (None, Some(drawer)) => snapshot.with_key(drawer.source.as_ref())?,
            (None, None) => return Err(Error::invalid("name a source or a drawer to read")),
        };
        let Some((key, mut source)) = found else {
            let mut drawers = Vec::from_iter(at);
            snapshot.mask(&mut drawers)?;
            return Ok(Stretch { key: None, source: None, total: 1, offset: 0, at: Some(0), drawers });
        };
        let order = snapshot.drawers_in_order(&source)?;
        let at = at.and_then(|drawer| order.iter().position(|no| *no == drawer.no));
        let offset = reading.offset.unwrap_or_else(|| at.map_or(0, |at| at - at % reading.limit.max(1)));
        let mut drawers = snapshot.drawers_by_no(order.iter().skip(offset).take(reading.limit).copied())?;
        snapshot.mask(&mut drawers)?;
        mask_title(&mut source);
        Ok(Stretch { key: Some(key), source: Some(source), total: order.len(), offset, at, drawers })
    }

    /// What [`Reading::source`] takes.
    pub fn source_key(&self, source: &Source) -> Result<Option<String>> {
        Ok(self.store.snapshot()?.with_key(Some(source))?.map(|(key, _)| key))
    }

    /// What to forget so that one conversation or file goes, and none of the others that an export or archive holds.
    pub fn target_for_source(&self, key: &str) -> Result<Target> {
        let snapshot = self.store.snapshot()?;
        let (_, source) = snapshot.source_by_key(key)?.ok_or_else(no_such_source)?;
        let is_alone = snapshot.select_sources(&source.path)?.sources.len() == 1;
        Ok(if is_alone { Target::Source(source.path) } else { Target::Drawers(snapshot.drawer_ids_in(&source)?) })
    }

    /// The people and agents who speak by name, most drawers first.
    pub fn speakers(&self, most: usize) -> Result<Vec<(String, u64)>> {
        self.store.snapshot()?.speakers(most)
    }

    /// The agents that keep a diary, each with its number of entries, the last to write first.
    pub fn diarists(&self) -> Result<Vec<(String, u64)>> {
        self.store.snapshot()?.diarists()
    }

    /// The entities whose names hold `part`, each with its number of facts, most first.
    pub fn entities(&self, part: &str, most: usize) -> Result<Vec<(String, u64)>> {
        self.store.snapshot()?.entities_with_facts(&entity_key(part.trim()), most)
    }

    /// Records that another drawer supersedes this one or, with `None`, that it is current again.
    pub fn mark_replaced(&self, id: &str, by: Option<&str>) -> Result<Drawer> {
        let (old, new) = (self.drawer(id)?, by.map(|by| self.drawer(by)).transpose()?);
        self.store.mark_replaced(&old.id, new.as_ref().map(|new| new.id.as_str()))
    }
}

fn no_such_source() -> Error {
    Error::NotFound("that conversation or file is no longer in the palace".into())
}

fn mask_title(source: &mut Source) {
    source.title = source.title.as_deref().map(|title| secrets::mask(title).into_owned());
}

/// The local day of an instant, and the microseconds that it spans. `None` at the ends of the calendar.
fn day_of(micros: i64, zone: &TimeZone) -> Option<(Date, Range<i64>)> {
    let date = zone.to_datetime(Timestamp::from_microsecond(micros).ok()?).date();
    let end = zone.to_timestamp(date.tomorrow().ok()?.into()).ok()?;
    Some((date, micros..end.as_microsecond()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_day_ends_at_the_users_midnight() {
        let micros = |time: &str| time.parse::<Timestamp>().unwrap().as_microsecond();
        let (date, span) = day_of(micros("2026-03-01T23:30:00Z"), &TimeZone::fixed(jiff::tz::offset(2))).unwrap();
        assert_eq!((date.to_string().as_str(), span.end), ("2026-03-02", micros("2026-03-02T22:00:00Z")));
    }
}
