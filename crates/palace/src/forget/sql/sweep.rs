//! Taking forgotten strings out of every row. Rows are sought in snapshots and rewritten in short
//! transactions.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use model::redact::{Clean, Redactor};
use model::{DrawerRowId, Job, Kind, Result, ids};
use rusqlite::types::{Value, ValueRef};
use store::schema::Treatment;
use store::sql::{Lookup, Read, Row, Storable, first, pair};
use store::{DRAWER_TEXT, Snapshot, Store, Transaction, params, read_text, values};

use super::columns::{DRAWER_WRITTEN_AT, Table, tables_with_text};
use crate::{embed, removal};

const ROWS_PER_SNAPSHOT: usize = 2000;

const ROWS_PER_COMMIT: usize = 200;

/// Where the strings are, or were.
#[derive(Debug, Default)]
pub(crate) struct Swept {
    pub drawers: BTreeSet<DrawerRowId>,
    /// Other rows, by table.
    pub rows: BTreeMap<String, u64>,
    /// How many drawers the wider redactor would take more out of.
    pub only_wider: u64,
}

/// Drawers that are read together.
#[derive(Clone, Copy)]
enum Run {
    /// The sections of one source.
    File(i64),
    One(DrawerRowId),
}

type Key = Vec<Value>;

/// A row's key, and the new value of each column, by its place in the table's list, that is to
/// change.
type Change = (Key, Vec<(usize, Option<Clean<String>>)>);

/// Finds the redactor's strings everywhere and, with `apply`, takes them out. A `wider` redactor
/// finds all that it does, and what that finds besides is counted.
pub(crate) fn sweep(
    store: &Store,
    redactor: &Redactor,
    wider: Option<&Redactor>,
    apply: bool,
    job: &Job<'_>,
) -> Result<Swept> {
    let mut swept = Swept::default();
    for runs in runs_with_strings(store, redactor, wider, &mut swept, job)?
        .chunks(ROWS_PER_COMMIT)
        .filter(|_| apply)
    {
        job.proceed()?;
        let mut tx = store.begin()?;
        for &run in runs {
            for (row_id, text) in redacted_texts(&tx, run, redactor)? {
                removal::drop_title_if_cut_short(&mut tx, row_id, &text, redactor)?;
                replace_text(&mut tx, row_id, Some(text.as_deref()))?;
            }
        }
        tx.commit_and_pause()?;
    }
    let tables = tables_with_text(&store.snapshot()?)?;
    for table in &tables {
        let keys = keys_with_strings(store, table, redactor, job)?;
        if table.name == "drawers" {
            swept
                .drawers
                .extend(keys.iter().filter_map(|key| rowid(key)));
        } else if !keys.is_empty() {
            swept.rows.insert(table.name.clone(), keys.len() as u64);
        }
        for keys in keys.chunks(ROWS_PER_COMMIT).filter(|_| apply) {
            job.proceed()?;
            let mut tx = store.begin()?;
            keys.iter()
                .try_for_each(|key| sweep_row(&mut tx, table, key, redactor))?;
            tx.commit_and_pause()?;
        }
    }
    Ok(swept)
}

/// Finds the runs of drawers whose texts have a string, and adds those drawers to `swept`.
fn runs_with_strings(
    store: &Store,
    redactor: &Redactor,
    wider: Option<&Redactor>,
    swept: &mut Swept,
    job: &Job<'_>,
) -> Result<Vec<Run>> {
    let widest = wider.unwrap_or(redactor).at(Timestamp::MIN);
    let mut runs = Vec::new();
    let mut files = BTreeSet::new();
    let mut last = 0;
    loop {
        job.proceed()?;
        let snapshot = store.snapshot()?;
        let sql = format!(
            "SELECT no, CASE kind WHEN ?3 THEN source END, {DRAWER_TEXT} FROM drawers d
             WHERE no > ?1 ORDER BY no LIMIT ?2"
        );
        let rows = snapshot.query_all(
            &sql,
            params![last, ROWS_PER_SNAPSHOT as i64, Kind::Section as u8],
            |row| {
                let file: Option<i64> = row.get(1)?;
                let has_string =
                    file.is_none() && widest.text(&read_text(row, 2)?).changed().is_some();
                Ok((row.get(0)?, file, has_string))
            },
        )?;
        let Some(&(end, ..)) = rows.last() else {
            return Ok(runs);
        };
        last = end;
        for (row_id, file, has_string) in rows {
            let run = match file {
                Some(source) if files.insert(source) => Run::File(source),
                None if has_string => Run::One(row_id),
                _ => continue,
            };
            let most = redacted_texts(&snapshot, run, wider.unwrap_or(redactor))?;
            let changed = if wider.is_some() && !most.is_empty() {
                let changed = redacted_texts(&snapshot, run, redactor)?;
                swept.only_wider += most.iter().filter(|it| !changed.contains(it)).count() as u64;
                changed
            } else {
                most
            };
            if !changed.is_empty() {
                runs.push(run);
            }
            swept
                .drawers
                .extend(changed.into_iter().map(|(row_id, _)| row_id));
        }
    }
}

/// Finds the keys of a table's rows that have a string.
fn keys_with_strings(
    store: &Store,
    table: &Table,
    redactor: &Redactor,
    job: &Job<'_>,
) -> Result<Vec<Key>> {
    let key = table.key.join(", ");
    let mut keys = Vec::new();
    let mut last = Key::new();
    loop {
        job.proceed()?;
        let after = if last.is_empty() {
            "TRUE".to_owned()
        } else {
            table.key_is(">")
        };
        let sql = table.select(&format!("{after} ORDER BY {key} LIMIT {ROWS_PER_SNAPSHOT}"));
        let rows = store
            .snapshot()?
            .query_all(&sql, &last[..], |row| table.change_of(row, redactor))?;
        let Some((end, _)) = rows.last() else {
            return Ok(keys);
        };
        last = end.clone();
        keys.extend(
            rows.into_iter()
                .filter(|(_, values)| !values.is_empty())
                .map(|(key, _)| key),
        );
    }
}

fn rowid(key: &[Value]) -> Option<i64> {
    if let [Value::Integer(row_id)] = key {
        Some(*row_id)
    } else {
        None
    }
}

impl Table {
    fn key_is(&self, comparison: &str) -> String {
        format!(
            "({}) {comparison} ({})",
            self.key.join(", "),
            vec!["?"; self.key.len()].join(", ")
        )
    }

    fn select(&self, condition: &str) -> String {
        let columns = Vec::from_iter(
            self.key
                .iter()
                .chain(self.columns.iter().map(|(name, _)| name))
                .cloned(),
        );
        format!(
            "SELECT {}, {} FROM \"{}\" WHERE {condition}",
            columns.join(", "),
            self.written_at,
            self.name
        )
    }

    fn change_of(&self, row: &Row<'_>, redactor: &Redactor) -> Read<Change> {
        let redactor = &redactor.at(time_in(row, self.key.len() + self.columns.len())?);
        let mut values = Vec::new();
        for (at, (_, treatment)) in self.columns.iter().enumerate() {
            let old = row.get_ref(self.key.len() + at)?.as_str().ok();
            let new = old.and_then(|old| treatment.redacted(redactor, old));
            values.extend(new.map(|new| (at, (*treatment != Treatment::Bookmark).then_some(new))));
        }
        Ok((
            (0..self.key.len())
                .map(|at| row.get(at))
                .collect::<Result<_, _>>()?,
            values,
        ))
    }
}

/// Returns the new texts of the drawers in `run` that the redactor changes.
fn redacted_texts(
    snapshot: &Snapshot<'_>,
    run: Run,
    redactor: &Redactor,
) -> Result<Vec<(DrawerRowId, Clean<String>)>> {
    let (condition, row_id) = match run {
        Run::File(source) => ("source = ?1 AND kind = 2 ORDER BY position", source),
        Run::One(row_id) => ("no = ?1", row_id),
    };
    let sql =
        format!("SELECT no, {DRAWER_TEXT}, {DRAWER_WRITTEN_AT} FROM drawers d WHERE {condition}");
    let read = |row: &Row<'_>| {
        Ok((
            row.get(0)?,
            read_text(row, 1)?.into_owned(),
            time_in(row, 3)?,
        ))
    };
    let rows = snapshot.query_all(&sql, [row_id], read)?;
    let mut changed = Vec::new();
    for rows in rows.chunk_by(|a, b| redactor.is_alike_at(a.2, b.2)) {
        let texts = Vec::from_iter(rows.iter().map(|(_, text, _)| text.as_str()));
        for ((row_id, ..), text) in rows.iter().zip(redactor.at(rows[0].2).sections(&texts)) {
            changed.extend(text.changed().map(|text| (*row_id, text)));
        }
    }
    Ok(changed)
}

/// Reads a time that is stored as microseconds or as text. No time at all is the latest.
fn time_in(row: &Row<'_>, column: usize) -> Read<Timestamp> {
    let time = match row.get_ref(column)? {
        ValueRef::Integer(micros) => Timestamp::from_microsecond(micros).ok(),
        other => other.as_str().ok().and_then(|text| text.parse().ok()),
    };
    Ok(time.unwrap_or(Timestamp::MAX))
}

/// Rewrites a drawer with `text`, or with its own text, and either way drops its vectors. It does
/// not count as edited, so a section still follows its file.
fn replace_text(
    tx: &mut Transaction<'_>,
    row_id: DrawerRowId,
    text: Option<Clean<&str>>,
) -> Result<()> {
    let Some(old) = tx.drawer_by_row_id(row_id)? else {
        return Ok(());
    };
    let text = text.unwrap_or(Clean::stored(&old.text));
    tx.rewrite_drawer(&old, text, &embed::cut(&text, None))
}

/// Takes the strings out of one row's columns.
fn sweep_row(
    tx: &mut Transaction<'_>,
    table: &Table,
    key: &Key,
    redactor: &Redactor,
) -> Result<()> {
    let found = tx.query_opt(&table.select(&table.key_is("=")), &key[..], |row| {
        table.change_of(row, redactor)
    })?;
    let Some((_, values)) = found.filter(|(_, values)| !values.is_empty()) else {
        return Ok(());
    };
    let names = Vec::from_iter(values.iter().map(|(at, _)| table.columns[*at].0.as_str()));
    let row_id = rowid(key).unwrap_or_default();
    if table.name == "rooms" && merge_room(tx, row_id, redactor)? {
        return Ok(());
    }
    let name = &table.name;
    let this_row = table.key_is("=");
    let sql = format!(
        "UPDATE \"{name}\" SET {} = ? WHERE {this_row}",
        names.join(" = ?, ")
    );
    let key = Vec::from_iter(key.iter().map(Lookup));
    let values = values.iter().map(|(_, value)| value as &dyn Storable);
    let values = Vec::from_iter(values.chain(key.iter().map(|part| part as &dyn Storable)));
    if !tx.execute_unless_taken(&sql, &values[..])? {
        // Where two rows have become the same, one is enough.
        return match name.as_str() {
            "drawers" => tx.remove_drawer(row_id),
            _ => tx
                .execute(
                    &format!("DELETE FROM \"{name}\" WHERE {this_row}"),
                    &key[..],
                )
                .map(drop),
        };
    }
    recompute(tx, &table.name, row_id, names.contains(&"\"speaker\""))
}

/// Brings in step whatever is computed from the row's text.
fn recompute(
    tx: &mut Transaction<'_>,
    table: &str,
    row_id: i64,
    has_new_speaker: bool,
) -> Result<()> {
    let text_of = |sql| tx.query_one(sql, [row_id], first::<String>);
    match table {
        "drawers" => {
            let handle = ids::handle(&text_of("SELECT id FROM drawers WHERE no = ?1")?);
            tx.execute(
                "UPDATE drawers SET handle = ?2 WHERE no = ?1",
                [row_id, handle],
            )?;
            tx.changed.insert(row_id);
            if has_new_speaker {
                replace_text(tx, row_id, None)?;
            }
        }
        "sources" => tx.touch_source(row_id)?,
        "artifacts" => {
            let sha256 =
                ids::sha256_hex(text_of("SELECT content FROM artifacts WHERE rowid = ?1")?);
            tx.execute(
                "UPDATE artifacts SET sha256 = ?2 WHERE rowid = ?1",
                values![row_id, Clean::generated(sha256)],
            )?;
        }
        "tunnels" => renew_tunnel_id(tx, row_id)?,
        _ => {}
    }
    Ok(())
}

/// Moves everything to the room that already has this room's redacted name, if there is one.
/// Returns whether it did.
fn merge_room(tx: &mut Transaction<'_>, row_id: i64, redactor: &Redactor) -> Result<bool> {
    let (wing, room): (String, String) =
        tx.query_one("SELECT wing, room FROM rooms WHERE no = ?1", [row_id], pair)?;
    let sql = "SELECT no FROM rooms WHERE wing = ?1 AND room = ?2";
    let Some(other) = tx.query_opt(sql, [redactor.name(&wing), redactor.name(&room)], first)?
    else {
        return Ok(false);
    };
    let moved: Vec<DrawerRowId> = tx.execute_returning(
        "UPDATE drawers SET room = ?2 WHERE room = ?1 RETURNING no",
        [row_id, other],
        first,
    )?;
    tx.changed.extend(moved);
    tx.execute(
        "UPDATE sources SET room = ?2 WHERE room = ?1",
        [row_id, other],
    )?;
    tx.execute("DELETE FROM rooms WHERE no = ?1", [row_id])
        .map(|_| true)
}

/// Recomputes a tunnel's id after its ends have changed, and deletes any other tunnel with that id.
fn renew_tunnel_id(tx: &Transaction<'_>, rowid: i64) -> Result<()> {
    use crate::links::{Tunnel, TunnelEnd, TunnelKind};
    let sql =
        "SELECT source_wing, source_room, target_wing, target_room FROM tunnels WHERE rowid = ?1";
    let read = |row: &Row<'_>| Ok([row.get(0)?, row.get(1)?, row.get(2)?, row.get(3)?]);
    let [a, b, c, d]: [String; 4] = tx.query_one(sql, [rowid], read)?;
    let source = TunnelEnd::new(&a, &b);
    let target = TunnelEnd::new(&c, &d);
    let id = Tunnel::new(
        source,
        target,
        String::new(),
        TunnelKind::Explicit,
        Default::default(),
    )
    .id();
    tx.execute(
        "DELETE FROM tunnels WHERE id = ?2 AND rowid <> ?1",
        values![rowid, Clean::generated(&id)],
    )?;
    tx.execute(
        "UPDATE tunnels SET id = ?2 WHERE rowid = ?1",
        values![rowid, Clean::generated(&id)],
    )
    .map(drop)
}
