//! Has the C library's allocator give freed memory back to the system.
//!
//! Left alone, glibc's keeps whatever lies below a block that is still in use, and up to 64 MiB at
//! the end of each thread's heap. Other allocators need no telling, so there this does nothing.

#![cfg_attr(target_env = "gnu", expect(unsafe_code, reason = "the C library is called"))]

/// Has large blocks, and large free ends of heaps, go back as soon as they are freed.
pub fn return_large_blocks() {
    #[cfg(target_env = "gnu")]
    for setting in [libc::M_MMAP_THRESHOLD, libc::M_TRIM_THRESHOLD] {
        // Above a page of a query's rows, so that a scan reuses its buffers.
        const LARGE: i32 = 2 << 20;
        // SAFETY: it takes no pointer, and may be called at any time.
        unsafe { libc::mallopt(setting, LARGE) };
    }
}

/// Gives back every free page. It holds up each heap's threads in turn, the longer the more
/// fragmented that is.
pub fn return_free_pages() {
    #[cfg(target_env = "gnu")]
    // SAFETY: it takes no pointer, and may be called at any time.
    unsafe {
        libc::malloc_trim(0);
    }
}

/// The process's own resident memory, without the files that it has mapped, if the system tells it.
pub fn resident_bytes() -> Option<u64> {
    let status = std::fs::read_to_string("/proc/self/status").ok()?;
    let size = status.lines().find_map(|line| line.strip_prefix("RssAnon:")?.strip_suffix("kB"));
    Some(size?.trim().parse::<u64>().ok()? * 1024)
}
