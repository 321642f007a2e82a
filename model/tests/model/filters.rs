//! Filters as coordinators send them.

use pilotfish_model::Filter;
use serde_json::{Value, json};

use crate::cases;

fn read(restrictions: Value) -> Result<Filter, String> {
    let text = json!({ "restrictions": restrictions }).to_string();
    serde_json::from_str(&text).map_err(|error| error.to_string())
}

#[test]
fn every_filter_case_is_read_and_its_values_fit_their_columns() {
    let index = cases::definition();
    for case in cases::of_kind("filter", 18).iter().filter(|case| case["filter"].is_object()) {
        let filter: Filter = serde_json::from_str(&case["filter"].to_string()).unwrap();
        assert_eq!(filter.allow_filtering, case["allow_filtering"]);
        let sent = case["filter"]["restrictions"].as_array().unwrap();
        assert_eq!(filter.restrictions.len(), sent.len());
        for restriction in &filter.restrictions {
            for (name, value) in restriction.columns().iter().cycle().zip(restriction.values()) {
                let column = index.columns().find(|column| column.name == *name).unwrap();
                assert!(column.cql_type.parse_json(value).unwrap().is_some(), "{}", case["id"]);
            }
        }
    }
}

#[test]
fn a_malformed_restriction_is_refused_with_what_was_expected() {
    for (operator, lhs, rhs, expected) in [
        ("LIKE", json!("a"), json!(1), "not an operator"),
        ("==", json!(["a"]), json!(1), "the name of a column"),
        ("IN", json!("a"), json!(1), "must be an array"),
        ("()<()", json!([]), json!([]), "1 to 255 column names"),
        ("()<()", json!(["a", "b"]), json!([1]), "one value for each column"),
        ("()IN()", json!(["a"]), json!([[1, 2]]), "one value for each column"),
    ] {
        let error = read(json!([{"type": operator, "lhs": lhs, "rhs": rhs}])).unwrap_err();
        assert!(error.contains(expected), "{operator}: {error}");
    }
}

#[test]
fn a_filter_is_taken_up_to_its_limits_and_refused_past_them() {
    let list = |length| json!({"type": "IN", "lhs": "a", "rhs": vec![0; length]});
    assert!(read(json!([list(Filter::MAX_VALUES)])).is_ok());
    assert!(read(json!([list(Filter::MAX_VALUES + 1)])).unwrap_err().contains("65535"));
    assert!(read(json!([list(Filter::MAX_VALUES), list(1)])).unwrap_err().contains("65535"));
    assert!(read(json!(vec![list(1); Filter::MAX_RESTRICTIONS])).is_ok());
    assert!(read(json!(vec![list(1); Filter::MAX_RESTRICTIONS + 1])).unwrap_err().contains("512"));
    let wide = json!({"type": "()IN()", "lhs": vec!["a"; Filter::MAX_COLUMNS], "rhs": []});
    assert!(read(json!(vec![&wide; 4])).is_ok());
    assert!(read(json!(vec![&wide; 5])).unwrap_err().contains("1024"));
}
