//! The limit: a preallocated ring of fixed-size tasks, with no sizes, policies, stats or panics.
//!
//! No wake-up is lost, since a pusher writes the ring and then reads the two counts, a worker
//! writes the counts and then reads the ring, and all of these are `SeqCst` (in `ArrayQueue` too).

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Mutex};
use std::thread::{self, JoinHandle};

use crossbeam_queue::ArrayQueue;
use crossbeam_utils::CachePadded;
use crossbeam_utils::sync::{Parker, Unparker};

use super::traits::Pool;
use crate::plan::Plan;
use crate::work::Work;

/// How often a worker or a joiner yields before it sleeps.
const YIELDS: usize = 4;

struct Task {
    run: fn(u64) -> u64,
    id: u64,
    reply: Option<oneshot::Sender<u64>>,
}

struct Shared {
    tasks: ArrayQueue<Task>,
    sleepers: Mutex<Vec<Unparker>>,
    /// The length of `sleepers`.
    asleep: CachePadded<AtomicUsize>,
    /// Workers that are awake and have no task. They will find a new one unprompted.
    searching: CachePadded<AtomicUsize>,
    closed: AtomicBool,
}

impl Shared {
    fn push(&self, mut task: Task) {
        while let Err(refused) = self.tasks.push(task) {
            task = refused;
            thread::yield_now();
        }
        self.ensure_searcher();
    }

    fn ensure_searcher(&self) {
        if self.asleep.load(SeqCst) > 0 && self.searching.load(SeqCst) == 0 {
            self.wake_one();
        }
    }

    fn wake_one(&self) {
        let mut sleepers = self.sleepers.lock().unwrap();
        if let Some(sleeper) = sleepers.pop() {
            self.searching.fetch_add(1, SeqCst);
            self.asleep.fetch_sub(1, SeqCst);
            drop(sleepers);
            sleeper.unpark();
        }
    }

    fn stop_searching(&self) {
        self.searching.fetch_sub(1, SeqCst);
        if !self.tasks.is_empty() {
            self.ensure_searcher();
        }
    }

    /// Waits for a task. `None` once the pool is closed and empty.
    fn search(&self, parker: &Parker) -> Option<Task> {
        self.searching.fetch_add(1, SeqCst);
        loop {
            for _ in 0..YIELDS {
                if let Some(task) = self.tasks.pop() {
                    self.stop_searching();
                    return Some(task);
                }
                thread::yield_now();
            }
            let mut sleepers = self.sleepers.lock().unwrap();
            if self.closed.load(SeqCst) {
                return self.tasks.pop();
            }
            sleepers.push(parker.unparker().clone());
            self.asleep.fetch_add(1, SeqCst);
            drop(sleepers);
            self.stop_searching();
            parker.park();
        }
    }

    fn work(&self) {
        let parker = Parker::new();
        while let Some(task) = self.tasks.pop().or_else(|| self.search(&parker)) {
            let result = (task.run)(task.id);
            if let Some(reply) = task.reply {
                _ = reply.send(result);
            }
        }
    }
}

pub struct Ring {
    shared: Arc<Shared>,
    threads: Vec<JoinHandle<()>>,
}

impl Pool for Ring {
    type Handle = oneshot::Receiver<u64>;

    fn build(plan: &Plan) -> Self {
        let shared = Arc::new(Shared {
            tasks: ArrayQueue::new(plan.capacity),
            sleepers: Mutex::default(),
            asleep: CachePadded::default(),
            searching: CachePadded::default(),
            closed: AtomicBool::new(false),
        });
        let start = |_| {
            let shared = Arc::clone(&shared);
            thread::spawn(move || shared.work())
        };
        let threads = (0..plan.workers).map(start).collect();
        Self { shared, threads }
    }

    fn execute<W: Work>(&self, id: u64) {
        self.shared.push(Task {
            run: W::run,
            id,
            reply: None,
        });
    }

    fn submit<W: Work>(&self, id: u64) -> Self::Handle {
        let (reply, handle) = oneshot::channel();
        self.shared.push(Task {
            run: W::run,
            id,
            reply: Some(reply),
        });
        handle
    }

    fn join(handle: Self::Handle) -> u64 {
        for _ in 0..YIELDS {
            if handle.has_message() {
                break;
            }
            thread::yield_now();
        }
        handle.recv().unwrap()
    }

    fn close(self) {
        self.shared.closed.store(true, SeqCst);
        self.threads.iter().for_each(|_| self.shared.wake_one());
        for thread in self.threads {
            thread.join().unwrap();
        }
    }
}
