//! `pilotfish query`: the rows nearest to a vector or to another row, the best for some words, or both.

mod filter;

use std::fs::File;
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, ensure};
use pilotfish_loader::{
    Answer, Condition, Hit, Input, MAX_PAGED, Query, ReadOptions, Target, VectorError,
    first_vectors, parse_table_name, parse_vector, printable,
};
use pilotfish_model::TableName;
use serde_json::json;
use tempfile::NamedTempFile;

use crate::args::{DbArgs, values};
use crate::output::{Align, Table};

/// Far more than the longest vector takes in any form.
const MAX_TEXT_BYTES: u64 = 16 << 20;

/// Longer values are cut in the table; `--json` has them whole.
const CELL_WIDTH: usize = 60;

const EXAMPLES: &str = "\
Examples:
  pilotfish query shop.items --like 42
  pilotfish query shop.items --like 42 --where \"category = 'kitchen' AND price < 50\"
  pilotfish query shop.items --text 'red kettle'
  pilotfish query shop.items --text 'KX-200' --like 42
  pilotfish query shop.items --vector '[0.1, -0.4, 0.9]' --limit 3 --columns id,name
  python embed.py 'a red kettle' | pilotfish query shop.items --vector-file - --json";

/// What one `--where` says.
type Conditions = Vec<Condition>;

/// Search through CQL: by a vector, by another row, by words, or by words and one of the others
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
#[command(group = clap::ArgGroup::new("search").required(true).multiple(true)
    .args(["like", "vector", "vector_file", "text"]))]
pub(crate) struct Args {
    /// A table with a vector index or a full-text index
    #[arg(value_name = "KEYSPACE.TABLE", value_parser = parse_table_name)]
    table: TableName,

    #[command(flatten)]
    target: TargetArgs,

    /// Search for these words; beside a vector, the two rankings are fused
    #[arg(long, value_name = "WORDS", allow_hyphen_values = true)]
    text: Option<String>,

    /// A filter such as price<50 or "genre IN (drama, comedy)"; may be repeated
    #[arg(long = "where", value_name = "FILTER", value_parser = filter::parse)]
    filters: Vec<Conditions>,

    /// How many rows to show
    #[arg(long, short = 'k', value_name = "N", default_value_t = 10)]
    #[arg(value_parser = values::count(1, MAX_PAGED as u64))]
    limit: usize,

    /// Leave out the rows that score less
    #[arg(long, value_name = "SCORE", allow_negative_numbers = true)]
    min_score: Option<f32>,

    /// Show at most this many rows of each partition
    #[arg(long, value_name = "N", value_parser = values::count(1, MAX_PAGED as u64))]
    per_partition: Option<usize>,

    /// The columns to show [default: all but the vectors]
    #[arg(long, value_name = "COLUMNS", value_delimiter = ',')]
    columns: Vec<String>,

    /// The column to search, if several are indexed
    #[arg(long, value_name = "COLUMN")]
    vector_column: Option<String>,

    /// The column of text to search, if several are indexed
    #[arg(long, value_name = "COLUMN", requires = "text")]
    text_column: Option<String>,

    /// Print a JSON object on one line
    #[arg(long)]
    json: bool,

    #[command(flatten)]
    db: DbArgs,
}

#[derive(clap::Args)]
#[group(multiple = false)]
struct TargetArgs {
    /// Search near the row with this key, leaving it out; write a key of several columns as a JSON array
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
    fn read(self) -> anyhow::Result<Option<Target>> {
        let vector = match (self.like, self.vector, self.vector_file) {
            (None, None, None) => return Ok(None),
            (Some(key), ..) => return Ok(Some(Target::Like(key))),
            (_, Some(text), _) if text != "-" => parse_vector(&text).context("--vector")?,
            (.., Some(path)) if path != Path::new("-") => {
                let name = || path.display().to_string();
                let file = File::open(&path).with_context(name)?;
                read_vector(file, path.is_file().then_some(&path)).with_context(name)?
            }
            _ => read_vector(io::stdin(), None).context("standard input")?,
        };
        Ok(Some(Target::Vector(vector)))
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
        text: args.text,
        text_column: args.text_column,
        per_partition: args.per_partition,
        conditions: args.filters.concat(),
        columns: args.columns,
        limit: args.limit,
    };
    let mut answer = query.run(&args.db.config()?.connect().await?).await?;
    answer.hits.retain(|hit| hit.score >= args.min_score);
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
