//! The platform of the standard library.

use core::sync::atomic::{AtomicBool, Ordering::Relaxed};
use core::{cell::Cell, fmt, mem, time::Duration};
use std::io;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, PoisonError, RwLock};
#[cfg(not(test))]
use std::{sync::Mutex, thread, thread_local, time::Instant};

use ctlpool_core::Run;
#[cfg(test)]
use ctlpool_sim::{sync::Mutex, thread, thread_local, time::Instant};

use crate::outcome::Cause;
use crate::pacing;
use crate::platform::{Local, Platform, Task};
use crate::worker::Worker;

type Spawner = Arc<dyn Fn(Worker) -> io::Result<()> + Send + Sync>;

/// The standard library's threads, locks and clock. It catches a task's panic.
pub struct Std {
    /// `None` once the pool has terminated.
    spawner: RwLock<Option<Spawner>>,
    epoch: Instant,
}

impl Std {
    /// Detached threads with the default stack, named `ctlpool`.
    pub fn new() -> Self {
        Self::with_spawner(|worker| {
            let builder = thread::Builder::new().name("ctlpool".into());
            builder.spawn(|| worker.run()).map(drop)
        })
    }

    /// Threads that `spawner` starts, with a name and a stack of its choice. It either has a new
    /// thread call [`Worker::run`], or returns an error. A panic counts as an error. The pool drops
    /// `spawner` when it terminates.
    pub fn with_spawner(
        spawner: impl Fn(Worker) -> io::Result<()> + Send + Sync + 'static,
    ) -> Self {
        Self {
            spawner: RwLock::new(Some(Arc::new(spawner))),
            epoch: Instant::now(),
        }
    }
}

impl Default for Std {
    fn default() -> Self {
        Self::new()
    }
}

impl Platform for Std {
    type Mutex<T: Send> = Mutex<T>;
    type Thread = (thread::Thread, &'static AtomicBool);

    fn mutex<T: Send>(&self, value: T) -> Mutex<T> {
        Mutex::new(value)
    }

    #[inline]
    fn lock<T: Send, R>(&self, mutex: &Mutex<T>, body: impl FnOnce(&mut T) -> R) -> R {
        pacing::before_lock();
        body(&mut mutex.try_lock().ok().unwrap_or_else(|| {
            pacing::after_collision();
            mutex.lock().unwrap_or_else(PoisonError::into_inner)
        }))
    }

    fn current(&self) -> Self::Thread {
        (thread::current(), pacing::own_flag())
    }

    fn park(&self, timeout: Option<Duration>) {
        let park = || timeout.map_or_else(thread::park, thread::park_timeout);
        // Simulated threads would share the real thread's habits, and no schedule would repeat.
        if cfg!(test) {
            park()
        } else {
            pacing::spin_or(park)
        }
    }

    fn unpark(&self, (thread, flag): Self::Thread) {
        flag.store(true, Relaxed);
        thread.unpark();
    }

    fn now(&self) -> Duration {
        self.epoch.elapsed()
    }

    fn spawn(&self, worker: Worker) -> bool {
        self.try_spawn(worker).is_ok()
    }

    fn try_spawn(&self, worker: Worker) -> Result<(), Cause> {
        let spawner = self.spawner.read().ok().and_then(|it| it.clone());
        let spawned = spawner.and_then(|spawner| contain(move || spawner(worker)));
        spawned.ok_or(Cause::NoThread)?.map_err(Cause::Io)
    }

    #[inline]
    fn swap_local(&self, value: Local) -> Local {
        thread_local!(static LOCAL: Cell<Local> = const { Cell::new(Local::EMPTY) });
        LOCAL.with(|local| local.replace(value))
    }

    #[inline]
    fn run(&self, task: impl Task) -> Run {
        contain(|| task.run()).map_or(Run::Panicked, |()| Run::Completed)
    }

    fn on_terminated(&self) {
        let spawner = self.spawner.write().ok().and_then(|mut it| it.take());
        contain(|| drop(spawner));
    }
}

/// Catches a panic of `body`, and also one of the destructor of that panic's payload.
fn contain<R>(body: impl FnOnce() -> R) -> Option<R> {
    catch_unwind(AssertUnwindSafe(body))
        .map_err(|payload| catch_unwind(AssertUnwindSafe(|| drop(payload))).map_err(mem::forget))
        .ok()
}

impl fmt::Debug for Std {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Std").finish_non_exhaustive()
    }
}
