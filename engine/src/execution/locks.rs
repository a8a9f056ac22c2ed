//! Who holds which lock, who waits for which signal, and who waits for whom.

use super::log::Use;
use super::{End, Execution};
use crate::{Access, Claim, Object, Site, Until};

/// A thread's hold on a lock.
#[derive(Clone, Copy, Debug)]
pub struct Hold {
    /// The lock, and how it is held.
    pub claim: Claim,
    /// The holder.
    pub thread: usize,
    /// Where it took the lock.
    pub at: Option<Site>,
}

impl Execution {
    fn holds_of(&self, object: Object) -> std::ops::Range<usize> {
        let id = |hold: &Hold| hold.claim.object.id;
        let start = self.holds.partition_point(|hold| id(hold) < object.id);
        start..self.holds.partition_point(|hold| id(hold) <= object.id)
    }

    /// The holds on `lock`, oldest first.
    pub fn holders(&self, lock: Object) -> &[Hold] {
        &self.holds[self.holds_of(lock)]
    }

    pub(crate) fn waiting_writer(&self, lock: Object) -> Option<usize> {
        self.live.iter().copied().find(|&thread| {
            matches!(self.threads[thread].wait.until,
                Until::Lock(claim) if claim.object.id == lock.id && claim.access == Access::Write)
        })
    }

    /// Whether the claim can be granted now. A waiting writer keeps new readers from joining others,
    /// as on Linux, macOS and Windows.
    pub fn is_free(&self, claim: Claim) -> bool {
        self.holders(claim.object).first().is_none_or(|hold| {
            (claim.access, hold.claim.access) == (Access::Read, Access::Read)
                && self.waiting_writer(claim.object).is_none()
        })
    }

    /// Gives the lock to the running thread.
    pub fn hold(&mut self, claim: Claim) {
        self.log.push(claim.object, Use::Acquire);
        if claim.access != Access::Mutex {
            // Readers and waiting writers affect each other while the lock is held.
            self.log.push(claim.object, Use::Write);
        }
        self.me().looks.blur();
        self.hold_for(self.running, claim);
    }

    /// Has `thread` hold an object that nobody competes for, such as the scope that it belongs to.
    pub fn hold_for(&mut self, thread: usize, claim: Claim) {
        let at = self.threads[thread].step.at;
        let position = self.holds_of(claim.object).end;
        self.holds.insert(position, Hold { claim, thread, at });
    }

    /// Ends the running thread's latest hold on `lock`, if it has one.
    pub fn release(&mut self, lock: Object) {
        let mut holds = self.holds_of(lock);
        if let Some(position) = holds.rfind(|&hold| self.holds[hold].thread == self.running) {
            self.holds.remove(position);
            self.log.push(lock, Use::Release);
            self.wake_spinners(lock);
        }
    }

    /// Wakes up to `count` of the threads that wait for a signal from `object`, and returns how
    /// many. The search picks which.
    pub fn wake(&mut self, object: Object, count: usize) -> usize {
        self.log.push(object, Use::Write);
        let waits = |&thread: &usize| {
            let signal = self.threads[thread].wait.until.signal();
            signal.is_some_and(|signal| signal.id == object.id)
        };
        let mut waiters: Vec<usize> = self.live.iter().copied().filter(waits).collect();
        if count < waiters.len() {
            for picked in 0..count {
                let pick = picked + self.choose(waiters.len() - picked);
                waiters.swap(picked, pick);
            }
            waiters.truncate(count);
        }
        for &waiter in &waiters {
            let thread = &mut self.threads[waiter];
            self.log.push(Object::go_ahead(waiter), Use::Write);
            if thread.wait.deadline.is_some() {
                self.log.push(Object::CLOCK, Use::Read);
            }
            thread.woken_by = Some(object);
            thread.wait.deadline = None;
            thread.wait.until = match thread.wait.until {
                Until::SignalThenLock(_, claim) => Until::Lock(claim),
                _ => Until::Now,
            };
            self.check_for_a_cycle(waiter);
        }
        waiters.len()
    }

    /// Whether a wake ended the running thread's latest wait, and not its deadline.
    pub fn was_woken(&self) -> bool {
        self.threads[self.running].woken_by.is_some()
    }

    /// The threads that must each go on before `thread` can.
    fn blockers(&self, thread: usize) -> Vec<usize> {
        let wait = self.threads[thread].wait;
        if wait.deadline.is_some() || self.can_run(thread) {
            return Vec::new();
        }
        let holders = |object: Object| {
            self.holders(object)
                .iter()
                .map(|hold| hold.thread)
                .collect()
        };
        match wait.until {
            Until::Lock(Claim { object, .. }) | Until::Free(object) | Until::Signal(object) => {
                holders(object)
            }
            Until::End(other) => vec![other],
            Until::Now | Until::SignalThenLock(..) | Until::Deadline | Until::Quiet => Vec::new(),
        }
    }

    /// Whether `thread` waits, through others, for itself.
    pub(crate) fn is_in_a_cycle(&self, thread: usize) -> bool {
        let mut reached = self.blockers(thread);
        let mut visited = rustc_hash::FxHashSet::default();
        while let Some(other) = reached.pop() {
            if other == thread {
                return true;
            }
            if visited.insert(other) {
                reached.extend(self.blockers(other));
            }
        }
        false
    }

    /// A cycle is a deadlock as soon as it closes, whatever other threads and timers still do.
    pub(super) fn check_for_a_cycle(&mut self, thread: usize) {
        if self.is_in_a_cycle(thread) {
            self.finish(End::Deadlock);
        }
    }
}
