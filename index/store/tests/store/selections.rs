//! Random filter trees, thresholds, limits for each partition and pages give what brute force gives.

use std::collections::HashMap;

use pilotfish_model::{Edit, Filter, Predicate, PrimaryKey};
use pilotfish_store::{Cursor, Hit, Request, SearchError, Searcher, Selection, fuse};
use rand::rngs::StdRng;
use rand::{Rng, SeedableRng};
use serde_json::{Value, json};

use crate::fixture::{self, at, ids, put};
use crate::texts;

const ROWS: i32 = 600;

/// Partition 0 has the 200 best rows. Many rows tie.
fn partition(id: i32) -> i32 {
    if id < 200 { 0 } else { id * 7 % 60 }
}

fn cells(id: i32) -> [Option<i32>; 2] {
    [(id % 6 > 0).then_some(id % 4), (id % 7 > 0).then_some(id % 5)]
}

/// A vector index and a full-text one, which both rank rows by `id / 5`.
fn indexes() -> [Searcher; 2] {
    let definition = fixture::definition(&["p int", "id int"], &["shelf int", "price int"], &[]);
    let (vectors, words) = (fixture::searcher(definition.clone()), texts::as_text(definition));
    for id in 0..ROWS {
        let wires = [partition(id), id].map(i32::to_be_bytes);
        let key = PrimaryKey::new(wires.iter().map(|wire| &wire[..]));
        let edit = Edit {
            key,
            ..put((id * 11 % ROWS) as u32, id, cells(id), Some(at((id / 5) as f32 / 50.0)))
        };
        vectors.store().apply(edit.clone()).unwrap();
        let text = format!("kettle{}", " pad".repeat(id as usize / 5));
        words.store().apply(texts::with_text(edit, &text)).unwrap();
    }
    [vectors, words]
}

fn search(searcher: &Searcher, limit: usize, predicate: &Predicate, exact: bool) -> Vec<Hit> {
    if searcher.definition().text.is_some() {
        return texts::search(searcher, "kettle", limit, predicate);
    }
    let mut hits = Vec::new();
    searcher
        .search(&Request { predicate, exact, ..Request::new(&at(0.0), limit) }, &mut hits)
        .unwrap();
    hits
}

fn select(searcher: &Searcher, selection: Selection, filter: &Predicate, exact: bool) -> Vec<Hit> {
    let search = |limit, others| {
        Ok::<_, SearchError>(search(
            searcher,
            limit,
            &Predicate::And(vec![filter.clone(), others]),
            exact,
        ))
    };
    selection.search(searcher.definition(), search).unwrap()
}

/// Restrictions as a coordinator sends them, and whether each row passes them all.
fn random_restrictions(random: &mut StdRng, depth: u32) -> (Vec<Value>, Vec<bool>) {
    let (mut all, mut passes) = (Vec::new(), vec![true; ROWS as usize]);
    for _ in 0..random.random_range(1..=2) {
        let (column, value) = (random.random_range(0..2), random.random_range(0..4));
        let leaf = |r#type: &str, rhs: Value, holds: &dyn Fn(Option<i32>) -> bool| {
            let restriction =
                json!({"type": r#type, "lhs": (["shelf", "price"][column]), "rhs": rhs});
            (restriction, Vec::from_iter((0..ROWS).map(|id| holds(cells(id)[column]))))
        };
        let (restriction, holds) = match random.random_range(0..if depth == 0 { 6 } else { 12 }) {
            0 => leaf("!=", json!(value), &|cell| cell.is_some_and(|it| it != value)),
            1 => leaf("NOT IN", json!([value, 3]), &|cell| {
                cell.is_some_and(|it| it != value && it != 3)
            }),
            2 => leaf("IS NULL", Value::Null, &|cell| cell.is_none()),
            3 => leaf("IS NOT NULL", Value::Null, &|cell| cell.is_some()),
            4 => leaf("==", json!(value), &|cell| cell == Some(value)),
            5 => leaf(">=", json!(value), &|cell| cell >= Some(value)),
            _ => {
                let [(one, first), (other, second)] =
                    [(); 2].map(|()| random_restrictions(random, depth - 1));
                (
                    json!({"type": "OR", "any": [one, other]}),
                    first.iter().zip(second).map(|(a, b)| a | b).collect(),
                )
            }
        };
        all.push(restriction);
        passes.iter_mut().zip(holds).for_each(|(passes, holds)| *passes &= holds);
    }
    (all, passes)
}

#[test]
fn any_filter_threshold_limit_for_partitions_and_page_size_gives_the_rows_of_brute_force() {
    let mut random = StdRng::seed_from_u64(5);
    for searcher in indexes() {
        let index = searcher.definition();
        let everything = search(&searcher, 9999, &Predicate::TRUE, true);
        let scores: HashMap<_, _> = ids(&everything)
            .into_iter()
            .zip(everything.iter().map(|it| index.score(it.distance)))
            .collect();
        for _ in 0..40 {
            let (restrictions, passes) = random_restrictions(&mut random, 2);
            let filter: Filter =
                serde_json::from_str(&json!({"restrictions": restrictions}).to_string()).unwrap();
            let predicate = filter.bind(index).unwrap();
            let min_score = random.random_bool(0.5).then(|| scores[&random.random_range(0..ROWS)]);
            let per_partition = random.random_bool(0.6).then(|| random.random_range(1..4));

            let mut expected = Vec::from_iter(
                (0..ROWS).filter(|id| passes[*id as usize] && Some(scores[id]) >= min_score),
            );
            expected.sort_by_key(|&id| (id / 5, partition(id), id));
            let mut counts = [0; 60];
            expected.retain(|&id| {
                counts[partition(id) as usize] += 1;
                per_partition.is_none_or(|most| counts[partition(id) as usize] <= most)
            });

            let limit = random.random_range(7..60);
            let selection = Selection { limit, min_score, per_partition, ..Selection::default() };
            let first = ids(&select(&searcher, selection, &predicate, true));
            assert_eq!(first, expected[..limit.min(expected.len())], "{selection:?} of {filter:?}");
            assert_eq!(
                pages(&searcher, selection, &predicate, true),
                expected,
                "{selection:?} of {filter:?}"
            );
        }
    }
}

fn pages(searcher: &Searcher, selection: Selection, filter: &Predicate, exact: bool) -> Vec<i32> {
    let (mut all, mut cursor) = (Vec::new(), None);
    loop {
        let page = select(
            searcher,
            Selection { is_paged: true, after: cursor.as_ref(), ..selection },
            filter,
            exact,
        );
        all.extend(ids(&page));
        let Some(last) = page.last() else { return all };
        let score = searcher.definition().score(last.distance);
        cursor = Some(Cursor { passed: all.len() as u32, score, key: last.key.clone() });
    }
}

#[test]
fn a_walk_of_the_graph_fills_its_limit_with_partitions_and_repeats_no_row_in_its_pages() {
    let [vectors, _] = indexes();
    let selection = Selection { limit: 10, per_partition: Some(1), ..Selection::default() };
    let found = ids(&select(&vectors, selection, &Predicate::TRUE, false));
    assert_eq!(
        found.iter().map(|id| partition(*id)).collect::<std::collections::HashSet<_>>().len(),
        10
    );

    let mut all =
        pages(&vectors, Selection { limit: 25, ..Selection::default() }, &Predicate::TRUE, false);
    all.sort_unstable();
    assert!(all.len() > 570 && all.is_sorted_by(|one, next| one < next), "{all:?}");
}

#[test]
fn fusion_adds_up_reciprocal_ranks_and_keeps_the_rows_of_one_ranking_alone() {
    let ranking =
        |ids: &[i32]| ids.iter().map(|&id| Hit { key: fixture::key(id), distance: 0.0 }).collect();
    let columns = fixture::definition(&["id int"], &[], &[]).key_columns;
    let fused = fuse([ranking(&[9, 2, 3]), ranking(&[4, 3])], &columns);
    assert_eq!(ids(&fused), [3, 4, 9, 2]);
    assert_eq!(
        [fused[0].distance, fused[3].distance],
        [-(1.0_f64 / 63.0 + 1.0 / 62.0) as f32, -1.0 / 62.0]
    );
}
