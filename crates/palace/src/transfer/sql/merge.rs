//! Merging records into the store.
//!
//! Each thing's states are in one total order and the greatest is kept. That is why neither the
//! order in which records arrive nor their arriving twice makes any difference.

use model::redact::{Clean, MARK, Redactor};
use model::{Error, Result, ids};
use model::{field, variant};
use serde::Serialize;
use store::sql::{Lookup, Param, first};
use store::{PAUSE_FOR_OTHERS, SourcePart, Store, Transaction, params, parse_clock, values};

use super::deletions::{is_forgotten_source, merge_tombstone};
use super::drawers::{keep_only_sections, merge_drawer, merge_shared_turn};
use super::export::{SELECT_ROOTS, read_project, read_root, source_record};
use super::sections::merge_section;
use super::tables::{Table, list, parameters, put_row, row_like};
use crate::events::sql::{EVENT_COLUMNS, read_event};
use crate::lessons::sql::Merged;
use crate::lessons::{self, LessonRecord};
use crate::removal::{self, ERASED_EVENT};
use crate::transfer::fields::{Clock, SourceKind};
use crate::transfer::import::Tally;
use crate::transfer::record::{self, Record};
use crate::{events, mine};

/// What became of one record.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Fate {
    Added,
    Updated,
    /// The store has it, or something later.
    Present,
    /// It is of something that was deleted or forgotten, and was left out.
    Deleted,
}

/// Merges a batch in one transaction. Returns the index and the fault of each record that had to be
/// refused. The records have passed `redactor`, and none is of a forgotten string.
pub(crate) fn merge(
    store: &Store,
    records: &[Clean<Record>],
    redactor: &Redactor,
    tally: &mut Tally,
) -> Result<Vec<(usize, String)>> {
    let mut tx = store.begin()?;
    for record in records {
        if let Record::Tombstone(new) = &**record
            && new.forgotten
            && !new.lifted
            && !tx.is_forgotten(&new.id)?
        {
            // What it names may have no row here, and still lie in the index, the log or a kept palace.
            tx.owe_sweep()?;
            break;
        }
    }
    let refused = merge_within(&mut tx, records, redactor, tally)?;
    tx.commit()?;
    std::thread::sleep(PAUSE_FOR_OTHERS);
    Ok(refused)
}

/// Merges records as [`merge`] does, but owes no clearing for what it does not remove itself.
pub(crate) fn merge_within(
    tx: &mut Transaction<'_>,
    records: &[Clean<Record>],
    redactor: &Redactor,
    tally: &mut Tally,
) -> Result<Vec<(usize, String)>> {
    let mut refused = Vec::new();
    let mut has_new_tombstones = false;
    for (at, record) in records.iter().enumerate() {
        let fate = merge_record(tx, record.as_ref(), redactor, tally);
        if let (Record::Tombstone(new), Ok(Fate::Added | Fate::Updated)) = (&**record, &fate) {
            has_new_tombstones |= SourcePart::is_named_by(&new.id);
        }
        match fate {
            Ok(Fate::Added) => tally.added += 1,
            Ok(Fate::Updated) => tally.updated += 1,
            Ok(Fate::Present) => tally.present += 1,
            Ok(Fate::Deleted) => tally.deleted += 1,
            // A record is refused before any of it is written.
            Err(Error::Invalid(fault)) => refused.push((at, fault)),
            Err(error) => return Err(error),
        }
    }
    if has_new_tombstones {
        tally.removed += removal::enforce_parts(tx)?;
    }
    if !tx.changed.is_empty() {
        tally.removed += mine::sql::retire_replaced_early_turns(tx)?;
    }
    Ok(refused)
}

/// Returns whether `new` comes after `old`. Where their ranks are equal, their bytes decide, alike
/// on every machine.
pub(super) fn is_later<'r, T: Serialize + PartialEq, R: Ord>(
    new: &'r T,
    old: &'r T,
    rank: impl Fn(&'r T) -> R,
) -> bool {
    let bytes = |record| serde_json::to_vec(record).unwrap_or_default();
    new != old
        && rank(new)
            .cmp(&rank(old))
            .then_with(|| bytes(new).cmp(&bytes(old)))
            .is_gt()
}

fn merge_record(
    tx: &mut Transaction<'_>,
    record: Clean<&Record>,
    redactor: &Redactor,
    tally: &mut Tally,
) -> Result<Fate> {
    // Gives the record as the variant that it has been matched as, and keeps it clean.
    macro_rules! as_a {
    ($kind:ident) => {
        variant!(record, Record::$kind(it) => it).expect("it has just been matched")
    };
}
    match *record {
        Record::Forgotten(_) => Ok(Fate::Present),
        Record::Tombstone(_) => merge_tombstone(tx, as_a!(Tombstone), tally),
        Record::WingRoute(_) => merge_route(tx, as_a!(WingRoute)),
        Record::Project(_) => merge_project(tx, as_a!(Project)),
        Record::Root(_) => merge_root(tx, as_a!(Root)),
        Record::Source(_) => merge_source(tx, as_a!(Source).map(Box::as_ref), tally),
        Record::Drawer(drawer) if drawer.kind == model::Kind::Section => {
            merge_section(tx, as_a!(Drawer).map(Box::as_ref), redactor, tally)
        }
        Record::Drawer(_) => merge_drawer(tx, as_a!(Drawer).map(Box::as_ref), redactor, tally),
        Record::SharedTurn(turn) => merge_shared_turn(tx, turn),
        Record::Lesson(_) => merge_lesson(tx, as_a!(Lesson).map(Box::as_ref)),
        Record::ReviewedPrompt(mark) if tx.has_tombstone(&mark.drawer)? => Ok(Fate::Deleted),
        Record::ReviewedPrompt(_) => keep_latest(tx, as_a!(ReviewedPrompt), |it| &it.clock),
        Record::Tunnel(_) => keep_latest(tx, as_a!(Tunnel).map(Box::as_ref), |it| &it.clock),
        Record::DeletedHallway(_) => keep_latest(tx, as_a!(DeletedHallway), |it| &it.clock),
        Record::Fact(_) => keep_latest(tx, as_a!(Fact).map(Box::as_ref), |it| &it.clock),
        // Capitals sort first.
        Record::Entity(entity) => put_if(tx, as_a!(Entity), |old| entity.name < old.name),
        Record::Artifact(artifact) if tx.has_tombstone(&artifact.id)? => Ok(Fate::Deleted),
        Record::Artifact(_) => put_if(tx, as_a!(Artifact), |_| false),
        Record::Event(_) => merge_event(tx, as_a!(Event).map(Box::as_ref)),
    }
}

/// Moves this palace's clock past a record's reading.
pub(super) fn observe(tx: &Transaction<'_>, clock: &str) -> Result<()> {
    parse_clock(clock).map_or(Ok(()), |reading| tx.observe_clock(reading))
}

/// Stores `new` if no row has its key, or if `replaces` accepts the row that does.
pub(super) fn put_if<T: Table>(
    tx: &Transaction<'_>,
    new: Clean<&T>,
    replaces: impl Fn(&T) -> bool,
) -> Result<Fate> {
    match row_like(tx, *new)? {
        None => put_row(tx, new).map(|()| Fate::Added),
        Some(old) if replaces(&old) => put_row(tx, new).map(|()| Fate::Updated),
        Some(_) => Ok(Fate::Present),
    }
}

/// Stores `new` unless the row with its key has a later clock.
fn keep_latest<T: Table + Serialize + PartialEq>(
    tx: &Transaction<'_>,
    new: Clean<&T>,
    clock: fn(&T) -> &Clock,
) -> Result<Fate> {
    observe(tx, &clock(&new).0)?;
    put_if(tx, new, |old| is_later(*new, old, clock))
}

fn merge_lesson(tx: &Transaction<'_>, lesson: Clean<&LessonRecord>) -> Result<Fate> {
    Ok(match lessons::sql::merge(tx, lesson)? {
        Merged::Added => Fate::Added,
        Merged::Updated => Fate::Updated,
        Merged::Present => Fate::Present,
        Merged::Baseless => Fate::Deleted,
    })
}

/// Merges a wing route. A route into a wing ends the earlier routes out of it, as it did where it
/// was made.
fn merge_route(tx: &Transaction<'_>, route: Clean<&record::WingRoute>) -> Result<Fate> {
    let record::WingRoute {
        wing,
        project,
        target,
        clock,
    } = *route;
    let sql = "DELETE FROM wing_routes WHERE wing = ?1 AND project IN (?2, '') AND clock < ?3";
    tx.execute(sql, values![Lookup(target), Lookup(project), clock])?;
    let sql = "SELECT 1 FROM wing_routes WHERE target = ?1 AND ?2 IN (project, '') AND clock > ?3";
    match tx.query_opt(sql, params![wing, project, clock], first::<i64>)? {
        Some(_) => Ok(Fate::Present),
        None => keep_latest(tx, route, |route| &route.clock),
    }
}

fn merge_project(tx: &Transaction<'_>, new: Clean<&record::Project>) -> Result<Fate> {
    let key = field!(new.key);
    let old = tx.query_opt(
        "SELECT key, wing, revised_at, named FROM projects WHERE key = ?1",
        [key],
        read_project,
    )?;
    if old
        .as_ref()
        .is_some_and(|old| !is_later(*new, old, |project| project.revised_at))
    {
        return Ok(Fate::Present);
    }
    tx.execute(
        "INSERT INTO projects (key, wing) VALUES (?1, ?2)
         ON CONFLICT (key) DO UPDATE SET wing = ?2",
        [key, field!(new.wing)],
    )?;
    // Apart, because a trigger has just dated the change as ours.
    tx.execute(
        "UPDATE projects SET revised_at = ?2, named = ?3 WHERE key = ?1",
        values![key, new.revised_at, new.named],
    )?;
    Ok(old.map_or(Fate::Added, |_| Fate::Updated))
}

/// Merges a project's root. A folder that was seen here goes on holding its project, whatever another
/// machine has at that path.
fn merge_root(tx: &Transaction<'_>, root: Clean<&record::Root>) -> Result<Fate> {
    let project = number_of(tx, "projects", &root.project)?;
    let sql = format!("{SELECT_ROOTS} WHERE path = ?1");
    let old = tx.query_opt(&sql, [&root.path], read_root)?;
    if let Some(old) = &old {
        let is_other_folder = old.stamp.is_some() && old.stamp != root.stamp;
        let is_here = || std::path::Path::new(&old.path).exists();
        if (is_other_folder && is_here())
            || !is_later(*root, old, |root| (!root.guessed, root.revised_at))
        {
            return Ok(Fate::Present);
        }
    }
    let columns = "path, project, extent, guessed, remote, stamp, birth, revised_at, former";
    let values = parameters(9);
    tx.execute(
        &format!(
            "INSERT INTO roots ({columns}) VALUES ({values})
                  ON CONFLICT (path) DO UPDATE SET ({columns}) = ({values})"
        ),
        values![
            field!(root.path),
            project,
            field!(root.extent),
            root.guessed,
            field!(root.remote),
            field!(root.stamp),
            field!(root.birth),
            root.revised_at,
            field!(root.former)
        ],
    )?;
    Ok(old.map_or(Fate::Added, |_| Fate::Updated))
}

/// Merges a source. A new version of a document removes the sections that it lacks.
fn merge_source(
    tx: &mut Transaction<'_>,
    new: Clean<&record::Source>,
    tally: &mut Tally,
) -> Result<Fate> {
    if is_forgotten_source(tx, &new)? {
        return Ok(Fate::Deleted);
    }
    let project = new
        .project
        .as_ref()
        .map(|key| number_of(tx, "projects", key))
        .transpose()?;
    let known = tx.query_opt(
        "SELECT no FROM sources WHERE key = ?1",
        [&new.key],
        first::<i64>,
    )?;
    let mut kept = new.map(|new| record::Source {
        sections: Vec::new(),
        ..new.clone()
    });
    if kept.title.is_some() && tx.has_part_tombstone(SourcePart::Title, &new.key)? {
        kept = kept.map(|kept| record::Source {
            title: None,
            ..kept
        });
    }
    if let Some(row_id) = known {
        let old = record::Source {
            sections: Vec::new(),
            ..source_record(tx, row_id)?
        };
        // The file that this machine has read is the one to cite.
        let is_here = tx
            .query_opt(
                "SELECT 1 FROM files WHERE path IN (?1, 'hook:' || ?1)",
                [&old.path],
                first::<i64>,
            )?
            .is_some();
        if is_here && old.relative == new.relative && new.checkout.is_none() {
            kept.update(Clean::stored(&old), |kept, old| {
                kept.path = old.path.clone();
                kept.missing = old.missing;
            });
        }
        if !is_later(&*kept, &old, |source| source.revised_at) {
            return Ok(Fate::Present);
        }
        if new.kind == SourceKind::Document
            && (&old.digest, &old.path, &old.checkout) != (&new.digest, &kept.path, &new.checkout)
        {
            // So that the next mine mirrors the file as it is here.
            tx.execute(
                "UPDATE files SET fingerprint = '' WHERE path = ?1",
                [Lookup(&old.path)],
            )?;
        }
        if new.kind == SourceKind::Document && old.digest != new.digest {
            keep_only_sections(tx, row_id, &new.sections, tally)?;
        }
        if (&old.relative, &old.title, old.missing) != (&kept.relative, &kept.title, kept.missing) {
            tx.touch_source(row_id)?;
        }
    }
    let kept = kept.as_ref();
    let key = field!(kept.key);
    let room = field!(kept.wing)
        .as_str()
        .zip(field!(kept.room).as_str())
        .map(|(wing, room)| tx.room_row_id(wing, room))
        .transpose()?;
    let columns = "key, kind, path, project, relative, member, digest, missing, room, host, \
                   title, branch, directory, checkout, machine, family";
    let values = parameters(16);
    tx.execute(
        &format!(
            "INSERT INTO sources ({columns}) VALUES ({values})
                  ON CONFLICT (key) DO UPDATE SET ({columns}) = ({values})"
        ),
        values![
            key,
            field!(kept.kind),
            field!(kept.path),
            project,
            field!(kept.relative),
            field!(kept.member),
            field!(kept.digest),
            kept.missing,
            room,
            field!(kept.host),
            field!(kept.title),
            field!(kept.branch),
            field!(kept.directory),
            field!(kept.checkout),
            field!(kept.machine),
            field!(kept.family)
        ],
    )?;
    tx.execute(
        "UPDATE sources SET revised_at = ?2 WHERE key = ?1",
        values![key, kept.revised_at],
    )?;
    Ok(known.map_or(Fate::Added, |_| Fate::Updated))
}

/// Appends an event unless it is known. Events never change. Each takes the next place in this
/// replica's log.
fn merge_event(tx: &Transaction<'_>, event: Clean<&record::Event>) -> Result<Fate> {
    if events::sql::event_seq(tx, &event.id)?.is_some() {
        return Ok(Fate::Present);
    }
    if event.r#type != ERASED_EVENT && tx.has_tombstone(&event.id)? {
        return Ok(Fate::Deleted);
    }
    let sql = "SELECT id FROM events WHERE origin_replica = ?1 AND origin_seq = ?2";
    if let Some(other) = tx.query_opt(
        sql,
        params![event.origin_replica, event.origin_seq],
        first::<String>,
    )? {
        return Err(Error::invalid(format!(
            "this event and {other} have the same origin and number, as when a palace's folder \
             was copied and both copies were used"
        )));
    }
    observe(tx, &event.hlc)?;
    if event.origin_replica == tx.replica()? {
        // A copy of this folder wrote it, and we must not use its number again.
        tx.execute(
            "UPDATE palace SET last_event = ?1 WHERE last_event < ?1",
            [event.origin_seq - 1],
        )?;
    }
    let seq = events::sql::next_seq(tx)?;
    let emptied = tx.has_tombstone(&ids::task(&event.id))?.then(|| {
        event.map(|event| record::Event {
            body: MARK.into(),
            ..event.clone()
        })
    });
    let number = seq as i64;
    let event = emptied.as_ref().map_or(event, Clean::as_ref);
    let mut values = Vec::from_iter(event.map(Table::values).each());
    values.push(Clean::generated(&number as &dyn Param));
    let sql = format!(
        "INSERT INTO events ({}, seq) VALUES ({})",
        list(record::Event::COLUMNS),
        parameters(values.len())
    );
    tx.execute(&sql, &values[..])?;
    let stored = tx.query_one(
        &format!("SELECT {EVENT_COLUMNS} FROM events e WHERE seq = ?1"),
        [number],
        read_event,
    )?;
    events::sql::settle_tasks(tx, seq, Clean::stored(&stored)).map(|_| Fate::Added)
}

/// Returns the local number of a project or source that a record names.
pub(super) fn number_of(tx: &Transaction<'_>, table: &'static str, key: &str) -> Result<i64> {
    let unknown = || {
        Error::invalid(format!(
            "it names {key}, which is not among the {table} of the lines before it"
        ))
    };
    tx.query_opt(
        &format!("SELECT no FROM {table} WHERE key = ?1"),
        [key],
        first,
    )?
    .ok_or_else(unknown)
}
