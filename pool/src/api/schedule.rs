//! Tasks that run later, or again and again.

use std::sync::Arc;
use std::time::Duration;
use std::{fmt, panic};

use ctlpool_core::RunState;

use super::Handle;
use crate::runtime::{Pin, Rejected};
use crate::sync::{Instant, Monitor, Parker, note, unwind};
use crate::task::{
    Awaited, Class, Closure, Phase, RejectReason, Task, TaskHandle, Tracked, context, park_in,
};

/// Running a task later.
///
/// A task never starts early, and those that are due together start in order. One that is due is
/// submitted like any other, except that it does not count against the bound, and no policy refuses it. The first timer starts
/// one more thread, `NAME-timer`, which sleeps until the next is due and ends soon after the last.
impl Handle {
    /// Runs `task` once, no earlier than `delay` from now.
    ///
    /// It is accepted work: a shutdown or a drop waits for it, unless the pool was built to
    /// [cancel it](crate::Builder::cancel_delayed_on_shutdown), and
    /// [`shutdown_now`](Self::shutdown_now) hands it back. Cancelling it frees it at once. A delay of
    /// `Duration::MAX` never ends, and a shutdown or a drop cancels such a task.
    ///
    /// ```
    /// use std::time::Duration;
    ///
    /// let pool = ctlpool::ThreadPool::single();
    /// let timeout = pool.schedule(Duration::from_secs(30), || println!("too slow"))?;
    /// let reply = pool.schedule(Duration::from_millis(1), || 42)?;
    /// assert_eq!(reply.join()?, 42);
    /// assert!(timeout.cancel());
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    #[inline]
    #[track_caller]
    pub fn schedule<T: Send + 'static>(
        &self,
        delay: Duration,
        task: impl FnOnce() -> T + Send + 'static,
    ) -> Result<TaskHandle<T>, Rejected> {
        let _call = note::call("schedule");
        let due = Instant::after(delay);
        let handle = self.tracked(task, Class::Timer, due);
        self.schedule_at(due, handle.tracked()).map(|()| handle)
    }

    /// Runs `task` after `first_delay`, and then at every multiple of `period` from that time.
    ///
    /// It never overlaps itself: the times that pass during a long run or a suspend are skipped. Its
    /// panic goes to [`on_panic`](crate::Builder::on_panic), and it runs again. It ends when it is
    /// [cancelled](Periodic::cancel), or the pool is shut down or dropped.
    ///
    /// # Errors
    ///
    /// As for any task. A period of zero is rejected as [`ZeroPeriod`](RejectReason::ZeroPeriod).
    ///
    /// ```
    /// use std::time::Duration;
    ///
    /// let pool = ctlpool::ThreadPool::single();
    /// let (beat, beats) = std::sync::mpsc::channel();
    /// let period = Duration::from_millis(1);
    /// let heart = pool.schedule_at_fixed_rate(Duration::ZERO, period, move || beat.send(()).unwrap())?;
    /// assert_eq!(beats.iter().take(3).count(), 3);
    /// heart.cancel();
    /// # Ok::<(), ctlpool::Rejected>(())
    /// ```
    #[track_caller]
    pub fn schedule_at_fixed_rate(
        &self,
        first_delay: Duration,
        period: Duration,
        task: impl FnMut() + Send + 'static,
    ) -> Result<Periodic, Rejected> {
        let _call = note::call("schedule_at_fixed_rate");
        self.repeat(first_delay, Pace::Rate, period, task)
    }

    /// As [`schedule_at_fixed_rate`](Self::schedule_at_fixed_rate), with `gap` between the end of one
    /// run and the start of the next.
    #[track_caller]
    pub fn schedule_with_fixed_delay(
        &self,
        first_delay: Duration,
        gap: Duration,
        task: impl FnMut() + Send + 'static,
    ) -> Result<Periodic, Rejected> {
        let _call = note::call("schedule_with_fixed_delay");
        self.repeat(first_delay, Pace::Delay, gap, task)
    }

    #[inline]
    fn schedule_at(&self, due: Instant, task: &Tracked) -> Result<(), Rejected> {
        let scheduled = self.runtime.schedule(&task.cell, due, self.priority);
        scheduled.or_else(|refusal| self.runtime.reject(task.task(), refusal))
    }

    fn repeat<F: FnMut() + Send + 'static>(
        &self,
        first_delay: Duration,
        pace: Pace,
        period: Duration,
        task: F,
    ) -> Result<Periodic, Rejected> {
        if period.is_zero() {
            let task = Task::plain(Closure::new::<F>(task));
            return self.runtime.reject(task, (RejectReason::ZeroPeriod, None));
        }
        let periodic = Periodic(Arc::default());
        let first = Tick {
            pool: self.clone(),
            due: Instant::after(first_delay),
            pace,
            period,
            task,
            _keeper: self.runtime.pin_keeper(),
            series: Ends(Arc::clone(&periodic.0)),
        };
        first.schedule().map(|()| periodic)
    }
}

/// A task that runs again and again. Dropping this detaches it.
#[derive(Clone)]
pub struct Periodic(Arc<Monitor<Series>>);

#[derive(Default)]
struct Series {
    cancelled: bool,
    /// The run that is in progress, or else the next. It is set before the pool gets it.
    current: Option<Tracked>,
    has_ended: bool,
}

/// Dropping it ends the series.
struct Ends(Arc<Monitor<Series>>);

impl Drop for Ends {
    fn drop(&mut self) {
        self.0.change(|series| series.has_ended = true);
    }
}

impl Periodic {
    /// Keeps the task from starting again. Its closure is dropped at once, or when the run that has
    /// started ends. The task itself may call this.
    #[track_caller]
    pub fn cancel(&self) {
        let _call = note::call("Periodic::cancel");
        self.0.with(|series| series.cancelled = true);
        self.current().cancel();
    }

    /// [Interrupts](crate::interrupted) the run that is in progress, if one is. Later runs are not
    /// interrupted, so to stop the task call [`cancel`](Self::cancel) first.
    #[track_caller]
    pub fn interrupt(&self) {
        let _call = note::call("Periodic::interrupt");
        let cell = self.current().cell;
        if cell.state().phase() == Phase::Running {
            cell.interrupt();
        }
    }

    /// Waits until the series has ended, no run is in progress and the closure has been dropped. It returns
    /// false if `timeout` passes first, and at once from the closure itself.
    #[track_caller]
    pub fn wait_timeout(&self, timeout: Duration) -> bool {
        let _call = note::call("Periodic::wait_timeout");
        let (deadline, run) = (Instant::after(timeout), self.current());
        let own = context::innermost(|level| Some(level?.task().0?.id()));
        let has_ended = |series: &mut Series| series.has_ended;
        let pool = || run.first_holder.upgrade();
        let park = |parker: &Parker| park_in(pool(), parker, deadline, Awaited::Other, false);
        while own != Some(run.cell.id())
            && !deadline.has_passed()
            && self.0.park_once(has_ended, park).is_some()
        {}
        self.0.with(has_ended)
    }

    fn current(&self) -> Tracked {
        let current = self.0.with(|series| series.current.clone());
        current.expect("the first run has been scheduled")
    }
}

impl fmt::Debug for Periodic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Periodic").finish_non_exhaustive()
    }
}

#[derive(Clone, Copy)]
enum Pace {
    Rate,
    Delay,
}

/// One run. It owns the closure and schedules the next run, so no two can overlap.
struct Tick<F> {
    pool: Handle,
    due: Instant,
    pace: Pace,
    period: Duration,
    task: F,
    _keeper: Pin,
    /// The last field, so that the closure is dropped first.
    series: Ends,
}

impl<F: FnMut() + Send + 'static> Tick<F> {
    fn schedule(self) -> Result<(), Rejected> {
        let (pool, series, due) = (self.pool.clone(), Arc::clone(&self.series.0), self.due);
        let run = pool.runtime.observer.instrument(|| self.run(), due);
        // The handle takes no result, so a run's panic goes to the hook.
        let next = TaskHandle::new::<F>(run, Class::Periodic, pool.runtime.this.clone());
        // A later cancel finds this run in `current`.
        let is_cancelled = series.with(|series| {
            series.current = Some(next.tracked().clone());
            series.cancelled
        });
        if is_cancelled {
            next.tracked().cancel();
            return Ok(());
        }
        pool.schedule_at(due, next.tracked())
    }

    fn goes_on(&self) -> bool {
        let is_shut_down = self.pool.runtime.control.is_at_least(RunState::Shutdown);
        !is_shut_down && !self.series.0.with(|series| series.cancelled)
    }

    fn run(mut self) {
        let ran = self.goes_on().then(|| unwind::catch(&mut self.task));
        // The closure is dropped before a panic goes on, since a second panic during the first would abort.
        if self.goes_on() {
            self.due = self.next_due(Instant::now());
            // It fails only if the pool has been shut down since.
            unwind::discard(self.schedule());
        } else {
            unwind::discard(self);
        }
        if let Some(Err(payload)) = ran {
            panic::resume_unwind(payload);
        }
    }

    fn next_due(&self, now: Instant) -> Instant {
        match self.pace {
            Pace::Delay => now.plus(self.period),
            Pace::Rate => {
                let into_period = now.since(self.due).as_nanos() % self.period.as_nanos();
                now.plus(self.period - Duration::from_nanos(into_period as u64))
            }
        }
    }
}
