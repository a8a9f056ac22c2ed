//! The core's effects, performed under one lock that is never held across an `await`.

use std::sync::{Arc, Mutex, MutexGuard};
use std::{panic::AssertUnwindSafe, pin::pin, time::Duration};

use ctlpool_core::{
    Admit, AsyncHost, Ctl, Fifo, Host, Patience, Peek, Push, Run, RunWorker, Seen, Sizes, Spawn,
    Start, Take, Until, Wait, drive_async,
};
use futures_util::FutureExt;
use tokio::time::{Instant, timeout_at};
use tokio::{runtime::Handle, sync::Notify, task::coop};

use crate::Job;

pub struct State {
    pub ctl: Ctl,
    pub sizes: Sizes,
    pub queue: Fifo<Job>,
}

pub struct Shared {
    pub state: Mutex<State>,
    /// Something for a taker.
    pub work: Notify,
    /// Room in the queue, or a change of the word.
    pub change: Notify,
    pub keep_alive: Duration,
    pub runtime: Handle,
}

impl Shared {
    pub fn lock(&self) -> MutexGuard<'_, State> {
        self.state.lock().expect("no job runs under the lock")
    }
}

/// One call into the pool, or one worker.
pub struct Call {
    shared: Arc<Shared>,
    pub submitted: Option<Job>,
    pub drained: Vec<Job>,
    current: Option<Job>,
    loaded_sizes: Option<Sizes>,
}

impl Call {
    pub fn new(shared: &Arc<Shared>, submitted: Option<Job>) -> Self {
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
        let state = self.shared.lock();
        self.loaded_sizes = Some(state.sizes);
        (state.ctl, state.sizes)
    }

    fn compare_exchange(&mut self, current: Ctl, new: Ctl) -> bool {
        let mut state = self.shared.lock();
        if state.ctl != current {
            return false;
        }
        state.ctl = new;
        drop(state);
        self.shared.change.notify_waiters();
        true
    }

    fn push(&mut self, admit: Admit) -> Push {
        let job = self.submitted.take().expect("only `execute` pushes");
        let (answer, left_over) = self.shared.lock().queue.push(job, admit);
        match answer {
            // A displaced job is dropped here, outside the lock.
            Push::Queued | Push::Displaced => self.shared.work.notify_one(),
            Push::Full | Push::Closed => self.submitted = left_over,
        }
        answer
    }

    fn announce(&mut self) {
        self.shared.lock().queue.announce();
        self.shared.change.notify_waiters();
    }

    fn withdraw(&mut self) {
        self.shared.lock().queue.withdraw();
    }

    fn peek(&mut self) -> Peek {
        self.shared.lock().queue.occupancy().peek()
    }

    fn close(&mut self) {
        self.shared.lock().queue.close();
        self.wake();
    }

    fn drain(&mut self) {
        self.drained.extend(self.shared.lock().queue.drain());
    }

    fn wake(&mut self) {
        self.shared.work.notify_waiters();
        self.shared.change.notify_waiters();
    }

    fn spawn(&mut self, start: Start) -> Spawn {
        let mut worker = Self::new(&self.shared, None);
        if start == Start::WithTask {
            worker.current = self.submitted.take();
        }
        let life = async move { drive_async(RunWorker::new(start), &mut worker).await };
        self.shared.runtime.spawn(life);
        Spawn::Started
    }
}

impl AsyncHost for Call {
    async fn take(&mut self, patience: Patience) -> Take {
        let deadline = Instant::now().checked_add(self.shared.keep_alive);
        let deadline = deadline.filter(|_| patience == Patience::KeepAlive);
        let mut expired = false;
        loop {
            // Listen before looking, or a notification in between would be lost.
            let mut work = pin!(self.shared.work.notified());
            work.as_mut().enable();
            {
                let mut state = self.shared.lock();
                let resized = self.loaded_sizes != Some(state.sizes);
                let patience = if resized { Patience::Poll } else { patience };
                if let Some((answer, job)) = state.queue.try_take(patience, expired) {
                    self.current = job;
                    return answer;
                }
            }
            match deadline {
                Some(deadline) => expired = timeout_at(deadline, work).await.is_err(),
                None => work.await,
            }
        }
    }

    async fn wait_for_room(&mut self, until: Until) -> Wait {
        let changed = self.shared.change.notified();
        let must_wait = {
            let state = self.shared.lock();
            let seen = Seen::new(state.ctl, state.sizes);
            state.queue.keeps_waiting(until, seen)
        };
        if must_wait {
            changed.await;
        }
        Wait::Retry
    }

    async fn run_task(&mut self) -> Run {
        // A backlog of jobs that never wait must not starve the runtime's other tasks.
        coop::consume_budget().await;
        let job = self.current.take().expect("a job was taken");
        // The block owns the job, so a panic in its destructor is caught too.
        #[expect(clippy::redundant_async_block)]
        match AssertUnwindSafe(async move { job.await })
            .catch_unwind()
            .await
        {
            Ok(()) => Run::Completed,
            Err(_) => Run::Panicked,
        }
    }
}
