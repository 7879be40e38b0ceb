//! What is worth adding to one prompt. Mostly nothing: a wrong quotation costs more than a missing
//! one.

use std::cell::LazyCell;
use std::ops::Range;
use std::path::Path;

use model::{Drawer, Kind, Masked, Result, pasted};
use sources::{Origin, Role, Turn};
use store::Snapshot;
use store::disk::path_text;

use super::last_work::both_ends;
use super::sql::{self, Context};
use super::standing::Scope;
use super::{Pointer, Quotation, Recall, Session};
use crate::lessons::{self, Lesson, Lessons, Moment};
use crate::notes::GENERAL_WING;
use crate::search::{Hit, Query, Search};
use crate::wording::{self, Class, Demand, Sentence, Subject};

/// The most lessons that come with one prompt.
const MAX_LESSONS: usize = 6;

/// The programs whose conversations are held in no project.
const CHAT_APPS: [&str; 2] = ["ChatGPT", "Claude.ai"];

/// How many hits are searched for. The conversation's own turns and other projects' take many of
/// the first places.
const HITS_WEIGHED: usize = 40;

const QUERY_BYTES: usize = 400;

/// A prompt that the user has just sent, and where.
#[derive(Debug, Clone, Copy)]
pub struct Prompt<'a> {
    pub session: Session<'a>,
    pub text: &'a str,
    /// The project's wing.
    pub wing: &'a str,
    /// The user's home folder. Conversations that were held there belong to no project.
    pub home: &'a Path,
    /// Whether earlier conversations are to be quoted, and not only pointed to.
    pub wants_quotations: bool,
}

/// What is added to one prompt.
#[derive(Debug, Clone, Default)]
pub struct Reminders {
    /// The lessons that apply, in items as a [`Brief`](super::Brief) has them.
    pub lessons: Vec<Vec<Quotation>>,
    pub pointer: Option<Pointer>,
    /// The hits that are quoted in place of a pointer.
    pub quotations: Vec<Vec<Quotation>>,
}

/// Decides which hits are worth adding to one prompt.
pub(super) struct Judge<'a> {
    pub prompt: &'a Prompt<'a>,
    pub store: Snapshot<'a>,
    withheld: &'a [String],
    pub subject: Subject,
    pub is_question: bool,
    /// Whether it has a question that memory may answer.
    pub inquires: bool,
    pub refers_to_past: bool,
    sources: Vec<i64>,
    pub context: Context,
}

impl Recall<'_> {
    /// Returns the lessons that apply to what a prompt asks, and what it may mean of earlier
    /// conversations. A conversation gets nothing twice, and nothing that was said in it.
    pub fn for_prompt(&self, prompt: &Prompt<'_>) -> Result<Reminders> {
        let Some(turn) = as_turn(prompt.text).filter(|_| self.engine.exists()) else {
            return Ok(Reminders::default());
        };
        let prompt = &Prompt {
            text: &turn.text,
            ..*prompt
        };
        let query = query_of(prompt.text);
        let typed = typed_in(&turn);
        let sentences = Sentence::all(&typed);
        let subject = wording::subject(&without_addresses(&query));
        let is_question = is_question(&query);
        let refers_to_past = sentences.iter().any(|it| it.has(Class::Past));
        let has_subject = subject.len() >= if is_question { 1 } else { 2 };
        let mut hits = Vec::new();
        let is_chore = turn.pasted.is_empty() && wording::is_chore(&sentences);
        if has_subject && (prompt.wants_quotations || !is_chore) {
            let query = Query {
                project: Some(prompt.wing.to_owned()),
                ..Query::new(query.as_str(), HITS_WEIGHED)
            };
            self.embed_before_search(&prompt.session);
            hits = Search::new(self.engine).find(&query)?.hits;
        }
        let moments = [Moment::Prompt(&typed)];
        let applying = Lessons::new(self.engine).applying(Some(prompt.wing), &moments)?;
        let store = self.engine.store.snapshot()?;
        let judge = Judge {
            sources: prompt.session.sources(&store)?,
            context: sql::context_of(&store, prompt.session.id)?,
            withheld: self.withheld,
            prompt,
            store,
            subject,
            is_question,
            inquires: sentences.iter().any(is_inquiry),
            refers_to_past,
        };
        let mut reminders = Reminders {
            lessons: judge.lessons(applying)?,
            ..Reminders::default()
        };
        let told = Vec::from_iter(
            reminders
                .lessons
                .iter()
                .flatten()
                .map(|it| it.drawer.row_id),
        );
        hits.retain(|hit| !told.contains(&hit.drawer.row_id));
        if prompt.wants_quotations {
            reminders.quotations = judge.quotations(&hits)?;
        } else {
            reminders.pointer = judge.pointer(&hits)?;
        }
        Ok(reminders)
    }
}

/// Returns the prose of a prompt, or both ends of it. A pasted log would drown the question, and is
/// slow to encode.
fn query_of(prompt: &str) -> String {
    let prompt = prompt.trim();
    let command = prompt
        .strip_prefix('/')
        .and_then(|rest| rest.split_whitespace().next());
    let prompt = command
        .filter(|name| !name.contains('/'))
        .map_or(prompt, |name| prompt[1..].trim_start_matches(name));
    let query = both_ends(prompt, QUERY_BYTES)
        .into_iter()
        .map(|span| &prompt[span])
        .collect::<Vec<_>>()
        .join(" ");
    query[..query.floor_char_boundary(QUERY_BYTES)]
        .trim()
        .to_owned()
}

/// Reads a prompt as it will be saved: without the brief or the notices that a host puts before it.
/// Returns `None` for a host's notification.
fn as_turn(prompt: &str) -> Option<Turn> {
    let turn = Turn::from_hook(Role::User, sources::without_recalled(prompt).into_owned())?;
    if !matches!(turn.origin, Origin::Owner | Origin::Pasted) {
        return None;
    }
    let mut rest = turn.text.as_str();
    while let Some(after) = after_element(rest) {
        rest = after;
    }
    if rest.len() == turn.text.len() {
        return Some(turn);
    }
    Turn::from_hook(Role::User, rest.to_owned())
}

/// Returns what follows the element that a text opens with, such as an editor's `<ide_selection>`.
fn after_element(text: &str) -> Option<&str> {
    let opened = text.trim_start().strip_prefix('<')?;
    let name = opened.split(['>', ' ', '\n']).next()?;
    Some(opened.split_once(&format!("</{name}>"))?.1.trim_start())
}

/// Returns the parts of a prompt that were typed. A pasted review that says "commit" asks for nothing.
fn typed_in(turn: &Turn) -> String {
    if turn.origin == Origin::Pasted {
        return String::new();
    }
    let parts = pasted::rest(&turn.pasted, turn.text.len());
    Vec::from_iter(parts.into_iter().map(|part| &turn.text[part])).join("\n")
}

/// Leaves out web addresses, whose words all links to one site share.
fn without_addresses(text: &str) -> String {
    let is_address = |word: &&str| word.is_ascii() && word.contains("://");
    Vec::from_iter(text.split_whitespace().filter(|word| !is_address(word))).join(" ")
}

/// Returns whether a sentence is a question that stands alone. "Can you…" asks for work, and "why is
/// it red?" is about what is at hand.
fn is_inquiry(sentence: &Sentence<'_>) -> bool {
    is_question(sentence.text) && !sentence.has(Class::Request) && !sentence.has(Class::Pointing)
}

/// Returns whether a text asks something.
pub(super) fn is_question(text: &str) -> bool {
    const OPENINGS: [&str; 12] = [
        "what", "what's", "whats", "why", "which", "who", "when", "where", "how", "did", "remind",
        "recall",
    ];
    let opening = text.split([' ', ',']).next().unwrap_or_default();
    text.contains(['?', '？'])
        || OPENINGS
            .iter()
            .any(|word| word.eq_ignore_ascii_case(opening))
}

impl Judge<'_> {
    /// Quotes the best of the lessons that apply, but for those that the conversation has had, that
    /// were said in it, or that the prompt states itself.
    fn lessons(&self, applying: Vec<Masked<Lesson>>) -> Result<Vec<Vec<Quotation>>> {
        let prompt = LazyCell::new(|| Demand::all_in(self.prompt.text));
        let mut fresh = Vec::new();
        for lesson in applying {
            if self.context.has_lesson(&lesson.id) {
                continue;
            }
            let is_here = |source: i64| self.sources.contains(&source);
            let mut was_said = Demand::of_rule(&lesson.text).is_made_by(&prompt);
            for evidence in
                (lesson.evidence.iter()).filter(|it| it.conversation.is_some_and(is_here))
            {
                let drawer = self.store.drawer(&evidence.drawer)?;
                was_said |= drawer.map_or(Ok(false), |it| self.was_said_here(&it))?;
            }
            if !was_said {
                fresh.push(lesson);
            }
        }
        if fresh.is_empty() {
            return Ok(Vec::new());
        }
        let mut items = self.scope()?.lessons(fresh)?;
        items.truncate(MAX_LESSONS);
        Ok(items)
    }

    /// Returns the rooms that the prompt's project is told about.
    pub(super) fn scope(&self) -> Result<Scope<'_>> {
        Scope::new(&self.store, Some(self.prompt.wing), self.withheld)
    }

    /// Returns whether the drawer is part of one of the project's files, which the agent can read
    /// itself, and as they are now.
    pub(super) fn is_at_hand(&self, drawer: &Drawer) -> bool {
        let is_file = drawer
            .source
            .as_ref()
            .is_some_and(|source| source.relative.is_some());
        drawer.kind == Kind::Section && is_file && drawer.wing == self.prompt.wing
    }

    /// Returns whether a hit may be quoted at all: it is not at hand, not from this conversation,
    /// and not another project's.
    pub(super) fn is_quotable(&self, hit: &Hit) -> Result<bool> {
        let drawer = &hit.drawer;
        if drawer.kind.is_tool()
            || drawer.room == lessons::ROOM
            || self.has_anothers_rule(drawer, &hit.passage)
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
        self.may_cross(drawer)
    }

    /// Returns whether a drawer is this project's, or is known to be no project's. A wing of notes
    /// may be a project's, and a word in a prompt is no request for one, so neither counts.
    pub(super) fn may_cross(&self, drawer: &Drawer) -> Result<bool> {
        if drawer.wing == self.prompt.wing {
            return Ok(true);
        }
        let home = path_text(self.prompt.home);
        let is_personal = match &drawer.source {
            _ if drawer.wing == GENERAL_WING && drawer.kind == Kind::Note => return Ok(true),
            Some(source) if source.directory.is_some() => source.directory.as_ref() == Some(&home),
            Some(source) => (source.host.as_deref()).is_some_and(|host| CHAT_APPS.contains(&host)),
            None => false,
        };
        Ok(is_personal && sql::is_personal_wing(&self.store, &drawer.wing, &home)?)
    }

    /// Returns whether a part of a drawer has a rule or a decision that is not the asker's.
    pub(super) fn has_anothers_rule(&self, drawer: &Drawer, part: &Range<usize>) -> bool {
        wording::has_anothers_rule(drawer, part, self.store.store.member())
    }

    /// Returns whether the drawer is a turn of this conversation since it was last compacted.
    pub(super) fn was_said_here(&self, drawer: &Drawer) -> Result<bool> {
        if drawer.filed_at.as_microsecond() < self.context.compacted_at {
            return Ok(false);
        }
        for &source in &self.sources {
            if drawer
                .source
                .as_ref()
                .is_some_and(|own| own.row_id == source)
                || sql::shares_turn(&self.store, source, drawer.row_id)?
            {
                return Ok(true);
            }
        }
        Ok(false)
    }
}
