//! The core's machines, driven with their usual paths spelled out.
//!
//! The lists decide nothing; see [`Driver`]. They let the compiler turn a task's steps into
//! straight-line code.

use ctlpool_core::Step::{Done, Next};
use ctlpool_core::ensure_worker::{EnsureWorker, Role};
use ctlpool_core::get_task::GetTask;
use ctlpool_core::{
    Driver, Event, Execute, Executed, Machine, Patience, Policy, Push, RunWorker, Start, Step,
    Terms,
};

use super::Runtime;
use super::host::PoolHost;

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

/// `Execute`, as far as it goes without a host: a load, a push that `queues` the task at once, and
/// another load. It says whether the task is accepted. If not, nothing has changed, and the caller
/// begins again on a host.
///
/// The terms do not matter, since on this path the machine treats all alike.
#[inline(always)]
pub(super) fn execute(runtime: &Runtime, queues: impl FnOnce() -> bool) -> bool {
    const TERMS: Terms = Terms::Outside(Policy::Refuse);
    const ENQUEUE: Execute = Execute::Enqueue(TERMS);
    const ENSURE: Execute = Execute::Ensure(EnsureWorker::Load(Role::Submitter));
    if !(matches!(Execute::on(TERMS).step(runtime.look()), Ok(Next(ENQUEUE))) && queues()) {
        return false;
    }
    runtime.observer.queued(1);
    debug_assert_eq!(ENQUEUE.step(Event::Pushed(Push::Queued)), Ok(Next(ENSURE)));
    if !matches!(ENSURE.step(runtime.look()), Ok(Done(Executed::Accepted))) {
        resume(runtime, ENSURE);
    }
    true
}

#[cold]
#[inline(never)]
fn resume(runtime: &Runtime, state: Execute) {
    PoolHost::new(runtime).drive(state);
}

pub(super) fn run_worker(start: Start, host: &mut PoolHost<'_>) {
    let mut driver = Driver::new();
    let mut position = Next(RunWorker::new(start));
    while let Next(state) = position {
        position = step_from_anywhere(&mut driver, state, host);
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

#[inline(never)]
fn step_from_anywhere(
    driver: &mut Driver,
    state: RunWorker,
    host: &mut PoolHost<'_>,
) -> Step<RunWorker, ()> {
    driver.step(state, host)
}
