//! Saving an index and loading it again.

use pilotfish_model::{IndexOptions, Quantization, Similarity};
use pilotfish_vector::{Backend, LoadError, Slot};
use rand::Rng;

use crate::support::*;

#[test]
fn a_loaded_index_holds_the_same_and_takes_changes() {
    let formats = SIMILARITIES.into_iter().cycle().zip(QUANTIZATIONS);
    for (similarity, quantization) in formats {
        let options = IndexOptions { quantization, build_beam: 32, ..options(160, similarity) };
        on_each(options, |mut subject, mut source| {
            (5..30).for_each(|slot| subject.remove(slot));
            let queries = source.vectors(10);
            let answers =
                |subject: &Subject| Vec::from_iter(queries.iter().map(|q| subject.search(q, 10)));
            let (before, stream) = (answers(&subject), [subject.saved(), b"next".into()].concat());
            let mut rest = &stream[..];
            subject.index = subject.backend.load(&options, &mut rest).unwrap();
            assert_eq!((rest, subject.index.count()), (&b"next"[..], subject.rows.len()));
            assert!(subject.rows.iter().all(|(slot, row)| subject.index.holds(Slot(*slot), row)));
            if subject.backend == Backend::Native {
                assert_eq!(answers(&subject), before);
            }
            (0..10).for_each(|slot| subject.upsert(slot, &source.vector()));
            (30..40).for_each(|slot| subject.remove(slot));
            assert!(subject.recall(&queries, None) >= if subject.is_rough() { 0.8 } else { 0.9 });
        });
    }
}

#[test]
fn another_indexs_snapshot_is_refused_with_the_difference() {
    let options = options(8, Similarity::Cosine);
    let saved = Subject::new(Backend::Native, options, &[]).saved();
    for (backend, options, difference) in [
        (Backend::Usearch, options, "engine"),
        (Backend::Native, IndexOptions { dimensions: 9, ..options }, "dimensions"),
        (
            Backend::Native,
            IndexOptions { quantization: Quantization::I8, ..options },
            "quantization",
        ),
    ]
    .into_iter()
    .filter(|it| BACKENDS.contains(&it.0))
    {
        let refused = backend.load(&options, &mut &saved[..]);
        assert!(matches!(refused, Err(LoadError::Foreign(found)) if found == difference));
    }
}

#[test]
fn damaged_bytes_give_an_error_or_an_index_that_works() {
    let options = IndexOptions { connections: 3, build_beam: 8, ..options(32, Similarity::Cosine) };
    let all =
        [(Backend::Native, 5, 300), (Backend::Native, 300, 1500), (Backend::Usearch, 300, 20)];
    for (backend, rows, cases) in all.into_iter().filter(|it| BACKENDS.contains(&it.0)) {
        let mut source = Source::new(32, 31);
        let saved = Subject::new(backend, options, &source.vectors(rows)).saved();
        for case in 0..cases {
            let (mut bytes, random) = (saved.clone(), &mut source.random);
            let cut = random.random_range(0..bytes.len());
            assert!(matches!(backend.load(&options, &mut &bytes[..cut]), Err(LoadError::Io(_))));

            let words = bytes.as_chunks_mut::<4>().0;
            let position = random.random_range(0..if case % 4 == 0 { 48 } else { words.len() });
            let values = [0, random.random_range(0..310), random.random(), u32::MAX, 0x7f7f_ffff];
            words[position] = values[case % 5].to_le_bytes();
            let Ok(index) = backend.load(&options, &mut &bytes[..]) else { continue };
            for slot in [1, 2, 299, 300].map(Slot) {
                index.remove(slot).unwrap();
                index.upsert(slot, &source.vector()).unwrap();
                let limit = index.count().min(10);
                assert_eq!(search(&*index, &query(&source.vector(), limit)).len(), limit);
            }
        }
    }
}

#[test]
fn bytes_per_row_foretells_the_memory_and_falls_with_the_quantization() {
    let bytes = QUANTIZATIONS.map(|quantization| {
        Backend::Native.bytes_per_row(&IndexOptions { quantization, ..IndexOptions::new(384) })
    });
    // The vector and its header; then the code, and the graph.
    assert_eq!(bytes, [1540 + 269, 776 + 269, 772 + 269, 396 + 269, 64 + 141]);
    for backend in BACKENDS {
        let options = IndexOptions { build_beam: 16, ..IndexOptions::new(384) };
        let subject = Subject::new(backend, options, &Source::new(384, 32).vectors(2000));
        let foretold = 2000 * backend.bytes_per_row(&options);
        assert!(subject.index.memory_bytes().abs_diff(foretold) < foretold / 10, "{backend}");
    }
}
