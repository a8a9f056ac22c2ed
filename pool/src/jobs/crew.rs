//! Keeping one helper in the pool's queue while there is work for it.
//!
//! Whoever adds work does so under a lock, and then calls a helper unless one is on call. A helper goes off
//! call before it looks for work under that lock. So it finds the work, or the adder finds nobody on call.

#![allow(unsafe_code)]

use ctlpool_core::Priority;

use crate::runtime::{Refusal, Runtime};
use crate::sync::Atomic;
use crate::sync::Ordering::Relaxed;
use crate::task::{Cell, Class, Tracked};

pub(super) struct Crew {
    pub(super) priority: Priority,
    /// Helpers that the pool has accepted, less those that have started. It is below 0 for a moment if a helper
    /// starts before its caller has counted it. A helper is dropped only when no other will be wanted.
    on_call: Atomic,
}

impl Crew {
    pub(super) fn new(priority: Priority) -> Self {
        let on_call = Atomic::default();
        Self { priority, on_call }
    }

    #[inline]
    pub(super) fn is_on_call(&self) -> bool {
        self.on_call.load(Relaxed).cast_signed() > 0
    }

    /// A helper's first step.
    pub(super) fn go_off_call(&self) {
        self.on_call.fetch_sub(1, Relaxed);
    }

    pub(super) fn call(&self, runtime: &Runtime, helper: &Tracked) -> Result<(), Refusal> {
        runtime.offer_helper(helper.task(), self.priority)?;
        // Only now, so that nobody relies on a helper that the pool then refuses.
        self.on_call.fetch_add(1, Relaxed);
        helper.cell.wake_waiters();
        Ok(())
    }
}

/// A task that stats and hooks do not see, and that is never handed back.
///
/// # Safety
///
/// What `help` borrows lasts until the task has finished.
pub(super) unsafe fn helper(runtime: &Runtime, help: impl FnOnce() + Send) -> Tracked {
    // SAFETY: the caller answers for the borrows, and a helper is detached from the start.
    let cell = unsafe { Cell::new::<Crew, ()>(help, Class::Helper) };
    let first_holder = runtime.this.clone();
    Tracked { cell, first_holder }
}
