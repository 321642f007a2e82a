//! Puts the records of files one after another, or side by side.

use itertools::{EitherOrBoth, Itertools};

use super::folder::Shard;
use crate::names::Header;
use crate::read::{ReadError, ReadLog, Records};
use crate::record::{Fields, Record};

/// The records of the first chain of files, each with the fields of that row of the other chains.
pub(super) fn of<'a>(
    chains: &'a [Vec<Shard>],
    skipped: Option<&'a str>,
    log: &ReadLog,
) -> Records<'a> {
    let first = &chains[0];
    chains[1..].iter().fold(in_a_row(first, skipped, log.clone()), |records, other| {
        let mut joiner = Joiner::default();
        let pairs = records.zip_longest(in_a_row(other, None, log.clone()));
        Box::new(pairs.zip(0..).map(move |(pair, rows)| {
            let (shorter, longer) = match pair {
                EitherOrBoth::Both(record, more) => {
                    let (mut record, Record { origin, fields }) = (record?, more?);
                    record.origin.joined.push(origin);
                    joiner.append(&mut record.fields, fields);
                    return Ok(record);
                }
                EitherOrBoth::Left(extra) => extra.map(|_| (other, first))?,
                EitherOrBoth::Right(extra) => extra.map(|_| (first, other))?,
            };
            Err(ReadError::Uneven { shorter: name(shorter), longer: name(longer), rows })
        }))
    })
}

/// Files that follow one another, each with the columns that its folders give it.
fn in_a_row<'a>(shards: &'a [Shard], skipped: Option<&'a str>, log: ReadLog) -> Records<'a> {
    Box::new(shards.iter().flat_map(move |Shard { file, constants }| {
        let mut joiner = Joiner::default();
        file.records(skipped, log.clone()).map_ok(move |mut record| {
            let is_new = |name: &String| record.fields.header.position(name).is_none();
            if constants.header.names().any(is_new) {
                joiner.append(&mut record.fields, constants.clone());
            }
            record
        })
    }))
}

fn name(shards: &[Shard]) -> String {
    match shards.len() - 1 {
        0 => shards[0].file.path.display().to_string(),
        more => format!("{} and {more} more", shards[0].file.path.display()),
    }
}

/// Appends fields to a row, making a header for the two only when either's changes.
#[derive(Default)]
struct Joiner(Option<[Header; 3]>);

impl Joiner {
    fn append(&mut self, row: &mut Fields, more: Fields) {
        self.0.take_if(|[left, right, _]| !left.is(&row.header) || !right.is(&more.header));
        let [.., both] = self.0.get_or_insert_with(|| {
            let both = Header::new(row.header.names().chain(more.header.names()));
            [row.header.clone(), more.header, both]
        });
        row.header = both.clone();
        row.values.extend(more.values);
        row.error = row.error.take().or(more.error);
    }
}
