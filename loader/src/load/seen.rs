//! The keys met so far, kept in a temporary file so that memory does not grow with the input.

use std::fs::File;
use std::hash::{BuildHasher, Hash, RandomState};
use std::io;
use std::os::unix::fs::FileExt;

const SLOT_BYTES: usize = size_of::<u128>();

/// An open-addressing table of 127-bit hashes, at most half full. A free slot is zero.
pub(super) struct SeenKeys {
    file: File,
    slots: u64,
    hashers: [RandomState; 2],
}

impl SeenKeys {
    /// No more than `capacity` keys may be added.
    pub(super) fn new(capacity: u64) -> io::Result<Self> {
        let (file, slots) = (tempfile::tempfile()?, 2 * capacity + 1);
        file.set_len(slots * SLOT_BYTES as u64)?;
        Ok(Self { file, slots, hashers: Default::default() })
    }

    /// Whether the key is new.
    pub(super) fn insert(&mut self, key: impl Hash) -> io::Result<bool> {
        let [high, low] = self.hashers.each_ref().map(|hasher| hasher.hash_one(&key));
        let mark = (u128::from(high) << 64 | u128::from(low) | 1).to_le_bytes();
        let (mut slot, mut found) = (high % self.slots, [0; SLOT_BYTES]);
        loop {
            let offset = slot * SLOT_BYTES as u64;
            self.file.read_exact_at(&mut found, offset)?;
            if found == mark {
                return Ok(false);
            } else if found == [0; SLOT_BYTES] {
                return self.file.write_all_at(&mark, offset).map(|()| true);
            }
            slot = (slot + 1) % self.slots;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_key_is_new_exactly_once() {
        let mut seen = SeenKeys::new(5000).unwrap();
        assert!((0..5000).all(|key| seen.insert(key).unwrap()));
        assert!((0..5000).all(|key| !seen.insert(key).unwrap()));
    }
}
