//! Vectors kept in files.

use std::path::Path;

use pilotfish_model::Similarity;
use pilotfish_vector::{Backend, IndexError, Slot};

use crate::support::{Source, options, query, search};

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
