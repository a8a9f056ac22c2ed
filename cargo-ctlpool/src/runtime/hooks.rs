//! The functions that the compiler's instrumentation calls.
//!
//! On a thread that belongs to no execution, each does just what the instruction would have done.

use std::ffi::c_void;
use std::sync::atomic::{AtomicBool, AtomicU8, AtomicU16, AtomicU32, AtomicU64, Ordering, fence};

use ctlpool_engine::{self as engine, Object, Step};

use super::baton::stack_pointer;
use super::caller;
use super::describe::Finding;
use super::locks::Locking;
use super::memory::Operation;
use super::memory::races::Kind;
use super::memory::weak::Order;
use super::progress::{ACCESS, CALL};
use super::run::{self, Run, try_with, with};
use super::threads::RUNTIME_STACK;
use super::{child, start, threads};
use crate::code::{DEPENDENCY, FENCE, FREE, LOCK, PANIC, USER};

/// Set if instrumented code runs beside an execution, on a thread that the runtime did not start.
pub static HAS_STRAY_THREAD: AtomicBool = AtomicBool::new(false);

export! {
    "__tsan_init" => fn() {}
    "__tsan_func_entry" => fn(call: usize) {
        if try_with(|run| run.enter(call, caller())).is_none() {
            enter_uncontrolled();
        }
    }
    "__tsan_func_exit" => fn() {
        try_with(|run| run.leave(caller()));
    }
}

#[cold]
fn enter_uncontrolled() {
    match run::is_under_way() {
        true => HAS_STRAY_THREAD.store(true, Ordering::Relaxed),
        false => start::note_function(caller()),
    }
}

impl Run {
    /// A call that returns to `call` has entered the function at `function`.
    #[inline(always)]
    fn enter(&mut self, call: usize, function: usize) {
        self.progress.work += CALL;
        // A fault would come at a depth that depends on the runtime's own frames, and so not repeat.
        if stack_pointer().wrapping_sub(self.stack_limit) < RUNTIME_STACK {
            let site = self.site(call);
            self.fail(Finding::Crash("overflows its stack".into(), site));
        }
        let map = &self.process.map;
        let (callers, own) = (map.marks(call), map.marks(function));
        self.callers |= callers;
        if callers & USER != 0 {
            self.users_address = call;
        }
        let marks = own & !(USER | DEPENDENCY) | callers & FENCE;
        if marks != 0 || self.recording.is_some() {
            self.enter_marked(call, function, marks);
        }
    }

    #[inline(never)]
    fn enter_marked(&mut self, call: usize, function: usize, marks: u8) {
        if self.recording.is_some() {
            self.thread().stack = self.site(call);
        }
        if marks & LOCK != 0 {
            self.thread().locking = Some(Locking::default());
        }
        if marks & FENCE != 0 {
            self.fence(Order::SEQ_CST);
        }
        if marks & FREE != 0 {
            self.threads[self.me]
                .view
                .release(&mut self.memory.recycled);
        }
        if marks & PANIC != 0 {
            let site = self.site(function);
            self.show_panic(site);
            child::stop_if_debugged("The thread panics here. `continue` goes on.");
            self.thread().panic = Some((self.users_address, site));
        }
    }

    #[inline(always)]
    fn leave(&mut self, function: usize) {
        let marks = self.process.map.marks(function) & (LOCK | FENCE);
        if marks != 0 || self.recording.is_some() {
            self.leave_marked(marks);
        }
    }

    #[inline(never)]
    fn leave_marked(&mut self, marks: u8) {
        if let Some(recording) = &self.recording {
            self.threads[self.me].stack = recording.stacks.pop(self.threads[self.me].stack);
        }
        if marks & LOCK != 0 {
            self.stop_locking();
        }
        if marks & FENCE != 0 {
            self.fence(Order::SEQ_CST);
        }
    }
}

/// A plain access. With `races` false it is a volatile read, which libraries race on purpose.
///
/// # Safety
///
/// The test is about to access `size` bytes at `address`.
#[inline(always)]
unsafe fn plain(address: usize, size: usize, kind: Kind, races: bool) {
    let from = caller();
    if try_with(|run| run.progress.work > run.progress.next_step) == Some(true) {
        take_a_break(from);
    }
    try_with(|run| {
        run.progress.work += ACCESS * (1 + size as u64 / 32);
        let site = run.site(from);
        match races {
            true => run.access(address, size, kind, site),
            false => run.check_not_freed(address, kind, site),
        }
        if kind == Kind::READ && run.progress.is_watching() {
            let mut value = 0u64;
            // SAFETY: the test reads these bytes next, so a fault here is one of its own.
            unsafe {
                std::ptr::copy_nonoverlapping(
                    address as *const u8,
                    (&raw mut value).cast(),
                    size.min(8),
                )
            };
            run.progress.read(address, value);
        }
    });
}

#[cold]
fn take_a_break(from: usize) {
    let step = match with(|run| run.progress.is_spinning()) {
        true => Step::new("spin", engine::Kind::Yield),
        false => Step::new("work", engine::Kind::Return),
    };
    threads::step(step, from);
}

/// # Safety
///
/// The test is about to access `size` bytes at each address.
pub unsafe fn ranges(accesses: &[(*const c_void, Kind)], size: usize) {
    for &(address, kind) in accesses.iter().filter(|_| size > 0) {
        // SAFETY: as above.
        unsafe { plain(address.addr(), size, kind, true) };
    }
}

macro_rules! plain_hooks {
    ($($size:literal)*) => {$(
        plain_hooks!($size, "");
        plain_hooks!($size, "unaligned_");
    )*};
    ($size:literal, $alignment:literal) => {export! {
        concat!("__tsan_", $alignment, "read", $size) => fn(address: usize) { plain(address, $size, Kind::READ, true) }
        concat!("__tsan_", $alignment, "write", $size) => fn(address: usize) { plain(address, $size, Kind::WRITE, true) }
        concat!("__tsan_", $alignment, "volatile_read", $size) => fn(address: usize) { plain(address, $size, Kind::READ, false) }
        concat!("__tsan_", $alignment, "volatile_write", $size) => fn(address: usize) { plain(address, $size, Kind::WRITE, true) }
    }};
}
plain_hooks!(1 2 4 8 16);

export! {
    "__tsan_read_range" => fn(from: *const c_void, size: usize) { ranges(&[(from, Kind::READ)], size) }
    "__tsan_write_range" => fn(to: *const c_void, size: usize) { ranges(&[(to, Kind::WRITE)], size) }
    "__tsan_memset" => fn(to: *mut c_void, byte: i32, size: usize) -> *mut c_void {
        ranges(&[(to, Kind::WRITE)], size);
        libc::memset(to, byte, size)
    }
    "__tsan_memcpy" => fn(to: *mut c_void, from: *const c_void, size: usize) -> *mut c_void {
        ranges(&[(from, Kind::READ), (to, Kind::WRITE)], size);
        libc::memmove(to, from, size)
    }
    "__tsan_memmove" => fn(to: *mut c_void, from: *const c_void, size: usize) -> *mut c_void {
        ranges(&[(from, Kind::READ), (to, Kind::WRITE)], size);
        libc::memmove(to, from, size)
    }
}

/// The value of an atomic.
trait Word: Copy + Into<u128> + PartialEq {
    /// # Safety
    ///
    /// `address` is that of an atomic of this type, here and below.
    unsafe fn load(address: *mut Self) -> Self;
    /// Stores what `change` returns, if anything, and returns the old value.
    unsafe fn update(address: *mut Self, change: impl Fn(Self) -> Option<Self>) -> Self;
    fn narrow(value: u128) -> Self;
}

macro_rules! words {
    ($($word:ty: $atomic:ty),*) => {$(
        impl Word for $word {
            unsafe fn load(address: *mut Self) -> Self {
                // SAFETY: the caller passes an atomic.
                unsafe { <$atomic>::from_ptr(address) }.load(Ordering::SeqCst)
            }

            unsafe fn update(address: *mut Self, change: impl Fn(Self) -> Option<Self>) -> Self {
                // SAFETY: the caller passes an atomic.
                let atomic = unsafe { <$atomic>::from_ptr(address) };
                let mut old = atomic.load(Ordering::SeqCst);
                while let Some(Err(now)) = change(old).map(|new| atomic.compare_exchange(old, new, Ordering::SeqCst, Ordering::SeqCst)) {
                    old = now;
                }
                old
            }

            fn narrow(value: u128) -> Self {
                value as Self
            }
        }
    )*};
}
words!(u8: AtomicU8, u16: AtomicU16, u32: AtomicU32, u64: AtomicU64);

impl Word for u128 {
    unsafe fn load(address: *mut Self) -> Self {
        // SAFETY: the caller passes an atomic.
        unsafe { Self::update(address, |_| None) }
    }

    unsafe fn update(address: *mut Self, change: impl Fn(Self) -> Option<Self>) -> Self {
        static WIDE_ATOMICS: std::sync::Mutex<()> = std::sync::Mutex::new(());
        let _guard = WIDE_ATOMICS.lock();
        // SAFETY: the caller passes an atomic, and every access to one this wide holds the lock.
        unsafe {
            let old = *address;
            change(old).inspect(|&new| *address = new);
            old
        }
    }

    fn narrow(value: u128) -> Self {
        value
    }
}

/// Takes the step for an atomic operation.
///
/// # Safety
///
/// `address` is that of an atomic, here and below.
unsafe fn begin<T: Word>(address: *mut T, verb: &'static str, kind: engine::Kind) -> Operation {
    let from = caller();
    with(|run| run.note_atomic(address.addr()));
    threads::step(
        Step::new(verb, kind).on(Object::at(address.addr() as u64)),
        from,
    );
    with(|run| {
        if run.process.map.marks(from) & FENCE != 0 {
            run.fence(Order::SEQ_CST);
        }
        // SAFETY: as above.
        let value = unsafe { T::load(address) }.into();
        if run.progress.is_watching() {
            run.progress.read(address.addr(), value as u64);
        }
        Operation {
            address: address.addr(),
            size: size_of::<T>(),
            site: run.site(from),
            value,
        }
    })
}

unsafe fn load<T: Word>(address: *mut T, order: Order) -> T {
    // SAFETY: the caller passes an atomic.
    unsafe {
        if !run::is_controlled() {
            return T::load(address);
        }
        let operation = begin(address, "atomic load", engine::Kind::Read);
        T::narrow(with(|run| run.load(operation, order, None)).unwrap_or(operation.value))
    }
}

/// A store, or with `reads` a read-modify-write. Returns the old value.
unsafe fn modify<T: Word>(
    address: *mut T,
    order: Order,
    reads: bool,
    change: impl Fn(T) -> T,
) -> T {
    // SAFETY: the caller passes an atomic.
    unsafe {
        if run::is_controlled() {
            let operation = begin(address, "atomic store", engine::Kind::Write);
            let new = change(T::narrow(operation.value)).into();
            with(|run| {
                run.store(operation, new, order, reads);
                run.note_write(
                    operation.address,
                    order,
                    new != operation.value,
                    operation.site,
                );
            });
        }
        T::update(address, |old| Some(change(old)))
    }
}

/// Returns the value that it read.
unsafe fn compare_exchange<T: Word>(
    address: *mut T,
    expected: T,
    new: T,
    [success, failure]: [Order; 2],
) -> T {
    // SAFETY: the caller passes an atomic.
    unsafe {
        if run::is_controlled() {
            let operation = begin(address, "atomic exchange", engine::Kind::Write);
            let other = with(|run| {
                let other = run.load(operation, failure, Some(expected.into()));
                if other.is_none() {
                    run.store(operation, new.into(), success, true);
                }
                run.note_write(
                    operation.address,
                    success,
                    other.is_none() && new != expected,
                    operation.site,
                );
                other
            });
            if let Some(other) = other {
                return T::narrow(other);
            }
        }
        T::update(address, |old| (old == expected).then_some(new))
    }
}

macro_rules! atomic_hooks {
    ($($bits:literal: $word:ty),*) => {$(
        atomic_hooks!($bits, $word, "exchange", |_, new| new);
        atomic_hooks!($bits, $word, "fetch_add", <$word>::wrapping_add);
        atomic_hooks!($bits, $word, "fetch_sub", <$word>::wrapping_sub);
        atomic_hooks!($bits, $word, "fetch_and", |old, new| old & new);
        atomic_hooks!($bits, $word, "fetch_or", |old, new| old | new);
        atomic_hooks!($bits, $word, "fetch_xor", |old, new| old ^ new);
        atomic_hooks!($bits, $word, "fetch_nand", |old, new| !(old & new));
        atomic_hooks!($bits, $word, "strong");
        atomic_hooks!($bits, $word, "weak");
        export! {
            concat!("__tsan_atomic", $bits, "_load") => fn(address: *mut $word, order: Order) -> $word {
                load(address, order)
            }
            concat!("__tsan_atomic", $bits, "_store") => fn(address: *mut $word, new: $word, order: Order) {
                modify(address, order, false, |_| new);
            }
            concat!("__tsan_atomic", $bits, "_compare_exchange_val") =>
            fn(address: *mut $word, expected: $word, new: $word, success: Order, failure: Order) -> $word {
                compare_exchange(address, expected, new, [success, failure])
            }
        }
    )*};
    ($bits:literal, $word:ty, $name:literal, $change:expr) => {export! {
        concat!("__tsan_atomic", $bits, "_", $name) => fn(address: *mut $word, operand: $word, order: Order) -> $word {
            let change: fn($word, $word) -> $word = $change;
            modify(address, order, true, |old| change(old, operand))
        }
    }};
    // The form that gcc calls.
    ($bits:literal, $word:ty, $strength:literal) => {export! {
        concat!("__tsan_atomic", $bits, "_compare_exchange_", $strength) =>
        fn(address: *mut $word, expected: *mut $word, new: $word, success: Order, failure: Order) -> bool {
            let old = compare_exchange(address, *expected, new, [success, failure]);
            expected.replace(old) == old
        }
    }};
}
atomic_hooks!(8: u8, 16: u16, 32: u32, 64: u64, 128: u128);

export! {
    "__tsan_atomic_thread_fence" => fn(order: Order) {
        if try_with(|run| run.fence(order)).is_none() {
            fence(Ordering::SeqCst);
        }
    }
    // On x86, crossbeam builds a fence from a `SeqCst` read-modify-write and a compiler fence.
    "__tsan_atomic_signal_fence" => fn(order: Order) {
        try_with(|run| {
            if order == Order::SEQ_CST && run.memory.last_barrier == Some(run.engine.steps()) {
                run.fence(order);
            }
        });
    }
    // Comes before `fetch_max` and `fetch_min`, which ThreadSanitizer's pass leaves as they are. The
    // size, operand and ordering are not passed, so it counts as a `SeqCst` change.
    "__memprof_store" => fn(address: *mut u8) {
        if run::is_controlled() {
            let from = caller();
            threads::step(Step::new("fetch_max or fetch_min", engine::Kind::Write).on(Object::at(address.addr() as u64)), from);
            with(|run| {
                let site = run.site(from);
                run.store_unseen(address.addr(), site);
            });
        }
    }
}
