//! A graph on disk, from which a start can go on instead of scanning the table.
//!
//! A file is eight magic bytes and a four-byte version, and then, in checksummed blocks: the time
//! from which the log must be read again, the identity of each index that it was written for, the
//! names of their value columns, the store, and the rows. Version 1 has one identity, with no
//! length before it, and no names. Every later release must open every version.

mod blocks;
#[cfg(test)]
mod fixtures;
mod folder;
pub mod fuzzing;
#[cfg(test)]
mod tests;

use std::io::{self, Read, Write};

use byteorder::{LE, ReadBytesExt, WriteBytesExt};
use pilotfish_merge::SavedRows;
use pilotfish_model::{IndexDefinition, Moment, Timestamp};
use pilotfish_read::Shard;
use pilotfish_store::{Backend, LoadError, SavedStore};

use self::blocks::{BlockReader, BlockWriter};
pub(crate) use self::folder::Folder;
pub use self::folder::FolderError;

const MAGIC: &[u8; 8] = b"PILOTFSH";
const VERSION: u32 = 2;

/// What comes before the store and the rows.
pub(crate) struct Header {
    log_from: Timestamp,
    identities: Vec<String>,
    /// The value columns of all the indexes, each once, in the order in which rows have them.
    pub(crate) value_columns: Vec<String>,
}

/// What a snapshot holds.
pub(crate) struct Snapshot {
    pub(crate) store: SavedStore,
    pub(crate) table: SavedTable,
}

/// What a snapshot knows of the table.
pub(crate) struct SavedTable {
    /// Those of the wanted indexes that it was written for.
    pub(crate) indexes: Vec<IndexDefinition>,
    /// The name of each value column of the rows, or `None` if none of those indexes has it.
    pub(crate) value_columns: Vec<Option<String>>,
    pub(crate) rows: SavedRows,
    /// Entries of the log stamped from here on may be missing from the rows.
    pub(crate) log_from: Timestamp,
}

/// What a snapshot must be to be of use.
pub(crate) struct Wanted<'a> {
    /// The index that the file is named after.
    pub(crate) owner: &'a IndexDefinition,
    /// All the indexes that share its graph.
    pub(crate) indexes: Vec<&'a IndexDefinition>,
    pub(crate) shard: Shard,
    pub(crate) backend: Backend,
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
    Store(#[from] LoadError),
}

impl Header {
    pub(crate) fn new<'a>(
        indexes: impl Iterator<Item = &'a IndexDefinition>,
        shard: Shard,
        log_from: Timestamp,
    ) -> Self {
        let (mut identities, mut value_columns) = (Vec::new(), Vec::new());
        for index in indexes {
            identities.push(identity(index, shard));
            value_columns.extend(index.value_columns.iter().map(|column| column.name.clone()));
        }
        value_columns.sort_unstable();
        value_columns.dedup();
        Self { log_from, identities, value_columns }
    }

    /// Begins a snapshot. The store and then the rows must be written to the result.
    pub(crate) fn write<W: Write>(&self, mut out: W) -> io::Result<BlockWriter<W>> {
        out.write_all(MAGIC)?;
        out.write_u32::<LE>(VERSION)?;
        let mut out = BlockWriter::new(out);
        out.write_i64::<LE>(self.log_from.0)?;
        for texts in [&self.identities, &self.value_columns] {
            out.write_u32::<LE>(texts.len() as u32)?;
            for text in texts {
                out.write_u32::<LE>(text.len() as u32)?;
                out.write_all(text.as_bytes())?;
            }
        }
        Ok(out)
    }

    fn read(version: u32, wanted: &Wanted, input: &mut impl Read) -> io::Result<Self> {
        let log_from = Timestamp(input.read_i64::<LE>()?);
        if version == 1 {
            let identities =
                vec![read_text(identity(wanted.owner, wanted.shard).len() as u32, input)?];
            let value_columns =
                wanted.owner.value_columns.iter().map(|it| it.name.clone()).collect();
            return Ok(Self { log_from, identities, value_columns });
        }
        let mut texts = || -> io::Result<Vec<String>> {
            (0..input.read_u32::<LE>()?)
                .map(|_| read_text(input.read_u32::<LE>()?, input))
                .collect()
        };
        Ok(Self { log_from, identities: texts()?, value_columns: texts()? })
    }
}

/// Bytes that are no text match no name, so they need not be refused.
fn read_text(length: u32, input: &mut impl Read) -> io::Result<String> {
    let mut bytes = Vec::new();
    input.take(length.into()).read_to_end(&mut bytes)?;
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}

pub(crate) fn read(
    wanted: &Wanted,
    now: Moment,
    mut input: impl Read,
) -> Result<Snapshot, Unusable> {
    let mut magic = [0; MAGIC.len()];
    input.read_exact(&mut magic)?;
    let version = match (&magic, input.read_u32::<LE>()?) {
        (MAGIC, version @ 1..=VERSION) => version,
        (MAGIC, version @ 1..) => return Err(Unusable::Newer(version)),
        _ => return Err(Unusable::Foreign),
    };
    let mut input = BlockReader::new(input);
    let Header { log_from, identities, value_columns } = Header::read(version, wanted, &mut input)?;
    let is_known = |index: &&&IndexDefinition| identities.contains(&identity(index, wanted.shard));
    let indexes: Vec<_> = wanted.indexes.iter().filter(is_known).collect();
    if indexes.is_empty() {
        return Err(Unusable::OtherIndex);
    }
    if log_from < wanted.log_start {
        return Err(Unusable::TooOld);
    }
    let inline_values = if version == 1 { value_columns.len() } else { 0 };
    let store = SavedStore::read(wanted.owner, wanted.backend, inline_values, &mut input)?;
    let rows = SavedRows::read(&wanted.owner.table_schema(), value_columns.len(), now, &mut input)?;
    input.finish()?;
    // A column of an index that has gone may have been dropped and added again since.
    let is_wanted = |name: &String| indexes.iter().any(|index| index.position(name).is_some());
    let value_columns =
        value_columns.into_iter().map(|name| Some(name).filter(is_wanted)).collect();
    let indexes = indexes.into_iter().map(|&index| index.clone()).collect();
    Ok(Snapshot { store, table: SavedTable { indexes, value_columns, rows, log_from } })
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
