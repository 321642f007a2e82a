//! JSON Lines and JSON arrays.

use crate::support::{assert_has, file, gzip, names};

const FIRST: &str =
    r#"{"id": 9007199254740993, "tags": ["a", "b"], "more": {"n": 1}, "embedding": [1, 0.5]}"#;
const SECOND: &str = r#"{"embedding": [-2, 0.25], "id": 2, "rank": 1.5}"#;

#[test]
fn every_layout_gives_the_same_table() {
    let lines = format!("{FIRST}\n{SECOND}\n");
    let indented = |row: &str| row.replace('{', "{\n  ").replace(", ", ",\n  ").replace('}', "\n}");
    for (name, content) in [
        ("lines", lines.clone().into_bytes()),
        ("gzip", gzip(&lines)),
        ("Windows", format!("\u{feff}{FIRST}\r\n\r\n{SECOND}").into()),
        ("array", format!("[{FIRST},{SECOND}]").into()),
        ("indented array", format!("[\n{},\n{}\n]\n", indented(FIRST), indented(SECOND)).into()),
        ("indented objects", format!("{}\n{}\n", indented(FIRST), indented(SECOND)).into()),
        ("letter case", lines.replacen("\"id\"", "\"ID\"", 1).into()),
        ("base64", lines.replace("[1, 0.5]", "\"AACAPwAAAD8=\"").into()),
        ("Python's NaN", lines.replace("\"more\"", "\"rank\": NaN, \"more\"").into()),
    ] {
        let loaded = file("items.jsonl", content).try_load().expect(name);
        let mut columns: Vec<_> = loaded.columns.split(", ").collect();
        columns.sort_unstable();
        let expected = [
            "2>",
            "embedding vector<float",
            "id bigint",
            "more text",
            "rank double",
            "tags frozen<list<text>>",
        ];
        assert_eq!(columns, expected, "{name}");
        for part in ["9007199254740993 ", r#"["a","b"]"#, r#""{\"n\":1}""#, "[1.0,0.5]"] {
            assert_has(&loaded.rows[0], part);
        }
        loaded.assert_rejected(&[]);
    }
}

#[test]
fn a_bad_line_spoils_no_other() {
    let text = "{\"id\":1,\"v\":[1,2]}\n{\"error\":\"quota\"}\n{\"id\":3,\"v\":[NaN,2]}\noops\n\
                {\"id\":5,\"v\":[Infinity,2]}\n{\"id\":6,\"v\":[3,4]}\n{\"id\":7,\"v\":[3,";
    let loaded = file("a.jsonl", text).try_load().unwrap();
    assert_eq!(loaded.rows, ["1 [1.0,2.0]", "6 [3.0,4.0]"]);
    loaded.assert_rejected(&[
        "row 2 (line 2): it has no vector",
        "row 3 (line 3): component 1",
        "row 4 (line 4): it is not valid JSON",
        "row 5 (line 5): component 1",
        "row 7 (line 7): it is not valid JSON: it is cut off",
    ]);
}

#[test]
fn a_batch_of_a_service_gives_its_vector_and_the_users_own_id() {
    let line = r#"{"id":"req_1","custom_id":"kettle","response":{"body":{"data":[{"index":0,"embedding":[1,2,3]}]}}}"#;
    let loaded = file("a.jsonl", line).load();
    assert_eq!(
        loaded.columns,
        "custom_id text, id text, response text, embedding vector<float, 3>"
    );
    assert_has(&loaded.rows[0], r#"\"embedding\":null}]}}" [1.0,2.0,3.0]"#);
}

#[test]
fn the_embedding_is_told_from_other_lists_and_a_flag_overrides_that() {
    let files = file("a.jsonl", r#"{"input_ids":[101,7,8,102],"emb":[0.5,1]}"#);
    let loaded = files.load();
    assert_eq!(loaded.columns, "id bigint, input_ids frozen<list<bigint>>, emb vector<float, 2>");
    assert_has(&loaded.notes, "the vector is `emb`, not `input_ids`");
    let files = files.choosing(|choices| choices.vector_columns = names(&["input_ids"]));
    assert_has(&files.load().columns, "input_ids vector<float, 4>");
}

#[test]
fn a_whole_table_in_one_object_is_not_taken_for_one_row() {
    for text in [
        r#"{"title":{"0":"a","1":"b"},"embedding":{"0":[1,2],"1":[3,4]}}"#,
        r#"{"object":"list","data":[{"embedding":[1,2]},{"embedding":[3,4]}]}"#,
    ] {
        file("a.json", text).assert_refused("orient='records'");
    }
}

#[test]
fn infinity_outside_the_vector_is_a_number() {
    for (name, text) in [("a.jsonl", r#"{"x":-Infinity,"v":[1,2]}"#), ("a.csv", "x,v\n-inf,[1 2]")]
    {
        assert_eq!(file(name, text).load().rows, [r#"0 "-Infinity" [1.0,2.0]"#]);
    }
}

#[test]
fn keys_that_are_data_are_refused_before_they_fill_the_memory() {
    let lines: String = (0..2000).map(|row| format!("{{\"k{row}x\":1,\"v\":[1,2]}}\n")).collect();
    file("a.jsonl", lines).assert_refused("more than 1000");
}
