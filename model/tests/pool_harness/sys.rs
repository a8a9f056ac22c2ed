//! The pool's `sys`, on a checker.
//!
//! The pool inlines heavily. Keeping these functions out of line keeps the build short.

use std::marker::PhantomData;
use std::ops::{Deref, DerefMut};
use std::panic::UnwindSafe;
use std::sync::PoisonError;
use std::sync::atomic::Ordering;
use std::time::Duration;
use std::{io, thread};

use super::world::{self, Noise, step, switching};
use crate::checker::{self, Word};

/// loom's macro does not take a `const` block.
macro_rules! checked_thread_local {
    ($(static $name:ident: $type:ty = const $init:block;)*) => {
        crate::checker::thread_local! { $(static $name: $type = $init;)* }
    };
}
pub(crate) use checked_thread_local as thread_local;

/// The pool calls user code through this. It cannot swallow a failed assertion, which has ended
/// the model before it unwinds.
#[track_caller]
pub fn catch_unwind<R>(user_code: impl FnOnce() -> R + UnwindSafe) -> thread::Result<R> {
    world::assert_unlocked("user code runs");
    std::panic::catch_unwind(user_code)
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Instant(Duration);

impl Instant {
    pub fn now() -> Self {
        // Not from zero, so that `Duration::MAX` overflows as it does on a real clock.
        Self(world::now() + Self::ORIGIN)
    }

    pub fn checked_add(self, duration: Duration) -> Option<Self> {
        self.0.checked_add(duration).map(Self)
    }

    const ORIGIN: Duration = Duration::from_secs(1);
}

pub struct Thread(usize);

impl Thread {
    #[track_caller]
    pub fn unpark(&self) {
        world::unpark(self.0);
    }
}

pub fn current() -> Thread {
    Thread(world::this_thread())
}

#[track_caller]
pub fn park() {
    world::park(None);
}

#[track_caller]
pub fn park_until(deadline: Instant) {
    world::park(Some(deadline.0 - Instant::ORIGIN));
}

pub struct JoinHandle<T>(usize, T);

impl<T> JoinHandle<T> {
    #[track_caller]
    pub fn join(self) -> thread::Result<T> {
        world::join(self.0);
        Ok(self.1)
    }
}

#[track_caller]
pub fn spawn(
    _name: String,
    _stack_size: Option<usize>,
    body: impl FnOnce() + Send + 'static,
) -> io::Result<JoinHandle<()>> {
    if world::refuses_spawn() {
        return Err(io::ErrorKind::WouldBlock.into());
    }
    Ok(JoinHandle(world::spawn(Box::new(body)), ()))
}

/// Gives up at once, unless there is noise.
pub fn linger(mut done: impl FnMut() -> bool, _well_spent: impl FnOnce(Duration) -> bool) -> bool {
    world::strikes(Noise::Spin) && done()
}

#[track_caller]
pub fn make_way(_attempt: u32) {
    world::assert_unlocked("a thread spins");
    step("yield", checker::yield_now);
}

#[derive(Default)]
pub struct Mutex<T>(checker::Mutex<T>);

/// `None` only while it is dropped.
pub struct MutexGuard<'a, T>(Option<checker::MutexGuard<'a, T>>);

impl<T> Mutex<T> {
    pub fn new(value: T) -> Self {
        Self(checker::Mutex::new(value))
    }

    #[inline(never)]
    #[track_caller]
    pub fn lock(&self) -> MutexGuard<'_, T> {
        let guard = step("lock", || self.0.lock());
        world::count_locks(1);
        MutexGuard(Some(guard.unwrap_or_else(PoisonError::into_inner)))
    }
}

impl<T> Drop for MutexGuard<'_, T> {
    #[inline(never)]
    fn drop(&mut self) {
        world::count_locks(-1);
        switching(|| self.0 = None);
    }
}

impl<T> Deref for MutexGuard<'_, T> {
    type Target = T;

    fn deref(&self) -> &T {
        self.0.as_ref().unwrap()
    }
}

impl<T> DerefMut for MutexGuard<'_, T> {
    fn deref_mut(&mut self) -> &mut T {
        self.0.as_mut().unwrap()
    }
}

/// A value that an atomic can hold.
pub trait Bits: Copy + Default {
    fn to_bits(self) -> u64;
    fn from_bits(bits: u64) -> Self;
}

impl Bits for bool {
    fn to_bits(self) -> u64 {
        self.into()
    }

    fn from_bits(bits: u64) -> Self {
        bits != 0
    }
}

macro_rules! integer_bits {
    ($($integer:ty),*) => {$(
        impl Bits for $integer {
            fn to_bits(self) -> u64 {
                self as u64
            }

            fn from_bits(bits: u64) -> Self {
                bits as Self
            }
        }
    )*};
}
integer_bits!(u8, i32, u64, usize);

pub type AtomicBool = Atomic<bool>;
pub type AtomicU8 = Atomic<u8>;
pub type AtomicI32 = Atomic<i32>;
pub type AtomicU64 = Atomic<u64>;
pub type AtomicUsize = Atomic<usize>;

pub struct Atomic<T>(Word, PhantomData<T>);

impl<T: Bits> Default for Atomic<T> {
    fn default() -> Self {
        Self::new(T::default())
    }
}

macro_rules! read_modify_write {
    ($($method:ident),*) => {$(
        #[track_caller]
        pub fn $method(&self, value: T, order: Ordering) -> T {
            T::from_bits(step("update", || self.0.to_write(order).$method(value.to_bits(), order)))
        }
    )*};
}

impl<T: Bits> Atomic<T> {
    pub fn new(value: T) -> Self {
        Self(Word::new(value.to_bits()), PhantomData)
    }

    #[inline(never)]
    #[track_caller]
    pub fn load(&self, order: Ordering) -> T {
        T::from_bits(step("load", || self.0.load(order)))
    }

    #[inline(never)]
    #[track_caller]
    pub fn store(&self, value: T, order: Ordering) {
        step("store", || {
            self.0.to_write(order).store(value.to_bits(), order)
        });
    }

    read_modify_write!(fetch_add, fetch_sub, fetch_max);

    #[track_caller]
    pub fn compare_exchange(&self, old: T, new: T, won: Ordering, lost: Ordering) -> Result<T, T> {
        let (old, new) = (old.to_bits(), new.to_bits());
        let swap = || self.0.to_write(won).compare_exchange(old, new, won, lost);
        step("cas", swap).map(T::from_bits).map_err(T::from_bits)
    }

    #[track_caller]
    pub fn compare_exchange_weak(
        &self,
        old: T,
        new: T,
        won: Ordering,
        lost: Ordering,
    ) -> Result<T, T> {
        if world::strikes(Noise::WeakCasFailure) {
            return Err(self.load(lost));
        }
        self.compare_exchange(old, new, won, lost)
    }
}
