//! The settings of the indexing service as a whole.

use std::path::PathBuf;
use std::time::Duration;

use pilotfish_actors::{Config, Shard};
use pilotfish_read::DbConfig;
use pilotfish_vector::Backend;

use super::IndexArgs;
use super::values::{self, MOST_THREADS, shown};
use crate::left_out::LeftOut;
use crate::settings::{Extras, SettingsError};

#[derive(clap::Args)]
#[command(next_help_heading = "Indexing")]
pub(crate) struct ServiceArgs {
    /// Keep snapshots here, for a quick restart [default: keep nothing on disk]
    #[arg(long, env = "PILOTFISH_DATA_DIR", value_name = "DIR")]
    data_dir: Option<PathBuf>,

    /// The time between snapshots
    #[arg(long, env = "PILOTFISH_SNAPSHOT_INTERVAL", value_name = "TIME")]
    #[arg(value_parser = values::interval)]
    #[arg(default_value = shown(Config::default().snapshot_interval))]
    snapshot_interval: Duration,

    /// Keep only graphs and codes in memory, and the vectors in files in the data folder
    #[arg(long, env = "PILOTFISH_VECTORS_ON_DISK", requires = "data_dir")]
    vectors_on_disk: bool,

    /// With vectors on disk, take a third less memory again, for slower searches
    #[arg(long, env = "PILOTFISH_LEAN", requires = "vectors_on_disk")]
    lean: bool,

    /// The index back end: native or usearch
    #[arg(long, env = "PILOTFISH_ENGINE", value_name = "NAME", default_value_t)]
    #[arg(value_parser = engine)]
    engine: Backend,

    /// The memory that indexes may take, like 8GiB [default: from the cgroup or the machine]
    #[arg(long, env = "PILOTFISH_MEMORY_LIMIT", value_name = "SIZE", value_parser = values::size)]
    memory_limit: Option<u64>,

    /// Threads that add vectors to indexes [default: one for each core]
    #[arg(long, env = "PILOTFISH_BUILD_THREADS", value_name = "N")]
    #[arg(value_parser = values::count(1, MOST_THREADS))]
    build_threads: Option<usize>,

    /// How often the schema is checked for new and dropped indexes
    #[arg(long, env = "PILOTFISH_DISCOVERY_INTERVAL", value_name = "TIME")]
    #[arg(value_parser = values::interval)]
    #[arg(default_value = shown(Config::default().discovery_interval))]
    discovery_interval: Duration,

    #[command(flatten)]
    each_index: IndexArgs,
}

fn engine(name: &str) -> anyhow::Result<Backend> {
    match name.parse()? {
        Backend::Usearch if !cfg!(feature = "usearch") => Err(LeftOut("usearch").into()),
        engine => Ok(engine),
    }
}

impl ServiceArgs {
    pub(crate) fn config(&self, db: DbConfig, extras: &Extras) -> Result<Config, SettingsError> {
        let defaults = Config::default();
        Ok(Config {
            db,
            shard: Shard::WHOLE,
            backend: self.engine,
            data_dir: self.data_dir.clone(),
            vectors_on_disk: self.vectors_on_disk,
            lean: self.lean,
            snapshot_interval: self.snapshot_interval,
            memory_limit: self.memory_limit,
            build_threads: self.build_threads.unwrap_or(defaults.build_threads),
            backlog_limit: defaults.backlog_limit,
            discovery_interval: self.discovery_interval,
            defaults: self.each_index.settings(),
            indexes: extras.indexes(&self.each_index)?,
        })
    }
}
