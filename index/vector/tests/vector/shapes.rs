//! Default options suit data of any shape, on the native backend.

use pilotfish_model::Similarity::{self, Cosine, DotProduct, Euclidean};
use pilotfish_vector::Backend;
use rand::Rng;

use crate::support::*;

/// Enough that a search at the default beam walks the graph.
const ROWS: usize = 3000;

/// Each shape is a change to a well-behaved vector, given the vector's number.
fn assert_recall(
    name: &str,
    similarities: &[Similarity],
    (dimensions, rows): (usize, usize),
    shape: impl Fn(&mut [f32], usize),
) {
    let mut vectors = Source::new(dimensions, 21).vectors(rows + 30);
    let (train, queries) = vectors.split_at_mut(rows);
    train.iter_mut().enumerate().for_each(|(row, vector)| shape(vector, row));
    queries.iter_mut().enumerate().for_each(|(query, vector)| shape(vector, query * rows / 30));
    for similarity in similarities {
        let subject = Subject::new(Backend::Native, options(dimensions, *similarity), train);
        let recall = subject.recall(queries, None);
        assert!(recall >= 0.95, "{name}, {dimensions} dimensions, {similarity}: {recall}");
        let recall = subject.scan_recall(queries);
        assert!(
            recall >= 0.98,
            "a scan of {name}, {dimensions} dimensions, {similarity}: {recall}"
        );
        assert_eq!(subject.index.unreachable(), []);
    }
}

fn each(change: impl Fn(f32, usize) -> f32) -> impl Fn(&mut [f32], usize) {
    move |vector, _| vector.iter_mut().enumerate().for_each(|(i, value)| *value = change(*value, i))
}

#[test]
fn any_number_of_dimensions() {
    for dimensions in [1, 2, 3, 31, 33, 129] {
        assert_recall("plain", &SIMILARITIES, (dimensions, ROWS), |_, _| ());
    }
    assert_recall("plain", &SIMILARITIES, (1025, 1500), |_, _| ());
    assert_recall("plain", &[Cosine], (16_000, 1100), |_, _| ());
}

#[test]
fn all_positive_components() {
    assert_recall("positive", &SIMILARITIES, (200, ROWS), each(|value, _| value.exp()));
}

#[test]
fn tiny_and_huge_magnitudes() {
    for scale in [1e-30, 1e30] {
        assert_recall("scaled", &SIMILARITIES, (200, ROWS), each(|value, _| value * scale));
    }
}

#[test]
fn a_few_dominant_components() {
    let dominated = each(|value, i| if i < 3 { 300.0 * value } else { value });
    assert_recall("dominated", &SIMILARITIES, (200, ROWS), dominated);
}

#[test]
fn a_narrow_cone() {
    assert_recall("cone", &SIMILARITIES, (200, ROWS), each(|value, i| value + (i % 50) as f32));
}

#[test]
fn tight_clusters_far_apart() {
    let centres = Source::new(200, 22).vectors(10);
    assert_recall("clusters", &[Cosine, Euclidean], (200, ROWS), |vector, row| {
        let centre = &centres[row * 10 / ROWS];
        vector.iter_mut().zip(centre).for_each(|(value, centre)| *value += 100.0 * centre);
    });
}

#[test]
fn lengths_that_vary_widely() {
    let mut random = Source::new(1, 23).random;
    let lengths = Vec::from_iter((0..ROWS).map(|_| 10_f32.powf(random.random_range(-3.0..3.0))));
    assert_recall("lengths", &[Cosine, DotProduct], (200, ROWS), |vector, row| {
        vector.iter_mut().for_each(|value| *value *= lengths[row]);
    });
}

#[test]
fn rows_that_arrive_in_sorted_order() {
    for dimensions in [1, 200] {
        assert_recall("sorted", &[Euclidean], (dimensions, ROWS), |vector, row| {
            vector[0] += row as f32 / 10.0;
        });
    }
}

#[test]
fn clusters_at_any_distance_keep_the_recall_and_far_ones_get_finer_codes() {
    let (mut source, options) = (Source::new(384, 24), options(384, Euclidean));
    let centres = Source::new(384, 25).vectors(4);
    let bytes = [0.0, 2.0, 4.0, 7.0].map(|distance| {
        let mut vectors = source.vectors(ROWS + 30);
        for (vector, centre) in vectors.iter_mut().zip(centres.iter().cycle()) {
            vector.iter_mut().zip(centre).for_each(|(value, centre)| *value += distance * centre);
        }
        let mut subject = Subject::new(Backend::Native, options, &vectors[..ROWS]);
        subject.index = Backend::Native.load(&options, &mut &subject.saved()[..]).unwrap();
        let recall = subject.recall(&vectors[ROWS..], None);
        assert!(recall >= 0.98 && !subject.index.has_drifted(), "at {distance}: {recall}");
        subject.index.memory_bytes()
    });
    assert!(bytes[3] >= bytes[0] + 120 * ROWS, "{bytes:?}");
}
