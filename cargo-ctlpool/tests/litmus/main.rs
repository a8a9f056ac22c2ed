//! Checks the axioms that the gallery's litmus tests are judged by, against the known answers and loom.

mod axioms;
mod programs;

use std::collections::BTreeSet;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::{Arc, Mutex};

use axioms::allowed;
use loom::sync::atomic::{AtomicU8, fence};
use programs::{Op, Outcome, Program, variants};

fn is_seq_cst(op: &Op) -> bool {
    matches!(
        op,
        Op::Load(_, SeqCst) | Op::Store(.., SeqCst) | Op::Swap(.., SeqCst)
    )
}

#[test]
fn the_axioms_give_the_known_answers() {
    let forbidding = |shape, outcome: &[u8]| {
        variants(shape)
            .iter()
            .filter(|program| !allowed(program, false).contains(outcome))
            .count()
    };
    // The flag's store releases and its load acquires: 3 * 2 * 2 * 3 orderings, and 3 * 3 fences.
    assert_eq!(
        forbidding(programs::message_passing(), &[1, 0, 1, 1]),
        36 + 9
    );
    // All four are `SeqCst`, or both fences are.
    assert_eq!(forbidding(programs::store_buffering(), &[0, 0, 1, 1]), 2);
    assert_eq!(
        forbidding(programs::read_coherence(), &[2, 1, 2, 0]),
        81 + 25
    );
    assert!(allowed(&programs::iriw(), true).contains(&[1, 0, 1, 0, 1, 1][..]));
}

#[test]
fn only_what_the_manual_says_is_left_out() {
    let left_out =
        |program: &Program| Vec::from_iter(&allowed(program, false) - &allowed(program, true));
    assert_eq!(left_out(&programs::load_buffering()), [[1, 1, 1, 1]]);
    assert_eq!(left_out(&programs::two_plus_two_writes()), [[1, 1]]);
    // A `SeqCst` load could be ordered before a `SeqCst` store that a relaxed flag has overtaken.
    let is_mixed = |program: &Program| {
        let mut ops = program.iter().flatten();
        ops.clone().any(is_seq_cst) && !ops.all(is_seq_cst)
    };
    for shape in shapes().into_iter().chain([programs::write_coherence()]) {
        for program in variants(shape).iter().filter(|program| !is_mixed(program)) {
            assert_eq!(left_out(program), [[]; 0], "{program:?}");
        }
    }
}

/// Those in which one thread stores to each location, but for a swap.
fn shapes() -> [Program; 7] {
    use programs::*;
    [
        message_passing(),
        store_buffering(),
        read_coherence(),
        iriw(),
        write_to_read_causality(),
        release_sequence(),
        broken_release_sequence(),
    ]
}

fn reached_by_loom(program: &Program) -> BTreeSet<Outcome> {
    let outcomes = Arc::new(Mutex::new(BTreeSet::new()));
    let (program, found) = (program.clone(), Arc::clone(&outcomes));
    loom::model(move || {
        let memory = Arc::new([AtomicU8::new(0), AtomicU8::new(0)]);
        let spawn = |ops: Vec<Op>| {
            let memory = Arc::clone(&memory);
            let run = move |op| match op {
                Op::Load(at, order) => Some(memory[at].load(order)),
                Op::Swap(at, value, order) => Some(memory[at].swap(value, order)),
                Op::Store(at, value, order) => {
                    memory[at].store(value, order);
                    None
                }
                Op::Fence(order) => {
                    fence(order);
                    None
                }
            };
            loom::thread::spawn(|| Vec::from_iter(ops.into_iter().filter_map(run)))
        };
        let threads = Vec::from_iter(program.iter().cloned().map(spawn));
        let mut outcome = Vec::from_iter(
            threads
                .into_iter()
                .flat_map(|thread| thread.join().unwrap()),
        );
        outcome.extend(memory.iter().map(|location| location.load(Relaxed)));
        found.lock().unwrap().insert(outcome);
    });
    outcomes.lock().unwrap().clone()
}

/// loom has no `SeqCst` accesses, and takes minutes for the programs with more than two threads.
#[test]
fn loom_agrees() {
    for shape in shapes().into_iter().filter(|shape| shape.len() == 2) {
        for program in variants(shape)
            .iter()
            .filter(|program| !program.iter().flatten().any(is_seq_cst))
        {
            assert_eq!(
                reached_by_loom(program),
                allowed(program, true),
                "{program:?}"
            );
        }
    }
}
