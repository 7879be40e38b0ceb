//! What the wording of a sentence shows: what it is about, whether it asks for something, and whether
//! it reads as a rule.
//!
//! It needs no model. `lexicon.txt` has the words of ten languages that show what a sentence does.
//! Repetition is found in any language, since it needs only words that match.

pub(crate) mod actions;
mod lexicon;
mod requests;
mod rules;
mod sentence;
mod subject;
#[cfg(test)]
mod tests;
mod whose;

pub(crate) use self::lexicon::Class;
pub(crate) use self::requests::{Demand, Pattern, Request, is_chore, is_on_subject_of};
pub(crate) use self::rules::{
    Statement, has_substance, is_rule, refers_to_earlier_rule, statements,
};
pub(crate) use self::sentence::Sentence;
pub(crate) use self::subject::{Subject, sentences, shared, subject};
pub(crate) use self::whose::{gives_anothers_order, has_anothers_rule};
