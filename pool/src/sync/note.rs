//! Tells a checker what this thread is doing. Without one, all that is left is the user's last call, for dumps.

#![cfg_attr(not(feature = "checker"), allow(unused_variables))]

use std::any::Any;
use std::cell::Cell;
use std::panic::Location;

use ctlpool_core::Event;

#[cfg(feature = "checker")]
use super::checker::Note;
use super::{PoolId, TaskId, per_thread};

/// A line of the user's code.
pub(crate) type Line = &'static Location<'static>;

/// A method that the user has called, and where.
pub(crate) type Call = (&'static str, Line);

per_thread! {
    fn last: Cell<Option<Call>> = Cell::new(None);
}

pub(crate) fn last_call() -> Option<Call> {
    last(Cell::get)
}

#[inline(always)]
pub(crate) fn set_last_call(call: Option<Call>) {
    last(|last| last.set(call));
}

/// Closes the note that made it, when it is dropped.
#[must_use]
pub(crate) struct Open(#[cfg(feature = "checker")] Note<'static>);

impl Drop for Open {
    #[inline(always)]
    fn drop(&mut self) {
        if_checked!(checker => checker.note(self.0));
    }
}

macro_rules! note {
    ($note:expr) => {
        #[cfg(feature = "checker")]
        if let Some(checker) = super::checker::installed() {
            checker.note($note);
        }
    };
}

/// Reports a variant of `checker::Trace`.
macro_rules! trace {
    ($($trace:tt)*) => {{
        #[cfg(feature = "checker")]
        if let Some(checker) = $crate::sync::checker::installed() {
            checker.trace($crate::sync::checker::Trace::$($trace)*);
        }
    }};
}

pub(crate) use trace;

/// As the core's `Host::trace`. Without a checker, `state` is not computed.
#[inline(always)]
pub(crate) fn step<M: Any>(state: impl Fn() -> M, answer: Option<Event>) {
    trace!(Step(&state(), answer));
}

/// The user calls the method `name`.
#[inline(always)]
#[track_caller]
pub(crate) fn call(name: &'static str) -> Open {
    call_at(name, Location::caller())
}

#[inline(always)]
pub(crate) fn call_at(name: &'static str, at: Line) -> Open {
    note!(Note::Call { name, at });
    set_last_call(Some((name, at)));
    Open(
        #[cfg(feature = "checker")]
        Note::Return,
    )
}

#[inline(always)]
pub(crate) fn stops() {
    note!(Note::Stops);
}

#[inline(always)]
pub(crate) fn works(pool: PoolId) {
    note!(Note::Works(pool));
}

#[inline(always)]
pub(crate) fn task_starts(task: Option<TaskId>) -> Open {
    note!(Note::TaskStarts(task));
    Open(
        #[cfg(feature = "checker")]
        Note::TaskEnds,
    )
}

#[inline(always)]
pub(super) fn calls_out() {
    note!(Note::CallsOut);
}

#[inline(always)]
pub(super) fn caught(payload: &(dyn Any + Send)) {
    note!(Note::Caught(payload));
}

#[inline(always)]
pub(crate) fn panic_lost(payload: &(dyn Any + Send)) {
    note!(Note::PanicLost(payload));
    #[cfg(feature = "checker")]
    if let Some(bystander) = super::checker::BYSTANDER.get() {
        (bystander.panic_lost)(payload);
    }
}
