//! Cooperative interruption, from inside a task.

use std::time::Duration;

use super::latch::Running;
use super::{Interrupted, context};
use crate::sync::wait::Wake;
use crate::sync::{Instant, WaitsFor, note, thread};

/// Whether the running task has been asked to stop: by
/// [`TaskHandle::interrupt`](crate::TaskHandle::interrupt), by its scope or batch, by
/// [`shutdown_now`](crate::Handle::shutdown_now), or by a drop of its pool during a panic. Outside a
/// task it is false.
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
#[must_use]
#[track_caller]
pub fn interrupted() -> bool {
    let _call = note::call("interrupted");
    is_interrupted()
}

fn is_interrupted() -> bool {
    context::interrupters(|by| {
        by.cell.is_some_and(|cell| cell.state().is_interrupted())
            || by.pool.is_some_and(|pool| pool.is_interrupting())
            || by.scope.is_some_and(|scope| scope.latch().is_cancelled())
            || by.deadline.has_passed()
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
#[track_caller]
pub fn sleep(duration: Duration) -> Result<(), Interrupted> {
    let _call = note::call("sleep");
    let end = Instant::after(duration);
    let (cell, pool, scope, deadline) = context::interrupters(|by| {
        (
            by.cell.cloned(),
            by.pool.cloned(),
            by.scope.map(Running::to_arc),
            by.deadline,
        )
    });
    let lists = [
        pool.as_ref().map(|pool| pool.sleeping_tasks()),
        scope.as_ref().map(|scope| &scope.sleeping),
    ];
    loop {
        // Each sets its flag and then wakes its list, so join the lists before the look at the flags.
        let cell = cell.as_ref().map(|cell| (cell, cell.watch()));
        let entries =
            lists.map(|list| list.map(|list| (list, list.lock().add(Wake::this_thread()))));
        let slept = match is_interrupted() {
            true => Some(Err(Interrupted)),
            false => end.has_passed().then_some(Ok(())),
        };
        if slept.is_none() {
            thread::park(end.min(deadline), WaitsFor::Time);
        }
        if let Some((cell, ticket)) = cell {
            cell.unwatch(ticket);
        }
        for (list, ticket) in entries.into_iter().flatten() {
            list.lock().remove(ticket);
        }
        if let Some(slept) = slept {
            break slept;
        }
    }
}
