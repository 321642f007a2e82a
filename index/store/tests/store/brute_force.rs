//! Random filters over random, changing rows give what testing every row gives.
//!
//! The reference knows nothing of sort keys. Each value is picked from a list in CQL's order, and
//! compared by its position in that list.

use std::collections::{BTreeMap, HashSet};

use pilotfish_model::{CqlType, Edit, PrimaryKey, Put, RowId, SmallBytes};
use pilotfish_store::{Held, Searcher};
use rand::rngs::StdRng;
use rand::seq::{IndexedRandom, SliceRandom};
use rand::{Rng, SeedableRng};
use serde_json::{Value, json};

use crate::fixture::{self, Request, random_vector, squared_distance};

const NAMES: [&str; 5] = ["p", "c", "id", "a", "b"];
const ID: usize = 2;

/// A type, and groups of its values that are equal, in ascending order.
type Ladder = (String, Vec<Vec<Value>>);

#[derive(Clone)]
struct Row {
    ranks: [Option<usize>; 5],
    key: PrimaryKey,
    values: Vec<Option<SmallBytes>>,
    vector: Vec<f32>,
}

struct Restriction {
    columns: Vec<usize>,
    operator: &'static str,
    tuples: Vec<Vec<Option<usize>>>,
}

impl Restriction {
    fn passes(&self, row: &Row) -> bool {
        let left: Vec<_> = self.columns.iter().map(|&column| row.ranks[column]).collect();
        let mut tuples = self.tuples.iter().filter(|right| !right.contains(&None));
        !left.contains(&None)
            && tuples.any(|right| match self.operator {
                "<" => left < *right,
                "<=" => left <= *right,
                ">" => left > *right,
                ">=" => left >= *right,
                _ => left == *right,
            })
    }
}

struct World {
    random: StdRng,
    ladders: [Ladder; 5],
    local: &'static [usize],
    size: u32,
    rows: BTreeMap<u32, Row>,
    next_id: usize,
    searcher: Searcher,
}

impl World {
    /// Successive seeds give every type a turn in every column.
    fn new(seed: usize, size: u32) -> Self {
        let all = include_str!("../../../../model/tests/order.json");
        let all: BTreeMap<String, _> = serde_json::from_str(all).unwrap();
        let any: Vec<Ladder> = all.into_iter().collect();
        let native: Vec<_> = any.iter().filter(|(name, _)| !name.contains('<')).cloned().collect();
        let pick = |from: &[Ladder], offset: usize| from[(seed + offset) % from.len()].clone();
        let ids = ("int".into(), (0..4 * size).map(|id| vec![json!(id)]).collect());
        let mut ladders = [pick(&any, 0), pick(&any, 7), ids, pick(&native, 3), pick(&native, 11)];
        if ladders[0].0 == "decimal" {
            // Decimals of different scales are different partitions.
            ladders[0].1.iter_mut().for_each(|equal| equal.truncate(1));
        }
        let local: &[usize] = [&[][..], &[0], &[], &[3], &[3, 0]][seed % 5];
        let columns: Vec<_> = (0..5).map(|at| format!("{} {}", NAMES[at], ladders[at].0)).collect();
        let columns: Vec<&str> = columns.iter().map(String::as_str).collect();
        let names: Vec<&str> = local.iter().map(|&column| NAMES[column]).collect();
        let searcher = fixture::searcher(fixture::definition(&columns[..3], &columns[3..], &names));
        let random = StdRng::seed_from_u64(seed as u64);
        Self { random, ladders, local, size, rows: BTreeMap::new(), next_id: 0, searcher }
    }

    /// Half the time it is the second value, so that some filters and partitions hold many rows.
    fn rank(&mut self, column: usize, null_share: f64) -> Option<usize> {
        let any = self.random.random_range(0..self.ladders[column].1.len());
        let rank = if column != ID && self.random.random() { 1 } else { any };
        (!self.random.random_bool(null_share)).then_some(rank)
    }

    fn json(&mut self, column: usize, rank: Option<usize>) -> Value {
        let group = rank.map(|rank| &self.ladders[column].1[rank]);
        group.and_then(|group| group.choose(&mut self.random).cloned()).unwrap_or_default()
    }

    fn wire(&mut self, column: usize, rank: Option<usize>) -> Option<SmallBytes> {
        let json = serde_json::value::to_raw_value(&self.json(column, rank)).unwrap();
        let of: CqlType = self.ladders[column].0.parse().unwrap();
        of.parse_json(&json).unwrap().map(|wire| wire[..].into())
    }

    fn new_row(&mut self) -> Row {
        self.next_id += 1;
        let ranks = [self.rank(0, 0.0), self.rank(1, 0.0), Some(self.next_id), None, None];
        let wires = [0, 1, ID].map(|column| self.wire(column, ranks[column]).unwrap());
        let key = PrimaryKey::new(wires.iter().map(|wire| &**wire));
        Row { ranks, key, values: Vec::new(), vector: Vec::new() }
    }

    /// Adds, replaces, changes or removes a row.
    fn edit(&mut self) -> Edit {
        let number = self.random.random_range(0..self.size);
        let (row, choice) = (RowId(number), self.random.random_range(0..10));
        let old = self.rows.remove(&number);
        if choice < 2 {
            return fixture::remove(number);
        }
        let mut new = old.filter(|_| choice > 2).unwrap_or_else(|| self.new_row());
        (new.ranks[3], new.ranks[4]) = (self.rank(3, 0.1), self.rank(4, 0.1));
        new.values = vec![self.wire(3, new.ranks[3]), self.wire(4, new.ranks[4])];
        let vector = (new.vector.is_empty() || choice > 6).then(|| random_vector(&mut self.random));
        new.vector = vector.clone().unwrap_or(new.vector);
        self.rows.insert(number, new.clone());
        Edit {
            row,
            key: new.key,
            put: Some(Put { values: new.values, vector: vector.map(Into::into) }),
        }
    }

    fn restriction(&mut self, columns: Vec<usize>, operators: &[&'static str]) -> Restriction {
        let operator = *operators.choose(&mut self.random).unwrap();
        let count = if operator == "IN" { self.random.random_range(0..12) } else { 1 };
        let mut value = |column: usize| {
            // As a bound of a floating-point column, a null stands for an infinity.
            let is_floating = ["float", "double"].contains(&&*self.ladders[column].0);
            self.rank(column, if is_floating && operator.contains(['<', '>']) { 0.0 } else { 0.02 })
        };
        let mut tuple = || columns.iter().map(|&column| value(column)).collect();
        Restriction { tuples: (0..count).map(|_| tuple()).collect(), columns, operator }
    }

    fn restrictions(&mut self) -> Vec<Restriction> {
        let parts = self.local.chunks(self.random.random_range(1..=2));
        let mut all: Vec<_> = parts.map(|it| self.restriction(it.into(), &["==", "IN"])).collect();
        for _ in 0..self.random.random_range(0..=3) {
            let mut columns = vec![0, 1, 2, 3, 4];
            columns.shuffle(&mut self.random);
            columns.truncate([1, 1, 1, 2, 3][self.random.random_range(0..5)]);
            all.push(self.restriction(columns, &["==", "IN", "<", "<=", ">", ">="]));
        }
        all
    }

    fn spell(&mut self, Restriction { columns, operator, tuples }: &Restriction) -> Value {
        let as_tuple = columns.len() > 1 || self.random.random_bool(0.1);
        let shape = |mut all: Vec<Value>| if as_tuple { json!(all) } else { all.remove(0) };
        let mut tuple = |ranks: &Vec<_>| {
            shape(columns.iter().zip(ranks).map(|(&at, &rank)| self.json(at, rank)).collect())
        };
        let mut rhs: Vec<Value> = tuples.iter().map(&mut tuple).collect();
        json!([
            shape(columns.iter().map(|&column| json!(NAMES[column])).collect()),
            if as_tuple { format!("(){operator}()") } else { operator.to_string() },
            if *operator == "IN" { json!(rhs) } else { rhs.remove(0) },
        ])
    }

    /// Checks one random search. Returns how many of the true nearest rows it found, of how many.
    fn check_search(&mut self) -> (usize, usize) {
        let restrictions = self.restrictions();
        let spelled: Value = restrictions.iter().map(|each| self.spell(each)).collect();
        let (filter, vector) = (fixture::filter(spelled.clone()), random_vector(&mut self.random));
        let limit = [1, 3, 10, 10_000][self.random.random_range(0..4)];
        let exact = self.random.random_bool(0.3);
        let request = Request { filter: &filter, exact, ..Request::new(&vector, limit) };
        let hits = fixture::search(&self.searcher, &request);

        let passing = self.rows.values().filter(|row| restrictions.iter().all(|it| it.passes(row)));
        let distances: BTreeMap<_, _> =
            passing.map(|row| (&row.key, squared_distance(&row.vector, &vector))).collect();
        assert_eq!(hits.len(), limit.min(distances.len()), "{spelled}");
        assert_eq!(hits.iter().map(|hit| &hit.key).collect::<HashSet<_>>().len(), hits.len());
        assert!(hits.is_sorted_by_key(|hit| hit.distance), "{spelled}");
        for hit in &hits {
            let distance = distances.get(&hit.key).unwrap_or_else(|| panic!("fails {spelled}"));
            assert!((hit.distance - distance).abs() < 1e-4, "{spelled}");
        }
        let mut sorted: Vec<f32> = distances.into_values().collect();
        sorted.sort_by(f32::total_cmp);
        let found = hits.iter().filter(|hit| hit.distance <= sorted[hits.len() - 1] + 1e-4).count();
        assert!(!exact || found == hits.len(), "{spelled}");
        if limit <= 10 { (found, hits.len()) } else { (0, 0) }
    }

    /// A local index numbers its rows anew.
    fn save_and_load(&mut self) {
        let saved = std::mem::take(&mut self.rows).into_values();
        let mut saved: BTreeMap<_, _> = saved.map(|row| (row.key.clone(), row)).collect();
        let claim = |RowId(number), key: &_| {
            Some(self.rows.entry(number).or_insert(saved.remove(key)?).values.clone())
        };
        self.searcher =
            fixture::load(&self.searcher, &mut &fixture::save(&self.searcher)[..], claim).unwrap();
        assert!(saved.is_empty(), "rows were lost");
    }

    fn check_rows(&self) {
        assert!(self.searcher.store().rows().into_iter().eq(self.rows.keys().copied().map(RowId)));
        let mut searchable = 0;
        for (&number, Row { ranks, key, values, vector }) in &self.rows {
            let has_partition = self.local.iter().all(|&column| ranks[column].is_some());
            assert_eq!(self.searcher.holds(RowId(number), key, values, &vector[..]), Held::Same);
            assert_eq!(self.searcher.store().is_searchable(RowId(number)), has_partition);
            searchable += usize::from(has_partition);
        }
        assert_eq!(self.searcher.store().count(), searchable);
    }
}

#[test]
fn random_filters_over_random_rows_equal_a_brute_force_answer() {
    let (mut found, mut wanted) = (0, 0);
    for seed in 0..24 {
        let size = if seed % 8 == 2 { 3000 } else { [40, 300, 700][seed % 3] };
        let mut world = World::new(seed, size);
        for round in 0..3 {
            let edits = (0..size).map(|_| world.edit()).collect();
            fixture::apply(&world.searcher, edits).unwrap();
            if round == 1 {
                world.save_and_load();
            }
            world.check_rows();
            for _ in 0..40 {
                let (these, of) = world.check_search();
                (found, wanted) = (found + these, wanted + of);
            }
        }
    }
    assert!(wanted > 3000, "too few filters matched anything: {wanted}");
    assert!(found * 100 >= wanted * 99, "found {found} of the {wanted} nearest");
}
