//! The threads that sleep for one reason, in the order in which they fell asleep.

use ctlpool_core::Sleepers;

use crate::Memory;
use crate::slab::{Key, Slab};

struct Waiter<Thread> {
    /// `None` once it has been woken, and is no longer linked.
    thread: Option<Thread>,
    older: Option<Key>,
    newer: Option<Key>,
}

/// A doubly linked list, so that a thread whose wait times out leaves in constant time.
pub(crate) struct WaitList<Thread: Send, M: Memory> {
    waiters: Slab<Waiter<Thread>, M>,
    oldest: Option<Key>,
    newest: Option<Key>,
    /// A thread searches from when it is woken until it calls `leave`.
    sleepers: Sleepers,
}

impl<Thread: Send, M: Memory> WaitList<Thread, M> {
    pub fn new() -> Self {
        Self {
            waiters: Slab::new(),
            oldest: None,
            newest: None,
            sleepers: Sleepers::new(0, 0),
        }
    }

    pub fn sleepers(&self) -> Sleepers {
        self.sleepers
    }

    /// Adds a thread that is about to park. `None` if the memory is full.
    pub fn join(&mut self, thread: Thread) -> Option<Key> {
        let waiter = Waiter {
            thread: Some(thread),
            older: self.newest,
            newer: None,
        };
        let key = self.waiters.insert(waiter).ok()?;
        self.link(self.newest, Some(key));
        self.link(Some(key), None);
        self.sleepers.asleep = self.sleepers.asleep.saturating_add(1);
        Some(key)
    }

    /// Removes a thread that has the lock again, whether it was woken or not.
    pub fn leave(&mut self, key: Key) {
        self.mark_woken(key);
        self.waiters.remove(key);
        self.sleepers.searching = self.sleepers.searching.saturating_sub(1);
    }

    /// Whether nobody has woken this thread.
    pub fn is_asleep(&mut self, key: Key) -> bool {
        self.waiters.get(key).is_some_and(|it| it.thread.is_some())
    }

    /// Takes out the thread that fell asleep last. The caller must unpark it.
    pub fn wake_newest(&mut self) -> Option<Thread> {
        self.mark_woken(self.newest?)
    }

    /// Takes out the thread that fell asleep first. The caller must unpark it.
    pub fn wake_oldest(&mut self) -> Option<Thread> {
        self.mark_woken(self.oldest?)
    }

    fn mark_woken(&mut self, key: Key) -> Option<Thread> {
        let waiter = self.waiters.get(key)?;
        let (thread, older, newer) = (waiter.thread.take()?, waiter.older, waiter.newer);
        self.link(older, newer);
        self.sleepers.asleep = self.sleepers.asleep.saturating_sub(1);
        self.sleepers.searching = self.sleepers.searching.saturating_add(1);
        Some(thread)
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
