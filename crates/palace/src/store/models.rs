//! The model whose vectors are searched, and changing to another.

use super::{Row, Snapshot, Store, Transaction, count_in, first};
use crate::error::Result;

/// Puts every drawer but tool traffic in a model's backlog.
pub(super) const AWAIT_ALL: &str = "INSERT INTO backlog (drawer, model, said_at, bytes)
    SELECT no, ?1, said_at, octet_length(text) FROM drawers WHERE kind NOT IN (5, 6)";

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
}

impl Store {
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
    fn await_all_vectors(&self, model: i64) -> Result<()> {
        self.run(AWAIT_ALL, [model]).map(drop)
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
