//! How closely an index holds its `target_recall`, and how fast it is beside the best fixed `ef`.
//!
//! `cargo run --release --example bench_target_recall -- 0.9,0.95 DATASET_DIR...`
//!
//! The index is built of the first set. Each further set then replaces all its vectors, and its
//! queries. The service's own actor samples the searches and chooses the beam; true recall comes
//! from the data set's exact neighbours.

use std::error::Error;
use std::sync::Arc;
use std::time::{Duration, Instant};

use pilotfish_actors::{IndexHandle, IndexSettings};
use pilotfish_measure::Dataset;
use pilotfish_model::{
    Edit, IndexDefinition, IndexName, PrimaryKey, Put, RowId, SchemaColumn, SchemaIndex, TableName,
};
use pilotfish_store::{Backend, Hit, Request, Searcher};
use rand::rngs::StdRng;
use rand::{Rng, SeedableRng};
use rayon::prelude::*;

const LIMIT: usize = 10;

/// True recall is worked out after each so many samples.
const STRIDE: u64 = 100;

/// The docs promise the band from this sample on.
const SETTLED: u64 = 500;
const SAMPLES: u64 = 1000;

/// Turns that the two beams take at being timed.
const TURNS: usize = 15;

type Outcome<T> = Result<T, Box<dyn Error>>;

#[tokio::main(flavor = "current_thread")]
async fn main() -> Outcome<()> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let [targets, folders @ ..] = &arguments[..] else {
        return Err("give a target, and data sets".into());
    };
    let targets: Vec<f64> = targets.split(',').map(str::parse).collect::<Result<_, _>>()?;
    let mut indexes = None;
    println!(
        "| Data | Target | Recall after each {STRIDE} samples | From {SETTLED} on | Beam | Best fixed `ef` | Rate against it |"
    );
    for folder in folders {
        let data = Dataset::load(folder.as_ref())?;
        let (searcher, handles) = match &indexes {
            Some(indexes) => indexes,
            None => indexes.insert(start(&data, &targets)?),
        };
        replace_rows(searcher, &data)?;
        let bench = Bench { searcher, correct: data.queries.correct(LIMIT)?, data };
        for (handle, target) in handles.iter().zip(&targets) {
            println!("| {folder} | {target} | {} |", bench.follow(handle, *target).await);
        }
    }
    Ok(())
}

/// One graph, and an index on it for each target. They may use a whole core, so that a run is short.
fn start(data: &Dataset, targets: &[f64]) -> Outcome<(Arc<Searcher>, Vec<Arc<IndexHandle>>)> {
    let column = |name: &str, kind: &str, type_text: String| SchemaColumn {
        name: name.into(),
        kind: kind.into(),
        position: 0,
        clustering_order: "none".into(),
        type_text,
    };
    let vector = format!("vector<float, {}>", data.train.columns());
    let options =
        [("target", "v".into()), ("similarity_function", data.queries.similarity.to_string())];
    let schema = SchemaIndex {
        name: IndexName { keyspace: "bench".into(), index: "by_v".into() },
        table: TableName { keyspace: "bench".into(), table: "rows".into() },
        table_id: Default::default(),
        options: options.map(|(name, value)| (name.to_owned(), value)).into(),
        created: None,
        columns: vec![column("id", "partition_key", "int".into()), column("v", "regular", vector)],
        user_types: Default::default(),
    };
    let definition = Arc::new(IndexDefinition::from_schema(&schema)?.ok_or("no vector index")?);
    let handles = targets.iter().map(|&target| {
        let settings =
            IndexSettings { target_recall: Some(target), recall_budget: 1.0, ..Default::default() };
        let handle = Arc::new(IndexHandle::new(definition.clone(), settings));
        tokio::spawn(handle.clone().measure_recall());
        handle
    });
    let handles = handles.collect();
    Ok((Arc::new(Searcher::new(definition, Backend::Native)?), handles))
}

/// Writes each row of the set over the one of its number, and removes the rest.
fn replace_rows(searcher: &Searcher, data: &Dataset) -> Outcome<()> {
    let (store, rows) = (searcher.store(), data.train.rows().len());
    Ok((0..rows.max(store.count())).par_bridge().try_for_each(|row| {
        let put =
            (row < rows).then(|| Put { values: vec![], vector: Some(data.train.row(row).into()) });
        let key = PrimaryKey::new([&(row as u32).to_be_bytes()[..]]);
        store.apply(Edit { row: RowId(row as u32), key, put })
    })?)
}

struct Bench<'a> {
    searcher: &'a Arc<Searcher>,
    data: Dataset,
    correct: Vec<Vec<u32>>,
}

impl Bench<'_> {
    /// Offers random queries until the index has sampled enough, and gives the cells of a table's line.
    async fn follow(&self, index: &IndexHandle, target: f64) -> String {
        let (mut random, queries) = (StdRng::seed_from_u64(1), &self.data.queries.vectors);
        let (first, mut recalls) = (index.status().recall_trials, Vec::new());
        for samples in (0..=SAMPLES).step_by(STRIDE as usize) {
            while index.status().recall_trials < first + samples {
                let query = queries.row(random.random_range(0..queries.rows().len()));
                index.note_search(self.searcher, &Request::new(query, LIMIT));
                tokio::time::sleep(Duration::from_millis(1)).await;
            }
            recalls.push(self.recall(index.search_beam()));
        }
        let settled = recalls[(SETTLED / STRIDE) as usize..].iter().copied();
        let (low, high) = (settled.clone().fold(1.0, f64::min), settled.fold(0.0, f64::max));
        let course: Vec<_> = recalls.iter().map(|recall| format!("{recall:.3}")).collect();

        let (beam, beams) = (index.search_beam(), Vec::from_iter(LIMIT..=4096));
        let wide = (4..12).map(|power| 1 << power).find(|&it| self.recall(it) >= target);
        let beams = &beams[..wide.unwrap_or(4096) - LIMIT];
        let best = LIMIT + beams.partition_point(|&beam| self.recall(beam) < target);
        let mut ratios: Vec<_> =
            (0..TURNS).map(|_| self.seconds(best) / self.seconds(beam)).collect();
        ratios.sort_by(f64::total_cmp);
        let (course, ratio) = (course.join(" "), ratios[TURNS / 2]);
        format!("{course} | {low:.3} to {high:.3} | {beam} | {best} | {ratio:.2}")
    }

    fn search_all(&self, beam: usize, mut each: impl FnMut(usize, &[Hit])) {
        let mut hits = Vec::new();
        for (number, query) in self.data.queries.vectors.rows().enumerate() {
            let plan = self.searcher.prepare_with_beam(&Request::new(query, LIMIT), beam);
            plan.and_then(|plan| plan.run(&mut hits)).expect("the queries suit the index");
            each(number, &hits);
        }
    }

    fn recall(&self, beam: usize) -> f64 {
        let mut right = 0;
        self.search_all(beam, |query, hits| {
            let is_right = |hit: &&Hit| {
                self.correct[query]
                    .iter()
                    .any(|id| hit.key.values().next() == Some(&id.to_be_bytes()))
            };
            right += hits.iter().filter(is_right).count();
        });
        right as f64 / (LIMIT * self.correct.len()) as f64
    }

    fn seconds(&self, beam: usize) -> f64 {
        let began = Instant::now();
        self.search_all(beam, |_, _| {});
        began.elapsed().as_secs_f64()
    }
}
