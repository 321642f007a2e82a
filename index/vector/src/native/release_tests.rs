//! No vector on disk is read between a filter's `accepts` and its `release`.

use std::cell::Cell;

use pilotfish_model::{IndexOptions, Similarity};
use rand::rngs::StdRng;
use rand::{Rng, SeedableRng};

use crate::{Accept, Backend, Query, Slot};

thread_local! {
    static LOCKED: Cell<bool> = const { Cell::new(false) };
    static DISK_READS: Cell<usize> = const { Cell::new(0) };
}

/// Called for every row that this thread reads or prefetches.
pub(super) fn note_read(on_disk: bool) {
    assert!(!(on_disk && LOCKED.get()), "a vector on disk was read under the filter's lock");
    DISK_READS.set(DISK_READS.get() + usize::from(on_disk));
}

/// Accepts one slot in this many, under a pretended lock.
struct OneIn(u32);

impl Accept for OneIn {
    fn accepts(&mut self, slot: Slot) -> bool {
        LOCKED.set(true);
        slot.0.is_multiple_of(self.0)
    }

    fn release(&mut self) {
        LOCKED.set(false);
    }
}

#[test]
fn walks_scans_and_re_ranking_release_the_filter_before_they_read_the_disk() {
    let folder = tempfile::tempdir().unwrap();
    let backend = Backend::NativeOnDisk(Box::leak(folder.path().into()));
    let similarity = Similarity::Euclidean;
    let options = IndexOptions { similarity, build_beam: 16, ..IndexOptions::new(64) };
    let mut random = StdRng::seed_from_u64(1);
    // Plain rows; tight clusters, which are walked again on the vectors; and duplicates.
    for (spread, clusters) in [(1.0, 1), (1e-3, 4), (0.0, 200)] {
        let mut around = |centre: &[f32], spread: f32| {
            Vec::from_iter(centre.iter().map(|x| x + spread * random.random_range(-1.0..1.0)))
        };
        let centres = Vec::from_iter((0..clusters).map(|_| around(&[0.0; 64], 1.0)));
        let index = backend.create(&options).unwrap();
        for slot in 0..4000 {
            index.upsert(Slot(slot), &around(&centres[slot as usize % clusters], spread)).unwrap();
        }
        for (period, exact) in [(1, false), (3, false), (101, false), (3, true)] {
            let query = Query { vector: &centres[0], limit: 10, beam: Some(16), exact };
            let (before, mut found) = (DISK_READS.get(), Vec::new());
            index.search(&query, Some(&mut OneIn(period)), &mut found).unwrap();
            assert_eq!((found.len(), LOCKED.get()), (10, false));
            assert!(DISK_READS.get() >= before + 10);
        }
    }
}
