use super::monitor::Monitor;
use crate::runtime::{self, Kind, Noun, step_here};

/// As [`std::sync::Barrier`].
#[derive(Debug)]
pub struct Barrier {
    parties: u64,
    arrivals: Monitor<u64>,
}

/// As [`std::sync::BarrierWaitResult`].
#[derive(Debug)]
pub struct BarrierWaitResult(bool);

impl BarrierWaitResult {
    /// True for one thread of each round.
    pub fn is_leader(&self) -> bool {
        self.0
    }
}

impl Barrier {
    /// A barrier that opens each time `parties` threads have reached it.
    pub const fn new(parties: usize) -> Self {
        Self {
            parties: if parties == 0 { 1 } else { parties as u64 },
            arrivals: Monitor::new(Noun::Barrier, 0),
        }
    }

    /// Waits for the rest of this round's threads.
    #[track_caller]
    pub fn wait(&self) -> BarrierWaitResult {
        let step = step_here("wait", Kind::Write).on(self.arrivals.object());
        runtime::step(step);
        let mine = self.arrivals.read(|arrivals| {
            *arrivals += 1;
            *arrivals
        });
        let last = mine.next_multiple_of(self.parties);
        if mine == last {
            self.arrivals.change(|_| {});
        }
        let what = "more threads to reach the Barrier";
        self.arrivals
            .wait(step, what, |arrivals| (*arrivals >= last).then_some(()));
        BarrierWaitResult(mine == last)
    }
}
