//! A stream cut into checksummed blocks, so that no damaged byte is ever parsed.
//!
//! A block is its length and its CRC-32, each four bytes and little-endian, and then its bytes.
//! Each CRC goes on from the one before, so blocks cannot change places. An empty one is the end.

use std::io::{self, Read, Write};

use byteorder::{LE, ReadBytesExt, WriteBytesExt};

/// Small enough to be still in the cache when it is copied after being checked.
const BLOCK: usize = 256 << 10;

fn checksum(previous: u32, block: &[u8]) -> u32 {
    let mut hasher = crc32fast::Hasher::new_with_initial(previous);
    hasher.update(block);
    hasher.finalize()
}

pub(crate) struct BlockWriter<W> {
    out: W,
    block: Vec<u8>,
    checksum: u32,
}

impl<W: Write> BlockWriter<W> {
    pub(super) fn new(out: W) -> Self {
        Self { out, block: Vec::with_capacity(BLOCK), checksum: 0 }
    }

    /// Writes the end, and gives the stream back.
    pub(crate) fn finish(mut self) -> io::Result<W> {
        self.flush()?;
        self.write_block()?;
        Ok(self.out)
    }

    fn write_block(&mut self) -> io::Result<()> {
        self.checksum = checksum(self.checksum, &self.block);
        self.out.write_u32::<LE>(self.block.len() as u32)?;
        self.out.write_u32::<LE>(self.checksum)?;
        self.out.write_all(&self.block)?;
        self.block.clear();
        Ok(())
    }
}

impl<W: Write> Write for BlockWriter<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if self.block.len() == BLOCK {
            self.write_block()?;
        }
        self.block.write(&bytes[..bytes.len().min(BLOCK - self.block.len())])
    }

    fn flush(&mut self) -> io::Result<()> {
        if self.block.is_empty() { Ok(()) } else { self.write_block() }
    }
}

pub(super) struct BlockReader<R> {
    input: R,
    block: Vec<u8>,
    used: usize,
    checksum: u32,
}

impl<R: Read> BlockReader<R> {
    pub(super) fn new(input: R) -> Self {
        Self { input, block: Vec::new(), used: 0, checksum: 0 }
    }

    /// Checks that the end comes next.
    pub(super) fn finish(mut self) -> io::Result<()> {
        match self.read(&mut [0])? {
            0 => Ok(()),
            _ => Err(damaged("it goes on after its end")),
        }
    }

    fn read_block(&mut self) -> io::Result<()> {
        let (length, expected) = (self.input.read_u32::<LE>()?, self.input.read_u32::<LE>()?);
        if length as usize > BLOCK {
            return Err(damaged("a block is too long"));
        }
        self.block.resize(length as usize, 0);
        self.used = self.block.len();
        self.input.read_exact(&mut self.block)?;
        self.checksum = checksum(self.checksum, &self.block);
        if self.checksum != expected {
            return Err(damaged("a checksum does not match"));
        }
        self.used = 0;
        Ok(())
    }
}

impl<R: Read> Read for BlockReader<R> {
    fn read(&mut self, into: &mut [u8]) -> io::Result<usize> {
        if self.used == self.block.len() && !into.is_empty() {
            self.read_block()?;
        }
        let count = (&self.block[self.used..]).read(into)?;
        self.used += count;
        Ok(count)
    }
}

fn damaged(how: &str) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, how)
}
