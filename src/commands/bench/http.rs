//! `pilotfish bench http`: searches straight at the service.

use std::process::ExitCode;

use anyhow::{Context, ensure};
use pilotfish_http_api::limits;
use pilotfish_measure::sweep::{HttpOptions, HttpTarget};
use pilotfish_model::IndexName;

use super::sweep::SweepArgs;
use crate::args::values;
use crate::client::{CallError, ServiceUrl};

const EXAMPLES: &str = "\
Examples:
  pilotfish bench http data/wordnet-384 --index bench.words_embedding_idx --concurrency 1,16,256
  pilotfish bench http data/wordnet-384 --index bench.words_embedding_idx --concurrency 64 --rate 5000
  pilotfish bench http data/wordnet-384 --index bench.words_embedding_idx --split-writes --nagle";

/// Measure a running service over HTTP, as a coordinator calls it
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(super) struct Args {
    /// The index, named as `pilotfish status` names it, or a table that has only one
    #[arg(long, value_name = "KEYSPACE.INDEX", value_parser = values::index_name)]
    index: IndexName,

    #[command(flatten)]
    service: ServiceUrl,

    #[command(flatten)]
    sweep: SweepArgs,

    /// The width of the search's beam [default: the index's]
    #[arg(long, value_name = "N", value_parser = values::count(1, limits::RESULTS as u64))]
    ef: Option<usize>,

    /// Write each request's header and body apart, as many HTTP libraries do
    #[arg(long)]
    split_writes: bool,

    /// Do not set TCP_NODELAY
    #[arg(long)]
    nagle: bool,
}

pub(super) async fn run(args: Args) -> anyhow::Result<ExitCode> {
    // Only an operator may list the indexes, but anyone may search the one that they name.
    let index = match args.service.client()?.resolve(args.index.clone()).await {
        Err(error) if error.is::<CallError>() => args.index.clone(),
        resolved => resolved?,
    };
    let url = args.service.route(&["indexes", &index.keyspace, &index.index, "ann"]);
    ensure!(
        url.scheme() == "http",
        "this benchmark speaks plain HTTP; give --url an http:// address"
    );
    let addresses = url.socket_addrs(|| None).with_context(|| format!("cannot resolve {url}"))?;
    let address = addresses.into_iter().min_by_key(|address| address.is_ipv6());
    let address = address.with_context(|| format!("{url} has no address"))?;

    let queries = args.sweep.queries()?;
    let Args { ef, split_writes, nagle, .. } = args;
    let options = HttpOptions { limit: args.sweep.limit, ef, split_writes, nagle };
    let target = HttpTarget::new(address, url.path(), queries.vectors.rows(), options)?;
    args.sweep.run(target, &queries).await
}
