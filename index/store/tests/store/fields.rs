//! Filters on the elements of collections, on folded text and on tokens, against a plain model.

use std::collections::BTreeMap;

use pilotfish_model::{
    Edit, Field, Folding, Part, Predicate, PrimaryKey, Put, RowId, SmallBytes, View, token,
};
use pilotfish_store::{Held, Request, Searcher};
use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rand::{Rng, SeedableRng};
use serde_json::{Value, json};

use crate::fixture::{self, at};

const ROWS: i32 = 600;
const WORDS: [&str; 5] = ["tea", "Tea", "cafe", "CAFE", "a word that is too long to be inline"];
const LOWERCASE: Folding = Folding { lowercase: true, nfc: false, ascii: false, ipv6: false };

#[derive(Clone)]
struct Row {
    /// The first key column. The second is the row's id.
    shelf: &'static str,
    tags: Option<Vec<&'static str>>,
    meta: BTreeMap<i32, &'static str>,
}

impl Row {
    fn random(id: i32, random: &mut StdRng) -> Self {
        let count = random.random_range(0..4);
        let tags = (0..count).map(|_| *WORDS.choose(random).unwrap()).collect();
        let meta = (0..count).map(|_| (random.random_range(0..4), *WORDS.choose(random).unwrap()));
        let meta = meta.collect();
        Self { shelf: WORDS[id as usize % 4], tags: random.random_bool(0.9).then_some(tags), meta }
    }

    fn key(&self, id: i32) -> PrimaryKey {
        PrimaryKey::new([self.shelf.as_bytes(), &id.to_be_bytes()])
    }

    fn value(&self, column: &pilotfish_model::Column) -> Option<SmallBytes> {
        let json =
            if column.name == "tags" { json!(self.tags.as_ref()?) } else { json!(self.meta) };
        Some(column.cql_type.parse_text(&json.to_string()).unwrap()[..].into())
    }

    /// `None` for a null.
    fn passes(&self, name: &str, word: &str, number: i32) -> Option<bool> {
        Some(match name {
            "tag" => self.tags.as_ref()?.contains(&word),
            "folded tag" => self.tags.as_ref()?.iter().any(|tag| tag.eq_ignore_ascii_case(word)),
            "either tag" => self.tags.as_ref()?.iter().any(|tag| [word, "tea"].contains(tag)),
            "key" => self.meta.keys().any(|&key| key >= number),
            "value" => self.meta.values().any(|value| *value == word),
            "entry" => self.meta.get(&number) == Some(&word),
            "folded key column" => self.shelf.eq_ignore_ascii_case(word),
            _ => token([self.shelf.as_bytes()]) > token([word.as_bytes()]),
        })
    }
}

fn restrictions(word: &str, number: i32) -> [(&'static str, Value); 8] {
    let lhs = |column, part| json!({"column": column, "part": part});
    let folded =
        |column, part| json!({"column": column, "part": part, "folding": {"lowercase": true}});
    [
        ("tag", json!([lhs("tags", "values"), "==", word])),
        ("folded tag", json!([folded("tags", "values"), "==", word])),
        ("either tag", json!([lhs("tags", "values"), "IN", [word, "tea"]])),
        ("key", json!([lhs("meta", "keys"), ">=", number])),
        ("value", json!([lhs("meta", "values"), "==", word])),
        ("entry", json!([lhs("meta", "entries"), "==", [number, word]])),
        ("folded key column", json!([folded("shelf", "whole"), "==", word])),
        ("token", json!([lhs("shelf", "token"), ">", token([word.as_bytes()])])),
    ]
}

fn searcher(local: &[&str]) -> Searcher {
    let columns = ["tags list<text>", "meta map<int, text>"];
    let listed = fixture::definition(&["shelf text", "id int"], &columns, local);
    let folded =
        Field::new(&listed.value_columns[0], View { part: Part::Values, folding: LOWERCASE });
    fixture::searcher(listed.adopting(folded))
}

fn values(searcher: &Searcher, row: &Row) -> Vec<Option<SmallBytes>> {
    searcher.definition().fields().iter().map(|field| row.value(field.column())).collect()
}

fn put(searcher: &Searcher, id: i32, row: &Row) {
    let put = Some(Put { values: values(searcher, row), vector: Some(at(id as f32).into()) });
    searcher.store().apply(Edit { row: RowId(id as u32), key: row.key(id), put }).unwrap();
}

/// Compares random searches with the model, and returns how many rows they found.
fn compare(searcher: &Searcher, rows: &BTreeMap<i32, Row>, random: &mut StdRng) -> usize {
    let mut found = 0;
    for _ in 0..100 {
        let (mut parts, mut expected) = (Vec::new(), rows.clone());
        for _ in 0..random.random_range(1..3) {
            let (word, number) = (*WORDS.choose(random).unwrap(), random.random_range(0..4));
            let (name, restriction) = restrictions(word, number).choose(random).unwrap().clone();
            let part = fixture::filter(json!([restriction])).bind(searcher.definition()).unwrap();
            let is_negated = random.random_bool(0.2);
            parts.push(if is_negated { Predicate::Not(part.into()) } else { part });
            expected.retain(|_, row| row.passes(name, word, number) == Some(!is_negated));
        }
        let (predicate, limit) = (&Predicate::And(parts), *[3, 1000].choose(random).unwrap());
        let mut hits = Vec::new();
        searcher
            .search(&Request { predicate, ..Request::new(&at(0.0), limit) }, &mut hits)
            .unwrap();
        let expected: Vec<_> = expected.into_keys().take(limit).collect();
        assert_eq!(fixture::ids(&hits), expected, "{predicate:?}");
        found += hits.len();
    }
    found
}

#[test]
fn filters_find_the_nearest_rows_that_pass_through_changes_and_a_snapshot() {
    let mut random = StdRng::seed_from_u64(14);
    for local in [&[][..], &["shelf"]] {
        let (searcher, mut rows) = (searcher(local), BTreeMap::new());
        for id in (0..ROWS).chain((0..ROWS).step_by(3)) {
            rows.insert(id, Row::random(id, &mut random));
            put(&searcher, id, &rows[&id]);
        }
        for id in (0..ROWS).step_by(7) {
            rows.remove(&id);
            searcher.store().apply(fixture::remove(id as u32)).unwrap();
        }
        assert!(compare(&searcher, &rows, &mut random) > 1000);

        let by_key: BTreeMap<_, _> = rows.iter().map(|(&id, row)| (row.key(id), row)).collect();
        let claim = |_, key: &PrimaryKey| Some(values(&searcher, by_key[key]));
        let loaded = fixture::load(&searcher, &mut &fixture::save(&searcher)[..], claim).unwrap();
        assert!(compare(&loaded, &rows, &mut random) > 1000);
    }
}

#[test]
fn a_row_is_held_only_if_every_field_has_its_terms() {
    let searcher = searcher(&[]);
    let row = Row { shelf: "tea", tags: Some(vec!["tea", "cafe"]), meta: [(1, "tea")].into() };
    put(&searcher, 0, &row);
    let held = |row: Row| {
        let values: Vec<_> =
            searcher.definition().value_columns.iter().map(|it| row.value(it)).collect();
        searcher.holds(RowId(0), &row.key(0), &values, at(0.0))
    };
    assert_eq!(held(Row { tags: Some(vec!["tea"]), ..row.clone() }), Held::Different);
    assert_eq!(held(Row { meta: [(1, "Tea")].into(), ..row.clone() }), Held::Different);
    assert_eq!(held(row), Held::Same);
}

#[test]
fn the_memory_of_terms_is_counted_and_given_back_with_their_field() {
    let searcher = searcher(&[]);
    let row = Row { shelf: "tea", tags: Some(WORDS.into()), meta: BTreeMap::new() };
    (0..ROWS).for_each(|id| put(&searcher, id, &row));
    let (store, before) = (searcher.store(), searcher.store().memory_bytes());
    store.keep_columns_of([&fixture::definition(&["shelf text", "id int"], &[], &[])]);
    let text: usize = WORDS.iter().map(|word| word.len()).sum();
    assert!(before - store.memory_bytes() > ROWS as usize * 2 * text);
}
