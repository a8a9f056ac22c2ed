//! What this thread is doing for which pool, so that a call from inside never waits for itself.

use std::any::Any;
use std::cell::{Cell, RefCell};
use std::sync::Arc;

use super::latch::Running;
use super::{AnyCell, Owner};
use crate::sync::{Instant, PoolId, per_thread};

/// One level of the pools' calls into user code. They nest: a task may join another, or submit to
/// a second pool whose policy runs the task here.
pub(crate) enum Frame {
    /// Works for this pool. A plain task that a worker dequeued needs no frame of its own.
    Worker(Arc<dyn Owner>),
    /// Runs one of this pool's hooks.
    Hook(PoolId),
    /// Runs this pool's spawner, which is starting the worker that the second field stands for.
    Spawner(PoolId, Arc<dyn Any + Send + Sync>),
    /// Runs a task that this pool had no room for, under `CallerRuns`.
    CallerRuns(PoolId),
    /// Runs a task, which has an interrupt flag if it has a handle, and a deadline.
    Task(Option<Arc<AnyCell>>, Instant),
    /// Runs a scope's task that has no handle.
    Member(Running),
}

struct Context {
    frames: RefCell<Vec<Frame>>,
    /// The pools whose worker count includes this thread.
    permits: RefCell<Vec<Arc<dyn Owner>>>,
    /// The pool that started this thread.
    starter: Cell<Option<PoolId>>,
    /// The pool whose machine this thread is running.
    callee: Cell<Option<PoolId>>,
}

per_thread! {
    fn with: Context = Context {
        frames: RefCell::new(Vec::new()),
        permits: RefCell::new(Vec::new()),
        starter: Cell::new(None),
        callee: Cell::new(None),
    };
}

/// Removes an item, to be dropped once the borrow has ended since it may be the last hold on user
/// data. An empty list frees its memory, as the thread-local has no destructor.
#[inline]
fn remove<T>(list: &RefCell<Vec<T>>, pick: impl FnOnce(&mut Vec<T>) -> Option<T>) -> Option<T> {
    let mut list = list.borrow_mut();
    let item = pick(&mut list);
    if list.is_empty() {
        *list = Vec::new();
    }
    item
}

#[inline]
pub(crate) fn within<R>(frame: Frame, body: impl FnOnce() -> R) -> R {
    struct Leave;

    impl Drop for Leave {
        #[inline]
        fn drop(&mut self) {
            drop(with(|context| remove(&context.frames, Vec::pop)));
        }
    }

    with(|context| context.frames.borrow_mut().push(frame));
    let _leave = Leave;
    body()
}

/// Tells this thread from every other that is alive.
pub(crate) fn thread_key() -> usize {
    with(|context| (&raw const *context).addr())
}

pub(crate) fn gain_permit(pool: Arc<dyn Owner>) {
    with(|context| context.permits.borrow_mut().push(pool));
}

pub(crate) fn lose_permit(pool: PoolId) {
    drop(with(|context| {
        remove(&context.permits, |permits| {
            let index = permits.iter().rposition(|owner| owner.id() == pool)?;
            Some(permits.remove(index))
        })
    }));
}

pub(crate) fn holds_permit(pool: PoolId) -> bool {
    with(|context| {
        context
            .permits
            .borrow()
            .iter()
            .any(|owner| owner.id() == pool)
    })
}

/// The pools other than `pool` whose permits this thread holds.
pub(crate) fn permits_besides(pool: PoolId) -> Vec<Arc<dyn Owner>> {
    with(|context| {
        let permits = context.permits.borrow();
        permits
            .iter()
            .filter(|owner| owner.id() != pool)
            .cloned()
            .collect()
    })
}

fn find_frame<T>(pick: impl FnMut(&Frame) -> Option<T>) -> Option<T> {
    with(|context| context.frames.borrow().iter().find_map(pick))
}

#[inline(always)]
pub(crate) fn is_inside_any() -> bool {
    with(|context| !context.frames.borrow().is_empty())
}

/// Whether this thread is in one of the pool's tasks or hooks.
pub(crate) fn is_inside(pool: PoolId) -> bool {
    let pool_of = |frame: &Frame| match frame {
        Frame::Worker(owner) => Some(owner.id()),
        Frame::Hook(id) | Frame::Spawner(id, _) => Some(*id),
        Frame::CallerRuns(_) | Frame::Task(..) | Frame::Member(_) => None,
    };
    find_frame(|frame| pool_of(frame).filter(|&id| id == pool)).is_some()
}

/// Whether this thread is running a task under `CallerRuns`, for a pool that `matters`.
pub(crate) fn is_caller_run(matters: impl Fn(PoolId) -> bool) -> bool {
    find_frame(|frame| matches!(frame, Frame::CallerRuns(id) if matters(*id)).then_some(()))
        .is_some()
}

/// What stands for the worker that this thread is starting for `pool`, if it is.
pub(crate) fn spawning_for(pool: PoolId) -> Option<Arc<dyn Any + Send + Sync>> {
    find_frame(|frame| match frame {
        Frame::Spawner(id, launch) => (*id == pool).then(|| Arc::clone(launch)),
        Frame::Worker(_)
        | Frame::Hook(_)
        | Frame::CallerRuns(_)
        | Frame::Task(..)
        | Frame::Member(_) => None,
    })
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

/// What can interrupt the code that is running. A hook has none of them.
pub(super) struct Interrupters<'a> {
    pub(super) cell: Option<&'a Arc<AnyCell>>,
    /// The pool whose worker this is.
    pub(super) pool: Option<&'a Arc<dyn Owner>>,
    pub(super) scope: Option<&'a Running>,
    pub(super) deadline: Instant,
}

/// Whether an interrupt of all of `pool`'s tasks reaches the code that is running.
pub(crate) fn is_working_for(pool: PoolId) -> bool {
    interrupters(|by| by.pool.is_some_and(|owner| owner.id() == pool))
}

pub(super) fn interrupters<R>(look: impl FnOnce(Interrupters<'_>) -> R) -> R {
    with(|context| {
        let frames = context.frames.borrow();
        let (cell, deadline) = match frames.last() {
            Some(Frame::Task(cell, deadline)) => (cell.as_ref(), *deadline),
            Some(
                Frame::Worker(_)
                | Frame::Hook(_)
                | Frame::Spawner(..)
                | Frame::CallerRuns(_)
                | Frame::Member(_),
            )
            | None => (None, Instant::NEVER),
        };
        let pool = frames.iter().rev().find_map(|frame| match frame {
            Frame::Worker(owner) => Some(Some(owner)),
            Frame::Hook(_) | Frame::Spawner(..) => Some(None),
            Frame::CallerRuns(_) | Frame::Task(..) | Frame::Member(_) => None,
        });
        let scope = match frames.last() {
            Some(Frame::Member(running)) => Some(running),
            _ => None,
        };
        look(Interrupters {
            scope,
            cell,
            pool: pool.flatten(),
            deadline,
        })
    })
}
