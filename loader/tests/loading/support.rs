//! A folder of files, and what a load of them would write.

use std::io::Write;
use std::path::PathBuf;

use flate2::Compression;
use flate2::write::GzEncoder;
use pilotfish_loader::{
    Choices, Destination, Event, Input, Plan, ReadOptions, Table, dry_run, parse_table_name,
};
use pilotfish_model::{Column, ColumnKind};
use tempfile::TempDir;

pub(crate) struct Files {
    folder: TempDir,
    paths: Vec<PathBuf>,
    pub(crate) choices: Choices,
    pub(crate) options: ReadOptions,
    pub(crate) destination: Destination,
}

#[derive(Debug)]
pub(crate) struct Loaded {
    pub(crate) plan: Plan,
    /// As in `id bigint, embedding vector<float, 2>`.
    pub(crate) columns: String,
    /// Each row, as its JSON values joined by spaces.
    pub(crate) rows: Vec<String>,
    pub(crate) rejected: Vec<String>,
    /// Notes and warnings, a line each.
    pub(crate) notes: String,
}

pub(crate) fn file(name: &str, content: impl AsRef<[u8]>) -> Files {
    Files {
        folder: tempfile::tempdir().unwrap(),
        paths: Vec::new(),
        choices: Choices::default(),
        options: ReadOptions::default(),
        destination: Destination::empty(parse_table_name("shop.items").unwrap()),
    }
    .and(name, content)
}

impl Files {
    pub(crate) fn and(mut self, name: &str, content: impl AsRef<[u8]>) -> Self {
        let path = self.folder.path().join(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(&path, content).unwrap();
        self.paths.push(path);
        self
    }

    pub(crate) fn whole_folder(mut self) -> Self {
        self.paths = vec![self.folder.path().to_owned()];
        self
    }

    pub(crate) fn choosing(mut self, choose: impl FnOnce(&mut Choices)) -> Self {
        choose(&mut self.choices);
        self
    }

    pub(crate) fn reading(mut self, set: impl FnOnce(&mut ReadOptions)) -> Self {
        set(&mut self.options);
        self
    }

    pub(crate) fn try_load(&self) -> Result<Loaded, String> {
        let folder = format!("{}/", self.folder.path().display());
        let shown = |text: &dyn ToString| text.to_string().replace(&folder, "");
        let input =
            Input::open(&self.paths, self.options.clone()).map_err(|error| shown(&error))?;
        let plan = Plan::make(input, &self.choices, &self.destination, &|_| {});
        let plan = plan.map_err(|error| shown(&error))?;
        let (mut rows, mut rejected, mut notes) = (Vec::new(), Vec::new(), plan.notes.clone());
        let stats = dry_run(&plan, &mut |event| match event {
            Event::Rejected(rejection) => rejected.push(shown(&rejection)),
            Event::Loaded(row) => rows.push(row.to_json(&plan).join(" ")),
            Event::Warning(warning) => notes.push(warning.to_owned()),
            _ => {}
        });
        stats.map_err(|error| shown(&error))?;
        let lines = &plan.lines;
        assert_eq!(lines.read, lines.rows + lines.skipped.values().sum::<u64>(), "{lines:?}");
        let columns = plan.columns().map(|column| format!("{} {}", column.name, column.cql_type));
        Ok(Loaded {
            columns: columns.collect::<Vec<_>>().join(", "),
            rows,
            rejected,
            notes: shown(&notes.join("\n")),
            plan,
        })
    }

    /// A load in which no row may be rejected.
    #[track_caller]
    pub(crate) fn load(&self) -> Loaded {
        let loaded = self.try_load().unwrap();
        assert_eq!(loaded.rejected, [""; 0]);
        loaded
    }

    #[track_caller]
    pub(crate) fn assert_refused(&self, cause: &str) {
        assert_has(&self.try_load().unwrap_err(), cause);
    }
}

impl Loaded {
    /// Each rejection, in order, must hold its text.
    #[track_caller]
    pub(crate) fn assert_rejected(&self, expected: &[&str]) {
        assert_eq!(self.rejected.len(), expected.len(), "{:#?}", self.rejected);
        for (rejection, part) in self.rejected.iter().zip(expected) {
            assert_has(rejection, part);
        }
    }
}

#[track_caller]
pub(crate) fn assert_has(text: &str, part: &str) {
    assert!(text.contains(part), "{part:?} is not in: {text}");
}

pub(crate) fn names(names: &[&str]) -> Vec<String> {
    names.iter().map(|name| (*name).to_owned()).collect()
}

pub(crate) fn gzip(content: impl AsRef<[u8]>) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
    encoder.write_all(content.as_ref()).unwrap();
    encoder.finish().unwrap()
}

/// An npy file of format 1.0.
pub(crate) fn npy(item: &str, is_fortran: bool, shape: &str, data: &[u8]) -> Vec<u8> {
    let order = if is_fortran { "True" } else { "False" };
    let header = format!("{{'descr': '{item}', 'fortran_order': {order}, 'shape': {shape}, }}");
    let header = format!("{header:117}\n");
    [b"\x93NUMPY\x01\x00", &(header.len() as u16).to_le_bytes()[..], header.as_bytes(), data]
        .concat()
}

pub(crate) fn singles(numbers: &[f32]) -> Vec<u8> {
    numbers.iter().flat_map(|number| number.to_le_bytes()).collect()
}

/// The first column is the key.
pub(crate) fn into_table(mut files: Files, columns: &[(&str, &str)]) -> Files {
    let columns = columns.iter().enumerate().map(|(position, (name, cql_type))| {
        let kind = if position == 0 { ColumnKind::Partition } else { ColumnKind::Regular };
        Column::new(*name, cql_type.parse().unwrap(), kind)
    });
    files.destination.table = Some(Table {
        id: Default::default(),
        columns: columns.collect(),
        indexes: Vec::new(),
        text_columns: Vec::new(),
    });
    files
}
