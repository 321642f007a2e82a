//! What people type is taken as they mean it.

use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rand::{Rng, SeedableRng};

use crate::fixture::{ITEMS, ids, index_of, parse, search};

#[test]
fn a_sentence_is_no_syntax_error_and_excludes_nothing() {
    let index = index_of(&ITEMS);
    for sentence in [
        "where's the teapot? I don't know",
        "teapot - blue? no: [new] {old} <any> 10/20",
        "teapot: 1) small 2) large",
        "a 5\" teapot",
        "teapot (cooled to -80) or f(x) :-( ",
        "(IL)-teapot",
        "teapot (OR 1.5; CD4(+) cells) ^ ~ ^2 10^ x^y",
        "teapot odds ratio (OR)",
        "AND teapot -- ANDES NOTE ORB",
    ] {
        let found = ids(&index, sentence);
        assert!(found.contains(&2) && found.contains(&3), "{sentence}: {found:?}");
    }
}

#[test]
fn no_text_makes_the_parser_or_a_search_panic_or_score_what_is_not_a_number() {
    let parts = [
        "red", "kettle", " ", " ", "(", ")", "\"", "+", "-", "^", "~", "9", "9e9", ".", "*", "AND",
        "OR", "NOT", "é",
    ];
    let (index, mut random) = (index_of(&ITEMS), StdRng::seed_from_u64(1));
    let mut matches = 0;
    for _ in 0..20_000 {
        let length = random.random_range(0..12);
        let text: String = (0..length).map(|_| *parts.choose(&mut random).unwrap()).collect();
        let found = parse(&text).map_or(Vec::new(), |query| search(&index, query, 3));
        assert!(found.iter().all(|it| it.1.is_finite() && it.1 > 0.0), "{text}: {found:?}");
        matches += found.len();
    }
    assert!(matches > 5000, "{matches}");
}
