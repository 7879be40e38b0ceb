//! Reading the files that changed, and turning what they hold into writes.

use std::collections::HashSet;
use std::ops::ControlFlow;
use std::path::Path;
use std::time::{Duration, Instant};

use jiff::Timestamp;
use model::{Error, FileOutcome, Job, Kind, Progress, Result, SkipReason, failpoint, ids};
use sources::document::Omitted;
use sources::{Bookmark, Conversation, Document, Entry, Found, Skip, Turn};
use store::MachineLock;
use store::disk::{self, path_text};
use store::locks::{Access, SourceLock};

use super::batch::{Batch, OpenFile};
use super::consent::{Consent, withhold};
use super::ownership::{self, Whereabouts};
use super::project::{self, Sites};
use super::recognition::{self, Recognition};
use super::renames::Renames;
use super::report::{MineReport, count};
use super::sql::{
    self, ConversationPart, FileRecord, Holdings, Mined, MinedDocument, NewSection, NewTurn, Reread,
};
use super::upgrade;
use super::{MineRequest, fingerprint, read_options};
use crate::embed::{self, Embedder, LanguageSample};
use crate::engine::Engine;
use crate::placement::{Placer, Wings};

/// A file's room is chosen by this many bytes of its opening.
const OPENING: usize = 3000;

/// Reads the files of one mine into batches of writes.
pub(super) struct Reader<'a> {
    engine: &'a Engine,
    request: &'a MineRequest,
    sites: &'a Sites,
    embedder: Option<&'a Embedder>,
    job: &'a Job<'a>,
    batch: Batch<'a>,
    /// Places conversations, once there is one.
    placer: Option<Placer<'a>>,
    language: LanguageSample,
    recognition: Recognition<'a>,
    conversations: HashSet<String>,
    renames: Renames,
    /// Whether a turn may be filed, by where it was said.
    pub allows_folder: Option<Consent<'a>>,
}

/// What is known of the file being read.
struct Reading<'e> {
    entry: &'e Entry,
    path: String,
    modified: Timestamp,
    reread: Option<Reread>,
    /// The members that gave documents.
    documents: Vec<Option<String>>,
    gave_conversations: bool,
    declined_conversations: bool,
    skipped: Option<Skip>,
    failures: Vec<String>,
    wants_recognition: bool,
    /// Whether a page was lost to something that may not happen again.
    deserves_retry: bool,
}

impl<'a> Reader<'a> {
    /// Makes a reader that counts its results in `report`.
    pub fn new(
        engine: &'a Engine,
        request: &'a MineRequest,
        sites: &'a Sites,
        embedder: Option<&'a Embedder>,
        report: &'a mut MineReport,
        job: &'a Job<'a>,
    ) -> Self {
        Self {
            engine,
            request,
            sites,
            embedder,
            job,
            batch: Batch::new(&engine.store, request, report, job),
            placer: None,
            language: LanguageSample::default(),
            recognition: Recognition::new(engine),
            conversations: HashSet::new(),
            renames: Renames::default(),
            allows_folder: None,
        }
    }

    /// Reads and stores those of `files` that have changed since they were last mined.
    /// Returns whether conversations showed anything that could change which project a folder held.
    pub fn read(mut self, under: &Path, files: &[Entry]) -> Result<bool> {
        let redactor = self.engine.redactor()?;
        let mut records = sql::file_records(
            &self.engine.store.snapshot()?,
            &redactor.path(&path_text(under)),
        )?;
        let mut changed = Vec::new();
        for (number, entry) in (1..).zip(files) {
            let recipe = self.recipe_of(entry);
            let record = records.remove(&**redactor.path(&path_text(&entry.path)));
            match record.map(|record| self.recognition.settled(record)) {
                Some(record)
                    if record.is_current(&fingerprint(&entry.path, &entry.metadata), &recipe) =>
                {
                    self.batch.conclude(
                        number,
                        &entry.path,
                        &record
                            .skipped
                            .map(SkipReason::from_stored)
                            .map_or(FileOutcome::Unchanged, FileOutcome::Skipped),
                    );
                }
                record => {
                    changed.push((number, entry, record));
                }
            }
        }
        drop(redactor);
        let mut done = 0;
        let total = changed
            .iter()
            .map(|(_, entry, _)| entry.metadata.len())
            .sum();
        let outcome = changed.iter().try_for_each(|(number, entry, record)| {
            if self
                .request
                .limit
                .is_some_and(|limit| self.batch.report.filed >= limit as u64)
            {
                return Ok(());
            }
            self.job.proceed()?;
            let job = self.job;
            let progress = |read: u64| {
                job.report(Progress::Reading {
                    done: done + read.min(entry.metadata.len()),
                    total,
                })
            };
            self.read_file(*number, entry, record.as_ref(), &progress)?;
            done += entry.metadata.len();
            // A limit counts files that gave something new, which only committing tells.
            if self.request.limit.is_some() || self.batch.is_full() {
                self.batch.commit()
            } else {
                Ok(())
            }
        });
        if matches!(outcome, Ok(()) | Err(Error::Interrupted)) {
            self.batch.commit()?;
        }
        self.batch.report.suggests_tesseract =
            self.recognition.was_missed() && self.batch.report.has_unread_pictures();
        self.batch.report.conversations = self.conversations.len() as u64;
        self.batch.report.suggests_multilingual =
            self.embedder.is_some_and(Embedder::is_english_only)
                && self.language.is_much_not_english();
        outcome?;
        Ok(self.placer.is_some_and(|placer| placer.has_news))
    }

    /// Returns the recipe for one file. Naming a file lifts the rules that skip it by default, so
    /// the earlier verdict does not stand.
    fn recipe_of(&self, entry: &Entry) -> String {
        format!(
            "{}{}",
            self.sites.of(&entry.path).recipe(self.request),
            if entry.named_by_user { "+" } else { "" }
        )
    }

    /// Reads one file, from its bookmark if it has one, and adds its writes to the batch.
    fn read_file(
        &mut self,
        number: usize,
        entry: &Entry,
        record: Option<&FileRecord>,
        progress: &dyn Fn(u64),
    ) -> Result<()> {
        let lock = match self.lock(&entry.path)? {
            Ok(lock) => lock,
            Err(cause) => {
                self.batch
                    .conclude(number, &entry.path, &FileOutcome::Failed(cause));
                return Ok(());
            }
        };
        if !self.request.dry_run {
            upgrade::before_reading(self.engine, &entry.path, self.job)?;
        }
        // Taken before reading, so that a write during the read shows as a change next time.
        let metadata = entry
            .path
            .metadata()
            .unwrap_or_else(|_| entry.metadata.clone());
        let fingerprint = fingerprint(&entry.path, &metadata);
        let modified = metadata
            .modified()
            .ok()
            .and_then(|time| Timestamp::try_from(time).ok());
        let modified = modified.unwrap_or_else(Timestamp::now);
        let recipe = self.recipe_of(entry);
        let bookmark = record
            .filter(|record| record.recipe == recipe)
            .and_then(|record| record.bookmark.clone().map(Bookmark));
        let reread = record
            .filter(|record| project::is_of_older_reader(&record.recipe))
            .map(|record| Reread {
                has_same_fingerprint: !fingerprint.is_empty() && record.fingerprint == fingerprint,
                modified,
            });
        let mut reading = Reading {
            entry,
            path: path_text(&entry.path),
            modified,
            reread,
            documents: Vec::new(),
            gave_conversations: false,
            declined_conversations: false,
            skipped: None,
            failures: Vec::new(),
            wants_recognition: false,
            deserves_retry: false,
        };
        self.batch.open(OpenFile::new(number, &entry.path, lock));
        failpoint::step("mine.before_file")?;

        let mut stopped = Ok(());
        let options = read_options(self.engine, self.request, entry);
        let outcome = sources::read(
            &entry.path,
            &options,
            bookmark.as_ref(),
            &mut |found, read| {
                progress(read);
                stopped = self
                    .take(found, &mut reading)
                    .and_then(|()| self.job.proceed());
                if stopped.is_ok() {
                    ControlFlow::Continue(())
                } else {
                    ControlFlow::Break(())
                }
            },
        );
        stopped?;
        let outcome = outcome
            .map_err(|error| reading.failures.push(error.to_string()))
            .ok();
        if let Some(outcome) = &outcome {
            self.batch.report.bad_lines += outcome.bad_lines;
            self.batch.report.payloads += outcome.payloads;
            let guessed = outcome.guess.map(|it| (reading.entry.path.clone(), it));
            self.batch.report.guessed_encodings.extend(guessed);
        }
        let Some(outcome) = outcome.filter(|_| reading.failures.is_empty()) else {
            self.batch
                .close(Some(FileOutcome::Failed(reading.failures.join("; "))));
            return Ok(());
        };
        let gave_text = reading.gave_conversations || !reading.documents.is_empty();
        if reading.declined_conversations && !gave_text {
            // No record is kept, so that the file is read if the user changes their mind.
            self.batch
                .close(Some(FileOutcome::Skipped(SkipReason::CaptureOff)));
            return Ok(());
        }
        let skipped = reading.skipped.filter(|_| !gave_text);
        // A file that this mode does not read has not thereby lost its text; an emptied one has.
        let is_mirrored = gave_text
            || match skipped {
                Some(
                    Skip::Empty | Skip::Binary | Skip::NoText | Skip::AccountData | Skip::Illegible,
                ) => true,
                Some(Skip::UnknownLog) => self.request.mode == sources::Mode::Auto,
                _ => false,
            };
        let record = FileRecord {
            fingerprint: match reading.deserves_retry {
                true => String::new(),
                false => fingerprint,
            },
            recipe: match reading.wants_recognition {
                true => self.recognition.marked(&recipe),
                false => recipe,
            },
            bookmark: outcome.bookmark.map(|bookmark| bookmark.0),
            skipped: skipped.map(|reason| reason.label().to_owned()),
        };
        let verdict = skipped.map(SkipReason::Found).map(FileOutcome::Skipped);
        self.batch.push(
            Mined::Finished {
                path: reading.path,
                record,
                documents: is_mirrored.then(|| Holdings {
                    checkout: self.sites.of(&entry.path).checkout.clone(),
                    members: reading.documents,
                }),
            },
            0,
        );
        self.batch.close(verdict);
        Ok(())
    }

    /// Takes a file's lock, waiting for another mine if need be. The inner error is why this one
    /// file must be left for later.
    fn lock(&mut self, path: &Path) -> Result<Result<Option<(MachineLock, SourceLock)>, String>> {
        if self.request.dry_run {
            return Ok(Ok(None));
        }
        let settings = &self.engine.settings;
        let began = Instant::now();
        loop {
            if let Some(here) = SourceLock::try_acquire(&settings.lock_folder, path)?
                && let Some(everywhere) = self
                    .engine
                    .store
                    .try_lock_everywhere(&path_text(path), Access::Exclusive)?
            {
                return Ok(Ok(Some((everywhere, here))));
            }
            // Waiting while holding other files' locks could deadlock two mines.
            self.batch.commit()?;
            if began.elapsed() >= settings.lock_timeout {
                return Ok(Err(format!(
                    "another mine has held its lock for {} s; mine it again later",
                    began.elapsed().as_secs()
                )));
            }
            self.job.proceed()?;
            std::thread::sleep(Duration::from_millis(5));
        }
    }

    /// Adds one thing that the file holds to the batch, or notes why it was left out.
    fn take(&mut self, found: Found, reading: &mut Reading<'_>) -> Result<()> {
        // Only what came before is committed here, so a lone document goes in together with its
        // file's record.
        if self.batch.is_full() {
            self.batch.commit()?;
        }
        reading.wants_recognition |= recognition::is_wanted_by(&found);
        match found {
            Found::Document(document)
                if self
                    .request
                    .most_sections
                    .is_some_and(|most| document.sections.len() > most) =>
            {
                return self.take(
                    Found::Skipped {
                        member: document.member,
                        reason: Skip::TooLarge,
                    },
                    reading,
                );
            }
            Found::Document(document) => self.take_document(document, reading)?,
            Found::Conversation(mut conversation) => {
                if let Some(allows) = self.allows_folder
                    && withhold(&mut conversation, None, allows)?.is_all
                {
                    reading.declined_conversations = true;
                } else {
                    self.take_conversation(conversation, reading)?;
                }
            }
            Found::Skipped { member, reason } => {
                reading.skipped = reading.skipped.or(Some(reason));
                if member.is_some() {
                    count(&mut self.batch.report.skipped_members, reason.label());
                }
            }
            Found::Failed { member, cause } => reading.failures.push(format!("{member}: {cause}")),
        }
        Ok(())
    }

    fn take_document(&mut self, document: Document, reading: &mut Reading<'_>) -> Result<()> {
        let site = self.sites.of(&reading.entry.path);
        let project = match self.request.dry_run {
            true => site.expected().clone(),
            false => self.sites.project(self.engine, site, self.job)?.clone(),
        };
        if !document.omitted.is_empty() {
            let member = document.member.iter().flat_map(|member| [member, ": "]);
            let omitted = String::from_iter(member) + &Omitted::describe(&document.omitted);
            self.batch
                .report
                .incomplete
                .push((reading.entry.path.clone(), omitted));
            reading.deserves_retry |= document.omitted.iter().any(|it| it.cause.may_pass());
            self.batch.report.unread_pictures += document
                .omitted
                .iter()
                .filter(|it| it.cause.wants_recognition())
                .count() as u64;
        }
        let digest = project::digest(&document);
        let mut relative = site.relative(&reading.entry.path);
        relative.extend(document.member.iter().flat_map(|member| ["/", member]));
        let dated = document.date.and_then(|date| {
            date.at(12, 0, 0, 0)
                .to_zoned_datetime(self.engine.settings.zone.clone())
                .ok()
        });
        let texts = || {
            document
                .sections
                .iter()
                .map(|section| section.text.as_str())
        };
        let room = site.room_for(&relative, &opening(texts()));
        let bytes = texts().map(str::len).sum();
        texts().for_each(|text| self.language.add(text, Some(&relative)));
        let sections = document.sections.into_iter();
        let sections = Vec::from_iter(sections.map(|section| NewSection {
            passages: embed::cut(&section.text, self.embedder),
            section,
        }));
        let renamed_from = self.renames.former(
            &self.engine.store.snapshot()?,
            (site, project.row_id),
            &reading.entry.path,
            &digest,
            &sections,
        )?;
        reading.documents.push(document.member.clone());
        let document = MinedDocument {
            project,
            path: reading.path.clone(),
            relative,
            member: document.member,
            digest,
            renamed_from,
            reread: reading.reread,
            checkout: site.checkout.clone(),
            wing: site.wing().to_owned(),
            room,
            said_at: dated.map_or(reading.modified, |noon| noon.timestamp()),
            sections,
        };
        self.batch.push(Mined::Document(document), bytes);
        Ok(())
    }

    /// Returns whether a conversation in this file is the owner's own. A member of a team who asks for
    /// a mine has not thereby said what the server's files hold.
    fn is_owners(&self, conversation: &Conversation, file: &Path) -> bool {
        let found = Whereabouts {
            file,
            mined: &disk::resolve(&self.request.path),
            host: conversation.host,
            directory: conversation.working_directory.as_deref(),
            home: self.engine.settings.home.as_deref(),
        };
        self.engine.token().is_none() && found.is_owners(|_| false)
    }

    fn take_conversation(
        &mut self,
        mut conversation: Conversation,
        reading: &mut Reading<'_>,
    ) -> Result<()> {
        if self.request.is_own_history {
            ownership::claim(&mut conversation);
        } else if !self.is_owners(&conversation, &reading.entry.path) {
            ownership::disown(&mut conversation);
        }
        reading.gave_conversations = true;
        self.conversations
            .extend((!conversation.turns.is_empty()).then(|| conversation.key.clone()));
        let wings = self.wings_of(&conversation)?;
        speech(&conversation.turns).for_each(|text| self.language.add(text, None));
        let bytes = conversation
            .turns
            .iter()
            .map(|turn| turn.text.len() + 100)
            .sum();
        let mut part = conversation_part(
            conversation,
            &reading.path,
            wings,
            reading.modified,
            self.embedder,
        );
        super::cut_echoes(self.engine, &mut part, self.request.dry_run)?;
        self.batch.push(
            Mined::Conversation(ConversationPart {
                wing_is_chosen: self.request.wing.is_some(),
                ..part
            }),
            bytes,
        );
        Ok(())
    }

    /// Returns the wings of a conversation's turns: their projects', unless the user named one or it
    /// names no folder.
    fn wings_of(&mut self, conversation: &Conversation) -> Result<Wings> {
        if self.request.wing.is_none() {
            let placer = match &mut self.placer {
                Some(placer) => placer,
                none => none.insert(Placer::new(self.engine, self.request.dry_run)?),
            };
            if let Some(wings) = placer.wings(conversation)? {
                return Ok(wings);
            }
        }
        let directory = conversation.working_directory.as_deref();
        Ok(self.sites.wing_for_conversation(directory).into())
    }
}

/// Returns a conversation as the store takes it. `modified` stands in for times that it lacks.
pub(crate) fn conversation_part(
    conversation: Conversation,
    path: &str,
    wings: Wings,
    modified: Timestamp,
    embedder: Option<&Embedder>,
) -> ConversationPart {
    let Conversation {
        key,
        host,
        title,
        branch,
        working_directory,
        remote: _,
        turns,
    } = conversation;
    let room = sources::conversation_room(speech(&turns)).to_owned();
    // A turn with no time was said about when the one before it was.
    let mut said_at = turns
        .iter()
        .find_map(|turn| turn.said_at)
        .unwrap_or(modified);
    let mut elsewhere = wings.elsewhere.into_iter();
    let turns = turns.into_iter().map(|turn| {
        said_at = turn.said_at.unwrap_or(said_at);
        let id = ids::turn(&key, turn.id.as_ref().unwrap_or(&turn.text), turn.part);
        let passages = match Kind::from(turn.role).is_tool() {
            true => sources::cut::passages(&turn.text, &|_| true),
            false => embed::cut(&turn.text, embedder),
        };
        NewTurn {
            id,
            turn,
            said_at,
            passages,
            elsewhere: elsewhere.next().flatten(),
        }
    });
    ConversationPart {
        turns: turns.collect(),
        key,
        path: path.to_owned(),
        host: host.into(),
        title,
        branch,
        directory: working_directory,
        wing: wings.home,
        wing_is_chosen: false,
        room,
    }
}

fn speech(turns: &[Turn]) -> impl Iterator<Item = &str> {
    turns
        .iter()
        .filter(|turn| !Kind::from(turn.role).is_tool())
        .map(|turn| turn.text.as_str())
}

fn opening<'t>(texts: impl Iterator<Item = &'t str>) -> String {
    let mut opening = String::new();
    for text in texts {
        if opening.len() >= OPENING {
            break;
        }
        opening.extend([
            &text[..text.floor_char_boundary(OPENING - opening.len())],
            "\n",
        ]);
    }
    opening
}
