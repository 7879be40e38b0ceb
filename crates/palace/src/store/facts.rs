//! Facts and the entities that they name.

use rusqlite::{Row, params};

use super::{Snapshot, Store, first};
use crate::error::Result;
use crate::knowledge::{Direction, Fact, entity_key};

/// `SELECT` the columns that [`read_fact`] expects from the fact `f`, then `$rest`.
macro_rules! select_facts {
    ($rest:literal) => {
        concat!(
            "SELECT f.id, coalesce(s.name, f.subject), f.predicate, coalesce(o.name, f.object), f.valid_from, f.valid_to,
                    f.confidence, f.source_closet, f.source_file, f.source_drawer
             FROM facts f LEFT JOIN entities s ON s.key = f.subject LEFT JOIN entities o ON o.key = f.object ",
            $rest
        )
    };
}

fn read_fact(row: &Row<'_>) -> rusqlite::Result<Fact> {
    Ok(Fact {
        id: row.get(0)?,
        subject: row.get(1)?,
        predicate: row.get(2)?,
        object: row.get(3)?,
        valid_from: row.get(4)?,
        valid_to: row.get(5)?,
        confidence: row.get(6)?,
        source_closet: row.get(7)?,
        source_file: row.get(8)?,
        source_drawer: row.get(9)?,
    })
}

impl Store {
    /// An open fact is the same as another open one; an ended fact, only as one with the very same span.
    pub fn add_fact(&self, fact: &Fact) -> Result<Fact> {
        let tx = self.begin()?;
        let (subject, object) = (entity_key(&fact.subject), entity_key(&fact.object));
        let same = tx.one(
            select_facts!(
                "WHERE f.subject = ?1 AND f.predicate = ?2 AND f.object = ?3 AND f.valid_to IS ?5
                 AND (?5 IS NULL OR f.valid_from IS ?4)"
            ),
            params![subject, fact.predicate, object, fact.valid_from, fact.valid_to],
            read_fact,
        )?;
        if let Some(same) = same {
            return Ok(same);
        }
        for (key, name) in [(&subject, &fact.subject), (&object, &fact.object)] {
            tx.run("INSERT OR IGNORE INTO entities (key, name) VALUES (?1, ?2)", [key, name])?;
        }
        tx.run(
            "INSERT INTO facts (id, subject, predicate, object, valid_from, valid_to, confidence, source_closet,
                                source_file, source_drawer, filed_at, clock)
             VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10, ?11, ?12)",
            params![
                fact.id,
                subject,
                fact.predicate,
                object,
                fact.valid_from,
                fact.valid_to,
                fact.confidence,
                fact.source_closet,
                fact.source_file,
                fact.source_drawer,
                tx.now,
                tx.tick()?
            ],
        )?;
        tx.commit()?;
        Ok(fact.clone())
    }
}

impl Snapshot<'_> {
    /// In the order in which they were added.
    pub fn facts_of(&self, entity: &str, direction: Direction) -> Result<Vec<Fact>> {
        let sql = match direction {
            Direction::Outgoing => select_facts!("WHERE f.subject = ?1 ORDER BY f.rowid"),
            Direction::Incoming => select_facts!("WHERE f.object = ?1 ORDER BY f.rowid"),
        };
        self.all(sql, [entity], read_fact)
    }

    pub fn has_entity(&self, key: &str) -> Result<bool> {
        Ok(self.one("SELECT 1 FROM entities WHERE key = ?1", [key], first::<i64>)?.is_some())
    }

    /// The keys and names of other entities whose keys have `key` as whole words.
    pub fn entities_containing(&self, key: &str, most: usize) -> Result<Vec<(String, String)>> {
        self.all(
            "SELECT key, name FROM entities WHERE key <> ?1 AND instr('_' || key || '_', '_' || ?1 || '_') ORDER BY key LIMIT ?2",
            params![key, most as i64],
            |row| Ok((row.get(0)?, row.get(1)?)),
        )
    }
}
