//! What this thread is doing for which pool, so that a call from inside never waits for itself.

use std::cell::{Cell, RefCell};

use super::Owner;
pub(crate) use super::frames::{Frame, Level, innermost, within};
use crate::sync::{OnDrop, PoolId, per_thread};

struct Context {
    /// The pools whose worker count includes this thread.
    permits: RefCell<Vec<PoolId>>,
    /// The pool that started this thread.
    starter: Cell<Option<PoolId>>,
    /// The pool whose machine this thread is running.
    callee: Cell<Option<PoolId>>,
}

per_thread! {
    fn with: Context = Context {
        permits: RefCell::new(Vec::new()),
        starter: Cell::new(None),
        callee: Cell::new(None),
    };
}

/// Tells this thread from every other that is alive.
#[inline]
pub(crate) fn thread_key() -> usize {
    with(|context| (&raw const *context).addr())
}

pub(crate) fn gain_permit(pool: PoolId) {
    with(|context| context.permits.borrow_mut().push(pool));
}

pub(crate) fn lose_permit(pool: PoolId) {
    with(|context| {
        let mut permits = context.permits.borrow_mut();
        if let Some(index) = permits.iter().rposition(|id| *id == pool) {
            permits.remove(index);
        }
        // The thread-local has no destructor that would free the list.
        permits.shrink_to_fit();
    });
}

#[inline]
pub(crate) fn holds_permit(pool: PoolId) -> bool {
    with(|context| context.permits.borrow().contains(&pool))
}

/// The first answer that `look` has for a frame, from the innermost.
pub(crate) fn find_frame<R>(look: impl FnMut(Frame<'_>) -> Option<R>) -> Option<R> {
    innermost(|level| level?.frames().find_map(look))
}

#[inline(always)]
pub(crate) fn is_inside_any() -> bool {
    innermost(|level| level.is_some())
}

/// Whether this thread is in one of the pool's tasks or hooks.
#[inline]
pub(crate) fn is_inside(pool: PoolId) -> bool {
    // Nested joins make many frames, and the first test spares them the search.
    let is_own = |frame: Frame<'_>| frame.pool().filter(|&id| id == pool);
    is_inside_any() && (holds_permit(pool) || find_frame(is_own).is_some())
}

/// Whether an interrupt of all of `pool`'s tasks reaches the code that is running.
#[inline]
pub(crate) fn is_working_for(pool: &dyn Owner) -> bool {
    innermost(|level| level.is_some_and(|level| level.works_for(pool)))
}

/// Whether this thread is running a task under `CallerRuns`.
pub(crate) fn is_caller_run() -> bool {
    find_frame(|frame| matches!(frame, Frame::CallerRuns(_)).then_some(())).is_some()
}

/// Runs a machine that may hold a permit or owe a step while it calls wakers and subscribers.
#[inline]
pub(crate) fn mid_call<R>(pool: PoolId, machine: impl FnOnce() -> R) -> R {
    let outer = with(|context| context.callee.replace(Some(pool)));
    let _restore = OnDrop(move || with(|context| context.callee.set(outer)));
    machine()
}

/// Marks this thread, to its very end, as one that the pool will join.
pub(crate) fn adopt_thread(pool: PoolId) {
    with(|context| context.starter.set(Some(pool)));
}

/// Whether the end of the pool waits for this thread.
pub(crate) fn is_awaited_by(pool: PoolId) -> bool {
    is_inside(pool)
        || with(|context| [context.starter.get(), context.callee.get()]).contains(&Some(pool))
}
