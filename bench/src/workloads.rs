//! The workloads, their rows in the report, and ctlpool's targets.

use std::num::NonZero;
use std::thread;
use std::time::Duration;

/// What a sample does, and what it returns. Times are in nanoseconds.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    /// Executes tasks as fast as the pool takes them. Time for each.
    Flood,
    /// Submits and joins one task at a time. Median and 99th percentile.
    RoundTrip,
    /// The same, timing only the submitting call. Median.
    SubmitCall,
    /// Submits every task, then joins them all. Time for each.
    Batch,
    /// Builds a pool, executes the tasks and drops it. Time for each pool.
    Lifecycle,
    /// Executes one task a millisecond. The process's CPU time for each.
    Trickle,
    /// Bytes for each queued task, and allocations for each execute and each submit.
    Memory,
}

/// The computation in each task of a flood.
#[derive(Clone, Copy, PartialEq)]
pub enum Size {
    Tiny,
    TenMicros,
    OneMilli,
}

/// The cores that threads outside the pool keep busy.
#[derive(Clone, Copy)]
pub enum Neighbours {
    None,
    HalfTheCores,
    EveryCore,
}

impl Neighbours {
    pub fn count(self) -> usize {
        match self {
            Self::None => 0,
            Self::HalfTheCores => cores().div_ceil(2),
            Self::EveryCore => cores(),
        }
    }
}

pub fn cores() -> usize {
    thread::available_parallelism().map_or(1, NonZero::get)
}

/// Everything that one sample needs to know.
#[derive(Clone, Copy)]
pub struct Plan {
    pub kind: Kind,
    pub size: Size,
    pub producers: u64,
    pub workers: usize,
    /// The queue's bound, for pools that have one.
    pub capacity: usize,
    /// The bound is the point of the workload, so a pool without one sits out.
    pub needs_bound: bool,
    /// The pool starts empty, and adds threads up to `workers` before it queues.
    pub threads_first: bool,
    pub neighbours: Neighbours,
    /// Tasks in one round.
    pub tasks: u64,
    /// Rounds repeat until this has passed, so that fast and slow pools are measured equally long.
    pub time: Duration,
}

/// What ctlpool aims at in a row.
#[derive(Clone, Copy, serde::Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Target {
    /// The best Rust peer's figure is at least this many times ctlpool's.
    Ratio(f64),
    /// Java's figure is at least this many times ctlpool's.
    JavaRatio(f64),
    /// ctlpool's own figure is at most this.
    AtMost(f64),
}

#[derive(Clone, Copy, PartialEq, serde::Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Unit {
    Nanoseconds,
    Bytes,
    Allocations,
}

/// One figure of a workload. Lower is better in all of them.
pub struct Row {
    pub label: &'static str,
    pub unit: Unit,
    pub targets: &'static [Target],
}

pub struct Workload {
    pub name: &'static str,
    plan: Plan,
    /// In the order of the figures that its kind returns.
    pub rows: &'static [Row],
}

impl Workload {
    pub fn is_named(&self, name: &str) -> bool {
        self.name.eq_ignore_ascii_case(name)
    }

    pub fn plan(&self, scale: f64) -> Plan {
        let mut plan = self.plan;
        plan.time = plan.time.mul_f64(scale);
        // In these two the number of tasks is part of what is measured, and they are quick anyway.
        if !matches!(plan.kind, Kind::Lifecycle | Kind::Memory) {
            plan.tasks = (plan.tasks as f64 * scale.min(1.0)).ceil() as u64;
        }
        plan
    }
}

/// "Level" allows 5% for noise.
const LEVEL: f64 = 0.95;
const NOT_FAR_BEHIND: &[Target] = &[Target::Ratio(0.8)];
/// What "amortised" allows: one allocation in a hundred tasks.
const AMORTISED: f64 = 0.01;

const FLOOD: Plan = Plan {
    kind: Kind::Flood,
    size: Size::Tiny,
    producers: 1,
    workers: 2,
    capacity: 65_536,
    needs_bound: false,
    threads_first: false,
    neighbours: Neighbours::None,
    tasks: 200_000,
    time: Duration::from_millis(150),
};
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
            &[Target::Ratio(3.0), Target::JavaRatio(LEVEL)],
        )],
    },
    Workload {
        name: "contended",
        plan: Plan {
            producers: 4,
            workers: 4,
            ..FLOOD
        },
        rows: &[timed("4 producers, 4 workers", &[Target::Ratio(2.5)])],
    },
    Workload {
        name: "round-trip",
        plan: ROUND_TRIP,
        rows: &[
            timed("submit and join, median", &[Target::Ratio(2.5)]),
            timed("submit and join, p99", &[Target::Ratio(2.5)]),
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
            &[Target::Ratio(2.0)],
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
        rows: &[timed("build, 64 tasks, drop", &[Target::Ratio(LEVEL)])],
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
            &[Target::Ratio(1.0 / 1.2)],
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
            size: Size::TenMicros,
            tasks: 5000,
            ..FLOOD
        },
        rows: &[timed("10 µs tasks", NOT_FAR_BEHIND)],
    },
    Workload {
        name: "1ms",
        plan: Plan {
            size: Size::OneMilli,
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
            timed("every core busy: submit and join, median", NOT_FAR_BEHIND),
            timed("every core busy: submit and join, p99", NOT_FAR_BEHIND),
        ],
    },
    Workload {
        name: "submit-2",
        plan: SUBMIT_CALL,
        rows: &[timed("the submit call, 2 threads", &[])],
    },
    Workload {
        name: "submit-1000",
        plan: Plan {
            workers: 1000,
            ..SUBMIT_CALL
        },
        rows: &[timed("the submit call, 1,000 threads", &[])],
    },
];
