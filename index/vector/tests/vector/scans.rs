//! A long scan of the native backend rules most rows out by half of their codes, and loses few.

use pilotfish_model::{IndexOptions, Quantization, Similarity};
use pilotfish_vector::{Backend, Query, Slot};

use crate::support::*;

const ROWS: usize = 4000;

/// Rows without structure, so that the nearest are barely nearer than the rest.
fn noise(dimensions: usize, count: usize) -> Vec<Vec<f32>> {
    let mut random = Source::new(1, 51).random;
    (0..count).map(|_| (0..dimensions).map(|_| normal(&mut random)).collect()).collect()
}

/// No test here walks the graph.
fn with_few_links(options: IndexOptions, rows: &[Vec<f32>]) -> Subject {
    Subject::new(Backend::Native, IndexOptions { connections: 4, build_beam: 8, ..options }, rows)
}

#[test]
fn the_nearest_rows_are_found_among_noise_at_each_length_of_code() {
    // Two lines of four bits, and two, three and four of two bits.
    for dimensions in [200, 384, 600, 768] {
        let vectors = noise(dimensions, ROWS + 25);
        let (rows, queries) = vectors.split_at(ROWS);
        for similarity in SIMILARITIES {
            let recall = with_few_links(options(dimensions, similarity), rows).scan_recall(queries);
            assert!(recall >= 0.97, "{dimensions} dimensions, {similarity}: {recall}");
        }
    }
}

#[test]
fn a_row_is_found_by_its_own_vector_wherever_it_comes_among_near_copies() {
    for (dimensions, gap) in [(200, 0.003), (384, 0.3), (384, 0.03), (384, 0.003)] {
        let mut rows = noise(dimensions, ROWS);
        // Each of the last rows has a near copy among the first, which sets a high score to beat.
        for row in 0..200 {
            let copy =
                rows[ROWS - 1 - row].iter().zip(&rows[row]).map(|(it, other)| it + gap * other);
            rows[row] = copy.collect();
        }
        let subject = with_few_links(options(dimensions, Similarity::Cosine), &rows);
        let (all, mut found) = (subject.index.slots(), Vec::new());
        for (slot, row) in rows.iter().enumerate().skip(ROWS - 200) {
            subject.index.search_among(&query(row, 1), &all, &mut found).unwrap();
            assert_eq!(found[0].slot, Slot(slot as u32), "{dimensions} dimensions, {gap}");
        }
    }
}

#[test]
fn b1_finds_what_its_exact_search_does() {
    let vectors = noise(768, ROWS + 25);
    let (rows, queries) = vectors.split_at(ROWS);
    let options =
        IndexOptions { quantization: Quantization::B1, ..options(768, Similarity::Cosine) };
    let index = with_few_links(options, rows).index;
    let (all, mut found, mut shared) = (index.slots(), Vec::new(), 0);
    for vector in queries {
        index.search_among(&query(vector, 10), &all, &mut found).unwrap();
        let exact = search(&*index, &Query { exact: true, ..query(vector, 10) });
        shared += found.iter().filter(|it| exact.contains(it)).count();
    }
    assert!(shared >= 245, "{shared} of 250");
}

#[test]
fn empty_slots_are_passed_over_and_leave_no_search_short() {
    let rows = noise(384, ROWS);
    let mut subject = with_few_links(options(384, Similarity::Euclidean), &rows);
    let (all, mut found) = (Vec::from_iter((0..ROWS as u32 + 100).map(Slot)), Vec::new());
    (0..ROWS as u32).filter(|slot| slot % 3 > 0).for_each(|slot| subject.remove(slot));
    for limit in [1, 10, ROWS] {
        subject.index.search_among(&query(&rows[ROWS - 2], limit), &all, &mut found).unwrap();
        assert_eq!(found.len(), limit.min(subject.rows.len()));
        assert!(found.iter().all(|it| subject.rows.contains_key(&it.slot.0)));
    }
}

#[test]
fn the_nearest_rows_are_found_in_a_cluster_of_any_size_however_tight() {
    let centres = noise(384, ROWS + 2).split_off(ROWS);
    for (spread, size) in [0.3, 0.1, 0.03, 0.001].into_iter().flat_map(|it| [(it, 60), (it, 2000)])
    {
        let mut vectors = noise(384, 2 * size + 600);
        for (number, vector) in vectors.iter_mut().enumerate().skip(575) {
            let pairs = vector.iter_mut().zip(&centres[number % 2]);
            pairs.for_each(|(value, centre)| *value = centre + spread * *value);
        }
        let (rows, queries) = vectors.split_at(vectors.len() - 25);
        let recall = with_few_links(options(384, Similarity::Euclidean), rows).scan_recall(queries);
        assert!(recall >= 0.97, "{size} rows within {spread}: {recall}");
    }
}

#[test]
fn the_one_bit_codes_of_a_lean_graph_lose_few_rows() {
    let folder = tempfile::tempdir().unwrap();
    let backend = Backend::LeanOnDisk(Box::leak(folder.path().into()));
    let vectors = noise(768, ROWS + 25);
    let (rows, queries) = vectors.split_at(ROWS);
    let options = IndexOptions { build_beam: 8, ..options(768, Similarity::Cosine) };
    let recall = Subject::new(backend, options, rows).scan_recall(queries);
    assert!(recall >= 0.95, "{recall}");
}
