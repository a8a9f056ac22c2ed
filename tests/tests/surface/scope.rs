//! Tasks that borrow. `ci/sanitize` runs these too: what they borrow is on the heap and freed right
//! after the scope. The programs that must not compile are in `src/lifetimes.rs`.

use std::mem;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use crate::prelude::*;

fn tally() -> Box<AtomicUsize> {
    Box::default()
}

/// A value that borrows `tally`, and is slow to add one to it when it is dropped.
fn borrower(tally: &AtomicUsize) -> OnDrop<impl FnOnce() + Send> {
    OnDrop::new(|| {
        thread::sleep(BRIEF / 10);
        tally.fetch_add(1, SeqCst);
    })
}

#[apply(watched!)]
fn tasks_borrow_and_return_borrows() {
    let pool = ThreadPool::fixed(3).unwrap();
    let mut rows = vec![vec![1; 8]; 20];
    let firsts: Vec<&mut u32> = pool.scope(|scope| {
        let rows = rows.iter_mut();
        let handles: Vec<_> = rows
            .map(|row| scope.submit(|| &mut row[0]).unwrap())
            .collect();
        handles
            .into_iter()
            .map(|handle| handle.join().unwrap())
            .collect()
    });
    firsts.into_iter().for_each(|first| *first = 0);
    assert_eq!(rows.concat().iter().sum::<u32>(), 140);
}

#[apply(watched!)]
fn the_scope_waits_for_tasks_that_tasks_submit() {
    fn fan_out<'scope>(scope: &'scope Scope<'scope, '_>, depth: u32, leaves: &'scope AtomicUsize) {
        match depth {
            0 => _ = leaves.fetch_add(1, SeqCst),
            _ => (0..2).for_each(|_| {
                scope
                    .execute(move || fan_out(scope, depth - 1, leaves))
                    .unwrap()
            }),
        }
    }
    for (queue, growth) in every_shape() {
        let builder = sized(1, 2).queue(queue).growth(growth);
        let (pool, leaves) = (
            builder.on_saturation(Saturation::Block).build().unwrap(),
            tally(),
        );
        pool.scope(|scope| fan_out(scope, 7, &leaves));
        assert_eq!(leaves.load(SeqCst), 128);
    }
}

#[apply(watched!)]
fn a_pools_only_worker_can_nest_scopes() {
    fn sum(pool: &Handle, numbers: &[u64]) -> u64 {
        let [_, _, ..] = numbers else {
            return numbers[0];
        };
        let (left, right) = numbers.split_at(numbers.len() / 2);
        let mut left_sum = 0;
        let right_sum = pool.scope(|scope| {
            scope.execute(|| left_sum = sum(pool, left)).unwrap();
            scope.submit(|| sum(pool, right)).unwrap().join().unwrap()
        });
        left_sum + right_sum
    }
    let pool = ThreadPool::single();
    let total = inside(&pool, |pool| sum(&pool, &Vec::from_iter(1..=100)));
    assert_eq!(total.join().unwrap(), 5050);
}

#[apply(watched!)]
fn a_panic_of_the_body_waits_for_the_tasks_and_keeps_its_payload() {
    let (pool, ended) = (ThreadPool::single(), tally());
    let panic = catch_unwind(|| {
        pool.scope(|scope| {
            scope.execute(explode).unwrap();
            (0..5).for_each(|_| scope.execute(borrower(&ended).into_task()).unwrap());
            std::panic::resume_unwind(Box::new(7_u8));
        })
    });
    assert_eq!(ended.load(SeqCst), 5);
    assert_eq!(panic.unwrap_err().downcast_ref(), Some(&7_u8));
}

#[apply(watched!)]
fn only_a_panic_that_nobody_joined_makes_the_scope_panic() {
    let pool = ThreadPool::fixed(2).unwrap();
    let panics = |treat: for<'s> fn(&'s Scope<'s, '_>, ScopedTaskHandle<'s, ()>)| {
        let ended = tally();
        let scope = catch_unwind(|| {
            pool.scope(|scope| {
                treat(scope, scope.submit(explode).unwrap());
                // Enough that the scope prunes its list of tasks.
                (0..40).for_each(|_| scope.submit(|| ()).unwrap().join().unwrap());
                scope.execute(borrower(&ended).into_task()).unwrap();
            })
        });
        assert_eq!(ended.load(SeqCst), 1);
        scope.is_err()
    };
    assert!(panics(|_, handle| drop(handle)));
    assert!(!panics(|_, handle| assert!(
        handle.join().unwrap_err().is_panic()
    )));
    assert!(!panics(|scope, handle| scope
        .execute(|| drop(handle.join()))
        .unwrap()));
}

#[apply(watched!)]
fn a_leaked_handle_is_waited_for_and_its_result_never_dropped() {
    let pool = ThreadPool::single();
    let (ended, results_dropped) = (tally(), tally());
    pool.scope(|scope| {
        let task = || {
            drop(borrower(&ended));
            borrower(&results_dropped)
        };
        mem::forget(scope.submit(task).unwrap());
    });
    assert_eq!(ended.load(SeqCst), 1);
    assert!(catch_unwind(|| pool.scope(|scope| mem::forget(scope.submit(explode)))).is_err());
    drop(pool);
    assert_eq!(results_dropped.load(SeqCst), 0);
}

#[apply(watched!)]
fn unwanted_results_are_dropped_within_the_scope() {
    let (pool, dropped) = (ThreadPool::fixed(2).unwrap(), tally());
    pool.scope(|scope| {
        let finished = scope.submit(|| borrower(&dropped)).unwrap();
        assert!(finished.wait_timeout(FOREVER) && finished.is_finished());
        let gate = Gate::new();
        drop(scope.submit(gate.then(|| borrower(&dropped))).unwrap());
    });
    assert_eq!(dropped.load(SeqCst), 2);
}

#[apply(watched!)]
fn every_task_runs_within_the_scope_under_every_policy() {
    for policy in every_policy() {
        still_alive(format!("{policy:?}"));
        let pool = sized(1, 1)
            .queue(Queue::Bounded(2))
            .on_saturation(policy)
            .build()
            .unwrap();
        let (ran, dropped) = (tally(), tally());
        let succeeded = pool.scope(|scope| {
            let handles = [(); 8].map(|()| {
                let held = borrower(&dropped);
                scope.submit(|| (drop(held), ran.fetch_add(1, SeqCst)))
            });
            handles
                .into_iter()
                .flatten()
                .flat_map(ScopedTaskHandle::join)
                .count()
        });
        assert_eq!([succeeded, ran.load(SeqCst), dropped.load(SeqCst)], [8; 3]);
    }
}

#[apply(watched!)]
fn the_scope_waits_for_a_destructor_that_another_thread_runs() {
    let pool = ThreadPool::single();
    let (_worker, destructor) = (occupy(&pool, 1), Gate::new());
    let task = OnDrop::new(destructor.stop()).into_task();
    let handle = pool.handle();
    let scope = blocked_on(&pool, |pool| pool.try_scope(|scope| scope.execute(task)));
    until("the task is queued", || pool.stats().queued == 1);
    let stopper = background(move || handle.shutdown_now());
    destructor.await_arrivals(1);
    assert!(scope.keeps_waiting());
    destructor.open();
    assert!(scope.join().unwrap_err().is_cancelled());
    assert!(stopper.join().is_empty());
}

#[apply(watched!)]
fn shutdown_now_cancels_scoped_tasks_rather_than_hand_them_out() {
    let (pool, dropped) = (ThreadPool::single(), tally());
    let started = Gate::new();
    started.open();
    let drained = pool.scope(|scope| {
        let running = scope.submit(started.then(|| sleep(FOREVER))).unwrap();
        let queued = scope.submit(borrower(&dropped).into_task()).unwrap();
        pool.execute(|| ()).unwrap();
        started.await_arrivals(1);
        let drained = pool.shutdown_now();
        assert_eq!(running.join().unwrap(), Err(Interrupted));
        assert!(queued.join().unwrap_err().is_cancelled());
        let late = scope.execute(borrower(&dropped).into_task());
        assert_eq!(late, Err(RejectReason::ShutDown));
        drained
    });
    assert_eq!((drained.len(), dropped.load(SeqCst)), (1, 2));
}

#[apply(watched!)]
fn a_cancelled_tasks_tombstone_may_outlive_the_scope() {
    let pool = ThreadPool::single();
    let gate = occupy(&pool, 1);
    // Enough live tasks that the cancelled one is not swept out.
    (0..9).for_each(|_| pool.execute(|| ()).unwrap());
    let dropped = tally();
    assert!(pool.scope(|scope| {
        scope
            .submit(borrower(&dropped).into_task())
            .unwrap()
            .cancel()
    }));
    assert_eq!(dropped.into_inner(), 1);
    gate.open();
    assert!(pool.wait_idle(FOREVER));
    assert_eq!(pool.stats().completed, 10);
}

#[apply(watched!)]
fn a_scoped_task_can_be_interrupted() {
    let pool = ThreadPool::single();
    pool.scope(|scope| {
        let nap = scope.submit(|| sleep(FOREVER)).unwrap();
        assert!(!nap.wait_timeout(Duration::ZERO) && !nap.is_finished());
        nap.interrupt();
        assert_eq!(nap.join().unwrap(), Err(Interrupted));
    });
}

#[apply(watched!)]
fn a_scope_races_shutdown_now() {
    for mut rng in rounds(500) {
        let builder = sized(2, 2).queue(Queue::Bounded(4));
        let pool = builder
            .on_saturation(rng.choice(every_policy()).unwrap())
            .build()
            .unwrap();
        pool.prestart_core_threads();
        let scope = || {
            let mut touched = vec![0_u8; 16];
            let _stopped = pool.try_scope(|scope| {
                for slot in &mut touched {
                    let _rejected = scope.execute(OnDrop::new(|| *slot += 1).into_task());
                }
            });
            touched
        };
        let (touched, drained) = race(&mut rng, scope, || pool.shutdown_now());
        assert_eq!((touched, drained.len()), (vec![1; 16], 0));
    }
}

#[apply(watched!)]
fn a_worker_runs_a_later_task_of_its_scope_that_a_running_one_needs() {
    let pool = ThreadPool::fixed(2).unwrap();
    let handle = pool.handle();
    let owner = pool.submit(move || {
        let gate = Gate::new();
        handle.scope(|scope| {
            scope.execute(gate.stop()).unwrap();
            gate.await_arrivals(1);
            scope.execute(|| gate.open()).unwrap();
        });
    });
    owner.unwrap().join().unwrap();
    assert_eq!(pool.stats().completed, 3);
}

#[apply(watched!)]
fn a_scope_crosses_catch_unwind_and_still_waits() {
    let (pool, ran) = (ThreadPool::single(), tally());
    pool.scope(|scope| {
        let caught = catch_unwind(|| {
            scope.execute(|| _ = ran.fetch_add(1, SeqCst)).unwrap();
            panic!("after the fork");
        });
        assert!(caught.is_err());
    });
    assert_eq!(ran.load(SeqCst), 1);
}

#[apply(watched!)]
fn an_only_worker_starts_a_guests_earlier_task_before_its_own() {
    let pool = ThreadPool::single();
    let order = std::sync::Mutex::new(Vec::new());
    let nested = || {
        pool.scope(|scope| {
            let add = |name| {
                let order = &order;
                scope.execute(move || order.lock().unwrap().push(name))
            };
            thread::scope(|guests| drop(guests.spawn(|| add("guest").unwrap())));
            add("own").unwrap();
        });
    };
    pool.scope(|outer| outer.execute(nested)).unwrap();
    assert_eq!(order.into_inner().unwrap(), ["guest", "own"]);
}

#[apply(watched!)]
fn a_map_whose_input_panics_at_once_drops_its_closure() {
    struct Broken;

    impl IntoIterator for Broken {
        type Item = ();
        type IntoIter = std::iter::Empty<()>;

        fn into_iter(self) -> Self::IntoIter {
            panic!("no input")
        }
    }

    let (pool, drops) = (ThreadPool::single(), Counter::new());
    let task = || {
        let held = OnDrop::new(drops.bump());
        move |()| _ = &held
    };
    let panics = |map: &dyn Fn()| std::panic::catch_unwind(std::panic::AssertUnwindSafe(map));
    assert!(panics(&|| drop(pool.map(Broken, task()))).is_err());
    assert_eq!(drops.get(), 1);
    pool.scope(|scope| {
        assert!(panics(&|| drop(scope.map(Broken, task()))).is_err());
        assert_eq!(drops.get(), 2);
    });
}
