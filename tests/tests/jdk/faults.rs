//! The schedules of `FaultA.java` to `FaultD.java`, which here end well.
//!
//! A spawner can hold a real pool at the point that A and B need. No hook reaches the points that C
//! and D need, so those run exactly on the core's machines. D is also raced on a real pool.

use std::io;
use std::mem::ManuallyDrop;
use std::sync::{Arc, Barrier, Once, mpsc};
use std::thread;

use ctlpool::{Queue, RejectReason, Saturation, ThreadPool, Worker};
use ctlpool_core::{Admit, Effect, Execute, Executed, Patience, Policy, RunState, Shutdown, Sizes};

use crate::PATIENCE;
use crate::stepped::{Actor, Pool, Task};

/// A pool of one whose first spawn meets the test twice at `pause`.
fn slow_to_spawn(pause: &Arc<Barrier>, spawn: fn(Worker) -> io::Result<()>) -> ThreadPool {
    let (pause, first) = (Arc::clone(pause), Once::new());
    let pool = ThreadPool::builder().max_threads(1).spawner(move |worker| {
        first.call_once(|| {
            pause.wait();
            pause.wait();
        });
        spawn(worker)
    });
    pool.build().unwrap()
}

/// Dropping a stuck pool would hang the test, so a stuck pool is leaked.
fn assert_terminates(pool: ThreadPool) {
    let pool = ManuallyDrop::new(pool);
    assert!(pool.await_termination(PATIENCE), "{}", pool.stats());
    drop(ManuallyDrop::into_inner(pool));
}

#[test]
fn a_worker_counted_before_a_shutdown_still_starts() {
    let in_spawner = Arc::new(Barrier::new(2));
    let pool = slow_to_spawn(&in_spawner, |worker| {
        thread::Builder::new().spawn(|| worker.run()).map(drop)
    });
    let handle = pool.handle();

    let x = thread::spawn(move || handle.submit(|| "x"));
    in_spawner.wait();
    let y = pool.submit(|| "y").unwrap();
    let queued = pool.stats().queued;
    pool.shutdown();
    in_spawner.wait();
    let x = x.join().unwrap();

    assert_terminates(pool);
    assert_eq!(queued, 1);
    assert_eq!(x.unwrap().join().unwrap(), "x");
    assert_eq!(y.join().unwrap(), "y");
}

#[test]
fn b_the_call_whose_spawn_failed_runs_the_task_that_counted_on_it() {
    let in_spawner = Arc::new(Barrier::new(2));
    let pool = slow_to_spawn(&in_spawner, |_| Err(io::Error::other("no thread")));
    let handle = pool.handle();

    let x = thread::spawn(move || handle.execute(|| {}));
    let x_thread = x.thread().id();
    in_spawner.wait();
    let y = pool.submit(|| thread::current().id()).unwrap();
    in_spawner.wait();
    let x = x.join().unwrap();
    pool.shutdown();

    assert_terminates(pool);
    assert_eq!(x.unwrap_err().reason(), RejectReason::SpawnFailed);
    assert_eq!(y.join().unwrap(), x_thread);
}

fn accept(task: Task, pool: &mut Pool) {
    let mut submitter = Actor::new(Execute::new(Policy::Refuse), Some(task));
    assert_eq!(submitter.finish(pool), Executed::Accepted);
}

#[test]
fn c_a_worker_that_timed_out_stays_for_a_task_that_counted_on_it() {
    let sizes = Sizes::new(2, 2).unwrap().with_core_timeout(true);
    let pool = &mut Pool::new(sizes, usize::MAX);

    // W1 is busy, and never takes a step.
    accept("waits for the last", pool);
    accept("quick", pool);
    let mut w2 = pool.started.pop_back().unwrap();
    w2.run_up_to(Effect::Take(Patience::KeepAlive), pool);
    w2.run_up_to(Effect::Load, pool);
    accept("last", pool);
    assert_eq!(pool.queue.occupancy().waiting(), 1);
    w2.finish(pool);

    assert_eq!(pool.ran, ["quick", "last"]);
}

#[test]
fn d_discard_oldest_takes_nothing_after_a_shutdown() {
    let pool = &mut Pool::new(Sizes::new(1, 1).unwrap(), 1);

    accept("running", pool);
    accept("queued", pool);
    let mut worker = pool.started.pop_back().unwrap();
    let mut x = Actor::new(Execute::new(Policy::DiscardOldest), Some("late"));
    x.run_up_to(Effect::Push(Admit::Displacing), pool);
    Actor::new(Shutdown::GRACEFUL, None).finish(pool);
    worker.run_up_to(Effect::Take(Patience::Forever), pool);
    assert_eq!(x.finish(pool), Executed::ShutDown);
    worker.finish(pool);

    assert_eq!(x.submitted, Some("late"));
    assert_eq!(pool.ran, ["running", "queued"]);
    assert_eq!(pool.ctl.run_state(), RunState::Terminated);
}

#[test]
fn d_raced_on_a_real_pool() {
    for _ in 0..500 {
        let pool = ThreadPool::builder()
            .max_threads(1)
            .queue(Queue::Bounded(1))
            .on_saturation(Saturation::DiscardOldest)
            .build()
            .unwrap();
        let (release, gate) = mpsc::channel::<()>();
        pool.execute(move || gate.iter().for_each(drop)).unwrap();
        pool.execute(|| {}).unwrap();

        // X displaces tasks until the shutdown stops it.
        let (handle, (displaced, displacing)) = (pool.handle(), mpsc::sync_channel(1));
        let x = thread::spawn(move || {
            while handle.execute(|| {}).is_ok() {
                let _ = displaced.try_send(());
            }
        });
        displacing.recv().unwrap();
        pool.shutdown();
        drop(release);
        x.join().unwrap();

        let handle = pool.handle();
        assert_terminates(pool);
        // The first task, and whichever was queued at the shutdown.
        assert_eq!(handle.stats().completed, 2);
    }
}
