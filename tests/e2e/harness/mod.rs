//! What the end-to-end tests are made of.

mod database;
mod items;
mod keyspace;
mod proxy;
mod service;
mod shards;
mod shell;

use std::fmt::Debug;
use std::net::TcpListener;
use std::sync::LazyLock;
use std::sync::atomic::{AtomicU16, Ordering::Relaxed};
use std::time::{Duration, Instant};

use tokio::runtime::Runtime;
use tokio::sync::OnceCell;

pub(crate) use self::database::Database;
pub(crate) use self::items::Items;
pub(crate) use self::keyspace::Keyspace;
pub(crate) use self::proxy::Proxy;
pub(crate) use self::service::{Service, pilotfish};
pub(crate) use self::shards::Shards;
pub(crate) use self::shell::{Ran, Shell, project_file};

/// Generous, because it only ever runs out in a test that fails.
pub(crate) const DEADLINE: Duration = Duration::from_secs(60);

/// Reconciliation would soon mend whatever the log's readers had lost, and so hide the loss.
pub(crate) const NO_RECONCILIATION: [&str; 2] = ["--reconcile-rate", "1"];

/// For a service started after its index was created. Another test's TRUNCATE could otherwise make
/// it scan, and mend the drift that the test is about.
pub(crate) const NO_NEWS: [&str; 2] = ["--discovery-interval", "1h"];

/// For a service that tests share, beside others' nodes that are starting. An unoptimized build can
/// fill a core with the default polling of 256 streams, and then miss a fresh search's usual deadline.
const SHARING: [&str; 4] = ["--poll-budget", "2500", "--fresh-timeout", "30s"];

/// It takes filters, but filters again itself, passes on no error text and fails over on no status.
pub(crate) const OLDER_RELEASE: &str = "2026.1.0";

/// Drives what outlives a single test.
static BACKGROUND: LazyLock<Runtime> = LazyLock::new(|| Runtime::new().unwrap());

/// A node, and the service that its coordinator calls.
pub(crate) struct Cluster {
    pub(crate) db: Database,
    pub(crate) service: Service,
}

/// The cluster that stands in for ScyllaDB.
pub(crate) async fn shared() -> &'static Cluster {
    static SHARED: OnceCell<Cluster> = OnceCell::const_new();
    start_once(&SHARED, || Database::start(|_| {})).await
}

/// The cluster that stands in for [`OLDER_RELEASE`].
pub(crate) async fn shared_older() -> &'static Cluster {
    static SHARED: OnceCell<Cluster> = OnceCell::const_new();
    start_once(&SHARED, || Database::of_release(OLDER_RELEASE, |_| {})).await
}

/// The clusters that stand in for the newest ScyllaDB and for an older one.
pub(crate) async fn releases() -> [&'static Cluster; 2] {
    tokio::join!(shared(), shared_older()).into()
}

/// The cluster in the plugin's default dialect.
pub(crate) async fn shared_default() -> &'static Cluster {
    static SHARED: OnceCell<Cluster> = OnceCell::const_new();
    start_once(&SHARED, || Database::in_default_dialect(|_| {})).await
}

async fn start_once<F: Future<Output = Database> + 'static>(
    cell: &OnceCell<Cluster>,
    start_db: fn() -> F,
) -> &Cluster {
    let start = async move || {
        let db = start_db().await;
        let service = db.serve(&SHARING).await;
        service.serving().await;
        Cluster { db, service }
    };
    let in_background = move || BACKGROUND.block_on(start());
    cell.get_or_init(async || tokio::task::spawn_blocking(in_background).await.unwrap()).await
}

/// Repeats `check` until it passes. At the deadline the test fails with its last complaint.
pub(crate) async fn eventually<T, E: Debug>(mut check: impl AsyncFnMut() -> Result<T, E>) -> T {
    let began = Instant::now();
    loop {
        match check().await {
            Ok(value) => return value,
            Err(complaint) => {
                assert!(began.elapsed() < DEADLINE, "gave up waiting: {complaint:#?}")
            }
        }
        tokio::time::sleep(Duration::from_millis(40)).await;
    }
}

/// Waits until `read` gives `wanted`.
pub(crate) async fn becomes<T: Debug + PartialEq<U>, U: Debug>(
    wanted: U,
    mut read: impl AsyncFnMut() -> T,
) {
    eventually(async || {
        let found = read().await;
        if found == wanted { Ok(()) } else { Err(format!("wanted {wanted:?}, found {found:?}")) }
    })
    .await;
}

/// A port that nobody has. It lies below those that the system hands out, so it stays free while
/// whatever listens there is restarted.
pub(crate) fn free_port() -> u16 {
    static TAKEN: AtomicU16 = AtomicU16::new(0);
    loop {
        let first = (std::process::id() % 200) as u16 * 100;
        let port = 10_000 + (first + TAKEN.fetch_add(1, Relaxed)) % 20_000;
        if TcpListener::bind(("127.0.0.1", port)).is_ok() {
            return port;
        }
    }
}

/// How often a test repeats its faults. `make soak` raises it.
pub(crate) fn soak_rounds() -> usize {
    std::env::var("SOAK_ROUNDS").map_or(1, |rounds| rounds.parse().unwrap())
}

pub(crate) fn soak_seed() -> u64 {
    std::env::var("SOAK_SEED").map_or(1, |seed| seed.parse().unwrap())
}

/// Microseconds since 1970, moved by `seconds`, for `USING TIMESTAMP`.
pub(crate) fn stamp(seconds: i64) -> i64 {
    pilotfish_model::Timestamp::now().0 + seconds * 1_000_000
}
