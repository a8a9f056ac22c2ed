//! An interrupt reaches the scopes, batches, maps and joins inside its task.

use super::prelude::*;

type Item<'a> = &'a (dyn Fn() + Sync);

/// The ways to run four calls inside the running task.
const FOUR: [fn(&Handle, Log<bool>); 7] = [
    |pool, log| pool.scope(|scope| (0..4).for_each(|_| scope.execute(napper(&log)).unwrap())),
    |pool, log| pool.scope(|scope| (0..4).for_each(|_| drop(scope.submit(napper(&log))))),
    |pool, log| drop(pool.invoke_all([(); 4].map(|()| napper(&log)))),
    |pool, log| pool.map(0..4, move |_| napper(&log)()).for_each(drop),
    |pool, log| pool.for_each(0..4, |_| napper(&log)()),
    |pool, log| {
        let item: Item<'_> = &napper(&log);
        pool.join(|| pool.join(item, item), || pool.join(item, item));
    },
    |pool, log| {
        let inner = || pool.scope(|scope| scope.map(0..4, |_| napper(&log)()).for_each(drop));
        pool.scope(|scope| scope.execute(inner).unwrap());
    },
];

fn napper(log: &Log<bool>) -> impl Fn() + Send + Sync + use<> {
    let log = log.clone();
    move || log.push(nap(3600))
}

#[test]
fn running_ones_are_interrupted_and_unstarted_ones_run_with_the_flag_set() {
    Sim::new().executions(600).check(|| {
        let (pool, other, log) = (
            ThreadPool::fixed(2).unwrap(),
            ThreadPool::fixed(2).unwrap(),
            Log::new(),
        );
        let (four, inner, seen) = (any(FOUR), any([pool.handle(), other.handle()]), log.clone());
        let task = pool.submit(move || four(&inner, seen)).unwrap();
        if any([false, true]) {
            settle();
        }
        task.interrupt();
        task.join().unwrap();
        assert_eq!(log.take(), [false; 4]);
    });
}

#[test]
fn so_does_the_end_of_the_tasks_own_pool() {
    check(|| {
        let (pool, other, log) = (
            ThreadPool::single(),
            ThreadPool::fixed(2).unwrap(),
            Log::new(),
        );
        let (four, inner, seen) = (any(FOUR), other.handle(), log.clone());
        pool.execute(move || four(&inner, seen)).unwrap();
        settle();
        drop(pool.shutdown_now());
        drop(pool);
        assert_eq!(log.take(), [false; 4]);
    });
}

#[test]
fn a_map_that_has_left_its_task_is_not_reached() {
    check(|| {
        let (pool, (send, receive)) = (
            ThreadPool::fixed(3).unwrap(),
            ctlpool_sim::sync::mpsc::channel(),
        );
        let (own, stays) = (pool.handle(), any([false, true]));
        let task = pool.submit(move || {
            let mut map = own.map([0, 1, 2, 3], nap).window(2);
            map.next();
            send.send(map).unwrap();
            stays && nap(3600)
        });
        let (task, mut map) = (task.unwrap(), receive.recv().unwrap());
        match stays {
            true => assert!(map.next().unwrap().unwrap()),
            false => assert!(task.wait_timeout(FOREVER)),
        }
        task.interrupt();
        assert!(map.all(Result::unwrap));
    });
}
