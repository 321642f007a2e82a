//! Stretches of the token ring.

/// The tokens from `first` to `last`, both included.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct TokenRange {
    /// The lowest token in the range.
    pub first: i64,
    /// The highest token in the range.
    pub last: i64,
}

impl TokenRange {
    /// No row has the token `i64::MIN`, and as an upper bound it would mean the whole ring.
    pub const ALL: Self = Self { first: i64::MIN + 1, last: i64::MAX };

    /// At most `parts` ranges of nearly equal width that make up this one.
    pub fn split(self, parts: usize) -> Vec<Self> {
        let parts = (parts as i128).clamp(1, self.width());
        (0..parts).map(|part| self.part(part, parts)).collect()
    }

    pub(crate) fn part(self, part: i128, parts: i128) -> Self {
        let edge = |part: i128| i128::from(self.first) + self.width() * part / parts;
        Self { first: edge(part) as i64, last: (edge(part + 1) - 1) as i64 }
    }

    /// Which [`part`](Self::part) has a token of this range.
    pub(crate) fn part_with(self, token: i64, parts: i128) -> i128 {
        (Self { last: token, ..self }.width() * parts - 1) / self.width()
    }

    /// Whether the token is in the range.
    pub fn contains(self, token: i64) -> bool {
        (self.first..=self.last).contains(&token)
    }

    /// The range's share of the ring, from 0 to 1.
    pub fn share(self) -> f64 {
        self.width() as f64 / Self::ALL.width() as f64
    }

    pub(crate) fn overlaps(self, other: Self) -> bool {
        self.first <= other.last && other.first <= self.last
    }

    fn width(self) -> i128 {
        i128::from(self.last) - i128::from(self.first) + 1
    }
}

#[cfg(test)]
mod tests {
    use pilotfish_model::token;
    use scylla::routing::partitioner::{Murmur3Partitioner, Partitioner};

    use super::*;

    #[test]
    fn a_token_is_the_one_that_the_driver_routes_by() {
        let bytes: Vec<u8> = (0..70_u8).map(|at| at.wrapping_mul(157)).collect();
        for length in 1..bytes.len() {
            let key = &bytes[..length];
            assert_eq!(token([key]), Murmur3Partitioner.hash_one(key).value(), "{length} bytes");
        }
        let composite = Murmur3Partitioner.hash_one(b"\0\x02ab\0\0\x01c\0");
        assert_eq!(token([&b"ab"[..], b"c"]), composite.value());
    }

    #[test]
    fn the_parts_leave_no_gap_and_never_end_at_the_lowest_token() {
        for count in [1, 2, 7, 16, 1000] {
            let parts = TokenRange::ALL.split(count);
            assert_eq!(parts.len(), count);
            assert_eq!((parts[0].first, parts[count - 1].last), (i64::MIN + 1, i64::MAX));
            assert!(parts.windows(2).all(|pair| pair[0].last + 1 == pair[1].first));
        }
    }

    #[test]
    fn the_tokens_at_both_ends_of_a_part_are_found_in_it() {
        for parts in [1, 2, 3, 7, 1000, 1024] {
            for part in 0..parts {
                let TokenRange { first, last } = TokenRange::ALL.part(part, parts);
                let found = [first, last].map(|token| TokenRange::ALL.part_with(token, parts));
                assert_eq!(found, [part; 2]);
            }
        }
    }

    #[test]
    fn a_single_token_is_not_split() {
        let token = TokenRange { first: 5, last: 5 };
        assert_eq!(token.split(2), [token]);
    }
}
