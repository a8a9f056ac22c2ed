//! Whatever always finishes on a naive pool with no bound finishes on default pools.
//!
//! A seed makes a program of tasks, locks, channels and joins on several pools. The naive pool runs it
//! first, and ours must finish it unless some schedule deadlocks there.

use std::collections::VecDeque;

use ctlpool::{Handle, ThreadPool};
use ctlpool_sim::sync::{Arc, Condvar, Mutex, mpsc};
use ctlpool_sim::{FailureKind, Sim, thread};
use fastrand::Rng;

const PROGRAMS: u64 = 300;
const POOLS: usize = 2;

type Job = Box<dyn FnOnce() + Send>;

#[derive(Clone, Debug)]
enum Step {
    /// Gives a pool so many tasks.
    Execute(usize, usize, Arc<[Step]>),
    /// Gives a pool a task, takes some steps, and waits for it.
    Join(usize, Arc<[Step]>, Arc<[Step]>),
    /// Gives a pool so many tasks that each send to a channel of one slot, and only then receives.
    Gather(usize, usize),
    Locked(usize, Arc<[Step]>),
    /// Waits for a thread of its own.
    Thread(Arc<[Step]>),
}

fn steps(rng: &mut Rng, depth: u32) -> Arc<[Step]> {
    let count = if depth == 0 { 0 } else { rng.usize(1..=2) };
    let step = |_| {
        let (pool, tasks) = (rng.usize(..POOLS), rng.usize(1..=4));
        match rng.u8(..8) {
            0..=2 => Step::Execute(pool, tasks, steps(rng, depth - 1)),
            3 => Step::Join(pool, steps(rng, depth - 1), steps(rng, depth / 2)),
            4 => Step::Gather(pool, tasks + 2),
            5 | 6 => Step::Locked(rng.usize(..2), steps(rng, depth - 1)),
            _ => Step::Thread(steps(rng, depth - 1)),
        }
    };
    (0..count).map(step).collect()
}

trait Pool: Send + Sync {
    fn execute(&self, job: Job);

    /// Returns the means to wait for the job.
    fn submit(&self, job: Job) -> Job;
}

impl Pool for Handle {
    fn execute(&self, job: Job) {
        Handle::execute(self, job).unwrap();
    }

    fn submit(&self, job: Job) -> Job {
        let handle = Handle::submit(self, job).unwrap();
        Box::new(|| handle.join().unwrap())
    }
}

/// `None` ends a worker.
#[derive(Default)]
struct Naive(Mutex<VecDeque<Option<Job>>>, Condvar);

impl Naive {
    fn push(&self, job: Option<Job>) {
        self.0.lock().unwrap().push_back(job);
        self.1.notify_one();
    }

    fn pop(&self) -> Option<Job> {
        let queue = self
            .1
            .wait_while(self.0.lock().unwrap(), |queue| queue.is_empty());
        queue.unwrap().pop_front().flatten()
    }
}

impl Pool for Naive {
    fn execute(&self, job: Job) {
        self.push(Some(job));
    }

    fn submit(&self, job: Job) -> Job {
        let (done, wait) = mpsc::channel();
        self.execute(Box::new(move || {
            job();
            done.send(()).unwrap();
        }));
        Box::new(move || wait.recv().unwrap())
    }
}

#[derive(Clone)]
struct World {
    pools: Arc<[Arc<dyn Pool>]>,
    locks: Arc<[Mutex<()>; 2]>,
    /// The program has ended when every clone is gone.
    _alive: mpsc::Sender<()>,
}

impl World {
    fn job(&self, steps: &Arc<[Step]>) -> Job {
        let (world, steps) = (self.clone(), steps.clone());
        Box::new(move || world.run(&steps))
    }

    fn run(&self, steps: &[Step]) {
        for step in steps {
            match step {
                Step::Execute(pool, tasks, steps) => {
                    (0..*tasks).for_each(|_| self.pools[*pool].execute(self.job(steps)))
                }
                Step::Join(pool, steps, meanwhile) => {
                    let join = self.pools[*pool].submit(self.job(steps));
                    self.run(meanwhile);
                    join();
                }
                Step::Gather(pool, tasks) => {
                    let (send, receive) = mpsc::sync_channel(1);
                    for send in std::iter::repeat_n(send, *tasks) {
                        self.pools[*pool].execute(Box::new(move || send.send(()).unwrap()));
                    }
                    assert_eq!(receive.iter().count(), *tasks);
                }
                Step::Locked(lock, steps) => {
                    let _held = self.locks[*lock].lock();
                    self.run(steps);
                }
                Step::Thread(steps) => thread::spawn(self.job(steps)).join().unwrap(),
            }
        }
    }
}

fn run(program: &[Step], pools: Arc<[Arc<dyn Pool>]>) {
    let ((_alive, ended), locks) = (mpsc::channel(), Arc::default());
    World {
        pools,
        locks,
        _alive,
    }
    .run(program);
    assert!(ended.recv().is_err());
}

fn on_naive_pools(program: &[Step], sizes: [usize; POOLS]) {
    let pools = sizes.map(|_| Arc::<Naive>::default());
    let workers = || {
        pools
            .iter()
            .zip(sizes)
            .flat_map(|(pool, size)| std::iter::repeat_n(pool.clone(), size))
    };
    let work = |pool: Arc<Naive>| {
        thread::spawn(move || std::iter::from_fn(|| pool.pop()).for_each(|job| job()))
    };
    let threads = Vec::from_iter(workers().map(work));
    run(
        program,
        pools.iter().map(|pool| pool.clone() as _).collect(),
    );
    workers().for_each(|pool| pool.push(None));
    threads
        .into_iter()
        .for_each(|thread| thread.join().unwrap());
}

fn on_our_pools(program: &[Step], pools: [ThreadPool; POOLS]) {
    run(
        program,
        pools
            .iter()
            .map(|pool| Arc::new(pool.handle()) as _)
            .collect(),
    );
}

#[test]
fn a_program_that_finishes_with_no_bound_finishes_on_default_pools() {
    let (mut finished, mut needed_extra_room) = (0, 0);
    for seed in 0..PROGRAMS {
        let rng = &mut Rng::with_seed(seed);
        let (program, sizes) = (steps(rng, 3), [(); POOLS].map(|()| rng.usize(1..=3)));
        let search = |executions, body: fn(&[Step], [usize; POOLS])| {
            let program = program.clone();
            Sim::new()
                .executions(executions)
                .run(move || body(&program, sizes))
                .err()
        };
        let deadlocks = |executions| {
            search(executions, on_naive_pools)
                .inspect(|failure| assert_eq!(failure.kind(), FailureKind::Deadlock))
                .is_some()
        };
        if deadlocks(20) {
            continue;
        }
        let failure = search(20, |program, sizes| {
            on_our_pools(
                program,
                sizes.map(|size| ctlpool_tests::elastic(size, 1).build().unwrap()),
            )
        });
        // A longer search may yet show that the program itself can deadlock.
        if let Some(failure) = failure.filter(|_| !deadlocks(5000)) {
            panic!("seed {seed}, sizes {sizes:?}: {program:?}\n{failure}");
        }
        let bounded = |program: &[Step], sizes: [usize; POOLS]| {
            on_our_pools(
                program,
                sizes.map(|size| {
                    ctlpool_tests::blocking(size, ctlpool::Queue::Bounded(1))
                        .build()
                        .unwrap()
                }),
            );
        };
        finished += 1;
        needed_extra_room += u64::from(search(2, bounded).is_some());
    }
    assert!(
        finished > PROGRAMS / 4 && needed_extra_room > finished / 10,
        "{finished}, {needed_extra_room}"
    );
}
