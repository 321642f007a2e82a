//! Starting from what `--data-dir` holds.

use std::fs;
use std::path::PathBuf;

use rand::rngs::StdRng;
use rand::{Rng, SeedableRng};
use tempfile::TempDir;

use crate::harness::{
    Items, NO_RECONCILIATION, Proxy, Service, eventually, pilotfish, shared, stamp,
};

struct Saved {
    items: Items,
    dir: TempDir,
    proxy: Proxy,
}

impl Saved {
    /// An index of 400 rows, saved by a service that has since been stopped.
    async fn new() -> Self {
        let db = &shared().await.db;
        let items = Items::without_index(db, "").await;
        // Written before there is a log, so that no replay of it touches them.
        items.fill(0..400).await;
        items.create_index().await;
        let saved = Self { items, dir: TempDir::new().unwrap(), proxy: Proxy::to(db).await };
        let service = saved.serve(&[]).await;
        service.index_serving(&saved.items, "by_v").await;
        service.stop().await;
        saved
    }

    async fn serve(&self, flags: &[&str]) -> Service {
        self.proxy
            .serve(&[&["--data-dir", self.dir.path().to_str().unwrap()], flags].concat())
            .await
    }

    fn file(&self) -> Option<PathBuf> {
        let mut files = fs::read_dir(&self.dir).unwrap().map(|entry| entry.unwrap().path());
        files.find(|path| path.file_name().unwrap().to_str().unwrap().starts_with(&self.items.name))
    }

    /// Starts a service, which must say `why` of this index and be right from its first answer.
    async fn restart(&self, flags: &[&str], why: &str) -> (Service, usize) {
        let service = self.serve(flags).await;
        service.index_serving(&self.items, "by_v").await;
        let rows = self.items.compare(&service).await.unwrap();
        service.logs(&[&self.items.name, why]).await;
        (service, rows)
    }
}

#[tokio::test]
async fn a_start_catches_up_from_the_log_without_a_scan() {
    let saved = Saved::new().await;
    saved.items.fill(400..410).await;
    saved.items.put(410, &format!("USING TIMESTAMP {}", stamp(-30))).await;
    saved.items.run("DELETE FROM ks.items WHERE p IN (1, 2, 3)").await;
    saved.items.run("UPDATE ks.items SET s = 1 WHERE p = 4").await;
    saved.proxy.fail(&[&saved.items.name, "token("], 0, usize::MAX);
    let (service, rows) = saved.restart(&[], "loaded 400 rows from a snapshot").await;
    assert_eq!(rows, 408);

    let mut second = pilotfish();
    second.args(["serve", "--listen", "127.0.0.1:0", "--db", &shared().await.db.address()]);
    let refused = second.arg("--data-dir").arg(saved.dir.path()).output().await.unwrap();
    assert!(String::from_utf8_lossy(&refused.stderr).contains("another Pilotfish is using"));

    saved.items.run("DROP INDEX ks.by_v").await;
    eventually(async || saved.file().map_or(Ok(()), Err)).await;
    drop(service);
}

#[tokio::test]
async fn a_truncate_during_the_downtime_brings_no_row_back() {
    let saved = Saved::new().await;
    saved.items.fill(400..410).await;
    saved.items.run("TRUNCATE ks.items").await;
    saved.items.fill(408..412).await;
    assert_eq!(saved.restart(&[], "truncated after the snapshot").await.1, 4);
}

#[tokio::test]
async fn a_snapshot_that_is_of_no_use_leads_to_a_rebuild() {
    let saved = Saved::new().await;
    let good = fs::read(saved.file().unwrap()).unwrap();
    let mut corrupt = good.clone();
    corrupt[good.len() / 2] ^= 1;
    let cases: [(&[u8], &[&str], &str); 4] = [
        (&good[..good.len() / 2], &[], "cannot be read"),
        (&corrupt, &[], "checksum"),
        (b"some other program's file", &[], "not a Pilotfish snapshot"),
        (&good, &["--log-retention", "30s"], "older than the log's TTL"),
    ];
    for (bytes, flags, why) in cases {
        fs::write(saved.file().unwrap(), bytes).unwrap();
        let (service, rows) = saved.restart(flags, why).await;
        assert_eq!(rows, 400);
        service.kill().await;
    }
    saved.items.run("DROP INDEX ks.by_v").await;
    saved.items.run("DELETE FROM ks.items WHERE p = 1").await;
    saved.items.create_index().await;
    assert_eq!(saved.restart(&[], "earlier index").await.1, 399);
}

#[tokio::test]
async fn a_snapshot_that_cannot_be_written_costs_nothing_else() {
    let saved = Saved::new().await;
    let (service, _) = saved.restart(&["--snapshot-interval", "100ms"], "loaded").await;
    let moved = saved.dir.path().with_extension("moved");
    fs::rename(&saved.dir, &moved).unwrap();
    saved.items.put(400, "").await;
    let status = service.index_when(&saved.items, "by_v", |it| it.problem.is_some()).await;
    assert!(status.problem.unwrap().contains("cannot write the snapshot"));
    assert_eq!(saved.items.found(&service, true).await.unwrap().len(), 401);
    fs::rename(&moved, &saved.dir).unwrap();
    service.index_when(&saved.items, "by_v", |it| it.problem.is_none()).await;
}

#[tokio::test]
async fn twenty_kills_under_writes_leave_nothing_for_verify_to_find() {
    let saved = Saved::new().await;
    let items = &saved.items;
    let mut random = StdRng::seed_from_u64(20);
    let mut write = async |count| {
        for _ in 0..count {
            let (p, y) = (random.random_range(200..600), random.random_range(0..99));
            let row = format!("WHERE p = {p} AND up = 0 AND down = 0");
            match y % 4 {
                0 => items.run(format!("DELETE FROM ks.items WHERE p = {p}")).await,
                _ => items.run(format!("UPDATE ks.items SET v = [{p}, {y}] {row}")).await,
            };
        }
    };
    let is_saving = || {
        let mut names = fs::read_dir(&saved.dir).unwrap().map(|entry| entry.unwrap().file_name());
        names.any(|name| name.to_str().unwrap().contains("unfinished"))
    };
    let flags = [["--snapshot-interval", "1ms"], NO_RECONCILIATION].concat();
    let mut service = saved.serve(&flags).await;
    let (mut kills, mut in_mid_snapshot) = (0, 0);
    while kills < 20 || in_mid_snapshot == 0 {
        assert!(kills < 100, "no kill fell in the middle of a snapshot");
        write(5 + kills * 7 % 30).await;
        let kill = async {
            while kills % 2 == 1 && !is_saving() {
                tokio::task::yield_now().await;
            }
            service.kill().await;
        };
        tokio::select! { () = write(10_000) => panic!("no snapshot was begun"), () = kill => {} }
        (kills, in_mid_snapshot) = (kills + 1, in_mid_snapshot + u32::from(is_saving()));

        service = saved.serve(&flags).await;
        service.logs(&[&items.name, "loaded"]).await;
        items.in_step(&service).await;
        let verified = service.command(&["verify", &items.full("by_v")]).await;
        assert!(verified.status.success(), "{verified:?}");
    }
}
