//! Tells a checker what this thread is doing. Without one, all of this compiles to nothing.

#![cfg_attr(not(feature = "checker"), allow(unused_variables))]

use std::any::Any;
use std::panic::Location;

#[cfg(feature = "checker")]
use super::checker::Note;
use super::{PoolId, TaskId};

/// A line of the user's code.
pub(crate) type Line = &'static Location<'static>;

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

/// The user calls the method `name`.
#[inline(always)]
#[track_caller]
pub(crate) fn call(name: &'static str) -> Open {
    call_at(name, Location::caller())
}

#[inline(always)]
pub(crate) fn call_at(name: &'static str, at: Line) -> Open {
    note!(Note::Call { name, at });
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
}
