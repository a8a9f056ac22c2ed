//! Checks of the provided methods, which a host replaces so that tasks can use their own pool.

use ctlpool_core::{
    Admit, Census, Change, Occupancy, Policy, Push, RunState, Shutdown, Spawn, Start, Swap, Take,
    Terms, Until, Wait, drive,
};

use super::clause::Clause::{ClaimOnce, CloseIfIdle, Deferrals, Holds, NoGridlock, OwedTasks};
use super::rig::{Rig, ctl, sizes};
use super::subject::Setup;
use super::trial::{Trial, Verdict};

/// Tries to end a pool that has no worker, as `TryTerminate` does.
fn tidy(rig: &Rig) -> Swap {
    rig.set_word(RunState::Shutdown, 0);
    let (current, new) = (ctl(RunState::Shutdown, 0), ctl(RunState::Tidying, 0));
    rig.with(|host| {
        loop {
            host.load();
            match host.compare_exchange_guarded(Change::Tidy, current, new) {
                Swap::Lost => {}
                answer @ (Swap::Won | Swap::Held) => return answer,
            }
        }
    })
}

fn close(rig: &Rig) {
    rig.set_word(RunState::Shutdown, 0);
    rig.with(|host| host.close());
}

pub(super) fn a_lone_worker_exceeds_the_bound(trial: &Trial) -> Verdict {
    trial.awaiting(NoGridlock, "the only worker to stop waiting for room");
    let rig = trial.rig(Setup {
        capacity: 0,
        ..Setup::plain()
    });
    rig.set_word(RunState::Running, 1);
    rig.with(|host| {
        trial.until(|| {
            host.load();
            host.wait_or_exceed(Terms::Task(Policy::Block), Until::BelowMax) == Wait::Exceed
        })
    })?;
    let what = "a push beyond the bound";
    NoGridlock.requires(what, rig.push(Admit::Beyond), Push::Queued)
}

pub(super) fn a_claim_takes_its_own_task(trial: &Trial) -> Verdict {
    trial.awaiting(ClaimOnce, "a claim");
    let rig = trial.rig(Setup::plain());
    rig.push(Admit::IfRoom);
    let (verdict, _) = rig.call(Some(rig.task().1), |host| {
        host.push(Admit::IfRoom);
        rig.push(Admit::IfRoom);
        ClaimOnce.requires("a claim of the second of 3 tasks", host.claim(), Take::Task)?;
        host.run_task();
        ClaimOnce.requires("the task that it took", rig.newly_ran(), vec![1])?;
        ClaimOnce.requires("the same claim again", host.claim(), Take::Empty)
    });
    verdict?;
    let mut left = rig.identify(rig.call(None, |host| host.drain()).1.drained);
    left.sort_unstable();
    ClaimOnce.requires("the tasks that it left", left, vec![0, 2])
}

pub(super) fn only_an_idle_pool_closes(trial: &Trial) -> Verdict {
    trial.awaiting(CloseIfIdle, "close_if_idle");
    for state in [RunState::Running, RunState::Shutdown] {
        for (workers, takers, len) in [(0, 0, 0), (1, 0, 0), (1, 1, 0), (2, 1, 0), (1, 1, 1)] {
            let rig = trial.rig(Setup::plain());
            rig.store_sizes(sizes(2, 2).finishing());
            rig.set_word(state, workers);
            (0..len).for_each(|_| _ = rig.push(Admit::IfRoom));
            let is_closed = rig.with(|taker| {
                (0..takers).for_each(|_| taker.announce());
                rig.with(|host| host.close_if_idle());
                let is_closed = rig.push(Admit::IfRoom) == Push::Closed;
                (0..takers).for_each(|_| taker.withdraw());
                is_closed
            });
            let queue = Occupancy {
                len,
                takers,
                capacity: usize::MAX,
                closed: false,
            };
            let census = Census::new(ctl(state, workers), queue);
            let what = format!("whether close_if_idle closes {:?}, {queue:?}", census.ctl);
            CloseIfIdle.requires(what, is_closed, census.has_finished())?;
        }
    }
    Ok(())
}

pub(super) fn owed_tasks_pass_until_the_pool_stops(trial: &Trial) -> Verdict {
    trial.awaiting(OwedTasks, "push_owed");
    let rig = trial.rig(Setup {
        capacity: 1,
        ..Setup::plain()
    });
    let push = |admit| rig.call(Some(rig.task().1), |host| host.push_owed(admit)).0;
    close(&rig);
    let what = "push_owed with IfRoom, IfRoom and Beyond, on a closed queue of capacity 1";
    let found = [Admit::IfRoom, Admit::IfRoom, Admit::Beyond].map(push);
    OwedTasks.requires(what, found, [Push::Queued, Push::Full, Push::Queued])?;
    OwedTasks.requires("Tidy with tasks queued", tidy(&rig), Swap::Held)?;
    rig.set_word(RunState::Stop, 0);
    OwedTasks.requires("push_owed after Stop", push(Admit::Beyond), Push::Closed)
}

pub(super) fn deferrals_delay_the_end(trial: &Trial) -> Verdict {
    trial.awaiting(Deferrals, "defer and end_deferral");
    let rig = trial.rig(Setup::plain());
    let defer = || rig.with(|host| host.defer());
    Deferrals.requires("two deferrals", [defer(), defer()], [Push::Queued; 2])?;
    close(&rig);
    Deferrals.requires("a deferral after close", defer(), Push::Closed)?;
    for left in [2, 1] {
        Deferrals.requires(format!("Tidy with {left} deferred"), tidy(&rig), Swap::Held)?;
        rig.with(|host| host.end_deferral());
    }
    Deferrals.requires("Tidy once both have ended", tidy(&rig), Swap::Won)
}

pub(super) fn holds_delay_the_end(trial: &Trial) -> Verdict {
    trial.awaiting(Holds, "hold and end_hold");
    let rig = trial.rig(Setup::plain());
    close(&rig);
    rig.with(|host| {
        host.hold();
        rig.with(|other| {
            other.hold();
            other.end_hold();
        });
        Holds.requires("Tidy with one of two holds left", tidy(&rig), Swap::Held)?;
        host.end_hold();
        Holds.requires("Tidy once both have ended", tidy(&rig), Swap::Won)
    })
}

pub(super) fn a_worker_has_a_hold(trial: &Trial) -> Verdict {
    trial.awaiting(Holds, "a worker to end its hold");
    let rig = trial.rig(Setup::plain());
    rig.set_word(RunState::Running, 1);
    rig.with(|host| {
        host.announce();
        host.spawn(Start::Idle)
    });
    // The word now stands as if the worker had given back its permit, and had yet to run its hook.
    Holds.requires("Tidy while a worker lives", tidy(&rig), Swap::Held)?;
    rig.set_word(RunState::Shutdown, 1);
    rig.with(|host| drive(Shutdown::GRACEFUL, host));
    trial.until(|| rig.word() == ctl(RunState::Terminated, 0))
}

pub(super) fn a_refused_worker_has_no_hold(trial: &Trial) -> Verdict {
    trial.awaiting(Holds, "a spawn to fail");
    let rig = trial.rig(Setup {
        spawns_fail: true,
        ..Setup::plain()
    });
    rig.set_word(RunState::Running, 1);
    let (spawn, _) = rig.call(Some(rig.task().1), |host| host.spawn(Start::WithTask));
    close(&rig);
    let what = "a spawn that must fail, and Tidy after it";
    Holds.requires(what, (spawn, tidy(&rig)), (Spawn::Refused, Swap::Won))
}
