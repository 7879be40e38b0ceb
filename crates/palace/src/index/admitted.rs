//! Which rows a filter lets through.

use std::ops::{Range, RangeInclusive};

use rustc_hash::FxHashSet;

use super::entry::{DRAWER, FILED, ROOM, Row, SAID, SHAPE, SOURCE};
use super::{RowId, View};
use crate::drawer::Filter;
use crate::error::Result;
use crate::store::Snapshot;

/// A bit for each row, or nothing if all are admitted.
#[derive(Clone, Default)]
pub(crate) struct Admitted(Option<Vec<u64>>);

impl Admitted {
    #[inline]
    pub fn has(&self, row: RowId) -> bool {
        self.0.as_ref().is_none_or(|bits| bits[row as usize / 64] >> (row % 64) & 1 == 1)
    }

    #[inline]
    fn set(&mut self, row: RowId, is_admitted: bool) {
        if let Some(bits) = &mut self.0 {
            bits[row as usize / 64] |= u64::from(is_admitted) << (row % 64);
        }
    }

    pub(super) fn is_filter(&self) -> bool {
        self.0.is_some()
    }

    /// False only if it has none of them.
    #[inline]
    pub fn may_have(&self, rows: RangeInclusive<RowId>) -> bool {
        let words = *rows.start() as usize / 64..=*rows.end() as usize / 64;
        self.0.as_ref().is_none_or(|bits| bits[words].iter().any(|&word| word != 0))
    }

    /// `None` if there is no filter.
    pub(super) fn count(&self) -> Option<usize> {
        Some(self.0.as_ref()?.iter().map(|word| word.count_ones() as usize).sum())
    }
}

impl View {
    pub(super) fn within_rooms(&self, rooms: Vec<i64>) -> Result<Self> {
        Ok(Self { scope: self.one_of(&self.scope, ROOM, rooms)?, ..View::clone(self) })
    }

    pub fn admit(&self, filter: &Filter, store: &Snapshot<'_>) -> Result<Admitted> {
        let mut admitted = self.scope.clone();
        if filter.wing.is_some() || filter.room.is_some() {
            let rooms = store.rooms_matching(filter)?.iter().map(|room| room.no).collect();
            admitted = self.one_of(&admitted, ROOM, rooms)?;
        }
        if let Some(path) = &filter.source {
            admitted = self.one_of(&admitted, SOURCE, store.sources_at(path)?)?;
        }
        if let Some(name) = filter.named_speaker() {
            admitted = self.one_of(&admitted, DRAWER, store.drawers_said_by(name)?)?;
        }
        for (column, period) in [(SAID, filter.said), (FILED, filter.filed)] {
            if !period.is_unbounded() {
                admitted = self.within(&admitted, column, &[period.micros()])?;
            }
        }
        if let Some(kinds) = filter.admitted_kinds() {
            admitted = self.passing(&admitted, SHAPE, |shape| kinds.contains(&Row::kind_in(shape)));
        }
        Ok(admitted)
    }

    /// Those of `admitted` that were said in one of the ranges.
    pub fn said_within(&self, admitted: &Admitted, ranges: &[Range<i64>]) -> Result<Admitted> {
        self.within(admitted, SAID, ranges)
    }

    fn one_of(&self, admitted: &Admitted, column: usize, values: Vec<i64>) -> Result<Admitted> {
        /// Looking up more values than this costs more than reading the column.
        const MOST_LOOKED_UP: usize = 256;
        if values.len() > MOST_LOOKED_UP {
            let values = FxHashSet::from_iter(values);
            return Ok(self.passing(admitted, column, |value| values.contains(&value)));
        }
        self.within(admitted, column, &Vec::from_iter(values.into_iter().map(|value| value..value + 1)))
    }

    /// Costs what it finds.
    fn within(&self, admitted: &Admitted, column: usize, ranges: &[Range<i64>]) -> Result<Admitted> {
        let mut kept = self.of_tail(admitted, column, |value| ranges.iter().any(|range| range.contains(&value)));
        for range in ranges {
            self.find_published(column, range.clone(), |row| kept.set(row, admitted.has(row)))?;
        }
        Ok(kept)
    }

    /// Reads the column for every admitted row.
    fn passing(&self, admitted: &Admitted, column: usize, test: impl Fn(i64) -> bool) -> Admitted {
        let mut kept = self.of_tail(admitted, column, &test);
        for part in &self.parts {
            for doc in (0..part.segment.len()).filter(|doc| admitted.has(part.first + doc)) {
                kept.set(part.first + doc, test(part.segment.columns[column].get_val(doc)));
            }
        }
        kept
    }

    fn of_tail(&self, admitted: &Admitted, column: usize, test: impl Fn(i64) -> bool) -> Admitted {
        let mut kept = Admitted(Some(vec![0; self.len().div_ceil(64)]));
        for (row, passage) in (self.tail_first..).zip(&self.tail.passages) {
            kept.set(row, admitted.has(row) && test(passage.row.pack()[column]));
        }
        kept
    }
}
