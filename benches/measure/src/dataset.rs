//! A folder made by `benches/make_dataset.py`: vectors, queries and their true neighbours.

use std::error::Error;
use std::fs::File;
use std::io::{self, BufReader};
use std::path::{Path, PathBuf};

use pilotfish_model::Similarity;
use serde::Deserialize;

/// A data set that cannot be used.
#[derive(Debug, thiserror::Error)]
#[error("{}: {cause}; make a data set with benches/make_dataset.py", path.display())]
pub struct DatasetError {
    path: PathBuf,
    cause: Cause,
}

type Cause = Box<dyn Error + Send + Sync>;

/// At least one row, all of one length.
#[derive(Clone, Debug)]
pub struct Matrix<T> {
    columns: usize,
    values: Vec<T>,
}

impl<T> Matrix<T> {
    /// The length of each row.
    pub fn columns(&self) -> usize {
        self.columns
    }

    /// Every row, in order.
    pub fn rows(&self) -> impl ExactSizeIterator<Item = &[T]> + Clone {
        self.values.chunks_exact(self.columns)
    }

    /// # Panics
    /// If there is no such row.
    pub fn row(&self, row: usize) -> &[T] {
        &self.values[row * self.columns..][..self.columns]
    }
}

impl<T: npyz::Deserialize> Matrix<T> {
    fn read(file: BufReader<File>) -> Result<Self, Cause> {
        let (reader, rows, columns) = open_matrix(file)?;
        let mut values = Vec::with_capacity(rows * columns);
        for value in reader {
            values.push(value?);
        }
        Ok(Self { columns, values })
    }
}

type Values<T> = npyz::NpyReader<T, BufReader<File>>;

/// A reader of the values, and the numbers of rows and columns.
fn open_matrix<T: npyz::Deserialize>(
    file: BufReader<File>,
) -> Result<(Values<T>, usize, usize), Cause> {
    let bytes = file.get_ref().metadata()?.len();
    let array = npyz::NpyFile::new(file)?;
    let (&[rows @ (1..), columns @ (1..)], npyz::Order::C) = (array.shape(), array.order()) else {
        return Err("it is not a matrix in row order, or is empty".into());
    };
    if rows.saturating_mul(columns) > bytes / size_of::<T>() as u64 {
        return Err("it is shorter than its header says".into());
    }
    Ok((array.data()?, rows as usize, columns as usize))
}

/// A data set's queries and their answers. A load generator needs no more, however large the set.
#[derive(Debug)]
pub struct Queries {
    folder: PathBuf,
    /// The function that the neighbours are nearest by.
    pub similarity: Similarity,
    /// How many rows the set has.
    pub rows: usize,
    /// The queries.
    pub vectors: Matrix<f32>,
    /// The ids of each query's true neighbours, nearest first.
    pub neighbours: Matrix<i32>,
}

impl Queries {
    /// Reads and checks a folder, but of `train.npy` only the header.
    pub fn load(folder: &Path) -> Result<Self, DatasetError> {
        #[derive(Deserialize)]
        struct Meta {
            metric: String,
        }
        let similarity = read(folder, "meta.json", |file| {
            Ok(serde_json::from_reader::<_, Meta>(file)?.metric.parse()?)
        })?;
        let (_, rows, columns) = read(folder, "train.npy", open_matrix::<f32>)?;
        let vectors = read(folder, "test.npy", |file| match Matrix::<f32>::read(file)? {
            test if test.columns == columns => Ok(test),
            _ => Err("its vectors are not as long as those of train.npy".into()),
        })?;
        let neighbours = read(folder, "neighbors.npy", |file| {
            let ids = Matrix::<i32>::read(file)?;
            let known = |id: &i32| usize::try_from(*id).is_ok_and(|id| id < rows);
            let fits = ids.rows().len() == vectors.rows().len() && ids.values.iter().all(known);
            fits.then_some(ids).ok_or("it does not match train.npy and test.npy".into())
        })?;
        Ok(Self { folder: folder.to_owned(), similarity, rows, vectors, neighbours })
    }

    /// For each query, the ids that count as right among its first `k`: the true ones, and any tied
    /// with the last of them.
    pub fn correct(&self, k: usize) -> Result<Vec<Vec<u32>>, DatasetError> {
        read(&self.folder, "train.npy", |file| {
            let (mut train, _, columns) = open_matrix::<f32>(file)?;
            let of_one = |(vector, ids): (&[f32], &[i32])| {
                let mut gap = |id: i32| -> io::Result<f64> {
                    train.seek_to(id as u64 * columns as u64)?;
                    let row: Vec<f32> = train.by_ref().take(columns).collect::<Result<_, _>>()?;
                    Ok(self.gap(&row, vector))
                };
                let mut count = k.clamp(1, ids.len());
                let last = gap(ids[count - 1])?;
                while count < ids.len() && gap(ids[count])? <= last + 1e-6 {
                    count += 1;
                }
                Ok(ids[..count].iter().map(|id| id.cast_unsigned()).collect())
            };
            self.vectors.rows().zip(self.neighbours.rows()).map(of_one).collect()
        })
    }

    fn gap(&self, row: &[f32], query: &[f32]) -> f64 {
        let pairs = row.iter().zip(query);
        match self.similarity {
            Similarity::DotProduct => pairs.map(|(a, b)| -f64::from(a * b)).sum(),
            _ => pairs.map(|(a, b)| f64::from(a - b).powi(2)).sum::<f64>().sqrt(),
        }
    }
}

/// A data set in memory. A vector's id is its row in `train`.
#[derive(Debug)]
pub struct Dataset {
    /// The vectors to index.
    pub train: Matrix<f32>,
    /// What to search them for.
    pub queries: Queries,
}

impl Dataset {
    /// Reads and checks a folder.
    pub fn load(folder: &Path) -> Result<Self, DatasetError> {
        Ok(Self {
            queries: Queries::load(folder)?,
            train: read(folder, "train.npy", Matrix::read)?,
        })
    }

    /// The category of each row of `train`. Only real data sets have them.
    pub fn categories(&self) -> Result<Vec<u32>, DatasetError> {
        #[derive(Deserialize)]
        struct Row {
            category: u32,
        }
        read(&self.queries.folder, "rows.jsonl", |file| {
            let rows = serde_json::Deserializer::from_reader(file).into_iter::<Row>();
            let all: Vec<_> = rows.map(|row| Ok(row?.category)).collect::<Result<_, Cause>>()?;
            let fits = all.len() == self.train.rows().len();
            fits.then_some(all).ok_or("it does not match train.npy".into())
        })
    }
}

fn read<T>(
    folder: &Path,
    name: &str,
    parse: impl FnOnce(BufReader<File>) -> Result<T, Cause>,
) -> Result<T, DatasetError> {
    let path = folder.join(name);
    let file = File::open(&path).map(|file| BufReader::with_capacity(16 << 10, file));
    file.map_err(Cause::from).and_then(parse).map_err(|cause| DatasetError { path, cause })
}
