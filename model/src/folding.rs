//! What Cassandra's own index, SAI, does to two values before it compares them.

use std::borrow::Cow;
use std::collections::HashMap;
use std::net::Ipv4Addr;
use std::sync::LazyLock;

use icu_normalizer::ComposingNormalizerBorrowed;
use serde::Deserialize;

use crate::CqlType;

/// What each character becomes under SAI's `ascii` option.
static ASCII: LazyLock<HashMap<char, &str>> = LazyLock::new(|| {
    let lines = include_str!("ascii_folding.txt").lines().filter_map(|line| line.split_once('\t'));
    lines.flat_map(|(ascii, others)| others.chars().map(move |other| (other, ascii))).collect()
});

/// The differences between values that a comparison overlooks. Text takes them in this order.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Folding {
    /// Text is put in lower case.
    pub lowercase: bool,
    /// Text is put in Unicode's normalization form C.
    pub nfc: bool,
    /// Accented letters, ligatures and the like become their ASCII counterparts.
    pub ascii: bool,
    /// An IPv4 address becomes the IPv6 address that it is mapped to.
    pub ipv6: bool,
}

impl Folding {
    /// The part of it that has an effect on values of a type.
    pub(crate) fn for_type(self, cql_type: &CqlType) -> Self {
        match cql_type {
            CqlType::Ascii | CqlType::Text => Self { ipv6: false, ..self },
            CqlType::Inet => Self { ipv6: self.ipv6, ..Self::default() },
            _ => Self::default(),
        }
    }

    /// Folds the wire bytes of a value. It must be the folding [for its type](Self::for_type).
    pub(crate) fn apply(self, wire: &[u8]) -> Cow<'_, [u8]> {
        if self.ipv6 {
            let mapped = |v4: [u8; 4]| Ipv4Addr::from(v4).to_ipv6_mapped().octets().to_vec().into();
            return wire.try_into().map_or(wire.into(), mapped);
        }
        if self == Self::default() {
            return wire.into();
        }
        let mut text = String::from_utf8_lossy(wire).into_owned();
        if self.lowercase {
            text = text.to_lowercase();
        }
        if self.nfc {
            text = ComposingNormalizerBorrowed::new_nfc().normalize(&text).into_owned();
        }
        if self.ascii && !text.is_ascii() {
            let letters = text.char_indices().map(|(at, letter)| {
                ASCII.get(&letter).copied().unwrap_or(&text[at..at + letter.len_utf8()])
            });
            text = letters.collect();
        }
        text.into_bytes().into()
    }
}
