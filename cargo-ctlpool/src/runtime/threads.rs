//! Starts and ends the test's threads, and passes the baton where the engine says.

use std::ffi::c_void;
use std::time::Duration;
use std::{io, mem, ptr};

use ctlpool_engine::{End, Execution, Kind, Object, Step, Until, Wait};

use super::baton::Baton;
use super::child;
use super::closures::Duties;
use super::describe::Finding;
use super::locks::Locking;
use super::memory::clock::{Clock, View};
use super::progress::{self, SWITCH, THREAD};
use super::run::{self, Run, with};
use super::stacks::Site;
use crate::code;
use crate::job::flags;

/// Stacks hold the thread-locals too, and lie at the same addresses in every execution.
pub const STACKS: usize = 0x2000_0000_0000;
/// Each stack has this much more for the runtime's frames, and again for what instrumentation adds.
pub const RUNTIME_STACK: usize = 256 << 10;
pub const GUARD: usize = 64 << 10;
/// How many steps the threads that a test leaves behind may still take.
const STEPS_AFTER_THE_TEST: u64 = 2_000;
/// After this many steps a random execution is preempted at only one step in so many, or a stress
/// test would spend all its time on switches.
const LONG_RUN: (u64, u64) = (100_000, 61);
/// How often to look for a cycle of locks beside threads that keep running.
const STEPS_BETWEEN_CHECKS: u64 = 1 << 14;

/// The verb of a step that ends a wait.
pub const WAIT: &str = "wait";

pub type Start = unsafe extern "C" fn(*mut c_void) -> *mut c_void;

pub struct Thread {
    baton: &'static Baton,
    pub pthread: usize,
    start: (Start, *mut c_void),
    pub result: *mut c_void,
    /// The lowest address of its stack.
    pub stack_limit: usize,
    /// In a recorded run, the calls in progress.
    pub stack: Site,
    pub view: View,
    pub locking: Option<Locking>,
    /// Where it last panicked: in the user's code, and with its stack.
    pub panic: Option<(usize, Site)>,
    pub duties: Duties,
    /// The work at which it last blocked.
    blocked_at: u64,
    /// The number of blocks on the heap when it was spawned.
    pub older_blocks: usize,
}

impl Run {
    /// Starts a thread, which waits for the baton. The first is the engine's main thread.
    pub fn spawn(
        &mut self,
        start: Start,
        argument: *mut c_void,
        stack_size: usize,
    ) -> io::Result<usize> {
        let (number, size) = (
            self.threads.len(),
            stack_size.next_multiple_of(GUARD) + 2 * RUNTIME_STACK,
        );
        let stack_limit = self.next_stack + GUARD;
        child::map(stack_limit, size)?;
        self.next_stack = stack_limit + size;
        self.progress.work += THREAD;

        let baton: &'static Baton = Box::leak(Box::default());
        let mut pthread = 0;
        // SAFETY: the attributes are initialised before use, and the stack and baton are never freed.
        let error = unsafe {
            let mut attributes = mem::zeroed();
            libc::pthread_attr_init(&mut attributes);
            libc::pthread_attr_setstack(&mut attributes, stack_limit as *mut c_void, size);
            libc::pthread_create(
                &mut pthread,
                &attributes,
                live,
                ptr::from_ref(baton).cast_mut().cast(),
            )
        };
        if error != 0 {
            return Err(io::Error::from_raw_os_error(error));
        }
        let mut clock = Clock::default();
        if let Some(parent) = self.threads.get_mut(self.me) {
            parent.view.release(&mut clock);
        }
        self.threads.push(Thread {
            baton,
            pthread: pthread as usize,
            start: (start, argument),
            result: ptr::null_mut(),
            stack_limit,
            stack: Site::default(),
            view: View::new(number, clock),
            locking: None,
            panic: None,
            duties: Duties::default(),
            blocked_at: 0,
            older_blocks: self.memory.heap.blocks().len(),
        });
        Ok(pthread as usize)
    }

    /// Names the next thread, and returns the baton that wakes it. `None` ends the execution.
    pub fn switch_to(&mut self, next: Option<usize>) -> &'static Baton {
        let Some(next) = next else { self.conclude() };
        (self.me, self.stack_limit) = (next, self.threads[next].stack_limit);
        self.progress.work += SWITCH;
        run::hand_to(self.thread().pthread);
        self.thread().baton
    }

    /// Asks the engine who takes the next step. If it is another thread, returns both batons.
    fn schedule(
        &mut self,
        mut step: Step,
        mut wait: Wait,
        address: usize,
    ) -> Option<[&'static Baton; 2]> {
        self.check_progress();
        let callers = self.callers | self.process.map.marks(address);
        // No thread is preempted before it reads the clock.
        self.callers = if step.kind == Kind::Clock { callers } else { 0 };
        let blocks = !matches!(wait.until, Until::Now);
        let near = if self.has_flag(flags::NEAR_DEPENDENCIES) {
            code::USER | code::DEPENDENCY
        } else {
            code::USER
        };
        step.remote = callers & near == 0;
        let steps = self.engine.steps();
        let is_thinned = steps > LONG_RUN.0
            && !steps.is_multiple_of(LONG_RUN.1)
            && !self.has_flag(flags::EXHAUSTIVE);
        if is_thinned && matches!(step.kind, Kind::Read | Kind::Write) {
            step.kind = Kind::Park;
        }
        if self.recording.is_some() {
            step.at = self.show(step, address, callers & code::USER != 0, blocks);
        }
        if blocks {
            // Threads that a test leaves behind may wait for ever, but not in a cycle.
            wait.idle = !self.thread().duties.must_end;
            self.thread().blocked_at = self.progress.work;
        }
        let next = self.engine.schedule_or(step, wait, &mut self.at_rest());
        (next != Some(self.me)).then(|| [self.thread().baton, self.switch_to(next)])
    }

    /// No time passes once a test has ended, or a thread that sleeps as its watchdog would wake.
    fn at_rest(&self) -> impl FnMut(&mut Execution) + use<> {
        let is_over = self.test_ended.is_some() && !self.is_closure;
        move |engine| {
            if is_over {
                engine.finish(End::Passed);
            }
        }
    }

    /// Ends an execution that has gone on for long enough.
    fn check_progress(&mut self) {
        let steps = self.engine.steps();
        self.progress.work += progress::STEP + progress::CALL * self.threads.len() as u64;
        self.progress.next_step = self.progress.work + progress::WORK_BETWEEN_STEPS;
        if self
            .test_ended
            .is_some_and(|ended| steps > ended + STEPS_AFTER_THE_TEST)
        {
            self.engine.finish(End::Passed);
        }
        if steps % STEPS_BETWEEN_CHECKS == STEPS_BETWEEN_CHECKS - 1 {
            self.fail_on_a_cycle(self.progress.work / 2);
        }
        if self.engine.has_polled() {
            self.progress.watched_from = 0;
        }
        if !self.progress.is_watching() {
            return;
        }
        if mem::take(&mut self.progress.has_news) {
            self.engine.note_work();
        }
        child::beat();
        if let Some(since) = self.progress.stuck_since(|| self.engine.now()) {
            // The others may be polling for a thread that sleeps.
            let sleeps = |&thread: &usize| {
                self.engine.threads()[thread].wait.deadline.is_some()
                    && self.threads[thread].blocked_at < since
            };
            if !self.engine.live().iter().any(sleeps) {
                self.fail(Finding::Livelock);
            }
        }
        if self.progress.work > self.process.longest_execution() {
            self.fail(Finding::Unchecked(
                "an execution does not end within --time-limit".into(),
            ));
        }
    }
}

/// Lets other threads run, and returns when this one may take `step`. It is in a call from `address`.
pub fn step(step: Step, address: usize) {
    if let Some(end) = with(Run::due_nap) {
        block(Until::Deadline, Some(end), address);
    }
    wait(step, Wait::NONE, address);
}

fn wait(step: Step, wait: Wait, address: usize) {
    if let Some([mine, theirs]) = with(|run| run.schedule(step, wait, address)) {
        theirs.give();
        mine.take();
        with(|run| run.show_resumption(address, wait));
    }
}

/// Blocks, and returns false if the deadline ended the wait.
pub fn block(until: Until, deadline: Option<Duration>, address: usize) -> bool {
    let step = match until {
        Until::Signal(object) => Step::new(WAIT, Kind::Park).on(object),
        Until::End(thread) => Step::new(WAIT, Kind::Sync).on(Object::end_of(thread)),
        _ => Step::new(WAIT, Kind::Sync),
    };
    wait(step, Wait::until(until).deadline(deadline), address);
    with(|run| {
        let is_late = deadline.is_some() && !run.engine.was_woken();
        run.progress.timeouts += u64::from(is_late);
        !is_late
    })
}

/// The life of a thread.
extern "C" fn live(baton: *mut c_void) -> *mut c_void {
    // SAFETY: `spawn` passes a baton that is never freed.
    unsafe { &*baton.cast::<Baton>() }.take();
    child::catch_overflow();
    let ((start, argument), key) = with(|run| (run.thread().start, run.process.ending));
    // SAFETY: `start` and `argument` are what the test passed to `pthread_create`.
    let result = unsafe {
        libc::pthread_setspecific(key, ptr::without_provenance(1));
        start(argument)
    };
    with(|run| run.thread().result = result);
    result
}

/// The destructor of `Process::ending`. It asks for each further round of destructors, so that the
/// thread keeps the baton until all its thread-locals are dropped.
pub extern "C" fn end(round: *mut c_void) {
    const ROUNDS: usize = 4;
    if round.addr() < ROUNDS {
        // SAFETY: the key is never deleted.
        unsafe {
            libc::pthread_setspecific(with(|run| run.process.ending), round.wrapping_byte_add(1))
        };
        return;
    }
    let baton = with(|run| {
        if run.me == 0 {
            run.test_ended = Some(run.engine.steps());
        }
        let next = run.engine.exit_or(&mut run.at_rest());
        run.switch_to(next)
    });
    baton.give();
}

impl Thread {
    /// Whether it has been blocked since before `work`, if it is blocked.
    pub fn blocked_before(&self, work: u64) -> bool {
        self.blocked_at <= work
    }
}

/// Starts an execution's main thread, and hands it the baton.
pub fn start_first(start: Start, argument: *mut c_void, stack_size: usize) -> usize {
    let (pthread, baton) = with(|run| match run.spawn(start, argument, stack_size) {
        Ok(pthread) => (pthread, run.switch_to(Some(0))),
        Err(error) => run.fail(Finding::Unchecked(format!(
            "its thread cannot start: {error}"
        ))),
    });
    baton.give();
    pthread
}
