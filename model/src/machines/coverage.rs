//! Which of the machines' transitions some runs have taken.

use std::collections::BTreeSet;

use ctlpool_core::{Event, Step};
use hashbrown::HashSet;

use super::{Node, events, node, survey, title};
use crate::{Act, Place, Protocol};

/// The transitions of ctlpool's machines that have been taken.
///
/// A transition is a pair of states of one machine, or a state and an outcome. The machines' step
/// functions have some that no pool takes, such as a worker's load that shows no worker.
#[derive(Debug, Default)]
pub struct Coverage {
    steps: HashSet<(Place, Event)>,
}

impl Coverage {
    /// Counts what a thread did.
    pub fn add(&mut self, act: Act) {
        if let Act::Effect { place, event, .. } = act {
            self.add_step(place, event);
        }
    }

    /// Counts one step of a machine.
    pub fn add_step(&mut self, place: Place, event: Event) {
        self.steps.insert((place, event));
    }

    /// Every transition in words, and whether it was taken.
    pub fn transitions(&self) -> Vec<(String, bool)> {
        let mut taken = BTreeSet::new();
        for &(place, event) in &self.steps {
            let nested = std::iter::successors(Some(node(place)), |node| node.inner());
            taken.extend(nested.filter_map(|node| transition(&*node, event)));
        }
        let mut all = BTreeSet::new();
        for state in survey(Protocol::Ctlpool)
            .iter()
            .flat_map(|machine| &machine.states)
        {
            all.extend(
                events(&**state)
                    .iter()
                    .filter_map(|&event| transition(&**state, event)),
            );
        }
        let judged = all.into_iter().map(|each| (taken.contains(&each), each));
        judged.map(|(is_taken, each)| (each, is_taken)).collect()
    }
}

/// The transition that this step is for the node's own machine, unless it stays in an inner one.
fn transition(node: &dyn Node, event: Event) -> Option<String> {
    if let Some(Step::Next(_)) = node.inner().and_then(|inner| inner.follow(event)) {
        return None;
    }
    let to = match node.follow(event)? {
        Step::Next(next) => title(&*next),
        Step::Done(outcome) => format!("return {outcome}"),
    };
    Some(format!("{}: {} -> {to}", node.machine(), title(node)))
}
