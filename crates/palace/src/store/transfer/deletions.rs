//! Merging what was deleted and what was forgotten.
//!
//! A deletion beats every state of a drawer but those that were added in spite of it, which name it in `revives`.

use super::merge::Fate;
use super::tables::Table;
use crate::drawer::{DrawerNo, Kind};
use crate::embed;
use crate::error::Result;
use crate::store::forget::Buried;
use crate::store::{Snapshot, Transaction, first, pair, params};
use crate::transfer::Tally;
use crate::transfer::record::{Clock, Drawer, Forgotten, Tombstone};

/// All that a palace knows of what it has forgotten.
#[derive(Default, PartialEq)]
pub(crate) struct Forgetting {
    pub strings: Vec<Forgotten>,
    pub tombstones: Vec<Tombstone>,
}

impl Snapshot<'_> {
    pub fn forgetting(&self) -> Result<Forgetting> {
        let tombstones = self.all(&Tombstone::select("WHERE forgotten ORDER BY id"), [], Tombstone::read)?;
        Ok(Forgetting { strings: self.forgotten_in_order()?, tombstones })
    }

    pub(super) fn forgotten_in_order(&self) -> Result<Vec<Forgotten>> {
        let mut strings = self.forgotten()?;
        strings.sort();
        Ok(strings)
    }
}

impl Transaction<'_> {
    pub(super) fn merge_tombstone(&mut self, new: &Tombstone, tally: &mut Tally) -> Result<Fate> {
        let sql = "SELECT no, coalesce(revives >= ?2, FALSE) FROM drawers WHERE id = ?1";
        match self.one(sql, params![new.id, new.clock], pair)? {
            Some((_, true)) => return Ok(Fate::Present),
            Some((no, false)) => self.take_away(no, new.forgotten, tally)?,
            None => {}
        }
        self.observe(&new.clock.0)?;
        let kept = match self.row_like(new)? {
            Some(old) => {
                Tombstone { clock: old.clock.max(new.clock.clone()), forgotten: old.forgotten || new.forgotten, ..old }
            }
            None => new.clone(),
        };
        let fate = self.put_if(&kept, |old| *old != kept)?;
        self.drop_spent_rivals(&new.id, tally).map(|()| fate)
    }

    /// A tombstone names a forgotten source or title by a hash, so every source is asked.
    pub(super) fn clear_buried_sources(&mut self, tally: &mut Tally) -> Result<()> {
        let sql = "SELECT no, key, title NOTNULL FROM sources WHERE kind IN ('document', 'conversation')";
        let sources: Vec<(i64, String, bool)> = self.all(sql, [], |row| Ok((row.get(0)?, row.get(1)?, row.get(2)?)))?;
        for (source, key, has_title) in sources {
            if self.is_part_buried(Buried::Source, &key)? {
                for no in self.all("SELECT no FROM drawers WHERE source = ?1", [source], first)? {
                    self.take_away(no, true, tally)?;
                }
                self.run("DELETE FROM shared_turns WHERE source = ?1", [source])?;
                self.run("DELETE FROM sources WHERE no = ?1 AND kind = 'conversation'", [source])?;
            } else if has_title && self.is_part_buried(Buried::Title, &key)? {
                self.run("UPDATE sources SET title = NULL WHERE no = ?1", [source])?;
                self.run("INSERT INTO forgetting (drawer, source) VALUES (0, ?1)", [source])?;
                self.touch_source(source)?;
            }
        }
        Ok(())
    }

    /// Takes forgotten lines out of what was mined. False if nothing of it, or of its source, is to be stored.
    pub(super) fn leave_out_buried(&self, drawer: &mut Drawer) -> Result<bool> {
        let Some(source) = &drawer.source else { return Ok(true) };
        if self.is_part_buried(Buried::Source, source)? {
            return Ok(false);
        }
        if drawer.clock.is_none()
            && self.is_part_buried(Buried::Lines, source)?
            && let Some(text) = self.without_buried_lines(source, &drawer.text)?
        {
            drawer.text = text;
            drawer.set_ranges(&embed::cut(&drawer.text, None));
            return Ok(!drawer.text.is_empty());
        }
        Ok(true)
    }

    pub(super) fn is_deleted(&self, id: &str, revives: Option<&Clock>) -> Result<bool> {
        let sql = "SELECT 1 FROM tombstones WHERE id = ?1 AND clock > coalesce(?2, '')";
        Ok(self.one(sql, params![id, revives], first::<i64>)?.is_some())
    }

    pub(super) fn is_forgotten(&self, id: &str) -> Result<bool> {
        Ok(self.one("SELECT 1 FROM tombstones WHERE id = ?1 AND forgotten", [id], first::<i64>)?.is_some())
    }

    /// For one that is forgotten, clearing its bytes from every file is then owed.
    pub(super) fn take_away(&mut self, no: DrawerNo, is_forgotten: bool, tally: &mut Tally) -> Result<()> {
        if is_forgotten {
            self.run("INSERT INTO forgetting (drawer) VALUES (?1)", [no])?;
            let task = self.drawer_by_no(no)?.filter(|drawer| drawer.kind == Kind::Task);
            task.iter().try_for_each(|task| self.empty_request(task))?;
        }
        let vectors = self.vectors_of(no)?;
        self.remove_drawer(no)?;
        tally.removed += 1;
        self.drop_vectors_if_unused(&vectors)
    }
}
