//! One event: save what is new, catch up on what was missed, then say what is worth saying.

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use anyhow::{Result, bail};
use palace::recall::{Capture, EarlyTurn, Occasion, Prompt};
use palace::{Job, Palace};

use super::classic;
use super::host::{Event, Host, Reply};
use super::payload::{Payload, Subject};
use super::pending::{self, State};
use super::switches::{Switches, are_hooks_off, brief_tokens};
use crate::config::Config;
use crate::render::brief::{self, Told};
use crate::render::{complain, page};

/// No other conversation's transcript is begun after this.
const CATCHING_UP: Duration = Duration::from_millis(500);
const MOST_CAUGHT_UP: usize = 8;
/// What each event gives to importing a palace of the Python program, until that is done.
const IMPORTING: Duration = Duration::from_millis(200);

struct Hook<'a> {
    config: &'a Config,
    palace: Palace,
    switches: Switches,
    event: Event,
    payload: &'a Payload,
    subject: Subject,
}

/// What the user is told. `what` completes "could not".
pub fn failure(what: &str, error: &anyhow::Error) -> String {
    let cause = page::one_line(&format!("{error:#}"));
    format!("MemPalace could not {what}: {}. It tries again at the next event.", cause.trim_end_matches('.'))
}

pub fn handle(config: &Config, event: Event, payload: &Payload) -> Result<Reply> {
    // Gemini CLI announces a compaction before it has decided on one, and so on ordinary turns too.
    let is_idle = (payload.host, event) == (Host::Gemini, Event::Precompact) || payload.is_later_invocation();
    if are_hooks_off(config) || is_idle {
        return Ok(Reply::default());
    }
    let mut settings = config.settings()?;
    // A hook never downloads, never waits for a long job, and starts no process.
    (settings.model.origin, settings.lock_patience, settings.extractor) = (None, Duration::ZERO, None);
    let (palace, switches) = (Palace::new(settings), Switches::of(config));
    Ok(Hook { config, palace, switches, event, payload, subject: payload.subject(config) }.run())
}

impl Hook<'_> {
    fn run(&self) -> Reply {
        let mut reply = Reply::default();
        if self.switches.is_on("auto_save") {
            match self.save_own() {
                Ok(added) => {
                    self.catch_up();
                    // None of it is needed for the turns to be safe.
                    self.after_saving(added, &mut reply).unwrap_or_else(|error| complain(format_args!("{error:#}")));
                }
                Err(error) => reply.notice = Some(failure("save this conversation", &error)),
            }
        }
        // Once the turns are safe, and before anything is recalled.
        if let Err(error) = self.palace.import_legacy(Some(IMPORTING), &Job::unattended()) {
            complain(error);
        }
        match self.recall() {
            Ok(context) => reply.context = context,
            Err(error) => drop(reply.notice.get_or_insert(failure("recall anything", &error))),
        }
        reply
    }

    fn save_own(&self) -> Result<u64> {
        let (config, subject) = (self.config, &self.subject);
        pending::set(config, subject, Some(State::Saving));
        let is_written = self.payload.await_transcript(self.event, subject);
        let saved = self.save(subject, self.payload.early_turn(self.event, subject));
        let state = match &saved {
            Ok(_) => (self.event == Event::Prompt || !is_written).then_some(State::AwaitingReply),
            Err(error) => Some(State::Failed(format!("{error:#}"))),
        };
        pending::set(config, subject, state);
        saved
    }

    fn save(&self, subject: &Subject, early: Option<EarlyTurn<'_>>) -> Result<u64> {
        let admits = |directory: &Path| self.switches.admits(self.config, directory).map_err(palace::Error::Invalid);
        // A database has other projects' conversations too, and each is judged by its own folder.
        if subject.host != Host::Opencode && !subject.directory.as_deref().map_or(Ok(true), admits)? {
            return Ok(0);
        }
        let captured = self.palace.capture(&Capture {
            session: subject.session(),
            transcript: subject.transcript.as_deref(),
            directory: subject.directory.as_deref(),
            early,
            admits: &admits,
        })?;
        // Until the first reply, a transcript may hold only bookkeeping of a kind that we do not know.
        let is_due = self.event == Event::Stop && *subject == self.subject && subject.host != Host::Antigravity;
        if let Some(path) = subject.transcript.as_ref().filter(|_| captured.is_unknown && is_due) {
            bail!("{} is in no format that this version knows. Upgrade mempalace", path.display());
        }
        Ok(captured.added)
    }

    fn catch_up(&self) {
        let (mut marks, began) = (pending::marks(self.config), Instant::now());
        marks.retain(|mark| mark.subject.transcript != self.subject.transcript);
        // An interrupted turn matters only to a conversation that is about to be briefed.
        marks.retain(|mark| self.event == Event::SessionStart || !mark.is_mid_turn());
        for mark in marks.iter().take(MOST_CAUGHT_UP).take_while(|_| began.elapsed() < CATCHING_UP) {
            match self.save(&mark.subject, None) {
                Ok(_) if mark.is_mid_turn() => {}
                Ok(_) => pending::set(self.config, &mark.subject, None),
                Err(error) => pending::set(self.config, &mark.subject, Some(State::Failed(format!("{error:#}")))),
            }
        }
    }

    fn after_saving(&self, added: u64, reply: &mut Reply) -> Result<()> {
        if added > 0 {
            classic::leave_receipt(self.config, added)?;
        }
        match self.event {
            Event::Stop => {
                if !self.switches.is_on("silent_save") && !self.payload.is_continuation() {
                    reply.block = classic::checkpoint_request(self.config, &self.palace, &self.subject, &self.wing()?)?;
                }
                Ok(self.palace.tend(&self.subject.session())?)
            }
            Event::Precompact | Event::SessionEnd => classic::mine_named_project(self.config, &self.palace),
            Event::SessionStart | Event::Prompt => Ok(()),
        }
    }

    /// Agents wander into other folders, so a conversation that has been filed keeps its wing.
    fn wing(&self) -> Result<String> {
        if let Some(wing) = self.palace.wing_of_session(&self.subject.session())? {
            return Ok(wing);
        }
        // Cursor runs its hooks in a folder of its own.
        let here = || std::env::current_dir().ok().filter(|_| self.subject.host != Host::Cursor);
        let directory: PathBuf = self.subject.directory.clone().or_else(here).unwrap_or(self.config.home.clone());
        Ok(self.palace.wing_at(&directory)?)
    }

    fn recall(&self) -> Result<Option<String>> {
        let (session, host) = (self.subject.session(), self.subject.host);
        let texts = match self.event {
            // The DSH plugin runs `wake-up` itself.
            Event::SessionStart if host == Host::Dsh => Vec::new(),
            Event::SessionStart if self.payload.follows_compaction() => vec![self.brief(Occasion::Compaction)?],
            Event::SessionStart => vec![self.brief(Occasion::Start)?],
            Event::Prompt if host.needs_brief_with_prompt() && self.palace.owes_brief(&session)? => {
                vec![self.brief(Occasion::Compaction)?, self.hits()?]
            }
            Event::Prompt => vec![self.hits()?],
            Event::Precompact if self.palace.exists() => self.palace.note_compaction(&session).map(|()| Vec::new())?,
            Event::Precompact | Event::Stop | Event::SessionEnd => Vec::new(),
        };
        Ok(texts.into_iter().flatten().reduce(|all, next| all + "\n" + &next))
    }

    fn brief(&self, occasion: Occasion) -> Result<Option<String>> {
        let session = self.subject.session();
        let told = match self.switches.is_on("brief") {
            true => {
                // After a compaction, this conversation is the one whose end matters.
                let (wing, besides) = (self.wing()?, (occasion == Occasion::Start).then_some(&session));
                let found = self.palace.brief(Some(&wing), besides)?;
                brief::brief(&found, self.config.identity().as_deref(), Some(&wing), brief_tokens(self.config))
            }
            false => None,
        };
        if told.is_none() && occasion == Occasion::Compaction && self.palace.exists() {
            self.palace.note_compaction(&session)?;
        }
        Ok(told.and_then(|told| self.claim(occasion, told)))
    }

    fn hits(&self) -> Result<Option<String>> {
        if !self.switches.is_on("recall") {
            return Ok(None);
        }
        let (wing, home) = (&self.wing()?, &self.config.home);
        let hits =
            self.palace.recall(&Prompt { session: self.subject.session(), text: self.payload.prompt(), wing, home })?;
        Ok(brief::hits(&hits, wing, self.payload.prompt()).and_then(|told| self.claim(Occasion::Prompt, told)))
    }

    /// `None` if another hook has given it already. A palace that cannot be written still remembers.
    fn claim(&self, occasion: Occasion, told: Told) -> Option<String> {
        let claimed = self.palace.claim_injection(&self.subject.session(), occasion, &told.cited, told.tokens());
        // OpenCode stores nothing that it is given, so its plugin asks again in every new process.
        let is_never_held = self.subject.host == Host::Opencode && occasion != Occasion::Prompt;
        let is_first = claimed.inspect_err(|error| complain(error)).unwrap_or(true);
        (is_first || is_never_held).then_some(told.text)
    }
}
