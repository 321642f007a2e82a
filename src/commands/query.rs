//! `pilotfish query`: the rows nearest to a vector, or to another row.

use std::fs::File;
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, ensure};
use pilotfish_loader::{
    Answer, Condition, Hit, Input, Query, ReadOptions, Target, VectorError, first_vectors,
    parse_table_name, parse_vector, printable,
};
use pilotfish_model::TableName;
use serde_json::json;
use tempfile::NamedTempFile;

use crate::args::{DbArgs, values};
use crate::output::{Align, Table};

/// The most that CQL allows with `ANN OF`.
const MAX_LIMIT: u64 = 1000;

/// Far more than the longest vector takes in any form.
const MAX_TEXT_BYTES: u64 = 16 << 20;

/// Longer values are cut in the table; `--json` has them whole.
const CELL_WIDTH: usize = 60;

const EXAMPLES: &str = "\
Examples:
  pilotfish query shop.items --like 42
  pilotfish query shop.items --like 42 --where \"category = 'kitchen' AND price < 50\"
  pilotfish query shop.items --vector '[0.1, -0.4, 0.9]' --limit 3 --columns id,name
  python embed.py 'a red kettle' | pilotfish query shop.items --vector-file - --json";

/// What one `--where` says.
type Conditions = Vec<Condition>;

/// Find the rows nearest to a vector, or to another row, through CQL
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Args {
    /// A table with a vector index
    #[arg(value_name = "KEYSPACE.TABLE", value_parser = parse_table_name)]
    table: TableName,

    #[command(flatten)]
    target: TargetArgs,

    /// A filter such as price<50 or "genre IN (drama, comedy)"; may be repeated
    #[arg(long = "where", value_name = "FILTER", value_parser = Condition::parse_all)]
    filters: Vec<Conditions>,

    /// How many rows to show
    #[arg(long, short = 'k', value_name = "N", default_value_t = 10)]
    #[arg(value_parser = values::count(1, MAX_LIMIT))]
    limit: usize,

    /// The columns to show [default: all but the vectors]
    #[arg(long, value_name = "COLUMNS", value_delimiter = ',')]
    columns: Vec<String>,

    /// The column to search, if several are indexed
    #[arg(long, value_name = "COLUMN")]
    vector_column: Option<String>,

    /// Print a JSON object on one line
    #[arg(long)]
    json: bool,

    #[command(flatten)]
    db: DbArgs,
}

#[derive(clap::Args)]
#[group(required = true, multiple = false)]
struct TargetArgs {
    /// Search near the row with this key; write a key of several columns as a JSON array
    #[arg(long, value_name = "KEY", allow_hyphen_values = true)]
    like: Option<String>,

    /// Search near this vector, as JSON or as Python prints it
    #[arg(long, value_name = "NUMBERS", allow_hyphen_values = true)]
    vector: Option<String>,

    /// Search near the first vector of a file that `load` reads; - is standard input
    #[arg(long, value_name = "FILE")]
    vector_file: Option<PathBuf>,
}

impl TargetArgs {
    fn read(self) -> anyhow::Result<Target> {
        let vector = match (self.like, self.vector, self.vector_file) {
            (Some(key), ..) => return Ok(Target::Like(key)),
            (_, Some(text), _) if text != "-" => parse_vector(&text).context("--vector")?,
            (.., Some(path)) if path != Path::new("-") => {
                let name = || path.display().to_string();
                let file = File::open(&path).with_context(name)?;
                read_vector(file, path.is_file().then_some(&path)).with_context(name)?
            }
            _ => read_vector(io::stdin(), None).context("standard input")?,
        };
        Ok(Target::Vector(vector))
    }
}

/// The source may hold just the numbers, on any number of lines, or be a table of rows.
fn read_vector(source: impl Read, regular_file: Option<&Path>) -> anyhow::Result<Vec<f32>> {
    let mut bytes = Vec::new();
    let is_whole = source.take(MAX_TEXT_BYTES).read_to_end(&mut bytes)? < MAX_TEXT_BYTES as usize;
    let text = str::from_utf8(&bytes).map(|text| text.trim_start_matches('\u{feff}'));
    let plain = text.ok().filter(|_| is_whole).map(parse_vector);
    if let Some(Ok(vector)) = plain {
        return Ok(vector);
    }
    let first_of = |file: &Path| {
        Ok(first_vectors(&Input::open(&[file.into()], ReadOptions::default())?, 1)?.concat())
    };
    let first: anyhow::Result<_> = match regular_file {
        Some(file) => first_of(file),
        None => {
            ensure!(is_whole, "it is longer than {} MiB; give one vector", MAX_TEXT_BYTES >> 20);
            let mut copy = NamedTempFile::new()?;
            copy.write_all(&bytes)?;
            first_of(copy.path())
        }
    };
    first.map_err(|error| match plain {
        Some(Err(fault)) if !matches!(fault, VectorError::NotAVector(_)) => fault.into(),
        _ => error,
    })
}

pub(crate) async fn run(args: Args) -> anyhow::Result<ExitCode> {
    let query = Query {
        table: args.table,
        target: args.target.read()?,
        vector_column: args.vector_column,
        conditions: args.filters.concat(),
        columns: args.columns,
        limit: args.limit,
    };
    let answer = query.run(&args.db.config()?.connect().await?).await?;
    if args.json {
        writeln!(io::stdout(), "{}", to_json(&answer))?;
    } else if answer.hits.is_empty() {
        writeln!(io::stdout(), "No row matches.")?;
    } else {
        write!(io::stdout(), "{}", to_table(&answer))?;
    }
    Ok(ExitCode::SUCCESS)
}

/// Put together as text, which keeps the columns' order and every digit of a number.
fn to_json(answer: &Answer) -> String {
    let hits = answer.hits.iter().map(|hit| {
        let members = answer.columns.iter().zip(&hit.values);
        let members: Vec<_> =
            members.map(|(name, value)| format!("{}:{value}", json!(name))).collect();
        let score = hit.score.filter(|score| score.is_finite());
        let score = score.map_or("null".to_owned(), |score| score.to_string());
        format!(r#"{{"score":{score},"row":{{{}}}}}"#, members.join(","))
    });
    format!(r#"{{"hits":[{}]}}"#, hits.collect::<Vec<_>>().join(","))
}

fn to_table(answer: &Answer) -> Table {
    let columns = answer.columns.iter().enumerate().map(|(position, name)| {
        let is_number = |hit: &Hit| hit.values[position].parse::<f64>().is_ok();
        (name.as_str(), if answer.hits.iter().any(is_number) { Align::Right } else { Align::Left })
    });
    let mut table = Table::new([("SCORE", Align::Right)].into_iter().chain(columns));
    for hit in &answer.hits {
        let score = hit.score.map(|score| format!("{score:.4}")).unwrap_or_default();
        table.add([score].into_iter().chain(hit.values.iter().map(|json| cell_text(json))));
    }
    table
}

/// A JSON value as a table shows it: a string without its quotes, and null as nothing.
pub(super) fn cell_text(json: &str) -> String {
    let text = serde_json::from_str::<Option<String>>(json)
        .map_or(json.to_owned(), Option::unwrap_or_default);
    printable(&text, CELL_WIDTH)
}
