//! `pilotfish doctor`: checks a database's set-up, and says what to change.

mod nodes;
mod release;
mod report;
mod scratch;
mod tables;

use std::process::ExitCode;
use std::sync::Arc;

use clap::value_parser;
use pilotfish_actors::IndexSettings;
use pilotfish_read::Cql;

use self::report::Report;
use self::scratch::Scratch;
use self::tables::Tables;
use crate::args::DbArgs;
use crate::signals::Stop;

const EXAMPLES: &str = "\
Give it the database settings of `serve`, since it checks the grants of the role that it logs in as.
It writes nothing, except in the keyspace that --scratch-keyspace names.

Examples:
  pilotfish doctor --db 10.0.0.5:9042
  pilotfish doctor --config /etc/pilotfish.toml --keyspace shop
  pilotfish doctor --db 10.0.0.5:9042 --scratch-keyspace pilotfish_check

Exit status: 0 if nothing failed, 1 if something did, 2 if it could not run.";

/// Check a database's set-up, and say what to change
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Args {
    /// Look only at the tables of this keyspace
    #[arg(long, value_name = "NAME")]
    keyspace: Option<String>,

    /// Create this keyspace, try every key type, filter and kind of delete in it through the
    /// coordinator, and drop it
    #[arg(long, value_name = "NAME", value_parser = scratch::keyspace_name)]
    scratch_keyspace: Option<String>,

    /// The budget that `serve` has, to work out what polling will cost
    #[arg(long, env = "PILOTFISH_POLL_BUDGET", value_name = "READS")]
    #[arg(value_parser = value_parser!(u32).range(1..))]
    #[arg(default_value_t = IndexSettings::default().poll_budget)]
    poll_budget: u32,

    /// Print a JSON object on one line
    #[arg(long)]
    json: bool,

    #[command(flatten)]
    db: DbArgs,
}

pub(crate) async fn run(args: Args) -> anyhow::Result<ExitCode> {
    let config = args.db.config()?;
    let (session, db) = tokio::try_join!(config.connect(), Cql::connect(&config, Arc::default()))?;
    let db = Arc::new(db);
    let mut report = Report::new(args.json);

    let product = nodes::check(&session, &db, config.datacenter.is_some(), &mut report).await;
    let role = config.login.as_ref().map_or("ROLE", |login| &login.username);
    let (keyspace, poll_budget) = (args.keyspace.as_deref(), args.poll_budget);
    Tables { session: &session, db, product, role, keyspace, poll_budget }.check(&mut report).await;

    let mut is_interrupted = false;
    if let Some(name) = &args.scratch_keyspace {
        let mut stop = Stop::listen()?;
        let scratch = Scratch::create(&session, name, product).await?;
        is_interrupted = stop.unless_requested(scratch.check(&mut report)).await.is_none();
        let dropped = stop.unless_requested(scratch.remove()).await;
        report.add(dropped.unwrap_or_else(|| scratch.left_behind("interrupted")));
    }
    let has_passed = report.finish()?;
    Ok(if has_passed && !is_interrupted { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}
