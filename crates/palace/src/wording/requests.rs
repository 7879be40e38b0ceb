//! The short requests in a prompt, and what some that are alike have in common.

use std::ops::Range;

use rustc_hash::FxHashMap;

use super::actions;
use super::lexicon::Class;
use super::sentence::{Clause, Rarity, Sentence, Term};

/// The most terms in a request that may be a habit. A longer one describes a task.
const MAX_TERMS: usize = 7;

/// How far apart the two terms of a pair may be.
const PAIR_REACH: usize = 2;

/// A clause that asks for something.
#[derive(Debug, Clone)]
pub(crate) struct Request {
    pub span: Range<usize>,
    terms: Vec<Term>,
    is_negated: bool,
    is_particular: bool,
    /// Whether it calls one of the host's commands, as `/commit --auto` does.
    is_command: bool,
}

/// What some requests that share a pair of terms have in common.
pub(crate) struct Pattern {
    /// The places of the requests that say little else.
    pub members: Vec<usize>,
    /// The place of the one that says it best.
    pub typical: usize,
    /// Whether it names an action, and so is about the way of working and not about one subject.
    pub is_about_work: bool,
    /// Whether it is only ever a call of one of the host's commands, and so tells an agent nothing.
    pub is_command: bool,
}

impl Request {
    /// Returns the short requests in a sentence.
    pub fn all_in(sentence: &Sentence<'_>) -> Vec<Self> {
        let clauses = sentence.clauses();
        let requests = clauses.iter().filter(|it| it.is_request);
        let requests = requests.map(|clause| Self::of(sentence, clause));
        requests.filter(|it| it.terms.len() <= MAX_TERMS).collect()
    }

    /// Reads the request that [`all_in`](Self::all_in) found at a span of a text.
    pub fn at(text: &str, span: Range<usize>) -> Option<Self> {
        text.get(span.clone())?;
        let sentence = Sentence::at(text, span);
        Some(Self::of(&sentence, sentence.clauses().first()?))
    }

    fn of(sentence: &Sentence<'_>, clause: &Clause<'_>) -> Self {
        let own = &sentence.text[clause.span.start - sentence.span.start..];
        Self {
            is_command: own.starts_with('/'),
            span: clause.span.clone(),
            terms: clause.terms(),
            is_negated: clause.has(Class::Negation),
            is_particular: clause.is_particular(),
        }
    }

    /// Returns whether it has an uncommon term that another request lacks.
    fn adds_to(&self, other: &Self) -> bool {
        let mut marked = self.terms.iter().filter(|it| it.rarity == Rarity::Marked);
        marked.any(|term| other.terms.iter().all(|it| it.text != term.text))
    }

    /// Returns its pairs of nearby terms that are more than a chore, each as one string. A request
    /// and its opposite have none in common.
    pub fn pairs(&self) -> Vec<String> {
        let sign = if self.is_negated { "not " } else { "" };
        let mut pairs = Vec::new();
        for (at, a) in self.terms.iter().enumerate() {
            for b in self.terms[at + 1..].iter().take(PAIR_REACH) {
                let is_more_than_chore = match a.rarity.max(b.rarity) {
                    Rarity::Marked => true,
                    Rarity::Common => a.is_action || b.is_action,
                    Rarity::Chore => self.is_negated,
                };
                if is_more_than_chore {
                    let (a, b) = (&a.text, &b.text);
                    pairs.push(format!("{sign}{} {}", a.min(b), a.max(b)));
                }
            }
        }
        pairs
    }
}

impl Pattern {
    /// Finds what most of the requests say. Returns `None` if they only happen to share two words.
    pub fn of(requests: &[&Request]) -> Option<Self> {
        let mut counts = FxHashMap::<&str, usize>::default();
        for term in requests.iter().flat_map(|request| &request.terms) {
            *counts.entry(&term.text).or_default() += 1;
        }
        let is_core = |term: &&Term| 2 * counts[term.text.as_str()] > requests.len();
        let says_little_else = |at: &usize| {
            let Request {
                terms,
                is_particular,
                ..
            } = requests[*at];
            let others = terms
                .iter()
                .filter(|it| !is_core(it) && it.rarity == Rarity::Marked);
            others.count() + usize::from(*is_particular) <= terms.iter().filter(is_core).count() / 2
        };
        let mut members = Vec::from_iter((0..requests.len()).filter(says_little_else));
        // A term counts for a request if two in five have it, and against it otherwise.
        let fit = |at: &usize| {
            let request = requests[*at];
            let votes = request
                .terms
                .iter()
                .map(|it| 5 * counts[it.text.as_str()] as i64 - 2 * requests.len() as i64);
            (
                !request.is_command,
                !request.is_particular,
                votes.sum::<i64>(),
                std::cmp::Reverse((request.span.len(), *at)),
            )
        };
        let typical = members.iter().copied().max_by_key(fit)?;
        // "Use Redis for the queue" is no evidence for "use Postgres for the queue".
        members.retain(|&at| {
            !(requests[at].adds_to(requests[typical]) && requests[typical].adds_to(requests[at]))
        });
        let mut core = requests[typical].terms.iter().filter(is_core);
        Some(Self {
            is_about_work: core.any(|term| term.is_action || term.text == "run"),
            is_command: requests[typical].is_command,
            members,
            typical,
        })
    }
}

/// Returns whether a prompt asks for an action in the words that everybody uses, and for nothing else.
pub(crate) fn is_chore(prompt: &[Sentence<'_>]) -> bool {
    let mut terms = prompt.iter().flat_map(Sentence::terms);
    !actions::asked(prompt).is_empty() && terms.all(|term| term.rarity != Rarity::Marked)
}

/// What a sentence or a rule asks for, read once so that it can be compared with many.
pub(crate) struct Demand {
    terms: Vec<Term>,
    is_negated: bool,
}

impl Demand {
    /// Reads a rule as one sentence.
    pub fn of_rule(rule: &str) -> Self {
        Self::of(&Sentence::at(rule, 0..rule.len()))
    }

    /// Reads each sentence of a text.
    pub fn all_in(text: &str) -> Vec<Self> {
        Sentence::all(text).iter().map(Self::of).collect()
    }

    fn of(sentence: &Sentence<'_>) -> Self {
        Self {
            terms: sentence.terms(),
            is_negated: sentence.has(Class::Negation),
        }
    }

    /// Returns whether one of these sentences has every term of this demand, and is negated if it is.
    pub fn is_made_by(&self, sentences: &[Self]) -> bool {
        let has_all = |sentence: &Self| {
            let has = |term: &Term| sentence.terms.iter().any(|it| it.text == term.text);
            sentence.is_negated == self.is_negated && self.terms.iter().all(has)
        };
        !self.terms.is_empty() && sentences.iter().any(has_all)
    }
}

/// Returns whether a prompt is about what a rule is about: it has two or more, and at least half, of
/// the terms that set the rule apart.
pub(crate) fn is_on_subject_of(prompt: &[Sentence<'_>], rule: &str) -> bool {
    if prompt.is_empty() {
        return false;
    }
    let mut wanted = Sentence::at(rule, 0..rule.len()).terms();
    wanted.retain(|term| term.rarity == Rarity::Marked);
    let terms = Vec::from_iter(prompt.iter().flat_map(Sentence::terms));
    let is_shared = |term: &&Term| terms.iter().any(|it| it.text == term.text);
    let shared = wanted.iter().filter(is_shared).count();
    shared >= 2 && 2 * shared >= wanted.len()
}
