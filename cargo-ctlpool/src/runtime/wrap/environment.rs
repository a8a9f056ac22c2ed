//! What differs from run to run and machine to machine: time, random numbers and the number of cores.

use std::ffi::{CStr, CString, c_char, c_void};
use std::hash::BuildHasher;
use std::time::Duration;
use std::{mem, slice};

use ctlpool_engine::{Kind, Step, Until};
use libc::{clockid_t, timespec};
use rustc_hash::FxBuildHasher;

use super::fail;
use crate::job::flags;
use crate::runtime::caller;
use crate::runtime::run::{Run, with};
use crate::runtime::threads::{block, step};

/// What all clocks read at the start: the first of January 2025.
const EPOCH: Duration = Duration::from_secs(1_735_689_600);
const CORES: usize = 2;

pub struct Environment {
    /// What the clocks read when virtual time is zero.
    origin: Duration,
    random: fastrand::Rng,
}

impl Environment {
    pub fn new(test: &str, front_end: u64) -> Self {
        let seed = FxBuildHasher.hash_one((test, front_end >> flags::BITS));
        Self {
            origin: EPOCH,
            random: fastrand::Rng::with_seed(seed),
        }
    }

    /// Goes on from the time of the test that checks a closure.
    pub fn follow(&mut self, test: &Self, now: Duration) {
        self.origin = test.origin + now;
    }
}

impl Run {
    /// The virtual time at which the clocks read `time`, or with `is_relative` when it has passed.
    pub fn deadline(&mut self, time: &timespec, is_relative: bool) -> Duration {
        let time = Duration::new(
            time.tv_sec.max(0) as u64,
            time.tv_nsec.clamp(0, 999_999_999) as u32,
        );
        match is_relative {
            true => self.engine.now().saturating_add(time),
            false => time.saturating_sub(self.environment.origin),
        }
    }
}

fn read_clock() -> Duration {
    step(Step::new("clock", Kind::Clock), caller());
    with(|run| {
        // Tests expect some time to pass between two readings, but not those written for the simulator.
        run.environment.origin += Duration::from_nanos((!run.is_closure).into());
        run.environment.origin + run.engine.now()
    })
}

fn sleep(time: &timespec, is_relative: bool) -> i32 {
    let from = caller();
    let (deadline, now) = with(|run| (run.deadline(time, is_relative), run.engine.now()));
    match deadline > now {
        true => drop(block(Until::Deadline, Some(deadline), from)),
        false => step(Step::new("yield", Kind::Yield), from),
    }
    0
}

pub unsafe fn fill_randomly(bytes: *mut c_void, size: usize) -> isize {
    if size > 0 {
        // SAFETY: the caller passes that many bytes.
        let bytes = unsafe { slice::from_raw_parts_mut(bytes.cast(), size) };
        with(|run| run.environment.random.fill(bytes));
    }
    size as isize
}

wrap! {
    fn clock_gettime(clock: clockid_t, time: *mut timespec) -> i32 {
        let now = read_clock();
        *time = timespec { tv_sec: now.as_secs() as i64, tv_nsec: now.subsec_nanos().into() };
        0
    }
    fn gettimeofday(time: *mut libc::timeval, zone: *mut libc::timezone) -> i32 {
        let now = read_clock();
        *time = libc::timeval { tv_sec: now.as_secs() as i64, tv_usec: now.subsec_micros().into() };
        0
    }
    fn time(time: *mut libc::time_t) -> libc::time_t {
        let now = read_clock().as_secs() as i64;
        if !time.is_null() {
            *time = now;
        }
        now
    }
    fn nanosleep(time: *const timespec, left: *mut timespec) -> i32 {
        sleep(&*time, true)
    }
    fn clock_nanosleep(clock: clockid_t, flags: i32, time: *const timespec, left: *mut timespec) -> i32 {
        sleep(&*time, flags & libc::TIMER_ABSTIME == 0)
    }
    fn usleep(microseconds: u32) -> i32 {
        sleep(&timespec { tv_sec: (microseconds / 1_000_000).into(), tv_nsec: i64::from(microseconds % 1_000_000) * 1_000 }, true)
    }
    fn sleep(seconds: u32) -> u32 {
        sleep(&timespec { tv_sec: seconds.into(), tv_nsec: 0 }, true) as u32
    }
    fn sched_yield() -> i32 {
        sleep(&mem::zeroed(), true)
    }
    fn getrandom(bytes: *mut c_void, size: usize, flags: u32) -> isize {
        fill_randomly(bytes, size)
    }
    fn getentropy(bytes: *mut c_void, size: usize) -> i32 {
        fill_randomly(bytes, size);
        0
    }
    fn sched_getaffinity(thread: libc::pid_t, size: usize, set: *mut libc::cpu_set_t) -> i32 {
        if size == 0 {
            return fail(libc::EINVAL);
        }
        set.cast::<u8>().write_bytes(0, size);
        set.cast::<u8>().write((1 << CORES) - 1);
        0
    }
    fn sched_setaffinity(thread: libc::pid_t, size: usize, set: *const libc::cpu_set_t) -> i32 {
        0
    }
    fn sched_getcpu() -> i32 {
        with(|run| (run.me % CORES) as i32)
    }
    fn sysconf(name: i32) -> i64 {
        match name {
            libc::_SC_NPROCESSORS_ONLN | libc::_SC_NPROCESSORS_CONF => CORES as i64,
            _ => libc::sysconf(name),
        }
    }
    // The crate `getrandom` looks its function up by name.
    fn dlsym(library: *mut c_void, name: *const c_char) -> *mut c_void {
        let wrapper = CString::from_vec_unchecked([b"__wrap_", CStr::from_ptr(name).to_bytes()].concat());
        let wrapper = libc::dlsym(libc::RTLD_DEFAULT, wrapper.as_ptr());
        if wrapper.is_null() || library != libc::RTLD_DEFAULT { libc::dlsym(library, name) } else { wrapper }
    }
}
