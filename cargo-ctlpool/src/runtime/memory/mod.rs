//! What each access to memory may see, and whether it is a race or a use after free.

pub mod clock;
pub mod heap;
pub mod races;
pub mod weak;

use ctlpool_engine::{Object, Touch};
use rustc_hash::FxHashMap;

use super::describe::Finding;
use super::locks::Holder;
use super::run::Run;
use super::stacks::Site;
use super::threads::STACKS;
use crate::job::flags;
use clock::Clock;
use heap::{ARENA, Heap};
use races::{Kind, Race, Races};
use weak::{Fences, History, NewStore, Order};

/// Stands for the order of `SeqCst` fences, which decides what later loads may read.
const FENCES: Object = Object::at(1);

pub struct Memory {
    pub heap: Heap,
    races: Races,
    /// False until there is a second thread, since all that comes earlier happens before it.
    pub watches_races: bool,
    is_weak: bool,
    pub atomics: FxHashMap<usize, Atomic>,
    pub fences: Fences,
    /// Covers all that happened before some call of the global allocator's `dealloc`.
    pub recycled: Clock,
    /// The step of the latest `SeqCst` read-modify-write, which on x86 is a full barrier.
    pub last_barrier: Option<u64>,
}

#[derive(Debug, Default)]
pub struct Atomic {
    pub history: History,
    /// The threads that hold it, if it is a lock.
    pub holders: Vec<Holder>,
}

/// An atomic operation, of which the thread has taken the step.
#[derive(Clone, Copy, Debug)]
pub struct Operation {
    pub address: usize,
    pub size: usize,
    pub site: Site,
    /// What memory holds.
    pub value: u128,
}

impl Memory {
    pub fn new(front_end: u64) -> Self {
        Self {
            heap: Heap::default(),
            races: Races::default(),
            watches_races: false,
            is_weak: front_end & flags::NO_WEAK_MEMORY == 0,
            atomics: FxHashMap::default(),
            fences: Fences::default(),
            recycled: Clock::default(),
            last_barrier: None,
        }
    }
}

fn atomic(atomics: &mut FxHashMap<usize, Atomic>, operation: Operation) -> &mut Atomic {
    let atomic = atomics.entry(operation.address).or_default();
    if atomic.history.expect(operation.value) {
        atomic.holders.clear();
    }
    atomic
}

impl Run {
    #[inline(always)]
    pub fn access(&mut self, address: usize, size: usize, kind: Kind, site: Site) {
        self.check_not_freed(address, kind, site);
        if self.memory.watches_races {
            let view = &self.threads[self.me].view;
            if let Some(race) =
                self.memory
                    .races
                    .access(view, address..address.wrapping_add(size), kind, site)
            {
                self.race(race, kind, site);
            }
        }
    }

    #[inline(always)]
    pub fn check_not_freed(&mut self, address: usize, kind: Kind, site: Site) {
        if self.memory.heap.is_freed(address) {
            self.fail(Finding::Freed {
                address,
                kind,
                site,
            });
        }
    }

    #[cold]
    fn race(&mut self, (earlier, address): Race, kind: Kind, site: Site) {
        // Another allocator may have reused memory of its own, and ordered that in code unseen here.
        let is_ours = ARENA.contains(&address)
            || (STACKS..self.next_stack).contains(&address)
            || u32::try_from(address).is_ok();
        if is_ours || !self.memory.recycled.covers(earlier.epoch) {
            self.fail(Finding::Race {
                address,
                earlier,
                kind,
                site,
            });
        }
    }

    pub fn free(&mut self, address: usize, site: Site) {
        self.check_not_freed(address, Kind::FREE, site);
        let Some(block) = self.memory.heap.free(address, (self.me, site)) else {
            self.fail(Finding::Crash(
                "frees an address at which no allocation begins".into(),
                site,
            ));
        };
        if let Some(race) = self.forget(address, block.size) {
            self.race(race, Kind::FREE, site);
        }
    }

    /// Forgets the accesses to memory that is given up, and returns one that races with that.
    pub fn forget(&mut self, address: usize, size: usize) -> Option<Race> {
        self.memory
            .races
            .forget(&self.threads[self.me].view, address..address + size)
    }

    /// A load, or a compare-exchange that fails. It reads no older store whose value is `unless`.
    /// Returns `None` if it is to read the newest store, and that has the value `unless`.
    pub fn load(
        &mut self,
        operation: Operation,
        order: Order,
        unless: Option<u128>,
    ) -> Option<u128> {
        let age = self.choose_store(operation, order, unless);
        if age == 0 && unless == Some(operation.value) {
            return None;
        }
        let history = &mut atomic(&mut self.memory.atomics, operation).history;
        let value = history.read(
            age,
            &mut self.threads[self.me].view,
            &self.memory.fences,
            order,
        );
        self.access(
            operation.address,
            operation.size,
            Kind::LOAD,
            operation.site,
        );
        self.engine.saw(value as u64);
        self.join_total_order(order);
        if age > 0 {
            self.show_stale_load(operation, age);
        }
        Some(value)
    }

    /// How many stores older than the newest the one is that a load reads.
    fn choose_store(&mut self, operation: Operation, order: Order, unless: Option<u128>) -> usize {
        if !self.memory.is_weak {
            return 0;
        }
        let history = &atomic(&mut self.memory.atomics, operation).history;
        let view = &self.threads[self.me].view;
        let stale = history.stale(view, &self.memory.fences, order, || self.engine.now());
        let ages = || {
            (1..8).filter(|&age| stale >> age & 1 != 0 && Some(history.store(age).value) != unless)
        };
        let count = if stale == 0 { 0 } else { ages().count() };
        // Asked at every load, so that the numbers of a thread's later choices do not depend on `count`.
        let choice = self.engine.choose_rarely(1 + count).checked_sub(1);
        choice.and_then(|choice| ages().nth(choice)).unwrap_or(0)
    }

    /// A store, or with `reads` a read-modify-write.
    pub fn store(&mut self, operation: Operation, value: u128, order: Order, reads: bool) {
        let history = &mut atomic(&mut self.memory.atomics, operation).history;
        if reads {
            history.read(
                0,
                &mut self.threads[self.me].view,
                &self.memory.fences,
                order,
            );
        }
        // After the acquire, and before the release.
        self.access(
            operation.address,
            operation.size,
            Kind::STORE,
            operation.site,
        );
        let new = NewStore {
            value,
            order,
            site: operation.site,
            time: self.engine.now(),
        };
        let history = &mut atomic(&mut self.memory.atomics, operation).history;
        history.write(
            new,
            reads,
            &mut self.threads[self.me].view,
            &self.memory.fences,
        );
        self.engine.wrote(operation.value as u64, value as u64);
        if reads && order == Order::SEQ_CST {
            self.memory.last_barrier = Some(self.engine.steps());
        }
        if value == operation.value && self.has_flag(flags::EXHAUSTIVE) {
            // Which store a load reads matters even among equal values.
            self.engine
                .touch(Object::at(operation.address as u64), Touch::Write);
        }
        self.join_total_order(order);
    }

    /// A read-modify-write whose values are not known. The next operation learns the new one.
    pub fn store_unseen(&mut self, address: usize, site: Site) {
        let history = &mut self.memory.atomics.entry(address).or_default().history;
        history.acquire_newest(&mut self.threads[self.me].view);
        self.access(address, 1, Kind::STORE, site);
        let new = NewStore {
            value: 0,
            order: Order::SEQ_CST,
            site,
            time: self.engine.now(),
        };
        let history = &mut self.memory.atomics.entry(address).or_default().history;
        history.write_unseen(new, &mut self.threads[self.me].view, &self.memory.fences);
        self.join_total_order(Order::SEQ_CST);
    }

    /// The kernel has compared the atomic at `address`, so the thread reads no older store from now on.
    pub fn see_newest(&mut self, address: usize, value: u128) {
        let history = &mut self.memory.atomics.entry(address).or_default().history;
        history.expect(value);
        history.see_newest(&self.threads[self.me].view, &self.memory.fences);
    }

    fn join_total_order(&mut self, order: Order) {
        if order == Order::SEQ_CST {
            self.touch_fences(Touch::Read);
        }
    }

    fn touch_fences(&mut self, touch: Touch) {
        if self.memory.is_weak && self.has_flag(flags::EXHAUSTIVE) {
            self.engine.touch(FENCES, touch);
        }
    }

    pub fn fence(&mut self, order: Order) {
        self.memory
            .fences
            .run(&mut self.threads[self.me].view, order);
        if order == Order::SEQ_CST {
            self.touch_fences(Touch::Write);
        }
    }

    /// A full barrier of the processor or the kernel. It rules out stale loads, and no data race.
    pub fn barrier(&mut self) {
        self.memory.fences.barrier(&mut self.threads[self.me].view);
        self.touch_fences(Touch::Write);
    }
}
