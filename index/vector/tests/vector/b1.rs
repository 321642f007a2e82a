//! The native `b1`, which keeps only a one-bit code of each vector.

use std::f64::consts::PI;

use pilotfish_model::{IndexOptions, Quantization, Similarity};
use pilotfish_vector::{Backend, Slot};

use crate::support::*;

const DIMENSIONS: usize = 384;

fn b1(similarity: Similarity) -> IndexOptions {
    IndexOptions {
        quantization: Quantization::B1,
        build_beam: 48,
        ..options(DIMENSIONS, similarity)
    }
}

/// Recall@10 of the first ten results, and of the first forty.
fn recalls(similarity: Similarity, shape: fn(f32, usize) -> f32) -> [f64; 2] {
    let mut vectors = Source::new(DIMENSIONS, 41).vectors(2050);
    for vector in &mut vectors {
        vector.iter_mut().enumerate().for_each(|(i, value)| *value = shape(*value, i));
    }
    let (rows, queries) = vectors.split_at(2000);
    let subject = Subject::new(Backend::Native, b1(similarity), rows);
    [10, 40].map(|limit| {
        let recall = |query: &Vec<f32>| {
            let mut found = subject.search(query, limit);
            let score = |slot: Slot| subject.score(query, &rows[slot.0 as usize]);
            found.sort_by(|a, b| score(a.slot).total_cmp(&score(b.slot)));
            subject.recall_of(query, &found[..10], |_| true)
        };
        queries.iter().map(recall).sum::<f64>() / queries.len() as f64
    })
}

#[test]
fn recall_holds_on_all_positive_and_cone_shaped_data_and_rescoring_wins_the_rest() {
    let shapes: [fn(f32, usize) -> f32; 3] =
        [|value, _| value, |value, _| value + 6.0, |value, i| value + (i % 7) as f32 - 3.0];
    for similarity in SIMILARITIES {
        for (number, shape) in shapes.into_iter().enumerate() {
            let [alone, rescored] = recalls(similarity, shape);
            assert!(
                alone >= 0.75 && rescored >= 0.97,
                "{similarity}, {number}: {alone}, {rescored}"
            );
        }
    }
}

#[test]
fn distances_are_the_signs_that_unit_vectors_are_expected_to_differ_in() {
    for (similarity, size) in SIMILARITIES.into_iter().flat_map(|it| SIZES.map(|size| (it, size))) {
        let mut rows = Source::new(DIMENSIONS, 42).vectors(size);
        for row in &mut rows {
            let length = row.iter().map(|it| it * it).sum::<f32>().sqrt();
            row.iter_mut().for_each(|value| *value /= length);
        }
        let subject = Subject::new(Backend::Native, b1(similarity), &rows);
        let found = subject.search(&rows[5], 20);
        assert!(found[0].slot == Slot(5) && subject.options.score(found[0].distance) > 0.97);
        for result in found {
            let pairs = rows[5].iter().zip(&rows[result.slot.0 as usize]);
            let cosine = f64::from(pairs.map(|(a, b)| a * b).sum::<f32>()).min(1.0);
            let error = f64::from(result.distance) / DIMENSIONS as f64 - cosine.acos() / PI;
            assert!(error.abs() < 0.05, "{similarity}, {size} rows: {result:?} is off by {error}");
        }
    }
}

#[test]
fn vectors_of_any_length_keep_their_order_within_the_scale() {
    let along = |length: f32| vec![length; DIMENSIONS];
    let rows = [100.0, 10.0, 1.0, 0.1, -1.0, -10.0, -100.0].map(along);
    let orders = [
        (Similarity::DotProduct, [0, 1, 2, 3, 4, 5, 6]),
        (Similarity::Euclidean, [2, 3, 4, 1, 5, 0, 6]),
    ];
    for (similarity, order) in orders {
        let found = Subject::new(Backend::Native, b1(similarity), &rows).search(&along(1.0), 7);
        assert_eq!(slots(&found), order);
        assert!(found.is_sorted_by(|a, b| a.distance < b.distance), "{found:?}");
        assert!(found[0].distance >= 0.0 && found[6].distance <= DIMENSIONS as f32);
    }
}

#[test]
fn plain_signs_of_version_1_stay_what_they_are_through_writes_and_another_save() {
    let options = IndexOptions { dimensions: 64, ..b1(Similarity::Cosine) };
    // The header, a list, and its one row: slot 7, with the first 32 signs positive.
    let words: [u32; 11] = [1, 0, 64, 0, 4, 16, 0, 1, 7, u32::MAX, 0];
    let index =
        Backend::Native.load(&options, &mut words.map(u32::to_le_bytes).as_flattened()).unwrap();
    (10..400).for_each(|slot| index.upsert(Slot(slot), &[-0.5; 64]).unwrap());
    let mut saved = Vec::new();
    index.save(&mut saved).unwrap();
    let index = Backend::Native.load(&options, &mut &saved[..]).unwrap();
    let found = search(&*index, &query(&[2.0; 64], 2));
    assert_eq!((found[0].slot, found[0].distance, found[1].distance), (Slot(7), 32.0, 64.0));
    assert!(!index.can_be_copied());
}

#[test]
fn a_copy_of_a_few_rows_loses_nothing_and_takes_new_ones() {
    let mut source = Source::new(DIMENSIONS, 43);
    let subject = Subject::new(Backend::Native, b1(Similarity::Cosine), &source.vectors(600));
    let (copy, new) = (Backend::Native.create(&subject.options).unwrap(), source.vector());
    for slot in 0..50 {
        copy.import(Slot(slot), &subject.index.export(Slot(12 * slot)).unwrap()).unwrap();
    }
    copy.upsert(Slot(50), &new).unwrap();
    assert!((0..50).all(|slot| copy.holds(Slot(slot), &subject.rows[&(12 * slot)])));
    assert!(copy.holds(Slot(50), &new) && !copy.holds(Slot(49), &new));
}
