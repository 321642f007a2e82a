//! Runs the binary in a folder of its own, with none of the developer's settings.

use std::fs;
use std::net::TcpListener;
use std::process::Stdio;
use std::time::Duration;

use tempfile::TempDir;
use tokio::io::{AsyncBufReadExt, BufReader, Lines};
use tokio::process::{Child, ChildStdout, Command};
use tokio::time::{sleep, timeout};

/// The first run on a machine downloads Cassandra.
const DEADLINE: Duration = Duration::from_secs(600);

pub(crate) struct Sandbox {
    pub(crate) dir: TempDir,
    /// Stands for a database that is not up yet: it never answers.
    silent_db: TcpListener,
    variables: Vec<(String, String)>,
    /// The system refuses a command any memory beyond this.
    pub(crate) memory_cap_kib: Option<u32>,
}

impl Sandbox {
    pub(crate) fn new() -> Self {
        let silent_db = TcpListener::bind("127.0.0.1:0").unwrap();
        Self {
            dir: TempDir::new().unwrap(),
            silent_db,
            variables: Vec::new(),
            memory_cap_kib: None,
        }
    }

    pub(crate) fn silent_db(&self) -> String {
        self.silent_db.local_addr().unwrap().to_string()
    }

    pub(crate) fn set(&mut self, variable: &str, value: &str) {
        self.variables.push((variable.to_owned(), value.to_owned()));
    }

    pub(crate) fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        fs::write(self.dir.path().join(name), content).unwrap();
    }

    /// Runs a command, written as on a shell's line without quotes, to its end.
    pub(crate) async fn run(&self, line: &str) -> Outcome {
        let output = timeout(DEADLINE, self.command(line).output()).await.unwrap().unwrap();
        let [out, err] =
            [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
        Outcome { status: output.status.code(), out, err }
    }

    /// Starts a command that goes on running. Its standard error becomes [`log`](Self::log).
    pub(crate) fn start(&self, line: &str) -> Process {
        let log = fs::File::create(self.dir.path().join("log")).unwrap();
        let mut child = self.command(line).stdout(Stdio::piped()).stderr(log).spawn().unwrap();
        Process { lines: BufReader::new(child.stdout.take().unwrap()).lines(), child }
    }

    pub(crate) fn log(&self) -> String {
        fs::read_to_string(self.dir.path().join("log")).unwrap()
    }

    fn command(&self, line: &str) -> Command {
        let program = env!("CARGO_BIN_EXE_pilotfish");
        let mut command = Command::new(program);
        if let Some(cap) = self.memory_cap_kib {
            command = Command::new("sh");
            command.args(["-c", r#"ulimit -d "$0" && exec "$@""#, &cap.to_string(), program]);
        }
        for (name, _) in std::env::vars_os() {
            let is_ours = |prefix| name.to_string_lossy().starts_with(prefix);
            if ["PILOTFISH_", "VECTOR_STORE_", "RUST_LOG"].into_iter().any(is_ours) {
                command.env_remove(name);
            }
        }
        command.args(line.split_whitespace()).envs(self.variables.clone());
        command.current_dir(&self.dir).kill_on_drop(true);
        command
    }
}

#[derive(Debug)]
pub(crate) struct Outcome {
    status: Option<i32>,
    pub(crate) out: String,
    err: String,
}

impl Outcome {
    /// Results go to standard output, and the reason that a command could not run to standard error.
    #[track_caller]
    pub(crate) fn assert(&self, status: i32, text: &str) {
        let stream = if status == 2 { &self.err } else { &self.out };
        assert!(self.status == Some(status) && stream.contains(text), "no {text:?}: {self:#?}");
    }

    #[track_caller]
    pub(crate) fn json(&self) -> serde_json::Value {
        self.assert(0, "{");
        serde_json::from_str(&self.out).unwrap()
    }
}

pub(crate) struct Process {
    child: Child,
    lines: Lines<BufReader<ChildStdout>>,
}

impl Process {
    /// The last word of the next line that it prints, which must start so.
    pub(crate) async fn announces(&mut self, start: &str) -> String {
        let line = timeout(DEADLINE, self.lines.next_line()).await.unwrap().unwrap();
        let line = line.expect("it ended without a word");
        assert!(line.starts_with(start), "{line}");
        line.rsplit(' ').next().unwrap().to_owned()
    }

    pub(crate) async fn signal(&self, name: &str) {
        let id = self.child.id().unwrap().to_string();
        assert!(Command::new("kill").args(["-s", name, &id]).status().await.unwrap().success());
    }

    pub(crate) async fn exit_status(mut self) -> Option<i32> {
        timeout(DEADLINE, self.child.wait()).await.unwrap().unwrap().code()
    }
}

pub(crate) async fn eventually(mut holds: impl AsyncFnMut() -> bool) {
    let patience = tokio::time::Instant::now() + Duration::from_secs(60);
    while !holds().await {
        assert!(tokio::time::Instant::now() < patience, "the condition never held");
        sleep(Duration::from_millis(50)).await;
    }
}
