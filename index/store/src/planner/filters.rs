//! What tells a walk which rows pass, and ends it once it is [given up](Walk::is_given_up).

use std::hint::black_box;

use fixedbitset::FixedBitSet;
use parking_lot::{RwLock, RwLockReadGuard};
use pilotfish_vector::{Accept, Slot};

use super::walk::Walk;
use crate::condition::{Condition, Conjunction};
use crate::row::Tested;
use crate::table::Table;

/// Knows the rows that passed when the search began.
pub(super) struct Listed<'a> {
    pub(super) matches: &'a FixedBitSet,
    pub(super) walk: &'a mut Walk,
}

impl Accept for Listed<'_> {
    fn accepts(&mut self, slot: Slot) -> bool {
        self.walk.judge(|| self.matches.contains(slot.0 as usize))
    }

    fn is_given_up(&self) -> bool {
        self.walk.is_given_up()
    }
}

/// Tests the rows that a walk meets. It holds the table's lock only while the walk is in memory.
pub(super) struct Testing<'a> {
    table: &'a RwLock<Table>,
    /// Taken at the first row, not before: a back end may make a search wait for others to end,
    /// and those may be waiting behind a writer, who would wait for this one.
    guard: Option<RwLockReadGuard<'a, Table>>,
    conditions: &'a Conjunction,
    walk: &'a mut Walk,
}

impl<'a> Testing<'a> {
    pub(super) fn new(
        table: &'a RwLock<Table>,
        conditions: &'a Conjunction,
        walk: &'a mut Walk,
    ) -> Self {
        Self { table, guard: None, conditions, walk }
    }
}

impl Accept for Testing<'_> {
    fn accepts(&mut self, slot: Slot) -> bool {
        if self.walk.is_given_up() {
            self.release();
        }
        self.walk.judge(|| {
            let table = self.guard.get_or_insert_with(|| self.table.read());
            RwLockReadGuard::bump(table);
            // A removed row is null in every column, so it fails any condition.
            match self.conditions.is_empty() {
                true => table.is_filled(slot),
                false => self.conditions.passes(&table.row(slot)),
            }
        })
    }

    fn expect(&mut self, slots: &[Slot]) {
        if let Some(table) = &self.guard {
            touch(table, self.conditions, slots);
        }
    }

    fn is_given_up(&self) -> bool {
        self.walk.is_given_up()
    }

    fn release(&mut self) {
        self.guard = None;
    }
}

/// Reads what tests of these rows begin with. Each would wait for memory by itself, and these wait together.
fn touch(table: &Table, conditions: &Conjunction, slots: &[Slot]) {
    for condition in &conditions.0 {
        if let Condition::AnyOf(branches) = condition {
            branches.iter().for_each(|branch| touch(table, branch, slots));
        } else if let Some((column, _)) = condition.of_column() {
            slots.iter().for_each(|&slot| table.column(column).touch(slot));
        }
        // A row that may have the term has its terms read too, which lie elsewhere again.
        if let Condition::Contains { position, signature, .. } = *condition {
            let rows = slots.iter().map(|&slot| table.row(slot));
            for row in rows.filter(|row| row.may_have(position, signature)) {
                black_box(
                    row.cell(position).map(|terms| [terms.first().copied(), terms.last().copied()]),
                );
            }
        }
    }
}
