//! What the queue needs of a task.

/// These are called under the queue's locks, and must run no user code.
///
/// To find a task that is cancelled, or run by its joiner, would take a search. So its entry stays as
/// a *tombstone*, which is not counted, and is dropped when it is reached.
pub(crate) trait Item {
    /// Marks the task as queued. It fails if the task has been cancelled.
    fn enter(&self) -> bool;

    /// Takes a live task out to be run.
    fn claim(&mut self);

    /// Takes out a live task that is not to be run here.
    fn release(&self);

    fn is_tombstone(&self) -> bool;

    fn role(&self) -> Role;
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Role {
    Ordinary,
    /// No displacing push removes a task of this role or of the following ones.
    Protected,
    /// Timers and helpers do not count against the bound.
    Timer,
    /// The stats leave helpers out.
    Helper,
}

impl Role {
    pub(super) fn is_exempt(self) -> bool {
        matches!(self, Self::Timer | Self::Helper)
    }
}
