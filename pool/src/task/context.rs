//! What this thread is doing for which pool, so that a call from inside never waits for itself.

use std::any::Any;
use std::cell::{Cell, RefCell};

use super::Owner;
pub(crate) use super::frames::innermost;
pub(crate) use super::frames::{Frame, Level, within};
use crate::sync::{PoolId, per_thread};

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

fn any_frame(accept: impl Fn(Frame<'_>) -> bool) -> bool {
    innermost(|level| level.is_some_and(|level| level.frames().any(accept)))
}

#[inline(always)]
pub(crate) fn is_inside_any() -> bool {
    innermost(|level| level.is_some())
}

/// Whether this thread is in one of the pool's tasks or hooks.
#[inline]
pub(crate) fn is_inside(pool: PoolId) -> bool {
    // Nested joins make many frames, and the first test spares them the search.
    is_inside_any() && (holds_permit(pool) || any_frame(|frame| frame.pool() == Some(pool)))
}

/// Whether an interrupt of all of `pool`'s tasks reaches the code that is running.
#[inline]
pub(crate) fn is_working_for(pool: &dyn Owner) -> bool {
    innermost(|level| level.is_some_and(|level| level.works_for(pool)))
}

/// Whether this thread is running a task under `CallerRuns`.
pub(crate) fn is_caller_run() -> bool {
    any_frame(|frame| matches!(frame, Frame::CallerRuns(_)))
}

/// Gives `act` the pool whose task this thread is running.
pub(crate) fn if_in_task<R>(act: impl FnOnce(&dyn Owner) -> R) -> Option<R> {
    innermost(|level| {
        match level?
            .frames()
            .find(|frame| !matches!(frame, Frame::Task(..)))?
        {
            Frame::Worker(pool) | Frame::CallerRuns(pool) => Some(act(pool)),
            Frame::Hook(_) | Frame::Spawner(..) | Frame::Task(..) => None,
        }
    })
}

/// If this thread is in the pool's spawner, gives `act` what stands for the worker that it starts.
pub(crate) fn if_spawning(pool: PoolId, act: impl FnOnce(&dyn Any)) {
    innermost(|level| {
        let mut frames = level.into_iter().flat_map(|level| level.frames());
        let spawner = frames.find(|frame| matches!(frame, Frame::Spawner(id, _) if *id == pool));
        if let Some(Frame::Spawner(_, launch)) = spawner {
            act(launch);
        }
    });
}

/// Runs a machine that may hold a permit or owe a step while it calls wakers and subscribers.
#[inline]
pub(crate) fn mid_call<R>(pool: PoolId, machine: impl FnOnce() -> R) -> R {
    struct Restore(Option<PoolId>);

    impl Drop for Restore {
        fn drop(&mut self) {
            with(|context| context.callee.set(self.0));
        }
    }

    let _restore = Restore(with(|context| context.callee.replace(Some(pool))));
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
