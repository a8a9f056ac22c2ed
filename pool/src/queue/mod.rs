//! The task queue: the core's contract on two locks.
//!
//! Submitters push under the *tail* lock. Busy workers pop under the *head* lock, from a block of
//! their own, and take the tail lock only to trade that block for the next. So with work in hand,
//! the two sides share no cache line. Everything else takes both locks, head first.
//!
//! Each operation takes effect at one instant, and [`Occupancy`] gives its answer.

mod blocks;
mod purge;
mod room;
mod take;

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::{iter, mem};

use crossbeam_utils::CachePadded;
use ctlpool_core::{Admit, Occupancy, Peek, Push};

use self::blocks::{Block, Blocks};
pub(crate) use self::take::{Seat, Standing};
use crate::stats::Tally;
use crate::sys::{self, AtomicUsize, Mutex, MutexGuard};
use crate::task::Task;
use crate::wait::{self, Deadline, WaitList, Wakeups, waking};

pub(crate) struct TaskQueue {
    head: CachePadded<End<Head>>,
    tail: CachePadded<End<Tail>>,
    /// Takers that are awake inside `take`. Each will look at the queue under the locks before it
    /// sleeps or leaves, and is uncounted there.
    searching: CachePadded<AtomicUsize>,
}

#[derive(Default)]
struct End<S> {
    lock: Mutex<S>,
    /// Tasks that have passed this end, modulo the word. Written under `lock`.
    passed: AtomicUsize,
}

#[derive(Default)]
struct Head {
    front: Block<Task>,
    /// They wait for room, which every pop makes.
    submitters: WaitList,
    /// Kept here because a worker takes this lock after each task anyway.
    tally: Tally,
}

#[derive(Default)]
struct Tail {
    blocks: Blocks<Task>,
    capacity: usize,
    closed: bool,
    /// `head.passed` when it was last read. An old value only makes the queue look longer.
    popped: usize,
    takers: usize,
    /// Parked takers, by whether they can time out.
    timed: WaitList,
    untimed: WaitList,
    /// Threads in each [`Standing`].
    busy: usize,
    undecided: usize,
    /// At least the number of queued tasks that were cancelled, or run by their joiner.
    spent: usize,
    idle_waiters: WaitList,
}

/// The queue under both locks, where nothing changes.
struct Locked<'a> {
    queue: &'a TaskQueue,
    head: MutexGuard<'a, Head>,
    tail: MutexGuard<'a, Tail>,
}

/// The queue's part of the pool's figures.
pub(crate) struct Figures {
    pub(crate) active: usize,
    pub(crate) queued: usize,
    pub(crate) tally: Tally,
}

impl TaskQueue {
    pub(crate) fn new(capacity: usize) -> Self {
        let queue = Self {
            head: CachePadded::default(),
            tail: CachePadded::default(),
            searching: CachePadded::default(),
        };
        queue.tail.lock.lock().capacity = capacity;
        queue
    }

    /// Offers the task in `slot`. Afterwards `slot` holds the task that is left over: this one if
    /// it was refused, or the one that it displaced. `None` means that spent tasks may be in the
    /// way: purge, and try again.
    #[inline(always)]
    pub(crate) fn push(&self, slot: &mut Option<Task>, admit: Admit) -> Option<Push> {
        let tail = self.tail.lock.lock();
        // If there is room by the old count of pops, there is room.
        if self.estimate(&tail).push(admit) == Push::Queued {
            self.append(tail, slot.take());
            Some(Push::Queued)
        } else {
            self.push_exactly(tail, slot, admit)
        }
    }

    #[inline(never)]
    fn push_exactly<'a>(
        &'a self,
        mut tail: MutexGuard<'a, Tail>,
        slot: &mut Option<Task>,
        admit: Admit,
    ) -> Option<Push> {
        let mut attempt = 0;
        loop {
            let occupancy = self.occupancy(&mut tail);
            let answer = occupancy.push(admit);
            let takers = occupancy.takers + tail.undecided;
            match answer {
                Push::Closed => return Some(answer),
                Push::Queued => {
                    self.append(tail, slot.take());
                    return Some(answer);
                }
                // A later look would miss those that someone else has purged since.
                _ if tail.spent > 0 && admit != Admit::IfIdle => return None,
                // In a moment that worker is a taker again, or the pool is below max. To answer
                // now would refuse a task for the sake of an idle worker.
                _ if (Occupancy {
                    takers,
                    ..occupancy
                })
                .push(admit)
                    == Push::Queued =>
                {
                    drop(tail);
                    sys::make_way(attempt);
                    attempt += 1;
                }
                Push::Full => return Some(answer),
                Push::Displaced => {
                    drop(tail);
                    if self.displace(slot) {
                        return Some(answer);
                    }
                }
            }
            tail = self.tail.lock.lock();
        }
    }

    /// Trades the task in `slot` for the oldest waiting one, unless that is no longer the answer.
    fn displace(&self, slot: &mut Option<Task>) -> bool {
        let mut locked = self.lock();
        if locked.occupancy().push(Admit::Displacing) != Push::Displaced {
            return false;
        }
        let takers = locked.tail.takers;
        let Locked { head, tail, .. } = &mut locked;
        let oldest = iter::from_fn(|| tail.blocks.pop(&mut head.front));
        let covered: Vec<Task> = oldest.take(takers).collect();
        let displaced = locked.pop();
        for task in covered.into_iter().rev() {
            locked.head.front.push_front(task);
        }
        drop(locked.head);
        self.append(locked.tail, mem::replace(slot, displaced));
        true
    }

    #[inline(always)]
    fn append(&self, mut tail: MutexGuard<'_, Tail>, task: Option<Task>) {
        tail.blocks.push(task.expect("a push has a task"));
        self.tail.advance(1);
        let sleeper = self.rouse(&mut tail);
        drop(tail);
        if let Some(sleeper) = sleeper {
            sleeper.deliver();
        }
    }

    pub(crate) fn peek(&self) -> Peek {
        self.occupancy(&mut self.tail.lock.lock()).peek()
    }

    pub(crate) fn close(&self) {
        waking(|wakeups| {
            let mut locked = self.lock();
            locked.tail.closed = true;
            locked.wake_everyone(wakeups);
        });
    }

    /// Makes every taker and submitter that waits look again.
    pub(crate) fn wake_everyone(&self) {
        waking(|wakeups| self.lock().wake_everyone(wakeups));
    }

    pub(crate) fn drain(&self) -> Vec<Task> {
        waking(|wakeups| {
            let mut locked = self.lock();
            let tasks = iter::from_fn(|| locked.pop()).collect();
            locked.announce_idleness(wakeups);
            tasks
        })
    }

    /// Waits for an instant at which no task is queued or running.
    pub(crate) fn wait_idle(&self, deadline: Deadline) -> bool {
        let lock = &self.tail.lock;
        // Woken by `announce_idleness`, which alone takes waiters off this list.
        wait::park_on(
            lock,
            |tail| &mut tail.idle_waiters,
            deadline,
            |tail, was_idle| was_idle || self.is_idle(tail),
        )
    }

    pub(crate) fn figures(&self) -> Figures {
        let mut locked = self.lock();
        let Occupancy {
            len,
            takers,
            capacity,
            ..
        } = locked.occupancy();
        // Tasks beyond the bound got in because takers were free for them.
        let handed_over = len.saturating_sub(capacity).min(takers);
        Figures {
            active: locked.tail.busy + handed_over,
            queued: len - handed_over,
            tally: locked.head.tally,
        }
    }

    fn lock(&self) -> Locked<'_> {
        self.lock_tail_too(self.head.lock.lock())
    }

    fn lock_tail_too<'a>(&'a self, head: MutexGuard<'a, Head>) -> Locked<'a> {
        Locked {
            queue: self,
            head,
            tail: self.tail.lock.lock(),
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
            len: self.tail.passed.load(Relaxed).wrapping_sub(tail.popped),
            takers: tail.takers,
            capacity: tail.capacity,
            closed: tail.closed,
        }
    }

    fn is_idle(&self, tail: &mut Tail) -> bool {
        tail.busy == 0 && self.occupancy(tail).len == 0
    }
}

impl<S> End<S> {
    /// The caller holds the lock, so this needs no read-modify-write.
    #[inline(always)]
    fn advance(&self, tasks: usize) {
        let passed = self.passed.load(Relaxed);
        self.passed.store(passed.wrapping_add(tasks), Release);
    }
}

impl Locked<'_> {
    fn occupancy(&mut self) -> Occupancy {
        self.queue.occupancy(&mut self.tail)
    }

    fn pop(&mut self) -> Option<Task> {
        let task = self.tail.blocks.pop(&mut self.head.front)?;
        self.queue.head.advance(1);
        Some(task)
    }

    fn wake_everyone(&mut self, wakeups: &mut Wakeups) {
        wakeups.add_all(&mut self.head.submitters);
        while let Some(sleeper) = self.queue.choose_sleeper(&mut self.tail) {
            wakeups.add(Some(sleeper));
        }
    }

    /// Follows every change that can leave the pool idle.
    fn announce_idleness(&mut self, wakeups: &mut Wakeups) {
        if !self.tail.idle_waiters.is_empty() && self.queue.is_idle(&mut self.tail) {
            wakeups.add_all(&mut self.tail.idle_waiters);
        }
    }
}
