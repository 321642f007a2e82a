//! The supervisor: one pipeline for each index in the catalog, restarted when it fails.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use pilotfish_model::{IndexDefinition, IndexName};
use tokio::sync::watch;
use tokio_util::task::AbortOnDropHandle;
use tracing::Instrument;

use crate::discovery::{Catalog, Found};
use crate::memory::Share;
use crate::pipeline::{self, Context, Exit, Start};
use crate::{Directory, IndexHandle, NodeStatus};

const STARTUP_CHECK: Duration = Duration::from_millis(20);

/// An index that has been failing this long no longer holds back the others.
const STUCK: Duration = Duration::from_secs(5);

const FIRST_RESTART_PAUSE: Duration = Duration::from_secs(1);

/// Each restart scans the table again, so one that keeps failing must do so seldom.
const LONGEST_RESTART_PAUSE: Duration = Duration::from_mins(5);

const REESTIMATE_INTERVAL: Duration = Duration::from_mins(30);

struct Running {
    found: Found,
    supervisor: Option<AbortOnDropHandle<()>>,
}

/// Ends once the service is stopping and every pipeline has stopped.
pub(crate) async fn run(
    context: Arc<Context>,
    directory: &Directory,
    mut catalogs: watch::Receiver<Catalog>,
) {
    let mut running = BTreeMap::new();
    // The indexes that the node's own start waits for.
    let mut awaited: Option<Vec<IndexName>> = None;
    loop {
        let is_starting = awaited.as_ref().is_some_and(|names| !names.is_empty());
        tokio::select! {
            () = context.stopping.cancelled() => break,
            () = tokio::time::sleep(STARTUP_CHECK), if is_starting => {}
            Ok(()) = catalogs.changed() => {
                let catalog = catalogs.borrow_and_update().clone();
                follow(&catalog, &mut running, &context, directory);
                if awaited.is_none() {
                    awaited = Some(catalog.into_keys().collect());
                    directory.set_node_status(NodeStatus::Bootstrapping);
                }
            }
        }
        if let Some(names) = &mut awaited {
            names.retain(|name| holds_back_the_start(directory, name));
            if names.is_empty() && directory.node_status() == NodeStatus::Bootstrapping {
                directory.set_node_status(NodeStatus::Serving);
                tracing::info!("serving");
            }
        }
    }
    for supervisor in running.into_values().filter_map(|index| index.supervisor) {
        _ = supervisor.await;
    }
}

fn holds_back_the_start(directory: &Directory, name: &IndexName) -> bool {
    directory.index(name).is_ok_and(|index| {
        // A build that ends in failure shows its problem only until the next one begins.
        let is_failing = index.record().restarts > 0
            || index.problems.oldest().is_some_and(|(lasted, _)| lasted > STUCK);
        // While the database is down every index fails, and coordinators should stay away.
        let is_stuck = is_failing && directory.problem().is_none();
        index.definition().is_ok() && index.searcher().is_none() && !is_stuck
    })
}

fn follow(
    catalog: &Catalog,
    running: &mut BTreeMap<IndexName, Running>,
    context: &Arc<Context>,
    directory: &Directory,
) {
    for (name, _) in running.extract_if(.., |name, _| !catalog.contains_key(name)) {
        tracing::info!("index {name} was dropped");
        directory.remove(&name);
        context.folder.iter().for_each(|folder| folder.remove(&name));
    }
    for (name, found) in catalog {
        if running.get(name).is_some_and(|index| index.found == *found) {
            continue;
        }
        let supervisor = match &found.definition {
            Ok(definition) => {
                let settings = context.config.settings_of(name);
                let handle = Arc::new(IndexHandle::new(definition.clone(), settings));
                directory.insert(handle.clone());
                let supervising = supervise(context.clone(), handle, definition.clone());
                let span = tracing::info_span!("index", name = %name);
                Some(AbortOnDropHandle::new(tokio::spawn(supervising.instrument(span))))
            }
            Err(why) => {
                tracing::warn!("index {name} cannot be served: {why}");
                let handle = IndexHandle::refused(name.clone(), found.table.clone(), why.clone());
                directory.insert(Arc::new(handle));
                None
            }
        };
        running.insert(name.clone(), Running { found: found.clone(), supervisor });
    }
}

/// Whatever a pipeline last published goes on serving until the next one has built its own.
async fn supervise(context: Arc<Context>, handle: Arc<IndexHandle>, index: Arc<IndexDefinition>) {
    let mut pause = FIRST_RESTART_PAUSE;
    let mut start = Start { from_snapshot: true, memory: context.budget.share() };
    loop {
        let began = Instant::now();
        let attempt = pipeline::run(context.clone(), handle.clone(), index.clone(), start);
        let outcome = AbortOnDropHandle::new(tokio::spawn(attempt.in_current_span())).await;
        if began.elapsed() > LONGEST_RESTART_PAUSE && handle.searcher().is_some() {
            pause = FIRST_RESTART_PAUSE;
        }
        let waiting = prepare_restart(outcome.unwrap_or_else(Exit::from), &context, &handle, pause);
        let Some(memory) = context.stopping.run_until_cancelled(waiting).await else { return };
        start = Start { from_snapshot: false, memory };
        pause = (2 * pause).min(LONGEST_RESTART_PAUSE);
    }
}

/// Waits until another pipeline may start, showing why the last one ended.
async fn prepare_restart(
    exit: Exit,
    context: &Context,
    handle: &IndexHandle,
    pause: Duration,
) -> Share {
    match exit {
        Exit::Stopping => std::future::pending().await,
        Exit::Emptied => tracing::info!("most rows are gone; building the index anew"),
        Exit::Failed(cause) => {
            let text = format!("indexing failed, and starts again after {pause:?}: {cause}");
            tracing::error!("{text}");
            handle.record().restarts += 1;
            let _shown = handle.problems.show(text);
            tokio::time::sleep(pause).await;
        }
        Exit::DoesNotFit { bytes, why } => {
            tracing::warn!("the index cannot be built: {why}");
            let _shown = handle.problems.show(why);
            handle.forget_the_build();
            // The table may shrink too, and only another scan can tell.
            let began = Instant::now();
            while began.elapsed() < REESTIMATE_INTERVAL {
                tokio::time::sleep(FIRST_RESTART_PAUSE).await;
                if let Some(share) = context.budget.reserve(bytes) {
                    return share;
                }
            }
        }
    }
    context.budget.share()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::IndexSettings;
    use crate::sample::definition;

    #[test]
    fn a_build_that_has_failed_holds_back_the_start_only_while_the_database_is_down() {
        let directory = Directory::default();
        let index = Arc::new(IndexHandle::new(definition().into(), IndexSettings::default()));
        directory.insert(index.clone());
        assert!(holds_back_the_start(&directory, index.name()));

        index.record().restarts += 1;
        assert!(!holds_back_the_start(&directory, index.name()));
        let _shown = directory.problems().show("the database is down".to_owned());
        assert!(holds_back_the_start(&directory, index.name()));
    }
}
