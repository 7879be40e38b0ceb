//! What people and agents write: notes, diary entries, edits and deletions.

use std::collections::HashSet;
use std::ops::Range;

use model::redact::Clean;

use model::vector::Embedded;
use model::{Drawer, DrawerRowId, EDITED_BY, Error, Kind, Page, Result, ids};
use serde_json::{Map, Value};
use store::sql::first;
use store::{NewRow, Snapshot, Store, Transaction, params, read_drawer, select_drawers, values};

/// A note, diary entry or task's drawer that is ready to be written.
pub(crate) struct NewNote<'a> {
    pub id: Clean<String>,
    pub kind: Kind,
    pub wing: Clean<&'a str>,
    pub room: Clean<&'a str>,
    pub text: Clean<&'a str>,
    pub source: Option<Clean<&'a str>>,
    pub speaker: Option<Clean<&'a str>>,
    pub added_by: Option<Clean<&'a str>>,
    pub metadata: Clean<Map<String, Value>>,
    /// The ids of the drawers that it supersedes.
    pub replaces: Vec<String>,
    pub passages: Vec<Range<usize>>,
    pub vectors: Option<Embedded>,
}

/// An edit that is ready to be written, with the passages and vectors of any new text.
#[derive(Default)]
pub(crate) struct DrawerEdit<'a> {
    pub wing: Option<Clean<&'a str>>,
    pub room: Option<Clean<&'a str>>,
    pub text: Option<(Clean<&'a str>, Vec<Range<usize>>)>,
    pub vectors: Option<Embedded>,
}

/// Stores a note in a transaction of its own. Returns the stored drawer, and whether it is new.
pub(super) fn add_note(store: &Store, note: &NewNote<'_>) -> Result<(Drawer, bool)> {
    let mut tx = store.begin_within_limits()?;
    let added = write_note(&mut tx, note)?;
    tx.commit()?;
    Ok(added)
}

/// Edits a drawer and returns it, or `None` if there is no such drawer. From now on mining leaves
/// it alone.
pub(super) fn edit_drawer(
    store: &Store,
    id: &str,
    edit: &DrawerEdit<'_>,
) -> Result<Option<Drawer>> {
    let mut tx = store.begin_within_limits()?;
    let Some(old) = tx.seen_drawer(id)? else {
        return Ok(None);
    };
    let room = tx.room_row_id(
        edit.wing.unwrap_or(Clean::stored(&old.wing)),
        edit.room.unwrap_or(Clean::stored(&old.room)),
    )?;
    tx.execute(
        "UPDATE drawers SET room = ?2, clock = ?3, modified_at = ?4, metadata = coalesce(?5,
         metadata), placed = CASE WHEN room = ?2 THEN placed ELSE ?3 END WHERE no = ?1",
        values![
            old.row_id,
            room,
            tx.tick()?,
            tx.now,
            tx.signed(Clean::stored(old.metadata.clone()), EDITED_BY)
        ],
    )?;
    tx.record_write("edit_drawer", Clean::stored(&old.id))?;
    tx.changed.insert(old.row_id);
    if let Some((text, passages)) = edit.text.as_ref().filter(|(text, _)| **text != old.text) {
        let before = tx.vectors_of(old.row_id)?;
        tx.rewrite_drawer(&old, *text, passages)?;
        let sql = "INSERT OR IGNORE INTO superseded_edits SELECT id, edit FROM drawers
                   WHERE no = ?1 AND edit NOTNULL";
        tx.execute(sql, [old.row_id])?;
        tx.execute(
            "UPDATE drawers SET edit = clock WHERE no = ?1",
            [old.row_id],
        )?;
        if let Some(vectors) = &edit.vectors {
            tx.attach_vectors(old.row_id, vectors)?;
        }
        tx.drop_vectors_if_unused(&before)?;
    }
    let edited = tx.drawer(id)?;
    tx.commit()?;
    Ok(edited)
}

/// Writes a note unless its room has the same text, and marks the drawers that it replaces. Returns
/// the stored drawer, and whether it is new.
pub(crate) fn write_note(tx: &mut Transaction<'_>, note: &NewNote<'_>) -> Result<(Drawer, bool)> {
    tx.authorize_wing(&note.wing)?;
    let mut id = note.id.clone();
    let existing = loop {
        match tx.drawer(&id)? {
            Some(same)
                if (&*same.text, &*same.wing, &*same.room)
                    == (*note.text, *note.wing, *note.room) =>
            {
                break Some(same.row_id);
            }
            // The drawer that once held this text has been edited or moved, so the text needs
            // another.
            Some(_) => id.update(note.text, |id, text| *id = ids::variant(id, text)),
            None => break None,
        }
    };
    match existing {
        // Saying it again makes it current again.
        Some(row_id) => set_replacement(tx, row_id, None)?,
        None => insert_note(tx, id.as_deref(), note)?,
    }
    for replaced in note.replaces.iter().filter(|replaced| **replaced != *id) {
        let old = tx.seen_drawer(replaced)?;
        let old = old.ok_or_else(|| Error::NotFound(format!("Drawer not found: {replaced}")))?;
        set_replacement(tx, old.row_id, Some(id.as_deref()))?;
        tx.record_write("replace_drawer", Clean::stored(&old.id))?;
    }
    let stored = tx
        .drawer(&id)?
        .ok_or_else(|| Error::Damaged("a drawer just written is gone".into()))?;
    Ok((stored, existing.is_none()))
}

fn insert_note(tx: &mut Transaction<'_>, id: Clean<&str>, note: &NewNote<'_>) -> Result<()> {
    let tombstone = tx
        .execute_returning(
            "DELETE FROM tombstones WHERE id = ?1 RETURNING clock",
            [id],
            first::<String>,
        )?
        .pop();
    let row = NewRow {
        id,
        kind: note.kind,
        room: tx.room_row_id(note.wing, note.room)?,
        source: note.source.map(|path| tx.label_source(path)).transpose()?,

        speaker: note.speaker,
        said_at: tx.now,
        added_by: note.added_by,
        clock: Some(tx.tick()?),
        metadata: (!note.metadata.is_empty()).then(|| {
            note.metadata
                .clone()
                .map(|it| Value::Object(it).to_string())
        }),
        text: note.text,
        passages: &note.passages,
        ..NewRow::default()
    };
    let row_id = tx.insert_drawer(&row)?;
    tx.execute(
        "UPDATE drawers SET revives = ?2 WHERE no = ?1 AND ?2 NOTNULL",
        values![row_id, Clean::stored(tombstone)],
    )?;
    note.vectors
        .as_ref()
        .map_or(Ok(()), |vectors| tx.attach_vectors(row_id, vectors))
}

fn set_replacement(
    tx: &Transaction<'_>,
    row_id: DrawerRowId,
    by: Option<Clean<&str>>,
) -> Result<()> {
    let sql = "UPDATE drawers SET replaced_by = ?2, clock = ?3
               WHERE no = ?1 AND replaced_by IS DISTINCT FROM ?2";
    tx.execute(sql, values![row_id, by, tx.tick()?]).map(drop)
}

/// Records that `by` replaces the drawer `id`, and refuses a cycle. Both are full ids.
pub(super) fn mark_replaced(store: &Store, id: &str, by: Option<&str>) -> Result<Drawer> {
    let tx = store.begin_within_limits()?;
    let drawer = |id: &str| {
        tx.seen_drawer(id)?
            .ok_or_else(|| Error::NotFound(format!("Drawer not found: {id}")))
    };
    let mut next = by.map(drawer).transpose()?;
    let mut seen = HashSet::new();
    while let Some(later) = next.filter(|later| seen.insert(later.row_id)) {
        if later.id == id {
            return Err(Error::invalid(
                "a drawer cannot be replaced by itself, or by one that it replaces",
            ));
        }
        next = later
            .replaced_by
            .map(|id| tx.drawer(&id))
            .transpose()?
            .flatten();
    }
    let old = drawer(id)?;
    // Both ids have just been found in the store.
    set_replacement(&tx, old.row_id, by.map(Clean::stored))?;
    // A note that was written to correct the drawer is withdrawn with the correction.
    if let (None, Some(correction)) = (by, &old.replaced_by)
        && let Some(note) = tx.seen_drawer(correction)?
        && note.kind == Kind::Note
        && note.row_id > old.row_id
        && note.replaced_by.is_none()
    {
        set_replacement(&tx, note.row_id, Some(Clean::stored(id)))?;
        tx.record_write("replace_drawer", Clean::stored(&note.id))?;
    }
    tx.record_write("replace_drawer", Clean::stored(id))?;
    let marked = drawer(id)?;
    tx.commit()?;
    Ok(marked)
}

/// One drawer of a source, without its text.
pub(crate) struct SourceRow {
    pub id: String,
    /// Its wing and room.
    pub room: (String, String),
    pub has_closet: bool,
}

/// Returns the drawers of every source that has this path, without their text.
pub(super) fn drawers_from(snapshot: &Snapshot<'_>, path: &str) -> Result<Vec<SourceRow>> {
    snapshot.query_all(
        "SELECT d.id, r.wing, r.room, d.no IN (SELECT drawer FROM closets)
         FROM sources s JOIN drawers d ON d.source = s.no JOIN rooms r ON r.no = d.room
         WHERE s.path = ?1",
        [path],
        |row| {
            Ok(SourceRow {
                id: row.get(0)?,
                room: (row.get(1)?, row.get(2)?),
                has_closet: row.get(3)?,
            })
        },
    )
}

/// Returns an agent's last entries, newest first.
pub(super) fn diary(
    snapshot: &Snapshot<'_>,
    agent: &str,
    wing: Option<&str>,
    most: u32,
) -> Result<Page<Drawer>> {
    let items = snapshot.query_all(
        select_drawers!(
            "WHERE d.kind = 1 AND d.speaker = ?1 AND r.wing = coalesce(?2, r.wing)
                         ORDER BY d.said_at DESC, d.no DESC LIMIT ?3"
        ),
        params![agent, wing, most],
        read_drawer,
    )?;
    let total = snapshot.count(
        "SELECT count(*) FROM drawers d JOIN rooms r ON r.no = d.room
         WHERE d.kind = 1 AND d.speaker = ?1 AND r.wing = coalesce(?2, r.wing)",
        params![agent, wing],
    )?;
    Ok(Page { items, total })
}
