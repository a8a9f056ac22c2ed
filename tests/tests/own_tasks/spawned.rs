//! Scoped tasks that a busy worker spawns. It keeps them at hand, and yet they count as queued.

use std::sync::Barrier;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use crate::prelude::*;

type Body<'a> = dyn for<'s> Fn(&'s Scope<'s, '_>) + Sync + 'a;

/// Runs `body` on a worker while the other is busy, in a scope that began outside and in one that began
/// on that worker. Then it gives `check` the pool and how the scope ended.
fn on_a_busy_pool(
    builder: Builder,
    body: impl Fn(&Handle) -> Box<Body<'_>> + Clone + Send + Sync + 'static,
    check: impl Fn(&Handle, Result<(), JoinError>),
) {
    for begins_inside in [false, true] {
        still_alive(format!("begins inside: {begins_inside}"));
        let pool = builder.clone().max_threads(2).build().unwrap();
        let (gate, body) = (occupy(&pool, 1), body.clone());
        let ended = match begins_inside {
            true => inside(&pool, move |pool| {
                pool.try_scope(|scope| body(&pool)(scope))
            })
            .join()
            .unwrap(),
            false => pool.try_scope(|scope| scope.execute(|| body(&pool)(scope)).unwrap()),
        };
        gate.open();
        assert!(pool.wait_idle(FOREVER));
        check(&pool, ended);
    }
}

fn spawn_ten<'s>(scope: &'s Scope<'s, '_>) {
    (0..5).for_each(|_| scope.execute(|| ()).unwrap());
    (0..5).for_each(|_| drop(scope.submit(|| ()).unwrap()));
}

#[apply(watched!)]
fn stats_count_them() {
    on_a_busy_pool(
        ThreadPool::builder(),
        |pool| {
            Box::new(|scope| {
                spawn_ten(scope);
                assert_eq!(pool.stats().queued, 10);
                scope.submit(|| ()).unwrap().join().unwrap();
                assert_eq!((pool.stats().queued, pool.stats().completed), (10, 1));
            })
        },
        |pool, ended| {
            ended.unwrap();
            assert_eq!((pool.stats().queued, pool.stats().completed), (0, 13));
        },
    );
}

#[apply(watched!)]
fn their_handles_and_their_scope_cancel_them() {
    on_a_busy_pool(
        ThreadPool::builder(),
        |pool| {
            Box::new(|scope| {
                let first = scope.submit(|| ()).unwrap();
                spawn_ten(scope);
                assert!(first.cancel() && pool.stats().queued == 10);
                spawn_ten(scope);
                scope.cancel();
                assert_eq!(pool.stats().queued, 0);
            })
        },
        |pool, ended| {
            ended.unwrap();
            assert_eq!((pool.stats().cancelled, pool.stats().completed), (21, 2));
        },
    );
}

#[apply(watched!)]
fn shutdown_now_cancels_them() {
    on_a_busy_pool(
        ThreadPool::builder(),
        |pool| {
            Box::new(|scope| {
                spawn_ten(scope);
                assert!(pool.shutdown_now().is_empty() && pool.stats().queued == 0);
                assert_eq!(scope.execute(|| ()), Err(RejectReason::ShutDown));
            })
        },
        |pool, ended| assert!(ended.unwrap_err().is_cancelled() && pool.stats().completed == 2),
    );
}

#[apply(watched!)]
fn they_take_no_slot_of_the_queue() {
    on_a_busy_pool(
        ThreadPool::builder().queue(Queue::Bounded(1000)),
        |pool| {
            Box::new(|scope| {
                spawn_ten(scope);
                let fill = || {
                    (0..2000)
                        .filter(|_| pool.try_execute(|| ()).is_ok())
                        .count()
                };
                let by_an_outsider = thread::scope(|threads| threads.spawn(fill).join());
                assert_eq!(by_an_outsider.unwrap(), 1000);
            })
        },
        |_, ended| ended.unwrap(),
    );
}

#[apply(watched!)]
fn an_urgent_task_goes_before_them_and_a_low_one_after() {
    let (pool, log) = (ThreadPool::fixed(2).unwrap(), Log::new());
    let _gate = occupy(&pool, 1);
    pool.scope(|scope| {
        let spawn = || {
            (0..3).for_each(|_| scope.execute(log.note("normal")).unwrap());
            for (level, name) in [(Priority::Low, "low"), (Priority::High, "high")] {
                pool.with_priority(level).execute(log.note(name)).unwrap();
            }
            scope.execute(log.note("normal")).unwrap();
        };
        scope.execute(spawn).unwrap();
    });
    until("all have run", || pool.stats().completed == 7);
    assert_eq!(log.take().join(" "), "high normal normal normal normal low");
}

#[apply(watched!)]
fn a_worker_that_comes_free_or_is_new_takes_them() {
    for grows in [false, true] {
        let pool = ThreadPool::fixed(2).unwrap();
        let (gate, both) = (occupy(&pool, 1), Barrier::new(2));
        pool.scope(|scope| {
            let spawn = || {
                scope.execute(|| _ = both.wait()).unwrap();
                match grows {
                    true => pool.resize(3, 3).unwrap(),
                    false => gate.open(),
                }
                both.wait();
            };
            scope.execute(spawn).unwrap();
        });
    }
}

#[apply(watched!)]
fn none_waits_beside_an_idle_worker() {
    let pool = ThreadPool::fixed(3).unwrap();
    for mut rng in rounds(1000) {
        let (all, others) = (Barrier::new(3), rng.usize(..4));
        (0..others).for_each(|_| pool.execute(thread::yield_now).unwrap());
        pool.scope(|scope| {
            let spawn = || {
                (0..2).for_each(|_| scope.execute(|| _ = all.wait()).unwrap());
                all.wait();
            };
            scope.execute(spawn).unwrap();
        });
    }
}

fn respawn_until<'s>(scope: &'s Scope<'s, '_>, done: &'s AtomicBool) {
    if !done.load(SeqCst) {
        scope.execute(|| respawn_until(scope, done)).unwrap();
    }
}

#[apply(watched!)]
fn an_endless_chain_starves_neither_an_older_sibling_nor_the_shared_queue() {
    for sibling in [true, false] {
        let (pool, done) = (
            ThreadPool::fixed(2).unwrap(),
            Arc::new(AtomicBool::new(false)),
        );
        let (_gate, flag) = (occupy(&pool, 1), Arc::clone(&done));
        let end = move || flag.store(true, SeqCst);
        pool.scope(|scope| {
            let spawn = || {
                match sibling {
                    true => scope.execute(end).unwrap(),
                    false => pool.execute(end).unwrap(),
                }
                respawn_until(scope, &done);
            };
            scope.execute(spawn).unwrap();
        });
    }
}

#[apply(watched!)]
fn those_of_a_stuck_worker_run_though_the_other_is_never_idle() {
    let (pool, done, gate) = (
        ThreadPool::fixed(2).unwrap(),
        AtomicBool::new(false),
        Gate::new(),
    );
    pool.scope(|scope| {
        scope.execute(|| respawn_until(scope, &done)).unwrap();
        let stuck = || {
            scope.execute(|| gate.open()).unwrap();
            gate.stop()();
            done.store(true, SeqCst);
        };
        scope.execute(stuck).unwrap();
    });
}

#[apply(watched!)]
fn with_one_worker_they_start_in_order() {
    let (pool, log) = (ThreadPool::single(), Log::new());
    pool.scope(|scope| {
        let spawn = || (0..500).for_each(|n| scope.execute(log.note(n)).unwrap());
        scope.execute(spawn).unwrap();
    });
    assert!(log.take().into_iter().eq(0..500));
}

#[apply(watched!)]
fn a_tree_of_them_races_everything_that_recalls_them() {
    fn tree<'s>(scope: &'s Scope<'s, '_>, depth: u32, leaves: &'s Counter) {
        if depth == 0 {
            leaves.next();
            return;
        }
        let half = move || tree(scope, depth - 1, leaves);
        let _stopped = scope.execute(half);
        match depth % 3 {
            0 => drop(scope.submit(half).map(ScopedTaskHandle::join)),
            1 => drop(scope.submit(half)),
            _ => half(),
        }
    }
    for mut rng in rounds(600) {
        let (pool, leaves) = (ThreadPool::fixed(rng.usize(2..4)).unwrap(), Counter::new());
        let (meddling, delay) = (rng.u8(..7), rng.usize(..200));
        pool.scope(|scope| {
            scope.execute(|| tree(scope, 8, &leaves)).unwrap();
            while leaves.get() < delay {
                thread::yield_now();
            }
            match meddling {
                0 => pool.resize(1, 1).unwrap(),
                1 => pool.resize(4, 4).unwrap(),
                2 => pool.set_queue(Queue::Bounded(2)).unwrap(),
                3 => pool.with_priority(Priority::High).execute(|| ()).unwrap(),
                4 => drop(pool.submit(|| ()).unwrap().cancel_on_drop()),
                5 => pool.shutdown(),
                _ => scope.cancel(),
            }
        });
        assert!(leaves.get() == 256 || meddling == 6, "{meddling}");
        assert!(pool.wait_idle(FOREVER) && pool.stats().queued == 0);
    }
}
