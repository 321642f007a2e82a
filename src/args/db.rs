//! How to reach the database, for every command that speaks CQL.

use std::collections::HashMap;
use std::net::SocketAddr;
use std::path::PathBuf;
use std::time::Duration;

use pilotfish_read::{ClientCertificate, DbConfig, Login, ReadLevel};

use super::values;

#[derive(Clone, clap::Args)]
#[command(next_help_heading = "Database")]
pub(crate) struct DbArgs {
    /// Nodes to contact first, separated by commas
    #[arg(long, env = "PILOTFISH_DB", value_name = "HOST:PORT", value_delimiter = ',')]
    #[arg(default_value = "127.0.0.1:9042")]
    db: Vec<String>,

    /// The role to log in as
    #[arg(long, env = "PILOTFISH_DB_USER", value_name = "NAME", requires = "db_password_file")]
    db_user: Option<String>,

    /// A file that holds the role's password
    #[arg(long, env = "PILOTFISH_DB_PASSWORD_FILE", value_name = "FILE", requires = "db_user")]
    db_password_file: Option<PathBuf>,

    /// The authorities that sign the nodes' certificates, in PEM; turns CQL TLS on
    #[arg(long, env = "PILOTFISH_DB_CA_FILE", value_name = "FILE")]
    db_ca_file: Option<PathBuf>,

    /// A certificate and its chain, in PEM, for a database that asks its clients for one
    #[arg(long, env = "PILOTFISH_DB_CERT", value_name = "FILE", requires_all = ["db_key", "db_ca_file"])]
    db_cert: Option<PathBuf>,

    /// That certificate's private key, in PEM
    #[arg(long, env = "PILOTFISH_DB_KEY", value_name = "FILE", requires = "db_cert")]
    db_key: Option<PathBuf>,

    /// The only datacenter whose nodes are used [default: that of the first node in --db that answers]
    #[arg(long, env = "PILOTFISH_DB_DATACENTER", value_name = "NAME")]
    db_datacenter: Option<String>,

    /// The rack whose nodes are preferred
    #[arg(long, env = "PILOTFISH_DB_RACK", value_name = "NAME", requires = "db_datacenter")]
    db_rack: Option<String>,

    /// The consistency level: LOCAL_QUORUM, QUORUM, ALL or LOCAL_ONE
    #[arg(long, env = "PILOTFISH_DB_CONSISTENCY", value_name = "LEVEL", default_value_t)]
    db_consistency: ReadLevel,

    /// A JSON object from the ip:port that a node announces to the ip:port that reaches it
    #[arg(long, env = "PILOTFISH_DB_ADDRESS_MAP", value_name = "JSON")]
    #[arg(value_parser = values::address_map)]
    db_address_map: Option<HashMap<SocketAddr, SocketAddr>>,

    /// How long connecting may take
    #[arg(long, env = "PILOTFISH_DB_CONNECT_TIMEOUT", value_name = "TIME")]
    #[arg(value_parser = values::interval, hide_short_help = true)]
    db_connect_timeout: Option<Duration>,

    /// How often an idle connection is probed with a CQL request
    #[arg(long, env = "PILOTFISH_DB_KEEPALIVE_INTERVAL", value_name = "TIME")]
    #[arg(value_parser = values::interval, hide_short_help = true)]
    db_keepalive_interval: Option<Duration>,

    /// How long that probe may take
    #[arg(long, env = "PILOTFISH_DB_KEEPALIVE_TIMEOUT", value_name = "TIME")]
    #[arg(value_parser = values::interval, hide_short_help = true)]
    db_keepalive_timeout: Option<Duration>,

    /// How often an idle connection is probed by TCP
    #[arg(long, env = "PILOTFISH_DB_TCP_KEEPALIVE_INTERVAL", value_name = "TIME")]
    #[arg(value_parser = values::interval, hide_short_help = true)]
    db_tcp_keepalive_interval: Option<Duration>,
}

impl DbArgs {
    pub(crate) fn config(&self) -> anyhow::Result<DbConfig> {
        let password = self.db_password_file.as_deref().map(values::read_secret).transpose()?;
        let login = self.db_user.clone().zip(password);
        let client = self.db_cert.clone().zip(self.db_key.clone());
        Ok(DbConfig {
            nodes: self.db.iter().map(|node| node.trim().to_owned()).collect(),
            login: login.map(|(username, password)| Login { username, password }),
            ca_file: self.db_ca_file.clone(),
            client_certificate: client
                .map(|(certificate, key)| ClientCertificate { certificate, key }),
            datacenter: self.db_datacenter.clone(),
            rack: self.db_rack.clone(),
            connect_timeout: self.db_connect_timeout,
            keepalive_interval: self.db_keepalive_interval,
            keepalive_timeout: self.db_keepalive_timeout,
            tcp_keepalive_interval: self.db_tcp_keepalive_interval,
            address_map: self.db_address_map.clone().unwrap_or_default(),
            consistency: self.db_consistency,
        })
    }
}
