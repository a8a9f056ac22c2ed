//! The core's machines, driven with their usual paths spelled out.
//!
//! The lists decide nothing; see [`Driver`]. They let the compiler turn a task's steps into
//! straight-line code.

use ctlpool_core::Step::{Done, Next};
use ctlpool_core::ensure_worker::{EnsureWorker, Role};
use ctlpool_core::get_task::GetTask;
use ctlpool_core::{Driver, Execute, Executed, Patience, RunWorker, Start, Step, Terms};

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

#[inline(always)]
pub(super) fn execute(terms: Terms, host: &mut PoolHost<'_>) -> Executed {
    let mut driver = Driver::new();
    // The terms are not constant, but these two steps do not branch on them in a running pool.
    let mut position = driver.step(Execute::on(terms), host);
    if let Next(Execute::Enqueue(terms)) = position {
        position = driver.step(Execute::Enqueue(terms), host);
    }
    follow!(driver, host, position: Execute, [
        Execute::Ensure(EnsureWorker::Load(Role::Submitter)),
    ]);
    match position {
        Next(state) => host.finish(driver, state),
        Done(executed) => executed,
    }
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
