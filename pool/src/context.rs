//! What this thread is doing for which pool, so that a call from inside never waits for itself.

use std::cell::{Cell, RefCell};
use std::mem::ManuallyDrop;
use std::sync::Arc;

use crate::cell::AnyCell;
use crate::shared::{PoolId, Shared};
use crate::sys;
use crate::task::Task;

/// One level of the pools' calls into user code. They nest: a task may join another, or submit to
/// a second pool whose policy runs the task here.
pub(crate) enum Frame {
    /// Works for this pool. A plain task that a worker dequeued needs no frame of its own.
    Worker(Arc<Shared>),
    /// Runs one of this pool's hooks, or its spawner.
    Hook(PoolId),
    /// Runs a task, which has an interrupt flag if it has a handle.
    Task(Option<Arc<AnyCell>>),
    /// Runs a task that this pool's queue had no room for, and then those deferred to it.
    Overflow(PoolId, Vec<Task>),
}

/// How many [`Frame::Overflow`] of one pool may nest before tasks are deferred.
const MAX_OVERFLOW_DEPTH: usize = 16;

// None has a destructor, so they stay usable from the destructors of the user's thread-locals.
sys::thread_local! {
    static FRAMES: ManuallyDrop<RefCell<Vec<Frame>>> =
        const { ManuallyDrop::new(RefCell::new(Vec::new())) };
    static OWNER: Cell<Option<PoolId>> = const { Cell::new(None) };
    static CALLEE: Cell<Option<PoolId>> = const { Cell::new(None) };
}

#[inline]
pub(crate) fn within<R>(frame: Frame, body: impl FnOnce() -> R) -> R {
    FRAMES.with(|frames| frames.borrow_mut().push(frame));
    let _leave = Leave;
    body()
}

struct Leave;

impl Drop for Leave {
    #[inline]
    fn drop(&mut self) {
        // Dropped once the borrow has ended, since it may be the last hold on user data.
        let _frame = FRAMES.with(|frames| {
            let mut frames = frames.borrow_mut();
            let frame = frames.pop();
            if frames.is_empty() {
                *frames = Vec::new();
            }
            frame
        });
    }
}

pub(crate) fn is_inside_any() -> bool {
    FRAMES.with(|frames| !frames.borrow().is_empty())
}

/// Whether this thread is in one of the pool's tasks or hooks.
pub(crate) fn is_inside(pool: &Shared) -> bool {
    FRAMES.with(|frames| {
        frames.borrow().iter().any(|frame| match frame {
            Frame::Worker(shared) => shared.id == pool.id,
            Frame::Hook(id) => *id == pool.id,
            Frame::Task(_) | Frame::Overflow(..) => false,
        })
    })
}

pub(crate) fn is_worker_of(pool: &Shared) -> bool {
    let is_worker = |frame: &Frame| matches!(frame, Frame::Worker(shared) if shared.id == pool.id);
    FRAMES.with(|frames| frames.borrow().iter().any(is_worker))
}

/// Leaves `task` to the pool's innermost overflow if those nest deeply, and else returns it.
pub(crate) fn defer_if_deep(pool: PoolId, task: Task) -> Option<Task> {
    FRAMES.with(|frames| {
        let mut frames = frames.borrow_mut();
        let overflows = frames.iter_mut().filter_map(|frame| match frame {
            Frame::Overflow(id, deferred) if *id == pool => Some(deferred),
            Frame::Overflow(..) | Frame::Worker(_) | Frame::Hook(_) | Frame::Task(_) => None,
        });
        let Some(innermost) = overflows.skip(MAX_OVERFLOW_DEPTH - 1).last() else {
            return Some(task);
        };
        innermost.push(task);
        None
    })
}

/// Newest first, so that a tree of tasks is held one path at a time.
pub(crate) fn take_deferred() -> Option<Task> {
    FRAMES.with(|frames| match frames.borrow_mut().last_mut() {
        Some(Frame::Overflow(_, deferred)) => deferred.pop(),
        Some(Frame::Worker(_) | Frame::Hook(_) | Frame::Task(_)) | None => None,
    })
}

/// Runs a machine that may hold a count or owe a step while it calls wakers and subscribers.
#[inline]
pub(crate) fn mid_call<R>(pool: PoolId, machine: impl FnOnce() -> R) -> R {
    struct Restore(Option<PoolId>);

    impl Drop for Restore {
        fn drop(&mut self) {
            CALLEE.with(|callee| callee.set(self.0));
        }
    }

    let _restore = Restore(CALLEE.with(|callee| callee.replace(Some(pool))));
    machine()
}

/// Marks this thread, to its very end, as one that the pool will join.
pub(crate) fn adopt_thread(pool: PoolId) {
    OWNER.with(|owner| owner.set(Some(pool)));
}

/// Whether the end of the pool waits for this thread.
pub(crate) fn is_awaited_by(pool: &Shared) -> bool {
    is_inside(pool) || [OWNER.with(Cell::get), CALLEE.with(Cell::get)].contains(&Some(pool.id))
}

/// Gives `look` those who can interrupt the code that is running: its own handle, and the pool
/// whose worker this is. A hook has neither.
pub(crate) fn interrupters<R>(
    look: impl FnOnce(Option<&Arc<AnyCell>>, Option<&Arc<Shared>>) -> R,
) -> R {
    FRAMES.with(|frames| {
        let frames = frames.borrow();
        let cell = match frames.last() {
            Some(Frame::Task(cell)) => cell.as_ref(),
            Some(Frame::Worker(_) | Frame::Hook(_) | Frame::Overflow(..)) | None => None,
        };
        let pool = frames.iter().rev().find_map(|frame| match frame {
            Frame::Worker(shared) => Some(Some(shared)),
            Frame::Hook(_) => Some(None),
            Frame::Task(_) | Frame::Overflow(..) => None,
        });
        look(cell, pool.flatten())
    })
}
