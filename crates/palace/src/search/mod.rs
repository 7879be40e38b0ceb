//! Finding the right passage. Candidates come from words, vectors, dates and exact strings; every
//! candidate then goes through the same named [`Stage`]s, whose sum is its score. `docs/search.md`
//! explains each.

mod ask;
mod block_max;
mod boilerplate;
mod candidates;
mod change;
mod checkouts;
mod confidence;
mod dates;
mod excerpt;
mod exchange;
mod forms;
mod gather;
mod hits;
mod leaders;
mod literal;
mod meaning;
mod period;
mod rerank;
mod stages;
mod suggestions;
mod terms;
#[cfg(test)]
mod tests;
mod typos;

use std::borrow::Borrow;
use std::ops::Range;

use index::words::{self, Grain};
use index::{Row, RowFilter, RowId, Searcher};
use jiff::Timestamp;
use model::vector::QuantizedVector;
use model::{Drawer, DrawerRowId, Error, Filter, Kind, Masked, Period, Result};
use store::Snapshot;

pub use self::ask::{Findings, LongQuery, Shortening};
pub(crate) use self::candidates::MIN_CANDIDATES;
use self::checkouts::Viewpoint;
use self::dates::Dates;
use self::meaning::Meaning;
pub use self::suggestions::{Level, UnknownName};
use self::terms::Terms;
use crate::embed::Embedder;
use crate::engine::{Engine, Settings};
use crate::history::{self, FileName, Log};
use crate::language::{Language, Languages};

/// The longest query that is accepted.
pub const MAX_QUERY_CHARS: usize = 2_000;

/// The most hits that one search returns.
pub const MAX_HITS: usize = 1_000;

/// A question, and how to answer it.
#[derive(Debug, Clone, Default)]
pub struct Query {
    /// What is asked. It is always plain text, never syntax. Only double quotes and backticks mean
    /// something: an exact phrase.
    pub text: String,
    pub filter: Filter,
    /// The most hits to return.
    pub limit: usize,
    /// The greatest plain cosine distance that a hit may have.
    pub max_distance: Option<f32>,
    /// The wing that the asker is working in. Its hits are preferred, and no others are hidden.
    pub project: Option<String>,
    /// The folder that the asker is working in. Its checkout's files are preferred to another's.
    pub directory: Option<std::path::PathBuf>,
    /// A file, to whose own text, commits and editing exchanges the search is limited.
    pub file: Option<FileName>,
    /// A git branch, to whose conversations and their commits the search is limited.
    pub branch: Option<String>,
    /// Whether a cross-encoder gives a second opinion on the leading passages.
    pub rerank: bool,
    /// Whether the leading turns of one chat are gathered in one hit, as [`Hit::further`].
    pub gathers: bool,
    /// Whether meaning is left out, as it is when there is no model.
    pub by_words_only: bool,
    /// The language that it is taken to be in unless its words show another, in place of the settings'.
    pub language: Option<Language>,
    /// The moment that "yesterday" counts from. `None` is the present.
    pub now: Option<Timestamp>,
}

impl Query {
    /// Makes a query with no filter and no other option.
    pub fn new(text: impl Into<String>, limit: usize) -> Self {
        Self {
            text: text.into(),
            limit,
            ..Self::default()
        }
    }

    /// Returns the languages that it is in.
    fn languages(&self, settings: &Settings) -> Languages {
        let preferred = self.language.as_ref().map(std::slice::from_ref);
        Languages::of(&self.text, preferred.unwrap_or(&settings.languages))
    }

    /// Returns the drawers that its file and branch allow, or `None` if it has neither.
    fn drawers_concerned(
        &self,
        engine: &Engine,
        store: &Snapshot<'_>,
    ) -> Result<Option<Vec<DrawerRowId>>> {
        history::drawers_concerning(engine, store, self.file.as_ref(), self.branch.as_deref())
    }
}

/// The hits for a query, and what the search made of it.
#[derive(Debug, Clone, Default)]
pub struct Answer {
    /// The hits, best first.
    pub hits: Vec<Hit>,
    /// How many passages were scored.
    pub candidates: usize,
    /// Whether even the best hit is probably not about what was asked.
    pub is_weak: bool,
    /// What `is_weak` is judged from: about 0 for no match and 1 for a sure one.
    pub confidence: f32,
    /// Words of the query that occur nowhere in the palace.
    pub unknown_words: Vec<String>,
    /// Words that were taken for typos, each with what it was read as.
    pub corrections: Vec<(String, String)>,
    /// The times that the query names, each with its words.
    pub periods: Vec<(String, Period)>,
    /// The conversations of the period, if the query is mostly a time and there are any. The first hits
    /// are then one of each.
    pub log: Option<Log>,
    /// Whether the index is so far behind that some recent text was not searched.
    pub is_partial: bool,
    /// Why meaning was not used.
    pub words_only: Option<String>,
    /// How many drawers can so far be found only by their words.
    pub waiting_for_vectors: u64,
}

/// One drawer that answers a query.
#[derive(Debug, Clone)]
pub struct Hit<D = Masked<Drawer>> {
    pub drawer: D,
    /// The bytes of its text that matched best.
    pub passage: Range<usize>,
    /// The other half of its exchange: the report that answers a prompt, or else the prompt.
    pub partner: Option<D>,
    /// The bytes of the partner's text that are shown.
    pub partner_passage: Range<usize>,
    /// The sum of `stages`.
    pub score: f32,
    pub stages: Scores,
    /// The plain cosine to the query, or `None` if the query or the passage has no vector.
    pub similarity: Option<f32>,
    /// The passage's BM25, counting a share of its neighbours' words.
    pub bm25: f32,
    /// Whether it holds an exact string of the query.
    pub is_exact: bool,
    /// The id of the drawer that replaces it or its partner, or of a later hit that may change it.
    pub earlier_than: Option<String>,
    /// Other drawers with the same text, however it is wrapped or indented.
    pub repeats: Vec<D>,
    /// The lesser hits of its chat, best first, if the query [gathers](Query::gathers) them.
    pub further: Vec<Self>,
    /// Whether it is to be moved into the `further` of a better hit.
    joins: bool,
    /// How well it matches by words and meaning, on the scale of [`Answer::confidence`].
    pub(crate) fit: f32,
    row: RowId,
    cosine: Option<f32>,
}

impl Answer {
    /// Returns the words to highlight: those of `query`, and what its typos were read as.
    pub fn words(&self, query: &str) -> String {
        let meant = self.corrections.iter().map(|(_, meant)| meant);
        meant.fold(query.to_owned(), |words, meant| format!("{words} {meant}"))
    }
}

impl Hit {
    /// Makes a hit of a drawer that was chosen by its time, and so has no score. Its passage is its
    /// first, and so is its partner's.
    fn unranked(drawer: Masked<Drawer>, partner: Option<Masked<Drawer>>) -> Self {
        let opening = |drawer: &Masked<Drawer>| drawer.passages.first().cloned();
        let mut hit = Self {
            passage: opening(&drawer).unwrap_or_default(),
            partner_passage: partner.as_ref().and_then(opening).unwrap_or_default(),
            drawer,
            partner,
            score: 0.0,
            stages: Scores::default(),
            similarity: None,
            bm25: 0.0,
            is_exact: false,
            earlier_than: None,
            repeats: Vec::new(),
            further: Vec::new(),
            joins: false,
            fit: 1.0,
            row: 0,
            cosine: None,
        };
        excerpt::shorten(&mut hit, "");
        hit
    }
}

/// A hit while it is being ranked. It is masked before it leaves this module.
type RawHit = Hit<Drawer>;

impl<D: Borrow<Drawer>> Hit<D> {
    /// Returns the passage that matched best.
    pub fn text(&self) -> &str {
        &self.drawer.borrow().text[self.passage.clone()]
    }

    /// Returns the hit and its partner, in the order in which they were said, each with the bytes of its
    /// text that are shown.
    pub fn turns(&self) -> Vec<(&D, Range<usize>)> {
        let mut turns = vec![(&self.drawer, self.passage.clone())];
        turns.extend(
            self.partner
                .iter()
                .map(|partner| (partner, self.partner_passage.clone())),
        );
        turns.sort_by_key(|&(drawer, _)| drawer.borrow().kind != Kind::User);
        turns
    }
}

/// The parts of a score, in the order in which they are applied.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Stage {
    /// The passage's BM25, relative to the best.
    Words,
    /// The cosine between the passage and the query.
    Meaning,
    /// The query's words in the passages around it.
    Context,
    /// The query's words standing close together.
    Phrase,
    /// Having every word of the query, where few passages do.
    Complete,
    /// A penalty for a very short turn.
    Substance,
    /// Being said at a time that the query names.
    Date,
    /// Speaking of a time that the query names.
    Spoken,
    /// A bonus for the user's own words, and a penalty for tool traffic.
    Author,
    /// Being in the asker's project.
    Project,

    /// Standing beside a better passage.
    Neighbour,
    /// Holding an exact string of the query.
    Exact,
    /// A penalty for a file that is gone, or for text that only another checkout has.
    Stale,
    /// How well the rest of its exchange matches, and a penalty for a second passage from one.
    Exchange,
    /// A penalty for narration, notices, boilerplate and tool traffic in an agent's work.
    Aside,
    /// The cross-encoder's opinion.
    Rerank,
    /// A penalty for a second passage from one source.
    Variety,
    /// What lifts a later statement above the one that it changes.
    Change,
}

impl Stage {
    const ALL: [(Self, &'static str); 18] = [
        (Self::Words, "words"),
        (Self::Meaning, "meaning"),
        (Self::Context, "context"),
        (Self::Phrase, "phrase"),
        (Self::Complete, "complete"),
        (Self::Substance, "substance"),
        (Self::Date, "date"),
        (Self::Spoken, "spoken"),
        (Self::Author, "author"),
        (Self::Project, "project"),
        (Self::Neighbour, "neighbour"),
        (Self::Exact, "exact"),
        (Self::Stale, "stale"),
        (Self::Exchange, "exchange"),
        (Self::Aside, "aside"),
        (Self::Rerank, "rerank"),
        (Self::Variety, "variety"),
        (Self::Change, "change"),
    ];
}

/// What each [`Stage`] added to one passage's score.
#[derive(Debug, Clone, Copy, Default)]
pub struct Scores([f32; Stage::ALL.len()]);

impl Scores {
    /// Returns the sum of all the stages.
    pub fn total(&self) -> f32 {
        self.0.iter().sum()
    }

    /// Returns the stages that added or took away something, by name.
    pub fn named(&self) -> impl Iterator<Item = (&'static str, f32)> {
        Stage::ALL
            .into_iter()
            .map(|(stage, name)| (name, self[stage]))
            .filter(|(_, score)| *score != 0.0)
    }
}

impl std::ops::Index<Stage> for Scores {
    type Output = f32;

    fn index(&self, stage: Stage) -> &f32 {
        &self.0[stage as usize]
    }
}

impl std::ops::IndexMut<Stage> for Scores {
    fn index_mut(&mut self, stage: Stage) -> &mut f32 {
        &mut self.0[stage as usize]
    }
}

/// A passage that is being scored, with its measurements.
#[derive(Debug, Clone)]
struct Candidate {
    id: RowId,
    row: Row,
    bm25: f32,
    /// Its cosine to the query, which is centred, unlike the similarity that clients see.
    cosine: Option<f32>,
    /// The BM25 of the passages around it.
    context: f32,
    /// The share of the query's exact strings that it holds.
    exact: f32,
    scores: Scores,
}

/// One question being answered.
struct Ranking<'a> {
    query: &'a Query,
    settings: &'a Settings,
    searcher: &'a Searcher,
    store: &'a Snapshot<'a>,
    row_filter: RowFilter,
    terms: Terms,
    dates: Dates,
    meaning: Option<Meaning>,
    viewpoint: Option<Viewpoint>,
}

/// Finds the passages that answer a question. [`Palace::search`](crate::Palace::search) gives one
/// out.
#[derive(Clone, Copy)]
pub struct Search<'e> {
    engine: &'e Engine,
}

impl<'e> Search<'e> {
    /// Makes the feature for the palace that `engine` runs.
    pub fn new(engine: &'e Engine) -> Self {
        Self { engine }
    }

    /// Answers a query. Likely secrets in the hits are masked.
    pub fn find(&self, query: &Query) -> Result<Answer> {
        if query.text.chars().nth(MAX_QUERY_CHARS).is_some() {
            return Err(Error::invalid(format!(
                "the query is longer than {MAX_QUERY_CHARS} characters. Ask in fewer words"
            )));
        }
        let (searcher, store) = self
            .engine
            .index
            .searcher_with(&self.engine.store, |searcher, store| {
                self.nearest_unindexed(query, searcher, store)
            })?;
        let now = query
            .now
            .unwrap_or_else(Timestamp::now)
            .to_zoned_datetime(self.engine.settings.zone.clone());
        let languages = query.languages(&self.engine.settings);
        let dates = Dates::find_in(&query.text, &languages, &now);
        let mut answer = Answer {
            periods: dates.described(&query.text),
            is_partial: searcher.is_partial,
            waiting_for_vectors: store.seen_backlog(&searcher.model)?,
            ..Answer::default()
        };
        if query.text.trim().is_empty() || searcher.known_count() == 0 {
            return Ok(Answer {
                is_weak: true,
                ..answer
            });
        }

        let embedder = match query.by_words_only {
            true => Err(Error::Model("that was asked for".into())),
            false => self.engine.embedders.load(&searcher.model.name),
        };
        let (terms, meaning) = understand(
            &query.text,
            &languages,
            &dates,
            &searcher,
            embedder.as_deref(),
            &mut answer,
        )?;
        let mut row_filter = searcher.row_filter(&query.filter, &store)?;
        if let Some(drawers) = query.drawers_concerned(self.engine, &store)? {
            row_filter = searcher.of_drawers(&row_filter, drawers)?;
        }
        let viewpoint = match &query.directory {
            Some(directory) => Viewpoint::of(self.engine, &store, directory)?,
            None => None,
        };
        let ranking = Ranking {
            viewpoint,
            query,
            settings: &self.engine.settings,
            searcher: &searcher,
            store: &store,
            row_filter,
            terms,
            dates,
            meaning,
        };

        let mut candidates = ranking.candidates()?;
        ranking.score(&mut candidates)?;
        ranking.settle(&mut candidates)?;
        let mut exchanges = ranking.weigh_exchanges(&mut candidates)?;
        if query.rerank {
            let reranker = self.engine.embedders.load(encoder::RERANKER.name)?;
            ranking.rerank(&mut candidates, &exchanges, &reranker)?;
        }
        ranking.vary(&mut candidates, &exchanges);
        answer.candidates = candidates.len();
        let hits = ranking.hits(&candidates, &mut exchanges)?;
        answer.confidence = ranking.confidence(&hits, &exchanges)?;
        answer.is_weak = answer.confidence < confidence::WEAK_BELOW;
        let mut hits = gather::fold(hits);
        hits.truncate(query.limit.min(MAX_HITS));
        for hit in &mut hits {
            excerpt::shorten(hit, &ranking.terms.text);
            checkouts::attribute(&store, ranking.viewpoint.as_ref(), &mut hit.drawer)?;
        }

        answer.hits = hits
            .into_iter()
            .map(|hit| hits::mask_hit(&store, hit))
            .collect::<Result<_>>()?;
        Ok(answer)
    }

    /// Has the PostgreSQL server find the drawers nearest in meaning, for a node that has just
    /// joined and has no index to ask.
    fn nearest_unindexed(
        &self,
        query: &Query,
        searcher: &Searcher,
        store: &Snapshot<'_>,
    ) -> Result<Vec<DrawerRowId>> {
        let embedder = self
            .engine
            .embedders
            .load(&searcher.model.name)
            .ok()
            .filter(|_| self.engine.store.is_shared());
        let vector = embedder.and_then(|embedder| embedder.embed(&[&query.text]).ok()?.pop());
        match vector.filter(|vector| vector.len() == searcher.vector_sum.len()) {
            Some(vector) => store.nearest_drawers(
                searcher.model.row_id,
                &QuantizedVector::of(&vector),
                MIN_CANDIDATES as u32,
            ),
            None => Ok(Vec::new()),
        }
    }

    /// Returns the drawers nearest to `text` by plain cosine, nearest first. Without a model, only
    /// the same text is near.
    pub(crate) fn nearest(&self, text: &str, most: usize) -> Result<Vec<(Drawer, f32)>> {
        let (searcher, store) = self.engine.index.searcher(&self.engine.store)?;
        meaning::nearest(
            text,
            most,
            &searcher,
            &store,
            self.engine
                .embedders
                .load(&searcher.model.name)
                .ok()
                .as_deref(),
        )
    }
}

/// Reads the query as terms and as a vector, putting typos right on the way.
fn understand(
    text: &str,
    languages: &Languages,
    dates: &Dates,
    searcher: &Searcher,
    embedder: Result<&Embedder, &Error>,
    answer: &mut Answer,
) -> Result<(Terms, Option<Meaning>)> {
    let mut embed = |text: &str| match embedder.map(|embedder| embedder.embed_query(text)) {
        Ok(Ok(tokens)) => Some(tokens),
        Ok(Err(error)) => answer.words_only.replace(error.to_string()).and(None),
        Err(error) => answer.words_only.replace(error.to_string()).and(None),
    };
    let mut terms = Terms::find(text, languages, dates, searcher)?;
    let mut tokens = embed(text);
    let typos = typos::find(text, &terms, tokens.as_deref(), searcher)?;
    if !typos.is_empty() {
        let (corrected, dates) = typos::apply(text, &typos, dates);
        terms = Terms::find(&corrected, languages, &dates, searcher)?;
        tokens = tokens.and_then(|_| embed(&corrected));
    }
    answer.corrections = typos
        .into_iter()
        .map(|typo| (text[typo.span].to_owned(), typo.meant))
        .collect();
    answer.unknown_words = terms.unknown_words();
    let meaning = tokens
        .zip(embedder.ok())
        .and_then(|(tokens, embedder)| Meaning::new(&tokens, &terms, searcher, embedder));
    Ok((terms, meaning))
}

/// Returns where the query's words occur in `text`, in order and without overlap, for highlighting.
pub fn matches(query: &str, text: &str) -> Vec<Range<usize>> {
    let mut wanted = rustc_hash::FxHashSet::default();
    let languages = Languages::of(query, &[]);
    let mut inflecting = languages.sure.clone();
    if !languages.possible.is_empty() {
        let of_text = Languages::of(text, &[]).sure.into_iter();
        inflecting.extend(of_text.filter(|it| languages.possible.contains(it)));
    }
    for term in languages.terms(query, |_| false) {
        if !term.is_stop && term.grain != Grain::Character {
            wanted.extend(
                inflecting
                    .iter()
                    .flat_map(|it| it.forms(&query[term.span.clone()])),
            );
            wanted.insert(term.text);
        }
    }
    let mut spans = Vec::new();
    words::analyse(text, |word| {
        spans.extend(wanted.contains(word.term).then_some(word.span))
    });
    spans.sort_by_key(|span| span.start);
    spans.dedup_by(|next, kept| {
        let touches = next.start <= kept.end;
        kept.end = if touches {
            kept.end.max(next.end)
        } else {
            kept.end
        };
        touches
    });
    spans
}
