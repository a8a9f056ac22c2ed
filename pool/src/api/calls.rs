//! The group of a map or a batch: one function, called for each item.

use std::sync::Arc;

use crate::jobs::{Group, Work};
use crate::observe::Observed;
use crate::sync::{note, unwind};
use crate::task::{JoinError, Name, Outcome, PanicSink, Ran};

pub(super) struct Calls<'a, I, T> {
    pub(super) call: Box<dyn Fn(I) -> T + Send + Sync + 'a>,
    pub(super) name: Name,
    /// Whether a result ends the group. Only the first such result counts.
    pub(super) wins: fn(&T) -> bool,
    /// Gets the panics that the group's owner does not take.
    pub(super) on_panic: Box<dyn PanicSink>,
}

impl<I, T> Work for Calls<'_, I, T> {
    type Job = Observed<I>;
    type Output = Result<T, JoinError>;

    #[inline]
    fn name(&self, _item: &Observed<I>) -> Name {
        self.name
    }

    #[inline]
    fn run(group: &Arc<Group<Self>>, item: Observed<I>, _ran: &mut Ran) -> (Outcome, Self::Output) {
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
            Err(Ok(payload)) => self.on_panic.receive(payload),
            other => unwind::discard(other),
        }
    }
}
