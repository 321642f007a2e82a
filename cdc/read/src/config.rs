//! How to reach the database.

use std::collections::HashMap;
use std::fmt;
use std::net::SocketAddr;
use std::path::PathBuf;
use std::str::FromStr;
use std::sync::Arc;
use std::time::Duration;

use scylla::client::execution_profile::ExecutionProfile;
use scylla::client::session::Session;
use scylla::client::session_builder::SessionBuilder;
use scylla::errors::{NewSessionError, TranslationError};
use scylla::policies::address_translator::{AddressTranslator, UntranslatedPeer};
use scylla::statement::Consistency;

use crate::datacenter;
use crate::tls::{self, ClientCertificate, TlsFileError};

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
    /// What to show to nodes that ask for a certificate. It needs `ca_file`.
    pub client_certificate: Option<ClientCertificate>,
    /// The only datacenter whose nodes are used. Without it, that of the first contact point.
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
            client_certificate: None,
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
    #[error(transparent)]
    Tls(#[from] TlsFileError),
    #[error("the cluster has no datacenter {name}; set --db-datacenter to one of {known}")]
    UnknownDatacenter { name: String, known: String },
    #[error(
        "no contact point says which datacenter it is in; set --db-datacenter to one of {known}"
    )]
    NoDatacenter { known: String },
    #[error(
        "cannot connect to the database at {nodes}: {cause}; check that it is up, and the address, login and TLS settings"
    )]
    Session { nodes: String, cause: Box<NewSessionError> },
}

impl DbConfig {
    /// Opens a session that stays in one datacenter.
    pub async fn connect(&self) -> Result<Session, ConnectError> {
        Ok(self.open(self.builder()?).await?.0)
    }

    /// Finds the faults that waiting for the database would not cure.
    pub fn check(&self) -> Result<(), ConnectError> {
        self.builder().map(drop)
    }

    /// Gives the session, and the datacenter that it stays in.
    pub(crate) async fn open(
        &self,
        builder: SessionBuilder,
    ) -> Result<(Session, String), ConnectError> {
        let failed =
            |cause| ConnectError::Session { nodes: self.nodes.join(", "), cause: Box::new(cause) };
        let session = builder.build().await.map_err(failed)?;
        let all = datacenter::datacenters(&session);
        let known = Vec::from_iter(all.iter().cloned()).join(", ");
        let chosen = match self.datacenter.clone() {
            Some(name) if all.contains(&name) => Some(name),
            Some(name) => return Err(ConnectError::UnknownDatacenter { name, known }),
            None if all.len() == 1 => all.first().cloned(),
            None => datacenter::of_contact_points(&self.nodes, &builder).await,
        };
        let chosen = chosen.ok_or(ConnectError::NoDatacenter { known })?;
        datacenter::stay_in(&session, chosen.clone(), self.rack.clone());
        Ok((session, chosen))
    }

    pub(crate) fn builder(&self) -> Result<SessionBuilder, ConnectError> {
        let profile = ExecutionProfile::builder()
            .consistency(self.consistency.consistency())
            .request_timeout(Some(REQUEST_TIMEOUT))
            .build();
        let client = self.client_certificate.as_ref();
        let tls = self.ca_file.as_deref().map(|ca_file| tls::client_config(ca_file, client));
        let mut builder = SessionBuilder::new()
            .known_nodes(&self.nodes)
            .default_execution_profile_handle(profile.into_handle())
            .tcp_nodelay(true)
            .keepalive_interval(self.keepalive_interval.unwrap_or(KEEPALIVE))
            .keepalive_timeout(self.keepalive_timeout.unwrap_or(KEEPALIVE))
            .tls_context(tls.transpose()?);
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
        Ok(builder)
    }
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
