//! C++20's rules for atomics: which stores a load may read, and what reading one orders.
//!
//! A location's stores are ordered as they ran, and so are all `SeqCst` operations. A load may read
//! an older store unless that would contradict those two orders or happens-before. So nothing that
//! C++20 forbids is seen. What is left out is a load that reads a later store, and a store that is
//! ordered before an earlier one.

use std::collections::VecDeque;
use std::time::Duration;

use super::clock::{Clock, Epoch, View};
use crate::runtime::stacks::Site;

/// How many stores a location remembers.
const HISTORY: usize = 8;
/// How many `SeqCst` fences are remembered.
const FENCES: usize = 64;
/// How often a store can be read after a newer one has run, so that a loop sees the newest in the end.
const STALE_READS: u8 = 4;
/// After this much virtual time, every thread sees a store.
const PROPAGATION: Duration = Duration::from_millis(1);

/// An ordering, as LLVM numbers it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(transparent)]
pub struct Order(u32);

impl Order {
    pub const RELAXED: Self = Self(0);
    pub const ACQUIRE: Self = Self(2);
    pub const RELEASE: Self = Self(3);
    pub const SEQ_CST: Self = Self(5);

    pub fn acquires(self) -> bool {
        self != Self::RELAXED && self != Self::RELEASE
    }

    pub fn releases(self) -> bool {
        self.0 >= Self::RELEASE.0
    }
}

#[derive(Debug, Default)]
pub struct Store {
    pub value: u128,
    /// Who stored it. The value that a location starts with has no author.
    pub author: Option<(usize, Site)>,
    /// What a load that acquires this store comes after.
    released: Clock,
    /// When each thread first wrote or read it.
    sights: Vec<Epoch>,
    /// How many `SeqCst` fences had run when a `SeqCst` access first wrote or read it.
    in_total_order: Option<u32>,
    time: Duration,
    stale_reads: u8,
}

/// The latest `SeqCst` fences. Each entry covers what happens before that fence or an earlier one.
#[derive(Debug, Default)]
pub struct Fences {
    latest: VecDeque<Clock>,
    count: u32,
}

impl Fences {
    pub fn run(&mut self, view: &mut View, order: Order) {
        if order.acquires() {
            view.clock.join(&view.unacquired);
        }
        if order == Order::SEQ_CST {
            self.add(view);
        }
        if order.releases() {
            view.released.join(&view.clock);
        }
        view.tick();
    }

    /// Takes a place in the order of fences, without acquiring or releasing. The kernel does that.
    pub fn barrier(&mut self, view: &mut View) {
        self.add(view);
        view.tick();
    }

    fn add(&mut self, view: &mut View) {
        let oldest = (self.latest.len() == FENCES).then(|| self.latest.pop_back());
        let mut fenced = oldest.flatten().unwrap_or_default();
        self.latest.front().inspect(|last| fenced.join(last));
        fenced.join(&view.clock);
        self.latest.push_front(fenced);
        self.count += 1;
        view.clock.set_last_fence(self.count);
    }

    /// What happens before the first `count` fences, or more if those are forgotten.
    fn first(&self, count: u32) -> Option<&Clock> {
        let age = (self.count - count) as usize;
        self.latest
            .get(age)
            .or(self.latest.back())
            .filter(|_| count > 0)
    }
}

/// The latest stores to one atomic, the newest first.
#[derive(Debug, Default)]
pub struct History {
    stores: VecDeque<Store>,
    /// Whether the newest store's value is known only from memory.
    is_pending: bool,
}

impl History {
    /// Starts afresh if memory holds another value than the newest store: a plain write has made a
    /// new atomic here. After a plain write of the same value, happens-before hides the old stores.
    pub fn expect(&mut self, value: u128) -> bool {
        if std::mem::take(&mut self.is_pending) {
            self.stores[0].value = value;
        }
        let is_new = self
            .stores
            .front()
            .is_none_or(|newest| newest.value != value);
        if is_new {
            self.stores.clear();
            self.stores.push_front(Store {
                value,
                ..Store::default()
            });
        }
        is_new
    }

    pub fn store(&self, age: usize) -> &Store {
        &self.stores[age]
    }

    /// The ages of the older stores that a load may read, as a bit set.
    pub fn stale(
        &self,
        view: &View,
        fences: &Fences,
        order: Order,
        mut now: impl FnMut() -> Duration,
    ) -> u8 {
        // The latest fence that comes before the load in the total order.
        let fence = if order == Order::SEQ_CST {
            fences.count
        } else {
            view.clock.last_fence()
        };
        let fenced = fences.first(fence);
        let mut hides_older = |store: &Store| {
            let is_covered = |&sight: &Epoch| {
                view.clock.covers(sight) || fenced.is_some_and(|fenced| fenced.covers(sight))
            };
            store.sights.iter().any(is_covered)
                || store
                    .in_total_order
                    .is_some_and(|after| order == Order::SEQ_CST || after < fence)
                || store.time + PROPAGATION <= now()
        };
        (1..self.stores.len())
            .take_while(|&age| !hides_older(&self.stores[age - 1]))
            .filter(|&age| self.stores[age].stale_reads < STALE_READS)
            .fold(0, |ages, age| ages | 1 << age)
    }

    pub fn read(&mut self, age: usize, view: &mut View, fences: &Fences, order: Order) -> u128 {
        let store = &mut self.stores[age];
        store.stale_reads += u8::from(age > 0);
        store.see(view, fences, order);
        let into = if order.acquires() {
            &mut view.clock
        } else {
            &mut view.unacquired
        };
        into.join(&store.released);
        store.value
    }

    pub fn see_newest(&mut self, view: &View, fences: &Fences) {
        self.stores[0].see(view, fences, Order::RELAXED);
    }

    pub fn acquire_newest(&self, view: &mut View) {
        self.stores
            .front()
            .inspect(|newest| view.clock.join(&newest.released));
    }

    /// Adds a store whose value is not known. A plain write may have come before it unnoticed, so
    /// no load reads an older one.
    pub fn write_unseen(&mut self, new: NewStore, view: &mut View, fences: &Fences) {
        self.stores.clear();
        self.write(new, false, view, fences);
        self.is_pending = true;
    }

    /// Adds a store. A read-modify-write `continues` the release sequence of the store before it.
    pub fn write(&mut self, new: NewStore, continues: bool, view: &mut View, fences: &Fences) {
        let oldest = (self.stores.len() == HISTORY).then(|| self.stores.pop_back());
        let Store {
            mut released,
            mut sights,
            ..
        } = oldest.flatten().unwrap_or_default();
        released.clear();
        sights.clear();
        if continues {
            released.join(&self.stores[0].released);
        }
        released.join(if new.order.releases() {
            &view.clock
        } else {
            &view.released
        });
        let author = Some((view.now.thread as usize, new.site));
        let mut store = Store {
            value: new.value,
            author,
            released,
            sights,
            time: new.time,
            ..Store::default()
        };
        store.see(view, fences, new.order);
        self.stores.push_front(store);
        if new.order.releases() {
            view.tick();
        }
    }
}

#[derive(Clone, Copy, Debug)]
pub struct NewStore {
    pub value: u128,
    pub order: Order,
    pub site: Site,
    pub time: Duration,
}

impl Store {
    fn see(&mut self, view: &View, fences: &Fences, order: Order) {
        if !self
            .sights
            .iter()
            .any(|sight| sight.thread == view.now.thread)
        {
            self.sights.push(view.now);
        }
        if order == Order::SEQ_CST {
            self.in_total_order.get_or_insert(fences.count);
        }
    }
}
