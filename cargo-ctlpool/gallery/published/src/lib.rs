//! Ordinary uses of three crates, which ran into their bugs.
#![cfg(test)]

use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::task::{Context, Waker};
use std::thread;

/// The first two messages race with the receiver's drop.
#[test]
fn crossbeam_channel_frees_a_block_once() {
    let (sender, receiver) = crossbeam_channel::unbounded();
    thread::scope(|scope| {
        scope.spawn(|| sender.send(1));
        scope.spawn(|| sender.send(2));
        drop(receiver);
    });
}

/// A receiver that has been polled is dropped while the sender is.
#[test]
fn oneshot_outlives_a_cancelled_receiver() {
    let (sender, receiver) = oneshot::channel::<u8>();
    let other = thread::spawn(move || drop(sender));
    let _ = pin!(receiver).poll(&mut Context::from_waker(Waker::noop()));
    other.join().unwrap();
}

#[test]
fn threadpool_joins_the_callers_own_job() {
    let pool = threadpool::ThreadPool::new(1);
    let run_and_join = |pool: threadpool::ThreadPool| {
        let has_run = Arc::new(AtomicBool::new(false));
        let flag = Arc::clone(&has_run);
        pool.execute(move || flag.store(true, Ordering::SeqCst));
        pool.join();
        assert!(has_run.load(Ordering::SeqCst));
    };
    let other = pool.clone();
    let other = thread::spawn(move || run_and_join(other));
    run_and_join(pool);
    other.join().unwrap();
}
