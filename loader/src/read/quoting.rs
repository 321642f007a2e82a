//! Chooses one style of quoting for a whole file, by reading all of it in each.

use std::collections::BTreeSet;
use std::hash::{DefaultHasher, Hash, Hasher};

use super::cells::Splitter;
use super::dialect::Dialect;
use super::error::FileError;
use super::format::Quoting;
use super::stream::{self, Text};
use crate::literal;

/// How well a style explains a file.
struct Fit {
    quoting: Quoting,
    /// The lines of rows that cannot be read.
    broken: u64,
    /// Whether the style's writers would have written every other row as it stands.
    is_typical: bool,
    /// The same for styles that give the same cells.
    digest: u64,
}

/// The style that breaks the fewest rows; of several that give different cells, the typical one.
pub(super) fn choose(
    dialect: &Dialect,
    open: impl Fn() -> Result<Text, FileError>,
) -> Result<Quoting, FileError> {
    let has = |byte| stream::holds(open()?, byte);
    let (has_backslash, is_tsv) = (has(b'\\')?, b"\t ".contains(&dialect.separator));
    let styles: &[_] = match dialect.separator {
        _ if !has_backslash && !has(b'"')? => return Ok(dialect.quoting),
        _ if !has_backslash => &Quoting::ALL[..2],
        b'\t' => &Quoting::ALL,
        _ => &Quoting::ALL[..4],
    };
    let (mut fits, mut least) = (Vec::new(), u64::MAX);
    for &quoting in styles {
        let fit = fit(Splitter::new(open()?, dialect.separator, quoting), quoting, dialect, least);
        // Outside TSV, cells that stand in quotes were put there by a CSV writer.
        fits.extend(fit.filter(|fit| is_tsv || quoting != Quoting::None || fit.is_typical));
        least = fits.last().map_or(least, |fit| fit.broken);
    }
    fits.retain(|fit| fit.broken == least);
    if fits.iter().any(|fit| fit.is_typical) {
        fits.retain(|fit| fit.is_typical);
    }
    let Some(first) = fits.first() else { return Ok(dialect.quoting) };
    match fits.iter().find(|other| other.digest != first.digest) {
        Some(other) => Err(FileError::AmbiguousQuoting(first.quoting.name(), other.quoting.name())),
        None => Ok(first.quoting),
    }
}

/// `None` as soon as the style fails, or breaks more lines than `limit`.
fn fit(mut rows: Splitter<Text>, quoting: Quoting, dialect: &Dialect, limit: u64) -> Option<Fit> {
    let (mut broken, mut is_typical, mut hasher) = (0, true, DefaultHasher::new());
    // The columns that have a cell without quotes, and those with one that needs none. Excel quotes
    // commas even in TSV, so a comma is a need unless it also stands bare.
    let [mut bare, mut needless, mut for_comma] = [const { BTreeSet::new() }; 3];
    let (mut above, mut has_bare_comma) = (dialect.rows_above(), false);
    while let Some(mut row) = rows.next().ok()? {
        if row.skip_reason().is_some() {
            continue;
        } else if above > 0 {
            above -= 1;
            continue;
        }
        row.cells.hash(&mut hasher);
        if row.error.is_some() || !dialect.fit(&mut row.cells) {
            broken = Some(broken + 1 + row.more_lines).filter(|broken| *broken <= limit)?;
            continue;
        }
        is_typical &= !row.is_atypical;
        for (column, (cell, is_quoted)) in row.cells.iter().zip(row.quoted).enumerate() {
            has_bare_comma |= !is_quoted && cell.contains(',');
            match is_quoted {
                false if literal::is_missing(cell) => continue,
                false => bare.insert(column),
                true if cell.contains(['"', '\r', '\n', dialect.separator.into()]) => continue,
                true if cell.contains(',') => for_comma.insert(column),
                true => needless.insert(column),
            };
        }
    }
    let is_erratic =
        !bare.is_disjoint(&needless) || (has_bare_comma && !bare.is_disjoint(&for_comma));
    is_typical &= !(is_erratic && b"\t ".contains(&dialect.separator));
    Some(Fit { quoting, broken, is_typical, digest: hasher.finish() })
}
