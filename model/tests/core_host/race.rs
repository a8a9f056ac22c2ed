//! One life of the minimal pool, for loom or shuttle to schedule.
//!
//! Neither tool ever lets a wait time out. So the keep-alive time is either endless, which leaves
//! no timer to hide a lost wake-up, or zero, which lets the scheduler place each timeout. Tasks
//! only record that they ran, because the host would swallow a failed assertion inside one.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::{io, time::Duration};

use ctlpool_core::*;

use crate::altered::{Alteration, Altered};
use crate::minimal::{Call, Pool, Task};
use crate::sys::{Condvar, Mutex, thread};

/// For the harness's own books. Neither tool sees it, so it orders nothing.
type Unseen<T> = std::sync::Mutex<T>;

#[derive(Clone, Copy, Debug)]
pub struct Race {
    pub sizes: Sizes,
    pub capacity: usize,
    pub times_out: bool,
    /// Not `DiscardOldest`: every task must run or come back.
    pub policy: Policy,
    pub submitters: usize,
    pub tasks_each: usize,
    /// How many spawns fail before the first one succeeds.
    pub refusals: usize,
    pub resize: Option<Sizes>,
    /// A shutdown that races with the submitters. Without one, the pool is shut down only after
    /// its tasks have run, so a stranded task is a deadlock.
    pub shutdown: Option<Shutdown>,
    pub alteration: Alteration,
}

impl Race {
    /// One worker, one submitter with two tasks, and nothing else.
    pub fn plain() -> Self {
        Self {
            sizes: Sizes::new(1, 1).unwrap(),
            capacity: usize::MAX,
            times_out: false,
            policy: Policy::Block,
            submitters: 1,
            tasks_each: 2,
            refusals: 0,
            resize: None,
            shutdown: None,
            alteration: Alteration::Unaltered,
        }
    }

    pub fn run(self) {
        let workers = Arc::new(Unseen::new(Vec::new()));
        let pool = self.pool(Arc::clone(&workers));
        let host =
            move |pool: &Arc<Pool>, task| Altered::new(Call::new(pool, task), self.alteration);
        let runs = Arc::new(Runs::default());

        let submitters = Vec::from_iter((0..self.submitters).map(|submitter| {
            let (pool, runs) = (Arc::clone(&pool), Arc::clone(&runs));
            let numbers = (0..self.tasks_each).map(move |nth| submitter * self.tasks_each + nth);
            thread::spawn(move || {
                Vec::from_iter(numbers.filter_map(|number| {
                    let mut host = host(&pool, Some(runs.task(number)));
                    let outcome = drive(Execute::new(self.policy), &mut host);
                    (outcome != Executed::Accepted).then_some(host.inner.submitted)
                }))
            })
        }));
        if let Some(sizes) = self.resize {
            pool.lock().sizes = sizes;
            drive(Resize::START, &mut host(&pool, None));
        }
        let mut closer = host(&pool, None);
        if let Some(shutdown) = self.shutdown {
            drive(shutdown, &mut closer);
        }
        let refused = Vec::from_iter(submitters.into_iter().flat_map(|it| it.join().unwrap()));
        let tasks = self.submitters * self.tasks_each;
        if self.shutdown.is_none() {
            runs.wait_for(tasks - refused.len());
            drive(Shutdown::GRACEFUL, &mut closer);
        }
        // A worker never starts another, so the list is complete.
        let workers = std::mem::take(&mut *workers.lock().unwrap());
        workers.into_iter().for_each(|it| it.join().unwrap());

        let end = pool.lock().ctl;
        assert_eq!(
            Some(end),
            Ctl::new(RunState::Terminated, 0),
            "the pool did not terminate"
        );
        let handed_back = refused.into_iter().flatten().chain(closer.inner.drained);
        handed_back.for_each(|task| task());
        assert_eq!(runs.sorted(), Vec::from_iter(0..tasks), "a task was lost");
    }

    fn pool(self, workers: Arc<Unseen<Vec<thread::JoinHandle<()>>>>) -> Arc<Pool> {
        let keep_alive = if self.times_out {
            Duration::ZERO
        } else {
            Duration::MAX
        };
        let spawns = AtomicUsize::new(0);
        Pool::new(self.sizes, self.capacity, keep_alive, move |worker| {
            if spawns.fetch_add(1, Relaxed) < self.refusals {
                return Err(io::ErrorKind::WouldBlock.into());
            }
            let thread = thread::spawn(move || Altered::run_worker(worker, self.alteration));
            workers.lock().unwrap().push(thread);
            Ok(())
        })
    }
}

/// The numbers of the tasks that have run.
#[derive(Default)]
struct Runs {
    numbers: Mutex<Vec<usize>>,
    changed: Condvar,
}

impl Runs {
    fn task(self: &Arc<Self>, number: usize) -> Task {
        let runs = Arc::clone(self);
        Box::new(move || {
            runs.numbers.lock().unwrap().push(number);
            runs.changed.notify_all();
        })
    }

    fn wait_for(&self, count: usize) {
        let mut numbers = self.numbers.lock().unwrap();
        while numbers.len() < count {
            numbers = self.changed.wait(numbers).unwrap();
        }
    }

    fn sorted(&self) -> Vec<usize> {
        let mut numbers = self.numbers.lock().unwrap().clone();
        numbers.sort_unstable();
        numbers
    }
}
