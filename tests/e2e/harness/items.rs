//! A table with every kind of column, and a comparison with its index that trusts nothing of ours.

use std::collections::BTreeMap;
use std::ops::{Deref, Range};

use serde_json::{Value, json};

use super::{Database, Keyspace, Service, eventually};

/// The values that tests give to the filtering columns `f` and `s`.
const FILTER_VALUES: Range<i32> = 0..3;

/// With small whole numbers, the squared distances from these are exact and fix a vector.
const PROBES: [[f32; 2]; 3] = [[0.0, 0.0], [1.0, 0.0], [0.0, 1.0]];

type Key = (i32, i32, i32);

#[derive(Debug, Default, PartialEq)]
struct Row {
    distances: Vec<f32>,
    filters: [Option<i32>; 2],
}

/// `ks.items (p, up, down, v, f, s, note)` with the euclidean index `by_v`.
pub(crate) struct Items(Keyspace);

impl Deref for Items {
    type Target = Keyspace;

    fn deref(&self) -> &Keyspace {
        &self.0
    }
}

impl Items {
    /// The table alone. `options` continue its `WITH`.
    pub(crate) async fn without_index(db: &Database, options: &str) -> Self {
        let items = Self(db.keyspace().await);
        items.create_table(options).await;
        items
    }

    /// The table and its index, which the service is serving.
    pub(crate) async fn served(db: &Database, service: &Service, options: &str) -> Self {
        let items = Self::without_index(db, options).await;
        items.create_index().await;
        service.index_serving(&items, "by_v").await;
        items
    }

    pub(crate) async fn create_table(&self, options: &str) {
        self.run(format!(
            "CREATE TABLE ks.items (p int, up int, down int, v vector<float, 2>, f int, \
             s int STATIC, note text, PRIMARY KEY (p, up, down)) \
             WITH CLUSTERING ORDER BY (up ASC, down DESC) {options}"
        ))
        .await;
    }

    pub(crate) async fn create_index(&self) {
        self.run(
            "CREATE CUSTOM INDEX by_v ON ks.items (v, f, s) USING 'vector_index' \
             WITH OPTIONS = {'similarity_function': 'euclidean'}",
        )
        .await;
    }

    /// Writes the row `(p, 0, 0)` with the vector `[p, 1]`.
    pub(crate) async fn put(&self, p: i32, using: &str) {
        self.run(insert((p, 0, 0), using)).await;
    }

    /// The same for many rows.
    pub(crate) async fn fill(&self, partitions: Range<i32>) {
        self.run_all(partitions.map(|p| insert((p, 0, 0), ""))).await;
    }

    /// Gives each partition nine rows, with `up` and `down` from 0 to 2.
    pub(crate) async fn fill_wide(&self, partitions: Range<i32>) {
        let keys = partitions.flat_map(|p| (0..9).map(move |row| (p, row / 3, row % 3)));
        self.run_all(keys.map(|key| insert(key, ""))).await;
    }

    /// The `p` of every row that a search returns, in ascending order.
    pub(crate) async fn found(&self, service: &Service, fresh: bool) -> Result<Vec<i32>, String> {
        let body = json!({"vector": PROBES[0], "limit": 100_000, "fresh": fresh});
        let mut found: Vec<_> =
            keys(&service.ann(self, "by_v", body).await?).map(|key| key.0).collect();
        found.sort_unstable();
        Ok(found)
    }

    /// Waits until the index has the keys, vectors and filtering values that a SELECT gives, and
    /// returns how many rows that is.
    pub(crate) async fn in_step(&self, service: &Service) -> usize {
        eventually(async || self.compare(service).await).await
    }

    pub(crate) async fn compare(&self, service: &Service) -> Result<usize, String> {
        let (table, index) = (self.in_table().await?, self.in_index(service).await?);
        let mut keys = table.keys().chain(index.keys());
        match keys.find(|key| table.get(key) != index.get(key)) {
            None => Ok(table.len()),
            Some(key) => {
                Err(format!("{key:?}: table {:?}, index {:?}", table.get(key), index.get(key)))
            }
        }
    }

    async fn in_table(&self) -> Result<BTreeMap<Key, Row>, String> {
        type Selected = (i32, Option<i32>, Option<i32>, Option<Vec<f32>>, Option<i32>, Option<i32>);
        let rows = self.select::<Selected>("SELECT p, up, down, v, f, s FROM ks.items").await?;
        let indexable = rows.into_iter().filter_map(|(p, up, down, v, f, s)| {
            let v = v.filter(|v| v.iter().all(|x| x.is_finite()))?;
            let distances = PROBES.iter().map(|[x, y]| (v[0] - x).powi(2) + (v[1] - y).powi(2));
            Some(((p, up?, down?), Row { distances: distances.collect(), filters: [f, s] }))
        });
        Ok(indexable.collect())
    }

    async fn in_index(&self, service: &Service) -> Result<BTreeMap<Key, Row>, String> {
        let mut rows = BTreeMap::<Key, Row>::new();
        for probe in PROBES {
            let body = json!({"vector": probe, "limit": 100_000, "exact": true});
            let answer = service.ann(self, "by_v", body).await?;
            for (key, distance) in keys(&answer).zip(answer["distances"].as_array().unwrap()) {
                rows.entry(key).or_default().distances.push(distance.as_f64().unwrap() as f32);
            }
        }
        for (at, column) in ["f", "s"].into_iter().enumerate() {
            for value in FILTER_VALUES {
                let restrictions = [json!({"type": "==", "lhs": column, "rhs": value})];
                let filter = json!({"restrictions": restrictions, "allow_filtering": true});
                let body = json!({"vector": PROBES[0], "limit": 100_000, "filter": filter});
                for key in keys(&service.ann(self, "by_v", body).await?) {
                    rows.entry(key).or_default().filters[at] = Some(value);
                }
            }
        }
        Ok(rows)
    }
}

fn insert((p, up, down): Key, using: &str) -> String {
    let (y, f) = (1 + 3 * up + down, p.rem_euclid(3));
    format!(
        "INSERT INTO ks.items (p, up, down, v, f) VALUES ({p}, {up}, {down}, [{p}, {y}], {f}) {using}"
    )
}

fn keys(answer: &Value) -> impl Iterator<Item = Key> {
    let column = |name: &str| {
        let values = answer["primary_keys"][name].as_array().unwrap();
        values.iter().map(|value| value.as_i64().unwrap() as i32)
    };
    column("p").zip(column("up")).zip(column("down")).map(|((p, up), down)| (p, up, down))
}
