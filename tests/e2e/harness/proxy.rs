//! A CQL proxy that records statements, fails or holds chosen ones, and cuts the link.

use std::collections::{BTreeSet, HashMap};
use std::io;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use tokio::io::{AsyncRead, AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::{mpsc, watch};
use tokio::task::{JoinHandle, JoinSet};

use super::{Database, Service};

const HEADER: usize = 9;
const ERROR: u8 = 0x00;
const QUERY: u8 = 0x07;
const RESULT: u8 = 0x08;
const PREPARE: u8 = 0x09;
const EXECUTE: u8 = 0x0a;
const BATCH: u8 = 0x0d;

pub(crate) struct Proxy {
    port: u16,
    state: Arc<State>,
    listener: JoinHandle<()>,
}

#[derive(Default)]
struct State {
    is_cut: watch::Sender<bool>,
    /// Statements that have all these words are held.
    held: watch::Sender<Option<Vec<String>>>,
    ledger: Mutex<Ledger>,
}

#[derive(Default)]
struct Ledger {
    prepared: HashMap<Vec<u8>, String>,
    /// Each statement that was run, with its consistency level's code.
    run: BTreeSet<(String, u16)>,
    /// Each read of a `system` table: its statement, then its bytes, in which bound names can be found.
    requests: Vec<String>,
    delay: Duration,
    failing: Option<Failing>,
}

struct Failing {
    words: Vec<String>,
    spare: usize,
    times: usize,
}

impl Proxy {
    pub(crate) async fn to(db: &Database) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let port = listener.local_addr().unwrap().port();
        let (state, target) = (Arc::new(State::default()), db.port());
        let listener = tokio::spawn({
            let state = state.clone();
            async move {
                let mut links = JoinSet::new();
                while let Ok((client, _)) = listener.accept().await {
                    links.spawn(link(client, target, state.clone()));
                }
            }
        });
        Self { port, state, listener }
    }

    pub(crate) fn address(&self) -> String {
        format!("127.0.0.1:{}", self.port)
    }

    /// Starts a service that reaches the database through this proxy.
    pub(crate) async fn serve(&self, flags: &[&str]) -> Service {
        Service::start(&self.address(), flags).await
    }

    pub(crate) fn cut(&self, is_cut: bool) {
        self.state.is_cut.send_replace(is_cut);
    }

    /// Of the statements that have all these words, lets `spare` pass and times the next ones out.
    pub(crate) fn fail(&self, words: &[&str], spare: usize, times: usize) {
        self.state.ledger.lock().unwrap().failing =
            Some(Failing { words: owned(words), spare, times });
    }

    pub(crate) fn failures_left(&self) -> usize {
        self.state.ledger.lock().unwrap().failing.as_ref().map_or(0, |failing| failing.times)
    }

    /// Lets the database answer the statements that have all these words, but holds the answers.
    pub(crate) fn hold(&self, words: &[&str]) {
        self.state.held.send_replace(Some(owned(words)));
    }

    /// How many answers are being held.
    pub(crate) fn holding(&self) -> usize {
        self.state.held.receiver_count()
    }

    pub(crate) fn release(&self) {
        self.state.held.send_replace(None);
        self.state.ledger.lock().unwrap().failing = None;
    }

    /// How many reads of `system` tables have had all these words in their statements or bound values.
    pub(crate) fn count(&self, words: &[&str]) -> usize {
        let ledger = self.state.ledger.lock().unwrap();
        ledger.requests.iter().filter(|request| has_all(request, &owned(words))).count()
    }

    /// Makes the database seem far away.
    pub(crate) fn delay(&self, delay: Duration) {
        self.state.ledger.lock().unwrap().delay = delay;
    }

    pub(crate) fn statements(&self) -> BTreeSet<(String, u16)> {
        self.state.ledger.lock().unwrap().run.clone()
    }
}

impl Drop for Proxy {
    fn drop(&mut self) {
        self.listener.abort();
    }
}

fn owned(words: &[&str]) -> Vec<String> {
    words.iter().map(ToString::to_string).collect()
}

fn has_all(text: &str, words: &[String]) -> bool {
    words.iter().all(|word| text.contains(word))
}

async fn link(client: TcpStream, target: u16, state: Arc<State>) -> io::Result<()> {
    let server = TcpStream::connect(("127.0.0.1", target)).await?;
    client.set_nodelay(true)?;
    server.set_nodelay(true)?;
    let (mut from_client, mut to_client) = client.into_split();
    let (mut from_server, mut to_server) = server.into_split();
    let (answer, mut answers) = mpsc::unbounded_channel::<Vec<u8>>();
    // The opcode and text of each request that awaits its answer, by the frame's stream number.
    let asked = Mutex::new(HashMap::new());

    let requests = async {
        loop {
            let frame = read_frame(&mut from_client).await?;
            let text = state.ledger.lock().unwrap().note(frame[4], &frame[HEADER..]);
            if frame[4] != PREPARE && state.ledger.lock().unwrap().must_fail(&text) {
                _ = answer.send(read_timeout(&frame));
                continue;
            }
            asked.lock().unwrap().insert([frame[2], frame[3]], (frame[4], text));
            to_server.write_all(&frame).await?;
        }
    };
    let responses = async {
        loop {
            let frame = read_frame(&mut from_server).await?;
            let (opcode, text) =
                asked.lock().unwrap().remove(&[frame[2], frame[3]]).unwrap_or_default();
            if (opcode, frame[4]) == (PREPARE, RESULT) {
                let id = sized::<2>(&frame[after_warnings(&frame) + 4..]).0.to_vec();
                state.ledger.lock().unwrap().prepared.insert(id, text);
                _ = answer.send(frame);
                continue;
            }
            let is_held = state.held.borrow().as_ref().is_some_and(|words| has_all(&text, words));
            let (held, answer) = (is_held.then(|| state.held.subscribe()), answer.clone());
            let delay = state.ledger.lock().unwrap().delay;
            tokio::spawn(async move {
                if let Some(mut held) = held {
                    _ = held.wait_for(Option::is_none).await;
                }
                tokio::time::sleep(delay).await;
                _ = answer.send(frame);
            });
        }
    };
    let answering = async {
        while let Some(frame) = answers.recv().await {
            to_client.write_all(&frame).await?;
        }
        Ok(())
    };
    let mut is_cut = state.is_cut.subscribe();
    tokio::select! {
        biased;
        _ = async { is_cut.wait_for(|&is_cut| is_cut).await.is_ok() } => Ok(()),
        ended = requests => ended,
        ended = responses => ended,
        ended = answering => ended,
    }
}

impl Ledger {
    /// Returns the text of the request's statement, if it has one.
    fn note(&mut self, opcode: u8, body: &[u8]) -> String {
        let text = |bytes: &[u8]| String::from_utf8(bytes.to_vec()).unwrap();
        let (statement, rest) = match opcode {
            PREPARE => return text(sized::<4>(body).0),
            QUERY => (text(sized::<4>(body).0), sized::<4>(body).1),
            EXECUTE => (self.prepared[sized::<2>(body).0].clone(), sized::<2>(body).1),
            BATCH => ("BATCH".to_owned(), &[0, 0][..]),
            _ => return String::new(),
        };
        if statement.contains("FROM system.") {
            self.requests.push(statement.clone() + &String::from_utf8_lossy(rest));
        }
        self.run.insert((statement.clone(), u16::from_be_bytes([rest[0], rest[1]])));
        statement
    }

    fn must_fail(&mut self, text: &str) -> bool {
        let applies = |it: &&mut Failing| it.times > 0 && has_all(text, &it.words);
        let Some(failing) = self.failing.as_mut().filter(applies) else { return false };
        let fails = failing.spare == 0;
        *(if fails { &mut failing.times } else { &mut failing.spare }) -= 1;
        fails
    }
}

async fn read_frame(input: &mut (impl AsyncRead + Unpin)) -> io::Result<Vec<u8>> {
    let mut frame = vec![0; HEADER];
    input.read_exact(&mut frame).await?;
    frame.resize(HEADER + u32::from_be_bytes(frame[5..].try_into().unwrap()) as usize, 0);
    input.read_exact(&mut frame[HEADER..]).await?;
    Ok(frame)
}

/// The bytes that follow a length of `N` bytes, and the rest.
fn sized<const N: usize>(bytes: &[u8]) -> (&[u8], &[u8]) {
    let length = bytes[..N].iter().fold(0, |length, &byte| length << 8 | usize::from(byte));
    bytes[N..].split_at(length)
}

/// Where a response's body proper begins.
fn after_warnings(frame: &[u8]) -> usize {
    const HAS_WARNINGS: u8 = 0x08;
    if frame[1] & HAS_WARNINGS == 0 {
        return HEADER;
    }
    let rest = (0..frame[HEADER + 1]).fold(&frame[HEADER + 2..], |rest, _| sized::<2>(rest).1);
    frame.len() - rest.len()
}

fn read_timeout(request: &[u8]) -> Vec<u8> {
    let message = b"injected by the test";
    let mut body = vec![0, 0, 0x12, 0, 0, message.len() as u8];
    body.extend(message);
    // LOCAL_QUORUM, no answer of the one needed, and no data.
    body.extend([0, 6, 0, 0, 0, 0, 0, 0, 0, 1, 0]);
    let header = [0x84, 0, request[2], request[3], ERROR];
    [&header[..], &(body.len() as u32).to_be_bytes(), &body].concat()
}
