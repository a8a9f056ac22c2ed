//! Tasks that run later, or again and again.

use std::sync::{Arc, Weak};
use std::time::Duration;
use std::{fmt, panic};

use ctlpool_core::RunState;

use super::Handle;
use crate::runtime::{Pin, Rejected};
use crate::sync::wait::{self, WaitList, waking};
use crate::sync::{Instant, Mutex, Parker, WaitsFor, note, unwind};
use crate::task::{
    AnyCell, Awaited, Cell, Class, Owner, RejectReason, Snapshot, Task, TaskHandle, Unclaimed,
    context,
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
        self.schedule_once(Instant::after(delay), task)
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
    fn schedule_once<T: Send + 'static, F: FnOnce() -> T + Send + 'static>(
        &self,
        due: Instant,
        task: F,
    ) -> Result<TaskHandle<T>, Rejected> {
        self.schedule_at::<F, T>(due, task, Class::Timer)
    }

    /// The task has the name of `N`.
    #[inline]
    fn schedule_at<N: 'static, T: Send + 'static>(
        &self,
        due: Instant,
        task: impl FnOnce() -> T + Send + 'static,
        class: Class,
    ) -> Result<TaskHandle<T>, Rejected> {
        let cell = Cell::named::<N>(
            self.runtime.observer.instrument_due(task, due),
            Snapshot::new(class),
        );
        let scheduled =
            self.runtime
                .schedule(Unclaimed::new(Arc::clone(&cell) as _), due, self.priority);
        // Made in each arm, or it would go by way of the stack.
        let handle = || TaskHandle::new(cell, self.owner());
        match scheduled {
            Ok(()) => Ok(handle()),
            Err(rejected) => {
                drop(handle());
                Err(*rejected)
            }
        }
    }

    fn repeat<F: FnMut() + Send + 'static>(
        &self,
        first_delay: Duration,
        pace: Pace,
        period: Duration,
        task: F,
    ) -> Result<Periodic, Rejected> {
        if period.is_zero() {
            return Err((self.runtime).reject(
                RejectReason::ZeroPeriod,
                Task::plain::<F>(task),
                None,
            ));
        }
        let periodic = Periodic(Arc::default(), self.owner());
        let first = Tick {
            pool: self.clone(),
            number: 0,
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
pub struct Periodic(Arc<Mutex<Series>>, Weak<dyn Owner>);

#[derive(Default)]
struct Series {
    cancelled: bool,
    /// The number of the first run that has not ended, and its handle once it is scheduled.
    number: u64,
    handle: Option<TaskHandle<()>>,
    /// The cell of the run that is in progress.
    running: Option<Arc<AnyCell>>,
    has_ended: bool,
    waiters: WaitList,
}

/// Dropping it ends the series.
struct Ends(Arc<Mutex<Series>>);

impl Drop for Ends {
    fn drop(&mut self) {
        waking(|wakeups| {
            let mut series = self.0.lock();
            series.has_ended = true;
            wakeups.add_all(&mut series.waiters);
        });
    }
}

impl Periodic {
    /// Keeps the task from starting again. Its closure is dropped at once, or when the run that has
    /// started ends. The task itself may call this.
    #[track_caller]
    pub fn cancel(&self) {
        let _call = note::call("Periodic::cancel");
        let next = {
            let mut series = self.0.lock();
            series.cancelled = true;
            series.handle.take()
        };
        next.inspect(|next| _ = next.tracked(|task| task.cancel()));
    }

    /// [Interrupts](crate::interrupted) the run that is in progress, if one is. Later runs are not
    /// interrupted, so to stop the task call [`cancel`](Self::cancel) first.
    #[track_caller]
    pub fn interrupt(&self) {
        let _call = note::call("Periodic::interrupt");
        let running = self.0.lock().running.clone();
        running.inspect(|cell| cell.interrupt());
    }

    /// Waits until the series has ended, no run is in progress and the closure has been dropped. It returns
    /// false if `timeout` passes first, and at once from the closure itself.
    #[track_caller]
    pub fn wait_timeout(&self, timeout: Duration) -> bool {
        let _call = note::call("Periodic::wait_timeout");
        let (deadline, reason) = (Instant::after(timeout), WaitsFor::AnyTask);
        let own = own_cell().map(|cell| Arc::as_ptr(&cell).addr());
        let mut has_ended = false;
        let mut is_over = |series: &mut Series| {
            has_ended = series.has_ended;
            has_ended
                || deadline.has_passed()
                || own.is_some()
                    && own == series.running.as_ref().map(|cell| Arc::as_ptr(cell).addr())
        };
        let park = |parker: &Parker| match self.1.upgrade() {
            Some(pool) => _ = pool.park(parker, deadline, Awaited::Other, false),
            None => parker.park(deadline, reason),
        };
        while wait::park_once(&self.0, |series| &mut series.waiters, &mut is_over, park).is_some() {
        }
        has_ended
    }
}

/// The cell of the task that this thread is running.
fn own_cell() -> Option<Arc<AnyCell>> {
    context::innermost(|level| level?.task().0.cloned())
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
    number: u64,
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
        let (pool, series) = (self.pool.clone(), Arc::clone(&self.series.0));
        let (number, due) = (self.number, self.due);
        let handle = pool.schedule_at::<F, _>(due, || self.run(), Class::Periodic)?;
        let mut series = series.lock();
        if series.cancelled {
            drop(series);
            handle.tracked(|task| task.cancel());
        } else if series.number == number {
            series.handle = Some(handle);
        }
        Ok(())
    }

    fn run(mut self) {
        let is_over = |tick: &Self, series: &Series| {
            series.cancelled || tick.pool.runtime.control.is_at_least(RunState::Shutdown)
        };
        let mut series = self.series.0.lock();
        series.running = own_cell();
        let runs = !is_over(&self, &series);
        drop(series);
        let ran = if runs {
            unwind::catch(&mut self.task)
        } else {
            Ok(())
        };
        self.number += 1;
        let mut series = self.series.0.lock();
        (series.number, series.running) = (self.number, None);
        // Without a handle, this run's panic goes to the hook.
        let (own, goes_on) = (series.handle.take(), !is_over(&self, &series));
        drop(series);
        // The closure is dropped before a panic goes on, since a second panic during the first would abort.
        if goes_on {
            self.due = self.next_due(Instant::now());
            // It fails only if the pool has been shut down since.
            unwind::discard(self.schedule());
        } else {
            unwind::discard(self);
        }
        drop(own);
        ran.unwrap_or_else(|payload| panic::resume_unwind(payload));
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
