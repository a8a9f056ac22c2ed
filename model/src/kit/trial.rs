//! One run of one case, in which a stuck host gives a verdict and not a stuck test.

use std::panic::resume_unwind;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::SeqCst};
use std::sync::{Arc, Mutex, mpsc};
use std::time::Duration;

use ctlpool_sim::control::{self, is_simulated};
use ctlpool_sim::thread::{self, JoinHandle};

use super::clause::{Clause, Violation};
use super::rig::Rig;
use super::settings::Kit;
use super::subject::Setup;

pub(super) type Verdict<T = ()> = Result<T, Violation>;

/// The watchdog counts its own turns on the processor, not wall time. A machine too busy to run
/// the host is too busy to run the watchdog.
const TICK: Duration = Duration::from_millis(2);
const NAP: Duration = Duration::from_micros(50);

/// How often a simulated thread lets all others run dry before it gives up on a condition.
const SIMULATED_LOOKS: usize = 100;

/// How often [`Trial::contend`] interrupts.
const INTERRUPTIONS: usize = 300;

pub(super) struct Trial {
    pub kit: Kit,
    /// The verdict, should the host get stuck or panic now.
    awaited: Mutex<Violation>,
    idle_ticks: AtomicU64,
    abandoned: AtomicBool,
}

impl Trial {
    pub fn new(kit: &Kit) -> Self {
        Self {
            kit: kit.clone(),
            awaited: Mutex::new(Clause::OneInstant.broken("a new pool")),
            idle_ticks: AtomicU64::new(0),
            abandoned: AtomicBool::new(false),
        }
    }

    /// Runs `case` on real threads, under a watchdog.
    pub fn run_watched(kit: &Kit, case: impl FnOnce(&Self) -> Verdict + Send + 'static) -> Verdict {
        let trial = Arc::new(Self::new(kit));
        let (send, verdict) = mpsc::channel();
        let runner = Arc::clone(&trial);
        thread::spawn(move || send.send(case(&runner)));

        let limit = kit.time_limit.as_nanos() / TICK.as_nanos();
        let failure = loop {
            match verdict.recv_timeout(TICK) {
                Ok(verdict) => return verdict,
                Err(mpsc::RecvTimeoutError::Disconnected) => break "panicked",
                Err(mpsc::RecvTimeoutError::Timeout) => {
                    if u128::from(trial.idle_ticks.fetch_add(1, SeqCst)) > limit {
                        break "got stuck";
                    }
                }
            }
        };
        trial.abandoned.store(true, SeqCst);
        Err(trial.failure(failure))
    }

    pub fn failure(&self, failure: &str) -> Violation {
        let Violation {
            clause, evidence, ..
        } = &*self.awaited.lock().unwrap();
        clause.broken(format!("it {failure} while the kit waited for {evidence}"))
    }

    pub fn rig(&self, setup: Setup) -> Rig {
        Rig::new((self.kit.make)(setup))
    }

    /// Says which clause is broken if the next steps never end, and restarts the watchdog.
    pub fn awaiting(&self, clause: Clause, what: impl Into<String>) {
        let awaited = clause.broken(what);
        control::note(|| awaited.to_note(false));
        *self.awaited.lock().unwrap() = awaited;
        self.progress();
    }

    /// Restarts the watchdog.
    pub fn progress(&self) {
        self.idle_ticks.store(0, SeqCst);
    }

    /// Waits for `condition`.
    pub fn until(&self, condition: impl FnMut() -> bool) -> Verdict {
        self.poll(condition, || thread::sleep(NAP))
    }

    /// Waits for `condition` without sleeping, so that the next step follows it closely.
    pub fn spin_until(&self, condition: impl FnMut() -> bool) -> Verdict {
        self.poll(condition, thread::yield_now)
    }

    /// Waits for the results of `threads`. A plain join would let virtual time run on until a
    /// keep-alive time made up for a lost wake-up.
    pub fn join_all<T>(&self, threads: Vec<JoinHandle<T>>) -> Verdict<Vec<T>> {
        self.until(|| threads.iter().all(JoinHandle::is_finished))?;
        Ok(threads.into_iter().map(join).collect())
    }

    fn poll(&self, mut condition: impl FnMut() -> bool, pause: fn()) -> Verdict {
        let mut looks = 0;
        while !condition() {
            if self.abandoned.load(SeqCst) || looks == SIMULATED_LOOKS {
                return Err(self.failure("got stuck"));
            }
            if is_simulated() {
                // Virtual time passes only once every other thread is blocked.
                thread::sleep(Duration::from_secs(1));
                looks += 1;
            } else {
                pause();
            }
        }
        self.progress();
        Ok(())
    }

    /// Repeats `busy` on one thread, and breaks in with `interruption` from another.
    ///
    /// Two busy threads would race only while both had a processor. A thread that wakes from a nap
    /// finds the busy one at a random instruction, even on a single or crowded processor.
    pub fn contend(
        &self,
        mut busy: impl FnMut() -> Verdict + Send + 'static,
        mut interruption: impl FnMut() -> Verdict,
    ) -> Verdict {
        // The busy thread stops when this thread's reference is gone, even by a panic.
        let rounds = Arc::new(AtomicU64::new(0));
        let counter = Arc::downgrade(&rounds);
        let busy = thread::spawn(move || {
            while counter
                .upgrade()
                .map(|rounds| rounds.fetch_add(1, SeqCst))
                .is_some()
            {
                (0..16).try_for_each(|_| busy())?;
            }
            Ok(())
        });
        for _ in 0..INTERRUPTIONS {
            let before = rounds.load(SeqCst);
            thread::sleep(NAP);
            self.until(|| rounds.load(SeqCst) != before || busy.is_finished())?;
            interruption()?;
        }
        drop(rounds);
        join(busy)
    }
}

/// Waits for `thread`, and passes its panic on to the watchdog.
pub(super) fn join<T>(thread: JoinHandle<T>) -> T {
    thread.join().unwrap_or_else(|panic| resume_unwind(panic))
}
