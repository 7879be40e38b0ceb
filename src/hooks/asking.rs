//! What a hook asks of a palace, here or on a team's server, and the text that it gets for its agent.

use std::path::PathBuf;

use palace::recall::{Occasion, Prompt, Session};
use palace::{Palace, Result};
use serde::{Deserialize, Serialize};

use super::host::{Event, Host};
use super::payload::Subject;
use super::switches::BRIEF_TOKEN_RANGE;
use crate::render::brief::{self, Told};
use crate::render::complain;

/// It is sent over HTTP, so its fields are a format.
#[derive(Debug, Serialize, Deserialize)]
pub struct Asking {
    pub(super) host: Host,
    pub(super) session: String,
    pub(super) event: Event,
    pub(super) follows_compaction: bool,
    /// Of the folder that the agent is in.
    pub(super) wing: String,
    /// `None` if briefs are turned off.
    pub(super) brief_tokens: Option<u64>,
    /// `None` if recall is turned off.
    pub(super) prompt: Option<String>,
    /// Paths in a prompt begin with it, and it says nothing about their subject.
    pub(super) home: PathBuf,
    #[serde(skip)]
    pub(super) transcript: Option<PathBuf>,
    #[serde(skip)]
    pub(super) identity: Option<String>,
}

struct Answering<'a> {
    asking: &'a Asking,
    palace: &'a Palace,
    session: Session<'a>,
}

impl Asking {
    pub fn answer(&self, palace: &Palace) -> Result<Option<String>> {
        let (session, transcript) = (self.session.clone(), self.transcript.clone());
        let subject = Subject { host: self.host, session, transcript, directory: None };
        let answering = Answering { asking: self, palace, session: subject.session() };
        let texts = match self.event {
            Event::SessionStart if self.follows_compaction => vec![answering.brief(Occasion::Compaction)?],
            Event::SessionStart => vec![answering.brief(Occasion::Start)?],
            Event::Prompt if self.host.needs_brief_with_prompt() && palace.owes_brief(&answering.session)? => {
                vec![answering.brief(Occasion::Compaction)?, answering.hits()?]
            }
            Event::Prompt => vec![answering.hits()?],
            Event::Precompact => answering.note_compaction().map(|()| Vec::new())?,
            Event::Stop | Event::SessionEnd => Vec::new(),
        };
        Ok(texts.into_iter().flatten().reduce(|all, next| all + "\n" + &next))
    }
}

impl Answering<'_> {
    /// Agents wander into other folders, so a conversation that has been filed keeps its wing.
    fn wing(&self) -> Result<String> {
        self.palace.wing_of_session(&self.session)?.map_or_else(|| self.palace.wing_now(&self.asking.wing), Ok)
    }

    fn note_compaction(&self) -> Result<()> {
        let can_note = self.palace.exists() && !self.palace.settings().read_only;
        if can_note { self.palace.note_compaction(&self.session) } else { Ok(()) }
    }

    fn brief(&self, occasion: Occasion) -> Result<Option<String>> {
        let mut told = None;
        if let Some(tokens) = self.asking.brief_tokens {
            // After a compaction, this conversation is the one whose end matters.
            let (wing, besides) = (self.wing()?, (occasion == Occasion::Start).then_some(&self.session));
            let (found, tokens) = (self.palace.brief(Some(&wing), besides)?, tokens.min(*BRIEF_TOKEN_RANGE.end()));
            told = brief::brief(&found, self.asking.identity.as_deref(), Some(&wing), tokens);
        }
        if told.is_none() && occasion == Occasion::Compaction {
            self.note_compaction()?;
        }
        Ok(told.and_then(|told| self.claim(occasion, told)))
    }

    fn hits(&self) -> Result<Option<String>> {
        let Some(text) = self.asking.prompt.as_deref() else { return Ok(None) };
        let wing = &self.wing()?;
        let hits = self.palace.recall(&Prompt { session: self.session, text, wing, home: &self.asking.home })?;
        Ok(brief::hits(&hits, wing, text).and_then(|told| self.claim(Occasion::Prompt, told)))
    }

    /// `None` if another hook has given it already. A palace that cannot be written still remembers.
    fn claim(&self, occasion: Occasion, told: Told) -> Option<String> {
        if self.palace.settings().read_only {
            return Some(told.text);
        }
        let claimed = self.palace.claim_injection(&self.session, occasion, &told.cited, told.tokens());
        // OpenCode stores nothing that it is given, so its plugin asks again in every new process.
        let is_never_held = self.asking.host == Host::Opencode && occasion != Occasion::Prompt;
        let is_first = claimed.inspect_err(|error| complain(error)).unwrap_or(true);
        (is_first || is_never_held).then_some(told.text)
    }
}
