//! Tells a checker what this thread is doing. Without one, all that is left is the user's last call, for dumps.

#![cfg_attr(not(feature = "checker"), allow(unused_variables))]

use std::any::Any;
use std::cell::Cell;
use std::panic::Location;

use ctlpool_core::Event;

#[cfg(feature = "checker")]
use super::checker::Note;
use super::{TaskId, per_thread};

/// A line of the user's code.
pub(crate) type Line = &'static Location<'static>;

/// A method that the user has called, and where.
pub(crate) type Call = (&'static str, Line);

per_thread! {
    /// The user's last call on this thread.
    pub(crate) fn last_call: Cell<Option<Call>> = Cell::new(None);
}

/// Gives the checker, if there is one, a variant of its `Note` or of its `Trace`.
macro_rules! tell {
    ($method:ident($($variant:tt)*)) => {{
        #[cfg(feature = "checker")]
        if let Some(checker) = $crate::sync::checker::installed() {
            checker.$method($crate::sync::checker::$($variant)*);
        }
    }};
}
pub(crate) use tell;

/// Closes the note that made it, when it is dropped.
#[must_use]
pub(crate) struct Open(#[cfg(feature = "checker")] Note<'static>);

impl Drop for Open {
    #[inline(always)]
    fn drop(&mut self) {
        if_checked!(checker => checker.note(self.0));
    }
}

/// As the core's `Host::trace`. Without a checker, `state` is not computed.
#[inline(always)]
pub(crate) fn step<M: Any>(state: impl Fn() -> M, answer: Option<Event>) {
    tell!(trace(Trace::Step(&state(), answer)));
}

/// The user calls the method `name`.
#[inline(always)]
#[track_caller]
pub(crate) fn call(name: &'static str) -> Open {
    call_at(name, Location::caller())
}

#[inline(always)]
pub(crate) fn call_at(name: &'static str, at: Line) -> Open {
    tell!(note(Note::Call { name, at }));
    resume_call(name, at);
    Open(
        #[cfg(feature = "checker")]
        Note::Return,
    )
}

/// This call goes on, after user code that may have made calls of its own.
#[inline(always)]
pub(crate) fn resume_call(name: &'static str, at: Line) {
    last_call(|last| last.set(Some((name, at))));
}

#[inline(always)]
pub(crate) fn task_starts(task: Option<TaskId>) -> Open {
    tell!(note(Note::TaskStarts(task)));
    Open(
        #[cfg(feature = "checker")]
        Note::TaskEnds,
    )
}
