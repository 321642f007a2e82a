//! Writing the rows out while they change, and reading them back.
//!
//! Numbers are little-endian. After the floor come the rows, and then a zero. A row is a byte of
//! flags, its packed key, its number in the index (in version 1 only), its rejection if it has
//! one, the target's cell, and a cell for each value column.
//!
//! Tombstones are left out. Whoever restores the rows reads the log again from a known time, which
//! brings back the later ones, and the floor is raised over the earlier.

use std::io::{self, Read, Write};
use std::num::NonZeroU32;
use std::time::Duration;

use byteorder::{LE, ReadBytesExt, WriteBytesExt};
use pilotfish_model::{
    ColumnId, Moment, PrimaryKey, Rejection, SmallBytes, TableSchema, Timestamp,
};

use crate::cell::{Cell, Content};
use crate::row_set::{Id, RowSet};
use crate::rows::Rows;
use crate::subscription::{Export, Subscriber, Subscription};

const PRESENT: u8 = 1;
const AWAITS_REREAD: u8 = 2;
const REJECTED: u8 = 4;
const NUMBERED: u8 = 8;
const DIRTY: u8 = 16;

/// In place of a value's length.
const NULL: u32 = u32::MAX;

/// A step of an export ends after this many rows or bytes, so that merging waits a millisecond.
const STEP_ROWS: u32 = 4096;
const STEP_BYTES: usize = 1 << 20;

/// The rows of one snapshot, read but not yet merged.
pub struct SavedRows {
    pub(crate) floor: Timestamp,
    pub(crate) rows: Vec<SavedRow>,
    /// For one row after another, the target's cell and then those of the value columns.
    pub(crate) cells: Vec<Cell>,
}

pub(crate) struct SavedRow {
    pub(crate) key: PrimaryKey,
    pub(crate) awaits_reread: bool,
    /// The index that was saved beside it may hold another state of the row.
    pub(crate) is_dirty: bool,
    pub(crate) rejection: Option<Rejection>,
}

impl Rows {
    /// Begins a snapshot of a subscriber's target and these of its value columns, for a reader
    /// that will apply the log again from `log_from` on. Returns its first bytes, or `None` if the
    /// subscriber lacks too much to be worth saving.
    ///
    /// The subscriber must then apply the edits that it has been given, and save its index, before
    /// the rows are [exported](Self::export). It may go on applying edits all the while.
    pub fn begin_export(
        &mut self,
        subscriber: Subscriber,
        value_columns: &[String],
        log_from: Timestamp,
    ) -> Option<Vec<u8>> {
        let projection = self.projection();
        let subscription =
            self.subscriptions.get_mut(&subscriber).filter(|it| it.lag().is_none())?;
        let is_scanned = |column: &ColumnId| {
            subscription.values.contains(&Some(*column))
                && !subscription.unscanned.contains_key(column)
        };
        let values = value_columns.iter().map(|name| projection.id_of(name).filter(is_scanned));
        let values: Vec<_> = values.collect::<Option<_>>()?;
        let floors =
            values.iter().chain([&subscription.target]).map(|it| self.table.columns[it].floor());
        let floor = floors.fold(self.horizon.floor.max(log_from), Timestamp::max);
        subscription.export = Some(Export { values, edited: RowSet::default(), next: Id(0) });
        Some(floor.0.to_le_bytes().into())
    }

    /// The next bytes of the snapshot that was begun, and whether they are the last. `None` means
    /// that it must be given up, as after a TRUNCATE.
    pub fn export(&mut self, subscriber: Subscriber, now: Moment) -> Option<(Vec<u8>, bool)> {
        let mut export = self.subscriptions.get_mut(&subscriber)?.export.take()?;
        let end = self.table.span().min(export.next.0.saturating_add(STEP_ROWS));
        let mut out = Vec::new();
        while export.next.0 < end && out.len() < STEP_BYTES {
            self.write_row(&self.subscriptions[&subscriber], &export, now, &mut out).ok()?;
            export.next.0 += 1;
        }
        let is_last = export.next.0 >= self.table.span();
        if is_last {
            out.push(0);
        } else {
            self.subscriptions.get_mut(&subscriber)?.export = Some(export);
        }
        Some((out, is_last))
    }

    fn write_row(
        &self,
        subscription: &Subscription,
        export: &Export,
        now: Moment,
        out: &mut impl Write,
    ) -> io::Result<()> {
        let (id, target) = (export.next, &self.table.columns[&subscription.target]);
        let values = export.values.iter().map(|column| &self.table.columns[column]);
        let has_value = values.clone().chain([target]).any(|cells| cells.header(id).is_live());
        if !has_value && !self.rereads.contains(id) {
            return Ok(());
        }
        let rejection = subscription.rejected.get(&id);
        let is_expiry_unknown = values.clone().chain([target]).any(|cells| cells.may_outlast(id));
        let flags = [
            (AWAITS_REREAD, self.rereads.contains(id) || is_expiry_unknown),
            (REJECTED, rejection.is_some()),
            (
                DIRTY,
                [&export.edited, &subscription.dirty, &subscription.moved]
                    .iter()
                    .any(|it| it.contains(id)),
            ),
        ];
        out.write_u8(
            flags.iter().fold(PRESENT, |all, &(flag, is_set)| all | (flag * u8::from(is_set))),
        )?;
        write_bytes(out, Some(self.table.key(id).packed()))?;
        rejection.map(|&rejection| write_rejection(out, rejection)).transpose()?;
        let cell = target.get(id);
        out.write_u32::<LE>(match cell.value {
            Some(Content::Digest(digest)) => digest.get(),
            _ => 0,
        })?;
        write_times(out, &cell, now)?;
        for cells in values {
            write_bytes(out, cells.bytes(id))?;
            write_times(out, &cells.get(id), now)?;
        }
        Ok(())
    }
}

impl SavedRows {
    /// Reads an export of the table with this many value columns. It allocates only for what it
    /// has read, whatever the lengths claim.
    pub fn read(
        schema: &TableSchema,
        value_columns: usize,
        now: Moment,
        input: &mut dyn Read,
    ) -> io::Result<Self> {
        let key_lengths = [schema.partition_key_length(), schema.key_columns.len()];
        let floor = Timestamp(input.read_i64::<LE>()?);
        let (mut rows, mut cells) = (Vec::new(), Vec::new());
        while let flags @ 1.. = input.read_u8()? {
            let key = read_bytes(input)?.and_then(PrimaryKey::from_shared);
            let key = key.filter(|key| key_lengths.contains(&key.values().count()));
            if flags & NUMBERED != 0 {
                input.read_u32::<LE>()?;
            }
            rows.push(SavedRow {
                key: key.ok_or_else(|| invalid("key"))?,
                awaits_reread: flags & AWAITS_REREAD != 0,
                is_dirty: flags & DIRTY != 0,
                rejection: (flags & REJECTED != 0).then(|| read_rejection(input)).transpose()?,
            });
            let digest = NonZeroU32::new(input.read_u32::<LE>()?);
            cells.push(read_times(digest.map(Content::Digest), now, input)?);
            for _ in 0..value_columns {
                cells.push(read_times(read_bytes(input)?.map(Content::Bytes), now, input)?);
            }
        }
        Ok(Self { floor, rows, cells })
    }
}

fn invalid(what: &str) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, format!("a row has an invalid {what}"))
}

fn write_bytes(out: &mut impl Write, bytes: Option<&SmallBytes>) -> io::Result<()> {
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
fn write_times(out: &mut impl Write, cell: &Cell, now: Moment) -> io::Result<()> {
    out.write_i64::<LE>(cell.written.0)?;
    out.write_u32::<LE>(cell.expires.map_or(0, NonZeroU32::get))?;
    out.write_u64::<LE>(now.since(cell.learnt).as_micros() as u64)
}

fn read_times(value: Option<Content>, now: Moment, input: &mut dyn Read) -> io::Result<Cell> {
    Ok(Cell {
        value,
        written: Timestamp(input.read_i64::<LE>()?),
        expires: NonZeroU32::new(input.read_u32::<LE>()?),
        learnt: now - Duration::from_micros(input.read_u64::<LE>()?),
        ..Cell::default()
    })
}

fn write_rejection(out: &mut impl Write, rejection: Rejection) -> io::Result<()> {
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
