//! Random histories of writes, schema changes, faults and kills. After each stretch of one, every
//! index must equal the table.

use std::panic::catch_unwind;
use std::time::Duration;

use pilotfish_model::Timestamp;
use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rand::{Rng, SeedableRng};
use rayon::prelude::*;
use tokio::time::sleep;

use super::table::{COLUMNS, ELEMENTS, Mutation, ROWS_PER_PARTITION, vector};
use super::workers::Troubles;
use super::world::{INDEXES, MEMORY_LIMIT, VALUES, World, is_distance, search};
use crate::memory::Share;

const HISTORIES: u64 = 12;
const STRETCHES: usize = 4;
const OPERATIONS_PER_STRETCH: usize = 250;

/// Long enough for the watchdog to notice a TRUNCATE, and for a sweep to find late writes. After a
/// slow sweep the next may rest for the whole late horizon.
const QUIET: Duration = Duration::from_secs(75);

/// What a history did.
#[derive(Debug, Default, PartialEq)]
struct Totals {
    operations: usize,
    kills: usize,
    rows_compared: usize,
    writes_read_back: usize,
    /// A hash of the time of every read.
    trace: u64,
}

struct History {
    world: World,
    random: StdRng,
    partitions: i32,
    /// Some writes are stamped beyond the late horizon or never logged, and reconciliation runs.
    has_unlogged_writes: bool,
    /// The row and the timestamp of the last write, if the next may contest it.
    last: Option<((i32, i32), Timestamp)>,
    /// Takes all the memory that is free.
    hog: Option<Share>,
    totals: Totals,
}

impl History {
    async fn run(seed: u64) -> Totals {
        let (mut world, mut random) = (World::new(seed), StdRng::seed_from_u64(seed));
        let has_unlogged_writes = seed % 4 == 3;
        world.db.state().allows_reconciliation = has_unlogged_writes;
        world.config.defaults.reconcile_interval = Duration::from_secs(5);
        // Few enough reads that streams are polled in turn, once there are many.
        if seed % 3 == 1 {
            world.config.defaults.poll_budget = 100;
        }
        let partitions = *[2, 12, 12, 70].choose(&mut random).unwrap();
        let totals = Totals::default();
        let mut history =
            Self { world, random, partitions, has_unlogged_writes, last: None, hog: None, totals };
        (0..8 * partitions).for_each(|_| history.write());
        (0..4).for_each(|_| history.change_schema());
        history.world.start();
        for _ in 0..STRETCHES {
            for _ in 0..OPERATIONS_PER_STRETCH {
                history.operate().await;
            }
            history.heal();
            sleep(QUIET).await;
            for name in history.world.index_names(false) {
                history.totals.rows_compared += history.world.check(name).await;
            }
        }
        history.world.stop(true).await;
        Totals { trace: history.world.db.trace(), ..history.totals }
    }

    async fn operate(&mut self) {
        self.totals.operations += 1;
        match self.random.random_range(0..1000) {
            0..6 => self.restart().await,
            6..16 => self.change_schema(),
            16..18 => {
                let mut state = self.world.db.state();
                state.announce("TRUNCATE");
                state.table.truncate();
            }
            18..21 => {
                let mut state = self.world.db.state();
                state.announce("new streams");
                state.log.open_set(
                    *[1, 4, 16, 120].choose(&mut self.random).unwrap(),
                    self.world.clock.wall(),
                );
            }
            21..33 => self.make_trouble(),
            33..43 => self.heal(),
            43..63 => self.read_own_write().await,
            63..70 => sleep(Duration::from_millis(self.random.random_range(0..8000))).await,
            70..400 => sleep(Duration::from_millis(self.random.random_range(0..60))).await,
            400..404 => (0..80).for_each(|_| self.write()),
            _ => self.write(),
        }
    }

    async fn restart(&mut self) {
        let is_clean = self.random.random_bool(0.2);
        self.totals.kills += usize::from(!is_clean);
        self.world.stop(is_clean).await;
        let files = std::fs::read_dir(self.world.folder.path()).unwrap();
        let mut files: Vec<_> = files.map(|file| file.unwrap().path()).collect();
        files.sort();
        let lost = *[0.0, 0.0, 0.5, 1.0].choose(&mut self.random).unwrap();
        for file in files.iter().filter(|file| file.extension().is_some_and(|it| it == "snapshot"))
        {
            if self.random.random_bool(lost) {
                std::fs::remove_file(file).unwrap();
            }
        }
        for _ in 0..self.random.random_range(0..10) {
            self.write();
            sleep(Duration::from_millis(self.random.random_range(0..500))).await;
        }
        self.world.start();
    }

    fn change_schema(&mut self) {
        let (name, ..) = INDEXES.choose(&mut self.random).unwrap();
        let exists = self.world.db.state().indexes.contains_key(name);
        if exists {
            self.world.drop_index(name);
            self.write();
        }
        if !exists || self.random.random_bool(0.3) {
            self.world.create_index(name);
        }
    }

    fn make_trouble(&mut self) {
        let (random, mut troubles) = (&mut self.random, self.world.workers.troubles.lock());
        let column = COLUMNS[random.random_range(0..3)];
        match random.random_range(0..8) {
            0 | 1 => self.world.db.state().failure_rate = 0.2,
            2 => self.world.db.state().failure_rate = 1.0,
            3 | 4 => troubles.slow = Some((column, Duration::from_millis(400))),
            5 => troubles.failing = Some(column),
            6 => troubles.disk = Duration::from_millis(300),
            _ => self.hog.insert(self.world.budget.share()).set_used(MEMORY_LIMIT),
        }
    }

    fn heal(&mut self) {
        self.world.db.state().failure_rate = 0.0;
        *self.world.workers.troubles.lock() = Troubles::default();
        self.hog = None;
    }

    fn write(&mut self) {
        // Most writes are overwritten before they are compared. So the order of two is seldom seen
        // to matter, unless many contest the one before.
        let now = self.world.clock.wall();
        let is_contested = self.random.random_bool(0.3);
        let rival =
            self.last.take().filter(|(_, at)| is_contested && now.since(*at).as_secs() < 50);
        let row = rival.map_or_else(|| self.row(), |(row, _)| row);
        let (mutation, random) = (self.mutation(row, rival.is_some()), &mut self.random);
        let second = Timestamp(now.0 / 1_000_000 * 1_000_000);
        // Whole seconds make ties. Only a read of its value can settle one, and no read shows which
        // of two TTLs won, so unlogged writes and those with a TTL get timestamps of their own.
        let needs_own =
            self.has_unlogged_writes || matches!(mutation, Mutation::Write { ttl: Some(_), .. });
        let unique = Duration::from_micros(self.world.clock.moment().0 % 997 + 1);
        let base = if needs_own { now + unique } else { second };
        let at = match random.random_range(0..20) {
            0..14 => now + unique,
            14..16 => base - Duration::from_secs(random.random_range(0..3)),
            16..18 => base + Duration::from_secs(random.random_range(0..4)),
            18 if self.has_unlogged_writes => {
                base - Duration::from_secs(random.random_range(0..300))
            }
            _ => base - Duration::from_secs(random.random_range(0..50)),
        };
        let contest = |(_, at)| at - Duration::from_micros(random.random_range(0..2));
        let at = rival.filter(|_| !needs_own).map_or(at, contest);
        // A scan shows no deletes. So if one from before the log is stamped ahead, only
        // reconciliation finds which later writes it hides.
        let may_be_ahead = self.has_unlogged_writes || !self.world.index_names(false).is_empty();
        let at = if may_be_ahead { at } else { at.min(now + unique) };
        self.last = (!needs_own).then_some((row, at));
        let mut late = || Duration::from_millis(random.random_range(0..900));
        let delays = [vec![late()], vec![Duration::ZERO, late()], vec![], vec![Duration::ZERO]];
        let choice = match random.random_range(0..20) {
            2 if !self.has_unlogged_writes => 3,
            choice => choice.min(3),
        };
        self.world.write(mutation, at, &delays[choice]);
    }

    fn row(&mut self) -> (i32, i32) {
        let random = &mut self.random;
        (random.random_range(0..self.partitions), random.random_range(0..ROWS_PER_PARTITION))
    }

    fn mutation(&mut self, (p, c): (i32, i32), is_rival: bool) -> Mutation {
        let random = &mut self.random;
        let ttl = random.random_bool(0.08).then(|| random.random_range(1..90));
        let (key, columns) = match random.random_range(0..if is_rival { 30 } else { 100 }) {
            0 => return Mutation::DeletePartition(p),
            1..3 => {
                return Mutation::DeleteRange(p, c..random.random_range(c..=ROWS_PER_PARTITION));
            }
            3..10 => return Mutation::DeleteRow(p, c),
            10..18 => ((p, None), &COLUMNS[8..]),
            _ => ((p, Some(c)), &COLUMNS[..5]),
        };
        let mut cells = Vec::new();
        for &column in columns {
            let value = match (random.random_range(0..20), column) {
                (0..5, _) => continue,
                (5, _) => None,
                (6, "v" | "w") => Some(random.random_range(-1..=0)),
                (_, "v" | "w" | "x") => Some(random.random_range(1..3000)),
                _ => Some(random.random_range(0..VALUES)),
            };
            cells.push((column, value));
        }
        if key.1.is_some() && random.random_bool(0.6) {
            let overwrites = random.random_bool(0.4);
            for (number, element) in (0..).zip(ELEMENTS) {
                match random.random_range(0..6) {
                    0..2 => cells.push((element, Some(number))),
                    2 if !overwrites => cells.push((element, None)),
                    _ => {}
                }
            }
            cells.extend(overwrites.then_some(("t", None)));
        }
        Mutation::Write { key, cells, ttl }
    }

    /// Whatever else is going wrong, a fresh search that succeeds must show the write before it.
    async fn read_own_write(&mut self) {
        let (name, ..) = INDEXES.choose(&mut self.random).unwrap();
        let Some(index) = self.world.index(name) else { return };
        let key = (self.random.random_range(0..self.partitions), Some(0));
        let (number, now) = (self.random.random_range(1..3000), self.world.clock.wall());
        let cells =
            vec![("v", Some(number)), ("w", Some(number)), ("x", Some(number)), ("f", Some(0))];
        let at = now + Duration::from_micros(999);
        self.world.write(Mutation::Write { key, cells, ttl: None }, at, &[Duration::ZERO]);
        let has_won = |column| {
            self.world.db.state().table.cell(key, column, now).is_some_and(|it| it.written == at)
        };
        if ["v", "w", "x", "f"].into_iter().all(has_won) && index.catch_up().await.is_ok() {
            let searcher = index.searcher().unwrap();
            let found = search(&searcher, vec![]).remove(&key);
            assert!(
                found.is_some_and(|it| is_distance(&searcher, it, vector(number))),
                "{name} has {found:?} for {key:?}, just written"
            );
            self.totals.writes_read_back += 1;
        }
    }
}

fn setting(name: &str) -> Option<u64> {
    std::env::var(name).ok().map(|text| text.parse().expect("a whole number"))
}

#[test]
fn after_any_history_every_index_equals_the_table() {
    let first = setting("SIMULATION_SEED");
    let count = setting("SIMULATION_HISTORIES").unwrap_or(first.map_or(HISTORIES, |_| 1));
    if count == 1 {
        _ = tracing_subscriber::fmt().without_time().with_test_writer().try_init();
    }
    let first = first.unwrap_or(0);
    let run = |seed| catch_unwind(|| World::run(History::run(seed))).map_err(|_| seed);
    let outcomes: Vec<_> = (first..first + count).into_par_iter().map(run).collect();
    let failed: Vec<_> = outcomes.iter().filter_map(|outcome| outcome.as_ref().err()).collect();
    assert!(failed.is_empty(), "replay one of these with SIMULATION_SEED: {failed:?}");

    let sum = |of: fn(&Totals) -> usize| outcomes.iter().flatten().map(of).sum::<usize>();
    let (kills, compared, read_back) =
        (sum(|it| it.kills), sum(|it| it.rows_compared), sum(|it| it.writes_read_back));
    println!(
        "{} operations, {kills} kills, {compared} rows compared, {read_back} writes read back",
        sum(|it| it.operations)
    );
    assert!(
        count < HISTORIES || kills.min(compared).min(read_back) as u64 > count,
        "too little was tried"
    );
}

#[test]
fn a_history_replays_from_its_seed_down_to_the_time_of_each_read() {
    let [first, again] = [1; 2].map(|seed| World::run(History::run(seed)));
    assert_eq!(first, again);
}
