//! The workloads, their rows in the report, and ctlpool's targets.

use std::time::Duration;

use anyhow::{Context, Result};

use crate::plan::{FLOOD, Kind, Neighbours, Plan, Shape};
use crate::pools::PoolName;

/// The pool that ctlpool is compared with.
#[derive(Clone, Copy, serde::Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Peer {
    /// The Rust peer with the lowest median, among those that ran.
    Best,
    Named(PoolName),
}

/// What ctlpool aims at in a row.
#[derive(Clone, Copy, serde::Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Target {
    /// The peer's median is at least this many times ctlpool's.
    Ratio(Peer, f64),
    /// The same holds for the two samples of each pass, and so for the worst.
    EveryRun(Peer, f64),
    /// ctlpool's own median is at most this.
    AtMost(f64),
    /// The row is only reported.
    None,
}

#[derive(Clone, Copy, PartialEq, serde::Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Unit {
    Nanoseconds,
    Bytes,
    Allocations,
    Factor,
}

/// One measurement of a workload. Lower is better in all of them.
pub struct Row {
    pub label: &'static str,
    pub unit: Unit,
    pub targets: &'static [Target],
}

pub struct Workload {
    pub name: &'static str,
    pub plan: Plan,
    /// In the order of the measurements that its kind returns.
    pub rows: &'static [Row],
}

/// "Level" allows 5% for noise.
const LEVEL: f64 = 0.95;
const NOT_FAR_BEHIND: &[Target] = &[Target::Ratio(Peer::Best, 0.8)];
/// What "amortised" allows: one allocation in a hundred tasks.
const AMORTISED: f64 = 0.01;
/// What "flat" allows, since a million tasks do not fit in the caches.
const FLAT: f64 = 2.0;

const JAVA: Peer = Peer::Named(PoolName::Java);
const RAYON: Peer = Peer::Named(PoolName::Rayon);
const RUSTY_POOL: Peer = Peer::Named(PoolName::RustyPool);
const TWICE_RUSTY_POOL: &[Target] = &[Target::Ratio(RUSTY_POOL, 2.0)];
const TWICE_TOKIO: &[Target] = &[Target::Ratio(Peer::Named(PoolName::Tokio), 2.0)];
const TWICE_SCHEDULED: &[Target] = &[Target::Ratio(Peer::Named(PoolName::Scheduled), 2.0)];
const NEAR_RAYON: &[Target] = &[Target::Ratio(RAYON, 0.85)];
const BESIDE_BUSY_CORES: &[Target] = &[Target::Ratio(RUSTY_POOL, 0.8), NOT_FAR_BEHIND[0]];

const ROUND_TRIP: Plan = Plan {
    kind: Kind::RoundTrip,
    tasks: 50,
    ..FLOOD
};
const SUBMIT_CALL: Plan = Plan {
    kind: Kind::SubmitCall,
    time: Duration::from_millis(50),
    ..ROUND_TRIP
};

const fn scoped(shape: Shape, tasks: u64, task_nanos: u64) -> Plan {
    Plan {
        kind: Kind::Scoped(shape),
        tasks,
        task_nanos,
        ..FLOOD
    }
}

const fn timed(label: &'static str, targets: &'static [Target]) -> Row {
    Row {
        label,
        unit: Unit::Nanoseconds,
        targets,
    }
}

pub const WORKLOADS: &[Workload] = &[
    Workload {
        name: "tiny",
        plan: FLOOD,
        rows: &[timed(
            "1 producer, 2 workers",
            &[Target::Ratio(Peer::Best, 3.0), Target::Ratio(JAVA, LEVEL)],
        )],
    },
    Workload {
        name: "contended",
        plan: Plan {
            producers: 4,
            workers: 4,
            ..FLOOD
        },
        rows: &[timed(
            "4 producers, 4 workers",
            &[Target::Ratio(Peer::Best, 2.5)],
        )],
    },
    Workload {
        name: "round-trip",
        plan: ROUND_TRIP,
        rows: &[
            timed("submit and join, median", &[Target::Ratio(Peer::Best, 2.5)]),
            timed("submit and join, p99", &[Target::Ratio(Peer::Best, 2.5)]),
        ],
    },
    Workload {
        name: "batch",
        plan: Plan {
            kind: Kind::Batch,
            tasks: 100_000,
            ..FLOOD
        },
        rows: &[timed(
            "100,000 submits, then join all",
            &[Target::Ratio(Peer::Best, 2.0)],
        )],
    },
    Workload {
        name: "lifecycle",
        // A small bound, or pools that preallocate would be timed clearing memory.
        plan: Plan {
            kind: Kind::Lifecycle,
            capacity: 1024,
            tasks: 64,
            ..FLOOD
        },
        rows: &[timed(
            "build, 64 tasks, drop",
            &[Target::Ratio(Peer::Best, LEVEL)],
        )],
    },
    Workload {
        name: "trickle",
        plan: Plan {
            kind: Kind::Trickle,
            tasks: 25,
            time: Duration::from_millis(250),
            ..FLOOD
        },
        rows: &[timed(
            "CPU time at one task a millisecond",
            &[Target::Ratio(Peer::Best, 1.0 / 1.2)],
        )],
    },
    Workload {
        name: "memory",
        plan: Plan {
            kind: Kind::Memory,
            tasks: FLOOD.capacity as u64,
            ..FLOOD
        },
        rows: &[
            Row {
                label: "bytes for each queued task",
                unit: Unit::Bytes,
                targets: &[Target::AtMost(48.0)],
            },
            Row {
                label: "allocations for each execute",
                unit: Unit::Allocations,
                targets: &[Target::AtMost(AMORTISED)],
            },
            Row {
                label: "allocations for each submit",
                unit: Unit::Allocations,
                targets: &[Target::AtMost(1.0 + AMORTISED)],
            },
        ],
    },
    Workload {
        name: "10us",
        plan: Plan {
            task_nanos: 10_000,
            tasks: 5000,
            ..FLOOD
        },
        rows: &[timed("10 µs tasks", NOT_FAR_BEHIND)],
    },
    Workload {
        name: "1ms",
        plan: Plan {
            task_nanos: 1_000_000,
            tasks: 80,
            ..FLOOD
        },
        rows: &[timed("1 ms tasks", NOT_FAR_BEHIND)],
    },
    Workload {
        name: "64-workers",
        plan: Plan {
            workers: 64,
            tasks: 30_000,
            ..FLOOD
        },
        rows: &[timed("1 producer, 64 workers", NOT_FAR_BEHIND)],
    },
    Workload {
        name: "full-queue",
        plan: Plan {
            producers: 4,
            capacity: 16,
            needs_bound: true,
            tasks: 20_000,
            ..FLOOD
        },
        rows: &[timed("4 producers, a full queue of 16", NOT_FAR_BEHIND)],
    },
    Workload {
        name: "threads-first",
        plan: Plan {
            workers: 8,
            threads_first: true,
            tasks: 100_000,
            ..FLOOD
        },
        rows: &[timed("ThreadsFirst, 0 to 8 workers", NOT_FAR_BEHIND)],
    },
    Workload {
        name: "neighbour",
        plan: Plan {
            neighbours: Neighbours::HalfTheCores,
            ..FLOOD
        },
        rows: &[timed("half the cores busy: tiny tasks", NOT_FAR_BEHIND)],
    },
    Workload {
        name: "neighbour-round-trip",
        plan: Plan {
            neighbours: Neighbours::EveryCore,
            ..ROUND_TRIP
        },
        rows: &[
            timed(
                "every core busy: submit and join, median",
                BESIDE_BUSY_CORES,
            ),
            timed("every core busy: submit and join, p99", BESIDE_BUSY_CORES),
        ],
    },
    Workload {
        name: "submit-2",
        plan: SUBMIT_CALL,
        rows: &[timed("the submit call, 2 threads", &[Target::None])],
    },
    Workload {
        name: "submit-1000",
        plan: Plan {
            workers: 1000,
            ..SUBMIT_CALL
        },
        rows: &[timed("the submit call, 1,000 threads", &[Target::None])],
    },
    Workload {
        name: "round-trip-2us",
        plan: Plan {
            kind: Kind::RoundTripMean,
            task_nanos: 2000,
            ..ROUND_TRIP
        },
        rows: &[
            timed("submit and join 2 µs, median", TWICE_RUSTY_POOL),
            timed("submit and join 2 µs, mean", TWICE_RUSTY_POOL),
        ],
    },
    Workload {
        name: "burst-round-trip",
        plan: Plan {
            kind: Kind::RoundTripMean,
            neighbours: Neighbours::Bursts,
            ..ROUND_TRIP
        },
        rows: &[
            timed("busy 1 ms in 20: submit and join, median", TWICE_RUSTY_POOL),
            timed("busy 1 ms in 20: submit and join, mean", TWICE_RUSTY_POOL),
        ],
    },
    Workload {
        name: "scope",
        plan: scoped(Shape::Flat, 300_000, 0),
        rows: &[timed(
            "a scope of 300,000 borrowing tasks",
            &[Target::Ratio(RAYON, 2.0)],
        )],
    },
    Workload {
        name: "tree",
        plan: scoped(Shape::Tree, (1 << 17) - 1, 0),
        rows: &[timed(
            "a tree of 131,071 tasks in one scope",
            &[Target::Ratio(RAYON, 1.0)],
        )],
    },
    Workload {
        name: "join",
        plan: scoped(Shape::Join, 1 << 20, 0),
        rows: &[timed(
            "recursive join with no cutoff",
            &[Target::Ratio(RAYON, 1.7)],
        )],
    },
    Workload {
        name: "join-skewed",
        plan: scoped(Shape::SkewedJoin, 1 << 15, 1000),
        rows: &[timed("join split 1 to 7, 1 µs leaves", NEAR_RAYON)],
    },
    Workload {
        name: "quicksort",
        plan: scoped(Shape::Quicksort, 300_000, 0),
        rows: &[timed(
            "quicksort by join, down to 32 keys",
            &[Target::Ratio(RAYON, LEVEL)],
        )],
    },
    Workload {
        name: "fork-scope",
        plan: scoped(Shape::ForkInScope, 1 << 15, 1000),
        rows: &[timed("fork and join by scopes, 1 µs leaves", NEAR_RAYON)],
    },
    Workload {
        name: "fork-handle",
        plan: scoped(Shape::ForkByScopedHandle, 1 << 15, 1000),
        rows: &[timed(
            "fork and join by scoped handles, 1 µs leaves",
            NEAR_RAYON,
        )],
    },
    Workload {
        name: "fork-submit",
        plan: scoped(Shape::ForkBySubmit, 1 << 15, 1000),
        rows: &[timed(
            "fork and join with no scope, 1 µs leaves",
            NEAR_RAYON,
        )],
    },
    Workload {
        name: "small-scopes",
        plan: scoped(Shape::SmallScopes, 3200, 200),
        rows: &[timed(
            "scopes of 8 tasks of 0.2 µs",
            &[Target::EveryRun(RAYON, 1.5)],
        )],
    },
    Workload {
        name: "map",
        plan: scoped(Shape::Map, 5000, 10_000),
        rows: &[timed(
            "map over 10 µs tasks",
            &[Target::Ratio(RAYON, LEVEL)],
        )],
    },
    Workload {
        name: "map-unordered",
        plan: scoped(Shape::MapUnordered, 5000, 10_000),
        rows: &[timed(
            "map_unordered over 10 µs tasks",
            &[Target::Ratio(RAYON, LEVEL)],
        )],
    },
    Workload {
        name: "map-1us",
        plan: scoped(Shape::MapUnordered, 20_000, 1000),
        rows: &[timed(
            "map_unordered over 1 µs tasks",
            &[Target::Ratio(RAYON, 0.9)],
        )],
    },
    Workload {
        name: "map-100ns",
        plan: scoped(Shape::MapUnordered, 50_000, 100),
        rows: &[timed(
            "map_unordered over 0.1 µs tasks",
            &[Target::Ratio(RAYON, 0.7)],
        )],
    },
    Workload {
        name: "for-each",
        plan: scoped(Shape::ForEach, 100_000, 0),
        rows: &[timed(
            "for_each over empty items",
            &[Target::Ratio(RAYON, 1.0)],
        )],
    },
    Workload {
        name: "invoke-all",
        plan: scoped(Shape::InvokeAll, 100_000, 100),
        rows: &[timed(
            "invoke_all of 100,000 tasks of 0.1 µs",
            &[Target::Ratio(RAYON, 0.7)],
        )],
    },
    Workload {
        name: "priorities",
        plan: Plan {
            kind: Kind::MixedFlood,
            ..FLOOD
        },
        rows: &[timed(
            "a flood at mixed priorities",
            &[Target::Ratio(Peer::Named(PoolName::Threadpool), 2.0)],
        )],
    },
    Workload {
        name: "captures",
        plan: Plan {
            captures: 56,
            ..FLOOD
        },
        rows: &[timed(
            "execute with 56 bytes of captures",
            &[Target::EveryRun(RAYON, 2.0)],
        )],
    },
    Workload {
        name: "await",
        plan: Plan {
            kind: Kind::Await,
            tasks: 500,
            ..FLOOD
        },
        rows: &[timed("await one task at a time", TWICE_TOKIO)],
    },
    Workload {
        name: "await-64",
        plan: Plan {
            kind: Kind::Await,
            producers: 64,
            tasks: 12_800,
            ..FLOOD
        },
        rows: &[timed("64 async clients", TWICE_TOKIO)],
    },
    Workload {
        name: "await-1000",
        plan: Plan {
            kind: Kind::Await,
            producers: 1000,
            tasks: 20_000,
            ..FLOOD
        },
        rows: &[timed("1,000 async clients", TWICE_TOKIO)],
    },
    Workload {
        name: "overload",
        plan: Plan {
            kind: Kind::Overload,
            capacity: 1_000_000,
            tasks: 2_000_000,
            ..FLOOD
        },
        rows: &[
            timed("cancel, submit, stats: 1,000 queued", &[Target::None]),
            timed("cancel, submit, stats: 1,000,000 queued", &[Target::None]),
            Row {
                label: "cancel, submit, stats: growth",
                unit: Unit::Factor,
                targets: &[Target::AtMost(FLAT)],
            },
        ],
    },
    Workload {
        name: "timers",
        plan: Plan {
            kind: Kind::Timers,
            tasks: 100_000,
            ..FLOOD
        },
        rows: &[
            timed("100,000 timers: schedule", TWICE_SCHEDULED),
            timed("100,000 timers: the cancel call", &[Target::None]),
            timed("100,000 timers: cancel and free", TWICE_SCHEDULED),
            timed("100,000 timers: fire", TWICE_SCHEDULED),
            timed("100,000 timers: schedule, cancel and free", TWICE_SCHEDULED),
            timed("100,000 timers: schedule and fire", TWICE_SCHEDULED),
            timed("a flow of timeouts: schedule", TWICE_SCHEDULED),
            timed("a flow of timeouts: schedule and cancel", &[Target::None]),
        ],
    },
];

/// The workload with this name, in any letter case.
pub fn named(name: &str) -> Result<&'static Workload> {
    let mut all = WORKLOADS.iter();
    all.find(|workload| workload.name.eq_ignore_ascii_case(name))
        .with_context(|| format!("no workload is named `{name}`"))
}
