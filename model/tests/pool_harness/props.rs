//! What models are made of: threads, tasks that record their fate, gates, and a future's runtime.

use std::panic;
use std::pin::pin;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::{self, Arc, atomic};
use std::task::{Context, Poll, Wake, Waker};
use std::time::Duration;

use ctlpool::{Builder, Handle, Queue, RejectReason, Rejected, ThreadPool};

use super::model::reach;
use super::seam::Atomic;
use super::world::{self, Status};
use crate::checker::Data;

/// The keep-alive time, and the timeout of every timed wait.
pub const TIMEOUT: Duration = Duration::from_secs(60);
pub const FOREVER: Duration = Duration::MAX;

pub fn sized(core: usize, max: usize, queue: Queue) -> Builder {
    let builder = ThreadPool::builder().keep_alive(TIMEOUT).queue(queue);
    builder.core_threads(core).max_threads(max)
}

/// A pool whose core workers are asleep.
pub fn idle(builder: Builder) -> ThreadPool {
    let pool = builder.build().unwrap();
    pool.prestart_core_threads();
    world::rest();
    pool
}

/// Keeps a worker busy until the gate opens.
pub fn occupy(pool: &Handle) -> Gate {
    let gate = Gate::new();
    pool.execute(gate.waiter()).unwrap();
    world::rest();
    gate
}

/// As [`occupy`], with `work` for the worker to do once the gate opens.
pub fn hold(pool: &Handle, work: impl FnOnce(&Handle) + Send + 'static) -> Gate {
    let (gate, own_pool) = (Gate::new(), pool.clone());
    let wait = gate.waiter();
    let task = move || {
        wait();
        work(&own_pool);
    };
    pool.execute(task).unwrap();
    world::rest();
    gate
}

/// Advances the clock, and waits for what that sets off.
pub fn pass(time: Duration) {
    world::advance(time);
    world::rest();
}

/// Promise 1, at rest. It reaches the [`verdict`].
pub fn assert_kept((job, verdict): (Job, &'static str)) {
    reach(verdict);
    let fate = if verdict == "accepted" {
        Fate::Ran
    } else {
        Fate::Dropped
    };
    assert_eq!(job.fate(), fate, "the verdict was: {verdict}");
}

/// The name of a submission's outcome.
pub fn verdict<T>(result: &Result<T, Rejected>) -> &'static str {
    scoped_verdict(result.as_ref().map_err(Rejected::reason))
}

/// As [`verdict`], for a submission to a scope.
pub fn scoped_verdict<T>(result: Result<T, RejectReason>) -> &'static str {
    match result {
        Ok(_) => "accepted",
        Err(RejectReason::Saturated) => "saturated",
        Err(RejectReason::ShutDown) => "shut down",
        Err(RejectReason::SpawnFailed) => "spawn failed",
        Err(other) => panic!("the task was rejected: {other}"),
    }
}

/// A task that reaches one of [`HERE_OR_ELSEWHERE`], by whether this thread runs it.
pub fn noting_thread(job: &Job) -> impl FnOnce() + Send + use<> {
    let here = world::this_thread();
    job.doing(move || reach(HERE_OR_ELSEWHERE[usize::from(world::this_thread() != here)]))
}

pub const HERE_OR_ELSEWHERE: &[&str] = &["on its own worker", "on another"];

/// Runs `wait`, and reaches "slept" or "did not sleep".
#[track_caller]
pub fn noting_sleep<R>(wait: impl FnOnce() -> R) -> R {
    let sleeps = world::sleeps();
    let result = wait();
    reach(SLEPT_OR_NOT[usize::from(world::sleeps() == sleeps)]);
    result
}

pub const SLEPT_OR_NOT: &[&str] = &["slept", "did not sleep"];

/// The panic of a task that is meant to panic. It skips the hook, so the model goes on.
pub fn planned_panic() {
    panic::resume_unwind(Box::new("planned"));
}

/// A thread of the model.
pub struct Actor<T> {
    id: usize,
    result: Arc<sync::Mutex<Option<T>>>,
}

#[track_caller]
pub fn spawn<T: Send + 'static>(body: impl FnOnce() -> T + Send + 'static) -> Actor<T> {
    let result = Arc::new(sync::Mutex::new(None));
    let slot = Arc::clone(&result);
    let id = world::spawn(Box::new(move || {
        let value = body();
        *slot.lock().unwrap() = Some(value);
    }));
    Actor { id, result }
}

/// As [`spawn`], with a handle of `pool`.
#[track_caller]
pub fn spawn_on<T: Send + 'static>(
    pool: &Handle,
    body: impl FnOnce(&Handle) -> T + Send + 'static,
) -> Actor<T> {
    let pool = pool.clone();
    spawn(move || body(&pool))
}

impl<T> Actor<T> {
    #[track_caller]
    pub fn join(self) -> T {
        world::join(self.id);
        self.result.lock().unwrap().take().unwrap()
    }

    /// Ends its park for no reason, as the late unpark of an earlier wait would.
    #[track_caller]
    pub fn unpark(&self) {
        world::unpark(self.id);
    }

    /// For use at rest.
    pub fn is_blocked(&self) -> bool {
        self.result.lock().unwrap().is_none()
    }
}

/// Blocks threads until it is opened. It leaves their parking alone.
#[derive(Clone)]
pub struct Gate(Arc<(Atomic, atomic::AtomicBool)>);

impl Gate {
    pub fn new() -> Self {
        Self(Arc::new((Atomic::new(0), false.into())))
    }

    #[track_caller]
    pub fn open(&self) {
        let (order, is_open) = &*self.0;
        order.fetch_add(0, Release);
        is_open.store(true, Relaxed);
        world::wake(&|status| status == self.status());
    }

    pub fn waiter(&self) -> impl Fn() + Send + Sync + use<> {
        let gate = self.clone();
        move || {
            let (order, is_open) = &*gate.0;
            world::release();
            order.fetch_add(0, Acquire);
            if !is_open.load(Relaxed) {
                world::block(gate.status());
                order.fetch_add(0, Acquire);
            }
        }
    }

    fn status(&self) -> Status {
        Status::AtGate(Arc::as_ptr(&self.0).addr())
    }
}

/// What has become of a [`Job`]'s closure.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Fate {
    Waiting,
    Started,
    Ran,
    Dropped,
}

/// Follows one task. Its fate is unsynchronised data, so the pool must order all accesses.
#[derive(Clone)]
pub struct Job(Arc<Data<Fate>>);

impl Job {
    pub fn new() -> Self {
        Self(Arc::new(Data::new(Fate::Waiting)))
    }

    pub fn task(&self) -> impl FnOnce() + Send + use<> {
        self.doing(|| ())
    }

    pub fn doing<T, F>(&self, work: F) -> impl FnOnce() -> T + Send + use<T, F>
    where
        F: FnOnce() -> T + Send,
    {
        let captured = Captured(self.clone());
        move || {
            captured.become_(Fate::Started);
            let result = work();
            captured.become_(Fate::Ran);
            result
        }
    }

    pub fn fate(&self) -> Fate {
        self.0.get()
    }
}

struct Captured(Job);

impl Captured {
    fn become_(&self, fate: Fate) {
        world::assert_unlocked("a task runs, or is dropped,");
        self.0.0.set(fate);
    }
}

impl Drop for Captured {
    fn drop(&mut self) {
        if self.0.fate() == Fate::Waiting {
            self.become_(Fate::Dropped);
        }
    }
}

/// Counts the calls of a hook, in unsynchronised data.
#[derive(Clone)]
pub struct Calls(Arc<Data<usize>>);

impl Calls {
    pub fn new() -> Self {
        Self(Arc::new(Data::new(0)))
    }

    pub fn hook(&self) -> impl Fn() + Send + Sync + use<> {
        let calls = self.clone();
        move || calls.0.set(calls.count() + 1)
    }

    pub fn count(&self) -> usize {
        self.0.get()
    }
}

/// A waker that must be woken and dropped outside the pool's locks.
pub fn waker(wake: impl Fn() + Send + Sync + 'static) -> Waker {
    struct Checked<F>(F);

    impl<F: Fn()> Wake for Checked<F> {
        fn wake(self: Arc<Self>) {
            world::assert_unlocked("a waker is woken");
            (self.0)();
        }
    }

    impl<F> Drop for Checked<F> {
        fn drop(&mut self) {
            world::assert_unlocked("a waker is dropped");
        }
    }

    Waker::from(Arc::new(Checked(wake)))
}

/// Polls once, with a waker that does nothing.
pub fn poll_once<F: Future + Unpin>(future: &mut F) -> Poll<F::Output> {
    pin!(future).poll(&mut Context::from_waker(&waker(|| ())))
}

/// Polls whenever this thread is unparked, each time with a new waker.
pub fn block_on<F: Future>(future: F) -> F::Output {
    let (mut future, me) = (pin!(future), world::this_thread());
    loop {
        let waker = waker(move || world::unpark(me));
        if let Poll::Ready(output) = future.as_mut().poll(&mut Context::from_waker(&waker)) {
            return output;
        }
        drop(waker);
        world::park(None, None);
    }
}
