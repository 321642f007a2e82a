//! Heavy use, and parts of a table that cannot be read or held.

use std::time::Duration;

use tokio::time::sleep;

use super::scenarios::{ROWS, key, serving};
use super::table::Mutation;
use super::world::{World, search};

fn found(world: &World, name: &str) -> usize {
    search(&world.index(name).unwrap().searcher().unwrap(), vec![]).len()
}

#[test]
fn edits_that_wait_count_as_lag_and_put_the_index_behind() {
    World::run(async {
        let world = serving(&["plain"]).await;
        world.workers.troubles.lock().slow = Some(("v", Duration::from_secs(8)));
        world.put(0, 7, None);
        sleep(Duration::from_secs(7)).await;
        let status = world.index("plain").unwrap().status();
        assert!(status.behind && status.lag.unwrap() > Duration::from_secs(6), "{status:?}");
        sleep(Duration::from_secs(2)).await;
        assert!(!world.index("plain").unwrap().status().behind);
    });
}

#[test]
fn catching_up_costs_no_more_reads_with_a_ttl_than_without() {
    let reads = |ttl| {
        World::run(async {
            let mut world = serving(&["by_f"]).await;
            world.stop(true).await;
            (1..ROWS).for_each(|row| world.put(row, 7, ttl));
            sleep(Duration::from_secs(30)).await;
            let before = world.db.state().counts.rows_by_key;
            world.start();
            world.check("by_f").await;
            let reads = world.db.state().counts.rows_by_key - before;
            sleep(Duration::from_secs(100)).await;
            world.check("by_f").await;
            reads
        })
    };
    let (without, with) = (reads(None), reads(Some(100)));
    assert!(with <= without + 5, "{with} reads against {without}");
}

#[test]
fn a_partition_that_is_refused_whole_is_read_in_slices() {
    World::run(async {
        let world = serving(&["plain"]).await;
        world.db.state().tombstones = Some((3, 1000..5000));
        world.create_index("other");
        assert!(world.check("other").await >= ROWS as usize);
        let status = world.index("other").unwrap().status();
        assert!(!status.behind && status.problem.is_none(), "{status:?}");
    });
}

#[test]
fn a_partition_that_cannot_be_read_is_named_and_holds_no_other_back() {
    World::run(async {
        let world = serving(&["plain"]).await;
        world.db.state().tombstones = Some((3, 1..2));
        world.create_index("other");
        sleep(Duration::from_secs(60)).await;
        let other = world.index("other").unwrap();
        assert_eq!([found(&world, "plain"), found(&world, "other")], [400, 399]);
        let (is_behind, problem) = (other.status().behind, other.status().problem.unwrap());
        assert!(is_behind && problem.contains("partition 3 with token"), "{problem}");

        // A tie sends the row to be read by key, which is refused too.
        let tie = |number| Mutation::Write {
            key: (3, Some(1)),
            cells: vec![("v", Some(number))],
            ttl: None,
        };
        let now = world.clock.wall();
        [8, 9].into_iter().for_each(|number| world.write(tie(number), now, &[Duration::ZERO]));
        world.put(ROWS, 7, None);
        other.catch_up().await.unwrap();
        assert!(search(&other.searcher().unwrap(), vec![]).contains_key(&key(ROWS)));

        world.db.state().tombstones = None;
        sleep(Duration::from_mins(6)).await;
        for name in ["plain", "other"] {
            world.check(name).await;
        }
        assert!(!other.status().behind && other.status().problem.is_none());
    });
}

#[test]
fn a_graph_that_serves_on_after_a_failure_counts_against_the_limit_until_it_is_replaced() {
    World::run(async {
        let world = serving(&["plain"]).await;
        let held = world.index("plain").unwrap().searcher().unwrap().store().memory_bytes() as u64;
        sleep(Duration::from_secs(1)).await;
        let alone = world.budget.taken();
        world.workers.troubles.lock().failing = Some("v");
        world.put(0, 7, None);
        for _ in 0..50 {
            sleep(Duration::from_millis(200)).await;
            assert!(world.budget.taken() >= held);
        }
        world.workers.troubles.lock().failing = None;
        world.check("plain").await;
        sleep(Duration::from_secs(1)).await;
        assert!(world.budget.taken() < alone + held / 2);
    });
}

#[test]
fn an_index_shows_the_memory_of_all_its_rows_as_soon_as_it_serves() {
    World::run(async {
        let world = serving(&[]).await;
        world.workers.troubles.lock().slow = Some(("v", Duration::from_millis(3)));
        world.create_index("plain");
        let status = loop {
            let index = world.index("plain").filter(|index| index.searcher().is_some());
            match index {
                Some(index) => break index.status(),
                None => sleep(Duration::from_millis(1)).await,
            }
        };
        sleep(Duration::from_secs(2)).await;
        assert_eq!(status.memory_bytes, world.index("plain").unwrap().status().memory_bytes);
    });
}
