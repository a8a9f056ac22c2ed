//! `join` on a worker.
//!
//! The second half stays on the stack, as a *fork* in a list that only this thread sees. So the usual join
//! writes nothing that is shared. A thread offers its oldest forks until the pool has one offer more than it
//! has spare workers, and then offers none until its last offer has been taken.

#![allow(unsafe_code)]

use std::cell::{Cell, OnceCell};
use std::sync::Arc;
use std::{iter, mem, panic, ptr};

use ctlpool_core::Priority;

use super::offers::{Half, Offer, Offers};
use crate::runtime::Runtime;
use crate::sync::note::{self, Line};
use crate::sync::unwind::{self, Payload};
use crate::task::context::{self, Frame, Level};
use crate::task::{AnyCell, Name, PanicSink, Signal, name_of_val};

/// The forks of one task, or of one offered half, on this thread. `Level::forks` points to it.
struct Forks<'a> {
    newest: Cell<*const Fork>,
    /// The offer that no worker was spare for. It is null if there is none, and its fork keeps it alive.
    surplus: Cell<*const Offer>,
    inside: Option<&'a Arc<Offer>>,
    /// What interrupts the task.
    task: (Option<&'a Arc<AnyCell>>, Option<&'a Arc<Signal>>),
}

struct Fork {
    older: *const Fork,
    /// Runs the half, and keeps its result.
    run: *const dyn Fn(),
    name: Name,
    /// The forks that have this are the oldest of the list.
    offered: OnceCell<Box<Offered>>,
}

struct Offered {
    offer: Arc<Offer>,
    /// What `Forks::surplus` was before.
    former_surplus: *const Offer,
    _half: Box<Half<'static>>,
}

/// Runs both closures, and passes on the first panic. `level` must be one that works for `runtime`.
#[inline(always)]
pub(crate) fn join<A: Send, B: Send>(
    (runtime, priority, at): (&Runtime, Priority, Line),
    level: &Level<'_>,
    a: impl FnOnce() -> A + Send,
    b: impl FnOnce() -> B + Send,
) -> (A, B) {
    // SAFETY: only `with_forks` sets the pointer, and it is below this call on the stack.
    match unsafe { level.forks.get().cast::<Forks<'_>>().as_ref() } {
        Some(forks) => forks.join(runtime, priority, at, a, b),
        None => first_join(runtime, priority, at, level, a, b),
    }
}

#[cold]
#[inline(never)]
fn first_join<A, B: Send>(
    runtime: &Runtime,
    priority: Priority,
    at: Line,
    level: &Level<'_>,
    a: impl FnOnce() -> A,
    b: impl FnOnce() -> B + Send,
) -> (A, B) {
    let joined = with_forks(level, None, |forks| {
        unwind::catch(|| forks.join(runtime, priority, at, a, b))
    });
    joined.unwrap_or_else(|payload| panic::resume_unwind(payload))
}

/// `body` does not unwind.
fn with_forks<R>(
    level: &Level<'_>,
    inside: Option<&Arc<Offer>>,
    body: impl FnOnce(&Forks<'_>) -> R,
) -> R {
    let forks = Forks {
        newest: Cell::new(ptr::null()),
        surplus: Cell::new(ptr::null()),
        inside,
        task: level.task(),
    };
    level.forks.set((&raw const forks).cast());
    let result = body(&forks);
    level.forks.set(ptr::null());
    result
}

impl Forks<'_> {
    #[inline(always)]
    fn join<A, B: Send>(
        &self,
        runtime: &Runtime,
        priority: Priority,
        at: Line,
        a: impl FnOnce() -> A,
        b: impl FnOnce() -> B + Send,
    ) -> (A, B) {
        let name = name_of_val(&b);
        let (b, result) = (Cell::new(Some(b)), Cell::new(None));
        let run = || result.set(b.take().map(unwind::catch));
        let fork = Fork {
            older: self.newest.get(),
            // SAFETY: this changes only a lifetime. The fork is off the list, and any other thread is done with
            // it, before `run` is dropped: nothing between here and there unwinds.
            run: unsafe {
                mem::transmute::<*const (dyn Fn() + '_), *const dyn Fn()>(&raw const run)
            },
            name,
            offered: OnceCell::new(),
        };
        self.newest.set(&raw const fork);
        // SAFETY: an older fork keeps the offer alive.
        if !unsafe { self.surplus.get().as_ref() }.is_some_and(Offer::is_untaken) {
            self.offer_oldest(runtime, priority);
        }
        let first = unwind::catch(a);
        self.newest.set(fork.older);
        if let Some(offered) = fork.offered.into_inner() {
            self.settle(runtime, offered, at);
        }
        match (first, b.into_inner()) {
            // A panic of `b` drops `first` as it unwinds, which is safe only if that runs no user code.
            (Ok(first), Some(b)) if !mem::needs_drop::<A>() => (first, b()),
            (first, b) => {
                let second = b.map(unwind::catch).or(result.into_inner());
                both(runtime, first, second.expect("`b` has run"))
            }
        }
    }

    #[cold]
    #[inline(never)]
    fn offer_oldest(&self, runtime: &Runtime, priority: Priority) {
        let (offers, spare) = (Offers::of(runtime), runtime.spare_workers());
        let older = |fork: *const Fork| {
            // SAFETY: each fork on the list is in a call of `join` that is below this one on the stack.
            unsafe { fork.as_ref() }.filter(|fork| fork.offered.get().is_none())
        };
        // The list is read anew each time, since an offer may run a spawner or a waker that joins too.
        while let Some(fork) =
            iter::successors(older(self.newest.get()), |fork| older(fork.older)).last()
        {
            let (run, name, (cell, group)) = (fork.run, fork.name, self.task);
            let half: Box<Half<'_>> = Box::new(move |offer| {
                // SAFETY: the offer's taker calls this once, while the fork's own thread leaves the half alone.
                let run =
                    |level: &Level<'_>| with_forks(level, Some(offer), |_| unsafe { (*run)() });
                let in_frame = || {
                    context::within(Frame::Task(cell, group), || {
                        context::innermost(|level| level.map(run))
                    })
                };
                runtime.record_task(name, Arc::as_ptr(offer).addr(), in_frame);
            });
            // SAFETY: this changes only a lifetime. The task's frame outlasts the fork, which owns the closure.
            let half = unsafe { mem::transmute::<Box<Half<'_>>, Box<Half<'static>>>(half) };
            // SAFETY: `join` calls `settle` before the fork ends.
            let (offer, count) = unsafe { offers.add(&raw const *half, priority, self.inside) };
            let former_surplus = self.surplus.get();
            if count > spare {
                self.surplus.set(Arc::as_ptr(&offer));
            }
            fork.offered.get_or_init(|| {
                Box::new(Offered {
                    offer,
                    former_surplus,
                    _half: half,
                })
            });
            offers.call_helper(runtime, priority);
            if count > spare {
                return;
            }
        }
    }

    /// Takes an offered half back, or else waits until it has run.
    #[cold]
    #[inline(never)]
    #[expect(clippy::boxed_local, reason = "the box keeps a fork small")]
    fn settle(&self, runtime: &Runtime, offered: Box<Offered>, at: Line) {
        note::set_last_call(Some(("Handle::join", at)));
        self.surplus.set(offered.former_surplus);
        let offers = Offers::of(runtime);
        if !offers.take_back(&offered.offer) {
            offers.wait(runtime, &offered.offer);
        }
    }
}

/// The results of two halves that have ended, or the first panic.
pub(crate) fn both<A, B>(
    runtime: &Runtime,
    first: Result<A, Payload>,
    second: Result<B, Payload>,
) -> (A, B) {
    match (first, second) {
        (Ok(first), Ok(second)) => (first, second),
        (Err(payload), Err(other)) => {
            runtime.hooks.on_panic.receive(other);
            panic::resume_unwind(payload)
        }
        (Err(payload), Ok(result)) => resume(payload, result),
        (Ok(result), Err(payload)) => resume(payload, result),
    }
}

/// A destructor that panicked during the unwinding would abort the process.
fn resume<T>(payload: Payload, result: T) -> ! {
    unwind::discard(result);
    panic::resume_unwind(payload)
}
