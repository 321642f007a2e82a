//! Builds the plugin and fetches Cassandra, once for each version of the plugin's source.

use std::collections::VecDeque;
use std::fs::{self, File};
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::Duration;

use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::process::Command;

use crate::Error;
use crate::folder::lock_within;

include!(concat!(env!("OUT_DIR"), "/sources.rs"));

/// How many of Maven's last lines go into an error.
const KEPT_LINES: usize = 20;

/// A finished build in the user's cache folder.
pub(crate) struct Install {
    root: PathBuf,
}

impl Install {
    /// Finds the build or makes it, reporting progress on standard error.
    pub(crate) async fn ensure(jdk: &Path) -> Result<Self, Error> {
        let root = cache_folder()?.join(format!("pilotfish/cassandra-{SOURCE_HASH}"));
        let install = Self { root };
        let done = install.root.join("done");
        if done.exists() {
            return Ok(install);
        }
        fs::create_dir_all(&install.root).map_err(Error::io("create", &install.root))?;
        let lock_path = install.root.join("lock");
        let lock = File::create(&lock_path).map_err(Error::io("create", &lock_path))?;
        if !lock_within(&lock, &lock_path, Duration::ZERO).await? {
            eprintln!("Waiting for another process to finish setting up Cassandra");
            lock_within(&lock, &lock_path, Duration::MAX).await?;
        }
        if !done.exists() {
            eprintln!("Setting up Cassandra and its plugin, once, in {}", install.root.display());
            install.write_sources()?;
            install.run_maven(jdk).await?;
            fs::write(&done, "").map_err(Error::io("write", &done))?;
        }
        Ok(install)
    }

    /// The plugin's jar, then Cassandra's. The JVM expands the star.
    pub(crate) fn class_path(&self) -> String {
        let target = self.root.join("target");
        format!("{0}/pilotfish-cassandra.jar:{0}/lib/*", target.display())
    }

    /// The agent with which Cassandra measures objects.
    pub(crate) fn agent(&self) -> PathBuf {
        self.root.join("target/lib/jamm-0.4.0.jar")
    }

    /// The options that every local node takes, the plugin's own tests included.
    pub(crate) fn jvm_options(&self) -> PathBuf {
        self.root.join("src/main/resources/pilotfish/cassandra/local/jvm.options")
    }

    fn write_sources(&self) -> Result<(), Error> {
        // An interrupted build may have left half a jar behind.
        _ = fs::remove_dir_all(self.root.join("target"));
        for (name, content) in SOURCES {
            let path = self.root.join(name);
            let parent = path.parent().unwrap_or(&self.root);
            fs::create_dir_all(parent).map_err(Error::io("create", parent))?;
            fs::write(&path, content).map_err(Error::io("write", &path))?;
        }
        Ok(())
    }

    async fn run_maven(&self, jdk: &Path) -> Result<(), Error> {
        let failed = || Error::io("run Maven in", &self.root);
        let errors = self.root.join("maven-errors.log");
        let own_options = std::env::var("MAVEN_OPTS").unwrap_or_default();
        let mut maven = Command::new("mvn")
            .args(["--batch-mode", "-Dstyle.color=never", "-Dmaven.test.skip=true", "package"])
            .current_dir(&self.root)
            .env("JAVA_HOME", jdk)
            // The optimising compiler costs so short a run more than it saves.
            .env("MAVEN_OPTS", format!("-XX:TieredStopAtLevel=1 {own_options}"))
            .stdin(Stdio::null())
            .stdout(Stdio::piped())
            // Maven writes stray colour codes there, even in batch mode.
            .stderr(File::create(&errors).map_err(Error::io("create", &errors))?)
            .kill_on_drop(true)
            .spawn()
            .map_err(|error| match error.kind() {
                ErrorKind::NotFound => Error::NoMaven,
                _ => failed()(error),
            })?;
        let mut progress = Progress::default();
        if let Some(stdout) = maven.stdout.take() {
            let mut lines = BufReader::new(stdout).split(b'\n');
            while let Some(line) = lines.next_segment().await.map_err(failed())? {
                progress.note(String::from_utf8_lossy(&line).into_owned());
            }
        }
        if maven.wait().await.map_err(failed())?.success() {
            return Ok(());
        }
        progress.last_lines.extend(fs::read_to_string(&errors));
        Err(Error::Build { output: Vec::from(progress.last_lines).join("\n") })
    }
}

/// Boils Maven's output down to a few lines of progress.
#[derive(Default)]
struct Progress {
    downloads: usize,
    last_lines: VecDeque<String>,
}

impl Progress {
    fn note(&mut self, line: String) {
        if line.contains("Downloaded from") {
            self.downloads += 1;
            if self.downloads.is_multiple_of(50) {
                eprintln!("  downloaded {} files", self.downloads);
            }
        } else if line.contains("Compiling") {
            eprintln!("  compiling the plugin");
        }
        if self.last_lines.len() == KEPT_LINES {
            self.last_lines.pop_front();
        }
        self.last_lines.push_back(line);
    }
}

fn cache_folder() -> Result<PathBuf, Error> {
    let in_home = if cfg!(target_os = "macos") { "Library/Caches" } else { ".cache" };
    let chosen = std::env::var_os("XDG_CACHE_HOME").map(PathBuf::from);
    chosen
        .filter(|folder| folder.is_absolute())
        .or_else(|| Some(std::env::home_dir()?.join(in_home)))
        .ok_or(Error::NoCacheFolder)
}
