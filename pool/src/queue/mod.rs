//! The queue of tasks: the core's contract on two locks.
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
mod lanes;
mod push;
mod room;
mod sleep;
mod take;

use std::sync::Arc;
use std::task::Waker;
use std::{iter, mem};

use crossbeam_utils::CachePadded;
use ctlpool_core::{Census, Occupancy, Priority, Sizes};

use self::blocks::Blocks;
pub(crate) use self::blocks::{STRIDE, claim_ahead};
use self::lanes::Fronts;
use self::room::{Line, Stalls};
pub(crate) use self::room::{PATROL_INTERVAL, Request, Stretch, Waiter};
pub(crate) use self::take::{Tally, WorkerState};
use crate::control::{Control, Limits, Queue};
use crate::sync::Ordering::{Acquire, Relaxed, Release};
use crate::sync::{Atomic, Instant, Mutex, MutexGuard, Parker, PoolId, WaitList, WaitsFor};
use crate::sync::{Wake, Wakeups, tell};
use crate::task::{Class, Name, Task};

pub(crate) struct TaskQueue {
    head: CachePadded<End<Head>>,
    tail: CachePadded<End<Tail>>,
    hints: Hints,
    control: Arc<Control>,
    pool: PoolId,
    /// Asks the pool to call [`patrol`](Locked::patrol) after [`PATROL_INTERVAL`].
    alarm: Waker,
}

/// What is read without a lock.
#[derive(Default)]
struct Hints {
    /// A bit for each priority that the tail's blocks have tasks of, once the queue `has_levels`. It is
    /// written under the tail lock, and only when it changes.
    stocked: CachePadded<Atomic>,
    /// The queued timers and helpers, which do not count against the bound. They change under either lock.
    exempt: CachePadded<[Atomic; 2]>,
    /// The takers that are awake; see [`sleep`].
    searching: CachePadded<Atomic>,
    /// 1 once the queue is closed, which cuts searches short.
    closed: Atomic,
}

#[derive(Default)]
struct End<S> {
    /// Live tasks that have passed this end. Written under `lock`.
    passed: Atomic,
    lock: Mutex<S>,
}

#[derive(Default)]
struct Head {
    fronts: Fronts,
    /// Whether a pop must take both locks: a submitter waits, or a task has been spared.
    needs_tail: bool,
    /// Kept here because a worker takes this lock after each task anyway.
    tally: Tally,
}

#[derive(Default)]
struct Tail {
    /// `head.passed` when it was last read. An old value only makes the queue look longer.
    popped: u64,
    takers: usize,
    /// Threads that have had a task since they last found the queue empty.
    busy: usize,
    blocks: Blocks,
    capacity: usize,
    closed: bool,
    /// Whether there has ever been a task that is not `Normal`.
    has_levels: bool,
    /// Parked takers: those that can time out, and those that cannot.
    asleep: [WaitList; 2],
    line: Line,
    stalls: Stalls,
    /// Tasks that their joiners are running.
    joined: usize,
    holds: usize,
    deferred: usize,
    idle_waiters: WaitList,
}

/// The queue's part of the pool's stats.
pub(crate) struct Counts {
    pub(crate) active: usize,
    pub(crate) queued: usize,
    pub(crate) submitters: usize,
    pub(crate) finished: Tally,
}

/// The queue under both locks. Its drop wakes waiters, and so runs user code.
pub(crate) struct Locked<'a> {
    queue: &'a TaskQueue,
    head: MutexGuard<'a, Head>,
    tail: MutexGuard<'a, Tail>,
    /// The last field, so that these waiters are woken once both locks are free.
    wakeups: Wakeups,
}

impl TaskQueue {
    pub(crate) fn new(pool: PoolId, control: Arc<Control>, alarm: Waker) -> Self {
        Self {
            head: CachePadded::default(),
            tail: CachePadded::default(),
            hints: Hints::default(),
            control,
            pool,
            alarm,
        }
    }

    pub(crate) fn lock(&self) -> Locked<'_> {
        self.lock_tail_too(self.head.lock.lock())
    }

    fn lock_tail_too<'a>(&'a self, head: MutexGuard<'a, Head>) -> Locked<'a> {
        Locked {
            queue: self,
            head,
            tail: self.tail.lock.lock(),
            wakeups: Wakeups::default(),
        }
    }

    /// Those who wait notice at the next [`wake_everyone`](Locked::wake_everyone).
    pub(crate) fn set_bound(&self, limits: Limits) {
        let (mut tail, is_elastic) = (self.tail.lock.lock(), limits.queue == Queue::Elastic);
        tail.capacity = limits.capacity();
        tell!(trace(Trace::Rebound(tail.capacity, is_elastic)));
        if mem::replace(&mut tail.line.is_elastic, is_elastic) != is_elastic {
            tail.line.stretch = Stretch::default();
        }
    }

    /// Roughly how many tasks are queued, without a lock.
    pub(crate) fn len_hint(&self) -> usize {
        let popped = self.head.passed.load(Acquire);
        self.tail.passed.load(Relaxed).wrapping_sub(popped) as usize
    }

    /// As `len_hint`, without the helpers.
    #[inline]
    pub(crate) fn tasks_hint(&self) -> usize {
        let [_, helpers] = &*self.hints.exempt;
        self.len_hint()
            .saturating_sub(helpers.load(Relaxed) as usize)
    }

    /// How many workers have no task.
    pub(crate) fn idle_workers(&self) -> usize {
        self.tail.lock.lock().takers
    }

    /// Waits for an instant at which no task is queued or running.
    pub(crate) fn wait_idle(&self, deadline: Instant) -> bool {
        let mut ticket = None;
        loop {
            let (parker, mut locked) = (Parker::new(), self.lock());
            // Only `announce_idleness` takes a waiter off this list.
            let was_idle = ticket.is_some_and(|it| locked.tail.idle_waiters.remove(it).is_none());
            let is_idle = was_idle || locked.is_idle();
            if is_idle || deadline.has_passed() {
                return is_idle;
            }
            ticket = Some(locked.tail.idle_waiters.add(Wake::of(&parker)));
            drop(locked);
            parker.park(deadline, WaitsFor::Idleness(self.pool));
        }
    }

    /// The numbers at the instant at which this reads the count of pops.
    fn occupancy(&self, tail: &mut Tail) -> Occupancy {
        // Pairs with the store in `advance`.
        tail.popped = self.head.passed.load(Acquire);
        self.estimate(tail)
    }

    #[inline(always)]
    fn estimate(&self, tail: &Tail) -> Occupancy {
        Occupancy {
            len: self.tail.passed.load(Relaxed).wrapping_sub(tail.popped) as usize,
            takers: tail.takers,
            capacity: tail.capacity,
            closed: tail.closed,
        }
    }

    /// As `occupancy`, for a task that counts against the bound.
    fn bounded(&self, tail: &mut Tail) -> Occupancy {
        let exempt = self.exempt();
        self.occupancy(tail).exempting(exempt)
    }

    fn exempt(&self) -> usize {
        let [timers, helpers] = &*self.hints.exempt;
        (timers.load(Relaxed) + helpers.load(Relaxed)) as usize
    }

    /// A task of this class enters the queue.
    #[inline(always)]
    fn count_in(&self, class: Class) {
        if class >= Class::Timer {
            self.hints.exempt[usize::from(class == Class::Helper)].fetch_add(1, Relaxed);
        }
        self.tail.advance();
    }

    /// A task of this class leaves the queue.
    #[inline(always)]
    fn count_out(&self, class: Class) {
        self.head.advance();
        if class >= Class::Timer {
            self.hints.exempt[usize::from(class == Class::Helper)].fetch_sub(1, Relaxed);
        }
    }
}

impl<S> End<S> {
    /// The caller holds the lock, so this needs no read-modify-write.
    #[inline(always)]
    fn advance(&self) {
        self.passed.store(self.passed.load(Relaxed) + 1, Release);
    }
}

impl Locked<'_> {
    pub(crate) fn occupancy(&mut self) -> Occupancy {
        self.queue.occupancy(&mut self.tail)
    }

    fn bounded(&mut self) -> Occupancy {
        self.queue.bounded(&mut self.tail)
    }

    pub(crate) fn census(&mut self) -> (Census, Sizes) {
        let (ctl, sizes) = self.queue.control.load();
        let mut census = Census::new(ctl, self.bounded());
        (census.blocked, census.joining) = self.tail.stalls.count(ctl.worker_count() as usize);
        census.extra = self.tail.extra_room();
        census.holds = self.tail.holds;
        census.deferred = self.tail.deferred;
        (census, sizes)
    }

    pub(crate) fn counts(&self) -> Counts {
        let (tail, tasks) = (&*self.tail, self.queue.tasks_hint());
        // Tasks beyond the bound got in because takers were free for them.
        let handed_over = tasks.saturating_sub(tail.capacity).min(tail.takers);
        Counts {
            // A joiner is a busy worker as a rule, but it may be a spawner or a waker.
            active: tail.busy.max(tail.joined.min(1)) + handed_over,
            queued: tasks - handed_over,
            submitters: tail.line.submitters,
            finished: self.head.tally,
        }
    }

    /// Names the first few tasks of the highest levels, but no helper.
    pub(crate) fn first_tasks(&self, most: usize) -> Vec<Name> {
        let Fronts { blocks, spared, .. } = &self.head.fronts;
        let lanes = Priority::ALL.into_iter().flat_map(|level| {
            let front = spared[level as usize].iter().chain(&blocks[level as usize]);
            // The look is short even among many tombstones.
            front.chain(self.tail.blocks.iter(level)).take(64 * most)
        });
        let tasks = lanes.filter(|task| task.is_live() && task.class() != Class::Helper);
        tasks.take(most).map(Task::name).collect()
    }

    pub(crate) fn drain(&mut self) -> Vec<Task> {
        let tasks = Vec::from_iter(iter::from_fn(|| self.pop().filter(Task::release)));
        self.announce_idleness();
        tasks
    }

    /// Removes a task from the middle, if `bury` turns it into a tombstone.
    pub(crate) fn remove<R>(mut self, class: Class, bury: impl FnOnce() -> Option<R>) -> Option<R> {
        let buried = bury()?;
        tell!(trace(Trace::Remove));
        self.count_tombstone(class);
        self.announce_idleness();
        Some(buried)
    }

    pub(crate) fn close(&mut self) {
        self.tail.closed = true;
        self.queue.hints.closed.store(1, Relaxed);
        self.wake_everyone();
    }

    /// Makes every taker and submitter that waits look again.
    pub(crate) fn wake_everyone(&mut self) {
        self.wake_submitters();
        self.wake_takers();
    }

    fn is_idle(&mut self) -> bool {
        self.tail.busy == 0 && self.tail.joined == 0 && self.occupancy().len == 0
    }

    /// Follows every change that can leave the pool idle.
    fn announce_idleness(&mut self) {
        if self.tail.idle_waiters.len() > 0 && self.is_idle() {
            self.wakeups.add(self.tail.idle_waiters.drain());
        }
    }
}

impl Drop for Locked<'_> {
    /// Tells those who take the head lock alone what has changed.
    #[inline]
    fn drop(&mut self) {
        let (head, tail) = (&mut *self.head, &*self.tail);
        let has_spared = head.fronts.spared.iter().any(|lane| !lane.is_empty());
        head.needs_tail = tail.line.parked() > 0 || has_spared;
        head.fronts.has_levels = tail.has_levels;
        if tail.has_levels {
            let bits =
                Priority::ALL.map(|level| u64::from(tail.blocks.has_tasks(level)) << level as u64);
            self.queue.hints.stocked.store(bits.iter().sum(), Release);
        }
    }
}
