//! The process of one execution: how it is made and watched, and how it ends.

use std::ffi::c_void;
use std::io::{self, PipeWriter};
use std::os::fd::AsRawFd;
use std::sync::atomic::{AtomicPtr, AtomicU64, Ordering::Relaxed};
use std::time::Duration;
use std::{fs, mem, ptr};

use ctlpool_engine::{End, Record};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::closures::Closures;
use super::describe::{self, Finding};
use super::hooks::HAS_STRAY_THREAD;
use super::run::{Run, try_with};
use super::start;
use super::threads::{GUARD, STACKS};
use crate::job;

/// One thread runs at a time, so all share the stack on which a crash is reported.
const CRASH_STACK: usize = 8 << 20;
const CRASHES: [(i32, &str); 7] = [
    (libc::SIGSEGV, "SIGSEGV"),
    (libc::SIGBUS, "SIGBUS"),
    (libc::SIGABRT, "SIGABRT"),
    (libc::SIGILL, "SIGILL"),
    (libc::SIGFPE, "SIGFPE"),
    (libc::SIGTRAP, "SIGTRAP"),
    (libc::SIGPIPE, "SIGPIPE"),
];

static PARENT: AtomicPtr<Parent> = AtomicPtr::new(ptr::null_mut());

struct Parent {
    pipe: PipeWriter,
    pulse: &'static AtomicU64,
}

/// What the search hears of an execution.
#[derive(Debug, Serialize, Deserialize)]
pub struct Ended {
    pub record: Record,
    pub work: u64,
    /// What the execution did that cannot be controlled.
    pub cause: Option<String>,
    /// Whether it wrote a file or bound a port of its own choice, so that two cannot run at once.
    pub is_exclusive: bool,
    pub closures: Closures,
}

/// Why a child gave no answer.
#[derive(Clone, Copy, Debug)]
pub enum Silence {
    Late,
    Stuck,
    Died,
}

/// Makes children, one at a time.
#[derive(Debug)]
pub struct Nursery {
    /// Shared with the child, which changes it to show that it is alive.
    pulse: &'static AtomicU64,
}

impl Nursery {
    pub fn new() -> io::Result<Self> {
        let (protection, flags) = (
            libc::PROT_READ | libc::PROT_WRITE,
            libc::MAP_SHARED | libc::MAP_ANONYMOUS,
        );
        // SAFETY: a new mapping is zeroed and aligned, and this one is never unmapped.
        unsafe {
            match libc::mmap(ptr::null_mut(), size_of::<u64>(), protection, flags, -1, 0) {
                libc::MAP_FAILED => Err(io::Error::last_os_error()),
                page => Ok(Self {
                    pulse: AtomicU64::from_ptr(page.cast()),
                }),
            }
        }
    }

    /// Returns `None` in the child. The parent gets what the child passes to [`answer`], unless the
    /// child's pulse stops for `patience` seconds or `time_left` runs out.
    pub fn fork<T: DeserializeOwned>(
        &self,
        patience: u32,
        time_left: Duration,
    ) -> io::Result<Option<Result<T, Silence>>> {
        let (reader, pipe) = io::pipe()?;
        // SAFETY: the process's other threads, if any, are waiting for the baton.
        let child = unsafe { libc::fork() };
        if child < 0 {
            return Err(io::Error::last_os_error());
        } else if child == 0 {
            // SAFETY: the call takes no pointer.
            unsafe { libc::prctl(libc::PR_SET_PDEATHSIG, libc::SIGKILL) };
            PARENT.store(
                Box::into_raw(Box::new(Parent {
                    pipe,
                    pulse: self.pulse,
                })),
                Relaxed,
            );
            return Ok(None);
        }
        drop(pipe);

        let mut pipe = libc::pollfd {
            fd: reader.as_raw_fd(),
            events: libc::POLLIN,
            revents: 0,
        };
        let (mut seconds, mut last_beat, mut pulse) = (0, 0, self.pulse.load(Relaxed));
        let answer = loop {
            beat();
            // SAFETY: `pipe` is one valid entry.
            if unsafe { libc::poll(&mut pipe, 1, 1_000) } > 0 {
                break job::receive(&reader).map_err(|_| Silence::Died);
            }
            seconds += 1;
            if mem::replace(&mut pulse, self.pulse.load(Relaxed)) != pulse {
                last_beat = seconds;
            }
            if seconds - last_beat >= patience {
                break Err(Silence::Stuck);
            } else if Duration::from_secs(seconds.into()) >= time_left {
                break Err(Silence::Late);
            }
        };
        // SAFETY: `child` is ours, and has not been waited for.
        unsafe {
            libc::kill(child, libc::SIGKILL);
            libc::waitpid(child, ptr::null_mut(), 0);
        }
        Ok(Some(answer))
    }
}

fn parent() -> Option<&'static Parent> {
    // SAFETY: the pointer is null, or to a box that is never freed.
    unsafe { PARENT.load(Relaxed).as_ref() }
}

/// Shows the parent that this process is alive.
pub fn beat() {
    parent().inspect(|parent| parent.pulse.store(parent.pulse.load(Relaxed) + 1, Relaxed));
}

pub fn answer(answer: &impl Serialize) -> ! {
    parent().map(|parent| job::send(&parent.pipe, answer));
    end(0)
}

pub fn end(status: i32) -> ! {
    // SAFETY: it takes no pointer, and runs no destructor.
    unsafe { libc::_exit(status) }
}

/// Keeps the process and its children on one of the cores that it may use. Passing the baton to a
/// thread on another core takes many times as long.
pub fn stay_on_one_core(number: usize) {
    // SAFETY: all zeroes is an empty set, and the calls get its size.
    unsafe {
        let (mut allowed, mut one): (libc::cpu_set_t, libc::cpu_set_t) = mem::zeroed();
        libc::sched_getaffinity(0, size_of_val(&allowed), &mut allowed);
        let cores: Vec<usize> = (0..libc::CPU_SETSIZE as usize)
            .filter(|&core| libc::CPU_ISSET(core, &allowed))
            .collect();
        if !cores.is_empty() {
            libc::CPU_SET(cores[number % cores.len()], &mut one);
            libc::sched_setaffinity(0, size_of_val(&one), &one);
        }
        // A thread that is woken then waits until the one that woke it sleeps.
        libc::sched_setscheduler(0, libc::SCHED_BATCH, &mem::zeroed());
    }
}

/// Maps zeroed memory at an address where there is none.
pub fn map(address: usize, size: usize) -> io::Result<()> {
    let flags =
        libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_NORESERVE | libc::MAP_FIXED_NOREPLACE;
    // SAFETY: with these flags the call replaces no mapping.
    let mapped = unsafe {
        libc::mmap(
            address as *mut c_void,
            size,
            libc::PROT_READ | libc::PROT_WRITE,
            flags,
            -1,
            0,
        )
    };
    (mapped.addr() == address)
        .then_some(())
        .ok_or_else(io::Error::last_os_error)
}

/// Because it finds these handlers, std adds none of its own, and no locks to each thread's start.
pub fn catch_crashes() -> io::Result<()> {
    map(STACKS - CRASH_STACK, CRASH_STACK)?;
    // SAFETY: all zeroes is a valid action, and `crash` has the signature that `SA_SIGINFO` asks for.
    unsafe {
        let mut action: libc::sigaction = mem::zeroed();
        action.sa_sigaction = crash as *const () as usize;
        action.sa_flags = libc::SA_SIGINFO | libc::SA_ONSTACK | libc::SA_RESETHAND;
        for (signal, _) in CRASHES {
            libc::sigaction(signal, &action, ptr::null_mut());
        }
    }
    Ok(())
}

/// Lets the calling thread report the overflow of its stack.
pub fn catch_overflow() {
    let stack = libc::stack_t {
        ss_sp: (STACKS - CRASH_STACK) as *mut c_void,
        ss_flags: 0,
        ss_size: CRASH_STACK,
    };
    // SAFETY: `catch_crashes` has mapped that stack.
    unsafe { libc::sigaltstack(&stack, ptr::null_mut()) };
}

extern "C" fn crash(signal: i32, info: &libc::siginfo_t, context: &libc::ucontext_t) {
    // SAFETY: the field is a plain number, whatever the signal.
    let address = unsafe { info.si_addr() }.addr();
    let name = CRASHES
        .iter()
        .find(|crash| crash.0 == signal)
        .map_or("", |crash| crash.1);
    try_with(|run| {
        let limit = run.stack_limit;
        let what = match signal {
            libc::SIGSEGV if (limit - GUARD..limit).contains(&address) => {
                "overflows its stack".to_owned()
            }
            libc::SIGSEGV | libc::SIGBUS => format!("gets {name} for the address {address:#x}"),
            libc::SIGABRT => format!("aborts ({name})"),
            _ => format!("gets {name}"),
        };
        // A fault in the runtime is one of the access that it was called for.
        let instruction = context.uc_mcontext.gregs[libc::REG_RIP as usize] as usize;
        let site = run.site(if u32::try_from(instruction).is_ok() {
            instruction + 1
        } else {
            super::caller()
        });
        run.fail(Finding::Crash(what, site))
    });
}

impl Run {
    /// Reports the execution, which has ended, and ends its process.
    pub fn conclude(&mut self) -> ! {
        if self.finding.is_none() && self.engine.end() == Some(End::Passed) {
            self.fail_on_a_lost_panic();
            self.fail_on_a_cycle(u64::MAX);
            if self.process.map.has_harness && !self.is_closure && !start::is_judging() {
                start::ask_libtest();
            }
        }
        if !matches!(self.finding, Some(Finding::Unchecked(_))) {
            let is_stuck = matches!(self.engine.end(), Some(End::Deadlock | End::Livelock));
            let has_more_threads = || {
                fs::read_dir("/proc/self/task")
                    .is_ok_and(|all| all.count() > self.threads.len() + 1)
            };
            if HAS_STRAY_THREAD.load(Relaxed) || (is_stuck && has_more_threads()) {
                self.fail(Finding::Unchecked(
                    "a shared library starts a thread".into(),
                ));
            } else if is_stuck && self.hears_from_outside() {
                self.fail(Finding::Unchecked(
                    "it waits for input that comes in real time".into(),
                ));
            }
        }
        self.descriptors.reset_connections();
        let record = describe::record(self);
        if let Some(kind) = record.end().failure() {
            stop_if_debugged(&format!(
                "The execution fails here: {kind:?}. Try `thread apply all backtrace`."
            ));
        }
        let cause = match self.finding.take() {
            Some(Finding::Unchecked(cause)) => Some(cause),
            _ => None,
        };
        let (work, is_exclusive) = (self.progress.work, self.descriptors.is_exclusive);
        answer(&Ended {
            record,
            work,
            cause,
            is_exclusive,
            closures: mem::take(&mut self.closures),
        })
    }
}

/// Only under a debugger does an execution have no parent.
pub fn stop_if_debugged(why: &str) {
    if parent().is_none() {
        eprintln!("\n{why}");
        // SAFETY: it takes no pointer.
        unsafe { libc::raise(libc::SIGINT) };
    }
}
