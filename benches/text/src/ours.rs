//! The index as the service has it, with its keys.

use pilotfish_model::{
    Analyzer, Column, ColumnKind, CqlType, Edit, IndexDefinition, IndexName, IndexOptions, Indexed,
    Predicate, PrimaryKey, Put, RowId, TableName, TextOptions,
};
use pilotfish_store::{Backend, Query, Searcher, TextRequest};

use crate::corpus::Corpus;
use crate::{Engine, LIMIT, Outcome};

pub(crate) struct Ours(Searcher);

impl Ours {
    pub(crate) fn new(corpus: &Corpus) -> Outcome<Self> {
        let definition = IndexDefinition {
            name: IndexName { keyspace: "bench".into(), index: "words".into() },
            table: TableName { keyspace: "bench".into(), table: "documents".into() },
            table_id: Default::default(),
            version: None,
            key_columns: vec![Column::new("id", CqlType::Int, ColumnKind::Partition)],
            vector_column: "body".into(),
            value_columns: Vec::new(),
            local_partition: Vec::new(),
            filtering: Vec::new(),
            explicit_fields: None,
            options: IndexOptions::new(0),
            text: Some(TextOptions::default()),
        };
        let ours = Self(Searcher::new(definition.into(), Backend::Native)?);
        (0..).zip(&corpus.0).try_for_each(|(id, text)| ours.put(id, text))?;
        Ok(ours)
    }

    pub(crate) fn bytes(&self) -> u64 {
        self.0.store().memory_bytes() as u64
    }
}

impl Engine for Ours {
    fn search(&self, words: &str) -> Outcome<Vec<f32>> {
        let (query, mut hits) = (&Query::any_of(Analyzer::Standard, words)?, Vec::new());
        let request =
            TextRequest { query, statistics: None, limit: LIMIT, predicate: &Predicate::TRUE };
        self.0.prepare_text(&request)?.run(&mut hits);
        Ok(hits.iter().map(|hit| -hit.distance).collect())
    }

    fn put(&self, id: u32, text: &str) -> Outcome<()> {
        let put = Some(Put { values: Vec::new(), vector: Some(Indexed::Text(text.into())) });
        let key = PrimaryKey::new([&id.to_be_bytes()[..]]);
        Ok(self.0.store().apply(Edit { row: RowId(id), key, put })?)
    }
}
