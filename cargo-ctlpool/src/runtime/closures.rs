//! What `ctlpool_sim` calls when it is built for this command: its searches and its `control`.

use std::ffi::c_void;
use std::ops::ControlFlow::{Break, Continue};
use std::time::Duration;
use std::{ptr, slice};

use ctlpool_engine::{
    End, Failure, FailureKind, Fault, Kind, Mode, Report, Rules, Settings, Step, Until,
};
use serde::{Deserialize, Serialize};

use super::describe::Finding;
use super::run::{Run, give_up, is_controlled, try_with, with};
use super::threads::{self, Start, block, step};
use super::{baton, caller, search};
use crate::job::flags;

/// The searches that an execution has asked for.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Closures {
    pub executions: u64,
    pub work: u64,
    /// Of the last one.
    pub failure: Option<Failure>,
}

/// What the simulator's rules say of a thread.
#[derive(Clone, Copy, Debug, Default)]
pub struct Duties {
    /// The execution is a deadlock if the thread stays blocked.
    pub must_end: bool,
    /// It has ended in a panic, and has not been joined.
    pub has_lost_panic: bool,
    pub nap: Option<Nap>,
}

/// A sleep in the middle of a thread's work.
#[derive(Clone, Copy, Debug)]
pub struct Nap {
    steps_left: u64,
    length: Duration,
    /// The locks that the thread has taken since, and still holds.
    pub holds: u32,
}

export! {
    // Takes the version and `Settings`, and returns `Result<Report, Failure>`, or null outside a search.
    "ctlpool_search" =>
    fn(request: *const u8, size: &mut usize, program: Start, data: *mut c_void, stack_size: usize) -> *const u8 {
        if !is_controlled() {
            return ptr::null();
        }
        let Ok((env!("CARGO_PKG_VERSION"), settings)) = postcard::from_bytes(slice::from_raw_parts(request, *size)) else {
            give_up("its ctlpool-sim is of another version than this command")
        };
        let answer = postcard::to_stdvec(&search(settings, program, data, stack_size)).unwrap_or_default();
        *size = answer.len();
        answer.leak().as_ptr()
    }
    "ctlpool_is_simulated" => fn() -> bool {
        try_with(|run| run.is_closure) == Some(true)
    }
    "ctlpool_choose" => fn(count: usize) -> usize {
        with(|run| run.engine.choose(count))
    }
    "ctlpool_settle" => fn() {
        block(Until::Quiet, None, caller());
        with(|run| run.follow_all());
    }
    "ctlpool_advance" => fn(nanoseconds: u64) {
        step(Step::new("advance", Kind::Write), caller());
        with(|run| run.engine.advance(Duration::from_nanos(nanoseconds)));
    }
    "ctlpool_preempt" => fn(steps_left: u64, nanoseconds: u64) {
        with(|run| run.thread().duties.nap = Some(Nap { steps_left, length: Duration::from_nanos(nanoseconds), holds: 0 }));
    }
    "ctlpool_stop" => fn() {
        with(|run| {
            run.engine.finish(End::Passed);
            run.conclude()
        })
    }
    "ctlpool_fail" => fn(message: *const u8, size: usize) {
        let message = String::from_utf8_lossy(slice::from_raw_parts(message, size));
        with(|run| run.fail(Finding::Failed(message.into_owned())))
    }
    "ctlpool_note" => fn(text: *const u8, size: usize) {
        try_with(|run| run.note = Some(String::from_utf8_lossy(slice::from_raw_parts(text, size)).into_owned()));
    }
    "ctlpool_refuses_thread" => fn() -> bool {
        try_with(|run| run.engine.injects(Fault::SpawnFailure)) == Some(true)
    }
    "ctlpool_thread_begins" => fn() {
        try_with(|run| run.thread().duties.must_end = run.is_closure);
    }
    "ctlpool_thread_panics" => fn() {
        try_with(|run| run.thread().duties.has_lost_panic = run.is_closure);
    }
}

fn search(
    mut settings: Settings,
    program: Start,
    data: *mut c_void,
    stack_size: usize,
) -> Result<Report, Failure> {
    let process = with(|run| run.process);
    let command = &process.job.settings;
    if settings.mode == Mode::Random {
        settings.seed = settings.seed.or(command.seed);
        settings.executions = settings.executions.or(command.executions);
    }
    if settings.rules.step_limit == Rules::default().step_limit {
        settings.rules.step_limit = command.rules.step_limit;
    }
    let is_exhaustive = matches!(settings.mode, Mode::Exhaustive(_));
    settings.rules.front_end = command.rules.front_end & !flags::EXHAUSTIVE
        | flags::CLOSURE
        | (flags::EXHAUSTIVE * u64::from(is_exhaustive));
    settings.time_limit = settings.time_limit.or(command.time_limit);
    (settings.budget, settings.reports_at_once) = (command.budget, false);

    let run = |settings: Settings, is_debugged: bool| match search::run(
        process,
        settings,
        true,
        is_debugged,
    ) {
        Break(plan) => {
            Run::install(process, plan);
            threads::start_first(program, data, stack_size);
            baton::retire()
        }
        Continue(outcome) => {
            with(|run| run.closures.work += outcome.work);
            outcome.result.unwrap_or_else(|cause| give_up(cause))
        }
    };
    // A test may check several closures, and the command's schedule fits only one of them.
    let replay = Settings {
        mode: command.mode.clone(),
        ..settings.clone()
    };
    let replayed = search::replays_a_closure(command).then(|| run(replay.clone(), false));
    let result = match replayed.filter(|result| {
        !result
            .as_ref()
            .is_err_and(|failure| failure.kind() == FailureKind::StaleSchedule)
    }) {
        Some(_) if process.job.is_debugged => run(replay, true),
        Some(result) => result,
        None => run(settings, false),
    };
    with(|run| {
        run.closures.executions += result
            .as_ref()
            .map_or_else(Failure::executions, Report::executions);
        run.closures.failure = result.clone().err();
    });
    result
}

impl Run {
    /// Orders the running thread after all that the others have done, as waiting for them would.
    fn follow_all(&mut self) {
        let mut clock = Default::default();
        self.threads
            .iter_mut()
            .for_each(|thread| thread.view.release(&mut clock));
        self.thread().view.clock.join(&clock);
    }

    /// The end of the running thread's nap, if it begins before the next step.
    pub fn due_nap(&mut self) -> Option<Duration> {
        let is_near = self.callers & crate::code::USER != 0;
        let nap = self.thread().duties.nap.as_mut().filter(|_| is_near)?;
        if nap.steps_left > 0 || nap.holds > 0 {
            nap.steps_left = nap.steps_left.saturating_sub(1);
            return None;
        }
        let length = self.thread().duties.nap.take()?.length;
        Some(self.engine.now().saturating_add(length))
    }

    pub fn fail_on_a_lost_panic(&mut self) {
        if let Some(thread) = self
            .threads
            .iter()
            .position(|thread| thread.duties.has_lost_panic)
        {
            self.me = thread;
            self.fail(Finding::Failed(
                "a thread panicked, and was never joined".into(),
            ));
        }
    }
}
