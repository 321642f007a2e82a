//! What the indexes of one table share, and what they do not.

use std::sync::Arc;
use std::time::Duration;

use tempfile::TempDir;
use tokio::time::{Instant, sleep};

use super::table::{Mutation, ROWS_PER_PARTITION, vector};
use super::world::{MEMORY_LIMIT, VALUES, World, is_distance, search};
use crate::status::IndexState;

pub(super) const ROWS: i32 = 400;

/// A table of [`ROWS`] rows with these indexes, all serving.
pub(super) async fn serving(names: &[&str]) -> World {
    serving_with_backlog(names, 1 << 20).await
}

async fn serving_with_backlog(names: &[&str], bytes: usize) -> World {
    let mut world = World::new(7);
    world.config.backlog_limit = bytes;
    (0..ROWS).for_each(|row| world.put(row, row + 1, None));
    sleep(Duration::from_secs(100)).await;
    names.iter().for_each(|name| world.create_index(name));
    world.start();
    for name in names {
        world.check(name).await;
    }
    world
}

pub(super) fn key(row: i32) -> (i32, Option<i32>) {
    (row / ROWS_PER_PARTITION, Some(row % ROWS_PER_PARTITION))
}

impl World {
    pub(super) fn put(&self, row: i32, number: i32, ttl: Option<u32>) {
        let cells = [("v", number), ("w", number), ("f", number % VALUES), ("g", row % VALUES)];
        let write = Mutation::Write {
            key: key(row),
            cells: cells.map(|(it, value)| (it, Some(value))).into(),
            ttl,
        };
        self.write(write, self.clock.wall(), &[Duration::ZERO]);
    }

    /// Writes twenty rows at a time for about `time`. After each batch a fresh search of this index
    /// must show it, and the index must not be behind. The first row is left alone: with every row
    /// changed, a restart could not rule out a TRUNCATE, and would rightly scan the table.
    async fn stays_current(&self, name: &str, time: Duration) {
        let (index, began) = (self.index(name).unwrap(), Instant::now());
        for batch in (1..).take_while(|_| began.elapsed() < time) {
            let rows = (0..20).map(|row| 1 + (batch * 20 + row) % (ROWS - 1));
            rows.clone().for_each(|row| self.put(row, batch, None));
            index.catch_up().await.unwrap();
            let searcher = index.searcher().unwrap();
            let found = search(&searcher, vec![]);
            assert!(rows.into_iter().all(|row| is_distance(
                &searcher,
                found[&key(row)],
                vector(batch)
            )));
            assert!(!index.status().behind && index.status().problem.is_none());
            sleep(Duration::from_millis(50)).await;
        }
    }

    fn scanned(&self, column: &str) -> u64 {
        self.db.state().counts.scanned.get(column).copied().unwrap_or_default()
    }
}

#[test]
fn three_indexes_read_the_log_and_the_table_as_often_as_one() {
    let cost = |names: &'static [&str]| {
        World::run(async {
            let world = serving(names).await;
            let before = world.db.state().counts.log_pages;
            for row in 0..1000 {
                world.put(row % ROWS, row + 1, None);
                sleep(Duration::from_millis(10)).await;
            }
            let log_pages = world.db.state().counts.log_pages - before;
            (log_pages, world.scanned("v"))
        })
    };
    let ((one, _), (three, scanned)) = (cost(&["plain"]), cost(&["plain", "per_f", "other"]));
    assert!(three * 100 <= one * 130, "{three} pages of the log against {one}");
    assert_eq!(scanned, ROWS as u64);
}

#[test]
fn an_index_that_only_adds_filter_columns_scans_those_and_rebuilds_no_graph() {
    World::run(async {
        let mut world = serving(&["plain"]).await;
        world.stop(true).await;
        world.config.defaults.scan_rate = Some(50);
        world.start();
        world.check("plain").await;
        world.create_index("by_f");
        world.stays_current("plain", Duration::from_secs(4)).await;
        assert_eq!(world.index("by_f").unwrap().status().state, IndexState::Bootstrapping);
        world.check("by_f").await;

        let [plain, by_f] =
            ["plain", "by_f"].map(|it| world.index(it).unwrap().searcher().unwrap());
        assert!(Arc::ptr_eq(plain.store(), by_f.store()));
        assert_eq!((world.scanned("v"), world.scanned("f")), (ROWS as u64, ROWS as u64));
    });
}

#[test]
fn the_index_that_is_left_keeps_a_shared_graph_and_its_snapshot() {
    World::run(async {
        let mut world = serving(&["by_f", "by_g_s"]).await;
        sleep(Duration::from_secs(1)).await;
        world.drop_index("by_f");
        world.stays_current("by_g_s", Duration::from_secs(2)).await;
        world.stop(false).await;
        world.start();
        world.check("by_g_s").await;
        assert_eq!(world.scanned("g"), ROWS as u64);
    });
}

#[test]
fn a_slow_index_falls_behind_alone_and_catches_up() {
    World::run(async {
        let world = serving_with_backlog(&["plain", "other"], 5000).await;
        world.workers.troubles.lock().slow = Some(("w", Duration::from_secs(5)));
        world.stays_current("plain", Duration::from_secs(10)).await;
        assert!(world.index("other").unwrap().status().behind);
        world.workers.troubles.lock().slow = None;
        world.check("other").await;
        assert!(!world.index("other").unwrap().status().behind);
    });
}

#[test]
fn a_failed_index_serves_on_alone_and_is_built_again() {
    World::run(async {
        let world = serving(&["plain", "other"]).await;
        world.workers.troubles.lock().failing = Some("w");
        world.stays_current("plain", Duration::from_secs(10)).await;
        let status = world.index("other").unwrap().status();
        assert!(status.behind && status.restarts > 0 && status.count == ROWS as u64, "{status:?}");
        world.workers.troubles.lock().failing = None;
        world.check("other").await;
    });
}

#[test]
fn an_oversized_index_is_given_up_and_puts_no_other_behind() {
    World::run(async {
        let world = serving(&["plain"]).await;
        sleep(Duration::from_secs(1)).await;
        let (used, mut hog) = (MEMORY_LIMIT - world.budget.room(), world.budget.share());
        // All the room is headroom. The names of the log's entries take some of it too.
        hog.set_used(MEMORY_LIMIT - used - MEMORY_LIMIT / 1000);
        world.create_index("other");
        for row in ROWS..ROWS + 40 {
            world.put(row, row, None);
            world.stays_current("plain", Duration::from_millis(100)).await;
        }
        let problem = world.index("other").unwrap().status().problem.unwrap();
        assert!(problem.contains("needs about"), "{problem}");
        drop(hog);
        world.check("other").await;
    });
}

#[test]
fn filter_columns_that_do_not_fit_are_given_up_alone() {
    World::run(async {
        let world = serving(&["plain"]).await;
        let mut hog = world.budget.share();
        hog.set_used(world.budget.room() - MEMORY_LIMIT / 100);
        world.create_index("by_f");
        world.stays_current("plain", Duration::from_secs(5)).await;
        let problem = world.index("by_f").unwrap().status().problem.unwrap();
        assert!(problem.contains("filter columns do not fit"), "{problem}");
        drop(hog);
        world.check("by_f").await;
    });
}

#[test]
fn an_index_that_cannot_rule_out_a_truncation_is_scanned_alone() {
    World::run(async {
        let mut world = serving(&["plain", "other"]).await;
        for row in 0..ROWS {
            let write = Mutation::Write { key: key(row), cells: vec![("w", None)], ttl: None };
            world.write(write, world.clock.wall(), &[Duration::ZERO]);
        }
        // Rows that the log has only just changed would be no witnesses for either index.
        sleep(Duration::from_secs(100)).await;
        world.stop(true).await;
        world.start();
        for name in ["other", "plain"] {
            world.check(name).await;
        }
        assert_eq!((world.scanned("v"), world.scanned("w")), (ROWS as u64, 2 * ROWS as u64));
    });
}

#[test]
fn a_truncation_is_noticed_though_every_witness_is_written_again_at_once() {
    for logged_after in (0..=600).step_by(50).map(Duration::from_millis) {
        World::run(async {
            let mut world = World::new(7);
            world.create_index("plain");
            world.put(0, 1, None);
            world.start();
            sleep(Duration::from_secs(100)).await;
            let put = |row, number, delay| {
                let cells = vec![("v", Some(number))];
                let write = Mutation::Write { key: key(row), cells, ttl: None };
                world.write(write, world.clock.wall(), &[delay]);
            };
            put(1, 2, Duration::from_millis(900));
            world.db.state().announce("TRUNCATE");
            world.db.state().table.truncate();
            put(0, 3, logged_after);
            sleep(Duration::from_secs(20)).await;
            assert_eq!(world.check("plain").await, 1);
        });
    }
}

#[test]
fn catching_up_holds_from_when_it_began_until_rows_vanish() {
    World::run(async {
        let world = serving(&["plain"]).await;
        let index = world.index("plain").unwrap();
        let began = Instant::now();
        index.catch_up().await.unwrap();
        sleep(Duration::from_secs(5)).await;
        assert!(!index.has_caught_up_within(began.elapsed()));
        assert!(index.has_caught_up_within(began.elapsed() + Duration::from_millis(1)));

        world.db.state().table.truncate();
        sleep(Duration::from_secs(20)).await;
        assert!(!index.has_caught_up_within(Duration::MAX));
    });
}

#[test]
fn an_index_whose_column_the_log_lacks_fails_alone() {
    World::run(async {
        let mut world = serving(&["plain"]).await;
        world.db.state().unlogged_column = Some("f");
        ["by_f", "other"].into_iter().for_each(|name| world.create_index(name));
        world.stays_current("plain", Duration::from_secs(5)).await;
        assert!(
            world.index("other").unwrap().status().problem.unwrap().contains("undefined column")
        );
        for is_clean in [true, false] {
            world.stop(is_clean).await;
            if !is_clean {
                world.folder = TempDir::new().unwrap();
            }
            world.start();
            world.check("plain").await;
        }
        world.db.state().unlogged_column = None;
        world.check("by_f").await;
    });
}

#[test]
fn writes_and_expiry_go_on_while_a_snapshot_is_written_and_a_restart_from_it_is_right() {
    World::run(async {
        let mut world = serving(&["by_f"]).await;
        let is_saving = |world: &World| {
            let mut files = std::fs::read_dir(world.folder.path()).unwrap();
            files.any(|file| file.unwrap().file_name().to_string_lossy().contains("unfinished"))
        };
        sleep(Duration::from_secs(1)).await;
        world.workers.troubles.lock().disk = Duration::from_secs(30);
        world.put(0, 1, None);
        while !is_saving(&world) {
            sleep(Duration::from_millis(100)).await;
        }
        world.put(ROWS, 1, Some(1));
        world.stays_current("by_f", Duration::from_secs(1)).await;
        world.check("by_f").await;
        assert!(is_saving(&world));

        world.workers.troubles.lock().disk = Duration::ZERO;
        while is_saving(&world) {
            sleep(Duration::from_millis(100)).await;
        }
        world.stop(false).await;
        world.start();
        world.check("by_f").await;
        assert_eq!(world.scanned("v"), ROWS as u64);
    });
}

#[test]
fn a_sai_index_is_adopted_while_its_host_serves_and_comes_back_from_the_snapshot() {
    World::run(async {
        let mut world = serving(&["plain"]).await;
        let filters_on_g = |world: &World| {
            world.index("plain").unwrap().searcher().unwrap().definition().position("g").is_some()
        };
        world.stop(true).await;
        world.config.defaults.scan_rate = Some(50);
        world.start();
        world.check("plain").await;
        world.create_index("sai_g");
        world.stays_current("plain", Duration::from_secs(4)).await;
        assert!(!filters_on_g(&world));
        world.check("plain").await;

        world.stop(true).await;
        world.start();
        world.check("plain").await;
        assert_eq!((world.scanned("v"), world.scanned("g")), (ROWS as u64, ROWS as u64));

        world.drop_index("sai_g");
        world.stays_current("plain", Duration::from_secs(3)).await;
        assert!(!filters_on_g(&world));
    });
}

#[test]
fn a_column_that_was_unlogged_for_a_moment_is_read_again() {
    for (index, is_running) in [("sai_g", true), ("sai_g", false), ("by_g_s", true)] {
        World::run(async {
            let mut world = serving(&["plain"]).await;
            let searched = if index == "sai_g" { "plain" } else { index };
            world.create_index(index);
            world.check(searched).await;
            if !is_running {
                world.stop(true).await;
            }
            world.drop_index(index);
            let write = Mutation::Write { key: key(0), cells: vec![("g", Some(2))], ttl: None };
            world.write(write, world.clock.wall(), &[Duration::ZERO]);
            world.create_index(index);
            if !is_running {
                world.start();
            }
            sleep(Duration::from_secs(5)).await;
            assert_eq!(world.check(searched).await, 2 * ROWS as usize);
        });
    }
}

#[test]
fn a_sai_index_that_does_not_fit_leaves_its_host_serving() {
    World::run(async {
        let world = serving(&["plain"]).await;
        let (index, mut hog) = (world.index("plain").unwrap(), world.budget.share());
        hog.set_used(world.budget.room() - MEMORY_LIMIT / 100);
        world.create_index("sai_t");
        sleep(Duration::from_secs(5)).await;
        index.catch_up().await.unwrap();
        assert!(index.status().problem.unwrap().contains("column t does not fit"));
        drop(hog);
        world.check("plain").await;
        assert_eq!(index.status().problem, None);
    });
}

#[test]
fn a_collection_costs_a_read_only_when_it_is_written_in_part() {
    World::run(async {
        let world = serving(&["by_t"]).await;
        let reads_for = async |cells: &[_], ttl| {
            sleep(Duration::from_secs(10)).await;
            let before = world.db.state().counts.rows_by_key;
            for row in 0..ROWS {
                let write = Mutation::Write { key: key(row), cells: cells.to_vec(), ttl };
                world.write(write, world.clock.wall(), &[Duration::ZERO]);
            }
            world.check("by_t").await;
            // The watchdog reads a row now and then.
            (world.db.state().counts.rows_by_key - before) / ROWS as u64
        };
        assert_eq!(reads_for(&[("t0", Some(0)), ("t", None)], None).await, 0);
        assert_eq!(reads_for(&[("t1", Some(1)), ("t", None)], Some(1000)).await, 0);
        assert!(reads_for(&[("t2", Some(2))], None).await > 0);
        assert_eq!(reads_for(&[("t", None)], None).await, 0);
    });
}
