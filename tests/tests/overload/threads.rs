//! The pool's threads stay few, can be told apart, and have the stack that they need.

use crate::prelude::*;

#[apply(watched!)]
fn threads_with_slow_destructors_do_not_pile_up() {
    const MAX: usize = 4;
    let (starts, exits, alive) = (Counter::new(), Counter::new(), Log::new());
    let (started, ended, log) = (starts.clone(), exits.clone(), alive.clone());
    let builder = sized(0, MAX)
        .growth(Growth::ThreadsFirst)
        .keep_alive(INSTANT);
    let builder = builder.on_thread_start(move || {
        log.push((started.next() + 1).saturating_sub(ended.get()));
        let exit = ended.bump();
        at_thread_exit(move || {
            thread::sleep(Duration::from_millis(20));
            exit();
        });
    });
    let pool = builder.build().unwrap();
    while starts.get() < 20 * MAX {
        (0..MAX).for_each(|_| pool.execute(|| ()).unwrap());
        thread::sleep(Duration::from_micros(200));
    }
    until("the idle workers have ended", || {
        exits.get() == starts.get()
    });
    drop(pool);
    let most = alive.take().into_iter().max().unwrap();
    assert!(most <= 4 * MAX, "{most} threads at once");
}

#[apply(watched!)]
fn a_retiring_thread_waits_for_no_other() {
    let (pool, stuck, exits) = (sized(0, 2).keep_alive(INSTANT), Gate::new(), Counter::new());
    let (pool, stuck) = (pool.build().unwrap(), stuck);
    let stop = stuck.stop();
    pool.execute(|| at_thread_exit(stop)).unwrap();
    stuck.await_arrivals(1);
    for round in 1..=20 {
        let exit = exits.bump();
        pool.execute(|| at_thread_exit(exit)).unwrap();
        until("that thread has ended", || exits.get() == round);
    }
}

#[cfg(target_os = "linux")]
#[apply(watched!)]
fn the_os_gets_a_short_name_that_keeps_the_workers_number() {
    let names = |pool: &str| {
        let pool = sized(12, 12).name(pool).build().unwrap();
        let both = || {
            let own = thread::current().name().unwrap().to_owned();
            (own, os::OsThread::current().name().unwrap())
        };
        let [first, .., last] = [(); 12].map(|()| pool.submit(both).unwrap().join().unwrap());
        [first.0, first.1, last.1]
    };
    assert_eq!(names("io"), ["io-thread-1", "io-thread-1", "io-thread-12"]);
    assert_eq!(
        names("image-resize-pool"),
        [
            "image-resize-pool-thread-1",
            "image-resize--1",
            "image-resize-12"
        ]
    );
    assert_eq!(
        names("größenänderung")[1..],
        ["größenände-1", "größenänd-12"]
    );
}

#[apply(watched!)]
fn a_task_runs_however_small_the_stack() {
    for bytes in [0, 1, 4 << 10, 32 << 10] {
        let pool = sized(1, 1).stack_size(bytes).queue(Queue::Bounded(1));
        let pool = pool.on_saturation(Saturation::Block).build().unwrap();
        let nested = inside(&pool, |pool| {
            (0..3).for_each(|_| pool.execute(|| ()).unwrap());
            pool.scope(|scope| scope.submit(|| 7).unwrap().join().unwrap())
        });
        assert_eq!(nested.join().unwrap(), 7);
    }
}

#[apply(watched!)]
fn too_large_a_stack_is_a_failed_spawn() {
    for bytes in [usize::MAX / 2, usize::MAX - 4096, usize::MAX] {
        let pool = sized(1, 1).stack_size(bytes).build().unwrap();
        assert_eq!(reason(pool.execute(|| ())), Some(RejectReason::SpawnFailed));
    }
}
