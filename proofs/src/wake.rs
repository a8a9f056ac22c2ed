//! No lost wake-up, for a host that wakes its takers by the core's `Sleepers` rule.
//!
//! The counter system takes it for granted that no taker stays blocked while its take has an answer.
//! This looks inside the take, where a taker searches or sleeps, and shows that by induction: if the
//! take of a sleeper has an answer, then some taker searches, and so is not blocked.

use ctlpool_core::{Patience, Take};
use ctlpool_model::Property;

use crate::check::Check;
use crate::meaning::{Meaning, when};
use crate::shipped;
use crate::term::Var::{Asleep, Closed, Len, Removed, Searching};
use crate::term::{Relate, Term};

fn invariant() -> Term {
    Asleep.at_least(0)
        & Searching.at_least(0)
        & Asleep
            .above(0)
            .implies(!Closed & (Len.is(0) | Searching.above(0)))
}

pub(crate) fn checks() -> Vec<Check> {
    let title = |step| format!("{}: {step}", Property::NoLostWakeUp);
    let nobody = Asleep.is(0) & Searching.is(0);
    let mut checks = vec![Check::of_states(&title("a new pool"), nobody, invariant())];
    for (name, step) in steps() {
        let (given, kept) = (invariant() & step.guard, invariant().with(&step.update));
        checks.push(Check::of_states(&title(name), given, kept));
    }
    checks
}

fn steps() -> Vec<(&'static str, Meaning)> {
    let wake_all = || when(true).set(Asleep, 0).set(Searching, Searching + Asleep);
    let mut steps = vec![
        ("a take begins", when(true).set(Searching, Searching + 1)),
        (
            "a task is queued",
            then_wake(
                true.into(),
                Len + 1,
                Searching.into(),
                shipped::wake_after_push(),
            ),
        ),
        (
            "tasks are removed, claimed, or taken by a worker as it announces",
            when(Removed.at_least(0) & Removed.at_most(Len)).set(Len, Len - Removed),
        ),
        (
            "a sleeper times out, or wakes for no reason",
            when(Asleep.above(0))
                .set(Asleep, Asleep - 1)
                .set(Searching, Searching + 1),
        ),
        ("the sizes change", wake_all()),
        ("the queue closes", wake_all().set(Closed, true)),
    ];
    let takes = [Patience::Poll, Patience::KeepAlive, Patience::Forever]
        .into_iter()
        .flat_map(|patience| [false, true].map(|expired| shipped::take(patience, expired)));
    for (answer, condition) in takes.flat_map(|take| take.results()) {
        let searches = Searching.above(0) & condition;
        if answer.is_none() {
            let sleeps = when(searches.clone()).set(Asleep, Asleep + 1);
            steps.push(("a searcher sleeps", sleeps.set(Searching, Searching - 1)));
        }
        let len = Len - u32::from(answer == Some(Take::Task));
        let ends = then_wake(searches, len, Searching - 1, shipped::wake_after_take());
        steps.push(("a searcher ends its take", ends));
    }
    steps
}

/// A step that leaves `len` tasks and `searching` searchers, and then wakes a sleeper if `rule` says so.
fn then_wake(guard: Term, len: Term, searching: Term, rule: Term) -> Meaning {
    let wakes = rule.with(&[(Len, len.clone()), (Searching, searching.clone())]);
    let woken = wakes.choose(1, 0);
    when(guard)
        .set(Len, len)
        .set(Asleep, Asleep - woken.clone())
        .set(Searching, searching + woken)
}
