//! Takes over a test's process, and gets each execution's verdict from libtest.
//!
//! The process's first thread runs libtest until that starts the test's thread, and there becomes the
//! search. In each fork it waits for the execution to end, and then goes on in libtest, which knows what
//! the test returned and whether it should have panicked.

use std::ffi::{c_char, c_void};
use std::fs::File;
use std::io::{self, BufReader};
use std::os::fd::{AsRawFd, FromRawFd};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Mutex, OnceLock};
use std::time::Duration;
use std::{env, ptr};

use super::baton::{self, Baton};
use super::describe::Finding;
use super::memory::heap::ARENA;
use super::run::{self, Run, try_with, with};
use super::threads::{self, Start};
use super::{caller, child, search};
use crate::code::{Map, USER};
use crate::job::{self, CORE, JOB, Job, Message, Verdict};

const MAIN_STACK: usize = 8 << 20;
/// How much work an execution may do, if no time limit is given.
const LONGEST_EXECUTION: Duration = Duration::from_secs(20);

type Main = unsafe extern "C" fn(i32, *mut *mut c_char, *mut *mut c_char) -> i32;
type Arguments = (i32, *mut *mut c_char, *mut *mut c_char);

static PROCESS: OnceLock<Process> = OnceLock::new();
static MAIN: OnceLock<Main> = OnceLock::new();
static IS_IN_MAIN: AtomicBool = AtomicBool::new(false);
/// Whether a function of the user's has called the runtime. libtest's `main` is one.
static IS_INSTRUMENTED: AtomicBool = AtomicBool::new(false);
static LIBTEST: Baton = Baton::new();
static IS_JUDGING: AtomicBool = AtomicBool::new(false);
/// What libtest prints after the test.
static JUDGEMENT: Mutex<Vec<u8>> = Mutex::new(Vec::new());

pub struct Process {
    pub job: Job,
    pub map: Map,
    /// To the command.
    channel: File,
    /// What the test prints.
    pub output: File,
    /// The key whose destructor ends a thread.
    pub ending: libc::pthread_key_t,
}

impl Process {
    fn new(job: Job) -> io::Result<Self> {
        let own = |descriptor| {
            // SAFETY: the descriptor is new, so nothing else owns it.
            (descriptor >= 0)
                .then(|| unsafe { File::from_raw_fd(descriptor) })
                .ok_or_else(io::Error::last_os_error)
        };
        let map = job::receive(BufReader::new(File::open(&job.map)?))?;
        let mut ending = 0;
        // SAFETY: these calls get valid pointers, and the process has one thread.
        unsafe {
            let channel = own(libc::fcntl(1, libc::F_DUPFD_CLOEXEC, 3))?;
            let output = own(libc::memfd_create(c"output".as_ptr(), libc::MFD_CLOEXEC))?;
            libc::fcntl(output.as_raw_fd(), libc::F_SETFL, libc::O_APPEND);
            if !job.is_debugged {
                libc::dup2(output.as_raw_fd(), 1);
                libc::dup2(output.as_raw_fd(), 2);
                libc::prctl(libc::PR_SET_PDEATHSIG, libc::SIGKILL);
            }
            libc::pthread_key_create(&mut ending, Some(threads::end));
            // The runtime's threads take turns, and an arena for each is slow to make.
            libc::mallopt(libc::M_ARENA_MAX, 1);
            Ok(Self {
                job,
                map,
                channel,
                output,
                ending,
            })
        }
    }

    pub fn tell(&self, message: &Message) {
        if !self.job.is_debugged && job::send(&self.channel, message).is_err() {
            child::end(1);
        }
    }

    pub fn finish(&self, verdict: Verdict) -> ! {
        self.tell(&Message::Verdict(verdict));
        child::end(0)
    }

    pub fn longest_execution(&self) -> u64 {
        self.job
            .settings
            .time_limit
            .unwrap_or_default()
            .max(LONGEST_EXECUTION)
            .as_nanos()
            .try_into()
            .unwrap_or(u64::MAX)
    }

    /// Searches. It returns in each fork, once the test's thread has been given the baton.
    fn launch(&'static self, start: Start, argument: *mut c_void, stack_size: usize) -> usize {
        let plan = search::of_test(self);
        Run::install(self, plan);
        threads::start_first(start, argument, stack_size)
    }
}

unsafe extern "C" {
    fn __libc_start_main(
        main: Main,
        argc: i32,
        argv: usize,
        init: usize,
        fini: usize,
        rtld_fini: usize,
        stack: usize,
    ) -> i32;
}

export! {
    "__wrap___libc_start_main" =>
    fn(main: Main, argc: i32, argv: usize, init: usize, fini: usize, rtld_fini: usize, stack: usize) -> i32 {
        let Some(path) = env::var_os(JOB) else {
            return __libc_start_main(main, argc, argv, init, fini, rtld_fini, stack);
        };
        env::remove_var(JOB);
        if let Some(core) = env::var(CORE).ok().and_then(|core| core.parse().ok()) {
            child::stay_on_one_core(core);
        }
        let process = File::open(path).and_then(job::receive).and_then(Process::new);
        let process = PROCESS.get_or_init(|| process.expect("the command's job can be read"));
        if let Err(error) = child::map(ARENA.start, ARENA.len()).and_then(|()| child::catch_crashes()) {
            process.finish(Verdict::Broken(format!("cannot reserve address space: {error}")));
        }
        MAIN.get_or_init(|| main);
        __libc_start_main(take_over, argc, argv, init, fini, rtld_fini, stack)
    }
    "__wrap_exit" => fn(status: i32) {
        exit(status, caller());
        libc::exit(status)
    }
    "__wrap__exit" => fn(status: i32) {
        exit(status, caller());
        libc::_exit(status)
    }
}

unsafe extern "C" fn take_over(
    argc: i32,
    argv: *mut *mut c_char,
    environment: *mut *mut c_char,
) -> i32 {
    let (Some(process), Some(main)) = (PROCESS.get(), MAIN.get()) else {
        unreachable!("both are set before")
    };
    IS_IN_MAIN.store(true, Relaxed);
    if !process.map.has_harness {
        let mut arguments: Arguments = (argc, argv, environment);
        process.launch(run_main, ptr::from_mut(&mut arguments).cast(), MAIN_STACK);
        baton::retire();
    }
    // SAFETY: these are the arguments for `main`.
    let status = unsafe { main(argc, argv, environment) };
    exit(status, 0);
    status
}

unsafe extern "C" fn run_main(arguments: *mut c_void) -> *mut c_void {
    // SAFETY: `take_over` passes its arguments, and never returns.
    let status = MAIN.get().map(|main| unsafe {
        let (argc, argv, environment) = *arguments.cast::<Arguments>();
        main(argc, argv, environment)
    });
    with(|run| match status {
        _ if run.users_address == 0 => run.fail(Finding::Unchecked(
            "no instrumented code of the workspace ran".into(),
        )),
        Some(0) | None => ptr::null_mut(),
        Some(status) => run.fail(Finding::Failed(format!(
            "`main` returns the status {status}"
        ))),
    })
}

/// Hears that the process is about to end. It returns only if the process has no job.
fn exit(status: i32, from: usize) {
    try_with(|run| {
        if run.process.map.has_harness || status != 0 {
            let site = run.site(from);
            run.fail(Finding::Crash(
                format!("ends the process with the status {status}"),
                site,
            ));
        }
        run.engine.finish(ctlpool_engine::End::Passed);
        run.conclude();
    });
    let Some(process) = PROCESS.get() else { return };
    if !is_judging() {
        let output = search::output(process);
        process.finish(Verdict::Broken(format!(
            "libtest ended without starting a thread for the test:\n{output}"
        )));
    }
    judge(status == 0)
}

/// Ends the execution with libtest's verdict.
fn judge(has_passed: bool) -> ! {
    run::hand_to(baton::this_thread());
    if has_passed {
        with(|run| run.conclude())
    }
    let judgement = JUDGEMENT
        .lock()
        .map(|text| String::from_utf8_lossy(&text).into_owned())
        .unwrap_or_default();
    // libtest's note says how a test broke its `should_panic`.
    let note = judgement
        .split_once("note: ")
        .and_then(|(_, note)| note.split("\n\nfailures:").next());
    with(|run| {
        run.me = 0;
        run.fail(Finding::Failed(note.unwrap_or_default().trim().to_owned()))
    })
}

/// Hears that a thread outside any execution has entered the function at `address`.
pub fn note_function(address: usize) {
    if PROCESS
        .get()
        .is_some_and(|process| process.map.marks(address) & USER != 0)
    {
        IS_INSTRUMENTED.store(true, Relaxed);
    }
}

/// Hears that a thread outside any execution starts another. In a process that has a job, this is
/// the test's thread. It then returns in each fork, with that thread, once the test has ended.
pub fn spawn(start: Start, argument: *mut c_void, stack_size: usize) -> Option<usize> {
    let process = PROCESS.get().filter(|_| !run::is_under_way())?;
    if !IS_IN_MAIN.load(Relaxed) {
        process.finish(Verdict::unchecked("a thread starts before `main`"));
    }
    if !IS_INSTRUMENTED.load(Relaxed) {
        process.finish(Verdict::Broken(
            "the test's own code is not instrumented, or has no lines in the workspace".into(),
        ));
    }
    let pthread = process.launch(start, argument, stack_size);
    LIBTEST.take();
    Some(pthread)
}

/// Lets libtest go on, once the test's threads have stopped for good.
pub fn ask_libtest() -> ! {
    run::hand_to(0);
    IS_JUDGING.store(true, Relaxed);
    LIBTEST.give();
    baton::retire()
}

pub fn is_judging() -> bool {
    IS_JUDGING.load(Relaxed)
}

/// Takes what libtest prints after the test, up to its result. The rest of `main` would need locks
/// that the test's threads may hold.
pub fn hear(text: &[u8]) {
    let result = JUDGEMENT.lock().ok().and_then(|mut judgement| {
        judgement.extend(text);
        let ends_with =
            |result: &str| judgement.ends_with(format!("\ntest result: {result}").as_bytes());
        (ends_with("ok") || ends_with("FAILED")).then(|| ends_with("ok"))
    });
    if let Some(has_passed) = result {
        judge(has_passed);
    }
}
