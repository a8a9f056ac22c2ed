//! The queue of tasks: the core's contract on two locks, generic over its item.
//!
//! Submitters push under the *tail* lock. Busy workers pop under the *head* lock, from a block of
//! their own, and take the tail lock only to trade that block for the next. So with work in hand,
//! the two sides share no cache line. Everything else takes both locks, head first.
//!
//! Each operation takes effect at one instant, and the core's rules give its answer. [`push`] is the
//! submitters' side and [`take`] the workers'. Idle workers wait in [`sleep`], and submitters in
//! [`room`]. [`lanes`] keeps the order, [`lease`] the slots that workers have to themselves, and
//! [`holds`] what delays termination.

mod blocks;
mod holds;
mod lanes;
mod lease;
mod push;
mod room;
mod sleep;
mod take;

use std::iter;
use std::task::Waker;

use crossbeam_utils::CachePadded;
use ctlpool_core::{Census, Ctl, Occupancy, Peek, Sizes};

use self::blocks::Block;
use self::lanes::Lanes;
pub(crate) use self::lease::Lease;
use self::lease::Leases;
pub(crate) use self::push::Offer;
use self::room::Room;
pub(crate) use self::room::{PATROL_INTERVAL, Request, Waiter};
use self::sleep::{Asleep, Sleep};
pub(crate) use self::take::{Idling, Tally, WorkerState};
use crate::sync::Ordering::{Acquire, Relaxed, Release};
use crate::sync::wait::{self, WaitList, Wakeups, waking};
use crate::sync::{Atomic, Instant, Mutex, MutexGuard, PoolId, WaitsFor};

/// What the queue needs of a task. These are called under its locks, and must run no user code.
///
/// To find a task that is cancelled, or run by its joiner, would take a search. So its entry stays as
/// a *tombstone*, which is not counted, and is dropped when it is reached.
pub(crate) trait Item {
    /// Marks it as queued. It fails if the task has been cancelled.
    fn enter(&self) -> bool;

    /// As `enter`, for a lease.
    fn enter_lease(&self) -> bool;

    /// Marks it as moved from there to the shared queue.
    fn leave_lease(&self);

    /// Takes it out to be run. It fails for a tombstone.
    fn claim(&mut self) -> bool;

    /// Takes out a live one that is not to be run here.
    fn release(&self);

    fn is_tombstone(&self) -> bool;

    /// Whether a displacing push must leave it.
    fn is_protected(&self) -> bool;
}

/// Reads the pool's word and sizes. Under the locks, that makes a [`Census`].
pub(crate) type Load<'a> = &'a dyn Fn() -> (Ctl, Sizes);

pub(crate) struct TaskQueue<T> {
    head: CachePadded<End<Head<T>>>,
    tail: CachePadded<End<Tail<T>>>,
    sleep: Sleep,
    pool: PoolId,
}

struct End<S> {
    lock: Mutex<S>,
    /// Live tasks that have passed this end, modulo the word. Written under `lock`.
    passed: Atomic<usize>,
}

struct Head<T> {
    front: Block<T>,
    /// Whether a pop must take both locks: a submitter waits, or `front` may not be the next.
    needs_tail: bool,
    tombstones: usize,
    /// Kept here because a worker takes this lock after each task anyway.
    tally: Tally,
}

/// In this order, so that what a push writes shares a cache line with the lock.
#[repr(C)]
struct Tail<T> {
    /// `head.passed` when it was last read. An old value only makes the queue look longer.
    popped: usize,
    takers: usize,
    lanes: Lanes<T>,
    capacity: usize,
    closed: bool,
    leases: Leases<T>,
    asleep: Asleep,
    room: Room,
    /// Threads that have had a task since they last found the queue empty.
    busy: usize,
    /// Tasks that their joiners are running.
    joined: usize,
    holds: usize,
    deferred: usize,
    idle_waiters: WaitList,
}

/// The queue under both locks, where nothing changes.
struct Locked<'a, T> {
    queue: &'a TaskQueue<T>,
    head: MutexGuard<'a, Head<T>>,
    tail: MutexGuard<'a, Tail<T>>,
}

/// The queue's part of the pool's stats.
pub(crate) struct Counts {
    pub(crate) active: usize,
    pub(crate) queued: usize,
    pub(crate) waiting_submitters: usize,
    pub(crate) tally: Tally,
}

impl<T: Item> TaskQueue<T> {
    /// `alarm` is woken when [`patrol`](Self::patrol) should be called a little later.
    pub(crate) fn new(pool: PoolId, capacity: usize, alarm: Waker) -> Self {
        let head = Head {
            front: Block::new(),
            needs_tail: false,
            tombstones: 0,
            tally: Tally::default(),
        };
        let tail = Tail {
            lanes: Lanes::default(),
            leases: Leases::default(),
            capacity,
            closed: false,
            popped: 0,
            takers: 0,
            asleep: Asleep::default(),
            room: Room::new(alarm),
            busy: 0,
            joined: 0,
            holds: 0,
            deferred: 0,
            idle_waiters: WaitList::default(),
        };
        Self {
            head: End::new(head),
            tail: End::new(tail),
            sleep: Sleep::default(),
            pool,
        }
    }

    pub(crate) fn peek(&self) -> Peek {
        self.lock().occupancy().peek()
    }

    pub(crate) fn census(&self, load: Load<'_>) -> Census {
        self.lock_with_leases().census(load().0)
    }

    /// Those who wait notice at the next [`wake_everyone`](Self::wake_everyone).
    pub(crate) fn set_capacity(&self, capacity: usize) {
        self.tail.lock.lock().capacity = capacity;
    }

    pub(crate) fn close(&self) {
        waking(|wakeups| self.lock().close(wakeups));
    }

    /// Makes every taker and submitter that waits look again.
    pub(crate) fn wake_everyone(&self) {
        waking(|wakeups| self.lock().wake_everyone(wakeups));
    }

    pub(crate) fn drain(&self) -> Vec<T> {
        waking(|wakeups| {
            let mut locked = self.lock();
            let tasks = iter::from_fn(|| locked.pop()).inspect(T::release).collect();
            locked.announce_idleness(wakeups);
            tasks
        })
    }

    /// Removes a task from the middle, if `bury` turns it into a tombstone. The caller delivers
    /// `wakeups` once the task's handle knows.
    pub(crate) fn remove<R>(
        &self,
        bury: impl FnOnce() -> Option<R>,
        wakeups: &mut Wakeups,
    ) -> Option<R> {
        let mut locked = self.lock();
        let buried = bury()?;
        locked.count_tombstone(wakeups);
        locked.announce_idleness(wakeups);
        Some(buried)
    }

    /// Removes the tasks that `pick` accepts, none of which has a cell. It reads the whole queue.
    pub(crate) fn extract(&self, pick: impl Fn(&T) -> bool, wakeups: &mut Wakeups) -> Vec<T> {
        let mut locked = self.lock();
        let Locked { head, tail, .. } = &mut locked;
        let removed = tail.lanes.sweep(head, pick);
        for _ in &removed {
            self.head.advance();
            locked.made_room(wakeups);
        }
        locked.announce_idleness(wakeups);
        removed
    }

    /// Roughly how many tasks are queued, without a lock.
    pub(crate) fn len_hint(&self) -> usize {
        let popped = self.head.passed.load(Acquire);
        self.tail.passed.load(Relaxed).wrapping_sub(popped)
    }

    /// Waits for an instant at which no task is queued or running.
    pub(crate) fn wait_idle(&self, deadline: Instant) -> bool {
        // Woken by `announce_idleness`, which alone takes waiters off this list.
        wait::park_on(
            &self.tail.lock,
            |tail| &mut tail.idle_waiters,
            deadline,
            WaitsFor::Idleness(self.pool),
            |tail, was_idle| was_idle || self.is_idle(tail),
        )
    }

    pub(crate) fn counts(&self) -> Counts {
        let mut locked = self.lock_with_leases();
        let queue = locked.occupancy();
        // Tasks beyond the bound got in because takers were free for them.
        let handed_over = queue.len.saturating_sub(queue.capacity).min(queue.takers);
        // A joiner is a busy worker as a rule, but it may be a spawner or a waker.
        let running = locked.tail.busy.max(locked.tail.joined.min(1));
        let (mut queued, mut tally) = (queue.len - handed_over, locked.head.tally);
        locked.count_leased(&mut queued, &mut tally);
        Counts {
            active: running + handed_over,
            queued,
            waiting_submitters: locked.tail.room.submitters(),
            tally,
        }
    }

    /// Takes both locks and recalls the leases, so that the queue's numbers are exact.
    fn lock(&self) -> Locked<'_, T> {
        let mut locked = self.lock_with_leases();
        locked.recall_leases();
        locked
    }

    fn lock_with_leases(&self) -> Locked<'_, T> {
        self.lock_tail_too(self.head.lock.lock())
    }

    fn lock_tail_too<'a>(&'a self, head: MutexGuard<'a, Head<T>>) -> Locked<'a, T> {
        Locked {
            queue: self,
            head,
            tail: self.tail.lock.lock(),
        }
    }

    /// The numbers at the instant at which this reads the count of pops.
    fn occupancy(&self, tail: &mut Tail<T>) -> Occupancy {
        // Pairs with the store in `advance`.
        tail.popped = self.head.passed.load(Acquire);
        self.estimate(tail)
    }

    #[inline(always)]
    fn estimate(&self, tail: &Tail<T>) -> Occupancy {
        Occupancy {
            len: self.tail.passed.load(Relaxed).wrapping_sub(tail.popped),
            takers: tail.takers,
            capacity: tail.capacity.saturating_sub(tail.leases.slots),
            closed: tail.closed,
        }
    }

    fn is_idle(&self, tail: &mut Tail<T>) -> bool {
        tail.busy == 0 && tail.joined == 0 && self.occupancy(tail).len == 0
    }

    /// A hint, without a lock.
    fn looks_empty(&self) -> bool {
        self.tail.passed.load(Relaxed) == self.head.passed.load(Relaxed)
    }
}

impl<S> End<S> {
    fn new(state: S) -> CachePadded<Self> {
        CachePadded::new(Self {
            lock: Mutex::new(state),
            passed: Atomic::default(),
        })
    }

    /// The caller holds the lock, so this needs no read-modify-write.
    #[inline(always)]
    fn advance(&self) {
        let passed = self.passed.load(Relaxed);
        self.passed.store(passed.wrapping_add(1), Release);
    }
}

impl<T: Item> Locked<'_, T> {
    fn occupancy(&mut self) -> Occupancy {
        self.queue.occupancy(&mut self.tail)
    }

    fn census(&mut self, ctl: Ctl) -> Census {
        let mut census = Census::new(ctl, self.occupancy());
        census.blocked = self.tail.room.blocked_workers(ctl.worker_count() as usize);
        census.holds = self.tail.holds;
        census.deferred = self.tail.deferred;
        census
    }

    /// Removes the next live task, which the caller must claim or release.
    fn pop(&mut self) -> Option<T> {
        let task = self.tail.lanes.pop(&mut self.head)?;
        self.queue.head.advance();
        Some(task)
    }

    /// A queued task has become a tombstone. One sweep removes them all when they outnumber the live
    /// tasks, so each costs constant time in all.
    fn count_tombstone(&mut self, wakeups: &mut Wakeups) {
        self.queue.head.advance();
        self.head.tombstones += 1;
        if self.head.tombstones > self.occupancy().len {
            self.tail.lanes.sweep(&mut self.head, |_| false);
        }
        self.made_room(wakeups);
    }

    fn close(&mut self, wakeups: &mut Wakeups) {
        self.tail.closed = true;
        self.queue.sleep.note_close();
        self.wake_everyone(wakeups);
    }

    fn wake_everyone(&mut self, wakeups: &mut Wakeups) {
        self.tail.room.wake_all(wakeups);
        self.queue.sleep.wake_all(&mut self.tail.asleep, wakeups);
    }

    /// Follows every change that can leave the pool idle.
    fn announce_idleness(&mut self, wakeups: &mut Wakeups) {
        if !self.tail.idle_waiters.is_empty() && self.queue.is_idle(&mut self.tail) {
            wakeups.add_all(&mut self.tail.idle_waiters);
        }
    }
}

impl<T> Drop for Locked<'_, T> {
    #[inline]
    fn drop(&mut self) {
        self.head.needs_tail = self.tail.lanes.is_mixed() || self.tail.room.watches_pops();
    }
}
