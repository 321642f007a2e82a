//! Saving an index while it changes.

use std::collections::BTreeMap;
use std::io::{self, Write};
use std::sync::Barrier;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::thread;

use pilotfish_model::{IndexOptions, Similarity};
use pilotfish_vector::{Backend, Query, Slot, VectorIndex};
use rand::Rng;

use crate::support::*;

/// Narrow, so that damage shows in so small an index.
const BEAM: Option<usize> = Some(16);

fn quick(connections: usize) -> IndexOptions {
    IndexOptions { connections, build_beam: 48, ..options(96, Similarity::Euclidean) }
}

/// Saves to a sink that calls `meanwhile` in each write, which a lock held there would deadlock.
fn save_with(index: &dyn VectorIndex, meanwhile: impl FnMut()) -> Vec<u8> {
    struct Sink<F>(Vec<u8>, F);
    impl<F: FnMut()> Write for Sink<F> {
        fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
            self.1();
            self.0.write(bytes)
        }

        fn flush(&mut self) -> io::Result<()> {
            Ok(())
        }
    }
    let mut sink = Sink(Vec::new(), meanwhile);
    index.save(&mut sink).unwrap();
    sink.0
}

/// For each slot that was changed, what it was changed to, in order.
type Changes = BTreeMap<u32, Vec<Option<Vec<f32>>>>;

fn change(index: &dyn VectorIndex, changes: &mut Changes, slot: u32, vector: Option<Vec<f32>>) {
    match &vector {
        Some(vector) => index.upsert(Slot(slot), vector).unwrap(),
        None => index.remove(Slot(slot)).unwrap(),
    }
    changes.entry(slot).or_default().push(vector);
}

/// Loads what was saved from `before` during `changes`, and checks what `save` promises.
fn load_and_check(before: &Subject, changes: &Changes, saved: &[u8]) -> Subject {
    let mut loaded = Subject::new(before.backend, before.options, &[]);
    loaded.index = before.backend.load(&before.options, &mut &saved[..]).unwrap();
    for &slot in before.rows.keys().chain(changes.keys()) {
        let later = changes.get(&slot).into_iter().flatten().flatten();
        let mut versions = before.rows.get(&slot).into_iter().chain(later);
        match versions.find(|version| loaded.index.holds(Slot(slot), version)) {
            Some(version) => _ = loaded.rows.insert(slot, version.clone()),
            None => {
                assert!(changes.contains_key(&slot), "slot {slot} was not touched, but is lost");
                assert_eq!(loaded.index.vector(Slot(slot)), None, "slot {slot} never held this");
            }
        }
    }
    let all = loaded.index.slots();
    assert_eq!(all, Vec::from_iter(loaded.rows.keys().copied().map(Slot)));
    assert_eq!(loaded.index.count(), all.len());
    if before.backend == Backend::Native {
        assert_eq!(loaded.index.unreachable(), []);
        // A scan screens by codes, so it misses a row that has another vector's code.
        let mut found = Vec::new();
        for (slot, row) in loaded.rows.iter().filter(|(slot, _)| changes.contains_key(slot)) {
            loaded.index.search_among(&query(row, 1), &all, &mut found).unwrap();
            assert_eq!(slots(&found), [*slot]);
        }
    }
    loaded
}

/// Makes the last change to each touched slot again, as the caller of `save` must.
fn catch_up(loaded: &mut Subject, changes: &Changes) {
    for (slot, versions) in changes {
        match versions.last().unwrap() {
            Some(vector) => loaded.upsert(*slot, vector),
            None => loaded.remove(*slot),
        }
    }
}

#[test]
fn a_save_during_heavy_churn_loads_every_untouched_row_and_keeps_the_recall() {
    let cases = [(1, Backend::Native, 16), (2, Backend::Native, 8), (3, Backend::Usearch, 16)];
    for (seed, backend, connections) in cases.into_iter().filter(|it| BACKENDS.contains(&it.1)) {
        let mut source = Source::new(96, seed);
        let mut subject = Subject::new(backend, quick(connections), &source.vectors(3000));
        let mut changes = Changes::new();
        let saved = save_with(&*subject.index, || {
            for _ in 0..100 {
                let slot = source.random.random_range(0..4000);
                let vector = source.random.random_bool(0.7).then(|| source.vector());
                change(&*subject.index, &mut changes, slot, vector);
            }
        });
        assert!(changes.len() > 1000);
        let mut loaded = load_and_check(&subject, &changes, &saved);
        let queries = source.vectors(150);
        let recall = loaded.recall(&queries[..50], None);
        assert!(recall >= 0.95, "{backend}, as loaded: {recall}");

        catch_up(&mut loaded, &changes);
        subject.rows.clone_from(&loaded.rows);
        let (live, restored) = (subject.recall(&queries, BEAM), loaded.recall(&queries, BEAM));
        println!("{backend}, M = {connections}: {recall} as loaded, {restored} against {live}");
        assert!(restored >= live - 0.02, "{backend}: {restored} against {live}");
        if backend == Backend::Native {
            loaded.assert_healthy();
        }
    }
}

#[test]
fn a_save_survives_the_loss_of_its_entry_point_and_of_nearly_every_parent() {
    for seed in 0..4 {
        let mut source = Source::new(96, seed);
        let subject = Subject::new(Backend::Native, quick(1), &source.vectors(600));
        let mut changes = Changes::new();
        let saved = save_with(&*subject.index, || {
            for _ in 0..400 {
                // One slot in ten is left alone.
                let slot =
                    source.random.random_range(0..100) * 10 + source.random.random_range(1..10);
                let vector = source.random.random_bool(0.5).then(|| source.vector());
                change(&*subject.index, &mut changes, slot, vector);
            }
        });
        let mut loaded = load_and_check(&subject, &changes, &saved);
        catch_up(&mut loaded, &changes);
        assert_eq!(
            (loaded.index.count(), loaded.index.unreachable()),
            (subject.index.count(), vec![])
        );
    }
}

#[test]
fn a_list_may_become_a_graph_and_a_graph_be_emptied_during_a_save() {
    on_each(quick(8), |subject, mut source| {
        let (mut changes, size) = (Changes::new(), subject.rows.len() as u32);
        let saved = save_with(&*subject.index, || {
            if changes.is_empty() {
                (0..size).for_each(|slot| change(&*subject.index, &mut changes, slot, None));
                for slot in 0..300 {
                    change(&*subject.index, &mut changes, slot, Some(source.vector()));
                }
            }
        });
        let mut loaded = load_and_check(&subject, &changes, &saved);
        catch_up(&mut loaded, &changes);
        assert_eq!((loaded.index.count(), subject.index.count()), (300, 300));
    });
}

#[test]
fn saves_beside_writing_threads_hold_only_whole_vectors_with_their_own_codes() {
    const WRITERS: u32 = 3;
    for backend in BACKENDS {
        let mut source = Source::new(96, 4);
        let subject = Subject::new(backend, quick(4), &source.vectors(400));
        // Few slots and few versions, so that a save often meets a write.
        let versions = |slot| (slot, vec![Some(source.vector()), Some(source.vector()), None]);
        let changes: Changes = (385..415).map(versions).collect();
        let (index, done, rounds) = (&*subject.index, AtomicBool::new(false), AtomicUsize::new(0));
        let write = |writer| {
            while !done.load(Relaxed) {
                for version in 0..3 {
                    for (slot, versions) in changes.iter().filter(|(s, _)| *s % WRITERS == writer) {
                        change(index, &mut Changes::new(), *slot, versions[version].clone());
                    }
                }
                rounds.fetch_add(1, Relaxed);
            }
        };
        let saves = thread::scope(|scope| {
            let writers = Vec::from_iter((0..WRITERS).map(|n| scope.spawn(move || write(n))));
            let saves = Vec::from_iter((0..20).map(|_| {
                let seen = rounds.load(Relaxed);
                while rounds.load(Relaxed) == seen && !writers.iter().any(|w| w.is_finished()) {
                    thread::yield_now();
                }
                subject.saved()
            }));
            done.store(true, Relaxed);
            saves
        });
        for saved in saves {
            load_and_check(&subject, &changes, &saved);
        }
    }
}

#[test]
fn no_change_is_lost_while_graphs_are_built_and_emptied() {
    const WRITERS: u32 = 4;
    let options = IndexOptions { build_beam: 8, ..options(8, Similarity::Euclidean) };
    let (index, start) =
        (Backend::Native.create(&options).unwrap(), Barrier::new(WRITERS as usize));
    let write = |writer: u32| {
        let (mut source, mut lost) = (Source::new(8, writer.into()), 0);
        let mine = || (0..100).map(|n| Slot(n * WRITERS + writer));
        let mut fill_and_empty = |slots: Vec<Slot>, filled: &dyn Fn()| {
            let rows = Vec::from_iter(slots.into_iter().map(|slot| (slot, source.vector())));
            rows.iter().for_each(|(slot, row)| index.upsert(*slot, row).unwrap());
            filled();
            for (slot, row) in &rows {
                lost += usize::from(!index.holds(*slot, row));
                index.remove(*slot).unwrap();
                lost += usize::from(index.vector(*slot).is_some());
            }
        };
        for _ in 0..20 {
            fill_and_empty(mine().collect(), &|| _ = start.wait());
            // These race with the removal of the graph's last row.
            mine().for_each(|slot| fill_and_empty(vec![slot], &|| ()));
            start.wait();
        }
        lost
    };
    let lost: usize = thread::scope(|scope| {
        let writers = Vec::from_iter((0..WRITERS).map(|n| scope.spawn(move || write(n))));
        writers.into_iter().map(|writer| writer.join().unwrap()).sum()
    });
    assert_eq!(lost, 0);
    assert_eq!(search(&*index, &Query { exact: true, ..query(&[1.0; 8], 1) }), []);
}
