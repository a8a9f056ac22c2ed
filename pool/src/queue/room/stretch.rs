//! The core's rule of an elastic bound, on a clock. The pool's queue has one of these, and so has each group.

use ctlpool_core::Elastic;

use crate::sync::Instant;

#[derive(Default)]
pub(crate) struct Stretch {
    pub(crate) room: Elastic,
    /// When `room` grows. Its owner resets this when a slot comes free first, or when nobody waits any more.
    pub(crate) due: Option<Instant>,
}

impl Stretch {
    /// The time of the next stretch, which this sets if it must.
    pub(crate) fn next(&mut self) -> Instant {
        *(self.due).get_or_insert(Instant::after(self.room.next_wait()))
    }

    pub(crate) fn apply_if_due(&mut self) {
        if self.due.take_if(|due| due.has_passed()).is_some() {
            self.room.stretch();
        }
    }
}
