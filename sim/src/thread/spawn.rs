//! Starting and joining threads.

use std::panic::{AssertUnwindSafe, Location, catch_unwind};
use std::sync::Arc;
use std::{fmt, io};

use super::{Inner, Result, Simulated, Thread};
use crate::runtime::{self, Awaited, Birth, Kind, Noun, Step, Until, Wait, names, step_here};
use crate::sync::monitor::Monitor;

/// Starts a thread.
///
/// # Panics
///
/// Outside a simulation, if the system refuses the thread.
#[track_caller]
pub fn spawn<F, T>(f: F) -> JoinHandle<T>
where
    F: FnOnce() -> T + Send + 'static,
    T: Send + 'static,
{
    Builder::new().spawn(f).expect("failed to spawn thread")
}

/// As [`std::thread::Builder`].
#[derive(Debug, Default)]
#[must_use]
pub struct Builder {
    name: Option<String>,
    stack_size: Option<usize>,
}

impl Builder {
    /// A thread without a name.
    pub fn new() -> Self {
        Self::default()
    }

    /// Names the thread, also in reports.
    pub fn name(mut self, name: String) -> Self {
        self.name = Some(name);
        self
    }

    /// Sets its stack. A simulated thread has at least [`Sim::stack_size`](crate::Sim::stack_size).
    pub fn stack_size(mut self, bytes: usize) -> Self {
        self.stack_size = Some(bytes);
        self
    }

    /// Starts the thread.
    #[track_caller]
    pub fn spawn<F, T>(self, f: F) -> io::Result<JoinHandle<T>>
    where
        F: FnOnce() -> T + Send + 'static,
        T: Send + 'static,
    {
        if !runtime::active() {
            #[cfg(ctlpool)]
            let f = crate::native::watched(f);
            let handle = self.real().spawn(f)?;
            let thread = Thread(Inner::Real(handle.thread().clone()));
            return Ok(JoinHandle(Handle::Real(handle, thread)));
        }
        let (result, body) = keeping_result(f);
        let number = runtime::spawn(self.simulated(), body);
        Ok(JoinHandle(Handle::Simulated(Child::new(number, result))))
    }

    pub(super) fn real(self) -> std::thread::Builder {
        let mut builder = std::thread::Builder::new();
        if let Some(name) = self.name {
            builder = builder.name(name);
        }
        if let Some(bytes) = self.stack_size {
            builder = builder.stack_size(bytes);
        }
        builder
    }

    #[track_caller]
    pub(super) fn simulated(self) -> Birth {
        Birth {
            name: self.name.map(Arc::from),
            at: Some(names::site(Location::caller())),
            stack_size: self.stack_size.unwrap_or(0),
        }
    }
}

/// Where a thread leaves its result.
pub(super) type Slot<T> = Arc<Monitor<Option<Result<T>>>>;

/// Wraps a simulated thread's body, so that it leaves its value or its panic for `join`.
pub(super) fn keeping_result<T>(f: impl FnOnce() -> T) -> (Slot<T>, impl FnOnce()) {
    let slot = Arc::new(Monitor::new(Noun::Hidden, None));
    let shared = Arc::clone(&slot);
    let body = move || {
        let result = catch_unwind(AssertUnwindSafe(f));
        if let Err(payload) = &result {
            runtime::with(|run| {
                run.me().unjoined_panic = Some(run.catch(&**payload));
                run.check_for_lost_panic(run.running());
            });
        }
        shared.read(|slot| *slot = Some(result));
    };
    (slot, body)
}

/// The right to join a simulated thread.
pub(super) struct Child<T> {
    id: Simulated,
    pub thread: Thread,
    result: Slot<T>,
}

impl<T> Child<T> {
    #[track_caller]
    pub fn new(number: usize, result: Slot<T>) -> Self {
        let (id, thread) = runtime::with(|run| Thread::simulated(run, number));
        runtime::step(step_here("spawn", Kind::Return));
        Self { id, thread, result }
    }

    #[track_caller]
    fn step(&self, step: Step, wait: Wait) {
        assert!(self.id.is_here(), "the thread belongs to another execution");
        runtime::block(step, wait, Awaited::Plain);
    }

    #[track_caller]
    pub fn join(self) -> Result<T> {
        self.step(
            step_here("join", Kind::Sync),
            Wait::until(Until::End(self.id.number)),
        );
        runtime::with(|run| run.extras[self.id.number].unjoined_panic = None);
        self.result
            .read(Option::take)
            .expect("a thread that has ended has left its result")
    }

    #[track_caller]
    pub fn is_finished(&self) -> bool {
        self.step(
            step_here("is_finished", Kind::Probe).on(names::finished(self.id.number)),
            Wait::NONE,
        );
        let finished = runtime::with(|run| run.extras[self.id.number].finished);
        runtime::with(|run| run.saw(finished.into()));
        finished
    }
}

impl<T> Drop for Child<T> {
    fn drop(&mut self) {
        if self.id.is_here() {
            runtime::with(|run| {
                // A scope receives the panics of its threads.
                let thread = &mut run.extras[self.id.number];
                thread.detached = thread.scope.is_none();
                run.check_for_lost_panic(self.id.number);
            });
        }
    }
}

/// A thread that can be joined: through std's handle `H`, or in the simulation.
pub(super) enum Handle<H, T> {
    Real(H, Thread),
    Simulated(Child<T>),
}

/// Writes the methods of a wrapper around a [`Handle`].
macro_rules! join_handle {
    ($name:ident $(<$scope:lifetime>)?) => {
        impl<T> $name<$($scope,)? T> {
            /// Waits for the thread's end, and returns its value or its panic.
            #[track_caller]
            pub fn join(self) -> Result<T> {
                match self.0 {
                    Handle::Real(handle, _) => handle.join(),
                    Handle::Simulated(child) => child.join(),
                }
            }

            /// Whether the thread's closure has returned.
            #[track_caller]
            pub fn is_finished(&self) -> bool {
                match &self.0 {
                    Handle::Real(handle, _) => handle.is_finished(),
                    Handle::Simulated(child) => child.is_finished(),
                }
            }

            /// The thread.
            pub fn thread(&self) -> &Thread {
                match &self.0 {
                    Handle::Real(_, thread) => thread,
                    Handle::Simulated(child) => &child.thread,
                }
            }
        }

        impl<T> fmt::Debug for $name<$($scope,)? T> {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.debug_struct(stringify!($name)).finish_non_exhaustive()
            }
        }
    };
}
pub(super) use join_handle;

/// As [`std::thread::JoinHandle`].
pub struct JoinHandle<T>(Handle<std::thread::JoinHandle<T>, T>);

join_handle!(JoinHandle);
