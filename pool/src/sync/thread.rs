//! Starting and joining threads.

use std::num::NonZero;
use std::{io, thread};

use super::PoolId;

/// Added to a chosen stack size for the pool's own frames, which are large without optimisation.
const STACK_RESERVE: usize = 128 << 10;

pub(crate) fn name() -> String {
    if_checked!(checker => format!("thread {}", checker.current()));
    let this = thread::current();
    (this.name()).map_or_else(|| format!("{:?}", this.id()), str::to_owned)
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

pub(crate) fn spawn(
    name: String,
    stack_size: Option<usize>,
    body: impl FnOnce() + Send + 'static,
) -> io::Result<JoinHandle> {
    if_checked!(checker => checker.spawn(name, Box::new(body)).map(JoinHandle::Checked));
    #[cfg(feature = "checker")]
    if let Some(bystander) = super::checker::BYSTANDER.get()
        && (bystander.refuses_thread)()
    {
        let cause = "the simulator refused the thread";
        return Err(io::Error::new(io::ErrorKind::WouldBlock, cause));
    }
    let life = move || {
        #[cfg(target_os = "linux")]
        shorten_name();
        body();
    };
    builder(name, stack_size).spawn(life).map(JoinHandle::Real)
}

/// Runs `body` in a new thread with this thread's name, and waits for it. Returns false if the OS refuses.
pub(crate) fn run_in_twin(stack_size: Option<usize>, body: impl FnOnce() + Send) -> bool {
    if_checked!(_checker => false);
    thread::scope(|scope| {
        let twin = builder(name(), stack_size).spawn_scoped(scope, body);
        twin.map(|twin| twin.join()).is_ok()
    })
}

fn builder(name: String, stack_size: Option<usize>) -> thread::Builder {
    let builder = thread::Builder::new().name(name);
    let Some(bytes) = stack_size else {
        return builder;
    };
    // The OS refuses a size near the top of the range, but std's rounding would overflow.
    builder.stack_size(bytes.saturating_add(STACK_RESERVE).min(isize::MAX as usize))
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
