//! The reduced search: it reaches every state of the full search, and stores them many at a time.
//!
//! Most steps are *silent*: a load, a peek, a lost CAS or the end of a task changes only its own
//! thread. While the shared state stays as it is, each thread takes silent steps whatever the others
//! do. So the search stores *products*: a shared state, and for each thread a set of states that is
//! closed under silent steps. A product stands for every way to pick one state from each set.
//!
//! - Every state of a stored product is reachable. That holds of the first, and `expand` keeps it:
//!   the thread that steps is picked apart from the others, and so are the silent steps after it.
//! - Every reachable state is in a product that is expanded. A silent step stays within its product,
//!   and any other leads into a successor. A product is passed over only if another one covers it.
//!
//! So the products hold exactly the reachable states, and the table exactly their steps. Each step is
//! judged as it enters the table, each state at rest here, and cycles by `livelock`. None of this
//! depends on what an effect means, so it also holds where a fault has been planted. It needs only
//! that a step reads and writes nothing but the shared state and its own thread.

use std::collections::VecDeque;
use std::mem;
use std::ops::ControlFlow::{self, Break, Continue};

use hashbrown::HashSet;

use super::expand::{Expander, normalise};
use super::graph::Graph;
use super::livelock;
use super::sets::{each_pick, key_of};
use super::store::{Arrivals, Id, Store};
use super::witness::{Ending, Witness};
use super::{Limit, Report, Search, Verdict};

/// How many successors are gathered before they are stored and the limits are looked at.
const BATCH: usize = 1 << 16;

pub(super) fn run(search: Search<'_>, progress: &mut dyn FnMut(usize)) -> Report {
    let mut explorer = Explorer::new(search);
    let verdict = match explorer.run(progress) {
        Continue(()) => Verdict::Holds,
        Break(Halt::Limit(limit)) => Verdict::Incomplete(limit),
        Break(Halt::Violation(witness)) => {
            let trace = witness.trace(search, &mut explorer.expander, &explorer.store);
            Verdict::Violated(Box::new(trace))
        }
    };
    Report {
        verdict,
        states: explorer.store.len(),
        transitions: explorer.transitions,
        never_reached: explorer.expander.table.reached.missing(search.scenario),
    }
}

/// Why a search does not hold.
pub(super) enum Halt {
    Limit(Limit),
    Violation(Witness),
}

struct Explorer<'a> {
    search: Search<'a>,
    expander: Expander<'a>,
    store: Store,
    /// The products to expand now, and those that took one more step of progress. The former may
    /// lead to products that cover the latter, which then need no expanding.
    sooner: VecDeque<Id>,
    later: VecDeque<Id>,
    /// The states at rest that have been judged.
    rested: HashSet<Vec<u32>>,
    rested_bytes: usize,
    transitions: u64,
}

impl<'a> Explorer<'a> {
    fn new(search: Search<'a>) -> Self {
        Self {
            search,
            expander: Expander::new(search.start()),
            store: Store::default(),
            sooner: VecDeque::new(),
            later: VecDeque::new(),
            rested: HashSet::new(),
            rested_bytes: 0,
            transitions: 0,
        }
    }

    fn run(&mut self, progress: &mut dyn FnMut(usize)) -> ControlFlow<Halt> {
        let start = self.expander.table.codec.key(&self.search.start());
        let threads = start[1..].iter();
        let mut sets = Vec::from_iter(threads.map(|&it| self.expander.close(start[0], vec![it])));
        normalise(&mut sets);
        let mut arrivals = Arrivals::default();
        arrivals.add(None, start[0], &sets, false);
        loop {
            let (sets, threads) = (&self.expander.sets, self.search.threads);
            for (id, is_progress) in self.store.add(mem::take(&mut arrivals), sets, threads) {
                if is_progress {
                    self.later.push_back(id);
                } else {
                    self.sooner.push_back(id);
                }
            }
            let room = self.room()?;
            progress(self.store.len());
            if self.sooner.is_empty() {
                self.sooner = mem::take(&mut self.later);
                // Products with the same shared state need the same few entries of each map.
                self.sooner.make_contiguous().sort_unstable();
            }
            if self.sooner.is_empty() {
                return livelock::find(self.expander.table.steps(), sets, &self.store, room);
            }
            let most_rested = self.rested_bytes.saturating_add(room);
            while arrivals.len() < BATCH
                && let Some(id) = self.sooner.pop_front()
            {
                if !self.store.is_covered(id) {
                    self.expand(id, &mut arrivals, most_rested)?;
                }
            }
            self.transitions += arrivals.len() as u64;
        }
    }

    /// How many more bytes the limits allow.
    fn room(&self) -> ControlFlow<Halt, usize> {
        let limits = self.search.limits;
        if self.store.len() > limits.states.min(Graph::MAX_STATES) {
            return Break(Halt::Limit(Limit::States));
        }
        let queued = (self.sooner.capacity() + self.later.capacity()) * size_of::<Id>();
        let used = self.store.bytes() + self.expander.bytes() + self.rested_bytes + queued;
        (limits.bytes.checked_sub(used)).map_or(Break(Halt::Limit(Limit::Memory)), Continue)
    }

    /// Judges the product's states and their steps, and gathers its successors.
    fn expand(&mut self, id: Id, arrivals: &mut Arrivals, most_rested: usize) -> ControlFlow<Halt> {
        let (sets, expander) = (self.store.sets(id), &mut self.expander);
        let outlooks = Vec::from_iter(sets.iter().map(|&set| expander.outlook(id.shared, set)));
        let violation = |picks, ending| Break(Halt::Violation(Witness { id, picks, ending }));

        if outlooks.iter().all(|outlook| !outlook.resting.is_empty()) {
            let resting = Vec::from_iter(outlooks.iter().map(|outlook| &outlook.resting));
            each_pick(&resting, |picks| {
                let key = key_of(id.shared, picks.iter().copied());
                if self.rested.contains(&key) {
                    return Continue(());
                } else if !expander.table.may_rest(&key) {
                    return violation(picks.iter().copied().map(Some).collect(), Ending::Rest);
                }
                // One product can have more such states than any limit allows.
                self.rested_bytes += key_bytes(&key);
                self.rested.insert(key);
                if self.rested_bytes > most_rested {
                    return Break(Halt::Limit(Limit::Memory));
                }
                Continue(())
            })?;
        }

        let mut after = Vec::new();
        for (slot, outlook) in outlooks.iter().enumerate() {
            if let Some((thread, choice)) = outlook.violation {
                let picks = (0..sets.len()).map(|other| (other == slot).then_some(thread));
                return violation(picks.collect(), Ending::Step(thread, choice));
            }
            // Twins have the same successors.
            if slot > 0 && sets[slot] == sets[slot - 1] {
                continue;
            }
            for &exit in &outlook.exits {
                expander.take(sets, slot, exit, &mut after);
                normalise(&mut after);
                arrivals.add(Some(id), exit.shared, &after, exit.is_progress);
            }
        }
        Continue(())
    }
}

/// What a key takes in a hash table, with room for the table to double.
pub(super) fn key_bytes(key: &[u32]) -> usize {
    2 * size_of_val(key) + 4 * size_of::<Vec<u32>>()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::suite::{self, Depth};

    #[test]
    fn the_products_hold_exactly_the_states_of_the_full_search() {
        let depth = match std::env::var_os("CTLPOOL_DEEP") {
            Some(_) => Depth::Standard,
            None => Depth::Quick,
        };
        for scenario in suite::groups(depth).iter().flat_map(|it| &it.scenarios) {
            let search = Search::new(scenario).unwrap();
            let mut explorer = Explorer::new(search);
            assert!(explorer.run(&mut |_| {}).is_continue(), "{scenario}");
            let Expander { table, sets, .. } = &mut explorer.expander;

            let mut held = HashSet::new();
            let shelves = HashSet::<u32>::from_iter(table.steps().iter().map(|it| it.shared_after));
            let ids = shelves.into_iter().chain([0]);
            for id in ids.flat_map(|shared| explorer.store.maximal(shared)) {
                let members = explorer.store.sets(id).iter().map(|&set| sets.members(set));
                let _ = each_pick(&Vec::from_iter(members), |picks| {
                    held.insert(key_of(id.shared, picks.iter().copied()));
                    Continue::<()>(())
                });
            }
            let full = search.visit(|_, _, after| {
                assert!(
                    held.contains(&table.codec.key(after)),
                    "{scenario}: {after:?}"
                );
            });
            assert_eq!(full.verdict, Verdict::Holds, "{scenario}");
            assert_eq!(held.len(), full.states, "{scenario}");
        }
    }
}
