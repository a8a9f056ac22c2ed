//! Everything behind the pool's one lock. The core's rules give every answer.

use ctlpool_core::{Admit, Census, Ctl, Fifo, Push, Run, Sizes};

use crate::ring::Away;
use crate::slab::Slab;
use crate::wait_list::WaitList;
use crate::watch::Watch;
use crate::{Config, Memory, Stats};

/// What a thread sleeps for.
#[derive(Clone, Copy)]
pub(crate) enum Awaits {
    Task,
    Room,
    Termination,
}

pub(crate) struct State<T: Send, Thread: Send, M: Memory> {
    pub ctl: Ctl,
    pub sizes: Sizes,
    pub queue: Fifo<T, M::Tasks<T>>,
    /// Tasks of this pool that wait for room in it.
    pub blocked: usize,
    pub away: Away,
    pub watch: Watch<M>,
    /// For each worker whose thread has not yet begun, its first task if it has one.
    pub launches: Slab<Option<T>, M>,
    idle_workers: WaitList<Thread, M>,
    submitters: WaitList<Thread, M>,
    awaiting_end: WaitList<Thread, M>,
    completed: u64,
    panicked: u64,
}

impl<T: Send, Thread: Send, M: Memory> State<T, Thread, M> {
    pub fn new(config: Config) -> Self {
        Self {
            ctl: Ctl::INITIAL,
            sizes: config.sizes,
            queue: Fifo::new_in(config.capacity, Default::default()),
            blocked: 0,
            away: Away::default(),
            watch: Watch::new(config.patience),
            launches: Slab::new(),
            idle_workers: WaitList::new(),
            submitters: WaitList::new(),
            awaiting_end: WaitList::new(),
            completed: 0,
            panicked: 0,
        }
    }

    pub fn census(&self) -> Census {
        let mut census = Census::new(self.ctl, self.queue.occupancy());
        census.blocked = self.blocked;
        census
    }

    pub fn waiting_for(&mut self, awaits: Awaits) -> &mut WaitList<Thread, M> {
        match awaits {
            Awaits::Task => &mut self.idle_workers,
            Awaits::Room => &mut self.submitters,
            Awaits::Termination => &mut self.awaiting_end,
        }
    }

    /// The worker and the submitter that the core's wake rule calls for now.
    ///
    /// The worker is the most recently idle: its stack is warm, and the others can time out. For
    /// submitters the same rule holds with room in place of a task, and the oldest goes first.
    pub fn due_to_wake(&mut self) -> [Option<Thread>; 2] {
        let queue = self.queue.occupancy();
        let room = usize::from(queue.push(Admit::IfRoom) != Push::Full);
        let (workers, submitters) = (&mut self.idle_workers, &mut self.submitters);
        let wakes_worker = workers.sleepers().wake_after_take(queue.len);
        let wakes_submitter = submitters.sleepers().wake_after_take(room);
        [
            wakes_worker.then(|| workers.wake_newest()).flatten(),
            wakes_submitter.then(|| submitters.wake_oldest()).flatten(),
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
