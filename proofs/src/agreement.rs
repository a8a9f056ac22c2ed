//! Checks all that the proof states by hand against the core, before anything is proved.
//!
//! The formulas for comparisons come from the core's generic rules. What is left lies around them:
//! the public types that call those rules, the bits of `Ctl`, which sizes are valid, the queue's
//! bookkeeping, the drivers, and the provided methods of `Host`. So this runs each effect through the
//! real drivers, on a host made of those types, and demands that `meaning` allows what happened. It
//! samples states: small numbers, where every comparison has both outcomes, and the extremes.

mod host;

use std::panic;
use std::pin::pin;
use std::sync::OnceLock;
use std::task::{Context, Poll, Waker};

use ctlpool_core::{
    Admit, Cas, Change, Comparison, Ctl, Effect, Elastic, Event, Growth, Machine, Occupancy,
    Patience, Push, RunState, Seen, Sizes, Sleepers, Start, Step, Stepped, Swap, Terms, Until,
    Wait, drive, drive_async,
};
use fastrand::Rng;

use self::host::{Basic, Pool};
use crate::meaning::{self, Answers};
use crate::seen::{Loads, SizeVars};
use crate::shipped;
use crate::term::Var::{self, Asleep, Len, Searching};
use crate::term::{Term, Valuation};

const SAMPLES: usize = 1000;
const UNTILS: [Until; 2] = [Until::BelowMax, Until::NoWorkers];
const EDGES: [u32; 7] = [
    0,
    1,
    2,
    3,
    Ctl::CAPACITY - 1,
    Ctl::CAPACITY,
    Ctl::CAPACITY + 1,
];

/// `Err` says where the core differs.
type Checked = Result<(), String>;

pub(crate) fn check() -> Checked {
    static VERDICT: OnceLock<Checked> = OnceLock::new();
    VERDICT.get_or_init(|| refusing_panics(check_all)).clone()
}

/// The proof takes every effect to return, so a panic is a difference too. An overflow causes one.
fn refusing_panics(check: fn() -> Checked) -> Checked {
    panic::catch_unwind(check).unwrap_or_else(|payload| {
        let formatted = payload.downcast_ref::<String>().map(String::as_str);
        let message = formatted.or(payload.downcast_ref::<&str>().copied());
        Err(format!("it panics: {}", message.unwrap_or("no message")))
    })
}

fn check_all() -> Checked {
    check_words()?;
    check_sizes()?;
    check_sleepers()?;
    check_exemptions()?;
    check_stretches()?;
    let (mut random, loads) = (Rng::with_seed(1), Loads::default());
    let pools: Vec<_> = (0..SAMPLES).map(|_| Pool::sample(&mut random)).collect();
    check_loads(&pools, &loads)?;
    check_waits(&pools, &loads)?;
    effects().try_for_each(|effect| check_effect(effect, &pools, &loads))
}

fn require(holds: bool, what: impl FnOnce() -> String) -> Checked {
    if holds { Ok(()) } else { Err(what()) }
}

/// The word is a pair of a state and a count, also after a trip through an atomic integer.
fn check_words() -> Checked {
    let pair = |ctl: Ctl| (ctl.run_state(), ctl.worker_count());
    for state in RunState::ALL {
        for count in EDGES {
            let word = Ctl::new(state, count).and_then(|ctl| Ctl::from_bits(ctl.bits()));
            let expected = (count <= Ctl::CAPACITY).then_some((state, count));
            require(word.map(pair) == expected, || {
                format!("the word for {state:?}, {count}")
            })?;
        }
    }
    require(pair(Ctl::INITIAL) == (RunState::Running, 0), || {
        "a new pool's word".into()
    })
}

/// `Sizes::new` accepts exactly the sizes that the proof covers.
fn check_sizes() -> Checked {
    for core in EDGES {
        for max in EDGES {
            let mut state = Valuation::default();
            state.set(Var::Core, core);
            state.set(Var::Max, max);
            let read = |it: Sizes| {
                (
                    it.core(),
                    it.max(),
                    it.core_timeout(),
                    it.growth(),
                    it.is_finishing(),
                )
            };
            let plain = (core, max, false, Growth::QueueFirst, false);
            let expected = SizeVars::CURRENT.valid().holds(&state).then_some(plain);
            let actual = Sizes::new(core, max).ok().map(read);
            require(actual == expected, || {
                format!("`Sizes::new({core}, {max})`")
            })?;
        }
    }
    Ok(())
}

fn check_sleepers() -> Checked {
    let formulas = [shipped::wake_after_push(), shipped::wake_after_take()];
    for numbers in 0..27 {
        let [asleep, searching, len] = [numbers % 3, numbers / 3 % 3, numbers / 9];
        let mut state = Valuation::default();
        for (var, value) in [(Asleep, asleep), (Searching, searching), (Len, len)] {
            state.set(var, value as i64);
        }
        let sleepers = Sleepers::new(asleep, searching);
        let actual = [sleepers.wake_after_push(), sleepers.wake_after_take(len)];
        let expected = formulas.each_ref().map(|formula| formula.holds(&state));
        require(actual == expected, || {
            format!("{sleepers:?} with {len} tasks")
        })?;
    }
    Ok(())
}

fn check_exemptions() -> Checked {
    let formula = shipped::push(Admit::IfRoom)
        .remove(&Push::Queued)
        .unwrap_or(false.into());
    (0..256).try_for_each(|numbers| {
        let [len, takers, capacity, exempt] = [0, 2, 4, 6].map(|shift| numbers >> shift & 3);
        let mut state = Valuation::default();
        let vars = [Len, Var::Takers, Var::Capacity, Var::Exempt];
        for (var, value) in vars.into_iter().zip([len, takers, capacity, exempt]) {
            state.set(var, value as i64);
        }
        let queue = Occupancy {
            len,
            takers,
            capacity,
            closed: false,
        };
        let has_room = queue.exempting(exempt).push(Admit::IfRoom) == Push::Queued;
        require(has_room == formula.holds(&state), || {
            format!("{queue:?} with {exempt} exempt tasks")
        })
    })
}

/// Each stretch gives room, until there is room for 2^32 tasks.
fn check_stretches() -> Checked {
    [0, 1, 127, 128, 65_536].into_iter().try_for_each(|brake| {
        let mut elastic = Elastic::NONE;
        require(elastic.extra(brake) == 0, || "`Elastic::NONE`".into())?;
        while elastic.extra(brake) < u32::MAX as usize {
            let before = elastic;
            elastic.stretch();
            let grows = elastic.extra(brake) > before.extra(brake);
            let agrees = elastic.limit(brake) == brake.saturating_add(elastic.extra(brake));
            require(grows && agrees, || {
                format!("a stretch of {before:?} at {brake}")
            })?;
        }
        Ok(())
    })
}

fn check_loads(pools: &[Pool], loads: &Loads) -> Checked {
    let target = crate::claims::target();
    pools.iter().try_for_each(|pool| {
        let (state, sizes) = (pool.state(), pool.sizes);
        let seen = Event::Loaded(loads.at(&state));
        let agrees = drive(Probe::Last(Effect::Load), &mut pool.clone()) == seen
            && i64::from(sizes.target()) == target.value(&state)
            && pool.is_as_sampled();
        require(agrees, || format!("a load in {pool:?}"))
    })
}

/// A host that asks the core whether to go on waiting hears what the proof takes it to hear.
fn check_waits(pools: &[Pool], loads: &Loads) -> Checked {
    let states: Vec<_> = pools.iter().map(Pool::state).collect();
    let compare = |what: &str, formula: Term, actual: &dyn Fn(&Pool) -> bool| {
        pools.iter().zip(&states).try_for_each(|(pool, state)| {
            require(actual(pool) == formula.holds(state), || {
                format!("{what} in {pool:?}")
            })
        })
    };
    compare(
        "`Census::is_gridlocked`",
        shipped::is_gridlocked(),
        &|pool| pool.census().is_gridlocked(),
    )?;
    for until in UNTILS {
        let [by_queue, _] = meaning::plain_wait_goes_on(until, loads);
        compare("`Fifo::keeps_waiting`", by_queue, &|pool| {
            pool.queue
                .keeps_waiting(until, Seen::new(pool.ctl, pool.sizes))
        })?;
        for terms in Terms::ALL {
            for answer in [None, Some(Wait::Exceed)] {
                let formula = shipped::wait_answers(terms, until, answer);
                compare("`Census::wait_for_room`", formula, &|pool| {
                    pool.census().wait_for_room(terms, until, pool.sizes) == answer
                })?;
            }
        }
    }
    for patience in [Patience::Poll, Patience::KeepAlive, Patience::Forever] {
        let waits = shipped::take(patience, false).when(&Option::is_none);
        compare("`Fifo::try_take`", waits, &|pool| {
            pool.queue.clone().try_take(patience, false).is_none()
        })?;
    }
    Ok(())
}

fn effects() -> impl Iterator<Item = Effect> {
    let swaps = [Change::AddWorker, Change::RemoveWorker, Change::Tidy]
        .into_iter()
        .flat_map(|change| {
            [Comparison::Zero, Comparison::Expendable].map(|count| Cas {
                change,
                earliest: RunState::Running,
                latest: RunState::Terminated,
                count,
            })
        })
        .flat_map(|cas| [Effect::Cas(cas), Effect::GuardedCas(cas)]);
    let admits = [
        Admit::IfIdle,
        Admit::IfRoom,
        Admit::Displacing,
        Admit::Beyond,
    ];
    let others = [
        Effect::ReleaseCount,
        Effect::Claim,
        Effect::Announce,
        Effect::Withdraw,
        Effect::Peek,
        Effect::Close,
        Effect::CloseIfIdle,
        Effect::Drain,
        Effect::Wake,
        Effect::Spawn(Start::Idle),
        Effect::RunTask,
        Effect::Hold,
        Effect::EndHold,
        Effect::Defer,
        Effect::EndDeferral,
        Effect::OnTerminated,
    ];
    (others.into_iter().chain(swaps))
        .chain(RunState::ALL.map(Effect::Advance))
        .chain(admits.map(Effect::Push))
        .chain(admits.map(Effect::PushOwed))
        .chain([Patience::Poll, Patience::KeepAlive, Patience::Forever].map(Effect::Take))
        .chain(UNTILS.map(Effect::WaitForRoom))
        .chain(UNTILS.map(|until| Effect::WaitOrExceed(Terms::Awaited, until)))
}

fn check_effect(effect: Effect, pools: &[Pool], loads: &Loads) -> Checked {
    let answers = meaning::answers(effect.into(), false, loads);
    let facts = meaning::cas(effect.into()).map_or(true.into(), |cas| SizeVars::CURRENT.facts(cas));
    let probe = Probe::Load(effect);
    for pool in pools {
        let before = pool.state();
        if !facts.holds(&before) || !pool.may_perform(effect) {
            continue;
        }
        let mut after = pool.clone();
        let event = drive(probe, &mut after);
        require(
            allows(&answers, &before, event, &after.state()) && after.keeps_order(pool, event),
            || format!("{effect:?} in {pool:?} gave {event:?} and left {after:?}"),
        )?;

        let mut awaited = pool.clone();
        let polled =
            pin!(drive_async(probe, &mut awaited)).poll(&mut Context::from_waker(Waker::noop()));
        require(polled == Poll::Ready(event) && awaited == after, || {
            format!("the two drivers differ on {effect:?} in {pool:?}")
        })?;

        if Basic::may_perform(effect) {
            let mut basic = Basic(pool.clone());
            let before = basic.state();
            let event = drive(probe, &mut basic);
            require(allows(&answers, &before, event, &basic.state()), || {
                format!("with the provided methods, {effect:?} in {pool:?} gave {event:?}")
            })?;
        }
    }
    Ok(())
}

/// No other thread runs, so a swap that could have won must not have lost.
fn allows(answers: &Answers, before: &Valuation, event: Event, after: &Valuation) -> bool {
    let possible = || answers.iter().filter(|(_, it)| it.guard.holds(before));
    let could_win = possible().any(|(answer, _)| *answer == Event::Swapped(Swap::Won));
    let explains = |update: &[(Var, Term)]| {
        let mut expected = before.clone();
        for (var, value) in update {
            expected.set(*var, value.value(before));
        }
        expected == *after
    };
    !(could_win && event == Event::Swapped(Swap::Lost))
        && possible().any(|(answer, meaning)| *answer == event && explains(&meaning.update))
}

/// A machine that loads, performs one effect, and returns its answer.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
enum Probe {
    Load(Effect),
    Last(Effect),
}

impl Machine for Probe {
    type Outcome = Event;

    fn effect(self) -> Effect {
        match self {
            Self::Load(_) => Effect::Load,
            Self::Last(effect) => effect,
        }
    }

    fn step(self, event: Event) -> Stepped<Self> {
        Ok(match self {
            Self::Load(effect) => Step::Next(Self::Last(effect)),
            Self::Last(_) => Step::Done(event),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_panic_is_a_difference_with_its_message() {
        let overflows = refusing_panics(|| panic!("overflow"));
        assert_eq!(overflows, Err("it panics: overflow".into()));
        let lacks = refusing_panics(|| panic!("no word for {}", EDGES.len()));
        assert_eq!(lacks, Err("it panics: no word for 7".into()));
    }
}
