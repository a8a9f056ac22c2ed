//! A pool under test, with numbered tasks that record their fates.
//!
//! The kit keeps its own records behind std's locks and atomics, which the simulator does not see,
//! so they add no schedules. It never calls the host while it holds one.

use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Mutex, MutexGuard};
use std::{mem, time::Duration};

use ctlpool_core::{Admit, BlockingHost, Ctl, Patience, Push, RunState, Sizes, Take};
use ctlpool_sim::thread::{self, JoinHandle};

use super::subject::{Kept, Setup, Subject, Task};

impl Setup {
    /// One worker, no bound, and a keep-alive time that no check outlasts.
    pub(super) fn plain() -> Self {
        Self {
            sizes: sizes(1, 1),
            capacity: usize::MAX,
            keep_alive: Duration::from_secs(24 * 60 * 60),
            spawns_fail: false,
            on_terminated: || (),
        }
    }
}

pub(super) fn sizes(core: u32, max: u32) -> Sizes {
    Sizes::new(core, max).expect("the kit's sizes are valid")
}

pub(super) fn ctl(state: RunState, workers: u32) -> Ctl {
    Ctl::new(state, workers).expect("the kit's counts are in range")
}

/// What became of the tasks, by number.
#[derive(Default)]
pub(super) struct Fates {
    pub ran: Vec<usize>,
    /// Dropped without running.
    pub dropped: Vec<usize>,
}

struct Numbered {
    number: usize,
    ran: bool,
    fates: Arc<Mutex<Fates>>,
}

impl Numbered {
    fn run(mut self) {
        self.ran = true;
    }
}

impl Drop for Numbered {
    fn drop(&mut self) {
        let mut fates = self.fates.lock().unwrap();
        if self.ran {
            &mut fates.ran
        } else {
            &mut fates.dropped
        }
        .push(self.number);
    }
}

/// Whom a host value serves.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Role {
    /// A call into the pool. It announces for a worker that it is about to start.
    Caller,
    /// A worker. It announces for itself, and may take a queued task as it does.
    Worker,
}

#[derive(Clone)]
pub(super) struct Rig {
    subject: Arc<dyn Subject>,
    fates: Arc<Mutex<Fates>>,
    tasks: Arc<AtomicUsize>,
}

impl Rig {
    pub fn new(subject: Arc<dyn Subject>) -> Self {
        Self {
            subject,
            fates: Arc::default(),
            tasks: Arc::default(),
        }
    }

    /// The next task and its number. They count from 0.
    pub fn task(&self) -> (usize, Task) {
        self.task_that(|| ())
    }

    /// As [`task`](Self::task), for one that calls `body` when it runs.
    pub fn task_that(&self, body: impl FnOnce() + Send + 'static) -> (usize, Task) {
        let number = self.tasks.fetch_add(1, SeqCst);
        let task = Numbered {
            number,
            ran: false,
            fates: Arc::clone(&self.fates),
        };
        let run = || {
            body();
            task.run();
        };
        (number, Box::new(run))
    }

    pub fn tasks_made(&self) -> usize {
        self.tasks.load(SeqCst)
    }

    pub fn fates(&self) -> MutexGuard<'_, Fates> {
        self.fates.lock().unwrap()
    }

    /// The tasks that ran since this was last asked.
    pub fn newly_ran(&self) -> Vec<usize> {
        mem::take(&mut self.fates().ran)
    }

    /// The numbers of `tasks`, found by running them. No other task may run meanwhile.
    pub fn identify(&self, tasks: impl IntoIterator<Item = Task>) -> Vec<usize> {
        let before = self.fates().ran.len();
        tasks.into_iter().for_each(|task| task());
        self.fates().ran.split_off(before)
    }

    pub fn call<T>(
        &self,
        task: Option<Task>,
        body: impl FnOnce(&mut dyn BlockingHost) -> T,
    ) -> (T, Kept) {
        let mut result = None;
        let kept = self
            .subject
            .call(task, Box::new(|host| result = Some(body(host))));
        (result.expect("`Subject::call` must call its body"), kept)
    }

    /// Runs `body` on a caller's host value with no task.
    pub fn with<T>(&self, body: impl FnOnce(&mut dyn BlockingHost) -> T) -> T {
        self.call(None, body).0
    }

    /// Runs `body` on a new host value for `role`.
    pub fn acting<T>(&self, role: Role, body: impl FnOnce(&mut dyn BlockingHost) -> T) -> T {
        match role {
            Role::Caller => self.with(body),
            Role::Worker => {
                let mut result = None;
                self.subject
                    .work(Box::new(|host| result = Some(body(host))));
                result.expect("`Subject::work` must call its body")
            }
        }
    }

    /// As [`acting`](Self::acting), on a new thread.
    pub fn aside<T: Send + 'static>(
        &self,
        role: Role,
        body: impl FnOnce(&Self, &mut dyn BlockingHost) -> T + Send + 'static,
    ) -> JoinHandle<T> {
        let rig = self.clone();
        thread::spawn(move || rig.acting(role, |host| body(&rig, host)))
    }

    pub fn store_sizes(&self, sizes: Sizes) {
        self.subject.store_sizes(sizes);
    }

    pub fn word(&self) -> Ctl {
        self.with(|host| host.load().0)
    }

    pub fn set_word(&self, state: RunState, workers: u32) {
        self.with(|host| update(host, |_| ctl(state, workers)));
    }

    /// Offers a new task.
    pub fn push(&self, admit: Admit) -> Push {
        self.call(Some(self.task().1), |host| host.push(admit)).0
    }
}

/// Changes the word by a CAS loop.
pub(super) fn update(host: &mut dyn BlockingHost, change: impl Fn(Ctl) -> Ctl) {
    loop {
        let (current, _) = host.load();
        if host.compare_exchange(current, change(current)) {
            return;
        }
    }
}

/// Takes as a worker does: it loads, announces, takes, and runs the task if there is one.
pub(super) fn take_once(host: &mut dyn BlockingHost, patience: Patience) -> Take {
    host.load();
    host.announce();
    end_take(host, patience)
}

/// Takes for an announcement that was already made, and runs the task if there is one.
pub(super) fn end_take(host: &mut dyn BlockingHost, patience: Patience) -> Take {
    let answer = host.take(patience);
    if answer == Take::Task {
        host.run_task();
    }
    answer
}

/// Takes until the answer is not `Empty`, which a host may give for no reason.
pub(super) fn take_firmly(host: &mut dyn BlockingHost, patience: Patience) -> Take {
    loop {
        match take_once(host, patience) {
            Take::Empty => thread::yield_now(),
            answer @ (Take::Task | Take::TimedOut | Take::Closed) => return answer,
        }
    }
}
