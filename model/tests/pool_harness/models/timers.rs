//! Delayed and periodic tasks, and the thread that keeps their time.

use std::time::Duration;

use super::prelude::*;

/// Longer than the keeper stays without a timer, and shorter than a worker's keep-alive.
const DELAY: Duration = Duration::from_secs(10);

/// A pool with an idle worker, and a task that is due after [`DELAY`].
fn one_timer() -> (ThreadPool, Job, TaskHandle<()>) {
    let (pool, job) = (idle(sized(1, 1, Unbounded)), Job::new());
    let handle = pool.schedule(DELAY, job.task()).unwrap();
    rest();
    (pool, job, handle)
}

#[test]
fn a_new_timer_against_the_keepers_exit() {
    Model::reaching(&["stayed", "left"]).check(|| {
        let ((pool, _, first), job) = (one_timer(), Job::new());
        assert!(first.cancel());
        race(|| {
            advance(DELAY);
            pool.schedule(DELAY, job.task()).unwrap();
        });
        reach(["stayed", "left"][usize::from(world::has_ended(2))]);
        assert_eq!(job.fate(), Waiting, "it started early");
        pass(DELAY);
        assert_eq!(job.fate(), Ran);
        pass(DELAY);
        assert_eq!(world::live_threads(), 1, "an idle keeper stays");
    });
}

fn two_first_timers(refusals: usize, outcomes: &'static [&'static str]) {
    Model::reaching(outcomes).preemptions(2, 3).check(move || {
        let offer = |pool: &Handle| {
            let job = Job::new();
            let verdict = verdict(&pool.schedule(DELAY, job.task()));
            (job, verdict)
        };
        let pool = idle(sized(1, 1, Unbounded));
        world::refuse_spawns(refusals);
        let (other, own) = race(|| (spawn_on(&pool, offer), offer(&pool)));
        assert_eq!(world::live_threads(), 2, "there is not exactly one keeper");
        pass(DELAY);
        [other.join(), own].into_iter().for_each(assert_kept);
    });
}

#[test]
fn two_first_timers_leave_one_keeper() {
    two_first_timers(0, &["accepted"]);
}

#[test]
fn two_first_timers_against_a_refused_thread() {
    two_first_timers(1, &["accepted", "spawn failed"]);
}

#[test]
fn an_earlier_timer_against_a_keeper_that_falls_asleep() {
    Model::reaching(&["on time"]).noisy().check(|| {
        let (pool, job) = (idle(sized(1, 1, Unbounded)), Job::new());
        let later = race(|| {
            let later = pool.schedule(FOREVER, || ()).unwrap();
            pool.schedule(DELAY, job.doing(|| reach("on time")))
                .unwrap();
            later
        });
        pass(DELAY);
        assert_eq!(job.fate(), Ran);
        assert!(later.cancel());
        rest();
        pass(DELAY);
        assert_eq!(world::live_threads(), 1, "an idle keeper stays");
    });
}

#[test]
fn a_cancel_against_the_firing() {
    let model = Model::reaching(&["cancelled", "ran"]);
    model.preemptions(2, 3).check(|| {
        let (pool, job, handle) = one_timer();
        let cancelled = race(|| {
            advance(DELAY);
            handle.cancel()
        });
        reach(if cancelled { "cancelled" } else { "ran" });
        assert_eq!(job.fate(), if cancelled { Dropped } else { Ran });
        let stats = pool.stats();
        assert_eq!((stats.scheduled, stats.queued), (0, 0));
        assert_eq!(stats.cancelled, u64::from(cancelled));
    });
}

#[test]
fn shutdown_now_against_the_firing() {
    let model = Model::reaching(&["handed back", "ran"]);
    model.preemptions(2, 3).check(|| {
        let (pool, job, _) = one_timer();
        let tasks = race(|| {
            advance(DELAY);
            pool.shutdown_now()
        });
        reach(["ran", "handed back"][tasks.len()]);
        assert_eq!(job.fate(), [Ran, Waiting][tasks.len()]);
        assert!(pool.is_terminated());
        assert_eq!(world::live_threads(), 0, "the keeper outlived its pool");
    });
}

#[test]
fn shutdown_now_against_a_keeper_that_stands_in() {
    let model = Model::reaching(&["ran", "handed back"]);
    model.preemptions(2, 3).check(|| {
        let pool = sized(1, 1, Unbounded).build().unwrap();
        let (gate, first, second) = (Gate::new(), Job::new(), Job::new());
        pool.schedule(DELAY, first.doing(gate.waiter())).unwrap();
        pool.schedule(DELAY, second.task()).unwrap();
        rest();
        world::refuse_spawns(usize::MAX);
        let tasks = race(|| {
            advance(DELAY);
            let tasks = pool.shutdown_now();
            gate.open();
            tasks
        });
        reach(["ran", "handed back"][tasks.len() - 1]);
        assert_eq!(first.fate(), [Ran, Waiting][tasks.len() - 1]);
        assert_eq!(second.fate(), Waiting);
        assert!(pool.is_terminated());
    });
}

#[test]
fn shutdown_waits_for_a_timer_that_is_firing() {
    Model::reaching(&["terminated"])
        .preemptions(2, 3)
        .check(|| {
            let (pool, job, _) = one_timer();
            race(|| {
                advance(DELAY);
                pool.shutdown();
                assert!(pool.await_termination(FOREVER));
                assert_eq!(job.fate(), Ran);
                reach("terminated");
            });
        });
}

#[test]
fn a_cancel_of_the_last_timer_against_a_drop() {
    Model::reaching(SLEPT_OR_NOT).preemptions(2, 3).check(|| {
        let pool = sized(1, 1, Unbounded).build().unwrap();
        let timer = pool.schedule(DELAY, || ()).unwrap();
        race(|| {
            spawn(move || assert!(timer.cancel()));
            noting_sleep(|| drop(pool));
        });
    });
}

/// The two share one deferral, which must outlast the cancel.
#[test]
fn a_new_timer_against_a_cancel_of_the_last() {
    Model::reaching(&["accepted"]).check(|| {
        let ((pool, _, first), job) = (one_timer(), Job::new());
        let scheduled = race(|| {
            spawn(move || assert!(first.cancel()));
            pool.schedule(DELAY, job.task())
        });
        pool.shutdown();
        rest();
        assert!(!pool.is_terminated(), "it ended before its timer");
        pass(DELAY);
        assert_kept((job, verdict(&scheduled)));
        assert!(pool.is_terminated());
    });
}

#[test]
fn a_new_timer_against_a_shutdown_that_cancels_timers() {
    let model = Model::reaching(&["accepted", "shut down"]);
    model.preemptions(2, 3).check(|| {
        let pool = sized(1, 1, Unbounded).cancel_delayed_on_shutdown(true);
        let (pool, job) = (pool.build().unwrap(), Job::new());
        race(|| {
            spawn_on(&pool, Handle::shutdown);
            reach(verdict(&pool.schedule(DELAY, job.task())));
        });
        assert_eq!(job.fate(), Dropped);
        assert!(pool.is_terminated());
    });
}

/// The periodic task would share the deferral of the waiting one, and so asks the core for none.
#[test]
fn a_second_timer_that_is_periodic_against_a_shutdown() {
    let model = Model::reaching(&["accepted", "shut down"]);
    model.preemptions(2, 3).check(|| {
        let (pool, _, first) = one_timer();
        race(|| {
            spawn_on(&pool, Handle::shutdown);
            reach(verdict(&pool.schedule_at_fixed_rate(DELAY, DELAY, || ())));
        });
        assert_eq!(pool.stats().scheduled, 1, "a periodic task is left");
        assert!(first.cancel());
    });
}

/// The joiner is the pool's only worker, so it must wake to run the task.
#[test]
fn a_worker_that_joins_a_timer_runs_it() {
    Model::reaching(SLEPT_OR_NOT).preemptions(2, 3).check(|| {
        let (pool, job, handle) = one_timer();
        let gate = hold(&pool, |_| noting_sleep(|| handle.join()).unwrap());
        race(|| {
            gate.open();
            advance(DELAY);
        });
        assert_eq!(job.fate(), Ran);
    });
}

/// Ends a periodic task as its first run is due. No timer and no closure may be left.
fn end_a_periodic_task(end: fn(&Handle, Periodic)) {
    let model = Model::reaching(&["0 runs", "1 runs"]);
    model.preemptions(2, 2).check(move || {
        let (pool, runs, closure) = (idle(sized(1, 1, Unbounded)), Calls::new(), Job::new());
        let (count, captured) = (runs.hook(), closure.task());
        let periodic = pool.schedule_with_fixed_delay(DELAY, DELAY, move || {
            let _captured = &captured;
            count();
        });
        race(|| {
            advance(DELAY);
            end(&pool, periodic.unwrap());
        });
        reach(&format!("{} runs", runs.count()));
        assert_eq!((closure.fate(), pool.stats().scheduled), (Dropped, 0));
        assert_eq!(pool.is_terminated(), pool.is_shutdown());
    });
}

#[test]
fn a_periodic_task_against_its_cancel() {
    end_a_periodic_task(|_, periodic| periodic.cancel());
}

#[test]
fn a_periodic_task_against_a_shutdown() {
    end_a_periodic_task(|pool, _| pool.shutdown());
}

/// A run that the cancel misses must get the interrupt.
#[test]
fn a_periodic_task_against_its_interrupt_and_its_waiter() {
    let model = Model::reaching(&["0 runs", "1 runs"]);
    model.preemptions(2, 2).check(|| {
        let (pool, runs, closure) = (
            sized(1, 1, Unbounded).build().unwrap(),
            Calls::new(),
            Job::new(),
        );
        let (gate, count, captured) = (occupy(&pool), runs.hook(), closure.task());
        let periodic = pool.schedule_with_fixed_delay(DELAY, DELAY, move || {
            let _captured = &captured;
            assert_eq!(sleep(FOREVER), Err(Interrupted));
            count();
        });
        let periodic = periodic.unwrap();
        rest();
        pass(DELAY);
        race(|| {
            gate.open();
            periodic.cancel();
            periodic.interrupt();
            assert!(periodic.wait_timeout(FOREVER));
            assert_eq!(closure.fate(), Dropped);
            reach(&format!("{} runs", runs.count()));
        });
    });
}

#[test]
fn a_periodic_run_that_a_worker_has_taken_follows_its_cancel() {
    Model::reaching(&["0 runs"]).preemptions(2, 2).check(|| {
        let (gate, runs) = (Gate::new(), Calls::new());
        let taken = gate.clone();
        let pool = sized(1, 1, Unbounded).before_task(move || taken.waiter()());
        let pool = pool.build().unwrap();
        let periodic = pool.schedule_with_fixed_delay(DELAY, DELAY, runs.hook());
        let periodic = periodic.unwrap();
        rest();
        pass(DELAY);
        race(|| {
            periodic.cancel();
            gate.open();
            assert!(periodic.wait_timeout(FOREVER));
            reach(&format!("{} runs", runs.count()));
        });
    });
}
