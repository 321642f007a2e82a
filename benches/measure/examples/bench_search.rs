//! Measures searches by vector, by keyword and by both, on the tables that `benches/search.sh` loads.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use clap::Parser;
use futures::future::try_join_all;
use futures::{StreamExt, TryStreamExt};
use rand::rngs::StdRng;
use rand::{Rng, SeedableRng};
use scylla::client::session::Session;
use scylla::client::session_builder::SessionBuilder;
use scylla::response::query_result::QueryResult;
use scylla::statement::prepared::PreparedStatement;
use scylla::value::CqlValue;
use serde_json::Value;

const K: usize = 10;
const IN_FLIGHT: usize = 16;
const PATIENCE: Duration = Duration::from_secs(30);

const BY_VECTOR: &str = "embedding ANN OF ?";
const BY_TEXT: &str = "BM25(body, ?)";
const BY_BOTH: &str = "RRF(ANN(embedding, ?), BM25(body, ?))";

#[derive(Parser)]
struct Args {
    #[arg(long)]
    db: String,
    /// Rounds of the rates; with 0, only quality is measured.
    #[arg(long, default_value_t = 7)]
    rounds: usize,
    /// Seconds of each search in a round.
    #[arg(long, default_value_t = 4)]
    seconds: u64,
    /// Rounds before those, which warm the JVM up.
    #[arg(long, default_value_t = 12)]
    warm_up: usize,
    /// Timed writes of each kind.
    #[arg(long, default_value_t = 200)]
    writes: usize,
}

struct Query {
    text: String,
    vector: Vec<f32>,
    relevant: Vec<Value>,
}

/// A prepared search, which binds whatever its ordering takes of a query.
struct Search<'a> {
    session: &'a Session,
    statement: PreparedStatement,
    takes_vector: bool,
    takes_text: bool,
}

impl<'a> Search<'a> {
    async fn new(session: &'a Session, selected: &str, ordering: &str) -> Result<Self> {
        let cql = format!("SELECT {selected} FROM search.rows ORDER BY {ordering} LIMIT {K}");
        let (takes_vector, takes_text) = (ordering.contains("ANN"), ordering.contains("BM25"));
        Ok(Self { session, statement: session.prepare(cql).await?, takes_vector, takes_text })
    }

    async fn run(&self, text: &str, vector: &[f32]) -> Result<QueryResult> {
        let Self { session, statement, .. } = self;
        Ok(match (self.takes_vector, self.takes_text) {
            (true, true) => session.execute_unpaged(statement, (vector, text)).await?,
            (true, false) => session.execute_unpaged(statement, (vector,)).await?,
            (false, _) => session.execute_unpaged(statement, (text,)).await?,
        })
    }

    /// The mean nDCG, with a gain of 1 for each relevant row. The search must select its ids as JSON.
    async fn ndcg(&self, queries: &[Query]) -> Result<f64> {
        let discount = |rank: usize| 1.0 / (rank as f64 + 2.0).log2();
        let mut sum = 0.0;
        for Query { text, vector, relevant } in queries {
            let rows = self.run(text, vector).await.with_context(|| text.clone())?;
            let ideal: f64 = (0..relevant.len().min(K)).map(discount).sum();
            for (rank, row) in rows.into_rows_result()?.rows::<(&str,)>()?.enumerate() {
                if relevant.contains(&row?.0.parse()?) {
                    sum += discount(rank) / ideal;
                }
            }
        }
        Ok(sum / queries.len() as f64)
    }

    /// Searches a second, in a closed loop.
    async fn rate(&self, queries: &[Query], duration: Duration) -> Result<f64> {
        let (began, sent) = (Instant::now(), AtomicUsize::new(0));
        let client = async || {
            while began.elapsed() < duration {
                let query = &queries[sent.fetch_add(1, Relaxed) % queries.len()];
                self.run(&query.text, &query.vector).await?;
            }
            anyhow::Ok(())
        };
        try_join_all((0..IN_FLIGHT).map(|_| client())).await?;
        Ok(sent.load(Relaxed) as f64 / began.elapsed().as_secs_f64())
    }

    /// The milliseconds until the row comes first.
    async fn wait_for(&self, id: &CqlValue, text: &str, vector: &[f32]) -> Result<f64> {
        let began = Instant::now();
        loop {
            let rows = self.run(text, vector).await?.into_rows_result()?;
            if rows.maybe_first_row::<(CqlValue,)>()?.is_some_and(|(first,)| first == *id) {
                return Ok(began.elapsed().as_secs_f64() * 1e3);
            }
            ensure!(began.elapsed() < PATIENCE, "a write did not show within {PATIENCE:?}");
        }
    }
}

async fn read_queries(session: &Session) -> Result<Vec<Query>> {
    let select = "SELECT text, embedding, toJson(relevant) FROM search.queries";
    let rows = session.query_iter(select, ()).await?.rows_stream::<(String, Vec<f32>, String)>()?;
    let query = |row: Result<(String, Vec<f32>, String), _>| {
        let (text, vector, relevant) = row?;
        let relevant = serde_json::from_str(&relevant).context("a query has no relevant row")?;
        Ok(Query { text, vector, relevant })
    };
    rows.map(query).try_collect().await
}

/// The median, with the quartiles.
fn summary(mut values: Vec<f64>, decimals: usize) -> String {
    values.sort_by(f64::total_cmp);
    let [low, median, high] = [1, 2, 3].map(|quarter| values[values.len() * quarter / 4]);
    format!("{median:.decimals$} ({low:.decimals$}-{high:.decimals$})")
}

async fn compare_rates(session: &Session, queries: &[Query], args: &Args) -> Result<()> {
    let by_vector = Search::new(session, "id", BY_VECTOR).await?;
    let by_both = Search::new(session, "id", BY_BOTH).await?;
    let (duration, mut rounds) = (Duration::from_secs(args.seconds), Vec::new());
    for _ in 0..args.warm_up + args.rounds {
        rounds.push((
            by_vector.rate(queries, duration).await?,
            by_both.rate(queries, duration).await?,
        ));
    }
    let of = |figure: fn(&(f64, f64)) -> f64| rounds[args.warm_up..].iter().map(figure).collect();
    println!(
        "\nSearches a second, {IN_FLIGHT} in flight: median of {} rounds (quartiles)",
        args.rounds
    );
    println!("  vector  {}", summary(of(|round| round.0), 0));
    println!("  hybrid  {}", summary(of(|round| round.1), 0));
    println!("  ratio   {}", summary(of(|round| round.1 / round.0), 2));
    Ok(())
}

/// Gives one row a new vector and a new text in turn, and searches without a pause until each shows.
async fn compare_freshness(session: &Session, queries: &[Query], writes: usize) -> Result<()> {
    let any = session.query_unpaged("SELECT id FROM search.rows LIMIT 1", ()).await?;
    let (id,) = any.into_rows_result()?.first_row::<(CqlValue,)>()?;
    let set_vector = session.prepare("UPDATE search.rows SET embedding = ? WHERE id = ?").await?;
    let set_text = session.prepare("UPDATE search.rows SET body = ? WHERE id = ?").await?;
    let by_vector = Search::new(session, "id", BY_VECTOR).await?;
    let by_text = Search::new(session, "id", BY_TEXT).await?;
    let (mut vectors, mut texts, mut random) = (Vec::new(), Vec::new(), StdRng::seed_from_u64(0));
    // A pause of any length keeps the writes out of step with the polls of the log.
    let mut pause = || tokio::time::sleep(Duration::from_micros(random.random_range(0..20_000)));
    for (number, query) in queries.iter().cycle().take(writes).enumerate() {
        let mark = format!("mark{number}x");
        pause().await;
        session.execute_unpaged(&set_vector, (&query.vector, &id)).await?;
        vectors.push(by_vector.wait_for(&id, &mark, &query.vector).await?);
        pause().await;
        session.execute_unpaged(&set_text, (format!("{} {mark}", query.text), &id)).await?;
        texts.push(by_text.wait_for(&id, &mark, &query.vector).await?);
    }
    println!("\nMilliseconds until an acknowledged write shows: median of {writes} (quartiles)");
    println!("  vector  {}\n  text    {}", summary(vectors, 1), summary(texts, 1));
    Ok(())
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<()> {
    let args = Args::parse();
    let session = SessionBuilder::new().known_node(&args.db).build().await?;
    session.query_unpaged("DROP INDEX IF EXISTS search.unused", ()).await?;
    let queries = read_queries(&session).await?;
    ensure!(!queries.is_empty() && args.writes > 0, "there must be a query, and a write");
    println!("nDCG@{K} over {} queries", queries.len());
    let of_words = ["body BM25 OF ?", "RRF(ANN(embedding, ?), body BM25 OF ?)"];
    for ordering in [BY_VECTOR, BY_TEXT, BY_BOTH].into_iter().chain(of_words) {
        let search = Search::new(&session, "toJson(id)", ordering).await?;
        println!("  {:.3}  ORDER BY {ordering}", search.ndcg(&queries).await?);
    }
    if args.rounds > 0 {
        compare_rates(&session, &queries, &args).await?;
        compare_freshness(&session, &queries, args.writes).await?;
    }
    Ok(())
}
