//! Runs a search on an OS thread of its own, which the caller's thread watches.
//!
//! A program that blocks for real, or is abandoned while it unwinds, spoils that thread. The
//! caller's stays usable, and can always return a verdict.

use std::num::NonZero;
use std::panic::resume_unwind;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use ctlpool_engine::{Failure, FailureKind, Report, Search, Settings};

use super::{End, RUN_ID, Run, SESSION, coroutines, live, locals, panics, pools};

/// How often the caller's thread looks. It counts looks and not time, so that a process which was
/// suspended does not seem blocked.
const LOOK: Duration = Duration::from_millis(25);
/// How long one step may take before its thread counts as blocked outside.
const LEAST_PATIENCE: Duration = Duration::from_millis(500);
const MOST_PATIENCE: Duration = Duration::from_secs(5);

type Program = Arc<dyn Fn() + Send + Sync>;

/// What the two OS threads share.
pub(super) struct Session {
    program: Program,
    stack_size: usize,
    state: Mutex<State>,
}

pub(super) struct State {
    search: Search,
    pub run: Option<Run>,
    /// Set while a panic is printed. Resolving a backtrace can take seconds.
    is_printing: bool,
    is_over: bool,
}

pub(crate) fn search(
    settings: Settings,
    stack_size: usize,
    program: Program,
) -> Result<Report, Failure> {
    let patience = (settings.time_allowed() / 4 * 3).clamp(LEAST_PATIENCE, MOST_PATIENCE);
    let session = Arc::new(Session {
        program,
        stack_size,
        state: Mutex::new(State {
            search: Search::new(settings),
            run: None,
            is_printing: false,
            is_over: false,
        }),
    });
    while !session.state().is_over {
        let (carried, (done, is_done)) = (Arc::clone(&session), mpsc::channel());
        let carrier = std::thread::Builder::new()
            .name("ctlpool-sim".to_owned())
            .spawn(move || carried.carry(done))
            .expect("the simulator needs one OS thread");
        if session.watch(patience, &is_done)
            && let Err(payload) = carrier.join()
        {
            resume_unwind(payload);
        }
    }
    session.state().verdict()
}

impl State {
    fn verdict(&self) -> Result<Report, Failure> {
        self.search.verdict(&|schedule| {
            format!(
                "Replay it with Sim::new().replay({schedule:?}), or with CTLPOOL_REPLAY={schedule}"
            )
        })
    }

    /// Ends the search with the running execution, although that has not left its OS thread.
    pub fn give_up(&mut self) -> Result<Report, Failure> {
        if let Some(run) = &mut self.run {
            self.search.learn(run.record());
        }
        self.is_over = true;
        self.verdict()
    }
}

impl Session {
    pub fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Waits for the other thread, and returns false if it has stopped taking steps.
    fn watch(&self, patience: Duration, is_done: &Receiver<()>) -> bool {
        let (mut seen, mut still) = (None, Duration::ZERO);
        while is_done.recv_timeout(LOOK) == Err(RecvTimeoutError::Timeout) {
            let state = &mut *self.state();
            let Some(run) = &mut state.run else {
                continue;
            };
            if state.search.time_left().is_zero() {
                run.finish(End::Cut);
            }
            let position = Some((run.id, run.steps()));
            still = match position == seen && !state.is_printing {
                true => still + LOOK,
                false => Duration::ZERO,
            };
            seen = position;
            if still >= patience {
                if run.end().and_then(End::failure).is_none() {
                    let kind = FailureKind::BlockedOutside;
                    run.overrule(End::Failed { kind, identity: 0 });
                }
                let _the_caller_asks_again = state.give_up();
                return false;
            }
        }
        true
    }

    /// Calls `print` in a replay.
    pub fn print_panic(&self, print: impl FnOnce()) {
        let mut state = self.state();
        if state.run.as_ref().is_some_and(|run| run.is_replay) {
            state.is_printing = true;
            drop(state);
            print();
            self.state().is_printing = false;
        }
    }

    /// Runs executions until the search is over, or this OS thread is spoiled. Then it drops `_done`.
    fn carry(self: Arc<Self>, _done: Sender<()>) {
        struct Leave;
        impl Drop for Leave {
            fn drop(&mut self) {
                RUN_ID.set(None);
                ctlpool::checker::install(None);
                locals::reset();
                SESSION.take();
            }
        }
        let _leave = Leave;

        panics::install_hook();
        SESSION.set(Some(Arc::clone(&self)));
        ctlpool::checker::install(Some(&pools::Simulator));
        // A thread that was abandoned while it unwound leaves std's count of panics raised for good.
        while !std::thread::panicking()
            && let Some(id) = self.begin_run()
        {
            let program = Arc::clone(&self.program);
            RUN_ID.set(NonZero::new(id));
            coroutines::run(self.stack_size, Box::new(move || live(&*program)));
            RUN_ID.set(None);
            locals::reset();
            let state = &mut *self.state();
            if let Some(mut run) = state.run.take().filter(|_| !state.is_over) {
                state.search.learn(run.record());
            }
        }
    }

    /// Prepares the next execution if there is one, and returns its identity.
    fn begin_run(&self) -> Option<u64> {
        let state = &mut *self.state();
        let plan = (!state.is_over).then(|| state.search.next_plan()).flatten();
        state.is_over = plan.is_none();
        Some(state.run.insert(Run::new(plan?)).id)
    }
}
