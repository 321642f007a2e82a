//! Starting a table's indexes from their snapshots.

use std::fs::File;
use std::io;
use std::sync::Arc;

use futures::future::try_join_all;
use pilotfish_merge::{Interest, Rows, Subscriber};
use pilotfish_model::{Moment, Timestamp};
use pilotfish_store::{Backend, SavedStore, Store};

use super::merger::new_subscriber;
use crate::context::Context;
use crate::groups::{Member, Members};
use crate::index::memory_limit::bytes_per_row;
use crate::memory::Share;
use crate::snapshot::{self, Snapshot, Unusable, Wanted};
use crate::workers::Work;

/// What a table's actors start with.
pub(crate) struct Start {
    pub(crate) rows: Rows,
    /// Entries of the log stamped from here on may be missing from the rows, if there are any.
    pub(crate) log_from: Option<Timestamp>,
    pub(crate) restored: Vec<Restored>,
}

/// A graph from a snapshot, already subscribed to the rows.
pub(crate) struct Restored {
    /// The indexes that the snapshots were written for.
    pub(crate) members: Members,
    pub(crate) subscriber: Subscriber,
    pub(crate) store: Store,
    pub(crate) memory: Share,
    /// Whatever was learnt before this moment comes from a snapshot.
    pub(crate) loaded: Moment,
}

/// What was read for one graph. Before indexes shared their graph, each had a snapshot of its own.
struct Loaded {
    /// The indexes that the snapshots were written for. The others join as new ones do.
    members: Members,
    store: SavedStore,
    memory: Share,
    /// The first is the one that was saved with the store.
    rows: Vec<snapshot::SavedTable>,
}

/// Reads the snapshots of these graphs, side by side, and merges their rows.
pub(crate) async fn start(
    service: &Arc<Context>,
    members: &Members,
    graphs: Vec<Members>,
) -> Result<Start, String> {
    let schema = Arc::new(members.0[0].definition.table_schema());
    let settings = members.settings();
    let log_start = service.clock.wall() - settings.safe_lag();
    let loads = graphs.into_iter().filter(|_| service.folder.is_some()).map(|graph| {
        let (context, span) = (service.clone(), tracing::Span::current());
        service
            .workers
            .run(Work::Blocking, move || span.in_scope(|| load(&context, graph, log_start)))
    });
    let loaded = try_join_all(loads).await.map_err(|panic| panic.to_string())?;
    let (context, rows) = (
        service.clone(),
        Rows::new(schema, settings.horizon()).with_late_horizon(settings.horizon()),
    );
    let merging = move || merge(&context, rows, loaded.into_iter().flatten().collect());
    service.workers.run(Work::Blocking, merging).await.map_err(|panic| panic.to_string())?
}

fn load(service: &Context, graph: Members, log_start: Timestamp) -> Option<Loaded> {
    let (mut first, mut rows) = (None, Vec::<snapshot::SavedTable>::new());
    let is_in = |rows: &[snapshot::SavedTable], member: &Member| {
        rows.iter().any(|saved| saved.indexes.contains(&member.definition))
    };
    for member in &graph.indexes().0 {
        if is_in(&rows, member) {
            continue;
        }
        let path = service.folder.as_ref()?.path_of(&member.definition.name);
        match File::open(&path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => {}
            file => match read(service, &graph, member, log_start, file) {
                Ok((Snapshot { store, table }, memory)) => {
                    first.get_or_insert((store, memory));
                    rows.push(table);
                }
                Err(why) => {
                    let _index =
                        tracing::info_span!("index", name = %member.definition.name).entered();
                    let path = path.display();
                    tracing::warn!("building anew, and not from the snapshot {path}: {why}");
                }
            },
        }
    }
    let members = graph.only(|member| is_in(&rows, member));
    first.map(|(store, memory)| Loaded { members, store, memory, rows })
}

/// The snapshot under one index's name, and the memory that is set aside for it.
fn read(
    service: &Context,
    graph: &Members,
    owner: &Member,
    log_start: Timestamp,
    file: io::Result<File>,
) -> Result<(Snapshot, Share), Unusable> {
    let (file, backend) = (file?, service.config.backend);
    // A file is about as large as the index would be if it were all in memory.
    let per_row = |backend| bytes_per_row(&owner.definition, backend);
    let rows = file.metadata()?.len() / per_row(Backend::Native).max(per_row(backend));
    let memory = service.budget.reserve(rows * per_row(backend)).ok_or(Unusable::TooLarge)?;
    let wanted = Wanted {
        owner: &owner.definition,
        indexes: graph.definitions().collect(),
        shard: service.config.shard,
        backend,
        log_start,
    };
    Ok((snapshot::read(&wanted, service.clock.moment(), file)?, memory))
}

fn merge(service: &Context, mut rows: Rows, mut loaded: Vec<Loaded>) -> Result<Start, String> {
    let now = service.clock.now();
    let log_from = loaded.iter().flat_map(|it| &it.rows).map(|saved| saved.log_from).min();
    let subscribers: Vec<_> = loaded.iter().map(|_| new_subscriber()).collect();
    for (&subscriber, Loaded { members, store, .. }) in subscribers.iter().zip(&mut loaded) {
        let (index, values) =
            (&members.0[0].definition, store.keep_columns_of(members.definitions()));
        rows.subscribe(subscriber, &Interest::new(index, values), now);
    }
    for (&subscriber, loaded) in subscribers.iter().zip(&mut loaded) {
        for saved in loaded.rows.drain(..) {
            rows.import(subscriber, saved.rows, &saved.value_columns, now);
        }
    }
    let (mut restored, mut misfits) = (Vec::new(), Vec::new());
    for (&subscriber, Loaded { members, mut store, memory, .. }) in subscribers.iter().zip(loaded) {
        store.keys_mut().for_each(|key| rows.share_key(key));
        let claim = |row, key: &_| rows.claim(subscriber, row, key);
        let (store, keys) = store.restore(claim).map_err(|error| error.to_string())?;
        misfits.extend(keys.into_iter().map(|key| (subscriber, key)));
        restored.push(Restored { members, subscriber, store, memory, loaded: now.moment });
    }
    rows.end_restoring(&subscribers);
    misfits.iter().for_each(|(subscriber, key)| rows.repair(*subscriber, key, now));
    Ok(Start { rows, log_from, restored })
}
