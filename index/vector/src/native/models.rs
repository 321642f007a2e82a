//! Every outcome that the memory model allows, for what is read without a lock. x86 orders loads and
//! stores more strictly than that, so no other test there can see a missing fence.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use loom::thread;
use pilotfish_model::IndexOptions;

use super::chunks::Chunks;
use super::layers::Layers;
use super::vectors::Vectors;
use crate::Kernels;
use crate::format::VectorFormat;
use crate::kernels::Word;
use crate::node::Node;

/// It has no row in the first chunk.
const NEWCOMER: Node = Node(9);

/// Runs `one` and `other` at once, on what `start` makes.
fn race<T: Send + Sync + 'static>(start: fn() -> Box<T>, one: fn(&T), other: fn(&T)) {
    // loom misses some races with a thread that loads a word before it stores there, so each goes first.
    for (one, other) in [(one, other), (other, one)] {
        loom::model(move || {
            let shared = Arc::<T>::from(start());
            let theirs = shared.clone();
            let thread = thread::spawn(move || one(&theirs));
            other(&shared);
            thread.join().unwrap();
        });
    }
}

/// A row of two words, and a third that stands for its code.
struct Point(Vectors, Word);

impl Point {
    fn holding_ones() -> Box<Self> {
        let format = VectorFormat::new(&IndexOptions::new(1), Kernels::PORTABLE);
        let point = Box::new(Self(Vectors::new(&format), Word::new(0)));
        point.0.rows.reserve(1).unwrap();
        point.write(1);
        point
    }

    fn write(&self, value: u32) {
        let row = [value; 2].map(Word::new);
        self.0.write(Node(1), Some(&row), || self.1.store(value, Relaxed));
    }

    fn read(&self) -> Option<[u32; 3]> {
        self.0.read(Node(1), |row| [&row[0], &row[1], &self.1].map(|word| word.load(Relaxed)))
    }
}

#[test]
fn a_vector_that_is_replaced_is_read_whole_with_its_own_code() {
    race(
        Point::holding_ones,
        |point| point.write(2),
        |point| assert!(matches!(point.read(), Some([1, 1, 1] | [2, 2, 2]))),
    );
}

#[test]
fn a_vector_that_is_erased_is_read_whole_or_not_at_all() {
    race(
        Point::holding_ones,
        |point| point.0.write(Node(1), None, || point.1.store(0, Relaxed)),
        |point| assert!(matches!(point.read(), Some([1, 1, 1]) | None)),
    );
}

#[test]
fn a_chunk_that_two_threads_reserve_is_made_once_and_is_zero_to_both() {
    fn count_up(chunks: &Chunks) {
        chunks.reserve(NEWCOMER.row()).unwrap();
        assert!(chunks.row(NEWCOMER.row())[0].fetch_add(1, Relaxed) < 2);
        assert!(chunks.row(NEWCOMER.row())[0].load(Relaxed) > 0);
    }
    race(|| Box::new(Chunks::new(1)), count_up, count_up);
}

fn linked_to(nodes: &[u32]) -> Box<(Layers, Chunks)> {
    let graph = Box::new((Layers::new(2), Chunks::new(1)));
    graph.0.reserve(Node(1)).unwrap();
    nodes.iter().for_each(|node| assert!(graph.0.lock(0, Node(1)).add(Node(*node))));
    graph
}

#[test]
fn whoever_finds_a_link_finds_the_rows_of_its_node() {
    race(
        || linked_to(&[]),
        |(layers, rows)| {
            rows.reserve(NEWCOMER.row()).unwrap();
            rows.row(NEWCOMER.row())[0].store(7, Relaxed);
            layers.lock(0, Node(1)).add(NEWCOMER);
        },
        |(layers, rows)| {
            for node in layers.links(0, Node(1)) {
                assert_eq!(rows.row(node.row())[0].load(Relaxed), 7);
            }
        },
    );
}

#[test]
fn a_link_that_stays_is_found_while_those_around_it_change() {
    race(
        || linked_to(&[2, 3, 4]),
        |(layers, _)| {
            let locked = layers.lock(0, Node(1));
            locked.retain(|link| link == Node(3));
            locked.add(Node(5));
        },
        |(layers, _)| assert_eq!(layers.links(0, Node(1)).filter(|it| it.0 == 3).count(), 1),
    );
}
