//! A deadline holds on a worker too, and errors go through `?`.

use crate::prelude::*;

#[apply(watched!)]
fn the_deadline_interrupts_the_task_that_a_worker_runs_for_its_own_batch() {
    let tasks: [fn(); 2] = [
        || _ = sleep(FOREVER),
        || until("it is interrupted", interrupted),
    ];
    for task in tasks {
        let pool = ThreadPool::single();
        let caller = inside(&pool, move |pool| {
            let start = Instant::now();
            let results = pool.invoke_all_timeout([task; 2], BRIEF).unwrap();
            assert!(start.elapsed() >= BRIEF);
            (results, interrupted())
        });
        let (results, caller_interrupted) = caller.join().unwrap();
        let [first, second] = [0, 1].map(|index| results[index].as_ref().unwrap_err());
        // On a loaded machine the time may be up before the first one starts.
        assert!(first.is_timeout() || pool.stats().completed == 1);
        assert!(second.is_cancelled() && !caller_interrupted);
    }
}

#[apply(watched!)]
fn it_does_so_for_a_race_too() {
    let pool = ThreadPool::single();
    let caller = inside(&pool, |pool| {
        pool.invoke_any_timeout([|| sleep(FOREVER); 2], BRIEF)
    });
    assert!(matches!(
        caller.join().unwrap(),
        Err(InvokeAnyError::TimedOut)
    ));
}

#[apply(watched!)]
fn a_rejection_and_a_join_error_become_io_errors() {
    fn run(pool: &Handle, task: fn()) -> io::Result<()> {
        Ok(pool.submit(task)?.join()?)
    }
    let pool = ThreadPool::single();
    run(&pool, || ()).unwrap();
    let panicked = run(&pool, explode).unwrap_err();
    assert_eq!(panicked.to_string(), "task panicked: planned");
    assert!(panicked.downcast::<JoinError>().unwrap().is_panic());
    pool.shutdown();
    let rejected = run(&pool, || ()).unwrap_err();
    assert_eq!(rejected.to_string(), "task rejected: the pool is shut down");
    let rejected = rejected.downcast::<Rejected>().unwrap();
    assert_eq!(rejected.reason(), RejectReason::ShutDown);
}
