//! `pilotfish load`: files of embeddings into a table.

mod args;
mod console;
mod report;
mod text;

use std::io::{self, Write};
use std::process::ExitCode;
use std::time::{Duration, Instant};

use anyhow::bail;
use pilotfish_http_api::wire::IndexState;
use pilotfish_loader::{Destination, Event, Input, LoadStats, Plan, dry_run, until_searchable};

pub(crate) use self::args::Args;
use self::console::Console;
use self::report::Report;
use self::text::TextIndexes;
use crate::client::Client;
use crate::output::{print_json, printable};
use crate::signals::Stop;

const LAG_POLL: Duration = Duration::from_millis(100);
const LAG_TIMEOUT: Duration = Duration::from_secs(600);

pub(crate) async fn run(args: Args) -> anyhow::Result<ExitCode> {
    let input = Input::open(&args.files, args.read_options())?;
    let stats = if args.dry_run { check(&args, input).await } else { load(&args, input).await }?;
    Ok(if stats.rejected == 0 { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

async fn check(args: &Args, input: Input) -> anyhow::Result<LoadStats> {
    let mut console = Console::new();
    let destination = match args.db.config()?.connect().await {
        Ok(session) => Destination::read(&session, &args.table).await?,
        Err(_) => {
            console.note("the database cannot be reached, so this is the CQL for one empty node");
            Destination::empty(args.table.clone())
        }
    };
    let (plan, text) = plan(args, input, &destination, &console)?;
    let stats = dry_run(&plan, &mut |event| console.on_event(event))?;
    drop(console);
    report::print_dry_run(&plan, &stats)?;
    text.statements().try_for_each(|statement| writeln!(io::stdout(), "{statement};"))?;
    Ok(stats)
}

async fn load(args: &Args, input: Input) -> anyhow::Result<LoadStats> {
    let started = Instant::now();
    let (session, service) = (args.db.config()?.connect().await?, args.service.client()?);
    let mut console = Console::new();
    let (plan, text) =
        plan(args, input, &Destination::read(&session, &args.table).await?, &console)?;

    let (options, mut stop) = (args.load_options(), Stop::listen()?);
    let on_event = &mut |event: Event<'_>| console.on_event(event);
    let write = pilotfish_loader::load(&session, &plan, &options, on_event);
    let Some(stats) = stop.unless_requested(write).await.transpose()? else {
        bail!("interrupted; run the same command again to resume");
    };
    let written = Instant::now();
    text.create(&session, &mut console).await?;
    let mut report = Report::new(&plan, &stats, &options.rejects, written - started);
    if !args.json {
        console.suspend(|| writeln!(io::stdout(), "{}", report.summary()))?;
    }

    let mut waited = Ok(());
    if !args.no_wait && stats.loaded > 0 {
        console.begin_waiting();
        let wait = async {
            until_searchable(&session, &plan, &stats, &mut |event| console.on_event(event)).await?;
            text.until_built(&session, &mut console).await?;
            if plan.creates_table { Ok(()) } else { until_applied(&service, &plan, written).await }
        };
        let interrupted =
            || bail!("interrupted; the rows are written, and will be indexed all the same");
        waited = stop.unless_requested(wait).await.unwrap_or_else(interrupted);
        report.searchable = waited.is_ok();
    }
    drop(console);
    if args.json {
        print_json(&report)?;
    } else if waited.is_ok() {
        report::print_query_to_try(&plan, &stats)?;
    }
    waited.map(|()| stats)
}

fn plan(
    args: &Args,
    input: Input,
    destination: &Destination,
    console: &Console,
) -> anyhow::Result<(Plan, TextIndexes)> {
    let plan = Plan::make(input, &args.choices(), destination, &console.counter())?;
    console.say(&format!("Found {}: {}.", report::rows(plan.rows), plan.guesses()));
    if plan.lines.read > 0 {
        console.say(&report::lines(&plan.lines));
    }
    plan.notes.iter().for_each(|note| console.note(note));
    let text = TextIndexes::plan(args, &plan, destination, console)?;
    console.begin_rows(plan.rows);
    Ok((plan, text))
}

/// Through CQL, a row whose vector was replaced looks indexed all along, and an older index may
/// answer for a new one. The service knows better, so it is asked too, if it knows the table.
async fn until_applied(service: &Client, plan: &Plan, written: Instant) -> anyhow::Result<()> {
    let name = plan.index_name();
    loop {
        let since_written = written.elapsed();
        let mut indexes = service.overview().await.map(|all| all.indexes).unwrap_or_default();
        indexes.retain(|index| index.keyspace == name.keyspace && index.table == plan.table.table);
        let own = indexes.iter().find(|index| index.index == name.index);
        let is_applied = own.is_some_and(|index| {
            index.status == IndexState::Serving
                && index.lag_seconds <= Some(since_written.as_secs_f64())
        });
        if is_applied || indexes.is_empty() {
            return Ok(());
        }
        if since_written > LAG_TIMEOUT {
            let problem = own.and_then(|index| index.problem.as_deref());
            let problem = printable(problem.unwrap_or("see `pilotfish status`"));
            bail!("the rows are in the table, but {name} has not caught up with them: {problem}");
        }
        tokio::time::sleep(LAG_POLL).await;
    }
}
