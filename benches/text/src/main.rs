//! The full-text index beside Tantivy, on one thread: searches for the best ten, and memory.
//!
//! Its argument is a file with a document on each line, or a number of synthetic documents. Pilotfish
//! takes 1,000 writes a second while it is timed. Tantivy is timed as one merged segment that takes
//! none, and again with the same writes and a commit every 100 ms.

mod corpus;
mod ours;
mod peer;

use std::error::Error;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::thread;
use std::time::{Duration, Instant};

use self::corpus::Corpus;
use self::ours::Ours;
use self::peer::Peer;

type Outcome<T> = Result<T, Box<dyn Error + Send + Sync>>;

const LIMIT: usize = 10;
const WORDS: [usize; 6] = [1, 2, 3, 5, 8, 12];
const QUERIES: usize = 500;
const ROUNDS: usize = 5;
const TURN: Duration = Duration::from_millis(400);
const WRITE_PERIOD: Duration = Duration::from_millis(1);

trait Engine: Sync {
    /// The scores of the best documents that have any of the words.
    fn search(&self, words: &str) -> Outcome<Vec<f32>>;

    fn put(&self, id: u32, text: &str) -> Outcome<()>;
}

fn main() -> Outcome<()> {
    let source = std::env::args().nth(1).ok_or("give a file of documents, or a number of them")?;
    let corpus =
        source.parse().map_or_else(|_| Corpus::read(&source), |it| Ok(Corpus::synthetic(it)))?;
    let (ours, merged, written) = (Ours::new(&corpus)?, Peer::new(&corpus)?, Peer::new(&corpus)?);
    let mib = |bytes: u64| bytes as f64 / f64::from(1 << 20);
    let sizes = [mib(ours.bytes()), mib(merged.bytes()?)];
    println!(
        "{} documents: {:.1} MiB, and {:.1} in Tantivy: {:.2}",
        corpus.0.len(),
        sizes[0],
        sizes[1],
        sizes[0] / sizes[1]
    );

    println!(
        "\n| Words | Pilotfish, taking writes | Tantivy, merged | Ratio | Tantivy, taking writes |\n|---:|---:|---:|---:|---:|"
    );
    for words in WORDS {
        let queries = corpus.queries(QUERIES, words);
        let round = |_| {
            let ours = beside_writes(&ours, &corpus, || rate(&ours, &queries))?;
            let merged = rate(&merged, &queries)?;
            Ok([
                ours,
                merged,
                ours / merged,
                beside_writes(&written, &corpus, || rate(&written, &queries))?,
            ])
        };
        let rounds = (0..ROUNDS).map(round).collect::<Outcome<Vec<_>>>()?;
        let [ours, merged, ratio, written] =
            [0, 1, 2, 3].map(|at| sorted(rounds.iter().map(|it| it[at])));
        let (mid, last) = (ROUNDS / 2, ROUNDS - 1);
        println!(
            "| {words} | {:.0} | {:.0} | {:.2} ({:.2}-{:.2}) | {:.0} |",
            ours[mid], merged[mid], ratio[mid], ratio[0], ratio[last], written[mid]
        );
    }

    let commits = sorted(
        (0..21).flat_map(|_| written.time_one_commit(&corpus.0[0])).map(|it| it.as_secs_f64()),
    );
    println!("\nTantivy shows one write after {:.2} ms.", 1e3 * commits[commits.len() / 2]);
    let queries = corpus.queries(QUERIES, 3);
    for (name, peer) in [("merged", &merged), ("after the writes", &written)] {
        let error = worst_error(&ours, peer, &queries)?;
        println!("Its scores, {name}, differ from exact ones by up to {:.2}%.", 100.0 * error);
    }
    Ok(())
}

/// Searches a second, over whole passes through the queries.
fn rate(engine: &impl Engine, queries: &[String]) -> Outcome<f64> {
    let (began, mut searches) = (Instant::now(), 0);
    while began.elapsed() < TURN {
        queries.iter().try_for_each(|words| engine.search(words).map(drop))?;
        searches += queries.len();
    }
    Ok(searches as f64 / began.elapsed().as_secs_f64())
}

/// Documents are written again as they were, so that both engines go on holding the same ones.
fn beside_writes<T>(
    engine: &impl Engine,
    corpus: &Corpus,
    work: impl FnOnce() -> Outcome<T>,
) -> Outcome<T> {
    let (began, is_done) = (Instant::now(), AtomicBool::new(false));
    thread::scope(|scope| {
        let writer = scope.spawn(|| {
            (0..).take_while(|_| !is_done.load(Relaxed)).try_for_each(|count| {
                thread::sleep((WRITE_PERIOD * count).saturating_sub(began.elapsed()));
                let id = rand::random_range(0..corpus.0.len());
                engine.put(id as u32, &corpus.0[id])
            })
        });
        let outcome = work();
        is_done.store(true, Relaxed);
        writer.join().or(Err("the writer panicked"))?.and(outcome)
    })
}

fn worst_error(ours: &Ours, peer: &Peer, queries: &[String]) -> Outcome<f32> {
    queries.iter().try_fold(0.0, |worst, words| {
        let (exact, theirs) = (ours.search(words)?, peer.search(words)?);
        if exact.len() != theirs.len() {
            return Err(format!("the engines find different numbers of rows for {words:?}").into());
        }
        Ok(exact
            .iter()
            .zip(theirs)
            .map(|(exact, it)| (it / exact - 1.0).abs())
            .fold(worst, f32::max))
    })
}

fn sorted(values: impl Iterator<Item = f64>) -> Vec<f64> {
    let mut values: Vec<_> = values.collect();
    values.sort_by(f64::total_cmp);
    values
}
