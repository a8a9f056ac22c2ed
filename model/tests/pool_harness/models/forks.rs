//! `join` and `for_each`. Their parts borrow, so all must have ended when the call returns.

use super::prelude::*;

/// Races `work`, on a worker, against a second worker that becomes idle.
fn beside_a_worker(work: fn(&Handle)) {
    let pool = sized(2, 2, Unbounded).build().unwrap();
    let gates = [hold(&pool, work), occupy(&pool)];
    race(|| gates.iter().for_each(Gate::open));
    let stats = pool.stats();
    assert_eq!((stats.completed, stats.queued, stats.active), (2, 0, 0));
}

#[test]
fn a_half_is_taken_back_or_awaited() {
    Model::reaching(HERE_OR_ELSEWHERE)
        .preemptions(2, 3)
        .check(|| {
            beside_a_worker(|pool| {
                let job = Job::new();
                pool.join(|| (), noting_thread(&job));
                assert_eq!(job.fate(), Ran);
            });
        });
}

/// A join whose first half stands for a long one: it lasts until another thread has begun `b`.
fn side_by_side(pool: &Handle, a: impl FnOnce() + Send, b: impl FnOnce() + Send) {
    let begun = Gate::new();
    pool.join(|| (begun.waiter()(), a()), || (begun.open(), b()));
}

#[test]
fn two_long_halves_run_side_by_side() {
    Model::reaching(&["ran"]).preemptions(2, 3).check(|| {
        beside_a_worker(|pool| side_by_side(pool, || (), || reach("ran")));
    });
}

/// The pool has no third worker for the inner half.
#[test]
fn a_joiner_runs_a_half_inside_its_own() {
    Model::reaching(&["ran"]).preemptions(2, 3).check(|| {
        let (pool, gate) = (idle(sized(2, 2, Unbounded)), Gate::new());
        let wait = gate.waiter();
        hold(&pool, move |pool| {
            side_by_side(pool, &wait, || {
                wait();
                side_by_side(pool, || (), || reach("ran"));
            });
        })
        .open();
        race(|| gate.open());
        assert_eq!(pool.stats().completed, 1);
    });
}

#[test]
fn a_joiner_runs_no_half_of_another_task() {
    Model::reaching(&["left alone"])
        .preemptions(2, 3)
        .check(|| {
            let (pool, job) = (sized(3, 3, Unbounded).build().unwrap(), Job::new());
            let (gate, end, task) = (Gate::new(), Gate::new(), job.task());
            let [wait, own_end, strangers_end] = [&gate, &end, &end].map(Gate::waiter);
            let stranger = hold(&pool, |pool| _ = pool.join(strangers_end, task));
            hold(&pool, |pool| side_by_side(pool, wait, own_end)).open();
            race(|| [gate, stranger].iter().for_each(Gate::open));
            assert_eq!(job.fate(), Waiting);
            reach("left alone");
            end.open();
        });
}

/// Two offers have one helper on call, which must call the next.
#[test]
fn two_offers_find_two_workers() {
    Model::reaching(&["ran"]).preemptions(2, 3).check(|| {
        let (pool, end) = (sized(3, 3, Unbounded).build().unwrap(), Gate::new());
        let jobs = [Job::new(), Job::new()];
        let [outer, inner] = jobs.each_ref().map(|job| job.doing(end.waiter()));
        let wait = end.waiter();
        let gate = hold(&pool, |pool| {
            _ = pool.join(|| pool.join(wait, inner), outer)
        });
        pool.prestart_core_threads();
        race(|| gate.open());
        assert_eq!(jobs.each_ref().map(Job::fate), [Started; 2]);
        reach("ran");
        end.open();
    });
}

/// The other worker is busy while the three forks are made, and no join follows them.
#[test]
fn a_private_fork_is_offered_between_two_halves() {
    Model::reaching(&["ran"]).preemptions(2, 3).check(|| {
        let pool = sized(2, 2, Unbounded).build().unwrap();
        let (other, [outer, middle]) = (occupy(&pool), [Gate::new(), Gate::new()]);
        let gate = hold(&pool, move |pool| {
            let inner = || pool.join(|| (other.open(), outer.waiter()()), middle.waiter());
            pool.join(|| pool.join(inner, || middle.open()), || outer.open());
            reach("ran");
        });
        race(|| gate.open());
        assert_eq!(pool.stats().completed, 2);
    });
}

#[test]
fn for_each_waits_for_an_item_on_another_worker() {
    Model::reaching(&["ended"]).preemptions(2, 2).check(|| {
        let (pool, gate, end) = (
            sized(2, 2, Unbounded).build().unwrap(),
            Gate::new(),
            Gate::new(),
        );
        let (wait, stay) = (gate.waiter(), end.waiter());
        hold(&pool, move |pool| {
            let jobs = [Job::new(), Job::new()];
            pool.for_each(&jobs, |job| job.doing(&wait)());
            assert_eq!(jobs.each_ref().map(Job::fate), [Ran; 2]);
            reach("ended");
            stay();
        })
        .open();
        race(|| gate.open());
        end.open();
    });
}

/// The other worker finds the input taken, and leaves. The next item must bring it back.
#[test]
fn for_each_brings_back_a_worker_that_found_the_input_taken() {
    Model::reaching(&["started"]).preemptions(2, 3).check(|| {
        let (pool, jobs) = (
            sized(2, 2, Unbounded).build().unwrap(),
            [Job::new(), Job::new()],
        );
        let (other, trickle, end) = (occupy(&pool), Gate::new(), Gate::new());
        let [first, second] = jobs.each_ref().map(|job| Some(job.doing(end.waiter())));
        let wait = trickle.waiter();
        let input = [None, first, second]
            .into_iter()
            .inspect(move |item| _ = item.is_some().then(&wait));
        hold(&pool, |pool| {
            pool.for_each(input, |item| _ = item.map(|item| item()))
        })
        .open();
        race(|| [trickle, other].iter().for_each(Gate::open));
        assert_eq!(jobs.each_ref().map(Job::fate), [Started; 2]);
        reach("started");
        end.open();
    });
}
