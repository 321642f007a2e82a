//! A file's bytes, or its text, with gzip and the encoding taken off.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::path::Path;

use encoding_rs::Encoding;
use encoding_rs_io::DecodeReaderBytesBuilder;
use flate2::bufread::MultiGzDecoder;

use super::error::FileError;
use crate::limits::MAX_ROW_BYTES;

const BUFFER_BYTES: usize = 64 << 10;

pub(super) type Text = Box<dyn BufRead>;

/// The content of a file.
pub(super) struct Bytes {
    pub(super) reader: Box<dyn Read>,
    /// Unknown under gzip.
    pub(super) length: Option<u64>,
}

pub(super) fn bytes(file: &Path) -> Result<Bytes, FileError> {
    // Asked before opening, since opening a pipe waits for its writer.
    let metadata = file.metadata()?;
    if !metadata.is_file() {
        return Err(FileError::NotAFile);
    }
    let mut reader = BufReader::with_capacity(BUFFER_BYTES, File::open(file)?);
    Ok(if reader.fill_buf()?.starts_with(&[0x1f, 0x8b, 0x08]) {
        Bytes { reader: Box::new(MultiGzDecoder::new(reader)), length: None }
    } else {
        Bytes { reader: Box::new(reader), length: Some(metadata.len()) }
    })
}

/// The text as UTF-8, without its byte-order mark. Bytes that should be UTF-8 and are not pass
/// unchanged, so that their row is rejected rather than loaded with replacement characters.
pub(super) fn text(file: &Path, encoding: Option<&'static Encoding>) -> Result<Text, FileError> {
    let decoder = DecodeReaderBytesBuilder::new()
        .encoding(encoding.filter(|encoding| *encoding != encoding_rs::UTF_8))
        .bom_override(true)
        .utf8_passthru(true)
        .strip_bom(true)
        .build(bytes(file)?.reader);
    Ok(Box::new(BufReader::with_capacity(BUFFER_BYTES, decoder)))
}

/// Whether the byte occurs before the text's last.
pub(super) fn holds(mut text: Text, byte: u8) -> Result<bool, FileError> {
    text.skip_until(byte)?;
    Ok(!text.fill_buf()?.is_empty())
}

/// The next `length` bytes, or fewer at the end.
pub(super) fn read_up_to(reader: impl Read, length: usize) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::with_capacity(length.min(BUFFER_BYTES));
    reader.take(length as u64).read_to_end(&mut bytes)?;
    Ok(bytes)
}

/// Lines that end in LF, CRLF or CR, each with its end.
pub(super) struct Lines<R> {
    text: R,
    /// How many have been read.
    pub(super) count: u64,
}

impl<R: BufRead> Lines<R> {
    pub(super) fn new(text: R) -> Self {
        Self { text, count: 0 }
    }

    pub(super) fn next(&mut self) -> Result<Option<Vec<u8>>, FileError> {
        let mut line = Vec::new();
        self.append(&mut line, self.count + 1)?;
        Ok(Some(line).filter(|line| !line.is_empty()))
    }

    /// Adds the next line, if there is one, to a row that starts on `line`.
    pub(super) fn append(&mut self, row: &mut Vec<u8>, line: u64) -> Result<(), FileError> {
        let start = row.len();
        while row.len() <= MAX_ROW_BYTES {
            let buffer = self.text.fill_buf()?;
            let length = match row[start..].last() {
                Some(b'\n') => 0,
                Some(b'\r') => usize::from(buffer.starts_with(b"\n")),
                _ => buffer
                    .iter()
                    .position(|byte| matches!(byte, b'\r' | b'\n'))
                    .map_or(buffer.len(), |end| end + 1),
            };
            if length == 0 {
                self.count += u64::from(row.len() > start);
                return Ok(());
            }
            row.extend_from_slice(&buffer[..length]);
            self.text.consume(length);
        }
        Err(FileError::RowTooLong { line })
    }
}
