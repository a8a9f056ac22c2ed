//! C++20's memory model as axioms, after RC11 (Lahav et al., PLDI 2017). It tries every choice of
//! what each load reads and of the order of each location's stores, and shares nothing with the runtime.

use std::collections::BTreeSet;
use std::ops::{Add, Mul};
use std::sync::atomic::Ordering::{self, AcqRel, Acquire, Relaxed, Release, SeqCst};

use super::programs::{Op, Outcome, Program, product};

/// Each event's successors, as bits. `+` is union, and `*` composition.
#[derive(Clone, Copy, PartialEq)]
struct Relation([u16; 16]);

impl Relation {
    fn of(size: usize, holds: impl Fn(usize, usize) -> bool) -> Self {
        let row = |a| {
            (0..size)
                .filter(|&b| a < size && holds(a, b))
                .map(|b| 1 << b)
                .sum()
        };
        Self(std::array::from_fn(row))
    }

    fn has(self, a: usize, b: usize) -> bool {
        self.0[a] >> b & 1 != 0
    }

    fn closure(self) -> Self {
        let next = self + self * self;
        if next == self { self } else { next.closure() }
    }

    fn is_irreflexive(self) -> bool {
        (0..16).all(|a| !self.has(a, a))
    }
}

impl Add for Relation {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self(std::array::from_fn(|a| self.0[a] | other.0[a]))
    }
}

impl Mul for Relation {
    type Output = Self;

    fn mul(self, other: Self) -> Self {
        Self(self.0.map(|mut row| {
            let mut successors = 0;
            while row != 0 {
                successors |= other.0[row.trailing_zeros() as usize];
                row &= row - 1;
            }
            successors
        }))
    }
}

struct Event {
    /// The stores of the initial values have none.
    thread: Option<usize>,
    location: Option<usize>,
    reads: bool,
    writes: Option<u8>,
    order: Ordering,
}

fn events(program: &Program) -> Vec<Event> {
    let initial = (0..2).map(|at| (None, Op::Store(at, 0, Relaxed)));
    let ops = program
        .iter()
        .enumerate()
        .flat_map(|(thread, ops)| ops.iter().map(move |&op| (Some(thread), op)));
    let event = |(thread, op)| {
        let (location, reads, writes, order) = match op {
            Op::Load(at, order) => (Some(at), true, None, order),
            Op::Store(at, value, order) => (Some(at), false, Some(value), order),
            Op::Swap(at, value, order) => (Some(at), true, Some(value), order),
            Op::Fence(order) => (None, false, None, order),
        };
        Event {
            thread,
            location,
            reads,
            writes,
            order,
        }
    };
    initial.chain(ops).map(event).collect()
}

/// The outcomes that C++20 allows. With `in_order`, only those in which the operations can run one
/// after another, such that no load reads a later store, and the stores to a location and the
/// `SeqCst` operations are ordered as they run. The manual says that the others are left out.
pub fn allowed(program: &Program, in_order: bool) -> BTreeSet<Outcome> {
    let events = events(program);
    let all = || 0..events.len();
    let stores = |at| {
        Vec::from_iter(all().filter(|&e| events[e].location == at && events[e].writes.is_some()))
    };
    let loads = Vec::from_iter(all().filter(|&e| events[e].reads));
    let orders = |at: usize| {
        let mut orders = product(vec![stores(Some(at)); stores(Some(at)).len()]);
        orders.retain(|order| order[0] == at && BTreeSet::from_iter(order).len() == order.len());
        orders
    };

    let mut outcomes = BTreeSet::new();
    for sources in product(loads.iter().map(|&load| stores(events[load].location))) {
        for orders in product([orders(0), orders(1)]) {
            let position = |e| {
                orders
                    .iter()
                    .find_map(|order| order.iter().position(|&store| store == e))
            };
            let rf = Relation::of(events.len(), |a, b| {
                loads.iter().zip(&sources).any(|pair| pair == (&b, &a))
            });
            let mo = Relation::of(events.len(), |a, b| {
                events[a].location == events[b].location
                    && position(a).zip(position(b)).is_some_and(|(a, b)| a < b)
            });
            if is_consistent(&events, rf, mo, in_order) {
                let stores = sources
                    .iter()
                    .chain(orders.iter().filter_map(|order| order.last()));
                outcomes.insert(stores.filter_map(|&store| events[store].writes).collect());
            }
        }
    }
    outcomes
}

/// `rf` is reads-from, and `mo` the modification order.
fn is_consistent(events: &[Event], rf: Relation, mo: Relation, in_order: bool) -> bool {
    let relation = |holds: &dyn Fn(usize, usize) -> bool| Relation::of(events.len(), holds);
    let only = |holds: &dyn Fn(&Event) -> bool| relation(&|a, b| a == b && holds(&events[a]));
    let (same, fence) = (only(&|_| true), only(&|e| e.location.is_none()));
    let release = only(&|e| matches!(e.order, Release | AcqRel | SeqCst));
    let acquire = only(&|e| matches!(e.order, Acquire | AcqRel | SeqCst));
    let seq_cst = only(&|e| e.order == SeqCst);

    let sb = relation(&|a, b| {
        a < b && (events[a].thread.is_none() || events[a].thread == events[b].thread)
    });
    let sequence = same + (rf * only(&|e| e.writes.is_some())).closure();
    let sw = release * (same + fence * sb) * sequence * rf * (same + sb * fence) * acquire;
    let hb = (sb + sw).closure();
    let rb = relation(&|a, b| {
        a != b && (0..events.len()).any(|store| rf.has(store, a) && mo.has(store, b))
    });
    let eco = (rf + mo + rb).closure();
    let is_coherent = (hb * (same + eco)).is_irreflexive() && eco.is_irreflexive();

    // The total order follows coherence, and "strongly happens before".
    let strongly = (sb + seq_cst * sw * seq_cst + sb * hb * sb).closure();
    let total = seq_cst * ((same + fence * hb) * eco * (same + hb * fence) + strongly) * seq_cst;
    let ordered = if in_order {
        total + sb + rf + mo
    } else {
        total
    };
    is_coherent && ordered.closure().is_irreflexive()
}
