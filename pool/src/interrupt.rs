//! Cooperative interruption, from inside a task.

use std::time::Duration;

use ctlpool_core::RunState;

use crate::context;
use crate::error::Interrupted;
use crate::wait::Deadline;

/// Whether the running task has been asked to stop, by
/// [`TaskHandle::interrupt`](crate::TaskHandle::interrupt) or by
/// [`shutdown_now`](crate::Handle::shutdown_now). Outside a task it is false.
///
/// Unlike Java's flag, it stays set for the rest of the task, and no other task sees it.
///
/// ```
/// let pool = ctlpool::ThreadPool::single();
/// let search = pool.submit(|| (0_u64..).find(|_| ctlpool::interrupted()))?;
/// search.interrupt();
/// assert!(search.join()?.is_some());
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub fn interrupted() -> bool {
    context::interrupters(|cell, pool| {
        cell.is_some_and(|cell| cell.is_interrupted())
            || pool.is_some_and(|pool| pool.control.is_at_least(RunState::Stop))
    })
}

/// Sleeps for `duration`, unless the running task is or becomes [`interrupted`].
///
/// ```
/// use std::time::Duration;
///
/// let pool = ctlpool::ThreadPool::single();
/// let nap = pool.submit(|| ctlpool::sleep(Duration::MAX))?;
/// nap.interrupt();
/// assert_eq!(nap.join()?, Err(ctlpool::Interrupted));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub fn sleep(duration: Duration) -> Result<(), Interrupted> {
    let deadline = Deadline::after(duration);
    let (cell, pool) = context::interrupters(|cell, pool| (cell.cloned(), pool.cloned()));
    // Each sets its flag and then wakes its list, once and for good. So one entry, made before the
    // first look at the flags, is enough.
    let cell = cell.map(|cell| (cell.watch(), cell));
    let pool = pool.map(|pool| (pool.lifecycle.watch_stop(), pool));
    let slept = loop {
        if interrupted() {
            break Err(Interrupted);
        }
        if deadline.has_passed() {
            break Ok(());
        }
        deadline.park();
    };
    if let Some((ticket, cell)) = cell {
        cell.unwatch(ticket);
    }
    if let Some((ticket, pool)) = pool {
        pool.lifecycle.unwatch_stop(ticket);
    }
    slept
}
