//! All the files as one stream of records.
//!
//! Files follow one another. The exception is an array of vectors, which has no ids or other
//! columns: the other files given with it stand beside it, row for row.

mod fingerprint;
mod folder;
mod records;

use std::path::{Path, PathBuf};

use indexmap::IndexMap;

use self::folder::Shard;
use crate::choices::Choices;
use crate::read::{DataFile, Format, Quoting, ReadError, ReadLog, ReadOptions, Records};
use crate::record::Value;

/// The files to load.
#[derive(Clone, Debug)]
pub struct Input {
    /// The files with the vectors, then each run of files that stands beside them.
    chains: Vec<Vec<Shard>>,
    pub(crate) options: ReadOptions,
    pub(crate) notes: Vec<String>,
}

/// What a file holds. Files that hold the same are shards of one chain.
#[derive(PartialEq, Eq, Hash)]
enum Content {
    Vectors,
    List(Vec<String>),
    Table(Format),
}

impl Input {
    /// Looks into each file and folder.
    pub fn open(paths: &[PathBuf], options: ReadOptions) -> Result<Self, ReadError> {
        let (mut notes, mut shards) = (Vec::new(), Vec::new());
        for path in paths {
            shards.extend(folder::shards(path, &options, &mut notes)?);
        }
        let is_text = |shard: &Shard| matches!(shard.file.format, Format::Csv | Format::Json);
        let is_all_text = shards.iter().all(is_text);
        let mut chains = IndexMap::from([(Content::Vectors, Vec::new())]);
        for shard in &shards {
            chains.entry(content(&shard.file, is_all_text)?).or_default().push(shard.clone());
        }
        let mut chains = Vec::from_iter(chains.into_values());
        if chains[0].is_empty() {
            chains = vec![shards];
        }
        chains[0].iter_mut().for_each(|shard| shard.file.is_beside_vectors = false);
        let beside = chains[1..].iter_mut().flatten().filter(|_| is_all_text);
        beside.for_each(|shard| shard.file.dialect.read_as_labels());
        Ok(Self { chains, options, notes })
    }

    /// Every file.
    pub fn files(&self) -> impl Iterator<Item = &Path> {
        self.chains.iter().flatten().map(|shard| &*shard.file.path)
    }

    pub(crate) fn has_json(&self) -> bool {
        self.chains[0].iter().any(|shard| shard.file.format == Format::Json)
    }

    /// Reads from the start. `skipped` names a column of vectors that need not be read.
    pub(crate) fn records<'a>(&'a self, skipped: Option<&'a str>, log: &ReadLog) -> Records<'a> {
        records::of(&self.chains, skipped, log)
    }

    /// A hash of all that would change if the same command wrote other rows.
    pub(crate) fn fingerprint(&self, choices: &Choices) -> u64 {
        let stamp = |file: &Path| {
            let stamp = file.metadata().map(|metadata| (metadata.len(), metadata.modified().ok()));
            (file.canonicalize().ok(), stamp.ok())
        };
        let dialects = self.chains.iter().flatten().map(|shard| &shard.file.dialect);
        let revised =
            dialects.filter(|dialect| dialect.is_revised || dialect.quoting == Quoting::Dsbulk);
        let revised = Vec::from_iter(revised.map(|dialect| dialect.quoting));
        fingerprint::of(&self.options, &Vec::from_iter(self.files().map(stamp)), &revised, choices)
    }
}

/// Text with nothing but numbers counts as an array of vectors unless a binary file is given too.
fn content(file: &DataFile, is_all_text: bool) -> Result<Content, ReadError> {
    Ok(match file.format {
        Format::Npy => match file.records(None, ReadLog::default()).next().transpose()? {
            Some(first) if !matches!(first.fields.values[..], [Value::Floats(_)]) => {
                Content::List(first.fields.header.names().cloned().collect())
            }
            _ => Content::Vectors,
        },
        Format::Vecs(_) | Format::Bin(_) => Content::Vectors,
        Format::Csv if is_all_text && file.dialect.is_matrix() => Content::Vectors,
        format => Content::Table(format),
    })
}
