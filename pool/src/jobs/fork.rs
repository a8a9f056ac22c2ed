//! `join` on a worker.
//!
//! The second half stays on the stack, as a *fork* in a list that only this thread sees. So the usual join
//! writes nothing that is shared. A thread offers its oldest forks until the pool has one offer more than it
//! has spare workers, and then offers none until its last offer has been taken.

#![allow(unsafe_code)]

use std::cell::{Cell, OnceCell};
use std::sync::Arc;
use std::{iter, mem, panic, ptr};

use super::Pool;
use super::offers::{Half, Offer, Offers};
use crate::runtime::Runtime;
use crate::sync::note::{self, Line};
use crate::sync::unwind::{self, Payload};
use crate::task::context::{self, Frame, Level};
use crate::task::{Name, name_of_val};

/// The forks of one task, or of one offered half, on this thread. `Level::forks` points to it.
struct Forks<'a> {
    newest: Cell<*const Fork>,
    /// The offer that no worker was spare for. It is null if there is none, and its fork keeps it alive.
    surplus: Cell<*const Offer>,
    inside: Option<&'a Arc<Offer>>,
    /// Says what interrupts the task.
    frame: Frame<'a>,
}

struct Fork {
    older: *const Fork,
    /// Runs the half, and keeps its result.
    run: *const dyn Fn(),
    name: Name,
    /// The offer, and what `Forks::surplus` was before it. The forks that have this are the oldest of the list.
    offered: OnceCell<(Arc<Offer>, *const Offer)>,
}

/// Runs both closures, and passes on the first panic. `level` must be one that works for `pool`.
#[inline(always)]
pub(crate) fn join<A: Send, B: Send>(
    pool: Pool<'_>,
    at: Line,
    level: &Level<'_>,
    a: impl FnOnce() -> A + Send,
    b: impl FnOnce() -> B + Send,
) -> (A, B) {
    // SAFETY: only `with_forks` sets the pointer, and it is below this call on the stack.
    match unsafe { level.forks.get().cast::<Forks<'_>>().as_ref() } {
        Some(forks) => forks.join(pool, at, a, b),
        None => with_forks(level, None, move |forks| forks.join(pool, at, a, b)),
    }
}

#[cold]
#[inline(never)]
fn with_forks<R>(
    level: &Level<'_>,
    inside: Option<&Arc<Offer>>,
    body: impl FnOnce(&Forks<'_>) -> R,
) -> R {
    let (cell, group) = level.task();
    let forks = Forks {
        newest: Cell::new(ptr::null()),
        surplus: Cell::new(ptr::null()),
        inside,
        frame: Frame::Task(cell, group),
    };
    level.forks.set((&raw const forks).cast());
    let result = unwind::catch(|| body(&forks));
    level.forks.set(ptr::null());
    result.unwrap_or_else(|payload| panic::resume_unwind(payload))
}

impl Forks<'_> {
    #[inline(always)]
    fn join<A, B: Send>(
        &self,
        pool: Pool<'_>,
        at: Line,
        a: impl FnOnce() -> A,
        b: impl FnOnce() -> B + Send,
    ) -> (A, B) {
        let name = name_of_val(&b);
        let (b, result) = (Cell::new(Some(b)), Cell::new(None));
        let run: &dyn Fn() = &|| result.set(b.take().map(unwind::catch));
        let fork = Fork {
            older: self.newest.get(),
            // SAFETY: this changes only a lifetime. The fork is off the list, and any other thread is done with
            // it, before `run` is dropped: nothing between here and there unwinds.
            run: unsafe { mem::transmute::<&dyn Fn(), *const dyn Fn()>(run) },
            name,
            offered: OnceCell::new(),
        };
        self.newest.set(&raw const fork);
        // SAFETY: an older fork keeps the offer alive.
        if !unsafe { self.surplus.get().as_ref() }.is_some_and(Offer::is_untaken) {
            self.offer_oldest(pool);
        }
        let first = unwind::catch(a);
        self.newest.set(fork.older);
        if let Some(offered) = fork.offered.into_inner() {
            self.settle(pool.0, offered, at);
        }
        match (first, b.into_inner()) {
            // A panic of `b` drops `first` as it unwinds, which is safe only if that runs no user code.
            (Ok(first), Some(b)) if !mem::needs_drop::<A>() => (first, b()),
            (first, b) => {
                let second = b.map(unwind::catch).or(result.into_inner());
                both(pool.0, first, second.expect("`b` has run"))
            }
        }
    }

    #[cold]
    #[inline(never)]
    fn offer_oldest(&self, (runtime, priority): Pool<'_>) {
        let (offers, spare) = (Offers::of(runtime), runtime.spare_workers());
        let private = |fork: *const Fork| {
            // SAFETY: each fork on the list is in a call of `join` that is below this one on the stack.
            unsafe { fork.as_ref() }.filter(|fork| fork.offered.get().is_none())
        };
        // The list is read anew each time, since an offer may run a spawner or a waker that joins too.
        let oldest = || iter::successors(private(self.newest.get()), |it| private(it.older)).last();
        while let Some(fork) = oldest() {
            let (pool, frame) = (&raw const **runtime, &raw const self.frame);
            let (run, name) = (fork.run, fork.name);
            // SAFETY: the offer's taker calls this once, while the fork's own thread leaves the half alone. That
            // thread's `join` calls `settle` before the fork, the frame or its borrow of the pool ends.
            let (offer, count) = unsafe {
                let half: Half<'_> = Box::new(move |offer| {
                    let _running = (*pool).record_task(name, Arc::as_ptr(offer).addr());
                    let run = |level: &Level<'_>| with_forks(level, Some(offer), |_| (*run)());
                    context::within(*frame, || context::innermost(|level| level.map(run)));
                });
                let half = mem::transmute::<Half<'_>, Half<'static>>(half);
                offers.add(half, priority, self.inside)
            };
            let former = self.surplus.get();
            if count > spare {
                self.surplus.set(Arc::as_ptr(&offer));
            }
            fork.offered.get_or_init(|| (offer, former));
            offers.call_helper(runtime, priority);
            if count > spare {
                return;
            }
        }
    }

    /// Takes an offered half back, or else waits until it has run.
    #[cold]
    #[inline(never)]
    fn settle(&self, runtime: &Runtime, (offer, former): (Arc<Offer>, *const Offer), at: Line) {
        note::resume_call("Handle::join", at);
        self.surplus.set(former);
        if !Offers::of(runtime).take_back(&offer) {
            Offers::of(runtime).wait(runtime, &offer);
        }
    }
}

/// The results of two halves that have ended, or the first panic.
pub(crate) fn both<A, B>(
    runtime: &Runtime,
    a: Result<A, Payload>,
    b: Result<B, Payload>,
) -> (A, B) {
    // A result whose destructor panicked during the unwinding would abort the process.
    let (payload, ()) = match (a, b) {
        (Ok(a), Ok(b)) => return (a, b),
        (Err(payload), Err(other)) => (payload, runtime.sink()(other)),
        (Err(payload), Ok(result)) => (payload, unwind::discard(result)),
        (Ok(result), Err(payload)) => (payload, unwind::discard(result)),
    };
    panic::resume_unwind(payload)
}
