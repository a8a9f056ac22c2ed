//! The smallest complete host: one lock and one condition variable. `docs/host.md` shows this
//! file, and the kit, loom and shuttle all run it.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::{io, sync::Arc, time::Duration};

use ctlpool_core::*;
use ctlpool_sim::time::Instant;

use crate::sys::{Condvar, Mutex, MutexGuard};

pub type Task = Box<dyn FnOnce() + Send>;

pub struct State {
    pub ctl: Ctl,
    pub sizes: Sizes,
    pub queue: Fifo<Task>,
}

pub struct Pool {
    state: Mutex<State>,
    pub changed: Condvar,
    keep_alive: Duration,
    spawner: Box<dyn Fn(Worker) -> io::Result<()> + Send + Sync>,
}

impl Pool {
    pub fn new(
        sizes: Sizes,
        capacity: usize,
        keep_alive: Duration,
        spawner: impl Fn(Worker) -> io::Result<()> + Send + Sync + 'static,
    ) -> Arc<Self> {
        let (ctl, queue) = (Ctl::INITIAL, Fifo::new(capacity));
        Arc::new(Self {
            state: Mutex::new(State { ctl, sizes, queue }),
            changed: Condvar::new(),
            keep_alive,
            spawner: Box::new(spawner),
        })
    }

    pub fn lock(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap()
    }

    /// Changes the state, and makes everyone who waits look at it again.
    fn change<T>(&self, change: impl FnOnce(&mut State) -> T) -> T {
        let result = change(&mut self.lock());
        self.changed.notify_all();
        result
    }
}

/// One call into the pool, or one worker.
pub struct Call {
    pub pool: Arc<Pool>,
    pub submitted: Option<Task>,
    pub current: Option<Task>,
    pub drained: Vec<Task>,
    loaded_sizes: Option<Sizes>,
}

impl Call {
    pub fn new(pool: &Arc<Pool>, submitted: Option<Task>) -> Self {
        Self {
            pool: Arc::clone(pool),
            submitted,
            current: None,
            drained: Vec::new(),
            loaded_sizes: None,
        }
    }
}

/// What a new thread needs. A failed start drops it, so it only shares its first task.
pub struct Worker {
    pub start: Start,
    pool: Arc<Pool>,
    first_task: Arc<Mutex<Option<Task>>>,
}

impl Worker {
    pub fn into_host(self) -> Call {
        let mut host = Call::new(&self.pool, None);
        host.current = self.first_task.lock().unwrap().take();
        host
    }
}

impl Host for Call {
    fn load(&mut self) -> (Ctl, Sizes) {
        let state = self.pool.lock();
        self.loaded_sizes = Some(state.sizes);
        (state.ctl, state.sizes)
    }

    fn compare_exchange(&mut self, current: Ctl, new: Ctl) -> bool {
        self.pool.change(|state| {
            let won = state.ctl == current;
            if won {
                state.ctl = new;
            }
            won
        })
    }

    fn push(&mut self, admit: Admit) -> Push {
        let task = self.submitted.take().expect("only `Execute` pushes");
        let (answer, left_over) = self.pool.change(|state| state.queue.push(task, admit));
        match answer {
            Push::Queued | Push::Displaced => drop(left_over),
            Push::Full | Push::Closed => self.submitted = left_over,
        }
        answer
    }

    fn announce(&mut self) {
        self.pool.change(|state| state.queue.announce());
    }

    fn withdraw(&mut self) {
        self.pool.lock().queue.withdraw();
    }

    fn peek(&mut self) -> Peek {
        self.pool.lock().queue.occupancy().peek()
    }

    fn close(&mut self) {
        self.pool.change(|state| state.queue.close());
    }

    fn drain(&mut self) {
        self.drained.extend(self.pool.lock().queue.drain());
    }

    fn wake(&mut self) {
        self.pool.changed.notify_all();
    }

    fn spawn(&mut self, start: Start) -> Spawn {
        let task = self.submitted.take_if(|_| start == Start::WithTask);
        let first_task = Arc::new(Mutex::new(task));
        let worker = Worker {
            start,
            pool: Arc::clone(&self.pool),
            first_task: Arc::clone(&first_task),
        };
        if (self.pool.spawner)(worker).is_ok() {
            return Spawn::Started;
        }
        if start == Start::WithTask {
            self.submitted = first_task.lock().unwrap().take();
        }
        Spawn::Refused
    }
}

impl BlockingHost for Call {
    fn take(&mut self, patience: Patience) -> Take {
        let began = Instant::now();
        let mut state = self.pool.lock();
        loop {
            // This worker chose its patience by the sizes that it loaded. If they have changed, it
            // must choose again.
            let resized = self.loaded_sizes != Some(state.sizes);
            let patience = if resized { Patience::Poll } else { patience };
            let left = self.pool.keep_alive.saturating_sub(began.elapsed());
            if let Some((answer, task)) = state.queue.try_take(patience, left.is_zero()) {
                self.current = task;
                return answer;
            }
            state = if patience == Patience::KeepAlive {
                self.pool.changed.wait_timeout(state, left).unwrap().0
            } else {
                self.pool.changed.wait(state).unwrap()
            };
        }
    }

    fn wait_for_room(&mut self, until: Until) -> Wait {
        let state = self.pool.lock();
        let seen = Seen::new(state.ctl, state.sizes);
        if state.queue.keeps_waiting(until, seen) {
            drop(self.pool.changed.wait(state));
        }
        Wait::Retry
    }

    fn run_task(&mut self) -> Run {
        let task = self.current.take().expect("a task was taken");
        catch_unwind(AssertUnwindSafe(task)).map_or(Run::Panicked, |()| Run::Completed)
    }
}
