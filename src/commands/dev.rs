//! `pilotfish dev`: a local Cassandra with the plugin, and the service beside it.

use std::io::{self, Write};
use std::net::{Ipv4Addr, SocketAddr, TcpListener};
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Context, bail};
use pilotfish_actors::Config;
use pilotfish_devdb::{Node, Options};
use pilotfish_http_api::ServerConfig;
use pilotfish_read::DbConfig;

use crate::args::{HttpArgs, LogArgs, ServiceArgs};
use crate::running::Running;
use crate::settings::Extras;
use crate::signals::Stop;

const EXAMPLES: &str = "\
Examples:
  pilotfish dev
  pilotfish dev --cql-port 9043 --dir ./scratch          a second one, beside the first
  pilotfish dev --plugin sai_as_vector_index=true        for LangChain and other users of SAI
  pilotfish dev --db-only                                then run `pilotfish serve` yourself";

/// Run a local Cassandra with Pilotfish beside it, to develop against
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Args {
    /// The database's folder, kept between runs [default: ~/.local/share/pilotfish/dev-PORT]
    #[arg(long, env = "PILOTFISH_DIR", value_name = "DIR")]
    dir: Option<PathBuf>,

    /// The database's port on 127.0.0.1
    #[arg(long, env = "PILOTFISH_CQL_PORT", value_name = "N", default_value_t = 9042)]
    #[arg(value_parser = clap::value_parser!(u16).range(1..))]
    cql_port: u16,

    /// Start only the database, with its coordinator aimed at --listen
    #[arg(long, env = "PILOTFISH_DB_ONLY")]
    db_only: bool,

    /// Settings of the Cassandra plugin, separated by commas
    #[arg(long, env = "PILOTFISH_PLUGIN", value_name = "NAME=VALUE", value_delimiter = ',')]
    #[arg(value_parser = plugin_property)]
    plugin: Vec<(String, String)>,

    #[command(flatten)]
    http: HttpArgs,

    #[command(flatten)]
    service: ServiceArgs,

    #[command(flatten)]
    log: LogArgs,
}

fn plugin_property(text: &str) -> Result<(String, String), String> {
    let (name, value) = text.split_once('=').ok_or("write NAME=VALUE, like streams=64")?;
    Ok((format!("pilotfish.{}", name.trim_start_matches("pilotfish.")), value.to_owned()))
}

pub(crate) async fn run(args: Args, extras: &Extras) -> anyhow::Result<ExitCode> {
    args.log.start();
    let mut stop = Stop::listen()?;
    let dir = args.dir.map_or_else(|| default_dir(args.cql_port), Ok)?;
    let options = Options { properties: args.plugin, ..Options::new(&dir, args.cql_port) };
    let service = args.service.config(db_config(args.cql_port), extras)?;
    let http = args.http.config()?;
    let listen = http.listen;

    let start = async {
        if args.db_only {
            return Local::start_database(options, listen).await;
        }
        // Another `dev` may have the default address, and then any will do.
        let port = match (TcpListener::bind(listen), args.http.listen) {
            (Err(_), None) => free_port()?,
            (port, _) => port.with_context(|| format!("cannot listen on {listen}"))?,
        };
        Local::start(options, service, http, port).await
    };
    tracing::info!("starting Cassandra in {}", dir.display());
    let Some(mut local) = stop.unless_requested(start).await.transpose()? else {
        return Ok(ExitCode::FAILURE);
    };
    let ready = match &local.running {
        Some(running) => format!("status page at http://{}/", reachable(running.address())),
        None => format!("searches go to http://{}", reachable(listen)),
    };
    _ = writeln!(io::stdout(), "ready: CQL on 127.0.0.1:{}, {ready}", args.cql_port);

    if let Some(error) = stop.unless_requested(local.node.exited()).await {
        return Err(error.into());
    }
    tracing::info!("stopping; a second signal stops at once");
    let stopped = stop.unless_requested(local.stop()).await.transpose()?;
    Ok(stopped.map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS))
}

fn default_dir(cql_port: u16) -> anyhow::Result<PathBuf> {
    let data = std::env::var_os("XDG_DATA_HOME").map(PathBuf::from).filter(|dir| dir.is_absolute());
    let data = data.or_else(|| Some(std::env::home_dir()?.join(".local/share")));
    let data =
        data.context("there is no home folder for the database; name a folder with --dir")?;
    Ok(data.join(format!("pilotfish/dev-{cql_port}")))
}

pub(super) fn db_config(cql_port: u16) -> DbConfig {
    DbConfig { nodes: vec![format!("127.0.0.1:{cql_port}")], ..DbConfig::default() }
}

/// A loopback port that stays free for as long as the listener lives.
pub(super) fn free_port() -> anyhow::Result<TcpListener> {
    TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).context("cannot find a free port on 127.0.0.1")
}

/// Where a caller on this machine finds a listener.
fn reachable(listen: SocketAddr) -> SocketAddr {
    if listen.ip().is_unspecified() { (Ipv4Addr::LOCALHOST, listen.port()).into() } else { listen }
}

/// A database of our own, and the service that its coordinator calls. Dropping it kills the former.
pub(super) struct Local {
    pub(super) running: Option<Running>,
    node: Node,
}

impl Local {
    /// Holds `port` for the server while the database starts, so that the service never meets a
    /// stranger on the CQL port, and logs no complaints about a database that is on its way.
    pub(super) async fn start(
        options: Options,
        service: Config,
        http: ServerConfig,
        port: TcpListener,
    ) -> anyhow::Result<Self> {
        let listen = port.local_addr()?;
        let mut local = Self::start_database(options, listen).await?;
        drop(port);
        let running = Running::start(service, ServerConfig { listen, ..http }).await?;
        running.discovered().await;
        local.running = Some(running);
        Ok(local)
    }

    async fn start_database(options: Options, engine: SocketAddr) -> anyhow::Result<Self> {
        if engine.port() == 0 {
            bail!("the coordinator cannot be aimed at port 0; give --listen the service's port");
        }
        let engine_uris = vec![format!("http://{}", reachable(engine))];
        Ok(Self { node: Node::start(&Options { engine_uris, ..options }).await?, running: None })
    }

    async fn stop(self) -> anyhow::Result<()> {
        if let Some(running) = self.running {
            running.stop(Duration::ZERO).await;
        }
        Ok(self.node.stop().await?)
    }

    /// For a database whose data nobody wants.
    pub(super) async fn discard(self) -> anyhow::Result<()> {
        if let Some(running) = self.running {
            running.stop(Duration::ZERO).await;
        }
        Ok(self.node.kill().await?)
    }
}
