//! Threads, and the locks of C code.

use std::ffi::{CStr, c_char, c_void};
use std::{ptr, slice};

use ctlpool_engine::{Kind, Object, Step, Until};
use libc::{pthread_cond_t, pthread_mutex_t, pthread_t, timespec};

use super::futex;
use crate::runtime::locks::Locking;
use crate::runtime::memory::Operation;
use crate::runtime::memory::weak::Order;
use crate::runtime::run::{Run, give_up, is_controlled, with};
use crate::runtime::threads::{Start, block, step};
use crate::runtime::{caller, start};

const DEFAULT_STACK: usize = 8 << 20;
/// The kernel keeps this many bytes of a thread's name.
const SHORT_NAME: usize = 15;

export! {
    "__wrap_pthread_create" =>
    fn(pthread: *mut pthread_t, attributes: *const libc::pthread_attr_t, start: Start, argument: *mut c_void) -> i32 {
        let (from, mut size) = (caller(), DEFAULT_STACK);
        if !attributes.is_null() {
            libc::pthread_attr_getstacksize(attributes, &mut size);
        }
        let spawned = match is_controlled() {
            true => spawn(start, argument, size, from),
            false => match start::spawn(start, argument, size) {
                Some(test) => Some(test),
                None => return libc::pthread_create(pthread, attributes, std::mem::transmute::<Start, extern "C" fn(*mut c_void) -> *mut c_void>(start), argument),
            },
        };
        spawned.map(|spawned| *pthread = spawned as pthread_t).map_or(libc::EAGAIN, |()| 0)
    }
    "__wrap_pthread_join" => fn(pthread: pthread_t, result: *mut *mut c_void) -> i32 {
        match is_controlled() {
            true => join(pthread, result.as_mut()),
            false if start::is_judging() => 0,
            false => libc::pthread_join(pthread, result),
        }
    }
}

fn spawn(start: Start, argument: *mut c_void, stack_size: usize, from: usize) -> Option<usize> {
    with(|run| {
        let pthread = run.spawn(start, argument, stack_size).ok()?;
        let at = run.show_spawn(from);
        run.engine.spawn(None, at);
        run.memory.watches_races = !run.has_flag(crate::job::flags::NO_RACES);
        Some(pthread)
    })
}

fn join(pthread: pthread_t, result: Option<&mut *mut c_void>) -> i32 {
    let from = caller();
    let (me, other) = with(|run| {
        (
            run.me,
            run.threads
                .iter()
                .rposition(|thread| thread.pthread == pthread as usize),
        )
    });
    let Some(other) = other else {
        give_up("it joins a thread from outside the execution")
    };
    if other == me {
        return libc::EDEADLK;
    }
    block(Until::End(other), None, from);
    with(|run| {
        let clock = std::mem::take(&mut run.threads[other].view.clock);
        run.thread().view.clock.join(&clock);
        run.threads[other].duties.has_lost_panic = false;
        if let Some(result) = result {
            *result = run.threads[other].result;
        }
    });
    0
}

impl Run {
    /// std passes on only the start of a long name. The whole is on the heap, from before the spawn.
    fn whole_name(&self, thread: usize, start: &[u8]) -> String {
        let blocks = self.memory.heap.blocks()[..self.threads[thread].older_blocks]
            .iter()
            .rev();
        let mut names = blocks
            .filter(|block| start.len() == SHORT_NAME && block.freed.is_none())
            .filter_map(|block| {
                // SAFETY: the block is in the arena, and no other thread runs.
                let bytes = unsafe { slice::from_raw_parts(block.start as *const u8, block.size) };
                CStr::from_bytes_with_nul(bytes.starts_with(start).then_some(bytes)?).ok()
            });
        String::from_utf8_lossy(names.next().map_or(start, CStr::to_bytes)).into_owned()
    }
}

/// glibc's mutex. The runtime uses its fields as glibc does, but without blocking in the kernel.
#[repr(C)]
struct Mutex {
    lock: u32,
    count: u32,
    owner: u32,
    users: u32,
    kind: i32,
}

/// Changes the lock word of `mutex`, as an atomic that others can see.
unsafe fn set(mutex: *mut Mutex, is_locked: bool, from: usize) {
    with(|run| {
        // SAFETY: the caller passes a mutex, and no other thread runs.
        let mutex = unsafe { &mut *mutex };
        let (address, site) = (ptr::from_mut(mutex).addr(), run.site(from));
        let order = if is_locked {
            Order::ACQUIRE
        } else {
            Order::RELEASE
        };
        run.store(
            Operation {
                address,
                size: 4,
                site,
                value: mutex.lock.into(),
            },
            is_locked.into(),
            order,
            true,
        );
        run.note_write(address, order, true, site);
        (mutex.lock, mutex.count, mutex.owner) = (
            is_locked.into(),
            is_locked.into(),
            (run.me as u32 + 1) * u32::from(is_locked),
        );
    });
}

/// `time` is as for `pthread_mutex_timedlock`. With `waits` false it does not block.
unsafe fn lock(
    mutex: *mut pthread_mutex_t,
    waits: bool,
    time: Option<&timespec>,
    from: usize,
) -> i32 {
    let (mutex, object) = (mutex.cast::<Mutex>(), Object::at(mutex.addr() as u64));
    step(
        Step::new("pthread_mutex_lock", Kind::Write).on(object),
        from,
    );
    let (me, deadline) = with(|run| {
        (
            run.me as u32 + 1,
            time.map(|time| run.deadline(time, false)),
        )
    });
    // SAFETY: the caller passes a mutex, and no other thread runs.
    unsafe {
        while (*mutex).lock != 0 {
            with(|run| run.engine.saw(1));
            match (*mutex).kind & 3 {
                libc::PTHREAD_MUTEX_RECURSIVE if (*mutex).owner == me => {
                    (*mutex).count += 1;
                    return 0;
                }
                _ if !waits => return libc::EBUSY,
                libc::PTHREAD_MUTEX_ERRORCHECK if (*mutex).owner == me => return libc::EDEADLK,
                _ => {}
            }
            with(|run| {
                run.thread().locking = Some(Locking::default());
                run.note_atomic(mutex.addr());
            });
            let was_woken = block(Until::Signal(object), deadline, from);
            with(|run| run.stop_locking());
            if !was_woken {
                return libc::ETIMEDOUT;
            }
        }
        set(mutex, true, from);
    }
    0
}

/// Unlocks within the step that the thread has taken.
unsafe fn unlock(mutex: *mut pthread_mutex_t, from: usize) -> i32 {
    let (mutex, object) = (mutex.cast::<Mutex>(), Object::at(mutex.addr() as u64));
    // SAFETY: the caller passes a mutex, and no other thread runs.
    unsafe {
        if (*mutex).kind & 3 != libc::PTHREAD_MUTEX_NORMAL
            && (*mutex).owner != with(|run| run.me as u32 + 1)
        {
            return libc::EPERM;
        } else if (*mutex).count > 1 {
            (*mutex).count -= 1;
            return 0;
        }
        set(mutex, false, from);
    }
    with(|run| run.engine.wake(object, usize::MAX));
    0
}

unsafe fn wait(
    condition: *mut pthread_cond_t,
    mutex: *mut pthread_mutex_t,
    time: Option<&timespec>,
) -> i32 {
    let from = caller();
    step(
        Step::new("pthread_cond_wait", Kind::Write).on(Object::at(mutex.addr() as u64)),
        from,
    );
    let deadline = with(|run| time.map(|time| run.deadline(time, false)));
    // SAFETY: the caller passes a mutex.
    unsafe {
        unlock(mutex, from);
        let was_woken = block(
            Until::Signal(Object::at(condition.addr() as u64)),
            deadline,
            from,
        );
        lock(mutex, true, None, from);
        if was_woken { 0 } else { libc::ETIMEDOUT }
    }
}

wrap! {
    // Stacks are never used again, so there is nothing to free.
    fn pthread_detach(pthread: pthread_t) -> i32 {
        0
    }
    fn pthread_setname_np(pthread: pthread_t, name: *const c_char) -> i32 {
        with(|run| {
            let thread = run.threads.iter().rposition(|thread| thread.pthread == pthread as usize);
            if let Some(thread) = thread.filter(|&thread| thread > 0 && run.recording.is_some()) {
                run.engine.rename(thread, run.whole_name(thread, CStr::from_ptr(name).to_bytes()).into());
            }
        });
        libc::pthread_setname_np(pthread, name)
    }
    fn pthread_mutex_lock(mutex: *mut pthread_mutex_t) -> i32 {
        lock(mutex, true, None, caller())
    }
    fn pthread_mutex_trylock(mutex: *mut pthread_mutex_t) -> i32 {
        lock(mutex, false, None, caller())
    }
    fn pthread_mutex_timedlock(mutex: *mut pthread_mutex_t, time: *const timespec) -> i32 {
        lock(mutex, true, time.as_ref(), caller())
    }
    fn pthread_mutex_unlock(mutex: *mut pthread_mutex_t) -> i32 {
        let from = caller();
        step(Step::new("pthread_mutex_unlock", Kind::Write).on(Object::at(mutex.addr() as u64)), from);
        unlock(mutex, from)
    }
    fn pthread_cond_wait(condition: *mut pthread_cond_t, mutex: *mut pthread_mutex_t) -> i32 {
        wait(condition, mutex, None)
    }
    fn pthread_cond_timedwait(condition: *mut pthread_cond_t, mutex: *mut pthread_mutex_t, time: *const timespec) -> i32 {
        wait(condition, mutex, time.as_ref())
    }
    fn pthread_cond_signal(condition: *mut pthread_cond_t) -> i32 {
        futex::wake(condition.addr(), 1);
        0
    }
    fn pthread_cond_broadcast(condition: *mut pthread_cond_t) -> i32 {
        futex::wake(condition.addr(), usize::MAX);
        0
    }
    fn pthread_once(once: *mut libc::pthread_once_t, routine: extern "C" fn()) -> i32 {
        // One recursive lock for all, so that no thread waits in libc's own.
        static mut ONCE: pthread_mutex_t = libc::PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
        let from = caller();
        lock(&raw mut ONCE, true, None, from);
        let result = libc::pthread_once(once, routine);
        step(Step::new("pthread_once", Kind::Write).on(Object::at((&raw mut ONCE).addr() as u64)), from);
        unlock(&raw mut ONCE, from);
        result
    }
}
