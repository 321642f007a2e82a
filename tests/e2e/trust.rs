//! `pilotfish verify` and `pilotfish explain`.

use pilotfish_http_api::wire::{Explanation, Verification};

use crate::harness::{Items, NO_NEWS, Service, becomes, shared, stamp};

pub(crate) async fn verify(
    service: &Service,
    items: &Items,
    flags: &[&str],
) -> (Option<i32>, Verification) {
    let output =
        service.command(&[&["verify", "--json", &items.full("by_v")], flags].concat()).await;
    let report = serde_json::from_slice(&output.stdout).unwrap_or_else(|_| panic!("{output:?}"));
    (output.status.code(), report)
}

#[tokio::test]
async fn verify_names_each_kind_of_drift_and_repair_mends_it() {
    let db = &shared().await.db;
    let items = Items::without_index(db, "").await;
    // Stamped beyond the horizon, these changes are left to a reconciliation that is minutes away.
    let long_ago = stamp(-3600);
    for p in 0..4 {
        items.put(p, &format!("USING TIMESTAMP {long_ago}")).await;
    }
    items.create_index().await;
    let service =
        Service::start(&db.address(), &[["--scan-parallelism", "1"], NO_NEWS].concat()).await;
    service.index_serving(&items, "by_v").await;
    assert_eq!(verify(&service, &items, &[]).await.0, Some(0));

    // Change only rows that the watch for a TRUNCATE is not reading, or it would mend them first.
    let scanned = items.ints("SELECT p FROM ks.items").await.unwrap();
    let [_witness, vector, filter, deleted] = scanned[..] else { panic!("{scanned:?}") };
    let later = format!("USING TIMESTAMP {}", long_ago + 1);
    let row = |p| format!("WHERE p = {p} AND up = 0 AND down = 0");
    items.run(format!("UPDATE ks.items {later} SET v = [9, 9] {}", row(vector))).await;
    items.run(format!("UPDATE ks.items {later} SET f = null {}", row(filter))).await;
    items.run(format!("DELETE FROM ks.items {later} {}", row(deleted))).await;
    items.put(9, &later).await;

    let (code, report) = verify(&service, &items, &["--repair"]).await;
    assert_eq!((code, report.repaired, report.rows), (Some(1), true, 4));
    assert_eq!(report.missing.keys, ["[9,0,0]"]);
    assert_eq!(report.surplus.keys, [format!("[{deleted},0,0]")]);
    assert_eq!((report.stale.count, report.unreachable.count), (2, 0));
    assert_eq!(items.compare(&service).await, Ok(4));
    assert_eq!(verify(&service, &items, &[]).await.0, Some(0));
}

#[tokio::test]
async fn writes_in_flight_raise_no_false_alarm() {
    let cluster = shared().await;
    let items = Items::served(&cluster.db, &cluster.service, "").await;
    let write = async {
        loop {
            items.fill_wide(0..8).await;
            items.run("DELETE FROM ks.items WHERE p IN (0, 1)").await;
            items.run("DELETE FROM ks.items WHERE p = 2 AND up > 0").await;
            items.run("UPDATE ks.items SET v = [0, 0] WHERE p = 3 AND up = 0 AND down = 0").await;
            items.put(8, "USING TTL 1").await;
        }
    };
    let check = async {
        for _ in 0..3 {
            let (code, report) = verify(&cluster.service, &items, &[]).await;
            assert_eq!(code, Some(0), "{report:?}");
        }
    };
    tokio::select! { _ = write => {} () = check => {} }
}

#[tokio::test]
async fn explain_says_what_became_of_a_row() {
    let cluster = shared().await;
    let items = Items::served(&cluster.db, &cluster.service, "").await;
    let explain = async |p: i32| -> Explanation {
        let arguments = ["explain", "--json", &items.full("by_v"), &format!("[{p}, 0, 0]")];
        serde_json::from_slice(&cluster.service.command(&arguments).await.stdout).unwrap()
    };
    items.fill(1..3).await;
    assert_eq!(items.in_step(&cluster.service).await, 2);
    items.run("DELETE FROM ks.items WHERE p = 2").await;
    items.put(3, "USING TTL 2").await;
    items.run("INSERT INTO ks.items (p, up, down, v) VALUES (4, 0, 0, [1, NaN])").await;
    for (p, verdict) in (1..).zip(["indexed", "deleted", "expired", "rejected", "absent"]) {
        becomes(verdict, async || explain(p).await.verdict).await;
    }
    assert!(explain(1).await.indexed_at.is_some());
    assert!(explain(3).await.expires_at.is_some());
    assert!(explain(4).await.detail.contains("component 1 is not a finite number"));
    items.put(6, &format!("USING TIMESTAMP {}", stamp(-3600))).await;
    assert_eq!(explain(6).await.verdict, "not yet read");
}
