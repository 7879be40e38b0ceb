//! When we mine a file that the Python program mined, our drawers take the place of its chunks.
//!
//! A chunk goes only on evidence that its words are here, so a transcript that has expired, shrunk or been replaced
//! loses nothing. The one exception is a project file that has changed, since projects mirror their files.

use std::cell::OnceCell;
use std::fs::Metadata;
use std::path::Path;

use jiff::{SignedDuration, Timestamp};
use serde_json::Value;

use super::cover::{Cover, Words};
use super::rows;
use crate::drawer::{Drawer, DrawerNo};
use crate::error::Result;
use crate::ids;
use crate::job::Job;
use crate::palace::Palace;
use crate::store::legacy::{ImportedSource, Twin};

const LARGEST_TRANSCRIPT: u64 = 256 << 20;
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
        let mut mined = None;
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
            let mined = match &mined {
                Some(mined) => mined,
                None => mined.insert(self.mined_file(path, &twin, is_current)?),
            };
            self.store.retire_chunks(&self.superseded(&chunks, mined)?)?;
        }
        Ok(true)
    }

    /// Many projects have a `LICENSE`, so a moved document must also have kept its wing or its folder's name.
    fn is_same_project(&self, path: &str, twin: &Twin, chunk: &Drawer) -> Result<bool> {
        let folder = |path: &str| path.rsplit(['/', '\\']).nth(1).map(str::to_owned);
        let ours = self.store.snapshot()?.drawer_by_no(twin.drawers[0])?;
        Ok(folder(path) == folder(chunk.source_path()) || ours.is_some_and(|ours| ours.wing == chunk.wing))
    }

    fn mined_file<'a>(&self, path: &'a str, twin: &'a Twin, is_current: bool) -> Result<MinedFile<'a>> {
        let (snapshot, mut words) = (self.store.snapshot()?, Words::default());
        for no in &twin.drawers {
            snapshot.drawer_by_no(*no)?.iter().for_each(|drawer| words.add_drawer(drawer));
        }
        let on_disk = Path::new(path).metadata().ok().filter(|_| is_current);
        Ok(MinedFile { path, twin, on_disk, drawers: words.sorted(), log: OnceCell::new() })
    }

    /// The chunks that can go, each with the drawer that its id will lead to.
    fn superseded<'c>(
        &self,
        chunks: &'c [Drawer],
        file: &MinedFile<'_>,
    ) -> Result<Vec<(&'c Drawer, Option<DrawerNo>)>> {
        // What the Python program could not parse, it filed as raw JSON.
        let is_raw = chunks.first().is_some_and(|first| first.position == 0 && first.text.starts_with(['{', '[']));
        let raw = is_raw.then(|| file.raw()).flatten();
        let (snapshot, mut retired, mut follows_retired) = (self.store.snapshot()?, Vec::new(), false);
        for chunk in chunks {
            let continues = chunk.position > 0 && !chunk.text.starts_with('>') && !chunk.kind.is_speech();
            let is_all_in = |cover: &Cover| !cover.of(&chunk.text, continues).lacks_any;
            let found = file.drawers.of(&chunk.text, continues);
            let swept = chunk.metadata.get("message_uuid").and_then(Value::as_str);
            let turn = swept.map(|id| snapshot.drawer(&ids::turn("", id, 0))).transpose()?.flatten();
            follows_retired = turn.is_some()
                || (!found.lacks_any && (found.has_any || follows_retired))
                // The rest is what mining leaves out, such as injected text and our own tools' results.
                || (found.has_telling && file.log().is_some_and(is_all_in))
                || raw.as_ref().is_some_and(is_all_in)
                || file.is_newer_than(chunk);
            if follows_retired {
                let opening = raw.as_ref().map(|_| file.twin.drawers[0]);
                retired.push((chunk, turn.map(|turn| turn.no).or(found.successor).or(opening)));
            }
        }
        Ok(retired)
    }
}

/// A file that we have mined.
struct MinedFile<'a> {
    path: &'a str,
    twin: &'a Twin,
    /// Only if our drawers are of the file as it is now.
    on_disk: Option<Metadata>,
    drawers: Cover,
    log: OnceCell<Option<Cover>>,
}

impl MinedFile<'_> {
    fn transcript(&self) -> Option<String> {
        self.on_disk.as_ref().filter(|file| !self.twin.is_document && file.len() <= LARGEST_TRANSCRIPT)?;
        Some(String::from_utf8_lossy(&std::fs::read(self.path).ok()?).into_owned())
    }

    fn raw(&self) -> Option<Cover> {
        let mut words = Words::default();
        words.add(&self.transcript()?, None);
        Some(words.sorted())
    }

    /// Every string in the sound lines of an agent's log.
    fn log(&self) -> Option<&Cover> {
        let read = || {
            let (text, mut words) =
                (self.path.ends_with(".jsonl").then(|| self.transcript())??, self.drawers.for_log());
            text.lines().flat_map(serde_json::from_str::<Value>).for_each(|record| add_strings(&record, &mut words));
            Some(words.sorted())
        };
        self.log.get_or_init(read).as_ref()
    }

    /// Whether it is the project file that the chunk was made of, and has been written since.
    fn is_newer_than(&self, chunk: &Drawer) -> bool {
        let is_mirrored =
            self.twin.is_document && chunk.source_path() == self.path && !chunk.metadata.contains_key("ingest_mode");
        let modified = self.on_disk.as_ref().and_then(|file| Timestamp::try_from(file.modified().ok()?).ok());
        let times = rows::source_time(&chunk.metadata).zip(modified);
        is_mirrored && times.is_some_and(|(then, now)| now.duration_since(then).abs() > SAME_TIME)
    }
}

fn add_strings(value: &Value, words: &mut Words) {
    match value {
        Value::String(text) => words.add(text, None),
        Value::Array(items) => items.iter().for_each(|item| add_strings(item, words)),
        Value::Object(members) => members.iter().for_each(|(key, member)| {
            words.add(key, None);
            add_strings(member, words);
        }),
        _ => {}
    }
}
