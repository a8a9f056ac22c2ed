//! Each invariant catches a fault that is planted for it, in a scenario that otherwise holds. The
//! reduced search and the full one must agree on each.
//!
//! `state-advances` judges `Ctl`, which no wrapper reaches.

use ctlpool_core::Step::{Done, Next};
use ctlpool_core::add_worker::Goal;
use ctlpool_core::ensure_worker::{EnsureWorker, Role};
use ctlpool_core::get_task::GetTask;
use ctlpool_core::shutdown::Mode;
use ctlpool_core::{
    AddWorker, Effect, Event, Execute, Executed, LetGo, Patience, Peek, Policy, Push, Resize,
    RunState, RunWorker, Shutdown, Spawn, Start, Step, Swap, Terms, TryTerminate, Until, Wait,
    WrongEvent,
};
use ctlpool_model::{
    Action, Budget, Outcome, Place, Property, Scenario, Shipped, Shutdowns, Steps,
};

use crate::{pool, search, sizes};

mod own_tasks;

type Onward = Step<Place, Outcome>;

/// Given a state, its event and where that really leads, says where it leads instead.
pub struct Detour<F>(pub F);

impl<F: Fn(Place, Event, Onward) -> Onward> Steps for Detour<F> {
    fn step(&self, place: Place, event: Event) -> Result<Onward, WrongEvent> {
        Ok(self.0(place, event, place.step(event)?))
    }
}

/// Every step to `from` goes `to` instead.
pub fn redirect(from: Place, to: Onward) -> impl Steps {
    Detour(move |_, _, step| if step == Next(from) { to } else { step })
}

/// One event in one state goes `to`.
fn on(at: Place, answer: Event, to: Onward) -> impl Steps {
    Detour(move |place, event, step| {
        if (place, event) == (at, answer) {
            to
        } else {
            step
        }
    })
}

/// Performs another action in place of each.
struct Instead(fn(Action) -> Action);

impl Steps for Instead {
    fn action(&self, place: Place) -> Action {
        self.0(place.action())
    }
}

const NO_WAKE: Instead = Instead(|action| match action {
    Action::Core(Effect::Wake) => Effect::Advance(RunState::Running).into(),
    action => action,
});

#[track_caller]
fn assert_caught(property: Property, scenario: Scenario, fault: impl Steps) {
    assert_eq!(search(&scenario, &Shipped), None, "{scenario}");
    let trace = search(&scenario, &fault).expect("the fault is found");
    assert_eq!(trace.violation.property, property, "{scenario}\n{trace}");
}

fn closing(scenario: Scenario) -> Scenario {
    Scenario {
        shutdown: Shutdowns::Graceful,
        ..scenario
    }
}

fn refusing(scenario: Scenario) -> Scenario {
    Scenario {
        spawn_failures: Budget::Unlimited,
        ..scenario
    }
}

fn handoff(scenario: Scenario) -> Scenario {
    Scenario {
        capacity: Scenario::HANDOFF,
        ..scenario
    }
}

fn resized(core: u32, max: u32, scenario: Scenario) -> Scenario {
    Scenario {
        resizes: vec![sizes(core, max)],
        ..scenario
    }
}

const fn executed(outcome: Executed) -> Onward {
    Done(Outcome::Executed(outcome))
}

const fn ensure(place: EnsureWorker) -> Place {
    Place::Execute(Execute::Ensure(place))
}

const fn get_task(place: GetTask) -> Place {
    Place::Worker(RunWorker::GetTask(place))
}

const fn grow(place: AddWorker) -> Place {
    Place::Execute(Execute::Grow(REFUSE, place))
}

const fn overflow(place: AddWorker) -> Place {
    Place::Execute(Execute::Overflow(REFUSE, place))
}

const REFUSE: Terms = Terms::Outside(Policy::Refuse);
const ENQUEUE: Place = Place::Execute(Execute::Enqueue(REFUSE));
const RETURN: Onward = Done(Outcome::Returned);

#[test]
fn growing_without_a_look_at_max() {
    let reserve = Next(overflow(AddWorker::Reserve(Goal::Overflow)));
    let fault = redirect(overflow(AddWorker::Load(Goal::Overflow)), reserve);
    assert_caught(Property::WithinMax, handoff(pool(1, 1, 1, 2)), fault);
}

#[test]
fn retiring_without_a_second_look_after_a_lost_cas() {
    let retire = get_task(GetTask::Retire { timed_out: true });
    let fault = on(
        retire,
        Event::Swapped(Swap::Lost),
        Next(Place::Worker(RunWorker::Release)),
    );
    assert_caught(Property::CoreKept, handoff(pool(1, 2, 1, 2)), fault);
}

#[test]
fn a_panic_that_ends_its_worker() {
    let panicked = Event::Ran(ctlpool_core::Run::Panicked);
    let fault = on(
        Place::Worker(RunWorker::Run),
        panicked,
        Next(Place::Worker(RunWorker::Release)),
    );
    assert_caught(
        Property::CoreKept,
        Scenario {
            panics: Budget::UpTo(1),
            ..pool(1, 1, 1, 1)
        },
        fault,
    );
}

#[test]
fn leaving_with_the_permit() {
    let fault = redirect(Place::Worker(RunWorker::Release), RETURN);
    assert_caught(Property::CountHeld, closing(pool(1, 1, 1, 1)), fault);
}

#[test]
fn giving_the_permit_back_with_a_task_in_hand() {
    // After a shutdown, when a worker may leave without a CAS, it polls and then leaves.
    let poll = get_task(GetTask::Take(Patience::Poll));
    let fault = Detour(move |place, event, step| match (place, event) {
        (Place::Worker(RunWorker::GetTask(_)), Event::Loaded(seen)) if !seen.is_running() => {
            Next(get_task(GetTask::Announce(Patience::Poll)))
        }
        (_, Event::Took(_)) if place == poll => Next(Place::Worker(RunWorker::Release)),
        _ => step,
    });
    assert_caught(Property::CountHeld, closing(pool(1, 1, 1, 2)), fault);
}

#[test]
fn leaving_the_announcement_of_a_worker_that_did_not_start() {
    let fault = redirect(
        ensure(EnsureWorker::Withdraw),
        Next(ensure(EnsureWorker::Release)),
    );
    assert_caught(Property::TakersCounted, refusing(pool(0, 1, 1, 2)), fault);
}

#[test]
fn accepting_a_task_that_did_not_fit() {
    let fault = on(
        ENQUEUE,
        Event::Pushed(Push::Full),
        executed(Executed::Accepted),
    );
    assert_caught(Property::OneFate, handoff(pool(1, 1, 1, 2)), fault);
}

#[test]
fn a_graceful_shutdown_that_drains() {
    let close = Place::Shutdown(Shutdown::Close(Mode::Graceful));
    let fault = on(close, Event::Done, Next(Place::Shutdown(Shutdown::Drain)));
    assert_caught(Property::OneFate, closing(pool(1, 1, 1, 2)), fault);
}

#[test]
fn refusing_below_max() {
    let fault = on(
        ENQUEUE,
        Event::Pushed(Push::Full),
        executed(Executed::Saturated),
    );
    assert_caught(Property::TrueAnswer, handoff(pool(1, 2, 1, 2)), fault);
}

#[test]
fn running_a_task_on_the_caller_although_there_is_a_worker() {
    let spawn = Place::Resize(Resize::TopUp(EnsureWorker::Spawn(Role::Resizer)));
    let poll = Next(Place::Resize(Resize::TopUp(EnsureWorker::Poll)));
    let fault = on(spawn, Event::Spawned(Spawn::Refused), poll);
    assert_caught(
        Property::LastResort,
        refusing(resized(2, 2, pool(1, 1, 1, 2))),
        fault,
    );
}

#[test]
fn tidying_while_the_queue_is_open() {
    let terminate = |place| Place::Worker(RunWorker::Exit(LetGo::Terminate(place)));
    let empty = Event::Peeked(Peek::Empty);
    let fault = on(
        terminate(TryTerminate::Peek),
        empty,
        Next(terminate(TryTerminate::Tidy)),
    );
    assert_caught(
        Property::QuietAfterTidying,
        // A guard would make up for it.
        Scenario {
            plain_host: true,
            ..closing(pool(0, 1, 1, 2))
        },
        fault,
    );
}

#[test]
fn running_the_hook_after_a_lost_cas() {
    let terminate = |place| Place::Shutdown(Shutdown::Exit(LetGo::Terminate(place)));
    let lost = Event::Swapped(Swap::Lost);
    let fault = on(
        terminate(TryTerminate::Tidy),
        lost,
        Next(terminate(TryTerminate::Hook)),
    );
    assert_caught(Property::TerminatedOnce, closing(pool(1, 1, 1, 1)), fault);
}

#[test]
fn overtaking_the_tasks_that_the_last_worker_left() {
    let reserve = Next(grow(AddWorker::Reserve(Goal::Task)));
    let fault = redirect(grow(AddWorker::CheckOrder(Goal::Task)), reserve);
    assert_caught(Property::InOrder, pool(0, 1, 1, 3), fault);
}

#[test]
fn a_cas_that_claims_too_much() {
    let fault = Instead(|mut action| {
        if let Action::Core(Effect::Cas(cas) | Effect::GuardedCas(cas)) = &mut action {
            cas.latest = cas.earliest;
        }
        action
    });
    assert_caught(Property::CasFacts, closing(pool(0, 1, 1, 1)), fault);
}

#[test]
fn an_effect_whose_answer_the_machine_refuses() {
    let fault = Instead(|action| match action {
        Action::Core(Effect::Close) => Effect::Peek.into(),
        action => action,
    });
    assert_caught(Property::EventsListed, closing(pool(1, 1, 1, 1)), fault);
}

#[test]
fn rechecking_only_while_running() {
    let fault = Detour(|place, event, step| match (place, event) {
        (Place::Execute(Execute::Ensure(EnsureWorker::Load(_))), Event::Loaded(seen))
            if !seen.is_running() =>
        {
            executed(Executed::Accepted)
        }
        _ => step,
    });
    assert_caught(Property::NoStrandedTask, closing(pool(0, 1, 1, 2)), fault);
}

#[test]
fn a_resize_that_starts_only_one_worker() {
    let spawn = Place::Resize(Resize::TopUp(EnsureWorker::Spawn(Role::Resizer)));
    let fault = on(spawn, Event::Spawned(Spawn::Started), RETURN);
    assert_caught(Property::NoStall, resized(3, 3, pool(1, 1, 1, 3)), fault);
}

#[test]
fn a_refusal_excuses_no_later_stall() {
    // Only a submitter that has met a refusal skips its recheck, after the excuse has lapsed.
    let enqueue = Place::Execute(Execute::FallBackEnqueue(REFUSE));
    let fault = on(
        enqueue,
        Event::Pushed(Push::Queued),
        executed(Executed::Accepted),
    );
    assert_caught(Property::NoStall, refusing(pool(2, 2, 1, 2)), fault);
}

#[test]
fn a_resize_that_wakes_nobody() {
    let blocking = Scenario {
        policy: Policy::Block,
        ..handoff(pool(1, 1, 1, 2))
    };
    assert_caught(Property::NoBlockedCaller, resized(1, 2, blocking), NO_WAKE);
    assert_caught(
        Property::SurplusLeaves,
        resized(0, 1, pool(1, 1, 1, 1)),
        NO_WAKE,
    );
    assert_caught(
        Property::WithinMax,
        resized(1, 1, pool(2, 2, 1, 2)),
        NO_WAKE,
    );
}

#[test]
fn a_shutdown_that_does_not_close_the_queue() {
    let terminate = Next(Place::Shutdown(Shutdown::Exit(LetGo::Hold)));
    let fault = redirect(Place::Shutdown(Shutdown::Close(Mode::Graceful)), terminate);
    assert_caught(Property::Terminates, closing(pool(1, 1, 1, 1)), fault);
}

#[test]
fn spinning_on_a_wake_up() {
    let wait = Place::Execute(Execute::Wait(Until::BelowMax));
    let fault = on(wait, Event::Waited(Wait::Retry), Next(wait));
    let blocking = Scenario {
        policy: Policy::Block,
        ..handoff(pool(1, 1, 1, 2))
    };
    assert_caught(Property::NoLivelock, blocking, fault);
}

#[test]
fn timing_out_for_ever() {
    let fault = redirect(
        get_task(GetTask::Load { timed_out: true }),
        Next(get_task(GetTask::START)),
    );
    assert_caught(Property::NoLivelock, pool(0, 1, 1, 1), fault);
}

#[test]
fn retrying_a_refused_spawn_for_ever() {
    let spawn = grow(AddWorker::Spawn(Start::WithTask));
    let fault = on(spawn, Event::Spawned(Spawn::Refused), Next(spawn));
    assert_caught(Property::NoLivelock, refusing(pool(1, 1, 1, 1)), fault);
}

#[test]
fn two_submitters_that_give_way_to_each_other_under_a_lasting_refusal() {
    let fault = Detour(|place, _, step| match (place, step) {
        (Place::Execute(Execute::Grow(..)), Next(Place::Execute(Execute::GiveWay(policy, _)))) => {
            Next(Place::Execute(Execute::GiveWay(
                policy,
                EnsureWorker::Load(Role::Submitter),
            )))
        }
        _ => step,
    });
    assert_caught(Property::NoLivelock, refusing(pool(1, 1, 2, 2)), fault);
}
