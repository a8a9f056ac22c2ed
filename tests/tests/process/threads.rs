//! The pool's threads as Linux sees them, and its real refusal of more.

use std::error::Error;
use std::io;
use std::time::Duration;

use ctlpool::{Queue, RejectReason};
use ctlpool_tests::os::{OsThread, address_space};
use ctlpool_tests::*;
use rlimit::Resource;

use crate::exclusive;

#[apply(exclusive!)]
fn threads_start_on_demand_and_really_end() {
    let threads = || OsThread::of_pool("os").len();
    let pool = sized(2, 6)
        .name("os")
        .queue(Queue::Handoff)
        .keep_alive(BRIEF)
        .build()
        .unwrap();
    assert_eq!(threads(), 0);
    let gate = occupy(&pool, 6);
    assert_eq!(threads(), 6);
    gate.open();
    until("the surplus threads end", || threads() == 2);
    drop(pool);
    // The kernel lists a thread for a moment after it is joined.
    until("the core threads end", || threads() == 0);
}

#[apply(exclusive!)]
fn a_pool_lives_through_a_limit_on_the_address_space() {
    // Far more than the allocator can need, so that only stacks are refused.
    const STACK: u64 = 2 << 30;
    let (soft, hard) = Resource::AS.get().unwrap();
    let allow_stacks = |stacks| {
        Resource::AS
            .set(address_space() + stacks * STACK + STACK / 2, hard)
            .unwrap()
    };
    let restore = OnDrop::new(|| Resource::AS.set(soft, hard).unwrap());
    let pool = sized(4, 4).stack_size(STACK as usize).build().unwrap();

    allow_stacks(0);
    let rejected = pool.execute(|| ()).unwrap_err();
    assert_eq!(rejected.reason(), RejectReason::SpawnFailed);
    let cause = rejected
        .source()
        .unwrap()
        .downcast_ref::<io::Error>()
        .unwrap();
    assert!(cause.raw_os_error().is_some(), "{cause}");

    allow_stacks(2);
    let gate = Gate::new();
    (0..10).for_each(|_| pool.execute(gate.stop()).unwrap());
    assert_eq!((pool.stats().threads, pool.stats().queued), (2, 8));

    drop(restore);
    assert_eq!(pool.prestart_core_threads(), 2);
    gate.await_arrivals(4);
    gate.open();
    assert!(pool.wait_idle(Duration::MAX));
    assert_eq!(pool.stats().completed, 10);
}

#[apply(exclusive!)]
fn the_last_thread_to_retire_gives_its_stack_back() {
    const STACK: u64 = 1 << 30;
    let builder = sized(0, 1).name("last").keep_alive(Duration::ZERO);
    let pool = builder.stack_size(STACK as usize).build().unwrap();
    let before = address_space();
    let gate = occupy(&pool, 1);
    assert!(address_space() > before + STACK / 2);
    gate.open();
    until("its stack is unmapped", || {
        address_space() < before + STACK / 2
    });
}
