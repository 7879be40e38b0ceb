//! The store's side of `forget`: the record of forgotten strings, and the list of work that is not finished.

mod arrivals;
mod columns;
mod drawers;
mod log;
mod sweep;
#[cfg(test)]
mod tests;

use std::collections::HashSet;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};

pub(super) use self::drawers::Buried;
pub(crate) use self::drawers::Selection;
use super::{Snapshot, Store, Transaction, first, pair, params};
use crate::drawer::DrawerNo;
use crate::error::Result;
use crate::forget::{Forgotten, Gate};

/// The gates that this process's writers hold.
pub(super) struct Gates {
    masks_secrets: bool,
    held: Mutex<Vec<Weak<Gate>>>,
}

impl Gates {
    pub fn new(masks_secrets: bool) -> Self {
        Self { masks_secrets, held: Mutex::default() }
    }

    fn held(&self) -> MutexGuard<'_, Vec<Weak<Gate>>> {
        let mut held = self.held.lock().unwrap_or_else(PoisonError::into_inner);
        held.retain(|gate| gate.strong_count() > 0);
        held
    }
}

/// What has yet to be cleared from every file.
pub(crate) struct Unfinished {
    last: i64,
    /// The forgotten strings may be anywhere.
    pub has_strings: bool,
    pub drawers: HashSet<DrawerNo>,
    pub sources: HashSet<i64>,
}

impl Store {
    pub fn gate(&self) -> Result<Arc<Gate>> {
        let records = if self.exists() { self.snapshot()?.forgotten()? } else { Vec::new() };
        let gate = Arc::new(Gate::new(records, self.gates.masks_secrets));
        self.gates.held().push(Arc::downgrade(&gate));
        Ok(gate)
    }

    /// From this commit on the strings are kept out, and their sweep is owed.
    pub fn forget_strings(&self, strings: &[String]) -> Result<()> {
        let tx = self.begin()?;
        let key = tx
            .one("SELECT key FROM forgotten ORDER BY no LIMIT 1", [], first)?
            .unwrap_or_else(crate::ids::random_bytes);
        tx.record_write("forget_text", "")?;
        tx.record_forgotten(&Vec::from_iter(strings.iter().map(|string| Forgotten::of(string, key))))?;
        tx.owe_sweep()?;
        tx.commit()
    }

    /// Returns how many were new.
    pub fn adopt_forgotten(&self, records: &[Forgotten]) -> Result<u64> {
        let tx = self.begin()?;
        let new = tx.record_forgotten(records)?;
        if new > 0 {
            tx.owe_sweep()?;
        }
        tx.commit().map(|()| new)
    }

    pub fn conclude_forgetting(&self, finished: &Unfinished) -> Result<()> {
        let tx = self.begin()?;
        tx.run("DELETE FROM forgetting WHERE no <= ?1", [finished.last])?;
        tx.run("UPDATE palace SET forgets = forgets + 1", [])?;
        tx.commit()
    }

    /// Even those that the backlog might have used: any may be of an earlier wording of what is forgotten.
    pub fn drop_loose_vectors(&self) -> Result<()> {
        loop {
            let tx = self.begin()?;
            let sql = "DELETE FROM loose_vectors WHERE vector IN (SELECT vector FROM loose_vectors LIMIT 1000)
                       RETURNING vector";
            let loose = tx.all(sql, [], first)?;
            if loose.is_empty() {
                return Ok(());
            }
            tx.drop_vectors_if_unused(&loose)?;
            tx.commit_and_pause()?;
        }
    }
}

impl Snapshot<'_> {
    /// Oldest first.
    pub fn forgotten(&self) -> Result<Vec<Forgotten>> {
        self.all("SELECT key, length, hint, digest FROM forgotten ORDER BY no", [], |row| {
            Ok(Forgotten { key: row.get(0)?, length: row.get(1)?, hint: row.get(2)?, digest: row.get(3)? })
        })
    }

    /// How many forgets have been finished.
    pub fn forgets(&self) -> Result<u64> {
        self.count("SELECT forgets FROM palace", [])
    }

    pub fn unfinished_forgetting(&self) -> Result<Option<Unfinished>> {
        let rows: Vec<(i64, Option<DrawerNo>, Option<i64>)> =
            self.all("SELECT no, drawer, source FROM forgetting ORDER BY no", [], |row| {
                Ok((row.get(0)?, row.get(1)?, row.get(2)?))
            })?;
        Ok(rows.last().map(|&(last, ..)| Unfinished {
            last,
            has_strings: rows.iter().any(|row| row.1.is_none()),
            drawers: rows.iter().filter_map(|row| row.1).collect(),
            sources: rows.iter().filter_map(|row| row.2).collect(),
        }))
    }

    /// The next drawers' texts, in the order of filing.
    pub fn texts_after(&self, no: DrawerNo, most: usize) -> Result<Vec<(DrawerNo, String)>> {
        self.all("SELECT no, text FROM drawers WHERE no > ?1 ORDER BY no LIMIT ?2", [no, most as i64], pair)
    }
}

impl Transaction<'_> {
    /// For text that needs no cutting or embedding, and so can pass inside the transaction.
    pub(super) fn gate(&self) -> Result<Gate> {
        Ok(Gate::new(self.forgotten()?, self.store.gates.masks_secrets))
    }

    /// Runs at every commit. What passed a gate from before the latest forget may hold the string.
    pub(super) fn check_gates(&self) -> Result<()> {
        let oldest = self.store.gates.held().iter().filter_map(Weak::upgrade).map(|gate| gate.known).min();
        match oldest {
            Some(known) if known < self.count("SELECT count(*) FROM forgotten", [])? => self.owe_sweep(),
            _ => Ok(()),
        }
    }

    fn owe_sweep(&self) -> Result<()> {
        self.run("INSERT INTO forgetting (drawer) VALUES (NULL)", []).map(drop)
    }

    fn record_forgotten(&self, records: &[Forgotten]) -> Result<u64> {
        let sql = "INSERT OR IGNORE INTO forgotten (key, length, hint, digest) VALUES (?1, ?2, ?3, ?4)";
        let insert = |new: &Forgotten| Ok(self.run(sql, params![new.key, new.length, new.hint, new.digest])? as u64);
        records.iter().map(insert).sum()
    }

    fn commit_and_pause(self) -> Result<()> {
        self.commit().map(|()| std::thread::sleep(super::mined::PAUSE_FOR_OTHERS))
    }
}
