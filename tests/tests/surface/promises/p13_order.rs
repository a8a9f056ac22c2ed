//! With max 1, one submitter's tasks start in order.

use crate::prelude::*;

/// Two submitters number their tasks, and pause now and then so that the worker times out.
fn keeps_order(builder: Builder) {
    for mut rng in rounds(200) {
        let (queue, growth) = rng.choice(every_shape()).unwrap();
        let policy = rng.choice([
            Saturation::Block,
            Saturation::Abort,
            Saturation::DiscardOldest,
        ]);
        let builder = builder.clone().queue(queue).growth(growth);
        let pool = builder.on_saturation(policy.unwrap()).build().unwrap();
        let submit = |mut rng: fastrand::Rng| {
            let log = Log::new();
            for n in 0..60 {
                drop(pool.execute(log.note(n)));
                if rng.u8(..4) == 0 {
                    thread::yield_now();
                }
            }
            log
        };
        let (a, b) = (rng.fork(), rng.fork());
        let logs = race(&mut rng, || submit(a), || submit(b));
        assert!(pool.wait_idle(FOREVER));
        let (a, b) = (logs.0.take(), logs.1.take());
        assert!(a.is_sorted() && b.is_sorted(), "{a:?} and {b:?}");
        assert_eq!(pool.stats().completed, (a.len() + b.len()) as u64);
        assert!(pool.stats().largest <= 1);
    }
}

#[apply(watched!)]
fn on_a_lasting_worker() {
    keeps_order(sized(1, 1));
}

#[apply(watched!)]
fn across_timeouts() {
    keeps_order(sized(0, 1).keep_alive(Duration::ZERO));
    keeps_order(sized(1, 1).keep_alive(INSTANT).allow_core_timeout(true));
}

#[apply(watched!)]
fn across_refused_threads() {
    let (factory, calls) = (Factory::default(), Counter::new());
    keeps_order(
        sized(0, 1)
            .keep_alive(INSTANT)
            .spawner(move |worker| match calls.next() % 3 {
                0 => factory.spawn(worker),
                _ => Err(io::Error::other("refused")),
            }),
    );
}

/// A handle is woken just after its thread gives back its count, and before that thread looks at
/// the queue again. Submitting from there finds queued tasks and no worker.
#[apply(watched!)]
fn a_new_workers_first_task_does_not_overtake_the_queue() {
    let (factory, gate, log) = (Factory::default(), Gate::new(), Log::new());
    let (spawn, stop) = (factory.spawner(), gate.stop());
    let builder = sized(1, 1).spawner(move |worker| {
        stop();
        spawn(worker)
    });
    let (pool, gate) = (builder.build().unwrap(), gate);
    let refused = blocked_on(&pool, |pool| drop(pool.execute(|| ())));
    gate.await_arrivals(1);
    let mut first = pool.submit(log.note(1)).unwrap();
    pool.execute(log.note(2)).unwrap();
    factory.refuse(true);
    let (handle, third) = (pool.handle(), log.note(3));
    let submit_third = waker(move || {
        factory.refuse(false);
        handle.execute(third.clone()).unwrap();
    });
    assert!(poll(&mut first, &submit_third).is_pending());
    gate.open();
    refused.join();
    assert!(pool.wait_idle(FOREVER));
    assert_eq!(log.take(), [1, 2, 3]);
}
