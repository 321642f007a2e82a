//! What is searched for: terms and phrases that must, may or must not match.

use pilotfish_model::{Analyzer, SmallBytes, TextOptions};

use crate::analyzer::tokens;
use crate::syntax;

/// A query text, read with one index's analyzer.
#[derive(Clone, Debug)]
pub struct Query {
    /// Each once. Clauses name them by their positions here.
    pub(crate) terms: Vec<SmallBytes>,
    pub(crate) root: Group,
}

/// Why a text is no query.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[expect(missing_docs, reason = "the messages say it")]
pub enum QueryError {
    #[error("the query opens a quote and does not close it")]
    OpenQuote,
    #[error("the query opens a bracket and does not close it")]
    OpenBracket,
    #[error("the query has nothing after the operator {0}; write it in lower case if it is a word")]
    Dangling(&'static str),
    #[error("the query only excludes; add a word that rows should have")]
    OnlyExclusions,
    #[error("the query has a phrase, and the index was created with 'positions': 'false'")]
    NoPositions,
    #[error("the query is longer than {} KiB", Query::MAX_BYTES >> 10)]
    TooLong,
    #[error("the query has more than {} terms", Query::MAX_TERMS)]
    TooManyTerms,
    #[error("the query nests brackets more than {} deep", Query::MAX_DEPTH)]
    TooDeep,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Clause {
    /// Every document, with this score.
    All(f32),
    Phrase(Phrase),
    Group(Group),
}

/// Terms in sequence. Most have just one.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Phrase {
    /// Each term, and its position in the phrase.
    pub(crate) terms: Vec<(usize, u32)>,
    /// By how many positions its terms may be out of place in all.
    pub(crate) slop: u32,
    /// What its score is multiplied by: the boost, and once it is weighed, its terms' rarity too.
    pub(crate) weight: f32,
}

/// A match has all that it `must` or, if that is nothing, one that it `should`. Scores add up.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Group {
    pub(crate) must: Vec<Clause>,
    pub(crate) should: Vec<Clause>,
    pub(crate) must_not: Vec<Clause>,
}

impl Query {
    /// The longest query text.
    pub const MAX_BYTES: usize = 16 << 10;
    /// The most terms in a query, repeats included.
    pub const MAX_TERMS: usize = 1024;
    /// The most brackets inside one another.
    pub const MAX_DEPTH: usize = 16;

    /// Reads a text with operators, phrases and brackets.
    pub fn parse(options: TextOptions, text: &str) -> Result<Self, QueryError> {
        let mut terms = Terms::of(options.analyzer, text)?;
        let root = syntax::parse(text, options.positions, &mut terms)?;
        Ok(Self { terms: terms.distinct, root })
    }

    /// Matches the documents that have any term of a text.
    pub fn any_of(analyzer: Analyzer, text: &str) -> Result<Self, QueryError> {
        Self::of_words(analyzer, text, |should| Group { should, ..Group::default() })
    }

    /// Matches the documents that have every term of a text, if it has any.
    pub fn all_of(analyzer: Analyzer, text: &str) -> Result<Self, QueryError> {
        Self::of_words(analyzer, text, |must| Group { must, ..Group::default() })
    }

    /// How many different terms it has.
    pub fn term_count(&self) -> usize {
        self.terms.len()
    }

    fn of_words(
        analyzer: Analyzer,
        text: &str,
        group: impl FnOnce(Vec<Clause>) -> Group,
    ) -> Result<Self, QueryError> {
        let mut terms = Terms::of(analyzer, text)?;
        terms.read(text)?;
        let root = group((0..terms.distinct.len()).map(Clause::term).collect());
        Ok(Self { terms: terms.distinct, root })
    }
}

impl Clause {
    pub(crate) fn term(term: usize) -> Self {
        Self::Phrase(Phrase { terms: vec![(term, 0)], slop: 0, weight: 1.0 })
    }

    /// Multiplies its score, but not so far that a sum could overflow or a score vanish.
    pub(crate) fn boost(&mut self, factor: f32) {
        match self {
            Self::All(weight) | Self::Phrase(Phrase { weight, .. }) => {
                *weight = (*weight * factor).clamp(1e-6, 1e6);
            }
            Self::Group(group) => group.scoring_mut().for_each(|it| it.boost(factor)),
        }
    }
}

impl Group {
    /// The clauses that add to a score.
    pub(crate) fn scoring(&self) -> impl Iterator<Item = &Clause> {
        self.must.iter().chain(&self.should)
    }

    pub(crate) fn scoring_mut(&mut self) -> impl Iterator<Item = &mut Clause> {
        self.must.iter_mut().chain(&mut self.should)
    }
}

/// Gathers the terms of a query.
pub(crate) struct Terms {
    analyzer: Analyzer,
    distinct: Vec<SmallBytes>,
    count: usize,
}

impl Terms {
    fn of(analyzer: Analyzer, text: &str) -> Result<Self, QueryError> {
        let terms = Self { analyzer, distinct: Vec::new(), count: 0 };
        (text.len() <= Query::MAX_BYTES).then_some(terms).ok_or(QueryError::TooLong)
    }

    /// The terms of part of the query, each with its position in that part.
    pub(crate) fn read(&mut self, part: &str) -> Result<Vec<(usize, u32)>, QueryError> {
        let mut found = Vec::new();
        for (position, (_, term)) in (0..).zip(tokens(self.analyzer, part)) {
            let Some(term) = term else { continue };
            self.count += 1;
            if self.count > Query::MAX_TERMS {
                return Err(QueryError::TooManyTerms);
            }
            let known = self.distinct.iter().position(|it| *it == term);
            found.push((known.unwrap_or(self.distinct.len()), position));
            self.distinct.extend(known.is_none().then_some(term));
        }
        Ok(found)
    }
}
