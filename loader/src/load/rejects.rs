//! The file of rejected rows: a JSON object a line, with the row's origin, the reason and its data.

use std::fs::File;
use std::io::{self, Write};
use std::path::PathBuf;

use serde::{Serialize, Serializer};
use serde_json::value::RawValue;

use super::error::LoadError;
use crate::record::{Fields, Kind, Record, Value};
use crate::row_error::RowError;

/// Created at the first rejection, so that a clean load leaves nothing behind.
pub(super) struct RejectsFile {
    path: PathBuf,
    file: Option<File>,
}

#[derive(Serialize)]
struct Line<'a> {
    file: String,
    row: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    line: Option<u64>,
    reason: String,
    #[serde(serialize_with = "as_object")]
    data: &'a Fields,
}

impl RejectsFile {
    pub(super) fn new(path: PathBuf) -> Self {
        Self { path, file: None }
    }

    pub(super) fn add(&mut self, record: &Record, error: &RowError) -> Result<(), LoadError> {
        let written = self.write(record, error);
        written.map_err(|cause| LoadError::Rejects { path: self.path.clone(), cause })
    }

    fn write(&mut self, Record { origin, fields }: &Record, error: &RowError) -> io::Result<()> {
        let file = match &mut self.file {
            Some(file) => file,
            none => none.insert(File::create(&self.path)?),
        };
        let mut line = serde_json::to_vec(&Line {
            file: origin.file.display().to_string(),
            row: origin.row,
            line: origin.line,
            reason: error.to_string(),
            data: fields,
        })?;
        line.push(b'\n');
        file.write_all(&line)
    }
}

fn as_object<S: Serializer>(fields: &Fields, serializer: S) -> Result<S::Ok, S::Error> {
    let json = |value: &Value| {
        let text = value.to_text();
        let as_written = match value {
            Value::Null => return None,
            Value::Floats(_)
            | Value::Scalar(Kind::Boolean | Kind::Integer | Kind::Float | Kind::Json, _) => {
                RawValue::from_string(text.clone()).ok()
            }
            _ => None,
        };
        as_written.or_else(|| serde_json::value::to_raw_value(&text).ok())
    };
    serializer.collect_map(fields.iter().map(|(name, value)| (name, json(value))))
}
