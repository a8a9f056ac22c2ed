//! Carries simulated threads on shuttle's coroutines. No other file names shuttle.
//!
//! To shuttle every thread is always runnable, and its scheduler runs whichever thread the execution
//! has named. Both number threads in the order of their creation.

use std::cell::Cell;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::time::Duration;

use shuttle::scheduler::{Schedule, Scheduler, Task, TaskId};
pub(crate) use shuttle::thread::{Scope, scope};
use shuttle::{Config, FailurePersistence, MaxSteps, Runner};

std::thread_local! {
    static NEXT: Cell<usize> = const { Cell::new(0) };
    /// A thread that has ended, whose coroutine has yet to return.
    static LEAVING: Cell<Option<usize>> = const { Cell::new(None) };
    static ABANDONED: Cell<bool> = const { Cell::new(false) };
}

/// Unwinds shuttle's own stack out of an abandoned execution.
struct Abandoned;

/// Holds the function that says whether there is another execution.
struct Obedient<F>(F);

impl<F: FnMut() -> bool> Scheduler for Obedient<F> {
    fn new_execution(&mut self) -> Option<Schedule> {
        NEXT.set(0);
        LEAVING.set(None);
        ABANDONED.set(false);
        self.0().then(Schedule::default)
    }

    fn next_task(&mut self, tasks: &[&Task], _: Option<TaskId>, _: bool) -> Option<TaskId> {
        if let Some(leaving) = LEAVING.get().map(TaskId::from) {
            if tasks.iter().any(|task| task.id() == leaving) {
                return Some(leaving);
            }
            LEAVING.set(None);
            // A coroutine has just returned, so this is shuttle's stack and not a thread's. A panic
            // here makes shuttle free the other stacks without running anything on them. Returning
            // `None` would drop unstarted threads' closures and resume a thread that is unwinding.
            if ABANDONED.get() {
                resume_unwind(Box::new(Abandoned));
            }
        }
        Some(NEXT.get().into())
    }

    fn next_u64(&mut self) -> u64 {
        0
    }
}

/// Runs `main` as often as `another` says, or until an execution is abandoned.
pub(super) fn run(stack_size: usize, another: impl FnMut() -> bool + 'static, main: fn()) {
    let mut config = Config::new();
    config.stack_size = stack_size;
    config.max_steps = MaxSteps::None;
    config.failure_persistence = FailurePersistence::None;
    let runner = Runner::new(Obedient(another), config);
    match catch_unwind(AssertUnwindSafe(|| runner.run(main))) {
        Err(payload) if !payload.is::<Abandoned>() => resume_unwind(payload),
        Ok(_) | Err(_) => {}
    }
}

/// Makes shuttle install its panic hook, which it does once in a process.
pub(super) fn install_shuttles_hook() {
    let mut first = true;
    run(256 << 10, move || std::mem::take(&mut first), || {});
}

pub(super) fn spawn(stack_size: usize, body: impl FnOnce() + Send + 'static) {
    let builder = shuttle::thread::Builder::new().stack_size(stack_size);
    builder.spawn(body).expect("shuttle never refuses a thread");
}

pub(super) fn spawn_in<'scope>(
    scope: &'scope Scope<'scope, '_>,
    body: impl FnOnce() + Send + 'scope,
) {
    scope.spawn(body);
}

/// The running thread. The execution knows it too, but this needs no lock.
pub(super) fn running() -> usize {
    NEXT.get()
}

pub(super) fn switch_to(next: usize) {
    NEXT.set(next);
    // Shuttle has no time: its sleep is a bare switch.
    shuttle::thread::sleep(Duration::ZERO);
}

/// Runs `next` once the coroutine of `me` has returned.
pub(super) fn leave_for(me: usize, next: usize) {
    LEAVING.set(Some(me));
    NEXT.set(next);
}

/// Ends the execution, and never resumes any of its threads.
pub(super) fn abandon() -> ! {
    let empty = shuttle::thread::spawn(|| {});
    LEAVING.set(Some(empty.thread().id().into()));
    ABANDONED.set(true);
    drop(empty);
    shuttle::thread::sleep(Duration::ZERO);
    unreachable!("an abandoned thread was resumed")
}
