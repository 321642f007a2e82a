//! A partition's token under the `Murmur3Partitioner`.

const C1: u64 = 0x87c3_7b91_1142_53d5;
const C2: u64 = 0x4cf5_ad43_2745_937f;

/// CQL's `token()`, from the wire bytes of the partition key's columns.
pub fn token<'a>(partition_key: impl IntoIterator<Item = &'a [u8]>) -> i64 {
    let mut values = partition_key.into_iter().peekable();
    let first = values.next().unwrap_or_default();
    if values.peek().is_none() {
        return hash(first);
    }
    let mut composite = Vec::with_capacity(64);
    for value in std::iter::once(first).chain(values) {
        composite.extend((value.len() as u16).to_be_bytes());
        composite.extend(value);
        composite.push(0);
    }
    hash(&composite)
}

/// The first half of Appleby's 128-bit MurmurHash3. Unlike the original, Cassandra's takes the bytes
/// of the last, partial block as signed, so no library's will do.
fn hash(bytes: &[u8]) -> i64 {
    let mix_low = |word: u64| word.wrapping_mul(C1).rotate_left(31).wrapping_mul(C2);
    let mix_high = |word: u64| word.wrapping_mul(C2).rotate_left(33).wrapping_mul(C1);
    let (blocks, tail) = bytes.as_chunks::<16>();
    let (mut low, mut high) = (0_u64, 0_u64);
    for block in blocks.iter().copied().map(u128::from_le_bytes) {
        low = (low ^ mix_low(block as u64)).rotate_left(27).wrapping_add(high);
        low = low.wrapping_mul(5).wrapping_add(0x52dc_e729);
        high = (high ^ mix_high((block >> 64) as u64)).rotate_left(31).wrapping_add(low);
        high = high.wrapping_mul(5).wrapping_add(0x3849_5ab5);
    }
    let mut words = [0; 2];
    for (at, &byte) in tail.iter().enumerate() {
        words[at / 8] ^= (byte as i8 as u64) << (8 * (at % 8));
    }
    low ^= mix_low(words[0]) ^ bytes.len() as u64;
    high ^= mix_high(words[1]) ^ bytes.len() as u64;
    low = low.wrapping_add(high);
    high = high.wrapping_add(low);
    // The least token stands for the start of the ring, so no partition may have it.
    match avalanche(low).wrapping_add(avalanche(high)) as i64 {
        i64::MIN => i64::MAX,
        token => token,
    }
}

fn avalanche(word: u64) -> u64 {
    let word = (word ^ word >> 33).wrapping_mul(0xff51_afd7_ed55_8ccd);
    let word = (word ^ word >> 33).wrapping_mul(0xc4ce_b9fe_1a85_ec53);
    word ^ word >> 33
}
