//! The second reading: each record as the cells of a row, or the reason why not.

use pilotfish_model::{Column, CqlType};

use super::error::LoadError;
use super::seen::SeenKeys;
use crate::db::{Cell, Term};
use crate::input::Records;
use crate::limits::MAX_ROW_BYTES;
use crate::literal::Notation;
use crate::plan::{Mapping, Plan, Source};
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

    /// The vector.
    pub fn vector(&self) -> Vec<f32> {
        vector::from_wire(self.vector_wire())
    }

    pub(super) fn vector_wire(&self) -> &[u8] {
        self.cells.last().and_then(Option::as_deref).unwrap_or_default()
    }

    pub(super) fn key(&self, plan: &Plan) -> Vec<Vec<u8>> {
        self.cells[..plan.key().len()].iter().flatten().cloned().collect()
    }
}

/// The WHERE clause that finds one row.
pub(super) fn key_terms(plan: &Plan, key: &[Vec<u8>]) -> Vec<Term> {
    plan.key()
        .iter()
        .zip(key)
        .map(|(mapping, value)| Term::equal(&mapping.column.name, value))
        .collect()
}

/// A record and what came of it.
pub(super) struct Item {
    /// The row's position in the whole input, from 0.
    pub(super) number: u64,
    pub(super) record: Record,
    pub(super) row: Result<Row, RowError>,
}

/// The items of a plan. Stop at its first error.
pub(super) struct Items<'a> {
    plan: &'a Plan,
    records: Records<'a>,
    number: u64,
    /// Finds repeated keys. `None` where the key holds the row's number.
    seen: Option<SeenKeys>,
}

impl<'a> Items<'a> {
    pub(super) fn new(plan: &'a Plan) -> Result<Self, LoadError> {
        let can_repeat =
            plan.key().iter().all(|mapping| matches!(mapping.source, Source::Field(..)));
        let seen = can_repeat.then(|| SeenKeys::new(plan.rows)).transpose();
        Ok(Self {
            plan,
            records: plan.input.records(None),
            number: 0,
            seen: seen.map_err(LoadError::TempFile)?,
        })
    }

    pub(super) fn read(&mut self) -> Result<Option<Item>, LoadError> {
        let record = match (self.records.read()?, self.number < self.plan.rows) {
            (Some(record), true) => record,
            (None, false) => return Ok(None),
            _ => return Err(LoadError::InputChanged),
        };
        let mut row = self.convert(&record.fields);
        if let (Ok(Row { cells, .. }), Some(seen)) = (&row, &mut self.seen)
            && !seen.insert(&cells[..self.plan.key().len()]).map_err(LoadError::TempFile)?
        {
            row = Err(RowError::RepeatedKey);
        }
        self.number += 1;
        Ok(Some(Item { number: self.number - 1, record, row }))
    }

    fn convert(&self, fields: &Fields) -> Result<Row, RowError> {
        if let Some(error) = &fields.error {
            return Err(error.clone());
        }
        let Plan { vector_source, float_bits, dimensions, mappings, .. } = self.plan;
        let vector = vector::of_length(vector_source.read(fields, *float_bits)?, *dimensions)?;
        let (fields, mut cells) = (vector_source.remainder(fields), Vec::new());
        for Mapping { column, source } in mappings {
            cells.push(match source {
                Source::Field(name, notation) => cell(&fields.get(name), column, *notation),
                Source::RowNumber { first } => {
                    let number = Value::scalar(Kind::Integer, u64::from(*first) + self.number);
                    cell(&number, column, Notation::PLAIN)
                }
            }?);
        }
        cells.push(Some(vector::to_wire(&vector)));
        if cells.iter().flatten().map(Vec::len).sum::<usize>() > MAX_ROW_BYTES {
            return Err(RowError::TooLarge);
        }
        Ok(Row { cells, length: vector::length(&vector) })
    }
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
