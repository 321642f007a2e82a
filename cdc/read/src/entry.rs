//! What names an entry of the log: its stream and its `cdc$time`.

use pilotfish_model::Timestamp;

/// 1970 on a timeuuid's clock, which counts tenths of a microsecond from 1582.
const UNIX_EPOCH_TICKS: i64 = 0x01B2_1DD2_1381_4000;
const LAST_TICK: i64 = (1 << 60) - 1;

/// The low half of a timeuuid sorts as signed bytes, so this is the least.
const LEAST_LOW_HALF: u64 = 0x8080_8080_8080_8080;

/// Names a partition of the log. It begins with the last token whose writes it takes.
pub type StreamId = [u8; 16];

/// The log rows that one write to one partition made. Entries sort by time.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Entry {
    ticks: i64,
    low_half: u64,
    /// The stream that holds the entry.
    pub stream: StreamId,
}

impl Entry {
    /// The entry that has these wire bytes for its `cdc$stream_id` and `cdc$time`.
    pub fn new(stream: StreamId, time: [u8; 16]) -> Self {
        let time = u128::from_be_bytes(time);
        let high = (time >> 64) as u64;
        let ticks = (high & 0x0fff) << 48 | (high & 0xffff_0000) << 16 | high >> 32;
        Self { ticks: ticks as i64, low_half: time as u64, stream }
    }

    /// An entry of a write stamped `at`. `serial` tells it from others of that microsecond.
    pub fn at(stream: StreamId, at: Timestamp, serial: u64) -> Self {
        Self { ticks: ticks(at), low_half: serial, stream }
    }

    /// Sorts before every entry stamped `at` or later.
    pub(crate) fn first_at(at: Timestamp) -> Self {
        Self::at([0; 16], at, 0)
    }

    /// The timestamp of the write.
    pub fn timestamp(self) -> Timestamp {
        Timestamp((self.ticks - UNIX_EPOCH_TICKS).div_euclid(10))
    }

    /// The wire bytes of the entry's `cdc$time`.
    pub fn time(self) -> [u8; 16] {
        timeuuid(self.ticks, self.low_half)
    }
}

/// Like CQL's `minTimeuuid`, but to the microsecond.
pub(crate) fn least_time(at: Timestamp) -> [u8; 16] {
    timeuuid(ticks(at), LEAST_LOW_HALF)
}

fn ticks(at: Timestamp) -> i64 {
    at.0.saturating_mul(10).saturating_add(UNIX_EPOCH_TICKS).clamp(0, LAST_TICK)
}

fn timeuuid(ticks: i64, low_half: u64) -> [u8; 16] {
    const VERSION_1: u64 = 0x1000;
    let ticks = ticks as u64;
    let high = ticks << 32 | (ticks >> 16 & 0xffff_0000) | VERSION_1 | ticks >> 48;
    (u128::from(high) << 64 | u128::from(low_half)).to_be_bytes()
}

#[cfg(test)]
mod tests {
    use scylla::value::CqlTimeuuid;

    use super::*;

    #[test]
    fn a_time_keeps_its_microsecond_and_its_bytes() {
        let time = least_time(Timestamp(1_700_000_000_123_456));
        let (seconds, nanos) = uuid::Uuid::from_bytes(time).get_timestamp().unwrap().to_unix();
        assert_eq!((seconds, nanos), (1_700_000_000, 123_456_000));

        let entry = Entry::new([7; 16], time);
        assert_eq!(entry.timestamp(), Timestamp(1_700_000_000_123_456));
        assert_eq!(entry.time(), time);
    }

    #[test]
    fn the_ends_of_time_are_still_version_1_and_in_order() {
        let times = [Timestamp::MIN, Timestamp::now(), Timestamp::MAX];
        let [first, now, last] = times.map(|at| CqlTimeuuid::from_bytes(least_time(at)));
        assert_eq!(uuid::Uuid::from(last).get_version_num(), 1);
        assert!(first < now && now < last);
    }
}
