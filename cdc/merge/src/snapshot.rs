//! Saving the rows and loading them again.
//!
//! Numbers are little-endian. After the floor come the rows, and then a zero. A row is a byte of
//! flags, its packed key, its number in the index or its rejection if it has either, the vector's
//! cell, and a cell for each value column.
//!
//! Tombstones are left out. Whoever loads the rows reads the log again from a known time, which
//! brings back the later ones, and the floor is raised over the earlier.

use std::io::{self, Read, Write};
use std::num::NonZeroU32;
use std::time::Duration;

use byteorder::{LE, ReadBytesExt, WriteBytesExt};
use pilotfish_model::{Moment, PrimaryKey, RowId, SmallBytes, Timestamp};

use crate::cell::Cell;
use crate::rejection::{Digest, Rejection};
use crate::rows::Rows;

const PRESENT: u8 = 1;
const DOUBTED: u8 = 2;
const REJECTED: u8 = 4;
const INDEXED: u8 = 8;

/// In place of a value's length.
const NULL: u32 = u32::MAX;

impl Rows {
    /// Streams out the rows, for a reader that will apply the log again from `log_from` on.
    pub fn save(&self, log_from: Timestamp, now: Moment, out: &mut dyn Write) -> io::Result<()> {
        out.write_i64::<LE>(self.horizon.floor.max(log_from).0)?;
        for id in self.store.ids() {
            let is_doubted = self.doubts.contains(id);
            if self.store.is_blank(id) && !is_doubted {
                continue;
            }
            let (row, number) = (self.store.row(id), self.numbers.of(id));
            let rejection = self.rejected.get(&id);
            let flags = [
                (DOUBTED, is_doubted),
                (REJECTED, rejection.is_some()),
                (INDEXED, number.is_some()),
            ];
            out.write_u8(
                flags.iter().fold(PRESENT, |all, &(flag, is_set)| all | (flag * u8::from(is_set))),
            )?;
            write_bytes(out, Some(row.key.packed()))?;
            number.map(|number| out.write_u32::<LE>(number.0)).transpose()?;
            rejection.map(|&rejection| write_rejection(out, rejection)).transpose()?;
            out.write_u32::<LE>(row.vector.value.map_or(0, Digest::get))?;
            write_times(out, &row.vector, now)?;
            for cell in self.store.values(id) {
                write_bytes(out, cell.value.as_ref())?;
                write_times(out, cell, now)?;
            }
        }
        out.write_u8(0)
    }

    /// Fills new rows with what [`save`](Self::save) wrote for the same definition. It allocates
    /// only for what it has read, whatever the lengths claim. `indexed` is what the index that was
    /// saved with them holds, in ascending order.
    pub fn load(
        mut self,
        indexed: &[RowId],
        now: Moment,
        input: &mut dyn Read,
    ) -> io::Result<Self> {
        self.horizon.floor = Timestamp(input.read_i64::<LE>()?);
        while let flags @ 1.. = input.read_u8()? {
            self.load_row(flags, now, input)?;
        }
        if self.numbers.in_use() != indexed {
            return Err(invalid("number in the index"));
        }
        self.numbers.find_vacancies();
        Ok(self)
    }

    fn load_row(&mut self, flags: u8, now: Moment, input: &mut dyn Read) -> io::Result<()> {
        let lengths = [self.definition.partition_key_length(), self.definition.key_columns.len()];
        let key = read_bytes(input)?.and_then(|packed| PrimaryKey::from_packed(&packed));
        let key = key.filter(|key| lengths.contains(&key.values().count()));
        let key = key.filter(|key| self.store.find(key).is_none()).ok_or_else(|| invalid("key"))?;
        let id = self.store.add(key);
        if flags & DOUBTED != 0 {
            self.doubts.raise(id, now);
        }
        if flags & INDEXED != 0 {
            self.numbers.set(id, RowId(input.read_u32::<LE>()?));
        }
        if flags & REJECTED != 0 {
            self.rejected.insert(id, read_rejection(input)?);
        }
        self.store.update(id, |vector, values| {
            *vector = read_times(Digest::new(input.read_u32::<LE>()?), now, input)?;
            values.iter_mut().try_for_each(|cell| {
                read_times(read_bytes(input)?, now, input).map(|read| *cell = read)
            })
        })?;
        self.deadlines.extend(self.store.deadline(id).map(|at| (at, id)));
        Ok(())
    }
}

fn invalid(what: &str) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, format!("a row has an invalid {what}"))
}

fn write_bytes(out: &mut dyn Write, bytes: Option<&SmallBytes>) -> io::Result<()> {
    out.write_u32::<LE>(bytes.map_or(NULL, |bytes| bytes.len() as u32))?;
    out.write_all(bytes.map_or(&[], |bytes| bytes))
}

fn read_bytes(input: &mut dyn Read) -> io::Result<Option<SmallBytes>> {
    let length = input.read_u32::<LE>()?;
    if length == NULL {
        return Ok(None);
    }
    let mut bytes = Vec::with_capacity(length.min(64) as usize);
    if input.take(length.into()).read_to_end(&mut bytes)? < length as usize {
        return Err(invalid("length"));
    }
    Ok(Some(bytes[..].into()))
}

/// A moment means nothing to another process, so the cell's age is written.
fn write_times<T>(out: &mut dyn Write, cell: &Cell<T>, now: Moment) -> io::Result<()> {
    out.write_i64::<LE>(cell.written.0)?;
    out.write_u32::<LE>(cell.expires.map_or(0, NonZeroU32::get))?;
    out.write_u64::<LE>(now.since(cell.learnt).as_micros() as u64)
}

fn read_times<T>(value: Option<T>, now: Moment, input: &mut dyn Read) -> io::Result<Cell<T>> {
    Ok(Cell {
        value,
        written: Timestamp(input.read_i64::<LE>()?),
        expires: NonZeroU32::new(input.read_u32::<LE>()?),
        learnt: now - Duration::from_micros(input.read_u64::<LE>()?),
    })
}

fn write_rejection(out: &mut dyn Write, rejection: Rejection) -> io::Result<()> {
    let (kind, number) = match rejection {
        Rejection::NotFinite { position } => (0, position),
        Rejection::Zero => (1, 0),
        Rejection::WrongLength { found } => (2, found),
    };
    out.write_u8(kind)?;
    out.write_u32::<LE>(number)
}

fn read_rejection(input: &mut dyn Read) -> io::Result<Rejection> {
    match (input.read_u8()?, input.read_u32::<LE>()?) {
        (0, position) => Ok(Rejection::NotFinite { position }),
        (1, _) => Ok(Rejection::Zero),
        (2, found) => Ok(Rejection::WrongLength { found }),
        _ => Err(invalid("rejection")),
    }
}
