//! User code runs outside the pool's locks, and never waits for itself.

use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use futures_executor::block_on;

use crate::prelude::*;

/// Something to do with a pool, from a place where the pool calls user code.
type Action = Arc<dyn Fn() + Send + Sync>;

/// Builds a pool with `build`, and has it call the action.
type Place = fn(build: &dyn Fn(Builder) -> Owner, Action);

/// A pool that user code can drop.
#[derive(Clone)]
struct Owner(Handle, Arc<Mutex<Option<ThreadPool>>>);

impl std::ops::Deref for Owner {
    type Target = Handle;

    fn deref(&self) -> &Handle {
        &self.0
    }
}

fn hook(action: Action) -> impl Fn() + Send + Sync {
    move || action()
}

fn counted_waker(action: Action) -> (Waker, Counter) {
    let woken = Counter::new();
    let count = woken.bump();
    (waker(move || (count(), action()).1), woken)
}

fn one_task(pool: Owner) {
    pool.execute(|| ()).unwrap();
}

/// The places at which the pool's end waits for the caller.
const INSIDE: [(&str, Place); 13] = [
    ("a task", |build, action| {
        build(sized(1, 1)).execute(hook(action)).unwrap()
    }),
    ("on_thread_start", |build, action| {
        one_task(build(sized(1, 1).on_thread_start(hook(action))))
    }),
    ("before_task", |build, action| {
        one_task(build(sized(1, 1).before_task(hook(action))))
    }),
    ("after_task", |build, action| {
        one_task(build(sized(1, 1).after_task(move |_| action())))
    }),
    ("on_thread_stop, after a timeout", |build, action| {
        one_task(build(
            sized(0, 1).keep_alive(INSTANT).on_thread_stop(hook(action)),
        ));
    }),
    ("on_thread_stop, after shutdown", |build, action| {
        let pool = build(sized(1, 1).on_thread_stop(hook(action)));
        pool.prestart_core_threads();
        pool.shutdown();
    }),
    ("on_shutdown", |build, action| {
        build(sized(1, 1).on_shutdown(hook(action))).shutdown()
    }),
    ("on_terminated", |build, action| {
        build(sized(1, 1).on_terminated(hook(action))).shutdown()
    }),
    ("the spawner", |build, action| {
        one_task(build(sized(1, 1).spawner(move |worker| {
            action();
            Factory::default().spawn(worker)
        })));
    }),
    ("a result's destructor", |build, action| {
        let gate = Gate::new();
        drop(build(sized(1, 1)).submit(gate.then(|| OnDrop::new(hook(action)))));
    }),
    ("a payload's destructor", |build, action| {
        let throw = || std::panic::resume_unwind(Box::new(OnDrop::new(hook(action))));
        build(sized(1, 1)).execute(throw).unwrap();
    }),
    ("a handle's waker", |build, action| {
        let gate = Gate::new();
        let mut handle = build(sized(1, 1)).submit(gate.stop()).unwrap();
        let (waker, woken) = counted_waker(action);
        assert!(poll(&mut handle, &waker).is_pending());
        gate.open();
        until("the future is woken", || woken.get() > 0);
    }),
    ("a submitter's waker", |build, action| {
        let pool = build(sized(1, 1).queue(Queue::Handoff));
        let (gate, (waker, woken)) = (occupy(&pool, 1), counted_waker(action));
        let mut submit = pin!(pool.execute_async(|| ()));
        assert!(poll(&mut submit, &waker).is_pending());
        gate.open();
        until("the future is woken", || woken.get() > 0);
    }),
];

/// Places on a thread of the user's own, or on one that has left the pool.
const OUTSIDE: [(&str, Place); 7] = [
    ("a saturation handler", |build, action| {
        let policy = Saturation::custom(move |_, _| {
            action();
            Ok(())
        });
        saturate(build, policy, || ());
    }),
    ("a task that its caller runs", |build, action| {
        saturate(build, Saturation::CallerRuns, hook(action))
    }),
    ("a discarded task's destructor", |build, action| {
        saturate(
            build,
            Saturation::Discard,
            OnDrop::new(hook(action)).into_task(),
        );
    }),
    ("a displaced task's destructor", |build, action| {
        let builder = sized(1, 1).queue(Queue::Bounded(1));
        let pool = build(builder.on_saturation(Saturation::DiscardOldest));
        let _gate = occupy(&pool, 1);
        pool.execute(OnDrop::new(hook(action)).into_task()).unwrap();
        one_task(pool);
    }),
    ("a cancelled task's destructor", |build, action| {
        let pool = build(sized(1, 1));
        let _gate = occupy(&pool, 1);
        assert!(
            pool.submit(OnDrop::new(hook(action)).into_task())
                .unwrap()
                .cancel()
        );
    }),
    ("a waker's destructor", |build, action| {
        let pool = build(sized(1, 1).queue(Queue::Handoff));
        let _gate = occupy(&pool, 1);
        let mut submit = pin!(pool.execute_async(|| ()));
        let held = OnDrop::new(hook(action));
        assert!(poll(&mut submit, &waker(move || _ = &held)).is_pending());
        let _ = poll(&mut submit, Waker::noop());
    }),
    THREAD_LOCAL,
];

const THREAD_LOCAL: (&str, Place) = ("a thread-local's destructor", |build, action| {
    let pool = build(sized(0, 1).keep_alive(INSTANT));
    pool.execute(|| at_thread_exit(hook(action))).unwrap();
});

fn saturate(
    build: &dyn Fn(Builder) -> Owner,
    policy: Saturation,
    task: impl FnOnce() + Send + 'static,
) {
    let pool = build(sized(1, 1).queue(Queue::Handoff).on_saturation(policy));
    let _gate = occupy(&pool, 1);
    pool.execute(task).unwrap();
}

/// Calls `call` once from each place. It must return true, and the pool must still terminate.
fn from_each(places: &[(&str, Place)], call: fn(&Owner) -> bool) {
    for (name, place) in places {
        still_alive(format!("calling from {name}"));
        let (slot, (answer, answers)) = (Arc::new(Mutex::new(None)), std::sync::mpsc::channel());
        let (owner, called) = (Arc::clone(&slot), AtomicBool::new(false));
        let action = move || {
            if !called.swap(true, SeqCst) {
                let owner: Option<Owner> = owner.lock().unwrap().clone();
                answer
                    .send(catch_unwind(AssertUnwindSafe(|| call(&owner.unwrap()))).ok())
                    .unwrap();
            }
        };
        let build = |builder: Builder| {
            let pool = builder.build().unwrap();
            let owner = Owner(pool.handle(), Arc::new(Mutex::new(Some(pool))));
            slot.lock().unwrap().insert(owner).clone()
        };
        place(&build, Arc::new(action));
        assert_eq!(answers.recv().unwrap(), Some(true));
        let owner = slot.lock().unwrap().take().unwrap();
        owner.shutdown();
        assert!(owner.await_termination(FOREVER));
    }
}

fn use_every_lock(pool: &Owner) -> bool {
    let before = pool.stats();
    if let Ok(handle) = pool.try_submit(|| ()) {
        handle.interrupt();
        handle.cancel();
    }
    pool.resize(2, 3).unwrap();
    pool.set_keep_alive(FOREVER).unwrap();
    pool.prestart_core_threads();
    drop(pool.execute_timeout(|| (), BRIEF));
    let _ = (interrupted(), sleep(Duration::ZERO), pool.is_terminated());
    pool.stats().run_state >= before.run_state
}

#[apply(watched!)]
fn user_code_can_use_the_pool() {
    from_each(&INSIDE, use_every_lock);
    from_each(&OUTSIDE, use_every_lock);
}

#[apply(watched!)]
fn user_code_can_shut_the_pool_down() {
    let both = |pool: &Owner| {
        pool.shutdown();
        drop(pool.shutdown_now());
        pool.is_shutdown()
    };
    from_each(&INSIDE, both);
    from_each(&OUTSIDE, both);
}

#[apply(watched!)]
fn waits_from_inside_return_false() {
    from_each(&INSIDE, |pool| {
        !pool.wait_idle(FOREVER) && !pool.await_termination(FOREVER)
    });
    from_each(&[THREAD_LOCAL], |pool| !pool.await_termination(FOREVER));
}

#[apply(watched!)]
fn a_drop_from_inside_does_not_wait() {
    let drop_it = |pool: &Owner| {
        let owned = pool.1.lock().unwrap().take();
        drop(owned.unwrap());
        pool.is_shutdown()
    };
    from_each(&INSIDE, drop_it);
    from_each(&[THREAD_LOCAL], drop_it);
}

#[apply(watched!)]
fn a_submit_and_a_join_from_inside_do_not_wait_for_the_caller() {
    let round_trip = |pool: &Owner| match pool.submit_timeout(|| 7, FOREVER) {
        Ok(handle) => handle.join().unwrap() == 7,
        Err(rejected) => rejected.reason() == RejectReason::ShutDown,
    };
    from_each(&INSIDE, round_trip);
    from_each(&[THREAD_LOCAL], round_trip);
}

#[apply(watched!)]
fn a_task_does_wait_for_another_pool() {
    let (pool, other) = (ThreadPool::single(), ThreadPool::single());
    let gate = occupy(&other, 1);
    let task = pool.submit(move || {
        let elsewhere = other.submit(here).unwrap().join().unwrap() != here();
        let idle = other.wait_idle(FOREVER);
        let handle = other.handle();
        drop(other);
        elsewhere && idle && handle.is_terminated()
    });
    let task = task.unwrap();
    assert!(!task.wait_timeout(BRIEF));
    gate.open();
    assert!(task.join().unwrap());
}

#[apply(watched!)]
fn the_only_worker_goes_beyond_the_bound_unless_it_set_a_time_limit() {
    let hooks = Counter::new();
    let builder = sized(1, 1).queue(Queue::Handoff).before_task(hooks.bump());
    let pool = builder.on_saturation(Saturation::Block).build().unwrap();
    let task = inside(&pool, |pool| {
        let nested = [
            pool.submit(here),
            pool.submit_timeout(here, FOREVER),
            block_on(pool.submit_async(here)),
        ];
        let refused = [
            reason(pool.try_execute(|| ())),
            reason(pool.execute_timeout(|| (), BRIEF)),
        ];
        (
            nested.map(|task| task.unwrap().join().unwrap() == here()),
            refused,
        )
    });
    assert_eq!(
        task.join().unwrap(),
        ([true; 3], [Some(RejectReason::Saturated); 2])
    );
    assert_eq!((hooks.get(), pool.stats().completed), (4, 4));
}

#[apply(watched!)]
fn a_joining_worker_runs_that_task_and_no_other_with_its_own_hooks() {
    let log = Log::new();
    let after = log.note(")");
    let pool = sized(1, 1)
        .before_task(log.note("("))
        .after_task(move |_| after())
        .build()
        .unwrap();
    let [a, b, c, joined] = ["a", "b", "c", "joined"].map(|name| log.note(name));
    inside(&pool, move |pool| {
        pool.execute(a).unwrap();
        let b = pool.submit(b).unwrap();
        pool.execute(c).unwrap();
        b.join().unwrap();
        joined();
    })
    .join()
    .unwrap();
    assert!(pool.wait_idle(FOREVER));
    assert_eq!(log.take().concat(), "((b)joined)(a)(c)");
    assert_eq!(pool.stats().completed, 4);
}

#[apply(watched!)]
fn nested_joins_starve_no_pool() {
    fn fibonacci(pool: Handle, n: u32) -> u32 {
        if n < 2 {
            return n;
        }
        let halves = [1, 2].map(|back| inside(&pool, move |pool| fibonacci(pool, n - back)));
        halves.into_iter().map(|half| half.join().unwrap()).sum()
    }
    for (queue, growth) in every_shape() {
        still_alive(format!("{queue:?}, {growth:?}"));
        let builder = sized(2, 3).queue(queue).growth(growth);
        let pool = builder.on_saturation(Saturation::Block).build().unwrap();
        let (n, number, tasks) = scaled((14, 377, 1218), (5, 5, 14));
        assert_eq!(fibonacci(pool.handle(), n), number);
        assert_eq!((pool.stats().completed, pool.stats().queued), (tasks, 0));
    }
}

#[apply(watched!)]
fn a_task_that_its_joiner_ran_frees_its_slot_in_the_queue() {
    let pool = sized(1, 1).queue(Queue::Bounded(5)).build().unwrap();
    let task = inside(&pool, |pool| {
        (0..4).for_each(|_| pool.execute(|| ()).unwrap());
        (0..100).all(|_| pool.submit(|| ()).is_ok_and(|task| task.join().is_ok()))
    });
    assert!(task.join().unwrap());
}

#[apply(watched!)]
fn a_joiner_runs_tasks_after_shutdown_but_not_after_shutdown_now() {
    let pool = ThreadPool::single();
    let gate = Gate::new();
    let stop = gate.stop();
    let outer = inside(&pool, move |pool| {
        let [first, second] = [(); 2].map(|()| pool.submit(|| ()).unwrap());
        pool.shutdown();
        first.join().unwrap();
        stop();
        second.join().unwrap_err().is_cancelled()
    });
    gate.await_arrivals(1);
    let drained = pool.shutdown_now();
    gate.open();
    assert!(!outer.wait_timeout(BRIEF));
    drop(drained);
    assert!(outer.join().unwrap());
}

#[apply(watched!)]
fn a_joiner_does_not_run_a_task_that_has_moved_to_another_pool() {
    let other = ThreadPool::single();
    let (gate, overflow) = (occupy(&other, 1), other.handle());
    let policy =
        Saturation::custom(move |task, _| overflow.execute_task(task).map_err(Rejected::into_task));
    let pool = sized(1, 1)
        .queue(Queue::Handoff)
        .on_saturation(policy)
        .build()
        .unwrap();
    let outer = inside(&pool, |pool| {
        pool.submit(here).unwrap().join().unwrap() != here()
    });
    until("the task has moved", || {
        other.stats().queued == 1 || outer.is_finished()
    });
    let early = outer.wait_timeout(BRIEF);
    gate.open();
    assert!(!early && outer.join().unwrap());
}

#[apply(watched!)]
fn a_task_that_resubmits_itself_to_a_full_queue_does_not_overflow_the_stack() {
    fn tick(pool: Handle, left: u32) {
        if left > 0 {
            pool.clone().execute(move || tick(pool, left - 1)).unwrap();
        }
    }
    let builder = sized(1, 1).queue(Queue::Handoff).stack_size(256 << 10);
    let pool = builder.on_saturation(Saturation::Block).build().unwrap();
    let (handle, ticks) = (pool.handle(), scaled(100_000, 100));
    pool.execute(move || tick(handle, ticks)).unwrap();
    assert!(pool.wait_idle(FOREVER));
    assert_eq!(pool.stats().completed, u64::from(ticks) + 1);
}

#[apply(watched!)]
fn a_waker_that_shutdown_wakes_may_drop_the_pool() {
    let (pool, gate) = full(Saturation::Block);
    let (handle, owner) = (pool.handle(), Mutex::new(Some(pool)));
    let waker = waker(move || drop(owner.lock().unwrap().take()));
    let mut waiting = Box::pin(handle.execute_async(|| ()));
    let mut context = std::task::Context::from_waker(&waker);
    assert!(waiting.as_mut().poll(&mut context).is_pending());
    handle.shutdown();
    gate.open();
    assert!(handle.await_termination(LIMIT));
}

#[apply(watched!)]
fn a_join_in_on_shutdown_leaves_the_task_to_the_workers() {
    let (queued, ran_on) = (Arc::new(Mutex::new(None::<TaskHandle<_>>)), Log::new());
    let joined = Arc::clone(&queued);
    let hook = ran_on.record(move || joined.lock().unwrap().take().unwrap().join().unwrap());
    let pool = sized(1, 1).name("only").on_shutdown(hook).build().unwrap();
    let (gate, handle) = (occupy(&pool, 1), pool.handle());
    let task = pool.submit(|| thread::current().name().map(String::from));
    *queued.lock().unwrap() = Some(task.unwrap());
    let shutdown = blocked(move || handle.shutdown());
    gate.open();
    shutdown.join();
    assert_eq!(ran_on.take(), [Some("only-thread-1".to_owned())]);
}
