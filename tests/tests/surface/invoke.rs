//! `invoke_all` and `invoke_any`.

use crate::prelude::*;

type Job<T> = Box<dyn FnOnce() -> T + Send>;

/// Fails once it is interrupted, and counts that.
fn sleeper(interrupts: &Counter) -> Job<Result<u32, u32>> {
    let count = interrupts.bump();
    Box::new(move || {
        sleep(FOREVER).unwrap_err();
        count();
        Err(0)
    })
}

#[apply(watched!)]
fn all_gives_the_results_in_input_order() {
    let pool = ThreadPool::fixed(3).unwrap();
    let gate = Gate::new();
    let first = gate.then(|| 1);
    let jobs: [Job<u32>; 3] = [
        Box::new(first),
        Box::new(|| panic!("planned")),
        Box::new(move || {
            gate.open();
            3
        }),
    ];
    let results = pool.invoke_all(jobs).unwrap().into_iter();
    let results: Vec<_> = results
        .map(|result| result.map_err(|error| error.is_panic()))
        .collect();
    assert_eq!(results, [Ok(1), Err(true), Ok(3)]);
    assert!(pool.invoke_all(Vec::<Job<()>>::new()).unwrap().is_empty());
}

#[apply(watched!)]
fn a_batch_may_be_larger_than_the_queue_whatever_the_policy() {
    for policy in every_policy() {
        let pool = sized(2, 2)
            .queue(Queue::Bounded(1))
            .on_saturation(policy)
            .build()
            .unwrap();
        let results = pool.invoke_all((0..30).map(|n| move || n)).unwrap();
        assert!(results.into_iter().map(Result::unwrap).eq(0..30));
        let only_the_last = (0..30).map(|n| move || if n == 29 { Ok(n) } else { Err(n) });
        assert_eq!(pool.invoke_any(only_the_last).unwrap(), 29);
    }
}

#[apply(watched!)]
fn at_its_deadline_all_interrupts_the_running_and_cancels_the_rest() {
    // Under load, the deadline may pass before the second task starts. Then try a later one.
    for timeout in (0..).map(|doublings| BRIEF * (1 << doublings)) {
        let pool = sized(1, 1).queue(Queue::Bounded(1)).build().unwrap();
        let interrupts = Counter::new();
        let mut jobs: Vec<Job<_>> = vec![Box::new(|| Ok(1))];
        jobs.extend([(); 3].map(|()| sleeper(&interrupts)));
        let start = Instant::now();
        let results = pool.invoke_all_timeout(jobs, timeout).unwrap();
        assert!(start.elapsed() >= timeout && results.len() == 4);
        assert!(
            results[2..]
                .iter()
                .all(|result| result.as_ref().unwrap_err().is_cancelled())
        );
        drop(pool);
        if results[1].as_ref().unwrap_err().is_timeout() {
            assert_eq!(
                (results[0].as_ref().unwrap(), interrupts.get()),
                (&Ok(1), 1)
            );
            break;
        }
    }
}

#[apply(watched!)]
fn a_zero_timeout_starts_nothing() {
    let pool = ThreadPool::single();
    let jobs = || [|| Ok::<(), ()>(()); 2];
    let results = pool.invoke_all_timeout(jobs(), Duration::ZERO).unwrap();
    assert!(matches!(&results[..], [Err(a), Err(b)] if a.is_cancelled() && b.is_cancelled()));
    let result = pool.invoke_any_timeout(jobs(), Duration::ZERO);
    assert!(matches!(result, Err(InvokeAnyError::TimedOut)));
    assert_eq!(pool.stats().largest, 0);
}

#[apply(watched!)]
fn a_panic_in_the_iterator_stops_the_batch() {
    let pool = ThreadPool::single();
    let (gate, runs) = (occupy(&pool, 1), Counter::new());
    let jobs = (0..3)
        .inspect(|&n| assert!(n < 2, "planned"))
        .map(|_| runs.bump());
    assert!(catch_unwind(|| pool.invoke_all(jobs)).is_err());
    drop((gate, pool));
    assert_eq!(runs.get(), 0);
}

#[apply(watched!)]
fn a_drained_batch_resolves() {
    let pool = ThreadPool::single();
    let _gate = occupy(&pool, 1);
    let jobs = [|| Ok::<(), ()>(()); 2];
    let all = blocked_on(&pool, move |pool| pool.invoke_all(jobs));
    let any = blocked_on(&pool, move |pool| pool.invoke_any(jobs));
    until("both batches are queued", || pool.stats().queued == 4);
    drop(pool.shutdown_now());
    assert!(
        all.join()
            .unwrap()
            .into_iter()
            .all(|result| result.unwrap_err().is_cancelled())
    );
    assert!(
        matches!(any.join(), Err(InvokeAnyError::AllFailed { aborted, .. }) if aborted.len() == 2)
    );
}

#[apply(watched!)]
fn any_takes_the_first_success_and_stops_the_rest() {
    let pool = ThreadPool::fixed(2).unwrap();
    let (started, interrupts) = (Gate::new(), Counter::new());
    started.open();
    let mut jobs: Vec<Job<_>> = vec![
        Box::new(started.then(sleeper(&interrupts))),
        Box::new(|| Err(1)),
    ];
    jobs.push(Box::new(move || {
        started.await_arrivals(1);
        Ok(2)
    }));
    jobs.extend([(); 5].map(|()| sleeper(&interrupts)));
    assert_eq!(pool.invoke_any(jobs).unwrap(), 2);
    drop(pool);
    // The winner's worker may have started one more.
    assert!(matches!(interrupts.get(), 1 | 2));
}

#[apply(watched!)]
fn any_sees_a_success_while_it_waits_for_room() {
    let pool = sized(2, 2).queue(Queue::Bounded(1)).build().unwrap();
    let (gate, interrupts) = (Gate::new(), Counter::new());
    let mut jobs: Vec<Job<_>> = vec![Box::new(gate.then(|| Ok(1)))];
    jobs.extend([(); 4].map(|()| sleeper(&interrupts)));
    let call = blocked_on(&pool, |pool| pool.invoke_any(jobs));
    until("the queue is full", || pool.stats().queued == 1);
    // The winner's worker now leaves, so its success makes no room.
    pool.resize(1, 1).unwrap();
    gate.open();
    assert_eq!(call.join().unwrap(), 1);
}

#[apply(watched!)]
fn any_reports_every_failure() {
    let pool = ThreadPool::single();
    let jobs: [Job<Result<(), u32>>; 3] = [
        Box::new(|| Err(1)),
        Box::new(|| panic!("planned")),
        Box::new(|| Err(3)),
    ];
    let error = pool.invoke_any(jobs).unwrap_err();
    assert_eq!(error.to_string(), "none of 3 tasks succeeded");
    let InvokeAnyError::AllFailed { errors, aborted } = error else {
        unreachable!()
    };
    assert!(errors == [1, 3] && aborted[0].is_panic());
    let none = pool.invoke_any(Vec::<Job<Result<(), ()>>>::new());
    assert_eq!(none.unwrap_err().to_string(), "none of 0 tasks succeeded");
}

#[apply(watched!)]
fn any_times_out_waiting_for_a_result_or_for_room() {
    for queue in [Queue::Unbounded, Queue::Handoff] {
        let (pool, interrupts) = (sized(1, 1).queue(queue).build().unwrap(), Counter::new());
        let start = Instant::now();
        let result = pool.invoke_any_timeout([(); 3].map(|()| sleeper(&interrupts)), BRIEF);
        assert!(matches!(result, Err(InvokeAnyError::TimedOut)) && start.elapsed() >= BRIEF);
        drop(pool);
        assert!(interrupts.get() <= 1);
    }
}

#[apply(watched!)]
fn any_waits_for_the_accepted_tasks_when_a_later_one_is_rejected() {
    let pool = ThreadPool::single();
    let gate = Gate::new();
    let handle = pool.handle();
    let jobs = [1, 2].map(|n| (n, gate.then(move || Ok::<_, ()>(n))));
    let jobs = jobs.into_iter().map(move |(n, job)| {
        if n == 2 {
            handle.shutdown();
        }
        job
    });
    let call = blocked_on(&pool, |pool| pool.invoke_any(jobs));
    until("the second task is rejected", || pool.stats().rejected == 1);
    gate.open();
    assert_eq!(call.join().unwrap(), 1);
}

#[apply(watched!)]
fn a_pools_only_worker_can_invoke_on_it() {
    for queue in [Queue::Handoff, Queue::Bounded(2), Queue::Unbounded] {
        let pool = sized(1, 1).queue(queue).build().unwrap();
        let results = inside(&pool, |pool| {
            let jobs = || (0..9).map(|n| move || if n == 6 { Ok(n) } else { Err(n) });
            let all = pool
                .invoke_all(jobs())
                .unwrap()
                .into_iter()
                .flatten()
                .count();
            (all, pool.invoke_any(jobs()).unwrap())
        });
        assert_eq!(results.join().unwrap(), (9, 6));
    }
}

#[apply(watched!)]
fn a_success_interrupts_the_loser_that_the_caller_is_running() {
    let pool = ThreadPool::fixed(2).unwrap();
    let (handle, loser_started, interrupts) = (pool.handle(), Gate::new(), Counter::new());
    let winner = loser_started.then(|| Ok(7));
    let loser = sleeper(&interrupts);
    let other_worker = occupy(&pool, 1);
    let winner_runs = Counter::new();
    let (count, seen) = (winner_runs.bump(), winner_runs.clone());
    let jobs: [Job<_>; 2] = [
        Box::new(move || {
            count();
            winner()
        }),
        Box::new(move || {
            loser_started.open();
            loser()
        }),
    ];
    // The other worker takes the winner, so the loser is left to the caller.
    let jobs = jobs.into_iter().enumerate().map(move |(index, job)| {
        if index == 1 {
            other_worker.open();
            until("the winner runs", || seen.get() == 1);
        }
        job
    });
    let race = pool.submit(move || handle.invoke_any(jobs).ok()).unwrap();
    assert_eq!(race.join().unwrap(), Some(7));
    assert_eq!(interrupts.get(), 1);
}

#[apply(watched!)]
fn a_worker_runs_no_racer_that_another_worker_is_free_for() {
    let pool = ThreadPool::fixed(3).unwrap();
    let (handle, stubborn) = (pool.handle(), Gate::new());
    let jobs: [Job<Result<u32, ()>>; 2] = [Box::new(stubborn.then(|| Ok(1))), Box::new(|| Ok(2))];
    // All three workers are started, and idle.
    let everyone = occupy(&pool, 3);
    everyone.open();
    assert!(pool.wait_idle(LIMIT));
    let race = pool.submit(move || handle.invoke_any(jobs).ok()).unwrap();
    assert_eq!(race.join().unwrap(), Some(2));
}

#[apply(watched!)]
fn a_worker_runs_a_later_task_of_its_batch_that_a_running_one_needs() {
    let pool = ThreadPool::fixed(2).unwrap();
    let (handle, gate) = (pool.handle(), Gate::new());
    let (started, needs) = (Counter::new(), gate.stop());
    let count = started.bump();
    let first: Job<()> = Box::new(move || {
        count();
        needs();
    });
    let second = std::iter::once_with(move || -> Job<()> {
        until("the first runs", || started.get() == 1);
        Box::new(move || gate.open())
    });
    let jobs = std::iter::once(first).chain(second);
    let batch = pool.submit(move || handle.invoke_all(jobs).unwrap().len());
    assert_eq!(batch.unwrap().join().unwrap(), 2);
}
