//! No file, however damaged, may cause a panic.

use rand::rngs::StdRng;
use rand::{Rng, SeedableRng};

use crate::support::{file, gzip, npy, singles};

#[test]
fn a_damaged_file_is_loaded_in_part_or_refused_and_every_row_is_counted() {
    let csv = "id,name,day,v\n1,\"ż,\"\"a\",2031-03-04,\"[1,2e0]\"\n2,1.5,,array([1. 2.])\n";
    let json = "[{\"id\":1,\"r\":{\"d\":[{\"embedding\":[1,2]}]},\"t\":[\"ż\\n\"]},\n{\"id\":NaN}]";
    let random = &mut StdRng::seed_from_u64(8);
    for (name, sound) in [
        ("a.csv", csv.as_bytes().to_vec()),
        ("a.csv.gz", gzip(csv)),
        ("a.json", json.as_bytes().to_vec()),
        ("a.npy", npy("<f4", true, "(2, 2)", &singles(&[1.0, 2.0, 3.0, 4.0]))),
        ("a.fbin", [&[1, 0, 0, 0, 2, 0, 0, 0], &singles(&[1.0, 2.0])[..]].concat()),
        ("a.fvecs", [&[2, 0, 0, 0], &singles(&[1.0, 2.0])[..]].concat()),
        ("a.parquet", crate::parquet::plain(0)),
    ] {
        for _ in 0..200 {
            let mut content = sound.clone();
            for _ in 0..random.random_range(1..4) {
                let (from, to) =
                    (random.random_range(0..sound.len()), random.random_range(0..sound.len()));
                content[to] = if random.random() { sound[from] } else { random.random() };
            }
            content.truncate(random.random_range(0..sound.len() * 5));
            if let Ok(loaded) = file(name, &content).try_load() {
                let counted = loaded.rows.len() + loaded.rejected.len();
                assert_eq!(counted as u64, loaded.plan.rows, "{name}: {content:?}");
            }
        }
    }
}
