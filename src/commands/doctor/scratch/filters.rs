//! Whether each kind of filter, and a value of each type in one, finds the right rows.
//!
//! A search selects every column that it restricts, since older releases of ScyllaDB can crash otherwise.

use super::types::{NATIVE, listed};
use super::{BUILD_PATIENCE, Failure, Finding, Scratch, WRITE_PATIENCE, at_once, verdict};
use crate::commands::doctor::release::{FILTERS, LOCAL_ON_ANY_COLUMN};
use crate::commands::doctor::report::Outcome::Skip;

/// The key of a row is the three bits of its id. `n` is its id, and the last row has only nulls.
const ROWS: [i32; 9] = [0, 1, 2, 3, 4, 5, 6, 7, 8];
const OF_NULLS: i32 = 8;

/// The rows with each type's awkward value, and those with its plain one.
const EVEN: &[i32] = &[0, 2, 4, 6];
const ODD: &[i32] = &[1, 3, 5, 7];

/// Each filter, and the rows that pass it.
const CASES: [(&str, &[i32]); 13] = [
    ("n = 3", &[3]),
    ("n < 2", &[0, 1]),
    ("n <= 2", &[0, 1, 2]),
    ("n > 5", &[6, 7]),
    ("n >= 5", &[5, 6, 7]),
    ("n > 2 AND n < 5", &[3, 4]),
    ("n IN (1, 6, 9)", &[1, 6]),
    ("p = 1", &[4, 5, 6, 7]),
    ("p IN (0, 2)", &[0, 1, 2, 3, 8]),
    ("c > 0", &[2, 3, 6, 7]),
    ("p = 0 AND (c, d) = (1, 0)", &[2]),
    ("p = 0 AND (c, d) > (0, 1)", &[2, 3]),
    ("p = 0 AND (c, d) IN ((0, 1), (1, 0))", &[1, 2]),
];

pub(super) async fn check(scratch: &Scratch<'_>) -> Result<Vec<Finding>, Failure> {
    if scratch.product.lacks(&FILTERS) {
        return Ok(vec![Skip.of("filter", "this release has none")]);
    }
    let (table, typed) = (&scratch.table("filters"), &listed(&NATIVE, |at, _| format!("f{at}")));
    let columns = listed(&NATIVE, |at, (name, ..)| format!("f{at} {name}"));
    let rest = "id int, n int, v vector<float, 2>, PRIMARY KEY (p, c, d)";
    scratch.run(format!("CREATE TABLE {table} (p int, c int, d int, {columns}, {rest})")).await?;
    scratch.create_index(table, &format!("v, n, {typed}")).await?;
    let insert = |id: i32| {
        let start = format!("{}, {}, {}, {id}, [{id}, 0]", id >> 2, id >> 1 & 1, id & 1);
        if id == OF_NULLS {
            return format!("INSERT INTO {table} (p, c, d, id, v) VALUES ({start})");
        }
        let values = listed(&NATIVE, |_, (_, awkward, plain)| {
            (if EVEN.contains(&id) { awkward } else { plain }).to_string()
        });
        format!("INSERT INTO {table} (p, c, d, id, v, n, {typed}) VALUES ({start}, {id}, {values})")
    };
    scratch.run_all(ROWS.into_iter().map(insert)).await?;
    scratch.nearest_are((table, 0), &ROWS, BUILD_PATIENCE).await?;

    let search = |column: &str, filter: &str| {
        format!(
            "SELECT id, p, c, d, {column} FROM {table} WHERE {filter} ORDER BY v ANN OF [0, 0] LIMIT 20"
        )
    };
    let passes = async |column: &str, filter: &str, rows: &[i32]| {
        scratch.finds(search(column, filter) + " ALLOW FILTERING", rows, WRITE_PATIENCE).await
    };
    let kinds = CASES
        .map(async |(filter, rows)| verdict("filter", filter, passes("n", filter, rows).await));
    let mut findings = at_once(kinds).await;
    let types = NATIVE.iter().enumerate().map(async |(at, (name, awkward, plain))| {
        let column = &format!("f{at}");
        let outcome = async {
            passes(column, &format!("{column} = {awkward}"), EVEN).await?;
            passes(column, &format!("{column} < {plain}"), EVEN).await?;
            passes(column, &format!("{column} IN ({plain})"), ODD).await
        };
        verdict("filter", &format!("=, < and IN on {name}"), outcome.await)
    });
    findings.extend(at_once(types).await);

    // Without ALLOW FILTERING, only a local index can answer.
    let is_local = async |column: &str, rows: &[i32]| {
        scratch.create_index(table, &format!("({column}), v")).await?;
        scratch.finds(search("n", &format!("{column} = 1")), rows, BUILD_PATIENCE).await
    };
    let name = "a local index on the partition key";
    findings.push(verdict("filter", name, is_local("p", &[4, 5, 6, 7]).await));
    let name = "a local index on another column";
    findings.push(match scratch.product.lacks(&LOCAL_ON_ANY_COLUMN) {
        true => Skip.of("filter", format!("{name}: this release has none")),
        false => verdict("filter", name, is_local("n", &[1]).await),
    });
    Ok(findings)
}
