//! One event: save what is new, catch up on what was missed, then say what is worth saying.

use std::cell::Cell;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use anyhow::{Result, bail};
use model::Job;
use palace::Palace;
use palace::lessons::Instructions;
use palace::mine::SaidIn;
use palace::recall::{Capture, Delivery, EarlyTurn};
use sha2::{Digest, Sha256};
use store::disk;

use super::missing;
use super::payload::{Payload, Subject};
use super::pending::{self, State};
use super::request::RecallRequest;
use crate::app::config::{Config, PalaceFlags};
use crate::app::net::team::{ClientError, RECALL_ROUTE, Team, TeamProjects};
use crate::app::opt_outs::OptOuts;
use crate::app::switches::{are_hooks_off, brief_tokens};
use crate::compat::hooks::{checkpoint_request, leave_receipt, mine_named_project};
use crate::hosts::{Event, Reply};
use crate::render::{page, shell_word, warn};

/// How long an event spends on catching up: no other conversation's transcript is begun after this.
const CATCHING_UP: Duration = Duration::from_millis(500);

const MAX_CAUGHT_UP: usize = 8;

/// What each event gives to importing a palace of the Python program, until that is done.
const IMPORTING: Duration = Duration::from_millis(200);

struct Hook<'a> {
    config: &'a Config,
    /// This machine's palace, which takes whatever is not a team's.
    palace: Palace,
    membership: Option<Membership>,
    opt_outs: OptOuts<'a>,
    event: Event,
    payload: &'a Payload,
    subject: Subject,
}

/// The team that this machine belongs to.
struct Membership {
    team: Team,
    projects: TeamProjects,
    /// The palace that keeps the place in each transcript, and no text.
    bookkeeping: Palace,
    /// Whether the conversation's latest turn is the team's, once its transcript has told that.
    has_latest_turn: Cell<Option<bool>>,
}

/// Words a failure for the user. `what` completes "could not".
pub fn failure(what: &str, error: &anyhow::Error) -> String {
    let cause = page::one_line(&format!("{error:#}"));
    format!(
        "MemPalace could not {what}: {}. It tries again at the next event.",
        cause.trim_end_matches('.')
    )
}

/// Does all that one event calls for. While the settings cannot be used, that is only to tell the
/// user, and to mark the transcript so that a later event saves it.
pub fn handle(flags: &PalaceFlags, event: Event, payload: &Payload) -> Result<Reply> {
    let (config, fault) = match Config::load(flags) {
        Ok(config) => (config, None),
        Err(error) => (Config::unread(flags)?, Some(error)),
    };
    if are_hooks_off(&config) || payload.is_spurious(event) {
        return Ok(Reply::default());
    }
    match fault.map_or_else(|| Hook::new(&config, event, payload), Err) {
        Ok(hook) => {
            let reply = hook.run();
            hook.opt_outs.save();
            Ok(reply)
        }
        Err(error) => {
            if config.options.hooks.auto_save {
                pending::set(&config, &payload.subject(&config), Some(State::Deferred));
            }
            Err(error)
        }
    }
}

/// Saves the conversations whose agents are in the middle of a reply, as their next hooks would. A
/// failure is left for those to report.
pub fn save_open_turns(config: &Config) {
    let Ok(reloaded) = config.reloaded() else {
        return;
    };
    let config = reloaded.as_ref().unwrap_or(config);
    if are_hooks_off(config) || !config.options.hooks.auto_save {
        return;
    }
    let marks = pending::marks(config);
    let latest = marks.iter().rev().filter(|mark| mark.is_mid_turn());
    for mark in latest.take(MAX_CAUGHT_UP) {
        let payload = Payload::parse(b"", mark.subject.host);
        let saved = Hook::new(config, Event::Prompt, &payload).and_then(|hook| {
            hook.save(&mark.subject, None)?;
            if let Some(Membership { team, .. }) = &hook.membership {
                hook.send(team, true, &mut Reply::default());
            }
            Ok(())
        });
        if let Err(error) = saved {
            tracing::debug!("an open conversation was not saved: {error:#}");
        }
    }
}

impl<'a> Hook<'a> {
    fn new(config: &'a Config, event: Event, payload: &'a Payload) -> Result<Self> {
        let mut settings = config.settings()?;
        // A hook never downloads, never waits for a long job, and starts no process.
        settings.model.origin = None;
        settings.lock_timeout = Duration::ZERO;
        settings.extractor = None;
        let membership = Team::of(config)?.map(|team| Membership {
            projects: TeamProjects::of(config),
            bookkeeping: Palace::new(team.bookkeeping(settings.clone())),
            has_latest_turn: Cell::default(),
            team,
        });
        Ok(Self {
            config,
            palace: Palace::new(settings),
            membership,
            opt_outs: OptOuts::load(config),
            event,
            payload,
            subject: payload.subject(config),
        })
    }

    fn run(&self) -> Reply {
        let mut reply = Reply::default();
        if self.event == Event::Tool {
            // It runs before every command, so it saves nothing and waits for no server that is away.
            let from = self.sharing();
            if from.is_none_or(|membership| !membership.team.outbox().is_resting()) {
                self.recall_into(&mut reply, from);
            }
            return reply;
        }
        let team = self.membership.as_ref().map(|membership| &membership.team);
        let was_behind = team.is_some_and(|team| team.outbox().waiting() > 0);
        if self.config.options.hooks.auto_save {
            match self.save_own() {
                Ok(added) => {
                    reply.notice = self
                        .missing_transcript(added)
                        .or_else(|| self.unshared_project());
                    self.catch_up(&mut reply);
                    // None of it is needed for the turns to be safe.
                    self.after_saving(added, &mut reply)
                        .unwrap_or_else(|error| warn(format_args!("{error:#}")));
                }
                Err(error) => reply.notice = Some(self.failed_save(&error)),
            }
        } else {
            pending::drop_deferred(self.config);
        }
        let is_reachable = team.is_some_and(|team| self.send(team, was_behind, &mut reply));
        if let Some(membership) = self.sharing() {
            if is_reachable {
                self.recall_into(&mut reply, Some(membership));
            }
            return reply;
        }
        // Once the turns are safe, and before anything is recalled.
        if let Err(error) =
            compat::import_pending(self.palace.engine(), Some(IMPORTING), &Job::unattended())
        {
            warn(error);
        }
        self.recall_into(&mut reply, None);
        reply
    }

    /// Returns the team, if this conversation began in one of its projects and is in one now.
    fn sharing(&self) -> Option<&Membership> {
        let membership = self.membership.as_ref()?;
        let directory = self.directory();
        let is_unknown_here = || {
            let filed = self
                .palace
                .recall()
                .wing_of_session(&self.subject.session());
            !matches!(filed, Ok(Some(_)))
        };
        let is_shared = membership.projects.include(SaidIn::now(&directory))
            && self.opt_outs.allows_folder(&directory)
            && (membership.has_latest_turn.get()).unwrap_or_else(is_unknown_here);
        is_shared.then_some(membership)
    }

    /// Sends what is waiting to the team's server, and returns whether that answers. A server that
    /// stays away is mentioned when turns begin to wait, and when a conversation starts.
    fn send(&self, team: &Team, was_behind: bool, reply: &mut Reply) -> bool {
        let outbox = team.outbox();
        if outbox.is_resting() {
            return false;
        }
        let Err(error) = outbox.send(self.subject.host.protocol().timeout(self.event) / 2) else {
            return true;
        };
        let is_refusal = matches!(error.downcast_ref(), Some(ClientError::Refused(_)));
        if is_refusal || !was_behind || self.event == Event::SessionStart {
            let sequel = if is_refusal {
                "`mempalace doctor` shows where"
            } else {
                "They will be sent later"
            };
            let cause = page::one_line(&format!("{error:#}"));
            reply.notice.get_or_insert(format!(
                "MemPalace keeps new turns on this machine: {cause}. {sequel}."
            ));
        }
        is_refusal
    }

    fn recall_into(&self, reply: &mut Reply, from: Option<&Membership>) {
        match self.recall(from) {
            Ok(context) => reply.context = context,
            Err(error) => {
                if let Some((membership, error)) = from.zip(error.downcast_ref()) {
                    membership.team.outbox().note(error);
                }
                reply
                    .notice
                    .get_or_insert(failure("recall anything", &error));
            }
        }
    }

    /// Returns whether a notice at this event reaches the user, directly or through the agent.
    fn can_tell(&self) -> bool {
        match self.event {
            Event::SessionStart | Event::Prompt => true,
            Event::Stop => self
                .subject
                .host
                .protocol()
                .notice_key(self.event)
                .is_some(),
            Event::Tool | Event::Precompact | Event::SessionEnd => false,
        }
    }

    /// Words a failed save. Only a transcript can be read again by a later event.
    fn failed_save(&self, error: &anyhow::Error) -> String {
        if self.subject.transcript.is_some() {
            return failure("save this conversation", error);
        }
        let cause = page::one_line(&format!("{error:#}"));
        format!(
            "MemPalace could not save this turn: {}. Once that is put right, `mempalace setup` \
             imports it from {}'s own history.",
            cause.trim_end_matches('.'),
            self.subject.host.title()
        )
    }

    /// Returns the notice that the transcript cannot be found, if that is due. Hosts write one only
    /// once there is a turn, and some hand their turns to the hook instead.
    fn missing_transcript(&self, added: u64) -> Option<String> {
        let protocol = self.subject.host.protocol();
        let has_early_turn = self.payload.early_turn(self.event, &self.subject).is_some();
        let is_due = self.event == Event::Stop
            && added == 0
            && !has_early_turn
            && !protocol.keeps_no_transcript()
            && self.opt_outs.allows_folder(&self.directory());
        let can_tell = self.can_tell() && !self.payload.precedes_transcript(self.event);
        missing::check(self.config, &self.subject, is_due, can_tell)
    }

    /// Returns the notice that a member's project is not the team's, once for each project.
    fn unshared_project(&self) -> Option<String> {
        let membership = self.membership.as_ref().filter(|_| self.can_tell())?;
        let directory = self.directory();
        if membership.projects.include(SaidIn::now(&directory))
            || !self.opt_outs.allows_folder(&directory)
        {
            return None;
        }
        let root = self.palace.miner().project_at(&directory).ok()??.root;
        let root = sources::repository_of(&root).map_or(root, |repository| repository.root);
        let digest = Sha256::digest(root.as_os_str().as_encoded_bytes());
        let marks = self.config.hook_state_folder().join("unshared");
        disk::create_private_folder(&marks).ok()?;
        std::fs::File::create_new(marks.join(hex::encode(&digest[..12]))).ok()?;
        let root = shell_word(&root.to_string_lossy());
        Some(format!(
            "MemPalace keeps this project's conversations on this machine. If it is one of your \
             team's, run `mempalace setup --share {root}`."
        ))
    }

    fn save_own(&self) -> Result<u64> {
        let config = self.config;
        let subject = &self.subject;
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
        let is_shared = |said: SaidIn<'_>| {
            let membership = self.membership.as_ref();
            membership.is_some_and(|membership| membership.projects.include(said))
        };
        let own = Capture {
            session: subject.session(),
            transcript: subject.transcript.as_deref(),
            directory: subject.directory.as_deref(),
            early,
            allows_folder: &|said| Ok(self.opt_outs.allows(said)? && !is_shared(said)),
            outbox: None,
        };
        let mut sent = 0;
        if let Some(membership) = &self.membership {
            let shared = Capture {
                allows_folder: &|said| Ok(self.opt_outs.allows(said)? && is_shared(said)),
                outbox: Some(&|delivery: Delivery| membership.team.outbox().put(&delivery)),
                ..own
            };
            let captured = membership.bookkeeping.recall().capture(&shared)?;
            if *subject == self.subject && shared.session.transcript.is_some() {
                membership.has_latest_turn.set(Some(!captured.is_refused));
            }
            sent = captured.added;
        }
        let captured = self.palace.recall().capture(&own)?;
        // Until the first reply, a transcript may hold only bookkeeping of a kind that we do not
        // know.
        let is_due = self.event == Event::Stop
            && *subject == self.subject
            && self.opt_outs.allows_folder(&self.directory());
        if let Some(path) = subject
            .transcript
            .as_ref()
            .filter(|_| captured.is_unknown && is_due)
        {
            bail!(
                "{} is in no format that this version knows. Upgrade mempalace",
                path.display()
            );
        }
        Ok(sent + captured.added)
    }

    /// Saves the other transcripts that earlier hooks left unfinished, for a short while. Hosts
    /// show no message at a conversation's end, so a start tells of one that still fails.
    fn catch_up(&self, reply: &mut Reply) {
        let mut marks = pending::marks(self.config);
        let began = Instant::now();
        marks.retain(|mark| mark.subject.transcript != self.subject.transcript);
        // An interrupted turn matters only to a conversation that is about to be briefed.
        marks.retain(|mark| self.event == Event::SessionStart || !mark.is_mid_turn());
        for mark in marks
            .iter()
            .take(MAX_CAUGHT_UP)
            .take_while(|_| began.elapsed() < CATCHING_UP)
        {
            match self.save(&mark.subject, None) {
                Ok(_) if mark.is_mid_turn() => {}
                Ok(_) => pending::set(self.config, &mark.subject, None),
                Err(error) => {
                    let state = State::Failed(format!("{error:#}"));
                    pending::set(self.config, &mark.subject, Some(state));
                    if self.event == Event::SessionStart {
                        (reply.notice)
                            .get_or_insert(failure("save an earlier conversation", &error));
                    }
                }
            }
        }
    }

    fn after_saving(&self, added: u64, reply: &mut Reply) -> Result<()> {
        if added > 0 {
            leave_receipt(self.config, added)?;
        }
        match self.event {
            _ if self.sharing().is_some() => Ok(()),
            Event::Stop => {
                // A member's agent would write its diary on the team's server.
                if !self.config.options.hooks.silent_save
                    && self.membership.is_none()
                    && self.subject.host.protocol().can_block_stop()
                    && !self.payload.is_continuation()
                {
                    reply.block = checkpoint_request(
                        self.config,
                        &self.palace,
                        &self.subject.session(),
                        &self.wing(&self.palace)?,
                    )?;
                }
                Ok(self.palace.recall().index_if_due()?)
            }
            Event::Precompact | Event::SessionEnd => {
                mine_named_project(self.config, &self.palace)?;
                Ok(self.palace.recall().embed_at_end()?)
            }
            Event::SessionStart | Event::Prompt | Event::Tool => Ok(()),
        }
    }

    fn directory(&self) -> PathBuf {
        let here = || {
            std::env::current_dir()
                .ok()
                .filter(|_| self.subject.host.protocol().runs_hooks_in_project())
        };
        self.subject
            .directory
            .clone()
            .or_else(here)
            .unwrap_or(self.config.home.clone())
    }

    fn wing(&self, palace: &Palace) -> Result<String> {
        let filed = palace.recall().wing_of_session(&self.subject.session())?;
        Ok(filed.map_or_else(|| palace.miner().wing_at(&self.directory()), Ok)?)
    }

    /// Returns whether any lesson may concern the call of a tool. Mostly none does, and this is then
    /// all that the event costs.
    fn may_have_lessons(&self, from: Option<&Membership>) -> Result<bool> {
        let call = self.payload.tool_call();
        let Some(call) = call.filter(|_| self.config.options.hooks.recall) else {
            return Ok(false);
        };
        if from.is_some() {
            // What is said in a folder that has opted out is sent nowhere, and that is checked already.
            return Ok(self.config.options.hooks.auto_save);
        }
        let lessons = self.palace.lessons();
        Ok(self.palace.exists()
            && !(lessons.applying(Some(&self.wing(&self.palace)?), &call.moments())?).is_empty())
    }

    /// Returns the text for the agent, from the team's server or else from this machine's palace.
    fn recall(&self, from: Option<&Membership>) -> Result<Option<String>> {
        let config = self.config;
        let Subject {
            host,
            session,
            transcript,
            ..
        } = self.subject.clone();
        match self.event {
            Event::SessionStart if !host.protocol().takes_brief_at_start() => return Ok(None),
            Event::Stop | Event::SessionEnd => return Ok(None),
            Event::Tool if !self.may_have_lessons(from)? => return Ok(None),
            Event::SessionStart | Event::Prompt | Event::Tool | Event::Precompact => {}
        }
        let palace = from.map_or(&self.palace, |membership| &membership.bookkeeping);
        let may_brief = self.event == Event::SessionStart
            || host.protocol().needs_brief_with_prompt()
            || host.protocol().needs_brief_with_every_prompt();
        // Finding them takes a look at every project's folder, which most prompts need not wait for.
        let withheld = if from.is_none() && (may_brief || palace.lessons().has_universal()?) {
            self.opt_outs.wings(palace)?
        } else {
            Vec::new()
        };
        let hooks = &config.options.hooks;
        let is_asked = self.event == Event::Prompt && hooks.recall;
        let mut recall_request = RecallRequest {
            event: self.event,
            follows_compaction: self.payload.follows_compaction(),
            wing: self.wing(palace)?,
            project: Default::default(),
            withheld,
            brief_tokens: hooks.brief.then(|| brief_tokens(config)),
            prompt: is_asked.then(|| self.payload.prompt().to_owned()),
            wants_quotations: hooks.quote,
            home: config.home.clone(),
            identity: config.identity(),
            tool_call: self
                .payload
                .tool_call()
                .filter(|_| self.event == Event::Tool),
            instructions: match may_brief {
                true => Instructions::read(&self.directory(), host.protocol().instruction_files()),
                false => Instructions::default(),
            },
            host,
            session,
            transcript,
        };
        if let Some(subagent) = self
            .payload
            .subagent()
            .filter(|_| self.event == Event::Tool)
        {
            recall_request.session += &format!("-{subagent}");
        }
        let Some(Membership { team, .. }) = from else {
            return Ok(recall_request.answer(palace)?);
        };
        recall_request.project = palace
            .miner()
            .identity_of(&recall_request.wing, &self.directory())?;
        recall_request.prompt = recall_request
            .prompt
            .map(|prompt| palace.recall().as_stored(&prompt))
            .transpose()?;
        if let Some(call) = &mut recall_request.tool_call {
            for text in call.command.iter_mut().chain(&mut call.paths) {
                *text = palace.recall().as_stored(text)?;
            }
        }
        let answer = team.post(
            RECALL_ROUTE,
            &[],
            &serde_json::to_vec(&recall_request)?,
            host.protocol().timeout(self.event) / 3,
        )?;
        Ok(answer["context"].as_str().map(str::to_owned))
    }
}
