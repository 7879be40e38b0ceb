//! When we mine a file that the Python program mined, our drawers take the place of its chunks.
//!
//! A chunk goes only on evidence that its words are here, so a transcript that has expired, shrunk or been replaced
//! loses nothing. The one exception is a project file that has changed, since projects mirror their files.

use std::path::Path;

use jiff::{SignedDuration, Timestamp};

use super::cover::{Cover, Match, Words};
use super::rows;
use crate::drawer::{Drawer, DrawerNo};
use crate::error::Result;
use crate::ids;
use crate::job::Job;
use crate::palace::Palace;
use crate::store::legacy::{ImportedSource, Twin};

const LARGEST_RAW_FILE: u64 = 256 << 20;
const SAME_TIME: SignedDuration = SignedDuration::from_millis(1);

impl Palace {
    /// For files that have just been mined. Each is compared once with each imported source of its name.
    pub(crate) fn retire_chunks_of<'p>(&self, files: impl Iterator<Item = &'p Path>, job: &Job<'_>) -> Result<()> {
        let snapshot = self.store.snapshot()?;
        if !snapshot.has_imported_sources()? {
            return Ok(());
        }
        let mut due = Vec::new();
        for path in files.map(crate::mine::path_text) {
            let sources = snapshot.uncompared_namesakes(&path)?;
            due.extend((!sources.is_empty()).then_some((path, sources)));
        }
        drop(snapshot);
        let mut compared = Vec::new();
        for (path, sources) in &due {
            job.proceed()?;
            if self.compare(path, sources, true)? {
                compared.extend(sources.iter().map(|source| (source.no, path.as_str())));
            }
        }
        if compared.is_empty() { Ok(()) } else { self.store.note_compared(&compared) }
    }

    /// For chunks that arrive after our mine. The file may have grown since, so the next mine compares them again.
    pub(super) fn retire_chunks_mined_before(&self, job: &Job<'_>) -> Result<()> {
        let paths = self.store.snapshot()?.paths_mined_twice()?;
        for path in paths {
            job.proceed()?;
            let mut sources = self.store.snapshot()?.uncompared_namesakes(&path)?;
            sources.retain(|source| source.path == path);
            self.compare(&path, &sources, false)?;
        }
        Ok(())
    }

    /// False if we hold nothing of the file. `is_current` says that our drawers are of the file as it is now.
    fn compare(&self, path: &str, sources: &[ImportedSource], is_current: bool) -> Result<bool> {
        let Some(twin) = self.store.snapshot()?.twin(path)? else { return Ok(false) };
        let mut cover = None;
        for source in sources {
            // A file that is still where the Python program saw it is not this one.
            if source.path != path && Path::new(&source.path).exists() {
                continue;
            }
            let chunks = self.store.snapshot()?.imported_chunks(source.no)?;
            let Some(opening) = chunks.first() else { continue };
            if source.path != path && twin.is_document && !self.is_same_project(path, &twin, opening)? {
                continue;
            }
            // What the Python program could not parse, it filed as raw JSON.
            let is_raw =
                is_current && !twin.is_document && opening.position == 0 && opening.text.starts_with(['{', '[']);
            if cover.is_none() || is_raw {
                cover = Some(self.cover(&twin, is_raw.then_some(path))?);
            }
            let file = File { path, twin: &twin, is_same: source.path == path && is_current };
            let retired = self.superseded(&chunks, cover.as_ref().expect("made above"), &file)?;
            self.store.retire_chunks(&retired)?;
        }
        Ok(true)
    }

    /// Many projects have a `LICENSE`, so a moved document must also have kept its wing or its folder's name.
    fn is_same_project(&self, path: &str, twin: &Twin, chunk: &Drawer) -> Result<bool> {
        let folder = |path: &'_ str| path.rsplit(['/', '\\']).nth(1).map(str::to_owned);
        let ours = self.store.snapshot()?.drawer_by_no(twin.drawers[0])?;
        Ok(folder(path) == folder(chunk.source_path()) || ours.is_some_and(|ours| ours.wing == chunk.wing))
    }

    fn cover(&self, twin: &Twin, raw: Option<&str>) -> Result<Cover> {
        let (snapshot, mut words) = (self.store.snapshot()?, Words::default());
        for no in &twin.drawers {
            snapshot.drawer_by_no(*no)?.iter().for_each(|drawer| words.add_drawer(drawer));
        }
        let raw = raw.map(Path::new).filter(|path| path.metadata().is_ok_and(|file| file.len() <= LARGEST_RAW_FILE));
        if let Some(bytes) = raw.and_then(|path| std::fs::read(path).ok()) {
            words.add(&String::from_utf8_lossy(&bytes), twin.drawers.first().copied());
        }
        Ok(words.sorted())
    }

    /// The chunks that can go, each with the drawer that its id will lead to.
    fn superseded<'c>(
        &self,
        chunks: &'c [Drawer],
        cover: &Cover,
        file: &File<'_>,
    ) -> Result<Vec<(&'c Drawer, Option<DrawerNo>)>> {
        let is_prompt = |chunk: &Drawer| chunk.text.starts_with('>') || chunk.kind.is_speech();
        let matches: Vec<Match> =
            chunks.iter().map(|chunk| cover.of(&chunk.text, chunk.position > 0 && !is_prompt(chunk))).collect();
        let is_log = !file.twin.is_document && file.path.ends_with(".jsonl");
        let last_telling = matches.iter().rposition(|found| found.has_telling);
        let modified = Path::new(file.path).metadata().and_then(|file| file.modified()).ok();
        let modified = modified.and_then(|time| Timestamp::try_from(time).ok());
        let (snapshot, mut retired, mut follows_retired) = (self.store.snapshot()?, Vec::new(), false);
        for (at, (chunk, found)) in chunks.iter().zip(&matches).enumerate() {
            let is_held = !found.lacks_any && (found.has_any || follows_retired);
            // A log is only appended to, so we have read all that lies between two places that we hold. What is
            // missing there is what mining leaves out: injected text, file contents and our own tools' results.
            let is_read = is_log
                && last_telling.is_some_and(|last| at <= last)
                && (follows_retired || (at == 0 && found.has_telling))
                && (found.has_any || !is_prompt(chunk))
                && (Some(at) < last_telling || file.is_same && !has_changed(chunk, modified, true));
            let is_stale = file.is_same && file.twin.is_document && !chunk.metadata.contains_key("ingest_mode");
            let swept = chunk.metadata.get("message_uuid").and_then(|id| id.as_str());
            let turn = swept.map(|id| snapshot.drawer(&ids::turn("", id, 0))).transpose()?.flatten();
            follows_retired = is_held || is_read || turn.is_some() || (is_stale && has_changed(chunk, modified, false));
            if follows_retired {
                retired.push((chunk, turn.map(|turn| turn.no).or(found.successor)));
            }
        }
        Ok(retired)
    }
}

/// A file that we have mined.
struct File<'a> {
    path: &'a str,
    twin: &'a Twin,
    /// Whether it is the very file that the chunks came from, and our drawers are of it as it is now.
    is_same: bool,
}

/// Whether the file has been written since the chunk was made of it.
fn has_changed(chunk: &Drawer, modified: Option<Timestamp>, if_unknown: bool) -> bool {
    let times = rows::source_time(&chunk.metadata).zip(modified);
    times.map_or(if_unknown, |(then, now)| now.duration_since(then).abs() > SAME_TIME)
}
