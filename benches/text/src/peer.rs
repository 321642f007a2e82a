//! Tantivy in memory, with the same analyzer and with positions. Its searches look up no keys.

use std::sync::Mutex;
use std::time::{Duration, Instant};

use tantivy::collector::TopDocs;
use tantivy::indexer::NoMergePolicy;
use tantivy::merge_policy::LogMergePolicy;
use tantivy::query::BooleanQuery;
use tantivy::schema::{FAST, Field, INDEXED, Schema, TEXT};
use tantivy::tokenizer::{Language, LowerCaser, SimpleTokenizer, StopWordFilter, TextAnalyzer};
use tantivy::{Index, IndexReader, IndexWriter, ReloadPolicy, Term, doc};

use crate::corpus::Corpus;
use crate::{Engine, LIMIT, Outcome};

/// What Tantivy's author advises as the least. A mutable layer would have to cover the time between.
const COMMIT_PERIOD: Duration = Duration::from_millis(100);

pub(crate) struct Peer {
    id: Field,
    body: Field,
    reader: IndexReader,
    /// With the time of its last commit.
    writer: Mutex<(IndexWriter, Instant)>,
}

impl Peer {
    pub(crate) fn new(corpus: &Corpus) -> Outcome<Self> {
        let mut schema = Schema::builder();
        let (id, body) =
            (schema.add_u64_field("id", INDEXED | FAST), schema.add_text_field("body", TEXT));
        let index = Index::create_in_ram(schema.build());
        let stop_words =
            StopWordFilter::new(Language::English).ok_or("Tantivy has no stop words")?;
        let analyzer =
            TextAnalyzer::builder(SimpleTokenizer::default()).filter(LowerCaser).filter(stop_words);
        index.tokenizers().register("default", analyzer.build());

        let mut writer: IndexWriter = index.writer_with_num_threads(1, 1 << 30)?;
        writer.set_merge_policy(Box::new(NoMergePolicy));
        for (number, text) in (0_u64..).zip(&corpus.0) {
            writer.add_document(doc!(id => number, body => &**text))?;
        }
        writer.commit()?;
        writer.merge(&index.searchable_segment_ids()?).wait()?;
        writer.wait_merging_threads()?;

        let writer: IndexWriter = index.writer_with_num_threads(1, 15_000_000)?;
        writer.set_merge_policy(Box::new(LogMergePolicy::default()));
        let reader = index.reader_builder().reload_policy(ReloadPolicy::Manual).try_into()?;
        Ok(Self { id, body, reader, writer: Mutex::new((writer, Instant::now())) })
    }

    pub(crate) fn bytes(&self) -> Outcome<u64> {
        Ok(self.reader.searcher().space_usage()?.total().get_bytes())
    }

    /// How long it takes to write the first document again and have searches see that.
    pub(crate) fn time_one_commit(&self, text: &str) -> Outcome<Duration> {
        let began = Instant::now();
        self.write(0, text, Duration::ZERO).map(|()| began.elapsed())
    }

    fn write(&self, id: u32, text: &str, commit_period: Duration) -> Outcome<()> {
        let (writer, committed) = &mut *self.writer.lock().or(Err("a write panicked"))?;
        writer.delete_term(Term::from_field_u64(self.id, id.into()));
        writer.add_document(doc!(self.id => u64::from(id), self.body => text))?;
        if committed.elapsed() >= commit_period {
            *committed = Instant::now();
            writer.commit()?;
            self.reader.reload()?;
        }
        Ok(())
    }
}

impl Engine for Peer {
    fn search(&self, words: &str) -> Outcome<Vec<f32>> {
        let terms = words.split(' ').map(|word| Term::from_field_text(self.body, word));
        let query = BooleanQuery::new_multiterms_query(terms.collect());
        let best =
            self.reader.searcher().search(&query, &TopDocs::with_limit(LIMIT).order_by_score())?;
        Ok(best.into_iter().map(|(score, _)| score).collect())
    }

    fn put(&self, id: u32, text: &str) -> Outcome<()> {
        self.write(id, text, COMMIT_PERIOD)
    }
}
