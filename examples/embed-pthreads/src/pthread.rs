//! Safe wrappers for the few pthread calls that the pool needs.

use alloc::{boxed::Box, sync::Arc};
use core::cell::UnsafeCell;
use core::ffi::c_void;
use core::marker::PhantomData;
use core::mem::MaybeUninit;
use core::ops::{Deref, DerefMut};
use core::{fmt, ptr, time::Duration};

use ctlpool_embed::Worker;

use crate::Thread;

/// A value behind a mutex, with a condition variable. It is boxed because pthread objects must not
/// move.
pub struct Monitor<T>(Box<Inner<T>>);

struct Inner<T> {
    mutex: UnsafeCell<libc::pthread_mutex_t>,
    signal: UnsafeCell<libc::pthread_cond_t>,
    value: UnsafeCell<T>,
}

// SAFETY: pthread objects are made to be shared, and only the mutex's holder reaches the value.
unsafe impl<T: Send> Sync for Monitor<T> {}

impl<T> Monitor<T> {
    pub(crate) fn new(value: T) -> Self {
        Self(Box::new(Inner {
            mutex: UnsafeCell::new(libc::PTHREAD_MUTEX_INITIALIZER),
            signal: UnsafeCell::new(libc::PTHREAD_COND_INITIALIZER),
            value: UnsafeCell::new(value),
        }))
    }

    pub(crate) fn lock(&self) -> Guard<'_, T> {
        // SAFETY: the mutex is initialised and stays in place. This crate never locks it twice on
        // one thread, because it runs no user code under the lock.
        assert_eq!(unsafe { libc::pthread_mutex_lock(self.0.mutex.get()) }, 0);
        Guard(&self.0, PhantomData)
    }

    pub(crate) fn notify(&self) {
        // SAFETY: the condition variable is initialised and stays in place.
        unsafe { libc::pthread_cond_signal(self.0.signal.get()) };
    }
}

impl<T> fmt::Debug for Monitor<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Monitor").finish_non_exhaustive()
    }
}

impl<T> Drop for Monitor<T> {
    fn drop(&mut self) {
        // SAFETY: `&mut self` shows that no thread holds or waits on these.
        unsafe {
            libc::pthread_mutex_destroy(self.0.mutex.get());
            libc::pthread_cond_destroy(self.0.signal.get());
        }
    }
}

/// The held mutex. The marker keeps it on the thread that must unlock it.
pub struct Guard<'a, T>(&'a Inner<T>, PhantomData<*mut T>);

impl<T> Guard<'_, T> {
    /// Releases the mutex until a notification, `timeout` or a spurious wake-up. The timeout runs on
    /// the system's clock, the only one that condition variables have everywhere, so setting that
    /// clock back makes an idle thread leave late.
    pub fn wait(&mut self, timeout: Option<Duration>) {
        let (signal, mutex) = (self.0.signal.get(), self.0.mutex.get());
        let deadline = timeout.and_then(|timeout| time(libc::CLOCK_REALTIME).checked_add(timeout));
        let deadline = deadline.and_then(|deadline| {
            Some(libc::timespec {
                tv_sec: deadline.as_secs().try_into().ok()?,
                tv_nsec: deadline.subsec_nanos() as _,
            })
        });
        // SAFETY: this thread holds the mutex, and `&mut self` shows that the value is not borrowed.
        unsafe {
            match deadline {
                Some(deadline) => libc::pthread_cond_timedwait(signal, mutex, &deadline),
                None => libc::pthread_cond_wait(signal, mutex),
            }
        };
    }
}

impl<T> Deref for Guard<'_, T> {
    type Target = T;

    fn deref(&self) -> &T {
        // SAFETY: this thread holds the mutex.
        unsafe { &*self.0.value.get() }
    }
}

impl<T> DerefMut for Guard<'_, T> {
    fn deref_mut(&mut self) -> &mut T {
        // SAFETY: this thread holds the mutex, through this guard alone.
        unsafe { &mut *self.0.value.get() }
    }
}

impl<T> Drop for Guard<'_, T> {
    fn drop(&mut self) {
        // SAFETY: this thread holds the mutex.
        unsafe { libc::pthread_mutex_unlock(self.0.mutex.get()) };
    }
}

pub fn time(clock: libc::clockid_t) -> Duration {
    let mut time = MaybeUninit::uninit();
    // SAFETY: a call that returns 0 has filled `time`.
    let time = unsafe {
        assert_eq!(libc::clock_gettime(clock, time.as_mut_ptr()), 0);
        time.assume_init()
    };
    Duration::new(time.tv_sec as u64, time.tv_nsec as u32)
}

/// The key under which each thread keeps one reference to its [`Thread`].
fn key() -> libc::pthread_key_t {
    static mut ONCE: libc::pthread_once_t = libc::PTHREAD_ONCE_INIT;
    static mut KEY: libc::pthread_key_t = 0;

    unsafe extern "C" {
        // libc gives `routine` another type on each system.
        fn pthread_once(once: *mut libc::pthread_once_t, routine: extern "C" fn()) -> libc::c_int;
    }
    unsafe extern "C" fn release(thread: *mut c_void) {
        // SAFETY: `current` stored this reference, and the ending thread has given it up.
        drop(unsafe { Arc::from_raw(thread.cast::<Thread>()) });
    }
    extern "C" fn create() {
        // SAFETY: `pthread_once` runs this once, before anyone reads `KEY`.
        let status = unsafe { libc::pthread_key_create(&raw mut KEY, Some(release)) };
        assert_eq!(status, 0);
    }
    // SAFETY: only `pthread_once` touches `ONCE`, and after it nobody writes `KEY`.
    unsafe {
        pthread_once(&raw mut ONCE, create);
        KEY
    }
}

/// The calling thread's state, which is made on first use.
pub fn current() -> Arc<Thread> {
    let key = key();
    // SAFETY: the key holds null or a reference from `Arc::into_raw`, which lasts as long as this
    // thread.
    unsafe {
        let mut thread = libc::pthread_getspecific(key).cast_const().cast::<Thread>();
        if thread.is_null() {
            thread = Arc::into_raw(Arc::new(Thread::new()));
            assert_eq!(libc::pthread_setspecific(key, thread.cast()), 0);
        }
        Arc::increment_strong_count(thread);
        Arc::from_raw(thread)
    }
}

/// Runs `worker` on a detached thread, and says whether one started.
pub fn spawn(stack_size: usize, worker: Worker) -> bool {
    extern "C" fn main(worker: *mut c_void) -> *mut c_void {
        // SAFETY: `spawn` passed this box, and gave it up when the thread started.
        unsafe { Box::from_raw(worker.cast::<Worker>()) }.run();
        ptr::null_mut()
    }

    let worker = Box::into_raw(Box::new(worker));
    let (mut thread, mut attributes) = (MaybeUninit::uninit(), MaybeUninit::uninit());
    let attributes = attributes.as_mut_ptr();
    // SAFETY: the attributes are used only between their initialisation and their destruction. The
    // box is either the new thread's or, if there is none, still ours.
    unsafe {
        if libc::pthread_attr_init(attributes) == 0 {
            let started = libc::pthread_attr_setstacksize(attributes, stack_size) == 0
                && libc::pthread_attr_setdetachstate(attributes, libc::PTHREAD_CREATE_DETACHED)
                    == 0
                && libc::pthread_create(thread.as_mut_ptr(), attributes, main, worker.cast()) == 0;
            libc::pthread_attr_destroy(attributes);
            if started {
                return true;
            }
        }
        drop(Box::from_raw(worker));
        false
    }
}
