//! Static columns, whose cells the rows of a partition share.

use std::collections::BTreeMap;

use pilotfish_model::{ColumnKind, Edit, PrimaryKey, RowId};
use rand::rngs::StdRng;
use rand::{Rng, SeedableRng};
use serde_json::json;

use crate::fixture::{self, Request, at, put, remove, values};

const ROWS: i32 = 900;
const PARTITIONS: i32 = 150;

#[test]
fn one_edit_changes_every_row_of_a_partition_wherever_those_are_kept() {
    for local in [&[][..], &["p"], &["shelf"]] {
        let mut index =
            fixture::definition(&["p int", "id int"], &["shelf int", "owner int"], local);
        index.value_columns[1].kind = ColumnKind::Static;
        let (searcher, mut random) = (fixture::searcher(index), StdRng::seed_from_u64(3));
        let (mut shelves, mut owners) = (BTreeMap::new(), BTreeMap::new());
        for step in 0..9000 {
            let id = random.random_range(0..ROWS);
            let (p, wires) = (id % PARTITIONS, [id % PARTITIONS, id].map(i32::to_be_bytes));
            let key = PrimaryKey::new(wires.iter().map(|wire| &wire[..]));
            // Removals come to prevail, so that some of the edits meet a compaction.
            let edit = if random.random_bool(0.3) {
                let owner = Some(random.random_range(0..4)).filter(|it| *it > 0);
                owners.insert(p, owner);
                Edit::of_statics(key.prefix(1), values([None, owner]))
            } else if random.random_bool(if step < 5000 { 0.1 } else { 0.8 }) {
                shelves.remove(&id);
                remove(id as u32)
            } else {
                let cells = [Some(random.random_range(0..2)), owners.get(&p).copied().flatten()];
                shelves.insert(id, cells[0]);
                Edit { key, ..put(id as u32, id, cells, Some(at(id as f32))) }
            };
            searcher.store().apply(edit).unwrap();
            searcher.store().tend(usize::MAX).unwrap();
            if step % 100 == 0 {
                let (owner, origin) = (random.random_range(1..4), at(0.0));
                let filter = fixture::filter(json!([["owner", "==", owner]]));
                let request =
                    Request { filter: &filter, exact: true, ..Request::new(&origin, 1000) };
                let is_owned = |id: &i32| owners.get(&(id % PARTITIONS)) == Some(&Some(owner));
                let expected: Vec<_> = shelves.keys().copied().filter(is_owned).collect();
                assert_eq!(
                    fixture::ids(&fixture::search(&searcher, &request)),
                    expected,
                    "{local:?}"
                );
            }
        }
        assert!(searcher.store().rows().into_iter().eq(shelves.keys().map(|&id| RowId(id as u32))));
    }
}
