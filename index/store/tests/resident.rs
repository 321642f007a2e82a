//! What a store counts is what is resident. It is a program of its own, so that no other test's
//! memory is in the resident set.

#![cfg(all(target_os = "linux", target_env = "gnu"))]

use std::sync::Arc;

use pilotfish_model::{
    Column, ColumnKind, CqlType, Edit, IndexDefinition, IndexName, IndexOptions, PrimaryKey, Put,
    RowId, TableName,
};
use pilotfish_store::{Backend, Store, allocator};
use rand::rngs::StdRng;
use rand::{Rng, SeedableRng};

fn resident_bytes() -> usize {
    allocator::return_free_pages();
    allocator::resident_bytes().unwrap() as usize
}

fn definition(dimensions: usize, local: &[&str]) -> IndexDefinition {
    let clustering = ColumnKind::Clustering { descending: false };
    IndexDefinition {
        name: IndexName { keyspace: "shop".into(), index: "ix".into() },
        table: TableName { keyspace: "shop".into(), table: "items".into() },
        table_id: Default::default(),
        version: None,
        key_columns: vec![
            Column::new("tenant", CqlType::Int, ColumnKind::Partition),
            Column::new("id", CqlType::Int, clustering),
        ],
        explicit_fields: None,
        text: None,
        vector_column: "v".into(),
        value_columns: vec![Column::new("note", CqlType::Text, ColumnKind::Regular)],
        local_partition: local.iter().map(|it| it.to_string()).collect(),
        filtering: vec!["note".into()],
        options: IndexOptions { build_beam: 8, ..IndexOptions::new(dimensions) },
    }
}

#[test]
fn stores_of_every_shape_count_their_resident_memory_and_give_it_back() {
    allocator::return_large_blocks();
    let mut random = StdRng::seed_from_u64(1);
    for (local, rows, per_tenant, dimensions) in [
        (&["tenant"][..], 10_000, 1, 4),
        (&["tenant"], 20_000, 5, 32),
        (&["tenant"], 20_000, 100, 128),
        (&["tenant"], 2080, 260, 1536),
        (&["tenant"], 12_000, 600, 64),
        (&[], 20_000, 5, 64),
    ] {
        let before = resident_bytes();
        let store = Store::new(&definition(dimensions, local), Backend::Native).unwrap();
        let first: Vec<f32> = (0..dimensions).map(|_| random.random_range(-1.0..1.0)).collect();
        for row in 0..rows {
            let wires = [row / per_tenant, row].map(u32::to_be_bytes);
            let mut vector: Arc<[f32]> = first[..].into();
            Arc::make_mut(&mut vector)[..4].fill_with(|| random.random_range(-9.0..9.0));
            let put =
                Put { values: vec![Some([b'x'; 30][..].into())], vector: Some(vector.into()) };
            let key = PrimaryKey::new(wires.iter().map(|wire| &wire[..]));
            store.apply(Edit { row: RowId(row), key, put: Some(put) }).unwrap();
        }
        let (counted, resident) = (store.memory_bytes(), resident_bytes() - before);
        let shape = format!("{local:?}, {per_tenant} rows each of {dimensions} dimensions");
        println!("{shape}: {counted} counted, {resident} resident");
        assert!(
            counted.abs_diff(resident) < resident * 15 / 100,
            "{shape}: {counted} for {resident}"
        );

        for row in (0..rows).filter(|row| row % 100 != 99) {
            store.apply(Edit { row: RowId(row), key: PrimaryKey::default(), put: None }).unwrap();
        }
        while store.needs_upkeep() {
            store.tend(usize::MAX).unwrap();
        }
        let left = resident_bytes().saturating_sub(before);
        println!("{left} are left");
        assert!(left < resident / 2, "{shape}: {left} of {resident} are left");
    }
}
