//! The flags of `pilotfish load`.

use std::path::PathBuf;

use clap::builder::{PossibleValuesParser, TypedValueParser};
use pilotfish_loader::{
    Choices, DecimalMark, Encoding, Format, IdChoice, LoadOptions, MAX_DIMENSIONS, Quoting,
    ReadOptions, parse_name, parse_table_name,
};
use pilotfish_model::{Analyzer, CqlType, Similarity, TableName};

use crate::args::{DbArgs, values};
use crate::client::ClientArgs;

const EXAMPLES: &str = "\
Examples:
  pilotfish load films.parquet --table cinema.films
  pilotfish load shards/ --table shop.items --filter-columns category,price
  pilotfish load vectors.npy rows.jsonl --table demo.words --similarity dot_product
  pilotfish load export.csv --table shop.items --id-column sku --dry-run
  pilotfish load scroll.json --table shop.items --rows result.points --filter-columns payload.genre

It is safe to run again, and resumes if it was interrupted.
Exit status: 0 if every row was loaded, 1 if some were rejected, 2 if it could not finish.";

/// Load files of embeddings into a table, and index them
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Args {
    /// Parquet, npy, JSONL, CSV, TSV, fvecs or fbin files, or folders of them. Files given with an
    /// array of vectors hold its ids and other columns, row for row
    #[arg(value_name = "FILE", required = true)]
    pub(super) files: Vec<PathBuf>,

    /// Where the rows go; keyspace, table and index are created if they are missing
    #[arg(long, value_name = "KEYSPACE.TABLE", value_parser = parse_table_name)]
    pub(super) table: TableName,

    /// Check every row and print the CQL, but write nothing
    #[arg(long)]
    pub(super) dry_run: bool,

    /// Do not wait until the rows are searchable
    #[arg(long)]
    pub(super) no_wait: bool,

    /// Start from the first row, even after an interrupted run
    #[arg(long)]
    restart: bool,

    /// The file for rejected rows [default: KEYSPACE.TABLE.rejects.jsonl]
    #[arg(long, value_name = "FILE")]
    rejects: Option<PathBuf>,

    /// The most inserts under way at once
    #[arg(long, value_name = "N", default_value_t = 256, value_parser = values::count(1, 16_384))]
    concurrency: usize,

    /// Print the outcome as a JSON object on one line
    #[arg(long, conflicts_with = "dry_run")]
    pub(super) json: bool,

    #[command(flatten)]
    index: IndexFlags,

    #[command(flatten)]
    pub(super) text: TextFlags,

    #[command(flatten)]
    guesses: GuessFlags,

    #[command(flatten)]
    pub(super) db: DbArgs,

    #[command(flatten)]
    pub(super) service: ClientArgs,
}

#[derive(clap::Args)]
#[command(next_help_heading = "What is created")]
struct IndexFlags {
    /// Columns that searches can filter on, besides the key; metadata.genre reaches into JSON
    #[arg(long, value_name = "COLUMNS", value_delimiter = ',')]
    filter_columns: Vec<String>,

    /// Partition table and index by these columns, which every search must then name
    #[arg(long, value_name = "COLUMNS", value_delimiter = ',')]
    partition_by: Vec<String>,

    /// cosine, euclidean or dot_product [default: cosine]
    #[arg(long, value_name = "FUNCTION")]
    similarity: Option<Similarity>,

    /// The index's name [default: TABLE_COLUMN_idx]
    #[arg(long, value_name = "NAME", value_parser = parse_name)]
    index_name: Option<String>,

    /// Replicas in each datacenter [default: 3, or as many as there are nodes]
    #[arg(long, value_name = "N", value_parser = values::count(1, 100))]
    replication_factor: Option<usize>,
}

#[derive(clap::Args)]
#[command(next_help_heading = "What is created")]
pub(super) struct TextFlags {
    /// Columns of text that each get a full-text index
    #[arg(long, value_name = "COLUMNS", value_delimiter = ',')]
    pub(super) text_columns: Vec<String>,

    /// Their analyzer: standard, simple, whitespace, or a language such as english [default: standard]
    #[arg(long, value_name = "NAME", requires = "text_columns")]
    pub(super) analyzer: Option<Analyzer>,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Instead of a guess")]
struct GuessFlags {
    /// The column of vectors; or a column for each component, listed or as a prefix like 'dim_*'
    #[arg(long, value_name = "COLUMN", value_delimiter = ',')]
    vector_column: Vec<String>,

    /// The number of components; rows with another are rejected
    #[arg(long, value_name = "N", value_parser = values::count(1, MAX_DIMENSIONS as u64))]
    dimensions: Option<usize>,

    /// The column, or columns, that tell the rows apart
    #[arg(long, value_name = "COLUMNS", value_delimiter = ',')]
    id_column: Vec<String>,

    /// Use the row's number as its id, counted from FIRST or from 0
    #[arg(long, value_name = "FIRST", conflicts_with = "id_column")]
    #[arg(num_args = 0..=1, require_equals = true, default_missing_value = "0")]
    row_numbers: Option<u32>,

    /// A column's CQL type, as in zip=text; may be repeated
    #[arg(long = "type", value_name = "COLUMN=TYPE", value_parser = column_type)]
    types: Vec<(String, CqlType)>,

    /// Columns to leave out
    #[arg(long, value_name = "COLUMNS", value_delimiter = ',')]
    skip_columns: Vec<String>,

    /// parquet, npy, jsonl, csv, fvecs, ivecs, bvecs, fbin, u8bin or i8bin
    #[arg(long)]
    format: Option<Format>,

    /// What parts the cells of CSV: one character, or tab
    #[arg(long, value_name = "CHARACTER", value_parser = separator)]
    separator: Option<u8>,

    /// How CSV quotes and escapes its text, by what wrote it
    #[arg(long, value_name = "STYLE", value_parser = quoting())]
    quoting: Option<Quoting>,

    /// Where a JSON document has its rows, as in result.points; . is the document itself
    #[arg(long, value_name = "PATH")]
    rows: Option<String>,

    /// The width of floats that are written as bytes or base64
    #[arg(long, value_name = "BITS")]
    #[arg(value_parser = PossibleValuesParser::new(["16", "32", "64"]).try_map(|bits| bits.parse::<usize>()))]
    float_bits: Option<usize>,

    /// What starts the fraction of a number in CSV
    #[arg(long, value_name = "MARK", value_parser = decimal_mark())]
    decimal_mark: Option<DecimalMark>,

    /// The encoding of text, such as windows-1252 [default: UTF-8, or what a byte-order mark says]
    #[arg(long, value_name = "NAME", value_parser = encoding)]
    encoding: Option<&'static Encoding>,
}

impl Args {
    pub(super) fn read_options(&self) -> ReadOptions {
        let GuessFlags { format, separator, encoding, quoting, float_bits, ref rows, .. } =
            self.guesses;
        ReadOptions { format, separator, encoding, quoting, float_bits, rows: rows.clone() }
    }

    pub(super) fn choices(&self) -> Choices {
        let (index, guesses) = (&self.index, &self.guesses);
        Choices {
            vector_columns: guesses.vector_column.clone(),
            dimensions: guesses.dimensions,
            id: match (guesses.row_numbers, guesses.id_column.as_slice()) {
                (Some(first), _) => IdChoice::RowNumbers(first),
                (None, []) => IdChoice::Guess,
                (None, columns) => IdChoice::Columns(columns.to_vec()),
            },
            types: guesses.types.clone(),
            skipped: guesses.skip_columns.clone(),
            decimal_mark: guesses.decimal_mark,
            filter_columns: index.filter_columns.clone(),
            partition_by: index.partition_by.clone(),
            similarity: index.similarity,
            index_name: index.index_name.clone(),
            replication_factor: index.replication_factor,
        }
    }

    pub(super) fn load_options(&self) -> LoadOptions {
        let state = std::env::var_os("XDG_STATE_HOME").map(PathBuf::from);
        let state = state.filter(|folder| folder.is_absolute());
        let state = state.or_else(|| Some(std::env::home_dir()?.join(".local/state")));
        let rejects = || format!("{}.rejects.jsonl", self.table).into();
        LoadOptions {
            concurrency: self.concurrency,
            rejects: self.rejects.clone().unwrap_or_else(rejects),
            state_folder: state.map(|folder| folder.join("pilotfish/loads")),
            restart: self.restart,
        }
    }
}

fn column_type(text: &str) -> Result<(String, CqlType), String> {
    let (name, cql_type) = text.rsplit_once('=').ok_or("write COLUMN=TYPE, as in zip=text")?;
    match cql_type.parse() {
        Ok(CqlType::Counter | CqlType::Duration) => Err(format!("a {cql_type} cannot be loaded")),
        Ok(cql_type) => Ok((name.to_owned(), cql_type)),
        Err(error) => Err(error.to_string()),
    }
}

fn separator(text: &str) -> Result<u8, &'static str> {
    match text.as_bytes() {
        b"tab" | b"\\t" => Ok(b'\t'),
        [byte] if !b"\"\r\n".contains(byte) => Ok(*byte),
        _ => Err("write one ASCII character, such as ';', or tab"),
    }
}

fn quoting() -> impl TypedValueParser<Value = Quoting> {
    let style = |name: String| Quoting::ALL.into_iter().find(|style| style.name() == name);
    PossibleValuesParser::new(Quoting::ALL.map(Quoting::name))
        .map(move |name| style(name).unwrap_or_default())
}

fn decimal_mark() -> impl TypedValueParser<Value = DecimalMark> {
    let mark = |name: String| if name == "comma" { DecimalMark::Comma } else { DecimalMark::Point };
    PossibleValuesParser::new(["point", "comma"]).map(mark)
}

fn encoding(label: &str) -> Result<&'static Encoding, &'static str> {
    let found = Encoding::for_label_no_replacement(label.as_bytes());
    found.ok_or("write a name such as windows-1252, latin2, shift_jis or utf-16le")
}
