//! Four submitters, a meddler and up to three workers at a time, making random calls.
//!
//! Each test has one policy. An execution picks the queue, the growth order, the sizes and the
//! calls, so they replay with its schedule. No task waits for anything but room and its own child, so every
//! call must return without help from the clock.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{self, Arc};
use std::time::Duration;

use ctlpool::Queue::{Bounded, Elastic, Handoff, Unbounded};
use ctlpool::{
    Growth, Handle, JoinError, Outcome, Priority, Queue, Rejected, Saturation, Stats, Task,
    TaskSet, ThreadPool,
};

use crate::checker::pick;
use crate::harness::model::{Model, reach};
use crate::harness::props::*;
use crate::harness::world::{self, advance, rest};

const SUBMITTERS: usize = 4;
const CALLS_EACH: usize = 3;

const OUTCOMES: &[&str] = &[
    "Bounded(1), QueueFirst",
    "Bounded(1), ThreadsFirst",
    "Bounded(3), QueueFirst",
    "Bounded(3), ThreadsFirst",
    "Elastic, QueueFirst",
    "Elastic, ThreadsFirst",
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
    periodic: AtomicU64,
    /// Calls that are not told if their task is rejected.
    forks: AtomicU64,
    /// At most so many other tasks ran.
    without_job: AtomicU64,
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
    |pool, ledger, job| from_a_task(join, pool, ledger, job),
    scope,
    |pool, ledger, job| at_any_priority(join, pool, ledger, job),
    |pool, ledger, job| at_any_priority(cancel, pool, ledger, job),
    |pool, ledger, job| from_a_task(scope, pool, ledger, job),
    |pool, ledger, job| from_a_task(submit_async, pool, ledger, job),
    scope_of_two,
    due_at_once,
    cancel_timer,
    periodic,
    map,
    task_set,
    fork,
    |pool, ledger, job| from_a_task(fork, pool, ledger, job),
    |pool, ledger, job| from_a_task(map, pool, ledger, job),
    |pool, ledger, job| from_a_task(task_set, pool, ledger, job),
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

fn submit_async(pool: &Handle, ledger: &Arc<Ledger>, job: &Job) -> bool {
    (ledger.admit(block_on(pool.submit_async(job.task())))).is_some()
}

fn at_any_priority(call: Call, pool: &Handle, ledger: &Arc<Ledger>, job: &Job) -> bool {
    call(&pool.with_priority(pick(&Priority::ALL)), ledger, job)
}

/// Submits a task that makes `call` on its own pool.
fn from_a_task(call: Call, pool: &Handle, ledger: &Arc<Ledger>, job: &Job) -> bool {
    let (own_pool, own_ledger) = (pool.clone(), Arc::clone(ledger));
    let parent = job.doing(move || perform(call, &own_pool, &own_ledger));
    ledger.admit(pool.execute(parent)).is_some()
}

fn due_at_once(pool: &Handle, ledger: &Arc<Ledger>, job: &Job) -> bool {
    let handle = ledger.admit(pool.schedule(Duration::ZERO, job.task()));
    (handle.map(|handle| assert_resolved(job, handle.join()))).is_some()
}

fn cancel_timer(pool: &Handle, ledger: &Arc<Ledger>, job: &Job) -> bool {
    let delay = pick(&[Duration::ZERO, TIMEOUT]);
    let handle = ledger.admit(pool.schedule(delay, job.task()));
    handle.is_some_and(|handle| !handle.cancel())
}

/// The job is what the closure holds, which must be dropped. A next run may be rejected unseen.
fn periodic(pool: &Handle, ledger: &Arc<Ledger>, job: &Job) -> bool {
    let captured = job.task();
    let periodic = pool.schedule_at_fixed_rate(Duration::ZERO, TIMEOUT, move || {
        let _captured = &captured;
    });
    if let Some(periodic) = ledger.admit(periodic) {
        count(&ledger.periodic);
        periodic.cancel();
    }
    false
}

fn map(pool: &Handle, ledger: &Arc<Ledger>, job: &Job) -> bool {
    let result = pool.map([job.task()], |task| task()).next().unwrap();
    let was_rejected = result
        .as_ref()
        .is_err_and(|error| error.reject_reason().is_some());
    ledger.rejected.fetch_add(was_rejected.into(), Relaxed);
    assert_resolved(job, result);
    !was_rejected
}

fn task_set(pool: &Handle, ledger: &Arc<Ledger>, job: &Job) -> bool {
    let mut set = TaskSet::from_iter(ledger.admit(pool.submit(job.task())));
    (set.join_next().map(|result| assert_resolved(job, result))).is_some()
}

/// The parts run whatever becomes of the pool. From outside they are one task, unless the caller runs them.
fn fork(pool: &Handle, ledger: &Arc<Ledger>, job: &Job) -> bool {
    let parts = [Job::new(), Job::new()];
    let [a, b] = parts.each_ref().map(Job::task);
    match pick(&[false, true]) {
        false => _ = pool.join(a, b),
        true => pool.for_each([a, b], |part| part()),
    }
    assert_eq!(parts.each_ref().map(Job::fate), [Fate::Ran; 2]);
    [&ledger.forks, &ledger.without_job]
        .into_iter()
        .for_each(count);
    drop(job.task());
    false
}

/// A scope's task submits the job. The scope may be cancelled.
fn scope_of_two(pool: &Handle, ledger: &Arc<Ledger>, job: &Job) -> bool {
    let (cancels, task, was_rejected) = (pick(&[false, true]), job.task(), AtomicU64::new(0));
    let note = |result: Result<(), _>| _ = was_rejected.fetch_add(result.is_err().into(), Relaxed);
    let ended = pool.try_scope(|scope| {
        note(scope.execute(move || match pick(&[false, true]) {
            false => note(scope.execute(task)),
            true => note(scope.submit(task).map(drop)),
        }));
        if cancels {
            scope.cancel();
        }
    });
    let was_rejected = was_rejected.into_inner();
    ledger.rejected.fetch_add(was_rejected, Relaxed);
    let has_run = job.fate() == Fate::Ran;
    assert!(
        has_run || job.fate() == Fate::Dropped,
        "the scope ended early"
    );
    let is_excused = cancels || was_rejected > 0 || ended.is_err();
    assert!(has_run || is_excused, "a scope lost a task");
    count(&ledger.without_job);
    has_run
}

fn scope(pool: &Handle, ledger: &Arc<Ledger>, job: &Job) -> bool {
    let ended = pool.try_scope(|scope| scope.execute(job.task()));
    let (was_rejected, has_run) = (matches!(ended, Ok(Err(_))), matches!(ended, Ok(Ok(()))));
    ledger.rejected.fetch_add(was_rejected.into(), Relaxed);
    assert_eq!(job.fate(), if has_run { Fate::Ran } else { Fate::Dropped });
    assert!(ended.is_ok() || pool.is_shutdown(), "a scope lost a task");
    has_run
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
    |pool| pool.set_queue(pick(QUEUES)).unwrap(),
];

const QUEUES: &[Queue] = &[Bounded(1), Bounded(3), Elastic, Unbounded, Handoff];
const SIZES: &[(usize, usize)] = &[(0, 1), (1, 1), (0, 2), (1, 3), (2, 2), (2, 3)];

/// Returns the pool, unless it has let go of it.
fn meddle(owner: ThreadPool, policy: Saturation, ledger: &Ledger) -> Option<ThreadPool> {
    let pool = &*owner;
    for _ in 0..4 {
        // Spreads the meddling over the submitters' calls.
        for _ in 0..pick(&[0, 5, 15]) {
            _ = pool.is_shutdown();
        }
        pick(MEDDLING)(pool);
    }
    if pick(&[false, true]) {
        pool.set_saturation(pick(&[Saturation::Abort, Saturation::Block].each_ref()).clone());
        pool.set_saturation(policy);
    }
    match pick(&[
        "nothing",
        "nothing",
        "shutdown",
        "shutdown_now",
        "detach",
        "drop",
    ]) {
        ending @ ("detach" | "drop") => {
            if ending == "detach" {
                owner.detach();
            }
            return None;
        }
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
    Some(owner)
}

fn build(policy: Saturation, ledger: &Arc<Ledger>) -> ThreadPool {
    let queue = pick(QUEUES);
    let growth = pick(&[Growth::QueueFirst, Growth::ThreadsFirst]);
    reach(&format!("{queue:?}, {growth:?}"));
    let (core, max) = pick(SIZES);
    let [started, stopped, ran] = [(); 3].map(|()| Arc::clone(ledger));
    let builder = sized(core, max, queue)
        .brake(1)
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
    world::allow_joiners();
    let ledger = Arc::new(Ledger::default());
    let owner = build(policy.clone(), &ledger);
    let pool = owner.handle();
    let mut actors = Vec::new();
    for _ in 0..SUBMITTERS {
        let ledger = Arc::clone(&ledger);
        actors.push(spawn_on(&pool, move |pool| {
            (0..CALLS_EACH).for_each(|_| perform(pick(CALLS), pool, &ledger));
        }));
    }
    let meddlers_ledger = Arc::clone(&ledger);
    let meddler = spawn(move || meddle(owner, policy, &meddlers_ledger));
    actors.into_iter().for_each(Actor::join);
    let owner = meddler.join();
    rest();
    audit_tasks(&pool, &ledger);
    audit_workers(&pool, &ledger);
    drop(owner);
    // A joiner may be on its way out.
    rest();
    assert_eq!(world::live_threads(), 0, "a thread outlived its pool");
    let [started, stopped] = [&ledger.threads_started, &ledger.threads_stopped];
    assert_eq!(started.load(Relaxed), stopped.load(Relaxed));
}

/// At rest, every task has met its fate and the stats are exact.
fn audit_tasks(pool: &Handle, ledger: &Ledger) {
    let stats = pool.stats();
    assert_eq!((stats.queued, stats.active), (0, 0), "{stats}");
    assert_eq!((stats.scheduled, stats.waiting_submitters), (0, 0));
    let (told, periodic) = (ledger.rejected.load(Relaxed), ledger.periodic.load(Relaxed));
    assert!((told..=told + periodic + ledger.forks.load(Relaxed)).contains(&stats.rejected));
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
    // The meddler's clock may give a periodic task a run at each of its four turns.
    let most = ran + ledger.without_job.load(Relaxed) + periodic * 5;
    assert!(stats.completed <= most, "a task was counted twice");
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
    assert_eq!(pool.is_terminated(), pool.is_shutdown());
    if before.largest == 3 {
        reach("three workers");
    }
    if !pool.is_shutdown() && ledger.threads_stopped.load(Relaxed) > 0 {
        reach("a worker retired");
    }
    // The timers' keeper may have an alarm to ring before its own keep-alive time begins.
    (0..2).for_each(|_| pass(TIMEOUT));
    let kept = before.core_threads * usize::from(!pool.allows_core_timeout());
    assert_eq!(pool.stats().threads, before.threads.min(kept));
    assert_eq!(world::live_threads(), before.threads.min(kept));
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
