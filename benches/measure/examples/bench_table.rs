//! An application's ordinary traffic on a table that `pilotfish load train.npy` made, for
//! `benches/disturbance.sh`.

use std::error::Error;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use clap::Parser;
use pilotfish_measure::Dataset;
use pilotfish_measure::sweep::{self, Load, SweepError, Target, Truth};
use scylla::client::session::Session;
use scylla::client::session_builder::SessionBuilder;
use scylla::statement::prepared::PreparedStatement;

/// A prime, so that stepping by it comes to every row of any table of a usual size.
const STRIDE: usize = 7919;

#[derive(Parser)]
struct Command {
    #[arg(long)]
    db: String,
    #[command(subcommand)]
    what: What,
}

#[derive(clap::Subcommand)]
enum What {
    /// Run one statement.
    Cql { statement: String },
    /// Send reads or writes, and print their rate and latency as JSON.
    Send(Sending),
}

#[derive(clap::Args)]
struct Sending {
    kind: Kind,
    dataset: PathBuf,
    #[arg(long)]
    table: String,
    /// Statements a second; without it, a closed loop.
    #[arg(long)]
    rate: Option<u32>,
    #[arg(long)]
    seconds: u64,
    /// Leave out this many statements, which an earlier run has sent.
    #[arg(long, default_value_t = 0)]
    skip: usize,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Kind {
    /// Whole rows, by key.
    Reads,
    /// New rows.
    Inserts,
    /// New vectors for the rows that were loaded.
    Updates,
}

struct Traffic {
    kind: Kind,
    data: Dataset,
    session: Session,
    statement: PreparedStatement,
    sent: AtomicUsize,
}

impl Traffic {
    /// A blend of two rows is new to the index, and as dear to add as a real embedding.
    fn blend(&self, row: usize) -> Vec<f32> {
        let train = &self.data.train;
        let other = train.row((row + 1 + self.kind as usize) % train.rows().len());
        train.row(row).iter().zip(other).map(|(one, other)| one + 0.7 * other).collect()
    }
}

impl Target for Traffic {
    type Connection = ();

    async fn connect(&self) -> Result<(), SweepError> {
        Ok(())
    }

    async fn search(&self, (): &mut (), _: usize) -> Result<Option<Vec<u32>>, SweepError> {
        let (number, rows) = (self.sent.fetch_add(1, Relaxed), self.data.train.rows().len());
        let row = number * STRIDE % rows;
        let key = if self.kind == Kind::Inserts { rows + number } else { row } as i64;
        let answer = match self.kind {
            Kind::Reads => self.session.execute_unpaged(&self.statement, (key,)).await,
            _ => self.session.execute_unpaged(&self.statement, (key, self.blend(row))).await,
        };
        answer.map(|_| Some(Vec::new())).map_err(|error| SweepError::Cql(error.into()))
    }
}

async fn send(session: Session, args: Sending) -> Result<(), Box<dyn Error>> {
    let Sending { kind, dataset, table, rate, seconds, skip } = args;
    let statement = match kind {
        Kind::Reads => format!("SELECT * FROM {table} WHERE id = ?"),
        _ => format!("INSERT INTO {table} (id, embedding) VALUES (?, ?)"),
    };
    let (data, statement) = (Dataset::load(&dataset)?, session.prepare(statement).await?);
    let truth = Arc::new(Truth::of(&data.queries, 1)?);
    let traffic = Arc::new(Traffic { kind, data, session, statement, sent: skip.into() });
    let (warm_up, duration) = (Duration::from_secs(1), Duration::from_secs(seconds));
    let load = Load { concurrency: 32, rate, warm_up, duration };
    println!("{}", serde_json::to_string(&sweep::run(&traffic, &truth, load).await?)?);
    Ok(())
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Box<dyn Error>> {
    let Command { db, what } = Command::parse();
    let session = SessionBuilder::new().known_node(db).build().await?;
    match what {
        What::Cql { statement } => _ = session.query_unpaged(statement, ()).await?,
        What::Send(args) => send(session, args).await?,
    }
    Ok(())
}
