//! Saving and loading, and what a row costs.

use pilotfish_model::{Edit, PrimaryKey, Put, RowId, SmallBytes};
use pilotfish_store::{Backend, SavedStore, Searcher, Store};
use rand::rngs::StdRng;
use rand::{Rng, SeedableRng};
use serde_json::json;

use crate::fixture::{self, Request, at, load, matching, put, random_vector, remove, save};

/// Rows are on three shelves and on none.
fn cells(id: i32) -> [Option<i32>; 2] {
    [(id % 4 > 0).then_some(id % 4), (id % 7 > 0).then_some(id % 7)]
}

fn claim(_: RowId, key: &PrimaryKey) -> Option<Vec<Option<SmallBytes>>> {
    Some(fixture::values(cells(i32::from_be_bytes(key.values().next()?.try_into().ok()?))))
}

/// An index with gaps among its rows' numbers.
fn filled(local: &[&str], rows: i32) -> Searcher {
    let searcher = fixture::shelves(local);
    let row = |id: i32| put(id as u32, id, cells(id), Some(at(id as f32)));
    fixture::apply(&searcher, (0..rows).map(row).collect()).unwrap();
    fixture::apply(&searcher, (0..rows as u32).step_by(5).map(remove).collect()).unwrap();
    searcher
}

fn keys(searcher: &Searcher) -> Vec<PrimaryKey> {
    let mut keys: Vec<_> =
        searcher.store().rows().into_iter().flat_map(|row| searcher.store().key(row)).collect();
    keys.sort();
    keys
}

#[test]
fn a_row_that_is_not_claimed_or_has_left_its_partition_is_left_out() {
    let saved = filled(&["shelf"], 4);
    let read = SavedStore::read(saved.definition(), Backend::default(), 0, &mut &save(&saved)[..]);
    let on_shelf_1 =
        |_, key: &_| (*key != fixture::key(3)).then(|| fixture::values([Some(1), None]));
    let (store, misfits) = read.unwrap().restore(on_shelf_1).unwrap();
    assert_eq!(
        (store.count(), store.key(RowId(0)), misfits),
        (1, Some(fixture::key(1)), vec![fixture::key(2)])
    );
}

#[test]
fn a_loaded_index_answers_as_the_saved_one_and_reads_no_further() {
    for (local, rows) in [(&[][..], 0), (&[], 2000), (&["shelf"], 0), (&["shelf"], 2000)] {
        let saved = filled(local, rows);
        let bytes = [save(&saved), b"more".into()].concat();
        let mut rest = &bytes[..];
        let loaded = load(&saved, &mut rest, claim).unwrap();
        assert_eq!(rest, b"more");
        assert_eq!((keys(&loaded), loaded.store().count()), (keys(&saved), saved.store().count()));
        let restrictions = json!([["shelf", "IN", [1, 3]], ["price", ">", 4]]);
        assert_eq!(matching(&loaded, restrictions.clone()), matching(&saved, restrictions));
    }
}

#[test]
fn a_cut_snapshot_is_refused() {
    for local in [&[][..], &["shelf"]] {
        let saved = filled(local, 12);
        let bytes = save(&saved);
        assert!((0..bytes.len()).all(|length| load(&saved, &mut &bytes[..length], claim).is_err()));
    }
}

#[test]
fn a_damaged_snapshot_is_refused_or_gives_an_index_that_works() {
    let mut random = StdRng::seed_from_u64(6);
    let (filter, origin) = (fixture::filter(json!([["shelf", "IN", [1, 2, 3]]])), at(0.0));
    for local in [&[][..], &["shelf"]] {
        let saved = filled(local, 80);
        let (bytes, mut refused) = (save(&saved), 0);
        for _ in 0..600 {
            let mut bytes = bytes.clone();
            let start = random.random_range(0..bytes.len() - 4);
            let byte = [0, 1, 0x7f, 0xff, random.random()][random.random_range(0..5)];
            bytes[start..][..random.random_range(1..=4)].fill(byte);
            let Ok(loaded) = load(&saved, &mut &bytes[..], claim) else {
                refused += 1;
                continue;
            };
            fixture::search(&loaded, &Request { filter: &filter, ..Request::new(&origin, 100) });
            fixture::apply(
                &loaded,
                loaded.store().rows().into_iter().map(|row| remove(row.0)).collect(),
            )
            .unwrap();
            assert_eq!(loaded.store().rows(), []);
        }
        assert!(refused > 100, "only {refused} were refused");
    }
}

#[test]
fn an_eight_byte_key_costs_under_40_bytes_and_the_estimate_is_near_the_truth() {
    let (definition, backend) = (fixture::definition(&["id bigint"], &[], &[]), Backend::default());
    let estimate = Store::bytes_per_row(&definition, backend);
    assert!(estimate - backend.bytes_per_row(&definition.options) < 40);

    let (searcher, mut random) = (fixture::searcher(definition), StdRng::seed_from_u64(7));
    let rows = (0..4000).map(|row| Edit {
        row: RowId(row),
        key: PrimaryKey::new([&random.random::<[u8; 8]>()[..]]),
        put: Some(Put { values: Vec::new(), vector: Some(random_vector(&mut random).into()) }),
    });
    fixture::apply(&searcher, rows.collect()).unwrap();
    let each = searcher.store().memory_bytes() / 4000;
    assert!(each.abs_diff(estimate) * 10 < estimate, "{each} bytes a row, not {estimate}");
}
