//! Several engines behind one coordinator, which come and go while CQL searches never stop.
//! `make soak` runs these for long.

use std::cell::Cell;
use std::time::Duration;

use futures::future::{join_all, select_all};

use crate::harness::{
    Database, Items, OLDER_RELEASE, Service, Shards, becomes, eventually, free_port, soak_rounds,
};
use crate::trust::verify;

/// These rows lie on every shard, so an answer that left one out would differ.
const NEAREST: &str = "SELECT p FROM ks.items ORDER BY v ANN OF [0, 1] LIMIT 20";

const CLIENTS: usize = 4;

/// Leaves the other tests some of the processor.
const THINKING: Duration = Duration::from_millis(10);

/// The harness's default is to stop at once.
const DRAIN: [&str; 2] = ["--drain-time", "500ms"];

const NEWEST_RELEASE: &str = "2026.3.0";

async fn coordinator_of<const N: usize>(release: &str) -> (Database, Items, [u16; N]) {
    let ports = [(); N].map(|()| free_port());
    let uris = ports.map(|port| format!("http://127.0.0.1:{port}")).into();
    let db = Database::of_release(release, |options| options.engine_uris = uris).await;
    let items = Items::without_index(&db, "").await;
    items.create_index().await;
    items.fill(0..60).await;
    (db, items, ports)
}

/// Clients, any of whose searches fails the test unless it gives the right rows.
struct Load<'a> {
    items: &'a Items,
    answered: Cell<usize>,
}

impl<'a> Load<'a> {
    async fn on(items: &'a Items) -> Self {
        eventually(async || items.ints(NEAREST).await).await;
        Self { items, answered: Cell::new(0) }
    }

    async fn during(&self, events: impl Future<Output = ()>) {
        let client = async || {
            loop {
                assert_eq!(self.items.ints(NEAREST).await, Ok(Vec::from_iter(0..20)));
                self.answered.set(self.answered.get() + 1);
                tokio::time::sleep(THINKING).await;
            }
        };
        tokio::select! {
            _ = select_all((0..CLIENTS).map(|_| Box::pin(client()))) => {}
            () = events => {}
        }
        println!("{} searches, of which none failed", self.answered.get());
    }

    async fn goes_on(&self) {
        let wanted = self.answered.get() + 50;
        becomes(true, async || self.answered.get() >= wanted).await;
    }

    /// A coordinator goes back to an engine only at its next probe, some time after `/readyz` does.
    async fn reaches(&self, engine: &Service) {
        let labels = format!("keyspace=\"{}\",index_name=\"by_v\"", self.items.name);
        engine.serving().await;
        let searches = format!("request_latency_seconds_count{{{labels}}}");
        becomes(true, async || engine.metric(&searches).await > 0.0).await;
    }
}

#[tokio::test]
async fn no_search_fails_while_one_engine_is_killed_and_both_are_restarted_in_turn() {
    restart_in_turn(NEWEST_RELEASE, &DRAIN).await;
}

#[tokio::test]
async fn no_search_fails_then_on_a_release_that_fails_over_only_on_a_closed_connection() {
    restart_in_turn(OLDER_RELEASE, &[DRAIN[0], DRAIN[1], "--close-when-unready"]).await;
}

async fn restart_in_turn(release: &str, flags: &[&str]) {
    let (db, items, ports) = coordinator_of::<2>(release).await;
    let start = async |port| Service::start_on(port, &db.address(), flags).await;
    let mut engines = join_all(ports.map(start)).await;
    let load = Load::on(&items).await;
    load.during(async {
        join_all(engines.iter().map(|engine| load.reaches(engine))).await;
        // The engines take turns, so each round kills the other one.
        for (step, &port) in ports.iter().cycle().take(3 * soak_rounds()).enumerate() {
            match step % 3 {
                0 => engines.remove(0).kill().await,
                _ => engines.remove(0).stop().await,
            }
            load.goes_on().await;
            engines.push(start(port).await);
            load.reaches(&engines[1]).await;
        }
    })
    .await;
}

#[tokio::test]
async fn no_search_fails_while_shards_lose_replicas_and_then_change_in_number() {
    let (db, items, ports) = coordinator_of::<7>(NEWEST_RELEASE).await;
    let mut old = Shards::start_on(&ports[..4], &db.address(), 2, &DRAIN).await;
    let (load, mut new) = (Load::on(&items).await, None);
    load.during(async {
        for round in 0..soak_rounds() {
            let (killed, stopped) = (round % 4, (round + 1) % 4);
            old.take(killed).kill().await;
            load.goes_on().await;
            let is_missed =
                async || old[stopped].overview().await.nodes.iter().any(|it| it.status.is_none());
            becomes(true, is_missed).await;
            let report = verify(&old[stopped], &items, &[]).await.1;
            assert!(report.clean && report.skipped.len() == 1, "{report:?}");
            old.take(stopped).stop().await;
            load.goes_on().await;
            for node in [killed, stopped] {
                old.start_node(node).await;
                load.reaches(&old[node]).await;
            }
        }
        let set = new.insert(Shards::start_on(&ports[4..], &db.address(), 3, &DRAIN).await);
        join_all(set.nodes().map(|node| load.reaches(node))).await;
        join_all((0..4).map(|node| old.take(node).stop())).await;
        load.goes_on().await;
    })
    .await;

    let mut new = new.unwrap();
    items.fill(60..90).await;
    assert_eq!(items.in_step(&new[0]).await, 90);
    new.take(1).kill().await;
    let refusal = items.ints(NEAREST).await.unwrap_err();
    assert!(refusal.contains("shard 1/3 is unavailable"), "{refusal}");
    let output = new[0].command(&["verify", &items.full("by_v")]).await;
    assert_eq!(output.status.code(), Some(2), "{output:?}");
}
