//! A full-text index's rows: their values, their order, their snapshots, and searches beside edits.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::thread;

use pilotfish_model::{
    Edit, IndexDefinition, IndexOptions, Indexed, Predicate, RowId, TextOptions,
};
use pilotfish_store::{Held, Hit, Query, Request, SearchError, Searcher, TextRequest};
use serde_json::{Value, json};

use crate::fixture::{self, at, ids, key, remove, values};

pub(crate) fn as_text(definition: IndexDefinition) -> Searcher {
    let (options, text) = (IndexOptions::new(0), Some(TextOptions::default()));
    fixture::searcher(IndexDefinition { options, text, ..definition })
}

pub(crate) fn with_text(mut edit: Edit, text: &str) -> Edit {
    edit.put.as_mut().unwrap().vector = Some(Indexed::Text(text.into()));
    edit
}

pub(crate) fn search(
    searcher: &Searcher,
    text: &str,
    limit: usize,
    predicate: &Predicate,
) -> Vec<Hit> {
    let (query, mut hits) = (&Query::parse(TextOptions::default(), text).unwrap(), Vec::new());
    searcher
        .prepare_text(&TextRequest { query, statistics: None, limit, predicate })
        .unwrap()
        .run(&mut hits);
    hits
}

fn found(searcher: &Searcher, text: &str, restrictions: Value) -> Vec<i32> {
    ids(&search(
        searcher,
        text,
        5,
        &fixture::filter(restrictions).bind(searcher.definition()).unwrap(),
    ))
}

fn put(id: i32, shelf: i32, text: &str) -> Edit {
    with_text(fixture::put(id as u32, id, [Some(shelf), None], None), text)
}

/// 3,000 rows on 100 shelves. Each says "kettle", and one in three "red kettle".
fn kettles() -> Searcher {
    let searcher = as_text(fixture::definition(&["id int"], &["shelf int", "price int"], &[]));
    let row = |id| put(id, id % 100, if id % 3 == 0 { "the red kettle" } else { "kettle" });
    fixture::apply(&searcher, (0..3000).rev().map(row).collect()).unwrap();
    searcher
}

#[test]
fn ties_come_in_key_order_under_a_narrow_filter_a_wide_one_or_none() {
    let searcher = kettles();
    assert_eq!(found(&searcher, "kettle", json!([])), [1, 2, 4, 5, 7]);
    assert_eq!(
        found(&searcher, "red kettle", json!([["shelf", "==", 1]])),
        [201, 501, 801, 1101, 1401]
    );
    assert_eq!(found(&searcher, "\"red kettle\"", json!([["shelf", ">", 6]])), [9, 12, 15, 18, 21]);
}

#[test]
fn an_edit_of_values_keeps_the_text_and_a_removal_gives_its_memory_back() {
    let searcher = kettles();
    let (store, full) = (searcher.store(), searcher.store().memory_bytes());
    store.apply(fixture::put(3, 3, [Some(777), None], None)).unwrap();
    assert_eq!(found(&searcher, "red", json!([["shelf", "==", 777]])), [3]);
    let holds = |text: &str| {
        searcher.holds(RowId(3), &key(3), &values([Some(777), None]), Indexed::Text(text.into()))
    };
    assert_eq!([holds("A RED kettle!"), holds("the kettle red")], [Held::Same, Held::Different]);
    assert!(store.apply(fixture::put(5000, 5000, [None, None], None)).unwrap_err().is_of_one_row());

    fixture::apply(&searcher, (0..2999).map(remove).collect()).unwrap();
    assert_eq!((store.rows(), holds("the red kettle")), (vec![RowId(2999)], Held::Absent));
    assert!(store.memory_bytes() < full);
}

#[test]
fn a_snapshot_has_the_terms_and_their_positions_of_the_rows_that_are_claimed() {
    let searcher = kettles();
    searcher.store().apply(put(1, 1, "")).unwrap();
    searcher.store().apply(put(2, 2, "kettle of tin")).unwrap();
    let bytes = fixture::save(&searcher);
    let claim = |row: RowId, _: &_| (row.0 < 100).then(|| values([Some(row.0 as i32), None]));
    let loaded = fixture::load(&searcher, &mut &bytes[..], claim).unwrap();
    fixture::apply(&searcher, (100..3000).map(remove).collect()).unwrap();
    for text in ["red kettle", "\"kettle in tin\"", "*"] {
        let [saved, loaded] =
            [&searcher, &loaded].map(|it| search(it, text, 200, &Predicate::TRUE));
        assert!(!saved.is_empty() && saved == loaded, "{text}");
    }
    assert!(fixture::load(&searcher, &mut &bytes[..bytes.len() - 1], claim).is_err());
}

#[test]
fn the_rows_with_some_words_filter_a_vector_index_of_the_table() {
    let (texts, vectors) = (kettles(), fixture::shelves(&[]));
    texts.store().apply(put(2000, 0, "a blue kettle")).unwrap();
    let row = |id: i32| fixture::put(2999 - id as u32, id, [None, None], Some(at(id as f32)));
    fixture::apply(&vectors, (0..3000).map(row).collect()).unwrap();
    for (text, expected) in
        [("Kettle, red", &[0, 3, 6][..]), ("blue kettle", &[2000]), ("red blue", &[]), ("the", &[])]
    {
        let (predicate, mut hits) = (&texts.rows_with(text).unwrap(), Vec::new());
        vectors.search(&Request { predicate, ..Request::new(&at(0.0), 3) }, &mut hits).unwrap();
        assert_eq!(ids(&hits), expected);
    }
    assert!(matches!(vectors.rows_with("red"), Err(SearchError::OtherKind { .. })));
    assert!(matches!(texts.prepare(&Request::new(&[], 3)), Err(SearchError::OtherKind { .. })));
}

#[test]
fn a_text_and_its_values_change_together_for_searches_that_run_meanwhile() {
    let (searcher, is_done) = (kettles(), AtomicBool::new(false));
    thread::scope(|scope| {
        scope.spawn(|| {
            for step in 0..6000 {
                let (shelf, text) = [(500, "teapot"), (501, "jug")][step / 20 % 2];
                searcher.store().apply(put(step as i32 % 20, shelf, text)).unwrap();
            }
            is_done.store(true, Relaxed);
        });
        while !is_done.load(Relaxed) {
            assert_eq!(found(&searcher, "teapot", json!([["shelf", "==", 501]])), [0; 0]);
        }
    });
    assert_eq!(found(&searcher, "jug", json!([["shelf", "==", 501]])), [0, 1, 2, 3, 4]);
}
