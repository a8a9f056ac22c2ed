//! The inductive invariant: why the protocol is right, as a list of lemmas.
//!
//! No lemma names a place. Its sets follow from what threads hold, or are found by the search.

use ctlpool_core::Patience;
use ctlpool_core::RunState::{Running, Shutdown, Stop, Terminated, Tidying};

use crate::claims::{target, waits_for_hooks};
use crate::meaning::patience;
use crate::search::Search;
use crate::seen::SizeVars;
use crate::system::{Place, System};
use crate::term::Var::{
    Blocked, Capacity, Closed, ComingDue, Core, CoreTimeout, Count, Deferred, Dormant,
    EarlierInHand, EarlierIsFirst, EarlierQueued, Elastic, Exempt, Extra, Finishing, HighestMax,
    Holds, Hooks, HostGuards, InTask, Joining, Kept, LaterInHand, LaterQueued, Len, Losers, Marked,
    Max, Refused, Resized, SlotHeld, State, Takers, WakeOwed,
};
use crate::term::{Places, Relate, Term, Var, all, any, sum};
use crate::{Error, order, shipped, sleep};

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

const GHOSTS: [Var; 4] = [EarlierQueued, EarlierInHand, LaterQueued, LaterInHand];

fn drained() -> Term {
    Closed & Len.is(0)
}

impl Invariant {
    /// The lemmas that speak of shared variables alone. None is checked yet.
    pub(crate) fn shared() -> Self {
        let mut invariant = Self::default();
        let numbers = [
            Count, Len, Takers, Capacity, Holds, Deferred, Dormant, ComingDue, Kept, InTask,
            Joining, Exempt, Extra, Losers,
        ];
        let tidied = || State.at_least(Tidying);
        for (name, formula) in [
            (
                "every variable is in range",
                SizeVars::CURRENT.plausible()
                    & State.at_least(Running)
                    & State.at_most(Terminated)
                    & all(numbers.map(|var| var.at_least(0))),
            ),
            (
                "the count is within the highest max",
                Count.at_most(HighestMax) & (Resized | HighestMax.is(Max)),
            ),
            ("the exempt tasks are queued", Exempt.at_most(Len)),
            (
                "only an elastic queue has extra room",
                Elastic | Extra.is(0),
            ),
            (
                "the ghost tasks come after the mark, and each is in one place",
                (Marked | !any(GHOSTS.map(Term::Var)))
                    & !(EarlierQueued & EarlierInHand)
                    & order::queued().at_most(Len)
                    & EarlierIsFirst.implies(EarlierInHand & Count.above(0)),
            ),
            ("every taker has a permit", Takers.at_most(Count)),
            (
                "the queue closes only after a shutdown",
                Closed.implies(State.above(Running)),
            ),
            (
                "only a host that guards its swaps defers tasks",
                HostGuards | Deferred.is(0),
            ),
            (
                "from Tidying on there is no worker",
                tidied().implies(Count.is(0)),
            ),
            (
                "from Tidying on the queue is closed and empty",
                tidied().implies(drained()),
            ),
            (
                "from Tidying on no task is deferred",
                tidied().implies(Deferred.is(0)),
            ),
        ] {
            invariant.lemma(name, formula);
        }
        invariant
    }

    /// Adds the lemmas that count threads. None is checked yet.
    pub(crate) fn propose(&mut self, search: &mut Search) -> Result<(), Error> {
        if !search.system.rules.iter().any(|rule| rule.outdates) {
            self.lemma("the sizes never change", !Resized & !Finishing);
        }
        self.add_holdings(search.system);
        self.add_sleepers(search.system);
        self.add_beds(search.system);
        self.add_knowledge(search)?;
        self.add_order(search.system);
        self.add_debts(search)?;
        self.add_backlog(search)
    }

    /// The conjunction of the lemmas.
    pub(crate) fn formula(&self) -> Term {
        all(self.lemmas.iter().map(|lemma| lemma.formula.clone()))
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

    fn add_holdings(&mut self, system: &System) {
        let mut set = |name, keep: fn(&Place) -> bool| self.set(name, system.places_where(keep));
        let holders = set("permit_holders", |place| place.holding.permit);
        let announcers = set("announcers", |place| place.holding.taker);
        let holding = set("with_hold", |place| place.holding.hold);
        let workers = set("workers_with_hold", |place| {
            place.holding.hold && place.holding.worker
        });
        let runners = set("runners", Place::runs_task);
        let nested = set("nested_calls", |place| place.holding.nested);
        let blocked = set("blocked_holders", Place::is_blocked);
        let deferring = set("with_deferral", |place| place.holding.deferral);
        let due = set("due_calls", |place| place.holding.due);
        let tidiers = set("tidiers", |place| place.holding.tidying);
        let hooked = set("hooked", |place| place.holding.hooked);

        self.lemma("the count equals the permit holders", Count.is(holders));
        self.lemma("the takers equal their announcers", Takers.is(announcers));
        self.lemma("the holds equal their holders", Holds.is(holding));
        self.lemma(
            "from Tidying on no worker owes a hook",
            (State.at_least(Tidying) & waits_for_hooks()).implies(workers.is(0)),
        );
        self.lemma(
            "each call from a task has its own task",
            runners.is(InTask + nested + Joining),
        );
        self.lemma(
            "the blocked threads are those that wait with a permit",
            Blocked.is(blocked),
        );
        self.lemma(
            "the host keeps the deferrals that no call has",
            Deferred.is(Kept + deferring),
        );
        self.lemma(
            "the host keeps a deferral while a task waits or is coming due",
            ComingDue.is(due) & (Dormant + ComingDue).above(0).implies(Kept.above(0)),
        );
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

    /// Why no wake-up is lost: whatever would end a sleeper's wait is false, or a thread that is awake will see it.
    fn add_beds(&mut self, system: &System) {
        let [takers, submitters] = sleep::lines(system);
        for line in [&takers, &submitters] {
            self.set(line.name, line.places.clone());
            let beds = line.beds.iter().map(|bed| {
                bed.sleepers.at_least(0)
                    & bed.sleepers.at_most(self.set(bed.name, bed.places.clone()))
            });
            let within = all(beds) & line.woken.at_least(0) & line.asleep().at_least(0);
            self.lemma("each sleeper is a thread that waits", within);
        }
        self.lemma(
            "no taker sleeps on a closed queue, nor beside a task unless another searches",
            (takers.in_bed().above(0).implies(!Closed))
                & (takers.asleep().above(0) & Len.above(0)).implies(takers.searching().above(0)),
        );
        self.lemma(
            "a taker that sleeps on old sizes is owed a wake-up",
            Var::SleepingStaleTakers.above(0).implies(WakeOwed),
        );
        let room = Len.below(Capacity + Takers.or_more(Exempt));
        self.lemma(
            "no submitter sleeps beside room unless another is awake",
            (submitters.asleep().above(0) & room & !SlotHeld & !WakeOwed)
                .implies(submitters.searching().above(0)),
        );
        let full = [
            (Len, Capacity + Takers + Exempt + Extra),
            (Blocked, 0.into()),
        ];
        let beds = submitters.beds.iter();
        let only_room = beds.map(|bed| bed.sleepers.above(0).implies(bed.waits_while.with(&full)));
        self.lemma(
            "a submitter sleeps only while it would wait on a full queue",
            all(only_room),
        );
        let holders = submitters.beds.iter().filter(|bed| bed.holds_permit);
        self.lemma(
            "in a gridlock, a thread that waits for room is awake",
            shipped::is_gridlocked()
                .implies(Blocked.above(sum(holders.map(|bed| bed.sleepers.into())))),
        );
    }

    fn add_order(&mut self, system: &System) {
        let hands = self.set("with_task", system.places_where(order::has_task));
        self.lemma(
            "a ghost task that is in hand has a thread",
            order::in_hand().at_most(hands),
        );
        self.lemma(
            "with max 1, the later task is in hand only once the earlier one has ended",
            (HighestMax.is(1) & LaterInHand).implies(!EarlierQueued & !EarlierInHand),
        );
    }

    /// Facts that stay true: if a thread is at a place that it reaches only after one, it holds.
    fn add_knowledge(&mut self, search: &mut Search) -> Result<(), Error> {
        let stopped = || State.at_least(Stop);
        for (set, name, fact) in [
            ("unreachable", "no thread reaches some places", false.into()),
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
                "know_closed_or_stopped",
                "some places come only after the close or Stop",
                Closed | stopped(),
            ),
            (
                "know_drained",
                "some places come only after the close, and the last task that no guard would see",
                Closed & (HostGuards | Len.is(0)),
            ),
            (
                "know_closed",
                "some places come only after the close",
                Closed.into(),
            ),
            (
                "know_guarded",
                "some places come only on a host that guards its swaps",
                HostGuards.into(),
            ),
            (
                "know_finishing",
                "some places come only after the mark of finishing",
                Finishing.into(),
            ),
            (
                "know_not_finishing",
                "some places are left when the mark of finishing is stored",
                !Finishing,
            ),
            (
                "know_marked",
                "the later task is submitted after the earlier one is marked",
                Marked.into(),
            ),
            (
                "know_not_first",
                "with max 1, some places come only once no new worker has the earlier task",
                Marked & HighestMax.is(1).implies(!EarlierIsFirst),
            ),
            (
                "know_not_queued",
                "with max 1, some places come only once the earlier task has left the queue for good",
                Marked & HighestMax.is(1).implies(!EarlierIsFirst & !EarlierQueued),
            ),
        ] {
            let witnesses = self.set(set, search.witnesses(&fact)?);
            self.lemma(name, witnesses.above(0).implies(fact));
        }
        Ok(())
    }

    /// Troubles that must not last: while one holds, some thread is on its way to end it.
    fn add_debts(&mut self, search: &mut Search) -> Result<(), Error> {
        let idle = Len.is(0) & Deferred.is(0) & Count.at_most(Takers);
        let hooks_ran = waits_for_hooks().implies(Holds.is(0));
        for (set, name, trouble) in [
            (
                "owe_first_worker",
                "someone will start a worker for tasks that have none",
                State.below(Stop) & Len.above(0) & Count.is(0),
            ),
            (
                "owe_close",
                "someone will close the queue of a pool that is shut down, unless it is finishing",
                State.above(Running) & !Closed & !Finishing,
            ),
            (
                "owe_idle_close",
                "someone will close the queue of a finishing pool that is idle",
                State.above(Running) & !Closed & Finishing & idle,
            ),
            (
                "owe_drain",
                "someone will drain the queue of a stopped pool",
                State.at_least(Stop) & !drained(),
            ),
            (
                "owe_termination",
                "someone will terminate a pool that has nothing left",
                State.below(Tidying) & Count.is(0) & drained() & Deferred.is(0) & hooks_ran,
            ),
        ] {
            let debtors = self.set(set, search.debtors(&trouble, &0.into(), true)?);
            self.lemma(name, trouble.implies(debtors.above(0)));
        }
        let wakers = self.set(
            "owe_wake",
            search.debtors(&WakeOwed.into(), &0.into(), false)?,
        );
        self.lemma(
            "someone will wake the workers after a store of sizes",
            WakeOwed.implies(wakers.above(0)),
        );
        Ok(())
    }

    /// A backlog below the target needs several workers, so one debtor is not enough unless it goes
    /// on until the trouble has ended. Otherwise the debts must add up: to the workers that are
    /// missing, or to the tasks that have no taker.
    fn add_backlog(&mut self, search: &mut Search) -> Result<(), Error> {
        let trouble = State.below(Stop) & !Refused & Count.below(target()) & Len.above(Takers);
        let mut set = |name, measure: Term| {
            let debtors = search.debtors(&trouble, &measure, true);
            debtors.map(|debtors| self.set(name, debtors))
        };
        let all_workers = set("owe_all_workers", 0.into())?;
        let a_worker = set("owe_a_worker", Count.into())?;
        let a_taker = set("owe_a_taker", Takers - Len)?;
        self.lemma(
            "enough workers are on their way to a backlog below the target",
            trouble.implies(
                all_workers.above(0)
                    | (Count + a_worker).at_least(target())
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
