//! Facts and the entities that they name.

use super::sql::Read;
use super::{Row, Snapshot, Store, Transaction, count_in, first, params};
use crate::drawer::Page;
use crate::error::{Error, Result};
use crate::knowledge::{Direction, Fact, FactStats, entity_key};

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

fn read_fact(row: &Row<'_>) -> Read<Fact> {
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
    pub fn add_fact(&self, fact: &Fact) -> Result<Fact> {
        let tx = self.begin_within_limits()?;
        let stored = tx.add_fact(fact)?;
        tx.commit()?;
        Ok(stored)
    }

    /// Ends the fact that has the triple of `like`. `None` if there is none to end.
    pub fn end_fact(&self, like: &Fact, end: &str) -> Result<Option<Fact>> {
        let tx = self.begin_within_limits()?;
        let ended = tx.end_fact(like, end)?;
        tx.commit()?;
        Ok(ended)
    }

    /// Ends each first fact when the second begins, unless it has ended meanwhile. Returns how many it ended.
    pub fn restate_facts(&self, pairs: &[(Fact, Fact)]) -> Result<u64> {
        let (tx, mut restated) = (self.begin()?, 0);
        for (old, new) in pairs {
            let sql = "UPDATE facts SET valid_to = ?2, clock = ?3 WHERE id = ?1 AND valid_to IS NULL";
            if tx.run(sql, params![old.id, new.valid_from, tx.tick()?])? > 0 {
                tx.add_fact(new)?;
                restated += 1;
            }
        }
        tx.commit().map(|()| restated)
    }

    pub fn supersede_fact(&self, old: &Fact, new: &Fact, at: &str) -> Result<(Option<Fact>, Fact)> {
        let tx = self.begin_within_limits()?;
        let facts = (tx.end_fact(old, at)?, tx.add_fact(new)?);
        tx.commit()?;
        Ok(facts)
    }
}

impl Transaction<'_> {
    fn end_fact(&self, like: &Fact, end: &str) -> Result<Option<Fact>> {
        let sql = select_facts!("WHERE f.subject = ?1 AND f.predicate = ?2 AND f.object = ?3 ORDER BY f.rowid");
        let triple = [&entity_key(&like.subject), &like.predicate, &entity_key(&like.object)];
        let facts = self.as_seen(|| self.all(sql, triple, read_fact))?;
        let mut ended = None;
        for fact in facts {
            if fact.is_ended_by(end)? {
                self.run("UPDATE facts SET valid_to = ?2, clock = ?3 WHERE id = ?1", [&fact.id, end, &self.tick()?])?;
                self.record_write("end_fact", &fact.id)?;
                ended = Some(Fact { valid_to: Some(end.to_owned()), ..fact });
            }
        }
        Ok(ended)
    }

    /// An open fact is the same as another open one; an ended fact, only as one with the very same span.
    fn add_fact(&self, fact: &Fact) -> Result<Fact> {
        let fact = &mut fact.clone();
        self.gate()?.pass_fact(fact);
        let (subject, object) = (entity_key(&fact.subject), entity_key(&fact.object));
        if let Some(id) = fact.source_drawer.as_ref().filter(|_| self.store.limit().is_some()) {
            // The fact will be seen in that drawer's wing.
            self.seen_drawer(id)?.ok_or_else(|| Error::NotFound(format!("Drawer not found: {id}")))?;
        }
        let sql = select_facts!(
            "WHERE f.subject = ?1 AND f.predicate = ?2 AND f.object = ?3 AND f.valid_to IS NOT DISTINCT FROM ?5
             AND (?5 IS NULL OR f.valid_from IS NOT DISTINCT FROM ?4)"
        );
        let like = params![subject, fact.predicate, object, fact.valid_from, fact.valid_to];
        let same = self.as_seen(|| self.one(sql, like, read_fact))?;
        if let Some(same) = same {
            return Ok(same);
        }
        for (key, name) in [(&subject, &fact.subject), (&object, &fact.object)] {
            self.run("INSERT OR IGNORE INTO entities (key, name) VALUES (?1, ?2)", [key, name])?;
        }
        self.run(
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
                self.now,
                self.tick()?
            ],
        )?;
        self.record_write("add_fact", &fact.id).map(|()| fact.clone())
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

    /// An entity's latest open facts and its last to end, up to `most` of each. It reads no others.
    pub fn latest_facts_of(&self, entity: &str, direction: Direction, most: usize) -> Result<Vec<Fact>> {
        let statements = match direction {
            Direction::Outgoing => [
                select_facts!("WHERE f.subject = ?1 AND f.valid_to IS NULL ORDER BY f.rowid DESC LIMIT ?2"),
                select_facts!("WHERE f.subject = ?1 AND f.valid_to > '' ORDER BY f.valid_to DESC LIMIT ?2"),
            ],
            Direction::Incoming => [
                select_facts!("WHERE f.object = ?1 AND f.valid_to IS NULL ORDER BY f.rowid DESC LIMIT ?2"),
                select_facts!("WHERE f.object = ?1 AND f.valid_to > '' ORDER BY f.valid_to DESC LIMIT ?2"),
            ],
        };
        let mut facts = Vec::new();
        for sql in statements {
            facts.extend(self.all(sql, params![entity, most as i64], read_fact)?);
        }
        Ok(facts)
    }

    /// Some of the facts of `subject` whose predicate begins with `start`.
    pub fn facts_by_predicate(&self, subject: &str, start: &str, most: usize) -> Result<Vec<Fact>> {
        self.all(
            select_facts!("WHERE f.subject = ?1 AND f.predicate >= ?2 AND f.predicate < ?3 LIMIT ?4"),
            params![subject, start, format!("{start}{}", char::MAX), most as i64],
            read_fact,
        )
    }

    pub fn timeline(&self, entity: Option<&str>, limit: u64, offset: u64) -> Result<Page<Fact>> {
        let (page, count) = match entity {
            Some(_) => (
                select_facts!(
                    "WHERE f.subject = ?1 OR f.object = ?1 ORDER BY f.valid_from NULLS LAST, f.id LIMIT ?2 OFFSET ?3"
                ),
                "SELECT count(*) FROM facts WHERE subject = ?1 OR object = ?1",
            ),
            None => (
                select_facts!("WHERE ?1 IS NULL ORDER BY f.valid_from NULLS LAST, f.id LIMIT ?2 OFFSET ?3"),
                "SELECT count(*) FROM facts WHERE ?1 IS NULL",
            ),
        };
        let [limit, offset] = [limit, offset].map(|number| i64::try_from(number).unwrap_or(i64::MAX));
        Ok(Page {
            items: self.all(page, params![entity, limit, offset], read_fact)?,
            total: self.count(count, [entity])?,
        })
    }

    pub fn fact_stats(&self) -> Result<FactStats> {
        let sql = "SELECT predicate, count(*) FROM facts GROUP BY predicate ORDER BY predicate";
        let predicates = self.all(sql, [], |row| Ok((row.get(0)?, count_in(row, 1)?)))?;
        Ok(FactStats {
            entities: self.count("SELECT count(*) FROM entities", [])?,
            facts: predicates.iter().map(|(_, count)| count).sum(),
            open: self.count("SELECT count(*) FROM facts WHERE valid_to IS NULL", [])?,
            predicates,
        })
    }

    /// The greatest entity key that does not sort after `text`.
    pub fn entity_at_or_before(&self, text: &str) -> Result<Option<String>> {
        self.one("SELECT key FROM entities WHERE key <= ?1 ORDER BY key DESC LIMIT 1", [text], first)
    }

    /// The key of the entity whose name begins with `word` and goes on, if there is exactly one.
    pub fn only_entity_beginning(&self, word: &str) -> Result<Option<String>> {
        // The backquote is the character after the underscore.
        let sql = "SELECT key FROM entities WHERE key > ?1 || '_' AND key < ?1 || '`' LIMIT 2";
        let mut keys: Vec<String> = self.all(sql, [word], first)?;
        Ok(keys.pop().filter(|_| keys.is_empty()))
    }

    pub fn has_entity(&self, key: &str) -> Result<bool> {
        Ok(self.one("SELECT 1 FROM entities WHERE key = ?1", [key], first::<i64>)?.is_some())
    }

    /// The keys and names of other entities whose keys have `key` as whole words.
    pub fn entities_containing(&self, key: &str, most: usize) -> Result<Vec<(String, String)>> {
        self.all(
            "SELECT key, name FROM entities WHERE key <> ?1 AND instr('_' || key || '_', '_' || ?1 || '_') > 0 ORDER BY key LIMIT ?2",
            params![key, most as i64],
            |row| Ok((row.get(0)?, row.get(1)?)),
        )
    }
}
