use std::ptr;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicPtr};

use gallery::{both, pairs};

pairs!(flag_before_the_pointer, abort_if_busy, endless_recursion);

fn flag_before_the_pointer(repaired: bool) {
    let (value, is_set) = (AtomicPtr::new(ptr::null_mut()), AtomicBool::new(false));
    let publish = || {
        is_set.store(!repaired, SeqCst);
        value.store(Box::leak(Box::new([1u64; 2])).as_mut_ptr(), SeqCst);
        is_set.store(true, SeqCst);
    };
    both(publish, || {
        is_set
            .load(SeqCst)
            .then(|| unsafe { value.load(SeqCst).wrapping_add(1).read_volatile() })
    });
}

fn abort_if_busy(repaired: bool) {
    let lock = std::sync::Mutex::new(());
    let work = || {
        if !repaired && lock.try_lock().is_err() {
            std::process::abort();
        }
        drop(lock.lock());
    };
    both(work, work);
}

fn endless_recursion(repaired: bool) {
    fn depth(is_last: &dyn Fn() -> bool) -> usize {
        if is_last() {
            0
        } else {
            1 + std::hint::black_box(depth(is_last))
        }
    }
    let is_ready = AtomicBool::new(false);
    both(
        || is_ready.store(true, SeqCst),
        || {
            let was_ready = is_ready.load(SeqCst);
            depth(&|| was_ready || repaired)
        },
    );
}
