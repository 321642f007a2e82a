//! Sorting indexes into groups that share actors: by table, and within a table by graph.

use std::sync::Arc;
use std::time::Duration;

use pilotfish_model::{Backoff, IndexDefinition};
use tokio::sync::watch;
use tokio::task::{AbortHandle, JoinError, JoinSet};
use tokio::time::Instant;

use crate::config::IndexSettings;
use crate::handle::IndexHandle;
use crate::problems::Problems;
use crate::status::IndexReport;

/// Each restart scans the table again, so one that keeps failing must do so seldom.
const LONGEST_RESTART_PAUSE: Duration = Duration::from_mins(5);

pub(crate) const RESTARTS: Backoff = Backoff::new(Duration::from_secs(1), LONGEST_RESTART_PAUSE);

/// An index that can be served, or an *adoption*: the field of a SAI index, held for a vector index.
///
/// An adoption is built, saved and held out like an index that adds a filter column to its host's
/// graph, so its host never waits for it. It is not listed. Once it serves, the graph's indexes
/// filter on its field.
#[derive(Clone)]
pub(crate) struct Member {
    pub(crate) definition: Arc<IndexDefinition>,
    pub(crate) handle: Arc<IndexHandle>,
    /// The index that an adoption is for.
    pub(crate) host: Option<Arc<IndexHandle>>,
}

impl Member {
    /// An adoption for this index, defined by [`SaiIndex::beside`](pilotfish_model::SaiIndex::beside).
    pub(crate) fn adoption(&self, definition: IndexDefinition) -> Self {
        let definition = Arc::new(definition);
        let handle = Arc::new(self.handle.companion(definition.clone()));
        Self { definition, handle, host: Some(self.handle.clone()) }
    }
}

impl PartialEq for Member {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.handle, &other.handle)
    }
}

/// The indexes of one group, and after them their adoptions.
#[derive(Clone, Default, PartialEq)]
pub(crate) struct Members(pub(crate) Vec<Member>);

impl Members {
    pub(crate) fn only(&self, wanted: impl Fn(&Member) -> bool) -> Self {
        Self(self.0.iter().filter(|member| wanted(member)).cloned().collect())
    }

    /// Just the indexes, without their adoptions.
    pub(crate) fn indexes(&self) -> Self {
        self.only(|member| member.host.is_none())
    }

    /// Whether a member is an index, or an adoption whose host is among these.
    pub(crate) fn can_host(&self, member: &Member) -> bool {
        member
            .host
            .as_ref()
            .is_none_or(|host| self.0.iter().any(|it| Arc::ptr_eq(&it.handle, host)))
    }

    /// An index's definition, with the fields of all the adoptions among these.
    pub(crate) fn widen(&self, index: &Arc<IndexDefinition>) -> Arc<IndexDefinition> {
        let adoptions = self.only(|member| member.host.is_some());
        if adoptions.0.is_empty() {
            return index.clone();
        }
        Arc::new(index.adopting(adoptions.definitions().flat_map(IndexDefinition::fields)))
    }

    pub(crate) fn definitions(&self) -> impl Iterator<Item = &IndexDefinition> {
        self.0.iter().map(|member| &*member.definition)
    }

    pub(crate) fn reports(&self) -> Vec<Arc<IndexReport>> {
        self.0.iter().map(|member| member.handle.report.clone()).collect()
    }

    /// Shows each problem on all of the indexes.
    pub(crate) fn problems(&self) -> Problems {
        Problems::of_all(self.0.iter().map(|member| &member.handle.report.problems))
    }

    /// The settings for reads that serve all of the indexes.
    pub(crate) fn settings(&self) -> IndexSettings {
        let each = self.0.iter().map(|member| member.handle.settings().clone());
        each.reduce(IndexSettings::shared_with).unwrap_or_default()
    }

    /// Notes that no actor keeps the indexes current. What they have built goes on serving.
    pub(crate) fn stop(&self) {
        self.0.iter().for_each(|member| member.handle.stop());
    }

    /// Shows a failure of the actors that `began` then, and waits until they may start again.
    pub(crate) async fn pause_after_failure(
        &self,
        cause: &str,
        began: Instant,
        backoff: &mut Backoff,
    ) {
        let has_served = self.0.iter().any(|member| member.handle.searcher().is_some());
        if has_served && began.elapsed() > LONGEST_RESTART_PAUSE {
            backoff.reset();
        }
        let pause = backoff.pause();
        let text = format!("indexing failed, and starts again after {pause:?}: {cause}");
        tracing::error!("{text}");
        self.reports().iter().for_each(|report| report.status.lock().restarts += 1);
        let _shown = self.problems().show(text);
        tokio::time::sleep(pause).await;
    }
}

/// Whether two indexes belong in one group.
pub(crate) type Together = fn(&IndexDefinition, &IndexDefinition) -> bool;

/// Sorts indexes into groups, keeping their order.
pub(crate) fn group(members: &Members, together: Together) -> Vec<Members> {
    let mut groups: Vec<Members> = Vec::new();
    for member in &members.0 {
        match groups.iter_mut().find(|it| together(&it.0[0].definition, &member.definition)) {
            Some(group) => group.0.push(member.clone()),
            None => groups.push(Members(vec![member.clone()])),
        }
    }
    groups
}

/// One task for each group, which is told when the group's members change. Dropping it ends them.
#[derive(Default)]
pub(crate) struct GroupTasks {
    running: Vec<(watch::Sender<Members>, AbortHandle)>,
    tasks: JoinSet<()>,
}

impl GroupTasks {
    /// Starts, updates and ends tasks, so that there is one for each of these groups.
    ///
    /// A task goes on only while it keeps one of its indexes. Without any, the table may have been
    /// without a log for a while, so nothing that the task knows can be believed.
    pub(crate) fn update<F: Future<Output = ()> + Send + 'static>(
        &mut self,
        groups: Vec<Members>,
        mut start: impl FnMut(watch::Receiver<Members>) -> F,
    ) {
        let mut earlier = std::mem::take(&mut self.running);
        for group in groups {
            let goes_on = |members: &Members| members.0.iter().any(|it| group.0.contains(it));
            match earlier.iter().position(|(members, _)| goes_on(&members.borrow())) {
                Some(position) => {
                    let (members, task) = earlier.remove(position);
                    members.send_if_modified(|known| std::mem::replace(known, group) != *known);
                    self.running.push((members, task));
                }
                None => {
                    let (members, changes) = watch::channel(group);
                    self.running.push((members, self.tasks.spawn(start(changes))));
                }
            }
        }
        earlier.iter().for_each(|(_, task)| task.abort());
    }

    /// Waits until a task panics.
    pub(crate) async fn panic(&mut self) -> JoinError {
        loop {
            match self.tasks.join_next().await {
                Some(Err(error)) if error.is_panic() => return error,
                Some(_) => {}
                None => std::future::pending().await,
            }
        }
    }

    /// Waits until every task has ended by itself.
    pub(crate) async fn finish(mut self) {
        while self.tasks.join_next().await.is_some() {}
    }
}
