//! Calls that run beside the test.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, OnceLock};
use std::thread::{self, JoinHandle};
use std::{hint, panic};

use fastrand::Rng;

use crate::os::OsThread;
use crate::{BRIEF, until};

/// A call on another thread.
#[derive(Debug)]
pub struct Background<T> {
    thread: JoinHandle<T>,
    returned: Arc<AtomicBool>,
}

impl<T> Background<T> {
    /// Its result. A panic in it goes on here.
    pub fn join(self) -> T {
        (self.thread.join()).unwrap_or_else(|payload| panic::resume_unwind(payload))
    }

    /// Whether it has still not returned after [`BRIEF`].
    pub fn keeps_waiting(&self) -> bool {
        thread::sleep(BRIEF);
        !self.returned.load(SeqCst) && !self.thread.is_finished()
    }
}

/// Starts `call`.
pub fn background<T: Send + 'static>(call: impl FnOnce() -> T + Send + 'static) -> Background<T> {
    let returned = Arc::new(AtomicBool::new(false));
    let flag = Arc::clone(&returned);
    let thread = thread::spawn(move || {
        let result = call();
        flag.store(true, SeqCst);
        result
    });
    Background { thread, returned }
}

/// Starts `call`, which must block, and on Linux waits until it has.
#[track_caller]
pub fn blocked<T: Send + 'static>(call: impl FnOnce() -> T + Send + 'static) -> Background<T> {
    let caller = Arc::new(OnceLock::new());
    let slot = Arc::clone(&caller);
    let call = background(move || {
        slot.get_or_init(OsThread::current);
        call()
    });
    until("the call blocks", || {
        caller.get().is_some_and(OsThread::is_at_rest)
    });
    assert!(!call.returned.load(SeqCst), "the call did not block");
    call
}

/// Runs `a` and `b` on two threads, from nearly the same instant. `rng` chooses the offset.
pub fn race<A: Send, B>(
    rng: &mut Rng,
    a: impl FnOnce() -> A + Send,
    b: impl FnOnce() -> B,
) -> (A, B) {
    let ready = AtomicUsize::new(0);
    let start = |delay: u32| {
        ready.fetch_add(1, SeqCst);
        while ready.load(SeqCst) < 2 {
            thread::yield_now();
        }
        (0..delay).for_each(|_| hint::spin_loop());
    };
    let [delay_a, delay_b] = [(); 2].map(|()| rng.u32(..1024) >> rng.u32(..10));
    thread::scope(|scope| {
        let a = scope.spawn(|| {
            start(delay_a);
            a()
        });
        start(delay_b);
        let b = b();
        (a.join().unwrap(), b)
    })
}
