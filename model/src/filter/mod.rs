//! A WHERE clause, as a coordinator sends it.

mod json;

use serde::Deserialize;
use serde_json::value::RawValue;

use self::json::{WireRestriction, restrictions};
use crate::View;

/// Restrictions that must all hold.
///
/// Values stay JSON until an index gives their columns' types, and may nest only as deep as those.
#[derive(Clone, Debug, Default, Deserialize)]
pub struct Filter {
    /// Empty if the query has no WHERE clause.
    #[serde(deserialize_with = "restrictions")]
    pub restrictions: Vec<Restriction>,
    /// Whether the query says ALLOW FILTERING.
    #[serde(default)]
    pub allow_filtering: bool,
}

impl Filter {
    /// The filter of a query without a WHERE clause.
    pub const NONE: &Self = &Self { restrictions: Vec::new(), allow_filtering: false };

    /// Two bounds on each column of the widest key, and a little more.
    pub const MAX_RESTRICTIONS: usize = 512;
    /// The most columns in one tuple, which is the most in a primary key.
    pub const MAX_COLUMNS: usize = 255;
    /// The most mentions of columns in all the restrictions together.
    pub const MAX_MENTIONS: usize = 1024;
    /// The most values in all the restrictions together.
    pub const MAX_VALUES: usize = 65_535;
    /// The most restrictions that look for words. Each is a search of its own.
    pub const MAX_WORD_TESTS: usize = 16;

    /// Every restriction, those in the branches of an `OR` included.
    pub fn all(&self) -> Vec<&Restriction> {
        flatten(&self.restrictions)
    }

    /// The restrictions that an index must hold the columns of.
    pub fn on_columns(&self) -> impl Iterator<Item = &Restriction> + Clone {
        self.all().into_iter().filter(|it| !matches!(it.test, Test::Words(_)))
    }

    /// The columns that it looks for words in, each once.
    pub fn word_columns(&self) -> Vec<&str> {
        let tests = self.all().into_iter().filter(|it| matches!(it.test, Test::Words(_)));
        let mut columns: Vec<_> = tests.flat_map(|it| &it.columns).map(String::as_str).collect();
        columns.sort_unstable();
        columns.dedup();
        columns
    }

    /// Whether [binding](Self::bind) the filter may take over a millisecond or so.
    pub fn is_long(&self) -> bool {
        /// More values than this take a while to read and to look up.
        const MANY_VALUES: usize = 256;
        /// Converting a long number takes quadratic time.
        const MANY_BYTES: usize = 16 << 10;

        let values = self.all().into_iter().flat_map(Restriction::values);
        let lengths = values.map(|value| value.get().len());
        !self.word_columns().is_empty()
            || lengths.clone().count() > MANY_VALUES
            || lengths.sum::<usize>() > MANY_BYTES
    }

    /// Whether a column's own value is restricted with `=` or `IN`, alone or in a tuple.
    pub fn has_equality(&self, column: &str) -> bool {
        let equalities = self.restrictions.iter().filter(|each| each.is_equality());
        equalities.flat_map(|each| &each.columns).any(|name| name == column)
    }

    /// The name of every column that an index must hold, once for each mention.
    pub fn columns(&self) -> impl Iterator<Item = &str> + Clone {
        self.on_columns().flat_map(|restriction| &restriction.columns).map(String::as_str)
    }
}

fn flatten(restrictions: &[Restriction]) -> Vec<&Restriction> {
    let mut all = Vec::from_iter(restrictions);
    for restriction in restrictions {
        if let Test::AnyOf(branches) = &restriction.test {
            branches.iter().for_each(|branch| all.extend(flatten(branch)));
        }
    }
    all
}

/// What a restriction asks of a row.
#[derive(Clone, Debug)]
pub enum Test {
    /// Its comparison holds.
    Holds,
    /// Its comparison fails, and not for a null: `!=`, `NOT IN` and `NOT CONTAINS`.
    Fails,
    /// Its column is null.
    IsNull,
    /// Its column is not null.
    IsNotNull,
    /// Its column has every term of this text, by the analyzer of a full-text index.
    Words(String),
    /// All the restrictions of some branch hold. It has no columns of its own.
    AnyOf(Vec<Vec<Restriction>>),
}

/// How columns are compared with values. `=` is `IN` with one choice.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operator {
    /// `=` or `IN`.
    In,
    /// `<`.
    Less,
    /// `<=`.
    LessOrEqual,
    /// `>`.
    Greater,
    /// `>=`.
    GreaterOrEqual,
}

/// One part of a WHERE clause. Most compare a tuple of columns, often of one, with tuples of values.
#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "WireRestriction")]
pub struct Restriction {
    test: Test,
    operator: Operator,
    columns: Vec<String>,
    view: View,
    values: Vec<Box<RawValue>>,
}

impl Restriction {
    /// What is asked.
    pub fn test(&self) -> &Test {
        &self.test
    }

    /// The comparison. Tuples are compared lexicographically.
    pub fn operator(&self) -> Operator {
        self.operator
    }

    /// The names of the columns. Only an `OR` has none.
    pub fn columns(&self) -> &[String] {
        &self.columns
    }

    /// What is compared of the column. A tuple of columns is always compared as it is.
    pub fn view(&self) -> View {
        self.view
    }

    /// Whether it names the very values that its columns may have.
    pub fn is_equality(&self) -> bool {
        matches!(self.test, Test::Holds)
            && self.operator == Operator::In
            && self.view == View::default()
    }

    /// The values of all the right-hand tuples, one tuple after another.
    pub fn values(&self) -> &[Box<RawValue>] {
        &self.values
    }

    /// The right-hand tuples, each with a value for each column. Only `IN` has more than one, and
    /// there is none where the coordinator sent a null in place of a tuple or a list.
    pub fn tuples(&self) -> impl Iterator<Item = &[Box<RawValue>]> {
        self.values.chunks(self.columns.len().max(1))
    }
}
