//! Work that ends when its request does.

use super::prelude::*;

#[test]
fn run_waits_for_room_under_every_policy_and_then_for_the_result() {
    check(|| {
        let (pool, now) = (one_worker(Queue::Bounded(1), any(every_policy())), clock());
        occupy(&pool, 5);
        pool.execute(|| _ = nap(2)).unwrap();
        assert_eq!(block_on(pool.run(now)).unwrap(), 7);
    });
}

#[test]
fn run_says_why_it_has_no_result() {
    check(|| {
        let pool = ThreadPool::single();
        assert!(block_on(pool.run(explode)).unwrap_err().is_panic());
        let late = pool.run(|| ());
        drop(pool);
        let error = block_on(late).unwrap_err();
        assert_eq!(error.reject_reason(), Some(RejectReason::ShutDown));
        assert_eq!(
            error.to_string(),
            "task was rejected: the pool is shut down"
        );
    });
}

#[test]
fn a_run_that_is_dropped_leaves_the_line_or_the_queue_or_is_interrupted() {
    check(|| {
        let (pool, log) = (one_worker(Queue::Bounded(1), Saturation::Abort), Log::new());
        let mut requests = Vec::new();
        for _ in 0..3 {
            let mut request = Box::pin(pool.run(log.record(|| nap(60))));
            assert!(poll_once(request.as_mut()).is_pending());
            requests.push(request);
            settle();
        }
        for expected in [(1, 1, 1), (1, 1, 0), (1, 0, 0), (0, 0, 0)] {
            let stats = pool.stats();
            assert_eq!(
                (stats.active, stats.queued, stats.waiting_submitters),
                expected
            );
            requests.pop();
            settle();
        }
        assert_eq!(log.take(), [false]);
    });
}

#[test]
fn a_handle_that_cancels_on_drop_does_so_wherever_its_task_is() {
    check(|| {
        let (pool, now) = (ThreadPool::single(), clock());
        let tasks = [
            pool.submit(|| nap(60)),
            pool.submit(|| nap(60)),
            pool.schedule(secs(any([0, 60])), || nap(60)),
        ];
        drop(tasks.map(|task| task.unwrap().cancel_on_drop()));
        let joined = pool.submit(|| nap(1)).unwrap().cancel_on_drop().join();
        assert!(joined.unwrap());
        drop(pool);
        assert_eq!(now(), 1);
    });
}

#[test]
fn a_cancelled_scope_stops_its_own_tasks_and_returns_normally() {
    check(|| {
        let (pool, now) = (ThreadPool::fixed(2).unwrap(), clock());
        let log = Log::new();
        let bystander = pool.submit(|| nap(5)).unwrap();
        let task = || log.push(nap(60));
        let answer = pool.scope(|scope| {
            for _ in 0..3 {
                match any([false, true]) {
                    true => scope.execute(task).unwrap(),
                    false => drop(scope.submit(task).unwrap()),
                }
            }
            thread::sleep(secs(1));
            scope.cancel();
            scope.execute(task).unwrap();
            let mut late = scope.map([()], move |()| task());
            assert!(late.next().unwrap().unwrap_err().is_cancelled());
            42
        });
        assert_eq!((answer, now(), log.take()), (42, 1, vec![false]));
        assert!(bystander.join().unwrap());
    });
}

#[test]
fn a_task_may_cancel_its_scope_while_the_body_submits() {
    Sim::new().executions(1000).check(|| {
        let pool = sized(2, 2).queue(Queue::Bounded(1)).build().unwrap();
        let now = clock();
        pool.scope(|scope| {
            scope.execute(|| _ = nap(60)).unwrap();
            scope.execute(|| scope.cancel()).unwrap();
            (0..3).for_each(|_| scope.execute(|| _ = nap(60)).unwrap());
        });
        assert_eq!(now(), 0);
    });
}
