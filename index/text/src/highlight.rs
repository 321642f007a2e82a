//! The part of a text that matches a query best, as HTML.

use std::ops::Range;

use hashbrown::HashMap;
use html_escape::encode_quoted_attribute_to_string as escape;
use pilotfish_model::{Analyzer, SmallBytes};

use crate::analyzer::tokens;
use crate::scorer::Weights;

/// The most characters of the text in a fragment.
const LONGEST: usize = 150;

/// Marks the terms of one query in any texts.
pub struct Highlighter<'a> {
    analyzer: Analyzer,
    /// The number and the weight of each term that can add to a score.
    terms: HashMap<&'a SmallBytes, (usize, f32)>,
}

struct Word {
    bytes: Range<usize>,
    characters: Range<usize>,
    term: Option<(usize, f32)>,
}

impl<'a> Highlighter<'a> {
    /// The query must have been read with this analyzer.
    pub fn new(analyzer: Analyzer, weights: &'a Weights) -> Self {
        let terms = weights.query.terms.iter().zip(weights.limits.iter().copied().enumerate());
        Self { analyzer, terms: terms.filter(|(_, (_, weight))| *weight > 0.0).collect() }
    }

    /// The fragment with the rarest terms, escaped, and with each term in `<b>`. `None` if there is none.
    pub fn highlight(&self, text: &str) -> Option<String> {
        let words = self.words(text);
        let fits = |it: &Range<usize>| {
            words[it.end - 1].characters.end - words[it.start].characters.start <= LONGEST
        };
        let longest_from = |start: usize| {
            let longer = (start + 2..=words.len()).map(|end| start..end);
            longer.take_while(fits).last().unwrap_or(start..start + 1)
        };
        let starts = (0..words.len()).rev().filter(|&at| words[at].term.is_some());
        let weighed = starts.map(longest_from).map(|it| (weight(&words[it.clone()]), it));
        let (_, mut best) = weighed.max_by(|one, other| one.0.total_cmp(&other.0))?;

        // The room after the last term is shared between both sides.
        best.end = best.clone().rfind(|&at| words[at].term.is_some())? + 1;
        for _ in 0..LONGEST {
            let earlier = best.start.saturating_sub(1)..best.end;
            best = Some(earlier).filter(fits).unwrap_or(best);
            let later = best.start..words.len().min(best.end + 1);
            best = Some(later).filter(fits).unwrap_or(best);
        }
        let is_short = text.chars().nth(LONGEST).is_none();
        let start = if is_short { 0 } else { words[best.start].bytes.start };
        let limit = text[start..].char_indices().nth(LONGEST).map_or(text.len(), |it| start + it.0);
        let end = if is_short { limit } else { limit.min(words[best.end - 1].bytes.end) };
        Some(mark(text, start..end, &words[best]))
    }

    fn words(&self, text: &str) -> Vec<Word> {
        let (mut byte, mut character) = (0, 0);
        let mut count_to = |end: usize| {
            character += text[std::mem::replace(&mut byte, end)..end].chars().count();
            character
        };
        let word = |(bytes, term): (Range<usize>, Option<SmallBytes>)| Word {
            characters: count_to(bytes.start)..count_to(bytes.end),
            term: term.and_then(|term| self.terms.get(&term).copied()),
            bytes,
        };
        tokens(self.analyzer, text).map(word).collect()
    }
}

/// A term that is repeated counts once.
fn weight(words: &[Word]) -> f32 {
    let mut terms: Vec<_> = words.iter().filter_map(|word| word.term).collect();
    terms.sort_unstable_by_key(|(number, _)| *number);
    terms.dedup();
    terms.iter().map(|(_, weight)| weight).sum()
}

fn mark(text: &str, Range { mut start, end }: Range<usize>, words: &[Word]) -> String {
    let mut html = String::new();
    for Word { bytes, .. } in words.iter().filter(|word| word.term.is_some()) {
        escape(&text[start..bytes.start], &mut html);
        start = bytes.end.min(end);
        html.push_str("<b>");
        escape(&text[bytes.start..start], &mut html);
        html.push_str("</b>");
    }
    escape(&text[start..end], &mut html);
    html
}
