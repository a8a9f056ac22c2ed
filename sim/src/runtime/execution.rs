//! The state of one run of the program.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};

use super::clock::Clock;
use super::locks::Hold;
use super::panics::Panic;
use super::scheduling::Fairness;
use super::{MAIN, Pool, Step, Thread};
use crate::search::{Choice, Options, Path, Strategy, Turn};

const DEFAULT_STEP_LIMIT: u64 = 500_000;

/// The settings that change what an execution does, and so belong in its schedule.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Rules {
    pub spawn_failures: u64,
    pub spurious_wakeups: u64,
    pub step_limit: Option<u64>,
}

impl Rules {
    pub fn step_limit(self) -> u64 {
        self.step_limit.unwrap_or(DEFAULT_STEP_LIMIT)
    }
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum Fault {
    SpawnFailure,
    SpuriousWakeup,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum End {
    Passed,
    /// A limit of the search stopped it.
    Cut,
    /// Nobody received this one of the execution's panics.
    Panic(usize),
    /// Its last panic aborts the process.
    Abort,
    Deadlock,
    Livelock,
    BlockedOutside,
}

/// How the batch that runs an execution watches and stops it.
#[derive(Debug, Default)]
pub(crate) struct Pulse {
    pub steps: AtomicU64,
    /// An execution is cut once it has taken more steps than this.
    pub steps_allowed: AtomicU64,
    /// Set while a panic is printed. Resolving a backtrace can take seconds.
    pub printing: AtomicBool,
}

#[derive(Clone)]
pub(crate) struct Execution {
    /// Unique in the process, so that a handle from another execution is recognised.
    pub id: u64,
    pub rules: Rules,
    pub pulse: Arc<Pulse>,
    pub end: Option<End>,

    pub threads: Vec<Thread>,
    /// The threads that have not ended, in order.
    pub live: Vec<usize>,
    pub running: usize,
    pub holds: Vec<Hold>,
    pub clock: Clock,
    pub fairness: Fairness,
    pub pools: Vec<Pool>,
    pub panics: Vec<Panic>,

    pub path: Path,
    pub turns: Vec<Turn>,
    pub preemptions: usize,
    pub probed: bool,
    pub refused_threads: u64,
    pub spurious_wakeups: u64,
    /// The latest steps that have a line, each with its thread, and how many there were in all.
    pub trace: VecDeque<(usize, Step)>,
    pub traced: u64,
}

impl Execution {
    pub fn new(rules: Rules, pulse: Arc<Pulse>) -> Self {
        static IDS: AtomicU64 = AtomicU64::new(0);
        Self {
            id: IDS.fetch_add(1, Ordering::Relaxed),
            rules,
            pulse,
            end: None,
            threads: vec![Thread::new(Some("main".into()), None)],
            live: vec![MAIN],
            running: MAIN,
            holds: Vec::new(),
            clock: Clock::default(),
            fairness: Fairness::default(),
            pools: Vec::new(),
            panics: Vec::new(),
            path: Path::default(),
            turns: Vec::new(),
            preemptions: 0,
            probed: false,
            refused_threads: 0,
            spurious_wakeups: 0,
            trace: VecDeque::new(),
            traced: 0,
        }
    }

    /// The running thread.
    pub fn me(&mut self) -> &mut Thread {
        &mut self.threads[self.running]
    }

    pub fn add(&mut self, mut thread: Thread) -> usize {
        let number = self.threads.len();
        thread.ready_since = self.path.steps;
        self.threads.push(thread);
        self.live.push(number);
        number
    }

    /// Decides how the execution ends, unless that is decided. It stops at the next step.
    pub fn finish(&mut self, end: End) {
        if self.end.is_some() {
            return;
        }
        self.end = Some(match end {
            End::Passed => self.unjoined_panic().map_or(End::Passed, End::Panic),
            // A failed assertion often leaves others waiting, and then the pool's drop waits too.
            End::Deadlock | End::Livelock => self.unwinding_panic().map_or(end, End::Panic),
            End::Cut | End::Panic(_) | End::Abort | End::BlockedOutside => end,
        });
    }

    pub fn has_failed(&self) -> bool {
        !matches!(self.end, None | Some(End::Passed | End::Cut))
    }

    /// Whether both show the same bug, as far as that can be told.
    pub fn fails_like(&self, other: &Self) -> bool {
        match (self.end, other.end) {
            (Some(End::Panic(mine)), Some(End::Panic(theirs))) => {
                self.panics[mine].at == other.panics[theirs].at
            }
            (mine, theirs) => mine == theirs,
        }
    }

    /// Asks the strategy if there is more than one option, and records a turn.
    pub fn choose(&mut self, strategy: &mut dyn Strategy, options: Options<'_>) -> usize {
        let (thread, index) = (self.running, self.me().index);
        self.me().index += 1;
        if options.count() < 2 {
            return 0;
        }
        let option = strategy.choose(&Choice {
            thread,
            index,
            options,
        });
        if option != 0 {
            let pick = options.name(option);
            self.turns.push(Turn {
                thread,
                index,
                pick,
            });
        }
        option
    }

    pub fn choose_value(&mut self, strategy: &mut dyn Strategy, count: usize) -> usize {
        let value = self.choose(strategy, Options::Values(count));
        self.path.mix(value);
        value
    }

    pub fn choose_fault(&mut self, strategy: &mut dyn Strategy, fault: Fault) -> bool {
        let allowed = match fault {
            Fault::SpawnFailure => self.refused_threads < self.rules.spawn_failures,
            Fault::SpuriousWakeup => self.spurious_wakeups < self.rules.spurious_wakeups,
        };
        if !allowed || self.choose(strategy, Options::Fault) == 0 {
            return false;
        }
        self.path.mix(1);
        match fault {
            Fault::SpawnFailure => self.refused_threads += 1,
            Fault::SpuriousWakeup => self.spurious_wakeups += 1,
        }
        true
    }
}
