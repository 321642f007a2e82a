//! The memory that all indexes may take, and each one's share of it.

use std::fs;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering::Relaxed};

/// The rest of the machine's memory is left for buffers, connections and the allocator's waste.
const DEFAULT_PERCENT: u64 = 80;

/// The share of the limit that a first build leaves to the other indexes.
const HEADROOM_PERCENT: u64 = 5;

pub(crate) struct Budget {
    pub(crate) limit: u64,
    taken: AtomicU64,
    /// What the edits that wait for all graphs take. They have a bound of their own.
    pub(crate) backlog: AtomicUsize,
}

impl Budget {
    pub(crate) fn new(limit: Option<u64>) -> Arc<Self> {
        let default =
            || available(Path::new("/")).map_or(u64::MAX, |all| all / 100 * DEFAULT_PERCENT);
        let (taken, backlog) = Default::default();
        Arc::new(Self { limit: limit.unwrap_or_else(default), taken, backlog })
    }

    pub(crate) fn room(&self) -> u64 {
        self.limit.saturating_sub(self.taken.load(Relaxed))
    }

    pub(crate) fn taken(&self) -> u64 {
        self.taken.load(Relaxed)
    }

    /// What a compaction's copy may take. It may pass the limit by a little, or an index at the
    /// limit could never shrink.
    pub(crate) fn room_to_compact(&self) -> u64 {
        let allowed = self.limit.saturating_add(self.limit / 100 * HEADROOM_PERCENT);
        allowed.saturating_sub(self.taken())
    }

    /// A share with nothing set aside.
    pub(crate) fn share(self: &Arc<Self>) -> Share {
        Share { budget: self.clone(), reserved: 0, used: 0 }
    }

    /// What a first build leaves for the other indexes, which take `others` bytes, to grow into.
    fn headroom(&self, others: u64) -> u64 {
        others.min(self.limit / 100 * HEADROOM_PERCENT)
    }

    /// The room that is left once every index has its headroom.
    pub(crate) fn room_beyond_headroom(&self) -> u64 {
        self.room().saturating_sub(self.headroom(self.taken.load(Relaxed)))
    }

    /// Like [`Self::reserve`], but it leaves the other indexes their headroom.
    pub(crate) fn reserve_for_first_build(self: &Arc<Self>, bytes: u64) -> Option<Share> {
        (bytes <= self.room_beyond_headroom()).then(|| self.reserve(bytes))?
    }

    /// A share with `bytes` set aside, if there is room. Two builds that each fit only alone
    /// would otherwise keep crowding each other out.
    pub(crate) fn reserve(self: &Arc<Self>, bytes: u64) -> Option<Share> {
        let add = |taken: u64| taken.checked_add(bytes).filter(|&sum| sum <= self.limit);
        self.taken.fetch_update(Relaxed, Relaxed, add).ok()?;
        Some(Share { budget: self.clone(), reserved: bytes, used: 0 })
    }
}

/// What one index takes. It is given back when this is dropped.
pub(crate) struct Share {
    budget: Arc<Budget>,
    reserved: u64,
    used: u64,
}

impl Share {
    pub(crate) fn used(&self) -> u64 {
        self.used
    }

    pub(crate) fn set_used(&mut self, bytes: u64) {
        let before = self.taken();
        self.used = bytes;
        self.budget.taken.fetch_add(self.taken().wrapping_sub(before), Relaxed);
    }

    /// Gives back what was set aside, now that the index is whole.
    pub(crate) fn end_reservation(&mut self) {
        self.budget.taken.fetch_sub(self.taken() - self.used, Relaxed);
        self.reserved = 0;
    }

    /// How much more the index may use.
    pub(crate) fn room(&self) -> u64 {
        self.budget.room().saturating_add(self.taken() - self.used)
    }

    /// How much more a first build may use. It leaves some for the other indexes to grow into,
    /// so that one that turns out not to fit has put none of them behind.
    pub(crate) fn room_for_first_build(&self) -> u64 {
        let others = self.budget.taken.load(Relaxed).saturating_sub(self.taken());
        self.room() - self.budget.headroom(others).min(self.budget.room())
    }

    fn taken(&self) -> u64 {
        self.used.max(self.reserved)
    }
}

impl Drop for Share {
    fn drop(&mut self) {
        self.budget.taken.fetch_sub(self.taken(), Relaxed);
    }
}

/// The least of Linux's total and the limits of this process's control groups.
fn available(root: &Path) -> Option<u64> {
    let read = |path: &Path| fs::read_to_string(root.join(path)).unwrap_or_default();
    let memory = read(Path::new("proc/meminfo"));
    let total = memory.lines().find_map(|line| line.strip_prefix("MemTotal:")?.strip_suffix("kB"));
    let mut least = total?.trim().parse::<u64>().ok()? * 1024;
    for line in read(Path::new("proc/self/cgroup")).lines() {
        // Past `memory.high` a process is not killed, but slowed until it is of no use.
        let (mount, files, group) = match line.splitn(3, ':').collect::<Vec<_>>()[..] {
            [_, "", group] => ("sys/fs/cgroup", &["memory.max", "memory.high"][..], group),
            [_, "memory", group] => ("sys/fs/cgroup/memory", &["memory.limit_in_bytes"][..], group),
            _ => continue,
        };
        for group in Path::new(group.trim_start_matches('/')).ancestors() {
            let limits = files.iter().map(|file| read(&Path::new(mount).join(group).join(file)));
            least = limits.filter_map(|limit| limit.trim().parse().ok()).fold(least, u64::min);
        }
    }
    Some(least)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_reservation_is_room_for_its_owner_alone() {
        let budget = Budget::new(Some(100));
        let (mut owner, other) = (budget.reserve(60).unwrap(), budget.share());
        assert!(budget.reserve(60).is_none());
        owner.set_used(10);
        assert_eq!((owner.room(), other.room()), (90, 40));
        owner.set_used(120);
        assert_eq!((owner.room(), other.room()), (0, 0));
        drop(owner);
        assert_eq!(other.room(), 100);
    }

    #[test]
    fn a_first_build_leaves_headroom_only_if_there_are_other_indexes() {
        let budget = Budget::new(Some(1000));
        let (build, mut other) = (budget.share(), budget.share());
        assert_eq!(build.room_for_first_build(), 1000);
        other.set_used(300);
        assert_eq!((build.room_for_first_build(), other.room()), (650, 700));
        assert!(budget.reserve_for_first_build(651).is_none());
        assert!(budget.reserve_for_first_build(650).is_some());
    }

    #[test]
    fn the_tightest_control_group_sets_the_default() {
        let root = tempfile::tempdir().unwrap();
        let write = |path: &str, text: &str| {
            let path = root.path().join(path);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, text).unwrap();
        };
        assert_eq!(available(root.path()), None);
        write("proc/meminfo", "MemTotal:       8 kB\nMemFree: 1 kB\n");
        assert_eq!(available(root.path()), Some(8192));
        write("proc/self/cgroup", "0::/system.slice/pilotfish.service\n");
        write("sys/fs/cgroup/system.slice/pilotfish.service/memory.max", "max\n");
        write("sys/fs/cgroup/system.slice/memory.max", "5000\n");
        assert_eq!(available(root.path()), Some(5000));
        write("sys/fs/cgroup/system.slice/pilotfish.service/memory.high", "4000\n");
        assert_eq!(available(root.path()), Some(4000));
        write("proc/self/cgroup", "4:memory:/docker/1f\n");
        write("sys/fs/cgroup/memory/memory.limit_in_bytes", "3000\n");
        assert_eq!(available(root.path()), Some(3000));
    }
}
