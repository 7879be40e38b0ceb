//! What mining writes. A document mirrors its file; `turns` adds to conversations.

mod documents;
mod earlier;
mod early;
mod openings;
mod projects;
pub(super) mod rereading;
pub(crate) mod sharing;
mod turns;

use std::borrow::Cow;
use std::collections::{HashMap, HashSet};
use std::ops::Range;
use std::time::{Duration, Instant};

use jiff::Timestamp;
use model::redact::Clean;
use model::{DrawerRowId, Kind, Result, ids};
use model::{field, variant};
use sources::{Section, Turn};
use store::sql::first;
use store::{NewRow, Store, Transaction, params, place_text, values};

use self::documents::document_source;
use self::earlier::EarlierReading;
pub use self::earlier::Reread;
pub(crate) use self::early::{
    early_id, has_said, is_replaced_early_turn, retire_replaced_early_turns,
};
pub(crate) use self::projects::{
    KnownDocument, all_documents, documents_under, documents_with_digest, file_records,
    follow_checkout, imported_files, mark_missing, mined_drawer_count, other_checkouts_at,
    record_inclusions, remove_chunks, remove_documents, sample_documents, sourceless_drawer_count,
};
use self::sharing::Seat;
use self::turns::extend_conversation;
use crate::placement::Checkout;
use crate::placement::sql::Project;
use crate::{embed, placement};

/// The number of new drawers above which the store is told to expect many rows.
const MANY_DRAWERS: u64 = 2_000;

/// How often a mine looks for waiting writers.
const BETWEEN_LOOKS: Duration = Duration::from_millis(10);

/// What mining last saw of one file, by which an unchanged file is not read again.
#[derive(Debug, Clone, PartialEq)]
pub struct FileRecord {
    /// A summary of the file's metadata when it was read.
    pub fingerprint: String,
    /// A digest of the options and the reader's version that it was read with.
    pub recipe: String,
    /// Where the reader can go on from, if the file grows.
    pub bookmark: Option<String>,
    /// Why it gave no text, if it was skipped.
    pub skipped: Option<String>,
}

/// One write that mining hands to the store.
#[derive(Clone)]
pub enum Mined {
    Document(MinedDocument),
    Conversation(ConversationPart),
    /// The file has been read to its end. If `documents` is given, those members are all that it
    /// now holds.
    Finished {
        path: String,
        record: FileRecord,
        documents: Option<Holdings>,
    },
}

/// The documents that one checkout's file holds.
#[derive(Clone)]
pub struct Holdings {
    pub checkout: Checkout,
    /// Each one's name within the file, if that is an archive.
    pub members: Vec<Option<String>>,
}

/// The whole of one document, which replaces its earlier version.
#[derive(Clone)]
pub struct MinedDocument {
    pub project: Project,
    pub checkout: Checkout,
    pub path: String,
    /// Its path within the project.
    pub relative: String,
    /// Its name within an archive.
    pub member: Option<String>,
    /// A digest of its text.
    pub digest: String,
    /// The vanished file that it used to be.
    pub renamed_from: Option<Former>,
    /// Set if the file was last mined by an older reader.
    pub reread: Option<Reread>,
    pub wing: String,
    pub room: String,
    pub said_at: Timestamp,
    pub sections: Vec<NewSection>,
}

/// A vanished file's source, and the digest that it must still have for a new file to take it.
#[derive(Clone)]
pub struct Former {
    pub source: i64,
    pub digest: Option<String>,
}

/// A document's section, with the byte ranges of its passages.
#[derive(Clone)]
pub struct NewSection {
    pub section: Section,
    pub passages: Vec<Range<usize>>,
}

/// Some turns of one conversation, which are added to those already stored.
#[derive(Clone)]
pub struct ConversationPart {
    pub key: String,
    pub path: String,
    pub host: Cow<'static, str>,
    pub title: Option<String>,
    pub branch: Option<String>,
    pub directory: Option<String>,
    pub wing: String,
    /// Whether the user named the wing, so turns already filed move there too.
    pub wing_is_chosen: bool,
    pub room: String,
    pub turns: Vec<NewTurn>,
}

/// A conversation's turn, with its drawer's id and the byte ranges of its passages.
#[derive(Clone)]
pub struct NewTurn {
    pub id: String,
    pub turn: Turn,
    pub said_at: Timestamp,
    pub passages: Vec<Range<usize>>,
    /// The wing of the project that it was said in, if that is not its conversation's.
    pub elsewhere: Option<String>,
}

/// What one write did, in drawers.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Tally {
    pub added: u64,
    pub present: u64,
    /// Of those present, how many grew, moved or were relabelled.
    pub updated: u64,
    pub removed: u64,
}

impl std::ops::AddAssign for Tally {
    fn add_assign(&mut self, other: Self) {
        self.added += other.added;
        self.present += other.present;
        self.updated += other.updated;
        self.removed += other.removed;
    }
}

impl Mined {
    fn sections(&self) -> &[NewSection] {
        if let Self::Document(document) = self {
            &document.sections
        } else {
            &[]
        }
    }

    /// Returns what the write would do to an empty palace.
    pub fn most_added(&self) -> Tally {
        let added = match self {
            Self::Document(document) => document.sections.len(),
            Self::Conversation(part) => part.turns.len(),
            Self::Finished { .. } => 0,
        };
        Tally {
            added: added as u64,
            ..Tally::default()
        }
    }
}

/// Applies a batch whole, or not at all. `conclude` runs last in the same transaction, and is told
/// how many drawers were added.
pub(crate) fn file_mined(
    store: &Store,
    batch: &[Mined],
    agent: &str,
    conclude: impl FnOnce(&Transaction<'_>, u64) -> Result<()>,
) -> Result<()> {
    let (tx, tallies) = file_mined_until(store, batch, agent, |_, _| Ok(false))?;
    conclude(&tx, tallies.iter().map(|tally| tally.added).sum())?;
    tx.commit()
}

/// Applies a batch like [`file_mined`], but commits early for a writer who is waiting. Returns a
/// tally for each item that was applied, and whether one was waiting.
pub fn file_mined_giving_way(
    store: &Store,
    batch: &[Mined],
    agent: &str,
) -> Result<(Vec<Tally>, bool)> {
    let mut looked = None;
    let mut is_awaited = false;
    let (tx, tallies) = file_mined_until(store, batch, agent, |tx, done| {
        let is_due = match batch.get(done) {
            // A file's record goes with its text.
            Some(Mined::Finished { .. }) => false,
            Some(_) => looked.get_or_insert_with(Instant::now).elapsed() >= BETWEEN_LOOKS,
            None => true,
        };
        if is_due {
            is_awaited = tx.is_awaited()?;
            looked = Some(Instant::now());
        }
        Ok(is_awaited)
    })?;
    tx.commit_and_pause()?;
    Ok((tallies, is_awaited))
}

/// Applies the first items of a batch in a transaction, which it leaves open. `is_enough` is asked
/// after each item, with how many are done.
fn file_mined_until<'s>(
    store: &'s Store,
    batch: &[Mined],
    agent: &str,
    mut is_enough: impl FnMut(&Transaction<'_>, usize) -> Result<bool>,
) -> Result<(Transaction<'s>, Vec<Tally>)> {
    let redactor = store.redactor()?;
    let redacted: Vec<_> = batch
        .iter()
        .map(|item| redactor.borrowed_record(item))
        .collect();
    let agent = redactor.text(agent);
    let is_conversation = |item: &Mined| matches!(item, Mined::Conversation(_));
    let mut tx = if batch.iter().all(is_conversation) {
        store.begin_within_limits()
    } else {
        store.begin()
    }?;
    if batch
        .iter()
        .map(|item| item.most_added().added)
        .sum::<u64>()
        > MANY_DRAWERS
    {
        tx.expect_many_rows()?;
    }
    let mut tallies = Vec::new();
    for (item, as_read) in redacted.iter().zip(batch) {
        let changed_before = tx.changed.len();
        let tally = file_item(&mut tx, item.as_deref(), as_read, agent.as_deref())?;
        let updated = ((tx.changed.len() - changed_before) as u64)
            .saturating_sub(tally.added + tally.removed);
        tallies.push(Tally { updated, ..tally });
        if is_enough(&tx, tallies.len())? {
            break;
        }
    }
    Ok((tx, tallies))
}

/// Writes one item of a batch. `as_read` is the same item before it was redacted.
fn file_item(
    tx: &mut Transaction<'_>,
    item: Clean<&Mined>,
    as_read: &Mined,
    agent: Clean<&str>,
) -> Result<Tally> {
    if let Some(document) = variant!(item, Mined::Document(document) => document) {
        return replace_document(tx, document, as_read.sections(), agent);
    }
    if let Some(part) = variant!(item, Mined::Conversation(part) => part) {
        return extend_conversation(tx, part, agent);
    }
    let (Mined::Finished { documents, .. }, Some(file)) = (
        *item,
        variant!(item, Mined::Finished { path, record, .. } => (path, record)),
    ) else {
        unreachable!("the other kinds of item have returned");
    };
    finish_file(
        tx,
        file.map(|file| file.0.as_str()),
        file.map(|file| file.1),
        documents.as_ref(),
    )
}

/// Gives each section its id, in which a text that is repeated is counted.
pub(super) fn section_ids(key: &str, sections: &[NewSection]) -> Vec<String> {
    let mut repeats = HashMap::new();
    let texts = sections.iter().map(|new| &new.section.text);
    texts
        .map(|text| {
            ids::section(
                key,
                text,
                *repeats
                    .entry(text)
                    .and_modify(|count| *count += 1)
                    .or_insert(0),
            )
        })
        .collect()
}

/// Makes a document's drawers mirror its sections, and keeps those that people edited. Ids come
/// from the sections `as_read`, so forgetting a string changes none.
fn replace_document(
    tx: &mut Transaction<'_>,
    document: Clean<&MinedDocument>,
    as_read: &[NewSection],
    agent: Clean<&str>,
) -> Result<Tally> {
    let earlier = EarlierReading::of(tx, &document)?;
    let found = document_source(tx, document)?;
    let source = found.row_id;
    let key = found.family;
    if tx.has_source_tombstone(&key, &document.path)? {
        return Ok(Tally::default());
    }
    let wing = field!(document.wing).as_str();
    let room = tx.room_row_id(wing, field!(document.room).as_str())?;
    let old = tx.query_all(
        "SELECT id, no, clock IS NOT NULL FROM drawers WHERE source = ?1",
        [source],
        |row| {
            Ok((
                row.get::<String>(0)?,
                (row.get::<DrawerRowId>(1)?, row.get::<bool>(2)?),
            ))
        },
    )?;
    let mut old: HashMap<_, _> = old.into_iter().collect();
    let placed = placement::sql::placed_drawers(tx, source, wing)?;
    let chosen_rooms: HashMap<_, _> = placed
        .iter()
        .map(|placed| (placed.row_id, placed.room))
        .collect();
    let ids = section_ids(&key, as_read);
    let taken = tx.taken_ids(
        ids.iter()
            .map(String::as_str)
            .filter(|&id| !old.contains_key(id)),
    )?;
    if let Some(earlier) = earlier {
        earlier.keep_removed(tx, &key, as_read, &ids)?;
    }
    let sections = surviving_sections(tx, document, as_read, &key)?;
    let mut tally = Tally::default();
    let mut slot = 0;
    let mut rows = Vec::new();
    for ((position, new), id) in (0..).zip(&sections).zip(&ids) {
        let passages = &new.passages;
        let section = new.as_deref().map(|new| &new.section);
        let place = section.map(|it| place_text(&it.place)).transpose();
        let heading = field!(section.heading).as_str();
        let is_taken = taken.contains(id);
        let shared = is_taken.then(|| sharing::own_seat(tx, id)).transpose()?;
        let shared = shared.flatten();
        let known = match is_taken && shared.is_none() {
            true => tx.adopt(id, source)?,
            false => old.remove(id),
        };
        if let Some((row_id, home)) = shared {
            tally.present += 1;
            let seat = Seat {
                source,
                position,
                slot,
                place,
            };
            sharing::join(tx, row_id, &home, &seat, wing)?;
        } else if let Some((row_id, is_edited)) = known {
            tally.present += 1;
            let room = chosen_rooms.get(&row_id).copied().unwrap_or(room);
            let moved = tx.execute(
                "UPDATE drawers SET position = ?2, slot = ?3, place = ?4, heading = ?5,
                     room = coalesce(?6, room)
                 WHERE no = ?1 AND (position, slot, place, heading, room)
                     IS DISTINCT FROM (?2, ?3, ?4, ?5, coalesce(?6, room))",
                values![
                    row_id,
                    position,
                    slot,
                    place,
                    heading,
                    (!is_edited).then_some(room)
                ],
            )?;
            tx.changed.extend((moved > 0).then_some(row_id));
        } else if !passages.is_empty() && !taken.contains(id) {
            tally.added += 1;
            rows.push(NewRow {
                id: Clean::generated(id),
                kind: Kind::Section,
                room,
                source: Some(source),
                position,
                slot,
                place,
                heading,
                said_at: document.said_at.as_microsecond(),
                added_by: Some(agent),
                text: field!(section.text).as_str(),
                passages,
                ..NewRow::default()
            });
        }
        slot += passages.len() as u32;
    }
    for (row_id, &NewRow { position, .. }) in tx.insert_drawers(&rows)?.into_iter().zip(&rows) {
        // New text goes to the room that was chosen for the text at its place, or just before it.
        let before = placed[..placed.partition_point(|placed| placed.position <= position)].last();
        if let Some(before) = before.filter(|before| before.position + 1 >= position) {
            placement::sql::place_like(tx, row_id, before)?;
        }
    }
    for (row_id, _) in old.into_values().filter(|(_, is_edited)| !is_edited) {
        tally.removed += u64::from(sharing::release(tx, row_id)?);
    }
    let current = HashSet::<_>::from_iter(&ids);
    sharing::unshare_others(tx, source, |id| current.contains(id))?;
    Ok(tally)
}

/// Returns the document's sections without the lines that were removed.
fn surviving_sections<'d>(
    tx: &Transaction<'_>,
    document: Clean<&'d MinedDocument>,
    as_read: &[NewSection],
    key: &str,
) -> Result<Vec<Clean<Cow<'d, NewSection>>>> {
    let names = tx.with_line_tombstones(key, &document.path)?;
    let sections = field!(document.sections).each();
    if names.is_empty() {
        return Ok(sections.map(|new| new.map(Cow::Borrowed)).collect());
    }
    // A line that was removed before a string in it was forgotten is known only as it was read.
    let mut as_read = Vec::from_iter(as_read.iter().map(|it| Cow::from(&it.section.text)));
    for text in &mut as_read {
        if let Some(rest) = tx.without_lines_tombstoned_under(&names, Clean::generated(text))? {
            *text = rest.into_inner().into();
        }
    }
    let texts = Vec::from_iter(as_read.iter().map(|text| &**text));
    let mut surviving = Vec::new();
    for (new, text) in sections.zip(tx.redactor()?.sections(&texts)) {
        let rest = tx.without_lines_tombstoned_under(&names, text.as_deref())?;
        let rest = rest.unwrap_or_else(|| text.into_owned());
        let keeps_heading = tx
            .removal_of_heading(&names, new.section.heading.as_deref())?
            .is_none();
        let rest = rest.zip(Clean::generated(keeps_heading));
        surviving.push(new.zip(rest).map(|(new, (text, keeps_heading))| {
            if text == new.section.text && keeps_heading {
                return Cow::Borrowed(new);
            }
            Cow::Owned(NewSection {
                passages: embed::cut(&text, None),
                section: Section {
                    text,
                    heading: new.section.heading.clone().filter(|_| keeps_heading),
                    ..new.section.clone()
                },
            })
        }));
    }
    Ok(surviving)
}

/// Stores a file's record, and removes the documents that it no longer holds.
fn finish_file(
    tx: &mut Transaction<'_>,
    path: Clean<&str>,
    record: Clean<&FileRecord>,
    documents: Option<&Holdings>,
) -> Result<Tally> {
    tx.execute(
        "INSERT INTO files (path, fingerprint, recipe, bookmark, skipped)
         VALUES (?1, ?2, ?3, ?4, ?5)
         ON CONFLICT (path) DO UPDATE SET fingerprint = ?2, recipe = ?3, bookmark = ?4,
             skipped = ?5",
        values![
            path,
            field!(record.fingerprint),
            field!(record.recipe),
            field!(record.bookmark),
            field!(record.skipped)
        ],
    )?;
    let mut tally = Tally::default();
    let Some(current) = documents else {
        return Ok(tally);
    };
    let known = tx.query_all(
        "SELECT no, member FROM sources WHERE path = ?1 AND kind = 'document'
         AND (checkout = ?2 OR coalesce(machine, ?3) = ?3)",
        params![path, current.checkout.key, current.checkout.machine],
        |row| Ok((row.get::<i64>(0)?, row.get::<Option<String>>(1)?)),
    )?;
    for (source, member) in known {
        if !current.members.contains(&member) {
            tally.removed += empty_document(tx, source)?;
        }
    }
    Ok(tally)
}

/// Takes all mined sections out of a document, and retires it. Returns how many no other checkout
/// had, and so were removed.
fn empty_document(tx: &mut Transaction<'_>, source: i64) -> Result<u64> {
    let sql = "SELECT no FROM drawers WHERE source = ?1 AND clock IS NULL";
    let mut removed = 0;
    for row_id in tx.query_all(sql, [source], first)? {
        removed += u64::from(sharing::release(tx, row_id)?);
    }
    sharing::unshare_others(tx, source, |_| false)?;
    retire_document_if_empty(tx, source)?;
    Ok(removed)
}

/// Retires a document that has no mined drawers left. It stays as a version with no sections, by
/// which another palace learns in a merge that they are gone.
fn retire_document_if_empty(tx: &Transaction<'_>, source: i64) -> Result<()> {
    let sql = "UPDATE sources SET digest = '' WHERE no = ?1
               AND NOT EXISTS (SELECT 1 FROM drawers WHERE source = ?1 AND clock IS NULL)
               AND NOT EXISTS (SELECT 1 FROM shared_turns WHERE source = ?1)";
    tx.execute(sql, [source])?;
    Ok(())
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::{AtomicBool, Ordering};

    use jiff::Timestamp;
    use sources::{Role, Turn};

    use super::*;

    fn conversation(number: u32) -> Mined {
        let turn = |part| {
            let text = format!("Turn {part} of conversation {number}.");
            let id = format!("turn_{number}_{part}");
            let passages = embed::cut(&text, None);
            let turn = Turn {
                part,
                ..Turn::new(Role::User, text)
            };
            NewTurn {
                id,
                turn,
                said_at: Timestamp::UNIX_EPOCH,
                elsewhere: None,
                passages,
            }
        };
        Mined::Conversation(ConversationPart {
            key: number.to_string(),
            path: number.to_string(),
            host: "test".into(),
            title: None,
            branch: None,
            directory: None,
            wing: "wing".into(),
            wing_is_chosen: false,
            room: "room".into(),
            turns: (0..30).map(turn).collect(),
        })
    }

    #[test]
    fn a_long_batch_gives_way_to_a_waiting_writer_and_to_nobody_else() {
        let home = tempfile::tempdir().unwrap();
        let store = crate::transfer::tests::open(home.path(), "palace")
            .engine()
            .store
            .clone();
        let is_over = AtomicBool::new(false);
        let batch = Vec::from_iter((0..300).map(conversation));
        store.settle_identity().unwrap();
        let (first, was_awaited) = std::thread::scope(|scope| {
            scope.spawn(|| {
                while !is_over.load(Ordering::Relaxed) {
                    store.settle_identity().unwrap();
                    std::thread::sleep(std::time::Duration::from_millis(5));
                }
            });
            let outcome = file_mined_giving_way(&store, &batch, "test");
            is_over.store(true, Ordering::Relaxed);
            outcome.unwrap()
        });
        assert!(was_awaited && first.len() < batch.len());

        let (rest, was_awaited) =
            file_mined_giving_way(&store, &batch[first.len()..], "test").unwrap();
        assert!(!was_awaited && first.len() + rest.len() == batch.len());
        assert_eq!(
            store.snapshot().unwrap().last_drawer_row_id().unwrap(),
            9000
        );
    }
}
