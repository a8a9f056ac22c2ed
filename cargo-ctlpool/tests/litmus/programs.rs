//! The classic litmus tests, as data.

use std::sync::atomic::Ordering::{self, AcqRel, Acquire, Relaxed, Release, SeqCst};

const X: usize = 0;
const Y: usize = 1;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Op {
    Load(usize, Ordering),
    Store(usize, u8, Ordering),
    Swap(usize, u8, Ordering),
    Fence(Ordering),
}

/// Each thread's operations.
pub type Program = Vec<Vec<Op>>;
/// A program whose operations are all relaxed.
pub type Shape = Program;
/// What each load and swap read, thread by thread, and then the last values of both locations.
pub type Outcome = Vec<u8>;

fn load(at: usize) -> Op {
    Op::Load(at, Relaxed)
}

fn store(at: usize, value: u8) -> Op {
    Op::Store(at, value, Relaxed)
}

pub fn message_passing() -> Shape {
    vec![vec![store(X, 1), store(Y, 1)], vec![load(Y), load(X)]]
}

pub fn store_buffering() -> Shape {
    vec![vec![store(X, 1), load(Y)], vec![store(Y, 1), load(X)]]
}

pub fn load_buffering() -> Shape {
    vec![vec![load(X), store(Y, 1)], vec![load(Y), store(X, 1)]]
}

pub fn read_coherence() -> Shape {
    vec![vec![store(X, 1), store(X, 2)], vec![load(X), load(X)]]
}

pub fn write_coherence() -> Shape {
    vec![vec![store(X, 1), load(X)], vec![store(X, 2), load(X)]]
}

pub fn two_plus_two_writes() -> Shape {
    vec![
        vec![store(X, 1), store(Y, 2)],
        vec![store(Y, 1), store(X, 2)],
    ]
}

pub fn write_to_read_causality() -> Shape {
    vec![
        vec![store(X, 1)],
        vec![load(X), store(Y, 1)],
        vec![load(Y), load(X)],
    ]
}

/// Independent reads of independent writes.
pub fn iriw() -> Shape {
    vec![
        vec![store(X, 1)],
        vec![store(Y, 1)],
        vec![load(X), load(Y)],
        vec![load(Y), load(X)],
    ]
}

pub fn release_sequence() -> Shape {
    vec![
        vec![store(X, 1), store(Y, 1)],
        vec![Op::Swap(Y, 2, Relaxed)],
        vec![load(Y), load(X)],
    ]
}

pub fn broken_release_sequence() -> Shape {
    vec![
        vec![store(X, 1), store(Y, 1), store(Y, 2)],
        vec![load(Y), load(X)],
    ]
}

/// Every way to pick one of each list.
pub fn product<T: Clone>(lists: impl IntoIterator<Item = Vec<T>>) -> Vec<Vec<T>> {
    lists.into_iter().fold(vec![Vec::new()], |picks, list| {
        let extend = |pick: &Vec<T>| {
            Vec::from_iter(
                list.iter()
                    .map(|item| [pick.clone(), vec![item.clone()]].concat()),
            )
        };
        picks.iter().flat_map(extend).collect()
    })
}

/// The shape with every ordering for each operation, and relaxed with every fence after each
/// thread's first operation.
pub fn variants(shape: Shape) -> Vec<Program> {
    let orderings = |op: &Op| match *op {
        Op::Load(at, _) => [Relaxed, Acquire, SeqCst]
            .map(|order| Op::Load(at, order))
            .to_vec(),
        Op::Store(at, value, _) => [Relaxed, Release, SeqCst]
            .map(|order| Op::Store(at, value, order))
            .to_vec(),
        Op::Swap(at, value, _) => [Relaxed, Acquire, Release, AcqRel, SeqCst]
            .map(|order| Op::Swap(at, value, order))
            .to_vec(),
        Op::Fence(_) => vec![*op],
    };
    let fences = |ops: &Vec<Op>| {
        let fenced = |order| [&ops[..1], &[Op::Fence(order)], &ops[1..]].concat();
        let orders = [Acquire, Release, AcqRel, SeqCst]
            .into_iter()
            .filter(|_| ops.len() > 1);
        Vec::from_iter([ops.clone()].into_iter().chain(orders.map(fenced)))
    };
    let ordered = product(shape.iter().map(|ops| product(ops.iter().map(orderings))));
    [ordered, product(shape.iter().map(fences))].concat()
}

/// A few of the variants, from all over the list.
#[allow(dead_code, reason = "the axioms are checked on all")]
pub fn quick_variants(shape: Shape) -> Vec<Program> {
    let all = variants(shape);
    let every = all.len() / 8 + 1;
    all.into_iter().step_by(every).collect()
}

/// Gives the names of all shapes to a macro.
#[allow(unused_macros, reason = "the axioms are checked on some")]
macro_rules! all_shapes {
    ($then:ident) => {
        $then! {
            message_passing, store_buffering, load_buffering, read_coherence, write_coherence, iriw,
            write_to_read_causality, release_sequence, broken_release_sequence, two_plus_two_writes
        }
    };
}
