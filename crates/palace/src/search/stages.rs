//! Turning measurements into a ranking. The best match by words scores 1; every other weight is relative to that.

use rustc_hash::{FxHashMap, FxHashSet};

use super::{Candidate, Hit, Search, Stage};
use crate::drawer::{Filter, Kind};
use crate::error::Result;
use crate::index::RowId;

const MEANING: f32 = 4.0;
/// A passage with no vector is taken to be this near, relative to the nearest, if it is the best by words.
const ASSUMED_NEARNESS: f32 = 0.8;
const CONTEXT: f32 = 0.4;
const DATE: f32 = 1.0;
/// When a time is all that was asked, it outweighs any chance likeness.
const DATE_ALONE: f32 = 5.0;
/// People ask about what they themselves said or chose to keep.
const OWN_WORDS: f32 = 0.3;
const TOOL_TRAFFIC: f32 = -0.5;
const PROJECT: f32 = 0.3;
/// How far a passage moves towards a better one just before it, and just after it.
const LIFT: [(i32, f32); 2] = [(-1, 0.4), (1, 0.2)];
/// The neighbours of this many leading candidates are scored too, so that they can be lifted.
const LIFTING: usize = 30;
/// Each is beyond the reach of all the stages before it together.
const EXACT: f32 = 10.0;
const MISSING_FILE: f32 = -10.0;
const SAME_SOURCE: f32 = -0.3;

/// See `docs/search.md` for how this was measured.
pub(super) const WEAK_BELOW: f32 = 0.4;

/// The highest measurements among the first candidates, which scale those of all.
#[derive(Clone, Copy)]
struct Peaks {
    bm25: f32,
    cosine: f32,
    context: f32,
}

/// Best first. Of equals, the later said.
pub(super) fn sort(candidates: &mut [Candidate]) {
    candidates.sort_by(|a, b| {
        let by_place = || (b.row.said, a.row.drawer, a.row.passage).cmp(&(a.row.said, b.row.drawer, b.row.passage));
        b.scores.total().total_cmp(&a.scores.total()).then_with(by_place)
    });
}

impl Search<'_> {
    /// The stages that look at one passage at a time. Adds the neighbours of the leaders to the candidates.
    pub(super) fn score(&self, candidates: &mut Vec<Candidate>) -> Result<()> {
        let peak = |of: fn(&Candidate) -> f32| candidates.iter().map(of).fold(f32::EPSILON, f32::max);
        let peaks =
            Peaks { bm25: peak(|c| c.bm25), cosine: peak(|c| c.cosine.unwrap_or(0.0)), context: peak(|c| c.context) };
        let project_rooms = self.project_rooms()?;
        candidates.iter_mut().for_each(|candidate| self.score_one(candidate, peaks, &project_rooms));
        sort(candidates);

        let (mut known, mut beside): (FxHashSet<RowId>, _) = (candidates.iter().map(|c| c.id).collect(), Vec::new());
        for candidate in candidates.iter().take(LIFTING) {
            for (step, _) in LIFT {
                beside.extend(
                    self.view.neighbour(candidate.id, step)?.filter(|&row| self.admitted.has(row) && known.insert(row)),
                );
            }
        }
        for mut candidate in self.measure(&beside)? {
            self.score_one(&mut candidate, peaks, &project_rooms);
            candidates.push(candidate);
        }
        sort(candidates);
        Ok(())
    }

    fn score_one(&self, candidate: &mut Candidate, peaks: Peaks, project_rooms: &FxHashSet<i64>) {
        let Candidate { row, scores, .. } = candidate;
        let words = candidate.bm25 / peaks.bm25;
        scores[Stage::Words] = words;
        if let Some(meaning) = &self.meaning {
            scores[Stage::Meaning] =
                MEANING * meaning.trust * candidate.cosine.unwrap_or(ASSUMED_NEARNESS * words * peaks.cosine);
        }
        scores[Stage::Context] = CONTEXT * candidate.context / peaks.context;
        scores[Stage::Date] = self.dates.nearness(row.said) * if self.terms.is_only_dates { DATE_ALONE } else { DATE };
        scores[Stage::Author] = match row.kind {
            Kind::User | Kind::Note | Kind::Diary | Kind::Task => OWN_WORDS,
            Kind::Assistant | Kind::Section => 0.0,
            Kind::ToolCall | Kind::ToolResult => TOOL_TRAFFIC,
        };
        scores[Stage::Project] = if project_rooms.contains(&row.room) { PROJECT } else { 0.0 };
    }

    fn project_rooms(&self) -> Result<FxHashSet<i64>> {
        let Some(wing) = self.query.project.clone().filter(|_| self.query.filter.wing.is_none()) else {
            return Ok(FxHashSet::default());
        };
        Ok(self
            .store
            .rooms_matching(&Filter { wing: Some(wing), ..Filter::default() })?
            .iter()
            .map(|room| room.no)
            .collect())
    }

    /// The stages that compare passages with each other, and those that override the rest.
    pub(super) fn settle(&self, candidates: &mut [Candidate]) -> Result<()> {
        let before: FxHashMap<i64, f32> = candidates.iter().map(|c| (c.row.address, c.scores.total())).collect();
        for candidate in candidates.iter_mut() {
            let own = candidate.scores.total();
            let lift = |(step, share): (i32, f32)| {
                Some(share * (before.get(&(candidate.row.address + i64::from(step)))? - own))
            };
            candidate.scores[Stage::Neighbour] = LIFT.into_iter().filter_map(lift).fold(0.0, f32::max);
            // Holding more of the strings always beats holding fewer.
            candidate.scores[Stage::Exact] = if candidate.exact > 0.0 { EXACT * (1.0 + candidate.exact) } else { 0.0 };
            candidate.scores[Stage::Stale] = if candidate.row.is_missing { MISSING_FILE } else { 0.0 };
        }
        sort(candidates);
        let mut sources = FxHashSet::default();
        for candidate in candidates.iter_mut().filter(|candidate| candidate.row.source != 0) {
            candidate.scores[Stage::Variety] = if sources.insert(candidate.row.source) { 0.0 } else { SAME_SOURCE };
        }
        sort(candidates);
        Ok(())
    }

    /// How sure it is that the leading hits are about what was asked. Unlike a score, it is not relative to the rest.
    pub(super) fn confidence(&self, candidates: &[Candidate], hits: &[Hit]) -> f32 {
        let of = |hit: &Hit| {
            if hit.is_exact || (self.terms.is_only_dates && hit.stages[Stage::Date] >= DATE_ALONE / 2.0) {
                return 1.0;
            }
            let beside = LIFT.iter().filter_map(|(step, _)| self.view.neighbour(hit.row, *step).ok().flatten());
            let coverage = self.terms.coverage(&beside.chain([hit.row]).collect::<Vec<_>>());
            let cosine =
                candidates.iter().find(|candidate| candidate.id == hit.row).and_then(|candidate| candidate.cosine);
            match cosine.zip(self.meaning.as_ref()) {
                Some((cosine, meaning)) => meaning.trust * (cosine + 0.4 * coverage) + (1.0 - meaning.trust) * coverage,
                None => coverage,
            }
        };
        hits.iter().take(3).map(of).fold(0.0, f32::max).min(1.0)
    }
}
