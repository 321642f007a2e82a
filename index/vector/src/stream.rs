//! What snapshots are made of: little-endian words.

use std::io::{self, Read, Write};
use std::sync::atomic::Ordering::Relaxed;

use crate::IndexError;
use crate::format::VectorFormat;
use crate::kernels::Word;

/// Why a saved index could not be loaded. The remedy for each is to build the index again.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum LoadError {
    /// The stream failed, or ended early.
    #[error("the saved index cannot be read: {0}")]
    Io(#[from] io::Error),
    /// It was saved by another backend, with other options, or in another format.
    #[error("the saved index differs in its {0}")]
    Foreign(&'static str),
    /// It holds something that no index writes.
    #[error("the saved index is damaged: {0} is invalid")]
    Damaged(&'static str),
    /// No index could be made to hold it.
    #[error(transparent)]
    Index(#[from] IndexError),
}

pub(crate) fn require(valid: bool, what: &'static str) -> Result<(), LoadError> {
    if valid { Ok(()) } else { Err(LoadError::Damaged(what)) }
}

/// A [`Writer`] hands its stream about this many bytes at a time.
const BUFFER_BYTES: usize = 64 << 10;

pub(crate) struct Writer<'a> {
    out: &'a mut dyn Write,
    pending: Vec<[u8; 4]>,
}

impl<'a> Writer<'a> {
    pub(crate) fn new(out: &'a mut dyn Write) -> Self {
        Self { out, pending: Vec::new() }
    }

    pub(crate) fn number(&mut self, number: u32) -> io::Result<()> {
        self.numbers([number].into_iter())
    }

    pub(crate) fn floats(&mut self, floats: &[f32]) -> io::Result<()> {
        self.numbers(floats.iter().map(|float| float.to_bits()))
    }

    pub(crate) fn words(&mut self, words: &[Word]) -> io::Result<()> {
        self.numbers(words.iter().map(|word| word.load(Relaxed)))
    }

    pub(crate) fn numbers(&mut self, numbers: impl Iterator<Item = u32>) -> io::Result<()> {
        self.pending.extend(numbers.map(u32::to_le_bytes));
        if size_of_val(&self.pending[..]) >= BUFFER_BYTES {
            self.out.write_all(self.pending.as_flattened())?;
            self.pending.clear();
        }
        Ok(())
    }

    /// Writes what is pending, but leaves flushing the stream to its owner.
    pub(crate) fn finish(self) -> io::Result<()> {
        self.out.write_all(self.pending.as_flattened())
    }
}

/// Reads words from a stream. It never reads ahead, since something else may follow there.
pub(crate) struct Reader<'a> {
    input: &'a mut dyn Read,
    buffer: Vec<[u8; 4]>,
}

impl<'a> Reader<'a> {
    pub(crate) fn new(input: &'a mut dyn Read) -> Self {
        Self { input, buffer: Vec::new() }
    }

    pub(crate) fn number(&mut self) -> io::Result<u32> {
        Ok(u32::from_le_bytes(self.take(1)?[0]))
    }

    /// Reads `count` floats, and refuses any that is not finite.
    pub(crate) fn floats(&mut self, count: usize) -> Result<Vec<f32>, LoadError> {
        let floats: Vec<_> = self.take(count)?.iter().copied().map(f32::from_le_bytes).collect();
        require(floats.iter().all(|float| float.is_finite()), "a vector")?;
        Ok(floats)
    }

    pub(crate) fn words(&mut self, out: &[Word]) -> io::Result<()> {
        for (word, bytes) in out.iter().zip(self.take(out.len())?) {
            word.store(u32::from_le_bytes(*bytes), Relaxed);
        }
        Ok(())
    }

    /// Reads a stored vector into `out`, and refuses one that is not finite.
    pub(crate) fn row(&mut self, format: &VectorFormat, out: &[Word]) -> Result<(), LoadError> {
        self.words(out)?;
        require(format.is_valid(out), "a vector")
    }

    fn take(&mut self, count: usize) -> io::Result<&[[u8; 4]]> {
        if self.buffer.len() < count {
            self.buffer.resize(count, [0; 4]);
        }
        self.input.read_exact(self.buffer[..count].as_flattened_mut())?;
        Ok(&self.buffer[..count])
    }
}
