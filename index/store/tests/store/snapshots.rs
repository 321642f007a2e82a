//! Saving and loading, and what a row costs.

use std::sync::Arc;

use pilotfish_model::{Edit, PrimaryKey, RowId};
use pilotfish_store::{Engine, Request, Searcher};
use rand::rngs::StdRng;
use rand::{Rng, SeedableRng};
use serde_json::json;

use crate::fixture::{self, at, load, matching, put, random_vector, remove, save};

/// Rows on three shelves and on none, with gaps among their numbers.
fn filled(local: &[&str], rows: i32) -> Searcher {
    let searcher = fixture::shelves(local);
    let row = |id: i32| {
        let cells = [(id % 4 > 0).then_some(id % 4), (id % 7 > 0).then_some(id % 7)];
        put(id as u32, id, cells, Some(at(id as f32)))
    };
    searcher.apply((0..rows).map(row).collect()).unwrap();
    searcher.apply((0..rows as u32).step_by(5).map(remove).collect()).unwrap();
    searcher
}

#[test]
fn a_loaded_index_answers_as_the_saved_one_and_reads_no_further() {
    for (local, rows) in [(&[][..], 0), (&[], 2000), (&["shelf"], 0), (&["shelf"], 2000)] {
        let saved = filled(local, rows);
        let bytes = [save(&saved), b"more".into()].concat();
        let (definition, mut rest) = (Arc::clone(saved.definition()), &bytes[..]);
        let loaded = Searcher::load(definition, Engine::default(), &mut rest).unwrap();
        assert_eq!(rest, b"more");
        assert_eq!((loaded.rows(), loaded.count()), (saved.rows(), saved.count()));
        let restrictions = json!([["shelf", "IN", [1, 3]], ["price", ">", 4]]);
        assert_eq!(matching(&loaded, restrictions.clone()), matching(&saved, restrictions));
    }
}

#[test]
fn a_cut_snapshot_is_refused() {
    for local in [&[][..], &["shelf"]] {
        let saved = filled(local, 12);
        let bytes = save(&saved);
        assert!((0..bytes.len()).all(|length| load(&saved, &bytes[..length]).is_err()));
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
            let Ok(loaded) = load(&saved, &bytes) else {
                refused += 1;
                continue;
            };
            fixture::search(&loaded, &Request { filter: &filter, ..Request::new(&origin, 100) });
            loaded.apply(loaded.rows().into_iter().map(|row| remove(row.0)).collect()).unwrap();
            assert_eq!(loaded.rows(), []);
        }
        assert!(refused > 100, "only {refused} were refused");
    }
}

#[test]
fn an_eight_byte_key_costs_under_40_bytes_and_the_estimate_is_near_the_truth() {
    let (definition, engine) = (fixture::definition(&["id bigint"], &[], &[]), Engine::default());
    let estimate = Searcher::bytes_per_row(&definition, engine);
    assert!(estimate - engine.bytes_per_row(&definition.options) < 40);

    let (searcher, mut random) = (fixture::searcher(definition), StdRng::seed_from_u64(7));
    let rows = (0..4000).map(|row| Edit::Put {
        row: RowId(row),
        key: PrimaryKey::new([&random.random::<[u8; 8]>()[..]]),
        values: Vec::new(),
        vector: Some(random_vector(&mut random)),
    });
    searcher.apply(rows.collect()).unwrap();
    let each = searcher.memory_bytes() / 4000;
    assert!(each.abs_diff(estimate) * 10 < estimate, "{each} bytes a row, not {estimate}");
}
