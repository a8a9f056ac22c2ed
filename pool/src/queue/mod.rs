//! The queue of tasks: the core's contract on two locks, generic over its item.
//!
//! Submitters push under the *tail* lock. Busy workers pop under the *head* lock, from a block of
//! their own, and take the tail lock only to trade that block for the next. So with work in hand,
//! the two sides share no cache line. Everything else takes both locks, head first.
//!
//! Each operation takes effect at one instant, and the core's rules give its answer. [`push`] is the
//! submitters' side and [`take`] the workers'. Idle workers wait in [`sleep`], and submitters in
//! [`room`]. [`lanes`] keeps the order, and [`holds`] what delays termination.

mod blocks;
mod holds;
mod item;
mod lanes;
mod push;
mod room;
mod sleep;
mod take;

use std::iter;
use std::task::Waker;

use crossbeam_utils::CachePadded;
use ctlpool_core::{Census, Ctl, Elastic, Occupancy, Peek, Priority, Sizes};

use self::blocks::Blocks;
pub(crate) use self::item::{Item, Role};
use self::lanes::Fronts;
pub(crate) use self::push::Offer;
use self::room::{Line, Stalls};
pub(crate) use self::room::{Request, Waiter};
use self::sleep::{Asleep, Sleep};
pub(crate) use self::take::{Idling, Tally, WorkerState};
use crate::sync::Ordering::{Acquire, Relaxed, Release};
use crate::sync::note::trace;
use crate::sync::wait::{self, WaitList, Wakeups, waking};
use crate::sync::{Atomic, Instant, Mutex, MutexGuard, PoolId, WaitsFor};

/// Reads the pool's word and sizes. Under the locks, that makes a [`Census`].
pub(crate) type Load<'a> = &'a dyn Fn() -> (Ctl, Sizes);

pub(crate) struct TaskQueue<T> {
    head: CachePadded<End<Head<T>>>,
    tail: CachePadded<End<Tail<T>>>,
    /// A bit for each priority that the tail's blocks have tasks of, once the queue `has_levels`. It is
    /// written under the tail lock, and only when it changes.
    stocked: CachePadded<Atomic<usize>>,
    /// The queued timers and helpers. They change under either lock.
    exempt: CachePadded<[Atomic<usize>; 2]>,
    sleep: Sleep,
    pool: PoolId,
}

#[repr(C)] // See `Tail`.
struct End<S> {
    /// Live tasks that have passed this end, modulo the word. Written under `lock`.
    passed: Atomic<usize>,
    lock: Mutex<S>,
}

struct Head<T> {
    fronts: Fronts<T>,
    /// Whether a pop must take both locks: a submitter waits, or a task has been spared.
    needs_tail: bool,
    /// A copy of the tail's.
    has_levels: bool,
    /// Kept here because a worker takes this lock after each task anyway.
    tally: Tally,
}

/// In this order, so that what a push writes shares a cache line with the lock.
#[repr(C)]
struct Tail<T> {
    /// `head.passed` when it was last read. An old value only makes the queue look longer.
    popped: usize,
    takers: usize,
    /// Threads that have had a task since they last found the queue empty.
    busy: usize,
    blocks: Blocks<T>,
    capacity: usize,
    closed: bool,
    /// Whether there has ever been a task that is not `Normal`.
    has_levels: bool,
    asleep: Asleep,
    line: Line,
    stalls: Stalls,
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
    pub(crate) fn new(pool: PoolId, alarm: Waker) -> Self {
        let head = Head {
            fronts: Fronts::default(),
            needs_tail: false,
            has_levels: false,
            tally: Tally::default(),
        };
        let tail = Tail {
            blocks: Blocks::default(),
            capacity: 0,
            closed: false,
            has_levels: false,
            popped: 0,
            takers: 0,
            asleep: Asleep::default(),
            line: Line::new(alarm),
            stalls: Stalls::default(),
            busy: 0,
            joined: 0,
            holds: 0,
            deferred: 0,
            idle_waiters: WaitList::default(),
        };
        Self {
            head: End::new(head),
            tail: End::new(tail),
            stocked: CachePadded::default(),
            exempt: CachePadded::default(),
            sleep: Sleep::default(),
            pool,
        }
    }

    pub(crate) fn peek(&self) -> Peek {
        self.lock().occupancy().peek()
    }

    #[cfg(feature = "checker")]
    pub(crate) fn census(&self, load: Load<'_>) -> Census {
        self.lock().census(load().0)
    }

    /// Those who wait notice at the next [`wake_everyone`](Self::wake_everyone).
    pub(crate) fn set_bound(&self, capacity: usize, is_elastic: bool) {
        let mut tail = self.tail.lock.lock();
        tail.capacity = capacity;
        trace!(Rebound(capacity, is_elastic));
        tail.line.elastic = is_elastic.then(|| tail.line.elastic.unwrap_or(Elastic::NONE));
    }

    pub(crate) fn close(&self) {
        waking(|wakeups| self.lock().close(wakeups));
    }

    /// Makes every taker and submitter that waits look again.
    pub(crate) fn wake_everyone(&self) {
        waking(|wakeups| self.lock().wake_everyone(wakeups));
    }

    pub(crate) fn wake_takers(&self) {
        waking(|wakeups| {
            self.sleep
                .wake_all(&mut self.tail.lock.lock().asleep, wakeups)
        });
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
        role: Role,
        bury: impl FnOnce() -> Option<R>,
        wakeups: &mut Wakeups,
    ) -> Option<R> {
        let mut locked = self.lock();
        let buried = bury()?;
        trace!(Remove);
        locked.count_tombstone(role, wakeups);
        locked.announce_idleness(wakeups);
        Some(buried)
    }

    /// Roughly how many tasks are queued, without a lock.
    pub(crate) fn len_hint(&self) -> usize {
        let popped = self.head.passed.load(Acquire);
        self.tail.passed.load(Relaxed).wrapping_sub(popped)
    }

    /// As `len_hint`, without the helpers.
    #[inline]
    pub(crate) fn tasks_hint(&self) -> usize {
        let [_, helpers] = &*self.exempt;
        self.len_hint().saturating_sub(helpers.load(Relaxed))
    }

    /// Describes the first few tasks of the highest levels, but no helper.
    pub(crate) fn first_tasks<R>(&self, most: usize, describe: impl Fn(&T) -> R) -> Vec<R> {
        let Locked { head, tail, .. } = &mut self.lock();
        let lanes = Priority::ALL.into_iter().flat_map(|level| {
            // The look is short even among many tombstones.
            head.fronts
                .iter(level)
                .chain(tail.blocks.iter(level))
                .take(64 * most)
        });
        lanes
            .filter(|task| !task.is_tombstone() && task.role() != Role::Helper)
            .take(most)
            .map(describe)
            .collect()
    }

    /// Whether a task of a higher priority than this is queued.
    pub(crate) fn has_above(&self, priority: Priority) -> bool {
        let mut locked = self.lock();
        let Locked { head, tail, .. } = &mut locked;
        head.fronts.above(priority, &mut tail.blocks).is_some()
    }

    /// How many workers have no task.
    pub(crate) fn idle_workers(&self) -> usize {
        self.tail.lock.lock().takers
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
        let locked = self.lock();
        let (tail, tasks) = (&*locked.tail, self.tasks_hint());
        // Tasks beyond the bound got in because takers were free for them.
        let handed_over = tasks.saturating_sub(tail.capacity).min(tail.takers);
        Counts {
            // A joiner is a busy worker as a rule, but it may be a spawner or a waker.
            active: tail.busy.max(tail.joined.min(1)) + handed_over,
            queued: tasks - handed_over,
            waiting_submitters: tail.line.submitters,
            tally: locked.head.tally,
        }
    }

    fn lock(&self) -> Locked<'_, T> {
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

    /// As `occupancy`, for a task that counts against the bound.
    fn bounded(&self, tail: &mut Tail<T>) -> Occupancy {
        let exempt = self.exempt.iter().map(|count| count.load(Relaxed)).sum();
        self.occupancy(tail).exempting(exempt)
    }

    #[inline(always)]
    fn count_of(&self, role: Role) -> Option<&Atomic<usize>> {
        role.is_exempt()
            .then(|| &self.exempt[usize::from(role == Role::Helper)])
    }

    /// A task of this role leaves the queue.
    #[inline(always)]
    fn count_out(&self, role: Role) {
        self.head.advance();
        if let Some(count) = self.count_of(role) {
            count.fetch_sub(1, Relaxed);
        }
    }

    #[inline(always)]
    fn estimate(&self, tail: &Tail<T>) -> Occupancy {
        Occupancy {
            len: self.tail.passed.load(Relaxed).wrapping_sub(tail.popped),
            takers: tail.takers,
            capacity: tail.capacity,
            closed: tail.closed,
        }
    }

    fn is_idle(&self, tail: &mut Tail<T>) -> bool {
        tail.busy == 0 && tail.joined == 0 && self.occupancy(tail).len == 0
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

    fn bounded(&mut self) -> Occupancy {
        self.queue.bounded(&mut self.tail)
    }

    fn census(&mut self, ctl: Ctl) -> Census {
        let mut census = Census::new(ctl, self.bounded());
        (census.blocked, census.joining) = self.tail.stalls.count(ctl.worker_count() as usize);
        census.extra = self.tail.extra_room();
        census.holds = self.tail.holds;
        census.deferred = self.tail.deferred;
        census
    }

    /// Removes the next live task, which the caller must claim or release.
    fn pop(&mut self) -> Option<T> {
        let Self { head, tail, .. } = self;
        let task = match tail.has_levels {
            true => head.fronts.pop(&mut tail.blocks),
            false => head.fronts.pop_at(Priority::Normal, &mut tail.blocks),
        }?;
        self.queue.count_out(task.role());
        Some(task)
    }

    /// A queued task has become a tombstone. One sweep removes them all when they outnumber the live
    /// tasks, so each costs constant time in all.
    fn count_tombstone(&mut self, role: Role, wakeups: &mut Wakeups) {
        self.queue.count_out(role);
        self.head.fronts.tombstones += 1;
        if self.head.fronts.tombstones > self.occupancy().len {
            self.head.fronts.sweep(&mut self.tail.blocks);
        }
        self.made_room(wakeups);
    }

    fn close(&mut self, wakeups: &mut Wakeups) {
        self.tail.closed = true;
        self.queue.sleep.note_close();
        self.wake_everyone(wakeups);
    }

    fn wake_everyone(&mut self, wakeups: &mut Wakeups) {
        self.tail.line.wake_all(wakeups);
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
        self.head.needs_tail = self.tail.line.parked() > 0 || self.head.fronts.has_spared();
        self.head.has_levels = self.tail.has_levels;
        if self.tail.has_levels {
            let bit = |level| usize::from(self.tail.blocks.has_items(level)) << level as usize;
            self.queue
                .stocked
                .store(Priority::ALL.map(bit).iter().sum(), Release);
        }
    }
}
