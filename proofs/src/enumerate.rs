//! Builds the counter system by running a protocol's step functions on every event.

use std::collections::{BTreeMap, BTreeSet};

use ctlpool_core::{Cas, Comparison, Effect, Event, Executed, Patience, RunState, Step};
use ctlpool_model::{Action, Outcome, Place as At, Protocol, Steps};

use crate::Error;
use crate::calls::{Occasion, calls, worker};
use crate::holding::Holding;
use crate::meaning::{self, Meaning};
use crate::seen::{SizeVars, every_seen, load_shows};
use crate::system::{Place, Rule, System};
use crate::term::Var::{Len, Refused, State};
use crate::term::{Relate, Term, all};

const LOAD: Action = Action::Core(Effect::Load);

/// A machine's place, what the thread holds, and whether its sizes are stale.
type Key = (At, Holding, bool);

type Onward = Step<At, Outcome>;

impl System {
    /// Enumerates all that `steps` can reach from the calls of `protocol`.
    pub fn of(protocol: Protocol, steps: &dyn Steps) -> Result<Self, Error> {
        let mut builder = Builder {
            protocol,
            steps,
            indices: BTreeMap::new(),
            places: Vec::new(),
            rules: Vec::new(),
        };
        for (occasion, first) in calls(protocol) {
            builder.add_call(occasion, first)?;
        }
        builder.add_forgetting();
        let mut next = 0;
        while next < builder.places.len() {
            builder.add_steps(next)?;
            next += 1;
        }
        Ok(Self {
            places: builder.places,
            rules: builder.rules,
        })
    }
}

struct Builder<'a> {
    protocol: Protocol,
    steps: &'a dyn Steps,
    indices: BTreeMap<Key, usize>,
    places: Vec<Place>,
    rules: Vec<Rule>,
}

impl Builder<'_> {
    fn add_call(&mut self, occasion: Occasion, first: At) -> Result<(), Error> {
        let holding = Holding {
            submitted: occasion == Occasion::Submit,
            ..Holding::default()
        };
        let to = self.place(first, holding, false)?;
        let name = format!("a call begins at {first:?}");
        self.rules.push(Rule {
            to: vec![to],
            outdates: occasion == Occasion::Resize,
            backs_swaps: self.loads_before_it_swaps(to),
            ..rule(name, meaning::of_occasion(occasion))
        });
        Ok(())
    }

    /// A refusal excuses a stall only until the queue is next empty.
    fn add_forgetting(&mut self) {
        let meaning = meaning::when(Len.is(0)).set(Refused, false);
        self.rules
            .push(rule("a refusal is forgotten".into(), meaning));
    }

    fn add_steps(&mut self, from: usize) -> Result<(), Error> {
        let Place {
            at,
            action,
            holding,
            stale,
            ..
        } = self.places[from];
        let loaded = self.places[from].loaded();
        for (event, onward, mut meaning) in self.answers(at, loaded)? {
            if holding.refused {
                meaning = meaning.set(Refused, true);
            }
            let handover = holding.after(action, event);
            let mut rule = rule(name(&self.places[from], event, onward), meaning);
            rule.from = Some(from);
            let mut keeps_tasks = vec![handover.tasks_in_order.into()];
            let mut backs_swaps = Vec::new();
            if action == Action::Core(Effect::Drain) {
                keeps_tasks.push(State.at_least(RunState::Stop));
            }
            match onward {
                Step::Next(next) => {
                    let to = self.place(next, handover.kept, stale)?;
                    rule.to.push(to);
                    if action == LOAD {
                        let swaps = swaps(&self.places[to].ahead);
                        backs_swaps.extend(swaps.map(|cas| SizeVars::CURRENT.facts(cas)));
                    }
                }
                Step::Done(outcome) => {
                    keeps_tasks.push(handover.kept.may_end(outcome).into());
                    if outcome == Outcome::Executed(Executed::ShutDown) {
                        keeps_tasks.push(State.above(RunState::Running));
                    }
                }
            }
            if let Some((start, heir)) = handover.worker {
                let to = self.place(worker(self.protocol, start), heir, false)?;
                rule.to.push(to);
                backs_swaps.push(self.loads_before_it_swaps(to));
            }
            (rule.keeps_tasks, rule.backs_swaps) = (all(keeps_tasks), all(backs_swaps));
            self.rules.push(rule);
        }
        Ok(())
    }

    /// Each answer at `at`, with where it leads. Loads that lead to the same place are one answer.
    fn answers(&self, at: At, loaded: SizeVars) -> Result<Vec<(Event, Onward, Meaning)>, Error> {
        let action = self.steps.action(at);
        let mut answers = Vec::new();
        if action == LOAD {
            let mut steps = BTreeMap::new();
            for seen in every_seen() {
                steps.insert(seen, self.step(at, Event::Loaded(seen))?);
            }
            let examples: BTreeMap<_, _> = steps.iter().map(|(&seen, &to)| (to, seen)).collect();
            for (onward, example) in examples {
                let meaning = meaning::when(load_shows(|seen| steps[&seen] == onward));
                answers.push((Event::Loaded(example), onward, meaning));
            }
        }
        for &event in action.events() {
            let meaning = meaning::of_event(action, event, loaded);
            answers.push((event, self.step(at, event)?, meaning));
        }
        Ok(answers)
    }

    /// The index of a place, which is added if it is new.
    fn place(&mut self, at: At, holding: Holding, stale: bool) -> Result<usize, Error> {
        let ahead = self.ahead(at)?;
        let relies_on_sizes = swaps(&ahead).any(|cas| cas.count != Comparison::Zero)
            || ahead.iter().any(|&action| is_waiting_take(action));
        let stale = stale && relies_on_sizes;
        let key = (at, holding, stale);
        if let Some(&index) = self.indices.get(&key) {
            return Ok(index);
        }
        let index = self.places.len();
        self.indices.insert(key, index);
        self.places.push(Place {
            at,
            action: self.steps.action(at),
            holding,
            stale,
            outdated: index,
            ahead,
        });
        let calls = calls(self.protocol);
        if calls.iter().any(|call| call.0 == Occasion::Resize) {
            self.places[index].outdated = self.place(at, holding, true)?;
        }
        Ok(index)
    }

    /// The actions that can be reached from `first` without a load.
    fn ahead(&self, first: At) -> Result<BTreeSet<Action>, Error> {
        let (mut actions, mut visited) = (BTreeSet::new(), BTreeSet::new());
        let mut pending = vec![first];
        while let Some(at) = pending.pop() {
            let action = self.steps.action(at);
            if action != LOAD && visited.insert(at) {
                actions.insert(action);
                for &event in action.events() {
                    pending.extend(self.step(at, event)?.next());
                }
            }
        }
        Ok(actions)
    }

    fn loads_before_it_swaps(&self, first: usize) -> Term {
        swaps(&self.places[first].ahead).next().is_none().into()
    }

    fn step(&self, at: At, event: Event) -> Result<Onward, Error> {
        let refused = |_| Error::WrongEvent(at, event);
        self.steps.step(at, event).map_err(refused)
    }
}

/// A rule that moves no thread.
fn rule(name: String, meaning: Meaning) -> Rule {
    Rule {
        name,
        from: None,
        to: Vec::new(),
        guard: meaning.guard,
        update: meaning.update,
        outdates: false,
        keeps_tasks: true.into(),
        backs_swaps: true.into(),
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

fn is_waiting_take(action: Action) -> bool {
    meaning::patience(action).is_some_and(|patience| patience != Patience::Poll)
}

fn swaps(actions: &BTreeSet<Action>) -> impl Iterator<Item = Cas> {
    actions.iter().filter_map(|action| {
        if let Action::Core(Effect::Cas(cas)) = action {
            Some(*cas)
        } else {
            None
        }
    })
}
