//! The group of a map or a batch: one function, called for each item.

#![allow(unsafe_code)]

use std::sync::Arc;

use super::Handle;
use crate::jobs::{Borrows, Group, Work};
use crate::observe::Observed;
use crate::sync::unwind::{self, Sink};
use crate::sync::{Instant, note};
use crate::task::{JoinError, Name, Outcome, Ran, name_of_val};

pub(super) struct Calls<'a, I, T> {
    call: Box<dyn Fn(I) -> T + Send + Sync + 'a>,
    pub(super) name: Name,
    /// Whether a result ends the group. Only the first such result counts.
    pub(super) wins: fn(&T) -> bool,
    /// Gets the panics that the group's owner does not take.
    on_panic: Sink,
}

impl<'a, I, T> Calls<'a, I, T> {
    pub(super) fn new(call: impl Fn(I) -> T + Send + Sync + 'a, on_panic: Sink) -> Self {
        Self {
            name: name_of_val(&call),
            call: Box::new(call),
            wins: |_| false,
            on_panic,
        }
    }
}

impl<I: Send + 'static, T: Send + 'static> Calls<'static, I, T> {
    pub(super) fn open(self, pool: &Handle, deadline: Instant) -> Arc<Group<Self>> {
        // SAFETY: the closure, the items and the results are `'static`.
        unsafe { Group::open(self, pool.pool(), deadline, Borrows::Nothing) }
    }
}

impl<I, T> Work for Calls<'_, I, T> {
    type Job = Observed<I>;
    type Output = Result<T, JoinError>;

    #[inline]
    fn name(&self, _item: &Observed<I>) -> Name {
        self.name
    }

    #[inline]
    fn run(group: &Group<Self>, item: Observed<I>, _: &mut Option<Ran>) -> (Outcome, Self::Output) {
        let (_task, Self { call, wins, .. }) = (note::task_starts(None), &group.work);
        let value = match unwind::catch(|| item.run(call)) {
            Ok(value) => value,
            Err(payload) => return (Outcome::Panicked, Err(JoinError::panicked(payload))),
        };
        // The deadline or the winner has interrupted this call, whose result may be for that reason.
        let error = if group.signal.deadline.has_passed() {
            JoinError::TIMED_OUT
        } else if wins(&value) && !group.cancel() {
            JoinError::CANCELLED
        } else {
            return (Outcome::Completed, Ok(value));
        };
        unwind::discard(value);
        (Outcome::Completed, Err(error))
    }

    fn abandon(&self, item: Observed<I>) -> Self::Output {
        unwind::discard(item);
        Err(JoinError::CANCELLED)
    }

    fn lose(&self, output: Self::Output) {
        match output.map_err(JoinError::try_into_panic) {
            Err(Ok(payload)) => (self.on_panic)(payload),
            other => unwind::discard(other),
        }
    }
}
