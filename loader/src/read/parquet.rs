//! Parquet, through the `parquet` crate's row reader, which needs no Arrow.

use std::cell::Cell;
use std::fs::File;
use std::iter;
use std::panic::{self, AssertUnwindSafe};
use std::path::Path;
use std::sync::Once;

use chrono::{DateTime, NaiveDate, NaiveTime, SecondsFormat, TimeDelta};
use parquet::basic::{Compression, ConvertedType, LogicalType};
use parquet::errors::ParquetError;
use parquet::file::reader::{FileReader, SerializedFileReader};
use parquet::record::reader::RowIter;
use parquet::record::{Field, Row};
use parquet::schema::types::Type;
use serde_json::Value as Json;
use uuid::Uuid;

use super::error::FileError;
use super::rows::Rows;
use super::stream;
use crate::limits::MAX_DIMENSIONS;
use crate::names::Header;
use crate::record::{Fields, Kind, Value};

/// Rows decoded at a time.
const BATCH_ROWS: usize = 256;

pub(super) fn open(file: &Path, skipped_column: Option<&str>) -> Result<Rows, FileError> {
    if stream::bytes(file)?.length.is_none() {
        return Err(FileError::NeedsSeeking("Parquet"));
    }
    let file = File::open(file)?;
    let reader = catch_panic(|| SerializedFileReader::new(file))?;
    refuse_unsupported(&reader)?;
    let schema = reader.metadata().file_metadata().schema();
    let mut columns = schema.get_fields().to_vec();
    let header = Header::new(columns.iter().map(|column| column.name()));
    let unread =
        skipped_column.and_then(|name| header.position(name)).filter(|_| columns.len() > 1);
    if let Some(position) = unread {
        columns.remove(position);
    }
    // The row reader knows only the older annotations, which lack nanoseconds and UUIDs.
    let logical_types: Vec<_> =
        columns.iter().map(|column| column.get_basic_info().logical_type_ref().cloned()).collect();
    let projection = Type::group_type_builder(schema.name()).with_fields(columns).build();
    let rows =
        catch_panic(|| RowIter::from_file_into(Box::new(reader)).project(Some(projection?)))?;
    let mut rows = rows.with_batch_size(BATCH_ROWS);
    let rows = iter::from_fn(move || catch_panic(|| rows.next().transpose()).transpose());
    Ok(Box::new(rows.map(move |row| {
        let fields = row?.into_columns().into_iter().zip(&logical_types);
        let mut values = Vec::from_iter(fields.map(|((_, field), of)| annotated(&field, of)));
        if let Some(position) = unread {
            values.insert(position, Value::Floats(Vec::new()));
        }
        Ok(Fields::new(&header, values))
    })))
}

fn refuse_unsupported(reader: &SerializedFileReader<File>) -> Result<(), FileError> {
    for chunk in reader.metadata().row_groups().iter().flat_map(|group| group.columns()) {
        let (what, hint) = match (chunk.compression(), chunk.column_descr().converted_type()) {
            (Compression::BROTLI(_) | Compression::LZO, _) => {
                ("compressed with Brotli or LZO", "save it with `compression='zstd'` or `'snappy'`")
            }
            (_, ConvertedType::INTERVAL) => {
                ("Parquet with a column of intervals", "save that column as a number or as text")
            }
            _ => continue,
        };
        return Err(FileError::Unsupported { what, hint });
    }
    Ok(())
}

/// The crate panics on some damaged files. Such a panic becomes an error, and prints nothing.
fn catch_panic<T>(read: impl FnOnce() -> Result<T, ParquetError>) -> Result<T, FileError> {
    thread_local!(static IS_GUARDED: Cell<bool> = const { Cell::new(false) });
    static QUIETEN: Once = Once::new();
    QUIETEN.call_once(|| {
        let report = panic::take_hook();
        panic::set_hook(Box::new(move |panic| {
            if !IS_GUARDED.get() {
                report(panic);
            }
        }));
    });
    IS_GUARDED.set(true);
    let outcome = panic::catch_unwind(AssertUnwindSafe(read));
    IS_GUARDED.set(false);
    match outcome {
        Ok(result) => result.map_err(|error| FileError::damaged("Parquet", error)),
        Err(_) => Err(FileError::damaged("Parquet", "its data contradicts its schema")),
    }
}

fn annotated(field: &Field, logical: &Option<LogicalType>) -> Value {
    match (field, logical) {
        (Field::Long(nanos), Some(LogicalType::Timestamp(_))) => {
            timestamp(nanos.div_euclid(1_000_000))
        }
        (Field::Long(nanos), Some(LogicalType::Time(_))) => time(TimeDelta::nanoseconds(*nanos)),
        (Field::Bytes(bytes), Some(LogicalType::Uuid)) => Uuid::from_slice(bytes.data())
            .map_or_else(|_| value(field), |uuid| Value::scalar(Kind::Uuid, uuid)),
        _ => value(field),
    }
}

fn value(field: &Field) -> Value {
    use Field::*;
    match field {
        Null => Value::Null,
        Bool(truth) => Value::scalar(Kind::Boolean, truth),
        Byte(_) | Short(_) | Int(_) | Long(_) => Value::scalar(Kind::Integer, field),
        UByte(_) | UShort(_) | UInt(_) | ULong(_) => Value::scalar(Kind::Integer, field),
        Float16(number) => Value::Scalar(Kind::Float, format!("{number:?}")),
        Float(number) => Value::Scalar(Kind::Float, format!("{number:?}")),
        Double(number) => Value::Scalar(Kind::Float, format!("{number:?}")),
        // The crate prints a decimal of scale 0 with a point after it.
        Decimal(_) => Value::scalar(Kind::Decimal, field.to_string().trim_end_matches('.')),
        Str(text) => Value::scalar(Kind::Text, text),
        Bytes(bytes) => Value::Bytes(bytes.data().to_vec()),
        Date(days) => match NaiveDate::from_epoch_days(*days) {
            Some(date) => Value::scalar(Kind::Date, date),
            None => Value::scalar(Kind::Date, format!("{days} days after 1970")),
        },
        TimeMillis(millis) => time(TimeDelta::milliseconds((*millis).into())),
        TimeMicros(micros) => time(TimeDelta::microseconds(*micros)),
        TimestampMillis(millis) => timestamp(*millis),
        TimestampMicros(micros) => timestamp(micros.div_euclid(1000)),
        Group(_) | ListInternal(_) | MapInternal(_) => match floats(field) {
            Some(floats) => Value::Floats(floats),
            None => Value::scalar(Kind::Json, json(field)),
        },
    }
}

/// A list of floats, in any of its forms, without the detour through JSON.
fn floats(field: &Field) -> Option<Vec<f64>> {
    let float = |element: &Field| match element {
        Field::Float16(number) => Some(f64::from(*number)),
        Field::Float(number) => Some(f64::from(*number)),
        Field::Double(number) => Some(*number),
        _ => None,
    };
    match field {
        Field::ListInternal(list) => match list.elements() {
            [] => None,
            // The row reader wraps the old two-level lists twice.
            [inner @ Field::ListInternal(_)] => floats(inner),
            elements => elements.iter().map(float).collect(),
        },
        Field::Group(group) => spark_vector(group),
        _ => None,
    }
}

/// Spark ML stores a vector as a struct: dense if its `type` is 1, sparse if it is 0.
fn spark_vector(group: &Row) -> Option<Vec<f64>> {
    let fields: Vec<_> =
        group.get_column_iter().map(|(name, field)| (name.as_str(), field)).collect();
    let [("type", kind), ("size", size), ("indices", indices), ("values", values)] = fields[..]
    else {
        return None;
    };
    let (Field::Byte(0), Field::Int(size), Field::ListInternal(indices)) = (kind, size, indices)
    else {
        return floats(values);
    };
    let mut dense = vec![0.0; usize::try_from(*size).ok().filter(|size| *size <= MAX_DIMENSIONS)?];
    for (index, number) in indices.elements().iter().zip(floats(values).unwrap_or_default()) {
        let Field::Int(index) = index else { return None };
        *dense.get_mut(usize::try_from(*index).ok()?)? = number;
    }
    Some(dense)
}

fn json(field: &Field) -> Json {
    match field {
        Field::ListInternal(list) => list.elements().iter().map(json).collect(),
        Field::Group(group) => {
            group.get_column_iter().map(|(name, field)| (name.clone(), json(field))).collect()
        }
        Field::MapInternal(map) => {
            map.entries().iter().map(|(key, field)| (value(key).to_text(), json(field))).collect()
        }
        _ => match value(field) {
            Value::Null => Json::Null,
            Value::Scalar(Kind::Boolean | Kind::Integer | Kind::Float, text) => {
                serde_json::from_str(&text).unwrap_or(Json::String(text))
            }
            other => Json::String(other.to_text()),
        },
    }
}

fn timestamp(milliseconds: i64) -> Value {
    let time = DateTime::from_timestamp_millis(milliseconds);
    let text = time.map(|time| time.to_rfc3339_opts(SecondsFormat::AutoSi, true));
    // Years of more than four digits get a sign, and are then better left as a count.
    let text = text.filter(|text| !text.starts_with(['+', '-']));
    Value::Scalar(Kind::Timestamp, text.unwrap_or_else(|| milliseconds.to_string()))
}

fn time(since_midnight: TimeDelta) -> Value {
    match NaiveTime::MIN.overflowing_add_signed(since_midnight) {
        (time, 0) => Value::scalar(Kind::Time, time),
        _ => Value::scalar(Kind::Time, format!("{since_midnight} after midnight")),
    }
}
