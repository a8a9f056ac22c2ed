//! Counts a scope's tasks that have no handle, and so need no cell.
//!
//! Each is a [`Member`]: one share of the count. While the count is above 0, it holds one reference to
//! the latch on behalf of them all, so a member is a bare pointer.
//!
//! A count that every task changed would be fought over. But while a worker runs one member after
//! another, the scope cannot end anyway. So it keeps their shares in its *stash*, uses them for the
//! tasks that it spawns, and returns the rest when it turns to something else.

#![allow(unsafe_code)]

use std::cell::Cell;
use std::mem::{self, ManuallyDrop};
use std::ptr::NonNull;
use std::sync::Arc;

use crossbeam_utils::CachePadded;

use super::panic::Panic;
use crate::sync::Ordering::{AcqRel, Acquire, Relaxed, Release};
use crate::sync::wait::{self, WaitList, Wakeups, waking};
use crate::sync::{Atomic, Instant, Mutex, WaitsFor, per_thread, wait_briefly};

#[derive(Default)]
pub(crate) struct Latch {
    shares: CachePadded<Atomic<usize>>,
    /// 1 once the scope is cancelled. The store pairs with each member's load, so that it sees what
    /// the canceller wrote.
    cancelled: Atomic<usize>,
    failures: Mutex<Failures>,
    /// The scope's waiter.
    waiter: Mutex<WaitList>,
    /// Members in `sleep`.
    pub(super) sleeping: Mutex<WaitList>,
}

/// What went wrong with the members.
#[derive(Default)]
pub(crate) struct Failures {
    pub(crate) first_panic: Option<Box<Panic>>,
    /// Whether one was dropped without running, and its submitter was not told.
    pub(crate) lost: bool,
}

per_thread! {
    /// Shares of the latch whose member this thread is running, or is about to.
    fn stash: Cell<Option<(NonNull<Latch>, usize)>> = Cell::new(None);
}

impl Latch {
    #[inline]
    pub(crate) fn member(self: &Arc<Self>) -> Member {
        let this = NonNull::new(Arc::as_ptr(self).cast_mut()).expect("an `Arc` is not null");
        let from_stash = stash(|stash| match stash.get() {
            Some((latch, shares)) if latch == this => {
                stash.set((shares > 1).then_some((latch, shares - 1)));
                true
            }
            Some(_) | None => false,
        });
        // The queue's lock orders this before the member's end, as for a clone of an `Arc`.
        if !from_stash && self.shares.fetch_add(1, Relaxed) == 0 {
            mem::forget(Arc::clone(self));
        }
        Member(this)
    }

    /// Whether no member is left. It pairs with `Member::release`, so that all they wrote is visible.
    pub(crate) fn is_open(&self) -> bool {
        self.shares.load(Acquire) == 0
    }

    pub(crate) fn wait(&self, before_parking: impl FnOnce() -> Option<Box<dyn std::any::Any>>) {
        if !wait_briefly(|| self.is_open(), |_| false) {
            let _waiting = before_parking();
            // Woken by `Opened::notify`.
            wait::park_on(
                &self.waiter,
                |list| list,
                Instant::NEVER,
                WaitsFor::AnyTask,
                |_, _| self.is_open(),
            );
        }
    }

    pub(crate) fn cancel(&self) {
        self.cancelled.store(1, Release);
        waking(|wakeups| wakeups.add_all(&mut self.sleeping.lock()));
    }

    #[inline]
    pub(crate) fn is_cancelled(&self) -> bool {
        self.cancelled.load(Acquire) > 0
    }

    pub(crate) fn take_failures(&self) -> Failures {
        mem::take(&mut self.failures.lock())
    }

    #[cold]
    pub(super) fn record_panic(&self, panic: Box<Panic>) {
        let mut failures = self.failures.lock();
        if failures.first_panic.is_none() {
            failures.first_panic = Some(panic);
        }
        // A later one goes to the pool's hook when it is dropped, which is after this.
        drop(failures);
    }
}

/// One share of a latch. Dropping it tells the scope that its task was lost.
#[repr(transparent)]
pub(crate) struct Member(NonNull<Latch>);

// SAFETY: it stands for a reference to a `Latch`, which is `Sync`.
unsafe impl Send for Member {}

/// The count has reached 0, and the scope's waiter must be told.
#[must_use]
pub(super) struct Opened(Arc<Latch>);

impl Opened {
    pub(super) fn notify(self, wakeups: &mut Wakeups) {
        wakeups.add_all(&mut self.0.waiter.lock());
    }
}

impl Member {
    #[inline]
    pub(super) fn latch(&self) -> &Latch {
        // SAFETY: this share keeps the count above 0, and so the latch alive.
        unsafe { self.0.as_ref() }
    }

    /// Ends a member that has run, on a thread whose next task is `next`. It takes no lock.
    #[inline(always)]
    pub(super) fn finish(self, next: Option<&Self>) -> Option<Opened> {
        let this = ManuallyDrop::new(self).0;
        let shares = stash(|stash| match stash.get() {
            Some((latch, _)) if latch != this => 1,
            stashed => {
                let shares = stashed.map_or(0, |(_, shares)| shares) + 1;
                let goes_on = next.is_some_and(|next| next.0 == this);
                stash.set(goes_on.then_some((this, shares)));
                if goes_on { 0 } else { shares }
            }
        });
        // SAFETY: they are this member's and the stash's, and neither is used again.
        (shares > 0).then(|| unsafe { Self::release(this, shares) })?
    }

    /// Ends a member that will not run, for a reason that the user knows.
    pub(super) fn withdraw(self) {
        // SAFETY: the share is this member's, which is not used again.
        let opened = unsafe { Self::release(ManuallyDrop::new(self).0, 1) };
        if let Some(opened) = opened {
            waking(|wakeups| opened.notify(wakeups));
        }
    }

    /// # Safety
    ///
    /// The caller owns so many shares of `latch`, and gives them up.
    unsafe fn release(latch: NonNull<Latch>, shares: usize) -> Option<Opened> {
        // SAFETY: the shares keep it alive up to this access. As in `Arc`'s drop, the reference is to the
        // count alone, and is not used afterwards.
        let before = unsafe { &(*latch.as_ptr()).shares }.fetch_sub(shares, AcqRel);
        // SAFETY: the count's reference, which `Latch::member` took at 0, is now this thread's.
        (before == shares).then(|| Opened(unsafe { Arc::from_raw(latch.as_ptr()) }))
    }
}

impl Drop for Member {
    fn drop(&mut self) {
        self.latch().failures.lock().lost = true;
        Self(self.0).withdraw();
    }
}
