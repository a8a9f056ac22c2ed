//! The halves of joins that their threads have offered to other workers.

#![allow(unsafe_code)]

use std::collections::VecDeque;
use std::sync::Arc;
use std::{iter, ptr};

use ctlpool_core::Priority;

use super::crew::{self, Crew};
use crate::runtime::Runtime;
use crate::sync::Ordering::{Acquire, Relaxed, Release};
use crate::sync::{Atomic, Instant, Mutex, Parker, Unparker};
use crate::task::{Awaited, Owner};

const OFFERED: u64 = 0;
const TAKEN: u64 = 1;
const DONE: u64 = 2;

/// Runs a half, for the offer that it is given.
pub(super) type Half<'a> = Box<dyn Fn(&Arc<Offer>) + 'a>;

pub(super) struct Offer {
    /// It changes under the lock of the offers.
    state: Atomic,
    /// It has only pointers, whose targets last until the offer is taken back or `DONE`.
    half: Half<'static>,
    priority: Priority,
    /// The offered half that this one was forked in.
    inside: Option<Arc<Offer>>,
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
        iter::successors(self.inside.as_deref(), |offer| offer.inside.as_deref())
            .any(|offer| ptr::eq(offer, outer))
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
        let index = self.offers.iter().position(|offer| wanted(offer))?;
        (self.offers.remove(index)).inspect(|offer| offer.state.store(TAKEN, Relaxed))
    }

    fn take_joiner(&mut self, wanted: impl Fn(&Offer) -> bool) -> Option<Unparker> {
        let index = self.joiners.iter().position(|(joined, _)| wanted(joined))?;
        Some(self.joiners.swap_remove(index).1)
    }
}

impl Offers {
    pub(crate) fn new() -> Box<Self> {
        let (crews, state) = (Priority::ALL.map(Crew::new), Mutex::default());
        Box::new(Self { crews, state })
    }

    pub(super) fn of(runtime: &Runtime) -> &Self {
        runtime.forks.downcast_ref().expect("the builder made it")
    }

    /// Returns the offer, and how many there are now, less the joiners that could run it. `call_helper` must follow.
    ///
    /// # Safety
    ///
    /// `half` may be called once on another thread, until `take_back` says otherwise or `wait` returns.
    pub(super) unsafe fn add(
        &self,
        half: Half<'static>,
        priority: Priority,
        inside: Option<&Arc<Offer>>,
    ) -> (Arc<Offer>, usize) {
        let offer = Arc::new(Offer {
            state: Atomic::new(OFFERED),
            half,
            priority,
            inside: inside.cloned(),
        });
        let mut state = self.state.lock();
        state.offers.push_back(Arc::clone(&offer));
        let could_run = state.joiners.iter().filter(|it| offer.is_inside(&it.0));
        let count = state.offers.len().saturating_sub(could_run.count());
        let joiner = state.take_joiner(|joined| offer.is_inside(joined));
        drop(state);
        joiner.inspect(Unparker::unpark);
        (offer, count)
    }

    pub(super) fn call_helper(&self, runtime: &Runtime, priority: Priority) {
        let crew = &self.crews[priority as usize];
        if !crew.is_on_call() && !runtime.has_one_worker_at_most() {
            let pool = runtime.to_arc();
            // SAFETY: the helper borrows nothing.
            let helper =
                unsafe { crew::helper(runtime, move || Self::of(&pool).help(&pool, priority)) };
            // If it is refused, each half is left to its own thread.
            drop(crew.call(runtime, &helper));
        }
    }

    /// A helper runs one half. The next helper, behind the tasks that are queued, runs the next.
    fn help(&self, runtime: &Runtime, priority: Priority) {
        self.crews[priority as usize].go_off_call();
        let mut state = self.state.lock();
        let taken = state.take(|offer| offer.priority == priority);
        let has_more = state.offers.iter().any(|offer| offer.priority == priority);
        drop(state);
        if has_more {
            self.call_helper(runtime, priority);
        }
        taken.inspect(|offer| self.run(offer));
    }

    /// Says whether the half is its own thread's again.
    pub(super) fn take_back(&self, offer: &Offer) -> bool {
        offer.is_untaken() && (self.state.lock().take(|other| ptr::eq(other, offer))).is_some()
    }

    /// Waits for a half that another thread has taken, and runs the halves inside it meanwhile. Those are
    /// the only ones that this thread cannot return without.
    pub(super) fn wait(&self, runtime: &Runtime, joined: &Arc<Offer>) {
        loop {
            let mut state = self.state.lock();
            state.take_joiner(|other| ptr::eq(other, &**joined));
            if joined.state.load(Acquire) == DONE {
                return;
            }
            if let Some(offer) = state.take(|offer| offer.is_inside(joined)) {
                drop(state);
                self.run(&offer);
                continue;
            }
            let (parker, half) = (Parker::new(), Awaited::AllJobs(Arc::as_ptr(joined).addr()));
            state.joiners.push((Arc::clone(joined), parker.unparker()));
            drop(state);
            _ = parker.wait_briefly() || runtime.park(&parker, Instant::NEVER, half, false);
        }
    }

    /// For the thread that has taken `offer`.
    fn run(&self, offer: &Arc<Offer>) {
        (offer.half)(offer);
        let mut state = self.state.lock();
        offer.state.store(DONE, Release);
        let joiner = state.take_joiner(|joined| ptr::eq(joined, &**offer));
        drop(state);
        joiner.inspect(Unparker::unpark);
    }
}
