//! The threads that sleep for one reason.

use crate::memory::Memory;
use crate::slab::{Key, Slab};

struct Waiter<Thread> {
    thread: Thread,
    older: Option<Key>,
    newer: Option<Key>,
}

/// A doubly linked list, so that any thread leaves in constant time. Only the thread itself does that:
/// being woken does not remove it.
pub(crate) struct WaitList<Thread: Send, M: Memory> {
    waiters: Slab<Waiter<Thread>, M>,
    oldest: Option<Key>,
    newest: Option<Key>,
    len: usize,
}

impl<Thread: Clone + Send, M: Memory> WaitList<Thread, M> {
    pub fn new() -> Self {
        Self {
            waiters: Slab::new(),
            oldest: None,
            newest: None,
            len: 0,
        }
    }

    pub fn len(&self) -> usize {
        self.len
    }

    /// Adds a thread that is about to park. `None` if the memory is full.
    pub fn join(&mut self, thread: Thread) -> Option<Key> {
        let (older, newer) = (None, None);
        let key = self
            .waiters
            .insert(Waiter {
                thread,
                older,
                newer,
            })
            .ok()?;
        self.append(key);
        self.len = self.len.saturating_add(1);
        Some(key)
    }

    pub fn leave(&mut self, key: Key) {
        if let Some(waiter) = self.waiters.remove(key) {
            self.link(waiter.older, waiter.newer);
            self.len = self.len.saturating_sub(1);
        }
    }

    pub fn newest(&mut self) -> Option<Thread> {
        Some(self.waiters.get(self.newest?)?.thread.clone())
    }

    /// Names the oldest thread and makes it the newest, so that repeated calls reach them all.
    pub fn next_in_turn(&mut self) -> Option<Thread> {
        let key = self.oldest?;
        let newer = self.waiters.get(key)?.newer;
        self.link(None, newer);
        self.append(key);
        self.newest()
    }

    fn append(&mut self, key: Key) {
        self.link(self.newest, Some(key));
        self.link(Some(key), None);
    }

    /// Makes two waiters neighbours. `None` stands for an end of the list.
    fn link(&mut self, older: Option<Key>, newer: Option<Key>) {
        match older.and_then(|key| self.waiters.get(key)) {
            Some(waiter) => waiter.newer = newer,
            None => self.oldest = newer,
        }
        match newer.and_then(|key| self.waiters.get(key)) {
            Some(waiter) => waiter.older = older,
            None => self.newest = older,
        }
    }
}
