//! Vectors kept in files.

use std::path::Path;

use pilotfish_model::Similarity;
use pilotfish_vector::{Backend, IndexError, LoadError, Slot};

use crate::support::{Source, Subject, options, query, search};

fn in_folder(folder: &Path) -> Backend {
    Backend::NativeOnDisk(Box::leak(folder.into()))
}

#[test]
fn a_snapshot_gives_the_same_answers_from_disk_in_a_fraction_of_the_memory() {
    let folder = tempfile::tempdir().unwrap();
    let (options, mut source) = (options(384, Similarity::Cosine), Source::new(384, 1));
    let on_disk = in_folder(folder.path()).create(&options).unwrap();
    for (slot, vector) in (0..).zip(source.vectors(1500)) {
        on_disk.upsert(Slot(slot), &vector).unwrap();
    }
    let mut saved = Vec::new();
    on_disk.save(&mut saved).unwrap();
    let in_memory = Backend::Native.load(&options, &mut &saved[..]).unwrap();
    let loaded = in_folder(folder.path()).load(&options, &mut &saved[..]).unwrap();

    for vector in source.vectors(20) {
        let wanted = search(&*in_memory, &query(&vector, 10));
        assert_eq!(search(&*on_disk, &query(&vector, 10)), wanted);
        assert_eq!(search(&*loaded, &query(&vector, 10)), wanted);
    }
    // The first 248 rows are in chunks too small for a file.
    assert!(in_memory.memory_bytes() - loaded.memory_bytes() >= (1500 - 248) * 384 * 4);
    assert_eq!(folder.path().read_dir().unwrap().count(), 0);
}

#[test]
fn a_folder_that_cannot_be_written_is_an_error() {
    let folder = tempfile::tempdir().unwrap().path().to_owned();
    let index = in_folder(&folder).create(&options(384, Similarity::Cosine)).unwrap();
    let mut rows = (0..).zip(Source::new(384, 1).vectors(1500));
    let outcome = rows.try_for_each(|(slot, vector)| index.upsert(Slot(slot), &vector));
    assert!(matches!(outcome, Err(IndexError::OutOfDisk { .. })));
}

#[test]
fn a_lean_graph_keeps_the_recall_in_215_bytes_a_row_and_has_snapshots_of_its_own() {
    let folder = tempfile::tempdir().unwrap();
    let lean = Backend::LeanOnDisk(Box::leak(folder.path().into()));
    let (options, mut source) = (options(768, Similarity::Cosine), Source::new(768, 2));
    assert_eq!([in_folder(folder.path()), lean].map(|it| it.bytes_per_row(&options)), [393, 215]);
    let mut subject = Subject::new(lean, options, &source.vectors(3000));
    let saved = subject.saved();
    subject.index = lean.load(&options, &mut &saved[..]).unwrap();
    subject.assert_healthy();
    assert!(subject.recall(&source.vectors(30), None) >= 0.97);
    let refused = Backend::Native.load(&options, &mut &saved[..]);
    assert!(matches!(refused, Err(LoadError::Foreign("engine"))));
}
