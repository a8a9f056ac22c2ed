//! Runs executions on coroutines.
//!
//! Before an operation that others can see, a thread tells the engine's execution the [`Step`] and
//! what it must [`Wait`] for. The execution names the thread to run next, and `coroutines` makes the
//! switch. A [`Run`] adds what only this front end knows, such as panics and pools. `session` runs a
//! search on an OS thread of its own, and watches that thread from the caller's.

mod coroutines;
pub(crate) mod locals;
pub(crate) mod names;
pub(crate) mod panics;
mod pools;
mod run;
mod session;
mod stacks;

use std::cell::{Cell, RefCell};
use std::num::NonZero;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::time::Duration;

pub(crate) use coroutines::Scope;
use ctlpool_engine::Site;
pub(crate) use ctlpool_engine::{
    Access, Claim, End, Fault, Kind, Object, Step, Touch, Until, Wait,
};
pub(crate) use names::{Line, Noun, step_here};
pub(crate) use pools::Pool;
pub(crate) use run::{Awaited, Run, is_running};
use session::Session;
pub(crate) use session::search;

/// How many processors a simulation says it has.
pub(crate) const PARALLELISM: NonZero<usize> = NonZero::new(2).unwrap();

std::thread_local! {
    /// Apart from `SESSION`, so that it can be read while an OS thread's locals are destroyed.
    static RUN_ID: Cell<Option<NonZero<u64>>> = const { Cell::new(None) };
    static SESSION: RefCell<Option<Arc<Session>>> = const { RefCell::new(None) };
}

/// The identity of the execution that the caller runs in.
#[inline]
pub(crate) fn run_id() -> Option<u64> {
    RUN_ID.get().map(NonZero::get)
}

/// Whether the caller is a simulated thread.
#[inline]
pub(crate) fn active() -> bool {
    run_id().is_some()
}

#[track_caller]
pub(crate) fn require(function: &str) {
    assert!(active(), "`{function}` works only inside a simulation");
}

fn with_session<R>(f: impl FnOnce(&Session) -> R) -> R {
    SESSION.with_borrow(|session| f(session.as_ref().expect("a simulation is running")))
}

/// Borrows the execution. `f` must not run the program's code or the pool's.
pub(crate) fn with<R>(f: impl FnOnce(&mut Run) -> R) -> R {
    with_session(|session| {
        f(session
            .state()
            .run
            .as_mut()
            .expect("an execution is running"))
    })
}

/// Whether a panic now would be the simulator's own, and not the program's.
fn is_in_the_simulator() -> bool {
    !coroutines::is_inside() || SESSION.with(|session| session.try_borrow_mut().is_err())
}

/// As [`with`]. Outside a simulation it does nothing.
#[inline]
pub(crate) fn tell(f: impl FnOnce(&mut Run)) {
    if active() {
        with(f);
    }
}

/// Lets other threads run before `step`. Outside a simulation it does nothing.
#[inline]
pub(crate) fn step(step: Step) {
    if active() {
        block(step, Wait::NONE, Awaited::Plain);
    }
}

/// Lets other threads run, and returns when `wait` is over.
pub(crate) fn block(step: Step, wait: Wait, awaited: Awaited) {
    // A nap before a wait for a signal would miss the signal, so that nap comes after the wait.
    if let Until::Now | Until::Lock(_) = wait.until {
        nap_if_due();
    }
    switch(step, wait, awaited);
    if let Until::Signal(_) = wait.until {
        nap_if_due();
    }
}

fn switch(step: Step, wait: Wait, awaited: Awaited) {
    let next = with(|run| {
        run.update_unwinding();
        run.me().awaited = awaited;
        // A preemption at one of these shows something new only to a probe, or through memory that is
        // not simulated. Always trying it would dilute the search.
        let remote = matches!(step.kind, Kind::Release | Kind::Return);
        run.schedule(Step { remote, ..step }, wait)
    });
    match next {
        Some(next) if next == coroutines::running() => {}
        Some(next) => coroutines::switch_to(next),
        None => abandon(),
    }
}

/// Takes the nap that [`control::preempt`](crate::control::preempt) has planned, if its time has come.
fn nap_if_due() {
    if let Some(duration) = run::may_nap().then(|| with(Run::take_due_nap)).flatten() {
        let wait = Wait::until(Until::Deadline).deadline(deadline(duration));
        switch(Step::new("nap", Kind::Sync), wait, Awaited::Plain);
    }
}

/// The virtual time at which a wait of `timeout` from now expires, if ever.
pub(crate) fn deadline(timeout: Duration) -> Option<Duration> {
    (timeout < Duration::MAX).then(|| with(|run| run.now().checked_add(timeout)))?
}

/// Whether the search injects `fault` here.
pub(crate) fn injects(fault: Fault) -> bool {
    with(|run| run.injects(fault))
}

/// Leaves an execution that has ended while threads remain.
///
/// Their stacks are not unwound. A destructor might wait for a thread that will never run, or panic
/// and so abort the process, and a scope's stack must outlive the tasks that borrow from it.
pub(crate) fn abandon() -> ! {
    pools::take_census();
    coroutines::abandon()
}

/// What a new thread is given.
pub(crate) struct Birth {
    pub name: Option<Arc<str>>,
    pub at: Option<Site>,
    pub stack_size: usize,
}

/// Starts a simulated thread, and returns its number.
pub(crate) fn spawn(birth: Birth, body: impl FnOnce() + Send + 'static) -> usize {
    coroutines::spawn(birth.stack_size, Box::new(|| live(body)));
    with(|run| run.add_thread(birth.name, birth.at, None))
}

/// A simulated thread's whole life. Returns the thread to run next.
fn live(body: impl FnOnce()) -> Option<usize> {
    let life = AssertUnwindSafe(|| {
        body();
        step(Step::new("exit", Kind::Release));
        // As in std, a scope and `is_finished` do not wait for thread-locals' destructors.
        with(Run::finish_body);
        locals::destroy();
    });
    if let Err(payload) = catch_unwind(life) {
        with(|run| {
            let panic = run.catch(&*payload);
            run.fail_with(panic);
        });
        abandon();
    }
    let next = with(|run| run.exit());
    if next.is_none() {
        pools::take_census();
    }
    next
}
