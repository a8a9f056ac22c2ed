//! A busy worker's own slots for a scope's tasks, against all who take them back.
//!
//! A worker gets a lease if max is above 1, no worker is idle, and 16 slots are free.

use super::prelude::*;

const OWN_OR_STOLEN: &[&str] = &["by its own worker", "by another"];

/// One worker, and room for a second.
fn one_of_two(queue: Queue) -> ThreadPool {
    sized(1, 2, queue).build().unwrap()
}

/// A task that reaches one of [`OWN_OR_STOLEN`].
fn noting_thief(job: &Job) -> impl FnOnce() + Send + use<> {
    let (job, owner) = (job.clone(), world::this_thread());
    job.doing(move || reach(OWN_OR_STOLEN[usize::from(world::this_thread() != owner)]))
}

/// Leases a task, and waits for it without running it.
pub(super) fn wait_for_another_worker(pool: &Handle) {
    let done = Gate::new();
    pool.scope(|scope| {
        scope.execute(|| done.open()).unwrap();
        done.waiter()();
    });
    reach("ran");
}

/// Promise 4.
#[test]
fn no_leased_task_waits_beside_a_worker_that_becomes_idle() {
    Model::reaching(&["ran"]).preemptions(2, 3).check(|| {
        let pool = sized(2, 2, Unbounded).build().unwrap();
        let gates = [hold(&pool, wait_for_another_worker), occupy(&pool)];
        race(|| gates.iter().for_each(Gate::open));
        assert_eq!(pool.stats().completed, 3);
    });
}

#[test]
fn no_leased_task_waits_beside_a_new_worker() {
    Model::reaching(&["ran"]).preemptions(2, 3).check(|| {
        let pool = one_of_two(Unbounded);
        let gate = hold(&pool, wait_for_another_worker);
        race(|| {
            gate.open();
            pool.set_core_threads(2).unwrap();
            pool.prestart_core_threads();
        });
        assert_eq!(pool.stats().completed, 2);
    });
}

#[test]
fn a_joiner_against_a_thief() {
    Model::reaching(OWN_OR_STOLEN).preemptions(2, 3).check(|| {
        let (pool, job) = (sized(2, 2, Unbounded).build().unwrap(), Job::new());
        let (thief, gate, own) = (occupy(&pool), Gate::new(), job.clone());
        let wait = gate.waiter();
        hold(&pool, move |pool| {
            pool.scope(|scope| {
                let handle = scope.submit(noting_thief(&own)).unwrap();
                wait();
                handle.join().unwrap();
            });
        })
        .open();
        race(|| [gate, thief].iter().for_each(Gate::open));
        assert_eq!((job.fate(), pool.stats().completed), (Ran, 3));
    });
}

/// The task is a member of a latch, so its worker takes it as it announces.
#[test]
fn a_pop_against_a_thief() {
    Model::reaching(OWN_OR_STOLEN).preemptions(2, 3).check(|| {
        let (pool, job) = (sized(2, 2, Unbounded).build().unwrap(), Job::new());
        let (thief, gate) = (occupy(&pool), Gate::new());
        pool.scope(|scope| {
            let parent = || {
                scope.execute(noting_thief(&job)).unwrap();
                gate.waiter()();
            };
            scope.execute(parent).unwrap();
            race(|| [&gate, &thief].into_iter().for_each(Gate::open));
        });
        let stats = pool.stats();
        assert_eq!((job.fate(), stats.completed, stats.queued), (Ran, 3, 0));
    });
}

/// The joiner is the only worker, so it must follow its task to the shared queue.
#[test]
fn a_joiner_against_a_recall() {
    let outcomes = &["0 counted", "1 counted"];
    Model::reaching(outcomes).check(|| {
        let (pool, job) = (one_of_two(Unbounded), Job::new());
        let task = job.task();
        let gate = hold(&pool, |pool| {
            pool.scope(|scope| scope.submit(task).unwrap().join().unwrap());
            assert_eq!(pool.stats().completed, 1, "a joined task is not counted");
        });
        race(|| {
            gate.open();
            pool.bare_host(false).effects().peek();
            reach(outcomes[pool.stats().completed.min(1) as usize]);
        });
        assert_eq!((job.fate(), pool.stats().completed), (Ran, 2));
    });
}

#[test]
fn a_cancel_against_a_pop() {
    let model = Model::reaching(&["cancelled", "ran"]);
    model.preemptions(2, 3).check(|| {
        let (pool, job, gate) = (one_of_two(Unbounded), Job::new(), Gate::new());
        pool.scope(|scope| {
            let parent = || {
                scope.submit(job.task()).unwrap();
                gate.waiter()();
            };
            scope.execute(parent).unwrap();
            rest();
            assert_eq!(pool.stats().queued, 1, "a leased task is not counted");
            race(|| {
                gate.open();
                scope.cancel();
            });
        });
        let stats = pool.stats();
        assert_eq!((stats.queued, stats.completed + stats.cancelled), (0, 2));
        assert_eq!(job.fate(), [Ran, Dropped][stats.cancelled as usize]);
        reach(["ran", "cancelled"][stats.cancelled as usize]);
    });
}

#[test]
fn a_push_against_shutdown_now() {
    let model = Model::reaching(&["ran", "cancelled", "rejected"]);
    model.preemptions(2, 3).check(|| {
        let pool = one_of_two(Unbounded);
        let gate = hold(&pool, super::scope::is_all_or_an_error);
        race(|| {
            gate.open();
            assert!(pool.shutdown_now().is_empty());
        });
        assert!(pool.is_terminated());
    });
}

/// The lease has half of the slots, and the shared queue's half is full.
#[test]
fn the_bound_is_exact_beside_a_lease() {
    const BOUND: usize = 16;
    Model::reaching(&["10 queued", "11 queued"]).check(|| {
        let pool = sized(2, 2, Bounded(BOUND)).build().unwrap();
        let (other, gate, end) = (occupy(&pool), Gate::new(), Gate::new());
        let waits = [gate.waiter(), end.waiter()];
        hold(&pool, move |pool| {
            pool.scope(|scope| {
                for wait in waits {
                    scope.execute(|| ()).unwrap();
                    wait();
                }
            });
        })
        .open();
        rest();
        (0..BOUND / 2).for_each(|_| pool.execute(|| ()).unwrap());
        race(|| {
            gate.open();
            pool.execute(|| ()).unwrap();
            reach(&format!("{} queued", pool.stats().queued));
        });
        while pool.execute(|| ()).is_ok() {}
        assert_eq!(pool.stats().queued, BOUND);
        [other, end].iter().for_each(Gate::open);
    });
}

/// The other worker always has a task from the shared queue, so it never steals.
#[test]
fn a_review_takes_back_the_lease_of_a_stuck_worker() {
    fn resubmit(pool: &Handle, rounds: usize) {
        // Any other completed task is the leased one.
        if pool.stats().completed == rounds as u64 {
            assert!(rounds < 5, "a leased task starves");
            let own_pool = pool.clone();
            pool.execute(move || resubmit(&own_pool, rounds + 1))
                .unwrap();
        }
    }

    Model::reaching(&["ran"]).preemptions(2, 3).check(|| {
        let pool = sized(2, 2, Unbounded).build().unwrap();
        let other = hold(&pool, |pool| resubmit(pool, 0));
        hold(&pool, wait_for_another_worker).open();
        race(|| {
            other.open();
            _ = pool.stats();
        });
    });
}
