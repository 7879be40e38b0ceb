//! What mining knows of projects' files, and where their checkouts are.

use std::collections::{BTreeMap, HashMap};
use std::path::Path;

use model::{DrawerRowId, Kind, Result};
use sources::Skip;
use store::disk::path_text;
use store::sql::{Lookup, Read, Row, count_in, first, inside, pair};
use store::{Snapshot, Store, params, values};

use super::{FileRecord, retire_document_if_empty, sharing};
use crate::mine::currency::Exclusion;
use crate::placement::Checkout;

const INCLUSIONS_PER_COMMIT: usize = 20_000;

const CHUNKS_PER_COMMIT: usize = 1_000;

/// A document that has been mined, without its text.
#[derive(Debug, Clone)]
pub(crate) struct KnownDocument {
    pub row_id: i64,
    pub path: String,
    pub relative: String,
    pub digest: Option<String>,
    pub missing: bool,
    pub member: Option<String>,
    /// Whether it has sections that belong to another checkout's source.
    pub shares: bool,
    /// The rules that the user overruled to have it mined, if that is known.
    pub despite: Option<Exclusion>,
    /// Why its file gave no text when it was last read, if it gave none.
    pub skipped: Option<Skip>,
    /// When its text or its place last changed, in microseconds since the Unix epoch.
    pub revised_at: i64,
    checkout: Option<String>,
    machine: Option<String>,
}

impl KnownDocument {
    /// Returns the top folder of the checkout that it was mined in.
    pub fn root(&self) -> &Path {
        Checkout::root_of(&self.path, &self.relative, self.member.as_deref())
    }

    /// Returns whether its path means a file on this machine, and not one at that path on another.
    pub fn is_on(&self, machine: &str) -> bool {
        self.machine.as_deref().is_none_or(|own| own == machine)
            || self.checkout == Some(Checkout::on(machine.to_owned(), self.root()).key)
    }

    /// Returns whether it was mined in the checkout at `root`, or in one that this has replaced.
    pub fn is_in(&self, checkout: &Checkout, root: &Path) -> bool {
        self.checkout.as_ref() == Some(&checkout.key)
            || (self.root() == root && self.is_on(&checkout.machine))
    }
}

fn read_document(row: &Row<'_>) -> Read<KnownDocument> {
    Ok(KnownDocument {
        row_id: row.get(0)?,
        path: row.get(1)?,
        relative: row.get(2)?,
        digest: row.get(3)?,
        missing: row.get(4)?,
        member: row.get(5)?,
        shares: row.get(6)?,
        checkout: row.get(7)?,
        machine: row.get(8)?,
        despite: row.get::<Option<u8>>(9)?.map(Exclusion::from_stored),
        skipped: row
            .get_ref(10)?
            .as_str_or_null()?
            .and_then(Skip::from_label),
        revised_at: row.get(11)?,
    })
}

/// Builds a `SELECT` of the documents that meet `$condition` and have not been retired.
macro_rules! select_documents {
    ($condition:literal) => {
        concat!(
            "SELECT no, path, relative, digest, missing, member,
                 EXISTS (SELECT 1 FROM shared_turns WHERE source = sources.no), checkout, machine,
                 (SELECT despite FROM inclusions WHERE source = sources.no),
                 (SELECT skipped FROM files WHERE path = sources.path), revised_at
             FROM sources
             WHERE kind = 'document' AND digest IS DISTINCT FROM '' AND ",
            $condition
        )
    };
}

/// Returns the documents at or under a path.
pub(crate) fn documents_under(snapshot: &Snapshot<'_>, path: &str) -> Result<Vec<KnownDocument>> {
    let (low, high) = inside(path);
    snapshot.query_all(
        select_documents!("(path = ?1 OR (path >= ?2 AND path < ?3))"),
        [path, &low, &high],
        read_document,
    )
}

/// Returns every document that has not been retired.
pub(crate) fn all_documents(snapshot: &Snapshot<'_>) -> Result<Vec<KnownDocument>> {
    snapshot.query_all(select_documents!("TRUE"), [], read_document)
}

/// Returns some of a project's files, spread over it.
pub(crate) fn sample_documents(
    snapshot: &Snapshot<'_>,
    project: i64,
    most: u32,
) -> Result<Vec<KnownDocument>> {
    let sql = select_documents!(
        "project = ?1 AND member IS NULL AND NOT missing ORDER BY digest LIMIT ?2"
    );
    snapshot.query_all(sql, params![project, most], read_document)
}

/// Returns a project's files whose text has this digest.
pub(crate) fn documents_with_digest(
    snapshot: &Snapshot<'_>,
    project: i64,
    digest: &str,
) -> Result<Vec<KnownDocument>> {
    snapshot.query_all(
        select_documents!("digest = ?1 AND +project = ?2 AND member IS NULL"),
        params![digest, project],
        read_document,
    )
}

/// Returns what mining last saw of the files at or under a path.
pub(crate) fn file_records(
    snapshot: &Snapshot<'_>,
    path: &str,
) -> Result<HashMap<String, FileRecord>> {
    let (low, high) = inside(path);
    let records = snapshot.query_all(
        "SELECT path, fingerprint, recipe, bookmark, skipped FROM files
         WHERE path = ?1 OR (path >= ?2 AND path < ?3)",
        [path, &low, &high],
        |row| {
            let record = FileRecord {
                fingerprint: row.get(1)?,
                recipe: row.get(2)?,
                bookmark: row.get(3)?,
                skipped: row.get(4)?,
            };
            Ok((row.get(0)?, record))
        },
    )?;
    Ok(records.into_iter().collect())
}

/// Returns how many of a document's drawers mining made and nobody has edited, in one wing or in
/// all.
pub(crate) fn mined_drawer_count(
    snapshot: &Snapshot<'_>,
    source: i64,
    wing: Option<&str>,
) -> Result<u64> {
    snapshot.query_one(
        "SELECT count(*) FROM drawers d JOIN rooms r ON r.no = d.room
         WHERE d.source = ?1 AND d.clock IS NULL AND r.wing = coalesce(?2, r.wing)",
        params![source, wing],
        |row| count_in(row, 0),
    )
}

/// Returns the unedited chunks that the Python program made of project files, by path.
pub(crate) fn imported_files(
    snapshot: &Snapshot<'_>,
    wing: Option<&str>,
) -> Result<BTreeMap<String, Vec<DrawerRowId>>> {
    let sql = "SELECT s.path, d.no FROM sources s JOIN drawers d ON d.source = s.no
               JOIN rooms r ON r.no = d.room
               WHERE s.kind = 'imported' AND d.kind = ?2 AND d.clock IS NULL
                 AND d.metadata ->> 'ingest_mode' IS NULL AND r.wing = coalesce(?1, r.wing)";
    let mut files = BTreeMap::<_, Vec<_>>::new();
    for (path, chunk) in snapshot.query_all(sql, params![wing, Kind::Section as u8], pair)? {
        files.entry(path).or_default().push(chunk);
    }
    Ok(files)
}

/// Removes chunks of the Python program, unless they have been edited meanwhile. Returns how many went.
pub(crate) fn remove_chunks(store: &Store, chunks: &[DrawerRowId]) -> Result<u64> {
    let mut removed = 0;
    for some in chunks.chunks(CHUNKS_PER_COMMIT) {
        let mut tx = store.begin()?;
        let sql = "SELECT no FROM drawers
                   WHERE no IN (SELECT value FROM json_each(?1)) AND clock IS NULL";
        for row_id in tx.query_all(sql, [some], first)? {
            tx.remove_drawer(row_id)?;
            removed += 1;
        }
        tx.commit_and_pause()?;
    }
    Ok(removed)
}

/// Returns how many drawers have no source, in one wing or in all.
pub(crate) fn sourceless_drawer_count(snapshot: &Snapshot<'_>, wing: Option<&str>) -> Result<u64> {
    snapshot.count(
        "SELECT count(*) FROM drawers d JOIN rooms r ON r.no = d.room
         WHERE d.source IS NULL AND r.wing = coalesce(?1, r.wing)",
        [wing],
    )
}

/// Returns the keys of the other checkouts that this machine has mined under `root`.
pub(crate) fn other_checkouts_at(
    snapshot: &Snapshot<'_>,
    root: &Path,
    checkout: &Checkout,
) -> Result<Vec<String>> {
    let (low, high) = inside(&path_text(root));
    snapshot.query_all(
        "SELECT DISTINCT checkout FROM sources
         WHERE path >= ?1 AND path < ?2 AND machine = ?3 AND checkout <> ?4",
        [&low, &high, &checkout.machine, &checkout.key],
        first,
    )
}

/// Makes the paths of a checkout's documents say that it is at `root` now. Returns where it was, if
/// that was elsewhere.
pub(crate) fn follow_checkout(store: &Store, key: &str, root: &Path) -> Result<Option<String>> {
    let sql = select_documents!("checkout = ?1 ORDER BY no DESC LIMIT 1");
    let sample = store.snapshot()?.query_opt(sql, [key], read_document)?;
    let root = path_text(root);
    let redactor = store.redactor()?;
    let root = redactor.path(&root);
    let old = sample.map(|document| path_text(document.root()));
    let Some(old) = old.filter(|old| *old != **root) else {
        return Ok(None);
    };
    let (low, high) = inside(&old);
    let tx = store.begin()?;
    tx.execute(
        "DELETE FROM files WHERE path IN (SELECT path FROM sources WHERE checkout = ?1)",
        [Lookup(key)],
    )?;
    tx.execute(
        "UPDATE sources SET path = ?3 || substr(path, length(?1) + 1)
         WHERE checkout = ?4 AND path >= ?1 AND path < ?2",
        values![
            Lookup(low),
            Lookup(high),
            root.map(|root| inside(&root).0),
            Lookup(key)
        ],
    )?;
    tx.commit()?;
    Ok(Some(old))
}

/// Records for each of some documents which rules the user overruled to have it mined.
pub(crate) fn record_inclusions(store: &Store, documents: &[(i64, Exclusion)]) -> Result<()> {
    for some in documents.chunks(INCLUSIONS_PER_COMMIT) {
        let tx = store.begin()?;
        for despite in [Exclusion::None, Exclusion::Defaults, Exclusion::Own] {
            let sources = some.iter().filter(|(_, it)| *it == despite);
            let sources = Vec::from_iter(sources.map(|&(source, _)| source));
            tx.execute(
                "INSERT INTO inclusions (source, despite)
                 SELECT no, ?2 FROM sources WHERE no IN (SELECT value FROM json_each(?1))
                 ON CONFLICT (source) DO UPDATE SET despite = ?2",
                (&sources[..], despite as u8),
            )?;
        }
        tx.commit()?;
    }
    Ok(())
}

/// Marks documents whose files are gone. They rank last until they return or are removed.
pub(crate) fn mark_missing(store: &Store, documents: &[KnownDocument]) -> Result<()> {
    let mut tx = store.begin()?;
    for document in documents {
        // Another mine may have found it under a new name since.
        if tx.execute(
            "UPDATE sources SET missing = TRUE WHERE no = ?1 AND path = ?2",
            values![document.row_id, Lookup(&document.path)],
        )? > 0
        {
            tx.execute(
                "DELETE FROM files WHERE path = ?1",
                [Lookup(&document.path)],
            )?;
            sharing::yield_shared(&mut tx, document.row_id)?;
            tx.touch_source(document.row_id)?;
        }
    }
    tx.commit()
}

/// Removes what mining made of these documents, in one wing or in all. Returns how many drawers
/// went.
pub(crate) fn remove_documents(
    store: &Store,
    documents: &[KnownDocument],
    wing: Option<&str>,
) -> Result<u64> {
    let mut tx = store.begin()?;
    let mut removed = 0;
    for document in documents {
        let drawers: Vec<DrawerRowId> = tx.query_all(
            "SELECT d.no FROM drawers d JOIN rooms r ON r.no = d.room
             JOIN sources s ON s.no = d.source
             WHERE s.no = ?1 AND s.path = ?2 AND d.clock IS NULL
               AND r.wing = coalesce(?3, r.wing)",
            params![document.row_id, document.path, wing],
            first,
        )?;
        for row_id in drawers {
            removed += u64::from(sharing::release(&mut tx, row_id)?);
        }
        tx.execute(
            "DELETE FROM shared_turns WHERE source = ?1 AND drawer IN (
             SELECT d.no FROM shared_turns t JOIN drawers d ON d.no = t.drawer
             JOIN rooms r ON r.no = d.room
             WHERE t.source = ?1 AND r.wing = coalesce(?2, r.wing))",
            values![document.row_id, Lookup(wing)],
        )?;
        tx.execute(
            "DELETE FROM files WHERE path = ?1",
            [Lookup(&document.path)],
        )?;
        retire_document_if_empty(&tx, document.row_id)?;
    }
    tx.commit()?;
    Ok(removed)
}
