//! Forgetting whole drawers, and keeping mining from bringing their text back under other ids.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use super::Unfinished;
use crate::drawer::{Drawer, DrawerNo, Kind};
use crate::error::Result;
use crate::forget::MARK;
use crate::ids;
use crate::job::Job;
use crate::store::{Snapshot, Store, Transaction, first, inside, pair, params};

const DRAWERS_PER_COMMIT: usize = 500;
/// A line with fewer letters and digits tells nothing.
const SHORTEST_LINE: usize = 4;
/// How the id of a turn begins that a hook stored before its transcript had it.
const EARLY_TURNS: &str = "drawer_early_";

#[derive(Debug, Default)]
pub(crate) struct Selection {
    pub drawers: BTreeSet<DrawerNo>,
    /// Those that are never to be filed again.
    pub sources: BTreeSet<i64>,
}

/// What a tombstone can stand for, besides a drawer. Each is named by the key or the path of its source.
#[derive(Clone, Copy)]
pub(in crate::store) enum Buried<'a> {
    Source,
    Title,
    /// The file has buried lines.
    Lines,
    Line(&'a str),
}

impl Buried<'_> {
    fn id(self, source: &str) -> String {
        let digest = match self {
            Self::Source => ids::digest(["source", source]),
            Self::Title => ids::digest(["title", source]),
            Self::Lines => ids::digest(["lines", source]),
            Self::Line(line) => ids::digest(["line", source, line.trim().trim_start_matches("> ")]),
        };
        format!("buried_{digest}")
    }
}

fn tells_something(line: &str) -> bool {
    line.chars().filter(|c| c.is_alphanumeric()).nth(SHORTEST_LINE - 1).is_some()
}

impl Snapshot<'_> {
    /// The sources at or under a path, with the turns that they share with other conversations.
    pub fn select_sources(&self, path: &str) -> Result<Selection> {
        let (low, high) = inside(path);
        let sql = "SELECT no FROM sources WHERE path = ?1 OR (path >= ?2 AND path < ?3)";
        let (sources, mut drawers) = (self.all(sql, [path, &low, &high], first)?, BTreeSet::new());
        for source in &sources {
            let sql =
                "SELECT no FROM drawers WHERE source = ?1 UNION SELECT drawer FROM shared_turns WHERE source = ?1";
            drawers.extend(self.all(sql, [source], first::<DrawerNo>)?);
        }
        Ok(Selection { drawers, sources: sources.into_iter().collect() })
    }

    /// With the files and conversations that have nothing in any other wing.
    pub fn select_wing(&self, wing: &str) -> Result<Selection> {
        let rooms = "(SELECT no FROM rooms WHERE wing = ?1)";
        let sources = format!(
            "SELECT no FROM sources s WHERE kind <> 'label' AND no IN (SELECT source FROM drawers WHERE room IN {rooms})
             AND NOT EXISTS (SELECT 1 FROM drawers WHERE source = s.no AND +room NOT IN {rooms})"
        );
        let numbers = |sql: &str| self.all(sql, [wing], first::<i64>).map(BTreeSet::from_iter);
        Ok(Selection {
            drawers: numbers(&format!("SELECT no FROM drawers WHERE room IN {rooms}"))?,
            sources: numbers(&sources)?,
        })
    }

    /// The paths of the files and transcripts that these drawers were read from.
    pub fn originals(&self, drawers: &BTreeSet<DrawerNo>) -> Result<BTreeSet<String>> {
        let sql = "SELECT path FROM sources WHERE no IN (
                       SELECT source FROM drawers WHERE no = ?1 UNION SELECT source FROM shared_turns WHERE drawer = ?1)";
        let paths: Vec<Vec<String>> = drawers.iter().map(|no| self.all(sql, [no], first)).collect::<Result<_>>()?;
        Ok(paths.into_iter().flatten().collect())
    }

    /// How many facts give one of these drawers as their source.
    pub fn facts_citing(&self, drawers: &BTreeSet<DrawerNo>) -> Result<u64> {
        let cited = self.all("SELECT d.no FROM facts f CROSS JOIN drawers d ON d.id = f.source_drawer", [], first)?;
        Ok(cited.iter().filter(|no| drawers.contains(no)).count() as u64)
    }
}

impl Store {
    /// From this commit on, their removal is owed.
    pub fn forget_drawers(&self, selection: &Selection) -> Result<()> {
        let tx = self.begin()?;
        tx.record_write("forget_drawers", "")?;
        for no in &selection.drawers {
            let sql = "INSERT INTO forgetting (drawer, source) VALUES (?1, (SELECT source FROM drawers WHERE no = ?1))";
            tx.run(sql, [no])?;
        }
        for &source in &selection.sources {
            // The Python program knows a source by its path alone. An export or a database holds other conversations too.
            let sql = "SELECT key FROM sources WHERE no = ?1 UNION ALL SELECT path FROM sources
                       WHERE no = ?1 AND member IS NULL AND (kind <> 'conversation' OR path LIKE '%.jsonl')";
            tx.all(sql, [source], first::<String>)?.iter().try_for_each(|name| tx.bury_part(Buried::Source, name))?;
            // No drawer has the number 0. Rows that the source once had may still be in the index.
            tx.run("INSERT INTO forgetting (drawer, source) VALUES (0, ?1)", [source])?;
        }
        tx.commit()
    }

    pub fn remove_forgotten_drawers(&self, unfinished: &Unfinished, job: &Job<'_>) -> Result<()> {
        let mut doomed = Vec::from_iter(unfinished.drawers.iter().copied());
        doomed.sort_unstable();
        for nos in doomed.chunks(DRAWERS_PER_COMMIT) {
            job.proceed()?;
            let mut tx = self.begin()?;
            let drawers: Vec<_> =
                nos.iter().filter_map(|&no| tx.drawer_by_no(no).transpose()).collect::<Result<_>>()?;
            tx.bury_copies(&drawers, &unfinished.drawers)?;
            drawers.iter().try_for_each(|drawer| tx.mark_forgotten(&drawer.id))?;
            tx.commit_and_pause()?;
            self.delete_drawers(&Vec::from_iter(drawers.iter().map(|drawer| drawer.id.as_str())))?;
        }
        let tx = self.begin()?;
        for &source in &unfinished.sources {
            // A document's row stays, so that it is known when it is renamed.
            let sql = "DELETE FROM sources WHERE no = ?1 AND kind <> 'document'
                       AND NOT EXISTS (SELECT 1 FROM drawers WHERE source = ?1)
                       AND NOT EXISTS (SELECT 1 FROM shared_turns WHERE source = ?1)";
            tx.run(sql, [source])?;
        }
        tx.commit()
    }
}

impl Transaction<'_> {
    pub(in crate::store) fn is_part_buried(&self, part: Buried<'_>, source: &str) -> Result<bool> {
        self.is_buried(&part.id(source))
    }

    pub(in crate::store) fn is_source_buried(&self, key: &str, path: &str) -> Result<bool> {
        Ok(self.is_part_buried(Buried::Source, key)? || self.is_part_buried(Buried::Source, path)?)
    }

    /// Those of a source's key and path under which lines are buried.
    pub(in crate::store) fn with_buried_lines<'n>(&self, key: &'n str, path: &'n str) -> Result<Vec<&'n str>> {
        let has = |name| self.is_part_buried(Buried::Lines, name).map(|has| has.then_some(name)).transpose();
        [key, path].into_iter().filter_map(has).collect()
    }

    pub(in crate::store) fn without_lines_buried_under(&self, names: &[&str], text: &str) -> Result<Option<String>> {
        names.iter().try_fold(None, |rest: Option<String>, name| {
            Ok(self.without_buried_lines(name, rest.as_deref().unwrap_or(text))?.or(rest))
        })
    }

    /// An edit near a forgotten section cuts the file anew, and its lines would come back inside other sections.
    /// `None` if the text has no such line; an empty text if it has nothing else.
    pub(in crate::store) fn without_buried_lines(&self, source: &str, text: &str) -> Result<Option<String>> {
        let (mut kept, mut has_buried, mut has_other) = (String::new(), false, false);
        for line in text.split_inclusive('\n') {
            let is_buried = tells_something(line) && self.is_part_buried(Buried::Line(line), source)?;
            has_buried |= is_buried;
            has_other |= !is_buried && tells_something(line);
            kept.push_str(&if is_buried { line.replacen(line.trim(), MARK, 1) } else { line.to_owned() });
        }
        Ok(has_buried.then(|| if has_other { kept } else { String::new() }))
    }

    fn bury_part(&self, part: Buried<'_>, source: &str) -> Result<()> {
        self.mark_forgotten(&part.id(source))
    }

    fn mark_forgotten(&self, id: &str) -> Result<()> {
        let sql = "INSERT INTO tombstones (id, clock, forgotten) VALUES (?1, ?2, TRUE)
                   ON CONFLICT (id) DO UPDATE SET forgotten = TRUE";
        self.run(sql, [id, &self.tick()?]).map(drop)
    }

    /// Deals with the other places that have these drawers' words, or could get them.
    fn bury_copies(&mut self, drawers: &[Drawer], doomed: &HashSet<DrawerNo>) -> Result<()> {
        let mut by_source = BTreeMap::<_, Vec<_>>::new();
        for drawer in drawers {
            if drawer.kind == Kind::Task {
                self.empty_request(drawer)?;
            } else if let Some(source) = &drawer.source {
                by_source.entry(source.no).or_default().push(drawer);
            }
        }
        for (source, mut drawers) in by_source {
            let sql =
                "SELECT CASE kind WHEN 'imported' THEN path ELSE key END, kind = 'imported' FROM sources WHERE no = ?1";
            let (key, is_imported): (String, bool) = self.the(sql, [source], pair)?;
            if drawers.iter().any(|drawer| gave_title(drawer)) {
                self.bury_part(Buried::Title, &key)?;
                self.run("UPDATE sources SET title = NULL WHERE no = ?1", [source])?;
                self.touch_source(source)?;
            }
            // Any other turn keeps its id however it arrives, so its tombstone is enough.
            drawers.retain(|drawer| is_imported || drawer.kind == Kind::Section || drawer.id.starts_with(EARLY_TURNS));
            if !drawers.is_empty() && !self.is_part_buried(Buried::Source, &key)? {
                self.bury_lines(source, &key, &drawers, doomed)?;
            }
        }
        Ok(())
    }

    fn bury_lines(&self, source: i64, key: &str, sections: &[&Drawer], doomed: &HashSet<DrawerNo>) -> Result<()> {
        let all: Vec<(DrawerNo, String)> =
            self.all("SELECT no, text FROM drawers WHERE source = ?1", [source], pair)?;
        let staying = all.iter().filter(|(no, _)| !doomed.contains(no));
        let staying: HashSet<_> = staying.flat_map(|(_, text)| text.lines()).map(str::trim).collect();
        let lines = sections.iter().flat_map(|section| section.text.lines());
        let mut lines = lines.filter(|line| tells_something(line) && !staying.contains(line.trim()));
        lines.try_for_each(|line| self.bury_part(Buried::Line(line), key))?;
        self.bury_part(Buried::Lines, key)
    }

    /// A task's drawer repeats the body of its request.
    pub(in crate::store) fn empty_request(&self, task: &Drawer) -> Result<()> {
        let requests = self.all("SELECT e.id FROM tasks t JOIN events e ON e.seq = t.request", [], first::<String>)?;
        let request = requests.iter().find(|id| ids::task(id) == task.id);
        self.run("UPDATE events SET body = ?2 WHERE id = ?1", params![request, MARK]).map(drop)
    }
}

/// Hosts name a conversation after its first prompt.
fn gave_title(drawer: &Drawer) -> bool {
    let title = drawer.source.as_ref().and_then(|source| source.title.as_deref());
    title.is_some_and(|title| drawer.position == 0 || drawer.text.contains(title.trim_end_matches(['.', '…'])))
}
