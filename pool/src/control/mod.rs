//! The `ctl` word and the settings that can change. Every task reads the word and the sizes, and none writes them.
//!
//! The settings have one lock, under which the queue's may be taken.

mod limits;

use ctlpool_core::{Ctl, Growth, RunState, Seen, Sizes};

pub(crate) use self::limits::Limits;
pub use self::limits::{ConfigError, Queue};
use crate::sync::Ordering::SeqCst;
use crate::sync::{Atomic, Mutex, tell};

/// All accesses are `SeqCst`, because the core's contract wants one order of all actions.
#[repr(align(128))]
pub(crate) struct Control {
    ctl: Atomic,
    sizes: Atomic,
    /// The queue's capacity, above a bit that says whether it is elastic.
    bound: Atomic,
    /// Counts the changes of the limits. It is raised after the two above are stored.
    epoch: Atomic,
    /// The source of the copies above. Its lock lets one change through at a time.
    limits: Mutex<Limits>,
}

impl Control {
    pub(crate) fn new(limits: Limits) -> Result<Self, ConfigError> {
        Ok(Self {
            ctl: Atomic::new(Ctl::INITIAL.bits() as u64),
            sizes: Atomic::new(pack(limits.validate()?)),
            bound: Atomic::new(pack_bound(limits)),
            epoch: Atomic::default(),
            limits: Mutex::new(limits),
        })
    }

    /// The word and the sizes at one instant.
    #[inline(always)]
    pub(crate) fn load(&self) -> (Ctl, Sizes) {
        loop {
            let (epoch, sizes, ctl) = (self.epoch(), self.sizes.load(SeqCst), self.ctl());
            // Equal sizes alone could be a change and its reversal, but those raise the epoch in
            // between.
            if self.sizes.load(SeqCst) == sizes && self.epoch() == epoch {
                return (ctl, unpack(sizes));
            }
        }
    }

    #[inline(always)]
    pub(crate) fn seen(&self) -> Seen {
        let (ctl, sizes) = self.load();
        Seen::new(ctl, sizes)
    }

    #[inline]
    pub(crate) fn sizes(&self) -> Sizes {
        unpack(self.sizes.load(SeqCst))
    }

    #[inline(always)]
    pub(crate) fn ctl(&self) -> Ctl {
        Ctl::from_bits(self.ctl.load(SeqCst) as i32).expect("only valid words are stored")
    }

    pub(crate) fn workers(&self) -> usize {
        self.ctl().worker_count() as usize
    }

    #[inline]
    pub(crate) fn is_at_least(&self, state: RunState) -> bool {
        self.ctl().run_state() >= state
    }

    pub(crate) fn compare_exchange(&self, current: Ctl, new: Ctl) -> bool {
        let (current, new) = (current.bits() as u64, new.bits() as u64);
        (self.ctl.compare_exchange_weak(current, new, SeqCst, SeqCst)).is_ok()
    }

    #[inline(always)]
    pub(crate) fn epoch(&self) -> u64 {
        self.epoch.load(SeqCst)
    }

    /// The queue's capacity, and whether it is elastic.
    #[inline]
    pub(crate) fn bound(&self) -> (usize, bool) {
        let word = self.bound.load(SeqCst);
        ((word >> 1) as usize, word & 1 != 0)
    }

    #[inline]
    pub(crate) fn capacity(&self) -> usize {
        self.bound().0
    }

    pub(crate) fn limits(&self) -> Limits {
        *self.limits.lock()
    }

    /// Applies `change`, unless the result is invalid. `follow` gets the result before any later change.
    pub(crate) fn change(
        &self,
        change: impl FnOnce(&mut Limits),
        follow: impl FnOnce(Limits),
    ) -> Result<(), ConfigError> {
        let mut limits = self.limits.lock();
        let mut new = *limits;
        change(&mut new);
        let sizes = new.validate()?;
        self.sizes.store(pack(sizes), SeqCst);
        tell!(trace(Trace::Store(
            sizes,
            new.finishing != limits.finishing
        )));
        self.bound.store(pack_bound(new), SeqCst);
        self.epoch.fetch_add(1, SeqCst);
        follow(new);
        *limits = new;
        Ok(())
    }
}

fn pack_bound(limits: Limits) -> u64 {
    (limits.capacity().min(usize::MAX >> 1) as u64) << 1 | u64::from(limits.queue == Queue::Elastic)
}

// Each size takes 29 bits of its half of the word, which leaves room for the flags.
const CORE_TIMEOUT: u64 = 1 << 31;
const THREADS_FIRST: u64 = 1 << 30;
const FINISHING: u64 = 1 << 29;

fn pack(sizes: Sizes) -> u64 {
    let core_timeout = u64::from(sizes.core_timeout()) * CORE_TIMEOUT;
    let growth = u64::from(sizes.growth() == Growth::ThreadsFirst) * THREADS_FIRST;
    let finishing = u64::from(sizes.is_finishing()) * FINISHING;
    u64::from(sizes.max()) << 32 | core_timeout | growth | finishing | u64::from(sizes.core())
}

#[inline(always)]
fn unpack(word: u64) -> Sizes {
    let growth = match word & THREADS_FIRST {
        0 => Growth::QueueFirst,
        _ => Growth::ThreadsFirst,
    };
    let sizes = Sizes::new(word as u32 & Ctl::CAPACITY, (word >> 32) as u32)
        .expect("only valid sizes are stored")
        .with_core_timeout(word & CORE_TIMEOUT != 0)
        .with_growth(growth);
    match word & FINISHING {
        0 => sizes,
        _ => sizes.finishing(),
    }
}
