//! How to reach the database.

use std::collections::HashMap;
use std::fmt;
use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::str::FromStr;
use std::sync::Arc;
use std::time::Duration;

use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use scylla::client::execution_profile::ExecutionProfile;
use scylla::client::session::Session;
use scylla::client::session_builder::SessionBuilder;
use scylla::errors::{NewSessionError, TranslationError};
use scylla::policies::address_translator::{AddressTranslator, UntranslatedPeer};
use scylla::statement::Consistency;

/// Longer than the database's own read timeouts, whose errors say more than ours.
const REQUEST_TIMEOUT: Duration = Duration::from_secs(15);

/// The driver would take a minute to notice a link that drops packets.
const KEEPALIVE: Duration = Duration::from_secs(10);

/// How to reach the database.
#[derive(Clone, Debug)]
pub struct DbConfig {
    /// `host:port` of the nodes to contact first.
    pub nodes: Vec<String>,
    /// The role to log in as.
    pub login: Option<Login>,
    /// The authorities that sign the nodes' certificates, in PEM. Turns TLS on.
    pub ca_file: Option<PathBuf>,
    /// The datacenter whose nodes are used.
    pub datacenter: Option<String>,
    /// The rack, in that datacenter, whose nodes are preferred.
    pub rack: Option<String>,
    /// How long opening a connection may take.
    pub connect_timeout: Option<Duration>,
    /// How often an idle connection is probed with a CQL request.
    pub keepalive_interval: Option<Duration>,
    /// How long that probe may take.
    pub keepalive_timeout: Option<Duration>,
    /// How often an idle connection is probed by TCP.
    pub tcp_keepalive_interval: Option<Duration>,
    /// From the address that a node announces to the one that reaches it.
    pub address_map: HashMap<SocketAddr, SocketAddr>,
    /// The consistency level of every request. It is never lowered.
    pub consistency: ReadLevel,
}

impl Default for DbConfig {
    fn default() -> Self {
        Self {
            nodes: vec!["127.0.0.1:9042".to_owned()],
            login: None,
            ca_file: None,
            datacenter: None,
            rack: None,
            connect_timeout: None,
            keepalive_interval: None,
            keepalive_timeout: None,
            tcp_keepalive_interval: None,
            address_map: HashMap::new(),
            consistency: ReadLevel::default(),
        }
    }
}

/// A role and its password.
#[derive(Clone)]
pub struct Login {
    /// The role's name.
    pub username: String,
    /// Left out of `Debug`.
    pub password: String,
}

impl fmt::Debug for Login {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Login").field("username", &self.username).finish_non_exhaustive()
    }
}

/// A consistency level that makes sense for following a table.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum ReadLevel {
    /// Sees a write only once it has reached whichever replica answers.
    LocalOne,
    /// Sees every write acknowledged by a quorum of this datacenter.
    #[default]
    LocalQuorum,
    /// Sees every write acknowledged by a quorum of all replicas.
    Quorum,
    /// Sees every acknowledged write, and fails while any replica is down.
    All,
}

impl ReadLevel {
    fn consistency(self) -> Consistency {
        match self {
            Self::LocalOne => Consistency::LocalOne,
            Self::LocalQuorum => Consistency::LocalQuorum,
            Self::Quorum => Consistency::Quorum,
            Self::All => Consistency::All,
        }
    }
}

impl fmt::Display for ReadLevel {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(match self {
            Self::LocalOne => "LOCAL_ONE",
            Self::LocalQuorum => "LOCAL_QUORUM",
            Self::Quorum => "QUORUM",
            Self::All => "ALL",
        })
    }
}

/// A name that is not a [`ReadLevel`]'s.
#[derive(Debug, thiserror::Error)]
#[error("choose LOCAL_QUORUM, QUORUM, ALL or LOCAL_ONE")]
pub struct UnknownLevel;

impl FromStr for ReadLevel {
    type Err = UnknownLevel;

    fn from_str(name: &str) -> Result<Self, UnknownLevel> {
        let levels = [Self::LocalOne, Self::LocalQuorum, Self::Quorum, Self::All];
        let name = name.replace('-', "_");
        levels.into_iter().find(|it| it.to_string().eq_ignore_ascii_case(&name)).ok_or(UnknownLevel)
    }
}

/// Why there is no session.
#[derive(Debug, thiserror::Error)]
#[expect(missing_docs, reason = "the messages say it")]
pub enum ConnectError {
    #[error("cannot use {} as the database's CA file: {cause}; it must hold PEM certificates", path.display())]
    CaFile { path: PathBuf, cause: String },
    #[error(
        "cannot connect to the database at {nodes}: {cause}; check that it is up, and the address, login and TLS settings"
    )]
    Session { nodes: String, cause: Box<NewSessionError> },
}

impl DbConfig {
    /// Opens a session.
    pub async fn connect(&self) -> Result<Session, ConnectError> {
        self.open(self.builder()?).await
    }

    /// Finds the faults that waiting for the database would not cure.
    pub fn check(&self) -> Result<(), ConnectError> {
        self.builder().map(drop)
    }

    pub(crate) async fn open(&self, builder: SessionBuilder) -> Result<Session, ConnectError> {
        let failed =
            |cause| ConnectError::Session { nodes: self.nodes.join(", "), cause: Box::new(cause) };
        builder.build().await.map_err(failed)
    }

    pub(crate) fn builder(&self) -> Result<SessionBuilder, ConnectError> {
        let profile = ExecutionProfile::builder()
            .consistency(self.consistency.consistency())
            .request_timeout(Some(REQUEST_TIMEOUT))
            .build();
        let mut builder = SessionBuilder::new()
            .known_nodes(&self.nodes)
            .default_execution_profile_handle(profile.into_handle())
            .tcp_nodelay(true)
            .keepalive_interval(self.keepalive_interval.unwrap_or(KEEPALIVE))
            .keepalive_timeout(self.keepalive_timeout.unwrap_or(KEEPALIVE))
            .tls_context(self.ca_file.as_deref().map(tls).transpose()?);
        if let Some(Login { username, password }) = &self.login {
            builder = builder.user(username, password);
        }
        if let Some(timeout) = self.connect_timeout {
            builder = builder.connection_timeout(timeout);
        }
        if let Some(interval) = self.tcp_keepalive_interval {
            builder = builder.tcp_keepalive_interval(interval);
        }
        if !self.address_map.is_empty() {
            builder = builder.address_translator(Arc::new(AddressMap(self.address_map.clone())));
        }
        Ok(match (self.datacenter.clone(), self.rack.clone()) {
            (Some(datacenter), Some(rack)) => builder.prefer_datacenter_and_rack(datacenter, rack),
            (Some(datacenter), None) => builder.prefer_datacenter(datacenter),
            (None, _) => builder,
        })
    }
}

fn tls(path: &Path) -> Result<Arc<rustls::ClientConfig>, ConnectError> {
    let unusable = |cause: &dyn fmt::Display| ConnectError::CaFile {
        path: path.to_owned(),
        cause: cause.to_string(),
    };
    let mut roots = rustls::RootCertStore::empty();
    for certificate in CertificateDer::pem_file_iter(path).map_err(|cause| unusable(&cause))? {
        let certificate = certificate.map_err(|cause| unusable(&cause))?;
        roots.add(certificate).map_err(|cause| unusable(&cause))?;
    }
    if roots.is_empty() {
        return Err(unusable(&"no certificate found"));
    }
    let provider = Arc::new(rustls::crypto::aws_lc_rs::default_provider());
    let config = rustls::ClientConfig::builder_with_provider(provider)
        .with_safe_default_protocol_versions()
        .map_err(|cause| unusable(&cause))?;
    Ok(Arc::new(config.with_root_certificates(roots).with_no_client_auth()))
}

/// Unlike the driver's own map, this lets an address that is not listed stand for itself.
struct AddressMap(HashMap<SocketAddr, SocketAddr>);

#[async_trait::async_trait]
impl AddressTranslator for AddressMap {
    async fn translate_address(
        &self,
        peer: &UntranslatedPeer,
    ) -> Result<SocketAddr, TranslationError> {
        let announced = peer.untranslated_address();
        Ok(self.0.get(&announced).copied().unwrap_or(announced))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_level_is_read_in_any_letter_case() {
        assert_eq!("local-one".parse::<ReadLevel>().unwrap(), ReadLevel::LocalOne);
        assert!("ANY".parse::<ReadLevel>().is_err());
    }

    #[test]
    fn the_password_is_never_printed() {
        let login = Login { username: "indexer".into(), password: "swordfish".into() };
        assert!(!format!("{login:?}").contains("swordfish"));
    }

    #[test]
    fn a_ca_file_without_certificates_is_named() {
        let config = DbConfig { ca_file: Some("Cargo.toml".into()), ..DbConfig::default() };
        let message = config.check().unwrap_err().to_string();
        assert!(message.contains("Cargo.toml") && message.contains("no certificate"), "{message}");
    }
}
