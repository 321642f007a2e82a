//! Snapshots whose checksums are right. An input is a byte that picks the index, a byte for the
//! format's version, and then what the blocks hold. One that opens is searched and changed.

use std::sync::Arc;
use std::time::Duration;

use pilotfish_actors::fuzzing;
use pilotfish_merge::{Interest, Rows, Subscriber};
use pilotfish_model::{
    Action, Change, Column, ColumnId, ColumnKind, CqlType, Embedding, IndexDefinition, Moment, Now,
    PrimaryKey, Quantization, Timestamp, Value,
};
use pilotfish_store::{Backend, Request, Searcher};

use crate::table::{COLUMNS, definition};

/// Each index's quantization and dimensions, whether it is local, and the rows of its seed. Over
/// 256 make a graph.
const SHAPES: [(Quantization, usize, bool, i32); 6] = [
    (Quantization::F32, 2, false, 6),
    (Quantization::F32, 2, true, 6),
    (Quantization::B1, 9, false, 6),
    (Quantization::F32, 2, false, 270),
    (Quantization::I8, 8, false, 270),
    (Quantization::B1, 9, false, 270),
];

const INDEX: Subscriber = Subscriber(0);
const START: Timestamp = Timestamp(1_800_000_000_000_000);
const NOW: Now = Now { wall: Timestamp(START.0 + 1_000_000), moment: Moment(1 << 40) };

fn index(shape: u8) -> Arc<IndexDefinition> {
    let (quantization, dimensions, is_local, _) = SHAPES[usize::from(shape) % SHAPES.len()];
    let mut index = definition(&COLUMNS[..1]);
    (index.options.quantization, index.options.dimensions) = (quantization, dimensions);
    index.value_columns.push(Column::new("shelf", CqlType::TinyInt, ColumnKind::Regular));
    if is_local { &mut index.local_partition } else { &mut index.filtering }.push("shelf".into());
    index.into()
}

fn subscribed(index: &IndexDefinition) -> Rows {
    let mut rows = Rows::new(index.table_schema().into(), Duration::from_secs(60));
    let values = index.value_columns.iter().cloned().map(Some).collect();
    let interest = Interest::new(index, values);
    rows.subscribe(INDEX, &interest, Now { wall: START, moment: Moment(1) });
    rows
}

fn vector(index: &IndexDefinition, id: i32) -> Vec<f32> {
    (1..=index.options.dimensions).map(|at| ((id + 1) as f32 * at as f32).sin()).collect()
}

/// Writes these rows, but deletes a few, and gives each fifth a TTL.
fn write(rows: &mut Rows, searcher: &Searcher, ids: impl Iterator<Item = i32>, now: Now) {
    for id in ids {
        let vector = Value::Embedding(Embedding::new(vector(searcher.definition(), id)));
        let shelf = Value::Bytes([id as u8 % 2][..].into());
        let cells = vec![(ColumnId(0), Some(vector)), (ColumnId(1), Some(shelf))];
        let write = Action::Write { cells, ttl: (id % 5 == 0).then_some(90) };
        let action = if id % 77 == 4 { Action::DeleteRow } else { write };
        let key = PrimaryKey::new([&id.to_be_bytes()[..]]);
        rows.apply(Change { key, at: now.wall, action }, now);
    }
    rows.take_output(INDEX).edits.into_iter().for_each(|edit| _ = searcher.store().apply(edit));
}

pub(crate) fn snapshot(input: &[u8]) -> Option<()> {
    let (&[shape, version], contents) = input.split_first_chunk()?;
    let index = index(shape);
    let (store, saved, columns) =
        fuzzing::read_snapshot(&index, version.into(), contents, NOW.moment)?;
    let mut rows = subscribed(&index);
    rows.import(INDEX, saved, &columns, NOW);
    let (store, _) = store.restore(|row, key| rows.claim(INDEX, row, key)).ok()?;
    rows.end_restoring(&[INDEX]);
    let (query, searcher) = (vector(&index, 9), Searcher::on(store.into(), index));
    let search = |beam, exact| {
        _ = searcher.search(&Request { beam, exact, ..Request::new(&query, 3) }, &mut Vec::new());
    };
    search(Some(3), false);
    search(None, true);
    let later = Now { wall: NOW.wall + Duration::from_secs(1), moment: Moment(1 << 41) };
    rows.tick(later);
    write(&mut rows, &searcher, [1, 81, 999].into_iter(), later);
    search(None, false);
    Some(())
}

pub(crate) fn snapshots() -> Vec<Vec<u8>> {
    let seed = |shape: u8| {
        let (.., count) = SHAPES[usize::from(shape)];
        let index = index(shape);
        let mut rows = subscribed(&index);
        rows.catch_up(INDEX, Now { wall: START, moment: Moment(2) });
        rows.end_pass(Some(INDEX), NOW);
        let searcher = Searcher::new(index.clone(), Backend::Native).unwrap();
        write(&mut rows, &searcher, 0..count, NOW);
        let mut input = [vec![shape, 2], fuzzing::snapshot_header(&index, START).unwrap()].concat();
        searcher.store().save(&mut input).unwrap();
        input.extend(rows.begin_export(INDEX, &["shelf".into()], START).unwrap());
        while let Some((more, _)) = rows.export(INDEX, NOW.moment) {
            input.extend(more);
        }
        input
    };
    (0..SHAPES.len() as u8).map(seed).collect()
}
