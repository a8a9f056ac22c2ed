//! Everything in a world but its threads.

use ctlpool_core::{Census, Ctl, Fifo, Occupancy, Sizes, Terms};

use super::{Task, Thread};
use crate::calls::Call;
use crate::{Budget, Scenario};

/// The pool, and what the invariants remember about it.
///
/// A step of ctlpool's protocol reads and writes only this and its own thread, which lets the
/// reduced search look steps up in a table.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Shared {
    pub(super) ctl: Ctl,
    pub(super) queue: Fifo<Task>,
    pub(super) sizes: Version,
    /// The sizes and the bound at the last `Wake`. Nobody who waits is bound to notice later ones.
    pub(super) woken_for: (Version, usize),
    pub(super) tally: Tally,
    pub(super) left: Budgets,
    /// The queue's tasks may be short of a worker because a spawn was refused.
    pub(super) stall_excused: bool,
    pub(super) hook_ran: bool,
    pub(super) shutdown: Progress,
}

/// Which sizes are meant.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Version {
    /// 0 for the first sizes, and `n` for those of the `n`th resizer.
    pub(super) resize: u8,
    pub(super) finishing: bool,
}

impl Version {
    pub(super) fn of(self, scenario: &Scenario) -> Sizes {
        let sizes = match self.resize.checked_sub(1) {
            None => scenario.sizes,
            Some(resize) => scenario.resizes[usize::from(resize)],
        };
        if self.finishing {
            sizes.finishing()
        } else {
            sizes
        }
    }
}

/// How far the first `shutdown` or `shutdown_now` has come. A drop does not count.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) enum Progress {
    NotBegun,
    Advanced,
    Returned,
}

/// How many more times each thing may happen.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Budgets {
    pub(super) spawn_failures: Budget,
    pub(super) panics: Budget,
    pub(super) nested: u8,
    pub(super) scoped: u8,
    pub(super) helpers: u8,
    pub(super) joins: u8,
    pub(super) nested_timers: u8,
}

impl Budgets {
    /// What is left for `call`, if it is one that tasks make.
    pub(super) fn calls(&mut self, call: Call) -> Option<&mut u8> {
        match call {
            Call::Execute(Terms::Task(_)) => Some(&mut self.nested),
            Call::Execute(Terms::Awaited) => Some(&mut self.scoped),
            Call::Execute(Terms::Help) => Some(&mut self.helpers),
            Call::Join => Some(&mut self.joins),
            Call::DeferFromTask => Some(&mut self.nested_timers),
            _ => None,
        }
    }
}

/// Sums over all threads, kept up to date so that no step has to look at another thread.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(super) struct Tally {
    pub(super) permits: u16,
    pub(super) takers: u16,
    pub(super) blocked: u16,
    pub(super) refused: u16,
    pub(super) holds: u16,
    pub(super) hooks_owed: u16,
    pub(super) deferred: u16,
}

impl Tally {
    pub(super) fn add(&mut self, thread: &Thread) {
        self.each(thread, |sum, share| *sum += share);
    }

    pub(super) fn remove(&mut self, thread: &Thread) {
        self.each(thread, |sum, share| *sum -= share);
    }

    fn each(&mut self, thread: &Thread, change: impl Fn(&mut u16, u16)) {
        change(&mut self.permits, thread.holds_count.into());
        change(&mut self.takers, thread.announced.into());
        change(&mut self.blocked, thread.blocked.into());
        change(&mut self.refused, thread.refused.into());
        change(&mut self.holds, thread.has_hold.into());
        change(&mut self.hooks_owed, thread.owes_hook.into());
        change(&mut self.deferred, thread.has_deferral.into());
        if let Some(outer) = thread.outer {
            change(&mut self.permits, 1);
            change(&mut self.refused, outer.refused.into());
            change(&mut self.deferred, outer.has_deferral.into());
        }
    }
}

impl Shared {
    pub(super) fn new(scenario: &Scenario) -> Self {
        Self {
            ctl: Ctl::INITIAL,
            queue: Fifo::new(scenario.capacity),
            sizes: Version::default(),
            woken_for: (Version::default(), scenario.capacity),
            tally: Tally::default(),
            left: Budgets {
                spawn_failures: scenario.spawn_failures,
                panics: scenario.panics,
                nested: scenario.nested,
                scoped: scenario.scoped,
                helpers: scenario.helpers,
                joins: scenario.joins,
                nested_timers: scenario.nested_timers,
            },
            stall_excused: false,
            hook_ran: false,
            shutdown: Progress::NotBegun,
        }
    }

    /// What a host would give the core's rules, if the queue were `queue`.
    pub(super) fn census(&self, queue: Occupancy) -> Census {
        let mut census = Census::new(self.ctl, queue);
        census.blocked = self.tally.blocked.into();
        census.holds = self.tally.holds.into();
        census.deferred = self.tally.deferred.into();
        census
    }
}
