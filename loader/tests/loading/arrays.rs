//! npy, fvecs and fbin, alone and with the files that stand beside them.

use half::f16;

use crate::support::{assert_has, file, gzip, npy, singles};

const NUMBERS: [f32; 6] = [1.0, 2.0, 3.0, -4.0, 5.0, 6.0];
const ROWS: [&str; 2] = ["0 [1.0,2.0,3.0]", "1 [-4.0,5.0,6.0]"];

fn matrix() -> Vec<u8> {
    npy("<f4", false, "(2, 3)", &singles(&NUMBERS))
}

fn each<const N: usize>(to_bytes: impl Fn(f32) -> [u8; N]) -> Vec<u8> {
    NUMBERS.map(to_bytes).concat()
}

fn words(words: &[u32]) -> Vec<u8> {
    words.iter().flat_map(|word| word.to_le_bytes()).collect()
}

#[test]
fn every_binary_form_gives_the_same_rows() {
    let fvecs = [words(&[3]), singles(&NUMBERS[..3]), words(&[3]), singles(&NUMBERS[3..])].concat();
    for (name, content) in [
        ("a.npy", matrix()),
        ("a.npy.gz", gzip(matrix())),
        ("misnamed.csv", matrix()),
        ("half.npy", npy("<f2", false, "(2, 3)", &each(|x| f16::from_f32(x).to_le_bytes()))),
        ("double.npy", npy("<f8", false, "(2, 3)", &each(|x| f64::from(x).to_le_bytes()))),
        ("big.npy", npy(">f4", false, "(2, 3)", &each(f32::to_be_bytes))),
        ("bytes.npy", npy("|i1", false, "(2, 3)", &each(|x| (x as i8).to_le_bytes()))),
        ("fortran.npy", npy("<f4", true, "(2, 3)", &singles(&[1.0, -4.0, 2.0, 5.0, 3.0, 6.0]))),
        ("stacked.npy", npy("<f4", false, "(2, 1, 3)", &singles(&NUMBERS))),
        ("a.fvecs.gz", gzip(&fvecs)),
        ("a.fvecs", fvecs),
        ("a.fbin", [words(&[2, 3]), singles(&NUMBERS)].concat()),
        ("sliced.fbin", [words(&[1_000_000_000, 3]), singles(&NUMBERS)].concat()),
        ("a.i8bin", [words(&[2, 3]), each(|x| (x as i8).to_le_bytes())].concat()),
    ] {
        let loaded = file(name, content).try_load().expect(name);
        assert_eq!(loaded.columns, "id bigint, embedding vector<float, 3>", "{name}");
        assert_eq!(loaded.rows, ROWS, "{name}");
    }
}

#[test]
fn a_flat_array_alone_is_one_vector() {
    let loaded = file("a.npy", npy("<f4", false, "(3,)", &singles(&NUMBERS[..3]))).load();
    assert_eq!(loaded.rows, ROWS[..1]);
}

#[test]
fn ids_and_columns_come_from_the_files_beside_the_vectors() {
    let ids = npy("<U2", false, "(2,)", &words(&[0x30, 0x37, 0x17c, 0]));
    let loaded =
        file("rows.csv", "name\nkettle\npot\n").and("a.npy", matrix()).and("ids.npy", ids).load();
    assert_eq!(loaded.columns, "id text, name text, embedding vector<float, 3>");
    assert_eq!(loaded.rows, [r#""07" "kettle" [1.0,2.0,3.0]"#, r#""ż" "pot" [-4.0,5.0,6.0]"#]);

    let listed = file("a.npy", matrix()).and("ids.txt", "kettle\npot\n").load();
    assert_eq!(listed.rows, [r#""kettle" [1.0,2.0,3.0]"#, r#""pot" [-4.0,5.0,6.0]"#]);
}

#[test]
fn a_bad_row_beside_the_vectors_shifts_no_other() {
    let loaded =
        file("a.npy", matrix()).and("b.jsonl", "{\"id\":\n{\"id\":8}\n").try_load().unwrap();
    assert_eq!(loaded.rows, ["8 [-4.0,5.0,6.0]"]);
    loaded.assert_rejected(&["a.npy, row 1 with b.jsonl, row 1 (line 1): it is not valid JSON"]);
}

#[test]
fn files_of_different_lengths_are_refused_before_any_write() {
    let beside = |ids| file("a.npy", matrix()).and("ids.csv", ids);
    beside("id\n1\n").assert_refused("a.npy has more rows than the 1 of ids.csv");
    beside("id\n1\n2\n3\n").assert_refused("ids.csv has more rows than the 2 of a.npy");
}

#[test]
fn shards_are_numbered_on_in_the_order_of_their_numbers() {
    let shard = |number| npy("<f4", false, "(1, 2)", &singles(&[number, 0.0]));
    let files =
        file("part-10.npy", shard(10.0)).and("part-2.npy", shard(2.0)).and("meta.json", "{}");
    let loaded = files.whole_folder().load();
    assert_eq!(loaded.rows, ["0 [2.0,0.0]", "1 [10.0,0.0]"]);
    assert_has(&loaded.notes, "left out 1 file(s) of another format, such as meta.json");
}

#[test]
fn a_double_too_large_for_a_float_is_rejected() {
    let data = [1.0_f64, 2.0, 1e300, 0.0].map(f64::to_le_bytes).concat();
    let loaded = file("a.npy", npy("<f8", false, "(2, 2)", &data)).try_load().unwrap();
    loaded.assert_rejected(&["a.npy, row 2: component 1 of the vector, `1e300`, is too large"]);
}

#[test]
fn what_cannot_be_loaded_is_refused_with_what_to_do() {
    let ragged = [words(&[1]), singles(&[1.0]), words(&[2]), singles(&[1.0, 2.0])].concat();
    for (name, content, cause) in [
        ("a.pkl", b"\x80\x04\x95".to_vec(), "numpy.save"),
        ("objects.npy", npy("|O", false, "(2,)", b"\x80\x04"), "pickle"),
        ("a.npz", b"PK\x03\x04".to_vec(), "unzip"),
        ("a.hdf5", b"\x89HDF\r\n".to_vec(), "numpy.save"),
        ("a.parquet", b"version https://git-lfs".to_vec(), "git lfs pull"),
        ("cut.npy", npy("<f4", false, "(9, 3)", &singles(&NUMBERS)), "it ends too soon"),
        ("cube.npy", npy("<f4", false, "(2, 2, 2)", &[0; 32]), "(rows, dimensions)"),
        ("wide.fbin", words(&[1, 4_000_000_000]), "1 to 16000 are allowed"),
        ("ragged.fvecs", ragged, "row 2 has 2 components where the first has 1"),
        (
            "words.bin",
            [b"1 2\ncat ", &singles(&[1.0, 2.0])[..]].concat(),
            "word2vec's binary format",
        ),
        ("empty.csv", Vec::new(), "no rows"),
        (
            "plain.csv",
            b"id,name\n1,kettle\n".to_vec(),
            "none of the columns `id`, `name` holds vectors",
        ),
    ] {
        file(name, content).assert_refused(cause);
    }
}

#[test]
fn the_embedding_projectors_two_files_stand_side_by_side() {
    let with = |labels| file("vectors.tsv", "0.5\t1.5\n2.5\t3.5\n").and("meta.tsv", labels);
    let rows = [r#"0 "drama" [0.5,1.5]"#, r#"1 "drama" [2.5,3.5]"#];
    assert_eq!(with("drama\ndrama\n").load().rows, rows);
    assert_eq!(with("Label\ndrama\ndrama\n").load().rows, rows);
    assert_eq!(
        with("genre\tyear\ndrama\t1999\nwar\t2004\n").load().rows[1],
        r#"1 "war" 2004 [2.5,3.5]"#
    );
    with("drama\n").assert_refused("more rows than the 1 of meta.tsv");
}
