//! The calls from pools into user code that this thread is in, as a list through its own stack.

#![allow(unsafe_code)]

use std::any::Any;
use std::cell::Cell;
use std::{iter, ptr};

use super::{AnyCell, Latch, Owner};
use crate::sync::{Instant, PoolId, per_thread};

/// One level of those calls. They nest: a task may join another, or submit to a second pool whose
/// policy runs the task here.
#[derive(Clone, Copy)]
pub(crate) enum Frame<'a> {
    /// Works for this pool. A plain task that a worker dequeued needs no frame of its own.
    Worker(&'a dyn Owner),
    /// Runs one of this pool's hooks.
    Hook(PoolId),
    /// Runs this pool's spawner, which is starting the worker that the second field stands for.
    Spawner(PoolId, &'a dyn Any),
    /// Runs a task that this pool had no room for, under `CallerRuns`.
    CallerRuns(PoolId),
    /// Runs a task, which has an interrupt flag if it has a handle, and a deadline.
    Task(Option<&'a AnyCell>, Instant),
    /// Runs a scope's task that has no handle.
    Member(&'a Latch),
}

pub(super) struct Level<'a> {
    pub(super) frame: Frame<'a>,
    /// The pool whose interrupts reach this level. None reaches a hook.
    pub(super) worker_of: Option<&'a dyn Owner>,
    /// The outermost task with a cell, since this thread last began to work for that pool.
    pub(super) root: Option<&'a AnyCell>,
    outer: Option<&'a Level<'a>>,
}

impl<'a> Level<'a> {
    /// This frame and those around it, from the innermost.
    pub(super) fn frames(&'a self) -> impl Iterator<Item = Frame<'a>> {
        iter::successors(Some(self), |level| level.outer).map(|level| level.frame)
    }
}

per_thread! {
    /// Null, or a `Level` in a call of `within` that has not returned.
    fn top: Cell<*const ()> = Cell::new(ptr::null());
}

#[inline(always)]
pub(super) fn innermost<R>(look: impl for<'a> FnOnce(Option<&'a Level<'a>>) -> R) -> R {
    // SAFETY: the call of `within` that owns the level is below this one on the stack, and keeps it and
    // all that it borrows alive until `look`, which cannot keep a reference, has returned.
    look(unsafe { top(Cell::get).cast::<Level<'_>>().as_ref() })
}

#[inline(always)]
pub(crate) fn within<R>(frame: Frame<'_>, body: impl FnOnce() -> R) -> R {
    struct Restore(*const ());

    impl Drop for Restore {
        #[inline(always)]
        fn drop(&mut self) {
            top(|top| top.set(self.0));
        }
    }

    innermost(
        #[inline(always)]
        |outer| {
            let worker_of = match frame {
                Frame::Worker(pool) => Some(pool),
                Frame::Hook(_) | Frame::Spawner(..) => None,
                Frame::CallerRuns(_) | Frame::Task(..) | Frame::Member(_) => {
                    outer.and_then(|outer| outer.worker_of)
                }
            };
            let outer_root = outer.and_then(|outer| outer.root);
            let root = match frame {
                Frame::Worker(_) | Frame::Hook(_) | Frame::Spawner(..) => None,
                Frame::Task(cell, _) => outer_root.or(cell),
                Frame::CallerRuns(_) | Frame::Member(_) => outer_root,
            };
            let level = Level {
                frame,
                worker_of,
                root,
                outer,
            };
            let _restore = Restore(top(|top| top.replace((&raw const level).cast())));
            body()
        },
    )
}
