//! CSV and TSV.

use pilotfish_loader::{DecimalMark, Encoding};

use crate::support::{assert_has, file, gzip, names};

const CLEAN: &str =
    "id,name,price,embedding\n1,żółw,2.5,\"[1,0.5]\"\n2,\"pot, big\",1200,\"[-2,0.25]\"\n";
const COLUMNS: &str = "id bigint, name text, price double, embedding vector<float, 2>";
const ROWS: [&str; 2] = [r#"1 "żółw" 2.5 [1.0,0.5]"#, r#"2 "pot, big" 1200.0 [-2.0,0.25]"#];

#[test]
fn a_file_as_people_save_it_gives_the_same_table_as_a_clean_one() {
    let utf16 = format!("\u{feff}{CLEAN}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let texts = [
        ("clean", CLEAN.to_owned()),
        ("byte-order mark", format!("\u{feff}{CLEAN}")),
        ("CRLF", CLEAN.replace('\n', "\r\n")),
        ("CR", CLEAN.replace('\n', "\r")),
        ("no last line end", CLEAN.trim_end().to_owned()),
        ("title", format!("Catalogue export\nMade on:,2031-03-04\n\n{CLEAN}")),
        ("padded title", format!("Catalogue,,,\n,,,\n{CLEAN}")),
        ("empty rows", CLEAN.replace('\n', "\n\n,,,\n")),
        ("letter case", CLEAN.replace("id,name,price,embedding", "ID,Name,PRICE,Embedding")),
        ("last separator", CLEAN.replace('\n', ",\n")),
        ("pandas index", format!(",{}", CLEAN.replace("\n1", "\n0,1").replace("\n2", "\n1,2"))),
        ("ids as floats", CLEAN.replace("\n1", "\n1.0").replace("\n2", "\n2.0")),
        ("thousands", CLEAN.replace("1200", "\"1,200.00\"")),
        (
            "numpy's print",
            CLEAN.replace("[1,0.5]", "[1.  \n 0.5]").replace("[-2,0.25]", "[-2.    0.25]"),
        ),
        ("no quotes", CLEAN.replace("\"[", "[").replace("]\"", "]")),
        (
            "tabs",
            "id\tname\tprice\tembedding\n1\tżółw\t2.5\t[1,0.5]\n2\tpot, big\t1200\t[-2,0.25]"
                .into(),
        ),
        (
            "semicolons",
            "sep=;\nid;name;price;embedding\n1;żółw;2,5;[1,0.5]\n2;pot, big;1.200;[-2,0.25]".into(),
        ),
        (
            "spread",
            "id,dim_1,name,dim_0,price\n1,0.5,żółw,1,2.5\n2,0.25,\"pot, big\",-2,1200".into(),
        ),
        (
            "spread with commas",
            "id;name;price;0;1\n1;żółw;2,5;1;0,5\n2;pot, big;1200;-2;0,25".into(),
        ),
    ];
    let files = texts.map(|(name, text)| (name, text.into_bytes()));
    for (name, content) in files.into_iter().chain([("gzip", gzip(CLEAN)), ("UTF-16", utf16)]) {
        let loaded = file("items.csv", content).try_load().expect(name);
        assert_eq!(loaded.columns, COLUMNS, "{name}");
        assert_eq!(loaded.rows, ROWS, "{name}");
        loaded.assert_rejected(&[]);
    }
}

#[test]
fn a_separator_in_every_row_of_text_does_not_win_over_the_true_one() {
    let loaded = file("a.csv", "id,genre|mood,v\n1,drama|dark,[1 2]\n").load();
    assert_eq!(loaded.rows, [r#"1 "drama|dark" [1.0,2.0]"#]);
}

#[test]
fn a_fraction_too_long_for_a_double_keeps_its_digits() {
    let loaded = file("a.csv", "x,v\n12345678901234567.89,[1 2]\n").load();
    assert_eq!(loaded.rows, [r#"0 "12345678901234567.89" [1.0,2.0]"#]);
}

#[test]
fn a_vector_of_zeros_is_pointed_out() {
    let loaded = file("a.csv", "v\n[1 2]\n[0 0]\n").load();
    assert_has(&loaded.notes, "a.csv, row 2 (line 3) is the first vector of zeros");
}

#[test]
fn ids_keep_every_digit() {
    for (ids, cql_type, shown) in [
        (["007", "7"], "text", ["\"007\"", "\"7\""]),
        (
            ["9007199254740993", "9007199254740992"],
            "bigint",
            ["9007199254740993", "9007199254740992"],
        ),
        (["18446744073709551615", "1"], "varint", ["\"18446744073709551615\"", "\"1\""]),
        (["12E4", "120000"], "text", ["\"12E4\"", "\"120000\""]),
        (["1.10", "1.1"], "text", ["\"1.10\"", "\"1.1\""]),
    ] {
        let loaded = file("a.csv", format!("id,v\n{},[1 2]\n{},[1 2]\n", ids[0], ids[1])).load();
        assert_eq!(loaded.columns, format!("id {cql_type}, v vector<float, 2>"));
        assert_eq!(loaded.rows, shown.map(|id| format!("{id} [1.0,2.0]")));
    }
}

#[test]
fn a_type_holds_the_last_row_too() {
    let rows: String = (0..3000).map(|id| format!("{id},{id},{id},[1 2]\n")).collect();
    let loaded = file("a.csv", format!("id,a,b,v\n{rows}3000,0.5,n/k,[1 2]\n")).load();
    assert_eq!(loaded.columns, "id bigint, a double, b text, v vector<float, 2>");
    assert_has(&loaded.notes, "column `b` is text, since a.csv, row 3001 (line 3002) has `n/k`");
}

#[test]
fn cells_become_the_types_that_they_spell() {
    let loaded = file(
        "a.csv",
        "id,ok,day,seen,unsure,size,v\n\
         67e55044-10b1-426f-9247-bb680e5fe0c8,TRUE,2031-03-04,2031-03-04 05:06,01/02/2031,NA,[1 2]\n\
         67e55044-10b1-426f-9247-bb680e5fe0c9,false,,2031-03-05,02/02/2031,3,[1 2]\n",
    )
    .load();
    let columns = "id uuid, ok boolean, day date, seen timestamp, unsure text, size bigint, v";
    assert!(loaded.columns.starts_with(columns), "{}", loaded.columns);
    assert_has(
        &loaded.rows[0],
        r#"true "2031-03-04" "2031-03-04T05:06:00.000Z" "01/02/2031" null"#,
    );
}

#[test]
fn a_date_with_slashes_is_read_only_if_its_column_shows_the_order() {
    let text = "us,uk,unsure,v\n3/4/2031,04/03/2031,04/03/2031,[1 2]\n3/14/2031,14/03/2031,05/03/2031,[1 2]\n";
    let loaded = file("a.csv", text).load();
    assert_eq!(loaded.rows[0], r#"0 "2031-03-04" "2031-03-04" "04/03/2031" [1.0,2.0]"#);
    assert_has(&loaded.notes, "column `unsure` is text, since `04/03/2031` may have the day or");
}

#[test]
fn a_bad_row_is_named_and_the_others_go_on() {
    let text = "id,note,v\n1,\"two\nlines\",[1 2]\n\n2,,\n3,,[1 2 3]\n4,,[1 nan]\n5,,[1 ... 2]\n\
                6,[1 2]\n,,[1 2]\n1,,[3 4]\n1.23457E+17,,[1 2]\n7,,[1 1e40]\n2,,[5 6]\n";
    let loaded = file("a.csv", text).try_load().unwrap();
    assert_eq!(loaded.rows, [r#"1 "two\nlines" [1.0,2.0]"#, "2 null [5.0,6.0]"]);
    loaded.assert_rejected(&[
        "a.csv, row 2 (line 5): it has no vector",
        "row 3 (line 6): the vector has 3 components, not 2",
        "row 4 (line 7): component 2 of the vector is `NaN`",
        "row 5 (line 8): the vector was printed with `...`",
        "row 6 (line 9): it has 2 cells where the header has 3",
        "row 7 (line 10): its key column `id` is empty",
        "row 8 (line 11): it has the same key as an earlier row",
        "row 9 (line 12): its id `1.23457E+17` was rounded",
        "row 10 (line 13): component 2 of the vector, `1e40`, is too large",
    ]);
}

#[test]
fn vectors_that_numpy_cut_short_are_refused_as_lost() {
    let text = "id,box,x\n1,[1 2],[0.1 0.2 ... 0.8 0.9]\n2,[3 4],[0.3 0.2 ... 0.8 0.7]\n";
    file("a.csv", text).assert_refused("so they are lost");
}

#[test]
fn another_encoding_is_asked_for_and_never_guessed() {
    let mut files = file("a.csv", b"id,name,v\n1,tea,[1 2]\n2,caf\xe9,[1 2]\n");
    files.try_load().unwrap().assert_rejected(&["row 2 (line 3): it is not UTF-8"]);
    files.options.encoding = Encoding::for_label(b"windows-1252");
    assert_has(&files.load().rows[1], "café");
}

#[test]
fn a_number_that_reads_two_ways_is_pointed_out() {
    let files = file("a.csv", "id;weight;v\n1;1,250;[1 2]\n");
    let loaded = files.load();
    assert_eq!(loaded.rows, ["1 1250 [1.0,2.0]"]);
    assert_has(&loaded.notes, "--decimal-mark comma");
    let files = files.choosing(|choices| choices.decimal_mark = Some(DecimalMark::Comma));
    assert_eq!(files.load().rows, ["1 1.25 [1.0,2.0]"]);
}

#[test]
fn a_table_needs_no_header() {
    let words = file("glove.txt", "the 0.5 -1.5\n\" 0.25 2.5\n").load();
    assert_eq!(words.rows, [r#""the" [0.5,-1.5]"#, r#""\"" [0.25,2.5]"#]);
    let saved = file("savetxt.csv", "5.0e-01,-1.5e+00\n2.5e-01,2.5e+00\n").load();
    assert_eq!(saved.rows, ["0 [0.5,-1.5]", "1 [0.25,2.5]"]);
}

#[test]
fn components_may_be_named_one_by_one_or_by_their_prefix() {
    let text = "id,x,y,f1,f2\n1,1,2,3,4\n";
    for (chosen, row) in [(&["y", "x"][..], "1 3 4 [2.0,1.0]"), (&["f*"], "1 1 2 [3.0,4.0]")] {
        let files = file("a.csv", text).choosing(|choices| choices.vector_columns = names(chosen));
        assert_eq!(files.load().rows, [row]);
    }
}

#[test]
fn an_open_quote_does_not_swallow_the_memory() {
    let text = format!("id,name,v\n1,a,[1 2]\n2,b,[1 2]\n3,\"c,[1 2]\n{}", "x".repeat(17 << 20));
    file("a.csv", text).assert_refused("the row on line 4 is longer than 16 MiB");
}
