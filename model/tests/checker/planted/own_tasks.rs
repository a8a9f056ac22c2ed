//! Faults in the rules for a pool's own tasks, guests, timers, holds and a drop.

use ctlpool_core::Step::Next;
use ctlpool_core::get_task::GetTask;
use ctlpool_core::shutdown::Mode;
use ctlpool_core::{
    Admit, Defer, Effect, Event, Execute, Executed, Join, LetGo, Patience, Policy, Push, RunState,
    RunWorker, Shutdown, Swap, Terms, TryTerminate, Until,
};
use ctlpool_model::{Action, Place, Property, Scenario};

use super::{
    Detour, Instead, NO_WAKE, RETURN, assert_caught, closing, executed, get_task, handoff, on,
    redirect, refusing,
};
use crate::pool;

const NOTHING: Effect = Effect::Advance(RunState::Running);

const UNGUARDED: Instead = Instead(|action| match action {
    Action::Core(Effect::GuardedCas(cas)) => Effect::Cas(cas).into(),
    action => action,
});

/// A full pool of `workers`, each of whose tasks may submit another and wait for room.
fn self_feeding(workers: u8) -> Scenario {
    Scenario {
        policy: Policy::Block,
        nested: workers,
        ..handoff(pool(workers.into(), workers.into(), 1, 1))
    }
}

fn dropped(scenario: Scenario) -> Scenario {
    Scenario {
        drop: true,
        ..scenario
    }
}

fn nested(scenario: Scenario) -> Scenario {
    Scenario {
        nested: 1,
        ..scenario
    }
}

fn scoped(scenario: Scenario) -> Scenario {
    Scenario {
        scoped: 1,
        ..scenario
    }
}

fn timed(scenario: Scenario) -> Scenario {
    Scenario {
        timers: 1,
        ..scenario
    }
}

#[test]
fn workers_that_wait_for_room_as_outsiders_do() {
    const NEVER_EXCEEDS: Instead = Instead(|action| match action {
        Action::Core(Effect::WaitOrExceed(_, until)) => Effect::WaitForRoom(until).into(),
        action => action,
    });
    assert_caught(Property::NoGridlock, self_feeding(1), NEVER_EXCEEDS);
    assert_caught(
        Property::NoGridlock,
        Scenario {
            nested: 3,
            ..self_feeding(2)
        },
        NEVER_EXCEEDS,
    );
    assert_caught(
        Property::NoGridlock,
        scoped(handoff(pool(1, 1, 1, 1))),
        NEVER_EXCEEDS,
    );
}

#[test]
fn exceeding_the_bound_without_a_wait() {
    let terms = Terms::Task(Policy::Block);
    let wait = Place::Execute(Execute::WaitOrExceed(terms, Until::BelowMax));
    let fault = redirect(wait, Next(Place::Execute(Execute::Exceed(terms))));
    assert_caught(Property::QueueBound, self_feeding(1), fault);
}

#[test]
fn an_outsider_that_may_exceed_the_bound() {
    let fault = Instead(|action| match action {
        Action::Core(Effect::WaitForRoom(until)) => {
            Effect::WaitOrExceed(Terms::Guest, until).into()
        }
        action => action,
    });
    assert_caught(
        Property::QueueBound,
        Scenario {
            tasks: 2,
            ..self_feeding(1)
        },
        fault,
    );
}

#[test]
fn a_raised_bound_that_wakes_nobody() {
    let scenario = Scenario {
        policy: Policy::Block,
        queue_resizes: vec![1],
        ..handoff(pool(1, 1, 1, 2))
    };
    assert_caught(Property::NoBlockedCaller, scenario, NO_WAKE);
}

#[test]
fn a_join_that_only_waits() {
    let fault = redirect(Place::Join(Join::Claim), RETURN);
    assert_caught(
        Property::NoGridlock,
        Scenario {
            joins: 1,
            ..nested(pool(1, 1, 1, 1))
        },
        fault,
    );
}

#[test]
fn a_join_that_drops_the_task_that_it_claimed() {
    let fault = redirect(Place::Join(Join::Run), RETURN);
    assert_caught(
        Property::OneFate,
        Scenario {
            joins: 1,
            ..nested(pool(1, 1, 1, 1))
        },
        fault,
    );
}

#[test]
fn a_drop_that_closes_the_queue_at_once() {
    let close = Next(Place::Shutdown(Shutdown::Close(Mode::Finish)));
    let fault = redirect(Place::Shutdown(Shutdown::Wake), close);
    assert_caught(
        Property::OwnTasksAccepted,
        dropped(nested(pool(1, 1, 1, 1))),
        fault,
    );
}

#[test]
fn a_finishing_pool_that_starts_no_worker() {
    let fault = Detour(|place, event, step| match (place, event) {
        (Place::Execute(Execute::Ensure(_)), Event::Loaded(seen))
            if !seen.is_running() && !seen.count_is(ctlpool_core::Comparison::Zero) =>
        {
            executed(Executed::Accepted)
        }
        _ => step,
    });
    assert_caught(Property::NoStall, dropped(nested(pool(2, 2, 1, 1))), fault);
}

#[test]
fn a_finishing_pool_that_lets_idle_workers_go() {
    let fault = Detour(|place, event, step| match (place, event) {
        (Place::Worker(RunWorker::GetTask(_)), Event::Loaded(seen)) if !seen.is_running() => {
            Next(Place::Worker(RunWorker::Release))
        }
        _ => step,
    });
    assert_caught(Property::CoreKept, dropped(pool(1, 1, 1, 1)), fault);
}

#[test]
fn a_last_worker_that_does_not_close_a_finished_pool() {
    let close = get_task(GetTask::CloseIfIdle(Patience::Forever));
    let fault = redirect(close, Next(get_task(GetTask::Take(Patience::Forever))));
    assert_caught(Property::Terminates, dropped(pool(1, 1, 1, 1)), fault);
}

#[test]
fn a_drop_that_reopens_a_pool_to_its_tasks() {
    // It goes past the closed queue to a new worker, as the task of a running pool would.
    let terms = Terms::Task(Policy::Refuse);
    let enqueue = Place::Execute(Execute::Enqueue(terms));
    let if_full = enqueue.step(Event::Pushed(Push::Full)).unwrap();
    let fault = on(enqueue, Event::Pushed(Push::Closed), if_full);
    assert_caught(
        Property::StaysShut,
        closing(dropped(nested(pool(1, 2, 1, 1)))),
        fault,
    );
}

#[test]
fn a_scope_that_a_shutdown_cuts_short() {
    let fault = Instead(|action| match action {
        Action::Core(Effect::PushOwed(admit)) => Effect::Push(admit).into(),
        action => action,
    });
    assert_caught(
        Property::OwnTasksAccepted,
        closing(scoped(pool(1, 1, 1, 1))),
        fault,
    );
}

#[test]
fn a_timer_whose_task_is_refused_for_want_of_room() {
    let fault = Instead(|action| match action {
        Action::Core(Effect::PushOwed(Admit::Beyond)) => Effect::PushOwed(Admit::IfRoom).into(),
        action => action,
    });
    assert_caught(
        Property::OwnTasksAccepted,
        timed(handoff(pool(1, 1, 1, 1))),
        fault,
    );
}

#[test]
fn a_timer_that_is_set_after_a_drop() {
    let fault = Detour(|place, _, step| match place {
        Place::Defer(Defer::Load(_)) => Next(Place::Defer(Defer::Count)),
        _ => step,
    });
    assert_caught(
        Property::TrueAnswer,
        dropped(timed(pool(1, 1, 0, 1))),
        fault,
    );
}

#[test]
fn a_deferral_that_ends_without_a_look_at_termination() {
    let fault = on(Place::LetGo(LetGo::DEFERRAL), Event::Done, RETURN);
    assert_caught(
        Property::Terminates,
        closing(timed(pool(1, 1, 0, 1))),
        fault,
    );
}

#[test]
fn terminating_before_a_timer_or_a_workers_last_hook() {
    assert_caught(
        Property::QuietAfterTidying,
        closing(timed(pool(1, 1, 0, 1))),
        UNGUARDED,
    );
    assert_caught(
        Property::QuietAfterTidying,
        closing(pool(1, 1, 1, 1)),
        UNGUARDED,
    );
}

#[test]
fn terminating_before_the_shutdown_hook() {
    let fault = Instead(|action| match action {
        Action::Core(Effect::Hold) => NOTHING.into(),
        action => action,
    });
    assert_caught(
        Property::QuietAfterTidying,
        closing(pool(1, 1, 1, 1)),
        fault,
    );
}

#[test]
fn terminating_although_the_guard_says_no() {
    let terminate = |state| Place::Shutdown(Shutdown::Exit(LetGo::Terminate(state)));
    let held = Event::Swapped(Swap::Held);
    let fault = on(
        terminate(TryTerminate::Tidy),
        held,
        Next(terminate(TryTerminate::Hook)),
    );
    assert_caught(
        Property::TerminatedOnce,
        closing(refusing(timed(pool(1, 1, 0, 1)))),
        fault,
    );
}

#[test]
fn a_lasting_taker_that_ignores_the_guard() {
    let scenario = Scenario {
        lasting_takers: true,
        ..pool(0, 1, 1, 2)
    };
    let retire = get_task(GetTask::Retire { timed_out: true });
    let fault = on(retire, Event::Swapped(Swap::Held), Next(retire));
    assert_caught(Property::NoLivelock, scenario, fault);
}
