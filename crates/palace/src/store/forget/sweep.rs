//! Taking forgotten strings out of every row. Rows are sought in snapshots and rewritten in short transactions.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};

use rusqlite::types::Value;

use super::columns::{Holds, Table};
use crate::drawer::{DrawerNo, Kind};
use crate::error::Result;
use crate::forget::Gate;
use crate::job::Job;
use crate::store::sql::Read;
use crate::store::{Row, Snapshot, Store, Transaction, first, pair, params};
use crate::{embed, ids, spans};

const ROWS_PER_SNAPSHOT: usize = 2000;
const ROWS_PER_COMMIT: usize = 200;

/// Where the strings are, or were.
#[derive(Debug, Default)]
pub(crate) struct Swept {
    pub drawers: BTreeSet<DrawerNo>,
    /// Other rows, by table.
    pub rows: BTreeMap<String, u64>,
}

/// Drawers that are read together.
#[derive(Clone, Copy)]
enum Run {
    /// The sections of one source.
    File(i64),
    One(DrawerNo),
}

type Key = Vec<Value>;
/// A row's key, and the new value of each column, by its place in the table's list, that is to change.
type Change = (Key, Vec<(usize, Option<String>)>);

impl Store {
    /// Finds the gate's strings everywhere and, with `apply`, takes them out.
    pub fn sweep(&self, gate: &Gate, apply: bool, job: &Job<'_>) -> Result<Swept> {
        let mut swept = Swept::default();
        for runs in self.runs_with_strings(gate, &mut swept, job)?.chunks(ROWS_PER_COMMIT).filter(|_| apply) {
            job.proceed()?;
            let mut tx = self.begin()?;
            for &run in runs {
                tx.passed_texts(run, gate)?.iter().try_for_each(|(no, text)| tx.replace_text(*no, Some(text)))?;
            }
            tx.commit_and_pause()?;
        }
        let tables = self.snapshot()?.tables_with_text()?;
        for table in &tables {
            let keys = self.keys_with_strings(table, gate, job)?;
            if table.name == "drawers" {
                swept.drawers.extend(keys.iter().filter_map(|key| rowid(key)));
            } else if !keys.is_empty() {
                swept.rows.insert(table.name.clone(), keys.len() as u64);
            }
            for keys in keys.chunks(ROWS_PER_COMMIT).filter(|_| apply) {
                job.proceed()?;
                let mut tx = self.begin()?;
                keys.iter().try_for_each(|key| tx.sweep_row(table, key, gate))?;
                tx.commit_and_pause()?;
            }
        }
        Ok(swept)
    }

    fn runs_with_strings(&self, gate: &Gate, swept: &mut Swept, job: &Job<'_>) -> Result<Vec<Run>> {
        let (mut runs, mut files, mut last) = (Vec::new(), BTreeSet::new(), 0);
        loop {
            job.proceed()?;
            let snapshot = self.snapshot()?;
            let sql =
                "SELECT no, CASE kind WHEN ?3 THEN source END, text FROM drawers WHERE no > ?1 ORDER BY no LIMIT ?2";
            let rows = snapshot.all(sql, params![last, ROWS_PER_SNAPSHOT as i64, Kind::Section as u8], |row| {
                let file: Option<i64> = row.get(1)?;
                let has_string = file.is_none() && matches!(gate.text(row.get_ref(2)?.as_str()?), Cow::Owned(_));
                Ok((row.get(0)?, file, has_string))
            })?;
            let Some(&(end, ..)) = rows.last() else { return Ok(runs) };
            last = end;
            for (no, file, has_string) in rows {
                let run = match file {
                    Some(source) if files.insert(source) => Run::File(source),
                    None if has_string => Run::One(no),
                    _ => continue,
                };
                let changed = snapshot.passed_texts(run, gate)?;
                runs.extend((!changed.is_empty()).then_some(run));
                swept.drawers.extend(changed.into_iter().map(|(no, _)| no));
            }
        }
    }

    fn keys_with_strings(&self, table: &Table, gate: &Gate, job: &Job<'_>) -> Result<Vec<Key>> {
        let (key, mut keys, mut last) = (table.key.join(", "), Vec::new(), Key::new());
        loop {
            job.proceed()?;
            let after = if last.is_empty() { "TRUE".to_owned() } else { table.key_is(">") };
            let sql = table.select(&format!("{after} ORDER BY {key} LIMIT {ROWS_PER_SNAPSHOT}"));
            let rows = self.snapshot()?.all(&sql, &last[..], |row| table.change_of(row, gate))?;
            let Some((end, _)) = rows.last() else { return Ok(keys) };
            last = end.clone();
            keys.extend(rows.into_iter().filter(|(_, values)| !values.is_empty()).map(|(key, _)| key));
        }
    }
}

fn rowid(key: &[Value]) -> Option<i64> {
    if let [Value::Integer(no)] = key { Some(*no) } else { None }
}

impl Table {
    fn key_is(&self, comparison: &str) -> String {
        format!("({}) {comparison} ({})", self.key.join(", "), vec!["?"; self.key.len()].join(", "))
    }

    fn select(&self, condition: &str) -> String {
        let columns = Vec::from_iter(self.key.iter().chain(self.columns.iter().map(|(name, _)| name)).cloned());
        format!("SELECT {} FROM \"{}\" WHERE {condition}", columns.join(", "), self.name)
    }

    fn change_of(&self, row: &Row<'_>, gate: &Gate) -> Read<Change> {
        let mut values = Vec::new();
        for (at, (_, holds)) in self.columns.iter().enumerate() {
            let old = row.get_ref(self.key.len() + at)?.as_str().ok();
            let new = old.and_then(|old| spans::changed(holds.passed(gate, old)));
            values.extend(new.map(|new| (at, (*holds != Holds::Bookmark).then_some(new))));
        }
        Ok(((0..self.key.len()).map(|at| row.get(at)).collect::<Result<_, _>>()?, values))
    }
}

impl Snapshot<'_> {
    /// Only those that the gate changes.
    fn passed_texts(&self, run: Run, gate: &Gate) -> Result<Vec<(DrawerNo, String)>> {
        let read = pair::<DrawerNo, String>;
        let rows = match run {
            Run::File(source) => {
                let sql = "SELECT no, text FROM drawers WHERE source = ?1 AND kind = ?2 ORDER BY position";
                self.all(sql, params![source, Kind::Section as u8], read)?
            }
            Run::One(no) => self.all("SELECT no, text FROM drawers WHERE no = ?1", [no], read)?,
        };
        let passed = gate.sections(&Vec::from_iter(rows.iter().map(|(_, text)| text.as_str())));
        Ok(rows.iter().zip(passed).filter_map(|((no, _), text)| Some((*no, spans::changed(text)?))).collect())
    }
}

impl Transaction<'_> {
    /// Either way its vectors go. It does not count as edited, so a section still follows its file.
    fn replace_text(&mut self, no: DrawerNo, text: Option<&str>) -> Result<()> {
        let Some(old) = self.drawer_by_no(no)? else { return Ok(()) };
        let text = text.unwrap_or(&old.text);
        self.rewrite_drawer(&old, text, &embed::cut(text, None))
    }

    fn sweep_row(&mut self, table: &Table, key: &Key, gate: &Gate) -> Result<()> {
        let found = self.one(&table.select(&table.key_is("=")), &key[..], |row| table.change_of(row, gate))?;
        let Some((_, values)) = found.filter(|(_, values)| !values.is_empty()) else { return Ok(()) };
        let names = Vec::from_iter(values.iter().map(|(at, _)| table.columns[*at].0.as_str()));
        let no = rowid(key).unwrap_or_default();
        if table.name == "rooms" && self.merge_room(no, gate)? {
            return Ok(());
        }
        let (name, this_row) = (&table.name, table.key_is("="));
        let sql = format!("UPDATE \"{name}\" SET {} = ? WHERE {this_row}", names.join(" = ?, "));
        let values = Vec::from_iter(values.into_iter().map(|(_, value)| Value::from(value)).chain(key.iter().cloned()));
        if !self.run_unless_taken(&sql, &values[..])? {
            // Where two rows have become the same, one is enough.
            return match name.as_str() {
                "drawers" => self.remove_drawer(no),
                _ => self.run(&format!("DELETE FROM \"{name}\" WHERE {this_row}"), &key[..]).map(drop),
            };
        }
        self.recompute(&table.name, no, names.contains(&"\"speaker\""))
    }

    /// Brings in step whatever is computed from the row's text.
    fn recompute(&mut self, table: &str, no: i64, has_new_speaker: bool) -> Result<()> {
        let text_of = |sql| self.the(sql, [no], first::<String>);
        match table {
            "drawers" => {
                let handle = ids::handle(&text_of("SELECT id FROM drawers WHERE no = ?1")?);
                self.run("UPDATE drawers SET handle = ?2 WHERE no = ?1", [no, handle])?;
                self.changed.insert(no);
                if has_new_speaker {
                    self.replace_text(no, None)?;
                }
            }
            "sources" => self.touch_source(no)?,
            "artifacts" => {
                let sha256 = ids::sha256_hex(text_of("SELECT content FROM artifacts WHERE rowid = ?1")?);
                self.run("UPDATE artifacts SET sha256 = ?2 WHERE rowid = ?1", params![no, sha256])?;
            }
            "tunnels" => self.renew_tunnel_id(no)?,
            _ => {}
        }
        Ok(())
    }

    /// If the room's new name is taken, moves everything there and says so.
    fn merge_room(&mut self, no: i64, gate: &Gate) -> Result<bool> {
        let (wing, room): (String, String) = self.the("SELECT wing, room FROM rooms WHERE no = ?1", [no], pair)?;
        let sql = "SELECT no FROM rooms WHERE wing = ?1 AND room = ?2";
        let Some(other) = self.one(sql, [gate.name(&wing), gate.name(&room)], first)? else { return Ok(false) };
        let moved: Vec<DrawerNo> =
            self.all("UPDATE drawers SET room = ?2 WHERE room = ?1 RETURNING no", [no, other], first)?;
        self.changed.extend(moved);
        self.run("UPDATE sources SET room = ?2 WHERE room = ?1", [no, other])?;
        self.run("DELETE FROM rooms WHERE no = ?1", [no]).map(|_| true)
    }

    fn renew_tunnel_id(&self, rowid: i64) -> Result<()> {
        use crate::graph::{Tunnel, TunnelEnd, TunnelKind};
        let sql = "SELECT source_wing, source_room, target_wing, target_room FROM tunnels WHERE rowid = ?1";
        let read = |row: &Row<'_>| Ok([row.get(0)?, row.get(1)?, row.get(2)?, row.get(3)?]);
        let [a, b, c, d]: [String; 4] = self.the(sql, [rowid], read)?;
        let (source, target) = (TunnelEnd::new(&a, &b), TunnelEnd::new(&c, &d));
        let id = Tunnel::new(source, target, String::new(), TunnelKind::Explicit, Default::default()).id();
        self.run("DELETE FROM tunnels WHERE id = ?2 AND rowid <> ?1", params![rowid, id])?;
        self.run("UPDATE tunnels SET id = ?2 WHERE rowid = ?1", params![rowid, id]).map(drop)
    }
}
