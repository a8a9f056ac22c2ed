//! Checks that every wait ends when it must, and no sooner where that matters.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::time::Duration;

use ctlpool_core::{Admit, BlockingHost, Patience, Peek, Push, RunState, Take, Until};
use ctlpool_sim::thread::{self, JoinHandle};
use ctlpool_sim::time::Instant;

use super::clause::Clause::{
    self, NoLostTask, StickyClose, TaskWins, WakeOnResize, WakeSubmitters, WakeTakers,
};
use super::rig::{Rig, Role, end_take, sizes, take_firmly, take_once};
use super::subject::Setup;
use super::trial::{Trial, Verdict, join};

const WAITING: [Patience; 2] = [Patience::Forever, Patience::KeepAlive];
const WAITERS: usize = 3;

/// Time for threads that are about to wait to fall asleep, which cannot be seen from outside a
/// host. If they need more, a check is weaker for that round, but a correct host passes all the
/// same.
const SETTLE: Duration = Duration::from_millis(6);

/// Starts [`WAITERS`] threads that run `wait`, and lets them fall asleep.
fn asleep<T: Send + 'static>(
    trial: &Trial,
    rig: &Rig,
    role: Role,
    wait: impl Fn(&mut dyn BlockingHost) -> T + Clone + Send + 'static,
) -> Verdict<Vec<JoinHandle<T>>> {
    let started = Arc::new(AtomicUsize::new(0));
    let waiters = Vec::from_iter((0..WAITERS).map(|_| {
        let (started, wait) = (Arc::clone(&started), wait.clone());
        rig.aside(role, move |_, host| {
            started.fetch_add(1, SeqCst);
            wait(host)
        })
    }));
    trial.until(|| started.load(SeqCst) == WAITERS)?;
    thread::sleep(SETTLE);
    Ok(waiters)
}

fn close(rig: &Rig) {
    rig.set_word(RunState::Shutdown, 1);
    rig.with(|host| host.close());
}

pub(super) fn pushes_and_closure_wake_takers(trial: &Trial) -> Verdict {
    for patience in WAITING {
        let rig = trial.rig(Setup::plain());
        let take = move |host: &mut dyn BlockingHost| take_firmly(host, patience);

        let what = format!("{WAITERS} threads in take({patience:?}) to wake after as many pushes");
        trial.awaiting(WakeTakers, &what);
        let takers = asleep(trial, &rig, Role::Worker, take)?;
        for _ in 0..WAITERS {
            rig.push(Admit::IfRoom);
        }
        Clause::Patience.requires(what, trial.join_all(takers)?, vec![Take::Task; WAITERS])?;

        // With no task, and the state advanced beforehand, no other wake-up can make up for a close
        // that wakes too few.
        for tasks in [0, 1] {
            let rig = trial.rig(Setup::plain());
            let what = format!("{WAITERS} threads in take({patience:?}) to wake after close");
            trial.awaiting(WakeTakers, &what);
            rig.set_word(RunState::Shutdown, 1);
            let takers = asleep(trial, &rig, Role::Worker, take)?;
            let mut expected = [Take::Closed; WAITERS];
            for answer in &mut expected[..tasks] {
                rig.push(Admit::IfRoom);
                *answer = Take::Task;
            }
            rig.with(|host| host.close());
            let mut found = trial.join_all(takers)?;
            found.sort();
            let clause = if tasks == 0 { StickyClose } else { TaskWins };
            let what = format!("the answers of waiting takers after {tasks} pushes and a close");
            clause.requires(what, &found[..], &expected)?;
        }
    }
    Ok(())
}

fn resize(rig: &Rig) {
    rig.store_sizes(sizes(0, 2));
    rig.with(|host| host.wake());
}

pub(super) fn a_resize_wakes_takers(trial: &Trial) -> Verdict {
    for patience in WAITING {
        let rig = trial.rig(Setup::plain());
        trial.awaiting(
            WakeOnResize,
            format!("threads in take({patience:?}) to return after wake"),
        );
        let takers = asleep(trial, &rig, Role::Worker, move |host| {
            while host.load().1 == Setup::plain().sizes {
                host.announce();
                host.take(patience);
            }
        })?;
        resize(&rig);
        trial.join_all(takers)?;
    }
    Ok(())
}

pub(super) fn a_resize_stops_a_take_from_beginning(trial: &Trial) -> Verdict {
    for patience in WAITING {
        let rig = trial.rig(Setup::plain());
        let what = format!(
            "take({patience:?}) with a resize between the worker's load and its announcement"
        );
        trial.awaiting(WakeOnResize, &what);
        let answer = rig.acting(Role::Worker, |host| {
            host.load();
            join(rig.aside(Role::Caller, |rig, _| resize(rig)));
            host.announce();
            host.take(patience)
        });
        WakeOnResize.requires(what, answer, Take::Empty)?;
    }
    Ok(())
}

/// A handoff pool with its one worker busy, so that submitters must wait.
fn full(trial: &Trial) -> Rig {
    let rig = trial.rig(Setup {
        capacity: 0,
        ..Setup::plain()
    });
    rig.set_word(RunState::Running, 1);
    rig
}

pub(super) fn submitters_are_woken(trial: &Trial) -> Verdict {
    type Cause = (
        &'static str,
        &'static [Until],
        fn(&Rig, &mut dyn BlockingHost),
    );
    const BOTH: &[Until] = &[Until::BelowMax, Until::NoWorkers];
    const CAUSES: [Cause; 5] = [
        ("a taker announced", BOTH, |_, host| host.announce()),
        ("the count fell to 0", BOTH, |rig, _| {
            rig.set_word(RunState::Running, 0)
        }),
        ("the state advanced", BOTH, |rig, _| {
            rig.set_word(RunState::Shutdown, 1)
        }),
        ("the pool was shut down and closed", BOTH, |rig, _| {
            close(rig)
        }),
        ("max rose", &[Until::BelowMax], |rig, _| resize(rig)),
    ];
    for (cause, untils, bring_about) in CAUSES {
        for &until in untils {
            let rig = full(trial);
            trial.awaiting(
                WakeSubmitters,
                format!("threads in wait_for_room({until:?}) to wake after {cause}"),
            );
            let due = Arc::new(AtomicBool::new(false));
            let is_due = Arc::clone(&due);
            let submitters = asleep(trial, &rig, Role::Caller, move |host| {
                while !is_due.load(SeqCst) {
                    host.load();
                    host.wait_for_room(until);
                }
            })?;
            due.store(true, SeqCst);
            // This host value lasts, because it may hold an announcement.
            rig.with(|host| {
                bring_about(&rig, host);
                trial.join_all(submitters)?;

                trial.awaiting(
                    WakeSubmitters,
                    format!("wait_for_room({until:?}) to return at once after {cause}"),
                );
                rig.with(|host| {
                    host.load();
                    host.wait_for_room(until)
                });
                Ok(())
            })?;
        }
    }
    Ok(())
}

pub(super) fn only_keep_alive_times_out(trial: &Trial) -> Verdict {
    let keep_alive = SETTLE / 2;
    let rig = trial.rig(Setup {
        keep_alive,
        ..Setup::plain()
    });
    trial.awaiting(
        Clause::Patience,
        format!("take(KeepAlive) to time out after {keep_alive:?}"),
    );
    let start = Instant::now();
    let answer = rig.acting(Role::Worker, |host| take_firmly(host, Patience::KeepAlive));
    let waited = start.elapsed();
    Clause::Patience.requires("take(KeepAlive) on an empty queue", answer, Take::TimedOut)?;
    // The host's clock may be coarser than ours.
    if waited < keep_alive / 2 {
        let evidence = format!("a take timed out after {waited:?} of {keep_alive:?}");
        return Err(Clause::Patience.broken(evidence));
    }
    let what = "a push for an idle worker, after the only taker timed out";
    Clause::ExactAnswers.requires(what, rig.push(Admit::IfIdle), Push::Full)?;

    trial.awaiting(WakeTakers, "threads in take(Forever) to wake after close");
    let takers = asleep(trial, &rig, Role::Worker, |host| {
        take_firmly(host, Patience::Forever)
    })?;
    close(&rig);
    let what = "take(Forever), with a close after the keep-alive time";
    Clause::Patience.requires(what, trial.join_all(takers)?, vec![Take::Closed; WAITERS])
}

/// Runs `round` after pauses that sweep over the time a waiter needs to fall asleep. A busy machine
/// gets through a few sweeps, and an idle one through many.
fn sweep(mut round: impl FnMut() -> Verdict) -> Verdict {
    let start = Instant::now();
    let mut sweeps = 0;
    while sweeps < 4 || start.elapsed() < Duration::from_millis(100) {
        for pause in (0..16).map(|power| Duration::from_nanos(1 << power)) {
            let paused = Instant::now();
            while paused.elapsed() < pause {}
            round()?;
        }
        sweeps += 1;
    }
    Ok(())
}

pub(super) fn a_push_races_with_falling_asleep(trial: &Trial) -> Verdict {
    trial.awaiting(
        WakeTakers,
        "a taker to get a task that was pushed as it began to wait",
    );
    let rig = trial.rig(Setup::plain());
    let taker = rig.aside(Role::Worker, |_, host| {
        while take_once(host, Patience::Forever) != Take::Closed {}
    });
    sweep(|| {
        rig.push(Admit::IfRoom);
        trial.spin_until(|| !rig.newly_ran().is_empty())
    })?;
    trial.awaiting(WakeTakers, "a taker to see a close as it began to wait");
    close(&rig);
    join(taker);
    NoLostTask.requires("the tasks dropped", &rig.fates().dropped, &Vec::new())
}

pub(super) fn room_races_with_falling_asleep(trial: &Trial) -> Verdict {
    trial.awaiting(
        WakeSubmitters,
        "a submitter to use room that was made as it began to wait",
    );
    let rig = full(trial);
    let submitter = rig.aside(Role::Caller, |rig, host| {
        while rig.push(Admit::IfRoom) != Push::Closed {
            host.load();
            host.wait_for_room(Until::BelowMax);
        }
    });
    sweep(|| {
        rig.with(|host| {
            host.announce();
            trial.spin_until(|| host.peek() != Peek::Empty)?;
            TaskWins.requires(
                "a poll with a task queued",
                end_take(host, Patience::Poll),
                Take::Task,
            )
        })
    })?;
    trial.awaiting(
        WakeSubmitters,
        "a submitter to see a close as it began to wait",
    );
    close(&rig);
    join(submitter);
    Ok(())
}
