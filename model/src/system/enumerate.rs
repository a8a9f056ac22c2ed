//! Builds the counter system by running a protocol's step functions on every event.
//!
//! A task's call into its own pool is a thread of its own. It takes one from `InTask` when it begins
//! and gives it back when it ends, and a task can end only by taking one too. So the task's thread
//! stays at `RunTask`, with its permit, for as long as the call lasts.
//!
//! Deferred tasks may share a deferral. The host may end any but the last while a task waits or is coming due.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use crate::calls::{Call, Occasion, worker};
use crate::{Action, Outcome, Place as At, Protocol, Steps};
use ctlpool_core::{Comparison, Effect, Event, Patience, Step, Terms};

use super::holding::Holding;
use super::meaning::{self, Answers, Meaning};
use super::seen::Loads;
use super::term::Var::{self, ComingDue, Dormant, HostGuards, InTask, Kept, Marked, Refused};
use super::term::{Relate, Term};
use super::{Place, Rule, System};
use super::{Refusal, counters, host_steps, lasting, order, sleep};

const LOAD: Action = Action::Core(Effect::Load);

/// A machine's state, what the thread holds, and whether its sizes are stale.
type Key = (At, Holding, bool);

type Onward = Step<At, Outcome>;

impl System {
    /// Enumerates all that `steps` can reach from the calls of `protocol`.
    pub fn of(protocol: Protocol, steps: &dyn Steps) -> Result<Self, Refusal> {
        let mut builder = Builder {
            steps,
            loads: Loads::default(),
            stores_sizes: Call::all(protocol).any(stores_sizes),
            actions: BTreeMap::new(),
            loaded: BTreeMap::new(),
            indices: BTreeMap::new(),
            system: Self {
                protocol,
                places: Vec::new(),
                rules: Vec::new(),
            },
        };
        for call in Call::all(protocol) {
            builder.add_call(call)?;
        }
        let mut next = 0;
        while next < builder.system.places.len() {
            builder.add_steps(next)?;
            next += 1;
        }
        let mut system = builder.system;
        host_steps::add(&mut system);
        counters::add(&mut system);
        order::add(&mut system);
        sleep::add(&mut system);
        Ok(system)
    }
}

/// How an action can end, and while what it blocks.
type Contract = Arc<(Answers, Option<Term>)>;

struct Builder<'a> {
    steps: &'a dyn Steps,
    loads: Loads,
    stores_sizes: bool,
    /// By action, and by whether the thread's sizes are stale.
    actions: BTreeMap<(Action, bool), Contract>,
    /// The answers to the load at each state.
    loaded: BTreeMap<At, Vec<(Event, Onward, Meaning)>>,
    indices: BTreeMap<Key, usize>,
    system: System,
}

impl Builder<'_> {
    fn add_call(&mut self, call: Call) -> Result<(), Refusal> {
        let Some(first) = call.first(self.system.protocol) else {
            return Ok(());
        };
        let holding = Holding::at_start(call);
        self.add_start(call, first, holding)?;
        if holding.submitted.is_some() {
            self.add_start(
                call,
                first,
                Holding {
                    later: true,
                    ..holding
                },
            )?;
        }
        Ok(())
    }

    fn add_start(&mut self, call: Call, first: At, holding: Holding) -> Result<(), Refusal> {
        let needs_guard = matches!(call, Call::Execute(Terms::Awaited | Terms::Help));
        let mut meaning = meaning::of_occasion(call.occasion())
            .only_if(needs_guard.implies(HostGuards) & holding.later.implies(Marked));
        let to = self.place(first, holding, false)?;
        let runs = self.system.places[to].runs_task();
        meaning = transfer(meaning, InTask, holding.nested, u32::from(runs));
        meaning = transfer(meaning, Dormant, holding.due, 0);
        meaning = transfer(meaning, ComingDue, false, holding.due.into());
        meaning = transfer(meaning, Kept, holding.deferral, 0).only_if(
            holding
                .deferral
                .implies(Kept.above(1) | (Dormant + ComingDue).is(0)),
        );
        let equal_store = meaning::of_equal_store(call.occasion()).map(|it| (it, false));
        for (meaning, outdates) in [(meaning, stores_sizes(call))]
            .into_iter()
            .chain(equal_store)
        {
            self.system.rules.push(Rule {
                call: Some(call),
                to: vec![to],
                outdates,
                ..Rule::new(format!("a call begins at {first:?}"), meaning)
            });
        }
        Ok(())
    }

    fn add_steps(&mut self, from: usize) -> Result<(), Refusal> {
        let source = self.system.places[from].clone();
        for (event, onward, mut meaning) in self.answers(&source)? {
            if source.holding.refused && !meaning.update.iter().any(|(var, _)| *var == Refused) {
                meaning = meaning.set(Refused, true);
            }
            let (kept, started) = source.holding.after(source.action, event);
            for (mut meaning, kept) in lasting::forms(&source, event, meaning, kept) {
                let (mut to, mut outcome) = (Vec::new(), None);
                match onward {
                    Step::Next(next) => to.push(self.place(next, kept, source.stale)?),
                    Step::Done(done) => outcome = Some(done),
                }
                if let Some((start, heir)) = started {
                    to.push(self.place(worker(self.system.protocol, start), heir, false)?);
                }
                let starting = to.iter().filter(|&&to| self.system.places[to].runs_task());
                let returning = |borrows: bool| u32::from(borrows && outcome.is_some());
                let in_task = starting.count() as u32 + returning(kept.nested);
                meaning = transfer(meaning, InTask, source.runs_task(), in_task);
                for stock in [Dormant, Kept] {
                    meaning = transfer(meaning, stock, false, returning(kept.deferral));
                }
                meaning = transfer(meaning, ComingDue, kept.due && outcome.is_some(), 0);
                self.system.rules.push(Rule {
                    from: Some(from),
                    event,
                    outcome,
                    to,
                    ..Rule::new(name(&source, event, onward), meaning)
                });
            }
        }
        Ok(())
    }

    /// Each answer at `place`, with where it leads. Loads that lead the same way are one answer.
    fn answers(&mut self, place: &Place) -> Result<Vec<(Event, Onward, Meaning)>, Refusal> {
        let mut answers = Vec::new();
        if let Some(known) = self.loaded.get(&place.at) {
            return Ok(known.clone());
        } else if place.action == LOAD {
            let events = self.loads.every.iter().map(|&seen| Event::Loaded(seen));
            let steps = events.clone().map(|event| self.step(place.at, event));
            let steps = steps.collect::<Result<Vec<_>, _>>()?;
            for (&onward, event) in steps.iter().zip(events) {
                if answers.iter().all(|&(_, known, _)| known != onward) {
                    let shown = self.loads.show(|seen| steps[seen] == onward);
                    answers.push((event, onward, meaning::when(shown)));
                }
            }
            self.loaded.insert(place.at, answers.clone());
        }
        for (event, meaning) in &self.contract(place.action, place.stale).0 {
            answers.push((*event, self.step(place.at, *event)?, meaning.clone()));
        }
        Ok(answers)
    }

    fn contract(&mut self, action: Action, stale: bool) -> Contract {
        let contract = self.actions.entry((action, stale)).or_insert_with(|| {
            let answers = meaning::answers(action, stale, &self.loads);
            Arc::new((answers, meaning::waits_while(action, stale, &self.loads)))
        });
        Arc::clone(contract)
    }

    /// The index of a place, which is added if it is new.
    fn place(&mut self, at: At, holding: Holding, stale: bool) -> Result<usize, Refusal> {
        let ahead = self.ahead(at)?;
        let stale = stale && ahead.iter().any(|&action| relies_on_sizes(action));
        let key = (at, holding, stale);
        if let Some(&index) = self.indices.get(&key) {
            return Ok(index);
        }
        let index = self.system.places.len();
        self.indices.insert(key, index);
        let action = self.steps.action(at);
        let waits_while = self.contract(action, stale).1.clone();
        self.system.places.push(Place {
            at,
            action,
            holding,
            stale,
            outdated: index,
            ahead,
            waits_while,
        });
        if self.stores_sizes {
            self.system.places[index].outdated = self.place(at, holding, true)?;
        }
        Ok(index)
    }

    /// The actions that can be reached from `first` without a load.
    fn ahead(&mut self, first: At) -> Result<BTreeSet<Action>, Refusal> {
        let (mut actions, mut visited) = (BTreeSet::new(), BTreeSet::new());
        let mut pending = vec![first];
        while let Some(at) = pending.pop() {
            let action = self.steps.action(at);
            if action != LOAD && visited.insert(at) {
                actions.insert(action);
                for &(event, _) in &self.contract(action, false).0 {
                    pending.extend(self.step(at, event)?.next());
                }
            }
        }
        Ok(actions)
    }

    fn step(&self, at: At, event: Event) -> Result<Onward, Refusal> {
        let refused = |_| Refusal(at, event);
        self.steps.step(at, event).map_err(refused)
    }
}

fn stores_sizes(call: Call) -> bool {
    matches!(call.occasion(), Occasion::Resize | Occasion::Finish)
}

fn relies_on_sizes(action: Action) -> bool {
    meaning::cas(action).is_some_and(|cas| cas.count != Comparison::Zero)
        || meaning::patience(action).is_some_and(|patience| patience != Patience::Poll)
}

/// `meaning`, for a step that also `takes` one from `stock` and `gives` so many to it.
fn transfer(meaning: Meaning, stock: Var, takes: bool, gives: u32) -> Meaning {
    match (takes, gives) {
        (false, 0) => meaning,
        (false, 1..) => meaning.set(stock, stock + gives),
        (true, _) => meaning
            .only_if(stock.above(0))
            .set(stock, stock + gives - 1),
    }
}

fn name(from: &Place, event: Event, onward: Onward) -> String {
    let answer = if matches!(event, Event::Loaded(_) | Event::Done) {
        String::new()
    } else {
        format!(" on {event:?}")
    };
    let to = match onward {
        Step::Next(next) => format!("{next:?}"),
        Step::Done(outcome) => format!("{outcome:?}"),
    };
    format!("{from}{answer} -> {to}")
}
