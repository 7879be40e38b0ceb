//! What the Python program's `searcher` and `layers` read. Without a palace, each answer is null.

use anyhow::Result;
use model::{Drawer, Filter};
use palace::search::{Hit, LongQuery, Query};
use serde::Deserialize;
use serde_json::{Value, json};

use super::Call;
use crate::mcp::tools;
use crate::render::json::merged;
use crate::render::{caveats, file_name, piped, terminal};
use crate::time;

/// Returns the number of drawers.
pub(super) fn count(call: &Call<'_>) -> Result<Value> {
    let drawers = call.palace.status()?.drawers();
    Ok(call.palace.exists().then_some(drawers).into())
}

/// A search that answers with the hits of the tool.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct SearchMemories {
    query: String,
    wing: Option<String>,
    room: Option<String>,
    source_file: Option<String>,
    since: Option<String>,
    before: Option<String>,
    limit: usize,
    max_distance: f32,
    by_words_only: bool,
    /// The code of the query's language. One that has no table changes nothing.
    lang: Option<String>,
    /// Whether each hit also has its drawer's metadata.
    with_metadata: bool,
}

impl SearchMemories {
    pub(super) fn run(self, call: &Call<'_>) -> Result<Value> {
        let filed = time::period(
            ("since", self.since.as_deref()),
            ("before", self.before.as_deref()),
        )?;
        if !call.palace.exists() {
            return Ok(Value::Null);
        }
        if !self.by_words_only {
            call.fetch_model()?;
        }
        let query = Query {
            filter: Filter {
                wing: self.wing,
                room: self.room,
                source: self.source_file.as_deref().map(store::disk::source_text),
                filed,
                ..Filter::default()
            },
            max_distance: Some(self.max_distance).filter(|it| *it > 0.0 && !self.by_words_only),
            by_words_only: self.by_words_only,
            language: self
                .lang
                .as_deref()
                .and_then(palace::language::Language::named),
            ..Query::new(self.query, self.limit)
        };
        let answer = call
            .palace
            .search()
            .ask(query, LongQuery::Keep, call.job)?
            .answer;
        let lexicon = self.with_metadata.then(|| call.config.lexicon());
        let hit = |hit: &Hit| {
            let metadata = lexicon.as_ref().map(|lexicon| {
                let path = json!({"source_file": hit.drawer.source_path()});
                json!({"metadata": merged(tools::metadata(lexicon, &hit.drawer), path)})
            });
            merged(tools::hit(hit, false), metadata.into())
        };
        Ok(json!({
            "total_before_filter": answer.candidates,
            "results": answer.hits.iter().map(hit).collect::<Value>(),
            "weak": answer.is_weak,
            "notes": caveats(&answer),
        }))
    }
}

/// A search that prints what the command does.
#[derive(Deserialize)]
pub struct PrintSearch {
    query: String,
    wing: Option<String>,
    room: Option<String>,
    since: Option<String>,
    before: Option<String>,
    limit: usize,
}

impl PrintSearch {
    pub(super) fn run(self, call: &Call<'_>) -> Result<Value> {
        let (since, before) = (self.since.as_deref(), self.before.as_deref());
        let said = time::period(("since", since), ("before", before))?;
        if !call.palace.exists() {
            call.print(piped::no_palace(&call.config.place()));
            return Ok(Value::Null);
        }
        call.fetch_model()?;
        let query = Query {
            filter: Filter {
                wing: self.wing.clone(),
                room: self.room.clone(),
                said,
                ..Filter::default()
            },
            project: call.config.wing_here(call.palace)?,
            directory: call.config.directory(),
            ..Query::new(self.query, self.limit)
        };
        let found = call.palace.search().ask(query, LongQuery::Keep, call.job)?;
        for remark in [caveats(&found.answer), terminal::readings(&found.answer)].concat() {
            call.caller.warn(remark);
        }
        let filters = [
            ("Wing", self.wing.as_deref()),
            ("Room", self.room.as_deref()),
            ("Since", since),
            ("Before", before),
        ];
        call.print(piped::search(&found.text, &filters, &found.answer, false));
        Ok(found.answer.hits.len().into())
    }
}

/// The text of the layer L1.
#[derive(Deserialize)]
pub struct Story {
    wing: Option<String>,
    drawers: u16,
    characters: usize,
}

impl Story {
    pub(super) fn run(self, call: &Call<'_>) -> Result<Value> {
        if !call.palace.exists() {
            return Ok(Value::Null);
        }
        let browser = call.palace.browser();
        let drawers = browser.essentials(self.wing.as_deref(), self.drawers.into())?;
        Ok(piped::story(Some(&drawers), self.characters).into())
    }
}

/// The first drawers of a wing or room, for the layer L2.
#[derive(Deserialize)]
pub struct Oldest {
    wing: Option<String>,
    room: Option<String>,
    limit: u32,
}

impl Oldest {
    pub(super) fn run(self, call: &Call<'_>) -> Result<Value> {
        if !call.palace.exists() {
            return Ok(Value::Null);
        }
        let filter = Filter {
            wing: self.wing,
            room: self.room,
            ..Filter::default()
        };
        let browser = call.palace.browser();
        let total = u32::try_from(browser.list(&filter, 0, 0)?.total)?;
        let last = browser.latest(&filter, self.limit, total.saturating_sub(self.limit))?;
        let row = |drawer: &Drawer| json!({"room": drawer.room, "text": drawer.text, "source_file": file_name(drawer)});
        Ok(last.items.iter().rev().map(|drawer| row(drawer)).collect())
    }
}
