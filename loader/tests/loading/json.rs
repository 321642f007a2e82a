//! JSON Lines and JSON arrays.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use pilotfish_model::CqlType;

use crate::support::{Files, assert_has, file, gzip, names};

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
        let columns = loaded.columns.replace("text, bigint", "text,bigint");
        let mut columns: Vec<_> = columns.split(", ").collect();
        columns.sort_unstable();
        let expected = [
            "2>",
            "embedding vector<float",
            "id bigint",
            "more frozen<map<text,bigint>>",
            "rank double",
            "tags frozen<list<text>>",
        ];
        assert_eq!(columns, expected, "{name}");
        for part in ["9007199254740993 ", r#"["a","b"]"#, r#"{"n":1}"#, "[1.0,0.5]"] {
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

#[test]
fn what_hands_and_python_leave_in_a_document_is_read() {
    let text = "```json\n[ // rows\n{\"id\": 1, \"x\": NaN, \"v\": [1, 2,],},\n# next\n{\"id\": 2, \"x\": 0.5, \"v\": [3, 4]},\n]\n```";
    assert_eq!(file("a.json", text).load().rows, ["1 null [1.0,2.0]", "2 0.5 [3.0,4.0]"]);
    file("a.json", "[{\"v\": [1, 2]},\n{\"v\": [3,").assert_refused("cut off, from line 2");
}

#[test]
fn a_document_larger_than_the_readers_window_loses_nothing() {
    let row = |id: usize| (id, "żółw ]".repeat(id % 90 + 1));
    let written =
        (0..700).map(row).map(|(id, text)| format!(r#"{{"id":{id},"t":"{text}","v":[1e0,2]}}"#));
    let loaded = file("a.json", format!("[{}]", Vec::from_iter(written).join(","))).load();
    let expected = (0..700).map(row).map(|(id, text)| format!("{id} \"{text}\" [1.0,2.0]"));
    assert_eq!(loaded.rows, Vec::from_iter(expected));
}

#[test]
fn every_line_of_json_is_accounted_for() {
    let lines = file("a.jsonl", "# rows\n{\"v\":[1,2]}\n\noops\n").try_load().unwrap().plan.lines;
    assert_eq!((lines.read, lines.rows), (4, 2));
    assert_eq!(lines.skipped, [("blank", 1), ("comment", 1)].into());
}

#[test]
fn numbers_and_dates_that_stay_text_are_pointed_out() {
    let text = r#"{"id":"1","price":"12.5","day":"3/14/2031","zip":"007","name":"pot","v":[1,2]}"#;
    let files = file("a.jsonl", text);
    let notes = files.load().notes;
    assert_eq!(notes.lines().count(), 2, "{notes}");
    assert_has(&notes, "--type price=double");
    assert_has(&notes, "--type day=date");
    let files = files.choosing(|choices| {
        choices.types = vec![("price".into(), CqlType::Double), ("day".into(), CqlType::Date)]
    });
    assert_has(&files.load().rows[0], r#""1" 12.5 "2031-03-14""#);
    assert_has(
        &file("a.csv", "price,v\n$12.5,[1 2]\n").load().notes,
        "`price` stays text, as in `$12.5`",
    );
}

fn base64_rows<const N: usize>(rows: &[Vec<f64>], to_bytes: fn(f64) -> [u8; N]) -> Files {
    let line = |row: &Vec<f64>| {
        let bytes: Vec<_> = row.iter().copied().flat_map(to_bytes).collect();
        format!("{{\"embedding\":\"{}\"}}\n", BASE64_STANDARD.encode(bytes))
    };
    file("a.jsonl", rows.iter().map(line).collect::<String>())
}

#[test]
fn the_width_of_floats_is_one_for_the_column_and_the_same_at_any_scale() {
    for scale in [1e-9, 1.0, 1e9] {
        let rows = [[0.1, -0.3, 0.7], [0.2, 0.9, -0.6], [1.0, -0.5, 0.25]];
        let rows = rows.map(|row| row.map(|number| number * scale).to_vec());
        let expected = rows.iter().zip(0..).map(|(row, id)| {
            let singles = Vec::from_iter(row.iter().map(|number| *number as f32));
            format!("{id} {}", serde_json::to_string(&singles).unwrap())
        });
        let expected = Vec::from_iter(expected);
        assert_eq!(base64_rows(&rows, f64::to_le_bytes).load().rows, expected);
        assert_eq!(
            base64_rows(&rows, |number| (number as f32).to_le_bytes()).load().rows,
            expected
        );
    }
}

#[test]
fn a_width_that_the_bytes_do_not_show_is_asked_for() {
    let waves = [Vec::from_iter((1..=384).map(|at| f64::from(at).sin()))];
    let halves = base64_rows(&waves, |number| half::f16::from_f64(number).to_le_bytes());
    halves.assert_refused("--float-bits");
    assert_eq!(halves.reading(|options| options.float_bits = Some(16)).load().plan.dimensions, 384);
    let wrong = base64_rows(&[vec![1.0, -0.5, 0.25]], f64::to_le_bytes)
        .reading(|options| options.float_bits = Some(32));
    assert_eq!(wrong.load().plan.dimensions, 6);
    base64_rows(&[vec![0.0, 1.0]], f64::to_le_bytes).assert_refused("--float-bits");
}

#[test]
fn a_word_that_is_base64_by_chance_does_not_displace_the_vector() {
    for word in ["clip", "bert", "word2vec", "1234", "9e107d9d372bb6826bd81d3542a419d6"] {
        let text = format!("id,embedding_model,dim_0,dim_1,dim_2\n1,{word},0.1,0.2,0.3\n");
        let loaded = file("a.csv", text).try_load().expect(word);
        assert_eq!(loaded.plan.dimensions, 3, "{word}");
    }
}

#[test]
fn a_list_does_not_silently_displace_an_embedding_of_unknown_width() {
    let halves = (1..=384).flat_map(|at| half::f16::from_f64(f64::from(at).sin()).to_le_bytes());
    let packed = BASE64_STANDARD.encode(Vec::from_iter(halves));
    let under =
        |name| file("a.jsonl", format!("{{\"{name}\":\"{packed}\",\"box\":[1,2]}}\n").repeat(2));
    under("text_embedding").assert_refused("--float-bits");
    assert_has(&under("embedded").load().notes, "the vector is `box`, not `embedded`");
}

#[test]
fn a_bad_row_of_an_array_spoils_no_other() {
    for bad in [
        &br#"{"id":2,"t":"C:\data]","v":[3,4]}"#[..],
        b"{\"id\":2,\"t\":\"caf\xe9\",\"v\":[3,4]}",
        br#"{"id":2,"t":it's,"v":[3,4]}"#,
        br#"{"id":2,"t":http://a.b,"v":[3,4]}"#,
        br#"{"id":2,"t":"say "hi"","v":[3,4]}"#,
        br#"{"id":2,"t":None,"v":[3.,04]}"#,
        b"error: no quota",
        b"}",
    ] {
        let text = [br#"[{"id":1,"v":[1,2]},"#, bad, br#",{"id":3,"v":[5,6]}]"#].concat();
        let loaded = file("a.json", text).try_load().unwrap();
        assert_eq!(loaded.rows, ["1 [1.0,2.0]", "3 [5.0,6.0]"]);
        loaded.assert_rejected(&["row 2"]);
    }
}

#[test]
fn a_bracket_in_a_string_or_a_comment_ends_no_row() {
    let text =
        "[ /* ] */ {'t': '}\"', // }\n 'v': [1,2] /* \" */}, {\"t\": \"\\\"}\\\\\", \"v\": [3,4]}]";
    assert_eq!(file("a.json", text).load().rows.len(), 2);
}

#[test]
fn a_backslash_that_escapes_nothing_is_never_dropped() {
    let lines = "{\"t\":\"C:\\data\",\"v\":[1,2]}\n{\"t\":\"a\",\"v\":[3,4]}\n";
    file("a.jsonl", lines)
        .try_load()
        .unwrap()
        .assert_rejected(&["row 1 (line 1): it is not valid"]);
    let table = file("a.csv", "t,v\n['C:\\data'],[1 2]\n");
    assert_eq!(table.load().rows, [r#"0 "['C:\\data']" [1.0,2.0]"#]);
}
