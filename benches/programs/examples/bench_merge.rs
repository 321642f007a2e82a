//! The rate of the merge, which is the one step of an index that a single core must do.
//!
//! `cargo run --release -p pilotfish-benches --example bench_merge`
//!
//! Vectors are decoded and digested before they reach the merge, so their length does not matter.

use std::hint::black_box;
use std::time::{Duration, Instant};

use pilotfish_merge::{Interest, Rows, Subscriber};
use pilotfish_model::{
    Action, Change, Column, ColumnId, ColumnKind, CqlType, Embedding, IndexOptions, LiveCell,
    Moment, Now, Observation, PrimaryKey, TableName, TableSchema, Timestamp, Value,
};

const ROWS: u32 = 1_000_000;
const PAGE: u32 = 320;
const DIMENSIONS: usize = 768;
const RUNS: usize = 5;
const START: Timestamp = Timestamp(1_800_000_000_000_000);

fn main() {
    println!("rows a second on one core: median (least to most) of {RUNS} runs of {ROWS} rows");
    for (is_clustered, graphs) in [(false, 1), (false, 3), (true, 1)] {
        let runs: Vec<[f64; 2]> = (0..RUNS).map(|_| run(is_clustered, graphs)).collect();
        let [scan, log] = [0, 1].map(|step| {
            let mut rates: Vec<_> = runs.iter().map(|rates| rates[step]).collect();
            rates.sort_by(f64::total_cmp);
            format!("{:.0} ({:.0} to {:.0})", rates[RUNS / 2], rates[0], rates[RUNS - 1])
        });
        println!(
            "clustered: {is_clustered}, graphs: {graphs}; from a scan {scan}; from the log {log}"
        );
    }
}

/// Scans a table with a vector and a filter column, and then has the log replace every row.
fn run(is_clustered: bool, graphs: u64) -> [f64; 2] {
    let column = |name: &str, cql_type, kind| Column::new(name, cql_type, kind);
    let mut key_columns = vec![column("p", CqlType::Int, ColumnKind::Partition)];
    let clustering = ColumnKind::Clustering { descending: false };
    key_columns.extend(is_clustered.then(|| column("c", CqlType::Int, clustering)));
    let name = TableName { keyspace: "bench".into(), table: "rows".into() };
    let schema = TableSchema { name, id: Default::default(), key_columns };
    let interest = Interest {
        target: column(
            "v",
            CqlType::Vector(CqlType::Float.into(), DIMENSIONS),
            ColumnKind::Regular,
        ),
        options: IndexOptions::new(DIMENSIONS),
        values: vec![Some(column("f", CqlType::Int, ColumnKind::Regular))],
        moving: Vec::new(),
    };
    let at = |seconds| {
        let time = Duration::from_secs(seconds);
        Now { wall: START + time, moment: Moment(1 << 40) + time }
    };
    let (mut rows, subscribers) =
        (Rows::new(schema.into(), Duration::from_mins(1)), (0..graphs).map(Subscriber));
    for subscriber in subscribers.clone() {
        rows.subscribe(subscriber, &interest, at(0));
        rows.catch_up(subscriber, at(1));
    }
    let key = |row: u32| {
        // Scrambled, as tokens are. A clustered table has a hundred rows in a partition.
        let partition = (if is_clustered { row / 100 } else { row }).wrapping_mul(0x9e37_79b1);
        let values = [partition.to_be_bytes(), row.to_be_bytes()];
        PrimaryKey::new(values.iter().take(1 + usize::from(is_clustered)).map(|it| &it[..]))
    };
    let values = |x: f32| {
        [
            Value::Embedding(Embedding::new(vec![x; DIMENSIONS])),
            Value::Bytes(x.to_be_bytes()[..].into()),
        ]
    };
    let cells = |values: &[Value; 2]| (0..).map(ColumnId).zip(values.clone().map(Some));
    let (old, new) = (values(1.0), values(2.0));
    let observation = |row| {
        let live = |(id, value)| (id, Some(LiveCell { value, written: START, expires: None }));
        Observation { key: key(row), started: at(2).moment, cells: cells(&old).map(live).collect() }
    };
    let change = |row| {
        let action = Action::Write { cells: cells(&new).collect(), ttl: None };
        Change { key: key(row * 2999 % ROWS), at: at(4).wall, action }
    };
    let scan =
        time(&mut rows, subscribers.clone(), observation, |rows, row| _ = rows.observe(row, at(3)));
    [scan, time(&mut rows, subscribers, change, |rows, change| rows.apply(change, at(4)))]
}

/// The rate of merging pages and taking their edits. Making a page and freeing its edits are the
/// work of other threads, and are not timed.
fn time<T>(
    rows: &mut Rows,
    subscribers: impl Iterator<Item = Subscriber> + Clone,
    make: impl Fn(u32) -> T,
    merge: impl Fn(&mut Rows, T),
) -> f64 {
    let mut spent = Duration::ZERO;
    for first in (0..ROWS).step_by(PAGE as usize) {
        let page: Vec<T> = (first..first + PAGE).map(&make).collect();
        let began = Instant::now();
        page.into_iter().for_each(|row| merge(rows, row));
        let outputs: Vec<_> = subscribers.clone().map(|it| rows.take_output(it)).collect();
        spent += began.elapsed();
        assert!(black_box(outputs).iter().all(|output| output.edits.len() == PAGE as usize));
    }
    f64::from(ROWS) / spent.as_secs_f64()
}
