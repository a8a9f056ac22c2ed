//! Cooperative interruption, from inside a task.

use std::time::Duration;

use super::frames::{Frame, Level, innermost};
use super::{AnyCell, Interrupted, Latch, Owner};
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
    innermost(|level| Interrupters::at(level).have_fired())
}

/// What can interrupt the code that is running. A hook has none of them.
#[derive(Clone, Copy)]
struct Interrupters<'a> {
    cell: Option<&'a AnyCell>,
    scope: Option<&'a Latch>,
    pool: Option<&'a dyn Owner>,
    deadline: Instant,
}

impl<'a> Interrupters<'a> {
    fn at(level: Option<&'a Level<'a>>) -> Self {
        let (cell, scope, deadline) = match level.map(|level| level.frame) {
            Some(Frame::Task(cell, deadline)) => (cell, None, deadline),
            Some(Frame::Member(latch)) => (None, Some(latch), Instant::NEVER),
            Some(Frame::Worker(_) | Frame::Hook(_) | Frame::Spawner(..) | Frame::CallerRuns(_))
            | None => (None, None, Instant::NEVER),
        };
        let pool = level.and_then(|level| level.worker_of);
        Self {
            cell,
            scope,
            pool,
            deadline,
        }
    }

    fn have_fired(self) -> bool {
        self.cell.is_some_and(|cell| cell.state().is_interrupted())
            || self.scope.is_some_and(Latch::is_cancelled)
            || self.pool.is_some_and(|pool| pool.is_interrupting())
            || self.deadline.has_passed()
    }

    fn sleep_until(self, end: Instant) -> Result<(), Interrupted> {
        // Each sets its flag and then wakes its list, so join the lists before the look at the flags.
        let lists = [
            self.pool.map(|pool| pool.sleeping_tasks()),
            self.scope.map(|scope| &scope.sleeping),
        ];
        loop {
            let cell = self.cell.map(|cell| (cell, cell.watch()));
            let entries =
                lists.map(|list| list.map(|list| (list, list.lock().add(Wake::this_thread()))));
            let slept = match self.have_fired() {
                true => Some(Err(Interrupted)),
                false => end.has_passed().then_some(Ok(())),
            };
            if slept.is_none() {
                thread::park(end.min(self.deadline), WaitsFor::Time);
            }
            if let Some((cell, ticket)) = cell {
                cell.unwatch(ticket);
            }
            for (list, ticket) in entries.into_iter().flatten() {
                list.lock().remove(ticket);
            }
            if let Some(slept) = slept {
                return slept;
            }
        }
    }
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
    innermost(|level| Interrupters::at(level).sleep_until(end))
}
