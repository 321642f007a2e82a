//! Memory that is backed by a file, so that the system keeps in RAM only the parts in use.

#![expect(unsafe_code, reason = "a file is mapped")]

use std::io;
use std::path::Path;

use memmap2::{Advice, MmapMut};

/// Zeros in a file without a name, which goes when the map does, however the process ends.
pub(super) fn zeroed(folder: &Path, bytes: usize) -> io::Result<MmapMut> {
    let file = tempfile::tempfile_in(folder)?;
    // A write to a map cannot fail except by a signal, so the space is claimed now.
    #[cfg(target_os = "linux")]
    rustix::fs::fallocate(&file, rustix::fs::FallocateFlags::empty(), 0, bytes as u64)?;
    file.set_len(bytes as u64)?;
    // SAFETY: the file has no name, so nothing else can change it or cut it short.
    let map = unsafe { MmapMut::map_mut(&file)? };
    // Reading ahead would fetch rows that have nothing to do with the one wanted.
    map.advise(Advice::Random)?;
    Ok(map)
}
