//! Whether a key of each type survives the way from the table to Pilotfish and back.
//!
//! One table has every type in its partition key and in its clustering key. A row has the awkward
//! value of only one, so that a failure names its type.

use super::types::{FROZEN, NATIVE, PLACE, listed};
use super::{BUILD_PATIENCE, Failure, Finding, Scratch, WRITE_PATIENCE, at_once, verdict};

/// The row whose values are all plain.
const PLAIN: i32 = -10;

pub(super) async fn check(scratch: &Scratch<'_>) -> Result<Vec<Finding>, Failure> {
    let (table, types) = (&scratch.table("key_types"), &[&NATIVE[..], &FROZEN].concat());
    let [partition, clustering] =
        ["p", "c"].map(|part| listed(types, |at, _| format!("{part}{at}")));
    let columns = listed(types, |at, (name, ..)| format!("p{at} {name}, c{at} {name}"));
    scratch.run(format!("CREATE TYPE {} {PLACE}", scratch.table("place"))).await?;
    let key = format!("PRIMARY KEY (({partition}), {clustering}, id)");
    scratch
        .run(format!("CREATE TABLE {table} ({columns}, id int, v vector<float, 2>, {key})"))
        .await?;

    // The rows of type N are 10 N, which the scan finds, and 10 N + 1, which the log does.
    let insert = |id: i32| {
        let values = listed(types, |at, (_, awkward, plain)| {
            (if at as i32 == id / 10 { awkward } else { plain }).to_string()
        });
        format!(
            "INSERT INTO {table} ({partition}, {clustering}, id, v) VALUES ({values}, {values}, {id}, [{id}, 0])"
        )
    };
    let scanned = (0..types.len() as i32).map(|number| 10 * number);
    scratch.run_all(scanned.clone().chain([PLAIN]).map(insert)).await?;
    scratch.create_index(table, "v").await?;
    scratch.nearest_are((table, PLAIN), &[PLAIN], BUILD_PATIENCE).await?;

    let checks = scanned.zip(types).map(async |(id, (name, ..))| {
        let outcome = async {
            scratch.run(insert(id + 1)).await?;
            scratch.nearest_are((table, id), &[id, id + 1], WRITE_PATIENCE).await
        };
        verdict("key", name, outcome.await)
    });
    Ok(at_once(checks).await)
}
