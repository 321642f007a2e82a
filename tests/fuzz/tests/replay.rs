//! The fuzz targets on their seeds, and on the inputs that once failed them.

use std::fs;

use pilotfish_fuzz::TARGETS;

#[test]
fn every_seed_is_valid() {
    for target in TARGETS {
        for (number, seed) in (target.seeds)().iter().enumerate() {
            assert!((target.run)(seed).is_some(), "seed {number} of {} is refused", target.name);
        }
    }
}

/// Each file in `found/` has its target's name, a hyphen, and what it showed.
#[test]
fn what_fuzzing_has_found_stays_mended() {
    for file in fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/found")).unwrap() {
        let path = file.unwrap().path();
        let name = path.file_name().unwrap().to_str().unwrap();
        println!("{name}");
        let target = TARGETS.iter().find(|target| name.split('-').next() == Some(target.name));
        (target.unwrap().run)(&fs::read(&path).unwrap());
    }
}
