//! Whole lives of a pool on real threads: submitters race with timeouts, a resize and a shutdown.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::time::Duration;

use ctlpool_core::{Execute, Executed, Growth, Policy, Resize, RunState, Shutdown, drive};
use ctlpool_sim::thread;

use super::clause::Clause::{NoLostTask, WorkerRuns};
use super::rig::{Rig, ctl, sizes};
use super::subject::{Setup, Task};
use super::trial::{Trial, Verdict, join};

const SUBMITTERS: usize = 3;
const TASKS_EACH: usize = 24;

#[derive(Clone, Copy, Debug)]
struct Life {
    capacity: usize,
    growth: Growth,
    policy: Policy,
    shutdown: Shutdown,
}

pub(super) fn every_task_has_one_fate(trial: &Trial) -> Verdict {
    for capacity in [0, 2, usize::MAX] {
        for growth in [Growth::QueueFirst, Growth::ThreadsFirst] {
            for policy in [Policy::Refuse, Policy::Block, Policy::DiscardOldest] {
                for shutdown in [Shutdown::GRACEFUL, Shutdown::NOW] {
                    live(
                        trial,
                        Life {
                            capacity,
                            growth,
                            policy,
                            shutdown,
                        },
                    )?;
                }
            }
        }
    }
    Ok(())
}

fn live(trial: &Trial, life: Life) -> Verdict {
    let rig = trial.rig(Setup {
        sizes: sizes(0, 2).with_growth(life.growth),
        capacity: life.capacity,
        keep_alive: Duration::from_micros(20),
        ..Setup::plain()
    });
    trial.awaiting(
        WorkerRuns,
        format!("workers to serve racing submitters in {life:?}"),
    );
    let calls = Arc::new(AtomicUsize::new(0));
    let submitters = Vec::from_iter((0..SUBMITTERS).map(|_| {
        let (rig, calls) = (rig.clone(), Arc::clone(&calls));
        thread::spawn(move || submit(&rig, life.policy, &calls))
    }));
    trial.spin_until(|| calls.load(SeqCst) >= TASKS_EACH)?;
    rig.store_sizes(sizes(1, 1).with_growth(life.growth));
    rig.with(|host| drive(Resize::START, host));
    trial.spin_until(|| calls.load(SeqCst) >= 2 * TASKS_EACH)?;

    trial.awaiting(WorkerRuns, format!("termination in {life:?}"));
    let mut handed_back = rig.call(None, |host| drive(life.shutdown, host)).1.drained;
    for submitter in submitters {
        handed_back.extend(join(submitter)?);
    }
    trial.until(|| rig.word() == ctl(RunState::Terminated, 0))?;

    handed_back.into_iter().for_each(|task| task());
    let fates = rig.fates();
    let mut settled = fates.ran.clone();
    if life.policy == Policy::DiscardOldest {
        settled.extend(&fates.dropped);
    }
    let missing = (0..SUBMITTERS * TASKS_EACH).filter(|task| !settled.contains(task));
    let what = format!("the tasks that were neither run, displaced nor handed back in {life:?}");
    NoLostTask.requires(what, Vec::from_iter(missing), Vec::new())
}

/// Returns the tasks that were left with the submitter.
fn submit(rig: &Rig, policy: Policy, calls: &AtomicUsize) -> Verdict<Vec<Task>> {
    let results = Vec::from_iter((0..TASKS_EACH).map(|_| {
        let result = rig.call(Some(rig.task().1), |host| drive(Execute::new(policy), host));
        calls.fetch_add(1, SeqCst);
        result
    }));
    let mut left = Vec::new();
    for (outcome, kept) in results {
        let is_refused = outcome != Executed::Accepted;
        // An accepted task may leave behind the one that it displaced.
        if is_refused || policy != Policy::DiscardOldest {
            let what = format!("whether the submitter keeps its task after {outcome:?}");
            NoLostTask.requires(what, kept.submitted.is_some(), is_refused)?;
        }
        left.extend(kept.submitted);
    }
    Ok(left)
}
