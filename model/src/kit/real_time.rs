//! Callers that lose their processor in the middle of a call, and a caller that must not notice.

use std::time::Duration;

use ctlpool_core::{Admit, Patience, Push, RunState, Take, Until};
use ctlpool_sim::control::{preempt, settle};
use ctlpool_sim::thread::{self, JoinHandle};

use super::case::{Case, Schedules};
use super::clause::Clause::RealTime;
use super::rig::{Rig, Role, take_firmly};
use super::subject::Setup;
use super::trial::{Trial, Verdict};

/// A caller is preempted after each number of steps below this.
const STEPS: usize = 24;
/// How long the urgent task may take to start.
const SOON: Duration = Duration::from_secs(1);
/// How long a preempted caller stays away.
const AWAY: Duration = Duration::from_secs(60);

pub(super) fn all() -> impl Iterator<Item = Case> {
    let checks = [a_submitter_is_preempted, waiters_for_room_are_preempted];
    checks.into_iter().flat_map(|check| {
        (0..STEPS).map(move |steps| {
            Case::new(Schedules::Sample(4), move |trial| check(trial, steps)).needing(RealTime)
        })
    })
}

fn a_submitter_is_preempted(trial: &Trial, steps: usize) -> Verdict {
    let rig = pool(trial, usize::MAX);
    let worker = start_worker(&rig);
    let preempted = start_submitter(&rig, Some(steps)).1;
    let (urgent, submitter) = start_submitter(&rig, None);
    judge(trial, &rig, urgent, vec![worker, preempted, submitter])
}

/// Each of the first in line may be woken for the one free slot, and not come.
fn waiters_for_room_are_preempted(trial: &Trial, steps: usize) -> Verdict {
    let rig = pool(trial, 0);
    let mut threads = Vec::from_iter((0..3).map(|_| start_submitter(&rig, Some(steps)).1));
    let (urgent, submitter) = start_submitter(&rig, None);
    threads.extend([submitter, start_worker(&rig)]);
    judge(trial, &rig, urgent, threads)
}

fn pool(trial: &Trial, capacity: usize) -> Rig {
    trial.awaiting(RealTime, "calls beside a preempted caller");
    let rig = trial.rig(Setup {
        capacity,
        ..Setup::plain()
    });
    rig.set_word(RunState::Running, 1);
    rig
}

fn start_worker(rig: &Rig) -> JoinHandle<()> {
    let worker = rig.aside(Role::Worker, |_, host| {
        while take_firmly(host, Patience::Forever) == Take::Task {}
    });
    settle();
    worker
}

/// Also returns the number of the task that it submits.
fn start_submitter(rig: &Rig, preempted_after: Option<usize>) -> (usize, JoinHandle<()>) {
    let ((number, task), rig) = (rig.task(), rig.clone());
    let submitter = thread::spawn(move || {
        rig.call(Some(task), |host| {
            if let Some(steps) = preempted_after {
                preempt(steps, AWAY);
            }
            while host.push(Admit::IfRoom) == Push::Full {
                host.load();
                host.wait_for_room(Until::BelowMax);
            }
        });
    });
    settle();
    (number, submitter)
}

fn judge(trial: &Trial, rig: &Rig, urgent: usize, threads: Vec<JoinHandle<()>>) -> Verdict {
    thread::sleep(SOON);
    let what = "whether a task ran on an idle worker while another caller was preempted";
    let has_run = rig.newly_ran().contains(&urgent);
    RealTime.requires(what, has_run, true)?;

    thread::sleep(AWAY);
    rig.set_word(RunState::Shutdown, 1);
    rig.with(|host| host.close());
    trial.join_all(threads).map(drop)
}
