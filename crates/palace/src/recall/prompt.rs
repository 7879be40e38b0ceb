//! What is worth adding to one prompt. Mostly nothing: a wrong quotation costs more than a missing one.

use std::path::Path;

use super::brief::both_ends;
use super::standing::{self, Fate};
use super::subject::{self, Subject, shared};
use super::{Quotation, Reason, Session, cues};
use crate::drawer::{Drawer, Filter, Kind};
use crate::error::Result;
use crate::mine::path_text;
use crate::palace::Palace;
use crate::search::{Hit, Query};
use crate::store::Snapshot;
use crate::store::recall::Context;

const MOST_HITS: usize = 3;
/// The conversation's own turns and other projects' take many of the first places.
const HITS_WEIGHED: usize = 40;
const QUERY_BYTES: usize = 400;
const REPLY_BYTES: usize = 500;
/// See `docs/hooks.md` for how these were measured.
const STRONG: f32 = 0.55;
/// For a hit from outside the project, or that has no word of the prompt's subject.
const VERY_STRONG: f32 = 0.65;
/// A hit this much weaker than the best only takes up room.
const BEHIND_BEST: f32 = 0.2;
/// A name or code that more hits than this hold is part of the furniture.
const RARE: usize = 4;

#[derive(Debug, Clone, Copy)]
pub struct Prompt<'a> {
    pub session: Session<'a>,
    pub text: &'a str,
    /// The project's wing.
    pub wing: &'a str,
    /// Conversations that were held here belong to no project.
    pub home: &'a Path,
}

struct Judge<'a> {
    prompt: &'a Prompt<'a>,
    store: Snapshot<'a>,
    subject: Subject,
    is_question: bool,
    sources: Vec<i64>,
    context: Context,
}

impl Palace {
    /// At most three strong hits that the conversation does not hold, best first. Each is a turn, a note or an exchange.
    pub fn recall(&self, prompt: &Prompt<'_>) -> Result<Vec<Vec<Quotation>>> {
        let query = query_of(prompt.text);
        let (subject, is_question) = (subject::of(&query), is_question(&query));
        if subject.len() < if is_question { 1 } else { 2 } || !self.exists() {
            return Ok(Vec::new());
        }
        let hits =
            self.search(&Query { project: Some(prompt.wing.to_owned()), ..Query::new(query, HITS_WEIGHED) })?.hits;
        let store = self.store.snapshot()?;
        let (sources, context) = (prompt.session.sources(&store)?, store.context_of(prompt.session.id)?);
        let judge = Judge { prompt, store, subject, is_question, sources, context };

        let mut chosen = judge.with_updates(judge.strong_hits(&hits)?, &hits)?;
        // What was injected before keeps its place until here. So a hook that fires again finds nothing left to say.
        chosen.truncate(MOST_HITS);
        chosen.retain(|hit| !hit.iter().any(|part| judge.context.drawers.contains(&part.drawer.id)));
        Ok(chosen)
    }
}

/// The prose of a prompt, or both ends of it. A pasted log would drown the question, and is slow to encode.
fn query_of(prompt: &str) -> String {
    let prompt = prompt.trim();
    let command = prompt.strip_prefix('/').and_then(|rest| rest.split_whitespace().next());
    let prompt = command.filter(|name| !name.contains('/')).map_or(prompt, |name| prompt[1..].trim_start_matches(name));
    // A prompt that opens with markup is a host's notification.
    let spans = if prompt.starts_with('<') { Vec::new() } else { both_ends(prompt, QUERY_BYTES) };
    let query = spans.into_iter().map(|span| &prompt[span]).collect::<Vec<_>>().join(" ");
    query[..query.floor_char_boundary(QUERY_BYTES)].trim().to_owned()
}

fn is_question(text: &str) -> bool {
    const OPENINGS: [&str; 12] =
        ["what", "what's", "whats", "why", "which", "who", "when", "where", "how", "did", "remind", "recall"];
    let opening = text.split([' ', ',']).next().unwrap_or_default();
    text.contains(['?', '？']) || OPENINGS.iter().any(|word| word.eq_ignore_ascii_case(opening))
}

impl Judge<'_> {
    fn strong_hits(&self, hits: &[Hit]) -> Result<Vec<Vec<Quotation>>> {
        let exact =
            hits.iter().filter(|hit| hit.is_exact && !hit.drawer.kind.is_tool() && !self.is_at_hand(&hit.drawer));
        let is_rare = exact.count() <= RARE;
        let (mut chosen, mut best) = (Vec::<Vec<Quotation>>::new(), 0.0_f32);
        for hit in hits {
            let is_exact = hit.is_exact && is_rare;
            let strength = if is_exact { hit.fit.max(STRONG) } else { hit.fit };
            let shares_words = shared(&subject::of(hit.text()), &self.subject) > 0;
            let is_here = hit.drawer.wing == self.prompt.wing;
            let least = if is_here && (shares_words || is_exact) { STRONG } else { VERY_STRONG };
            let is_weak = strength < least || !is_exact && strength < best - BEHIND_BEST;
            if is_weak || !self.is_admitted(hit)? {
                continue;
            }
            let parts = self.parts_of(hit, if is_exact { Reason::ExactMatch } else { Reason::Match }, strength)?;
            let is_shown = |part: &Quotation| chosen.iter().flatten().any(|shown| shown.drawer.no == part.drawer.no);
            if !parts.is_empty() && !parts.iter().any(is_shown) {
                best = best.max(strength);
                chosen.push(parts);
            }
            if chosen.len() == MOST_HITS {
                break;
            }
        }
        Ok(chosen)
    }

    /// The agent can read the project's files itself, and as they are now.
    fn is_at_hand(&self, drawer: &Drawer) -> bool {
        let is_file = drawer.source.as_ref().is_some_and(|source| source.relative.is_some());
        drawer.kind == Kind::Section && is_file && drawer.wing == self.prompt.wing
    }

    fn is_admitted(&self, hit: &Hit) -> Result<bool> {
        let drawer = &hit.drawer;
        if drawer.kind.is_tool()
            || self.is_at_hand(drawer)
            || drawer.source.as_ref().is_some_and(|source| source.missing)
        {
            return Ok(false);
        }
        for copy in hit.repeats.iter().chain([drawer]) {
            if self.was_said_here(copy)? {
                return Ok(false);
            }
        }
        let name = subject::of(&drawer.wing.replace('_', " "));
        let is_named = !name.is_empty() && name.is_subset(&self.subject);
        Ok(drawer.wing == self.prompt.wing
            || is_named
            || !self.store.is_project_wing(&drawer.wing, &path_text(self.prompt.home))?)
    }

    fn was_said_here(&self, drawer: &Drawer) -> Result<bool> {
        if drawer.filed_at.as_microsecond() < self.context.compacted_at {
            return Ok(false);
        }
        for &source in &self.sources {
            if drawer.source.as_ref().is_some_and(|own| own.no == source)
                || self.store.shares_turn(source, drawer.no)?
            {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Empty if the hit would tell the agent nothing: the same question, asked before and never answered.
    fn parts_of(&self, hit: &Hit, reason: Reason, strength: f32) -> Result<Vec<Quotation>> {
        let own = Quotation {
            strength: Some(strength),
            earlier_than: hit.earlier_than.clone(),
            ..Quotation::new(hit.drawer.clone(), hit.passage.clone(), reason)
        };
        let is_news = |text: &str| !subject::of(text).is_subset(&self.subject);
        let is_prompt = hit.drawer.kind == Kind::User;
        let other_half = match &hit.partner {
            _ if is_prompt && is_question(hit.text()) => self.answer_to(&hit.drawer)?,
            partner => partner.clone(),
        };
        let other_half = other_half.filter(|other| is_news(&other.text)).map(|other| Quotation {
            spans: both_ends(&other.text, REPLY_BYTES),
            ..Quotation::new(other, 0..0, Reason::Reply)
        });
        // An order that is given again needs no report of the last time that it was carried out.
        let is_asked = self.is_question || is_question(hit.text());
        let is_telling =
            is_news(hit.text()) && !(is_prompt && is_question(hit.text())) || is_asked && other_half.is_some();
        let mut parts: Vec<_> = [own].into_iter().chain(other_half).filter(|_| is_telling).collect();
        parts.sort_by_key(|part| part.drawer.position);
        Ok(parts)
    }

    /// The agent's last words before the next prompt. Its first ones only say what it is about to do.
    fn answer_to(&self, question: &Drawer) -> Result<Option<Drawer>> {
        let Some(source) = &question.source else { return Ok(None) };
        let next = self.store.turns_after(source.no, Kind::User, Some(question.position), 1)?.pop();
        let mut answer =
            self.store.turns_before(source.no, Kind::Assistant, next.map_or(u32::MAX, |next| next.position), 1)?;
        self.store.mask(&mut answer)?;
        Ok(answer.into_iter().find(|answer| answer.position > question.position))
    }

    /// Puts before each outdated hit what changed it: alone, it would be taken for the present state.
    fn with_updates(&self, chosen: Vec<Vec<Quotation>>, hits: &[Hit]) -> Result<Vec<Vec<Quotation>>> {
        let is_statement = |part: &Quotation| !cues::find(part.drawer.kind, &part.drawer.text).is_empty();
        let statements = match chosen.iter().flatten().any(is_statement) {
            true => {
                let filter = Filter { wing: Some(self.prompt.wing.to_owned()), ..Filter::default() };
                standing::statements(&self.store, &self.store.rooms_matching(&filter)?, &[])?
            }
            false => Vec::new(),
        };
        let update_of = |part: &Quotation| {
            let mut own = statements.iter().filter(|statement| statement.drawer.no == part.drawer.no);
            let by_wording = own.find_map(|statement| match statement.fate {
                Fate::Overturned(later) => Some(statements[later].quotation(Reason::Update)),
                _ => None,
            });
            by_wording.or_else(|| {
                let later = hits.iter().find(|hit| Some(&hit.drawer.id) == part.earlier_than.as_ref())?;
                Some(Quotation::new(later.drawer.clone(), later.passage.clone(), Reason::Update))
            })
        };
        let mut ordered: Vec<Vec<Quotation>> = Vec::new();
        for mut hit in chosen {
            let update = hit.iter().find_map(update_of);
            hit.iter_mut().for_each(|part| part.earlier_than = update.as_ref().map(|later| later.drawer.id.clone()));
            let is_held = update.as_ref().map_or(Ok(false), |update| self.was_said_here(&update.drawer))?;
            let is_replaced = hit.iter().any(|part| part.drawer.replaced_by.is_some());
            for next in update.map(|update| vec![update]).into_iter().chain((!is_replaced).then_some(hit)) {
                let is_shown =
                    |part: &Quotation| ordered.iter().flatten().any(|shown| shown.drawer.no == part.drawer.no);
                if !is_held && !next.iter().any(is_shown) {
                    ordered.push(next);
                }
            }
        }
        Ok(ordered)
    }
}
