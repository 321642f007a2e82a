//! What `VectorIndex` promises to many threads.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::thread;

use pilotfish_model::{IndexOptions, Similarity};
use pilotfish_vector::{Accept, Backend, Slot, VectorIndex};

use crate::support::*;

#[test]
fn more_threads_than_cores_fill_and_search_one_index() {
    const THREADS: usize = 24;
    for backend in BACKENDS {
        let mut source = Source::new(48, 1);
        let vectors = source.vectors(3000);
        let mut subject = Subject::new(backend, options(48, Similarity::Cosine), &[]);
        thread::scope(|scope| {
            for first in 0..THREADS {
                let (index, rows) = (&*subject.index, (0..).zip(&vectors));
                scope.spawn(move || {
                    for (slot, vector) in rows.skip(first).step_by(THREADS) {
                        index.upsert(Slot(slot), vector).unwrap();
                        assert!(!search(index, &query(vector, 3)).is_empty());
                    }
                });
            }
        });
        subject.rows = (0..).zip(vectors).collect();
        assert_eq!(subject.index.count(), 3000);
        // USearch can prune a node's last inbound link.
        let allowed = if backend == Backend::Usearch { 150 } else { 0 };
        assert!(subject.index.unreachable().len() <= allowed, "{backend}");
        assert!(subject.recall(&source.vectors(30), None) >= 0.97, "{backend}");
    }
}

#[test]
fn a_slot_being_filled_is_scanned_as_empty_or_whole() {
    const READERS: usize = 4;
    for backend in BACKENDS {
        let vectors = Source::new(48, 3).vectors(4000);
        let options = IndexOptions { build_beam: 8, ..options(48, Similarity::Euclidean) };
        let (index, next) = (backend.create(&options).unwrap(), AtomicUsize::new(0));
        thread::scope(|scope| {
            let read = || {
                let mut found = Vec::new();
                while let slot = next.load(Relaxed)
                    && let Some(vector) = vectors.get(slot)
                {
                    let slots = [Slot(slot as u32)];
                    index.search_among(&query(vector, 1), &slots, &mut found).unwrap();
                    assert!(found.iter().all(|it| it.distance < 1e-6), "{backend}: {found:?}");
                }
            };
            (0..READERS).for_each(|_| _ = scope.spawn(read));
            for (slot, vector) in (0..).zip(&vectors) {
                index.upsert(Slot(slot), vector).unwrap();
                next.fetch_add(1, Relaxed);
            }
        });
    }
}

#[test]
fn a_slot_being_replaced_stays_findable_and_is_never_half_written() {
    for backend in BACKENDS {
        for size in SIZES {
            let mut source = Source::new(64, 2);
            let mut subject =
                Subject::new(backend, options(64, Similarity::Euclidean), &source.vectors(size));
            let middle = source.vector();
            let versions =
                [0.01, -0.02].map(|step| middle.iter().map(|x| x + step).collect::<Vec<f32>>());
            let distances = versions.each_ref().map(|version| subject.score(&middle, version));
            subject.upsert(5, &versions[0]);
            let (done, searches, mut misses) = (AtomicBool::new(false), AtomicUsize::new(0), 0);
            thread::scope(|scope| {
                scope.spawn(|| {
                    let wanted = |(round, _): &(usize, _)| {
                        *round < 1500 || (*round < 100_000 && searches.load(Relaxed) < 500)
                    };
                    for (_, version) in versions.iter().cycle().enumerate().take_while(wanted) {
                        subject.index.upsert(Slot(5), version).unwrap();
                    }
                    done.store(true, Relaxed);
                });
                while !done.load(Relaxed) {
                    searches.fetch_add(1, Relaxed);
                    let nearest = subject.search(&middle, 3)[0];
                    let whole =
                        |distance: &f64| (f64::from(nearest.distance) - distance).abs() < 1e-5;
                    misses += usize::from(nearest.slot != Slot(5) || !distances.iter().any(whole));
                }
            });
            let searches = searches.into_inner();
            // USearch rewrites a freed node in place, with no care for searches that are reading it.
            let allowed = if backend == Backend::Usearch { 5 + searches / 5 } else { 0 };
            assert!(misses <= allowed, "{backend}, {size} rows: {misses} of {searches}");
        }
    }
}

#[test]
fn a_scan_returns_its_limit_though_the_rows_that_ruled_others_out_are_removed() {
    /// Removes the first rows once the scan has passed them.
    struct Removing<'a> {
        index: &'a dyn VectorIndex,
        blocks: usize,
    }
    impl Accept for Removing<'_> {
        fn accepts(&mut self, _: Slot) -> bool {
            true
        }

        fn release(&mut self) {
            self.blocks += 1;
            if self.blocks == 3 {
                (0..20).for_each(|slot| self.index.remove(Slot(slot)).unwrap());
            }
        }
    }
    let mut rows = Source::new(64, 51).vectors(600);
    rows[..20].iter_mut().flatten().for_each(|value| *value *= 0.01);
    let subject = Subject::new(Backend::Native, options(64, Similarity::Euclidean), &rows);
    let (filter, mut found) = (&mut Removing { index: &*subject.index, blocks: 0 }, Vec::new());
    subject.index.search(&query(&[0.0; 64], 10), Some(filter), &mut found).unwrap();
    assert!(found.len() == 10 && slots(&found).iter().all(|slot| *slot >= 20), "{found:?}");
}
