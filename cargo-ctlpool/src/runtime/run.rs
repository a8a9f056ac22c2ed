//! The state of one execution, which belongs to the thread that has the baton.

use std::sync::atomic::{AtomicPtr, AtomicUsize, Ordering::Relaxed};

use ctlpool_engine::{End, Execution, FailureKind, Plan};

use super::baton::this_thread;
use super::closures::Closures;
use super::describe::{Finding, Recording};
use super::memory::Memory;
use super::progress::Progress;
use super::stacks::Site;
use super::start::Process;
use super::threads::{STACKS, Thread};
use super::wrap::{Descriptors, Environment};
use crate::job::flags;

/// The thread that has the baton, or 0 while no execution is under way.
static HOLDER: AtomicUsize = AtomicUsize::new(0);
static RUN: AtomicPtr<Run> = AtomicPtr::new(std::ptr::null_mut());

pub struct Run {
    pub process: &'static Process,
    pub engine: Execution,
    pub threads: Vec<Thread>,
    /// The running thread.
    pub me: usize,
    /// The lowest address of its stack.
    pub stack_limit: usize,
    /// Where the next thread's stack goes.
    pub next_stack: usize,
    pub memory: Memory,
    pub progress: Progress,
    /// The latest call in the user's code.
    pub users_address: usize,
    /// The marks of the functions that have made a call since the last step.
    pub callers: u8,
    /// The step at which the test's own thread ended.
    pub test_ended: Option<u64>,
    pub descriptors: Descriptors,
    pub environment: Environment,
    /// Whether it runs a closure that a test gave to `ctlpool_sim`, and not the test.
    pub is_closure: bool,
    pub closures: Closures,
    /// What the closure wants its caller to know, should it fail.
    pub note: Option<String>,
    pub finding: Option<Finding>,
    /// In a run that is made for a report.
    pub recording: Option<Box<Recording>>,
}

/// Whether the calling thread belongs to an execution.
#[inline(always)]
pub fn is_controlled() -> bool {
    HOLDER.load(Relaxed) == this_thread()
}

/// Whether an execution is under way, on whichever thread.
pub fn is_under_way() -> bool {
    HOLDER.load(Relaxed) != 0
}

/// Makes `pthread` the one thread that may use the run. The baton orders its uses after ours.
pub fn hand_to(pthread: usize) {
    HOLDER.store(pthread, Relaxed);
}

/// Calls `f` on the run, if the calling thread belongs to one. `f` must not take a step.
#[inline(always)]
pub fn try_with<T>(f: impl FnOnce(&mut Run) -> T) -> Option<T> {
    if !is_controlled() {
        return None;
    }
    // SAFETY: a thread holds the baton only after `install`, no other thread holds it meanwhile, and
    // `f` neither passes it on nor comes here again, except on its way to the end of the process.
    Some(f(unsafe { &mut *RUN.load(Relaxed) }))
}

/// As [`try_with`], for a thread that is known to belong to an execution.
#[inline(always)]
pub fn with<T>(f: impl FnOnce(&mut Run) -> T) -> T {
    try_with(f).expect("the thread has the baton")
}

/// Reads the run, also on libtest's thread while it judges. Only there can blocks of the heap outlive
/// the baton.
pub fn without_baton<T>(f: impl FnOnce(&Run) -> T) -> T {
    // SAFETY: there is a run, since the heap has a block, and its threads stand still.
    f(unsafe { &*RUN.load(Relaxed) })
}

impl Run {
    /// Starts an execution in a new process, and gives the baton to the calling thread.
    pub fn install(process: &'static Process, plan: Plan) {
        let wants_report = plan.wants_report();
        let engine = Execution::new(plan);
        let front_end = engine.rules().front_end;
        let mut run = Self {
            process,
            engine,
            threads: Vec::new(),
            me: 0,
            stack_limit: 0,
            next_stack: STACKS,
            memory: Memory::new(front_end),
            progress: Progress::default(),
            users_address: 0,
            callers: 0,
            test_ended: None,
            descriptors: Descriptors::default(),
            environment: Environment::new(&process.job.test, front_end),
            is_closure: is_controlled(),
            closures: Closures::default(),
            note: None,
            finding: None,
            recording: (wants_report && front_end & flags::NO_REPORTS == 0)
                .then(|| Box::new(Recording::new(process))),
        };
        // A closure may borrow from the test that checks it.
        try_with(|test| {
            run.memory.heap = std::mem::take(&mut test.memory.heap).without_authors();
            run.next_stack = test.next_stack;
            run.environment.follow(&test.environment, test.engine.now());
        });
        RUN.store(Box::into_raw(Box::new(run)), Relaxed);
        hand_to(this_thread());
    }

    #[inline(always)]
    pub fn thread(&mut self) -> &mut Thread {
        &mut self.threads[self.me]
    }

    pub fn has_flag(&self, flag: u64) -> bool {
        self.engine.rules().front_end & flag != 0
    }

    /// The running thread's place, in a call that returns to `address`.
    #[inline(always)]
    pub fn site(&mut self, address: usize) -> Site {
        match &mut self.recording {
            Some(recording) => recording.stacks.push(self.threads[self.me].stack, address),
            None => Site(address as u32),
        }
    }

    /// Ends the execution with a failure.
    #[cold]
    pub fn fail(&mut self, finding: Finding) -> ! {
        let failed = |kind, identity| End::Failed { kind, identity };
        let here = self.users_address as u64;
        let end = match finding {
            Finding::Failed(_) => failed(
                FailureKind::Panic,
                self.thread().panic.map_or(0, |panic| panic.0 as u64),
            ),
            Finding::Race { .. } => failed(FailureKind::DataRace, 0),
            Finding::Freed { .. } => failed(FailureKind::UseAfterFree, 0),
            Finding::Crash(..) => failed(FailureKind::Crash, here),
            Finding::Cycle(_) => End::Deadlock,
            Finding::Livelock => End::Livelock,
            Finding::Unchecked(_) => failed(FailureKind::BlockedOutside, 0),
        };
        self.engine.overrule(end);
        self.finding = Some(finding);
        self.conclude()
    }
}

/// Ends the execution, because it does something that cannot be controlled.
pub fn give_up(cause: impl Into<String>) -> ! {
    with(|run| run.fail(Finding::Unchecked(cause.into())))
}
