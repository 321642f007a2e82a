//! Reading the indexed table's rows.

use pilotfish_model::{LiveCell, Now, Observation, PrimaryKey, Projection, Timestamp};

use crate::clock::Clock;
use crate::database::{Database, Detail, Query, ReadError, Select};
use crate::decode::{self, Columns};

/// Reads one row or, given only a partition key, that partition's static cells.
pub async fn read_row(
    db: &dyn Database,
    clock: &Clock,
    projection: &Projection,
    key: PrimaryKey,
) -> Result<Observation, ReadError> {
    let (sent, mut from) = (clock.now(), None);
    loop {
        let query = Query { projection, select: Select::Key(&key), page_size: 1 };
        let page = db.page(query, from.as_ref()).await?;
        if let Some(row) = decode::rows(&page).next() {
            return observation(projection, key, row, Detail::Values, sent);
        }
        from = page.next;
        if from.is_none() {
            let cells = projection.ids().map(|column| (column, None)).collect();
            return Ok(Observation { key, started: sent.moment, cells });
        }
    }
}

/// Reads the cells that follow a row's key. A null cell has no write time.
pub(crate) fn observation(
    projection: &Projection,
    key: PrimaryKey,
    mut row: Columns,
    detail: Detail,
    sent: Now,
) -> Result<Observation, ReadError> {
    let cells = projection.columns.iter().map(|(id, column)| {
        let has_value = detail.has_value_of(column);
        let wire = if has_value { Some(row.bytes()?.unwrap_or_default()) } else { None };
        let (written, seconds_left) = if column.is_multi_cell {
            let written = row.each_fixed()?.into_iter().map(i64::from_be_bytes).max();
            (written, row.each_fixed()?.into_iter().map(u32::from_be_bytes).min())
        } else {
            (row.fixed()?.map(i64::from_be_bytes), row.fixed()?.map(u32::from_be_bytes))
        };
        let expires = seconds_left.map(|left| sent.wall.seconds().saturating_add(left));
        let value = || wire.map(|wire| decode::value(column, wire));
        Ok((
            *id,
            written.map(Timestamp).map(|written| LiveCell { value: value(), written, expires }),
        ))
    });
    Ok(Observation { key, started: sent.moment, cells: cells.collect::<Result<_, _>>()? })
}
