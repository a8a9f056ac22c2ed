//! Records simulated threads' panics, and tracks which thread is unwinding.

use std::any::Any;
use std::panic::{self, PanicHookInfo};
use std::sync::Once;

use super::{End, Execution, Key, active, coroutines, with, with_session};

/// std's messages for a panic that cannot unwind. `PanicHookInfo::can_unwind` is not stable.
const ABORTS: [&str; 2] = [
    "panic in a destructor during cleanup",
    "panic in a function that cannot unwind",
];

/// The message of a panic whose payload is not text, as std prints it.
const OPAQUE: &str = "Box<dyn Any>";

#[derive(Clone, Debug)]
pub(crate) struct Panic {
    pub thread: usize,
    pub message: String,
    /// `None` for `resume_unwind`, which calls no hook.
    pub at: Option<String>,
    /// Where the payload is, once it has been caught.
    payload: Option<Key>,
}

/// Puts a hook before the process's, which keeps simulated threads' panics for the report and
/// passes all others on.
///
/// Shuttle's hook would print on every panic of every thread, so it is replaced as soon as it is set.
pub(super) fn install_hook() {
    static ONCE: Once = Once::new();
    ONCE.call_once(|| {
        let former = std::sync::Arc::new(panic::take_hook());
        let hook = move |info: &PanicHookInfo<'_>| {
            if !active() {
                return former(info);
            }
            match record(info) {
                Unwinds::Yes => with_session(|session| session.print_panic(|| former(info))),
                // The test harness's hook prints what the test has printed so far.
                Unwinds::No => former(info),
            }
        };
        // Other tests may panic meanwhile, so the process is not left without its hook.
        panic::set_hook(Box::new(hook.clone()));
        coroutines::install_shuttles_hook();
        panic::set_hook(Box::new(hook));
    });
}

enum Unwinds {
    Yes,
    No,
}

fn record(info: &PanicHookInfo<'_>) -> Unwinds {
    let message = message(info.payload());
    with_session(|session| {
        // The state is locked only if the simulator itself has panicked.
        let Some(mut state) = session.try_state() else {
            eprintln!("ctlpool-sim has a bug: {info}");
            return Unwinds::Yes;
        };
        if ABORTS.contains(&message) && !state.execution.panics.is_empty() {
            // Nothing can save the process. Staying in the hook would keep std's lock on it, which
            // the test harness takes before it exits.
            state.execution.end = Some(End::Abort);
            (session.batch.before_abort)(&state.execution, state.executions + 1);
            return Unwinds::No;
        }
        let execution = &mut state.execution;
        execution.me().unwinding += 1;
        execution.panics.push(Panic {
            thread: execution.running,
            message: message.to_owned(),
            at: info.location().map(ToString::to_string),
            payload: None,
        });
        Unwinds::Yes
    })
}

fn message(payload: &(dyn Any + Send)) -> &str {
    let text = payload.downcast_ref::<&str>().copied();
    let string = || payload.downcast_ref::<String>().map(String::as_str);
    text.or_else(string).unwrap_or(OPAQUE)
}

/// Whether the calling thread, simulated or real, is unwinding.
#[inline]
pub(crate) fn panicking() -> bool {
    std::thread::panicking() && (!active() || with(Execution::update_unwinding))
}

impl Execution {
    /// Brings the running thread's count up to date, and returns whether it is unwinding.
    ///
    /// std counts panics by OS thread. That settles it unless another simulated thread is unwinding
    /// too; then the count rests on the hook and on the catches that the simulator sees.
    pub fn update_unwinding(&mut self) -> bool {
        if !std::thread::panicking() {
            if !self.panics.is_empty() {
                self.threads.iter_mut().for_each(|t| t.unwinding = 0);
            }
            self.me().unwinding = 0;
            return false;
        }
        if self.live.iter().all(|&t| self.threads[t].unwinding == 0) {
            self.me().unwinding = 1;
        }
        self.me().unwinding > 0
    }

    /// Hears that the running thread has caught `payload`, and returns which panic that is.
    pub fn catch(&mut self, payload: &(dyn Any + Send)) -> usize {
        let me = self.running;
        self.me().unwinding = self.me().unwinding.saturating_sub(1);
        let fresh = self.panics.iter().rposition(|panic| {
            panic.thread == me && panic.payload.is_none() && panic.message == message(payload)
        });
        let panic = fresh.unwrap_or_else(|| self.identify(payload));
        self.panics[panic].payload = Some(Key::of(payload));
        panic
    }

    /// Which panic an earlier catch gave `payload`.
    pub fn identify(&mut self, payload: &(dyn Any + Send)) -> usize {
        let (key, message) = (Some(Key::of(payload)), message(payload));
        let mut panics = self.panics.iter();
        let same_box = panics
            .clone()
            .rposition(|p| p.payload == key && p.message == message);
        let known = same_box.or_else(|| panics.rposition(|panic| panic.message == message));
        known.unwrap_or_else(|| self.add_unhooked(self.running, message))
    }

    /// Records a panic that began with `resume_unwind`.
    fn add_unhooked(&mut self, thread: usize, message: &str) -> usize {
        self.panics.push(Panic {
            thread,
            message: message.to_owned(),
            at: None,
            payload: None,
        });
        self.panics.len() - 1
    }

    /// Fails the execution if `thread` has panicked and can no longer be joined.
    pub fn check_for_lost_panic(&mut self, thread: usize) {
        let thread = &self.threads[thread];
        if let Some(panic) = thread.unjoined_panic.filter(|_| thread.detached) {
            self.finish(End::Panic(panic));
        }
    }

    pub(super) fn unjoined_panic(&self) -> Option<usize> {
        self.threads.iter().find_map(|thread| thread.unjoined_panic)
    }

    /// The panic that a thread is still unwinding from: its own latest, or one that it resumed.
    pub(super) fn unwinding_panic(&mut self) -> Option<usize> {
        if let Some(panic) = self.threads.iter().find_map(|thread| thread.held_panic) {
            return Some(panic);
        }
        let &thread = self.live.iter().find(|&&t| self.threads[t].unwinding > 0)?;
        let own = |panic: &Panic| panic.thread == thread && panic.payload.is_none();
        let latest = self.panics.len().checked_sub(1);
        let known = self.panics.iter().rposition(own).or(latest);
        Some(known.unwrap_or_else(|| self.add_unhooked(thread, OPAQUE)))
    }
}
