//! How threads and futures wait, and how they are woken.
//!
//! A waiter tests its condition and joins a [`WaitList`] under the lock that guards both. Whoever
//! makes the condition true takes the waiter off the list under that lock, and wakes it afterwards.
//! A [`Waker`] is user code, so it is cloned, woken and dropped outside every lock.

use std::collections::BTreeMap;
use std::mem;
use std::num::NonZero;
use std::task::Waker;

use super::{Instant, Mutex, Parker, Unparker, WaitsFor, unwind};

/// The means to wake one waiter.
#[derive(Clone)]
pub(crate) enum Wake {
    Thread(Unparker),
    Future(Waker),
}

impl From<&Parker> for Wake {
    fn from(parker: &Parker) -> Self {
        Self::Thread(parker.unparker())
    }
}

impl Wake {
    pub(crate) fn deliver(self) {
        match self {
            Self::Thread(thread) => thread.unpark(),
            Self::Future(waker) => drop(unwind::contain(|| waker.wake())),
        }
    }
}

/// A waiter's entry in a [`WaitList`].
#[derive(Clone, Copy)]
pub(crate) struct Ticket(NonZero<u64>);

/// Waiters in order of arrival. A lone waiter costs no allocation.
#[derive(Default)]
pub(crate) struct WaitList {
    last_ticket: u64,
    /// The holder of `last_ticket`, if it still waits.
    newest: Option<Wake>,
    older: BTreeMap<u64, Wake>,
}

impl WaitList {
    #[inline]
    pub(crate) fn is_empty(&self) -> bool {
        self.len() == 0
    }

    #[inline]
    pub(crate) fn len(&self) -> usize {
        usize::from(self.newest.is_some()) + self.older.len()
    }

    pub(crate) fn add(&mut self, wake: Wake) -> Ticket {
        if let Some(previous) = self.newest.replace(wake) {
            self.older.insert(self.last_ticket, previous);
        }
        self.last_ticket += 1;
        Ticket(NonZero::new(self.last_ticket).expect("it has just been raised"))
    }

    /// `None` means that someone else took the waiter off the list, to wake it.
    pub(crate) fn remove(&mut self, Ticket(ticket): Ticket) -> Option<Wake> {
        if ticket.get() == self.last_ticket {
            self.newest.take()
        } else {
            self.older.remove(&ticket.get())
        }
    }

    pub(crate) fn pop_oldest(&mut self) -> Option<Wake> {
        let older = self.older.pop_first();
        older.map(|(_, wake)| wake).or_else(|| self.newest.take())
    }

    pub(crate) fn pop_newest(&mut self) -> Option<Wake> {
        let newest = self.newest.take();
        newest.or_else(|| self.older.pop_last().map(|(_, wake)| wake))
    }
}

/// Waiters that were taken off their lists under a lock, to be woken once it is released.
#[derive(Default)]
#[must_use]
pub(crate) struct Wakeups {
    first: Option<Wake>,
    rest: Vec<Wake>,
}

impl Wakeups {
    pub(crate) fn add(&mut self, wake: Option<Wake>) {
        match self.first {
            None => self.first = wake,
            Some(_) => self.rest.extend(wake),
        }
    }

    #[inline]
    pub(crate) fn add_all(&mut self, list: &mut WaitList) {
        while !list.is_empty() {
            self.add(list.pop_oldest());
        }
    }

    #[inline(always)]
    pub(crate) fn deliver(self) {
        if self.first.is_some() {
            self.deliver_each();
        } else {
            // Nothing is in it, and the call to drop that would show in the cost of every task.
            mem::forget(self);
        }
    }

    fn deliver_each(self) {
        let wakes = self.first.into_iter().chain(self.rest);
        wakes.for_each(Wake::deliver);
    }
}

/// Runs `change`, which takes and releases locks, and then wakes the waiters that it chose.
#[inline(always)]
pub(crate) fn waking<R>(change: impl FnOnce(&mut Wakeups) -> R) -> R {
    let mut wakeups = Wakeups::default();
    let result = change(&mut wakeups);
    wakeups.deliver();
    result
}

/// Parks this thread on `list` until `ready`, and returns false if `deadline` passes first.
///
/// `ready` runs under the lock. It is told whether this thread was taken off the list, for
/// conditions that may be over by the time that the thread runs.
pub(crate) fn park_on<S>(
    lock: &Mutex<S>,
    list: fn(&mut S) -> &mut WaitList,
    deadline: Instant,
    reason: WaitsFor,
    mut ready: impl FnMut(&mut S, bool) -> bool,
) -> bool {
    let mut ticket = None;
    loop {
        let mut state = lock.lock();
        let chosen = ticket.is_some_and(|ticket| list(&mut state).remove(ticket).is_none());
        if ready(&mut state, chosen) {
            return true;
        }
        if deadline.has_passed() {
            return false;
        }
        let parker = Parker::new();
        ticket = Some(list(&mut state).add(Wake::from(&parker)));
        drop(state);
        parker.park(deadline, reason);
    }
}

/// One round of [`park_on`], for a caller that has more to do than to park. It calls `park` unless `ready`.
pub(crate) fn park_once<S, R>(
    lock: &Mutex<S>,
    list: fn(&mut S) -> &mut WaitList,
    ready: impl FnOnce(&mut S) -> bool,
    park: impl FnOnce(&Parker) -> R,
) -> Option<R> {
    let mut state = lock.lock();
    if ready(&mut state) {
        return None;
    }
    let parker = Parker::new();
    let ticket = list(&mut state).add(Wake::from(&parker));
    drop(state);
    let parked = park(&parker);
    leave(lock, list, ticket);
    Some(parked)
}

/// As [`park_on`], for a future, which keeps `ticket` between polls and gives it to [`leave`] if
/// it is dropped.
pub(crate) fn poll_on<S>(
    lock: &Mutex<S>,
    list: fn(&mut S) -> &mut WaitList,
    ticket: &mut Option<Ticket>,
    waker: &Waker,
    ready: impl FnOnce(&mut S) -> bool,
) -> bool {
    // Declared before the guard, so that they are dropped after it.
    let wake = Wake::Future(waker.clone());
    let _outdated: Option<Wake>;
    let mut state = lock.lock();
    _outdated = ticket.take().and_then(|old| list(&mut state).remove(old));
    let ready = ready(&mut state);
    if !ready {
        *ticket = Some(list(&mut state).add(wake));
    }
    ready
}

/// Takes a waiter off `list`, if it is still there.
pub(crate) fn leave<S>(lock: &Mutex<S>, list: fn(&mut S) -> &mut WaitList, ticket: Ticket) {
    let wake = list(&mut lock.lock()).remove(ticket);
    drop(wake);
}
