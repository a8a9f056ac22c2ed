//! Runs a strategy's executions on an OS thread of their own, which the caller's thread watches.
//!
//! A program that blocks for real, or is abandoned while it unwinds, spoils that thread. The
//! caller's stays usable, and can always return a verdict.

use std::panic::resume_unwind;
use std::sync::atomic::Ordering;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, TryLockError};
use std::time::{Duration, Instant};

use super::execution::Pulse;
use super::{ACTIVE, End, Execution, Rules, SESSION, coroutines, live, locals, panics, pools};
use crate::search::{Path, Plan, Strategy, Summary};

/// How often the caller's thread looks. It counts looks and not time, so that a process which was
/// suspended does not seem blocked.
const LOOK: Duration = Duration::from_millis(25);
const LEAST_PATIENCE: Duration = Duration::from_millis(500);
const MOST_PATIENCE: Duration = Duration::from_secs(5);

pub(crate) type Program = Arc<dyn Fn() + Send + Sync>;

#[derive(Clone, Copy, Debug)]
pub(crate) struct Limits {
    pub executions: u64,
    /// In all. It is checked between executions.
    pub steps: u64,
    pub steps_each: u64,
    pub deadline: Option<Instant>,
    /// How long one step may take before its thread counts as blocked outside.
    pub patience: Duration,
}

impl Limits {
    pub const NONE: Self = Self {
        executions: u64::MAX,
        steps: u64::MAX,
        steps_each: u64::MAX,
        deadline: None,
        patience: MOST_PATIENCE,
    };

    pub fn within(self, time: Duration) -> Self {
        Self {
            deadline: Instant::now().checked_add(time),
            patience: (time / 4 * 3).clamp(LEAST_PATIENCE, MOST_PATIENCE),
            ..self
        }
    }

    pub fn time_left(&self) -> Duration {
        let left = |deadline: Instant| deadline.saturating_duration_since(Instant::now());
        self.deadline.map_or(Duration::MAX, left)
    }

    pub fn is_out_of_time(&self) -> bool {
        self.time_left().is_zero()
    }
}

#[derive(Clone)]
pub(crate) struct Batch {
    pub program: Program,
    pub rules: Rules,
    pub limits: Limits,
    pub stack_size: usize,
    pub prints_panics: bool,
    /// Gets an execution whose panic is about to abort the process, and its number.
    pub before_abort: fn(&Execution, u64),
}

pub(crate) struct Outcome {
    /// Those that passed or failed, and not one that was cut.
    pub executions: u64,
    pub steps: u64,
    pub stop: Stop,
}

pub(crate) enum Stop {
    /// The strategy has no more executions. This is the last one's path.
    Done(Path),
    Failed(Box<Execution>),
    Limit,
    Diverged,
}

/// What the two OS threads share.
pub(super) struct Session {
    pub batch: Batch,
    state: Mutex<State>,
    /// Tells the caller's thread that the other has done all it can.
    done: Sender<()>,
}

pub(super) struct State {
    pub execution: Execution,
    pub strategy: Box<dyn Strategy>,
    started: bool,
    pub executions: u64,
    steps: u64,
    stop: Option<Stop>,
}

impl Batch {
    pub fn run(&self, strategy: Box<dyn Strategy>) -> Outcome {
        let pulse = Arc::new(Pulse::default());
        pulse
            .steps_allowed
            .store(self.limits.steps_each, Ordering::Relaxed);
        let (done, is_done) = mpsc::channel();
        let session = Arc::new(Session {
            batch: self.clone(),
            done,
            state: Mutex::new(State {
                execution: Execution::new(self.rules, Arc::clone(&pulse)),
                strategy,
                started: false,
                executions: 0,
                steps: 0,
                stop: None,
            }),
        });
        loop {
            let carried = Arc::clone(&session);
            let carrier = std::thread::Builder::new()
                .name("ctlpool-sim".to_owned())
                .spawn(move || carried.carry())
                .expect("the simulator needs one OS thread");
            let blocked = !self.watch(&pulse, &is_done);

            let mut state = session.state();
            if blocked {
                state
                    .execution
                    .end
                    .take_if(|end| matches!(end, End::Cut | End::Passed));
                state.execution.finish(End::BlockedOutside);
                state.conclude();
            }
            let outcome = state.stop.take().map(|stop| Outcome {
                executions: state.executions,
                steps: state.steps,
                stop,
            });
            drop(state);
            if !blocked && let Err(payload) = carrier.join() {
                resume_unwind(payload);
            }
            if let Some(outcome) = outcome {
                return outcome;
            }
        }
    }

    /// Waits for the other thread, and returns false if it has stopped taking steps.
    fn watch(&self, pulse: &Pulse, is_done: &Receiver<()>) -> bool {
        let (mut seen, mut still) = (0, Duration::ZERO);
        while is_done.recv_timeout(LOOK) == Err(RecvTimeoutError::Timeout) {
            if self.limits.is_out_of_time() {
                pulse.steps_allowed.store(0, Ordering::Relaxed);
            }
            let steps = pulse.steps.load(Ordering::Relaxed);
            still = if steps == seen && steps > 0 && !pulse.printing.load(Ordering::Relaxed) {
                still + LOOK
            } else {
                Duration::ZERO
            };
            seen = steps;
            if still >= self.limits.patience {
                return false;
            }
        }
        true
    }
}

impl Session {
    pub fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn try_state(&self) -> Option<MutexGuard<'_, State>> {
        match self.state.try_lock() {
            Ok(state) => Some(state),
            Err(TryLockError::Poisoned(poisoned)) => Some(poisoned.into_inner()),
            Err(TryLockError::WouldBlock) => None,
        }
    }

    /// Calls `print` if this batch prints panics.
    pub fn print_panic(&self, print: impl FnOnce()) {
        let state = self.try_state().filter(|_| self.batch.prints_panics);
        if let Some(pulse) = state.map(|state| Arc::clone(&state.execution.pulse)) {
            pulse.printing.store(true, Ordering::Relaxed);
            print();
            pulse.printing.store(false, Ordering::Relaxed);
        }
    }

    /// Runs executions until the batch stops, or this OS thread is spoiled.
    fn carry(self: Arc<Self>) {
        struct Leave(Arc<Session>);
        impl Drop for Leave {
            fn drop(&mut self) {
                ACTIVE.set(false);
                ctlpool::checker::install(None);
                locals::reset();
                SESSION.take();
                // The caller's thread may have given up on this one.
                let _ = self.0.done.send(());
            }
        }
        let _leave = Leave(Arc::clone(&self));

        panics::install_hook();
        SESSION.set(Some(Arc::clone(&self)));
        ctlpool::checker::install(Some(&pools::Simulator));
        // A thread that was abandoned while it unwound leaves std's count of panics raised for good.
        while self.state().stop.is_none() && !std::thread::panicking() {
            let session = Arc::clone(&self);
            let main = || {
                let program = super::with_session(|session| Arc::clone(&session.batch.program));
                ACTIVE.set(true);
                live(&*program);
            };
            coroutines::run(self.batch.stack_size, move || session.another(), main);
            ACTIVE.set(false);
        }
    }

    /// Concludes the last execution, and returns whether another has been prepared.
    fn another(&self) -> bool {
        ACTIVE.set(false);
        locals::reset();
        let state = &mut *self.state();
        let previous = state.started.then(|| state.conclude());
        if state.stop.is_some() {
            return false;
        }
        let limits = self.batch.limits;
        let spent = state.executions >= limits.executions || state.steps >= limits.steps;
        state.stop = match state.strategy.prepare(previous) {
            Plan::Run if spent => Some(Stop::Limit),
            Plan::Run => None,
            Plan::Done => Some(Stop::Done(state.execution.path)),
            Plan::Diverged => Some(Stop::Diverged),
        };
        if state.stop.is_none() {
            let pulse = Arc::clone(&state.execution.pulse);
            pulse.steps.fetch_add(1, Ordering::Relaxed);
            state.execution = Execution::new(self.batch.rules, pulse);
            state.started = true;
        }
        state.stop.is_none()
    }
}

impl State {
    /// Counts the execution that has ended, and stops the batch unless it passed.
    fn conclude(&mut self) -> Summary {
        let execution = &self.execution;
        self.steps += execution.path.steps;
        self.executions += u64::from(execution.end != Some(End::Cut));
        if execution.has_failed() {
            self.stop = Some(Stop::Failed(Box::new(execution.clone())));
        } else if execution.end == Some(End::Cut) {
            self.stop = Some(Stop::Limit);
        }
        Summary {
            probed: execution.probed,
        }
    }
}
