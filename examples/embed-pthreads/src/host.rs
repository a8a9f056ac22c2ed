//! The core's effects, performed under one lock.

use alloc::{sync::Arc, vec::Vec};
use core::time::Duration;

use ctlpool_core::{
    Admit, BlockingHost, Ctl, Fifo, Host, Patience, Peek, Push, Run, RunWorker, Seen, Sizes, Spawn,
    Start, Take, Until, Wait, drive,
};

use crate::Task;
use crate::pthread::{self, Monitor, Signal};

pub struct State {
    pub ctl: Ctl,
    pub sizes: Sizes,
    pub queue: Fifo<Task>,
}

pub struct Shared {
    pub state: Monitor<State>,
    pub keep_alive: Duration,
    pub stack_size: usize,
}

/// One call into the pool, or one worker.
pub struct Call {
    shared: Arc<Shared>,
    pub submitted: Option<Task>,
    pub drained: Vec<Task>,
    current: Option<Task>,
    loaded_sizes: Option<Sizes>,
}

impl Call {
    pub fn new(shared: &Arc<Shared>, submitted: Option<Task>) -> Self {
        Self {
            shared: Arc::clone(shared),
            submitted,
            drained: Vec::new(),
            current: None,
            loaded_sizes: None,
        }
    }
}

impl Host for Call {
    fn load(&mut self) -> (Ctl, Sizes) {
        let state = self.shared.state.lock();
        self.loaded_sizes = Some(state.sizes);
        (state.ctl, state.sizes)
    }

    fn compare_exchange(&mut self, current: Ctl, new: Ctl) -> bool {
        let mut state = self.shared.state.lock();
        let won = state.ctl == current;
        if won {
            state.ctl = new;
            self.shared.state.notify_all(Signal::Change);
        }
        won
    }

    fn push(&mut self, admit: Admit) -> Push {
        let task = self.submitted.take().expect("only `execute` pushes");
        let (answer, left_over) = self.shared.state.lock().queue.push(task, admit);
        match answer {
            // A displaced task is dropped here, outside the lock.
            Push::Queued | Push::Displaced => self.shared.state.notify_one(Signal::Work),
            Push::Full | Push::Closed => self.submitted = left_over,
        }
        answer
    }

    fn announce(&mut self) {
        self.shared.state.lock().queue.announce();
        self.shared.state.notify_all(Signal::Change);
    }

    fn withdraw(&mut self) {
        self.shared.state.lock().queue.withdraw();
    }

    fn peek(&mut self) -> Peek {
        self.shared.state.lock().queue.occupancy().peek()
    }

    fn close(&mut self) {
        self.shared.state.lock().queue.close();
        self.wake();
    }

    fn drain(&mut self) {
        self.drained.extend(self.shared.state.lock().queue.drain());
    }

    fn wake(&mut self) {
        self.shared.state.notify_all(Signal::Work);
        self.shared.state.notify_all(Signal::Change);
    }

    fn spawn(&mut self, start: Start) -> Spawn {
        let mut worker = Self::new(&self.shared, None);
        if start == Start::WithTask {
            worker.current = self.submitted.take();
        }
        let run = |(start, mut worker): (Start, Self)| drive(RunWorker::new(start), &mut worker);
        match pthread::spawn(self.shared.stack_size, run, (start, worker)) {
            Ok(()) => Spawn::Started,
            Err((_, worker)) => {
                self.submitted = self.submitted.take().or(worker.current);
                Spawn::Refused
            }
        }
    }
}

impl BlockingHost for Call {
    fn take(&mut self, patience: Patience) -> Take {
        let deadline = (patience == Patience::KeepAlive)
            .then(|| pthread::now().saturating_add(self.shared.keep_alive));
        let mut state = self.shared.state.lock();
        loop {
            let resized = self.loaded_sizes != Some(state.sizes);
            let patience = if resized { Patience::Poll } else { patience };
            let expired = deadline.is_some_and(|deadline| pthread::now() >= deadline);
            if let Some((answer, task)) = state.queue.try_take(patience, expired) {
                self.current = task;
                return answer;
            }
            state.wait(Signal::Work, deadline);
        }
    }

    fn wait_for_room(&mut self, until: Until) -> Wait {
        let mut state = self.shared.state.lock();
        let seen = Seen::new(state.ctl, state.sizes);
        if state.queue.keeps_waiting(until, seen) {
            state.wait(Signal::Change, None);
        }
        Wait::Retry
    }

    fn run_task(&mut self) -> Run {
        self.current.take().expect("a task was taken")();
        Run::Completed
    }
}
