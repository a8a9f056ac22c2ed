//! Captures of every size and alignment arrive whole and are dropped once, whatever their fate.
//! Small ones are stored in the task itself and middling ones in shared pages, by unsafe code.

use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use crate::prelude::*;

// Statics, since a capture of no size cannot point to a counter.
static RUNS: AtomicUsize = AtomicUsize::new(0);
static INTACT_DROPS: AtomicUsize = AtomicUsize::new(0);

struct Capture<Align, const LEN: usize>([Align; 0], [u8; LEN]);

#[repr(align(16))]
struct Align16;
#[repr(align(256))]
struct Align256;

impl<Align, const LEN: usize> Capture<Align, LEN> {
    fn pattern() -> [u8; LEN] {
        std::array::from_fn(|index| !index as u8)
    }
}

impl<Align, const LEN: usize> Drop for Capture<Align, LEN> {
    fn drop(&mut self) {
        let address = std::hint::black_box(&raw const *self).addr();
        let intact = address.is_multiple_of(align_of::<Align>()) && self.1 == Self::pattern();
        INTACT_DROPS.fetch_add(usize::from(intact), SeqCst);
    }
}

fn meet_every_fate<Align: Send + 'static, const LEN: usize>() {
    fn task<Align, const LEN: usize, const PANICS: bool>() -> impl FnOnce() {
        let capture = Capture::<Align, LEN>([], Capture::<Align, LEN>::pattern());
        move || {
            let _capture = capture;
            RUNS.fetch_add(1, SeqCst);
            if PANICS {
                explode();
            }
        }
    }
    let (calm, panicking) = (task::<Align, LEN, false>, task::<Align, LEN, true>);
    let pool = ThreadPool::single();
    pool.execute(calm()).unwrap();
    pool.execute(panicking()).unwrap();
    // From a thread that ends first, and from the destructor of one of its thread-locals.
    let (early, late) = (pool.handle(), pool.handle());
    let submitter = background(move || {
        at_thread_exit(move || late.execute(calm()).unwrap());
        early.execute(calm()).unwrap();
    });
    submitter.join();
    pool.scope(|scope| scope.execute(calm()).unwrap());
    assert!(pool.try_scope(|scope| scope.execute(panicking())).is_err());
    let gate = occupy(&pool, 1);
    pool.scope(|scope| {
        scope.execute(calm()).unwrap();
        scope.cancel();
        scope.execute(calm()).unwrap();
    });
    // Enough to fill a page.
    (0..40).for_each(|_| pool.execute(calm()).unwrap());
    let mut drained = Vec::new();
    let stopped = pool.try_scope(|scope| {
        scope.execute(calm()).unwrap();
        drained = pool.shutdown_now();
        scope.execute(calm()).unwrap_err();
    });
    assert!(stopped.is_err());
    drained.pop().unwrap().run();
    drop(drained);
    drop(pool.execute(calm()));
    let rejected = pool.execute(panicking()).unwrap_err().into_task();
    assert!(catch_unwind(AssertUnwindSafe(|| rejected.run())).is_err());
    drop((gate, pool));
    let counts = (RUNS.swap(0, SeqCst), INTACT_DROPS.swap(0, SeqCst));
    assert_eq!(
        counts,
        (8, 52),
        "{LEN} bytes, aligned to {}",
        align_of::<Align>()
    );
}

#[apply(watched!)]
fn captures_of_every_layout_meet_every_fate() {
    meet_every_fate::<u8, 0>();
    meet_every_fate::<u8, 1>();
    meet_every_fate::<u8, 16>();
    meet_every_fate::<u8, 17>();
    meet_every_fate::<u8, 24>();
    meet_every_fate::<u8, 25>();
    meet_every_fate::<usize, 24>();
    meet_every_fate::<usize, 32>();
    meet_every_fate::<usize, 128>();
    meet_every_fate::<u8, 129>();
    meet_every_fate::<Align16, 16>();
    meet_every_fate::<Align16, 64>();
    meet_every_fate::<Align256, 0>();
    meet_every_fate::<Align256, 4096>();
}
