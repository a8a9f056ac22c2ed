//! Slots that a busy worker fills and empties alone; see the core's [`Leasing`].
//!
//! A leased slot is taken out of the capacity, and its task is not in the count of pushes. So the
//! queue's numbers are exact only once the leases are *recalled*: their tasks go to the shared queue,
//! and their slots back to the capacity. [`TaskQueue::lock`] does that. The few actions that keep the
//! leases rely on this, which holds whenever the tail lock is free:
//!
//! ```text
//! a lease is out  =>  its worker is busy, there is no taker, nobody waits for room,
//!                     all tasks are `Normal`, and the queue is open
//! ```
//!
//! A lease's own lock comes after the queue's two.

use std::collections::VecDeque;
use std::mem;
use std::sync::Arc;

use crossbeam_utils::CachePadded;
use ctlpool_core::{Leasing, Priority, Sizes};

use super::{Item, Locked, Tally, TaskQueue};
use crate::sync::Ordering::Relaxed;
use crate::sync::{Atomic, Mutex};

/// One worker's lease, which has no slots most of the time.
pub(crate) struct Lease<T>(CachePadded<Inner<T>>);

struct Inner<T> {
    /// Written under `slots` and the tail lock. Only the worker raises it, so if it reads 0 there is
    /// no lease, and it need not take the lock.
    count: Atomic<usize>,
    slots: Mutex<Slots<T>>,
}

struct Slots<T> {
    tasks: VecDeque<T>,
    /// Tasks that the worker ran while it had the lease.
    tally: Tally,
    /// Whether it has run any since the last review.
    moved: bool,
}

/// The leases that are out.
pub(super) struct Leases<T> {
    pub(super) slots: usize,
    out: VecDeque<Arc<Lease<T>>>,
}

impl<T> Default for Leases<T> {
    fn default() -> Self {
        Self {
            slots: 0,
            out: VecDeque::new(),
        }
    }
}

impl<T> Default for Lease<T> {
    fn default() -> Self {
        let slots = Slots {
            tasks: VecDeque::new(),
            tally: Tally::default(),
            moved: false,
        };
        Self(CachePadded::new(Inner {
            count: Atomic::default(),
            slots: Mutex::new(slots),
        }))
    }
}

/// For the worker itself.
impl<T: Item> Lease<T> {
    #[inline(always)]
    pub(super) fn is_out(&self) -> bool {
        self.0.count.load(Relaxed) > 0
    }

    /// Says whether it took the task. Behind its caller's many tests, the compiler would think it cold.
    #[inline(never)]
    fn push(&self, slot: &mut Option<T>) -> bool {
        let mut slots = self.0.slots.lock();
        let has_room = slots.tasks.len() < self.0.count.load(Relaxed);
        let enters = has_room && slot.as_ref().is_some_and(T::enter_lease);
        if enters && let Some(task) = slot.take() {
            slots.tasks.push_back(task);
        }
        enters
    }

    /// Claims the newest task, or the oldest, for the empty `slot`. If there is one, it also reports
    /// `tally` and gives the task to `publish`, in the same action.
    #[inline(always)]
    pub(super) fn pop(
        &self,
        oldest: bool,
        slot: &mut Option<T>,
        tally: &mut Tally,
        publish: impl FnOnce(Option<&T>),
    ) {
        let mut slots = self.0.slots.lock();
        let tasks = &mut slots.tasks;
        let Some(task) = (if oldest {
            tasks.front_mut()
        } else {
            tasks.back_mut()
        }) else {
            return;
        };
        let claimed = task.claim();
        debug_assert!(claimed, "a lease has no tombstones");
        // Its drop would send the task by way of the stack.
        mem::forget(slot.take());
        match oldest {
            true => *slot = tasks.pop_front(),
            false => *slot = tasks.pop_back(),
        }
        slots.report(tally);
        publish(slot.as_ref());
    }

    /// Takes the task that its worker joins, if it is here. As a rule that is the newest. `claim` empties
    /// the entry that it wins.
    #[inline(always)]
    pub(crate) fn take_joined<R>(&self, claim: impl Fn(&mut T) -> Option<R>) -> Option<R> {
        let mut slots = self.0.slots.lock();
        for index in (0..slots.tasks.len()).rev() {
            let Some(claimed) = claim(&mut slots.tasks[index]) else {
                continue;
            };
            // The entry's drop would send it by way of the stack.
            match index + 1 == slots.tasks.len() {
                true => mem::forget(slots.tasks.pop_back()),
                false => mem::forget(slots.tasks.remove(index)),
            }
            slots.moved = true;
            return Some(claimed);
        }
        None
    }

    /// Reports `tally` and calls `publish` in one action, unless the lease has been recalled.
    #[inline(always)]
    pub(crate) fn report(&self, mut tally: Tally, publish: impl FnOnce()) -> bool {
        let mut slots = self.0.slots.lock();
        let is_out = self.is_out();
        if is_out {
            slots.report(&mut tally);
            publish();
        }
        is_out
    }
}

impl<T> Slots<T> {
    #[inline]
    fn report(&mut self, tally: &mut Tally) {
        self.tally.absorb(tally);
        self.moved = true;
    }
}

#[inline]
pub(super) fn claimed<T: Item>(mut task: T) -> T {
    let claimed = task.claim();
    debug_assert!(claimed, "only a holder of the locks makes a tombstone");
    task
}

impl<T: Item> TaskQueue<T> {
    /// Puts the task in `slot` into the worker's own lease, which it gets now if it may. Says whether
    /// that was a push that queued it. `sizes` is `None` once the worker has left the pool.
    #[inline(always)]
    pub(crate) fn push_leased(
        &self,
        slot: &mut Option<T>,
        lease: &Arc<Lease<T>>,
        sizes: impl FnOnce() -> Option<Sizes>,
    ) -> bool {
        (lease.is_out() || sizes().is_some_and(|sizes| self.grant(lease, sizes)))
            && lease.push(slot)
    }

    #[inline(never)]
    fn grant(&self, lease: &Arc<Lease<T>>, sizes: Sizes) -> bool {
        let mut tail = self.tail.lock.lock();
        let slots = Leasing::slots(self.occupancy(&mut tail), sizes);
        let granted = slots > 0 && tail.room.is_vacant() && !tail.lanes.is_mixed();
        if granted {
            let mut own = lease.0.slots.lock();
            own.moved = true;
            lease.0.count.store(slots, Relaxed);
            tail.leases.slots += slots;
            tail.leases.out.push_back(Arc::clone(lease));
        }
        granted
    }
}

impl<T: Item> Locked<'_, T> {
    #[inline]
    pub(super) fn recall_leases(&mut self) {
        while let Some(lease) = self.tail.leases.out.pop_front() {
            self.recall(&lease);
        }
    }

    /// No sleeper needs waking for its tasks, since there is no taker.
    fn recall(&mut self, lease: &Lease<T>) {
        let mut slots = lease.0.slots.lock();
        self.tail.leases.slots -= lease.0.count.load(Relaxed);
        lease.0.count.store(0, Relaxed);
        self.head.tally.absorb(&mut slots.tally);
        // This frees their memory too, so that an idle worker keeps none.
        for task in mem::take(&mut slots.tasks) {
            task.leave_lease();
            self.tail.lanes.push(&mut Some(task), Priority::Normal);
            self.queue.tail.advance();
        }
    }

    /// Looks at the next lease in turn, and recalls it if its worker has run no task since the last
    /// look. Its tasks would otherwise wait for as long as the other workers have any.
    pub(super) fn review_lease(&mut self) {
        let Some(lease) = self.tail.leases.out.pop_front() else {
            return;
        };
        let moved = mem::take(&mut lease.0.slots.lock().moved);
        match moved {
            true => self.tail.leases.out.push_back(lease),
            false => self.recall(&lease),
        }
    }

    /// Claims the oldest task of some lease, which as a rule is the root of the most work. It recalls
    /// the empty leases on its way, so if it finds no task there is no lease.
    pub(super) fn steal(&mut self) -> Option<T> {
        loop {
            let lease = self.tail.leases.out.pop_front()?;
            let oldest = lease.0.slots.lock().tasks.pop_front().map(claimed);
            if oldest.is_some() {
                self.tail.leases.out.push_back(lease);
                return oldest;
            }
            self.recall(&lease);
            // Its worker may have pushed between the two.
            if let Some(task) = self.pop() {
                return Some(claimed(task));
            }
        }
    }

    /// Adds the leases' part to the stats.
    pub(super) fn count_leased(&self, queued: &mut usize, tally: &mut Tally) {
        for lease in &self.tail.leases.out {
            let slots = lease.0.slots.lock();
            *queued += slots.tasks.len();
            tally.absorb(&mut { slots.tally });
        }
    }
}
