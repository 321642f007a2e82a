//! The Rust half of `benches/filters.py`: builds one index and times searches of it.
//!
//! It reads one JSON command a line, and answers each with one line. Vectors and columns come in
//! files of little-endian 32-bit values, so that the script alone decides what is measured.

use std::error::Error;
use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Read};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Instant;

use pilotfish_model::{
    Column, ColumnKind, CqlType, Edit, Filter, IndexDefinition, IndexName, IndexOptions,
    PrimaryKey, Put, RowId, SmallBytes, TableName,
};
use pilotfish_store::{Backend, Request, Searcher};
use rayon::prelude::*;
use serde::Deserialize;
use serde_json::{Value, json};

type Outcome<T> = Result<T, Box<dyn Error>>;

const BATCH: usize = 1024;
const COLLECTIONS: [(&str, &str); 2] = [("tags", "set<text>"), ("meta", "map<text, text>")];

/// The first command. A row's key is its number, and the similarity is cosine.
#[derive(Deserialize)]
struct Build {
    /// Whether to use the USearch library by itself, in place of a [`Searcher`].
    usearch: bool,
    dimensions: usize,
    rows: usize,
    vectors: PathBuf,
    queries: PathBuf,
    /// The name and the file of each `int` column.
    columns: Vec<(String, PathBuf)>,
    /// Those that partition a local index.
    local: Vec<String>,
    /// Whether each column is also in the set `tags`, as `name=value`, and in the map `meta`.
    #[serde(default)]
    collections: bool,
}

/// Every later command.
#[derive(Deserialize)]
struct Search {
    limit: usize,
    beam: Option<usize>,
    groups: Vec<Group>,
}

/// Queries that share a filter.
#[derive(Deserialize)]
struct Group {
    queries: Vec<usize>,
    filter: Filter,
    /// The filter as USearch is given it: a file with a bit for each row.
    bitmap: Option<PathBuf>,
}

enum Subject {
    Pilotfish(Searcher),
    Usearch(usearch::Index),
}

fn main() -> Outcome<()> {
    let mut commands = io::stdin().lock().lines();
    let Some(first) = commands.next() else { return Ok(()) };
    let build: Build = serde_json::from_str(&first?)?;
    let queries: Vec<f32> = words(&build.queries)?.into_iter().map(f32::from_le_bytes).collect();
    let queries: Vec<&[f32]> = queries.chunks(build.dimensions).collect();
    let start = Instant::now();
    let subject = if build.usearch { build_usearch(&build)? } else { build_pilotfish(&build)? };
    println!("{}", json!({"seconds": start.elapsed().as_secs_f64()}));
    for command in commands {
        println!("{}", run(&subject, &queries, &serde_json::from_str(&command?)?)?);
    }
    Ok(())
}

fn words(path: &Path) -> io::Result<Vec<[u8; 4]>> {
    Ok(fs::read(path)?.as_chunks().0.to_vec())
}

/// Hands over the rows a batch at a time, so that the process holds little but its index.
fn read_batches(
    build: &Build,
    mut take: impl FnMut(Vec<(usize, Vec<f32>)>) -> Outcome<()>,
) -> Outcome<()> {
    let mut file = BufReader::new(File::open(&build.vectors)?);
    let mut bytes = vec![[0; 4]; build.dimensions];
    for start in (0..build.rows).step_by(BATCH) {
        let rows = (start..build.rows.min(start + BATCH)).map(|row| {
            file.read_exact(bytes.as_flattened_mut())?;
            Ok((row, bytes.iter().copied().map(f32::from_le_bytes).collect()))
        });
        take(rows.collect::<io::Result<_>>()?)?;
    }
    Ok(())
}

fn build_pilotfish(build: &Build) -> Outcome<Subject> {
    let column = |name: &str, cql_type, kind| Column::new(name, cql_type, kind);
    let names = build.columns.iter().map(|(name, _)| name);
    let mut definition = IndexDefinition {
        name: IndexName { keyspace: "bench".into(), index: "rows".into() },
        table: TableName { keyspace: "bench".into(), table: "rows".into() },
        table_id: uuid::Uuid::nil(),
        version: None,
        key_columns: vec![column("id", CqlType::BigInt, ColumnKind::Partition)],
        explicit_fields: None,
        text: None,
        vector_column: "vector".into(),
        value_columns: names
            .clone()
            .map(|it| column(it, CqlType::Int, ColumnKind::Regular))
            .collect(),
        local_partition: build.local.clone(),
        filtering: names.filter(|name| !build.local.contains(name)).cloned().collect(),
        options: IndexOptions::new(build.dimensions),
    };
    for (name, of) in COLLECTIONS.into_iter().filter(|_| build.collections) {
        let single = column(name, of.parse()?, ColumnKind::Regular);
        definition.value_columns.push(Column { is_multi_cell: true, ..single });
    }
    let fields = definition.fields();
    let searcher = Searcher::new(Arc::new(definition), Backend::default())?;
    let columns = build.columns.iter().map(|(_, path)| words(path));
    let columns = columns.collect::<io::Result<Vec<_>>>()?;
    read_batches(build, |rows| {
        let edits = rows.into_par_iter().map(|(row, vector)| {
            let numbers = columns.iter().map(|column| i32::from_le_bytes(column[row]));
            let cells: Vec<_> =
                build.columns.iter().map(|(name, _)| &**name).zip(numbers).collect();
            let values = fields.iter().map(|field| value(field.column(), &cells)).collect();
            let key = PrimaryKey::new([&(row as u64).to_be_bytes()[..]]);
            Edit {
                row: RowId(row as u32),
                key,
                put: Some(Put { values, vector: Some(vector.into()) }),
            }
        });
        edits.try_for_each(|edit| searcher.store().apply(edit))?;
        while searcher.store().needs_upkeep() {
            searcher.store().tend(usize::MAX)?;
        }
        Ok(())
    })?;
    Ok(Subject::Pilotfish(searcher))
}

/// A column's value in the row that has these numbers.
fn value(column: &Column, cells: &[(&str, i32)]) -> Option<SmallBytes> {
    let json: Value = match &*column.name {
        "tags" => cells.iter().map(|(name, number)| format!("{name}={number}")).collect(),
        "meta" => cells.iter().map(|(name, number)| (*name, number.to_string())).collect(),
        other => cells.iter().find(|(name, _)| *name == other)?.1.into(),
    };
    Some(column.cql_type.parse_text(&json.to_string()).ok()?[..].into())
}

/// In its fastest form for unit vectors.
fn build_usearch(build: &Build) -> Outcome<Subject> {
    let options = IndexOptions::new(build.dimensions);
    let index = usearch::Index::new(&usearch::IndexOptions {
        dimensions: options.dimensions,
        metric: usearch::MetricKind::IP,
        quantization: usearch::ScalarKind::BF16,
        connectivity: options.connections,
        expansion_add: options.build_beam,
        expansion_search: options.search_beam,
        multi: false,
    })?;
    index.reserve_capacity_and_threads(build.rows, rayon::current_num_threads())?;
    read_batches(build, |rows| {
        Ok(rows.par_iter().try_for_each(|(row, vector)| index.add(*row as u64, vector))?)
    })?;
    Ok(Subject::Usearch(index))
}

/// Pilotfish's time includes reading the filter's values and planning, anew for each query.
fn run(subject: &Subject, queries: &[&[f32]], search: &Search) -> Outcome<Value> {
    let (mut found, mut hits, mut seconds) = (Vec::new(), Vec::new(), 0.0);
    for Group { queries: numbers, filter, bitmap } in &search.groups {
        let bitmap = bitmap.as_ref().map(fs::read).transpose()?;
        let start = Instant::now();
        for vector in numbers.iter().map(|&number| queries[number]) {
            found.push(match subject {
                Subject::Pilotfish(searcher) => {
                    let plain = Request::new(vector, search.limit);
                    let predicate = &filter.bind(searcher.definition())?;
                    searcher
                        .search(&Request { predicate, beam: search.beam, ..plain }, &mut hits)?;
                    let ids =
                        hits.iter().flat_map(|hit| hit.key.values()).flat_map(<[u8; 8]>::try_from);
                    ids.map(u64::from_be_bytes).collect()
                }
                Subject::Usearch(index) => {
                    search.beam.inspect(|&beam| index.change_expansion_search(beam));
                    let matches = match &bitmap {
                        Some(bits) => index.filtered_search(vector, search.limit, |row| {
                            bits[row as usize / 8] >> (row % 8) & 1 == 1
                        }),
                        None => index.search(vector, search.limit),
                    };
                    matches?.keys
                }
            });
        }
        seconds += start.elapsed().as_secs_f64();
    }
    Ok(json!({"seconds": seconds, "ids": found}))
}
