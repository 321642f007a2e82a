//! Rows and columns inside JSON, collections, and further embeddings.

use pilotfish_loader::IdChoice;

use crate::support::{assert_has, file, into_table, names};

#[test]
fn nested_rows_are_refused_with_the_flag_that_loads_them() {
    for (text, path, second) in [
        (
            r#"{"data":[{"n":0,"embedding":[1,2]},{"n":1,"embedding":[3,4]}],"usage":{"n":2}}"#,
            "data",
            "1 1",
        ),
        (
            "{\"result\": {\"ids\": [], \"points\": [\n{\"id\":7,\"vector\":[1,2]},\n{\"id\":8,\"vector\":[3,4]}]}}",
            "result.points",
            "8",
        ),
        (r#"{"title":{"a":"x","b":"y"},"embedding":{"a":[1,2],"b":[3,4]}}"#, "embedding", r#""b""#),
        (
            r#"{"columns":["t","e"],"index":[0,1],"data":[["x",[1,2]],["y",[3,4]]]}"#,
            "data",
            r#"1 "y""#,
        ),
        (r#"{"kettle":[1,2],"pot":[3,4]}"#, ".", r#""pot""#),
        ("{\"data\":[{\"v\":[1,2]},{\"v\":[3,4]}]}\n{\"data\":[{\"v\":[5,6]}]}", "data", "1"),
    ] {
        let files = file("a.json", text);
        files.assert_refused(&format!("pass --rows {path} "));
        let loaded = files.reading(|options| options.rows = Some(path.into())).load();
        assert_eq!(loaded.rows[1], format!("{second} [3.0,4.0]"));
        assert_eq!(loaded.rows.len(), 2 + usize::from(text.contains("[5,6]")));
    }
    let files = file("a.json", r#"{"data":[{"v":[1,2]}]}"#);
    files
        .reading(|options| options.rows = Some("rows".into()))
        .assert_refused("no rows at --rows rows");
}

const POINT: &str = r#"{"values":[1,2],"sparse":{"values":[1,2,3]},"meta":{"sku":"k1","genre":"drama","year":1999}}"#;

#[test]
fn a_dotted_path_names_a_column_wherever_a_flag_takes_one() {
    let files = file("a.jsonl", POINT).choosing(|choices| {
        choices.id = IdChoice::Columns(names(&["meta.sku"]));
        choices.filter_columns = names(&["meta.genre"]);
        choices.types = vec![("meta.year".into(), "int".parse().unwrap())];
        choices.skipped = names(&["meta", "sparse"]);
    });
    let loaded = files.load();
    assert_eq!(loaded.rows, [r#""k1" "drama" 1999 [1.0,2.0]"#]);
    assert_has(&loaded.plan.statement_after().unwrap(), r#"(values, "meta.genre")"#);
    let files = files.choosing(|choices| choices.vector_columns = names(&["sparse.values"]));
    assert_eq!(files.load().plan.dimensions, 3);
    let files = files.choosing(|choices| choices.filter_columns = names(&["meta.mood"]));
    files.assert_refused("--filter-columns names `meta.mood`");
}

#[test]
fn a_table_with_a_dotted_column_is_filled_without_a_flag() {
    let columns = [("id", "int"), ("meta.genre", "text"), ("values", "vector<float, 2>")];
    assert_eq!(
        into_table(file("a.jsonl", POINT), &columns).load().rows,
        [r#"0 "drama" [1.0,2.0]"#]
    );
}

#[test]
fn lists_and_maps_become_collections_if_every_item_has_one_type() {
    let json = r#"{"tags":["a","it's"],"size":{"w":1,"h":2.5},"mixed":{"a":1,"b":"x"},"v":[1,2]}"#;
    let csv =
        "tags\tsize\tmixed\tv\n['a', \"it's\"]\t{'w': 1, 'h': 2.5}\t{\"a\":1,\"b\":\"x\"}\t[1,2]\n";
    for files in [file("a.jsonl", json), file("a.tsv", csv)] {
        let loaded = files.load();
        let declared = "tags frozen<list<text>>,\n  size map<text, double>,\n  mixed text,";
        assert_has(&loaded.plan.statements_before()[1], declared);
        assert_has(&loaded.rows[0], r#"["a","it's"] {"h":"#);
    }
    let files = file("a.jsonl", json).choosing(|choices| choices.partition_by = names(&["tags"]));
    files.assert_refused("--partition-by cannot name here; name one value inside it by its path");
}

#[test]
fn an_object_stays_text_if_a_map_would_lose_digits() {
    for object in [r#"{"a":12345678901234567.89}"#, r#"{"a":9007199254740993,"b":0.5}"#] {
        let loaded = file("a.jsonl", format!(r#"{{"m":{object},"v":[1,2]}}"#)).load();
        assert_has(&loaded.rows[0].replace('\\', ""), object);
    }
}

#[test]
fn a_second_embedding_is_a_vector_column_unless_its_length_varies() {
    let with = |last| {
        let rows = "{\"embedding\":[1,2,3],\"title_emb\":[0.5,1],\"box\":[0.1,2]}\n{\"embedding\":[4,5,6]}\n";
        file("a.jsonl", format!("{rows}{{\"embedding\":[7,8,9],\"title_emb\":{last}}}")).load()
    };
    let loaded = with("[3,4]");
    assert_has(&loaded.columns, "title_emb vector<float, 2>, box frozen<list<double>>");
    assert_eq!(loaded.rows[1..], ["1 null null [4.0,5.0,6.0]", "2 [3.0,4.0] null [7.0,8.0,9.0]"]);
    let ids = file("a.jsonl", r#"{"embedding":[1,2,3],"members":[0.1,2],"vec_ids":[16777217,2]}"#);
    assert_has(&ids.load().columns, "members frozen<list<double>>, vec_ids frozen<list<bigint>>");
    assert_has(&with("[3]").columns, "title_emb frozen<list<double>>");
}

#[test]
fn a_column_that_is_only_named_like_an_embedding_keeps_its_type() {
    let csv = "id;embedding_norm;vec_size;embedding\n1;0,98;224 224;[0.1,0.2,0.3]\n";
    assert_eq!(file("a.csv", csv).load().rows, [r#"1 0.98 "224 224" [0.1,0.2,0.3]"#]);
    let json = r#"{"embedding":[1,2,3],"vector_ids":["16777217","2"],"vec_hash":"0123456789abcdef","vec_a":"[0.5 1]","vec_b":"AACAPwAAAD8="}"#;
    let loaded = file("a.jsonl", json).reading(|options| options.float_bits = Some(32)).load();
    assert_has(
        &loaded.columns,
        "vector_ids frozen<list<text>>, vec_hash text, vec_a vector<float, 2>, vec_b vector<float, 2>",
    );
}

#[test]
fn a_filter_column_is_a_collection_except_on_scylladb_and_never_a_vector() {
    let json = r#"{"Tags":{"a":"x"},"old_vec":[0.5,1],"embedding":[1,2,3]}"#;
    let csv = "Tags,old_vec,embedding\n['a'],\"[0.5,1]\",[1 2 3]\n";
    for (files, tags, as_text) in [
        (file("a.jsonl", json), "tags map<text, text>", r#""{\"a\":\"x\"}""#),
        (file("a.csv", csv), "tags frozen<list<text>>", r#""['a']""#),
    ] {
        let mut files = files.choosing(|it| it.filter_columns = names(&["tags", "old_vec"]));
        let plan = files.load().plan;
        assert_has(
            &plan.statements_before()[1],
            &format!("{tags},\n  old_vec frozen<list<double>>"),
        );
        assert_has(&plan.statement_after().unwrap(), "(embedding, tags, old_vec)");

        files.destination.is_scylladb = true;
        let loaded = files.load();
        assert_eq!(loaded.rows, [format!(r#"0 {as_text} "[0.5,1]" [1.0,2.0,3.0]"#)]);
        assert_has(&loaded.notes, "ScyllaDB filters on no collection, so `tags` is not one");
    }
}
