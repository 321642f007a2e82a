//! Keeps the actors' threads behind those that search.

/// Gives a function that lowers the priority of the thread that calls it. Threads inherit theirs,
/// so the level is fixed here, and not counted from each one's own.
#[cfg(target_os = "linux")]
pub(crate) fn behind_searches() -> impl Fn() + Send + Sync {
    use rustix::process::{getpriority_process, setpriority_process};

    /// Enough to put searches first, but not to starve indexing on a busy machine.
    const NICENESS: i32 = 5;

    let level = getpriority_process(None).unwrap_or(0) + NICENESS;
    move || _ = setpriority_process(None, level)
}

/// Elsewhere niceness is the whole process's.
#[cfg(not(target_os = "linux"))]
pub(crate) fn behind_searches() -> impl Fn() + Send + Sync {
    || ()
}

#[cfg(all(test, target_os = "linux"))]
mod tests {
    use std::thread;

    use rustix::process::getpriority_process;

    use super::*;

    #[test]
    fn a_thread_steps_back_once_and_alone() {
        let (before, step_back) = (getpriority_process(None).unwrap(), behind_searches());
        let twice = thread::spawn(move || {
            step_back();
            step_back();
            getpriority_process(None).unwrap()
        });
        assert_eq!(twice.join().unwrap(), (before + 5).min(19));
        assert_eq!(getpriority_process(None).unwrap(), before);
    }
}
