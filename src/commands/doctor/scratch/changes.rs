//! Whether each kind of delete takes just its rows out of the index.
//!
//! The coordinator leaves out a row that the table lacks, so one that the index has kept does not
//! show. It does take a place within LIMIT. So each partition has a *sentinel* row beyond its own,
//! which a search reaches only if the index has let go of all that were deleted.

use std::ops::Range;

use super::{BUILD_PATIENCE, Failure, Finding, Scratch, WRITE_PATIENCE, at_once, verdict};

/// Partition `p` has the ids from `p` on, one for each `c` and `d` from 0 to 2, in that order.
const ROWS: Range<i32> = 0..9;
const SENTINEL: i32 = 30;
const SPACING: usize = 100;

/// Further than any partition.
const FAR: i32 = 100_000;

/// Each change of a partition `$p` of the table `$t`, and the rows that it takes away.
const CASES: [(&str, &str, Range<i32>); 13] = [
    ("delete of a row", "DELETE FROM $t WHERE p = $p AND c = 0 AND d = 0", 0..1),
    ("delete of a partition", "DELETE FROM $t WHERE p = $p", 0..9),
    ("delete by a clustering prefix", "DELETE FROM $t WHERE p = $p AND c = 1", 3..6),
    ("delete of a range with no end", "DELETE FROM $t WHERE p = $p AND c >= 1", 3..9),
    ("delete of a range with no start", "DELETE FROM $t WHERE p = $p AND c < 1", 0..3),
    ("delete of a range of a DESC column", "DELETE FROM $t WHERE p = $p AND c = 0 AND d > 0", 1..3),
    (
        "delete of a range of two columns",
        "DELETE FROM $t WHERE p = $p AND (c, d) > (0, 1) AND (c, d) <= (2, 0)",
        2..7,
    ),
    ("delete of the vector", "DELETE v FROM $t WHERE p = $p AND c = 0 AND d = 0", 0..1),
    ("insert of a null", "INSERT INTO $t (p, c, d, v) VALUES ($p, 0, 0, null)", 0..1),
    (
        "delete in a batch",
        "BEGIN BATCH DELETE FROM $t WHERE p = $p AND c = 0; \
         DELETE FROM $t WHERE p = $p AND c = 1 AND d = 0; APPLY BATCH",
        0..4,
    ),
    ("conditional delete", "DELETE FROM $t WHERE p = $p AND c = 0 AND d = 0 IF EXISTS", 0..1),
    ("expiry", "UPDATE $t USING TTL 2 SET v = [$p, 0] WHERE p = $p AND c = 0 AND d = 0", 0..1),
    ("update of the vector", "UPDATE $t SET v = [$p, 999] WHERE p = $p AND c = 0 AND d = 0", 0..1),
];

pub(super) async fn check(scratch: &Scratch<'_>) -> Result<Vec<Finding>, Failure> {
    let table = &scratch.table("changes");
    let create = format!(
        "CREATE TABLE {table} (p int, c int, d int, id int, v vector<float, 2>, \
         PRIMARY KEY (p, c, d)) WITH CLUSTERING ORDER BY (c ASC, d DESC)"
    );
    scratch.run(create).await?;
    scratch.create_index(table, "v").await?;
    let insert = |p: i32, row: i32| {
        let (c, d, id) = (row / 3, row % 3, p + row);
        format!("INSERT INTO {table} (p, c, d, id, v) VALUES ({p}, {c}, {d}, {id}, [{id}, 0])")
    };
    scratch.run(insert(-FAR, 0)).await?;
    scratch.nearest_are((table, -FAR), &[-FAR], BUILD_PATIENCE).await?;

    let checks = (0..).step_by(SPACING).zip(CASES).map(async |(p, (name, statement, gone))| {
        let holds_all_but = async |gone: Range<i32>| {
            let rows = ROWS.filter(|row| !gone.contains(row)).chain([SENTINEL]);
            let ids: Vec<_> = rows.map(|row| p + row).collect();
            scratch.nearest_are((table, p), &ids, WRITE_PATIENCE).await
        };
        let outcome = async {
            scratch
                .run_all(ROWS.map(|row| insert(p, row)).chain([insert(p + SENTINEL, 0)]))
                .await?;
            holds_all_but(0..0).await?;
            scratch.run(statement.replace("$p", &p.to_string()).replace("$t", table)).await?;
            holds_all_but(gone).await
        };
        verdict("change", name, outcome.await)
    });
    let mut findings = at_once(checks).await;

    let truncation = async {
        scratch.run(format!("TRUNCATE {table}")).await?;
        scratch.run(insert(FAR, 0)).await?;
        scratch.nearest_are((table, 0), &[FAR], BUILD_PATIENCE).await
    };
    findings.push(verdict("change", "TRUNCATE", truncation.await));
    Ok(findings)
}
