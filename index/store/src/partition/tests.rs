//! A partition whose vector index can be stopped at the worst moment.

use std::io::{self, Write};
use std::sync::atomic::AtomicBool;
use std::sync::{Barrier, mpsc};
use std::thread;
use std::time::Duration;

use pilotfish_model::{
    Column, ColumnKind, CqlType, Filter, IndexDefinition, IndexName, IndexOptions, Similarity,
    TableName,
};
use pilotfish_vector::Accept;

use super::*;
use crate::condition::Conjunction;
use crate::positions::Positions;

/// Once armed, the next upsert or filtered walk waits here twice: to say so, and to go on.
struct Gate {
    is_armed: AtomicBool,
    barrier: Barrier,
}

impl Gate {
    fn pass(&self) {
        if self.is_armed.swap(false, Ordering::SeqCst) {
            self.barrier.wait();
            self.barrier.wait();
        }
    }
}

struct Gated(Box<dyn VectorIndex>, Arc<Gate>);

/// Stops a walk where the index would go to the disk.
struct SlowDisk<'a>(&'a mut dyn Accept, &'a Gate);

impl Accept for SlowDisk<'_> {
    fn accepts(&mut self, slot: Slot) -> bool {
        self.0.accepts(slot)
    }

    fn release(&mut self) {
        self.0.release();
        self.1.pass();
    }
}

impl VectorIndex for Gated {
    fn upsert(&self, slot: Slot, vector: &[f32]) -> Result<(), IndexError> {
        self.1.pass();
        self.0.upsert(slot, vector)
    }

    fn search(
        &self,
        query: &Query<'_>,
        accept: Option<&mut dyn Accept>,
        results: &mut Vec<Neighbour>,
    ) -> Result<(), IndexError> {
        match accept {
            Some(accept) => self.0.search(query, Some(&mut SlowDisk(accept, &self.1)), results),
            None => self.0.search(query, None, results),
        }
    }

    fn search_among(
        &self,
        query: &Query<'_>,
        slots: &[Slot],
        results: &mut Vec<Neighbour>,
    ) -> Result<(), IndexError> {
        self.0.search_among(query, slots, results)
    }

    fn remove(&self, slot: Slot) -> Result<(), IndexError> {
        self.0.remove(slot)
    }

    fn vector(&self, slot: Slot) -> Option<Vec<f32>> {
        self.0.vector(slot)
    }

    fn holds(&self, slot: Slot, vector: &[f32]) -> bool {
        self.0.holds(slot, vector)
    }

    fn slots(&self) -> Vec<Slot> {
        self.0.slots()
    }

    fn unreachable(&self) -> Vec<Slot> {
        self.0.unreachable()
    }

    fn count(&self) -> usize {
        self.0.count()
    }

    fn memory_bytes(&self) -> usize {
        self.0.memory_bytes()
    }

    fn save(&self, out: &mut dyn Write) -> io::Result<()> {
        self.0.save(out)
    }
}

/// 2,000 rows on shelf 0, each at the distance from the origin that its id gives.
struct Shelves {
    definition: IndexDefinition,
    partition: Partition,
    gate: Arc<Gate>,
}

impl Shelves {
    fn new() -> Self {
        let column = |name: &str, kind| Column::new(name, CqlType::Int, kind);
        let similarity = Similarity::Euclidean;
        let definition = IndexDefinition {
            name: IndexName { keyspace: "shop".into(), index: "ix".into() },
            table: TableName { keyspace: "shop".into(), table: "items".into() },
            table_id: Default::default(),
            version: None,
            key_columns: vec![column("id", ColumnKind::Partition)],
            explicit_fields: None,
            text: None,
            vector_column: "v".into(),
            value_columns: vec![column("shelf", ColumnKind::Regular)],
            local_partition: vec![],
            filtering: vec!["shelf".into()],
            options: IndexOptions {
                similarity,
                connections: 4,
                build_beam: 16,
                search_beam: 8,
                ..IndexOptions::new(1)
            },
        };
        let gate = Arc::new(Gate { is_armed: false.into(), barrier: Barrier::new(2) });
        let vectors = Gated(Backend::Native.create(&definition.options).unwrap(), gate.clone());
        let table = Table::new(&Layout::new(&definition), &[]);
        let partition = Partition::new(Backend::Native, table, Box::new(vectors));
        let shelves = Self { definition, partition, gate };
        (1..=2000).for_each(|id| shelves.put(id, 0, id as f32));
        shelves
    }

    fn put(&self, id: i32, shelf: i32, x: f32) {
        let key = PrimaryKey::new([&id.to_be_bytes()[..]]);
        let row =
            Row::new(&Layout::new(&self.definition), key, &[Some(shelf.to_be_bytes()[..].into())]);
        self.partition.put(Slot(id as u32), &row.unwrap(), Some(&[x].into())).unwrap();
    }

    /// The squared distances of the two rows nearest to the origin whose shelf compares so with 0.
    fn nearest(&self, operator: &str) -> Vec<f32> {
        let filter =
            format!(r#"{{"restrictions": [{{"type": "{operator}", "lhs": "shelf", "rhs": 0}}]}}"#);
        let predicate = serde_json::from_str::<Filter>(&filter).unwrap().bind(&self.definition);
        let conditions = &Conjunction::compile(
            &predicate.unwrap(),
            &Positions::new(&self.definition, &Layout::new(&self.definition)),
        );
        let query = Query { vector: &[0.0], limit: 2, beam: None, exact: false };
        let IndexDefinition { options, key_columns, .. } = &self.definition;
        let (search, mut hits) = (Search { options, key_columns, query, conditions }, vec![]);
        self.partition.search(search, self.partition.plan(search), &mut hits).unwrap();
        hits.iter().map(|hit| hit.distance).collect()
    }

    /// Runs `other` to its end while `stopped` waits at the gate, and gives the results of both.
    fn interleave<S: Send, O: Send>(
        &self,
        stopped: impl FnOnce() -> S + Send,
        other: impl FnOnce() -> O + Send,
    ) -> (S, O) {
        self.gate.is_armed.store(true, Ordering::SeqCst);
        thread::scope(|scope| {
            let (stopped, (done, outcome)) = (scope.spawn(stopped), mpsc::channel());
            self.gate.barrier.wait();
            scope.spawn(move || _ = done.send(other()));
            let outcome = outcome.recv_timeout(Duration::from_secs(30));
            self.gate.barrier.wait();
            (stopped.join().unwrap(), outcome.expect("it waited for the one that is stopped"))
        })
    }
}

#[test]
fn a_search_in_the_middle_of_a_write_never_pairs_the_new_value_with_the_old_vector() {
    let shelves = Shelves::new();
    let search = || ["==", ">", ">="].map(|operator| shelves.nearest(operator));
    let (_, found) = shelves.interleave(|| shelves.put(1, 1, 2.5), search);
    assert_eq!(found, [vec![4.0, 9.0], vec![6.25], vec![4.0, 6.25]]);
}

#[test]
fn a_search_that_waits_for_the_disk_holds_up_no_write_and_no_other_search() {
    let shelves = Shelves::new();
    let write_and_search = || {
        shelves.put(1, 1, 2.5);
        shelves.nearest("==")
    };
    let (slow, quick) = shelves.interleave(|| shelves.nearest(">="), write_and_search);
    assert_eq!((slow, quick), (vec![4.0, 6.25], vec![4.0, 9.0]));
}
