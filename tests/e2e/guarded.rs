//! A node with logins, masks and guardrails, whose engine answers only those who prove themselves.

use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, IsCa, KeyPair};
use scylla::client::session_builder::SessionBuilder;
use serde_json::json;
use tempfile::TempDir;

use crate::harness::{Database, Keyspace, Service, becomes, eventually, free_port};

const ROWS: i32 = 300;
const DIMENSIONS: usize = 128;

/// Lower than a page of the engine's scan, or of its reads of the log. The driver itself needs 1,024.
const GUARDRAILS: [(&str, &str); 5] = [
    ("page_size_fail_threshold", "1024"),
    ("partition_keys_in_select_fail_threshold", "2"),
    ("read_thresholds_enabled", "true"),
    ("coordinator_read_size_warn_threshold", "8KiB"),
    ("coordinator_read_size_fail_threshold", "32KiB"),
];

/// The lower the id, the nearer to that of 0.
fn vector(id: i32) -> String {
    format!("[1000, {id}{}]", ", 0".repeat(DIMENSIONS - 2))
}

fn search(columns: &str, limit: usize) -> String {
    format!("SELECT {columns} FROM ks.t ORDER BY v ANN OF {} LIMIT {limit}", vector(0))
}

struct Files(TempDir);

impl Files {
    fn new() -> Self {
        let files = Self(TempDir::new().unwrap());
        let mut params = CertificateParams::default();
        params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        params.distinguished_name.push(rcgen::DnType::CommonName, "authority");
        let authority = CertifiedIssuer::self_signed(params, KeyPair::generate().unwrap()).unwrap();
        let key = KeyPair::generate().unwrap();
        let params = CertificateParams::new(["127.0.0.1".to_owned()]).unwrap();
        files.write(
            "both.pem",
            &(key.serialize_pem() + &params.signed_by(&key, &authority).unwrap().pem()),
        );
        files.write("ca.pem", &authority.pem());
        files.write("password", "swordfish");
        files.write("engine-token", "0123456789abcdef\n");
        files.write("plugin-token", "another-one-altogether\n");
        files
    }

    fn path(&self, name: &str) -> String {
        self.0.path().join(name).to_str().unwrap().to_owned()
    }

    fn write(&self, name: &str, text: &str) {
        std::fs::write(self.path(name), text).unwrap();
    }

    /// Has the plugin call the engine there.
    fn aim_at(&self, port: u16) {
        self.write("engines", &format!("primary_uri = https://127.0.0.1:{port}"));
    }
}

async fn login(db: &Database, admin: &Keyspace, role: &str, grants: &str) -> Keyspace {
    admin.run(format!("CREATE ROLE {role} WITH LOGIN = true AND PASSWORD = 'swordfish'")).await;
    admin.run(format!("GRANT {grants} ON ks.t TO {role}")).await;
    let builder = SessionBuilder::new().known_node(db.address()).user(role, "swordfish");
    let session = builder.fetch_schema_metadata(false).build().await.unwrap();
    Keyspace { name: admin.name.clone(), session: session.into() }
}

#[tokio::test]
async fn the_plugin_proves_itself_and_limits_meant_for_users_stop_only_users() {
    let (files, port, mutual_port) = (Files::new(), free_port(), free_port());
    files.aim_at(mutual_port);
    let db = Database::in_default_dialect(|options| {
        options.logins = true;
        options.engine_uris.clear();
        options.yaml.extend(GUARDRAILS.map(|(name, value)| (name.into(), value.into())));
        options.yaml.push(("dynamic_data_masking_enabled".into(), "true".into()));
        let named = [
            ("engines_file", "engines"),
            ("truststore", "ca.pem"),
            ("keystore", "both.pem"),
            ("token_file", "plugin-token"),
        ];
        options
            .properties
            .extend(named.map(|(name, file)| (format!("pilotfish.{name}"), files.path(file))));
    })
    .await;
    let admin = db.keyspace().await;
    admin.run(format!("CREATE TABLE ks.t (id int MASKED WITH mask_replace(-1) PRIMARY KEY, v vector<float, {DIMENSIONS}>)")).await;
    let insert = |id| format!("INSERT INTO ks.t (id, v) VALUES ({id}, {})", vector(id));
    admin.run_all((0..ROWS).map(insert)).await;
    admin.run("CREATE INDEX by_v ON ks.t (v) USING 'vector_index'").await;
    let (_indexer, reader) = (
        login(&db, &admin, "indexer", "SELECT, UNMASK").await,
        login(&db, &admin, "reader", "SELECT").await,
    );

    let [pem, ca, password, token] =
        ["both.pem", "ca.pem", "password", "engine-token"].map(|it| files.path(it));
    let mutual = format!("127.0.0.1:{mutual_port}");
    let flags = [
        ["--db-user", "indexer", "--db-password-file", &password],
        ["--tls-cert", &pem, "--tls-key", &pem],
        ["--mtls-ca-file", &ca, "--mtls-listen", &mutual],
        ["--token-file", &token, "--guard-searches", "--reconcile-rate=1"],
    ];
    let service = Service::start_on(port, &db.address(), flags.as_flattened()).await;
    service.index_when(&admin, "by_v", |index| index.count == ROWS as u64).await;
    service.frozen_for(admin.run_all((ROWS..2 * ROWS).map(insert))).await;
    service.index_when(&admin, "by_v", |index| index.count == 2 * ROWS as u64).await;
    assert!(
        service.ann(&admin, "by_v", json!({"vector": [1]})).await.unwrap_err().starts_with("403")
    );

    becomes(Ok(vec![0, 1]), async || admin.ints(search("id", 2)).await).await;
    assert!(admin.trace(&search("id", 2)).await.contains("on a channel"));
    let unread = search("id", 2) + " WITH ann_options = {'read_rows': false}";
    assert_eq!(
        [admin.by_engine(&unread).await, reader.by_engine(&unread).await],
        [[0, 1], [-1, -1]]
    );
    let large = reader.run(search("id, v", 20)).await;
    assert!(large.warnings().any(|it| it.contains("exceeded the size warning threshold")));
    assert!(reader.try_run(search("id, v", 100)).await.is_err());

    files.aim_at(port);
    let refusal = async || admin.ints(search("id", 1)).await.err().ok_or("it answered");
    assert!(eventually(refusal).await.contains("guards its searches"));
    files.write("plugin-token", "0123456789abcdef");
    becomes(Ok(vec![0]), async || admin.ints(search("id", 1)).await).await;
}
