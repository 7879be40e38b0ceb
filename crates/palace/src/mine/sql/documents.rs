//! Which source a mined file is. Each checkout of a project has its own source for a file.
//!
//! The sources of one file are a *family*. Its key is what their sections' ids are made from, so text
//! that they have in common is one drawer.

use model::redact::Clean;
use model::{Result, field, ids};
use store::sql::{Lookup, Read, Row, first};
use store::{Transaction, params, values};

use super::{MinedDocument, empty_document, sharing};

/// A document's source, as far as writing its sections needs it.
pub(super) struct DocumentSource {
    pub row_id: i64,
    /// The key of its family.
    pub family: String,
}

/// A stored source that a mined file may be.
struct Stored {
    source: DocumentSource,
    path: String,
    project: Option<i64>,
    relative: String,
    missing: bool,
    checkout: Option<String>,
    machine: Option<String>,
}

/// Builds a `SELECT` of the documents that meet `$condition`, for [`read_stored`].
macro_rules! select_stored {
    ($condition:literal) => {
        concat!(
            "SELECT no, coalesce(family, key), path, project, relative, missing, checkout,
                 machine
             FROM sources WHERE kind = 'document' AND ",
            $condition,
            " ORDER BY key"
        )
    };
}

fn read_stored(row: &Row<'_>) -> Read<Stored> {
    Ok(Stored {
        source: DocumentSource {
            row_id: row.get(0)?,
            family: row.get(1)?,
        },
        path: row.get(2)?,
        project: row.get(3)?,
        relative: row.get(4)?,
        missing: row.get(5)?,
        checkout: row.get(6)?,
        machine: row.get(7)?,
    })
}

/// Finds this checkout's source for a document, by its path, else by its place in the project, else
/// under its former name; or makes one. Another checkout's is never taken.
pub(super) fn document_source(
    tx: &mut Transaction<'_>,
    document: Clean<&MinedDocument>,
) -> Result<DocumentSource> {
    let project = document.project.row_id;
    let is_ours = |it: &Stored| it.checkout.as_ref() == Some(&document.checkout.key);
    // The folder was made anew, or the file is now mined from another folder around it.
    let was_here = |it: &Stored| {
        (it.machine.as_ref()).is_none_or(|machine| *machine == document.checkout.machine)
            && (it.project == Some(project) || it.relative != document.relative)
    };
    let mut at_path = tx.query_all(
        select_stored!("path = ?1 AND member IS NOT DISTINCT FROM ?2"),
        params![document.path, document.member],
        read_stored,
    )?;
    at_path.retain(|it| is_ours(it) || was_here(it));
    at_path.sort_by_key(|it| (it.project != Some(project), !is_ours(it)));
    let mut twins = tx.query_all(
        select_stored!("project = ?1 AND relative = ?2"),
        params![project, document.relative],
        read_stored,
    )?;
    let mut found = at_path.into_iter().next();
    if let Some(old) = &found
        && (old.project != Some(project) || old.relative != document.relative)
        && (!twins.is_empty() || sharing::is_entangled(tx, old.source.row_id)?)
    {
        // It has gone to another project, and would share its sections with the wrong checkouts.
        empty_document(tx, old.source.row_id)?;
        found = None;
    }
    if found.is_none() {
        found = twins.iter().position(is_ours).map(|at| twins.remove(at));
    }
    if let Some(former) = document.renamed_from.as_ref().filter(|_| found.is_none()) {
        found = tx.query_opt(
            select_stored!("no = ?1 AND digest = ?2"),
            params![former.source, former.digest],
            read_stored,
        )?;
    }
    match found {
        Some(stored) => update(tx, document, stored),
        None => insert(tx, document, &twins),
    }
}

/// Makes a stored source say what the document is now.
fn update(
    tx: &mut Transaction<'_>,
    document: Clean<&MinedDocument>,
    stored: Stored,
) -> Result<DocumentSource> {
    let row_id = stored.source.row_id;
    tx.execute(
        "UPDATE sources SET path = ?2, project = ?3, relative = ?4, digest = ?5, missing = FALSE
         WHERE no = ?1",
        values![
            row_id,
            field!(document.path),
            document.project.row_id,
            field!(document.relative),
            field!(document.digest)
        ],
    )?;
    tx.execute(
        "UPDATE sources SET checkout = ?2, machine = ?3, revised_at = revised_at + 1
         WHERE no = ?1 AND (checkout, machine) IS DISTINCT FROM (?2, ?3)",
        values![
            row_id,
            field!(document.checkout.key),
            field!(document.checkout.machine)
        ],
    )?;
    if stored.path != document.path {
        tx.execute("DELETE FROM files WHERE path = ?1", [Lookup(&stored.path)])?;
    }
    if stored.missing || stored.relative != document.relative {
        tx.touch_source(row_id)?;
    }
    Ok(stored.source)
}

/// Makes a source for a document, in the family of its `twins` in other checkouts.
fn insert(
    tx: &Transaction<'_>,
    document: Clean<&MinedDocument>,
    twins: &[Stored],
) -> Result<DocumentSource> {
    let MinedDocument {
        project, checkout, ..
    } = *document;
    // Another checkout may have the file under another name, from before or after a rename.
    let renamed = tx.query_all(
        "SELECT coalesce(family, key) FROM sources
         WHERE digest = ?1 AND +project = ?2 AND checkout <> ?3 ORDER BY key LIMIT 8",
        params![document.digest, project.row_id, checkout.key],
        first,
    )?;
    let families = twins.iter().map(|twin| twin.source.family.clone());
    // A renamed file keeps its family, and so its drawers' ids. A new file in its place needs another.
    let own = ids::digest(["document", &project.key, &document.relative]);
    let own = std::iter::successors(Some(own), |key| Some(ids::digest([key.as_str()])));
    let mut family = String::new();
    for candidate in families.chain(renamed).chain(own) {
        let sql = "SELECT 1 FROM sources WHERE (key = ?1 OR family = ?1)
                   AND (checkout = ?2 OR project <> ?3 OR (checkout IS NULL AND relative <> ?4))";
        let place = params![candidate, checkout.key, project.row_id, document.relative];
        if tx.query_opt(sql, place, first::<i64>)?.is_none() {
            family = candidate;
            break;
        }
    }
    let mut key = ids::digest(["checkout", &family, &checkout.key]);
    let sql = "SELECT no FROM sources WHERE key = ?1";
    while tx.query_opt(sql, [&key], first::<i64>)?.is_some() {
        key = ids::digest([key.as_str()]);
    }
    let row_id = tx.insert(
        "INSERT INTO sources (key, kind, path, project, relative, member, digest, family,
             checkout, machine)
         VALUES (?1, 'document', ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9)",
        values![
            Clean::generated(&key),
            field!(document.path),
            project.row_id,
            field!(document.relative),
            field!(document.member),
            field!(document.digest),
            Clean::generated(&family),
            field!(document.checkout.key),
            field!(document.checkout.machine)
        ],
    )?;
    Ok(DocumentSource { row_id, family })
}
