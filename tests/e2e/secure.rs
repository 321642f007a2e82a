//! A database that wants TLS, a client certificate and a login.

use pilotfish_http_api::wire::NodeState;

use crate::harness::{Database, Items, Service, becomes};

#[tokio::test]
async fn a_role_with_only_the_indexing_grant_indexes_over_mutual_tls() {
    let files = tempfile::tempdir().unwrap();
    let file = |name: &str, text: &str| {
        let path = files.path().join(name);
        std::fs::write(&path, text).unwrap();
        path.to_str().unwrap().to_owned()
    };
    let certify = || rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()]).unwrap();
    let (node, client) = (certify(), certify());
    let (cert, key) = (
        file("client.pem", &client.cert.pem()),
        file("client.key", &client.signing_key.serialize_pem()),
    );
    let keystore = file("node.pem", &(node.signing_key.serialize_pem() + &node.cert.pem()));
    // Optional, so that the test's own session needs none. A client that asks for TLS gets it.
    let encryption = format!(
        "{{enabled: true, optional: true, keystore: '{keystore}', require_client_auth: true, \
         truststore: '{cert}', ssl_context_factory: \
         {{class_name: org.apache.cassandra.security.PEMBasedSslContextFactory}}}}"
    );
    let db = Database::start(|options| {
        options.logins = true;
        options.yaml.push(("client_encryption_options".into(), encryption));
    })
    .await;
    let items = Items::without_index(&db, "").await;
    items.create_index().await;
    items.fill(0..5).await;
    items.run("CREATE ROLE indexer WITH LOGIN = true AND PASSWORD = 'swordfish'").await;
    items.run("GRANT VECTOR_SEARCH_INDEXING ON ALL KEYSPACES TO indexer").await;

    let proof = ["--db-cert", &cert, "--db-key", &key];
    let serve = async |ca: &str, password: &str, proof: &[&str]| {
        let (ca, password) = (file("ca.pem", ca), file("password", password));
        let login = ["--db-user", "indexer", "--db-password-file", &password];
        let place = ["--db-datacenter", "datacenter1", "--db-rack", "rack1"];
        Service::start(&db.address(), &[&login[..], &place, &["--db-ca-file", &ca], proof].concat())
            .await
    };
    let service = serve(&node.cert.pem(), "swordfish\n", &proof).await;
    items.fill(5..7).await;
    assert_eq!(items.in_step(&service).await, 7);
    assert!(!service.log().contains("swordfish"));

    for (ca, password, proof, cause) in [
        (&certify(), "swordfish", &proof[..], "certificate"),
        (&node, "trout", &proof, "password"),
        (&node, "swordfish", &[], "cannot connect"),
    ] {
        let refused = serve(&ca.cert.pem(), password, proof).await;
        let problem = async || refused.overview().await.problem.unwrap_or_default();
        becomes(true, async || problem().await.contains(cause)).await;
        assert_eq!(refused.overview().await.status, NodeState::ConnectingToDb);
    }
}
