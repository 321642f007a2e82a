//! CQL values, as bytes and as text. An input is a byte that picks the type, and then the value.

use pilotfish_model::{Column, ColumnKind, CqlType, PrimaryKey};

use crate::table::{COLUMNS, SAMPLES, definition, sample_values};

pub(crate) fn value(input: &[u8]) -> Option<()> {
    let (&choice, input) = input.split_first()?;
    let of = &COLUMNS[usize::from(choice) % COLUMNS.len()].cql_type;
    let typed = str::from_utf8(input).ok().and_then(|text| of.parse_text(text).ok());
    typed.and_then(|wire| check(of, &wire)).or(check(of, input))
}

/// A value that is said to have a JSON form comes back from it, and a key from its text.
fn check(of: &CqlType, wire: &[u8]) -> Option<()> {
    let mut json = Vec::new();
    let written = of.write_json(wire, &mut json);
    let order = sort_key(of, wire)?;
    // A database sorts sets and maps before it stores them, as reading their JSON does.
    let again = serde_json::from_slice(&json).ok().and_then(|json| of.parse_json(json).ok()?);
    let is_reordered = |again: &[u8]| again != wire && sorted(again) == sorted(wire);
    if matches!(of, CqlType::Set(_) | CqlType::Map(..)) && again.is_some_and(|it| is_reordered(&it))
    {
        return None;
    }
    for kind in [ColumnKind::Partition, ColumnKind::Clustering { descending: false }] {
        let index = definition(&[Column::new("k", of.clone(), kind)]);
        let key = PrimaryKey::new([wire]);
        let is_same = |other: &[u8]| match kind {
            ColumnKind::Partition => other == wire,
            _ => sort_key(of, other).as_ref() == Some(&order),
        };
        if key.has_json_form(&index.key_columns) {
            assert_eq!(written, Ok(()));
            let read = of.parse_json(serde_json::from_slice(&json).unwrap()).unwrap().unwrap();
            assert!(is_same(&read), "{wire:?} came back from JSON as {read:?}");
        }
        let text = index.key_to_text(&key);
        let read = index.key_from_text(&text).unwrap();
        // Text that is not UTF-8 or not ASCII is stored by no database.
        let is_stored =
            key.has_json_form(&index.key_columns) || !matches!(of, CqlType::Text | CqlType::Ascii);
        assert!(
            !is_stored || read.values().all(is_same),
            "{wire:?} came back from {text} as {read:?}"
        );
    }
    Some(())
}

fn sorted(bytes: &[u8]) -> Vec<u8> {
    let mut bytes = bytes.to_vec();
    bytes.sort_unstable();
    bytes
}

fn sort_key(of: &CqlType, wire: &[u8]) -> Option<Vec<u8>> {
    let mut key = Vec::new();
    of.write_sort_key(wire, &mut key).ok().map(|()| key)
}

pub(crate) fn values() -> Vec<Vec<u8>> {
    let texts = SAMPLES.map(|(_, json)| json.trim_matches('"').as_bytes().to_vec());
    let inputs = (0..).zip(sample_values()).chain((0..).zip(texts));
    inputs.map(|(choice, value)| [vec![choice], value].concat()).collect()
}
