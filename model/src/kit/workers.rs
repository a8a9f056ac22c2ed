//! Checks of starting workers and running tasks.

use std::panic::resume_unwind;

use ctlpool_core::{
    Admit, BlockingHost, Execute, Executed, Patience, Peek, Policy, Run, RunState, Shutdown, Spawn,
    Start, drive,
};

use super::clause::Clause::{CountReturned, NoLostTask, OutsideLocks, PanicContained, WorkerRuns};
use super::rig::{Rig, Role, ctl};
use super::subject::{Setup, Task};
use super::trial::{Trial, Verdict, join};

/// Queues `task`, then takes and runs it on this thread.
fn run_here(rig: &Rig, task: Task) -> Run {
    rig.call(Some(task), |host| host.push(Admit::IfRoom));
    rig.with(|host| {
        host.announce();
        host.take(Patience::Poll);
        host.run_task()
    })
}

pub(super) fn tasks_may_call_back(trial: &Trial) -> Verdict {
    trial.awaiting(OutsideLocks, "a task that calls into its pool");
    let rig = trial.rig(Setup::plain());
    let inner = rig.clone();
    // From another thread, because a runtime may forbid blocking calls inside its tasks.
    let task = move || {
        join(inner.aside(Role::Caller, |rig, host| {
            host.load();
            rig.push(Admit::IfRoom);
        }));
    };
    let what = "run_task, for a task that calls into its pool";
    OutsideLocks.requires(what, run_here(&rig, Box::new(task)), Run::Completed)
}

pub(super) fn displaced_tasks_may_call_back(trial: &Trial) -> Verdict {
    struct CallsBack(Rig);
    impl Drop for CallsBack {
        fn drop(&mut self) {
            join(self.0.aside(Role::Caller, |_, host| host.peek()));
        }
    }
    let what = "the destructor of a displaced task, which calls into its pool";
    trial.awaiting(OutsideLocks, what);
    let rig = trial.rig(Setup {
        capacity: 1,
        ..Setup::plain()
    });
    let calls_back = CallsBack(rig.clone());
    let task = Box::new(|| drop(calls_back));
    rig.call(Some(task), |host| host.push(Admit::IfRoom));
    rig.push(Admit::Displacing);
    Ok(())
}

/// Spawns as `addWorker` does, once it has its count.
fn spawn(host: &mut dyn BlockingHost, start: Start) -> Spawn {
    if start == Start::Idle {
        host.announce();
    }
    host.spawn(start)
}

pub(super) fn a_started_worker_runs(trial: &Trial) -> Verdict {
    for start in [Start::WithTask, Start::Idle] {
        trial.awaiting(
            WorkerRuns,
            format!("the worker of spawn({start:?}) to run a task"),
        );
        let rig = trial.rig(Setup::plain());
        rig.set_word(RunState::Running, 1);
        let (answer, kept) = rig.call(Some(rig.task().1), |host| spawn(host, start));
        let kept = kept.submitted;
        WorkerRuns.requires(format!("spawn({start:?})"), answer, Spawn::Started)?;
        let what = format!("whether the submitter keeps its task after spawn({start:?})");
        NoLostTask.requires(what, kept.is_some(), start == Start::Idle)?;
        if kept.is_some() {
            rig.call(kept, |host| host.push(Admit::IfRoom));
        }
        trial.until(|| {
            let fates = rig.fates();
            !(fates.ran.is_empty() && fates.dropped.is_empty())
        })?;
        NoLostTask.requires(
            format!("the tasks run after spawn({start:?})"),
            rig.newly_ran(),
            vec![0],
        )?;

        trial.awaiting(
            WorkerRuns,
            "the worker to give back its count after a shutdown",
        );
        rig.with(|host| drive(Shutdown::GRACEFUL, host));
        trial.until(|| rig.word() == ctl(RunState::Terminated, 0))?;
    }
    Ok(())
}

fn refusing(trial: &Trial) -> Rig {
    trial.rig(Setup {
        spawns_fail: true,
        ..Setup::plain()
    })
}

pub(super) fn a_refusal_changes_nothing(trial: &Trial) -> Verdict {
    for start in [Start::WithTask, Start::Idle] {
        trial.awaiting(CountReturned, format!("spawn({start:?}) to fail"));
        let rig = refusing(trial);
        rig.set_word(RunState::Running, 1);
        let ((answer, peek), kept) = rig.call(Some(rig.task().1), |host| {
            let answer = spawn(host, start);
            rig.push(Admit::IfRoom);
            let peek = host.peek();
            if (start, answer) == (Start::Idle, Spawn::Refused) {
                host.withdraw();
            }
            (answer, peek)
        });
        let kept = kept.submitted;
        let what = format!("spawn({start:?}) in a pool that was set up so that spawns fail");
        CountReturned.requires(what, answer, Spawn::Refused)?;
        let what = "the word after a refusal, before the core gives the count back";
        CountReturned.requires(what, rig.word(), ctl(RunState::Running, 1))?;
        NoLostTask.requires("the task kept after a refusal", rig.identify(kept), vec![0])?;

        let expected = match start {
            Start::WithTask => Peek::Backlog,
            Start::Idle => Peek::Covered,
        };
        let what =
            format!("a peek at one task after spawn({start:?}) was refused, before any withdrawal");
        CountReturned.requires(what, peek, expected)?;
    }
    Ok(())
}

/// A submitter that can start no worker runs a stranded task, while it still holds its own.
pub(super) fn a_rescuer_has_two_slots(trial: &Trial) -> Verdict {
    trial.awaiting(CountReturned, "execute to end when no worker will start");
    let rig = refusing(trial);
    rig.push(Admit::IfRoom);
    let execute = Execute::new(Policy::Block);
    let (outcome, kept) = rig.call(Some(rig.task().1), |host| drive(execute, host));
    let what = "execute when no worker will start, and the word after it";
    let expected = (Executed::SpawnFailed, ctl(RunState::Running, 0));
    CountReturned.requires(what, (outcome, rig.word()), expected)?;
    NoLostTask.requires(
        "the stranded tasks that the submitter ran",
        rig.newly_ran(),
        vec![0],
    )?;
    NoLostTask.requires(
        "the submitter's own task",
        rig.identify(kept.submitted),
        vec![1],
    )
}

pub(super) fn panics_are_caught(trial: &Trial) -> Verdict {
    // Unlike `panic!`, this prints nothing.
    let unwind = || resume_unwind(Box::new("a panic from the kit"));
    let rig = trial.rig(Setup {
        on_terminated: unwind,
        ..Setup::plain()
    });
    let what = "run_task, for a task that panics";
    trial.awaiting(PanicContained, what);
    PanicContained.requires(what, run_here(&rig, Box::new(unwind)), Run::Panicked)?;

    let what = "a shutdown whose termination hook panics";
    trial.awaiting(PanicContained, what);
    rig.with(|host| drive(Shutdown::GRACEFUL, host));
    PanicContained.requires(what, rig.word(), ctl(RunState::Terminated, 0))
}
