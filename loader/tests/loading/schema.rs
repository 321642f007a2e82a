//! The CQL of a new table, and the fit to one that exists.

use pilotfish_loader::IdChoice;
use pilotfish_model::{CqlType, Similarity};

use crate::support::{Files, assert_has, file, into_table, names};

const FILMS: &str = "movie_id,Genre,order,Box Office,releaseYear,plot_embedding\n\
                     7,drama,1,2.5,1999,[0.6 0.8]\n8,drama,1,3,2004,[3 4]\n";

fn cql(files: &Files) -> String {
    let plan = files.load().plan;
    [plan.statements_before(), Vec::from_iter(plan.statement_after())].concat().join(";\n")
}

#[test]
fn a_new_table_keeps_every_column_in_a_keyspace_that_scylladb_accepts() {
    let files = file("a.csv", FILMS).choosing(|choices| {
        choices.filter_columns = names(&["genre", "release_year", "movie_id"]);
        choices.similarity = Some(Similarity::Euclidean);
        choices.replication_factor = Some(3);
    });
    let expected = r#"CREATE KEYSPACE IF NOT EXISTS shop
  WITH replication = {'class': 'NetworkTopologyStrategy', 'replication_factor': 3}
  AND tablets = {'enabled': true};
CREATE TABLE IF NOT EXISTS shop.items (
  movie_id bigint,
  genre text,
  "order" bigint,
  "Box Office" double,
  "releaseYear" bigint,
  plot_embedding vector<float, 2>,
  PRIMARY KEY (movie_id)
);
CREATE CUSTOM INDEX IF NOT EXISTS items_plot_embedding_idx ON shop.items (plot_embedding, genre, "releaseYear")
  USING 'vector_index' WITH OPTIONS = {'similarity_function': 'euclidean'}"#;
    assert_eq!(cql(&files), expected);
}

#[test]
fn partitioning_gives_a_compound_key_and_a_local_index() {
    let cql =
        cql(&file("a.csv", FILMS)
            .choosing(|choices| choices.partition_by = names(&["genre", "order"])));
    assert_has(&cql, r#"PRIMARY KEY ((genre, "order"), movie_id)"#);
    assert_has(&cql, r#"((genre, "order"), plot_embedding)"#);
}

#[test]
fn a_column_that_repeats_is_not_taken_for_the_id() {
    let loaded = file("a.csv", "author_id,v\n5,[1 2]\n5,[3 4]\n").load();
    assert_eq!(loaded.rows, ["0 5 [1.0,2.0]", "1 5 [3.0,4.0]"]);
}

#[test]
fn flags_override_each_guess() {
    let files = file("a.csv", "id,code,note,v\n1,10,a,[1 2]\n1,11,b,[1 2]\n1,12,c,[1 2 3]\n")
        .choosing(|choices| {
            choices.id = IdChoice::RowNumbers(100);
            choices.dimensions = Some(3);
            choices.types = vec![("code".into(), CqlType::Text)];
            choices.skipped = names(&["note"]);
        });
    let loaded = files.try_load().unwrap();
    assert_eq!(loaded.columns, "row_number bigint, id bigint, code text, v vector<float, 3>");
    assert_eq!(loaded.rows, [r#"102 1 "12" [1.0,2.0,3.0]"#]);
    let files = files.choosing(|choices| choices.id = IdChoice::Columns(names(&["code", "id"])));
    assert_has(&files.try_load().unwrap().plan.statements_before()[1], "PRIMARY KEY ((code, id))");
}

#[test]
fn a_flag_that_names_no_column_lists_those_there_are() {
    let files = file("a.csv", FILMS).choosing(|choices| choices.filter_columns = names(&["kind"]));
    files.assert_refused(
        "--filter-columns names `kind`, which is not among the columns `movie_id`, `genre`",
    );
}

#[test]
fn long_vectors_under_dot_product_get_one_warning() {
    let files = file("a.csv", FILMS);
    assert_eq!(files.load().notes, "");
    let notes =
        files.choosing(|choices| choices.similarity = Some(Similarity::DotProduct)).load().notes;
    assert_has(&notes, "not of unit length (a.csv, row 2 (line 3) has length 5.000)");
}

#[test]
fn an_existing_table_decides_the_types() {
    let text = "id,Zip Code,price,ok,day,extra,embedding\n\
                1,02134,2.50,yes,2031/03/04,x,[1 2]\n2,1,1,no,04/03/2031,x,[1 2]\n3000000000,1,1,no,,x,[1 2]\n";
    let columns = [
        ("item", "int"),
        ("zip_code", "text"),
        ("price", "decimal"),
        ("ok", "boolean"),
        ("day", "timestamp"),
        ("untouched", "text"),
        ("v", "vector<float, 2>"),
    ];
    let loaded = into_table(file("a.csv", text), &columns).try_load().unwrap();
    assert_eq!(loaded.rows, [r#"1 "02134" "2.50" true "2031-03-04T00:00:00.000Z" [1.0,2.0]"#]);
    loaded.assert_rejected(&[
        "column `day`: `04/03/2031` is not clearly a date",
        "column `item`: `3000000000` is not a valid int",
    ]);
    assert_has(&loaded.notes, "left out `extra`");
    assert!(!loaded.plan.statements_before().concat().contains("CREATE TABLE"));
}

#[test]
fn a_table_that_cannot_take_the_input_is_refused_before_any_write() {
    for (columns, cause) in [
        (
            &[("id", "int"), ("v", "vector<float, 3>")][..],
            "2 components, but the table's column `v` takes 3",
        ),
        (&[("id", "int"), ("v", "list<float>")], "no vector<float, N> column"),
        (&[("id", "uuid"), ("v", "vector<float, 2>")], "nothing for the table's key column `id`"),
        (
            &[("id", "int"), ("a", "vector<float, 2>"), ("b", "vector<float, 2>")],
            "vector columns `a`, `b`",
        ),
    ] {
        into_table(file("a.csv", "name,v\nkettle,[1 2]\n"), columns).assert_refused(cause);
    }
}
