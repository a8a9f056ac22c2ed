//! The real pool on simulated threads.

use std::sync::atomic::Ordering::SeqCst;
use std::time::Duration;

use ctlpool::{Queue, RejectReason, Saturation, ThreadPool};
use ctlpool_sim::FailureKind::{Deadlock, Panic};
use ctlpool_sim::sync::atomic::AtomicUsize;
use ctlpool_sim::sync::{Arc, mpsc};
use ctlpool_sim::time::Instant;
use ctlpool_sim::{Sim, block_on, control, thread};

use crate::{assert_says, every_schedule, fails, outcomes};

const HOUR: Duration = Duration::from_secs(3600);

fn two() -> ThreadPool {
    ThreadPool::fixed(2).unwrap()
}

#[test]
fn the_pools_inner_steps_do_not_multiply_the_schedules() {
    let report = every_schedule().check(|| {
        let pool = two();
        let tasks = [1, 2].map(|n| pool.submit(move || n).unwrap());
        assert_eq!(tasks.map(|task| task.join().unwrap()), [1, 2]);
    });
    assert!(
        report.is_exhaustive() && report.executions() < 2_000,
        "{report}"
    );
}

#[test]
fn scopes_batches_and_futures_work() {
    let programs: [fn(&ThreadPool); 4] = [
        |pool| {
            let mut rows = [0; 2];
            pool.scope(|s| rows.iter_mut().try_for_each(|row| s.execute(|| *row = 1)))
                .unwrap();
            assert_eq!(rows, [1, 1]);
        },
        |pool| {
            let results = pool.invoke_all([1, 2].map(|n| move || n)).unwrap();
            assert_eq!(results.into_iter().flatten().sum::<u8>(), 3);
        },
        |pool| {
            assert_eq!(
                pool.invoke_any([Err(()), Ok(2)].map(|r| move || r))
                    .unwrap(),
                2
            )
        },
        |pool| assert_eq!(block_on(pool.run(|| 7)).unwrap(), 7),
    ];
    for program in programs {
        every_schedule().check(move || program(&two()));
    }
}

#[test]
fn hooks_run_on_the_simulated_workers_of_a_resized_pool() {
    Sim::new().executions(300).check(|| {
        let alive = Arc::new(AtomicUsize::new(0));
        let (up, down) = (Arc::clone(&alive), Arc::clone(&alive));
        let pool = ThreadPool::builder()
            .name("db")
            .on_thread_start(move || _ = up.fetch_add(1, SeqCst))
            .on_thread_stop(move || _ = down.fetch_sub(1, SeqCst))
            .build()
            .unwrap();
        let name = pool.submit(|| thread::current().name().map(str::to_owned));
        assert_eq!(name.unwrap().join().unwrap().unwrap(), "db-thread-1");
        for size in [3, 1] {
            pool.resize(size, size).unwrap();
            pool.prestart_core_threads();
            control::settle();
            assert_eq!(alive.load(SeqCst), size);
        }
        drop(pool);
        assert_eq!(alive.load(SeqCst), 0);
    });
}

#[test]
fn a_spawner_can_start_simulated_threads() {
    every_schedule().check(|| {
        let builder = ThreadPool::builder();
        let pool =
            builder.spawner(|worker| thread::Builder::new().spawn(|| worker.run()).map(drop));
        assert_eq!(
            pool.build().unwrap().submit(|| 7).unwrap().join().unwrap(),
            7
        );
    });
}

#[test]
fn keep_alive_timeouts_and_timers_follow_virtual_time() {
    Sim::new().executions(300).check(|| {
        let (pool, start) = (ThreadPool::cached(), Instant::now());
        let nap = pool.submit(|| ctlpool::sleep(HOUR)).unwrap();
        assert!(!nap.wait_timeout(HOUR / 2));
        assert!(nap.wait_timeout(HOUR));
        let later = pool.schedule(HOUR, move || start.elapsed()).unwrap();
        assert_eq!(later.join().unwrap(), 2 * HOUR);
        assert_eq!(pool.stats().threads, 1);
        thread::sleep(HOUR);
        assert_eq!(pool.stats().threads, 0);
    });
}

#[test]
fn threads_are_refused_only_on_request() {
    fn refusals() -> usize {
        let pool = ThreadPool::cached();
        let refused = |_: &u8| {
            let result = pool.execute(|| _ = ctlpool::sleep(HOUR));
            result.is_err_and(|rejected| matches!(rejected.reason(), RejectReason::SpawnFailed))
        };
        [0; 3].into_iter().take_while(refused).count()
    }
    assert_eq!(outcomes(Sim::new().exhaustive(0), refusals), [0]);
    assert_eq!(
        outcomes(Sim::new().exhaustive(0).spawn_failures(1), refusals),
        [0, 1]
    );
    let program = || two().execute(|| ()).unwrap();
    assert_says(
        &fails(Sim::new().spawn_failures(3), Panic, program),
        &["refused thread"],
    );
}

#[test]
fn a_tasks_panic_is_a_failure_unless_it_is_received() {
    let lost: [fn(); 4] = [
        || two().execute(|| panic!("lost")).unwrap(),
        || drop(two().submit(|| panic!("lost"))),
        || two().scope(|scope| scope.execute(|| panic!("lost")).unwrap()),
        || {
            drop(
                ThreadPool::builder()
                    .on_terminated(|| panic!("lost"))
                    .build(),
            )
        },
    ];
    for program in lost {
        let failure = fails(Sim::new(), Panic, program);
        assert_eq!(failure.panic_message(), Some("lost"));
        assert_says(&failure, &[&format!("panicked at {}:", file!())]);
    }
    Sim::new().executions(300).check(|| {
        let pool = ThreadPool::builder().on_panic(drop).build().unwrap();
        pool.execute(|| panic!("to the hook")).unwrap();
        assert!(two().submit(|| panic!("joined")).unwrap().join().is_err());
        assert!(
            pool.try_scope(|scope| scope.execute(|| panic!("scoped")))
                .is_err()
        );
    });
}

#[test]
fn of_two_panics_with_one_message_the_lost_one_is_reported() {
    const LINE: u32 = line!();
    let failure = fails(Sim::new(), Panic, || {
        let pool = ThreadPool::single();
        let _lost = pool.submit(|| panic!("alike"));
        assert!(pool.submit(|| panic!("alike")).unwrap().join().is_err());
    });
    let headline = failure.to_string().lines().next().unwrap().to_owned();
    assert!(
        headline.contains(&format!("{}:{}:", file!(), LINE + 3)),
        "{failure}"
    );
}

#[test]
fn a_failed_assertion_is_reported_although_the_pools_drop_never_returns() {
    let failure = fails(Sim::new(), Panic, || {
        let (_release, gate) = mpsc::channel::<()>();
        let pool = two();
        pool.execute(move || _ = gate.recv()).unwrap();
        control::settle();
        panic!("the cause");
    });
    assert_says(
        &failure,
        &[
            "the cause",
            "main is unwinding, and waits in `drop`",
            "to terminate",
        ],
    );
}

#[test]
fn a_deadlock_describes_the_waits_for_tasks_and_room() {
    let failure = fails(Sim::new(), Deadlock, || {
        let builder = ThreadPool::builder()
            .name("io")
            .core_threads(1)
            .max_threads(1);
        let builder = builder
            .queue(Queue::Bounded(1))
            .on_saturation(Saturation::Block);
        let pool = builder.build().unwrap();
        let [running, queued] = [(); 2].map(|()| pool.submit(thread::park).unwrap());
        thread::spawn(|| running.join());
        thread::spawn(|| queued.join());
        pool.execute(|| ()).unwrap();
    });
    let phrases = [
        &format!("main waits in `execute` at {}:", file!()),
        "for room in the queue of pool \"io\"",
        "for a task that io-thread-1 is running",
        "for a task that has not started",
        "1 of 1 worker waits inside a task, 1 task is queued, and the pool is at its maximum",
    ];
    assert_says(&failure, &phrases);
}

#[test]
fn a_drop_that_cancels_races_with_the_task() {
    let ran = outcomes(every_schedule(), || {
        let (pool, (sender, receiver)) = (two(), mpsc::channel());
        let task = pool.submit(move || sender.send(ctlpool::interrupted()));
        drop(task.unwrap().cancel_on_drop());
        receiver.recv().ok()
    });
    assert_eq!(ran, [None, Some(false), Some(true)]);
}

#[test]
fn a_pool_may_outlive_the_program() {
    Sim::new().executions(20).check(|| {
        let pool = two();
        pool.execute(|| ()).unwrap();
        std::mem::forget(pool);
    });
}

#[test]
fn other_threads_get_real_pools_meanwhile() {
    let (entered, has_entered) = std::sync::mpsc::channel();
    let released = Arc::new(std::sync::atomic::AtomicBool::new(false));
    let is_released = Arc::clone(&released);
    let simulation = std::thread::spawn(move || {
        Sim::new()
            .executions(1)
            .step_limit(u64::MAX)
            .check(move || {
                let pool = two();
                entered.send(()).unwrap();
                while !is_released.load(SeqCst) {
                    assert!(pool.submit(control::is_simulated).unwrap().join().unwrap());
                }
            })
    });
    has_entered.recv().unwrap();
    assert!(!two().submit(control::is_simulated).unwrap().join().unwrap());
    released.store(true, SeqCst);
    simulation.join().unwrap();
}

#[test]
fn a_wait_in_a_map_or_in_run_names_the_users_line() {
    const LINE: u32 = line!();
    let programs: [fn(&ThreadPool); 2] = [
        |pool| _ = pool.map(0..3, |_| thread::park()).collect::<Vec<_>>(),
        |pool| _ = block_on(pool.run(thread::park)),
    ];
    for (offset, program) in (2..).zip(programs) {
        let failure = Sim::new().run(move || program(&two())).unwrap_err();
        let report = failure.to_string();
        let wait = report.lines().find(|line| line.contains("main waits"));
        let place = format!(" at {}:{} ", file!(), LINE + offset);
        assert!(wait.unwrap().contains(&place), "{report}");
        let lines = report.lines().filter(|line| line.starts_with("  main "));
        let mut places = lines.filter(|line| line.contains(" at "));
        assert!(places.all(|line| line.contains(file!())), "{report}");
    }
}
