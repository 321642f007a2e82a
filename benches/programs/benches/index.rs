//! The kernels, inserts and searches, on synthetic vectors.
//!
//! `cargo bench -p pilotfish-benches --bench index`

use std::hint::black_box;
use std::sync::atomic::AtomicU32;

use criterion::{BenchmarkId, Criterion, Throughput};
use pilotfish_model::IndexOptions;
use pilotfish_vector::{Backend, CodeWidth, Kernels, Query, Slot, VectorIndex};
use rand::rngs::StdRng;
use rand::{Rng, SeedableRng};

const DIMENSIONS: usize = 384;
const ROWS: usize = 20_000;

/// Mixtures of a few directions, since uniform noise has no neighbourhoods to find.
fn vectors(count: usize) -> Vec<Vec<f32>> {
    let mut random = StdRng::seed_from_u64(1);
    let mut draw = |count| Vec::from_iter((0..count).map(|_| random.random_range(-1.0..1.0_f32)));
    let rows: Vec<_> = (0..DIMENSIONS).map(|_| draw(20)).collect();
    let mix = |weights: Vec<f32>| {
        rows.iter().map(|row| row.iter().zip(&weights).map(|(a, b)| a * b).sum()).collect()
    };
    (0..count).map(|_| mix(draw(20))).collect()
}

fn filled(engine: Backend, vectors: &[Vec<f32>]) -> Box<dyn VectorIndex> {
    let index = engine.create(&IndexOptions::new(DIMENSIONS)).unwrap();
    (0..).zip(vectors).for_each(|(slot, vector)| index.upsert(Slot(slot), vector).unwrap());
    index
}

fn kernels(criterion: &mut Criterion) {
    let mut group = criterion.benchmark_group("code_dots");
    group.throughput(Throughput::Elements(4));
    let mut random = StdRng::seed_from_u64(2);
    for (width, dimensions) in [
        (CodeWidth::SevenBits, 64),
        (CodeWidth::FourBits, 256),
        (CodeWidth::TwoBits, 512),
        (CodeWidth::OneBit, 1024),
    ] {
        let query: Vec<i8> = (0..dimensions).map(|_| random.random_range(-127..=127)).collect();
        let words = 0..dimensions / width.per_byte() / 4;
        let codes = [(); 4]
            .map(|()| Vec::from_iter(words.clone().map(|_| AtomicU32::new(random.random()))));
        for kernels in Kernels::available() {
            group.bench_function(BenchmarkId::new(kernels.name(), dimensions), |bencher| {
                let codes = codes.each_ref().map(Vec::as_slice);
                bencher.iter(|| kernels.code_dots(width, black_box(&query), black_box(codes)));
            });
        }
    }
}

fn index(criterion: &mut Criterion) {
    let all = vectors(ROWS + 1001);
    let (rows, queries) = all.split_at(ROWS);
    for engine in [Backend::Native, Backend::Usearch] {
        let mut group = criterion.benchmark_group(engine.to_string());
        let (index, mut results) = (filled(engine, rows), Vec::new());
        for (name, limit) in [("search 10", 10), ("search 100", 100)] {
            let mut queries = queries.iter().cycle();
            group.bench_function(name, |bencher| {
                bencher.iter(|| {
                    let vector = queries.next().unwrap();
                    let query = Query { vector, limit, beam: None, exact: false };
                    index.search(&query, None, &mut results).unwrap();
                });
            });
        }
        let mut updates = (0..ROWS as u32).cycle().zip(all.iter().cycle().skip(ROWS));
        group.bench_function("replace", |bencher| {
            bencher
                .iter(|| updates.next().map(|(slot, row)| index.upsert(Slot(slot), row).unwrap()));
        });
        group.sample_size(10).throughput(Throughput::Elements(2000));
        group.bench_function("insert", |bencher| bencher.iter(|| filled(engine, &rows[..2000])));
    }
}

fn main() {
    let mut criterion = Criterion::default().configure_from_args();
    kernels(&mut criterion);
    index(&mut criterion);
    criterion.final_summary();
}
