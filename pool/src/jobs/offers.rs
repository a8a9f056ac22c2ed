//! The halves of joins that their threads have offered to other workers.

#![allow(unsafe_code)]

use std::collections::VecDeque;
use std::sync::Arc;

use ctlpool_core::Priority;

use super::crew::{Crew, Helped};
use crate::runtime::Runtime;
use crate::sync::Ordering::{Acquire, Relaxed, Release};
use crate::sync::wait::{Wake, waking};
use crate::sync::{Atomic, Instant, Mutex, Parker, Unparker};
use crate::task::{Awaited, Owner};

const OFFERED: usize = 0;
const TAKEN: usize = 1;
const DONE: usize = 2;

/// Runs a half, for the offer that it is given.
pub(super) type Half<'a> = dyn Fn(&Arc<Offer>) + 'a;

pub(super) struct Offer {
    /// It changes under the lock of the offers.
    state: Atomic<usize>,
    /// Its own thread keeps it alive until the offer is taken back or `DONE`, and does not touch it meanwhile.
    half: *const Half<'static>,
    priority: Priority,
    /// The offered half that this one was forked in, and how many such halves it is inside of.
    inside: Option<Arc<Offer>>,
    depth: usize,
}

// SAFETY: one thread wins `half`, whose closure and result `join` requires to be `Send`.
unsafe impl Send for Offer {}
// SAFETY: as for `Send`.
unsafe impl Sync for Offer {}

impl Offer {
    /// Whether no worker has taken it yet.
    #[inline(always)]
    pub(super) fn is_untaken(&self) -> bool {
        self.state.load(Relaxed) == OFFERED
    }

    fn is_inside(&self, outer: &Self) -> bool {
        let mut around =
            std::iter::successors(self.inside.as_deref(), |offer| offer.inside.as_deref());
        around
            .find(|offer| offer.depth <= outer.depth)
            .is_some_and(|offer| std::ptr::eq(offer, outer))
    }
}

/// A pool has one of these.
pub(crate) struct Offers {
    /// By priority.
    crews: [Crew; 3],
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// Oldest first, which as a rule is the most work. A thread has few here.
    offers: VecDeque<Arc<Offer>>,
    /// The threads that wait for a half that another has taken.
    joiners: Vec<(Arc<Offer>, Unparker)>,
}

impl State {
    fn take(&mut self, wanted: impl Fn(&Offer) -> bool) -> Option<Arc<Offer>> {
        let offer = self
            .offers
            .remove(self.offers.iter().position(|offer| wanted(offer))?)?;
        offer.state.store(TAKEN, Relaxed);
        Some(offer)
    }

    fn take_joiner(&mut self, wanted: impl Fn(&Offer) -> bool) -> Option<Wake> {
        let index = self.joiners.iter().position(|(joined, _)| wanted(joined))?;
        Some(Wake::Thread(self.joiners.swap_remove(index).1))
    }
}

impl Default for Offers {
    fn default() -> Self {
        Self {
            crews: Priority::ALL.map(Crew::new),
            state: Mutex::default(),
        }
    }
}

impl Offers {
    pub(super) fn of(runtime: &Runtime) -> &Self {
        runtime.forks.downcast_ref().expect("the builder made it")
    }

    /// Returns the offer, and how many there are now. `call_helper` must follow.
    ///
    /// # Safety
    ///
    /// `half` may be called once on another thread. It lasts until `take_back` says so, or `wait` returns.
    pub(super) unsafe fn add(
        &self,
        half: *const Half<'static>,
        priority: Priority,
        inside: Option<&Arc<Offer>>,
    ) -> (Arc<Offer>, usize) {
        let offer = Arc::new(Offer {
            state: Atomic::<usize>::new(OFFERED),
            half,
            priority,
            inside: inside.cloned(),
            depth: inside.map_or(0, |inside| inside.depth + 1),
        });
        let count = waking(|wakeups| {
            let mut state = self.state.lock();
            state.offers.push_back(Arc::clone(&offer));
            wakeups.add(state.take_joiner(|joined| offer.is_inside(joined)));
            state.offers.len()
        });
        (offer, count)
    }

    pub(super) fn call_helper(&self, runtime: &Runtime, priority: Priority) {
        let crew = &self.crews[priority as usize];
        if !crew.is_on_call() && !runtime.has_one_worker_at_most() {
            // SAFETY: the helper borrows nothing. If it is refused, each half is left to its own thread.
            drop(unsafe { crew.call(runtime, Helper(runtime.to_arc(), priority), |_| ()) });
        }
    }

    /// Says whether the half is its own thread's again.
    pub(super) fn take_back(&self, offer: &Offer) -> bool {
        offer.is_untaken()
            && self
                .state
                .lock()
                .take(|other| std::ptr::eq(other, offer))
                .is_some()
    }

    /// Waits for a half that another thread has taken, and runs the halves inside it meanwhile. Those are
    /// the only ones that this thread cannot return without.
    pub(super) fn wait(&self, runtime: &Runtime, joined: &Arc<Offer>) {
        loop {
            let mut state = self.state.lock();
            state.take_joiner(|other| std::ptr::eq(other, &**joined));
            if joined.state.load(Acquire) == DONE {
                return;
            }
            if let Some(offer) = state.take(|offer| offer.is_inside(joined)) {
                drop(state);
                self.run(&offer);
                continue;
            }
            let parker = Parker::new();
            state.joiners.push((Arc::clone(joined), parker.unparker()));
            drop(state);
            if !parker.wait_briefly() {
                runtime.park(
                    &parker,
                    Instant::NEVER,
                    Awaited::AllJobs(Arc::as_ptr(joined).addr()),
                    false,
                );
            }
        }
    }

    fn run(&self, offer: &Arc<Offer>) {
        // SAFETY: this thread has taken the offer, so the half is alive, and nobody else calls it.
        unsafe { (*offer.half)(offer) };
        waking(|wakeups| {
            let mut state = self.state.lock();
            offer.state.store(DONE, Release);
            wakeups.add(state.take_joiner(|joined| std::ptr::eq(joined, &**offer)));
        });
    }
}

struct Helper(Arc<Runtime>, Priority);

impl Helped for Helper {
    fn crew(&self) -> &Crew {
        &Offers::of(&self.0).crews[self.1 as usize]
    }

    /// It runs one half. The next helper, behind the tasks that are queued, runs the next.
    fn help(&self, _allowance: usize) {
        let (Self(runtime, priority), offers) = (self, Offers::of(&self.0));
        let mut state = offers.state.lock();
        let taken = state.take(|offer| offer.priority == *priority);
        let has_more = state.offers.iter().any(|offer| offer.priority == *priority);
        drop(state);
        if has_more {
            offers.call_helper(runtime, *priority);
        }
        taken.inspect(|offer| offers.run(offer));
    }
}
