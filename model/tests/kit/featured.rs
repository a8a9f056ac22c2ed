//! The minimal host with every provided method replaced, and with one bug planted in those.

use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Weak};
use std::{io, ptr};

use ctlpool_core::*;
use ctlpool_model::kit::{Body, Clause, Kept, Kit, Subject};
use ctlpool_sim::{sync::MutexGuard, thread};

use crate::minimal::{Call, Pool, State, Task, Worker};
use crate::searches::assert_explore_finds;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Bug {
    None,
    NeverExceeds,
    LooksForGridlockOnce,
    CountsItselfAfterLooking,
    BlockedChecksThenWaits,
    ClaimsTheOldest,
    ClaimFindsThenRemoves,
    ClaimWakesNobody,
    ClosesOverBusyWorkers,
    ClosesOverDeferrals,
    ChecksIdleThenCloses,
    IdleCloseWakesNobody,
    OwedPassesStop,
    OwedChecksStateThenPushes,
    OwedWakesNobody,
    TidyIgnoresTasks,
    TidyIgnoresDeferrals,
    TidyReadsTasksThenDeferrals,
    DeferChecksThenCounts,
    TidyChecksThenSwaps,
    OneEndHoldEndsAll,
    WorkerHasNoHold,
    RefusalKeepsHold,
}

/// Used under the pool's lock. These are std's atomics, so they add no schedules.
#[derive(Default)]
struct Counts {
    blocked: AtomicUsize,
    holds: AtomicUsize,
    deferred: AtomicUsize,
}

#[derive(Clone)]
struct Extras {
    counts: Arc<Counts>,
    bug: Bug,
}

impl Extras {
    fn census(&self, state: &State) -> Census {
        let mut census = Census::new(state.ctl, state.queue.occupancy());
        census.blocked = self.counts.blocked.load(SeqCst);
        census.holds = self.counts.holds.load(SeqCst);
        census.deferred = self.counts.deferred.load(SeqCst);
        census
    }

    /// Releases the lock and takes it again, if the bug is `gap`.
    fn gap<'a>(&self, gap: Bug, pool: &'a Pool, state: Locked<'a>) -> Locked<'a> {
        if self.bug != gap {
            return state;
        }
        drop(state);
        pool.lock()
    }

    fn wake_unless(&self, silent: Bug, pool: &Pool) {
        if self.bug != silent {
            pool.changed.notify_all();
        }
    }
}

type Locked<'a> = MutexGuard<'a, State>;

struct Featured {
    inner: Call,
    extras: Extras,
    /// The task that it submitted.
    joined: Option<Ticket>,
}

/// Names a task by its address, which another task may get once this one is gone.
struct Ticket(usize, Weak<()>);

impl Ticket {
    fn issue(task: Task) -> (Task, Self) {
        let life = Arc::new(());
        let is_alive = Arc::downgrade(&life);
        let task: Task = Box::new(move || {
            drop(life);
            task();
        });
        let ticket = Self(ptr::from_ref(&*task).addr(), is_alive);
        (task, ticket)
    }

    fn names(&self, task: &Task) -> bool {
        self.0 == ptr::from_ref(&**task).addr() && self.1.strong_count() > 0
    }
}

impl Featured {
    fn new(mut inner: Call, extras: &Extras) -> Self {
        let joined;
        (inner.submitted, joined) = inner.submitted.take().map(Ticket::issue).unzip();
        Self {
            inner,
            extras: extras.clone(),
            joined,
        }
    }
}

macro_rules! as_minimal {
    ($($method:ident($($name:ident: $kind:ty),*) -> $answer:ty;)*) => {
        $(fn $method(&mut self, $($name: $kind),*) -> $answer {
            self.inner.$method($($name),*)
        })*
    };
}

impl Host for Featured {
    as_minimal! {
        load() -> (Ctl, Sizes);
        compare_exchange(current: Ctl, new: Ctl) -> bool;
        push(admit: Admit) -> Push;
        announce() -> ();
        withdraw() -> ();
        peek() -> Peek;
        close() -> ();
        drain() -> ();
        wake() -> ();
    }

    fn spawn(&mut self, start: Start) -> Spawn {
        let bug = self.extras.bug;
        if bug != Bug::WorkerHasNoHold {
            self.hold();
        }
        let answer = self.inner.spawn(start);
        if answer == Spawn::Refused && bug != Bug::RefusalKeepsHold {
            self.end_hold();
        }
        answer
    }

    fn compare_exchange_guarded(&mut self, change: Change, current: Ctl, new: Ctl) -> Swap {
        let (pool, extras) = (&*self.inner.pool, &self.extras);
        let state = pool.lock();
        let queue = state.queue.occupancy();
        let state = extras.gap(Bug::TidyReadsTasksThenDeferrals, pool, state);
        let mut census = extras.census(&state);
        census.queue = queue;
        match extras.bug {
            Bug::TidyIgnoresTasks => census.queue.len = 0,
            Bug::TidyIgnoresDeferrals => census.deferred = 0,
            _ => {}
        }
        if census.holds_back(change) {
            return Swap::Held;
        }
        let mut state = extras.gap(Bug::TidyChecksThenSwaps, pool, state);
        if state.ctl != current {
            return Swap::Lost;
        }
        state.ctl = new;
        pool.changed.notify_all();
        Swap::Won
    }

    fn push_owed(&mut self, admit: Admit) -> Push {
        let (pool, extras) = (&*self.inner.pool, &self.extras);
        let state = pool.lock();
        let ctl = match extras.bug {
            Bug::OwedPassesStop => Ctl::INITIAL,
            _ => state.ctl,
        };
        let mut state = extras.gap(Bug::OwedChecksStateThenPushes, pool, state);
        let task = self.inner.submitted.take().unwrap();
        let (answer, left_over) = state.queue.push_owed(task, admit, ctl);
        self.inner.submitted = left_over;
        extras.wake_unless(Bug::OwedWakesNobody, pool);
        answer
    }

    fn claim(&mut self) -> Take {
        let (pool, extras) = (&*self.inner.pool, &self.extras);
        let state = pool.lock();
        let is_joined = |task| {
            extras.bug == Bug::ClaimsTheOldest
                || self.joined.as_ref().is_some_and(|it| it.names(task))
        };
        let Some(index) = state.queue.iter().position(is_joined) else {
            return Take::Empty;
        };
        let mut state = extras.gap(Bug::ClaimFindsThenRemoves, pool, state);
        let mut tasks = state.queue.drain();
        self.inner.current = tasks.remove(index);
        for task in tasks {
            state.queue.push_owed(task, Admit::Beyond, Ctl::INITIAL);
        }
        extras.wake_unless(Bug::ClaimWakesNobody, pool);
        match self.inner.current {
            Some(_) => Take::Task,
            None => Take::Empty,
        }
    }

    fn close_if_idle(&mut self) {
        let (pool, extras) = (&*self.inner.pool, &self.extras);
        let state = pool.lock();
        let mut census = extras.census(&state);
        match extras.bug {
            Bug::ClosesOverBusyWorkers => census.queue.takers = usize::MAX,
            Bug::ClosesOverDeferrals => census.deferred = 0,
            _ => {}
        }
        if census.has_finished() {
            let mut state = extras.gap(Bug::ChecksIdleThenCloses, pool, state);
            state.queue.close();
            extras.wake_unless(Bug::IdleCloseWakesNobody, pool);
        }
    }

    fn hold(&mut self) {
        let _state = self.inner.pool.lock();
        self.extras.counts.holds.fetch_add(1, SeqCst);
    }

    fn end_hold(&mut self) {
        let (_state, holds) = (self.inner.pool.lock(), &self.extras.counts.holds);
        let left = match self.extras.bug {
            Bug::OneEndHoldEndsAll => 0,
            _ => holds.load(SeqCst).saturating_sub(1),
        };
        holds.store(left, SeqCst);
    }

    fn defer(&mut self) -> Push {
        let (pool, extras) = (&*self.inner.pool, &self.extras);
        let state = pool.lock();
        if state.queue.occupancy().closed {
            return Push::Closed;
        }
        let _state = extras.gap(Bug::DeferChecksThenCounts, pool, state);
        extras.counts.deferred.fetch_add(1, SeqCst);
        Push::Queued
    }

    fn end_deferral(&mut self) {
        let _state = self.inner.pool.lock();
        self.extras.counts.deferred.fetch_sub(1, SeqCst);
    }
}

impl BlockingHost for Featured {
    as_minimal! {
        take(patience: Patience) -> Take;
        wait_for_room(until: Until) -> Wait;
        run_task() -> Run;
    }

    fn wait_or_exceed(&mut self, terms: Terms, until: Until) -> Wait {
        let (pool, extras) = (&*self.inner.pool, &self.extras);
        let permits = usize::from(terms.hold_permit() && extras.bug != Bug::NeverExceeds);
        let mut state = pool.lock();
        let others = extras.counts.blocked.load(SeqCst);
        state = extras.gap(Bug::CountsItselfAfterLooking, pool, state);
        extras.counts.blocked.fetch_add(permits, SeqCst);
        let mut has_waited = false;
        loop {
            let mut census = extras.census(&state);
            if !has_waited {
                census.blocked = others + permits;
            } else if extras.bug == Bug::LooksForGridlockOnce {
                census.blocked = 0;
            }
            if let Some(answer) = census.wait_for_room(terms, until, state.sizes) {
                extras.counts.blocked.fetch_sub(permits, SeqCst);
                return answer;
            }
            state = extras.gap(Bug::BlockedChecksThenWaits, pool, state);
            (state, has_waited) = (pool.changed.wait(state).unwrap(), true);
        }
    }
}

struct UnderTest(Arc<Pool>, Extras);

impl Subject for UnderTest {
    fn call(&self, task: Option<Task>, body: Body<'_>) -> Kept {
        let mut host = Featured::new(Call::new(&self.0, task), &self.1);
        body(&mut host);
        Kept {
            submitted: host.inner.submitted,
            drained: host.inner.drained,
        }
    }

    fn store_sizes(&self, sizes: Sizes) {
        self.0.lock().sizes = sizes;
    }
}

fn kit(bug: Bug) -> Kit {
    let kit = Kit::new(move |setup| {
        let counts = Arc::default();
        let extras = Extras { counts, bug };
        let for_workers = extras.clone();
        let spawner = move |worker: Worker| {
            if setup.spawns_fail {
                return Err(io::Error::other("no more threads"));
            }
            let (life, extras) = (RunWorker::new(worker.start), for_workers.clone());
            thread::spawn(move || drive(life, &mut Featured::new(worker.into_host(), &extras)));
            Ok(())
        };
        let pool = Pool::new(setup.sizes, setup.capacity, setup.keep_alive, spawner);
        UnderTest(pool, extras)
    });
    Clause::OPTIONAL.iter().copied().fold(kit, Kit::require)
}

#[test]
fn a_host_with_every_feature_passes() {
    kit(Bug::None).assert();
    println!("{}", kit(Bug::None).explore().unwrap());
}

#[test]
fn the_provided_methods_keep_no_optional_clause() {
    for &clause in Clause::OPTIONAL {
        let kit = crate::planted::kit(crate::planted::Twist::Sound).require(clause);
        assert_explore_finds(&kit.preemptions(0), clause);
    }
}

#[test]
fn real_threads_show_a_wrong_answer() {
    let violation = kit(Bug::WorkerHasNoHold).check().unwrap_err();
    assert_eq!(violation.clause, Clause::Holds);
}

macro_rules! planted_bugs {
    ($($test:ident: $bug:ident breaks $clause:ident,)*) => {
        $(#[test]
        fn $test() {
            // These checks come last, and the default bound only adds schedules.
            assert_explore_finds(&kit(Bug::$bug).preemptions(1), Clause::$clause);
        })*

        pub const BROKEN: &[Clause] = &[$(Clause::$clause),*];
    };
}

planted_bugs! {
    a_worker_that_never_exceeds_the_bound: NeverExceeds breaks NoGridlock,
    a_gridlock_that_a_retirement_completes: LooksForGridlockOnce breaks NoGridlock,
    two_waiters_that_miss_each_other: CountsItselfAfterLooking breaks NoGridlock,
    a_task_that_checks_and_then_waits: BlockedChecksThenWaits breaks WakeSubmitters,
    a_claim_of_the_oldest_task: ClaimsTheOldest breaks ClaimOnce,
    a_claim_that_finds_and_then_removes: ClaimFindsThenRemoves breaks ClaimOnce,
    a_claim_that_wakes_nobody: ClaimWakesNobody breaks WakeSubmitters,
    a_close_while_a_worker_is_busy: ClosesOverBusyWorkers breaks CloseIfIdle,
    a_close_while_a_task_is_deferred: ClosesOverDeferrals breaks CloseIfIdle,
    a_close_that_checks_first: ChecksIdleThenCloses breaks CloseIfIdle,
    an_idle_close_that_wakes_nobody: IdleCloseWakesNobody breaks WakeTakers,
    an_owed_push_after_stop: OwedPassesStop breaks OwedTasks,
    an_owed_push_that_checks_the_state_first: OwedChecksStateThenPushes breaks OwedTasks,
    an_owed_push_that_wakes_nobody: OwedWakesNobody breaks WakeTakers,
    an_end_with_a_task_queued: TidyIgnoresTasks breaks OwedTasks,
    an_end_with_a_task_deferred: TidyIgnoresDeferrals breaks Deferrals,
    an_end_that_misses_a_task_as_it_comes_due: TidyReadsTasksThenDeferrals breaks Deferrals,
    a_deferral_that_checks_and_then_counts: DeferChecksThenCounts breaks Deferrals,
    an_end_that_checks_and_then_swaps: TidyChecksThenSwaps breaks Holds,
    a_hold_that_is_a_flag: OneEndHoldEndsAll breaks Holds,
    a_worker_without_a_hold: WorkerHasNoHold breaks Holds,
    a_hold_left_by_a_failed_spawn: RefusalKeepsHold breaks Holds,
}
