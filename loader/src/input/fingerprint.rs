//! The number in a checkpoint's name. It is the same only if the same rows are read in the same way.
//!
//! It is stored, so what is hashed may grow only for loads that use something new.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::PathBuf;
use std::time::SystemTime;

use crate::choices::Choices;
use crate::read::{Quoting, ReadOptions};

/// A file's canonical path, and its length and time of change.
pub(super) type Stamp = (Option<PathBuf>, Option<(u64, Option<SystemTime>)>);

/// `revised` has the quoting of each file whose start alone would suggest other rows.
pub(super) fn of(
    options: &ReadOptions,
    files: &[Stamp],
    revised: &[Quoting],
    choices: &Choices,
) -> u64 {
    let ReadOptions { format, separator, encoding, quoting, rows, float_bits } = options;
    let mut hasher = DefaultHasher::new();
    format!(
        "ReadOptions {{ format: {format:?}, separator: {separator:?}, encoding: {encoding:?} }}"
    )
    .hash(&mut hasher);
    files.iter().for_each(|stamp| stamp.hash(&mut hasher));
    format!("{choices:?}").hash(&mut hasher);
    if quoting.is_some() || rows.is_some() || float_bits.is_some() || !revised.is_empty() {
        format!("{quoting:?} {rows:?} {float_bits:?} {revised:?}").hash(&mut hasher);
    }
    hasher.finish()
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;
    use crate::{DecimalMark, Encoding, Format, IdChoice};

    /// The numbers are from the names of two checkpoints that release 0.1.0 saved.
    #[test]
    fn the_checkpoints_of_the_first_release_are_found() {
        let changed = SystemTime::UNIX_EPOCH + Duration::from_secs(1_700_000_000);
        let files = [(Some("/tmp/rows.csv".into()), Some((486_689, Some(changed))))];
        let (mut options, mut choices) = Default::default();
        assert_eq!(of(&options, &files, &[], &choices), 0x59c2_4aae_736d_a924);
        assert_ne!(of(&options, &files, &[Quoting::None], &choices), 0x59c2_4aae_736d_a924);

        (options.format, options.separator) = (Some(Format::Csv), Some(b','));
        options.encoding = Encoding::for_label(b"latin1");
        choices = Choices {
            vector_columns: vec!["v".into()],
            dimensions: Some(2),
            id: IdChoice::Columns(vec!["id".into()]),
            types: vec![("zip".into(), "text".parse().unwrap())],
            skipped: vec!["note".into()],
            decimal_mark: Some(DecimalMark::Point),
            filter_columns: vec!["zip".into()],
            partition_by: vec!["kind".into()],
            similarity: "euclidean".parse().ok(),
            index_name: Some("by_v".into()),
            replication_factor: Some(1),
        };
        assert_eq!(of(&options, &files, &[], &choices), 0x6fcc_db94_4bbe_ccfc);
    }
}
