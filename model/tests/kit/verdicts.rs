//! The kit passes hosts that take the liberties which the contract allows, and names the clause
//! that each broken host breaks.

use std::{io, sync::Arc, time::Duration};

use ctlpool_core::Sizes;
use ctlpool_model::kit::{Body, Clause, Kept, Kit, Subject, Task};
use ctlpool_sim::thread;

use crate::altered::{Alteration, Altered};
use crate::minimal::{Call, Pool};
use crate::searches::{assert_explore_finds, assert_passes_searches};

struct AlteredPool(Arc<Pool>, Alteration);

impl Subject for AlteredPool {
    fn call(&self, task: Option<Task>, body: Body<'_>) -> Kept {
        let mut host = Altered::new(Call::new(&self.0, task), self.1);
        body(&mut host);
        Kept {
            submitted: host.inner.submitted,
            drained: host.inner.drained,
        }
    }

    fn work(&self, body: Body<'_>) {
        let mut host = Altered::new(Call::new(&self.0, None), self.1);
        host.is_worker = true;
        body(&mut host);
    }

    fn store_sizes(&self, sizes: Sizes) {
        self.0.lock().sizes = sizes;
    }
}

fn kit(alteration: Alteration) -> Kit {
    Kit::new(move |setup| {
        let spawner = move |worker| {
            if setup.spawns_fail {
                return Err(io::Error::other("no more threads"));
            }
            thread::spawn(move || Altered::run_worker(worker, alteration));
            Ok(())
        };
        let pool = Pool::new(setup.sizes, setup.capacity, setup.keep_alive, spawner);
        AlteredPool(pool, alteration)
    })
}

#[test]
fn spurious_failures_and_wake_ups_pass() {
    kit(Alteration::Spurious).assert();
    assert_passes_searches(&kit(Alteration::Spurious));
}

#[test]
fn an_announcement_that_takes_at_once_passes() {
    kit(Alteration::EagerAnnounce).assert();
    assert_passes_searches(&kit(Alteration::EagerAnnounce));
}

#[test]
#[should_panic(expected = "the host breaks `sticky-close`: After `close`")]
fn assert_panics_with_the_clause() {
    kit(Alteration::CloseOnlyWakes).assert();
}

#[track_caller]
fn assert_breaks(fault: Alteration, clause: Clause) {
    // A short limit saves waiting for a stuck host, but on a busy machine it can end an earlier,
    // innocent check. The verdict under the default limit is the one that counts.
    let hasty = kit(fault).time_limit(Duration::from_millis(300)).check();
    let violation = match hasty {
        Err(violation) if violation.clause == clause => Err(violation),
        Ok(()) | Err(_) => kit(fault).check(),
    }
    .expect_err("the kit passed a broken host");
    println!("{violation}");
    assert_eq!(violation.clause, clause);
    assert!(violation.to_string().contains(clause.name()));
    assert_explore_finds(&kit(fault), clause);
}

macro_rules! broken_hosts {
    ($($test:ident: $fault:ident breaks $clause:ident,)*) => {
        $(#[test]
        fn $test() {
            assert_breaks(Alteration::$fault, Clause::$clause);
        })*

        #[test]
        fn every_clause_has_a_broken_host() {
            // The guide's host traces nothing.
            let broken = [&[$(Clause::$clause,)* Clause::Conformance], crate::featured::BROKEN, &[Clause::RealTime]].concat();
            for clause in Clause::ALL {
                assert!(broken.contains(clause), "{clause:?}");
            }
        }
    };
}

broken_hosts! {
    a_torn_load: TornLoad breaks OneInstant,
    a_cas_that_is_not_atomic: SplitCas breaks AtomicCas,
    a_push_that_ignores_its_condition: IdleMeansRoom breaks ExactAnswers,
    a_drain_in_reverse: DrainReverses breaks OldestFirst,
    a_close_that_only_wakes: CloseOnlyWakes breaks StickyClose,
    a_drain_that_reopens: DrainReopens breaks StickyClose,
    a_task_dropped_by_a_full_queue: FullDropsTask breaks NoLostTask,
    a_task_dropped_by_a_drain: DrainDropsTask breaks NoLostTask,
    a_task_dropped_by_a_failed_spawn: RefusalDropsTask breaks NoLostTask,
    a_task_dropped_by_a_worker: WorkerDropsTasks breaks NoLostTask,
    a_poll_in_two_actions: SplitPoll breaks TaskWins,
    a_take_that_prefers_closure: ClosureBeatsTask breaks TaskWins,
    an_early_timeout: TimesOutAtOnce breaks Patience,
    a_push_that_wakes_nobody: SilentPush breaks WakeTakers,
    a_close_that_wakes_one: CloseWakesOne breaks WakeTakers,
    a_taker_that_misses_its_wake_up: TakerMissesWakeUp breaks WakeTakers,
    a_submitter_that_misses_its_wake_up: SubmitterMissesWakeUp breaks WakeSubmitters,
    an_announcement_that_wakes_nobody: SilentAnnounce breaks WakeSubmitters,
    a_cas_that_wakes_nobody: SilentCas breaks WakeSubmitters,
    a_resize_that_wakes_nobody: SilentWake breaks WakeOnResize,
    a_take_that_misses_an_earlier_resize: TakeForgetsLoad breaks WakeOnResize,
    a_worker_that_quits: WorkerQuits breaks WorkerRuns,
    a_count_not_returned_after_a_failed_spawn: RefusalKeepsCount breaks CountReturned,
    a_count_returned_twice: RefusalReturnsCountTwice breaks CountReturned,
    a_task_run_under_the_lock: RunsUnderLock breaks OutsideLocks,
    a_panic_that_escapes: LetsPanicOut breaks PanicContained,
}
