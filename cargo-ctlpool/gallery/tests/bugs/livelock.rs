use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::{Condvar, Mutex};
use std::time::Duration;

use gallery::{both, pairs};

pairs!(spin_for_a_value_that_has_passed, poll_for_a_lost_update);

fn spin_for_a_value_that_has_passed(repaired: bool) {
    let stage = AtomicUsize::new(0);
    let is_due = |stage: usize| if repaired { stage >= 1 } else { stage == 1 };
    both(
        || [1, 2].map(|next| stage.store(next, SeqCst)),
        || while !is_due(stage.load(SeqCst)) {},
    );
}

fn poll_for_a_lost_update(repaired: bool) {
    let done = AtomicUsize::new(0);
    let finish = || match repaired {
        true => drop(done.fetch_add(1, SeqCst)),
        false => done.store(done.load(SeqCst) + 1, SeqCst),
    };
    both(finish, finish);
    let (lock, changed) = (Mutex::new(()), Condvar::new());
    while done.load(SeqCst) < 2 {
        drop(changed.wait_timeout(lock.lock().unwrap(), Duration::from_millis(10)));
    }
}
