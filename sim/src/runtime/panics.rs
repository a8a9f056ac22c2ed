//! Records simulated threads' panics, and tracks which thread is unwinding.

use std::any::Any;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::panic::{self, PanicHookInfo};
use std::sync::Once;

use ctlpool_engine::FailureKind;

use super::{End, Run, active, with, with_session};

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
    /// The address of the payload, once it has been caught.
    payload: Option<usize>,
}

/// Puts a hook before the process's, which keeps simulated threads' panics for the report and
/// passes all others on.
pub(super) fn install_hook() {
    static ONCE: Once = Once::new();
    ONCE.call_once(|| {
        let former = panic::take_hook();
        panic::set_hook(Box::new(move |info| {
            if !active() || super::is_in_the_simulator() {
                return former(info);
            }
            match record(info) {
                Unwinds::Yes => with_session(|session| session.print_panic(|| former(info))),
                // The test harness's hook prints what the test has printed so far.
                Unwinds::No => former(info),
            }
        }));
    });
}

enum Unwinds {
    Yes,
    No,
}

fn record(info: &PanicHookInfo<'_>) -> Unwinds {
    let message = message(info.payload());
    with_session(|session| {
        let mut state = session.state();
        let Some(run) = &mut state.run else {
            return Unwinds::Yes;
        };
        if let (true, Some(last)) = (ABORTS.contains(&message), run.panics.len().checked_sub(1)) {
            // Nothing can save the process. Staying in the hook would keep std's lock on it, which
            // the test harness takes before it exits.
            run.aborts = true;
            run.blame(last);
            if let Err(failure) = state.give_up() {
                eprintln!("{failure}");
            }
            return Unwinds::No;
        }
        run.me().unwinding += 1;
        let line = info
            .location()
            .map(|at| format!(" at {}:{}", at.file(), at.line()));
        run.mark(format!("panics{}", line.unwrap_or_default()));
        let thread = run.running();
        run.panics.push(Panic {
            thread,
            message: message.to_owned(),
            at: info.location().map(ToString::to_string),
            payload: None,
        });
        Unwinds::Yes
    })
}

pub(crate) fn message(payload: &(dyn Any + Send)) -> &str {
    let text = payload.downcast_ref::<&str>().copied();
    let string = || payload.downcast_ref::<String>().map(String::as_str);
    text.or_else(string).unwrap_or(OPAQUE)
}

fn address(payload: &(dyn Any + Send)) -> Option<usize> {
    Some(std::ptr::from_ref(payload).addr())
}

/// Whether the calling thread, simulated or real, is unwinding.
#[inline]
pub(crate) fn panicking() -> bool {
    std::thread::panicking() && (!active() || with(Run::update_unwinding))
}

impl Run {
    /// Brings the running thread's count up to date, and returns whether it is unwinding.
    ///
    /// std counts panics by OS thread. That settles it unless another simulated thread is unwinding
    /// too; then the count rests on the hook and on the catches that the simulator sees.
    pub fn update_unwinding(&mut self) -> bool {
        if !std::thread::panicking() {
            if !self.panics.is_empty() {
                self.extras.iter_mut().for_each(|t| t.unwinding = 0);
            }
            self.me().unwinding = 0;
            return false;
        }
        if self.unwinding_thread().is_none() {
            self.me().unwinding = 1;
        }
        self.me().unwinding > 0
    }

    pub fn unwinding_thread(&self) -> Option<usize> {
        self.live()
            .iter()
            .copied()
            .find(|&thread| self.extras[thread].unwinding > 0)
    }

    /// Hears that the running thread has caught `payload`, and returns which panic that is.
    pub fn catch(&mut self, payload: &(dyn Any + Send)) -> usize {
        let me = self.running();
        self.me().unwinding = self.me().unwinding.saturating_sub(1);
        let fresh = self.panics.iter().rposition(|panic| {
            panic.thread == me && panic.payload.is_none() && panic.message == message(payload)
        });
        let panic = fresh.unwrap_or_else(|| self.identify(payload));
        self.panics[panic].payload = address(payload);
        panic
    }

    /// Which panic an earlier catch gave `payload`.
    pub fn identify(&mut self, payload: &(dyn Any + Send)) -> usize {
        let (address, message) = (address(payload), message(payload));
        let mut panics = self.panics.iter();
        let same_box = panics
            .clone()
            .rposition(|p| p.payload == address && p.message == message);
        let known = same_box.or_else(|| panics.rposition(|panic| panic.message == message));
        known.unwrap_or_else(|| self.add_unhooked(self.running(), message))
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

    /// Fails the execution with `panic`, unless it has ended.
    pub fn fail_with(&mut self, panic: usize) {
        if self.end().is_none() {
            self.blame(panic);
        }
    }

    /// Panics at the same line count as the same bug.
    fn blame(&mut self, panic: usize) {
        let mut hasher = DefaultHasher::new();
        self.panics[panic].at.hash(&mut hasher);
        self.fatal_panic = Some(panic);
        self.overrule(End::Failed {
            kind: FailureKind::Panic,
            identity: hasher.finish(),
        });
    }

    /// Fails the execution if `thread` has panicked and can no longer be joined.
    pub fn check_for_lost_panic(&mut self, thread: usize) {
        let thread = &self.extras[thread];
        if let Some(panic) = thread.unjoined_panic.filter(|_| thread.detached) {
            self.fail_with(panic);
        }
    }

    /// Puts the execution's end down to a panic, if one is the cause.
    pub(super) fn blame_a_panic(&mut self) {
        let panic = match self.end() {
            Some(End::Passed) => self.extras.iter().find_map(|thread| thread.unjoined_panic),
            // A failed assertion often leaves others waiting, and then the pool's drop waits too.
            Some(End::Deadlock | End::Livelock) => self.unwinding_panic(),
            Some(End::Cut | End::Failed { .. }) | None => None,
        };
        if let Some(panic) = panic {
            self.blame(panic);
        }
    }

    /// The panic that a thread is still unwinding from: its own latest, or one that it resumed.
    fn unwinding_panic(&mut self) -> Option<usize> {
        if let Some(panic) = self.extras.iter().find_map(|thread| thread.held_panic) {
            return Some(panic);
        }
        let thread = self.unwinding_thread()?;
        let own = |panic: &Panic| panic.thread == thread && panic.payload.is_none();
        let latest = self.panics.len().checked_sub(1);
        let known = self.panics.iter().rposition(own).or(latest);
        Some(known.unwrap_or_else(|| self.add_unhooked(thread, OPAQUE)))
    }
}
