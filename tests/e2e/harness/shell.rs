//! A user's folder, and commands run in it: `pilotfish`, and the real clients in Python.

use std::path::{Path, PathBuf};
use std::process::{Output, Stdio};

use serde_json::Value;
use tempfile::TempDir;
use tokio::io::AsyncWriteExt;
use tokio::process::Command;
use tokio::time::timeout;

use super::service::pilotfish;
use super::{Cluster, DEADLINE, Keyspace, shared};

pub(crate) struct Shell {
    pub(crate) ks: Keyspace,
    /// The `--db` of its commands.
    pub(crate) db: String,
    pub(crate) url: String,
    folder: TempDir,
}

#[derive(Debug)]
pub(crate) struct Ran {
    pub(crate) status: Option<i32>,
    pub(crate) out: String,
    pub(crate) err: String,
}

impl Shell {
    /// With a keyspace of its own on the shared node.
    pub(crate) async fn new() -> Self {
        Self::on(shared().await).await
    }

    pub(crate) async fn on(cluster: &Cluster) -> Self {
        Self {
            ks: cluster.db.keyspace().await,
            db: cluster.db.address(),
            url: cluster.service.url.clone(),
            folder: TempDir::new().unwrap(),
        }
    }

    pub(crate) fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub(crate) fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        std::fs::write(self.path(name), content).unwrap();
    }

    /// A line for `sh`, in which `pilotfish` is the binary under test and `ks.` the keyspace.
    pub(crate) fn command(&self, line: &str) -> Command {
        let binary = pilotfish();
        let line = line.replace(" ks.", &format!(" {}.", self.ks.name));
        let mut command = Command::new("sh");
        for (name, _) in binary.as_std().get_envs() {
            command.env_remove(name);
        }
        let folder = Path::new(binary.as_std().get_program()).parent().unwrap().display();
        command
            .args(["-c", &format!("exec {line}")])
            .env("PATH", format!("{folder}:{}", std::env::var("PATH").unwrap()))
            .envs([("PILOTFISH_DB", &self.db), ("PILOTFISH_URL", &self.url)])
            .envs([
                ("XDG_STATE_HOME", self.path("state")),
                ("SAMPLE", project_file("examples/sample")),
            ]);
        self.settle(command)
    }

    /// The Python that has `tests/requirements.txt`.
    pub(crate) fn python(&self) -> Command {
        let chosen = std::env::var_os("PILOTFISH_PYTHON").map(PathBuf::from);
        let python = project_file(chosen.unwrap_or_else(|| "target/venv/bin/python".into()));
        assert!(python.exists(), "{python:?} is missing; run `make test`, or set PILOTFISH_PYTHON");
        let mut command = Command::new(python);
        // cqlsh keeps its history and settings there.
        command.arg("-B").env("HOME", self.folder.path());
        self.settle(command)
    }

    fn settle(&self, mut command: Command) -> Command {
        command.current_dir(&self.folder).kill_on_drop(true);
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        command
    }

    pub(crate) async fn run(&self, line: &str) -> Ran {
        Ran::of(&mut self.command(line), "").await
    }

    /// Runs CQL as if it were typed into cqlsh.
    pub(crate) async fn cqlsh(&self, cql: &str) -> Ran {
        let mut command = self.python();
        command.args(["-m", "cqlshlib", "--connect-timeout=60", "--request-timeout=60"]);
        Ran::of(command.args(self.db.split(':')), cql).await
    }
}

impl Ran {
    pub(crate) async fn of(command: &mut Command, input: &str) -> Self {
        let mut child = command.spawn().unwrap();
        child.stdin.take().unwrap().write_all(input.as_bytes()).await.unwrap();
        timeout(3 * DEADLINE, child.wait_with_output())
            .await
            .expect("it did not end")
            .unwrap()
            .into()
    }

    /// It must have ended with this status, and said each of these things.
    #[track_caller]
    pub(crate) fn ends(self, status: i32, said: &[&str]) -> Self {
        let text = format!("{}{}", self.err, self.out);
        assert_eq!(self.status, Some(status), "{text}");
        for part in said {
            assert!(text.contains(part), "{part:?} is not in:\n{text}");
        }
        self
    }

    pub(crate) fn json(&self) -> Value {
        serde_json::from_str(&self.out).unwrap_or_else(|_| panic!("{self:?}"))
    }
}

impl From<Output> for Ran {
    fn from(output: Output) -> Self {
        let [out, err] =
            [output.stdout, output.stderr].map(|text| String::from_utf8(text).unwrap());
        Self { status: output.status.code(), out, err }
    }
}

pub(crate) fn project_file(path: impl AsRef<Path>) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}
