//! Choosing the passages worth scoring, and measuring each against the query.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use rustc_hash::{FxHashMap, FxHashSet};

use super::terms::Terms;
use super::{Candidate, Scores, Search};
use crate::error::Result;
use crate::index::{Admitted, Row, RowId};

/// From words and from vectors, each.
const LEAST_CANDIDATES: usize = 100;
/// How much of a neighbour's words a passage counts as its own: one back, two back; one ahead, two ahead.
const BORROWED: [(i32, [f32; 2]); 2] = [(-1, [0.5, 0.25]), (1, [0.25, 0.12])];
/// Passages longer than this borrow and lend in proportion less.
const SHORT_TURN: f32 = 200.0;
/// A passage's context is this many passages on either side.
const CONTEXT_REACH: i64 = 16;
/// Commoner terms cost more to place than they tell.
const MOST_CONTEXT_POSTINGS: usize = 20_000;

/// The highest-scoring rows seen so far. Of equals, the later row wins.
pub(super) struct Best {
    most: usize,
    heap: BinaryHeap<Reverse<(i32, RowId)>>,
    floor: f32,
}

impl Best {
    pub fn new(most: usize) -> Self {
        Self { most, heap: BinaryHeap::with_capacity(most + 1), floor: f32::NEG_INFINITY }
    }

    /// `is_allowed` is asked only of a row that would make the list.
    #[inline]
    pub fn offer(&mut self, row: RowId, score: f32, is_allowed: impl FnOnce() -> bool) {
        // Flipping the lower bits of a negative float makes its bits order as it does, and undoes itself.
        let ordered = |bits: i32| bits ^ ((bits >> 31) & i32::MAX);
        if score >= self.floor && is_allowed() {
            self.heap.push(Reverse((ordered(score.to_bits() as i32), row)));
            if self.heap.len() > self.most
                && let Some(Reverse((lowest, _))) = self.heap.pop()
            {
                self.floor = f32::from_bits(ordered(lowest) as u32);
            }
        }
    }

    pub fn finish(self) -> Vec<RowId> {
        self.heap.into_iter().map(|Reverse((_, row))| row).collect()
    }
}

impl Search<'_> {
    /// The best by words and the best by meaning, overall and within the times named, and all exact matches.
    pub(super) fn candidates(&self) -> Result<Vec<Candidate>> {
        let most = LEAST_CANDIDATES.max(3 * self.query.limit.min(super::MOST_HITS));
        let (word_scores, matched) = self.own_word_scores();
        let dated = (!self.dates.is_empty()).then(|| self.view.said_within(&self.admitted, &self.dates.ranges()));
        let scopes: Vec<&Admitted> = [Some(&self.admitted), dated.as_ref()].into_iter().flatten().collect();

        let mut rows = Vec::new();
        for scope in &scopes {
            let mut best = Best::new(most);
            matched.iter().for_each(|&row| best.offer(row, word_scores[row as usize], || scope.has(row)));
            rows.extend(best.finish());
        }
        if let Some(meaning) = &self.meaning {
            let mut bests: Vec<_> = scopes.iter().map(|scope| (Best::new(most), *scope)).collect();
            self.view.scan(&meaning.scan_code(), |row, score| {
                for (best, scope) in &mut bests {
                    best.offer(row, score, || scope.has(row) && self.view.is_row_current(row));
                }
            });
            rows.extend(bests.into_iter().flat_map(|(best, _)| best.finish()));
        }
        if let Some(dated) = dated.as_ref().filter(|_| self.terms.is_only_dates) {
            // Whatever was said then is an answer, with or without a vector.
            let then =
                (0..self.view.len() as RowId).rev().filter(|&row| dated.has(row) && self.view.is_row_current(row));
            rows.extend(then.take(most));
        }
        let exact = self.exact_rows(&word_scores)?;
        rows.extend(exact.keys());
        rows.sort_unstable();
        rows.dedup();

        let mut candidates = self.measure(&rows)?;
        candidates.iter_mut().for_each(|candidate| candidate.exact = exact.get(&candidate.id).copied().unwrap_or(0.0));
        Ok(candidates)
    }

    /// Plain BM25 for every row, and the rows for which it is not zero.
    fn own_word_scores(&self) -> (Vec<f32>, Vec<RowId>) {
        let (mut scores, mut matched) = (vec![0.0; self.view.len()], Vec::new());
        for term in &self.terms.list {
            for posting in &term.postings {
                let score = &mut scores[posting.row as usize];
                if *score == 0.0 {
                    matched.push(posting.row);
                }
                let length = self.view.length(posting.row) as f32;
                *score += term.weight * Terms::saturate(posting.count as f32, length, self.terms.average_length);
            }
        }
        (scores, matched)
    }

    pub(super) fn measure(&self, rows: &[RowId]) -> Result<Vec<Candidate>> {
        let measured = rows.iter().map(|&id| {
            let row = self.view.row(id);
            let cosine =
                self.meaning.as_ref().and_then(|meaning| Some(meaning.cosine(&self.view.vector(id)?, row.kind)));
            let bm25 = self.bm25_with_neighbours(id, &row)?;
            Ok(Candidate { id, row, bm25, cosine, context: 0.0, exact: 0.0, scores: Scores::default() })
        });
        let mut candidates = measured.collect::<Result<Vec<_>>>()?;
        self.measure_context(&mut candidates);
        Ok(candidates)
    }

    /// A short turn often leaves its subject to the turns around it.
    fn bm25_with_neighbours(&self, id: RowId, row: &Row) -> Result<f32> {
        let shortness = |chars: u16| (SHORT_TURN / f32::from(chars.max(1))).min(1.0);
        let mut lenders = vec![(id, 1.0)];
        for (step, shares) in BORROWED {
            let mut at = id;
            for share in shares {
                let Some(next) = self.view.neighbour(at, step)? else { break };
                lenders.push((next, share * shortness(row.chars) * shortness(self.view.row(next).chars)));
                at = next;
            }
        }
        let borrowed: f32 = lenders.iter().map(|(_, share)| share).sum();
        let length = lenders.iter().map(|&(row, share)| share * self.view.length(row) as f32).sum::<f32>() / borrowed;
        let score = |term: &super::terms::Term| {
            let count = lenders.iter().map(|&(row, share)| share * term.count_in(row)).sum();
            term.weight * Terms::saturate(count, length, self.terms.average_length)
        };
        Ok(self.terms.list.iter().map(score).sum())
    }

    /// Scores the stretch of conversation or file around each candidate as one text.
    fn measure_context(&self, candidates: &mut [Candidate]) {
        let runs: FxHashSet<i64> = candidates.iter().map(|candidate| candidate.row.run()).collect();
        let mut by_run: FxHashMap<i64, Vec<(i64, u32)>> = FxHashMap::default();
        for term in self.terms.list.iter().filter(|term| term.postings.len() <= MOST_CONTEXT_POSTINGS) {
            by_run.values_mut().for_each(Vec::clear);
            for posting in &term.postings {
                let address = self.view.address(posting.row);
                if runs.contains(&Row::run_of(address)) {
                    by_run.entry(Row::run_of(address)).or_default().push((address, posting.count));
                }
            }
            by_run.values_mut().for_each(|places| places.sort_unstable());
            for candidate in candidates.iter_mut() {
                let Some(places) = by_run.get(&candidate.row.run()) else { continue };
                let from = places.partition_point(|(address, _)| *address < candidate.row.address - CONTEXT_REACH);
                let near =
                    places[from..].iter().take_while(|(address, _)| *address <= candidate.row.address + CONTEXT_REACH);
                let count: u32 = near.map(|(_, count)| count).sum();
                candidate.context += term.weight * Terms::saturate(count as f32, 1.0, 1.0);
            }
        }
    }
}
