//! The calls from pools into user code that this thread is in, as a list through its own stack.

#![allow(unsafe_code)]

use std::any::Any;
use std::cell;
use std::sync::Arc;
use std::{iter, ptr};

use super::{Cell, Owner, Signal};
use crate::sync::{OnDrop, PoolId, per_thread};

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
    CallerRuns(&'a dyn Owner),
    /// Runs a task, with its cell if it has a handle, and its group's signal if it is a job.
    Task(Option<&'a Arc<Cell>>, Option<&'a Arc<Signal>>),
}

impl Frame<'_> {
    /// The pool that this frame is inside of.
    pub(crate) fn pool(self) -> Option<PoolId> {
        match self {
            Self::Worker(owner) => Some(owner.id()),
            Self::Hook(id) | Self::Spawner(id, _) => Some(id),
            Self::CallerRuns(_) | Self::Task(..) => None,
        }
    }
}

pub(crate) struct Level<'a> {
    frame: Frame<'a>,
    /// The pool whose interrupts reach this level. None reaches a hook.
    pub(crate) worker_of: Option<&'a dyn Owner>,
    /// Where `join` keeps the forks that are made at this level. It is null outside a join.
    pub(crate) forks: cell::Cell<*const ()>,
    outer: Option<&'a Level<'a>>,
}

impl<'a> Level<'a> {
    /// This frame and those around it, from the innermost.
    pub(crate) fn frames(&'a self) -> impl Iterator<Item = Frame<'a>> {
        iter::successors(Some(self), |level| level.outer).map(|level| level.frame)
    }

    #[inline(always)]
    pub(crate) fn works_for(&self, pool: &dyn Owner) -> bool {
        self.worker_of.is_some_and(|own| ptr::addr_eq(own, pool))
    }

    /// The fields of the [`Frame::Task`] that this level has, or would have.
    pub(crate) fn task(&self) -> (Option<&'a Arc<Cell>>, Option<&'a Arc<Signal>>) {
        match self.frame {
            Frame::Task(cell, group) => (cell, group),
            _ => (None, None),
        }
    }
}

per_thread! {
    /// Null, or a `Level` in a call of `within` that has not returned.
    fn top: cell::Cell<*const ()> = cell::Cell::new(ptr::null());
}

#[inline(always)]
pub(crate) fn innermost<R>(look: impl for<'a> FnOnce(Option<&'a Level<'a>>) -> R) -> R {
    // SAFETY: the call of `within` that owns the level is below this one on the stack, and keeps it and
    // all that it borrows alive until `look`, which cannot keep a reference, has returned.
    look(unsafe { top(cell::Cell::get).cast::<Level<'_>>().as_ref() })
}

#[inline(always)]
pub(crate) fn within<R>(frame: Frame<'_>, body: impl FnOnce() -> R) -> R {
    innermost(
        #[inline(always)]
        |outer| {
            let worker_of = match frame {
                Frame::Worker(pool) => Some(pool),
                Frame::Hook(_) | Frame::Spawner(..) => None,
                Frame::CallerRuns(_) | Frame::Task(..) => outer.and_then(|outer| outer.worker_of),
            };
            let level = Level {
                frame,
                worker_of,
                forks: cell::Cell::new(ptr::null()),
                outer,
            };
            let former = top(|top| top.replace((&raw const level).cast()));
            let _restore = OnDrop(move || top(|top| top.set(former)));
            body()
        },
    )
}
