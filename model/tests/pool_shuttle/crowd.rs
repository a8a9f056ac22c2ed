//! Four submitters, a meddler and up to three workers at a time, making random calls.
//!
//! Each test has one policy. An execution picks the queue, the growth order, the sizes and the
//! calls, so they replay with its schedule. No task waits for anything but its own child, so every
//! call must return without help from the clock.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{self, Arc};

use ctlpool_core::Growth;

use crate::checker::pick;
use crate::config::{Queue, Saturation};
use crate::error::{JoinError, Rejected};
use crate::handle::Handle;
use crate::harness::model::{Model, reach};
use crate::harness::props::*;
use crate::harness::world::{self, advance, rest};
use crate::pool::ThreadPool;
use crate::stats::{Outcome, Stats};
use crate::task::Task;

const SUBMITTERS: usize = 4;
const CALLS_EACH: usize = 3;

const OUTCOMES: &[&str] = &[
    "Bounded(1), QueueFirst",
    "Bounded(1), ThreadsFirst",
    "Bounded(3), QueueFirst",
    "Bounded(3), ThreadsFirst",
    "Unbounded, QueueFirst",
    "Unbounded, ThreadsFirst",
    "Handoff, QueueFirst",
    "Handoff, ThreadsFirst",
    "accepted",
    "saturated",
    "shut down",
    "spawn failed",
    "cancelled",
    "drained",
    "a worker retired",
    "three workers",
];

/// What the calls were told, to compare with what became of their tasks.
#[derive(Default)]
struct Ledger {
    /// Each job, and whether it must run, unless the policy discards it or it is drained.
    jobs: sync::Mutex<Vec<(Job, bool)>>,
    rejected: AtomicU64,
    drained: AtomicU64,
    after_task: AtomicU64,
    panicked: AtomicU64,
    threads_started: AtomicU64,
    threads_stopped: AtomicU64,
}

impl Ledger {
    fn enter(&self, job: &Job, must_run: bool) {
        self.jobs.lock().unwrap().push((job.clone(), must_run));
    }

    fn admit<T>(&self, result: Result<T, Rejected>) -> Option<T> {
        reach(verdict(&result));
        self.rejected.fetch_add(result.is_err().into(), Relaxed);
        result.ok()
    }
}

fn count(counter: &AtomicU64) {
    counter.fetch_add(1, Relaxed);
}

/// A handle's result agrees with its task's fate.
fn assert_resolved(job: &Job, result: Result<(), JoinError>) {
    let fate = result.map_or(Fate::Dropped, |()| Fate::Ran);
    assert_eq!(job.fate(), fate);
}

/// Makes one call, and says whether its task must run.
type Call = fn(&Handle, &Arc<Ledger>, &Job) -> bool;

const CALLS: &[Call] = &[
    |pool, ledger, job| ledger.admit(pool.execute(job.task())).is_some(),
    |pool, ledger, job| ledger.admit(pool.submit(job.task())).is_some(),
    |pool, ledger, job| (ledger.admit(pool.execute_timeout(job.task(), TIMEOUT))).is_some(),
    |pool, ledger, job| (ledger.admit(pool.try_execute(job.task()))).is_some(),
    join,
    cancel,
    await_result,
    abandon_future,
    panic_in_task,
    nest,
    scope,
];

fn join(pool: &Handle, ledger: &Arc<Ledger>, job: &Job) -> bool {
    let handle = ledger.admit(pool.submit(job.task()));
    (handle.map(|handle| assert_resolved(job, handle.join()))).is_some()
}

fn cancel(pool: &Handle, ledger: &Arc<Ledger>, job: &Job) -> bool {
    let handle = ledger.admit(pool.submit_timeout(job.task(), FOREVER));
    handle.is_some_and(|handle| {
        handle.interrupt();
        let cancelled = handle.cancel();
        assert_eq!(handle.join().is_err(), cancelled);
        if cancelled {
            reach("cancelled");
        }
        !cancelled
    })
}

fn await_result(pool: &Handle, ledger: &Arc<Ledger>, job: &Job) -> bool {
    let handle = ledger.admit(block_on(pool.submit_async(job.task())));
    (handle.map(|handle| assert_resolved(job, block_on(handle)))).is_some()
}

fn abandon_future(pool: &Handle, ledger: &Arc<Ledger>, job: &Job) -> bool {
    match poll_once(&mut Box::pin(pool.execute_async(job.task()))) {
        std::task::Poll::Ready(result) => ledger.admit(result).is_some(),
        std::task::Poll::Pending => false,
    }
}

fn panic_in_task(pool: &Handle, ledger: &Arc<Ledger>, job: &Job) -> bool {
    let task = job.task();
    let handle = ledger.admit(pool.submit(|| (task(), planned_panic())));
    let error = handle.map(|handle| handle.join().unwrap_err());
    (error.map(|error| assert_eq!(error.is_panic(), job.fate() == Fate::Ran))).is_some()
}

/// A task that submits another and joins it.
fn nest(pool: &Handle, ledger: &Arc<Ledger>, job: &Job) -> bool {
    let (own_pool, own_ledger) = (pool.clone(), Arc::clone(ledger));
    let parent = job.doing(move || perform(join, &own_pool, &own_ledger));
    ledger.admit(pool.execute(parent)).is_some()
}

fn scope(pool: &Handle, ledger: &Arc<Ledger>, job: &Job) -> bool {
    let accepted = pool.scope(|scope| scope.execute(job.task())).is_ok();
    ledger.rejected.fetch_add((!accepted).into(), Relaxed);
    assert!(matches!(job.fate(), Fate::Ran | Fate::Dropped));
    // `shutdown_now` cancels it and does not tell.
    accepted && (job.fate() == Fate::Ran || !pool.is_shutdown())
}

fn perform(call: Call, pool: &Handle, ledger: &Arc<Ledger>) {
    let job = Job::new();
    let must_run = call(pool, ledger, &job);
    ledger.enter(&job, must_run);
}

const MEDDLING: &[fn(&Handle)] = &[
    |_| advance(TIMEOUT),
    |_| advance(TIMEOUT),
    |_| world::refuse_spawns(pick(&[1, 2, usize::MAX])),
    |pool| {
        let (core, max) = pick(SIZES);
        pool.resize(core, max).unwrap();
    },
    |pool| pool.set_allow_core_timeout(pick(&[false, true])).unwrap(),
    |pool| _ = pool.prestart_core_threads(),
    |pool| assert!(pool.stats().threads <= 3),
    |pool| assert!(pool.wait_idle(FOREVER)),
];

const SIZES: &[(usize, usize)] = &[(0, 1), (1, 1), (0, 2), (1, 3), (2, 2), (2, 3)];

fn meddle(pool: &Handle, ledger: &Ledger) {
    for _ in 0..4 {
        // Spreads the meddling over the submitters' calls.
        for _ in 0..pick(&[0, 5, 15]) {
            pool.is_shutdown();
        }
        pick(MEDDLING)(pool);
    }
    match pick(&["nothing", "nothing", "shutdown", "shutdown_now"]) {
        "shutdown" => pool.shutdown(),
        "shutdown_now" => {
            for task in pool.shutdown_now() {
                reach("drained");
                count(&ledger.drained);
                drop(task);
            }
        }
        _ => {}
    }
}

fn build(policy: Saturation, ledger: &Arc<Ledger>) -> ThreadPool {
    use Queue::{Bounded, Handoff, Unbounded};
    let queue = pick(&[Bounded(1), Bounded(3), Unbounded, Handoff]);
    let growth = pick(&[Growth::QueueFirst, Growth::ThreadsFirst]);
    reach(&format!("{queue:?}, {growth:?}"));
    let (core, max) = pick(SIZES);
    let [started, stopped, ran] = [(); 3].map(|()| Arc::clone(ledger));
    let builder = sized(core, max, queue)
        .growth(growth)
        .on_saturation(policy)
        .on_thread_start(move || count(&started.threads_started))
        .on_thread_stop(move || count(&stopped.threads_stopped))
        .after_task(move |outcome| {
            count(&ran.after_task);
            if outcome == Outcome::Panicked {
                count(&ran.panicked);
            }
        });
    builder.build().unwrap()
}

fn crowd(policy: Saturation) {
    let ledger = Arc::new(Ledger::default());
    let pool = build(policy, &ledger);
    let mut actors = Vec::new();
    for _ in 0..SUBMITTERS {
        let ledger = Arc::clone(&ledger);
        actors.push(spawn_on(&pool, move |pool| {
            (0..CALLS_EACH).for_each(|_| perform(pick(CALLS), pool, &ledger));
        }));
    }
    let meddlers_ledger = Arc::clone(&ledger);
    actors.push(spawn_on(&pool, move |pool| meddle(pool, &meddlers_ledger)));
    actors.into_iter().for_each(Actor::join);
    rest();
    audit_tasks(&pool, &ledger);
    audit_workers(&pool, &ledger);
    drop(pool);
    assert_eq!(world::live_threads(), 0, "a thread outlived its pool");
    let [started, stopped] = [&ledger.threads_started, &ledger.threads_stopped];
    assert_eq!(started.load(Relaxed), stopped.load(Relaxed));
}

/// At rest, every task has met its fate and the figures are exact.
fn audit_tasks(pool: &Handle, ledger: &Ledger) {
    let stats = pool.stats();
    assert_eq!((stats.queued, stats.active), (0, 0), "{stats}");
    assert_eq!(stats.rejected, ledger.rejected.load(Relaxed));
    assert_eq!(stats.completed, ledger.after_task.load(Relaxed));
    assert_eq!(stats.panicked, ledger.panicked.load(Relaxed));
    let (mut ran, mut lost) = (0, 0);
    for (job, must_run) in ledger.jobs.lock().unwrap().iter() {
        match (job.fate(), must_run) {
            (Fate::Ran, true) => ran += 1,
            (Fate::Dropped, true) => lost += 1,
            (Fate::Dropped, false) => {}
            (fate, _) => panic!("a task is {fate:?}, and it had to run: {must_run}"),
        }
    }
    // Either may include a task that its owner went on to cancel, so this is no equality.
    let excused = stats.discarded + ledger.drained.load(Relaxed);
    assert!(lost <= excused, "an accepted task never ran");
    assert!(stats.completed <= ran, "a task was counted twice");
    if stats.discarded > 0 {
        reach("discarded");
    }
    if stats.completed < ran {
        reach("a caller ran it");
    }
}

/// At rest, a pool that was shut down has ended, and any other shrinks to its core.
fn audit_workers(pool: &Handle, ledger: &Ledger) {
    let before = pool.stats();
    assert!(before.threads <= before.max_threads, "{before}");
    assert_eq!(before.threads, world::live_threads());
    assert_eq!(pool.is_terminated(), pool.is_shutdown());
    if before.largest == 3 {
        reach("three workers");
    }
    if !pool.is_shutdown() && ledger.threads_stopped.load(Relaxed) > 0 {
        reach("a worker retired");
    }
    advance(TIMEOUT);
    rest();
    let kept = before.core_threads * usize::from(!pool.allows_core_timeout());
    assert_eq!(pool.stats().threads, before.threads.min(kept));
}

/// `own_outcomes` are those that only this policy has.
fn check(policy: fn() -> Saturation, own_outcomes: &[&'static str]) {
    let outcomes = [OUTCOMES, own_outcomes].concat().leak();
    let model = Model::reaching(outcomes).samples(1500).noisy();
    model.check(move || crowd(policy()));
}

#[test]
fn abort() {
    check(|| Saturation::Abort, &[]);
}

#[test]
fn caller_runs() {
    check(|| Saturation::CallerRuns, &["a caller ran it"]);
}

#[test]
fn discard() {
    check(|| Saturation::Discard, &["discarded"]);
}

#[test]
fn discard_oldest() {
    check(|| Saturation::DiscardOldest, &["discarded"]);
}

#[test]
fn block() {
    check(|| Saturation::Block, &[]);
}

#[test]
fn custom() {
    fn run_or_reject(task: Task, _: &Stats) -> Result<(), Task> {
        world::assert_unlocked("a handler runs");
        if pick(&[false, true]) {
            return Err(task);
        }
        task.run();
        Ok(())
    }

    check(|| Saturation::custom(run_or_reject), &["a caller ran it"]);
}
