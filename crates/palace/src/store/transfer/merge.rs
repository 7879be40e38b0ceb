//! Merging records into the store.
//!
//! Each thing's states are in one total order and the greatest is kept. That is why neither the order in which
//! records arrive nor their arriving twice makes any difference.

use serde::Serialize;

use super::export::read_project;
use super::tables::{Table, list, parameters};
use crate::error::{Error, Result};
use crate::forget::{Gate, MARK};
use crate::ids;
use crate::store::events::{EVENT_COLUMNS, parse_clock, read_event};
use crate::store::forget::Buried;
use crate::store::mined::PAUSE_FOR_OTHERS;
use crate::store::{Store, Transaction, first, params};
use crate::transfer::Tally;
use crate::transfer::record::{self, Clock, Record, SourceKind};

/// What became of one record.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Fate {
    Added,
    Updated,
    /// The store has it, or something later.
    Present,
    Deleted,
}

impl Store {
    /// Merges a batch in one transaction. Returns the index and the fault of each record that had to be refused.
    /// The records have passed `gate`, and none is of a forgotten string.
    pub fn merge(&self, records: &[Record], gate: &Gate, tally: &mut Tally) -> Result<Vec<(usize, String)>> {
        let (mut tx, mut refused, mut buries_parts) = (self.begin()?, Vec::new(), false);
        for (at, record) in records.iter().enumerate() {
            let fate = tx.merge(record, gate, tally);
            buries_parts |= matches!((record, &fate), (Record::Tombstone(new), Ok(Fate::Added)) if new.forgotten);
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
        if buries_parts {
            tx.clear_buried_sources(tally)?;
        }
        if !tx.changed.is_empty() {
            tally.removed += tx.retire_replaced_early_turns()?;
        }
        tx.commit()?;
        std::thread::sleep(PAUSE_FOR_OTHERS);
        Ok(refused)
    }
}

/// Whether `new` comes after `old`. Where their ranks are equal, their bytes decide, alike on every machine.
pub(super) fn is_later<'r, T: Serialize + PartialEq, R: Ord>(
    new: &'r T,
    old: &'r T,
    rank: impl Fn(&'r T) -> R,
) -> bool {
    let bytes = |record| serde_json::to_vec(record).unwrap_or_default();
    new != old && rank(new).cmp(&rank(old)).then_with(|| bytes(new).cmp(&bytes(old))).is_gt()
}

impl Transaction<'_> {
    fn merge(&mut self, record: &Record, gate: &Gate, tally: &mut Tally) -> Result<Fate> {
        match record {
            Record::Forgotten(_) => Ok(Fate::Present),
            Record::Tombstone(tombstone) => self.merge_tombstone(tombstone, tally),
            Record::WingRoute(route) => self.merge_route(route),
            Record::Project(project) => self.merge_project(project),
            Record::Root(root) => self.merge_root(root),
            Record::Source(source) => self.merge_source(source, tally),
            Record::Drawer(drawer) => self.merge_drawer(drawer, gate, tally),
            Record::SharedTurn(turn) => self.merge_shared_turn(turn),
            Record::Tunnel(tunnel) => self.keep_latest(&**tunnel, |tunnel| &tunnel.clock),
            Record::DeletedHallway(hallway) => self.keep_latest(hallway, |hallway| &hallway.clock),
            Record::Fact(fact) => self.keep_latest(&**fact, |fact| &fact.clock),
            // Capitals sort first.
            Record::Entity(entity) => self.put_if(entity, |old| entity.name < old.name),
            Record::Artifact(artifact) => self.put_if(artifact, |_| false),
            Record::Event(event) => self.merge_event(event),
        }
    }

    /// Whatever is written here from now on is later than this reading.
    pub(in crate::store) fn observe_clock(&self, reading: (i64, i64)) -> Result<()> {
        let sql = "UPDATE palace SET clock_millis = ?1, clock_count = ?2 WHERE (clock_millis, clock_count) < (?1, ?2)";
        self.run(sql, [reading.0, reading.1]).map(drop)
    }

    pub(super) fn observe(&self, clock: &str) -> Result<()> {
        parse_clock(clock).map_or(Ok(()), |reading| self.observe_clock(reading))
    }

    pub(super) fn put_if<T: Table>(&self, new: &T, replaces: impl Fn(&T) -> bool) -> Result<Fate> {
        match self.row_like(new)? {
            None => self.put_row(new).map(|()| Fate::Added),
            Some(old) if replaces(&old) => self.put_row(new).map(|()| Fate::Updated),
            Some(_) => Ok(Fate::Present),
        }
    }

    fn keep_latest<T: Table + Serialize + PartialEq>(&self, new: &T, clock: fn(&T) -> &Clock) -> Result<Fate> {
        self.observe(&clock(new).0)?;
        self.put_if(new, |old| is_later(new, old, clock))
    }

    /// A route into a wing ends the earlier routes out of it, as it did where it was made.
    fn merge_route(&self, route: &record::WingRoute) -> Result<Fate> {
        let record::WingRoute { wing, project, target, clock } = route;
        let sql = "DELETE FROM wing_routes WHERE wing = ?1 AND project IN (?2, '') AND clock < ?3";
        self.run(sql, params![target, project, clock])?;
        let sql = "SELECT 1 FROM wing_routes WHERE target = ?1 AND ?2 IN (project, '') AND clock > ?3";
        match self.one(sql, params![wing, project, clock], first::<i64>)? {
            Some(_) => Ok(Fate::Present),
            None => self.keep_latest(route, |route| &route.clock),
        }
    }

    fn merge_project(&self, new: &record::Project) -> Result<Fate> {
        let record::Project { key, wing, revised_at } = new;
        let old = self.one("SELECT key, wing, revised_at FROM projects WHERE key = ?1", [key], read_project)?;
        if old.as_ref().is_some_and(|old| !is_later(new, old, |project| project.revised_at)) {
            return Ok(Fate::Present);
        }
        self.run(
            "INSERT INTO projects (key, wing) VALUES (?1, ?2) ON CONFLICT (key) DO UPDATE SET wing = ?2",
            [key, wing],
        )?;
        // Apart, because a trigger has just dated the change as ours.
        self.run("UPDATE projects SET revised_at = ?2 WHERE key = ?1", params![key, revised_at])?;
        Ok(old.map_or(Fate::Added, |_| Fate::Updated))
    }

    /// A folder that holds a project on this machine goes on holding it.
    fn merge_root(&self, root: &record::Root) -> Result<Fate> {
        let project = self.number_of("projects", &root.project)?;
        let added =
            self.run("INSERT OR IGNORE INTO roots (path, project) VALUES (?1, ?2)", params![root.path, project])?;
        Ok(if added > 0 { Fate::Added } else { Fate::Present })
    }

    fn merge_source(&mut self, new: &record::Source, tally: &mut Tally) -> Result<Fate> {
        if new.kind == SourceKind::Conversation && self.is_part_buried(Buried::Source, &new.key)? {
            return Ok(Fate::Deleted);
        }
        let project = new.project.as_ref().map(|key| self.number_of("projects", key)).transpose()?;
        let known = self.one("SELECT no FROM sources WHERE key = ?1", [&new.key], first::<i64>)?;
        let mut kept = record::Source { sections: Vec::new(), ..new.clone() };
        if kept.title.is_some() && self.is_part_buried(Buried::Title, &new.key)? {
            kept.title = None;
        }
        if let Some(no) = known {
            let old = record::Source { sections: Vec::new(), ..self.source_record(no)? };
            // The file that this machine has read is the one to cite.
            let is_here =
                self.one("SELECT 1 FROM files WHERE path IN (?1, 'hook:' || ?1)", [&old.path], first::<i64>)?.is_some();
            if is_here && old.relative == new.relative {
                (kept.path, kept.missing) = (old.path.clone(), old.missing);
            }
            if !is_later(&kept, &old, |source| source.revised_at) {
                return Ok(Fate::Present);
            }
            if new.kind == SourceKind::Document && (&old.digest, &old.path) != (&new.digest, &kept.path) {
                // So that the next mine mirrors the file as it is here.
                self.run("UPDATE files SET fingerprint = '' WHERE path = ?1", [&old.path])?;
            }
            if new.kind == SourceKind::Document && old.digest != new.digest {
                self.keep_only_sections(no, &new.sections, tally)?;
            }
            if (&old.relative, &old.title, old.missing) != (&kept.relative, &kept.title, kept.missing) {
                self.touch_source(no)?;
            }
        }
        let record::Source {
            key, kind, path, relative, member, digest, missing, host, title, branch, directory, ..
        } = &kept;
        let room =
            kept.wing.as_ref().zip(kept.room.as_ref()).map(|(wing, room)| self.room_no(wing, room)).transpose()?;
        let columns =
            "key, kind, path, project, relative, member, digest, missing, room, host, title, branch, directory";
        let values = parameters(13);
        self.run(
            &format!("INSERT INTO sources ({columns}) VALUES ({values}) ON CONFLICT (key) DO UPDATE SET ({columns}) = ({values})"),
            params![key, kind, path, project, relative, member, digest, missing, room, host, title, branch, directory],
        )?;
        self.run("UPDATE sources SET revised_at = ?2 WHERE key = ?1", params![key, kept.revised_at])?;
        Ok(known.map_or(Fate::Added, |_| Fate::Updated))
    }

    /// Events never change. Each takes the next place in this replica's log.
    fn merge_event(&self, event: &record::Event) -> Result<Fate> {
        if self.event_seq(&event.id)?.is_some() {
            return Ok(Fate::Present);
        }
        let sql = "SELECT id FROM events WHERE origin_replica = ?1 AND origin_seq = ?2";
        if let Some(other) = self.one(sql, params![event.origin_replica, event.origin_seq], first::<String>)? {
            return Err(Error::invalid(format!(
                "this event and {other} have the same origin and number, as when a palace's folder was copied and both \
                 copies were used"
            )));
        }
        self.observe(&event.hlc)?;
        if event.origin_replica == self.replica()? {
            // A copy of this folder wrote it, and we must not use its number again.
            self.run("UPDATE palace SET last_event = ?1 WHERE last_event < ?1", [event.origin_seq - 1])?;
        }
        let seq = self.next_seq()?;
        let emptied =
            self.is_forgotten(&ids::task(&event.id))?.then(|| record::Event { body: MARK.into(), ..event.clone() });
        let (number, mut values) = (seq as i64, emptied.as_ref().unwrap_or(event).values());
        values.push(&number);
        let sql =
            format!("INSERT INTO events ({}, seq) VALUES ({})", list(record::Event::COLUMNS), parameters(values.len()));
        self.run(&sql, &values[..])?;
        let stored = self.the(&format!("SELECT {EVENT_COLUMNS} FROM events e WHERE seq = ?1"), [number], read_event)?;
        self.settle_tasks(seq, &stored).map(|_| Fate::Added)
    }

    /// The local number of a project or source that a record names.
    pub(super) fn number_of(&self, table: &'static str, key: &str) -> Result<i64> {
        let unknown =
            || Error::invalid(format!("it names {key}, which is not among the {table} of the lines before it"));
        self.one(&format!("SELECT no FROM {table} WHERE key = ?1"), [key], first)?.ok_or_else(unknown)
    }
}
