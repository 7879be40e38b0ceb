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

    /// False only if it has none of them.
    #[inline]
    pub(super) fn may_have(&self, rows: RangeInclusive<RowId>) -> bool {
        let words = *rows.start() as usize / 64..=*rows.end() as usize / 64;
        self.0.as_ref().is_none_or(|bits| bits[words].iter().any(|&word| word != 0))
    }

    /// `None` if there is no filter.
    pub(super) fn count(&self) -> Option<usize> {
        Some(self.0.as_ref()?.iter().map(|word| word.count_ones() as usize).sum())
    }
}

impl View {
    pub fn admit(&self, filter: &Filter, store: &Snapshot<'_>) -> Result<Admitted> {
        let mut admitted = Admitted::default();
        if filter.wing.is_some() || filter.room.is_some() {
            admitted = self.one_of(&admitted, ROOM, store.rooms_matching(filter)?.iter().map(|room| room.no).collect());
        }
        if let Some(path) = &filter.source {
            admitted = self.one_of(&admitted, SOURCE, FxHashSet::from_iter(store.sources_at(path)?));
        }
        if let Some(name) = filter.named_speaker() {
            admitted = self.one_of(&admitted, DRAWER, FxHashSet::from_iter(store.drawers_said_by(name)?));
        }
        if let Some(kinds) = filter.admitted_kinds() {
            admitted = self.narrow(&admitted, SHAPE, i64::MIN..i64::MAX, |shape| kinds.contains(&Row::kind_in(shape)));
        }
        for (column, period) in [(SAID, filter.said), (FILED, filter.filed)] {
            if !period.is_unbounded() {
                admitted = self.narrow(&admitted, column, period.micros(), |_| true);
            }
        }
        Ok(admitted)
    }

    /// Those of `admitted` that were said in one of the ranges.
    pub fn said_within(&self, admitted: &Admitted, ranges: &[Range<i64>]) -> Admitted {
        self.narrow(admitted, SAID, span(ranges.iter().cloned()), |time| {
            ranges.iter().any(|range| range.contains(&time))
        })
    }

    fn one_of(&self, admitted: &Admitted, column: usize, values: FxHashSet<i64>) -> Admitted {
        self.narrow(admitted, column, span(values.iter().map(|&value| value..value + 1)), |value| {
            values.contains(&value)
        })
    }

    /// Those of `admitted` whose value lies in `bounds`, which can rule out whole segments, and passes `keep`.
    fn narrow(&self, admitted: &Admitted, column: usize, bounds: Range<i64>, keep: impl Fn(i64) -> bool) -> Admitted {
        const BLOCK: u32 = 1024;
        let mut bits = vec![0u64; self.len().div_ceil(64)];
        let mut consider = |row: RowId, value: i64| {
            if bounds.contains(&value) && keep(value) && admitted.has(row) {
                bits[row as usize / 64] |= 1 << (row % 64);
            }
        };
        let mut values = [0; BLOCK as usize];
        for part in &self.parts {
            let stored = &part.segment.columns[column];
            if stored.max_value() < bounds.start || bounds.end <= stored.min_value() {
                continue;
            }
            for start in (0..part.segment.len()).step_by(BLOCK as usize) {
                let (first, count) = (part.first + start, BLOCK.min(part.segment.len() - start));
                if admitted.may_have(first..=first + count - 1) {
                    stored.get_range(start.into(), &mut values[..count as usize]);
                    (first..first + count).zip(&values).for_each(|(row, &value)| consider(row, value));
                }
            }
        }
        (self.tail_first..)
            .zip(&self.tail.passages)
            .for_each(|(row, passage)| consider(row, passage.row.pack()[column]));
        Admitted(Some(bits))
    }
}

fn span(ranges: impl Iterator<Item = Range<i64>>) -> Range<i64> {
    ranges.reduce(|a, b| a.start.min(b.start)..a.end.max(b.end)).unwrap_or(0..0)
}
