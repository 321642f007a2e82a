//! Going on from two snapshots of one table, written at different times.

use pilotfish_merge::{SavedRows, Subscriber};
use pilotfish_model::{Action, RowId};

use crate::cql::{self, key};
use crate::mirror::{INDEX, Mirror, START};
use crate::rules::{KETTLE, change, put};

const OTHER: Subscriber = Subscriber(1);

/// The rows of a snapshot, with `meanwhile` done after its index was saved.
fn save(mirror: &mut Mirror, meanwhile: impl FnOnce(&mut Mirror)) -> SavedRows {
    let mut bytes = mirror.rows.begin_export(INDEX, &[], START).unwrap();
    meanwhile(mirror);
    let now = mirror.now().moment;
    bytes.extend(mirror.rows.export(INDEX, now).unwrap().0);
    SavedRows::read(&cql::definition().table_schema(), 0, now, &mut &bytes[..]).unwrap()
}

#[test]
fn a_vector_that_was_deleted_during_a_save_is_not_revived_by_a_later_snapshot() {
    let mut mirror = Mirror::following();
    mirror.apply(put(KETTLE, 10, [1.0, 0.0]));
    let earlier = save(&mut mirror, |mirror| mirror.apply(change(KETTLE, 20, Action::DeleteRow)));
    mirror.apply(put(KETTLE, 30, [2.0, 0.0]));
    let later = save(&mut mirror, |_| {});

    let mut restarted = Mirror::new();
    restarted.subscribe(OTHER);
    let now = restarted.now();
    restarted.rows.import(INDEX, earlier, &[], now);
    restarted.rows.import(OTHER, later, &[], now);
    assert!(restarted.rows.claim(INDEX, RowId(0), &key(KETTLE)).is_none());
    assert!(restarted.rows.claim(OTHER, RowId(0), &key(KETTLE)).is_some());
}
