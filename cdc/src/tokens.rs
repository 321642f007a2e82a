//! Stretches of the token ring.

/// The tokens from `first` to `last`, both included.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct TokenRange {
    pub(crate) first: i64,
    pub(crate) last: i64,
}

impl TokenRange {
    /// No row has the token `i64::MIN`, and as an upper bound it would mean the whole ring.
    pub const ALL: Self = Self { first: i64::MIN + 1, last: i64::MAX };

    /// At most `parts` ranges of nearly equal width that make up this one.
    pub fn split(self, parts: usize) -> Vec<Self> {
        let parts = (parts as i128).clamp(1, self.width());
        let edge = |part: i128| i128::from(self.first) + self.width() * part / parts;
        let range = |part| Self { first: edge(part) as i64, last: (edge(part + 1) - 1) as i64 };
        (0..parts).map(range).collect()
    }

    /// Its share of the ring, from 0 to 1.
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
    use super::*;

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
    fn a_single_token_is_not_split() {
        let token = TokenRange { first: 5, last: 5 };
        assert_eq!(token.split(2), [token]);
    }
}
