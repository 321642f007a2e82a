//! Fragments of texts, with their matches marked.

use pilotfish_model::Analyzer;
use pilotfish_text::Highlighter;

use crate::fixture::{ITEMS, index_of, parse, weights};

fn highlight(query: &str, text: &str) -> Option<String> {
    Highlighter::new(Analyzer::Standard, &weights(&index_of(&ITEMS), parse(query).unwrap()))
        .highlight(text)
}

#[test]
fn matches_are_marked_and_the_rest_stays_text() {
    assert_eq!(highlight("kettle", ITEMS[0]).unwrap(), "Red <b>kettle</b> with a steel lid");
    assert_eq!(highlight("kettle -red", "Red teapot"), None);
    assert_eq!(
        highlight("b kettle", "<b>Kettle</b> & \"co\"").unwrap(),
        "&lt;<b>b</b>&gt;<b>Kettle</b>&lt;/<b>b</b>&gt; &amp; &quot;co&quot;"
    );
}

#[test]
fn a_long_text_gives_whole_words_around_its_rarest_terms() {
    let filler = "żółty ".repeat(60);
    let found =
        highlight("kettle china", &format!("kettle kettle {filler}fine china {filler}")).unwrap();
    assert!(found.starts_with("żółty ") && found.ends_with(" żółty"), "{found}");
    assert!(found.contains("żółty fine <b>china</b> żółty"), "{found}");
    assert!((140..=150).contains(&(found.chars().count() - "<b></b>".len())), "{found}");

    let word = "é".repeat(400);
    assert_eq!(
        highlight(&word, &format!("a {word}")).unwrap(),
        format!("<b>{}</b>", "é".repeat(150))
    );
}
