//! `join` on a worker.
//!
//! The second half stays on the stack, as a *fork* in a list that only this thread sees. So the usual join
//! writes nothing that is shared. Before each half, a thread offers its oldest forks until the pool has one offer
//! more than it has spare workers, and then offers none until its last offer has been taken.

#![allow(unsafe_code)]

use std::cell::{Cell, OnceCell};
use std::sync::Arc;
use std::{mem, panic, ptr};

use super::Pool;
use super::offers::{Half, Offer, Offers};
use crate::runtime::Runtime;
use crate::sync::note::{self, Line};
use crate::sync::unwind::{self, Payload};
use crate::task::context::{self, Frame, Level};
use crate::task::{Name, name_of_val};

/// A link in the list of forks, which runs from the oldest to the newest.
type Link = Cell<*const Fork>;

/// The forks of one task, or of one offered half, on this thread. `Level::forks` points to it.
struct Forks<'a> {
    /// The link that the next fork goes into.
    end: Cell<*const Link>,
    /// The link to the oldest fork that has not been offered. It is `end` if there is none.
    private: Cell<*const Link>,
    /// The offer that no worker was spare for. Its fork keeps it alive, so `settle` resets this to null.
    surplus: Cell<*const Offer>,
    inside: Option<&'a Arc<Offer>>,
    /// Says what interrupts the task.
    frame: Frame<'a>,
}

struct Fork {
    newer: Link,
    /// Runs the half, and keeps its result.
    run: *const dyn Fn(),
    name: Name,
    /// The forks that have an offer are the oldest of the list.
    offer: OnceCell<Arc<Offer>>,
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
    let ((cell, group), first) = (level.task(), Link::default());
    let forks = Forks {
        end: Cell::new(&raw const first),
        private: Cell::new(&raw const first),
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
            newer: Link::default(),
            // SAFETY: this changes only a lifetime. The fork is off the list, and any other thread is done with
            // it, before `run` is dropped: nothing between here and there unwinds.
            run: unsafe { mem::transmute::<&dyn Fn(), *const dyn Fn()>(run) },
            name,
            offer: OnceCell::new(),
        };
        let link = self.end.replace(&raw const fork.newer);
        // SAFETY: the link is in `with_forks` or in an older fork, below this call on the stack.
        unsafe { &*link }.set(&raw const fork);
        self.offer_if_wanted(pool);
        let first = unwind::catch(a);
        self.end.set(link);
        match fork.offer.into_inner() {
            Some(offer) => self.settle(pool.0, offer, at),
            // `b` may be long and have no join, as in a tree that is deep on the left.
            None => self.offer_if_wanted(pool),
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

    #[inline(always)]
    fn offer_if_wanted(&self, pool: Pool<'_>) {
        // SAFETY: a fork on the list keeps the offer alive.
        if !unsafe { self.surplus.get().as_ref() }.is_some_and(Offer::is_untaken) {
            self.offer_oldest(pool);
        }
    }

    #[cold]
    #[inline(never)]
    fn offer_oldest(&self, (runtime, priority): Pool<'_>) {
        let (offers, spare) = (Offers::of(runtime), runtime.spare_workers());
        // The list is read anew each time, since an offer may run a spawner or a waker that joins too.
        while self.private.get() != self.end.get() {
            // SAFETY: each link before `end` leads to a fork whose `join` is below this call on the stack.
            let fork = unsafe { &*(*self.private.get()).get() };
            self.private.set(&raw const fork.newer);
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
            let offer = fork.offer.get_or_init(|| offer);
            offers.call_helper(runtime, priority);
            if count > spare {
                return self.surplus.set(Arc::as_ptr(offer));
            }
        }
    }

    /// For a fork that has left the list. Takes its half back, or else waits until that has run.
    #[cold]
    #[inline(never)]
    fn settle(&self, runtime: &Runtime, offer: Arc<Offer>, at: Line) {
        note::resume_call("Handle::join", at);
        self.surplus.set(ptr::null());
        self.private.set(self.end.get());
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
