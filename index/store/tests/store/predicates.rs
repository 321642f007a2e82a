//! Random trees of AND, OR and NOT give what three-valued logic gives.

use pilotfish_model::{Filter, Predicate};
use pilotfish_store::{Request, Searcher};
use rand::rngs::StdRng;
use rand::{Rng, SeedableRng};
use serde_json::json;

use crate::fixture::{self, at, put};

const ROWS: i32 = 200;

fn cells(id: i32) -> [Option<i32>; 2] {
    [Some(id % 5), (id % 7 > 0).then_some(id % 7)]
}

/// A predicate, and whether it holds of each row. `None` is unknown, as a comparison with null is.
fn random_tree(
    searcher: &Searcher,
    random: &mut StdRng,
    depth: u32,
) -> (Predicate, Vec<Option<bool>>) {
    let kind = random.random_range(0..if depth == 0 { 1 } else { 4 });
    if kind == 0 {
        let (column, value) = (random.random_range(0..2), random.random_range(0..7));
        let operator = ["==", "<", ">="][random.random_range(0..3)];
        let filter: Filter =
            fixture::filter(json!([[(["shelf", "price"][column]), operator, value]]));
        let holds = |cell: i32| match operator {
            "==" => cell == value,
            "<" => cell < value,
            _ => cell >= value,
        };
        return (
            filter.bind(searcher.definition()).unwrap(),
            (0..ROWS).map(|id| cells(id)[column].map(holds)).collect(),
        );
    }
    let (left, of_left) = random_tree(searcher, random, depth - 1);
    if kind == 1 {
        return (Predicate::Not(left.into()), of_left.iter().map(|it| it.map(|it| !it)).collect());
    }
    let (right, of_right) = random_tree(searcher, random, depth - 1);
    // The value that settles the outcome by itself.
    let decisive = kind == 3;
    let combine = |(left, right): (&Option<bool>, Option<bool>)| match (*left, right) {
        (Some(known), _) | (_, Some(known)) if known == decisive => Some(decisive),
        (left, right) => left.and(right),
    };
    let join = if decisive { Predicate::Or } else { Predicate::And };
    (join(vec![left, right]), of_left.iter().zip(of_right).map(combine).collect())
}

#[test]
fn random_trees_select_the_rows_of_which_they_are_true() {
    let (mut random, mut selected) = (StdRng::seed_from_u64(11), 0);
    for local in [&[][..], &["shelf"]] {
        let searcher = fixture::shelves(local);
        let rows = (0..ROWS).map(|id| put(id as u32, id, cells(id), Some(at(id as f32))));
        fixture::apply(&searcher, rows.collect()).unwrap();
        for _ in 0..300 {
            let ((predicate, truth), mut hits) =
                (random_tree(&searcher, &mut random, 4), Vec::new());
            searcher
                .search(
                    &Request { predicate: &predicate, ..Request::new(&at(0.0), 1000) },
                    &mut hits,
                )
                .unwrap();
            let expected: Vec<_> =
                (0..ROWS).filter(|&id| truth[id as usize] == Some(true)).collect();
            assert_eq!(fixture::ids(&hits), expected, "{predicate:?}");
            selected += expected.len();
        }
    }
    assert!(selected > 10_000, "only {selected} rows were selected");
}
