//! On seeded random programs, the reduced search reaches the same outcomes as the full one.
//!
//! `PROGRAMS=10000 cargo test -p ctlpool-sim --test reduction` runs more of them.

use std::collections::BTreeSet;
use std::time::Duration;

use ctlpool::ThreadPool;
use ctlpool_sim::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use ctlpool_sim::sync::{Arc, Condvar, Mutex, OnceLock, RwLock, mpsc};
use ctlpool_sim::{FailureKind, Sim, control, thread, time};
use fastrand::Rng;

const SECOND: Duration = Duration::from_secs(1);

#[derive(Clone, Debug)]
enum Op {
    Load(usize),
    Store(usize, usize),
    Add(usize),
    Swap(usize, usize),
    Cas(usize, usize, usize),
    /// Runs if the thread's last observation was odd.
    IfOdd(Vec<Op>),
    Locked(usize, Vec<Op>),
    TryLocked(usize, Vec<Op>),
    Read(Vec<Op>),
    Write(Vec<Op>),
    TryRead,
    TryWrite,
    Wait(u32),
    Notify(bool),
    Send,
    /// Only the main thread receives.
    Receive(u32),
    Park(u32),
    UnparkMain,
    Sleep(u32),
    Advance,
    Once(Vec<Op>),
    Get,
    Choose,
    /// Spins until the last thread to start has set its flag.
    Spin,
    Fork(Vec<Op>, Vec<Op>),
    Task(Vec<Op>, Vec<Op>),
    Stop,
}

#[derive(Clone, Copy, Debug)]
enum Mix {
    Atomics,
    Locks,
    Waits,
    Everything,
}

/// `level` orders the locks, so that no program deadlocks: two mutexes, the `RwLock` and the `OnceLock`.
fn ops(rng: &mut Rng, mix: Mix, count: usize, level: usize) -> Vec<Op> {
    (0..count).map(|_| op(rng, mix, level)).collect()
}

fn op(rng: &mut Rng, mix: Mix, level: usize) -> Op {
    let (cell, value, lock) = (rng.usize(..3), rng.usize(..3), rng.usize(..2));
    let inner = |rng: &mut Rng, level| {
        let count = rng.usize(..2);
        ops(rng, mix, count, level)
    };
    let sort = match mix {
        Mix::Atomics => rng.u32(..8),
        Mix::Locks => rng.u32(..17),
        Mix::Waits => [rng.u32(..4), 8, rng.u32(17..27), rng.u32(17..27)][rng.usize(..4)],
        Mix::Everything => rng.u32(..35),
    };
    match sort {
        0 | 4 => Op::Load(cell),
        1 => Op::Store(cell, value),
        2 => Op::Add(cell),
        3 => Op::IfOdd(inner(rng, level)),
        5 => Op::Swap(cell, value),
        6 | 7 => Op::Cas(cell, rng.usize(..2), value),
        8..=11 if lock >= level => Op::Locked(lock, inner(rng, lock + 1)),
        12 if lock >= level => Op::TryLocked(lock, inner(rng, lock + 1)),
        13 if level <= 2 => Op::Read(inner(rng, 3)),
        14 if level <= 2 => Op::Write(inner(rng, 3)),
        15 => Op::TryRead,
        16 => Op::TryWrite,
        17 | 18 if level == 0 => Op::Wait(rng.u32(1..3)),
        19 => Op::Notify(rng.bool()),
        20 | 21 => Op::Send,
        22 => Op::Receive(rng.u32(..2)),
        23 => Op::Park(rng.u32(..2)),
        24 => Op::UnparkMain,
        25 => Op::Sleep(rng.u32(1..3)),
        26 => Op::Advance,
        27 if level <= 3 => Op::Once(inner(rng, 4)),
        28 => Op::Get,
        29 => Op::Choose,
        30 => Op::Spin,
        31 => Op::Fork(inner(rng, level), inner(rng, level)),
        32 => Op::Task(inner(rng, level), inner(rng, level)),
        33 => Op::Stop,
        _ => Op::Add(cell),
    }
}

/// What each thread has observed, each observation under the path of its thread.
type Outcome = BTreeSet<(usize, usize, usize)>;

struct World {
    cells: [Arc<AtomicUsize>; 3],
    locks: [Mutex<usize>; 2],
    shared: RwLock<usize>,
    changed: Condvar,
    once: OnceLock<usize>,
    started: AtomicUsize,
    sender: mpsc::Sender<usize>,
    main: thread::Thread,
    seen: std::sync::Mutex<Outcome>,
    outcomes: Arc<std::sync::Mutex<BTreeSet<Outcome>>>,
}

struct Actor<'a> {
    world: &'a World,
    path: usize,
    observations: usize,
    last: usize,
    receiver: Option<&'a mpsc::Receiver<usize>>,
}

impl World {
    fn actor(&self, path: usize) -> Actor<'_> {
        Actor {
            world: self,
            path,
            observations: 0,
            last: 0,
            receiver: None,
        }
    }

    fn conclude(&self) {
        let seen = self.seen.lock().unwrap().clone();
        self.outcomes.lock().unwrap().insert(seen);
    }
}

impl Actor<'_> {
    fn see(&mut self, value: usize) {
        self.world
            .seen
            .lock()
            .unwrap()
            .insert((self.path, self.observations, value));
        (self.observations, self.last) = (self.observations + 1, value);
    }

    fn sign(&mut self, value: &mut usize) {
        self.see(*value);
        *value = self.path;
    }

    fn run(&mut self, ops: &[Op]) {
        ops.iter().for_each(|op| self.take(op));
    }

    fn take(&mut self, op: &Op) {
        let world = self.world;
        let child = 100 * self.path + self.observations + 10;
        match op {
            Op::Load(cell) => self.see(world.cells[*cell].load(SeqCst)),
            Op::Store(cell, value) => world.cells[*cell].store(*value, SeqCst),
            Op::Add(cell) => self.see(world.cells[*cell].fetch_add(1, SeqCst)),
            Op::Swap(cell, value) => self.see(world.cells[*cell].swap(*value, SeqCst)),
            Op::Cas(cell, old, new) => {
                let (Ok(seen) | Err(seen)) =
                    world.cells[*cell].compare_exchange(*old, *new, SeqCst, SeqCst);
                self.see(seen);
            }
            Op::IfOdd(ops) if self.last % 2 == 1 => self.run(ops),
            Op::IfOdd(_) => {}
            Op::Locked(lock, ops) => {
                let mut guard = world.locks[*lock].lock().unwrap();
                self.sign(&mut guard);
                self.run(ops);
            }
            Op::TryLocked(lock, ops) => match world.locks[*lock].try_lock() {
                Ok(mut guard) => {
                    self.sign(&mut guard);
                    self.run(ops);
                }
                Err(_) => self.see(99),
            },
            Op::Read(ops) => {
                let guard = world.shared.read().unwrap();
                self.see(*guard);
                self.run(ops);
            }
            Op::Write(ops) => {
                let mut guard = world.shared.write().unwrap();
                self.sign(&mut guard);
                self.run(ops);
            }
            Op::TryRead => self.see(world.shared.try_read().map_or(99, |guard| *guard)),
            Op::TryWrite => self.see(world.shared.try_write().map_or(99, |guard| *guard)),
            Op::Wait(seconds) => {
                let guard = world.locks[0].lock().unwrap();
                let (mut guard, result) = world
                    .changed
                    .wait_timeout(guard, *seconds * SECOND)
                    .unwrap();
                self.sign(&mut guard);
                self.see(result.timed_out().into());
            }
            Op::Notify(true) => world.changed.notify_all(),
            Op::Notify(false) => world.changed.notify_one(),
            Op::Send => world.sender.send(self.path).unwrap(),
            Op::Receive(seconds) => {
                if let Some(receiver) = self.receiver {
                    self.see(receiver.recv_timeout(*seconds * SECOND).unwrap_or(99));
                }
            }
            Op::Park(seconds) => {
                let start = time::Instant::now();
                thread::park_timeout(*seconds * SECOND);
                self.see(start.elapsed().as_secs() as usize);
            }
            Op::UnparkMain => world.main.unpark(),
            Op::Sleep(1) => thread::sleep(SECOND),
            // This one can end in a stall.
            Op::Sleep(_) => thread::sleep(SECOND / 1_000),
            Op::Advance => time::advance(SECOND),
            Op::Once(ops) => {
                let value = *world.once.get_or_init(|| {
                    self.run(ops);
                    self.path
                });
                self.see(value);
            }
            Op::Get => self.see(world.once.get().copied().unwrap_or(99)),
            Op::Choose => self.see(control::choose(2)),
            Op::Spin => {
                while world.started.load(SeqCst) == 0 {
                    thread::yield_now();
                }
            }
            Op::Fork(theirs, mine) => thread::scope(|scope| {
                let other = scope.spawn(|| world.actor(child).run(theirs));
                self.run(mine);
                self.see(other.is_finished().into());
            }),
            Op::Task(theirs, mine) => ThreadPool::single().scope(|scope| {
                let task = scope.submit(|| world.actor(child).run(theirs)).unwrap();
                self.run(mine);
                self.see(task.cancel().into());
            }),
            Op::Stop => {
                world.conclude();
                control::stop();
            }
        }
    }
}

/// Every outcome and the number of executions, or `None` if the search is too large for a test.
fn search(sim: Sim, threads: &[Vec<Op>]) -> Option<(BTreeSet<Outcome>, u64)> {
    let outcomes = Arc::new(std::sync::Mutex::new(BTreeSet::new()));
    let (shared, program) = (Arc::clone(&outcomes), threads.to_vec());
    let result = sim.stack_size(0).run(move || {
        let (sender, receiver) = mpsc::channel();
        let world = World {
            cells: Default::default(),
            locks: [Mutex::new(0), Mutex::new(0)],
            shared: RwLock::new(0),
            changed: Condvar::new(),
            once: OnceLock::new(),
            started: AtomicUsize::new(0),
            sender,
            main: thread::current(),
            seen: Default::default(),
            outcomes: Arc::clone(&shared),
        };
        let spins = format!("{program:?}").contains("Spin");
        let mut main = Actor {
            receiver: Some(&receiver),
            ..world.actor(1)
        };
        thread::scope(|scope| {
            for (number, ops) in program.iter().enumerate().skip(1) {
                let (world, is_last) = (&world, number + 1 == program.len());
                scope.spawn(move || {
                    if spins && is_last {
                        world.started.store(1, SeqCst);
                    }
                    world.actor(number + 1).run(ops);
                });
            }
            main.run(&program[0]);
        });
        main.run(&[
            Op::Load(0),
            Op::Load(1),
            Op::Load(2),
            Op::Receive(0),
            Op::Receive(0),
        ]);
        world.conclude();
    });
    match result {
        Ok(report) => Some((outcomes.lock().unwrap().clone(), report.executions())),
        Err(failure) if failure.to_string().contains("reached its limit") => {
            assert_eq!(failure.kind(), FailureKind::Incomplete);
            None
        }
        Err(failure) => panic!("{threads:?}\n{failure}"),
    }
}

/// `hard` are seeds whose programs few others are like.
fn agrees(mix: Mix, hard: &[u64]) {
    let programs = std::env::var("PROGRAMS").map_or(100, |count| count.parse().unwrap());
    let (mut compared, mut full_total, mut reduced_total) = (0, 0, 0);
    for seed in hard.iter().copied().chain(0..programs) {
        let mut rng = Rng::with_seed(seed);
        let threads: Vec<_> = (0..rng.usize(2..=4))
            .map(|_| {
                let count = rng.usize(1..=3);
                ops(&mut rng, mix, count, 0)
            })
            .collect();
        for bound in [0, 1, 2, 3, usize::MAX] {
            let sim = Sim::new().exhaustive(bound);
            let Some(full) = search(sim.clone().reduction(false).executions(3_000), &threads)
            else {
                break;
            };
            let reduced = search(sim.executions(10_000), &threads).unwrap();
            let differences: Vec<_> = full.0.symmetric_difference(&reduced.0).collect();
            assert!(
                differences.is_empty(),
                "seed {seed}, bound {bound}: {} outcomes in full, {} reduced\n{threads:?}\n{differences:?}",
                full.0.len(),
                reduced.0.len(),
            );
            (compared, full_total, reduced_total) =
                (compared + 1, full_total + full.1, reduced_total + reduced.1);
        }
    }
    println!("{compared} searches: {full_total} executions in full, {reduced_total} reduced");
    assert!(compared > 2 * programs && 2 * reduced_total < full_total);
}

#[test]
fn with_atomics() {
    agrees(Mix::Atomics, &[]);
}

#[test]
fn with_locks() {
    agrees(Mix::Locks, &[]);
}

#[test]
fn with_waits_and_time() {
    agrees(Mix::Waits, &[129]);
}

#[test]
fn with_everything() {
    agrees(Mix::Everything, &[217, 523]);
}
