//! All the files as one stream of records.
//!
//! Files follow one another. The exception is an array of vectors, which has no ids or other
//! columns: the other files given with it stand beside it, row for row.

mod folder;
mod records;

use std::hash::{Hash, Hasher};
use std::path::{Path, PathBuf};

use self::folder::Shard;
pub use self::records::InputError;
pub(crate) use self::records::Records;
use crate::read::{Format, ReadError, ReadHints, ReadOptions, Reader};
use crate::record::Value;

/// The files to load.
#[derive(Clone, Debug)]
pub struct Input {
    /// The files with the vectors, then each run of files that stands beside them.
    chains: Vec<Vec<Shard>>,
    options: ReadOptions,
    pub(crate) notes: Vec<String>,
}

/// What a file holds. Files that hold the same are shards of one chain.
#[derive(PartialEq, Eq)]
enum Content {
    Vectors,
    List(Vec<String>),
    Table(Format),
}

impl Input {
    /// Looks into each file and folder.
    pub fn open(paths: &[PathBuf], options: ReadOptions) -> Result<Self, InputError> {
        let (mut notes, mut shards) = (Vec::new(), Vec::new());
        for path in paths {
            shards.extend(folder::shards(path, &mut notes)?);
        }
        let mut chains = vec![(Content::Vectors, Vec::new())];
        for shard in &shards {
            let content = content(&shard.file, &options)?;
            match chains.iter_mut().find(|(other, _)| *other == content) {
                Some((_, chain)) => chain.push(shard.clone()),
                None => chains.push((content, vec![shard.clone()])),
            }
        }
        let chains = if chains[0].1.is_empty() {
            vec![shards]
        } else {
            chains.into_iter().map(|(_, chain)| chain).collect()
        };
        Ok(Self { chains, options, notes })
    }

    /// Every file.
    pub fn files(&self) -> impl Iterator<Item = &Path> {
        self.chains.iter().flatten().map(|shard| shard.file.as_path())
    }

    /// Reads from the start. See [`ReadHints::skipped_column`].
    pub(crate) fn records<'a>(&'a self, skipped_column: Option<&'a str>) -> Records<'a> {
        Records::new(&self.chains, &self.options, skipped_column)
    }

    /// Feeds a hasher all that would change if the same command read other rows.
    pub(crate) fn fingerprint(&self, hasher: &mut impl Hasher) {
        format!("{:?}", self.options).hash(hasher);
        for file in self.files() {
            let stamp = file.metadata().map(|metadata| (metadata.len(), metadata.modified().ok()));
            (file.canonicalize().ok(), stamp.ok()).hash(hasher);
        }
    }
}

fn content(file: &Path, options: &ReadOptions) -> Result<Content, ReadError> {
    let format = Format::of(file, options).map_err(|problem| problem.in_file(file))?;
    if format != Format::Npy {
        return Ok(if format.is_array() { Content::Vectors } else { Content::Table(format) });
    }
    let hints = ReadHints { skipped_column: None, is_beside_vectors: true };
    Ok(match Reader::open(file, options, hints)?.next().transpose()? {
        Some(first) if !matches!(first.fields.values[..], [Value::Floats(_)]) => {
            Content::List(first.fields.header.names().to_vec())
        }
        _ => Content::Vectors,
    })
}
