//! `pilotfish demo`: the whole loop on a database of its own, which it removes afterwards.

mod tour;

use std::process::ExitCode;

use anyhow::Context;
use pilotfish_actors::Config;
use pilotfish_devdb::{Options, Profile};
use pilotfish_http_api::ServerConfig;

use self::tour::Tour;
use super::dev::{Local, db_config, free_port};
use crate::args::LogArgs;
use crate::signals::Stop;

const NOTES: &str = "\
It needs a JDK 17, and Maven the first time, when it downloads Cassandra. It uses free ports and a
temporary folder, so it disturbs nothing that is running.";

/// See it work: load a sample into a temporary database, search it, change it, search again
#[derive(clap::Args)]
#[command(after_help = NOTES)]
pub(crate) struct Args {}

pub(crate) async fn run() -> anyhow::Result<ExitCode> {
    LogArgs::errors_only().start();
    let mut stop = Stop::listen()?;
    let mut dir = tempfile::Builder::new()
        .prefix("pilotfish-demo-")
        .tempdir()
        .context("cannot make a temporary folder; check TMPDIR")?;
    let (port, cql_port) = (free_port()?, free_port()?.local_addr()?.port());
    let options = Options { profile: Profile::Test, ..Options::new(dir.path(), cql_port) };
    let service = Config { db: db_config(cql_port), ..Config::default() };

    tour::say("Starting Cassandra with the Pilotfish plugin, and Pilotfish beside it...")?;
    let start = Local::start(options, service, ServerConfig::default(), port);
    let local = match stop.unless_requested(start).await {
        Some(Ok(local)) => local,
        Some(Err(error)) => {
            // The message may point at a log in the folder.
            dir.disable_cleanup(dir.path().join("logs").exists());
            return Err(error);
        }
        None => return Ok(ExitCode::FAILURE),
    };
    let tour = async { Tour::new(db_config(cql_port).connect().await?).run().await };
    let outcome = stop.unless_requested(tour).await;
    local.discard().await?;
    Ok(outcome.transpose()?.map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS))
}
