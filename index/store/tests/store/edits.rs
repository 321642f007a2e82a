//! What edits do, and what the searcher tells of its rows.

use pilotfish_model::{Edit, PrimaryKey, RowId};
use pilotfish_store::{Held, Searcher};
use serde_json::json;

use crate::fixture::{self, Request, at, key, matching, put, remove, shelves, values};

#[test]
fn a_change_to_a_filter_column_alone_takes_effect() {
    let searcher = shelves(&[]);
    fixture::apply(&searcher, vec![put(0, 7, [None, Some(10)], Some(at(1.0)))]).unwrap();
    fixture::apply(&searcher, vec![put(0, 7, [None, Some(20)], None)]).unwrap();
    assert_eq!(matching(&searcher, json!([["price", "==", 10]])), [0; 0]);
    assert_eq!(matching(&searcher, json!([["price", "==", 20]])), [7]);
    assert_eq!(searcher.store().vector(RowId(0)), Some(at(1.0)));
}

#[test]
fn a_row_with_a_null_partition_column_keeps_its_vector_until_it_has_a_partition() {
    let searcher = shelves(&["shelf"]);
    fixture::apply(&searcher, vec![put(0, 7, [Some(1), None], Some(at(2.0)))]).unwrap();
    fixture::apply(&searcher, vec![put(0, 7, [None, None], None)]).unwrap();
    assert_eq!(matching(&searcher, json!([["shelf", "IN", [1, 2, 3, null]]])), [0; 0]);
    assert_eq!((searcher.store().count(), searcher.store().rows()), (0, vec![RowId(0)]));
    fixture::apply(&searcher, vec![put(0, 7, [Some(2), None], None)]).unwrap();
    assert_eq!(matching(&searcher, json!([["shelf", "==", 2]])), [7]);
    assert_eq!(searcher.store().vector(RowId(0)), Some(at(2.0)));
}

#[test]
fn holds_tells_a_difference_in_the_key_a_value_or_the_vector() {
    for local in [&[][..], &["shelf"]] {
        let (searcher, cells) = (shelves(local), [Some(1), Some(5)]);
        fixture::apply(&searcher, vec![put(3, 7, cells, Some(at(1.0)))]).unwrap();
        let holds = |row, id, cells, x| searcher.holds(RowId(row), &key(id), &values(cells), at(x));
        assert_eq!(holds(3, 7, cells, 1.0), Held::Same);
        assert_eq!(holds(3, 8, cells, 1.0), Held::Different);
        assert_eq!(holds(3, 7, [Some(2), Some(5)], 1.0), Held::Different);
        assert_eq!(holds(3, 7, [Some(1), None], 1.0), Held::Different);
        assert_eq!(holds(3, 7, cells, 1.5), Held::Different);
        assert_eq!([holds(2, 7, cells, 1.0), holds(u32::MAX, 7, cells, 1.0)], [Held::Absent; 2]);
        assert_eq!(
            (searcher.store().key(RowId(3)), searcher.store().key(RowId(2))),
            (Some(key(7)), None)
        );
    }
}

#[test]
fn a_faulty_edit_is_reported_and_does_not_hold_back_the_others() {
    let keyed = |key| Edit { key, ..put(1, 1, [None; 2], Some(at(0.0))) };
    for (faulty, expected) in [
        (put(1, 1, [None; 2], None), "without its vector"),
        (put(1, 1, [None; 2], Some(vec![1.0])), "has 1 dimensions"),
        (put(1, 1, [None; 2], Some(at(f32::NAN))), "not a finite number"),
        (keyed(PrimaryKey::default()), "one value for each"),
        (keyed(PrimaryKey::new([&[0; 5][..]])), "5 bytes are not a valid int"),
    ] {
        let searcher = shelves(&[]);
        let edits = vec![remove(9), faulty, put(0, 7, [None; 2], Some(at(1.0)))];
        let error = fixture::apply(&searcher, edits).unwrap_err();
        assert!(error.to_string().contains(expected), "{error}");
        assert_eq!(searcher.store().rows(), [RowId(0)]);
    }
}

#[test]
fn a_bad_query_is_refused_even_where_no_partition_matches() {
    let (searcher, filter) = (shelves(&["shelf"]), fixture::filter(json!([["shelf", "==", 1]])));
    let wrong_type = fixture::filter(json!([["shelf", "==", "many"]])).bind(searcher.definition());
    assert!(
        wrong_type
            .unwrap_err()
            .to_string()
            .contains("column \"shelf\": `\"many\"` is not a valid int")
    );
    for (vector, filter, expected) in [
        (vec![1.0], &filter, "has 1 dimensions"),
        (at(f32::INFINITY), &filter, "not a finite number"),
    ] {
        let request = Request { filter, ..Request::new(&vector, 1) };
        let error = fixture::prepare(&searcher, &request).err().unwrap();
        assert!(error.is_bad_request() && error.to_string().contains(expected), "{error}");
    }
}

#[test]
fn emptied_partitions_give_their_memory_back() {
    let searcher = shelves(&["shelf"]);
    let rows = (0..1000).map(|row| put(row, row as i32, [Some(row as i32), None], Some(at(1.0))));
    fixture::apply(&searcher, rows.collect()).unwrap();
    let full = searcher.store().memory_bytes();
    fixture::apply(&searcher, (0..1000).map(remove).collect()).unwrap();
    assert!(full < 1000 * 1280, "a partition of one row takes {} bytes", full / 1000);
    assert!(
        searcher.store().memory_bytes() <= 1000 * 16,
        "{} bytes are left",
        searcher.store().memory_bytes()
    );
}

#[test]
fn an_index_that_joins_a_store_filters_on_its_own_columns_and_one_that_leaves_frees_them() {
    for local in [&[][..], &["shelf"]] {
        let first = fixture::searcher(fixture::definition(&["id int"], &["shelf int"], local));
        let second = fixture::definition(&["id int"], &["price int", "shelf int"], local);
        let row = |id: i32, width, vector| {
            let mut edit = put(id as u32, id, [Some(1), Some(id)], vector);
            edit.put.as_mut().unwrap().values.truncate(width);
            edit
        };
        fixture::apply(&first, (0..100).map(|id| row(id, 1, Some(at(id as f32)))).collect())
            .unwrap();
        let (store, alone) = (first.store(), first.store().memory_bytes());
        let columns = store.keep_columns_of([&**first.definition(), &second]);
        assert!(columns.iter().flatten().map(|column| &column.name).eq(["shelf", "price"]));
        fixture::apply(&first, (0..100).map(|id| row(id, 2, None)).collect()).unwrap();
        let second = Searcher::on(store.clone(), second.into());
        assert_eq!(matching(&second, json!([["shelf", "==", 1], ["price", ">", 97]])), [98, 99]);

        let together = store.memory_bytes();
        assert_eq!(store.keep_columns_of([&**first.definition()])[1], None);
        assert!(store.memory_bytes() - alone < (together - alone) / 4);
        assert_eq!(matching(&first, json!([["shelf", "==", 1]])).len(), 100);
    }
}
