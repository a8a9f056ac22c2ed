//! Who submits a task, which decides what a full or ending pool does with it.

use crate::{Admit, Effect, Policy, RunState, Seen};

/// The terms on which a task is submitted.
///
/// | Terms | Accepted | When the pool is saturated |
/// |---|---|---|
/// | `Outside` | While the pool runs. | The policy. |
/// | `Guest` | While the pool runs. | Waits, or exceeds the bound. |
/// | `Task` | Also while it [finishes](crate::Shutdown::FINISH). | The policy, where `Block` may exceed the bound. |
/// | `Awaited` | Until [`RunState::Stop`]. | Waits, or exceeds the bound. |
/// | `Due`, `Help` | Until [`RunState::Stop`]. | Exceeds the bound. |
/// | `HelpOutside` | While the pool runs. | Exceeds the bound. |
///
/// All but `Outside` need the methods that [`Host`](crate::Host) lists under "A pool that its own
/// tasks use".
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum Terms {
    /// From a thread outside every pool, whose wait for room holds up no task.
    Outside(Policy),
    /// From a thread that holds no permit, and that an [elastic](crate::Elastic) queue may give extra room.
    Guest,
    /// From a thread that holds a permit, which it keeps until the call has ended.
    Task(Policy),
    /// As `Task`, for a scope or a batch, which the running task needs in order to complete.
    Awaited,
    /// For a task that [`Defer`](crate::Defer) accepted. The deferral outlasts the call.
    Due,
    /// For one of the few tasks by which a scope, a batch or a join asks workers for help, from a thread
    /// that holds a permit.
    Help,
    /// As `Help`, from a thread that holds none.
    HelpOutside,
}

impl Terms {
    /// Every kind of submission.
    pub const ALL: [Self; 11] = [
        Self::Outside(Policy::Refuse),
        Self::Outside(Policy::Block),
        Self::Outside(Policy::DiscardOldest),
        Self::Guest,
        Self::Task(Policy::Refuse),
        Self::Task(Policy::Block),
        Self::Task(Policy::DiscardOldest),
        Self::Awaited,
        Self::Due,
        Self::Help,
        Self::HelpOutside,
    ];

    /// Whether the run state lets the task in. The queue may still turn out to be closed.
    #[inline(always)]
    pub fn are_accepted(self, seen: Seen) -> bool {
        self.are_accepted_in(seen.run_state(), seen.is_finishing())
    }

    #[inline(always)]
    pub(crate) fn are_accepted_in(self, state: RunState, finishing: bool) -> bool {
        state == RunState::Running
            || state == RunState::Shutdown
                && match self {
                    Self::Outside(_) | Self::Guest | Self::HelpOutside => false,
                    Self::Task(_) => finishing,
                    Self::Awaited | Self::Due | Self::Help => true,
                }
    }

    /// Whether the submitter holds a permit.
    #[inline]
    pub const fn hold_permit(self) -> bool {
        matches!(self, Self::Task(_) | Self::Awaited | Self::Help)
    }

    /// Whether the task belongs to work that the pool has accepted, and so passes a closed queue.
    #[inline(always)]
    pub const fn are_owed(self) -> bool {
        matches!(self, Self::Awaited | Self::Due | Self::Help)
    }

    /// Whether the pool cannot terminate during the call.
    #[inline(always)]
    pub(crate) const fn delay_termination(self) -> bool {
        self.hold_permit() || self.are_owed()
    }

    #[inline(always)]
    pub(crate) const fn push(self, admit: Admit) -> Effect {
        if self.are_owed() {
            Effect::PushOwed(admit)
        } else {
            Effect::Push(admit)
        }
    }
}
