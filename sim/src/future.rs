//! Runs a future on the calling thread.

use std::pin::pin;
use std::sync::Arc;
use std::task::{Context, Poll, Wake, Waker};

use crate::runtime::{self, Kind, Noun, Touch, step_here};
use crate::sync::monitor::Monitor;

struct Woken(Monitor<bool>);

impl Wake for Woken {
    fn wake(self: Arc<Self>) {
        self.0.change(|woken| *woken = true);
    }
}

/// Polls `future` on this thread until it is ready, and sleeps while it is pending.
///
/// In a simulation, only a simulated thread can wake it.
#[track_caller]
pub fn block_on<F: IntoFuture>(future: F) -> F::Output {
    let mut future = pin!(future.into_future());
    let woken = Arc::new(Woken(Monitor::new(Noun::Hidden, false)));
    let waker = Waker::from(Arc::clone(&woken));
    loop {
        if let Poll::Ready(output) = future.as_mut().poll(&mut Context::from_waker(&waker)) {
            return output;
        }
        let mut step = step_here("block_on", Kind::Sync);
        runtime::tell(|run| run.touch(woken.0.object(), Touch::Read));
        if woken.0.read(|woken| *woken) {
            // A future that wakes itself gives way to others.
            step.kind = Kind::Yield;
            runtime::step(step);
        }
        woken.0.wait(step, "a wake-up of the future", |woken| {
            std::mem::take(woken).then_some(())
        });
        runtime::tell(|run| run.touch(woken.0.object(), Touch::Write));
    }
}
