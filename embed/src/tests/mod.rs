//! The pool on [`Std`], which in these tests takes its threads from the simulator.

mod room;

use core::time::Duration;
use std::{boxed::Box, io, println, sync::Arc, vec::Vec};

use ctlpool_model::kit::{Clause, Kit, Setup, Task};
use ctlpool_sim::sync::mpsc;
use ctlpool_sim::{Sim, control::settle, thread, time::Instant};

use crate::{Config, Fixed, Pool, Sizes, Std};

fn parts(setup: Setup) -> (Std, Config) {
    let platform = match setup.spawns_fail {
        true => Std::with_spawner(|_| Err(io::Error::other("no more threads"))),
        false => Std::new(),
    };
    let config = Config::new(setup.sizes, setup.capacity);
    (platform, config.with_keep_alive(setup.keep_alive))
}

fn kit() -> Kit {
    Kit::new(|setup| {
        let (platform, config) = parts(setup);
        Pool::new(platform, config)
    })
}

#[test]
fn it_keeps_the_contract_under_every_schedule() {
    let kit = kit().require(Clause::RealTime).require(Clause::CloseIfIdle);
    println!("{}", kit.traced().explore().unwrap());
}

#[test]
fn it_keeps_the_contract_on_real_threads() {
    kit().assert();
}

#[test]
fn it_keeps_the_contract_in_fixed_memory() {
    let kit = Kit::new(|setup| {
        let (platform, mut config) = parts(setup);
        // No check queues more.
        config.capacity = config.capacity.min(1000);
        let storage = Box::leak(Box::default());
        Pool::<_, _, Fixed<1005, 5>>::new_in(storage, platform, config).unwrap()
    });
    kit.assert();
}

fn pool(core: u32, max: u32) -> Pool<Task, Std> {
    Pool::new(Std::new(), Config::new(Sizes::new(core, max).unwrap(), 0))
}

#[test]
fn a_trickle_of_tasks_goes_to_the_most_recently_idle_worker() {
    Sim::new().executions(50).check(|| {
        let pool = pool(4, 4);
        while pool.prestart() {}
        pool.resize(Sizes::new(0, 4).unwrap()).unwrap();
        let (report, ran_on) = mpsc::channel();
        for _ in 0..20 {
            // No multiple of this ties with the keep-alive time, when a task would beat the timeout.
            thread::sleep(Duration::from_secs(7));
            let report = report.clone();
            let task = move || report.send(thread::current().id()).unwrap();
            pool.execute(Box::new(task)).unwrap();
        }
        settle();
        let ran_on = Vec::from_iter(ran_on.try_iter());
        assert_eq!(ran_on, [ran_on[0]; 20]);
        assert_eq!(pool.stats().workers, 1, "the others have timed out");
    });
}

#[test]
fn every_waiter_sees_termination_and_a_timeout_is_exact() {
    Sim::new().exhaustive(1).check(|| {
        let pool = Arc::new(pool(1, 1));
        let minute = Duration::from_secs(60);
        let task = move || thread::sleep(2 * minute);
        pool.execute(Box::new(task)).unwrap();
        let waiters = [None, Some(Duration::MAX)].map(|timeout| {
            let pool = Arc::clone(&pool);
            thread::spawn(move || assert!(pool.await_termination(timeout)))
        });
        pool.shutdown();
        let began = Instant::now();
        assert!(!pool.await_termination(Some(minute)));
        assert_eq!(began.elapsed(), minute);
        waiters.into_iter().for_each(|it| it.join().unwrap());
    });
}
