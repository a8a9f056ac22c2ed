//! Submitters against shutdowns and refused threads, and the end of a pool.

use super::prelude::*;

/// Submits a job, and drops it if it is rejected.
fn offer(pool: &Handle) -> (Job, &'static str) {
    let job = Job::new();
    let verdict = verdict(&pool.execute(job.task()));
    (job, verdict)
}

/// The race in which Java's pool strands a task.
#[test]
fn two_submitters_against_shutdown() {
    Model::reaching(&["accepted", "shut down"]).check(|| {
        let terminated = Calls::new();
        let pool = sized(1, 1, Unbounded).on_terminated(terminated.hook());
        let pool = pool.build().unwrap();
        let (other, own) = race(|| {
            let other = spawn_on(&pool, offer);
            let own = offer(&pool);
            pool.shutdown();
            (other, own)
        });
        [other.join(), own].into_iter().for_each(assert_kept);
        assert!(pool.is_terminated());
        assert_eq!(terminated.count(), 1);
    });
}

/// The shutdown may find no worker and one task, which is gone when its submitter looks.
#[test]
fn a_cancel_of_the_last_task_ends_the_pool() {
    let model = Model::reaching(&["accepted", "shut down"]);
    model.preemptions(2, 2).check(|| {
        let pool = idle(sized(1, 1, Unbounded).allow_core_timeout(true));
        let (task, handle) = pool.bare_host(false).loose_task(|| ());
        race(|| {
            advance(TIMEOUT);
            spawn_on(&pool, move |pool| {
                pool.shutdown();
                handle.cancel();
            });
            reach(verdict(&pool.execute_task(task)));
        });
        assert!(pool.is_terminated());
    });
}

#[test]
fn termination_comes_after_every_hook() {
    Model::reaching(SLEPT_OR_NOT).noisy().check(|| {
        let (stopped, terminated) = (Calls::new(), Calls::new());
        let pool = sized(1, 1, Unbounded).on_thread_stop(stopped.hook());
        let pool = idle(pool.on_terminated(terminated.hook()));
        race(|| {
            pool.shutdown();
            assert!(noting_sleep(|| pool.await_termination(FOREVER)));
            assert_eq!((stopped.count(), terminated.count()), (1, 1));
        });
    });
}

#[test]
fn a_second_shutdown_does_not_end_the_pool_under_the_first() {
    Model::reaching(SLEPT_OR_NOT).noisy().check(|| {
        let shut_down = Calls::new();
        let pool = idle(sized(0, 1, Unbounded).on_shutdown(shut_down.hook()));
        race(|| {
            spawn_on(&pool, Handle::shutdown);
            drop(pool.shutdown_now());
            assert!(noting_sleep(|| pool.await_termination(FOREVER)));
            assert_eq!(shut_down.count(), 1);
        });
    });
}

#[test]
fn on_terminated_follows_on_shutdown_when_shutdowns_race() {
    Model::reaching(SLEPT_OR_NOT).check(|| {
        let (shut_down, terminated) = (Calls::new(), Calls::new());
        let (builder, count) = (sized(0, 1, Unbounded), terminated.hook());
        let pool = idle(
            builder
                .on_shutdown(shut_down.hook())
                .on_terminated(move || {
                    assert_eq!(shut_down.count(), 1);
                    count();
                }),
        );
        race(|| {
            spawn_on(&pool, Handle::shutdown);
            drop(pool.shutdown_now());
            assert!(noting_sleep(|| pool.await_termination(FOREVER)));
            assert_eq!(terminated.count(), 1);
        });
    });
}

/// A task may be queued for the worker that is then refused.
#[test]
fn two_submitters_against_one_refused_thread() {
    two_submitters_against_refusals(1);
}

/// With no thread to be had, the caller that met the refusal runs that task.
#[test]
fn two_submitters_against_a_lasting_refusal() {
    two_submitters_against_refusals(usize::MAX);
}

fn two_submitters_against_refusals(refusals: usize) {
    Model::reaching(&["accepted", "spawn failed"]).check(move || {
        let pool = sized(1, 1, Unbounded).build().unwrap();
        world::refuse_spawns(refusals);
        let (other, own) = race(|| (spawn_on(&pool, offer), offer(&pool)));
        [other.join(), own].into_iter().for_each(assert_kept);
        assert!(pool.wait_idle(FOREVER));
    });
}
