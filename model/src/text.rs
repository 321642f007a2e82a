//! A text as a full-text index takes it, and the options of such an index.

use std::fmt;
use std::num::NonZeroU32;
use std::str::FromStr;
use std::sync::Arc;

use crate::embedding::digest;
use crate::options::{UnknownChoice, choose};

/// A text from the table, shared by all the indexes that take it.
#[derive(Clone, Debug, PartialEq)]
pub struct Text {
    text: Arc<str>,
    digest: NonZeroU32,
}

impl Text {
    /// Takes a cell's bytes, which the database has checked to be UTF-8.
    pub fn new(wire: &[u8]) -> Self {
        let digest = digest([1].into_iter().chain(wire.iter().map(|byte| u32::from(*byte))));
        Self { text: String::from_utf8_lossy(wire).into(), digest }
    }

    /// The text itself.
    pub fn text(&self) -> &Arc<str> {
        &self.text
    }

    /// A hash that tells apart two texts that were written to one row at one timestamp.
    pub fn digest(&self) -> NonZeroU32 {
        self.digest
    }
}

/// The options of `CREATE INDEX` that shape a full-text index.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct TextOptions {
    /// `analyzer`.
    pub analyzer: Analyzer,
    /// `positions`: whether queries may have phrases.
    pub positions: bool,
}

impl Default for TextOptions {
    fn default() -> Self {
        Self { analyzer: Analyzer::Standard, positions: true }
    }
}

impl TextOptions {
    /// The name and the value of each option, as `CREATE INDEX` spells them.
    pub fn as_cql(&self) -> [(&'static str, String); 2] {
        [("analyzer", self.analyzer.to_string()), ("positions", self.positions.to_string())]
    }
}

/// How a text is split into terms. One for a language also drops its stop words, and stems.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[expect(missing_docs, reason = "the languages need none")]
pub enum Analyzer {
    /// Runs of letters and digits, in lower case, without English stop words.
    Standard,
    /// Runs of letters and digits, in lower case.
    Simple,
    /// Whatever lies between white space, as it is.
    Whitespace,
    English,
    French,
    German,
    Italian,
    Portuguese,
    Russian,
    Spanish,
}

impl Analyzer {
    /// Every analyzer.
    pub const ALL: [Self; 10] = {
        use Analyzer::*;
        [
            Standard, Simple, Whitespace, English, French, German, Italian, Portuguese, Russian,
            Spanish,
        ]
    };
}

/// In lower case, as in `CREATE INDEX`.
impl fmt::Display for Analyzer {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.pad(&format!("{self:?}").to_lowercase())
    }
}

/// In any case.
impl FromStr for Analyzer {
    type Err = UnknownChoice;

    fn from_str(word: &str) -> Result<Self, Self::Err> {
        choose(&Self::ALL, word)
    }
}
