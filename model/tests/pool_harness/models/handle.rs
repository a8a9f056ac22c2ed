//! A task against its handle.

use std::sync::Arc;
use std::task::Poll;

use super::prelude::*;
use crate::checker::Data;

/// Promise 11.
#[test]
fn join_comes_last() {
    Model::reaching(SLEPT_OR_NOT).check(|| {
        let (job, after_task) = (Job::new(), Calls::new());
        let hook = after_task.hook();
        let pool = idle(sized(1, 1, Handoff).after_task(move |_| hook()));
        race(|| {
            let handle = pool.submit(job.doing(|| 42)).unwrap();
            assert_eq!(noting_sleep(|| handle.join()).unwrap(), 42);
            assert_eq!((job.fate(), after_task.count()), (Ran, 1));
            assert_eq!(pool.stats().completed, 1);
            pool.execute(|| ()).unwrap();
        });
    });
}

/// No lock is taken if the task looks finished, so only the state's orderings publish its writes.
#[test]
fn a_finished_task_has_published_its_writes() {
    Model::reaching(&["finished", "unfinished"]).check(|| {
        let (pool, job) = (idle(sized(1, 1, Unbounded)), Job::new());
        race(|| {
            // It must outlive the look at the job, since its drop synchronises too.
            let handle = pool.submit(job.task()).unwrap();
            if handle.is_finished() {
                assert_eq!(job.fate(), Ran);
                reach("finished");
            } else {
                reach("unfinished");
            }
        });
    });
}

#[test]
fn wait_timeout_against_the_tasks_end() {
    Model::reaching(&["finished", "timed out"]).check(|| {
        let (pool, gate) = (idle(sized(1, 1, Unbounded)), Gate::new());
        let handle = pool.submit(gate.waiter()).unwrap();
        spawn(move || {
            reach(["timed out", "finished"][usize::from(handle.wait_timeout(TIMEOUT))]);
            handle.join().unwrap();
        });
        race(|| {
            gate.open();
            advance(TIMEOUT);
        });
    });
}

#[test]
fn cancel_against_the_start() {
    Model::reaching(&["cancelled", "ran"]).check(|| {
        let (pool, job) = (sized(1, 1, Unbounded).build().unwrap(), Job::new());
        let gate = occupy(&pool);
        let handle = pool.submit(job.task()).unwrap();
        let cancelled = race(|| {
            gate.open();
            handle.cancel()
        });
        reach(if cancelled { "cancelled" } else { "ran" });
        assert_eq!(job.fate(), if cancelled { Dropped } else { Ran });
        assert_eq!(handle.join().is_err(), cancelled);
        assert_eq!(pool.stats().completed, if cancelled { 1 } else { 2 });
    });
}

#[test]
fn a_drained_task_that_is_dropped_resolves_its_handle() {
    Model::reaching(SLEPT_OR_NOT).check(|| {
        let (pool, job) = (sized(1, 1, Unbounded).build().unwrap(), Job::new());
        let gate = occupy(&pool);
        let (handle, drained) = (pool.submit(job.task()).unwrap(), pool.shutdown_now());
        race(|| {
            spawn(move || drop(drained));
            assert!(noting_sleep(|| handle.join()).unwrap_err().is_cancelled());
            assert_eq!(job.fate(), Dropped);
        });
        gate.open();
    });
}

#[test]
fn a_dropped_handle_against_the_result() {
    Model::reaching(&["by the handle", "by the worker"]).check(|| {
        struct Output;

        impl Drop for Output {
            fn drop(&mut self) {
                world::assert_unlocked("a result is dropped");
                reach(["by the handle", "by the worker"][world::this_thread()]);
            }
        }

        let (pool, result) = (idle(sized(1, 1, Unbounded)), Job::new());
        let captured = result.task();
        let handle = race(|| {
            let handle = pool.submit(|| (Output, captured)).unwrap();
            // Keeps the cell alive, as a scope does, so that its end cannot drop the result.
            BareHost::cell_of(&handle)
        });
        assert_eq!(result.fate(), Dropped);
        drop(handle);
    });
}

#[test]
fn the_newest_waker_is_woken() {
    let model = Model::reaching(&["ready at once", "slept", "did not sleep"]);
    model.noisy().check(|| {
        let (pool, job) = (idle(sized(1, 1, Unbounded)), Job::new());
        race(|| {
            let mut handle = pool.submit(job.task()).unwrap();
            match poll_once(&mut handle) {
                Poll::Ready(result) => result.map(|()| reach("ready at once")).unwrap(),
                Poll::Pending => noting_sleep(|| block_on(handle)).unwrap(),
            }
            assert_eq!(job.fate(), Ran);
        });
    });
}

#[test]
fn an_interrupt_ends_its_own_tasks_sleep_and_no_other() {
    Model::reaching(SLEPT_OR_NOT).noisy().check(|| {
        let pool = sized(1, 1, Unbounded).build().unwrap();
        let (gate, note) = (occupy(&pool), Arc::new(Data::new("")));
        let read_note = Arc::clone(&note);
        let sleeper = pool.submit(move || (noting_sleep(|| sleep(TIMEOUT)), read_note.get()));
        let (sleeper, next) = (sleeper.unwrap(), pool.submit(interrupted).unwrap());
        race(|| {
            gate.open();
            note.set("stop");
            sleeper.interrupt();
        });
        assert_eq!(sleeper.join().unwrap(), (Err(Interrupted), "stop"));
        assert!(!next.join().unwrap());
    });
}

#[test]
fn shutdown_now_ends_a_sleep() {
    Model::reaching(SLEPT_OR_NOT).check(|| {
        let (pool, gate) = (sized(1, 1, Unbounded).build().unwrap(), Gate::new());
        let wait = gate.waiter();
        let sleeper = pool.submit(move || {
            wait();
            noting_sleep(|| sleep(TIMEOUT))
        });
        race(|| {
            gate.open();
            drop(pool.shutdown_now());
        });
        assert_eq!(sleeper.unwrap().join().unwrap(), Err(Interrupted));
    });
}

/// Unlike `sleep`, `interrupted` takes no lock, so only the orderings of `ctl` publish the note.
#[test]
fn an_interrupted_task_sees_what_preceded_shutdown_now() {
    Model::reaching(&["stop", "go on"]).check(|| {
        let (pool, gate) = (sized(1, 1, Unbounded).build().unwrap(), Gate::new());
        let (wait, note) = (gate.waiter(), Arc::new(Data::new("")));
        let read_note = Arc::clone(&note);
        let task = move || {
            wait();
            reach(if interrupted() {
                read_note.get()
            } else {
                "go on"
            });
        };
        pool.execute(task).unwrap();
        race(|| {
            gate.open();
            note.set("stop");
            drop(pool.shutdown_now());
        });
    });
}

#[test]
fn a_task_that_sees_shutdown_now_is_interrupted() {
    Model::reaching(&["running", "stopped"]).check(|| {
        let pool = sized(1, 1, Unbounded).build().unwrap();
        let gate = hold(&pool, |pool| match pool.is_shutdown() {
            true if interrupted() => reach("stopped"),
            true => panic!("the pool has stopped, and its task is not interrupted"),
            false => reach("running"),
        });
        race(|| {
            gate.open();
            drop(pool.shutdown_now());
        });
    });
}

/// A task that `shutdown_now` hands back has not run, and no joiner may run it.
#[test]
fn a_joiner_that_helps_against_shutdown_now() {
    Model::reaching(&["helped", "handed back"]).check(|| {
        let (pool, gate) = (sized(1, 1, Unbounded).build().unwrap(), Gate::new());
        let (inner, own_pool, wait) = (Job::new(), pool.handle(), gate.waiter());
        let task = inner.task();
        let outer = pool.submit(move || {
            let inner = own_pool.submit(task).unwrap();
            wait();
            inner.join()
        });
        let drained = race(|| {
            gate.open();
            pool.shutdown_now()
        });
        reach(["helped", "handed back"][drained.len()]);
        assert_eq!(inner.fate(), [Ran, Waiting][drained.len()]);
        let was_helped = drained.is_empty();
        drop(drained);
        assert_eq!(outer.unwrap().join().unwrap().is_ok(), was_helped);
    });
}

#[test]
fn a_joiner_that_helps_against_another_worker() {
    Model::reaching(&["helped", "taken"]).check(|| {
        let (pool, gate) = (sized(2, 2, Unbounded).build().unwrap(), Gate::new());
        let (own_pool, wait) = (pool.handle(), gate.waiter());
        pool.execute(gate.waiter()).unwrap();
        let outer = pool.submit(move || {
            let inner = own_pool.submit(world::this_thread).unwrap();
            wait();
            inner.join().unwrap() == world::this_thread()
        });
        race(|| gate.open());
        reach(["taken", "helped"][usize::from(outer.unwrap().join().unwrap())]);
        assert_eq!(pool.stats().completed, 3);
    });
}
