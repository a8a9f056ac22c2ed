//! Faults that leave every state in order, and show only in a whole run: livelocks and overtaking.

use ctlpool_core::add_worker::Goal;
use ctlpool_core::ensure_worker::{EnsureWorker, Role};
use ctlpool_core::get_task::GetTask;
use ctlpool_core::{AddWorker, Event, Execute, Patience, Peek, RunWorker, Swap};
use ctlpool_model::Place::{self, Worker};
use ctlpool_proofs::Property;

use crate::{Faulty, SOUND, assert_not_proved, assert_step_loses, go};

#[test]
fn a_submitter_retries_a_refused_spawn_for_ever() {
    assert_step_loses(Property::NoLivelock, |at, event| {
        let Place::Execute(Execute::FallBack(terms)) = at else {
            return None;
        };
        let retry = Place::Execute(Execute::on(terms)).step(event);
        Some(retry)
    });
}

#[test]
fn a_submitter_gives_way_without_moving_a_task_on() {
    let step = |at, _| {
        let Place::Execute(Execute::GiveWay(terms, EnsureWorker::Load(Role::Rescuer))) = at else {
            return None;
        };
        Some(go(Place::Execute(Execute::on(terms))))
    };
    assert_step_loses(Property::NoLivelock, step);
}

#[test]
fn an_idle_worker_polls() {
    assert_step_loses(Property::NoLivelock, |at, _| {
        let get = |inner| Worker(RunWorker::GetTask(inner));
        (at == get(GetTask::Announce(Patience::Forever)))
            .then(|| go(get(GetTask::Take(Patience::Poll))))
    });
}

#[test]
fn a_lost_swap_is_tried_again_without_a_load() {
    let step = |at, event| {
        let reserve = Place::Prestart(AddWorker::Reserve(Goal::Prestart));
        (at == reserve && event == Event::Swapped(Swap::Lost)).then(|| go(reserve))
    };
    assert_not_proved(Property::CasFacts, &Faulty { step, ..SOUND });
}

#[test]
fn a_first_worker_takes_a_new_task_ahead_of_queued_ones() {
    assert_step_loses(Property::InOrder, |at, _| {
        let Place::Execute(Execute::Grow(_, AddWorker::CheckOrder(_))) = at else {
            return None;
        };
        Some(at.step(Event::Peeked(Peek::Empty)))
    });
}
