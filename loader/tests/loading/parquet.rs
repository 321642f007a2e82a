//! Parquet, written here with the `parquet` crate's column writer.

use std::sync::Arc;

use half::f16;
use parquet::basic::Compression;
use parquet::column::writer::ColumnWriter;
use parquet::file::properties::WriterProperties;
use parquet::file::writer::SerializedFileWriter;
use parquet::schema::parser::parse_message_type;

use crate::support::{assert_has, file};

type Vector<'a> = Option<&'a [Option<f64>]>;

const VECTORS: [Vector<'_>; 2] = [Some(&[Some(1.0), Some(0.5)]), Some(&[Some(-2.0), Some(0.25)])];

fn list(element: &str) -> String {
    format!("optional group emb (LIST) {{ repeated group list {{ optional {element}; }} }}")
}

/// A file with a column of whole numbers, counted from `first`, and one of lists.
fn write(
    numbers: &str,
    first: i64,
    lists: &str,
    vectors: &[Vector<'_>],
    compression: Compression,
) -> Vec<u8> {
    let schema =
        parse_message_type(&format!("message m {{ required {numbers}; {lists} }}")).unwrap();
    let properties = WriterProperties::builder().set_compression(compression).build();
    let mut writer =
        SerializedFileWriter::new(Vec::new(), Arc::new(schema), Arc::new(properties)).unwrap();
    let defined = writer.schema_descr().column(1).max_def_level();
    let (mut definitions, mut repetitions, mut floats) = (Vec::new(), Vec::new(), Vec::new());
    for vector in vectors {
        for (position, element) in vector.unwrap_or(&[None]).iter().enumerate() {
            definitions.push(if vector.is_none() {
                0
            } else {
                defined - i16::from(element.is_none())
            });
            repetitions.push(i16::from(position > 0));
            floats.extend(*element);
        }
    }
    let (definitions, repetitions) = (Some(&definitions[..]), Some(&repetitions[..]));
    let mut group = writer.next_row_group().unwrap();
    while let Some(mut column) = group.next_column().unwrap() {
        match column.untyped() {
            ColumnWriter::Int64ColumnWriter(column) => {
                column.write_batch(&Vec::from_iter((first..).take(vectors.len())), None, None)
            }
            ColumnWriter::DoubleColumnWriter(column) => {
                column.write_batch(&floats, definitions, repetitions)
            }
            ColumnWriter::FloatColumnWriter(column) => {
                let singles: Vec<_> = floats.iter().map(|number| *number as f32).collect();
                column.write_batch(&singles, definitions, repetitions)
            }
            ColumnWriter::FixedLenByteArrayColumnWriter(column) => {
                let halves = floats
                    .iter()
                    .map(|number| f16::from_f64(*number).to_le_bytes().to_vec().into());
                column.write_batch(&halves.collect::<Vec<_>>(), definitions, repetitions)
            }
            _ => panic!("the schema has another type"),
        }
        .unwrap();
        column.close().unwrap();
    }
    group.close().unwrap();
    writer.into_inner().unwrap()
}

pub(crate) fn plain(first: i64) -> Vec<u8> {
    write("int64 id", first, &list("float element"), &VECTORS, Compression::UNCOMPRESSED)
}

#[test]
fn every_kind_of_list_float_and_compression_gives_the_same_rows() {
    for (lists, compression) in [
        (list("float element"), Compression::SNAPPY),
        (list("double item"), Compression::ZSTD(Default::default())),
        (list("fixed_len_byte_array(2) element (FLOAT16)"), Compression::GZIP(Default::default())),
        ("optional group emb (LIST) { repeated float array; }".into(), Compression::LZ4_RAW),
        ("repeated double emb;".into(), Compression::UNCOMPRESSED),
    ] {
        let loaded =
            file("a.parquet", write("int64 id", 1 << 60, &lists, &VECTORS, compression)).load();
        assert_eq!(loaded.columns, "id bigint, emb vector<float, 2>", "{lists}");
        assert_eq!(
            loaded.rows,
            ["1152921504606846976 [1.0,0.5]", "1152921504606846977 [-2.0,0.25]"]
        );
    }
}

#[test]
fn null_and_ragged_lists_are_rejected_by_row() {
    let vectors = [VECTORS[0], None, Some(&[Some(1.0), None]), Some(&[Some(1.0)]), VECTORS[1]];
    let content = write("int64 id", 0, &list("float element"), &vectors, Compression::SNAPPY);
    let loaded = file("a.parquet", content).try_load().unwrap();
    assert_eq!(loaded.rows, ["0 [1.0,0.5]", "4 [-2.0,0.25]"]);
    loaded.assert_rejected(&[
        "row 2: it has no vector",
        "row 3: component 2",
        "row 4: the vector has 1",
    ]);
}

#[test]
fn a_folder_of_shards_gives_the_columns_in_its_names() {
    let files = file("kind=a%2Fb/part-0.parquet", plain(0))
        .and("kind=c/part-0.parquet", plain(2))
        .and("_SUCCESS", "")
        .and(".part-0.parquet", "checksum")
        .and("README.md", "# Data");
    let loaded = files.whole_folder().load();
    assert_eq!(loaded.columns, "id bigint, kind text, emb vector<float, 2>");
    assert_eq!(
        [&loaded.rows[1], &loaded.rows[2]],
        [r#"1 "a/b" [-2.0,0.25]"#, r#"2 "c" [1.0,0.5]"#]
    );
}

#[test]
fn what_pandas_adds_is_understood() {
    let with = |numbers, first| {
        file(
            "a.parquet",
            write(numbers, first, &list("double item"), &VECTORS, Compression::SNAPPY),
        )
        .load()
    };
    assert_eq!(with("int64 __index_level_0__", 40).rows[0], "40 [1.0,0.5]");
    let stamped = with("int64 seen (TIMESTAMP(NANOS,true))", 86_400_000_000_000);
    assert_has(&stamped.columns, "seen timestamp");
    assert_has(&stamped.rows[0], "1970-01-02T00:00:00.000Z");
}

#[test]
fn lists_of_lists_are_named_as_such() {
    let schema = "message m { required group a (LIST) { repeated group list { required group element (LIST) \
                  { repeated group list { required double element; } } } } }";
    let schema = Arc::new(parse_message_type(schema).unwrap());
    let mut writer = SerializedFileWriter::new(Vec::new(), schema, Default::default()).unwrap();
    let mut group = writer.next_row_group().unwrap();
    let mut column = group.next_column().unwrap().unwrap();
    let doubles = column.typed::<parquet::data_type::DoubleType>();
    doubles.write_batch(&[1.0, 2.0, 3.0, 4.0], Some(&[2; 4]), Some(&[0, 2, 1, 2])).unwrap();
    column.close().unwrap();
    group.close().unwrap();
    file("a.parquet", writer.into_inner().unwrap())
        .assert_refused("column `a` holds lists of lists");
}
