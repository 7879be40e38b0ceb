//! The SQL of forgetting: the record of forgotten strings, and the list of work that is not
//! finished.

mod columns;
mod drawers;
mod selection;
mod sweep;

use std::collections::{BTreeSet, HashMap, HashSet};

use jiff::Timestamp;
use model::redact::{Clean, Forgotten};
use model::{DrawerRowId, Result, ids};
use store::sql::{first, pair};
use store::{DRAWER_TEXT, Snapshot, Store, Transaction, read_numbered_text, values};

pub(crate) use self::drawers::{
    facts_citing, forget_drawers, originals, remove_emptied_sources, remove_forgotten_drawers,
};
pub(crate) use self::selection::{Selection, source_with_key, sources_under};
pub(crate) use self::sweep::sweep;
use super::target::{SHARED_KEY, Strings};

/// What has yet to be cleared from every file.
pub(crate) struct Unfinished {
    /// The last row of the list of work that this covers.
    last: i64,
    /// Whether forgotten strings may still be anywhere.
    pub has_strings: bool,
    pub drawers: HashSet<DrawerRowId>,
    pub sources: HashSet<i64>,
}

/// Records that the strings are forgotten. From this commit on the strings are kept out, and their
/// sweep is owed. One that is kept out of longer words already stays so.
pub(super) fn forget_strings(store: &Store, strings: &Strings) -> Result<()> {
    let tx = store.begin()?;
    let known = tx.forgotten()?;
    let own_key = known.iter().map(|it| it.key).find(|key| *key != SHARED_KEY);
    let records = strings.records(own_key.unwrap_or_else(ids::random_bytes));
    let records = records.into_iter().map(|new| {
        let old = known.iter().find(|old| old.digest == new.digest);
        Forgotten {
            whole_words: new.whole_words
                && old.is_none_or(|old| old.whole_words || old.lifted_at.is_some()),
            revision: old.map_or(0, |old| old.revision.saturating_add(1)),
            ..new
        }
    });
    tx.record_write("forget_text", Clean::literal(""))?;
    record_forgotten(&tx, &Vec::from_iter(records))?;
    tx.owe_sweep()?;
    tx.commit()
}

/// Lifts the records of these strings, whichever palace made them. Returns whether any held.
pub(super) fn lift_strings(store: &Store, strings: &Strings) -> Result<bool> {
    let tx = store.begin()?;
    let mut records = tx.forgotten()?;
    records.retain(|record| {
        let is_it = |other: &Forgotten| other.digest == record.digest;
        record.lifted_at.is_none() && strings.records(record.key).iter().any(is_it)
    });
    for record in &mut records {
        record.lifted_at = Timestamp::from_microsecond(tx.now).ok();
        record.revision = record.revision.saturating_add(1);
    }
    let lifted = record_forgotten(&tx, &records)?;
    // So that replication has something to notice.
    tx.tick()?;
    tx.record_write("lift_text", Clean::literal(""))?;
    tx.commit().map(|()| lifted > 0)
}

/// Lifts those of these tombstones that hold. Returns whether any did.
pub(super) fn lift_tombstones(store: &Store, ids: &[String]) -> Result<bool> {
    let tx = store.begin()?;
    let holding = tx.tombstones_among(ids.iter().map(String::as_str))?;
    for id in &holding {
        tx.lift_tombstone(Clean::stored(id))?;
    }
    tx.commit().map(|()| !holding.is_empty())
}

/// Gives a copy of the palace the tombstones of all that the live one has forgotten.
pub(super) fn copy_forgotten_ids(live: &Snapshot<'_>, copy: &Transaction<'_>) -> Result<()> {
    let sql = "SELECT id, clock FROM tombstones WHERE forgotten AND NOT lifted";
    live.each_row(sql, [], pair, |(id, clock): (String, String)| {
        let sql = "INSERT INTO tombstones (id, clock, forgotten) VALUES (?1, ?2, TRUE)
                   ON CONFLICT (id) DO UPDATE SET clock = ?2, forgotten = TRUE, lifted = FALSE";
        copy.execute(sql, [id, clock].map(Clean::stored))?;
        Ok(())
    })
}

/// Records another palace's forgotten strings, and returns how many were new or had changed.
pub(super) fn adopt_forgotten(store: &Store, records: &[Forgotten]) -> Result<u64> {
    let tx = store.begin()?;
    let new = record_forgotten(&tx, records)?;
    if new > 0 {
        tx.owe_sweep()?;
    }
    tx.commit().map(|()| new)
}

/// Removes finished work from the list, and counts one more forget.
pub(super) fn conclude_forgetting(store: &Store, finished: &Unfinished) -> Result<()> {
    let tx = store.begin()?;
    tx.execute("DELETE FROM forgetting WHERE no <= ?1", [finished.last])?;
    tx.execute("UPDATE palace SET forgets = forgets + 1", [])?;
    tx.commit()
}

/// Returns how many forgets have been finished.
pub(super) fn forgets(snapshot: &Snapshot<'_>) -> Result<u64> {
    snapshot.count("SELECT forgets FROM palace", [])
}

/// Returns the work that forgets still owe, if there is any.
pub(crate) fn unfinished_forgetting(snapshot: &Snapshot<'_>) -> Result<Option<Unfinished>> {
    let rows: Vec<(i64, Option<DrawerRowId>, Option<i64>)> = snapshot.query_all(
        "SELECT no, drawer, source FROM forgetting ORDER BY no",
        [],
        |row| Ok((row.get(0)?, row.get(1)?, row.get(2)?)),
    )?;
    Ok(rows.last().map(|&(last, ..)| Unfinished {
        last,
        has_strings: rows.iter().any(|row| row.1.is_none()),
        drawers: rows.iter().filter_map(|row| row.1).collect(),
        sources: rows.iter().filter_map(|row| row.2).collect(),
    }))
}

/// Returns the ids of these drawers.
pub(super) fn ids_of(
    snapshot: &Snapshot<'_>,
    drawers: &BTreeSet<DrawerRowId>,
) -> Result<Vec<String>> {
    let sql = "SELECT id FROM drawers WHERE no IN (SELECT value FROM json_each(?1))";
    snapshot.query_all(sql, [&Vec::from_iter(drawers.iter().copied())[..]], first)
}

/// Returns the texts of the drawers after `row_id`, in the order of filing.
pub(super) fn texts_after(
    snapshot: &Snapshot<'_>,
    row_id: DrawerRowId,
    most: usize,
) -> Result<Vec<(DrawerRowId, String)>> {
    snapshot.query_all(
        &format!("SELECT no, {DRAWER_TEXT} FROM drawers d WHERE no > ?1 ORDER BY no LIMIT ?2"),
        [row_id, most as i64],
        read_numbered_text,
    )
}

/// Stores the records that are new, or later than those here. Returns how many those were.
fn record_forgotten(tx: &Transaction<'_>, records: &[Forgotten]) -> Result<u64> {
    let mut known =
        HashMap::<_, _>::from_iter(tx.forgotten()?.into_iter().map(|it| (it.digest, it)));
    let mut stored = 0;
    for new in records {
        if known
            .get(&new.digest)
            .is_some_and(|old| !new.supersedes(old))
        {
            continue;
        }
        tx.execute(
            "INSERT INTO forgotten (key, length, hint, digest, whole_words, lifted_at, revision)
             VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7)
             ON CONFLICT (digest) DO UPDATE SET whole_words = ?5, lifted_at = ?6, revision = ?7",
            values![
                new.key,
                new.length,
                new.hint,
                new.digest,
                new.whole_words,
                new.lifted_at.map(Timestamp::as_microsecond),
                new.revision
            ],
        )?;
        known.insert(new.digest, new.clone());
        stored += 1;
    }
    Ok(stored)
}
