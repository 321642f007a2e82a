//! Works out from the start of a text table what parts its cells and where its header is.

use itertools::Itertools;

use super::format::{Quoting, word_vector_counts};
use crate::literal::{self, DecimalMark};
use crate::names::{normalized, unnamed};
use crate::row_error::VectorError;
use crate::vector;

/// In order of preference: a comma or a space is often just part of a cell.
const SEPARATORS: [u8; 5] = *b"\t;|, ";
/// The rows from which the separator is detected.
const ROWS: usize = 100;
/// The most rows that may stand above the header.
const PREAMBLE_ROWS: usize = 30;

type Row = Vec<String>;

/// How a table is written.
#[derive(Clone, Debug, Default)]
pub(crate) struct Dialect {
    pub(super) separator: u8,
    pub(crate) quoting: Quoting,
    /// Rows, not counting blank ones, above the header or the first data.
    pub(super) preamble: usize,
    /// The header as written, if there is one.
    pub(super) header: Option<Row>,
    /// A name for each cell of a data row.
    pub(super) names: Vec<String>,
    /// The number of rows that a file of word vectors claims on its first line.
    pub(super) stated_rows: Option<u64>,
    /// Whether the file's start alone would suggest other rows.
    pub(crate) is_revised: bool,
}

impl Dialect {
    /// How many rows that are not blank stand above the data.
    pub(super) fn rows_above(&self) -> usize {
        self.preamble + usize::from(self.header.is_some() || self.stated_rows.is_some())
    }

    /// Evens out separators at the end of a row. False if it still has too few or too many cells.
    pub(super) fn fit(&self, cells: &mut Row) -> bool {
        let expected = self.names.len();
        while cells.len() > expected && cells.pop_if(|cell| cell.trim().is_empty()).is_some() {}
        let unnamed = self.names.iter().rev().take_while(|name| name.trim().is_empty());
        if (expected - unnamed.count()..expected).contains(&cells.len()) {
            cells.resize(expected, String::new());
        }
        cells.len() == expected
    }

    /// Whether every column is a component of the vector.
    pub(crate) fn is_matrix(&self) -> bool {
        is_numbering(&Vec::from_iter(self.names.iter().map(String::as_str)))
    }

    /// The Embedding Projector gives a single column of labels no header.
    pub(crate) fn read_as_labels(&mut self) {
        const TITLES: [&str; 6] = ["id", "label", "name", "text", "title", "word"];
        if matches!(&self.header.as_deref(), Some([only]) if !TITLES.contains(&&*normalized(only)))
        {
            (self.preamble, self.header, self.names) = (0, None, vec!["label".to_owned()]);
            self.is_revised = true;
        }
    }
}

/// `split` gives the rows of the file's start for a separator and a style of quoting.
pub(super) fn sniff(
    separator: Option<u8>,
    quoting: Option<Quoting>,
    split: impl Fn(u8, Quoting) -> Vec<Row>,
) -> Dialect {
    let words = split(b' ', Quoting::None);
    if let Some((rows, dimensions)) =
        words.first().and_then(|row| word_vector_counts(&row.join(" ")))
        && separator.is_none_or(|separator| separator == b' ')
        && words.iter().any(|row| dimensions > 1 && filled(row).count() - 1 == dimensions)
    {
        let names = ["id".to_owned()].into_iter().chain((0..dimensions).map(|at| at.to_string()));
        let (quoting, names) = (quoting.unwrap_or(Quoting::None), names.collect());
        let stated_rows = Some(rows);
        return Dialect { separator: b' ', quoting, names, stated_rows, ..Dialect::default() };
    }
    let mut best = ((0, 0), separator.unwrap_or(b','), quoting.unwrap_or_default());
    for separator in separator.map_or(SEPARATORS.to_vec(), |separator| vec![separator]) {
        // TSV and word vectors are often written with no thought for quotes.
        let other = if b"\t ".contains(&separator) { Quoting::None } else { Quoting::Dsbulk };
        for quoting in quoting.map_or(vec![Quoting::Csv, other], |quoting| vec![quoting]) {
            let score = score(&split(separator, quoting), separator);
            if score > best.0 {
                best = (score, separator, quoting);
            }
        }
    }
    let (_, separator, quoting) = best;
    let (preamble, header, names) = find_header(&split(separator, quoting));
    Dialect { separator, quoting, preamble, header, names, ..Dialect::default() }
}

/// How many rows the separator cuts into the same number of sound cells, if that is most of them;
/// and, to break a tie, how many of those then hold a vector.
fn score(rows: &[Row], separator: u8) -> (usize, usize) {
    let rows = &rows[..rows.len().min(ROWS)];
    let width = usual_width(rows);
    let is_whole = |cell: &String| cell.contains('[') == cell.contains(']');
    let is_sound = |row: &&Row| match separator {
        // Any sentence has spaces; only word vectors are parted by them.
        b' ' => {
            row.len() == width && row[1..].iter().all(|cell| cell.is_empty() || is_number(cell))
        }
        _ => row.len() == width && row.iter().all(is_whole),
    };
    let sound: Vec<_> = rows.iter().filter(is_sound).collect();
    if width < 2 || sound.len() * 3 <= rows.len() {
        return (0, 0);
    }
    (sound.len(), sound.iter().filter(|row| is_data(row)).count())
}

/// The commonest width; of two that are as common, the greater.
fn usual_width(rows: &[Row]) -> usize {
    let widths = rows.iter().counts_by(Vec::len);
    widths.into_iter().max_by_key(|&(width, count)| (count, width)).map_or(0, |(width, _)| width)
}

fn find_header(rows: &[Row]) -> (usize, Option<Row>, Vec<String>) {
    let width = usual_width(&rows[..rows.len().min(ROWS)]);
    let top = &rows[..rows.len().min(PREAMBLE_ROWS)];
    let first_data = top.iter().position(|row| row.len() * 2 > width && is_data(row));
    let above = &top[..first_data.unwrap_or(top.len())];
    let candidates = above.iter().enumerate().filter(|(_, row)| {
        row.len() + 1 >= width && filled(row).count() * 2 >= width.min(row.len())
    });
    // Reversed, so that the first of equals wins.
    let Some((position, header)) = candidates.rev().max_by_key(|(_, row)| header_score(row)) else {
        let first_data = first_data.unwrap_or(0);
        return (first_data, None, invent_names(&rows[first_data..], width));
    };
    let mut names = header.clone();
    // R names every column but the first, which holds its row names.
    let is_full = |row: &Row| row.len() == width && row.last().is_some_and(|cell| !cell.is_empty());
    if names.len() + 1 == width && rows.iter().any(is_full) {
        names.insert(0, String::new());
    }
    (position, Some(header.clone()), names)
}

fn filled(row: &Row) -> impl Iterator<Item = &str> {
    row.iter().map(|cell| cell.trim()).filter(|cell| !cell.is_empty())
}

fn is_number(cell: &str) -> bool {
    [DecimalMark::Point, DecimalMark::Comma]
        .iter()
        .any(|mark| literal::number(cell, *mark).is_some())
}

/// Whether the row holds a vector, in one cell or across most of them.
fn is_data(row: &Row) -> bool {
    let is_vector = |cell: &str| {
        vector::inside_brackets(cell).is_some()
            && matches!(vector::parse_text(cell), Ok(_) | Err(VectorError::Elided))
    };
    let numbers: Vec<_> = filled(row).filter(|cell| is_number(cell)).collect();
    filled(row).any(is_vector)
        || (numbers.len() * 2 > filled(row).count() && !is_numbering(&numbers))
}

/// pandas names columns that have no names 0, 1, 2 and so on.
fn is_numbering(cells: &[&str]) -> bool {
    let numbers = cells.iter().map(|cell| cell.parse::<usize>().ok()).sorted();
    let counts_from = |first| numbers.clone().eq((first..first + numbers.len()).map(Some));
    numbers.len() > 1 && (counts_from(0) || counts_from(1))
}

/// How much a row looks like a header rather than a title, a group of names, or data.
fn header_score(row: &Row) -> (bool, usize) {
    let is_usual = |cell: &str| ["id", "embedding", "vector"].contains(&normalized(cell).as_str());
    let numbers: Vec<_> = filled(row).filter(|cell| is_number(cell)).collect();
    let stray_numbers = if is_numbering(&numbers) { 0 } else { numbers.len() };
    let labels = filled(row).filter(|cell| cell.ends_with(':')).count();
    let index = usize::from(row.len() > 1 && row[0].is_empty());
    (
        filled(row).any(is_usual) && stray_numbers == 0,
        filled(row).count() + index - stray_numbers - labels,
    )
}

/// Names for a table without a header. Its last cells are numbered, and so become the vector.
fn invent_names(rows: &[Row], width: usize) -> Vec<String> {
    let rows: Vec<_> = rows.iter().filter(|row| row.len() == width).collect();
    let mostly = |column: usize, test: fn(&str) -> bool| {
        rows.iter().filter(|row| test(row[column].trim())).count() * 2 > rows.len()
    };
    let is_integer = |cell: &str| cell.parse::<i128>().is_ok();
    let numbers: Vec<_> = (0..width).filter(|column| mostly(*column, is_number)).collect();
    let fractions = numbers.iter().find(|column| !mostly(**column, is_integer));
    // Integers before the first fractions are ids and labels; among integers nothing tells.
    let first = fractions.or(numbers.first()).filter(|_| numbers.len() > 1);
    let is_component =
        |column| first.is_some_and(|first| column >= *first) && numbers.contains(&column);
    let name = |column| match first {
        Some(first) if is_component(column) => (column - first).to_string(),
        _ if mostly(column, |cell| vector::inside_brackets(cell).is_some()) => {
            "embedding".to_owned()
        }
        _ if column == 0 => "id".to_owned(),
        _ => unnamed(column),
    };
    (0..width).map(name).collect()
}
