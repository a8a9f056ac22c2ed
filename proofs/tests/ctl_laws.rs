//! The laws of `Ctl` that relate several words or operations, against a plain pair as reference.

use ctlpool_core::{Ctl, RunState};
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::RngSeed;

type Pair = (RunState, u32);

#[derive(Clone, Copy, Debug)]
enum Operation {
    Add,
    Remove,
    Advance(RunState),
}

fn states() -> impl Strategy<Value = RunState> {
    select(RunState::ALL.to_vec())
}

/// Carries and borrows happen at the ends of the range, so most counts come from there.
fn pairs() -> impl Strategy<Value = Pair> {
    let top = Ctl::CAPACITY;
    (states(), prop_oneof![0..=3u32, top - 3..=top, 0..=top])
}

fn operations() -> impl Strategy<Value = Operation> {
    prop_oneof![
        3 => Just(Operation::Add),
        3 => Just(Operation::Remove),
        1 => states().prop_map(Operation::Advance),
    ]
}

fn pack((state, count): Pair) -> Ctl {
    Ctl::new(state, count).expect("the count is within capacity")
}

fn unpack(ctl: Ctl) -> Pair {
    (ctl.run_state(), ctl.worker_count())
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 2_000,
        rng_seed: RngSeed::Fixed(29),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn packing_round_trips(pair in pairs()) {
        let ctl = pack(pair);
        prop_assert_eq!(unpack(ctl), pair);
        prop_assert_eq!(Ctl::from_bits(ctl.bits()), Some(ctl));
    }

    #[test]
    fn a_count_above_capacity_is_refused(
        state in states(),
        count in prop_oneof![Just(Ctl::CAPACITY + 1), Just(u32::MAX), Ctl::CAPACITY + 1..],
    ) {
        prop_assert_eq!(Ctl::new(state, count), None);
    }

    #[test]
    fn words_order_by_state_then_count(a in pairs(), b in pairs()) {
        prop_assert_eq!(pack(a).cmp(&pack(b)), a.cmp(&b));
        prop_assert_eq!(pack(a).bits().cmp(&pack(b).bits()), a.cmp(&b));
    }

    #[test]
    fn advances_commute_and_repeat_freely(pair in pairs(), a in states(), b in states()) {
        let ctl = pack(pair);
        prop_assert_eq!(ctl.advanced_to(a).advanced_to(b), ctl.advanced_to(a.max(b)));
    }

    #[test]
    fn counting_commutes_with_advancing(pair in pairs(), state in states()) {
        let ctl = pack(pair);
        for change in [Ctl::with_worker_added, Ctl::with_worker_removed] {
            prop_assert_eq!(
                change(ctl.advanced_to(state)),
                change(ctl).map(|changed| changed.advanced_to(state))
            );
        }
    }

    #[test]
    fn any_sequence_acts_as_on_a_pair(
        start in pairs(),
        sequence in prop::collection::vec(operations(), 0..40),
    ) {
        let mut ctl = pack(start);
        for operation in sequence {
            let (state, count) = unpack(ctl);
            let (result, expected) = match operation {
                Operation::Add => {
                    (ctl.with_worker_added(), (count < Ctl::CAPACITY).then(|| (state, count + 1)))
                }
                Operation::Remove => {
                    (ctl.with_worker_removed(), (count > 0).then(|| (state, count - 1)))
                }
                Operation::Advance(to) => (Some(ctl.advanced_to(to)), Some((state.max(to), count))),
            };
            prop_assert_eq!(result.map(unpack), expected, "{:?} on {:?}", operation, ctl);
            ctl = result.unwrap_or(ctl);
        }
    }
}
