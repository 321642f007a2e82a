//! HTTPS, mTLS, and certificates replaced while the server runs.

use std::fs;
use std::time::Duration;

use pilotfish_actors::Directory;
use pilotfish_http_api::{MutualTls, Server, ServerConfig, TlsConfig};
use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};
use reqwest::{Certificate, Client, Identity};
use serde_json::json;
use tempfile::TempDir;

use crate::support::{ANN, ANY_PORT, Answer, Api, client, eventually};

pub(crate) struct Authority(CertifiedIssuer<'static, KeyPair>);

impl Authority {
    pub(crate) fn new(name: &str) -> Self {
        let mut params = CertificateParams::default();
        params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        params.distinguished_name.push(DnType::CommonName, name);
        Self(CertifiedIssuer::self_signed(params, KeyPair::generate().unwrap()).unwrap())
    }

    /// A certificate for loopback, and its key.
    fn issue(&self) -> [String; 2] {
        let key = KeyPair::generate().unwrap();
        let params = CertificateParams::new(["127.0.0.1".to_owned()]).unwrap();
        [params.signed_by(&key, &self.0).unwrap().pem(), key.serialize_pem()]
    }

    /// Writes the server's files, and names them.
    pub(crate) fn install(&self, dir: &TempDir) -> TlsConfig {
        let write = |name, content| {
            fs::write(dir.path().join(name), content).unwrap();
            dir.path().join(name)
        };
        let [certificate, key] = self.issue();
        TlsConfig {
            certificate: write("server.pem", certificate),
            key: write("server.key", key),
            check_interval: Duration::from_millis(20),
            mutual: Some(MutualTls {
                listen: ANY_PORT,
                authorities: write("ca.pem", self.0.pem()),
            }),
        }
    }

    /// Trusts this authority alone.
    pub(crate) fn client(&self, certified_by: Option<&Self>) -> Client {
        let mut client = client().tls_certs_only([Certificate::from_der(self.0.der()).unwrap()]);
        if let Some(authority) = certified_by {
            client =
                client.identity(Identity::from_pem(authority.issue().concat().as_bytes()).unwrap());
        }
        client.build().unwrap()
    }
}

fn start(authority: &Authority) -> (Api, TempDir) {
    let dir = TempDir::new().unwrap();
    let api =
        Api::with(ServerConfig { tls: Some(authority.install(&dir)), ..ServerConfig::default() });
    api.add_points();
    (api, dir)
}

async fn can_search(client: Client, address: std::net::SocketAddr) -> bool {
    let search = client.post(format!("https://{address}{ANN}")).json(&json!({"vector": [1, 0]}));
    search.send().await.is_ok_and(|response| response.status() == 200)
}

#[tokio::test]
async fn one_port_takes_searches_under_tls_and_only_probes_in_clear_text() {
    let authority = Authority::new("ours");
    let (api, _dir) = start(&authority);
    assert!(can_search(authority.client(None), api.server.address()).await);
    api.post(ANN, &json!({"vector": [1, 0]})).await.assert(403, "https://");
    Answer::to(api.client.get(api.url("/api/v1/status"))).await.assert(200, "SERVING");
}

#[tokio::test]
async fn the_mutual_port_admits_only_certificates_of_its_authority() {
    let (ours, other) = (Authority::new("ours"), Authority::new("other"));
    let (api, _dir) = start(&ours);
    let address = api.server.mutual_address().unwrap();
    assert!(can_search(ours.client(Some(&ours)), address).await);
    assert!(!can_search(ours.client(Some(&other)), address).await);
    assert!(!can_search(ours.client(None), address).await);
    assert!(api.client.get(format!("http://{address}/healthz")).send().await.is_err());
}

#[tokio::test]
async fn new_certificates_are_taken_up_and_open_connections_go_on() {
    let (old, new) = (Authority::new("old"), Authority::new("new"));
    let (api, dir) = start(&old);
    let (address, mutual) = (api.server.address(), api.server.mutual_address().unwrap());
    let connected = old.client(None);
    let probe = async || Answer::to(connected.get(format!("https://{address}/healthz"))).await;
    probe().await.assert(200, "ok");

    new.install(&dir);
    eventually(async || can_search(new.client(Some(&new)), mutual).await).await;
    assert!(!can_search(old.client(None), address).await);
    assert!(!can_search(new.client(Some(&old)), mutual).await);
    probe().await.assert(200, "ok");
}

#[tokio::test]
async fn a_certificate_without_its_key_does_not_replace_the_one_in_use() {
    let authority = Authority::new("ours");
    let (api, dir) = start(&authority);
    fs::write(dir.path().join("server.pem"), &Authority::new("half-copied").issue()[0]).unwrap();
    api.server.reload_certificates();
    assert!(can_search(authority.client(None), api.server.address()).await);
}

#[test]
fn an_unusable_file_is_named_at_start() {
    for name in ["server.pem", "server.key", "ca.pem"] {
        let dir = TempDir::new().unwrap();
        let tls = Some(Authority::new("ours").install(&dir));
        fs::write(dir.path().join(name), "not PEM").unwrap();
        let config = ServerConfig { listen: ANY_PORT, tls, ..ServerConfig::default() };
        let message = Server::start(config, Directory::default()).err().unwrap().to_string();
        assert!(message.contains(name) && message.contains("PEM"), "{message}");
    }
}
