//! What following a log of many streams costs the database, and when a first scan may begin.

use std::time::Duration;

use tokio::time::{Instant, sleep};

use super::table::Mutation;
use super::world::World;

async fn serving(streams: u32, budget: u32) -> World {
    let mut world = World::new(3);
    world.config.defaults.poll_budget = budget;
    world.config.backlog_limit = 1 << 30;
    world.db.state().log.open_set(streams, world.clock.wall());
    sleep(Duration::from_secs(100)).await;
    world.create_index("plain");
    world.put_in(0, 0);
    world.start();
    world.check("plain").await;
    world
}

impl World {
    fn put_in(&self, partition: i32, row: i32) {
        let cells = vec![("v", Some(partition + row + 1))];
        let write = Mutation::Write { key: (partition, Some(row)), cells, ttl: None };
        self.write(write, self.clock.wall(), &[Duration::ZERO]);
    }
}

#[test]
fn a_trickle_of_writes_costs_no_more_than_the_budget_and_none_is_missed() {
    for (streams, budget) in [(1024, 10_000), (256, 250)] {
        World::run(async {
            let world = serving(streams, budget).await;
            let (began, before) = (Instant::now(), world.db.state().counts.stream_reads);
            for partition in 1..=400 {
                world.put_in(partition, 0);
                sleep(Duration::from_millis(50)).await;
            }
            let reads = world.db.state().counts.stream_reads - before;
            let share = reads as f64 / began.elapsed().as_secs_f64() / f64::from(budget);
            assert!((0.7..1.05).contains(&share), "{share} of a budget of {budget}");
            sleep(Duration::from_secs(3)).await;
            assert_eq!(world.index("plain").unwrap().status().count, 401);
        });
    }
}

#[test]
fn a_fresh_search_reads_every_stream_whatever_the_budget() {
    World::run(async {
        let world = serving(1024, 250).await;
        let index = world.index("plain").unwrap();
        for partition in 1..=20 {
            world.put_in(partition, 0);
            let began = Instant::now();
            index.catch_up().await.unwrap();
            assert_eq!(index.searcher().unwrap().store().count(), 1 + partition as usize);
            assert!(
                began.elapsed() < Duration::from_secs(2),
                "a round within the budget takes 4 s"
            );
        }
    });
}

#[test]
fn catching_up_reads_each_row_of_the_log_about_once() {
    const ROWS: i32 = 12_000;
    World::run(async {
        let world = serving(64, 10_000).await;
        world.db.state().failure_rate = 1.0;
        for partition in 0..ROWS {
            world.put_in(partition % 1000, partition / 1000);
            if partition % 1000 == 0 {
                sleep(Duration::from_secs(1)).await;
            }
        }
        sleep(Duration::from_secs(1)).await;
        let before = world.db.state().counts.log_rows;
        world.db.state().failure_rate = 0.0;
        while world.index("plain").unwrap().status().count < ROWS as u64 {
            sleep(Duration::from_millis(100)).await;
        }
        let times = (world.db.state().counts.log_rows - before) as f64 / f64::from(ROWS);
        assert!((0.9..1.3).contains(&times), "each row was read {times} times");
    });
}

#[test]
fn a_first_scan_waits_for_a_node_that_does_not_log_yet_but_not_for_ever() {
    World::run(async {
        let mut world = World::new(3);
        world.db.state().disagrees = true;
        world.create_index("plain");
        world.start();
        sleep(Duration::from_secs(10)).await;
        let problem = world.index("plain").unwrap().status().problem.unwrap();
        assert!(problem.contains("do not agree on the schema"), "{problem}");
        let unlogged =
            Mutation::Write { key: (1, Some(0)), cells: vec![("v", Some(1))], ttl: None };
        world.write(unlogged, world.clock.wall(), &[]);
        world.db.state().disagrees = false;
        assert_eq!(world.check("plain").await, 1);

        world.db.state().disagrees = true;
        world.create_index("cosine");
        assert_eq!(world.check("cosine").await, 1);
    });
}
