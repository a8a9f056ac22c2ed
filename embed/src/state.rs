//! Everything behind the pool's one lock. The core's rules give every answer.

use ctlpool_core::{Admit, Census, Ctl, Elastic, Fifo, Push, Run, Sizes};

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

impl Awaits {
    pub const ALL: [Self; 5] = [
        Self::Task,
        Self::Room,
        Self::ExtraRoom,
        Self::Idleness,
        Self::Termination,
    ];
    pub const ALL_BUT_TASK: [Self; 4] = [
        Self::Room,
        Self::ExtraRoom,
        Self::Idleness,
        Self::Termination,
    ];
}

pub(crate) struct State<T: Send, Thread: Send, M: Memory> {
    pub ctl: Ctl,
    pub sizes: Sizes,
    pub queue: Fifo<T, M::Tasks<T>>,
    pub elastic: Elastic,
    /// Tasks of this pool that wait for room in it, with no deadline.
    pub blocked: usize,
    /// For each worker whose thread has not yet begun, its first task if it has one.
    pub launches: Slab<Option<T>, M>,
    wait_lists: [WaitList<Thread, M>; Awaits::ALL.len()],
    completed: u64,
    panicked: u64,
}

impl<T: Send, Thread: Clone + Send, M: Memory> State<T, Thread, M> {
    pub fn new(config: Config) -> Self {
        Self {
            ctl: Ctl::INITIAL,
            sizes: config.adapt(config.sizes),
            queue: Fifo::new_in(config.capacity, Default::default()),
            elastic: Elastic::NONE,
            blocked: 0,
            launches: Slab::new(),
            wait_lists: Awaits::ALL.map(|_| WaitList::new()),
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

    pub fn has_extra_room(&self) -> bool {
        let mut queue = self.queue.occupancy();
        queue.capacity = self.elastic.limit(queue.capacity);
        queue.push(Admit::IfRoom) != Push::Full
    }

    pub fn waiting_for(&mut self, awaits: Awaits) -> &mut WaitList<Thread, M> {
        &mut self.wait_lists[awaits as usize]
    }

    /// One thread from each list whose threads could now go on.
    ///
    /// The worker is the most recently idle: its stack is warm, and the others can time out. Callers
    /// differ in priority and the first may not get to run, so they are woken in turn.
    pub fn due_to_wake(&mut self) -> [Option<Thread>; 4] {
        let queue = self.queue.occupancy();
        let has_room = queue.push(Admit::IfRoom) != Push::Full;
        let (has_extra_room, is_idle) = (self.has_extra_room(), self.is_idle());
        let [workers, room, extra_room, idleness, _] = &mut self.wait_lists;
        [
            (queue.len > 0).then(|| workers.newest()).flatten(),
            has_room.then(|| room.next_in_turn()).flatten(),
            has_extra_room.then(|| extra_room.next_in_turn()).flatten(),
            is_idle.then(|| idleness.next_in_turn()).flatten(),
        ]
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
