//! Where a task goes: each queue, each order of growth, and each policy.

use crate::prelude::*;

/// `(threads, queued)` after each of the tasks that a pool of core 2 and max 4 accepts, up to 7.
fn growth_of(queue: Queue, growth: Growth) -> Vec<(usize, usize)> {
    let pool = sized(2, 4).queue(queue).growth(growth).build().unwrap();
    let gate = Gate::new();
    let after_one_more = |_| {
        pool.execute(gate.stop()).ok()?;
        Some((pool.stats().threads, pool.stats().queued))
    };
    (0..7).map_while(after_one_more).collect()
}

#[apply(watched!)]
fn queue_first_fills_core_then_the_queue_then_max() {
    let growth = |queue| growth_of(queue, Growth::QueueFirst);
    assert_eq!(
        growth(Queue::Bounded(2)),
        [(1, 0), (2, 0), (2, 1), (2, 2), (3, 2), (4, 2)]
    );
    assert_eq!(growth(Queue::Handoff), [(1, 0), (2, 0), (3, 0), (4, 0)]);
    assert_eq!(
        growth(Queue::Unbounded)[2..],
        [(2, 1), (2, 2), (2, 3), (2, 4), (2, 5)]
    );
}

#[apply(watched!)]
fn threads_first_fills_max_then_the_queue() {
    let growth = |queue| growth_of(queue, Growth::ThreadsFirst);
    assert_eq!(
        growth(Queue::Bounded(2)),
        [(1, 0), (2, 0), (3, 0), (4, 0), (4, 1), (4, 2)]
    );
    assert_eq!(growth(Queue::Handoff), [(1, 0), (2, 0), (3, 0), (4, 0)]);
    assert_eq!(
        growth(Queue::Unbounded)[3..],
        [(4, 0), (4, 1), (4, 2), (4, 3)]
    );
}

#[apply(watched!)]
fn only_threads_first_prefers_an_idle_worker_to_a_new_core_one() {
    for (growth, threads) in [(Growth::QueueFirst, 3), (Growth::ThreadsFirst, 1)] {
        let pool = sized(3, 8).growth(growth).build().unwrap();
        (0..20).for_each(|_| pool.submit(|| ()).unwrap().join().unwrap());
        assert_eq!(pool.stats().largest, threads, "{growth:?}");
    }
}

#[apply(watched!)]
fn the_bound_is_exact_and_the_order_is_fifo() {
    for bound in [1, 2, 511, 512, 513, 3000] {
        let pool = sized(1, 1).queue(Queue::Bounded(bound)).build().unwrap();
        for _refill in 0..2 {
            let (gate, log) = (occupy(&pool, 1), Log::new());
            let accepted = (0..)
                .take_while(|&n| pool.execute(log.note(n)).is_ok())
                .count();
            assert_eq!((accepted, pool.stats().queued), (bound, bound));
            gate.open();
            assert!(pool.wait_idle(FOREVER));
            assert!(log.take().into_iter().eq(0..bound));
        }
    }
}

#[apply(watched!)]
fn the_bound_is_exact_among_racing_submitters() {
    for mut rng in rounds(300) {
        let pool = sized(1, 3).queue(Queue::Bounded(40)).build().unwrap();
        let gate = Gate::new();
        let flood = || {
            (0..50)
                .filter(|_| pool.execute(gate.stop()).is_ok())
                .count()
        };
        let (a, b) = race(&mut rng, flood, flood);
        assert_eq!(a + b, 43);
        assert_eq!((pool.stats().largest, pool.stats().rejected), (3, 57));
    }
}

/// A saturated pool of each shape that can be, with the handles of its queued tasks.
fn each_saturated(policy: Saturation, test: impl Fn(&ThreadPool, Gate, Vec<TaskHandle<()>>)) {
    for (queue, growth) in every_shape() {
        let room = match queue {
            Queue::Bounded(bound) => bound,
            Queue::Handoff => 0,
            Queue::Elastic | Queue::Unbounded => continue,
        };
        still_alive(format!("{queue:?}, {growth:?}"));
        let builder = sized(2, 2).queue(queue).growth(growth);
        let pool = builder.on_saturation(policy.clone()).build().unwrap();
        let gate = occupy(&pool, 2);
        let queued = (0..room).map(|_| pool.submit(|| ()).unwrap()).collect();
        test(&pool, gate, queued);
    }
}

fn refusals(pool: &Handle) -> (u64, u64) {
    (pool.stats().rejected, pool.stats().discarded)
}

#[apply(watched!)]
fn abort_returns_the_task_unrun() {
    each_saturated(Saturation::Abort, |pool, _gate, _| {
        let runs = Counter::new();
        let rejected = pool.submit(runs.bump()).unwrap_err();
        assert_eq!(
            (rejected.reason(), runs.get()),
            (RejectReason::Saturated, 0)
        );
        rejected.into_task().run();
        assert_eq!(
            (runs.get(), refusals(pool), pool.stats().completed),
            (1, (1, 0), 0)
        );
    });
}

#[apply(watched!)]
fn caller_runs_runs_it_before_the_call_returns() {
    each_saturated(Saturation::CallerRuns, |pool, _gate, _| {
        let handle = pool.submit(here).unwrap();
        assert!(handle.is_finished());
        assert_eq!(handle.join().unwrap(), here());
        assert!(pool.submit(explode).unwrap().join().unwrap_err().is_panic());
        assert!(catch_unwind(|| pool.execute(explode)).is_err());
        assert_eq!((refusals(pool), pool.stats().completed), ((0, 0), 0));
    });
}

#[apply(watched!)]
fn discard_drops_the_new_task() {
    each_saturated(Saturation::Discard, |pool, gate, queued| {
        let drops = Counter::new();
        pool.execute(drops.bump_on_drop()).unwrap();
        assert!(
            pool.submit(|| ())
                .unwrap()
                .join()
                .unwrap_err()
                .is_cancelled()
        );
        assert_eq!((drops.get(), refusals(pool)), (1, (0, 2)));
        gate.open();
        queued.into_iter().for_each(|kept| kept.join().unwrap());
    });
}

#[apply(watched!)]
fn discard_oldest_drops_the_head_of_the_queue() {
    each_saturated(Saturation::DiscardOldest, |pool, gate, mut handles| {
        handles.push(pool.submit(|| ()).unwrap());
        assert!(handles.remove(0).join().unwrap_err().is_cancelled());
        assert_eq!(
            (refusals(pool), pool.stats().queued),
            ((0, 1), handles.len())
        );
        gate.open();
        handles.into_iter().for_each(|kept| kept.join().unwrap());
    });
}

#[apply(watched!)]
fn discard_oldest_keeps_the_newest_in_order() {
    let builder = sized(1, 1).queue(Queue::Bounded(700));
    let pool = builder
        .on_saturation(Saturation::DiscardOldest)
        .build()
        .unwrap();
    let (gate, log) = (occupy(&pool, 1), Log::new());
    (0..3000).for_each(|n| pool.execute(log.note(n)).unwrap());
    gate.open();
    assert!(pool.wait_idle(FOREVER));
    assert!(log.take().into_iter().eq(2300..3000));
    assert_eq!(refusals(&pool), (0, 2300));
}

#[apply(watched!)]
fn block_waits_for_room() {
    each_saturated(Saturation::Block, |pool, gate, _| {
        let submit = |pool: Handle| pool.submit(here).unwrap().join().unwrap() != here();
        let submitters = [(); 4].map(|()| blocked_on(pool, submit));
        assert!(submitters[0].keeps_waiting());
        gate.open();
        assert_eq!(submitters.map(Background::join), [true; 4]);
        assert_eq!(refusals(pool), (0, 0));
    });
}

#[apply(watched!)]
fn a_custom_handler_gets_the_task_and_the_stats() {
    let seen = Log::new();
    let log = seen.clone();
    let policy = Saturation::custom(move |task, stats| {
        log.push((here(), stats.active, stats.queued));
        match stats.rejected {
            0 => return Err(task),
            _ => task.run(),
        }
        Ok(())
    });
    each_saturated(policy, |pool, _gate, queued| {
        assert_eq!(reason(pool.submit(|| 1)), Some(RejectReason::Saturated));
        assert_eq!(pool.submit(|| 2).unwrap().join().unwrap(), 2);
        assert_eq!(seen.take(), [(here(), 2, queued.len()); 2]);
        assert_eq!(refusals(pool), (1, 0));
    });
}

#[apply(watched!)]
fn a_custom_handlers_panic_reaches_the_caller_only() {
    let (pool, gate) = full(Saturation::custom(|task, _| {
        explode();
        Err(task)
    }));
    let drops = Counter::new();
    assert!(catch_unwind(|| pool.submit(drops.bump_on_drop())).is_err());
    assert_eq!(drops.get(), 1);
    gate.open();
    assert!(pool.wait_idle(FOREVER));
    pool.submit(|| ()).unwrap().join().unwrap();
}
