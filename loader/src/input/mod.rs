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
use crate::read::{Format, Purpose, ReadError, ReadOptions, Reader};
use crate::record::Value;

/// The files to load.
#[derive(Clone, Debug)]
pub struct Input {
    /// The files with the vectors, then each run of files that stands beside them.
    strands: Vec<Vec<Shard>>,
    options: ReadOptions,
    pub(crate) notes: Vec<String>,
}

/// What a file holds. Files that hold the same are shards of one strand.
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
        let mut strands = vec![(Content::Vectors, Vec::new())];
        for shard in &shards {
            let content = content(&shard.file, &options)?;
            match strands.iter_mut().find(|(other, _)| *other == content) {
                Some((_, strand)) => strand.push(shard.clone()),
                None => strands.push((content, vec![shard.clone()])),
            }
        }
        let strands = if strands[0].1.is_empty() {
            vec![shards]
        } else {
            strands.into_iter().map(|(_, strand)| strand).collect()
        };
        Ok(Self { strands, options, notes })
    }

    /// Every file.
    pub fn files(&self) -> impl Iterator<Item = &Path> {
        self.strands.iter().flatten().map(|shard| shard.file.as_path())
    }

    /// Reads from the start. See [`Purpose::unwanted`].
    pub(crate) fn records<'a>(&'a self, unwanted: Option<&'a str>) -> Records<'a> {
        Records::new(&self.strands, &self.options, unwanted)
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
    let purpose = Purpose { unwanted: None, is_beside_vectors: true };
    Ok(match Reader::open(file, options, purpose)?.next().transpose()? {
        Some(first) if !matches!(first.fields.values[..], [Value::Floats(_)]) => {
            Content::List(first.fields.header.names().to_vec())
        }
        _ => Content::Vectors,
    })
}
