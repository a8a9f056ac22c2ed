//! Everything behind the pool's one lock. The core's rules give every answer.

use core::mem;

use ctlpool_core::{Admit, Census, Ctl, Occupancy, Push, Run, Sizes};

use crate::memory::Deque;
use crate::slab::Slab;
use crate::wait_list::WaitList;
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
    pub closed: bool,
    /// Tasks of this pool that wait for room in it.
    pub blocked: usize,
    /// For each worker whose thread has not yet begun, its first task if it has one.
    pub launches: Slab<Option<T>, M>,
    tasks: M::Tasks<T>,
    takers: usize,
    capacity: usize,
    idle_workers: WaitList<Thread, M>,
    submitters: WaitList<Thread, M>,
    watchers: WaitList<Thread, M>,
    completed: u64,
    panicked: u64,
}

impl<T: Send, Thread: Send, M: Memory> State<T, Thread, M> {
    pub fn new(config: Config) -> Self {
        Self {
            ctl: Ctl::INITIAL,
            sizes: config.sizes,
            closed: false,
            blocked: 0,
            launches: Slab::new(),
            tasks: Default::default(),
            takers: 0,
            capacity: config.capacity,
            idle_workers: WaitList::new(),
            submitters: WaitList::new(),
            watchers: WaitList::new(),
            completed: 0,
            panicked: 0,
        }
    }

    pub fn queue(&self) -> Occupancy {
        Occupancy {
            len: self.tasks.count(),
            takers: self.takers,
            capacity: self.capacity,
            closed: self.closed,
        }
    }

    pub fn census(&self) -> Census {
        let mut census = Census::new(self.ctl, self.queue());
        census.blocked = self.blocked;
        census
    }

    /// Offers `task`. Also returns the task that is left over: this one if it was refused, or the
    /// one that it displaced.
    pub fn push(&mut self, task: T, admit: Admit) -> (Push, Option<T>) {
        let answer = self.queue().push(admit);
        let displaced = match answer {
            Push::Full | Push::Closed => return (answer, Some(task)),
            Push::Queued => None,
            Push::Displaced => self.tasks.remove(self.takers),
        };
        match self.tasks.push(task) {
            Ok(()) => (answer, displaced),
            // Fixed memory has a slot for every task within the bound, so this one is beyond it.
            Err(task) => (Push::Full, Some(task)),
        }
    }

    pub fn announce(&mut self) {
        self.takers = self.takers.saturating_add(1);
    }

    pub fn withdraw(&mut self) {
        self.takers = self.takers.saturating_sub(1);
    }

    /// Removes a taker, and the oldest task if there is one.
    pub fn take(&mut self) -> Option<T> {
        self.withdraw();
        self.tasks.remove(0)
    }

    /// Exchanges the queued tasks for the empty `drained`.
    pub fn drain(&mut self, drained: &mut M::Tasks<T>) {
        mem::swap(&mut self.tasks, drained);
    }

    pub fn waiting_for(&mut self, awaits: Awaits) -> &mut WaitList<Thread, M> {
        match awaits {
            Awaits::Task => &mut self.idle_workers,
            Awaits::Room => &mut self.submitters,
            Awaits::Termination => &mut self.watchers,
        }
    }

    /// The worker and the submitter that the core's wake rule calls for now.
    ///
    /// The worker is the most recently idle: its stack is warm, and the others can time out. For
    /// submitters the same rule holds with room in place of a task, and the oldest goes first.
    pub fn due_to_wake(&mut self) -> [Option<Thread>; 2] {
        let queue = self.queue();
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
        Stats {
            state: self.ctl.run_state(),
            workers: self.ctl.worker_count() as usize,
            idle: self.takers.saturating_sub(self.tasks.count()),
            queued: self.queue().waiting(),
            completed: self.completed,
            panicked: self.panicked,
        }
    }
}
