//! From text to terms.

use std::borrow::Cow;
use std::ops::Range;
use std::sync::OnceLock;

use hashbrown::HashSet;
use pilotfish_model::{Analyzer, SmallBytes};
use rust_stemmers::{Algorithm, Stemmer};

/// ScyllaDB's contract names these, which are Lucene's. Snowball's list is five times as long.
const ENGLISH_STOP_WORDS: &[&str] = &[
    "a", "an", "and", "are", "as", "at", "be", "but", "by", "for", "if", "in", "into", "is", "it",
    "no", "not", "of", "on", "or", "such", "that", "the", "their", "then", "there", "these",
    "they", "this", "to", "was", "will", "with",
];

/// A text as an index takes it: the term at each position, or `None` for a stop word.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Document(pub Vec<Option<SmallBytes>>);

impl Document {
    /// Splits a text into terms.
    pub fn new(analyzer: Analyzer, text: &str) -> Self {
        Self(tokens(analyzer, text).map(|(_, term)| term).collect())
    }
}

/// Where each word of the text lies, and its term unless it is a stop word.
pub(crate) fn tokens(
    analyzer: Analyzer,
    text: &str,
) -> impl Iterator<Item = (Range<usize>, Option<SmallBytes>)> {
    let is_verbatim = analyzer == Analyzer::Whitespace;
    let parts =
        move |it: char| if is_verbatim { it.is_whitespace() } else { !it.is_alphanumeric() };
    let stemmer = language(analyzer).map(|(algorithm, _)| Stemmer::create(algorithm));
    let stop_words = stop_words(analyzer);
    text.split(parts).filter(|word| !word.is_empty()).map(move |word| {
        let start = word.as_ptr().addr() - text.as_ptr().addr();
        let is_as_wanted = is_verbatim || word.bytes().all(|it| it.is_ascii_lowercase());
        let term: Cow<str> = if is_as_wanted { word.into() } else { word.to_lowercase().into() };
        let stem = || stemmer.as_ref().map_or(Cow::from(&*term), |it| it.stem(&term));
        (
            start..start + word.len(),
            (!stop_words.contains(&*term)).then(|| stem().as_bytes().into()),
        )
    })
}

/// The stemmer and the ISO 639 code of an analyzer for one language.
fn language(analyzer: Analyzer) -> Option<(Algorithm, &'static str)> {
    Some(match analyzer {
        Analyzer::Standard | Analyzer::Simple | Analyzer::Whitespace => return None,
        Analyzer::English => (Algorithm::English, "en"),
        Analyzer::French => (Algorithm::French, "fr"),
        Analyzer::German => (Algorithm::German, "de"),
        Analyzer::Italian => (Algorithm::Italian, "it"),
        Analyzer::Portuguese => (Algorithm::Portuguese, "pt"),
        Analyzer::Russian => (Algorithm::Russian, "ru"),
        Analyzer::Spanish => (Algorithm::Spanish, "es"),
    })
}

fn stop_words(analyzer: Analyzer) -> &'static HashSet<&'static str> {
    static SETS: [OnceLock<HashSet<&str>>; Analyzer::ALL.len()] = [const { OnceLock::new() }; _];
    SETS[analyzer as usize].get_or_init(|| {
        let words = match analyzer {
            Analyzer::Standard | Analyzer::English => ENGLISH_STOP_WORDS,
            _ => language(analyzer).map_or(&[][..], |(_, code)| stop_words::get(code)),
        };
        words.iter().copied().collect()
    })
}
