//! Checking the whole database.

use super::rows::{read_drawer, select_drawers};
use super::{Snapshot, first};
use crate::error::{Error, Result};

impl Snapshot<'_> {
    /// Reads every page and every drawer. Fails with [`Error::Damaged`] at the first fault.
    pub fn verify(&self) -> Result<()> {
        // PostgreSQL checks its own pages as it reads them.
        if !self.is_remote() {
            let verdict: String = self.the("PRAGMA integrity_check(1)", [], first)?;
            if verdict != "ok" {
                return Err(Error::Damaged(verdict.lines().last().unwrap_or_default().to_owned()));
            }
        }
        let (sql, mut last, mut read) = (select_drawers!("WHERE d.no > ?1 ORDER BY d.no LIMIT 4096"), 0, 0);
        while let nos @ [.., end] = &self.all(sql, [last], |row| Ok(read_drawer(row)?.no))?[..] {
            (last, read) = (*end, read + nos.len() as u64);
        }
        let counted: u64 = self.rooms()?.iter().map(|room| room.drawers).sum();
        if read != counted {
            return Err(Error::Damaged(format!("it holds {read} drawers and has counted {counted}")));
        }
        self.models()?;
        self.last_change().map(drop)
    }
}
