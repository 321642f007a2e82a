//! Engines, thread layouts and sockets: the real server over an index filled straight from a
//! data set, with no database, under the load generator of `pilotfish bench http`.
//!
//! `cargo bench -p pilotfish-benches --bench serving -- DATASET_DIR [engines|layouts|sockets]...`

use std::error::Error;
use std::io::{Read, Write};
use std::net::{Ipv4Addr, TcpStream};
use std::num::NonZeroUsize;
use std::sync::Arc;
use std::time::{Duration, Instant};
use std::{env, fs, thread};

use pilotfish_actors::{Directory, IndexHandle, IndexSettings, NodeStatus};
use pilotfish_http_api::{Server, ServerConfig, Threads};
use pilotfish_measure::Dataset;
use pilotfish_measure::sweep::{self, HttpOptions, HttpTarget, Load, Point, Truth};
use pilotfish_model::{
    Column, ColumnKind, CqlType, Edit, IndexDefinition, IndexName, IndexOptions, PrimaryKey, Put,
    RowId, TableName,
};
use pilotfish_store::{Backend, Request, Searcher};
use rayon::prelude::*;

type Result<T> = std::result::Result<T, Box<dyn Error + Send + Sync>>;

const RECALL: f64 = 0.95;
const ROUNDS: usize = 3;

/// A name, the workers, the search threads, and whether a worker yields before a search.
const LAYOUTS: [(&str, usize, usize, bool); 5] = [
    ("a2s0", 2, 0, false),
    ("a2s0 with yield", 2, 0, true),
    ("a1s1", 1, 1, false),
    ("a1s2", 1, 2, false),
    ("a2s2", 2, 2, false),
];

fn main() -> Result<()> {
    let words: Vec<String> = env::args().skip(1).filter(|word| word != "--bench").collect();
    let (folder, parts) = words.split_first().ok_or("name a data set's folder, then the parts")?;
    rlimit::increase_nofile_limit(u64::MAX)?;
    let data = Dataset::load(folder.as_ref())?;
    let native = Subject::build(&data, Backend::Native)?;
    parts.iter().try_for_each(|part| match part.as_str() {
        "engines" => engines([&native, &Subject::build(&data, Backend::Usearch)?]),
        "layouts" => layouts(&native),
        "sockets" => sockets(&native),
        _ => Err("the parts are engines, layouts and sockets".into()),
    })
}

/// The server on one core and 16 connections from another. The engines take turns.
fn engines(subjects: [&Subject<'_>; 2]) -> Result<()> {
    let mut runs = subjects.map(|subject| (subject, subject.options(10), Vec::new(), Vec::new()));
    for _ in 0..ROUNDS {
        for (subject, options, in_process, over_http) in &mut runs {
            in_process.push(on_core(0, || subject.search_all(*options))?.1);
            let one_worker = Threads { workers: NonZeroUsize::MIN, ..Threads::default() };
            let server = on_core(0, || subject.serve(one_worker))?;
            over_http.push(on_core(1, || subject.load(&server, *options, 16, 3.0))?);
        }
    }
    println!("\n| Engine | ef | Recall | In-process QPS | HTTP QPS | p50 ms | p99 ms |");
    for (subject, options, mut in_process, over_http) in runs {
        in_process.sort_by(f64::total_cmp);
        let (engine, ef, alone) = (subject.engine, options.ef.unwrap_or(0), in_process[ROUNDS / 2]);
        let Point { recall, qps, p50_ms, p99_ms, .. } = median(over_http);
        println!(
            "| {engine} | {ef} | {recall:.3} | {alone:.0} | {qps:.0} | {p50_ms:.2} | {p99_ms:.2} |"
        );
    }
    Ok(())
}

/// Nothing is pinned, so the generator competes with the server. The layouts take turns.
fn layouts(subject: &Subject<'_>) -> Result<()> {
    let mut servers = Vec::new();
    for (_, workers, search_threads, yield_first) in LAYOUTS {
        let workers = workers.try_into()?;
        servers.push(subject.serve(Threads {
            workers,
            search_threads,
            yield_first,
            ..Threads::default()
        })?);
    }
    for limit in [10, 100] {
        let options = subject.options(limit);
        println!("\nk = {limit}, ef = {}: QPS / p99 ms", options.ef.unwrap_or(0));
        println!("| Connections | {} |", LAYOUTS.map(|(name, ..)| name).join(" | "));
        for concurrency in [1, 4, 16, 64, 256] {
            let mut points = LAYOUTS.map(|_| Vec::new());
            for _ in 0..ROUNDS {
                for (server, points) in servers.iter().zip(&mut points) {
                    points.push(subject.load(server, options, concurrency, 0.5)?);
                }
            }
            let cells =
                points.map(median).map(|point| format!("{:.0} / {:.2}", point.qps, point.p99_ms));
            println!("| {concurrency} | {} |", cells.join(" | "));
        }
    }
    Ok(())
}

/// What Nagle's algorithm costs a client, and what idle connections cost the server.
fn sockets(subject: &Subject<'_>) -> Result<()> {
    let (server, options) = (subject.serve(Threads::default())?, subject.options(10));
    println!("\n| Header and body apart | TCP_NODELAY | QPS | p50 ms | p99 ms |");
    for (split_writes, nagle) in [(false, false), (true, false), (true, true)] {
        let options = HttpOptions { split_writes, nagle, ..options };
        let Point { qps, p50_ms, p99_ms, .. } = subject.load(&server, options, 1, 2.0)?;
        println!("| {split_writes} | {} | {qps:.0} | {p50_ms:.2} | {p99_ms:.2} |", !nagle);
    }

    let before = resident_kilobytes()?;
    let mut idle = Vec::new();
    for _ in 0..5000 {
        let mut socket = TcpStream::connect(server.address())?;
        socket.write_all(b"GET /healthz HTTP/1.1\r\nhost: localhost\r\n\r\n")?;
        socket.read_exact(&mut [0])?;
        idle.push(socket);
    }
    let grown = resident_kilobytes()?.saturating_sub(before) / 1024;
    let qps = subject.load(&server, options, 1, 2.0)?.qps;
    println!(
        "\n{} idle connections: {grown} MiB resident, and {qps:.0} QPS beside them",
        idle.len()
    );
    Ok(())
}

/// One engine's index of the data set.
struct Subject<'a> {
    data: &'a Dataset,
    engine: Backend,
    searcher: Arc<Searcher>,
}

impl<'a> Subject<'a> {
    fn build(data: &'a Dataset, engine: Backend) -> Result<Self> {
        let id = Column::new("id", CqlType::Int, ColumnKind::Partition);
        let definition = IndexDefinition {
            name: IndexName { keyspace: "bench".into(), index: "index".into() },
            table: TableName { keyspace: "bench".into(), table: "rows".into() },
            table_id: Default::default(),
            version: None,
            key_columns: vec![id],
            explicit_fields: None,
            text: None,
            vector_column: "embedding".into(),
            value_columns: Vec::new(),
            local_partition: Vec::new(),
            filtering: Vec::new(),
            options: IndexOptions {
                similarity: data.queries.similarity,
                ..IndexOptions::new(data.train.columns())
            },
        };
        let searcher = Searcher::new(Arc::new(definition), engine)?;
        let rows: Vec<_> = (0_u32..).zip(data.train.rows()).collect();
        for batch in rows.chunks(1000) {
            batch.par_iter().try_for_each(|&(row, vector)| {
                let put = Some(Put { values: Vec::new(), vector: Some(vector.into()) });
                searcher.store().apply(Edit {
                    row: RowId(row),
                    key: PrimaryKey::new([&row.to_be_bytes()[..]]),
                    put,
                })
            })?;
        }
        Ok(Self { data, engine, searcher: Arc::new(searcher) })
    }

    /// With the narrowest beam that reaches the recall.
    fn options(&self, limit: usize) -> HttpOptions {
        let with = |ef| HttpOptions { limit, ef: Some(ef), ..HttpOptions::default() };
        let falls_short = |ef| self.search_all(with(ef)).is_ok_and(|(recall, _)| recall < RECALL);
        let wide =
            (0..8).map(|power| limit << power).find(|&ef| !falls_short(ef)).unwrap_or(limit << 8);
        let beams: Vec<usize> = (limit.max(wide / 2)..wide).collect();
        with(beams.get(beams.partition_point(|&ef| falls_short(ef))).copied().unwrap_or(wide))
    }

    /// The recall and the rate of this thread calling the searcher itself.
    fn search_all(&self, HttpOptions { limit, ef, .. }: HttpOptions) -> Result<(f64, f64)> {
        let mut answers = vec![Vec::new(); self.data.queries.vectors.rows().len()];
        let mut fastest = Duration::MAX;
        // The first pass warms the caches, as the generator's warm-up does.
        for _ in 0..2 {
            let started = Instant::now();
            for (vector, hits) in self.data.queries.vectors.rows().zip(&mut answers) {
                self.searcher.search(&Request { beam: ef, ..Request::new(vector, limit) }, hits)?;
            }
            fastest = fastest.min(started.elapsed());
        }
        let truth = Truth::of(&self.data.queries, limit)?;
        let row =
            |key: &PrimaryKey| Some(u32::from_be_bytes(key.values().next()?.try_into().ok()?));
        let recalls = answers.iter().enumerate().map(|(query, hits)| {
            truth.recall(query, hits.iter().filter_map(|hit| row(&hit.key)).collect())
        });
        let queries = answers.len() as f64;
        Ok((recalls.sum::<f64>() / queries, queries / fastest.as_secs_f64()))
    }

    fn serve(&self, threads: Threads) -> Result<Server> {
        let handle = IndexHandle::new(self.searcher.definition().clone(), IndexSettings::default());
        handle.publish(self.searcher.clone());
        let directory = Directory::default();
        directory.insert(Arc::new(handle));
        directory.set_node_status(NodeStatus::Serving);
        let listen = (Ipv4Addr::LOCALHOST, 0).into();
        Ok(Server::start(ServerConfig { listen, threads, ..ServerConfig::default() }, directory)?)
    }

    /// A closed loop, generated on this thread alone.
    fn load(
        &self,
        server: &Server,
        options: HttpOptions,
        concurrency: usize,
        seconds: f64,
    ) -> Result<Point> {
        let path = "/api/v1/indexes/bench/index/ann";
        let target = Arc::new(HttpTarget::new(
            server.address(),
            path,
            self.data.queries.vectors.rows(),
            options,
        )?);
        let truth = Arc::new(Truth::of(&self.data.queries, options.limit)?);
        let duration = Duration::from_secs_f64(seconds);
        let load = Load { concurrency, rate: None, warm_up: duration / 5, duration };
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        Ok(runtime.block_on(sweep::run(&target, &truth, load))?)
    }
}

/// Threads that the work starts inherit the core.
fn on_core<T: Send>(core: usize, work: impl FnOnce() -> Result<T> + Send) -> Result<T> {
    let core = core_affinity::get_core_ids().and_then(|cores| cores.get(core).copied());
    let pinned = || match core {
        Some(core) if core_affinity::set_for_current(core) => work(),
        _ => Err("this needs two cores to pin threads to".into()),
    };
    thread::scope(|scope| scope.spawn(pinned).join()).map_err(|_| "the measurement panicked")?
}

fn median(mut points: Vec<Point>) -> Point {
    points.sort_by(|one, other| one.qps.total_cmp(&other.qps));
    points.swap_remove(points.len() / 2)
}

fn resident_kilobytes() -> Result<u64> {
    let status = fs::read_to_string("/proc/self/status")?;
    let line = status.lines().find_map(|line| line.strip_prefix("VmRSS:")).ok_or("no VmRSS")?;
    Ok(line.trim_end_matches("kB").trim().parse()?)
}
