//! The minimal host with one thing changed: a liberty that the contract allows, or a planted fault.

use std::{hint, mem};

use ctlpool_core::*;

use crate::minimal::{Call, State, Worker};

#[derive(Clone, Copy, Debug, PartialEq)]
#[allow(dead_code, reason = "each harness uses some")]
pub enum Alteration {
    Unaltered,

    // Allowed.
    /// Every other swap fails, and every other wait ends at once, for no reason.
    Spurious,
    /// A worker's announcement takes a queued task at once.
    EagerAnnounce,

    // Faults.
    TornLoad,
    SplitCas,
    IdleMeansRoom,
    DrainReverses,
    DrainDropsTask,
    CloseOnlyWakes,
    DrainReopens,
    FullDropsTask,
    RefusalDropsTask,
    ClosureBeatsTask,
    TimesOutAtOnce,
    SilentPush,
    CloseWakesOne,
    SilentAnnounce,
    SilentCas,
    SilentWake,
    TakeForgetsLoad,
    WorkerQuits,
    RefusalKeepsCount,
    RefusalReturnsCountTwice,
    RunsUnderLock,
    LetsPanicOut,
    /// A poll looks at the queue, and only later stops being a taker.
    SplitPoll,
    /// After its first task, a taker misses the wake-up that it waits for.
    TakerMissesWakeUp,
    /// After its first wait, so does a submitter.
    SubmitterMissesWakeUp,
    /// A worker's thread drops every task but its first.
    WorkerDropsTasks,
}
use Alteration::*;

pub struct Altered {
    pub inner: Call,
    alteration: Alteration,
    pub is_worker: bool,
    took_early: bool,
    has_run: bool,
    drops_tasks: bool,
    swaps: u32,
    waits: u32,
}

impl Altered {
    pub fn new(inner: Call, alteration: Alteration) -> Self {
        Self {
            inner,
            alteration,
            is_worker: false,
            took_early: false,
            has_run: false,
            drops_tasks: false,
            swaps: 0,
            waits: 0,
        }
    }

    pub fn run_worker(worker: Worker, alteration: Alteration) {
        let start = worker.start;
        let mut host = Self::new(worker.into_host(), alteration);
        host.is_worker = true;
        host.drops_tasks = alteration == WorkerDropsTasks;
        if alteration == WorkerQuits && start == Start::WithTask {
            host.run_task();
        } else {
            drive(RunWorker::new(start), &mut host);
        }
    }

    /// Acts as if the wake-up, unless it is for a close, had come just before falling asleep.
    fn oversleep(&self, must_wait: impl Fn(&State) -> bool) {
        let pool = &self.inner.pool;
        let mut state = pool.lock();
        if must_wait(&state) {
            while must_wait(&state) {
                state = pool.changed.wait(state).unwrap();
            }
            if !state.queue.occupancy().closed {
                drop(pool.changed.wait(state));
            }
        }
    }
}

fn every_other(calls: &mut u32) -> bool {
    *calls += 1;
    *calls % 2 == 1
}

/// The work between two halves of what should be one action.
fn gap() {
    (0..20).for_each(|_| hint::spin_loop());
}

impl Host for Altered {
    fn load(&mut self) -> (Ctl, Sizes) {
        let (ctl, sizes) = self.inner.load();
        if self.alteration == TornLoad {
            gap();
            return (ctl, self.inner.load().1);
        }
        (ctl, sizes)
    }

    fn compare_exchange(&mut self, current: Ctl, new: Ctl) -> bool {
        let pool = &self.inner.pool;
        match self.alteration {
            Spurious if every_other(&mut self.swaps) => false,
            SplitCas => {
                let won = pool.lock().ctl == current;
                gap();
                if won {
                    pool.lock().ctl = new;
                    pool.changed.notify_all();
                }
                won
            }
            SilentCas => {
                let mut state = pool.lock();
                let won = state.ctl == current;
                if won {
                    state.ctl = new;
                }
                won
            }
            _ => self.inner.compare_exchange(current, new),
        }
    }

    fn push(&mut self, admit: Admit) -> Push {
        match self.alteration {
            IdleMeansRoom if admit == Admit::IfIdle => self.inner.push(Admit::IfRoom),
            FullDropsTask => {
                let answer = self.inner.push(admit);
                self.inner.submitted.take_if(|_| answer == Push::Full);
                answer
            }
            SilentPush => {
                let task = self.inner.submitted.take().unwrap();
                let (answer, left_over) = self.inner.pool.lock().queue.push(task, admit);
                self.inner.submitted = left_over.filter(|_| answer != Push::Displaced);
                answer
            }
            _ => self.inner.push(admit),
        }
    }

    fn announce(&mut self) {
        match self.alteration {
            EagerAnnounce if self.is_worker => {
                let mut state = self.inner.pool.lock();
                state.queue.announce();
                if state.queue.occupancy().len > 0 {
                    self.inner.current = state.queue.take();
                    self.took_early = true;
                }
                self.inner.pool.changed.notify_all();
            }
            SilentAnnounce => self.inner.pool.lock().queue.announce(),
            _ => self.inner.announce(),
        }
    }

    fn withdraw(&mut self) {
        self.inner.withdraw();
    }

    fn peek(&mut self) -> Peek {
        self.inner.peek()
    }

    fn close(&mut self) {
        match self.alteration {
            CloseOnlyWakes => self.inner.wake(),
            CloseWakesOne => {
                self.inner.pool.lock().queue.close();
                self.inner.pool.changed.notify_one();
            }
            _ => self.inner.close(),
        }
    }

    fn drain(&mut self) {
        self.inner.drain();
        match self.alteration {
            DrainReverses => self.inner.drained.reverse(),
            DrainDropsTask => drop(self.inner.drained.pop()),
            DrainReopens => {
                let queue = &mut self.inner.pool.lock().queue;
                let old = queue.occupancy();
                *queue = Fifo::new(old.capacity);
                (0..old.takers).for_each(|_| queue.announce());
            }
            _ => {}
        }
    }

    fn wake(&mut self) {
        if self.alteration != SilentWake {
            self.inner.wake();
        }
    }

    fn spawn(&mut self, start: Start) -> Spawn {
        let answer = self.inner.spawn(start);
        match (answer, self.alteration) {
            (Spawn::Refused, RefusalKeepsCount) => return Spawn::Started,
            (Spawn::Refused, RefusalDropsTask) => self.inner.submitted = None,
            (Spawn::Refused, RefusalReturnsCountTwice) => {
                let ctl = &mut self.inner.pool.lock().ctl;
                *ctl = ctl.with_worker_removed().unwrap();
            }
            _ => {}
        }
        answer
    }
}

impl BlockingHost for Altered {
    fn take(&mut self, patience: Patience) -> Take {
        match self.alteration {
            EagerAnnounce if mem::take(&mut self.took_early) => Take::Task,
            Spurious if every_other(&mut self.waits) => self.inner.take(Patience::Poll),
            ClosureBeatsTask if self.inner.pool.lock().queue.occupancy().closed => {
                self.inner.withdraw();
                Take::Closed
            }
            TimesOutAtOnce if patience == Patience::KeepAlive => {
                match self.inner.take(Patience::Poll) {
                    Take::Empty => Take::TimedOut,
                    answer => answer,
                }
            }
            SplitPoll if patience == Patience::Poll && self.inner.peek() == Peek::Empty => {
                gap();
                self.inner.withdraw();
                Take::Empty
            }
            TakerMissesWakeUp if self.has_run => {
                self.oversleep(|state| state.queue.occupancy().peek() == Peek::Empty);
                self.inner.take(patience)
            }
            TakeForgetsLoad => {
                self.inner.load();
                self.inner.take(patience)
            }
            _ => self.inner.take(patience),
        }
    }

    fn wait_for_room(&mut self, until: Until) -> Wait {
        if self.alteration == Spurious && every_other(&mut self.waits) {
            return Wait::Retry;
        }
        if self.alteration == SubmitterMissesWakeUp && mem::replace(&mut self.waits, 1) > 0 {
            self.oversleep(|it| it.queue.keeps_waiting(until, Seen::new(it.ctl, it.sizes)));
        }
        self.inner.wait_for_room(until)
    }

    fn run_task(&mut self) -> Run {
        if mem::replace(&mut self.has_run, true) && self.drops_tasks {
            self.inner.current = None;
            return Run::Completed;
        }
        let pool = self.inner.pool.clone();
        let _lock = (self.alteration == RunsUnderLock).then(|| pool.lock());
        if self.alteration == LetsPanicOut {
            self.inner.current.take().unwrap()();
            return Run::Completed;
        }
        self.inner.run_task()
    }
}
