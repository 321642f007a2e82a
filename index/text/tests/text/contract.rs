//! The scores, errors and terms that ScyllaDB's interface has for these texts.

use pilotfish_model::{Analyzer, TextOptions};
use pilotfish_text::{Document, Query, QueryError};

use crate::fixture::{ITEMS, ids, index_of, parse, search};

#[test]
fn queries_score_as_scylladbs_do() {
    type Expected = &'static [(u32, f32)];
    let cases: [(&[&str], Expected); 16] = [
        (
            &["kettle", "KETTLE", "the kettle", "kettle kettle"],
            &[(5, 1.1425), (1, 0.6810), (2, 0.6810)],
        ),
        (&["red kettle", "red and kettle"], &[(1, 1.6927), (5, 1.1425), (3, 1.0116), (2, 0.6810)]),
        (&["red AND kettle", "+red +kettle", "red AND the AND kettle"], &[(1, 1.6927)]),
        (&["red OR steel"], &[(1, 2.0233), (3, 1.0116), (4, 0.9156)]),
        (
            &["kettle NOT blue", "+kettle -blue", "kettle AND NOT blue", "kettle AND (NOT blue)"],
            &[(5, 1.1425), (1, 0.6810)],
        ),
        (&["(red OR blue) AND teapot"], &[(2, 3.1042), (3, 2.0233)]),
        (&["red OR blue AND teapot"], &[(2, 3.1042), (1, 1.0116), (3, 1.0116)]),
        (&["\"red kettle\"", "red,kettle"], &[(1, 1.6927)]),
        (&["\"teapot of fine\"", "\"teapot in fine\"", "\"teapot fine\"~1"], &[(3, 2.5252)]),
        (&["non-stick"], &[(4, 2.7398)]),
        (&["28cm"], &[(4, 1.3699)]),
        (&["café"], &[(6, 1.6908)]),
        (
            &["kettle^2 red", "(kettle)^2 red"],
            &[(1, 2.3737), (5, 2.2849), (2, 1.3621), (3, 1.0116)],
        ),
        (&["* NOT (kettle red)"], &[(4, 1.0), (6, 1.0)]),
        (
            &["\"kettle red\"", "\"teapot fine\"", "stick-non", "28", "cafe", "kettles", "kett*"],
            &[],
        ),
        (&["the", "!!!", "", "()", "\"\""], &[]),
    ];
    let index = index_of(&ITEMS);
    for (texts, expected) in cases {
        for text in texts {
            let found = search(&index, parse(text).unwrap(), 10);
            let mut pairs = found.iter().zip(expected);
            let agree =
                pairs.all(|(it, wanted)| it.0 == wanted.0 && (it.1 - wanted.1).abs() < 1e-4);
            assert!(agree && found.len() == expected.len(), "{text}: {found:?}");
        }
    }
}

#[test]
fn a_query_that_is_malformed_or_past_a_limit_is_refused_with_its_fault() {
    for (text, fault) in [
        ("\"red kettle", QueryError::OpenQuote),
        ("(red", QueryError::OpenBracket),
        ("red AND", QueryError::Dangling("AND")),
        ("(red OR ) kettle", QueryError::Dangling("OR")),
        ("NOT kettle", QueryError::OnlyExclusions),
        ("-red -kettle", QueryError::OnlyExclusions),
        (&"(".repeat(17), QueryError::TooDeep),
        (&"x ".repeat(1025), QueryError::TooManyTerms),
        (&" ".repeat(Query::MAX_BYTES + 1), QueryError::TooLong),
    ] {
        assert_eq!(parse(text).unwrap_err(), fault);
    }
}

#[test]
fn without_positions_a_phrase_is_refused_and_a_hyphenated_word_needs_its_parts() {
    let parse = |text| Query::parse(TextOptions { positions: false, ..Default::default() }, text);
    assert_eq!(parse("\"red kettle\"").unwrap_err(), QueryError::NoPositions);
    assert_eq!(search(&index_of(&ITEMS), parse("kettle-red").unwrap(), 9).len(), 1);
}

#[test]
fn plain_words_have_no_operators() {
    let (index, text) = (index_of(&ITEMS), "(red NOT \"kettle");
    let count = |query: Result<_, _>| search(&index, query.unwrap(), 9).len();
    assert_eq!(count(Query::any_of(Analyzer::Standard, text)), ids(&index, "red kettle").len());
    assert_eq!(count(Query::all_of(Analyzer::Standard, text)), 1);
    assert_eq!(count(Query::all_of(Analyzer::Standard, "the")), 0);
}

#[test]
fn each_analyzer_gives_its_terms() {
    for (analyzer, text, expected) in [
        (Analyzer::Standard, "Don't STOP the_end 東京都", "don t stop end 東京都"),
        (Analyzer::Simple, "The END", "the end"),
        (Analyzer::Whitespace, "Don't\u{a0}STOP", "Don't STOP"),
        (Analyzer::English, "The runners are running", "runner run"),
        (Analyzer::German, "Die Häuser und Gärten", "haus gart"),
        (Analyzer::French, "Les maisons et jardins", "maison jardin"),
        (Analyzer::Spanish, "Las casas y los gatos", "cas gat"),
        (Analyzer::Italian, "Le case e i gatti", "cas gatt"),
        (Analyzer::Portuguese, "As casas e os gatos", "cas gat"),
        (Analyzer::Russian, "Книги и столы", "книг стол"),
    ] {
        let Document(terms) = Document::new(analyzer, text);
        let terms = terms.iter().flatten().map(|term| str::from_utf8(term).unwrap());
        assert_eq!(Vec::from_iter(terms).join(" "), expected);
    }
}
