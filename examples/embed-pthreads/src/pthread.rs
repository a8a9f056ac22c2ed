//! Safe wrappers for the few pthread calls that the pool needs.

use alloc::boxed::Box;
use core::cell::UnsafeCell;
use core::ffi::c_void;
use core::marker::PhantomData;
use core::mem::MaybeUninit;
use core::ops::{Deref, DerefMut};
use core::{ptr, time::Duration};

/// What a thread waits for.
#[derive(Clone, Copy)]
pub enum Signal {
    /// Something for a taker.
    Work,
    /// Room in the queue, or a change of the word.
    Change,
}

/// A value behind a mutex, with a condition variable for each [`Signal`]. It is boxed because
/// pthread objects must not move.
pub struct Monitor<T>(Box<Inner<T>>);

struct Inner<T> {
    mutex: UnsafeCell<libc::pthread_mutex_t>,
    signals: [UnsafeCell<libc::pthread_cond_t>; 2],
    value: UnsafeCell<T>,
}

// SAFETY: pthread objects are made to be shared, and only the mutex's holder reaches the value.
unsafe impl<T: Send> Sync for Monitor<T> {}

impl<T> Monitor<T> {
    pub fn new(value: T) -> Self {
        Self(Box::new(Inner {
            mutex: UnsafeCell::new(libc::PTHREAD_MUTEX_INITIALIZER),
            signals: [const { UnsafeCell::new(libc::PTHREAD_COND_INITIALIZER) }; 2],
            value: UnsafeCell::new(value),
        }))
    }

    pub fn lock(&self) -> Guard<'_, T> {
        // SAFETY: the mutex is initialised and stays in place. This crate never locks it twice on
        // one thread, because it runs no user code under the lock.
        assert_eq!(unsafe { libc::pthread_mutex_lock(self.0.mutex.get()) }, 0);
        Guard(&self.0, PhantomData)
    }

    pub fn notify_one(&self, signal: Signal) {
        // SAFETY: the condition variable is initialised and stays in place.
        unsafe { libc::pthread_cond_signal(self.0.signals[signal as usize].get()) };
    }

    pub fn notify_all(&self, signal: Signal) {
        // SAFETY: as in `notify_one`.
        unsafe { libc::pthread_cond_broadcast(self.0.signals[signal as usize].get()) };
    }
}

impl<T> Drop for Monitor<T> {
    fn drop(&mut self) {
        // SAFETY: `&mut self` shows that no thread holds or waits on these.
        unsafe {
            libc::pthread_mutex_destroy(self.0.mutex.get());
            for signal in &self.0.signals {
                libc::pthread_cond_destroy(signal.get());
            }
        }
    }
}

/// The held mutex. The marker keeps it on the thread that must unlock it.
pub struct Guard<'a, T>(&'a Inner<T>, PhantomData<*mut T>);

impl<T> Guard<'_, T> {
    /// Releases the mutex until `signal`, `deadline` on the clock of [`now`], or a spurious wake-up.
    pub fn wait(&mut self, signal: Signal, deadline: Option<Duration>) {
        let (signal, mutex) = (self.0.signals[signal as usize].get(), self.0.mutex.get());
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

/// The time on the clock that condition variables use by default. Setting the system's clock makes
/// an idle thread leave early or late.
pub fn now() -> Duration {
    let mut time = MaybeUninit::uninit();
    // SAFETY: a call that returns 0 has filled `time`.
    let time = unsafe {
        assert_eq!(
            libc::clock_gettime(libc::CLOCK_REALTIME, time.as_mut_ptr()),
            0
        );
        time.assume_init()
    };
    Duration::new(time.tv_sec as u64, time.tv_nsec as u32)
}

/// Calls `run(argument)` on a detached thread, or gives `argument` back if none will start.
pub fn spawn<T: Send + 'static>(stack_size: usize, run: fn(T), argument: T) -> Result<(), T> {
    extern "C" fn main<T>(start: *mut c_void) -> *mut c_void {
        // SAFETY: `spawn` passed this box, and gave it up when the thread started.
        let (run, argument) = *unsafe { Box::from_raw(start.cast::<(fn(T), T)>()) };
        run(argument);
        ptr::null_mut()
    }

    let start = Box::into_raw(Box::new((run, argument)));
    let (mut thread, mut attributes) = (MaybeUninit::uninit(), MaybeUninit::uninit());
    let attributes = attributes.as_mut_ptr();
    // SAFETY: the attributes are used only between their initialisation and their destruction. The
    // box is either the new thread's or, if there is none, still ours.
    unsafe {
        if libc::pthread_attr_init(attributes) == 0 {
            let started = libc::pthread_attr_setstacksize(attributes, stack_size) == 0
                && libc::pthread_attr_setdetachstate(attributes, libc::PTHREAD_CREATE_DETACHED)
                    == 0
                && libc::pthread_create(thread.as_mut_ptr(), attributes, main::<T>, start.cast())
                    == 0;
            libc::pthread_attr_destroy(attributes);
            if started {
                return Ok(());
            }
        }
        Err(Box::from_raw(start).1)
    }
}
