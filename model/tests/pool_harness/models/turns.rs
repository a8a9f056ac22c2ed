//! Whose turn it is: waiters behind a future that is never polled again, and the slot that is reserved for
//! the first waiter.

use super::prelude::*;
use super::room::{blocked_submitter, one_slot_to_come};

/// A submission that has joined the line, and is not polled again.
fn dead_future(pool: &Handle) -> impl Sized {
    let mut future = Box::pin(pool.execute_async(|| panic!("a dead future's task ran")));
    assert!(poll_once(&mut future).is_pending());
    future
}

/// Lets the patrol come by so many times.
fn patrol(times: usize) {
    (0..times).for_each(|_| pass(TIMEOUT));
}

const AT_ONCE_OR_LATER: &[&str] = &["at once", "after a patrol"];

#[test]
fn a_patrol_passes_dead_futures() {
    Model::reaching(AT_ONCE_OR_LATER).check(|| {
        let (pool, first, second) = one_slot_to_come();
        let _dead = [dead_future(&pool), dead_future(&pool)];
        let live = race(|| {
            first.open();
            spawn_on(&pool, |pool| verdict(&pool.execute(|| ())))
        });
        reach(AT_ONCE_OR_LATER[usize::from(live.is_blocked())]);
        patrol(2);
        assert_eq!(live.join(), "accepted");
        second.open();
    });
}

#[test]
fn without_a_timer_a_dead_future_holds_up_nobody() {
    Model::reaching(SLEPT_OR_NOT).check(|| {
        let (pool, first, second) = one_slot_to_come();
        let _dead = dead_future(&pool);
        world::refuse_spawns(usize::MAX);
        race(|| {
            first.open();
            noting_sleep(|| pool.execute(|| ())).unwrap();
        });
        second.open();
    });
}

/// Too many wait to wake them all. Each execution is long, so shuttle takes few.
#[test]
fn without_a_timer_an_idle_worker_patrols_a_crowd() {
    Model::reaching(&["accepted"]).samples(25).check(|| {
        let pool = sized(1, 1, Handoff).on_saturation(Saturation::Block);
        let pool = pool.build().unwrap();
        let (gate, _dead) = (occupy(&pool), [(); 67].map(|()| dead_future(&pool)));
        let live = blocked_submitter(&pool);
        world::refuse_spawns(usize::MAX);
        race(|| {
            gate.open();
            advance(TIMEOUT);
        });
        patrol(2);
        reach(live.join());
    });
}

#[test]
fn a_reserved_slot_goes_to_the_first_waiter() {
    Model::reaching(&["saturated"]).check(|| {
        let (pool, first, second) = one_slot_to_come();
        let waiter = blocked_submitter(&pool);
        pool.bare_host(false).make_first_waiter_due();
        race(|| {
            first.open();
            reach(verdict(&pool.try_execute(|| ())));
        });
        assert_eq!(waiter.join(), "accepted");
        second.open();
    });
}

#[test]
fn a_reservation_for_a_dead_future_lapses() {
    Model::reaching(&["accepted"]).check(|| {
        let (pool, first, second) = one_slot_to_come();
        let _dead = dead_future(&pool);
        pool.bare_host(false).make_first_waiter_due();
        let live = race(|| {
            first.open();
            spawn_on(&pool, |pool| verdict(&pool.execute(|| ())))
        });
        assert!(live.is_blocked(), "the slot was not reserved");
        // The first patrol may be the first to find the slot free.
        patrol(2);
        reach(live.join());
        second.open();
    });
}

/// The clock moves by one patrol, which is less than a reservation lasts.
#[test]
fn a_reservation_keeps_no_worker_idle() {
    Model::reaching(AT_ONCE_OR_LATER)
        .preemptions(2, 3)
        .check(|| {
            let pool = sized(1, 1, Handoff).on_saturation(Saturation::Block);
            let pool = pool.build().unwrap();
            let (gate, _dead) = (occupy(&pool), dead_future(&pool));
            pool.bare_host(false).make_first_waiter_due();
            let live = race(|| {
                gate.open();
                spawn_on(&pool, |pool| pool.execute(|| ()).unwrap())
            });
            reach(AT_ONCE_OR_LATER[usize::from(live.is_blocked())]);
            pass(std::time::Duration::from_millis(10));
            live.join();
        });
}
