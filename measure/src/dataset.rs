//! A folder made by `benches/make_dataset.py`: vectors, queries and their true neighbours.

use std::error::Error;
use std::fs::File;
use std::io::BufReader;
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
        let bytes = file.get_ref().metadata()?.len();
        let array = npyz::NpyFile::new(file)?;
        let (&[rows @ (1..), columns @ (1..)], npyz::Order::C) = (array.shape(), array.order())
        else {
            return Err("it is not a matrix in row order, or is empty".into());
        };
        if rows.saturating_mul(columns) > bytes / size_of::<T>() as u64 {
            return Err("it is shorter than its header says".into());
        }
        let mut values = Vec::with_capacity((rows * columns) as usize);
        for value in array.data()? {
            values.push(value?);
        }
        Ok(Self { columns: columns as usize, values })
    }
}

/// A data set in memory. A vector's id is its row in `train`.
#[derive(Debug)]
pub struct Dataset {
    /// Where it was read from.
    pub folder: PathBuf,
    /// The function that its neighbours are nearest by.
    pub similarity: Similarity,
    /// The vectors to index.
    pub train: Matrix<f32>,
    /// The queries.
    pub test: Matrix<f32>,
    /// The ids of each query's true neighbours, nearest first.
    pub neighbours: Matrix<i32>,
}

impl Dataset {
    /// Reads and checks a folder.
    pub fn load(folder: &Path) -> Result<Self, DatasetError> {
        #[derive(Deserialize)]
        struct Meta {
            metric: String,
        }
        let similarity = read(folder, "meta.json", |file| {
            Ok(serde_json::from_reader::<_, Meta>(file)?.metric.parse()?)
        })?;
        let train = read(folder, "train.npy", Matrix::<f32>::read)?;
        let test = read(folder, "test.npy", |file| match Matrix::<f32>::read(file)? {
            test if test.columns == train.columns => Ok(test),
            _ => Err("its vectors are not as long as those of train.npy".into()),
        })?;
        let neighbours = read(folder, "neighbors.npy", |file| {
            let ids = Matrix::<i32>::read(file)?;
            let known = |id: &i32| usize::try_from(*id).is_ok_and(|id| id < train.rows().len());
            let fits = ids.rows().len() == test.rows().len() && ids.values.iter().all(known);
            fits.then_some(ids).ok_or("it does not match train.npy and test.npy".into())
        })?;
        Ok(Self { folder: folder.to_owned(), similarity, train, test, neighbours })
    }

    /// The category of each row of `train`. Only real data sets have them.
    pub fn categories(&self) -> Result<Vec<u32>, DatasetError> {
        #[derive(Deserialize)]
        struct Row {
            category: u32,
        }
        read(&self.folder, "rows.jsonl", |file| {
            let rows = serde_json::Deserializer::from_reader(file).into_iter::<Row>();
            let all: Vec<_> = rows.map(|row| Ok(row?.category)).collect::<Result<_, Cause>>()?;
            let fits = all.len() == self.train.rows().len();
            fits.then_some(all).ok_or("it does not match train.npy".into())
        })
    }

    /// The ids that count as right among a query's first `k`: the true ones, and any tied with them.
    pub fn correct(&self, query: usize, k: usize) -> Vec<u32> {
        let (vector, ids) = (self.test.row(query), self.neighbours.row(query));
        let gap = |id: i32| {
            let pairs = self.train.row(id as usize).iter().zip(vector);
            match self.similarity {
                Similarity::DotProduct => pairs.map(|(a, b)| -f64::from(a * b)).sum(),
                _ => pairs.map(|(a, b)| f64::from(a - b).powi(2)).sum::<f64>().sqrt(),
            }
        };
        let (first, rest) = ids.split_at(k.min(ids.len()));
        let last = first.last().map_or(f64::MIN, |id| gap(*id));
        let tied = rest.iter().take_while(|id| gap(**id) <= last + 1e-6);
        first.iter().chain(tied).map(|id| id.cast_unsigned()).collect()
    }
}

fn read<T>(
    folder: &Path,
    name: &str,
    parse: impl FnOnce(BufReader<File>) -> Result<T, Cause>,
) -> Result<T, DatasetError> {
    let path = folder.join(name);
    let file = File::open(&path).map(|file| BufReader::with_capacity(1 << 20, file));
    file.map_err(Cause::from).and_then(parse).map_err(|cause| DatasetError { path, cause })
}
