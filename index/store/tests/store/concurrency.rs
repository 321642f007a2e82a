//! Searches stay right while row numbers change hands and rows move between partitions.

use std::collections::HashSet;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Arc, mpsc};
use std::time::Duration;

use pilotfish_model::Edit;
use pilotfish_store::{Backend, Hit, Searcher};
use rand::rngs::StdRng;
use rand::{Rng, SeedableRng};
use serde_json::json;

use crate::fixture::{self, Request, at, put, random_vector, remove, squared_distance};

const STEADY: u32 = 3000;
const CHURNED: u32 = 200;
const LIMIT: usize = 20;

/// A row's vector and price follow from its key, so a result can be checked by its key alone.
fn vector_of(id: i32) -> Vec<f32> {
    let mut vector = random_vector(&mut StdRng::seed_from_u64(id as u64));
    // The steady rows lie apart, so that searches find mostly those that change.
    vector[0] += if id < STEADY as i32 { 1.5 } else { 0.0 };
    vector
}

fn row(number: u32, id: i32, shelf: i32) -> Edit {
    put(number, id, [Some(shelf), Some(id % 2)], Some(vector_of(id)))
}

/// Gives some numbers to new keys, swaps the keys of two, and moves a row to the other shelf.
fn churn(searcher: &Searcher, searches: &AtomicUsize) {
    let mut random = StdRng::seed_from_u64(3);
    let mut ids: Vec<i32> = (0..(STEADY + CHURNED) as i32).collect();
    let mut fresh = 10_000..;
    for batch in 0.. {
        if batch >= 200 && searches.load(Ordering::Relaxed) >= 1000 {
            return;
        }
        let mut pick = || random.random_range(STEADY..STEADY + CHURNED);
        let numbers: [u32; 8] = std::array::from_fn(|_| pick());
        ids.swap(numbers[0] as usize, numbers[1] as usize);
        numbers[3..].iter().for_each(|&number| ids[number as usize] = fresh.next().unwrap());
        let mut edits: Vec<_> =
            [&numbers[..2], &numbers[3..]].concat().into_iter().map(remove).collect();
        edits.extend(numbers.map(|number| row(number, ids[number as usize], batch % 2)));
        fixture::apply(searcher, edits).unwrap();
    }
}

fn check_while_churning(local: &[&str], restrictions: serde_json::Value, even_only: bool) {
    let (searcher, filter) = (fixture::shelves(local), fixture::filter(restrictions));
    let rows = (0..STEADY + CHURNED).map(|number| row(number, number as i32, 0));
    fixture::apply(&searcher, rows.collect()).unwrap();
    let (searches, mut random) = (AtomicUsize::new(0), StdRng::seed_from_u64(4));
    std::thread::scope(|scope| {
        let writer = scope.spawn(|| churn(&searcher, &searches));
        let checked = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| {
            while !writer.is_finished() {
                let vector = random_vector(&mut random);
                let request = Request { filter: &filter, ..Request::new(&vector, LIMIT) };
                let hits = fixture::search(&searcher, &request);
                let ids = fixture::ids(&hits);
                assert_eq!((hits.len(), ids.iter().collect::<HashSet<_>>().len()), (LIMIT, LIMIT));
                for (hit, id) in hits.iter().zip(ids) {
                    let distance = squared_distance(&vector, &vector_of(id));
                    assert!((hit.distance - distance).abs() < 1e-4, "another row's distance");
                    assert!(!even_only || id % 2 == 0, "{id} fails the filter");
                }
                searches.fetch_add(1, Ordering::Relaxed);
            }
        }));
        // The writer waits for searches, so it must be released before a failure is reported.
        searches.store(usize::MAX, Ordering::Relaxed);
        checked.unwrap();
    });
}

#[test]
fn a_search_never_gives_a_reused_numbers_distance_to_the_wrong_key() {
    check_while_churning(&[], json!([]), false);
}

#[test]
fn a_filtered_search_never_returns_a_row_that_took_a_matchs_place() {
    check_while_churning(&[], json!([["price", "==", 0]]), true);
    check_while_churning(&[], json!([["price", "==", 0], ["id", ">", STEADY - 100]]), true);
}

#[test]
fn a_row_that_moves_between_partitions_is_never_returned_twice() {
    check_while_churning(&["shelf"], json!([["shelf", "IN", [0, 1]], ["price", "<", 1]]), true);
}

/// Searches for the nearest row over and over, while row 0 is given one edit after another. The
/// others lie far away on shelves 0 and 1.
fn check_while_editing(
    local: &[&str],
    restrictions: serde_json::Value,
    edit: impl Fn(i32) -> Edit + Sync,
    is_right: impl Fn(&[Hit]) -> bool,
) {
    let (searcher, filter) = (fixture::shelves(local), fixture::filter(restrictions));
    let others =
        (1..400).map(|id| put(id as u32, id, [Some(id % 2), None], Some(at(100.0 + id as f32))));
    fixture::apply(&searcher, others.chain([edit(0)]).collect()).unwrap();
    let (origin, is_done) = (at(0.0), AtomicBool::new(false));
    let request = Request { filter: &filter, exact: true, ..Request::new(&origin, 1) };
    let wrong = std::thread::scope(|scope| {
        scope.spawn(|| {
            let edits = (1..).take_while(|_| !is_done.load(Ordering::Relaxed)).map(&edit);
            edits.for_each(|edit| searcher.store().apply(edit).unwrap());
        });
        let wrong =
            (0..5000).map(|_| fixture::search(&searcher, &request)).find(|hits| !is_right(hits));
        is_done.store(true, Ordering::Relaxed);
        wrong
    });
    assert_eq!(wrong, None);
}

#[test]
fn a_row_that_moves_between_partitions_is_always_found_in_one() {
    let moved = |turn| put(0, 0, [Some(turn % 2), None], Some(at(1.0)));
    check_while_editing(&["shelf"], json!([["shelf", "IN", [0, 1]]]), moved, |hits| {
        fixture::ids(hits) == [0]
    });
}

#[test]
fn a_row_is_never_found_with_the_value_of_one_write_and_the_vector_of_another() {
    let changed = |turn| put(0, 0, [Some(turn % 2), None], Some(at(1.0 + (turn % 2) as f32)));
    let is_whole =
        |hits: &[Hit]| hits.len() == 1 && (fixture::ids(hits) != [0] || hits[0].distance == 1.0);
    check_while_editing(&[], json!([["shelf", "==", 0]]), changed, is_whole);
}

#[test]
fn more_filtered_searches_than_usearch_admits_at_once_do_not_lock_the_writer_out() {
    let definition = fixture::definition(&["id int"], &["shelf int", "price int"], &[]);
    let searcher = Arc::new(Searcher::new(Arc::new(definition), Backend::Usearch).unwrap());
    fixture::apply(&searcher, (0..6000).map(|number| row(number, number as i32, 0)).collect())
        .unwrap();
    let threads = 8 * std::thread::available_parallelism().unwrap().get();
    let (done, finished) = mpsc::channel();
    for thread in 0..=threads {
        let (searcher, done) = (Arc::clone(&searcher), done.clone());
        std::thread::spawn(move || {
            let (filter, vector) = (fixture::filter(json!([["shelf", "==", 0]])), vector_of(1));
            let request = Request { filter: &filter, ..Request::new(&vector, LIMIT) };
            if thread < threads {
                (0..50).for_each(|_| assert_eq!(fixture::search(&searcher, &request).len(), LIMIT));
            } else {
                for price in (0..).take_while(|_| Arc::strong_count(&searcher) > 2) {
                    fixture::apply(&searcher, vec![put(0, 0, [Some(0), Some(price)], None)])
                        .unwrap();
                }
            }
            done.send(()).unwrap();
        });
    }
    for _ in 0..=threads {
        finished.recv_timeout(Duration::from_secs(60)).expect("a thread is stuck or has failed");
    }
}
