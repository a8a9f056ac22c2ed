//! The threads that a pool starts, and must see the end of.
//!
//! Only a join shows that a thread has run its last destructor. The pool's owner joins the threads that
//! end while it waits. Any other starts a small thread to join it, so that it waits for no other and
//! gives its stack back at once. None of this refers to the pool, so no user code is dropped here.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::{io, mem};

use ctlpool_core::Sizes;

use crate::sync::Ordering::Relaxed;
use crate::sync::thread::{self, JoinHandle};
use crate::sync::{Atomic, Instant, Monitor, PoolId, WaitsFor};
use crate::task::context;

pub(super) struct Threads {
    pool: PoolId,
    joiner_name: String,
    last_worker: Atomic,
    table: Monitor<Table>,
}

#[derive(Default)]
struct Table {
    last_key: u64,
    /// The threads that have not been joined.
    entries: BTreeMap<u64, Entry>,
    /// Threads for which the OS refused a joiner. The next joiner, or the owner, joins them too.
    left_over: Vec<JoinHandle>,
    owner_will_join: bool,
}

#[derive(Default)]
struct Entry {
    /// `None` until the thread's starter has it, and once a joiner has taken it.
    handle: Option<JoinHandle>,
    has_returned: bool,
}

impl Threads {
    pub(super) fn new(pool: PoolId, name: &str) -> Arc<Self> {
        Arc::new(Self {
            pool,
            joiner_name: format!("{name}-joiner"),
            last_worker: Atomic::default(),
            table: Monitor::default(),
        })
    }

    pub(super) fn next_worker(&self) -> u64 {
        self.last_worker.fetch_add(1, Relaxed) + 1
    }

    /// Whether so many threads are on their way out that no more workers should time out. Each of
    /// those could be replaced at once, while slow destructors keep its thread alive.
    pub(super) fn are_piling_up(&self, sizes: Sizes) -> bool {
        // Room for the workers, as many again that are ending, and the timer thread.
        self.table.with(|table| table.entries.len()) > 2 * sizes.max() as usize + 1
    }

    pub(super) fn spawn(
        self: &Arc<Self>,
        name: String,
        stack_size: Option<usize>,
        body: impl FnOnce() + Send + 'static,
    ) -> io::Result<()> {
        let key = self.table.with(|table| {
            table.last_key += 1;
            table.entries.insert(table.last_key, Entry::default());
            table.last_key
        });
        let threads = Arc::clone(self);
        let life = move || {
            context::adopt_thread(threads.pool);
            body();
            threads.update(key, |entry| entry.has_returned = true);
        };
        let handle = thread::spawn(name, stack_size, life).inspect_err(|_| self.remove(key))?;
        self.update(key, |entry| entry.handle = Some(handle));
        Ok(())
    }

    /// Starts a joiner if the change is the last that the thread needs for that.
    fn update(self: &Arc<Self>, key: u64, change: impl FnOnce(&mut Entry)) {
        let needs_joiner = self.table.change(|table| {
            let entry = table.entries.get_mut(&key).expect("it is not joined yet");
            change(entry);
            entry.has_returned && entry.handle.is_some() && !table.owner_will_join
        });
        let threads = Arc::clone(self);
        // The joiner runs no user code, so it may be detached.
        let start = || thread::spawn(self.joiner_name.clone(), Some(0), move || threads.join(key));
        if needs_joiner && start().is_err() {
            self.table.change(|table| {
                let handle = table.entries.get_mut(&key)?.handle.take()?;
                table.left_over.push(handle);
                table.entries.remove(&key)
            });
        }
    }

    /// Joins the thread of `key`, unless another does.
    fn join(&self, key: u64) {
        let take = |table: &mut Table| table.entries.get_mut(&key)?.handle.take();
        if let Some(handle) = self.table.with(take) {
            handle.join(self.pool);
            self.join_left_over();
            self.remove(key);
        }
    }

    fn join_left_over(&self) {
        for handle in self.table.with(|table| mem::take(&mut table.left_over)) {
            handle.join(self.pool);
        }
    }

    fn remove(&self, key: u64) {
        self.table.change(|table| table.entries.remove(&key));
    }

    /// From now on the owner joins the threads, by `join_started` and `await_all`.
    pub(super) fn leave_to_owner(&self) {
        self.table.with(|table| table.owner_will_join = true);
    }

    /// Joins the threads that have been started so far, of a pool that is ending. Until they end, the
    /// caller is on no list, so they are spared waking it at each step on their way out.
    pub(super) fn join_started(&self) {
        let keys = |table: &mut Table| Vec::from_iter(table.entries.keys().copied());
        (self.table.with(keys).into_iter()).for_each(|key| self.join(key));
    }

    /// Waits for every thread of a pool that has terminated, unless `deadline` passes first.
    pub(super) fn await_all(&self, deadline: Instant) {
        let has_news = |table: &mut Table| {
            let has_handle = table.entries.values().any(|entry| entry.handle.is_some());
            table.entries.is_empty() || table.owner_will_join && has_handle
        };
        let reason = WaitsFor::Termination(self.pool);
        while self.table.wait(deadline, reason, has_news) {
            if self.table.with(|table| table.entries.is_empty()) {
                return self.join_left_over();
            }
            self.join_started();
        }
    }
}
