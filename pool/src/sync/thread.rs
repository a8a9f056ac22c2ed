//! Starting, parking and joining threads.

use std::cell::Cell;
use std::num::NonZero;
use std::{io, thread};

use super::{Instant, PoolId, WaitsFor};

/// Added to a chosen stack size for the pool's own frames, which are large without optimisation.
const STACK_RESERVE: usize = 128 << 10;

/// The means to unpark a thread.
#[derive(Clone)]
pub(crate) enum Thread {
    Real(thread::Thread),
    #[cfg(feature = "checker")]
    Checked(usize),
}

impl Thread {
    pub(crate) fn current() -> Self {
        if_checked!(checker => Self::Checked(checker.current()));
        Self::Real(thread::current())
    }

    pub(crate) fn unpark(&self) {
        match self {
            Self::Real(thread) => thread.unpark(),
            #[cfg(feature = "checker")]
            Self::Checked(thread) => {
                if_checked!(checker => checker.unpark(*thread));
            }
        }
    }
}

/// Parks until `deadline` at the latest. It may return early, for no reason.
pub(crate) fn park(deadline: Instant, _reason: WaitsFor) {
    let deadline = (deadline != Instant::NEVER).then_some(deadline);
    if_checked!(checker => checker.park(deadline.map(Instant::since_origin), _reason));
    match deadline {
        Some(deadline) => thread::park_timeout(deadline.since(Instant::now())),
        None => thread::park(),
    }
}

pub(crate) fn panicking() -> bool {
    if_checked!(checker => checker.panicking());
    thread::panicking()
}

pub(crate) fn available_parallelism() -> usize {
    // A schedule must replay on any machine.
    if_checked!(_checker => 2);
    thread::available_parallelism().map_or(1, NonZero::get)
}

/// Dropping it detaches the thread.
pub(crate) enum JoinHandle {
    Real(thread::JoinHandle<()>),
    #[cfg(feature = "checker")]
    Checked(usize),
}

impl JoinHandle {
    pub(crate) fn join(self, _pool: PoolId) {
        match self {
            // The pool's threads contain every panic.
            Self::Real(thread) => drop(thread.join()),
            #[cfg(feature = "checker")]
            Self::Checked(thread) => {
                if_checked!(checker => checker.join(thread, _pool));
            }
        }
    }
}

/// Starts a thread that runs `body`, then the destructors of its thread-locals, then `at_exit`.
pub(crate) fn spawn(
    name: String,
    stack_size: Option<usize>,
    body: impl FnOnce() + Send + 'static,
    at_exit: impl FnOnce() + Send + 'static,
) -> io::Result<JoinHandle> {
    if_checked!(checker => {
        let life = move || {
            body();
            at_exit();
        };
        checker.spawn(name, Box::new(life)).map(JoinHandle::Checked)
    });
    let mut builder = thread::Builder::new().name(name);
    if let Some(bytes) = stack_size {
        // The OS refuses a size near the top of the range, but std's rounding would overflow.
        let bytes = bytes.saturating_add(STACK_RESERVE);
        builder = builder.stack_size(bytes.min(isize::MAX as usize));
    }
    let life = move || {
        AT_EXIT.with(|slot| slot.0.set(Some(Box::new(at_exit))));
        #[cfg(target_os = "linux")]
        shorten_name();
        body();
    };
    builder.spawn(life).map(JoinHandle::Real)
}

struct AtExit(Cell<Option<Box<dyn FnOnce()>>>);

impl Drop for AtExit {
    fn drop(&mut self) {
        if let Some(at_exit) = self.0.take() {
            at_exit();
        }
    }
}

thread_local! {
    /// std destroys thread-locals in the reverse order of their first use, and this is used first.
    static AT_EXIT: AtExit = const { AtExit(Cell::new(None)) };
}

/// Linux keeps 15 bytes of a name, which would cut off the number that tells workers apart.
#[cfg(target_os = "linux")]
fn shorten_name() {
    const LIMIT: usize = 15;
    let this = thread::current();
    let long = this.name().filter(|name| name.len() > LIMIT);
    let Some((pool, last)) = long.and_then(|name| name.rsplit_once('-')) else {
        return;
    };
    let mut pool = pool.strip_suffix("-thread").unwrap_or(pool).to_owned();
    while pool.len() + 1 + last.len() > LIMIT && pool.pop().is_some() {}
    if let Ok(short) = std::ffi::CString::new(format!("{pool}-{last}")) {
        // On failure the thread keeps the name that std gave it.
        let _ = rustix::thread::set_name(&short);
    }
}
