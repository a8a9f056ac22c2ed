//! Calls whose effects cannot be scheduled. An execution ends before it makes one.

use crate::runtime::run::{give_up, is_controlled};

/// Each wrapper passes on six words, which covers any of these functions' arguments.
macro_rules! refuse {
    ($($cause:literal: $($name:ident)*;)*) => {$($(
        export! {
            concat!("__wrap_", stringify!($name)) => fn(a: usize, b: usize, c: usize, d: usize, e: usize, f: usize) -> usize {
                if is_controlled() {
                    give_up(concat!("it ", $cause).replace("{}", stringify!($name)));
                }
                let name = concat!(stringify!($name), "\0").as_ptr().cast();
                let real = libc::dlsym(libc::RTLD_DEFAULT, name);
                match std::mem::transmute::<*mut std::ffi::c_void, Option<Function>>(real) {
                    Some(real) => real(a, b, c, d, e, f),
                    None => libc::ENOSYS as usize,
                }
            }
        }
    )*)*};
}

wrap! {
    // The signal is handled at once, on this thread, or it is a crash.
    fn raise(signal: i32) -> i32 {
        if matches!(signal, libc::SIGSTOP | libc::SIGTSTP) {
            give_up("it stops its process");
        }
        libc::raise(signal)
    }
}

type Function = unsafe extern "C" fn(usize, usize, usize, usize, usize, usize) -> usize;

refuse! {
    "waits for a child process": fork posix_spawn posix_spawnp system popen wait waitpid waitid execv execve execvp;
    "uses signals, by `{}`": kill pthread_kill alarm setitimer timer_create signalfd sigwait sigtimedwait sigsuspend pause;
    "watches files": inotify_init inotify_init1;
    "uses a timerfd": timerfd_settime;
    "waits in `select`": select pselect;
    "uses a POSIX lock other than a mutex, by `{}`": pthread_rwlock_rdlock pthread_rwlock_wrlock pthread_rwlock_tryrdlock pthread_rwlock_trywrlock
        pthread_spin_lock pthread_spin_trylock pthread_barrier_wait sem_wait sem_trywait sem_timedwait pthread_cond_clockwait pthread_mutex_clocklock;
    "cancels a thread": pthread_cancel;
}
