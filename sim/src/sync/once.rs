//! One-time initialisation.
//!
//! A `static` is initialised in a process's first execution only. So that later executions take the
//! same steps, a use is one step whether or not it runs an initialiser that has no steps of its own.

use std::fmt;
use std::ops::{Deref, DerefMut};
use std::sync::PoisonError;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};

use super::Mutex;
use super::lock::Lock;
use super::monitor::Monitor;
use crate::runtime::{self, Access, Kind, Noun, Object, Run, Step, step_here};

/// As [`std::sync::Once`].
pub struct Once {
    /// Is held while an initialiser runs, and poisoned if that panics.
    gate: Mutex<()>,
    complete: AtomicBool,
    /// Changes when an initialiser ends.
    ended: Monitor<()>,
    /// Unique in the process once it is not 0, unlike the address.
    id: AtomicU64,
}

/// As [`std::sync::OnceState`].
#[derive(Debug)]
pub struct OnceState(bool);

impl OnceState {
    /// Whether an earlier initialiser has panicked.
    pub fn is_poisoned(&self) -> bool {
        self.0
    }
}

impl Once {
    /// One that has not run. Reports name it by the line of this call.
    #[track_caller]
    #[expect(clippy::new_without_default, reason = "std's has none")]
    pub const fn new() -> Self {
        Self::named(Noun::Once)
    }

    #[track_caller]
    const fn named(noun: Noun) -> Self {
        Self {
            gate: Mutex(Lock::new(noun, ())),
            complete: AtomicBool::new(false),
            ended: Monitor::new(noun, ()),
            id: AtomicU64::new(0),
        }
    }

    /// Runs `f` if no call has yet completed, and otherwise waits for the one that is running.
    ///
    /// # Panics
    ///
    /// If an earlier initialiser has panicked.
    #[track_caller]
    pub fn call_once<F: FnOnce()>(&self, f: F) {
        self.run(step_here("call_once", Kind::Read), |state| {
            assert!(
                !state.is_poisoned(),
                "Once instance has previously been poisoned"
            );
            f();
        });
    }

    /// As [`call_once`](Self::call_once), also if an earlier initialiser has panicked.
    #[track_caller]
    pub fn call_once_force<F: FnOnce(&OnceState)>(&self, f: F) {
        self.run(step_here("call_once_force", Kind::Read), f);
    }

    /// Whether a call has completed.
    #[track_caller]
    pub fn is_completed(&self) -> bool {
        self.look(step_here("is_completed", Kind::Read))
    }

    /// Waits until a call has completed.
    ///
    /// # Panics
    ///
    /// If an initialiser panics.
    #[track_caller]
    pub fn wait(&self) {
        self.wait_until(|| self.gate.0.state.is_poisoned());
        assert!(
            self.is_complete(),
            "Once instance has previously been poisoned"
        );
    }

    /// As [`wait`](Self::wait), which outlasts initialisers that panic.
    #[track_caller]
    pub fn wait_force(&self) {
        self.wait_until(|| false);
    }

    #[track_caller]
    fn wait_until(&self, gives_up: impl Fn() -> bool) {
        let step = step_here("wait", Kind::Read);
        if !self.look(step) {
            let is_over = |_: &mut ()| (self.is_complete() || gives_up()).then_some(());
            self.ended.wait(step, "the end of an initialiser", is_over);
        }
    }

    fn is_complete(&self) -> bool {
        self.complete.load(Ordering::Acquire)
    }

    fn object(&self) -> Object {
        self.ended.object()
    }

    /// Names the running thread and this `Once` in [`Run::completions_seen`].
    fn sighting(&self, run: &Run) -> (usize, u64) {
        static IDS: AtomicU64 = AtomicU64::new(1);
        let assign = |id| (id == 0).then(|| IDS.fetch_add(1, Ordering::Relaxed));
        let _ = self
            .id
            .fetch_update(Ordering::Relaxed, Ordering::Relaxed, assign);
        (run.running(), self.id.load(Ordering::Relaxed))
    }

    /// Whether it is complete. Once a thread knows that it is, the answer is a constant, and no step.
    #[inline]
    fn look(&self, step: Step) -> bool {
        if runtime::active()
            && !runtime::with(|run| run.completions_seen.contains(&self.sighting(run)))
        {
            runtime::step(step.on(self.object()));
            runtime::with(|run| run.saw(self.is_complete().into()));
            self.remember();
        }
        self.is_complete()
    }

    fn remember(&self) {
        if self.is_complete() {
            runtime::tell(|run| {
                let sighting = self.sighting(run);
                run.completions_seen.insert(sighting);
            });
        }
    }

    fn run(&self, step: Step, f: impl FnOnce(&OnceState)) {
        struct Announce<'a>(&'a Once);
        impl Drop for Announce<'_> {
            fn drop(&mut self) {
                self.0.ended.change(|()| {});
                self.0.remember();
            }
        }
        if self.look(step) {
            return;
        }
        let _announce = Announce(self);
        let step = Step {
            kind: Kind::Sync,
            ..step
        };
        let mut held = self.gate.0.acquire_in_step(step, Access::Mutex);
        held.unlock_in_step();
        if self.is_complete() {
            return;
        }
        let steps = || runtime::active().then(|| runtime::with(|run| run.steps()));
        let before = steps();
        f(&OnceState(held.lock().is_poisoned()));
        if steps() != before {
            runtime::step(step.on(self.object()));
        }
        self.complete.store(true, Ordering::Release);
        runtime::tell(|run| run.wrote(0, 1));
    }
}

impl fmt::Debug for Once {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Once").finish_non_exhaustive()
    }
}

/// As [`std::sync::OnceLock`].
pub struct OnceLock<T> {
    once: Once,
    value: std::sync::OnceLock<T>,
}

impl<T> OnceLock<T> {
    /// An empty cell. Reports name it by the line of this call.
    #[track_caller]
    pub const fn new() -> Self {
        Self::named(Noun::OnceLock)
    }

    #[track_caller]
    const fn named(noun: Noun) -> Self {
        Self {
            once: Once::named(noun),
            value: std::sync::OnceLock::new(),
        }
    }

    /// The value, if it has been set.
    #[track_caller]
    pub fn get(&self) -> Option<&T> {
        self.once
            .look(step_here("get", Kind::Read))
            .then(|| self.value.get())?
    }

    /// The value, which no other thread can reach.
    pub fn get_mut(&mut self) -> Option<&mut T> {
        self.value.get_mut()
    }

    /// Waits until it has been set.
    #[track_caller]
    pub fn wait(&self) -> &T {
        self.once.wait_force();
        self.value.wait()
    }

    /// Sets the value, or returns `value` if there is one.
    #[track_caller]
    pub fn set(&self, value: T) -> Result<(), T> {
        let mut value = Some(value);
        self.initialize(step_here("set", Kind::Read), || {
            value.take().expect("it is called once")
        });
        value.map_or(Ok(()), Err)
    }

    /// The value, which `f` makes if there is none.
    #[track_caller]
    pub fn get_or_init<F: FnOnce() -> T>(&self, f: F) -> &T {
        self.initialize(step_here("get_or_init", Kind::Read), f)
    }

    fn initialize(&self, step: Step, f: impl FnOnce() -> T) -> &T {
        self.once.run(step, |_| drop(self.value.set(f())));
        self.value.wait()
    }

    /// The value, if it has been set.
    pub fn into_inner(self) -> Option<T> {
        self.value.into_inner()
    }

    /// Takes the value, and leaves the cell empty.
    pub fn take(&mut self) -> Option<T> {
        *self.once.complete.get_mut() = false;
        *self.once.id.get_mut() = 0;
        self.value.take()
    }
}

impl<T> Default for OnceLock<T> {
    #[track_caller]
    fn default() -> Self {
        Self::new()
    }
}

impl<T> From<T> for OnceLock<T> {
    #[track_caller]
    fn from(value: T) -> Self {
        let mut cell = Self::new();
        (cell.value, cell.once.complete) = (value.into(), true.into());
        cell
    }
}

impl<T: Clone> Clone for OnceLock<T> {
    #[track_caller]
    fn clone(&self) -> Self {
        match self.get() {
            Some(value) => Self::from(value.clone()),
            None => Self::new(),
        }
    }
}

impl<T: PartialEq> PartialEq for OnceLock<T> {
    #[track_caller]
    fn eq(&self, other: &Self) -> bool {
        self.get() == other.get()
    }
}

impl<T: Eq> Eq for OnceLock<T> {}

impl<T: fmt::Debug> fmt::Debug for OnceLock<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.value.fmt(f)
    }
}

/// As [`std::sync::LazyLock`].
pub struct LazyLock<T, F = fn() -> T> {
    cell: OnceLock<T>,
    init: std::sync::Mutex<Option<F>>,
}

impl<T, F: FnOnce() -> T> LazyLock<T, F> {
    /// A value that `f` makes on its first use. Reports name it by the line of this call.
    #[track_caller]
    pub const fn new(f: F) -> Self {
        Self {
            cell: OnceLock::named(Noun::LazyLock),
            init: std::sync::Mutex::new(Some(f)),
        }
    }

    /// The value, which is made now if need be.
    ///
    /// # Panics
    ///
    /// If the initialiser has panicked.
    #[track_caller]
    pub fn force(this: &Self) -> &T {
        this.cell.initialize(step_here("force", Kind::Read), || {
            let init = this
                .init
                .lock()
                .unwrap_or_else(PoisonError::into_inner)
                .take();
            init.expect("LazyLock instance has previously been poisoned")()
        })
    }

    /// As [`force`](Self::force), for a value that no other thread can reach.
    #[track_caller]
    pub fn force_mut(this: &mut Self) -> &mut T {
        Self::force(this);
        this.cell.get_mut().expect("it has been forced")
    }
}

impl<T, F> LazyLock<T, F> {
    /// The value, if it has been made.
    #[track_caller]
    pub fn get(this: &Self) -> Option<&T> {
        this.cell.get()
    }

    /// As [`get`](Self::get), for a value that no other thread can reach.
    pub fn get_mut(this: &mut Self) -> Option<&mut T> {
        this.cell.get_mut()
    }
}

impl<T, F: FnOnce() -> T> Deref for LazyLock<T, F> {
    type Target = T;

    #[track_caller]
    fn deref(&self) -> &T {
        Self::force(self)
    }
}

impl<T, F: FnOnce() -> T> DerefMut for LazyLock<T, F> {
    #[track_caller]
    fn deref_mut(&mut self) -> &mut T {
        Self::force_mut(self)
    }
}

impl<T: Default> Default for LazyLock<T> {
    #[track_caller]
    fn default() -> Self {
        Self::new(T::default)
    }
}

impl<T: fmt::Debug, F> fmt::Debug for LazyLock<T, F> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut fields = f.debug_tuple("LazyLock");
        match self.cell.value.get() {
            Some(value) => fields.field(value),
            None => fields.field(&format_args!("<uninit>")),
        }
        .finish()
    }
}
