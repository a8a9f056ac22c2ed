//! What one sample is asked to do.

use std::num::NonZero;
use std::thread;
use std::time::Duration;

use clap::builder::{PossibleValuesParser, TypedValueParser};
use clap::{Args, value_parser};

/// What a sample does, and the measurements that it returns. Times are in nanoseconds.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    /// Executes tasks as fast as the pool takes them. Time for each.
    Flood,
    /// The same, with each priority in turn where a pool has priorities.
    MixedFlood,
    /// Submits and joins one task at a time. Median and 99th percentile.
    RoundTrip,
    /// The same. Median, and the mean, which also counts a minority of slow trips.
    RoundTripMean,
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
    /// Runs tasks through a call that waits for them all. Time for each task.
    Scoped(Shape),
    /// Each producer is a tokio task that awaits one task at a time. Time for each task.
    Await,
    /// Cancels, submits and reads the stats on a full queue. Time for the three calls at a small
    /// bound and at a large one, and the second over the first.
    Overload,
    /// Time to schedule a timer, to call cancel, to cancel it and free its entry, and to fire it.
    /// Then the first added to each of the last two. Then, in a steady flow, time to schedule a
    /// timeout, and to schedule and cancel one.
    Timers,
}

/// How the tasks of a [`Kind::Scoped`] round come about.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Shape {
    /// One scope's body spawns them all.
    Flat,
    /// One scope after another, each with a few.
    SmallScopes,
    /// Each spawns two more in the same scope.
    Tree,
    /// Each halves its range with `join`.
    Join,
    /// The same, but the second part is seven eighths.
    SkewedJoin,
    /// A quicksort, whose halves are sorted with `join`. Here a task is an item.
    Quicksort,
    /// Each forks half of its range in a scope of its own, and does the other half.
    ForkInScope,
    /// As `ForkInScope`, and it joins the fork's handle.
    ForkByScopedHandle,
    /// Each submits half of its range with no scope, does the other half, and joins.
    ForkBySubmit,
    /// A parallel map reads them from an iterator.
    Map,
    /// The same, with results in any order.
    MapUnordered,
    /// The same, with no results.
    ForEach,
    /// One call runs them all, and collects the results in order.
    InvokeAll,
}

/// The threads outside the pool that compete for the cores.
#[derive(Clone, Copy, PartialEq)]
pub enum Neighbours {
    None,
    /// One thread that spins for 1 ms in 20.
    Bursts,
    HalfTheCores,
    EveryCore,
}

impl Neighbours {
    pub fn count(self) -> usize {
        match self {
            Self::None => 0,
            Self::Bursts => 1,
            Self::HalfTheCores => cores().div_ceil(2),
            Self::EveryCore => cores(),
        }
    }
}

pub fn cores() -> usize {
    thread::available_parallelism().map_or(1, NonZero::get)
}

/// The bytes that a task captures unless the plan says otherwise: only its id.
pub const ID_BYTES: u64 = 8;

/// Everything that one sample needs to know.
#[derive(Clone, Copy)]
pub struct Plan {
    pub kind: Kind,
    /// How long each task computes on a 3 GHz core.
    pub task_nanos: u64,
    /// The bytes that each task of a flood captures.
    pub captures: u64,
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

/// The plan that the others are variants of.
pub const FLOOD: Plan = Plan {
    kind: Kind::Flood,
    task_nanos: 0,
    captures: ID_BYTES,
    producers: 1,
    workers: 2,
    capacity: 65_536,
    needs_bound: false,
    threads_first: false,
    neighbours: Neighbours::None,
    tasks: 200_000,
    time: Duration::from_millis(150),
};

/// The computation in a round of tasks whose length was changed is at most this.
const ROUND_NANOS: u64 = 50_000_000;

impl Plan {
    /// Steps of the tasks' computation. A step is a chain of 5 cycles.
    pub fn steps(&self) -> u64 {
        self.task_nanos * 3 / 5
    }

    pub fn varied(mut self, scale: f64, variation: Variation) -> Self {
        self.time = self.time.mul_f64(scale);
        // In these two the number of tasks is part of what is measured, and they are quick anyway.
        if !matches!(self.kind, Kind::Lifecycle | Kind::Memory) {
            self.tasks = (self.tasks as f64 * scale.min(1.0)).ceil() as u64;
        }
        if let Some(nanos) = variation.task_ns {
            self.task_nanos = nanos;
            self.tasks = self.tasks.min(ROUND_NANOS / nanos.max(1));
        }
        let has_depth = matches!(
            self.kind,
            Kind::Scoped(
                Shape::Tree
                    | Shape::ForkInScope
                    | Shape::Join
                    | Shape::SkewedJoin
                    | Shape::ForkByScopedHandle
                    | Shape::ForkBySubmit
            )
        );
        if has_depth && let Some(depth) = variation.depth {
            self.tasks = (1 << depth) - 1;
        }
        if self.kind == Kind::Flood {
            self.captures = variation.captures.unwrap_or(self.captures);
        }
        self.workers = variation.workers.map_or(self.workers, |n| n as usize);
        self
    }
}

/// Changes to a workload's plan, from the command line or from a point of the sweep.
#[derive(Args, Clone, Copy, Default, PartialEq)]
pub struct Variation {
    /// Nanoseconds of computation in each task. Rounds shrink to suit
    #[arg(long, value_parser = value_parser!(u64).range(..=10_000_000))]
    pub task_ns: Option<u64>,
    /// Bytes that each task of a flood captures
    #[arg(long, value_parser = PossibleValuesParser::new(["8", "24", "32", "56", "120", "248"])
        .try_map(|bytes| bytes.parse::<u64>()))]
    pub captures: Option<u64>,
    /// Depth of `tree`, `join*` and `fork-*`: a round has 2^DEPTH - 1 tasks or leaves
    #[arg(long, value_parser = value_parser!(u64).range(1..=24))]
    pub depth: Option<u64>,
    /// Threads in the pool
    #[arg(long, value_parser = value_parser!(u64).range(1..=1000))]
    pub workers: Option<u64>,
}

impl Variation {
    /// The arguments that parse to this.
    pub fn arguments(self) -> Vec<String> {
        let flags = [
            ("task-ns", self.task_ns),
            ("captures", self.captures),
            ("depth", self.depth),
            ("workers", self.workers),
        ];
        let argument = |(flag, value): (_, Option<u64>)| Some(format!("--{flag}={}", value?));
        flags.into_iter().filter_map(argument).collect()
    }
}
