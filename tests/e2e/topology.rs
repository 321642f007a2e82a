//! Two datacenters in the default dialect, each with its own engine, through a repair and the
//! removal of a node.

use std::fs;
use std::ops::Range;

use pilotfish_devdb::{Member, Node, Options, Profile, nodetool};
use scylla::client::execution_profile::ExecutionProfile;
use scylla::client::session_builder::SessionBuilder;
use scylla::policies::load_balancing::DefaultPolicy;
use tempfile::TempDir;

use crate::harness::{Keyspace, Service, becomes, eventually, free_port};

const SCHEMA: [&str; 4] = [
    "CREATE KEYSPACE shop WITH replication = {'class': 'NetworkTopologyStrategy', 'east': 1, 'west': 1}",
    "CREATE TABLE ks.t (id int PRIMARY KEY, tags set<text>, v vector<float, 2>)",
    "CREATE INDEX ON ks.t (tags) USING 'sai'",
    "CREATE INDEX by_v ON ks.t (v) USING 'vector_index' \
     WITH OPTIONS = {'like_sai': true, 'similarity_function': 'euclidean'}",
];

struct Datacenter {
    name: &'static str,
    /// The number of its first node.
    first: u8,
    engine_port: u16,
    cql_port: u16,
    storage_port: u16,
}

struct Machine {
    options: Options,
    jmx_port: u16,
    _dir: TempDir,
}

impl Datacenter {
    fn machine(&self, number: u8) -> Machine {
        let (dir, jmx_port) = (TempDir::with_prefix("pilotfish-e2e-").unwrap(), free_port());
        fs::write(dir.path().join("place"), format!("dc={}\nrack=one\n", self.name)).unwrap();
        let properties = [
            ("cassandra-rackdc.properties", "file:place"),
            ("cassandra.jmx.local.port", &jmx_port.to_string()),
            ("pilotfish.stream_set_delay_ms", "3000"),
        ];
        let yaml = [
            ("endpoint_snitch", "GossipingPropertyFileSnitch"),
            // So that only a repair brings a node what it missed.
            ("hinted_handoff_enabled", "false"),
        ];
        let options = Options {
            profile: Profile::Test,
            engine_uris: vec![format!("http://127.0.0.1:{}", self.engine_port)],
            member: Some(Member { number, storage_port: self.storage_port }),
            properties: properties.map(|(name, value)| (name.into(), value.into())).into(),
            yaml: yaml.map(|(name, value)| (name.into(), value.into())).into(),
            ..Options::new(dir.path(), self.cql_port)
        };
        Machine { options, jmx_port, _dir: dir }
    }

    fn address(&self) -> String {
        format!("127.0.0.{}:{}", self.first, self.cql_port)
    }

    async fn engine(&self) -> Service {
        let flags = ["--reconcile-interval", "5s"];
        let engine = Service::start_on(self.engine_port, &self.address(), &flags).await;
        engine.logs(&[&format!("in datacenter {}", self.name)]).await;
        engine
    }

    /// A client that stays in this datacenter.
    async fn client(&self) -> Keyspace {
        let policy = DefaultPolicy::builder().prefer_datacenter(self.name.into()).build();
        let profile = ExecutionProfile::builder().load_balancing_policy(policy).build();
        let builder = SessionBuilder::new().known_node(self.address());
        let session = builder.default_execution_profile_handle(profile.into_handle()).build().await;
        Keyspace { name: "shop".into(), session: session.unwrap().into() }
    }
}

impl Machine {
    async fn start(&self) -> Node {
        Node::start(&self.options).await.unwrap()
    }

    async fn nodetool(&self, arguments: &[&str]) -> Result<(), std::process::Output> {
        let output = nodetool(self.jmx_port)
            .await
            .unwrap()
            .current_dir(&self.options.dir)
            .args(arguments)
            .output()
            .await
            .unwrap();
        if output.status.success() { Ok(()) } else { Err(output) }
    }
}

/// A higher id is nearer to the query.
async fn write(client: &Keyspace, ids: Range<i32>) {
    for id in ids {
        let insert =
            format!("INSERT INTO ks.t (id, tags, v) VALUES ({id}, {{'t{}'}}, [{id}, 0])", id % 2);
        eventually(async || client.try_run(&insert).await).await;
    }
}

fn nearest_like(id: i32) -> String {
    format!(
        "SELECT id FROM ks.t WHERE tags CONTAINS 't{}' ORDER BY v ANN OF [2000, 0] LIMIT 1",
        id % 2
    )
}

async fn reads_its_own_writes(client: &Keyspace, ids: Range<i32>) {
    for id in ids {
        write(client, id..id + 1).await;
        assert_eq!(client.by_engine(&nearest_like(id)).await, [id]);
    }
}

/// Waits until an engine has the rows from 0 to `end`, as the table has them.
async fn has_all(client: &Keyspace, engine: &Service, end: i32) {
    engine.index_when(client, "by_v", |it| it.count == end as u64 && !it.behind).await;
    becomes(Ok(vec![end - 1]), async || client.ints(nearest_like(end - 1)).await).await;
    let verify = engine.command(&["verify", "shop.by_v"]).await;
    assert!(verify.status.success(), "{verify:?}");
}

#[tokio::test]
#[ignore = "it takes minutes, so `make soak` runs it"]
async fn each_datacenters_engine_follows_a_repair_and_the_removal_of_a_node() {
    let (cql_port, storage_port) = (free_port(), free_port());
    let [east, west] = [("east", 1), ("west", 3)].map(|(name, first)| Datacenter {
        name,
        first,
        engine_port: free_port(),
        cql_port,
        storage_port,
    });
    let machines = [east.machine(1), east.machine(2), west.machine(3)];
    let (_first, _second, third) =
        (machines[0].start().await, machines[1].start().await, machines[2].start().await);
    let (in_east, in_west) = (east.client().await, west.client().await);
    for statement in SCHEMA {
        eventually(async || in_east.try_run(statement).await).await;
    }
    let (east_engine, west_engine) = (east.engine().await, west.engine().await);
    for engine in [&east_engine, &west_engine] {
        engine.index_when(&in_east, "by_v", |index| index.filter_columns == ["tags"]).await;
    }
    reads_its_own_writes(&in_east, 0..50).await;
    reads_its_own_writes(&in_west, 50..100).await;
    has_all(&in_east, &east_engine, 100).await;
    has_all(&in_west, &west_engine, 100).await;

    third.stop().await.unwrap();
    reads_its_own_writes(&in_east, 100..150).await;
    let _third = machines[2].start().await;
    // The log is left unrepaired, so these rows reach the west only as SSTables of the table.
    eventually(async || machines[2].nodetool(&["repair", "--full", "shop", "t"]).await).await;
    has_all(&in_west, &west_engine, 150).await;

    let mut end = 150;
    let writing = async {
        loop {
            write(&in_east, end..end + 1).await;
            end += 1;
            tokio::time::sleep(std::time::Duration::from_millis(100)).await;
        }
    };
    tokio::select! {
        () = writing => {}
        removed = machines[1].nodetool(&["decommission", "--force"]) => removed.unwrap(),
    }
    // The write that was under way may have landed or not.
    write(&in_east, end..end + 1).await;
    has_all(&in_east, &east_engine, end + 1).await;
    reads_its_own_writes(&in_east, end + 1..end + 50).await;
    has_all(&in_west, &west_engine, end + 50).await;
}
