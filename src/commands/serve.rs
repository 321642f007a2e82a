//! `pilotfish serve`: the indexing service with the HTTP server in front of it.

use std::process::ExitCode;
use std::time::Duration;

use pilotfish_actors::Config;
use pilotfish_http_api::ServerConfig;
use tokio::signal::unix::{SignalKind, signal};

use crate::args::{DbArgs, HttpArgs, LogArgs, ServiceArgs, ShardArgs, TlsArgs, values};
use crate::running::Running;
use crate::settings::Extras;
use crate::signals::Stop;

const EXAMPLES: &str = "\
Examples:
  pilotfish serve
  pilotfish serve --db 10.0.0.5:9042 --listen 0.0.0.0:6080 --allow 10.0.0.0/24,127.0.0.1
  pilotfish serve --config /etc/pilotfish.toml --data-dir /var/lib/pilotfish
  pilotfish serve --listen 127.0.0.1:7000 --shard 0/2 --peers 127.0.0.1:7000,127.0.0.1:7001";

/// Index the database's vectors and texts, and answer its searches
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Args {
    #[command(flatten)]
    db: DbArgs,

    #[command(flatten)]
    http: HttpArgs,

    /// How long coordinators are steered away, after SIGTERM, before connections close
    #[arg(long, env = "PILOTFISH_DRAIN_TIME", value_name = "TIME", help_heading = "Serving")]
    #[arg(value_parser = values::duration, default_value = "500ms")]
    drain_time: Duration,

    #[command(flatten)]
    tls: TlsArgs,

    #[command(flatten)]
    service: ServiceArgs,

    #[command(flatten)]
    shard: ShardArgs,

    #[command(flatten)]
    log: LogArgs,
}

pub(crate) async fn run(args: Args, extras: &Extras) -> anyhow::Result<ExitCode> {
    args.log.start();
    let mut stop = Stop::listen()?;
    let mut hangup = signal(SignalKind::hangup())?;
    let (shard, peers) = args.shard.config();
    let service = Config { shard, ..args.service.config(args.db.config()?, extras)? };
    let http = ServerConfig { tls: args.tls.config(), peers, ..args.http.config()? };
    extras.warnings.iter().for_each(|warning| tracing::warn!("{warning}"));

    let running = Running::start(service, http).await?;
    // A supervisor that has closed our output still wants the service.
    _ = running.announce();
    while stop.unless_requested(hangup.recv()).await.is_some() {
        tracing::info!("SIGHUP: checking the TLS certificates; other settings need a restart");
        running.server.reload_certificates();
    }

    tracing::info!("stopping; a second signal stops at once");
    Ok(match stop.unless_requested(running.stop(args.drain_time)).await {
        Some(()) => ExitCode::SUCCESS,
        None => ExitCode::FAILURE,
    })
}
