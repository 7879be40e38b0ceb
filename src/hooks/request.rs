//! What a hook asks of a palace, here or on a team's server, and the text that it gets for its
//! agent.

use std::path::PathBuf;

use model::Result;
use palace::Palace;
use palace::lessons::Instructions;
use palace::placement::{Identity, Stated};
use palace::recall::{Occasion, Prompt, Session};
use serde::{Deserialize, Serialize};

use super::payload::Subject;
use super::tool_call::ToolCall;
use crate::app::switches::BRIEF_TOKEN_RANGE;
use crate::hosts::{Event, Host};
use crate::render::brief::{self, Quoted};
use crate::render::warn;

/// A hook's request for the text to give its agent. It is sent over HTTP, so its fields are a
/// format.
#[derive(Debug, Serialize, Deserialize)]
pub struct RecallRequest {
    pub(super) host: Host,
    pub(super) session: String,
    pub(super) event: Event,
    pub(super) follows_compaction: bool,
    /// The wing of the folder that the agent is in.
    pub(super) wing: String,
    /// What a team's server knows that folder's project by.
    #[serde(default, skip_serializing_if = "Identity::is_empty")]
    pub(super) project: Identity,
    /// The brief's budget, or `None` if briefs are turned off.
    pub(super) brief_tokens: Option<u64>,
    /// The user's prompt, or `None` if recall is turned off.
    pub(super) prompt: Option<String>,
    /// Whether earlier conversations are to be quoted on a prompt, and not only pointed to.
    #[serde(default)]
    pub(super) wants_quotations: bool,
    /// The user's home folder. Paths in a prompt begin with it, and it says nothing about their
    /// subject.
    pub(super) home: PathBuf,
    /// The call of a tool that the event is about, if it is about one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) tool_call: Option<ToolCall>,
    /// What the agent's instruction files say. Their text does not leave the machine.
    #[serde(skip)]
    pub(super) instructions: Instructions,
    #[serde(skip)]
    pub(super) transcript: Option<PathBuf>,
    #[serde(skip)]
    pub(super) identity: Option<String>,
    /// The wings of the projects that have opted out.
    #[serde(skip)]
    pub(super) withheld: Vec<String>,
}

struct Answering<'a> {
    recall_request: &'a RecallRequest,
    palace: &'a Palace,
    session: Session<'a>,
}

impl RecallRequest {
    /// Returns the brief or the reminders that the event calls for, if there are any.
    pub fn answer(&self, palace: &Palace) -> Result<Option<String>> {
        let session = self.session.clone();
        let transcript = self.transcript.clone();
        let subject = Subject {
            host: self.host,
            session,
            transcript,
            directory: None,
        };
        let answering = Answering {
            recall_request: self,
            palace,
            session: subject.session(),
        };
        let texts = match self.event {
            Event::SessionStart if self.follows_compaction => {
                vec![answering.brief(Occasion::Compaction)?]
            }
            Event::SessionStart => vec![answering.brief(Occasion::Start)?],
            Event::Prompt if self.host.protocol().needs_brief_with_every_prompt() => {
                vec![answering.brief(Occasion::Start)?, answering.reminders()?]
            }
            Event::Prompt
                if self.host.protocol().needs_brief_with_prompt()
                    && palace.recall().owes_brief(&answering.session)? =>
            {
                vec![
                    answering.brief(Occasion::Compaction)?,
                    answering.reminders()?,
                ]
            }
            Event::Prompt => vec![answering.reminders()?],
            Event::Tool => vec![answering.lessons_for_tool()?],
            Event::Precompact => answering.note_compaction().map(|()| Vec::new())?,
            Event::Stop | Event::SessionEnd => Vec::new(),
        };
        Ok(texts
            .into_iter()
            .flatten()
            .reduce(|all, next| all + "\n" + &next))
    }
}

impl Answering<'_> {
    /// Returns the conversation's wing. Agents wander into other folders, so a conversation that
    /// has been filed keeps its wing.
    fn wing(&self) -> Result<String> {
        if let Some(wing) = self.palace.recall().wing_of_session(&self.session)? {
            return Ok(wing);
        }
        self.palace.miner().wing_of_stated(Stated {
            wing: &self.recall_request.wing,
            identity: &self.recall_request.project,
            directory: None,
        })
    }

    fn note_compaction(&self) -> Result<()> {
        let can_note = self.palace.exists() && !self.palace.settings().read_only;
        if can_note {
            self.palace.recall().note_compaction(&self.session)
        } else {
            Ok(())
        }
    }

    fn brief(&self, occasion: Occasion) -> Result<Option<String>> {
        let mut told = None;
        if let Some(tokens) = self.recall_request.brief_tokens {
            // After a compaction, this conversation is the one whose end matters.
            let wing = self.wing()?;
            let besides = (occasion == Occasion::Start).then_some(&self.session);
            let recall = self
                .palace
                .recall()
                .withholding(&self.recall_request.withheld);
            let found = recall
                .beside(&self.recall_request.instructions)
                .brief(Some(&wing), besides)?;
            let tokens = tokens.min(*BRIEF_TOKEN_RANGE.end());
            told = brief::brief(
                &found,
                self.recall_request.identity.as_deref(),
                Some(&wing),
                tokens,
            );
        }
        if told.is_none() && occasion == Occasion::Compaction {
            self.note_compaction()?;
        }
        Ok(told.and_then(|told| self.claim(occasion, told)))
    }

    fn reminders(&self) -> Result<Option<String>> {
        let Some(text) = self.recall_request.prompt.as_deref() else {
            return Ok(None);
        };
        let wing = &self.wing()?;
        let recall = self
            .palace
            .recall()
            .withholding(&self.recall_request.withheld);
        let found = recall.for_prompt(&Prompt {
            session: self.session,
            text,
            wing,
            home: &self.recall_request.home,
            wants_quotations: self.recall_request.wants_quotations,
        })?;
        Ok(
            brief::reminders(&found, wing, text)
                .and_then(|told| self.claim(Occasion::Prompt, told)),
        )
    }

    fn lessons_for_tool(&self) -> Result<Option<String>> {
        let Some(call) = &self.recall_request.tool_call else {
            return Ok(None);
        };
        let wing = &self.wing()?;
        let recall = self
            .palace
            .recall()
            .withholding(&self.recall_request.withheld);
        let found = recall.for_tool(&self.session, wing, &call.moments())?;
        // Where nothing can be recorded, it would be told at every call.
        let told = brief::reminders(&found, wing, "").filter(|_| !self.palace.settings().read_only);
        Ok(told.and_then(|told| self.claim(Occasion::Tool, told)))
    }

    /// Records an injection and returns its text, or `None` if another hook has given it already. A
    /// palace that cannot be written still remembers.
    fn claim(&self, occasion: Occasion, told: Quoted) -> Option<String> {
        if self.palace.settings().read_only {
            return Some(told.text);
        }
        let claimed = self.palace.recall().claim_injection(
            &self.session,
            occasion,
            &told.cited,
            told.tokens(),
        );
        let RecallRequest { host, event, .. } = *self.recall_request;
        let is_repeated = event == Event::Prompt && host.protocol().needs_brief_with_every_prompt();
        let is_never_held = (is_repeated || !host.protocol().keeps_brief())
            && matches!(occasion, Occasion::Start | Occasion::Compaction);
        let is_first = claimed.inspect_err(|error| warn(error)).unwrap_or(true);
        (is_first || is_never_held).then_some(told.text)
    }
}
