//! The core's machines, driven with their usual paths spelled out.
//!
//! The lists decide nothing; see [`Driver`]. They let the compiler turn a task's steps into
//! straight-line code.

use ctlpool_core::Step::{Done, Next};
use ctlpool_core::ensure_worker::{EnsureWorker, Role};
use ctlpool_core::get_task::GetTask;
use ctlpool_core::{
    Driver, Event, Execute, Executed, Machine, Patience, Policy, Priority, Push, RunWorker, Start,
    Terms,
};

use super::Runtime;
use super::host::PoolHost;
use crate::sync::note;
use crate::task::Task;

/// Steps from each listed state in turn, if the machine is there. A state serves as the test and as
/// the constant to step from, so the two cannot differ.
macro_rules! follow {
    ($driver:ident, $host:ident, $position:ident: $machine:ty, [$($state:expr),* $(,)?]) => {{$({
        const STATE: $machine = $state;
        if let Next(STATE) = $position {
            $position = $driver.step(STATE, $host);
        }
    })*}};
}

/// Where `Execute` goes on from, given its terms.
pub(super) type Onward = fn(Terms) -> Execute;

/// `Execute`, as far as it goes without a host: a load, a push that queues the task at once, and
/// another load. Unless the task is accepted, nothing has changed, and the caller goes on with a host.
///
/// On this path the machine treats the terms of all ordinary tasks alike, so only a checker asks for `terms`.
#[inline(always)]
pub(super) fn execute(
    runtime: &Runtime,
    terms: impl Fn() -> Terms,
    slot: &mut Option<Task>,
    priority: Priority,
) -> Result<(), Onward> {
    const TERMS: Terms = Terms::Outside(Policy::Refuse);
    const ENQUEUE: Execute = Execute::Enqueue(TERMS);
    const ENSURE: Execute = Execute::Ensure(EnsureWorker::Load(Role::Submitter));
    note::step(|| Execute::on(terms()), None);
    let loaded = Event::Loaded(runtime.control.seen());
    if !matches!(Execute::on(TERMS).step(loaded), Ok(Next(ENQUEUE))) {
        return Err(Execute::on);
    }
    note::step(|| Execute::on(terms()), Some(loaded));
    note::step(|| Execute::Enqueue(terms()), None);
    if !runtime.queue.push_at_once(slot, priority) {
        return Err(Execute::Enqueue);
    }
    let queued = Event::Pushed(Push::Queued);
    note::step(|| Execute::Enqueue(terms()), Some(queued));
    note::step(|| ENSURE, None);
    runtime.observer.queued(1);
    let loaded = Event::Loaded(runtime.control.seen());
    match ENSURE.step(loaded) {
        Ok(Done(Executed::Accepted)) => note::step(|| ENSURE, Some(loaded)),
        _ => _ = runtime.drive(ENSURE),
    }
    Ok(())
}

pub(super) fn run_worker(start: Start, host: &mut PoolHost<'_>) {
    let mut driver = Driver::new();
    let mut position = Next(RunWorker::new(start));
    while let Next(state) = position {
        position = driver.step(state, host);
        while let Next(RunWorker::Run) = position {
            follow!(driver, host, position: RunWorker, [
                RunWorker::Run,
                RunWorker::GetTask(GetTask::START),
                RunWorker::GetTask(GetTask::Announce(Patience::Forever)),
                RunWorker::GetTask(GetTask::Take(Patience::Forever)),
                RunWorker::GetTask(GetTask::Announce(Patience::KeepAlive)),
                RunWorker::GetTask(GetTask::Take(Patience::KeepAlive)),
            ]);
        }
    }
}
