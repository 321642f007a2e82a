//! Real snapshots of version 1, from `tests/data/version-1/`, against the tables they were made of.
//!
//! Checksums cannot show that stored codes still mean what they did. Only recall shows that.

#[path = "../../../tests/data/version-1/table.rs"]
mod table;

use std::fs::File;
use std::sync::Arc;

use pilotfish_merge::Need;
use pilotfish_model::{
    Filter, IndexDefinition, IndexName, IndexOptions, PrimaryKey, Quantization, SchemaColumn,
    SchemaIndex, Similarity, TableName, Timestamp,
};
use pilotfish_read::{Clock, Shard};
use pilotfish_store::{Backend, Request, Searcher};
use serde_json::{Value, json};

use self::table::{Row, cosine, dot};
use crate::config::Config;
use crate::groups::{Member, Members, group};
use crate::handle::IndexHandle;
use crate::simulation;
use crate::table::restore::{self, Start};

const FOLDER: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../tests/data/version-1");

/// So narrow that even these small graphs are walked. With the default beam their codes are scanned.
const NARROW_BEAM: usize = 12;
const LIMIT: usize = 5;
const QUERIES: i32 = 20;

/// A snapshot, and what its table held when it was written.
struct Fixture {
    file: String,
    schema: SchemaIndex,
    shard: Shard,
    backend: Backend,
    /// Those that a search can return.
    rows: Vec<Row>,
}

impl Fixture {
    fn named(index: &str) -> Self {
        let manifest = File::open(format!("{FOLDER}/manifest.json")).unwrap();
        let manifest: Value = serde_json::from_reader(manifest).unwrap();
        let text = |value: &Value| value.as_str().unwrap().to_owned();
        let entry = &manifest["indexes"][index];
        let table = &manifest["tables"][text(&entry["table"])];
        let column = |column: &Value| SchemaColumn {
            name: text(&column["column_name"]),
            kind: text(&column["kind"]),
            position: column["position"].as_i64().unwrap() as i32,
            clustering_order: text(&column["clustering_order"]),
            type_text: text(&column["type"]),
        };
        let schema = SchemaIndex {
            name: IndexName { keyspace: "shop".into(), index: index.into() },
            table: TableName { keyspace: "shop".into(), table: text(&entry["table"]) },
            table_id: text(&table["id"]).parse().unwrap(),
            created: None,
            options: serde_json::from_value(entry["options"].clone()).unwrap(),
            columns: table["columns"].as_array().unwrap().iter().map(column).collect(),
            user_types: Default::default(),
        };
        let (definition, shard) =
            (define(&schema), text(&entry["shard"]).parse::<Shard>().unwrap());
        let written = table["rows"].as_i64().unwrap() as i32;
        let mut rows = table::rows(written, definition.options.dimensions);
        rows.retain(|row| shard.owner_of(key(row).values().take(1)) == shard);
        rows.retain(|row| definition.local_partition.iter().all(|name| !row.get(name).is_null()));
        Self {
            file: text(&entry["file"]),
            schema,
            shard,
            backend: text(&entry["engine"]).parse().unwrap(),
            rows,
        }
    }

    /// Checks the count, the keys under each filter, and recall by a scan of codes and by a walk.
    fn check(&self, searcher: &Searcher) {
        let definition = define(&self.schema);
        assert_eq!(searcher.store().count(), self.rows.len());
        let is_b1 = definition.options.quantization == Quantization::B1;
        assert_eq!(searcher.store().has_plain_signs(), is_b1);
        // A local index's searches name partitions: the one with a graph, and then the lists.
        let scopes = match definition.local_partition.first() {
            None => vec![vec![]],
            Some(column) => (0..4).map(|shelf| vec![(&**column, json!(shelf))]).collect(),
        };
        assert!(self.matching(&scopes[0]).len() > 256, "too few rows for a graph");
        for scope in &scopes {
            self.check_keys(searcher, scope);
            // The values of a few rows, in each of the key columns and the filtering columns.
            for row in self.matching(scope).into_iter().take(4) {
                let values = definition.columns().map(|it| (&*it.name, row.get(&it.name)));
                for equality in values.filter(|it| !it.1.is_null() && !scope.contains(it)) {
                    self.check_keys(searcher, &[&scope[..], &[equality]].concat());
                }
            }
            for beam in [None, Some(NARROW_BEAM)] {
                let recall = self.recall(searcher, scope, beam);
                assert!(recall >= 0.95, "recall {recall} in {scope:?} with the beam {beam:?}");
            }
        }
    }

    fn check_keys(&self, searcher: &Searcher, filter: &[Equality<'_>]) {
        let mut found = search(searcher, &self.rows[0].vector, 1000, None, filter);
        let mut expected: Vec<_> = self.matching(filter).into_iter().map(key).collect();
        found.sort();
        expected.sort();
        assert_eq!(found, expected, "{filter:?}");
    }

    fn recall(&self, searcher: &Searcher, filter: &[Equality<'_>], beam: Option<usize>) -> f64 {
        let (options, rows) = (define(&self.schema).options, self.matching(filter));
        let of_query = |number| {
            let query = table::vector(5000 + number, options.dimensions);
            let found = search(searcher, &query, LIMIT, beam, filter);
            let found: Vec<_> = found.iter().map(id).collect();
            table::recall(&found, &rows, LIMIT, |vector| similarity(&options, &query, vector))
        };
        (0..QUERIES).map(of_query).sum::<f64>() / f64::from(QUERIES)
    }

    fn matching(&self, filter: &[Equality<'_>]) -> Vec<&Row> {
        let matches = |row: &&Row| filter.iter().all(|(column, value)| row.get(column) == *value);
        self.rows.iter().filter(matches).collect()
    }
}

/// Starts these indexes of one table from their snapshots, as a service does, and checks each.
/// None may need a read of the table. Returns how many graphs they have between them.
async fn check(indexes: &[&str]) -> usize {
    let fixtures: Vec<_> = indexes.iter().map(|index| Fixture::named(index)).collect();
    let folder = tempfile::tempdir().unwrap();
    for Fixture { file, .. } in &fixtures {
        std::fs::copy(format!("{FOLDER}/{file}"), folder.path().join(file)).unwrap();
    }
    let (shard, backend, data_dir) =
        (fixtures[0].shard, fixtures[0].backend, Some(folder.path().into()));
    let config = Config { shard, backend, data_dir, ..Config::default() };
    let context = simulation::context(config, Clock::starting_at(Timestamp(0)));
    let member = |fixture: &Fixture| {
        let definition = Arc::new(define(&fixture.schema));
        Member {
            handle: IndexHandle::new(definition.clone(), Default::default()).into(),
            definition,
            host: None,
        }
    };
    let members = Members(fixtures.iter().map(member).collect());
    let graphs = group(&members, IndexDefinition::shares_graph_with);
    let Start { mut rows, restored, .. } =
        restore::start(&context, &members, graphs).await.unwrap();
    let (graphs, mut checked) = (restored.len(), 0);
    for restored in restored {
        assert_eq!(rows.catch_up(restored.subscriber, context.clock.now()), Need::Nothing);
        let store = Arc::new(restored.store);
        for Member { definition, .. } in restored.members.0 {
            let fixture = fixtures.iter().find(|it| it.schema.name == definition.name).unwrap();
            fixture.check(&Searcher::on(store.clone(), definition));
            checked += 1;
        }
    }
    assert_eq!(checked, indexes.len());
    graphs
}

/// A column, and the value that it must have.
type Equality<'a> = (&'a str, Value);

fn search(
    searcher: &Searcher,
    vector: &[f32],
    limit: usize,
    beam: Option<usize>,
    filter: &[Equality<'_>],
) -> Vec<PrimaryKey> {
    let restriction = |(lhs, rhs): &Equality<'_>| json!({"type": "==", "lhs": lhs, "rhs": rhs});
    let restrictions: Vec<_> = filter.iter().map(restriction).collect();
    let filter = json!({"restrictions": restrictions, "allow_filtering": true}).to_string();
    let filter: Filter = serde_json::from_str(&filter).unwrap();
    let predicate = &filter.bind(searcher.definition()).unwrap();
    let mut hits = Vec::new();
    searcher
        .search(&Request { predicate, beam, ..Request::new(vector, limit) }, &mut hits)
        .unwrap();
    hits.into_iter().map(|hit| hit.key).collect()
}

fn define(schema: &SchemaIndex) -> IndexDefinition {
    IndexDefinition::from_schema(schema).unwrap().unwrap()
}

fn key(row: &Row) -> PrimaryKey {
    let values =
        ["tenant", "id"].map(|name| (row.get(name).as_i64().unwrap() as i32).to_be_bytes());
    PrimaryKey::new(values.iter().map(|bytes| &bytes[..]))
}

fn id(key: &PrimaryKey) -> i32 {
    i32::from_be_bytes(key.values().last().unwrap().try_into().unwrap())
}

/// Greater for a nearer vector.
fn similarity(options: &IndexOptions, query: &[f32], vector: &[f32]) -> f32 {
    let same_sign = |(left, right): &(&f32, &f32)| (**left > 0.0) == (**right > 0.0);
    match (options.quantization, options.similarity) {
        (Quantization::B1, _) => query.iter().zip(vector).filter(same_sign).count() as f32,
        (_, Similarity::Cosine) => cosine(query, vector),
        (_, Similarity::DotProduct) => dot(query, vector),
        (_, Similarity::Euclidean) => 2.0 * dot(query, vector) - dot(vector, vector),
    }
}

#[tokio::test]
async fn three_indexes_of_one_table_open_with_seven_bit_codes_and_two_share_a_graph() {
    assert_eq!(check(&["trio_colour", "trio_price", "trio_euclidean"]).await, 2);
}

#[tokio::test]
async fn four_bit_codes_open_over_each_size_of_component() {
    for index in ["medium_f32", "medium_f16", "medium_i8"] {
        check(&[index]).await;
    }
}

#[tokio::test]
async fn two_bit_codes_open() {
    check(&["large_bf16"]).await;
}

#[tokio::test]
async fn binary_vectors_open() {
    check(&["medium_b1"]).await;
}

#[tokio::test]
async fn a_local_index_opens() {
    check(&["small_local"]).await;
}

#[tokio::test]
async fn a_shard_opens() {
    check(&["small_shard"]).await;
}

#[tokio::test]
async fn a_usearch_index_opens() {
    check(&["small_usearch"]).await;
}
