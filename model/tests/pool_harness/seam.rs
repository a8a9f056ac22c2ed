//! The pool's seam, on a checker and the [`world`] of one execution.

use std::any::Any;
use std::io;
use std::rc::Rc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use ctlpool::checker::{self as pool, Checker, Note, WaitsFor, Word as _};

use super::world::{self, Noise, step, switching};
use crate::checker::{self, Data};

pub struct Seam;

impl Checker for Seam {
    fn spawn(&self, name: String, body: Box<dyn FnOnce() + Send>) -> io::Result<usize> {
        world::assert_unlocked("a thread is spawned");
        if name.ends_with("-joiner") && !world::allows_joiners() || world::refuses_spawn() {
            return Err(io::ErrorKind::WouldBlock.into());
        }
        Ok(world::spawn(body))
    }

    fn join(&self, thread: usize, _pool: pool::PoolId) {
        world::join(thread);
    }

    fn current(&self) -> usize {
        world::this_thread()
    }

    fn park(&self, until: Option<Duration>, reason: WaitsFor) {
        world::assert_unlocked("a thread parks");
        world::park(until, Some(reason));
    }

    fn unpark(&self, thread: usize) {
        world::unpark(thread);
    }

    fn now(&self) -> Duration {
        world::read_clock()
    }

    fn panicking(&self) -> bool {
        world::is_panicking()
    }

    fn local(&self, key: usize, init: fn() -> Rc<dyn Any>) -> Rc<dyn Any> {
        world::local(key, init)
    }

    fn note(&self, note: Note<'_>) {
        if matches!(note, Note::CallsOut | Note::TaskStarts(_)) {
            world::assert_unlocked("user code runs");
        }
    }

    fn waits_briefly(&self) -> bool {
        world::assert_unlocked("a thread spins");
        world::strikes(Noise::Spin)
    }

    fn lock(&self) -> Option<Box<dyn pool::Lock>> {
        Some(Box::<Lock>::default())
    }

    fn word(&self, initial: u64) -> Option<Box<dyn pool::Word>> {
        Some(Box::new(Atomic::new(initial)))
    }

    fn data(&self) -> Option<Box<dyn pool::Data>> {
        Some(Box::new(Data::new(())))
    }
}

#[derive(Default)]
pub struct Lock(checker::Lock);

impl pool::Lock for Lock {
    fn acquire(&self) {
        step("lock", || self.0.acquire());
        world::count_locks(1);
    }

    fn release(&self) {
        world::count_locks(-1);
        switching(|| self.0.release());
    }
}

impl pool::Data for Data<()> {
    fn write(&self) {
        self.set(());
    }
}

pub struct Atomic(checker::Word);

impl Atomic {
    pub fn new(value: u64) -> Self {
        Self(checker::Word::new(value))
    }

    #[track_caller]
    pub fn fetch_add(&self, value: u64, order: Ordering) -> u64 {
        self.update(order, &|old| old + value)
    }
}

impl pool::Word for Atomic {
    fn load(&self, order: Ordering) -> u64 {
        step("load", || self.0.load(order))
    }

    fn store(&self, value: u64, order: Ordering) {
        step("store", || self.0.store(value, order));
    }

    fn update(&self, order: Ordering, change: &dyn Fn(u64) -> u64) -> u64 {
        step("update", || self.0.update(order, change))
    }

    fn compare_exchange_weak(
        &self,
        old: u64,
        new: u64,
        won: Ordering,
        lost: Ordering,
    ) -> Result<u64, u64> {
        if world::strikes(Noise::WeakCasFailure) {
            return Err(self.load(lost));
        }
        step("cas", || self.0.compare_exchange(old, new, won, lost))
    }
}
