//! What names an entry of the log: its stream and its `cdc$time`.

use pilotfish_model::Timestamp;
use scylla::value::CqlTimeuuid;

use crate::ReadError;
use crate::wire::Columns;

/// 1970 on a timeuuid's clock, which counts tenths of a microsecond from 1582.
const UNIX_EPOCH_TICKS: i64 = 0x01B2_1DD2_1381_4000;
const LAST_TICK: i64 = (1 << 60) - 1;

/// The low half of a timeuuid sorts as signed bytes, so this is the least.
const LEAST_LOW_HALF: u64 = 0x8080_8080_8080_8080;

pub(super) type StreamId = [u8; 16];

/// The log rows that one write to one partition made. Entries sort by time.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Entry {
    ticks: i64,
    low_half: u64,
    pub(super) stream: StreamId,
}

impl Entry {
    pub(super) fn read(columns: &mut Columns) -> Result<Self, ReadError> {
        Ok(Self::new(columns.required()?, columns.required()?))
    }

    fn new(stream: StreamId, time: [u8; 16]) -> Self {
        let time = u128::from_be_bytes(time);
        let high = (time >> 64) as u64;
        let ticks = (high & 0x0fff) << 48 | (high & 0xffff_0000) << 16 | high >> 32;
        Self { ticks: ticks as i64, low_half: time as u64, stream }
    }

    /// Sorts before every entry stamped `at` or later.
    pub(super) fn first_at(at: Timestamp) -> Self {
        Self { ticks: ticks(at), low_half: 0, stream: [0; 16] }
    }

    pub(super) fn timestamp(self) -> Timestamp {
        Timestamp((self.ticks - UNIX_EPOCH_TICKS).div_euclid(10))
    }

    pub(super) fn time(self) -> CqlTimeuuid {
        timeuuid(self.ticks, self.low_half)
    }
}

/// Like CQL's `minTimeuuid`, but to the microsecond.
pub(super) fn least_time(at: Timestamp) -> CqlTimeuuid {
    timeuuid(ticks(at), LEAST_LOW_HALF)
}

fn ticks(at: Timestamp) -> i64 {
    at.0.saturating_mul(10).saturating_add(UNIX_EPOCH_TICKS).clamp(0, LAST_TICK)
}

fn timeuuid(ticks: i64, low_half: u64) -> CqlTimeuuid {
    const VERSION_1: u64 = 0x1000;
    let ticks = ticks as u64;
    let high = ticks << 32 | (ticks >> 16 & 0xffff_0000) | VERSION_1 | ticks >> 48;
    CqlTimeuuid::from_u64_pair(high, low_half)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_time_keeps_its_microsecond_and_its_bytes() {
        let time = least_time(Timestamp(1_700_000_000_123_456));
        let (seconds, nanos) = uuid::Uuid::from(time).get_timestamp().unwrap().to_unix();
        assert_eq!((seconds, nanos), (1_700_000_000, 123_456_000));

        let entry = Entry::new([7; 16], *time.as_bytes());
        assert_eq!(entry.timestamp(), Timestamp(1_700_000_000_123_456));
        assert_eq!(entry.time().as_bytes(), time.as_bytes());
    }

    #[test]
    fn the_ends_of_time_are_still_version_1_and_in_order() {
        let [first, last] = [Timestamp::MIN, Timestamp::MAX].map(least_time);
        assert_eq!(uuid::Uuid::from(last).get_version_num(), 1);
        assert!(first < least_time(Timestamp::now()) && least_time(Timestamp::now()) < last);
    }
}
