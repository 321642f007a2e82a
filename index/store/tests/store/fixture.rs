//! Definitions, edits and searches in a line each.

use std::sync::Arc;

use pilotfish_model::{
    Column, ColumnKind, Edit, Filter, IndexDefinition, IndexName, IndexOptions, PrimaryKey, Put,
    RowId, Similarity, SmallBytes, TableName,
};
use pilotfish_store::{
    ApplyError, Backend, Hit, LoadError, Plan, SavedStore, SearchError, Searcher,
};
use rand::Rng;
use serde_json::{Value, json};

pub(crate) const DIMENSIONS: usize = 4;

/// A Euclidean index on `shop.items (emb)`. Columns are written as `name type`.
///
/// Its graph is cheap to walk, so that the planner does not scan everything at a test's size.
pub(crate) fn definition(keys: &[&str], values: &[&str], local: &[&str]) -> IndexDefinition {
    let column = |text: &str, kind| {
        let (name, of) = text.split_once(' ').unwrap();
        Column::new(name, of.parse().unwrap(), kind)
    };
    let mut key_columns = vec![column(keys[0], ColumnKind::Partition)];
    let clustering = ColumnKind::Clustering { descending: true };
    key_columns.extend(keys[1..].iter().map(|text| column(text, clustering)));
    let value_columns: Vec<_> = values.iter().map(|it| column(it, ColumnKind::Regular)).collect();
    let names = value_columns.iter().map(|column| column.name.clone());
    IndexDefinition {
        name: IndexName { keyspace: "shop".into(), index: "ix".into() },
        table: TableName { keyspace: "shop".into(), table: "items".into() },
        table_id: uuid::Uuid::nil(),
        version: None,
        key_columns,
        explicit_fields: None,
        text: None,
        vector_column: "emb".into(),
        filtering: names.filter(|name| !local.contains(&name.as_str())).collect(),
        value_columns,
        local_partition: local.iter().map(|name| name.to_string()).collect(),
        options: IndexOptions {
            similarity: Similarity::Euclidean,
            connections: 8,
            build_beam: 32,
            search_beam: 24,
            ..IndexOptions::new(DIMENSIONS)
        },
    }
}

pub(crate) fn searcher(definition: IndexDefinition) -> Searcher {
    Searcher::new(Arc::new(definition), Backend::default()).unwrap()
}

/// An empty index with the key `id` and the value columns `shelf` and `price`, all of them `int`.
pub(crate) fn shelves(local: &[&str]) -> Searcher {
    searcher(definition(&["id int"], &["shelf int", "price int"], local))
}

pub(crate) fn save(searcher: &Searcher) -> Vec<u8> {
    let mut bytes = Vec::new();
    searcher.store().save(&mut bytes).unwrap();
    bytes
}

/// Loads an index of the same definition as `like`, with the rows that `claim` has values for.
pub(crate) fn load(
    like: &Searcher,
    bytes: &mut &[u8],
    claim: impl FnMut(RowId, &PrimaryKey) -> Option<Vec<Option<SmallBytes>>>,
) -> Result<Searcher, LoadError> {
    let (store, _) =
        SavedStore::read(like.definition(), Backend::default(), 0, bytes)?.restore(claim)?;
    Ok(Searcher::on(Arc::new(store), Arc::clone(like.definition())))
}

pub(crate) fn key(id: i32) -> PrimaryKey {
    PrimaryKey::new([&id.to_be_bytes()[..]])
}

pub(crate) fn values(values: [Option<i32>; 2]) -> Vec<Option<SmallBytes>> {
    values.iter().map(|value| value.map(|value| value.to_be_bytes()[..].into())).collect()
}

/// A vector at that distance from the origin, along the first axis.
pub(crate) fn at(x: f32) -> Vec<f32> {
    vec![x, 0.0, 0.0, 0.0]
}

pub(crate) fn random_vector(random: &mut impl Rng) -> Vec<f32> {
    (0..DIMENSIONS).map(|_| random.random_range(-1.0..1.0)).collect()
}

/// An edit for [`shelves`].
pub(crate) fn put(row: u32, id: i32, cells: [Option<i32>; 2], vector: Option<Vec<f32>>) -> Edit {
    let put = Put { values: values(cells), vector: vector.map(Into::into) };
    Edit { row: RowId(row), key: key(id), put: Some(put) }
}

pub(crate) fn remove(row: u32) -> Edit {
    Edit { row: RowId(row), key: PrimaryKey::default(), put: None }
}

/// A filter from `[[lhs, operator, rhs], ...]`, with ALLOW FILTERING.
pub(crate) fn filter(restrictions: Value) -> Filter {
    let restrictions = restrictions.as_array().unwrap().iter();
    let restrictions: Vec<_> =
        restrictions.map(|it| json!({"lhs": it[0], "type": it[1], "rhs": it[2]})).collect();
    let filter = json!({"restrictions": restrictions, "allow_filtering": true});
    serde_json::from_str(&filter.to_string()).unwrap()
}

/// A search whose filter is still as a coordinator sends it.
#[derive(Clone, Copy)]
pub(crate) struct Request<'a> {
    pub(crate) vector: &'a [f32],
    pub(crate) limit: usize,
    pub(crate) filter: &'a Filter,
    pub(crate) exact: bool,
}

impl<'a> Request<'a> {
    pub(crate) fn new(vector: &'a [f32], limit: usize) -> Self {
        Self { vector, limit, filter: Filter::NONE, exact: false }
    }
}

pub(crate) fn prepare(searcher: &Searcher, request: &Request<'_>) -> Result<Plan, SearchError> {
    let Request { vector, limit, filter, exact } = *request;
    let predicate = &filter.bind(searcher.definition()).unwrap();
    searcher.prepare(&pilotfish_store::Request { vector, limit, predicate, beam: None, exact })
}

/// Applies every edit in turn, and gives the first error.
pub(crate) fn apply(searcher: &Searcher, edits: Vec<Edit>) -> Result<(), ApplyError> {
    let outcomes: Vec<_> = edits.into_iter().map(|edit| searcher.store().apply(edit)).collect();
    outcomes.into_iter().collect()
}

pub(crate) fn search(searcher: &Searcher, request: &Request<'_>) -> Vec<Hit> {
    let mut hits = Vec::new();
    prepare(searcher, request).unwrap().run(&mut hits).unwrap();
    hits
}

/// The last column of each key, which is an `int`.
pub(crate) fn ids(hits: &[Hit]) -> Vec<i32> {
    let id = |hit: &Hit| i32::from_be_bytes(hit.key.values().last().unwrap().try_into().unwrap());
    hits.iter().map(id).collect()
}

/// The ids of up to 100 rows that pass, from the origin outwards.
pub(crate) fn matching(searcher: &Searcher, restrictions: Value) -> Vec<i32> {
    let (filter, origin) = (filter(restrictions), at(0.0));
    ids(&search(searcher, &Request { filter: &filter, ..Request::new(&origin, 100) }))
}

pub(crate) fn squared_distance(left: &[f32], right: &[f32]) -> f32 {
    left.iter().zip(right).map(|(left, right)| (left - right).powi(2)).sum()
}
