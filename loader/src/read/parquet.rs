//! Parquet, through the `parquet` crate's row reader, which needs no Arrow.

use std::cell::Cell;
use std::fs::File;
use std::panic::{self, AssertUnwindSafe};
use std::path::Path;
use std::sync::Once;

use chrono::{DateTime, NaiveDate, NaiveTime, SecondsFormat};
use parquet::basic::{Compression, ConvertedType, LogicalType, TimeUnit};
use parquet::data_type::Decimal;
use parquet::errors::ParquetError;
use parquet::file::reader::{FileReader, SerializedFileReader};
use parquet::record::reader::RowIter;
use parquet::record::{Field, Row};
use parquet::schema::types::Type;
use serde_json::Value as Json;
use uuid::Uuid;

use super::error::FileError;
use super::rows::{Rows, binary};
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
    Ok(binary(move || {
        let Some(row) = catch_panic(|| rows.next().transpose())? else { return Ok(None) };
        let fields = row.get_column_iter().zip(&logical_types);
        let values = fields.map(|((_, field), logical)| annotated(field, logical.as_ref()));
        let mut values: Vec<_> = values.collect();
        if let Some(position) = unread {
            values.insert(position, Value::Floats(Vec::new()));
        }
        Ok(Some(Fields::new(&header, values)))
    }))
}

fn refuse_unsupported(reader: &SerializedFileReader<File>) -> Result<(), FileError> {
    let mut chunks = reader.metadata().row_groups().iter().flat_map(|group| group.columns());
    chunks.try_for_each(|chunk| {
        match (chunk.compression(), chunk.column_descr().converted_type()) {
            (Compression::BROTLI(_) | Compression::LZO, _) => Err(FileError::Unsupported {
                what: "compressed with Brotli or LZO",
                hint: "save it with `compression='zstd'` or `'snappy'`",
            }),
            (_, ConvertedType::INTERVAL) => Err(FileError::Unsupported {
                what: "Parquet with a column of intervals",
                hint: "save that column as a number or as text",
            }),
            _ => Ok(()),
        }
    })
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

fn annotated(field: &Field, logical: Option<&LogicalType>) -> Value {
    match (field, logical) {
        (Field::Long(count), Some(LogicalType::Timestamp(stamp))) => {
            timestamp(nanoseconds(*count, &stamp.unit))
        }
        (Field::Long(count), Some(LogicalType::Time(of_day))) => {
            time(nanoseconds(*count, &of_day.unit))
        }
        (Field::Int(count), Some(LogicalType::Time(of_day))) => {
            time(nanoseconds((*count).into(), &of_day.unit))
        }
        (Field::Bytes(bytes), Some(LogicalType::Uuid)) => Uuid::from_slice(bytes.data())
            .map_or_else(|_| value(field), |uuid| Value::scalar(Kind::Uuid, uuid)),
        _ => value(field),
    }
}

fn value(field: &Field) -> Value {
    match field {
        Field::Null => Value::Null,
        Field::Bool(truth) => Value::scalar(Kind::Boolean, truth),
        Field::Byte(_) | Field::Short(_) | Field::Int(_) | Field::Long(_) => {
            Value::scalar(Kind::Integer, field)
        }
        Field::UByte(_) | Field::UShort(_) | Field::UInt(_) | Field::ULong(_) => {
            Value::scalar(Kind::Integer, field)
        }
        Field::Float16(number) => Value::Scalar(Kind::Float, format!("{number:?}")),
        Field::Float(number) => Value::Scalar(Kind::Float, format!("{number:?}")),
        Field::Double(number) => Value::Scalar(Kind::Float, format!("{number:?}")),
        Field::Decimal(number) => {
            decimal(number).unwrap_or_else(|| Value::scalar(Kind::Decimal, field))
        }
        Field::Str(text) => Value::scalar(Kind::Text, text),
        Field::Bytes(bytes) => Value::Bytes(bytes.data().to_vec()),
        Field::Date(days) => match NaiveDate::from_epoch_days(*days) {
            Some(date) => Value::scalar(Kind::Date, date),
            None => Value::scalar(Kind::Date, format!("{days} days after 1970")),
        },
        Field::TimeMillis(count) => time(nanoseconds((*count).into(), &TimeUnit::MILLIS)),
        Field::TimeMicros(count) => time(nanoseconds(*count, &TimeUnit::MICROS)),
        Field::TimestampMillis(count) => timestamp(nanoseconds(*count, &TimeUnit::MILLIS)),
        Field::TimestampMicros(count) => timestamp(nanoseconds(*count, &TimeUnit::MICROS)),
        Field::Group(_) | Field::ListInternal(_) | Field::MapInternal(_) => match floats(field) {
            Some(floats) => Value::Floats(floats),
            None => Value::scalar(Kind::Json, json(field)),
        },
    }
}

/// A list of floats, in any of its forms, without the detour through JSON.
fn floats(field: &Field) -> Option<Vec<f64>> {
    let elements = match field {
        Field::ListInternal(list) => list.elements(),
        Field::Group(group) => return spark_vector(group),
        _ => return None,
    };
    match elements {
        [] => None,
        // The row reader wraps the old two-level lists twice.
        [inner @ Field::ListInternal(_)] => floats(inner),
        _ => elements
            .iter()
            .map(|element| match element {
                Field::Float16(number) => Some(f64::from(*number)),
                Field::Float(number) => Some(f64::from(*number)),
                Field::Double(number) => Some(*number),
                _ => None,
            })
            .collect(),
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

/// The crate prints a decimal of scale 0 with a point after it.
fn decimal(number: &Decimal) -> Option<Value> {
    let text = Field::Decimal(number.clone()).to_string();
    Some(Value::scalar(Kind::Decimal, text.strip_suffix('.')?))
}

fn nanoseconds(count: i64, unit: &TimeUnit) -> i128 {
    i128::from(count)
        * match unit {
            TimeUnit::MILLIS => 1_000_000,
            TimeUnit::MICROS => 1_000,
            TimeUnit::NANOS => 1,
        }
}

fn timestamp(nanoseconds: i128) -> Value {
    let milliseconds = nanoseconds.div_euclid(1_000_000) as i64;
    let time = DateTime::from_timestamp_millis(milliseconds);
    let text = time.map(|time| time.to_rfc3339_opts(SecondsFormat::AutoSi, true));
    // Years of more than four digits get a sign, and are then better left as a count.
    let text = text.filter(|text| !text.starts_with(['+', '-']));
    Value::Scalar(Kind::Timestamp, text.unwrap_or_else(|| milliseconds.to_string()))
}

fn time(nanoseconds: i128) -> Value {
    let seconds = u32::try_from(nanoseconds.div_euclid(1_000_000_000)).ok();
    let fraction = nanoseconds.rem_euclid(1_000_000_000) as u32;
    match seconds
        .and_then(|seconds| NaiveTime::from_num_seconds_from_midnight_opt(seconds, fraction))
    {
        Some(time) => Value::scalar(Kind::Time, time),
        None => Value::scalar(Kind::Time, format!("{nanoseconds} ns after midnight")),
    }
}
