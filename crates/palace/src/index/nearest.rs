//! The vector stage: the rows whose vectors have the highest dot product with a query.

use super::codes::Codes;
use super::{Admitted, Best, RowId, View};

/// Up to this many admitted rows, every 8-bit code is read. Past it, signs choose which.
const MOST_READ_IN_FULL: usize = 20_000;
/// Codes read for each row that is wanted. `docs/performance.md` has the recall that this gives.
const RESCORED: usize = 10;
const LEAST_RESCORED: usize = 500;

impl View {
    /// In the order of rows.
    pub fn nearest(&self, query: &[i8], admitted: &Admitted, most: usize) -> Vec<RowId> {
        let is_allowed = |row: RowId| admitted.has(row) && self.is_row_current(row);
        let use_signs = admitted.count().unwrap_or(self.len()) > MOST_READ_IN_FULL;
        let (mut best, mut likely) = (Best::new(most), Best::new((RESCORED * most).max(LEAST_RESCORED)));
        let published = self.parts.iter().map(|part| (part.first, &*part.codes));
        let all: Vec<(RowId, &Codes)> = published.chain([(self.tail_first, &self.tail.codes)]).collect();
        for &(first, codes) in all.iter().filter(|(_, codes)| codes.dimension() == query.len()) {
            let estimates = codes.estimates(query).filter(|_| use_signs);
            for block in codes.blocks().filter(|block| admitted.may_have(block.rows(first))) {
                let (scores, list) = match &estimates {
                    Some(estimates) => (estimates.of_block(block.number), &mut likely),
                    None => (block.scores(query), &mut best),
                };
                // Without an early exit this compiles to a few vector comparisons.
                if scores.iter().fold(false, |any, &score| any | (score >= list.floor())) {
                    for (row, score) in block.each_row(first).zip(scores) {
                        list.offer(row, score, || is_allowed(row));
                    }
                }
            }
        }
        for row in likely.finish() {
            let (first, codes) = all[all.partition_point(|(first, _)| *first <= row) - 1];
            best.offer(row, codes.score(row - first, query).unwrap_or(f32::MIN), || true);
        }
        best.finish()
    }
}
