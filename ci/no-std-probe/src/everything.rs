//! The rest of the core's surface.

use core::alloc::{GlobalAlloc, Layout};
use core::future::ready;
use core::hint::black_box;
use core::pin::pin;
use core::task::{Context, Waker};

use ctlpool_core::{
    Admit, AsyncHost, BlockingHost, Ctl, Execute, Fifo, Host, Patience, Policy, Run, RunState,
    RunWorker, Seen, Start, Take, Until, Wait, drive_async,
};

use crate::AnyHost;

impl AsyncHost for AnyHost {
    fn take(&mut self, patience: Patience) -> impl Future<Output = Take> {
        ready(BlockingHost::take(self, patience))
    }

    fn wait_for_room(&mut self, until: Until) -> impl Future<Output = Wait> {
        ready(BlockingHost::wait_for_room(self, until))
    }

    fn run_task(&mut self) -> impl Future<Output = Run> {
        ready(BlockingHost::run_task(self))
    }
}

pub fn probe(host: &mut AnyHost) {
    let context = &mut Context::from_waker(Waker::noop());
    let _ =
        black_box(pin!(drive_async(black_box(Execute::new(Policy::Block)), host)).poll(context));
    let _ =
        black_box(pin!(drive_async(black_box(RunWorker::new(Start::Idle)), host)).poll(context));

    black_box(Ctl::from_bits(black_box(0)));
    black_box(Ctl::new(black_box(RunState::Running), black_box(0)));

    // All but `push`, which allocates, and so fails as `VecDeque` does when memory runs out.
    let (ctl, sizes) = host.load();
    let queue = &mut black_box(Fifo::<usize>::new(0));
    black_box(queue.occupancy().push(black_box(Admit::IfRoom)));
    black_box(queue.keeps_waiting(black_box(Until::BelowMax), Seen::new(ctl, sizes)));
    black_box(&mut *queue).announce();
    black_box(&mut *queue).withdraw();
    black_box(black_box(&mut *queue).try_take(black_box(Patience::Poll), black_box(false)));
    black_box(&mut *queue).close();
    black_box(black_box(queue).drain());
}

/// `Fifo` needs an allocator. The machines never call it.
struct NoHeap;

// SAFETY: an allocator may refuse every request.
unsafe impl GlobalAlloc for NoHeap {
    unsafe fn alloc(&self, _: Layout) -> *mut u8 {
        core::ptr::null_mut()
    }

    unsafe fn dealloc(&self, _: *mut u8, _: Layout) {}
}

#[global_allocator]
static ALLOCATOR: NoHeap = NoHeap;
