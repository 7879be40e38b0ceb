//! Taking drawers out so that they stay out. Deleting, forgetting, expiring and merging all do it
//! here.
//!
//! An id's tombstone is not enough, since the same words can arrive under another id: a file is cut
//! anew, a hook stores a turn early, a title repeats a prompt. So those words get tombstones too,
//! under the names of their source.

mod conversations;
mod enforce;
mod expiry;
mod names;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, BTreeSet, HashSet};

use model::redact::{Clean, MARK, Redactor};
use model::{Drawer, DrawerRowId, Kind, Result, ids};
use store::sql::{Lookup, Row, first};
use store::{
    DRAWER_TEXT, EARLY_TURNS, Removal, Snapshot, SourcePart, Store, Transaction, pieces_of,
    read_numbered_text, values,
};

pub(crate) use self::conversations::{has_other_holder, pass_on_shared_turns};
pub(crate) use self::enforce::{ERASED_EVENT, enforce_all, enforce_parts, erase_logged, take_away};
pub(crate) use self::expiry::{EXPIRY_FILE, expire};
pub(crate) use self::names::SourceNames;

/// Deletes drawers for good, in one transaction. Returns, in order, the drawer that each id named,
/// if any.
pub(crate) fn delete(store: &Store, ids: &[&str]) -> Result<Vec<Option<Drawer>>> {
    let mut tx = store.begin_within_limits()?;
    let mut seen = HashSet::new();
    let mut named = Vec::new();
    for id in ids {
        named.push(tx.seen_drawer(id)?.filter(|it| seen.insert(it.row_id)));
    }
    let drawers = Vec::from_iter(named.iter().flatten().cloned());
    remove(&mut tx, &drawers, Removal::Deleted)?;
    tx.commit()?;
    Ok(named)
}

/// Removes drawers, and leaves the tombstones that keep their words out of their sources.
pub(crate) fn remove(tx: &mut Transaction<'_>, drawers: &[Drawer], how: Removal) -> Result<()> {
    for drawer in drawers {
        if drawer.kind == Kind::Task {
            empty_request(tx, drawer)?;
        }
        tx.remove_with_tombstone(drawer, how)?;
    }
    for (source, drawers) in by_source(drawers) {
        let Some(names) = SourceNames::of(tx, source)? else {
            continue;
        };
        if drawers.iter().any(|drawer| gave_title(drawer, how)) {
            tx.add_tombstone(SourcePart::Title, &names.key, how)?;
            enforce::drop_title(tx, source)?;
        }
        if names.has_no_ids {
            keep_out_of_file(tx, &names, &drawers, how)?;
        }
        // A file that the Python program mined may be mined again at another path.
        if names.is_forgotten(tx)? && !names.is_imported() {
            continue;
        }
        for turn in drawers.iter().filter(|it| it.kind.is_speech()) {
            tx.add_tombstone(SourcePart::Said(&turn.text), &names.key, how)?;
            if !turn.id.starts_with(EARLY_TURNS) {
                tx.add_tombstone(SourcePart::Position(turn.position), &names.key, how)?;
            }
        }
        let lines = lines_that_go(tx, &names, &cut_anew(&names, &drawers), |_| false)?;
        if lines.is_empty() {
            continue;
        }
        for name in names.for_lines() {
            tombstone_lines(tx, name, &lines, how)?;
        }
        enforce::cut_headings(tx, &names)?;
        // A token that is limited to some wings may not know what another checkout is filed in.
        if tx.store.limit().is_none() {
            for other in names.others_of_the_file(tx)? {
                enforce::cut_lines(tx, &other)?;
            }
        }
    }
    Ok(())
}

/// Removes for good the title that ends inside a string which is about to be cut out of this turn.
pub(crate) fn drop_title_if_cut_short(
    tx: &mut Transaction<'_>,
    turn: DrawerRowId,
    new_text: &str,
    redactor: &Redactor,
) -> Result<()> {
    if let Some(turn) = tx.drawer_by_row_id(turn)?
        && let Some(source) = &turn.source
        && (source.title.as_ref()).is_some_and(|it| redactor.is_cut_short(it, &turn.text, new_text))
        && let Some(names) = SourceNames::of(tx, source.row_id)?
    {
        tx.add_tombstone(SourcePart::Title, &names.key, Removal::Forgotten)?;
        enforce::drop_title(tx, source.row_id)?;
    }
    Ok(())
}

/// Keeps the lines of some turns from being mined under other ids, once their file has been edited.
fn keep_out_of_file(
    tx: &Transaction<'_>,
    names: &SourceNames,
    turns: &[&Drawer],
    how: Removal,
) -> Result<()> {
    if tx.has_part_tombstone(SourcePart::Source, &names.path)? {
        return Ok(());
    }
    let lines = lines_that_go(tx, names, turns, |_| false)?;
    tombstone_lines(tx, &SourcePart::turns_in(&names.path), &lines, how)
}

/// Gives each line a tombstone under one of its source's names.
fn tombstone_lines(
    tx: &Transaction<'_>,
    name: &str,
    lines: &BTreeSet<String>,
    how: Removal,
) -> Result<()> {
    for line in lines {
        tx.add_tombstone(SourcePart::Line(line), name, how)?;
    }
    tx.add_tombstone(SourcePart::Lines, name, how)
}

/// Returns those of the tombstones of parts that name a title or words which a palace holds.
pub(crate) fn parts_held(
    snapshot: &Snapshot<'_>,
    tombstones: &HashSet<String>,
) -> Result<HashSet<String>> {
    let mut held = HashSet::new();
    let mut add = |part: SourcePart<'_>, name: &str| {
        held.extend(tombstones.get(&part.id(name)).cloned());
    };
    for names in SourceNames::all(snapshot)? {
        let sql = "SELECT title NOTNULL FROM sources WHERE no = ?1";
        if tombstones.contains(&SourcePart::Title.id(&names.key))
            && snapshot.query_one(sql, [names.row_id], first)?
        {
            add(SourcePart::Title, &names.key);
        }
        for name in names.every() {
            if tombstones.contains(&SourcePart::Lines.id(name)) {
                for (_, text) in names.mined_texts(snapshot)? {
                    for piece in pieces_of(&text) {
                        add(SourcePart::Line(&piece.words), name);
                    }
                }
            }
        }
    }
    let sql = "SELECT s.key, d.text, d.position FROM drawers d JOIN sources s ON s.no = d.source
               WHERE d.id > ?1 AND d.id < ?1 || '~'";
    let read = |row: &Row<'_>| Ok((row.get::<String>(0)?, row.get::<String>(1)?, row.get(2)?));
    for (key, text, position) in snapshot.query_all(sql, [EARLY_TURNS], read)? {
        add(SourcePart::Position(position), &key);
        add(SourcePart::Said(&text), &key);
    }
    Ok(held)
}

/// What else changes when some drawers are forgotten.
#[derive(Default)]
pub(crate) struct Consequences {
    /// The conversations that lose their titles.
    pub titles: BTreeSet<i64>,
    /// The drawers of other checkouts' versions of the same files, which lose the same lines.
    pub other_versions: BTreeSet<DrawerRowId>,
}

impl Consequences {
    /// Adds what forgetting `drawers`, which are some of `doomed`, would change.
    pub fn add(
        &mut self,
        snapshot: &Snapshot<'_>,
        drawers: &[Drawer],
        doomed: &BTreeSet<DrawerRowId>,
    ) -> Result<()> {
        for (source, drawers) in by_source(drawers) {
            if drawers.iter().any(|it| gave_title(it, Removal::Forgotten)) {
                self.titles.insert(source);
            }
            let Some(names) = SourceNames::of(snapshot, source)? else {
                continue;
            };
            let others = names.others_of_the_file(snapshot)?;
            if others.is_empty() {
                continue;
            }
            let drawers = cut_anew(&names, &drawers);
            let lines = lines_that_go(snapshot, &names, &drawers, |it| doomed.contains(&it))?;
            for other in others {
                for (row_id, text) in other.mined_texts(snapshot)? {
                    if !doomed.contains(&row_id)
                        && pieces_of(&text).iter().any(|it| lines.contains(&it.words))
                    {
                        self.other_versions.insert(row_id);
                    }
                }
            }
        }
        Ok(())
    }
}

fn by_source(drawers: &[Drawer]) -> BTreeMap<i64, Vec<&Drawer>> {
    let mut groups = BTreeMap::<_, Vec<_>>::new();
    for drawer in drawers {
        if let Some(source) = &drawer.source {
            groups.entry(source.row_id).or_default().push(drawer);
        }
    }
    groups
}

/// Returns those of a source's drawers whose words it may come to hold under other ids. Any other turn
/// keeps its id for as long as its conversation does.
fn cut_anew<'d>(names: &SourceNames, drawers: &[&'d Drawer]) -> Vec<&'d Drawer> {
    let may_get_another_id = |drawer: &&Drawer| {
        names.is_imported() || drawer.kind == Kind::Section || drawer.id.starts_with(EARLY_TURNS)
    };
    drawers.iter().copied().filter(may_get_another_id).collect()
}

/// Returns the lines and sentences of a source's drawers that none of its remaining drawers has.
fn lines_that_go(
    snapshot: &Snapshot<'_>,
    names: &SourceNames,
    drawers: &[&Drawer],
    is_doomed: impl Fn(DrawerRowId) -> bool,
) -> Result<BTreeSet<String>> {
    let pieces = drawers.iter().flat_map(|drawer| pieces_of(&drawer.text));
    let mut lines = BTreeSet::from_iter(pieces.filter(|it| it.is_distinct).map(|it| it.words));
    if lines.is_empty() {
        return Ok(lines);
    }
    let sql = format!(
        "SELECT no, {DRAWER_TEXT} FROM drawers d WHERE source = ?1 UNION ALL
         SELECT d.no, {DRAWER_TEXT} FROM shared_turns t JOIN drawers d ON d.no = t.drawer
         WHERE t.source = ?1"
    );
    snapshot.each_row(
        &sql,
        [names.row_id],
        read_numbered_text,
        |(row_id, text)| {
            if !is_doomed(row_id) {
                for piece in pieces_of(&text) {
                    lines.remove(&piece.words);
                }
            }
            Ok(())
        },
    )?;
    Ok(lines)
}

/// Replaces the body of a task's request with the mark, since the task's drawer repeats that body.
fn empty_request(tx: &Transaction<'_>, task: &Drawer) -> Result<()> {
    let sql = "SELECT e.id FROM tasks t JOIN events e ON e.seq = t.request";
    let requests = tx.query_all(sql, [], first::<String>)?;
    let request = requests.iter().find(|id| ids::task(id) == task.id);
    tx.execute(
        "UPDATE events SET body = ?2 WHERE id = ?1",
        values![Lookup(request), Clean::literal(MARK)],
    )?;
    Ok(())
}

/// Returns whether the source's title goes with this drawer, because it quotes it. Hosts also
/// paraphrase a conversation's first prompt, which is reason enough for a forget.
fn gave_title(drawer: &Drawer, how: Removal) -> bool {
    let title = drawer.source.as_ref().and_then(|it| it.title.as_deref());
    title.is_some_and(|title| {
        let is_quoted = drawer.text.contains(title.trim_end_matches(['.', '…']));
        match how {
            Removal::Deleted => is_quoted && drawer.kind.is_speech(),
            Removal::Forgotten => is_quoted || drawer.position == 0,
        }
    })
}
