//! A filter, made ready for one index.
//!
//! Values are compared as sort keys, and a tuple's sort key is its values' put end to end. So each
//! of the twelve operators selects ranges of byte strings, and all the restrictions of one column
//! intersect to a single set of ranges.

use std::collections::BTreeMap;

use pilotfish_model::{Filter, IndexDefinition, Operator, Restriction, SmallBytes};
use pilotfish_vector::Slot;

use crate::FilterError;
use crate::table::Table;

/// The values that one column, or one tuple of columns, may take.
pub(crate) struct Condition {
    /// Positions among the definition's columns.
    columns: Vec<usize>,
    /// The starts and ends of the ranges in turn, ascending. The last range may have no end.
    edges: Vec<SmallBytes>,
}

impl Condition {
    /// The column, unless this is about a tuple.
    pub(crate) fn column(&self) -> Option<usize> {
        (self.columns.len() == 1).then(|| self.columns[0])
    }

    /// Each range's first value, and the first value after it.
    pub(crate) fn ranges(&self) -> impl ExactSizeIterator<Item = (&[u8], Option<&[u8]>)> {
        self.edges.chunks(2).map(|edges| (&*edges[0], edges.get(1).map(|end| &**end)))
    }

    /// A null passes nothing.
    #[inline]
    pub(crate) fn passes(&self, table: &Table, slot: Slot) -> bool {
        match self.columns[..] {
            [column] => table.column(column).get(slot).is_some_and(|value| self.contains(value)),
            _ => self.tuple_passes(table, slot),
        }
    }

    #[inline]
    fn contains(&self, value: &[u8]) -> bool {
        self.edges.partition_point(|edge| **edge <= *value) % 2 == 1
    }

    fn tuple_passes(&self, table: &Table, slot: Slot) -> bool {
        let cells = || self.columns.iter().map(|&column| table.column(column).get(slot));
        let reached = |edge: &SmallBytes| edge.iter().le(cells().flatten().flatten());
        cells().all(|cell| cell.is_some()) && self.edges.partition_point(reached) % 2 == 1
    }
}

/// All that a filter asks.
#[derive(Default)]
pub(crate) struct Conditions {
    /// About a local index's partition columns alone, so true of a whole partition or of none of it.
    pub(crate) of_partitions: Vec<Condition>,
    pub(crate) of_rows: Vec<Condition>,
}

impl Conditions {
    /// The index must be one that [`route`](crate::route) accepts for the filter.
    pub(crate) fn new(definition: &IndexDefinition, filter: &Filter) -> Result<Self, FilterError> {
        let mut conditions = Self::default();
        if filter.restrictions.is_empty() {
            return Ok(conditions);
        }
        let mut intersections: BTreeMap<Vec<usize>, Intersection> = BTreeMap::new();
        for restriction in &filter.restrictions {
            let operator = restriction.operator();
            let (columns, tuples) = read(definition, restriction)?;
            if columns.len() > 1 {
                // What a tuple implies of single columns is what their indexes can look up.
                let (count, looser) = match operator {
                    Operator::In => (columns.len(), operator),
                    Operator::Less | Operator::LessOrEqual => (1, Operator::LessOrEqual),
                    Operator::Greater | Operator::GreaterOrEqual => (1, Operator::GreaterOrEqual),
                };
                for (part, &column) in columns.iter().enumerate().take(count) {
                    let values = tuples.iter().map(|tuple| tuple[part].clone());
                    intersections.entry(vec![column]).or_default().add(looser, values.collect());
                }
            }
            let values = tuples.iter().map(|tuple| tuple.concat()).collect();
            intersections.entry(columns).or_default().add(operator, values);
        }
        let local: Vec<usize> = definition.local_positions().collect();
        for (columns, intersection) in intersections {
            let is_local = columns.iter().all(|column| local.contains(column));
            let list =
                if is_local { &mut conditions.of_partitions } else { &mut conditions.of_rows };
            list.push(Condition { columns, edges: intersection.edges() });
        }
        Ok(conditions)
    }

    /// Whether rows of one partition may differ in whether they pass.
    pub(crate) fn test_rows(&self) -> bool {
        !self.of_rows.is_empty()
    }

    #[inline]
    pub(crate) fn row_passes(&self, table: &Table, slot: Slot) -> bool {
        self.of_rows.iter().all(|condition| condition.passes(table, slot))
    }

    pub(crate) fn partition_passes(&self, table: &Table) -> bool {
        self.of_partitions.iter().all(|condition| condition.passes(table, Slot(0)))
    }
}

/// The sort key of each value of a tuple.
type Tuple = Vec<Vec<u8>>;

/// A restriction's columns and its tuples, less those with a null, which no row can satisfy.
fn read(
    definition: &IndexDefinition,
    restriction: &Restriction,
) -> Result<(Vec<usize>, Vec<Tuple>), FilterError> {
    let find = |name: &String| definition.columns().enumerate().find(|(_, it)| it.name == *name);
    let (positions, columns): (Vec<_>, Vec<_>) =
        restriction.columns().iter().flat_map(find).unzip();
    let mut tuples = Vec::new();
    for values in restriction.tuples() {
        let mut tuple = Vec::with_capacity(columns.len());
        for (column, json) in columns.iter().zip(values) {
            let invalid = |cause| FilterError::Value { column: column.name.clone(), cause };
            if let Some(wire) = column.cql_type.parse_json(json).map_err(invalid)? {
                let mut sort_key = Vec::new();
                column.cql_type.write_sort_key(&wire, &mut sort_key).map_err(invalid)?;
                tuple.push(sort_key);
            }
        }
        tuples.extend((tuple.len() == values.len()).then_some(tuple));
    }
    Ok((positions, tuples))
}

/// An end sorts before a start at the same value, so that ranges that only touch do not overlap.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Edge {
    End,
    Start,
}

/// Finds the values that lie in a range of every restriction, with one sort.
#[derive(Default)]
struct Intersection {
    restrictions: usize,
    edges: Vec<(SmallBytes, Edge)>,
}

impl Intersection {
    fn add(&mut self, operator: Operator, mut values: Vec<Vec<u8>>) {
        self.restrictions += 1;
        values.sort_unstable();
        values.dedup();
        for mut value in values {
            let at = SmallBytes::from(value.as_slice());
            // The least byte string that is greater than the value.
            value.push(0);
            let after = SmallBytes::from(value.as_slice());
            let (start, end) = match operator {
                Operator::In => (at, Some(after)),
                Operator::Less => (SmallBytes::default(), Some(at)),
                Operator::LessOrEqual => (SmallBytes::default(), Some(after)),
                Operator::Greater => (after, None),
                Operator::GreaterOrEqual => (at, None),
            };
            self.edges.push((start, Edge::Start));
            self.edges.extend(end.map(|end| (end, Edge::End)));
        }
    }

    fn edges(mut self) -> Vec<SmallBytes> {
        self.edges.sort();
        let mut open = 0;
        let kept = self.edges.into_iter().filter(|(_, edge)| {
            let before = open;
            open = if *edge == Edge::Start { open + 1 } else { open - 1 };
            before.max(open) == self.restrictions
        });
        kept.map(|(value, _)| value).collect()
    }
}
