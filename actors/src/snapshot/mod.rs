//! An index on disk, from which a start can go on instead of scanning the table.
//!
//! A file is eight magic bytes and a four-byte version, and then, in checksummed blocks: the time
//! from which the log must be read again, the index's identity, the searcher, and the rows. Every
//! later release must open every version, so `tests.rs` keeps a file of each.

mod blocks;
#[cfg(test)]
mod fixtures;
mod folder;
#[cfg(test)]
mod tests;

use std::io::{self, Read, Write};
use std::sync::Arc;
use std::time::Duration;

use byteorder::{LE, ReadBytesExt, WriteBytesExt};
use pilotfish_merge::Rows;
use pilotfish_model::{IndexDefinition, Moment, Timestamp};
use pilotfish_read::Shard;
use pilotfish_store::{Engine, LoadError, Searcher};

use self::blocks::{BlockReader, BlockWriter};
pub(crate) use self::folder::Folder;
pub use self::folder::FolderError;

const MAGIC: &[u8; 8] = b"PILOTFSH";
const VERSION: u32 = 1;

/// What a snapshot holds.
pub(crate) struct Snapshot {
    pub(crate) rows: Rows,
    pub(crate) searcher: Searcher,
    /// Entries of the log stamped from here on may be missing from the rows.
    pub(crate) log_from: Timestamp,
}

/// What a snapshot must be to be of use.
pub(crate) struct Wanted {
    pub(crate) index: Arc<IndexDefinition>,
    pub(crate) shard: Shard,
    pub(crate) engine: Engine,
    pub(crate) keep_tombstones: Duration,
    /// The log holds nothing from before this.
    pub(crate) log_start: Timestamp,
}

/// Why a snapshot is of no use.
#[derive(Debug, thiserror::Error)]
pub(crate) enum Unusable {
    #[error("it is not a Pilotfish snapshot")]
    Foreign,
    #[error("its format, version {0}, is of a later release")]
    Newer(u32),
    #[error("it is of another shard, or of an earlier index or table of that name")]
    OtherIndex,
    #[error("it is older than the log's TTL")]
    TooOld,
    #[error("it is larger than the memory that is free")]
    TooLarge,

    #[error("it cannot be read: {0}")]
    Io(#[from] io::Error),
    #[error(transparent)]
    Searcher(#[from] LoadError),
}

/// The searcher must have applied every edit of the rows, and no other may begin.
pub(crate) fn write(
    rows: &Rows,
    searcher: &Searcher,
    shard: Shard,
    log_from: Timestamp,
    mut out: impl Write,
) -> io::Result<()> {
    out.write_all(MAGIC)?;
    out.write_u32::<LE>(VERSION)?;
    let mut out = BlockWriter::new(out);
    out.write_i64::<LE>(log_from.0)?;
    out.write_all(identity(searcher.definition(), shard).as_bytes())?;
    searcher.save(&mut out)?;
    rows.save(log_from, Moment::now(), &mut out)?;
    out.finish()
}

pub(crate) fn read(wanted: &Wanted, mut input: impl Read) -> Result<Snapshot, Unusable> {
    let mut magic = [0; MAGIC.len()];
    input.read_exact(&mut magic)?;
    match (&magic, input.read_u32::<LE>()?) {
        (MAGIC, VERSION) => {}
        (MAGIC, version) if version > VERSION => return Err(Unusable::Newer(version)),
        _ => return Err(Unusable::Foreign),
    }
    let mut input = BlockReader::new(input);
    let log_from = Timestamp(input.read_i64::<LE>()?);
    let expected = identity(&wanted.index, wanted.shard);
    let mut found = Vec::new();
    input.by_ref().take(expected.len() as u64).read_to_end(&mut found)?;
    if found != expected.as_bytes() {
        return Err(Unusable::OtherIndex);
    }
    if log_from < wanted.log_start {
        return Err(Unusable::TooOld);
    }
    let searcher = Searcher::load(wanted.index.clone(), wanted.engine, &mut input)?;
    let rows = Rows::new(wanted.index.clone(), wanted.keep_tombstones);
    let rows = rows.load(&searcher.rows(), Moment::now(), &mut input)?;
    input.finish()?;
    Ok(Snapshot { rows, searcher, log_from })
}

/// Part of the format, so it must not change. The vector index checks its own options.
fn identity(index: &IndexDefinition, shard: Shard) -> String {
    // First, because a reader compares only as many bytes as it expects. So a release that knows
    // nothing of shards refuses the file too.
    let mut text = if shard == Shard::WHOLE { String::new() } else { format!("\0{shard}\0") };
    let version = index.version.unwrap_or_default();
    text += &format!("{}\0{}\0{}\0{version}\0", index.name, index.table, index.table_id);
    for column in index.columns() {
        text += &format!("{}\0{}\0", column.name, column.cql_type);
    }
    format!("{text}{}\0{}\n", index.vector_column, index.local_partition.join("\0"))
}
