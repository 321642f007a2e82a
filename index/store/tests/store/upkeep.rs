//! Removed rows leave at once, and their memory and their links are dealt with afterwards.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::thread;

use pilotfish_model::{Quantization, RowId};
use pilotfish_store::{Held, Searcher};
use rand::rngs::StdRng;
use rand::{Rng, SeedableRng};
use serde_json::json;

use crate::fixture::{self, Request, at, key, matching, put, remove, shelves, values};

const ROWS: u32 = 3000;

/// Each row lies as far from the origin as its number says, and is on shelf 1.
fn filled(local: &[&str]) -> Searcher {
    let searcher = shelves(local);
    let row = |row: u32| put(row, row as i32, [Some(1), Some(0)], Some(at(row as f32)));
    fixture::apply(&searcher, (0..ROWS).map(row).collect()).unwrap();
    searcher
}

fn tend(searcher: &Searcher, room: usize) {
    while searcher.store().needs_upkeep() {
        searcher.store().tend(room).unwrap();
    }
}

fn nearest(searcher: &Searcher) -> Vec<i32> {
    matching(searcher, json!([["shelf", "==", 1]]))
}

#[test]
fn the_limit_is_met_from_the_rows_that_are_left_before_any_upkeep() {
    for removed in [1, 200, 2000, 2950] {
        let searcher = filled(&[]);
        fixture::apply(&searcher, (0..removed).map(remove).collect()).unwrap();
        let left = (removed as i32..ROWS as i32).take(100).collect::<Vec<_>>();
        assert_eq!(searcher.store().count(), (ROWS - removed) as usize);
        assert_eq!((matching(&searcher, json!([])), nearest(&searcher)), (left.clone(), left));
    }
}

#[test]
fn compaction_frees_the_memory_of_removed_rows_and_keeps_the_numbers_of_the_others() {
    for local in [&[][..], &["shelf"]] {
        let searcher = filled(local);
        let (store, full) = (searcher.store(), searcher.store().memory_bytes());
        fixture::apply(&searcher, (0..ROWS).filter(|it| it % 100 != 99).map(remove).collect())
            .unwrap();
        tend(&searcher, usize::MAX);
        assert!(store.memory_bytes() < full / 5, "{} of {full}", store.memory_bytes());
        let left: Vec<_> = (99..ROWS).step_by(100).map(RowId).collect();
        assert_eq!((store.rows(), store.capacity()), (left, 30));
        let holds = searcher.holds(RowId(299), &key(299), &values([Some(1), Some(0)]), at(299.0));
        assert_eq!((holds, nearest(&searcher).len()), (Held::Same, 30));
    }
}

#[test]
fn without_room_for_a_copy_the_graph_is_repaired_in_place() {
    let searcher = filled(&[]);
    fixture::apply(&searcher, (0..2000).map(remove).collect()).unwrap();
    tend(&searcher, 0);
    assert_eq!((searcher.store().capacity(), searcher.store().unreachable()), (3000, vec![]));
    assert_eq!(nearest(&searcher), Vec::from_iter(2000..2100));
}

#[test]
fn a_store_that_is_short_of_memory_compacts_even_a_mostly_full_partition() {
    let searcher = filled(&[]);
    fixture::apply(&searcher, (0..600).map(remove).collect()).unwrap();
    tend(&searcher, usize::MAX);
    assert_eq!(searcher.store().capacity(), 3000);
    searcher.store().free_memory();
    tend(&searcher, usize::MAX);
    assert_eq!(searcher.store().capacity(), 2400);
}

#[test]
fn a_partition_whose_vectors_have_drifted_is_fitted_to_them_again_and_then_left_alone() {
    for local in [&[][..], &["shelf"]] {
        let mut definition = fixture::definition(&["id int"], &["shelf int", "price int"], local);
        definition.options.dimensions = 64;
        let (searcher, mut random) = (fixture::searcher(definition), StdRng::seed_from_u64(3));
        let store = searcher.store();
        // Returns whether a copy was made, which shows in the memory.
        let mut write_all = |centre: f32| {
            for row in 0..1500 {
                let vector = (0..64).map(|_| centre + random.random_range(-1.0..1.0)).collect();
                store.apply(put(row, row as i32, [Some(1), Some(0)], Some(vector))).unwrap();
            }
            let (before, mut most) = (store.memory_bytes(), 0);
            while store.needs_upkeep() {
                store.tend(usize::MAX).unwrap();
                most = most.max(store.memory_bytes());
            }
            most > before * 3 / 2
        };
        assert_eq!([0.0, 0.1, 5.0, 5.0].map(&mut write_all), [false, false, true, false]);
        assert_eq!((store.rows().len(), store.unreachable()), (1500, vec![]));
    }
}

#[test]
fn a_snapshot_that_was_taken_before_the_upkeep_loads_without_the_removed_rows() {
    let searcher = filled(&[]);
    fixture::apply(&searcher, (0..2900).map(remove).collect()).unwrap();
    let claim = |_, _: &_| Some(values([Some(1), Some(0)]));
    let loaded = fixture::load(&searcher, &mut &fixture::save(&searcher)[..], claim).unwrap();
    assert_eq!(matching(&loaded, json!([])), Vec::from_iter(2900..3000));
    tend(&loaded, usize::MAX);
    assert_eq!((loaded.store().capacity(), nearest(&loaded)), (100, Vec::from_iter(2900..3000)));
}

#[test]
fn edits_and_searches_go_on_through_repairs_and_compactions() {
    for (seed, local) in [(1, &[][..]), (2, &["shelf"])] {
        let (searcher, is_done) = (filled(local), AtomicBool::new(false));
        // A row's id tells its place, so a vector that was paired with another key would show.
        let place = |id: i32| (id % ROWS as i32 + 7 * (id / ROWS as i32)) as f32;
        let mut rows: BTreeMap<_, _> = (0..ROWS).map(|row| (row, (row as i32, 0))).collect();
        thread::scope(|scope| {
            for _ in 0..2 {
                scope.spawn(|| {
                    while !is_done.load(Relaxed) {
                        searcher.store().tend(usize::MAX).unwrap();
                        thread::yield_now();
                    }
                });
            }
            let searching = scope.spawn(|| {
                let (filter, origin) = (fixture::filter(json!([["shelf", "==", 1]])), at(0.0));
                while !is_done.load(Relaxed) {
                    let hits = fixture::search(
                        &searcher,
                        &Request { filter: &filter, ..Request::new(&origin, 20) },
                    );
                    assert_eq!(hits.len(), 20);
                    let mut pairs = fixture::ids(&hits).into_iter().zip(&hits);
                    assert!(pairs.all(|(id, hit)| hit.distance == place(id).powi(2)));
                }
            });
            let mut random = StdRng::seed_from_u64(seed);
            for step in 0..24_000 {
                // The rows ebb and flow, and the last hundred stay.
                let row = random.random_range(0..ROWS - 100);
                let edit = match rows.get(&row) {
                    _ if random.random_bool(if step / 8000 == 1 { 0.2 } else { 0.95 }) => {
                        rows.remove(&row);
                        remove(row)
                    }
                    Some(&(id, _)) => {
                        rows.insert(row, (id, step));
                        put(row, id, [Some(1), Some(step)], None)
                    }
                    None => {
                        let id = row as i32 + ROWS as i32 * (1 + step % 5);
                        rows.insert(row, (id, step));
                        put(row, id, [Some(1), Some(step)], Some(at(place(id))))
                    }
                };
                let outcome = searcher.store().apply(edit);
                is_done.fetch_or(outcome.is_err() || searching.is_finished(), Relaxed);
                outcome.unwrap();
            }
            is_done.store(true, Relaxed);
        });
        tend(&searcher, usize::MAX);
        assert!(searcher.store().rows().into_iter().eq(rows.keys().copied().map(RowId)));
        assert!(searcher.store().capacity() < 2 * rows.len());
        for (row, (id, price)) in rows {
            let cells = values([Some(1), Some(price)]);
            assert_eq!(searcher.holds(RowId(row), &key(id), &cells, at(place(id))), Held::Same);
        }
        assert_eq!(searcher.store().unreachable(), []);
    }
}

#[test]
fn a_compacted_b1_graph_has_the_very_codes_that_it_had() {
    let mut definition = fixture::definition(&["id int"], &["shelf int", "price int"], &[]);
    (definition.options.quantization, definition.options.dimensions) = (Quantization::B1, 64);
    let (searcher, mut random) = (fixture::searcher(definition), StdRng::seed_from_u64(5));
    let vector = |_| Vec::from_iter((0..64).map(|_| random.random_range(0.0..1.0)));
    let vectors = Vec::from_iter((0..ROWS).map(vector));
    let row = |row: u32| put(row, row as i32, [None; 2], Some(vectors[row as usize].clone()));
    fixture::apply(&searcher, (0..ROWS).map(row).collect()).unwrap();
    fixture::apply(&searcher, (0..ROWS).filter(|it| it % 5 > 0).map(remove).collect()).unwrap();
    tend(&searcher, usize::MAX);
    assert_eq!(searcher.store().capacity(), ROWS as usize / 5);
    for row in (0..ROWS).step_by(5) {
        let vector = vectors[row as usize].clone();
        assert_eq!(
            searcher.holds(RowId(row), &key(row as i32), &values([None; 2]), vector),
            Held::Same
        );
    }
}
