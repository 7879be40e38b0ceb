//! One immutable tantivy segment: postings, and a column for each field of a [`Row`].

use std::sync::{Arc, Mutex, PoisonError};

use tantivy::columnar::ColumnValues;
use tantivy::fieldnorm::FieldNormReader;
use tantivy::index::{SegmentComponent, SegmentId, SegmentMeta};
use tantivy::schema::IndexRecordOption;
use tantivy::{InvertedIndexReader, SegmentReader, Term};

use super::codes::Codes;
use super::entry::{self, ADDRESS, COLUMNS, DRAWER, Row, WORDS};
use super::published::Published;
use super::unreadable;
use crate::error::Result;
use crate::store::{ModelRecord, Snapshot};

pub(super) struct Segment {
    reader: SegmentReader,
    words: Arc<InvertedIndexReader>,
    /// By `DRAWER` and by `ADDRESS`.
    lookups: [Arc<InvertedIndexReader>; 2],
    lengths: FieldNormReader,
    pub columns: Vec<Arc<dyn ColumnValues<i64>>>,
    codes: Mutex<Option<(i64, Arc<Codes>)>>,
}

impl Segment {
    pub fn file_names(segment: &SegmentMeta) -> Vec<String> {
        use SegmentComponent::{Delete, FastFields, FieldNorms, Positions, Postings, Store, Terms};
        let parts = [Postings, Positions, Terms, Store, FastFields, FieldNorms];
        let parts = parts.into_iter().chain(segment.has_deletes().then_some(Delete));
        parts.map(|part| segment.relative_path(part).to_string_lossy().into_owned()).collect()
    }

    /// `earlier` is the same segment before its latest deletions.
    pub fn open(segment: &tantivy::Segment, earlier: Option<&Self>) -> Result<Self> {
        let reader = SegmentReader::open(segment)?;
        let column = |name: &&str| Ok(reader.fast_fields().i64(name)?.first_or_default_col(0));
        Ok(Self {
            words: reader.inverted_index(WORDS)?,
            lookups: [reader.inverted_index(entry::field(DRAWER))?, reader.inverted_index(entry::field(ADDRESS))?],
            lengths: reader.get_fieldnorms_reader(WORDS)?,
            columns: COLUMNS.iter().map(column).collect::<Result<_>>()?,
            codes: Mutex::new(earlier.and_then(|earlier| earlier.loaded_codes().clone())),
            reader,
        })
    }

    pub fn id(&self) -> SegmentId {
        self.reader.segment_id()
    }

    /// Deleted rows included.
    pub fn len(&self) -> u32 {
        self.reader.max_doc()
    }

    pub fn live_count(&self) -> u32 {
        self.reader.num_docs()
    }

    #[inline]
    pub fn is_live(&self, doc: u32) -> bool {
        !self.reader.is_deleted(doc)
    }

    pub fn row(&self, doc: u32) -> Row {
        Row::unpack(std::array::from_fn(|column| self.columns[column].get_val(doc)))
    }

    #[inline]
    pub fn length(&self, doc: u32) -> u32 {
        self.lengths.fieldnorm(doc)
    }

    /// Of the live rows, taking the deleted ones to have been of average length.
    pub fn total_length(&self) -> f64 {
        self.words.total_num_tokens() as f64 * f64::from(self.live_count()) / f64::from(self.len().max(1))
    }

    /// Calls `each(doc, count)` for the rows that have the term, in order, deleted ones included.
    pub fn postings(&self, term: &str, mut each: impl FnMut(u32, u32)) -> Result<()> {
        let Some(info) = self.words.terms().get(term).map_err(unreadable)? else { return Ok(()) };
        let mut blocks =
            self.words.read_block_postings_from_terminfo(&info, IndexRecordOption::WithFreqs).map_err(unreadable)?;
        while !blocks.docs().is_empty() {
            blocks.docs().iter().zip(blocks.freqs()).for_each(|(&doc, &count)| each(doc, count));
            blocks.advance();
        }
        Ok(())
    }

    pub fn may_have(&self, term: &str) -> bool {
        matches!(self.words.terms().term_ord(term), Ok(Some(_)))
    }

    pub fn terms_starting(&self, prefix: &str, most: usize) -> Result<Vec<String>> {
        let mut stream = self.words.terms().range().ge(prefix).into_stream().map_err(unreadable)?;
        let mut terms = Vec::new();
        while terms.len() < most && stream.advance() && stream.key().starts_with(prefix.as_bytes()) {
            terms.push(String::from_utf8_lossy(stream.key()).into_owned());
        }
        Ok(terms)
    }

    /// The live rows whose `DRAWER` or `ADDRESS` is `value`.
    pub fn find(&self, column: usize, value: i64) -> Result<Vec<u32>> {
        let mut docs = Vec::new();
        if (self.columns[column].min_value()..=self.columns[column].max_value()).contains(&value) {
            let term = Term::from_field_i64(entry::field(column), value);
            let blocks = self.lookups[column].read_block_postings(&term, IndexRecordOption::Basic);
            if let Some(mut blocks) = blocks.map_err(unreadable)? {
                while !blocks.docs().is_empty() {
                    docs.extend(blocks.docs().iter().filter(|&&doc| self.is_live(doc)));
                    blocks.advance();
                }
            }
        }
        Ok(docs)
    }

    /// The segment's vectors: from their file if it has a sound one, else from the store.
    pub fn codes(&self, published: &Published, store: &Snapshot<'_>, model: &ModelRecord) -> Result<Arc<Codes>> {
        let mut loaded = self.loaded_codes();
        if let Some((_, codes)) = loaded.as_ref().filter(|(of, codes)| *of == model.no && codes.is_untouched()) {
            return Ok(codes.clone());
        }
        let name = self.codes_name(model);
        let codes = Arc::new(match Codes::map(&published.folder, &name, published.seals.get(&name)) {
            Some(mapped) => mapped,
            None => Codes::gather(|out| self.write_codes(store, model, out))?,
        });
        *loaded = Some((model.no, codes.clone()));
        Ok(codes)
    }

    pub fn codes_name(&self, model: &ModelRecord) -> String {
        format!("{}.{}.codes", self.id().uuid_string(), model.no)
    }

    pub fn write_codes(
        &self,
        store: &Snapshot<'_>,
        model: &ModelRecord,
        out: &mut super::codes::Writer<'_>,
    ) -> Result<()> {
        let (mut drawer, mut codes) = (0, Vec::new());
        for doc in (0..self.len()).filter(|&doc| model.vectors > 0 && self.is_live(doc)) {
            let row = self.row(doc);
            if std::mem::replace(&mut drawer, row.drawer) != row.drawer {
                codes = store.codes_of(drawer, model.no)?;
            }
            if let Some(code) = codes.get(row.passage as usize) {
                out.push(doc, code)?;
            }
        }
        Ok(())
    }

    fn loaded_codes(&self) -> std::sync::MutexGuard<'_, Option<(i64, Arc<Codes>)>> {
        self.codes.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
