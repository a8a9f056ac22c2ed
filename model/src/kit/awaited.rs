//! Lets the same checks run on an async host.

use ctlpool_core::{
    Admit, AsyncHost, BlockingHost, Ctl, Host, Patience, Peek, Push, Run, Sizes, Spawn, Start,
    Take, Until, Wait,
};
use pollster::block_on;

/// An async host whose waits block the calling thread. The host's runtime must go on driving its
/// workers and timers from other threads.
#[derive(Debug)]
pub struct Awaited<'a, H>(pub &'a mut H);

impl<H: AsyncHost> Host for Awaited<'_, H> {
    fn load(&mut self) -> (Ctl, Sizes) {
        self.0.load()
    }

    fn compare_exchange(&mut self, current: Ctl, new: Ctl) -> bool {
        self.0.compare_exchange(current, new)
    }

    fn push(&mut self, admit: Admit) -> Push {
        self.0.push(admit)
    }

    fn announce(&mut self) {
        self.0.announce();
    }

    fn withdraw(&mut self) {
        self.0.withdraw();
    }

    fn peek(&mut self) -> Peek {
        self.0.peek()
    }

    fn close(&mut self) {
        self.0.close();
    }

    fn drain(&mut self) {
        self.0.drain();
    }

    fn wake(&mut self) {
        self.0.wake();
    }

    fn spawn(&mut self, start: Start) -> Spawn {
        self.0.spawn(start)
    }

    fn on_terminated(&mut self) {
        self.0.on_terminated();
    }
}

impl<H: AsyncHost> BlockingHost for Awaited<'_, H> {
    fn take(&mut self, patience: Patience) -> Take {
        block_on(self.0.take(patience))
    }

    fn wait_for_room(&mut self, until: Until) -> Wait {
        block_on(self.0.wait_for_room(until))
    }

    fn run_task(&mut self) -> Run {
        block_on(self.0.run_task())
    }
}
