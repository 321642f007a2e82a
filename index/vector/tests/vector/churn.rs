//! What the native backend promises after any amount of change.

use std::thread;

use pilotfish_model::{IndexOptions, Similarity};
use pilotfish_vector::{Backend, Query, Slot};
use rand::Rng;
use rand::seq::SliceRandom;

use crate::support::*;

const ROWS: usize = 3000;
/// Enough that chance moves a recall by well under 0.01.
const QUERIES: usize = 1000;

/// A sparse graph, in which damage shows in so small an index.
fn sparse(similarity: Similarity) -> IndexOptions {
    IndexOptions { connections: 6, ..quick(similarity) }
}

fn quick(similarity: Similarity) -> IndexOptions {
    IndexOptions { build_beam: 64, ..options(64, similarity) }
}

fn both(similarity: Similarity) -> [IndexOptions; 2] {
    [sparse(similarity), quick(similarity)]
}

/// With a beam so narrow that it hides no damage.
fn recall(subject: &Subject, queries: &[Vec<f32>]) -> f64 {
    subject.recall(queries, Some(if subject.options.connections == 6 { 16 } else { 12 }))
}

fn assert_as_good_as_new(subject: &Subject, queries: &[Vec<f32>]) {
    subject.assert_healthy();
    let rows: Vec<_> = subject.rows.values().cloned().collect();
    let fresh = recall(&Subject::new(Backend::Native, subject.options, &rows), queries);
    let changed = recall(subject, queries);
    assert!(changed >= fresh - 0.01, "{changed} against {fresh}, {:?}", subject.options);
}

#[test]
fn replacing_every_vector_three_times_keeps_the_recall_and_the_size() {
    for options in SIMILARITIES.into_iter().flat_map(both) {
        let mut source = Source::new(64, 11);
        let mut subject = Subject::new(Backend::Native, options, &source.vectors(ROWS));
        let bytes = subject.index.memory_bytes();
        for slot in (0..ROWS as u32).cycle().take(3 * ROWS) {
            subject.upsert(slot, &source.vector());
        }
        assert_as_good_as_new(&subject, &source.vectors(QUERIES));
        assert_eq!(subject.index.memory_bytes(), bytes);
    }
}

#[test]
fn a_window_that_drifts_far_away_keeps_the_recall_and_the_size() {
    for options in both(Similarity::Euclidean) {
        let mut source = Source::new(64, 12);
        let heading = source.vector();
        let mut at = |step: usize| -> Vec<f32> {
            let drift = 3.0 * step as f32 / ROWS as f32;
            source
                .vector()
                .iter()
                .zip(&heading)
                .map(|(value, along)| value + drift * along)
                .collect()
        };
        let first: Vec<_> = (0..ROWS).map(&mut at).collect();
        let mut subject = Subject::new(Backend::Native, options, &first);
        let bytes = subject.index.memory_bytes();
        for step in ROWS..4 * ROWS {
            subject.remove((step % ROWS) as u32);
            subject.upsert((step % ROWS) as u32, &at(step));
        }
        assert_as_good_as_new(
            &subject,
            &Vec::from_iter((3 * ROWS..4 * ROWS).step_by(ROWS / QUERIES).map(at)),
        );
        assert_eq!(subject.index.memory_bytes(), bytes);
    }
}

#[test]
fn deleting_nine_rows_in_ten_keeps_the_recall() {
    for options in both(Similarity::Cosine) {
        let mut source = Source::new(64, 13);
        let mut subject = Subject::new(Backend::Native, options, &source.vectors(12_000));
        let mut doomed = Vec::from_iter(0..12_000);
        doomed.shuffle(&mut source.random);
        doomed[1200..].iter().for_each(|slot| subject.remove(*slot));
        assert_as_good_as_new(&subject, &source.vectors(QUERIES));
    }
}

#[test]
fn an_index_emptied_and_refilled_equals_a_new_one() {
    let options = quick(Similarity::Euclidean);
    let mut subject = Subject::new(Backend::Native, options, &Source::new(64, 14).vectors(1000));
    (0..1000).for_each(|slot| subject.remove(slot));
    assert!(subject.index.memory_bytes() < 256);
    let vectors = Source::new(64, 15).vectors(1000);
    (0..).zip(&vectors).for_each(|(slot, vector)| subject.upsert(slot, vector));
    assert!(subject.saved() == Subject::new(Backend::Native, options, &vectors).saved());
}

#[test]
fn an_early_outlier_finds_itself_after_the_index_has_grown_around_it() {
    for similarity in [Similarity::Cosine, Similarity::Euclidean] {
        let mut vectors = Source::new(64, 16).vectors(10_000);
        let mut elsewhere = Source::new(64, 17);
        let outliers = [3, 300, 1000, 9000];
        for slot in outliers {
            vectors[slot] = elsewhere.vector().iter().map(|value| 20.0 * value).collect();
        }
        for options in [sparse(similarity), options(64, similarity)] {
            let subject = Subject::new(Backend::Native, options, &vectors);
            for slot in outliers {
                assert_eq!(slots(&subject.search(&vectors[slot], 1)), [slot as u32], "{options:?}");
            }
        }
    }
}

#[test]
fn thousands_of_copies_hurt_no_other_row_and_each_can_be_returned_and_deleted() {
    for options in SIMILARITIES.into_iter().flat_map(both) {
        let mut source = Source::new(64, 18);
        let (others, queries) = (source.vectors(ROWS), source.vectors(QUERIES));
        let alone = Subject::new(Backend::Native, options, &others);
        // In the middle of the data, where most walks pass.
        let copy: Vec<f32> = source.vector().iter().map(|value| 0.3 * value).collect();
        let mixed: Vec<_> = others.iter().flat_map(|other| [copy.clone(), other.clone()]).collect();
        let mut subject = Subject::new(Backend::Native, options, &mixed);
        subject.assert_healthy();
        let (with, without) = (recall(&subject, &queries), recall(&alone, &queries));
        assert!(with >= without - 0.01, "{options:?}: {with} against {without}");

        if options.similarity != Similarity::DotProduct {
            for limit in [10, 200, ROWS] {
                assert!(slots(&subject.search(&copy, limit)).iter().all(|slot| slot % 2 == 0));
            }
        }
        let mut found = Vec::new();
        for slot in (0..2 * ROWS as u32).step_by(2).map(Slot) {
            if slot.0 % 50 == 0 {
                let accept = &mut |other: Slot| other == slot;
                subject.index.search(&query(&copy, 1), Some(accept), &mut found).unwrap();
                assert_eq!(slots(&found), [slot.0]);
            }
            subject.remove(slot.0);
        }
        assert_as_good_as_new(&subject, &queries);
    }
}

#[test]
fn searches_inserts_and_deletes_at_once_leave_the_graph_sound() {
    const WRITERS: u32 = 6;
    // Few slots, so that threads meet, and that the entry point is often removed.
    for (slots_each, connections) in [(60, 1), (500, 8)] {
        let options = IndexOptions { connections, ..quick(Similarity::Cosine) };
        let first = Source::new(64, 19).vectors((WRITERS * slots_each) as usize);
        let mut subject = Subject::new(Backend::Native, options, &first);
        let (index, rows) = (&*subject.index, &subject.rows);
        let write = move |writer: u32| {
            let mut mine = rows.clone();
            mine.retain(|slot, _| slot % WRITERS == writer);
            let mut source = Source::new(64, 19);
            source.random = rand::SeedableRng::seed_from_u64(writer.into());
            for _ in 0..3000 {
                let slot = source.random.random_range(0..slots_each) * WRITERS + writer;
                let vector = source.vector();
                match source.random.random_range(0..5) {
                    0 | 1 => {
                        index.upsert(Slot(slot), &vector).unwrap();
                        mine.insert(slot, vector);
                    }
                    2 => {
                        index.remove(Slot(slot)).unwrap();
                        mine.remove(&slot);
                    }
                    _ => {
                        let found =
                            slots(&search(index, &Query { beam: Some(12), ..query(&vector, 10) }));
                        assert_eq!(found.len(), 10);
                        assert!(
                            found.iter().all(|s| s % WRITERS != writer || mine.contains_key(s))
                        );
                    }
                }
            }
            mine
        };
        subject.rows = thread::scope(|scope| {
            let writers = Vec::from_iter((0..WRITERS).map(|n| scope.spawn(move || write(n))));
            writers.into_iter().flat_map(|writer| writer.join().unwrap()).collect()
        });
        assert!(subject.rows.iter().all(|(slot, row)| subject.index.holds(Slot(*slot), row)));
        subject.assert_healthy();
    }
}
