//! Classic bugs of programs that use a thread pool.
//!
//! Each function has the bug, or with `repaired` its twin. With the default settings the bug must be
//! found and replay, and the twin must pass.

use std::time::Duration;

use ctlpool::{Growth, Queue, Saturation, ThreadPool};
use ctlpool_sim::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use ctlpool_sim::sync::{Arc, Barrier, Condvar, Mutex, RwLock, mpsc};
use ctlpool_sim::{FailureKind, Sim, thread};

macro_rules! gallery {
    ($($program:ident: $kind:ident,)*) => {$(
        mod $program {
            #[test]
            fn is_found() {
                super::is_found(super::$program, super::FailureKind::$kind);
            }

            #[test]
            fn is_repaired() {
                ctlpool_sim::check(|| super::$program(true));
            }
        }
    )*};
}

gallery! {
    tasks_wait_for_queued_tasks: Deadlock,
    two_pools_call_each_other: Deadlock,
    barrier_wider_than_the_pool: Deadlock,
    locks_in_opposite_orders: Deadlock,
    join_while_holding_a_lock: Deadlock,
    caller_runs_under_a_lock: Deadlock,
    second_read_behind_a_writer: Deadlock,
    lost_wake_up: Deadlock,
    sender_never_dropped: Deadlock,
    join_before_draining: Deadlock,
    spin_on_a_queued_task: Livelock,
    submit_races_shutdown: Panic,
    lost_update: Panic,
    check_then_act: Panic,
    wait_without_a_loop: Panic,
    tasks_assumed_to_run_in_order: Panic,
    cancel_assumed_to_succeed: Panic,
    retry_after_a_timeout: Panic,
    queue_assumed_to_have_room: Panic,
}

fn is_found(program: fn(bool), kind: FailureKind) {
    let failure = Sim::new().run(move || program(false)).unwrap_err();
    println!("{failure}");
    assert_eq!(failure.kind(), kind);
    let again = Sim::new()
        .replay(failure.schedule())
        .run(move || program(false));
    assert_eq!(again.unwrap_err().kind(), kind);
}

fn pool(threads: usize) -> ThreadPool {
    ThreadPool::fixed(threads).unwrap()
}

/// Runs both at once on a pool of two.
fn together(first: impl FnOnce() + Send, second: impl FnOnce() + Send) {
    pool(2).scope(|scope| {
        scope.execute(first).unwrap();
        scope.execute(second).unwrap();
    });
}

/// A pool grows beyond its core only when its queue is full.
fn tasks_wait_for_queued_tasks(repaired: bool) {
    let growth = if repaired {
        Growth::ThreadsFirst
    } else {
        Growth::QueueFirst
    };
    let builder = ThreadPool::builder().core_threads(2).max_threads(4);
    let pool = builder.growth(growth).build().unwrap();
    for _ in 0..2 {
        let handle = pool.handle();
        let parent = move || {
            let (reply, answer) = mpsc::channel();
            handle.execute(move || reply.send(()).unwrap()).unwrap();
            answer.recv().unwrap();
        };
        pool.execute(parent).unwrap();
    }
}

/// Each pool's only worker waits for the other's. The repair leaves the waiting to the caller.
fn two_pools_call_each_other(repaired: bool) {
    let (orders, stock) = (pool(1), pool(1));
    let calls = [(&orders, stock.handle()), (&stock, orders.handle())].map(|(from, to)| {
        let call = move || {
            let inner = to.submit(|| ()).unwrap();
            if repaired {
                return Some(inner);
            }
            inner.join().unwrap();
            None
        };
        from.submit(call).unwrap()
    });
    for inner in calls.into_iter().filter_map(|call| call.join().unwrap()) {
        inner.join().unwrap();
    }
}

fn barrier_wider_than_the_pool(repaired: bool) {
    let (pool, barrier) = (pool(if repaired { 3 } else { 2 }), Barrier::new(3));
    pool.scope(|scope| (0..3).try_for_each(|_| scope.execute(|| _ = barrier.wait())))
        .unwrap();
}

fn locks_in_opposite_orders(repaired: bool) {
    let accounts = [Mutex::new(100), Mutex::new(100)];
    let transfer = |from: usize, to: usize| {
        let order = if repaired {
            [from.min(to), from.max(to)]
        } else {
            [from, to]
        };
        let _both = order.map(|account| accounts[account].lock().unwrap());
    };
    together(|| transfer(0, 1), || transfer(1, 0));
}

fn join_while_holding_a_lock(repaired: bool) {
    let (pool, log) = (pool(1), Mutex::new(Vec::new()));
    pool.scope(|scope| {
        let task = scope.submit(|| log.lock().unwrap().push("task")).unwrap();
        let guard = log.lock().unwrap();
        if repaired {
            drop(guard);
        }
        task.join().unwrap();
    });
}

/// When the pool is full, the submitter runs the task, and already holds the task's lock.
fn caller_runs_under_a_lock(repaired: bool) {
    let builder = ThreadPool::builder()
        .core_threads(1)
        .max_threads(1)
        .queue(Queue::Bounded(1));
    let pool = builder
        .on_saturation(Saturation::CallerRuns)
        .build()
        .unwrap();
    let pending = Arc::new(Mutex::new(0));
    for _ in 0..3 {
        let mut guard = pending.lock().unwrap();
        *guard += 1;
        if repaired {
            drop(guard);
        }
        let pending = Arc::clone(&pending);
        pool.execute(move || *pending.lock().unwrap() -= 1).unwrap();
    }
}

fn second_read_behind_a_writer(repaired: bool) {
    let limit = RwLock::new(1);
    let reader = || {
        let outer = limit.read().unwrap();
        let again = if repaired {
            *outer
        } else {
            *limit.read().unwrap()
        };
        assert_eq!(*outer, again);
    };
    together(reader, || *limit.write().unwrap() = 2);
}

/// The flag is set without the lock, between the waiter's check and its wait.
fn lost_wake_up(repaired: bool) {
    let (ready, lock, changed) = (AtomicBool::new(false), Mutex::new(()), Condvar::new());
    let waiter = || drop(changed.wait_while(lock.lock().unwrap(), |()| !ready.load(SeqCst)));
    together(waiter, || {
        let _guard = repaired.then(|| lock.lock().unwrap());
        ready.store(true, SeqCst);
        changed.notify_all();
    });
}

fn sender_never_dropped(repaired: bool) {
    let (pool, (sender, results)) = (pool(2), mpsc::channel());
    for number in 1..=2 {
        let sender = sender.clone();
        pool.execute(move || sender.send(number).unwrap()).unwrap();
    }
    if repaired {
        drop(sender);
    }
    assert_eq!(results.iter().sum::<u32>(), 3);
}

/// The producer cannot end until its bounded channel is read.
fn join_before_draining(repaired: bool) {
    let (pool, (sender, lines)) = (pool(1), mpsc::sync_channel(1));
    let producer = pool
        .submit(move || (0..2).try_for_each(|n| sender.send(n)))
        .unwrap();
    if !repaired {
        producer.join().unwrap().unwrap();
    }
    assert_eq!(lines.iter().count(), 2);
}

fn spin_on_a_queued_task(repaired: bool) {
    let (pool, loaded) = (pool(1), AtomicBool::new(false));
    let load = || loaded.store(true, SeqCst);
    let serve = || {
        while !loaded.load(SeqCst) {
            thread::yield_now();
        }
    };
    pool.scope(|scope| match repaired {
        true => scope.execute(load).and(scope.execute(serve)),
        false => scope.execute(serve).and(scope.execute(load)),
    })
    .unwrap();
}

/// The pool can be shut down between the question and the call.
fn submit_races_shutdown(repaired: bool) {
    let pool = pool(1);
    thread::scope(|scope| {
        scope.spawn(|| pool.shutdown());
        if repaired {
            let _may_be_refused = pool.execute(|| ());
        } else if !pool.is_shutdown() {
            pool.execute(|| ()).unwrap();
        }
    });
}

fn lost_update(repaired: bool) {
    let hits = AtomicUsize::new(0);
    let hit = || match repaired {
        true => _ = hits.fetch_add(1, SeqCst),
        false => hits.store(hits.load(SeqCst) + 1, SeqCst),
    };
    together(hit, hit);
    assert_eq!(hits.into_inner(), 2);
}

/// The lock is let go between the look at the stock and the sale.
fn check_then_act(repaired: bool) {
    let stock = Mutex::new(1);
    let sell = || {
        let mut left = stock.lock().unwrap();
        if *left > 0 {
            if !repaired {
                drop(left);
                left = stock.lock().unwrap();
            }
            *left -= 1;
        }
    };
    together(sell, sell);
    assert_eq!(stock.into_inner().unwrap(), 0, "oversold");
}

/// Another consumer takes the item between the notification and the wake-up.
fn wait_without_a_loop(repaired: bool) {
    let (items, filled) = (Mutex::new(Vec::new()), Condvar::new());
    let consume = || {
        let mut items = items.lock().unwrap();
        if repaired {
            items = filled.wait_while(items, |items| items.is_empty()).unwrap();
        } else if items.is_empty() {
            items = filled.wait(items).unwrap();
        }
        items.pop().expect("an item is there");
    };
    pool(2).scope(|scope| {
        scope.execute(consume).and(scope.execute(consume)).unwrap();
        for item in 0..2 {
            items.lock().unwrap().push(item);
            filled.notify_one();
        }
    });
}

/// The assertion is in a task that nobody joins.
fn tasks_assumed_to_run_in_order(repaired: bool) {
    let pool = pool(if repaired { 1 } else { 2 });
    let opened = Arc::new(AtomicBool::new(false));
    let opens = Arc::clone(&opened);
    pool.execute(move || opens.store(true, SeqCst)).unwrap();
    let _write = pool.submit(move || assert!(opened.load(SeqCst), "not open yet"));
}

/// `cancel` cannot stop a task that has started.
fn cancel_assumed_to_succeed(repaired: bool) {
    let payments = AtomicUsize::new(0);
    let pay = || _ = payments.fetch_add(1, SeqCst);
    pool(1).scope(|scope| {
        let cancelled = scope.submit(pay).unwrap().cancel();
        if cancelled || !repaired {
            pay();
        }
    });
    assert_eq!(payments.into_inner(), 1);
}

/// A timeout ends the wait, and not the task.
fn retry_after_a_timeout(repaired: bool) {
    let mails = AtomicUsize::new(0);
    let send = || {
        if ctlpool::sleep(Duration::from_secs(40)).is_ok() {
            mails.fetch_add(1, SeqCst);
        }
    };
    pool(2).scope(|scope| {
        let first = scope.submit(send).unwrap();
        if !first.wait_timeout(Duration::from_secs(30)) {
            if repaired {
                first.interrupt();
            }
            scope.execute(send).unwrap();
        }
    });
    assert_eq!(mails.into_inner(), 1);
}

/// It works as long as the worker is quicker than the submitter.
fn queue_assumed_to_have_room(repaired: bool) {
    let policy = if repaired {
        Saturation::Block
    } else {
        Saturation::Abort
    };
    let builder = ThreadPool::builder().core_threads(1).max_threads(1);
    let pool = builder
        .queue(Queue::Bounded(1))
        .on_saturation(policy)
        .build()
        .unwrap();
    for _ in 0..3 {
        pool.execute(|| ()).unwrap();
    }
}
