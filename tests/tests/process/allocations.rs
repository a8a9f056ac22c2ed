//! How often a task allocates.

// With those features each task takes one more.
#![cfg(not(feature = "observed"))]

use std::hint::black_box;
use std::time::Duration;

use ctlpool::{Handle, Queue, ThreadPool};
use ctlpool_tests::*;
use stats_alloc::Region;

use crate::{ALLOCATOR, exclusive};

/// Allocations for each hundred calls of `submit`, rounded down, on a pool that has warmed up.
fn per_hundred(submit: fn(&Handle)) -> usize {
    let pool = ThreadPool::fixed(2).unwrap();
    let fifty_thousand = || {
        for _ in rounds(50) {
            (0..1000).for_each(|_| submit(&pool));
            assert!(pool.wait_idle(Duration::MAX));
        }
    };
    fifty_thousand();
    let region = Region::new(ALLOCATOR);
    fifty_thousand();
    (region.change().allocations + region.change().reallocations) / 500
}

fn capturing<const WORDS: usize>() -> impl FnOnce() + Send {
    let words = black_box([1_usize; WORDS]);
    move || _ = black_box(words)
}

#[apply(exclusive!)]
fn execute_allocates_nothing_for_three_words_and_shares_pages_up_to_sixteen() {
    fn execute<const WORDS: usize>() -> usize {
        per_hundred(|pool| pool.execute(capturing::<WORDS>()).unwrap())
    }
    // A page holds 30 captures of four words, or 7 of sixteen.
    let allocations = [
        execute::<3>(),
        execute::<4>(),
        execute::<16>(),
        execute::<17>(),
    ];
    assert_eq!(allocations, [0, 3, 14, 100]);
}

#[apply(exclusive!)]
fn a_scopes_task_without_a_handle_allocates_nothing_for_two_words() {
    let pool = sized(2, 2).queue(Queue::Unbounded).build().unwrap();
    // Each call for a helper allocates, so the workers are kept from answering.
    let gate = occupy(&pool, 2);
    pool.scope(|scope| {
        let region = Region::new(ALLOCATOR);
        (0..20_000).for_each(|_| scope.execute(capturing::<2>()).unwrap());
        let change = region.change();
        gate.open();
        assert!(change.allocations < 1000, "{change:?}");
    });
}

/// In place, it could lie at an address that its type forbids.
#[apply(exclusive!)]
fn execute_boxes_a_capture_that_is_aligned_to_more_than_a_word() {
    #[repr(align(16))]
    struct Wide;
    let execute = |pool: &Handle| {
        let wide = (Wide, black_box(1_u8));
        pool.execute(move || _ = black_box(wide)).unwrap();
    };
    assert_eq!(per_hundred(execute), 100);
}

#[apply(exclusive!)]
fn submit_allocates_once_whatever_it_captures() {
    assert_eq!(per_hundred(|pool| drop(pool.submit(capturing::<0>()))), 100);
    assert_eq!(
        per_hundred(|pool| drop(pool.submit(capturing::<40>()))),
        100
    );
}
