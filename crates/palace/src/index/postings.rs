//! The rows that have one term, and how much it can count in each block of them.

use std::ops::Range;

use super::RowId;

#[derive(Default)]
pub(crate) struct Postings {
    rows: Vec<RowId>,
    counts: Vec<u16>,
    blocks: Vec<Block>,
}

struct Block {
    /// Its postings end here.
    end: usize,
    /// None of them scores more than this share of the most that BM25 gives.
    peak: f32,
}

impl Postings {
    /// For a block of which nothing is known.
    pub const HIGHEST_PEAK: f32 = 1.0;

    pub(super) fn with_capacity(most: usize) -> Self {
        Self { rows: Vec::with_capacity(most), counts: Vec::with_capacity(most), blocks: Vec::new() }
    }

    /// The rows of all the lists, each with the highest of its counts.
    pub fn union(lists: &[Self]) -> Self {
        let mut all = Vec::from_iter(lists.iter().flat_map(Self::iter));
        all.sort_unstable_by_key(|&(row, count)| (row, std::cmp::Reverse(count)));
        all.dedup_by_key(|(row, _)| *row);
        let mut union = Self::default();
        union.push_some(all.into_iter().map(|(row, count)| (row, count.into())), Self::HIGHEST_PEAK);
        union
    }

    /// Adds a block whose rows are counted from `first`. Unlike `push_some`, this is a plain copy.
    pub(super) fn push_all(&mut self, first: RowId, docs: &[u32], counts: &[u32], peak: f32) {
        self.rows.extend(docs.iter().map(|doc| first + doc));
        self.counts.extend(counts.iter().map(|&count| narrow(count)));
        self.blocks.push(Block { end: self.len(), peak });
    }

    pub(super) fn push_some(&mut self, postings: impl Iterator<Item = (RowId, u32)>, peak: f32) {
        for (row, count) in postings {
            self.rows.push(row);
            self.counts.push(narrow(count));
        }
        self.blocks.push(Block { end: self.len(), peak });
    }

    pub fn len(&self) -> usize {
        self.rows.len()
    }

    pub fn is_empty(&self) -> bool {
        self.rows.is_empty()
    }

    /// In order.
    pub fn rows(&self) -> &[RowId] {
        &self.rows
    }

    /// One for each of the rows.
    pub fn counts(&self) -> &[u16] {
        &self.counts
    }

    pub fn iter(&self) -> impl Iterator<Item = (RowId, u16)> {
        self.rows.iter().copied().zip(self.counts.iter().copied())
    }

    pub fn has(&self, row: RowId) -> bool {
        self.count_in(row) > 0
    }

    pub fn count_in(&self, row: RowId) -> u16 {
        self.rows.binary_search(&row).map_or(0, |at| self.counts[at])
    }

    /// The highest peak of the blocks that hold the postings at these places in the list.
    pub fn peak_of(&self, places: Range<usize>) -> f32 {
        let [first, last] = [places.start, places.end - 1].map(|at| self.blocks.partition_point(|it| it.end <= at));
        self.blocks[first..=last].iter().map(|block| block.peak).fold(0.0, f32::max)
    }
}

fn narrow(count: u32) -> u16 {
    count.min(u16::MAX.into()) as u16
}
