//! `on_panic` gets each task's panic that no handle or scope receives, once.

use std::panic::resume_unwind;

use crate::prelude::*;

fn throw(number: u32) -> impl Fn() + Send + Sync + Copy {
    move || resume_unwind(Box::new(number))
}

/// The payloads that the hook gets while `program` runs and its pool ends.
fn reported(builder: Builder, program: impl FnOnce(&ThreadPool)) -> Vec<u32> {
    let log = Log::new();
    let report = log.clone();
    let hook =
        builder.on_panic(move |payload| report.push(*payload.downcast().unwrap_or_default()));
    program(&hook.build().unwrap());
    let mut numbers = log.take();
    numbers.sort_unstable();
    numbers
}

#[apply(watched!)]
fn of_tasks_without_a_handle() {
    let numbers = reported(sized(2, 2), |pool| {
        pool.execute(throw(1)).unwrap();
        pool.try_execute(throw(2)).unwrap();
        pool.execute_timeout(throw(3), FOREVER).unwrap();
        pollster::block_on(pool.execute_async(throw(4))).unwrap();
        pool.execute(OnDrop::new(throw(5)).into_task()).unwrap();
    });
    assert_eq!(numbers, [1, 2, 3, 4, 5]);
}

#[apply(watched!)]
fn of_tasks_whose_handles_are_dropped_early_or_late_and_not_of_those_joined() {
    let mut outlives_the_pool = None;
    let numbers = reported(sized(1, 1), |pool| {
        let gate = occupy(pool, 1);
        drop(pool.submit(throw(1)).unwrap());
        drop(pool.schedule(Duration::ZERO, throw(2)).unwrap());
        let [finished, joined, awaited] = [3, 10, 11].map(|n| pool.submit(throw(n)).unwrap());
        outlives_the_pool = pool.submit(throw(12)).ok();
        gate.open();
        assert!(finished.wait_timeout(FOREVER));
        assert!(joined.join().is_err() && pollster::block_on(awaited).is_err());
    });
    assert_eq!(numbers, [1, 2, 3]);
    assert!(outlives_the_pool.unwrap().join().unwrap_err().is_panic());
}

#[apply(watched!)]
fn of_a_task_whose_handle_is_dropped_as_it_ends() {
    let numbers = reported(sized(1, 1), |pool| {
        for (number, mut rng) in (0..).zip(rounds(500)) {
            let gate = Gate::new();
            let handle = pool.submit(gate.then(throw(number))).unwrap();
            race(&mut rng, || gate.open(), || drop(handle));
        }
    });
    assert_eq!(numbers, Vec::from_iter((0..).take(rounds(500).count())));
}

#[apply(watched!)]
fn of_a_task_that_its_caller_ran_if_the_handle_is_dropped() {
    let builder = sized(1, 1).queue(Queue::Handoff);
    let numbers = reported(builder.on_saturation(Saturation::CallerRuns), |pool| {
        let _gate = occupy(pool, 1);
        drop(pool.submit(throw(1)).unwrap());
        assert!(pool.submit(throw(10)).unwrap().join().is_err());
        assert!(catch_unwind(|| pool.execute(throw(11))).is_err());
    });
    assert_eq!(numbers, [1]);
}

#[apply(watched!)]
fn of_a_scopes_tasks_except_the_one_that_it_reports() {
    let numbers = reported(sized(1, 1), |pool| {
        let ended = pool.try_scope(|scope| {
            scope.execute(throw(10)).unwrap();
            scope.execute(throw(1)).unwrap();
            assert!(scope.submit(throw(11)).unwrap().join().is_err());
        });
        assert_eq!(
            ended.unwrap_err().into_panic().downcast_ref(),
            Some(&10_u32)
        );
        let body_panics = || {
            pool.scope(|scope| {
                scope.execute(throw(2)).unwrap();
                throw(12)();
            });
        };
        assert!(catch_unwind(body_panics).is_err());
    });
    assert_eq!(numbers, [1, 2]);
}

#[apply(watched!)]
fn of_a_batchs_tasks_unless_the_call_returns_them() {
    let attempt = |number| {
        move || match number {
            0 => Ok::<_, ()>(()),
            _ => resume_unwind(Box::new(number as u32)),
        }
    };
    let numbers = reported(sized(1, 1), |pool| {
        assert!(pool.invoke_all([throw(10)]).unwrap()[0].is_err());
        assert!(pool.invoke_any([11, 12].map(attempt)).is_err());
        assert!(pool.invoke_any([1, 2, 0].map(attempt)).is_ok());
    });
    assert_eq!(numbers, [1, 2]);
}

#[apply(watched!)]
fn of_each_run_of_a_periodic_task() {
    let numbers = reported(sized(1, 1), |pool| {
        let runs = Counter::new();
        let counter = runs.clone();
        let fail_thrice = move || {
            if let run @ 0..3 = counter.next() {
                throw(run as u32 + 1)();
            }
        };
        let periodic = pool.schedule_with_fixed_delay(INSTANT, INSTANT, fail_thrice);
        until("it has run again", || runs.get() > 3);
        periodic.unwrap().cancel();
    });
    assert_eq!(numbers, [1, 2, 3]);
}

#[apply(watched!)]
fn not_of_hooks() {
    let builder = sized(1, 1).on_thread_start(throw(1)).before_task(throw(2));
    let numbers = reported(builder, |pool| pool.execute(|| ()).unwrap());
    assert_eq!(numbers, [0; 0]);
}

#[apply(watched!)]
fn a_hook_that_panics_in_turn_harms_nothing() {
    let calls = Counter::new();
    let count = calls.bump();
    let pool = sized(1, 1).on_panic(move |payload| {
        count();
        resume_unwind(payload);
    });
    let pool = pool.build().unwrap();
    pool.execute(explode).unwrap();
    let unjoined = pool.submit(explode).unwrap();
    assert!(unjoined.wait_timeout(FOREVER));
    drop(unjoined);
    assert_eq!(pool.submit(|| 7).unwrap().join().unwrap(), 7);
    assert_eq!((calls.get(), pool.stats().panicked), (2, 2));
}
