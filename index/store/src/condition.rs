//! A predicate, compiled for one store: negations pushed down to the leaves, and the leaves of each
//! conjunction intersected by column.

use std::collections::BTreeMap;

use pilotfish_model::{Comparison, Operator, Predicate};

use crate::ranges::Ranges;

/// Conditions that must all hold.
#[derive(Default)]
pub(crate) struct Conjunction(pub(crate) Vec<Condition>);

pub(crate) enum Condition {
    /// The values at these positions of the store's layout, as a tuple, are in the ranges.
    Within(Vec<usize>, Ranges),
    /// At least one of the branches holds.
    AnyOf(Vec<Conjunction>),
}

impl Condition {
    /// The column and its ranges, if the condition is about a single column.
    pub(crate) fn of_column(&self) -> Option<(usize, &Ranges)> {
        match self {
            Self::Within(columns, ranges) if columns.len() == 1 => Some((columns[0], ranges)),
            _ => None,
        }
    }

    /// Whether the condition reads only these columns.
    pub(crate) fn reads_only(&self, allowed: &[usize]) -> bool {
        match self {
            Self::Within(columns, _) => columns.iter().all(|column| allowed.contains(column)),
            Self::AnyOf(branches) => {
                branches.iter().flat_map(|it| &it.0).all(|it| it.reads_only(allowed))
            }
        }
    }

    /// Tests a row, given the sort key at each position. A null passes nothing.
    #[inline]
    pub(crate) fn passes<'a>(&self, cell: &impl Fn(usize) -> Option<&'a [u8]>) -> bool {
        match self.of_column() {
            Some((column, ranges)) => {
                cell(column).is_some_and(|value| ranges.contains(|edge| edge <= value))
            }
            None => self.compound_passes(cell),
        }
    }

    fn compound_passes<'a>(&self, cell: &impl Fn(usize) -> Option<&'a [u8]>) -> bool {
        match self {
            Self::Within(columns, ranges) => {
                let cells = || columns.iter().map(|&column| cell(column));
                cells().all(|cell| cell.is_some())
                    && ranges.contains(|edge| edge.iter().le(cells().flatten().flatten()))
            }
            Self::AnyOf(branches) => branches.iter().any(|branch| branch.passes(cell)),
        }
    }
}

impl Conjunction {
    /// `positions` gives the layout's position for each that the predicate names.
    pub(crate) fn compile(predicate: &Predicate, positions: &[usize]) -> Self {
        Self::of(predicate, false, positions)
    }

    fn of(predicate: &Predicate, is_negated: bool, positions: &[usize]) -> Self {
        let mut compiler =
            Compiler { positions, by_columns: BTreeMap::new(), disjunctions: Vec::new() };
        compiler.add(predicate, is_negated);
        let within = |(columns, sets)| Condition::Within(columns, Ranges::intersection(sets));
        Self(compiler.by_columns.into_iter().map(within).chain(compiler.disjunctions).collect())
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    #[inline]
    pub(crate) fn passes<'a>(&self, cell: &impl Fn(usize) -> Option<&'a [u8]>) -> bool {
        self.0.iter().all(|condition| condition.passes(cell))
    }
}

/// Gathers the parts of one conjunction.
struct Compiler<'a> {
    positions: &'a [usize],
    by_columns: BTreeMap<Vec<usize>, Vec<Ranges>>,
    disjunctions: Vec<Condition>,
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
                self.disjunctions.push(Condition::AnyOf(parts.iter().map(branch).collect()));
            }
            (Predicate::Compare(comparison), _) => self.compare(comparison, is_negated),
        }
    }

    fn compare(&mut self, Comparison { columns, operator, tuples }: &Comparison, is_negated: bool) {
        let columns: Vec<usize> = columns.iter().map(|&column| self.positions[column]).collect();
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
        let ranges = Ranges::of(*operator, tuples.iter().map(|tuple| tuple.concat()).collect());
        let ranges = if is_negated { ranges.complement() } else { ranges };
        self.by_columns.entry(columns).or_default().push(ranges);
    }
}
