//! Tombstones, which keep deleted and forgotten text from being filed again.

use std::collections::HashSet;
use std::ops::Range;

use model::redact::spans::{self, Span};
use model::redact::{Clean, MARK};
use model::{Drawer, Result, ids};

use super::lines::{lines_of_heading, pieces_of, tells_something};
use crate::db::{Snapshot, Transaction};
use crate::parse_clock;
use crate::sql::first;

/// How the id of a tombstone begins that stands for a [`SourcePart`].
const PART_PREFIX: &str = "buried_";

/// How the id of a turn begins that a hook stored before its transcript had it.
pub const EARLY_TURNS: &str = "drawer_early_";

/// The two ways in which text is removed on purpose.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Removal {
    /// It leaves the palace, and a restore brings it back.
    Deleted,
    /// Its bytes leave every file, and nothing brings it back.
    Forgotten,
}

/// What a tombstone can stand for, besides a drawer, an event or an artifact. Each is named by the
/// key or the path of its source.
#[derive(Clone, Copy)]
pub enum SourcePart<'a> {
    /// The whole source.
    Source,
    /// The files that appear in a folder.
    Folder,
    /// The name of a task's source, which is made of the task's words.
    Label,
    Title,
    /// The fact that some of the file's lines have tombstones.
    Lines,
    /// One line or sentence of the file.
    Line(&'a str),
    /// A turn's words, as a hook may have stored them before its transcript had them.
    Said(&'a str),
    /// A turn's position, which the hook's copy of it had too. That copy is then known even if a
    /// string has been cut out of only one of the two.
    Position(u32),
}

impl SourcePart<'_> {
    /// Returns the id of this part's tombstone.
    pub fn id(self, source: &str) -> String {
        // A file may have been mined on one system and be mined again on another.
        let source = &source.replace('\\', "/");
        let digest = match self {
            Self::Source => ids::digest(["source", source]),
            Self::Folder => ids::digest(["folder", source]),
            Self::Label => ids::digest(["label", source]),
            Self::Title => ids::digest(["title", source]),
            Self::Lines => ids::digest(["lines", source]),
            Self::Line(line) => ids::digest(["line", source, line.trim().trim_start_matches("> ")]),
            Self::Position(position) => ids::digest(["position", source, &position.to_string()]),
            Self::Said(text) => {
                ids::digest(["said", source, &String::from_iter(text.split_whitespace())])
            }
        };
        format!("{PART_PREFIX}{digest}")
    }

    /// Returns a file's name with that of its folder. It is all that tells a file which the Python
    /// program mined, once its project or the home folder has moved.
    pub fn end_of_path(path: &str) -> &str {
        let mut separators = path.rmatch_indices(['/', '\\']);
        separators.nth(1).map_or(path, |(at, _)| &path[at + 1..])
    }

    /// Returns the name under which the turns of a file that gives them no ids leave their lines. Only
    /// mining looks there, so the file's other conversations keep what they have.
    pub fn turns_in(path: &str) -> String {
        format!("turns in {path}")
    }

    /// Returns whether a tombstone's id is that of some part.
    pub fn is_named_by(id: &str) -> bool {
        id.starts_with(PART_PREFIX)
    }
}

impl Snapshot<'_> {
    /// Returns how the thing with this id was removed, if it has a tombstone that holds.
    pub fn removal_of(&self, id: &str) -> Result<Option<Removal>> {
        let sql = "SELECT forgotten FROM tombstones WHERE id = ?1 AND NOT lifted";
        let is_forgotten = self.query_opt(sql, [id], first::<bool>)?;
        Ok(is_forgotten.map(|is_forgotten| match is_forgotten {
            true => Removal::Forgotten,
            false => Removal::Deleted,
        }))
    }

    /// Returns whether an id has been deleted or forgotten.
    pub fn has_tombstone(&self, id: &str) -> Result<bool> {
        Ok(self.removal_of(id)?.is_some())
    }

    /// Returns those of `ids` that have a tombstone which holds.
    pub fn tombstones_among<'i>(
        &self,
        ids: impl Iterator<Item = &'i str>,
    ) -> Result<HashSet<String>> {
        let sql = "SELECT id FROM tombstones
                   WHERE id IN (SELECT value FROM json_each(?1)) AND NOT lifted";
        let found = self.query_all(sql, [&Vec::from_iter(ids)[..]], first)?;
        Ok(HashSet::from_iter(found))
    }

    /// Returns whether an id has been forgotten, and not merely deleted.
    pub fn is_forgotten(&self, id: &str) -> Result<bool> {
        Ok(self.removal_of(id)? == Some(Removal::Forgotten))
    }

    /// Returns whether this part of a source has a tombstone.
    pub fn has_part_tombstone(&self, part: SourcePart<'_>, source: &str) -> Result<bool> {
        // One machine may lift all the lines that it knows of while another adds some.
        let sql = "SELECT EXISTS (SELECT 1 FROM tombstones WHERE id = ?1 AND (?2 OR NOT lifted))";
        let outlasts_lifting = matches!(part, SourcePart::Lines);
        self.query_one(sql, (part.id(source), outlasts_lifting), first)
    }

    /// Returns how the turn was removed of which a hook stored this early copy, if it was. `filed_at` is
    /// in microseconds.
    pub fn removal_of_early_turn(
        &self,
        source: &str,
        text: &str,
        position: u32,
        filed_at: i64,
    ) -> Result<Option<Removal>> {
        if let Some(how) = self.removal_of(&SourcePart::Said(text).id(source))? {
            return Ok(Some(how));
        }
        // A later turn may take the position, as it does after a restore.
        let id = SourcePart::Position(position).id(source);
        let clock = self.query_opt(
            "SELECT clock FROM tombstones WHERE id = ?1",
            [&id],
            first::<String>,
        )?;
        match clock.as_deref().and_then(parse_clock) {
            Some((millis, _)) if filed_at / 1000 <= millis => self.removal_of(&id),
            _ => Ok(None),
        }
    }

    /// Returns whether any part of any source has a tombstone.
    pub fn has_part_tombstones(&self) -> Result<bool> {
        let sql = "SELECT EXISTS (SELECT 1 FROM tombstones WHERE id > ?1 AND id < ?1 || '~')";
        self.query_one(sql, [PART_PREFIX], first)
    }

    /// Returns the ids of the tombstones of all sources' parts, whether lifted or not.
    pub fn part_tombstones(&self) -> Result<HashSet<String>> {
        let sql = "SELECT id FROM tombstones WHERE id > ?1 AND id < ?1 || '~'";
        Ok(HashSet::from_iter(self.query_all(
            sql,
            [PART_PREFIX],
            first,
        )?))
    }

    /// Returns whether a whole source has a tombstone, under its key or its path.
    pub fn has_source_tombstone(&self, key: &str, path: &str) -> Result<bool> {
        Ok(self.has_part_tombstone(SourcePart::Source, key)?
            || self.has_part_tombstone(SourcePart::Source, path)?)
    }

    /// Returns those of a source's key, its path and [the end of that](SourcePart::end_of_path) under
    /// which lines have tombstones.
    pub fn with_line_tombstones<'n>(&self, key: &'n str, path: &'n str) -> Result<Vec<&'n str>> {
        let mut names = Vec::new();
        for name in [key, path, SourcePart::end_of_path(path)] {
            if !names.contains(&name) && self.has_part_tombstone(SourcePart::Lines, name)? {
                names.push(name);
            }
        }
        Ok(names)
    }

    /// Returns the lines and sentences of a text that have a tombstone under one of a source's
    /// names, each with how it was removed. They may overlap.
    pub fn tombstoned_lines(
        &self,
        names: &[&str],
        text: &str,
    ) -> Result<Vec<(Range<usize>, Removal)>> {
        let mut found = Vec::new();
        for name in names {
            for piece in pieces_of(text) {
                if let Some(removal) = self.removal_of(&SourcePart::Line(&piece.words).id(name))? {
                    found.push((piece.range, removal));
                }
            }
        }
        Ok(found)
    }

    /// Returns how the line that a heading was made from has been removed, under one of a source's names.
    /// The sections below that line must then lose the heading too.
    pub fn removal_of_heading(
        &self,
        names: &[&str],
        heading: Option<&str>,
    ) -> Result<Option<Removal>> {
        for name in names {
            for line in heading.into_iter().flat_map(lines_of_heading) {
                if let Some(how) = self.removal_of(&SourcePart::Line(&line).id(name))? {
                    return Ok(Some(how));
                }
            }
        }
        Ok(None)
    }

    /// Replaces the [tombstoned lines](Self::tombstoned_lines) of a text with the mark. Returns
    /// `None` if the text has none, and an empty text if it has nothing else.
    ///
    /// An edit near a removed section cuts the file anew, so its lines would otherwise come back
    /// inside other sections.
    pub fn without_lines_tombstoned_under(
        &self,
        names: &[&str],
        text: Clean<&str>,
    ) -> Result<Option<Clean<String>>> {
        let found = self.tombstoned_lines(names, &text)?;
        if found.is_empty() {
            return Ok(None);
        }
        let ranges = Vec::from_iter(found.into_iter().map(|(range, _)| range));
        let rest = text.zip(Clean::generated(ranges)).map(|(text, ranges)| {
            let replaced_by = |mark: &'static str| {
                let found = ranges.iter().cloned().map(|range| Span { range, mark });
                spans::replace(text, &spans::tidy(found.collect())).into_owned()
            };
            match replaced_by("").lines().any(tells_something) {
                true => replaced_by(MARK),
                false => String::new(),
            }
        });
        Ok(Some(rest))
    }

    /// Does what [`Self::without_lines_tombstoned_under`] does, for one name.
    pub fn without_tombstoned_lines(
        &self,
        source: &str,
        text: Clean<&str>,
    ) -> Result<Option<Clean<String>>> {
        self.without_lines_tombstoned_under(&[source], text)
    }
}

impl Transaction<'_> {
    /// Records that a part of a source has been removed.
    pub fn add_tombstone(&self, part: SourcePart<'_>, source: &str, how: Removal) -> Result<()> {
        self.mark_removed(Clean::generated(&part.id(source)), how)
    }

    /// Makes the tombstone of a source's part no longer hold, here and wherever it is merged.
    pub fn lift_tombstone(&self, id: Clean<&str>) -> Result<()> {
        let sql = "INSERT INTO tombstones (id, clock, lifted) VALUES (?1, ?2, TRUE)
                   ON CONFLICT (id) DO UPDATE SET clock = ?2, lifted = TRUE";
        self.execute(sql, (id, self.tick()?))?;
        Ok(())
    }

    /// Gives an id a tombstone, so that neither mining nor a merge brings it. What has been
    /// forgotten stays so.
    pub fn mark_removed(&self, id: Clean<&str>, how: Removal) -> Result<()> {
        let sql = "INSERT INTO tombstones (id, clock, forgotten) VALUES (?1, ?2, ?3)
                   ON CONFLICT (id) DO UPDATE
                   SET clock = ?2, forgotten = tombstones.forgotten OR ?3, lifted = FALSE";
        self.execute(sql, (id, self.tick()?, how == Removal::Forgotten))?;
        Ok(())
    }

    /// Records that the drawer with this id is deleted.
    pub fn mark_deleted(&self, id: Clean<&str>) -> Result<()> {
        self.mark_removed(id, Removal::Deleted)
    }

    /// Removes a drawer and the vectors that only it had, and leaves a tombstone for its id.
    pub fn remove_with_tombstone(&mut self, drawer: &Drawer, how: Removal) -> Result<()> {
        let id = Clean::stored(drawer.id.as_str());
        self.record_write("delete_drawer", id)?;
        let vectors = self.vectors_of(drawer.row_id)?;
        self.remove_drawer(drawer.row_id)?;
        self.drop_vectors_if_unused(&vectors)?;
        self.mark_removed(id, how)?;
        // What it replaced is current again.
        let sql = "UPDATE drawers SET replaced_by = NULL WHERE replaced_by = ?1";
        self.execute(sql, [id])?;
        Ok(())
    }

    /// Returns those of `ids` that a drawer has, or had until it was deleted.
    pub fn taken_ids<'i>(&self, ids: impl Iterator<Item = &'i str>) -> Result<HashSet<String>> {
        let sql = "SELECT column1 FROM (VALUES (?)) w
                   WHERE coalesce((SELECT 1 FROM drawers WHERE id = column1), (SELECT 1
                   FROM tombstones WHERE id = column1)) = 1";
        Ok(HashSet::from_iter(self.query_all_for(
            sql,
            &Vec::from_iter(ids.map(|id| [id])),
            first,
        )?))
    }
}
