//! Random histories, delivered late, shuffled, twice, and mixed with scans and reads.

use std::time::Duration;

use pilotfish_merge::{Need, Subscriber};
use pilotfish_model::{Action, Bound, Change, ColumnId, Observation, Timestamp, Value};
use rand::rngs::StdRng;
use rand::{Rng, SeedableRng};

use crate::cql::{F, S, Table, V, key, number, vector};
use crate::mirror::{INDEX, KEEP_TOMBSTONES, Mirror, expected};

const SEEDS: u64 = 200;

/// Histories that take paths rarely taken.
const RARE_SEEDS: [u64; 2] = [3778, 6455];
const STEPS: usize = 150;

#[derive(Clone, Copy, Default)]
struct Hazards {
    truncation: bool,
    log_without_values: bool,
    /// Some writes never reach the log, and only a last pass without vectors finds them.
    unlogged_writes: bool,
}

#[test]
fn any_history_ends_as_the_table_does() {
    check(Hazards::default());
}

#[test]
fn no_replay_brings_back_truncated_rows() {
    check(Hazards { truncation: true, ..Hazards::default() });
}

#[test]
fn a_log_without_values_ends_as_the_table_does() {
    check(Hazards { log_without_values: true, truncation: true, ..Hazards::default() });
}

#[test]
fn a_pass_over_timestamps_finds_what_the_log_never_showed() {
    check(Hazards { unlogged_writes: true, ..Hazards::default() });
}

fn check(hazards: Hazards) {
    let mut rows_compared = 0;
    for seed in (0..SEEDS).chain(RARE_SEEDS) {
        let mut run = Run::new(seed, hazards);
        (0..STEPS).for_each(|_| run.step());
        run.finish();
        let wanted = expected(&run.table, run.mirror.now());
        assert_eq!(run.mirror.contents(), wanted, "seed {seed}");
        rows_compared += wanted.len() as u64;
    }
    assert!(rows_compared > SEEDS, "the histories leave too few rows to prove anything");
}

struct Run {
    random: StdRng,
    hazards: Hazards,
    table: Table,
    mirror: Mirror,
    undelivered: Vec<Change>,
    delivered: Vec<Change>,
    /// Reads whose answers are on their way.
    reads: Vec<Observation>,
    /// The pass under way: the partitions that it has yet to read, and the rows on their way.
    pass: Option<(Vec<i32>, Vec<Observation>)>,
    /// Whose that pass is, or `None` for a reconciliation.
    owner: Option<Subscriber>,
    writes: i32,
}

impl Run {
    fn new(seed: u64, hazards: Hazards) -> Self {
        let mut run = Self {
            random: StdRng::seed_from_u64(seed),
            hazards,
            table: Table::default(),
            mirror: Mirror::new(),
            undelivered: vec![],
            delivered: vec![],
            reads: vec![],
            pass: None,
            owner: None,
            writes: 0,
        };
        (0..20).for_each(|_| run.write());
        // As at a start: what is already logged is skipped, unless it is recent or stamped ahead.
        let start = run.mirror.now().wall;
        for change in std::mem::take(&mut run.undelivered) {
            if change.at >= start - Duration::from_secs(1) {
                run.mirror.apply(change.clone());
            }
            run.delivered.push(change);
        }
        run.begin_pass();
        run
    }

    fn step(&mut self) {
        match self.random.random_range(0..100) {
            0..30 => self.write(),
            30..55 => self.deliver(),
            55..62 => self.replay(),
            62..75 => self.advance_pass(true),
            75..82 => self.send_reads(),
            82..92 => self.receive_read(),
            92..96 => {
                _ = self.mirror.wait(Duration::from_millis(self.random.random_range(0..3000)))
            }
            96 => _ = self.mirror.wait(KEEP_TOMBSTONES),
            97 if self.pass.is_none() => self.begin_pass(),
            98 if self.hazards.truncation => {
                self.table.truncate();
                (0..self.random.random_range(0..4)).for_each(|_| self.write());
                (0..self.random.random_range(0..4)).for_each(|_| self.deliver());
                let now = self.mirror.now();
                self.mirror.rows.lose_track(now);
                self.begin_pass();
            }
            _ => {}
        }
    }

    fn finish(&mut self) {
        while !self.undelivered.is_empty() || !self.reads.is_empty() || self.pass.is_some() {
            self.deliver();
            self.receive_read();
            self.advance_pass(true);
        }
        self.mirror.settle(&self.table);
        if self.hazards.unlogged_writes {
            self.begin_pass();
            while self.pass.is_some() {
                self.advance_pass(false);
            }
            self.mirror.settle(&self.table);
        }
    }

    fn write(&mut self) {
        let now = self.mirror.now();
        let change = self.random_change(now.wall);
        self.table.write(change.clone(), now);
        if self.hazards.unlogged_writes && self.random.random_bool(0.3) {
            return;
        }
        let hides_values =
            self.hazards.log_without_values && matches!(change.action, Action::Write { .. });
        let action = if hides_values { Action::Touch } else { change.action };
        self.undelivered.push(Change { action, ..change });
    }

    fn deliver(&mut self) {
        if let Some(change) = take_any(&mut self.undelivered, &mut self.random) {
            self.mirror.apply(change.clone());
            self.delivered.push(change);
        }
    }

    fn replay(&mut self) {
        let change = take_any(&mut self.delivered, &mut self.random);
        self.undelivered.extend(change);
    }

    fn send_reads(&mut self) {
        let now = self.mirror.now();
        let due = self.mirror.rows.due_for_reading(now.moment, 3);
        self.reads.extend(due.iter().map(|key| self.table.read(key, now)));
    }

    fn receive_read(&mut self) {
        if let Some(row) = take_any(&mut self.reads, &mut self.random) {
            let now = self.mirror.now();
            self.mirror.rows.observe(row, now);
        }
    }

    fn begin_pass(&mut self) {
        let now = self.mirror.now();
        self.owner =
            matches!(self.mirror.rows.catch_up(INDEX, now), Need::Scan(_)).then_some(INDEX);
        if self.owner.is_none() {
            self.mirror.rows.begin_reconciliation(now).unwrap();
        }
        // The pages of a pass that is given up may still arrive.
        let earlier = self.pass.replace((vec![0, 1], vec![]));
        self.reads.extend(earlier.into_iter().flat_map(|(_, rows)| rows));
    }

    fn advance_pass(&mut self, with_vectors: bool) {
        let now = self.mirror.now();
        let Some((partitions, rows)) = &mut self.pass else { return };
        if let Some(mut row) = take_any(rows, &mut self.random) {
            row.cells[0].1.iter_mut().filter(|_| !with_vectors).for_each(|cell| cell.value = None);
            self.mirror.rows.observe(row, now);
        } else if let Some(partition) = partitions.pop() {
            *rows = self.table.scan(now);
            rows.retain(|row| row.key.prefix(1) == key(&[partition]));
        } else {
            self.pass = None;
            self.mirror.rows.end_pass(self.owner, now);
        }
    }

    fn random_change(&mut self, now: Timestamp) -> Change {
        self.writes += 1;
        let random = &mut self.random;
        let ttl = random.random_bool(0.15).then(|| random.random_range(1..200));
        let second = Timestamp(now.0 / 1_000_000 * 1_000_000);
        // Whole seconds make ties. Two live values at one timestamp can be told apart only by
        // reading them, and two TTLs hardly at all, so those get timestamps of their own.
        let offset = Duration::from_secs(random.random_range(0..5));
        let at = match random.random_range(0..10) {
            _ if ttl.is_some() || self.hazards.unlogged_writes => {
                let unique = second + Duration::from_micros(self.writes as u64);
                if random.random_bool(0.7) { unique } else { unique - offset }
            }
            0..4 => now,
            4..7 => second - offset,
            7..9 => second + offset,
            _ => second - 30 * offset,
        };
        let row =
            [random.random_range(0..2), random.random_range(-1..2), random.random_range(0..3)];
        let serial = self.writes;
        let vector =
            vector([if random.random_bool(0.1) { f32::INFINITY } else { 1.0 }, serial as f32]);
        let (key, action) = match random.random_range(0..20) {
            0 => (key(&row[..1]), Action::DeletePartition),
            1 | 2 => (key(&row), Action::DeleteRow),
            3 | 4 => {
                (key(&row[..1]), Action::DeleteRange { start: bound(random), end: bound(random) })
            }
            5 | 6 => {
                let cells = Vec::from_iter(update(random, S, number(serial)));
                (key(&row[..1]), Action::Write { cells, ttl })
            }
            _ => {
                let cells = [update(random, F, number(serial)), update(random, V, vector)];
                (key(&row), Action::Write { cells: cells.into_iter().flatten().collect(), ttl })
            }
        };
        Change { key, at, action }
    }
}

fn update(
    random: &mut StdRng,
    column: ColumnId,
    value: Option<Value>,
) -> Option<(ColumnId, Option<Value>)> {
    match random.random_range(0..8) {
        0 => Some((column, None)),
        1 | 2 => None,
        _ => Some((column, value)),
    }
}

fn bound(random: &mut StdRng) -> Bound {
    let values = [random.random_range(-1..2), random.random_range(0..3)];
    Bound { prefix: key(&values[..random.random_range(0..=2)]), inclusive: random.random() }
}

fn take_any<T>(items: &mut Vec<T>, random: &mut StdRng) -> Option<T> {
    (!items.is_empty()).then(|| items.swap_remove(random.random_range(0..items.len())))
}
