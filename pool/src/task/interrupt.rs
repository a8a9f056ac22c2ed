//! Cooperative interruption, from inside a task.

use std::time::Duration;

use super::Interrupted;
use super::frames::innermost;
use super::signal::Interrupters;
use super::state::INTERRUPTED;
use crate::sync::{Entry, Instant, Parker, WaitsFor, note};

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

impl Interrupters<'_> {
    /// Gives `look` the interrupters of the task that this task's group is inside of. A map may outlast that
    /// task, and is then inside none.
    fn if_outer<R>(self, look: impl FnOnce(Interrupters<'_>) -> R) -> Option<R> {
        self.group?.with_outer(|outer| {
            let has_ended = outer.cell.is_some_and(|cell| cell.state().is_finished());
            (!has_ended).then(|| look(outer))
        })
    }

    fn have_fired(self) -> bool {
        self.cell.is_some_and(|cell| cell.state().has(INTERRUPTED))
            || (self.group.iter().chain(&self.pool)).any(|signal| signal.is_raised())
            || self.if_outer(|outer| outer.have_fired()) == Some(true)
    }

    /// Calls `park` with the earliest deadline, while every interrupter along the chain would wake `parker`.
    fn watch(self, parker: &Parker, end: Instant, park: &dyn Fn(Instant)) {
        let _in_cell = self.cell.map(|cell| Entry::of(cell.watch(), parker));
        let _in_group = self.group.map(|group| Entry::of(&group.sleepers, parker));
        let _in_pool = self.pool.map(|pool| Entry::of(&pool.sleepers, parker));
        let end = self.group.map_or(end, |group| group.deadline.min(end));
        (self.if_outer(|outer| outer.watch(parker, end, park))).unwrap_or_else(|| park(end));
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
