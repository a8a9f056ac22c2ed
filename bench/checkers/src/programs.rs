//! Small programs, each with a bug and its repair. This file is compiled once for each checker.
//!
//! They share through std's `Arc`, which no checker sees. Store-then-load handshakes use swaps, since
//! loom does not model sequentially consistent loads and stores.

use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;

use super::sync::atomic::AtomicUsize;
use super::sync::{Condvar, Mutex, RwLock, mpsc};
use super::thread;
use crate::Program;

macro_rules! programs {
    ($($name:ident: $threads:literal,)*) => {
        pub const ALL: &[Program] = &[$(Program { name: stringify!($name), threads: $threads, run: $name }),*];
    };
}

programs! {
    lost_update: 3,
    check_then_act: 3,
    transfer: 3,
    philosophers: 3,
    lost_wake_up: 2,
    bounded_buffer: 3,
    double_checked_init: 3,
    two_stage: 3,
    readers_and_writer: 3,
    seqlock: 2,
    stack_aba: 2,
    work_stealing: 2,
    spin_lock: 2,
    ticket_lock: 2,
    reference_count: 3,
    mailbox: 3,
    share_nothing: 3,
    late_read: 2,
    alternation: 2,
    reorder: 20,
    reader_in_a_crowd: 100,
}

/// Runs `body` on each of `threads` threads, and returns what they shared.
fn together<T: Send + Sync + 'static>(
    threads: usize,
    shared: T,
    body: impl Fn(usize, &T) + Copy + Send + 'static,
) -> Arc<T> {
    let shared = Arc::new(shared);
    let spawn = |number| {
        let shared = Arc::clone(&shared);
        thread::spawn(move || body(number, &shared))
    };
    for handle in (0..threads).map(spawn).collect::<Vec<_>>() {
        handle.join().unwrap();
    }
    shared
}

fn atomics<const N: usize>() -> [AtomicUsize; N] {
    std::array::from_fn(|_| AtomicUsize::new(0))
}

fn cas(atomic: &AtomicUsize, old: usize, new: usize) -> bool {
    atomic.compare_exchange(old, new, SeqCst, SeqCst).is_ok()
}

fn lost_update(buggy: bool) {
    let count = together(3, AtomicUsize::new(0), move |_, count| {
        for _ in 0..2 {
            match buggy {
                true => count.store(count.load(SeqCst) + 1, SeqCst),
                false => _ = count.fetch_add(1, SeqCst),
            }
        }
    });
    assert_eq!(count.load(SeqCst), 6);
}

fn check_then_act(buggy: bool) {
    let stock = together(3, Mutex::new(2), move |_, stock| {
        let mut left = stock.lock().unwrap();
        if *left > 0 {
            if buggy {
                drop(left);
                left = stock.lock().unwrap();
            }
            *left -= 1;
        }
    });
    assert_eq!(*stock.lock().unwrap(), 0);
}

/// An audit sees money in flight.
fn transfer(buggy: bool) {
    together(3, [Mutex::new(10), Mutex::new(10)], move |me, [from, to]| {
        let mut debited = from.lock().unwrap();
        if me == 0 {
            return assert_eq!(*debited + *to.lock().unwrap(), 20);
        }
        *debited -= 1;
        if buggy {
            drop(debited);
        }
        *to.lock().unwrap() += 1;
    });
}

fn philosophers(buggy: bool) {
    together(3, [(); 3].map(Mutex::new), move |me, forks| {
        let mut mine = [me, (me + 1) % 3];
        if !buggy {
            mine.sort_unstable();
        }
        let _both = mine.map(|fork| forks[fork].lock().unwrap());
    });
}

fn lost_wake_up(buggy: bool) {
    together(2, (Mutex::new(false), Condvar::new()), move |me, (ready, changed)| {
        let mut guard = ready.lock().unwrap();
        if me == 1 {
            *guard = true;
            return changed.notify_one();
        }
        if !*guard {
            if buggy {
                drop(guard);
                guard = ready.lock().unwrap();
            }
            drop(changed.wait(guard));
        }
    });
}

/// A consumer does not look again after its wait.
fn bounded_buffer(buggy: bool) {
    together(3, (Mutex::new(0), Condvar::new()), move |me, (items, changed)| {
        for _ in 0..if me == 2 { 2 } else { 1 } {
            let (mut items, wanted) = (items.lock().unwrap(), usize::from(me != 2));
            while *items != wanted {
                items = changed.wait(items).unwrap();
                if buggy && me != 2 {
                    break;
                }
            }
            assert_eq!(*items, wanted);
            *items = 1 - wanted;
            changed.notify_all();
        }
    });
}

fn double_checked_init(buggy: bool) {
    together(3, (atomics(), Mutex::new(())), move |_, ([ready, value], lock)| {
        if ready.load(SeqCst) == 0 {
            let _guard = lock.lock().unwrap();
            if ready.load(SeqCst) == 0 {
                for target in if buggy { [ready, value] } else { [value, ready] } {
                    target.store(1, SeqCst);
                }
            }
        }
        assert_eq!(value.load(SeqCst), 1);
    });
}

/// Two values under two locks, of which the second is derived from the first.
fn two_stage(buggy: bool) {
    together(3, [Mutex::new(0), Mutex::new(0)], move |me, [first, second]| {
        if me == 0 {
            for stage in if buggy { [first, second] } else { [second, first] } {
                *stage.lock().unwrap() = 1;
            }
        } else if *first.lock().unwrap() == 1 {
            assert_eq!(*second.lock().unwrap(), 1);
        }
    });
}

/// The writer takes only the read lock.
fn readers_and_writer(buggy: bool) {
    together(3, (RwLock::new(()), atomics()), move |me, (lock, [low, high])| {
        let _write = (me == 0 && !buggy).then(|| lock.write().unwrap());
        let _read = (me != 0 || buggy).then(|| lock.read().unwrap());
        match me {
            0 => [low, high].iter().for_each(|half| half.store(1, SeqCst)),
            _ => assert_eq!(low.load(SeqCst), high.load(SeqCst)),
        }
    });
}

/// The reader accepts an odd version.
fn seqlock(buggy: bool) {
    together(2, atomics(), move |me, [version, low, high]| {
        if me == 0 {
            version.fetch_add(1, SeqCst);
            low.store(1, SeqCst);
            high.store(1, SeqCst);
            version.fetch_add(1, SeqCst);
            return;
        }
        let before = version.load(SeqCst);
        let halves = (low.load(SeqCst), high.load(SeqCst));
        if version.load(SeqCst) == before && (buggy || before % 2 == 0) {
            assert_eq!(halves.0, halves.1);
        }
    });
}

/// A stack of the nodes 1, 2 and 3, whose head has no tag.
fn stack_aba(buggy: bool) {
    let tag = if buggy { 0 } else { 4 };
    let shared = (AtomicUsize::new(1), [0, 2, 3, 0].map(AtomicUsize::new));
    let stack = together(2, shared, move |me, (head, next)| {
        let replace = |old: usize, node| cas(head, old, (old & !3) + tag + node);
        let pop = || loop {
            let old = head.load(SeqCst);
            if replace(old, next[old % 4].load(SeqCst)) {
                return old % 4;
            }
        };
        let first = pop();
        if me == 1 {
            pop();
            loop {
                let old = head.load(SeqCst);
                next[first].store(old % 4, SeqCst);
                if replace(old, first) {
                    break;
                }
            }
        }
    });
    let top = stack.0.load(SeqCst) % 4;
    assert!(top != 0 && stack.1[top].load(SeqCst) == 0);
}

/// The owner takes the last item of a deque without racing the thief for it.
fn work_stealing(buggy: bool) {
    let deque = together(2, [0, 1, 0].map(AtomicUsize::new), move |me, [top, bottom, taken]| {
        let has_it = match me {
            0 => bottom.fetch_sub(1, SeqCst) > top.fetch_add(0, SeqCst) && (buggy || cas(top, 0, 1)),
            _ => top.load(SeqCst) < bottom.fetch_add(0, SeqCst) && cas(top, 0, 1),
        };
        if has_it {
            taken.fetch_add(1, SeqCst);
        }
    });
    assert_eq!(deque[2].load(SeqCst), 1);
}

fn spin_lock(buggy: bool) {
    let shared = together(2, atomics(), move |_, [lock, count]| {
        loop {
            while lock.load(SeqCst) != 0 {
                thread::yield_now();
            }
            if lock.swap(1, SeqCst) == 0 || buggy {
                break;
            }
        }
        count.store(count.load(SeqCst) + 1, SeqCst);
        lock.swap(0, SeqCst);
    });
    assert_eq!(shared[1].load(SeqCst), 2);
}

/// The lock is passed on a step too early.
fn ticket_lock(buggy: bool) {
    let shared = together(2, atomics(), move |_, [tickets, serving, count]| {
        let ticket = tickets.fetch_add(1, SeqCst);
        while serving.load(SeqCst) != ticket {
            thread::yield_now();
        }
        let before = count.load(SeqCst);
        for target in if buggy { [serving, count] } else { [count, serving] } {
            target.store(before + 1, SeqCst);
        }
    });
    assert_eq!(shared[2].load(SeqCst), 2);
}

fn reference_count(buggy: bool) {
    let shared = together(3, [3, 0].map(AtomicUsize::new), move |_, [owners, frees]| {
        let was_last = owners.fetch_sub(1, SeqCst) == 1;
        if if buggy { owners.load(SeqCst) == 0 } else { was_last } {
            frees.fetch_add(1, SeqCst);
        }
    });
    assert_eq!(shared[1].load(SeqCst), 1);
}

/// The receiver takes the senders' order for granted.
fn mailbox(buggy: bool) {
    let (sender, receiver) = mpsc::channel();
    let senders = [0, 1, 2].map(|number| {
        let sender = sender.clone();
        thread::spawn(move || sender.send(number).unwrap())
    });
    let mail = [(); 3].map(|()| receiver.recv().unwrap());
    senders.into_iter().for_each(|handle| handle.join().unwrap());
    assert!(!buggy || mail != [2, 1, 0]);
}

/// With the bug, one thread strays into another's counter.
fn share_nothing(buggy: bool) {
    let counters = together(3, atomics::<3>(), move |me, counters| {
        for round in 0..4 {
            let counter = &counters[if buggy && (me, round) == (0, 3) { 1 } else { me }];
            counter.store(counter.load(SeqCst) + 1, SeqCst);
        }
    });
    assert_eq!(counters.iter().map(|counter| counter.load(SeqCst)).sum::<usize>(), 12);
}

/// One read must fall just before the last of many writes.
fn late_read(buggy: bool) {
    together(2, AtomicUsize::new(0), move |me, progress| match me {
        0 => (0..30).for_each(|_| _ = progress.fetch_add(1, SeqCst)),
        _ => assert!(progress.fetch_add(0, SeqCst) != 29 || !buggy),
    });
}

/// Two threads must take turns four times each, between steps on their own counters.
fn alternation(buggy: bool) {
    together(2, atomics::<4>(), move |me, [turn, in_turn, own @ ..]| {
        let take_turn = |round: &usize| {
            (0..2).for_each(|_| _ = own[me].fetch_add(1, SeqCst));
            turn.fetch_add(1, SeqCst) == 2 * round + me
        };
        if (0..4).filter(take_turn).count() == 4 {
            assert!(in_turn.fetch_add(1, SeqCst) == 0 || !buggy);
        }
    });
}

/// The one reader must come after the first write, and before any of the writers' second.
fn reorder(buggy: bool) {
    together(20, atomics(), move |me, [first, second]| match me {
        19 => assert!(!buggy || first.load(SeqCst) <= second.load(SeqCst)),
        _ => [first, second].iter().for_each(|half| half.store(1, SeqCst)),
    });
}

/// The same among 100 threads.
fn reader_in_a_crowd(buggy: bool) {
    together(100, atomics(), move |me, [first, second]| match me {
        99 => assert!(!buggy || first.load(SeqCst) <= second.load(SeqCst)),
        _ => [first, second].iter().for_each(|half| half.store(1, SeqCst)),
    });
}
