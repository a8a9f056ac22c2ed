//! Runs executions.
//!
//! An [`Execution`] is plain data: each thread's state, the locks and the clock. Before an operation
//! that others can see, a thread tells it the [`Step`] and what it must [`Wait`] for, and the
//! execution names the thread to run next. `coroutines` makes the switch, on shuttle. A [`Batch`]
//! runs executions on an OS thread of its own, and watches that thread from the caller's.

mod batch;
mod clock;
mod coroutines;
mod execution;
pub(crate) mod locals;
mod locks;
pub(crate) mod panics;
mod pools;
mod scheduling;
mod threads;

use std::cell::{Cell, RefCell};
use std::num::NonZero;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::time::Duration;

pub(crate) use batch::{Batch, Limits, Outcome, Program, Stop};
pub(crate) use coroutines::{Scope as CoroutineScope, scope as coroutine_scope};
pub(crate) use execution::{End, Execution, Fault, Rules};
pub(crate) use locks::{Access, Claim};
pub(crate) use pools::Pool;
pub(crate) use threads::{Key, Kind, Line, MAIN, Step, Thread, Wait};

use crate::search::Strategy;
use batch::Session;

/// How many processors a simulation says it has.
pub(crate) const PARALLELISM: NonZero<usize> = NonZero::new(2).unwrap();

std::thread_local! {
    /// Apart from `SESSION`, so that it can be read while an OS thread's locals are destroyed.
    static ACTIVE: Cell<bool> = const { Cell::new(false) };
    static SESSION: RefCell<Option<Arc<Session>>> = const { RefCell::new(None) };
}

/// Whether the caller is a simulated thread.
#[inline]
pub(crate) fn active() -> bool {
    ACTIVE.get()
}

#[track_caller]
pub(crate) fn require(function: &str) {
    assert!(active(), "`{function}` works only inside a simulation");
}

fn with_session<R>(f: impl FnOnce(&Session) -> R) -> R {
    SESSION.with_borrow(|session| f(session.as_ref().expect("a simulation is running")))
}

/// Borrows the execution. `f` must not run the program's code or the pool's.
pub(crate) fn with<R>(f: impl FnOnce(&mut Execution) -> R) -> R {
    with_session(|session| f(&mut session.state().execution))
}

pub(crate) fn with_strategy<R>(f: impl FnOnce(&mut Execution, &mut dyn Strategy) -> R) -> R {
    with_session(|session| {
        let state = &mut *session.state();
        f(&mut state.execution, &mut *state.strategy)
    })
}

/// Lets other threads run before `step`. Outside a simulation it does nothing.
#[inline]
pub(crate) fn step(step: Step) {
    if active() {
        block(step, Wait::Nothing, None);
    }
}

/// Lets other threads run, and returns when `wait` is over or virtual time is at `deadline`.
pub(crate) fn block(step: Step, wait: Wait, deadline: Option<Duration>) {
    let (me, next) = with_strategy(|execution, strategy| {
        let me = execution.running;
        execution.update_unwinding();
        (me, execution.schedule(strategy, step, wait, deadline))
    });
    match next {
        Some(next) if next == me => {}
        Some(next) => coroutines::switch_to(next),
        None => abandon(),
    }
}

/// Says that a step which might only have looked has changed something.
#[inline]
pub(crate) fn progress() {
    if active() {
        with(Execution::progress);
    }
}

/// The virtual time at which a wait of `timeout` from now expires, if ever.
pub(crate) fn deadline(timeout: Duration) -> Option<Duration> {
    with(|execution| execution.clock.now().checked_add(timeout))
}

/// Whether the search injects `fault` here.
pub(crate) fn injects(fault: Fault) -> bool {
    with_strategy(|execution, strategy| execution.choose_fault(strategy, fault))
}

/// Leaves an execution that has ended while threads remain.
///
/// Their stacks are not unwound. A destructor might wait for a thread that will never run, or panic
/// and so abort the process, and a scope's stack must outlive the tasks that borrow from it.
pub(crate) fn abandon() -> ! {
    pools::take_census();
    coroutines::abandon()
}

/// Starts a simulated thread that may borrow, and returns its number.
pub(crate) fn spawn_in<'scope>(
    scope: &'scope CoroutineScope<'scope, '_>,
    thread: Thread,
    body: impl FnOnce() + Send + 'scope,
) -> usize {
    coroutines::spawn_in(scope, || live(body));
    with(|execution| execution.add(thread))
}

/// Starts a simulated thread, and returns its number.
pub(crate) fn spawn(
    thread: Thread,
    stack_size: usize,
    body: impl FnOnce() + Send + 'static,
) -> usize {
    let stack_size = stack_size.max(with_session(|session| session.batch.stack_size));
    coroutines::spawn(stack_size, || live(body));
    with(|execution| execution.add(thread))
}

/// A simulated thread's whole life.
fn live(body: impl FnOnce()) {
    let life = AssertUnwindSafe(|| {
        body();
        locals::destroy();
    });
    if let Err(payload) = catch_unwind(life) {
        with(|execution| {
            let panic = execution.catch(&*payload);
            execution.finish(End::Panic(panic));
        });
        abandon();
    }
    step(Step::unseen("exit", Kind::Release));
    let (me, next, last) = with_strategy(|execution, strategy| {
        let me = execution.running;
        (me, execution.exit(strategy), execution.live.is_empty())
    });
    match next {
        Some(next) => coroutines::leave_for(me, next),
        None if last => coroutines::leave_for(me, me),
        None => abandon(),
    }
}
