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

use crate::runtime::{self, Awaited, Fault, Kind, Step, Touch, Until, Wait, names, step_here};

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
        runtime::run_id() == Some(self.execution)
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
    fn simulated(run: &runtime::Run, number: usize) -> (Simulated, Self) {
        let id = Simulated {
            execution: run.id,
            number,
        };
        let name = run.threads()[number].name.clone();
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
                let token = names::token(id.number);
                runtime::step(step_here("unpark", Kind::Sync).on(token));
                runtime::with(|run| {
                    run.extras[id.number].unparked = true;
                    run.wake(token, 1);
                });
            }
            Inner::Simulated(..) => {}
        }
    }
}

/// The calling thread.
pub fn current() -> Thread {
    match runtime::active() {
        true => runtime::with(|run| Thread::simulated(run, run.running()).1),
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
        true => runtime::step(step_here("yield_now", Kind::Yield)),
        false => std::thread::yield_now(),
    }
}

/// Waits for `duration`, which in a simulation is virtual.
#[track_caller]
pub fn sleep(duration: Duration) {
    if !runtime::active() {
        return std::thread::sleep(duration);
    }
    let step = step_here("sleep", waiting_for(duration));
    let wait = Wait::until(Until::Deadline).deadline(runtime::deadline(duration));
    runtime::block(step, wait, Awaited::Plain);
}

/// Waits for an [`unpark`](Thread::unpark), unless one has come already.
#[track_caller]
pub fn park() {
    match runtime::active() {
        true => park_simulated(step_here("park", Kind::Sync), Duration::MAX),
        false => std::thread::park(),
    }
}

/// As [`park`], for at most `timeout`.
#[track_caller]
pub fn park_timeout(timeout: Duration) {
    match runtime::active() {
        true => park_simulated(step_here("park_timeout", waiting_for(timeout)), timeout),
        false => std::thread::park_timeout(timeout),
    }
}

fn park_simulated(step: Step, timeout: Duration) {
    let token = runtime::with(|run| names::token(run.running()));
    runtime::step(step.on(token));
    if runtime::injects(Fault::SpuriousWakeup) {
        return;
    }
    if !timeout.is_zero() && !runtime::with(|run| run.me().unparked) {
        let wait = Wait::until(Until::Signal(token)).deadline(runtime::deadline(timeout));
        runtime::block(step.on(token), wait, Awaited::Text("an `unpark`"));
    }
    runtime::with(|run| {
        if std::mem::take(&mut run.me().unparked) {
            run.touch(token, Touch::Write);
        }
    });
}

/// A wait of no length is a yield.
fn waiting_for(duration: Duration) -> Kind {
    if duration.is_zero() {
        Kind::Yield
    } else {
        Kind::Sync
    }
}
