//! `dump` and `on_stall`.

use std::sync::Arc;

use ctlpool_sim::FailureKind;
use ctlpool_sim::sync::{Mutex, mpsc};

use super::prelude::*;

fn named(name: &str, threads: usize) -> Builder {
    sized(threads, threads).name(name)
}

#[track_caller]
fn assert_says(dump: &Dump, parts: &[&str]) {
    let text = dump.to_string();
    for part in parts {
        assert!(text.contains(part), "no {part:?} in:\n{text}");
    }
}

fn import() {
    nap(60);
}

fn export() {}

#[test]
fn a_dump_names_workers_tasks_timers_and_submitters() {
    check(|| {
        let builder = named("db", 1).queue(Queue::Bounded(7));
        let pool = builder.on_saturation(Saturation::Block).build().unwrap();
        pool.execute(import).unwrap();
        settle();
        (0..7).for_each(|_| drop(pool.submit(export).unwrap()));
        let _timer = pool.schedule(secs(100), export).unwrap();
        let handle = pool.handle();
        let submitter = thread::spawn(move || handle.execute(export).unwrap());
        nap(5);

        let dump = pool.dump();
        assert!(!dump.is_deadlocked());
        let [worker] = dump.workers() else {
            panic!("{dump}")
        };
        assert_eq!(
            worker.task,
            Some((std::any::type_name_of_val(&import), secs(5)))
        );
        assert_eq!(dump.queued(), [std::any::type_name_of_val(&export); 5]);
        assert_eq!(dump.timers(), [(dump.queued()[0], secs(95))]);
        assert_says(
            &dump,
            &[
                "pool \"db\"",
                "::import` for 5.0s",
                "2 not shown",
                "waits in `execute` at ",
                file!(),
            ],
        );
        submitter.join().unwrap();
    });
}

#[test]
fn two_pools_that_wait_for_each_other_are_deadlocked() {
    check(|| {
        let [left, right] = ["left", "right"].map(|name| named(name, 1).build().unwrap());
        for (from, to) in [(&left, right.handle()), (&right, left.handle())] {
            let ask = move || {
                nap(1);
                _ = to.submit(export).unwrap().join();
            };
            from.execute(ask).unwrap();
        }
        nap(2);
        let dump = left.dump();
        assert!(dump.is_deadlocked(), "{dump}");
        let cycle =
            "deadlock: left-thread-1 waits for right-thread-1, which waits for left-thread-1";
        assert_says(
            &dump,
            &[
                cycle,
                "waits in `join` at ",
                file!(),
                "::export`, which is queued in pool \"right\"",
            ],
        );
        drop([left.shutdown_now(), right.shutdown_now()]);
    });
}

#[test]
fn tasks_that_join_each_other_are_deadlocked() {
    let failure = search().run(|| {
        let pool = named("ring", 2).build().unwrap();
        let start = || {
            let (send, receive) = mpsc::channel::<Arc<TaskHandle<()>>>();
            let wait = move || {
                let other = receive.recv().unwrap();
                nap(1);
                _ = other.wait_timeout(FOREVER);
            };
            (Arc::new(pool.submit(wait).unwrap()), send)
        };
        let [(first, to_first), (second, to_second)] = [start(), start()];
        to_first.send(second).unwrap();
        to_second.send(first).unwrap();
        nap(2);
        let dump = pool.dump();
        assert!(dump.is_deadlocked(), "{dump}");
        assert_says(
            &dump,
            &[
                "which ring-thread-1 is running",
                "which ring-thread-2 is running",
            ],
        );
    });
    // The assertions have held, and the drop of the pool then hangs.
    assert_eq!(failure.unwrap_err().kind(), FailureKind::Deadlock);
}

#[test]
fn a_task_that_its_joiner_runs_is_named() {
    check(|| {
        let pool = named("own", 1).build().unwrap();
        let handle = pool.handle();
        pool.execute(move || _ = handle.submit(import).unwrap().join())
            .unwrap();
        nap(1);
        assert_says(
            &pool.dump(),
            &[", and runs `", "::import` in `join` at ", file!()],
        );
    });
}

/// Dumps are taken at any step of programs that end.
#[test]
fn a_pool_that_can_go_on_is_never_deadlocked() {
    search().executions(3000).check(|| {
        let queue = any([Queue::Elastic, Queue::Bounded(1), Queue::Handoff]);
        let build = |name| {
            let builder = named(name, any([1, 2])).queue(queue);
            builder.on_saturation(Saturation::Block).build().unwrap()
        };
        let (back, front) = (build("back"), build("front"));
        let (own, other, kind) = (front.handle(), back.handle(), choose(5));
        let work = move || match kind {
            0 => other.submit(export).unwrap().join().unwrap(),
            1 => own.submit(export).unwrap().join().unwrap(),
            2 => _ = own.join(|| other.join(export, export), export),
            3 => other.scope(|scope| (0..3).for_each(|_| scope.execute(export).unwrap())),
            _ => (0..3).for_each(|_| other.execute(export).unwrap()),
        };
        let watched = front.handle();
        let watcher = thread::spawn(move || {
            for dump in [watched.dump(), watched.dump()] {
                assert!(!dump.is_deadlocked(), "{dump}");
            }
        });
        (0..2).for_each(|_| front.execute(work.clone()).unwrap());
        watcher.join().unwrap();
        front.wait_idle(FOREVER);
    });
}

#[test]
fn a_wait_with_a_deadline_is_no_deadlock() {
    check(|| {
        let [left, right] = ["left", "right"].map(|name| named(name, 1).build().unwrap());
        for (from, to, patience) in [
            (&left, right.handle(), FOREVER),
            (&right, left.handle(), secs(9)),
        ] {
            let ask = move || {
                nap(1);
                to.submit(export).unwrap().wait_timeout(patience);
            };
            from.execute(ask).unwrap();
        }
        nap(2);
        assert!(!left.dump().is_deadlocked() && !right.dump().is_deadlocked());
    });
}

#[test]
fn an_ending_pool_says_what_it_waits_for() {
    check(|| {
        let pool = named("mail", 1).build().unwrap();
        drop(pool.schedule(secs(3600), export).unwrap());
        let handle = pool.handle();
        let owner = thread::spawn(move || drop(pool));
        nap(600);
        assert_says(
            &handle.dump(),
            &[
                "::export` is due in 3000.0s",
                "is ending, and waits for 1 timer",
            ],
        );
        owner.join().unwrap();
    });
}

#[test]
fn on_stall_reports_each_long_task_once_while_every_worker_is_stuck() {
    check(|| {
        let (reports, start) = (Arc::new(Mutex::new(Vec::new())), Instant::now());
        let log = Arc::clone(&reports);
        let report = move |dump: &Dump| {
            let task = dump.workers()[0].task.unwrap().0;
            log.lock().unwrap().push((task, start.elapsed().as_secs()));
        };
        let pool = named("slow", 1).on_stall(secs(8), report).build().unwrap();
        for task in [(|| _ = nap(7)) as fn(), export] {
            pool.execute(task).unwrap();
        }
        pool.execute(import).unwrap();
        nap(1000);
        pool.execute(import).unwrap();
        drop(pool);
        let [(first, 15..=17), (second, 1008..=1010)] = reports.lock().unwrap()[..] else {
            panic!("{:?}", reports.lock().unwrap());
        };
        assert!(first.ends_with("::import") && second == first);
    });
}

#[test]
fn a_task_shows_its_name() {
    check(|| {
        let pool = named("names", 1).build().unwrap();
        occupy(&pool, 1);
        pool.execute(export).unwrap();
        drop(pool.submit(import).unwrap());
        let tasks = format!("{:?}", pool.shutdown_now());
        assert!(
            tasks.contains("::export") && tasks.contains("::import"),
            "{tasks}"
        );
    });
}
