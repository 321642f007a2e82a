//! A shard's results as they travel between nodes.
//!
//! After the magic bytes, each row is its distance, the length of its packed key and that key, with numbers
//! in four little-endian bytes. Unlike JSON, this keeps every key exactly and costs no parsing.

use pilotfish_model::PrimaryKey;
use pilotfish_store::Hit;

/// The first bytes of every list of rows.
pub(crate) const MAGIC: &[u8] = b"PFH1";

/// Writes the rows that this node found, for the peer that merges them.
pub(crate) fn write(hits: &[Hit]) -> Vec<u8> {
    let mut out = Vec::with_capacity(MAGIC.len() + hits.len() * 32);
    out.extend_from_slice(MAGIC);
    for Hit { key, distance } in hits {
        out.extend_from_slice(&distance.to_le_bytes());
        out.extend_from_slice(&(key.packed().len() as u32).to_le_bytes());
        out.extend_from_slice(key.packed());
    }
    out
}

/// Appends the rows of a peer's answer to `hits`. `None` if the answer is malformed.
pub(crate) fn read(answer: &[u8], key_columns: usize, hits: &mut Vec<Hit>) -> Option<()> {
    let mut bytes = answer.strip_prefix(MAGIC)?;
    while !bytes.is_empty() {
        let (distance, rest) = bytes.split_first_chunk()?;
        let (length, rest) = rest.split_first_chunk()?;
        let (key, rest) = rest.split_at_checked(u32::from_le_bytes(*length) as usize)?;
        let key = PrimaryKey::from_packed(key).filter(|key| key.values().count() == key_columns)?;
        let distance = Some(f32::from_le_bytes(*distance)).filter(|it| it.is_finite())?;
        hits.push(Hit { key, distance });
        bytes = rest;
    }
    Some(())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn hit(distance: f32) -> Hit {
        Hit { key: PrimaryKey::new([&b"ab"[..], b""]), distance }
    }

    /// Nodes of different releases exchange these bytes.
    #[test]
    fn the_format_stays_as_it_is() {
        let bytes = b"PFH1\0\0\x80\x3f\x04\0\0\0\x02ab\0";
        assert_eq!(write(&[hit(1.0)]), bytes);
        let mut hits = Vec::new();
        assert_eq!((read(bytes, 2, &mut hits), hits), (Some(()), vec![hit(1.0)]));
    }

    #[test]
    fn a_cut_row_another_tables_key_and_a_nan_are_refused() {
        let bytes = write(&[hit(1.0)]);
        for length in (0..bytes.len()).filter(|length| *length != MAGIC.len()) {
            assert_eq!(read(&bytes[..length], 2, &mut Vec::new()), None);
        }
        assert_eq!(read(&bytes, 1, &mut Vec::new()), None);
        assert_eq!(read(&write(&[hit(f32::NAN)]), 2, &mut Vec::new()), None);
    }
}
