//! Who holds the lock that a thread waits for.
//!
//! The runtime sees no locks, only atomics. A thread holds an atomic from an `Acquire` operation that
//! changes it until it tries a `Release` one. That matters only where another thread waits for that
//! atomic in one of the functions that `code::LOCK` marks.

use ctlpool_engine::Until;

use super::describe::Finding;
use super::memory::weak::Order;
use super::run::Run;
use super::stacks::Site;

#[derive(Clone, Copy, Debug)]
pub struct Holder {
    pub thread: usize,
    pub since: Site,
}

/// A thread's call of a lock's slow path.
#[derive(Clone, Copy, Debug, Default)]
pub struct Locking {
    lock: Option<usize>,
    /// Whether it held the lock before the call.
    held: bool,
    /// Where it has waited with no deadline, after which it holds the lock when the call returns.
    waited: Option<Site>,
}

impl Run {
    fn holders(&mut self, lock: usize) -> &mut Vec<Holder> {
        &mut self.memory.atomics.entry(lock).or_default().holders
    }

    fn holds(&mut self, lock: usize) -> bool {
        let me = self.me;
        self.holders(lock).iter().any(|holder| holder.thread == me)
    }

    pub fn take_hold(&mut self, lock: usize, since: Site) {
        if !self.holds(lock) {
            let thread = self.me;
            self.holders(lock).push(Holder { thread, since });
            self.thread()
                .duties
                .nap
                .iter_mut()
                .for_each(|nap| nap.holds += 1);
        }
    }

    pub fn drop_hold(&mut self, lock: usize) {
        let (me, holds) = (self.me, self.holds(lock));
        self.thread()
            .duties
            .nap
            .iter_mut()
            .for_each(|nap| nap.holds = nap.holds.saturating_sub(holds.into()));
        match holds {
            true => self.holders(lock).retain(|holder| holder.thread != me),
            // A guard has been sent to this thread.
            false => self.holders(lock).clear(),
        }
    }

    /// Hears that the running thread is about to use an atomic.
    #[inline]
    pub fn note_atomic(&mut self, address: usize) {
        if let Some(Locking { lock: None, .. }) = self.thread().locking {
            let held = self.holds(address);
            self.thread().locking = Some(Locking {
                lock: Some(address),
                held,
                waited: None,
            });
        }
    }

    /// Hears of a store or read-modify-write, which may have failed.
    pub fn note_write(&mut self, address: usize, order: Order, has_changed: bool, site: Site) {
        if order == Order::RELEASE {
            self.drop_hold(address);
        } else if order == Order::ACQUIRE && has_changed {
            self.take_hold(address, site);
        }
    }

    /// Hears that the running thread is about to block.
    pub fn note_wait(&mut self, has_deadline: bool, site: Site) {
        let me = self.me;
        let Some(locking) = &mut self.thread().locking else {
            return;
        };
        locking.waited = (!has_deadline).then_some(site);
        // A waiter marks the lock as contended with an `Acquire` operation.
        if let Locking {
            lock: Some(lock),
            held: false,
            ..
        } = *locking
        {
            self.holders(lock).retain(|holder| holder.thread != me);
        }
    }

    /// Hears that the running thread has woken others. It may have handed them a lock.
    pub fn note_wake(&mut self) {
        let me = self.me;
        for index in 0..self.engine.live().len() {
            let thread = self.engine.live()[index];
            let lock = self.threads[thread]
                .locking
                .and_then(|locking| locking.lock);
            if let Some(lock) = lock.filter(|_| thread != me && self.engine.can_run(thread)) {
                self.holders(lock).retain(|holder| holder.thread != me);
            }
        }
    }

    pub fn stop_locking(&mut self) {
        if let Some(Locking {
            lock: Some(lock),
            waited: Some(site),
            ..
        }) = self.thread().locking.take()
        {
            self.take_hold(lock, site);
        }
    }

    /// The lock that `thread` is blocked on, and its holders.
    pub fn awaited_lock(&self, thread: usize) -> Option<(usize, &[Holder])> {
        let lock = self.threads[thread].locking?.lock?;
        Some((lock, &self.memory.atomics.get(&lock)?.holders))
    }

    /// The threads that must each go on before `thread` can, if it has been blocked since `work`.
    fn blockers(&self, thread: usize, work: u64) -> Vec<usize> {
        let state = &self.engine.threads()[thread];
        if state.ended
            || state.wait.deadline.is_some()
            || self.engine.can_run(thread)
            || !self.threads[thread].blocked_before(work)
        {
            return Vec::new();
        }
        match (state.wait.until, self.awaited_lock(thread)) {
            (Until::End(other), _) => vec![other],
            (_, Some((_, holders))) => holders.iter().map(|holder| holder.thread).collect(),
            _ => Vec::new(),
        }
    }

    /// Fails if threads have been waiting for each other since `work`. A cycle that has only just
    /// closed may be none, since a guard can be on its way to another thread.
    pub fn fail_on_a_cycle(&mut self, work: u64) {
        let is_in_a_cycle = |&thread: &usize| {
            let (mut reached, mut next) = (self.blockers(thread, work), 0);
            while let Some(&other) = reached.get(next).filter(|&&other| other != thread) {
                let mut more = self.blockers(other, work);
                more.retain(|blocker| !reached.contains(blocker));
                reached.extend(more);
                next += 1;
            }
            next < reached.len()
        };
        let cycle: Vec<usize> = self
            .engine
            .live()
            .iter()
            .copied()
            .filter(is_in_a_cycle)
            .collect();
        if !cycle.is_empty() {
            self.fail(Finding::Cycle(cycle));
        }
    }
}
