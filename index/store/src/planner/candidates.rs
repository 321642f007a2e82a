//! Counting and listing the rows that may pass a filter, without visiting the others.

use std::ops::Range;
use std::ptr;

use fixedbitset::FixedBitSet;
use pilotfish_vector::Slot;

use crate::condition::{Condition, Conjunction};
use crate::table::Table;

/// How many candidates are tested to estimate the share that passes several conditions.
const SAMPLE: usize = 64;

/// Rows among which are all that pass one condition, as ranges of the columns' indexes.
pub(crate) struct Candidates {
    /// The condition's position in its conjunction.
    pub(super) condition: usize,
    /// One for a condition on a column, and one for each branch of an OR.
    sources: Vec<Source>,
    /// A row counts each time that it is in the ranges. For a static column it is an estimate.
    pub(crate) count: usize,
    /// Whether they all pass the condition. A branch with several conditions lists by one of them.
    pub(super) all_pass: bool,
}

/// Ranges of one column's index.
struct Source {
    column: usize,
    ranks: Vec<Range<usize>>,
    count: usize,
    /// Whether a row can be in the ranges more than once.
    has_repeats: bool,
}

impl Candidates {
    /// The rows of the condition that the fewest rows pass, or `None` if no index helps.
    pub(crate) fn narrowest(table: &Table, conditions: &Conjunction) -> Option<Self> {
        let each = conditions.0.iter().enumerate();
        let each = each.filter_map(|(position, condition)| Self::of(table, position, condition));
        each.min_by_key(|candidates| candidates.count)
    }

    /// The rows of the condition at `position`, or `None` if no index helps.
    pub(super) fn of(table: &Table, position: usize, condition: &Condition) -> Option<Self> {
        let (mut sources, mut all_pass) = (Vec::new(), true);
        match condition {
            Condition::AnyOf(branches) => {
                for branch in branches {
                    let narrowest = Self::narrowest(table, branch)?;
                    all_pass &= narrowest.are_the_matches(branch);
                    sources.extend(narrowest.sources);
                }
            }
            _ => sources.push(Source::of(table, condition)?),
        }
        let count = sources.iter().map(|source| source.count).sum();
        // Branches that overlap much would list each row many times.
        (sources.len() == 1 || count <= 2 * table.len()).then_some(Self {
            condition: position,
            sources,
            count,
            all_pass,
        })
    }

    /// Whether they are just the rows that pass all of `conditions`, the conjunction that they are of.
    pub(super) fn are_the_matches(&self, conditions: &Conjunction) -> bool {
        self.all_pass && conditions.0.len() == 1
    }

    /// Each row once.
    pub(crate) fn list(&self, table: &Table) -> Vec<Slot> {
        let mut slots = Vec::with_capacity(self.count);
        // Marking a row costs twice what looking for its mark does, so the largest source makes none.
        let unmarked = self.sources.iter().filter(|it| !it.has_repeats).max_by_key(|it| it.count);
        let is_marked = |source: &&Source| unmarked.is_none_or(|it| !ptr::eq(it, *source));
        self.sources.iter().filter(is_marked).for_each(|it| it.append_to(table, &mut slots));
        let mut seen =
            FixedBitSet::with_capacity(if slots.is_empty() { 0 } else { table.span() as usize });
        slots.retain(|slot| !seen.put(slot.0 as usize));
        let mut position = slots.len();
        unmarked.inspect(|source| source.append_to(table, &mut slots));
        if !seen.is_empty() {
            let is_seen = |slot: &Slot| seen.contains(slot.0 as usize);
            while let Some(skipped) = slots[position..].iter().position(is_seen) {
                position += skipped;
                slots.swap_remove(position);
            }
        }
        slots
    }

    /// A bit for each slot, set for these rows.
    pub(super) fn bitmap(&self, table: &Table) -> FixedBitSet {
        let mut slots = Vec::with_capacity(self.count);
        self.sources.iter().for_each(|source| source.append_to(table, &mut slots));
        let mut bitmap = FixedBitSet::with_capacity(table.span() as usize);
        slots.iter().for_each(|slot| bitmap.insert(slot.0 as usize));
        bitmap
    }

    /// Estimates the share that passes every condition. A sample sees columns that go together,
    /// which multiplying each condition's own share would not.
    pub(super) fn share_passing(&self, table: &Table, conditions: &Conjunction) -> f64 {
        if self.are_the_matches(conditions) {
            return 1.0;
        }
        let size = |source: &Source| (SAMPLE * source.count).div_ceil(self.count.max(1));
        let sample = self.sources.iter().flat_map(|source| source.sample(table, size(source)));
        share_passing(table, conditions, sample.map(|(_, row)| row))
    }
}

impl Source {
    fn of(table: &Table, condition: &Condition) -> Option<Self> {
        // With more ranges than rows, it is quicker to look up each row among the ranges.
        let (column, ranges) =
            condition.of_column().filter(|(_, it)| it.iter().len() <= table.len())?;
        table.column(column).index()?;
        let ranks = ranges.iter().map(|(start, end)| table.column(column).ranks(start, end));
        let ranks: Vec<_> = ranks.flatten().filter(|ranks| !ranks.is_empty()).collect();
        let has_repeats = table.column(column).is_plural() && ranges.only().is_none();
        let count = ranks.iter().map(Range::len).sum();
        let mut source = Self { column, ranks, count, has_repeats };
        if table.column(column).is_static() {
            let sizes: Vec<_> = source.sample(table, SAMPLE).map(|(rows, _)| rows).collect();
            source.count = count * sizes.iter().sum::<usize>() / sizes.len().max(1);
        }
        Some(source)
    }

    /// Up to `size` of the index's entries, evenly spread: how many rows each stands for, and one of those.
    fn sample<'a>(&'a self, table: &'a Table, size: usize) -> impl Iterator<Item = (usize, Slot)> {
        let column = table.column(self.column);
        let step = self.ranks.iter().map(Range::len).sum::<usize>().div_ceil(size.max(1)).max(1);
        self.ranks.iter().flat_map(Range::clone).step_by(step).filter_map(move |rank| {
            let slot = column.index()?.slot(rank);
            if column.is_static() { table.groups()?.sample(slot) } else { Some((1, slot)) }
        })
    }

    fn append_to(&self, table: &Table, slots: &mut Vec<Slot>) {
        let (column, before) = (table.column(self.column), slots.len());
        if let Some(index) = column.index() {
            self.ranks.iter().for_each(|ranks| index.append_slots(ranks.clone(), slots));
        }
        if let Some(groups) = table.groups().filter(|_| column.is_static()) {
            let mut passing = slots.split_off(before);
            passing.sort_unstable();
            passing.dedup();
            passing.into_iter().for_each(|group| groups.append_rows(group, slots));
        }
    }
}

/// Estimates the share of all the rows that passes, where no index can count them.
pub(super) fn share_of_all(table: &Table, conditions: &Conjunction) -> f64 {
    // Steps of the golden ratio, which no regular beat in the rows keeps time with.
    let place =
        |step: u32| (u64::from(step.wrapping_mul(0x9e37_79b9)) * u64::from(table.span())) >> 32;
    let slots = (0..4 * SAMPLE as u32).map(|step| Slot(place(step) as u32));
    share_passing(table, conditions, slots.filter(|&slot| table.is_filled(slot)).take(SAMPLE))
}

fn share_passing(
    table: &Table,
    conditions: &Conjunction,
    sample: impl Iterator<Item = Slot>,
) -> f64 {
    let (mut passed, mut tested) = (0.0, 0.0);
    for slot in sample {
        passed += f64::from(conditions.passes(&table.row(slot)));
        tested += 1.0;
    }
    // None in the sample does not mean none at all.
    f64::max(passed, 0.5) / f64::max(tested, 1.0)
}
