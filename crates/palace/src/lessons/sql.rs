//! Reading and writing lessons.
//!
//! A lesson is always read together with the drawers that it quotes, and only the evidence that
//! still stands is given out. So whatever removes or rewrites a drawer needs no word of lessons.

use std::collections::HashMap;

use model::redact::{Clean, MARK};
use model::{Drawer, DrawerRowId, Filter, Result, RoomCount, field};
use store::sql::{Lookup, Params, Read, Row, first, pair};
use store::{Snapshot, Transaction, params, read_drawer, select_drawers, values};

use super::record::{Change, LessonRecord, Quote};

/// The condition that the lesson `l` may hold in the wing `?1`. It lets through a lesson whose drawer
/// has changed its id. As one list of ids, it spares a hook the reading of other projects' lessons.
const MAY_HOLD: &str = "l.id IN (
    SELECT id FROM lessons WHERE universal
    UNION ALL SELECT lesson FROM lesson_changes WHERE universal
    UNION ALL SELECT lesson FROM lesson_evidence WHERE room IS NULL
    UNION ALL SELECT lesson FROM lesson_evidence
              WHERE room IN (SELECT no FROM rooms WHERE wing = ?1))";

/// A lesson with the evidence that still stands, of which it has some.
pub(crate) struct Stored {
    pub record: LessonRecord,
    /// The drawer of each quotation, in the same order.
    pub drawers: Vec<Drawer>,
}

/// Reads the lessons that may hold in a wing, or all of them, in the order of their ids.
pub(crate) fn lessons_in(snapshot: &Snapshot<'_>, wing: Option<&str>) -> Result<Vec<Stored>> {
    lessons_where(snapshot, "true", wing)
}

/// Reads those of [`lessons_in`] that are observed or have been judged.
pub(super) fn settled_lessons_in(
    snapshot: &Snapshot<'_>,
    wing: Option<&str>,
) -> Result<Vec<Stored>> {
    let is_settled = "(l.observed OR EXISTS (SELECT 1 FROM lesson_changes WHERE lesson = l.id))";
    lessons_where(snapshot, is_settled, wing)
}

fn lessons_where(
    snapshot: &Snapshot<'_>,
    condition: &str,
    wing: Option<&str>,
) -> Result<Vec<Stored>> {
    let found = match wing {
        Some(wing) => records(snapshot, &format!("{condition} AND {MAY_HOLD}"), [wing])?,
        None => records(snapshot, condition, [])?,
    };
    standing(snapshot, found)
}

/// Returns whether any lesson was proposed, or ever judged, to hold in all projects.
pub(super) fn has_universal(snapshot: &Snapshot<'_>) -> Result<bool> {
    let sql = "SELECT EXISTS (SELECT 1 FROM lessons WHERE universal)
                   OR EXISTS (SELECT 1 FROM lesson_changes WHERE universal)";
    snapshot.query_one(sql, [], first)
}

/// Reads the lessons whose ids begin so.
pub(super) fn lessons_beginning(snapshot: &Snapshot<'_>, start: &str) -> Result<Vec<Stored>> {
    let found = records(snapshot, "l.id >= ?1 AND l.id < ?1 || '~'", [start])?;
    standing(snapshot, found)
}

/// Reads the rows of the lessons `l` that meet a condition, with all their evidence.
fn records(
    snapshot: &Snapshot<'_>,
    condition: &str,
    params: impl Params,
) -> Result<Vec<LessonRecord>> {
    let sql = format!(
        "SELECT id, basis, score, observed, universal, text, clock FROM lessons l
         WHERE {condition} ORDER BY id"
    );
    let mut records = snapshot.query_all(&sql, params, read_lesson)?;
    if records.is_empty() {
        return Ok(records);
    }
    let ids = Vec::from_iter(records.iter().map(|record| record.id.as_str()));
    let evidence = snapshot.query_all(
        "SELECT lesson, drawer, conversation, quote, cited FROM lesson_evidence
         WHERE lesson IN (SELECT value FROM json_each(?1))",
        [&ids[..]],
        read_quote,
    )?;
    let changes = snapshot.query_all(
        "SELECT lesson, clock, version, judge, state, text, universal, applies, replaced_by
         FROM lesson_changes WHERE lesson IN (SELECT value FROM json_each(?1))",
        [&ids[..]],
        read_change,
    )?;
    for (id, quote) in evidence {
        if let Ok(at) = records.binary_search_by(|record| record.id.cmp(&id)) {
            records[at].evidence.push(quote);
        }
    }
    for (id, change) in changes {
        if let Ok(at) = records.binary_search_by(|record| record.id.cmp(&id)) {
            records[at].changes.push(change);
        }
    }
    Ok(records)
}

fn read_lesson(row: &Row<'_>) -> Read<LessonRecord> {
    Ok(LessonRecord {
        id: row.get(0)?,
        basis: row.get(1)?,
        score: row.get(2)?,
        observed: row.get(3)?,
        universal: row.get(4)?,
        text: row.get(5)?,
        clock: row.get(6)?,
        evidence: Vec::new(),
        changes: Vec::new(),
    })
}

fn read_quote(row: &Row<'_>) -> Read<(String, Quote)> {
    let quote = Quote {
        drawer: row.get(1)?,
        conversation: row.get(2)?,
        quote: row.get(3)?,
        cited: row.get(4)?,
    };
    Ok((row.get(0)?, quote))
}

fn read_change(row: &Row<'_>) -> Read<(String, Change)> {
    let change = Change {
        clock: row.get(1)?,
        version: row.get(2)?,
        judge: row.get(3)?,
        state: row.get(4)?,
        text: row.get(5)?,
        universal: row.get(6)?,
        applies: row.get(7)?,
        replaced_by: row.get(8)?,
    };
    Ok((row.get(0)?, change))
}

/// The drawers that some quotations name, by id.
struct Quoted(HashMap<String, Drawer>);

impl Quoted {
    fn read<'q>(snapshot: &Snapshot<'_>, quotes: impl Iterator<Item = &'q Quote>) -> Result<Self> {
        let ids = Vec::from_iter(quotes.map(|quote| quote.drawer.as_str()));
        if ids.is_empty() {
            return Ok(Self(HashMap::new()));
        }
        let sql = select_drawers!("WHERE d.id IN (SELECT value FROM json_each(?1))");
        let drawers = snapshot.query_all(sql, [&ids[..]], read_drawer)?;
        let by_id = drawers.into_iter().map(|it| (it.id.clone(), it));
        Ok(Self(by_id.collect()))
    }

    /// Returns the drawer that holds a quotation, or `None` if the quotation no longer stands.
    ///
    /// A prompt that a hook saved gets another id when its transcript is read, and is then found
    /// by its words.
    fn holder(&self, snapshot: &Snapshot<'_>, quote: &Quote) -> Result<Option<Drawer>> {
        if quote.quote.contains(MARK) {
            return Ok(None);
        }
        if let Some(drawer) = self.0.get(&quote.drawer) {
            return Ok(drawer.text.contains(&quote.quote).then(|| drawer.clone()));
        }
        let sql = select_drawers!(
            "WHERE d.source = (SELECT no FROM sources WHERE key = ?1) AND +d.kind = 3
               AND d.clock IS NULL AND instr(d.text, ?2) > 0 ORDER BY d.position DESC LIMIT 1"
        );
        snapshot.query_opt(sql, params![quote.conversation, quote.quote], read_drawer)
    }
}

/// Keeps the evidence that still stands, and the lessons that have some.
fn standing(snapshot: &Snapshot<'_>, records: Vec<LessonRecord>) -> Result<Vec<Stored>> {
    let quoted = Quoted::read(snapshot, records.iter().flat_map(|it| &it.evidence))?;
    let mut stored = Vec::new();
    for mut record in records {
        let mut drawers = Vec::new();
        for mut quote in std::mem::take(&mut record.evidence) {
            match quoted.holder(snapshot, &quote)? {
                Some(drawer) => {
                    quote.drawer.clone_from(&drawer.id);
                    record.evidence.push(quote);
                    drawers.push(drawer);
                }
                None if quote.cited => record.drop_wordings(),
                None => {}
            }
        }
        record.tidy();
        drawers.sort_by(|a, b| a.id.cmp(&b.id));
        drawers.dedup_by(|a, b| a.id == b.id);
        if !drawers.is_empty() {
            stored.push(Stored { record, drawers });
        }
    }
    Ok(stored)
}

/// Writes all that a record has. It removes nothing.
pub(super) fn put(tx: &Transaction<'_>, record: Clean<&LessonRecord>) -> Result<()> {
    let id = field!(record.id);
    tx.execute(
        "INSERT INTO lessons (id, basis, score, observed, universal, text, clock)
         VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7)
         ON CONFLICT (id) DO UPDATE
         SET basis = ?2, score = ?3, observed = ?4, universal = ?5, text = ?6, clock = ?7",
        values![
            id,
            record.basis,
            record.score,
            record.observed,
            record.universal,
            field!(record.text),
            field!(record.clock)
        ],
    )?;
    for quote in field!(record.evidence).each() {
        put_quote(tx, id, quote)?;
    }
    for change in field!(record.changes).each() {
        tx.execute(
            "INSERT INTO lesson_changes
                 (lesson, clock, version, judge, state, text, universal, applies, replaced_by)
             VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9)
             ON CONFLICT (lesson, clock) DO UPDATE SET text = ?6",
            values![
                id,
                field!(change.clock),
                change.version,
                change.judge,
                change.state,
                field!(change.text),
                change.universal,
                field!(change.applies),
                field!(change.replaced_by)
            ],
        )?;
    }
    Ok(())
}

fn put_quote(tx: &Transaction<'_>, lesson: Clean<&String>, quote: Clean<&Quote>) -> Result<()> {
    tx.execute(
        "INSERT INTO lesson_evidence (lesson, drawer, conversation, quote, cited, room)
         VALUES (?1, ?2, ?3, ?4, ?5, (SELECT room FROM drawers WHERE id = ?2))
         ON CONFLICT (lesson, drawer) DO UPDATE SET quote = ?4, cited = ?5, room = excluded.room",
        values![
            lesson,
            field!(quote.drawer),
            field!(quote.conversation),
            field!(quote.quote),
            quote.cited
        ],
    )?;
    Ok(())
}

/// What became of a record that was merged.
pub(crate) enum Merged {
    Added,
    Updated,
    Present,
    /// None of its evidence stands here.
    Baseless,
}

/// Merges a record from another palace, without the evidence that does not stand here.
pub(crate) fn merge(tx: &Transaction<'_>, new: Clean<&LessonRecord>) -> Result<Merged> {
    let Some(Stored { record, .. }) = standing(tx, vec![(*new).clone()])?.pop() else {
        return Ok(Merged::Baseless);
    };
    let clocks = record.changes.iter().map(|it| &it.clock);
    for clock in clocks.chain([&record.clock]) {
        if let Some(reading) = store::parse_clock(clock) {
            tx.observe_clock(reading)?;
        }
    }
    settle_where(tx, "lesson = ?1", [&record.id])?;
    let old = standing(tx, records(tx, "l.id = ?1", [&record.id])?)?.pop();
    let (merged, outcome) = match old {
        None => (record, Merged::Added),
        Some(old) => {
            let mut merged = old.record.clone();
            merged.absorb(record);
            if merged == old.record {
                return Ok(Merged::Present);
            }
            (merged, Merged::Updated)
        }
    };
    // It is made of a clean record and a stored one.
    put(tx, Clean::stored(&merged))?;
    Ok(outcome)
}

/// Removes the rows of all evidence that no longer stands, and with them the wordings and the
/// lessons that rested on it.
pub(crate) fn settle(tx: &Transaction<'_>) -> Result<()> {
    settle_where(tx, "TRUE", [])
}

/// Points evidence at the turns that have taken the place of those which a hook saved early.
pub(super) fn settle_early(tx: &Transaction<'_>) -> Result<()> {
    let condition = "drawer > ?1 AND drawer < ?1 || '~'";
    settle_where(tx, condition, ["drawer_early_"])
}

fn settle_where(tx: &Transaction<'_>, condition: &str, params: impl Params) -> Result<()> {
    let sql = format!(
        "SELECT lesson, drawer, conversation, quote, cited FROM lesson_evidence WHERE {condition}"
    );
    let rows = tx.query_all(&sql, params, read_quote)?;
    let quoted = Quoted::read(tx, rows.iter().map(|(_, quote)| quote))?;
    for (lesson, quote) in &rows {
        let key = [Lookup(lesson), Lookup(&quote.drawer)];
        match quoted.holder(tx, quote)? {
            Some(drawer) if drawer.id == quote.drawer => continue,
            Some(drawer) => {
                let moved = Quote {
                    drawer: drawer.id,
                    ..quote.clone()
                };
                put_quote(tx, Clean::stored(lesson), Clean::stored(&moved))?;
                // The old row is about to go, and must not take the wording with it.
                let sql =
                    "UPDATE lesson_evidence SET cited = FALSE WHERE lesson = ?1 AND drawer = ?2";
                tx.execute(sql, key)?;
            }
            None => {}
        }
        let sql = "DELETE FROM lesson_evidence WHERE lesson = ?1 AND drawer = ?2";
        tx.execute(sql, key)?;
    }
    Ok(())
}

/// Returns the key of a drawer's source.
pub(super) fn source_key(snapshot: &Snapshot<'_>, drawer: &Drawer) -> Result<Option<String>> {
    let source = drawer.source.as_ref().map(|source| source.row_id);
    snapshot.query_opt("SELECT key FROM sources WHERE no = ?1", [source], first)
}

/// Records that a judge has read those of these prompts that the token may see.
pub(super) fn mark_reviewed(tx: &Transaction<'_>, prompts: &[&str]) -> Result<()> {
    let seen = tx.as_seen(|| tx.drawer_ids_among(prompts))?;
    let clock = tx.tick()?;
    for id in seen {
        let sql = "INSERT OR IGNORE INTO reviewed_prompts (drawer, clock) VALUES (?1, ?2)";
        tx.execute(sql, (Clean::stored(id), &clock))?;
    }
    Ok(())
}

/// The condition that the member `?2` may have typed the prompt `d`, and that it is as they typed it.
const IS_TYPED: &str = "coalesce(d.origin, 1) = 1 AND d.clock IS NULL
    AND (d.metadata ->> 'written_by') IS NOT DISTINCT FROM ?2";

const IS_UNREVIEWED: &str = "NOT EXISTS (SELECT 1 FROM reviewed_prompts WHERE drawer = d.id)";

/// Which of the owner's prompts to read.
#[derive(Clone, Copy)]
pub(super) enum Prompts {
    All,
    /// Those that nobody has reviewed, and that were filed no later than this drawer.
    Unreviewed {
        up_to: DrawerRowId,
    },
}

/// Reads the latest prompts that the asker typed in a wing, or in any, newest first. One that has been
/// edited is left out, since an agent can edit.
pub(super) fn typed_prompts(
    snapshot: &Snapshot<'_>,
    wing: Option<&str>,
    which: Prompts,
    most: usize,
) -> Result<Vec<Drawer>> {
    let (condition, up_to) = match which {
        Prompts::All => ("TRUE", DrawerRowId::MAX),
        Prompts::Unreviewed { up_to } => (IS_UNREVIEWED, up_to),
    };
    let sql = format!(
        "SELECT said_at, no FROM drawers d INDEXED BY prompts_by_room
         WHERE room = ?1 AND kind = 3 AND +no <= ?4 AND {IS_TYPED} AND {condition}
         ORDER BY said_at DESC, no DESC LIMIT ?3"
    );
    let member = snapshot.store.member();
    let mut found = Vec::new();
    for room in rooms_of(snapshot, wing)? {
        let bounds = params![room.row_id, member, most as i64, up_to];
        found.extend(snapshot.query_all(&sql, bounds, pair::<i64, DrawerRowId>)?);
    }
    found.sort_unstable_by(|a, b| b.cmp(a));
    let mut prompts = snapshot.drawers_by_row_id(found.iter().take(most).map(|it| it.1))?;
    prompts.retain(|prompt| prompt.is_typed_by(member));
    Ok(prompts)
}

/// Counts the unreviewed prompts of at least `shortest` characters, among each room's `latest`.
pub(super) fn count_unreviewed(
    snapshot: &Snapshot<'_>,
    wing: &str,
    latest: usize,
    shortest: usize,
) -> Result<u64> {
    let sql = format!(
        "SELECT count(*) FROM drawers d
         WHERE no IN (SELECT no FROM drawers INDEXED BY prompts_by_room
                      WHERE room = ?1 AND kind = 3 ORDER BY said_at DESC LIMIT ?3)
           AND {IS_UNREVIEWED} AND {IS_TYPED} AND length(text) >= ?4"
    );
    let member = snapshot.store.member();
    let count = |room: RoomCount| {
        snapshot.count(
            &sql,
            params![room.row_id, member, latest as i64, shortest as i64],
        )
    };
    rooms_of(snapshot, Some(wing))?.into_iter().map(count).sum()
}

fn rooms_of(snapshot: &Snapshot<'_>, wing: Option<&str>) -> Result<Vec<RoomCount>> {
    snapshot.rooms_matching(&Filter {
        wing: wing.map(str::to_owned),
        ..Filter::default()
    })
}
