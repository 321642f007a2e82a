//! Memory that the system provides only as it is used: anonymous, or backed by a file.

#![expect(unsafe_code, reason = "a file is mapped")]

use std::io;
use std::path::Path;

use memmap2::{Advice, MmapMut};

use crate::kernels::Word;

pub(super) const PAGE: usize = 4 << 10;
pub(super) const HUGE_PAGE: usize = 2 << 20;

/// Zeros on pages of this size, which have room for `bytes` from their first boundary on.
pub(super) fn in_memory(bytes: usize, page: usize) -> Option<MmapMut> {
    let length = bytes.checked_next_multiple_of(page)?.checked_add(page - PAGE)?;
    let map = MmapMut::map_anon(length).ok()?;
    // A system without transparent huge pages refuses either advice, and gives small ones.
    #[cfg(target_os = "linux")]
    let _advised =
        map.advise(if page == HUGE_PAGE { Advice::HugePage } else { Advice::NoHugePage });
    Some(map)
}

/// Zeros in a file without a name, which goes when the map does, however the process ends.
pub(super) fn in_file(folder: &Path, bytes: usize) -> io::Result<MmapMut> {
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

/// Has the system start reading a row's pages, if they are not in RAM. A processor's prefetch
/// skips such pages, so a search would wait for the disk once for each, one after another.
pub(super) fn request(row: &[Word]) {
    #[cfg(target_os = "linux")]
    {
        let start = row.as_ptr();
        // SAFETY: this only reads a constant of the process.
        let before = start.addr() % unsafe { libc::sysconf(libc::_SC_PAGESIZE) } as usize;
        let (page, bytes) = (start.wrapping_byte_sub(before), before + size_of_val(row));
        // SAFETY: this advice changes no contents, and the pages are mapped, since they hold the row.
        unsafe { libc::madvise(page.cast_mut().cast(), bytes, libc::MADV_WILLNEED) };
    }
    _ = row;
}
