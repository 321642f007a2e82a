//! Random CQL of every kind while things break. `make soak` runs it for long.

use std::path::Path;

use rand::rngs::StdRng;
use rand::{Rng, SeedableRng};

use crate::harness::{
    Database, Items, NO_RECONCILIATION, Proxy, Service, becomes, soak_rounds, soak_seed, stamp,
};

const PARTITIONS: i32 = 12;
const STATEMENTS_PER_FAULT: usize = 80;

#[derive(Clone, Copy, Debug)]
enum Fault {
    CutLink,
    FailedScanPage,
    FailedLogPage,
    KilledService,
    NewStreams,
    Truncate,
    KilledDatabase,
}

const FAULTS: [Fault; 7] = [
    Fault::CutLink,
    Fault::FailedScanPage,
    Fault::FailedLogPage,
    Fault::KilledService,
    Fault::NewStreams,
    Fault::Truncate,
    Fault::KilledDatabase,
];

#[tokio::test]
async fn after_random_writes_and_faults_the_index_equals_the_table() {
    let (seed, rounds) = (soak_seed(), soak_rounds());
    let mut random = StdRng::seed_from_u64(seed);
    let mut db = Database::durable().await;
    let (proxy, snapshots) = (Proxy::to(&db).await, tempfile::tempdir().unwrap());
    let mut service = proxy.serve(&NO_RECONCILIATION).await;
    let items = Items::served(&db, &service, "").await;

    for round in 0..rounds {
        let mut faults = FAULTS;
        rand::seq::SliceRandom::shuffle(&mut faults[..], &mut random);
        for fault in faults {
            println!("seed {seed}, round {round}: {fault:?}");
            write(&items, &mut random).await;
            service =
                strike(fault, &mut db, &proxy, service, &items, snapshots.path(), &mut random)
                    .await;
            write(&items, &mut random).await;
            proxy.cut(false);
            becomes(0, async || proxy.failures_left()).await;
            // Now and then, so that faults also meet an index that has not recovered yet.
            if random.random_bool(0.5) {
                items.in_step(&service).await;
            }
        }
        items.put(PARTITIONS, "").await;
        assert!(items.in_step(&service).await > 0);
        let verified = service.command(&["verify", &items.full("by_v")]).await;
        assert!(verified.status.success(), "{verified:?}");
        service.index_when(&items, "by_v", |it| it.problem.is_none() && it.restarts == 0).await;
    }
}

async fn strike(
    fault: Fault,
    db: &mut Database,
    proxy: &Proxy,
    service: Service,
    items: &Items,
    snapshots: &Path,
    random: &mut StdRng,
) -> Service {
    match fault {
        Fault::CutLink => proxy.cut(true),
        Fault::FailedLogPage => proxy.fail(&["scylla_cdc_log"], random.random_range(0..5), 4),
        Fault::FailedScanPage | Fault::KilledService => {
            service.kill().await;
            write(items, random).await;
            if matches!(fault, Fault::KilledService) {
                let snapshots =
                    ["--data-dir", snapshots.to_str().unwrap(), "--snapshot-interval", "1s"];
                return proxy.serve(&[&snapshots[..], &NO_RECONCILIATION].concat()).await;
            }
            proxy.fail(&["token("], random.random_range(0..12), 6);
            // With fewer readers, a scan can end within the pages that are spared.
            let readers = ["--scan-parallelism", "4"];
            return proxy.serve(&[&readers[..], &NO_RECONCILIATION].concat()).await;
        }
        Fault::NewStreams => {
            let tablets = 1 << random.random_range(0..8);
            items
                .run(format!(
                    "ALTER TABLE ks.items WITH tablets = {{'min_tablet_count': {tablets}}}"
                ))
                .await;
        }
        Fault::Truncate => _ = items.run("TRUNCATE ks.items").await,
        Fault::KilledDatabase => {
            // Some of these are acknowledged, some fail, and some are lost on the way.
            let statements: Vec<_> = (0..20).map(|_| statement(random)).collect();
            let writes = futures::future::join_all(statements.iter().map(|cql| items.try_run(cql)));
            tokio::join!(writes, db.kill());
            db.start_again().await;
        }
    }
    service
}

pub(crate) async fn write(items: &Items, random: &mut StdRng) {
    for _ in 0..STATEMENTS_PER_FAULT {
        items.run(statement(random)).await;
    }
}

fn statement(random: &mut StdRng) -> String {
    let row = row(random);
    match random.random_range(0..20) {
        0 => format!("UPDATE ks.items SET v = {} {row} IF EXISTS", vector(random)),
        1 => format!("DELETE FROM ks.items {row} IF f = 1"),
        2 | 3 => {
            let parts: Vec<_> = (0..3).map(|_| plain_statement(random, "")).collect();
            format!("BEGIN BATCH {}; APPLY BATCH", parts.join("; "))
        }
        // Whole seconds, so that some of these tie.
        4..9 => {
            let at = stamp(random.random_range(-20..4)) / 1_000_000 * 1_000_000;
            plain_statement(random, &format!("USING TIMESTAMP {at}"))
        }
        9 => {
            let ttl = random.random_range(1..5);
            format!("UPDATE ks.items USING TTL {ttl} SET v = {}, f = 0 {row}", vector(random))
        }
        _ => plain_statement(random, ""),
    }
}

fn plain_statement(random: &mut StdRng, using: &str) -> String {
    let (row, vector) = (row(random), vector(random));
    let (p, [up, down, value]) =
        (random.random_range(0..PARTITIONS), [0; 3].map(|_| random.random_range(0..3)));
    let compare = ["<", "<=", ">", ">="][random.random_range(0..4)];
    let delete = format!("DELETE FROM ks.items {using} WHERE p = {p}");
    match random.random_range(0..30) {
        0 => delete,
        1 => format!("{delete} AND up = {up}"),
        2 => format!("{delete} AND up {compare} {up}"),
        3 => format!("{delete} AND up = {up} AND down {compare} {down}"),
        4 | 5 => format!("DELETE FROM ks.items {using} {row}"),
        6 => format!("DELETE v FROM ks.items {using} {row}"),
        7 => format!("UPDATE ks.items {using} SET f = null {row}"),
        8 | 9 => format!("UPDATE ks.items {using} SET f = {value} {row}"),
        10 => format!("UPDATE ks.items {using} SET note = 'other' {row}"),
        11 | 12 => format!("UPDATE ks.items {using} SET s = {value} WHERE p = {p}"),
        13 => format!("DELETE s FROM ks.items {using} WHERE p = {p}"),
        14..20 => format!("UPDATE ks.items {using} SET v = {vector} {row}"),
        _ => format!(
            "INSERT INTO ks.items (p, up, down, v, f) VALUES ({p}, {up}, {down}, {vector}, {value}) {using}"
        ),
    }
}

fn row(random: &mut StdRng) -> String {
    let [up, down] = [0; 2].map(|_| random.random_range(0..3));
    format!("WHERE p = {} AND up = {up} AND down = {down}", random.random_range(0..PARTITIONS))
}

fn vector(random: &mut StdRng) -> String {
    match random.random_range(0..20) {
        0 => "null".to_owned(),
        1 => "[NaN, 1]".to_owned(),
        _ => format!("{:?}", [0; 2].map(|_| random.random_range(-999..999))),
    }
}
