//! Everything behind the pool's one lock. The core's rules give every answer.

use ctlpool_core::{Admit, Census, Ctl, Elastic, Fifo, Push, Run, Sizes};

use self::Awaits::{ExtraRoom, Idleness, Room, Task, Termination};
use crate::config::Config;
use crate::memory::Memory;
use crate::outcome::Stats;
use crate::slab::Slab;
use crate::wait_list::WaitList;

/// What a thread sleeps for.
#[derive(Clone, Copy)]
pub(crate) enum Awaits {
    Task,
    /// Within the capacity.
    Room,
    /// Within an elastic queue's limit.
    ExtraRoom,
    Idleness,
    Termination,
}

pub(crate) const EVERYONE: [Awaits; 5] = [Task, Room, ExtraRoom, Idleness, Termination];
pub(crate) const CALLERS: [Awaits; 4] = [Room, ExtraRoom, Idleness, Termination];

/// What every task changes comes first, to share the lock's cache line.
#[repr(C)]
pub(crate) struct State<T: Send, Thread: Send, M: Memory> {
    completed: u64,
    panicked: u64,
    pub queue: Fifo<T, M::Tasks<T>>,
    pub ctl: Ctl,
    pub sizes: Sizes,
    /// Counts their changes, so that a waiting worker also notices a change and its reversal.
    pub resizes: usize,
    pub elastic: Elastic,
    /// Tasks of this pool that wait for room in it, with no deadline.
    pub blocked: usize,
    /// For each worker whose thread has not yet begun, its first task if it has one.
    pub launches: Slab<Option<T>, M>,
    wait_lists: [WaitList<Thread, M>; EVERYONE.len()],
    /// How often waiting threads have looked at the state.
    pub looks: u64,
    /// Whether an unpark of the newest idle worker has returned since the last look, so that it need
    /// not be repeated.
    pub is_worker_roused: bool,
}

impl<T: Send, Thread: Clone + Send, M: Memory> State<T, Thread, M> {
    pub fn new(config: Config) -> Self {
        Self {
            ctl: Ctl::INITIAL,
            sizes: config.adapt(config.sizes),
            resizes: 0,
            queue: Fifo::new_in(config.capacity, Default::default()),
            elastic: Elastic::NONE,
            blocked: 0,
            launches: Slab::new(),
            wait_lists: EVERYONE.map(|_| WaitList::new()),
            looks: 0,
            is_worker_roused: false,
            completed: 0,
            panicked: 0,
        }
    }

    pub fn census(&self) -> Census {
        let mut census = Census::new(self.ctl, self.queue.occupancy());
        census.blocked = self.blocked;
        census.extra = self.elastic.extra(census.queue.capacity);
        census
    }

    pub fn is_idle(&self) -> bool {
        let queue = self.queue.occupancy();
        queue.len == 0 && self.ctl.worker_count() as usize <= queue.takers
    }

    fn has_room(&self, extra: usize) -> bool {
        let mut queue = self.queue.occupancy();
        queue.capacity = queue.capacity.saturating_add(extra);
        queue.push(Admit::IfRoom) != Push::Full
    }

    pub fn waiting_for(&mut self, awaits: Awaits) -> &mut WaitList<Thread, M> {
        &mut self.wait_lists[awaits as usize]
    }

    /// One thread from each list whose threads could now go on.
    ///
    /// The worker is the most recently idle: its stack is warm, and the others can time out. Callers
    /// differ in priority and the first may not get to run, so they are woken in turn.
    #[inline(always)]
    pub fn due_to_wake(&mut self) -> [Option<Thread>; 4] {
        let needs_worker = self.queue.occupancy().len > 0 && !self.is_worker_roused;
        let worker = needs_worker.then(|| self.waiting_for(Task).newest());
        [
            worker.flatten(),
            self.next_if(Room, |state| state.has_room(0)),
            self.next_if(ExtraRoom, |state| state.has_room(state.census().extra)),
            self.next_if(Idleness, Self::is_idle),
        ]
    }

    #[inline(always)]
    fn next_if(&mut self, awaits: Awaits, is_over: impl Fn(&Self) -> bool) -> Option<Thread> {
        let is_due = self.waiting_for(awaits).len() > 0 && is_over(self);
        is_due.then(|| self.waiting_for(awaits).next_in_turn())?
    }

    pub fn record(&mut self, run: Run) {
        self.completed = self.completed.wrapping_add(1);
        self.panicked = self.panicked.wrapping_add(u64::from(run == Run::Panicked));
    }

    pub fn stats(&self) -> Stats {
        let queue = self.queue.occupancy();
        Stats {
            state: self.ctl.run_state(),
            workers: self.ctl.worker_count() as usize,
            idle: queue.takers.saturating_sub(queue.len),
            queued: queue.waiting(),
            completed: self.completed,
            panicked: self.panicked,
        }
    }
}
