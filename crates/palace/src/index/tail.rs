//! The drawers that changed after the published index, analysed in memory.

use std::collections::BTreeMap;
use std::sync::Arc;

use rustc_hash::FxHashMap;
use tantivy::fieldnorm::FieldNormReader;

use super::DRAWERS_PER_READ;
use super::codes::Codes;
use super::entry::{self, Row};
use crate::drawer::DrawerNo;
use crate::embed::Code;
use crate::error::Result;
use crate::store::Snapshot;
use crate::words;

/// A search reads no more than this of the tail, newest first. Beyond it, the search is partial.
pub(super) const MOST_DRAWERS: usize = 4096;
const MOST_PASSAGES: usize = 8192;

pub(super) struct Passage {
    pub row: Row,
    pub length: u32,
    pub terms: FxHashMap<Box<str>, u32>,
    code: Option<Code>,
}

pub(super) struct Tail {
    /// A deleted drawer has no passages.
    drawers: BTreeMap<DrawerNo, Vec<Arc<Passage>>>,
    pub passages: Vec<Arc<Passage>>,
    pub by_address: FxHashMap<i64, u32>,
    pub codes: Codes,
    pub is_partial: bool,
}

impl Tail {
    /// Reads `pending`, oldest first in the list. `reusable` gives the passages of a drawer that need no new look.
    pub fn read(
        pending: &[DrawerNo],
        store: &Snapshot<'_>,
        model: i64,
        reusable: impl Fn(DrawerNo) -> Option<Vec<Arc<Passage>>>,
    ) -> Result<Self> {
        let (mut drawers, mut count, mut is_partial) = (BTreeMap::new(), 0, false);
        for some in pending.rchunks(DRAWERS_PER_READ) {
            let is_unread = |no: &DrawerNo| !drawers.contains_key(no) && reusable(*no).is_none();
            let unread = Vec::from_iter(some.iter().copied().filter(is_unread));
            store.read_drawers_ahead(&unread)?;
            store.read_codes_ahead(&unread, model)?;
            for &no in some.iter().rev() {
                if drawers.contains_key(&no) {
                    continue;
                }
                is_partial = drawers.len() >= MOST_DRAWERS || count >= MOST_PASSAGES;
                if is_partial {
                    break;
                }
                let passages = reusable(no).map_or_else(|| analyse(no, store, model), Ok)?;
                count += passages.len();
                drawers.insert(no, passages);
            }
            if is_partial {
                break;
            }
        }
        let passages: Vec<_> = drawers.values().flatten().cloned().collect();
        let by_address = passages.iter().map(|passage| passage.row.address).zip(0..).collect();
        let codes = Codes::gather(|out| {
            (0..)
                .zip(&passages)
                .try_for_each(|(at, passage)| passage.code.iter().try_for_each(|code| out.push(at, code)))
        })?;
        Ok(Self { drawers, passages, by_address, codes, is_partial })
    }

    pub fn drawer_nos(&self) -> impl Iterator<Item = DrawerNo> {
        self.drawers.keys().copied()
    }

    pub fn passages_of(&self, no: DrawerNo) -> Option<Vec<Arc<Passage>>> {
        self.drawers.get(&no).cloned()
    }
}

fn analyse(no: DrawerNo, store: &Snapshot<'_>, model: i64) -> Result<Vec<Arc<Passage>>> {
    let Some(drawer) = store.drawer_by_no(no)? else { return Ok(Vec::new()) };
    let mut codes = store.codes_of(no, model)?.into_iter();
    let passages = entry::entries(&drawer).map(|(row, text)| {
        let (mut terms, mut length) = (FxHashMap::<Box<str>, u32>::default(), 0);
        words::analyse(&text, |word| {
            length += 1;
            match terms.get_mut(word.term) {
                Some(count) => *count += 1,
                None => drop(terms.insert(word.term.into(), 1)),
            }
        });
        // Rounded as tantivy rounds it, so that folding a passage in does not change its score.
        let length = FieldNormReader::id_to_fieldnorm(FieldNormReader::fieldnorm_to_id(length));
        Arc::new(Passage { row, length, terms, code: codes.next() })
    });
    Ok(passages.collect())
}
