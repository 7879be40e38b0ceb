//! Telling which vanished file a new one used to be. It then keeps its drawers' ids, and what was
//! removed from it stays out.

use std::collections::HashSet;
use std::path::Path;

use model::Result;
use store::{Snapshot, SourcePart, pieces_of};

use super::project::Site;
use super::sql::{self, Former, KnownDocument, NewSection};
use super::vanished::is_gone;
use crate::removal::SourceNames;

/// How many vanished files a new one is compared with. Those of its own name come first.
const MAX_COMPARED: usize = 64;

/// The renames that one mine finds.
#[derive(Default)]
pub(super) struct Renames {
    /// The vanished files that a new one has already been taken for.
    taken: HashSet<i64>,
    /// The files that have vanished since they were last mined, and of which something was removed.
    /// They are listed when the first document is read.
    guarded: Option<Vec<(KnownDocument, SourceNames)>>,
}

impl Renames {
    /// Returns the vanished file that had the same text. One of which something was removed also counts
    /// if it had half of the text, as it does for git.
    pub fn former(
        &mut self,
        snapshot: &Snapshot<'_>,
        (site, project): (&Site, i64),
        path: &Path,
        digest: &str,
        sections: &[NewSection],
    ) -> Result<Option<Former>> {
        let is_free = |it: &KnownDocument| {
            it.is_in(&site.checkout, site.root()) && !self.taken.contains(&it.row_id)
        };
        let mut found = sql::documents_with_digest(snapshot, project, digest)?
            .into_iter()
            .find(|it| is_free(it) && is_gone(&it.path));
        if found.is_none() {
            let guarded = match &self.guarded {
                Some(guarded) => guarded,
                None => &*self.guarded.insert(guarded_documents(snapshot)?),
            };
            let mut candidates = Vec::from_iter(guarded.iter().filter(|(it, _)| is_free(it)));
            candidates.sort_by_key(|(it, _)| Path::new(&it.path).file_name() != path.file_name());
            for (document, names) in candidates.into_iter().take(MAX_COMPARED) {
                if had_half_of(snapshot, names, sections)? {
                    found = Some(document.clone());
                    break;
                }
            }
        }
        self.taken.extend(found.as_ref().map(|it| it.row_id));
        Ok(found.map(|it| Former {
            source: it.row_id,
            digest: it.digest,
        }))
    }
}

/// Lists the files that have vanished since they were last mined, and that have tombstones.
fn guarded_documents(snapshot: &Snapshot<'_>) -> Result<Vec<(KnownDocument, SourceNames)>> {
    let mut guarded = Vec::new();
    if !snapshot.has_part_tombstones()? {
        return Ok(guarded);
    }
    for document in sql::all_documents(snapshot)? {
        if !document.missing
            && document.member.is_none()
            && is_gone(&document.path)
            && let Some(names) = SourceNames::of(snapshot, document.row_id)?
            && (names.is_forgotten(snapshot)?
                || snapshot.has_part_tombstone(SourcePart::Lines, &names.key)?)
        {
            guarded.push((document, names));
        }
    }
    Ok(guarded)
}

/// Returns whether a source has, or had until it was removed, half of the text of these sections.
fn had_half_of(
    snapshot: &Snapshot<'_>,
    names: &SourceNames,
    sections: &[NewSection],
) -> Result<bool> {
    let ids = sql::section_ids(&names.key, sections);
    let removed = snapshot.tombstones_among(ids.iter().map(String::as_str))?;
    let mut kept = HashSet::new();
    for (_, text) in names.mined_texts(snapshot)? {
        kept.extend(pieces_of(&text).into_iter().map(|piece| piece.words));
    }
    let (mut known, mut all) = (0, 0);
    for (new, id) in sections.iter().zip(&ids) {
        let pieces = pieces_of(&new.section.text);
        let line_ids = pieces
            .iter()
            .map(|it| SourcePart::Line(&it.words).id(&names.key));
        let line_ids = Vec::from_iter(line_ids);
        let cut = snapshot.tombstones_among(line_ids.iter().map(String::as_str))?;
        for (piece, line_id) in pieces.iter().zip(&line_ids) {
            all += piece.words.len();
            if removed.contains(id) || kept.contains(&piece.words) || cut.contains(line_id) {
                known += piece.words.len();
            }
        }
    }
    Ok(known > 0 && 2 * known >= all)
}
