//! The second reading: each record as the cells of a row, or the reason why not.

use itertools::Itertools;
use pilotfish_model::{Column, CqlType};

use super::error::LoadError;
use super::seen::SeenKeys;
use crate::db::Cell;
use crate::limits::MAX_ROW_BYTES;
use crate::literal::Notation;
use crate::plan::{Mapping, Plan, Source};
use crate::read::ReadLog;
use crate::record::{Fields, Kind, Record, Value};
use crate::row_error::RowError;
use crate::{convert, literal, vector};

/// A value for each of [`Plan::columns`].
#[derive(Clone, Debug)]
pub struct Row {
    pub(super) cells: Vec<Cell>,
    /// The vector's Euclidean length.
    pub(super) length: f64,
}

impl Row {
    /// Each value as JSON.
    pub fn to_json(&self, plan: &Plan) -> Vec<String> {
        let cells = self.cells.iter().zip(plan.columns());
        cells.map(|(cell, column)| convert::to_json(cell.as_deref(), &column.cql_type)).collect()
    }

    /// The key as `pilotfish query --like` takes it.
    pub fn key_text(&self, plan: &Plan) -> String {
        match &self.to_json(plan)[..plan.key().len()] {
            [only] => serde_json::from_str(only).unwrap_or_else(|_| only.clone()),
            several => format!("[{}]", several.join(",")),
        }
    }

    pub(super) fn vector_wire(&self) -> &[u8] {
        self.cells.last().and_then(Option::as_deref).unwrap_or_default()
    }

    pub(super) fn key(&self, plan: &Plan) -> Vec<Vec<u8>> {
        self.cells[..plan.key().len()].iter().flatten().cloned().collect()
    }
}

/// A record and what came of it.
pub(super) struct Item {
    /// The row's position in the whole input, from 0.
    pub(super) number: u64,
    pub(super) record: Record,
    pub(super) row: Result<Row, RowError>,
}

/// The items of a plan. Stop at the first error.
pub(super) fn items(
    plan: &Plan,
) -> Result<impl Iterator<Item = Result<Item, LoadError>>, LoadError> {
    let can_repeat = plan.key().iter().all(|mapping| matches!(mapping.source, Source::Field(..)));
    let seen = can_repeat.then(|| SeenKeys::new(plan.rows));
    let mut seen = seen.transpose().map_err(LoadError::TempFile)?;
    let records = plan.input.records(None, &ReadLog::default());
    Ok(records.zip_longest(0..plan.rows).map(move |pair| {
        let (record, number) = pair.both().ok_or(LoadError::InputChanged)?;
        let record = record?;
        let mut row = to_row(plan, &record.fields, number);
        if let (Ok(Row { cells, .. }), Some(seen)) = (&row, &mut seen)
            && !seen.insert(&cells[..plan.key().len()]).map_err(LoadError::TempFile)?
        {
            row = Err(RowError::RepeatedKey);
        }
        Ok(Item { number, record, row })
    }))
}

fn to_row(plan: &Plan, fields: &Fields, number: u64) -> Result<Row, RowError> {
    if let Some(error) = &fields.error {
        return Err(error.clone());
    }
    let vector = vector::of_length(plan.vector_source.read(fields)?, plan.dimensions)?;
    let fields = plan.vector_source.remainder(fields);
    let cells = plan.mappings.iter().map(|Mapping { column, source }| match source {
        Source::Field(name, notation) => cell(&fields.get(name), column, *notation),
        Source::RowNumber { first } => {
            cell(&Value::scalar(Kind::Integer, u64::from(*first) + number), column, Notation::PLAIN)
        }
    });
    let cells: Vec<_> = cells.chain([Ok(Some(vector::to_wire(&vector)))]).try_collect()?;
    if cells.iter().flatten().map(Vec::len).sum::<usize>() > MAX_ROW_BYTES {
        return Err(RowError::TooLarge);
    }
    Ok(Row { cells, length: vector::length(&vector) })
}

fn cell(value: &Value, column: &Column, notation: Notation) -> Result<Cell, RowError> {
    let is_key = column.kind.is_key();
    if let Value::Scalar(Kind::Cell | Kind::Float, text) = value
        && is_key
        && !matches!(column.cql_type, CqlType::Float | CqlType::Double | CqlType::Decimal)
        && literal::is_rounded(text)
    {
        return Err(RowError::RoundedKey(text.clone()));
    }
    match convert::to_wire(value, &column.cql_type, notation) {
        Ok(cell) if is_key && cell.as_ref().is_none_or(Vec::is_empty) => {
            Err(RowError::EmptyKey(column.name.clone()))
        }
        Ok(cell) => Ok(cell),
        Err(why) => Err(RowError::Unconvertible { column: column.name.clone(), why }),
    }
}
