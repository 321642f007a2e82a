//! Sets of byte strings, as ranges.
//!
//! Values are compared as sort keys, and a tuple's sort key is its values' put end to end. So every
//! comparison selects ranges of byte strings, and so does any conjunction of them on one column.

use pilotfish_model::{Operator, SmallBytes};

/// The starts and ends of the ranges in turn, ascending. The last range may have no end.
pub(crate) struct Ranges(Vec<SmallBytes>);

impl Ranges {
    /// The values that compare so with one of `values`. Only `IN` may have more than one.
    pub(crate) fn of(operator: Operator, mut values: Vec<Vec<u8>>) -> Self {
        values.sort_unstable();
        values.dedup();
        let mut edges = Vec::with_capacity(2 * values.len());
        for mut value in values {
            let at = SmallBytes::from(value.as_slice());
            // The least byte string that is greater than the value.
            value.push(0);
            let after = SmallBytes::from(value.as_slice());
            match operator {
                Operator::In => edges.extend([at, after]),
                Operator::Less => edges.extend([SmallBytes::default(), at]),
                Operator::LessOrEqual => edges.extend([SmallBytes::default(), after]),
                Operator::Greater => edges.push(after),
                Operator::GreaterOrEqual => edges.push(at),
            }
        }
        Self(edges)
    }

    /// Every value that is not in the set.
    pub(crate) fn complement(mut self) -> Self {
        match self.0.first() {
            Some(first) if first.is_empty() => _ = self.0.remove(0),
            _ => self.0.insert(0, SmallBytes::default()),
        }
        self
    }

    /// The values that are in every one of the sets, found with one sort.
    pub(crate) fn intersection(mut sets: Vec<Self>) -> Self {
        if sets.len() == 1 {
            return sets.remove(0);
        }
        let all = sets.len() as isize;
        // An end sorts before a start at one value, so that ranges that only touch do not overlap.
        let steps =
            sets.into_iter().flat_map(|set| set.0.into_iter().zip([1, -1].into_iter().cycle()));
        let mut steps: Vec<_> = steps.collect();
        steps.sort();
        let mut open = 0;
        let edges = steps.into_iter().filter(|(_, step)| {
            open += step;
            open.max(open - step) == all
        });
        Self(edges.map(|(edge, _)| edge).collect())
    }

    /// Each range's first value, and the first value after it.
    pub(crate) fn iter(&self) -> impl ExactSizeIterator<Item = (&[u8], Option<&[u8]>)> {
        self.0.chunks(2).map(|edges| (&*edges[0], edges.get(1).map(|end| &**end)))
    }

    /// The values in the set, if each range has just one.
    pub(crate) fn points(&self) -> Option<impl ExactSizeIterator<Item = &[u8]>> {
        let is_point = |(start, end): (&[u8], Option<&[u8]>)| {
            end.and_then(|end| end.strip_suffix(&[0])) == Some(start)
        };
        self.iter().all(is_point).then(|| self.iter().map(|(start, _)| start))
    }

    /// The value in the set, if it has just one.
    pub(crate) fn only(&self) -> Option<&[u8]> {
        self.points().filter(|points| points.len() == 1)?.next()
    }

    /// Whether the set has a value.
    #[inline]
    pub(crate) fn has(&self, value: &[u8]) -> bool {
        // Most values are a few bytes, for which a call to `memcmp` costs more than the comparing.
        self.contains(|edge| edge.iter().le(value))
    }

    /// Whether the set has a value, given which edges are at or below it.
    #[inline]
    pub(crate) fn contains(&self, is_reached: impl Fn(&[u8]) -> bool) -> bool {
        self.0.partition_point(|edge| is_reached(edge)) % 2 == 1
    }
}
