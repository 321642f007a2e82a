//! Every scenario, on points along a line, where the true neighbours are plain to see.

use std::fs;
use std::path::Path;

use npyz::WriterBuilder;
use serde_json::Value;
use tempfile::TempDir;

use super::*;

const ROWS: i32 = 400;

fn write_matrix<T: npyz::AutoSerialize>(path: &Path, columns: usize, values: Vec<T>) {
    let shape = [(values.len() / columns) as u64, columns as u64];
    let options = npyz::WriteOptions::new().default_dtype().shape(&shape);
    let mut writer = options.writer(fs::File::create(path).unwrap()).begin_nd().unwrap();
    writer.extend(values).unwrap();
    writer.finish().unwrap();
}

/// Two queries before the start of the line, whose stated neighbours begin at `first`.
fn line(first: i32) -> TempDir {
    let folder = TempDir::new().unwrap();
    let path = |name| folder.path().join(name);
    write_matrix(&path("train.npy"), 1, (0..ROWS).map(|x| x as f32).collect());
    write_matrix(&path("test.npy"), 1, vec![-1.0_f32, -2.0]);
    write_matrix(&path("neighbors.npy"), 10, (first..first + 10).cycle().take(20).collect());
    fs::write(path("meta.json"), r#"{"metric": "euclidean"}"#).unwrap();
    let rows = (0..ROWS).map(|row| format!("{{\"category\": {}}}\n", row % 7));
    fs::write(path("rows.jsonl"), rows.collect::<String>()).unwrap();
    folder
}

fn printed(folder: &TempDir, scenario: Scenario, json: bool) -> Result<String, Error> {
    let (engine, quantization) = Default::default();
    let (dataset, threads) = (folder.path().to_owned(), NonZero::new(2).unwrap());
    let mut out = Vec::new();
    report(&Args { dataset, engine, quantization, scenario, threads, json }, &mut out)?;
    Ok(String::from_utf8(out).unwrap())
}

fn json(folder: &TempDir, scenario: Scenario) -> Value {
    serde_json::from_str(&printed(folder, scenario, true).unwrap()).unwrap()
}

#[test]
fn speed_is_reported_only_at_recalls_that_were_reached() {
    let reached = json(&line(0), Scenario::Speed);
    assert!(reached["build_seconds"].is_number() && reached["megabytes"].is_number());
    assert!(reached["qps"]["R@10=0.99"].as_f64() > Some(0.0), "{reached}");

    let missed = json(&line(3), Scenario::Speed);
    assert_eq!(missed["qps"], serde_json::json!({}));
    assert_eq!((&missed["default"]["recall"], &missed["rescored"]), (&0.7.into(), &1.0.into()));
}

#[test]
fn a_row_tied_with_the_last_true_neighbour_counts_as_right() {
    let folder = line(0);
    write_matrix(&folder.path().join("test.npy"), 1, vec![-1.0_f32, 1.0]);
    write_matrix(&folder.path().join("neighbors.npy"), 4, vec![0, 1, 2, 3, 1, 0, 2, 3]);
    let queries = crate::Queries::load(folder.path()).unwrap();
    assert_eq!(queries.correct(2).unwrap(), [vec![0, 1], vec![1, 0, 2]]);
    assert_eq!(queries.correct(9).unwrap(), [[0, 1, 2, 3], [1, 0, 2, 3]]);
}

#[test]
fn churn_compares_three_cases_with_fresh_builds() {
    let report = json(&line(0), Scenario::Churn);
    for (case, rows) in [100, 100, 40].into_iter().enumerate() {
        let case = &report["cases"][case];
        assert_eq!((&case["rows"], &case["changed"]["recall"]), (&rows.into(), &1.0.into()));
        assert_eq!(case["fresh"]["find_themselves"], 1.0);
    }
}

#[test]
fn threads_are_compared_with_one_thread() {
    let table = printed(&line(0), Scenario::Threads, false).unwrap();
    assert!(table.lines().next().unwrap().ends_with("1.00x"), "{table}");
}

#[test]
fn replacements_and_deletes_are_compared_with_inserts() {
    let report = json(&line(0), Scenario::Updates);
    assert!(["replacement", "delete"].iter().all(|it| report[it].as_f64() > Some(0.0)), "{report}");
}

#[test]
fn a_broken_data_set_is_refused_with_the_file_and_the_cause() {
    let refusal = |folder| printed(folder, Scenario::Speed, true).unwrap_err().to_string();
    let (beyond, cut) = (line(ROWS), line(0));
    assert!(refusal(&beyond).contains("neighbors.npy: it does not match"));
    let train = fs::File::options().write(true).open(cut.path().join("train.npy")).unwrap();
    train.set_len(200).unwrap();
    assert!(refusal(&cut).contains("train.npy: it is shorter than its header says"));
}
