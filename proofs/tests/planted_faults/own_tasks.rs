//! Faults in what a pool does for its own tasks: waits for room, finishing, hooks and timers.

use ctlpool_core::Step::Done;
use ctlpool_core::get_task::GetTask;
use ctlpool_core::shutdown::Mode;
use ctlpool_core::{
    Admit, Defer, Effect, Event, Execute, Executed, LetGo, RunState, RunWorker, Shutdown, Terms,
    Wait,
};
use ctlpool_model::Place::{self, Worker};
use ctlpool_model::{Action, Outcome};
use ctlpool_proofs::Property;

use crate::{END, Faulty, SOUND, assert_loses, assert_not_proved, assert_step_loses, go};

#[track_caller]
fn assert_effect_loses(property: Property, effect: fn(Place) -> Option<Effect>) {
    assert_loses(property, Faulty { effect, ..SOUND });
}

const NOTHING: Effect = Effect::Advance(RunState::Running);

#[test]
fn a_task_waits_for_room_as_an_outsider_does() {
    assert_effect_loses(Property::NoGridlock, |at| {
        let Place::Execute(Execute::WaitOrExceed(_, until)) = at else {
            return None;
        };
        Some(Effect::WaitForRoom(until))
    });
}

#[test]
fn a_task_that_may_exceed_the_bound_waits_again() {
    assert_step_loses(Property::NoLivelock, |at, event| {
        (event == Event::Waited(Wait::Exceed)).then(|| at.step(Event::Waited(Wait::Retry)))
    });
}

#[test]
fn every_wake_up_exceeds_the_bound() {
    assert_step_loses(Property::QueueBound, |at, event| {
        (event == Event::Waited(Wait::Retry)).then(|| at.step(Event::Waited(Wait::Exceed)))
    });
}

#[test]
fn tidying_is_not_guarded() {
    assert_effect_loses(Property::QuietAfterTidying, |at| {
        let Action::Core(Effect::GuardedCas(cas)) = at.action() else {
            return None;
        };
        Some(Effect::Cas(cas))
    });
}

#[test]
fn a_shutdown_takes_its_hold_too_late() {
    assert_effect_loses(Property::QuietAfterTidying, |at| {
        if at == Place::Shutdown(Shutdown::GRACEFUL) {
            Some(Effect::Advance(RunState::Shutdown))
        } else {
            (at == Place::Shutdown(Shutdown::Advance(Mode::Graceful))).then_some(Effect::Hold)
        }
    });
}

#[test]
fn the_end_of_a_deferral_does_not_try_to_terminate() {
    assert_step_loses(Property::Terminates, |at, _| {
        (at == Place::LetGo(LetGo::DEFERRAL)).then_some(END)
    });
}

#[test]
fn a_task_defers_as_an_outsider_does() {
    assert_step_loses(Property::OwnTasksAccepted, |at, event| {
        (at == Place::Defer(Defer::TASK)).then(|| Place::Defer(Defer::OUTSIDE).step(event))
    });
}

#[test]
fn a_worker_of_a_finishing_pool_does_not_close_it() {
    assert_effect_loses(Property::Terminates, |at| {
        matches!(at, Worker(RunWorker::GetTask(GetTask::CloseIfIdle(_)))).then_some(NOTHING)
    });
}

#[test]
fn a_drop_wakes_nobody() {
    assert_effect_loses(Property::Terminates, |at| {
        (at == Place::Shutdown(Shutdown::Wake)).then_some(NOTHING)
    });
}

#[test]
fn a_drop_closes_the_queue_at_once() {
    assert_step_loses(Property::OwnTasksAccepted, |at, _| {
        (at == Place::Shutdown(Shutdown::Wake))
            .then(|| go(Place::Shutdown(Shutdown::Close(Mode::Finish))))
    });
}

#[test]
fn a_shutdown_leaves_the_queue_to_a_drop() {
    assert_effect_loses(Property::StaysShut, |at| {
        (at == Place::Shutdown(Shutdown::Close(Mode::Graceful))).then_some(Effect::CloseIfIdle)
    });
}

#[test]
fn a_scope_cannot_pass_a_closed_queue() {
    assert_effect_loses(Property::OwnTasksAccepted, |at| {
        (at == Place::Execute(Execute::Enqueue(Terms::Awaited)))
            .then_some(Effect::Push(Admit::IfRoom))
    });
}

#[test]
fn a_due_task_is_refused_with_its_thread() {
    assert_step_loses(Property::TimersKept, |at, _| {
        (at == Place::Execute(Execute::FallBack(Terms::Due)))
            .then_some(Ok(Done(Outcome::Executed(Executed::SpawnFailed))))
    });
}

/// The explorer has no clock, so there an elastic queue need never give room.
#[test]
fn a_guest_of_an_elastic_queue_waits_as_for_a_chosen_bound() {
    let effect = |at| {
        let Place::Execute(Execute::WaitOrExceed(Terms::Guest, until)) = at else {
            return None;
        };
        Some(Effect::WaitForRoom(until))
    };
    assert_not_proved(Property::QueueBound, &Faulty { effect, ..SOUND });
}
