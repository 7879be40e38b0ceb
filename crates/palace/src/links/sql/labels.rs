//! What is derived from single drawers: their labels and closets. Triggers keep both in step with
//! the drawers.

use model::redact::Clean;
use model::{Drawer, DrawerRowId, Result};
use store::sql::first;
use store::{Snapshot, Store, checksum, params, values};

use crate::links::lexicon::Labels;

/// The condition that a hallway was deleted after [`restore_hallways`] last ran, on any machine.
const STILL_DELETED: &str = "deleted_hallways.clock
    > coalesce((SELECT clock FROM tombstones WHERE id = 'buried_deleted_hallways'), '')";

/// One drawer's labels, ready to be stored.
pub(crate) struct NewLabels {
    drawer: DrawerRowId,
    /// The checksum of the text that was labelled, to notice an edit made since.
    checksum: u32,
    pub hall: String,
    /// The entities, one to a line. A lone entity joins nothing, and is not kept.
    pub entities: Option<String>,
}

impl NewLabels {
    /// Prepares a drawer's labels for storing.
    pub fn new(drawer: &Drawer, Labels { hall, entities }: Labels) -> Self {
        let entities = (entities.len() > 1).then(|| entities.join("\n"));
        Self {
            drawer: drawer.row_id,
            checksum: checksum(&drawer.text),
            hall,
            entities,
        }
    }
}

/// Adds labels that continue those up to the drawer `after`. Returns `false` if another process has
/// since dropped those.
pub(crate) fn add_labels(
    store: &Store,
    recipe: &str,
    after: DrawerRowId,
    labels: &[NewLabels],
) -> Result<bool> {
    // The user's lexicon names halls and entities too, so they are not only words of the drawer.
    let redactor = store.redactor()?;
    let redacted = Vec::from_iter(labels.iter().map(|new| {
        let entities = new.entities.as_deref().map(|text| redactor.text(text));
        (new, redactor.text(&new.hall), entities)
    }));
    let tx = store.begin()?;
    let stored = labelled_up_to(&tx, recipe)?;
    if tx
        .drawer_row_ids_after(stored.unwrap_or(0), 1)?
        .first()
        .is_some_and(|next| *next <= after)
    {
        return Ok(false);
    }
    if stored.is_none() {
        tx.execute("DELETE FROM labels", [])?;
        tx.execute(
            "INSERT INTO labelling (one, recipe) VALUES (1, ?1)
             ON CONFLICT (one) DO UPDATE SET recipe = ?1",
            [Clean::generated(recipe)],
        )?;
    }
    for (new, hall, entities) in redacted {
        // A drawer that was edited meanwhile is marked to be read again.
        tx.execute(
            "INSERT INTO labels (drawer, room, hall, entities)
             SELECT no, room, CASE checksum WHEN ?2 THEN ?3 END,
             CASE checksum WHEN ?2 THEN ?4 END
             FROM drawers WHERE no = ?1
             ON CONFLICT (drawer) DO UPDATE SET hall = excluded.hall,
                 entities = excluded.entities",
            values![new.drawer, new.checksum, hall, entities],
        )?;
    }
    tx.commit().map(|()| true)
}

/// Deletes every drawer's labels, so that they are derived again.
pub(crate) fn drop_labels(store: &Store) -> Result<()> {
    let tx = store.begin()?;
    tx.execute("DELETE FROM labels", [])?;
    tx.commit()
}

/// Records that a hallway is deleted. Returns `false` if it was deleted already.
pub(crate) fn delete_hallway(store: &Store, wing: &str, [a, b]: [&str; 2]) -> Result<bool> {
    let tx = store.begin_within_limits()?;
    tx.authorize_wing(wing)?;
    let redactor = tx.redactor()?;
    let wing = redactor.name(wing);
    let [a, b] = [a, b].map(|entity| redactor.text(entity));
    tx.record_write(
        "delete_hallway",
        redactor.id(&format!("{wing}: {a}, {b}")).as_deref(),
    )?;
    let sql = &format!(
        "INSERT INTO deleted_hallways (wing, a, b, clock) VALUES (?1, ?2, ?3, ?4)
         ON CONFLICT (wing, a, b) DO UPDATE SET clock = ?4 WHERE NOT ({STILL_DELETED})"
    );
    let is_new = tx.execute(sql, values![wing, a, b, tx.tick()?])? > 0;
    tx.commit().map(|()| is_new)
}

/// Brings back every hallway that was deleted.
pub(crate) fn restore_hallways(store: &Store) -> Result<()> {
    let tx = store.begin()?;
    // The rows stay, since a merge would bring them back.
    if tx.count("SELECT count(*) FROM deleted_hallways", [])? > 0 {
        tx.mark_deleted(Clean::literal("buried_deleted_hallways"))?;
    }
    tx.commit()
}

/// Stores the closets, passing over drawers that have changed since they were read.
pub(crate) fn put_closets(store: &Store, closets: &[(Drawer, String)]) -> Result<()> {
    let redactor = store.redactor()?;
    let closets = Vec::from_iter(
        closets
            .iter()
            .map(|(drawer, closet)| (drawer, redactor.text(closet))),
    );
    let tx = store.begin()?;
    for (drawer, closet) in closets {
        tx.execute(
            "INSERT INTO closets (drawer, text) SELECT no, ?3 FROM drawers
             WHERE no = ?1 AND checksum = ?2
             ON CONFLICT (drawer) DO UPDATE SET text = ?3",
            values![drawer.row_id, checksum(&drawer.text), closet],
        )?;
    }
    tx.commit()
}

/// Returns the row id up to which every drawer has a row of labels, or `None` if the labels are
/// from another recipe.
pub(crate) fn labelled_up_to(snapshot: &Snapshot<'_>, recipe: &str) -> Result<Option<DrawerRowId>> {
    let sql =
        "SELECT coalesce((SELECT max(drawer) FROM labels), 0) FROM labelling WHERE recipe = ?1";
    snapshot.query_opt(sql, [recipe], first)
}

/// Returns up to `most` drawers that were edited after they were labelled.
pub(crate) fn edited_since_labelled(
    snapshot: &Snapshot<'_>,
    most: usize,
) -> Result<Vec<DrawerRowId>> {
    let sql = "SELECT drawer FROM labels JOIN drawers ON no = drawer WHERE hall IS NULL LIMIT ?1";
    snapshot.query_all(sql, [most as i64], first)
}

/// Returns the distinct halls of a room, sorted. It steps from hall to hall in the index, so the
/// number of drawers does not matter.
pub(crate) fn halls_in(snapshot: &Snapshot<'_>, room: i64) -> Result<Vec<String>> {
    let sql = "SELECT hall FROM labels WHERE room = ?1 AND hall > ?2 ORDER BY hall LIMIT 1";
    let mut halls: Vec<String> = Vec::new();
    while let Some(next) = snapshot.query_opt(
        sql,
        params![room, halls.last().map_or("", String::as_str)],
        first,
    )? {
        halls.push(next);
    }
    Ok(halls)
}

/// Returns the stored list of entities of each drawer in a room that has several.
pub(crate) fn entity_lists_in(snapshot: &Snapshot<'_>, room: i64) -> Result<Vec<String>> {
    snapshot.query_all(
        "SELECT entities FROM labels WHERE room = ?1 AND entities IS NOT NULL",
        [room],
        first,
    )
}

/// Returns the two entities of each deleted hallway of a wing.
pub(crate) fn deleted_hallways(snapshot: &Snapshot<'_>, wing: &str) -> Result<Vec<[String; 2]>> {
    snapshot.query_all(
        &format!("SELECT a, b FROM deleted_hallways WHERE wing = ?1 AND {STILL_DELETED}"),
        [wing],
        |row| Ok([row.get(0)?, row.get(1)?]),
    )
}

/// Returns the row ids of a room's drawers, oldest first.
pub(crate) fn drawer_row_ids_in(snapshot: &Snapshot<'_>, room: i64) -> Result<Vec<DrawerRowId>> {
    snapshot.query_all(
        "SELECT no FROM drawers WHERE room = ?1 ORDER BY said_at, no",
        [room],
        first,
    )
}

/// Returns a drawer's closet, if it has one.
pub(crate) fn closet(snapshot: &Snapshot<'_>, drawer: DrawerRowId) -> Result<Option<String>> {
    snapshot.query_opt(
        "SELECT text FROM closets WHERE drawer = ?1",
        [drawer],
        first,
    )
}
