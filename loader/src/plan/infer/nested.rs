//! A vector deep in a JSON value, as embedding services return it.

use std::collections::BTreeMap;

use serde_json::value::RawValue;

use crate::record::{Kind, Value, value_of};

const MAX_DEPTH: usize = 6;

/// The members of an object, or the item of an array that has only one.
fn children(json: &str) -> BTreeMap<String, &RawValue> {
    let only =
        || serde_json::from_str(json).map(|[item]: [&RawValue; 1]| [("0".into(), item)].into());
    serde_json::from_str(json).or_else(|_| only()).unwrap_or_default()
}

/// The path to the longest vector within a value, and that vector's length.
pub(super) fn find(value: &Value) -> Option<(Vec<String>, usize)> {
    let Value::Scalar(Kind::Json, json) = value else { return None };
    find_in(json, MAX_DEPTH)
}

fn find_in(json: &str, depth: usize) -> Option<(Vec<String>, usize)> {
    let depth = depth.checked_sub(1)?;
    let found = children(json).into_iter().filter_map(|(name, child)| {
        let here = super::detect::dimensions(&name, &value_of(child).ok()?).and_then(Result::ok);
        let (mut path, dimensions) = here
            .map(|dimensions| (Vec::new(), dimensions))
            .or_else(|| find_in(child.get(), depth))?;
        path.insert(0, name);
        Some((path, dimensions))
    });
    found.max_by_key(|(_, dimensions)| *dimensions)
}

/// Whether a value is a list or a map of things that each are, or hold, a vector.
pub(super) fn holds_several(value: &Value) -> bool {
    let Value::Scalar(Kind::Json, json) = value else { return false };
    let items =
        serde_json::from_str(json).unwrap_or_else(|_| Vec::from_iter(children(json).into_values()));
    let has_list = |item: &&RawValue| item.get().contains('[');
    items.len() > 1 && items.iter().all(has_list)
}

fn locate<'a>(value: &'a Value, path: &[String]) -> Option<(&'a str, &'a RawValue)> {
    let Value::Scalar(Kind::Json, json) = value else { return None };
    let root = serde_json::from_str(json).ok()?;
    let found =
        path.iter().try_fold(root, |at: &RawValue, name| children(at.get()).remove(name))?;
    Some((json, found))
}

/// What is at the end of a path, or null.
pub(super) fn get(value: &Value, path: &[String]) -> Value {
    locate(value, path).and_then(|(_, found)| value_of(found).ok()).unwrap_or_default()
}

/// The value with a null in the vector's place, so that the vector is not stored twice.
pub(super) fn without(value: &Value, path: &[String]) -> Option<Value> {
    let (json, found) = locate(value, path)?;
    let start = found.get().as_ptr().addr() - json.as_ptr().addr();
    let (before, after) = (&json[..start], &json[start + found.get().len()..]);
    Some(Value::Scalar(Kind::Json, format!("{before}null{after}")))
}
