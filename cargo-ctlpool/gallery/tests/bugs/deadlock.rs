use std::io::{Read, Write};
use std::os::unix::net::UnixStream;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::sync::{Arc, Condvar, Mutex, RwLock};
use std::thread;
use std::time::Duration;

use gallery::{both, pairs};
use tokio::sync::Notify;

pairs! {
    order_of_std_locks, order_of_parking_lot_locks, cycle_among_daemons, cycle_beside_a_ticker, lost_notification,
    second_read_behind_a_writer, lost_tokio_notify, crossbeam_rendezvous, both_read_first, nested_dashmap_entries,
}

/// The order in which thread `me` of two takes two locks.
fn order(me: usize, repaired: bool) -> [usize; 2] {
    if repaired { [0, 1] } else { [me, 1 - me] }
}

fn lock_both(locks: &[Mutex<()>; 2], [first, second]: [usize; 2]) {
    let _first = locks[first].lock().unwrap();
    let _second = locks[second].lock().unwrap();
}

fn order_of_std_locks(repaired: bool) {
    let locks = Box::new([Mutex::new(()), Mutex::new(())]);
    both(
        || lock_both(&locks, order(0, repaired)),
        || lock_both(&locks, order(1, repaired)),
    );
}

fn order_of_parking_lot_locks(repaired: bool) {
    let locks = [(); 2].map(parking_lot::Mutex::new);
    let lock_both = |me| drop(order(me, repaired).map(|index| locks[index].lock()));
    both(|| lock_both(0), || lock_both(1));
}

fn cycle_among_daemons(repaired: bool) {
    static LOCKS: [Mutex<()>; 2] = [Mutex::new(()), Mutex::new(())];
    for me in 0..2 {
        thread::spawn(move || {
            lock_both(&LOCKS, order(me, repaired));
            thread::park();
        });
    }
}

fn cycle_beside_a_ticker(repaired: bool) {
    thread::spawn(|| {
        for _tick in 0u64.. {
            thread::sleep(Duration::from_secs(1));
        }
    });
    order_of_parking_lot_locks(repaired);
}

fn lost_notification(repaired: bool) {
    let (is_ready, lock, changed) = (AtomicBool::new(false), Mutex::new(()), Condvar::new());
    let wait = || drop(changed.wait_while(lock.lock().unwrap(), |()| !is_ready.load(SeqCst)));
    both(wait, || {
        let _guard = repaired.then(|| lock.lock().unwrap());
        is_ready.store(true, SeqCst);
        changed.notify_one();
    });
}

fn second_read_behind_a_writer(repaired: bool) {
    let total = RwLock::new(1);
    let double = || {
        let first = total.read().unwrap();
        *first
            + if repaired {
                *first
            } else {
                *total.read().unwrap()
            }
    };
    both(double, || *total.write().unwrap() += 1);
}

#[tokio::main(flavor = "multi_thread")]
async fn lost_tokio_notify(repaired: bool) {
    let shared = Arc::new((AtomicBool::new(false), Notify::new()));
    let other = Arc::clone(&shared);
    tokio::spawn(async move {
        other.0.store(true, SeqCst);
        other.1.notify_waiters();
    });
    let early = repaired.then(|| shared.1.notified());
    if !shared.0.load(SeqCst) {
        early.unwrap_or_else(|| shared.1.notified()).await;
    }
}

fn crossbeam_rendezvous(repaired: bool) {
    let (sender, receiver) = crossbeam::channel::bounded(0);
    let send = || {
        if repaired {
            sender.send(1).is_ok()
        } else {
            sender.try_send(1).is_ok()
        }
    };
    both(send, || receiver.recv().unwrap());
}

fn both_read_first(repaired: bool) {
    let (mut one, mut other) = UnixStream::pair().unwrap();
    let arrived = AtomicUsize::new(0);
    // The first to arrive speaks.
    let talk = |stream: &mut UnixStream| {
        let earlier = arrived.fetch_add(1, SeqCst);
        match if repaired {
            earlier == 0
        } else {
            arrived.load(SeqCst) == 1
        } {
            true => stream.write_all(b"hi").unwrap(),
            false => stream.read_exact(&mut [0; 2]).unwrap(),
        }
    };
    both(|| talk(&mut one), || talk(&mut other));
}

fn nested_dashmap_entries(repaired: bool) {
    let maps = [(); 2].map(|()| dashmap::DashMap::<u8, u8>::from_iter([(0, 0)]));
    let update = |me| drop(order(me, repaired).map(|index| maps[index].get_mut(&0)));
    both(|| update(0), || update(1));
}
