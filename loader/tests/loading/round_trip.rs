//! Random tables, written as other programs write them, come back exactly or are refused.

use pilotfish_loader::Quoting;
use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rand::{Rng, SeedableRng};
use serde_json::json;

use crate::support::{Files, assert_has, file};

const TABLES: u64 = 30;

const PIECES: [&str; 16] =
    ["a", "żółw", "n", "t", "\"", "\"", "\\", "\\", ",", ";", "|", "\t", "\n", " ", "'", "]"];

struct Row {
    id: usize,
    text: Option<String>,
    vector: [f32; 3],
}

/// Awkward text is rare in some tables, so that it may first appear far down.
fn table(random: &mut StdRng) -> Vec<Row> {
    let (rows, awkward) = *[(3, 0.9), (12, 0.3), (12, 0.9), (120, 0.02)].choose(random).unwrap();
    let row = |id| {
        let pieces =
            if id > 0 && random.random_bool(awkward) { random.random_range(1..5) } else { 0 };
        let text: String = (0..pieces).map(|_| *PIECES.choose(random).unwrap()).collect();
        let text = if pieces == 0 { "plain".to_owned() } else { text };
        let text = (id == 0 || random.random_bool(0.95)).then_some(text);
        Row { id, text, vector: [(); 3].map(|()| random.random_range(-1.0..1.0)) }
    };
    (0..rows).map(row).collect()
}

fn doubled(cell: &str, separator: char) -> String {
    let needs_quotes = cell.contains(['"', '\n', separator]);
    if needs_quotes { format!("\"{}\"", cell.replace('"', "\"\"")) } else { cell.to_owned() }
}

fn backslashed(cell: &str) -> String {
    cell.replace('\\', "\\\\").replace('"', "\\\"")
}

fn controls(cell: &str) -> String {
    cell.replace('\\', "\\\\").replace('\n', "\\n").replace('\t', "\\t")
}

fn delimited(
    rows: &[Row],
    separator: &str,
    null: &str,
    end: &str,
    cell: fn(&str) -> String,
) -> String {
    let line = |Row { id, text, vector }: &Row| {
        let text = text.as_deref().map_or(null.to_owned(), cell);
        [id.to_string(), text, cell(&format!("{vector:?}"))].join(separator) + end
    };
    ["id", "text", "embedding"].join(separator) + end + &rows.iter().map(line).collect::<String>()
}

/// `write` gives the file for a table. A refused file must load once `quoting` is given.
fn check(name: &str, quoting: Quoting, write: impl Fn(&[Row]) -> String) {
    let mut refused = 0;
    for seed in 0..TABLES {
        let rows = table(&mut StdRng::seed_from_u64(seed));
        let shown = |row: &Row| format!("{} {} {}", row.id, json!(row.text), numbers(&row.vector));
        let (text, expected) = (write(&rows), Vec::from_iter(rows.iter().map(shown)));
        let mut files = file(name, &text);
        if let Err(refusal) = files.try_load() {
            assert_has(&refusal, "pass --quoting");
            (files.options.quoting, refused) = (Some(quoting), refused + 1);
        }
        assert_exact(&files, &text, &expected, seed);
    }
    assert!(refused < TABLES / 2, "{refused} tables were refused");
}

fn numbers(vector: &[f32]) -> String {
    serde_json::to_string(vector).unwrap()
}

fn assert_exact(files: &Files, text: &str, expected: &[String], seed: u64) {
    let loaded = files.try_load().unwrap();
    assert_eq!(loaded.rows, expected, "seed {seed}, {:?}:\n{text}", loaded.rejected);
    let lines = loaded.plan.lines;
    assert_eq!([lines.read, lines.rows], [text.lines().count() as u64, expected.len() as u64]);
}

#[test]
fn csv_of_pandas_and_of_postgres() {
    check("a.csv", Quoting::Csv, |rows| delimited(rows, ",", "", "\n", |cell| doubled(cell, ',')));
}

#[test]
fn tsv_of_pandas() {
    check("a.tsv", Quoting::Csv, |rows| {
        delimited(rows, "\t", "", "\n", |cell| doubled(cell, '\t'))
    });
}

#[test]
fn json_lines_of_pandas() {
    let line = |Row { id, text, vector }: &Row| {
        format!("{{\"id\":{id},\"text\":{},\"embedding\":{vector:?}}}\n", json!(text))
    };
    check("a.jsonl", Quoting::Csv, |rows| rows.iter().map(line).collect());
}

#[test]
fn copy_of_cqlsh() {
    let cell = |cell: &str| match backslashed(&controls(cell)) {
        cell if cell.contains(',') => format!("\"{cell}\""),
        cell => cell,
    };
    check("a.csv", Quoting::Cqlsh, |rows| delimited(rows, ",", "", "\r\n", cell));
}

#[test]
fn unload_of_dsbulk() {
    let cell = |cell: &str| match cell.contains(['"', '\n', ',']) {
        true => format!("\"{}\"", backslashed(cell)),
        false => cell.to_owned(),
    };
    check("a.csv", Quoting::Dsbulk, |rows| delimited(rows, ",", "", "\n", cell));
}

#[test]
fn text_of_postgres() {
    check("a.tsv", Quoting::Postgres, |rows| delimited(rows, "\t", "\\N", "\n", controls));
}

#[test]
fn word_vectors_of_fasttext() {
    for seed in 0..TABLES {
        let rows = table(&mut StdRng::seed_from_u64(seed));
        let (mut text, mut expected) = (format!("{} 3\n", rows.len()), Vec::new());
        for Row { id, text: word, vector } in rows {
            let word = word.unwrap_or_default().replace(char::is_whitespace, "");
            let word = if seed % 2 == 0 { format!("{word}w{id}") } else { format!("w{id}{word}") };
            text += &format!("{word} {} {} {} \n", vector[0], vector[1], vector[2]);
            expected.push(format!("{} {}", json!(word), numbers(&vector)));
        }
        assert_exact(&file("a.vec", &text), &text, &expected, seed);
    }
}
