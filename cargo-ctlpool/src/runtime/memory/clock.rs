//! Vector clocks, which say what happens before what.

/// A point in one thread's life. The thread's time moves on after each release.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Epoch {
    pub thread: u32,
    pub time: u32,
}

/// The latest time of each thread that happens before some point.
///
/// Slot 0 counts `SeqCst` fences instead: it has the number of the latest that happens before.
#[derive(Clone, Debug, Default)]
pub struct Clock(Vec<u32>);

impl Clock {
    #[inline(always)]
    pub fn covers(&self, epoch: Epoch) -> bool {
        epoch.time <= self.0.get(epoch.thread as usize + 1).copied().unwrap_or(0)
    }

    pub fn last_fence(&self) -> u32 {
        self.0.first().copied().unwrap_or(0)
    }

    pub fn set_last_fence(&mut self, fence: u32) {
        *self.slot(0) = fence;
    }

    pub fn set(&mut self, epoch: Epoch) {
        *self.slot(epoch.thread as usize + 1) = epoch.time;
    }

    pub fn join(&mut self, other: &Self) {
        if self.0.len() < other.0.len() {
            self.0.resize(other.0.len(), 0);
        }
        for (mine, &theirs) in self.0.iter_mut().zip(&other.0) {
            *mine = theirs.max(*mine);
        }
    }

    /// Empties the clock, and keeps its allocation.
    pub fn clear(&mut self) {
        self.0.clear();
    }

    fn slot(&mut self, index: usize) -> &mut u32 {
        if self.0.len() <= index {
            self.0.resize(index + 1, 0);
        }
        &mut self.0[index]
    }
}

/// What one thread knows of the others.
#[derive(Clone, Debug, Default)]
pub struct View {
    pub now: Epoch,
    pub clock: Clock,
    /// The clock at the latest release fence, which relaxed stores publish.
    pub released: Clock,
    /// What relaxed loads have read, which the next acquire fence takes.
    pub unacquired: Clock,
}

impl View {
    /// The view of a new thread, which starts after all that `clock` covers.
    pub fn new(thread: usize, clock: Clock) -> Self {
        let now = Epoch {
            thread: thread as u32,
            time: 0,
        };
        let mut view = Self {
            now,
            clock,
            ..Self::default()
        };
        view.tick();
        view
    }

    pub fn tick(&mut self) {
        self.now.time += 1;
        self.clock.set(self.now);
    }

    pub fn release(&mut self, into: &mut Clock) {
        into.join(&self.clock);
        self.tick();
    }
}
