//! Vectors, the models that made them, and the backlog of drawers that have none yet.

use std::collections::btree_map::Entry;

use rustc_hash::FxHashMap;

use super::{Row, Snapshot, Store, Transaction, count_in, first, inside, pair, params};
use crate::drawer::DrawerNo;
use crate::embed::{Code, Embedded, TextKey};
use crate::error::{Error, Result};

/// Sums are kept in whole numbers, so adding and removing vectors in any order gives the same mean.
const SUM_UNIT: f32 = (1 << 24) as f32;

#[derive(Debug, Clone, PartialEq)]
pub(crate) struct ModelRecord {
    pub no: i64,
    pub name: String,
    pub vectors: u64,
    /// Drawers in its backlog.
    pub waiting: u64,
}

#[derive(Debug, Clone, PartialEq)]
pub(crate) struct Models {
    pub searched: ModelRecord,
    /// Takes over once it has a vector for everything.
    pub next: Option<ModelRecord>,
}

#[derive(Debug, Clone, Copy)]
pub(crate) struct Waiting {
    pub drawer: DrawerNo,
    pub bytes: u64,
}

pub(crate) struct EmbeddedDrawer {
    pub no: DrawerNo,
    /// What was embedded; the drawer may have been edited since.
    pub text: String,
    pub vectors: Embedded,
}

/// A model's sum of vectors, and how many more it has than when the transaction began.
pub(super) struct Sum {
    parts: Vec<i64>,
    added: i64,
}

impl Snapshot<'_> {
    pub fn models(&self) -> Result<Models> {
        let read = |row: &Row<'_>| {
            Ok(ModelRecord {
                no: row.get(0)?,
                name: row.get(1)?,
                vectors: count_in(row, 2)?,
                waiting: count_in(row, 3)?,
            })
        };
        Ok(Models {
            searched: self.the("SELECT no, name, vectors, waiting FROM models, palace WHERE no = model", [], read)?,
            next: self.one("SELECT no, name, vectors, waiting FROM models, palace WHERE no = next_model", [], read)?,
        })
    }

    /// The sum of the model's unit vectors. Empty until it has one.
    pub fn vector_sum(&self, model: i64) -> Result<Vec<f32>> {
        Ok(self.fixed_sum(model)?.iter().map(|&sum| sum as f32 / SUM_UNIT).collect())
    }

    fn fixed_sum(&self, model: i64) -> Result<Vec<i64>> {
        let packed: Vec<u8> = self.the("SELECT sum FROM models WHERE no = ?1", [model], first)?;
        Ok(packed.as_chunks().0.iter().map(|sum| i64::from_le_bytes(*sum)).collect())
    }

    /// A drawer's vectors in the order of its passages: all of them, or none.
    pub fn codes_of(&self, drawer: DrawerNo, model: i64) -> Result<Vec<Code>> {
        if let Some(codes) = self.ahead.borrow().codes.get(&(drawer, model)) {
            return Ok(codes.clone());
        }
        self.all(
            "SELECT code FROM passage_vectors p JOIN vectors v ON v.no = p.vector
             WHERE p.drawer = ?1 AND p.model = ?2 ORDER BY p.passage",
            [drawer, model],
            |row| row.get(0).map(Code),
        )
    }

    /// As [`Self::read_drawers_ahead`], for their vectors.
    pub fn read_codes_ahead(&self, drawers: &[DrawerNo], model: i64) -> Result<()> {
        if !self.is_remote() || drawers.is_empty() {
            return Ok(());
        }
        let mut codes: FxHashMap<_, _> = drawers.iter().map(|&no| ((no, model), Vec::new())).collect();
        let sql = "SELECT p.drawer, code FROM passage_vectors p JOIN vectors v ON v.no = p.vector
                   WHERE p.drawer IN (SELECT value FROM json_each(?1)) AND p.model = ?2 ORDER BY p.drawer, p.passage";
        for (no, code) in self.all(sql, params![drawers, model], pair)? {
            codes.entry((no, model)).or_default().push(Code(code));
        }
        self.ahead.borrow_mut().codes = codes;
        Ok(())
    }

    /// The drawers of the `most` nearest vectors, as pgvector finds them. SQLite finds none.
    pub fn nearest_drawers(&self, model: i64, query: &Code, most: u32) -> Result<Vec<DrawerNo>> {
        if !self.is_remote() {
            return Ok(Vec::new());
        }
        // It is the one statement that is meant to read a whole table. docs/teams.md says why it has no HNSW index.
        self.run("SET LOCAL enable_seqscan = on", [])?;
        let sql = "SELECT no FROM vectors WHERE model = ?1 ORDER BY code <=> ?2 LIMIT ?3";
        let vectors: Vec<i64> = self.all(sql, params![model, query, most], first)?;
        self.run("SET LOCAL enable_seqscan = off", [])?;
        let sql = "SELECT drawer FROM passage_vectors WHERE vector IN (SELECT value FROM json_each(?1)) LIMIT ?2";
        self.all(sql, params![&vectors[..], 2 * most], first)
    }

    /// As the kept counts of a model's vectors and backlog, but of what the token sees.
    pub fn seen_vectors(&self, model: &ModelRecord) -> Result<u64> {
        let sql = "SELECT count(DISTINCT vector) FROM passage_vectors WHERE model = ?1";
        self.store.limit().map_or(Ok(model.vectors), |_| self.count(sql, [model.no]))
    }

    pub fn seen_backlog(&self, model: &ModelRecord) -> Result<u64> {
        let sql = "SELECT count(*) FROM backlog WHERE model = ?1";
        self.store.limit().map_or(Ok(model.waiting), |_| self.count(sql, [model.no]))
    }

    pub fn known_code(&self, model: i64, key: &TextKey) -> Result<Option<Code>> {
        let sql = "SELECT code FROM vectors WHERE model = ?1 AND key = ?2";
        self.one(sql, params![model, key.0], |row| row.get(0).map(Code))
    }

    /// The backlog, newest first: of the sources at or under a path, or all of it.
    pub fn backlog(&self, model: i64, under: Option<&str>) -> Result<Vec<Waiting>> {
        let read = |row: &Row<'_>| Ok(Waiting { drawer: row.get(0)?, bytes: count_in(row, 1)? });
        let Some(path) = under else {
            let sql = "SELECT drawer, bytes FROM backlog WHERE model = ?1 ORDER BY said_at DESC, drawer";
            return self.all(sql, [model], read);
        };
        let (low, high) = inside(path);
        self.all(
            "SELECT b.drawer, b.bytes FROM backlog b CROSS JOIN drawers d ON d.no = b.drawer
             CROSS JOIN sources s ON s.no = d.source
             WHERE b.model = ?1 AND (s.path = ?2 OR (s.path >= ?3 AND s.path < ?4)) ORDER BY b.said_at DESC, b.drawer",
            params![model, path, low, high],
            read,
        )
    }

    pub fn is_waiting(&self, drawer: DrawerNo, model: i64) -> Result<bool> {
        Ok(self.one("SELECT 1 FROM backlog WHERE drawer = ?1 AND model = ?2", [drawer, model], first::<i64>)?.is_some())
    }

    pub(super) fn vectors_of(&self, drawer: DrawerNo) -> Result<Vec<i64>> {
        self.all("SELECT vector FROM passage_vectors WHERE drawer = ?1", [drawer], first)
    }
}

impl Store {
    pub fn add_vectors(&self, drawers: &[EmbeddedDrawer]) -> Result<()> {
        let mut tx = self.begin()?;
        for drawer in drawers {
            if tx.drawer_by_no(drawer.no)?.is_some_and(|current| current.text == drawer.text) {
                tx.attach_vectors(drawer.no, &drawer.vectors)?;
            }
        }
        tx.commit()
    }

    /// Heads for the named model, abandoning any other switch. The searched model serves until `settle_vectors`.
    pub fn switch_model(&self, name: &str) -> Result<()> {
        let tx = self.begin()?;
        let models = tx.models()?;
        if let Some(next) = &models.next {
            if next.name == name {
                return Ok(());
            }
            tx.run("UPDATE palace SET next_model = NULL", [])?;
            tx.drop_model(next.no)?;
        }
        if models.searched.name != name {
            let no = tx.insert("INSERT INTO models (name) VALUES (?1)", [name])?;
            tx.await_all_vectors(no)?;
            tx.run("UPDATE palace SET next_model = ?1", [no])?;
            if models.searched.vectors == 0 {
                tx.adopt_next_model(models.searched.no)?;
            }
        }
        tx.commit()
    }

    /// Throws away the searched model's vectors, so that all are made afresh.
    pub fn discard_vectors(&self) -> Result<()> {
        let tx = self.begin()?;
        let old = tx.models()?.searched;
        tx.drop_model(old.no)?;
        let no = tx.insert("INSERT INTO models (name) VALUES (?1)", [&old.name])?;
        tx.run("UPDATE palace SET model = ?1", [no])?;
        tx.await_all_vectors(no)?;
        tx.commit()
    }

    /// Once nothing is waiting: completes a switch of model, and removes the vectors that no passage uses.
    pub fn settle_vectors(&self) -> Result<()> {
        let is_due = |store: &Snapshot<'_>| -> Result<bool> {
            let models = store.models()?;
            let has_loose = store.one("SELECT 1 FROM loose_vectors LIMIT 1", [], first::<i64>)?.is_some();
            Ok(models.next.map_or(models.searched.waiting == 0 && has_loose, |next| next.waiting == 0))
        };
        if !is_due(&self.snapshot()?)? {
            return Ok(());
        }
        let tx = self.begin()?;
        if is_due(&tx)? {
            if let Models { searched, next: Some(_) } = tx.models()? {
                tx.adopt_next_model(searched.no)?;
            }
            tx.drop_vectors_if_unused(&tx.all("DELETE FROM loose_vectors RETURNING vector", [], first)?)?;
        }
        tx.commit()
    }
}

impl Transaction<'_> {
    pub(super) fn await_vectors(&self, drawer: DrawerNo, said_at: i64, bytes: usize) -> Result<()> {
        self.run(
            "INSERT OR FAIL INTO backlog (drawer, model, said_at, bytes) SELECT ?1, no, ?2, ?3 FROM models",
            [drawer, said_at, bytes as i64],
        )?;
        Ok(())
    }

    fn await_all_vectors(&self, model: i64) -> Result<()> {
        self.run(AWAIT_ALL, [model]).map(drop)
    }

    /// Does nothing unless the drawer is waiting for that model, so vectors of two models never mix.
    pub(super) fn attach_vectors(&mut self, drawer: DrawerNo, vectors: &Embedded) -> Result<()> {
        let model = vectors.model;
        if self.run("DELETE FROM backlog WHERE drawer = ?1 AND model = ?2", [drawer, model])? == 0 {
            return Ok(());
        }
        for (passage, (key, code)) in (0..).zip(&vectors.passages) {
            let known =
                self.one("SELECT no FROM vectors WHERE model = ?1 AND key = ?2", params![model, key.0], first)?;
            let vector = match known {
                Some(no) => no,
                None => {
                    self.add_to_sum(model, code, 1)?;
                    let sql = "INSERT INTO vectors (model, key, code) VALUES (?1, ?2, ?3)";
                    self.insert(sql, params![model, key.0, code])?
                }
            };
            self.run(
                "INSERT INTO passage_vectors (drawer, model, passage, vector) VALUES (?1, ?2, ?3, ?4)",
                [drawer, model, passage, vector],
            )?;
        }
        if self.the("SELECT model FROM palace", [], first::<i64>)? == model {
            self.changed.insert(drawer);
        }
        Ok(())
    }

    pub(super) fn release_vectors(&self, drawer: DrawerNo) -> Result<()> {
        self.run("INSERT OR IGNORE INTO loose_vectors SELECT vector FROM passage_vectors WHERE drawer = ?1", [drawer])?;
        self.run("DELETE FROM passage_vectors WHERE drawer = ?1", [drawer])?;
        self.run("DELETE FROM backlog WHERE drawer = ?1", [drawer])?;
        Ok(())
    }

    pub(super) fn drop_vectors_if_unused(&self, vectors: &[i64]) -> Result<()> {
        for vector in vectors {
            let dropped = self.one(
                "DELETE FROM vectors WHERE no = ?1 AND NOT EXISTS (SELECT 1 FROM passage_vectors WHERE vector = ?1)
                 RETURNING model, code",
                [vector],
                |row| Ok((row.get(0)?, Code(row.get(1)?))),
            )?;
            if let Some((model, code)) = dropped {
                self.add_to_sum(model, &code, -1)?;
            }
        }
        Ok(())
    }

    fn add_to_sum(&self, model: i64, code: &Code, sign: i64) -> Result<()> {
        let mut sums = self.sums.borrow_mut();
        let Sum { parts: sum, added } = match sums.entry(model) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(new) => new.insert(Sum { parts: self.fixed_sum(model)?, added: 0 }),
        };
        if !add_code(sum, code, sign) {
            return Err(Error::Model(format!(
                "the model gave a vector of {} dimensions, and this palace's have {}. \
                 To embed everything afresh, run `mempalace repair rebuild-index`",
                code.0.len(),
                sum.len()
            )));
        }
        *added += sign;
        Ok(())
    }

    /// Runs at every commit.
    pub(super) fn write_sums(&self) -> Result<()> {
        let sql = "UPDATE models SET sum = ?2, vectors = vectors + ?3 WHERE no = ?1";
        let write = |(model, sum): (i64, Sum)| self.run(sql, params![model, pack_sum(&sum.parts), sum.added]).map(drop);
        self.sums.take().into_iter().try_for_each(write)
    }

    fn adopt_next_model(&self, searched: i64) -> Result<()> {
        self.run("UPDATE palace SET model = next_model, next_model = NULL", [])?;
        self.drop_model(searched)
    }

    fn drop_model(&self, model: i64) -> Result<()> {
        self.run("DELETE FROM backlog WHERE model = ?1", [model])?;
        self.run("DELETE FROM passage_vectors WHERE model = ?1", [model])?;
        self.run("DELETE FROM vectors WHERE model = ?1", [model])?;
        self.run("DELETE FROM models WHERE no = ?1", [model]).map(drop)
    }
}

/// Puts every drawer but tool traffic in a model's backlog.
pub(super) const AWAIT_ALL: &str = "INSERT INTO backlog (drawer, model, said_at, bytes)
    SELECT no, ?1, said_at, octet_length(text) FROM drawers WHERE kind NOT IN (5, 6)";

/// False, and nothing added, if the dimensions differ.
pub(super) fn add_code(sum: &mut Vec<i64>, code: &Code, sign: i64) -> bool {
    if sum.is_empty() {
        sum.resize(code.0.len(), 0);
    }
    let fits = sum.len() == code.0.len();
    if fits {
        sum.iter_mut().zip(code.unit()).for_each(|(sum, part)| *sum += sign * (part * SUM_UNIT).round() as i64);
    }
    fits
}

pub(super) fn pack_sum(sum: &[i64]) -> Vec<u8> {
    sum.iter().flat_map(|part| part.to_le_bytes()).collect()
}
