//! What a host and a test report, in the order in which they do.

use std::any::Any;
use std::cell::RefCell;

use ctlpool_core::{Census, Event, Priority, Sizes};
use ctlpool_sim::thread::{self, ThreadId};

use crate::Place;

/// A new pool.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Setup {
    /// Its first sizes.
    pub sizes: Sizes,
    /// How many tasks may wait.
    pub capacity: usize,
    /// Whether the queue is elastic.
    pub is_elastic: bool,
    /// What its host implements. With `None`, any choice that explains the log will do.
    pub features: Option<Features>,
}

impl Setup {
    /// A pool with a chosen bound, on any host.
    pub const fn new(sizes: Sizes, capacity: usize) -> Self {
        Self {
            sizes,
            capacity,
            is_elastic: false,
            features: None,
        }
    }
}

/// Which of the provided methods of [`Host`](ctlpool_core::Host) a host replaces.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Features {
    /// `compare_exchange_guarded`, `push_owed` and `defer`.
    pub guards: bool,
    /// `hold` and `end_hold`.
    pub holds: bool,
    /// `close_if_idle`.
    pub awaits_idle: bool,
    /// Whether due timers and helpers are [exempt](ctlpool_core::Occupancy::exempting) from the bound.
    pub exempts: bool,
}

/// A task that a test tells apart, so that the replay can check its place in the queue.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Label {
    /// No other task has this number.
    pub number: u32,
    /// Its priority.
    pub priority: Priority,
}

/// What happens besides the machines' effects.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Deed {
    /// The host stores these sizes, and keeps the mark of finishing. This thread will run `Resize`.
    Resize(Sizes),
    /// It stores a capacity, and whether the queue is elastic. This thread will run `Resize`.
    Rebound(usize, bool),
    /// It stores the mark of finishing. This thread will run `Shutdown::FINISH`.
    Finish,
    /// It removes a queued task. This thread will run `TryTerminate`.
    Remove,
    /// It defers a task under the deferral of another that waits.
    ShareDeferral,
    /// It cancels a deferred task, or gives it back to the caller that has just deferred it.
    CancelTimer,
    /// This thread, inside a task, begins to count as [joining](Census::joining), unless it waits for room.
    Park,
    /// It no longer does.
    Resume,
    /// This new worker trades its first task for a more urgent one.
    Trade,
    /// From the test: the tasks that this thread submits have this label from now on.
    Submits(Option<Label>),
    /// From the test: the task with this number starts.
    Starts(u32),
    /// From the test: every other thread is blocked, and the host has these numbers. No wait may then have
    /// an answer, and no call may be left unfinished.
    Quiet(Option<Census>),
}

#[derive(Clone, Copy, Debug)]
pub(super) enum Entry {
    Begins(Place),
    Ends(Place, Event),
    Did(Deed),
    WillDo(Deed),
    HasDone(Deed),
}

/// One execution of one pool.
#[derive(Clone, Debug)]
pub struct Log {
    pub(super) setup: Setup,
    /// Each with its thread's index in `threads`.
    pub(super) entries: Vec<(usize, Entry)>,
    threads: Vec<ThreadId>,
}

thread_local! {
    // Simulated threads share one real thread.
    static RECORDING: RefCell<Option<Log>> = const { RefCell::new(None) };
}

/// Runs `program`, which makes one pool as `setup` says, and logs what all simulated threads report meanwhile.
pub fn record(setup: Setup, program: impl FnOnce()) -> Log {
    RECORDING.set(Some(Log {
        setup,
        entries: Vec::new(),
        threads: Vec::new(),
    }));
    program();
    RECORDING.take().expect("`program` records no other pool")
}

/// The body of [`Host::trace`](ctlpool_core::Host::trace) for a host under test. Outside [`record`] it does
/// nothing, as do [`report`], [`expect`] and [`recall`].
pub fn trace(state: &dyn Any, answer: Option<Event>) {
    add(|| {
        let place = Place::of(state).expect("only the core's machines run on a recorded pool");
        answer.map_or(Entry::Begins(place), |event| Entry::Ends(place, event))
    });
}

/// `deed` has taken effect, and no other thread has run since.
pub fn report(deed: Deed) {
    add(|| Entry::Did(deed));
}

/// `deed` will take effect before this thread next reports anything.
pub fn expect(deed: Deed) {
    add(|| Entry::WillDo(deed));
}

/// `deed` has taken effect since this thread last reported anything.
pub fn recall(deed: Deed) {
    add(|| Entry::HasDone(deed));
}

fn add(entry: impl FnOnce() -> Entry) {
    // A real thread may drop a pool from the destructor of another thread-local.
    let _ = RECORDING.try_with(|recording| {
        if let Some(log) = &mut *recording.borrow_mut() {
            let id = thread::current().id();
            let thread = log.threads.iter().position(|&known| known == id);
            let thread = thread.unwrap_or_else(|| {
                log.threads.push(id);
                log.threads.len() - 1
            });
            log.entries.push((thread, entry()));
        }
    });
}
