//! The way in for `tests/fuzz`. A fuzzer cannot guess a checksum, so it is given what the blocks hold.

use std::io::{self, Read, Write};

use pilotfish_merge::SavedRows;
use pilotfish_model::{IndexDefinition, Moment, Timestamp};
use pilotfish_read::Shard;
use pilotfish_store::{Backend, SavedStore};

use super::blocks::{BlockReader, BlockWriter};
use super::{Header, MAGIC, Snapshot, VERSION, Wanted};

/// What the blocks of an index's snapshot begin with.
pub fn snapshot_header(index: &IndexDefinition, log_from: Timestamp) -> io::Result<Vec<u8>> {
    let file =
        Header::new([index].into_iter(), Shard::WHOLE, log_from).write(Vec::new())?.finish()?;
    let mut header = Vec::new();
    BlockReader::new(&file[MAGIC.len() + size_of_val(&VERSION)..]).read_to_end(&mut header)?;
    Ok(header)
}

/// Reads the file whose blocks hold `contents`: its store, its rows and their value columns.
pub fn read_snapshot(
    owner: &IndexDefinition,
    version: u32,
    contents: &[u8],
    now: Moment,
) -> Option<(SavedStore, SavedRows, Vec<Option<String>>)> {
    let mut blocks = BlockWriter::new([&MAGIC[..], &version.to_le_bytes()].concat());
    blocks.write_all(contents).ok()?;
    let (shard, backend, log_start) = (Shard::WHOLE, Backend::Native, Timestamp::MIN);
    let wanted = Wanted { owner, indexes: vec![owner], shard, backend, log_start };
    let Snapshot { store, table } = super::read(&wanted, now, &blocks.finish().ok()?[..]).ok()?;
    Some((store, table.rows, table.value_columns))
}
