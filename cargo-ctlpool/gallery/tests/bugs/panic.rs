use std::collections::HashMap;
use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicUsize, fence};
use std::sync::{Arc, Condvar, Mutex, OnceLock, RwLock, mpsc};
use std::thread;
use std::time::Duration;

use dashmap::DashMap;
use gallery::{both, pairs};
use rayon::prelude::*;

pairs! {
    lost_update_on_an_atomic, lost_update_under_a_mutex, upgrade_of_a_read_lock, first_use_of_a_static,
    get_then_set_on_a_once_lock, wait_without_a_loop, retry_after_a_timeout, result_used_before_the_join,
    thread_local_flushed_after_the_scope, order_of_a_hash_map, maximum_then_load, check_then_insert_in_a_dashmap,
    length_then_pop_on_a_crossbeam_queue, lost_update_in_rayon, lost_update_in_tokio, lost_update_in_a_pool,
    short_read_from_a_socket, message_behind_a_relaxed_flag, dekker_without_fences,
}

fn increment(count: &AtomicUsize, repaired: bool) {
    match repaired {
        true => drop(count.fetch_add(1, SeqCst)),
        false => count.store(count.load(SeqCst) + 1, SeqCst),
    }
}

fn lost_update_on_an_atomic(repaired: bool) {
    let count = AtomicUsize::new(0);
    both(
        || increment(&count, repaired),
        || increment(&count, repaired),
    );
    assert_eq!(count.into_inner(), 2);
}

fn lost_update_under_a_mutex(repaired: bool) {
    let balance = Mutex::new(0);
    let deposit = || {
        if repaired {
            *balance.lock().unwrap() += 10;
        } else {
            let before = *balance.lock().unwrap();
            *balance.lock().unwrap() = before + 10;
        }
    };
    both(deposit, deposit);
    assert_eq!(*balance.lock().unwrap(), 20);
}

fn upgrade_of_a_read_lock(repaired: bool) {
    let names = RwLock::new(Vec::new());
    let register = || {
        if !names.read().unwrap().contains(&"ada") {
            let mut names = names.write().unwrap();
            if !(repaired && names.contains(&"ada")) {
                names.push("ada");
            }
        }
    };
    both(register, register);
    assert_eq!(names.read().unwrap().len(), 1);
}

fn first_use_of_a_static(repaired: bool) {
    static IS_SET_UP: AtomicBool = AtomicBool::new(false);
    static SETUPS: AtomicUsize = AtomicUsize::new(0);
    let set_up = || {
        let was_set_up = if repaired {
            IS_SET_UP.swap(true, SeqCst)
        } else {
            IS_SET_UP.load(SeqCst)
        };
        if !was_set_up {
            IS_SET_UP.store(true, SeqCst);
            SETUPS.fetch_add(1, SeqCst);
        }
    };
    both(set_up, set_up);
    assert_eq!(SETUPS.load(SeqCst), 1);
}

fn get_then_set_on_a_once_lock(repaired: bool) {
    let config = OnceLock::new();
    let load = || match repaired {
        true => drop(config.get_or_init(|| 1)),
        false if config.get().is_none() => config.set(1).unwrap(),
        false => {}
    };
    both(load, load);
}

fn wait_without_a_loop(repaired: bool) {
    let (items, arrived) = (Mutex::new(Vec::new()), Condvar::new());
    let take = || {
        let mut items = items.lock().unwrap();
        if repaired {
            items = arrived.wait_while(items, |items| items.is_empty()).unwrap();
        } else if items.is_empty() {
            items = arrived.wait(items).unwrap();
        }
        items.pop().unwrap()
    };
    thread::scope(|scope| {
        scope.spawn(take);
        scope.spawn(take);
        for item in 0..2 {
            items.lock().unwrap().push(item);
            arrived.notify_all();
        }
    });
}

fn retry_after_a_timeout(repaired: bool) {
    let (charges, (done, reply)) = (Mutex::new(Vec::new()), mpsc::channel());
    let charge = || {
        let mut charges = charges.lock().unwrap();
        if !(repaired && charges.contains(&7)) {
            charges.push(7);
        }
        done.send(()).unwrap();
    };
    thread::scope(|scope| {
        scope.spawn(charge);
        if reply.recv_timeout(Duration::from_micros(20)).is_err() {
            charge();
        }
    });
    assert_eq!(*charges.lock().unwrap(), [7]);
}

fn result_used_before_the_join(repaired: bool) {
    let result = Arc::new(Mutex::new(None));
    let slot = Arc::clone(&result);
    let loader = thread::spawn(move || *slot.lock().unwrap() = Some(1));
    if repaired {
        loader.join().unwrap();
    }
    assert!(result.lock().unwrap().is_some());
}

/// A scope waits for its closures, and not for their threads' destructors.
fn thread_local_flushed_after_the_scope(repaired: bool) {
    static FLUSHED: AtomicBool = AtomicBool::new(false);
    struct Buffer;
    impl Drop for Buffer {
        fn drop(&mut self) {
            FLUSHED.store(true, SeqCst);
        }
    }
    thread_local!(static BUFFER: Buffer = const { Buffer });
    thread::scope(|scope| {
        let writer = scope.spawn(|| BUFFER.with(|_| ()));
        if repaired {
            writer.join().unwrap();
        }
    });
    assert!(FLUSHED.load(SeqCst));
}

fn order_of_a_hash_map(repaired: bool) {
    let keys = || {
        let mut keys: Vec<u8> = HashMap::from([(1, ()), (2, ())]).into_keys().collect();
        if repaired {
            keys.sort();
        }
        keys
    };
    let (one, other) = both(keys, keys);
    assert_eq!(one, other);
}

fn maximum_then_load(repaired: bool) {
    let highest = AtomicUsize::new(0);
    let bid = |amount| {
        let before = highest.fetch_max(amount, SeqCst);
        let now = if repaired {
            before.max(amount)
        } else {
            highest.fetch_max(0, SeqCst)
        };
        assert_eq!(now, before.max(amount));
    };
    both(|| bid(1), || bid(2));
}

fn check_then_insert_in_a_dashmap(repaired: bool) {
    let owners = DashMap::new();
    let claim = |me: u8| match repaired {
        true => *owners.entry("seat").or_insert(me) == me,
        false => !owners.contains_key("seat") && owners.insert("seat", me) != Some(me),
    };
    assert_ne!(both(|| claim(1), || claim(2)), (true, true));
}

fn length_then_pop_on_a_crossbeam_queue(repaired: bool) {
    let queue = crossbeam::queue::SegQueue::new();
    queue.push(1);
    let take = || match repaired {
        true => queue.pop(),
        false => (!queue.is_empty()).then(|| queue.pop().unwrap()),
    };
    both(take, take);
}

fn lost_update_in_rayon(repaired: bool) {
    let count = AtomicUsize::new(0);
    (0..2)
        .into_par_iter()
        .for_each(|_| increment(&count, repaired));
    assert_eq!(count.into_inner(), 2);
}

#[tokio::main(flavor = "multi_thread")]
async fn lost_update_in_tokio(repaired: bool) {
    let count = Arc::new(AtomicUsize::new(0));
    let tasks = [(); 2].map(|()| {
        let count = Arc::clone(&count);
        tokio::spawn(async move { increment(&count, repaired) })
    });
    for task in tasks {
        task.await.unwrap();
    }
    assert_eq!(count.load(SeqCst), 2);
}

fn lost_update_in_a_pool(repaired: bool) {
    let (pool, count) = (
        ctlpool::ThreadPool::fixed(2).unwrap(),
        Arc::new(AtomicUsize::new(0)),
    );
    let tasks = [(); 2].map(|()| {
        let count = Arc::clone(&count);
        pool.submit(move || increment(&count, repaired)).unwrap()
    });
    for task in tasks {
        task.join().unwrap();
    }
    assert_eq!(count.load(SeqCst), 2);
}

fn short_read_from_a_socket(repaired: bool) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let mut client = TcpStream::connect(listener.local_addr().unwrap()).unwrap();
    let send = move || {
        [b"he", b"ya"]
            .iter()
            .for_each(|half| client.write_all(*half).unwrap())
    };
    both(send, || {
        let (mut server, mut word) = (listener.accept().unwrap().0, [0; 4]);
        match repaired {
            true => server.read_exact(&mut word).unwrap(),
            false => drop(server.read(&mut word).unwrap()),
        }
        assert_eq!(&word, b"heya");
    });
}

fn message_behind_a_relaxed_flag(repaired: bool) {
    let (message, is_ready) = (AtomicUsize::new(0), AtomicBool::new(false));
    let send = || {
        message.store(7, Relaxed);
        is_ready.store(true, if repaired { Release } else { Relaxed });
    };
    both(send, || {
        while !is_ready.load(Acquire) {}
        assert_eq!(message.load(Relaxed), 7);
    });
}

fn dekker_without_fences(repaired: bool) {
    let wants = [AtomicBool::new(false), AtomicBool::new(false)];
    let enters = |me: usize| {
        wants[me].store(true, Release);
        if repaired {
            fence(SeqCst);
        }
        !wants[1 - me].load(Acquire)
    };
    assert_ne!(both(|| enters(0), || enters(1)), (true, true));
}
