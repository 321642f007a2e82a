//! Reads the chains of files of an input in step.

use super::folder::Shard;
use crate::names::Header;
use crate::read::{ReadError, ReadLog, ReadOptions, Reader};
use crate::record::{Fields, Record};

/// Why the files cannot be read as one table.
#[derive(Debug, thiserror::Error)]
#[expect(missing_docs, reason = "each message says it")]
pub enum InputError {
    #[error(transparent)]
    Read(#[from] ReadError),
    #[error(
        "{longer} has more rows than the {rows} of {shorter}; \
         files that stand side by side need one row for each vector"
    )]
    Uneven { shorter: String, longer: String, rows: u64 },
}

/// The records of every file. Stop at its first error.
pub(crate) struct Records<'a> {
    chains: Vec<(FileChain<'a>, Joiner)>,
    rows: u64,
    pub(crate) log: ReadLog,
}

impl<'a> Records<'a> {
    pub(super) fn new(
        chains: &'a [Vec<Shard>],
        options: &'a ReadOptions,
        mut skipped: Option<&'a str>,
    ) -> Self {
        // Only the first chain holds the vectors.
        let chain = |shards| FileChain {
            shards,
            opened: 0,
            options,
            skipped: skipped.take(),
            current: None,
        };
        let chains =
            chains.iter().map(Vec::as_slice).map(chain).map(|chain| (chain, Joiner::default()));
        Self { chains: chains.collect(), rows: 0, log: ReadLog::default() }
    }

    pub(crate) fn read(&mut self) -> Result<Option<Record>, InputError> {
        let Some(((first, _), others)) = self.chains.split_first_mut() else { return Ok(None) };
        let mut record = first.read(&mut self.log)?;
        for (chain, joiner) in others {
            let (shorter, longer) = match (&mut record, chain.read(&mut self.log)?) {
                (None, None) => continue,
                (Some(record), Some(Record { origin, fields })) => {
                    record.origin.joined.push(origin);
                    joiner.append(&mut record.fields, fields);
                    continue;
                }
                (None, Some(_)) => (first.name(), chain.name()),
                (Some(_), None) => (chain.name(), first.name()),
            };
            return Err(InputError::Uneven { shorter, longer, rows: self.rows });
        }
        self.rows += 1;
        Ok(record)
    }
}

/// Files that follow one another.
struct FileChain<'a> {
    shards: &'a [Shard],
    opened: usize,
    options: &'a ReadOptions,
    skipped: Option<&'a str>,
    /// The open file, and the columns that its folders give it.
    current: Option<(Reader, &'a Fields, Joiner)>,
}

impl FileChain<'_> {
    fn read(&mut self, log: &mut ReadLog) -> Result<Option<Record>, ReadError> {
        loop {
            if let Some((reader, constants, joiner)) = &mut self.current
                && let Some(mut record) = reader.read(log)?
            {
                let is_new = |name: &String| record.fields.header.position(name).is_none();
                if constants.header.names().iter().any(is_new) {
                    joiner.append(&mut record.fields, constants.clone());
                }
                return Ok(Some(record));
            }
            let Some(Shard { file, constants }) = self.shards.get(self.opened) else {
                return Ok(None);
            };
            self.opened += 1;
            self.current =
                Some((file.open(self.options, self.skipped, log)?, constants, Joiner::default()));
        }
    }

    fn name(&self) -> String {
        match self.shards {
            [] => String::new(),
            [only] => only.file.path.display().to_string(),
            [first, rest @ ..] => format!("{} and {} more", first.file.path.display(), rest.len()),
        }
    }
}

/// Appends fields to a row, making a header for the two only when either's changes.
#[derive(Default)]
struct Joiner(Option<[Header; 3]>);

impl Joiner {
    fn append(&mut self, row: &mut Fields, more: Fields) {
        self.0.take_if(|[left, right, _]| !left.is(&row.header) || !right.is(&more.header));
        let [.., both] = self.0.get_or_insert_with(|| {
            let both = Header::new(row.header.names().iter().chain(more.header.names()));
            [row.header.clone(), more.header, both]
        });
        row.header = both.clone();
        row.values.extend(more.values);
        row.error = row.error.take().or(more.error);
    }
}
