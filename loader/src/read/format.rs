//! Tells a file's format from its first bytes and its name.

use std::path::Path;
use std::str::FromStr;

use encoding_rs::Encoding;

use super::error::FileError;
use super::stream;
use crate::element::Element;

/// A format that can be loaded.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Format {
    /// Apache Parquet.
    Parquet,
    /// One numpy array.
    Npy,
    /// JSON values, one after another or in one array.
    Json,
    /// Text in columns, whatever parts them.
    Csv,
    /// Rows that each begin with their length: fvecs, ivecs and bvecs.
    Vecs(Element),
    /// A count, a dimension and the rows: fbin, u8bin and i8bin.
    Bin(Element),
}

/// Overrides of what is otherwise guessed from each file.
#[derive(Clone, Debug, Default)]
pub struct ReadOptions {
    /// The format.
    pub format: Option<Format>,
    /// What parts the cells of CSV.
    pub separator: Option<u8>,
    /// The encoding of text that has no byte-order mark; UTF-8 if unset.
    pub encoding: Option<&'static Encoding>,
    /// How the cells of CSV are quoted and escaped.
    pub quoting: Option<Quoting>,
    /// The dotted path to the array or object that holds the rows of a JSON document.
    pub rows: Option<String>,
    /// The width of floats that are written as bytes or base64: 16, 32 or 64.
    pub float_bits: Option<usize>,
}

/// How a writer of CSV protects the text of its cells.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Quoting {
    /// RFC 4180: a quote inside quotes is doubled.
    #[default]
    Csv,
    /// Quotes and backslashes are plain text.
    None,
    /// Inside quotes, a backslash escapes a quote or a backslash.
    Dsbulk,
    /// `COPY TO`: backslashes escape control characters, and then quotes and backslashes again.
    Cqlsh,
    /// The text format of `COPY`: no quotes, backslashes escape, and `\N` is null.
    Postgres,
}

impl Quoting {
    /// Every style.
    pub const ALL: [Self; 5] = [Self::Csv, Self::None, Self::Dsbulk, Self::Cqlsh, Self::Postgres];

    /// The style's name after `--quoting`.
    pub fn name(self) -> &'static str {
        ["csv", "none", "dsbulk", "cqlsh", "postgres"][self as usize]
    }

    pub(super) fn has_quotes(self) -> bool {
        !matches!(self, Self::None | Self::Postgres)
    }
}

/// A format name that is not known.
#[derive(Debug, thiserror::Error)]
#[error("expected parquet, npy, jsonl, csv, fvecs, ivecs, bvecs, fbin, u8bin or i8bin")]
pub struct UnknownFormat;

impl FromStr for Format {
    type Err = UnknownFormat;

    fn from_str(extension: &str) -> Result<Self, UnknownFormat> {
        Ok(match extension.to_ascii_lowercase().as_str() {
            "parquet" | "pq" => Self::Parquet,
            "npy" => Self::Npy,
            "json" | "jsonl" | "ndjson" => Self::Json,
            "csv" | "tsv" | "tab" => Self::Csv,
            "fvecs" => Self::Vecs(Element::F32),
            "ivecs" => Self::Vecs(Element::I32),
            "bvecs" => Self::Vecs(Element::U8),
            "fbin" => Self::Bin(Element::F32),
            "u8bin" => Self::Bin(Element::U8),
            "i8bin" => Self::Bin(Element::I8),
            _ => return Err(UnknownFormat),
        })
    }
}

impl Format {
    /// The format that the file's name claims.
    pub(crate) fn by_name(file: &Path) -> Option<Self> {
        extension(file).parse().ok()
    }

    pub(crate) fn of(file: &Path, options: &ReadOptions) -> Result<Self, FileError> {
        let start = stream::read_up_to(stream::bytes(file)?.reader, 16)?;
        match (options.format, Self::by_name(file)) {
            // These two have no signature, and their first bytes can look like anything.
            (Some(format), _) | (_, Some(format @ (Self::Vecs(_) | Self::Bin(_)))) => Ok(format),
            _ if start.starts_with(b"PAR1") => Ok(Self::Parquet),
            _ if start.starts_with(b"\x93NUMPY") => Ok(Self::Npy),
            (_, named) => match (refusal(&start, &extension(file)), named) {
                (Some(problem), _) => Err(problem),
                (_, Some(format @ (Self::Parquet | Self::Npy))) => Ok(format),
                (_, named) => Self::of_text(file, options, named),
            },
        }
    }

    fn of_text(file: &Path, options: &ReadOptions, named: Option<Self>) -> Result<Self, FileError> {
        let start = stream::read_up_to(stream::text(file, options.encoding)?, 1024)?;
        let first_line =
            start.split(|byte| *byte == b'\n').next().and_then(|line| str::from_utf8(line).ok());
        if extension(file) == "bin"
            && first_line.and_then(word_vector_counts).is_some()
            && (start.contains(&0)
                || str::from_utf8(&start).is_err_and(|error| error.error_len().is_some()))
        {
            return Err(FileError::Unsupported {
                what: "in word2vec's binary format",
                hint: "save it as text, with gensim's `save_word2vec_format(path, binary=False)`",
            });
        } else if start.iter().filter(|byte| **byte == 0).count() > start.len() / 100 + 1 {
            return Err(FileError::Unsupported {
                what: "binary data of an unknown kind",
                hint: "name its --format, or its --encoding if it is UTF-16 text",
            });
        }
        Ok(named.unwrap_or(match start.trim_ascii_start() {
            [b'{', ..] | [b'[', b'{' | b'\n' | b'\r', ..] => Self::Json,
            _ => Self::Csv,
        }))
    }
}

/// The rows and the dimensions that word2vec and fastText write on their first line.
pub(super) fn word_vector_counts(line: &str) -> Option<(u64, usize)> {
    let (rows, dimensions) = line.trim().split_once(' ')?;
    Some((rows.parse().ok()?, dimensions.parse().ok()?))
}

/// The file's extension in lower case, looking through `.gz`.
pub(super) fn extension(file: &Path) -> String {
    let name = file.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
    let name = name.trim_end_matches(".gz");
    name.rsplit_once('.').map_or("", |(_, extension)| extension).to_owned()
}

/// The files that people bring and that need a step in Python or a shell first.
fn refusal(start: &[u8], extension: &str) -> Option<FileError> {
    const TO_NPY: &str = "read the array in Python and save it with `numpy.save`";
    let (what, hint) = match (start, extension) {
        ([0x80, 2..=5, ..], _) | (_, "pkl" | "pickle" | "pt" | "pth" | "joblib") => {
            return Some(FileError::Pickle);
        }
        (_, "npz") => ("an archive of npy files", "run `unzip` on it and load those"),
        (_, "xlsx" | "xls" | "ods") => ("a workbook", "save the sheet as CSV"),
        (_, "safetensors") => ("a safetensors file", TO_NPY),
        ([0x89, b'H', b'D', b'F', ..], _) => ("an HDF5 file", TO_NPY),
        ([b'A', b'R', b'R', b'O', b'W', b'1', ..], _) | (_, "arrow" | "feather") => {
            ("an Arrow file", "save the table with `pyarrow.parquet.write_table`")
        }
        ([b'P', b'K', 3, 4, ..], _) => ("a zip archive", "run `unzip` on it first"),
        ([0x28, 0xb5, 0x2f, 0xfd, ..] | [0xfd, b'7', b'z', b'X', b'Z', ..], _) | (_, "bz2") => {
            ("compressed by something other than gzip", "decompress it first")
        }
        _ if start.starts_with(b"version https://") => {
            ("a Git LFS pointer", "run `git lfs pull` to fetch the data")
        }
        _ => return None,
    };
    Some(FileError::Unsupported { what, hint })
}
