//! Passing what mining and hooks bring through the gate.

use std::borrow::Cow;

use sources::{Place, Role};

use crate::forget::Gate;
use crate::store::{ConversationPart, Mined, MinedDocument, NewSection, NewTurn};
use crate::{embed, spans};

impl Mined {
    /// Before the transaction begins, since changed text is cut anew.
    pub(in crate::store) fn passed(&self, gate: &Gate) -> Cow<'_, Self> {
        let has_private = |text: &str| matches!(gate.prompt(text), Cow::Owned(_));
        let may_change = !gate.is_open()
            || match self {
                Self::Document(_) => false,
                Self::Conversation(part) => {
                    let prompts = part.turns.iter().filter(|new| new.turn.role == Role::User);
                    prompts.map(|new| &new.turn.text).chain(&part.title).any(|text| has_private(text))
                }
                Self::Finished { record, .. } => record.bookmark.as_deref().is_some_and(has_private),
            };
        if !may_change {
            return Cow::Borrowed(self);
        }
        let mut passed = self.clone();
        match &mut passed {
            Self::Document(document) => document.pass(gate),
            Self::Conversation(part) => part.pass(gate),
            Self::Finished { path, record, documents } => {
                for path in documents.iter_mut().flatten().flatten().chain([path]) {
                    spans::update(path, |path| gate.path(path));
                }
                record.bookmark.take_if(|state| has_private(state) || matches!(gate.json(state), Cow::Owned(_)));
            }
        }
        Cow::Owned(passed)
    }
}

impl NewTurn {
    pub(in crate::store) fn with_text(&self, text: String) -> Self {
        let (passages, mut new) = (embed::cut(&text, None), self.clone());
        (new.turn.text, new.passages) = (text, passages);
        new
    }
}

impl MinedDocument {
    fn pass(&mut self, gate: &Gate) {
        for path in [&mut self.path, &mut self.relative].into_iter().chain(&mut self.member) {
            spans::update(path, |path| gate.path(path));
        }
        for name in [&mut self.wing, &mut self.room] {
            spans::update(name, |name| gate.name(name));
        }
        let texts = gate.sections(&Vec::from_iter(self.sections.iter().map(|new| new.section.text.as_str())));
        let texts: Vec<_> = texts.into_iter().map(spans::changed).collect();
        for (NewSection { section, passages }, text) in self.sections.iter_mut().zip(texts) {
            if let Some(text) = text {
                (*passages, section.text) = (embed::cut(&text, None), text);
            }
            let sheet = if let Place::Sheet(name) = &mut section.place { Some(name) } else { None };
            for label in section.heading.iter_mut().chain(sheet) {
                spans::update(label, |label| gate.text(label));
            }
        }
    }
}

impl ConversationPart {
    pub fn pass(&mut self, gate: &Gate) {
        for path in self.directory.iter_mut().chain([&mut self.path]) {
            spans::update(path, |path| gate.path(path));
        }
        for name in [&mut self.wing, &mut self.room] {
            spans::update(name, |name| gate.name(name));
        }
        for label in self.title.iter_mut().chain(&mut self.branch) {
            spans::update(label, |label| gate.prompt(label));
        }
        for NewTurn { turn, passages, .. } in &mut self.turns {
            let is_prompt = turn.role == Role::User;
            if spans::update(&mut turn.text, |text| if is_prompt { gate.prompt(text) } else { gate.text(text) }) {
                *passages = embed::cut(&turn.text, None);
            }
            if let Some(speaker) = &mut turn.speaker {
                spans::update(speaker, |speaker| gate.text(speaker));
            }
        }
    }
}
