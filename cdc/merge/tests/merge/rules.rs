//! One rule of the merge at a time.

use std::time::Duration;

use pilotfish_merge::{Capacity, Lag, Need, Subscriber, TargetState};
use pilotfish_model::{Action, Bound, Change, Rejection, RowId};

use crate::cql::{F, S, Table, V, int, key, number, vector};
use crate::mirror::{INDEX, KEEP_TOMBSTONES, Mirror, START};

pub(crate) const KETTLE: &[i32] = &[1, 1, 1];
const FULL: Capacity = Capacity { rows: 0, is_congested: false };

pub(crate) fn change(row: &[i32], micros: u64, action: Action) -> Change {
    Change { key: key(row), at: START + Duration::from_micros(micros), action }
}

pub(crate) fn put(row: &[i32], micros: u64, components: [f32; 2]) -> Change {
    change(row, micros, Action::Write { cells: vec![(V, vector(components))], ttl: None })
}

fn state(mirror: &Mirror, row: &[i32]) -> Option<TargetState> {
    mirror.rows.facts(INDEX, &key(row)).map(|facts| facts.state)
}

#[test]
fn a_replayed_insert_does_not_revive_a_deleted_row() {
    let mut mirror = Mirror::following();
    mirror.apply(put(KETTLE, 10, [1.0, 0.0]));
    mirror.apply(change(KETTLE, 20, Action::DeleteRow));
    mirror.apply(put(KETTLE, 10, [1.0, 0.0]));
    assert!(mirror.contents().is_empty());
    assert_eq!(state(&mirror, KETTLE), Some(TargetState::Deleted));
}

#[test]
fn a_delete_wins_a_tie_in_either_order() {
    let changes = [put(KETTLE, 10, [1.0, 0.0]), change(KETTLE, 10, Action::DeleteRow)];
    for order in [[0, 1], [1, 0]] {
        let mut mirror = Mirror::following();
        order.into_iter().for_each(|at| mirror.apply(changes[at].clone()));
        assert!(mirror.contents().is_empty());
    }
}

#[test]
fn an_ordinary_write_needs_no_read() {
    let mut mirror = Mirror::following();
    mirror.apply(put(KETTLE, 10, [1.0, 0.0]));
    mirror.apply(put(KETTLE, 20, [2.0, 0.0]));
    mirror.apply(put(KETTLE, 20, [2.0, 0.0]));
    assert_eq!(mirror.contents()[&key(KETTLE)].0, [2.0, 0.0]);
    assert_eq!(mirror.rows.queued_rereads(), 0);
}

#[test]
fn a_log_row_older_than_the_scan_leads_to_a_read_and_not_to_an_insert() {
    let mut mirror = Mirror::following();
    mirror.apply(Change { at: START - Duration::from_secs(2), ..put(KETTLE, 0, [1.0, 0.0]) });
    assert!(mirror.contents().is_empty());
    let now = mirror.now();
    assert_eq!(mirror.rows.due_for_reading(now.moment, 10), [key(KETTLE)]);
}

#[test]
fn a_range_on_a_descending_column_starts_at_its_larger_value() {
    let mut mirror = Mirror::following();
    (0..5).for_each(|down| mirror.apply(put(&[1, 1, down], 10, [1.0, 0.0])));
    let start = Bound { prefix: key(&[1, 3]), inclusive: true };
    let end = Bound { prefix: key(&[1, 1]), inclusive: false };
    mirror.apply(change(&[1], 20, Action::DeleteRange { start, end }));
    assert!(mirror.contents().into_keys().eq([0, 1, 4].map(|down| key(&[1, 1, down]))));
}

#[test]
fn a_static_cell_is_a_value_of_every_row_in_its_partition() {
    let mut mirror = Mirror::following();
    mirror.apply(put(KETTLE, 10, [1.0, 0.0]));
    let cells = vec![(S, number(7))];
    mirror.apply(change(&[1], 20, Action::Write { cells, ttl: None }));
    mirror.apply(put(&[1, 2, 2], 30, [1.0, 0.0]));
    assert!(mirror.contents().into_values().map(|row| row.1).eq(vec![vec![None, Some(int(7))]; 2]));
}

#[test]
fn a_vector_leaves_when_its_ttl_runs_out() {
    let mut mirror = Mirror::following();
    mirror.apply(change(
        KETTLE,
        1,
        Action::Write { cells: vec![(V, vector([1.0, 0.0]))], ttl: Some(5) },
    ));
    mirror.wait(Duration::from_secs(4));
    assert_eq!(mirror.contents().len(), 1);
    mirror.wait(Duration::from_secs(1));
    assert!(mirror.contents().is_empty());
    assert_eq!(state(&mirror, KETTLE), Some(TargetState::Expired));
}

#[test]
fn an_unfit_vector_is_named_once_and_a_later_good_one_is_indexed() {
    let mut mirror = Mirror::following();
    mirror.apply(put(KETTLE, 10, [1.0, f32::NAN]));
    mirror.apply(put(KETTLE, 20, [2.0, f32::NAN]));
    let named = mirror.output().rejections;
    assert_eq!(named, [(key(KETTLE), Rejection::NotFinite { position: 1 })]);
    mirror.apply(put(KETTLE, 30, [1.0, 0.0]));
    assert_eq!((mirror.contents().len(), mirror.rows.rejected(INDEX, 0).0), (1, 0));
}

#[test]
fn tombstones_are_forgotten_and_what_they_hid_stays_hidden() {
    let (mut mirror, mut table) = (Mirror::following(), Table::default());
    for delete in [change(KETTLE, 20, Action::DeleteRow), change(&[2], 20, Action::DeletePartition)]
    {
        table.write(delete.clone(), mirror.now());
        mirror.apply(delete);
    }
    assert_eq!(mirror.rows.remembered(), 2);
    mirror.wait(KEEP_TOMBSTONES);
    assert_eq!(mirror.rows.remembered(), 0);

    for late in [put(KETTLE, 10, [1.0, 0.0]), put(&[2, 0, 0], 10, [1.0, 0.0])] {
        table.write(late.clone(), mirror.now());
        mirror.apply(late);
    }
    mirror.settle(&table);
    assert!(mirror.contents().is_empty());
    mirror.wait(KEEP_TOMBSTONES);
    assert_eq!(mirror.rows.remembered(), 0);
}

#[test]
fn a_null_that_was_read_is_no_tombstone() {
    let mut mirror = Mirror::following();
    mirror.apply(change(KETTLE, 50, Action::Touch));
    let now = mirror.now();
    mirror.rows.observe(Table::default().read(&key(KETTLE), now), now);
    mirror.apply(put(KETTLE, 10, [1.0, 0.0]));
    assert_eq!(mirror.contents().len(), 1);
}

#[test]
fn without_room_known_rows_change_and_new_ones_are_reported() {
    let mut mirror = Mirror::following();
    mirror.apply(put(KETTLE, 10, [1.0, 0.0]));
    mirror.contents();
    mirror.rows.set_capacity(INDEX, FULL);
    mirror.apply(put(KETTLE, 20, [2.0, 0.0]));
    mirror.apply(put(&[1, 2, 2], 20, [3.0, 0.0]));
    let output = mirror.output();
    assert_eq!(
        (output.edits.len(), output.inserts, mirror.rows.lag(INDEX)),
        (1, 0, Some(Lag::OutOfMemory))
    );
}

#[test]
fn a_null_that_found_no_room_still_hides_an_older_write() {
    let (mut mirror, mut table) = (Mirror::following(), Table::default());
    let cells = vec![(V, None), (F, number(1))];
    let changes =
        [change(KETTLE, 20, Action::Write { cells, ttl: None }), put(KETTLE, 10, [1.0, 0.0])];
    for (change, rows) in changes.into_iter().zip([0, 9]) {
        mirror.rows.set_capacity(INDEX, Capacity { rows, is_congested: false });
        table.write(change.clone(), mirror.now());
        mirror.apply(change);
    }
    assert!(mirror.contents().is_empty());
}

#[test]
fn a_rolling_delete_does_not_keep_the_dead() {
    let mut mirror = Mirror::following();
    for second in 1..=300 {
        let micros = second as u64 * 1_000_000;
        mirror.wait(Duration::from_secs(1));
        mirror.apply(put(&[1, second, 0], micros, [1.0, 0.0]));
        let end = Bound { prefix: key(&[second]), inclusive: false };
        mirror.apply(change(&[1], micros, Action::DeleteRange { start: Bound::default(), end }));
    }
    assert_eq!(mirror.contents().len(), 1);
    assert!(mirror.rows.remembered() <= 2 * KEEP_TOMBSTONES.as_secs() as usize + 1);
}

#[test]
fn a_static_cell_written_again_unchanged_edits_no_row() {
    let mut mirror = Mirror::following();
    let cells = vec![(S, number(7))];
    let write = Action::Write { cells, ttl: None };
    mirror.apply(put(KETTLE, 10, [1.0, 0.0]));
    mirror.apply(change(&[1], 20, write.clone()));
    mirror.contents();
    mirror.apply(change(&[1], 30, write));
    assert_eq!(mirror.output().edits, []);
}

#[test]
fn only_indexed_rows_take_slots_and_a_late_vector_needs_room_too() {
    let mut mirror = Mirror::following();
    let cells = vec![(F, number(1))];
    let no_vector = Action::Write { cells, ttl: None };
    (0..9).for_each(|up| mirror.apply(change(&[1, up, 0], 10, no_vector.clone())));
    mirror.apply(put(&[1, 8, 0], 20, [1.0, 0.0]));
    mirror.apply(change(&[1, 8, 0], 30, Action::DeleteRow));
    mirror.apply(put(&[1, 7, 0], 20, [1.0, 0.0]));
    assert!(mirror.output().edits.iter().all(|edit| edit.row == RowId(0)));

    mirror.rows.set_capacity(INDEX, FULL);
    mirror.apply(put(&[1, 6, 0], 20, [1.0, 0.0]));
    assert_eq!(mirror.rows.held(INDEX), 1);
    assert_eq!(mirror.rows.lag(INDEX), Some(Lag::OutOfMemory));
}

#[test]
fn a_congested_subscriber_gets_only_removals_and_has_the_rest_read_again() {
    let (mut mirror, mut table, other) = (Mirror::following(), Table::default(), Subscriber(1));
    mirror.subscribe(other);
    mirror.apply(put(&[2, 0, 0], 10, [1.0, 0.0]));
    mirror.contents();
    mirror.rows.set_capacity(INDEX, Capacity { rows: 9, is_congested: true });
    for change in [put(KETTLE, 10, [2.0, 0.0]), change(&[2, 0, 0], 20, Action::DeleteRow)] {
        table.write(change.clone(), mirror.now());
        mirror.apply(change);
    }
    assert_eq!((mirror.contents().len(), mirror.rows.lag(INDEX)), (0, Some(Lag::Dirty)));
    assert_eq!(mirror.rows.take_output(other).edits.len(), 3);

    mirror.rows.set_capacity(INDEX, Capacity { rows: 9, is_congested: false });
    let now = mirror.now();
    assert_eq!(mirror.rows.catch_up(INDEX, now), Need::Rereads);
    mirror.settle(&table);
    assert_eq!((mirror.contents().len(), mirror.rows.lag(INDEX)), (1, None));
    assert_eq!(mirror.rows.take_output(other).edits, []);
}

#[test]
fn the_last_subscriber_takes_the_rows_with_it() {
    let mut mirror = Mirror::following();
    (0..100).for_each(|up| mirror.apply(put(&[1, up, 0], 10, [1.0, 0.0])));
    let now = mirror.now();
    mirror.rows.unsubscribe(INDEX, now);
    assert_eq!((mirror.rows.remembered(), mirror.rows.memory_bytes()), (0, 0));
}
