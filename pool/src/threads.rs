//! The threads that a pool spawns, and must join.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::{io, mem};

use ctlpool_core::RunState;

use crate::context;
use crate::sys::{self, AtomicU64, JoinHandle, Mutex};
use crate::worker::Worker;

pub(crate) type Spawner = Arc<dyn Fn(Worker) -> io::Result<()> + Send + Sync>;

pub(crate) struct Threads {
    spawner: Option<Spawner>,
    stack_size: Option<usize>,
    last_number: AtomicU64,
    unjoined: Mutex<Unjoined>,
}

#[derive(Default)]
struct Unjoined {
    by_number: BTreeMap<u64, JoinHandle<()>>,
    /// The last thread to retire. The next one joins it, so that ended threads do not pile up.
    retired: Option<JoinHandle<()>>,
}

impl Threads {
    pub(crate) fn new(spawner: Option<Spawner>, stack_size: Option<usize>) -> Self {
        Self {
            spawner,
            stack_size,
            last_number: AtomicU64::new(0),
            unjoined: Mutex::default(),
        }
    }

    pub(crate) fn next_number(&self) -> u64 {
        self.last_number.fetch_add(1, Relaxed) + 1
    }

    pub(crate) fn spawn(&self, worker: Worker) -> io::Result<()> {
        if let Some(spawner) = &self.spawner {
            return spawner(worker);
        }
        let (name, number) = (worker.name().to_owned(), worker.number);
        let shared = Arc::clone(&worker.shared);
        // Held across the spawn, so that the thread is listed before it can end the pool or retire.
        let mut unjoined = self.unjoined.lock();
        let thread = sys::spawn(name, self.stack_size, move || {
            context::adopt_thread(shared.id);
            worker.run();
            // After a shutdown no more threads come, and these need not end one after another.
            if !shared.control.is_at_least(RunState::Shutdown) {
                shared.threads.retire(number);
            }
        })?;
        unjoined.by_number.insert(number, thread);
        Ok(())
    }

    fn retire(&self, number: u64) {
        let mut unjoined = self.unjoined.lock();
        let this_thread = unjoined.by_number.remove(&number);
        let previous = mem::replace(&mut unjoined.retired, this_thread);
        drop(unjoined);
        previous.into_iter().for_each(join);
    }

    /// Joins every thread. The pool has ended.
    pub(crate) fn join_all(&self) {
        let Unjoined { by_number, retired } = mem::take(&mut *self.unjoined.lock());
        by_number.into_values().chain(retired).for_each(join);
    }
}

fn join(thread: JoinHandle<()>) {
    // A worker contains every panic.
    let _ = thread.join();
}
