//! The threads that a pool starts, and must see the end of.
//!
//! A thread that ends while the pool lives on detaches itself, after the destructors of its
//! thread-locals. So it waits for no other. The rest are joined.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::{io, mem};

use super::Runtime;
use super::control::Control;
use crate::sync::Ordering::Relaxed;
use crate::sync::thread::{self, JoinHandle};
use crate::sync::wait::{self, WaitList, waking};
use crate::sync::{Atomic, Instant, Mutex, WaitsFor};
use crate::task::context;

/// glibc cannot unmap the stack that a thread is ending on, and keeps it until another thread ends. A
/// small one it would keep for reuse anyway. A thread with a larger one has a helper join it.
const LARGE_STACK: usize = 16 << 20;

pub(super) struct Threads {
    stack_size: Option<usize>,
    last_worker: Atomic<u64>,
    /// A copy of `Table::running`, for workers to read under the queue's locks. A thread that lowers
    /// it takes those afterwards, which orders the two.
    running: Atomic<usize>,
    /// An ending thread holds it for longer than it holds the pool.
    table: Arc<Mutex<Table>>,
}

#[derive(Default)]
struct Table {
    last_key: u64,
    /// `None` until the thread's starter has its handle, and once the pool's owner has taken that.
    handles: BTreeMap<u64, Option<JoinHandle>>,
    /// Threads that have not run their last destructor, and starters that have not listed theirs.
    running: usize,
    starting: usize,
    /// Whether the pool's owner will join the threads.
    will_join: bool,
    joiner: WaitList,
}

impl Threads {
    pub(super) fn new(stack_size: Option<usize>) -> Self {
        Self {
            stack_size,
            last_worker: Atomic::default(),
            running: Atomic::default(),
            table: Arc::default(),
        }
    }

    pub(super) fn next_worker(&self) -> u64 {
        self.last_worker.fetch_add(1, Relaxed) + 1
    }

    /// Whether so many threads are on their way out that no more workers should time out. Each of
    /// those could be replaced at once, while slow destructors keep its thread alive.
    pub(super) fn are_piling_up(&self, control: &Control) -> bool {
        is_too_many(self.running.load(Relaxed), control)
    }

    pub(super) fn set_will_join(&self, will_join: bool) {
        self.change(|table| table.will_join = will_join);
    }

    fn change<R>(&self, change: impl FnOnce(&mut Table) -> R) -> R {
        waking(|wakeups| {
            let mut table = self.table.lock();
            let result = change(&mut table);
            self.running.store(table.running, Relaxed);
            if table.is_quiet() {
                wakeups.add_all(&mut table.joiner);
            }
            result
        })
    }
}

/// Room for the workers, as many again that are ending, and the timer thread.
fn is_too_many(threads: usize, control: &Control) -> bool {
    threads > 2 * control.load().1.max() as usize + 1
}

impl Table {
    fn detach(&mut self, key: u64) {
        if !self.will_join {
            self.handles.remove(&key);
        }
    }

    fn is_quiet(&self) -> bool {
        self.running == 0 && self.starting == 0
    }
}

impl Runtime {
    pub(super) fn spawn_worker_thread(
        self: &Arc<Self>,
        name: String,
        body: impl FnOnce() + Send + 'static,
    ) -> io::Result<()> {
        self.spawn_thread(name, self.threads.stack_size, body)
    }

    pub(super) fn spawn_thread(
        self: &Arc<Self>,
        name: String,
        stack_size: Option<usize>,
        body: impl FnOnce() + Send + 'static,
    ) -> io::Result<()> {
        let key = self.threads.change(|table| {
            (table.running, table.starting) = (table.running + 1, table.starting + 1);
            table.last_key += 1;
            table.handles.insert(table.last_key, None);
            table.last_key
        });
        // Weak, so that the pool and its hooks are dropped before the thread's thread-locals are.
        let (id, runtime) = (self.id, Arc::downgrade(self));
        let life = move || {
            context::adopt_thread(id);
            body();
        };
        let table = Arc::clone(&self.threads.table);
        let at_exit = move || {
            if let Some(runtime) = runtime.upgrade() {
                if stack_size > Some(LARGE_STACK) {
                    runtime.have_joined(key);
                }
                runtime.thread_ended();
            }
            // Only now, or the pool's drop could return while this thread still holds the hooks.
            table.lock().detach(key);
        };
        let spawned = thread::spawn(name, stack_size, life, at_exit).map(|handle| {
            // If the thread has detached itself already, its entry is gone and the handle is dropped.
            self.threads.change(|table| {
                table
                    .handles
                    .get_mut(&key)
                    .map(|entry| *entry = Some(handle))
            });
        });
        if spawned.is_err() {
            self.thread_ended();
            self.threads.table.lock().detach(key);
        }
        self.threads.change(|table| table.starting -= 1);
        spawned
    }

    /// Starts a thread that only joins this one, unless the pool's owner will. If the OS refuses it,
    /// this one is detached after all.
    fn have_joined(self: &Arc<Self>, key: u64) {
        let own = self.threads.change(|table| match table.will_join {
            true => None,
            false => table.handles.remove(&key).flatten(),
        });
        if let Some(handle) = own {
            let (name, id) = (format!("{}-joiner", self.name), self.id);
            drop(self.spawn_thread(name, Some(0), move || handle.join(id)));
        }
    }

    fn thread_ended(&self) {
        let before = self.threads.change(|table| {
            table.running -= 1;
            table.running + 1
        });
        if is_too_many(before, &self.control) && !self.threads.are_piling_up(&self.control) {
            self.queue.wake_everyone();
        }
    }

    /// Joins the threads that have been started so far, of a pool that is ending. Until they end, the
    /// caller is on no list, so they are spared waking it at each step on their way out.
    pub(super) fn join_started_threads(&self) {
        let mut table = self.threads.table.lock();
        let started = Vec::from_iter(table.handles.values_mut().filter_map(Option::take));
        drop(table);
        started.into_iter().for_each(|thread| thread.join(self.id));
    }

    /// Joins every thread of a pool that has terminated, unless `deadline` passes first.
    pub(super) fn join_threads(&self, deadline: Instant) {
        let (table, reason) = (&*self.threads.table, WaitsFor::Termination(self.id));
        // Woken by `change`.
        if wait::park_on(
            table,
            |table| &mut table.joiner,
            deadline,
            reason,
            |table, _| table.is_quiet(),
        ) {
            let handles = mem::take(&mut table.lock().handles);
            for thread in handles.into_values().flatten() {
                thread.join(self.id);
            }
        }
    }
}
