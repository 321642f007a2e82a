//! What allocations take of the resident set, for counting against the memory limit.

/// From this size on, an allocation's pages are resident only once they are written.
const SPARSE: usize = 64 << 10;

/// The two counts at the start of an `Arc`'s allocation.
const ARC_HEADER: usize = 2 * size_of::<usize>();

/// What the allocator takes for so many bytes: a word more, in steps of two words.
pub const fn allocated(bytes: usize) -> usize {
    match bytes {
        0 => 0,
        1..=24 => 32,
        _ => (bytes + 8).next_multiple_of(16),
    }
}

/// What an `Arc` of so many bytes takes.
pub const fn of_arc(bytes: usize) -> usize {
    allocated(ARC_HEADER + bytes)
}

/// What a vector's buffer takes. Most of a large one's spare capacity has never been touched.
pub fn of_vec<T>(items: &Vec<T>) -> usize {
    let (used, all) = (size_of_val(&**items), items.capacity() * size_of::<T>());
    allocated(all.min(used + SPARSE))
}

/// What a B-tree of so many entries takes, with its nodes a little over half full.
pub const fn of_b_tree<T>(entries: usize) -> usize {
    entries * (size_of::<T>() + 2) * 7 / 4
}
