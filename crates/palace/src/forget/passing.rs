//! Passing events, artifacts and facts through the gate. Each field is treated as the sweep treats its column.

use super::Gate;
use crate::coordination::{Artifact, Message};
use crate::ids;
use crate::knowledge::Fact;
use crate::spans::update;

impl Gate {
    pub(crate) fn pass_message(&self, message: &mut Message) {
        let Message { kind, room, stream, topic, from_agent, to_agent, branch, base_commit, body, .. } = message;
        for name in [kind, room] {
            update(name, |name| self.name(name));
        }
        let optional = [topic, to_agent, branch, base_commit].into_iter().flatten();
        for text in [stream, from_agent, body].into_iter().chain(optional) {
            update(text, |text| self.text(text));
        }
        if let Some(id) = &mut message.correlation_id {
            update(id, |id| self.id(id));
        }
        self.metadata(&mut message.metadata);
    }

    pub(crate) fn pass_artifact(&self, artifact: &mut Artifact) {
        if update(&mut artifact.content, |text| self.text(text)) {
            artifact.sha256 = ids::sha256_hex(&artifact.content);
        }
        update(&mut artifact.created_by, |text| self.text(text));
        self.metadata(&mut artifact.metadata);
    }

    pub(crate) fn pass_fact(&self, fact: &mut Fact) {
        for id in [&mut fact.source_closet, &mut fact.source_drawer].into_iter().flatten().chain([&mut fact.id]) {
            update(id, |id| self.id(id));
        }
        fact.change_names(|name| self.text(name));
        update(&mut fact.predicate, |name| self.name(name));
        if let Some(path) = &mut fact.source_file {
            update(path, |path| self.path(path));
        }
    }
}
