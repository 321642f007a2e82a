//! The running JVM.

use std::fs;
use std::net::{SocketAddrV4, TcpListener};
use std::path::{Path, PathBuf};
use std::process::{ExitStatus, Stdio};
use std::time::Duration;

use tokio::io::AsyncWriteExt;
use tokio::process::{Child, ChildStdin, Command};
use tokio::time::{sleep, timeout};

use crate::folder::Folder;
use crate::install::Install;
use crate::{Error, Options, config, jdk};

const MAIN_CLASS: &str = "pilotfish.cassandra.local.LocalNode";
const NODETOOL_CLASS: &str = "org.apache.cassandra.tools.NodeTool";
const READY_LINE: &str = "pilotfish: ready";

/// Generous, since replaying a long commit log on a busy machine takes minutes.
const START_LIMIT: Duration = Duration::from_secs(600);
const STOP_LIMIT: Duration = Duration::from_secs(120);

/// A running node. Dropping it kills the JVM.
#[derive(Debug)]
pub struct Node {
    jvm: Child,
    /// The JVM ends when this pipe closes, which the kernel sees to even if this process is killed.
    /// It is kept apart from `jvm` because waiting for a child closes the child's input.
    lifeline: Option<ChildStdin>,
    folder: Folder,
}

impl Node {
    /// Starts a node and returns once it takes CQL connections. The first start on a machine
    /// downloads Cassandra, and reports its progress on standard error.
    pub async fn start(options: &Options) -> Result<Self, Error> {
        let jdk = jdk::find()?;
        let folder = Folder::open(&options.dir).await?;
        free_port(SocketAddrV4::new(options.address(), options.cql_port))?;
        let install = Install::ensure(&jdk).await?;
        write_config(options, folder.path())?;

        let java = jdk.join("bin/java");
        let mut jvm = Command::new(&java)
            .arg(format!("@{}", install.jvm_options().display()))
            .arg(format!("-javaagent:{}", install.agent().display()))
            .args(config::jvm_arguments(options))
            .args(["-cp", &install.class_path(), MAIN_CLASS])
            .current_dir(folder.path())
            .stdin(Stdio::piped())
            .stdout(folder.console()?)
            .stderr(folder.console()?)
            // Ctrl-C then reaches this process alone, which stops the node when it is ready to.
            .process_group(0)
            .kill_on_drop(true)
            .spawn()
            .map_err(Error::io("run", &java))?;
        let mut node = Self { lifeline: jvm.stdin.take(), jvm, folder };
        match timeout(START_LIMIT, node.ready()).await {
            Ok(ready) => ready.map(|()| node),
            Err(_) => Err(node.timed_out("start", START_LIMIT)),
        }
    }

    /// Flushes the node's data and waits for it to end.
    pub async fn stop(mut self) -> Result<(), Error> {
        if let Some(lifeline) = &mut self.lifeline {
            // This fails only if the JVM has ended, which its status tells below.
            _ = lifeline.write_all(b"\n").await;
        }
        match timeout(STOP_LIMIT, self.wait()).await {
            Ok(Ok(status)) if status.success() => Ok(()),
            Ok(status) => Err(self.ended(status?)),
            Err(_) => Err(self.timed_out("stop", STOP_LIMIT)),
        }
    }

    /// Ends the node with SIGKILL, as a crash would, and waits until it is gone.
    pub async fn kill(mut self) -> Result<(), Error> {
        self.jvm.kill().await.map_err(Error::io("kill the node in", self.folder.path()))
    }

    /// Waits until the node ends by itself, and says why. Safe to cancel, as in `select!`.
    pub async fn exited(&mut self) -> Error {
        self.wait().await.map_or_else(|error| error, |status| self.ended(status))
    }

    /// Cassandra's log file.
    pub fn log_path(&self) -> PathBuf {
        self.folder.log_path()
    }

    async fn ready(&mut self) -> Result<(), Error> {
        while !self.folder.console_text().contains(READY_LINE) {
            tokio::select! {
                error = self.exited() => return Err(error),
                () = sleep(Duration::from_millis(50)) => {}
            }
        }
        Ok(())
    }

    async fn wait(&mut self) -> Result<ExitStatus, Error> {
        self.jvm.wait().await.map_err(Error::io("wait for the node in", self.folder.path()))
    }

    fn ended(&self, status: ExitStatus) -> Error {
        let console = self.folder.console_text();
        let is_news = |line: &&str| !line.starts_with(['\t', ' ']) && !line.starts_with("WARNING");
        let output = console.lines().filter(is_news).take(20).collect::<Vec<_>>().join("\n");
        Error::Exited { status, log: self.log_path(), output }
    }

    fn timed_out(self, action: &'static str, limit: Duration) -> Error {
        Error::Timeout { action, limit, log: self.log_path() }
    }
}

/// Cassandra's `nodetool`, for a node whose `cassandra.jmx.local.port` property is `jmx_port`.
/// It writes `cassandra.log` in its working folder.
pub async fn nodetool(jmx_port: u16) -> Result<Command, Error> {
    let jdk = jdk::find()?;
    let install = Install::ensure(&jdk).await?;
    let mut command = Command::new(jdk.join("bin/java"));
    command.arg(format!("@{}", install.jvm_options().display())).arg("-XX:TieredStopAtLevel=1");
    command.args(["-cp", &install.class_path(), NODETOOL_CLASS, "--port", &jmx_port.to_string()]);
    command.kill_on_drop(true);
    Ok(command)
}

fn write_config(options: &Options, dir: &Path) -> Result<(), Error> {
    let triggers = dir.join(config::TRIGGERS_FOLDER);
    fs::create_dir_all(&triggers).map_err(Error::io("create", &triggers))?;
    let storage_port = match options.member {
        Some(member) => member.storage_port,
        // No peer ever calls it, so any will do, and nodes can run side by side.
        None => free_port(SocketAddrV4::new(options.address(), 0))?,
    };
    let yaml = config::yaml(options, storage_port);
    let path = dir.join(config::YAML_FILE);
    fs::write(&path, yaml).map_err(Error::io("write", &path))
}

/// Checks that a loopback port is free. For port 0, picks one that is.
fn free_port(address: SocketAddrV4) -> Result<u16, Error> {
    TcpListener::bind(address)
        .and_then(|listener| Ok(listener.local_addr()?.port()))
        .map_err(|source| Error::Port { address, source })
}
