//! How threads and futures wait, and how they are woken.
//!
//! A waiter tests its condition and joins a [`WaitList`] under the lock that guards both. Whoever
//! makes the condition true takes the waiter off the list under that lock, and wakes it afterwards.
//! A [`Waker`] is user code, so it is cloned, woken and dropped outside every lock.

use std::collections::BTreeMap;
use std::iter;
use std::num::NonZero;
use std::task::Waker;

use super::{Instant, Mutex, Parker, Unparker, WaitsFor, unwind};

/// The means to wake one waiter.
#[derive(Clone)]
pub(crate) enum Wake {
    Thread(Unparker),
    Future(Waker),
}

impl Wake {
    pub(crate) fn of(parker: &Parker) -> Self {
        Self::Thread(parker.unparker())
    }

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

/// Waiters in order of arrival.
#[derive(Default)]
pub(crate) struct WaitList {
    last_ticket: u64,
    waiters: BTreeMap<u64, Wake>,
}

impl WaitList {
    pub(crate) fn len(&self) -> usize {
        self.waiters.len()
    }

    pub(crate) fn add(&mut self, wake: Wake) -> Ticket {
        self.last_ticket += 1;
        self.waiters.insert(self.last_ticket, wake);
        Ticket(NonZero::new(self.last_ticket).expect("it has just been raised"))
    }

    /// `None` means that someone else took the waiter off the list, to wake it.
    pub(crate) fn remove(&mut self, Ticket(ticket): Ticket) -> Option<Wake> {
        self.waiters.remove(&ticket.get())
    }

    pub(crate) fn pop_newest(&mut self) -> Option<Wake> {
        self.waiters.pop_last().map(|(_, wake)| wake)
    }

    pub(crate) fn drain(&mut self) -> impl Iterator<Item = Wake> {
        iter::from_fn(|| self.waiters.pop_first().map(|(_, wake)| wake))
    }
}

/// Waiters that were taken off their lists under a lock. Dropping this wakes them, so declare it before the
/// lock's guard.
#[derive(Default)]
pub(crate) struct Wakeups {
    /// Apart, so that a flow of tasks that wakes one worker at a time allocates nothing.
    first: Option<Wake>,
    rest: Vec<Wake>,
}

impl Wakeups {
    pub(crate) fn add(&mut self, wakes: impl IntoIterator<Item = Wake>) {
        for wake in wakes {
            match self.first {
                None => self.first = Some(wake),
                Some(_) => self.rest.push(wake),
            }
        }
    }
}

impl Drop for Wakeups {
    #[inline]
    fn drop(&mut self) {
        if let Some(first) = self.first.take() {
            first.deliver();
            self.rest.drain(..).for_each(Wake::deliver);
        }
    }
}

/// A state under a lock, and those who wait for a change of it.
#[derive(Default)]
pub(crate) struct Monitor<S>(Mutex<(S, WaitList)>);

impl<S> Monitor<S> {
    /// Reads the state, or changes it in a way that nobody waits for.
    #[inline]
    pub(crate) fn with<R>(&self, access: impl FnOnce(&mut S) -> R) -> R {
        access(&mut self.0.lock().0)
    }

    /// Changes the state, and wakes every waiter.
    pub(crate) fn change<R>(&self, change: impl FnOnce(&mut S) -> R) -> R {
        let mut wakeups = Wakeups::default();
        let (state, waiters) = &mut *self.0.lock();
        wakeups.add(waiters.drain());
        change(state)
    }

    /// Says whether the state is `ready`. If not, `wake` waits for the next change, in place of `ticket`. The
    /// waiter must then `leave`.
    pub(crate) fn look(
        &self,
        ticket: &mut Option<Ticket>,
        wake: Wake,
        ready: impl FnOnce(&mut S) -> bool,
    ) -> bool {
        let mut guard = self.0.lock();
        let _outdated = ticket.take().and_then(|old| guard.1.remove(old));
        if !ready(&mut guard.0) {
            *ticket = Some(guard.1.add(wake));
        }
        drop(guard);
        ticket.is_none()
    }

    #[inline]
    pub(crate) fn leave(&self, ticket: Option<Ticket>) {
        drop(ticket.map(|ticket| self.0.lock().1.remove(ticket)));
    }

    /// Calls `park` unless the state is `ready`. The next change unparks it.
    pub(crate) fn park_once<R>(
        &self,
        ready: impl FnOnce(&mut S) -> bool,
        park: impl FnOnce(&Parker) -> R,
    ) -> Option<R> {
        let (parker, mut ticket) = (Parker::new(), None);
        let parked = (!self.look(&mut ticket, Wake::of(&parker), ready)).then(|| park(&parker));
        self.leave(ticket);
        parked
    }

    /// Parks until the state is `ready`, and returns false if `deadline` passes first.
    pub(crate) fn wait(
        &self,
        deadline: Instant,
        reason: WaitsFor,
        mut ready: impl FnMut(&mut S) -> bool,
    ) -> bool {
        let mut is_ready = false;
        let park = |parker: &Parker| parker.park(deadline, reason);
        let mut is_over = |state: &mut S| {
            is_ready = ready(state);
            is_ready || deadline.has_passed()
        };
        while self.park_once(&mut is_over, park).is_some() {}
        is_ready
    }
}

/// A place among a monitor's waiters, which a drop gives up.
pub(crate) struct Entry<'a, S>(pub(crate) &'a Monitor<S>, pub(crate) Option<Ticket>);

impl<'a, S> Entry<'a, S> {
    /// The monitor's next change unparks `parker`.
    pub(crate) fn of(monitor: &'a Monitor<S>, parker: &Parker) -> Self {
        Self(monitor, Some(monitor.0.lock().1.add(Wake::of(parker))))
    }
}

impl<S> Drop for Entry<'_, S> {
    fn drop(&mut self) {
        self.0.leave(self.1);
    }
}
