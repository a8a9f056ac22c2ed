//! The core's machines, driven with their usual paths spelled out.
//!
//! The lists decide nothing; see [`Driver`]. They let the compiler turn a task's steps into
//! straight-line code.

use ctlpool_core::Step::{Done, Next};
use ctlpool_core::ensure_worker::{EnsureWorker, Role};
use ctlpool_core::get_task::GetTask;
use ctlpool_core::{Driver, Execute, Executed, Patience, Policy, RunWorker, Start, Step};

use crate::host::PoolHost;

/// Steps from each listed place in turn, if the machine is there. A place serves as the test and as
/// the constant to step from, so the two cannot differ.
macro_rules! follow {
    ($driver:ident, $host:ident, $position:ident: $machine:ty, [$($place:expr),* $(,)?]) => {{$({
        const PLACE: $machine = $place;
        if let Next(PLACE) = $position {
            $position = $driver.step(PLACE, $host);
        }
    })*}};
}

#[inline(always)]
pub(crate) fn execute(policy: Policy, host: &mut PoolHost<'_>) -> Executed {
    let mut driver = Driver::new();
    let mut position = Next(Execute::new(policy));
    match policy {
        Policy::Refuse => follow!(driver, host, position: Execute, [
            Execute::Load(ctlpool_core::Terms::Outside(Policy::Refuse)),
            Execute::Enqueue(ctlpool_core::Terms::Outside(Policy::Refuse)),
        ]),
        Policy::Block => follow!(driver, host, position: Execute, [
            Execute::Load(ctlpool_core::Terms::Outside(Policy::Block)),
            Execute::Enqueue(ctlpool_core::Terms::Outside(Policy::Block)),
        ]),
        Policy::DiscardOldest => follow!(driver, host, position: Execute, [
            Execute::Load(ctlpool_core::Terms::Outside(Policy::DiscardOldest)),
            Execute::Enqueue(ctlpool_core::Terms::Outside(Policy::DiscardOldest)),
        ]),
    }
    follow!(driver, host, position: Execute, [
        Execute::Ensure(EnsureWorker::Load(Role::Submitter)),
    ]);
    match position {
        Next(place) => host.finish(driver, place),
        Done(executed) => executed,
    }
}

pub(crate) fn run_worker(start: Start, host: &mut PoolHost<'_>) {
    let mut driver = Driver::new();
    let mut position = Next(RunWorker::new(start));
    while let Next(place) = position {
        position = step_from_anywhere(&mut driver, place, host);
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
    place: RunWorker,
    host: &mut PoolHost<'_>,
) -> Step<RunWorker, ()> {
    driver.step(place, host)
}
