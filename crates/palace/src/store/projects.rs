//! Projects, where they are on this machine, and what mining knows of their files.

use std::collections::HashMap;

use super::sql::Read;
use super::{FileRecord, Row, Snapshot, Store, count_in, first, inside, params};
use crate::drawer::DrawerNo;
use crate::error::Result;

#[derive(Debug, Clone, PartialEq)]
pub(crate) struct Project {
    pub no: i64,
    pub key: String,
    pub wing: String,
}

#[derive(Debug, Clone)]
pub(crate) struct KnownDocument {
    pub no: i64,
    pub path: String,
    pub relative: String,
    pub digest: Option<String>,
    pub missing: bool,
    pub member: Option<String>,
}

fn read_project(row: &Row<'_>) -> Read<Project> {
    Ok(Project { no: row.get(0)?, key: row.get(1)?, wing: row.get(2)? })
}

fn read_document(row: &Row<'_>) -> Read<KnownDocument> {
    Ok(KnownDocument {
        no: row.get(0)?,
        path: row.get(1)?,
        relative: row.get(2)?,
        digest: row.get(3)?,
        missing: row.get(4)?,
        member: row.get(5)?,
    })
}

/// Without those that have been retired.
macro_rules! select_documents {
    ($condition:literal) => {
        concat!(
            "SELECT no, path, relative, digest, missing, member FROM sources
             WHERE kind = 'document' AND digest IS DISTINCT FROM '' AND ",
            $condition
        )
    };
}

impl Snapshot<'_> {
    /// Every root on this machine, with its project.
    pub fn roots(&self) -> Result<Vec<(String, Project)>> {
        let sql = "SELECT no, key, wing, path FROM roots JOIN projects ON no = project ORDER BY path";
        self.all(sql, [], |row| Ok((row.get(3)?, read_project(row)?)))
    }

    /// The documents at or under a path.
    pub fn documents_under(&self, path: &str) -> Result<Vec<KnownDocument>> {
        let (low, high) = inside(path);
        self.all(select_documents!("(path = ?1 OR (path >= ?2 AND path < ?3))"), [path, &low, &high], read_document)
    }

    pub fn all_documents(&self) -> Result<Vec<KnownDocument>> {
        self.all(select_documents!("TRUE"), [], read_document)
    }

    /// Some of a project's files, spread over it.
    pub fn sample_documents(&self, project: i64, most: u32) -> Result<Vec<KnownDocument>> {
        let sql = select_documents!("project = ?1 AND member IS NULL AND NOT missing ORDER BY digest LIMIT ?2");
        self.all(sql, params![project, most], read_document)
    }

    pub fn documents_with_digest(&self, project: i64, digest: &str) -> Result<Vec<KnownDocument>> {
        self.all(
            select_documents!("digest = ?1 AND +project = ?2 AND member IS NULL"),
            params![digest, project],
            read_document,
        )
    }

    /// What mining last saw of the files at or under a path.
    pub fn file_records(&self, path: &str) -> Result<HashMap<String, FileRecord>> {
        let (low, high) = inside(path);
        let records = self.all(
            "SELECT path, fingerprint, recipe, bookmark, skipped FROM files WHERE path = ?1 OR (path >= ?2 AND path < ?3)",
            [path, &low, &high],
            |row| {
                let record =
                    FileRecord { fingerprint: row.get(1)?, recipe: row.get(2)?, bookmark: row.get(3)?, skipped: row.get(4)? };
                Ok((row.get(0)?, record))
            },
        )?;
        Ok(records.into_iter().collect())
    }

    /// How many of a document's drawers mining made and nobody has edited, in one wing or in all.
    pub fn mined_drawer_count(&self, source: i64, wing: Option<&str>) -> Result<u64> {
        self.the(
            "SELECT count(*) FROM drawers d JOIN rooms r ON r.no = d.room
             WHERE d.source = ?1 AND d.clock IS NULL AND r.wing = coalesce(?2, r.wing)",
            params![source, wing],
            |row| count_in(row, 0),
        )
    }

    pub fn drawer_count_under(&self, path: &str) -> Result<u64> {
        let (low, high) = inside(path);
        self.count(
            "SELECT count(*) FROM sources s JOIN drawers d ON d.source = s.no
             WHERE s.path = ?1 OR (s.path >= ?2 AND s.path < ?3)",
            [path, &low, &high],
        )
    }

    /// How many drawers have no source, in one wing or in all.
    pub fn sourceless_drawer_count(&self, wing: Option<&str>) -> Result<u64> {
        self.count(
            "SELECT count(*) FROM drawers d JOIN rooms r ON r.no = d.room
             WHERE d.source IS NULL AND r.wing = coalesce(?1, r.wing)",
            [wing],
        )
    }
}

impl Store {
    /// Records that the project with this key, made if need be, is at `root` and files into `wing`.
    pub fn place_project(&self, key: &str, wing: &str, root: &str, moved_from: Option<&str>) -> Result<Project> {
        let tx = self.begin()?;
        let gate = tx.gate()?;
        let (wing, root) = (&*gate.name(wing), &*gate.path(root));
        let project = tx.the(
            "INSERT INTO projects (key, wing) VALUES (?1, ?2) ON CONFLICT (key) DO UPDATE SET wing = ?2
             RETURNING no, key, wing",
            [key, wing],
            read_project,
        )?;
        let sql = "INSERT INTO roots (path, project) VALUES (?1, ?2) ON CONFLICT (path) DO UPDATE SET project = ?2";
        tx.run(sql, params![root, project.no])?;
        if let Some(old) = moved_from {
            let (low, high) = inside(old);
            tx.run("DELETE FROM roots WHERE path = ?1", [old])?;
            tx.run("DELETE FROM files WHERE path >= ?1 AND path < ?2", [&low, &high])?;
            tx.run(
                "UPDATE sources SET path = ?3 || substr(path, length(?1) + 1) WHERE path >= ?1 AND path < ?2",
                [&low, &high, &inside(root).0],
            )?;
        }
        tx.commit()?;
        Ok(project)
    }

    /// Marks documents whose files are gone. They rank last until they return or are removed.
    pub fn mark_missing(&self, documents: &[KnownDocument]) -> Result<()> {
        let mut tx = self.begin()?;
        for document in documents {
            // Another mine may have found it under a new name since.
            if tx.run(
                "UPDATE sources SET missing = TRUE WHERE no = ?1 AND path = ?2",
                params![document.no, document.path],
            )? > 0
            {
                tx.run("DELETE FROM files WHERE path = ?1", [&document.path])?;
                tx.touch_source(document.no)?;
            }
        }
        tx.commit()
    }

    /// Removes what mining made of these documents, in one wing or in all. Returns how many drawers went.
    pub fn remove_documents(&self, documents: &[KnownDocument], wing: Option<&str>) -> Result<u64> {
        let mut tx = self.begin()?;
        let mut removed = 0;
        for document in documents {
            let drawers: Vec<DrawerNo> = tx.all(
                "SELECT d.no FROM drawers d JOIN rooms r ON r.no = d.room JOIN sources s ON s.no = d.source
                 WHERE s.no = ?1 AND s.path = ?2 AND d.clock IS NULL AND r.wing = coalesce(?3, r.wing)",
                params![document.no, document.path, wing],
                first,
            )?;
            removed += drawers.len() as u64;
            drawers.into_iter().try_for_each(|no| tx.remove_drawer(no))?;
            tx.run("DELETE FROM files WHERE path = ?1", [&document.path])?;
            tx.retire_document_if_empty(document.no)?;
        }
        tx.commit()?;
        Ok(removed)
    }
}
