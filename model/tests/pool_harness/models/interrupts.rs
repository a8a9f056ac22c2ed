//! An interrupt on its way through groups, against a job that falls asleep.

use std::iter;

use super::prelude::*;

/// Waits at `gate`, and then sleeps until it is interrupted.
fn sleeper(gate: &Gate) -> impl Fn() + Send + Sync + use<> {
    let wait = gate.waiter();
    move || {
        wait();
        assert_eq!(noting_sleep(|| sleep(FOREVER)), Err(Interrupted));
    }
}

/// A task of `pool` that runs `job` on `inner`, in a batch inside a scope.
fn nest(pool: &Handle, inner: &Handle, job: impl FnOnce() + Send + 'static) -> TaskHandle<()> {
    let inner = inner.clone();
    let task = move || {
        let batch = || inner.invoke_all([job]).unwrap().remove(0).unwrap();
        inner.scope(|scope| scope.execute(batch)).unwrap();
    };
    pool.submit(task).unwrap()
}

#[test]
fn an_interrupt_reaches_a_job_in_nested_groups() {
    Model::reaching(SLEPT_OR_NOT).preemptions(2, 3).check(|| {
        let (pool, gate) = (sized(1, 1, Unbounded).build().unwrap(), Gate::new());
        let task = nest(&pool, &pool, sleeper(&gate));
        race(|| {
            gate.open();
            task.interrupt();
        });
        task.join().unwrap();
    });
}

#[test]
fn shutdown_now_reaches_a_job_on_another_pool() {
    Model::reaching(SLEPT_OR_NOT).preemptions(2, 2).check(|| {
        let [outer, inner] = [(); 2].map(|()| sized(1, 1, Unbounded).build().unwrap());
        let gate = Gate::new();
        let task = nest(&outer, &inner, sleeper(&gate));
        race(|| {
            gate.open();
            assert!(outer.shutdown_now().is_empty());
        });
        task.join().unwrap();
    });
}

#[test]
fn an_interrupt_reaches_a_half_on_another_worker() {
    Model::reaching(SLEPT_OR_NOT).preemptions(2, 3).check(|| {
        let (pool, gate, end) = (idle(sized(2, 2, Unbounded)), Gate::new(), Gate::new());
        let (own_pool, a, b) = (pool.handle(), end.waiter(), sleeper(&gate));
        let task = pool.submit(move || own_pool.join(a, b)).unwrap();
        race(|| {
            gate.open();
            task.interrupt();
        });
        end.open();
        task.join().unwrap();
    });
}

/// The task has its interrupt before it takes over the map.
#[test]
fn a_map_moves_into_an_interrupted_task() {
    Model::reaching(SLEPT_OR_NOT).preemptions(2, 3).check(|| {
        let (pool, gate) = (sized(2, 2, Unbounded).build().unwrap(), Gate::new());
        let (busy, wait, sleeper) = (occupy(&pool), gate.waiter(), sleeper(&gate));
        let input = [false, true].into_iter();
        let mut map = pool.map(input, move |sleeps| sleeps.then(&sleeper));
        map.next().unwrap().unwrap();
        let task = pool.submit(move || (wait(), map.next()).1).unwrap();
        task.interrupt();
        busy.open();
        race(|| gate.open());
        assert!(task.join().unwrap().unwrap().is_ok());
    });
}

/// The caller is still reading its input, so only the winner can end the sleep.
#[test]
fn a_success_interrupts_the_loser() {
    Model::reaching(SLEPT_OR_NOT).preemptions(2, 3).check(|| {
        let (pool, job) = (sized(2, 2, Unbounded).build().unwrap(), Job::new());
        let (gate, end) = (Gate::new(), Gate::new());
        let (loser, stay, read_on) = (job.doing(sleeper(&gate)), end.waiter(), end.waiter());
        let tasks: [Box<dyn FnOnce() + Send>; 2] = [
            Box::new(move || (loser(), stay()).1),
            Box::new(gate.waiter()),
        ];
        let tasks = tasks.map(|task| move || (task(), Ok::<_, ()>(())).1);
        let input = tasks
            .into_iter()
            .chain(iter::from_fn(move || (read_on(), None).1));
        let caller = spawn_on(&pool, |pool| pool.invoke_any(input).unwrap());
        race(|| gate.open());
        assert_eq!(job.fate(), Ran, "the loser sleeps on");
        end.open();
        caller.join();
    });
}

/// The caller runs the task as a last resort, so no other thread could interrupt that.
#[test]
fn a_deadline_ends_the_sleep_of_a_task_that_the_batchs_caller_runs() {
    let outcomes = &["before the deadline", "after it"];
    Model::reaching(outcomes).preemptions(2, 3).check(move || {
        let (pool, ended) = (sized(1, 1, Unbounded).build().unwrap(), Calls::new());
        let count = ended.hook();
        let gate = hold(&pool, move |pool| {
            let results = pool.invoke_all_timeout([|| sleep(FOREVER)], TIMEOUT);
            assert!(results.unwrap()[0].is_err());
            count();
        });
        race(|| {
            gate.open();
            advance(TIMEOUT);
        });
        reach(outcomes[ended.count()]);
        pass(TIMEOUT);
        assert_eq!(ended.count(), 1, "the task sleeps on");
    });
}
