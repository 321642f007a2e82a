//! Filters that are hard for a graph still give all their results.

use pilotfish_store::Searcher;
use rand::SeedableRng;
use rand::rngs::StdRng;
use serde_json::{Value, json};

use crate::fixture::{self, Request, at, put, random_vector};

/// 6,000 rows, of which the first 4,000 are on shelf 0, far from the rest. Prices go round.
fn two_clouds(local: &[&str]) -> Searcher {
    let (searcher, mut random) = (fixture::shelves(local), StdRng::seed_from_u64(9));
    let rows = (0..6000).map(|id| {
        let (shelf, mut vector) = (id / 4000, random_vector(&mut random));
        vector[0] += 10.0 * (1 - shelf) as f32;
        put(id as u32, id, [Some(shelf), Some(id % 100)], Some(vector))
    });
    fixture::apply(&searcher, rows.collect()).unwrap();
    searcher
}

fn recall(searcher: &Searcher, restrictions: Value) -> f64 {
    let (filter, mut random) = (fixture::filter(restrictions), StdRng::seed_from_u64(10));
    let mut found = 0;
    for _ in 0..20 {
        let vector = random_vector(&mut random);
        let request = Request { filter: &filter, ..Request::new(&vector, 10) };
        let hits = fixture::search(searcher, &request);
        let truth = fixture::search(searcher, &Request { exact: true, ..request });
        assert_eq!((hits.len(), truth.len()), (10, 10));
        found += hits.iter().filter(|hit| truth.iter().any(|it| it.key == hit.key)).count();
    }
    found as f64 / 200.0
}

#[test]
fn rare_common_and_distant_matches_are_all_found() {
    let searcher = two_clouds(&[]);
    for restrictions in [
        json!([["id", "<", 10]]),
        json!([["price", "==", 7]]),
        json!([["price", "<", 10]]),
        json!([["price", "<", 50]]),
        json!([["price", ">", 0]]),
        json!([["shelf", "==", 0]]),
        json!([["shelf", "==", 0], ["id", ">=", 3990]]),
        json!([["price", ">=", 20], ["id", ">=", 1000], [["shelf", "id"], "()<()", [1, 5900]]]),
    ] {
        let recall = recall(&searcher, restrictions.clone());
        assert!(recall >= 0.95, "{restrictions}: {recall}");
    }
}

#[test]
fn an_or_is_scanned_by_its_columns_indexes_and_a_row_of_two_branches_comes_once() {
    let searcher = two_clouds(&[]);
    let branch = |column, bound| json!([{"type": "<", "lhs": column, "rhs": bound}]);
    let any = json!([{"type": "OR", "any": [branch("id", 3), branch("price", 1)]}]);
    let filter = json!({"restrictions": any, "allow_filtering": true}).to_string();
    let (filter, vector) = (serde_json::from_str(&filter).unwrap(), at(0.0));
    let request = Request { filter: &filter, ..Request::new(&vector, 100) };
    let plan = fixture::prepare(&searcher, &request).unwrap().describe();
    assert_eq!(plan, "scan the 63 rows that a column's index lists");
    let mut found = fixture::ids(&fixture::search(&searcher, &request));
    found.sort_unstable();
    assert_eq!(found, Vec::from_iter((0..6000).filter(|id| *id < 3 || id % 100 == 0)));
}

#[test]
fn large_partitions_are_filtered_and_merged() {
    let searcher = two_clouds(&["shelf"]);
    assert!(recall(&searcher, json!([["shelf", "IN", [0, 1, 2]], ["price", ">", 20]])) >= 0.95);
    assert_eq!(searcher.store().unreachable(), []);
}

#[test]
fn lists_that_name_a_billion_partitions_cost_only_those_that_exist() {
    let searcher = fixture::shelves(&["shelf", "price"]);
    let rows = [(1, 5), (2, -5), (3, 9)]
        .map(|(id, price)| put(id as u32, id, [Some(id), Some(price)], Some(at(id as f32))));
    fixture::apply(&searcher, rows.into()).unwrap();
    let many: Vec<i32> = (0..32_000).collect();
    let restrictions = json!([["shelf", "IN", many], ["price", "IN", many]]);
    assert_eq!(fixture::matching(&searcher, restrictions), [1, 3]);
}

#[test]
fn a_search_is_long_only_if_it_has_much_to_do() {
    let mut definition = fixture::definition(&["id int"], &["shelf int", "price int"], &["shelf"]);
    definition.options.dimensions = 16_000;
    let (searcher, vector) = (fixture::searcher(definition), vec![1.0; 16_000]);
    let rows = (0..400).map(|id| put(id as u32, id, [Some(id / 4), None], Some(vector.clone())));
    fixture::apply(&searcher, rows.collect()).unwrap();
    let is_long = |shelves: i32| {
        let filter = fixture::filter(json!([["shelf", "IN", Vec::from_iter(0..shelves)]]));
        fixture::prepare(
            &searcher,
            &Request { filter: &filter, exact: true, ..Request::new(&vector, 10) },
        )
        .unwrap()
        .is_long()
    };
    assert_eq!([1, 100, 1000].map(is_long), [false, true, true]);
}

#[test]
fn a_selective_filter_makes_a_long_search_short() {
    let mut definition = fixture::definition(&["id int"], &["shelf int", "price int"], &[]);
    definition.options.dimensions = 16_000;
    let (searcher, vector) = (fixture::searcher(definition), vec![1.0; 16_000]);
    let rows = (0..255).map(|id| put(id as u32, id, [None; 2], Some(vector.clone())));
    fixture::apply(&searcher, rows.collect()).unwrap();
    let is_long = |operator: &str| {
        let filter = fixture::filter(json!([["id", operator, 1]]));
        fixture::prepare(
            &searcher,
            &Request { filter: &filter, exact: true, ..Request::new(&vector, 10) },
        )
        .unwrap()
        .is_long()
    };
    assert_eq!(["==", "<", ">"].map(is_long), [false, false, true]);
}
