//! Imported chunks of a file, beside what our own mining made of the same file.

use super::ledger::Seen;
use crate::drawer::{Drawer, DrawerNo};
use crate::error::Result;
use crate::ids;
use crate::store::rows::{checksum, read_drawer, select_drawers};
use crate::store::{Snapshot, Store, first, params};

const DRAWERS_PER_COMMIT: usize = 1024;

pub(crate) struct ImportedSource {
    pub no: i64,
    pub path: String,
}

/// What our mining holds of one file.
pub(crate) struct Twin {
    pub is_document: bool,
    /// In the order of the file.
    pub drawers: Vec<DrawerNo>,
}

/// The old palace may be from another system, so either slash ends a folder's name.
pub(super) fn name_digest(path: &str) -> String {
    ids::digest(["name", path.rsplit(['/', '\\']).next().unwrap_or(path)])
}

impl Snapshot<'_> {
    pub fn has_imported_sources(&self) -> Result<bool> {
        Ok(self
            .one("SELECT 1 FROM sources WHERE kind = 'imported' AND digest > '' LIMIT 1", [], first::<i64>)?
            .is_some())
    }

    /// The imported sources that have this file's name and have not been compared with it.
    pub fn uncompared_namesakes(&self, path: &str) -> Result<Vec<ImportedSource>> {
        self.all(
            "SELECT no, path FROM sources s WHERE kind = 'imported' AND digest = ?1
             AND NOT EXISTS (SELECT 1 FROM compared_sources WHERE source = s.no AND file = ?2)",
            params![name_digest(path), checksum(path)],
            |row| Ok(ImportedSource { no: row.get(0)?, path: row.get(1)? }),
        )
    }

    /// The paths that both programs have mined.
    pub fn paths_mined_twice(&self) -> Result<Vec<String>> {
        let sql = "SELECT DISTINCT s.path FROM sources s JOIN sources ours ON ours.path = s.path
                   WHERE s.kind = 'imported' AND s.digest > '' AND ours.kind IN ('document', 'conversation')";
        self.all(sql, [], first)
    }

    /// The chunks of an imported source that nobody has edited, in order.
    pub fn imported_chunks(&self, source: i64) -> Result<Vec<Drawer>> {
        self.all(
            select_drawers!("WHERE d.source = ?1 AND d.clock IS NULL ORDER BY d.position, d.no"),
            [source],
            read_drawer,
        )
    }

    /// `None` unless the file has been read to its end, by a mine or a hook, and gave something.
    pub fn twin(&self, path: &str) -> Result<Option<Twin>> {
        let sources = self.all(
            "SELECT no, kind = 'document' FROM sources WHERE path = ?1 AND kind IN ('document', 'conversation')
             AND EXISTS (SELECT 1 FROM files WHERE path IN (?1, 'hook:' || ?1)) ORDER BY no",
            [path],
            |row| Ok((row.get::<i64>(0)?, row.get::<bool>(1)?)),
        )?;
        let mut drawers = Vec::new();
        for (source, _) in &sources {
            drawers.extend(self.all(
                "SELECT position, no FROM drawers WHERE source = ?1 UNION ALL
                 SELECT position, drawer FROM shared_turns WHERE source = ?1 ORDER BY 1",
                [source],
                |row| row.get::<DrawerNo>(1),
            )?);
        }
        let is_document = sources.iter().all(|(_, is_document)| *is_document);
        Ok((!drawers.is_empty()).then_some(Twin { is_document, drawers }))
    }
}

impl Store {
    /// Removes each chunk, unless it has been edited meanwhile. Its id then leads to the drawer that is paired with it.
    pub fn retire_chunks(&self, chunks: &[(&Drawer, Option<DrawerNo>)]) -> Result<()> {
        for batch in chunks.chunks(DRAWERS_PER_COMMIT) {
            let mut tx = self.begin()?;
            for (chunk, successor) in batch {
                let sql = "SELECT 1 FROM drawers WHERE no = ?1 AND clock IS NULL AND checksum = ?2";
                if tx.one(sql, params![chunk.no, checksum(&chunk.text)], first::<i64>)?.is_some() {
                    tx.remove_drawer(chunk.no)?;
                    tx.enter(&chunk.id, Seen::default(), *successor)?;
                }
            }
            tx.commit()?;
        }
        Ok(())
    }

    /// Each pair is an imported source and the path of a mined file. A source with nothing left goes.
    pub fn note_compared(&self, pairs: &[(i64, &str)]) -> Result<()> {
        let tx = self.begin()?;
        for &(source, path) in pairs {
            tx.drop_source_if_empty(source)?;
            let sql = "INSERT OR IGNORE INTO compared_sources SELECT no, ?2 FROM sources WHERE no = ?1";
            tx.run(sql, params![source, checksum(path)])?;
        }
        tx.commit()
    }
}
