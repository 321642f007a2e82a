//! Random schemas, writes and filtered searches give the same rows on Cassandra's own index and on
//! Pilotfish, with no pause between a write and a search.
//!
//! SAI itself misses a row now and then. In 5.0.9, a search within a partition or a token range
//! overlooks a vector that was added to a row in the memtable. So where the two differ, a plain
//! SELECT of the matching rows must side with Pilotfish, and that must be rare.

use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rand::{Rng, SeedableRng};

use crate::harness::{Keyspace, shared_default, soak_rounds, soak_seed, stamp};

const SCHEMAS_PER_ROUND: usize = 2;
const STEPS: usize = 120;

/// Few enough rows that both indexes are exact.
const PARTITIONS: i32 = 6;
const ROWS_PER_PARTITION: i32 = 5;

/// Each statement runs on both, with `$t` for the name.
const TABLES: [&str; 2] = ["stock", "ours"];

/// In its templates, `#` stands for a small number and `@` for a word.
struct Column {
    name: &'static str,
    cql_type: &'static str,
    /// What follows the table's name in each CREATE INDEX.
    indexes: &'static [&'static str],
    assignments: &'static [&'static str],
    filters: &'static [&'static str],
}

const WORDS: [&str; 4] = ["'cafe'", "'Café'", "'CAFE'", "'tea'"];

const COLUMNS: [Column; 9] = [
    Column {
        name: "n",
        cql_type: "int",
        indexes: &["(n) USING 'sai'"],
        assignments: &["n = #", "n = #", "n = null"],
        filters: &["n = #", "n > #", "n >= # AND n < #"],
    },
    Column {
        name: "word",
        cql_type: "text",
        indexes: &["(word) USING 'sai'"],
        assignments: &["word = @"],
        filters: &["word = @"],
    },
    Column {
        name: "folded",
        cql_type: "text",
        indexes: &["(folded) USING 'sai' WITH OPTIONS = {'case_sensitive': false, 'ascii': true}"],
        assignments: &["folded = @"],
        filters: &["folded = @"],
    },
    Column {
        name: "tags",
        cql_type: "set<text>",
        indexes: &["(tags) USING 'sai' WITH OPTIONS = {'case_sensitive': false}"],
        assignments: &["tags = {@, @}", "tags = tags + {@}", "tags = tags - {@}"],
        filters: &["tags CONTAINS @", "tags CONTAINS @ AND tags CONTAINS @"],
    },
    Column {
        name: "sizes",
        cql_type: "list<int>",
        indexes: &["(sizes) USING 'sai'"],
        assignments: &["sizes = [#, #]", "sizes = sizes + [#]"],
        filters: &["sizes CONTAINS #"],
    },
    Column {
        name: "meta",
        cql_type: "map<int, text>",
        indexes: &["(ENTRIES(meta)) USING 'sai'", "(KEYS(meta)) USING 'sai'", "(meta) USING 'sai'"],
        assignments: &["meta = {#: @}", "meta[#] = @", "meta[#] = @", "meta = meta - {#}"],
        filters: &["meta[#] = @", "meta CONTAINS KEY #", "meta CONTAINS @"],
    },
    Column {
        name: "path",
        cql_type: "frozen<list<int>>",
        indexes: &["(FULL(path)) USING 'sai'"],
        assignments: &["path = [#]"],
        filters: &["path = [#]"],
    },
    Column {
        name: "at",
        cql_type: "frozen<place>",
        indexes: &["(at) USING 'sai'"],
        assignments: &["at = {floor: #}", "at = {city: 'tea', floor: #}"],
        filters: &["at = {floor: #}", "at = {city: 'tea', floor: #}"],
    },
    Column {
        name: "host",
        cql_type: "inet",
        indexes: &["(host) USING 'sai'"],
        assignments: &["host = '10.0.0.#'", "host = '::#'", "host = 'a::#'"],
        filters: &["host = '10.0.0.#'", "host > '::#'", "host < '10.0.0.#'"],
    },
];

struct Scenario {
    ks: Keyspace,
    random: StdRng,
    is_clustered: bool,
    function: &'static str,
    columns: Vec<&'static Column>,
    history: Vec<String>,
    missed_by_sai: usize,
}

impl Scenario {
    async fn new(seed: u64) -> Self {
        let mut random = StdRng::seed_from_u64(seed);
        let mut scenario = Self {
            ks: shared_default().await.db.keyspace().await,
            is_clustered: seed.is_multiple_of(2),
            function: ["cosine", "euclidean"].choose(&mut random).unwrap(),
            columns: COLUMNS.choose_multiple(&mut random, 6).collect(),
            random,
            history: vec![format!("seed {seed}")],
            missed_by_sai: 0,
        };
        scenario.create_tables().await;
        scenario
    }

    async fn create_tables(&mut self) {
        let columns: Vec<_> =
            self.columns.iter().map(|it| format!("{} {}", it.name, it.cql_type)).collect();
        let key = if self.is_clustered { "p, c" } else { "(p, c)" };
        self.ks.run("CREATE TYPE ks.place (city text, floor int)").await;
        self.on_both(format!(
            "CREATE TABLE ks.$t (p int, c int, {}, v vector<float, 3>, PRIMARY KEY ({key}))",
            columns.join(", ")
        ))
        .await;
        let mut listed = vec!["v"];
        let listable = self.columns.iter().filter(|it| !it.cql_type.contains("place"));
        listed.extend(listable.filter(|_| self.random.random_ratio(1, 3)).map(|it| it.name));
        let function = self.function;
        let options = format!("WITH OPTIONS = {{'similarity_function': '{function}'}}");
        let ours = format!("CREATE INDEX ON ks.ours ({}) USING 'sai' {options}", listed.join(", "));
        self.ks.run(format!("CREATE INDEX ON ks.stock (v) USING 'stock_sai' {options}")).await;
        let indexes: Vec<_> = self.columns.iter().flat_map(|it| it.indexes).collect();
        for (number, index) in indexes.iter().enumerate() {
            if number == indexes.len() / 2 {
                self.ks.run(&ours).await;
                self.history.push(ours.clone());
            }
            self.on_both(format!("CREATE INDEX ON ks.$t {index}")).await;
        }
        self.ks.sai_built().await;
    }

    async fn on_both(&mut self, statement: String) {
        for table in TABLES {
            self.ks.run(statement.replace("$t", table)).await;
        }
        self.history.push(statement);
    }

    /// One of the templates, filled in.
    fn pick(&mut self, templates: &[&str]) -> String {
        let template = templates.choose(&mut self.random).unwrap();
        let fill = |symbol| match symbol {
            '#' => self.random.random_range(0..4).to_string(),
            '@' => (*WORDS.choose(&mut self.random).unwrap()).to_owned(),
            other => other.to_string(),
        };
        template.chars().map(fill).collect()
    }

    fn vector(&mut self) -> String {
        format!("{:?}", [(); 3].map(|()| self.random.random_range(-1.0_f32..1.0)))
    }

    async fn write(&mut self) {
        let p = self.random.random_range(0..PARTITIONS);
        let c = self.random.random_range(0..ROWS_PER_PARTITION);
        let row = format!("p = {p} AND c = {c}");
        let kind = self.random.random_range(0..20);
        let using = match self.random.random_range(0..10) {
            0 => format!("USING TIMESTAMP {}", stamp(-3600)),
            1 => format!("USING TIMESTAMP {}", stamp(3600)),
            2 if kind > 2 => "USING TTL 3600".to_owned(),
            _ => String::new(),
        };
        let statement = match kind {
            0 => format!("DELETE FROM ks.$t {using} WHERE {row}"),
            1 => format!("DELETE v FROM ks.$t {using} WHERE {row}"),
            2 if self.is_clustered => {
                format!("DELETE FROM ks.$t {using} WHERE p = {p} AND c >= {c}")
            }
            _ => {
                let columns = self.columns.choose_multiple(&mut self.random, 3).copied();
                let columns: Vec<_> = columns.collect();
                let mut set: Vec<_> = columns.iter().map(|it| self.pick(it.assignments)).collect();
                if kind > 6 {
                    set.push(format!("v = {}", self.vector()));
                }
                format!("UPDATE ks.$t {using} SET {} WHERE {row}", set.join(", "))
            }
        };
        self.on_both(statement).await;
    }

    /// Returns how many rows it found.
    async fn compare_a_search(&mut self) -> usize {
        let count = self.random.random_range(0..3);
        let columns: Vec<_> = self.columns.choose_multiple(&mut self.random, count).collect();
        let templates: Vec<_> = columns.into_iter().map(|it| it.filters).collect();
        let mut filters: Vec<_> = templates.into_iter().map(|it| self.pick(it)).collect();
        if self.random.random_ratio(1, 3) {
            filters.push(self.pick(match self.is_clustered {
                true => &["p = #", "p = # AND c > #", "token(p) > token(#)"],
                false => &["p = # AND c = #", "token(p, c) > 0", "token(p, c) <= token(#, #)"],
            }));
        }
        let keyword = if filters.is_empty() { "" } else { "WHERE" };
        let filter = format!("{keyword} {}", filters.join(" AND "));
        let (vector, limit) = (self.vector(), self.random.random_range(1..6));
        let search =
            format!("SELECT p, c FROM ks.$t {filter} ORDER BY v ANN OF {vector} LIMIT {limit}");
        let rows = async |table| self.ks.select::<(i32, i32)>(search.replace("$t", table)).await;
        let (ours, stock) = (rows("ours").await.unwrap(), rows("stock").await.unwrap());
        if ours != stock {
            let exact = self.exact_answer(&filter, &vector, limit).await;
            assert_eq!(
                ours,
                exact,
                "{search}\nSAI: {stock:?}\nafter:\n{}",
                self.history.join("\n")
            );
            self.missed_by_sai += 1;
        }
        ours.len()
    }

    async fn exact_answer(&self, filter: &str, vector: &str, limit: usize) -> Vec<(i32, i32)> {
        let score = format!("similarity_{}(v, {vector})", self.function);
        let select = format!("SELECT p, c, {score} FROM ks.stock {filter} ALLOW FILTERING");
        let rows = self.ks.select::<(i32, i32, Option<f32>)>(select).await.unwrap();
        let mut scored: Vec<_> =
            rows.into_iter().filter_map(|(p, c, score)| Some((score?, (p, c)))).collect();
        scored.sort_by(|one, other| other.0.total_cmp(&one.0));
        scored.into_iter().take(limit).map(|(_, key)| key).collect()
    }
}

#[tokio::test]
async fn searches_find_the_rows_that_they_find_on_sai() {
    for seed in (soak_seed()..).take(SCHEMAS_PER_ROUND * soak_rounds()) {
        let mut scenario = Scenario::new(seed).await;
        let mut found = 0;
        for step in 0..STEPS {
            if step == STEPS * 3 / 4 {
                scenario.on_both("TRUNCATE ks.$t".to_owned()).await;
            }
            scenario.write().await;
            found += scenario.compare_a_search().await;
        }
        assert!(found > STEPS / 2, "the searches of seed {seed} found only {found} rows");
        let missed = scenario.missed_by_sai;
        println!("seed {seed}: {found} rows found; SAI was wrong in {missed} of {STEPS} searches");
        assert!(missed < STEPS / 5, "seed {seed} gave other rows than SAI {missed} times");
        let index = shared_default().await.service.index_serving(&scenario.ks, "ours_v_idx").await;
        assert!(index.searches >= STEPS as u64, "only {} reached the engine", index.searches);
        assert_eq!(index.filter_columns.len(), scenario.columns.len());
    }
}
