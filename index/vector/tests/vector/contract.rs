//! What `VectorIndex` promises to one thread.

use std::env;
use std::process::Command;

use pilotfish_model::{IndexOptions, Quantization, Similarity};
use pilotfish_vector::{Accept, Backend, IndexError, Kernels, Query, Slot};

use crate::support::*;

fn every_format(dimensions: usize) -> impl Iterator<Item = IndexOptions> {
    SIMILARITIES.into_iter().flat_map(move |similarity| {
        let options = IndexOptions { build_beam: 48, ..options(dimensions, similarity) };
        QUANTIZATIONS.map(|quantization| IndexOptions { quantization, ..options })
    })
}

#[test]
fn every_format_finds_the_neighbours_and_reports_their_distances() {
    for options in every_format(75) {
        on_each(options, |subject, mut source| {
            let queries = source.vectors(20);
            let recall = subject.recall(&queries, None);
            if subject.is_rough() {
                return assert!(recall >= 0.8, "recall {recall}");
            }
            assert!(recall >= 0.93, "recall {recall}");
            let tolerance = match options.quantization {
                Quantization::F32 | Quantization::B1 => 1e-5,
                Quantization::F16 => 2e-3,
                Quantization::Bf16 | Quantization::I8 => 5e-2,
            };
            let plain_dot = options.similarity == Similarity::DotProduct
                && options.quantization != Quantization::B1;
            for result in subject.search(&queries[0], 10) {
                let score = subject.score(&queries[0], &subject.rows[&result.slot.0]);
                let error = f64::from(result.distance) - score - f64::from(plain_dot);
                assert!(error.abs() <= tolerance * score.abs().max(1.0), "{result:?} for {score}");
            }
        });
    }
}

#[test]
fn the_distance_to_a_vector_is_what_a_search_reports_once_it_is_stored() {
    for options in every_format(75) {
        for (backend, size) in
            BACKENDS.into_iter().flat_map(|backend| [(backend, 40), (backend, 300)])
        {
            let mut source = Source::new(75, 9);
            let mut subject = Subject::new(backend, options, &source.vectors(size));
            // A graph's first rows were rounded twice, on their way through the list.
            (0..20).for_each(|slot| subject.upsert(slot, &source.vector()));
            subject.upsert(0, &[0.0; 75]);
            let tolerance = match options.quantization {
                _ if subject.is_rough() && size > 40 => 0.25,
                _ if backend == Backend::Native || size == 40 => 0.0,
                Quantization::F32 | Quantization::B1 => 1e-5,
                Quantization::F16 => 1e-2,
                Quantization::Bf16 | Quantization::I8 => 0.25,
            };
            for vector in [source.vector(), vec![0.0; 75]] {
                let found = subject.search(&vector, size);
                for result in found.iter().filter(|result| result.slot.0 < 20) {
                    let row = &subject.rows[&result.slot.0];
                    let distance = backend.distance(&options, &vector, row).unwrap();
                    assert!(
                        (distance - result.distance).abs() <= tolerance * distance.abs().max(1.0),
                        "{backend}, {size} rows, {options:?}: {distance} for {result:?}"
                    );
                }
            }
        }
    }
}

#[test]
fn a_distance_is_refused_for_what_an_index_would_refuse() {
    let distance = |query: &[f32], vector: &[f32]| {
        Backend::default().distance(&IndexOptions::new(2), query, vector)
    };
    assert!(matches!(distance(&[1.0], &[1.0; 2]), Err(IndexError::WrongDimension { .. })));
    assert!(matches!(distance(&[1.0; 2], &[1.0]), Err(IndexError::WrongDimension { .. })));
    assert!(matches!(distance(&[1.0; 2], &[f32::NAN; 2]), Err(IndexError::NotFinite)));
}

#[test]
fn a_vector_read_back_stores_the_same_again() {
    for options in
        every_format(37).chain(every_format(75).filter(|it| it.quantization == Quantization::B1))
    {
        on_each(options, |subject, _| {
            for slot in [0, 17, subject.rows.len() as u32 - 1] {
                let (index, original) = (&subject.index, &subject.rows[&slot]);
                assert!(index.holds(Slot(slot), original));
                assert!(!index.holds(Slot(slot), &subject.rows[&1]));
                assert!(!index.holds(Slot(slot), &original[1..]));
                index.import(Slot(slot), &index.export(Slot(slot)).unwrap()).unwrap();
                assert!(index.holds(Slot(slot), original));
            }
            assert_eq!(subject.index.vector(Slot(9999)), None);
            assert!(!subject.index.holds(Slot(9999), &subject.rows[&0]));
        });
    }
}

#[test]
fn extreme_magnitudes_and_zero_queries_give_finite_distances() {
    let codes_alone = every_format(70).filter(|it| it.quantization == Quantization::B1);
    for options in every_format(40).chain(codes_alone) {
        on_each(options, |mut subject, mut source| {
            let all = |value: f32| vec![value; options.dimensions];
            let alternating =
                (0..options.dimensions).map(|i| if i % 2 == 0 { f32::MAX } else { f32::MIN });
            let extremes = [all(f32::MAX), alternating.collect(), all(1e-44), all(-1e25)];
            (0..).zip(&extremes).for_each(|(slot, vector)| subject.upsert(slot, vector));
            for vector in extremes.iter().chain(&[all(0.0), source.vector()]) {
                for limit in [10, subject.rows.len()] {
                    assert_eq!(subject.search(vector, limit).len(), limit);
                }
            }
        });
    }
}

#[test]
fn a_zero_query_is_at_right_angles_to_everything() {
    on_each(options(40, Similarity::Cosine), |subject, _| {
        assert!(subject.search(&[0.0; 40], 5).iter().all(|result| result.distance == 1.0));
    });
}

#[test]
fn replacements_and_removals_show_in_the_next_search() {
    on_each(options(48, Similarity::Euclidean), |mut subject, mut source| {
        let (size, old, new) = (subject.rows.len(), subject.rows[&3].clone(), source.vector());
        subject.upsert(3, &new);
        assert_eq!(slots(&subject.search(&new, 1)), [3]);
        assert!(subject.search(&old, 1)[0].distance > 0.0);
        assert_eq!(subject.index.count(), size);

        for slot in [3, 3, 1_000_000] {
            subject.remove(slot);
        }
        assert!(!slots(&subject.search(&new, size)).contains(&3));
        assert_eq!((subject.index.count(), subject.index.vector(Slot(3))), (size - 1, None));
    });
}

#[test]
fn removing_all_of_a_querys_neighbours_still_leaves_enough_results() {
    on_each(options(48, Similarity::Cosine), |mut subject, mut source| {
        let vector = source.vector();
        for slot in slots(&subject.search(&vector, subject.rows.len() / 2)) {
            subject.remove(slot);
        }
        assert!(subject.recall(&[vector], None) >= 0.9);
    });
}

#[test]
fn any_limit_gives_that_many_results_or_every_row() {
    on_each(options(48, Similarity::Cosine), |mut subject, mut source| {
        let (size, vector) = (subject.rows.len(), source.vector());
        for limit in [0, 1, 30, 200, size, 100_000, usize::MAX] {
            for beam in [None, Some(0), Some(usize::MAX)] {
                let found = search(&*subject.index, &Query { beam, ..query(&vector, limit) });
                assert_eq!(found.len(), limit.min(size));
            }
        }
        (0..size as u32).for_each(|slot| subject.remove(slot));
        assert_eq!(subject.search(&vector, 10), []);
    });
}

#[test]
fn exact_searches_miss_nothing() {
    for similarity in SIMILARITIES {
        on_each(
            IndexOptions { connections: 1, ..options(48, similarity) },
            |subject, mut source| {
                for vector in source.vectors(5) {
                    let exact = Query { exact: true, beam: Some(1), ..query(&vector, 10) };
                    let found = search(&*subject.index, &exact);
                    assert_eq!(subject.recall_of(&vector, &found, |_| true), 1.0);
                }
            },
        );
    }
}

#[test]
fn filters_keep_their_recall_however_few_or_far_the_accepted_rows() {
    for backend in BACKENDS {
        let mut source = Source::new(48, 8);
        let subject =
            Subject::new(backend, options(48, Similarity::Euclidean), &source.vectors(8000));
        let queries = source.vectors(20);
        let far = |slot: u32| subject.rows[&slot][0] > 1.2;
        let filters: [&dyn Fn(u32) -> bool; 5] =
            [&|s| s % 100 > 0, &|s| s % 3 == 0, &|s| s % 30 == 0, &|s| s % 2000 == 0, &far];
        for (number, filter) in filters.into_iter().enumerate() {
            let listed: Vec<_> = (0..8000).filter(|slot| filter(*slot)).map(Slot).collect();
            let (mut found, mut walked, mut among) = (Vec::new(), 0.0, 0.0);
            for vector in &queries {
                let query = query(vector, 10);
                subject
                    .index
                    .search(&query, Some(&mut |slot: Slot| filter(slot.0)), &mut found)
                    .unwrap();
                assert_well_formed(&found);
                walked += subject.recall_of(vector, &found, filter) / 20.0;
                subject.index.search_among(&query, &listed, &mut found).unwrap();
                assert_well_formed(&found);
                among += subject.recall_of(vector, &found, filter) / 20.0;
            }
            assert!(
                walked >= 0.96 && among >= 0.99,
                "{backend}, filter {number}: {walked}, {among}"
            );
        }
    }
}

#[test]
fn nothing_accepted_and_empty_slots_give_no_results() {
    on_each(options(48, Similarity::Cosine), |mut subject, mut source| {
        let (vector, mut found) = (source.vector(), Vec::new());
        subject.remove(5);
        let listed = [Slot(5), Slot(6), Slot(70_000), Slot(u32::MAX)];
        subject.index.search_among(&query(&vector, 10), &listed, &mut found).unwrap();
        assert_eq!(slots(&found), [6]);
        subject.index.search(&query(&vector, 10), Some(&mut |_: Slot| false), &mut found).unwrap();
        assert_eq!(found, []);
    });
}

#[test]
fn a_search_holds_no_lock_of_its_own_when_it_releases_its_filter() {
    /// Replaces a row at each release, which would deadlock under a lock of the index.
    struct Replacing<'a> {
        subject: &'a Subject,
        locked: bool,
    }
    impl Accept for Replacing<'_> {
        fn accepts(&mut self, slot: Slot) -> bool {
            self.locked = true;
            slot.0 % 2 == 1
        }

        fn release(&mut self) {
            self.locked = false;
            self.subject.index.upsert(Slot(0), &self.subject.rows[&2]).unwrap();
        }
    }
    let options = IndexOptions { quantization: Quantization::F16, ..IndexOptions::new(64) };
    on_each(options, |subject, mut source| {
        for exact in [false, true] {
            let (vector, mut found) = (source.vector(), Vec::new());
            let mut filter = Replacing { subject: &subject, locked: false };
            let query = Query { exact, beam: Some(20), ..query(&vector, 10) };
            subject.index.search(&query, Some(&mut filter), &mut found).unwrap();
            assert!(!filter.locked);
            assert!(subject.recall_of(&vector, &found, |slot| slot % 2 == 1) >= 0.8);
        }
    });
}

#[test]
fn small_indexes_cost_little_more_than_their_vectors() {
    for backend in BACKENDS {
        let empty = Subject::new(backend, IndexOptions::new(384), &[]);
        assert!(empty.index.memory_bytes() < 256);
        let five = Subject::new(backend, IndexOptions::new(384), &Source::new(384, 1).vectors(5));
        assert!((5 * 1536..5 * 1536 + 512).contains(&five.index.memory_bytes()));
    }
}

#[test]
fn bad_arguments_are_refused_by_name() {
    on_each(IndexOptions::new(8), |subject, _| {
        let (index, short) = (&subject.index, [1.0; 7]);
        let errors = [
            index.upsert(Slot(0), &short),
            index.search(&query(&short, 1), None, &mut Vec::new()),
            index.search_among(&query(&short, 1), &[], &mut Vec::new()),
        ];
        for error in errors {
            assert!(matches!(error, Err(IndexError::WrongDimension { expected: 8, found: 7 })));
        }
        assert!(matches!(index.upsert(Slot(0), &[f32::NAN; 8]), Err(IndexError::NotFinite)));
        assert!(matches!(index.upsert(Slot(u32::MAX), &[1.0; 8]), Err(IndexError::Full)));
    });
    let refused = Backend::default().create(&IndexOptions::new(0)).err().unwrap();
    assert_eq!(refused.to_string(), "dimensions is 0, but must be from 1 to 16000");
}

#[test]
fn backends_are_named_as_they_are_parsed() {
    for backend in BACKENDS {
        assert_eq!(backend.to_string().parse::<Backend>().unwrap(), backend);
    }
    assert!("faiss".parse::<Backend>().unwrap_err().to_string().contains("usearch"));
}

#[test]
fn every_set_of_kernels_can_be_forced_and_finds_the_neighbours() {
    // Under `make test-arm` this program needs the emulator to start it.
    let emulator = env::var("TEST_EMULATOR").unwrap_or_default();
    let run_with = |kernels: &str| {
        Command::new("env")
            .args(emulator.split_whitespace())
            .arg(env::current_exe().unwrap())
            .args(["--exact", "shapes::all_positive_components"])
            .env("PILOTFISH_KERNELS", kernels)
            .output()
            .map(|output| String::from_utf8_lossy(&output.stdout).into_owned())
            .unwrap()
    };
    for kernels in Kernels::available() {
        let output = run_with(kernels.name());
        assert!(output.contains("ok. 1 passed"), "{kernels:?}: {output}");
    }
    assert!(run_with("mmx").contains("KernelsUnavailable"));
}
