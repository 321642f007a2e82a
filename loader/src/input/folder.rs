//! The shards in a folder, in order.

use std::path::{Path, PathBuf};

use percent_encoding::percent_decode_str;

use crate::names::Header;
use crate::read::{DataFile, FileError, Format, ReadError, ReadOptions};
use crate::record::{Fields, Kind, Value};

const MAX_DEPTH: usize = 16;

/// One file of the input.
#[derive(Clone, Debug)]
pub(super) struct Shard {
    pub(super) file: DataFile,
    /// Columns that Spark and pyarrow keep in the names of folders, as `category=food`.
    pub(super) constants: Fields,
}

/// A file itself, or a folder's arrays and its tables of the likeliest format.
pub(super) fn shards(
    path: &Path,
    options: &ReadOptions,
    notes: &mut Vec<String>,
) -> Result<Vec<Shard>, ReadError> {
    let shard = |file: &Path| {
        let inspected = DataFile::inspect(file, options).map_err(|error| error.in_file(file))?;
        Ok(Shard { file: inspected, constants: constants(file, path) })
    };
    if !path.is_dir() {
        return Ok(vec![shard(path)?]);
    }
    let mut files = Vec::new();
    walk(path, 0, &mut files)?;
    // A plain `.json` beside other data is a description of it.
    let rank = |file: &Path| match Format::by_name(file)? {
        Format::Parquet => Some(1),
        Format::Json if file.extension().is_some_and(|extension| extension == "json") => Some(4),
        Format::Json => Some(2),
        Format::Csv => Some(3),
        Format::Npy | Format::Vecs(_) | Format::Bin(_) => Some(0),
    };
    files.retain(|file| rank(file).is_some());
    let has_arrays = files.iter().any(|file| rank(file) == Some(0));
    let tables = files.iter().filter_map(|file| rank(file)).filter(|rank| *rank > 0).min();
    let tables = tables.filter(|rank| *rank < 4 || !has_arrays);
    let (mut kept, others): (Vec<_>, Vec<_>) =
        files.into_iter().partition(|file| [Some(0), tables].contains(&rank(file)));
    if let Some(other) = others.first() {
        let (count, other) = (others.len(), other.display());
        notes.push(format!("left out {count} file(s) of another format, such as {other}"));
    }
    if kept.is_empty() {
        return Err(FileError::EmptyFolder.in_file(path));
    }
    kept.sort_by_cached_key(|file| natural_order(&file.to_string_lossy()));
    kept.iter().map(|file| shard(file)).collect()
}

fn walk(folder: &Path, depth: usize, files: &mut Vec<PathBuf>) -> Result<(), ReadError> {
    let unreadable = |error| FileError::Io(error).in_file(folder);
    if depth > MAX_DEPTH {
        return Err(FileError::TooDeep.in_file(folder));
    }
    for entry in folder.read_dir().map_err(unreadable)? {
        let entry = entry.map_err(unreadable)?;
        let (name, path) = (entry.file_name(), entry.path());
        let name = name.to_string_lossy();
        if name.starts_with(['.', '_']) || name.ends_with(".rejects.jsonl") {
            continue;
        } else if path.is_dir() {
            walk(&path, depth + 1, files)?;
        } else {
            files.push(path);
        }
    }
    Ok(())
}

/// Puts `part-2` before `part-10`, since row numbers follow the order of the files.
fn natural_order(name: &str) -> Vec<(usize, Vec<u8>)> {
    let runs =
        name.as_bytes().chunk_by(|left, right| left.is_ascii_digit() == right.is_ascii_digit());
    runs.map(|run| (if run[0].is_ascii_digit() { run.len() } else { 0 }, run.to_vec())).collect()
}

fn constants(file: &Path, root: &Path) -> Fields {
    let folders = file.parent().and_then(|parent| parent.strip_prefix(root).ok());
    let decode = |text| percent_decode_str(text).decode_utf8_lossy().into_owned();
    let pairs = folders.into_iter().flatten().filter_map(|folder| folder.to_str()?.split_once('='));
    let value = |text| match text {
        "__HIVE_DEFAULT_PARTITION__" => Value::Null,
        _ => Value::Scalar(Kind::Cell, decode(text)),
    };
    let (names, values): (Vec<_>, _) =
        pairs.map(|(name, text)| (decode(name), value(text))).unzip();
    Fields::new(&Header::new(names), values)
}
