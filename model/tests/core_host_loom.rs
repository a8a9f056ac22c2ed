//! The core's machines on the minimal host, under every schedule with at most three preemptions.
//!
//! loom can miss a race between a load and a CAS on an atomic. This host keeps its word under the
//! lock, where it cannot, and `finds_a_cas_that_is_not_atomic` shows that.

#[path = "core_host/altered.rs"]
mod altered;
#[path = "core_host/minimal.rs"]
mod minimal;
#[path = "core_host/race.rs"]
mod race;

mod sys {
    pub use loom::sync::{Condvar, Mutex, MutexGuard};
    pub use loom::thread;
}

use ctlpool_core::{Shutdown, Sizes};

use altered::Alteration::{self, *};
use race::Race;

fn explore(race: Race) {
    let mut loom = loom::model::Builder::new();
    // `LOOM_MAX_PREEMPTIONS` can raise the bound, but not lower it.
    loom.preemption_bound = loom.preemption_bound.max(Some(3));
    // The environment can set these, and loom passes silently when it reaches one.
    loom.max_duration = None;
    loom.max_permutations = None;
    loom.checkpoint_file = None;
    loom.check(move || race.run());
}

/// The race in which Java's pool strands a task.
fn two_submitters_and(shutdown: Shutdown, alteration: Alteration) -> Race {
    Race {
        submitters: 2,
        tasks_each: 1,
        shutdown: Some(shutdown),
        alteration,
        ..Race::plain()
    }
}

#[test]
fn submitters_race_with_a_graceful_shutdown() {
    explore(two_submitters_and(Shutdown::GRACEFUL, Unaltered));
}

#[test]
fn submitters_race_with_an_immediate_shutdown() {
    explore(two_submitters_and(Shutdown::NOW, Unaltered));
}

#[test]
fn no_wake_up_is_lost() {
    for capacity in [0, 1] {
        for alteration in [Unaltered, Spurious, EagerAnnounce] {
            explore(Race {
                capacity,
                alteration,
                ..Race::plain()
            });
        }
    }
}

#[test]
fn a_push_races_with_the_last_workers_timeout() {
    explore(Race {
        sizes: Sizes::new(0, 1).unwrap(),
        times_out: true,
        ..Race::plain()
    });
}

#[test]
fn a_push_races_with_a_failed_spawn() {
    for refusals in [1, usize::MAX] {
        explore(Race {
            submitters: 2,
            tasks_each: 1,
            refusals,
            ..Race::plain()
        });
    }
}

#[test]
#[should_panic(expected = "the pool did not terminate")]
fn finds_a_cas_that_is_not_atomic() {
    explore(two_submitters_and(Shutdown::GRACEFUL, SplitCas));
}

#[test]
#[should_panic(expected = "deadlock")]
fn finds_a_lost_wake_up() {
    explore(Race {
        alteration: SilentPush,
        ..Race::plain()
    });
}
