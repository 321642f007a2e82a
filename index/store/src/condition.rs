//! A predicate, compiled for one store: negations pushed down to the leaves, and the leaves of each
//! conjunction intersected by column.

use std::collections::BTreeMap;

use pilotfish_model::{Comparison, Field, KeyTest, Operator, Part, Predicate, SmallBytes, token};

use crate::positions::Positions;
use crate::ranges::Ranges;
use crate::row::Tested;
use crate::terms::{self, Signature};

/// Conditions that must all hold.
#[derive(Default)]
pub(crate) struct Conjunction(pub(crate) Vec<Condition>);

pub(crate) enum Condition {
    /// The values at these positions of the store's layout, as a tuple, are in the ranges.
    Within(Vec<usize>, Ranges),
    /// One of a row's terms is in the ranges or, if it is negated, none is.
    HasTerm { terms: Terms, ranges: Ranges, is_negated: bool },
    /// The plural field at `position` has the one term that is in the ranges. It is the commonest
    /// case of [`Self::HasTerm`], and quicker to test.
    Contains { position: usize, term: SmallBytes, signature: Signature, ranges: Ranges },
    /// The field at this position is null or, if it is negated, is not.
    Null { position: usize, is_negated: bool },
    /// The row's key passes the test or, if it is negated, fails it.
    Key { test: KeyTest, is_negated: bool },
    /// At least one of the branches holds.
    AnyOf(Vec<Conjunction>),
}

/// Where a row's terms are.
pub(crate) enum Terms {
    /// In the plural field at this position of the store's layout.
    Held(usize),
    /// In a field of the key column at this position. They are worked out for each test, so that
    /// indexes whose filters never ask for them pay nothing.
    OfKey(usize, Box<Field>),
    /// There is one: the token of this many key columns, worked out likewise.
    Token(usize, Box<Field>),
}

impl Condition {
    fn has_term(terms: Terms, ranges: Ranges, is_negated: bool) -> Self {
        match (terms, ranges.only().map(SmallBytes::from)) {
            (Terms::Held(position), Some(term)) if !is_negated => {
                Self::Contains { position, signature: Signature::of([&*term]), term, ranges }
            }
            (terms, _) => Self::HasTerm { terms, ranges, is_negated },
        }
    }

    /// The position and its ranges, if the rows that pass are those with a term in them there.
    pub(crate) fn of_column(&self) -> Option<(usize, &Ranges)> {
        match self {
            Self::Within(columns, ranges) if columns.len() == 1 => Some((columns[0], ranges)),
            Self::HasTerm { terms: Terms::Held(position), ranges, is_negated: false }
            | Self::Contains { position, ranges, .. } => Some((*position, ranges)),
            _ => None,
        }
    }

    /// Whether the condition reads only these columns.
    pub(crate) fn reads_only(&self, allowed: &[usize]) -> bool {
        match self {
            Self::Within(columns, _) => columns.iter().all(|column| allowed.contains(column)),
            Self::HasTerm { .. } | Self::Contains { .. } | Self::Null { .. } | Self::Key { .. } => {
                false
            }
            Self::AnyOf(branches) => {
                branches.iter().flat_map(|it| &it.0).all(|it| it.reads_only(allowed))
            }
        }
    }

    /// Tests a row. A null passes nothing.
    #[inline]
    pub(crate) fn passes(&self, row: &impl Tested) -> bool {
        match self {
            Self::Within(columns, ranges) if columns.len() == 1 => {
                row.cell(columns[0]).is_some_and(|value| ranges.has(value))
            }
            _ => self.compound_passes(row),
        }
    }

    fn compound_passes(&self, row: &impl Tested) -> bool {
        match self {
            Self::Within(columns, ranges) => {
                let cells = || columns.iter().map(|&column| row.cell(column));
                cells().all(|cell| cell.is_some())
                    && ranges.contains(|edge| edge.iter().le(cells().flatten().flatten()))
            }
            Self::HasTerm { terms, ranges, is_negated } => {
                terms.any_in(ranges, row).is_some_and(|has_one| has_one != *is_negated)
            }
            Self::Contains { position, term, signature, .. } => {
                let has_it = |cell| terms::each(cell).any(|(_, it)| it == &**term);
                row.may_have(*position, *signature) && row.cell(*position).is_some_and(has_it)
            }
            // An empty slot is null in every field, and is no row.
            Self::Null { position, is_negated } => {
                row.cell(*position).is_none() != *is_negated && row.key().is_some()
            }
            Self::Key { test, is_negated } => {
                row.key().is_some_and(|key| test.passes(&key) != *is_negated)
            }
            Self::AnyOf(branches) => branches.iter().any(|branch| branch.passes(row)),
        }
    }
}

impl Terms {
    /// Whether one of a row's terms is in the ranges, or `None` for a null.
    fn any_in(&self, ranges: &Ranges, row: &impl Tested) -> Option<bool> {
        Some(match self {
            Self::Held(position) => terms::each(row.cell(*position)?).any(|(_, it)| ranges.has(it)),
            Self::OfKey(position, field) => {
                let terms = field.sort_keys(row.key()?.values().nth(*position)?).ok()?;
                terms.iter().any(|term| ranges.has(term))
            }
            Self::Token(columns, field) => {
                let token = token(row.key()?.values().take(*columns));
                ranges.has(&field.sort_key(&token.to_be_bytes()).ok()?)
            }
        })
    }
}

impl Conjunction {
    /// The predicate must have been bound to the index that has these positions.
    pub(crate) fn compile(predicate: &Predicate, positions: &Positions) -> Self {
        Self::of(predicate, false, positions)
    }

    fn of(predicate: &Predicate, is_negated: bool, positions: &Positions) -> Self {
        let mut compiler = Compiler { positions, by_columns: BTreeMap::new(), others: Vec::new() };
        compiler.add(predicate, is_negated);
        let within = |(columns, sets)| Condition::Within(columns, Ranges::intersection(sets));
        Self(compiler.by_columns.into_iter().map(within).chain(compiler.others).collect())
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    #[inline]
    pub(crate) fn passes(&self, row: &impl Tested) -> bool {
        self.0.iter().all(|condition| condition.passes(row))
    }
}

/// Gathers the parts of one conjunction.
struct Compiler<'a> {
    positions: &'a Positions,
    by_columns: BTreeMap<Vec<usize>, Vec<Ranges>>,
    /// Two comparisons of a plural field can be met by different terms, so they stay apart.
    others: Vec<Condition>,
}

impl Compiler<'_> {
    fn add(&mut self, predicate: &Predicate, is_negated: bool) {
        match (predicate, is_negated) {
            (Predicate::Not(part), _) => self.add(part, !is_negated),
            (Predicate::And(parts), false) | (Predicate::Or(parts), true) => {
                parts.iter().for_each(|part| self.add(part, is_negated));
            }
            (Predicate::And(parts), true) | (Predicate::Or(parts), false) => {
                let branch = |part| Conjunction::of(part, is_negated, self.positions);
                self.others.push(Condition::AnyOf(parts.iter().map(branch).collect()));
            }
            (Predicate::Compare(comparison), _) => self.compare(comparison, is_negated),
            (Predicate::IsNull(column, view), _) => {
                let position = self.positions.of(*column, *view);
                let position = position.expect("the predicate was bound to this index");
                self.others.push(Condition::Null { position, is_negated });
            }
            (Predicate::Key(test), _) => {
                self.others.push(Condition::Key { test: test.clone(), is_negated });
            }
        }
    }

    fn compare(&mut self, comparison: &Comparison, is_negated: bool) {
        let Comparison { columns, view, operator, tuples } = comparison;
        let ranges = Ranges::of(*operator, tuples.iter().map(|tuple| tuple.concat()).collect());
        let held: Option<Vec<_>> = columns.iter().map(|&it| self.positions.of(it, *view)).collect();
        let columns = match held {
            Some(held) if !view.part.is_plural() => held,
            held => {
                let terms = held.map_or_else(|| self.of_key(comparison), |it| Terms::Held(it[0]));
                return self.others.push(Condition::has_term(terms, ranges, is_negated));
            }
        };
        if columns.len() > 1 && !is_negated {
            // What a tuple implies of single columns is what their indexes can look up.
            let (count, looser) = match operator {
                Operator::In => (columns.len(), Operator::In),
                Operator::Less | Operator::LessOrEqual => (1, Operator::LessOrEqual),
                Operator::Greater | Operator::GreaterOrEqual => (1, Operator::GreaterOrEqual),
            };
            for (part, &column) in columns.iter().enumerate().take(count) {
                let values = tuples.iter().map(|tuple| tuple[part].clone()).collect();
                self.by_columns.entry(vec![column]).or_default().push(Ranges::of(looser, values));
            }
        }
        let ranges = if is_negated { ranges.complement() } else { ranges };
        self.by_columns.entry(columns).or_default().push(ranges);
    }

    fn of_key(&self, Comparison { columns, view, .. }: &Comparison) -> Terms {
        let field = Field::new(self.positions.fields[columns[0]].field.column(), *view);
        let field = field.expect("the predicate was bound to this index").into();
        match view.part {
            Part::Token => Terms::Token(self.positions.partition_key_length, field),
            _ => Terms::OfKey(columns[0], field),
        }
    }
}
