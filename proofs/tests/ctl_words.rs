//! The laws of `Ctl`, for every one of the 2^32 words. The prover relies on them when it treats the
//! run state and the count as two integers.

use std::hint::black_box;

use ctlpool_core::{Ctl, RunState};

/// Words with the same top three bits.
const BLOCK: i32 = 1 << 29;

/// Java's constants, which owe nothing to the code under test.
const FIRST_WORDS: [(RunState, i32); 5] = [
    (RunState::Running, -536_870_912),
    (RunState::Shutdown, 0),
    (RunState::Stop, 536_870_912),
    (RunState::Tidying, 1_073_741_824),
    (RunState::Terminated, 1_610_612_736),
];

/// Whether the word for `state` and `count` keeps every law.
#[inline(always)]
fn keeps_the_laws(state: RunState, first_word: i32, count: i32) -> bool {
    let bits = first_word + count;
    let Some(ctl) = Ctl::from_bits(bits) else {
        return false;
    };
    let round_trip = ctl.bits() == bits
        && ctl.run_state() == state
        && ctl.worker_count() == count as u32
        && Ctl::new(state, count as u32) == Some(ctl);
    let no_carry = ctl.with_worker_added().map(Ctl::bits) == (count < BLOCK - 1).then(|| bits + 1)
        && ctl.with_worker_removed().map(Ctl::bits) == (count > 0).then(|| bits - 1);
    // The words are visited by state, then by count, so each must be above the one before.
    let ordered = Ctl::from_bits(bits - 1) < Some(ctl);
    let advances =
        |(to, first): (RunState, i32)| ctl.advanced_to(to).bits() == first.max(first_word) + count;
    let [a, b, c, d, e] = FIRST_WORDS;
    let only_forward = advances(a) && advances(b) && advances(c) && advances(d) && advances(e);
    round_trip && no_carry && ordered && only_forward
}

/// The state is a constant, which makes the loop several times faster.
fn check_state<const INDEX: usize>() {
    let (state, first_word) = const { FIRST_WORDS[INDEX] };
    let mut count = 0;
    while count < BLOCK && keeps_the_laws(state, first_word, count) {
        count += 1;
    }
    assert_eq!(count, BLOCK, "a law fails for {state:?} with this count");
}

#[test]
fn every_word_of_a_state_keeps_the_laws() {
    check_state::<0>();
    check_state::<1>();
    check_state::<2>();
    check_state::<3>();
    check_state::<4>();
}

#[test]
fn every_other_word_is_refused() {
    let mut bits = i32::MIN;
    while bits < FIRST_WORDS[0].1 {
        assert!(Ctl::from_bits(black_box(bits)).is_none(), "{bits}");
        bits += 1;
    }
}
