use std::ptr;
use std::sync::Mutex;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicPtr};

use crossbeam::epoch;
use gallery::{Racy, both, pairs};

pairs!(
    taken_twice,
    atomic_used_after_its_signal,
    pointer_into_a_growing_vector,
    node_freed_while_pinned
);

fn taken_twice(repaired: bool) {
    let slot = AtomicPtr::new(Box::into_raw(Box::new(1u64)));
    let take = || {
        let value = if repaired {
            slot.swap(ptr::null_mut(), SeqCst)
        } else {
            slot.load(SeqCst)
        };
        slot.store(ptr::null_mut(), SeqCst);
        if !value.is_null() {
            drop(unsafe { Box::from_raw(value) });
        }
    };
    both(take, take);
}

fn atomic_used_after_its_signal(repaired: bool) {
    let is_done = Racy::new(Box::into_raw(Box::new(AtomicBool::new(false))));
    let signal = || unsafe {
        (*is_done.get()).store(true, SeqCst);
        if !repaired {
            std::thread::sleep(std::time::Duration::from_secs(1));
            (*is_done.get()).load(SeqCst);
        }
    };
    both(signal, || unsafe {
        while !(*is_done.get()).load(SeqCst) {}
        drop(Box::from_raw(is_done.get()));
    });
}

fn pointer_into_a_growing_vector(repaired: bool) {
    let items = Mutex::new(vec![1u64]);
    let first = || {
        let first = items.lock().unwrap().as_ptr();
        let items = items.lock().unwrap();
        if repaired {
            items[0]
        } else {
            unsafe { *first }
        }
    };
    both(first, || items.lock().unwrap().extend([2; 100]));
}

fn node_freed_while_pinned(repaired: bool) {
    let head = epoch::Atomic::new(1u64);
    let replace = || unsafe {
        let guard = epoch::pin();
        let old = head.swap(epoch::Owned::new(2), SeqCst, &guard);
        match repaired {
            true => guard.defer_destroy(old),
            false => drop(old.into_owned()),
        }
        guard.flush();
    };
    both(replace, || unsafe {
        let guard = epoch::pin();
        let node = head.load(SeqCst, &guard);
        std::thread::sleep(std::time::Duration::from_secs(1));
        *node.deref()
    });
}
