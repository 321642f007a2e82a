//! The server's reader of search requests, against three built from libraries.
//!
//! The readers take turns in each round, so a change in the machine's pace falls on all alike.

use std::hint::black_box;
use std::time::Instant;

use pilotfish_http_api::wire::SearchRequest;
use pilotfish_model::Filter;
use rand::prelude::*;
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::value::RawValue;

const ROUNDS: usize = 101;

/// Enough that the branch predictor cannot learn their digits.
const BODIES: usize = 128;

const FILTER: &str = r#","filter":{"restrictions":[{"type":"==","lhs":"tenant","rhs":"acme"},{"type":"<","lhs":"price","rhs":250}],"allow_filtering":true}"#;

/// Reads a body, and leaves its vector in the buffer, which is empty and has the capacity.
type Reader = fn(&[u8], &mut Vec<f32>);

const READERS: [(&str, Reader); 4] = [
    ("Pilotfish", pilotfish),
    ("RawValue, then fast-float2", raw_value_first),
    ("fast-float2, then serde_json", fast_float_first),
    ("serde_json alone", serde_json_alone),
];

/// The members that a coordinator sends.
#[derive(Deserialize)]
struct Members<V> {
    vector: Option<V>,
    limit: usize,
    filter: Option<Filter>,
}

fn members<'a, V: Deserialize<'a>>(json: &'a [u8]) -> Option<V> {
    let Members { vector, limit, filter } = serde_json::from_slice(json).expect("a valid body");
    black_box((limit, filter));
    vector
}

fn pilotfish(body: &[u8], vector: &mut Vec<f32>) {
    vector.extend_from_slice(SearchRequest::parse(body).expect("a valid body").vector());
}

fn raw_value_first(body: &[u8], vector: &mut Vec<f32>) {
    let array: &RawValue = members(body).expect("a vector");
    read_array(array.get().as_bytes(), vector);
}

/// One pass over the vector, like the server's. It is spared the check of JSON's grammar for
/// numbers, so it would also take `+1` and `.5`.
fn fast_float_first(body: &[u8], vector: &mut Vec<f32>) {
    let array = body.strip_prefix(br#"{"vector":"#).expect("the vector first");
    let others = read_array(array.trim_ascii_start(), vector);
    members::<IgnoredAny>(&[b"{", &others[1..]].concat());
}

fn serde_json_alone(body: &[u8], vector: &mut Vec<f32>) {
    *vector = members(body).expect("a vector");
}

/// Reads the array that `json` starts with, and returns what follows it.
fn read_array<'a>(mut json: &'a [u8], vector: &mut Vec<f32>) -> &'a [u8] {
    while let [b'[' | b',', rest @ ..] = json {
        let rest = rest.trim_ascii_start();
        let (number, length) = fast_float2::parse_partial(rest).expect("a number");
        vector.push(number);
        json = rest[length..].trim_ascii_start();
    }
    &json[1..]
}

/// As `Float.toString`: the shortest digits of an `f32`.
fn java(vector: &[f32]) -> String {
    let print = |x: &f32| if x.abs() < 1e-3 { format!("{x:E}") } else { x.to_string() };
    vector.iter().map(print).collect::<Vec<_>>().join(",")
}

/// As `json.dumps`: the shortest digits of an `f64`, and a space after each comma.
fn python(vector: &[f32]) -> String {
    let print = |x: f64| match x.abs() {
        ..1e-4 => format!("{x:e}").replace("e-", "e-0"),
        _ => x.to_string(),
    };
    vector.iter().map(|&x| print(x.into())).collect::<Vec<_>>().join(", ")
}

/// Of length 1, with components that are roughly normal, like an embedding's.
fn embedding(random: &mut StdRng, dimensions: usize) -> Vec<f32> {
    let mut component = || (0..6).map(|_| random.random_range(-1.0..1.0)).sum();
    let vector: Vec<f32> = (0..dimensions).map(|_| component()).collect();
    let length = vector.iter().map(|x| x * x).sum::<f32>().sqrt();
    vector.iter().map(|x| x / length).collect()
}

/// For each reader, the microseconds that a body took in each round.
fn time(cases: &[(String, Vec<f32>)]) -> [Vec<f64>; READERS.len()] {
    let mut vector = Vec::new();
    for (name, read) in READERS {
        for (body, expected) in cases {
            vector.clear();
            read(body.as_bytes(), &mut vector);
            assert_eq!(&vector, expected, "{name} misread a vector");
        }
    }
    let mut times = READERS.map(|_| Vec::new());
    for _ in 0..ROUNDS {
        for ((_, read), times) in READERS.iter().zip(&mut times) {
            let started = Instant::now();
            for (body, _) in cases {
                vector.clear();
                read(black_box(body.as_bytes()), black_box(&mut vector));
            }
            times.push(started.elapsed().as_secs_f64() * 1e6 / cases.len() as f64);
        }
    }
    times
}

/// The median, then the quartiles.
fn summary(mut values: Vec<f64>, decimals: usize) -> String {
    values.sort_by(f64::total_cmp);
    let [low, median, high] = [1, 2, 3].map(|quarter| values[values.len() * quarter / 4]);
    format!("{median:.decimals$} ({low:.decimals$}-{high:.decimals$})")
}

fn main() {
    let mut random = StdRng::seed_from_u64(1);
    println!("Pilotfish's microseconds for a body, then each other reader's time as a multiple.");
    println!("Medians of {ROUNDS} rounds, with their quartiles.\n");
    println!("| Body | {} |", READERS.map(|(name, _)| name).join(" | "));
    println!("|---|{}", "---|".repeat(READERS.len()));
    for dimensions in [384, 1536] {
        for (language, print) in [("Java", java as fn(&[f32]) -> String), ("Python", python)] {
            for (label, filter) in [("", ""), (", filter", FILTER)] {
                let case = |_| {
                    let vector = embedding(&mut random, dimensions);
                    (format!(r#"{{"vector":[{}],"limit":10{filter}}}"#, print(&vector)), vector)
                };
                let [ours, others @ ..] = time(&(0..BODIES).map(case).collect::<Vec<_>>());
                let multiples = others.map(|times| {
                    summary(times.iter().zip(&ours).map(|(time, ours)| time / ours).collect(), 2)
                });
                println!(
                    "| {dimensions}, {language}{label} | {} | {} |",
                    summary(ours, 1),
                    multiples.join(" | ")
                );
            }
        }
    }
}
