//! The inductive invariant: why the protocol is right, as a list of lemmas.
//!
//! No lemma names a place. Its sets follow from what threads hold, or are found by the search.

use ctlpool_core::RunState::{Running, Shutdown, Stop, Terminated, Tidying};
use ctlpool_core::{Patience, Peek};

use crate::Error;
use crate::meaning::{patience, peek};
use crate::search::Search;
use crate::seen::SizeVars;
use crate::smt::Solver;
use crate::system::{Place, System};
use crate::term::Var::{
    Capacity, Closed, Core, CoreTimeout, Count, HighestMax, Hooks, Len, Max, Refused, Resized,
    State, Takers, WakeOwed,
};
use crate::term::{Places, Relate, Term, Var, all};

/// One part of the invariant.
#[derive(Clone, Debug)]
pub struct Lemma {
    /// What it says, in words.
    pub name: &'static str,
    /// What it says.
    pub formula: Term,
}

/// Lemmas, and names for the sets of places that they count.
#[derive(Clone, Debug, Default)]
pub struct Invariant {
    /// The invariant is their conjunction.
    pub lemmas: Vec<Lemma>,
    pub(crate) sets: Vec<(&'static str, Places)>,
}

impl Invariant {
    /// The lemmas to try on `system`. None is checked yet.
    pub(crate) fn propose(system: &System, solver: &mut Solver) -> Result<Self, Error> {
        let mut invariant = Self::default();
        invariant.add_shared();
        let shared = all(invariant.lemmas.iter().map(|lemma| lemma.formula.clone()));
        invariant.add_holdings(system);
        invariant.add_sleepers(system);
        solver.assuming(&shared, |solver| {
            let mut search = Search::new(system, solver);
            invariant.add_knowledge(&mut search)?;
            invariant.add_debts(&mut search)?;
            invariant.add_backlog(&mut search)
        })?;
        Ok(invariant)
    }

    /// The variables and the sums that the lemmas read, with their names and sorts.
    pub(crate) fn parameters(&self) -> impl Iterator<Item = (&'static str, &'static str, Term)> {
        let vars = Var::lasting().map(|var| (var.name(), var.sort(), var.into()));
        vars.chain(
            self.sets
                .iter()
                .map(|(name, set)| (*name, "Int", set.into())),
        )
    }

    fn add_shared(&mut self) {
        self.lemma(
            "every variable is in range",
            SizeVars::CURRENT.plausible()
                & State.at_least(Running)
                & State.at_most(Terminated)
                & all([Count, Len, Takers, Capacity].map(|var| var.at_least(0))),
        );
        self.lemma(
            "the count is within the highest max",
            Count.at_most(HighestMax) & (Resized | HighestMax.is(Max)),
        );
        self.lemma(
            "the queue closes only after a shutdown",
            Closed.implies(State.above(Running)),
        );
        self.lemma(
            "from Tidying on there is no worker",
            State.at_least(Tidying).implies(Count.is(0)),
        );
        self.lemma(
            "from Tidying on the queue is closed and empty",
            State.at_least(Tidying).implies(peek(Peek::Drained)),
        );
    }

    fn add_holdings(&mut self, system: &System) {
        let holders = self.set("holders", system.places_where(|place| place.holding.count));
        self.lemma("the count equals its holders", Count.is(holders));

        let announcers = self.set(
            "announcers",
            system.places_where(|place| place.holding.taker),
        );
        self.lemma("the takers equal their announcers", Takers.is(announcers));

        let tidiers = self.set(
            "tidiers",
            system.places_where(|place| place.holding.tidying),
        );
        let hooked = self.set("hooked", system.places_where(|place| place.holding.hooked));
        self.lemma(
            "one thread tidies, and it runs the hook",
            tidiers.clone().is(State.is(Tidying).choose(1, 0))
                & hooked.clone().at_most(tidiers)
                & Hooks.is(hooked + State.is(Terminated).choose(1, 0)),
        );
    }

    /// Each worker that settles down to wait saw a count that included those before it.
    fn add_sleepers(&mut self, system: &System) {
        let bound_for = |place: &Place, wait| {
            !place.stale
                && place
                    .ahead
                    .iter()
                    .any(|&action| patience(action) == Some(wait))
        };
        let untimed = system.places_where(|place| bound_for(place, Patience::Forever));
        let sleepers = system.places_where(|place| {
            bound_for(place, Patience::Forever) || bound_for(place, Patience::KeepAlive)
        });
        let (untimed, sleepers) = (self.set("untimed", untimed), self.set("sleepers", sleepers));
        self.lemma(
            "at most max workers wait on the current sizes",
            sleepers.at_most(Max),
        );
        self.lemma(
            "at most core workers wait without limit on the current sizes",
            untimed.at_most(CoreTimeout.choose(0, Core)),
        );
    }

    /// Facts that stay true: if a thread is at a place that it reaches only after one, it holds.
    fn add_knowledge(&mut self, search: &mut Search) -> Result<(), Error> {
        let stopped = || State.at_least(Stop);
        for (set, name, fact) in [
            (
                "know_shut_down",
                "some places come only after a shutdown",
                State.at_least(Shutdown),
            ),
            (
                "know_stopped",
                "some places come only after Stop",
                stopped(),
            ),
            (
                "know_closed",
                "some places come only after the close",
                Closed.into(),
            ),
            (
                "know_drained",
                "some places come only after the queue is closed and empty",
                peek(Peek::Drained),
            ),
            (
                "know_no_work",
                "some places come only after the last task to run is taken",
                stopped() | peek(Peek::Drained),
            ),
        ] {
            let witnesses = self.set(set, search.witnesses(&fact)?);
            self.lemma(name, witnesses.above(0).implies(fact));
        }
        Ok(())
    }

    /// Troubles that must not last: while one holds, some thread is on its way to end it.
    fn add_debts(&mut self, search: &mut Search) -> Result<(), Error> {
        for (set, name, trouble) in [
            (
                "owe_first_worker",
                "someone will start a worker for tasks that have none",
                State.below(Stop) & Len.above(0) & Count.is(0),
            ),
            (
                "owe_close",
                "someone will close the queue of a pool that is shut down",
                State.above(Running) & !Closed,
            ),
            (
                "owe_drain",
                "someone will drain the queue of a stopped pool",
                State.at_least(Stop) & !peek(Peek::Drained),
            ),
            (
                "owe_termination",
                "someone will terminate a pool that has nothing left",
                State.below(Tidying) & Count.is(0) & peek(Peek::Drained),
            ),
            (
                "owe_wake",
                "someone will wake the workers after a resize",
                WakeOwed.into(),
            ),
        ] {
            let debtors = self.set(set, search.debtors(&trouble, &0.into())?);
            self.lemma(name, trouble.implies(debtors.above(0)));
        }
        Ok(())
    }

    /// A backlog below the target needs several workers, so one debtor is not enough unless it goes
    /// on until the trouble has ended. Otherwise the debts must add up: to the workers that are
    /// missing, or to the tasks that have no taker.
    fn add_backlog(&mut self, search: &mut Search) -> Result<(), Error> {
        let target = SizeVars::CURRENT.target();
        let trouble =
            State.below(Stop) & !Refused & Count.below(target.clone()) & Len.above(Takers);
        let all_workers = self.set("owe_all_workers", search.debtors(&trouble, &0.into())?);
        let a_worker = self.set("owe_a_worker", search.debtors(&trouble, &Count.into())?);
        let a_taker = self.set("owe_a_taker", search.debtors(&trouble, &(Takers - Len))?);
        self.lemma(
            "enough workers are on their way to a backlog below the target",
            trouble.implies(
                all_workers.above(0)
                    | (Count + a_worker).at_least(target)
                    | (Takers + a_taker).at_least(Len),
            ),
        );
        Ok(())
    }

    fn lemma(&mut self, name: &'static str, formula: Term) {
        self.lemmas.push(Lemma { name, formula });
    }

    fn set(&mut self, name: &'static str, places: Places) -> Term {
        let threads = Term::from(&places);
        self.sets.push((name, places));
        threads
    }
}
