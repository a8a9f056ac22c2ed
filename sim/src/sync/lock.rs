//! The lock inside [`Mutex`](super::Mutex), [`RwLock`](super::RwLock) and [`Once`](super::Once).
//!
//! A real thread holds std's lock. A simulated thread gets the lock from its execution, and takes
//! std's only for a moment, to write that execution down as the owner. Other executions and real
//! threads wait while the owner runs. So an abandoned execution does not keep a `static` locked.

#![allow(unsafe_code)]

use std::cell::UnsafeCell;
use std::fmt;
use std::marker::PhantomData;
use std::panic::{Location, RefUnwindSafe, UnwindSafe};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{self as real, LockResult, PoisonError, TryLockError, TryLockResult};
use std::time::Duration;

use crate::runtime::panics::panicking;
use crate::runtime::{
    self, Access, Awaited, Claim, Fault, Kind, Line, Noun, Object, Step, Touch, Until, Wait,
};

/// How long a thread sleeps before it looks again whether another execution still owns the lock.
const RETRY: Duration = Duration::from_micros(100);
/// Stands for an execution in [`State::poisoned_by`].
const REAL_THREAD: u64 = u64::MAX;

pub(super) struct Lock<T: ?Sized> {
    pub state: State,
    value: UnsafeCell<T>,
}

pub(super) struct State {
    noun: Noun,
    made: Line,
    /// Twice the execution whose threads hold the lock, plus 1 unless they only read; or 0.
    owner: AtomicU64,
    /// The execution that poisoned it, which later ones ignore; or 0.
    poisoned_by: AtomicU64,
    /// A writer holds this too, so that no other writer can come in while it downgrades.
    exclusive: real::Mutex<()>,
    shared: real::RwLock<()>,
}

/// The guards of std's locks that one access needs.
#[derive(Default)]
struct RealGuards<'a> {
    _read: Option<real::RwLockReadGuard<'a, ()>>,
    _write: Option<real::RwLockWriteGuard<'a, ()>>,
    exclusive: Option<real::MutexGuard<'a, ()>>,
}

/// A hold on a lock. It is not `Send`.
pub(super) struct Held<'a, T: ?Sized> {
    lock: &'a Lock<T>,
    access: Access,
    /// The execution that holds it, or `None` for a real thread.
    run: Option<u64>,
    guards: RealGuards<'a>,
    /// As in std, a lock that is taken while unwinding is not poisoned by that panic.
    may_poison: bool,
    /// Whether another thread may run just before the unlock.
    unlock_is_a_step: bool,
    value: PhantomData<&'a mut T>,
}

// SAFETY: a `Mutex` takes only exclusive holds, so it hands the value from thread to thread.
unsafe impl<T: ?Sized + Send> Sync for super::Mutex<T> {}
// SAFETY: a `RwLock` does that too, and shares the value among its readers.
unsafe impl<T: ?Sized + Send + Sync> Sync for super::RwLock<T> {}
// SAFETY: a shared `Held` gives only `&T`.
unsafe impl<T: ?Sized + Sync> Sync for Held<'_, T> {}

// Poisoning makes these hold, as for std's locks.
impl<T: ?Sized> UnwindSafe for Lock<T> {}
impl<T: ?Sized> RefUnwindSafe for Lock<T> {}
impl<T: ?Sized> UnwindSafe for Held<'_, T> {}
impl<T: ?Sized> RefUnwindSafe for Held<'_, T> {}

fn ignore_poison<T>(result: LockResult<T>) -> T {
    result.unwrap_or_else(PoisonError::into_inner)
}

fn unless_blocked<T>(result: TryLockResult<T>) -> Option<T> {
    match result {
        Ok(guard) => Some(guard),
        Err(TryLockError::Poisoned(poisoned)) => Some(poisoned.into_inner()),
        Err(TryLockError::WouldBlock) => None,
    }
}

impl State {
    pub fn object(&self) -> Object {
        self.noun.at(self, Some(self.made))
    }

    fn claim(&self, access: Access) -> Claim {
        let object = self.object();
        Claim { object, access }
    }

    pub fn is_poisoned(&self) -> bool {
        match self.poisoned_by.load(Ordering::Relaxed) {
            0 => false,
            REAL_THREAD => true,
            culprit => runtime::run_id().is_none_or(|run| run == culprit),
        }
    }

    pub fn clear_poison(&self) {
        self.poisoned_by.store(0, Ordering::Relaxed);
    }

    pub fn result<T>(&self, value: T) -> LockResult<T> {
        match self.is_poisoned() {
            true => Err(PoisonError::new(value)),
            false => Ok(value),
        }
    }

    fn lock_real(&self, access: Access) -> RealGuards<'_> {
        let exclusive = (access != Access::Read).then(|| ignore_poison(self.exclusive.lock()));
        RealGuards {
            _read: (access == Access::Read).then(|| ignore_poison(self.shared.read())),
            _write: (access == Access::Write).then(|| ignore_poison(self.shared.write())),
            exclusive,
        }
    }

    fn try_lock_real(&self, access: Access) -> Option<RealGuards<'_>> {
        let mut guards = RealGuards::default();
        if access == Access::Read {
            guards._read = Some(unless_blocked(self.shared.try_read())?);
        } else {
            guards.exclusive = Some(unless_blocked(self.exclusive.try_lock())?);
        }
        if access == Access::Write {
            guards._write = Some(unless_blocked(self.shared.try_write())?);
        }
        Some(guards)
    }

    /// With std's lock held for `access`: whether no other execution stands in the way of `run`, or of
    /// a real thread. If so, `run` becomes the owner.
    fn admits(&self, run: Option<u64>, access: Access) -> bool {
        let admit = |owner: u64| {
            let both_read = run.is_none() && access == Access::Read && owner & 1 == 0;
            let is_free = owner == 0
                || Some(owner / 2) == run
                || both_read
                || !runtime::is_running(owner / 2);
            is_free.then(|| run.map_or(owner, |run| 2 * run + u64::from(access != Access::Read)))
        };
        match run {
            None => admit(self.owner.load(Ordering::Acquire)).is_some(),
            Some(_) => self
                .owner
                .fetch_update(Ordering::AcqRel, Ordering::Acquire, admit)
                .is_ok(),
        }
    }

    /// Waits until no real thread or other execution is in the way. A simulated thread keeps no guard.
    fn enter(&self, run: Option<u64>, access: Access) -> RealGuards<'_> {
        loop {
            let guards = self.lock_real(access);
            if self.admits(run, access) {
                return guards.kept_by(run);
            }
            drop(guards);
            std::thread::sleep(RETRY);
        }
    }

    /// Ends a simulated thread's hold.
    fn leave(&self) {
        runtime::with(|run| {
            run.release(self.object());
            run.me().locks_held = run.me().locks_held.saturating_sub(1);
            if run.holders(self.object()).is_empty() {
                self.owner.store(0, Ordering::Release);
            }
        });
    }

    /// In a simulation, waits until the execution grants the lock.
    fn wait_in(&self, step: Step, access: Access) {
        if runtime::active() {
            let wait = Wait::until(Until::Lock(self.claim(access)));
            runtime::block(step.on(self.object()), wait, Awaited::Plain);
        }
    }
}

impl RealGuards<'_> {
    fn kept_by(self, run: Option<u64>) -> Self {
        runtime::tell(|run| run.me().locks_held += 1);
        if run.is_none() { self } else { Self::default() }
    }
}

impl<T> Lock<T> {
    #[track_caller]
    pub const fn new(noun: Noun, value: T) -> Self {
        Self {
            state: State {
                noun,
                made: Location::caller(),
                owner: AtomicU64::new(0),
                poisoned_by: AtomicU64::new(0),
                exclusive: real::Mutex::new(()),
                shared: real::RwLock::new(()),
            },
            value: UnsafeCell::new(value),
        }
    }

    pub fn into_inner(self) -> LockResult<T> {
        self.state.result(self.value.into_inner())
    }
}

/// One lock must be taken either always with [`Access::Mutex`] or never.
impl<T: ?Sized> Lock<T> {
    pub fn get_mut(&mut self) -> LockResult<&mut T> {
        self.state.result(self.value.get_mut())
    }

    fn held<'a>(&'a self, access: Access, guards: RealGuards<'a>) -> Held<'a, T> {
        Held {
            lock: self,
            access,
            run: runtime::run_id(),
            guards,
            may_poison: access != Access::Read && !panicking(),
            unlock_is_a_step: true,
            value: PhantomData,
        }
    }

    /// Waits for the lock.
    pub fn acquire(&self, step: Step, access: Access) -> Held<'_, T> {
        self.state.wait_in(step, access);
        self.held(access, self.state.enter(runtime::run_id(), access))
    }

    /// As [`acquire`](Self::acquire), as part of a step that has begun. It is a step of its own only
    /// if it must wait.
    pub fn acquire_in_step(&self, step: Step, access: Access) -> Held<'_, T> {
        let claim = self.state.claim(access);
        let take = |run: &mut runtime::Run| {
            run.touch(claim.object, Touch::Read);
            run.is_free(claim).then(|| run.hold(claim)).is_some()
        };
        if runtime::active() && !runtime::with(take) {
            self.state.wait_in(step, access);
        }
        self.held(access, self.state.enter(runtime::run_id(), access))
    }

    /// Takes the lock if that needs no wait.
    pub fn try_acquire(&self, step: Step, access: Access) -> Option<Held<'_, T>> {
        let (run, claim) = (runtime::run_id(), self.state.claim(access));
        runtime::step(step.on(claim.object));
        if run.is_some() && !runtime::with(|run| run.is_free(claim)) {
            return None;
        }
        let guards = self
            .state
            .try_lock_real(access)
            .filter(|_| self.state.admits(run, access))?;
        runtime::tell(|run| run.hold(claim));
        Some(self.held(access, guards.kept_by(run)))
    }

    /// Formats it as std does, with no step.
    pub fn debug(&self, access: Access, f: &mut fmt::Formatter<'_>) -> fmt::Result
    where
        T: fmt::Debug,
    {
        let mut fields = f.debug_struct(&format!("{:?}", self.state.noun));
        match self
            .state
            .try_lock_real(access)
            .filter(|_| self.state.admits(None, access))
        {
            // SAFETY: as for a real thread's `Held`, while `_guards` lives.
            Some(_guards) => fields.field("data", &unsafe { &*self.value.get() }),
            None => fields.field("data", &"<locked>"),
        };
        fields
            .field("poisoned", &self.state.is_poisoned())
            .finish_non_exhaustive()
    }
}

impl<'a, T: ?Sized> Held<'a, T> {
    pub fn lock(&self) -> &'a State {
        &self.lock.state
    }

    pub fn get(&self) -> &T {
        // SAFETY: std's lock keeps real threads apart, an execution keeps its own threads apart, and
        // `owner` keeps executions from each other and from real threads. A hold is taken over only
        // from an execution whose threads never run again.
        unsafe { &*self.lock.value.get() }
    }

    pub fn get_mut(&mut self) -> &mut T {
        assert!(self.access != Access::Read);
        // SAFETY: as for `get`, and this hold is exclusive.
        unsafe { &mut *self.lock.value.get() }
    }

    /// Makes the unlock a part of the step before it.
    pub fn unlock_in_step(&mut self) {
        self.unlock_is_a_step = false;
    }

    /// Turns a writer's hold into a reader's, with no other writer in between.
    pub fn downgrade(&mut self, step: Step) {
        let state = self.lock();
        (self.access, self.may_poison) = (Access::Read, false);
        if let Some(id) = self.run {
            runtime::step(step.on(state.object()));
            runtime::with(|run| {
                run.release(state.object());
                run.hold(state.claim(Access::Read));
            });
            state.owner.store(2 * id, Ordering::Release);
        } else {
            self.guards._write = None;
            self.guards._read = Some(ignore_poison(state.shared.read()));
            self.guards.exclusive = None;
        }
    }

    /// Unlocks a mutex, waits on `condvar`, which is the object of `step`, and locks again. Returns
    /// whether the time was up.
    pub fn wait(&mut self, condvar: &real::Condvar, step: Step, timeout: Option<Duration>) -> bool {
        let state = self.lock();
        if let Some(guard) = self.guards.exclusive.take() {
            let (guard, timed_out) = match timeout {
                None => (ignore_poison(condvar.wait(guard)), false),
                Some(timeout) => {
                    let (guard, result) = ignore_poison(condvar.wait_timeout(guard, timeout));
                    (guard, result.timed_out())
                }
            };
            self.guards.exclusive = Some(guard).filter(|_| state.admits(None, Access::Mutex));
            if self.guards.exclusive.is_none() {
                self.guards = state.enter(None, Access::Mutex);
            }
            return timed_out;
        }

        // A notifier that does not take the lock can come between the check and the wait.
        runtime::step(step);
        state.leave();
        let is_spurious = runtime::injects(Fault::SpuriousWakeup);
        let is_notified = !is_spurious && {
            let signal = step.object.expect("the step is on the condition variable");
            let until = Until::SignalThenLock(signal, state.claim(Access::Mutex));
            let wait = Wait::until(until).deadline(timeout.and_then(runtime::deadline));
            runtime::block(step, wait, Awaited::Plain);
            runtime::with(|run| run.was_woken())
        };
        if !is_notified {
            state.wait_in(step, Access::Mutex);
        }
        state.enter(self.run, Access::Mutex);
        !is_notified && !is_spurious
    }
}

impl<T: ?Sized> Drop for Held<'_, T> {
    fn drop(&mut self) {
        let state = self.lock();
        let is_simulated = self.run.is_some() && self.run == runtime::run_id();
        if is_simulated && self.unlock_is_a_step {
            runtime::step(Step::new("unlock", Kind::Release).on(state.object()));
        }
        if self.may_poison && panicking() {
            state
                .poisoned_by
                .store(self.run.unwrap_or(REAL_THREAD), Ordering::Relaxed);
        }
        if is_simulated {
            state.leave();
        }
    }
}
