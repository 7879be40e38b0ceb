//! Redacting what mining and hooks bring, before it is stored.

use model::pasted;
use model::redact::{CleanText, Redact, Redactor, Rule};
use sources::{Place, Role};

use super::sql::{ConversationPart, FileRecord, Mined, MinedDocument, NewSection, NewTurn};
use crate::embed;

/// Redacts what a mine or a hook brings. Changed text is cut anew, so redact before the transaction
/// begins.
impl Redact for Mined {
    fn redact(&mut self, redactor: &Redactor) {
        match self {
            Self::Document(document) => document.redact(redactor),
            Self::Conversation(part) => part.redact(redactor),
            Self::Finished {
                path,
                record,
                documents,
            } => {
                for path in documents
                    .iter_mut()
                    .flat_map(|it| &mut it.members)
                    .flatten()
                    .chain([path])
                {
                    redactor.update(path, Redactor::path);
                }
                let FileRecord {
                    fingerprint: _,
                    recipe: _,
                    bookmark,
                    skipped: _,
                } = record;
                bookmark.take_if(|state| {
                    redactor.prompt(state).changed().is_some()
                        || redactor.json(state).changed().is_some()
                });
            }
        }
    }

    fn may_change(&self, redactor: &Redactor) -> bool {
        if !redactor.is_noop() {
            return true;
        }
        let has_private = |text: &String| redactor.prompt(text).changed().is_some();
        match self {
            Self::Document(_) => false,
            Self::Conversation(part) => {
                let mut turns = part.turns.iter().map(|new| &new.turn);
                part.title.iter().any(has_private)
                    || turns.any(|turn| {
                        rule_for(turn.role)(redactor, &turn.text)
                            .changed()
                            .is_some()
                    })
            }
            Self::Finished { record, .. } => record.bookmark.as_ref().is_some_and(has_private),
        }
    }
}

fn rule_for(role: Role) -> Rule {
    match role {
        Role::User => Redactor::prompt,
        Role::Assistant => Redactor::text,
        Role::ToolCall | Role::ToolResult => Redactor::tool_traffic,
    }
}

impl NewTurn {
    /// Returns a copy with another text, cut into passages anew.
    pub(crate) fn with_text(&self, text: String) -> Self {
        let passages = embed::cut(&text, None);
        let mut new = self.clone();
        new.turn.pasted = pasted::carry(&self.turn.pasted, &self.turn.text, &text);
        new.turn.text = text;
        new.passages = passages;
        new
    }
}

impl Redact for MinedDocument {
    fn redact(&mut self, redactor: &Redactor) {
        let Self {
            project: _,
            checkout: _,
            path,
            relative,
            member,
            digest: _,
            renamed_from: _,
            reread: _,
            wing,
            room,
            said_at: _,
            sections,
        } = self;
        for path in [path, relative].into_iter().chain(member) {
            redactor.update(path, Redactor::path);
        }
        for name in [wing, room] {
            redactor.update(name, Redactor::name);
        }
        let texts = Vec::from_iter(sections.iter().map(|new| new.section.text.as_str()));
        let texts = Vec::from_iter(
            redactor
                .sections(&texts)
                .into_iter()
                .map(CleanText::changed),
        );
        for (NewSection { section, passages }, text) in sections.iter_mut().zip(texts) {
            if let Some(text) = text {
                *passages = embed::cut(&text, None);
                section.text = text.into_inner();
            }
            if let Some(heading) = &mut section.heading {
                redactor.update(heading, Redactor::text);
            }
            if let Place::Sheet(name) = &mut section.place {
                redactor.update(name, Redactor::text);
            }
        }
    }
}

impl Redact for ConversationPart {
    fn redact(&mut self, redactor: &Redactor) {
        // Only a digest of the key is stored, and a turn's id is a digest already.
        let Self {
            key: _,
            path,
            host: _,
            title,
            branch,
            directory,
            wing,
            wing_is_chosen: _,
            room,
            turns,
        } = self;
        for path in directory.iter_mut().chain([path]) {
            redactor.update(path, Redactor::path);
        }
        for name in [wing, room] {
            redactor.update(name, Redactor::name);
        }
        for NewTurn {
            id: _,
            turn,
            said_at: _,
            passages,
            elsewhere,
        } in turns
        {
            if let Some(wing) = elsewhere {
                redactor.update(wing, Redactor::name);
            }
            if let Some(text) = rule_for(turn.role)(redactor, &turn.text).changed() {
                title.take_if(|title| redactor.is_cut_short(title, &turn.text, &text));
                turn.pasted = pasted::carry(&turn.pasted, &turn.text, &text);
                turn.text = text.into_inner();
                *passages = embed::cut(&turn.text, None);
            }
            if let Some(speaker) = &mut turn.speaker {
                redactor.update(speaker, Redactor::text);
            }
        }
        for label in title.iter_mut().chain(branch) {
            redactor.update(label, Redactor::prompt);
        }
    }
}
