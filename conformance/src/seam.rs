//! The simulator's checker of the pool, with two additions: threads also switch at each of the pool's own
//! locks and atomics, and the pool's steps go to the log.

use std::any::Any;
use std::cell::{Cell, OnceCell, RefCell};
use std::io;
use std::rc::Rc;
use std::sync::atomic::Ordering;
use std::sync::{Arc, PoisonError};
use std::time::Duration;

use ctlpool::checker::{self, Checker, Note, PoolId, Probe, Trace, WaitsFor};
use ctlpool_model::Place;
use ctlpool_model::conformance::{self, Deed, recall, report};
use ctlpool_sim::sync::atomic::AtomicU64;
use ctlpool_sim::sync::{Condvar, Mutex};

use crate::ambush;
use crate::program::Pattern;

// Of the real thread, which all simulated ones share.
thread_local! {
    static SIMULATOR: OnceCell<&'static dyn Checker> = const { OnceCell::new() };
    static PROBE: RefCell<Option<Probe>> = const { RefCell::new(None) };
    static REFUSALS: Cell<Pattern> = const { Cell::new(Pattern(0)) };
    static WEAK_FAILURES: Cell<Pattern> = const { Cell::new(Pattern(0)) };
}

/// Takes over from the simulator's own checker, for the pool that is built next.
pub(crate) fn install(refusals: Pattern, weak_failures: Pattern) {
    let former = checker::install(Some(&Seam)).expect("this thread is simulated");
    SIMULATOR.with(|simulator| _ = simulator.set(former));
    REFUSALS.set(refusals);
    WEAK_FAILURES.set(weak_failures);
}

/// Reads the numbers of the pool that was built last.
pub(crate) fn probe() -> Probe {
    PROBE.take().expect("a pool has been built")
}

fn simulator() -> &'static dyn Checker {
    SIMULATOR.with(|simulator| *simulator.get().expect("`install` has set it"))
}

struct Seam;

impl Checker for Seam {
    fn spawn(&self, name: String, body: Box<dyn FnOnce() + Send>) -> io::Result<usize> {
        // With no keeper there would be no timers to check.
        if !name.ends_with("timer") && REFUSALS.with(Pattern::next) {
            return Err(io::ErrorKind::WouldBlock.into());
        }
        simulator().spawn(name, body)
    }

    fn join(&self, thread: usize, pool: PoolId) {
        simulator().join(thread, pool);
    }

    fn current(&self) -> usize {
        simulator().current()
    }

    fn park(&self, until: Option<Duration>, reason: WaitsFor) {
        simulator().park(until, reason);
    }

    fn unpark(&self, thread: usize) {
        simulator().unpark(thread);
    }

    fn now(&self) -> Duration {
        simulator().now()
    }

    fn panicking(&self) -> bool {
        simulator().panicking()
    }

    fn local(&self, key: usize, init: fn() -> Rc<dyn Any>) -> Rc<dyn Any> {
        simulator().local(key, init)
    }

    fn note(&self, note: Note<'_>) {
        match note {
            // The simulator would call the probe after a failure, when these locks no longer work.
            Note::Built { pool, name, probe } => {
                PROBE.set(Some(Arc::clone(probe)));
                let probe: &Probe = &(Arc::new(|| None) as _);
                simulator().note(Note::Built { pool, name, probe });
            }
            // The programs' tasks panic on purpose.
            Note::PanicLost(_) => {}
            note => simulator().note(note),
        }
    }

    fn trace(&self, trace: Trace<'_>) {
        match trace {
            Trace::Step(state, answer) => {
                ambush::pass(Place::of(state).filter(|_| answer.is_none()));
                conformance::trace(state, answer);
            }
            Trace::Store(sizes, false) => report(Deed::Resize(sizes)),
            Trace::Rebound(capacity, is_elastic) => report(Deed::Rebound(capacity, is_elastic)),
            Trace::Store(_, true) => report(Deed::Finish),
            Trace::Remove => report(Deed::Remove),
            Trace::Vanishes => recall(Deed::Remove),
            Trace::ShareDeferral => report(Deed::ShareDeferral),
            Trace::CancelTimer => report(Deed::CancelTimer),
            Trace::Park => report(Deed::Park),
            Trace::Resume => report(Deed::Resume),
            Trace::Trade => report(Deed::Trade),
        }
    }

    fn lock(&self) -> Option<Box<dyn checker::Lock>> {
        Some(Box::<Lock>::default())
    }

    fn word(&self, initial: u64) -> Option<Box<dyn checker::Word>> {
        Some(Box::new(Word(AtomicU64::new(initial))))
    }
}

#[derive(Default)]
struct Lock {
    is_held: Mutex<bool>,
    released: Condvar,
}

impl checker::Lock for Lock {
    fn acquire(&self) {
        let is_held = self.is_held.lock().unwrap_or_else(PoisonError::into_inner);
        let free = self.released.wait_while(is_held, |is_held| *is_held);
        *free.unwrap_or_else(PoisonError::into_inner) = true;
    }

    fn release(&self) {
        *self.is_held.lock().unwrap_or_else(PoisonError::into_inner) = false;
        self.released.notify_one();
    }
}

struct Word(AtomicU64);

impl checker::Word for Word {
    fn load(&self, order: Ordering) -> u64 {
        self.0.load(order)
    }

    fn store(&self, value: u64, order: Ordering) {
        self.0.store(value, order);
    }

    fn update(&self, order: Ordering, change: &dyn Fn(u64) -> u64) -> u64 {
        let updated = self
            .0
            .fetch_update(order, Ordering::SeqCst, |old| Some(change(old)));
        updated.expect("every value has a change")
    }

    fn compare_exchange_weak(
        &self,
        old: u64,
        new: u64,
        won: Ordering,
        lost: Ordering,
    ) -> Result<u64, u64> {
        match WEAK_FAILURES.with(Pattern::next) {
            true => Err(self.0.load(lost)),
            false => self.0.compare_exchange(old, new, won, lost),
        }
    }
}
