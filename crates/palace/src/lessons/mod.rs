//! What should hold in later conversations: the owner's rules and decisions, each with its evidence.
//!
//! The palace proposes, and the owner or their agent judges. A lesson has no wing and no member of
//! its own. They are those of the drawers that it quotes, so it moves, is hidden and goes with them.

mod applies;
mod asking;
mod instructions;
mod judging;
mod lesson;
pub(crate) mod proposing;
mod record;
mod recording;
mod review;
pub(crate) mod sql;
mod support;
#[cfg(test)]
mod tests;

use std::collections::BTreeSet;

use model::{DrawerRowId, Error, Hint, Masked, Result};
use store::Snapshot;

use self::applies::Reading;
pub use self::applies::{Applies, Moment};
pub use self::asking::GUIDE;
pub(crate) use self::instructions::without_lessons;
pub use self::instructions::{InstructionFiles, Instructions, USUAL_FILES, has_block, with_block};
pub use self::judging::{NewLesson, Verdict};
pub use self::lesson::{Evidence, Lesson};
pub use self::proposing::{Citation, Proposal};
pub use self::record::{Basis, Judge, LessonRecord, State};
pub use self::recording::{Claim, Recorded};
pub use self::review::{ENOUGH_TO_REVIEW, PageConversation, PageLine, ReviewPage};
pub use self::support::Doubt;
use crate::engine::Engine;
use crate::wording::Demand;

/// The room of the notes that are the evidence of lessons which no prompt has. Such a note is
/// volunteered only through its lesson.
pub const ROOM: &str = "lessons";

/// The fewest digits of an id that name a lesson.
const MIN_ID_DIGITS: usize = 4;

/// How many digits of an id a list shows.
const SHOWN_ID_DIGITS: usize = 6;

/// Returns the wordings that the owner's judged lessons lose with these drawers, as they are shown.
pub(crate) fn wordings_from(
    snapshot: &Snapshot<'_>,
    drawers: &BTreeSet<DrawerRowId>,
) -> Result<Vec<String>> {
    let mut wordings = Vec::new();
    for stored in sql::settled_lessons_in(snapshot, None)? {
        let goes = Vec::from_iter(stored.drawers.iter().map(|it| drawers.contains(&it.row_id)));
        let mut evidence = stored.record.evidence.iter().zip(&goes);
        if (!goes.contains(&false) || evidence.any(|(quote, &goes)| goes && quote.cited))
            && let Some(lesson) = Lesson::of(&stored, None).map(Masked::new)
        {
            wordings.extend(lesson.other_wordings.iter().chain([&lesson.text]).cloned());
        }
    }
    Ok(wordings)
}

/// Keeps the asking member's lessons. [`Palace::lessons`](crate::Palace::lessons) gives one out.
#[derive(Clone, Copy)]
pub struct Lessons<'e> {
    engine: &'e Engine,
}

impl<'e> Lessons<'e> {
    /// Makes the feature for the palace that `engine` runs.
    pub fn new(engine: &'e Engine) -> Self {
        Self { engine }
    }

    /// Lists the lessons of one wing, with those for all projects, or else all lessons. They are in
    /// the order of their states, and then the best first.
    pub fn list(&self, wing: Option<&str>) -> Result<Vec<Masked<Lesson>>> {
        let stored = sql::lessons_in(&self.engine.store.snapshot()?, wing)?;
        let lessons = self.ranked(&stored, wing);
        Ok(lessons.into_iter().map(Masked::new).collect())
    }

    /// Lists those of [`list`](Self::list) that are accepted or observed, but for a habit that
    /// another of them spells out. It reads no proposal.
    pub fn in_force(&self, wing: Option<&str>) -> Result<Vec<Masked<Lesson>>> {
        let stored = sql::settled_lessons_in(&self.engine.store.snapshot()?, wing)?;
        let mut lessons = self.ranked(&stored, wing);
        lessons.retain(|lesson| lesson.state.is_in_force());
        Ok(without_repeats(lessons))
    }

    /// Lists the lessons in force that concern any of these moments, the best first.
    pub fn applying(
        &self,
        wing: Option<&str>,
        moments: &[Moment<'_>],
    ) -> Result<Vec<Masked<Lesson>>> {
        let stored = sql::settled_lessons_in(&self.engine.store.snapshot()?, wing)?;
        let moments = Vec::from_iter(moments.iter().copied().map(Reading::of));
        let mut lessons = self.ranked(&stored, wing);
        lessons.retain(|lesson| {
            let applies = |moment| lesson.applies.to(&lesson.text, moment);
            lesson.state.is_in_force() && moments.iter().any(applies)
        });
        Ok(without_repeats(lessons))
    }

    /// Returns whether any lesson may hold in all its owner's projects.
    pub fn has_universal(&self) -> Result<bool> {
        sql::has_universal(&self.engine.store.snapshot()?)
    }

    /// Finds a lesson by its id, or by the first four or more digits of that.
    pub fn get(&self, id: &str) -> Result<Masked<Lesson>> {
        let (lesson, _) = find(&self.engine.store.snapshot()?, id)?;
        Ok(Masked::new(lesson))
    }

    /// Works out the asker's lessons in a wing, in order.
    ///
    /// Two machines may each have made a lesson of the same words. One that nobody has judged is
    /// left out if a judged one, or a better one, rests on them or has its wording.
    fn ranked(&self, stored: &[sql::Stored], wing: Option<&str>) -> Vec<Lesson> {
        let member = self.engine.store.member();
        let mut lessons = Vec::from_iter(stored.iter().filter_map(|it| Lesson::of(it, member)));
        lessons.retain(|lesson| lesson.holds_in(wing));
        lessons.sort_by(|a, b| {
            // A score only guesses at what a judge would say.
            let guess = |lesson: &Lesson| lesson.judge.map_or(lesson.score, |_| 0.0);
            (a.state.cmp(&b.state))
                .then(b.judge.cmp(&a.judge))
                .then(guess(b).total_cmp(&guess(a)))
                .then(b.conversations().cmp(&a.conversations()))
                .then(b.last_said().said_at.cmp(&a.last_said().said_at))
        });
        let (mut kept, unjudged): (Vec<_>, Vec<_>) =
            lessons.into_iter().partition(|it| it.judge.is_some());
        for lesson in unjudged {
            let covers = |it: &Lesson| {
                it.is_same_matter(&lesson.evidence)
                    || it.text == lesson.text && it.wing() == lesson.wing()
            };
            if !kept.iter().any(covers) {
                kept.push(lesson);
            }
        }
        kept.sort_by_key(|lesson| lesson.state);
        kept
    }
}

/// Leaves each habit that nobody has judged to any other lesson that spells it out, as "run the linter
/// before a PR" does "run the linter".
fn without_repeats(mut lessons: Vec<Lesson>) -> Vec<Masked<Lesson>> {
    let is_open_habit = |lesson: &Lesson| lesson.judge.is_none() && lesson.basis == Basis::Repeated;
    if lessons.iter().any(is_open_habit) {
        let read = |lesson: &Lesson| (lesson.text.len(), Demand::all_in(&lesson.text));
        let all = Vec::from_iter(lessons.iter().map(read));
        let is_spelt_out = |habit: &Lesson| {
            let demand = Demand::of_rule(&habit.text);
            let mut longer = all.iter().filter(|(length, _)| *length > habit.text.len());
            longer.any(|(_, sentences)| demand.is_made_by(sentences))
        };
        lessons.retain(|lesson| !(is_open_habit(lesson) && is_spelt_out(lesson)));
    }
    lessons.into_iter().map(Masked::new).collect()
}

/// Finds one of the asking member's lessons by the start of its id.
fn find(snapshot: &Snapshot<'_>, id: &str) -> Result<(Lesson, LessonRecord)> {
    let start = id.trim().to_lowercase();
    let mut found = Vec::new();
    if start.len() >= MIN_ID_DIGITS && start.bytes().all(|b| b.is_ascii_hexdigit()) {
        for stored in sql::lessons_beginning(snapshot, &start)? {
            if let Some(lesson) = Lesson::of(&stored, snapshot.store.member()) {
                found.push((lesson, stored.record));
            }
        }
    }
    if found.len() > 1 {
        let ids = Vec::from_iter(found.iter().map(|(lesson, _)| lesson.id.as_str())).join(", ");
        return Err(Error::invalid(format!(
            "{id} is short for several lessons. Use one of: {ids}"
        )));
    }
    let missing = || Error::NotFound(format!("there is no lesson {id:?}"));
    found
        .pop()
        .ok_or_else(|| missing().with_hint(Hint::ListLessons))
}
