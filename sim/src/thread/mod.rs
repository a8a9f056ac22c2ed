//! As [`std::thread`]: simulated inside a simulation, and real threads outside.
//!
//! A simulated thread's panic fails the execution unless a `join` receives it.

mod local;
mod scope;
mod spawn;

use std::io;
use std::num::NonZero;
use std::sync::Arc;
pub use std::thread::Result;
use std::time::Duration;

pub use local::{AccessError, LocalKey};
pub use scope::{Scope, ScopedJoinHandle, scope};
pub use spawn::{Builder, JoinHandle, spawn};

use crate::runtime::{self, Fault, Kind, Step, Wait};

/// As [`std::thread::ThreadId`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct ThreadId(Id);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum Id {
    Real(std::thread::ThreadId),
    Simulated(Simulated),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
struct Simulated {
    execution: u64,
    number: usize,
}

impl Simulated {
    /// Whether the caller runs in the same execution. A handle can outlive its own.
    fn is_here(self) -> bool {
        runtime::active() && runtime::with(|execution| execution.id == self.execution)
    }
}

/// As [`std::thread::Thread`].
#[derive(Clone, Debug)]
pub struct Thread(Inner);

#[derive(Clone, Debug)]
enum Inner {
    Real(std::thread::Thread),
    Simulated(Simulated, Option<Arc<str>>),
}

impl Thread {
    fn simulated(execution: &runtime::Execution, number: usize) -> (Simulated, Self) {
        let id = Simulated {
            execution: execution.id,
            number,
        };
        let name = execution.threads[number].name.clone();
        (id, Self(Inner::Simulated(id, name)))
    }

    /// Its identity.
    pub fn id(&self) -> ThreadId {
        ThreadId(match &self.0 {
            Inner::Real(thread) => Id::Real(thread.id()),
            Inner::Simulated(id, _) => Id::Simulated(*id),
        })
    }

    /// Its name, if it was given one. The thread that runs the program's closure is `main`.
    pub fn name(&self) -> Option<&str> {
        match &self.0 {
            Inner::Real(thread) => thread.name(),
            Inner::Simulated(_, name) => name.as_deref(),
        }
    }

    /// Ends its current or its next [`park`].
    #[track_caller]
    pub fn unpark(&self) {
        match &self.0 {
            Inner::Real(thread) => thread.unpark(),
            Inner::Simulated(id, _) if id.is_here() => {
                runtime::step(Step::new("unpark", Kind::Sync));
                runtime::with(|execution| execution.threads[id.number].unparked = true);
            }
            Inner::Simulated(..) => {}
        }
    }
}

/// The calling thread.
pub fn current() -> Thread {
    match runtime::active() {
        true => runtime::with(|execution| Thread::simulated(execution, execution.running).1),
        false => Thread(Inner::Real(std::thread::current())),
    }
}

/// Whether the calling thread is unwinding. std's cannot tell simulated threads apart.
pub fn panicking() -> bool {
    runtime::panics::panicking()
}

/// As [`std::thread::available_parallelism`]. In a simulation it is 2, so that a schedule replays
/// on any machine.
pub fn available_parallelism() -> io::Result<NonZero<usize>> {
    match runtime::active() {
        true => Ok(runtime::PARALLELISM),
        false => std::thread::available_parallelism(),
    }
}

/// Offers other threads a turn.
#[track_caller]
pub fn yield_now() {
    match runtime::active() {
        true => runtime::step(Step::new("yield_now", Kind::Yield)),
        false => std::thread::yield_now(),
    }
}

/// Waits for `duration`, which in a simulation is virtual.
#[track_caller]
pub fn sleep(duration: Duration) {
    if !runtime::active() {
        return std::thread::sleep(duration);
    }
    let step = Step::new("sleep", waiting_for(duration));
    runtime::block(step, Wait::Time, runtime::deadline(duration));
}

/// Waits for an [`unpark`](Thread::unpark), unless one has come already.
#[track_caller]
pub fn park() {
    match runtime::active() {
        true => park_simulated(Step::new("park", Kind::Sync), Duration::MAX),
        false => std::thread::park(),
    }
}

/// As [`park`], for at most `timeout`.
#[track_caller]
pub fn park_timeout(timeout: Duration) {
    match runtime::active() {
        true => park_simulated(Step::new("park_timeout", waiting_for(timeout)), timeout),
        false => std::thread::park_timeout(timeout),
    }
}

fn park_simulated(step: Step, timeout: Duration) {
    if runtime::injects(Fault::SpuriousWakeup) {
        return runtime::step(step);
    }
    runtime::block(step, Wait::Unpark, runtime::deadline(timeout));
    runtime::with(|execution| execution.me().unparked = false);
}

/// A wait of no length is a yield.
fn waiting_for(duration: Duration) -> Kind {
    if duration.is_zero() {
        Kind::Yield
    } else {
        Kind::Sync
    }
}
