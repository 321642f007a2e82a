//! Work and memory in proportion to what changes.

use std::sync::Arc;
use std::time::Duration;

use pilotfish_model::{Action, Bound, Change, Quantization};

use crate::cql::{self, F, S, Table, V, key, number, vector};
use crate::mirror::{INDEX, Mirror};
use crate::rules::{KETTLE, change, put};

fn with_ttl(row: &[i32], seconds: u32) -> Change {
    change(row, 1, Action::Write { cells: vec![(V, vector([1.0, 0.0]))], ttl: Some(seconds) })
}

#[test]
fn a_static_cell_costs_one_edit_however_many_rows_share_it() {
    let mut mirror = Mirror::following();
    for row in 1..=400 {
        mirror.apply(put(&[1, row, 0], row as u64, [1.0, 0.0]));
        let cells = vec![(S, number(row))];
        mirror.apply(change(&[1], row as u64, Action::Write { cells, ttl: None }));
    }
    assert_eq!(mirror.output().edits.len(), 2 * 400);
}

#[test]
fn a_write_that_is_read_late_is_looked_up_only_if_no_scan_has_told_its_expiry() {
    let (mut mirror, mut table) = (Mirror::following(), Table::default());
    let writes = [with_ttl(KETTLE, 1000), with_ttl(&[2, 0, 0], 1000)];
    // The first was backdated by half a minute, and so lives longer than its timestamp suggests.
    table.write(writes[1].clone(), mirror.now());
    table.write(writes[0].clone(), mirror.wait(Duration::from_secs(30)));
    writes.into_iter().for_each(|write| mirror.apply(write));
    assert_eq!((mirror.contents().len(), mirror.rows.queued_rereads()), (2, 0));

    let (row, now) = (table.read(&key(&[2, 0, 0]), mirror.now()), mirror.now());
    assert!(!mirror.rows.observe(row, now));
    let now = mirror.wait(Duration::from_secs(980));
    assert_eq!(mirror.rows.due_for_reading(now.moment, 9), [key(KETTLE)]);
    mirror.settle(&table);
    assert!(mirror.contents().into_keys().eq([key(KETTLE)]));
    mirror.wait(Duration::from_secs(15));
    assert!(mirror.contents().is_empty());
}

#[test]
fn a_write_that_expired_long_before_it_was_read_costs_nothing() {
    let mut mirror = Mirror::following();
    mirror.rows = mirror.rows.with_late_horizon(Duration::from_secs(60));
    mirror.wait(Duration::from_secs(100));
    mirror.apply(with_ttl(KETTLE, 10));
    assert_eq!((mirror.output().edits.len(), mirror.rows.queued_rereads()), (0, 0));
}

#[test]
fn the_memory_of_forgotten_rows_is_freed_though_the_last_row_stays() {
    let mut mirror = Mirror::following();
    (0..3000).for_each(|row| mirror.apply(put(&[1, row, 0], 10, [1.0, 0.0])));
    let full = mirror.rows.memory_bytes();
    let end = Bound { prefix: key(&[2970]), inclusive: false };
    mirror.apply(change(&[1], 20, Action::DeleteRange { start: Bound::default(), end }));
    let left = mirror.contents();
    mirror.wait(Duration::from_secs(3));
    assert!(mirror.rows.memory_bytes() < full / 20, "{} of {full}", mirror.rows.memory_bytes());
    assert_eq!((left.len(), mirror.contents()), (30, left));

    mirror.apply(change(&[1, 2999, 0], 100_000_000, Action::DeleteRow));
    assert_eq!((mirror.contents().len(), mirror.rows.held(INDEX)), (29, 29));
}

#[test]
fn a_row_that_moves_between_partitions_is_read_again_only_under_b1() {
    for (quantization, reads) in [(Quantization::I8, 0), (Quantization::B1, 1)] {
        let mut index = Arc::unwrap_or_clone(cql::definition());
        (index.local_partition, index.options.quantization) = (vec!["f".into()], quantization);
        let (mut mirror, mut table) = (Mirror::following_for(&index), Table::default());
        let moved = change(KETTLE, 20, Action::Write { cells: vec![(F, number(7))], ttl: None });
        for write in [put(KETTLE, 10, [1.0, 0.0]), moved] {
            table.write(write.clone(), mirror.now());
            mirror.apply(write);
        }
        assert_eq!((mirror.output().edits.len(), mirror.rows.queued_rereads()), (2, reads));
        mirror.settle(&table);
        let edits = mirror.output().edits.into_iter();
        assert_eq!(
            Vec::from_iter(edits.map(|it| it.put.unwrap().vector.is_some())),
            [true].repeat(reads)
        );
    }
}
