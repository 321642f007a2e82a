//! One style of quoting for a whole file, and an account of every line.

use pilotfish_loader::Quoting;

use crate::support::{assert_has, file, into_table};

#[test]
fn a_quote_far_down_a_file_swallows_no_row() {
    for separator in ["\t", ","] {
        let plain: String = (0..300).map(|id| format!("{id}|plain|[{id} 1]\n")).collect();
        let text =
            format!("id|t|v\n{plain}300|\"Hello he said|[300 1]\n301|a 12\" record|[301 1]\n");
        let loaded = file("a.csv", text.replace('|', separator)).load();
        assert_eq!(
            loaded.rows[300..],
            [r#"300 "\"Hello he said" [300.0,1.0]"#, r#"301 "a 12\" record" [301.0,1.0]"#]
        );
        assert_has(&loaded.notes, "--quoting none");
    }
}

#[test]
fn a_file_that_reads_in_two_ways_needs_the_flag() {
    for (text, quoting, cell) in [
        ("t\tv\n\"a\t[1 2]\nb\"\t[3 4]\n", Quoting::None, r#""\"a""#),
        ("t\tv\n\"Hello, you\"\t[1,2]\nb\t[3,4]\n", Quoting::None, r#""\"Hello, you\"""#),
        ("t\tv\nC:\\new\t[1 2]\n", Quoting::Csv, r#""C:\\new""#),
        ("t\tv\ntwo\\nlines\t[1 2]\n", Quoting::Postgres, r#""two\nlines""#),
    ] {
        let files = file("a.tsv", text);
        files.assert_refused("pass --quoting csv or --quoting");
        let loaded = files.reading(|options| options.quoting = Some(quoting)).load();
        assert_eq!(loaded.rows[0], format!("0 {cell} [1.0,2.0]"));
    }
}

#[test]
fn ordinary_quotes_and_backslashes_need_no_flag() {
    for (text, cell) in [
        ("t,v\nC:\\new\\table,\"[1,2]\"\n", r#""C:\\new\\table""#),
        ("t,v\na 12\" record,\"[1,2]\"\n", r#""a 12\" record""#),
        ("t, v\n\"a, b\" , \"[1,2]\"\n", r#""a, b""#),
        ("t\tv\n\"a \"\"b\"\"\"\t[1,2]\nc\t[3,4]\n", r#""a \"b\"""#),
        ("t\tv\n\"a, b\"\t\"[1,2]\"\nc\t\"[3,4]\"\n", r#""a, b""#),
        ("\"t\"\t\"v\"\n\"a\"\t\"[1,2]\"\n", r#""a""#),
        ("t\tv\n\\N\t[1,2]\nc\t[3,4]\n", "null"),
    ] {
        assert_eq!(file("a.csv", text).load().rows[0], format!("0 {cell} [1.0,2.0]"), "{text}");
    }
}

#[test]
fn a_cell_with_stray_quotes_is_rejected_and_not_trimmed() {
    let loaded = file("a.csv", "t,v\n\"a\"b,\"[1,2]\"\nc,\"[3,4]\"\n").try_load().unwrap();
    loaded.assert_rejected(&["row 1 (line 2): the quotes or backslashes of `\"a\"b`"]);
}

#[test]
fn what_cqlsh_copies_out_fits_the_table_that_it_came_from() {
    let text = r#"id,at,body,meta,tags,v
1,2031-03-04 05:06:07.000+0000,a \"b\"\\nc\\\\d,{'k': 'it''s \\\\b'},"{'y', 'x'}","[1, 2]"
"#;
    let columns = [
        ("id", "int"),
        ("at", "timestamp"),
        ("body", "text"),
        ("meta", "map<text, text>"),
        ("tags", "set<text>"),
        ("v", "vector<float, 2>"),
    ];
    assert_eq!(
        into_table(file("a.csv", text), &columns).load().rows,
        [r#"1 "2031-03-04T05:06:07.000Z" "a \"b\"\nc\\d" {"k":"it's \\b"} ["x","y"] [1.0,2.0]"#]
    );
}

#[test]
fn every_line_is_a_row_or_skipped_for_a_reason() {
    let text = "Export\n\nid,t,v\n1,\"a\nb\nc\",[1 2]\n,,\nid,t,v\n2,d,oops\n```";
    let lines = file("a.csv", text).try_load().unwrap().plan.lines;
    assert_eq!((lines.read, lines.rows), (10, 2));
    let skipped = [
        ("above the table", 1),
        ("blank", 2),
        ("comment", 1),
        ("header", 2),
        ("inside a quoted cell", 2),
    ];
    assert_eq!(lines.skipped, skipped.into());
}

#[test]
fn the_row_count_of_word_vectors_is_checked() {
    let with = |count| file("a.vec", format!("{count} 2\n\"a 0.5 1.5 \nb\" 2.5 3.5 \n")).load();
    assert_eq!(with(2).rows, [r#""\"a" [0.5,1.5]"#, r#""b\"" [2.5,3.5]"#]);
    assert!(!with(2).notes.contains("counts"));
    assert_has(&with(9).notes, "its header counts 9 rows, but it holds 2");
}
