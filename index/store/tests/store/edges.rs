//! Rows at equal distances, infinite bounds, and partition keys that are equal only as numbers.

use pilotfish_model::{Edit, PrimaryKey, Put, RowId};
use pilotfish_store::Searcher;
use rand::SeedableRng;
use rand::rngs::StdRng;
use rand::seq::SliceRandom;
use serde_json::{Value, json};

use crate::fixture::{self, Request, at, filter, ids, matching, put};

/// Rows with these ids and places on the first axis, on three shelves, added in a random order.
fn scattered(local: &[&str], rows: impl Iterator<Item = (i32, f32)>) -> Searcher {
    let (searcher, mut rows) = (fixture::shelves(local), rows.collect::<Vec<_>>());
    rows.shuffle(&mut StdRng::seed_from_u64(1));
    let edit = |(row, (id, x)): (u32, (i32, f32))| {
        put(row, id, [Some(id.rem_euclid(3)), Some(id.rem_euclid(2))], Some(at(x)))
    };
    fixture::apply(&searcher, (0..).zip(rows).map(edit).collect()).unwrap();
    searcher
}

#[test]
fn an_exact_search_takes_tied_rows_in_key_order_however_many_they_are() {
    // Ties of 1, 5, 2,494 and 100 rows. Negative ids would come last in the order of their bytes.
    let place = |id: i32| match id {
        1000 => 1.0,
        1001..=1005 => 2.0,
        1200.. => 4.0,
        _ => [3.0, -3.0][id as usize % 2],
    };
    let mut all = Vec::from_iter(-1300..1300);
    all.sort_by_key(|&id| f32::abs(place(id)) as i32);
    let (origin, any_shelf) = (at(0.0), json!(["shelf", "IN", [0, 1, 2]]));
    for local in [&[][..], &["shelf"]] {
        let searcher = scattered(local, (-1300..1300).map(|id| (id, place(id))));
        for (restrictions, modulus) in [
            (if local.is_empty() { json!([]) } else { json!([any_shelf]) }, 1),
            (json!([any_shelf, ["price", "==", 0]]), 2),
        ] {
            let filter = &filter(restrictions);
            for limit in [1, 3, 6, 7, 20, 1260, 2550, 3000] {
                let request = Request { filter, exact: true, ..Request::new(&origin, limit) };
                let wanted = all.iter().copied().filter(|id| id % modulus == 0).take(limit);
                let found = ids(&fixture::search(&searcher, &request));
                assert!(found.iter().copied().eq(wanted), "{local:?}, {limit}: {found:?}");
            }
        }
    }
}

#[test]
fn an_ordinary_search_of_rows_that_share_a_vector_gives_the_start_of_a_longer_one() {
    for others in [0, 6000] {
        let rows = (0..200 + others).map(|id| (id, if id < 200 { 1.0 } else { id as f32 / 100.0 }));
        let (searcher, origin) = (scattered(&[], rows), at(0.0));
        for limit in [2, 5, 20] {
            let found = fixture::search(&searcher, &Request::new(&origin, limit));
            assert_eq!(ids(&found), Vec::from_iter(0..limit as i32), "beside {others} others");
        }
    }
}

/// Row `n` has these values for all but its last key column, which is `n`, and is at distance `n`.
fn table(keys: &[&str], partition_columns: usize, local: &[&str], rows: Value) -> Searcher {
    let mut definition = fixture::definition(&[keys, &["id int"]].concat(), &[], local);
    (1..partition_columns)
        .for_each(|at| definition.key_columns[at].kind = definition.key_columns[0].kind);
    let searcher = fixture::searcher(definition);
    for (number, row) in (0..).zip(rows.as_array().unwrap()) {
        let values = row.as_array().unwrap().iter().cloned().chain([json!(number)]);
        let wire = |(column, json): (&pilotfish_model::Column, Value)| {
            let json = serde_json::value::to_raw_value(&json).unwrap();
            column.cql_type.parse_json(&json).unwrap().unwrap()
        };
        let key: Vec<_> = searcher.definition().columns().zip(values).map(wire).collect();
        let key = PrimaryKey::new(key.iter().map(Vec::as_slice));
        let put = Some(Put { values: Vec::new(), vector: Some(at(number as f32).into()) });
        searcher.store().apply(Edit { row: RowId(number), key, put }).unwrap();
    }
    searcher
}

#[test]
fn a_null_bound_of_a_floating_point_column_is_the_infinity_at_that_end() {
    for column in ["x float", "x double"] {
        let searcher = table(&[column], 1, &[], json!([["-Infinity"], [0], ["Infinity"], ["NaN"]]));
        for (operator, wanted) in [
            ("<", &[0, 1][..]),
            ("<=", &[0, 1, 2]),
            (">", &[1, 2, 3]),
            (">=", &[0, 1, 2, 3]),
            ("==", &[]),
        ] {
            assert_eq!(matching(&searcher, json!([["x", operator, null]])), wanted, "{operator}");
        }
        assert_eq!(matching(&searcher, json!([["id", "<", null]])), [0; 0]);
    }
}

#[test]
fn equalities_on_the_whole_partition_key_tell_decimals_apart_by_their_scale() {
    let rows = json!([["1.0", 7, "2.0"], ["1.00", 7, "2.00"], ["1", 7, "2"], ["1.0", 8, "2"]]);
    for local in [&[][..], &["k"]] {
        let searcher = table(&["k decimal", "n int", "c decimal"], 2, local, rows.clone());
        for (restrictions, wanted) in [
            (json!([["k", "==", "1.0"], ["n", "==", 7]]), &[0][..]),
            (json!([["k", "IN", ["1.00", null, "1"]], ["n", "IN", [7, 8]]]), &[1, 2]),
            (json!([[["n", "k"], "()==()", [7, "1.00"]], ["c", "==", "2.0"]]), &[1]),
            (json!([["k", "==", "1.000"], ["n", "==", 7]]), &[]),
            // Part of a partition key is filtered by value, and so is a number with no known scale.
            (json!([["k", "==", "1.0"]]), &[0, 1, 2, 3]),
            (json!([["k", "IN", [1]], ["n", "==", 7]]), &[0, 1, 2]),
        ] {
            assert_eq!(matching(&searcher, restrictions.clone()), wanted, "{restrictions}");
        }
    }
    let rows = json!([[[1, "1.0"]], [[1, "1.00"]]]);
    let searcher = table(&["k frozen<tuple<int,decimal>>"], 1, &[], rows);
    assert_eq!(matching(&searcher, json!([["k", "==", [1, "1.00"]]])), [1]);
    assert_eq!(matching(&searcher, json!([["k", "==", [1, 1]]])), [0, 1]);
}
