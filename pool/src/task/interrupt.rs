//! Cooperative interruption, from inside a task.

use std::sync::Weak;
use std::time::Duration;

use super::frames::{Level, innermost};
use super::{AnyCell, Interrupted, Owner, Signal};
use crate::sync::wait::Wake;
use crate::sync::{Instant, Parker, WaitsFor, note};

/// Whether the running task has been asked to stop: by
/// [`TaskHandle::interrupt`](crate::TaskHandle::interrupt), by its scope or batch, by
/// [`shutdown_now`](crate::Handle::shutdown_now), or by a drop of its pool during a panic. Outside a
/// task it is false.
///
/// Unlike Java's flag, it stays set for the rest of the task. It also reaches the scopes, batches, maps
/// and joins inside that task, and no other task.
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

/// What can interrupt one task. A hook has none of these.
#[derive(Clone, Copy)]
struct Interrupters<'a> {
    cell: Option<&'a AnyCell>,
    group: Option<&'a Signal>,
    pool: Option<&'a dyn Owner>,
}

impl<'a> Interrupters<'a> {
    fn at(level: Option<&'a Level<'a>>) -> Self {
        let (cell, group) = level.map(Level::task).unwrap_or_default();
        Self {
            cell: cell.map(|cell| &**cell),
            group: group.map(|group| &**group),
            pool: level.and_then(|level| level.worker_of),
        }
    }

    /// Gives `look` the interrupters of the task that this task's group is inside of.
    fn if_outer<R>(self, look: impl FnOnce(Interrupters<'_>) -> R) -> Option<R> {
        let outer = self.group?.outer();
        let pool = outer.pool.as_ref().and_then(Weak::upgrade);
        Some(look(Interrupters {
            cell: outer.cell.as_deref(),
            group: outer.group.as_deref(),
            pool: pool.as_deref(),
        }))
    }

    fn have_fired(self) -> bool {
        self.cell.is_some_and(|cell| cell.state().is_interrupted())
            || self.group.is_some_and(Signal::is_raised)
            || self.pool.is_some_and(|pool| pool.is_interrupting())
            || self.if_outer(|outer| outer.have_fired()) == Some(true)
    }

    /// Calls `park` with the earliest deadline, while every interrupter along the chain would wake `parker`.
    fn watch(self, parker: &Parker, end: Instant, park: &dyn Fn(Instant)) {
        let lists = [
            self.pool.map(|pool| pool.sleeping_tasks()),
            self.group.map(|group| &group.sleeping),
        ];
        let cell = self.cell.map(|cell| (cell, cell.watch(parker)));
        let entries =
            lists.map(|list| list.map(|list| (list, list.lock().add(Wake::from(parker)))));
        let end = self.group.map_or(end, |group| group.deadline.min(end));
        (self.if_outer(|outer| outer.watch(parker, end, park))).unwrap_or_else(|| park(end));
        if let Some((cell, ticket)) = cell {
            cell.unwatch(ticket);
        }
        for (list, ticket) in entries.into_iter().flatten() {
            list.lock().remove(ticket);
        }
    }

    fn sleep_until(self, end: Instant) -> Result<(), Interrupted> {
        while !self.have_fired() {
            if end.has_passed() {
                return Ok(());
            }
            let parker = Parker::new();
            // An interrupter sets its flag and then wakes its list, so the flags are read again in here.
            self.watch(&parker, end, &|until| {
                if !self.have_fired() {
                    parker.park(until, WaitsFor::Time);
                }
            });
        }
        Err(Interrupted)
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
