//! The prover must refuse protocols that are wrong. Each test wraps the shipped machines with one
//! fault, and names the property that the fault takes away.

mod hosts;
mod own_tasks;
mod progress;

use ctlpool_core::Step::{Done, Next};
use ctlpool_core::add_worker::Goal;
use ctlpool_core::ensure_worker::{EnsureWorker, Role};
use ctlpool_core::get_task::GetTask;
use ctlpool_core::shutdown::Mode;
use ctlpool_core::{
    AddWorker, Cas, Change, Comparison, Effect, Event, Execute, Executed, LetGo, Patience, Peek,
    Push, Resize, Run, RunState, RunWorker, Seen, Shutdown, Sizes, Spawn, Start, Swap,
    TryTerminate, WrongEvent,
};
use ctlpool_model::Place::{self, Worker};
use ctlpool_model::suite::{self, Depth};
use ctlpool_model::{Action, Outcome, Protocol, Scenario, Search, Shutdowns, Steps};
use ctlpool_proofs::{Error, Proof, Property, System};

type Stepped = Result<ctlpool_core::Step<Place, Outcome>, WrongEvent>;

/// The shipped protocol, except where one of these functions has an answer.
struct Faulty {
    effect: fn(Place) -> Option<Effect>,
    step: fn(Place, Event) -> Option<Stepped>,
}

const SOUND: Faulty = Faulty {
    effect: |_| None,
    step: |_, _| None,
};

impl Steps for Faulty {
    fn action(&self, at: Place) -> Action {
        (self.effect)(at).map_or_else(|| at.action(), Action::Core)
    }

    fn step(&self, at: Place, event: Event) -> Stepped {
        (self.step)(at, event).unwrap_or_else(|| at.step(event))
    }
}

fn prove(steps: &Faulty) -> Proof {
    Proof::of(Protocol::Ctlpool, steps).unwrap_or_else(|error| panic!("{error}"))
}

#[track_caller]
fn assert_not_proved(property: Property, steps: &Faulty) {
    assert_refused(property, System::of(Protocol::Ctlpool, steps).unwrap());
}

#[track_caller]
fn assert_refused(property: Property, system: System) {
    let proof = Proof::of_system(system, &[property]).unwrap_or_else(|error| panic!("{error}"));
    let lost: Vec<_> = proof.unproved.iter().map(|(lost, _)| *lost).collect();
    assert!(lost.contains(&property), "it lost only {lost:?}");
}

#[track_caller]
fn assert_loses(property: Property, steps: Faulty) {
    assert_not_proved(property, &steps);
    assert!(
        is_real(&steps),
        "the explorer finds no schedule that shows this fault"
    );
}

/// A failed proof can be a false alarm, so the explorer must find the fault too.
fn is_real(steps: &Faulty) -> bool {
    let late_removal = Scenario {
        tasks: 2,
        shutdown: Shutdowns::Graceful,
        cancels: 1,
        ..Scenario::new(Sizes::new(0, 1).unwrap())
    };
    let without_guard = Scenario {
        plain_host: true,
        ..late_removal.clone()
    };
    let quick = suite::groups(Depth::Quick).into_iter();
    let mut scenarios = [late_removal, without_guard]
        .into_iter()
        .chain(quick.flat_map(|group| group.scenarios));
    scenarios.any(|scenario| {
        let report = Search::new(&scenario).unwrap().steps(steps).run();
        report.verdict.violated().is_some()
    })
}

/// Plants a fault that changes only where steps lead.
#[track_caller]
fn assert_step_loses(property: Property, step: fn(Place, Event) -> Option<Stepped>) {
    assert_loses(property, Faulty { step, ..SOUND });
}

/// Steps as if a load had shown `value` for `comparison`.
fn as_if(
    at: Place,
    event: Event,
    comparison: Comparison,
    value: impl Fn(Seen) -> bool,
) -> Option<Stepped> {
    let seen = loaded(event)?;
    let seen = Seen::from_answers(seen.run_state(), seen.growth(), |asked| {
        if asked == comparison {
            value(seen)
        } else {
            seen.count_is(asked)
        }
    })
    .with_finishing(seen.is_finishing());
    Some(at.step(Event::Loaded(seen)))
}

fn loaded(event: Event) -> Option<Seen> {
    if let Event::Loaded(seen) = event {
        Some(seen)
    } else {
        None
    }
}

fn go(to: Place) -> Stepped {
    Ok(Next(to))
}

const END: Stepped = Ok(Done(Outcome::Returned));
const ACCEPTED: Stepped = Ok(Done(Outcome::Executed(Executed::Accepted)));
const RECHECK: Place = Place::Execute(Execute::Ensure(EnsureWorker::Load(Role::Submitter)));
const RETIRED: Place = Worker(RunWorker::Retired(EnsureWorker::Load(Role::Retiree)));

fn is_overflow_load(at: Place) -> bool {
    matches!(at, Place::Execute(Execute::Overflow(_, AddWorker::Load(_))))
}

#[test]
fn the_wrapper_alone_loses_nothing() {
    let proof = prove(&SOUND);
    assert!(proof.is_complete(), "{:?}", proof.unproved);
    assert!(proof.gaps.is_empty(), "{:?}", proof.gaps);
    assert!(proof.proves(Property::NoStuckShutdown), "a released name");
}

#[test]
fn no_second_look_after_a_push() {
    assert_step_loses(Property::NoStrandedTask, |at, _| {
        (at == RECHECK).then_some(ACCEPTED)
    });
}

#[test]
fn a_second_look_only_while_running() {
    assert_step_loses(Property::NoStrandedTask, |at, event| {
        (at == RECHECK && !loaded(event)?.is_running()).then_some(ACCEPTED)
    });
}

#[test]
fn a_retiree_leaves_without_a_look() {
    assert_step_loses(Property::NoStrandedTask, |at, _| {
        (at == RETIRED).then(|| go(Worker(RunWorker::Exit(LetGo::Hold))))
    });
}

/// Java's fault B.
#[test]
fn a_refused_spawn_only_gives_its_count_back() {
    assert_step_loses(Property::NoStrandedTask, |at, _| {
        let ensure = |inner| Place::Execute(Execute::Ensure(inner));
        (at == ensure(EnsureWorker::Release))
            .then(|| go(ensure(EnsureWorker::Terminate(TryTerminate::START))))
    });
}

/// Java's fault C.
#[test]
fn only_the_last_retiree_comes_back() {
    assert_step_loses(Property::NoStall, |at, event| {
        let last = |seen: Seen| seen.count_is(Comparison::Zero);
        (at == RETIRED).then(|| as_if(at, event, Comparison::BelowTarget, last))?
    });
}

#[test]
fn a_removal_does_not_try_to_terminate() {
    assert_step_loses(Property::Terminates, |at, _| {
        (at == Place::Cancel(TryTerminate::START)).then_some(END)
    });
}

#[test]
fn a_resizer_starts_one_worker_only() {
    assert_step_loses(Property::NoStall, |at, event| {
        let spawn = Place::Resize(Resize::TopUp(EnsureWorker::Spawn(Role::Resizer)));
        (at == spawn && event == Event::Spawned(Spawn::Started)).then_some(END)
    });
}

#[test]
fn a_submitter_gives_up_on_a_lost_swap() {
    assert_step_loses(Property::NoStall, |at, event| {
        let reserve = Place::Execute(Execute::Ensure(EnsureWorker::Reserve(Role::Submitter)));
        (at == reserve && event == Event::Swapped(Swap::Lost)).then_some(ACCEPTED)
    });
}

#[test]
fn an_open_queue_counts_as_drained() {
    assert_step_loses(Property::QuietAfterTidying, |at, event| {
        (event == Event::Peeked(Peek::Empty)).then(|| at.step(Event::Peeked(Peek::Drained)))
    });
}

#[test]
fn the_loser_of_the_last_swap_runs_the_hook_too() {
    assert_step_loses(Property::TerminatedOnce, |at, _| {
        let terminate = |inner| Place::Shutdown(Shutdown::Exit(LetGo::Terminate(inner)));
        (at == terminate(TryTerminate::Tidy)).then(|| go(terminate(TryTerminate::Hook)))
    });
}

#[test]
fn a_worker_that_leaves_does_not_try_to_terminate() {
    assert_step_loses(Property::Terminates, |at, _| {
        (at == Worker(RunWorker::Exit(LetGo::Hold))).then_some(END)
    });
}

#[test]
fn shutdown_now_does_not_drain() {
    assert_step_loses(Property::NoStrandedTask, |at, _| {
        (at == Place::Shutdown(Shutdown::Close(Mode::Now)))
            .then(|| go(Place::Shutdown(Shutdown::Exit(LetGo::Hold))))
    });
}

#[test]
fn a_graceful_shutdown_drains() {
    assert_step_loses(Property::OneFate, |at, _| {
        (at == Place::Shutdown(Shutdown::Close(Mode::Graceful)))
            .then(|| go(Place::Shutdown(Shutdown::Drain)))
    });
}

#[test]
fn a_task_that_did_not_fit_is_called_accepted() {
    assert_step_loses(Property::OneFate, |at, event| {
        (at == Place::Execute(Execute::Displace) && event == Event::Pushed(Push::Full))
            .then_some(ACCEPTED)
    });
}

#[test]
fn a_rescuer_drops_the_task_that_it_took() {
    assert_step_loses(Property::OneFate, |at, _| {
        let recover = |inner| Place::Prestart(AddWorker::Recover(inner));
        (at == recover(EnsureWorker::Poll)).then(|| go(recover(EnsureWorker::Release)))
    });
}

#[test]
fn a_panic_ends_the_worker() {
    assert_step_loses(Property::CoreKept, |at, event| {
        (at == Worker(RunWorker::Run) && event == Event::Ran(Run::Panicked))
            .then(|| go(Worker(RunWorker::Release)))
    });
}

#[test]
fn a_refused_worker_stays_a_taker() {
    assert_step_loses(Property::TakersCounted, |at, event| {
        let spawn = Place::Prestart(AddWorker::Spawn(Start::Idle));
        (at == spawn && event == Event::Spawned(Spawn::Refused))
            .then(|| go(Place::Prestart(AddWorker::Recover(EnsureWorker::Release))))
    });
}

#[test]
fn a_refused_worker_stays_counted() {
    assert_step_loses(Property::NoBlockedCaller, |at, _| {
        (at == Place::Prestart(AddWorker::Recover(EnsureWorker::Withdraw))).then_some(END)
    });
}

#[test]
fn a_worker_above_max_stays() {
    assert_step_loses(Property::WithinMax, |at, event| {
        as_if(at, event, Comparison::AboveMax, |_| false)
    });
}

#[test]
fn a_surplus_worker_waits_without_limit() {
    assert_step_loses(Property::SurplusLeaves, |at, _| {
        (at == Worker(RunWorker::GetTask(GetTask::Announce(Patience::KeepAlive))))
            .then(|| go(Worker(RunWorker::GetTask(GetTask::Take(Patience::Forever)))))
    });
}

#[test]
fn a_swap_claims_a_limit_that_nobody_checked() {
    let step = |at, event| {
        is_overflow_load(at).then(|| as_if(at, event, Comparison::BelowMax, |_| true))?
    };
    let proof = prove(&Faulty { step, ..SOUND });
    assert!(
        proof
            .unproved
            .iter()
            .any(|(lost, step)| *lost == Property::CasFacts && step.is_some())
    );
    assert!(!Property::ALL.iter().any(|&property| proof.proves(property)));
}

#[test]
fn the_pool_grows_on_the_wrong_comparison() {
    let fault = Faulty {
        effect: |at| {
            let Place::Execute(Execute::Overflow(_, inner)) = at else {
                return None;
            };
            (inner == AddWorker::Reserve(Goal::Overflow)).then_some(Effect::Cas(Cas {
                change: Change::AddWorker,
                earliest: RunState::Running,
                latest: RunState::Running,
                count: Comparison::Expendable,
            }))
        },
        step: |at, event| {
            let above_core = |seen: Seen| seen.count_is(Comparison::Expendable);
            is_overflow_load(at).then(|| as_if(at, event, Comparison::BelowMax, above_core))?
        },
    };
    assert_loses(Property::WithinMax, fault);
}

#[test]
fn a_worker_retires_without_a_swap() {
    fn retires(at: Place) -> bool {
        matches!(at, Worker(RunWorker::GetTask(GetTask::Retire { .. })))
    }
    let fault = Faulty {
        effect: |at| retires(at).then_some(Effect::ReleaseCount),
        step: |at, _| retires(at).then(|| go(RETIRED)),
    };
    assert_loses(Property::CoreKept, fault);
}

#[test]
fn shutdown_closes_before_it_advances() {
    let effect = |at| {
        if at == Place::Shutdown(Shutdown::Advance(Mode::Graceful)) {
            Some(Effect::Close)
        } else {
            (at == Place::Shutdown(Shutdown::Close(Mode::Graceful)))
                .then_some(Effect::Advance(RunState::Shutdown))
        }
    };
    assert_loses(Property::CoreKept, Faulty { effect, ..SOUND });
}

#[test]
fn a_resize_wakes_nobody() {
    let nothing =
        |at| (at == Place::Resize(Resize::Wake)).then_some(Effect::Advance(RunState::Running));
    assert_loses(
        Property::WithinMax,
        Faulty {
            effect: nothing,
            ..SOUND
        },
    );
}

#[test]
fn a_machine_that_refuses_an_answer_is_an_error() {
    let step = |_, event| (event == Event::Ran(Run::Panicked)).then_some(Err(WrongEvent));
    let error = Proof::of(Protocol::Ctlpool, &Faulty { step, ..SOUND }).unwrap_err();
    assert!(matches!(error, Error::WrongEvent(..)), "{error}");
}
