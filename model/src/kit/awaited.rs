//! Lets the same checks run on an async host.

use ctlpool_core::{
    Admit, AsyncHost, BlockingHost, Change, Ctl, Host, Patience, Peek, Push, Run, Sizes, Spawn,
    Start, Swap, Take, Terms, Until, Wait,
};
use ctlpool_sim::block_on;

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

    fn compare_exchange_guarded(&mut self, change: Change, current: Ctl, new: Ctl) -> Swap {
        self.0.compare_exchange_guarded(change, current, new)
    }

    fn push_owed(&mut self, admit: Admit) -> Push {
        self.0.push_owed(admit)
    }

    fn claim(&mut self) -> Take {
        self.0.claim()
    }

    fn close_if_idle(&mut self) {
        self.0.close_if_idle();
    }

    fn hold(&mut self) {
        self.0.hold();
    }

    fn end_hold(&mut self) {
        self.0.end_hold();
    }

    fn defer(&mut self) -> Push {
        self.0.defer()
    }

    fn end_deferral(&mut self) {
        self.0.end_deferral();
    }
}

impl<H: AsyncHost> BlockingHost for Awaited<'_, H> {
    fn take(&mut self, patience: Patience) -> Take {
        block_on(self.0.take(patience))
    }

    fn wait_for_room(&mut self, until: Until) -> Wait {
        block_on(self.0.wait_for_room(until))
    }

    fn wait_or_exceed(&mut self, terms: Terms, until: Until) -> Wait {
        block_on(self.0.wait_or_exceed(terms, until))
    }

    fn run_task(&mut self) -> Run {
        block_on(self.0.run_task())
    }
}
