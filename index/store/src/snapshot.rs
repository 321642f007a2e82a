//! Saving a partition and loading it again.
//!
//! A *number* is four bytes, little-endian. A *string* is a number, which is its length or all
//! ones for a null, and then its bytes. A partition is the number of its slots; for each slot the
//! packed key, and unless that is null the sort key of each value column; and then its vector
//! index. The column indexes are not saved, because sorting makes them again quickly.
//!
//! Loading allocates only for what it has read, whatever the lengths and counts claim.

use std::io::{self, Read, Write};

use pilotfish_model::{IndexDefinition, IndexOptions, PrimaryKey, SmallBytes};
use pilotfish_vector::{Engine, LoadError, Slot};

use crate::partition::Partition;
use crate::row::Row;
use crate::table::Table;

pub(crate) const NULL: u32 = u32::MAX;

pub(crate) fn write_number(out: &mut dyn Write, number: u32) -> io::Result<()> {
    out.write_all(&number.to_le_bytes())
}

pub(crate) fn write_string(out: &mut dyn Write, string: Option<&[u8]>) -> io::Result<()> {
    write_number(out, string.map_or(NULL, |string| string.len() as u32))?;
    out.write_all(string.unwrap_or_default())
}

pub(crate) fn read_number(input: &mut dyn Read) -> io::Result<u32> {
    let mut bytes = [0; 4];
    input.read_exact(&mut bytes)?;
    Ok(u32::from_le_bytes(bytes))
}

pub(crate) fn read_string(input: &mut dyn Read) -> Result<Option<SmallBytes>, LoadError> {
    /// Longer than a sort key of the largest value that a database takes by default.
    const LONGEST: u32 = 64 << 20;

    let length = read_number(input)?;
    if length == NULL {
        return Ok(None);
    }
    require(length <= LONGEST, "the length of a value")?;
    let mut bytes = Vec::with_capacity(length.min(1024) as usize);
    input.take(length.into()).read_to_end(&mut bytes)?;
    require(bytes.len() == length as usize, "the end of a value")?;
    Ok(Some(bytes.as_slice().into()))
}

pub(crate) fn require(valid: bool, what: &'static str) -> Result<(), LoadError> {
    if valid { Ok(()) } else { Err(LoadError::Damaged(what)) }
}

pub(crate) fn save_partition(
    definition: &IndexDefinition,
    partition: &Partition,
    out: &mut dyn Write,
) -> io::Result<()> {
    let table = partition.table();
    write_number(out, table.span())?;
    for slot in (0..table.span()).map(Slot) {
        let key = table.key(slot);
        write_string(out, key.as_ref().map(|key| &**key.packed()))?;
        if key.is_some() {
            let mut positions = definition.key_columns.len()..definition.columns().count();
            positions
                .try_for_each(|position| write_string(out, table.column(position).get(slot)))?;
        }
    }
    partition.vectors().save(out)
}

/// Fills an empty table, and pairs it with its vectors. `belongs` vets each row.
pub(crate) fn load_partition(
    definition: &IndexDefinition,
    (mut table, options): (Table, IndexOptions),
    engine: Engine,
    input: &mut dyn Read,
    belongs: impl Fn(&Row) -> bool,
) -> Result<Partition, LoadError> {
    for slot in (0..read_number(input)?).map(Slot) {
        if let Some(packed) = read_string(input)? {
            let row = load_row(definition, packed, input)?;
            require(belongs(&row), "a row's partition")?;
            table.put_unindexed(slot, &row);
        }
    }
    table.build_indexes();
    let vectors = engine.load(&options, input)?;
    require(vectors.count() == table.len(), "the number of vectors")?;
    Ok(Partition::new(table, vectors))
}

fn load_row(
    definition: &IndexDefinition,
    packed: SmallBytes,
    input: &mut dyn Read,
) -> Result<Row, LoadError> {
    let row = PrimaryKey::from_shared(packed).and_then(|key| Row::of_key(definition, key).ok());
    let mut row = row.ok_or(LoadError::Damaged("a key"))?;
    for column in &definition.value_columns {
        let cell = read_string(input)?;
        let lengths = 1..=column.cql_type.width().map_or(usize::MAX, |width| width + 1);
        require(cell.as_ref().is_none_or(|cell| lengths.contains(&cell.len())), "a value")?;
        row.cells.push(cell);
    }
    Ok(row)
}
